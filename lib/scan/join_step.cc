// The step that probes a built table with each batch.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "lib/expr/format.h"
#include "lib/ops/drivers.h"
#include "lib/ops/join/columns.h"
#include "lib/ops/join/output.h"
#include "lib/ops/join/probe.h"
#include "lib/ops/join/table_filter.h"
#include "lib/scan/key_bounds.h"
#include "lib/scan/step.h"

namespace keyseat::lib {
namespace {

bool HasDictionary(const kst_type* type) {
  return type->id == KST_TYPE_DICTIONARY || std::ranges::any_of(Children(*type), HasDictionary);
}

// For a JoinOutput, which adds some space of its own.
uint64_t MostRows(const kst_context& context) {
  return (OnCpu(context) ? kScanBatchRows : parquet::kDefaultGpuBatchRows) -
         JoinOutput::kLeastSpace;
}

bool Ascends(const kst_column& numbers) {
  const auto* rows = static_cast<const uint32_t*>(numbers.values);
  uint32_t n_steps_back = 0;
  for (int64_t i = 1; i < numbers.length; ++i) n_steps_back += rows[i - 1] >= rows[i] ? 1 : 0;
  return n_steps_back == 0;
}

class JoinStep final : public ScanStep {
 public:
  JoinStep(const Registry& registry, const kst_context& context, const TableJoin& join);

  std::string Explain() const override;
  ColumnPlaces Prepare(const kst_context& context, const TypePtr& input,
                       const ColumnPlaces& wanted) override;
  std::unique_ptr<StepCursor> NewCursor(const kst_context& context) const override;
  std::unique_ptr<BatchFeed> NewLastRows() const override;

  bool may_drop_rows() const override {
    return join_->probe_keeps != Keep::kMarks &&
           !(join_->has_pairs && join_->probe_keeps == Keep::kUnmatched);
  }

  std::optional<size_t> OriginOf(size_t column) const override {
    const ColumnOrigin& origin = origins_[column];
    if (origin.side != probe_side() || join_->build_keeps != Keep::kNone) return std::nullopt;
    return origin.column;
  }

  std::optional<size_t> UnreadOriginOf(size_t column) const override {
    const std::optional<size_t> origin = OriginOf(column);
    const auto is_same = [&](const ColumnOrigin& other) {
      return other.side == probe_side() && other.column == origin;
    };
    const bool is_unread = origin && std::ranges::count(operands_, *origin) == 0 &&
                           std::ranges::count_if(origins_, is_same) == 1;
    return is_unread ? origin : std::nullopt;
  }

  std::optional<parquet::KeyFilter> FilterOfKeys(const kst_context& context) override {
    const bool needs_unmatched =
        join_->probe_keeps != Keep::kNone && join_->probe_keeps != Keep::kMatched;
    if (needs_unmatched || options_.kind.is_null_aware()) return std::nullopt;
    if (key_bounds_.empty()) {
      key_bounds_ = BoundsOfKeys(registry_, context, built_.Select(built_keys_), options_);
    }
    return parquet::KeyFilter{probe_keys_, key_bounds_,
                              std::make_shared<parquet::MembershipTest>(build_)};
  }

 private:
  class Cursor;
  class LastRows;

  JoinSide probe_side() const { return join_->builds_left ? JoinSide::kRight : JoinSide::kLeft; }
  JoinSide built_side() const { return join_->builds_left ? JoinSide::kLeft : JoinSide::kRight; }
  void PreparePredicate(const kst_context& context);
  // `probe` has the picked input columns, and `rows` comes from a JoinOutput.
  LazyBatch Combine(const LazyBatch& probe, const Batch& rows) const;

  const Registry& registry_;
  JoinOptions options_;
  Table built_;
  std::vector<size_t> built_keys_;
  TypePtr input_;
  std::vector<size_t> probe_keys_;
  std::vector<ColumnOrigin> origins_;
  std::shared_ptr<const BoundJoin> join_;
  ProgramPtr predicate_;
  // The built table as it was given. In `built_`, dictionaries whose orders conflict are no longer
  // ordered, and the predicate would compare their values.
  Table tested_;

  // Once it is prepared.
  TypePtr picked_;  // the input's signature, as the picker gets it
  ColumnPlaces wanted_;
  ColumnPlaces wanted_built_;
  std::shared_ptr<JoinBuild> build_;
  std::shared_ptr<const PredicateColumns> built_operands_;
  std::shared_ptr<const RankedColumns> ranked_;  // unless each batch has dictionaries to rank
  std::unique_ptr<BuiltColumns> built_columns_;
  std::unique_ptr<RowPicker> picker_;
  std::vector<parquet::KeyBounds> key_bounds_;  // kept for a restart

  // An input batch, whose dictionaries the rows without a partner get too.
  mutable std::mutex sample_mutex_;
  mutable std::optional<LazyBatch> sample_;
};

class JoinStep::Cursor final : public StepCursor {
 public:
  Cursor(const JoinStep& step, const kst_context& context)
      : step_(step), join_(*step.join_), probe_(NewProbe(step.build_, context)) {}

  void Start(const kst_context& context, LazyBatch input) override {
    const LazyBatch& batch = input_.emplace(std::move(input));
    if (join_.has_pairs && join_.build_keeps != Keep::kNone && HasDictionary(step_.input_.get())) {
      const std::scoped_lock lock(step_.sample_mutex_);
      if (!step_.sample_) step_.sample_ = batch;
    }
    keys_.clear();
    for (const size_t key : step_.probe_keys_) keys_.push_back(batch.columns[key].array.view);
    if (step_.predicate_ != nullptr) StartFilter(context, batch);
    probe_->Start(context, BatchOf(keys_, batch.n_rows), 0);
    is_first_ = true;
    capacity_ = batch.n_rows;
  }

  std::optional<LazyBatch> Next(const kst_context& context) override {
    while (input_) {
      std::optional<LazyBatch> result = NextRows(context, *input_);
      if (is_finished_) Finish();
      if (result) return result;
    }
    return std::nullopt;
  }

  uint64_t Count(const kst_context& context) override {
    const uint64_t n_rows = probe_->Count(context);
    Finish();
    return n_rows;
  }

 private:
  void StartFilter(const kst_context& context, const LazyBatch& batch) {
    const Program& predicate = *step_.predicate_;
    const Table operands = {step_.input_, {batch.Columns(step_.operands_)}, context.device};
    auto left = std::make_shared<const PredicateColumns>(
        step_.registry_, context, predicate, join_.builds_left ? KST_SIDE_RIGHT : KST_SIDE_LEFT,
        operands, step_.options_.choice.ForHelper());
    auto right = step_.built_operands_;
    if (join_.builds_left) std::swap(left, right);
    filter_ = std::make_unique<TableFilter>(step_.predicate_, context, left, right, step_.ranked_);
    probe_->set_filter_state(&filter_state_.emplace(filter_->NewState(context)));
  }

  void Finish() {
    filter_state_.reset();
    filter_.reset();
    input_.reset();
  }

  std::optional<LazyBatch> NextRows(const kst_context& context, const LazyBatch& input) {
    ThrowIfCancelled(context);
    JoinOutput output(join_, step_.options_.kind, capacity_);
    is_finished_ = output.Fill(context, [&](kst_pairs& pairs) { probe_->Next(context, pairs); });
    const bool is_whole = std::exchange(is_first_, false) && is_finished_;
    capacity_ = std::min(4 * capacity_, MostRows(context));
    if (output.count() == 0) return std::nullopt;

    // Every row has a result, so each has exactly one. Those without a match came last.
    const bool reorders = is_whole && output.count() == input.n_rows && OnCpu(context) &&
                          join_.has_pairs && join_.probe_keeps == Keep::kUnmatched;
    if (reorders) output.OrderByProbeRow(context);
    output.Seal(context);
    const Batch& rows = output.batches().front();
    const Array numbers = rows.column(JoinOutput::ColumnOf(step_.probe_side()));
    const bool is_in_order = join_.probe_keeps == Keep::kNone || join_.fused;
    const bool ascend = !join_.has_pairs || reorders ||
                        (is_in_order && step_.build_->has_unique_keys()) ||
                        (OnCpu(context) && Ascends(numbers.view));
    return step_.Combine(step_.picker_->Pick(context, input, {numbers, ascend}), rows);
  }

  const JoinStep& step_;
  const BoundJoin& join_;
  std::optional<LazyBatch> input_;  // until it is finished
  std::vector<kst_column> keys_;
  std::unique_ptr<TableFilter> filter_;
  std::optional<TableFilter::State> filter_state_;
  std::unique_ptr<JoinProbe> probe_;
  uint64_t capacity_ = 0;
  bool is_first_ = false;
  bool is_finished_ = false;
};

// The built rows that the kind returns by themselves.
class JoinStep::LastRows final : public BatchFeed {
 public:
  explicit LastRows(const JoinStep& step) : step_(step), end_(step.built_.n_rows()) {}

  std::optional<LazyBatch> Next(const kst_context& context) override {
    while (position_ < end_) {
      JoinOutput output(*step_.join_, step_.options_.kind,
                        std::min(end_ - position_, MostRows(context)));
      output.Fill(context,
                  [&](kst_pairs& pairs) { step_.build_->Scan(context, position_, end_, pairs); });
      if (output.count() == 0) continue;
      output.Seal(context);
      const Batch& rows = output.batches().front();
      if (!step_.join_->has_pairs) return step_.Combine({}, rows);
      const Array nulls = rows.column(JoinOutput::ColumnOf(step_.probe_side()));
      const RowPicker& picker = *step_.picker_;
      return step_.Combine(
          step_.sample_ ? picker.Pick(context, *step_.sample_, {nulls}) : picker.PickNulls(nulls),
          rows);
    }
    return std::nullopt;
  }

 private:
  const JoinStep& step_;
  uint64_t position_ = 0;
  uint64_t end_;
};

JoinStep::JoinStep(const Registry& registry, const kst_context& context, const TableJoin& given)
    : registry_(registry), options_(given.options) {
  const bool builds_left = options_.build_side == KST_BUILD_LEFT;
  TableJoin join = given;
  TableJoin::Side& built = builds_left ? join.left : join.right;
  const TableJoin::Side& probe = builds_left ? join.right : join.left;
  CheckDevice(*built.table, context);
  built_ = *built.table;
  // Now, because it may change their types.
  if (HasOrderedDictionary(*built_.signature)) {
    built_ = UnifyOrderedDictionaries(registry, context, built_, options_.choice.ForHelper());
  }
  built.table = &built_;
  built_keys_ = built.keys;
  input_ = probe.table->signature;
  probe_keys_ = probe.keys;
  operands_ = SortedPlaces(probe_keys_);

  JoinOptions options = options_;
  if (options.predicate != nullptr) {
    tested_ = *(builds_left ? given.left : given.right).table;
    predicate_ = BindPredicate(registry, context.device, std::exchange(options.predicate, nullptr),
                               given.left.table->signature, given.right.table->signature,
                               options.choice.ForHelper());
    options.filter = TableFilter::Callback();
    operands_ =
        Union(operands_, predicate_->ColumnsRead(builds_left ? KST_SIDE_RIGHT : KST_SIDE_LEFT));
  }
  const auto keys = [](const TableJoin::Side& side) {
    return SelectColumns(side.table->signature, side.keys);
  };
  join_ = BoundJoin::Bind(registry, context.device, keys(join.left), keys(join.right), options);
  JoinedColumns columns = JoinedColumns::Of(join);
  origins_ = std::move(columns.origins);
  signature_ = std::move(columns.signature);
}

std::string JoinStep::Explain() const {
  std::string text = Cat(options_.kind.name, " join on ");
  for (size_t k = 0; k < probe_keys_.size(); ++k) {
    const char* left = input_->children[probe_keys_[k]]->name;
    const char* right = built_.signature->children[built_keys_[k]]->name;
    if (join_->builds_left) std::swap(left, right);
    text += Cat(k == 0 ? "" : " and ", left, " = ", right);
  }
  if (options_.predicate != nullptr) text += Cat(", where ", FormatExpr(*options_.predicate));
  return Cat(text, ", building the ", join_->builds_left ? "left" : "right", " side, kernel ",
             join_->kernel->plugin, "/", join_->kernel->descriptor.name);
}

ColumnPlaces JoinStep::Prepare(const kst_context& context, const TypePtr& input,
                               const ColumnPlaces& wanted) {
  const auto wanted_of = [&](JoinSide side) {
    ColumnPlaces places;
    for (const size_t column : wanted) {
      if (origins_[column].side == side) places.push_back(origins_[column].column);
    }
    return SortedPlaces(std::move(places));
  };
  const Choice helpers = options_.choice.ForHelper();
  if (picker_ == nullptr || wanted != wanted_ || !SameType(*input, *picked_)) {
    picker_ = nullptr;
    picked_ = input;
    wanted_ = wanted;
    wanted_built_ = wanted_of(built_side());
    built_columns_ =
        std::make_unique<BuiltColumns>(registry_, context, built_.Select(wanted_built_), helpers);
    picker_ = std::make_unique<RowPicker>(registry_, context.device, picked_,
                                          wanted_of(probe_side()), helpers);
  }
  if (predicate_ != nullptr && built_operands_ == nullptr) PreparePredicate(context);
  sample_.reset();
  if (join_->build_keeps != Keep::kNone) build_ = nullptr;  // it has an earlier run's matches
  if (build_ == nullptr) build_ = BuildKeys(join_, context, built_.Select(built_keys_));
  return Union(wanted_of(probe_side()), operands_);
}

void JoinStep::PreparePredicate(const kst_context& context) {
  const kst_side side = join_->builds_left ? KST_SIDE_LEFT : KST_SIDE_RIGHT;
  auto operands = std::make_shared<PredicateColumns>(registry_, context, *predicate_, side, tested_,
                                                     options_.choice.ForHelper());
  const auto ranks_input = [&](const Step& step) {
    const auto* fetch = std::get_if<Fetch>(&step.action);
    return fetch != nullptr && fetch->part == Fetch::kRanks && fetch->side != side;
  };
  if (std::ranges::none_of(predicate_->steps, ranks_input)) {
    ranked_ = RankedColumns::Of(*predicate_, context, operands->columns(), operands->columns());
  }
  built_operands_ = std::move(operands);
}

std::unique_ptr<StepCursor> JoinStep::NewCursor(const kst_context& context) const {
  return std::make_unique<Cursor>(*this, context);
}

std::unique_ptr<BatchFeed> JoinStep::NewLastRows() const {
  return join_->build_keeps == Keep::kNone ? nullptr : std::make_unique<LastRows>(*this);
}

LazyBatch JoinStep::Combine(const LazyBatch& probe, const Batch& rows) const {
  LazyBatch result = {rows.n_rows, std::vector<LazyColumn>(origins_.size())};
  std::shared_ptr<const RowNumbers> partners;
  if (!wanted_built_.empty()) {
    partners =
        std::make_shared<RowNumbers>(RowNumbers{rows.column(JoinOutput::ColumnOf(built_side()))});
  }
  for (const size_t column : wanted_) {
    const auto [side, origin] = origins_[column];
    if (side == JoinSide::kMarks) {
      result.columns[column] = {rows.column(JoinOutput::ColumnOf(side))};
    } else if (side == probe_side()) {
      result.columns[column] = probe.columns[origin];
    } else {
      const size_t place = std::ranges::lower_bound(wanted_built_, origin) - wanted_built_.begin();
      result.columns[column] = {
          .numbers = partners, .built = built_columns_.get(), .built_column = place};
    }
  }
  return result;
}

}  // namespace

std::unique_ptr<ScanStep> NewJoinStep(const Registry& registry, const kst_context& context,
                                      const TableJoin& join) {
  return std::make_unique<JoinStep>(registry, context, join);
}

}  // namespace keyseat::lib
