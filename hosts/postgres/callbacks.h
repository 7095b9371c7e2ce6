/* The FDW callbacks, grouped by the file that defines them. */
#ifndef KEYSEAT_HOSTS_POSTGRES_CALLBACKS_H_
#define KEYSEAT_HOSTS_POSTGRES_CALLBACKS_H_

#include "postgres.h"

#include "foreign/fdwapi.h"

#include "hosts/postgres/compat.h"
#include "hosts/postgres/convert.h"

/* The fdw_private of a table's RelOptInfo: what the planner knows from the footers. */
typedef struct TableInfo {
  Oid table;
  List* attributes;   /* that the query needs */
  KeyKind* key_kinds; /* by attribute number */
  double rows_read;   /* in the row groups that constants do not rule out */
  bool is_exact;      /* Keyseat alone decides its conditions, whatever the parameters */
} TableInfo;

/* scan_plan.c */
void scan_estimate(PlannerInfo* root, RelOptInfo* rel, Oid table);
void scan_add_path(PlannerInfo* root, RelOptInfo* rel, Oid table);
ForeignScan* scan_make_plan(RelOptInfo* rel, List* targets, List* clauses);

/* scan_node.c */
void scan_node_begin(ForeignScanState* node);
TupleTableSlot* scan_node_next(ForeignScanState* node);
void scan_node_rewind(ForeignScanState* node);
void scan_node_end(ForeignScanState* node);
void scan_node_explain(ForeignScanState* node, ExplainState* explain);

/* join_plan.c */
void join_add_path(PlannerInfo* root, RelOptInfo* rel, RelOptInfo* left, RelOptInfo* right,
                   JoinType type, JoinPathExtraData* extra);
void join_add_count_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                         RelOptInfo* output, void* extra);
ForeignScan* join_make_plan(RelOptInfo* rel, List* targets);

/* join.c */
void join_node_begin(ForeignScanState* node);
TupleTableSlot* join_node_next(ForeignScanState* node);
void join_node_rewind(ForeignScanState* node);
void join_node_end(ForeignScanState* node);
void join_node_explain(ForeignScanState* node, ExplainState* explain);

/* analyze.c */
bool analyze_table(Relation table, AcquireSampleRowsFunc* sampler, BlockNumber* n_pages);

/* import.c */
List* import_schema(ImportForeignSchemaStmt* statement, Oid server);

#endif /* KEYSEAT_HOSTS_POSTGRES_CALLBACKS_H_ */
