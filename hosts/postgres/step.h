/* The tree of steps that one plan node runs, as the planner hands it to the executor.
 *
 * The node's scan tuple has a position for every column that a step touches, and for each key and
 * aggregate of a grouping. In the executor, Vars name those positions. */
#ifndef KEYSEAT_HOSTS_POSTGRES_STEP_H_
#define KEYSEAT_HOSTS_POSTGRES_STEP_H_

#include "postgres.h"

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "keyseat/keyseat.h"

enum { LEFT_SIDE, RIGHT_SIDE, N_SIDES };
/* Bytes per built row besides its columns: a hash entry, and a copy while entries are sorted. */
enum { BUILD_BYTES_A_ROW = 32 };

typedef enum StepKind {
  STEP_SCAN, /* of a foreign table */
  STEP_ROWS, /* of one of the server's own plans */
  STEP_JOIN,
  STEP_FILTER, /* by Keyseat */
  STEP_CHECK,  /* a filter by the server */
  STEP_GROUP,
  STEP_TOP,
} StepKind;

typedef struct Step {
  StepKind kind;
  List* inputs;
  List* columns;    /* of a scan or of rows: Vars */
  List* conditions; /* of a scan, a filter, a check, or a join's pairs */
  /* Of a scan, equalities of a column with an outer query's value. Of a join, equalities of a
   * column from each side. Of a grouping or a top, expressions. */
  List* keys;
  List* aggregates;
  List* positions;   /* of a grouping, in the executor: those of its keys, then its aggregates */
  List* orders;      /* of a top: each key's operator */
  List* nulls_first; /* likewise */
  bool is_volatile;  /* of its own conditions */
  Oid table;
  kst_join_kind join;
  int build_side;
  int number; /* the rows that a top keeps, or which child plan gives the rows */

  Path* path;              /* of rows, in the planner */
  struct StepState* state; /* in the executor */
} Step;

typedef struct StepTree {
  Step* root;
  /* The node returns the first positions, which the server checks by `checked`. */
  List* outputs;
  List* checked;
  /* It may be run once without its scans' keys, and its rows then looked up by those. */
  bool has_lookups;
} StepTree;

/* The steps of that kind, from left to right. */
List* steps_of_kind(Step* root, StepKind kind);

/* `children` are the plans of its steps of rows. */
CustomScan* step_tree_to_plan(const StepTree* tree, List* targets, List* children);
/* Of `outputs` only the length has a meaning. */
StepTree step_tree_of_plan(const CustomScan* plan);

static inline bool is_semi_or_anti(kst_join_kind kind) {
  return kind == KST_JOIN_SEMI || kind == KST_JOIN_ANTI;
}

static inline bool keeps_unmatched(kst_join_kind kind, int side) {
  if (kind == KST_JOIN_FULL) return true;
  return side == LEFT_SIDE ? kind == KST_JOIN_LEFT || kind == KST_JOIN_ANTI
                           : kind == KST_JOIN_RIGHT;
}

#endif /* KEYSEAT_HOSTS_POSTGRES_STEP_H_ */
