#include <cstdint>
#include <string_view>
#include <vector>

#include "keyseat/host/sort.h"
#include "lib/api/arguments.h"
#include "lib/api/entry.h"
#include "lib/api/scan_handle.h"
#include "lib/api/table_call.h"
#include "lib/ops/batch_check.h"
#include "lib/ops/call.h"
#include "lib/ops/drivers.h"

using namespace keyseat::lib;  // NOLINT(google-build-using-namespace)

namespace {

// Against the kernel's first signature.
BatchList CheckBatches(const kst_kernel& kernel, const kst_batch* const* given, uint32_t n_batches,
                       std::string_view what) {
  if (n_batches != 0 && given == nullptr) throw Invalid("`", what, "` is NULL");
  std::vector<kst_batch> batches(n_batches);
  for (uint32_t i = 0; i < n_batches; ++i) {
    batches[i] = CheckBatch(*kernel.signatures[0], given[i], what);
  }
  return BatchList(std::move(batches));
}

// `order` may be null.
Choice ChoiceForOrder(const kst_choice* choice, const kst_order* order, const Table& keys) {
  const Choice chosen = Choice::From(choice);
  const kst_order given = ReadSized(order, "kst_order");
  return chosen.WithFlags("descending", given.descending, keys.signature->n_children)
      .WithFlags("nulls_first", given.nulls_first, keys.signature->n_children);
}

}  // namespace

kst_code kst_batch_sort(const kst_kernel* kernel, const kst_context* context,
                        const kst_batch* const* keys, uint32_t n_batches, uint32_t* rows,
                        kst_error* error) {
  return Entry(error, {}, [&] {
    const kst_context resolved = CheckCall(kernel, KST_OP_SORT, context);
    const auto batches = CheckBatches(*kernel, keys, n_batches, "keys");
    SortBatches(*kernel, resolved, batches, rows);
  });
}

kst_code kst_batch_search_sorted(const kst_kernel* kernel, const kst_context* context,
                                 const kst_batch* const* sorted, uint32_t n_batches,
                                 const kst_batch* needles, kst_bound side, uint32_t* bounds,
                                 kst_error* error) {
  return Entry(error, {}, [&] {
    const kst_context resolved = CheckCall(kernel, KST_OP_BOUNDS, context);
    const auto batches = CheckBatches(*kernel, sorted, n_batches, "sorted");
    const kst_batch sought = CheckBatch(*kernel->signatures[1], needles, "needles");
    SearchBatches(*kernel, resolved, batches, sought, side, bounds);
  });
}

kst_code kst_table_sort_indices(const kst_registry* registry, const kst_context* context,
                                const kst_table* keys, const kst_order* order,
                                const kst_choice* choice, kst_table** result, kst_error* error) {
  return Entry(error, {{keys, "keys"}}, [&] {
    RunDriver(registry, context, result, SortIndices, keys->table,
              ChoiceForOrder(choice, order, keys->table));
  });
}

kst_code kst_table_top_k(const kst_registry* registry, const kst_context* context,
                         const kst_table* table, const char* const* by, uint64_t n_by, uint64_t k,
                         const kst_order* order, const kst_choice* choice, kst_table** result,
                         kst_error* error) {
  return Entry(error, {{table, "table"}}, [&] {
    const Table keys = ColumnsNamed(table->table, by, n_by);
    const Choice chosen = ChoiceForOrder(choice, order, keys).With("k", std::to_string(k));
    RunDriver(registry, context, result, CallOnTables, KST_OP_TOP_K, std::span(&keys, 1),
              table->table, chosen);
  });
}

kst_code kst_scan_top_k(kst_scan* scan, const kst_context* context, const char* const* by,
                        uint64_t n_by, uint64_t k, const kst_order* order, const kst_choice* choice,
                        kst_table** result, kst_error* error) {
  return TakeRows(scan, context, {result, "result"}, error, [&](const kst_context& resolved) {
    const Table input = {scan->scan.signature(), {}};
    std::vector<size_t> keys;
    for (const std::string& name : NamesOf(by, n_by, "by")) keys.push_back(input.Find(name));
    if (keys.empty()) keys = AllColumns(*input.signature);
    const Choice chosen = ChoiceForOrder(choice, order, input.Select(keys));
    DeliverTable(scan->registry, resolved, result, [&] {
      return TopKOfScan(*scan->registry, resolved, scan->scan, keys, k, chosen);
    });
  });
}

kst_code kst_table_search_sorted(const kst_registry* registry, const kst_context* context,
                                 const kst_table* sorted, const kst_table* needles, kst_bound side,
                                 const kst_order* order, const kst_choice* choice,
                                 kst_table** result, kst_error* error) {
  return Entry(error, {{sorted, "sorted"}, {needles, "needles"}}, [&] {
    RunDriver(registry, context, result, SearchSorted, sorted->table, needles->table, side,
              ChoiceForOrder(choice, order, sorted->table));
  });
}
