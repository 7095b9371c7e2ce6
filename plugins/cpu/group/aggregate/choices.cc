// min, max and any_value of bools, numbers and times.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "plugins/cpu/group/aggregate/functions.h"
#include "plugins/cpu/group/aggregate/grouped_block.h"
#include "plugins/cpu/group/aggregate/state_array.h"

namespace keyseat::cpu::aggregate {
namespace {

// Packs a column that has a byte for each row, in place.
void PackBools(kst_output& out) {
  auto* bytes = static_cast<uint8_t*>(out.values.data);
  WriteBits(out.length, bytes, [=](size_t i) { return (bytes[i] & 1) != 0; });
  out.values.size = BitmapBytes(out.length);
}

// Keeps each group's least key: a signed integer in the values' order, complemented for max.
template <class Key>
class Extremes final : public ChoiceStates {
 public:
  Extremes(const Kernel& kernel, const kst_allocator& allocator)
      : loops_(kernel.loops),
        type_(*kernel.argument()),
        flip_((kernel.kind() == AggregateKind::kMax ? -1 : 0) ^
              (type_.id == KST_TYPE_UINT && type_.width == 8 ? INT64_MIN : 0)),
        keys_(allocator, static_cast<Key>((Uint128{1} << ((8 * sizeof(Key)) - 1)) - 1)),
        filled_(allocator) {}

  void Update(const kst_context& /*context*/, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    keys_.GrowTo(rows.n_groups);
    filled_.GrowTo(rows.n_groups);
    const kst_column& column = arguments.columns[0];
    ForEachBlock(loops_, arguments, rows, [&](GroupedBlock& block) {
      PerRow<int64_t> scratch;
      const void* keys = ReadKeys(block, column, scratch);
      if (keys == nullptr) return AddWide(block, column);
      keys = block.DropNulls(column, keys, scratch.data());
      filled_.Add(block.groups(), block.size());
      const CombinedRows combined(block);
      if (combined.empty()) return Lower(block.groups(), block.size(), keys);
      const auto least = combined.Reduce(loops_.least, keys);
      // The identity of an absent group would lower a wider key.
      if (kIsWide && std::count(least.begin(), least.begin() + combined.size(), INT64_MAX) != 0) {
        return Lower(block.groups(), block.size(), keys);
      }
      Lower(combined.groups(), combined.size(), least.data());
    });
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    uint8_t* values = StartColumn(context, n, std::max(type_.width, 1), out);
    const auto write = [&]<class T>() {
      keys_.ForRange(first, n, [=, flip = flip_](Key key, size_t i) {
        Store(values, i, ValueOf<T>(key ^ static_cast<Key>(flip)));
      });
    };
    if constexpr (kIsWide) {
      write.template operator()<Int128>();
    } else if (type_.id == KST_TYPE_BOOL) {
      write.template operator()<uint8_t>();
      PackBools(out);
    } else if (type_.id != KST_TYPE_FLOAT) {
      WithInteger(type_, write);
    } else if (type_.width == 4) {
      write.template operator()<float>();
    } else {
      write.template operator()<double>();
    }
    filled_.WriteNullsOf(context, first, out);
  }

 private:
  static constexpr bool kIsWide = sizeof(Key) > sizeof(int64_t);

  template <class T>
  static T ValueOf(Key key) {
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(std::bit_cast<double>(int64_t{key} ^ (key < 0 ? INT64_MAX : 0)));
    } else {
      return static_cast<T>(key);
    }
  }

  // Null if one needs more than 64 bits.
  const void* ReadKeys(const GroupedBlock& block, const kst_column& column,
                       PerRow<int64_t>& scratch) const {
    if (type_.id == KST_TYPE_FLOAT) {
      PerRow<double> doubles;
      loops_.double_keys(block.ReadFloats(type_, column, doubles), block.size(), flip_,
                         scratch.data());
    } else if (type_.id == KST_TYPE_BOOL) {
      block.ForAll(column, [&, bits = column.values, flip = flip_](size_t i, int64_t at) {
        scratch[i] = int64_t{GetBit(bits, at)} ^ flip;
      });
    } else {
      const void* values = block.ReadIntegers(type_, column, scratch);
      if (values == nullptr || flip_ == 0) return values;
      loops_.integer_keys(values, block.size(), flip_, scratch.data());
    }
    return scratch.data();
  }

  void Lower(const uint32_t* groups, uint32_t n, const void* keys) {
    using Common = std::conditional_t<kIsWide, Key, int64_t>;
    keys_.Scatter(groups, n, [=](Key& key, size_t i) {
      key = static_cast<Key>(std::min<Common>(key, Load<int64_t>(keys, i)));
    });
  }

  void AddWide(const GroupedBlock& block, const kst_column& column) {
    if constexpr (kIsWide) {
      block.ForEachValue(column, [&](uint32_t group, int64_t at) {
        keys_[group] = std::min(keys_[group], Load<Key>(column.values, at) ^ flip_);
        filled_.Add(group);
      });
    }
  }

  const Loops& loops_;
  const kst_type& type_;
  int64_t flip_;
  StateArray<Key> keys_;
  FilledGroups filled_;
};

// any_value: each group's first value, of kWidth bytes.
template <size_t kWidth>
class FirstValues final : public ChoiceStates {
 public:
  FirstValues(const Kernel& kernel, const kst_allocator& allocator)
      : loops_(kernel.loops),
        is_bool_(kernel.argument()->id == KST_TYPE_BOOL),
        values_(allocator),
        filled_(allocator) {}

  void Update(const kst_context& /*context*/, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    values_.GrowTo(rows.n_groups);
    filled_.GrowTo(rows.n_groups);
    const kst_column& column = arguments.columns[0];
    ForEachBlock(loops_, arguments, rows, [&](const GroupedBlock& block) {
      if (filled_.HasAll()) return;
      block.ForEachValue(column, [&](uint32_t group, int64_t at) {
        if (filled_.Has(group)) return;
        filled_.Add(group);
        values_[group] =
            is_bool_ ? Value{GetBit(column.values, at)} : Load<Value>(column.values, at);
      });
    });
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    uint8_t* values = StartColumn(context, n, kWidth, out);
    values_.ForRange(first, n, [=](const Value& value, size_t i) { Store(values, i, value); });
    if (is_bool_) PackBools(out);
    filled_.WriteNullsOf(context, first, out);
  }

 private:
  using Value = std::array<uint8_t, kWidth>;

  const Loops& loops_;
  bool is_bool_;
  StateArray<Value> values_;
  FilledGroups filled_;
};

}  // namespace

std::unique_ptr<AggregateStates> NewChoices(const Kernel& kernel, const kst_allocator& allocator) {
  const kst_type& type = *kernel.argument();
  if (kernel.kind() == AggregateKind::kAnyValue) {
    if (type.width <= 1) return std::make_unique<FirstValues<1>>(kernel, allocator);
    if (type.width == 2) return std::make_unique<FirstValues<2>>(kernel, allocator);
    if (type.width == 4) return std::make_unique<FirstValues<4>>(kernel, allocator);
    if (type.width == 8) return std::make_unique<FirstValues<8>>(kernel, allocator);
    if (type.width == 16) return std::make_unique<FirstValues<16>>(kernel, allocator);
    return std::make_unique<FirstValues<32>>(kernel, allocator);
  }
  if (type.width == 16) return std::make_unique<Extremes<Int128>>(kernel, allocator);
  if (type.width < 4 ||
      (type.width == 4 && type.id != KST_TYPE_UINT && type.id != KST_TYPE_FLOAT)) {
    return std::make_unique<Extremes<int32_t>>(kernel, allocator);
  }
  return std::make_unique<Extremes<int64_t>>(kernel, allocator);
}

}  // namespace keyseat::cpu::aggregate
