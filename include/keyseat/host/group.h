/* Grouping: group_by and distinct on tables and scans, and the group tables and aggregators from
 * which a host makes an operator of its own. docs/grouping.md has the functions. */
#ifndef KEYSEAT_HOST_GROUP_H_
#define KEYSEAT_HOST_GROUP_H_

#include "keyseat/abi/base.h"
#include "keyseat/abi/column.h"
#include "keyseat/abi/context.h"
#include "keyseat/abi/group.h"
#include "keyseat/abi/type.h"
#include "keyseat/host/expr.h"
#include "keyseat/host/registry.h"
#include "keyseat/host/scan.h"
#include "keyseat/host/table.h"

KST_BEGIN_C

/* ---- Tables and scans. ---- */

/* An aggregate function and the expressions that it takes. */
typedef struct kst_aggregate kst_aggregate;

/* Such as "sum(price * n)", "count(*)" or "count(distinct customer)". */
KST_EXPORT kst_code kst_aggregate_parse(const char* text, kst_aggregate** aggregate,
                                        kst_error* error);
/* count(*) is "count" with no argument, and count(distinct x) is "count_distinct". */
KST_EXPORT kst_code kst_aggregate_create(const char* function, const kst_expr* const* arguments,
                                         uint64_t n_arguments, kst_aggregate** aggregate,
                                         kst_error* error);
/* NULL past the last. It belongs to the aggregate. */
KST_EXPORT const kst_expr* kst_aggregate_argument(const kst_aggregate* aggregate, uint64_t index);
KST_EXPORT void kst_aggregate_free(kst_aggregate* aggregate);

typedef struct kst_group_options {
  uint32_t struct_size;
  uint32_t partial; /* non-zero: return each aggregate's partial state in place of its result */
  const char* const* by; /* the key columns; with none, the result has exactly one row */
  uint64_t n_by;
  const char* const* names; /* of the aggregates' columns */
  const kst_aggregate* const* aggregates;
  uint64_t n_aggregates;
  /* NULL, or a signature. The input is then what `partial` returned for rows of that signature,
   * with the same keys and aggregates, and its states are merged. */
  const kst_type* merges;
  const kst_choice* choice; /* its options are for the "group" kernel */
} kst_group_options;

/* Each returns the keys and then the aggregates, with a row for each group in no particular order.
 * The scan's takes all rows that are left, and its memory grows only with the groups. */
KST_EXPORT kst_code kst_table_group_by(const kst_registry* registry, const kst_context* context,
                                       const kst_table* table, const kst_group_options* options,
                                       kst_table** result, kst_error* error);
KST_EXPORT kst_code kst_scan_group_by(kst_scan* scan, const kst_context* context,
                                      const kst_group_options* options, kst_table** result,
                                      kst_error* error);

/* Each returns one whole row for each distinct key. If `n_on` is 0, all columns are the key. */
KST_EXPORT kst_code kst_table_distinct(const kst_registry* registry, const kst_context* context,
                                       const kst_table* table, const char* const* on, uint64_t n_on,
                                       const kst_choice* choice, kst_table** result,
                                       kst_error* error);
KST_EXPORT kst_code kst_scan_distinct(kst_scan* scan, const kst_context* context,
                                      const char* const* on, uint64_t n_on,
                                      const kst_choice* choice, kst_table** result,
                                      kst_error* error);

/* ---- Batches. Both objects are for one thread at a time. They keep the allocators, the device and
 * the stream of the context that created them, and no pointer into a batch. Group numbers are in
 * the device's memory. ---- */

/* Numbers the distinct keys from 0, in the order of their first rows. */
typedef struct kst_group_table kst_group_table;

KST_EXPORT kst_code kst_group_table_create(const kst_registry* registry, const kst_context* context,
                                           const kst_type* keys, const kst_choice* choice,
                                           kst_group_table** table, kst_error* error);
/* Writes the group of each row after selection. A failure adds no group and loses none. */
KST_EXPORT kst_code kst_group_table_assign(kst_group_table* table, const kst_context* context,
                                           const kst_batch* keys, uint32_t* groups,
                                           kst_error* error);
/* A row for each group, by number. It shares the table's copy of the keys. */
KST_EXPORT kst_code kst_group_table_keys(const kst_group_table* table, const kst_context* context,
                                         kst_table** keys, kst_error* error);
KST_EXPORT uint32_t kst_group_table_size(const kst_group_table* table);
/* The memory that it holds, on the host and the device together. */
KST_EXPORT uint64_t kst_group_table_bytes(const kst_group_table* table);
/* It belongs to the table. */
KST_EXPORT const kst_kernel* kst_group_table_kernel(const kst_group_table* table);
KST_EXPORT void kst_group_table_free(kst_group_table* table);

/* One aggregate function's state for each group number. */
typedef struct kst_aggregator kst_aggregator;

/* `function` is as for kst_aggregate_create, and `arguments` is a signature. */
KST_EXPORT kst_code kst_aggregator_create(const kst_registry* registry, const kst_context* context,
                                          const char* function, const kst_type* arguments,
                                          const kst_choice* choice, kst_aggregator** aggregator,
                                          kst_error* error);
/* Adds each row after selection to its group. The numbers are trusted to be below `n_groups`, which
 * never decreases. If `groups` is NULL, all are 0. A call that fails may be repeated, and no row
 * then counts twice. */
KST_EXPORT kst_code kst_aggregator_update(kst_aggregator* aggregator, const kst_context* context,
                                          const kst_batch* arguments, const uint32_t* groups,
                                          uint32_t n_groups, kst_error* error);
/* The same for one column of partial states, from any aggregator of this function and arguments. */
KST_EXPORT kst_code kst_aggregator_merge(kst_aggregator* aggregator, const kst_context* context,
                                         const kst_batch* partials, const uint32_t* groups,
                                         uint32_t n_groups, kst_error* error);
/* Each returns one column, for `n` groups from `first`. More rows may be added afterwards. */
KST_EXPORT kst_code kst_aggregator_finish(kst_aggregator* aggregator, const kst_context* context,
                                          uint32_t first, uint32_t n, kst_table** results,
                                          kst_error* error);
KST_EXPORT kst_code kst_aggregator_partials(kst_aggregator* aggregator, const kst_context* context,
                                            uint32_t first, uint32_t n, kst_table** partials,
                                            kst_error* error);
/* The types of those two columns. They belong to the aggregator. */
KST_EXPORT const kst_type* kst_aggregator_result_type(const kst_aggregator* aggregator);
KST_EXPORT const kst_type* kst_aggregator_partial_type(const kst_aggregator* aggregator);
KST_EXPORT uint64_t kst_aggregator_bytes(const kst_aggregator* aggregator);
/* NULL if the library computes the function with other operations. */
KST_EXPORT const kst_kernel* kst_aggregator_kernel(const kst_aggregator* aggregator);
KST_EXPORT void kst_aggregator_free(kst_aggregator* aggregator);

KST_END_C

#endif /* KEYSEAT_HOST_GROUP_H_ */
