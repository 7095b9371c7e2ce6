// The built-in aggregate functions, and the types of their results and partial states.
#ifndef KEYSEAT_PLUGINS_COMMON_AGGREGATE_TYPES_H_
#define KEYSEAT_PLUGINS_COMMON_AGGREGATE_TYPES_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "keyseat/kernel/binding.hpp"
#include "keyseat/kernel/type.hpp"
#include "keyseat/sdk/table_operation.hpp"

namespace keyseat {

enum class AggregateKind : uint8_t {
  kCount,
  kSum,
  kAvg,
  kMin,
  kMax,
  kAnyValue,
  kVariance,
  kDeviation
};

// The base of an "aggregate" kernel. It declines arguments for which the function is not defined.
class AggregateTypes {
 public:
  explicit AggregateTypes(const Binding& binding) {
    constexpr auto kNames = std::to_array<std::string_view>(
        {"count", "sum", "avg", "min", "max", "any_value", "var_samp", "stddev_samp"});
    const std::string name(binding.option("function").value_or(""));
    const auto* found = std::ranges::find(kNames, name);
    if (found == kNames.end()) PassOver("it has no function " + name);
    kind_ = static_cast<AggregateKind>(found - kNames.begin());
    const TypeList arguments = binding.columns();
    if (arguments.size() > 1 || (arguments.empty() && kind_ != AggregateKind::kCount)) {
      Decline(name + " takes one argument");
    }
    if (!arguments.empty()) argument_ = arguments[0];
    if (kind_ == AggregateKind::kCount) {
      result_ = partial_ = Plain(KST_TYPE_INT, sizeof(int64_t));
    } else if (is_choice()) {
      ChooseValue(name);
    } else {
      AddUp(name);
    }
  }

  AggregateKind kind() const { return kind_; }
  // Whether the result is one of the values.
  bool is_choice() const {
    return kind_ >= AggregateKind::kMin && kind_ <= AggregateKind::kAnyValue;
  }
  // Null for count(*).
  const kst_type* argument() const { return argument_; }
  const kst_type& result_type() const { return result_; }
  const kst_type& partial_type() const { return partial_; }

  // The bytes of an exact total in a partial state.
  static constexpr int32_t TotalWidth(int32_t argument_width) {
    return std::max(argument_width, 8) + 8;
  }

 private:
  static kst_type Plain(kst_type_id id, int32_t width, uint32_t flags = 0) {
    kst_type type = {};
    type.struct_size = sizeof type;
    type.id = id;
    type.width = width;
    type.flags = flags;
    return type;
  }

  void ChooseValue(const std::string& name) {
    if (argument_->id != KST_TYPE_BOOL && !IsBytes(*argument_) &&
        (!IsFixedWidth(*argument_) || argument_->id == KST_TYPE_INTERVAL)) {
      PassOver("the library computes " + name + " of this type");
    }
    result_ = *argument_;
    result_.flags |= KST_NULLABLE;
    partial_ = result_;
  }

  void AddUp(const std::string& name) {
    const kst_type& type = *argument_;
    const bool is_float = type.id == KST_TYPE_FLOAT;
    const bool is_sum = kind_ == AggregateKind::kSum;
    if (!IsInteger(type) && !is_float && type.id != KST_TYPE_DECIMAL &&
        !(is_sum && type.id == KST_TYPE_DURATION)) {
      Decline(name + (is_sum ? " takes numbers or durations" : " takes numbers"));
    }
    const kst_type real = Plain(KST_TYPE_FLOAT, sizeof(double));
    const kst_type total = is_float ? real : Plain(KST_TYPE_FIXED_BINARY, TotalWidth(type.width));
    result_ = is_sum && !is_float ? ExactSumOf(type) : real;
    result_.flags = KST_NULLABLE;
    if (is_sum) {
      partial_ = total;
      partial_.flags = KST_NULLABLE;
      return;
    }
    if (kind_ == AggregateKind::kAvg) fields_.Add("sum", total);
    fields_.Add("count", KST_TYPE_INT, sizeof(int64_t));
    if (kind_ != AggregateKind::kAvg) {
      fields_.Add("mean", real);
      fields_.Add("m2", real);
    }
    partial_ = fields_.signature();
  }

  static kst_type ExactSumOf(const kst_type& type) {
    if (type.id == KST_TYPE_DECIMAL) {
      kst_type sum = Plain(KST_TYPE_DECIMAL, type.precision > 38 ? 32 : 16);
      sum.precision = type.precision > 38 ? 76 : 38;
      sum.scale = type.scale;
      return sum;
    }
    kst_type sum = Plain(type.id == KST_TYPE_UINT && type.width < 8 ? KST_TYPE_INT : type.id, 8);
    sum.unit = type.unit;
    return sum;
  }

  AggregateKind kind_;
  const kst_type* argument_ = nullptr;
  ResultColumns fields_;  // of a partial state that is a struct
  kst_type result_ = {};
  kst_type partial_ = {};
};

}  // namespace keyseat

#endif  // KEYSEAT_PLUGINS_COMMON_AGGREGATE_TYPES_H_
