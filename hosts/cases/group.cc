#include "keyseat/abi/group.h"

#include "hosts/cases/harness/batches.h"
#include "hosts/cases/harness/laws.h"

namespace keyseat::cases {
namespace {

// Integers of a narrow range, which a kernel may use as indices. The range moves between batches.
void MakeDense(Maker& maker, const kst_type& type, Values& column) {
  const uint64_t lowest = maker.OneOf({0, 0, 100, 70'000, UINT64_MAX - 20, INT64_MAX - 20});
  const uint64_t span = maker.OneOf({3, 40, 40, 1000});
  for (Value& key : column) key = maker.Typical(type, lowest + maker.Below(span), {.dense = true});
}

void MakeGroup(Maker& maker, uint32_t n_rows) {
  const std::string& signature = maker.signature();
  if (maker.is_benchmark()) {
    const uint32_t n_groups = maker.Axis("groups", {0});
    const Ids ids = maker.DrawIds(n_rows, n_groups == 0 ? n_rows : n_groups);
    const ValueStyle style = {.dense = maker.test.axis("keys") == "dense"};
    maker.AddBatch("keys", signature,
                   maker.WithNulls(signature, maker.Typical(signature, ids, style)));
    return;
  }
  // In a long case the table must grow many times.
  const size_t distinct = n_rows > 4000 ? n_rows : maker.OneOf({0, 3, 10, 60, 300});
  const bool is_dense = n_rows <= 4000 && maker.Sometimes(3);
  const uint64_t seed = maker.Bits();
  for (uint64_t n_batches = maker.OneOf({1, 2, 2, 4}); n_batches > 0; --n_batches) {
    const uint32_t n = n_batches == 1 ? n_rows : maker.Below(n_rows + 1);
    n_rows -= n;
    // With one seed, keys of several columns come again too.
    std::vector<Values> keys =
        maker.Columns(signature, n, distinct, maker.Sometimes(2) ? seed : maker.Bits());
    for (size_t c = 0; c < keys.size() && is_dense; ++c) {
      const kst_type& type = *TypeOf(signature).children[c];
      if (IsInteger(type)) MakeDense(maker, type, keys[c]);
    }
    maker.AddBatch("keys", signature, maker.WithNulls(signature, std::move(keys)));
  }
  maker.test.knobs = {{"keys_overwritten", maker.Sometimes(3) ? 1U : 0U}};
}

KernelObject NewGroupTable(const Run& run) {
  void* table = nullptr;
  run.StepOf(&kst_group_functions::table_create, &table)();
  return {table, samples::FunctionsOf<kst_group_functions>(run.kernel).table_destroy};
}

// A new table takes all the rows.
void TimeGroup(Run& run) {
  const auto assign = samples::FunctionsOf<kst_group_functions>(run.kernel).assign;
  const std::vector<BatchSlice> batches = EngineBatches(run, *run.batch());
  const uint32_t n = run.BatchRows(run.batch()->n_rows);
  kst_assignment out = {sizeof out, 0, run.OnDevice(run.Array<uint32_t>(n).data()),
                        run.OnDevice(run.Array<uint32_t>(n).data())};
  run.Time([&] {
    const KernelObject table = NewGroupTable(run);
    for (const BatchSlice& keys : batches) {
      CallOrThrow(assign, table.get(), &run.context, keys.get(), &out);
    }
  });
}

Answer RunGroup(Run& run) {
  if (run.is_benchmark()) TimeGroup(run);
  const auto assign = samples::FunctionsOf<kst_group_functions>(run.kernel).assign;
  std::vector<Staged> overwritten;
  if (run.knob("keys_overwritten") != 0 && !run.is_oracle) overwritten = Stage(run.test);
  const KernelObject table = NewGroupTable(run);
  Values groups;
  Values first_rows;
  for (const Staged& staged : overwritten.empty() ? run.staged : overwritten) {
    const kst_batch& keys = staged.batch();
    if (keys.n_rows == 0) continue;
    const std::span numbers = run.Array<uint32_t>(keys.n_rows);
    const std::span new_rows = run.Array<uint32_t>(keys.n_rows);
    kst_assignment out = {sizeof out, UINT32_MAX, run.OnDevice(numbers.data()),
                          run.OnDevice(new_rows.data())};
    run.CallOn(assign, table.get(), &keys, &out);
    Expect(out.n_new <= keys.n_rows, "n_new is more than the batch's rows");
    groups.insert(groups.end(), numbers.begin(), numbers.end());
    first_rows.emplace_back(ValuesOf(new_rows.first(out.n_new)));
    if (!overwritten.empty()) Overwrite(keys);
  }
  return {{"groups", std::move(groups)}, {"each batch's new_rows", std::move(first_rows)}};
}

void CheckGroupLaws(Run& run, const Answer& answer) {
  std::vector<Row> rows;
  Values groups;
  size_t n_before = 0;
  for (const Input& input : run.test.inputs) {
    const std::vector<Row> some = FirstRows(input, kLawRows / run.test.inputs.size());
    for (size_t i = 0; i < some.size(); ++i) {
      rows.push_back(some[i]);
      groups.push_back(answer[0].values[n_before + i]);
    }
    n_before += input.n_rows;
  }
  const std::string nulls_equal(TypeOf(run.subject.request.signatures[0]).n_children, '1');
  const Matrix equal = EqualRows(run, rows, "share a group", {{"nulls_equal", nulls_equal}});
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (equal[j][i] == (groups[i] == groups[j])) continue;
      BreakLaw("keys share a group exactly if they are equal",
               ShowRow(rows[j]) + (equal[j][i] ? " equals " : " differs from ") + ShowRow(rows[i]) +
                   ", but their groups are " + Show(groups[j]) + " and " + Show(groups[i]));
    }
  }
}

// Dense integers need no hashing, so they never stand alone.
bool SuitsGroup(const Request& request, const Options& axes) {
  return samples::FindOption(axes, "keys") != "dense" ||
         std::ranges::all_of(Children(TypeOf(request.signatures[0])),
                             [](const kst_type* type) { return IsInteger(*type); });
}

const Registration kGroupCases(
    KST_OP_GROUP, MakeGroup, RunGroup,
    {.check_laws = CheckGroupLaws,
     .benchmarks = {"type=(int32)|(int64)|(int64, int32)|(utf8)|(dictionary<int32, utf8>)|"
                    "(utf8_view, int32)|(struct<a: int32, b: int64>)"},
     .axes = {"keys=dense|scrambled; groups=100|all"},
     .suits = SuitsGroup});

}  // namespace
}  // namespace keyseat::cases
