// The numbers that a join reports for its rows.
#ifndef KEYSEAT_PLUGINS_CUDA_JOIN_ROW_NUMBERS_CUH_
#define KEYSEAT_PLUGINS_CUDA_JOIN_ROW_NUMBERS_CUH_

#include <cstdint>

#include "plugins/cuda/common/steps.cuh"

namespace keyseat::cuda {

// The numbers of some rows, as table_append defines them.
struct RowNumbers {
  __device__ uint32_t operator()(uint32_t i) const {
    const uint32_t row = selection == nullptr ? i : selection[i];
    return listed == nullptr ? first_row + row : listed[row];
  }

  const uint32_t* selection = nullptr;
  const uint32_t* listed = nullptr;
  uint32_t first_row = 0;
};

namespace lean {

static __global__ void ListNumbers(RowNumbers numbers, uint32_t n, uint32_t* out) {
  const uint64_t i = ThreadIndex();
  if (i < n) out[i] = numbers(static_cast<uint32_t>(i));
}

}  // namespace lean

inline void WriteNumbers(const kst_context& context, const RowNumbers& numbers, uint32_t n,
                         uint32_t* out) {
  Launch(context, n, lean::ListNumbers, numbers, n, out);
}

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_JOIN_ROW_NUMBERS_CUH_
