/* The planner's cheapest way to compute a relation in Keyseat, on which larger ones are built. */
#ifndef KEYSEAT_HOSTS_POSTGRES_PUSHDOWN_H_
#define KEYSEAT_HOSTS_POSTGRES_PUSHDOWN_H_

#include "postgres.h"

#include "optimizer/cost.h"

#include "hosts/postgres/scope.h"
#include "hosts/postgres/step.h"

/* Costs for a row or a value, against TPC-H on a machine where an operator takes about 10 ns. */
#define DECODE_COST (0.2 * cpu_operator_cost)
#define COPY_COST (0.3 * cpu_operator_cost)
#define PROBE_COST (0.3 * cpu_operator_cost)
#define INSERT_COST (1.0 * cpu_operator_cost)
#define TUPLE_COST cpu_tuple_cost /* to make one, or to take one apart */

typedef struct Pushdown {
  Step* step;
  List* columns; /* ReaderColumns */
  /* Conditions that only the server can check, and that no step checks yet. They wait for the
   * fewest rows. */
  List* pending;
  Selectivity pending_share;
  double rows; /* of the step, if its scans' keys are left out */
  int width;
  Cost startup_cost;
  Cost cost;
  Cost skippable_cost; /* of decoding that a join's keys can save */
  bool has_keys;       /* in some scan */
  /* It runs none of the server's code and cannot fail on any row, and each scan's keys reach its
   * result. So it can be run once for all keys. */
  bool can_look_up;
  bool is_volatile;
} Pushdown;

/* Whether any steps may be planned for the query. */
bool may_push_down(const PlannerInfo* root);
/* NULL if the relation has none. */
const Pushdown* pushdown_of(PlannerInfo* root, RelOptInfo* rel);
/* NULL if it is not a table of ours that steps can read. */
Pushdown* pushdown_of_table(PlannerInfo* root, RelOptInfo* rel);
/* Keeps it unless the relation has a cheaper one. */
void pushdown_offer(RelOptInfo* rel, const Pushdown* pushdown);

/* A copy whose step is a new one of that kind, with the old one as its input. */
Pushdown* pushdown_add_step(const Pushdown* input, StepKind kind);
/* A copy with no pending condition. */
Pushdown* pushdown_check_pending(PlannerInfo* root, const Pushdown* input);
/* `outputs` are the expressions of the scan tuple from which the target is computed. */
CustomPath* pushdown_path(PlannerInfo* root, RelOptInfo* rel, const Pushdown* pushdown,
                          PathTarget* target, List* outputs, double rows);

/* Returns the conditions that Keyseat decides, and appends the others to `rest`. */
List* split_exact(List* columns, bool is_in_files, List* conditions, List** rest);
/* The clauses of RestrictInfos, in the order in which the server would check them. */
List* in_order_of_cost(PlannerInfo* root, const List* clauses);
/* Not whole rows, system columns or expressions that an outer join must turn to null. */
bool are_plain_columns(const List* expressions);
bool has_gating_clause(const List* clauses);
/* Whether they call a volatile function, in a subquery too. */
bool are_volatile(PlannerInfo* root, List* conditions);

/* A session for translations that are only tried. Close it with session_close(). */
Scope planning_scope(List* columns);

void plan_join(PlannerInfo* root, RelOptInfo* rel, RelOptInfo* left, RelOptInfo* right,
               JoinType type, JoinPathExtraData* extra);
void plan_upper(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output,
                void* extra);

#endif /* KEYSEAT_HOSTS_POSTGRES_PUSHDOWN_H_ */
