// An aggregate walks its batch in blocks. It brings a block's numbers into 8 bytes each, drops the
// nulls, combines the rows of each group where many share one, and only then updates its states.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_GROUPED_BLOCK_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_GROUPED_BLOCK_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "keyseat/abi/group.h"
#include "keyseat/kernel/column.hpp"
#include "plugins/cpu/group/aggregate/loops.h"

namespace keyseat::cpu::aggregate {

// Left uninitialised wherever it is scratch.
template <class T>
struct alignas(KST_BUFFER_ALIGNMENT) PerRow : std::array<T, kRows> {};

// A field of a struct column that has no nulls, as a column of the same rows.
kst_column FieldOf(const kst_column& column, size_t index);

// Up to kRows rows of a batch, from `start` after selection, with their groups.
class GroupedBlock {
 public:
  GroupedBlock(const Loops& loops, const kst_batch& batch, const kst_grouped_rows& rows,
               uint64_t start);

  uint32_t size() const { return n_; }
  const uint32_t* groups() const { return groups_; }

  // Each returns the values side by side: in `scratch`, or in the column's own unaligned memory.
  // Integers of up to 24 bytes as int64s, or null if one of more than 8 bytes does not fit.
  const void* ReadIntegers(const kst_type& type, const kst_column& column,
                           PerRow<int64_t>& scratch) const;
  // Floats of 4 or 8 bytes as doubles.
  const void* ReadFloats(const kst_type& type, const kst_column& column,
                         PerRow<double>& scratch) const;

  // Calls visit(i, position) for each row, null or not.
  template <class Visit>
  void ForAll(const kst_column& column, const Visit& visit) const {
    const int64_t offset = column.offset;
    const size_t n = n_;
    if (const uint32_t* picks = PicksIn(column)) {
      for (size_t i = 0; i < n; ++i) visit(i, offset + picks[i]);
    } else {
      const int64_t first = offset + start_;
      for (size_t i = 0; i < n; ++i) visit(i, first + static_cast<int64_t>(i));
    }
  }

  // Calls visit(group, position) for each row that is not null, in order.
  template <class Visit>
  void ForEachValue(const kst_column& column, const Visit& visit) const {
    ForAll(column, [&, groups = groups_, validity = column.validity](size_t i, int64_t at) {
      if (validity == nullptr || GetBit(validity, at)) visit(groups[i], at);
    });
  }

  // Removes the null rows, and changes the order of the others, so the block can no longer read a
  // column. `values` has 8 bytes for each row, or is null. Returns those that are left.
  const void* DropNulls(const kst_column& column, const void* values, void* scratch);

 private:
  friend class CombinedRows;

  // The rows to read, or null for consecutive ones.
  const uint32_t* PicksIn(const kst_column& column) const;
  const void* Consecutive(const kst_type& type, const kst_column& column) const;

  const Loops& loops_;
  int64_t start_;
  uint32_t n_;
  uint32_t n_groups_;  // 1 if every row is in group 0
  const uint32_t* selection_;
  const uint32_t* groups_;
  PerRow<uint32_t> kept_groups_;
};

// A block with one row for each of its few groups or long runs. A group may have no rows in the
// block, and then gets the reduction's identity. Any other block has no combined rows.
class CombinedRows {
 public:
  template <class T>
  using Values = std::array<T, std::max(kFewGroups, 4 + (kRows / kShortestRun))>;

  explicit CombinedRows(const GroupedBlock& block);

  bool empty() const { return n_ == 0; }
  uint32_t size() const { return n_; }
  const uint32_t* groups() const { return groups_.data(); }

  // How many of the block's rows each stands for.
  Values<int64_t> Count() const;

  template <class T>
  Values<T> Reduce(const Reduction<T>& reduction, const void* values) const {
    Values<T> results;
    if (!are_runs_) {
      reduction.by_group(values, block_.groups(), block_.size(), n_, results.data());
      return results;
    }
    for (uint32_t run = 0, begin = 0; run < n_; begin = ends_[run++]) {
      results[run] = reduction.all(static_cast<const T*>(values) + begin, ends_[run] - begin);
    }
    return results;
  }

 private:
  const GroupedBlock& block_;
  uint32_t n_ = 0;
  bool are_runs_ = true;
  Values<uint32_t> groups_;
  Values<uint32_t> ends_;
};

// Calls visit(GroupedBlock&) for each block of a batch.
template <class Visit>
void ForEachBlock(const Loops& loops, const kst_batch& batch, const kst_grouped_rows& rows,
                  const Visit& visit) {
  for (uint64_t start = 0; start < batch.n_rows; start += kRows) {
    GroupedBlock block(loops, batch, rows, start);
    visit(block);
  }
}

}  // namespace keyseat::cpu::aggregate

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_GROUPED_BLOCK_H_
