#include "hosts/postgres/server_rows.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/settings.h"

/* A batch ends at about so many bytes. */
enum { BATCH_BYTES = 1 << 20 };

struct ServerRows {
  PlanState* plan;

  /* A step above may read the rows in several passes, and a plan need not repeat itself. */
  Tuplestorestate* store;
  TupleTableSlot* slot;
};

static Datum restore_datum(Datum unused, Datum serialized) {
  char* start = VARDATA(DatumGetPointer(serialized));
  bool is_null;
  return datumRestore(&start, &is_null);
}

ReaderColumn* server_column(Var* source, const char* alias, bool is_read) {
  Oid type = source->vartype;
  kst_type stored = plain_type(KST_TYPE_BINARY_VIEW, 0);
  if (type == BOOLOID) {
    stored = plain_type(KST_TYPE_BOOL, 0);
  } else if (type == INT2OID || type == INT4OID || type == INT8OID) {
    stored = plain_type(KST_TYPE_INT, get_typlen(type));
  } else if (type == FLOAT4OID || type == FLOAT8OID) {
    stored = plain_type(KST_TYPE_FLOAT, get_typlen(type));
  } else if (is_read && (type == TEXTOID || type == VARCHAROID) &&
             GetDatabaseEncoding() == PG_UTF8) {
    stored = plain_type(KST_TYPE_UTF8_VIEW, 0);
  } else {
    type = BYTEAOID;
  }
  ReaderColumn* column = computed_column((Node*)source, alias, copy_type(&stored), type, -1);
  if (type != BYTEAOID || (is_read && source->vartype == BYTEAOID)) return column;
  column->combine = restore_datum;
  column->is_opaque = true;
  column_set_stored(column, column->stored);
  return column;
}

ServerRows* server_rows_create(PlanState* plan) {
  ServerRows* rows = palloc(sizeof *rows);
  *rows = (ServerRows){
      .plan = plan,
      .slot = ExecInitExtraTupleSlot(plan->state, ExecGetResultType(plan), &TTSOpsMinimalTuple)};
  return rows;
}

void server_rows_forget(ServerRows* rows) {
  ExecClearTuple(rows->slot);
  if (rows->store != NULL) tuplestore_end(rows->store);
  rows->store = NULL;
}

void server_rows_rewind(ServerRows* rows, Bitmapset* changed) {
  if (changed != NULL) UpdateChangedParamSet(rows->plan, changed);
  if (rows->plan->chgParam != NULL) server_rows_forget(rows);
}

static void run_plan(ServerRows* rows) {
  MemoryContext caller = MemoryContextSwitchTo(rows->plan->state->es_query_cxt);
  rows->store = tuplestore_begin_heap(false, false, work_mem);
  for (;;) {
    TupleTableSlot* slot = ExecProcNode(rows->plan);
    if (TupIsNull(slot)) break;
    tuplestore_puttupleslot(rows->store, slot);
  }
  MemoryContextSwitchTo(caller);
}

/* ---- Arrow arrays. ---- */

typedef struct ArrayBuilder {
  const ReaderColumn* column;
  const FormData_pg_attribute* attribute;
  StringInfoData validity;
  StringInfoData values;
  StringInfoData data;
  int64 data_size;
  const void* buffers[4];
  struct ArrowArray array;
} ArrayBuilder;

static void append_bit(StringInfo bits, int64 index, bool bit) {
  if (index % 8 == 0) appendStringInfoCharMacro(bits, 0);
  bits->data[index / 8] = (char)(bits->data[index / 8] | (bit << (index % 8)));
}

static void append_bytes(ArrayBuilder* builder, Datum value) {
  const FormData_pg_attribute* attribute = builder->attribute;
  StringInfo data = &builder->data;
  if (!builder->column->is_opaque) {
    const struct varlena* whole = PG_DETOAST_DATUM_PACKED(value);
    appendBinaryStringInfo(data, VARDATA_ANY(whole), (int)VARSIZE_ANY_EXHDR(whole));
    return;
  }
  enlargeStringInfo(data,
                    (int)datumEstimateSpace(value, false, attribute->attbyval, attribute->attlen));
  char* end = data->data + data->len;
  datumSerialize(value, false, attribute->attbyval, attribute->attlen, &end);
  data->len = (int)(end - data->data);
}

/* A join repeats a view without copying its bytes. */
static void append_view(ArrayBuilder* builder, int start) {
  enum { INLINE_BYTES = 12, PREFIX_BYTES = 4 };
  StringInfo data = &builder->data;
  const int size = data->len - start;
  int32 view[] = {size, 0, 0, size > INLINE_BYTES ? start : 0};
  memcpy(&view[1], data->data + start, size > INLINE_BYTES ? PREFIX_BYTES : size);
  appendBinaryStringInfo(&builder->values, (const char*)view, sizeof view);
  if (size <= INLINE_BYTES) data->len = start;
}

/* Integers and floats are passed by value, in a datum's low bytes. */
static void append_value(ArrayBuilder* builder, Datum value, bool is_null) {
  const kst_type* stored = builder->column->stored;
  const int64 index = builder->array.length++;
  append_bit(&builder->validity, index, !is_null);
  builder->array.null_count += is_null;
  if (stored->id == KST_TYPE_BOOL) {
    append_bit(&builder->values, index, !is_null && DatumGetBool(value));
  } else if (stored->width != 0) {
    appendBinaryStringInfo(&builder->values, (const char*)&value, stored->width);
  } else {
    const int start = builder->data.len;
    if (!is_null) append_bytes(builder, value);
    append_view(builder, start);
  }
}

static void release_nothing(struct ArrowArray* array) { array->release = NULL; }

typedef struct RowSource {
  Session* session;
  ServerRows* rows; /* NULL for none */
  List* columns;    /* ReaderColumns, in the plan's order */
  kst_type signature;
} RowSource;

static void next_server_rows(void* state, kst_table** table) {
  const RowSource* source = state;
  Session* session = source->session;
  ServerRows* rows = source->rows;
  if (rows == NULL) return;
  const int n_columns = list_length(source->columns);
  ArrayBuilder* builders = palloc0(n_columns * sizeof *builders);
  for (int i = 0; i < n_columns; ++i) {
    ArrayBuilder* builder = &builders[i];
    builder->column = list_nth(source->columns, i);
    builder->attribute = TupleDescAttr(rows->slot->tts_tupleDescriptor, i);
    initStringInfo(&builder->validity);
    initStringInfo(&builder->values);
    initStringInfo(&builder->data);
    builder->array = (struct ArrowArray){
        .n_buffers = builder->column->stored->id > KST_TYPE_FIXED_BINARY ? 4 : 2,
        .buffers = builder->buffers,
        .release = release_nothing};
  }
  int64 n_rows = 0;
  for (int64 bytes = 0; n_rows < BATCH_ROWS && bytes < BATCH_BYTES &&
                        tuplestore_gettupleslot(rows->store, true, false, rows->slot);
       ++n_rows) {
    slot_getallattrs(rows->slot);
    bytes = 0;
    for (int i = 0; i < n_columns; ++i) {
      append_value(&builders[i], rows->slot->tts_values[i], rows->slot->tts_isnull[i]);
      bytes += builders[i].data.len;
    }
  }
  ExecClearTuple(rows->slot);
  if (n_rows == 0) return;

  struct ArrowArray** children = palloc(n_columns * sizeof *children);
  for (int i = 0; i < n_columns; ++i) {
    ArrayBuilder* builder = &builders[i];
    builder->data_size = builder->data.len;
    memcpy(builder->buffers,
           (const void*[]){builder->validity.data, builder->values.data, builder->data.data,
                           &builder->data_size},
           sizeof builder->buffers);
    children[i] = &builder->array;
  }
  struct ArrowArray array = {.length = n_rows,
                             .n_buffers = 1,
                             .buffers = (const void*[]){NULL},
                             .n_children = n_columns,
                             .children = children,
                             .release = release_nothing};
  struct ArrowSchema schema;
  SESSION_CALL(session, kst_type_to_arrow, &source->signature, &schema);
  kst_table* borrowed = NULL;
  SESSION_CALL(session, kst_table_import_array, &session->context, &schema, &array,
               KST_IMPORT_TRUSTED, &borrowed);
  const kst_code code = kst_table_detach(settings_registry(), &session->context, borrowed, NULL,
                                         table, &session->error);
  kst_table_free(borrowed);
  session_check(session, code);
}

void open_server_rows(Run* run, Step* step, Request request, Stream* stream) {
  ServerRows* rows = step->state->rows;
  if (request.has_rows && rows->store == NULL) run_plan(rows);
  if (request.has_rows) tuplestore_rescan(rows->store);
  const int n_columns = list_length(step->columns);
  const kst_type** types = palloc(n_columns * sizeof *types);
  stream->columns = NIL;
  for (int i = 0; i < n_columns; ++i) {
    Var* source = list_nth(step->columns, i);
    const int position = source->varattno - 1;
    ReaderColumn* column =
        server_column(source, alias_at(position), bms_is_member(position, run->tested));
    column->position = position;
    stream->columns = lappend(stream->columns, column);
    kst_type* type = copy_type(column->stored);
    type->name = column->alias;
    types[i] = type;
  }
  RowSource* source = palloc(sizeof *source);
  *source = (RowSource){run->session, request.has_rows ? rows : NULL, stream->columns,
                        signature_of(types, n_columns)};
  stream_from_callback(stream, &source->signature, next_server_rows, source);
}
