// An input is an expression. The tuned kernels and `reference` evaluate it as a predicate on pairs,
// and as a column of one batch. An input that is an aggregate is computed for a few groups.
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "keyseat/cpp/group.hpp"
#include "tests/expr/pairs.h"
#include "tests/fuzz/target.h"

namespace keyseat::test::fuzz {
namespace {

constexpr size_t kPairs = 67;  // a word of bits, and a tail

// Names of one letter, so that any mutation of one is likely to be another.
constexpr const char* kLeft =
    "(a: int8?, b: bool?, c: uint64?, d: decimal128(15, 2)?, e: date32?, f: float32?, g: float64,"
    " h: float16?, i: int32?, j: int64, k: decimal256(50, 2)?, l: list<int64?>?, m: timestamp(s)?,"
    " n: null, o: dictionary<int8, utf8?>?, p: duration(ms)?, q: time32(ms)?, r: binary?,"
    " s: utf8?, t: struct<a: int8?>?, v: int64?)";
constexpr const char* kRight =
    "(A: uint8, B: bool, C: uint32?, D: decimal128(38, 10)?, E: date64?, F: decimal32(9, 0)?,"
    " I: int16?, J: dictionary<int16, int64?>?, K: decimal64(18, 18), L: large_list<int32?>?,"
    " M: timestamp(ns)?, P: duration(ns), Q: time64(ns)?, R: fixed_binary(3)?, S: utf8_view?,"
    " U: sparse_union<a: int32?, b: utf8?>, W: interval_month?, Z: timestamp(us, \"UTC\")?,"
    " X: extension<utf8>(\"arrow.json\")?, v: int64?)";

// Every column has the extremes of its type but `v`, whose small numbers suit any arithmetic.
std::vector<Values> ColumnsOf(const char* signature, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Values> columns;
  for (const kst_type* type : Children(TypeOf(signature))) {
    columns.push_back(RandomValues(*type, kPairs, random));
    if (type->name != std::string("v")) continue;
    for (Value& value : columns.back()) value = 1 + (random() % 9);
  }
  return columns;
}

Side SideOf(const char* signature, size_t chunk_rows) {
  return {signature, ColumnsOf(signature, chunk_rows), chunk_rows};
}

// The values for the left side's rows, backwards.
Values Projected(const Expr& expr, const Side& side, const char* plugin,
                 const kst_context& context) {
  std::vector<kst_column> columns;
  columns.reserve(side.views.size());
  for (const std::vector<kst_column>& chunks : side.views) columns.push_back(chunks[0]);
  const std::vector<uint32_t> rows(side.rows.rbegin(), side.rows.rend());
  const Projection projection(SharedRegistry(), context, {expr}, side.signature, {plugin});
  const kst_type& type = *projection.column_types()[0];
  Output out(*context.allocator, type);
  Evaluator(projection, context).Project(context, BatchOf(columns, kPairs, rows.data()), {&out, 1});
  return samples::ReadOutput(type, *out, {});
}

// For each group, whether it has a result. Which float or which of equal values that is may differ
// between kernels, so only an exact result is given itself.
Values Aggregated(const std::string& text, const char* plugin, const kst_context& context) {
  static const Table kTable = [] {
    const std::string signature = std::string(kLeft).insert(1, "key: int8, ");
    std::vector<Values> columns = ColumnsOf(signature.c_str(), 1);
    for (size_t row = 0; row < kPairs; ++row) columns[0][row] = row % 5;
    return Table(MakeTable(signature, columns, 40).release());
  }();
  const Table groups =
      GroupBy(SharedRegistry(), context, kTable, {"key"}, {{"x", text}}, {.choice = {plugin}});
  const std::vector<Values> columns = ReadTable(groups.get());
  const bool is_any = absl::StrContains(absl::AsciiStrToLower(text), "any_value");
  Values results(kPairs);
  for (size_t row = 0; row < columns[0].size(); ++row) {
    const Value& result = columns[1][row];
    const bool is_exact = !is_any && (std::holds_alternative<Int128>(result.cell) ||
                                      std::holds_alternative<std::string>(result.cell));
    results.at(std::get<Int128>(columns[0][row].cell)) = is_exact ? result : !result.is_null();
  }
  return results;
}

// Returns false if both plugins refuse.
template <class Evaluate>
bool Agree(const Evaluate& evaluate, const char* otherwise) {
  decltype(evaluate("", kst_context{})) actual;
  decltype(actual) expected;
  const auto attempt = [&](const char* plugin, auto& result) {
    return AttemptBounded([&](const kst_context& context) { result = evaluate(plugin, context); });
  };
  if (!RequireSameOutcome(attempt("", actual), attempt("reference", expected))) return false;
  Require(actual == expected && actual.size() == kPairs, otherwise);
  return true;
}

bool Run(Input input) {
  static const Side kLeftSide = SideOf(kLeft, kPairs);
  static const Side kRightSide = SideOf(kRight, 40);
  const std::string text = input.Text();
  if (IsOk(Attempt([&] { Aggregate::Parse(text); })) &&
      Agree([&](const char* plugin,
                const kst_context& context) { return Aggregated(text, plugin, context); },
            "tuned and reference give different aggregates")) {
    return true;
  }
  Expr expr(nullptr);
  if (!IsOk(Attempt([&] { expr = Expr::Parse(text); }))) return false;
  const bool is_predicate = Agree(
      [&](const char* plugin, const kst_context& context) {
        return Kept(expr, kLeftSide, kRightSide, {plugin}, context);
      },
      "tuned and reference keep different pairs");
  const bool is_column =
      Agree([&](const char* plugin,
                const kst_context& context) { return Projected(expr, kLeftSide, plugin, context); },
            "tuned and reference give different values");
  return is_predicate || is_column;
}

std::vector<std::string> Seeds() {
  return {"left.v > right.v and right.\"I\" is not null",
          "not (b or B) is true or b is not false",
          "a + A * 2 <= -i % 7",
          "left.v * 3 / right.v - 1 <> c",
          "a != 0 and 100 / a > 1",
          "d * 0.25 + F >= .5",
          "d / 3 < D or k = K",
          "f + 1e9 > h - 2.5e-3 or g == j",
          "c < 18446744073709551615 and j > -9223372036854775808",
          "D < 99999999999999999999999999999999999999",
          "s < 'it''s' or o = S or r >= R",
          "e < date '2024-02-29' and E >= m",
          "M > timestamp '2024-02-29 23:59:59.123456789'",
          "Z <= timestamp '1969-12-31T00:00:00-05:30' or Z = timestamp '2000-01-01 00:00:00Z'",
          "p < P or q > Q or J = C",
          "l = L or t != t or W = W",
          "U IS NULL OR X IS NULL OR n = NULL OR FALSE",
          "a in (1, -2, null, 3.0) or o not in ('', 'a') or e in ('2024-02-29') or i in (a, A)",
          "d not between -1.5 and 2e3 and m between '1969-12-31 23:00' and e",
          "s like '%a_' or o not like 'a!%%' escape '!' or S like s",
          "case when a = 0 then 0.5 when b then 100 / a else d end",
          "case v when 1 then s when 2 then o else 'none' end",
          "coalesce(a, i, c, 7) > coalesce(f, h)",
          "cast(cast(i as text) as decimal(12, 2)) * (1 - 0.25)",
          "cast(g as varchar) = cast(v as utf8) or cast(a as boolean)",
          "extract(year from e) + extract(month from e) - extract(day from e)",
          "substring(s from a for v) < substring(o, 2)",
          "count(*)",
          "COUNT(DISTINCT coalesce(s, o))",
          "sum(case when b then d else v end)",
          "stddev_samp(a * 0.5)",
          "max(l)",
          "any_value(t)",
          std::string(250, '(') + "true" + std::string(250, ')')};
}

}  // namespace

Target PredicatesTarget() {
  return {"predicates",
          Run,
          Seeds,
          {" and ",
           " or ",
           "not ",
           " is ",
           " in (",
           " between ",
           " like '%",
           " escape '",
           "case when ",
           " then ",
           " else ",
           " end",
           "coalesce(",
           "cast(",
           " as ",
           "bigint",
           "double",
           "decimal(38, 9)",
           "timestamp(ns)",
           "extract(year from ",
           "substring(",
           "count(",
           "distinct ",
           "sum(",
           "avg(",
           "min(",
           "var_samp(",
           "null",
           "true",
           "false",
           "left.",
           "right.",
           "<=",
           ">=",
           "<>",
           "!=",
           "date '",
           "timestamp '",
           "e308",
           "e-400",
           "9223372036854775807",
           "0.0000000000000000001",
           "9999-12-31",
           "0000-01-01",
           "+23:59",
           "\u00E9"}};
}

}  // namespace keyseat::test::fuzz
