/* The one judge of what Keyseat computes exactly as the server does, to the last digit. The planner
 * asks it what may be pushed down, and the executor asks again with the files as they then are.
 * Each function returns NULL or false for what Keyseat cannot do so.
 *
 * Keyseat fails on a row only where the server does, but with errors of its own. Conditions may see
 * rows that the server's plan would not test, so they never fail. */
#ifndef KEYSEAT_HOSTS_POSTGRES_EXACT_H_
#define KEYSEAT_HOSTS_POSTGRES_EXACT_H_

#include "postgres.h"

#include "hosts/postgres/scope.h"

/* True for just the rows for which the condition is. It takes constants, but no parameter. */
kst_expr* exact_condition(const Scope* scope, Node* condition);

/* Whether the condition is an equality of two of the scope's columns that a join can decide. */
bool is_exact_key(const Scope* scope, Node* condition);

/* A key to sort by with this operator. It is a column of the scope, or has an `expression`. */
const ReaderColumn* exact_sort_key(const Scope* scope, Node* key, Oid order, bool* is_descending);

typedef struct AggregateCall {
  const char* function;
  Node* source;       /* of the argument */
  kst_expr* argument; /* NULL for count(*) */
  const char* alias;
} AggregateCall;

typedef struct Grouping {
  List* keys;  /* as for exact_sort_key() */
  List* calls; /* each once */
  /* For each aggregate, the ReaderColumns of those calls that fill_slot() makes its value of. */
  List* results;
  List* fallible; /* the server's expressions for the keys and arguments that can fail */
} Grouping;

/* The keys are compared by their types' default equality. */
Grouping* exact_grouping(const Scope* scope, List* keys, List* aggregates);

#endif /* KEYSEAT_HOSTS_POSTGRES_EXACT_H_ */
