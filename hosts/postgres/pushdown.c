#include "hosts/postgres/pushdown.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/exact.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/settings.h"

/* The planner does not say how often a correlated subquery runs. */
enum { ASSUMED_LOOKUPS = 10000 };

/* ---- Where steps may be planned. ---- */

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
 * sub-selects included (EvalPlanQual). A node of ours cannot recheck one row. */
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

bool are_plain_columns(const List* expressions) {
  ListCell* cell;
  foreach (cell, expressions) {
    if (!IsA(lfirst(cell), Var) || as_column(lfirst(cell)) == NULL) return false;
  }
  return true;
}

bool has_gating_clause(const List* clauses) {
  ListCell* cell;
  foreach (cell, clauses) {
    if (lfirst_node(RestrictInfo, cell)->pseudoconstant) return true;
  }
  return false;
}

/* ---- What is known of each query and relation. A relation may belong to another wrapper. ---- */

typedef struct Known {
  const void* owner;
  bool may_be_rechecked;    /* of a query */
  const Pushdown* pushdown; /* of a relation */
} Known;

static HTAB* all_known;

static void forget(void* state) { hash_search(all_known, state, HASH_REMOVE, NULL); }

static Known* find_known(const void* owner) {
  return all_known == NULL ? NULL : hash_search(all_known, (const void*)&owner, HASH_FIND, NULL);
}

static Known* remember(Known known) {
  if (all_known == NULL) {
    const HASHCTL layout = {.keysize = sizeof known.owner, .entrysize = sizeof known};
    all_known = hash_create("keyseat_fdw relations", 64, &layout, HASH_ELEM | HASH_BLOBS);
  }
  /* The genetic optimiser frees relations, and the memory that it had made current, as it goes. */
  *(const void**)new_in(CurrentMemoryContext, sizeof known.owner, forget) = known.owner;
  return memcpy(hash_search(all_known, &known, HASH_ENTER, NULL), &known, sizeof known);
}

/* Row security fixes the order of conditions. */
bool may_push_down(const PlannerInfo* root) {
  if (!settings_enable_pushdown() || root->qual_security_level != 0) return false;
  const Known* known = find_known(root);
  if (known == NULL) known = remember((Known){root, may_be_rechecked(root), NULL});
  return !known->may_be_rechecked;
}

const Pushdown* pushdown_of(PlannerInfo* root, RelOptInfo* rel) {
  if (IS_DUMMY_REL(rel)) return NULL;
  const Known* known = find_known(rel);
  if (known != NULL) return known->pushdown;
  if (!IS_SIMPLE_REL(rel)) return NULL;
  MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(rel));
  const Pushdown* pushdown = pushdown_of_table(root, rel);
  if (pushdown != NULL) remember((Known){rel, false, pushdown});
  MemoryContextSwitchTo(caller);
  return pushdown;
}

void pushdown_offer(RelOptInfo* rel, const Pushdown* pushdown) {
  const Known* known = find_known(rel);
  const Cost cost = pushdown->cost + (pushdown->pending == NIL ? 0 : pushdown->rows * TUPLE_COST);
  const Pushdown* old = known == NULL ? NULL : known->pushdown;
  if (old == NULL || cost < old->cost + (old->pending == NIL ? 0 : old->rows * TUPLE_COST))
    remember((Known){rel, false, pushdown});
}

/* ---- Conditions. ---- */

/* The planner's own memory may outlive a failed subtransaction. */
Scope planning_scope(List* columns) {
  return (Scope){.session = session_open(CurTransactionContext), .columns = columns};
}

List* split_exact(List* columns, bool is_in_files, List* conditions, List** rest) {
  if (conditions == NIL) return NIL;
  Scope scope = planning_scope(columns);
  scope.is_in_files = is_in_files;
  MemoryContext caller = MemoryContextSwitchTo(scope.session->memory);
  List* exact = NIL;
  ListCell* cell;
  foreach (cell, conditions) {
    if (exact_condition(&scope, lfirst(cell)) != NULL) exact = lappend(exact, lfirst(cell));
  }
  /* Together they may be past the limits of an expression. */
  if (list_length(exact) > 1 && exact_condition(&scope, (Node*)make_ands_explicit(exact)) == NULL)
    exact = NIL;
  MemoryContextSwitchTo(caller);
  *rest = list_concat(*rest, list_difference_ptr(conditions, exact));
  exact = list_copy(exact);
  session_close(scope.session);
  return exact;
}

static bool has_volatile_subquery(Node* node, void* subqueries) {
  if (node == NULL) return false;
  if (!IsA(node, SubPlan)) return expression_tree_walker(node, has_volatile_subquery, subqueries);
  const PlannerInfo* own = list_nth(subqueries, ((SubPlan*)node)->plan_id - 1);
  ListCell* cell;
  foreach (cell, (List*)subqueries) {
    const PlannerInfo* subquery = lfirst(cell);
    const PlannerInfo* above = subquery;
    while (above != NULL && above != own) above = above->parent_root;
    if (above != NULL && contain_volatile_functions((Node*)subquery->parse)) return true;
  }
  return expression_tree_walker(node, has_volatile_subquery, subqueries);
}

bool are_volatile(PlannerInfo* root, List* conditions) {
  return contain_volatile_functions((Node*)conditions) ||
         has_volatile_subquery((Node*)conditions, root->glob->subroots);
}

/* Cheapest first and otherwise as written. */
List* in_order_of_cost(PlannerInfo* root, const List* clauses) {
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

static Cost cost_of_pending(PlannerInfo* root, const Pushdown* pushdown, double rows) {
  if (pushdown->pending == NIL) return 0;
  QualCost cost;
  cost_qual_eval(&cost, pushdown->pending, root);
  return cost.startup + (rows * (cost.per_tuple + TUPLE_COST));
}

/* ---- Steps and paths. ---- */

Pushdown* pushdown_add_step(const Pushdown* input, StepKind kind) {
  Pushdown* pushdown = palloc(sizeof *pushdown);
  *pushdown = *input;
  pushdown->step = palloc(sizeof(Step));
  *pushdown->step = (Step){.kind = kind, .inputs = list_make1(input->step)};
  return pushdown;
}

Pushdown* pushdown_check_pending(PlannerInfo* root, const Pushdown* input) {
  if (input->pending == NIL) return memcpy(palloc(sizeof *input), input, sizeof *input);
  Pushdown* checked = pushdown_add_step(input, STEP_CHECK);
  checked->step->conditions = input->pending;
  checked->step->is_volatile = are_volatile(root, input->pending);
  checked->cost += cost_of_pending(root, input, input->rows);
  checked->rows = clamp_row_est(input->rows * input->pending_share);
  checked->pending = NIL;
  checked->pending_share = 1;
  checked->skippable_cost = 0;
  checked->can_look_up = false;
  return checked;
}

static Plan* make_plan(PlannerInfo* root, RelOptInfo* rel, CustomPath* path, List* targets,
                       List* clauses, List* children) {
  const StepTree* tree =
      (StepTree*)DatumGetPointer(linitial_node(Const, path->custom_private)->constvalue);
  CustomScan* plan = step_tree_to_plan(tree, targets, children);
  plan->flags = path->flags;
  plan->methods = &step_node_methods;
  return &plan->scan.plan;
}

CustomPath* pushdown_path(PlannerInfo* root, RelOptInfo* rel, const Pushdown* pushdown,
                          PathTarget* target, List* outputs, double rows) {
  static const CustomPathMethods methods = {.CustomName = "Keyseat", .PlanCustomPath = make_plan};
  StepTree* tree = palloc(sizeof *tree);
  *tree = (StepTree){pushdown->step, list_copy(outputs), pushdown->pending,
                     pushdown->has_keys && pushdown->can_look_up};

  CustomPath* custom = makeNode(CustomPath);
  custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  custom->methods = &methods;
  /* The list must hold nodes, but paths are never copied. */
  custom->custom_private = list_make1(
      makeConst(INTERNALOID, -1, InvalidOid, sizeof(void*), PointerGetDatum(tree), false, true));
  Path* path = &custom->path;
  path->pathtype = T_CustomScan;
  path->parent = rel;
  path->pathtarget = target;
  path->parallel_safe = rel->consider_parallel;
  const List* children = steps_of_kind(pushdown->step, STEP_ROWS);
  ListCell* cell;
  foreach (cell, children) {
    Path* child = ((Step*)lfirst(cell))->path;
    custom->custom_paths = lappend(custom->custom_paths, child);
    path->parallel_safe &= child->parallel_safe;
    add_disabled_nodes(path, child);
  }

  /* With keys, only the server's estimate has the rows of one run. */
  const double n_tuples = pushdown->has_keys ? rows / pushdown->pending_share : pushdown->rows;
  const double share = tree->has_lookups ? 1.0 / ASSUMED_LOOKUPS : 1;
  const Cost indexing = tree->has_lookups ? pushdown->rows * (INSERT_COST + (2 * COPY_COST)) : 0;
  path->rows = rows;
  path->startup_cost = (share * pushdown->startup_cost) + target->cost.startup;
  path->total_cost =
      (share * (pushdown->cost + indexing)) + cost_of_pending(root, pushdown, n_tuples) +
      target->cost.startup +
      (n_tuples * pushdown->pending_share *
       (TUPLE_COST + target->cost.per_tuple + (cpu_operator_cost * list_length(outputs))));
  return custom;
}
