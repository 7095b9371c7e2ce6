#include "plugins/cpu/group/word_table.h"

#include <algorithm>

#include "keyseat/internal/join_matches.hpp"

namespace keyseat::cpu {
namespace {

// A small hash table is kept nearly empty, in up to 128 KiB. Up to about this many keys, looking in
// one slot is then faster than searching a bucket.
constexpr uint32_t kMostSparseKeys = 2000;
constexpr size_t kSparseRoomPerKey = 32;
constexpr size_t kSparseRoom = 20'000;

}  // namespace

WordTable::WordTable(const KeyLoops& loops, const kst_allocator& allocator, WordHasher hasher,
                     size_t n_words, size_t array_slots)
    : loops_(&loops),
      hasher_(hasher),
      block_(allocator, n_words),
      keys_(allocator, n_words),
      array_(allocator, array_slots),
      slots_(allocator) {
  keys_.fill(0);
  array_.fill(kNoNumber);
}

void WordTable::Reserve(size_t n_keys) {
  keys_.resize((size_t{size_} + 1) * n_words());
  ReserveDoubling(keys_, (n_keys + 1) * n_words());
  if (!is_array()) slots_.Reserve(n_keys);
}

void WordTable::Number(size_t n, uint32_t* numbers) {
  if (is_array()) {
    NumberInArray(n, numbers);
  } else if (HasRuns(n)) {
    NumberRuns(n, numbers);
  } else {
    NumberByHash(n, numbers);
  }
}

void WordTable::Add(size_t n) {
  PerKey<uint32_t> numbers;
  Number(n, numbers.data());
}

void WordTable::NumberInArray(size_t n, uint32_t* numbers) {
  const uint64_t* words = block_[0].data();
  uint32_t* array = array_.data();
  const auto look_up = [=](size_t i) { numbers[i] = array[words[i]]; };
  if (array_.bytes_held() > 4 * kCachedBytes) {
    VisitWithLookahead(n, [=](size_t i) { return array + words[i]; }, look_up);
  } else {
#pragma GCC unroll 8
    for (size_t i = 0; i < n; ++i) look_up(i);
  }
  PerKey<uint32_t> missing;
  const size_t n_missing = loops_->list_from(kNoNumber, numbers, n, missing);
  if (n_missing == 0) return;
  Reserve(size_ + n_missing);
  PerKey<uint32_t> found;
  uint32_t size = size_;
  ScatterInGroups(
      n_missing, [&](size_t m) { return words[missing[m]]; },
      [&](size_t m, uint64_t word) {
        const uint32_t known = array[word];
        found[m] = array[word] = std::min(known, size);
        size += known == kNoNumber;
      });
  uint64_t* keys = keys_.data() + 1;
  ScatterInGroups(
      n_missing, [&](size_t m) { return found[m]; },
      [&](size_t m, uint32_t number) { keys[number] = words[missing[m]]; });
  ScatterInGroups(
      n_missing, [&](size_t m) { return missing[m]; },
      [&](size_t m, uint32_t row) { numbers[row] = found[m]; });
  size_ = size;
}

// Whether most of the first keys repeat the one before them, as sorted or clustered keys do.
bool WordTable::HasRuns(size_t n) const {
  constexpr size_t kSample = 16;
  if (n <= kSample) return false;
  size_t n_changes = 0;
  for (size_t i = 0; i < kSample; ++i) {
    uint64_t differing = 0;
    for (const PerKey<uint64_t>& word : block_) differing |= word[i] ^ word[i + 1];
    n_changes += differing != 0;
  }
  return n_changes <= kSample * 5 / 16;  // runs of about three rows, or longer
}

// Numbers the first key of each run, and repeats that for the others.
void WordTable::NumberRuns(size_t n, uint32_t* numbers) {
  PerKey<uint32_t> starts;
  loops_->mark_changes(block(), n, numbers);
  const size_t n_runs = loops_->list_from(kNoNumber, numbers, n, starts);
  for (PerKey<uint64_t>& word : block_) {
    for (size_t r = 0; r < n_runs; ++r) word[r] = word[starts[r]];
  }
  PerKey<uint32_t> of_runs;
  NumberByHash(n_runs, of_runs.data());
  uint32_t n_begun = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < n; ++i) {
    n_begun -= numbers[i];  // a mark is -1
    numbers[i] = of_runs[size_t{n_begun} - 1];
  }
}

// The first stages have no branch that depends on the data, so that many cache misses are in flight
// at once. They leave the new keys, and a few others, to be inserted one by one.
void WordTable::NumberByHash(size_t n, uint32_t* numbers) {
  PerKey<uint32_t> hashes;
  PerKey<uint32_t> missing;
  loops_->hash_words(hasher_, block(), n, hashes.data());
  const bool is_sparse = size_ <= kMostSparseKeys;
  size_t n_missing = 0;
  if (is_sparse) {
    n_missing = loops_->try_first_choices(slots_, keys_.data(), block(), hashes.data(), n, numbers,
                                          missing);
  } else {
    loops_->find_ids(slots_, hashes.data(), n, keys_.data(), n_words(), numbers);
    loops_->verify_words(keys_.data(), block(), n, numbers);
    n_missing = loops_->list_from(kNoNumber, numbers, n, missing);
  }
  if (n_missing == 0) return;
  Reserve(size_ + n_missing);
  if (is_sparse) slots_.Reserve(std::min(kSparseRoom, kSparseRoomPerKey * (size_ + n_missing)));
  size_ = loops_->insert_words(slots_, keys_.data(), size_, block(), hashes.data(),
                               {missing.data(), n_missing}, numbers);
}

}  // namespace keyseat::cpu
