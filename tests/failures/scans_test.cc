// Scans with steps, from each source to each sink.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "tests/failures/data.h"

namespace keyseat::test {
namespace {

Owned<kst_expr> Parsed(const char* text) {
  return Own(internal::ResultOf<kst_expr*>(kst_expr_parse, text));
}

void AddJoin(Trial& t, kst_scan* scan, const kst_table* right, kst_join_kind kind,
             const char* where = nullptr) {
  const char* key = "k";
  const kst_join_inputs inputs = {sizeof inputs, nullptr, right, &key, &key, 1};
  auto options = Sized<kst_join_options>();
  options.kind = kind;
  options.where = where;
  options.choice = t.choice();
  t.Call<kst_scan_join>(scan, &inputs, &options);
}

// A failure ends a scan, so it is restarted on a new source until read() succeeds.
void RestartUntil(Trial& t, kst_scan* scan, const std::function<Owned<kst_scan>()>& new_source,
                  const std::function<bool()>& read) {
  do {
    while (!t.Attempt<kst_scan_restart>(scan, new_source().release())) {
    }
  } while (!read());
}

void NoteAllRows(Trial& t, kst_scan* scan, const std::function<Owned<kst_scan>()>& new_source) {
  kst_table* table = nullptr;
  RestartUntil(t, scan, new_source,
               [&] { return t.Attempt<kst_scan_read>(scan, t.context(), &table); });
  NoteTable(t, Own(table).get(), RowOrder::kAny);
}

TEST(Scan, RunsAChainOfStepsIntoEachSink) {
  const TableHandle left = DrawTable("(k: int8?, v: int8?, t: utf8_view?)", 1);
  const TableHandle right = DrawTable("(k: int8?, w: int8?)", 2);
  const auto condition = Parsed("w is null or v < w");
  const std::array exprs = {Parsed("t"), Parsed("v + 1000")};
  const std::array<const kst_expr*, 2> nodes = {exprs[0].get(), exprs[1].get()};
  const std::array names = {"t", "sum"};
  for (const std::string sink : {"read", "count", "drain", "next"}) {
    SCOPED_TRACE(sink);
    SweepBriefly(
        [&](Trial& t) {
          const auto new_source = [&] {
            return t.Make<kst_scan_from_table>(BundledRegistry(), t.context(), left.get());
          };
          const auto owned = new_source();
          kst_scan* scan = owned.get();
          AddJoin(t, scan, right.get(), KST_JOIN_RIGHT, "v <> w");
          t.Call<kst_scan_filter>(scan, condition.get(), t.choice());
          t.Call<kst_scan_project>(scan, names.data(), nodes.data(), 2, t.choice());
          t.Make<kst_scan_explain>(scan);
          if (sink == "read") return NoteAllRows(t, scan, new_source);

          std::atomic<uint64_t> n_rows = 0;
          const kst_batch_sink add = [](void* total, const kst_context*, kst_table* batch,
                                        kst_error*) -> kst_code {
            *static_cast<std::atomic<uint64_t>*>(total) += kst_table_row_count(batch);
            kst_table_free(batch);
            return KST_OK;
          };
          // One call to the trial, since the rows before a failure come out first.
          const auto pull_all = [&](kst_error* error) {
            for (;;) {
              kst_table* batch = nullptr;
              const kst_code code = kst_scan_next(scan, t.context(), &batch, error);
              if (batch == nullptr) return code;
              add(&n_rows, nullptr, batch, nullptr);
            }
          };
          uint64_t count = 0;
          RestartUntil(t, scan, new_source, [&] {
            n_rows = 0;
            if (sink == "count") return t.Attempt<kst_scan_count>(scan, t.context(), &count);
            if (sink == "drain") return t.Attempt<kst_scan_drain>(scan, t.context(), add, &n_rows);
            return t.Run(nullptr, KST_OK, pull_all);
          });
          t.Note(count + n_rows);
        },
        {sink == "count" ? kReference : kTunedThreads});
  }
}

TEST(Scan, KeepsAPartitionOfACallbacksTables) {
  const TableHandle table = DrawTable("(k: int8?, t: utf8_view?)", 1);
  const kst_table_source next = [](void* state, const kst_context*, kst_table** rows,
                                   kst_error* error) -> kst_code {
    const kst_table* unread = std::exchange(*static_cast<const kst_table**>(state), nullptr);
    return unread == nullptr ? KST_OK : kst_table_slice(unread, 0, UINT64_MAX, rows, error);
  };
  SweepBriefly(
      [&](Trial& t) {
        const kst_table* unread = nullptr;
        const auto new_source = [&] {
          unread = table.get();
          return t.Make<kst_scan_from_callback>(BundledRegistry(), t.context(),
                                                kst_table_signature(table.get()), next, &unread);
        };
        const auto scan = new_source();
        const char* key = "k";
        const kst_partition_rule rule = {sizeof rule, 2, 0, nullptr};
        t.Call<kst_scan_partition>(scan.get(), &key, 1, &rule, 1, t.choice());
        NoteAllRows(t, scan.get(), new_source);
      },
      {kTunedThreads});
}

template <auto kExport, auto kScan, class Stream>
void SweepStream() {
  const TableHandle table = DrawTable("(k: dictionary<int8, utf8>?)", 1);
  Sweep(
      [&](Trial& t) {
        const auto new_source = [&] {
          kst_scan* scan = nullptr;
          Stream stream;
          do {
            CallOrThrow(kExport, table.get(), &stream);
          } while (!t.Attempt<kScan>(BundledRegistry(), t.context(), &stream, 0, &scan));
          return Own(scan);
        };
        NoteAllRows(t, new_source().get(), new_source);
      },
      {kTunedThreads});
}

TEST(Scan, ReadsArrowStreams) {
  SweepStream<kst_table_export_stream, kst_scan_from_stream, ArrowArrayStream>();
  SweepStream<kst_table_export_device_stream, kst_scan_from_device_stream,
              ArrowDeviceArrayStream>();
}

TEST(Scan, HandsAJoinsKeysToParquet) {
  const char* path = KEYSEAT_PARQUET_FILES "/dataset";
  const TableHandle right = MakeTable("(k: int32)", {{3, 4}});
  const auto condition = Parsed("k > 0");
  SweepBriefly(
      [&](Trial& t) {
        const auto file = t.Make<kst_parquet_open_paths>(BundledRegistry(), t.context(), &path, 1);
        const auto new_source = [&] {
          return t.Make<kst_scan_create>(file.get(), t.context(), nullptr);
        };
        const auto scan = new_source();
        t.Call<kst_scan_filter>(scan.get(), condition.get(), nullptr);
        AddJoin(t, scan.get(), right.get(), KST_JOIN_INNER);
        NoteAllRows(t, scan.get(), new_source);
      },
      {kTuned});
}

}  // namespace
}  // namespace keyseat::test
