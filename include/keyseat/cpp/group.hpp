// Grouping: of tables and scans in one call, or batch by batch inside a host's own operator.
// host/group.h has the contracts.
#ifndef KEYSEAT_CPP_GROUP_HPP_
#define KEYSEAT_CPP_GROUP_HPP_

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "keyseat/cpp/context.hpp"
#include "keyseat/cpp/expr.hpp"
#include "keyseat/cpp/handle.hpp"
#include "keyseat/cpp/kernel.hpp"
#include "keyseat/cpp/registry.hpp"
#include "keyseat/cpp/scan.hpp"
#include "keyseat/cpp/table.hpp"
#include "keyseat/host/group.h"

namespace keyseat {

class Aggregate : public internal::Handle<kst_aggregate, kst_aggregate_free> {
 public:
  using Handle::Handle;
  Aggregate(const std::string& function, const ExprList& arguments)
      : Handle(internal::ResultOf<kst_aggregate*>(kst_aggregate_create, internal::CString(function),
                                                  arguments.data(), arguments.size())) {}
  static Aggregate Parse(const std::string& text) {
    return Aggregate(
        internal::ResultOf<kst_aggregate*>(kst_aggregate_parse, internal::CString(text)));
  }

  // The columns that its arguments name. One may be repeated.
  std::vector<std::string> ColumnNames() const {
    std::vector<std::string> names;
    for (uint64_t i = 0; const kst_expr* argument = kst_aggregate_argument(get(), i); ++i) {
      for (uint64_t j = 0;
           const char* name = internal::ResultOf<const char*>(kst_expr_column_name, argument, j);
           ++j) {
        names.emplace_back(name);
      }
    }
    return names;
  }
};

// Aggregates and the names of their columns: {{"total", "sum(price)"}, {"rows", "count(*)"}}.
class Aggregates {
 public:
  Aggregates() = default;
  Aggregates(std::initializer_list<std::pair<std::string, std::string>> texts) {
    for (const auto& [name, text] : texts) Add(name, text);
  }

  Aggregates& Add(std::string name, Aggregate aggregate) {
    items_.emplace_back(std::move(name), std::move(aggregate));
    return *this;
  }
  Aggregates& Add(const std::string& name, const std::string& text) {
    try {
      return Add(name, Aggregate::Parse(text));
    } catch (const Error& error) {
      throw Error(error.code(), "column \"" + name + "\": " + error.what());
    }
  }

  std::span<const std::pair<std::string, Aggregate>> items() const { return items_; }

 private:
  std::vector<std::pair<std::string, Aggregate>> items_;
};

// See kst_group_options.
struct GroupOptions {
  bool partial = false;
  const kst_type* merges = nullptr;
  KernelChoice choice = {};
};

namespace internal {

class CGroupOptions {
 public:
  CGroupOptions(const std::vector<std::string>& by, const Aggregates& aggregates,
                const GroupOptions& options)
      : by_(CStrings(by)), choice_(options.choice) {
    for (const auto& [name, aggregate] : aggregates.items()) {
      names_.push_back(CString(name));
      aggregates_.push_back(aggregate.get());
    }
    options_ = {sizeof options_, options.partial ? 1U : 0U, by_.data(),         by_.size(),
                names_.data(),   aggregates_.data(),        aggregates_.size(), options.merges,
                choice_.get()};
  }
  CGroupOptions(const CGroupOptions&) = delete;
  CGroupOptions& operator=(const CGroupOptions&) = delete;

  const kst_group_options* get() const { return &options_; }

 private:
  std::vector<const char*> by_;
  std::vector<const char*> names_;
  std::vector<const kst_aggregate*> aggregates_;
  CChoice choice_;
  kst_group_options options_;
};

}  // namespace internal

inline Table GroupBy(const Registry& registry, ContextRef context, const Table& table,
                     const std::vector<std::string>& by, const Aggregates& aggregates,
                     const GroupOptions& options = {}) {
  return Table::From(kst_table_group_by, registry.get(), context.get(), table.get(),
                     internal::CGroupOptions(by, aggregates, options).get());
}

inline Table GroupBy(ContextRef context, Scan& scan, const std::vector<std::string>& by,
                     const Aggregates& aggregates, const GroupOptions& options = {}) {
  return Table::From(kst_scan_group_by, scan.get(), context.get(),
                     internal::CGroupOptions(by, aggregates, options).get());
}

// If `on` is empty, all columns are the key.
inline Table Distinct(const Registry& registry, ContextRef context, const Table& table,
                      const std::vector<std::string>& on = {}, const KernelChoice& choice = {}) {
  return Table::From(kst_table_distinct, registry.get(), context.get(), table.get(),
                     internal::CStrings(on).data(), on.size(), internal::CChoice(choice).get());
}

inline Table Distinct(ContextRef context, Scan& scan, const std::vector<std::string>& on = {},
                      const KernelChoice& choice = {}) {
  return Table::From(kst_scan_distinct, scan.get(), context.get(), internal::CStrings(on).data(),
                     on.size(), internal::CChoice(choice).get());
}

// For one thread at a time.
class GroupTable : public internal::Handle<kst_group_table, kst_group_table_free> {
 public:
  using Handle::Handle;
  // `keys` is a signature.
  GroupTable(const Registry& registry, ContextRef context, const kst_type& keys,
             const KernelChoice& choice = {})
      : Handle(internal::ResultOf<kst_group_table*>(kst_group_table_create, registry.get(),
                                                    context.get(), &keys,
                                                    internal::CChoice(choice).get())) {}

  void Assign(ContextRef context, const kst_batch& keys, std::span<uint32_t> groups) {
    internal::RequireSize("`groups`", groups.size(), keys.n_rows);
    CallOrThrow(kst_group_table_assign, get(), context.get(), &keys, groups.data());
  }
  Table Keys(ContextRef context) const {
    return Table::From(kst_group_table_keys, get(), context.get());
  }
  uint32_t size() const { return kst_group_table_size(get()); }
  uint64_t bytes() const { return kst_group_table_bytes(get()); }
};

// For one thread at a time. If `groups` is empty, every row is in group 0.
class Aggregator : public internal::Handle<kst_aggregator, kst_aggregator_free> {
 public:
  using Handle::Handle;
  // `arguments` is a signature.
  Aggregator(const Registry& registry, ContextRef context, const std::string& function,
             const kst_type& arguments, const KernelChoice& choice = {})
      : Handle(internal::ResultOf<kst_aggregator*>(kst_aggregator_create, registry.get(),
                                                   context.get(), internal::CString(function),
                                                   &arguments, internal::CChoice(choice).get())) {}

  void Update(ContextRef context, const kst_batch& arguments, std::span<const uint32_t> groups,
              uint32_t n_groups) {
    CallOrThrow(kst_aggregator_update, get(), context.get(), &arguments, For(arguments, groups),
                n_groups);
  }
  void Merge(ContextRef context, const kst_batch& partials, std::span<const uint32_t> groups,
             uint32_t n_groups) {
    CallOrThrow(kst_aggregator_merge, get(), context.get(), &partials, For(partials, groups),
                n_groups);
  }
  Table Finish(ContextRef context, uint32_t first, uint32_t n) {
    return Table::From(kst_aggregator_finish, get(), context.get(), first, n);
  }
  Table Partials(ContextRef context, uint32_t first, uint32_t n) {
    return Table::From(kst_aggregator_partials, get(), context.get(), first, n);
  }

  const kst_type& result_type() const { return internal::Live(kst_aggregator_result_type(get())); }
  const kst_type& partial_type() const {
    return internal::Live(kst_aggregator_partial_type(get()));
  }
  uint64_t bytes() const { return kst_aggregator_bytes(get()); }

 private:
  static const uint32_t* For(const kst_batch& batch, std::span<const uint32_t> groups) {
    if (groups.empty()) return nullptr;
    internal::RequireSize("`groups`", groups.size(), batch.n_rows);
    return groups.data();
  }
};

}  // namespace keyseat

#endif  // KEYSEAT_CPP_GROUP_HPP_
