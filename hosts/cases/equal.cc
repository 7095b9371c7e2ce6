#include "hosts/cases/harness/laws.h"

namespace keyseat::cases {
namespace {

// The right side starts as the left one's twin, and then half of its rows change. In a check only
// one column does, so that nearly equal rows are common. With `selection:shuffled` both sides come
// through a selection, as a join's candidate pairs do.
void MakeEqual(Maker& maker, uint32_t n_rows) {
  const uint64_t seed = maker.Bits();
  // A benchmark has few enough values for a dictionary on either side to hold them all.
  const size_t distinct = maker.Vary(kDictionaryEntries, {0, 0, 8, 60});
  std::vector<Values> left = maker.Columns(maker.signature(0), n_rows, distinct, seed);
  std::vector<Values> right = maker.Columns(maker.signature(1), n_rows, distinct, seed);
  for (uint32_t row = 0; row < n_rows; ++row) {
    if (!maker.Chance(50)) continue;
    const size_t other = maker.Below(n_rows);
    const size_t changed = maker.Below(right.size());
    for (size_t c = 0; c < right.size(); ++c) {
      if (c == changed || maker.is_benchmark()) right[c][row] = right[c][other];
    }
  }
  maker.AddBatch("left", maker.signature(0), maker.WithNulls(maker.signature(0), std::move(left)));
  maker.AddBatch("right", maker.signature(1),
                 maker.WithNulls(maker.signature(1), std::move(right)));
  maker.test.rows_go_together = true;
  if (maker.test.axis("selection") != "shuffled") return;
  maker.test.inputs[0].selection = maker.test.inputs[1].selection = maker.Shuffled(n_rows);
}

Answer RunEqual(Run& run) {
  const uint32_t n_rows = run.batch()->n_rows;
  const std::span bits = run.Array<uint8_t>(BitmapBytes(n_rows));
  run.measured_inputs = {0, 1};
  run.Time(run.StepOf(&kst_equal_functions::equal, run.batch(0), run.batch(1), bits.data()));
  ExpectSpareBitsClear(bits.data(), n_rows);
  return {{"bits", BitsOf(bits.data(), n_rows)}};
}

// Whether a value of either side means the same on the other.
bool SidesShareValues(const Run& run) {
  for (size_t c = 0; c < run.test.inputs[0].columns.size(); ++c) {
    if (IsBytes(Storage(run.type(c, 0))) && IsBytes(Storage(run.type(c, 1)))) continue;
    if (NonNullable(run.type(c, 0)) != NonNullable(run.type(c, 1))) return false;
  }
  return true;
}

void CheckNulls(const Run& run, const Row& left, const Row& right, bool equal) {
  const std::string nulls_equal = run.option("nulls_equal");
  bool may_match = true;
  bool all_null = true;
  for (size_t c = 0; c < left.size(); ++c) {
    const bool both = left[c].is_null() && right[c].is_null();
    const bool either = left[c].is_null() || right[c].is_null();
    may_match &= !either || (both && !nulls_equal.empty() && nulls_equal[c] == '1');
    all_null &= both;
  }
  if (equal ? may_match : !(may_match && all_null)) return;
  BreakLaw("a null equals only a null, and only with nulls_equal",
           ShowRow(left) + (equal ? " equals " : " differs from ") + ShowRow(right));
}

void CheckEquivalence(Run& run) {
  std::vector<Row> rows;
  for (const Input& side : run.test.inputs) {
    for (Row& row : FirstRows(side, kLawRows / 2)) {
      if (std::ranges::none_of(row, &Value::is_null)) rows.push_back(std::move(row));
    }
  }
  const auto equal = ComparePairs(run, run.kernel, run.subject.request.signatures, rows);
  const auto relation = [&](size_t i, size_t j) {
    return ShowRow(rows[i]) + (equal[i][j] ? " equals " : " differs from ") + ShowRow(rows[j]);
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!equal[i][i]) BreakLaw("equality is reflexive", relation(i, i));
    for (size_t j = 0; j < i; ++j) {
      if (equal[i][j] == equal[j][i]) continue;
      BreakLaw("equality is symmetric", relation(i, j) + ", but " + relation(j, i));
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < rows.size(); ++j) {
      for (size_t k = 0; equal[i][j] && k < rows.size(); ++k) {
        if (!equal[j][k] || equal[i][k]) continue;
        BreakLaw("equality is transitive",
                 relation(i, j) + " and " + relation(j, k) + ", but " + relation(i, k));
      }
    }
  }
}

void CheckEqualLaws(Run& run, const Answer& answer) {
  const Values& bits = answer[0].values;
  const std::vector<Row> left = FirstRows(run.test.inputs[0], SIZE_MAX);
  const std::vector<Row> right = FirstRows(run.test.inputs[1], SIZE_MAX);
  for (size_t i = 0; i < left.size(); ++i) {
    CheckNulls(run, left[i], right[i], bits[i] == 1);
    const Values alone =
        CompareRows(run, run.kernel, run.subject.request.signatures, {left[i]}, {right[i]});
    if (alone[0] == bits[i]) continue;
    BreakLaw("a pair has one answer", ShowRow(left[i]) + " against " + ShowRow(right[i]) +
                                          " gives " + Show(bits[i]) + " in row " +
                                          std::to_string(i) + ", but " + Show(alone[0]) + " alone");
  }
  if (SidesShareValues(run)) CheckEquivalence(run);
}

const Registration kEqualCases(
    KST_OP_EQUAL, MakeEqual, RunEqual,
    {.check_laws = CheckEqualLaws,
     .benchmarks =
         {"type=(int64)|(float64)|(utf8)|(int64, utf8)|(int32) (int64)|"
          "(decimal128(38, 2)) (decimal128(38, 4))|(utf8_view) (dictionary<int32, utf8>)"},
     .axes = {"selection=none|shuffled"}});

}  // namespace
}  // namespace keyseat::cases
