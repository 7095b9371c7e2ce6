// One group table with the states of a grouping's aggregates.
#ifndef KEYSEAT_LIB_GROUP_GROUPS_H_
#define KEYSEAT_LIB_GROUP_GROUPS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lib/group/plan.h"

namespace keyseat::lib {

// The columns at these places.
Batch ColumnsAt(const Batch& batch, std::span<const size_t> places);

// For one thread at a time. It borrows the plan.
class Groups {
 public:
  Groups(const GroupPlan& plan, const kst_context& context);

  uint32_t size() const { return table_ ? table_->size() : 1; }

  // Writes the groups of `n` rows of the kept columns to `numbers`, and returns those. With no keys
  // it returns null.
  const uint32_t* Assign(const kst_context& context, const Batch& kept, const uint32_t* selection,
                         uint32_t n, Buffer<uint32_t>& numbers);
  // `operands` has the columns that `input` refers to.
  void Update(const kst_context& context, const GroupInput& input, const kst_batch& operands,
              const uint32_t* groups);
  // The kept columns, and then the aggregates. It frees the states, so it is the last call.
  std::vector<Batch> Finish(const kst_context& context, Form form);

 private:
  const GroupPlan& plan_;
  std::optional<GroupTable> table_;
  std::vector<std::unique_ptr<Aggregator>> aggregators_;
  std::vector<kst_column> arguments_;  // scratch
};

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_GROUP_GROUPS_H_
