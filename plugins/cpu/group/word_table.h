// Numbers keys of a fixed number of words, in the order of their first rows.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_WORD_TABLE_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_WORD_TABLE_H_

#include <cstddef>
#include <cstdint>

#include "keyseat/internal/word_hasher.hpp"
#include "keyseat/kernel/memory.hpp"
#include "plugins/cpu/group/key_loops.h"
#include "plugins/cpu/group/slot_table.h"

namespace keyseat::cpu {

class WordTable {
 public:
  // A hash table, unless there are `array_slots`. Keys are then one word, which is below that.
  WordTable(const KeyLoops& loops, const kst_allocator& allocator, WordHasher hasher,
            size_t n_words, size_t array_slots = 0);

  // The next block's keys, for the caller to fill.
  WordBlock block() { return {block_.data(), block_.size()}; }
  // Numbers the first n of them, and may overwrite them.
  void Number(size_t n, uint32_t* numbers);
  // Adds the first n of them, which are all new.
  void Add(size_t n);
  void Reserve(size_t n_keys);

  uint32_t size() const { return size_; }
  size_t n_words() const { return block_.size(); }
  bool is_array() const { return !array_.empty(); }
  // The words of each key in turn, from this number on.
  const uint64_t* keys(size_t number) const { return keys_.data() + ((number + 1) * n_words()); }

 private:
  void NumberInArray(size_t n, uint32_t* numbers);
  bool HasRuns(size_t n) const;
  void NumberRuns(size_t n, uint32_t* numbers);
  void NumberByHash(size_t n, uint32_t* numbers);

  const KeyLoops* loops_;
  WordHasher hasher_;
  Buffer<PerKey<uint64_t>> block_;
  Buffer<uint64_t> keys_;  // by id
  Buffer<uint32_t> array_;
  SlotTable slots_;
  uint32_t size_ = 0;
};

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_WORD_TABLE_H_
