// The operations on tables.
#include <utility>

#include "hosts/python/extension/bindings.h"

namespace keyseat::python {
namespace {

using Flags = std::vector<bool>;

// Turns operation(registry, context, arguments..., choice) into a function of the arguments and
// the call's settings.
template <class... Arguments>
auto WithSettings(auto operation) {
  return [operation](const Arguments&... arguments, const Settings& settings) {
    return RunWithoutGil(settings, [&](ContextRef context) {
      return operation(SharedRegistry(), context, arguments..., settings.choice);
    });
  };
}

Table FilterByText(const Registry& registry, ContextRef context, const Table& table,
                   const std::string& condition, const KernelChoice& choice) {
  return FilterWhere(registry, context, table, Expr::Parse(condition), choice);
}

Table ProjectTexts(const Registry& registry, ContextRef context, const Table& table,
                   const Names& names, const std::vector<std::string>& texts,
                   const KernelChoice& choice) {
  return ProjectColumns(registry, context, table, names, ParseColumns(names, texts), choice);
}

Names ColumnsOfAggregates(const Grouping& grouping) {
  Names columns;
  for (const auto& [name, aggregate] : grouping.aggregates->items()) {
    for (std::string& column : aggregate.ColumnNames()) columns.push_back(std::move(column));
  }
  return columns;
}

template <auto kJoin>
auto RunJoin(const JoinCondition& condition, const Table& left, const Table& right,
             const Settings& settings) {
  JoinOptions options = condition.options;
  options.choice = settings.choice;
  return RunWithoutGil(settings, [&](ContextRef context) {
    return kJoin(SharedRegistry(), context, left, right, condition.on, options);
  });
}

}  // namespace

std::vector<Expr> ParseColumns(const Names& names, const std::vector<std::string>& texts) {
  std::vector<Expr> exprs;
  for (const std::string& text : texts) {
    try {
      exprs.push_back(Expr::Parse(text));
    } catch (const Error& error) {
      throw Error(error.code(), "column \"" + names.at(exprs.size()) + "\": " + error.what());
    }
  }
  return exprs;
}

void BindOperations(nb::module_& module) {
  nb::class_<SortOrder>(module, "SortOrder").def(nb::init<Flags, Flags>());
  nb::class_<PartitionRule>(module, "PartitionRule")
      .def(nb::init<uint32_t, uint32_t, std::string>());

  module.def("call", [](const std::string& operation, const std::vector<const Table*>& tables,
                        const Names& by, const decltype(KernelChoice::options)& options,
                        const Settings& settings) {
    std::vector<std::reference_wrapper<const Table>> inputs;
    inputs.reserve(tables.size());
    for (const Table* table : tables) inputs.emplace_back(*table);
    KernelChoice choice = settings.choice;
    choice.options.insert(choice.options.end(), options.begin(), options.end());
    return RunWithoutGil(settings, [&](ContextRef context) {
      return CallOperation(SharedRegistry(), context, operation, inputs, choice, by);
    });
  });
  module.def("hash", WithSettings<Table, std::string>(HashRows));
  module.def("equal", WithSettings<Table, Table, Flags>(EqualRows));
  module.def("take", WithSettings<Table, Table>(TakeRows));
  module.def("concatenate", WithSettings<std::vector<const Table*>>(ConcatenateTables));
  module.def("filter", WithSettings<Table, Table>(FilterRows));
  module.def("filter_where", WithSettings<Table, std::string>(FilterByText));
  module.def("columns_of", [](const std::string& text) { return Expr::Parse(text).ColumnNames(); });
  module.def("project", WithSettings<Table, Names, std::vector<std::string>>(ProjectTexts));
  module.def("scatter", WithSettings<Table, Table, Table>(ScatterRows));
  module.def("null_count", WithSettings<Table>(NullCounts));
  module.def("detach", WithSettings<Table>(Detach));
  module.def("partition_numbers", WithSettings<Table, PartitionRule>(PartitionNumbers));
  module.def("partition", WithSettings<Table, Table, PartitionRule>(PartitionTable));
  module.def("partition_by_map", WithSettings<Table, Table, uint32_t>(PartitionByMap));
  module.def("sort_indices", WithSettings<Table, SortOrder>(SortIndices));
  module.def("search_sorted", WithSettings<Table, Table, kst_bound, SortOrder>(SearchSorted));

  module.def("slice", &SliceRows);
  module.def("byte_count", &ByteCount);
  module.def("append_columns", &AppendColumns);
  module.def("with_metadata", [](const Table& table, const nb::bytes& encoded) {
    return WithMetadata(table, BytesOf(encoded));
  });
  module.def("share_text", &ShareText);
  module.def("compact_text", [](const Table& table, const Settings& settings) {
    return RunWithoutGil(settings, [&](ContextRef context) {
      return CompactText(SharedRegistry(), context, table);
    });
  });

  module.def("distinct", WithSettings<Table, Names>(
                             [](const auto&... arguments) { return Distinct(arguments...); }));
  nb::class_<Grouping>(module, "Grouping")
      .def(
          "__init__",
          [](Grouping* self, Names by, const Names& names, const std::vector<std::string>& texts,
             bool partial, std::optional<Signature> merges) {
            const auto aggregates = std::make_shared<Aggregates>();
            for (size_t i = 0; i < names.size(); ++i) aggregates->Add(names[i], texts.at(i));
            new (self) Grouping{std::move(by), aggregates, partial, std::move(merges)};
          },
          "by"_a, "names"_a, "texts"_a, "partial"_a, "merges"_a.none())
      .def("columns", &ColumnsOfAggregates)
      .def("run", [](const Grouping& self, const Table& table, const Settings& settings) {
        return RunWithoutGil(settings, [&](ContextRef context) {
          return GroupBy(SharedRegistry(), context, table, self.by, *self.aggregates,
                         self.Options(settings.choice));
        });
      });

  nb::class_<JoinCondition>(module, "Join")
      .def(
          "__init__",
          [](JoinCondition* self, Names left_keys, Names right_keys, const std::string& how,
             Flags nulls_equal, std::string where, bool unique, std::optional<Names> columns,
             std::string suffix) {
            new (self) JoinCondition{
                {std::move(left_keys), std::move(right_keys)},
                {ParseJoinKind(how), std::move(nulls_equal), std::move(where), unique}};
            self->options.columns = std::move(columns);
            self->options.suffix = std::move(suffix);
          },
          "left_keys"_a, "right_keys"_a, "how"_a, "nulls_equal"_a, "where"_a, "unique"_a,
          "columns"_a.none(), "suffix"_a)
      .def("indices", &RunJoin<JoinIndices>)
      .def("count", &RunJoin<JoinCount>)
      .def("columns", &RunJoin<JoinTables>);
}

}  // namespace keyseat::python
