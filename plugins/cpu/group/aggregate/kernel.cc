// The "aggregate" kernel, which picks the states of a function for its argument's type.
#include "plugins/cpu/group/aggregate/functions.h"
#include "plugins/cpu/group/kernels.h"

namespace keyseat::cpu {
namespace aggregate {

Kernel::Kernel(const Binding& binding) : AggregateTypes(binding), loops(ChooseLoops(binding)) {
  if (argument() == nullptr) return;
  const kst_type& type = Storage(*argument());
  if (kind() == AggregateKind::kCount) {
    if (type.id != KST_TYPE_NULL && type.id < KST_TYPE_SPARSE_UNION) return;
    const kst_option option = {"operator", "is not null"};
    is_not_null = binding.Bind<kst_expr_functions>(KST_OP_EXPR, {binding.columns()}, {&option, 1});
  } else if (kind() != AggregateKind::kAnyValue &&
             ((type.id == KST_TYPE_FLOAT && type.width == 2) ||
              (type.id == KST_TYPE_DECIMAL && type.width == 32))) {
    PassOver("it has no arithmetic on float16 or decimal256");
  }
}

std::unique_ptr<AggregateStates> Kernel::NewStates(const kst_context& context) const {
  const kst_allocator& allocator = *context.allocator;
  if (kind() == AggregateKind::kCount) return NewCounts(*this, allocator);
  if (kind() <= AggregateKind::kAvg) return NewTotals(*this, allocator);
  if (!is_choice()) return NewMoments(*this, allocator);
  if (IsBytes(*argument()) || argument()->id == KST_TYPE_FIXED_BINARY) {
    return NewStringChoices(*this, allocator);
  }
  return NewChoices(*this, allocator);
}

}  // namespace aggregate

void AddAggregateKernels(PluginBuilder& plugin) {
  using Operation = AggregateOperation<aggregate::Kernel>;
  plugin.Add<Operation>(
      {.name = "aggregate_column", .pattern = "(any?)", .options = "function simd"});
  plugin.Add<Operation>({.name = "count_rows", .pattern = "()", .options = "function simd"});
}

}  // namespace keyseat::cpu
