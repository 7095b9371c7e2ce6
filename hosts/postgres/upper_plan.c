/* Plans GROUP BY, DISTINCT and ORDER BY with LIMIT as steps. */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/exact.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/pushdown.h"
#include "hosts/postgres/settings.h"

/* EXPLAIN names only the tables of a node's relation, and an upper relation has none. */
static void add_upper_path(PlannerInfo* root, RelOptInfo* rel, const Pushdown* pushdown,
                           PathTarget* target, List* outputs, double rows, List* order) {
  Path* path = &pushdown_path(root, rel, pushdown, target, outputs, rows)->path;
  path->parent = memcpy(palloc(sizeof *rel), rel, sizeof *rel);
  path->parent->relids = root->all_baserels;
  path->pathkeys = order;
  add_path(rel, path);
}

/* ---- Grouping. ---- */

typedef struct Collected {
  List* keys;
  List* aggregates;
} Collected;

/* Returns true for an expression that cannot be computed from the keys and aggregates. */
static bool collect_aggregates(Node* node, void* state) {
  Collected* collected = state;
  if (node == NULL || list_member(collected->keys, node)) return false;
  if (IsA(node, Aggref)) {
    collected->aggregates = list_append_unique(collected->aggregates, node);
    return false;
  }
  return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc) ||
         expression_tree_walker(node, collect_aggregates, state);
}

/* Returns false if some key has an equality of its own. */
static bool find_keys(PlannerInfo* root, const List* clauses, List** keys) {
  ListCell* cell;
  foreach (cell, clauses) {
    SortGroupClause* clause = lfirst(cell);
    Node* key = get_sortgroupclause_expr(clause, root->processed_tlist);
    const Oid family = ordering_family(exprType(key));
    if (get_op_opfamily_strategy(clause->eqop, family) != BTEqualStrategyNumber) return false;
    *keys = list_append_unique(*keys, key);
  }
  return true;
}

/* Its columns as later steps see them, which have the keys and aggregates as their sources. */
static bool describe_groups(Pushdown* grouped, const Pushdown* input) {
  const Step* step = grouped->step;
  const Scope scope = planning_scope(input->columns);
  MemoryContext caller = MemoryContextSwitchTo(scope.session->memory);
  const Grouping* grouping = exact_grouping(&scope, step->keys, step->aggregates);
  MemoryContextSwitchTo(caller);
  grouped->columns = NIL;
  if (grouping != NULL) {
    grouped->can_look_up &= grouping->fallible == NIL;
    List* sources = list_concat_copy(step->keys, step->aggregates);
    const int n_keys = list_length(step->keys);
    for (int i = 0; i < list_length(sources); ++i) {
      const ReaderColumn* column = i < n_keys ? list_nth(grouping->keys, i)
                                              : linitial(list_nth(grouping->results, i - n_keys));
      if (column->source == NULL) continue;
      grouped->columns =
          lappend(grouped->columns,
                  computed_column(list_nth(sources, i), psprintf("%d", i),
                                  copy_type(column->stored), column->type, column->typmod));
    }
  }
  session_close(scope.session);
  return grouping != NULL;
}

/* The distinct values of count(distinct) are not partitioned, unless their groups are. */
static double bytes_held(PlannerInfo* root, const Pushdown* grouped, double n_input_rows) {
  enum { GROUP_BYTES = 48, STATE_BYTES = 16 };
  const Step* step = grouped->step;
  double bytes = grouped->rows *
                 (grouped->width + GROUP_BYTES + (STATE_BYTES * list_length(step->aggregates)));
  ListCell* cell;
  foreach (cell, step->aggregates) {
    const Aggref* call = lfirst(cell);
    if (call->aggdistinct == NIL) continue;
    List* pair = lappend(list_copy(step->keys), linitial_node(TargetEntry, call->args)->expr);
    bytes += estimate_num_groups(root, pair, n_input_rows, NULL, NULL) * 2 * GROUP_BYTES;
  }
  return bytes;
}

static void plan_grouping(PlannerInfo* root, const Pushdown* unchecked, RelOptInfo* output,
                          const List* clauses, PathTarget* target, List* having) {
  Collected collected = {NIL, NIL};
  if (!find_keys(root, clauses, &collected.keys) ||
      collect_aggregates((Node*)list_make2(target->exprs, having), &collected) ||
      (collected.keys == NIL && collected.aggregates == NIL)) {
    return;
  }
  const Pushdown* input = pushdown_check_pending(root, unchecked);
  Pushdown* grouped = pushdown_add_step(input, STEP_GROUP);
  grouped->step->keys = collected.keys;
  grouped->step->aggregates = collected.aggregates;
  if (!describe_groups(grouped, input)) return;

  grouped->rows = collected.keys == NIL
                      ? 1
                      : estimate_num_groups(root, collected.keys, input->rows, NULL, NULL);
  grouped->width = target->width;
  const double n_passes =
      ceil(bytes_held(root, grouped, input->rows) / (double)settings_memory_limit());
  if (n_passes > 1 && (input->is_volatile || n_passes > grouped->rows)) return;
  const Cost each_row = (list_length(collected.keys) * PROBE_COST) +
                        (list_length(collected.aggregates) * DECODE_COST);
  grouped->cost = grouped->startup_cost =
      (n_passes * input->cost) + (input->rows * each_row) + (grouped->rows * INSERT_COST);

  /* With no keys, a lookup that finds nothing gives the row of no input, which HAVING may drop. */
  List* exact =
      collected.keys == NIL ? NIL : split_exact(grouped->columns, false, having, &grouped->pending);
  if (collected.keys == NIL) grouped->pending = having;
  if (exact != NIL) {
    grouped = pushdown_add_step(grouped, STEP_FILTER);
    grouped->step->conditions = exact;
    grouped->rows =
        clamp_row_est(grouped->rows * clauselist_selectivity(root, exact, 0, JOIN_INNER, NULL));
  }
  grouped->pending_share =
      fmax(clauselist_selectivity(root, grouped->pending, 0, JOIN_INNER, NULL), 1 / grouped->rows);
  pushdown_offer(output, grouped);
  const double rows =
      output->pathlist == NIL ? grouped->rows : ((Path*)linitial(output->pathlist))->rows;
  add_upper_path(root, output, grouped, target,
                 list_concat_copy(collected.keys, collected.aggregates), rows, NIL);
}

/* ---- ORDER BY with LIMIT. ---- */

/* The value of a LIMIT or an OFFSET, or -1 if that is not a known number. */
static int64 constant_count(const Node* expression) {
  const Const* count = (Const*)expression;
  if (count == NULL || !IsA(count, Const) || count->constisnull) return -1;
  return Min(DatumGetInt64(count->constvalue), PG_INT32_MAX);
}

static bool can_sort(const Step* top, List* columns) {
  const Scope scope = planning_scope(columns);
  MemoryContext caller = MemoryContextSwitchTo(scope.session->memory);
  bool is_exact = true;
  for (int i = 0; is_exact && i < list_length(top->keys); ++i) {
    bool is_descending;
    is_exact = exact_sort_key(&scope, list_nth(top->keys, i), list_nth_oid(top->orders, i),
                              &is_descending) != NULL;
  }
  MemoryContextSwitchTo(caller);
  session_close(scope.session);
  return is_exact;
}

static void plan_top(PlannerInfo* root, const Pushdown* unchecked, RelOptInfo* output) {
  /* A top holds up to twice its rows, some of them in two copies. */
  enum { COPIES_HELD = 8, ROW_BYTES = 32 };
  const Query* query = root->parse;
  const int64 limit = constant_count(query->limitCount);
  const int64 offset = query->limitOffset == NULL ? 0 : constant_count(query->limitOffset);
  const List* groups = steps_of_kind(unchecked->step, STEP_GROUP);
  PathTarget* target = root->upper_targets[UPPERREL_ORDERED];
  if (limit < 0 || offset < 0 || query->limitOption == LIMIT_OPTION_WITH_TIES ||
      (groups != NIL && unchecked->pending != NIL) || limit + offset > PG_INT32_MAX ||
      (double)(limit + offset) * (unchecked->width + ROW_BYTES) * COPIES_HELD >
          (double)settings_memory_limit()) {
    return;
  }
  const Pushdown* input = pushdown_check_pending(root, unchecked);
  Pushdown* top = pushdown_add_step(input, STEP_TOP);
  Step* step = top->step;
  step->number = (int)(limit + offset);
  ListCell* cell;
  foreach (cell, query->sortClause) {
    SortGroupClause* clause = lfirst(cell);
    step->keys = lappend(step->keys, get_sortgroupclause_expr(clause, root->processed_tlist));
    step->orders = lappend_oid(step->orders, clause->sortop);
    step->nulls_first = lappend_int(step->nulls_first, clause->nulls_first);
  }
  const Step* group = groups == NIL ? NULL : linitial(groups);
  List* outputs = group != NULL ? list_concat_copy(group->keys, group->aggregates)
                                : pull_var_clause((Node*)target->exprs, PVC_INCLUDE_PLACEHOLDERS);
  if ((group == NULL && !are_plain_columns(outputs)) || !can_sort(step, input->columns)) return;
  top->can_look_up = false;
  top->rows = clamp_row_est(Min(input->rows, step->number));
  top->cost = top->startup_cost =
      input->cost + (input->rows * PROBE_COST) + (top->rows * INSERT_COST * log2(top->rows + 1));
  add_upper_path(root, output, top, target, outputs, top->rows, root->sort_pathkeys);
}

void plan_upper(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output,
                void* extra) {
  const Query* query = root->parse;
  const bool is_ours =
      stage == UPPERREL_GROUP_AGG || stage == UPPERREL_DISTINCT || stage == UPPERREL_ORDERED;
  if (!is_ours || query->hasTargetSRFs || query->setOperations != NULL || IS_OTHER_REL(input) ||
      !may_push_down(root))
    return;
  const Pushdown* rows = pushdown_of(root, input);
  if (rows == NULL) return;
  if (stage == UPPERREL_ORDERED) {
    plan_top(root, rows, output);
  } else if (stage == UPPERREL_GROUP_AGG && query->groupingSets == NIL) {
    plan_grouping(root, rows, output, query->groupClause, output->reltarget,
                  (List*)((GroupPathExtraData*)extra)->havingQual);
  } else if (stage == UPPERREL_DISTINCT && !query->hasDistinctOn && !IS_UPPER_REL(input)) {
    plan_grouping(root, rows, output, query->distinctClause, input->cheapest_total_path->pathtarget,
                  NIL);
  }
}
