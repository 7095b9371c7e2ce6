// What an aggregate keeps for each group, and the writing of it as columns.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_STATE_ARRAY_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_STATE_ARRAY_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "keyseat/internal/prefetch.hpp"
#include "keyseat/kernel/memory.hpp"
#include "keyseat/sdk/write_cells.hpp"

namespace keyseat::cpu::aggregate {

// The states are in segments, and only the first ever moves, so growth copies little.
template <class State>
class StateArray {
 public:
  explicit StateArray(const kst_allocator& allocator, State empty = {})
      : source_(allocator), empty_(empty) {}

  uint32_t size() const { return size_; }

  void GrowTo(uint32_t size) {
    while (size_ < size) {
      const uint32_t index = size_ >> kShift;
      if (index == segments_.size()) {
        starts_.resize(index + 1);
        segments_.emplace_back(source_);
      }
      Buffer<State>& segment = segments_[index];
      const size_t before = segment.size();
      const size_t after = std::min(size - (index << kShift), kSegment);
      if (after * sizeof(State) > segment.bytes_held()) {
        Buffer<State> larger(source_, index == 0 ? std::bit_ceil(after) : kSegment);
        std::ranges::copy(segment, larger.begin());
        segment = std::move(larger);
        starts_[index] = segment.data();
      }
      segment.resize(after);
      std::fill(segment.begin() + before, segment.end(), empty_);
      size_ += after - before;
    }
  }

  State& operator[](uint32_t group) { return starts_[group >> kShift][group % kSegment]; }

  // Calls update(state, i) with the state of groups[i], for each i below n.
  template <class Update>
  void Scatter(const uint32_t* groups, size_t n, Update update) {
    size_t i = 0;
    if (size_ <= kSegment) {
      State* const states = starts_[0];
#pragma GCC unroll 4
      for (; i < n; ++i) update(states[groups[i]], i);
      return;
    }
    const auto state_at = [groups, starts = starts_.data()](size_t row) {
      return starts[groups[row] >> kShift] + (groups[row] % kSegment);
    };
    // Sorted rows and new groups walk the states in order, where prefetching only costs time.
    const auto is_near_first = [&](size_t row) { return groups[row] - groups[0] <= n; };
    if (n > 0 && !(is_near_first(n / 2) && is_near_first(n - 1))) {
      for (size_t ahead = 0; ahead < std::min(kAhead, n); ++ahead) Prefetch(state_at(ahead));
      for (; i + kAhead < n; ++i) {
        Prefetch(state_at(i + kAhead));
        update(*state_at(i), i);
      }
    }
    for (; i < n; ++i) update(*state_at(i), i);
  }

  // Calls visit(state, i) for the n groups from `first`, which may lie beyond the size.
  template <class Visit>
  void ForRange(uint64_t first, size_t n, Visit visit) const {
    size_t i = 0;
    while (i < n && first + i < size_) {
      const Buffer<State>& segment = segments_[(first + i) >> kShift];
      const State* state = segment.data() + ((first + i) % kSegment);
      const size_t end = std::min<size_t>(n, i + (segment.end() - state));
      for (; i < end; ++i) visit(*state++, i);
    }
    for (; i < n; ++i) visit(empty_, i);
  }

 private:
  // A segment fills a huge page. Within one, prefetching cost more than it saved (Zen 5).
  static constexpr int kShift = sizeof(State) < 8 ? 19 : 18;
  static constexpr uint32_t kSegment = 1U << kShift;
  static constexpr size_t kAhead = 128;  // with 5M groups, 64 took 30% longer

  MemorySource source_;
  State empty_;
  uint32_t size_ = 0;
  std::vector<Buffer<State>> segments_;
  std::vector<State*> starts_;
};

// Each starts an output of n rows without nulls. The second returns its values.
inline void StartStruct(uint32_t n, kst_output& out) {
  out.length = n;
  out.null_count = 0;
  out.validity.size = out.values.size = out.data.size = 0;
}
inline uint8_t* StartColumn(const kst_context& context, uint32_t n, size_t width, kst_output& out) {
  StartStruct(0, out);
  uint8_t* values = internal::Refill(*context.allocator, out.values, n * width);
  out.length = n;
  return values;
}

// Makes rows of an output null.
class NullWriter {
 public:
  NullWriter(const kst_context& context, kst_output& out)
      : out_(&out),
        bits_(internal::Refill(*context.allocator, out.validity, BitmapBytes(out.length))) {
    std::fill_n(bits_, out.validity.size, UINT8_MAX);
  }

  void SetNull(size_t row) const {
    SetBit(bits_, row, false);
    ++out_->null_count;
  }

 private:
  kst_output* out_;
  uint8_t* bits_;
};

// Which groups have had a value. Once all have, it costs nothing to keep up.
class FilledGroups {
 public:
  explicit FilledGroups(const kst_allocator& allocator) : flags_(allocator) {}

  void GrowTo(uint32_t size) {
    const size_t before = flags_.size();
    if (size <= before) return;
    flags_.resize(size);
    std::fill(flags_.begin() + before, flags_.end(), 0);
  }

  bool Has(uint64_t group) const { return group < flags_.size() && flags_[group] != 0; }

  bool HasAll() {
    while (Has(n_leading_)) ++n_leading_;
    return n_leading_ == flags_.size();
  }

  void Add(uint32_t group) { flags_[group] = 1; }

  void Add(const uint32_t* groups, size_t n) {
    if (HasAll()) return;
    // The leading groups' flags are set already, and would be cache misses.
    const uint32_t lowest = std::max(n_leading_, 1U) - 1;
    uint8_t* const flags = flags_.data();
#pragma GCC unroll 4
    for (size_t i = 0; i < n; ++i) flags[std::max(groups[i], lowest)] = 1;
  }

  // For an output of the groups from `first`.
  void WriteNullsOf(const kst_context& context, uint64_t first, kst_output& out) {
    HasAll();
    if (first + out.length <= n_leading_) return;
    const NullWriter nulls(context, out);
    for (size_t i = 0, n = out.length; i < n; ++i) {
      if (!Has(first + i)) nulls.SetNull(i);
    }
  }

 private:
  Buffer<uint8_t> flags_;
  uint32_t n_leading_ = 0;  // all groups below it are filled
};

}  // namespace keyseat::cpu::aggregate

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_STATE_ARRAY_H_
