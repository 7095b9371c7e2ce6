/* ReaderColumns apart from their readers. */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/reader.h"

Node* source_at(int position) {
  return (Node*)makeVar(0, (AttrNumber)(position + 1), InvalidOid, -1, InvalidOid, 0);
}

const char* alias_at(int position) { return psprintf("column %d", position + 1); }

void column_set_stored(ReaderColumn* column, const kst_type* stored) {
  column->stored = stored;
  if (converter_init(&column->converter, stored, column->type, column->typmod) != CONVERTER_OK) {
    elog(ERROR, "a step has changed the type of \"%s\"", column->alias);
  }
  if (!column->is_opaque) return;
  column->converter.key_kind = KEY_NONE;
  column->converter.keeps_order = false;
}

List* copy_columns(const List* columns) {
  List* copies = NIL;
  ListCell* cell;
  foreach (cell, columns) {
    ReaderColumn* copy = memcpy(palloc(sizeof *copy), lfirst(cell), sizeof *copy);
    copy->alias = pstrdup(copy->alias);
    copy->source = copyObjectImpl(copy->source);
    column_set_stored(copy, copy_type(copy->stored));
    copies = lappend(copies, copy);
  }
  return copies;
}

static double magnitude_at(const kst_type* type, const kst_column* column, uint32 row) {
  if (!is_valid_element(column, row) || type->width > (int)sizeof(int128)) return INFINITY;
  const int8* bytes = (const int8*)column->values + ((size_t)row * type->width);
  int128 number = type->id != KST_TYPE_UINT && bytes[type->width - 1] < 0 ? -1 : 0;
  memcpy(&number, bytes, type->width);
  return fabs((double)number) / pow(10, type->scale);
}

static double read_bound(Reader* reader, const char* name) {
  Session* session = reader->session;
  reader_open(reader);
  const kst_parquet_options options = {.struct_size = sizeof options,
                                       .union_by_name = reader->options.union_by_name};
  kst_table** statistics = HOLD(kst_table);
  SESSION_CALL(session, kst_parquet_statistics, reader->file, &session->context, name, &options,
               statistics);
  const kst_type* type = kst_table_signature(*statistics)->children[KST_STATISTIC_MIN];
  kst_batch groups = {.struct_size = sizeof groups};
  kst_table_batch(*statistics, 0, &groups);
  double bound = 0;
  for (uint32 i = 0; i < groups.n_rows; ++i) {
    const kst_column* nulls = &groups.columns[KST_STATISTIC_NULL_COUNT];
    const int64 n_rows = load_signed(groups.columns[KST_STATISTIC_ROWS].values, 8, i);
    if (is_valid_element(nulls, i) && load_signed(nulls->values, 8, i) == n_rows) continue;
    bound = fmax(bound, magnitude_at(type, &groups.columns[KST_STATISTIC_MIN], i));
    bound = fmax(bound, magnitude_at(type, &groups.columns[KST_STATISTIC_MAX], i));
  }
  /* The current context may outlive the session, whose memory this is. */
  kst_table_free(*statistics);
  *statistics = NULL;
  return bound;
}

double column_bound(const ReaderColumn* column) {
  ColumnBound* bound = column->bound;
  if (bound == NULL) return INFINITY;
  if (bound->magnitude >= 0) return bound->magnitude;
  if (bound->reader != NULL) return bound->magnitude = read_bound(bound->reader, column->file_name);
  Session* session = session_open(CurrentMemoryContext);
  MemoryContext caller = MemoryContextSwitchTo(session->memory);
  Relation table = table_open(bound->table, NoLock);
  Reader* reader = reader_create(session, table, list_make1_int(bound->attribute), NIL);
  table_close(table, NoLock);
  bound->magnitude = read_bound(reader, column->file_name);
  MemoryContextSwitchTo(caller);
  session_close(session);
  return bound->magnitude;
}
