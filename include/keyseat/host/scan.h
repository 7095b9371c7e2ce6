/* Streams of batches: a source, then filters, projections and joins in the order that the host adds
 * them. Memory holds the batches in flight and the joins' tables. */
#ifndef KEYSEAT_HOST_SCAN_H_
#define KEYSEAT_HOST_SCAN_H_

#include "keyseat/abi/arrow.h"
#include "keyseat/abi/base.h"
#include "keyseat/abi/context.h"
#include "keyseat/abi/type.h"
#include "keyseat/host/expr.h"
#include "keyseat/host/join.h"
#include "keyseat/host/pieces.h"
#include "keyseat/host/registry.h"
#include "keyseat/host/table.h"

KST_BEGIN_C

/* For one thread at a time. It keeps the device, and on a GPU the stream, of the context that
 * created it, and every call that takes a context must name the same. kst_scan_create makes one of
 * Parquet files. */
typedef struct kst_scan kst_scan;

/* ---- Sources. Batches that are in host memory are uploaded for a GPU. ---- */

KST_EXPORT kst_code kst_scan_from_table(const kst_registry* registry, const kst_context* context,
                                        const kst_table* table, kst_scan** scan, kst_error* error);
/* Each takes ownership of the stream, and releases it if it fails. `flags` are the KST_IMPORT_
 * ones. The stream is only ever read by a thread that calls the scan, and not by the executor's. */
KST_EXPORT kst_code kst_scan_from_stream(const kst_registry* registry, const kst_context* context,
                                         struct ArrowArrayStream* stream, uint32_t flags,
                                         kst_scan** scan, kst_error* error);
KST_EXPORT kst_code kst_scan_from_device_stream(const kst_registry* registry,
                                                const kst_context* context,
                                                struct ArrowDeviceArrayStream* stream,
                                                uint32_t flags, kst_scan** scan, kst_error* error);
/* Sets `table` to the next rows, which the scan then owns, or to NULL at the end. It is called like
 * a stream, and may call the library. */
typedef kst_code (*kst_table_source)(void* state, const kst_context* context, kst_table** table,
                                     kst_error* error);
/* Each table has the types of `signature`, or less nullable ones. It keeps the pointer `state`. */
KST_EXPORT kst_code kst_scan_from_callback(const kst_registry* registry, const kst_context* context,
                                           const kst_type* signature, kst_table_source next,
                                           void* state, kst_scan** scan, kst_error* error);

/* ---- Steps. Add them before the first batch is asked for. Each checks names and types and binds
 * its kernels, but reads no row. One that fails leaves the scan as it was. A Parquet source decodes
 * only the columns that the steps need. ---- */

/* As kst_table_filter_where. Directly after a Parquet source it joins that source's `where`. */
KST_EXPORT kst_code kst_scan_filter(kst_scan* scan, const kst_expr* condition,
                                    const kst_choice* choice, kst_error* error);
/* As kst_table_project. */
KST_EXPORT kst_code kst_scan_project(kst_scan* scan, const char* const* names,
                                     const kst_expr* const* exprs, uint64_t n_columns,
                                     const kst_choice* choice, kst_error* error);
/* As kst_table_join, with the scan's rows in place of the side that `inputs` leaves NULL. The other
 * side is built, and must be on the scan's device. `options` cannot have a `filter`. Rows of the
 * built side that the kind returns by themselves come after all others.
 *
 * Where the kind drops the scan's unmatched rows, a Parquet source skips them: by the range or the
 * list of the built keys, and by testing its key columns before it decodes the others. */
KST_EXPORT kst_code kst_scan_join(kst_scan* scan, const kst_join_inputs* inputs,
                                  const kst_join_options* options, kst_error* error);
/* Keeps the rows that kst_table_partition_numbers puts in `part`, by the columns named in `keys`. A
 * join or a grouping that is too large for memory can then be done in a pass for each part. */
KST_EXPORT kst_code kst_scan_partition(kst_scan* scan, const char* const* keys, uint64_t n_keys,
                                       const kst_partition_rule* rule, uint32_t part,
                                       const kst_choice* choice, kst_error* error);

/* The columns of its batches. It is valid until a step is added, or the scan is restarted. */
KST_EXPORT const kst_type* kst_scan_signature(const kst_scan* scan);
/* A line for the source and for each step, with its kernel. Free it with kst_text_free. */
KST_EXPORT kst_code kst_scan_explain(const kst_scan* scan, char** text, kst_error* error);

/* ---- Sinks. The first call builds the joins' tables. A failure ends the scan: every later call
 * returns the same error. ---- */

/* Sets `batch` to a table of the next rows, in one batch, or to NULL at the end. Batches keep the
 * source's order. The executor works on one of the source's batches for each thread. */
KST_EXPORT kst_code kst_scan_next(kst_scan* scan, const kst_context* context, kst_table** batch,
                                  kst_error* error);
/* About how much of its source kst_scan_next has read or skipped, from 0 to 1. An Arrow stream has
 * no known length, and gives 0 until it ends. */
KST_EXPORT double kst_scan_progress(const kst_scan* scan);

/* These three take all rows that are left. Each task of the executor takes a batch through all the
 * steps. */
KST_EXPORT kst_code kst_scan_read(kst_scan* scan, const kst_context* context, kst_table** table,
                                  kst_error* error);
/* Copies no column, and writes no pair of a last join. */
KST_EXPORT kst_code kst_scan_count(kst_scan* scan, const kst_context* context, uint64_t* count,
                                   kst_error* error);
/* Called from many tasks at once, in no order, with the task's context. It takes ownership of the
 * batch, also if it fails. */
typedef kst_code (*kst_batch_sink)(void* state, const kst_context* context, kst_table* batch,
                                   kst_error* error);
KST_EXPORT kst_code kst_scan_drain(kst_scan* scan, const kst_context* context, kst_batch_sink sink,
                                   void* state, kst_error* error);

/* Runs the same steps anew on the rows of `source`, a scan of the same columns that has no steps
 * and has not been read. It takes ownership of `source`, also if it fails. The joins keep their
 * tables, except those that record which built rows have matched. */
KST_EXPORT kst_code kst_scan_restart(kst_scan* scan, kst_scan* source, kst_error* error);

KST_EXPORT void kst_scan_free(kst_scan* scan);

KST_END_C

#endif /* KEYSEAT_HOST_SCAN_H_ */
