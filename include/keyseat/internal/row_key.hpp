// One key of a struct's signature, held in registers: read from columns, hashed, compared and
// packed.
#ifndef KEYSEAT_INTERNAL_ROW_KEY_HPP_
#define KEYSEAT_INTERNAL_ROW_KEY_HPP_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "keyseat/internal/bytes.hpp"
#include "keyseat/internal/bytes_hash.hpp"
#include "keyseat/kernel/hash.hpp"
#include "keyseat/kernel/row.hpp"

namespace keyseat {

// A field of type T. Numbers are held as keyseat1's words, which are equal if and only if the
// numbers are.
template <class T>
struct KeyField {
  static constexpr bool kIsText = TextValue<typename Cell<T>::Read>;
  static constexpr bool kNullable = Cell<T>::kNullable;

  static KeyField Read(const CellReader<T>& column, uint32_t row) {
    KeyField field = {{}, kNullable && column.IsNull(row)};
    if constexpr (kIsText) {
      if (!field.is_null) {
        field.value = BytesAt<BytesLayout::kOffsets32>(column.column_, column.Position(row));
      }
    } else if constexpr (std::is_floating_point_v<typename Cell<T>::Read>) {
      field.value = FloatWord(column[row]) & -uint64_t{!field.is_null};
    } else {
      field.value = static_cast<uint64_t>(column[row]) & -uint64_t{!field.is_null};
    }
    return field;
  }

  uint64_t Keyseat1() const {
    if constexpr (kIsText) {
      return is_null ? kNullHash : HashBytes(value.data(), value.size());
    } else {
      return is_null ? kNullHash : HashWord(value);
    }
  }

  // Mixes the field into a table's private hash, which is cheaper than keyseat1.
  uint64_t Absorb(uint64_t hash, uint64_t seed) const {
    if constexpr (kNullable) hash += is_null;
    if constexpr (kIsText) {
      return AbsorbBytes(value, hash, seed);
    } else {
      return FoldProduct(hash ^ value, kWordSeed);
    }
  }

  // Two nulls are the same.
  bool SameAs(const KeyField& other) const {
    if constexpr (kIsText) {
      return is_null == other.is_null && SameBytes(value, other.value);
    } else {
      return (is_null == other.is_null) & (value == other.value);
    }
  }

  // Packed, a field is a flag if it is nullable, a word or a size, and then any text.
  static constexpr size_t kFixedBytes = size_t{kNullable} + (kIsText ? 4 : 8);

  size_t PackedBytes() const {
    if constexpr (kIsText) return kFixedBytes + value.size();
    return kFixedBytes;
  }

  void Pack(char*& out) const {
    if constexpr (kNullable) *out++ = is_null ? 1 : 0;
    if constexpr (kIsText) {
      Store(out, 0, static_cast<uint32_t>(value.size()));
      out = std::ranges::copy(value, out + sizeof(uint32_t)).out;
    } else {
      Store(std::exchange(out, out + sizeof value), 0, value);
    }
  }

  void Unpack(const char*& in) {
    if constexpr (kNullable) is_null = *in++ != 0;
    if constexpr (kIsText) {
      value = {in + sizeof(uint32_t), Load<uint32_t>(in)};
      in += sizeof(uint32_t) + value.size();
    } else {
      value = Load<uint64_t>(std::exchange(in, in + sizeof value));
    }
  }

  std::conditional_t<kIsText, std::string_view, uint64_t> value = {};
  bool is_null = false;
};

template <class Row, class Indices = std::make_index_sequence<kFieldCount<Row>>>
struct RowKey;

template <class Row, size_t... kIndex>
struct RowKey<Row, std::index_sequence<kIndex...>> {
  using NullsEqual = std::array<bool, sizeof...(kIndex)>;

  class Reader {
   public:
    explicit Reader(const kst_batch& batch)
        : columns_(CellReader<FieldOf<Row, kIndex>>(batch.columns[kIndex])...) {}

    // `row` is counted before selection.
    RowKey operator[](uint32_t row) const {
      return {{KeyField<FieldOf<Row, kIndex>>::Read(std::get<kIndex>(columns_), row)...}};
    }

    // It reads no further than the first field that differs.
    bool Equals(uint32_t row, const Reader& other, uint32_t other_row,
                NullsEqual nulls_equal) const {
      const auto equal = [&]<class T>(const CellReader<T>& a, const CellReader<T>& b, bool nulls) {
        const auto field = KeyField<T>::Read(a, row);
        return field.SameAs(KeyField<T>::Read(b, other_row)) && (nulls || !field.is_null);
      };
      return (equal(std::get<kIndex>(columns_), std::get<kIndex>(other.columns_),
                    nulls_equal[kIndex]) &&
              ...);
    }

   private:
    std::tuple<CellReader<FieldOf<Row, kIndex>>...> columns_;
  };

  uint64_t Keyseat1() const {
    uint64_t hash = 0;
    const auto take = [&](size_t index, uint64_t next) {
      hash = index == 0 ? next : CombineHashes(hash, next);
    };
    (take(kIndex, std::get<kIndex>(fields).Keyseat1()), ...);
    return hash;
  }

  uint64_t PrivateHash(uint64_t seed) const {
    uint64_t hash = seed * kMixFirst;
    ((hash = std::get<kIndex>(fields).Absorb(hash, seed)), ...);
    return hash;
  }

  bool SameAs(const RowKey& other) const {
    return (std::get<kIndex>(fields).SameAs(std::get<kIndex>(other.fields)) && ...);
  }

  static constexpr size_t kFixedBytes = (KeyField<FieldOf<Row, kIndex>>::kFixedBytes + ...);

  size_t PackedBytes() const { return (std::get<kIndex>(fields).PackedBytes() + ...); }
  void Pack(char* out) const { (std::get<kIndex>(fields).Pack(out), ...); }
  // Its text borrows from `in`.
  static RowKey Unpack(const char* in) {
    RowKey key;
    (std::get<kIndex>(key.fields).Unpack(in), ...);
    return key;
  }

  std::tuple<KeyField<FieldOf<Row, kIndex>>...> fields;
};

}  // namespace keyseat

#endif  // KEYSEAT_INTERNAL_ROW_KEY_HPP_
