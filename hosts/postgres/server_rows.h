/* The rows of one of the server's own plans, as a stream. */
#ifndef KEYSEAT_HOSTS_POSTGRES_SERVER_ROWS_H_
#define KEYSEAT_HOSTS_POSTGRES_SERVER_ROWS_H_

#include "postgres.h"

#include "hosts/postgres/run.h"

/* How Keyseat holds a column of the server's. Steps can read booleans, integers, floats and text,
 * and only pass on any other type. Text that no step reads stays as it is, toasted or not. */
ReaderColumn* server_column(Var* source, const char* alias, bool is_read);

typedef struct ServerRows ServerRows;

ServerRows* server_rows_create(PlanState* plan);
/* The plan runs once, and is kept until this is called. */
void server_rows_forget(ServerRows* rows);
/* Forgets them if they depend on a parameter that has changed. */
void server_rows_rewind(ServerRows* rows, Bitmapset* changed);
void open_server_rows(Run* run, Step* step, Request request, Stream* stream);

#endif /* KEYSEAT_HOSTS_POSTGRES_SERVER_ROWS_H_ */
