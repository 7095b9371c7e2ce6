// Where a scan's batches come from.
#ifndef KEYSEAT_LIB_SCAN_SOURCE_H_
#define KEYSEAT_LIB_SCAN_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "lib/arrow/import.h"
#include "lib/parquet/selection.h"
#include "lib/scan/lazy_batch.h"

namespace keyseat::lib {

// Rows of a batch on the CPU. As many as the usual row group has, so that most stay whole.
inline constexpr uint32_t kScanBatchRows = parquet::kDefaultBatchRows;

// A source, or the built rows that a join returns at the end.
class BatchFeed {
 public:
  // Batches with the same `order` come one after another, and before those with a greater one.
  using Taker = absl::FunctionRef<void(const kst_context& task, uint64_t order, LazyBatch batch)>;

  virtual ~BatchFeed() = default;

  // Nothing at the end. Only the thread that called the scan calls it.
  virtual std::optional<LazyBatch> Next(const kst_context& context) = 0;
  // How much of the scan's source Next has passed. A join's last rows come after all of it.
  virtual double Progress() const { return 1; }
  // Passes every batch to a task, in place of any call of Next.
  virtual void Drain(const kst_context& context, Taker take);

 protected:
  // How many batches Drain gets from Next before it runs their tasks.
  virtual size_t BatchesAhead(size_t n_threads) const { return n_threads == 1 ? 1 : 2 * n_threads; }
};

class ScanSource : public BatchFeed {
 public:
  virtual const TypePtr& signature() const = 0;
  virtual std::string Explain() const = 0;
  // The most rows that the host wants in a batch.
  virtual uint32_t batch_rows() const { return UINT32_MAX; }
  // Whether it can test conditions itself, with the kernels of this choice.
  virtual bool TakesConditions(const Choice& /*choice*/) const { return false; }
  // Before Start. If the column is stored with a dictionary, the source may return a dictionary
  // type with 32-bit codes, and then gives the column as that.
  virtual TypePtr ReadAsCodes(const kst_context& /*context*/, size_t /*column*/) { return nullptr; }
  // The same for a decimal that is stored in fewer bytes than its type has.
  virtual TypePtr ReadAsDecimal64(size_t /*column*/) { return nullptr; }

  // Before the first batch, which will have only these columns.
  virtual void Start(const kst_context& context, ColumnPlaces columns,
                     const parquet::PushedFilters& filters) = 0;
};

std::unique_ptr<ScanSource> NewParquetSource(parquet::Selection selection);
// `has_own_text` is as in kst_table. On the CPU, longer batches are cut into slices of
// `batch_rows`.
std::unique_ptr<ScanSource> NewTableSource(const kst_context& context, Table table,
                                           std::vector<bool> has_own_text,
                                           uint32_t batch_rows = kScanBatchRows);
std::unique_ptr<ScanSource> NewArrowSource(const kst_context& context, StreamedTable stream);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_SCAN_SOURCE_H_
