// count(*), and count(x) of any type.
#include <cstdint>
#include <memory>
#include <optional>

#include "keyseat/sdk/output.hpp"
#include "plugins/cuda/group/kernels.h"
#include "plugins/cuda/group/states.cuh"

namespace keyseat::cuda {
namespace {

struct RowCount {
  __device__ void Add(const RowCount& other) { count += other.count; }
  __device__ void AddTo(RowCount* state) const { atomicAdd(&state->count, count); }

  Word64 count;
};

// A row that is not null counts as one, or as its value if there are `partials`.
struct CountedRows {
  __device__ RowCount operator()(uint32_t i, uint32_t /*group*/) const {
    const int64_t position = positions(i);
    if (position < 0) return {};
    return {partials == nullptr ? 1 : partials[position]};
  }

  Positions positions;
  const Word64* partials;
};

// Unions and runs have no validity of their own, so ColumnReader does not see their nulls.
bool HidesNulls(const kst_type& type) {
  const kst_type& storage = Storage(type);
  if (storage.id == KST_TYPE_DICTIONARY) return HidesNulls(*storage.children[1]);
  return storage.id >= KST_TYPE_SPARSE_UNION && storage.id <= KST_TYPE_RUN_END;
}

struct CountKernel : AggregateTypes {
  explicit CountKernel(const Binding& binding) : AggregateTypes(binding) {
    if (kind() != AggregateKind::kCount) PassOver("it only counts");
    if (argument() == nullptr || !HidesNulls(*argument())) return;
    const kst_option option = {"operator", "is not null"};
    is_not_null = binding.Bind<kst_expr_functions>(KST_OP_EXPR, {binding.columns()}, {&option, 1});
  }

  std::unique_ptr<AggregateStates> NewStates(const kst_context& context) const;

  std::optional<Helper<kst_expr_functions>> is_not_null;
};

class RowCounts final : public AggregateStates {
 public:
  explicit RowCounts(const CountKernel& kernel) : kernel_(&kernel) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate");
    const auto add = [&](Positions positions) {
      states_.Add(context, CountedRows{positions, nullptr}, arguments.n_rows, rows);
    };
    if (kernel_->argument() == nullptr) return add(EveryRow());
    if (!kernel_->is_not_null) {
      return add(ColumnReader(context, *kernel_->argument(), arguments, 0).positions());
    }
    kst_type boolean = {};
    boolean.id = KST_TYPE_BOOL;
    Output bits(DataMemory(context), boolean);
    kernel_->is_not_null->Call(&kst_expr_functions::apply, context, arguments.n_rows, &arguments,
                               nullptr, bits.get());
    add({nullptr, static_cast<const uint8_t*>(bits->values.data), 0, UINT32_MAX});
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate merge");
    ColumnReader column(context, kernel_->partial_type(), partials, 0);
    states_.Add(context, CountedRows{column.positions(), column.values<Word64>()}, partials.n_rows,
                rows);
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const Scope scope(context, "keyseat aggregate finish");
    WriteWords(context, states_.Range(first, n), 0, 1, out);
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    Finish(context, first, n, out);
  }

 private:
  const CountKernel* kernel_;
  StateArray<RowCount> states_;
};

std::unique_ptr<AggregateStates> CountKernel::NewStates(const kst_context& /*context*/) const {
  return std::make_unique<RowCounts>(*this);
}

}  // namespace

void AddCount(PluginBuilder& plugin) {
  plugin.Add<AggregateOperation<CountKernel>>(AggregateSpec("count_rows", "()"));
  plugin.Add<AggregateOperation<CountKernel>>(AggregateSpec("count_values", "(any?)"));
}

}  // namespace keyseat::cuda
