// What every table-level entry point does around its driver.
#ifndef KEYSEAT_LIB_API_TABLE_CALL_H_
#define KEYSEAT_LIB_API_TABLE_CALL_H_

#include <algorithm>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "keyseat/abi/device.h"
#include "lib/api/entry.h"
#include "lib/arrow/table.h"
#include "lib/registry/registry.h"
#include "lib/runtime/context.h"
#include "lib/scan/scan.h"

namespace keyseat::lib {

// Returns body() once a GPU's stream has finished. It waits after a failure too, since the host
// may then free the inputs.
template <class Body>
auto RunToEnd(const kst_context& context, const Body& body) {
  if (OnCpu(context)) return body();
  const auto wait = DeviceFunctions(context).wait;
  const auto run = [&] {
    try {
      return body();
    } catch (...) {
      WaitQuietly(context);
      throw;
    }
  };
  if constexpr (std::is_void_v<decltype(body())>) {
    run();
    CallOrThrow(wait, &context, nullptr);
  } else {
    auto result = run();
    CallOrThrow(wait, &context, nullptr);
    return result;
  }
}

// Records which GPU holds a table that is about to go to the host.
inline Table Stamped(Table table, const kst_context& context) {
  if (table.device != KST_DEVICE_CPU) {
    table.device_id = context.device_id;
    table.device_functions = context.device_functions;
  }
  return table;
}

// Each hands a driver's result to the host. A caller that knows better clears `shares_text`.
inline void Deliver(const std::shared_ptr<const Registry>& registry, const kst_context& context,
                    Table table, kst_table** out) {
  *out = new kst_table{Stamped(std::move(table), context), registry, true};
}

inline void Deliver(const std::shared_ptr<const Registry>& registry, const kst_context& context,
                    ScanRows rows, kst_table** out) {
  const bool shares_text =
      rows.has_own_text.empty() || std::ranges::count(rows.has_own_text, false) != 0;
  *out = new kst_table{Stamped(std::move(rows.table), context), registry, shares_text,
                       std::move(rows.has_own_text)};
}

// All of the tables, or none. Each holds only its own text.
inline void Deliver(const std::shared_ptr<const Registry>& registry, const kst_context& context,
                    std::vector<Table> tables, kst_table** out) {
  std::vector<std::unique_ptr<kst_table>> made(tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    made[i] =
        std::make_unique<kst_table>(kst_table{Stamped(std::move(tables[i]), context), registry});
  }
  for (std::unique_ptr<kst_table>& table : made) *out++ = table.release();
}

inline void Deliver(const std::shared_ptr<const Registry>& /*registry*/,
                    const kst_context& /*context*/, uint64_t count, uint64_t* out) {
  *out = count;
}

// For a result that has some of the input's rows, in order. A part of a batch lists all its
// buffers.
inline bool SharesText(const kst_table& input, const Table& result) {
  return input.shares_text || result.n_rows() != input.table.n_rows() ||
         result.batches.size() != input.table.batches.size();
}

// Hands the host what make() returns.
template <class Result, class Make>
void DeliverTable(const std::shared_ptr<const Registry>& registry, const kst_context& context,
                  Result* result, const Make& make) {
  Require(result, "result");
  Deliver(registry, context, RunToEnd(context, make), result);
}

inline kst_context KernelContext(const kst_registry* registry, const kst_context* given) {
  Require(registry, "registry");
  return ForKernels(registry->shared->Context(given));
}

// Hands the host what driver(registry, context, arguments...) returns.
template <class Result, class Driver, class... Arguments>
void RunDriver(const kst_registry* registry, const kst_context* given, Result* result,
               Driver driver, const Arguments&... arguments) {
  const kst_context context = KernelContext(registry, given);
  DeliverTable(registry->shared, context, result,
               [&] { return driver(*registry->shared, context, arguments...); });
}

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_API_TABLE_CALL_H_
