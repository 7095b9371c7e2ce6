// "sort", "bounds" and "sort_key".
#include "keyseat/host/sort.h"

#include "hosts/cases/harness/candidates.h"
#include "hosts/cases/harness/laws.h"
#include "keyseat/sdk/sort_key.hpp"

namespace keyseat::cases {
namespace {

// Often with few values, so that rows tie and later columns decide.
void MakeSort(Maker& maker, uint32_t n_rows) {
  maker.AddBatches("keys", maker.signature(), n_rows, maker.Axis("distinct", {0, 0, 3, 8, 60}));
}

Answer RunSort(Run& run) {
  const kst_batches* keys = run.Batches(BatchPointers(run.staged));
  const std::span rows = run.Array<uint32_t>(keys->starts[keys->n_batches]);
  run.Time(run.StepOf(&kst_sort_functions::sort, keys, rows.data()));
  return {{"rows", ValuesOf(rows)}};
}

const Registration kSortCases(KST_OP_SORT, MakeSort, RunSort,
                              {.benchmarks = {"type=(int64)|(float64)|(utf8)|(int32, utf8)"},
                               .axes = {"distinct=all|100"}});

// The rows are sorted when the case is run, so that it stays valid however it is shrunk. With no
// `batches`, they are in order through a selection. In a check, the needles start as their twins.
void MakeBounds(Maker& maker, uint32_t n_needles) {
  const uint64_t seed = maker.Bits();
  const size_t distinct = maker.Vary(n_needles, {0, 0, 3, 8, 60});
  const auto add = [&](const char* name, const std::string& signature, uint32_t n) {
    const uint64_t own_seed = maker.Vary(maker.Bits(), {seed});
    maker.AddBatch(name, signature,
                   maker.WithNulls(signature, maker.Columns(signature, n, distinct, own_seed)));
  };
  const uint32_t n_sorted = maker.Axis("sorted", {std::min(maker.Length(), 300U)});
  add("rows", maker.signature(0), maker.test.axis("sorted") == "all" ? n_needles : n_sorted);
  add("needles", maker.signature(1), n_needles);
  maker.test.knobs = {{"side", maker.Jitter(2)}, {"batches", maker.OneOf({1, 1, 0, 2, 7})}};
}

// A copy of some stored rows, with the input's layout.
Staged StageSome(const Input& input, std::span<const uint32_t> rows) {
  std::vector<Values> columns(input.columns.size());
  for (size_t c = 0; c < columns.size(); ++c) {
    for (const uint32_t row : rows)
      columns[c].push_back(input.columns[c][input.constant[c] ? 0 : row]);
  }
  Input some = PlainInput(input.name, input.signature, std::move(columns));
  some.layout = input.layout;
  return Staged(some);
}

Answer RunBounds(Run& run) {
  kst_batch selected = *run.batch();
  const Request& request = run.subject.request;
  const Kernel sort = samples::Bind(
      run.registry, WithoutTuning({KST_OP_SORT, {request.signatures[0]}, request.options}),
      run.is_benchmark() ? "" : "reference");
  const std::span order = run.Array<uint32_t>(selected.n_rows);
  const kst_batch* unsorted = run.batch();
  CallOrThrow(kst_batch_sort, sort.get(), nullptr, &unsorted, 1U, order.data());
  selected.selection = order.data();
  const uint64_t n_batches = run.knob("batches");
  const auto start = [&](uint64_t i) { return order.data() + (order.size() * i / n_batches); };
  std::vector<Staged> batches;
  batches.reserve(n_batches);
  for (uint64_t i = 0; i < n_batches; ++i) {
    batches.push_back(StageSome(run.test.inputs[0], {start(i), start(i + 1)}));
  }
  const kst_batches* sorted =
      n_batches == 0 ? run.Batches({&selected}) : run.Batches(BatchPointers(batches));
  const std::span bounds = run.Array<uint32_t>(run.batch(1)->n_rows);
  run.measured_inputs = {1};
  run.Time(run.StepOf(&kst_bounds_functions::search, sorted, run.batch(1),
                      static_cast<kst_bound>(run.knob("side")), bounds.data()));
  return {{"bounds", ValuesOf(bounds)}};
}

const Registration kBoundsCases(
    KST_OP_BOUNDS, MakeBounds, RunBounds,
    {.benchmarks = {"type=(int64)|(utf8)|(int32, utf8)|(int32) (int64)"},
     .axes = {"sorted=64|all"}});

void MakeSortKey(Maker& maker, uint32_t n_rows) { maker.AddBatch("values", n_rows); }

Values KeysOf(Run& run, const kst_batch& values) {
  Output out = run.NewOutput(kSortKeyType);
  const kst_sort_keys keys = {sizeof keys, out.get()};
  const Step step = run.StepOf(&kst_sort_key_functions::make_keys, &values, &keys);
  run.Time(step);
  run.Call(step);  // into an output that has been used
  Expect(out->length == values.n_rows, "it did not write one key for each row");
  return samples::ReadOutput(kSortKeyType, run.Fetch(out));
}

Answer RunSortKey(Run& run) { return {{"keys", KeysOf(run, *run.batch())}}; }

void CheckKeysAgreeWithEquality(Run& run, const std::vector<Row>& rows, const Values& keys) {
  const Matrix matrix = EqualRows(run, rows, "have one sort key");
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (keys[i].is_null() || matrix[j][i] == (keys[i] == keys[j])) continue;
      BreakLaw("values share a sort key exactly if they are equal",
               ShowRow(rows[j]) + (matrix[j][i] ? " equals " : " differs from ") +
                   ShowRow(rows[i]) + ", but their keys are " + Show(keys[j]) + " and " +
                   Show(keys[i]));
    }
  }
}

void CheckSortKeyLaws(Run& run, const Answer& answer) {
  const Values& keys = answer[0].values;
  const std::vector<Row> rows = FirstRows(run.test.inputs[0], SIZE_MAX);
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string has =
        ShowRow(rows[i]) + " in row " + std::to_string(i) + " has the key " + Show(keys[i]);
    if (keys[i].is_null() != rows[i][0].is_null()) BreakLaw("only a null has a null sort key", has);
    const Value alone =
        KeysOf(run, StageRows(run.subject.request.signatures[0], {rows[i]}).batch())[0];
    if (alone != keys[i])
      BreakLaw("a value has one sort key", has + ", but " + Show(alone) + " alone");
  }
  CheckKeysAgreeWithEquality(run, FirstRows(run.test.inputs[0], kLawRows), keys);
}

const Registration kSortKeyCases(KST_OP_SORT_KEY, MakeSortKey, RunSortKey,
                                 {.check_laws = CheckSortKeyLaws});

}  // namespace
}  // namespace keyseat::cases
