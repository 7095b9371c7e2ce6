// The steps of a scan.
#ifndef KEYSEAT_LIB_SCAN_STEP_H_
#define KEYSEAT_LIB_SCAN_STEP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "lib/expr/expr.h"
#include "lib/ops/join/tables.h"
#include "lib/ops/project.h"
#include "lib/scan/lazy_batch.h"
#include "lib/scan/source.h"

namespace keyseat::lib {

// One task's progress through a step. It borrows the step.
class StepCursor {
 public:
  virtual ~StepCursor() = default;

  // The step's operands have been copied. The batch before it is finished.
  virtual void Start(const kst_context& context, LazyBatch input) = 0;
  // Nothing once the batch is finished. No result is empty.
  virtual std::optional<LazyBatch> Next(const kst_context& context) = 0;
  // Finishes a batch that has just been started.
  virtual uint64_t Count(const kst_context& context) {
    uint64_t n_rows = 0;
    while (const std::optional<LazyBatch> batch = Next(context)) n_rows += batch->n_rows;
    return n_rows;
  }
};

// Threads share it once it is prepared. It borrows the registry.
class ScanStep {
 public:
  virtual ~ScanStep() = default;

  const TypePtr& signature() const { return signature_; }
  // The input columns whose values it reads, once it is prepared.
  const ColumnPlaces& operands() const { return operands_; }
  virtual std::string Explain() const = 0;

  // Gets ready to give only these columns, and returns the input columns that it needs for that. It
  // is called again if the scan is restarted. `input` is the signature of the batches to come, in
  // which a column that it does not read may have another type than when the step was made.
  virtual ColumnPlaces Prepare(const kst_context& context, const TypePtr& input,
                               const ColumnPlaces& wanted) = 0;
  virtual std::unique_ptr<StepCursor> NewCursor(const kst_context& context) const = 0;
  // The rows that it gives once all of its input has passed, or null.
  virtual std::unique_ptr<BatchFeed> NewLastRows() const { return nullptr; }

  virtual bool may_drop_rows() const { return true; }
  // The input column that an output column repeats, if dropping an input row does nothing but drop
  // that row's results.
  virtual std::optional<size_t> OriginOf(size_t column) const = 0;
  // The same, if the step at most picks that input column's rows, and so can pass on any type.
  virtual std::optional<size_t> UnreadOriginOf(size_t /*column*/) const { return std::nullopt; }
  // A condition that does all of the step's work, if this source can test it.
  virtual ExprPtr ConditionFor(const ScanSource& /*source*/) const { return nullptr; }
  // Once it is prepared: a test that every input row with a result passes, if it has one.
  virtual std::optional<parquet::KeyFilter> FilterOfKeys(const kst_context& /*context*/) {
    return std::nullopt;
  }

 protected:
  TypePtr signature_;
  ColumnPlaces operands_;
};

// `input` is the signature of the step before.
std::unique_ptr<ScanStep> NewFilterStep(const Registry& registry, kst_device device,
                                        const TypePtr& input, ExprPtr condition, Choice choice);
std::unique_ptr<ScanStep> NewProjectStep(const Registry& registry, kst_device device,
                                         const TypePtr& input, std::span<const NamedExpr> columns,
                                         Choice choice);
struct ChosenPart {
  uint32_t part;
  uint32_t n_parts;
  uint32_t level;
};
std::unique_ptr<ScanStep> NewPartitionStep(const Registry& registry, kst_device device,
                                           const TypePtr& input, std::span<const std::string> keys,
                                           ChosenPart chosen, Choice choice);
// The options name the side to build. Of the other side's table only the signature is used.
std::unique_ptr<ScanStep> NewJoinStep(const Registry& registry, const kst_context& context,
                                      const TableJoin& join);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_SCAN_STEP_H_
