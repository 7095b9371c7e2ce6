/* The executor's node for one table. */
#include "postgres.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/filtered_scan.h"

typedef struct ScanNode {
  Reader* reader;
  FilteredScan* filtered;
  bool has_started;
  uint32 next_row; /* in the reader's batch */
} ScanNode;

void scan_node_begin(ForeignScanState* node, int flags) {
  const ForeignScan* plan = (ForeignScan*)node->ss.ps.plan;
  ScanNode* scan = palloc0(sizeof *scan);
  Session* session = session_for_query(node->ss.ps.state);
  scan->reader = reader_create(session, node->ss.ss_currentRelation, plan->fdw_private, NIL);
  scan->filtered =
      filtered_create(scan->reader, plan->scan.plan.qual, &node->ss.ps, node->ss.ps.ps_ExprContext);
  node->fdw_state = scan;
}

TupleTableSlot* scan_node_next(ForeignScanState* node) {
  ScanNode* scan = node->fdw_state;
  Reader* reader = scan->reader;
  TupleTableSlot* slot = node->ss.ss_ScanTupleSlot;
  clear_to_nulls(slot);
  /* Parameters have no values before the first row is asked for. */
  if (!scan->has_started) {
    filtered_start(scan->filtered);
    scan->has_started = true;
  }
  if (scan->next_row >= reader->batch.n_rows) {
    scan->next_row = 0;
    if (!filtered_next(scan->filtered)) {
      reader_stop(reader);
      return slot;
    }
  }
  fill_slot(reader->columns, &reader->batch, scan->next_row++, slot);
  filtered_observe(scan->filtered, ExecStoreVirtualTuple(slot));
  return slot;
}

void scan_node_rewind(ForeignScanState* node) {
  ScanNode* scan = node->fdw_state;
  reader_stop(scan->reader);
  scan->has_started = false;
}

void scan_node_end(ForeignScanState* node) {
  session_close(((ScanNode*)node->fdw_state)->reader->session);
}

void scan_node_explain(ForeignScanState* node, ExplainState* explain) {
  const ScanNode* scan = node->fdw_state;
  filtered_explain(scan->filtered, explain);
  session_explain(scan->reader->session, explain);
}
