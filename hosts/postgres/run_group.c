/* The step that groups a stream, and gives a stream of the groups. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/exact.h"
#include "hosts/postgres/run.h"
#include "hosts/postgres/settings.h"

typedef struct GroupCall {
  Stream* input;
  kst_group_options options;
} GroupCall;

static void call_group_by(void* state) {
  GroupCall* call = state;
  Stream* input = call->input;
  SESSION_CALL(input->session, kst_scan_group_by, input->scan, input->context, &call->options,
               &input->table);
}

/* Has the server evaluate the expressions on every row, so that the error is its own. */
static void raise_servers_error(Run* run, Step* step, List* expressions) {
  ExprContext* context = step->state->context;
  Stream* input = stream_create(run->session, CurrentMemoryContext);
  run_open(run, linitial(step->inputs), (Request){positions_in(expressions), true, NIL}, input);
  const List* columns = stream_outputs(input, positions_in(expressions));
  const List* states = ExecInitExprList(expressions, NULL);
  while (stream_next(input)) {
    MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
    for (uint32 row = 0; row < input->batch.n_rows; ++row) {
      fill_slot(columns, &input->batch, row, context->ecxt_scantuple);
      bool is_null;
      for (int i = 0; i < list_length(states); ++i)
        ExecEvalExpr(list_nth(states, i), context, &is_null);
      ResetExprContext(context);
    }
    MemoryContextSwitchTo(caller);
  }
}

static void note_group_kernels(Run* run, Step* step, const Stream* input, const List* keys,
                               const List* calls) {
  Session* session = run->session;
  if (keys != NIL) {
    const kst_type signature = stream_signature_of(input, keys);
    kst_group_table** table = HOLD(kst_group_table);
    SESSION_CALL(session, kst_group_table_create, settings_registry(), &session->context,
                 &signature, &by_storage, table);
    note_kernel(run, step, kst_group_table_kernel(*table));
  }
  const Scope scope = stream_scope(input);
  ListCell* cell;
  foreach (cell, calls) {
    const AggregateCall* call = lfirst(cell);
    const kst_type* argument =
        call->argument == NULL ? NULL : scope_type_of(&scope, call->source, call->argument);
    if (argument == NULL && call->argument != NULL) continue;
    const kst_type signature = signature_of(&argument, argument != NULL);
    kst_aggregator** aggregator = HOLD(kst_aggregator);
    SESSION_CALL(session, kst_aggregator_create, settings_registry(), &session->context,
                 call->function, &signature, &by_storage, aggregator);
    note_kernel(run, step, kst_aggregator_kernel(*aggregator));
  }
}

static kst_group_options options_of(Session* session, const List* keys, const List* calls) {
  const char** by = palloc(list_length(keys) * sizeof *by);
  int n_by = 0;
  for (int i = 0; i < list_length(keys); ++i)
    add_name(by, &n_by, ((ReaderColumn*)list_nth(keys, i))->alias);
  const char** names = palloc(list_length(calls) * sizeof *names);
  const kst_aggregate** aggregates = palloc(list_length(calls) * sizeof *aggregates);
  for (int i = 0; i < list_length(calls); ++i) {
    const AggregateCall* call = list_nth(calls, i);
    kst_aggregate** made = HOLD(kst_aggregate);
    SESSION_CALL(session, kst_aggregate_create, call->function, &(const kst_expr*){call->argument},
                 call->argument != NULL, made);
    names[i] = call->alias;
    aggregates[i] = *made;
  }
  return (kst_group_options){.struct_size = sizeof(kst_group_options),
                             .by = by,
                             .n_by = n_by,
                             .names = names,
                             .aggregates = aggregates,
                             .n_aggregates = list_length(calls),
                             .choice = &by_storage};
}

/* A copy for the scan tuple's position. Later steps find it there, if it has a source. */
static ReaderColumn* result_at(const ReaderColumn* computed, int position) {
  ReaderColumn* column = memcpy(palloc(sizeof *column), computed, sizeof *column);
  column->position = position;
  column->expression = NULL;
  if (column->source != NULL) column->source = source_at(position);
  return column;
}

static List* results_of(const Step* step, const Grouping* grouping) {
  List* columns = NIL;
  for (int i = 0; i < list_length(grouping->keys); ++i) {
    const ReaderColumn* key = list_nth(grouping->keys, i);
    columns = lappend(columns, result_at(key, i < step->number ? list_nth_int(step->positions, i)
                                                               : key->position));
  }
  for (int i = 0; i < list_length(grouping->results); ++i) {
    ListCell* cell;
    foreach (cell, (List*)list_nth(grouping->results, i)) {
      columns = lappend(columns,
                        result_at(lfirst(cell), list_nth_int(step->positions, step->number + i)));
    }
  }
  return columns;
}

static void open_group_pass(Run* run, Step* step, Request request, const Part* part, Stream* stream,
                            uint32* n_parts) {
  List* keys = list_copy(step->keys);
  ListCell* cell;
  foreach (cell, request.lookup_columns) {
    if (!list_member_int(step->positions, lfirst_node(Var, cell)->varattno - 1))
      keys = lappend(keys, lfirst(cell));
  }
  if (keys == NIL) *n_parts = 1;
  Stream* input = stream_create(run->session, stream->memory);
  request.positions = positions_in(list_make2(keys, step->aggregates));
  run_open(run, linitial(step->inputs), request, input);
  const Scope scope = stream_scope(input);
  const Grouping* grouping = exact_grouping(&scope, keys, step->aggregates);
  require_exact(grouping != NULL);
  List* computed = NIL;
  foreach (cell, grouping->keys) {
    if (((ReaderColumn*)lfirst(cell))->expression != NULL)
      computed = lappend(computed, lfirst(cell));
  }
  if (computed != NIL) stream_project(input, list_concat_copy(input->columns, computed));
  keep_part(input, grouping->keys, part);
  if (run->names_kernels) note_group_kernels(run, step, input, grouping->keys, grouping->calls);

  GroupCall call = {input, options_of(run->session, grouping->keys, grouping->calls)};
  ErrorData* failure = session_attempt(run->session, KST_INVALID, call_group_by, &call);
  if (failure != NULL) {
    List* fallible = copyObjectImpl(grouping->fallible);
    MemoryContextDelete(input->memory);
    if (fallible != NIL) raise_servers_error(run, step, fallible);
    ReThrowError(failure);
  }
  stream_from_result(stream, input, results_of(step, grouping));
}

void open_group(Run* run, Step* step, Request request, Stream* stream) {
  open_in_passes(run, step, request, open_group_pass, NULL, stream);
}
