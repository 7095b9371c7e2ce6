// The built-in aggregate functions, a row at a time.
#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "keyseat/kernel/column.hpp"
#include "keyseat/sdk/group.hpp"
#include "plugins/common/aggregate_types.h"
#include "plugins/common/gather.h"
#include "plugins/reference/equal/values.h"
#include "plugins/reference/expr/compare.h"
#include "plugins/reference/group/arena.h"
#include "plugins/reference/group/exact_total.h"
#include "plugins/reference/kernels.h"

namespace keyseat::reference {
namespace {

// Replaces an output with rows of a flat type, or of a struct of flat types.
class RowAppender {
 public:
  RowAppender(const kst_context& context, const kst_type& type, kst_output& out)
      : allocator_(*context.allocator), type_(type), out_(out) {
    ClearOutput(out);
  }

  // Adds a value given as its bytes, which for a bool are a 0 or a 1. False if it does not fit.
  bool Add(std::optional<std::string_view> value) const {
    const std::string_view bytes = value.value_or("");
    if (IsBytes(type_)) {
      if (!AddBytes(bytes)) return false;
    } else if (type_.id == KST_TYPE_BOOL) {
      AddBit(out_.values, value && bytes[0] != 0);
    } else {
      Append(out_.values, value ? bytes : std::string(type_.width, 0));
    }
    AddBit(out_.validity, value.has_value());
    out_.null_count += value ? 0 : 1;
    ++out_.length;
    return true;
  }

  void AddStruct(std::initializer_list<std::string> fields) const {
    for (size_t i = 0; i < fields.size(); ++i) {
      Append(out_.children[i].values, fields.begin()[i]);
      ++out_.children[i].length;
    }
    ++out_.length;
  }

 private:
  void Append(kst_buffer& buffer, std::string_view bytes) const {
    Reserve(allocator_, buffer, buffer.size + bytes.size());
    std::ranges::copy(bytes, static_cast<char*>(buffer.data) + buffer.size);
    buffer.size += bytes.size();
  }

  void AddBit(kst_buffer& bits, bool bit) const {
    if (out_.length % 8 == 0) Append(bits, RawBytes(uint8_t{0}));
    SetBit(static_cast<uint8_t*>(bits.data), out_.length, bit);
  }

  bool AddBytes(std::string_view bytes) const {
    const BytesLayout layout = LayoutOf(type_);
    const uint64_t end = out_.data.size + bytes.size();
    if (end > INT32_MAX && out_.length > 0) return false;
    if (layout == BytesLayout::kViews) {
      View view = {static_cast<uint32_t>(bytes.size()), 0, 0, 0};
      const bool is_inline = bytes.size() <= View::kInlineBytes;
      if (!is_inline) view.offset = out_.data.size;
      std::ranges::copy(is_inline ? bytes : bytes.substr(0, sizeof view.prefix),
                        reinterpret_cast<char*>(&view) + sizeof view.size);
      Append(out_.values, RawBytes(view));
      if (is_inline) return true;
    } else {
      const size_t width = layout == BytesLayout::kOffsets32 ? 4 : 8;
      if (out_.length == 0) Append(out_.values, std::string(width, 0));
      Append(out_.values, RawBytes(end).substr(0, width));
    }
    Append(out_.data, bytes);
    return true;
  }

  const kst_allocator& allocator_;
  const kst_type& type_;
  kst_output& out_;
};

uint32_t GroupOf(const kst_grouped_rows& rows, uint32_t i) {
  return rows.groups == nullptr ? 0 : rows.groups[i];
}

// min, max and any_value. Adding a row twice changes nothing, so a call may fail halfway.
class ChosenValues final : public AggregateStates {
 public:
  ChosenValues(const AggregateTypes& types, const kst_allocator& allocator)
      : kind_(types.kind()), type_(types.result_type()), arena_(allocator), chosen_(arena_.get()) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    for (uint32_t i = 0; i < arguments.n_rows; ++i) {
      PollNowAndThen(context, i);
      const std::optional<Cell> cell = FindCell(type_, arguments.columns[0], RowAt(arguments, i));
      if (!cell) continue;
      const auto [chosen, is_first] = chosen_.try_emplace(GroupOf(rows, i), BytesOrBit(*cell));
      if (!is_first && Beats(*cell, chosen->second)) chosen->second = BytesOrBit(*cell);
    }
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    Update(context, partials, rows);
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const RowAppender results(context, type_, out);
    for (uint32_t i = 0; i < n; ++i) {
      PollNowAndThen(context, i);
      std::optional<std::string_view> value;
      if (const auto found = chosen_.find(first + i); found != chosen_.end()) value = found->second;
      if (!results.Add(value)) return;
    }
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    Finish(context, first, n, out);
  }

 private:
  static std::string_view BytesOrBit(const Cell& cell) {
    if (cell.type->id != KST_TYPE_BOOL) return BytesOf(cell);
    return {IntegerOf(cell) != 0 ? "\1" : "", 1};
  }

  bool Beats(const Cell& cell, std::string_view chosen) const {
    if (kind_ == AggregateKind::kAnyValue) return false;
    kst_column column = {};
    column.values = chosen.data();
    const std::weak_ordering order =
        IsBytes(type_) ? BytesOf(cell) <=> chosen : CompareScalars(cell, {&type_, &column, 0});
    return kind_ == AggregateKind::kMin ? std::is_lt(order) : std::is_gt(order);
  }

  AggregateKind kind_;
  const kst_type& type_;
  Arena arena_;
  std::pmr::map<uint32_t, std::pmr::string> chosen_;  // by group
};

// Everything that count, sum, avg and the variances need to know of a set of values.
struct Summary {
  // Makes this the summary of both sets. The variance is that of Chan, Golub and LeVeque.
  void Add(const Summary& other) {
    if (other.count == 0) return;
    const long double share = static_cast<long double>(other.count) / (count + other.count);
    const long double distance = other.mean - mean;
    m2 += other.m2 + (distance * distance * count * share);
    mean += distance * share;
    count += other.count;
    exact_total.Add(other.exact_total);
    float_total += other.float_total;
  }

  uint64_t count = 0;
  ExactTotal exact_total;
  double float_total = 0;
  long double mean = 0;
  long double m2 = 0;  // NaN after a value that is not finite
};

class Summaries final : public AggregateStates {
 public:
  Summaries(const AggregateTypes& types, const kst_allocator& allocator)
      : types_(types),
        unit_(std::pow(10.0L, types.argument() == nullptr ? 0 : types.argument()->scale)),
        summaries_(allocator) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    Prepare(context, rows);
    for (uint32_t i = 0; i < arguments.n_rows; ++i) {
      summaries_[GroupOf(rows, i)].Add(OfArgument(arguments, RowAt(arguments, i)));
    }
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    Prepare(context, rows);
    for (uint32_t i = 0; i < partials.n_rows; ++i) {
      const auto state = FindCell(types_.partial_type(), partials.columns[0], RowAt(partials, i));
      if (state) summaries_[GroupOf(rows, i)].Add(OfPartial(*state));
    }
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const RowAppender results(context, types_.result_type(), out);
    for (uint32_t i = 0; i < n; ++i) {
      PollNowAndThen(context, i);
      results.Add(ResultOf(OfGroup(first + i)));
    }
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    const RowAppender partials(context, types_.partial_type(), out);
    for (uint32_t i = 0; i < n; ++i) {
      PollNowAndThen(context, i);
      const Summary summary = OfGroup(first + i);
      const std::string count = RawBytes(summary.count);
      switch (types_.kind()) {
        case AggregateKind::kCount:
          partials.Add(count);
          break;
        case AggregateKind::kSum:
          partials.Add(summary.count == 0 ? std::nullopt : std::optional(TotalOf(summary)));
          break;
        case AggregateKind::kAvg:
          partials.AddStruct({TotalOf(summary), count});
          break;
        default:
          partials.AddStruct({count, Float64(summary.mean), Float64(summary.m2)});
      }
    }
  }

 private:
  static constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

  static std::string Float64(long double number) { return RawBytes(static_cast<double>(number)); }

  bool adds_floats() const { return types_.argument()->id == KST_TYPE_FLOAT; }

  // Does all that can fail, before the first row is added.
  void Prepare(const kst_context& context, const kst_grouped_rows& rows) {
    ThrowIfCancelled(context);
    summaries_.reserve(rows.n_groups);
    while (summaries_.size() < rows.n_groups) summaries_.push_back({});
  }

  Summary OfGroup(uint32_t group) const {
    return group < summaries_.size() ? summaries_[group] : Summary();
  }

  static Summary OfTotal(const Cell& total, uint64_t count) {
    Summary summary;
    summary.count = count;
    if (total.type->id == KST_TYPE_FLOAT) {
      summary.float_total = FloatOf(total);
    } else {
      summary.exact_total = ExactTotal(total);
    }
    return summary;
  }

  Summary OfArgument(const kst_batch& arguments, uint32_t row) const {
    const kst_type* type = types_.argument();
    Summary summary;
    if (type != nullptr && IsNull(*type, arguments.columns[0], row)) return summary;
    summary.count = 1;
    if (types_.kind() == AggregateKind::kCount) return summary;
    summary = OfTotal(*FindCell(*type, arguments.columns[0], row), 1);
    summary.mean = MeanOf(summary);
    if (!std::isfinite(summary.mean)) summary.m2 = kNotANumber;
    return summary;
  }

  Summary OfPartial(const Cell& state) const {
    const auto field = [&](size_t i) {
      const kst_column& column = state.column->children[i];
      return Cell{state.type->children[i], &column, PositionOf(column, state.position)};
    };
    // A sum needs only to know that there was a value.
    if (types_.kind() == AggregateKind::kSum) return OfTotal(state, 1);
    if (types_.kind() == AggregateKind::kAvg) return OfTotal(field(0), IntegerOf(field(1)));
    Summary summary;
    summary.count = IntegerOf(types_.kind() == AggregateKind::kCount ? state : field(0));
    if (types_.kind() == AggregateKind::kCount) return summary;
    summary.mean = FloatOf(field(1));
    summary.m2 = std::isfinite(summary.mean) ? FloatOf(field(2)) : kNotANumber;
    return summary;
  }

  double MeanOf(const Summary& summary) const {
    if (adds_floats()) return summary.float_total / summary.count;
    return static_cast<double>(summary.exact_total.Approximate() / (unit_ * summary.count));
  }

  // As in a partial state.
  std::string TotalOf(const Summary& summary) const {
    if (adds_floats()) return RawBytes(summary.float_total);
    return summary.exact_total.LowBytes(AggregateTypes::TotalWidth(types_.argument()->width));
  }

  std::optional<std::string> ResultOf(const Summary& summary) const {
    const AggregateKind kind = types_.kind();
    if (kind == AggregateKind::kCount) return RawBytes(summary.count);
    if (summary.count == 0) return std::nullopt;
    if (kind == AggregateKind::kSum) return SumOf(summary);
    if (kind == AggregateKind::kAvg) return RawBytes(MeanOf(summary));
    if (summary.count == 1) return std::nullopt;
    const double variance = static_cast<double>(summary.m2) / (summary.count - 1);
    return RawBytes(kind == AggregateKind::kVariance ? variance : std::sqrt(variance));
  }

  std::string SumOf(const Summary& summary) const {
    if (adds_floats()) return RawBytes(summary.float_total);
    const kst_type& type = types_.result_type();
    if (summary.exact_total.Fits(type)) return summary.exact_total.LowBytes(type.width);
    throw Error(KST_INVALID,
                "overflow: a sum does not fit in " +
                    (type.id == KST_TYPE_DECIMAL ? std::to_string(type.precision) + " digits"
                                                 : std::string("64 bits")));
  }

  const AggregateTypes& types_;
  long double unit_;           // the stored number that stands for 1
  Buffer<Summary> summaries_;  // by group
};

class AggregateAny : public AggregateTypes {
 public:
  using AggregateTypes::AggregateTypes;

  std::unique_ptr<AggregateStates> NewStates(const kst_context& context) const {
    if (is_choice()) return std::make_unique<ChosenValues>(*this, *context.allocator);
    return std::make_unique<Summaries>(*this, *context.allocator);
  }
};

}  // namespace

void AddAggregateKernel(PluginBuilder& plugin) {
  plugin.Add<AggregateOperation<AggregateAny>>(Fallback("aggregate", "(any?...)", "function"));
  plugin.Add<AggregateOperation<AggregateAny>>(Fallback("count_rows", "()", "function"));
}

}  // namespace keyseat::reference
