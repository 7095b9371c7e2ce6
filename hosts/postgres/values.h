/* Single values of Arrow columns as the server's datums. */
#ifndef KEYSEAT_HOSTS_POSTGRES_VALUES_H_
#define KEYSEAT_HOSTS_POSTGRES_VALUES_H_

#include "postgres.h"

#include "hosts/postgres/compat.h"
#include "keyseat/keyseat.h"

/* The server's own unit. Nanoseconds would end in the year 2262, and could not be join keys. */
#define INT96_UNIT "us"

typedef struct ValueFormat ValueFormat;
typedef struct NestedField NestedField;

/* Reads element `index`, with the column's offset already added, into the current memory context.
 * Returns false if the SQL type cannot hold it. */
typedef bool (*ReadValue)(const ValueFormat* format, const kst_column* column, int64 index,
                          Datum* value);

struct ValueFormat {
  const kst_type* stored; /* behind any extension or dictionary */
  const kst_type* codes;  /* of the dictionary, if there is one */
  bool has_extension;
  ReadValue read;
  Oid type; /* of what `read` gives */
  int32 typmod;
  NestedField* fields; /* a struct's, a list's element, or a map's key and value */
};

/* Chooses the SQL type of a column; false if it has none. `wanted` settles a choice that the file
 * leaves open, such as whether bytes are text, and may be InvalidOid. It keeps `column`, and
 * allocates in the current memory context. */
bool value_format_of(const kst_type* column, Oid wanted, ValueFormat* format);

/* The column and element that hold a row's value, which for a dictionary are its entry's. Returns
 * NULL for a null. */
const kst_column* value_locate(const ValueFormat* format, const kst_column* column, int64 row,
                               int64* index);

/* Reports the error for a value that the format's `read` refused. */
pg_attribute_noreturn() extern void value_report_unfit(const ValueFormat* format);

static inline bool is_text(const kst_type* type) {
  return type->id >= KST_TYPE_UTF8 && type->id <= KST_TYPE_UTF8_VIEW;
}

static inline bool is_valid_element(const kst_column* column, int64 index) {
  return column->validity == NULL || ((column->validity[index >> 3] >> (index & 7)) & 1) != 0;
}

/* Buffers may be unaligned. */
static inline int64 load_signed(const void* values, int width, int64 index) {
  union {
    int8 i8;
    int16 i16;
    int32 i32;
    int64 i64;
  } number;
  const char* at = (const char*)values + (index * width);
  switch (width) {
    case 1:
      memcpy(&number, at, 1);
      return number.i8;
    case 2:
      memcpy(&number, at, 2);
      return number.i16;
    case 4:
      memcpy(&number, at, 4);
      return number.i32;
    default:
      memcpy(&number, at, 8);
      return number.i64;
  }
}

#endif /* KEYSEAT_HOSTS_POSTGRES_VALUES_H_ */
