// TPC-H query 3, from Parquet files to its answer: the ten unshipped orders with the most revenue.
// Its argument is a folder of TPC-H tables, with the types that tpchgen-cli gives them.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "keyseat/keyseat.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw keyseat::Error(KST_INVALID, "name the folder of TPC-H's Parquet files");
  const keyseat::Registry registry;
  const keyseat::Context context(registry, {.threads = 0});
  const auto scan = [&](const std::string& table, const std::string& where) {
    const std::string path = std::string(argv[1]) + "/" + table + ".parquet";
    return keyseat::Scan(keyseat::ParquetFile::Open(registry, context, path), context,
                         {.where = where});
  };

  keyseat::Scan customers = scan("customer", "c_mktsegment = 'BUILDING'");
  customers.Project({"c_custkey"}, {keyseat::Expr::Parse("c_custkey")});
  keyseat::Scan orders = scan("orders", "o_orderdate < date '1995-03-15'");
  orders.Join(
      customers.Read(context), {{"o_custkey"}, {"c_custkey"}},
      {.kind = KST_JOIN_SEMI, .columns = {{"o_orderkey", "o_orderdate", "o_shippriority"}}});
  keyseat::Scan items = scan("lineitem", "l_shipdate > date '1995-03-15'");
  items.Join(orders.Read(context), {{"l_orderkey"}, {"o_orderkey"}});
  const keyseat::Table revenues =
      keyseat::GroupBy(context, items, {"l_orderkey", "o_orderdate", "o_shippriority"},
                       {{"revenue", "sum(l_extendedprice * (1 - l_discount))"}});
  const keyseat::Table top = keyseat::TopK(registry, context, revenues, {"revenue", "o_orderdate"},
                                           10, {.descending = {true, false}});

  for (const kst_batch& batch : top.Batches()) {
    for (uint32_t row = 0; row < batch.n_rows; ++row) {
      const auto cell = [&]<class T>(size_t column, T /*type*/) {
        return keyseat::Load<T>(batch.columns[column].values,
                                keyseat::PositionOf(batch.columns[column], row));
      };
      const std::chrono::year_month_day date(
          std::chrono::sys_days(std::chrono::days(cell(1, int32_t{}))));
      std::printf("%lld %d-%02u-%02u %d %.4f\n", static_cast<long long>(cell(0, int64_t{})),
                  int{date.year()}, unsigned{date.month()}, unsigned{date.day()},
                  cell(2, int32_t{}), static_cast<double>(cell(3, keyseat::Int128{})) / 1e4);
    }
  }
  return EXIT_SUCCESS;
} catch (const keyseat::Error& error) {
  std::fprintf(stderr, "%s: %s\n", kst_code_name(error.code()), error.what());
  return EXIT_FAILURE;
}
