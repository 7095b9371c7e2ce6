// The entry points of group_by and distinct.
#include "keyseat/host/group.h"

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "lib/api/arguments.h"
#include "lib/api/entry.h"
#include "lib/api/scan_handle.h"
#include "lib/api/table_call.h"
#include "lib/group/grouping.h"

struct kst_aggregate {
  explicit kst_aggregate(keyseat::lib::AggregateCall given) : call(std::move(given)) {
    for (const keyseat::lib::ExprPtr& node : call.arguments) arguments.push_back({node});
  }

  keyseat::lib::AggregateCall call;
  std::vector<kst_expr> arguments;
};

namespace keyseat::lib {
namespace {

GroupSpec ReadGroupOptions(const kst_group_options* given) {
  Require(given, "options");
  const kst_group_options options = ReadSized(given, "kst_group_options");
  GroupSpec spec = {NamesOf(options.by, options.n_by, "by")};
  if (options.n_aggregates != 0) Require(options.aggregates, "aggregates");
  for (std::string& name : NamesOf(options.names, options.n_aggregates, "names")) {
    const kst_aggregate* aggregate = options.aggregates[spec.aggregates.size()];
    if (aggregate == nullptr) throw Invalid("`aggregates[", spec.aggregates.size(), "]` is NULL");
    spec.aggregates.push_back({std::move(name), aggregate->call});
  }
  spec.output = options.partial != 0 ? Form::kPartial : Form::kValues;
  if (options.merges != nullptr) spec.merges = CopySignature(options.merges, "`merges`");
  spec.choice = Choice::From(options.choice);
  return spec;
}

GroupSpec DistinctOn(const char* const* on, uint64_t n_on, const kst_choice* choice) {
  return {.by = NamesOf(on, n_on, "on"), .keeps_rows = true, .choice = Choice::From(choice)};
}

template <class MakeSpec>
kst_code GroupRestOfScan(kst_scan* scan, const kst_context* context, kst_table** result,
                         kst_error* error, const MakeSpec& make_spec) {
  return TakeRows(scan, context, {result, "result"}, error, [&](const kst_context& resolved) {
    DeliverTable(scan->registry, resolved, result,
                 [&] { return GroupScan(*scan->registry, resolved, scan->scan, make_spec()); });
  });
}

}  // namespace
}  // namespace keyseat::lib

using namespace keyseat::lib;  // NOLINT(google-build-using-namespace)

kst_code kst_aggregate_parse(const char* text, kst_aggregate** aggregate, kst_error* error) {
  return Entry(error, {{text, "text"}, {aggregate, "aggregate"}},
               [&] { *aggregate = new kst_aggregate(ParseAggregate(text)); });
}

kst_code kst_aggregate_create(const char* function, const kst_expr* const* arguments,
                              uint64_t n_arguments, kst_aggregate** aggregate, kst_error* error) {
  return Entry(error, {{function, "function"}, {aggregate, "aggregate"}}, [&] {
    *aggregate = new kst_aggregate(
        {absl::AsciiStrToLower(function), NodesOf(arguments, n_arguments, "arguments")});
  });
}

const kst_expr* kst_aggregate_argument(const kst_aggregate* aggregate, uint64_t index) {
  if (aggregate == nullptr || index >= aggregate->arguments.size()) return nullptr;
  return &aggregate->arguments[index];
}

void kst_aggregate_free(kst_aggregate* aggregate) { delete aggregate; }

kst_code kst_table_group_by(const kst_registry* registry, const kst_context* context,
                            const kst_table* table, const kst_group_options* options,
                            kst_table** result, kst_error* error) {
  return Entry(error, {{table, "table"}}, [&] {
    RunDriver(registry, context, result, GroupRows, table->table, ReadGroupOptions(options));
  });
}

kst_code kst_scan_group_by(kst_scan* scan, const kst_context* context,
                           const kst_group_options* options, kst_table** result, kst_error* error) {
  return GroupRestOfScan(scan, context, result, error, [&] { return ReadGroupOptions(options); });
}

kst_code kst_table_distinct(const kst_registry* registry, const kst_context* context,
                            const kst_table* table, const char* const* on, uint64_t n_on,
                            const kst_choice* choice, kst_table** result, kst_error* error) {
  return Entry(error, {{table, "table"}}, [&] {
    RunDriver(registry, context, result, GroupRows, table->table, DistinctOn(on, n_on, choice));
  });
}

kst_code kst_scan_distinct(kst_scan* scan, const kst_context* context, const char* const* on,
                           uint64_t n_on, const kst_choice* choice, kst_table** result,
                           kst_error* error) {
  return GroupRestOfScan(scan, context, result, error,
                         [&] { return DistinctOn(on, n_on, choice); });
}
