/* Keyseat's execution context in the server's terms: memory, cancellation and errors.
 *
 * ereport() leaves by longjmp, which must never cross a Keyseat frame. So the allocator and the
 * cancellation check never call it, and all other code that Keyseat calls runs inside
 * session_call_back(). A failure is reported after the call has returned.
 *
 * Every Keyseat object is stored straight into a struct from session_new(), whose callback frees it
 * when the memory context is deleted: at session_close(), or when the server cleans up after an
 * error. */
#ifndef KEYSEAT_HOSTS_POSTGRES_SESSION_H_
#define KEYSEAT_HOSTS_POSTGRES_SESSION_H_

#include "postgres.h"

#include "hosts/postgres/compat.h"
#include "keyseat/keyseat.h"

typedef struct Session {
  MemoryContext memory;
  kst_allocator allocator;
  kst_context context;
  kst_error error;
  size_t used;
  size_t peak;
  size_t reserved; /* for allocations that are sure to come */
  bool met_limit;  /* the last refusal was for keyseat_fdw.memory_limit */
  char* type_text;
  bool is_profiled;
  List* profiles;
  kst_code failure;    /* of the call whose error is being raised, if that is Keyseat's own */
  ErrorData* deferred; /* an error that a callback has caught */
} Session;

Session* session_open(MemoryContext parent);
/* A session that lasts as long as the query, and that records its kernels if they may be shown. */
Session* session_for_query(const EState* query);
void session_close(Session* session);
/* A copy of the session's context, with a profile of its own if the session has one. */
kst_context session_context(Session* session);
/* How much more the memory limit allows, less what is reserved. */
size_t session_free_bytes(const Session* session);
/* Shows its memory, and the kernels that ran. */
void session_explain(const Session* session, ExplainState* explain);
const char* expression_text(Node* expression, const PlanState* node, ExplainState* explain);
void explain_conditions(const char* label, List* conditions, const PlanState* node,
                        ExplainState* explain);

/* Allocates a zeroed struct. `release` is called on it after all child contexts are deleted and
 * before the session's memory is. It must not call ereport(). */
void* session_new(Session* session, size_t size, MemoryContextCallbackFunction release);
/* The same, for a struct that lasts until `memory` is reset. */
void* new_in(MemoryContext memory, size_t size, MemoryContextCallbackFunction release);

#define DEFINE_RELEASE(type) \
  static inline void release_##type(void* held) { type##_free(*(type**)held); }
DEFINE_RELEASE(kst_aggregate)
DEFINE_RELEASE(kst_aggregator)
DEFINE_RELEASE(kst_build)
DEFINE_RELEASE(kst_expr)
DEFINE_RELEASE(kst_group_table)
DEFINE_RELEASE(kst_join)
DEFINE_RELEASE(kst_kernel)
DEFINE_RELEASE(kst_probe)
DEFINE_RELEASE(kst_projection)
DEFINE_RELEASE(kst_scan)
DEFINE_RELEASE(kst_table)
/* A place for a Keyseat object of one of those types, which is freed with the current context. */
#define HOLD(type) ((type**)new_in(CurrentMemoryContext, sizeof(type*), release_##type))

/* Reports the failure of a call that was given `&session->error`. */
void session_check(Session* session, kst_code code);

/* Calls a Keyseat function with these arguments and the session's kst_error, and checks it. */
#define SESSION_CALL(session, function, ...) \
  session_check(session, function(__VA_ARGS__, &(session)->error))

/* Fails as if the memory limit had been met. */
void session_fail_at_limit(Session* session);

typedef void (*SessionBody)(void* state);
/* For a callback of Keyseat's. An error in the body makes the call fail, and session_check() then
 * raises it again, so no more SQL runs in between. */
kst_code session_call_back(Session* session, SessionBody body, void* state, kst_error* error);
/* Returns the error, and does not raise it, if a Keyseat call in the body fails with `code`. The
 * body may hold nothing but memory by then. Both functions restore the memory context. */
ErrorData* session_attempt(Session* session, kst_code code, SessionBody body, void* state);
/* Raises such an error after all. */
void session_raise(Session* session, kst_code code, ErrorData* failure);

/* A type as Keyseat writes it, for messages. */
char* session_type_name(Session* session, const kst_type* type);

/* Keyseat's text may quote any bytes of a file. This copy has '?' for those that are not valid. */
char* in_server_encoding(const char* text);

#endif /* KEYSEAT_HOSTS_POSTGRES_SESSION_H_ */
