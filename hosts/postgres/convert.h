/* Converts a file's column to its declared SQL type, and records whether that preserves equality
 * and order. */
#ifndef KEYSEAT_HOSTS_POSTGRES_CONVERT_H_
#define KEYSEAT_HOSTS_POSTGRES_CONVERT_H_

#include "postgres.h"

#include "nodes/execnodes.h"

#include "hosts/postgres/values.h"

/* For two columns of the same KeyKind, Keyseat's equality agrees with equality of the datums. */
typedef enum KeyKind {
  KEY_NONE, /* the conversion may merge values, or the SQL type has an equality of its own */
  KEY_BOOL,
  KEY_INTEGER,
  KEY_FLOAT4,
  KEY_FLOAT8,
  KEY_DECIMAL,
  KEY_DATE,
  KEY_TIME,
  KEY_TIMESTAMP,
  KEY_TIMESTAMPTZ,
  KEY_DURATION,
  KEY_TEXT, /* this and the next, under a deterministic collation */
  KEY_BINARY,
} KeyKind;

typedef struct Converter {
  ValueFormat format;
  ExprState* cast; /* from the format's type, as INSERT would do it; NULL if none is needed */
  ExprContext* cast_context;
  KeyKind key_kind;
  bool keeps_order;    /* no two values swap places; for text, in the collation "C" */
  bool changes_spaces; /* the only change is to the spaces at the end of text, or their meaning */
  int32 typmod;
  bool is_parallel_safe;
} Converter;

static inline int declared_scale(int32 typmod) {
  return (((typmod - VARHDRSZ) & 0x7FF) ^ 0x400) - 0x400;
}

typedef enum ConverterStatus { CONVERTER_OK, CONVERTER_NO_TYPE, CONVERTER_NO_CAST } ConverterStatus;

/* Allocates in the current memory context, and keeps `column`. */
ConverterStatus converter_init(Converter* converter, const kst_type* column, Oid type,
                               int32 typmod);

/* Whether Keyseat's comparison of two columns' stored values agrees with that of their datums. */
static inline bool compare_exactly(const Converter* a, const Converter* b) {
  return a->key_kind != KEY_NONE && a->key_kind == b->key_kind;
}

/* An arbitrary cast may turn a value into a null, or a null into a value. */
static inline bool keeps_nulls(const Converter* converter) {
  return converter->cast == NULL || converter->keeps_order || converter->changes_spaces;
}

/* Returns false if the value does not fit the format's type. A cast reports its own errors. */
bool converter_read(const Converter* converter, const kst_column* column, uint32 row, Datum* value,
                    bool* is_null);
/* For a converter that keeps order, rounds one stored number as converter_read() would. Returns
 * false if it does not fit the stored precision or the format's type, and never fails. */
bool converter_read_number(const Converter* converter, const void* number, Datum* value);

#endif /* KEYSEAT_HOSTS_POSTGRES_CONVERT_H_ */
