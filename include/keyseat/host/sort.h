/* Stable sorting, to row numbers, and searching sorted rows. docs/sorting.md has the order. */
#ifndef KEYSEAT_HOST_SORT_H_
#define KEYSEAT_HOST_SORT_H_

#include "keyseat/abi/sort.h"
#include "keyseat/host/registry.h"
#include "keyseat/host/scan.h"
#include "keyseat/host/table.h"

KST_BEGIN_C

/* For a kernel bound to KST_OP_SORT. Writes the row numbers, before selection, to `rows` in key
 * order. Rows are numbered consecutively across the batches, and there must be fewer than 2^32. A
 * selection is allowed only if there is a single batch. */
KST_EXPORT kst_code kst_batch_sort(const kst_kernel* kernel, const kst_context* context,
                                   const kst_batch* const* keys, uint32_t n_batches, uint32_t* rows,
                                   kst_error* error);

/* For a kernel bound to KST_OP_BOUNDS. Writes to `bounds` the position of each needle (search key)
 * among the rows of `sorted`, counted after selection. `sorted` has the same limits as `keys`
 * above. */
KST_EXPORT kst_code kst_batch_search_sorted(const kst_kernel* kernel, const kst_context* context,
                                            const kst_batch* const* sorted, uint32_t n_batches,
                                            const kst_batch* needles, kst_bound side,
                                            uint32_t* bounds, kst_error* error);

/* Each array is NULL, or has a flag for each column. By default, and for a NULL kst_order, every
 * column is ascending with nulls last. */
typedef struct kst_order {
  uint32_t struct_size;
  const uint8_t* descending;
  const uint8_t* nulls_first;
} kst_order;

/* Returns one uint32 column, "row": the row numbers, sorted by all columns of `keys`. The table
 * must have fewer than 2^32 rows. */
KST_EXPORT kst_code kst_table_sort_indices(const kst_registry* registry, const kst_context* context,
                                           const kst_table* keys, const kst_order* order,
                                           const kst_choice* choice, kst_table** result,
                                           kst_error* error);

/* The first `k` rows of the table in the stable order of the columns named in `by`, or of all
 * columns if `n_by` is 0. `order` has a flag for each of those columns. */
KST_EXPORT kst_code kst_table_top_k(const kst_registry* registry, const kst_context* context,
                                    const kst_table* table, const char* const* by, uint64_t n_by,
                                    uint64_t k, const kst_order* order, const kst_choice* choice,
                                    kst_table** result, kst_error* error);
/* The same for all rows that are left of a scan. Its memory grows with `k`, and not with those. */
KST_EXPORT kst_code kst_scan_top_k(kst_scan* scan, const kst_context* context,
                                   const char* const* by, uint64_t n_by, uint64_t k,
                                   const kst_order* order, const kst_choice* choice,
                                   kst_table** result, kst_error* error);

/* Returns one uint32 column, "bound", with a row for each needle. Columns are matched by position.
 * `sorted` must have fewer than 2^32 rows and be sorted in `order`. The order is not checked. */
KST_EXPORT kst_code kst_table_search_sorted(const kst_registry* registry,
                                            const kst_context* context, const kst_table* sorted,
                                            const kst_table* needles, kst_bound side,
                                            const kst_order* order, const kst_choice* choice,
                                            kst_table** result, kst_error* error);

KST_END_C

#endif /* KEYSEAT_HOST_SORT_H_ */
