/* The differences between PostgreSQL 15, 16, 17 and 18. No other file tests the version. */
#ifndef KEYSEAT_HOSTS_POSTGRES_COMPAT_H_
#define KEYSEAT_HOSTS_POSTGRES_COMPAT_H_

#include "postgres.h"

#include "catalog/pg_proc.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "optimizer/pathnode.h"
#include "parser/parse_relation.h"
#include "utils/pg_locale.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* An argument that a function has had since that version, with its comma. */
#if PG_VERSION_NUM >= 170000
#define SINCE_17(argument) argument,
#else
#define SINCE_17(argument)
#endif
#if PG_VERSION_NUM >= 180000
#define SINCE_18(argument) argument,
#else
#define SINCE_18(argument)
#endif

/* The privileges that a query needs on a relation. Since 16 they are apart from the range table, a
 * view's belong to its subquery's entry, and a child table has none of its own. */
#if PG_VERSION_NUM >= 160000
typedef RTEPermissionInfo Permissions;

static inline Permissions* permissions_of(const Query* query, RangeTblEntry* entry) {
  return entry->perminfoindex == 0 ? NULL : getRTEPermissionInfo(query->rteperminfos, entry);
}

static inline void check_permissions(const RangeTblEntry* entry, Permissions* permissions) {
  RangeTblEntry alone = *entry;
  alone.perminfoindex = 1;
  ExecCheckPermissions(list_make1(&alone), list_make1(permissions), true);
}

#define pg_proc_aclcheck(...) object_aclcheck(ProcedureRelationId, __VA_ARGS__)
#else
typedef RangeTblEntry Permissions;

static inline Permissions* permissions_of(const Query* query, RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION ? entry : NULL;
}

static inline void check_permissions(const RangeTblEntry* entry, Permissions* permissions) {
  ExecCheckRTPerms(list_make1(permissions), true);
}
#endif

static inline Path* table_scan_path(PlannerInfo* root, RelOptInfo* rel, Cost startup, Cost total) {
  return (Path*)create_foreignscan_path(root, rel, NULL, rel->rows, SINCE_18(0) startup, total, NIL,
                                        rel->lateral_relids, NULL, SINCE_17(NIL) NIL);
}

/* Since 18, a node that a setting disables is counted rather than made costly. */
static inline void add_disabled_nodes(Path* path, const Path* child) {
#if PG_VERSION_NUM >= 180000
  path->disabled_nodes += child->disabled_nodes;
#endif
}

/* Since 18. The server computes such a column from the others, so no file has it. */
static inline bool is_virtual(const FormData_pg_attribute* attribute) {
#if PG_VERSION_NUM >= 180000
  return attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL;
#else
  return false;
#endif
}

#if PG_VERSION_NUM >= 180000
#define pg_attribute_noreturn() pg_noreturn

static inline bool lc_collate_is_c(Oid collation) {
  return OidIsValid(collation) && pg_newlocale_from_collation(collation)->collate_is_c;
}
#endif

#endif /* KEYSEAT_HOSTS_POSTGRES_COMPAT_H_ */
