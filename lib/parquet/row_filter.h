// Tests a row group's rows, by decoding only the columns that the condition names.
#ifndef KEYSEAT_LIB_PARQUET_ROW_FILTER_H_
#define KEYSEAT_LIB_PARQUET_ROW_FILTER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "lib/parquet/pruning.h"
#include "lib/parquet/selected_column.h"

namespace keyseat::lib::parquet {

struct KeptRows {
  RowSelection rows;
  std::shared_ptr<const void> owner = nullptr;  // of their selection vector
  // For these rows: the columns that are returned and that the filter has decoded, by their places.
  std::map<size_t, ColumnArrays> columns = {};
};

// For one thread at a time.
class RowFilter {
 public:
  // It leaves out the conjuncts that are known to hold.
  RowFilter(const ReadPlan& plan, const Candidates& candidates);

  // Takes out the rows of dictionary-encoded pages where a conjunct is true for no entry. For
  // before the first Apply.
  void PruneByDictionaries(const kst_context& context, RowRanges& rows);

  // The most rows from the first to the last of one call of Apply.
  uint32_t span_rows() const;
  // The ranges lie after all earlier ones.
  KeptRows Apply(const kst_context& context, const RowRanges& ranges);

 private:
  // A conjunct, and where its operands come from.
  struct Test {
    const std::shared_ptr<const Program>& program() const {
      return codes == nullptr ? conjunct->program : conjunct->on_dictionary;
    }

    const Conjunct* conjunct = nullptr;
    uint64_t stored_bytes = 0;  // of its columns
    // Where its column is cheap to decode a second time, as a dictionary.
    std::unique_ptr<Leaf> codes_leaf = nullptr;
    std::unique_ptr<SelectedColumn> codes = nullptr;
  };

  class Narrowing;

  const Leaf* TestedLeaf(const Conjunct& conjunct) const;
  void ChooseOperands(Test& test);
  bool RulesOutDictionary(const kst_context& context, const Test& test);
  std::vector<const Test*> Order() const;
  bool IsReturnedAsTested(size_t column) const;

  const ReadPlan& plan_;
  uint32_t row_group_;
  std::vector<Test> tests_;  // as they are written
  std::map<size_t, SelectedColumn> columns_;
};

}  // namespace keyseat::lib::parquet

#endif  // KEYSEAT_LIB_PARQUET_ROW_FILTER_H_
