// A source and its steps, pulled a batch at a time or drained as tasks. See keyseat/host/scan.h.
#ifndef KEYSEAT_LIB_SCAN_SCAN_H_
#define KEYSEAT_LIB_SCAN_SCAN_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "lib/arrow/table.h"
#include "lib/scan/source.h"
#include "lib/scan/step.h"

namespace keyseat::lib {

// Rows that a scan gives.
struct ScanRows {
  Table table;
  std::vector<bool> has_own_text;  // for each column, as in kst_table
};

// For one thread at a time. After a failure it can only be stopped or restarted.
class Scan {
 public:
  Scan(std::unique_ptr<ScanSource> source, kst_device device);
  ~Scan();

  const TypePtr& signature() const {
    return steps_.empty() ? source_signature_ : steps_.back()->signature();
  }
  std::string Explain() const;

  // Fails once it has started.
  void CheckTakesSteps() const;
  void Add(std::unique_ptr<ScanStep> step) { steps_.push_back(std::move(step)); }

  // One batch, or nothing at the end.
  std::optional<ScanRows> Next(const kst_context& context);
  double Progress() const {
    if (!has_started_) return 0;
    return feed_ == nullptr ? 1 : feed_->Progress();
  }
  ScanRows Read(const kst_context& context);
  uint64_t Count(const kst_context& context);
  void Drain(const kst_context& context,
             absl::FunctionRef<void(const kst_context& task, ScanRows batch)> sink);

  // Batches with the same `order` come one after another, and belong before those with a greater.
  using ColumnSink = absl::FunctionRef<void(const kst_context& task, uint64_t order, const Batch&)>;
  // For a sink of the library's. Columns that are not wanted are only placeholders.
  void DrainColumns(const kst_context& context, const ColumnPlaces& wanted, ColumnSink sink);
  // Just before DrainColumns: as the source's functions, if no step reads the column's values.
  TypePtr ReadAsCodes(const kst_context& context, size_t column);
  TypePtr ReadAsDecimal64(size_t column);

  // Frees the source and the batches in flight.
  void Stop();
  // Takes the other's source.
  void Restart(Scan& other);

 private:
  class Lane;
  // Results of an earlier feed come first, and then those of an earlier batch.
  using Order = std::pair<size_t, uint64_t>;
  using LaneBody = absl::FunctionRef<void(const kst_context& task, Order order, Lane& lane)>;

  // `ask` gets the column's place in the source.
  TypePtr ReadAs(size_t column, absl::FunctionRef<TypePtr(size_t)> ask);
  const TypePtr& InputOf(size_t step) const;
  void Start(const kst_context& context, ColumnPlaces wanted);
  void AddKeyFilter(const kst_context& context, size_t step, parquet::PushedFilters& filters) const;
  // Moves on to the last rows of the next step that has any.
  void NextFeed();
  std::list<Lane> TakeLane();

  std::optional<LazyBatch> Pull(const kst_context& context);
  void FillLanes(const kst_context& context);
  // Calls `body` as a task for each batch of each feed, with a lane that has been given it.
  void RunTasks(const kst_context& context, LaneBody body);
  ScanRows Deliver(const LazyBatch& batch) const;

  kst_device device_;
  TypePtr source_signature_;
  std::string source_text_;
  uint32_t batch_rows_;
  std::vector<std::unique_ptr<ScanStep>> steps_;

  bool has_started_ = false;
  std::unique_ptr<ScanSource> source_;  // until it starts
  std::unique_ptr<BatchFeed> feed_;     // from then until the end
  size_t fed_step_ = 0;                 // the step that the feed's batches enter
  bool drops_rows_ = false;             // whether a step that the source does not do for it may
  ColumnPlaces wanted_;
  std::map<size_t, TypePtr> changed_inputs_;  // by step: its input's signature after ReadAs
  uint64_t n_source_rows_ = 0;                // that tasks have been given

  std::mutex mutex_;  // guards the lanes that are idle, and `n_source_rows_`
  std::list<Lane> idle_;
  std::list<Lane> busy_;  // between calls of Next, in the order of their batches
};

// As kst_scan_top_k. The choice has the order's options.
Table TopKOfScan(const Registry& registry, const kst_context& context, Scan& scan,
                 std::vector<size_t> by, uint64_t k, const Choice& choice);

// As kst_table_join.
ScanRows JoinColumns(const Registry& registry, const kst_context& context, const TableJoin& join);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_SCAN_SCAN_H_
