#include "hosts/postgres/filtered_scan.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "hosts/postgres/exact.h"
#include "hosts/postgres/translate.h"

/* A node of the tree of ANDs and ORs. */
typedef struct Condition {
  Node* source;
  List* parts;        /* of an AND or an OR */
  ColumnTest* test;   /* of a leaf that Keyseat may be able to test */
  ExprState* value;   /* of that test, once it is needed */
  ExprState* check;   /* of the source, once it is needed */
  bool is_repeatable; /* the source may be evaluated twice for a row */
  uint64 reached_in;  /* the last pass in which the query was seen to evaluate the source */
} Condition;

struct FilteredScan {
  Reader* reader;
  PlannerInfo* root; /* in the planner */
  PlanState* node;   /* in the executor */
  ExprContext* context;
  Condition* condition; /* NULL if there is none */

  uint64 pass; /* from 1 */
  uint64 n_groups;
  uint64 n_started;  /* the row groups, from the first, that have been given to a scan */
  uint64 n_read;     /* of those; counted while a value is awaited */
  bool awaits_value; /* the last translation had to do without one */
  bool is_exact;     /* the last translation needs no check by the server */
};

static Scope scope_of(const Reader* reader) {
  return (Scope){.session = reader->session, .columns = reader->columns, .is_in_files = true};
}

static Condition* compile(Reader* reader, Node* source) {
  check_stack_depth();
  Condition* condition = palloc0(sizeof *condition);
  condition->source = source;
  condition->is_repeatable = !contain_volatile_functions(source) && !contain_subplans(source);
  if (is_andclause(source) || is_orclause(source)) {
    ListCell* cell;
    foreach (cell, ((BoolExpr*)source)->args) {
      condition->parts = lappend(condition->parts, compile(reader, lfirst(cell)));
    }
  } else if (condition->is_repeatable) {
    const Scope scope = scope_of(reader);
    condition->test = column_test_of(&scope, source);
  }
  return condition;
}

FilteredScan* filtered_create(Reader* reader, List* conditions, PlanState* node,
                              ExprContext* context) {
  FilteredScan* scan = palloc(sizeof *scan);
  *scan = (FilteredScan){.reader = reader, .node = node, .context = context};
  if (conditions != NIL) scan->condition = compile(reader, (Node*)make_ands_explicit(conditions));
  return scan;
}

/* ---- Which values may be evaluated. ---- */

/* Whether evaluating this runs anything that could fail. A subquery's parameter has a plan until
 * the subquery has run. */
static bool needs_computing(Node* value, ExprContext* context) {
  if (value == NULL || IsA(value, Const) || IsA(value, SQLValueFunction)) return false;
  if (IsA(value, Param)) {
    const Param* parameter = (Param*)value;
    return parameter->paramkind == PARAM_EXEC &&
           context->ecxt_param_exec_vals[parameter->paramid].execPlan != NULL;
  }
  const bool only_wraps = IsA(value, RelabelType) || IsA(value, List) ||
                          (IsA(value, ArrayExpr) && !((ArrayExpr*)value)->multidims);
  return !only_wraps || expression_tree_walker(value, needs_computing, context);
}

static NullableDatum evaluate(const FilteredScan* scan, Node* expression, ExprState** state) {
  if (*state == NULL) {
    MemoryContext caller = MemoryContextSwitchTo(scan->context->ecxt_per_query_memory);
    *state = ExecInitExpr((Expr*)expression, scan->node);
    MemoryContextSwitchTo(caller);
  }
  NullableDatum result;
  result.value = ExecEvalExprSwitchContext(*state, scan->context, &result.isnull);
  return result;
}

/* Follows the server's short-circuit evaluation of the context's row. Without a row, it marks what
 * every row reaches. */
static void mark_reached(const FilteredScan* scan, Condition* condition, bool has_row) {
  if (condition == NULL) return;
  check_stack_depth();
  condition->reached_in = scan->pass;
  ListCell* cell;
  foreach (cell, condition->parts) {
    Condition* part = lfirst(cell);
    mark_reached(scan, part, has_row);
    if (!has_row || part == llast(condition->parts) || !part->is_repeatable) return;
    const NullableDatum result = evaluate(scan, part->source, &part->check);
    const bool passes = !result.isnull && DatumGetBool(result.value);
    if (passes != is_andclause(condition->source)) return;
  }
}

/* False if the test's value cannot be known yet. */
static bool find_value(FilteredScan* scan, Condition* leaf, NullableDatum* value) {
  Node* expression = leaf->test->value;
  if (scan->root != NULL) {
    /* This cannot cause a new error: the server estimates the same value for the selectivity. */
    const Const* estimate = (Const*)estimate_expression_value(scan->root, expression);
    if (IsA(estimate, Const)) *value = (NullableDatum){estimate->constvalue, estimate->constisnull};
    return IsA(estimate, Const);
  }
  if (leaf->reached_in != scan->pass && needs_computing(expression, scan->context)) {
    scan->awaits_value = true;
    return false;
  }
  *value = evaluate(scan, expression, &leaf->value);
  return true;
}

static kst_expr* translate(FilteredScan* scan, Condition* condition) {
  check_stack_depth();
  ColumnTest* test = condition->test;
  if (test != NULL) {
    NullableDatum value;
    const bool has_value =
        test->value != NULL && can_translate(test) && find_value(scan, condition, &value);
    return translate_test(test, has_value ? &value : NULL, &scan->is_exact);
  }
  if (condition->parts == NIL) {
    const Scope scope = scope_of(scan->reader);
    kst_expr* whole = exact_condition(&scope, condition->source);
    if (whole == NULL) scan->is_exact = false;
    return whole;
  }
  List* parts = NIL;
  ListCell* cell;
  foreach (cell, condition->parts) parts = lappend(parts, translate(scan, lfirst(cell)));
  return translate_join(scan->reader->session,
                        is_orclause(condition->source) ? KST_EXPR_OR : KST_EXPR_AND, parts,
                        &scan->is_exact);
}

static kst_expr* translate_all(FilteredScan* scan) {
  scan->is_exact = true;
  return scan->condition == NULL ? NULL : translate(scan, scan->condition);
}

/* ---- Passes. ---- */

uint64 filtered_estimate_rows(Reader* reader, List* conditions, PlannerInfo* root) {
  reader_open(reader);
  MemoryContext caller = MemoryContextSwitchTo(reader->open_memory);
  FilteredScan* scan = filtered_create(reader, conditions, NULL, NULL);
  scan->root = root;
  const uint64 n_rows = filtered_count_candidates(scan);
  MemoryContextSwitchTo(caller);
  return n_rows;
}

uint64 filtered_count_candidates(FilteredScan* scan) {
  Reader* reader = scan->reader;
  reader_open(reader);
  const kst_expr* where = translate_all(scan);
  if (where == NULL) return kst_parquet_row_count(reader->file);
  const kst_batch groups = reader_candidates(reader, &reader->session->context, where);
  uint64 n_rows = 0;
  for (uint32 i = 0; i < groups.n_rows; ++i) {
    n_rows += load_signed(groups.columns[KST_STATISTIC_ROWS].values, 8, i);
  }
  return n_rows;
}

/* While a value is awaited, each scan doubles the row groups read, so that scans stay few. */
static void start_next_groups(FilteredScan* scan) {
  Reader* reader = scan->reader;
  MemoryContext caller = MemoryContextSwitchTo(scan->context->ecxt_per_tuple_memory);
  scan->awaits_value = false;
  /* Without rows, no condition is reached. */
  const kst_expr* where = kst_parquet_row_count(reader->file) == 0 ? NULL : translate_all(scan);
  const uint64 first = scan->n_started;
  scan->n_started = scan->n_groups;
  if (scan->awaits_value || reader->session->is_profiled) {
    const kst_batch groups = reader_candidates(reader, &reader->statistics_context, where);
    const uint64 most = scan->awaits_value ? Max(scan->n_read, 1) : scan->n_groups;
    uint64 count = 0;
    for (uint32 i = 0; i < groups.n_rows && count < most; ++i) {
      const uint32 group = load_signed(groups.columns[KST_STATISTIC_ROW_GROUP].values, 4, i);
      if (group >= first && ++count == most) scan->n_started = group + 1;
    }
    scan->n_read += count;
    reader->groups_read += count;
    reader->groups_skipped += scan->n_started - first - count;
  }
  reader_start(reader, where, first, scan->n_started);
  MemoryContextSwitchTo(caller);
}

bool filtered_start(FilteredScan* scan) {
  reader_open(scan->reader);
  ++scan->pass;
  scan->n_groups = kst_parquet_row_group_count(scan->reader->file);
  scan->n_started = 0;
  scan->n_read = 0;
  mark_reached(scan, scan->condition, false);
  start_next_groups(scan);
  return scan->is_exact;
}

bool filtered_next(FilteredScan* scan) {
  while (!reader_next(scan->reader)) {
    if (scan->n_started == scan->n_groups) return false;
    start_next_groups(scan);
  }
  return true;
}

void filtered_observe(FilteredScan* scan, TupleTableSlot* row) {
  if (scan->n_started == scan->n_groups) return;
  scan->context->ecxt_scantuple = row;
  mark_reached(scan, scan->condition, true);
}

/* The part of a condition that is pushed down, or NULL. */
static Node* pushed_part(Reader* reader, const Condition* condition) {
  if (condition == NULL) return NULL;
  check_stack_depth();
  if (condition->parts == NIL) {
    reader_open(reader);
    const Scope scope = scope_of(reader);
    const bool is_pushed = condition->test != NULL
                               ? can_translate(condition->test)
                               : exact_condition(&scope, condition->source) != NULL;
    return is_pushed ? condition->source : NULL;
  }
  List* parts = NIL;
  ListCell* cell;
  foreach (cell, condition->parts) {
    Node* part = pushed_part(reader, lfirst(cell));
    if (part == NULL && is_orclause(condition->source)) return NULL;
    if (part != NULL) parts = lappend(parts, part);
  }
  if (parts == NIL) return NULL;
  return (Node*)(is_orclause(condition->source) ? make_orclause(parts) : make_ands_explicit(parts));
}

void filtered_explain(const FilteredScan* scan, ExplainState* explain) {
  if (explain->verbose) {
    explain_conditions("Pushed Filter",
                       make_ands_implicit((Expr*)pushed_part(scan->reader, scan->condition)),
                       scan->node, explain);
    reader_stop(scan->reader);
  }
  reader_explain(scan->reader, explain);
}
