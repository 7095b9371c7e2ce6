// group_by, distinct and top_k on tables and scans, with a host's own threads.
#include <algorithm>
#include <atomic>
#include <thread>
#include <unordered_map>

#include "gmock/gmock.h"
#include "tests/group/api_rig.h"

namespace keyseat::test::api {
namespace {

struct Threads {
  uint32_t claimed;
  uint32_t started;
};

// Starts its threads anew for each call.
kst_executor ExecutorOf(const Threads& threads) {
  return {sizeof(kst_executor), threads.claimed, const_cast<Threads*>(&threads),
          [](void* state, uint64_t n, kst_task task, void* argument) {
            std::atomic<uint64_t> next = 0;
            std::vector<std::jthread> started;
            while (started.size() < std::min<uint64_t>(n, static_cast<Threads*>(state)->started)) {
              started.emplace_back([&] {
                for (uint64_t i = next++; i < n; i = next++) task(argument, i);
              });
            }
          }};
}

// A scan whose batches the library may not point into.
Scan StreamOf(ContextRef context, const Table& table) {
  ArrowArrayStream stream;
  table.Export(&stream);
  return {AngleRegistry(), context, &stream};
}

// One column, "row", from 0 on.
Table RowNumbers(int64_t n, uint32_t batch_rows) {
  Values rows;
  rows.reserve(n);
  for (int64_t row = 0; row < n; ++row) rows.emplace_back(row);
  return TableOf("(row: int64)", {rows}, batch_rows);
}

// Without the cost of a Value, for a table of int64 columns that have no nulls.
std::vector<std::vector<int64_t>> IntegersOf(const Table& table) {
  std::vector<std::vector<int64_t>> columns(table.column_types().size());
  for (const kst_batch& batch : table.Batches()) {
    for (size_t c = 0; c < columns.size(); ++c) {
      const auto* first =
          static_cast<const int64_t*>(batch.columns[c].values) + batch.columns[c].offset;
      columns[c].insert(columns[c].end(), first, first + batch.n_rows);
    }
  }
  return columns;
}

class OnThreads : public testing::TestWithParam<Threads> {
 protected:
  // More than the groups that a thread keeps to itself, even where half of them share a key.
  static constexpr int64_t kManyRows = 640'000;

  static Table ManyRows(const std::string& key) {
    static const Table kRows = RowNumbers(kManyRows, 16'000);
    return ProjectColumns(AngleRegistry(), {}, kRows, {"k", "row"},
                          {Expr::Parse(key), Expr::Parse("row")});
  }

  Table Mixed(size_t n) {
    const std::string signature =
        "(text: utf8_view?, pair: struct<a: bool?, b: float32>?, code: dictionary<int8, utf8>?, "
        "n: int32?, tags: list<utf8?>?)";
    Columns columns;
    for (const kst_type* type : Children(TypeOf(signature))) {
      columns.push_back(RandomValues(*type, n, random_, Nulls::kFew, 4 + (3 * columns.size())));
    }
    return TableOf(signature, columns, 37);
  }

  // The columns at `keys`, and then each function of the column at its place.
  static Values Modelled(const Table& table, const std::vector<size_t>& keys,
                         const std::vector<std::pair<std::string, size_t>>& aggregates) {
    const Columns columns = Read(table);
    std::unordered_map<Value, Columns, samples::ValueHash> groups;
    for (size_t row = 0; row < table.row_count(); ++row) {
      Values key;
      for (const size_t place : keys) key.push_back(Canonical(columns[place][row]));
      Columns& members = groups.try_emplace(Nested(key), aggregates.size()).first->second;
      for (size_t i = 0; i < members.size(); ++i) {
        members[i].push_back(columns[aggregates[i].second][row]);
      }
    }
    Values rows;
    for (const auto& [key, members] : groups) {
      auto& fields = std::get<Values>(rows.emplace_back(key).cell);
      for (size_t i = 0; i < members.size(); ++i) {
        fields.push_back(ResultOf(aggregates[i].first, members[i]));
      }
    }
    std::ranges::sort(rows, Precedes);
    return rows;
  }

  // `key` is of `row`, and gives numbers below kManyRows.
  void ExpectManyGroups(const std::string& key) {
    const Table table = ManyRows(key);
    std::vector<std::array<int64_t, 3>> expected(kManyRows);  // by key: rows, sum, last
    const std::vector<int64_t> keys = IntegersOf(table)[0];
    for (int64_t row = 0; row < kManyRows; ++row) {
      auto& [count, sum, last] = expected[keys[row]];
      ++count;
      sum += 2 * row;
      last = row;
    }
    Scan scan = StreamOf(context_, table);
    const auto found = IntegersOf(GroupBy(
        context_, scan, {"k"}, {{"n", "count(*)"}, {"sum", "sum(2 * row)"}, {"last", "max(row)"}}));
    std::vector<std::array<int64_t, 3>> actual(kManyRows);
    for (size_t i = 0; i < found[0].size(); ++i) {
      auto& group = actual.at(found[0][i]);
      if (group[0] != 0) FAIL() << "two groups have the key " << found[0][i];
      group = {found[1][i], found[2][i], found[3][i]};
    }
    EXPECT_TRUE(actual == expected);
  }

  bool HasPartitioned() const {
    return std::ranges::any_of(profile_.Entries(), [](const kst_profile_entry& entry) {
      return entry.operation == std::string_view(KST_OP_PARTITION);
    });
  }

  const kst_executor executor_ = ExecutorOf(GetParam());
  const Profile profile_;
  const Context context_{AngleRegistry(), {.executor = &executor_, .profile = &profile_}};
  std::mt19937_64 random_{GetParam().claimed};
};

TEST_P(OnThreads, GroupByEqualsTheModelOnTablesScansAndPartialStates) {
  const Table table = Mixed(1500);
  const Aggregates aggregates = {{"sum", "sum(n)"},
                                 {"count", "count(tags)"},
                                 {"kinds", "count(distinct code)"},
                                 {"least", "min(tags)"},
                                 {"most", "max(text)"}};
  for (const auto& [by, places] :
       std::vector<std::pair<std::vector<std::string>, std::vector<size_t>>>{
           {{}, {}}, {{"code"}, {2}}, {{"pair", "text"}, {1, 0}}}) {
    const Values expected = Modelled(
        table, places, {{"sum", 3}, {"count", 4}, {"count_distinct", 2}, {"min", 4}, {"max", 0}});
    EXPECT_EQ(SortedRows(GroupBy(AngleRegistry(), context_, table, by, aggregates)), expected);
    Scan scan = StreamOf(context_, table);
    EXPECT_EQ(SortedRows(GroupBy(context_, scan, by, aggregates)), expected);

    const auto partials_of = [&, by = by](uint64_t first, uint64_t n) {
      return ThroughArrow(GroupBy(AngleRegistry(), context_, SliceRows(table, first, n), by,
                                  aggregates, {.partial = true}));
    };
    const std::array parts = {partials_of(0, 600), partials_of(600, 0), partials_of(600, 900)};
    const Table all = ConcatenateTables(AngleRegistry(), {}, {&parts[0], &parts[1], &parts[2]});
    EXPECT_EQ(SortedRows(GroupBy(AngleRegistry(), context_, all, by, aggregates,
                                 {.merges = &table.signature()})),
              expected);
  }
  EXPECT_FALSE(HasPartitioned());
}

TEST_P(OnThreads, DistinctKeepsOneWholeRowOfEachKey) {
  const Table table = Mixed(1500).Select({"code", "text", "n"});
  EXPECT_EQ(SortedRows(Distinct(AngleRegistry(), context_, table)), Modelled(table, {0, 1, 2}, {}));
  const Values all = SortedRows(table);
  Scan scan = StreamOf(context_, table);
  const Table some = Distinct(context_, scan, {"n", "code"});
  EXPECT_EQ(SortedRows(some.Select({"code", "n"})), Modelled(table, {0, 2}, {}));
  for (const Value& row : SortedRows(some)) {
    EXPECT_TRUE(std::ranges::binary_search(all, row, Precedes)) << row;
  }
}

TEST_P(OnThreads, TopKOfAScanIsTheStartOfTheStableSort) {
  const Table table = Mixed(6000);
  const SortOrder order = {{true, false}, {false, true}};
  const Table sorted =
      TakeRows(AngleRegistry(), {}, table,
               SortIndices(AngleRegistry(), {}, table.Select({"code", "n"}), order));
  for (const uint64_t k : {0, 1, 30, 500, 7000}) {
    Scan scan = StreamOf(context_, table);
    EXPECT_EQ(Read(TopK(context_, scan, {"code", "n"}, k, order)), Read(SliceRows(sorted, 0, k)))
        << k;
  }
}

TEST_P(OnThreads, NoRowsGiveNoGroupsOrOneWithoutKeys) {
  const Table table = Mixed(0);
  const Aggregates aggregates = {{"n", "count(*)"}, {"sum", "sum(n)"}, {"tags", "any_value(tags)"}};
  EXPECT_EQ(Read(GroupBy(AngleRegistry(), context_, table, {}, aggregates)),
            (Columns{{0}, {kNull}, {kNull}}));
  EXPECT_EQ(Read(GroupBy(AngleRegistry(), context_, table, {"code"}, aggregates)), Columns(4));
  EXPECT_EQ(Read(Distinct(AngleRegistry(), context_, table)), Columns(5));
}

TEST_P(OnThreads, EveryRowIsItsOwnGroup) {
  ExpectManyGroups("row * 7919 % 640000");
  // How the rows fall to threads that really run at once is up to the system.
  if (GetParam().started != 1) return;
  EXPECT_EQ(HasPartitioned(), GetParam().claimed > 1);
}

TEST_P(OnThreads, OneHotKeyIsAmongManyRareOnes) {
  ExpectManyGroups("case when row % 2 = 0 then 0 else row end");
}

TEST_P(OnThreads, KeysComeAgainAfterTheyWereShared) { ExpectManyGroups("row % 300007"); }

TEST_P(OnThreads, ComposedAggregatesAndDistinctSurviveSharing) {
  const Table table = ManyRows("cast(row % 290000 as text)");
  const Table groups =
      GroupBy(AngleRegistry(), context_, table, {"k"}, {{"n", "count(distinct row / 580000)"}});
  EXPECT_EQ(SortedRows(GroupBy(AngleRegistry(), context_, groups, {"n"}, {{"keys", "count(*)"}})),
            (Values{Nested({1, 230'000}), Nested({2, 60'000})}));
  EXPECT_EQ(
      Read(GroupBy(AngleRegistry(), context_, Distinct(AngleRegistry(), context_, table, {"k"}), {},
                   {{"n", "count(*)"},
                    {"sum", "sum(row % 290000)"},
                    {"off", "max(cast(k as bigint) <> row % 290000)"}})),
      (Columns{{290'000}, {int64_t{290'000} * 289'999 / 2}, {false}}));
}

// With one thread started, one task's table takes all rows, so it must share them as it goes.
INSTANTIATE_TEST_SUITE_P(Api, OnThreads,
                         testing::Values(Threads{1, 1}, Threads{2, 2}, Threads{7, 7},
                                         Threads{64, 64}, Threads{7, 1}),
                         [](const auto& each) {
                           return std::to_string(each.param.started) + "_of_" +
                                  std::to_string(each.param.claimed);
                         });

// Too long to fail at every step, as tests/failures does.
TEST(SharedTables, LeakNothingAfterARefusalOrACancellation) {
  constexpr int64_t kStepsApart = 7;
  constexpr int64_t kRows = 280'000;  // the last batch goes straight to the shared tables
  constexpr Threads kThreads = {2, 1};
  const kst_executor executor = ExecutorOf(kThreads);
  const Table table = RowNumbers(kRows, 90'000);
  struct Host {
    bool Fails(kst_code how) { return how == code && steps_left-- <= 0; }

    kst_code code;
    int64_t steps_left;
    Budget budget{AngleRegistry().allocator()};
    const kst_allocator& parent = budget.allocator();
    kst_allocator allocator = {
        sizeof allocator, this,
        [](void* state, size_t size, size_t alignment, void* stream) -> void* {
          auto& host = *static_cast<Host*>(state);
          if (host.Fails(KST_OUT_OF_MEMORY)) return nullptr;
          return host.parent.allocate(host.parent.state, size, alignment, stream);
        },
        [](void* state, void* memory, size_t size, size_t alignment, void* stream) {
          const kst_allocator& parent = static_cast<Host*>(state)->parent;
          parent.deallocate(parent.state, memory, size, alignment, stream);
        }};
  };
  for (const kst_code code : {KST_OUT_OF_MEMORY, KST_CANCELLED}) {
    for (int64_t step = 0;; step += kStepsApart) {
      Host host = {code, step};
      const Context context(AngleRegistry(),
                            {.executor = &executor,
                             .allocator = &host.allocator,
                             .is_cancelled = [&] { return host.Fails(KST_CANCELLED); }});
      const Error error = ErrorFrom([&] {
        EXPECT_EQ(
            GroupBy(AngleRegistry(), context, table, {"row"}, {{"n", "count(*)"}}).row_count(),
            kRows);
      });
      EXPECT_EQ(host.budget.used(), 0) << "at step " << step;
      ASSERT_EQ(error.code(), host.steps_left < 0 ? code : KST_OK) << "at step " << step;
      if (error.code() != KST_OK) continue;
      EXPECT_GT(step, 2 * kStepsApart);
      break;
    }
  }
}

TEST(SinksOfAScan, HoldMemoryForTheGroupsAndNotTheRows) {
  const Table table = RowNumbers(100'000, 5'000);
  const std::vector<std::function<void(ContextRef, Scan&)>> sinks = {
      [](ContextRef context, Scan& scan) {
        GroupBy(context, scan, {"k"}, {{"last", "max(text)"}, {"n", "count(distinct row % 3)"}});
      },
      [](ContextRef context, Scan& scan) { Distinct(context, scan, {"k"}); },
      [](ContextRef context, Scan& scan) { TopK(context, scan, {"k"}, 1000); }};
  for (const auto& sink : sinks) {
    const auto peak = [&](size_t n_copies) {
      const Context context(AngleRegistry(), {.memory_limit = UINT64_MAX});
      Scan scan =
          StreamOf(context, ConcatenateTables(AngleRegistry(), {}, std::vector(n_copies, &table)));
      scan.Project({"k", "text", "row"}, {Expr::Parse("row % 1000"),
                                          Expr::Parse("cast(row as text)"), Expr::Parse("row")});
      sink(context, scan);
      return context.budget()->peak();
    };
    EXPECT_LE(peak(10), peak(2) * 6 / 5) << &sink - sinks.data();
  }
}

TEST(GroupByArguments, AreChecked) {
  const Table table = TableOf("(k: int8, v: int64, t: utf8, m: map<utf8, int8>)",
                              {{1, 1}, {INT64_MAX, 1}, {"a", "b"}, {Nested({}), Nested({})}});
  const auto group = [&](const std::vector<std::string>& by, const std::string& name,
                         const std::string& text, const GroupOptions& options = {}) {
    return [=, &table] { GroupBy(AngleRegistry(), {}, table, by, {{name, text}}, options); };
  };
  ExpectError(KST_INVALID, "\"z\"", group({"z"}, "n", "count(*)"));
  ExpectError(KST_INVALID, "\"z\"", group({"k"}, "n", "sum(z)"));
  ExpectError(KST_INVALID, "two columns are named \"k\"", group({"k"}, "k", "count(*)"));
  ExpectError(KST_INVALID, "two columns are named \"k\"", group({"k", "k"}, "n", "count(*)"));
  ExpectError(KST_UNSUPPORTED, "map", group({"m"}, "n", "count(*)"));
  ExpectError(KST_UNSUPPORTED, "sum takes numbers", group({"k"}, "n", "sum(t)"));
  ExpectError(KST_INVALID, "column \"total\"", group({"k"}, "total", "sum(v)"));
  ExpectError(KST_INVALID, "expected an aggregate function", group({"k"}, "n", "v + 1"));
  ExpectError(KST_INVALID, "expected the end", group({"k"}, "n", "sum(v) + 1"));
  ExpectError(KST_INVALID, "only count takes distinct", group({"k"}, "n", "sum(distinct v)"));
  ExpectError(KST_INVALID, "partial states are",
              group({"k"}, "v", "avg(v)", {.merges = &table.signature()}));
  ExpectError(KST_UNSUPPORTED, "cpu_hash", group({"k"}, "n", "count(*)", {.choice = {"cpu_hash"}}));
  ExpectError(KST_INVALID, "a key or an aggregate",
              [&] { GroupBy(AngleRegistry(), {}, table, {}, {}); });
  ExpectError(KST_INVALID, "\"z\"", [&] { Distinct(AngleRegistry(), {}, table, {"z"}); });
  ExpectError(KST_UNSUPPORTED, "map", [&] { Distinct(AngleRegistry(), {}, table); });
}

TEST(GroupByArguments, MayNotBeNull) {
  const Table table = TableOf("(k: int8)", {{1}});
  const Aggregate count("count", {});
  const char* name = "n";
  const kst_aggregate* aggregate = count.get();
  const kst_aggregate* none = nullptr;
  const auto group = [&](const char* const* by, const char* const* names,
                         const kst_aggregate* const* aggregates) {
    return [=, &table] {
      const kst_group_options options = {sizeof options, 0, by,      1,      names,
                                         aggregates,     1, nullptr, nullptr};
      Table::From(kst_table_group_by, AngleRegistry().get(), nullptr, table.get(), &options);
    };
  };
  const char* key = "k";
  ExpectError(KST_OK, "", group(&key, &name, &aggregate));
  ExpectError(KST_INVALID, "`by`", group(nullptr, &name, &aggregate));
  ExpectError(KST_INVALID, "`names`", group(&key, nullptr, &aggregate));
  ExpectError(KST_INVALID, "`aggregates`", group(&key, &name, nullptr));
  ExpectError(KST_INVALID, "`aggregates[0]`", group(&key, &name, &none));
  ExpectError(KST_INVALID, "`options`", [&] {
    Table::From(kst_table_group_by, AngleRegistry().get(), nullptr, table.get(), nullptr);
  });
  ExpectError(KST_INVALID, "`scan`",
              [&] { Table::From(kst_scan_distinct, nullptr, nullptr, nullptr, 0U, nullptr); });
  EXPECT_EQ(kst_aggregate_argument(aggregate, 0), nullptr);
  EXPECT_EQ(kst_aggregate_argument(nullptr, 0), nullptr);
  EXPECT_THAT(Aggregate::Parse("f(a + b, c)").ColumnNames(), testing::ElementsAre("a", "b", "c"));
}

}  // namespace
}  // namespace keyseat::test::api
