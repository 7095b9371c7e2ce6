#include "lib/group/plan.h"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <set>
#include <string_view>
#include <utility>

#include "lib/expr/conditions.h"
#include "lib/ops/common_signature.h"
#include "lib/ops/project.h"
#include "lib/types/text.h"

namespace keyseat::lib {
namespace {

uint32_t PartitionCount(const kst_context& context) {
  // A thread then seldom finds all that it needs taken. More make each selection sparser.
  constexpr uint64_t kPerThread = 2;
  // With more, a batch has too few rows for each to repay the calls.
  constexpr uint64_t kMost = 256;
  return std::min(kPerThread * Concurrency(context), kMost);
}

void CheckResultNames(const GroupSpec& spec) {
  if (!spec.keeps_rows && spec.by.empty() && spec.aggregates.empty()) {
    throw Invalid("a grouping needs a key or an aggregate");
  }
  std::set<std::string_view> names;
  const auto add = [&](std::string_view name) {
    if (!names.insert(name).second) throw Invalid("two columns are named \"", name, "\"");
  };
  if (!spec.keeps_rows) std::ranges::for_each(spec.by, add);
  for (const NamedAggregate& aggregate : spec.aggregates) add(aggregate.name);
}

// Has the scan give decimals in 64 bits where no result's type depends on their width, and returns
// its signature then. Partial states do depend on it.
TypePtr WithNarrowDecimals(Scan& scan, const GroupSpec& spec) {
  constexpr auto kIgnoreWidth =
      std::to_array<std::string_view>({"count", "sum", "avg", "var_samp", "stddev_samp"});
  if (spec.keeps_rows || spec.output == Form::kPartial) return scan.signature();
  std::set<std::string_view> narrow;
  std::set<std::string_view> wide(spec.by.begin(), spec.by.end());
  for (const auto& [name, call] : spec.aggregates) {
    auto& names = std::ranges::count(kIgnoreWidth, call.function) != 0 ? narrow : wide;
    for (const ExprPtr& argument : call.arguments) {
      std::ranges::copy(ColumnsOf(*argument), std::inserter(names, names.end()));
    }
  }
  std::vector<TypePtr> types = ChildrenOf(scan.signature());
  for (size_t i = 0; i < types.size(); ++i) {
    const std::string_view name = types[i]->name;
    if (types[i]->id != KST_TYPE_DECIMAL || !narrow.contains(name) || wide.contains(name)) continue;
    if (const TypePtr type = scan.ReadAsDecimal64(i)) types[i] = Renamed(type, name);
  }
  return MakeSignature(std::move(types));
}

}  // namespace

GroupPlan::GroupPlan(const Registry& registry, const kst_context& context, Scan& scan,
                     const GroupSpec& spec, InputLifetime lifetime) {
  CheckResultNames(spec);
  const Table input = {scan.signature(), {}};
  std::vector<size_t> by;
  by.reserve(spec.by.size());
  for (const std::string& name : spec.by) by.push_back(input.Find(name));
  if (spec.keeps_rows && by.empty()) by = AllColumns(*input.signature);
  from_scan.kept = spec.keeps_rows ? AllColumns(*input.signature) : by;
  kept_signature = SelectColumns(input.signature, from_scan.kept);
  if (spec.keeps_rows) kept_signature = input.signature;  // with its metadata

  BindAggregates(registry, context.device,
                 spec.merges ? spec.merges : WithNarrowDecimals(scan, spec), spec);
  if (spec.merges) FindPartialStates(input);
  if (from_scan.program) wanted = from_scan.program->ColumnsRead(KST_SIDE_LEFT);
  for (const std::vector<size_t>& operands : from_scan.operands) {
    std::ranges::copy_if(operands, std::back_inserter(wanted),
                         [&](size_t place) { return place < input.signature->n_children; });
  }

  from_groups = {Form::kPartial, AllColumns(*kept_signature), {}, nullptr};
  for (size_t i = 0; i < aggregates.size(); ++i) {
    from_groups.operands.push_back({from_groups.kept.size() + i});
  }

  if (spec.keeps_rows || !by.empty()) {
    std::vector<TypePtr> types = ChildrenOf(kept_signature);
    const std::vector<size_t> places = spec.keeps_rows ? by : from_groups.kept;
    for (const size_t key : SortedPlaces(places)) {
      const size_t place = from_scan.kept[key];
      if (std::ranges::count(wanted, place) != 0) continue;
      if (const TypePtr codes = scan.ReadAsCodes(context, place))
        types[key] = Renamed(codes, types[key]->name);
    }
    Choice choice = spec.choice;
    choice.pin_only_if_offered = true;
    keys.emplace(registry, context.device, MakeSignature(std::move(types)), places, choice,
                 lifetime);
    if (Concurrency(context) > 1) {
      splitter.emplace(registry, context.device, SelectColumns(keys->copier.signature(), places),
                       choice.ForKeys(), PartitionCount(context));
    }
  }
  wanted = Union(SortedPlaces(std::move(wanted)), SortedPlaces(from_scan.kept));
  CheckPin(spec.choice.plugin);
}

TypePtr GroupPlan::signature(Form form) const {
  if (aggregates.empty()) return kept_signature;
  std::vector<TypePtr> types = ChildrenOf(kept_signature);
  for (size_t i = 0; i < aggregates.size(); ++i) {
    types.push_back(Renamed(aggregates[i]->type(form), names[i]));
  }
  return MakeSignature(std::move(types));
}

void GroupPlan::BindAggregates(const Registry& registry, kst_device device, const TypePtr& input,
                               const GroupSpec& spec) {
  // One program for all arguments computes what they have in common once.
  std::deque<std::string> numbers;
  std::vector<NamedExpr> arguments;
  for (const NamedAggregate& aggregate : spec.aggregates) {
    for (const ExprPtr& argument : aggregate.call.arguments) {
      arguments.push_back({numbers.emplace_back(std::to_string(arguments.size())), argument});
    }
  }
  std::optional<Projection> projection;
  if (!arguments.empty()) {
    projection.emplace(registry, device, input, arguments, spec.choice.ForHelper());
    from_scan.program = projection->program;
  }
  size_t next = 0;
  for (const auto& [name, call] : spec.aggregates) {
    std::vector<size_t>& operands = from_scan.operands.emplace_back();
    std::vector<TypePtr> types;
    for (; types.size() < call.arguments.size(); ++next) {
      operands.push_back(projection->chosen[next]);
      types.push_back(Renamed(ChildOf(projection->signature, next), ""));
    }
    const AggregateRequest request = {registry, device, call.function, MakeSignature(types),
                                      spec.choice.ForKeys()};
    aggregates.push_back(Within("column \"", name, "\"", [&] { return BindAggregate(request); }));
    names.push_back(name);
  }
}

void GroupPlan::FindPartialStates(const Table& input) {
  from_scan.form = Form::kPartial;
  from_scan.program = nullptr;
  for (size_t i = 0; i < aggregates.size(); ++i) {
    const size_t place = input.Find(names[i]);
    from_scan.operands[i] = {place};
    // A state that is only declared nullable will do, so each batch is checked for nulls.
    const TypePtr expected = MakeSignature({AsNullable(aggregates[i]->type(Form::kPartial))});
    const TypePtr given = SelectColumns(input.signature, {&place, 1});
    if (!FitsSignature(*given, expected)) {
      throw Invalid("column \"", names[i], "\" is ", FormatType(*given->children[0]),
                    ", but the aggregate's partial states are ",
                    FormatType(*aggregates[i]->type(Form::kPartial)));
    }
  }
}

void GroupPlan::CheckPin(const std::string& plugin) const {
  if (plugin.empty() || (keys && keys->kernel->plugin == plugin)) return;
  const auto may_be_pinned = [&](const auto& bound) {
    return bound->kernel() == nullptr ? !keys : bound->kernel()->plugin == plugin;
  };
  if (std::ranges::any_of(aggregates, may_be_pinned)) return;
  throw Unsupported("the plugin ", plugin, " has no kernel for these keys or aggregates");
}

}  // namespace keyseat::lib
