// The order of two values, one pair at a time.
#ifndef KEYSEAT_PLUGINS_REFERENCE_EXPR_COMPARE_H_
#define KEYSEAT_PLUGINS_REFERENCE_EXPR_COMPARE_H_

#include <cmath>
#include <compare>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <tuple>

#include "keyseat/kernel/expr.hpp"
#include "plugins/reference/equal/values.h"

namespace keyseat::reference {

// Of an integer, or of a decimal of up to 128 bits.
inline Int128 UnscaledOf(const Cell& cell) {
  return cell.type->width == 16 ? Load<Int128>(cell.column->values, cell.position)
                                : IntegerOf(cell);
}

// Of any number but a decimal256.
inline double ToDouble(const Cell& cell) {
  if (cell.type->id == KST_TYPE_FLOAT) return FloatOf(cell);
  const Int128 unscaled = UnscaledOf(cell);
  const int32_t scale = cell.type->scale;
  if (scale <= 0 || scale > kResultDigits)
    return static_cast<double>(unscaled) / std::pow(10.0, scale);
  std::string text = "e-" + std::to_string(scale);
  for (Int128 rest = unscaled; rest != 0; rest /= 10) {
    text.insert(text.begin(), static_cast<char>('0' + std::abs(static_cast<int>(rest % 10))));
  }
  return std::strtod(((unscaled < 0 ? "-0" : "0") + text).c_str(), nullptr);
}

static_assert(std::numeric_limits<long double>::digits >= 64, "must hold any 64-bit integer");

inline std::weak_ordering CompareFloats(const Cell& left, const Cell& right) {
  const auto read = [](const Cell& cell) -> long double {
    if (IsInteger(*cell.type)) return static_cast<long double>(IntegerOf(cell));
    return ToDouble(cell);
  };
  const long double a = read(left);
  const long double b = read(right);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) <=> std::isnan(b);
  if (a == b) return std::weak_ordering::equivalent;
  return a < b ? std::weak_ordering::less : std::weak_ordering::greater;
}

// The number sign × 0.digits × 10^exponent, whose digits neither start nor end with a zero.
struct Scientific {
  int sign = 0;
  int64_t exponent = 0;
  std::string digits;
};

inline Scientific ScientificOf(const Cell& cell) {
  Decimal number = *ExactNumberOf(cell);
  std::string digits;
  for (; number.magnitude != Limbs{}; ++number.exponent) {
    digits.insert(0, 1, static_cast<char>('0' + DivideByTen(number.magnitude)));
  }
  if (digits.empty()) return {};
  return {number.negative ? -1 : 1, number.exponent, digits};
}

inline std::weak_ordering CompareDecimals(const Cell& left, const Cell& right) {
  const Scientific a = ScientificOf(left);
  const Scientific b = ScientificOf(right);
  if (a.sign != b.sign) return a.sign <=> b.sign;
  const auto by_size = std::tie(a.exponent, a.digits) <=> std::tie(b.exponent, b.digits);
  return a.sign < 0 ? 0 <=> by_size : by_size;
}

// For any domain that has an order.
inline std::weak_ordering Compare(Domain domain, const Cell& a, const Cell& b) {
  switch (domain) {
    case Domain::kFloat:
      return CompareFloats(a, b);
    case Domain::kDecimal:
      return CompareDecimals(a, b);
    case Domain::kTime:
      return NanosecondsOf(a) <=> NanosecondsOf(b);
    case Domain::kBytes:
      return BytesOf(a) <=> BytesOf(b);
    default:
      return IntegerOf(a) <=> IntegerOf(b);
  }
}

inline std::tuple<int32_t, int32_t, int64_t> FieldsOfInterval(const Cell& cell) {
  const std::string_view bytes = BytesOf(cell);
  const void* fields = &bytes.front();
  return {Load<int32_t>(fields), bytes.size() >= 8 ? Load<int32_t>(fields, 1) : 0,
          bytes.size() == 16 ? Load<int64_t>(fields, 1) : 0};
}

// In sort order.
inline std::weak_ordering CompareScalars(const Cell& left, const Cell& right) {
  const auto either = [&](kst_type_id id) { return left.type->id == id || right.type->id == id; };
  if (either(KST_TYPE_FLOAT)) return Compare(Domain::kFloat, left, right);
  if (either(KST_TYPE_DECIMAL)) return Compare(Domain::kDecimal, left, right);
  switch (left.type->id) {
    case KST_TYPE_BOOL:
    case KST_TYPE_INT:
    case KST_TYPE_UINT:
      return Compare(Domain::kInteger, left, right);
    case KST_TYPE_DATE:
    case KST_TYPE_TIME:
    case KST_TYPE_TIMESTAMP:
    case KST_TYPE_DURATION:
      return Compare(Domain::kTime, left, right);
    case KST_TYPE_INTERVAL:
      return FieldsOfInterval(left) <=> FieldsOfInterval(right);
    default:
      return Compare(Domain::kBytes, left, right);
  }
}

}  // namespace keyseat::reference

#endif  // KEYSEAT_PLUGINS_REFERENCE_EXPR_COMPARE_H_
