#include "lib/scan/scan.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <iterator>
#include <map>

#include "keyseat/sdk/tasks.hpp"
#include "lib/types/text.h"

namespace keyseat::lib {
namespace {

// Results that a lane holds for Next. With fewer, a join that multiplies rows would idle threads.
constexpr size_t kMostReadyBatches = 4;

}  // namespace

// One batch's way through the steps, for one task at a time.
class Scan::Lane {
 public:
  explicit Lane(const Scan& scan)
      : scan_(scan), cursors_(scan.steps_.size()), waiting_(cursors_.size() + 1) {}

  void Start(size_t step, LazyBatch batch) {
    first_step_ = step;
    input_ = std::move(batch);
  }

  // A result with the wanted columns copied, or nothing once the batch is finished.
  std::optional<LazyBatch> Next(const kst_context& context) {
    return NextInput(context, cursors_.size());
  }

  uint64_t Count(const kst_context& context) {
    const size_t last = std::max(first_step_ + 1, cursors_.size()) - 1;
    uint64_t n_rows = 0;
    while (std::optional<LazyBatch> batch = NextInput(context, last)) {
      n_rows += last == cursors_.size()
                    ? batch->n_rows
                    : StartStep(context, last, *std::move(batch)).Count(context);
    }
    return n_rows;
  }

  // For Scan::Next. A failure comes out after the results before it.
  void ComputeAhead(const kst_context& context, uint32_t batch_rows) {
    try {
      while (!is_finished && ready.size() < kMostReadyBatches) {
        std::optional<LazyBatch> batch = Next(context);
        is_finished = !batch;
        if (batch) AddReady(*std::move(batch), batch_rows);
      }
    } catch (...) {
      failure = std::current_exception();
      is_finished = true;
    }
  }

  std::deque<LazyBatch> ready;
  std::exception_ptr failure;
  bool is_finished = true;

 private:
  void AddReady(LazyBatch batch, uint32_t most_rows) {
    if (batch.n_rows <= most_rows) return ready.push_back(std::move(batch));
    for (uint64_t first = 0; first < batch.n_rows; first += most_rows) {
      ready.push_back(batch.Rows(first, std::min<uint64_t>(most_rows, batch.n_rows - first)));
    }
  }

  StepCursor& StartStep(const kst_context& context, size_t step, LazyBatch input) {
    std::unique_ptr<StepCursor>& cursor = cursors_[step];
    if (cursor == nullptr) cursor = scan_.steps_[step]->NewCursor(context);
    cursor->Start(context, std::move(input));
    return *cursor;
  }

  void Queue(const kst_context& context, size_t step, LazyBatch batch) {
    const ColumnPlaces& read =
        step == cursors_.size() ? scan_.wanted_ : scan_.steps_[step]->operands();
    waiting_[step] = Materialize(context, std::move(batch), read);
    std::ranges::reverse(waiting_[step]);
  }

  // The next batch for the step `end`. The latest step that has work goes first, so that each holds
  // one batch.
  std::optional<LazyBatch> NextInput(const kst_context& context, size_t end) {
    if (input_) Queue(context, first_step_, *std::exchange(input_, std::nullopt));
    for (size_t step = end;;) {
      ThrowIfCancelled(context);
      if (!waiting_[step].empty()) {
        LazyBatch batch = std::move(waiting_[step].back());
        waiting_[step].pop_back();
        if (step == end) return batch;
        StartStep(context, step++, std::move(batch));
      } else if (step == first_step_) {
        return std::nullopt;
      } else if (auto batch =
                     cursors_[step - 1] ? cursors_[step - 1]->Next(context) : std::nullopt) {
        Queue(context, step, *std::move(batch));
      } else {
        --step;
      }
    }
  }

  const Scan& scan_;
  std::vector<std::unique_ptr<StepCursor>> cursors_;
  std::vector<std::vector<LazyBatch>> waiting_;  // for each step and the sink, the next one last
  size_t first_step_ = 0;
  std::optional<LazyBatch> input_;
};

Scan::Scan(std::unique_ptr<ScanSource> source, kst_device device)
    : device_(device),
      source_signature_(source->signature()),
      source_text_(source->Explain()),
      batch_rows_(source->batch_rows()),
      source_(std::move(source)) {}

Scan::~Scan() = default;

std::string Scan::Explain() const {
  std::string text = source_text_ + "\n";
  for (const auto& step : steps_) text += step->Explain() + "\n";
  return text;
}

void Scan::CheckTakesSteps() const {
  if (has_started_) throw Invalid("the scan has started, and takes no more steps");
}

void Scan::Start(const kst_context& context, ColumnPlaces wanted) {
  has_started_ = true;
  wanted_ = wanted;
  parquet::PushedFilters filters;
  for (fed_step_ = 0; fed_step_ < steps_.size(); ++fed_step_) {
    const ExprPtr condition = steps_[fed_step_]->ConditionFor(*source_);
    if (condition == nullptr) break;
    filters.conditions.push_back(condition);
  }
  drops_rows_ = false;
  const kst_context for_steps = ForKernels(context);
  for (size_t step = steps_.size(); step-- > fed_step_;) {
    wanted = steps_[step]->Prepare(for_steps, InputOf(step), wanted);
    drops_rows_ |= steps_[step]->may_drop_rows();
    if (source_->TakesConditions({})) AddKeyFilter(for_steps, step, filters);
  }
  source_->Start(context, std::move(wanted), filters);
  feed_ = std::move(source_);
}

void Scan::AddKeyFilter(const kst_context& context, size_t step,
                        parquet::PushedFilters& filters) const {
  std::optional<parquet::KeyFilter> filter = steps_[step]->FilterOfKeys(context);
  if (!filter) return;
  for (size_t& column : filter->columns) {
    for (size_t before = step; before-- > 0;) {
      const std::optional<size_t> origin = steps_[before]->OriginOf(column);
      if (!origin) return;
      column = *origin;
    }
  }
  filters.keys.push_back(*std::move(filter));
}

void Scan::NextFeed() {
  feed_ = nullptr;
  idle_.clear();  // a probe on a GPU has marked its rows only once it is freed
  while (feed_ == nullptr && fed_step_ < steps_.size()) feed_ = steps_[fed_step_++]->NewLastRows();
}

std::list<Scan::Lane> Scan::TakeLane() {
  std::list<Lane> lane;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    lane.splice(lane.end(), idle_, idle_.begin());
  }
  if (lane.empty()) lane.emplace_back(*this);
  return lane;
}

void Scan::FillLanes(const kst_context& context) {
  const size_t n_lanes = fed_step_ == steps_.size() ? 1 : Concurrency(ForKernels(context));
  while (busy_.size() < n_lanes) {
    std::list<Lane> taken = TakeLane();
    Lane& lane = taken.front();
    try {
      std::optional<LazyBatch> batch = feed_->Next(context);
      if (!batch) return;
      lane.Start(fed_step_, *std::move(batch));
      lane.is_finished = false;
    } catch (...) {
      lane.failure = std::current_exception();
    }
    busy_.splice(busy_.end(), taken);
    if (lane.failure) return;
  }
}

std::optional<LazyBatch> Scan::Pull(const kst_context& context) {
  if (!has_started_) Start(context, AllColumns(*signature()));
  while (feed_ != nullptr) {
    if (busy_.empty()) FillLanes(context);
    if (busy_.empty()) {
      NextFeed();
      continue;
    }
    Lane& first = busy_.front();
    if (!first.ready.empty()) {
      LazyBatch batch = std::move(first.ready.front());
      first.ready.pop_front();
      return batch;
    }
    if (first.failure) std::rethrow_exception(first.failure);
    if (first.is_finished) {
      idle_.splice(idle_.end(), busy_, busy_.begin());
      continue;
    }
    std::vector<Lane*> behind;
    for (Lane& lane : busy_) {
      if (!lane.is_finished && lane.ready.size() < kMostReadyBatches) behind.push_back(&lane);
    }
    ParallelFor(ForKernels(context), behind.size(), [&](const kst_context& task, uint64_t i) {
      behind[i]->ComputeAhead(task, batch_rows_);
    });
  }
  return std::nullopt;
}

void Scan::RunTasks(const kst_context& context, LaneBody body) {
  n_source_rows_ = 0;
  for (bool is_source = true; feed_ != nullptr; NextFeed(), is_source = false) {
    feed_->Drain(context, [&](const kst_context& task, uint64_t order, LazyBatch batch) {
      const uint32_t n_rows = batch.n_rows;
      std::list<Lane> lane = TakeLane();
      lane.front().Start(fed_step_, std::move(batch));
      body(ForKernels(task), {fed_step_, order}, lane.front());
      const std::scoped_lock lock(mutex_);
      if (is_source) n_source_rows_ += n_rows;
      idle_.splice(idle_.begin(), lane);
    });
  }
}

// A batch of the source may share its buffers with one that a step drops.
ScanRows Scan::Deliver(const LazyBatch& batch) const {
  ScanRows rows = {{signature(), {batch.Columns(wanted_)}, device_}, {}};
  for (const LazyColumn& column : batch.columns) {
    rows.has_own_text.push_back(column.is_untouched && !drops_rows_);
  }
  return rows;
}

std::optional<ScanRows> Scan::Next(const kst_context& context) {
  const std::optional<LazyBatch> batch = Pull(context);
  return batch ? std::optional(Deliver(*batch)) : std::nullopt;
}

ScanRows Scan::Read(const kst_context& context) {
  ScanRows all = {{signature(), {}, device_}, {}};
  if (has_started_) {
    while (const auto batch = Pull(context)) all.table.batches.push_back(batch->Columns(wanted_));
    return all;
  }
  Start(context, AllColumns(*signature()));
  all.has_own_text.assign(wanted_.size(), true);
  std::map<Order, std::vector<Batch>> results;
  std::mutex mutex;
  RunTasks(context, [&](const kst_context& task, Order order, Lane& lane) {
    while (const std::optional<LazyBatch> batch = lane.Next(task)) {
      Batch columns = batch->Columns(wanted_);
      const std::scoped_lock lock(mutex);
      results[order].push_back(std::move(columns));
      for (const size_t i : wanted_) {
        if (!batch->columns[i].is_untouched) all.has_own_text[i] = false;
      }
    }
  });
  for (auto& [order, batches] : results) {
    std::ranges::move(batches, std::back_inserter(all.table.batches));
  }
  if (all.table.n_rows() != n_source_rows_) all.has_own_text.clear();
  return all;
}

uint64_t Scan::Count(const kst_context& context) {
  std::atomic<uint64_t> n_rows = 0;
  if (has_started_) {
    while (const auto batch = Pull(context)) n_rows += batch->n_rows;
    return n_rows;
  }
  Start(context, {});
  RunTasks(context, [&](const kst_context& task, Order /*order*/, Lane& lane) {
    n_rows += lane.Count(task);
  });
  return n_rows;
}

void Scan::Drain(const kst_context& context,
                 absl::FunctionRef<void(const kst_context&, ScanRows)> sink) {
  if (has_started_) {
    while (const auto batch = Pull(context)) sink(context, Deliver(*batch));
    return;
  }
  Start(context, AllColumns(*signature()));
  RunTasks(context, [&](const kst_context& task, Order /*order*/, Lane& lane) {
    while (const std::optional<LazyBatch> batch = lane.Next(task)) sink(task, Deliver(*batch));
  });
}

const TypePtr& Scan::InputOf(size_t step) const {
  if (changed_inputs_.contains(step)) return changed_inputs_.at(step);
  return step == 0 ? source_signature_ : steps_[step - 1]->signature();
}

TypePtr Scan::ReadAs(size_t column, absl::FunctionRef<TypePtr(size_t)> ask) {
  if (has_started_) return nullptr;
  const auto is_tested = [&](const auto& step) { return step->ConditionFor(*source_) != nullptr; };
  const size_t first = std::ranges::find_if_not(steps_, is_tested) - steps_.begin();
  std::map<size_t, size_t> places;  // in each step's input
  for (size_t step = steps_.size(); step-- > first;) {
    const std::optional<size_t> origin = steps_[step]->UnreadOriginOf(column);
    if (!origin) return nullptr;
    places[step] = column = *origin;
  }
  TypePtr type = ask(column);
  if (type == nullptr) return nullptr;
  for (const auto& [step, place] : places) {
    std::vector<TypePtr> types = ChildrenOf(InputOf(step));
    types[place] = Renamed(type, types[place]->name);
    changed_inputs_[step] = MakeSignature(std::move(types));
  }
  return type;
}

TypePtr Scan::ReadAsCodes(const kst_context& context, size_t column) {
  return ReadAs(column, [&](size_t place) { return source_->ReadAsCodes(context, place); });
}

TypePtr Scan::ReadAsDecimal64(size_t column) {
  return ReadAs(column, [&](size_t place) { return source_->ReadAsDecimal64(place); });
}

void Scan::DrainColumns(const kst_context& context, const ColumnPlaces& wanted, ColumnSink sink) {
  if (has_started_) {
    while (const auto batch = Pull(context)) sink(ForKernels(context), 0, batch->Columns(wanted));
    return;
  }
  Start(context, wanted);
  const size_t source_step = fed_step_;
  RunTasks(context, [&](const kst_context& task, Order order, Lane& lane) {
    // The joins' last rows, which are fewer than 2^32 each, come after all of the source's.
    const auto [step, place] = order;
    const uint64_t number =
        step == source_step ? place : (uint64_t{1} << 63) + (step << 32) + place;
    while (const std::optional<LazyBatch> batch = lane.Next(task)) {
      sink(task, number, batch->Columns(wanted));
    }
  });
}

void Scan::Stop() {
  has_started_ = true;
  busy_.clear();
  idle_.clear();
  feed_ = nullptr;
  source_ = nullptr;
}

void Scan::Restart(Scan& other) {
  if (other.has_started_ || !other.steps_.empty()) {
    throw Invalid("the new source has steps, or has been read");
  }
  const auto is_same = [](const kst_type* a, const kst_type* b) {
    return SameType(*a, *b) && std::string_view(a->name) == b->name;
  };
  if (!std::ranges::equal(Children(*source_signature_), Children(*other.source_signature_),
                          is_same)) {
    throw Invalid("the new source has the columns ", FormatSignature(*other.source_signature_),
                  ", which differ in name or type from ", FormatSignature(*source_signature_));
  }
  Stop();
  source_signature_ = other.source_signature_;
  source_text_ = std::move(other.source_text_);
  batch_rows_ = other.batch_rows_;
  source_ = std::move(other.source_);
  changed_inputs_.clear();
  has_started_ = false;
}

}  // namespace keyseat::lib
