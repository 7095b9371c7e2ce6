// The compiler vectorises the plain loops for each target, and unlike Highway's loads allows any
// alignment. Scattered loads are scalar, since a vector gather is no faster.
#include "plugins/cpu/group/key_loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <utility>

#include "keyseat/internal/join_matches.hpp"
#include "keyseat/internal/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/group/key_loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "plugins/cpu/common/compress-inl.h"
#include "plugins/cpu/common/dispatch.h"

HWY_BEFORE_NAMESPACE();
namespace keyseat::cpu::HWY_NAMESPACE {
namespace {

template <class T>
ValueRange PackValues(const void* HWY_RESTRICT values, size_t n, uint64_t base, uint32_t shift,
                      uint64_t* HWY_RESTRICT words) {
  T min = std::numeric_limits<T>::max();
  T max = std::numeric_limits<T>::min();
  for (size_t i = 0; i < n; ++i) {
    const T value = Load<T>(values, i);
    min = value < min ? value : min;
    max = value > max ? value : max;
    words[i] |= (static_cast<uint64_t>(int64_t{value}) - base) << shift;
  }
  return {min, max};
}

template <class Offset>
uint64_t FindBehindOffsets(const KeyRows& rows, StringBlock& HWY_RESTRICT strings) {
  const size_t n = rows.n;
  const void* offsets = rows.column->values;
  const auto data = reinterpret_cast<uint64_t>(rows.column->data);
  uint64_t* HWY_RESTRICT starts = strings.starts.data();
  uint64_t* HWY_RESTRICT sizes = strings.sizes.data();
  rows.ForAll([=](size_t i, int64_t at) HWY_ATTR {
    const auto begin = static_cast<uint64_t>(Load<Offset>(offsets, at));
    starts[i] = data + begin;
    sizes[i] = static_cast<uint64_t>(Load<Offset>(offsets, at + 1)) - begin;
  });
  if (rows.picks == nullptr) {
    PrefetchNextBlock(static_cast<const Offset*>(offsets) + rows.start(), n * sizeof(Offset));
    constexpr uint64_t kMostBytes = 16 * kKeyRows;
    PrefetchNextBlock(reinterpret_cast<const void*>(starts[0]),
                      std::min(starts[n - 1] - starts[0], kMostBytes));
  }
  rows.nulls.ForEach([=](size_t i) HWY_ATTR {
    starts[i] = data;
    sizes[i] = 0;
  });
  uint64_t longest = 0;
  uint64_t end = 0;
  for (size_t i = 0; i < n; ++i) {
    longest = sizes[i] > longest ? sizes[i] : longest;
    end = starts[i] + sizes[i] > end ? starts[i] + sizes[i] : end;
  }
  // The buffer may stop at `end`.
  const uint64_t tail = end - std::min<uint64_t>(end - data, sizeof(uint64_t));
  std::copy_n(reinterpret_cast<const char*>(tail), end - tail, strings.tail.begin());
  const uint64_t to_copy = reinterpret_cast<uint64_t>(strings.tail.data()) - tail;
  for (size_t i = 0; i < n; ++i) starts[i] += starts[i] >= tail ? to_copy : 0;
  return longest;
}

uint64_t FindBehindViews(const KeyRows& rows, StringBlock& HWY_RESTRICT strings) {
  const size_t n = rows.n;
  const auto* views = static_cast<const char*>(rows.column->values);
  uint64_t* HWY_RESTRICT starts = strings.starts.data();
  uint64_t* HWY_RESTRICT sizes = strings.sizes.data();
  rows.ForAll([=](size_t i, int64_t at) HWY_ATTR {
    starts[i] = reinterpret_cast<uint64_t>(views) + (at * sizeof(View)) + offsetof(View, prefix);
    sizes[i] = Load<uint64_t>(views, 2 * at) & UINT32_MAX;
  });
  if (rows.picks == nullptr) {
    PrefetchNextBlock(views + (rows.start() * sizeof(View)), n * sizeof(View));
  }
  rows.nulls.ForEach([=](size_t i) HWY_ATTR { sizes[i] = 0; });
  uint64_t longest = 0;
  for (size_t i = 0; i < n; ++i) longest = sizes[i] > longest ? sizes[i] : longest;
  if (longest <= View::kInlineBytes) return longest;
  const void* const* buffers = rows.column->view_buffers;
  for (size_t i = 0; i < n; ++i) {
    // Without a branch, which mixed sizes would make unpredictable.
    const auto view = Load<View>(reinterpret_cast<const void*>(starts[i] - offsetof(View, prefix)));
    const uint64_t is_far = 0 - uint64_t{sizes[i] > View::kInlineBytes};
    const uint64_t far = reinterpret_cast<uint64_t>(buffers[view.buffer & is_far]) + view.offset;
    starts[i] ^= (starts[i] ^ far) & is_far;
  }
  return longest;
}

uint64_t FindStrings(BytesLayout layout, const KeyRows& rows, StringBlock& strings) {
  if (rows.all_null()) {
    std::fill_n(strings.starts.begin(), rows.n, reinterpret_cast<uint64_t>(strings.tail.data()));
    std::fill_n(strings.sizes.begin(), rows.n, 0);
    return 0;
  }
  if (layout == BytesLayout::kViews) return FindBehindViews(rows, strings);
  return layout == BytesLayout::kOffsets32 ? FindBehindOffsets<int32_t>(rows, strings)
                                           : FindBehindOffsets<int64_t>(rows, strings);
}

HWY_INLINE void LoadEach(const uint64_t* addresses, size_t n, uint64_t* words) {
#pragma GCC unroll 8
  for (size_t i = 0; i < n; ++i) words[i] = Load<uint64_t>(reinterpret_cast<void*>(addresses[i]));
}

void StringsToWords(const StringBlock& strings, size_t n, WordBlock words) {
  const hn::CappedTag<uint64_t, 8> d;
  const hn::RebindToSigned<decltype(d)> di;
  // So that the last vector reads nothing uninitialised, the rows after it are done one by one.
  const size_t whole = n - (n % hn::Lanes(d));
  const uint64_t* HWY_RESTRICT starts = strings.starts.data();
  const uint64_t* HWY_RESTRICT sizes = strings.sizes.data();
  for (size_t w = 0; w < words.size(); ++w) {
    uint64_t* HWY_RESTRICT out = words[w].data();
    const auto at = static_cast<int64_t>(8 * w);
    if (w == 0) {
      LoadEach(starts, n, out);
    } else {
      // A load that would pass the string's end is moved back to end with it.
      for (size_t i = 0; i < n; ++i) {
        const int64_t last = static_cast<int64_t>(sizes[i]) - 8;
        const int64_t inside = last < 0 ? 0 : last;
        out[i] = starts[i] + (inside < at ? inside : at);
      }
      LoadEach(out, n, out);
    }
    const uint64_t size_mask = w + 1 == words.size() ? UINT64_MAX : 0;
    const auto finish = [&](auto tag, auto signed_tag, size_t i) HWY_ATTR {
      const auto size = hn::Load(tag, sizes + i);
      const auto spare = hn::Max(hn::Set(signed_tag, at + 8) - hn::BitCast(signed_tag, size),
                                 hn::Zero(signed_tag));
      const auto spare_bits = hn::ShiftLeft<3>(hn::BitCast(tag, spare)) & hn::Set(tag, 63);
      auto word = hn::Load(tag, out + i);
      if (w == 0) word = word << spare_bits;
      const auto has_bytes = hn::RebindMask(tag, hn::Lt(spare, hn::Set(signed_tag, 8)));
      word = hn::IfThenElseZero(has_bytes, word >> spare_bits);
      hn::Store(word | (hn::ShiftLeft<56>(size) & hn::Set(tag, size_mask)), tag, out + i);
    };
    for (size_t i = 0; i < whole; i += hn::Lanes(d)) finish(d, di, i);
    for (size_t i = whole; i < n; ++i) {
      finish(hn::CappedTag<uint64_t, 1>(), hn::CappedTag<int64_t, 1>(), i);
    }
  }
}

template <size_t kWords>
uint64_t ViewsToWordsOf(const KeyRows& rows, WordBlock words) {
  const auto* views = static_cast<const char*>(rows.column->values);
  uint64_t* HWY_RESTRICT first = words.front().data();
  uint64_t* HWY_RESTRICT last = words.back().data();
  PerKey<uint64_t> sizes;
  rows.ForAll([=, sizes = sizes.data()](size_t i, int64_t at) HWY_ATTR {
    const auto low = Load<uint64_t>(views, 2 * at);
    const auto high = Load<uint64_t>(views, (2 * at) + 1);
    sizes[i] = low & UINT32_MAX;
    if constexpr (kWords == 1) {
      first[i] = (low >> 32) | (high << 32) | (low << 56);
    } else {
      first[i] = (low >> 32) | (high << 32);
      last[i] = (high >> 32) | (low << 56);
    }
  });
  if (rows.picks == nullptr) {
    PrefetchNextBlock(views + (rows.start() * sizeof(View)), rows.n * sizeof(View));
  }
  rows.nulls.ForEach([&](size_t i) HWY_ATTR { sizes[i] = words.front()[i] = 0; });
  uint64_t longest = 0;
  for (size_t i = 0, n = rows.n; i < n; ++i) longest = sizes[i] > longest ? sizes[i] : longest;
  return longest;
}

bool ViewsToWords(const KeyRows& rows, WordBlock words) {
  if (words.size() == 1) return ViewsToWordsOf<1>(rows, words) < sizeof(uint64_t);
  return words.size() == 2 && ViewsToWordsOf<2>(rows, words) <= View::kInlineBytes;
}

void MarkChanges(WordBlock words, size_t n, uint32_t* HWY_RESTRICT marks) {
  std::fill_n(marks, n, 0);
  marks[0] = kNoNumber;
  for (const PerKey<uint64_t>& word : words) {
    for (size_t i = 1; i < n; ++i) marks[i] |= word[i] != word[i - 1] ? kNoNumber : 0;
  }
}

size_t ListFrom(uint32_t least, const uint32_t* numbers, size_t n, PerKey<uint32_t>& rows) {
  uint32_t largest = 0;
  for (size_t i = 0; i < n; ++i) largest = numbers[i] > largest ? numbers[i] : largest;
  if (largest < least) return 0;
  const RowTag d;
  size_t count = 0;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= n; i += hn::Lanes(d)) {
    const auto some = hn::LoadU(d, numbers + i);
    const auto is_listed = hn::Eq(some, hn::Max(some, hn::Set(d, least)));
    hn::StoreU(hn::Add(hn::Set(d, static_cast<uint32_t>(i)), KeptLanes(is_listed)), d,
               rows.data() + count);
    count += hn::CountTrue(d, is_listed);
  }
  for (; i < n; ++i) {
    rows[count] = static_cast<uint32_t>(i);
    count += numbers[i] >= least;
  }
  return count;
}

void HashWords(WordHasher hasher, WordBlock words, size_t n, uint32_t* HWY_RESTRICT hashes) {
  std::fill_n(hashes, n, hasher.seed);
  if (hasher.collide) return;
  for (const PerKey<uint64_t>& word : words) {
    for (size_t i = 0; i < n; ++i) hashes[i] = WordHasher{hashes[i]}.Hash<uint64_t>(&word[i]);
  }
}

// A bit for each of the bucket's slots that equals `wanted` but for the `ignored` bits.
HWY_INLINE uint32_t MatchSlots(const SlotBucket& bucket, uint32_t wanted, uint32_t ignored) {
  const RowTag d;
  uint32_t matches = 0;
  for (size_t s = 0; s < bucket.slots.size(); s += hn::Lanes(d)) {
    const auto slots = hn::AndNot(hn::Set(d, ignored), hn::Load(d, bucket.slots.data() + s));
    std::array<uint8_t, 8> bits;
    hn::StoreMaskBits(d, hn::Eq(slots, hn::Set(d, wanted)), bits.data());
    matches |= uint32_t{bits[0]} << s;
  }
  return matches;
}

void FindIds(const SlotTable& table, const uint32_t* HWY_RESTRICT hashes, size_t n,
             const uint64_t* keys, size_t key_words, uint32_t* HWY_RESTRICT ids) {
  const SlotLayout layout = table.layout();
  const SlotBucket* buckets = table.buckets();
  PerKey<uint32_t> homes;
  PerKey<uint32_t> tags;
  for (size_t i = 0; i < n; ++i) {
    homes[i] = layout.HomeOf(hashes[i]);
    tags[i] = layout.TagOf(hashes[i]);
  }
  // The last slot that was searched stands in if none matches.
  const auto match = [&](size_t i, uint32_t step) HWY_ATTR {
    return MatchSlots(buckets[homes[i] ^ step], tags[i], layout.id_mask);
  };
  const bool is_large = table.bytes() > 4 * kCachedBytes;
  if (is_large) {
    // It searches the rest of the cache line too, or a displaced key would be a miss on its own.
    const auto find = [&](size_t i) HWY_ATTR {
      const uint32_t slot = std::countr_zero(match(i, 0) | (match(i, 1) << 8) | 0x8000U);
      ids[i] = Load<uint32_t>(buckets, (homes[i] << SlotBucket::kSlotBits) ^ slot);
    };
    const size_t ahead = std::min<size_t>(n, kPrefetchDistance);
    for (size_t i = 0; i < ahead; ++i) Prefetch(buckets + homes[i]);
    for (size_t i = ahead; i < n; ++i) {
      __builtin_prefetch(buckets + homes[i]);
      find(i - ahead);
    }
    for (size_t i = n - ahead; i < n; ++i) find(i);
  } else {
#pragma GCC unroll 4
    for (size_t i = 0; i < n; ++i) {
      ids[i] = buckets[homes[i]].slots[std::countr_zero(match(i, 0) | 0x80U)];
    }
  }
  for (size_t i = 0; i < n; ++i) {
    const uint32_t id = ids[i] ^ tags[i];
    ids[i] = id <= layout.id_mask ? id : 0;
  }
  if (is_large) {
    for (size_t i = 0; i < n; ++i) Prefetch(keys + (ids[i] * key_words));
  }
}

// The functions below are compiled for keys of one word, of two, and with 0 for any number.
template <size_t kWords>
HWY_INLINE bool HasWords(const uint64_t* keys, uint32_t id, WordBlock words, size_t i) {
  const size_t n_words = kWords != 0 ? kWords : words.size();
  uint64_t differing = 0;
  for (size_t w = 0; w < n_words; ++w) differing |= keys[(id * n_words) + w] ^ words[w][i];
  return differing == 0;
}

template <size_t kWords>
void VerifyWordsOf(const uint64_t* keys, WordBlock words, size_t n, uint32_t* HWY_RESTRICT ids) {
#pragma GCC unroll 4
  for (size_t i = 0; i < n; ++i) {
    uint32_t id = ids[i];
    __asm__("" : "+r"(id));  // or GCC builds vectors from the scattered loads, at half the speed
    ids[i] = (id & (0 - uint32_t{HasWords<kWords>(keys, id, words, i)})) - 1;
  }
}

void VerifyWords(const uint64_t* keys, WordBlock words, size_t n, uint32_t* ids) {
  constexpr std::array kLoops = {VerifyWordsOf<0>, VerifyWordsOf<1>, VerifyWordsOf<2>};
  kLoops[words.size() < kLoops.size() ? words.size() : 0](keys, words, n, ids);
}

template <size_t kWords>
size_t TryFirstChoicesOf(const SlotTable& table, const uint64_t* keys, WordBlock words,
                         const uint32_t* HWY_RESTRICT hashes, size_t n,
                         uint32_t* HWY_RESTRICT numbers, PerKey<uint32_t>& missing) {
  const SlotLayout layout = table.layout();
  for (size_t i = 0; i < n; ++i) {
    numbers[i] =
        (layout.HomeOf(hashes[i]) << SlotBucket::kSlotBits) + layout.FirstChoice(hashes[i]);
  }
  const SlotBucket* slots = table.buckets();
  size_t n_missing = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < n; ++i) {
    // An empty slot leads to the words of id 0, which can equal the row's.
    const uint32_t id = Load<uint32_t>(slots, numbers[i]) & layout.id_mask;
    numbers[i] = id - 1;
    if (id == 0 || !HasWords<kWords>(keys, id, words, i)) [[unlikely]] {
      missing[n_missing++] = static_cast<uint32_t>(i);
    }
  }
  return n_missing;
}

size_t TryFirstChoices(const SlotTable& table, const uint64_t* keys, WordBlock words,
                       const uint32_t* hashes, size_t n, uint32_t* numbers,
                       PerKey<uint32_t>& missing) {
  constexpr std::array kLoops = {TryFirstChoicesOf<0>, TryFirstChoicesOf<1>, TryFirstChoicesOf<2>};
  return kLoops[words.size() < kLoops.size() ? words.size() : 0](table, keys, words, hashes, n,
                                                                 numbers, missing);
}

// Fills the slot whose bit is `chosen`. It stores the whole bucket, whose address is known early.
HWY_INLINE void FillSlot(SlotBucket& bucket, uint32_t chosen, uint32_t slot) {
  static constexpr std::array<uint32_t, 8> kBits = {1, 2, 4, 8, 16, 32, 64, 128};
  const RowTag d;
  for (size_t s = 0; s < bucket.slots.size(); s += hn::Lanes(d)) {
    uint32_t* slots = bucket.slots.data() + s;
    const auto is_chosen = hn::Eq(hn::Set(d, chosen), hn::LoadU(d, kBits.data() + s));
    hn::Store(hn::IfThenElse(is_chosen, hn::Set(d, slot), hn::Load(d, slots)), d, slots);
  }
}

// Numbers the rows one by one. equals(id, row) compares keys, and append(id, row) stores one.
template <class Equals, class Append>
HWY_INLINE uint32_t Insert(SlotTable& table, uint32_t n_keys, const uint32_t* hashes,
                           std::span<const uint32_t> rows, uint32_t* numbers, const Equals& equals,
                           const Append& append) {
  const SlotLayout layout = table.layout();
  SlotBucket* buckets = table.buckets();
  const auto find_or_add = [&](uint32_t row, uint32_t hash) HWY_ATTR {
    const uint32_t tag = layout.TagOf(hash);
    const uint32_t home = layout.HomeOf(hash);
    for (uint32_t step = 0;; ++step) {
      SlotBucket& bucket = buckets[home ^ step];
      for (uint32_t rest = MatchSlots(bucket, tag, layout.id_mask); rest != 0; rest &= rest - 1) {
        const uint32_t id = bucket.slots[std::countr_zero(rest)] & layout.id_mask;
        if (id != 0 && equals(id, row)) return id;
      }
      const uint32_t empty = MatchSlots(bucket, 0, 0);
      if (empty == 0) continue;
      append(++n_keys, row);
      const uint32_t wanted = empty & (1U << SlotLayout::FirstChoice(hash));
      const uint32_t chosen = wanted | (empty & (0 - empty) & (0 - uint32_t{wanted == 0}));
      FillSlot(bucket, chosen, tag | n_keys);
      if (step != 0) table.NoteDisplaced(hash, home ^ step, std::countr_zero(chosen));
      return n_keys;
    }
  };
  // Each row and hash is read ahead of the stores before it, which a load may have to wait for.
  const size_t last = rows.size() - 1;
  uint32_t row = rows[0];
  uint32_t hash = hashes[row];
  uint32_t next_row = rows[std::min<size_t>(1, last)];
  for (size_t m = 0; m <= last; ++m) {
    const uint32_t next_hash = hashes[next_row];
    const uint32_t later_row = rows[std::min(m + 2, last)];
    numbers[row] = find_or_add(row, hash) - 1;
    row = std::exchange(next_row, later_row);
    hash = next_hash;
  }
  return n_keys;
}

template <size_t kWords>
uint32_t InsertWordsOf(SlotTable& table, uint64_t* keys, uint32_t n_keys, WordBlock words,
                       const uint32_t* hashes, std::span<const uint32_t> rows, uint32_t* numbers) {
  const size_t n_words = kWords != 0 ? kWords : words.size();
  return Insert(
      table, n_keys, hashes, rows, numbers,
      [=](uint32_t id, uint32_t row) HWY_ATTR { return HasWords<kWords>(keys, id, words, row); },
      [=](uint32_t id, uint32_t row) HWY_ATTR {
        for (size_t w = 0; w < n_words; ++w) keys[(id * n_words) + w] = words[w][row];
      });
}

uint32_t InsertWords(SlotTable& table, uint64_t* keys, uint32_t n_keys, WordBlock words,
                     const uint32_t* hashes, std::span<const uint32_t> rows, uint32_t* numbers) {
  constexpr std::array kLoops = {InsertWordsOf<0>, InsertWordsOf<1>, InsertWordsOf<2>};
  return kLoops[words.size() < kLoops.size() ? words.size() : 0](table, keys, n_keys, words, hashes,
                                                                 rows, numbers);
}

void InsertStrings(SlotTable& table, StoredStrings& stored, const StringBlock& strings,
                   const uint32_t* hashes, std::span<const uint32_t> rows, uint32_t* numbers) {
  Insert(
      table, static_cast<uint32_t>(stored.ends.size() - 1), hashes, rows, numbers,
      [&](uint32_t id, uint32_t row) HWY_ATTR { return stored.Equals(id, strings, row); },
      [&](uint32_t /*id*/, uint32_t row) HWY_ATTR { stored.Append(strings, row); });
}

KeyLoops TargetKeyLoops() {
  return {{PackValues<int8_t>, PackValues<int16_t>, PackValues<int32_t>, PackValues<int64_t>},
          FindStrings,
          StringsToWords,
          ViewsToWords,
          MarkChanges,
          ListFrom,
          HashWords,
          FindIds,
          VerifyWords,
          TryFirstChoices,
          InsertWords,
          InsertStrings};
}

}  // namespace
}  // namespace keyseat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keyseat::cpu {

HWY_EXPORT(TargetKeyLoops);

KeyLoops ChooseKeyLoops(const Binding& binding) {
  return KEYSEAT_CPU_CHOOSE(binding, TargetKeyLoops)();
}

}  // namespace keyseat::cpu
#endif
