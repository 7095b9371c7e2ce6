#include "tests/threads/workload.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

#include "tests/parquet/writer.h"
#include "tests/support/harness.h"

namespace keyseat::test {
namespace {

enum class Order { kCounts, kIsUnspecified };

uint64_t DigestOf(const Registry& registry, const Table& table, Order order) {
  const Table hashes = HashRows(registry, {}, table);
  uint64_t digest = table.row_count();
  for (const kst_batch& batch : hashes.Batches()) {
    const kst_column& column = batch.columns[0];
    for (uint32_t i = 0; i < batch.n_rows; ++i) {
      if (order == Order::kCounts) digest *= 31;
      digest += static_cast<const uint64_t*>(column.values)[column.offset + i];
    }
  }
  return digest;
}

Table TableOf(const std::string& signature, const std::vector<Values>& columns) {
  return Table(MakeTable(signature, columns, 50'000).release());
}

Table Shuffled(uint32_t n_rows) {
  Values rows;
  for (uint32_t i = 0; i < n_rows; ++i) rows.emplace_back(i);
  std::ranges::shuffle(rows, std::mt19937_64(1));
  return TableOf("(row: uint32)", {rows});
}

Table RandomTable(const std::string& signature, uint32_t n_rows) {
  std::mt19937_64 random(2);
  std::vector<Values> columns;
  for (const kst_type* type : Children(TypeOf(signature))) {
    columns.push_back(RandomValues(*type, n_rows, random, Nulls::kFew, 5'000));
  }
  return TableOf(signature, columns);
}

Table Sorted(const Registry& registry, const Table& keys) {
  return TakeRows(registry, {}, keys, SortIndices(registry, {}, keys));
}

// body(registry, context, workload) returns a table.
template <class Body>
Operation Making(const std::string& name, const Body& body, Order order = Order::kCounts) {
  return {name, [body, order](const Workload& in, ContextRef context) {
            return DigestOf(*in.registry, body(*in.registry, context, in), order);
          }};
}

Operation Sorting(const std::string& name, const std::vector<std::string>& by) {
  return Making(name, [by](auto& registry, auto context, auto& in) {
    return SortIndices(registry, context, in.table.Select(by));
  });
}

// A few rows with all of them, which are built so that the build takes several tasks.
Operation Joining(const std::string& name, const std::vector<std::string>& on,
                  const JoinOptions& options) {
  const auto join = [on, options](auto& registry, auto context, auto& in) {
    const Table few = SliceRows(in.table, 0, 1'000);
    return options.build_side == KST_BUILD_RIGHT
               ? JoinIndices(registry, context, few, in.table, {on, on}, options)
               : JoinTables(registry, context, in.table, few, {on, on}, options);
  };
  return Making(name, join, Order::kIsUnspecified);
}

uint64_t Partition(const Workload& in, ContextRef context) {
  uint64_t digest = 0;
  for (const Table& part :
       PartitionTable(*in.registry, context, in.table, in.table.Select({"number"}), {5})) {
    digest = (digest * 31) + Digest(*in.registry, part);
  }
  return digest;
}

uint64_t CountNulls(const Workload& in, ContextRef context) {
  const std::vector<uint64_t> counts = NullCounts(*in.registry, context, in.table);
  return std::reduce(counts.begin(), counts.end());
}

uint64_t CountPairs(const Workload& in, ContextRef context) {
  return JoinCount(*in.registry, context, in.shuffled, in.shuffled, {{"row"}, {"row"}});
}

uint64_t ScanFile(const Workload& in, ContextRef context) {
  Scan scan(in.file, context);
  uint64_t digest = 0;
  while (const auto batch = scan.Next(context)) {
    digest += DigestOf(*in.registry, *batch, Order::kIsUnspecified);
  }
  return digest;
}

// Few of the file's rows match, so the first join's keys filter it.
Scan JoinedFile(const Workload& in, ContextRef context) {
  const Table squares = ProjectColumns(*in.registry, {}, SliceRows(in.shuffled, 0, 5'000),
                                       {"number"}, {Expr::Parse("4 * cast(row as bigint) * row")});
  Scan scan(in.file, context);
  scan.Join(squares, {{"number"}, {"number"}}, {.kind = KST_JOIN_RIGHT})
      .Filter(Expr::Parse("number not between 100 and 10000"))
      .Join(SliceRows(in.table, 0, 100), {{"number"}, {"number"}}, {.kind = KST_JOIN_FULL});
  return scan;
}

uint64_t PullJoins(const Workload& in, ContextRef context) {
  Scan scan = JoinedFile(in, context);
  uint64_t digest = 0;
  while (const auto batch = scan.Next(context)) {
    digest += DigestOf(*in.registry, *batch, Order::kIsUnspecified);
  }
  return digest;
}

uint64_t DrainJoins(const Workload& in, ContextRef context) {
  std::atomic<uint64_t> digest = 0;
  JoinedFile(in, context).Drain(context, [&](const kst_context& /*task*/, const Table& batch) {
    digest += DigestOf(*in.registry, batch, Order::kIsUnspecified);
  });
  return digest;
}

Operation Grouping(const std::string& name, const std::vector<std::string>& by) {
  const auto group = [by](auto& registry, auto context, auto& in) {
    return GroupBy(registry, context, in.table, by,
                   {{"rows", "count(*)"},
                    {"sum", "sum(number % 1000)"},
                    {"last", "max(text)"},
                    {"texts", "count(distinct text)"}});
  };
  return Making(name, group, Order::kIsUnspecified);
}

Table GroupFile(const Registry& /*registry*/, ContextRef context, const Workload& in) {
  Scan scan(in.file, context);
  return GroupBy(context, scan, {"text"}, {{"sum", "sum(number)"}});
}

// Three rows for each of the table's, so that the groups are too many for the threads' own tables.
Table DistinctOfMany(const Registry& registry, ContextRef context, const Workload& in) {
  const auto shifted = [&](const std::string& row) {
    return ProjectColumns(registry, {}, in.shuffled, {"row"},
                          {Expr::Parse("3 * cast(row as bigint) + " + row)});
  };
  const std::array parts = {shifted("0"), shifted("1"), shifted("2")};
  return Distinct(registry, context,
                  ConcatenateTables(registry, {}, {&parts[0], &parts[1], &parts[2]}));
}

Table TopOfFile(const Registry& /*registry*/, ContextRef context, const Workload& in) {
  Scan scan(in.file, context);
  return TopK(context, scan, {"text"}, 3'000);
}

Table Reimport(const Registry& /*registry*/, ContextRef context, const Workload& in) {
  ArrowArrayStream stream;
  in.table.Export(&stream);
  return Table::Import(context, &stream);
}

}  // namespace

ParquetFile SampleFile(const Registry& registry, uint32_t n_rows) {
  constexpr size_t kGroups = 8;
  const Numbers present(n_rows / kGroups, 1);
  std::string numbers;
  std::string texts;
  for (int64_t i = 0; i < std::ssize(present); ++i) {
    numbers += Raw(i * i);
    texts += WithLength("a text of row " + std::to_string(i));
  }
  const FileSpec spec = {{{"number", kInt64, {DataPage(present, kPlain, numbers)}},
                          {"text", kByteArray, {DataPage(present, kPlain, texts)}}},
                         std::vector<int64_t>(kGroups, std::ssize(present))};
  std::string path = std::filesystem::temp_directory_path() / "keyseat_XXXXXX";
  close(mkstemp(path.data()));
  std::ofstream(path, std::ios::binary) << spec.Bytes();
  ParquetFile file = ParquetFile::Open(registry, {}, path);
  std::filesystem::remove(path);
  return file;
}

Table SampleTable(uint32_t n_rows) {
  return RandomTable("(number: int64?, text: utf8?, pair: struct<a: int8?, b: float32>?)", n_rows);
}

Workload::Workload(const Registry& shared, uint32_t n_rows)
    : registry(&shared),
      table(SampleTable(n_rows)),
      sorted(Sorted(shared, table.Select({"number"}))),
      shuffled(Shuffled(n_rows)),
      mask(RandomTable("(keep: bool?)", n_rows)),
      file(SampleFile(shared, n_rows)) {}

uint64_t Digest(const Registry& registry, const Table& table) {
  return DigestOf(registry, table, Order::kCounts);
}

std::vector<Operation> Operations() {
  return {
      Making("import", Reimport),
      Making("hash", [](auto& r, auto c, auto& in) { return HashRows(r, c, in.table); }),
      Making("equal",
             [](auto& r, auto c, auto& in) { return EqualRows(r, c, in.table, in.table); }),
      Making("take",
             [](auto& r, auto c, auto& in) { return TakeRows(r, c, in.table, in.shuffled); }),
      Making("filter",
             [](auto& r, auto c, auto& in) { return FilterRows(r, c, in.table, in.mask); }),
      Making("scatter",
             [](auto& r, auto c, auto& in) {
               return ScatterRows(r, c, in.table, in.shuffled, in.table);
             }),
      Making("concatenate",
             [](auto& r, auto c, auto& in) {
               return ConcatenateTables(r, c, {&in.table, &in.table});
             }),
      Making("detach",
             [](auto& r, auto c, auto& in) { return Detach(r, c, SliceRows(in.table, 3)); }),
      Making("search",
             [](auto& r, auto c, auto& in) {
               return SearchSorted(r, c, in.sorted, in.table.Select({"number"}));
             }),
      Making("partition_numbers",
             [](auto& r, auto c, auto& in) { return PartitionNumbers(r, c, in.table, {7}); }),
      Making("read_parquet", [](auto&, auto c, auto& in) { return in.file.Read(c); }),
      {"scan_parquet", ScanFile},
      {"scan_pull_joins", PullJoins},
      {"scan_drain_joins", DrainJoins},
      {"partition", Partition},
      {"null_count", CountNulls},
      {"join_count", CountPairs},
      Sorting("sort_numbers", {"number"}),
      Sorting("sort_composed", {"text", "pair"}),
      Joining("join_numbers", {"number"}, {.kind = KST_JOIN_FULL, .build_side = KST_BUILD_RIGHT}),
      Joining("join_composed", {"text", "number"}, {.build_side = KST_BUILD_RIGHT}),
      Joining("join_where", {"text"},
              {.kind = KST_JOIN_RIGHT, .where = "left.number > right.number"}),
      Joining("join_mark", {"number"}, {.kind = KST_JOIN_MARK}),
      Grouping("group_numbers", {"number"}),
      Grouping("group_without_keys", {}),
      Making("scan_group_by", GroupFile, Order::kIsUnspecified),
      Making("distinct_shared", DistinctOfMany, Order::kIsUnspecified),
      Making("scan_top_k", TopOfFile),
  };
}

}  // namespace keyseat::test
