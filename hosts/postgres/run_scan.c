/* The step that reads a foreign table. If Keyseat tests its conditions exactly, the stream's source
 * is the scan of the files. Otherwise the server checks each batch. */
#include "postgres.h"

#include "executor/executor.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/run.h"

typedef struct CheckedScan {
  const StepState* state;
  FilteredScan* filtered;
  List* tested;   /* the ReaderColumns that the conditions name */
  List* too_long; /* whose conversion fails unless the excess is spaces */
} CheckedScan;

static void next_checked_rows(void* state, kst_table** table) {
  const CheckedScan* scan = state;
  const Reader* reader = scan->state->reader;
  if (!filtered_next(scan->filtered)) return;
  keep_passing_rows(reader->session, scan->state, reader->table, scan->tested, scan->filtered,
                    scan->too_long, table);
}

static void stop_reading(void* held) { reader_free_scan(*(Reader**)held); }

/* The characters of a varchar(n) from `first` on: `length` of them, or all if that is negative. */
static kst_expr* characters_of(Session* session, const ReaderColumn* column, int first,
                               int length) {
  List* operands =
      list_make2(column_expression(session, column->file_name), integer_expression(session, first));
  if (length >= 0) operands = lappend(operands, integer_expression(session, length));
  return apply_operator(session, KST_EXPR_SUBSTRING, operands);
}

/* Steps can read a varchar(n) as it is stored, if no value is longer than n. */
static void measure(Run* run, StepState* state, const ReaderColumn* column) {
  Session* session = run->session;
  if (bms_is_member(column->position, state->measured)) return;
  kst_expr* excess = characters_of(session, column, column->typmod - VARHDRSZ + 1, -1);
  kst_expr* nothing = bytes_expression(session, KST_TYPE_UTF8, "", 0);
  const bool is_too_long = reader_has_row(
      state->reader, apply_operator(session, KST_EXPR_NOT_EQUAL, list_make2(excess, nothing)));
  MemoryContext caller = MemoryContextSwitchTo(session->memory);
  state->measured = bms_add_member(state->measured, column->position);
  if (is_too_long) state->too_long = bms_add_member(state->too_long, column->position);
  MemoryContextSwitchTo(caller);
}

/* A copy that does not need the reader to stay open, and that says how to make what steps see. */
static ReaderColumn* as_step_column(Session* session, const StepState* state,
                                    const ReaderColumn* own) {
  ReaderColumn* column = memcpy(palloc(sizeof *column), own, sizeof *column);
  column_set_stored(column, copy_type(own->stored));
  column->expression = column_expression(session, column->file_name);
  if (bms_is_member(column->position, state->too_long)) {
    column->expression = characters_of(session, column, 1, column->typmod - VARHDRSZ);
  } else if (is_ordered_text(column)) {
    column->expression =
        cast_expression(session, column->expression, plain_type(KST_TYPE_LARGE_UTF8, 0));
  }
  return column;
}

void open_scan(Run* run, Step* step, Request request, Stream* stream) {
  StepState* state = step->state;
  Reader* reader = state->reader;
  reader_open(reader);
  *(Reader**)new_in(stream->memory, sizeof(Reader*), stop_reading) = reader;
  const List* wanted = columns_at(reader->columns, request.positions);
  List* columns = NIL;
  ListCell* cell;
  foreach (cell, wanted) {
    const ReaderColumn* column = lfirst(cell);
    if (!run->names_kernels && has_declared_length(column) &&
        bms_is_member(column->position, run->tested))
      measure(run, state, column);
    columns = lappend(columns, as_step_column(run->session, state, column));
  }

  CheckedScan* scan = palloc(sizeof *scan);
  *scan = (CheckedScan){
      .state = state,
      .filtered = request.lookup_columns == NIL ? state->with_keys : state->without_keys,
      .tested = columns_at(reader->columns, positions_in(list_make2(step->conditions, step->keys))),
      .too_long = columns_at(wanted, state->too_long)};
  ResetExprContext(state->context);
  if (!request.has_rows) reader_start(reader, NULL, 0, 0);
  if (!request.has_rows || (filtered_start(scan->filtered) && scan->too_long == NIL)) {
    stream->scan = reader->scan;
    stream->context = &reader->context;
    reader->scan = NULL;
  } else {
    /* Other keys' rows could make the check fail, so a lookup is given up as if it were too large.
     */
    if (request.lookup_columns != NIL && step->keys != NIL) session_fail_at_limit(run->session);
    stream_from_callback(stream, reader->signature, next_checked_rows, scan);
  }
  stream_project(stream, columns);
}
