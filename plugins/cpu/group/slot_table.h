// The hash table behind every shape of group key. It holds no keys, only four bytes for each.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_SLOT_TABLE_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_SLOT_TABLE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "keyseat/internal/join_matches.hpp"
#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/memory.hpp"

namespace keyseat::cpu {

// A key's id is its number plus one, so the id 0 and this number both mean that there is no key.
inline constexpr uint32_t kNoNumber = UINT32_MAX;

// A slot has an id in its low bits, and above them a tag: the bits of the hash that follow those
// that chose the bucket. Empty slots are 0, and may be anywhere in a bucket.
struct alignas(32) SlotBucket {
  static constexpr uint32_t kSlotBits = 3;
  std::array<uint32_t, 1 << kSlotBits> slots;
};

struct SlotLayout {
  uint32_t HomeOf(uint32_t hash) const { return hash >> 1 >> (31 - bucket_bits); }
  // The slot of its home that a key takes, if that is empty.
  static uint32_t FirstChoice(uint32_t hash) { return hash & LowBits(SlotBucket::kSlotBits); }
  uint32_t TagOf(uint32_t hash) const { return (hash << bucket_bits) & ~id_mask; }

  uint32_t bucket_bits = 0;
  uint32_t id_mask = LowBits(SlotBucket::kSlotBits);
};

// A search tries the buckets `home ^ step`, so that the second is in the same cache line.
class SlotTable {
 public:
  explicit SlotTable(const kst_allocator& allocator)
      : allocator_(allocator), buckets_(allocator, 1), displaced_(allocator) {
    buckets_[0] = {};
  }

  SlotLayout layout() const { return layout_; }
  const SlotBucket* buckets() const { return buckets_.data(); }
  SlotBucket* buckets() { return buckets_.data(); }
  uint64_t bytes() const { return buckets_.bytes_held(); }

  void Reserve(uint64_t n_keys) {
    while (n_keys > buckets_.size() * kMostKeysPerBucket && layout_.id_mask != UINT32_MAX) Double();
  }

  // For a key that was put outside its home bucket.
  [[gnu::noinline]] void NoteDisplaced(uint32_t hash, uint32_t bucket, uint32_t slot) {
    displaced_.push_back({hash, (bucket << SlotBucket::kSlotBits) + slot});
  }

 private:
  // About one key in forty is then outside its home bucket.
  static constexpr uint64_t kMostKeysPerBucket = 5;

  // A key outside its home bucket, whose slot alone does not say where that is.
  struct Displaced {
    uint32_t hash;
    uint32_t place;  // among all slots
  };

  void PutBack(uint32_t hash, uint32_t id) {
    const uint32_t home = layout_.HomeOf(hash);
    for (uint32_t step = 0;; ++step) {
      auto& slots = buckets_[home ^ step].slots;
      const auto slot = static_cast<uint32_t>(std::ranges::find(slots, 0U) - slots.begin());
      if (slot == slots.size()) continue;
      slots[slot] = layout_.TagOf(hash) | id;
      if (step != 0) NoteDisplaced(hash, home ^ step, slot);
      return;
    }
  }

  // Splits each bucket by the first bit of its tags, in one sequential pass that reads no key.
  [[gnu::noinline]] void Double() {
    const uint32_t id_mask = layout_.id_mask;
    Buffer<Displaced> moved = std::exchange(displaced_, Buffer<Displaced>(allocator_));
    VisitWithLookahead(
        moved.size(), [&](size_t i) { return &buckets_[moved[i].place >> SlotBucket::kSlotBits]; },
        [&](size_t i) {
          uint32_t& place = moved[i].place;  // becomes the key's id
          auto& slots = buckets_[place >> SlotBucket::kSlotBits].slots;
          place = std::exchange(slots[place % slots.size()], 0) & id_mask;
        });
    Buffer<SlotBucket> halves(allocator_, 2 * buckets_.size());
    SlotBucket* out = halves.data();
    for (const SlotBucket bucket : buckets_) {  // NOLINT(performance-for-range-copy): no aliasing
#pragma GCC unroll 1                            // so that it is vectorised
      for (size_t s = 0; s < bucket.slots.size(); ++s) {
        const uint32_t slot = bucket.slots[s];
        const uint32_t shifted = slot + (slot & ~id_mask);
        const uint32_t is_upper = 0 - (slot >> 31);
        out[0].slots[s] = shifted & ~is_upper;
        out[1].slots[s] = shifted & is_upper;
      }
      out += 2;
    }
    buckets_ = std::move(halves);
    layout_ = {layout_.bucket_bits + 1, (2 * id_mask) + 1};
    VisitWithLookahead(
        moved.size(), [&](size_t i) { return &buckets_[layout_.HomeOf(moved[i].hash)]; },
        [&](size_t i) { PutBack(moved[i].hash, moved[i].place); });
  }

  kst_allocator allocator_;
  SlotLayout layout_;
  Buffer<SlotBucket> buckets_;
  Buffer<Displaced> displaced_;
};

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_SLOT_TABLE_H_
