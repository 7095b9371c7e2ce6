// The meaning of equality, one value at a time. Rows are numbered as in a batch before selection.
#ifndef KEYSEAT_PLUGINS_REFERENCE_EQUAL_VALUES_H_
#define KEYSEAT_PLUGINS_REFERENCE_EQUAL_VALUES_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/type.hpp"
#include "plugins/common/types.h"

namespace keyseat::reference {

// A value that is not null, found behind any dictionaries and extension types.
struct Cell {
  const kst_type* type;
  const kst_column* column;
  int64_t position;
};

inline Int128 IntegerOf(const Cell& cell) {
  if (cell.type->id == KST_TYPE_BOOL) return GetBit(cell.column->values, cell.position) ? 1 : 0;
  return WithInteger(
      *cell.type, [&]<class T>() { return Int128{Load<T>(cell.column->values, cell.position)}; });
}

inline double HalfToDouble(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

inline double FloatOf(const Cell& cell) {
  const void* values = cell.column->values;
  if (cell.type->width == 2) return HalfToDouble(Load<uint16_t>(values, cell.position));
  if (cell.type->width == 4) return Load<float>(values, cell.position);
  return Load<double>(values, cell.position);
}

// Of a date, time, timestamp or duration.
inline Int128 NanosecondsOf(const Cell& cell) {
  Int128 value = IntegerOf(cell);
  if (cell.type->id == KST_TYPE_DATE) {
    return value * 1'000'000 * (cell.type->width == 4 ? 86'400'000 : 1);
  }
  for (int digits = cell.type->unit; digits < KST_NANOSECONDS; ++digits) value *= 10;
  return value;
}

// Of text, binary or an interval.
inline std::string_view BytesOf(const Cell& cell) {
  if (IsBytes(*cell.type)) return BytesAt(LayoutOf(*cell.type), *cell.column, cell.position);
  return {static_cast<const char*>(cell.column->values) + (cell.position * cell.type->width),
          static_cast<size_t>(cell.type->width)};
}

using Limbs = std::array<uint64_t, 4>;  // least significant first

// The number sign × magnitude × 10^exponent, in its one form that has no trailing zeros.
struct Decimal {
  bool operator==(const Decimal&) const = default;

  bool negative = false;
  Limbs magnitude = {};
  int64_t exponent = 0;
};

inline void Negate(std::span<uint64_t> limbs) {
  bool carry = true;
  for (uint64_t& limb : limbs) {
    limb = ~limb + (carry ? 1 : 0);
    carry = carry && limb == 0;
  }
}

// Returns the remainder.
inline int DivideByTen(Limbs& limbs) {
  Uint128 remainder = 0;
  for (size_t i = limbs.size(); i-- > 0;) {
    const Uint128 dividend = (remainder << 64) | limbs[i];
    limbs[i] = static_cast<uint64_t>(dividend / 10);
    remainder = dividend % 10;
  }
  return static_cast<int>(remainder);
}

// The number in `bytes`, in two's complement, times 10^exponent.
inline Decimal MakeDecimal(std::string_view bytes, int64_t exponent) {
  Decimal decimal;
  decimal.negative = (bytes.back() & 0x80) != 0;
  decimal.magnitude.fill(decimal.negative ? ~uint64_t{0} : 0);
  std::memcpy(decimal.magnitude.data(), bytes.data(), bytes.size());
  if (decimal.negative) Negate(decimal.magnitude);
  if (decimal.magnitude == Limbs{}) return decimal;
  decimal.exponent = exponent;
  for (Limbs rest = decimal.magnitude; DivideByTen(rest) == 0; ++decimal.exponent) {
    decimal.magnitude = rest;
  }
  return decimal;
}

inline Decimal DecimalOf(const Cell& cell) {
  return MakeDecimal(BytesOf(cell), -int64_t{cell.type->scale});
}

// Of an integer, a decimal or a float. Nothing for a float that no 64-bit integer equals.
inline std::optional<Decimal> ExactNumberOf(const Cell& cell) {
  if (cell.type->id == KST_TYPE_DECIMAL) return DecimalOf(cell);
  Int128 integer = 0;
  if (cell.type->id == KST_TYPE_FLOAT) {
    const double number = FloatOf(cell);
    if (std::floor(number) != number || number < -0x1p63 || number >= 0x1p64) return std::nullopt;
    integer = static_cast<Int128>(number);
  } else {
    integer = IntegerOf(cell);
  }
  return MakeDecimal({reinterpret_cast<const char*>(&integer), sizeof integer}, 0);
}

// The rows of a list's child that it holds.
struct Elements {
  int64_t first;
  int64_t size;
};

inline Elements ElementsOf(const Cell& cell) {
  const kst_type_id id = cell.type->id;
  if (id == KST_TYPE_FIXED_LIST) {
    return {cell.position * cell.type->list_size, cell.type->list_size};
  }
  const bool large = id == KST_TYPE_LARGE_LIST || id == KST_TYPE_LARGE_LIST_VIEW;
  const auto load = [&](const void* array, int64_t index) -> int64_t {
    return large ? Load<int64_t>(array, index) : Load<int32_t>(array, index);
  };
  const int64_t first = load(cell.column->values, cell.position);
  if (id == KST_TYPE_LIST_VIEW || id == KST_TYPE_LARGE_LIST_VIEW) {
    return {first, load(cell.column->data, cell.position)};
  }
  return {first, load(cell.column->values, cell.position + 1) - first};
}

// Nothing if the row is null, or is the code of a dictionary's null.
inline std::optional<Cell> FindCell(const kst_type& type, const kst_column& column, int64_t row) {
  const kst_type& storage = Storage(type);
  const int64_t position = PositionOf(column, row);
  if (storage.id == KST_TYPE_NULL || !IsValidAt(column, position)) return std::nullopt;
  if (storage.id != KST_TYPE_DICTIONARY) return Cell{&storage, &column, position};
  const auto code = static_cast<int64_t>(IntegerOf({storage.children[0], &column, position}));
  return FindCell(*storage.children[1], column.children[0], code);
}

// Which of its runs a cell of a run-end encoded column is in.
inline int64_t RunOf(const Cell& cell) {
  const kst_column& ends = cell.column->children[0];
  int64_t run = 0;
  for (int64_t past = ends.length; run < past;) {
    const int64_t middle = run + ((past - run) / 2);
    if (IntegerOf({cell.type->children[0], &ends, ends.offset + middle}) <= cell.position) {
      run = middle + 1;
    } else {
      past = middle;
    }
  }
  return run;
}

// The child that holds the value of a union's cell, and its row there.
inline std::pair<size_t, int64_t> MemberOf(const Cell& cell) {
  const auto& [type, column, position] = cell;
  const int8_t* codes = type->union_codes;
  return {
      std::find(codes, codes + type->n_children, Load<int8_t>(column->values, position)) - codes,
      type->id == KST_TYPE_DENSE_UNION ? Load<int32_t>(column->data, position) : position};
}

// Unlike FindCell, it also follows unions and runs, whose validity is that of a child.
inline bool IsNull(const kst_type& declared, const kst_column& given, int64_t row) {
  const std::optional<Cell> cell = FindCell(declared, given, row);
  if (!cell) return true;
  const auto& [type, column, position] = *cell;
  if (type->id == KST_TYPE_RUN_END)
    return IsNull(*type->children[1], column->children[1], RunOf(*cell));
  if (type->id != KST_TYPE_SPARSE_UNION && type->id != KST_TYPE_DENSE_UNION) return false;
  const auto [child, child_row] = MemberOf(*cell);
  return IsNull(*type->children[child], column->children[child], child_row);
}

inline bool ScalarsEqual(const Cell& left, const Cell& right) {
  if (IsInteger(*left.type) != IsInteger(*right.type)) {
    return ExactNumberOf(left) == ExactNumberOf(right);
  }
  switch (left.type->id) {
    case KST_TYPE_BOOL:
    case KST_TYPE_INT:
    case KST_TYPE_UINT:
      return IntegerOf(left) == IntegerOf(right);
    case KST_TYPE_FLOAT:
      return FloatOf(left) == FloatOf(right) ||
             (std::isnan(FloatOf(left)) && std::isnan(FloatOf(right)));
    case KST_TYPE_DECIMAL:
      return DecimalOf(left) == DecimalOf(right);
    case KST_TYPE_DATE:
    case KST_TYPE_TIME:
    case KST_TYPE_TIMESTAMP:
    case KST_TYPE_DURATION:
      return NanosecondsOf(left) == NanosecondsOf(right);
    default:
      return BytesOf(left) == BytesOf(right);
  }
}

// For any two types that compare. An extension type stands for its storage.
inline bool RowsEqual(const kst_type& left_type, const kst_column& left, int64_t left_row,
                      const kst_type& right_type, const kst_column& right, int64_t right_row,
                      bool nulls_equal) {
  const std::optional<Cell> a = FindCell(left_type, left, left_row);
  const std::optional<Cell> b = FindCell(right_type, right, right_row);
  if (!a || !b) return nulls_equal && !a && !b;
  const auto children_equal = [&](size_t child, int64_t a_row, int64_t b_row) {
    return RowsEqual(*a->type->children[child], a->column->children[child], a_row,
                     *b->type->children[child], b->column->children[child], b_row, true);
  };
  if (a->type->id == KST_TYPE_STRUCT) {
    for (size_t i = 0; i < a->type->n_children; ++i) {
      if (!children_equal(i, a->position, b->position)) return false;
    }
    return true;
  }
  if (!IsList(*a->type)) return ScalarsEqual(*a, *b);
  const Elements x = ElementsOf(*a);
  const Elements y = ElementsOf(*b);
  if (x.size != y.size) return false;
  for (int64_t i = 0; i < x.size; ++i) {
    if (!children_equal(0, x.first + i, y.first + i)) return false;
  }
  return true;
}

}  // namespace keyseat::reference

#endif  // KEYSEAT_PLUGINS_REFERENCE_EQUAL_VALUES_H_
