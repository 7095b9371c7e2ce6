// Each thread aggregates into groups of its own while they are few. Past that they are merged into
// shared groups, one set for each partition of the keys. If its own groups did little to reduce the
// rows, a thread then takes whole batches to the shared ones, as a selection for each partition. No
// row is ever buffered, so memory follows the groups.
#include "lib/group/grouping.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <deque>
#include <iterator>
#include <list>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "lib/expr/conditions.h"
#include "lib/expr/evaluator.h"
#include "lib/group/groups.h"
#include "lib/ops/columns.h"
#include "lib/ops/drivers.h"
#include "lib/ops/gather.h"
#include "lib/ops/project.h"

namespace keyseat::lib {
namespace {

// A thread's own table and states stay in its share of the last cache up to about here.
constexpr uint32_t kCachedOwnGroups = 256 << 10;
// Few threads may have more, up to this many in all: merging them costs less than sharing the rows.
constexpr uint32_t kAllOwnGroups = 4 << 20;
// Merging a group costs about as much as sharing this many rows directly.
constexpr uint64_t kLeastRowsPerGroup = 3;
// Computed arguments of so many rows stay in the second-level cache.
constexpr uint32_t kArgumentRows = 8192;

class Grouping {
 public:
  Grouping(const GroupPlan& plan, const kst_context& context)
      : plan_(plan),
        n_threads_(Concurrency(context)),
        most_own_groups_(std::max(kCachedOwnGroups, kAllOwnGroups / n_threads_)),
        shared_(plan.splitter ? plan.splitter->n_parts() : 0) {}

  // Many tasks may call it at once.
  void Add(const kst_context& context, const Batch& batch) {
    std::list<Worker> taken;
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      taken.splice(taken.end(), idle_, idle_.begin());
    }
    if (taken.empty()) taken.emplace_back(plan_, context);
    AddWith(taken.front(), context, batch);
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.begin(), taken);
  }

  std::vector<Batch> Finish(const kst_context& context, Form form) {
    if (idle_.empty()) idle_.emplace_back(plan_, context);
    idle_.sort([](const Worker& a, const Worker& b) { return a.own->size() > b.own->size(); });
    uint64_t n_to_merge = 0;
    std::vector<Worker*> workers;
    for (Worker& worker : idle_) {
      if (!workers.empty()) n_to_merge += worker.own->size();
      workers.push_back(&worker);
    }
    const bool is_shared =
        std::ranges::any_of(shared_, [](const Partition& part) { return part.groups.has_value(); });
    // Through the partitions, all threads merge all groups, at about twice the cost for each.
    const uint64_t shared_cost = 2 * (n_to_merge + workers[0]->own->size()) / n_threads_;
    if (shared_.empty() ||
        (!is_shared && n_to_merge <= std::max<uint64_t>(shared_cost, kCachedOwnGroups))) {
      for (Worker* other : std::span(workers).subspan(1)) {
        for (const Batch& batch : other->own->Finish(context, Form::kPartial)) {
          ThrowIfCancelled(context);
          AddToOwn(*workers[0], context, plan_.from_groups, batch);
        }
      }
      return workers[0]->own->Finish(context, form);
    }

    ParallelFor(context, workers.size(),
                [&](const kst_context& task, uint64_t i) { ShareOwnGroups(*workers[i], task); });
    idle_.clear();
    std::vector<std::vector<Batch>> results(shared_.size());
    ParallelFor(context, shared_.size(), [&](const kst_context& task, uint64_t i) {
      if (shared_[i].groups) results[i] = shared_[i].groups->Finish(task, form);
    });
    std::vector<Batch> batches;
    for (std::vector<Batch>& result : results)
      std::ranges::move(result, std::back_inserter(batches));
    return batches;
  }

 private:
  // What one task at a time works with.
  struct Worker {
    Worker(const GroupPlan& plan, const kst_context& context)
        : own(std::in_place, plan, context), numbers(DataMemory(context)), parts(context) {
      if (const ProgramPtr& program = plan.from_scan.program) {
        evaluator.emplace(program, context);
        computed.emplace(context, *program);
      }
    }

    // Some rows of the batch's columns, followed by the computed ones. Valid until the next call.
    std::span<const kst_column> Operands(const kst_context& context, const GroupInput& input,
                                         const Batch& batch, uint32_t first, uint32_t n) {
      const kst_batch rows = Morsel{&batch, first, n, 0}.View(operands);
      if (input.program == nullptr) return operands;
      evaluator->Project(context, rows, computed->columns());
      for (size_t i = 0; i < computed->columns().size(); ++i) operands.push_back(computed->View(i));
      return operands;
    }

    std::optional<Groups> own;
    uint64_t n_own_rows = 0;
    uint32_t n_to_share = 0;  // batches to take straight to the shared groups
    uint32_t last_pause = 0;  // what that last started from
    std::optional<Evaluator> evaluator;
    std::optional<ProjectedColumns> computed;
    std::vector<kst_column> operands;
    Buffer<uint32_t> numbers;
    KeySplitter::Parts parts;
  };

  struct Partition {
    std::mutex mutex;
    std::optional<Groups> groups;
  };

  void AddWith(Worker& worker, const kst_context& context, const Batch& batch) {
    uint64_t expected_groups = 0;
    if (worker.n_to_share == 0) {
      const uint32_t had = worker.own->size();
      AddToOwn(worker, context, plan_.from_scan, batch);
      // If keys are drawn evenly, the share of rows with a known key is that of the known keys.
      const uint32_t n_known = batch.n_rows - (worker.own->size() - had);
      expected_groups = uint64_t{worker.own->size()} * batch.n_rows / std::max(n_known, 1U);
    } else {
      --worker.n_to_share;
      Share(worker, context, plan_.from_scan, batch);
      expected_groups = worker.own->size();
    }
    if (shared_.empty() || worker.own->size() <= kCachedOwnGroups) return;
    if (expected_groups <= most_own_groups_) return;
    // The data may change, so its own groups get another try, ever more seldom.
    constexpr uint32_t kFirstPause = 64;
    constexpr uint32_t kLongestPause = 1024;
    const bool reduces = worker.n_own_rows >= kLeastRowsPerGroup * worker.own->size();
    worker.last_pause = reduces ? 0 : std::clamp(2 * worker.last_pause, kFirstPause, kLongestPause);
    worker.n_to_share = worker.last_pause;
    ShareOwnGroups(worker, context);
  }

  static void AddToOwn(Worker& worker, const kst_context& context, const GroupInput& input,
                       const Batch& batch) {
    const uint32_t* groups = worker.own->Assign(context, ColumnsAt(batch, input.kept), nullptr,
                                                batch.n_rows, worker.numbers);
    const uint32_t block = input.program == nullptr ? UINT32_MAX : TaskRows(context, kArgumentRows);
    for (uint32_t first = 0, n = 0; first < batch.n_rows; first += n) {
      n = std::min(block, batch.n_rows - first);
      worker.own->Update(context, input,
                         BatchOf(worker.Operands(context, input, batch, first, n), n),
                         groups == nullptr ? nullptr : groups + first);
    }
    worker.n_own_rows += batch.n_rows;
  }

  void ShareOwnGroups(Worker& worker, const kst_context& context) {
    const std::vector<Batch> batches = worker.own->Finish(context, Form::kPartial);
    worker.own.emplace(plan_, context);
    worker.n_own_rows = 0;
    for (const Batch& batch : batches) {
      ThrowIfCancelled(context);
      Share(worker, context, plan_.from_groups, batch);
    }
  }

  void Share(Worker& worker, const kst_context& context, const GroupInput& input,
             const Batch& batch) {
    const Batch kept = ColumnsAt(batch, input.kept);
    plan_.splitter->Split(context, BatchOf(plan_.keys->KeysOf(kept), kept.n_rows), worker.parts);
    const auto operands = worker.Operands(context, input, batch, 0, batch.n_rows);
    const auto count = [&](size_t part) {
      return static_cast<uint32_t>(worker.parts.Selection(part).size());
    };
    const auto add = [&](Groups& groups, size_t part) {
      const uint32_t* selection = worker.parts.Selection(part).data();
      const uint32_t* numbers =
          groups.Assign(context, kept, selection, count(part), worker.numbers);
      groups.Update(context, input, BatchOf(operands, count(part), selection), numbers);
    };

    // A partition with far more than its share has a frequent key, for which threads would queue.
    const uint64_t most_rows =
        std::max<uint64_t>(3 * uint64_t{batch.n_rows} / (2 * shared_.size()), 1024);
    std::deque<size_t> waiting;
    for (size_t part = 0; part < shared_.size(); ++part) {
      if (&input == &plan_.from_scan && count(part) > most_rows) {
        add(*worker.own, part);
      } else if (count(part) != 0) {
        waiting.push_back(part);
      }
    }
    // It passes over partitions that are taken, and waits for one only when all that are left are.
    for (size_t n_passed = 0; !waiting.empty();) {
      const size_t part = waiting.front();
      waiting.pop_front();
      std::unique_lock lock(shared_[part].mutex, std::try_to_lock);
      if (!lock && n_passed++ <= waiting.size()) {
        waiting.push_back(part);
        continue;
      }
      if (!lock) lock.lock();
      n_passed = 0;
      std::optional<Groups>& groups = shared_[part].groups;
      if (!groups) groups.emplace(plan_, context);
      add(*groups, part);
    }
  }

  const GroupPlan& plan_;
  const uint32_t n_threads_;
  const uint32_t most_own_groups_;
  std::vector<Partition> shared_;  // empty with one thread or no keys
  std::mutex mutex_;               // guards `idle_`
  std::list<Worker> idle_;
};

// Replaces the keys that the scan gave as dictionary codes with their values.
void DecodeKeys(const Registry& registry, const kst_context& context, const GroupPlan& plan,
                const Choice& choice, std::vector<Batch>& batches) {
  for (const size_t key : plan.from_groups.kept) {
    const TypePtr type = ChildOf(plan.kept_signature, key);
    const TypePtr coded = ChildOf(plan.keys->copier.signature(), key);
    if (coded->id == type->id) continue;
    const Choice helper = choice.ForHelper();
    const KernelPtr gather = BindColumn(registry, KST_OP_GATHER, context.device, type, helper);
    std::vector<std::vector<Batch>> decoded(batches.size());
    ParallelFor(context, batches.size(), [&](const kst_context& task, uint64_t b) {
      const Batch& batch = batches[b];
      std::vector<std::vector<Array>> columns;
      columns.reserve(batch.columns.size());
      for (size_t i = 0; i < batch.columns.size(); ++i) columns.push_back({batch.column(i)});
      kst_column codes = batch.columns[key];
      const Array entries = {codes.children[0], batch.owners[key]};
      codes.children = nullptr;
      codes.n_children = 0;
      columns[key] = GatherArray(task, *gather, entries, codes);
      AppendBatches(columns, batch.n_rows, decoded[b]);
    });
    batches.clear();
    for (std::vector<Batch>& parts : decoded) std::ranges::move(parts, std::back_inserter(batches));
  }
}

bool OnlyCountsRows(const GroupSpec& spec) {
  const auto counts_rows = [](const NamedAggregate& aggregate) {
    return aggregate.call.function == "count" && aggregate.call.arguments.empty();
  };
  return spec.by.empty() && !spec.keeps_rows && spec.merges == nullptr &&
         std::ranges::all_of(spec.aggregates, counts_rows);
}

// A scan counts the pairs of a last join without writing them.
Batch CountRows(const kst_context& context, Scan& scan, size_t n_columns) {
  const uint64_t n_rows = scan.Count(context);
  if (n_rows > INT64_MAX) throw Invalid("the count does not fit int64");
  const auto count = std::make_shared<Buffer<uint64_t>>(DataMemory(context), 1);
  UploadBytes(context, count->data(), &n_rows, sizeof n_rows);
  return {1, {n_columns, ColumnOfValues(count->data(), 1)}, {n_columns, count}};
}

}  // namespace

Table GroupScan(const Registry& registry, const kst_context& given, Scan& scan,
                const GroupSpec& spec, InputLifetime lifetime) {
  const kst_context context = ForKernels(given);
  const GroupPlan plan(registry, context, scan, spec, lifetime);
  Table result = {plan.signature(spec.output), {}, context.device};
  if (OnlyCountsRows(spec)) {
    result.batches.push_back(CountRows(given, scan, spec.aggregates.size()));
  } else {
    Grouping grouping(plan, context);
    scan.DrainColumns(given, plan.wanted,
                      [&](const kst_context& task, uint64_t /*order*/, const Batch& batch) {
                        grouping.Add(task, batch);
                      });
    result.batches = grouping.Finish(context, spec.output);
  }
  DecodeKeys(registry, context, plan, spec.choice, result.batches);
  return UnifyOrderedDictionaries(registry, context, std::move(result), spec.choice);
}

Table GroupRows(const Registry& registry, const kst_context& context, const Table& table,
                const GroupSpec& spec) {
  CheckDevice(table, context);
  // A key's ordered dictionary has the entries of all batches, also of those that add no group. An
  // aggregate must not see one that has lost its order in that.
  std::vector<std::string_view> read;
  for (const NamedAggregate& aggregate : spec.aggregates) {
    for (const ExprPtr& argument : aggregate.call.arguments) {
      std::ranges::copy(ColumnsOf(*argument), std::back_inserter(read));
    }
  }
  Table input = table;
  std::vector<TypePtr> types = ChildrenOf(table.signature);
  for (size_t i = 0; i < types.size() && spec.merges == nullptr; ++i) {
    const std::string_view name = types[i]->name;
    const bool is_read = std::ranges::count(read, name) != 0;
    const bool is_used = spec.keeps_rows || is_read || std::ranges::count(spec.by, name) != 0;
    if (!is_used || !HasOrderedDictionary(*types[i])) continue;
    const Table unified =
        UnifyOrderedDictionaries(registry, context, table.Select({&i, 1}), spec.choice);
    if (is_read &&
        OrderedDictionaries(*unified.signature).size() != OrderedDictionaries(*types[i]).size()) {
      continue;
    }
    types[i] = ChildOf(unified.signature, 0);
    for (size_t b = 0; b < input.batches.size(); ++b) {
      input.batches[b].columns[i] = unified.batches[b].columns[0];
      input.batches[b].owners[i] = unified.batches[b].owners[0];
    }
    input.signature = MakeType(*table.signature, types);
  }
  Scan scan(NewTableSource(context, std::move(input), {}), context.device);
  return GroupScan(registry, context, scan, spec, InputLifetime::kWholeCall);
}

}  // namespace keyseat::lib
