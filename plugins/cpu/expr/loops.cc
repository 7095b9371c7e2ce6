#include "plugins/cpu/expr/loops.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "keyseat/internal/bytes.hpp"
#include "keyseat/internal/prefetch.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/expr/loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "plugins/cpu/common/dispatch.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace keyseat::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A word holds a whole number of its masks.
template <class T>
using WordTag = hn::CappedTag<T, 64>;
using Tag64 = WordTag<uint64_t>;
using Vec64 = hn::Vec<Tag64>;

template <class D>
HWY_INLINE uint64_t BitsOf(D d, hn::Mask<D> mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(d, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

// A processor's own prefetching stops at each page, and starts slowly after the other steps of an
// expression have run.
HWY_INLINE void PrefetchAhead(const void* values, size_t bytes) {
  constexpr size_t kAhead = 16 << 10;  // on lineitem, 8 to 32 KiB were alike, and 4 KiB slower
  for (size_t at = 0; at < bytes; at += 64) {
    Prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(values) + kAhead + at));
  }
}

// Of 64 rows. test(lanes) tests a vector's worth of rows, each of which is kPerRow lanes.
template <size_t kPerRow, class D, class Test, class T = hn::TFromD<D>>
HWY_INLINE uint64_t TestWord(D d, const T* lanes, const Test& test) {
  uint64_t word = 0;
  HWY_UNROLL(8)
  for (size_t j = 0; j < 64; j += hn::Lanes(d)) word |= BitsOf(d, test(lanes + (j * kPerRow))) << j;
  return word;
}

// Of the first 64 of `n` rows, or of all if they are fewer.
template <size_t kPerRow, class D, class Test, class T = hn::TFromD<D>>
HWY_INLINE uint64_t TestFirstRows(D d, const T* lanes, size_t n, const Test& test) {
  std::array<T, 64 * kPerRow> padded;
  if (n < 64) {
    padded.fill(0);
    std::memcpy(padded.data(), static_cast<const void*>(lanes), n * kPerRow * sizeof(T));
    lanes = padded.data();
  }
  PrefetchAhead(lanes, 64 * kPerRow * sizeof(T));
  return TestWord<kPerRow>(d, lanes, test) & LowBits(n);
}

template <size_t kPerRow, class D, class Test, class T = hn::TFromD<D>>
HWY_INLINE RowMask TestRows(D d, const void* values, uint32_t n, const Test& test) {
  RowMask mask;
  for (size_t i = 0; i < n; i += 64) {
    mask.words[i / 64] =
        TestFirstRows<kPerRow>(d, static_cast<const T*>(values) + (i * kPerRow), n - i, test);
  }
  return mask;
}

template <size_t kPerRow, class D, class Test, class T = hn::TFromD<D>>
HWY_INLINE void TestCall(D d, const RangeCall& given, kst_output& out, const Test& test) {
  constexpr size_t kAheadRows = 64;  // on lineitem, 32 to 128 were alike
  const RangeCall call = given;      // a copy, which stores cannot alias
  const int64_t offset = call.column.offset;
  const uint8_t* const validity = call.column.validity;
  const T* const lanes = static_cast<const T*>(call.column.values) + (offset * kPerRow);
  auto* const passed = static_cast<char*>(out.values.data);
  auto* const present = static_cast<char*>(out.validity.data);
  const size_t n = call.n_rows;
  std::array<T, 64 * kPerRow> selected = {};
  size_t n_present = 0;
  for (size_t i = 0; i < n; i += 64) {
    const size_t size = std::min<size_t>(n - i, 64);
    uint64_t word = 0;
    if (call.selection == nullptr) {
      word = TestFirstRows<kPerRow>(d, lanes + (i * kPerRow), size, test);
    } else {
      const uint32_t* ahead = call.selection + std::min(i + kAheadRows, n - size);
      for (size_t j = 0; j < size; ++j) {
        Prefetch(lanes + (ahead[j] * kPerRow));
        std::memcpy(&selected[j * kPerRow],
                    static_cast<const void*>(lanes + (call.selection[i + j] * kPerRow)),
                    kPerRow * sizeof(T));
      }
      word = TestWord<kPerRow>(d, selected.data(), test);
    }
    uint64_t rows = call.active == nullptr ? LowBits(size) : LoadBits(call.active, i, size);
    if (validity != nullptr) rows &= LoadBits(validity, offset + i, size);
    word = (call.negated ? ~word : word) & rows;
    n_present += hwy::PopCount(rows);
    if (size == 64) {
      Store(passed + (i / 8), 0, word);
      Store(present + (i / 8), 0, rows);
    } else {
      std::memcpy(passed + (i / 8), &word, BitmapBytes(size));
      std::memcpy(present + (i / 8), &rows, BitmapBytes(size));
    }
  }
  out.null_count = static_cast<int64_t>(n - n_present);
}

// Numbers of 16 bytes.
struct Halves {
  static HWY_INLINE Halves Load(const uint64_t* lanes) {
    Halves halves = Set(0);
    hn::LoadInterleaved2(Tag64(), lanes, halves.low, halves.high);
    return halves;
  }
  static HWY_INLINE Halves Set(Uint128 value) {
    return {hn::Set(Tag64(), static_cast<uint64_t>(value)),
            hn::Set(Tag64(), static_cast<uint64_t>(value >> 64))};
  }

  Vec64 low;
  Vec64 high;
};

// For values of type T, or of two lanes if that is Uint128.
template <class T>
struct RangeTest {
  static constexpr size_t kPerRow = 1;
  using Tag = WordTag<T>;

  HWY_INLINE RangeTest(Uint128 lowest, Uint128 span)
      : first(hn::Set(Tag(), static_cast<T>(lowest))), most(hn::Set(Tag(), static_cast<T>(span))) {}
  HWY_INLINE auto operator()(const T* lanes) const {
    return hn::Not(hn::Gt(hn::Sub(hn::LoadU(Tag(), lanes), first), most));
  }

  hn::Vec<Tag> first;
  hn::Vec<Tag> most;
};

template <>
struct RangeTest<Uint128> {
  static constexpr size_t kPerRow = 2;
  using Tag = Tag64;

  HWY_INLINE RangeTest(Uint128 lowest, Uint128 span)
      : first(Halves::Set(lowest)), most(Halves::Set(span)) {}
  HWY_INLINE auto operator()(const uint64_t* lanes) const {
    const Halves x = Halves::Load(lanes);
    const Vec64 borrow = hn::VecFromMask(Tag(), hn::Lt(x.low, first.low));
    const Vec64 high = hn::Add(hn::Sub(x.high, first.high), borrow);
    const auto low_exceeds = hn::Gt(hn::Sub(x.low, first.low), most.low);
    return hn::Or(hn::Lt(high, most.high), hn::AndNot(low_exceeds, hn::Eq(high, most.high)));
  }

  Halves first;
  Halves most;
};

template <class T, class Test = RangeTest<T>>
RowMask InRange(const void* values, uint32_t n, Uint128 lowest, Uint128 span) {
  return TestRows<Test::kPerRow>(typename Test::Tag(), values, n, Test(lowest, span));
}

template <class T, class Test = RangeTest<T>>
void AllInRange(const RangeCall& call, kst_output& out) {
  TestCall<Test::kPerRow>(typename Test::Tag(), call, out, Test(call.lowest, call.span));
}

template <class T>
RowMask FloatsInRange(const void* values, uint32_t n, double lowest, double highest) {
  const WordTag<T> d;
  const auto first = hn::Set(d, static_cast<T>(lowest));
  const auto last = hn::Set(d, static_cast<T>(highest));
  return TestRows<1>(d, values, n, [&](const T* lanes) HWY_ATTR {
    const auto x = hn::LoadU(d, lanes);
    return hn::And(hn::Ge(x, first), hn::Le(x, last));
  });
}

RowMask MaskedEqual(const void* values, uint32_t n, Uint128 wanted, Uint128 mask) {
  const Halves bits = Halves::Set(mask);
  const Halves pattern = Halves::Set(wanted & mask);
  return TestRows<2>(Tag64(), values, n, [&](const uint64_t* lanes) HWY_ATTR {
    const Halves x = Halves::Load(lanes);
    return hn::And(hn::Eq(hn::And(x.low, bits.low), pattern.low),
                   hn::Eq(hn::And(x.high, bits.high), pattern.high));
  });
}

// Tests 64 places at a time for the piece's first, middle and last byte. Three bytes leave few
// false candidates, and most text needs one step, so the branches are predictable.
RowMask Find(PerRow<Span>& spans, const RowMask& rows, std::string_view piece) {
  const WordTag<uint8_t> d;
  const size_t last = piece.size() - 1;
  const size_t middle = last / 2;
  const auto first_byte = hn::Set(d, static_cast<uint8_t>(piece[0]));
  const auto middle_byte = hn::Set(d, static_cast<uint8_t>(piece[middle]));
  const auto last_byte = hn::Set(d, static_cast<uint8_t>(piece[last]));
  const auto search = [&](Span& span) HWY_ATTR {
    const auto places = static_cast<int64_t>(span.size - last);
    for (int64_t at = 0; at < places; at += 64) {
      if (HWY_UNLIKELY(at + last + 64 > span.readable())) {
        const size_t found = span.view().find(piece, at);
        if (found != std::string_view::npos) span.Drop(found + piece.size());
        return found != std::string_view::npos;
      }
      uint64_t candidates = 0;
      for (size_t j = 0; j < 64; j += hn::Lanes(d)) {
        const auto* text = reinterpret_cast<const uint8_t*>(span.data) + at + j;
        const auto ends = hn::And(hn::Eq(hn::LoadU(d, text), first_byte),
                                  hn::Eq(hn::LoadU(d, text + last), last_byte));
        candidates |= BitsOf(d, hn::And(ends, hn::Eq(hn::LoadU(d, text + middle), middle_byte)))
                      << j;
      }
      candidates &= ~uint64_t{0} >> (64 - std::min<int64_t>(places - at, 64));
      for (; HWY_UNLIKELY(candidates != 0); candidates &= candidates - 1) {
        const size_t found = at + std::countr_zero(candidates);
        if (!SameBytes(span.data + found, piece.data(), piece.size())) continue;
        span.Drop(found + piece.size());
        return true;
      }
    }
    return false;
  };
  // Not RowMask::Keep, which is compiled for no target and so could not inline the search.
  RowMask kept;
  for (size_t w = 0; w < rows.words.size(); ++w) {
    uint64_t word = 0;
    for (uint64_t rest = rows.words[w]; rest != 0; rest &= rest - 1) {
      const int bit = std::countr_zero(rest);
      word |= uint64_t{search(spans[(w * 64) + bit])} << bit;
    }
    kept.words[w] = word;
  }
  return kept;
}

HWY_INLINE Vec64 SignOf(Vec64 lanes) {
  return hn::BitCast(Tag64(),
                     hn::BroadcastSignBit(hn::BitCast(hn::RebindToSigned<Tag64>(), lanes)));
}

// Reads the low 64 bits of an operand, and notes how large its values are.
template <bool kWide>
class NarrowReader {
 public:
  explicit HWY_INLINE NarrowReader(const NarrowOperand& operand)
      : lanes_(static_cast<const uint64_t*>(operand.values)),
        row_mask_(operand.is_constant ? 0 : SIZE_MAX) {}

  HWY_INLINE Vec64 Read(size_t row) {
    row &= row_mask_;
    Halves x = Halves::Set(0);
    PrefetchAhead(lanes_ + (kWide ? 2 * row : row), hn::Lanes(Tag64()) * (kWide ? 16 : 8));
    if constexpr (kWide) {
      x = Halves::Load(lanes_ + (2 * row));
      lost_ = hn::Or(lost_, hn::Xor(x.high, SignOf(x.low)));
    } else {
      x.low = hn::LoadU(Tag64(), lanes_ + row);
    }
    magnitudes_ = hn::Or(magnitudes_, hn::Xor(x.low, SignOf(x.low)));
    return x.low;
  }

  // No value that was read has a greater magnitude, unless this is above 2^63.
  HWY_INLINE uint64_t Bound() const {
    const Tag64 d;
    if (!hn::AllTrue(d, hn::Eq(lost_, hn::Zero(d)))) return UINT64_MAX;
    return hn::GetLane(hn::MaxOfLanes(d, magnitudes_)) + 1;
  }

 private:
  const uint64_t* lanes_;
  size_t row_mask_;
  Vec64 magnitudes_ = hn::Zero(Tag64());
  Vec64 lost_ = hn::Zero(Tag64());
};

template <kst_operator kOp, bool kWideA, bool kWideB>
bool NarrowRows(const NarrowOperand& a, const NarrowOperand& b, uint32_t n, int64_t largest,
                bool wide_results, void* results) {
  const Tag64 d;
  if (n < hn::Lanes(d)) return false;
  NarrowReader<kWideA> first(a);
  NarrowReader<kWideB> second(b);
  const Vec64 first_factor = hn::Set(d, static_cast<uint64_t>(a.factor));
  const Vec64 second_factor = hn::Set(d, static_cast<uint64_t>(b.factor));
  auto* lanes = static_cast<uint64_t*>(results);
  for (size_t next = 0; next < n; next += hn::Lanes(d)) {
    const size_t row = std::min(next, n - hn::Lanes(d));  // the last step may redo some rows
    const Vec64 x = first.Read(row);
    const Vec64 y = second.Read(row);
    const Vec64 result = kOp == KST_EXPR_MULTIPLY
                             ? hn::Mul(x, y)
                             : hn::Add(hn::Mul(x, first_factor), hn::Mul(y, second_factor));
    if (wide_results) {
      hn::StoreInterleaved2(result, SignOf(result), d, lanes + (2 * row));
    } else {
      hn::StoreU(result, d, lanes + row);
    }
  }
  const Uint128 x = first.Bound();
  const Uint128 y = second.Bound();
  const Uint128 bound =
      kOp == KST_EXPR_MULTIPLY ? x * y : (x * std::abs(a.factor)) + (y * std::abs(b.factor));
  return bound <= static_cast<Uint128>(largest);
}

template <kst_operator kOp>
bool Narrow(const NarrowOperand& a, const NarrowOperand& b, uint32_t n, int64_t largest,
            bool wide_results, void* results) {
  if (!a.is_wide && b.is_wide) return Narrow<kOp>(b, a, n, largest, wide_results, results);
  NarrowLoop loop = NarrowRows<kOp, false, false>;
  if (a.is_wide) loop = b.is_wide ? NarrowRows<kOp, true, true> : NarrowRows<kOp, true, false>;
  return loop(a, b, n, largest, wide_results, results);
}

ExprLoops TargetExprLoops(const ValueLoops& shared) {
  return {
      shared,
      {InRange<uint8_t>, InRange<uint16_t>, InRange<uint32_t>, InRange<uint64_t>, InRange<Uint128>},
      {AllInRange<uint8_t>, AllInRange<uint16_t>, AllInRange<uint32_t>, AllInRange<uint64_t>,
       AllInRange<Uint128>},
      FloatsInRange<float>,
      FloatsInRange<double>,
      MaskedEqual,
      Find,
      Narrow<KST_EXPR_ADD>,
      Narrow<KST_EXPR_MULTIPLY>};
}

}  // namespace
}  // namespace keyseat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keyseat::cpu {

HWY_EXPORT(TargetExprLoops);

ExprLoops ChooseExprLoops(const Binding& binding) {
  return KEYSEAT_CPU_CHOOSE(binding, TargetExprLoops)(ChooseValueLoops(binding));
}

}  // namespace keyseat::cpu
#endif
