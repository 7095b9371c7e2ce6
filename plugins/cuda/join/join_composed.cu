// The composed shape: any other keys, through the registry's hash and equality kernels.
//
// The slots hold 64-bit hashes. Entries whose keys differ although their hashes do not are chained,
// and a probe compares its whole batch once for each link of the longest chain. That is nearly
// always one, and the host knows it, so a probe has nothing to wait for.
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "keyseat/kernel/join_hash.hpp"
#include "plugins/cuda/common/slots.cuh"
#include "plugins/cuda/join/key_store.cuh"
#include "plugins/cuda/join/null_aware.cuh"
#include "plugins/cuda/join/settings.cuh"
#include "plugins/cuda/join/table.cuh"

namespace keyseat::cuda {
namespace {

// The entry that each row is taken to have, until a comparison says otherwise.
struct Candidates {
  __device__ void Set(uint32_t i, uint32_t entry) const {
    entries[i] = entry;
    selection[i] = entry == KST_NO_ROW ? 0 : entry;
  }
  __device__ bool IsRefuted(uint32_t i) const {
    return entries[i] != KST_NO_ROW && !BitAt(equal_bits, i);
  }

  uint32_t* entries;
  uint32_t* selection;  // the same, but always a stored row
  uint8_t* equal_bits;
};

struct CandidateArrays {
  CandidateArrays(const kst_context& context, uint32_t n)
      : entries(context, n), selection(context, n), equal_bits(context, BitmapBytes(n)) {}
  Candidates view() const { return {entries.data(), selection.data(), equal_bits.data()}; }

  DeviceArray<uint32_t> entries;
  DeviceArray<uint32_t> selection;
  DeviceArray<uint8_t> equal_bits;
};

__global__ void ComposedInsert(WordIndex<uint64_t> index, const uint32_t* holders, uint32_t n,
                               Candidates candidates, uint32_t* n_new) {
  const auto place = static_cast<uint32_t>(ThreadIndex());
  const bool is_kept = place < n && holders[place] != KST_NO_ROW;
  const uint32_t entry = is_kept ? index.Insert(place) : KST_NO_ROW;
  if (place < n) candidates.Set(place, entry);
  CountInBlock(n_new, is_kept && entry == place);
}

// Of the rows that differ from an entry, one becomes the next in its chain, and the rest try that.
__global__ void ComposedExtendChains(Candidates candidates, uint32_t n, uint32_t* links,
                                     uint32_t* n_new) {
  const auto place = static_cast<uint32_t>(ThreadIndex());
  const bool moves = place < n && candidates.entries[place] != place && candidates.IsRefuted(place);
  if (moves) candidates.Set(place, Claim(links + candidates.entries[place], place));
  CountInBlock(n_new, moves && candidates.entries[place] == place);
}

__global__ void ComposedFind(WordIndex<uint64_t> index, const uint64_t* hashes, uint32_t n,
                             Candidates candidates) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  if (i < n) candidates.Set(i, index.Find(hashes[i]));
}

__global__ void ComposedFollowChains(Candidates candidates, uint32_t n, const uint32_t* links) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  if (i >= n || !candidates.IsRefuted(i)) return;
  candidates.Set(i, links == nullptr ? KST_NO_ROW : links[candidates.entries[i]]);
}

// How the rows of one signature are hashed, and compared with stored keys.
class Side {
 public:
  Side(const Binding& binding, const JoinSettings& settings, const KeyTypes& types,
       const Helper<kst_hash_functions>& hash)
      : collide_(settings.collide),
        hash_(hash),
        equal_(
            binding.BindEqual(types.columns(), settings.stored.columns(), settings.nulls_equal)) {}

  DeviceArray<uint64_t> Hash(const kst_context& context, const kst_batch& keys) const {
    if (collide_ || keys.n_rows == 0) return DeviceArray<uint64_t>::Zeros(context, keys.n_rows);
    DeviceArray<uint64_t> hashes(context, keys.n_rows);
    hash_.Call(&kst_hash_functions::hash, context, keys.n_rows, &keys, hashes.data());
    return hashes;
  }

  void Compare(const kst_context& context, const kst_batch& keys, const KeyStore& stored,
               const Candidates& candidates) const {
    ThrowIfCancelled(context);
    const kst_batch chosen = BatchOf(stored.columns(), keys.n_rows, candidates.selection);
    equal_.Call(&kst_equal_functions::equal, context, keys.n_rows, &keys, &chosen,
                candidates.equal_bits);
  }

 private:
  bool collide_;
  Helper<kst_hash_functions> hash_;
  Helper<kst_equal_functions> equal_;
};

struct ComposedJoin {
  explicit ComposedJoin(const Binding& binding)
      : settings(binding, "composed"),
        hashes(BindJoinHashes(binding, settings.probe.columns(), settings.stored.columns())),
        probe(binding, settings, settings.probe, hashes[kProbeSide]),
        stored(binding, settings, settings.stored, hashes[kBuildSide]) {}

  // The helpers' scratch fits in the store's share for merging, which is over by then.
  uint64_t MemoryBound(uint64_t n_rows, uint64_t key_bytes) const {
    constexpr uint64_t kRowBytes = sizeof(uint64_t) + (2 * sizeof(uint32_t)) + 1;
    return KeyStore::MemoryBound(settings, n_rows, key_bytes) + Slots::MemoryBound(n_rows) +
           Runs::MemoryBound(n_rows) + (n_rows * kRowBytes);
  }

  std::unique_ptr<JoinTable> NewTable(const kst_context& context) const;

  const JoinSettings settings;
  const std::array<Helper<kst_hash_functions>, 2> hashes;
  const Side probe;
  const Side stored;
};

class ComposedTable final : public Table {
 public:
  ComposedTable(const ComposedJoin& join, const kst_context& context)
      : Table(context),
        join_(&join),
        hasher_(Hasher::For(this, join.settings.collide)),
        keys_(join.settings, KeyStore::Repeats::kEach) {}

 private:
  uint32_t Stage(const kst_context& context, const kst_batch& keys,
                 const RowNumbers& numbers) override {
    return keys_.Add(keys_.Copy(context, keys, numbers));
  }

  Entries Index(const kst_context& context) override {
    hashes_ = {};
    slots_ = {};
    links_ = {};
    keys_.Merge(context);
    const uint32_t n = keys_.rows().n;
    const kst_batch all = BatchOf(keys_.columns(), n);
    hashes_ = join_->stored.Hash(context, all);
    slots_ = NoRows<Word64>(context, Slots::CountFor(n_kept()));
    CandidateArrays candidates(context, n);
    const auto counter = DeviceArray<uint32_t>::Zeros(context, 1);
    Launch(context, n, ComposedInsert, index(), keys_.rows().holders.data(), n, candidates.view(),
           counter.data());

    uint32_t n_distinct = ReadBack(context, counter.data());
    longest_chain_ = n_distinct == 0 ? 0 : 1;
    for (; n_distinct != n_kept(); ++longest_chain_) {
      if (links_.size() == 0) links_ = NoRows<uint32_t>(context, n);
      join_->stored.Compare(context, all, keys_, candidates.view());
      Launch(context, n, ComposedExtendChains, candidates.view(), n, links_.data(), counter.data());
      const uint32_t n_before = std::exchange(n_distinct, ReadBack(context, counter.data()));
      if (n_distinct == n_before) break;
    }
    if (longest_chain_ <= 1) links_ = {};
    return {"composed", std::move(candidates.entries), keys_.numbers(), n_distinct};
  }

  void Match(const kst_context& context, const kst_batch& keys,
             const Matcher& matcher) const override {
    const uint32_t n = keys.n_rows;
    const CandidateArrays candidates(context, n);
    Launch(context, n, ComposedFind, index(), join_->probe.Hash(context, keys).data(), n,
           candidates.view());
    for (uint32_t link = 0; link < longest_chain_; ++link) {
      join_->probe.Compare(context, keys, keys_, candidates.view());
      Launch(context, n, ComposedFollowChains, candidates.view(), n, links_.data());
    }
    matcher.Start(context, FoundEntries{candidates.entries.data()});
  }

  WordIndex<uint64_t> index() const {
    return {{slots_.data(), slots_.size()}, hasher_, hashes_.data()};
  }

  const ComposedJoin* join_;
  Hasher hasher_;
  KeyStore keys_;
  DeviceArray<uint64_t> hashes_;
  DeviceArray<Word64> slots_;
  DeviceArray<uint32_t> links_;  // from an entry to the next with its hash; empty if none has one
  uint32_t longest_chain_ = 0;
};

std::unique_ptr<JoinTable> ComposedJoin::NewTable(const kst_context& context) const {
  return std::make_unique<ComposedTable>(*this, context);
}

}  // namespace

void AddComposedJoin(PluginBuilder& plugin) {
  plugin.Add<JoinOperation<NullAware<ComposedJoin>>>(JoinSpec("join_composed", "(any?...)", -1));
}

}  // namespace keyseat::cuda
