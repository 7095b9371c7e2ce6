#include "hosts/postgres/session.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "hosts/postgres/settings.h"

static size_t used_by_all_sessions;

/* The server aligns to 8 bytes only, so a block is padded, and preceded by its true address. */
static void* allocate(void* state, size_t size, size_t alignment, void* stream) {
  Session* session = state;
  const size_t limit = settings_memory_limit();
  const bool meets_limit = size > limit || used_by_all_sessions > limit - size;
  alignment = Max(alignment, sizeof(void*));
  void* padded = NULL;
  /* Even with MCXT_ALLOC_NO_OOM, an invalid size would call ereport(). */
  if (!meets_limit && alignment <= MaxAllocHugeSize - size) {
    padded = MemoryContextAllocExtended(session->memory, size + alignment,
                                        MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
  }
  if (padded == NULL) {
    session->met_limit = meets_limit; /* other allocations may succeed before this is reported */
    return NULL;
  }
  void** block = (void**)TYPEALIGN(alignment, (uintptr_t)padded + sizeof(void*));
  block[-1] = padded;
  used_by_all_sessions += size;
  session->used += size;
  session->peak = Max(session->peak, session->used);
  return block;
}

static void deallocate(void* state, void* memory, size_t size, size_t alignment, void* stream) {
  if (memory == NULL) return;
  pfree(((void**)memory)[-1]);
  used_by_all_sessions -= size;
  ((Session*)state)->used -= size;
}

/* A cancelled call cannot be resumed, so this leaves out the interrupts that a query survives. */
static int is_cancelled(void* state) {
  return InterruptPending && (QueryCancelPending || ProcDiePending || ClientConnectionLost) &&
         INTERRUPTS_CAN_BE_PROCESSED();
}

void* new_in(MemoryContext memory, size_t size, MemoryContextCallbackFunction release) {
  MemoryContextCallback* callback = MemoryContextAlloc(memory, sizeof *callback);
  callback->func = release;
  callback->arg = MemoryContextAllocZero(memory, size);
  MemoryContextRegisterResetCallback(memory, callback);
  return callback->arg;
}

/* Callbacks run newest first, so this one is the last. */
static void release_session(void* state) {
  Session* session = state;
  ListCell* cell;
  foreach (cell, session->profiles) kst_profile_free(lfirst(cell));
  kst_text_free(session->type_text);
  used_by_all_sessions -= session->used;
}

Session* session_open(MemoryContext parent) {
  MemoryContext memory = AllocSetContextCreate(parent, "keyseat_fdw", ALLOCSET_START_SMALL_SIZES);
  Session* session = new_in(memory, sizeof *session, release_session);
  session->memory = memory;
  session->allocator = (kst_allocator){sizeof(kst_allocator), session, allocate, deallocate};
  session->context = (kst_context){.struct_size = sizeof(kst_context),
                                   .allocator = &session->allocator,
                                   .is_cancelled = is_cancelled};
  return session;
}

Session* session_for_query(const EState* query) {
  Session* session = session_open(query->es_query_cxt);
  session->is_profiled = query->es_instrument != 0;
  session->context = session_context(session);
  return session;
}

kst_context session_context(Session* session) {
  kst_context context = session->context;
  if (!session->is_profiled) return context;
  MemoryContext caller = MemoryContextSwitchTo(session->memory);
  session->profiles = lappend(session->profiles, NULL);
  MemoryContextSwitchTo(caller);
  SESSION_CALL(session, kst_profile_create, &context.profile);
  llast(session->profiles) = context.profile;
  return context;
}

size_t session_free_bytes(const Session* session) {
  const size_t taken = used_by_all_sessions + session->reserved;
  return Max(settings_memory_limit(), taken) - taken;
}

void session_close(Session* session) { MemoryContextDelete(session->memory); }

void* session_new(Session* session, size_t size, MemoryContextCallbackFunction release) {
  return new_in(session->memory, size, release);
}

pg_attribute_noreturn() static void report_out_of_memory(const Session* session) {
  if (!session->met_limit) ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
  ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
          errmsg("Keyseat needs more memory than keyseat_fdw.memory_limit (%zu kB) allows",
                 settings_memory_limit() / 1024),
          errhint("Raise the limit, or turn keyseat_fdw.enable_pushdown off, as PostgreSQL's own "
                  "joins and groupings spill to disk."));
}

static int sqlstate_of(kst_code code) {
  switch (code) {
    case KST_CORRUPT:
      return ERRCODE_DATA_CORRUPTED;
    case KST_UNSUPPORTED:
      return ERRCODE_FEATURE_NOT_SUPPORTED;
    case KST_CANCELLED:
      return ERRCODE_QUERY_CANCELED;
    case KST_IO:
      return ERRCODE_IO_ERROR;
    default:
      return ERRCODE_FDW_ERROR;
  }
}

void session_check(Session* session, kst_code code) {
  ErrorData* deferred = session->deferred;
  session->deferred = NULL;
  if (deferred != NULL) ReThrowError(deferred);
  if (code == KST_OK) return;
  /* The server knows whether it was a timeout, the user or a shutdown, and says so. */
  if (code == KST_CANCELLED) CHECK_FOR_INTERRUPTS();
  session->failure = code;
  if (code == KST_OUT_OF_MEMORY) report_out_of_memory(session);
  ereport(ERROR, errcode(sqlstate_of(code)),
          errmsg("%s", in_server_encoding(session->error.message)));
}

void session_fail_at_limit(Session* session) {
  session->met_limit = true;
  session_check(session, KST_OUT_OF_MEMORY);
}

/* Catches every error if `code` is KST_OK. The copy is made in `memory`. */
static ErrorData* catch_error(Session* session, kst_code code, MemoryContext memory,
                              SessionBody body, void* state) {
  MemoryContext caller = CurrentMemoryContext;
  const uint32 holdoffs = InterruptHoldoffCount;
  ErrorData* volatile caught = NULL;
  session->failure = KST_OK;
  PG_TRY();
  {
    body(state);
  }
  PG_CATCH();
  {
    if (code != KST_OK && session->failure != code) PG_RE_THROW();
    MemoryContextSwitchTo(memory);
    caught = CopyErrorData();
    FlushErrorState();
    if (code != KST_OK) InterruptHoldoffCount = holdoffs;
  }
  PG_END_TRY();
  MemoryContextSwitchTo(caller);
  return caught;
}

kst_code session_call_back(Session* session, SessionBody body, void* state, kst_error* error) {
  if (session->deferred == NULL)
    session->deferred = catch_error(session, KST_OK, session->memory, body, state);
  if (session->deferred == NULL) return KST_OK;
  strlcpy(error->message, "the server raised an error", sizeof error->message);
  return error->code = KST_CANCELLED;
}

ErrorData* session_attempt(Session* session, kst_code code, SessionBody body, void* state) {
  ErrorData* failure = catch_error(session, code, CurrentMemoryContext, body, state);
  session->failure = KST_OK;
  return failure;
}

void session_raise(Session* session, kst_code code, ErrorData* failure) {
  session->failure = code;
  ReThrowError(failure);
}

char* session_type_name(Session* session, const kst_type* type) {
  kst_text_free(session->type_text);
  session->type_text = NULL;
  SESSION_CALL(session, kst_type_format, type, &session->type_text);
  return in_server_encoding(session->type_text);
}

char* in_server_encoding(const char* text) {
  char* copy = pstrdup(text);
  const bool is_utf8 = GetDatabaseEncoding() == PG_UTF8;
  for (char *at = copy, *end = copy + strlen(copy); at < end; ++at) {
    if (is_utf8) at += pg_encoding_verifymbstr(PG_UTF8, at, (int)(end - at));
    if (IS_HIGHBIT_SET(*at)) *at = '?';
  }
  return copy;
}

const char* expression_text(Node* expression, const PlanState* node, ExplainState* explain) {
  List* names = set_deparse_context_plan(explain->deparse_cxt, node->plan, NIL);
  return deparse_expression(expression, names, true, false);
}

void explain_conditions(const char* label, List* conditions, const PlanState* node,
                        ExplainState* explain) {
  if (conditions == NIL) return;
  ExplainPropertyText(label, expression_text((Node*)make_ands_explicit(conditions), node, explain),
                      explain);
}

void session_explain(const Session* session, ExplainState* explain) {
  if (!explain->analyze) return;
  ExplainPropertyUInteger("Peak Memory", "kB", (session->peak + 1023) / 1024, explain);
  if (!explain->verbose || !session->is_profiled) return;
  List* kernels = NIL;
  kst_profile_entry entry = {.struct_size = sizeof entry};
  ListCell* cell;
  foreach (cell, session->profiles) {
    for (uint64 i = 0; kst_profile_read(lfirst(cell), i, &entry); ++i) {
      if (strcmp(entry.operation, "skip") == 0) continue;
      kernels = list_append_unique(
          kernels, makeString(in_server_encoding(psprintf("%s/%s", entry.plugin, entry.kernel))));
    }
  }
  foreach (cell, kernels) lfirst(cell) = strVal(lfirst(cell));
  ExplainPropertyList("Kernels Run", kernels, explain);
}
