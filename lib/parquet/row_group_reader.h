// The one reader of row groups, behind reads, scans and the columns that a GPU does not decode.
#ifndef KEYSEAT_LIB_PARQUET_ROW_GROUP_READER_H_
#define KEYSEAT_LIB_PARQUET_ROW_GROUP_READER_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lib/arrow/table.h"
#include "lib/parquet/codes.h"
#include "lib/parquet/column_reader.h"
#include "lib/parquet/plan.h"
#include "lib/parquet/pruning.h"
#include "lib/parquet/row_filter.h"
#include "lib/parquet/selected_column.h"

namespace keyseat::lib::parquet {

std::vector<Batch> Flatten(std::vector<std::vector<Batch>> lists);

// Narrows candidates as a reader does before it decodes a row: by Bloom filters, the page index and
// the dictionaries. The plan has a condition.
void PruneRowGroup(const kst_context& context, const ReadPlan& plan, Candidates& candidates);

// Decodes on the CPU, for one thread at a time. It first chooses rows, with the condition's columns
// alone, and then decodes each other leaf for those rows, as a task.
class RowGroupReader {
 public:
  // The plan's returned columns, for the candidates that pass its condition. They come from
  // PruneByStatistics. A batch holds no text of a row that was dropped, except in a column that
  // has a `codes_type`.
  RowGroupReader(const ReadPlan& plan, Candidates candidates);
  // One of the plan's columns, for all of these rows.
  RowGroupReader(const ReadPlan& plan, size_t column, uint32_t row_group, RowRanges rows);

  // It holds about one batch. Nothing at the end. A failure is final.
  std::optional<Batch> Next(const kst_context& context);

  // All batches of these row groups, in order. The leaves of all of them are tasks together.
  static std::vector<Batch> ReadAll(const kst_context& context, const ReadPlan& plan,
                                    std::span<const Candidates> groups);

 private:
  // A leaf, or a whole column where a filter chooses the rows.
  struct Task {
    size_t column;
    std::optional<size_t> leaf;
    std::unique_ptr<Leaf> codes_leaf = nullptr;  // in place of the plan's, to decode only its codes
    std::unique_ptr<ColumnReader> leaf_reader = nullptr;
    std::unique_ptr<SelectedColumn> column_reader = nullptr;
    std::list<LeafRows> decoded = {};
    size_t next = 0;      // in `chosen_`
    uint32_t n_done = 0;  // of those rows
  };

  void Start(const kst_context& context);
  RowRanges TakeRanges(uint32_t span_rows);
  bool ChooseRows(const kst_context& context);
  bool has_rows_for(const Task& task) const { return task.next < chosen_.size(); }
  bool is_whole() const { return n_chosen_ == plan_.file->RowsOf(candidates_.row_group); }
  void Decode(const kst_context& context, Task& task, Access if_whole);
  uint32_t DecodeLeaf(const kst_context& context, Task& task, Access if_whole);
  uint32_t DecodeColumn(const kst_context& context, Task& task);
  Batch TakeBatch(const kst_context& context);
  Array TakeArray(const kst_context& context, size_t column, std::span<LeafRows> leaf_rows,
                  uint32_t n_rows);
  ColumnArrays WithOwnText(const kst_context& context, size_t column, ColumnArrays arrays) const;

  const ReadPlan& plan_;
  Candidates candidates_;
  size_t first_column_;
  size_t n_columns_;
  bool applies_condition_;
  bool has_started_ = false;
  std::optional<RowFilter> filter_;  // unless every candidate is kept
  size_t next_range_ = 0;
  uint64_t n_dropped_ = 0;

  std::vector<KeptRows> chosen_;
  uint64_t n_chosen_ = 0;
  uint64_t rows_left_ = 0;  // chosen, and not yet in a batch
  std::vector<Task> tasks_;
  // Batches take rows off the front of these two.
  std::vector<LeafRows> pending_;            // by the tasks' places
  std::vector<std::list<Array>> arrays_;     // by column, for those that are decoded whole
  std::map<size_t, CodesAdapter> adapters_;  // by column
};

}  // namespace keyseat::lib::parquet

#endif  // KEYSEAT_LIB_PARQUET_ROW_GROUP_READER_H_
