// Aggregators, as a host's own operator uses them.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "gmock/gmock.h"
#include "tests/group/api_rig.h"

namespace keyseat::test::api {
namespace {

// An aggregator of one argument, and the values that each of its groups should have had.
class ModelledAggregator {
 public:
  ModelledAggregator(std::string function, const std::string& type, const char* plugin,
                     ContextRef context = {})
      : function_(std::move(function)),
        signature_("(" + type + ")"),
        aggregator_(AngleRegistry(), context, function_, TypeOf(signature_), {plugin}) {}

  Aggregator& aggregator() { return aggregator_; }

  // With no `groups`, all rows are in group 0. If it throws, the model is as it was.
  void Update(const Values& values, const Numbers& groups = {}) {
    Lend(signature_, {values}, random_,
         [&](auto& arguments) { aggregator_.Update({}, arguments, groups, MakeRoom(groups)); });
    for (size_t i = 0; i < values.size(); ++i) {
      members_[groups.empty() ? 0 : groups[i]].push_back(values[i]);
    }
  }

  void UpdateAtRandom(size_t n, uint32_t n_groups) {
    Update(DrawRows(signature_, n, 30, random_)[0], DrawGroups(n, n_groups));
  }

  // Takes the other's states, by way of Arrow, into groups that are drawn at random.
  void Merge(ModelledAggregator& other, uint32_t n_groups) {
    const Table spilled = ThroughArrow(other.aggregator_.Partials({}, 0, other.members_.size()));
    const Numbers groups = DrawGroups(other.members_.size(), n_groups);
    Lend("(" + FormatType(aggregator_.partial_type()) + ")", Read(spilled), random_,
         [&](auto& partials) { aggregator_.Merge({}, partials, groups, MakeRoom(groups)); });
    for (size_t i = 0; i < groups.size(); ++i) {
      std::ranges::copy(other.members_[i], std::back_inserter(members_[groups[i]]));
    }
  }

  Values Results(uint32_t first, uint32_t n) {
    return Read(ThroughArrow(aggregator_.Finish({}, first, n)))[0];
  }

  // From a group drawn at random, to one beyond the last.
  void ExpectResults() {
    const uint32_t first = random_() % 2 == 0 ? 0 : random_() % members_.size();
    const Values results = Results(first, members_.size() + 1 - first);
    ASSERT_EQ(results.size(), members_.size() + 1 - first);
    for (size_t group = first; group <= members_.size(); ++group) {
      const Values values = group < members_.size() ? members_[group] : Values();
      const Value& result = results[group - first];
      if (function_ != "any_value") {
        EXPECT_EQ(Canonical(result), ResultOf(function_, values)) << "group " << group;
      } else if (result.is_null()) {
        EXPECT_EQ(ResultOf("count", values), 0) << "group " << group;
      } else {
        EXPECT_THAT(values, testing::Contains(result)) << "group " << group;
      }
    }
  }

 private:
  Numbers DrawGroups(size_t n, uint32_t n_groups) {
    Numbers groups(n);
    for (uint32_t& group : groups) group = random_() % n_groups;
    return groups;
  }

  uint32_t MakeRoom(const Numbers& groups) {
    for (const uint32_t group : groups)
      members_.resize(std::max<size_t>(members_.size(), group + 1));
    return members_.size();
  }

  std::string function_;
  std::string signature_;
  Aggregator aggregator_;
  std::mt19937_64 random_{5};
  std::vector<Values> members_ = {{}};
};

class Aggregators : public testing::TestWithParam<const char*> {
 protected:
  // In one pass, and with each value as a partial state of its own, in the opposite order.
  static Value Of(const std::string& function, const std::string& type, const Values& values) {
    ModelledAggregator whole(function, type, GetParam());
    whole.Update(values);
    ModelledAggregator merged(function, type, GetParam());
    for (size_t i = values.size(); i-- > 0;) {
      ModelledAggregator one(function, type, GetParam());
      one.Update({values[i]});
      merged.Merge(one, 1);
    }
    const auto result_of = [](ModelledAggregator& aggregator) {
      Value result;
      const Error error = ErrorFrom([&] { result = Canonical(aggregator.Results(0, 1)[0]); });
      return error.code() == KST_OK ? result : Value(kst_code_name(error.code()));
    };
    EXPECT_EQ(result_of(merged), result_of(whole)) << function << " of " << type;
    return result_of(whole);
  }

  static void ExpectTheModel(const std::string& function, const std::string& type) {
    SCOPED_TRACE(function + " of " + type);
    ModelledAggregator spilled(function, type, GetParam());
    ModelledAggregator aggregator(function, type, GetParam());
    aggregator.ExpectResults();
    aggregator.Merge(spilled, 1);
    aggregator.Update({kNull});
    for (const uint32_t n_groups : {1, 3, 20}) {
      aggregator.UpdateAtRandom(25, n_groups);
      aggregator.ExpectResults();
      spilled.UpdateAtRandom(12, 2 * n_groups);
      aggregator.Merge(spilled, n_groups);
      aggregator.ExpectResults();
    }
  }

  const Value invalid_ = kst_code_name(KST_INVALID);
};

TEST_P(Aggregators, CountAndChooseValuesOfEveryKindOfType) {
  for (const char* type :
       {"int16?", "bool?", "float32?", "decimal128(20, 2)?", "utf8?", "binary_view?", "null?",
        "dictionary<int8, utf8?>?", "dictionary<uint16, float64>?", "list<utf8_view?>?",
        "struct<a: int8?, b: dictionary<int16, utf8>?>?", "fixed_list<int16?>(2)?",
        "large_list_view<int32>?", "extension<fixed_binary(16)>(\"arrow.uuid\")?"}) {
    for (const char* function : {"count", "count_distinct", "min", "max", "any_value"}) {
      ExpectTheModel(function, type);
    }
  }
  for (const char* type : {"map<utf8, int32?>?", "sparse_union<a: int32?, b: utf8_view?>?",
                           "run_end<int32, utf8?>?", "interval_day_time?"}) {
    for (const char* function : {"count", "any_value"}) ExpectTheModel(function, type);
  }
}

TEST_P(Aggregators, AddUpIntegersAlsoBehindADictionary) {
  for (const char* type : {"int8?", "uint32?", "decimal64(18, 4)?", "dictionary<int8, int32?>?",
                           "dictionary<int16, decimal128(20, 2)>?", "null?"}) {
    ExpectTheModel("sum", type);
  }
  EXPECT_EQ(Of("avg", "dictionary<int8, int32>", {1, 1, 4}), 2.0);
  EXPECT_EQ(Of("var_samp", "dictionary<int8, float64>", {1.0, 2.0, 3.0}), 1.0);
}

TEST_P(Aggregators, NeverWrapAnExactSum) {
  const Int128 nine_e37 = 9 * samples::PowerOfTen(37);
  EXPECT_EQ(Of("sum", "int64", {INT64_MAX, 1}), invalid_);
  EXPECT_EQ(Of("sum", "int64", {INT64_MIN, -1}), invalid_);
  EXPECT_EQ(Of("sum", "uint64", {UINT64_MAX, 1}), invalid_);
  EXPECT_EQ(Of("sum", "duration(s)", {INT64_MAX, 1}), invalid_);
  EXPECT_EQ(Of("sum", "decimal128(38, 0)", {nine_e37, nine_e37}), invalid_);
  EXPECT_EQ(Of("sum", "decimal128(38, 0)", {-nine_e37, -nine_e37 / 9}), invalid_);
  EXPECT_EQ(Of("sum", "decimal128(38, 0)", {nine_e37, nine_e37, -nine_e37}), nine_e37);
  EXPECT_EQ(Of("sum", "decimal128(38, 0)", {-nine_e37, 1 - (nine_e37 / 9)}),
            1 - (nine_e37 / 9 * 10));
  EXPECT_EQ(Of("sum", "int64", {INT64_MAX, 1, -5}), INT64_MAX - 4);
  EXPECT_EQ(Of("sum", "uint64", {UINT64_MAX - 1, 1}), UINT64_MAX);
  EXPECT_EQ(Of("sum", "int32", {INT32_MAX, 1}), 2'147'483'648);
  EXPECT_EQ(Of("avg", "int64", {INT64_MAX, INT64_MAX}), 0x1p63);
  EXPECT_EQ(Of("avg", "decimal32(9, 2)", {100, 250}), 1.75);
}

TEST_P(Aggregators, GiveNullForNoValuesButACountOfZero) {
  for (const Values& values : {Values(), Values(2)}) {
    for (const char* function : {"sum", "avg", "min", "max", "any_value", "stddev_samp"}) {
      EXPECT_EQ(Of(function, "int32?", values), kNull) << function;
    }
    EXPECT_EQ(Of("count", "int32?", values), 0);
    EXPECT_EQ(Of("count_distinct", "int32?", values), 0);
  }
}

TEST_P(Aggregators, FollowTheRulesForFloats) {
  const Value nan = Canonical(std::nan(""));
  EXPECT_EQ(Of("max", "float64", {1.0, nan}), nan);
  EXPECT_EQ(Of("min", "float64", {1.0, nan}), 1.0);
  EXPECT_EQ(Of("sum", "float32", {0x1p24, 1.0, 1.0}), 16'777'218.0);
  EXPECT_EQ(Of("count_distinct", "float64", {0.0, -0.0, nan, -std::nan("")}), 2);
  EXPECT_EQ(Of("var_samp", "int64", {1'000'000'001, 1'000'000'002, 1'000'000'003}), 1.0);
  EXPECT_EQ(Of("stddev_samp", "decimal32(9, 1)", {10, 40, 70}), 3.0);
  EXPECT_EQ(Of("var_samp", "float64", {1.0}), kNull);
  EXPECT_EQ(Of("var_samp", "float64", {1.0, HUGE_VAL}), nan);
  EXPECT_EQ(Of("stddev_samp", "float32", {nan, 1.0, 2.0}), nan);
}

TEST_P(Aggregators, ChooseInSortOrder) {
  const Value ends_in_null = Nested({1, kNull});
  EXPECT_EQ(Of("min", "list<int8?>?", {ends_in_null, kNull, Nested({1, 2})}), Nested({1, 2}));
  EXPECT_EQ(Of("max", "list<int8?>?", {ends_in_null, kNull, Nested({1, 2})}), ends_in_null);
  const std::string forty_days("\0\0\0\0\x28\0\0\0\0\0\0\0\0\0\0\0", 16);
  const std::string one_month("\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 16);
  EXPECT_EQ(Of("max", "interval_month_day_nano", {one_month, forty_days}), one_month);

  // A sample's entries are in the order of their first use.
  const kst_type& grade = TypeOf("(dictionary<int8, utf8>(ordered)?)");
  for (const auto& [function, expected] : {std::pair("min", Values{"low", "mid", kNull}),
                                           std::pair("max", Values{"high", "mid", kNull})}) {
    Aggregator aggregator(AngleRegistry(), {}, function, grade, {GetParam()});
    aggregator.Update({}, OwnedBatch(grade, {{"mid", "high", kNull}}).batch(), Numbers{0, 0, 2}, 3);
    aggregator.Update({}, OwnedBatch(grade, {{"low", "mid"}}).batch(), Numbers{0, 1}, 3);
    EXPECT_EQ(Read(aggregator.Finish({}, 0, 3))[0], expected);
  }
}

TEST_P(Aggregators, CountRowsWithNoArgument) {
  Aggregator rows(AngleRegistry(), {}, "COUNT", TypeOf("()"), {GetParam()});
  const Numbers selection = {9, 4, 9};
  rows.Update({}, BatchOf({}, 1000), {}, 1);
  rows.Update({}, BatchOf({}, 3, selection.data()), Numbers{2, 0, 2}, 3);
  EXPECT_EQ(Read(rows.Finish({}, 0, 4))[0], (Values{1001, 0, 2, 0}));
  EXPECT_EQ(rows.Finish({}, 2, 0).row_count(), 0);
}

TEST_P(Aggregators, CountNoRowTwiceWhenAnAllocationIsRefused) {
  for (const auto& [function, type] :
       {std::pair("sum", "int32?"), std::pair("sum", "dictionary<int8, int16>?"),
        std::pair("count", "list<int8>?"), std::pair("max", "utf8?"),
        std::pair("min", "list<int8>?"), std::pair("count_distinct", "utf8?")}) {
    SCOPED_TRACE(std::string(function) + " of " + type);
    ModelledAggregator spilled(function, type, GetParam());
    spilled.UpdateAtRandom(10, 5);
    uint64_t n_refused = 0;
    InjectFailures([&](const kst_context& failing) {
      ModelledAggregator aggregator(function, type, GetParam(), failing);
      // A refused call may have added some of its rows to a choice, so it must be repeated.
      const auto repeat = [&](const std::function<void()>& call) {
        if (ErrorFrom(call).code() == KST_OK) return;
        ++n_refused;
        call();
      };
      std::mt19937_64 random(4);
      for (const uint32_t last_group : {2, 40}) {
        const Values values = DrawRows(std::string("(") + type + ")", 4, 30, random)[0];
        repeat([&] { aggregator.Update(values, {last_group, 0, 1, 0}); });
        repeat([&] { aggregator.Merge(spilled, 1); });
        repeat([&] { aggregator.ExpectResults(); });
      }
    });
    EXPECT_NE(n_refused, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Api, Aggregators, EachPlugin(), NameOfPlugin);

TEST(AggregatorsOfAPluginsType, FollowItsEqualityAndOrder) {
  const auto result_of = [](const char* function) {
    ModelledAggregator part(function, kAngle + "?", "");
    part.Update({370, 10, kNull, -1, 20});
    ModelledAggregator whole(function, kAngle + "?", "");
    whole.Update({725, 380});
    whole.Merge(part, 1);
    EXPECT_EQ(kst_aggregator_kernel(whole.aggregator().get()), nullptr);
    return whole.Results(0, 1)[0];
  };
  EXPECT_EQ(result_of("count_distinct"), 4);
  EXPECT_EQ(result_of("min"), 725);
  EXPECT_EQ(result_of("max"), -1);
  EXPECT_EQ(
      FormatType(Aggregator(AngleRegistry(), {}, "min", TypeOf("(" + kAngle + ")")).result_type()),
      kAngle + "?");
}

TEST(AggregatorBytes, FollowTheGroupsAndNotTheRows) {
  for (const auto& [function, type] :
       {std::pair("sum", "(int32)"), std::pair("max", "(utf8)"),
        std::pair("count_distinct", "(int64)"), std::pair("min", "(struct<a: int64>)")}) {
    SCOPED_TRACE(function);
    constexpr uint32_t kRows = 8192;
    std::mt19937_64 random(6);
    const OwnedBatch rows(
        TypeOf(type), {RandomValues(*TypeOf(type).children[0], kRows, random, Nulls::kNone, 9)});
    const Budget budget(AngleRegistry().allocator());
    const Context context(AngleRegistry(), {.allocator = &budget.allocator()});
    std::optional<Aggregator> aggregator(std::in_place, AngleRegistry(), context, function,
                                         TypeOf(type));
    const auto most_bytes = [&](int n_updates) {
      uint64_t most = 0;
      for (int i = 0; i < n_updates; ++i) {
        aggregator->Update({}, rows.batch(), {}, 1);
        EXPECT_EQ(aggregator->bytes(), budget.used());
        most = std::max(most, aggregator->bytes());
      }
      return most;
    };
    const uint64_t at_first = most_bytes(20);
    EXPECT_LE(most_bytes(40), at_first + (at_first / 10));
    Numbers groups(kRows);
    for (uint32_t first = 0; first < 20 * kRows; first += kRows) {
      std::iota(groups.begin(), groups.end(), first);
      aggregator->Update({}, rows.batch(), groups, first + kRows);
    }
    EXPECT_GT(aggregator->bytes(), 20 * kRows * sizeof(int64_t));
    aggregator.reset();
    EXPECT_EQ(budget.used(), 0);
  }
}

// A host's operator for `select k, avg(v) group by k`, which spills when it holds too much.
TEST(Spilling, PartialStatesGoOutThroughArrowAndMergeBack) {
  struct Operator {
    GroupTable table{AngleRegistry(), {}, TypeOf("(utf8?)")};
    Aggregator mean{AngleRegistry(), {}, "avg", TypeOf("(int32?)")};
  };
  std::mt19937_64 random(8);
  const Table input = TableOf("(k: utf8?, v: int32?)",
                              {RandomValues(TypeOf("utf8?"), 6000, random, Nulls::kFew, 1500),
                               RandomValues(TypeOf("int32?"), 6000, random)},
                              300);
  std::vector<std::pair<Table, Table>> spills;
  Operator current;
  for (const kst_batch& batch : input.Batches()) {
    Numbers groups(batch.n_rows);
    current.table.Assign({}, BatchOf({batch.columns, 1}, batch.n_rows), groups);
    current.mean.Update({}, BatchOf({batch.columns + 1, 1}, batch.n_rows), groups,
                        current.table.size());
    if (current.table.size() < 800) continue;
    spills.emplace_back(ThroughArrow(current.table.Keys({})),
                        ThroughArrow(current.mean.Partials({}, 0, current.table.size())));
    current = {};
  }
  ASSERT_GT(spills.size(), 2);
  for (const auto& [keys, partials] : spills) {
    Numbers groups(keys.row_count());
    std::span rest = groups;
    for (const kst_batch& batch : keys.Batches()) {
      current.table.Assign({}, batch, rest);
      rest = rest.subspan(batch.n_rows);
    }
    rest = groups;
    for (const kst_batch& batch : partials.Batches()) {
      current.mean.Merge({}, batch, rest, current.table.size());
      rest = rest.subspan(batch.n_rows);
    }
  }
  const Table merged = TableOf(
      "(k: utf8?, mean: float64?)",
      {Read(current.table.Keys({}))[0], Read(current.mean.Finish({}, 0, current.table.size()))[0]});
  EXPECT_EQ(SortedRows(merged),
            SortedRows(GroupBy(AngleRegistry(), {}, input, {"k"}, {{"mean", "avg(v)"}})));
}

TEST(AggregatorArguments, AreCheckedAndLeaveTheStatesAsTheyWere) {
  const auto create = [](const char* function, const char* arguments) {
    return [=] { Aggregator(AngleRegistry(), {}, function, TypeOf(arguments)); };
  };
  ExpectError(KST_UNSUPPORTED, "\"median\" is not count, sum", create("median", "(int8)"));
  ExpectError(KST_UNSUPPORTED, "sum takes numbers", create("sum", "(utf8)"));
  ExpectError(KST_UNSUPPORTED, "avg takes numbers", create("avg", "(date32)"));
  ExpectError(KST_UNSUPPORTED, "map", create("min", "(map<utf8, int8>)"));
  ExpectError(KST_UNSUPPORTED, "map", create("count_distinct", "(map<utf8, int8>)"));
  ExpectError(KST_INVALID, "takes one argument, not 0", create("sum", "()"));
  ExpectError(KST_INVALID, "takes one argument, not 2", create("count", "(int8, int8)"));
  ExpectError(KST_INVALID, "signature", create("sum", "int8"));

  ModelledAggregator modelled("sum", "int32", "");
  modelled.Update({5, 6}, {0, 2});
  Aggregator& sum = modelled.aggregator();
  const OwnedBatch rows(TypeOf("(int32)"), {{1, 2}});
  ExpectError(KST_INVALID, "`n_groups` is 2", [&] { sum.Update({}, rows.batch(), {}, 2); });
  ExpectError(KST_INVALID, "`groups`", [&] { sum.Update({}, rows.batch(), Numbers{0}, 3); });
  ExpectError(KST_INVALID, "rows", [&] { sum.Update({}, BatchOf(rows.columns, 3), {}, 3); });
  ExpectError(KST_INVALID, "column", [&] { sum.Merge({}, BatchOf({}, 2), {}, 3); });
  ExpectError(KST_INVALID, "2^32", [&] { sum.Finish({}, UINT32_MAX, 2); });
  ExpectError(KST_INVALID, "`results`",
              [&] { CallOrThrow(kst_aggregator_finish, sum.get(), nullptr, 0U, 1U, nullptr); });
  ExpectError(KST_INVALID, "`aggregator`",
              [&] { CallOrThrow(kst_aggregator_update, nullptr, nullptr, nullptr, nullptr, 1U); });
  modelled.ExpectResults();
  EXPECT_EQ(kst_aggregator_bytes(nullptr), 0);
  EXPECT_EQ(kst_aggregator_result_type(nullptr), nullptr);
  EXPECT_EQ(kst_aggregator_partial_type(nullptr), nullptr);
  EXPECT_EQ(kst_aggregator_kernel(nullptr), nullptr);
  kst_aggregator_free(nullptr);
}

}  // namespace
}  // namespace keyseat::test::api
