/* The function tables behind grouping. The conventions are those of operations.h. */
#ifndef KEYSEAT_ABI_GROUP_H_
#define KEYSEAT_ABI_GROUP_H_

#include "keyseat/abi/base.h"
#include "keyseat/abi/column.h"
#include "keyseat/abi/context.h"
#include "keyseat/abi/type.h"

KST_BEGIN_C

/* "group": one signature, the keys. They are equal as in a join whose nulls are equal. A kernel
 * only numbers the distinct keys. The library keeps a copy of each group's first row, from which it
 * returns the keys, and restores a table that has failed. */
#define KST_OP_GROUP "group"

/* Output buffers for one call of `assign`. Each has an element for every row of the batch, and all
 * of it may be overwritten. */
typedef struct kst_assignment {
  uint32_t struct_size;
  uint32_t n_new;     /* out: how many groups the call added */
  uint32_t* groups;   /* each row's group */
  uint32_t* new_rows; /* the first row of each added group, in order, counted before selection */
} kst_assignment;

typedef struct kst_group_functions {
  uint32_t struct_size;
  /* A table is for one thread at a time. Every call on it has the allocators, and on a GPU the
   * stream, of this context. `state` outlives it. */
  kst_code (*table_create)(void* state, const kst_context* context, void** table, kst_error* error);
  /* Groups are numbered from 0, in the order of their first rows. The batch is not empty, and the
   * table keeps no pointer into it. The table's groups and the batch's rows together are fewer than
   * 2^32. After a failure the table is only destroyed. */
  kst_code (*assign)(void* table, const kst_context* context, const kst_batch* keys,
                     kst_assignment* out, kst_error* error);
  void (*table_destroy)(void* table);
} kst_group_functions;

/* "aggregate": one signature, the function's arguments, which has no columns for count(*). The
 * option `function` names the function in lower case, and a kernel passes over any other name.
 * docs/grouping.md has the results of the built-in functions.
 *
 * A partial state is one value, which every kernel of the function writes and reads alike:
 *
 *   count                  int64
 *   sum                    the total, or null if there was no value
 *   avg                    struct<sum: the total, count: int64>
 *   min, max, any_value    the result
 *   var_samp, stddev_samp  struct<count: int64, mean: float64, m2: float64>, where m2 is the sum of
 *                          the squared differences from the mean
 *
 * A total of floats is a float64. Any other is a little-endian two's complement number in the
 * argument's own units: a fixed_binary(16) for an argument of up to 8 bytes, and else 8 bytes wider
 * than the argument. No struct or field of one is nullable, and an empty group's has only zeros.
 *
 * Kernels leave min and max of dictionaries to the library. It also computes count_distinct, and
 * any min, max or any_value that no kernel serves, with other operations. */
#define KST_OP_AGGREGATE "aggregate"

/* The rows of one update or merge. */
typedef struct kst_grouped_rows {
  uint32_t struct_size;
  uint32_t n_groups;      /* at least 1, and never less than in an earlier call */
  const uint32_t* groups; /* for each row after selection, below n_groups; NULL if all are 0 */
} kst_grouped_rows;

typedef struct kst_aggregate_functions {
  uint32_t struct_size;
  /* Each is one column's type, and is valid as long as `state` is. Neither depends on whether the
   * arguments are nullable. */
  const kst_type* (*result_type)(void* state);
  const kst_type* (*partial_type)(void* state);
  /* The states of any number of groups, at first all empty, under the rules of a group table. */
  kst_code (*states_create)(void* state, const kst_context* context, void** states,
                            kst_error* error);
  /* `update` adds rows of arguments, and `merge` rows of one column of partial states. The batch is
   * not empty, and the states keep no pointer into it. A call that fails has added no row, unless
   * adding a row twice cannot change the function's result. */
  kst_code (*update)(void* states, const kst_context* context, const kst_batch* arguments,
                     const kst_grouped_rows* rows, kst_error* error);
  kst_code (*merge)(void* states, const kst_context* context, const kst_batch* partials,
                    const kst_grouped_rows* rows, kst_error* error);
  /* Each replaces `out` with a row for each of `n` groups from `first`, and changes no group's
   * value. `n` is not 0, and a group beyond the last `n_groups` is empty. `out` grows through the
   * allocators of this call's context, and shares no memory: views refer to its own `data` as
   * buffer 0. If text would exceed 2 GiB, it stops early after at least one row. A result that its
   * type cannot hold is KST_INVALID. */
  kst_code (*finish)(void* states, const kst_context* context, uint32_t first, uint32_t n,
                     kst_output* out, kst_error* error);
  kst_code (*export_partials)(void* states, const kst_context* context, uint32_t first, uint32_t n,
                              kst_output* out, kst_error* error);
  void (*states_destroy)(void* states);
} kst_aggregate_functions;

KST_END_C

#endif /* KEYSEAT_ABI_GROUP_H_ */
