/* Keyseat's execution context in the server's terms: memory, cancellation and errors.
 *
 * ereport() leaves by longjmp, which must never cross a Keyseat frame. So the only code that
 * Keyseat calls is the allocator and the cancellation check in session.c, which never call
 * ereport(). A failure is reported after the call has returned.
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
  bool met_limit; /* the last refusal was for keyseat_fdw.memory_limit */
  char* type_text;
} Session;

Session* session_open(MemoryContext parent);
/* A session that lasts as long as the query, and that records its kernels if they may be shown. */
Session* session_for_query(const EState* query);
void session_close(Session* session);
/* Shows its memory, and the kernels that ran. */
void session_explain(const Session* session, ExplainState* explain);
void explain_conditions(const char* label, List* conditions, const PlanState* node,
                        ExplainState* explain);

/* Allocates a zeroed struct. `release` is called on it after all child contexts are deleted and
 * before the session's memory is. It must not call ereport(). */
void* session_new(Session* session, size_t size, MemoryContextCallbackFunction release);
/* The same, for a struct that lasts until `memory` is reset. */
void* new_in(MemoryContext memory, size_t size, MemoryContextCallbackFunction release);

/* Reports the failure of a call that was given `&session->error`. */
void session_check(Session* session, kst_code code);

/* Calls a Keyseat function with these arguments and the session's kst_error, and checks it. */
#define SESSION_CALL(session, function, ...) \
  session_check(session, function(__VA_ARGS__, &(session)->error))

/* A type as Keyseat writes it, for messages. */
char* session_type_name(Session* session, const kst_type* type);

/* Keyseat's text may quote any bytes of a file. This copy has '?' for those that are not valid. */
char* in_server_encoding(const char* text);

#endif /* KEYSEAT_HOSTS_POSTGRES_SESSION_H_ */
