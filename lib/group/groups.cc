#include "lib/group/groups.h"

#include <utility>

#include "lib/ops/batch_check.h"
#include "lib/ops/gather.h"

namespace keyseat::lib {

Batch ColumnsAt(const Batch& batch, std::span<const size_t> places) {
  Batch chosen;
  chosen.n_rows = batch.n_rows;
  for (const size_t place : places) chosen.Add(batch.column(place));
  return chosen;
}

Groups::Groups(const GroupPlan& plan, const kst_context& context) : plan_(plan) {
  if (plan.keys) table_.emplace(*plan.keys);
  for (const auto& bound : plan.aggregates) aggregators_.push_back(bound->NewAggregator(context));
}

const uint32_t* Groups::Assign(const kst_context& context, const Batch& kept,
                               const uint32_t* selection, uint32_t n, Buffer<uint32_t>& numbers) {
  if (!table_) return nullptr;
  numbers.reset(n);
  table_->Assign(context, kept, selection, n, numbers.data());
  return numbers.data();
}

void Groups::Update(const kst_context& context, const GroupInput& input, const kst_batch& operands,
                    const uint32_t* groups) {
  const kst_grouped_rows rows = {sizeof rows, size(), groups};
  for (size_t i = 0; i < aggregators_.size(); ++i) {
    arguments_.clear();
    for (const size_t place : input.operands[i]) arguments_.push_back(operands.columns[place]);
    Within("column \"", plan_.names[i], "\"", [&] {
      if (input.form == Form::kPartial) {
        CheckColumn(*plan_.aggregates[i]->type(Form::kPartial), arguments_[0]);
      }
      aggregators_[i]->Add(context, input.form,
                           BatchOf(arguments_, operands.n_rows, operands.selection), rows);
    });
  }
}

std::vector<Batch> Groups::Finish(const kst_context& context, Form form) {
  std::vector<std::vector<Array>> columns(plan_.from_groups.kept.size());
  if (table_) {
    table_->DropIndex();
    for (const Batch& batch : table_->rows().batches) {
      for (size_t i = 0; i < columns.size(); ++i) {
        columns[i].push_back(batch.column(i).Rows(0, batch.n_rows));
      }
    }
  }
  for (size_t i = 0; i < aggregators_.size() && size() != 0; ++i) {
    ThrowIfCancelled(context);
    const std::unique_ptr<Aggregator> aggregator = std::move(aggregators_[i]);
    columns.push_back(Within("column \"", plan_.names[i], "\"", [&] {
      return aggregator->Output(context, context, form, 0, size());
    }));
  }
  std::vector<Batch> batches;
  AppendBatches(columns, size(), batches);
  return batches;
}

}  // namespace keyseat::lib
