// Encodes values so that two are equal exactly if their bytes are.
#ifndef KEYSEAT_PLUGINS_REFERENCE_EQUAL_ENCODING_H_
#define KEYSEAT_PLUGINS_REFERENCE_EQUAL_ENCODING_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "keyseat/kernel/memory.hpp"
#include "plugins/common/types.h"
#include "plugins/reference/equal/values.h"

namespace keyseat::reference {

// A value is a letter and then what that letter calls for, so no encoding is the start of another.
inline constexpr std::string_view kEncodedNull = "0";

inline void Write(std::string_view bytes, Buffer<char>& out) {
  out.resize(out.size() + bytes.size());
  std::ranges::copy(bytes, out.end() - bytes.size());
}

template <class T>
void Write(char letter, T number, Buffer<char>& out) {
  out.push_back(letter);
  Write({reinterpret_cast<const char*>(&number), sizeof number}, out);
}

inline void EncodeNumber(const Cell& cell, Buffer<char>& out) {
  const std::optional<Decimal> exact = ExactNumberOf(cell);
  if (!exact) {
    const double number = FloatOf(cell);
    Write('f', std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : number, out);
    return;
  }
  Write(exact->negative ? '-' : '+', exact->exponent, out);
  size_t n_limbs = exact->magnitude.size();
  while (n_limbs > 0 && exact->magnitude[n_limbs - 1] == 0) --n_limbs;
  out.push_back(static_cast<char>(n_limbs));
  Write({reinterpret_cast<const char*>(exact->magnitude.data()), n_limbs * sizeof(uint64_t)}, out);
}

inline void Encode(const kst_type& declared, const kst_column& column, int64_t row,
                   Buffer<char>& out) {
  const std::optional<Cell> cell = FindCell(declared, column, row);
  if (!cell) return Write(kEncodedNull, out);
  const kst_type& type = *cell->type;
  if (type.id == KST_TYPE_BOOL) {
    out.push_back(IntegerOf(*cell) != 0 ? 'y' : 'n');
  } else if (type.id <= KST_TYPE_DECIMAL) {
    EncodeNumber(*cell, out);
  } else if (type.id <= KST_TYPE_DURATION) {
    Write('t', NanosecondsOf(*cell), out);
  } else if (type.id == KST_TYPE_STRUCT) {
    out.push_back('{');
    for (size_t f = 0; f < type.n_children; ++f) {
      Encode(*type.children[f], cell->column->children[f], cell->position, out);
    }
  } else if (IsList(type)) {
    const Elements elements = ElementsOf(*cell);
    Write('[', elements.size, out);
    for (int64_t i = 0; i < elements.size; ++i) {
      Encode(*type.children[0], cell->column->children[0], elements.first + i, out);
    }
  } else {
    Write('"', BytesOf(*cell).size(), out);
    Write(BytesOf(*cell), out);
  }
}

}  // namespace keyseat::reference

#endif  // KEYSEAT_PLUGINS_REFERENCE_EQUAL_ENCODING_H_
