/* The executor's node for a tree of steps. */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/lookup.h"
#include "hosts/postgres/server_rows.h"
#include "hosts/postgres/step_explain.h"

typedef struct StepNode {
  CustomScanState base;
  Run run;
  Step* root;
  Bitmapset* positions; /* that it returns */
  Lookup* lookup;       /* may be NULL */
  enum { UNSTARTED, STREAMING, LOOKING_UP, ENDED } progress;

  /* While it is streaming: */
  Stream* stream;
  List* outputs;
  uint32 next_row; /* in the stream's batch */
} StepNode;

static void begin_steps(CustomScanState* state, EState* query, int flags) {
  StepNode* node = (StepNode*)state;
  const CustomScan* plan = (CustomScan*)state->ss.ps.plan;
  ListCell* cell;
  /* Their rows are stored, so they are read once and forwards. */
  flags &= ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
  foreach (cell, plan->custom_plans)
    state->custom_ps = lappend(state->custom_ps, ExecInitNode(lfirst(cell), query, flags));
  const StepTree tree = step_tree_of_plan(plan);
  node->run = (Run){.session = session_for_query(query), .node = state};
  node->root = tree.root;
  node->positions = bms_add_range(NULL, 0, list_length(tree.outputs) - 1);
  run_prepare(&node->run, node->root);
  if (tree.has_lookups) node->lookup = lookup_create(&node->run, node->root, node->positions);
}

static void stop_readers(Step* root) {
  const List* scans = steps_of_kind(root, STEP_SCAN);
  ListCell* cell;
  foreach (cell, scans) reader_stop(((Step*)lfirst(cell))->state->reader);
}

static void open_stream(StepNode* node, bool has_rows) {
  Session* session = node->run.session;
  node->stream = stream_create(session, session->memory);
  MemoryContext caller = MemoryContextSwitchTo(node->stream->memory);
  run_open(&node->run, node->root, (Request){node->positions, has_rows, NIL}, node->stream);
  stream_project(node->stream, columns_at(node->stream->columns, node->positions));
  node->outputs = stream_outputs(node->stream, node->positions);
  node->next_row = 0;
  MemoryContextSwitchTo(caller);
}

static void close_stream(StepNode* node) {
  if (node->stream == NULL) return;
  MemoryContextDelete(node->stream->memory);
  node->stream = NULL;
  MemoryContext caller =
      MemoryContextSwitchTo(node->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
  stop_readers(node->root);
  MemoryContextSwitchTo(caller);
}

static bool next_streamed(StepNode* node, TupleTableSlot* slot) {
  if (node->next_row >= node->stream->batch.n_rows) {
    node->next_row = 0;
    if (!stream_next(node->stream)) return false;
  }
  fill_slot(node->outputs, &node->stream->batch, node->next_row++, slot);
  return true;
}

static TupleTableSlot* next_scan_tuple(ScanState* state) {
  StepNode* node = (StepNode*)state;
  TupleTableSlot* slot = state->ss_ScanTupleSlot;
  clear_to_nulls(slot);
  if (node->progress == ENDED) return slot;
  MemoryContext caller = MemoryContextSwitchTo(state->ps.ps_ExprContext->ecxt_per_tuple_memory);
  /* Parameters have no values before the first row is asked for. */
  if (node->progress == UNSTARTED) {
    node->progress = node->lookup != NULL && lookup_start(node->lookup) ? LOOKING_UP : STREAMING;
    if (node->progress == STREAMING) open_stream(node, true);
  }
  const bool has_row =
      node->progress == LOOKING_UP ? lookup_next(node->lookup, slot) : next_streamed(node, slot);
  MemoryContextSwitchTo(caller);
  if (has_row) return ExecStoreVirtualTuple(slot);
  node->progress = ENDED;
  close_stream(node);
  return slot;
}

/* No such node is planned where the server may recheck a row. */
static bool recheck(ScanState* state, TupleTableSlot* slot) { return true; }

static TupleTableSlot* next_result(CustomScanState* state) {
  return ExecScan(&state->ss, next_scan_tuple, recheck);
}

static void rewind_steps(CustomScanState* state) {
  StepNode* node = (StepNode*)state;
  close_stream(node);
  node->run.is_repeated |= node->progress != UNSTARTED;
  node->progress = UNSTARTED;
  ListCell* cell;
  foreach (cell, node->run.server_rows) server_rows_rewind(lfirst(cell), state->ss.ps.chgParam);
  ExecScanReScan(&state->ss);
}

static void end_steps(CustomScanState* state) {
  StepNode* node = (StepNode*)state;
  ListCell* cell;
  foreach (cell, node->run.server_rows) server_rows_forget(lfirst(cell));
  foreach (cell, state->custom_ps) ExecEndNode(lfirst(cell));
  session_close(node->run.session);
}

static void explain_steps(CustomScanState* state, List* ancestors, ExplainState* explain) {
  StepNode* node = (StepNode*)state;
  close_stream(node);
  Session* session = node->run.session;
  if (node->lookup != NULL) lookup_explain(node->lookup, explain);
  session_explain(session, explain);
  if (explain->verbose) {
    node->run.names_kernels = true;
    open_stream(node, false);
    close_stream(node);
  }
  step_explain(node->root, &state->ss.ps, explain);
}

static Node* create_state(CustomScan* plan) {
  static const CustomExecMethods methods = {.CustomName = "Keyseat",
                                            .BeginCustomScan = begin_steps,
                                            .ExecCustomScan = next_result,
                                            .EndCustomScan = end_steps,
                                            .ReScanCustomScan = rewind_steps,
                                            .ExplainCustomScan = explain_steps};
  StepNode* node = palloc0(sizeof *node);
  NodeSetTag(node, T_CustomScanState);
  node->base.methods = &methods;
  return (Node*)node;
}

const CustomScanMethods step_node_methods = {.CustomName = "Keyseat",
                                             .CreateCustomScanState = create_state};
