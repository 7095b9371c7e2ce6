#include "hosts/postgres/lookup.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/settings.h"
#include "hosts/postgres/translate.h"

enum {
  PAIRS = 64,
  ROWS_A_RUN = 20000 /* to set up the steps costs about as much as to read so many */
};

typedef struct LookupKey {
  ColumnTest* test;
  ExprState* value;
  StoredValue stored;
} LookupKey;

struct Lookup {
  Run* run;
  Step* root;
  List* conditions; /* the keys of all scans */
  Bitmapset* positions;
  Request request;
  ExprContext* context; /* has the keys' values */
  double rows_spent;    /* in runs with the keys */
  bool is_too_large;
  uint64 n_lookups;

  /* Once it is built: */
  Stream* stream; /* its table has the rows */
  List* outputs;
  LookupKey* keys;
  kst_column* sought;
  kst_batch batch; /* of those */
  kst_probe* probe;
  kst_pairs pairs;
  uint32 next_pair;
  bool owes_row; /* a grouping without keys gives one even for no input */
  uint32 probe_rows[PAIRS];
  uint32 build_rows[PAIRS];
};

Lookup* lookup_create(Run* run, Step* root, Bitmapset* positions) {
  Lookup* lookup = palloc0(sizeof *lookup);
  lookup->run = run;
  lookup->root = root;
  lookup->positions = positions;
  lookup->context = CreateExprContext(run->node->ss.ps.state);
  const List* scans = steps_of_kind(root, STEP_SCAN);
  ListCell* cell;
  foreach (cell, scans)
    lookup->conditions = list_concat(lookup->conditions, ((Step*)lfirst(cell))->keys);
  lookup->request = also_wanting((Request){positions, true, NIL}, lookup->conditions);
  const Bitmapset* keys = positions_in(lookup->conditions);
  for (int i = -1; (i = bms_next_member(keys, i)) >= 0;) {
    const Form_pg_attribute attribute = TupleDescAttr(run->node->ss.ps.scandesc, i);
    Var* column = makeVar(INDEX_VAR, (AttrNumber)(i + 1), attribute->atttypid, attribute->atttypmod,
                          attribute->attcollation, 0);
    lookup->request.lookup_columns = lappend(lookup->request.lookup_columns, column);
  }
  return lookup;
}

/* True once the runs with keys, this one included, would have read half of all rows. */
static bool is_worth_building(Lookup* lookup) {
  const List* scans = steps_of_kind(lookup->root, STEP_SCAN);
  double n_rows = 0;
  ListCell* cell;
  foreach (cell, scans) {
    const StepState* scan = ((Step*)lfirst(cell))->state;
    lookup->rows_spent += (double)filtered_count_candidates(scan->with_keys);
    n_rows += (double)filtered_count_candidates(scan->without_keys);
  }
  if (lookup->rows_spent >= n_rows / 2) return true;
  lookup->rows_spent += ROWS_A_RUN;
  return false;
}

/* Returns the key columns of the rows' batch, and sets the signatures of both sides of a probe. */
static kst_column* prepare_keys(Lookup* lookup, kst_type* built, kst_type* sought) {
  const Stream* stream = lookup->stream;
  const int n_keys = list_length(lookup->conditions);
  const Scope scope = stream_scope(stream);
  const kst_type* signature = kst_table_signature(stream->table);
  const kst_type** built_types = palloc(n_keys * sizeof *built_types);
  const kst_type** sought_types = palloc(n_keys * sizeof *sought_types);
  kst_column* columns = palloc0(n_keys * sizeof *columns);
  lookup->keys = palloc0(n_keys * sizeof *lookup->keys);
  lookup->sought = palloc0(n_keys * sizeof *lookup->sought);
  for (int i = 0; i < n_keys; ++i) {
    ColumnTest* test = lookup->keys[i].test =
        column_test_of(&scope, list_nth(lookup->conditions, i));
    require_exact(test != NULL && can_find_equal(test));
    lookup->keys[i].value = ExecInitExpr((Expr*)test->value, &lookup->run->node->ss.ps);
    const int field = field_named(signature, test->column->alias);
    built_types[i] = signature->children[field];
    sought_types[i] = type_of_equal(test);
    if (stream->batch.n_rows != 0) columns[i] = stream->batch.columns[field];
  }
  *built = signature_of(built_types, n_keys);
  *sought = signature_of(sought_types, n_keys);
  return columns;
}

static void build(void* state) {
  Lookup* lookup = state;
  Stream* stream = lookup->stream;
  Session* session = stream->session;
  const kst_registry* registry = settings_registry();
  MemoryContextSwitchTo(stream->memory);
  Stream* all = stream_create(session, stream->memory);
  run_open(lookup->run, lookup->root, lookup->request, all);
  stream_project(all, columns_at(all->columns, lookup->request.positions));
  /* The rows are held twice while they are made one batch. */
  all = stream_collect(all, BUILD_BYTES_A_ROW / 2, session_free_bytes(session) / 4);
  Stream* whole = stream_create(session, all->memory);
  SESSION_CALL(session, kst_table_concatenate, registry, &session->context,
               &(const kst_table*){all->table}, 1, NULL, &whole->table);
  stream_from_result(stream, whole, all->columns);
  MemoryContextDelete(all->memory);
  kst_table_batch(stream->table, 0, &stream->batch);
  if (stream->batch.n_rows != kst_table_row_count(stream->table)) session_fail_at_limit(session);
  lookup->outputs = stream_outputs(stream, lookup->positions);

  kst_type built;
  kst_type sought;
  const kst_column* keys = prepare_keys(lookup, &built, &sought);
  const kst_batch batch = {sizeof batch, stream->batch.n_rows, keys, built.n_children, NULL};
  kst_join** join = HOLD(kst_join);
  kst_build** table = HOLD(kst_build);
  kst_probe** probe = HOLD(kst_probe);
  SESSION_CALL(session, kst_join_bind, registry, &session->context, &sought, &built, NULL, join);
  SESSION_CALL(session, kst_build_create, *join, &session->context, table);
  if (batch.n_rows != 0)
    SESSION_CALL(session, kst_build_append, *table, &session->context, &batch, 0, NULL);
  SESSION_CALL(session, kst_build_finish, *table, &session->context);
  SESSION_CALL(session, kst_probe_create, *table, &session->context, probe);
  lookup->probe = *probe;
}

static bool ensure_built(Lookup* lookup) {
  if (lookup->probe != NULL) return true;
  if (lookup->is_too_large || !is_worth_building(lookup)) return false;
  Session* session = lookup->run->session;
  lookup->stream = stream_create(session, session->memory);
  lookup->is_too_large = session_attempt(session, KST_OUT_OF_MEMORY, build, lookup) != NULL;
  lookup->run->cannot_split = false;
  if (lookup->is_too_large) MemoryContextDelete(lookup->stream->memory);
  return !lookup->is_too_large;
}

bool lookup_start(Lookup* lookup) {
  if (!ensure_built(lookup)) return false;
  Session* session = lookup->run->session;
  const Step* root = lookup->root;
  ++lookup->n_lookups;
  lookup->owes_row = root->kind == STEP_GROUP && root->keys == NIL;
  lookup->pairs = (kst_pairs){.struct_size = sizeof(kst_pairs),
                              .finished = true,
                              .capacity = PAIRS,
                              .probe_rows = lookup->probe_rows,
                              .build_rows = lookup->build_rows};
  lookup->next_pair = 0;
  const int n_keys = list_length(lookup->conditions);
  ResetExprContext(lookup->context);
  MemoryContext caller = MemoryContextSwitchTo(lookup->context->ecxt_per_tuple_memory);
  bool may_match = true;
  for (int i = 0; may_match && i < n_keys; ++i) {
    LookupKey* key = &lookup->keys[i];
    bool is_null;
    const Datum value = ExecEvalExpr(key->value, lookup->context, &is_null);
    may_match = !is_null && find_equal(key->test, value, &key->stored, &lookup->sought[i]);
  }
  MemoryContextSwitchTo(caller);
  if (!may_match) return true;
  lookup->batch = (kst_batch){sizeof(kst_batch), 1, lookup->sought, n_keys, NULL};
  SESSION_CALL(session, kst_probe_start, lookup->probe, &session->context, &lookup->batch, 0);
  lookup->pairs.finished = false;
  return true;
}

static void fill_empty_group(const Step* group, TupleTableSlot* slot) {
  for (int i = 0; i < list_length(group->aggregates); ++i) {
    const int position = list_nth_int(group->positions, i);
    const Oid function = list_nth_node(Aggref, group->aggregates, i)->aggfnoid;
    slot->tts_values[position] = Int64GetDatum(0);
    slot->tts_isnull[position] = function != F_COUNT_ && function != F_COUNT_ANY;
  }
}

bool lookup_next(Lookup* lookup, TupleTableSlot* slot) {
  Session* session = lookup->run->session;
  while (lookup->next_pair == lookup->pairs.count && !lookup->pairs.finished) {
    lookup->next_pair = 0;
    SESSION_CALL(session, kst_probe_next, lookup->probe, &session->context, &lookup->pairs);
  }
  const bool has_pair = lookup->next_pair < lookup->pairs.count;
  if (has_pair) {
    fill_slot(lookup->outputs, &lookup->stream->batch, lookup->build_rows[lookup->next_pair++],
              slot);
  } else if (lookup->owes_row) {
    fill_empty_group(lookup->root, slot);
  } else {
    return false;
  }
  lookup->owes_row = false;
  return true;
}

void lookup_explain(const Lookup* lookup, ExplainState* explain) {
  explain_conditions("Lookup Keys", lookup->conditions, &lookup->run->node->ss.ps, explain);
  if (explain->analyze) ExplainPropertyUInteger("Lookups", NULL, lookup->n_lookups, explain);
}
