/* A Keyseat scan with steps, and the columns that its rows have. */
#ifndef KEYSEAT_HOSTS_POSTGRES_STREAM_H_
#define KEYSEAT_HOSTS_POSTGRES_STREAM_H_

#include "postgres.h"

#include "hosts/postgres/scope.h"

typedef struct Stream {
  Session* session;
  MemoryContext memory; /* deleting it frees the stream, and those that feed it */
  kst_scan* scan;
  const kst_context* context; /* that of its source, which counts the rows skipped */
  List* columns;              /* ReaderColumns, by their aliases */
  size_t reserved;            /* for hash tables that are built when it starts */
  kst_table* table;           /* behind `batch` */
  kst_batch batch;
} Stream;

/* It has no scan yet. */
Stream* stream_create(Session* session, MemoryContext parent);

/* Sets `table` to the next rows, or leaves it NULL at the end. It may run any of the server's code,
 * in a memory context that lasts until its next call. */
typedef void (*NextTable)(void* state, kst_table** table);
void stream_from_callback(Stream* stream, const kst_type* signature, NextTable next, void* state);

static inline Scope stream_scope(const Stream* stream) {
  return (Scope){.session = stream->session, .columns = stream->columns};
}

/* Those of the ReaderColumns that have one of the positions. */
List* columns_at(const List* columns, const Bitmapset* positions);
const char** aliases_of(const List* columns);
/* Adds a step that leaves just these columns, and computes those that have an `expression`. */
void stream_project(Stream* stream, const List* columns);
/* The signature of some of its columns, which lasts until a step is added. */
kst_type stream_signature_of(const Stream* stream, const List* columns);
/* Copies of the columns that have one of the positions, for fill_slot() on its batches. */
List* stream_outputs(const Stream* stream, const Bitmapset* positions);

/* Advances `batch`. Returns false at the end. */
bool stream_next(Stream* stream);
/* Hands over the table behind `batch`. */
kst_table* stream_take_table(Stream* stream);
/* Replaces the stream with a sibling whose `table` has all of its rows. It fails as out of memory
 * if they take more than `most_bytes`, counting `row_bytes` more for each. */
Stream* stream_collect(Stream* input, size_t row_bytes, size_t most_bytes);
/* Makes the stream one of the table of `input`, with copies of those columns, and frees `input`. */
void stream_from_result(Stream* stream, Stream* input, const List* columns);

#endif /* KEYSEAT_HOSTS_POSTGRES_STREAM_H_ */
