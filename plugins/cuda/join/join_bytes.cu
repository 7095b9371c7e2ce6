// The bytes shape: one string or binary column, in any layout or as a dictionary on either side.
#include <cstdint>
#include <memory>
#include <utility>

#include "plugins/cuda/common/slots.cuh"
#include "plugins/cuda/common/warp_strings.cuh"
#include "plugins/cuda/join/key_store.cuh"
#include "plugins/cuda/join/null_aware.cuh"
#include "plugins/cuda/join/settings.cuh"
#include "plugins/cuda/join/table.cuh"

namespace keyseat::cuda {
namespace {

struct BytesIndex {
  // The entry of a lane's string. Without one, that is KST_NO_ROW or, if kInserts, the new entry
  // `place`. Every lane calls it, and an idle one gets KST_NO_ROW.
  template <bool kInserts>
  __device__ uint32_t Seek(bool is_seeking, Bytes string, uint32_t place = KST_NO_ROW) const {
    const uint64_t hash = HashInWarp(hasher, string);
    Walk walk = slots.Begin(hash, static_cast<uint32_t>(hash));
    uint32_t entry = KST_NO_ROW;
    while (__any_sync(kWholeWarp, is_seeking) != 0) {
      if (is_seeking) entry = kInserts ? slots.NextOrInsert(walk, place) : slots.Next(walk);
      is_seeking = is_seeking && entry != place;
      if (EqualInWarp(is_seeking, string, is_seeking ? stored[entry] : Bytes{})) is_seeking = false;
    }
    return entry;
  }

  Slots slots;
  Hasher hasher;
  Strings<BytesLayout::kOffsets64> stored;  // by place
};

__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    BytesInsert(BytesIndex index, const uint32_t* holders, uint32_t n, uint32_t* entries,
                uint32_t* n_distinct) {
  const auto place = static_cast<uint32_t>(ThreadIndex());
  const bool holds = place < n && holders[place] == place;
  const uint32_t entry = index.Seek<true>(holds, holds ? index.stored[place] : Bytes{}, place);
  if (place < n) entries[place] = entry;
  CountInBlock(n_distinct, holds && entry == place);
}

__global__ void BytesFollowHolders(const uint32_t* holders, uint32_t n, uint32_t* entries) {
  const auto place = static_cast<uint32_t>(ThreadIndex());
  const uint32_t holder = place < n ? holders[place] : KST_NO_ROW;
  if (holder != KST_NO_ROW && holder != place) entries[place] = entries[holder];
}

template <BytesLayout kLayout>
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    BytesFind(BytesIndex index, Strings<kLayout> strings, Positions positions, uint32_t n,
              uint32_t* entries) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const int64_t position = i < n ? positions(i) : -1;
  const uint32_t entry =
      index.Seek<false>(position >= 0, position >= 0 ? strings[position] : Bytes{});
  if (i < n) entries[i] = entry;
}

class BytesTable final : public Table {
 public:
  BytesTable(const JoinSettings& settings, const kst_context& context)
      : Table(context),
        settings_(&settings),
        hasher_(Hasher::For(this, settings.collide)),
        keys_(settings, KeyStore::Repeats::kOnce) {}

 private:
  uint32_t Stage(const kst_context& context, const kst_batch& keys,
                 const RowNumbers& numbers) override {
    return keys_.Add(keys_.Copy(context, keys, numbers));
  }

  Entries Index(const kst_context& context) override {
    slots_ = {};
    keys_.Merge(context);
    const uint32_t n = keys_.rows().n;
    const uint32_t* holders = keys_.rows().holders.data();
    slots_ = NoRows<Word64>(context, Slots::CountFor(n_kept()));
    DeviceArray<uint32_t> entries(context, n);
    const auto n_distinct = DeviceArray<uint32_t>::Zeros(context, 1);
    Launch(context, n, BytesInsert, index(), holders, n, entries.data(), n_distinct.data());
    if (settings_->build[0].id == KST_TYPE_DICTIONARY) {
      Launch(context, n, BytesFollowHolders, holders, n, entries.data());
    }
    return {"bytes", std::move(entries), keys_.numbers(), ReadBack(context, n_distinct.data())};
  }

  void Match(const kst_context& context, const kst_batch& keys,
             const Matcher& matcher) const override {
    ColumnReader reader(context, settings_->probe[0], keys, 0);
    const kst_column& column = reader.column();
    // The rows must repeat a dictionary's entries, a constant or what is selected.
    const bool by_value = column.length < keys.n_rows;
    const uint32_t n = by_value ? static_cast<uint32_t>(column.length) : keys.n_rows;
    const Positions values = {nullptr, column.validity, column.offset, UINT32_MAX};
    const DeviceArray<uint32_t> entries(context, n);
    WithLayout(LayoutOf(reader.type()), [&]<BytesLayout kLayout>() {
      if (n == 0) return;  // an empty dictionary need have no buffers
      Launch(context, n, BytesFind<kLayout>, index(), reader.strings<kLayout>(),
             by_value ? values : reader.positions(), n, entries.data());
    });
    matcher.Start(context, by_value
                               ? FoundEntries{entries.data(), reader.positions(), column.offset}
                               : FoundEntries{entries.data()});
  }

  BytesIndex index() const {
    const kst_column& stored = keys_.columns()[0];
    return {{slots_.data(), slots_.size()},
            hasher_,
            {static_cast<const int64_t*>(stored.values), static_cast<const uint8_t*>(stored.data),
             nullptr}};
  }

  const JoinSettings* settings_;
  Hasher hasher_;
  KeyStore keys_;
  DeviceArray<Word64> slots_;
};

struct BytesJoin {
  explicit BytesJoin(const Binding& binding) : settings(binding, "bytes") {
    if (!IsBytes(DecodedType(settings.probe[0])) || !IsBytes(settings.stored[0])) {
      Decline("the key is neither text nor binary");
    }
    if (settings.KeepsNulls(0)) Decline("nulls would have to match");
  }

  uint64_t MemoryBound(uint64_t n_rows, uint64_t key_bytes) const {
    return KeyStore::MemoryBound(settings, n_rows, key_bytes) + Slots::MemoryBound(n_rows) +
           Runs::MemoryBound(n_rows);
  }

  std::unique_ptr<JoinTable> NewTable(const kst_context& context) const {
    return std::make_unique<BytesTable>(settings, context);
  }

  const JoinSettings settings;
};

}  // namespace

void AddBytesJoins(PluginBuilder& plugin) {
  // The priorities put these before join_word and join_composed, whose patterns are as specific.
  plugin.Add<JoinOperation<NullAware<BytesJoin>>>(JoinSpec("join_bytes", "(bytes?)", 1));
  plugin.Add<JoinOperation<NullAware<BytesJoin>>>(JoinSpec("join_dictionary", "(any?)", 1));
}

}  // namespace keyseat::cuda
