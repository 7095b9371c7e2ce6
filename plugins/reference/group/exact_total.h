// A sum of integers or decimals that cannot overflow.
#ifndef KEYSEAT_PLUGINS_REFERENCE_GROUP_EXACT_TOTAL_H_
#define KEYSEAT_PLUGINS_REFERENCE_GROUP_EXACT_TOTAL_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "plugins/reference/equal/values.h"

namespace keyseat::reference {

// A two's complement number of 320 bits, which holds the sum of 2^63 values of 256 bits.
class ExactTotal {
 public:
  ExactTotal() = default;
  // Of an integer, a decimal, a duration, or the total in a partial state.
  explicit ExactTotal(const Cell& cell) {
    const std::string_view bytes = BytesOf(cell);
    if (cell.type->id != KST_TYPE_UINT && (bytes.back() & 0x80) != 0) limbs_.fill(UINT64_MAX);
    std::memcpy(limbs_.data(), bytes.data(), bytes.size());
  }

  void Add(const ExactTotal& other) {
    Uint128 carry = 0;
    for (size_t i = 0; i < limbs_.size(); ++i, carry >>= 64) {
      carry += Uint128{limbs_[i]} + other.limbs_[i];
      limbs_[i] = static_cast<uint64_t>(carry);
    }
  }

  std::string LowBytes(size_t n) const { return {reinterpret_cast<const char*>(limbs_.data()), n}; }

  // `type` is a decimal, or a signed or unsigned count of 8 bytes.
  bool Fits(const kst_type& type) const {
    if (type.id == KST_TYPE_DECIMAL) {
      const Wide magnitude = Magnitude();
      Limbs rest;
      std::copy_n(magnitude.begin(), rest.size(), rest.begin());
      for (int32_t i = 0; i < type.precision; ++i) DivideByTen(rest);
      return magnitude.back() == 0 && rest == Limbs{};
    }
    const bool has_sign = type.id != KST_TYPE_UINT && limbs_[0] >> 63 != 0;
    return std::all_of(limbs_.begin() + 1, limbs_.end(),
                       [&](uint64_t limb) { return limb == (has_sign ? UINT64_MAX : 0); });
  }

  long double Approximate() const {
    const Wide magnitude = Magnitude();
    long double value = 0;
    for (size_t i = magnitude.size(); i-- > 0;) value = (value * 0x1p64L) + magnitude[i];
    return is_negative() ? -value : value;
  }

 private:
  using Wide = std::array<uint64_t, 5>;  // least significant first

  bool is_negative() const { return limbs_.back() >> 63 != 0; }

  Wide Magnitude() const {
    Wide magnitude = limbs_;
    if (is_negative()) Negate(magnitude);
    return magnitude;
  }

  Wide limbs_ = {};
};

}  // namespace keyseat::reference

#endif  // KEYSEAT_PLUGINS_REFERENCE_GROUP_EXACT_TOTAL_H_
