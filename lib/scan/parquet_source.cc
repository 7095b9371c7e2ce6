// Parquet files as a scan's source.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "keyseat/sdk/tasks.hpp"
#include "lib/expr/format.h"
#include "lib/parquet/read.h"
#include "lib/scan/source.h"

namespace keyseat::lib {
namespace {

class ParquetSource final : public ScanSource {
 public:
  explicit ParquetSource(parquet::Selection selection)
      : selection_(std::move(selection)), signature_(selection_.signature()) {}

  const TypePtr& signature() const override { return signature_; }
  uint32_t batch_rows() const override { return selection_.batch_rows(); }

  std::string Explain() const override {
    const auto& members = selection_.dataset().members();
    std::string text = Cat("Parquet ", members[0].name);
    if (members.size() > 1) text += Cat(" and ", members.size() - 1, " more");
    if (selection_.where() != nullptr) text += Cat(", where ", FormatExpr(*selection_.where()));
    return text;
  }

  bool TakesConditions(const Choice& choice) const override {
    return choice.options.empty() &&
           (choice.plugin.empty() || choice.plugin == selection_.choice().plugin);
  }

  TypePtr ReadAsCodes(const kst_context& context, size_t column) override {
    if (const TypePtr own = ChildOf(signature_, column); own->id == KST_TYPE_DICTIONARY) {
      ReadAs(column, own);
      return nullptr;
    }
    return ReadAs(column, selection_.CodesType(context, column));
  }

  TypePtr ReadAsDecimal64(size_t column) override {
    return ReadAs(column, selection_.Decimal64Type(column));
  }

  void Start(const kst_context& context, ColumnPlaces columns,
             const parquet::PushedFilters& filters) override {
    columns_ = std::move(columns);
    selection_.Narrow(columns_, filters, read_as_);
    selection_.UseCachedStatistics(context);
  }

  std::optional<LazyBatch> Next(const kst_context& context) override {
    if (!scan_) scan_.emplace(selection_);
    const std::optional<Batch> batch = scan_->Next(context);
    return batch ? std::optional(Lazy(*batch)) : std::nullopt;
  }

  double Progress() const override { return scan_ ? scan_->Progress() : 0; }

  void Drain(const kst_context& context, Taker take) override {
    if (!OnCpu(context) || !TakesRowGroupsAsTasks(Concurrency(context))) {
      return ScanSource::Drain(context, take);
    }
    parquet::ForEachBatch(selection_, context,
                          [&](const kst_context& task, uint64_t order, Batch batch) {
                            LazyBatch lazy = Lazy(std::exchange(batch, {}));
                            take(task, order, std::move(lazy));
                          });
  }

 private:
  // Otherwise threads share the columns of one row group at a time, and then its batches.
  bool TakesRowGroupsAsTasks(size_t n_threads) const {
    // With so many row groups or columns for each thread, the threads finish about together.
    constexpr size_t kEnoughPerThread = 4;
    size_t n_groups = 0;
    uint64_t n_rows = 0;
    uint64_t most_rows = 0;
    for (const parquet::Part& part : selection_.parts()) {
      n_groups += part.row_groups.size();
      n_rows += part.n_rows;
      for (const uint32_t group : part.row_groups) {
        most_rows = std::max<uint64_t>(
            most_rows, selection_.dataset().members()[part.member].group_rows[group]);
      }
    }
    if (n_groups >= kEnoughPerThread * n_threads) return true;
    if (columns_.size() >= kEnoughPerThread * n_threads) return false;
    // A few columns seldom occupy half of the threads. Row groups that do are the better tasks.
    return 2 * n_rows > std::max<size_t>(n_threads, 3) * most_rows;
  }

  TypePtr ReadAs(size_t column, const TypePtr& type) {
    if (type != nullptr) read_as_[column] = type;
    return type;
  }

  LazyBatch Lazy(const Batch& batch) const {
    LazyBatch lazy = Spread(batch, columns_, signature_->n_children);
    for (const size_t place : columns_)
      lazy.columns[place].is_untouched = !read_as_.contains(place);
    return lazy;
  }

  parquet::Selection selection_;
  TypePtr signature_;  // before it is narrowed
  ColumnPlaces columns_;
  std::map<size_t, TypePtr> read_as_;
  std::optional<parquet::DatasetScan> scan_;
};

}  // namespace

std::unique_ptr<ScanSource> NewParquetSource(parquet::Selection selection) {
  return std::make_unique<ParquetSource>(std::move(selection));
}

}  // namespace keyseat::lib
