// var_samp and stddev_samp, from each group's count, mean and sum of squared differences.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "keyseat/internal/decimal_to_double.hpp"
#include "plugins/cpu/group/aggregate/functions.h"
#include "plugins/cpu/group/aggregate/grouped_block.h"
#include "plugins/cpu/group/aggregate/state_array.h"

namespace keyseat::cpu::aggregate {
namespace {

struct Moment {
  // Welford's method.
  void Add(double value) {
    const double distance = value - mean;
    mean += distance / static_cast<double>(++count);
    m2 += distance * (value - mean);
  }

  // That of Chan, Golub and LeVeque.
  void Add(const Moment& other) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = other;
      return;
    }
    const auto before = static_cast<double>(count);
    count += other.count;
    const double share = static_cast<double>(other.count) / static_cast<double>(count);
    const double distance = other.mean - mean;
    mean += distance * share;
    m2 += other.m2 + (distance * distance * before * share);
  }

  int64_t count;
  double mean;
  double m2;
};

class Moments final : public AggregateStates {
 public:
  Moments(const Kernel& kernel, const kst_allocator& allocator)
      : kernel_(kernel), unit_(std::pow(10.0, kernel.argument()->scale)), states_(allocator) {}

  void Update(const kst_context& /*context*/, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    states_.GrowTo(rows.n_groups);
    const kst_column& column = arguments.columns[0];
    ForEachBlock(kernel_.loops, arguments, rows, [&](GroupedBlock& block) {
      PerRow<double> scratch;
      const void* values = block.DropNulls(column, Read(block, column, scratch), scratch.data());
      if (AddCombined(block, values)) return;
      states_.Scatter(block.groups(), block.size(),
                      [=](Moment& state, size_t i) { state.Add(Load<double>(values, i)); });
    });
  }

  void Merge(const kst_context& /*context*/, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    states_.GrowTo(rows.n_groups);
    const TypeList types = Children(kernel_.partial_type());
    const kst_column& column = partials.columns[0];
    ForEachBlock(kernel_.loops, partials, rows, [&](const GroupedBlock& block) {
      PerRow<int64_t> count_scratch;
      std::array<PerRow<double>, 2> scratch;
      const void* counts = block.ReadIntegers(*types[0], FieldOf(column, 0), count_scratch);
      const void* means = block.ReadFloats(*types[1], FieldOf(column, 1), scratch[0]);
      const void* m2s = block.ReadFloats(*types[2], FieldOf(column, 2), scratch[1]);
      states_.Scatter(block.groups(), block.size(), [=](Moment& state, size_t i) {
        state.Add(Moment{Load<int64_t>(counts, i), Load<double>(means, i), Load<double>(m2s, i)});
      });
    });
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    uint8_t* values = StartColumn(context, n, sizeof(double), out);
    const NullWriter nulls(context, out);
    const bool is_deviation = kernel_.kind() == AggregateKind::kDeviation;
    states_.ForRange(first, n, [=](const Moment& state, size_t i) {
      if (state.count < 2) nulls.SetNull(i);
      const double variance = state.count < 2 ? 0 : state.m2 / static_cast<double>(state.count - 1);
      Store(values, i, is_deviation ? std::sqrt(variance) : variance);
    });
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    StartStruct(n, out);
    uint8_t* counts = StartColumn(context, n, sizeof(int64_t), out.children[0]);
    uint8_t* means = StartColumn(context, n, sizeof(double), out.children[1]);
    uint8_t* m2s = StartColumn(context, n, sizeof(double), out.children[2]);
    states_.ForRange(first, n, [=](const Moment& state, size_t i) {
      Store(counts, i, state.count);
      Store(means, i, state.mean);
      Store(m2s, i, state.m2);
    });
  }

 private:
  const void* Read(const GroupedBlock& block, const kst_column& column,
                   PerRow<double>& scratch) const {
    const kst_type& type = *kernel_.argument();
    if (type.id == KST_TYPE_FLOAT) return block.ReadFloats(type, column, scratch);
    const auto read = [&]<class T>() {
      const auto at_each = [&, values = column.values](const auto& convert) {
        block.ForAll(column,
                     [&](size_t i, int64_t at) { scratch[i] = convert(Load<T>(values, at)); });
      };
      if (type.id == KST_TYPE_DECIMAL) {
        return at_each([&](Int128 unscaled) { return FromDecimal(unscaled, type.scale); });
      }
      at_each([](T number) { return static_cast<double>(number); });
    };
    if (type.width == sizeof(Int128)) {
      read.operator()<Int128>();
    } else {
      WithInteger(type, read);
    }
    return scratch.data();
  }

  double FromDecimal(Int128 unscaled, int32_t scale) const {
    const auto low = static_cast<int64_t>(unscaled);
    const double whole = unscaled == low ? static_cast<double>(low) : static_cast<double>(unscaled);
    return internal::DividesInDouble(whole, scale) ? whole / unit_
                                                   : internal::DecimalToDouble(unscaled, scale);
  }

  // Sums the rows' differences from their groups' means so far, and the squares of those, which
  // needs no division for each row. A mean is of at least one value, so at most 10 bits cancel.
  // Returns false, having added nothing, unless the rows combine and all stays finite.
  bool AddCombined(const GroupedBlock& block, const void* values) {
    const CombinedRows combined(block);
    if (combined.empty()) return false;
    const auto counts = combined.Count();
    bool has_new_groups = false;
    states_.Scatter(combined.groups(), combined.size(), [&](const Moment& state, size_t k) {
      has_new_groups |= state.count == 0 && counts[k] != 0;
    });
    // An empty group borrows one of the block's values as its mean, until the differences are made.
    if (has_new_groups) {
      states_.Scatter(block.groups(), block.size(), [=](Moment& state, size_t i) {
        if (state.count == 0) state.mean = Load<double>(values, i);
      });
    }
    PerRow<double> differences;
    states_.Scatter(block.groups(), block.size(),
                    [=, to = differences.data()](const Moment& state, size_t i) {
                      to[i] = Load<double>(values, i) - state.mean;
                    });
    CombinedRows::Values<double> origins;
    states_.Scatter(combined.groups(), combined.size(),
                    [&](const Moment& state, size_t k) { origins[k] = state.mean; });
    states_.Scatter(combined.groups(), combined.size(), [](Moment& state, size_t /*k*/) {
      if (state.count == 0) state.mean = 0;
    });
    const auto sums = combined.Reduce(kernel_.loops.real_sum, differences.data());
    for (uint32_t i = 0; i < block.size(); ++i) differences[i] *= differences[i];
    const auto squares = combined.Reduce(kernel_.loops.real_sum, differences.data());
    const auto is_finite = [](double number) { return std::isfinite(number); };
    if (!std::all_of(squares.begin(), squares.begin() + combined.size(), is_finite)) return false;
    for (uint32_t k = 0; k < combined.size(); ++k) {
      if (counts[k] == 0) continue;
      const double shift = sums[k] / static_cast<double>(counts[k]);
      states_[combined.groups()[k]].Add(
          Moment{counts[k], origins[k] + shift, std::max(squares[k] - (sums[k] * shift), 0.0)});
    }
    return true;
  }

  const Kernel& kernel_;
  double unit_;  // the stored number that stands for 1
  StateArray<Moment> states_;
};

}  // namespace

std::unique_ptr<AggregateStates> NewMoments(const Kernel& kernel, const kst_allocator& allocator) {
  return std::make_unique<Moments>(kernel, allocator);
}

}  // namespace keyseat::cpu::aggregate
