// The SIMD loops of the aggregates. They take values that lie side by side, at any address.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_LOOPS_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_LOOPS_H_

#include <cstdint>

#include "keyseat/kernel/binding.hpp"

namespace keyseat::cpu::aggregate {

// The most rows of a block: enough to repay combining them, while scratch stays in the L1 cache.
inline constexpr uint32_t kRows = 1024;
// The most groups for which neighbouring rows often update the same state.
inline constexpr uint32_t kFewGroups = 32;
// Shorter runs of one group are on average no faster to reduce than to add a row at a time.
inline constexpr uint32_t kShortestRun = 16;

// Combines values of type T, an int64 or a double.
template <class T>
struct Reduction {
  T (*all)(const void* values, uint32_t n);
  // For up to kFewGroups. `results` has that many elements, and all may be overwritten.
  void (*by_group)(const void* values, const uint32_t* groups, uint32_t n, uint32_t n_groups,
                   T* results);
};

struct Loops {
  void (*widen_int32)(const void* values, uint32_t n, int64_t* out);
  void (*widen_floats)(const void* values, uint32_t n, double* out);
  // Stores the low halves of 16-byte integers, and returns whether all fit.
  bool (*narrow)(const void* values, uint32_t n, int64_t* out);
  // At least the magnitude of every int64, and at most twice the greatest, plus one.
  uint64_t (*bound)(const void* values, uint32_t n);
  // Each stores int64s that are in the values' order, xored with `flip`. `out` may be `values`.
  void (*integer_keys)(const void* values, uint32_t n, int64_t flip, int64_t* out);
  void (*double_keys)(const void* values, uint32_t n, int64_t flip, int64_t* out);
  // Stores where each run of one group ends, and returns how many there are. It returns 0 as soon
  // as they prove short, so `ends` needs only 4 + n / kShortestRun elements.
  uint32_t (*find_runs)(const uint32_t* groups, uint32_t n, uint32_t* ends);
  // As Reduction::by_group.
  void (*count_by_group)(const uint32_t* groups, uint32_t n, uint32_t n_groups, int64_t* counts);
  Reduction<int64_t> integer_sum;  // which must not overflow
  Reduction<double> real_sum;
  Reduction<int64_t> least;
};

Loops ChooseLoops(const Binding& binding);

}  // namespace keyseat::cpu::aggregate

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_LOOPS_H_
