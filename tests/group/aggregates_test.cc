// cpu_group's aggregates against reference, and the cases that are easy to get wrong.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "keyseat/abi/group.h"
#include "keyseat/sdk/output.hpp"
#include "tests/support/harness.h"

namespace keyseat::test::aggregates {
namespace {

using Groups = std::vector<uint32_t>;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Counts the bytes that it has lent, and refuses while it is told to.
struct Lender {
  uint64_t bytes = 0;
  int64_t allocations_left = INT64_MAX;
  kst_allocator allocator = {sizeof allocator, this,
                             [](void* state, size_t size, size_t alignment, void*) -> void* {
                               auto& lender = *static_cast<Lender*>(state);
                               if (lender.allocations_left-- <= 0) return nullptr;
                               lender.bytes += size;
                               return operator new(size, std::align_val_t{alignment});
                             },
                             [](void* state, void* memory, size_t size, size_t alignment, void*) {
                               static_cast<Lender*>(state)->bytes -= size;
                               operator delete(memory, std::align_val_t{alignment});
                             }};
};

// One kernel's states, through its function table.
class States {
 public:
  // `target` is one of cpu_group's SIMD targets, or "reference".
  States(const std::string& function, const std::string& signature,
         const std::string& target = SimdTargets().front())
      : signature_(TypeOf(signature)),
        kernel_(target == "reference"
                    ? BindKernel(KST_OP_AGGREGATE, {signature}, "reference",
                                 {{"function", function.c_str()}})
                    : BindKernel(KST_OP_AGGREGATE, {signature}, "cpu_group",
                                 {{"function", function.c_str()}, {"simd", target.c_str()}})),
        functions_(
            *static_cast<const kst_aggregate_functions*>(kst_kernel_functions(kernel_.get()))),
        result_type_(*functions_.result_type(kst_kernel_state(kernel_.get()))),
        partial_type_(*functions_.partial_type(kst_kernel_state(kernel_.get()))) {
    context_.struct_size = sizeof context_;
    context_.allocator = &lender.allocator;
    CallOrThrow(functions_.states_create, kst_kernel_state(kernel_.get()), &context_, &states_);
  }
  States(const States&) = delete;
  ~States() {
    functions_.states_destroy(states_);
    EXPECT_EQ(lender.bytes, 0U);
  }

  void Update(const kst_batch& batch, const Groups& groups = {}, uint32_t n_groups = 1) {
    Add(functions_.update, batch, groups, n_groups);
  }
  void Update(const Values& values, const Groups& groups = {}, uint32_t n_groups = 1) {
    Update(OwnedBatch(signature_, {values}).batch(), groups, n_groups);
  }
  void Merge(const kst_batch& batch, const Groups& groups = {}, uint32_t n_groups = 1) {
    Add(functions_.merge, batch, groups, n_groups);
  }

  Values Finish(uint32_t first, uint32_t n) {
    return Write(functions_.finish, result_type_, first, n);
  }
  Values Partials(uint32_t first, uint32_t n) {
    return Write(functions_.export_partials, partial_type_, first, n);
  }
  // A group's result, or the message of its failure.
  Value Outcome(uint32_t group) {
    Value result;
    const Error error = ErrorFrom([&] { result = Finish(group, 1)[0]; });
    return error.code() == KST_OK ? result : Value(error.what());
  }
  Values Outcomes(uint32_t n) {
    Values results;
    if (ErrorFrom([&] { results = Finish(0, n); }).code() == KST_OK) return results;
    for (uint32_t group = 0; group < n; ++group) results.push_back(Outcome(group));
    return results;
  }

  const kst_type& partial_type() const { return partial_type_; }

  Lender lender;

 private:
  void Add(decltype(kst_aggregate_functions::update) add, const kst_batch& batch,
           const Groups& groups, uint32_t n_groups) {
    const kst_grouped_rows rows = {sizeof rows, n_groups, groups.empty() ? nullptr : groups.data()};
    CallOrThrow(add, states_, &context_, &batch, &rows);
  }

  Values Write(decltype(kst_aggregate_functions::finish) write, const kst_type& type,
               uint32_t first, uint32_t n) {
    Output out(lender.allocator, type);
    CallOrThrow(write, states_, &context_, first, n, out.get());
    return samples::ReadOutput(type, *out);
  }

  const kst_type& signature_;
  KernelHandle kernel_;
  const kst_aggregate_functions& functions_;
  const kst_type& result_type_;
  const kst_type& partial_type_;
  kst_context context_ = {};
  void* states_ = nullptr;
};

// Floats may have been added in another order, and a zero or a NaN stands for any that it equals.
testing::AssertionResult Agree(const Values& actual, const Values& expected, double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    const double* a = std::get_if<double>(&actual[i].cell);
    const double* b = std::get_if<double>(&expected[i].cell);
    const bool same =
        a == nullptr || b == nullptr
            ? actual[i] == expected[i]
            : *a == *b || (std::isnan(*a) && std::isnan(*b)) ||
                  (std::isfinite(*b) && std::abs(*a - *b) <= tolerance * std::abs(*b));
    if (!same) {
      return testing::AssertionFailure()
             << "group " << i << " has " << actual[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

// Each reaches another way of adding a block. A run of 0 passes no group numbers.
struct Shape {
  uint32_t n_groups;
  uint32_t run;
};
constexpr auto kShapes = std::to_array<Shape>(
    {{1, 0}, {3, 1}, {7, 1}, {14, 1}, {32, 2}, {5, 70}, {100, 1}, {300, 40}, {1500, 1}, {4, 0}});

Groups RandomGroups(Shape shape, size_t n, std::mt19937_64& random) {
  Groups groups;
  while (shape.run != 0 && groups.size() < n) {
    const size_t size = std::min<size_t>(n, groups.size() + 1 + (random() % ((2 * shape.run) - 1)));
    groups.resize(size, random() % shape.n_groups);
  }
  return groups;
}

// Replaces numbers with ones of up to `bits` bits, whose float sums are exact in any order.
void Shrink(const kst_type& type, int bits, Values& values, std::mt19937_64& random) {
  bits = std::min(bits, type.id == KST_TYPE_FLOAT ? 20 : (8 * type.width) - 2);
  for (Value& value : values) {
    if (value.is_null()) continue;
    auto number = static_cast<int64_t>(random() >> (64 - bits));
    if (type.id != KST_TYPE_UINT && random() % 3 == 0) number = -number;
    value = type.id == KST_TYPE_FLOAT ? Value(static_cast<double>(number) / 4) : Value(number);
  }
}

struct Request {
  std::string function;
  std::string type;

  bool adds() const { return !chooses() && function != "count"; }
  bool chooses() const { return function == "min" || function == "max" || function == "any_value"; }
  double tolerance() const {
    if (function == "avg") return 1e-15;
    return function.ends_with("_samp") ? 1e-9 : 0;
  }
  friend void PrintTo(const Request& request, std::ostream* out) {
    *out << request.function << "(" << request.type << ")";
  }
};

class AggregateTwins : public testing::TestWithParam<Request> {
 protected:
  // Rounds take turns at whole ranges, at numbers that fill an int64 fast, and at small ones.
  Values Draw(const kst_type& type, size_t n, size_t round) {
    const Nulls nulls = round % 2 == 0 ? Nulls::kNone : kNullPatterns[1 + (round / 2 % 4)];
    Values values = RandomValues(type, n, random_, nulls);
    const bool is_number = type.id >= KST_TYPE_INT && type.id <= KST_TYPE_DECIMAL;
    const bool rounds = type.id == KST_TYPE_FLOAT || GetParam().function.ends_with("_samp");
    if (is_number && type.width < 32 && (round % 3 != 0 || (GetParam().adds() && rounds)) &&
        GetParam().type != "float16") {
      Shrink(type, round % 3 == 1 ? 53 : 12, values, random_);
    }
    return values;
  }

  std::mt19937_64 random_{1};
};

TEST_P(AggregateTwins, AgreeOnEveryTargetAndExchangePartialStates) {
  const Request& request = GetParam();
  const std::string signature = request.type.empty() ? "()" : "(" + request.type + "?)";
  const kst_type& types = TypeOf(signature);
  // Each request starts elsewhere, so that together they pair every shape with every kind of data.
  size_t round = std::hash<std::string>()(request.function + request.type) % 360;
  for (const Shape shape : kShapes) {
    States plain(request.function, signature, "reference");
    std::deque<States> tuned;
    for (const std::string& target : SimdTargets()) {
      tuned.emplace_back(request.function, signature, target);
    }
    ++round;
    SCOPED_TRACE(testing::Message() << shape.n_groups << " groups, round " << round);
    for (size_t call = 0; call < 3; ++call) {
      const uint32_t n = call == 1 ? 1100 + (random_() % 64) : 1 + (random_() % 200);
      std::vector<Values> columns;
      for (const kst_type* type : Children(types)) columns.push_back(Draw(*type, n, round));
      OwnedBatch owned(types, columns, kLayouts[(round / 3 + call) % kLayouts.size()]);
      owned.n_rows = n;
      Groups selection(n);
      std::ranges::generate(selection, [&] { return random_() % n; });
      if (call == 2 && round % 4 == 0 && !columns.empty()) {
        owned.columns[0].flags = KST_COLUMN_CONSTANT;
      }
      const kst_batch batch = random_() % 3 == 0 ? owned.batch(selection) : owned.batch();
      const Shape so_far = {call == 0 ? (shape.n_groups + 1) / 2 : shape.n_groups, shape.run};
      const Groups groups = RandomGroups(so_far, n, random_);
      plain.Update(batch, groups, so_far.n_groups);
      for (States& states : tuned) states.Update(batch, groups, so_far.n_groups);
    }
    const uint32_t n = shape.n_groups + 2;  // the last two are empty
    const Values expected = plain.Outcomes(n);
    for (size_t t = 0; t < tuned.size(); ++t) {
      ASSERT_TRUE(Agree(tuned[t].Outcomes(n), expected, request.tolerance())) << SimdTargets()[t];
    }

    // Each kernel merges the other's states into fewer groups, and then one state many times.
    States& fast = tuned[round % tuned.size()];
    const Layout layout = kLayouts[round % kLayouts.size()];
    std::array partials = {MakeColumn(plain.partial_type(), plain.Partials(1, n), layout),
                           MakeColumn(fast.partial_type(), fast.Partials(1, n), layout)};
    const Groups groups =
        RandomGroups({(shape.n_groups + 2) / 3, std::min(shape.run, 1U)}, n, random_);
    Groups selection(n);
    std::iota(selection.rbegin(), selection.rend(), 0);
    for (const uint32_t flags : {0, int{KST_COLUMN_CONSTANT}}) {
      const uint32_t* picks = round % 4 < 2 ? selection.data() : nullptr;
      for (OwnedColumn& partial : partials) partial.view.flags = flags;
      fast.Merge(BatchOf({&partials[0].view, 1}, n, picks), groups, shape.n_groups);
      plain.Merge(BatchOf({&partials[1].view, 1}, n, picks), groups, shape.n_groups);
      ASSERT_TRUE(Agree(fast.Outcomes(n), plain.Outcomes(n), request.tolerance())) << "merged";
    }
  }
}

std::vector<Request> Requests() {
  std::vector<Request> requests;
  const auto add = [&](std::initializer_list<const char*> functions,
                       std::initializer_list<const char*> types) {
    for (const char* function : functions) {
      for (const char* type : types) requests.push_back({function, type});
    }
  };
  add({"sum", "avg", "min", "max", "var_samp"},
      {"int32", "int64", "uint64", "float32", "float64", "decimal128(38, 2)"});
  add({"sum", "max"}, {"int8", "int16", "uint8", "uint16", "uint32", "duration(ms)"});
  add({"avg", "stddev_samp"}, {"uint32", "decimal32(9, 3)", "decimal64(18, -2)"});
  add({"sum"}, {"decimal32(9, 3)", "decimal64(18, 18)"});
  add({"min", "max", "any_value"},
      {"bool", "utf8", "large_binary", "utf8_view", "fixed_binary(11)"});
  add({"min"}, {"date32", "timestamp(us)", "uint32"});
  add({"any_value"},
      {"int8", "float16", "float32", "int64", "decimal128(20, 0)", "decimal256(70, 1)"});
  add({"count"}, {"", "null", "int32", "utf8", "struct<a: int8?>", "dictionary<int16, utf8?>",
                  "run_end<int32, int64?>"});
  return requests;
}

INSTANTIATE_TEST_SUITE_P(Types, AggregateTwins, testing::ValuesIn(Requests()));

Value Of(const std::string& function, const std::string& type, const Values& values) {
  States states(function, "(" + type + "?)");
  if (!values.empty()) states.Update(values);
  return states.Outcome(0);
}

TEST(TunedAggregates, NeverWrapAnExactSum) {
  const Value too_long("overflow: a sum does not fit in 64 bits");
  const Value too_many_digits("overflow: a sum does not fit in 38 digits");
  const Int128 large = 9 * samples::PowerOfTen(37);
  EXPECT_EQ(Of("sum", "int64", {INT64_MAX, 1}), too_long);
  EXPECT_EQ(Of("sum", "int64", {INT64_MIN, -1}), too_long);
  EXPECT_EQ(Of("sum", "int64", {INT64_MAX, 1, -5}), Value(INT64_MAX - 4));
  EXPECT_EQ(Of("sum", "uint64", {UINT64_MAX - 1, 1}), Value(UINT64_MAX));
  EXPECT_EQ(Of("sum", "uint64", {UINT64_MAX, 1}), too_long);
  EXPECT_EQ(Of("sum", "int32", {INT32_MAX, 1}), Value(int64_t{1} << 31));
  EXPECT_EQ(Of("sum", "decimal128(38, 0)", {large, large}), too_many_digits);
  EXPECT_EQ(Of("sum", "decimal128(38, 0)", {large, large, large, large}), too_many_digits);
  EXPECT_EQ(Of("sum", "decimal128(38, 0)", {large, large, -large}), Value(large));
  EXPECT_EQ(Of("sum", "decimal128(5, 0)", {large, 1}), Value(large + 1));
  EXPECT_EQ(Of("avg", "decimal128(38, 37)", {large, large, large}), Value(9.0));
  EXPECT_EQ(Of("avg", "int64", {INT64_MAX, 3, -INT64_MAX}), Value(1.0));
}

TEST(TunedAggregates, GiveNullForNoValues) {
  for (const Values& values : {Values(), Values(100)}) {
    for (const char* function : {"sum", "avg", "min", "max", "any_value", "var_samp"}) {
      EXPECT_EQ(Of(function, "int32", values), kNull) << function;
    }
    EXPECT_EQ(Of("count", "int32", values), Value(0));
  }
  EXPECT_EQ(Of("var_samp", "float64", {1.0}), kNull);
}

TEST(TunedAggregates, FollowTheRulesForFloats) {
  const auto is_nan = [](const Value& value) { return std::isnan(std::get<double>(value.cell)); };
  for (const Values& values : {Values{1.0, kNaN}, Values{-kNaN, 1.0}}) {
    EXPECT_TRUE(is_nan(Of("max", "float64", values)));
    EXPECT_EQ(Of("min", "float32", values), Value(1.0));
  }
  EXPECT_EQ(Of("sum", "float32", {0x1p24, 1.0, 1.0}), Value(16'777'218.0));
  EXPECT_EQ(Of("var_samp", "float64", {1e9 + 1, 1e9 + 2, 1e9 + 3}), Value(1.0));
  EXPECT_EQ(Of("var_samp", "float64", Values(3000, 0.1)), Value(0.0));
  for (const double odd : {kInfinity, -kInfinity, kNaN}) {
    for (const size_t at : {0, 1023, 2000}) {
      Values values(2001, 2.0);
      values[at] = odd;
      EXPECT_TRUE(is_nan(Of("stddev_samp", "float64", values)));
    }
  }
}

TEST(TunedAggregates, KeepAWideMinimumThroughBlocksWithoutItsGroup) {
  const Int128 wide = Int128{1} << 100;
  States states("min", "(decimal128(38, 0))");
  states.Update(Values{wide}, {1}, 2);
  Groups groups(100);
  for (size_t i = 0; i < groups.size(); i += 2) groups[i] = 2;
  states.Update(Values(groups.size(), 5), groups, 3);
  EXPECT_EQ(states.Finish(0, 3), (Values{5, wide, 5}));
}

TEST(TunedAggregates, KeepAVarianceAccurateFarFromZero) {
  std::mt19937_64 random(2);
  for (const Shape shape : kShapes) {
    Values values(4000);
    for (Value& value : values) value = 1e9 + static_cast<double>(random() % 1000);
    const Groups groups = RandomGroups(shape, values.size(), random);
    States plain("var_samp", "(float64)", "reference");
    States tuned("var_samp", "(float64)");
    for (States* states : {&plain, &tuned}) states->Update(values, groups, shape.n_groups);
    EXPECT_TRUE(Agree(tuned.Finish(0, shape.n_groups), plain.Finish(0, shape.n_groups), 1e-6));
  }
}

TEST(TunedAggregates, ReachGroupsInEverySegment) {
  constexpr uint32_t kBoundary = 1U << 19;
  std::mt19937_64 random(3);
  for (const char* function : {"count", "sum", "avg", "max"}) {
    States plain(function, "(int64?)", "reference");
    States tuned(function, "(int64?)");
    for (const uint32_t n_groups : {200U, kBoundary / 2, kBoundary + 100}) {
      const Values values = RandomValues(*TypeOf("(int64?)").children[0], 1500, random);
      Groups groups(values.size());
      std::ranges::generate(groups, [&] { return n_groups - 1 - (random() % 200); });
      tuned.Update(values, groups, n_groups);
      if (n_groups < kBoundary) continue;
      for (uint32_t& group : groups) group -= kBoundary - 100;
      plain.Update(values, groups, 200);
    }
    Values outcomes;
    for (uint32_t i = 0; i < 202; ++i) outcomes.push_back(tuned.Outcome(kBoundary - 100 + i));
    EXPECT_TRUE(Agree(outcomes, plain.Outcomes(202), 1e-15)) << function;
    EXPECT_EQ(tuned.Partials(kBoundary - 100, 202), plain.Partials(0, 202)) << function;
  }
}

TEST(TunedAggregates, AddNoRowInACallThatFails) {
  constexpr uint32_t kGroups = 3000;
  Groups groups(kGroups);
  std::iota(groups.begin(), groups.end(), 0);
  Values values(kGroups, 7);
  values.back() = INT64_MAX;  // which needs more memory, in the last block
  for (const char* function : {"count", "sum", "avg", "var_samp"}) {
    for (int64_t allowed = 0;; ++allowed) {
      States states(function, "(int64)");
      states.Update(Values{1, 2});
      const Values before = states.Partials(0, kGroups);
      states.lender.allocations_left = allowed;
      const Error error = ErrorFrom([&] { states.Update(values, groups, kGroups); });
      states.lender.allocations_left = INT64_MAX;
      if (error.code() == KST_OK) break;
      ASSERT_EQ(error.code(), KST_OUT_OF_MEMORY);
      ASSERT_EQ(states.Partials(0, kGroups), before) << function;
    }
  }
}

TEST(TunedAggregates, HoldOnlyTheChosenText) {
  States states("max", "(utf8)");
  Values values;
  for (int i = 0; i < 5000; ++i) {
    values.emplace_back(std::to_string(10'000 + i) + std::string(i % 100, 'x'));
  }
  states.Update(values);
  EXPECT_LT(states.lender.bytes, 1000U);
  EXPECT_EQ(states.Outcome(0), values.back());
}

}  // namespace
}  // namespace keyseat::test::aggregates
