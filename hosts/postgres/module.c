/* keyseat_fdw's entry points. The scan of a table is a foreign scan. Anything more is a custom
 * scan, since that can also join the rows of other plans. */
#include "postgres.h"

#include "fmgr.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/pushdown.h"
#include "hosts/postgres/settings.h"

PG_MODULE_MAGIC;

static set_join_pathlist_hook_type earlier_join_hook;
static create_upper_paths_hook_type earlier_upper_hook;

static void add_join_paths(PlannerInfo* root, RelOptInfo* rel, RelOptInfo* left, RelOptInfo* right,
                           JoinType type, JoinPathExtraData* extra) {
  if (earlier_join_hook != NULL) earlier_join_hook(root, rel, left, right, type, extra);
  plan_join(root, rel, left, right, type, extra);
}

static void add_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                            RelOptInfo* output, void* extra) {
  if (earlier_upper_hook != NULL) earlier_upper_hook(root, stage, input, output, extra);
  plan_upper(root, stage, input, output, extra);
}

/* The planner loads the module when it first meets one of its tables, before it plans any join. */
PGDLLEXPORT void _PG_init(void);
void _PG_init(void) {
  settings_define();
  RegisterCustomScanMethods(&step_node_methods);
  earlier_join_hook = set_join_pathlist_hook;
  set_join_pathlist_hook = add_join_paths;
  earlier_upper_hook = create_upper_paths_hook;
  create_upper_paths_hook = add_upper_paths;
}

/* A worker can read a whole table as well as the leader can. The exceptions depend on the files'
 * types, so scan_estimate() makes them. */
static bool is_parallel_safe(PlannerInfo* root, RelOptInfo* rel, RangeTblEntry* entry) {
  return true;
}

PG_FUNCTION_INFO_V1(keyseat_fdw_handler);
PGDLLEXPORT Datum keyseat_fdw_handler(PG_FUNCTION_ARGS) {
  FdwRoutine* routine = makeNode(FdwRoutine);
  routine->GetForeignRelSize = scan_estimate;
  routine->GetForeignPaths = scan_add_path;
  routine->GetForeignPlan = scan_make_plan;
  routine->BeginForeignScan = scan_node_begin;
  routine->IterateForeignScan = scan_node_next;
  routine->ReScanForeignScan = scan_node_rewind;
  routine->EndForeignScan = scan_node_end;
  routine->ExplainForeignScan = scan_node_explain;
  routine->IsForeignScanParallelSafe = is_parallel_safe;
  routine->AnalyzeForeignTable = analyze_table;
  routine->ImportForeignSchema = import_schema;
  PG_RETURN_POINTER(routine);
}
