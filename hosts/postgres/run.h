/* Turns steps into streams. A step may be opened many times: for each pass of a step above it, and
 * for each rescan. */
#ifndef KEYSEAT_HOSTS_POSTGRES_RUN_H_
#define KEYSEAT_HOSTS_POSTGRES_RUN_H_

#include "postgres.h"

#include "nodes/execnodes.h"

#include "hosts/postgres/filtered_scan.h"
#include "hosts/postgres/step.h"
#include "hosts/postgres/stream.h"

/* What the steps of one plan node share. */
typedef struct Run {
  Session* session;
  CustomScanState* node;
  Bitmapset* tested; /* the positions whose values some step reads */
  int n_steps;
  List* server_rows;
  bool is_repeated;   /* the node has been run before */
  bool names_kernels; /* for EXPLAIN */
  bool cannot_split;  /* a step has run out of memory in its smallest parts */
} Run;

typedef struct StepState {
  int number;
  Bitmapset* positions; /* that it can give */
  bool is_volatile;     /* so it gives other rows when it is opened again */
  bool has_parameters;  /* so it may give other rows in a rescan */
  /* Where the server evaluates expressions, on a scan tuple of its own. */
  ExprContext* context;
  ExprState* check;

  /* Of a scan: */
  Reader* reader;
  FilteredScan* with_keys;
  FilteredScan* without_keys;
  Bitmapset* measured; /* the positions of varchar(n) columns whose longest value is known */
  Bitmapset* too_long; /* those among them where it is too long */

  struct ServerRows* rows;

  /* Of a join that is run repeatedly: its built side, and the request that this was read for. */
  Stream* kept;
  Bitmapset* kept_positions;

  /* For EXPLAIN: */
  List* kernels;
  uint64 n_passes; /* the most in one run */
} StepState;

typedef struct Request {
  Bitmapset* positions; /* the stream may have others too */
  bool has_rows;        /* if not, no expression is evaluated and only footers are read */
  /* Unless this is NIL, scans ignore their keys, and a grouping also groups by these Vars. */
  List* lookup_columns;
} Request;

/* Gives the steps their states. */
void run_prepare(Run* run, Step* root);
/* Gives a new stream its scan and columns. */
void run_open(Run* run, Step* step, Request request, Stream* stream);

/* ---- For the steps themselves. ---- */

/* The positions that an expression, or a list of them, names. */
Bitmapset* positions_in(const void* expression);
/* The same request, for the positions of those expressions too. */
Request also_wanting(Request request, const void* expression);
/* A prepared plan outlives the footers that it was made from. */
void require_exact(bool is_exact);
/* Datums are made from an extension's storage, so that is what must be equal. */
extern const kst_choice by_storage;

void note_kernel(const Run* run, const Step* step, const kst_kernel* kernel);
/* Sets `table` to the rows of a batch that pass the state's check, once `columns` are in its tuple.
 * `scan` may be NULL. The rows that pass have `verified` converted too. */
void keep_passing_rows(Session* session, const StepState* state, const kst_table* rows,
                       const List* columns, FilteredScan* scan, const List* verified,
                       kst_table** table);

void open_scan(Run* run, Step* step, Request request, Stream* stream);
void open_join(Run* run, Step* step, Request request, Stream* stream);
void open_group(Run* run, Step* step, Request request, Stream* stream);

/* ---- Passes. ---- */

/* One of some partitions of the keys that are in `parent`, or of all keys if that is NULL. */
typedef struct Part {
  const struct Part* parent;
  uint32 index;
  uint32 n_parts;
  uint32 level;
} Part;

/* Adds steps that keep the rows whose keys are in the part. */
void keep_part(Stream* stream, const List* keys, const Part* part);

/* Opens one pass, whose `part` is NULL for all keys. Before it can run out of memory, it may set
 * `n_parts` to how many it should then be split into. */
typedef void (*OpenPass)(Run* run, Step* step, Request request, const Part* part, Stream* stream,
                         uint32* n_parts);
/* A pass that runs out of memory while it is opened is replaced by several. Unless `open_rest` is
 * NULL, it then opens one more, for the rows that are in no part. */
void open_in_passes(Run* run, Step* step, Request request, OpenPass open, OpenPass open_rest,
                    Stream* stream);

#endif /* KEYSEAT_HOSTS_POSTGRES_RUN_H_ */
