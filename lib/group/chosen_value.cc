// min, max and any_value of any type. Rows are collected, and from time to time sorted so that the
// best come last, and scattered to their groups.
#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "lib/arrow/slice.h"
#include "lib/group/aggregator.h"
#include "lib/group/row_copier.h"
#include "lib/ops/columns.h"
#include "lib/ops/drivers.h"
#include "lib/ops/gather.h"
#include "lib/ops/ordered/merge.h"
#include "lib/ops/project.h"

namespace keyseat::lib {
namespace {

class ChosenValue final : public BoundAggregate {
 public:
  explicit ChosenValue(const AggregateRequest& request)
      : registry_(request.registry),
        helper_(request.choice.ForHelper()),
        order_(request.choice.ForKeys()),
        copier_(registry_, request.device,
                MakeSignature({Renamed(AsNullable(ChildOf(request.arguments, 0)), "x")}), helper_) {
    result_ = partial_ = ChildOf(copier_.signature(), 0);
    const ExprPtr value = MakeExpr(ColumnName{KST_SIDE_EITHER, "x"});
    // Nulls inside a value keep their place in the order, so a null value needs a key of its own.
    keys_.push_back({"has value", MakeExpr(Application{KST_EXPR_IS_NOT_NULL, {value}})});
    if (request.function != "any_value") keys_.push_back({"x", value});
    if (request.function == "min")
      order_ = order_.With("descending", "01").With("nulls_first", "01");
    // So that a type without an order is refused now.
    const Projection keys(registry_, request.device, copier_.signature(), keys_, helper_);
    registry_.Bind({KST_OP_SORT, request.device, {keys.signature}, order_});
  }

  std::unique_ptr<Aggregator> NewAggregator(const kst_context& context) const override {
    return std::make_unique<States>(*this, context);
  }

 private:
  class States final : public Aggregator {
   public:
    States(const ChosenValue& bound, const kst_context& context)
        : bound_(bound),
          values_{bound.copier_.signature(), {}, context.device},
          groups_(NumbersTable(context)) {}

    void Add(const kst_context& context, Form /*form*/, const kst_batch& batch,
             const kst_grouped_rows& rows) override {
      // A reduction takes time for every group, so it waits for as many rows.
      constexpr uint64_t kLeastRows = 1 << 16;
      constexpr uint64_t kRowsPerBatch = 64;  // that a batch costs as much as
      if (added_ > std::max<uint64_t>(kLeastRows, rows.n_groups)) Reduce(context);
      std::vector<Batch> values =
          bound_.copier_.Copy(context, Borrowed(batch), batch.selection, batch.n_rows);
      Table groups = groups_.Empty();
      auto* numbers = AddValues<uint32_t>(context, groups, batch.n_rows);
      const uint64_t bytes = uint64_t{batch.n_rows} * sizeof *numbers;
      if (rows.groups == nullptr) {
        FillBytes(context, numbers, 0, bytes);
      } else {
        CopyBytes(context, numbers, rows.groups, bytes);
      }
      groups_.batches.push_back(std::move(groups.batches[0]));
      try {
        values_.batches.insert(values_.batches.end(), std::make_move_iterator(values.begin()),
                               std::make_move_iterator(values.end()));
      } catch (...) {
        groups_.batches.pop_back();
        throw;
      }
      added_ += batch.n_rows + kRowsPerBatch;
      n_groups_ = std::max(n_groups_, rows.n_groups);
    }

    std::vector<Array> Output(const kst_context& /*context*/, const kst_context& own, Form /*form*/,
                              uint32_t first, uint32_t n) override {
      n_groups_ = std::max(n_groups_, first + n);
      if (added_ != 0 || values_.n_rows() != n_groups_) Reduce(own);
      std::vector<Array> arrays;
      for (const Batch& batch : SliceRows(values_, first, n).batches) {
        arrays.push_back(batch.column(0).Rows(0, batch.n_rows));
      }
      return arrays;
    }

   private:
    // Leaves one row for each group, in order.
    void Reduce(const kst_context& context) {
      Table best = bound_.BestOf(context, values_, groups_, n_groups_);
      Table numbers = groups_.Empty();
      numbers.batches.push_back(Batch::Of(UploadSequence(context, n_groups_)));
      values_ = std::move(best);
      groups_ = std::move(numbers);
      added_ = 0;
    }

    const ChosenValue& bound_;
    Table values_;
    Table groups_;
    uint32_t n_groups_ = 0;
    uint64_t added_ = 0;  // since the last reduction
  };

  Table BestOf(const kst_context& context, const Table& values, const Table& groups,
               uint32_t n_groups) const {
    Array no_rows = ZeroNumbers(context, n_groups);
    no_rows.view.validity = static_cast<const uint8_t*>(no_rows.view.values);
    Table rows = NumbersTable(context, "", KST_NULLABLE);
    rows.batches.push_back(Batch::Of(std::move(no_rows)));
    if (!values.batches.empty()) {
      const Table keys = Project(registry_, context, values, keys_, helper_);
      const Table order = SortIndices(registry_, context, keys, order_);
      const Table targets = Take(registry_, context, groups, order, helper_);
      rows = Scatter(registry_, context, rows, targets, order, helper_);
    }
    const Table best = Take(registry_, context, values, rows, helper_);
    if (!SameType(*best.signature, *values.signature)) {
      throw Unsupported("the batches' ordered dictionaries define no one order that their codes ",
                        "can hold; give them all the same entries in one order");
    }
    // `best` points into every batch that was collected.
    Table copy = values.Empty();
    for (const Batch& batch : best.batches) {
      std::ranges::move(copier_.Copy(context, batch, nullptr, batch.n_rows),
                        std::back_inserter(copy.batches));
    }
    return copy;
  }

  const Registry& registry_;
  Choice helper_;
  Choice order_;
  std::vector<NamedExpr> keys_;
  RowCopier copier_;
};

}  // namespace

std::unique_ptr<BoundAggregate> BindChosenValue(const AggregateRequest& request) {
  return std::make_unique<ChosenValue>(request);
}

}  // namespace keyseat::lib
