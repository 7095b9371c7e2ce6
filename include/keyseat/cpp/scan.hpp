// Streams of batches: a source, then filters, projections and joins. See host/scan.h.
#ifndef KEYSEAT_CPP_SCAN_HPP_
#define KEYSEAT_CPP_SCAN_HPP_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "keyseat/cpp/context.hpp"
#include "keyseat/cpp/expr.hpp"
#include "keyseat/cpp/handle.hpp"
#include "keyseat/cpp/join.hpp"
#include "keyseat/cpp/parquet.hpp"
#include "keyseat/cpp/registry.hpp"
#include "keyseat/cpp/table.hpp"
#include "keyseat/host/scan.h"

namespace keyseat {

// For one thread at a time.
class Scan : public internal::Handle<kst_scan, kst_scan_free> {
 public:
  using Handle::Handle;
  Scan(const ParquetFile& file, ContextRef context, const ParquetOptions& options = {})
      : Scan(From(kst_scan_create, file.get(), context.get(),
                  internal::CParquetOptions(options).get())) {}
  Scan(const Registry& registry, ContextRef context, const Table& table)
      : Scan(From(kst_scan_from_table, registry.get(), context.get(), table.get())) {}
  // Each takes ownership of the stream.
  Scan(const Registry& registry, ContextRef context, ArrowArrayStream* stream, uint32_t flags = 0)
      : Scan(From(kst_scan_from_stream, registry.get(), context.get(), stream, flags)) {}
  Scan(const Registry& registry, ContextRef context, ArrowDeviceArrayStream* stream,
       uint32_t flags = 0)
      : Scan(From(kst_scan_from_device_stream, registry.get(), context.get(), stream, flags)) {}

  Scan& Filter(const Expr& condition, const KernelChoice& choice = {}) {
    CallOrThrow(kst_scan_filter, get(), condition.get(), internal::CChoice(choice).get());
    return *this;
  }

  // A column for each name, computed by the expression at the same position.
  Scan& Project(const std::vector<std::string>& names, const ExprList& exprs,
                const KernelChoice& choice = {}) {
    if (names.size() != exprs.size()) throw Error(KST_INVALID, "each expression needs one name");
    CallOrThrow(kst_scan_project, get(), internal::CStrings(names).data(), exprs.data(),
                exprs.size(), internal::CChoice(choice).get());
    return *this;
  }

  // The table is built. It is the right side, unless the options' `build_side` is the left.
  Scan& Join(const Table& built, const JoinKeys& on, const JoinOptions& options = {}) {
    const bool is_left = options.build_side == KST_BUILD_LEFT;
    const internal::CJoinInputs inputs(is_left ? built.get() : nullptr,
                                       is_left ? nullptr : built.get(), on);
    CallOrThrow(kst_scan_join, get(), inputs.get(),
                internal::CJoinOptions(options, on.left.size()).get());
    return *this;
  }

  // Keeps one of `n_parts` partitions of the rows, by keyseat1.
  Scan& Partition(const std::vector<std::string>& keys, uint32_t part, uint32_t n_parts,
                  uint32_t level = 0, const KernelChoice& choice = {}) {
    const kst_partition_rule rule = {sizeof rule, n_parts, level, nullptr};
    CallOrThrow(kst_scan_partition, get(), internal::CStrings(keys).data(), keys.size(), &rule,
                part, internal::CChoice(choice).get());
    return *this;
  }

  // It is valid until a step is added, or the scan is restarted.
  const kst_type& signature() const { return *kst_scan_signature(get()); }
  std::string Explain() const { return internal::TextOf(kst_scan_explain, get()); }

  // The next rows, or nothing at the end.
  std::optional<Table> Next(ContextRef context) {
    Table batch = Table::From(kst_scan_next, get(), context.get());
    if (batch.get() == nullptr) return std::nullopt;
    return batch;
  }
  // About how much of the source Next has read or skipped, from 0 to 1.
  double progress() const { return kst_scan_progress(get()); }

  // These three take all rows that are left.
  Table Read(ContextRef context) { return Table::From(kst_scan_read, get(), context.get()); }
  uint64_t Count(ContextRef context) {
    return internal::ResultOf<uint64_t>(kst_scan_count, get(), context.get());
  }
  // Calls sink(task_context, batch) from many tasks at once. What it throws comes back as an Error.
  template <class Sink>
  void Drain(ContextRef context, Sink sink) {
    const kst_batch_sink take = [](void* state, const kst_context* task, kst_table* batch,
                                   kst_error* error) {
      Table owned(batch);
      return Guard(error, [&] { (*static_cast<Sink*>(state))(*task, std::move(owned)); });
    };
    CallOrThrow(kst_scan_drain, get(), context.get(), take, &sink);
  }

  // See kst_scan_restart.
  void Restart(Scan source) { CallOrThrow(kst_scan_restart, get(), source.release()); }

 private:
  template <class Function, class... Arguments>
  static Scan From(Function function, Arguments... arguments) {
    return Scan(internal::ResultOf<kst_scan*>(function, arguments...));
  }
};

}  // namespace keyseat

#endif  // KEYSEAT_CPP_SCAN_HPP_
