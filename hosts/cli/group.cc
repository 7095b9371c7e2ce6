// The files stream into the groups, so memory does not grow with their rows.
#include "keyseat/cpp/group.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "hosts/cli/commands.h"
#include "hosts/cli/engine.h"
#include "hosts/cli/result.h"

namespace keyseat::cli {
namespace {

Aggregates ParseAggregates(const Arguments& arguments, const Words& keys) {
  Aggregates aggregates;
  std::set<std::string> names(keys.begin(), keys.end());
  for (const auto& aggregate : arguments.aggregates) {
    const std::string& name = aggregate.first;
    if (!names.insert(name).second) {
      throw UsageError(absl::StrCat("--agg gives a second column the name \"", name, "\""));
    }
    ParseWord([&](const std::string& text) { aggregates.Add(name, text); }, aggregate.second);
  }
  return aggregates;
}

Words KeysAndArguments(Words keys, const Aggregates& aggregates) {
  Words columns = std::move(keys);
  for (const auto& [name, aggregate] : aggregates.items()) {
    for (const std::string& column : aggregate.ColumnNames()) {
      if (std::ranges::count(columns, column) == 0) columns.push_back(column);
    }
  }
  return columns;
}

}  // namespace

void RunGroup(const Arguments& arguments) {
  const Words keys = arguments.by.value_or(Words());
  if (keys.empty() && arguments.aggregates.empty()) throw UsageError("group needs --by or --agg");
  const Aggregates aggregates = ParseAggregates(arguments, keys);
  Engine engine(arguments);
  const Input input = engine.Open(arguments.operands, KeysAndArguments(keys, aggregates));
  const GroupOptions options = {.choice = engine.main_choice()};
  const auto group = [&] {
    engine.progress().BeginStep("grouping " + input.path);
    Scan scan = engine.StartScan(input);
    return GroupBy(engine.context(), scan, keys, aggregates, options);
  };
  if (arguments.count) {
    engine.Answer(absl::StrCat(group().row_count(), "\n"));
    return;
  }

  // Grouping no rows gives the result's types, so a bad output is refused before the work.
  const Table with_no_rows = GroupBy(engine.registry(), engine.context(), engine.ReadNoRows(input),
                                     keys, aggregates, options);
  ResultWriter result(arguments, engine, ResultColumnsOf(with_no_rows.signature()));
  const Table groups = group();
  Scan rows(engine.registry(), engine.context(), groups);
  engine.ForEachBatch(rows, "writing the groups", [&](Table batch) {
    result.Write({&batch, 1});
    return result.rows_wanted() != 0;
  });
  result.Finish([&] { return groups.row_count(); });
}

}  // namespace keyseat::cli
