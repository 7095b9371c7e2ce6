// "aggregate". A case adds its rows in one pass, and again as two halves that are then merged.
#include <cmath>
#include <limits>
#include <numeric>
#include <unordered_set>

#include "hosts/cases/harness/batches.h"
#include "hosts/cases/harness/laws.h"
#include "keyseat/abi/group.h"
#include "keyseat/cpp/type.hpp"

namespace keyseat::cases {
namespace {

// The inputs of a case. count(*) has no second one.
constexpr size_t kGroupsInput = 0;
constexpr size_t kArgumentsInput = 1;

// So many empty groups after the last are read too.
constexpr uint32_t kGroupsBeyond = 2;
// Where a result does not fit, so many groups are then finished one at a time.
constexpr uint32_t kGroupsTriedAlone = 6;
// A plugin's own function may be a sketch, or round more as it goes, so only so many rows must
// give the same result in halves.
constexpr uint32_t kMostRowsInHalves = 32;

// How the results of a function are compared.
enum class Family { kCount, kSum, kAvg, kExtreme, kAnyValue, kVariance, kPluginsOwn };

Family FamilyOf(const Request& request) {
  const std::string function = request.option("function").value_or("");
  const TypeList arguments = Children(TypeOf(request.signatures[0]));
  if (function == "count") return Family::kCount;
  if (arguments.size() != 1) return Family::kPluginsOwn;
  if (function == "any_value") return Family::kAnyValue;
  const kst_type& type = *arguments[0];
  if (type.id >= KST_TYPE_LIST) return Family::kPluginsOwn;
  if (function == "min" || function == "max") return Family::kExtreme;
  if (function == "sum") return Family::kSum;
  if (function == "avg") return Family::kAvg;
  const bool is_variance = function == "var_samp" || function == "stddev_samp";
  return is_variance && IsFixedWidth(type) ? Family::kVariance : Family::kPluginsOwn;
}

bool IsExactNumber(const kst_type& type) {
  return IsInteger(type) || type.id == KST_TYPE_DECIMAL || type.id == KST_TYPE_DURATION;
}

// From 1 to `most`, which no function overflows on or is undefined for.
void MakeSmall(Maker& maker, const kst_type& type, uint64_t most, Values& column) {
  for (Value& value : column) {
    if (IsExactNumber(type)) value = 1 + maker.Below(type.width == 1 ? 9 : most);
    if (type.id == KST_TYPE_FLOAT) value = static_cast<double>(1 + maker.Below(most));
  }
}

// Quarters, whose sums are exact in float64 in any order, and not in a narrower float.
void MakeExactFloats(Maker& maker, const kst_type& type, Values& column) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr std::array kSpecials = {kInfinity, -kInfinity, -0.0,
                                    std::numeric_limits<double>::quiet_NaN()};
  const int most_bits = type.width == 2 ? 11 : (type.width == 4 ? 24 : 36);
  const bool has_specials = maker.Sometimes(4);
  for (Value& value : column) {
    const auto quarters =
        static_cast<double>(maker.Bits() & LowBits(maker.OneOf({3, 64, 64})) & LowBits(most_bits));
    value = quarters / (maker.Sometimes(3) ? -4 : 4);
    if (has_specials && maker.Sometimes(12)) value = kSpecials.at(maker.Below(kSpecials.size()));
  }
}

// Close to a billion, where a variance from the sum of squares is far off.
void MakeCloseTogether(Maker& maker, const kst_type& type, Values& column) {
  const bool is_float = type.id == KST_TYPE_FLOAT;
  if (type.width < (is_float ? 8 : 4)) return;
  if (type.id == KST_TYPE_DECIMAL && type.precision < 10) return;
  for (Value& value : column) {
    const uint64_t number = 1'000'000'000 + maker.Below(8);
    value = is_float ? Value(static_cast<double>(number)) : Value(number);
  }
}

// The samples of a decimal256 all fit in 128 bits. These have 160, or 49 digits.
void MakeWide(Maker& maker, Values& column) {
  for (Value& value : column) {
    std::string bytes(32, maker.Sometimes(2) ? '\xFF' : '\0');
    for (size_t i = 0; i < 20; ++i) bytes[i] = static_cast<char>(maker.Bits());
    value = std::move(bytes);
  }
}

// The second half cancels the first in each group, so the total fits where a partial sum does not.
void MakeCancelling(Values& groups, Values& column) {
  const size_t half = column.size() / 2;
  for (size_t i = 0; i < half; ++i) {
    const auto* number = std::get_if<Int128>(&column[i].cell);
    column[half + i] = number == nullptr ? column[i] : Value(-(*number + (*number < 0 ? 1 : 0)));
    groups[half + i] = groups[i];
  }
}

void SuitValues(Maker& maker, Family family, const kst_type& type, Values& column) {
  if (maker.is_benchmark()) return MakeSmall(maker, type, 1000, column);
  if (family == Family::kPluginsOwn) return MakeSmall(maker, type, 9, column);
  if (family == Family::kCount || family == Family::kAnyValue) return;
  if (type.precision >= 49 && family != Family::kVariance && maker.Sometimes(3)) {
    return MakeWide(maker, column);
  }
  if (family == Family::kExtreme) return;
  if (type.id == KST_TYPE_FLOAT) {
    MakeExactFloats(maker, type, column);
  } else if (maker.Sometimes(3)) {
    MakeSmall(maker, type, 1000, column);
  }
  if (family == Family::kVariance && maker.Sometimes(2)) MakeCloseTogether(maker, type, column);
}

void MakeAggregate(Maker& maker, uint32_t n_rows) {
  const std::string& signature = maker.signature();
  const Family family = FamilyOf(maker.request);
  uint64_t n_groups = maker.Axis("groups", {1, 1, 2, 4, 4, 17, 130, 0});
  if (n_groups == 0 || (n_rows > 4000 && !maker.is_benchmark())) n_groups = std::max(n_rows, 1U);
  if (maker.Sometimes(30)) n_groups = 5000;
  std::vector<Values> groups = maker.Runs(n_rows, n_groups);
  std::vector<Values> columns =
      maker.Columns(signature, n_rows, maker.OneOf({0, 0, 8, 60}), maker.Bits());
  for (size_t c = 0; c < columns.size(); ++c) {
    SuitValues(maker, family, *TypeOf(signature).children[c], columns[c]);
  }
  columns = maker.WithNulls(signature, std::move(columns));
  if (family == Family::kSum && maker.type().id != KST_TYPE_UINT && maker.Sometimes(3)) {
    MakeCancelling(groups[0], columns[0]);
  }
  maker.AddPlain("groups", "(uint32)", std::move(groups));
  if (!columns.empty()) maker.AddBatch("arguments", signature, std::move(columns));
  maker.test.rows_go_together = true;
  maker.test.knobs = {{"updates", maker.OneOf({1, 1, 2, 5}), 1},
                      {"no_group_numbers", n_groups == 1 && !maker.Sometimes(3) ? 1U : 0U},
                      {"reads_between", maker.Sometimes(4) ? 1U : 0U},
                      {"first_of_second_read", maker.OneOf({0, 0, 1, 3, 9, 65})},
                      {"arguments_overwritten", maker.Sometimes(3) ? 1U : 0U},
                      {"updates_after_merge", maker.Jitter(2)},
                      {"partials_selected", maker.Jitter(2)}};
}

// What a kernel's states are given, whichever way the rows are split.
struct GroupedRows {
  explicit GroupedRows(Run& run)
      : groups(run.Numbers<uint32_t>(kGroupsInput)),
        has_numbers(run.knob("no_group_numbers") == 0),
        has_arguments(run.staged.size() > kArgumentsInput),
        arguments(has_arguments ? *run.batch(kArgumentsInput) : BatchOf({}, groups.size())) {
    if (!has_numbers) std::ranges::fill(groups, 0);
    n_groups = groups.empty() ? 1 : std::ranges::max(groups) + 1;
  }

  std::span<uint32_t> groups;
  bool has_numbers;
  bool has_arguments;
  kst_batch arguments;
  uint32_t n_groups;
};

KernelObject NewStates(const Run& run) {
  void* states = nullptr;
  run.StepOf(&kst_aggregate_functions::states_create, &states)();
  return {states, samples::FunctionsOf<kst_aggregate_functions>(run.kernel).states_destroy};
}

// A kernel's states. Every call is made again after a refusal, which must count no row twice.
class CheckedStates {
 public:
  CheckedStates(Run& run, const GroupedRows& rows) : run_(run), rows_(rows) {}

  const kst_type& result_type() const { return result_type_; }
  const kst_type& partial_type() const { return partial_type_; }

  void Update(RowRange range) {
    if (range.n == 0) return;
    const Staged* own = nullptr;
    if (rows_.has_arguments && run_.knob("arguments_overwritten") != 0 && !run_.is_oracle) {
      own = &overwritten_.emplace_back(run_.test.inputs[kArgumentsInput]);
    }
    const BatchSlice arguments(own != nullptr ? own->batch() : rows_.arguments, range);
    Add(functions_.update, *arguments.get(), rows_.groups.subspan(range.first, range.n));
    if (own != nullptr) Overwrite(own->batch());
  }

  // Takes what Partials gave, of any number of states one after another.
  void Merge(Values partials) {
    const std::span groups = run_.Array<uint32_t>(partials.size());
    for (size_t i = 0; i < groups.size(); ++i) groups[i] = rows_.has_numbers ? i % n_read() : 0;
    Input input = PlainInput("", "(" + FormatType(partial_type_) + ")", {std::move(partials)});
    if (!run_.is_oracle) input.layout = run_.test.inputs.back().layout;
    if (run_.knob("partials_selected") != 0) {
      std::ranges::reverse(input.columns[0]);
      input.selection.emplace(input.n_rows);
      std::iota(input.selection->rbegin(), input.selection->rend(), 0);
    }
    const Staged& staged = overwritten_.emplace_back(input);
    Add(functions_.merge, staged.batch(), groups);
    Overwrite(staged.batch());
  }

  Values Partials() { return ReadAll(functions_.export_partials, partial_type_, partials_); }

  // If one does not fit, those of the first few groups, with "invalid" for each that does not.
  Values Results() {
    Values results;
    if (IsValid([&] { results = ReadAll(functions_.finish, result_type_, results_); })) {
      return results;
    }
    for (uint32_t group = 0; group < std::min(n_read(), kGroupsTriedAlone); ++group) {
      Value& result = results.emplace_back("invalid");
      IsValid([&] { result = Read(functions_.finish, result_type_, {group, 1}, results_)[0]; });
    }
    results.emplace_back("invalid together");
    return results;
  }

 private:
  using AddFunction = decltype(kst_aggregate_functions::update);
  using ReadFunction = decltype(kst_aggregate_functions::finish);

  static bool IsValid(const Step& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      if (error.code() != KST_INVALID) throw;
      return false;
    }
  }

  const kst_type& TypeFrom(const kst_type* (*function)(void*)) const {
    const kst_type* type = function(samples::StateOf(run_.kernel));
    Expect(type != nullptr, "result_type or partial_type gives no type");
    return *type;
  }

  uint32_t n_read() const { return rows_.n_groups + kGroupsBeyond; }

  // The groups grow from call to call, as those of a group table do.
  void Add(AddFunction add, const kst_batch& batch, std::span<const uint32_t> groups) {
    n_groups_ = std::max(n_groups_, std::ranges::max(groups) + 1);
    const kst_grouped_rows rows = {sizeof rows, n_groups_,
                                   rows_.has_numbers ? run_.OnDevice(groups.data()) : nullptr};
    WithRetry([&] { run_.CallOn(add, states_.get(), &batch, &rows); });
  }

  Values Read(ReadFunction read, const kst_type& type, RowRange groups, Output& out) {
    WithRetry([&] { run_.CallOn(read, states_.get(), groups.first, groups.n, out.get()); });
    Expect(out->length == groups.n, "the output does not have a row for each group");
    Expect(out->null_count == 0 || IsNullable(type),
           "the output has nulls, and its type is not nullable");
    return ReadResult(type, run_.Fetch(out));
  }

  // The second read replaces what the first left in `out`.
  Values ReadAll(ReadFunction read, const kst_type& type, Output& out) {
    const uint32_t second = run_.knob("first_of_second_read") % n_read();
    Values values = second == 0 ? Values() : Read(read, type, {0, second}, out);
    const Values rest = Read(read, type, {second, n_read() - second}, out);
    values.insert(values.end(), rest.begin(), rest.end());
    return values;
  }

  Run& run_;
  const GroupedRows& rows_;
  const kst_aggregate_functions& functions_ =
      samples::FunctionsOf<kst_aggregate_functions>(run_.kernel);
  const kst_type& result_type_ = TypeFrom(functions_.result_type);
  const kst_type& partial_type_ = TypeFrom(functions_.partial_type);
  Output results_ = run_.NewOutput(result_type_);
  Output partials_ = run_.NewOutput(partial_type_);
  std::vector<Staged> overwritten_;  // kept, so that a stale pointer reads zeros
  KernelObject states_ = NewStates(run_);
  uint32_t n_groups_ = 0;
};

Values ResultsOfHalves(Run& run, const GroupedRows& rows) {
  const auto partials_of = [&](uint64_t half) {
    CheckedStates states(run, rows);
    states.Update(PartOf(rows.groups.size(), half, 2));
    return states.Partials();
  };
  CheckedStates merged(run, rows);
  Values partials = partials_of(0);
  const bool updates_after_merge = run.knob("updates_after_merge") != 0;
  if (!updates_after_merge) std::ranges::move(partials_of(1), std::back_inserter(partials));
  merged.Merge(std::move(partials));
  if (updates_after_merge) merged.Update(PartOf(rows.groups.size(), 1, 2));
  return merged.Results();
}

// New states take all the rows, and are finished.
void TimeAggregate(Run& run, const GroupedRows& rows) {
  const auto& functions = samples::FunctionsOf<kst_aggregate_functions>(run.kernel);
  const std::vector<BatchSlice> batches = EngineBatches(run, rows.arguments);
  const uint32_t* groups = run.OnDevice(rows.groups.data());
  Output out = run.NewOutput(*functions.result_type(samples::StateOf(run.kernel)));
  run.measured_inputs = {rows.has_arguments ? kArgumentsInput : kGroupsInput};
  run.Time([&] {
    const KernelObject states = NewStates(run);
    kst_grouped_rows grouped = {sizeof grouped, rows.n_groups, rows.has_numbers ? groups : nullptr};
    for (const BatchSlice& arguments : batches) {
      CallOrThrow(functions.update, states.get(), &run.context, arguments.get(), &grouped);
      if (rows.has_numbers) grouped.groups += arguments.get()->n_rows;
    }
    CallOrThrow(functions.finish, states.get(), &run.context, 0U, rows.n_groups, out.get());
  });
}

// How far rounding can move a mean or a standard deviation: 512 times the last bit of the largest
// value. A method that subtracts sums of squares is off by millions of times as much.
double RoundingOfSpread(const Run& run) {
  const Input& input = run.test.inputs[kArgumentsInput];
  double largest = 0;
  for (uint32_t row = 0; row < input.n_rows; ++row) {
    const Value& value = input.At(0, row);
    if (value.is_null()) continue;
    const auto* real = std::get_if<double>(&value.cell);
    const double number = real != nullptr ? *real : static_cast<double>(NumberIn(value));
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return largest * 0x1p-44 / std::pow(10.0, run.type().scale);
}

// For a sum of `n` squares of numbers that may each be off by `rounding`.
Tolerance ToleranceOfSquares(double rounding, size_t n) {
  constexpr double kRelative = 1e-5;
  return {kRelative, n * rounding * rounding / kRelative};
}

Tolerance ToleranceOfResults(const Run& run, Family family) {
  if (family == Family::kAvg) return {.relative = 0x1p-48};
  if (family == Family::kPluginsOwn) return {1e-4, 1e-4};
  if (family != Family::kVariance) return {};
  const double rounding = RoundingOfSpread(run);
  return run.option("function") == "var_samp" ? ToleranceOfSquares(rounding, 1)
                                              : Tolerance{1e-9, rounding};
}

// Checks that each is one of its group's values, and leaves only whether there is one.
Values AnyValuesOf(const Run& run, const GroupedRows& rows, Values chosen) {
  std::unordered_set<Value, samples::ValueHash> members;
  for (size_t row = 0; row < rows.groups.size(); ++row) {
    members.emplace(Values{rows.groups[row], run.test.inputs[kArgumentsInput].At(0, row)});
  }
  for (size_t group = 0; group < chosen.size(); ++group) {
    if (chosen[group].is_null()) continue;
    if (!members.contains(Value(Values{group, chosen[group]}))) {
      throw Fault("wrong answer", "group " + std::to_string(group) + " has no row with the value " +
                                      Show(chosen[group]));
    }
    chosen[group] = "a value";
  }
  return chosen;
}

// A struct's fields are compared one by one.
void AddPartials(const Run& run, Family family, const kst_type& type, const Values& partials,
                 Answer& answer) {
  if (type.id != KST_TYPE_STRUCT || (family != Family::kAvg && family != Family::kVariance)) {
    answer.emplace_back("partial states", partials, Tolerance{});
    return;
  }
  std::vector<Values> fields(type.n_children);
  for (const Value& state : partials) {
    Expect(!state.is_null(), "a partial state that is a struct is null");
    for (size_t f = 0; f < fields.size(); ++f) fields[f].push_back(std::get<Values>(state.cell)[f]);
  }
  std::vector<Tolerance> tolerances(fields.size());
  if (family == Family::kVariance && FormatType(type).ends_with("mean: float64, m2: float64>") &&
      fields.size() == 3) {
    const double rounding = RoundingOfSpread(run);
    tolerances = {{}, {0, rounding}, ToleranceOfSquares(rounding, run.batch()->n_rows)};
    // After a value that is not finite, either field may be the one to show it.
    for (size_t i = 0; i < partials.size(); ++i) {
      const double both = std::get<double>(fields[1][i].cell) + std::get<double>(fields[2][i].cell);
      if (!std::isfinite(both)) fields[1][i] = fields[2][i] = "not finite";
    }
  }
  for (size_t f = 0; f < fields.size(); ++f) {
    answer.emplace_back("field " + std::to_string(f) + " of the partial states",
                        std::move(fields[f]), tolerances[f]);
  }
}

// Nothing is known of a plugin's partial states, nor of the order within a nested result.
Answer AnswerOfOwnFunction(const Run& run, const kst_type& type, AnswerPart whole,
                           const Values& halves) {
  const auto is_invalid = [](const Values& results) {
    return results.back() == "invalid together";
  };
  if (type.n_children != 0) {
    for (Value& result : whole.values) result = !result.is_null();
  } else if (run.batch()->n_rows <= kMostRowsInHalves && !is_invalid(whole.values) &&
             !is_invalid(halves)) {
    if (const std::optional<size_t> group = whole.FirstDifference(halves)) {
      BreakLaw("merged halves give the result of one pass",
               "group " + std::to_string(*group) + " has " + Show(whole.values[*group]) +
                   " in one pass, and " + Show(halves[*group]) + " in halves");
    }
  }
  return {std::move(whole)};
}

Answer RunAggregate(Run& run) {
  const GroupedRows rows(run);
  if (run.is_benchmark()) TimeAggregate(run, rows);
  CheckedStates states(run, rows);
  for (uint64_t i = 0; i < run.knob("updates"); ++i) {
    if (run.knob("reads_between") != 0) {
      states.Results();
      states.Partials();
    }
    states.Update(PartOf(rows.groups.size(), i, run.knob("updates")));
  }
  Values results = states.Results();
  Values partials = states.Partials();
  Values halves = ResultsOfHalves(run, rows);

  const Family family = FamilyOf(run.subject.request);
  const Tolerance tolerance = ToleranceOfResults(run, family);
  if (family == Family::kPluginsOwn) {
    return AnswerOfOwnFunction(run, states.result_type(), {"results", results, tolerance}, halves);
  }
  for (Values* chosen : {&results, &partials, &halves}) {
    if (family == Family::kAnyValue) *chosen = AnyValuesOf(run, rows, std::move(*chosen));
  }
  Answer answer = {{"the types of a result and a partial state",
                    {FormatType(states.result_type()), FormatType(states.partial_type())}},
                   {"results", std::move(results), tolerance}};
  AddPartials(run, family, states.partial_type(), partials, answer);
  answer.emplace_back("results of merged halves", std::move(halves), tolerance);
  return answer;
}

const Registration kAggregateCases(
    KST_OP_AGGREGATE, MakeAggregate, RunAggregate,
    {.function_option = "function",
     .benchmarks = {"type=()|(int64); function=count",
                    "type=(int32)|(int64)|(float64)|(decimal128(15, 2)); function=sum",
                    "type=(int64); function=avg", "type=(int64)|(utf8); function=min",
                    "type=(float64); function=var_samp"},
     .axes = {"groups=1|4|1000|all"},
     .is_own_oracle = true});

}  // namespace
}  // namespace keyseat::cases
