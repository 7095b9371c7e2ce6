// The words of a build's rows and their numbers, from the appends until they are indexed.
#ifndef KEYSEAT_PLUGINS_CUDA_JOIN_WORD_ROWS_CUH_
#define KEYSEAT_PLUGINS_CUDA_JOIN_WORD_ROWS_CUH_

#include <algorithm>
#include <cstdint>
#include <list>
#include <utility>

#include "plugins/cuda/common/packing.cuh"
#include "plugins/cuda/common/slots.cuh"
#include "plugins/cuda/join/row_numbers.cuh"

namespace keyseat::cuda {

// A cluster's share of the slots, words and runs of 10M rows is under 3 MB, so those that are
// being worked on at one time fit an H100's second-level cache.
inline constexpr uint32_t kClusterBits = 7;
inline constexpr uint32_t kClusters = 1 << kClusterBits;
inline constexpr uint32_t kClusterTileRows = 2048;

namespace lean {

template <class Word>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    WordStage(const Word* words, Positions positions, RowNumbers numbers, uint32_t n,
              Word* kept_words, uint32_t* kept_numbers, uint32_t* n_kept) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const int64_t position = i < n ? positions(i) : -1;
  const uint32_t place = n_kept == nullptr ? i : TakeNumber(n_kept, position >= 0);
  if (position < 0) return;
  kept_words[place] = words[position];
  kept_numbers[place] = numbers(i);
}

template <class Word>
__device__ uint32_t ClusterOf(const Hasher& hasher, Word word) {
  return static_cast<uint32_t>(hasher(word) >> (64 - kClusterBits));
}

__device__ inline uint32_t ClusterTileSize(uint32_t n) {
  return std::min(n - (blockIdx.x * kClusterTileRows), uint32_t{kClusterTileRows});
}

// Counts are by cluster, then by tile.
template <class Word>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    WordCountClusters(const Word* words, uint32_t n, Hasher hasher, uint32_t* counts) {
  __shared__ uint32_t sizes[kClusters];  // NOLINT(modernize-avoid-c-arrays)
  if (threadIdx.x < kClusters) sizes[threadIdx.x] = 0;
  __syncthreads();
  words += size_t{blockIdx.x} * kClusterTileRows;
  for (uint32_t row = threadIdx.x; row < ClusterTileSize(n); row += kBlockThreads) {
    atomicAdd(&sizes[ClusterOf(hasher, words[row])], 1U);
  }
  __syncthreads();
  if (threadIdx.x < kClusters) counts[(threadIdx.x * gridDim.x) + blockIdx.x] = sizes[threadIdx.x];
}

// Orders a tile in shared memory first, so that it writes whole sectors.
template <class Word>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    WordCluster(const Word* words, RowNumbers numbers, uint32_t n, Hasher hasher,
                const uint32_t* starts, Word* new_words, uint32_t* new_numbers) {
  // NOLINTBEGIN(modernize-avoid-c-arrays)
  __shared__ Word ordered[kClusterTileRows];
  __shared__ uint16_t origins[kClusterTileRows];
  __shared__ uint32_t ends[kClusters];
  __shared__ uint32_t shifts[kClusters];  // from a place in the tile to one in the result
  // NOLINTEND(modernize-avoid-c-arrays)
  const uint32_t cell = (threadIdx.x * gridDim.x) + blockIdx.x;
  const uint32_t count = threadIdx.x < kClusters ? starts[cell + 1] - starts[cell] : 0;
  uint32_t size = 0;
  const uint32_t before = BlockExclusiveSum(count, size);
  if (threadIdx.x < kClusters) {
    ends[threadIdx.x] = before;
    shifts[threadIdx.x] = starts[cell] - before;
  }
  __syncthreads();
  const uint32_t tile = blockIdx.x * kClusterTileRows;
  for (uint32_t row = threadIdx.x; row < ClusterTileSize(n); row += kBlockThreads) {
    const Word word = words[tile + row];
    const uint32_t at = atomicAdd(&ends[ClusterOf(hasher, word)], 1U);
    ordered[at] = word;
    origins[at] = static_cast<uint16_t>(row);
  }
  __syncthreads();
#pragma unroll 1
  for (uint32_t at = threadIdx.x; at < size; at += kBlockThreads) {
    const uint32_t place = at + shifts[ClusterOf(hasher, ordered[at])];
    new_words[place] = ordered[at];
    new_numbers[place] = numbers(tile + origins[at]);
  }
}

}  // namespace lean

// No row here has a null that matches nothing.
template <class Word>
struct WordRows {
  WordRows() = default;
  WordRows(const kst_context& context, uint32_t n_rows)
      : words(context, n_rows), listed(context, n_rows), n(n_rows) {}

  // Waits for the stream only if some of the keys may be dropped.
  static WordRows CopyOf(const kst_context& context, PackedKeys<Word> keys, uint32_t n_rows,
                         const RowNumbers& numbers) {
    const bool counts_up = numbers.selection == nullptr && numbers.listed == nullptr;
    if (counts_up && !keys.may_drop && keys.positions.row_mask != 0) {
      WordRows rows;
      rows.n = n_rows;
      rows.first_row = numbers.first_row;
      rows.words = std::move(keys.packed);
      if (rows.words.size() != 0) return rows;
      rows.words = DeviceArray<Word>(context, n_rows);
      CopyBytes(context, rows.words.data(), keys.words + keys.positions.offset,
                n_rows * sizeof(Word));
      return rows;
    }
    WordRows rows(context, n_rows);
    const auto n_kept = DeviceArray<uint32_t>::Zeros(context, keys.may_drop ? 1 : 0);
    Launch(context, n_rows, lean::WordStage<Word>, keys.words, keys.positions, numbers, n_rows,
           rows.words.data(), rows.listed.data(), n_kept.data());
    if (keys.may_drop) rows.n = ReadBack(context, n_kept.data());
    return rows;
  }

  static WordRows Concatenated(const kst_context& context, const std::list<WordRows>& parts,
                               uint32_t n_rows) {
    WordRows all(context, n_rows);
    uint32_t done = 0;
    for (const WordRows& part : parts) {
      CopyBytes(context, all.words.data() + done, part.words.data(), part.n * sizeof(Word));
      WriteNumbers(context, part.numbers(), part.n, all.listed.data() + done);
      done += part.n;
    }
    return all;
  }

  // The same rows, ordered by the top bits of their hashes, as the slots are.
  WordRows Clustered(const kst_context& context, const Hasher& hasher) const {
    const uint64_t n_tiles = CeilDiv(n, kClusterTileRows);
    WordRows rows(context, n);
    const DeviceArray<uint32_t> starts(context, PrefixSumLength(n_tiles * kClusters));
    LaunchBlocks(context, n_tiles, lean::WordCountClusters<Word>, words.data(), n, hasher,
                 starts.data());
    PrefixSum(context, starts.data(), n_tiles * kClusters);
    LaunchBlocks(context, n_tiles, lean::WordCluster<Word>, words.data(), numbers(), n, hasher,
                 starts.data(), rows.words.data(), rows.listed.data());
    return rows;
  }

  RowNumbers numbers() const { return {.listed = listed.data(), .first_row = first_row}; }

  DeviceArray<Word> words;
  DeviceArray<uint32_t> listed;  // empty if the numbers count up from `first_row`
  uint32_t n = 0;
  uint32_t first_row = 0;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_JOIN_WORD_ROWS_CUH_
