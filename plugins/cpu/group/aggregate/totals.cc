// sum and avg. An exact total is an int64, to which rows are added unchecked while a bound shows
// that none can overflow, plus a wide part that most jobs never need.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include "plugins/common/types.h"
#include "plugins/cpu/group/aggregate/functions.h"
#include "plugins/cpu/group/aggregate/grouped_block.h"
#include "plugins/cpu/group/aggregate/state_array.h"

namespace keyseat::cpu::aggregate {
namespace {

// 192 bits, laid out as in a partial state.
struct WideTotal {
  static WideTotal Of(Int128 number) {
    const auto middle = static_cast<int64_t>(number >> 64);
    return {static_cast<uint64_t>(number), static_cast<uint64_t>(middle),
            static_cast<uint64_t>(middle >> 63)};
  }

  Int128 low_bits() const { return static_cast<Int128>((Uint128{middle} << 64) | low); }
  bool fits_128_bits() const { return high == Of(low_bits()).high; }
  bool is_zero() const { return (low | middle | high) == 0; }

  void Add(const WideTotal& other) {
    Uint128 sum = 0;
    const bool carry = __builtin_add_overflow(static_cast<Uint128>(low_bits()),
                                              static_cast<Uint128>(other.low_bits()), &sum);
    *this = {static_cast<uint64_t>(sum), static_cast<uint64_t>(sum >> 64),
             high + other.high + (carry ? 1 : 0)};
  }

  long double Approximate() const {
    if (fits_128_bits()) return static_cast<long double>(low_bits());
    return (static_cast<long double>(static_cast<int64_t>(high)) * 0x1p128L) +
           static_cast<long double>(static_cast<Uint128>(low_bits()));
  }

  uint64_t low;
  uint64_t middle;
  uint64_t high;
};

template <class T>
struct SumState {
  T total;
};

template <class T>
struct MeanState {
  T total;
  uint64_t count;
};

// Up to this many groups, having the wide parts at hand costs less than reading each batch twice.
constexpr uint32_t kAlwaysWide = 1024;

template <class State>
class Totals final : public AggregateStates {
 public:
  Totals(const Kernel& kernel, const kst_allocator& allocator)
      : kernel_(kernel), states_(allocator), filled_(allocator), wide_(allocator) {}

  void Update(const kst_context& /*context*/, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    Add(*kernel_.argument(), arguments.columns[0], nullptr, arguments, rows);
  }

  void Merge(const kst_context& /*context*/, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    if constexpr (kIsMean) {
      const kst_column counts = FieldOf(partials.columns[0], 1);
      Add(total_type(), FieldOf(partials.columns[0], 0), &counts, partials, rows);
    } else {
      Add(total_type(), partials.columns[0], nullptr, partials, rows);
    }
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const kst_type& type = kernel_.result_type();
    if constexpr (kIsMean) {
      WriteMeans(context, first, n, out);
    } else {
      WriteTotals(context, first, n, type, out);
      filled_.WriteNullsOf(context, first, out);
    }
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    if constexpr (kIsMean) {
      StartStruct(n, out);
      WriteTotals(context, first, n, total_type(), out.children[0]);
      uint8_t* counts = StartColumn(context, n, sizeof(int64_t), out.children[1]);
      states_.ForRange(first, n,
                       [=](const State& state, size_t i) { Store(counts, i, state.count); });
    } else {
      WriteTotals(context, first, n, total_type(), out);
      filled_.WriteNullsOf(context, first, out);
    }
  }

 private:
  using T = decltype(State::total);
  static constexpr bool kIsMean = std::is_same_v<State, MeanState<T>>;
  static constexpr bool kIsExact = std::is_integral_v<T>;
  static constexpr Uint128 kLargest = INT64_MAX;

  // Of a total in a partial state.
  const kst_type& total_type() const {
    return kIsMean ? *kernel_.partial_type().children[0] : kernel_.partial_type();
  }

  // `counts` has the number of values that each row stands for, or is null for one each.
  void Add(const kst_type& type, const kst_column& column, const kst_column* counts,
           const kst_batch& batch, const kst_grouped_rows& rows) {
    // Everything that can fail comes before the first row is added.
    states_.GrowTo(rows.n_groups);
    if constexpr (!kIsMean) filled_.GrowTo(rows.n_groups);
    if (kIsExact && wide_.size() < states_.size() &&
        (states_.size() <= kAlwaysWide || MayOverflow(type, column, batch, rows))) {
      wide_.GrowTo(states_.size());
    }
    ForEachBlock(kernel_.loops, batch, rows, [&](GroupedBlock& block) {
      PerRow<T> scratch;
      const void* values = nullptr;
      if constexpr (kIsExact) {
        values = block.ReadIntegers(type, column, scratch);
        if (!MakeRoom(BoundOf(type, values, block.size()), block.size())) {
          AddWide(type, column, block);
          scratch.fill(0);
          values = scratch.data();
        }
      } else {
        values = block.ReadFloats(type, column, scratch);
      }
      if (counts == nullptr) {
        AddValues(block, block.DropNulls(column, values, scratch.data()));
      } else {
        PerRow<int64_t> count_scratch;
        AddRows(block.groups(), block.size(), values,
                block.ReadIntegers(*kernel_.partial_type().children[1], *counts, count_scratch));
      }
    });
  }

  void AddValues(const GroupedBlock& block, const void* values) {
    if constexpr (!kIsMean) filled_.Add(block.groups(), block.size());
    const CombinedRows combined(block);
    if (combined.empty()) return AddRows(block.groups(), block.size(), values, nullptr);
    CombinedRows::Values<T> totals;
    if constexpr (kIsExact) {
      totals = combined.Reduce(kernel_.loops.integer_sum, values);
    } else {
      totals = combined.Reduce(kernel_.loops.real_sum, values);
    }
    AddRows(combined.groups(), combined.size(), totals.data(),
            kIsMean ? combined.Count().data() : nullptr);
  }

  void AddRows(const uint32_t* groups, uint32_t n, const void* values, const void* counts) {
    const auto add = [&](auto count_at) {
      states_.Scatter(groups, n, [=](State& state, size_t i) {
        state.total += Load<T>(values, i);
        if constexpr (kIsMean) state.count += count_at(i);
      });
    };
    if (kIsMean && counts != nullptr)
      return add([=](size_t i) { return Load<uint64_t>(counts, i); });
    add([](size_t /*i*/) { return 1; });
  }

  // At least the sum of the magnitudes of what ReadIntegers returned. Garbage under a null can only
  // raise it.
  Uint128 BoundOf(const kst_type& type, const void* values, uint32_t n) const {
    if (type.width < 8) return Uint128{n} << (8 * type.width);
    if (values == nullptr) return kLargest + 1;
    const uint64_t bound = kernel_.loops.bound(values, n);
    // A uint64 of 2^63 or more reads as a negative number.
    if (type.id == KST_TYPE_UINT && kernel_.loops.least.all(values, n) < 0) return kLargest + 1;
    return Uint128{n} * bound;
  }

  bool MayOverflow(const kst_type& type, const kst_column& column, const kst_batch& batch,
                   const kst_grouped_rows& rows) const {
    if (type.width < 8) return bound_ + BoundOf(type, nullptr, batch.n_rows) > kLargest;
    Uint128 bound = bound_;
    ForEachBlock(kernel_.loops, batch, rows, [&](const GroupedBlock& block) {
      PerRow<int64_t> scratch;
      bound += BoundOf(type, block.ReadIntegers(type, column, scratch), block.size());
    });
    return bound > kLargest;
  }

  // Whether a block's values can be added to the int64s. It may first empty those into the wide
  // parts, but no more often than the rows pay for.
  bool MakeRoom(Uint128 needed, uint32_t n_rows) {
    rows_since_emptied_ += n_rows;
    if (bound_ + needed > kLargest) {
      if (needed > kLargest || rows_since_emptied_ < states_.size()) return false;
      for (uint32_t g = 0; g < states_.size(); ++g) {
        wide_[g].Add(WideTotal::Of(std::exchange(states_[g].total, 0)));
      }
      bound_ = rows_since_emptied_ = 0;
    }
    bound_ += static_cast<uint64_t>(needed);
    return true;
  }

  void AddWide(const kst_type& type, const kst_column& column, const GroupedBlock& block) {
    const auto add = [&]<class Value>() {
      block.ForEachValue(column, [&](uint32_t group, int64_t at) {
        if constexpr (std::is_same_v<Value, WideTotal>) {
          wide_[group].Add(Load<Value>(column.values, at));
        } else {
          wide_[group].Add(WideTotal::Of(Load<Value>(column.values, at)));
        }
      });
    };
    if (type.width == sizeof(WideTotal)) return add.template operator()<WideTotal>();
    if (type.width == sizeof(Int128)) return add.template operator()<Int128>();
    WithInteger(type, add);
  }

  // Calls visit(whole total, i) for those of the n groups from `first` that have a wide part.
  template <class Visit>
  void ForWideTotals(uint32_t first, uint32_t n, const Visit& visit) {
    if (first >= wide_.size()) return;
    wide_.ForRange(first, std::min(n, wide_.size() - first), [&](WideTotal total, size_t i) {
      if (total.is_zero()) return;
      total.Add(WideTotal::Of(states_[first + i].total));
      visit(total, i);
    });
  }

  // As results or as partial states. An int64 alone fits either.
  void WriteTotals(const kst_context& context, uint32_t first, uint32_t n, const kst_type& type,
                   kst_output& out) {
    uint8_t* values = StartColumn(context, n, type.width, out);
    const auto write = [&](auto convert) {
      states_.ForRange(
          first, n, [=](const State& state, size_t i) { Store(values, i, convert(state.total)); });
    };
    if (type.width == sizeof(T)) write([](T total) { return total; });
    if constexpr (kIsExact) {
      if (type.width == sizeof(Int128)) write([](T total) { return Int128{total}; });
      if (type.width == sizeof(WideTotal)) write([](T total) { return WideTotal::Of(total); });
      const bool is_result = type.id != KST_TYPE_FIXED_BINARY;
      const CountRange range = is_result ? CountRange::Of(type) : CountRange();
      ForWideTotals(first, n, [&](const WideTotal& total, size_t i) {
        if (is_result && !(total.fits_128_bits() && range.Has(total.low_bits()))) {
          throw Error(KST_INVALID, std::string("overflow: a sum does not fit in ") +
                                       (type.id == KST_TYPE_DECIMAL ? "38 digits" : "64 bits"));
        }
        std::memcpy(values + (i * type.width), &total, type.width);
      });
    }
  }

  void WriteMeans(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) {
    uint8_t* means = StartColumn(context, n, sizeof(double), out);
    const int32_t scale = kernel_.argument()->scale;
    const long double unit = std::pow(10.0L, scale);
    // Below 2^53 both sides of the division are exact, so that a double rounds only once.
    const double exact_unit = scale >= 0 && scale <= kDigits64 ? static_cast<double>(unit) : 0x1p53;
    const NullWriter nulls(context, out);
    states_.ForRange(first, n, [=](const State& state, size_t i) {
      if (state.count == 0) nulls.SetNull(i);
      const auto count = std::max<int64_t>(static_cast<int64_t>(state.count), 1);
      const auto total = static_cast<double>(state.total);
      const double divisor = exact_unit * static_cast<double>(count);
      const bool is_exact = !kIsExact || std::max(std::abs(total), divisor) < 0x1p53;
      Store(means, i,
            is_exact ? total / divisor : static_cast<double>(state.total / (unit * count)));
    });
    if constexpr (kIsExact) {
      ForWideTotals(first, n, [&](const WideTotal& total, size_t i) {
        Store(means, i,
              static_cast<double>(total.Approximate() / (unit * states_[first + i].count)));
      });
    }
  }

  const Kernel& kernel_;
  StateArray<State> states_;
  FilledGroups filled_;         // of a sum
  StateArray<WideTotal> wide_;  // may be shorter than `states_`
  uint64_t bound_ = 0;          // of the magnitude of every int64
  uint64_t rows_since_emptied_ = 0;
};

template <class T>
std::unique_ptr<AggregateStates> NewTotalsOf(const Kernel& kernel, const kst_allocator& allocator) {
  if (kernel.kind() == AggregateKind::kSum) {
    return std::make_unique<Totals<SumState<T>>>(kernel, allocator);
  }
  return std::make_unique<Totals<MeanState<T>>>(kernel, allocator);
}

}  // namespace

std::unique_ptr<AggregateStates> NewTotals(const Kernel& kernel, const kst_allocator& allocator) {
  return kernel.argument()->id == KST_TYPE_FLOAT ? NewTotalsOf<double>(kernel, allocator)
                                                 : NewTotalsOf<int64_t>(kernel, allocator);
}

}  // namespace keyseat::cpu::aggregate
