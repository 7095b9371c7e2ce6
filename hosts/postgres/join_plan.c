#include "hosts/postgres/join_plan.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/settings.h"
#include "hosts/postgres/translate.h"

/* Bytes per build row besides its columns: a hash entry, and a copy while entries are sorted. */
enum { BUILD_BYTES_A_ROW = 32 };
/* Decoding or probing one value in a batch, as a share of one call of an operator. */
#define BATCH_DISCOUNT 0.25

/* The fdw_private of a join's RelOptInfo, and of the count over it. */
typedef struct JoinInfo {
  JoinPlan plan; /* without the sides' attributes and positions */
  Index relids[N_SIDES];
  List* outputs;       /* Vars, or Aggrefs */
  List* result_filter; /* which the server checks on the node's rows */
  Cost startup_cost;
  Cost matching_cost; /* the whole, less returning the rows */
} JoinInfo;

/* The planner's other join types make one side distinct first, and are not pushed down. */
static bool kind_of(JoinType type, kst_join_kind* kind) {
  static const kst_join_kind kinds[] = {
      [JOIN_INNER] = KST_JOIN_INNER, [JOIN_LEFT] = KST_JOIN_LEFT, [JOIN_FULL] = KST_JOIN_FULL,
      [JOIN_RIGHT] = KST_JOIN_RIGHT, [JOIN_SEMI] = KST_JOIN_SEMI, [JOIN_ANTI] = KST_JOIN_ANTI};
  if (type >= lengthof(kinds)) return false;
  *kind = kinds[type];
  return true;
}

/* An inheritance parent has no TableInfo, and neither has a table that is known to be empty. */
static bool is_plain_table(RelOptInfo* rel) {
  return IS_SIMPLE_REL(rel) && rel->fdw_private != NULL && !IS_DUMMY_REL(rel) &&
         bms_is_empty(rel->lateral_relids);
}

static KeyKind key_kind_in(RelOptInfo* const sides[N_SIDES], const Var* column) {
  const RelOptInfo* rel = sides[(int)sides[LEFT_SIDE]->relid == column->varno ? 0 : 1];
  return ((const TableInfo*)rel->fdw_private)->key_kinds[column->varattno];
}

/* Whether Keyseat's equality of the stored values is exactly this condition. */
static bool is_key(RelOptInfo* const sides[N_SIDES], const Expr* condition) {
  const OpExpr* call = (const OpExpr*)condition;
  if (!IsA(call, OpExpr) || list_length(call->args) != 2) return false;
  const Var* a = as_column(linitial(call->args));
  const Var* b = as_column(lsecond(call->args));
  if (a == NULL || b == NULL || a->varno == b->varno) return false;
  const Oid family = ordering_family(a->vartype);
  return key_kind_in(sides, a) != KEY_NONE && key_kind_in(sides, a) == key_kind_in(sides, b) &&
         family == ordering_family(b->vartype) &&
         get_op_opfamily_strategy(call->opno, family) == BTEqualStrategyNumber &&
         equals_by_bytes(call->inputcollid);
}

/* Cheapest first and otherwise as written, which is the order that the server would use. */
static List* in_order_of_cost(PlannerInfo* root, const List* clauses) {
  List* sorted = NIL;
  ListCell* cell;
  foreach (cell, clauses) {
    QualCost cost;
    cost_qual_eval_node(&cost, lfirst(cell), root); /* which the clause also remembers */
    int at = list_length(sorted);
    while (at > 0 &&
           list_nth_node(RestrictInfo, sorted, at - 1)->eval_cost.per_tuple > cost.per_tuple) {
      --at;
    }
    sorted = list_insert_nth(sorted, at, lfirst(cell));
  }
  foreach (cell, sorted) lfirst(cell) = lfirst_node(RestrictInfo, cell)->clause;
  return sorted;
}

/* In the order of fdw_exprs. */
static List* conditions_of(const JoinPlan* plan) {
  return list_make4(plan->keys, plan->predicate, plan->sides[LEFT_SIDE].filter,
                    plan->sides[RIGHT_SIDE].filter);
}

static List* columns_in_conditions(const JoinInfo* join) {
  return pull_var_clause((Node*)lappend(conditions_of(&join->plan), join->result_filter),
                         PVC_INCLUDE_PLACEHOLDERS);
}

/* Not whole rows, system columns or expressions that an outer join must turn to null. */
static bool are_plain_columns(const List* expressions) {
  ListCell* cell;
  foreach (cell, expressions) {
    if (!IsA(lfirst(cell), Var) || as_column(lfirst(cell)) == NULL) return false;
  }
  return true;
}

static void sort_out_conditions(PlannerInfo* root, JoinInfo* join, const RelOptInfo* rel,
                                RelOptInfo* const sides[N_SIDES], JoinType type,
                                const List* clauses) {
  List* on_pairs = NIL;
  List* on_result = NIL;
  ListCell* cell;
  foreach (cell, clauses) {
    RestrictInfo* clause = lfirst_node(RestrictInfo, cell);
    if (IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(clause, rel->relids)) {
      on_result = lappend(on_result, clause);
    } else if (is_key(sides, clause->clause)) {
      join->plan.keys = lappend(join->plan.keys, clause->clause);
    } else {
      on_pairs = lappend(on_pairs, clause);
    }
  }
  join->plan.predicate = in_order_of_cost(root, on_pairs);
  join->result_filter = in_order_of_cost(root, on_result);
  for (int i = 0; i < N_SIDES; ++i) {
    join->relids[i] = sides[i]->relid;
    join->plan.sides[i].table = ((const TableInfo*)sides[i]->fdw_private)->table;
    join->plan.sides[i].filter = in_order_of_cost(root, sides[i]->baserestrictinfo);
  }
}

/* Leaves in the predicate what Keyseat can test exactly, and returns the rest. */
static List* split_predicate(JoinPlan* plan, RelOptInfo* const sides[N_SIDES]) {
  if (plan->predicate == NIL) return NIL;
  Session* session = session_open(CurTransactionContext);
  MemoryContext caller = MemoryContextSwitchTo(session->memory);
  Reader* readers[N_SIDES];
  for (int i = 0; i < N_SIDES; ++i) {
    const TableInfo* info = sides[i]->fdw_private;
    Relation table = table_open(info->table, NoLock);
    readers[i] = reader_create(session, table, info->attributes, NIL);
    readers[i]->relid = sides[i]->relid;
    table_close(table, NoLock);
  }
  List* exact = NIL;
  ListCell* cell;
  foreach (cell, plan->predicate) {
    if (translate_on_pairs(readers[LEFT_SIDE], readers[RIGHT_SIDE], lfirst(cell)) == NULL) continue;
    exact = lappend(exact, lfirst(cell));
  }
  /* Together they may be past the limits of an expression. */
  Node* all = (Node*)make_ands_explicit(exact);
  if (translate_on_pairs(readers[LEFT_SIDE], readers[RIGHT_SIDE], all) == NULL) exact = NIL;
  MemoryContextSwitchTo(caller);
  List* rest = list_difference_ptr(plan->predicate, exact);
  plan->predicate = list_copy(exact);
  session_close(session);
  return rest;
}

/* A join above may take its key from a semi join's partner. The node has that column only if it is
 * a key here too, and so equal to one of the left side. */
static bool has_outputs(const JoinInfo* join) {
  const List* keys = pull_var_clause((Node*)join->plan.keys, 0);
  ListCell* cell;
  foreach (cell, join->outputs) {
    const Var* column = lfirst(cell);
    const bool is_partner =
        join->plan.kind == KST_JOIN_SEMI && column->varno == (int)join->relids[RIGHT_SIDE];
    if (is_partner && !list_member(keys, column)) return false;
  }
  return true;
}

/* Rows that the server checks are held twice while their batches are made one table. */
static double bytes_held(const JoinPlan* plan, RelOptInfo* const sides[N_SIDES], int build_side) {
  double bytes = sides[build_side]->rows * BUILD_BYTES_A_ROW;
  for (int i = 0; i < N_SIDES; ++i) {
    const bool is_checked = !((const TableInfo*)sides[i]->fdw_private)->is_exact;
    if (i == build_side || (is_checked && records_matches(plan->kind, build_side))) {
      bytes += sides[i]->rows * sides[i]->reltarget->width * (is_checked ? 2 : 1);
    }
  }
  return bytes;
}

/* Returns false if the build may not fit. The server's own join can spill. */
static bool choose_build_side(JoinPlan* plan, RelOptInfo* const sides[N_SIDES]) {
  /* Only then does a left row's first match end its search, however many rows have its key. */
  const bool must_build_right = plan->predicate != NIL && is_semi_or_anti(plan->kind);
  const bool left_is_smaller =
      bytes_held(plan, sides, LEFT_SIDE) < bytes_held(plan, sides, RIGHT_SIDE);
  plan->build_side = left_is_smaller && !must_build_right ? LEFT_SIDE : RIGHT_SIDE;
  return sides[plan->build_side]->rows < KST_NO_ROW &&
         bytes_held(plan, sides, plan->build_side) <= (double)settings_memory_limit();
}

static Cost cost_of_conditions(PlannerInfo* root, List* conditions, double n_rows) {
  QualCost cost;
  cost_qual_eval(&cost, conditions, root);
  return cost.startup + (cost.per_tuple * n_rows);
}

static Cost cost_of_side(PlannerInfo* root, const JoinPlan* plan, const RelOptInfo* side) {
  const TableInfo* info = side->fdw_private;
  const double n_values =
      (info->rows_read * list_length(info->attributes)) + (side->rows * list_length(plan->keys));
  return random_page_cost + (n_values * cpu_operator_cost * BATCH_DISCOUNT) +
         cost_of_conditions(root, side->baserestrictinfo, info->rows_read);
}

static bool locks_rows(const Query* query) {
  const CmdType command = query->commandType;
  return query->rowMarks != NIL || (command != CMD_SELECT && command != CMD_INSERT);
}

static bool any_query_locks_rows(Node* node, void* unused) {
  if (node == NULL) return false;
  if (!IsA(node, Query)) return expression_tree_walker(node, any_query_locks_rows, NULL);
  return locks_rows((Query*)node) || query_tree_walker((Query*)node, any_query_locks_rows, NULL, 0);
}

/* When a locked row has been changed concurrently, the server runs the plan again for that row,
 * sub-selects included (EvalPlanQual). A join of ours cannot recheck one row, and older minor
 * releases do not run it even in a sub-select, but take its result to be empty. */
static bool may_be_rechecked(const PlannerInfo* root) {
  for (; root != NULL; root = root->parent_root) {
    Query* query = root->parse;
    /* Any query below a WITH clause may read its results. */
    if (query->cteList != NIL ? any_query_locks_rows((Node*)query, NULL) : locks_rows(query)) {
      return true;
    }
  }
  return false;
}

void join_add_path(PlannerInfo* root, RelOptInfo* rel, RelOptInfo* left, RelOptInfo* right,
                   JoinType type, JoinPathExtraData* extra) {
  /* The planner offers each join both ways round, and one is enough. */
  if (!settings_enable_join() || rel->fdw_private != NULL) return;
  if (!is_plain_table(left) || !is_plain_table(right) || !bms_is_empty(rel->lateral_relids)) return;
  /* Row security fixes the order of conditions. */
  if (root->qual_security_level > 0 || may_be_rechecked(root)) return;

  RelOptInfo* const sides[N_SIDES] = {left, right};
  JoinInfo* join = palloc0(sizeof *join);
  JoinPlan* plan = &join->plan;
  if (!kind_of(type, &plan->kind)) return;
  join->outputs = list_copy(rel->reltarget->exprs);
  sort_out_conditions(root, join, rel, sides, type, extra->restrictlist);
  if (plan->keys == NIL || !are_plain_columns(join->outputs) ||
      !are_plain_columns(columns_in_conditions(join)) || !has_outputs(join)) {
    return;
  }
  /* In other kinds, the pairs that fail decide which rows are unmatched. */
  List* rest = split_predicate(plan, sides);
  if ((rest != NIL && plan->kind != KST_JOIN_INNER) || !choose_build_side(plan, sides)) return;
  join->result_filter = list_concat(rest, join->result_filter);

  join->startup_cost = cost_of_side(root, plan, sides[plan->build_side]);
  join->matching_cost = join->startup_cost + cost_of_side(root, plan, sides[1 - plan->build_side]) +
                        cost_of_conditions(root, plan->predicate, rel->rows) +
                        cost_of_conditions(root, join->result_filter, rel->rows);
  const Cost total = join->matching_cost + (rel->rows * cpu_tuple_cost);
  rel->fdw_private = join;
  add_path(rel, (Path*)create_foreign_join_path(root, rel, NULL, rel->rows,
                                                SINCE_18(0) join->startup_cost, total, NIL, NULL,
                                                NULL, SINCE_17(NIL) NIL));
}

static bool is_count_of_rows(const Node* expression) {
  const Aggref* call = (const Aggref*)expression;
  return IsA(call, Aggref) && call->aggfnoid == F_COUNT_ && call->aggfilter == NULL;
}

/* count(*) of a whole join needs no row to be returned, and mostly none to be written. */
void join_add_count_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                         RelOptInfo* output, void* extra) {
  if (stage != UPPERREL_GROUP_AGG || input->reloptkind != RELOPT_JOINREL) return;
  const JoinInfo* join = input->fdw_private;
  const Query* query = root->parse;
  if (join == NULL || IS_DUMMY_REL(input) || join->result_filter != NIL) return;
  if (query->groupClause != NIL || query->groupingSets != NIL || root->hasHavingQual) return;
  List* calls = pull_var_clause((Node*)output->reltarget->exprs,
                                PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
  ListCell* cell;
  foreach (cell, calls) {
    if (!is_count_of_rows(lfirst(cell))) return;
  }

  JoinInfo* count = palloc(sizeof *count);
  *count = *join;
  count->plan.counts = true;
  count->outputs = calls;
  output->fdw_private = count;
  const Cost cost = join->matching_cost + cpu_tuple_cost;
  add_path(output,
           (Path*)create_foreign_upper_path(root, output, output->reltarget, 1, SINCE_18(0) cost,
                                            cost, NIL, NULL, SINCE_17(NIL) NIL));
}

/* A plan is copied and sent to workers, so all of it goes into lists. */
static List* pack_side(const JoinInfo* join, int side, const List* scan_targets) {
  List* attributes = NIL;
  List* positions = NIL;
  ListCell* cell;
  foreach (cell, scan_targets) {
    const Var* column = (Var*)lfirst_node(TargetEntry, cell)->expr;
    if (!IsA(column, Var) || column->varno != (int)join->relids[side]) continue;
    attributes = lappend_int(attributes, column->varattno);
    positions = lappend_int(positions, foreach_current_index(cell));
  }
  return list_make3(list_make1_oid(join->plan.sides[side].table), attributes, positions);
}

ForeignScan* join_make_plan(RelOptInfo* rel, List* targets) {
  const JoinInfo* join = rel->fdw_private;
  const JoinPlan* plan = &join->plan;
  List* scan_targets = add_to_flat_tlist(NIL, join->outputs);
  scan_targets = add_to_flat_tlist(scan_targets, pull_var_clause((Node*)join->result_filter, 0));
  List* numbers =
      list_make4_int(plan->kind, plan->build_side, plan->counts, list_length(scan_targets));
  scan_targets = add_to_flat_tlist(scan_targets, columns_in_conditions(join));
  List* packed = list_make3(pack_side(join, LEFT_SIDE, scan_targets),
                            pack_side(join, RIGHT_SIDE, scan_targets), numbers);
  return make_foreignscan(targets, join->result_filter, 0, conditions_of(plan), packed,
                          scan_targets, NIL, NULL);
}

JoinPlan join_plan_of(const ForeignScan* plan) {
  const List* numbers = lthird(plan->fdw_private);
  JoinPlan join = {.kind = list_nth_int(numbers, 0),
                   .build_side = list_nth_int(numbers, 1),
                   .counts = list_nth_int(numbers, 2),
                   .n_outputs = list_nth_int(numbers, 3),
                   .keys = linitial(plan->fdw_exprs),
                   .predicate = lsecond(plan->fdw_exprs)};
  for (int i = 0; i < N_SIDES; ++i) {
    const List* side = list_nth(plan->fdw_private, i);
    join.sides[i] = (JoinSidePlan){.table = linitial_oid(linitial(side)),
                                   .attributes = lsecond(side),
                                   .positions = lthird(side),
                                   .filter = list_nth(plan->fdw_exprs, 2 + i)};
  }
  return join;
}
