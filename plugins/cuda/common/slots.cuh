// The hash table of every shape but the dense one: linear probing in slots of 64 bits, each with an
// entry and 32 bits that tell most other keys from that entry's.
#ifndef KEYSEAT_PLUGINS_CUDA_COMMON_SLOTS_CUH_
#define KEYSEAT_PLUGINS_CUDA_COMMON_SLOTS_CUH_

#include <algorithm>
#include <cstdint>

#include "keyseat/kernel/hash_keys.hpp"
#include "plugins/cuda/common/numbers.cuh"
#include "plugins/cuda/common/steps.cuh"

namespace keyseat::cuda {

using Word128 = Stored128;

__device__ inline bool SameWord(uint64_t a, uint64_t b) { return a == b; }
__device__ inline bool SameWord(Word128 a, Word128 b) { return a.low == b.low && a.high == b.high; }

// A table's private hash.
struct Hasher {
  static Hasher For(const void* table, bool collide) {
    return {NewSeed(table) | 1, collide ? 0 : UINT64_MAX};
  }

  __device__ uint64_t operator()(uint64_t word) const { return Mix(word ^ seed) & mask; }
  __device__ uint64_t operator()(Word128 word) const {
    return (*this)(word.low + (*this)(word.high));
  }

  uint64_t seed;
  uint64_t mask;
};

// The state of one key's linear probe.
struct Walk {
  uint64_t at;
  uint32_t tag;
};

struct Slots {
  // At most half are full. A warp waits for its longest walk, so a table that fits the
  // second-level cache anyway gets up to twice as many.
  static constexpr uint64_t CountFor(uint64_t n_rows) {
    constexpr uint64_t kMostSpare = uint64_t{1} << 19;
    return (2 * n_rows) + std::min(2 * n_rows, kMostSpare) + 1;
  }
  static constexpr uint64_t MemoryBound(uint64_t n_rows) {
    return CountFor(n_rows) * sizeof(Word64);
  }

  // The top bits of the hash choose the first slot, in ascending order.
  __device__ Walk Begin(uint64_t hash, uint32_t tag) const { return {__umul64hi(hash, n), tag}; }

  // The next entry with the walk's tag, or KST_NO_ROW.
  __device__ uint32_t Next(Walk& walk) const {
    for (;;) {
      const Word64 slot = slots[Step(walk)];
      const auto entry = static_cast<uint32_t>(slot);
      if (entry == KST_NO_ROW || slot >> 32 == walk.tag) return entry;
    }
  }

  // The next entry with the walk's tag, or `place`, which has then become one.
  __device__ uint32_t NextOrInsert(Walk& walk, uint32_t place) const {
    constexpr Word64 kEmpty = ~Word64{0};
    for (;;) {
      Word64* address = slots + Step(walk);
      Word64 slot = Peek(address);
      if (slot == kEmpty) slot = atomicCAS(address, kEmpty, (Word64{walk.tag} << 32) | place);
      if (slot == kEmpty) return place;
      if (slot >> 32 == walk.tag) return static_cast<uint32_t>(slot);
    }
  }

  __device__ uint64_t Step(Walk& walk) const {
    const uint64_t at = walk.at;
    walk.at = at + 1 == n ? 0 : at + 1;
    return at;
  }

  Word64* slots;
  uint64_t n;
};

// Slots whose keys are words. One of 32 bits is its own tag, and needs no `words`.
template <class Word>
struct WordIndex {
  static constexpr bool kTagIsKey = sizeof(Word) == sizeof(uint32_t);

  __device__ uint32_t Find(Word word) const {
    for (Walk walk = Begin(word);;) {
      const uint32_t entry = slots.Next(walk);
      if (kTagIsKey || entry == KST_NO_ROW || SameWord(words[entry], word)) return entry;
    }
  }

  __device__ uint32_t Insert(uint32_t place) const {
    const Word word = words[place];
    for (Walk walk = Begin(word);;) {
      const uint32_t entry = slots.NextOrInsert(walk, place);
      if (kTagIsKey || entry == place || SameWord(words[entry], word)) return entry;
    }
  }

  __device__ Walk Begin(Word word) const {
    const uint64_t hash = hasher(word);
    if constexpr (kTagIsKey) {
      return slots.Begin(hash, word);
    } else {
      return slots.Begin(hash, static_cast<uint32_t>(hash));
    }
  }

  Slots slots;
  Hasher hasher;
  const Word* words;  // by place
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_COMMON_SLOTS_CUH_
