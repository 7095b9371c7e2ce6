/* Parquet at the table level: reads files into Arrow data. */
#ifndef KEYSEAT_HOST_PARQUET_H_
#define KEYSEAT_HOST_PARQUET_H_

#include "keyseat/abi/arrow.h"
#include "keyseat/abi/base.h"
#include "keyseat/abi/context.h"
#include "keyseat/abi/type.h"
#include "keyseat/host/expr.h"
#include "keyseat/host/registry.h"
#include "keyseat/host/scan.h"
#include "keyseat/host/table.h"

KST_BEGIN_C

/* One file or several, whose footers have been read. Any number of threads may use it. */
typedef struct kst_parquet kst_parquet;

/* Set `path`, or `bytes` and `size`, or `read_at` and `size`. `bytes` and `state` are not copied,
 * and must outlive the file and its scans. */
typedef struct kst_parquet_source {
  uint32_t struct_size;
  const char* path;
  const void* bytes;
  uint64_t size;
  /* Reads exactly `size` bytes. Many threads may call it at once. */
  kst_code (*read_at)(void* state, uint64_t offset, uint64_t size, void* out, kst_error* error);
  void* state;
  const char* name; /* for messages; by default the path */
} kst_parquet_source;

typedef int32_t kst_string_layout;
enum { KST_STRINGS_VIEW = 0, KST_STRINGS_OFFSETS = 1, KST_STRINGS_DICTIONARY = 2 };

typedef struct kst_parquet_options {
  uint32_t struct_size;
  kst_string_layout strings;
  const char* const* columns; /* NULL for all */
  uint64_t n_columns;
  const uint32_t* row_groups; /* NULL for all */
  uint64_t n_row_groups;
  uint32_t batch_rows; /* the most rows in a batch; 0 for the library's choice */
  uint32_t skip_checksums;
  /* "s", "ms", "us" or "ns"; values are rounded down to that unit. NULL means "us" in a file that
   * Spark wrote and "ns" in any other, and a value that does not fit is an error. */
  const char* int96_unit;
  const kst_choice* choice;
  uint64_t union_by_name; /* non-zero: a column or a field that a file lacks is null there */
  /* NULL, or a condition: only the rows for which it is true are returned, in the files' order. It
   * may name columns that are not returned. It need not outlive the call that it is passed to. */
  const kst_expr* where;
} kst_parquet_options;

KST_EXPORT kst_code kst_parquet_open(const kst_registry* registry, const kst_context* context,
                                     const kst_parquet_source* source, kst_parquet** file,
                                     kst_error* error);
/* Opens many files as one table. Each path is a file, a folder or, if no file has that name, a
 * glob. A folder or glob expands to its files in sorted order, and subfolders such as year=2024 add
 * columns. Row groups are numbered consecutively across files. Only the first file stays open. The
 * others are reopened to be read, and one that has changed is KST_IO. Columns are matched by name,
 * and each requested column gets a type that holds its values in all files. */
KST_EXPORT kst_code kst_parquet_open_paths(const kst_registry* registry, const kst_context* context,
                                           const char* const* paths, uint64_t n_paths,
                                           kst_parquet** file, kst_error* error);
/* As kst_parquet_open_paths, but for reads with these options: files whose folder values rule out
 * `where` are left out, unopened. A read whose `where` would need one is KST_INVALID. Names, counts
 * and row group numbers cover only the files that were opened. The first file is always opened, for
 * its columns. All are if `row_groups` or `union_by_name` is set, or if two opened files' columns
 * differ. */
KST_EXPORT kst_code kst_parquet_open_filtered(const kst_registry* registry,
                                              const kst_context* context, const char* const* paths,
                                              uint64_t n_paths, const kst_parquet_options* options,
                                              kst_parquet** file, kst_error* error);
KST_EXPORT void kst_parquet_free(kst_parquet* file);

/* The name of file number `index`, or NULL past the last. It is valid while `file` is. */
KST_EXPORT const char* kst_parquet_file_name(const kst_parquet* file, uint64_t index);
/* Whether any of the files, or a folder above one, has a column of that name, readable or not. */
KST_EXPORT int kst_parquet_has_column(const kst_parquet* file, const char* name);
/* Those names, each once and sorted by their bytes; NULL past the last. Valid while `file` is. */
KST_EXPORT const char* kst_parquet_column_name(const kst_parquet* file, uint64_t index);
KST_EXPORT uint64_t kst_parquet_row_count(const kst_parquet* file);
KST_EXPORT uint64_t kst_parquet_row_group_count(const kst_parquet* file);
/* The signature that a read with these options returns. Free it with kst_type_free. */
KST_EXPORT kst_code kst_parquet_signature(const kst_parquet* file,
                                          const kst_parquet_options* options,
                                          const kst_type** signature, kst_error* error);

/* The columns of kst_parquet_statistics. A statistic that is unknown or unreliable is null. */
enum {
  KST_STATISTIC_ROW_GROUP = 0,  /* uint32: its number, as `row_groups` takes it */
  KST_STATISTIC_ROWS = 1,       /* int64 */
  KST_STATISTIC_BYTES = 2,      /* int64: as stored in the file */
  KST_STATISTIC_NULL_COUNT = 3, /* int64? */
  KST_STATISTIC_NAN_COUNT = 4,  /* int64?: the bounds ignore NaN */
  /* Bounds on all values except nulls and NaN. They have the column's value type, with any
   * dictionary or extension removed. Text and binary have 32-bit offsets, and compare by unsigned
   * bytes. For a nested column the bounds have the null type. */
  KST_STATISTIC_MIN = 5,
  KST_STATISTIC_MAX = 6,
  KST_STATISTIC_MIN_EXACT = 7, /* bool: some row is known to equal the bound */
  KST_STATISTIC_MAX_EXACT = 8
};

/* Returns a row of statistics about `column` for each row group that the options select, less those
 * that folder values and statistics rule out for `where`. The table has at most one batch, whose
 * columns have offset 0. If `column` is NULL, it describes whole row groups, and has only the first
 * three columns. `options->columns` is ignored. Only footers are read. */
KST_EXPORT kst_code kst_parquet_statistics(const kst_parquet* file, const kst_context* context,
                                           const char* column, const kst_parquet_options* options,
                                           kst_table** table, kst_error* error);

/* Returns a line for each selected column: the kernel that a read on `device` would decode it with,
 * by the encodings that the footers list, or why the CPU would decode it first. With `where` it
 * also says what each level would skip, for which it reads indexes and dictionaries, but no data
 * page. It needs no GPU. Free the text with kst_text_free. */
KST_EXPORT kst_code kst_parquet_explain(const kst_parquet* file, kst_device device,
                                        const kst_parquet_options* options, char** text,
                                        kst_error* error);

/* Decodes all selected columns and row groups, as tasks of the context's executor. */
KST_EXPORT kst_code kst_parquet_read(const kst_parquet* file, const kst_context* context,
                                     const kst_parquet_options* options, kst_table** table,
                                     kst_error* error);

/* Decodes a batch at a time, as the source of a scan. */
KST_EXPORT kst_code kst_scan_create(const kst_parquet* file, const kst_context* context,
                                    const kst_parquet_options* options, kst_scan** scan,
                                    kst_error* error);

KST_END_C

#endif /* KEYSEAT_HOST_PARQUET_H_ */
