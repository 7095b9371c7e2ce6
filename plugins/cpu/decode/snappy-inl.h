// Snappy's raw format: a length, then elements. Each is a literal or a copy of earlier output, and
// starts with a tag byte.
//
// Elements are a few bytes long, and one must be parsed to find the next. To shorten that chain,
// SIMD code parses every byte of a window as if it were a tag. The loop over the real tags then
// only looks up its answers, and moves each element with one load and one store, with no branch on
// its kind. Taking two pages in step gains nothing over that.
//
// In a column of 64-bit numbers, nearly every value is a literal of its low bytes and a copy of an
// earlier value's high bytes. A second loop joins the two in a register, and stores one word. A
// copy from the last few values is then forwarded from one store, where it would wait for several.
#if defined(KEYSEAT_PLUGINS_CPU_DECODE_SNAPPY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KEYSEAT_PLUGINS_CPU_DECODE_SNAPPY_INL_H_
#undef KEYSEAT_PLUGINS_CPU_DECODE_SNAPPY_INL_H_
#else
#define KEYSEAT_PLUGINS_CPU_DECODE_SNAPPY_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "hwy/highway.h"
#include "keyseat/kernel/column.hpp"

HWY_BEFORE_NAMESPACE();
namespace keyseat::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

// Without vectors, the library is as fast.
inline constexpr std::nullptr_t DecodeSnappy = nullptr;

#else

namespace snappy {

namespace hn = hwy::HWY_NAMESPACE;

// The two lowest bits of a tag. A copy's name has the bytes of its offset.
enum Kind : uint8_t { kLiteral, kCopy1, kCopy2, kCopy4 };

inline constexpr size_t kMaxCopy = 64;
// A longer literal has its length in the bytes after the tag.
inline constexpr size_t kMaxTagLiteral = 60;
// The bytes that the fast loop moves for any element. 16 is too few for text with common prefixes,
// and 64 is a third slower on numbers.
inline constexpr size_t kMove = 32;
// The input that is parsed at a time. Twice as much is no faster.
inline constexpr size_t kWindow = 1024;
// The bytes within which TableLookupBytes looks, and so the longest step of the fast loop.
inline constexpr size_t kBlock = 16;
// In place of the distance of an element that the fast loop does not take.
inline constexpr uint16_t kRare = UINT16_MAX;

// The bytes that the word loop stores at a step, and the longest literal that it joins with a copy.
inline constexpr size_t kWord = 8;
inline constexpr size_t kMaxJoinedLiteral = 4;
// With more elements in a window that the word loop does not take, the other loop is faster.
inline constexpr size_t kMostRareWords = 16;
// The windows until the word loop is tried again. Each further failure doubles them.
inline constexpr size_t kFirstWordPause = 16;

// Data that does not compress has nothing else, and needs no window.
constexpr bool IsLongLiteral(uint8_t tag) {
  return (tag & 3) == kLiteral && size_t{tag} / 4 >= kMaxTagLiteral;
}

// For each byte of a window of the input, the element or the word that would start there.
struct Window {
  const uint8_t* begin;
  size_t size;
  // How far back its bytes are: a copy's or a word's from the end of the output so far, and a
  // literal's from the end of the window. Those past the window's end are kRare.
  alignas(64) uint16_t distances[kWindow + kBlock];
  alignas(64) int8_t copy_masks[kWindow];     // of an element: all ones for a copy
  alignas(64) uint8_t literal_bits[kWindow];  // of a word
  alignas(64) uint8_t lengths[kWindow];
  alignas(64) uint8_t steps[kWindow + kBlock];  // to the next tag
  alignas(64) uint8_t double_steps[kWindow];    // to the tag after that
};

// Loads all before it stores any, so the two ranges may overlap.
template <size_t kBytes>
HWY_INLINE void Move(const uint8_t* from, uint8_t* to) {
  const hn::CappedTag<uint8_t, kBytes> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  const auto front = hn::LoadU(d, from);
  if constexpr (kLanes < kBytes) Move<kBytes - kLanes>(from + kLanes, to + kLanes);
  hn::StoreU(front, d, to);
}

// Row k has the numbers from 0 on, modulo k + 1.
alignas(64) inline constexpr auto kCycles = [] {
  std::array<std::array<uint8_t, kMaxCopy>, kBlock> rows = {};
  for (size_t k = 0; k < rows.size(); ++k) {
    for (size_t i = 0; i < kMaxCopy; ++i) rows[k][i] = i % (k + 1);
  }
  return rows;
}();

// Writes kMaxCopy bytes that repeat the `period` bytes before them, which are at most kBlock.
HWY_INLINE void RepeatPattern(size_t period, uint8_t* to) {
  const hn::CappedTag<uint8_t, kMaxCopy> d;
  const auto pattern = hn::LoadDup128(d, to - period);
  for (size_t i = 0; i < kMaxCopy; i += hn::Lanes(d)) {
    hn::StoreU(hn::TableLookupBytes(pattern, hn::Load(d, &kCycles[period - 1][i])), d, to + i);
  }
}

// Of literals of up to kMaxTagLiteral bytes, and of copies.
template <class D>
HWY_INLINE hn::Vec<D> LengthOf(D d, hn::Vec<D> tag, hn::Mask<D> is_copy1) {
  const auto upper = hn::ShiftRight<2>(tag);
  return hn::IfThenElse(is_copy1, hn::Add(hn::And(upper, hn::Set(d, 7)), hn::Set(d, 4)),
                        hn::Add(upper, hn::Set(d, 1)));
}

HWY_INLINE void FinishWindow(Window& window) {
  const hn::CappedTag<uint8_t, 64> d;
  const size_t lanes = hn::Lanes(d);
  const size_t n = window.size;
  std::fill_n(window.distances + n, kBlock, kRare);
  std::fill_n(window.steps + n, kBlock, 0);

  // The next tag is in the same block or in the one after.
  const auto last = hn::Set(d, kBlock - 1);
  const auto places = hn::And(hn::Iota(d, 0), last);
  for (size_t i = 0; i < n; i += lanes) {
    const auto step = hn::Load(d, window.steps + i);
    const auto next = hn::Add(places, step);
    const auto place = hn::And(next, last);
    const auto next_step =
        hn::IfThenElse(hn::Eq(next, place), hn::TableLookupBytes(step, place),
                       hn::TableLookupBytes(hn::LoadU(d, window.steps + i + kBlock), place));
    hn::Store(hn::Add(step, next_step), d, window.double_steps + i);
  }
}

// Parses as many whole vectors from `window.begin` as fit in `most` bytes, and reads two bytes
// more.
HWY_INLINE void ParseElements(size_t most, Window& window) {
  const hn::CappedTag<uint8_t, 64> d;
  const size_t lanes = hn::Lanes(d);
  const uint8_t* in = window.begin;
  const size_t n = window.size = most / lanes * lanes;
  const auto one = hn::Set(d, 1);
  const auto lanes_after = hn::Sub(hn::Set(d, lanes - 1), hn::Iota(d, 0));
  for (size_t i = 0; i < n; i += lanes) {
    const auto tag = hn::LoadU(d, in + i);
    const auto kind = hn::And(tag, hn::Set(d, 3));
    const auto is_literal = hn::Eq(kind, hn::Set(d, kLiteral));
    const auto is_copy1 = hn::Eq(kind, hn::Set(d, kCopy1));
    const auto length = LengthOf(d, tag, is_copy1);
    const auto step = hn::Add(hn::IfThenElse(is_literal, length, kind), one);
    const auto low = hn::LoadU(d, in + i + 1);
    const auto high = hn::IfThenElse(is_copy1, hn::ShiftRight<5>(tag), hn::LoadU(d, in + i + 2));

    // A copy that overlaps its own output, or has the invalid offset 0.
    const auto repeats =
        hn::AndNot(is_literal, hn::And(hn::Eq(high, hn::Zero(d)), hn::Lt(low, length)));
    const auto is_long =
        hn::Or(hn::Gt(length, hn::Set(d, kMove)), hn::Gt(step, hn::Set(d, kBlock)));
    const auto rare =
        hn::VecFromMask(d, hn::Or(hn::Or(repeats, is_long), hn::Eq(kind, hn::Set(d, kCopy4))));

    const size_t after = n - i - lanes;
    const auto literal_low = hn::Or(hn::Set(d, after & 0xFF), lanes_after);
    hn::StoreInterleaved2(hn::Or(hn::IfThenElse(is_literal, literal_low, low), rare),
                          hn::Or(hn::IfThenElse(is_literal, hn::Set(d, after >> 8), high), rare), d,
                          reinterpret_cast<uint8_t*>(window.distances + i));
    hn::Store(hn::VecFromMask(d, hn::Not(is_literal)), d,
              reinterpret_cast<uint8_t*>(window.copy_masks + i));
    hn::Store(length, d, window.lengths + i);
    hn::Store(step, d, window.steps + i);
  }
  FinishWindow(window);
}

// The same for the word loop, and reads seven bytes more. A word is a literal, a copy, or one of
// each.
HWY_INLINE void ParseWords(size_t most, Window& window) {
  const hn::CappedTag<uint8_t, 64> d;
  const size_t lanes = hn::Lanes(d);
  const size_t n = window.size = most / lanes * lanes;
  const auto one = hn::Set(d, 1);
  const auto word = hn::Set(d, kWord);
  for (size_t i = 0; i < n; i += lanes) {
    const uint8_t* in = window.begin + i;
    const auto first = hn::LoadU(d, in);
    const auto is_literal = hn::Eq(hn::And(first, hn::Set(d, 3)), hn::Set(d, kLiteral));
    const auto n_literal = hn::IfThenElseZero(is_literal, hn::Add(hn::ShiftRight<2>(first), one));
    const auto literal_step = hn::IfThenElseZero(is_literal, hn::Add(n_literal, one));

    // The copy's three bytes. After a longer literal, `tag` remains that literal's.
    auto tag = first;
    auto low = hn::LoadU(d, in + 1);
    auto high = hn::LoadU(d, in + 2);
    for (size_t k = 1; k <= kMaxJoinedLiteral; ++k) {
      const auto is_here = hn::Eq(n_literal, hn::Set(d, k));
      tag = hn::IfThenElse(is_here, hn::LoadU(d, in + k + 1), tag);
      low = hn::IfThenElse(is_here, hn::LoadU(d, in + k + 2), low);
      high = hn::IfThenElse(is_here, hn::LoadU(d, in + k + 3), high);
    }
    const auto kind = hn::And(tag, hn::Set(d, 3));
    const auto is_copy1 = hn::Eq(kind, hn::Set(d, kCopy1));
    const auto length = hn::Add(n_literal, LengthOf(d, tag, is_copy1));
    high = hn::IfThenElse(is_copy1, hn::ShiftRight<5>(tag), high);

    const auto overlaps = hn::And(hn::Eq(high, hn::Zero(d)), hn::Lt(low, length));
    const auto has_copy = hn::AndNot(hn::Or(overlaps, hn::Gt(length, word)),
                                     hn::Or(is_copy1, hn::Eq(kind, hn::Set(d, kCopy2))));
    const auto is_short_literal = hn::And(is_literal, hn::Lt(n_literal, word));
    const auto rare = hn::VecFromMask(d, hn::Not(hn::Or(has_copy, is_short_literal)));

    // A literal alone keeps nothing of the word that it loads, so any valid distance will do.
    hn::StoreInterleaved2(hn::Or(hn::IfThenElse(has_copy, low, word), rare),
                          hn::Or(hn::IfThenElseZero(has_copy, high), rare), d,
                          reinterpret_cast<uint8_t*>(window.distances + i));
    hn::Store(hn::ShiftLeft<3>(n_literal), d, window.literal_bits + i);
    hn::Store(hn::IfThenElse(has_copy, length, n_literal), d, window.lengths + i);
    hn::Store(hn::Add(literal_step, hn::IfThenElseZero(has_copy, hn::Add(kind, one))), d,
              window.steps + i);
  }
  FinishWindow(window);
}

// Any copy, where there is room to write the longest.
HWY_INLINE void CopyLongest(size_t offset, size_t length, uint8_t* to) {
  if (offset >= length) return Move<kMaxCopy>(to - offset, to);
  if (offset <= kBlock) return RepeatPattern(offset, to);
  for (size_t i = 0; i < kMaxCopy; i += kBlock) Move<kBlock>(to - offset + i, to + i);
}

class Decoder {
 public:
  Decoder(std::span<const uint8_t> elements, std::span<uint8_t> out)
      : in_(elements.data()), in_end_(in_ + elements.size()), out_(out.data()), size_(out.size()) {}

  HWY_INLINE bool Run() {
    Window window;
    size_t pause = 0;  // of the word loop, in windows
    size_t next_pause = kFirstWordPause;
    while (in_ != in_end_) {
      if (!TakeAny()) return false;
      // No longer than the output, so that a literal's distance passes for a valid offset.
      const size_t most = std::min({kWindow, filled_, in_left() - std::min(in_left(), kMove)});
      if (most < kBlock || IsLongLiteral(*in_)) continue;
      window.begin = in_;
      if (pause == 0) {
        ParseWords(most, window);
        const uint8_t* end = in_ + window.size;
        for (size_t n_rare = 0; in_ < end && n_rare < kMostRareWords; ++n_rare) {
          TakeWords(window);
          if (in_ < end && !TakeAny()) return false;
        }
        if (in_ < end) pause = next_pause;
        next_pause = in_ < end ? 2 * next_pause : kFirstWordPause;
        continue;
      }
      --pause;
      ParseElements(most, window);
      const uint8_t* end = in_ + window.size;
      while (in_ < end) {
        TakeShort(window);
        if (in_ < end && !TakeAny()) return false;
      }
    }
    return filled_ == size_;
  }

 private:
  // Takes elements until one is rare, may be invalid, or is near the end of the output.
  HWY_INLINE void TakeShort(const Window& window) {
    if (size_ - filled_ < 2 * kMove) return;
    const size_t reach = std::min<size_t>(filled_, kRare - 1);
    // Addresses count from the window's end, so that a mask chooses between input and output.
    const auto base = reinterpret_cast<uintptr_t>(window.begin + window.size);
    const auto first = static_cast<intptr_t>(reinterpret_cast<uintptr_t>(out_ + filled_) - base);
    intptr_t to = first;
    const auto last = static_cast<intptr_t>(to + (size_ - filled_ - (2 * kMove)));
    const auto take = [&](size_t at) HWY_ATTR {
      const size_t distance = window.distances[at];
      if (HWY_UNLIKELY(distance > reach)) return false;
      const intptr_t from = (to & window.copy_masks[at]) - static_cast<intptr_t>(distance);
      Move<kMove>(reinterpret_cast<const uint8_t*>(base + from),
                  reinterpret_cast<uint8_t*>(base + to));
      to += window.lengths[at];
      return true;
    };
    Walk(window, take, [&] { return to <= last; });
    filled_ += to - first;
  }

  // The same for words.
  HWY_INLINE void TakeWords(const Window& window) {
    if (size_ - filled_ < 2 * kWord) return;
    const size_t reach = std::min<size_t>(filled_, kRare - 1);
    const uint8_t* literals = window.begin + 1;
    uint8_t* to = out_ + filled_;
    const uint8_t* last = out_ + size_ - (2 * kWord);
    const auto take = [&](size_t at) HWY_ATTR {
      const size_t distance = window.distances[at];
      if (HWY_UNLIKELY(distance > reach)) return false;
      const uint64_t copied = ~uint64_t{0} << window.literal_bits[at];
      Store(to, 0,
            (Load<uint64_t>(literals + at) & ~copied) | (Load<uint64_t>(to - distance) & copied));
      to += window.lengths[at];
      return true;
    };
    Walk(window, take, [&] { return to <= last; });
    filled_ = to - out_;
  }

  // Calls take(place) for one tag after another, until it refuses or two more might not fit.
  template <class Take, class HasRoom>
  HWY_INLINE void Walk(const Window& window, const Take& take, const HasRoom& has_room) {
    size_t at = in_ - window.begin;
    while (has_room() && take(at)) {
      const size_t next = at + window.steps[at];
      if (!take(next)) {
        at = next;
        break;
      }
      at += window.double_steps[at];
    }
    in_ = window.begin + at;
  }

  // Takes one element of any kind, and returns whether it was valid.
  HWY_INLINE bool TakeAny() {
    const uint8_t tag = *in_++;
    uint64_t length = (tag >> 2) + 1;
    uint64_t offset = 0;
    switch (tag & 3) {
      case kLiteral:
        if (length > kMaxTagLiteral) {
          if (!TakeNumber(length - kMaxTagLiteral, length)) return false;
          ++length;
        }
        return TakeLiteral(length);
      case kCopy1:
        return TakeNumber(1, offset) && Copy(offset | ((tag >> 5) << 8), ((tag >> 2) & 7) + 4);
      case kCopy2:
        return TakeNumber(2, offset) && Copy(offset, length);
      default:
        return TakeNumber(4, offset) && Copy(offset, length);
    }
  }

  HWY_INLINE bool TakeNumber(size_t n_bytes, uint64_t& number) {
    if (n_bytes > in_left()) return false;
    number = 0;
    for (size_t i = 0; i < n_bytes; ++i) number |= uint64_t{*in_++} << (8 * i);
    return true;
  }

  HWY_INLINE bool TakeLiteral(uint64_t length) {
    const size_t room = std::min(in_left(), size_ - filled_);
    if (length > room) return false;
    if (length <= kMaxCopy && room >= kMaxCopy) {
      Move<kMaxCopy>(in_, out_ + filled_);
    } else {
      std::memcpy(out_ + filled_, in_, length);
    }
    in_ += length;
    filled_ += length;
    return true;
  }

  HWY_INLINE bool Copy(uint64_t offset, uint64_t length) {
    if (offset == 0 || offset > filled_ || length > size_ - filled_) return false;
    uint8_t* to = out_ + filled_;
    if (size_ - filled_ >= kMaxCopy) {
      CopyLongest(offset, length, to);
    } else {
      const uint8_t* from = to - offset;
      for (size_t i = 0; i < length; ++i) to[i] = from[i];
    }
    filled_ += length;
    return true;
  }

  size_t in_left() const { return in_end_ - in_; }

  const uint8_t* in_;
  const uint8_t* in_end_;
  uint8_t* out_;
  size_t size_;
  size_t filled_ = 0;
};

}  // namespace snappy

inline bool DecodeSnappy(std::span<const uint8_t> elements, std::span<uint8_t> out) {
  return snappy::Decoder(elements, out).Run();
}

#endif

}  // namespace keyseat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // KEYSEAT_PLUGINS_CPU_DECODE_SNAPPY_INL_H_
