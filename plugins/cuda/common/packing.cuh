// Packs fixed-width keys, and structs and dictionaries of them, into one word, so that two keys are
// equal exactly if their words are.
//
// The build side's types set the layout. A probe value of another type is converted to the build
// side's, and its row is dropped if that type cannot hold it exactly. Floats take the wider type,
// and are float64 beside an integer.
#ifndef KEYSEAT_PLUGINS_CUDA_COMMON_PACKING_CUH_
#define KEYSEAT_PLUGINS_CUDA_COMMON_PACKING_CUH_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "keyseat/internal/mixed_kinds.hpp"
#include "keyseat/kernel/expr.hpp"
#include "plugins/cuda/common/slots.cuh"

namespace keyseat::cuda {

// The words of a batch.
template <class Word>
struct PackedKeys {
  const Word* words = nullptr;  // by position
  Positions positions = EveryRow();
  bool may_drop = false;
  // What those point into: the caller's own column, or a packed copy.
  std::optional<ColumnReader> column;
  DeviceArray<Word> packed;
  DeviceArray<uint32_t> kept_bits;
};

// Takes a count of one unit to another, where that is exact. It divides by multiplying with an
// inverse modulo 2^128, which leaves anything but a multiple of the divisor out of range.
struct Rescaling {
  Uint128 inverse;  // of the divisor's odd part
  Uint128 multiplier;
  Int128 min;  // this and the next bound the quotient
  Int128 max;
  uint32_t twos;  // in the divisor
};

// One column's or struct field's place in the word, and how its values get there.
struct PackedField {
  // From kRescale on, a value may equal no key.
  enum class Method : uint8_t { kStruct, kBit, kCopy, kFloat, kRescale, kToFloat, kToInteger };

  Method method = Method::kStruct;
  uint32_t shift = 0;
  uint32_t n_bits = 0;
  bool has_null_flag = false;  // in the bit after the value
  Rescaling rescaling = {};
  std::vector<PackedField> members;
};

using Method = PackedField::Method;

// A word as a number.
template <class Word>
using BitsOf = std::conditional_t<std::is_same_v<Word, Word128>, Uint128, Word>;

// Each of these readers sets `bits` to the value at a position, or says that it equals no key.

struct NoValue {
  template <class Bits>
  __device__ bool operator()(int64_t /*position*/, Bits& /*bits*/) const {
    return true;
  }
};

struct BitValue {
  template <class Bits>
  __device__ bool operator()(int64_t position, Bits& bits) const {
    bits = source[position];
    return true;
  }
  Bools source;
};

template <class Unit>
struct CopiedValue {
  template <class Bits>
  __device__ bool operator()(int64_t position, Bits& bits) const {
#pragma unroll 1
    for (uint32_t k = 0; k < n_units; ++k) {
      bits |= static_cast<Bits>(values[(position * n_units) + k]) << (8 * sizeof(Unit) * k);
    }
    return true;
  }
  const Unit* values;
  uint32_t n_units;
};

template <class Source, class To>
struct FloatValue {
  template <class Bits>
  __device__ bool operator()(int64_t position, Bits& bits) const {
    using Raw = std::conditional_t<sizeof(To) == sizeof(uint32_t), uint32_t, uint64_t>;
    const double value = source[position];
    if (value != 0) bits = IsNan(value) ? ~Raw{0} : std::bit_cast<Raw>(static_cast<To>(value));
    return true;
  }
  Source source;
};

// An integer, as the float64 that equals it.
template <class Source>
struct IntegerAsFloat {
  template <class Bits>
  __device__ bool operator()(int64_t position, Bits& bits) const {
    const auto integer = source[position];
    const double number = integer < 0 ? static_cast<double>(static_cast<int64_t>(integer))
                                      : static_cast<double>(static_cast<uint64_t>(integer));
    bits = std::bit_cast<uint64_t>(number);
    Int128 back = 0;
    return ToWhole(number, back) && back == integer;
  }
  Source source;
};

// A float, as the integer of up to 64 bits that equals it.
template <class Source>
struct FloatAsInteger {
  template <class Bits>
  __device__ bool operator()(int64_t position, Bits& bits) const {
    Int128 whole = 0;
    if (!ToWhole(source[position], whole) || whole < min || whole > max) return false;
    bits = static_cast<Bits>(static_cast<uint64_t>(whole) & mask);
    return true;
  }
  int64_t min;
  uint64_t max;
  uint64_t mask;
  Source source;
};

template <class Source>
struct RescaledValue {
  template <class Bits>
  __device__ bool operator()(int64_t position, Bits& bits) const {
    const Int128 value = source[position];
    if ((static_cast<uint64_t>(value) & ((uint64_t{1} << how.twos) - 1)) != 0) return false;
    const auto quotient =
        static_cast<Int128>(static_cast<Uint128>(value >> how.twos) * how.inverse);
    if (quotient < how.min || quotient > how.max) return false;
    bits = static_cast<Bits>((static_cast<Uint128>(quotient) * how.multiplier) & mask);
    return true;
  }
  Rescaling how;
  Uint128 mask;
  Source source;
};

// Where one launch puts its values.
template <class Word>
struct Target {
  BitsOf<Word>* words;
  uint32_t* kept_bits;  // null if no row can be dropped
  uint32_t shift;
  uint32_t null_shift;
  bool has_null_flag;
  bool is_first;
};

namespace lean {

template <class Word, class Value>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    WordPack(Value value, Positions positions, uint32_t n, Target<Word> target) {
  using Bits = BitsOf<Word>;
  const uint64_t i = ThreadIndex();
  bool is_kept = true;
  if (i < n) {
    const int64_t position = positions(static_cast<uint32_t>(i));
    Bits bits = 0;
    if (position >= 0) {
      is_kept = value(position, bits);
      bits <<= target.shift;
    } else if (target.has_null_flag) {
      bits = Bits{1} << target.null_shift;
    } else {
      is_kept = false;
    }
    target.words[i] = target.is_first ? bits : target.words[i] | bits;
  }
  if (target.kept_bits == nullptr) return;
  const uint32_t kept = __ballot_sync(kWholeWarp, is_kept);
  if (Lane() == 0 && kept != kWholeWarp) target.kept_bits[i / kWarpThreads] &= kept;
}

}  // namespace lean

// The kernels that convert a value to another type are compiled only for kMixed.
enum class SideTypes : uint8_t { kSame, kMixed };

// Packs one batch, a launch for each field.
template <class Word, SideTypes kSides>
class Packing {
 public:
  Packing(const kst_context& context, const kst_batch& batch) : context_(context), batch_(batch) {
    keys_.packed = DeviceArray<Word>(context, batch.n_rows);
    keys_.words = keys_.packed.data();
  }

  void Add(const PackedField& field, ColumnReader column) {
    const int32_t width = column.type().width;
    if (field.method == Method::kStruct) {
      if (is_first_ || MayBeNull(column.positions(), batch_)) Write(field, column, NoValue{});
      for (size_t m = 0; m < field.members.size(); ++m) Add(field.members[m], column.Field(m));
    } else if (field.method == Method::kBit) {
      Write(field, column, BitValue{Bools::Of(column)});
    } else if (field.method == Method::kFloat) {
      WithFloats(column, [&](auto source) { AddFloats(field, column, source); });
    } else if (field.method >= Method::kRescale) {
      if constexpr (kSides == SideTypes::kMixed) AddConverted(field, column);
    } else if (width % 8 == 0) {
      AddCopied<uint64_t>(field, column);
    } else if (width % 4 == 0) {
      AddCopied<uint32_t>(field, column);
    } else if (width % 2 == 0) {
      AddCopied<uint16_t>(field, column);
    } else {
      AddCopied<uint8_t>(field, column);
    }
  }

  PackedKeys<Word> Take() { return std::move(keys_); }

 private:
  void AddConverted(const PackedField& field, ColumnReader& column) {
    if (field.method == Method::kRescale) {
      const Uint128 mask = ~Uint128{0} >> (128 - field.n_bits);
      WithIntegers<1, sizeof(Word128)>(column, [&]<class Source>(Source source) {
        Write(field, column, RescaledValue<Source>{field.rescaling, mask, source});
      });
    } else if (field.method == Method::kToFloat) {
      AddIntegersAsFloats(field, column);
    } else {
      WithFloats(column, [&]<class Source>(Source source) {
        Write(field, column,
              FloatAsInteger<Source>{static_cast<int64_t>(field.rescaling.min),
                                     static_cast<uint64_t>(field.rescaling.max),
                                     LowBits(field.n_bits), source});
      });
    }
  }

  template <class Source>
  void AddFloats(const PackedField& field, const ColumnReader& column, Source source) {
    if constexpr (Source::kRank <= sizeof(float)) {
      if (field.n_bits == 32) Write(field, column, FloatValue<Source, float>{source});
    }
    if constexpr (sizeof(Word) >= sizeof(double)) {
      if (field.n_bits == 64) Write(field, column, FloatValue<Source, double>{source});
    }
  }

  void AddIntegersAsFloats(const PackedField& field, ColumnReader& column) {
    if constexpr (sizeof(Word) >= sizeof(double)) {
      WithIntegers(column, [&]<class Source>(Source source) {
        Write(field, column, IntegerAsFloat<Source>{source});
      });
    }
  }

  template <class Unit>
  void AddCopied(const PackedField& field, ColumnReader& column) {
    if constexpr (sizeof(Unit) <= sizeof(Word)) {
      const uint32_t n_units = column.type().width / sizeof(Unit);
      Write(field, column, CopiedValue<Unit>{column.values<Unit>(n_units), n_units});
    }
  }

  template <class Value>
  void Write(const PackedField& field, const ColumnReader& column, const Value& value) {
    const bool may_drop = field.method >= Method::kRescale ||
                          (!field.has_null_flag && MayBeNull(column.positions(), batch_));
    if (may_drop && !keys_.may_drop) {
      keys_.kept_bits = NoRows<uint32_t>(context_, CeilDiv(batch_.n_rows, kWarpThreads));
      keys_.positions.validity = reinterpret_cast<const uint8_t*>(keys_.kept_bits.data());
      keys_.may_drop = true;
    }
    const Target<Word> target = {reinterpret_cast<BitsOf<Word>*>(keys_.packed.data()),
                                 may_drop ? keys_.kept_bits.data() : nullptr,
                                 field.n_bits == 0 ? 0 : field.shift,
                                 field.shift + field.n_bits,
                                 field.has_null_flag,
                                 std::exchange(is_first_, false)};
    Launch(context_, batch_.n_rows, lean::WordPack<Word, Value>, value, column.positions(),
           batch_.n_rows, target);
  }

  const kst_context& context_;
  const kst_batch& batch_;
  PackedKeys<Word> keys_;
  bool is_first_ = true;
};

[[noreturn]] inline void DeclineKeys() { Decline("the keys do not pack into 128 bits"); }

// To an integer, decimal or temporal type, which all count some unit.
inline Rescaling PlanRescaling(const kst_type& from, const kst_type& to) {
  const UnitRatio units(from, to);
  const auto ratio = static_cast<Int128>(units.factor);
  if (ratio == 0) DeclineKeys();
  const bool is_signed = to.id != KST_TYPE_UINT;
  Rescaling how = {};
  how.inverse = how.multiplier = 1;
  how.max = static_cast<Int128>((Uint128{1} << ((8 * to.width) - (is_signed ? 1 : 0))) - 1);
  how.min = is_signed ? -how.max - 1 : 0;
  if (!units.first_is_finer) {
    how.multiplier = ratio;
    how.min /= ratio;
    how.max /= ratio;
    return how;
  }
  how.twos = std::countr_zero(static_cast<uint64_t>(ratio));
  const Uint128 odd = ratio >> how.twos;
  // Each of Newton's steps doubles the bits that are right.
  while (odd * how.inverse != 1) how.inverse *= 2 - (odd * how.inverse);
  const auto largest = static_cast<Int128>((~Uint128{0} >> 1) / odd);
  how.min = std::max(how.min, -largest);
  how.max = std::min(how.max, largest);
  return how;
}

// For the types of a key's values on this side, on the other, and on the build side.
inline PackedField PlanValue(const kst_type& from, const kst_type& other, const kst_type& to) {
  constexpr int32_t kMostBytes = sizeof(Word128);
  PackedField field;
  if (from.id == KST_TYPE_STRUCT && other.id == KST_TYPE_STRUCT) return field;
  if (from.id == KST_TYPE_BOOL && other.id == KST_TYPE_BOOL) {
    field.method = Method::kBit;
    field.n_bits = 1;
    return field;
  }
  if (!IsFixedWidth(from) || !IsFixedWidth(other) || from.width > kMostBytes || from.width == 0) {
    DeclineKeys();
  }
  field.n_bits = 8 * to.width;
  if (to.id == KST_TYPE_FLOAT) {
    field.method = IsInteger(from) ? Method::kToFloat : Method::kFloat;
    field.n_bits = from.id == other.id ? 8 * std::max({from.width, other.width, 4}) : 64;
  } else if (from.id == to.id && from.width == to.width && from.scale == to.scale &&
             from.unit == to.unit) {
    field.method = Method::kCopy;
  } else {
    if (to.id >= KST_TYPE_INTERVAL || to.width > kMostBytes) DeclineKeys();
    field.method = from.id == KST_TYPE_FLOAT ? Method::kToInteger : Method::kRescale;
    field.rescaling = PlanRescaling(from, to);
  }
  return field;
}

class KeyPacker {
 public:
  enum class Side : uint8_t { kProbe, kBuild };

  // Declines keys that do not fit 128 bits. `others` are the other side's types. A row is dropped
  // if it is null in a column for which has_null_flag(column) is false.
  template <class HasNullFlag>
  KeyPacker(TypeList types, TypeList others, Side side, const HasNullFlag& has_null_flag)
      : is_probe_(side == Side::kProbe), types_(types) {
    for (size_t c = 0; c < types_.size(); ++c) {
      fields_.push_back(LayOut(*types_[c], *others[c], has_null_flag(c)));
    }
  }

  // 4, 8 or 16.
  uint32_t word_bytes() const { return std::max(std::bit_ceil(n_bits_), 32U) / 8; }
  // The most that Pack takes for each row, beyond its result.
  uint64_t scratch_bytes() const { return scratch_bytes_; }

  template <class Word, SideTypes kSides = SideTypes::kMixed>
  PackedKeys<Word> Pack(const kst_context& context, const kst_batch& batch) const {
    if (fields_.size() == 1 && fields_[0].method == Method::kCopy &&
        fields_[0].n_bits == 8 * sizeof(Word)) {
      PackedKeys<Word> keys;
      ColumnReader& column = keys.column.emplace(context, *types_[0], batch, 0);
      keys.words = column.values<Word>();
      keys.positions = column.positions();
      keys.may_drop = MayBeNull(keys.positions, batch);
      return keys;
    }
    Packing<Word, kSides> packing(context, batch);
    for (size_t c = 0; c < fields_.size(); ++c) {
      packing.Add(fields_[c], ColumnReader(context, *types_[c], batch, c));
    }
    return packing.Take();
  }

 private:
  PackedField LayOut(const kst_type& side, const kst_type& other, bool has_null_flag) {
    const kst_type& from = DecodedType(side);
    const kst_type& beside = DecodedType(other);
    PackedField field = PlanValue(from, beside, is_probe_ ? beside : from);
    field.shift = n_bits_;
    field.has_null_flag = has_null_flag;
    n_bits_ += field.n_bits + (has_null_flag ? 1 : 0);
    if (n_bits_ > 8 * sizeof(Word128)) DeclineKeys();
    // A reader may realign the values and a dictionary's codes, and list the rows' positions.
    scratch_bytes_ += from.width + sizeof(uint64_t) + (2 * sizeof(uint32_t));
    for (size_t m = 0; m < from.n_children; ++m) {
      // Any field may have nulls, whatever its type says.
      field.members.push_back(LayOut(*from.children[m], *beside.children[m], true));
    }
    return field;
  }

  bool is_probe_;
  TypeList types_;
  std::vector<PackedField> fields_;
  uint32_t n_bits_ = 0;
  uint64_t scratch_bytes_ = 0;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_COMMON_PACKING_CUH_
