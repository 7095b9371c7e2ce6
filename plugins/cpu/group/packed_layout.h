// Where the integers of a packed key lie in its words. Each takes only the bits that the values so
// far need, so the layout changes as more of them are seen.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_PACKED_LAYOUT_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_PACKED_LAYOUT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "keyseat/kernel/column.hpp"

namespace keyseat::cpu {

// The 2^bits integers from `base` on.
struct IntegerWindow {
  static IntegerWindow OfSigned(uint32_t bits) { return {-(Int128{1} << (bits - 1)), bits}; }

  // The smallest that holds a range, with the range in its middle.
  static IntegerWindow Around(Int128 min, Int128 max) {
    IntegerWindow window = {min, 0};
    while (window.last() < max) ++window.bits;
    window.base -= (window.last() - max) / 2;
    return window;
  }

  Int128 last() const { return base + (Int128{1} << bits) - 1; }
  bool Holds(Int128 min, Int128 max) const { return min >= base && max <= last(); }

  Int128 base = 0;
  uint32_t bits = 0;
};

// One integer of a key.
struct PackedField {
  // Makes `seen` hold the range. It at least doubles, and the room goes where the values are going.
  void Widen(Int128 min, Int128 max) {
    IntegerWindow wider = IntegerWindow::Around(min, max);
    if (seen) {
      wider = IntegerWindow::Around(std::min(min, seen->base), std::max(max, seen->last()));
      if (min >= seen->base) {
        wider.base = seen->base;
      } else if (max <= seen->last()) {
        wider.base += seen->last() - wider.last();
      }
    }
    seen = wider.bits < whole.bits ? wider : whole;
  }

  IntegerWindow whole;                // all values of its type
  std::optional<IntegerWindow> seen;  // holds the values so far
  // A value is stored as (value - window.base) << shift.
  IntegerWindow window = {};
  uint32_t word = 0;
  uint32_t shift = 0;
};

// Sets each field's place from the values that it has seen, and returns the number of words. Unless
// the layout `is_tight`, a word's fields share its spare bits, so that it seldom changes again.
inline size_t LayOutFields(std::span<PackedField> fields, bool is_tight) {
  std::vector<uint32_t> used = {0};
  for (PackedField& field : fields) {
    field.window = *field.seen;
    const auto fits = [&](uint32_t bits) { return bits + field.window.bits <= 64; };
    field.word = static_cast<uint32_t>(std::ranges::find_if(used, fits) - used.begin());
    if (field.word == used.size()) used.push_back(0);
    used[field.word] += field.window.bits;
  }
  for (bool grew = !is_tight; std::exchange(grew, false);) {
    for (PackedField& field : fields) {
      IntegerWindow& window = field.window;
      if (used[field.word] == 64 || window.bits == field.whole.bits) continue;
      window.base -= (Int128{1} << window.bits) / 2;
      if (++window.bits == field.whole.bits) window = field.whole;
      ++used[field.word];
      grew = true;
    }
  }
  std::ranges::fill(used, 0);
  for (PackedField& field : fields) {
    field.shift = used[field.word] % 64;
    used[field.word] += field.window.bits;
  }
  return used.size();
}

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_PACKED_LAYOUT_H_
