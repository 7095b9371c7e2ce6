/* Some columns of a foreign table's files, a batch at a time. */
#ifndef KEYSEAT_HOSTS_POSTGRES_READER_H_
#define KEYSEAT_HOSTS_POSTGRES_READER_H_

#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "hosts/postgres/convert.h"
#include "hosts/postgres/options.h"
#include "hosts/postgres/session.h"

/* Enough to spread the cost of a call, and few enough to stay in the cache. */
enum { BATCH_ROWS = 8192 };
enum { N_SKIP_LEVELS = 6 };

typedef struct ReaderColumn {
  int position; /* in the slots that it fills, from 0 */
  int field;    /* in the batches; two columns may share one */
  const char* table_name;
  const char* sql_name;
  const char* declared_name;
  const char* file_name; /* opening sets this and `field` again, as the files' case may differ */
  const char* alias;     /* its name in a join */
  Oid type;
  int32 typmod;
  Converter converter; /* while the reader is open */
} ReaderColumn;

typedef struct Reader {
  Session* session;
  char* table_name;
  Index relid; /* if it is set, Vars of other tables are not the reader's */
  Options options;
  kst_string_layout strings;
  List* columns;
  int n_fields;
  const char** field_names;

  /* While it is open: */
  bool holds_descriptor;
  MemoryContext open_memory;
  kst_parquet* file;
  const kst_type* signature;
  kst_table* candidates;
  kst_scan* scan;   /* take it by leaving NULL here */
  kst_table* table; /* behind `batch` */
  kst_batch batch;

  /* In all scans, if the session has a profile: */
  uint64 groups_read; /* this and the next, by the scans' own conditions */
  uint64 groups_skipped;
  int64 groups_skipped_by_keys; /* of a join; too few if a scan was left unfinished */
  uint64 rows_skipped[N_SKIP_LEVELS];
} Reader;

/* Opens no file. Attribute i fills slot position `positions[i]`, or its own position if `positions`
 * is NIL. */
Reader* reader_create(Session* session, Relation table, const List* attributes,
                      const List* positions);
/* The table's attributes that have not been dropped. */
List* all_attributes(Relation table);

/* Reads the footers and checks the types, unless that has been done. */
void reader_open(Reader* reader);
/* Scans row groups `first` to `end` - 1 for the rows that pass `where`, which may be NULL. */
void reader_start(Reader* reader, const kst_expr* where, uint64 first, uint64 end);
/* Advances `batch`. Returns false at the end. */
bool reader_next(Reader* reader);
/* Frees the scan. The files and converters stay open for another scan, unless too many readers are
 * open. */
void reader_stop(Reader* reader);
/* True if so few readers are open that idle ones need not be closed. */
bool readers_may_idle(void);

/* kst_parquet_statistics of the row groups that `where` may keep, valid until the next call. */
kst_batch reader_candidates(Reader* reader, const kst_expr* where);

/* A SESSION_CALL that may skip rows of the reader's files. */
#define READER_CALL(reader, ...)                  \
  do {                                            \
    reader_count_skipped(reader, -1);             \
    SESSION_CALL((reader)->session, __VA_ARGS__); \
    reader_count_skipped(reader, 1);              \
  } while (false)
void reader_count_skipped(Reader* reader, int sign);

/* The column that an expression is, or NULL. Vars are positions, from 1. */
ReaderColumn* reader_column_of(const Reader* reader, Node* expression);

/* The index of a name among the first `*count`, to which it is added if it is new. */
int add_name(const char** names, int* count, const char* name);

/* Converts a row's values of these ReaderColumns into a slot, in the current memory context. */
void fill_slot(const List* columns, const kst_batch* batch, uint32 row, TupleTableSlot* slot);

/* Shows the path, the columns and what was skipped, each label after `prefix`. */
void reader_explain(const Reader* reader, const char* prefix, ExplainState* explain);

/* Empties a slot and makes each value null, ready to be filled and stored. */
static inline void clear_to_nulls(TupleTableSlot* slot) {
  ExecClearTuple(slot);
  memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
}

#endif /* KEYSEAT_HOSTS_POSTGRES_READER_H_ */
