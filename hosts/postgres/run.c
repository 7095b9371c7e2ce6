#include "hosts/postgres/run.h"

#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/exact.h"
#include "hosts/postgres/server_rows.h"
#include "hosts/postgres/settings.h"

/* Steps take longer batches than the server does, if the memory limit leaves room for them. */
enum { MOST_BATCH_ROWS = 32768, LIMIT_BYTES_A_ROW = 8192 };

const kst_choice by_storage = {sizeof by_storage, NULL,
                               &(const kst_option){"extensions", "storage"}, 1};

Bitmapset* positions_in(const void* expression) {
  const List* columns = pull_var_clause((Node*)expression, PVC_RECURSE_AGGREGATES);
  Bitmapset* positions = NULL;
  ListCell* cell;
  foreach (cell, columns)
    positions = bms_add_member(positions, lfirst_node(Var, cell)->varattno - 1);
  return positions;
}

Request also_wanting(Request request, const void* expression) {
  request.positions = bms_join(positions_in(expression), bms_copy(request.positions));
  return request;
}

void require_exact(bool is_exact) {
  if (is_exact) return;
  ereport(ERROR, errcode(ERRCODE_FDW_INVALID_DATA_TYPE),
          errmsg("a file's column has changed since the query was planned, and Keyseat can no "
                 "longer compute it as planned"),
          errhint("DISCARD PLANS has it planned again."));
}

void note_kernel(const Run* run, const Step* step, const kst_kernel* kernel) {
  if (kernel == NULL) return;
  MemoryContext caller = MemoryContextSwitchTo(run->session->memory);
  String* name = makeString(
      in_server_encoding(psprintf("%s/%s", kst_kernel_plugin(kernel), kst_kernel_name(kernel))));
  step->state->kernels = list_append_unique(step->state->kernels, name);
  MemoryContextSwitchTo(caller);
}

/* ---- Preparing. ---- */

static void prepare_scan(Run* run, Step* step) {
  PlanState* node = &run->node->ss.ps;
  const List* scan_targets = ((CustomScan*)node->plan)->custom_scan_tlist;
  StepState* state = step->state;
  List* attributes = NIL;
  List* positions = NIL;
  ListCell* cell;
  foreach (cell, step->columns) {
    const int position = lfirst_node(Var, cell)->varattno - 1;
    positions = lappend_int(positions, position);
    attributes = lappend_int(
        attributes, ((Var*)list_nth_node(TargetEntry, scan_targets, position)->expr)->varattno);
  }
  Relation table = table_open(step->table, AccessShareLock);
  state->reader = reader_create(run->session, table, attributes, positions);
  table_close(table, NoLock);
  state->reader->batch_rows =
      Min(Max(settings_memory_limit() / LIMIT_BYTES_A_ROW, BATCH_ROWS), MOST_BATCH_ROWS);
  List* conditions = list_concat_copy(step->keys, step->conditions);
  state->check = ExecInitQual(conditions, node);
  state->with_keys = filtered_create(state->reader, conditions, node, state->context);
  state->without_keys = filtered_create(state->reader, step->conditions, node, state->context);
}

/* A subquery may have parameters that its arguments do not show. */
static bool has_parameters(Node* node, void* unused) {
  if (node == NULL) return false;
  if (IsA(node, Param)) return ((Param*)node)->paramkind != PARAM_EXTERN;
  return IsA(node, SubPlan) || expression_tree_walker(node, has_parameters, NULL);
}

static bool require_execute(Oid function, void* unused) {
  const AclResult result = pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE);
  if (result != ACLCHECK_OK) {
    const bool aggregates = get_func_prokind(function) == PROKIND_AGGREGATE;
    aclcheck_error(result, aggregates ? OBJECT_AGGREGATE : OBJECT_FUNCTION,
                   get_func_name(function));
  }
  return false;
}

/* The server checks only the functions that it calls itself. */
static bool check_privileges(Node* node, void* unused) {
  return node != NULL && (check_functions_in_node(node, require_execute, NULL) ||
                          expression_tree_walker(node, check_privileges, NULL));
}

void run_prepare(Run* run, Step* step) {
  check_stack_depth();
  PlanState* node = &run->node->ss.ps;
  StepState* state = step->state = palloc0(sizeof *state);
  state->number = run->n_steps++;
  state->positions = positions_in(step->columns);
  state->is_volatile = step->is_volatile;
  state->has_parameters = step->kind == STEP_ROWS ||
                          has_parameters((Node*)list_make2(step->conditions, step->keys), NULL);
  ListCell* cell;
  foreach (cell, step->inputs) {
    Step* input = lfirst(cell);
    run_prepare(run, input);
    state->positions = bms_add_members(state->positions, input->state->positions);
    state->is_volatile |= input->state->is_volatile;
    state->has_parameters |= input->state->has_parameters;
  }
  const bool reads_conditions = step->kind != STEP_SCAN && step->kind != STEP_CHECK;
  List* computed =
      list_make3(step->keys, step->aggregates, reads_conditions ? step->conditions : NIL);
  check_privileges((Node*)computed, NULL);
  run->tested = bms_join(run->tested, positions_in(computed));
  if (step->kind == STEP_ROWS) {
    state->rows = server_rows_create(list_nth(run->node->custom_ps, step->number));
    run->server_rows = lappend(run->server_rows, state->rows);
  }
  if (reads_conditions && step->kind != STEP_GROUP) return;
  state->context = CreateExprContext(node->state);
  state->context->ecxt_scantuple =
      ExecStoreAllNullTuple(ExecInitExtraTupleSlot(node->state, node->scandesc, &TTSOpsVirtual));
  if (step->kind == STEP_SCAN) prepare_scan(run, step);
  if (step->kind == STEP_CHECK) state->check = ExecInitQual(step->conditions, node);
}

/* ---- Conditions. ---- */

static void release_schema(struct ArrowSchema* schema) { schema->release = NULL; }
static void release_array(struct ArrowArray* array) { array->release = NULL; }

void keep_passing_rows(Session* session, const StepState* state, const kst_table* rows,
                       const List* columns, FilteredScan* scan, const List* verified,
                       kst_table** table) {
  ExprContext* context = state->context;
  kst_batch batch = {.struct_size = sizeof batch};
  kst_table_batch(rows, 0, &batch);
  uint8* bits = palloc0((batch.n_rows / 8) + 1);
  MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
  for (uint32 row = 0; row < batch.n_rows; ++row) {
    CHECK_FOR_INTERRUPTS();
    fill_slot(columns, &batch, row, context->ecxt_scantuple);
    if (scan != NULL) filtered_observe(scan, context->ecxt_scantuple);
    if (ExecQual(state->check, context)) {
      bits[row / 8] |= 1 << (row % 8);
      fill_slot(verified, &batch, row, context->ecxt_scantuple);
    }
    ResetExprContext(context);
  }
  MemoryContextSwitchTo(caller);

  const void* buffers[] = {NULL, bits};
  struct ArrowSchema schema = {.format = "b", .name = "", .release = release_schema};
  struct ArrowArray array = {
      .length = batch.n_rows, .n_buffers = 2, .buffers = buffers, .release = release_array};
  kst_table* mask = NULL;
  SESSION_CALL(session, kst_table_import_array, &session->context, &schema, &array,
               KST_IMPORT_TRUSTED, &mask);
  const kst_code code = kst_table_filter(settings_registry(), &session->context, rows, mask, NULL,
                                         table, &session->error);
  kst_table_free(mask);
  session_check(session, code);
}

typedef struct Check {
  const StepState* state;
  Stream* input;
  List* columns;
} Check;

static void next_checked(void* state, kst_table** table) {
  const Check* check = state;
  Stream* input = check->input;
  if (!stream_next(input)) return;
  keep_passing_rows(input->session, check->state, input->table, check->columns, NULL, NIL, table);
}

static void open_check(Run* run, Step* step, Request request, Stream* stream) {
  Stream* input = stream_create(run->session, stream->memory);
  run_open(run, linitial(step->inputs), also_wanting(request, step->conditions), input);
  Check* check = palloc(sizeof *check);
  *check = (Check){step->state, input, stream_outputs(input, positions_in(step->conditions))};
  stream->columns = input->columns;
  stream_from_callback(stream, kst_scan_signature(input->scan), next_checked, check);
}

static void open_filter(Run* run, Step* step, Request request, Stream* stream) {
  run_open(run, linitial(step->inputs), also_wanting(request, step->conditions), stream);
  const Scope scope = stream_scope(stream);
  const kst_expr* condition = exact_condition(&scope, (Node*)make_ands_explicit(step->conditions));
  require_exact(condition != NULL);
  SESSION_CALL(run->session, kst_scan_filter, stream->scan, condition, NULL);
}

/* ---- The first rows of an order. ---- */

static void note_top_kernel(Run* run, Step* step, const Stream* input, const List* keys) {
  const kst_type signature = stream_signature_of(input, keys);
  const kst_choice choice = {sizeof choice, NULL, &(kst_option){"k", psprintf("%d", step->number)},
                             1};
  const kst_request request = {
      sizeof request, KST_DEVICE_CPU, KST_OP_TOP_K, &(const kst_type*){&signature}, 1, &choice};
  kst_kernel** kernel = HOLD(kst_kernel);
  SESSION_CALL(run->session, kst_kernel_bind, settings_registry(), &request, kernel);
  note_kernel(run, step, *kernel);
}

static void open_top(Run* run, Step* step, Request request, Stream* stream) {
  Stream* input = stream_create(run->session, stream->memory);
  run_open(run, linitial(step->inputs), also_wanting(request, step->keys), input);
  const Scope scope = stream_scope(input);
  const int n_keys = list_length(step->keys);
  uint8* descending = palloc(n_keys);
  uint8* nulls_first = palloc(n_keys);
  List* keys = NIL;
  for (int i = 0; i < n_keys; ++i) {
    bool is_descending;
    const ReaderColumn* found = exact_sort_key(&scope, list_nth(step->keys, i),
                                               list_nth_oid(step->orders, i), &is_descending);
    require_exact(found != NULL);
    ReaderColumn* key = memcpy(palloc(sizeof *key), found, sizeof *key);
    if (key->expression != NULL) key->alias = psprintf("order %d", i);
    keys = lappend(keys, key);
    descending[i] = is_descending;
    nulls_first[i] = list_nth_int(step->nulls_first, i);
  }
  const List* columns = columns_at(input->columns, request.positions);
  stream_project(input, list_concat_copy(columns, keys));
  if (run->names_kernels) note_top_kernel(run, step, input, keys);
  const kst_order order = {sizeof order, descending, nulls_first};
  SESSION_CALL(run->session, kst_scan_top_k, input->scan, input->context, aliases_of(keys), n_keys,
               step->number, &order, NULL, &input->table);
  stream_from_result(stream, input, columns);
}

void run_open(Run* run, Step* step, Request request, Stream* stream) {
  static void (*const open[])(Run*, Step*, Request, Stream*) = {
      [STEP_SCAN] = open_scan,     [STEP_ROWS] = open_server_rows, [STEP_JOIN] = open_join,
      [STEP_FILTER] = open_filter, [STEP_CHECK] = open_check,      [STEP_GROUP] = open_group,
      [STEP_TOP] = open_top};
  check_stack_depth();
  MemoryContext caller = MemoryContextSwitchTo(stream->memory);
  open[step->kind](run, step, request, stream);
  MemoryContextSwitchTo(caller);
}
