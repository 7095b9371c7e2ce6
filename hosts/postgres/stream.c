#include "hosts/postgres/stream.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/settings.h"

static void free_stream(void* state) {
  Stream* stream = state;
  kst_table_free(stream->table);
  kst_scan_free(stream->scan);
  stream->session->reserved -= stream->reserved;
}

Stream* stream_create(Session* session, MemoryContext parent) {
  MemoryContext memory = AllocSetContextCreate(parent, "keyseat_fdw stream", ALLOCSET_SMALL_SIZES);
  Stream* stream = new_in(memory, sizeof *stream, free_stream);
  *stream = (Stream){.session = session,
                     .memory = memory,
                     .context = &session->context,
                     .batch.struct_size = sizeof(kst_batch)};
  return stream;
}

/* ---- Sources. ---- */

typedef struct Callback {
  Session* session;
  MemoryContext scratch;
  NextTable next;
  void* state;
  kst_table* table;
} Callback;

static void free_callback(void* state) { kst_table_free(((Callback*)state)->table); }

static void fetch_table(void* state) {
  Callback* callback = state;
  MemoryContextReset(callback->scratch);
  MemoryContextSwitchTo(callback->scratch);
  check_stack_depth();
  callback->next(callback->state, &callback->table);
}

static kst_code call_back(void* state, const kst_context* context, kst_table** table,
                          kst_error* error) {
  Callback* callback = state;
  const kst_code code = session_call_back(callback->session, fetch_table, callback, error);
  *table = callback->table;
  callback->table = NULL;
  if (code != KST_OK) kst_table_free(*table);
  return code;
}

void stream_from_callback(Stream* stream, const kst_type* signature, NextTable next, void* state) {
  Session* session = stream->session;
  Callback* callback = new_in(stream->memory, sizeof *callback, free_callback);
  *callback = (Callback){
      session, AllocSetContextCreate(stream->memory, "keyseat_fdw rows", ALLOCSET_DEFAULT_SIZES),
      next, state, NULL};
  SESSION_CALL(session, kst_scan_from_callback, settings_registry(), &session->context, signature,
               call_back, callback, &stream->scan);
}

void stream_from_result(Stream* stream, Stream* input, const List* columns) {
  Session* session = stream->session;
  SESSION_CALL(session, kst_scan_from_table, settings_registry(), &session->context, input->table,
               &stream->scan);
  stream->table = stream_take_table(input);
  MemoryContext caller = MemoryContextSwitchTo(stream->memory);
  stream->columns = copy_columns(columns);
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(input->memory);
}

/* ---- Columns. ---- */

List* columns_at(const List* columns, const Bitmapset* positions) {
  List* chosen = NIL;
  ListCell* cell;
  foreach (cell, columns) {
    if (bms_is_member(((ReaderColumn*)lfirst(cell))->position, positions))
      chosen = lappend(chosen, lfirst(cell));
  }
  return chosen;
}

const char** aliases_of(const List* columns) {
  const char** names = palloc(list_length(columns) * sizeof *names);
  for (int i = 0; i < list_length(columns); ++i)
    names[i] = ((ReaderColumn*)list_nth(columns, i))->alias;
  return names;
}

void stream_project(Stream* stream, const List* columns) {
  const Scope scope = stream_scope(stream);
  const char** names = palloc(list_length(columns) * sizeof *names);
  const kst_expr** values = palloc(list_length(columns) * sizeof *values);
  int n_names = 0;
  List* projected = NIL;
  ListCell* cell;
  foreach (cell, columns) {
    ReaderColumn* column = memcpy(palloc(sizeof *column), lfirst(cell), sizeof *column);
    values[add_name(names, &n_names, column->alias)] = scope_expression(&scope, column);
    column->expression = NULL;
    projected = lappend(projected, column);
  }
  stream->columns = projected;
  /* A projection needs a column, and nothing will read those that are there. */
  if (n_names == 0) return;
  SESSION_CALL(stream->session, kst_scan_project, stream->scan, names, values, n_names, NULL);
}

kst_type stream_signature_of(const Stream* stream, const List* columns) {
  const kst_type* all = kst_scan_signature(stream->scan);
  const char** names = aliases_of(columns);
  const kst_type** types = palloc(list_length(columns) * sizeof *types);
  for (int i = 0; i < list_length(columns); ++i)
    types[i] = all->children[field_named(all, names[i])];
  return signature_of(types, list_length(columns));
}

/* A step may store a column in another way than the file does. */
List* stream_outputs(const Stream* stream, const Bitmapset* positions) {
  const kst_type* signature = kst_scan_signature(stream->scan);
  List* outputs = columns_at(stream->columns, positions);
  ListCell* cell;
  foreach (cell, outputs) {
    ReaderColumn* column = memcpy(palloc(sizeof *column), lfirst(cell), sizeof *column);
    column->field = field_named(signature, column->alias);
    column_set_stored(column, copy_type(signature->children[column->field]));
    lfirst(cell) = column;
  }
  return outputs;
}

/* ---- Rows. ---- */

kst_table* stream_take_table(Stream* stream) {
  kst_table* table = stream->table;
  stream->table = NULL;
  stream->batch.n_rows = 0;
  return table;
}

bool stream_next(Stream* stream) {
  do {
    CHECK_FOR_INTERRUPTS();
    kst_table_free(stream_take_table(stream));
    SESSION_CALL(stream->session, kst_scan_next, stream->scan, stream->context, &stream->table);
  } while (stream->table != NULL && !kst_table_batch(stream->table, 0, &stream->batch));
  return stream->table != NULL;
}

typedef struct Collector {
  Stream* input;
  bool detaches;
  size_t row_bytes;
  size_t bytes_left;
} Collector;

static void collect_table(void* state, kst_table** table) {
  Collector* collector = state;
  Stream* input = collector->input;
  Session* session = input->session;
  if (!stream_next(input)) return;
  const size_t overhead = input->batch.n_rows * collector->row_bytes;
  if (collector->detaches) {
    SESSION_CALL(session, kst_table_detach, settings_registry(), &session->context, input->table,
                 NULL, table);
  } else {
    *table = stream_take_table(input);
  }
  uint64 bytes;
  SESSION_CALL(session, kst_table_byte_count, *table, &bytes);
  if (bytes + overhead > collector->bytes_left) session_fail_at_limit(session);
  collector->bytes_left -= bytes + overhead;
}

Stream* stream_collect(Stream* input, size_t row_bytes, size_t most_bytes) {
  Session* session = input->session;
  const kst_type* signature = kst_scan_signature(input->scan);
  Collector collector = {input, false, row_bytes, most_bytes};
  /* Views and dictionaries would keep whole pages alive for the sake of a few rows. */
  for (uint64 i = 0; i < signature->n_children; ++i)
    collector.detaches |= signature->children[i]->id > KST_TYPE_FIXED_BINARY;
  Stream* pulled = stream_create(session, input->memory);
  stream_from_callback(pulled, signature, collect_table, &collector);
  SESSION_CALL(session, kst_scan_read, pulled->scan, pulled->context, &pulled->table);
  input->table = stream_take_table(pulled);
  Stream* all = stream_create(session, MemoryContextGetParent(input->memory));
  stream_from_result(all, input, input->columns);
  return all;
}
