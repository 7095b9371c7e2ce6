// Hashing and comparing a string for each lane. A lane takes a short string alone, and the warp
// takes the long ones together, one after another. So every lane must make each call.
#ifndef KEYSEAT_PLUGINS_CUDA_COMMON_WARP_STRINGS_CUH_
#define KEYSEAT_PLUGINS_CUDA_COMMON_WARP_STRINGS_CUH_

#include <cstdint>

#include "plugins/cuda/common/slots.cuh"

namespace keyseat::cuda {

inline constexpr uint32_t kWordBytes = sizeof(uint64_t);
// From here on a string keeps at least half of a warp's lanes busy.
inline constexpr uint32_t kLongBytes = kWarpThreads * kWordBytes / 2;

// The 8 bytes from `at`, padded with zeros. It touches none outside the string.
__device__ inline uint64_t WordAt(Bytes string, uint64_t at) {
  const uint8_t* bytes = string.data + at;
  const uint64_t left = string.size - at;
  const auto skew = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(bytes) % kWordBytes);
  if (skew == 0 && left >= kWordBytes) return *reinterpret_cast<const uint64_t*>(bytes);
  if (at != 0 && left >= 2 * kWordBytes) {
    const auto* words = reinterpret_cast<const uint64_t*>(bytes - skew);
    return (words[0] >> (8 * skew)) | (words[1] << (64 - (8 * skew)));
  }
  uint64_t word = 0;
  for (uint32_t k = 0; k < kWordBytes; ++k) {
    if (k < left) word |= uint64_t{bytes[k]} << (8 * k);
  }
  return word;
}

template <class T>
__device__ T FromLane(T value, uint32_t lanes) {
  // NOLINTNEXTLINE(*-casting, performance-no-int-to-ptr): T may be a pointer
  return (T)__shfl_sync(kWholeWarp, (Word64)value, __ffs(static_cast<int>(lanes)) - 1);
}

// A sum, so that lanes can share it in any way.
__device__ inline Word64 SumOfWords(Bytes string, uint64_t seed, uint32_t first, uint32_t step) {
  Word64 sum = 0;
#pragma unroll 1
  for (uint64_t at = first; at < string.size; at += step) {
    sum += Mix(WordAt(string, at) ^ (seed * (at + 1)));
  }
  return sum;
}

__device__ inline bool SameWords(Bytes a, const uint8_t* b, uint32_t first, uint32_t step) {
#pragma unroll 1
  for (uint64_t at = first; at < a.size; at += step) {
    if (WordAt(a, at) != WordAt({b, a.size}, at)) return false;
  }
  return true;
}

__device__ inline uint64_t HashInWarp(const Hasher& hasher, Bytes string) {
  const bool is_long = string.size >= kLongBytes;
  Word64 sum = is_long ? 0 : SumOfWords(string, hasher.seed, 0, kWordBytes);
  for (uint32_t lanes = __ballot_sync(kWholeWarp, is_long); lanes != 0; lanes &= lanes - 1) {
    Word64 part = SumOfWords({FromLane(string.data, lanes), FromLane(string.size, lanes)},
                             hasher.seed, Lane() * kWordBytes, kWarpThreads * kWordBytes);
    for (int distance = 1; distance < int{kWarpThreads}; distance *= 2) {
      part += __shfl_xor_sync(kWholeWarp, part, distance);
    }
    if (IsFirstOf(lanes)) sum = part;
  }
  return hasher(sum + string.size);
}

// Compares the lengths, then the first words, and only then the rest. False unless `wanted`.
__device__ inline bool EqualInWarp(bool wanted, Bytes a, Bytes b) {
  const bool is_long = a.size >= kLongBytes;
  bool same = wanted && a.size == b.size &&
              SameWords({a.data, is_long ? kWordBytes : a.size}, b.data, 0, kWordBytes);
  for (uint32_t lanes = __ballot_sync(kWholeWarp, same && is_long); lanes != 0;
       lanes &= lanes - 1) {
    const Bytes shared = {FromLane(a.data, lanes), FromLane(a.size, lanes)};
    const bool part =
        SameWords(shared, FromLane(b.data, lanes), Lane() * kWordBytes, kWarpThreads * kWordBytes);
    const bool all = __all_sync(kWholeWarp, part) != 0;
    if (IsFirstOf(lanes)) same = all;
  }
  return same;
}

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_COMMON_WARP_STRINGS_CUH_
