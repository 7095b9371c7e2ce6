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
  const char* alias;     /* its name in a stream */
  Node* source;          /* the expression that it is, or NULL if no other can name it */
  Oid type;
  int32 typmod;
  const kst_type* stored; /* this and the converter, while the reader is open */
  Converter converter;
  struct ColumnBound* bound; /* of a table's column */

  /* Of a column that no file has: */
  kst_expr* expression; /* until a step has computed it */
  /* Makes the slot's value of the one that is there and this column's, unless one is null. */
  Datum (*combine)(Datum earlier, Datum own);
  bool is_opaque; /* its bytes have a meaning only for `combine`, which ignores the slot's value */
} ReaderColumn;

/* Shared by the copies of a column. */
typedef struct ColumnBound {
  Oid table;
  int attribute;
  struct Reader* reader; /* NULL in the planner, which keeps none open */
  double magnitude;      /* negative until it is known */
} ColumnBound;

typedef struct Reader {
  Session* session;
  char* table_name;
  Options options;
  uint32 batch_rows;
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

  /* Each has a profile of its own, if the session has one. */
  kst_context context;            /* for its scans */
  kst_context statistics_context; /* for the row groups that their own conditions may keep */
  /* In all scans, if the session has a profile: */
  uint64 groups_read; /* this and the next, by the scans' own conditions */
  uint64 groups_skipped;
} Reader;

/* Opens no file. Attribute i fills slot position `positions[i]`, or its own position if `positions`
 * is NIL. */
Reader* reader_create(Session* session, Relation table, const List* attributes,
                      const List* positions);
/* The table's attributes that are neither dropped nor virtual. */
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
/* Frees just the scan, and cannot fail. */
void reader_free_scan(Reader* reader);

/* kst_parquet_statistics of the row groups that `where` may keep, valid until the next call. */
kst_batch reader_candidates(Reader* reader, const kst_context* context, const kst_expr* where);
bool reader_has_row(Reader* reader, const kst_expr* where);

/* The source and the alias of a column at that position of the executor's tuples. */
Node* source_at(int position);
const char* alias_at(int position);

/* Makes the converter for values of that type, which it keeps. */
void column_set_stored(ReaderColumn* column, const kst_type* stored);
/* Copies ReaderColumns, and all that they refer to but their readers, to the current context. */
List* copy_columns(const List* columns);
/* A bound on the magnitude of an integer or decimal column, from the footers; infinite if they have
 * none. */
double column_bound(const ReaderColumn* column);

/* The index of a name among the first `*count`, to which it is added if it is new. */
int add_name(const char** names, int* count, const char* name);

/* Converts a row's values of these ReaderColumns into a slot, in the current memory context. */
void fill_slot(const List* columns, const kst_batch* batch, uint32 row, TupleTableSlot* slot);

/* Shows the path, the columns and what was skipped. */
void reader_explain(const Reader* reader, ExplainState* explain);

/* Empties a slot and makes each value null, ready to be filled and stored. */
static inline void clear_to_nulls(TupleTableSlot* slot) {
  ExecClearTuple(slot);
  memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
}

#endif /* KEYSEAT_HOSTS_POSTGRES_READER_H_ */
