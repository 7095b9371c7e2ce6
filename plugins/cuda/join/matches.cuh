// From a run of partners for each probe row to pairs, in probe order and without waiting.
//
// One launch lists the hits, which are the rows with any pair, tile by tile. A scan of the tiles'
// totals then numbers the pairs. The thread that writes a pair searches for its tile and its hit,
// so each thread has the same work however the pairs are spread over the rows.
#ifndef KEYSEAT_PLUGINS_CUDA_JOIN_MATCHES_CUH_
#define KEYSEAT_PLUGINS_CUDA_JOIN_MATCHES_CUH_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "plugins/cuda/join/row_numbers.cuh"

namespace keyseat::cuda {

inline constexpr uint32_t kTileRows = 1024;

// Some build rows that follow each other. {KST_NO_ROW, 1} stands for the lack of a partner.
struct alignas(8) Run {
  uint32_t first;
  uint32_t count;
};

// Each tile's hits begin where its rows do.
struct Hits {
  uint16_t* rows;     // within the tile
  uint32_t* firsts;   // null if no pair has a partner
  uint64_t* starts;   // of the hit's pairs within the tile; null if each hit has one
  uint32_t* n_hits;   // for each tile, along with `starts`
  uint64_t* n_pairs;  // for each tile; once scanned, those before it
};

// A block writes this many pairs in a row, so that most searches begin beside their answer.
inline constexpr uint32_t kWindowPairs = 8 * kBlockThreads;
// The host may not know how many pairs there are. This fills an H100 four times.
inline constexpr uint64_t kMostBlocks = 4096;

struct PairOutput {
  uint64_t capacity;
  uint32_t* probe_rows;
  uint32_t* build_rows;
  uint8_t* build_states;
  uint64_t* device_count;
};

namespace lean {

template <class FindRun>
__global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    ListHits(FindRun find, uint32_t n, Hits hits) {
  constexpr uint32_t kThreadRows = kTileRows / kBlockThreads;
  constexpr uint32_t kPairBits = 48;  // a sum has the pairs in these, and the hits above them
  constexpr Word64 kOneHit = Word64{1} << kPairBits;
  __shared__ Run runs[kTileRows];  // NOLINT(modernize-avoid-c-arrays)
  const uint32_t tile = blockIdx.x * kTileRows;
#pragma unroll 1
  for (uint32_t row = threadIdx.x; row < kTileRows; row += kBlockThreads) {
    runs[row] = row < n - tile ? find(tile + row) : Run{0, 0};
  }
  __syncthreads();

  const uint32_t begin = threadIdx.x * kThreadRows;
  Word64 sum = 0;
  for (uint32_t k = 0; k < kThreadRows; ++k) {
    if (runs[begin + k].count != 0) sum += kOneHit + runs[begin + k].count;
  }
  Word64 total = 0;
  Word64 before = BlockExclusiveSum(sum, total);
  if (threadIdx.x == 0) {
    hits.n_pairs[blockIdx.x] = total % kOneHit;
    if (hits.starts != nullptr) hits.n_hits[blockIdx.x] = static_cast<uint32_t>(total >> kPairBits);
  }
  for (uint32_t k = 0; k < kThreadRows; ++k) {
    const Run run = runs[begin + k];
    if (run.count == 0) continue;
    const uint32_t hit = tile + static_cast<uint32_t>(before >> kPairBits);
    hits.rows[hit] = static_cast<uint16_t>(begin + k);
    if (hits.firsts != nullptr) hits.firsts[hit] = run.first;
    if (hits.starts != nullptr) hits.starts[hit] = before % kOneHit;
    before += kOneHit + run.count;
  }
}

static __global__ void __launch_bounds__(kBlockThreads, kLeanBlocks)
    WritePairs(Hits hits, uint32_t n_tiles, RowNumbers probe, RowNumbers build, uint64_t position,
               PairOutput output) {
  const uint64_t total = hits.n_pairs[n_tiles];
  const uint64_t remaining = total > position ? total - position : 0;
  if (output.device_count != nullptr && ThreadIndex() == 0) *output.device_count = remaining;
  const uint64_t n = remaining < output.capacity ? remaining : output.capacity;
  uint32_t tile = 0;
  for (uint64_t out = (uint64_t{blockIdx.x} * kWindowPairs) + threadIdx.x; out < n;) {
    tile = Gallop(hits.n_pairs, tile, n_tiles, position + out);
    const uint64_t pair = position + out - hits.n_pairs[tile];
    const uint32_t base = tile * kTileRows;
    uint32_t hit = base + static_cast<uint32_t>(pair);
    uint32_t rank = 0;
    if (hits.starts != nullptr) {
      hit = LastNotAfter(hits.starts, base, base + hits.n_hits[tile] - 1, pair);
      rank = static_cast<uint32_t>(pair - hits.starts[hit]);
    }
    uint32_t partner = hits.firsts == nullptr ? KST_NO_ROW : hits.firsts[hit];
    if (partner != KST_NO_ROW) {
      partner = build(partner + rank);
      // Reading first keeps a hot row's stores from queueing at one address.
      if (output.build_states != nullptr && output.build_states[partner] != KST_ROW_MATCHED) {
        output.build_states[partner] = KST_ROW_MATCHED;
      }
    }
    output.probe_rows[out] = probe(base + hits.rows[hit]);
    output.build_rows[out] = partner;

    out += kBlockThreads;
    if (out % kWindowPairs < kBlockThreads) out += uint64_t{gridDim.x - 1} * kWindowPairs;
  }
}

}  // namespace lean

// The pairs of one batch. Its memory serves the next one too.
class Matches {
 public:
  struct Batch {
    uint32_t n_rows;
    RowNumbers probe;
    RowNumbers build;
    uint32_t longest;  // no run has more rows; 0 if none is of partners
  };

  // `find` is a device functor from the index of a row to its Run.
  template <class FindRun>
  void Start(const kst_context& context, const Batch& batch, const FindRun& find) {
    Reserve(context, batch);
    LaunchBlocks(context, n_tiles(), lean::ListHits<FindRun>, find, batch.n_rows, hits_);
    PrefixSum(context, hits_.n_pairs, n_tiles());
    position_ = 0;
    total_.reset();
  }

  // As cursor_next. Of all the steps of a batch, only the first without a device count waits.
  void Next(const kst_context& context, kst_pairs& pairs, uint8_t* build_states = nullptr) {
    const PairOutput output = {pairs.capacity, pairs.probe_rows, pairs.build_rows, build_states,
                               pairs.device_count};
    const uint64_t most = total_.value_or(uint64_t{batch_.n_rows} * std::max(batch_.longest, 1U));
    const uint64_t n = std::min(most - std::min(most, position_), pairs.capacity);
    if (n != 0) {
      LaunchBlocks(context, std::min(((n - 1) / kWindowPairs) + 1, kMostBlocks), lean::WritePairs,
                   hits_, n_tiles(), batch_.probe, batch_.build, position_, output);
    } else if (pairs.device_count != nullptr) {
      FillBytes(context, pairs.device_count, 0, sizeof(uint64_t));
    }
    pairs.count = pairs.finished = 0;
    if (pairs.device_count == nullptr) {
      const uint64_t remaining = n == 0 ? 0 : Remaining(context);
      pairs.count = std::min(remaining, pairs.capacity);
      pairs.finished = pairs.count == remaining ? 1 : 0;
    }
    position_ += n;
  }

  // How many pairs are yet to be given.
  uint64_t Remaining(const kst_context& context) {
    if (!total_) total_ = ReadBack(context, hits_.n_pairs + n_tiles());
    return *total_ - std::min(*total_, position_);
  }

  uint64_t position() const { return position_; }
  void Seek(uint64_t position) { position_ = position; }
  void SkipRest() { total_ = 0; }

 private:
  uint32_t n_tiles() const { return static_cast<uint32_t>(CeilDiv(batch_.n_rows, kTileRows)); }

  void Reserve(const kst_context& context, const Batch& batch) {
    total_ = 0;  // in case this fails
    batch_ = batch;
    const size_t n = batch.n_rows;
    const size_t n_sums = PrefixSumLength(n_tiles());
    const size_t n_starts = batch.longest > 1 ? n : 0;
    const size_t n_firsts = batch.longest > 0 ? n : 0;
    memory_.Reset(context, ((n_sums + n_starts) * sizeof(uint64_t)) +
                               ((n_tiles() + n_firsts) * sizeof(uint32_t)) +
                               (n * sizeof(uint16_t)));
    hits_.n_pairs = reinterpret_cast<uint64_t*>(memory_.data());
    hits_.starts = n_starts == 0 ? nullptr : hits_.n_pairs + n_sums;
    hits_.n_hits = reinterpret_cast<uint32_t*>(hits_.n_pairs + n_sums + n_starts);
    hits_.firsts = n_firsts == 0 ? nullptr : hits_.n_hits + n_tiles();
    hits_.rows = reinterpret_cast<uint16_t*>(hits_.n_hits + n_tiles() + n_firsts);
  }

  Batch batch_ = {};
  DeviceArray<uint8_t> memory_;
  Hits hits_ = {};
  uint64_t position_ = 0;  // may be past the last pair
  std::optional<uint64_t> total_ = 0;
};

// A pair for each row that has one partner written beside it, and not KST_NO_ROW.
struct ListedPartners {
  __device__ Run operator()(uint32_t i) const {
    return {partners[i], partners[i] == KST_NO_ROW ? 0U : 1U};
  }
  const uint32_t* partners;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_JOIN_MATCHES_CUH_
