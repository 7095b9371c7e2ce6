// Scans with steps: what only C and C++ can ask of them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "keyseat/keyseat.hpp"
#include "tests/support/harness.h"

namespace keyseat {
namespace {

class CppScanTest : public ::testing::Test {
 protected:
  // "k" counts from `first` in steps of 1 / `repeats`, and `other` counts the rows.
  static Table Numbers(const std::string& other, int first, int n_rows, int repeats = 1) {
    std::vector<test::Values> columns(2);
    for (int row = 0; row < n_rows; ++row) {
      columns[0].emplace_back(first + (row / repeats));
      columns[1].emplace_back(row);
    }
    return Table(test::MakeTable("(k: int32, " + other + ": int32)", columns, 7).release());
  }

  // The same for the same rows in any order.
  std::vector<test::Values> Sorted(const Table& table) const {
    return test::ReadTable(TakeRows(registry_, {}, table, SortIndices(registry_, {}, table)).get());
  }

  static void ExpectInvalid(const std::string& message, const auto& body) {
    const Error error = test::ErrorFrom(body);
    EXPECT_EQ(error.code(), KST_INVALID);
    EXPECT_THAT(error.what(), ::testing::HasSubstr(message));
  }

  Registry registry_;
  kst_context threads_ = test::ThreadedContext();
  Table left_ = Numbers("a", 0, 60, 2);
  Table right_ = Numbers("b", 20, 45, 3);
  JoinKeys on_ = {{"k"}, {"k"}};
};

TEST_F(CppScanTest, IsEitherSideOfAnyJoinAndCanBeRestarted) {
  for (kst_join_kind kind = KST_JOIN_INNER; kind <= KST_JOIN_MARK; ++kind) {
    for (const auto& [side, where] :
         {std::pair(KST_BUILD_LEFT, ""), {KST_BUILD_LEFT, "a > b"}, {KST_BUILD_RIGHT, "a > b"}}) {
      SCOPED_TRACE(std::to_string(kind) + ", " + std::to_string(side) + ", " + where);
      const bool is_left = side == KST_BUILD_LEFT;
      const JoinOptions options = {.kind = kind, .where = where, .build_side = side};
      const Table& streamed = is_left ? right_ : left_;
      Scan scan(registry_, threads_, streamed);
      scan.Join(is_left ? left_ : right_, on_, options);
      EXPECT_EQ(scan.Count(threads_), JoinCount(registry_, {}, left_, right_, on_, options));

      // The first run's matches must not show in the second.
      const Table fewer = SliceRows(streamed, 10, 33);
      scan.Restart(Scan(registry_, threads_, fewer));
      const Table expected =
          JoinTables(registry_, {}, is_left ? left_ : fewer, is_left ? fewer : right_, on_,
                     {.kind = kind, .where = where});
      EXPECT_EQ(Sorted(scan.Read(threads_)), Sorted(expected));
      EXPECT_FALSE(scan.Next(threads_).has_value());
    }
  }
}

TEST_F(CppScanTest, KeepsItsBuildWhenRestarted) {
  const Profile profile;
  const Context context(registry_, {.profile = &profile});
  const auto n_join_rows = [&] {
    uint64_t n_rows = 0;
    for (const kst_profile_entry& entry : profile.Entries()) {
      if (std::string(entry.operation) == KST_OP_JOIN) n_rows += entry.rows;
    }
    return n_rows;
  };
  Scan scan(registry_, context, left_);
  scan.Join(right_, on_).Read(context);
  EXPECT_EQ(n_join_rows(), 60 + 45);
  scan.Restart(Scan(registry_, context, left_));
  scan.Read(context);
  EXPECT_EQ(n_join_rows(), 60 + 45 + 60);
}

TEST_F(CppScanTest, EachSinkTakesTheRowsThatAreLeft) {
  const auto start = [&](bool pulls_first, uint64_t& n_taken) {
    Scan scan(registry_, threads_, left_);
    scan.Join(right_, on_, {.kind = KST_JOIN_FULL});
    n_taken = pulls_first ? scan.Next(threads_).value().row_count() : 0;
    return scan;
  };
  const uint64_t n_rows = JoinCount(registry_, {}, left_, right_, on_, {.kind = KST_JOIN_FULL});
  for (const bool pulls_first : {false, true}) {
    uint64_t n_taken = 0;
    const uint64_t n_counted = start(pulls_first, n_taken).Count(threads_);
    EXPECT_EQ(n_taken + n_counted, n_rows);
    EXPECT_EQ(start(pulls_first, n_taken).Read(threads_).row_count(), n_counted);
    std::atomic<uint64_t> n_drained = 0;
    start(pulls_first, n_taken).Drain(threads_, [&](const kst_context&, const Table& batch) {
      n_drained += batch.row_count();
    });
    EXPECT_EQ(n_drained, n_counted);
  }
}

TEST_F(CppScanTest, EndsAtASinksFailure) {
  Scan scan(registry_, threads_, left_);
  const auto refuse = [](const kst_context&, const Table&) { throw Error(KST_INVALID, "no room"); };
  ExpectInvalid("no room", [&] { scan.Drain(threads_, refuse); });
  ExpectInvalid("no room", [&] { scan.Next(threads_); });
  scan.Restart(Scan(registry_, threads_, left_));
  EXPECT_EQ(scan.Count(threads_), 60);
}

TEST_F(CppScanTest, KeepsThePartitionThatATableWouldHave) {
  const std::vector<Table> parts =
      PartitionTable(registry_, {}, left_, left_.Select({"k"}), {3, 5});
  for (uint32_t part = 0; part < parts.size(); ++part) {
    Scan scan(registry_, threads_, left_);
    EXPECT_EQ(test::ReadTable(scan.Partition({"k"}, part, 3, 5).Read(threads_).get()),
              test::ReadTable(parts[part].get()));
  }
  ExpectInvalid("not number 3 of 3", [&] { Scan(registry_, {}, left_).Partition({"k"}, 3, 3); });
}

TEST_F(CppScanTest, TakesTablesFromACallback) {
  const kst_table_source next = [](void* state, const kst_context* context, kst_table** table,
                                   kst_error* error) {
    return kst_scan_next(static_cast<kst_scan*>(state), context, table, error);
  };
  const auto fed_by = [&](const Scan& source, const char* signature) {
    return Scan(internal::ResultOf<kst_scan*>(kst_scan_from_callback, registry_.get(), nullptr,
                                              Type::Parse(signature).get(), next, source.get()));
  };
  const Scan source(registry_, {}, left_);
  Scan scan = fed_by(source, "(k: int32?, a: int32)");
  EXPECT_EQ(Sorted(scan.Join(right_, on_).Read(threads_)),
            Sorted(JoinTables(registry_, {}, left_, right_, on_)));
  const Scan other(registry_, {}, left_);
  ExpectInvalid("gave a table of", [&] { fed_by(other, "(k: int64, a: int32)").Count({}); });
}

TEST_F(CppScanTest, RefusesMisuseAndStaysAsItWas) {
  Scan scan(registry_, {}, left_);
  const kst_pair_filter filter = {sizeof filter, nullptr, nullptr};
  ExpectInvalid("not a `filter`", [&] { scan.Join(right_, on_, {.filter = &filter}); });
  ExpectInvalid("missing", [&] { scan.Filter(Expr::Parse("missing > 0")); });
  ExpectInvalid("differ in name or type", [&] { scan.Restart(Scan(registry_, {}, right_)); });
  ExpectInvalid("has steps", [&] {
    Scan source(registry_, {}, left_);
    source.Filter(Expr::Parse("k > 0"));
    scan.Restart(std::move(source));
  });
  ExpectInvalid("needs one table", [&] {
    CallOrThrow(kst_scan_join, scan.get(),
                internal::CJoinInputs(left_.get(), right_.get(), on_).get(), nullptr);
  });
  EXPECT_EQ(scan.progress(), 0);
  EXPECT_EQ(scan.Next({}).value().row_count(), 7);
  EXPECT_DOUBLE_EQ(scan.progress(), 1.0 / 9);
  ExpectInvalid("has started", [&] { scan.Filter(Expr::Parse("k > 0")); });
  EXPECT_EQ(scan.Count({}), 53);
  EXPECT_EQ(scan.progress(), 1);
}

}  // namespace
}  // namespace keyseat
