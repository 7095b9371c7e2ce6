// A host's lists of expressions and names, checked.
#ifndef KEYSEAT_LIB_API_ARGUMENTS_H_
#define KEYSEAT_LIB_API_ARGUMENTS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "lib/api/entry.h"
#include "lib/expr/expr.h"
#include "lib/ops/project.h"

namespace keyseat::lib {

inline std::vector<ExprPtr> NodesOf(const kst_expr* const* exprs, uint64_t n, const char* name) {
  if (n != 0) Require(exprs, name);
  std::vector<ExprPtr> nodes;
  for (uint64_t i = 0; i < n; ++i) {
    if (exprs[i] == nullptr) throw Invalid("`", name, "[", i, "]` is NULL");
    nodes.push_back(exprs[i]->node);
  }
  return nodes;
}

inline std::vector<std::string> NamesOf(const char* const* given, uint64_t n, const char* name) {
  if (n != 0) Require(given, name);
  std::vector<std::string> names;
  for (uint64_t i = 0; i < n; ++i) {
    if (given[i] == nullptr) throw Invalid("`", name, "[", i, "]` is NULL");
    names.emplace_back(given[i]);
  }
  return names;
}

inline std::vector<NamedExpr> NamedExprs(const char* const* names, const kst_expr* const* exprs,
                                         uint64_t n) {
  if (n != 0) Require(names, "names");
  std::vector<NamedExpr> columns;
  for (ExprPtr& expr : NodesOf(exprs, n, "exprs")) {
    const char* name = names[columns.size()];
    if (name == nullptr) throw Invalid("`names[", columns.size(), "]` is NULL");
    columns.push_back({name, std::move(expr)});
  }
  return columns;
}

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_API_ARGUMENTS_H_
