/* A scan to which conditions are pushed down. Unless Keyseat's condition is exact, the server must
 * still check each row that is returned.
 *
 * A value that a column is compared with may fail or run a subquery, so it is evaluated only once
 * the query is known to reach it. Until then, row groups are scanned a few at a time. */
#ifndef KEYSEAT_HOSTS_POSTGRES_FILTERED_SCAN_H_
#define KEYSEAT_HOSTS_POSTGRES_FILTERED_SCAN_H_

#include "postgres.h"

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "hosts/postgres/reader.h"

/* Opens the reader, and counts the rows in the row groups that the planner cannot rule out. */
uint64 filtered_estimate_rows(Reader* reader, List* conditions, PlannerInfo* root);

typedef struct FilteredScan FilteredScan;

/* `conditions` are in the order of their evaluation, and their Vars are the reader's positions,
 * from 1. Uses the per-tuple memory of `context`. */
FilteredScan* filtered_create(Reader* reader, List* conditions, PlanState* node,
                              ExprContext* context);

/* Opens the reader and starts a pass, with the parameters' present values. Returns true if the
 * reader's scan is the whole pass, and has just the rows for which the conditions are true. */
bool filtered_start(FilteredScan* scan);
/* The rows in the row groups that a pass would read now. */
uint64 filtered_count_candidates(FilteredScan* scan);
/* Advances the reader to its next batch. Returns false at the end. */
bool filtered_next(FilteredScan* scan);
/* Call this with each row on which the conditions are about to be checked. */
void filtered_observe(FilteredScan* scan, TupleTableSlot* row);

/* Shows the reader, and with VERBOSE the conditions that are pushed. */
void filtered_explain(const FilteredScan* scan, ExplainState* explain);

#endif /* KEYSEAT_HOSTS_POSTGRES_FILTERED_SCAN_H_ */
