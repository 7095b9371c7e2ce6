/* Plans the scan of a foreign table as the first of some steps. */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/pushdown.h"
#include "hosts/postgres/translate.h"

/* Whether it is a value of an outer query's current row. */
static bool is_correlated(const PlannerInfo* root, Node* value) {
  const Param* parameter = (Param*)without_relabels(value);
  if (!IsA(parameter, Param) || parameter->paramkind != PARAM_EXEC) return false;
  for (root = root->parent_root; root != NULL; root = root->parent_root) {
    ListCell* cell;
    foreach (cell, root->plan_params) {
      if (lfirst_node(PlannerParamItem, cell)->paramId == parameter->paramid) return true;
    }
  }
  return false;
}

/* Whether Keyseat may use some part of it to skip rows. */
static bool has_column_test(const Scope* scope, Node* condition) {
  check_stack_depth();
  if (!is_andclause(condition) && !is_orclause(condition))
    return column_test_of(scope, condition) != NULL;
  ListCell* cell;
  foreach (cell, ((BoolExpr*)condition)->args) {
    if (has_column_test(scope, lfirst(cell))) return true;
  }
  return false;
}

/* A condition that Keyseat cannot decide waits for fewer rows, unless it also skips some. The
 * server then checks all of them as it scans, in their own order. */
static void place_conditions(PlannerInfo* root, Pushdown* pushdown, List* conditions) {
  Step* scan = pushdown->step;
  List* rest = NIL;
  scan->conditions = split_exact(pushdown->columns, true, conditions, &rest);
  const Scope in_step = {.columns = pushdown->columns};
  const Scope in_files = {.columns = pushdown->columns, .is_in_files = true};
  bool stays = false;
  ListCell* cell;
  foreach (cell, rest) {
    const ColumnTest* test = column_test_of(&in_step, lfirst(cell));
    if (test != NULL && can_find_equal(test) && is_correlated(root, test->value)) {
      scan->keys = lappend(scan->keys, lfirst(cell));
    } else {
      pushdown->pending = lappend(pushdown->pending, lfirst(cell));
      stays |= has_column_test(&in_files, lfirst(cell));
    }
  }
  pushdown->is_volatile = scan->is_volatile = are_volatile(root, conditions);
  pushdown->can_look_up = !pushdown->is_volatile && (!stays || scan->keys != NIL);
  if (!pushdown->can_look_up) {
    scan->conditions = conditions;
    scan->keys = pushdown->pending = NIL;
  }
  pushdown->has_keys = scan->keys != NIL;
}

/* An inheritance parent has no TableInfo. */
Pushdown* pushdown_of_table(PlannerInfo* root, RelOptInfo* rel) {
  if (rel->fdwroutine == NULL || rel->fdwroutine->GetForeignRelSize != scan_estimate ||
      rel->fdw_private == NULL || !bms_is_empty(rel->lateral_relids) ||
      has_gating_clause(rel->baserestrictinfo)) {
    return NULL;
  }
  const TableInfo* info = rel->fdw_private;
  List* conditions = in_order_of_cost(root, rel->baserestrictinfo);
  if (!info->has_plain_columns) return NULL;

  Pushdown* pushdown = palloc(sizeof *pushdown);
  *pushdown = (Pushdown){
      .step = palloc(sizeof(Step)), .columns = info->columns, .width = rel->reltarget->width};
  Step* scan = pushdown->step;
  *scan = (Step){.kind = STEP_SCAN, .table = info->table};
  ListCell* cell;
  foreach (cell, info->columns)
    scan->columns = lappend(scan->columns, ((ReaderColumn*)lfirst(cell))->source);
  place_conditions(root, pushdown, conditions);

  const Selectivity kept = clauselist_selectivity(root, scan->conditions, 0, JOIN_INNER, NULL);
  pushdown->rows = clamp_row_est(Min(rel->tuples * kept, info->rows_read));
  pushdown->pending_share = fmax(
      clauselist_selectivity(root, pushdown->pending, 0, JOIN_INNER, NULL), 1 / pushdown->rows);
  QualCost test;
  cost_qual_eval(&test, scan->conditions, root);
  const int n_columns = list_length(scan->columns);
  const Cost decoding = info->rows_read * n_columns * DECODE_COST;
  pushdown->startup_cost = random_page_cost + test.startup;
  pushdown->cost = pushdown->startup_cost + decoding;
  if (pushdown->can_look_up) {
    pushdown->cost += info->rows_read * test.per_tuple * (DECODE_COST / cpu_operator_cost);
    pushdown->skippable_cost = decoding * (n_columns - 1) / Max(n_columns, 1);
  } else {
    pushdown->cost += pushdown->rows * (TUPLE_COST + test.per_tuple);
  }
  return pushdown;
}

/* A plain scan has no steps, except to look rows up for a correlated subquery. */
void table_add_lookup_path(PlannerInfo* root, RelOptInfo* rel) {
  if (root->parent_root == NULL || !may_push_down(root)) return;
  const Pushdown* pushdown = pushdown_of(root, rel);
  if (pushdown == NULL || !pushdown->has_keys) return;
  add_path(
      rel,
      &pushdown_path(root, rel, pushdown, rel->reltarget, rel->reltarget->exprs, rel->rows)->path);
}
