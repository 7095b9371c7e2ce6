// Group tables, as a host's own operator uses them.
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "gmock/gmock.h"
#include "tests/group/api_rig.h"

namespace keyseat::test::api {
namespace {

// A table, and the groups and keys that it should have.
class ModelledTable {
 public:
  ModelledTable(std::string signature, const char* plugin, ContextRef context = {})
      : signature_(std::move(signature)),
        table_(AngleRegistry(), context, TypeOf(signature_), {plugin}) {}

  GroupTable& table() { return table_; }

  // If it throws, the model is as it was.
  Numbers Assign(const Columns& rows, ContextRef context = {}) {
    Numbers groups(rows[0].size());
    Lend(signature_, rows, random_, [&](auto& keys) { table_.Assign(context, keys, groups); });
    Numbers expected;
    for (size_t row = 0; row < groups.size(); ++row) {
      const auto [entry, is_new] = groups_.emplace(Canonical(RowOf(rows, row)), groups_.size());
      for (size_t c = 0; c < rows.size() && is_new; ++c) first_rows_[c].push_back(rows[c][row]);
      expected.push_back(entry->second);
    }
    EXPECT_EQ(groups, expected);
    return groups;
  }

  void ExpectKeys() const {
    EXPECT_EQ(table_.size(), groups_.size());
    EXPECT_EQ(Read(ThroughArrow(table_.Keys({}))), first_rows_);
  }

 private:
  std::string signature_;
  GroupTable table_;
  std::mt19937_64 random_{7};
  std::unordered_map<Value, uint32_t, samples::ValueHash> groups_;
  Columns first_rows_ = Columns(TypeOf(signature_).n_children);
};

class GroupTables : public testing::TestWithParam<const char*> {
 protected:
  static Numbers GroupsOf(const std::string& signature, const Columns& rows) {
    return ModelledTable(signature, GetParam()).Assign(rows);
  }

  std::mt19937_64 random_{1};
};

TEST_P(GroupTables, NumberKeysByTheirFirstRowsAndKeepACopyOfThose) {
  for (const char* signature :
       {"(int64)", "(bool?, null?)", "(float32?, int8?)", "(decimal256(50, 2)?)", "(utf8?)",
        "(utf8_view?, date32)", "(interval_month_day_nano?, large_binary)",
        "(dictionary<int16, utf8_view?>?)", "(dictionary<int8, utf8>(ordered)?, int8)",
        "(struct<a: float64?, b: dictionary<int8, utf8>(ordered)?>?)", "(list<utf8_view?>?)",
        "(list_view<dictionary<int16, utf8>?>?, fixed_list<int16?>(2)?)",
        "(extension<fixed_binary(16)>(\"arrow.uuid\")?)"}) {
    SCOPED_TRACE(signature);
    ModelledTable table(signature, GetParam());
    table.ExpectKeys();
    for (const size_t n : {1, 40, 0, 300, 7, 65, 2, 130}) {
      table.Assign(DrawRows(signature, n, 3 + (random_() % 60), random_));
      table.ExpectKeys();
    }
  }
}

TEST_P(GroupTables, HaveOneGroupForZerosOneForNansAndOneForNulls) {
  const auto other_nan = std::bit_cast<double>(0xFFFC'0000'0000'0000);
  EXPECT_EQ(GroupsOf("(float64?)", {{0.0, -0.0, std::nan(""), other_nan, kNull, kNull}}),
            (Numbers{0, 0, 1, 1, 2, 2}));
}

TEST_P(GroupTables, KeepTheColumnsOfAKeyApart) {
  EXPECT_EQ(GroupsOf("(utf8, utf8)", {{"a", "ab"}, {"bc", "c"}}), (Numbers{0, 1}));
  EXPECT_EQ(GroupsOf("(int8?, int8?)", {{kNull, 1}, {1, kNull}}), (Numbers{0, 1}));
}

TEST_P(GroupTables, TakeMoreValuesThanOneDictionaryHoldsInManySmallBatches) {
  for (const char* signature : {"(dictionary<int8, utf8>)", "(dictionary<int8, utf8>(ordered))",
                                "(struct<a: dictionary<int8, utf8_view>>)"}) {
    SCOPED_TRACE(signature);
    ModelledTable table(signature, GetParam());
    for (int batch = 0; batch < 100; ++batch) {
      Values keys;
      for (const int i : {0, 1, 2, 3, 4, 0}) {
        const Value text = "a key with the number " + std::to_string((3 * batch) + i);
        keys.push_back(signature[1] == 's' ? Nested({text}) : text);
      }
      table.Assign({keys});
    }
    table.ExpectKeys();
  }
}

TEST_P(GroupTables, GiveKeysThatOutliveThemAndLaterRows) {
  const Budget budget(AngleRegistry().allocator());
  {
    const Context context(AngleRegistry(), {.allocator = &budget.allocator()});
    const Values early = {"longer than a view holds inline", kNull};
    std::optional<ModelledTable> table(std::in_place, "(utf8_view?)", GetParam(), context);
    table->Assign({early});
    const Table keys = table->table().Keys({});
    for (int i = 0; i < 80; ++i) table->Assign({{"another long key, number " + std::to_string(i)}});
    table.reset();
    EXPECT_EQ(Read(keys)[0], early);
    EXPECT_NE(budget.used(), 0);
  }
  EXPECT_EQ(budget.used(), 0);
}

TEST_P(GroupTables, ReportBytesThatFollowTheGroupsAndNotTheRows) {
  const Budget budget(AngleRegistry().allocator());
  const Context context(AngleRegistry(), {.allocator = &budget.allocator()});
  GroupTable table(AngleRegistry(), context, TypeOf("(int64)"), {GetParam()});
  std::vector<int64_t> keys(2048);
  Numbers groups(keys.size());
  const auto assign = [&](int64_t batch) {
    for (int64_t i = 0; i < std::ssize(keys); ++i) keys[i] = ((batch * 2048) + i) * 1'000'003;
    const kst_column column = ColumnOf(keys);
    table.Assign({}, BatchOf(column), groups);  // with the allocator that it was created with
    EXPECT_EQ(table.bytes(), budget.used());
    return table.bytes();
  };
  assign(0);
  const uint64_t at_first = assign(0);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(assign(0), at_first);
  for (int64_t batch = 1; batch < 10; ++batch) assign(batch);
  EXPECT_GT(table.bytes(), at_first + (9 * 2048 * sizeof(int64_t)));
}

TEST_P(GroupTables, LoseNoGroupAndAddNoneWhenAnAllocationIsRefused) {
  for (const char* signature : {"(int64?)", "(utf8?, list<int8>?)", "(dictionary<int8, utf8>?)"}) {
    SCOPED_TRACE(signature);
    uint64_t n_refused = 0;
    InjectFailures([&](const kst_context& failing) {
      std::mt19937_64 random(2);
      ModelledTable table(signature, GetParam(), failing);
      for (const size_t n : {5, 40, 150}) {
        const Columns rows = DrawRows(signature, n, n, random);
        if (ErrorFrom([&] { table.Assign(rows); }).code() == KST_OK) continue;
        ++n_refused;
        table.ExpectKeys();
        table.Assign(DrawRows(signature, 9, 200, random));  // other rows get the next numbers
        table.Assign(rows);
      }
      table.ExpectKeys();
    });
    EXPECT_GT(n_refused, 5);
  }
}

INSTANTIATE_TEST_SUITE_P(Api, GroupTables, EachPlugin(), NameOfPlugin);

TEST(GroupTablesOfAPluginsType, FollowItsEqualityAndKeepTheFirstSpelling) {
  std::mt19937_64 random(3);
  for (const std::string& type : {kAngle + "?", "dictionary<int8, " + kAngle + ">?"}) {
    SCOPED_TRACE(type);
    const std::string signature = "(" + type + ", utf8)";
    GroupTable table(AngleRegistry(), {}, TypeOf(signature));
    Numbers groups(4);
    const auto assign = [&](const kst_batch& keys) { table.Assign({}, keys, groups); };
    Lend(signature, {{370, 10, kNull, 10}, {"a", "a", "a", "b"}}, random, assign);
    EXPECT_EQ(groups, (Numbers{0, 0, 1, 2}));
    Lend(signature, {{-350, kNull, 11, 730}, {"b", "a", "a", "a"}}, random, assign);
    EXPECT_EQ(groups, (Numbers{2, 1, 3, 0}));
    EXPECT_EQ(Read(table.Keys({})), (Columns{{370, kNull, 10, 11}, {"a", "a", "b", "a"}}));
  }
}

TEST(GroupTablesOfAPluginsType, NeedThePluginOrTheHostsConsent) {
  const Registry without;
  const kst_type& signature = TypeOf("(" + kAngle + ")");
  ExpectError(KST_UNSUPPORTED, "\"test.angle\" is a key only through a plugin",
              [&] { GroupTable(without, {}, signature); });
  GroupTable table(without, {}, signature, {.options = {{"extensions", "storage"}}});
  Numbers groups(3);
  table.Assign({}, OwnedBatch(signature, {{370, 10, 370}}).batch(), groups);
  EXPECT_EQ(groups, (Numbers{0, 1, 0}));
  EXPECT_EQ(FormatType(table.Keys({}).signature()), FormatType(signature));
}

TEST(GroupTableArguments, AreCheckedAndLeaveTheTableAsItWas) {
  const Registry& registry = AngleRegistry();
  ExpectError(KST_INVALID, "signature", [&] { GroupTable(registry, {}, TypeOf("int8")); });
  EXPECT_NE(ErrorFrom([&] { GroupTable(registry, {}, TypeOf("()")); }).code(), KST_OK);
  ExpectError(KST_UNSUPPORTED, "map",
              [&] { GroupTable(registry, {}, TypeOf("(map<utf8, int8>)")); });

  ModelledTable modelled("(int32)", "");
  modelled.Assign({{5, 6}});
  GroupTable& table = modelled.table();
  const OwnedBatch keys(TypeOf("(int32)"), {{1, 2, 3}});
  Numbers groups(8);
  const auto assign = [&](const kst_batch& batch) { table.Assign({}, batch, groups); };
  ExpectError(KST_INVALID, "`groups`", [&] { table.Assign({}, keys.batch(), {groups.data(), 2}); });
  ExpectError(KST_INVALID, "rows", [&] { assign(BatchOf(keys.columns, 4)); });
  ExpectError(KST_INVALID, "column", [&] { assign(BatchOf({}, 3)); });
  ExpectError(KST_INVALID, "null",
              [&] { assign(OwnedBatch(TypeOf("(int32?)"), {{1, kNull}}).batch()); });
  const kst_batch batch = keys.batch();
  ExpectError(KST_INVALID, "`groups`",
              [&] { CallOrThrow(kst_group_table_assign, table.get(), nullptr, &batch, nullptr); });
  ExpectError(KST_INVALID, "keys is NULL", [&] {
    CallOrThrow(kst_group_table_assign, table.get(), nullptr, nullptr, groups.data());
  });
  ExpectError(KST_INVALID, "`table`", [&] {
    CallOrThrow(kst_group_table_assign, nullptr, nullptr, &batch, groups.data());
  });
  modelled.ExpectKeys();
  EXPECT_EQ(kst_group_table_size(nullptr) + kst_group_table_bytes(nullptr), 0);
  EXPECT_EQ(kst_group_table_kernel(nullptr), nullptr);
  kst_group_table_free(nullptr);
}

}  // namespace
}  // namespace keyseat::test::api
