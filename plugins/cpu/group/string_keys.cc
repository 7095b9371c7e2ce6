// Text and binary keys. They are words while all of them are short, and after that hashed bytes.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "keyseat/internal/bytes_hash.hpp"
#include "keyseat/internal/join_matches.hpp"
#include "keyseat/internal/prefetch.hpp"
#include "plugins/cpu/group/numberer.h"
#include "plugins/cpu/group/word_table.h"

namespace keyseat::cpu {
namespace {

// Every key takes as many words as the longest. This many hold a UUID's text.
constexpr size_t kMostStringWords = 5;
// Where the last word has the size, and the size that stands for a null.
constexpr int kSizeShift = 56;
constexpr uint64_t kNullSize = 0xFF;

// Numbers strings of any size, in the stages of a WordTable.
class BytesTable {
 public:
  BytesTable(const KeySettings& settings, const kst_allocator& allocator)
      : loops_(&settings.loops),
        seed_(NewSeed(this)),
        hash_mask_(settings.collide ? 0 : UINT32_MAX),
        slots_(allocator),
        stored_(allocator) {}

  void Number(const StringBlock& strings, size_t n, uint32_t* numbers) {
    PerKey<uint32_t> hashes;
    hashes[0] = 0;  // GCC cannot tell that a block is never empty
    for (size_t i = 0, seed = seed_, mask = hash_mask_; i < n; ++i) {
      Prefetch(strings[std::min(i + kStringsAhead, n - 1)].data());
      const uint64_t start = (seed * kMixFirst) + (strings.starts[i] == StringBlock::kNull);
      hashes[i] = ((AbsorbBytes(strings[i], start, seed) * kMixSecond) >> 32) & mask;
    }
    loops_->find_ids(slots_, hashes.data(), n, stored_.ends.data(), 1, numbers);
    const bool is_large = stored_.bytes.size() > kCachedBytes;
    for (size_t i = 0; i < n; ++i) {
      if (is_large && i + kStringsAhead < n) FetchStored(numbers[i + kStringsAhead]);
      const uint32_t id = numbers[i];
      numbers[i] = id != 0 && stored_.Equals(id, strings, i) ? id - 1 : kNoNumber;
    }
    PerKey<uint32_t> missing;
    const size_t n_missing = loops_->list_from(kNoNumber, numbers, n, missing);
    if (n_missing == 0) return;
    slots_.Reserve(size() + n_missing);
    loops_->insert_strings(slots_, stored_, strings, hashes.data(), {missing.data(), n_missing},
                           numbers);
  }

  uint32_t size() const { return static_cast<uint32_t>(stored_.ends.size() - 1); }

 private:
  static constexpr size_t kStringsAhead = 24;

  void FetchStored(uint32_t id) const {
    Prefetch(stored_.bytes.data() + stored_.ends[id - (id != 0)]);
    Prefetch(stored_.bytes.data() + stored_.ends[id]);
  }

  const KeyLoops* loops_;
  uint64_t seed_;
  uint32_t hash_mask_;
  SlotTable slots_;
  StoredStrings stored_;
};

class StringKeys final : public Numberer {
 public:
  StringKeys(const KeySettings& settings, BytesLayout layout, const kst_allocator& allocator)
      : settings_(&settings), layout_(layout), allocator_(allocator), words_(NewWords(1)) {}

  void Number(const kst_context& /*context*/, const KeyRows& given, uint32_t* numbers) override {
    const KeyRows rows = given.WithOwnNulls();
    const KeyLoops& loops = settings_->loops;
    if (!has_inline_views_ || rows.all_null() || !loops.views_to_words(rows, words_->block())) {
      StringBlock strings;
      const uint64_t longest = loops.find_strings(layout_, rows, strings);
      const uint64_t n_words = (longest / sizeof(uint64_t)) + 1;
      if (words_ && (n_words > kMostStringWords || !settings_->may_pack_strings)) ChangeToBytes();
      has_inline_views_ = words_ && layout_ == BytesLayout::kViews && longest <= View::kInlineBytes;
      if (bytes_) {
        rows.nulls.ForEach([&](size_t i) { strings.starts[i] = StringBlock::kNull; });
        bytes_->Number(strings, rows.n, numbers);
        return;
      }
      if (n_words > words_->n_words()) Widen(n_words);
      loops.strings_to_words(strings, rows.n, words_->block());
    }
    uint64_t* last_words = words_->block().back().data();
    rows.nulls.ForEach([=](size_t i) { last_words[i] = kNullSize << kSizeShift; });
    words_->Number(rows.n, numbers);
  }

  uint32_t size() const override { return words_ ? words_->size() : bytes_->size(); }

 private:
  WordTable NewWords(size_t n_words) const {
    return {settings_->loops, allocator_, settings_->HasherFor(this), n_words};
  }

  [[gnu::noinline]] void Widen(size_t n_words) {
    const size_t had = words_->n_words();
    WordTable wider = NewWords(n_words);
    wider.Reserve(size());
    const WordBlock block = wider.block();
    for (size_t first = 0; first < size(); first += kKeyRows) {
      const size_t n = std::min<size_t>(size() - first, kKeyRows);
      for (size_t i = 0; i < n; ++i) {
        const uint64_t* key = words_->keys(first + i);
        for (size_t w = 0; w < n_words; ++w) block[w][i] = w < had ? key[w] : 0;
        block[had - 1][i] &= LowBits(kSizeShift);
        block.back()[i] = key[had - 1] & ~LowBits(kSizeShift);
      }
      wider.Add(n);
    }
    words_ = std::move(wider);
  }

  [[gnu::noinline]] void ChangeToBytes() {
    bytes_.emplace(*settings_, allocator_);
    StringBlock strings;
    PerKey<uint32_t> numbers;
    for (size_t first = 0; first < size(); first += kKeyRows) {
      const size_t n = std::min<size_t>(size() - first, kKeyRows);
      for (size_t i = 0; i < n; ++i) {
        const uint64_t* key = words_->keys(first + i);
        const uint64_t size = key[words_->n_words() - 1] >> kSizeShift;
        strings.starts[i] =
            size == kNullSize ? StringBlock::kNull : reinterpret_cast<uint64_t>(key);
        strings.sizes[i] = size == kNullSize ? 0 : size;
      }
      bytes_->Number(strings, n, numbers.data());
    }
    words_.reset();
  }

  const KeySettings* settings_;
  BytesLayout layout_;
  bool has_inline_views_ = false;  // in the last block, and so probably in the next
  kst_allocator allocator_;
  std::optional<WordTable> words_;  // one of these two is set
  std::optional<BytesTable> bytes_;
};

}  // namespace

NumbererPlan PlanStringKeys(const KeySettings& settings, const kst_type& type) {
  return [&settings, layout = LayoutOf(type)](const kst_allocator& allocator) {
    return std::make_unique<StringKeys>(settings, layout, allocator);
  };
}

}  // namespace keyseat::cpu
