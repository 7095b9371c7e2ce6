// Expression trees, before their columns have types.
#ifndef KEYSEAT_LIB_EXPR_EXPR_H_
#define KEYSEAT_LIB_EXPR_EXPR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "keyseat/host/expr.h"
#include "lib/runtime/errors.h"
#include "lib/types/type.h"

namespace keyseat::lib {

// So that recursion cannot exhaust a host's stack, nor shared operands expand without bound. The
// literals of an `in` list count for neither.
inline constexpr uint32_t kMaxExprDepth = 256;
inline constexpr uint32_t kMaxExprNodes = 4096;

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

struct ColumnName {
  kst_side side = KST_SIDE_EITHER;
  std::string name;
};

struct Literal {
  TypePtr type;
  std::optional<std::string> bytes;  // as kst_expr_literal takes them; nothing for a null
};

// The operands are those of abi/expr.h, except that the constant ones are here too:
//   in (x, item, ...)               every item is a literal
//   like (text, pattern[, escape])  the escape is a text literal
struct Application {
  // The operands that are computed for each row.
  std::span<const ExprPtr> inputs() const {
    if (op == KST_EXPR_IN) return std::span(operands).first(1);
    return std::span(operands).first(op == KST_EXPR_LIKE ? 2 : operands.size());
  }

  kst_operator op = KST_EXPR_EQUAL;
  std::vector<ExprPtr> operands;
  TypePtr type = nullptr;  // the result of a cast
};

struct Expr {
  // Says where a failure is, if that is known.
  [[nodiscard]] Error Locate(const Error& error) const;

  // Returns body(), and locates what it throws.
  template <class Body>
  auto Locating(const Body& body) const {
    return place.empty() ? body() : Within(place, body);
  }

  std::variant<ColumnName, Literal, Application> content;
  // Such as `expression, at character 8 ("> right.v")`; empty unless parsed from text.
  std::string place;
  uint32_t depth = 1;
  uint32_t n_nodes = 1;
};

// Each checks its content, and the limits above.
ExprPtr MakeExpr(ColumnName column, std::string place = {});
ExprPtr MakeExpr(Literal literal, std::string place = {});
// An item of `in` that is no literal becomes an equality, joined to the list by `or`.
ExprPtr MakeExpr(Application application, std::string place = {});

// `x >= low and x <= high`.
ExprPtr MakeBetween(const ExprPtr& x, ExprPtr low, ExprPtr high, const std::string& place = {});
// `operands` alternate between when and then, and an odd last one is the else. With a `subject`,
// which may be null, each when is a value to compare it with.
ExprPtr MakeCase(const ExprPtr& subject, std::vector<ExprPtr> operands, std::string place = {});
// Joins one or more operands with `and` or `or`, in order, as a balanced tree.
ExprPtr MakeChain(kst_operator op, std::span<const ExprPtr> operands,
                  const std::string& place = {});

inline bool IsLiteral(const ExprPtr& expr) {
  return std::holds_alternative<Literal>(expr->content);
}

// The failure for an expression beyond kMaxExprDepth.
[[nodiscard]] Error ExprTooDeep();

ExprPtr ParseExpr(std::string_view text);

struct AggregateCall {
  std::string function;  // in lower case
  std::vector<ExprPtr> arguments;
};

AggregateCall ParseAggregate(std::string_view text);

}  // namespace keyseat::lib

struct kst_expr {
  keyseat::lib::ExprPtr node;
};

#endif  // KEYSEAT_LIB_EXPR_EXPR_H_
