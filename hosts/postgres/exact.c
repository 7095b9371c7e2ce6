#include "hosts/postgres/exact.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgrprotos.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/exact_value.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/translate.h"

/* A sum of so many digits' worth of rows would take one process more than a day. */
enum { ROW_COUNT_DIGITS = 14 };

/* ---- Conditions. ---- */

/* A column of the scope, or one that computes the expression and never fails. */
static const ReaderColumn* operand_of(const Scope* scope, Node* expression) {
  const ReaderColumn* column = scope_find(scope, expression);
  if (column != NULL) return column;
  ExactValue value;
  if (!exact_value(scope, expression, 0, &value) || value.can_fail) return NULL;
  return column_of_value(scope, &value, expression);
}

static bool is_number_kind(KeyKind kind) { return kind == KEY_INTEGER || kind == KEY_DECIMAL; }

/* Keyseat would order such a dictionary by its entries. */
static bool can_order(const ReaderColumn* column, Oid collation) {
  return column->converter.key_kind != KEY_NONE && !column->converter.format.has_extension &&
         (column->stored->flags & KST_DICTIONARY_ORDERED) == 0 && orders_by_bytes(collation);
}

static kst_expr* compare_operands(const Scope* scope, const OpExpr* call) {
  const ReaderColumn* a = operand_of(scope, linitial(call->args));
  const ReaderColumn* b = a == NULL ? NULL : operand_of(scope, lsecond(call->args));
  kst_operator op;
  if (b == NULL || !comparison_of(call->opno, a->type, &op, NULL) ||
      ordering_family(a->type) != ordering_family(b->type))
    return NULL;
  const bool is_equality = op == KST_EXPR_EQUAL || op == KST_EXPR_NOT_EQUAL;
  const Oid collation = is_equality ? InvalidOid : call->inputcollid;
  const bool compares =
      compare_exactly(&a->converter, &b->converter) ||
      (is_number_kind(a->converter.key_kind) && is_number_kind(b->converter.key_kind));
  if (!compares || !equals_by_bytes(call->inputcollid) || !can_order(a, collation) ||
      !can_order(b, collation))
    return NULL;
  return apply_operator(scope->session, op,
                        list_make2(scope_expression(scope, a), scope_expression(scope, b)));
}

/* What a test of one value against constants tests. */
static Node* subject_of(Node* condition) {
  if (is_opclause(condition)) {
    return IsA(get_leftop(condition), Const) && get_rightop(condition) != NULL
               ? get_rightop(condition)
               : get_leftop(condition);
  }
  if (IsA(condition, ScalarArrayOpExpr)) return linitial(((ScalarArrayOpExpr*)condition)->args);
  if (IsA(condition, NullTest)) return (Node*)((NullTest*)condition)->arg;
  if (IsA(condition, BooleanTest)) return (Node*)((BooleanTest*)condition)->arg;
  return is_notclause(condition) ? (Node*)get_notclausearg(condition) : condition;
}

static kst_expr* test_against_constant(const Scope* scope, Node* condition) {
  Node* subject = subject_of(condition);
  const ReaderColumn* column = operand_of(scope, subject);
  if (column == NULL) return NULL;
  Scope own = *scope;
  own.columns = list_make1((void*)column);
  ColumnTest* test = column_test_of(&own, condition);
  const Const* constant = test == NULL ? NULL : (Const*)test->value;
  if (test == NULL || (constant != NULL && !IsA(constant, Const)) || !can_translate(test))
    return NULL;
  /* Only a scan's condition takes even a UUID. */
  if (column->converter.format.has_extension && !scope->is_in_files && constant != NULL)
    return NULL;
  const NullableDatum value = constant == NULL
                                  ? (NullableDatum){0}
                                  : (NullableDatum){constant->constvalue, constant->constisnull};
  bool is_exact = true;
  kst_expr* translation = translate_test(test, &value, &is_exact);
  return is_exact ? translation : NULL;
}

kst_expr* exact_condition(const Scope* scope, Node* condition) {
  check_stack_depth();
  if (is_andclause(condition) || is_orclause(condition)) {
    List* parts = NIL;
    ListCell* cell;
    foreach (cell, ((BoolExpr*)condition)->args) {
      parts = lappend(parts, exact_condition(scope, lfirst(cell)));
      if (llast(parts) == NULL) return NULL;
    }
    bool is_exact = true;
    kst_expr* all = translate_join(
        scope->session, is_orclause(condition) ? KST_EXPR_OR : KST_EXPR_AND, parts, &is_exact);
    return is_exact ? all : NULL;
  }
  const bool has_two_operands = is_opclause(condition) && get_rightop(condition) != NULL &&
                                !IsA(get_leftop(condition), Const) &&
                                !IsA(get_rightop(condition), Const);
  return has_two_operands ? compare_operands(scope, (OpExpr*)condition)
                          : test_against_constant(scope, condition);
}

/* ---- Keys. ---- */

bool is_exact_key(const Scope* scope, Node* condition) {
  if (!is_opclause(condition) || get_rightop(condition) == NULL) return false;
  const OpExpr* call = (OpExpr*)condition;
  const ReaderColumn* a = scope_find(scope, linitial(call->args));
  const ReaderColumn* b = scope_find(scope, lsecond(call->args));
  if (a == NULL || b == NULL) return false;
  const Oid family = ordering_family(a->type);
  return compare_exactly(&a->converter, &b->converter) && family == ordering_family(b->type) &&
         get_op_opfamily_strategy(call->opno, family) == BTEqualStrategyNumber &&
         equals_by_bytes(call->inputcollid);
}

const ReaderColumn* exact_sort_key(const Scope* scope, Node* key, Oid order, bool* is_descending) {
  const ReaderColumn* column = operand_of(scope, key);
  if (column == NULL || !can_order(column, exprCollation(key))) return NULL;
  const int strategy = get_op_opfamily_strategy(order, ordering_family(column->type));
  *is_descending = strategy == BTGreaterStrategyNumber;
  return *is_descending || strategy == BTLessStrategyNumber ? column : NULL;
}

/* A cast that changes no bits, as to char, may still change which values are equal. `column` is
 * NULL unless the expression is one. */
static bool keeps_equality(const ReaderColumn* column, Node* expression) {
  return equals_by_bytes(exprCollation(expression)) &&
         (column == NULL || ordering_family(exprType(expression)) == ordering_family(column->type));
}

/* A group shows the scale of its first row, so a key's must not vary. */
static const ReaderColumn* group_key_of(const Scope* scope, Node* key, Grouping* grouping) {
  const ReaderColumn* column = scope_find(scope, key);
  if (!keeps_equality(column, key)) return NULL;
  if (column != NULL)
    return column->converter.key_kind != KEY_NONE ? scope_find_declared(scope, key) : NULL;
  ExactValue value;
  if (!exact_value(scope, key, 0, &value) || value.varying_scale != NULL) return NULL;
  if (value.can_fail) grouping->fallible = lappend(grouping->fallible, key);
  ReaderColumn* computed = column_of_value(scope, &value, key);
  if (computed != NULL) computed->alias = psprintf("key %d", list_length(grouping->keys));
  return computed;
}

/* ---- Aggregates. ---- */

typedef struct GroupingWork {
  const Scope* scope;
  Grouping* grouping;
  List* identities; /* of each call: what it computes, and of which expression */
} GroupingWork;

/* Returns the alias of the call's column. Calls with one `purpose` and `source` are the same. */
static const char* add_call(GroupingWork* work, const char* purpose, Node* source,
                            const char* function, kst_expr* argument) {
  List* identity = list_make2(makeString(pstrdup(purpose)), source);
  ListCell* cell;
  foreach (cell, work->identities) {
    if (!equal(lfirst(cell), identity)) continue;
    return ((AggregateCall*)list_nth(work->grouping->calls, foreach_current_index(cell)))->alias;
  }
  AggregateCall* call = palloc(sizeof *call);
  *call = (AggregateCall){function, source, argument,
                          psprintf("%s %d", function, list_length(work->identities))};
  work->identities = lappend(work->identities, identity);
  work->grouping->calls = lappend(work->grouping->calls, call);
  return call->alias;
}

static ReaderColumn* count_column(Node* source, const char* alias, Oid type) {
  const kst_type count = plain_type(KST_TYPE_INT, sizeof(int64));
  return computed_column(source, alias, copy_type(&count), type, -1);
}

static Datum show_scale(Datum sum, Datum scale) {
  return DirectFunctionCall2(numeric_round, sum, scale);
}
static Datum divide_by_count(Datum sum, Datum count) {
  return DirectFunctionCall2(numeric_div, sum, count);
}

/* The server adds integers of up to 32 bits as a bigint, and all else exactly. Its average is the
 * quotient of two numerics, and a sum shows the greatest scale among its terms. */
static List* add_sum(GroupingWork* work, const Aggref* call, Node* argument, ExactValue* value,
                     bool averages) {
  Session* session = work->scope->session;
  const bool is_small = call->aggtype == INT8OID;
  if (!is_small) make_decimal(session, value);
  const kst_type* term = scope_type_of(work->scope, argument, value->expression);
  if (term == NULL || term->id == KST_TYPE_NULL) return NIL;
  const kst_type total = is_small ? plain_type(KST_TYPE_INT, sizeof(int64))
                                  : decimal_type(MOST_DECIMAL_DIGITS, term->scale);
  const char* alias =
      add_call(work, is_small ? "small sum" : "sum", argument, "sum", value->expression);
  List* columns =
      list_make1(computed_column(averages ? NULL : (Node*)call, alias, copy_type(&total),
                                 call->aggtype, typmod_of_value(value, &total)));
  if (value->varying_scale != NULL) {
    kst_expr* has_value =
        apply_operator(session, KST_EXPR_IS_NOT_NULL, list_make1(value->expression));
    kst_expr* null = bytes_expression(session, KST_TYPE_NULL, NULL, 0);
    kst_expr* scale =
        apply_operator(session, KST_EXPR_CASE, list_make3(has_value, value->varying_scale, null));
    if (scale == NULL) return NIL;
    ReaderColumn* column =
        count_column(NULL, add_call(work, "scale", argument, "max", scale), INT4OID);
    column->combine = show_scale;
    columns = lappend(columns, column);
  }
  if (averages) {
    ReaderColumn* column = count_column(
        NULL, add_call(work, "count", argument, "count", value->expression), NUMERICOID);
    column->combine = divide_by_count;
    columns = lappend(columns, column);
  }
  return columns;
}

static List* add_extreme(GroupingWork* work, const Aggref* call, Node* argument,
                         const ExactValue* value, const char* function) {
  const ReaderColumn* column =
      value->column != NULL ? value->column : column_of_value(work->scope, value, argument);
  if (column == NULL || value->varying_scale != NULL || !can_order(column, call->inputcollid) ||
      ordering_family(call->aggtype) != ordering_family(column->type)) {
    return NIL;
  }
  const kst_type* stored = column->converter.format.stored;
  const char* alias = add_call(work, function, argument, function, value->expression);
  return list_make1(
      computed_column((Node*)call, alias, stored, call->aggtype, typmod_of_value(value, stored)));
}

/* count(x) needs no more of a column than its nulls, and count(distinct x) than its equality. */
static List* add_count(GroupingWork* work, const Aggref* call, Node* argument) {
  const bool is_distinct = call->aggdistinct != NIL;
  const char* function = is_distinct ? "count_distinct" : "count";
  const ReaderColumn* column = argument == NULL ? NULL : scope_find(work->scope, argument);
  ExactValue value = {0};
  if (column != NULL) {
    if (is_distinct ? column->converter.key_kind == KEY_NONE
                    : column->converter.cast != NULL && !keeps_nulls(&column->converter))
      return NIL;
    value.expression = scope_expression(work->scope, column);
  } else if (argument != NULL && (!exact_value(work->scope, argument, 0, &value) ||
                                  scope_type_of(work->scope, argument, value.expression) == NULL)) {
    return NIL;
  }
  if (is_distinct && !keeps_equality(column, argument)) return NIL;
  if (value.can_fail) work->grouping->fallible = lappend(work->grouping->fallible, argument);
  return list_make1(count_column(
      (Node*)call, add_call(work, function, argument, function, value.expression), INT8OID));
}

/* With a FILTER, it is null for the rows that do not pass. NULL for count(*) without one. */
static Node* argument_of(const Aggref* call) {
  Expr* argument = call->args == NIL ? NULL : linitial_node(TargetEntry, call->args)->expr;
  if (call->aggfilter == NULL) return (Node*)argument;
  CaseWhen* when = makeNode(CaseWhen);
  when->expr = call->aggfilter;
  when->result = argument != NULL ? argument : (Expr*)makeBoolConst(true, false);
  CaseExpr* choice = makeNode(CaseExpr);
  choice->casetype = exprType((Node*)when->result);
  choice->casecollid = exprCollation((Node*)when->result);
  choice->args = list_make1(when);
  choice->defresult = (Expr*)makeNullConst(choice->casetype, -1, choice->casecollid);
  return (Node*)choice;
}

/* The last digits of a sum of floats depend on its order, and the server's variances of integers
 * are numerics, so those stay with the server. */
static List* add_aggregate(GroupingWork* work, const Aggref* call) {
  if (call->aggfnoid >= FirstGenbkiObjectId || call->aggkind != AGGKIND_NORMAL ||
      call->aggorder != NIL || call->aggsplit != AGGSPLIT_SIMPLE || list_length(call->args) > 1) {
    return NIL;
  }
  const char* name = get_func_name(call->aggfnoid);
  Node* argument = argument_of(call);
  if (strcmp(name, "count") == 0) return add_count(work, call, argument);
  const bool averages = strcmp(name, "avg") == 0;
  const bool adds = (averages || strcmp(name, "sum") == 0) &&
                    (call->aggtype == NUMERICOID || call->aggtype == INT8OID);
  const char* extreme = NULL;
  if (strcmp(name, "min") == 0 || strcmp(name, "bool_and") == 0 || strcmp(name, "every") == 0)
    extreme = "min";
  if (strcmp(name, "max") == 0 || strcmp(name, "bool_or") == 0 || strcmp(name, "any_value") == 0)
    extreme = "max";
  ExactValue value;
  if ((adds ? call->aggdistinct != NIL : extreme == NULL) ||
      !exact_value(work->scope, argument, adds ? ROW_COUNT_DIGITS : 0, &value))
    return NIL;
  if (value.can_fail) work->grouping->fallible = lappend(work->grouping->fallible, argument);
  return adds ? add_sum(work, call, argument, &value, averages)
              : add_extreme(work, call, argument, &value, extreme);
}

Grouping* exact_grouping(const Scope* scope, List* keys, List* aggregates) {
  Grouping* grouping = palloc0(sizeof *grouping);
  GroupingWork work = {scope, grouping, NIL};
  ListCell* cell;
  foreach (cell, keys) {
    const ReaderColumn* key = group_key_of(scope, lfirst(cell), grouping);
    if (key == NULL) return NULL;
    grouping->keys = lappend(grouping->keys, (void*)key);
  }
  foreach (cell, aggregates) {
    List* columns = add_aggregate(&work, lfirst(cell));
    if (columns == NIL) return NULL;
    grouping->results = lappend(grouping->results, columns);
  }
  return grouping;
}
