/* A plan is copied and sent to workers, so all of a tree goes into lists: its expressions into
 * custom_exprs, where the server renumbers their Vars, and the rest into custom_private. */
#include "hosts/postgres/step.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

List* steps_of_kind(Step* root, StepKind kind) {
  check_stack_depth();
  List* steps = root->kind == kind ? list_make1(root) : NIL;
  ListCell* cell;
  foreach (cell, root->inputs) steps = list_concat(steps, steps_of_kind(lfirst(cell), kind));
  return steps;
}

/* The entry of a table's column, or NULL. */
static TargetEntry* entry_of(const List* scan_targets, const Var* column) {
  ListCell* cell;
  foreach (cell, scan_targets) {
    const Var* other = (Var*)lfirst_node(TargetEntry, cell)->expr;
    if (IsA(other, Var) && other->varno == column->varno && other->varattno == column->varattno) {
      return lfirst(cell);
    }
  }
  return NULL;
}

/* ---- Packing. ---- */

/* Adds each column to the scan tuple. From version 16 on, a Var says which outer joins it has
 * passed, and the server wants all Vars of a position to say the same. */
static Node* with_positions(Node* node, void* state) {
  if (node == NULL) return NULL;
  if (!IsA(node, Var)) return expression_tree_mutator(node, with_positions, state);
  List** scan_targets = state;
  if (entry_of(*scan_targets, (Var*)node) == NULL) {
    *scan_targets = add_to_flat_tlist(*scan_targets, list_make1(node));
  }
  return copyObjectImpl(entry_of(*scan_targets, (Var*)node)->expr);
}

typedef struct Packed {
  List* scan_targets;
  List* expressions; /* this and the next have an item for each step, inputs first */
  List* numbers;
  int n_children;
} Packed;

static List* positions_of(const Packed* packed, const List* expressions) {
  List* positions = NIL;
  ListCell* cell;
  foreach (cell, expressions) {
    positions = lappend_int(positions, tlist_member(lfirst(cell), packed->scan_targets)->resno - 1);
  }
  return positions;
}

static void pack_step(Packed* packed, const Step* step) {
  check_stack_depth();
  ListCell* cell;
  foreach (cell, step->inputs) pack_step(packed, lfirst(cell));
  const bool groups = step->kind == STEP_GROUP;
  List* expressions = list_make3(step->columns, step->conditions, groups ? NIL : step->keys);
  packed->expressions =
      lappend(packed->expressions, with_positions((Node*)expressions, &packed->scan_targets));
  const int number = step->kind == STEP_ROWS ? packed->n_children++
                     : groups                ? list_length(step->keys)
                                             : step->number;
  List* numbers = lappend_int(
      list_make5_int(step->kind, list_length(step->inputs), step->join, step->build_side, number),
      step->is_volatile);
  List* positions =
      groups ? positions_of(packed, list_concat_copy(step->keys, step->aggregates)) : NIL;
  packed->numbers = lappend(
      packed->numbers,
      list_make5(numbers, list_make1_oid(step->table), positions, step->orders, step->nulls_first));
}

CustomScan* step_tree_to_plan(const StepTree* tree, List* targets, List* children) {
  Packed packed = {.scan_targets = add_to_flat_tlist(NIL, tree->outputs)};
  List* checked = tree->checked;
  if (steps_of_kind(tree->root, STEP_GROUP) == NIL) {
    checked = (List*)with_positions((Node*)checked, &packed.scan_targets);
  }
  List* sizes = list_make2_int(list_length(packed.scan_targets), tree->has_lookups);
  with_positions((Node*)tree->outputs, &packed.scan_targets);
  pack_step(&packed, tree->root);

  CustomScan* plan = makeNode(CustomScan);
  plan->scan.plan.targetlist = targets;
  plan->scan.plan.qual = checked;
  plan->custom_plans = children;
  plan->custom_exprs = packed.expressions;
  plan->custom_private = list_make2(sizes, packed.numbers);
  plan->custom_scan_tlist = packed.scan_targets;
  return plan;
}

/* ---- Unpacking. ---- */

/* Makes an expression name only the positions of columns. The server has replaced each part of it
 * that equals a key of a grouping with that key's position, and has left the entries as they were.
 */
static Node* in_columns(Node* node, void* scan_targets) {
  if (node == NULL) return NULL;
  if (!IsA(node, Var)) return expression_tree_mutator(node, in_columns, scan_targets);
  const Var* column = (Var*)node;
  if (column->varno != INDEX_VAR)
    return (Node*)makeVarFromTargetEntry(INDEX_VAR, entry_of(scan_targets, column));
  Node* entry = (Node*)list_nth_node(TargetEntry, scan_targets, column->varattno - 1)->expr;
  return IsA(entry, Var) ? node : in_columns(entry, scan_targets);
}

static void find_definitions(Step* group, List* scan_targets) {
  ListCell* cell;
  foreach (cell, group->positions) {
    Node* entry = (Node*)list_nth_node(TargetEntry, scan_targets, lfirst_int(cell))->expr;
    List** list = foreach_current_index(cell) < group->number ? &group->keys : &group->aggregates;
    *list = lappend(*list, in_columns(entry, scan_targets));
  }
}

StepTree step_tree_of_plan(const CustomScan* plan) {
  List* scan_targets = plan->custom_scan_tlist;
  List* stack = NIL;
  bool is_grouped = false;
  ListCell* each_numbers;
  ListCell* each_expressions;
  forboth(each_numbers, lsecond(plan->custom_private), each_expressions, plan->custom_exprs) {
    const List* lists = lfirst(each_numbers);
    const List* numbers = linitial(lists);
    const List* expressions = is_grouped
                                  ? lfirst(each_expressions)
                                  : (List*)in_columns(lfirst(each_expressions), scan_targets);
    const int n_others = list_length(stack) - list_nth_int(numbers, 1);
    Step* step = palloc(sizeof *step);
    *step = (Step){.kind = list_nth_int(numbers, 0),
                   .inputs = list_copy_tail(stack, n_others),
                   .columns = linitial(expressions),
                   .conditions = lsecond(expressions),
                   .keys = lthird(expressions),
                   .positions = lthird(lists),
                   .orders = lfourth(lists),
                   .nulls_first = list_nth(lists, 4),
                   .is_volatile = list_nth_int(numbers, 5),
                   .table = linitial_oid(lsecond(lists)),
                   .join = list_nth_int(numbers, 2),
                   .build_side = list_nth_int(numbers, 3),
                   .number = list_nth_int(numbers, 4)};
    if (step->kind == STEP_GROUP) find_definitions(step, scan_targets);
    is_grouped |= step->kind == STEP_GROUP;
    stack = lappend(list_truncate(stack, n_others), step);
  }
  const List* sizes = linitial(plan->custom_private);
  return (StepTree){.root = linitial(stack),
                    .outputs = list_truncate(list_copy(scan_targets), linitial_int(sizes)),
                    .has_lookups = lsecond_int(sizes)};
}
