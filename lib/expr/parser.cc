// Parses an expression's text by precedence climbing. docs/predicates.md has the grammar.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "keyseat/kernel/expr.hpp"
#include "lib/expr/expr.h"
#include "lib/expr/lexer.h"
#include "lib/expr/literals.h"
#include "lib/runtime/errors.h"
#include "lib/types/names.h"
#include "lib/types/text.h"

namespace keyseat::lib {
namespace {

// From the loosest to the tightest, in PostgreSQL's order.
enum Precedence { kOr, kAnd, kNot, kIs, kComparison, kMembership, kSum, kProduct, kSign };

struct Infix {
  std::string_view spelling;
  kst_operator op;
  Precedence precedence;
};

constexpr auto kInfixes = std::to_array<Infix>({
    {"or", KST_EXPR_OR, kOr},
    {"and", KST_EXPR_AND, kAnd},
    {"=", KST_EXPR_EQUAL, kComparison},
    {"==", KST_EXPR_EQUAL, kComparison},
    {"!=", KST_EXPR_NOT_EQUAL, kComparison},
    {"<>", KST_EXPR_NOT_EQUAL, kComparison},
    {"<", KST_EXPR_LESS, kComparison},
    {"<=", KST_EXPR_LESS_EQUAL, kComparison},
    {">", KST_EXPR_GREATER, kComparison},
    {">=", KST_EXPR_GREATER_EQUAL, kComparison},
    {"+", KST_EXPR_ADD, kSum},
    {"-", KST_EXPR_SUBTRACT, kSum},
    {"*", KST_EXPR_MULTIPLY, kProduct},
    {"/", KST_EXPR_DIVIDE, kProduct},
    {"%", KST_EXPR_REMAINDER, kProduct},
});

// Whether the token is this symbol, or this lower-case keyword in any case.
bool Spells(const Token& token, std::string_view spelling) {
  return (token.kind == Token::kWord || token.kind == Token::kSymbol) &&
         std::ranges::equal(token.text, spelling, {}, absl::ascii_tolower);
}

bool SpellsAny(const Token& token, std::initializer_list<std::string_view> spellings) {
  return std::ranges::any_of(spellings, [&](auto spelling) { return Spells(token, spelling); });
}

bool IsMembership(const Token& token) { return SpellsAny(token, {"in", "between", "like"}); }

// SQL's names of types, and what they are here.
constexpr auto kSqlTypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"boolean", "bool"},
    {"tinyint", "int8"},
    {"smallint", "int16"},
    {"int", "int32"},
    {"integer", "int32"},
    {"bigint", "int64"},
    {"real", "float32"},
    {"double", "float64"},
    {"text", "utf8"},
    {"varchar", "utf8"},
    {"date", "date32"},
    {"timestamp", "timestamp(us)"},
    {"timestamptz", "timestamp(us, \"UTC\")"},
});

// `word` is in lower case. `arguments` is empty, or the text of what follows it in parentheses.
TypePtr CastType(const std::string& word, std::string_view arguments) {
  if (word == "decimal" || word == "numeric") {
    if (arguments.empty()) throw Invalid("give its precision and scale, as in decimal(15, 2)");
    const bool has_scale = arguments.find(',') != std::string_view::npos;
    arguments.remove_suffix(1);
    return ParseType(Cat("decimal128", arguments, has_scale ? ")" : ", 0)"));
  }
  if (word == "float") throw Invalid("engines differ on the width of float; write real or double");
  for (const auto& [sql, own] : kSqlTypes) {
    if (word == sql && arguments.empty()) return ParseType(own);
  }
  if (FindTypeName(word) != nullptr) return ParseType(Cat(word, arguments));
  throw Invalid("expected a type, such as bigint, double, decimal(15, 2), text or date");
}

const Infix* FindInfix(const Token& token) {
  for (const Infix& infix : kInfixes) {
    if (Spells(token, infix.spelling)) return &infix;
  }
  return nullptr;
}

bool IsName(const Token& token) {
  return token.kind == Token::kWord || token.kind == Token::kQuotedName;
}

bool IsColumn(const Token& token) {
  return IsName(token) && FindInfix(token) == nullptr && !Spells(token, "is");
}

// Words such as `in`, `end` and `year` are keywords only where a column's name could not stand.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), tokens_(Tokenize(text)) {}

  ExprPtr Whole() {
    ExprPtr expr = Expression(kOr);
    if (Peek().kind != Token::kEnd) throw Fail("expected an operator or the end");
    return expr;
  }

  AggregateCall WholeAggregate() {
    if (Peek().kind != Token::kWord || !Spells(Peek(1), "(")) {
      throw Fail("expected an aggregate function, as in sum(x) or count(*)");
    }
    AggregateCall call = {absl::AsciiStrToLower(Take().text), {}};
    Take();
    if (Spells(Peek(), "distinct") && !SpellsAny(Peek(1), {")", ","})) {
      if (call.function != "count") throw Fail("only count takes distinct");
      call.function = "count_distinct";
      Take();
    }
    if (!(call.function == "count" && Accept("*")) && !Spells(Peek(), ")")) {
      do {
        call.arguments.push_back(Expression(kOr));
      } while (Accept(","));
    }
    Expect(")");
    if (Peek().kind != Token::kEnd) {
      throw Fail("expected the end; to compute with aggregates, project the result");
    }
    return call;
  }

 private:
  const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& Take() { return tokens_[at_++]; }
  bool Accept(std::string_view spelling) {
    if (!Spells(Peek(), spelling)) return false;
    ++at_;
    return true;
  }

  [[gnu::noinline]] void Expect(std::string_view spelling) {
    if (!Accept(spelling)) throw Fail(Cat("expected an operator or \"", spelling, "\""));
  }

  std::string Place(const Token& token) const { return PlaceOf(text_, token); }
  Error Fail(std::string_view why) const { return Invalid(Place(Peek()), ": ", why); }

  ExprPtr Apply(const Token& token, kst_operator op, ExprPtr first,
                ExprPtr second = nullptr) const {
    Application application = {op, {std::move(first)}};
    if (second != nullptr) application.operands.push_back(std::move(second));
    return Apply(token, std::move(application));
  }

  ExprPtr Apply(const Token& token, Application application) const {
    return MakeExpr(std::move(application), Place(token));
  }

  ExprPtr Constant(const Token& token, Literal literal) const {
    return MakeExpr(std::move(literal), Place(token));
  }

  ExprPtr Constant(const Token& token, Literal (*parse)(std::string_view),
                   std::string_view text) const {
    const std::string place = Place(token);
    return MakeExpr(Within(place, [&] { return parse(text); }), place);
  }

  // An operand, and the operators after it that bind at least as tightly as `loosest`.
  ExprPtr Expression(int loosest) {
    if (++depth_ > kMaxExprDepth) throw Prefixed(ExprTooDeep(), Place(Peek()));
    ExprPtr expr = Operand();
    for (;;) {
      const Infix* infix = FindInfix(Peek());
      if (infix != nullptr && infix->precedence >= loosest) {
        expr = Binary(*infix, std::move(expr));
      } else if (loosest <= kIs && Spells(Peek(), "is")) {
        expr = Test(std::move(expr));
      } else if (loosest <= kMembership && IsMembership(Peek(Spells(Peek(), "not") ? 1 : 0))) {
        expr = Membership(expr);
      } else {
        break;
      }
    }
    --depth_;
    return expr;
  }

  ExprPtr Binary(const Infix& infix, ExprPtr first) {
    const Token& token = Take();
    ExprPtr second = Expression(infix.precedence + 1);
    const Infix* next = FindInfix(Peek());
    if (infix.precedence == kComparison && next != nullptr && next->precedence == kComparison) {
      throw Fail("comparisons do not chain; join them with and");
    }
    return Apply(token, infix.op, std::move(first), std::move(second));
  }

  ExprPtr Test(ExprPtr operand) {
    const Token& token = Take();
    const bool negated = Accept("not");
    const auto test = [&](kst_operator plain, kst_operator opposite) {
      return Apply(token, negated ? opposite : plain, std::move(operand));
    };
    if (Accept("null")) return test(KST_EXPR_IS_NULL, KST_EXPR_IS_NOT_NULL);
    if (Accept("true")) return test(KST_EXPR_IS_TRUE, KST_EXPR_IS_NOT_TRUE);
    if (Accept("false")) return test(KST_EXPR_IS_FALSE, KST_EXPR_IS_NOT_FALSE);
    throw Fail("expected null, true or false");
  }

  [[gnu::noinline]] ExprPtr Membership(const ExprPtr& x) {
    const Token& token = Peek();
    const bool negated = Accept("not");
    ExprPtr test;
    if (Accept("between")) {
      ExprPtr low = Expression(kSum);
      Expect("and");
      test = MakeBetween(x, std::move(low), Expression(kSum), Place(token));
    } else if (Accept("like")) {
      Application like = {KST_EXPR_LIKE, {x, Expression(kSum)}};
      if (Accept("escape")) like.operands.push_back(Expression(kSum));
      test = Apply(token, std::move(like));
    } else {
      Take();
      if (!Accept("(")) throw Fail("expected \"(\" and a list of values");
      test = Apply(token, List({KST_EXPR_IN, {x}}));
    }
    return negated ? Apply(token, KST_EXPR_NOT, std::move(test)) : test;
  }

  // Adds operands that are separated by commas, and takes the closing parenthesis.
  Application List(Application application) {
    do {
      application.operands.push_back(Expression(kOr));
    } while (Accept(","));
    Expect(")");
    return application;
  }

  // Whether the next token is the keyword `case`, and not a column of that name.
  bool AtCase() const {
    if (!Spells(Peek(), "case")) return false;
    const Token& next = Peek(1);
    if (Spells(next, "-")) return WhenFollows();
    if (Spells(next, "not")) return !IsMembership(Peek(2));
    if (next.kind == Token::kSymbol) return Spells(next, "(");
    if (next.kind == Token::kEnd || SpellsAny(next, {"and", "or", "is"})) return false;
    const bool continues = IsMembership(next) ||
                           SpellsAny(next, {"then", "else", "end", "as", "from", "for", "escape"});
    return !continues || Spells(Peek(2), "when");
  }

  // Whether a `when` comes after an operand, before the next `case`.
  bool WhenFollows() const {
    for (size_t i = 2; Peek(i).kind != Token::kEnd && !Spells(Peek(i), "case"); ++i) {
      const Token& before = Peek(i - 1);
      const bool ends_operand =
          FindInfix(before) == nullptr && !SpellsAny(before, {"(", ".", "not"});
      if (ends_operand && Spells(Peek(i), "when")) return true;
    }
    return false;
  }

  [[gnu::noinline]] ExprPtr Case() {
    const Token& token = Take();
    const ExprPtr subject = Spells(Peek(), "when") ? nullptr : Expression(kOr);
    std::vector<ExprPtr> operands;
    Expect("when");
    do {
      operands.push_back(Expression(kOr));
      Expect("then");
      operands.push_back(Expression(kOr));
    } while (Accept("when"));
    if (Accept("else")) operands.push_back(Expression(kOr));
    Expect("end");
    return MakeCase(subject, std::move(operands), Place(token));
  }

  [[gnu::noinline]] ExprPtr Function() {
    if (!SpellsAny(Peek(), {"cast", "coalesce", "extract", "substring"})) {
      throw Fail("the only functions are cast, coalesce, extract and substring");
    }
    const Token& token = Take();
    Take();
    if (Spells(token, "coalesce")) return Apply(token, List({KST_EXPR_COALESCE, {}}));
    Application call = {Spells(token, "extract") ? DatePart() : KST_EXPR_SUBSTRING, {}};
    call.operands.push_back(Expression(kOr));
    if (Spells(token, "cast")) {
      Expect("as");
      call.op = KST_EXPR_CAST;
      call.type = Type();
    } else if (call.op == KST_EXPR_SUBSTRING) {
      AddRange(call.operands);
    }
    Expect(")");
    return Apply(token, std::move(call));
  }

  kst_operator DatePart() {
    if (!SpellsAny(Peek(), {"year", "month", "day"})) throw Fail("expected year, month or day");
    const Token& part = Take();
    if (!Accept("from")) throw Fail("expected \"from\"");
    if (Spells(part, "year")) return KST_EXPR_YEAR;
    return Spells(part, "month") ? KST_EXPR_MONTH : KST_EXPR_DAY;
  }

  // The start and the length of a substring.
  void AddRange(std::vector<ExprPtr>& operands) {
    const bool has_commas = Accept(",");
    if (!has_commas && Spells(Peek(), "for")) {
      operands.push_back(Constant(Peek(), NumberLiteral("1")));
    } else {
      if (!has_commas) Expect("from");
      operands.push_back(Expression(kOr));
    }
    if (Accept(has_commas ? "," : "for")) operands.push_back(Expression(kOr));
  }

  [[gnu::noinline]] TypePtr Type() {
    if (Peek().kind != Token::kWord) throw Fail("expected a type");
    const Token& token = Take();
    if (Spells(token, "double")) Accept("precision");
    std::string_view arguments;
    if (Spells(Peek(), "(")) {
      const size_t open = Take().offset;
      while (Peek().kind != Token::kEnd && !Spells(Peek(), ")")) Take();
      const size_t close = Peek().offset;
      Expect(")");
      arguments = text_.substr(open, close + 1 - open);
    }
    return Within(Place(token),
                  [&] { return CastType(absl::AsciiStrToLower(token.text), arguments); });
  }

  ExprPtr Operand() {
    const Token& token = Peek();
    // The sign belongs to the number, or the lowest int64 could not be written.
    const bool is_sign = Spells(token, "-") && Peek(1).kind != Token::kNumber;
    if (is_sign || Spells(token, "not")) {
      Take();
      ExprPtr operand = Expression(is_sign ? kSign : kNot);
      return Apply(token, is_sign ? KST_EXPR_NEGATE : KST_EXPR_NOT, std::move(operand));
    }
    if (AtCase()) return Case();
    if (IsColumn(token) && Spells(Peek(1), "(")) return Function();
    if (!Accept("(")) return Leaf();
    ExprPtr inner = Expression(kOr);
    Expect(")");
    return inner;
  }

  // Kept out of line, so that its temporaries take no stack at each level of nesting.
  [[gnu::noinline]] ExprPtr Leaf() {
    const Token& token = Peek();
    if (token.kind == Token::kString) return Constant(token, TextLiteral(Take().text));
    if (token.kind == Token::kNumber) return Constant(token, NumberLiteral, Take().text);
    if (Accept("-")) return Constant(token, NumberLiteral, "-" + Take().text);
    if (Accept("null")) return Constant(token, NullLiteral());
    if (Accept("true")) return Constant(token, BoolLiteral(true));
    if (Accept("false")) return Constant(token, BoolLiteral(false));
    if (Peek(1).kind == Token::kString) {
      if (Accept("date")) return Constant(token, DateLiteral, Take().text);
      if (Accept("timestamp")) return Constant(token, TimestampLiteral, Take().text);
    }
    if (!IsColumn(token)) throw Fail("expected a column, a literal or \"(\"");
    return Column();
  }

  ExprPtr Column() {
    const Token& token = Peek();
    kst_side side = KST_SIDE_EITHER;
    if (Spells(Peek(1), ".")) {
      if (!Accept("left") && !Accept("right")) {
        throw Fail("a name with a dot needs double quotes; only a join's columns have a prefix");
      }
      side = Spells(token, "left") ? KST_SIDE_LEFT : KST_SIDE_RIGHT;
      Take();
      if (!IsName(Peek())) throw Fail("expected the name of a column");
    }
    return MakeExpr(ColumnName{side, Take().text}, Place(token));
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  uint32_t depth_ = 0;
};

}  // namespace

ExprPtr ParseExpr(std::string_view text) { return Parser(text).Whole(); }

AggregateCall ParseAggregate(std::string_view text) { return Parser(text).WholeAggregate(); }

}  // namespace keyseat::lib
