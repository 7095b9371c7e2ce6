/* The step that reads one side into a table, and adds a join with that to a stream of the other. */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/exact.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/run.h"
#include "hosts/postgres/settings.h"

/* The ReaderColumns of a side's keys, in their order. */
static List* keys_in(const Step* join, const Stream* side) {
  const Scope scope = stream_scope(side);
  List* keys = NIL;
  ListCell* cell;
  foreach (cell, join->keys) {
    const ReaderColumn* key = scope_find_declared(&scope, get_leftop(lfirst(cell)));
    keys = lappend(
        keys, (void*)(key != NULL ? key : scope_find_declared(&scope, get_rightop(lfirst(cell)))));
  }
  return keys;
}

static void keep_keys(Stream* stream, const List* keys, kst_operator test, kst_operator both) {
  Session* session = stream->session;
  kst_expr* all = NULL;
  ListCell* cell;
  foreach (cell, keys) {
    kst_expr* key = column_expression(session, ((ReaderColumn*)lfirst(cell))->alias);
    kst_expr* own = apply_operator(session, test, list_make1(key));
    all = all == NULL ? own : apply_operator(session, both, list_make2(all, own));
  }
  SESSION_CALL(session, kst_scan_filter, stream->scan, all, NULL);
}

static void open_side(Run* run, Step* join, int side, Request request, const Part* part,
                      Stream* stream) {
  Step* input = list_nth(join->inputs, side);
  request = also_wanting(request, list_make2(join->keys, join->conditions));
  request.positions = bms_int_members(request.positions, input->state->positions);
  run_open(run, input, request, stream);
  stream_project(stream, columns_at(stream->columns, request.positions));
  const List* keys = keys_in(join, stream);
  /* Null keys would all be in one part, which no split makes smaller. */
  if (part != NULL && (side == join->build_side || !keeps_unmatched(join->join, side)))
    keep_keys(stream, keys, KST_EXPR_IS_NOT_NULL, KST_EXPR_AND);
  keep_part(stream, keys, part);
}

static void note_join_kernel(Run* run, Step* step, Stream* const sides[N_SIDES],
                             kst_join_options options) {
  const kst_type left = stream_signature_of(sides[LEFT_SIDE], keys_in(step, sides[LEFT_SIDE]));
  const kst_type right = stream_signature_of(sides[RIGHT_SIDE], keys_in(step, sides[RIGHT_SIDE]));
  options = (kst_join_options){
      .struct_size = sizeof options,
      .kind = options.kind,
      .choice = options.choice,
      .build_side = step->build_side == LEFT_SIDE ? KST_BUILD_LEFT : KST_BUILD_RIGHT};
  kst_join** join = HOLD(kst_join);
  SESSION_CALL(run->session, kst_join_bind, settings_registry(), &run->session->context, &left,
               &right, &options, join);
  note_kernel(run, step, kst_join_kernel(*join));
}

/* Joins the stream, which is one of the sides, with the other side's table. */
static void add_join(Run* run, Step* step, kst_join_kind kind, Stream* const sides[N_SIDES],
                     Stream* stream, List* columns) {
  const Scope scope = {
      .session = run->session,
      .columns = list_concat_copy(sides[LEFT_SIDE]->columns, sides[RIGHT_SIDE]->columns)};
  ListCell* cell;
  foreach (cell, step->keys) require_exact(is_exact_key(&scope, lfirst(cell)));
  const kst_expr* predicate = NULL;
  if (step->conditions != NIL && kind == step->join) {
    predicate = exact_condition(&scope, (Node*)make_ands_explicit(step->conditions));
    require_exact(predicate != NULL);
  }
  const kst_join_inputs inputs = {.struct_size = sizeof inputs,
                                  .left = sides[LEFT_SIDE]->table,
                                  .right = sides[RIGHT_SIDE]->table,
                                  .left_keys = aliases_of(keys_in(step, sides[LEFT_SIDE])),
                                  .right_keys = aliases_of(keys_in(step, sides[RIGHT_SIDE])),
                                  .n_keys = list_length(step->keys)};
  const kst_join_options options = {.struct_size = sizeof options,
                                    .kind = kind,
                                    .predicate = predicate,
                                    .choice = &by_storage,
                                    .columns = aliases_of(columns),
                                    .n_columns = list_length(columns)};
  if (run->names_kernels) note_join_kernel(run, step, sides, options);
  SESSION_CALL(run->session, kst_scan_join, stream->scan, &inputs, &options);
  stream->columns = columns;
}

/* Of its right side a semi join gives only keys, which equal the left side's. */
static void add_partner_keys(Stream* stream, const List* left_keys, const List* right_keys,
                             const Bitmapset* positions) {
  List* columns = list_copy(stream->columns);
  Bitmapset* missing = bms_copy(positions);
  for (int i = 0; i < list_length(right_keys); ++i) {
    ReaderColumn* key = memcpy(palloc(sizeof *key), list_nth(right_keys, i), sizeof *key);
    if (!bms_is_member(key->position, missing)) continue;
    missing = bms_del_member(missing, key->position);
    key->expression =
        column_expression(stream->session, ((ReaderColumn*)list_nth(left_keys, i))->alias);
    columns = lappend(columns, key);
  }
  stream_project(stream, columns);
}

/* Half of what is free, since the steps around it need memory too. */
static Stream* read_built_side(Stream* side, uint32* n_parts) {
  Stream* volatile built = NULL;
  PG_TRY();
  {
    built = stream_collect(side, BUILD_BYTES_A_ROW, session_free_bytes(side->session) / 2);
  }
  PG_CATCH();
  {
    const double share = kst_scan_progress(side->scan);
    if (share > 0) *n_parts = (uint32)Min(ceil(1.3 / share), PG_UINT16_MAX);
    PG_RE_THROW();
  }
  PG_END_TRY();
  return built;
}

static void forget_built_side(const Step* join) {
  if (join->state->kept != NULL) MemoryContextDelete(join->state->kept->memory);
  join->state->kept = NULL;
}

/* From its second run on, a node keeps the built sides that are the same in each. */
static Stream* find_built_side(Run* run, Step* step, Request request, const Part* part,
                               const Stream* stream, uint32* n_parts) {
  StepState* state = step->state;
  Step* input = list_nth(step->inputs, step->build_side);
  const bool is_fixed = run->is_repeated && part == NULL && request.has_rows &&
                        request.lookup_columns == NIL && !input->state->has_parameters &&
                        !input->state->is_volatile;
  if (is_fixed && state->kept != NULL && bms_equal(request.positions, state->kept_positions))
    return state->kept;
  if (request.has_rows) forget_built_side(step);
  Stream* built = stream_create(run->session, stream->memory);
  open_side(run, step, step->build_side, request, part, built);
  built = read_built_side(built, n_parts);
  if (!is_fixed) return built;

  const List* below = steps_of_kind(input, STEP_JOIN);
  ListCell* cell;
  foreach (cell, below) forget_built_side(lfirst(cell));
  MemoryContext caller = MemoryContextSwitchTo(built->memory);
  state->kept_positions = bms_copy(request.positions);
  MemoryContextSwitchTo(caller);
  MemoryContextSetParent(built->memory, run->session->memory);
  return state->kept = built;
}

/* The table is built only when the stream starts, and it is then too late to split the pass. */
static void reserve_hash_table(const Step* step, const Stream* built, Stream* stream,
                               uint32* n_parts) {
  Session* session = stream->session;
  const kst_type keys = stream_signature_of(built, keys_in(step, built));
  const kst_join_options options = {
      .struct_size = sizeof options,
      .kind = step->join,
      .choice = &by_storage,
      .build_side = step->build_side == LEFT_SIDE ? KST_BUILD_LEFT : KST_BUILD_RIGHT};
  kst_join** join = HOLD(kst_join);
  SESSION_CALL(session, kst_join_bind, settings_registry(), &session->context, &keys, &keys,
               &options, join);
  uint64 table_bytes;
  uint64 least;
  uint64 most;
  SESSION_CALL(session, kst_table_byte_count, built->table, &table_bytes);
  SESSION_CALL(session, kst_join_memory_bound, *join, &session->context, 0, 0, &least);
  SESSION_CALL(session, kst_join_memory_bound, *join, &session->context,
               kst_table_row_count(built->table), table_bytes, &most);
  const size_t needed = most - least; /* which a split can lessen */
  const size_t room = session_free_bytes(session) / 4 * 3;
  if (needed > room) {
    *n_parts = (uint32)Min((needed / Max(room, 1)) + 1, PG_UINT16_MAX);
    session_fail_at_limit(session);
  }
  stream->reserved += needed;
  session->reserved += needed;
}

static Stream* empty_side(Run* run, Step* step, int side, Request request, const Stream* stream) {
  Stream* empty = stream_create(run->session, stream->memory);
  request.has_rows = false;
  open_side(run, step, side, request, NULL, empty);
  return stream_collect(empty, 0, SIZE_MAX);
}

/* With `of_null_keys`, it joins just those rows of the side that the plan builds. They match
 * nothing, so they are streamed past none of the other side's. */
static void open_sides(Run* run, Step* step, Request request, const Part* part, bool of_null_keys,
                       Stream* stream, uint32* n_parts) {
  const int build_side = of_null_keys ? 1 - step->build_side : step->build_side;
  const Step* right = lsecond(step->inputs);
  const bool adds_right =
      is_semi_or_anti(step->join) && bms_overlap(request.positions, right->state->positions);
  /* An anti join's right columns are null, as those of a left join with no rows are. */
  Stream* no_rows = adds_right && step->join == KST_JOIN_ANTI
                        ? empty_side(run, step, RIGHT_SIDE, request, stream)
                        : NULL;

  Stream* built = of_null_keys ? empty_side(run, step, build_side, request, stream)
                               : find_built_side(run, step, request, part, stream, n_parts);
  const uint64 n_built = kst_table_row_count(built->table);
  if (n_built != 0) reserve_hash_table(step, built, stream, n_parts);

  Request probing = request;
  probing.has_rows &= n_built != 0 || keeps_unmatched(step->join, 1 - build_side);
  open_side(run, step, 1 - build_side, probing, part, stream);
  if (of_null_keys) keep_keys(stream, keys_in(step, stream), KST_EXPR_IS_NULL, KST_EXPR_OR);
  Stream* const sides[N_SIDES] = {build_side == LEFT_SIDE ? built : stream,
                                  build_side == LEFT_SIDE ? stream : built};
  const List* left_keys = keys_in(step, sides[LEFT_SIDE]);
  const List* right_keys = keys_in(step, sides[RIGHT_SIDE]);
  List* columns = sides[LEFT_SIDE]->columns;
  if (!is_semi_or_anti(step->join)) columns = list_concat_copy(columns, sides[RIGHT_SIDE]->columns);
  add_join(run, step, step->join, sides, stream,
           adds_right ? columns : columns_at(columns, request.positions));
  if (adds_right && step->join == KST_JOIN_SEMI)
    add_partner_keys(stream, left_keys, right_keys, request.positions);
  if (no_rows != NULL) {
    add_join(run, step, KST_JOIN_LEFT, (Stream*[]){stream, no_rows}, stream,
             list_concat_copy(columns, no_rows->columns));
  }
}

static void open_join_pass(Run* run, Step* step, Request request, const Part* part, Stream* stream,
                           uint32* n_parts) {
  open_sides(run, step, request, part, false, stream, n_parts);
}

static void open_null_keys(Run* run, Step* step, Request request, const Part* part, Stream* stream,
                           uint32* n_parts) {
  *n_parts = 1;
  open_sides(run, step, request, part, true, stream, n_parts);
}

void open_join(Run* run, Step* step, Request request, Stream* stream) {
  open_in_passes(run, step, request, open_join_pass,
                 keeps_unmatched(step->join, step->build_side) ? open_null_keys : NULL, stream);
}
