/* Answers a correlated subquery without reading the files for each outer row: its steps run once
 * for all keys, and each outer row probes a hash table of the result. */
#ifndef KEYSEAT_HOSTS_POSTGRES_LOOKUP_H_
#define KEYSEAT_HOSTS_POSTGRES_LOOKUP_H_

#include "postgres.h"

#include "hosts/postgres/run.h"

typedef struct Lookup Lookup;

/* The rows will have those positions. */
Lookup* lookup_create(Run* run, Step* root, Bitmapset* positions);
/* Finds the rows for the keys' present values. Returns false if the steps are to be run with their
 * keys instead: while statistics make that cheaper, or if all rows do not fit in memory. */
bool lookup_start(Lookup* lookup);
/* Fills the slot with the next of those rows. Returns false at the end. */
bool lookup_next(Lookup* lookup, TupleTableSlot* slot);
void lookup_explain(const Lookup* lookup, ExplainState* explain);

#endif /* KEYSEAT_HOSTS_POSTGRES_LOOKUP_H_ */
