/* Runs a join or a grouping that does not fit in memory once for each partition of its keys. Each
 * pass reads the step's inputs again, so nothing is written to disk. */
#include "postgres.h"

#include "utils/memutils.h"

#include "hosts/postgres/run.h"

enum {
  USUAL_PARTS = 4,
  MOST_PARTS = 64, /* in one split */
  /* One key that is too large fails in every split, and each costs a scan. */
  MOST_PASSES = 16384
};

typedef struct Passes {
  Run* run;
  Step* step;
  Request request;
  OpenPass open;
  OpenPass open_rest;
  MemoryContext memory;
  Part* part;
  Stream* stream; /* of the current pass */
  uint32 n_parts;
  uint64 n_passes;
} Passes;

void keep_part(Stream* stream, const List* keys, const Part* part) {
  for (; part != NULL; part = part->parent) {
    const kst_partition_rule rule = {sizeof rule, part->n_parts, part->level, NULL};
    SESSION_CALL(stream->session, kst_scan_partition, stream->scan, aliases_of(keys),
                 list_length(keys), &rule, part->index, &by_storage);
  }
}

static void try_pass(void* state) {
  Passes* passes = state;
  MemoryContextSwitchTo(passes->stream->memory);
  passes->open(passes->run, passes->step, passes->request, passes->part, passes->stream,
               &passes->n_parts);
}

/* Moves to the first of some smaller parts. Returns false if there can be none. */
static bool split_part(Passes* passes) {
  const StepState* state = passes->step->state;
  const uint32 n_parts = passes->n_parts == 0 ? USUAL_PARTS : Min(passes->n_parts, MOST_PARTS);
  uint64 n_in_all = n_parts;
  for (const Part* part = passes->part; part != NULL; part = part->parent)
    n_in_all *= part->n_parts;
  if (n_parts == 1 || n_in_all > MOST_PASSES || state->is_volatile || !passes->request.has_rows)
    return false;
  /* A step below may have split the same keys, so each step has levels of its own. */
  const uint32 first_level = (uint32)state->number * 64;
  Part* first = MemoryContextAlloc(passes->memory, sizeof *first);
  *first = (Part){passes->part, 0, n_parts,
                  passes->part == NULL ? first_level : passes->part->level + 1};
  passes->part = first;
  return true;
}

static void open_part(Passes* passes) {
  Session* session = passes->run->session;
  for (;;) {
    passes->stream = stream_create(session, passes->memory);
    passes->n_parts = 0;
    ErrorData* failure = session_attempt(session, KST_OUT_OF_MEMORY, try_pass, passes);
    if (failure == NULL) break;
    MemoryContextDelete(passes->stream->memory);
    /* A grouping's table grows while the joins below it run, so it may be to blame for theirs. */
    passes->run->cannot_split &= passes->step->kind != STEP_GROUP;
    if (passes->run->cannot_split || !split_part(passes)) {
      passes->run->cannot_split = true;
      session_raise(session, KST_OUT_OF_MEMORY, failure);
    }
    FreeErrorData(failure);
  }
  StepState* state = passes->step->state;
  state->n_passes = Max(state->n_passes, passes->n_passes + 1);
  ++passes->n_passes;
}

static void next_of_passes(void* state, kst_table** table) {
  Passes* passes = state;
  while (!stream_next(passes->stream)) {
    while (passes->part != NULL && ++passes->part->index == passes->part->n_parts)
      passes->part = (Part*)passes->part->parent;
    if (passes->part == NULL) {
      if (passes->open_rest == NULL || passes->open == passes->open_rest) return;
      passes->open = passes->open_rest;
    }
    MemoryContextDelete(passes->stream->memory);
    open_part(passes);
  }
  *table = stream_take_table(passes->stream);
}

void open_in_passes(Run* run, Step* step, Request request, OpenPass open, OpenPass open_rest,
                    Stream* stream) {
  Passes* passes = palloc(sizeof *passes);
  *passes = (Passes){.run = run,
                     .step = step,
                     .request = request,
                     .open = open,
                     .open_rest = open_rest,
                     .memory = stream->memory};
  open_part(passes);
  Stream* first = passes->stream;
  if (passes->part == NULL) {
    stream->scan = first->scan;
    stream->context = first->context;
    stream->columns = first->columns;
    first->scan = NULL;
    return;
  }
  /* The first pass's memory goes when the second begins, so its columns are copied. */
  stream->columns = copy_columns(first->columns);
  stream_from_callback(stream, kst_scan_signature(first->scan), next_of_passes, passes);
}
