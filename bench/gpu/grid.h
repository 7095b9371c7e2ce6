// The joins and the data of cudf PR 15700's grid, and the data that is grouped. time_pylibcudf.py
// makes the same data.
#ifndef KEYSEAT_BENCH_GPU_GRID_H_
#define KEYSEAT_BENCH_GPU_GRID_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "keyseat/cpp/rows.hpp"
#include "keyseat/kernel/hash.hpp"
#include "keyseat/keyseat.hpp"

namespace keyseat::gpu_bench {

inline constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;  // and so is its low half

// The i-th of a numbered sequence of random words.
inline uint64_t Draw(uint64_t sequence, uint64_t i) { return HashWord((sequence << 40) + i); }

struct JoinCase {
  JoinOptions options() const {
    return {.kind = kind, .where = mixed ? "left.copy = right.copy" : "", .unique = distinct};
  }

  const char* name;
  kst_join_kind kind;
  bool mixed = false;  // with the predicate that a copy of the key is equal
  bool distinct = false;
};

inline constexpr auto kJoins = std::to_array<JoinCase>({
    {"inner", KST_JOIN_INNER},
    {"left", KST_JOIN_LEFT},
    {"full", KST_JOIN_FULL},
    {"mixed inner", KST_JOIN_INNER, true},
    {"mixed left", KST_JOIN_LEFT, true},
    {"mixed full", KST_JOIN_FULL, true},
    {"mixed semi", KST_JOIN_SEMI, true},
    {"mixed anti", KST_JOIN_ANTI, true},
    {"distinct inner", KST_JOIN_INNER, false, true},
    {"distinct left", KST_JOIN_LEFT, false, true},
    {"anti", KST_JOIN_ANTI},  // not in that grid, but libcudf has published it
});

struct KeyStyle {
  std::string Name() const {
    return "int" + std::to_string(bits) + (scrambled ? " scrambled" : " dense") +
           (nulls ? " nulls" : "");
  }

  int bits;
  bool scrambled;
  bool nulls;  // 75% of the keys
};

inline std::vector<KeyStyle> KeyStyles() {
  std::vector<KeyStyle> styles;
  styles.reserve(8);
  for (int i = 0; i < 8; ++i) styles.push_back({i < 4 ? 32 : 64, (i & 2) != 0, (i & 1) != 0});
  return styles;
}

using Ids = std::vector<uint32_t>;

// 30% are below `n_right`, and the rest above it.
inline Ids LeftIds(uint32_t n_left, uint32_t n_right) {
  Ids ids(n_left);
  for (uint32_t i = 0; i < n_left; ++i) {
    ids[i] =
        Draw(1, i) % 10 < 3 ? Draw(2, i) % n_right : n_right + (Draw(2, i) % (INT32_MAX - n_right));
  }
  return ids;
}

// Drawn with replacement from as many values as there are rows, or else a permutation of those.
inline Ids RightIds(uint32_t n_right, bool distinct) {
  Ids ids(n_right);
  if (distinct) {
    std::iota(ids.begin(), ids.end(), 0);
    std::ranges::sort(ids, {}, [](uint32_t id) { return Draw(3, id); });
  } else {
    for (uint32_t i = 0; i < n_right; ++i) ids[i] = Draw(3, i) % n_right;
  }
  return ids;
}

template <class Cell>
struct KeyRow {
  Cell key;
  Cell copy;
};

template <class Key, class Cell>
Table TableOf(const Registry& registry, const Ids& ids, const KeyStyle& style, uint64_t side) {
  std::vector<KeyRow<Cell>> rows(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    if (style.nulls && Draw(4 + side, i) % 4 != 0) continue;
    const auto key = static_cast<Key>(ids[i] * (style.scrambled ? kOdd : 1));
    rows[i] = {key, key};
  }
  return RowColumns<KeyRow<Cell>>(registry.allocator(), rows).ToTable({}, {"key", "copy"});
}

template <class Key>
Table TableOf(const Registry& registry, const Ids& ids, const KeyStyle& style, uint64_t side) {
  return style.nulls ? TableOf<Key, std::optional<Key>>(registry, ids, style, side)
                     : TableOf<Key, Key>(registry, ids, style, side);
}

// On the host, with the columns "key" and "copy". `side` is 0 for the left and 1 for the right.
inline Table KeyTable(const Registry& registry, const Ids& ids, const KeyStyle& style,
                      uint64_t side) {
  return style.bits == 32 ? TableOf<int32_t>(registry, ids, style, side)
                          : TableOf<int64_t>(registry, ids, style, side);
}

struct SummedRow {
  int32_t key;
  int64_t x;
};

// Scrambled keys, drawn from `n_keys` values, and whole numbers, whose float sums are exact.
inline Table SummedTable(const Registry& registry, uint32_t n_rows, uint32_t n_keys) {
  std::vector<SummedRow> rows(n_rows);
  for (uint32_t i = 0; i < n_rows; ++i) {
    rows[i] = {static_cast<int32_t>(Draw(6, i) % n_keys * kOdd),
               static_cast<int64_t>(Draw(7, i) % 1000) - 300};
  }
  return RowColumns<SummedRow>(registry.allocator(), rows).ToTable({}, {"key", "x"});
}

}  // namespace keyseat::gpu_bench

#endif  // KEYSEAT_BENCH_GPU_GRID_H_
