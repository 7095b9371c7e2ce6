// Values that come out at a fixed width: copied, converted or looked up in a dictionary.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "keyseat/kernel/column.hpp"
#include "keyseat/plugin.hpp"
#include "plugins/cpu/decode/kernels.h"
#include "plugins/cpu/decode/loops.h"
#include "plugins/cpu/decode/runs.h"

namespace keyseat::cpu {
namespace {

class PlainCursor : public SelectingCursor {
 public:
  static constexpr std::string_view kEncoding = "PLAIN";

  explicit PlainCursor(const ValueSetup& setup) : SelectingCursor(setup.loops), setup_(setup) {}

  void Start(const kst_page& page) override { stream_.Start(page); }
  void Skip(uint32_t n) override {
    if (setup_.physical.id == PhysicalType::kByteArray) {
      stream_.SkipByteArrays(n);
    } else {
      Take(n);
    }
  }

 protected:
  const ValueSetup& setup() const { return setup_; }
  PlainStream& stream() { return stream_; }
  const uint8_t* Take(uint64_t n) { return stream_.Take(n * setup_.physical.width).data(); }

 private:
  ValueSetup setup_;
  PlainStream stream_;
};

bool IsBigEndianDecimal(const ValueSetup& setup) {
  return setup.type.id == KST_TYPE_DECIMAL && (setup.physical.id == PhysicalType::kFixedLength ||
                                               setup.physical.id == PhysicalType::kByteArray);
}

bool IsStoredAsItIs(const ValueSetup& setup) {
  return static_cast<uint32_t>(setup.type.width) == setup.physical.width &&
         !IsBigEndianDecimal(setup);
}

class PlainFixed final : public PlainCursor {
 public:
  using PlainCursor::PlainCursor;

  static void Check(const ValueSetup& setup) {
    if (!IsStoredAsItIs(setup)) Decline("the values need converting");
  }

  uint32_t Read(const kst_context& context, const kst_page_rows& rows, kst_output& out) override {
    const uint32_t width = setup().physical.width;
    return AppendBlocks(context, loops(), rows, width, out,
                        [&](const PageBlock& block, uint8_t* to) {
                          if (!is_selecting())
                            return loops().spread(Take(block.n_valid), width, block, to);
                          const auto [places, n_passed] = NextWanted(block.n_valid);
                          loops().take(Take(n_passed), width, places, block, to);
                        });
  }
};

// A cursor whose values go through Derived::Convert(n, to).
template <class Derived>
class ConvertingCursor : public PlainCursor {
 public:
  uint32_t Read(const kst_context& context, const kst_page_rows& rows, kst_output& out) override {
    constexpr uint32_t kLongGap = 8;
    const auto convert = [&](uint32_t n, uint8_t* to) {
      static_cast<Derived*>(this)->Convert(n, to);
    };
    const uint32_t width = setup().type.width;
    return AppendAroundNulls(context, loops(), rows, width, out, [&](uint32_t n, uint8_t* to) {
      ReadWanted(n, width, kLongGap, to, convert);
    });
  }

 private:
  friend Derived;
  explicit ConvertingCursor(const ValueSetup& setup) : PlainCursor(setup) {}
};

class PlainNarrow final : public ConvertingCursor<PlainNarrow> {
 public:
  explicit PlainNarrow(const ValueSetup& setup) : ConvertingCursor(setup) {}

  static void Check(const ValueSetup& setup) {
    if (IsStoredAsItIs(setup)) Decline("the values need no converting");
  }

  void Convert(uint32_t n, uint8_t* to) {
    (setup().type.width == 1 ? Narrow<uint8_t> : Narrow<uint16_t>)(Take(n), n, to);
  }

 private:
  template <class T>
  static void Narrow(const uint8_t* __restrict from, int64_t n, uint8_t* __restrict to) {
    for (int64_t i = 0; i < n; ++i) Store(to, i, static_cast<T>(Load<uint32_t>(from, i)));
  }
};

class PlainDecimal final : public ConvertingCursor<PlainDecimal> {
 public:
  explicit PlainDecimal(const ValueSetup& setup) : ConvertingCursor(setup) {}

  static void Check(const ValueSetup& setup) {
    if (IsStoredAsItIs(setup)) Decline("the values need no converting");
  }

  void Convert(uint32_t n, uint8_t* to) {
    const PhysicalType physical = setup().physical;
    const size_t width = setup().type.width;
    if (!IsBigEndianDecimal(setup())) {
      (physical.width == 4 ? Widen<int32_t> : Widen<int64_t>)(Take(n), n, width / 8, to);
      return;
    }
    if ((width == 8 || width == 16) && physical.width != 0 && physical.width <= width &&
        n > width) {
      // All but the last few, after which `width` bytes can be read.
      const uint32_t n_inner = n - (width / physical.width);
      PlainStream(stream()).Take(uint64_t{n} * physical.width);  // fails unless all are there
      (width == 8 ? ReverseShort<int64_t> : ReverseFixed)(Take(n_inner), physical.width, n_inner,
                                                          to);
      to += n_inner * width;
      n -= n_inner;
    }
    PlainStream in = stream();  // a copy, which stores cannot alias
    for (; n > 0; --n, to += width) {
      const Bytes digits = physical.width == 0 ? in.TakeByteArray() : in.Take(physical.width);
      if (width == 16 && digits.size() - 1 < 16 && in.end() - digits.data() >= 16) {
        Store(to, 0, LoadBigEndian(digits.data()) >> (8 * (16 - digits.size())));
      } else {
        Reverse(digits, width, to);
      }
    }
    stream() = in;
  }

 private:
  template <class T>
  static void Widen(const uint8_t* __restrict from, int64_t n, size_t words,
                    uint8_t* __restrict to) {
    if (words == 1) {
      for (int64_t i = 0; i < n; ++i) Store(to, i, int64_t{Load<T>(from, i)});
      return;
    }
    if (words == 2) {
      for (int64_t i = 0; i < n; ++i) Store(to, i, Int128{Load<T>(from, i)});
      return;
    }
    for (int64_t i = 0; i < n; ++i, to += words * 8) {
      const int64_t value = Load<T>(from, i);
      Store(to, 0, value);
      std::memset(to + 8, value < 0 ? 0xFF : 0, (words - 1) * 8);
    }
  }

  static Int128 LoadBigEndian(const uint8_t* at) {
    return static_cast<Int128>((Uint128{__builtin_bswap64(Load<uint64_t>(at))} << 64) |
                               __builtin_bswap64(Load<uint64_t>(at, 1)));
  }

  // Of at most eight bytes.
  template <class T>
  static void ReverseShort(const uint8_t* __restrict from, size_t size, int64_t n,
                           uint8_t* __restrict to) {
    for (int64_t i = 0; i < n; ++i, from += size) {
      const auto word = static_cast<int64_t>(__builtin_bswap64(Load<uint64_t>(from)));
      Store(to, i, T{word >> (8 * (8 - size))});
    }
  }

  static void ReverseFixed(const uint8_t* __restrict from, size_t size, int64_t n,
                           uint8_t* __restrict to) {
    if (size == 16) {
      for (int64_t i = 0; i < n; ++i, from += 16) Store(to, i, LoadBigEndian(from));
    } else if (size <= 8) {
      ReverseShort<Int128>(from, size, n, to);
    } else {
      for (int64_t i = 0; i < n; ++i, from += size)
        Store(to, i, LoadBigEndian(from) >> (8 * (16 - size)));
    }
  }

  static void Reverse(Bytes digits, size_t width, uint8_t* to) {
    if (digits.empty()) Corrupt("a decimal has no bytes");
    const Bytes kept = digits.last(std::min(digits.size(), width));
    const uint8_t sign = kept[0] < 0x80 ? 0 : 0xFF;
    for (const uint8_t dropped : digits.first(digits.size() - kept.size())) {
      if (dropped != sign) Corrupt("a decimal is too large for its type");
    }
    std::fill(std::reverse_copy(kept.begin(), kept.end(), to), to + width, sign);
  }
};

// Nanoseconds within a day, then the Julian day.
class PlainInt96 final : public ConvertingCursor<PlainInt96> {
 public:
  explicit PlainInt96(const ValueSetup& setup) : ConvertingCursor(setup) {}

  static void Check(const ValueSetup& setup) {
    if (setup.physical.id != PhysicalType::kInt96) Decline("it decodes INT96");
  }

  void Convert(uint32_t n, uint8_t* to) {
    constexpr int64_t kJulianEpoch = 2'440'588;
    const kst_time_unit unit = setup().type.unit;
    const uint8_t* from = Take(n);
    for (uint32_t i = 0; i < n; ++i, from += 12) {
      Store(to, i, Ticks(Load<int32_t>(from + 8) - kJulianEpoch, Load<int64_t>(from), unit));
    }
  }

 private:
  static int64_t FloorDivide(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }

  static int64_t Ticks(int64_t days, int64_t nanos, kst_time_unit unit) {
    constexpr int64_t kMicrosADay = 86'400'000'000;
    if (unit == KST_NANOSECONDS) {
      const Int128 exact = (Int128{days} * kMicrosADay * 1000) + nanos;
      if (exact == static_cast<int64_t>(exact)) return static_cast<int64_t>(exact);
      throw Error(KST_INVALID,
                  "an INT96 timestamp overflows nanoseconds; choose a coarser int96_unit");
    }
    // Spark lets microseconds wrap around as it writes them, and this undoes that.
    const auto micros = static_cast<int64_t>((static_cast<uint64_t>(days) * kMicrosADay) +
                                             static_cast<uint64_t>(FloorDivide(nanos, 1000)));
    if (unit == KST_MICROSECONDS) return micros;
    return unit == KST_MILLISECONDS ? FloorDivide(micros, 1000) : FloorDivide(micros, 1'000'000);
  }
};

// The dictionary is converted already, so only its width matters. Views are values like any other.
class DictionaryFixed final : public SelectingCursor {
 public:
  static constexpr std::string_view kEncoding = "RLE_DICTIONARY";
  static void Check(const ValueSetup& setup) {
    if (IsBytes(setup.type) && LayoutOf(setup.type) != BytesLayout::kViews) {
      Decline("it gives views");
    }
  }

  explicit DictionaryFixed(const ValueSetup& setup)
      : SelectingCursor(setup.loops),
        width_(IsBytes(setup.type) ? sizeof(View) : setup.type.width) {}

  void Start(const kst_page& page) override {
    const kst_column& dictionary = DictionaryOf(page);
    entries_ = static_cast<const uint8_t*>(dictionary.values) + (dictionary.offset * width_);
    codes_.StartCodes(BytesOf(page), dictionary.length);
  }

  uint32_t Read(const kst_context& context, const kst_page_rows& rows, kst_output& out) override {
    return AppendBlocks(
        context, loops(), rows, width_, out, [&](const PageBlock& block, uint8_t* to) {
          if (!is_selecting()) return loops().look_up(codes_, entries_, width_, block, to);
          std::array<uint32_t, kPageBlockRows> codes;
          loops().take_codes(codes_, NextWanted(block.n_valid).first, block.n_valid, codes.data());
          loops().take(entries_, width_, {codes.data(), 0}, block, to);
        });
  }

  void Skip(uint32_t n) override { codes_.Skip(n); }

 private:
  uint32_t width_;
  const uint8_t* entries_ = nullptr;
  Runs codes_;
};

}  // namespace

void AddFixedKernels(PluginBuilder& plugin) {
  AddValueKernel<PlainFixed>(plugin, "plain_fixed", "(fixed?)");
  AddValueKernel<PlainNarrow>(plugin, "plain_narrow", "(integer?)");
  AddValueKernel<PlainDecimal>(plugin, "plain_decimal", "(decimal?)");
  AddValueKernel<PlainInt96>(plugin, "plain_int96", "(timestamp?)");
  AddValueKernel<DictionaryFixed>(plugin, "dictionary_fixed", "(fixed?)");
  AddValueKernel<DictionaryFixed>(plugin, "dictionary_views", "(bytes?)");
}

}  // namespace keyseat::cpu
