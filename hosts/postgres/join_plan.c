/* Plans a join as a step on those of its sides. The server's planner chooses the order. */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "hosts/postgres/exact.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/pushdown.h"
#include "hosts/postgres/server_rows.h"
#include "hosts/postgres/settings.h"

/* A probe of a table with more rows misses the cache. */
enum { CACHED_ROWS = 100000 };

typedef struct JoinWork {
  PlannerInfo* root;
  RelOptInfo* rel;
  RelOptInfo* rels[N_SIDES];
  SpecialJoinInfo* special;
  const Pushdown* sides[N_SIDES];
  List* columns;
  Step step;
  List* pending;   /* on pairs, which only an inner join can leave for later */
  List* on_result; /* of an outer join */
  /* The share of all pairs that have equal keys, and of the pairs or left rows that match. */
  Selectivity key_share;
  Selectivity match_share;
} JoinWork;

/* The planner's other join types mirror these, or make one side distinct first. */
static bool kind_of(JoinType type, kst_join_kind* kind) {
  static const kst_join_kind kinds[] = {
      [JOIN_INNER] = KST_JOIN_INNER, [JOIN_LEFT] = KST_JOIN_LEFT, [JOIN_FULL] = KST_JOIN_FULL,
      [JOIN_RIGHT] = KST_JOIN_RIGHT, [JOIN_SEMI] = KST_JOIN_SEMI, [JOIN_ANTI] = KST_JOIN_ANTI};
  if (type >= lengthof(kinds)) return false;
  *kind = kinds[type];
  return true;
}

/* The rows of the server's own plan for a relation. Each search of the joins may free its paths'
 * rivals, but not the cheapest path of a finished relation. */
static Pushdown* rows_of(const RelOptInfo* rel) {
  Path* path = rel->cheapest_total_path;
  if (path == NULL || path->param_info != NULL || !are_plain_columns(path->pathtarget->exprs))
    return NULL;
  Pushdown* rows = palloc(sizeof *rows);
  const Cost cost =
      path->total_cost +
      (path->rows * (TUPLE_COST + (cpu_operator_cost * list_length(path->pathtarget->exprs))));
  *rows = (Pushdown){.step = palloc(sizeof(Step)),
                     .pending_share = 1,
                     .rows = clamp_row_est(path->rows),
                     .width = path->pathtarget->width,
                     .startup_cost = cost,
                     .cost = cost};
  *rows->step =
      (Step){.kind = STEP_ROWS, .columns = list_copy(path->pathtarget->exprs), .path = path};
  ListCell* cell;
  foreach (cell, rows->step->columns) {
    const Var* column = lfirst(cell);
    rows->columns = lappend(
        rows->columns,
        server_column(lfirst(cell), psprintf("%d.%d", column->varno, column->varattno), true));
  }
  return rows;
}

/* ---- Conditions. ---- */

static bool is_on(const JoinWork* work, int side, const Var* column) {
  return bms_is_member(column->varno, work->rels[side]->relids);
}

static bool is_key(const JoinWork* work, Node* condition) {
  const Scope scope = {.columns = work->columns};
  return is_exact_key(&scope, condition) &&
         is_on(work, LEFT_SIDE, as_column(get_leftop(condition))) !=
             is_on(work, LEFT_SIDE, as_column(get_rightop(condition)));
}

static bool sort_out_conditions(JoinWork* work, JoinType type, const List* clauses) {
  List* on_pairs = NIL;
  List* on_result = NIL;
  ListCell* cell;
  foreach (cell, clauses) {
    RestrictInfo* clause = lfirst_node(RestrictInfo, cell);
    if (!are_plain_columns(pull_var_clause((Node*)clause->clause, PVC_INCLUDE_PLACEHOLDERS)))
      return false;
    if (IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(clause, work->rel->relids)) {
      on_result = lappend(on_result, clause);
    } else if (is_key(work, (Node*)clause->clause)) {
      work->step.keys = lappend(work->step.keys, clause->clause);
    } else {
      on_pairs = lappend(on_pairs, clause);
    }
  }
  if (work->step.keys == NIL) return false;
  work->on_result = in_order_of_cost(work->root, on_result);
  work->step.conditions =
      split_exact(work->columns, false, in_order_of_cost(work->root, on_pairs), &work->pending);
  /* In other kinds, the pairs that fail decide which rows are unmatched. */
  return work->pending == NIL || work->step.join == KST_JOIN_INNER;
}

/* A join above may take its key from a semi join's partner. The step has that column only if it is
 * a key here too, and so equal to one of the left side. The nulls of a missing row must not be
 * converted, if that could reject or replace them. */
static bool has_output(const JoinWork* work, Var* column) {
  const Scope scope = {.columns = work->columns};
  const ReaderColumn* own = scope_find_declared(&scope, (Node*)column);
  const int side = is_on(work, LEFT_SIDE, column) ? LEFT_SIDE : RIGHT_SIDE;
  if (own == NULL) return false;
  if (keeps_unmatched(work->step.join, 1 - side)) return keeps_nulls(&own->converter);
  if (work->step.join != KST_JOIN_SEMI || side == LEFT_SIDE) return true;
  ListCell* cell;
  foreach (cell, work->step.keys) {
    const ReaderColumn* a = scope_find_declared(&scope, get_leftop(lfirst(cell)));
    const ReaderColumn* b = scope_find_declared(&scope, get_rightop(lfirst(cell)));
    if (a == own || b == own) return true;
  }
  return false;
}

static bool has_outputs(const JoinWork* work) {
  if (!are_plain_columns(work->rel->reltarget->exprs)) return false;
  const List* outputs =
      pull_var_clause((Node*)list_make2(work->rel->reltarget->exprs, work->on_result), 0);
  ListCell* cell;
  foreach (cell, outputs) {
    if (!has_output(work, lfirst(cell))) return false;
  }
  return true;
}

/* ---- Estimates. ---- */

static double rows_of_table(PlannerInfo* root, Node* column) {
  return Max(find_base_rel(root, as_column(column)->varno)->tuples, 1);
}

/* The server takes the columns of a composite key to be independent, and so expects far too few
 * pairs. But a table has no more distinct keys than rows. */
static Selectivity share_with_equal_keys(const JoinWork* work) {
  SpecialJoinInfo inner = *work->special;
  inner.jointype = JOIN_INNER;
  const Selectivity share =
      clauselist_selectivity(work->root, work->step.keys, 0, JOIN_INNER, &inner);
  if (list_length(work->step.keys) == 1) return share;
  double most_keys[N_SIDES] = {1, 1};
  Relids counted = NULL;
  const List* columns = pull_var_clause((Node*)work->step.keys, 0);
  ListCell* cell;
  foreach (cell, columns) {
    const Var* column = lfirst(cell);
    if (bms_is_member(column->varno, counted)) continue;
    counted = bms_add_member(counted, column->varno);
    most_keys[is_on(work, LEFT_SIDE, column) ? LEFT_SIDE : RIGHT_SIDE] *=
        rows_of_table(work->root, lfirst(cell));
  }
  return Max(share, 1 / Min(most_keys[LEFT_SIDE], most_keys[RIGHT_SIDE]));
}

static void estimate_shares(JoinWork* work, JoinType type) {
  work->key_share = share_with_equal_keys(work);
  const bool is_by_row = is_semi_or_anti(work->step.join);
  List* conditions =
      is_by_row ? list_concat_copy(work->step.keys, work->step.conditions) : work->step.conditions;
  work->match_share = (is_by_row ? 1 : work->key_share) *
                      clauselist_selectivity(work->root, conditions, 0, type, work->special);
}

static double rows_joined(const JoinWork* work, double left, double right) {
  const kst_join_kind kind = work->step.join;
  /* The server may expect every row to have a match, and would then build on almost no rows. */
  if (kind == KST_JOIN_ANTI) return clamp_row_est(left * Max(1 - work->match_share, 0.1));
  if (kind == KST_JOIN_SEMI) return clamp_row_est(left * work->match_share);
  double rows = left * right * work->match_share;
  if (keeps_unmatched(kind, LEFT_SIDE)) rows = Max(rows, left);
  if (keeps_unmatched(kind, RIGHT_SIDE)) rows = Max(rows, right);
  return clamp_row_est(rows);
}

/* A side's pending conditions can wait if each row of the result has one of its rows as it is. */
static bool can_wait(const JoinWork* work, int side) {
  const kst_join_kind kind = work->step.join;
  const Pushdown* own = work->sides[side];
  if (own->is_volatile || keeps_unmatched(kind, 1 - side) ||
      (is_semi_or_anti(kind) && side == RIGHT_SIDE))
    return false;
  const double rows =
      rows_joined(work, work->sides[LEFT_SIDE]->rows, work->sides[RIGHT_SIDE]->rows);
  return rows < own->rows || own->has_keys;
}

/* NULL if the join cannot build that side. */
static Pushdown* join_building(const JoinWork* work, int build_side) {
  const Pushdown* built = work->sides[build_side];
  const Pushdown* probe = work->sides[1 - build_side];
  const kst_join_kind kind = work->step.join;
  const double n_passes = ceil(built->rows * (built->width + BUILD_BYTES_A_ROW) /
                               ((double)settings_memory_limit() / 2));
  /* Each pass reads both sides again. */
  if (probe->step->kind == STEP_ROWS ||
      (n_passes > 1 && (built->is_volatile || probe->is_volatile)))
    return NULL;

  Pushdown* join = palloc(sizeof *join);
  *join = (Pushdown){.step = palloc(sizeof(Step)),
                     .columns = work->columns,
                     .pending_share = 1,
                     .width = work->rel->reltarget->width,
                     .can_look_up = true};
  *join->step = work->step;
  join->step->build_side = build_side;
  for (int side = 0; side < N_SIDES; ++side) {
    const Pushdown* own = work->sides[side];
    const bool keeps_keys =
        !keeps_unmatched(kind, 1 - side) && !(is_semi_or_anti(kind) && side == RIGHT_SIDE);
    join->step->inputs = lappend(join->step->inputs, own->step);
    join->pending = list_concat(join->pending, own->pending);
    join->pending_share *= own->pending_share;
    join->has_keys |= own->has_keys;
    join->can_look_up &= own->can_look_up && (keeps_keys || !own->has_keys);
    join->is_volatile |= own->is_volatile;
  }
  join->rows = rows_joined(work, work->sides[LEFT_SIDE]->rows, work->sides[RIGHT_SIDE]->rows);

  const int n_keys = list_length(work->step.keys);
  const double n_pairs = built->rows * probe->rows * work->key_share;
  const double hit_share = Min(n_pairs / probe->rows, 1);
  /* With the right side built, a left row's first match ends its search. */
  const double n_tested =
      is_semi_or_anti(kind) && build_side == RIGHT_SIDE ? Min(n_pairs, 2 * probe->rows) : n_pairs;
  const Cost building = built->rows * ((n_keys * INSERT_COST) + (built->width / 8.0 * COPY_COST));
  const Cost probing =
      probe->rows * n_keys * PROBE_COST * (built->rows > CACHED_ROWS ? 1 + (2 * hit_share) : 1);
  const Cost testing =
      n_tested * list_length(work->step.conditions) * (PROBE_COST + (2 * COPY_COST));
  const Cost copying = join->rows * list_length(work->rel->reltarget->exprs) * COPY_COST;
  const Cost skipped = keeps_unmatched(kind, 1 - build_side) || hit_share > 0.5
                           ? 0
                           : probe->skippable_cost * (1 - (2 * hit_share));
  join->skippable_cost =
      keeps_unmatched(kind, build_side) || (is_semi_or_anti(kind) && build_side == LEFT_SIDE)
          ? 0
          : probe->skippable_cost - skipped;
  join->startup_cost = built->cost + building + probe->startup_cost;
  join->cost =
      (n_passes * (built->cost + probe->cost - skipped)) + building + probing + testing + copying;
  return join;
}

static Pushdown* add_conditions(const JoinWork* work, Pushdown* join) {
  PlannerInfo* root = work->root;
  List* pending = list_copy(work->pending);
  List* exact = split_exact(work->columns, false, work->on_result, &pending);
  if (exact != NIL) {
    join = pushdown_add_step(join, STEP_FILTER);
    join->step->conditions = exact;
    join->cost += join->rows * list_length(exact) * COPY_COST;
    join->rows = clamp_row_est(join->rows *
                               clauselist_selectivity(root, exact, 0, JOIN_INNER, work->special));
  }
  join->pending = list_concat(join->pending, pending);
  join->pending_share *=
      fmax(clauselist_selectivity(root, pending, 0, JOIN_INNER, work->special), 1 / join->rows);
  join->is_volatile |= are_volatile(root, pending);
  return join;
}

void plan_join(PlannerInfo* root, RelOptInfo* rel, RelOptInfo* left, RelOptInfo* right,
               JoinType type, JoinPathExtraData* extra) {
  JoinWork work = {.root = root,
                   .rel = rel,
                   .rels = {left, right},
                   .special = extra->sjinfo,
                   .step.kind = STEP_JOIN};
  /* The planner offers each join both ways round, and one is enough. */
  const bool is_mirror = type == JOIN_RIGHT ||
                         (!IS_OUTER_JOIN(type) && type != JOIN_SEMI &&
                          bms_next_member(left->relids, -1) > bms_next_member(right->relids, -1));
  if (is_mirror || !settings_enable_join() || !kind_of(type, &work.step.join) ||
      !bms_is_empty(rel->lateral_relids) || has_gating_clause(extra->restrictlist) ||
      !may_push_down(root)) {
    return;
  }
  for (int side = 0; side < N_SIDES; ++side) work.sides[side] = pushdown_of(root, work.rels[side]);
  if (work.sides[LEFT_SIDE] == NULL && work.sides[RIGHT_SIDE] == NULL) return;
  for (int side = 0; side < N_SIDES; ++side) {
    if (work.sides[side] == NULL) work.sides[side] = rows_of(work.rels[side]);
    if (work.sides[side] == NULL) return;
    work.columns = list_concat(work.columns, work.sides[side]->columns);
  }
  if (!sort_out_conditions(&work, type, extra->restrictlist) || !has_outputs(&work)) return;
  estimate_shares(&work, type);
  const bool waits[N_SIDES] = {can_wait(&work, LEFT_SIDE), can_wait(&work, RIGHT_SIDE)};
  for (int side = 0; side < N_SIDES; ++side) {
    if (!waits[side]) work.sides[side] = pushdown_check_pending(root, work.sides[side]);
  }

  Pushdown* best = join_building(&work, RIGHT_SIDE);
  Pushdown* other = join_building(&work, LEFT_SIDE);
  if (best == NULL || (other != NULL && other->cost < best->cost)) best = other;
  if (best == NULL) return;
  best = add_conditions(&work, best);
  pushdown_offer(rel, best);
  add_path(rel,
           &pushdown_path(root, rel, best, rel->reltarget, rel->reltarget->exprs, rel->rows)->path);
}
