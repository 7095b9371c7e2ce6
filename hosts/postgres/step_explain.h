/* What EXPLAIN shows of a tree of steps. */
#ifndef KEYSEAT_HOSTS_POSTGRES_STEP_EXPLAIN_H_
#define KEYSEAT_HOSTS_POSTGRES_STEP_EXPLAIN_H_

#include "postgres.h"

#include "hosts/postgres/run.h"

void step_explain(const Step* step, const PlanState* node, ExplainState* explain);

#endif /* KEYSEAT_HOSTS_POSTGRES_STEP_EXPLAIN_H_ */
