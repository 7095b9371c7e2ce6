// The states of each function. Each borrows its kernel.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_FUNCTIONS_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_FUNCTIONS_H_

#include <memory>
#include <optional>

#include "keyseat/abi/expr.h"
#include "keyseat/sdk/group.hpp"
#include "plugins/common/aggregate_types.h"
#include "plugins/cpu/group/aggregate/loops.h"

namespace keyseat::cpu::aggregate {

// Its twin is plugins/reference/group/aggregate.cc.
struct Kernel : AggregateTypes {
  explicit Kernel(const Binding& binding);
  std::unique_ptr<AggregateStates> NewStates(const kst_context& context) const;

  Loops loops;
  // For counting a type whose validity does not tell all its nulls.
  std::optional<Helper<kst_expr_functions>> is_not_null;
};

std::unique_ptr<AggregateStates> NewCounts(const Kernel& kernel, const kst_allocator& allocator);
// sum and avg.
std::unique_ptr<AggregateStates> NewTotals(const Kernel& kernel, const kst_allocator& allocator);
// var_samp and stddev_samp.
std::unique_ptr<AggregateStates> NewMoments(const Kernel& kernel, const kst_allocator& allocator);
// min, max and any_value.
std::unique_ptr<AggregateStates> NewChoices(const Kernel& kernel, const kst_allocator& allocator);
std::unique_ptr<AggregateStates> NewStringChoices(const Kernel& kernel,
                                                  const kst_allocator& allocator);

// The states of a function whose partial state is its result, and is merged as a value is added.
class ChoiceStates : public AggregateStates {
 public:
  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) final {
    Update(context, partials, rows);
  }
  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) final {
    Finish(context, first, n, out);
  }
};

}  // namespace keyseat::cpu::aggregate

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_AGGREGATE_FUNCTIONS_H_
