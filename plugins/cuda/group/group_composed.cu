// The composed shape: any other keys, through the registry's hash and equality kernels.
#include <cstdint>
#include <memory>
#include <vector>

#include "keyseat/kernel/join_hash.hpp"
#include "plugins/cuda/group/kernels.h"
#include "plugins/cuda/group/keys.cuh"
#include "plugins/cuda/group/numbering.cuh"

namespace keyseat::cuda {
namespace {

// A row's entry is a stored key or another row of the batch, and each takes a call of "equal".
// In the call that does not concern it, a row is paired with any key.
struct Comparisons {
  uint32_t* groups;
  uint32_t* rows;  // before selection
  uint8_t* equals_group;
  uint8_t* equals_row;
};

__global__ void ComposedPair(Lookups lookups, const uint32_t* selection, Comparisons comparisons) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  if (i >= lookups.n) return;
  const uint32_t entry = lookups.EntryToCheck(i);
  const bool is_stored = entry < lookups.n_groups;
  const uint32_t row = is_stored || entry == KST_NO_ROW ? 0 : entry - lookups.n_groups;
  comparisons.groups[i] = is_stored ? entry : 0;
  comparisons.rows[i] = selection == nullptr ? row : selection[row];
}

__global__ void ComposedCheck(Lookups lookups, Comparisons comparisons, uint64_t* hashes) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const uint32_t entry = lookups.EntryToCheck(i);
  const uint8_t* equal =
      entry < lookups.n_groups ? comparisons.equals_group : comparisons.equals_row;
  lookups.Refute(hashes, i, entry != KST_NO_ROW && !BitAt(equal, i));
}

struct ComposedGrouping {
  explicit ComposedGrouping(const Binding& binding)
      : settings(binding, "composed"),
        hash(BindJoinHashes(binding, settings.given.columns(), settings.given.columns())[0]),
        equal_rows(BindEqualTo(binding, settings.given)),
        equal_stored(BindEqualTo(binding, settings.stored)) {}

  Helper<kst_equal_functions> BindEqualTo(const Binding& binding, const KeyTypes& others) const {
    return binding.BindEqual(settings.given.columns(), others.columns(),
                             std::vector<bool>(others.columns().size(), true));
  }

  std::unique_ptr<GroupIndex> NewIndex(const kst_context& context) const;

  const GroupSettings settings;
  const Helper<kst_hash_functions> hash;
  const Helper<kst_equal_functions> equal_rows;
  const Helper<kst_equal_functions> equal_stored;
};

class ComposedGroups final : public GroupIndex {
 public:
  explicit ComposedGroups(const ComposedGrouping& kernel)
      : kernel_(&kernel),
        numbers_(Hasher::For(this, /*collide=*/false), kernel.settings.collide),
        keys_(kernel.settings) {}

  void Assign(const kst_context& context, const kst_batch& keys, kst_assignment& out) override {
    const Scope scope(context, "keyseat group");
    const DeviceArray<uint64_t> hashes = Hash(context, keys);
    numbers_.Assign(
        context, keys, {hashes.data(), EveryRow()},
        [&](const Lookups& lookups) { Compare(context, keys, lookups, hashes.data()); }, out);
    keys_.Append(context, keys, out);
  }

 private:
  DeviceArray<uint64_t> Hash(const kst_context& context, const kst_batch& keys) const {
    if (kernel_->settings.collide) return DeviceArray<uint64_t>::Zeros(context, keys.n_rows);
    DeviceArray<uint64_t> hashes(context, keys.n_rows);
    kernel_->hash.Call(&kst_hash_functions::hash, context, keys.n_rows, &keys, hashes.data());
    return hashes;
  }

  void Compare(const kst_context& context, const kst_batch& keys, const Lookups& lookups,
               uint64_t* hashes) const {
    const uint64_t n = keys.n_rows;
    const DeviceArray<uint32_t> selections(context, 2 * n);
    const DeviceArray<uint8_t> bits(context, 2 * BitmapBytes(n));
    const Comparisons comparisons = {selections.data(), selections.data() + n, bits.data(),
                                     bits.data() + BitmapBytes(n)};
    Launch(context, n, ComposedPair, lookups, keys.selection, comparisons);
    kst_batch others = keys;
    others.selection = comparisons.rows;
    kernel_->equal_rows.Call(&kst_equal_functions::equal, context, n, &keys, &others,
                             comparisons.equals_row);
    if (lookups.n_groups != 0) {
      others = BatchOf(keys_.columns(), keys.n_rows, comparisons.groups);
      kernel_->equal_stored.Call(&kst_equal_functions::equal, context, n, &keys, &others,
                                 comparisons.equals_group);
    }
    Launch(context, n, ComposedCheck, lookups, comparisons, hashes);
  }

  const ComposedGrouping* kernel_;
  WordNumbers<uint64_t> numbers_;
  GroupKeys keys_;
};

std::unique_ptr<GroupIndex> ComposedGrouping::NewIndex(const kst_context& /*context*/) const {
  return std::make_unique<ComposedGroups>(*this);
}

}  // namespace

void AddComposedGrouping(PluginBuilder& plugin) {
  plugin.Add<GroupOperation<ComposedGrouping>>(GroupSpec("group_composed", "(any?...)", -1));
}

}  // namespace keyseat::cuda
