/* The FDW callbacks, grouped by the file that defines them. */
#ifndef KEYSEAT_HOSTS_POSTGRES_CALLBACKS_H_
#define KEYSEAT_HOSTS_POSTGRES_CALLBACKS_H_

#include "postgres.h"

#include "foreign/fdwapi.h"
#include "nodes/extensible.h"

#include "hosts/postgres/compat.h"

/* The fdw_private of a table's RelOptInfo: what the planner knows from the footers. */
typedef struct TableInfo {
  Oid table;
  List* attributes;       /* that the query needs */
  double rows_read;       /* in the row groups that constants do not rule out */
  bool has_plain_columns; /* the query needs nothing else of it */
  List* columns; /* if so, a ReaderColumn for each attribute, whose source is the query's Var */
} TableInfo;

/* scan_plan.c */
void scan_estimate(PlannerInfo* root, RelOptInfo* rel, Oid table);
void scan_add_path(PlannerInfo* root, RelOptInfo* rel, Oid table);
ForeignScan* scan_make_plan(PlannerInfo* root, RelOptInfo* rel, Oid table, ForeignPath* path,
                            List* targets, List* clauses, Plan* outer_plan);

/* scan_node.c */
void scan_node_begin(ForeignScanState* node, int flags);
TupleTableSlot* scan_node_next(ForeignScanState* node);
void scan_node_rewind(ForeignScanState* node);
void scan_node_end(ForeignScanState* node);
void scan_node_explain(ForeignScanState* node, ExplainState* explain);

/* table_plan.c */
void table_add_lookup_path(PlannerInfo* root, RelOptInfo* rel);

/* step_node.c */
extern const CustomScanMethods step_node_methods;

/* analyze.c */
bool analyze_table(Relation table, AcquireSampleRowsFunc* sampler, BlockNumber* n_pages);

/* import.c */
List* import_schema(ImportForeignSchemaStmt* statement, Oid server);

#endif /* KEYSEAT_HOSTS_POSTGRES_CALLBACKS_H_ */
