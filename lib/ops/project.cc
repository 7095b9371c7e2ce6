#include "lib/ops/project.h"

#include <set>
#include <utility>
#include <variant>

#include "keyseat/sdk/tasks.hpp"
#include "lib/expr/checks.h"
#include "lib/expr/table_evaluator.h"
#include "lib/ops/columns.h"

namespace keyseat::lib {

Projection::Projection(const Registry& registry, kst_device device, const TypePtr& input,
                       std::span<const NamedExpr> columns, const Choice& choice) {
  if (columns.empty()) throw Invalid("a projection needs at least one column");
  std::set<std::string_view> names;
  const ColumnFinder stored(*input, nullptr);
  for (const NamedExpr& column : columns) {
    if (!names.insert(column.name).second) {
      throw Invalid("two columns are named \"", column.name, "\"");
    }
    if (const auto* name = std::get_if<ColumnName>(&column.expr->content)) {
      chosen.push_back(column.expr->Locating([&] { return stored.Resolve(*name).column; }));
    } else {
      chosen.push_back(input->n_children + computed.size());
      computed.push_back(column.expr);
    }
  }
  if (!computed.empty()) program = BindProjection(registry, device, computed, input, choice);
  std::vector<TypePtr> types;
  types.reserve(columns.size());
  for (const size_t place : chosen) {
    const TypePtr type = place < input->n_children
                             ? ChildOf(input, place)
                             : ChildOf(program->result_type, place - input->n_children);
    types.push_back(Renamed(type, columns[types.size()].name));
  }
  signature = MakeSignature(std::move(types));
}

ProjectedColumns::ProjectedColumns(const kst_context& context, const Program& program)
    : memory_(DataMemory(context)),
      types_(Children(*program.result_type)),
      columns_(types_.size()) {}

ProjectedColumns::~ProjectedColumns() {
  for (kst_output& column : columns_) Release(memory_, column);
}

kst_column ProjectedColumns::View(size_t index) const {
  kst_column view = ViewOf(columns_[index]);
  view.n_view_buffers = 0;
  if (types_[index]->id == KST_TYPE_NULL) view.validity = nullptr;
  return view;
}

Array ProjectedColumns::Take(size_t index) {
  const kst_type& type = *types_[index];
  Output output(memory_, type);
  std::swap(static_cast<kst_output&>(*output.get()), columns_[index]);
  if (output->null_count == 0) Release(memory_, output->validity);
  if (IsBytes(type)) Reserve(memory_, output->data, 1);  // some consumers refuse a null buffer
  Array array = AdoptOutput(std::move(output));
  if (type.id == KST_TYPE_NULL) array.view.validity = nullptr;
  return array;
}

Table Project(const Registry& registry, const kst_context& context, const Table& table,
              std::span<const NamedExpr> columns, const Choice& choice) {
  CheckDevice(table, context);
  const Projection projection(registry, context.device, table.signature, columns, choice);
  if (projection.program == nullptr) {
    Table result = table.Select(projection.chosen);
    result.signature = projection.signature;
    return result;
  }
  TableEvaluator evaluator(projection.program, context, table);
  const std::vector<Morsel> morsels = SplitRows(table, TaskRows(context, kTaskRows));
  Table result = {projection.signature, std::vector<Batch>(morsels.size()), context.device};
  const size_t n_stored = table.signature->n_children;
  ParallelFor(context, morsels.size(), [&](const kst_context& task, uint64_t i) {
    const Morsel& morsel = morsels[i];
    ProjectedColumns outputs(task, *projection.program);
    evaluator.Project(task, morsel, outputs.columns());
    Batch& batch = result.batches[i];
    batch.n_rows = morsel.n_rows;
    for (const size_t place : projection.chosen) {
      batch.Add(place < n_stored ? Array{morsel.column(place), morsel.batch->owners[place]}
                                 : outputs.Take(place - n_stored));
    }
  });
  return result;
}

}  // namespace keyseat::lib
