// Small steps that the hash tables of joins and of grouping share.
//
// Whatever the dense and word shapes of a join launch is in the namespace `lean`, and takes at most
// 32 registers, so that a multiprocessor runs all the threads that it can. They hide the latency of
// random access. For that reason the prefix sum here is not CUB's.
#ifndef KEYSEAT_PLUGINS_CUDA_COMMON_STEPS_CUH_
#define KEYSEAT_PLUGINS_CUDA_COMMON_STEPS_CUH_

#include <algorithm>
#include <cstdint>

#include "keyseat/plugin.cuh"
#include "plugins/cuda/common/device_helpers.cuh"

namespace keyseat::cuda {

// For __launch_bounds__: the blocks that share 65,536 registers at 32 and at 40 a thread.
inline constexpr uint32_t kLeanBlocks = 8;
inline constexpr uint32_t kWideBlocks = 6;

namespace lean {

inline constexpr uint32_t kThreadValues = 4;
inline constexpr uint32_t kRoundValues = kThreadValues * kBlockThreads;

template <class T>
__device__ T BlockSum(const T* values, uint64_t begin, uint64_t end) {
  T sum = 0;
#pragma unroll 4
  for (uint64_t i = begin + threadIdx.x; i < end; i += kBlockThreads) sum += values[i];
  T total = 0;
  BlockExclusiveSum(sum, total);
  return total;
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    SumShares(const T* values, uint64_t share, T* sums) {
  const T sum = BlockSum(values, blockIdx.x * share, (blockIdx.x + 1) * share);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    ScanShares(T* values, uint64_t n, uint64_t share, const T* sums) {
  T carried = blockIdx.x == 0 ? 0 : BlockSum(sums, 0, blockIdx.x);
  values += blockIdx.x * share;
  const auto size = static_cast<uint32_t>(std::min(share, n - (blockIdx.x * share)));
  for (uint32_t round = 0; round < size; round += kRoundValues) {
    const uint32_t begin = round + (threadIdx.x * kThreadValues);
    T sum = 0;
    for (uint32_t k = 0; k < kThreadValues; ++k) sum += begin + k < size ? values[begin + k] : 0;
    T total = 0;
    T before = carried + BlockExclusiveSum(sum, total);
    carried += total;
    for (uint32_t k = 0; k < kThreadValues && begin + k < size; ++k) {
      const T value = values[begin + k];
      values[begin + k] = before;
      before += value;
    }
  }
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) values[size] = carried;
}

}  // namespace lean

// Positions that are the rows themselves.
constexpr Positions EveryRow() { return {nullptr, nullptr, 0, UINT32_MAX}; }

// False if no row of a reader of this batch can be null.
inline bool MayBeNull(const Positions& positions, const kst_batch& batch) {
  return positions.validity != nullptr || positions.selection != batch.selection;
}

// Replaces each of n values by the sum of those before it, and puts the total after them. The
// array has PrefixSumLength(n) elements, so nothing is allocated.
template <class T>
void PrefixSum(const kst_context& context, T* values, uint64_t n) {
  // Each block adds up the sums of all before it, so there are no more than fill an H100 once.
  constexpr uint64_t kMostBlocks = 1024;
  const uint64_t share =
      std::max<uint64_t>(CeilDiv(n, kMostBlocks * lean::kRoundValues), 2) * lean::kRoundValues;
  const uint64_t n_blocks = std::max<uint64_t>(CeilDiv(n, share), 1);
  T* sums = values + n + 1;
  LaunchBlocks(context, n_blocks - 1, lean::SumShares<T>, values, share, sums);
  LaunchBlocks(context, n_blocks, lean::ScanShares<T>, values, n, share, sums);
}

constexpr uint64_t PrefixSumLength(uint64_t n) { return n + 2 + (n / 1024); }

// Runs a kernel whose last argument is a T that starts as zeros, and waits for that.
template <class T, class Kernel, class... Arguments>
T Reduce(const kst_context& context, uint64_t n_blocks, Kernel kernel,
         const Arguments&... arguments) {
  const auto result = DeviceArray<T>::Zeros(context, 1);
  LaunchBlocks(context, n_blocks, kernel, arguments..., result.data());
  return ReadBack(context, result.data());
}

// The last index from `low` up to `high` whose start is at most `value`, as that of `low` is. It
// takes time logarithmic in the answer's distance from `low`.
__device__ inline uint32_t Gallop(const uint64_t* starts, uint32_t low, uint32_t high,
                                  uint64_t value) {
  uint32_t step = 1;
  for (; step < high - low && starts[low + step] <= value; step *= 2) low += step;
  return LastNotAfter(starts, low, (step < high - low ? low + step : high) - 1, value);
}

// As CountInBlock, and gives each of those threads one of the numbers that the count passed.
__device__ inline uint32_t TakeNumber(uint32_t* count, bool value) {
  __shared__ uint32_t first;
  uint32_t n = 0;
  const uint32_t before = BlockExclusiveSum(value ? 1U : 0U, n);
  if (threadIdx.x == 0) first = atomicAdd(count, n);
  __syncthreads();
  return first + before;
}

// Reads what other blocks may be writing, past the first-level cache. Before an atomic, it keeps
// the rows of a hot key from queueing at one address.
template <class T>
__device__ T Peek(const T* address) {
  return *static_cast<const volatile T*>(address);
}

__device__ inline bool IsFirstOf(uint32_t lanes) { return (lanes & (0 - lanes)) == 1U << Lane(); }

// The first row to claim a cell that held KST_NO_ROW.
__device__ inline uint32_t Claim(uint32_t* cell, uint32_t row) {
  uint32_t owner = Peek(cell);
  if (owner == KST_NO_ROW) owner = atomicCAS(cell, KST_NO_ROW, row);
  return owner == KST_NO_ROW ? row : owner;
}

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_COMMON_STEPS_CUH_
