// Stable sorting, to row numbers, and searching sorted rows. host/sort.h has the contracts.
#ifndef KEYSEAT_CPP_SORT_HPP_
#define KEYSEAT_CPP_SORT_HPP_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "keyseat/cpp/call.hpp"
#include "keyseat/cpp/kernel.hpp"
#include "keyseat/cpp/scan.hpp"
#include "keyseat/cpp/table.hpp"
#include "keyseat/host/sort.h"

namespace keyseat {

// Each list has a flag for each key column, or is empty for all false.
struct SortOrder {
  std::vector<bool> descending = {};
  std::vector<bool> nulls_first = {};
};

namespace internal {

class COrder {
 public:
  COrder(const SortOrder& order, size_t n_keys)
      : descending_(KeyFlags("descending", order.descending, n_keys)),
        nulls_first_(KeyFlags("nulls_first", order.nulls_first, n_keys)),
        order_{sizeof order_, descending_.empty() ? nullptr : descending_.data(),
               nulls_first_.empty() ? nullptr : nulls_first_.data()} {}
  COrder(const COrder&) = delete;
  COrder& operator=(const COrder&) = delete;

  const kst_order* get() const { return &order_; }

 private:
  std::vector<uint8_t> descending_;
  std::vector<uint8_t> nulls_first_;
  kst_order order_;
};

}  // namespace internal

// Adds `order` to `choice` as kernel options, for any operation that orders rows by `keys`.
inline KernelChoice WithSortOrder(KernelChoice choice, const kst_type& keys,
                                  const SortOrder& order) {
  const auto add = [&](const std::string& option, const std::vector<bool>& flags) {
    std::string digits;
    for (const uint8_t flag : internal::KeyFlags(option, flags, keys.n_children)) {
      digits += flag != 0 ? '1' : '0';
    }
    // Defaults are omitted, so that a kernel without the option can still be chosen.
    if (digits.find('1') != std::string::npos) choice.options.emplace_back(option, digits);
  };
  add("descending", order.descending);
  add("nulls_first", order.nulls_first);
  return choice;
}

// Binds a kernel for SortBatches. `keys` is a signature.
inline Kernel BindSort(const Registry& registry, const kst_type& keys, const SortOrder& order = {},
                       const KernelChoice& choice = {}, kst_device device = KST_DEVICE_CPU) {
  return {registry, {KST_OP_SORT, {&keys}, WithSortOrder(choice, keys, order), device}};
}

// Binds a kernel for SearchBatches.
inline Kernel BindSearch(const Registry& registry, const kst_type& sorted, const kst_type& needles,
                         const SortOrder& order = {}, const KernelChoice& choice = {},
                         kst_device device = KST_DEVICE_CPU) {
  return {registry,
          {KST_OP_BOUNDS, {&sorted, &needles}, WithSortOrder(choice, sorted, order), device}};
}

// For a kernel bound to KST_OP_SORT.
inline void SortBatches(const Kernel& kernel, ContextRef context, std::span<const kst_batch> keys,
                        std::span<uint32_t> rows) {
  uint64_t n_rows = 0;
  for (const kst_batch& batch : keys) n_rows += batch.n_rows;
  internal::RequireSize("`rows`", rows.size(), n_rows);
  CallOrThrow(kst_batch_sort, kernel.get(), context.get(), internal::PointersTo(keys).data(),
              static_cast<uint32_t>(keys.size()), rows.data());
}

// For a kernel bound to KST_OP_BOUNDS.
inline void SearchBatches(const Kernel& kernel, ContextRef context,
                          std::span<const kst_batch> sorted, const kst_batch& needles,
                          kst_bound side, std::span<uint32_t> bounds) {
  internal::RequireSize("`bounds`", bounds.size(), needles.n_rows);
  CallOrThrow(kst_batch_search_sorted, kernel.get(), context.get(),
              internal::PointersTo(sorted).data(), static_cast<uint32_t>(sorted.size()), &needles,
              side, bounds.data());
}

// One uint32 column, "row", which TakeRows accepts.
inline Table SortIndices(const Registry& registry, ContextRef context, const Table& keys,
                         const SortOrder& order = {}, const KernelChoice& choice = {}) {
  return Table::From(kst_table_sort_indices, registry.get(), context.get(), keys.get(),
                     internal::COrder(order, keys.signature().n_children).get(),
                     internal::CChoice(choice).get());
}

// The first `k` rows in the stable order of the columns in `by`, or of all columns.
inline Table TopK(const Registry& registry, ContextRef context, const Table& table,
                  const std::vector<std::string>& by, uint64_t k, const SortOrder& order = {},
                  KernelChoice choice = {}) {
  choice.options.emplace_back("k", std::to_string(k));
  choice = by.empty() ? WithSortOrder(choice, table.signature(), order)
                      : WithSortOrder(choice, table.Select(by).signature(), order);
  return CallOperation(registry, context, KST_OP_TOP_K, {table}, choice, by);
}

inline Table TopK(ContextRef context, Scan& scan, const std::vector<std::string>& by, uint64_t k,
                  const SortOrder& order = {}, const KernelChoice& choice = {}) {
  const size_t n_keys = by.empty() ? scan.signature().n_children : by.size();
  return Table::From(kst_scan_top_k, scan.get(), context.get(), internal::CStrings(by).data(),
                     by.size(), k, internal::COrder(order, n_keys).get(),
                     internal::CChoice(choice).get());
}

// One uint32 column, "bound".
inline Table SearchSorted(const Registry& registry, ContextRef context, const Table& sorted,
                          const Table& needles, kst_bound side = KST_BOUND_LOWER,
                          const SortOrder& order = {}, const KernelChoice& choice = {}) {
  return Table::From(kst_table_search_sorted, registry.get(), context.get(), sorted.get(),
                     needles.get(), side,
                     internal::COrder(order, sorted.signature().n_children).get(),
                     internal::CChoice(choice).get());
}

}  // namespace keyseat

#endif  // KEYSEAT_CPP_SORT_HPP_
