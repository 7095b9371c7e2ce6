#include "plugins/cpu/group/aggregate/loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "keyseat/internal/prefetch.hpp"
#include "keyseat/kernel/column.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/group/aggregate/loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "plugins/cpu/common/dispatch.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace keyseat::cpu::aggregate::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, 64 / sizeof(T)>;
using Ints = Tag<int64_t>;
constexpr size_t kLanes = hn::MaxLanes(Ints());

// Up to this many groups, testing every row against every group beats updating states in memory.
constexpr uint32_t kMaskedGroups = kLanes >= 4 ? kLanes : 0;
// Independent accumulators, which hide the latency of an addition.
constexpr size_t kWays = 4;

template <class T>
const T* As(const void* values) {
  return static_cast<const T*>(values);
}

// A processor's own prefetching stops at each page, and idles while a block's states are updated.
template <class T>
HWY_INLINE void PrefetchAhead(const void* values, size_t i) {
  constexpr size_t kAhead = kRows * sizeof(int64_t);  // to the next block of 8-byte values
  Prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(values) + (i * sizeof(T)) +
                                         kAhead));
}

HWY_INLINE uint64_t OrOfLanes(hn::Vec<Ints> vector) {
  std::array<int64_t, kLanes> lanes;
  hn::StoreU(vector, Ints(), lanes.data());
  uint64_t bits = 0;
  for (const int64_t lane : lanes) bits |= lane;
  return bits;
}

template <class From, class To>
void Widen(const void* values, uint32_t n, To* out) {
  const Tag<To> d;
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    PrefetchAhead<From>(values, i);
    const auto x = hn::LoadU(hn::Rebind<From, Tag<To>>(), As<From>(values) + i);
    hn::StoreU(hn::PromoteTo(d, x), d, out + i);
  }
  for (; i < n; ++i) out[i] = Load<From>(values, i);
}

bool Narrow(const void* values, uint32_t n, int64_t* out) {
  const Ints d;
  auto lost = hn::Zero(d);
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    PrefetchAhead<Int128>(values, i);
    if (kLanes > 4) PrefetchAhead<Int128>(values, i + 4);
    auto low = hn::Zero(d);
    auto high = hn::Zero(d);
    hn::LoadInterleaved2(d, As<int64_t>(values) + (2 * i), low, high);
    lost = hn::Or(lost, hn::Xor(high, hn::BroadcastSignBit(low)));
    hn::StoreU(low, d, out + i);
  }
  bool fit = hn::AllTrue(d, hn::Eq(lost, hn::Zero(d)));
  for (; i < n; ++i) {
    out[i] = Load<int64_t>(values, 2 * i);
    fit &= out[i] == Load<Int128>(values, i);
  }
  return fit;
}

uint64_t Bound(const void* values, uint32_t n) {
  const Ints d;
  std::array ways = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  size_t i = 0;
  for (; i + (kWays * kLanes) <= n; i += kWays * kLanes) {
    for (size_t k = 0; k < kWays; ++k) {
      const auto x = hn::LoadU(d, As<int64_t>(values) + i + (k * kLanes));
      ways[k] = hn::Or(ways[k], hn::Xor(x, hn::BroadcastSignBit(x)));
    }
  }
  uint64_t bits = OrOfLanes(hn::Or(hn::Or(ways[0], ways[1]), hn::Or(ways[2], ways[3])));
  for (; i < n; ++i) bits |= Load<int64_t>(values, i) ^ (Load<int64_t>(values, i) >> 63);
  return bits + 1;
}

template <bool kDoubles, class D, class V = hn::Vec<D>>
HWY_INLINE V KeyOf(D d, V bits, int64_t flip) {
  if constexpr (kDoubles) {
    // Negative numbers descend as integers. A NaN of either sign goes above infinity.
    constexpr int64_t kInfinity = int64_t{0x7FF} << 52;
    const V all_but_sign = hn::Set(d, INT64_MAX);
    const V magnitude = hn::And(bits, all_but_sign);
    bits = hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, kInfinity)), magnitude,
                          hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), all_but_sign)));
  }
  return hn::Xor(bits, hn::Set(d, flip));
}

template <bool kDoubles>
void Keys(const void* values, uint32_t n, int64_t flip, int64_t* out) {
  const Ints d;
  const hn::CappedTag<int64_t, 1> one;
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    PrefetchAhead<int64_t>(values, i);
    hn::StoreU(KeyOf<kDoubles>(d, hn::LoadU(d, As<int64_t>(values) + i), flip), d, out + i);
  }
  for (; i < n; ++i) {
    out[i] = hn::GetLane(KeyOf<kDoubles>(one, hn::Set(one, Load<int64_t>(values, i)), flip));
  }
}

uint32_t FindRuns(const uint32_t* groups, uint32_t n, uint32_t* ends) {
  const Tag<uint32_t> d;
  uint32_t n_runs = 0;
  const auto has_room = [&](size_t more, uint32_t i) {
    return n_runs + more <= 3 + (i / kShortestRun);
  };
  uint32_t i = 1;
  for (; i + hn::Lanes(d) <= n; i += hn::Lanes(d)) {
    const auto same = hn::Eq(hn::LoadU(d, groups + i), hn::LoadU(d, groups + i - 1));
    if (hn::AllTrue(d, same)) continue;
    uint64_t changes = 0;
    hn::StoreMaskBits(d, hn::Not(same), reinterpret_cast<uint8_t*>(&changes));
    if (!has_room(hwy::PopCount(changes), i)) return 0;
    for (; changes != 0; changes &= changes - 1) ends[n_runs++] = i + std::countr_zero(changes);
  }
  for (; i < n; ++i) {
    if (groups[i] == groups[i - 1]) continue;
    if (!has_room(1, i)) return 0;
    ends[n_runs++] = i;
  }
  ends[n_runs++] = n;
  return n_runs;
}

template <class T>
struct Sum {
  using Value = T;
  static constexpr T kIdentity = 0;
  static T Of(T a, T b) { return a + b; }
  static HWY_INLINE auto OfLanes(hn::Vec<Tag<T>> a, hn::Vec<Tag<T>> b) { return hn::Add(a, b); }
  static HWY_INLINE T Across(hn::Vec<Tag<T>> a) { return hn::GetLane(hn::SumOfLanes(Tag<T>(), a)); }
};

struct Least {
  using Value = int64_t;
  static constexpr int64_t kIdentity = INT64_MAX;
  static int64_t Of(int64_t a, int64_t b) { return std::min(a, b); }
  static HWY_INLINE auto OfLanes(hn::Vec<Ints> a, hn::Vec<Ints> b) { return hn::Min(a, b); }
  static HWY_INLINE int64_t Across(hn::Vec<Ints> a) {
    return hn::GetLane(hn::MinOfLanes(Ints(), a));
  }
};

template <class Op, class T = Op::Value>
T ReduceAll(const void* values, uint32_t n) {
  const Tag<T> d;
  const auto identity = hn::Set(d, Op::kIdentity);
  std::array ways = {identity, identity, identity, identity};
  size_t i = 0;
  for (; i + (kWays * kLanes) <= n; i += kWays * kLanes) {
    for (size_t k = 0; k < kWays; ++k) {
      ways[k] = Op::OfLanes(ways[k], hn::LoadU(d, As<T>(values) + i + (k * kLanes)));
    }
  }
  auto lanes = Op::OfLanes(Op::OfLanes(ways[0], ways[1]), Op::OfLanes(ways[2], ways[3]));
  for (; i + kLanes <= n; i += kLanes) lanes = Op::OfLanes(lanes, hn::LoadU(d, As<T>(values) + i));
  T result = Op::Across(lanes);
  for (; i < n; ++i) result = Op::Of(result, Load<T>(values, i));
  return result;
}

// Neighbouring rows update different copies of a state, so that none waits for another's store.
template <class Op, class T, class ValueAt>
HWY_INLINE void ReduceInCopies(const void* values, const ValueAt& value_at, const uint32_t* groups,
                               size_t n, uint32_t n_groups, T* results) {
  constexpr size_t kCopies = 8;
  std::array<std::array<T, kFewGroups>, kCopies> copies;
  for (auto& copy : copies) copy.fill(Op::kIdentity);
  size_t i = 0;
  for (; i + kCopies <= n; i += kCopies) {
    if (values != nullptr) PrefetchAhead<T>(values, i);
    HWY_UNROLL(8)
    for (size_t k = 0; k < kCopies; ++k) {
      T& state = copies[k][groups[i + k]];
      state = Op::Of(state, value_at(i + k));
    }
  }
  for (; i < n; ++i) copies[0][groups[i]] = Op::Of(copies[0][groups[i]], value_at(i));
  const Tag<T> d;
  for (size_t g = 0; g < n_groups; g += kLanes) {
    auto lanes = hn::LoadU(d, &copies[0][g]);
    for (size_t k = 1; k < kCopies; ++k) lanes = Op::OfLanes(lanes, hn::LoadU(d, &copies[k][g]));
    hn::StoreU(lanes, d, results + g);
  }
}

template <class Op, class T = Op::Value>
void ReduceByGroup(const void* values, const uint32_t* groups, uint32_t n, uint32_t n_groups,
                   T* results) {
  if (n_groups > kMaskedGroups) {
    const auto value_at = [=](size_t i) { return Load<T>(values, i); };
    return ReduceInCopies<Op>(values, value_at, groups, n, n_groups, results);
  }
  const Tag<T> d;
  const Tag<uint64_t> numbers;
  const size_t whole = n - (n % kLanes);
  for (size_t first = 0; first < n_groups; first += kWays) {
    const auto identity = hn::Set(d, Op::kIdentity);
    std::array ways = {identity, identity, identity, identity};
    for (size_t i = 0; i < whole; i += kLanes) {
      PrefetchAhead<T>(values, i);
      const auto x = hn::LoadU(d, As<T>(values) + i);
      const auto group =
          hn::PromoteTo(numbers, hn::LoadU(hn::Rebind<uint32_t, Tag<uint64_t>>(), groups + i));
      for (size_t k = 0; k < kWays; ++k) {
        const auto is_member = hn::RebindMask(d, hn::Eq(group, hn::Set(numbers, first + k)));
        ways[k] = hn::IfThenElse(is_member, Op::OfLanes(ways[k], x), ways[k]);
      }
    }
    for (size_t k = 0; k < kWays; ++k) results[first + k] = Op::Across(ways[k]);
  }
  for (size_t i = whole; i < n; ++i) {
    results[groups[i]] = Op::Of(results[groups[i]], Load<T>(values, i));
  }
}

// Each byte of a lane counts one group's rows.
void CountByGroup(const uint32_t* groups, uint32_t n, uint32_t n_groups, int64_t* counts) {
  if (n_groups > 2 * kMaskedGroups) {
    const auto one = [](size_t /*i*/) { return int64_t{1}; };
    return ReduceInCopies<Sum<int64_t>>(nullptr, one, groups, n, n_groups, counts);
  }
  const Tag<uint32_t> d;
  static_assert(kMaskedGroups == 0 || kRows / hn::MaxLanes(Tag<uint32_t>()) <= UINT8_MAX);
  const size_t whole = n - (n % hn::Lanes(d));
  for (uint32_t first = 0; first < n_groups; first += 4) {
    auto bytes = hn::Zero(d);
    for (size_t i = 0; i < whole; i += hn::Lanes(d)) {
      const auto group = hn::LoadU(d, groups + i);
      const auto place = hn::And(group, hn::Set(d, 3));
      const auto one = hn::Shl(hn::Set(d, 1), hn::ShiftLeft<3>(place));
      const auto is_member = hn::Eq(hn::Xor(group, place), hn::Set(d, first));
      bytes = hn::Add(bytes, hn::IfThenElseZero(is_member, one));
    }
    for (int k = 0; k < 2; ++k) {
      const auto halves = hn::And(hn::ShiftRightSame(bytes, 8 * k), hn::Set(d, 0x00FF'00FF));
      const uint32_t pair = hn::GetLane(hn::SumOfLanes(d, halves));
      counts[first + k] = pair & UINT16_MAX;
      counts[first + k + 2] = pair >> 16;
    }
  }
  for (size_t i = whole; i < n; ++i) ++counts[groups[i]];
}

template <class Op>
constexpr Reduction<typename Op::Value> kReduction = {ReduceAll<Op>, ReduceByGroup<Op>};

Loops TargetLoops() {
  return {.widen_int32 = Widen<int32_t, int64_t>,
          .widen_floats = Widen<float, double>,
          .narrow = Narrow,
          .bound = Bound,
          .integer_keys = Keys<false>,
          .double_keys = Keys<true>,
          .find_runs = FindRuns,
          .count_by_group = CountByGroup,
          .integer_sum = kReduction<Sum<int64_t>>,
          .real_sum = kReduction<Sum<double>>,
          .least = kReduction<Least>};
}

}  // namespace
}  // namespace keyseat::cpu::aggregate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keyseat::cpu::aggregate {

HWY_EXPORT(TargetLoops);

Loops ChooseLoops(const Binding& binding) { return KEYSEAT_CPU_CHOOSE(binding, TargetLoops)(); }

}  // namespace keyseat::cpu::aggregate
#endif
