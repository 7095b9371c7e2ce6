// The driver of projections.
#ifndef KEYSEAT_LIB_OPS_PROJECT_H_
#define KEYSEAT_LIB_OPS_PROJECT_H_

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "lib/arrow/table.h"
#include "lib/expr/program.h"

namespace keyseat::lib {

struct NamedExpr {
  std::string_view name;
  ExprPtr expr;
};

// Named expressions, bound to the columns of `input`.
struct Projection {
  Projection(const Registry& registry, kst_device device, const TypePtr& input,
             std::span<const NamedExpr> columns, const Choice& choice);

  std::vector<ExprPtr> computed;  // those that do more than name a column
  ProgramPtr program;             // for them, if there are any
  std::vector<size_t> chosen;     // places among the input's columns, followed by the computed ones
  TypePtr signature;
};

// The outputs of one call of Evaluator::Project, until each is an Array.
class ProjectedColumns {
 public:
  ProjectedColumns(const kst_context& context, const Program& program);
  ProjectedColumns(const ProjectedColumns&) = delete;
  ~ProjectedColumns();

  std::span<kst_output> columns() { return columns_; }
  // Valid until the next call that writes the columns.
  kst_column View(size_t index) const;
  Array Take(size_t index);

 private:
  MemorySource memory_;
  TypeList types_;
  std::vector<kst_output> columns_;
};

Table Project(const Registry& registry, const kst_context& context, const Table& table,
              std::span<const NamedExpr> columns, const Choice& choice);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_OPS_PROJECT_H_
