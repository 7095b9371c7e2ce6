/* Plans the scan of one table. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/compat.h"
#include "hosts/postgres/filtered_scan.h"
#include "hosts/postgres/pushdown.h"

/* The executor checks privileges too late, as errors and estimates reveal what is in a file. The
 * entry of a view or a parent table may be in any enclosing query. */
static void check_privileges(const PlannerInfo* root) {
  for (; root != NULL; root = root->parent_root) {
    ListCell* cell;
    foreach (cell, root->parse->rtable) {
      RangeTblEntry* entry = lfirst_node(RangeTblEntry, cell);
      Permissions* asked = permissions_of(root->parse, entry);
      if (asked == NULL || asked->requiredPerms == 0) continue;
      const AclMode needed = asked->requiredPerms;
      const Oid user = OidIsValid(asked->checkAsUser) ? asked->checkAsUser : GetUserId();
      /* The full check knows column grants, but auditing extensions log each call of it. */
      if (pg_class_aclmask(asked->relid, user, needed, ACLMASK_ALL) == needed) continue;
      check_permissions(entry, asked);
    }
  }
}

/* In sets of columns, attribute numbers are offset by this. */
enum { WHOLE_ROW = -FirstLowInvalidHeapAttributeNumber };

/* The columns that the query selects from a table, directly or through a parent. */
static Bitmapset* selected_columns(const PlannerInfo* root, Index relid) {
  const Permissions* asked = permissions_of(root->parse, root->simple_rte_array[relid]);
  if (asked != NULL) return asked->selectedCols;
  const AppendRelInfo* link = root->append_rel_array == NULL ? NULL : root->append_rel_array[relid];
  if (link == NULL) return bms_make_singleton(WHOLE_ROW);
  const Bitmapset* of_parent = selected_columns(root, link->parent_relid);
  Bitmapset* selected = NULL;
  for (int i = 0; i < link->num_child_cols; ++i) {
    const int in_parent = link->parent_colnos[i];
    if (in_parent != 0 &&
        (bms_is_member(WHOLE_ROW, of_parent) || bms_is_member(WHOLE_ROW + in_parent, of_parent))) {
      selected = bms_add_member(selected, WHOLE_ROW + i + 1);
    }
  }
  return selected;
}

static List* needed_attributes(const PlannerInfo* root, const RelOptInfo* rel, Relation table,
                               List* conditions) {
  Bitmapset* used = NULL;
  pull_varattnos((Node*)conditions, rel->relid, &used);
  if (bms_is_member(WHOLE_ROW, used)) return all_attributes(table);
  pull_varattnos((Node*)rel->reltarget->exprs, rel->relid, &used);
  if (bms_is_member(WHOLE_ROW, used)) {
    /* The server also asks for whole rows to recheck them, or to make a parent's rows of them.
     * Those need only the columns that were selected, which may be all that the user is granted.
     * A rule's OLD is not in a FROM clause, and does not record its columns. */
    const Bitmapset* selected = selected_columns(root, rel->relid);
    if (!root->simple_rte_array[rel->relid]->inFromCl || bms_is_member(WHOLE_ROW, selected)) {
      return all_attributes(table);
    }
    used = bms_add_members(used, selected);
  }
  List* attributes = NIL;
  for (int i = bms_next_member(used, WHOLE_ROW); i >= 0; i = bms_next_member(used, i)) {
    if (is_virtual(TupleDescAttr(RelationGetDescr(table), i - WHOLE_ROW - 1))) continue;
    attributes = lappend_int(attributes, i - WHOLE_ROW);
  }
  return attributes;
}

/* Copies that outlive the reader. */
static List* columns_for_planner(const RelOptInfo* rel, Relation table, const Reader* reader) {
  List* columns = copy_columns(reader->columns);
  ListCell* cell;
  foreach (cell, columns) {
    ReaderColumn* column = lfirst(cell);
    const int number = column->bound->attribute;
    const Oid collation = TupleDescAttr(RelationGetDescr(table), number - 1)->attcollation;
    column->source = (Node*)makeVar((int)rel->relid, (AttrNumber)number, column->type,
                                    column->typmod, collation, 0);
    column->alias = psprintf("%u.%d", rel->relid, number);
    column->file_name = pstrdup(column->file_name);
    column->table_name = column->sql_name = column->declared_name = NULL;
    column->bound = palloc(sizeof *column->bound);
    *column->bound = (ColumnBound){RelationGetRelid(table), number, NULL, -1};
  }
  return columns;
}

void scan_estimate(PlannerInfo* root, RelOptInfo* rel, Oid table) {
  check_privileges(root);
  TableInfo* info = palloc0(sizeof *info);
  info->table = table;
  rel->fdw_private = info;
  /* The target of an UPDATE or a DELETE needs no SELECT privilege. The executor will refuse it. */
  if (bms_is_member((int)rel->relid, root->all_result_relids)) return;

  List* conditions = extract_actual_clauses(rel->baserestrictinfo, false);
  Relation relation = table_open(table, NoLock);
  info->attributes = needed_attributes(root, rel, relation, conditions);
  /* The planner's own memory may outlive a failed subtransaction. */
  Session* session = session_open(CurTransactionContext);
  Reader* reader = reader_create(session, relation, info->attributes, NIL);
  info->rows_read = (double)filtered_estimate_rows(reader, conditions, root);
  ListCell* cell;
  foreach (cell, reader->columns) {
    /* Joins, groupings and parent tables take this flag from their inputs. */
    if (!((ReaderColumn*)lfirst(cell))->converter.is_parallel_safe) rel->consider_parallel = false;
  }
  info->has_plain_columns =
      are_plain_columns(rel->reltarget->exprs) &&
      are_plain_columns(pull_var_clause((Node*)conditions, PVC_INCLUDE_PLACEHOLDERS));
  if (info->has_plain_columns) info->columns = columns_for_planner(rel, relation, reader);
  rel->tuples = (double)kst_parquet_row_count(reader->file);
  session_close(session);
  table_close(relation, NoLock);

  const Selectivity kept = clauselist_selectivity(root, rel->baserestrictinfo, 0, JOIN_INNER, NULL);
  rel->rows = clamp_row_est(Min(rel->tuples * kept, info->rows_read));
}

void scan_add_path(PlannerInfo* root, RelOptInfo* rel, Oid table) {
  const TableInfo* info = rel->fdw_private;
  const Cost each_row = cpu_tuple_cost + rel->baserestrictcost.per_tuple +
                        (cpu_operator_cost * list_length(info->attributes));
  const Cost startup = random_page_cost + rel->baserestrictcost.startup;
  const Cost total =
      startup + (each_row * info->rows_read) + (rel->reltarget->cost.per_tuple * rel->rows);
  add_path(rel, table_scan_path(root, rel, startup, total));
  table_add_lookup_path(root, rel);
}

/* The server checks every condition. fdw_private is the list of attributes to decode. */
ForeignScan* scan_make_plan(PlannerInfo* root, RelOptInfo* rel, Oid table, ForeignPath* path,
                            List* targets, List* clauses, Plan* outer_plan) {
  const TableInfo* info = rel->fdw_private;
  return make_foreignscan(targets, extract_actual_clauses(clauses, false), rel->relid, NIL,
                          info->attributes, NIL, NIL, NULL);
}
