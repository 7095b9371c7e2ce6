// What one read or scan takes from each file of a dataset, and the signature that they share.
#ifndef KEYSEAT_LIB_PARQUET_SELECTION_H_
#define KEYSEAT_LIB_PARQUET_SELECTION_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "keyseat/host/parquet.h"
#include "lib/parquet/dataset.h"
#include "lib/parquet/dataset_schema.h"
#include "lib/parquet/plan.h"
#include "lib/registry/registry.h"
#include "lib/runtime/errors.h"
#include "lib/types/type.h"

namespace keyseat::lib::parquet {

// Some row groups of one file, by their numbers there.
struct Part {
  size_t member = 0;
  std::vector<uint32_t> row_groups;
  uint64_t n_rows = 0;
};

class Selection {
 public:
  // Fails, naming file and column, unless the chosen columns have a common type in all files.
  Selection(std::shared_ptr<const Registry> registry, std::shared_ptr<const Dataset> dataset,
            const kst_context& context, const kst_parquet_options* given, kst_device device);

  const Dataset& dataset() const { return *dataset_; }
  const TypePtr& signature() const { return common_.signature; }
  const Condition* condition() const { return common_.condition.get(); }
  const ExprPtr& where() const { return where_; }
  const Choice& choice() const { return choice_; }
  const std::vector<Part>& parts() const { return parts_; }
  kst_device device() const { return common_.device; }
  uint32_t batch_rows() const { return common_.batch_rows; }

  // The rows of each file that its folders' values rule out: 0 if the file was never opened.
  const std::vector<uint64_t>& skipped_files() const { return skipped_files_; }

  // These two give another type that Narrow can read a column as, or null if it would save nothing.
  // For text or binary whose rows are mostly stored as codes, a dictionary. It opens a few files.
  TypePtr CodesType(const kst_context& context, size_t column) const;
  // For a decimal that every file stores in at most 64 bits, one of that width.
  TypePtr Decimal64Type(size_t column) const;

  // Returns only these of its columns, and only rows that pass the filters too, though those that
  // fail a key filter may remain. `read_as` has those other types, or a dictionary column's own to
  // let it keep the entries of dropped rows. For once, before UseCachedStatistics.
  void Narrow(std::span<const size_t> columns, PushedFilters filters,
              const std::map<size_t, TypePtr>& read_as);

  // Drops the parts that statistics from earlier reads rule out, and keeps more from this one on.
  void UseCachedStatistics(const kst_context& context);

  // Opens the part's file.
  ReadPlan PlanFor(const kst_context& context, const Part& part) const;

 private:
  void AddCondition(const kst_context& context, kst_parquet_options options);
  TypePtr UseDecimal64(const TypePtr& tested, absl::FunctionRef<bool(size_t)> is_allowed);
  void ChooseParts(const kst_parquet_options& options);
  void SkipFiles(const kst_context& context, const kst_parquet_options& options);
  bool IsRuledOut(const Part& part) const;
  void CacheStatistics(const ReadPlan& plan, size_t member) const;
  Column ColumnFor(size_t index, size_t member, ReadPlan& plan) const;

  std::shared_ptr<const Dataset> dataset_;
  Choice choice_;
  ExprPtr where_;  // the options'
  TypeChoices choices_;
  ReadPlan common_;                        // what the plans of all parts share
  DatasetSchema schema_;                   // with the columns that only the condition names
  std::map<size_t, TypePtr> codes_types_;  // by their places in `schema_`
  std::vector<Part> parts_;
  std::vector<uint64_t> skipped_files_;
  std::map<size_t, std::string> cached_columns_;  // their names in the cache, by their places
};

}  // namespace keyseat::lib::parquet

#endif  // KEYSEAT_LIB_PARQUET_SELECTION_H_
