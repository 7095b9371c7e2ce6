// Reads runs as integers or as bits.
#if defined(KEYSEAT_PLUGINS_CPU_DECODE_UNPACK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KEYSEAT_PLUGINS_CPU_DECODE_UNPACK_INL_H_
#undef KEYSEAT_PLUGINS_CPU_DECODE_UNPACK_INL_H_
#else
#define KEYSEAT_PLUGINS_CPU_DECODE_UNPACK_INL_H_
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "hwy/highway.h"
#include "keyseat/kernel/column.hpp"
#include "plugins/cpu/decode/narrow_levels-inl.h"
#include "plugins/cpu/decode/runs.h"

HWY_BEFORE_NAMESPACE();
namespace keyseat::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR

// Unpacks as many of `n_groups` groups of eight as whole vectors can be loaded for, and returns
// that number. Each half of a group is one 16-byte shuffle; wider vectors do both at once.
template <class T>
uint32_t UnpackGroups(const Runs& runs, const uint8_t* in, uint32_t n_groups, T* out) {
  constexpr size_t kLanes = HWY_MAX_BYTES >= 32 && !HWY_HAVE_SCALABLE ? 8 : 4;
  const hn::FixedTag<uint32_t, kLanes> du;
  const hn::RebindToSigned<decltype(du)> di;
  const hn::Repartition<uint8_t, decltype(du)> d8;
  const uint32_t width = runs.width;
  const uint32_t half = width / 2;
  const int64_t spare = runs.end - in - (half + 16);
  if (spare < 0) return 0;
  if (uint64_t{n_groups} * width > static_cast<uint64_t>(spare)) n_groups = spare / width;

  const auto mask = hn::Set(du, runs.mask);
  auto greatest = hn::Set(di, -1);
  for (size_t lane = 0; lane < 8; lane += kLanes) {
    const auto picks = hn::LoadU(d8, runs.group.bytes.data() + (lane * 4));
    const auto shifts = hn::LoadU(du, runs.group.shifts.data() + lane);
    const uint8_t* at = in + (lane == 0 ? 0 : half);
    for (size_t group = 0; group < n_groups; ++group, at += width) {
#if HWY_MAX_BYTES >= 32 && !HWY_HAVE_SCALABLE
      const hn::Half<decltype(d8)> dh;
      const auto bytes = hn::Combine(d8, hn::LoadU(dh, at + half), hn::LoadU(dh, at));
#else
      const auto bytes = hn::LoadU(d8, at);
#endif
      const auto lanes = hn::BitCast(du, hn::TableLookupBytes(bytes, picks));
      const auto values = hn::BitCast(di, hn::And(hn::Shr(lanes, shifts), mask));
      greatest = hn::Max(greatest, values);
      if constexpr (sizeof(T) == 4) {
        hn::StoreU(values, di, out + (group * 8) + lane);
      } else {
        const hn::Rebind<T, decltype(du)> narrow;
        hn::StoreU(hn::DemoteTo(narrow, values), narrow, out + (group * 8) + lane);
      }
    }
  }
  if (!hn::AllTrue(di, hn::Lt(greatest, hn::Set(di, static_cast<int32_t>(runs.limit))))) {
    Corrupt(runs.out_of_range);
  }
  return n_groups;
}

#endif  // HWY_TARGET != HWY_SCALAR

#if HWY_TARGET == HWY_AVX3

// The same two groups at a time, for values that are packed from the lowest bit. One permutation of
// 32-bit words brings each four values into their block of 16 bytes.
inline uint32_t UnpackPairs(const Runs& runs, const uint8_t* in, uint32_t n_groups, int32_t* out) {
  const hn::FixedTag<uint32_t, 16> du;
  const hn::Repartition<uint8_t, decltype(du)> d8;
  const size_t pair_bytes = size_t{2} * runs.width;
  const int64_t spare = runs.end - in - 64;
  if (spare < 0) return 0;
  size_t n_pairs = n_groups / 2;
  if (n_pairs * pair_bytes > static_cast<uint64_t>(spare)) n_pairs = spare / pair_bytes;

  const auto lane = hn::Iota(du, 0);
  const auto within_block = hn::And(lane, hn::Set(du, 3));
  const auto width = hn::Set(du, runs.width);
  const auto block_bit = hn::Mul(hn::Sub(lane, within_block), width);
  const auto words = hn::IndicesFromVec(du, hn::Add(hn::ShiftRight<5>(block_bit), within_block));
  const auto bit = hn::Add(hn::And(block_bit, hn::Set(du, 31)), hn::Mul(within_block, width));
  // A byte past the block holds none of the value's bits, so any other may stand for it.
  const auto picks = hn::And(
      hn::Add(hn::Mul(hn::ShiftRight<3>(bit), hn::Set(du, 0x01010101)), hn::Set(du, 0x03020100)),
      hn::Set(du, 0x0F0F0F0F));
  const auto shifts = hn::And(bit, hn::Set(du, 7));
  const auto mask = hn::Set(du, runs.mask);
  auto greatest = hn::Zero(du);
  for (size_t pair = 0; pair < n_pairs; ++pair, in += pair_bytes) {
    const auto blocks = hn::TableLookupLanes(hn::BitCast(du, hn::LoadU(d8, in)), words);
    const auto values = hn::And(hn::Shr(hn::TableLookupBytes(blocks, picks), shifts), mask);
    greatest = hn::Max(greatest, values);
    hn::StoreU(values, du, reinterpret_cast<uint32_t*>(out) + (pair * 16));
  }
  if (n_pairs != 0 &&
      !hn::AllTrue(du, hn::Lt(greatest, hn::Set(du, static_cast<uint32_t>(runs.limit))))) {
    Corrupt(runs.out_of_range);
  }
  return static_cast<uint32_t>(2 * n_pairs);
}

#endif  // HWY_TARGET == HWY_AVX3

// The next `n` values of a packed run, which has them.
template <class T>
void Unpack(const Runs& runs, uint32_t n, T* out) {
  uint32_t done = 0;
  const auto singly = [&](uint32_t stop) {
    for (; done < stop; ++done) {
      const uint32_t value = runs.PackedValue(runs.index + done);
      if (value >= runs.limit) Corrupt(runs.out_of_range);
      Store(out, done, static_cast<T>(value));
    }
  };
#if HWY_TARGET != HWY_SCALAR
  if (runs.width <= Runs::kMaxVectorWidth) {
    singly(std::min<uint32_t>(n, (0 - runs.index) % 8));
    const auto next_group = [&] { return runs.packed + ((runs.index + done) / 8 * runs.width); };
#if HWY_TARGET == HWY_AVX3
    // A shorter run does not repay working out the permutation.
    constexpr uint32_t kLeastPairedValues = 64;
    if constexpr (sizeof(T) == 4) {
      if (n - done >= kLeastPairedValues && runs.order == BitOrder::kLowFirst) {
        done += 8 * UnpackPairs(runs, next_group(), (n - done) / 8, out + done);
      }
    }
#endif
    if (n - done >= 8) done += 8 * UnpackGroups(runs, next_group(), (n - done) / 8, out + done);
  }
#endif
  singly(n);
}

// Writes `n` copies. Whole vectors may run on up to `capacity`, so that a short run takes one
// store.
template <class T>
HWY_INLINE void Repeat(T value, uint32_t n, uint32_t capacity, T* out) {
  const hn::ScalableTag<T> d;
  const size_t lanes = hn::Lanes(d);
  const auto copies = hn::Set(d, value);
  size_t i = 0;
  for (; i < n && i + lanes <= capacity; i += lanes) hn::StoreU(copies, d, out + i);
  for (; i < n; ++i) Store(out, static_cast<int64_t>(i), value);
}

template <class T>
void ReadRuns(Runs& runs, uint32_t n, T* out) {
  while (n > 0) {
    const uint32_t step = runs.Available(n);
    if (runs.packed != nullptr) {
      Unpack(runs, step, out);
    } else {
      Repeat(static_cast<T>(runs.RepeatedValue()), step, n, out);
    }
    runs.Advance(step);
    out += step;
    n -= step;
  }
}

// A dictionary of up to four entries has many short runs, which the loops for levels take fastest.
inline void ReadCodes(Runs& runs, uint32_t n, uint8_t* codes) {
  const uint64_t greatest = runs.limit - 1;
  if (greatest == 0 || greatest > kMaxNarrowLevel ||
      std::cmp_not_equal(runs.width, std::bit_width(greatest))) {
    return ReadRuns(runs, n, reinterpret_cast<int32_t*>(codes));
  }
  const auto read_levels = NarrowLoops(static_cast<uint32_t>(greatest), runs.order).read_levels;
  alignas(64) std::array<int16_t, kPageBlockRows> levels;
  for (uint32_t step = 0; n != 0; n -= step, codes += step * sizeof(int32_t)) {
    step = std::min(n, kPageBlockRows);
    read_levels(runs, step, reinterpret_cast<uint8_t*>(levels.data()));
    for (int64_t i = 0; i < step; ++i) Store(codes, i, int32_t{levels[i]});
  }
}

inline uint32_t ReadLevels(Runs& runs, uint32_t n, uint8_t* levels) {
  ReadRuns(runs, n, reinterpret_cast<int16_t*>(levels));
  const hn::ScalableTag<int16_t> d;
  const size_t lanes = hn::Lanes(d);
  const auto greatest = static_cast<int16_t>(runs.limit - 1);
  size_t count = 0;
  size_t i = 0;
  for (; i + lanes <= n; i += lanes) {
    const auto some = hn::LoadU(d, reinterpret_cast<const int16_t*>(levels) + i);
    count += hn::CountTrue(d, hn::Eq(some, hn::Set(d, greatest)));
  }
  for (; i < n; ++i) count += Load<int16_t>(levels, static_cast<int64_t>(i)) == greatest ? 1 : 0;
  return static_cast<uint32_t>(count);
}

inline uint32_t CountBits(const uint8_t* bits, uint64_t first, uint32_t n) {
  size_t count = 0;
  for (uint64_t i = 0; i < n; i += 64) {
    count += hwy::PopCount(LoadBits(bits, first + i, std::min<uint64_t>(64, n - i)));
  }
  return static_cast<uint32_t>(count);
}

// The next `n` values of a packed run, up to 64, as bits that are set for the greatest allowed.
HWY_INLINE uint64_t PackedBits(const Runs& runs, uint32_t n) {
  if (runs.width == 1 && runs.order == BitOrder::kLowFirst) {
    return LoadBits(runs.packed, runs.index, n);
  }
  std::array<int32_t, 64> values;
  Unpack(runs, n, values.data());
  uint64_t bits = 0;
  for (uint32_t i = 0; i < n; ++i) {
    bits |= uint64_t{static_cast<uint32_t>(values[i]) == runs.limit - 1} << i;
  }
  return bits;
}

inline uint32_t ReadBits(Runs& runs, uint32_t n, uint8_t* bits, uint64_t first) {
  BitWriter writer(bits, first);
  size_t count = 0;
  while (n > 0) {
    uint32_t step = runs.Available(n);
    if (runs.packed != nullptr) {
      step = std::min(step, 64U);
      const uint64_t word = PackedBits(runs, step);
      writer.Append(word, step);
      count += hwy::PopCount(word);
    } else {
      const bool set = runs.RepeatedValue() == runs.limit - 1;
      writer.Repeat(set, step);
      count += set ? step : 0;
    }
    runs.Advance(step);
    n -= step;
  }
  writer.Finish();
  return static_cast<uint32_t>(count);
}

}  // namespace keyseat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
