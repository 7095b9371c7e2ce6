// The bytes shape: one string or binary column, in any layout or as a dictionary.
#include <cstdint>
#include <memory>

#include "plugins/cuda/common/warp_strings.cuh"
#include "plugins/cuda/group/kernels.h"
#include "plugins/cuda/group/keys.cuh"
#include "plugins/cuda/group/numbering.cuh"

namespace keyseat::cuda {
namespace {

// Where rows repeat a dictionary's entries, a constant or what is selected, one row holds each
// string: only that row reads it, and the others copy its hash.
template <BytesLayout kLayout>
struct RowStrings {
  __device__ bool Holds(uint32_t i) const { return holders == nullptr || holders[i] == i; }
  __device__ Bytes operator[](uint32_t i) const { return strings[positions(i)]; }

  Strings<kLayout> strings;
  Positions positions;
  const uint32_t* holders;  // KST_NO_ROW for a null row
};

template <BytesLayout kLayout>
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    BytesHash(Hasher hasher, RowStrings<kLayout> rows, uint32_t n, uint64_t* hashes,
              uint8_t* validity) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const bool is_valid = i < n && rows.positions(i) >= 0;
  WriteBit(validity, i, n, is_valid);
  const uint64_t hash = HashInWarp(hasher, is_valid && rows.Holds(i) ? rows[i] : Bytes{});
  if (i < n) hashes[i] = hash;
}

__global__ void BytesCopyHashes(const uint32_t* holders, uint32_t n, uint64_t* hashes) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const uint32_t holder = i < n ? holders[i] : KST_NO_ROW;
  if (holder != KST_NO_ROW && holder != i) hashes[i] = hashes[holder];
}

template <BytesLayout kLayout>
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    BytesCheck(Lookups lookups, RowStrings<kLayout> rows, Strings<BytesLayout::kOffsets64> stored,
               uint64_t* hashes) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const uint32_t entry = lookups.EntryToCheck(i);
  const bool checks = entry != KST_NO_ROW && rows.Holds(i) && rows.positions(i) >= 0;
  Bytes own = {};
  Bytes other = {};
  if (checks) {
    own = rows[i];
    other = entry < lookups.n_groups ? stored[entry] : rows[entry - lookups.n_groups];
  }
  const bool is_equal = EqualInWarp(checks, own, other);
  lookups.Refute(hashes, i, checks && !is_equal);
}

class BytesGroups final : public GroupIndex {
 public:
  explicit BytesGroups(const GroupSettings& settings)
      : settings_(&settings),
        hasher_(Hasher::For(this, settings.collide)),
        numbers_(Hasher::For(this, /*collide=*/false), settings.collide),
        keys_(settings) {}

  void Assign(const kst_context& context, const kst_batch& keys, kst_assignment& out) override {
    const Scope scope(context, "keyseat group");
    ColumnReader column(context, settings_->given[0], keys, 0);
    const DeviceArray<uint32_t> holders = ChooseHolders(context, column);
    WithLayout(LayoutOf(column.type()), [&]<BytesLayout kLayout>() {
      Number<kLayout>(context, keys,
                      {column.strings<kLayout>(), column.positions(), holders.data()}, out);
    });
    keys_.Append(context, keys, out);
  }

 private:
  // Empty unless there are fewer strings than rows.
  static DeviceArray<uint32_t> ChooseHolders(const kst_context& context,
                                             const ColumnReader& column) {
    const uint32_t n = column.n_rows();
    if (column.column().length >= n) return {};
    const auto by_string = NoRows<uint32_t>(context, column.column().length);
    auto holders = NoRows<uint32_t>(context, n);
    Launch(context, n, BytesChooseHolders, column.positions(), n, by_string.data(), holders.data());
    return holders;
  }

  template <BytesLayout kLayout>
  void Number(const kst_context& context, const kst_batch& keys, const RowStrings<kLayout>& rows,
              kst_assignment& out) {
    const uint32_t n = keys.n_rows;
    const DeviceArray<uint64_t> hashes(context, n);
    const DeviceArray<uint8_t> validity(context, BitmapBytes(n));
    const auto copy_hashes = [&] {
      if (rows.holders != nullptr)
        Launch(context, n, BytesCopyHashes, rows.holders, n, hashes.data());
    };
    const Strings<BytesLayout::kOffsets64> stored = {As<int64_t>(keys_[0].values),
                                                     As<uint8_t>(keys_[0].data), nullptr};
    const auto check = [&](const Lookups& lookups) {
      Launch(context, n, BytesCheck<kLayout>, lookups, rows, stored, hashes.data());
      copy_hashes();
    };
    Launch(context, n, BytesHash<kLayout>, hasher_, rows, n, hashes.data(), validity.data());
    copy_hashes();
    numbers_.Assign(context, keys, {hashes.data(), {nullptr, validity.data(), 0, UINT32_MAX}},
                    check, out);
  }

  const GroupSettings* settings_;
  Hasher hasher_;
  WordNumbers<uint64_t> numbers_;
  GroupKeys keys_;
};

class BytesGrouping {
 public:
  explicit BytesGrouping(const Binding& binding) : settings_(binding, "bytes") {
    if (!IsBytes(settings_.stored[0])) Decline("the key is neither text nor binary");
  }

  std::unique_ptr<GroupIndex> NewIndex(const kst_context& /*context*/) const {
    return std::make_unique<BytesGroups>(settings_);
  }

 private:
  GroupSettings settings_;
};

}  // namespace

void AddBytesGrouping(PluginBuilder& plugin) {
  plugin.Add<GroupOperation<BytesGrouping>>(GroupSpec("group_bytes", "(any?)", 1));
}

}  // namespace keyseat::cuda
