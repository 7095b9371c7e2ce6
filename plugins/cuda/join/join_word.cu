// The dense and word shapes: fixed-width keys that pack into 32, 64 or 128 bits.
#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "plugins/cuda/common/packing.cuh"
#include "plugins/cuda/join/null_aware.cuh"
#include "plugins/cuda/join/settings.cuh"
#include "plugins/cuda/join/table.cuh"
#include "plugins/cuda/join/word_rows.cuh"

namespace keyseat::cuda::lean {
namespace {

// With fewer rows than this, slots, words and runs fit an H100's second-level cache as they are.
constexpr uint32_t kLeastClusteredRows = 1 << 20;

// The most cells of a dense index: no more memory than slots would take, or any key of 16 bits.
constexpr uint64_t MostDenseCells(uint64_t n_rows) {
  return std::min<uint64_t>((4 * n_rows) + (1 << 16), UINT32_MAX);
}

// A cell with the entry for each word from `min` on.
template <class Word>
struct DenseIndex {
  __device__ uint32_t Find(Word word) const {
    return word - min < n_cells ? cells[word - min] : KST_NO_ROW;
  }
  __device__ uint32_t Insert(uint32_t place) const {
    return Claim(cells + (words[place] - min), place);
  }

  uint32_t* cells;
  uint32_t n_cells;
  Word min;
  const Word* words;  // by place
};

template <class Word, class Index>
struct WordLookup {
  __device__ uint32_t operator()(uint32_t i) const {
    const int64_t position = positions(i);
    return position < 0 ? KST_NO_ROW : index.Find(words[position]);
  }

  Index index;
  const Word* words;
  Positions positions;
};

// Words are ordered as signed, because keys around zero are common and keys around 2^63 are not.
template <class Word>
constexpr Word kSignBit = Word{1} << ((8 * sizeof(Word)) - 1);

// The range is of words with their sign bit flipped. A thread stops at a spread of `most`, which
// scattered keys show at once.
template <class Word>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    DenseRange(const Word* words, uint32_t n, uint64_t most, WordRange* range) {
  Word64 max = 0;
  Word64 inverted_min = 0;
  for (uint64_t i = ThreadIndex(); i < n; i += uint64_t{gridDim.x} * kBlockThreads) {
    const Word64 word = words[i] ^ kSignBit<Word>;
    max = std::max(max, word);
    inverted_min = std::max(inverted_min, ~word);
    if (max - ~inverted_min >= most) break;
  }
  for (int distance = 1; distance < int{kWarpThreads}; distance *= 2) {
    max = std::max(max, __shfl_xor_sync(kWholeWarp, max, distance));
    inverted_min = std::max(inverted_min, __shfl_xor_sync(kWholeWarp, inverted_min, distance));
  }
  if (Lane() != 0) return;
  if (max > Peek(&range->greatest)) atomicMax(&range->greatest, max);
  if (inverted_min > Peek(&range->least_inverted)) atomicMax(&range->least_inverted, inverted_min);
}

template <class Index>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    InsertWords(Index index, uint32_t n, uint32_t* entries, uint32_t* n_distinct) {
  const auto place = static_cast<uint32_t>(ThreadIndex());
  uint32_t entry = KST_NO_ROW;
  if (place < n) entries[place] = entry = index.Insert(place);
  CountInBlock(n_distinct, place < n && entry == place);
}

struct WordJoin {
  explicit WordJoin(const Binding& binding)
      : settings(binding, "word"),
        probe(Packer(settings.probe, settings.build, KeyPacker::Side::kProbe)),
        build(Packer(settings.build, settings.probe, KeyPacker::Side::kBuild)) {}

  KeyPacker Packer(const KeyTypes& types, const KeyTypes& others, KeyPacker::Side side) const {
    return {types.columns(), others.columns(), side,
            [&](size_t column) { return settings.KeepsNulls(column); }};
  }

  uint64_t MemoryBound(uint64_t n_rows, uint64_t /*key_bytes*/) const {
    constexpr uint64_t kCounterBytes = 1024;
    // The rows are there twice while they are concatenated or clustered.
    const uint64_t rows = 2 * n_rows * (build.word_bytes() + sizeof(uint32_t));
    const uint64_t index =
        std::max(Slots::MemoryBound(n_rows), MostDenseCells(n_rows) * sizeof(uint32_t));
    return rows + kCounterBytes +
           std::max(index + Runs::MemoryBound(n_rows), n_rows * build.scratch_bytes());
  }

  std::unique_ptr<JoinTable> NewTable(const kst_context& context) const;

  const JoinSettings settings;
  const KeyPacker probe;
  const KeyPacker build;
};

template <class Word>
class WordTable final : public Table {
 public:
  WordTable(const WordJoin& join, const kst_context& context)
      : Table(context), join_(&join), hasher_(Hasher::For(this, join.settings.collide)) {}

 private:
  static constexpr bool kMayBeDense = sizeof(Word) <= sizeof(uint64_t);
  using Rows = WordRows<Word>;

  uint32_t Stage(const kst_context& context, const kst_batch& keys,
                 const RowNumbers& numbers) override {
    Rows rows = Rows::CopyOf(context, join_->build.Pack<Word>(context, keys), keys.n_rows, numbers);
    const uint32_t n_null = keys.n_rows - rows.n;
    const std::scoped_lock lock(mutex_);
    if (rows.n != 0) parts_.push_back(std::move(rows));
    return n_null;
  }

  Entries Index(const kst_context& context) override {
    cells_ = {};
    slots_ = {};
    if (parts_.empty()) parts_.emplace_back();
    if (parts_.size() > 1) Replace(context, Rows::Concatenated(context, parts_, n_kept()));
    const JoinSettings& settings = join_->settings;
    if constexpr (kMayBeDense) {
      if (!settings.forces_hashing && AllocateDense(context)) {
        return Insert(context, "dense", dense_index());
      }
    }
    if (settings.cluster || rows().n >= kLeastClusteredRows) {
      Replace(context, rows().Clustered(context, hasher_));
    }
    slots_ = NoRows<Word64>(context, Slots::CountFor(rows().n));
    return Insert(context, std::array{"word32", "word64", "word128"}[sizeof(Word) / 8],
                  hashed_index());
  }

  void DropStaged() noexcept override {
    if (cells_.size() != 0 || WordIndex<Word>::kTagIsKey) parts_.front().words = {};
  }

  void Match(const kst_context& context, const kst_batch& keys,
             const Matcher& matcher) const override {
    const PackedKeys<Word> packed = join_->probe.Pack<Word>(context, keys);
    const auto start = [&]<class Index>(const Index& index) {
      matcher.Start(context, WordLookup<Word, Index>{index, packed.words, packed.positions});
    };
    if constexpr (kMayBeDense) {
      if (cells_.size() != 0) return start(dense_index());
    }
    start(hashed_index());
  }

  // It waits, because the old parts may be freed on other streams than this one.
  void Replace(const kst_context& context, Rows rows) {
    Synchronize(context);
    parts_.resize(1);
    parts_.front() = std::move(rows);
  }

  // False if the words turn out to be too far apart.
  bool AllocateDense(const kst_context& context) {
    constexpr uint64_t kMostBlocks = 1024;
    const uint32_t n = rows().n;
    if (n == 0) return false;
    const uint64_t most = MostDenseCells(n_rows());
    const uint64_t n_blocks = std::min(CeilDiv(n, 4 * kBlockThreads), kMostBlocks);
    const auto range =
        Reduce<WordRange>(context, n_blocks, DenseRange<Word>, rows().words.data(), n, most);
    const uint64_t spread = range.greatest - ~range.least_inverted;
    if (spread >= most) return false;
    min_ = static_cast<Word>(~range.least_inverted) ^ kSignBit<Word>;
    cells_ = NoRows<uint32_t>(context, spread + 1);
    return true;
  }

  template <class Index>
  Entries Insert(const kst_context& context, const char* shape, const Index& index) const {
    const uint32_t n = rows().n;
    DeviceArray<uint32_t> entries(context, n);
    const auto n_distinct = DeviceArray<uint32_t>::Zeros(context, 1);
    Launch(context, n, InsertWords<Index>, index, n, entries.data(), n_distinct.data());
    return {shape, std::move(entries), rows().numbers(), ReadBack(context, n_distinct.data())};
  }

  const Rows& rows() const { return parts_.front(); }
  DenseIndex<Word> dense_index() const {
    return {cells_.data(), static_cast<uint32_t>(cells_.size()), min_, rows().words.data()};
  }
  WordIndex<Word> hashed_index() const {
    return {{slots_.data(), slots_.size()}, hasher_, rows().words.data()};
  }

  const WordJoin* join_;
  Hasher hasher_;
  std::mutex mutex_;
  std::list<Rows> parts_;  // one, once it is indexed
  DeviceArray<Word64> slots_;
  DeviceArray<uint32_t> cells_;  // instead, if it is dense
  Word min_ = {};
};

std::unique_ptr<JoinTable> WordJoin::NewTable(const kst_context& context) const {
  if (build.word_bytes() == 4) return std::make_unique<WordTable<uint32_t>>(*this, context);
  if (build.word_bytes() == 8) return std::make_unique<WordTable<uint64_t>>(*this, context);
  return std::make_unique<WordTable<Word128>>(*this, context);
}

}  // namespace
}  // namespace keyseat::cuda::lean

void keyseat::cuda::AddWordJoins(PluginBuilder& plugin) {
  plugin.Add<JoinOperation<NullAware<lean::WordJoin>>>(JoinSpec("join_word", "(flat?...)", 0));
  plugin.Add<JoinOperation<NullAware<lean::WordJoin>>>(JoinSpec("join_struct", "(any?...)", 0));
}
