// The SIMD loops of the group kernel. Each is one stage over a block of up to kKeyRows keys.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_KEY_LOOPS_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_KEY_LOOPS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "keyseat/internal/bytes.hpp"
#include "keyseat/internal/word_hasher.hpp"
#include "keyseat/kernel/binding.hpp"
#include "keyseat/kernel/memory.hpp"
#include "plugins/cpu/group/key_rows.h"
#include "plugins/cpu/group/slot_table.h"

namespace keyseat::cpu {

// A block of keys of one or more words each. Word w of key i is [w][i].
using WordBlock = std::span<PerKey<uint64_t>>;

// Doubles the capacity where a Buffer would add half, so that each key is copied once on average.
template <class T>
void ReserveDoubling(Buffer<T>& buffer, size_t size) {
  const size_t capacity = buffer.bytes_held() / sizeof(T);
  if (size > capacity) buffer.reserve(std::max(size, 2 * capacity));
}

// A block of strings. Eight bytes can be read from where any of them starts.
struct StringBlock {
  // For a null, in the place of its start. Its size is 0.
  static constexpr uint64_t kNull = 0;

  std::string_view operator[](size_t i) const {
    return {reinterpret_cast<const char*>(starts[i]), sizes[i]};
  }

  PerKey<uint64_t> starts;  // addresses
  PerKey<uint64_t> sizes;
  std::array<char, 16> tail = {};  // a padded copy of the strings that end their buffer
};

// Distinct strings, by id.
struct StoredStrings {
  explicit StoredStrings(const kst_allocator& allocator) : ends(allocator), bytes(allocator) {
    ends.push_back(0);
  }

  bool Equals(uint32_t id, const StringBlock& block, size_t i) const {
    if (block.starts[i] == StringBlock::kNull || id == null_id) {
      return block.starts[i] == StringBlock::kNull && id == null_id;
    }
    return SameBytes({bytes.data() + ends[id - 1], ends[id] - ends[id - 1]}, block[i]);
  }

  void Append(const StringBlock& block, size_t i) {
    if (block.starts[i] == StringBlock::kNull) null_id = static_cast<uint32_t>(ends.size());
    const size_t end = bytes.size() + block.sizes[i];
    ReserveDoubling(bytes, end);
    bytes.resize(end);
    std::ranges::copy(block[i], bytes.end() - block.sizes[i]);
    ends.push_back(end);
  }

  Buffer<uint64_t> ends;
  Buffer<char> bytes;
  uint32_t null_id = 0;
};

struct ValueRange {
  int64_t min;
  int64_t max;
};

struct KeyLoops {
  // By the logarithm of the width of the signed values, which may be unaligned. Each sets the bits
  // of (value - base) << shift in the words, and returns the values' range.
  std::array<ValueRange (*)(const void* values, size_t n, uint64_t base, uint32_t shift,
                            uint64_t* words),
             4>
      pack;
  // Returns the longest size. A null is an empty string.
  uint64_t (*find_strings)(BytesLayout layout, const KeyRows& rows, StringBlock& strings);
  // A string becomes its bytes, zeros, and its size in the last byte. It must leave room for that.
  void (*strings_to_words)(const StringBlock& strings, size_t n, WordBlock words);
  // Does both in one step, for rows that are not all null. False unless every view holds its own
  // bytes, and they fit the words.
  bool (*views_to_words)(const KeyRows& rows, WordBlock words);

  // Marks with kNoNumber the keys that differ from the one before, and the others with 0.
  void (*mark_changes)(WordBlock words, size_t n, uint32_t* marks);
  // Lists the rows whose number is `least` or more, and returns how many there are.
  size_t (*list_from)(uint32_t least, const uint32_t* numbers, size_t n, PerKey<uint32_t>& rows);

  void (*hash_words)(WordHasher hasher, WordBlock words, size_t n, uint32_t* hashes);
  // Writes the id in the first slot at each hash's home that has its tag, or 0. In a large
  // table it also fetches that id's `key_words` of `keys`.
  void (*find_ids)(const SlotTable& table, const uint32_t* hashes, size_t n, const uint64_t* keys,
                   size_t key_words, uint32_t* ids);
  // Turns each id into a number, which is kNoNumber unless `keys` has the row's words at that id.
  void (*verify_words)(const uint64_t* keys, WordBlock words, size_t n, uint32_t* ids);
  // In place of those two and list_from, for a table so empty that nearly every key has its
  // first choice of slot.
  size_t (*try_first_choices)(const SlotTable& table, const uint64_t* keys, WordBlock words,
                              const uint32_t* hashes, size_t n, uint32_t* numbers,
                              PerKey<uint32_t>& missing);
  // Each numbers one or more rows, and adds the keys that are new. The table has room for them all,
  // and so has `keys`. The first returns the new number of keys.
  uint32_t (*insert_words)(SlotTable& table, uint64_t* keys, uint32_t n_keys, WordBlock words,
                           const uint32_t* hashes, std::span<const uint32_t> rows,
                           uint32_t* numbers);
  void (*insert_strings)(SlotTable& table, StoredStrings& stored, const StringBlock& strings,
                         const uint32_t* hashes, std::span<const uint32_t> rows, uint32_t* numbers);
};

KeyLoops ChooseKeyLoops(const Binding& binding);

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_KEY_LOOPS_H_
