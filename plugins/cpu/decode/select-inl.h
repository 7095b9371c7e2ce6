// The loops of selective reads.
#if defined(KEYSEAT_PLUGINS_CPU_DECODE_SELECT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KEYSEAT_PLUGINS_CPU_DECODE_SELECT_INL_H_
#undef KEYSEAT_PLUGINS_CPU_DECODE_SELECT_INL_H_
#else
#define KEYSEAT_PLUGINS_CPU_DECODE_SELECT_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "hwy/highway.h"
#include "keyseat/kernel/column.hpp"
#include "plugins/cpu/decode/loops.h"
#include "plugins/cpu/decode/place-inl.h"
#include "plugins/cpu/decode/runs.h"
#include "plugins/cpu/decode/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keyseat::cpu::HWY_NAMESPACE {

inline void Take(const uint8_t* values, uint32_t width, ValueNumbers places, const PageBlock& block,
                 uint8_t* out) {
  WithPlacer(values, width, [&](const auto placer) {
    if (block.validity != nullptr)
      return placer.Place(block, [=](size_t k) { return places[k]; }, out);
    const size_t n_rows = block.n_rows;
#pragma GCC unroll 4
    for (size_t row = 0; row < n_rows; ++row) placer.Copy(places[row], row, out);
  });
}

inline constexpr size_t kMostLanes = 16;
inline constexpr uint32_t kMostTableVectors = 4;

// Takes those of `n` places that lie among the `n_all` codes, and returns how many. Where a
// vector's places lie within kTableVectors vectors of codes, permutations take them.
template <uint32_t kTableVectors>
HWY_INLINE uint32_t TakeUnpacked(const int32_t* all, uint32_t n_all, ValueNumbers places,
                                 uint32_t n, uint32_t* HWY_RESTRICT codes) {
  const hn::CappedTag<uint32_t, kMostLanes> d;
  const auto lanes = static_cast<uint32_t>(hn::Lanes(d));
  const auto* values = reinterpret_cast<const uint32_t*>(all);
  uint32_t i = 0;
  for (; lanes >= 8 && i + lanes <= n && places[i + lanes - 1] < n_all; i += lanes) {
    const uint32_t first = places[i];
    if (places[i + lanes - 1] - first >= kTableVectors * lanes) {
      for (uint32_t k = i; k < i + lanes; ++k) codes[k] = values[places[k]];
      continue;
    }
    const auto offsets = hn::Sub(hn::LoadU(d, places.numbers + i), hn::Set(d, places.numbers[i]));
    const auto indices = hn::IndicesFromVec(d, hn::And(offsets, hn::Set(d, lanes - 1)));
    auto taken = hn::TableLookupLanes(hn::LoadU(d, values + first), indices);
    for (uint32_t start = lanes; start < kTableVectors * lanes; start += lanes) {
      taken = hn::IfThenElse(hn::Lt(offsets, hn::Set(d, start)), taken,
                             hn::TableLookupLanes(hn::LoadU(d, values + first + start), indices));
    }
    hn::StoreU(taken, d, codes + i);
  }
  for (; i < n && places[i] < n_all; ++i) codes[i] = values[places[i]];
  return i;
}

// For places that are far apart: unpacks no other code.
inline void TakeSingly(Runs& runs, ValueNumbers places, uint32_t n, uint32_t* HWY_RESTRICT codes) {
  while (n != 0) {
    runs.Skip(places[0]);
    places.first = places.numbers[0];
    const uint32_t step = runs.Available(places[n - 1] + 1);
    uint32_t i = 0;
    if (runs.packed == nullptr) {
      i = places.CountWithin(step, std::min(n, step));
      std::fill_n(codes, i, runs.RepeatedValue());
    } else {
      for (; i < n && places[i] < step; ++i) {
        codes[i] = runs.PackedValue(runs.index + places[i]);
        if (codes[i] >= runs.limit) Corrupt(runs.out_of_range);
      }
    }
    runs.Advance(step);
    places = {places.numbers + i, places.first + step};
    codes += i;
    n -= i;
  }
}

inline void TakeCodes(Runs& runs, ValueNumbers places, uint32_t n, uint32_t* HWY_RESTRICT codes) {
  // Unpacking a code alone takes as long as unpacking so many together.
  constexpr uint32_t kLongGap = 8;
  // Where most rows are wanted, one step then serves a block.
  constexpr uint32_t kMostUnpacked = 2 * kPageBlockRows;
  if (n == 0) return;
  if (places[n - 1] / n > kLongGap) return TakeSingly(runs, places, n, codes);
  const bool is_dense = places[n - 1] < n + (n / 3);
  std::array<int32_t, kMostUnpacked + (kMostTableVectors * kMostLanes)> all;
  while (n != 0) {
    // Whole groups of eight unpack fastest, so it skips only where that saves much.
    if (places[0] >= 64) {
      runs.Skip(places[0]);
      places.first = places.numbers[0];
    }
    const uint32_t step = std::min(places[n - 1] + 1, kMostUnpacked);
    ReadCodes(runs, step, reinterpret_cast<uint8_t*>(all.data()));
    const uint32_t n_taken =
        is_dense ? TakeUnpacked<2>(all.data(), step, places, n, codes)
                 : TakeUnpacked<kMostTableVectors>(all.data(), step, places, n, codes);
    places = {places.numbers + n_taken, places.first + step};
    codes += n_taken;
    n -= n_taken;
  }
}

inline void NumberValues(ValueCounter& counter, ValueNumbers rows, uint32_t n, BitWriter bits,
                         uint32_t* HWY_RESTRICT numbers) {
  uint32_t first = counter.n_counted;
  uint32_t n_before = counter.n_valid;
  const auto word_at = [&] {
    return LoadBits(counter.validity, counter.offset + first,
                    std::min(counter.n_rows - first, 64U));
  };
  uint64_t word = word_at();
  for (uint32_t done = 0; done < n; done += 64) {
    const uint32_t n_bits = std::min(n - done, 64U);
    uint64_t kept = 0;
    for (uint32_t i = 0; i < n_bits; ++i) {
      const uint32_t row = rows[done + i];
      while (row - first >= 64) {
        n_before += hwy::PopCount(word);
        first += 64;
        word = word_at();
      }
      const uint64_t is_valid = (word >> (row - first)) & 1;
      *numbers = n_before + hwy::PopCount(word & ((uint64_t{1} << (row - first)) - 1));
      numbers += is_valid;
      kept |= is_valid << i;
    }
    bits.Append(kept, n_bits);
  }
  bits.Finish();
  counter.n_counted = first;
  counter.n_valid = n_before;
}

}  // namespace keyseat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
