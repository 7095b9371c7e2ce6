// The steps that evaluate expressions: filter and project.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lib/expr/evaluator.h"
#include "lib/expr/format.h"
#include "lib/scan/step.h"

namespace keyseat::lib {
namespace {

// For a step whose Apply gives at most one batch for each.
template <class Applied>
class OneResultCursor final : public StepCursor {
 public:
  OneResultCursor(const Applied& step, const ProgramPtr& program, const kst_context& context)
      : step_(step) {
    if (program != nullptr) evaluator_ = std::make_unique<Evaluator>(program, context);
  }

  void Start(const kst_context& context, LazyBatch input) override {
    result_ = step_.Apply(context, evaluator_.get(), input);
  }
  std::optional<LazyBatch> Next(const kst_context& /*context*/) override {
    return std::exchange(result_, std::nullopt);
  }

 private:
  const Applied& step_;
  std::unique_ptr<Evaluator> evaluator_;
  std::optional<LazyBatch> result_;
};

class FilterStep final : public ScanStep {
 public:
  FilterStep(const Registry& registry, kst_device device, const TypePtr& input, ExprPtr condition,
             Choice choice)
      : registry_(registry),
        condition_(std::move(condition)),
        choice_(std::move(choice)),
        program_(BindCondition(registry, device, condition_, input, choice_)) {
    signature_ = input;
    operands_ = program_->ColumnsRead(KST_SIDE_LEFT);
  }

  std::string Explain() const override { return Cat("filter ", FormatExpr(*condition_)); }

  ColumnPlaces Prepare(const kst_context& context, const TypePtr& input,
                       const ColumnPlaces& wanted) override {
    picker_ = std::make_unique<RowPicker>(registry_, context.device, input, wanted, choice_);
    return Union(wanted, operands_);
  }

  std::unique_ptr<StepCursor> NewCursor(const kst_context& context) const override {
    return std::make_unique<OneResultCursor<FilterStep>>(*this, program_, context);
  }

  std::optional<size_t> OriginOf(size_t column) const override { return column; }

  std::optional<size_t> UnreadOriginOf(size_t column) const override {
    return std::ranges::count(operands_, column) == 0 ? std::optional(column) : std::nullopt;
  }

  ExprPtr ConditionFor(const ScanSource& source) const override {
    return source.TakesConditions(choice_) ? condition_ : nullptr;
  }

  std::optional<LazyBatch> Apply(const kst_context& context, Evaluator* evaluator,
                                 const LazyBatch& input) const {
    const Batch batch = input.Columns(operands_);
    const auto rows = std::make_shared<Buffer<uint32_t>>(DataMemory(context), input.n_rows);
    const uint32_t n_kept =
        evaluator->Select(context, BatchOf(batch.columns, batch.n_rows), rows->data());
    if (n_kept == 0) return std::nullopt;
    return picker_->Pick(context, input, {{ColumnOfValues(rows->data(), n_kept), rows}, true});
  }

 private:
  const Registry& registry_;
  ExprPtr condition_;
  Choice choice_;
  ProgramPtr program_;
  std::unique_ptr<RowPicker> picker_;
};

class ProjectStep final : public ScanStep {
 public:
  ProjectStep(const Registry& registry, kst_device device, const TypePtr& input,
              std::span<const NamedExpr> columns, Choice choice)
      : registry_(registry),
        input_(input),
        choice_(std::move(choice)),
        all_(registry, device, input, columns, choice_) {
    signature_ = all_.signature;
  }

  std::string Explain() const override {
    std::string text = "project";
    for (size_t i = 0; i < signature_->n_children; ++i) {
      text += Cat(i == 0 ? " " : ", ", signature_->children[i]->name);
    }
    return text;
  }

  ColumnPlaces Prepare(const kst_context& context, const TypePtr& /*input*/,
                       const ColumnPlaces& wanted) override {
    passed_.clear();
    computed_.clear();
    ColumnPlaces inputs;
    std::vector<ExprPtr> exprs;
    for (const size_t column : wanted) {
      if (const std::optional<size_t> origin = OriginOf(column)) {
        passed_.push_back(column);
        inputs.push_back(*origin);
      } else {
        computed_.push_back(column);
        exprs.push_back(all_.computed[all_.chosen[column] - input_->n_children]);
      }
    }
    program_ = all_.program;
    if (exprs.size() != all_.computed.size()) {
      program_ = exprs.empty() ? nullptr
                               : BindProjection(registry_, context.device, exprs, input_, choice_);
    }
    operands_ = program_ == nullptr ? ColumnPlaces() : program_->ColumnsRead(KST_SIDE_LEFT);
    return Union(SortedPlaces(std::move(inputs)), operands_);
  }

  std::unique_ptr<StepCursor> NewCursor(const kst_context& context) const override {
    return std::make_unique<OneResultCursor<ProjectStep>>(*this, program_, context);
  }

  bool may_drop_rows() const override { return false; }

  std::optional<size_t> OriginOf(size_t column) const override {
    const size_t chosen = all_.chosen[column];
    return chosen < input_->n_children ? std::optional(chosen) : std::nullopt;
  }

  std::optional<size_t> UnreadOriginOf(size_t column) const override {
    const size_t chosen = all_.chosen[column];
    const bool is_read = all_.program != nullptr &&
                         std::ranges::count(all_.program->ColumnsRead(KST_SIDE_LEFT), chosen) != 0;
    if (is_read || std::ranges::count(all_.chosen, chosen) != 1) return std::nullopt;
    return OriginOf(column);
  }

  std::optional<LazyBatch> Apply(const kst_context& context, Evaluator* evaluator,
                                 const LazyBatch& input) const {
    LazyBatch result = {input.n_rows, std::vector<LazyColumn>(signature_->n_children)};
    for (const size_t column : passed_) result.columns[column] = input.columns[all_.chosen[column]];
    if (evaluator == nullptr) return result;
    const Batch batch = input.Columns(operands_);
    ProjectedColumns outputs(context, *program_);
    evaluator->Project(context, BatchOf(batch.columns, batch.n_rows), outputs.columns());
    for (size_t i = 0; i < computed_.size(); ++i) result.columns[computed_[i]] = {outputs.Take(i)};
    return result;
  }

 private:
  const Registry& registry_;
  TypePtr input_;
  Choice choice_;
  Projection all_;
  // The columns that are wanted.
  ColumnPlaces passed_;
  ColumnPlaces computed_;
  ProgramPtr program_;  // for `computed_`, unless that is empty
};

}  // namespace

std::unique_ptr<ScanStep> NewFilterStep(const Registry& registry, kst_device device,
                                        const TypePtr& input, ExprPtr condition, Choice choice) {
  return std::make_unique<FilterStep>(registry, device, input, std::move(condition),
                                      std::move(choice));
}

std::unique_ptr<ScanStep> NewProjectStep(const Registry& registry, kst_device device,
                                         const TypePtr& input, std::span<const NamedExpr> columns,
                                         Choice choice) {
  return std::make_unique<ProjectStep>(registry, device, input, columns, std::move(choice));
}

}  // namespace keyseat::lib
