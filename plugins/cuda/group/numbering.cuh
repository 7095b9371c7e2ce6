// Numbers distinct words in the order of their first rows. Every shape of key comes down to this.
//
// A slot's entry is a group. While a batch is looked up it may also be n_groups + i, if the batch's
// row i has claimed the slot for a new word. Any of the word's rows may win that claim, so the new
// groups are numbered afterwards, and their slots rewritten.
//
// Where the word is only a hash, the caller compares each row's key with its entry's. A row whose
// key differs adds one to its word, and is looked up again.
#ifndef KEYSEAT_PLUGINS_CUDA_GROUP_NUMBERING_CUH_
#define KEYSEAT_PLUGINS_CUDA_GROUP_NUMBERING_CUH_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "keyseat/abi/group.h"
#include "plugins/cuda/common/slots.cuh"
#include "plugins/cuda/group/growth.cuh"

namespace keyseat::cuda {

// What one round of lookups found.
struct Tally {
  uint32_t n_new;
  uint32_t n_unplaced;  // rows that gave up, because the table is too small
  uint32_t n_refuted;   // rows whose key is not their entry's
};

// A batch whose rows have been looked up, for the kernels that compare keys.
struct Lookups {
  // KST_NO_ROW if there is nothing to compare: the row is its own entry, or the round has failed.
  __device__ uint32_t EntryToCheck(uint32_t i) const {
    if (i >= n || tally->n_unplaced != 0) return KST_NO_ROW;
    return entries[i] == n_groups + i ? KST_NO_ROW : entries[i];
  }

  // The whole block calls it.
  __device__ void Refute(uint64_t* hashes, uint32_t i, bool is_refuted) const {
    if (is_refuted) ++hashes[i];
    CountInBlock(&tally->n_refuted, is_refuted);
  }

  uint32_t* entries;
  uint32_t n;
  uint32_t n_groups;  // before the batch
  Tally* tally;
};

// All the null rows are one group, which has the slot after the last.
template <class Word>
struct RowWords {
  __device__ Word operator[](uint32_t i) const {
    const int64_t position = positions(i);
    return position < 0 ? Word{} : words[position];
  }

  const Word* words;
  Positions positions;
};

// By row, and written only for the rows that claim a slot.
struct Claims {
  uint64_t* slots;
  uint32_t* first_rows;  // of the word
};

// When to give up on a table that is smaller than the batch could need.
struct Patience {
  uint32_t most_new;
  uint32_t most_steps;
};

enum class Seeking : uint8_t { kFind, kClaim };

// The word's entry, with the walk at its slot. KST_NO_ROW after too many steps or, for kFind, at an
// empty slot. kFind reads through the first-level cache, and so may not see a new entry.
template <Seeking kSeeking, class Word>
__device__ uint32_t Seek(const WordIndex<Word>& index, const RowWords<Word>& rows,
                         uint32_t n_groups, uint32_t i, Word word, uint32_t n_steps, Walk& walk) {
  constexpr Word64 kEmpty = ~Word64{0};
#pragma unroll 1
  for (; n_steps != 0; --n_steps, index.slots.Step(walk)) {
    Word64* address = index.slots.slots + walk.at;
    Word64 slot = kSeeking == Seeking::kFind ? *address : Peek(address);
    if (slot == kEmpty) {
      if (kSeeking == Seeking::kFind) break;
      slot = atomicCAS(address, kEmpty, (Word64{walk.tag} << 32) | (n_groups + i));
      if (slot == kEmpty) return n_groups + i;
    }
    if (slot >> 32 != walk.tag) continue;
    const auto entry = static_cast<uint32_t>(slot);
    if (WordIndex<Word>::kTagIsKey ||
        SameWord(entry < n_groups ? index.words[entry] : rows[entry - n_groups], word)) {
      return entry;
    }
  }
  return KST_NO_ROW;
}

template <class Word>
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    LookUpWords(WordIndex<Word> index, RowWords<Word> rows, Patience patience, Lookups lookups,
                Claims claims) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const int64_t position = i < lookups.n ? rows.positions(i) : -1;
  const Word word = position < 0 ? Word{} : rows.words[position];
  const bool is_full =
      __syncthreads_or(threadIdx.x == 0 && Peek(&lookups.tally->n_new) > patience.most_new) != 0;
  const bool seeks = i < lookups.n && !is_full;
  Walk walk = position < 0 ? Walk{index.slots.n, 0} : index.Begin(word);
  uint32_t entry = KST_NO_ROW;
  if (seeks) {
    entry = Seek<Seeking::kFind>(index, rows, lookups.n_groups, i, word, patience.most_steps, walk);
  }
  const bool misses = seeks && entry == KST_NO_ROW;
  if (__any_sync(kWholeWarp, misses) != 0) {
    // Of the lanes at one slot the first goes ahead, so that the others of a hot key need no
    // atomic.
    const bool leads = IsFirstOf(__match_any_sync(kWholeWarp, misses ? walk.at : UINT64_MAX));
#pragma unroll 1
    for (int turn = 0; turn < 2; ++turn) {
      if (misses && leads == (turn == 0)) {
        entry = Seek<Seeking::kClaim>(index, rows, lookups.n_groups, i, word, patience.most_steps,
                                      walk);
      }
      __syncwarp();
    }
  }
  const bool has_claim = seeks && entry == lookups.n_groups + i;
  if (has_claim) {
    claims.slots[i] = walk.at;
    claims.first_rows[i] = i;
  }
  if (i < lookups.n) lookups.entries[i] = entry;
  CountInBlock(&lookups.tally->n_new, has_claim);
  CountInBlock(&lookups.tally->n_unplaced, i < lookups.n && entry == KST_NO_ROW);
}

// The row that claimed the slot of row i, or KST_NO_ROW if its group is older than the batch.
__device__ inline uint32_t ClaimantOf(const Lookups& lookups, uint32_t i) {
  const bool is_new = i < lookups.n && lookups.entries[i] >= lookups.n_groups;
  return is_new ? lookups.entries[i] - lookups.n_groups : KST_NO_ROW;
}

static __global__ void FindFirstRows(Lookups lookups, Claims claims) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const uint32_t claimant = ClaimantOf(lookups, i);
  const bool is_earlier = claimant != KST_NO_ROW && i < claimant;
  if (__any_sync(kWholeWarp, is_earlier) == 0) return;
  const bool leads = IsFirstOf(__match_any_sync(kWholeWarp, claimant));
  if (is_earlier && leads && i < Peek(claims.first_rows + claimant)) {
    atomicMin(claims.first_rows + claimant, i);
  }
}

// A bit for each row that is the first of a new group, and how many come before each word of bits.
struct FirstRows {
  __device__ uint32_t CountBefore(uint32_t i) const {
    return starts[i / 32] + __popc(bits[i / 32] & ((1U << (i % 32)) - 1));
  }

  uint32_t* bits;
  uint32_t* starts;
};

static __global__ void MarkFirstRows(Lookups lookups, Claims claims, FirstRows firsts) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const uint32_t claimant = ClaimantOf(lookups, i);
  const uint32_t bits =
      __ballot_sync(kWholeWarp, claimant != KST_NO_ROW && claims.first_rows[claimant] == i);
  if (i >= lookups.n || Lane() != 0) return;
  firsts.bits[i / 32] = bits;
  firsts.starts[i / 32] = __popc(bits);
}

template <class Word>
__global__ void NumberNewGroups(Lookups lookups, Claims claims, FirstRows firsts,
                                RowWords<Word> rows, const uint32_t* selection, Word64* slots,
                                Word* group_words, uint32_t* new_rows) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const uint32_t claimant = ClaimantOf(lookups, i);
  if (claimant == KST_NO_ROW) return;
  const uint32_t first = claims.first_rows[claimant];
  const uint32_t rank = firsts.CountBefore(first);
  const uint32_t group = lookups.n_groups + rank;
  lookups.entries[i] = group;
  if (i != claimant) return;
  new_rows[rank] = selection == nullptr ? first : selection[first];
  group_words[group] = rows[i];
  Word64& slot = slots[claims.slots[i]];
  slot = ((slot >> 32) << 32) | group;
}

template <class Word>
__global__ void InsertGroups(WordIndex<Word> index, uint32_t n_groups, const Word64* old_null) {
  const auto group = static_cast<uint32_t>(ThreadIndex());
  if (group >= n_groups) return;
  if (group == *old_null) {
    index.slots.slots[index.slots.n] = group;
  } else {
    index.Insert(group);
  }
}

template <class Word>
class WordNumbers {
 public:
  WordNumbers(Hasher hasher, bool starts_small)
      : hasher_(hasher), least_room_(starts_small ? 2 : kLeastRoom) {}

  // Calls check(lookups) in each round, which may refute rows. A round waits for the stream. There
  // is one, unless a row is refuted or the batch has more new words than there was room for.
  template <class Check>
  void Assign(const kst_context& context, const kst_batch& keys, const RowWords<Word>& rows,
              const Check& check, kst_assignment& out) {
    const uint32_t n = keys.n_rows;
    const DeviceArray<uint64_t> claimed_slots(context, n);
    const DeviceArray<uint32_t> first_rows(context, n);
    const Claims claims = {claimed_slots.data(), first_rows.data()};
    const DeviceArray<Tally> counters(context, 1);
    const Lookups lookups = {out.groups, n, n_groups_, counters.data()};

    const uint64_t wanted = uint64_t{n_groups_} + std::min(n, std::max(n_groups_, least_room_));
    if (wanted > capacity_) Rebuild(context, std::max(wanted, 2 * capacity_));
    Tally tally = {};
    do {
      ThrowIfCancelled(context);
      if (tally.n_unplaced != 0) {
        Rebuild(context, n_groups_ + std::min<uint64_t>(n, kRoomGrowth * room()));
      }
      const Patience patience = room() >= n ? Patience{UINT32_MAX, UINT32_MAX}
                                            : Patience{static_cast<uint32_t>(room()), kMostSteps};
      FillBytes(context, lookups.tally, 0, sizeof(Tally));
      Launch(context, n, LookUpWords<Word>, index(), rows, patience, lookups, claims);
      check(lookups);
      tally = ReadBack(context, lookups.tally);
    } while (tally.n_unplaced != 0 || tally.n_refuted != 0);

    out.n_new = tally.n_new;
    if (out.n_new != 0) AddGroups(context, keys, rows, lookups, claims, out);
  }

 private:
  // The new groups that a batch is first given room for. Their slots take 2 MiB.
  static constexpr uint32_t kLeastRoom = 1 << 16;
  // Ten million distinct words then take three rounds, of which two end early.
  static constexpr uint64_t kRoomGrowth = 16;
  // Over twice the longest walk to be expected in a large table that is half full.
  static constexpr uint32_t kMostSteps = 256;

  uint64_t room() const { return capacity_ - n_groups_; }

  WordIndex<Word> index() const {
    return {{slots_.data(), slots_.size() - 1}, hasher_, words_.data()};
  }

  // It drops the claims of a failed round.
  void Rebuild(const kst_context& context, uint64_t capacity) {
    const DeviceArray<Word64> old =
        std::exchange(slots_, NoRows<Word64>(context, Slots::CountFor(capacity) + 1));
    capacity_ = capacity;
    if (n_groups_ == 0) return;
    Launch(context, n_groups_, InsertGroups<Word>, index(), n_groups_, old.data() + old.size() - 1);
  }

  void AddGroups(const kst_context& context, const kst_batch& keys, const RowWords<Word>& rows,
                 const Lookups& lookups, const Claims& claims, const kst_assignment& out) {
    const uint64_t n_warps = CeilDiv(keys.n_rows, kWarpThreads);
    const DeviceArray<uint32_t> bits(context, n_warps);
    const DeviceArray<uint32_t> starts(context, PrefixSumLength(n_warps));
    const FirstRows firsts = {bits.data(), starts.data()};
    Extend(context, words_, n_groups_ + out.n_new);
    Launch(context, keys.n_rows, FindFirstRows, lookups, claims);
    Launch(context, keys.n_rows, MarkFirstRows, lookups, claims, firsts);
    PrefixSum(context, starts.data(), n_warps);
    Launch(context, keys.n_rows, NumberNewGroups<Word>, lookups, claims, firsts, rows,
           keys.selection, slots_.data(), words_.data(), out.new_rows);
    n_groups_ += out.n_new;
  }

  Hasher hasher_;
  uint32_t least_room_;
  DeviceArray<Word64> slots_;
  uint64_t capacity_ = 0;    // the groups that the slots are meant for
  DeviceArray<Word> words_;  // by group
  uint32_t n_groups_ = 0;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_GROUP_NUMBERING_CUH_
