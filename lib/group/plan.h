// A grouping's keys and aggregates, bound to the columns of a scan.
#ifndef KEYSEAT_LIB_GROUP_PLAN_H_
#define KEYSEAT_LIB_GROUP_PLAN_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/expr/expr.h"
#include "lib/expr/program.h"
#include "lib/group/aggregator.h"
#include "lib/group/group_table.h"
#include "lib/group/key_splitter.h"
#include "lib/scan/scan.h"

namespace keyseat::lib {

struct NamedAggregate {
  std::string name;
  AggregateCall call;
};

// As kst_group_options.
struct GroupSpec {
  std::vector<std::string> by;
  std::vector<NamedAggregate> aggregates = {};
  // For distinct: every column is returned, and if `by` is empty every column is a key.
  bool keeps_rows = false;
  Form output = Form::kValues;
  TypePtr merges = nullptr;
  Choice choice = {};
};

// Where batches have what a grouping reads.
struct GroupInput {
  Form form = Form::kValues;
  std::vector<size_t> kept;  // the columns of a group table's rows
  // For each aggregate: places among the batch's columns, followed by those that `program`
  // computes.
  std::vector<std::vector<size_t>> operands;
  ProgramPtr program;  // may be null
};

// Immutable and thread-safe. It borrows the registry.
struct GroupPlan {
  // It may have the scan give some keys as dictionary codes, and some decimals in 64 bits.
  GroupPlan(const Registry& registry, const kst_context& context, Scan& scan, const GroupSpec& spec,
            InputLifetime lifetime);

  TypePtr signature(Form form) const;

  ColumnPlaces wanted;  // of the scan
  GroupInput from_scan;
  GroupInput from_groups;  // kept rows, followed by partial states
  TypePtr kept_signature;  // with each key's own type, and not that of its codes
  std::optional<BoundKeys> keys;
  std::optional<KeySplitter> splitter;  // unless there is one thread or no key
  std::vector<std::string> names;
  std::vector<std::unique_ptr<BoundAggregate>> aggregates;

 private:
  void BindAggregates(const Registry& registry, kst_device device, const TypePtr& input,
                      const GroupSpec& spec);
  void FindPartialStates(const Table& input);
  void CheckPin(const std::string& plugin) const;
};

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_GROUP_PLAN_H_
