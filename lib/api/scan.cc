#include "keyseat/host/scan.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "lib/api/arguments.h"
#include "lib/api/entry.h"
#include "lib/api/scan_handle.h"
#include "lib/api/table_call.h"
#include "lib/arrow/import.h"
#include "lib/ops/common_signature.h"
#include "lib/types/text.h"

namespace keyseat::lib {
namespace {

template <class Stream>
kst_code ScanArrowStream(const kst_registry* registry, const kst_context* given, Stream* stream,
                         uint32_t flags, kst_scan** scan, kst_error* error) {
  return Entry(error, {{stream, "stream"}}, [&] {
    Owned owned(stream);
    Require(registry, "registry");
    Require(scan, "scan");
    const kst_context context = registry->shared->Context(given);
    *scan = new kst_scan(registry->shared, context,
                         NewArrowSource(context, OpenStream(context, std::move(owned), flags)));
  });
}

std::optional<Table> PullTable(const kst_context& context, const TypePtr& signature,
                               kst_table_source next, void* state) {
  kst_table* given = nullptr;
  CallOrThrow(next, state, &context, &given);
  const std::unique_ptr<kst_table> owned(given);
  if (given == nullptr) return std::nullopt;
  CheckDevice(given->table, context);
  if (!FitsSignature(*given->table.signature, signature)) {
    throw Invalid("the source gave a table of ", FormatSignature(*given->table.signature), ", not ",
                  FormatSignature(*signature));
  }
  return Table{signature, std::move(given->table.batches), context.device};
}

// Adds the step that make() returns.
template <class Make>
kst_code AddStep(kst_scan* scan, kst_error* error, const Make& make) {
  return Entry(error, {{scan, "scan"}}, [&] {
    scan->scan.CheckTakesSteps();
    scan->scan.Add(make());
  });
}

}  // namespace
}  // namespace keyseat::lib

using namespace keyseat::lib;  // NOLINT(google-build-using-namespace)

kst_code kst_scan_from_table(const kst_registry* registry, const kst_context* context,
                             const kst_table* table, kst_scan** scan, kst_error* error) {
  return Entry(error, {{registry, "registry"}, {table, "table"}, {scan, "scan"}}, [&] {
    const kst_context resolved = registry->shared->Context(context);
    *scan = new kst_scan(registry->shared, resolved,
                         NewTableSource(resolved, table->table, table->has_own_text));
  });
}

kst_code kst_scan_from_stream(const kst_registry* registry, const kst_context* context,
                              ArrowArrayStream* stream, uint32_t flags, kst_scan** scan,
                              kst_error* error) {
  return ScanArrowStream(registry, context, stream, flags, scan, error);
}

kst_code kst_scan_from_device_stream(const kst_registry* registry, const kst_context* context,
                                     ArrowDeviceArrayStream* stream, uint32_t flags,
                                     kst_scan** scan, kst_error* error) {
  return ScanArrowStream(registry, context, stream, flags, scan, error);
}

kst_code kst_scan_from_callback(const kst_registry* registry, const kst_context* context,
                                const kst_type* signature, kst_table_source next, void* state,
                                kst_scan** scan, kst_error* error) {
  const Required source = {reinterpret_cast<const void*>(next), "next"};
  return Entry(
      error, {{registry, "registry"}, {signature, "signature"}, source, {scan, "scan"}}, [&] {
        const kst_context resolved = registry->shared->Context(context);
        const TypePtr columns = CopySignature(signature, "`signature`");
        // Not in one initialiser, whose parts GCC 12 destroys twice if a later one throws.
        StreamedTable stream;
        stream.no_rows = {columns, {}, resolved.device};
        stream.next = [=](const kst_context& call) {
          return PullTable(call, columns, next, state);
        };
        *scan =
            new kst_scan(registry->shared, resolved, NewArrowSource(resolved, std::move(stream)));
      });
}

kst_code kst_scan_filter(kst_scan* scan, const kst_expr* condition, const kst_choice* choice,
                         kst_error* error) {
  return AddStep(scan, error, [&] {
    Require(condition, "condition");
    return NewFilterStep(*scan->registry, scan->device, scan->scan.signature(), condition->node,
                         Choice::From(choice));
  });
}

kst_code kst_scan_project(kst_scan* scan, const char* const* names, const kst_expr* const* exprs,
                          uint64_t n_columns, const kst_choice* choice, kst_error* error) {
  return AddStep(scan, error, [&] {
    return NewProjectStep(*scan->registry, scan->device, scan->scan.signature(),
                          NamedExprs(names, exprs, n_columns), Choice::From(choice));
  });
}

kst_code kst_scan_join(kst_scan* scan, const kst_join_inputs* inputs,
                       const kst_join_options* options, kst_error* error) {
  return AddStep(scan, error, [&] {
    Require(inputs, "inputs");
    kst_join_inputs sides = ReadSized(inputs, "kst_join_inputs");
    const bool builds_left = sides.left != nullptr;
    if (builds_left == (sides.right != nullptr)) {
      throw Invalid("a scan's join needs one table, and NULL for the side that the scan is");
    }
    const kst_table streamed = {{scan->scan.signature(), {}, scan->device}};
    (builds_left ? sides.right : sides.left) = &streamed;
    kst_join_options raw = ReadSized(options, "kst_join_options");
    const kst_build_side side = builds_left ? KST_BUILD_LEFT : KST_BUILD_RIGHT;
    if (raw.build_side != KST_BUILD_DEFAULT && raw.build_side != side) {
      throw Invalid("a scan's join builds the side that is a table");
    }
    if (raw.filter != nullptr) {
      throw Invalid("a scan's join takes `where` or `predicate`, and not a `filter`");
    }
    raw.build_side = side;
    const kst_context context = scan->created.Context();
    return NewJoinStep(*scan->registry, context, TableJoin::From(&sides, &raw));
  });
}

kst_code kst_scan_partition(kst_scan* scan, const char* const* keys, uint64_t n_keys,
                            const kst_partition_rule* rule, uint32_t part, const kst_choice* choice,
                            kst_error* error) {
  return AddStep(scan, error, [&] {
    Require(rule, "rule");
    const kst_partition_rule given = ReadSized(rule, "kst_partition_rule");
    Choice chosen = Choice::From(choice);
    if (given.algorithm != nullptr) chosen = chosen.With("algorithm", given.algorithm);
    return NewPartitionStep(*scan->registry, scan->device, scan->scan.signature(),
                            NamesOf(keys, n_keys, "keys"), {part, given.n_parts, given.level},
                            std::move(chosen));
  });
}

const kst_type* kst_scan_signature(const kst_scan* scan) {
  return scan == nullptr ? nullptr : scan->scan.signature().get();
}

kst_code kst_scan_explain(const kst_scan* scan, char** text, kst_error* error) {
  return Entry(error, {{scan, "scan"}, {text, "text"}},
               [&] { *text = ToHostText(scan->scan.Explain()); });
}

kst_code kst_scan_next(kst_scan* scan, const kst_context* context, kst_table** batch,
                       kst_error* error) {
  return TakeRows(scan, context, {batch, "batch"}, error, [&](const kst_context& resolved) {
    std::optional<ScanRows> rows = RunToEnd(resolved, [&] { return scan->scan.Next(resolved); });
    *batch = nullptr;
    if (rows) Deliver(scan->registry, resolved, *std::move(rows), batch);
  });
}

double kst_scan_progress(const kst_scan* scan) {
  return scan == nullptr ? 0 : scan->scan.Progress();
}

kst_code kst_scan_read(kst_scan* scan, const kst_context* context, kst_table** table,
                       kst_error* error) {
  return TakeRows(scan, context, {table, "table"}, error, [&](const kst_context& resolved) {
    DeliverTable(scan->registry, resolved, table, [&] { return scan->scan.Read(resolved); });
  });
}

kst_code kst_scan_count(kst_scan* scan, const kst_context* context, uint64_t* count,
                        kst_error* error) {
  return TakeRows(scan, context, {count, "count"}, error, [&](const kst_context& resolved) {
    *count = RunToEnd(resolved, [&] { return scan->scan.Count(resolved); });
  });
}

kst_code kst_scan_drain(kst_scan* scan, const kst_context* context, kst_batch_sink sink,
                        void* state, kst_error* error) {
  const Required given = {reinterpret_cast<const void*>(sink), "sink"};
  return TakeRows(scan, context, given, error, [&](const kst_context& resolved) {
    RunToEnd(resolved, [&] {
      scan->scan.Drain(resolved, [&](const kst_context& task, ScanRows rows) {
        keyseat::WaitForDevice(task);
        kst_table* batch = nullptr;
        Deliver(scan->registry, task, std::move(rows), &batch);
        keyseat::CallOrThrow(sink, state, &task, batch);
      });
    });
  });
}

kst_code kst_scan_restart(kst_scan* scan, kst_scan* source, kst_error* error) {
  const std::unique_ptr<kst_scan> owned(source == scan ? nullptr : source);
  return Entry(error, {{scan, "scan"}, {source, "source"}}, [&] {
    if (source == scan) throw Invalid("a scan cannot be its own new source");
    CheckPlace(*scan, source->device, source->device_id, source->created.data().stream);
    scan->scan.Restart(source->scan);
    scan->failure = {};
  });
}

void kst_scan_free(kst_scan* scan) { delete scan; }
