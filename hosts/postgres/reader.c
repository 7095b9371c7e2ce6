#include "hosts/postgres/reader.h"

#include "access/parallel.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "hosts/postgres/names.h"
#include "hosts/postgres/settings.h"

/* A table may have more partitions than a process has descriptors. */
enum { MOST_IDLE_READERS = 16 };

/* As the profile names them, and as EXPLAIN does. */
static const char* const skip_levels[N_SKIP_LEVELS][2] = {
    {"folder", "Folder"},         {"statistics", "Statistics"}, {"bloom_filter", "Bloom Filter"},
    {"page_index", "Page Index"}, {"dictionary", "Dictionary"}, {"filter", "Pushed Filter"}};

static int n_open_readers;

static void free_batch(Reader* reader) {
  kst_table_free(reader->table);
  reader->table = NULL;
  reader->batch.n_rows = 0;
}

void reader_free_scan(Reader* reader) {
  free_batch(reader);
  kst_scan_free(reader->scan);
  reader->scan = NULL;
}

static void close_files(void* state) {
  Reader* reader = state;
  reader_free_scan(reader);
  kst_table_free(reader->candidates);
  kst_type_free(reader->signature);
  kst_parquet_free(reader->file);
  reader->candidates = NULL;
  reader->signature = NULL;
  reader->file = NULL;
  if (reader->holds_descriptor) {
    ReleaseExternalFD();
    --n_open_readers;
  }
  reader->holds_descriptor = false;
}

int add_name(const char** names, int* count, const char* name) {
  for (int i = 0; i < *count; ++i) {
    if (strcmp(names[i], name) == 0) return i;
  }
  names[*count] = name;
  return (*count)++;
}

Reader* reader_create(Session* session, Relation table, const List* attributes,
                      const List* positions) {
  MemoryContext caller = MemoryContextSwitchTo(session->memory);
  Reader* reader = session_new(session, sizeof *reader, close_files);
  reader->session = session;
  reader->table_name = pstrdup(RelationGetRelationName(table));
  reader->options =
      options_parse(GetForeignTable(RelationGetRelid(table))->options, ForeignTableRelationId);
  reader->batch_rows = BATCH_ROWS;
  reader->context = session_context(session);
  reader->statistics_context = session_context(session);
  reader->batch.struct_size = sizeof reader->batch;
  reader->open_memory =
      AllocSetContextCreate(session->memory, "keyseat_fdw casts", ALLOCSET_SMALL_SIZES);
  reader->field_names = palloc(list_length(attributes) * sizeof *reader->field_names);
  for (int i = 0; i < list_length(attributes); ++i) {
    const int number = list_nth_int(attributes, i);
    const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
    ReaderColumn* column = palloc0(sizeof *column);
    column->position = positions == NIL ? number - 1 : list_nth_int(positions, i);
    column->table_name = reader->table_name;
    column->sql_name = pstrdup(NameStr(attribute->attname));
    column->declared_name = column->file_name = options_column_name(table, number);
    column->alias = alias_at(column->position);
    column->source = source_at(column->position);
    column->bound = palloc(sizeof *column->bound);
    *column->bound = (ColumnBound){RelationGetRelid(table), number, reader, -1};
    column->field = add_name(reader->field_names, &reader->n_fields, column->file_name);
    column->type = attribute->atttypid;
    column->typmod = attribute->atttypmod;
    reader->columns = lappend(reader->columns, column);
  }
  MemoryContextSwitchTo(caller);
  return reader;
}

List* all_attributes(Relation table) {
  List* attributes = NIL;
  for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
    const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(table), i);
    if (attribute->attisdropped || is_virtual(attribute)) continue;
    attributes = lappend_int(attributes, i + 1);
  }
  return attributes;
}

static kst_parquet_options options_of(const Reader* reader, const kst_expr* where) {
  return (kst_parquet_options){.struct_size = sizeof(kst_parquet_options),
                               .columns = reader->field_names,
                               .n_columns = reader->n_fields,
                               .batch_rows = reader->batch_rows,
                               .int96_unit = INT96_UNIT,
                               .union_by_name = reader->options.union_by_name,
                               .where = where};
}

static void init_converter(Reader* reader, ReaderColumn* column) {
  const kst_type* stored = column->stored = reader->signature->children[column->field];
  Converter* converter = &column->converter;
  MemoryContext caller = MemoryContextSwitchTo(reader->open_memory);
  const ConverterStatus status = converter_init(converter, stored, column->type, column->typmod);
  MemoryContextSwitchTo(caller);
  if (status == CONVERTER_OK) {
    /* A prepared plan outlives the footers that it was made from. */
    if (converter->is_parallel_safe || !IsParallelWorker()) return;
    ereport(
        ERROR, errcode(ERRCODE_FDW_INVALID_DATA_TYPE),
        errmsg("the conversion of column \"%s\" of \"%s\" has changed since it was planned, and "
               "is not parallel safe",
               column->sql_name, reader->table_name),
        errhint("DISCARD PLANS has it planned again."));
  }
  const char* stored_name = session_type_name(reader->session, stored);
  if (status == CONVERTER_NO_TYPE) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("column \"%s\" of foreign table \"%s\" is %s in the file, which keyseat_fdw "
                   "cannot read",
                   column->sql_name, reader->table_name, stored_name),
            errhint("The other columns can be read."));
  }
  ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
          errmsg("column \"%s\" of foreign table \"%s\" is %s in the file, which cannot be read as "
                 "%s",
                 column->sql_name, reader->table_name, stored_name, format_type_be(column->type)),
          errhint("Declare it as %s.",
                  format_type_with_typemod(converter->format.type, converter->format.typmod)));
}

static void find_columns(Reader* reader) {
  MemoryContext caller = MemoryContextSwitchTo(reader->session->memory);
  reader->n_fields = 0;
  ListCell* cell;
  foreach (cell, reader->columns) {
    ReaderColumn* column = lfirst(cell);
    const char* name = name_in_files(reader->file, column->declared_name, reader->table_name);
    if (strcmp(name, column->file_name) != 0) column->file_name = pstrdup(name);
    column->field = add_name(reader->field_names, &reader->n_fields, column->file_name);
  }
  MemoryContextSwitchTo(caller);
}

void reader_open(Reader* reader) {
  if (reader->file != NULL) return;
  Session* session = reader->session;
  if (!AcquireExternalFD()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
            errmsg("could not open foreign table \"%s\": too many are open", reader->table_name),
            errhint("Close some cursors, or raise max_files_per_process."));
  }
  reader->holds_descriptor = true;
  ++n_open_readers;
  SESSION_CALL(session, kst_parquet_open_paths, settings_registry(), &session->context,
               &reader->options.path, 1, &reader->file);
  find_columns(reader);
  const kst_parquet_options options = options_of(reader, NULL);
  SESSION_CALL(session, kst_parquet_signature, reader->file, &options, &reader->signature);
  ListCell* cell;
  foreach (cell, reader->columns) init_converter(reader, lfirst(cell));
}

/* The level "statistics" has a call for each row group that it rules out. */
static kst_profile_entry skipped_at(const kst_context* context, const char* level) {
  const kst_profile* profile = context->profile;
  kst_profile_entry entry = {.struct_size = sizeof entry};
  for (uint64 i = 0; profile != NULL && kst_profile_read(profile, i, &entry); ++i) {
    if (strcmp(entry.operation, "skip") == 0 && strcmp(entry.kernel, level) == 0) return entry;
  }
  return (kst_profile_entry){0};
}

void reader_start(Reader* reader, const kst_expr* where, uint64 first, uint64 end) {
  Session* session = reader->session;
  reader_free_scan(reader);
  uint32* groups = palloc((end - first) * sizeof *groups);
  for (uint64 i = first; i < end; ++i) groups[i - first] = (uint32)i;
  kst_parquet_options options = options_of(reader, where);
  options.row_groups = groups;
  options.n_row_groups = end - first;
  SESSION_CALL(session, kst_scan_create, reader->file, &reader->context, &options, &reader->scan);
  pfree(groups);
}

bool reader_next(Reader* reader) {
  Session* session = reader->session;
  do {
    CHECK_FOR_INTERRUPTS();
    free_batch(reader);
    if (reader->scan == NULL) return false;
    SESSION_CALL(session, kst_scan_next, reader->scan, &reader->context, &reader->table);
    if (reader->table == NULL) reader_free_scan(reader);
  } while (reader->table == NULL || !kst_table_batch(reader->table, 0, &reader->batch));
  return true;
}

void reader_stop(Reader* reader) {
  reader_free_scan(reader);
  if (n_open_readers <= MOST_IDLE_READERS) return;
  close_files(reader);
  MemoryContextReset(reader->open_memory);
}

kst_batch reader_candidates(Reader* reader, const kst_context* context, const kst_expr* where) {
  Session* session = reader->session;
  kst_table_free(reader->candidates);
  reader->candidates = NULL;
  const kst_parquet_options options = options_of(reader, where);
  SESSION_CALL(session, kst_parquet_statistics, reader->file, context, NULL, &options,
               &reader->candidates);
  kst_batch batch = {.struct_size = sizeof batch};
  kst_table_batch(reader->candidates, 0, &batch);
  return batch;
}

bool reader_has_row(Reader* reader, const kst_expr* where) {
  Session* session = reader->session;
  kst_parquet_options options = options_of(reader, where);
  options.n_columns = 0;
  kst_scan** scan = HOLD(kst_scan);
  uint64 n_rows;
  SESSION_CALL(session, kst_scan_create, reader->file, &session->context, &options, scan);
  SESSION_CALL(session, kst_scan_count, *scan, &session->context, &n_rows);
  return n_rows != 0;
}

static void name_column_in_error(void* state) {
  const ReaderColumn* column = state;
  if (column->sql_name == NULL) return;
  errcontext("column \"%s\" of foreign table \"%s\"", column->sql_name, column->table_name);
}

void fill_slot(const List* columns, const kst_batch* batch, uint32 row, TupleTableSlot* slot) {
  ErrorContextCallback context = {error_context_stack, name_column_in_error, NULL};
  ListCell* cell;
  foreach (cell, columns) {
    ReaderColumn* column = lfirst(cell);
    context.arg = column;
    error_context_stack = &context;
    Datum value;
    bool is_null;
    if (!converter_read(&column->converter, &batch->columns[column->field], row, &value,
                        &is_null)) {
      value_report_unfit(&column->converter.format);
    }
    if (column->combine != NULL) {
      is_null |= !column->is_opaque && slot->tts_isnull[column->position];
      if (!is_null) value = column->combine(slot->tts_values[column->position], value);
    }
    slot->tts_values[column->position] = value;
    slot->tts_isnull[column->position] = is_null;
  }
  error_context_stack = context.previous;
}

void reader_explain(const Reader* reader, ExplainState* explain) {
  ExplainPropertyText("Path", reader->options.path, explain);
  if (explain->verbose) {
    List* names = NIL;
    ListCell* cell;
    foreach (cell, reader->columns) {
      names = lappend(names, pstrdup(quote_identifier(((ReaderColumn*)lfirst(cell))->sql_name)));
    }
    ExplainPropertyList("Columns Read", names, explain);
  }
  /* In a parallel query a worker may have done the reading. */
  const uint64 n_groups = reader->groups_read + reader->groups_skipped;
  if (!explain->analyze || n_groups == 0) return;
  /* A scan also skips by a join's keys. Those are too few if it was left unfinished. */
  const uint64 n_by_scans = skipped_at(&reader->context, "statistics").calls;
  const uint64 n_by_own = skipped_at(&reader->statistics_context, "statistics").calls;
  const uint64 n_skipped = reader->groups_skipped + Max(n_by_scans, n_by_own) - n_by_own;
  ExplainPropertyUInteger("Row Groups Read", NULL, n_groups - n_skipped, explain);
  ExplainPropertyUInteger("Row Groups Skipped", NULL, n_skipped, explain);
  for (int i = 0; i < N_SKIP_LEVELS; ++i) {
    const uint64 n_rows = skipped_at(&reader->context, skip_levels[i][0]).rows;
    if (n_rows == 0 && explain->format == EXPLAIN_FORMAT_TEXT) continue;
    ExplainPropertyUInteger(psprintf("Rows Skipped by %s", skip_levels[i][1]), NULL, n_rows,
                            explain);
  }
}
