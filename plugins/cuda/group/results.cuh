// Writes aggregates' states out as columns.
#ifndef KEYSEAT_PLUGINS_CUDA_GROUP_RESULTS_CUH_
#define KEYSEAT_PLUGINS_CUDA_GROUP_RESULTS_CUH_

#include <cstdint>

#include "keyseat/plugin.cuh"
#include "keyseat/sdk/group.hpp"
#include "plugins/common/aggregate_types.h"
#include "plugins/cuda/common/device_helpers.cuh"
#include "plugins/cuda/common/spec.h"

namespace keyseat::cuda {

inline KernelSpec AggregateSpec(const char* name, const char* pattern) {
  return OnGpu(name, pattern, "function");
}

// The states of n groups, as words.
struct StateRange {
  // Null for a group beyond those that are stored.
  __device__ const Word64* Find(uint64_t i) const {
    return i < n_stored ? words + (i * stride) : nullptr;
  }
  __device__ Word64 At(uint64_t i, uint32_t word) const { return i < n_stored ? Find(i)[word] : 0; }
  __device__ Word64 CountAt(uint64_t i) const { return At(i, 0); }

  const Word64* words;
  uint64_t n_stored;
  uint32_t stride;
  uint32_t n;
};

struct ResultCounts {
  uint32_t n_null;
  uint32_t n_overflows;
};

static __global__ void CopyStateWords(StateRange states, uint32_t first_word, uint32_t n_words,
                                      Word64* out) {
  const uint64_t i = ThreadIndex();
  if (i >= states.n) return;
#pragma unroll 1
  for (uint32_t k = 0; k < n_words; ++k) out[(i * n_words) + k] = states.At(i, first_word + k);
}

static __global__ void MarkValidStates(StateRange states, uint32_t least_count, uint8_t* validity,
                                       ResultCounts* counts) {
  const uint64_t i = ThreadIndex();
  const bool is_valid = i < states.n && states.CountAt(i) >= least_count;
  WriteBit(validity, i, states.n, is_valid);
  CountInBlock(&counts->n_null, i < states.n && !is_valid);
}

// Starts an output of n rows without nulls.
inline void StartOutput(kst_output& out, uint32_t n) {
  out.validity.size = out.values.size = out.data.size = 0;
  out.null_count = 0;
  out.length = n;
}

// A column whose values are some of each state's words.
inline void WriteWords(const kst_context& context, const StateRange& states, uint32_t first_word,
                       uint32_t n_words, kst_output& out) {
  StartOutput(out, states.n);
  Launch(context, states.n, CopyStateWords, states, first_word, n_words,
         Prepare<Word64>(context, out.values, uint64_t{states.n} * n_words));
}

// Makes the groups with a count under `least_count` null, and waits for the stream.
inline ResultCounts WriteNulls(const kst_context& context, const StateRange& states,
                               uint32_t least_count, const DeviceArray<ResultCounts>& counts,
                               kst_output& out) {
  Launch(context, states.n, MarkValidStates, states, least_count,
         Prepare<uint8_t>(context, out.validity, BitmapBytes(states.n)), counts.data());
  const ResultCounts result = ReadBack(context, counts.data());
  out.null_count = result.n_null;
  return result;
}

inline void WriteNulls(const kst_context& context, const StateRange& states, uint32_t least_count,
                       kst_output& out) {
  WriteNulls(context, states, least_count, DeviceArray<ResultCounts>::Zeros(context, 1), out);
}

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_GROUP_RESULTS_CUH_
