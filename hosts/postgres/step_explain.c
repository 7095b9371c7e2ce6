#include "hosts/postgres/step_explain.h"

#include "miscadmin.h"

static const char* listed(const List* expressions, const PlanState* node, ExplainState* explain) {
  StringInfo text = makeStringInfo();
  ListCell* cell;
  foreach (cell, expressions) {
    appendStringInfo(text, "%s%s", text->len == 0 ? "" : ", ",
                     expression_text(lfirst(cell), node, explain));
  }
  return expressions == NIL ? "()" : text->data;
}

static void explain_own(const Step* step, const PlanState* node, ExplainState* explain) {
  static const char* const kinds[] = {[KST_JOIN_INNER] = "Inner", [KST_JOIN_LEFT] = "Left",
                                      [KST_JOIN_RIGHT] = "Right", [KST_JOIN_FULL] = "Full",
                                      [KST_JOIN_SEMI] = "Semi",   [KST_JOIN_ANTI] = "Anti"};
  switch (step->kind) {
    case STEP_SCAN:
      ExplainPropertyText("Keyseat Scan", step->state->reader->table_name, explain);
      explain_conditions("Scan Filter", list_concat_copy(step->keys, step->conditions), node,
                         explain);
      filtered_explain(step->state->with_keys, explain);
      break;
    case STEP_ROWS:
      ExplainPropertyInteger("Server Rows", NULL, step->number + 1, explain);
      break;
    case STEP_JOIN:
      ExplainPropertyText("Keyseat Join", kinds[step->join], explain);
      explain_conditions("Join Keys", step->keys, node, explain);
      explain_conditions("Join Filter", step->conditions, node, explain);
      ExplainPropertyText("Build Side", step->build_side == LEFT_SIDE ? "Left" : "Right", explain);
      break;
    case STEP_FILTER:
    case STEP_CHECK:
      explain_conditions(step->kind == STEP_FILTER ? "Keyseat Filter" : "Server Filter",
                         step->conditions, node, explain);
      break;
    case STEP_GROUP:
      ExplainPropertyText("Keyseat Group", listed(step->keys, node, explain), explain);
      if (step->aggregates != NIL)
        ExplainPropertyText("Aggregates", listed(step->aggregates, node, explain), explain);
      break;
    case STEP_TOP:
      ExplainPropertyInteger("Keyseat Top", NULL, step->number, explain);
      ExplainPropertyText("Sort Keys", listed(step->keys, node, explain), explain);
      break;
  }
}

void step_explain(const Step* step, const PlanState* node, ExplainState* explain) {
  check_stack_depth();
  explain_own(step, node, explain);
  List* kernels = NIL;
  ListCell* cell;
  foreach (cell, step->state->kernels) kernels = lappend(kernels, strVal(lfirst(cell)));
  if (kernels != NIL) ExplainPropertyList("Kernels", kernels, explain);
  if (explain->analyze && step->state->n_passes > 1)
    ExplainPropertyUInteger("Passes", NULL, step->state->n_passes, explain);
  if (step->inputs == NIL) return;
  /* Only the other formats indent a group. */
  const int indent = explain->format == EXPLAIN_FORMAT_TEXT;
  ExplainOpenGroup("Inputs", "Inputs", false, explain);
  explain->indent += indent;
  foreach (cell, step->inputs) {
    ExplainOpenGroup("Step", NULL, true, explain);
    step_explain(lfirst(cell), node, explain);
    ExplainCloseGroup("Step", NULL, true, explain);
  }
  explain->indent -= indent;
  ExplainCloseGroup("Inputs", "Inputs", false, explain);
}
