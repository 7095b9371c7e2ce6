// Adds rows to the states of their groups.
//
// A State is a struct of 64-bit words that is all zeros when empty. The first, `count`, is zero
// only then. It has Add(other), in registers, and AddTo(State*), with atomics of 64 bits.
// A source is called with a row and its group, and returns the state of that row alone.
#ifndef KEYSEAT_PLUGINS_CUDA_GROUP_STATES_CUH_
#define KEYSEAT_PLUGINS_CUDA_GROUP_STATES_CUH_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "keyseat/abi/group.h"
#include "plugins/cuda/common/steps.cuh"
#include "plugins/cuda/group/growth.cuh"
#include "plugins/cuda/group/results.cuh"

namespace keyseat::cuda {

// A block adds up the groups below this in shared memory, of which it takes at most 32 KiB, and the
// others in device memory. Frequent keys tend to come early, and so to have low numbers.
template <class State>
inline constexpr uint32_t kSharedGroups = sizeof(State) <= 32 ? 1024 : 512;

template <class State>
__device__ State* SharedStates() {
  __shared__ State states[kSharedGroups<State>];  // NOLINT(modernize-avoid-c-arrays)
  return states;
}

template <class State>
__device__ State StateInLane(const State& state, int lane) {
  auto words = std::bit_cast<std::array<Word64, sizeof(State) / sizeof(Word64)>>(state);
#pragma unroll
  for (Word64& word : words) word = __shfl_sync(kWholeWarp, word, lane);
  return std::bit_cast<State>(words);
}

// Leaves the sum of the states of a lane's peers in the first of them. The whole warp calls it.
// Each step halves the peers that are left, so it takes none if no lane has any, and at most five.
template <class State>
__device__ void AddPeers(uint32_t peers, State& state) {
  uint32_t rank = __popc(peers & ((1U << Lane()) - 1));
  uint32_t later = peers & (~1U << Lane());
#pragma unroll 1
  while (__any_sync(kWholeWarp, later != 0) != 0) {
    const State next = StateInLane(state, later == 0 ? 0 : __ffs(static_cast<int>(later)) - 1);
    if (later != 0) state.Add(next);
    later &= __ballot_sync(kWholeWarp, rank % 2 == 0);
    rank /= 2;
  }
}

template <class State, class Source>
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    AddToOne(Source source, uint32_t n, State* only) {
  State state = {};
#pragma unroll 1
  for (uint64_t i = ThreadIndex(); i < n; i += uint64_t{gridDim.x} * kBlockThreads) {
    state.Add(source(static_cast<uint32_t>(i), 0));
  }
  AddPeers(kWholeWarp, state);
  if (Lane() == 0 && state.count != 0) state.AddTo(only);
}

template <class State, class Source>
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    AddToGroups(Source source, const uint32_t* groups, uint32_t n, uint32_t n_shared,
                State* states) {
  State* shared = SharedStates<State>();
#pragma unroll 1
  for (uint32_t group = threadIdx.x; group < n_shared; group += kBlockThreads) shared[group] = {};
  __syncthreads();
#pragma unroll 1
  for (uint32_t tile = blockIdx.x; tile <= (n - 1) / kBlockThreads; tile += gridDim.x) {
    const uint32_t i = (tile * kBlockThreads) + threadIdx.x;
    const uint32_t group = i < n ? groups[i] : KST_NO_ROW;
    State state = i < n ? source(i, group) : State{};
    const uint32_t peers = __match_any_sync(kWholeWarp, group);
    AddPeers(peers, state);
    if (!IsFirstOf(peers) || state.count == 0) continue;
    // Two calls, so that each is compiled for its kind of memory.
    if (group < n_shared) {
      state.AddTo(shared + group);
    } else {
      state.AddTo(states + group);
    }
  }
  __syncthreads();
#pragma unroll 1
  for (uint32_t group = threadIdx.x; group < n_shared; group += kBlockThreads) {
    const State state = shared[group];
    if (state.count != 0) state.AddTo(states + group);
  }
}

// The groups to which a batch may have added: all groups, or else those of its rows if they are
// fewer, so that a small batch does not pay for many groups.
struct TouchedGroups {
  static TouchedGroups Of(uint32_t n_rows, const kst_grouped_rows& rows) {
    const uint32_t n_groups = rows.groups == nullptr ? 1 : rows.n_groups;
    return {n_rows < n_groups ? rows.groups : nullptr, std::min(n_rows, n_groups)};
  }

  // Sets this thread's group, and takes the count out of its state. Only one thread gets that, and
  // the others get 0.
  template <class State>
  __device__ Word64 TakeCount(State* states, uint32_t& group) const {
    const auto i = static_cast<uint32_t>(ThreadIndex());
    if (i >= n) return 0;
    group = groups == nullptr ? i : groups[i];
    Word64* count = &states[group].count;
    return Peek(count) == 0 ? 0 : atomicExch(count, Word64{0});
  }

  const uint32_t* groups;
  uint32_t n;
};

template <class State>
class StateArray {
 public:
  // With the readers of the arguments, this is all that can fail before a row is added.
  void Reserve(const kst_context& context, const kst_grouped_rows& rows) {
    ThrowIfCancelled(context);
    Extend(context, states_, rows.n_groups);
  }

  template <class Source>
  void Add(const kst_context& context, const Source& source, uint32_t n,
           const kst_grouped_rows& rows) {
    Reserve(context, rows);
    AddReserved(context, source, n, rows);
  }

  // One launch, and no wait.
  template <class Source>
  void AddReserved(const kst_context& context, const Source& source, uint32_t n,
                   const kst_grouped_rows& rows) {
    // As many blocks as an H100 runs at once, each with several rows for each of its shared states.
    constexpr uint64_t kMostBlocks = 132 * kWideBlocks;
    constexpr uint64_t kLeastBlockRows = 2048;
    const uint64_t n_blocks = std::min(CeilDiv(n, kLeastBlockRows), kMostBlocks);
    if (rows.groups == nullptr || rows.n_groups == 1) {
      LaunchBlocks(context, n_blocks, AddToOne<State, Source>, source, n, data());
    } else {
      LaunchBlocks(context, n_blocks, AddToGroups<State, Source>, source, rows.groups, n,
                   std::min(rows.n_groups, kSharedGroups<State>), data());
    }
  }

  State* data() const { return states_.data(); }

  StateRange Range(uint32_t first, uint32_t n) const {
    const uint64_t begin = std::min<uint64_t>(first, states_.size());
    return {reinterpret_cast<const Word64*>(data() + begin), states_.size() - begin,
            sizeof(State) / sizeof(Word64), n};
  }

 private:
  DeviceArray<State> states_;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_GROUP_STATES_CUH_
