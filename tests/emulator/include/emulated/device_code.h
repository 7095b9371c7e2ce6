// What nvcc gives to device code, for the host compiler. Each function has only CUDA's overloads.
#ifndef KEYSEAT_TESTS_EMULATOR_INCLUDE_EMULATED_DEVICE_CODE_H_
#define KEYSEAT_TESTS_EMULATOR_INCLUDE_EMULATED_DEVICE_CODE_H_

#include <cstdint>
#include <cstring>

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __align__(n) __attribute__((aligned(n)))

// Blocks run one at a time, so each can have the one copy. AddressSanitizer guards static
// variables; access.cc instead knows shared memory as the thread-local block of the kernel's shared
// object.
#ifdef __SANITIZE_ADDRESS__
#define __shared__ static
#else
#define __shared__ static thread_local
#endif

#define KEYSEAT_EMULATOR_UNCHECKED __attribute__((no_sanitize("thread", "alignment")))

struct alignas(8) uint2 {
  unsigned x, y;
};
struct uint3 {
  unsigned x, y, z;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) ulonglong2 {
  unsigned long long x, y;
};
struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};

inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
inline ulonglong2 make_ulonglong2(unsigned long long x, unsigned long long y) { return {x, y}; }

inline constexpr int warpSize = 32;

#pragma GCC visibility push(default)

// They are constant for as long as one thread can tell.
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace keyseat::emulator {

enum class Collective : uint8_t { kSync, kBallot, kAny, kAll, kMatch, kIndex, kUp, kDown, kXor };
enum class Atomic : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor, kExchange, kCompareAndSwap };

// How many threads passed true. All must come from the same line.
int MeetBlock(bool predicate, int line) noexcept;
// `operand` and `width` are those of a shuffle.
uint64_t MeetWarp(Collective kind, unsigned mask, uint64_t value, unsigned operand = 0,
                  int width = warpSize) noexcept;
// For int, unsigned, long long and unsigned long long, and to add doubles. Returns the old value.
template <class T>
[[gnu::visibility("default")]] T Update(Atomic kind, T* address, T value, T expected = 0) noexcept;
// May let other threads run.
void Interleave() noexcept;

}  // namespace keyseat::emulator

#pragma GCC visibility pop

namespace keyseat::emulator {

template <class T>
uint64_t BitsOf(T value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T Shuffle(Collective kind, unsigned mask, T value, unsigned operand, int width) {
  const uint64_t bits = MeetWarp(kind, mask, BitsOf(value), operand, width);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace keyseat::emulator

inline void __syncthreads(int line = __builtin_LINE()) {
  keyseat::emulator::MeetBlock(false, line);
}
inline int __syncthreads_count(int predicate, int line = __builtin_LINE()) {
  return keyseat::emulator::MeetBlock(predicate != 0, line);
}
inline int __syncthreads_or(int predicate, int line = __builtin_LINE()) {
  return keyseat::emulator::MeetBlock(predicate != 0, line) != 0;
}
inline int __syncthreads_and(int predicate, int line = __builtin_LINE()) {
  return keyseat::emulator::MeetBlock(predicate == 0, line) == 0;
}
inline void __threadfence() { keyseat::emulator::Interleave(); }
inline void __threadfence_block() { keyseat::emulator::Interleave(); }

inline void __syncwarp(unsigned mask = 0xFFFFFFFF) {
  MeetWarp(keyseat::emulator::Collective::kSync, mask, 0);
}
inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return MeetWarp(keyseat::emulator::Collective::kBallot, mask, predicate != 0);
}
inline int __any_sync(unsigned mask, int predicate) {
  return MeetWarp(keyseat::emulator::Collective::kAny, mask, predicate != 0) != 0;
}
inline int __all_sync(unsigned mask, int predicate) {
  return MeetWarp(keyseat::emulator::Collective::kAll, mask, predicate == 0) == 0;
}

#define KEYSEAT_EMULATOR_EXCHANGES(T)                                                       \
  inline T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {            \
    return Shuffle(keyseat::emulator::Collective::kIndex, mask, value, lane, width);        \
  }                                                                                         \
  inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {   \
    return Shuffle(keyseat::emulator::Collective::kUp, mask, value, delta, width);          \
  }                                                                                         \
  inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) { \
    return Shuffle(keyseat::emulator::Collective::kDown, mask, value, delta, width);        \
  }                                                                                         \
  inline T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {        \
    return Shuffle(keyseat::emulator::Collective::kXor, mask, value, bits, width);          \
  }                                                                                         \
  inline unsigned __match_any_sync(unsigned mask, T value) {                                \
    return MeetWarp(keyseat::emulator::Collective::kMatch, mask,                            \
                    keyseat::emulator::BitsOf(value));                                      \
  }
KEYSEAT_EMULATOR_EXCHANGES(int)
KEYSEAT_EMULATOR_EXCHANGES(unsigned)
KEYSEAT_EMULATOR_EXCHANGES(long)
KEYSEAT_EMULATOR_EXCHANGES(unsigned long)
KEYSEAT_EMULATOR_EXCHANGES(long long)
KEYSEAT_EMULATOR_EXCHANGES(unsigned long long)
KEYSEAT_EMULATOR_EXCHANGES(float)
KEYSEAT_EMULATOR_EXCHANGES(double)
#undef KEYSEAT_EMULATOR_EXCHANGES

#define KEYSEAT_EMULATOR_ATOMIC(name, kind, T)                      \
  inline T name(T* address, T value) {                              \
    return Update(keyseat::emulator::Atomic::kind, address, value); \
  }
#define KEYSEAT_EMULATOR_ORDER_AND_BITS(T)    \
  KEYSEAT_EMULATOR_ATOMIC(atomicMin, kMin, T) \
  KEYSEAT_EMULATOR_ATOMIC(atomicMax, kMax, T) \
  KEYSEAT_EMULATOR_ATOMIC(atomicAnd, kAnd, T) \
  KEYSEAT_EMULATOR_ATOMIC(atomicOr, kOr, T)   \
  KEYSEAT_EMULATOR_ATOMIC(atomicXor, kXor, T)
#define KEYSEAT_EMULATOR_ATOMICS(T)                                                      \
  KEYSEAT_EMULATOR_ORDER_AND_BITS(T)                                                     \
  KEYSEAT_EMULATOR_ATOMIC(atomicAdd, kAdd, T)                                            \
  KEYSEAT_EMULATOR_ATOMIC(atomicExch, kExchange, T)                                      \
  inline T atomicCAS(T* address, T expected, T value) {                                  \
    return Update(keyseat::emulator::Atomic::kCompareAndSwap, address, value, expected); \
  }
KEYSEAT_EMULATOR_ATOMICS(int)
KEYSEAT_EMULATOR_ATOMICS(unsigned)
KEYSEAT_EMULATOR_ATOMICS(unsigned long long)
KEYSEAT_EMULATOR_ORDER_AND_BITS(long long)
KEYSEAT_EMULATOR_ATOMIC(atomicAdd, kAdd, double)
#undef KEYSEAT_EMULATOR_ATOMICS
#undef KEYSEAT_EMULATOR_ORDER_AND_BITS
#undef KEYSEAT_EMULATOR_ATOMIC

inline unsigned atomicSub(unsigned* address, unsigned value) { return atomicAdd(address, -value); }
inline int atomicSub(int* address, int value) {
  return atomicAdd(address, static_cast<int>(-static_cast<unsigned>(value)));
}

#define KEYSEAT_EMULATOR_LOAD(T) \
  inline T __ldg(const T* address) { return *address; }
KEYSEAT_EMULATOR_LOAD(char)
KEYSEAT_EMULATOR_LOAD(signed char)
KEYSEAT_EMULATOR_LOAD(unsigned char)
KEYSEAT_EMULATOR_LOAD(short)
KEYSEAT_EMULATOR_LOAD(unsigned short)
KEYSEAT_EMULATOR_LOAD(int)
KEYSEAT_EMULATOR_LOAD(unsigned)
KEYSEAT_EMULATOR_LOAD(long)
KEYSEAT_EMULATOR_LOAD(unsigned long)
KEYSEAT_EMULATOR_LOAD(long long)
KEYSEAT_EMULATOR_LOAD(unsigned long long)
KEYSEAT_EMULATOR_LOAD(float)
KEYSEAT_EMULATOR_LOAD(double)
KEYSEAT_EMULATOR_LOAD(uint2)
KEYSEAT_EMULATOR_LOAD(uint4)
KEYSEAT_EMULATOR_LOAD(ulonglong2)
#undef KEYSEAT_EMULATOR_LOAD

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= ((x >> bit) & 1) << (31 - bit);
  return reversed;
}

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  const uint64_t bytes = (uint64_t{y} << 32) | x;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i)
    result |= ((bytes >> (8 * ((selector >> (4 * i)) & 7))) & 0xFF) << (8 * i);
  return result;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (((uint64_t{high} << 32) | low) << (shift & 31)) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((uint64_t{high} << 32) | low) >> (shift & 31);
}

inline unsigned __umulhi(unsigned x, unsigned y) { return (uint64_t{x} * y) >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return (static_cast<unsigned __int128>(x) * y) >> 64;
}

#endif  // KEYSEAT_TESTS_EMULATOR_INCLUDE_EMULATED_DEVICE_CODE_H_
