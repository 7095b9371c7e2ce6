#include "lib/parquet/condition.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "keyseat/kernel/expr.hpp"
#include "lib/expr/conditions.h"
#include "lib/expr/constants.h"
#include "lib/parquet/codes.h"
#include "lib/parquet/pruning_tree.h"

namespace keyseat::lib::parquet {
namespace {

// Null unless it is one column of text or binary, in any layout, that is compared by its values.
TypePtr AsDictionary(const kst_type& signature) {
  if (signature.n_children != 1 || HasOrderedDictionary(signature)) return nullptr;
  const kst_type& column = *signature.children[0];
  return IsBytes(keyseat::DecodedType(column)) ? DecodedDictionaryType(column) : nullptr;
}

}  // namespace

std::vector<size_t> PlacesOf(const Expr& expr, const kst_type& signature) {
  const std::vector<std::string_view> names = ColumnsOf(expr);
  std::vector<size_t> places;
  for (size_t i = 0; i < signature.n_children; ++i) {
    if (std::ranges::count(names, signature.children[i]->name) != 0) places.push_back(i);
  }
  return places;
}

Condition::Condition(const Registry& registry, const PushedFilters& filters, TypePtr columns,
                     const Choice& given_choice)
    : signature(std::move(columns)), choice(given_choice.ForHelper()) {
  std::vector<ExprPtr> exprs;
  for (const ExprPtr& where : filters.conditions) {
    // As a whole first, so that an error lists all columns.
    BindCondition(registry, KST_DEVICE_CPU, where, signature, choice);
    std::ranges::move(Conjuncts(WithTypedConstants(registry, where, *signature)),
                      std::back_inserter(exprs));
  }
  std::vector<std::vector<ExprPtr>> joined;
  for (const ExprPtr& expr : exprs) {
    Conjunct conjunct = {expr, PlacesOf(*expr, *signature), nullptr, false, nullptr};
    conjunct.signature = SelectColumns(signature, conjunct.columns);
    conjunct.can_fail = CanFail(*expr, *conjunct.signature);
    const auto same = std::ranges::find_if(conjuncts, [&](const Conjunct& other) {
      return !other.can_fail && !conjunct.can_fail && other.columns == conjunct.columns;
    });
    if (same != conjuncts.end()) {
      joined[same - conjuncts.begin()].push_back(expr);
    } else {
      conjuncts.push_back(std::move(conjunct));
      joined.push_back({expr});
    }
  }
  for (size_t i = 0; i < conjuncts.size(); ++i) {
    Conjunct& conjunct = conjuncts[i];
    conjunct.expr = AllOf(joined[i]);
    conjunct.program =
        BindCondition(registry, KST_DEVICE_CPU, conjunct.expr, conjunct.signature, choice);
    conjunct.dictionary_type = AsDictionary(*conjunct.signature);
    if (conjunct.dictionary_type == nullptr) continue;
    conjunct.on_dictionary = BindCondition(registry, KST_DEVICE_CPU, conjunct.expr,
                                           MakeSignature({conjunct.dictionary_type}), choice);
  }
  for (const KeyFilter& keys : filters.keys) {
    conjuncts.push_back({.expr = keys.Bounds(registry, signature),
                         .columns = keys.columns,
                         .signature = SelectColumns(signature, keys.columns),
                         .program = nullptr,
                         .members = keys.members});
  }
  pruning = std::make_shared<PruningTree>(registry, *this);
}

}  // namespace keyseat::lib::parquet
