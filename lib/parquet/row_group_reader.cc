#include "lib/parquet/row_group_reader.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "keyseat/sdk/tasks.hpp"
#include "lib/ops/drivers.h"
#include "lib/parquet/assemble.h"
#include "lib/parquet/widen.h"

namespace keyseat::lib::parquet {
namespace {

// Returns the filter for the rows that are left, unless all of them are known to pass.
std::optional<RowFilter> Prune(const kst_context& context, const ReadPlan& plan,
                               Candidates& candidates) {
  for (size_t i = 0; i < candidates.holds.size(); ++i) {
    MembershipTest* members = plan.condition->conjuncts[i].members.get();
    if (members != nullptr && members->Skips(CountRows(candidates.rows)))
      candidates.holds[i] = true;
  }
  if (std::ranges::count(candidates.holds, false) == 0) return std::nullopt;
  PruneByIndexes(context, plan, candidates);
  if (candidates.rows.empty()) return std::nullopt;
  RowFilter filter(plan, candidates);
  filter.PruneByDictionaries(context, candidates.rows);
  return filter;
}

}  // namespace

std::vector<Batch> Flatten(std::vector<std::vector<Batch>> lists) {
  std::vector<Batch> batches;
  for (std::vector<Batch>& list : lists) std::ranges::move(list, std::back_inserter(batches));
  return batches;
}

void PruneRowGroup(const kst_context& context, const ReadPlan& plan, Candidates& candidates) {
  Prune(context, plan, candidates);
}

RowGroupReader::RowGroupReader(const ReadPlan& plan, Candidates candidates)
    : plan_(plan),
      candidates_(std::move(candidates)),
      first_column_(0),
      n_columns_(plan.signature->n_children),
      applies_condition_(plan.condition != nullptr) {}

RowGroupReader::RowGroupReader(const ReadPlan& plan, size_t column, uint32_t row_group,
                               RowRanges rows)
    : plan_(plan),
      candidates_{row_group, std::move(rows), {}},
      first_column_(column),
      n_columns_(1),
      applies_condition_(false) {}

void RowGroupReader::Start(const kst_context& context) {
  has_started_ = true;
  if (applies_condition_) {
    if (auto filter = Prune(context, plan_, candidates_)) filter_.emplace(*std::move(filter));
  }
  if (candidates_.rows.empty()) return;
  arrays_.resize(n_columns_);
  for (size_t i = 0; i < n_columns_; ++i) {
    const Column& column = plan_.columns[first_column_ + i];
    const Branch& root = column.root;
    if (GivesCheapCodes(plan_, column, candidates_.row_group)) {
      if (root.n_leaves == 0) continue;
      tasks_.push_back({i, root.first_leaf, std::make_unique<Leaf>(plan_.leaves[root.first_leaf])});
      DecodeAs(DecodedDictionaryType(*column.type), *tasks_.back().codes_leaf);
      continue;
    }
    if (filter_) {
      tasks_.push_back({i, std::nullopt});
      continue;
    }
    for (size_t leaf = 0; leaf < root.n_leaves; ++leaf)
      tasks_.push_back({i, root.first_leaf + leaf});
  }
  pending_.resize(tasks_.size());
}

// The next candidates that lie within so many rows of the first.
RowRanges RowGroupReader::TakeRanges(uint32_t span_rows) {
  RowRanges ranges;
  const uint64_t end = uint64_t{candidates_.rows[next_range_].begin} + span_rows;
  while (next_range_ < candidates_.rows.size() && candidates_.rows[next_range_].begin < end) {
    RowRange& left = candidates_.rows[next_range_];
    ranges.push_back({left.begin, static_cast<uint32_t>(std::min<uint64_t>(left.end, end))});
    left.begin = ranges.back().end;
    if (left.size() == 0) ++next_range_;
  }
  return ranges;
}

// Adds to `chosen_`, unless no rows are left.
bool RowGroupReader::ChooseRows(const kst_context& context) {
  if (!has_started_) Start(context);
  while (next_range_ < candidates_.rows.size()) {
    ThrowIfCancelled(context);
    KeptRows kept;
    if (filter_) {
      const RowRanges ranges = TakeRanges(filter_->span_rows());
      kept = filter_->Apply(context, ranges);
      n_dropped_ += CountRows(ranges) - kept.rows.size();
    } else {
      kept.rows = RowSelection(candidates_.rows[next_range_++]);
    }
    if (next_range_ == candidates_.rows.size()) {
      filter_.reset();
      if (n_dropped_ != 0) RecordSkip(context, "filter", n_dropped_);
    }
    if (kept.rows.empty()) continue;
    // At once, so that their pages are freed. A whole range may yet be part of a whole row group.
    if (kept.rows.offsets() != nullptr) {
      for (auto& [column, arrays] : kept.columns)
        arrays = WithOwnText(context, column, std::move(arrays));
    }
    n_chosen_ += kept.rows.size();
    rows_left_ += kept.rows.size();
    chosen_.push_back(std::move(kept));
    return true;
  }
  return false;
}

// Up to a multiple of the batch size. Returns how many rows, as DecodeColumn does.
uint32_t RowGroupReader::DecodeLeaf(const kst_context& context, Task& task, Access if_whole) {
  if (task.leaf_reader == nullptr) {
    const Leaf& leaf = task.codes_leaf == nullptr ? plan_.leaves[*task.leaf] : *task.codes_leaf;
    task.leaf_reader = std::make_unique<ColumnReader>(plan_, leaf, candidates_.row_group,
                                                      is_whole() ? if_whole : Access::kSomePages);
  }
  const RowSelection wanted = chosen_[task.next]
                                  .rows.After(task.n_done)
                                  .First(plan_.batch_rows - (task.n_done % plan_.batch_rows));
  return task.decoded.emplace_back(task.leaf_reader->Next(context, wanted)).n_rows;
}

uint32_t RowGroupReader::DecodeColumn(const kst_context& context, Task& task) {
  KeptRows& kept = chosen_[task.next];
  const auto tested = kept.columns.find(task.column);
  ColumnArrays arrays;
  if (tested != kept.columns.end()) {
    arrays = std::move(tested->second);
  } else {
    if (task.column_reader == nullptr) {
      task.column_reader = std::make_unique<SelectedColumn>(plan_, plan_.columns[task.column],
                                                            candidates_.row_group);
    }
    arrays = task.column_reader->ReadSome(context, kept.rows.After(task.n_done));
  }
  const bool has_own_text = tested != kept.columns.end() && kept.rows.offsets() != nullptr;
  if (!has_own_text && !is_whole()) arrays = WithOwnText(context, task.column, std::move(arrays));
  uint32_t n_rows = 0;
  for (Array& array : arrays)
    n_rows += arrays_[task.column].emplace_back(std::move(array)).view.length;
  return n_rows;
}

// Decodes some of the task's next chosen rows.
void RowGroupReader::Decode(const kst_context& context, Task& task, Access if_whole) {
  ThrowIfCancelled(context);
  task.n_done += task.leaf ? DecodeLeaf(context, task, if_whole) : DecodeColumn(context, task);
  if (task.n_done != chosen_[task.next].rows.size()) return;
  task.n_done = 0;
  ++task.next;
  if (has_rows_for(task) || next_range_ < candidates_.rows.size()) return;
  task.leaf_reader.reset();
  task.column_reader.reset();
}

// As many rows as the shortest of the arrays at the front has.
Batch RowGroupReader::TakeBatch(const kst_context& context) {
  uint64_t n_rows = std::min<uint64_t>(plan_.batch_rows, rows_left_);
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (!tasks_[i].leaf) continue;
    if (pending_[i].n_rows == 0) {
      pending_[i] = std::move(tasks_[i].decoded.front());
      tasks_[i].decoded.pop_front();
    }
    n_rows = std::min(n_rows, pending_[i].n_rows);
  }
  for (const std::list<Array>& arrays : arrays_) {
    if (!arrays.empty()) n_rows = std::min<uint64_t>(n_rows, arrays.front().view.length);
  }
  Batch batch;
  batch.n_rows = static_cast<uint32_t>(n_rows);
  for (size_t i = 0, task = 0; i < n_columns_; ++i) {
    const size_t first_task = task;
    while (task < tasks_.size() && tasks_[task].column == i) ++task;
    batch.Add(TakeArray(context, i, std::span(pending_).subspan(first_task, task - first_task),
                        batch.n_rows));
  }
  rows_left_ -= n_rows;
  return batch;
}

Array RowGroupReader::TakeArray(const kst_context& context, size_t column,
                                std::span<LeafRows> leaf_rows, uint32_t n_rows) {
  const Column& planned = plan_.columns[first_column_ + column];
  const bool gets_codes = planned.codes_type != nullptr && IsBytes(*planned.type);
  if (gets_codes && planned.root.n_leaves == 0) {
    return Repeat(context, *planned.codes_type, planned.root.constant, n_rows);
  }
  Array array;
  if (std::list<Array>& arrays = arrays_[column]; arrays.empty()) {
    array = TakeColumn(plan_, context, candidates_.row_group, planned, leaf_rows, n_rows);
  } else {
    array = arrays.front().TakeFront(n_rows);
    if (arrays.front().view.length == 0) arrays.pop_front();
  }
  if (!gets_codes) return array;
  return adapters_[column].Adapt(context, *planned.codes_type, std::move(array));
}

// Otherwise a few views would keep whole pages alive, and an export would hold dropped rows' text.
ColumnArrays RowGroupReader::WithOwnText(const kst_context& context, size_t column,
                                         ColumnArrays arrays) const {
  const TypePtr& type = plan_.columns[column].type;
  const auto lists_buffers = [](const Array& array) { return array.view.n_view_buffers != 0; };
  if (plan_.columns[column].root.n_leaves == 0 || plan_.columns[column].codes_type != nullptr ||
      !CanShareText(*type) || (HasViews(*type) && std::ranges::none_of(arrays, lists_buffers)))
    return arrays;
  Table table = {MakeSignature({type}), {}};
  for (Array& array : std::exchange(arrays, {}))
    table.batches.push_back(Batch::Of(std::move(array)));
  for (const Batch& batch :
       CompactText(plan_.kernels->registry(), context, table, Compaction::kFreeSource).batches) {
    arrays.push_back(batch.column(0));
  }
  return arrays;
}

std::optional<Batch> RowGroupReader::Next(const kst_context& context) {
  if (rows_left_ == 0) {
    chosen_.clear();
    for (Task& task : tasks_) task.next = 0;
    if (!ChooseRows(context)) return std::nullopt;
  }
  ParallelFor(context, tasks_.size(), [&](const kst_context& inner, uint64_t i) {
    Task& task = tasks_[i];
    const bool is_used_up = task.leaf ? pending_[i].n_rows == 0 : arrays_[task.column].empty();
    if (is_used_up) Decode(inner, task, Access::kWholeChunk);
  });
  return TakeBatch(context);
}

std::vector<Batch> RowGroupReader::ReadAll(const kst_context& context, const ReadPlan& plan,
                                           std::span<const Candidates> groups) {
  // Without a condition, and for flat columns, these steps are too short to wake a thread for.
  kst_context alone = context;
  alone.executor = nullptr;
  const kst_context& for_choosing = plan.condition == nullptr ? alone : context;
  const bool is_flat = std::ranges::all_of(plan.leaves, std::mem_fn(&Leaf::is_flat));

  std::vector<std::optional<RowGroupReader>> readers(groups.size());
  ParallelFor(for_choosing, groups.size(), [&](const kst_context& inner, uint64_t i) {
    RowGroupReader& reader = readers[i].emplace(plan, groups[i]);
    while (reader.ChooseRows(inner)) {
    }
  });
  std::vector<std::pair<RowGroupReader*, Task*>> tasks;
  for (std::optional<RowGroupReader>& reader : readers) {
    for (Task& task : reader->tasks_) tasks.emplace_back(&*reader, &task);
  }
  ParallelFor(context, tasks.size(), [&](const kst_context& inner, uint64_t i) {
    const auto [reader, task] = tasks[i];
    while (reader->has_rows_for(*task)) reader->Decode(inner, *task, Access::kWholeChunkAtOnce);
  });
  std::vector<std::vector<Batch>> by_group(groups.size());
  ParallelFor(is_flat ? alone : context, groups.size(), [&](const kst_context& inner, uint64_t i) {
    while (readers[i]->rows_left_ != 0) by_group[i].push_back(readers[i]->TakeBatch(inner));
    readers[i].reset();
  });
  return Flatten(std::move(by_group));
}

}  // namespace keyseat::lib::parquet
