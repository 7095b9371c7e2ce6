// A block of one key column's rows.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_KEY_ROWS_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_KEY_ROWS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "keyseat/internal/prefetch.hpp"
#include "keyseat/kernel/column.hpp"
#include "plugins/cpu/common/counting.h"

namespace keyseat::cpu {

// How many rows are numbered at a time. The scratch arrays of a short string fit the L1 cache.
inline constexpr uint32_t kKeyRows = 512;

// Left uninitialised wherever it is scratch. The padding is for the last vector of a SIMD loop.
template <class T>
struct alignas(64) PerKey : std::array<T, kKeyRows + 16> {};

// The null rows of a block.
struct NullRows {
  bool Has(size_t i) const { return GetBit(words.data(), static_cast<int64_t>(i)); }

  // Calls visit(i) for each, in order.
  template <class Visit>
  [[gnu::always_inline]] void ForEach(const Visit& visit) const {
    for (size_t w = 0; count != 0 && w < words.size(); ++w) {
      for (uint64_t rest = words[w]; rest != 0; rest &= rest - 1) {
        visit((w * 64) + std::countr_zero(rest));
      }
    }
  }

  std::array<uint64_t, kKeyRows / 64> words = {};
  uint32_t count = 0;
};

// Up to kKeyRows rows. Unless all of them are null, every position is inside the column.
struct KeyRows {
  int64_t start() const { return column->offset + first; }
  bool all_null() const { return nulls.count == n; }

  // The same rows of one of a struct's fields, or of one of a batch's columns.
  KeyRows Field(size_t index) const {
    static constexpr std::array<uint32_t, kKeyRows> kAlwaysRowZero = {};
    KeyRows field = *this;
    field.column = &column->children[index];
    field.first = IsConstant(*field.column) ? 0 : start();
    if (IsConstant(*field.column)) field.picks = kAlwaysRowZero.data();
    return field;
  }

  // Adds the column's own nulls to those of its parents.
  KeyRows WithOwnNulls() const {
    KeyRows rows = *this;
    const uint8_t* validity = column->validity;
    if (validity == nullptr || all_null()) return rows;
    const int64_t at = start();
    rows.nulls.count = 0;
    for (uint32_t done = 0; done < n; done += 64) {
      const uint32_t count = std::min(n - done, 64U);
      uint64_t valid = picks == nullptr ? LoadBits(validity, at + done, count) : 0;
      for (uint32_t i = done + count; picks != nullptr && i-- > done;) {
        valid = (valid * 2) + GetBit(validity, at + picks[i]);
      }
      rows.nulls.count += std::popcount(rows.nulls.words[done / 64] |= ~valid & LowBits(count));
    }
    return rows;
  }

  // Calls visit(i, position) for all rows, with the test for picks outside the loop.
  template <class Visit>
  [[gnu::always_inline]] void ForAll(const Visit& visit) const {
    // Copies, which what `visit` stores cannot alias.
    const int64_t at = start();
    const uint32_t* picked = picks;
    const size_t count = n;
    if (picked == nullptr) {
      for (size_t i = 0; i < count; ++i) visit(i, at + static_cast<int64_t>(i));
    } else {
#pragma GCC unroll 4
      for (size_t i = 0; i < count; ++i) visit(i, at + picked[i]);
    }
  }

  const kst_column* column;
  int64_t first;          // added to the column's offset
  const uint32_t* picks;  // added to `first`; null for consecutive rows
  uint32_t n;
  // In the first block of a batch, the batch's length, and otherwise 0.
  uint32_t batch_rows;
  NullRows nulls = {};
};

// Calls write(i, place_of(i)) for each i below n, in order. As in a counting sort, it reads a few
// places first, since a load may have to wait until the addresses of all earlier stores are known.
template <class PlaceOf, class Write>
[[gnu::always_inline]] inline void ScatterInGroups(size_t n, const PlaceOf& place_of,
                                                   const Write& write) {
  size_t i = 0;
  for (; i + kCountingGroup <= n; i += kCountingGroup) {
    [&]<size_t... k>(std::index_sequence<k...>) {
      const std::array places = {place_of(i + k)...};
      (write(i + k, places[k]), ...);
    }(std::make_index_sequence<kCountingGroup>());
  }
  for (; i < n; ++i) write(i, place_of(i));
}

// Fetches the memory after a block's `bytes`. The processor's own prefetcher would stand still
// during the stages that do not read the column.
inline void PrefetchNextBlock(const void* block, size_t bytes) {
  const auto next = reinterpret_cast<uintptr_t>(block) + bytes;
  for (size_t at = 0; at < bytes; at += 64) Prefetch(reinterpret_cast<const void*>(next + at));
}

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_KEY_ROWS_H_
