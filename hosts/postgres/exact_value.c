#include "hosts/postgres/exact_value.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/exact.h"
#include "hosts/postgres/operators.h"

/* Bounds are doubles, so each limit leaves room for their rounding. */
#define BOUND_MARGIN 0.999

typedef struct Translation {
  const Scope* scope;
  Session* session;

  bool bounds_matter; /* one was too high */
} Translation;

static bool translate_value(Translation* work, Node* expression, ExactValue* value);

static bool is_number(Oid type) { return is_integer_type(type) || type == NUMERICOID; }

static int width_of(Oid type) { return type == INT2OID ? 2 : type == INT4OID ? 4 : 8; }

static bool has_room(Translation* work, const ExactValue* value, int spare_digits) {
  const int n_digits = MOST_DECIMAL_DIGITS - spare_digits - value->scale;
  if (value->scale <= MOST_DECIMAL_DIGITS && value->bound < BOUND_MARGIN * pow(10, n_digits))
    return true;
  work->bounds_matter = true;
  return false;
}

void make_decimal(Session* session, ExactValue* value) {
  if (value->is_decimal) return;
  const int n_digits = (int)log10(Max(value->bound / BOUND_MARGIN, 1)) + 1;
  value->expression = cast_expression(session, value->expression, decimal_type(n_digits, 0));
  value->is_decimal = true;
  value->column = NULL;
}

static kst_expr* scale_of(Session* session, const ExactValue* value) {
  return value->varying_scale != NULL ? value->varying_scale
                                      : integer_expression(session, value->shown_scale);
}

/* ---- Columns and constants. ---- */

static bool translate_column(Translation* work, const ReaderColumn* column, ExactValue* value) {
  const ValueFormat* format = &column->converter.format;
  const kst_type* stored = format->stored;
  const bool has_own_order = (column->stored->flags & KST_DICTIONARY_ORDERED) != 0;
  if (column->converter.key_kind == KEY_NONE || format->has_extension || has_own_order)
    return false;
  value->expression = scope_expression(work->scope, column);
  value->column = column;
  if (!is_number(value->type)) return true;
  value->is_decimal = stored->id == KST_TYPE_DECIMAL;
  value->scale = stored->scale;
  value->shown_scale = column->type == NUMERICOID && column->typmod >= 0
                           ? declared_scale(column->typmod)
                           : stored->scale;
  value->bound = value->is_decimal ? pow(10, stored->precision - stored->scale)
                                   : ldexp(1, (8 * stored->width) - (stored->id == KST_TYPE_INT));
  if (work->scope->reads_footers) value->bound = fmin(value->bound, column_bound(column));
  if (stored->id == KST_TYPE_UINT && stored->width == 8) {
    /* Keyseat's arithmetic would be unsigned. */
    make_decimal(work->session, value);
    return value->type == NUMERICOID;
  }
  return stored->scale >= 0 && stored->width <= (int)sizeof(int128);
}

static bool translate_numeric(Session* session, Datum datum, ExactValue* value) {
  const char* text = DatumGetCString(DirectFunctionCall1(numeric_out, datum));
  const char* point = strchr(text, '.');
  int128 number = 0;
  int n_digits = 0;
  for (const char* at = text + (*text == '-'); *at != '\0'; ++at) {
    if (at == point) continue;
    if (*at < '0' || *at > '9' || ++n_digits > MOST_DECIMAL_DIGITS) return false;
    number = (number * 10) + (*at - '0');
  }
  value->is_decimal = true;
  value->scale = value->shown_scale = point == NULL ? 0 : (int)strlen(point + 1);
  value->bound = (double)number / pow(10, value->scale);
  if (*text == '-') number = -number;
  const kst_type type = decimal_type(n_digits, value->scale);
  value->expression = literal_expression(session, &type, &number, sizeof number);
  return true;
}

static bool translate_constant(Session* session, const Const* constant, ExactValue* value) {
  const Oid type = value->type;
  const Datum datum = constant->constvalue;
  if (constant->constisnull) {
    const kst_type null = type == NUMERICOID ? decimal_type(1, 0) : plain_type(KST_TYPE_NULL, 0);
    value->is_decimal = type == NUMERICOID;
    value->expression = literal_expression(session, &null, NULL, 0);
  } else if (type == NUMERICOID) {
    return translate_numeric(session, datum, value);
  } else if (is_integer_type(type)) {
    const int64 number = integer_of_datum(datum, type);
    value->bound = fabs((double)number);
    value->expression = integer_expression(session, number);
  } else if (type == BOOLOID) {
    value->expression = bool_expression(session, DatumGetBool(datum));
  } else if (type == FLOAT8OID) {
    const kst_type real = plain_type(KST_TYPE_FLOAT, sizeof(float8));
    value->expression =
        literal_expression(session, &real, &(float8){DatumGetFloat8(datum)}, sizeof(float8));
  } else if (type == DATEOID && !DATE_NOT_FINITE(DatumGetDateADT(datum))) {
    const int32 days = DatumGetDateADT(datum) + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE;
    const kst_type date = plain_type(KST_TYPE_DATE, sizeof days);
    value->expression = literal_expression(session, &date, &days, sizeof days);
  } else if ((type == TEXTOID || type == VARCHAROID) && GetDatabaseEncoding() == PG_UTF8) {
    const text* whole = DatumGetTextPP(datum);
    value->expression =
        bytes_expression(session, KST_TYPE_UTF8, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
  }
  return value->expression != NULL;
}

/* ---- Arithmetic. ---- */

/* Keyseat computes in 64 bits, and fails past them. */
static void check_range(Translation* work, ExactValue* value) {
  const int width = width_of(value->type);
  const double limit = ldexp(1, (8 * width) - 1);
  if (value->bound < BOUND_MARGIN * limit) return;
  value->can_fail = work->bounds_matter = true;
  value->bound = limit;
  if (width == 8) return;
  value->expression =
      cast_expression(work->session, value->expression, plain_type(KST_TYPE_INT, width));
}

static bool is_nonzero_constant(const Node* expression) {
  const Const* constant = (Const*)expression;
  return IsA(constant, Const) && !constant->constisnull &&
         integer_of_datum(constant->constvalue, constant->consttype) != 0;
}

/* A sum has the greater of its operands' scales, and a product has their sum. */
static bool scale_result(Translation* work, kst_operator op, const ExactValue* a,
                         const ExactValue* b, ExactValue* value) {
  Session* session = work->session;
  const bool multiplies = op == KST_EXPR_MULTIPLY;
  value->is_decimal = true;
  value->scale = multiplies ? a->scale + b->scale : Max(a->scale, b->scale);
  value->shown_scale =
      multiplies ? a->shown_scale + b->shown_scale : Max(a->shown_scale, b->shown_scale);
  if (a->varying_scale != NULL || b->varying_scale != NULL) {
    List* scales = list_make2(scale_of(session, a), scale_of(session, b));
    value->varying_scale =
        multiplies ? apply_operator(session, KST_EXPR_ADD, scales)
                   : apply_operator(session, KST_EXPR_CASE,
                                    lcons(apply_operator(session, KST_EXPR_GREATER, scales),
                                          list_copy(scales)));
    if (value->varying_scale == NULL) return false;
  }
  return value->shown_scale <= NUMERIC_MAX_PRECISION && has_room(work, value, 0);
}

/* The server's floats also fail on underflow, and its quotients of numerics choose their scale. */
static bool translate_arithmetic(Translation* work, const OpExpr* call, ExactValue* value) {
  static const char names[] = "+-*/%";
  const char* name = call->opno < FirstGenbkiObjectId ? get_opname(call->opno) : "";
  const char* found = strlen(name) == 1 ? strchr(names, *name) : NULL;
  if (found == NULL || !is_number(value->type)) return false;
  const kst_operator op = KST_EXPR_ADD + (int)(found - names);
  const bool divides = op == KST_EXPR_DIVIDE || op == KST_EXPR_REMAINDER;
  /* A sign is a sum or a difference with zero. */
  Node* zero =
      (Node*)makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(0), false, true);
  ExactValue a;
  ExactValue b;
  if (!translate_value(work, list_length(call->args) == 2 ? linitial(call->args) : zero, &a) ||
      !translate_value(work, llast(call->args), &b) || !is_number(a.type) || !is_number(b.type) ||
      (divides && value->type == NUMERICOID)) {
    return false;
  }
  if (value->type == NUMERICOID) {
    make_decimal(work->session, &a);
    make_decimal(work->session, &b);
  }
  value->expression = apply_operator(work->session, op, list_make2(a.expression, b.expression));
  value->can_fail =
      a.can_fail || b.can_fail || (divides && !is_nonzero_constant(llast(call->args)));
  value->bound = divides                   ? a.bound
                 : op == KST_EXPR_MULTIPLY ? a.bound * b.bound
                                           : a.bound + b.bound;
  if (value->type == NUMERICOID) return scale_result(work, op, &a, &b, value);
  if (op == KST_EXPR_REMAINDER) {
    value->bound = Min(a.bound, b.bound);
  } else if (op != KST_EXPR_DIVIDE || value->can_fail || b.bound == 1) {
    check_range(work, value); /* a quotient overflows only when it divides by -1 */
  }
  return true;
}

/* ---- Functions. ---- */

static bool translate_cast(Translation* work, Node* operand, ExactValue* value) {
  const Oid type = value->type;
  if (!translate_value(work, operand, value)) return false;
  const bool narrows = is_integer_type(type) && width_of(type) < width_of(value->type);
  value->type = type;
  value->column = NULL;
  if (type == NUMERICOID) make_decimal(work->session, value);
  if (type == FLOAT8OID) {
    value->expression = cast_expression(work->session, value->expression,
                                        plain_type(KST_TYPE_FLOAT, sizeof(float8)));
  }
  if (narrows) check_range(work, value);
  return true;
}

static bool translate_extract(Translation* work, const FuncExpr* call, ExactValue* value) {
  static const char* const parts[] = {"year", "month", "day"};
  enum { MOST_YEARS = 6000000 };
  Session* session = work->session;
  const Const* part = linitial(call->args);
  ExactValue from;
  if (!IsA(part, Const) || part->constisnull || !translate_value(work, lsecond(call->args), &from))
    return false;
  for (int i = 0; i < (int)lengthof(parts); ++i) {
    if (pg_strcasecmp(TextDatumGetCString(part->constvalue), parts[i]) != 0) continue;
    value->expression = apply_operator(session, KST_EXPR_YEAR + i, list_make1(from.expression));
  }
  if (pg_strcasecmp(TextDatumGetCString(part->constvalue), "year") == 0) {
    /* The server has no year 0. */
    List* year_and_one = list_make2(value->expression, integer_expression(session, 1));
    value->expression = apply_operator(
        session, KST_EXPR_CASE,
        list_make3(apply_operator(session, KST_EXPR_LESS, year_and_one),
                   apply_operator(session, KST_EXPR_SUBTRACT, year_and_one), value->expression));
  }
  value->bound = MOST_YEARS;
  value->can_fail = from.can_fail;
  return true;
}

static bool translate_substring(Translation* work, const FuncExpr* call, ExactValue* value) {
  List* operands = NIL;
  ListCell* cell;
  foreach (cell, call->args) {
    ExactValue operand;
    if (!translate_value(work, lfirst(cell), &operand)) return false;
    operands = lappend(operands, operand.expression);
    value->can_fail |= operand.can_fail;
  }
  if (list_length(operands) == 3) {
    const Const* length = lthird(call->args);
    value->can_fail |= !IsA(length, Const) || DatumGetInt32(length->constvalue) < 0;
  }
  value->expression = apply_operator(work->session, KST_EXPR_SUBSTRING, operands);
  return true;
}

static bool translate_function(Translation* work, const FuncExpr* call, ExactValue* value) {
  switch (call->funcid) {
    case F_INT2_INT4:
    case F_INT2_INT8:
    case F_INT4_INT2:
    case F_INT4_INT8:
    case F_INT8_INT2:
    case F_INT8_INT4:
    case F_NUMERIC_INT2:
    case F_NUMERIC_INT4:
    case F_NUMERIC_INT8:
    case F_FLOAT8_INT2:
    case F_FLOAT8_INT4:
    case F_FLOAT8_INT8:
    case F_FLOAT8_FLOAT4:
      return translate_cast(work, linitial(call->args), value);
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
      return translate_extract(work, call, value);
    case F_SUBSTR_TEXT_INT4:
    case F_SUBSTR_TEXT_INT4_INT4:
    case F_SUBSTRING_TEXT_INT4:
    case F_SUBSTRING_TEXT_INT4_INT4:
      return translate_substring(work, call, value);
    default:
      return false;
  }
}

/* ---- CASE and COALESCE. ---- */

static Node* with_subject(Node* node, void* subject) {
  if (node == NULL || (IsA(node, CaseExpr) && ((CaseExpr*)node)->arg != NULL)) return node;
  return IsA(node, CaseTestExpr) ? subject : expression_tree_mutator(node, with_subject, subject);
}

static bool is_null_constant(const Node* node) {
  return IsA(node, Const) && ((const Const*)node)->constisnull;
}

/* `tests` has a condition for each branch but the last, or is NIL for COALESCE. */
static bool translate_branches(Translation* work, List* tests, List* branches, ExactValue* value) {
  Session* session = work->session;
  List* operands = NIL;
  List* scales = NIL; /* the operands of a CASE */
  int least_scale = INT_MAX;
  ListCell* cell;
  foreach (cell, branches) {
    ExactValue branch;
    if (!translate_value(work, lfirst(cell), &branch)) return false;
    if (value->type == NUMERICOID) make_decimal(session, &branch);
    if (lnext(branches, cell) != NULL) {
      kst_expr* test =
          tests == NIL
              ? apply_operator(session, KST_EXPR_IS_NOT_NULL, list_make1(branch.expression))
              : exact_condition(work->scope, list_nth(tests, foreach_current_index(cell)));
      if (test == NULL) return false;
      if (tests != NIL) operands = lappend(operands, test);
      scales = lappend(scales, test);
    }
    operands = lappend(operands, branch.expression);
    scales = lappend(scales, scale_of(session, &branch));
    value->can_fail |= branch.can_fail;
    value->bound = Max(value->bound, branch.bound);
    value->scale = Max(value->scale, branch.scale);
    value->shown_scale = Max(value->shown_scale, branch.shown_scale);
    if (is_null_constant(lfirst(cell))) continue;
    least_scale = branch.varying_scale != NULL ? -1 : Min(least_scale, branch.shown_scale);
  }
  value->expression =
      apply_operator(session, tests == NIL ? KST_EXPR_COALESCE : KST_EXPR_CASE, operands);
  if (value->type != NUMERICOID) return true;
  value->is_decimal = true;
  if (least_scale < value->shown_scale) {
    value->varying_scale = apply_operator(session, KST_EXPR_CASE, scales);
    if (value->varying_scale == NULL) return false;
  }
  return has_room(work, value, 0);
}

static bool translate_case(Translation* work, const CaseExpr* choice, ExactValue* value) {
  List* tests = NIL;
  List* branches = NIL;
  ListCell* cell;
  foreach (cell, choice->args) {
    const CaseWhen* when = lfirst(cell);
    Node* test = (Node*)when->expr;
    tests = lappend(tests, choice->arg == NULL ? test : with_subject(test, choice->arg));
    branches = lappend(branches, when->result);
  }
  return translate_branches(work, tests, lappend(branches, choice->defresult), value);
}

/* Keyseat would give branches of other types a common one, which may round or overflow. */
static bool can_choose(Oid type) {
  return is_number(type) || type == BOOLOID || type == FLOAT8OID || type == DATEOID ||
         type == TEXTOID || type == VARCHAROID;
}

static bool translate_value(Translation* work, Node* expression, ExactValue* value) {
  check_stack_depth();
  const Oid outer_type = exprType(expression);
  expression = without_relabels(expression);
  *value = (ExactValue){.type = exprType(expression)};
  if (outer_type != value->type && !(outer_type == TEXTOID || outer_type == VARCHAROID))
    return false;
  const ReaderColumn* column = scope_find(work->scope, expression);
  bool is_exact = false;
  if (column != NULL) {
    is_exact = translate_column(work, column, value);
  } else if (IsA(expression, Const)) {
    is_exact = translate_constant(work->session, (Const*)expression, value);
  } else if (IsA(expression, OpExpr)) {
    is_exact = translate_arithmetic(work, (OpExpr*)expression, value);
  } else if (IsA(expression, FuncExpr)) {
    is_exact = translate_function(work, (FuncExpr*)expression, value);
  } else if (IsA(expression, CaseExpr) && can_choose(value->type)) {
    is_exact = translate_case(work, (CaseExpr*)expression, value);
  } else if (IsA(expression, CoalesceExpr) && can_choose(value->type)) {
    is_exact = translate_branches(work, NIL, ((CoalesceExpr*)expression)->args, value);
  }
  return is_exact && value->expression != NULL;
}

bool exact_value(const Scope* scope, Node* expression, int spare_digits, ExactValue* value) {
  Scope own = *scope;
  Translation work = {.scope = &own, .session = scope->session};
  for (;; own.reads_footers = true) {
    const bool is_exact = translate_value(&work, expression, value) &&
                          (spare_digits == 0 || has_room(&work, value, spare_digits));
    if (own.reads_footers || !work.bounds_matter) return is_exact;
  }
}

int32 typmod_of_value(const ExactValue* value, const kst_type* stored) {
  if (value->type != NUMERICOID || value->shown_scale == stored->scale) return -1;
  return ((NUMERIC_MAX_PRECISION << 16) | value->shown_scale) + VARHDRSZ;
}

ReaderColumn* column_of_value(const Scope* scope, const ExactValue* value, Node* source) {
  const kst_type* stored = scope_type_of(scope, source, value->expression);
  if (stored == NULL || stored->id == KST_TYPE_NULL) return NULL;
  ReaderColumn* column =
      computed_column(source, "", stored, value->type, typmod_of_value(value, stored));
  column->expression = value->expression;
  return column;
}
