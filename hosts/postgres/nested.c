#include "hosts/postgres/nested.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/jsonb.h"

struct NestedField {
  JsonbValue name;
  ValueFormat format;
};

/* ---- Single values. ---- */

static JsonbValue json_string(const char* text, size_t size) {
  return (JsonbValue){.type = jbvString, .val.string = {.len = (int)size, .val = (char*)text}};
}

static JsonbValue json_cstring(const char* text) { return json_string(text, strlen(text)); }

static JsonbValue json_number(Numeric number) {
  return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

/* The server's cast to numeric would keep only 6 or 15 digits. */
static JsonbValue json_float(float8 number, Oid type) {
  char* digits = palloc(DOUBLE_SHORTEST_DECIMAL_LEN);
  if (type == FLOAT4OID) {
    float_to_shortest_decimal_buf((float4)number, digits);
  } else {
    double_to_shortest_decimal_buf(number, digits);
  }
  if (!isfinite(number)) return json_cstring(digits);
  return json_number(DatumGetNumeric(DirectFunctionCall3(
      numeric_in, CStringGetDatum(digits), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
}

static JsonbValue json_interval(const Interval* interval) {
  struct pg_itm parts;
  char* text = palloc(MAXDATELEN + 1);
  interval2itm(*interval, &parts);
  EncodeInterval(&parts, INTSTYLE_ISO_8601, text);
  return json_cstring(text);
}

static JsonbValue json_bytes(const bytea* bytes) {
  const size_t size = VARSIZE_ANY_EXHDR(bytes);
  char* text = palloc(2 + (2 * size));
  text[0] = '\\';
  text[1] = 'x';
  return json_string(text, 2 + hex_encode(VARDATA_ANY(bytes), size, text + 2));
}

static JsonbValue json_document(Jsonb* document) {
  JsonbValue value;
  if (!JsonbExtractScalar(&document->root, &value)) JsonbToJsonbValue(document, &value);
  return value;
}

static JsonbValue json_of_datum(Datum value, Oid type) {
  static const int utc = 0;
  switch (type) {
    case BOOLOID:
      return (JsonbValue){.type = jbvBool, .val.boolean = DatumGetBool(value)};
    case INT2OID:
      return json_number(int64_to_numeric(DatumGetInt16(value)));
    case INT4OID:
      return json_number(int64_to_numeric(DatumGetInt32(value)));
    case INT8OID:
      return json_number(int64_to_numeric(DatumGetInt64(value)));
    case NUMERICOID:
      return json_number(DatumGetNumeric(value));
    case FLOAT4OID:
      return json_float(DatumGetFloat4(value), type);
    case FLOAT8OID:
      return json_float(DatumGetFloat8(value), type);
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return json_cstring(JsonEncodeDateTime(NULL, value, type, &utc));
    case INTERVALOID:
      return json_interval(DatumGetIntervalP(value));
    case TEXTOID:
      return json_string(VARDATA_ANY(DatumGetPointer(value)),
                         VARSIZE_ANY_EXHDR(DatumGetPointer(value)));
    case BYTEAOID:
      return json_bytes(DatumGetByteaPP(value));
    case UUIDOID:
      return json_cstring(DatumGetCString(DirectFunctionCall1(uuid_out, value)));
    case JSONOID:
      return json_document(DatumGetJsonbP(
          DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(value)))));
    case JSONBOID:
      return json_document(DatumGetJsonbP(value));
    default:
      elog(ERROR, "type %u has no form in JSON", type);
  }
}

/* Takes the result of value_locate(). */
static JsonbValue json_of_element(const ValueFormat* format, const kst_column* holder,
                                  int64 index) {
  if (holder == NULL) return (JsonbValue){.type = jbvNull};
  Datum value;
  if (!format->read(format, holder, index, &value)) value_report_unfit(format);
  return json_of_datum(value, format->type);
}

/* A key that is not a string becomes its JSON text. */
static JsonbValue json_of_key(const ValueFormat* format, const kst_column* column, int64 row) {
  int64 index;
  const kst_column* holder = value_locate(format, column, row, &index);
  JsonbValue key = json_of_element(format, holder, index);
  if (key.type == jbvString) return key;
  return json_cstring(JsonbToCString(NULL, &JsonbValueToJsonb(&key)->root, 0));
}

/* ---- Containers. ---- */

typedef struct RowRange {
  int64 begin;
  int64 end;
} RowRange;

/* The rows of the child column that a list or a map holds. */
static RowRange elements_of(const kst_type* type, const kst_column* column, int64 index) {
  if (type->id == KST_TYPE_FIXED_LIST) {
    return (RowRange){index * type->list_size, (index + 1) * type->list_size};
  }
  const int width = type->id == KST_TYPE_LARGE_LIST || type->id == KST_TYPE_LARGE_LIST_VIEW ? 8 : 4;
  const int64 begin = load_signed(column->values, width, index);
  if (type->id == KST_TYPE_LIST_VIEW || type->id == KST_TYPE_LARGE_LIST_VIEW) {
    return (RowRange){begin, begin + load_signed(column->data, width, index)};
  }
  return (RowRange){begin, load_signed(column->values, width, index + 1)};
}

static JsonbValue* push_container(JsonbParseState** state, const ValueFormat* format,
                                  const kst_column* column, int64 index);

static void push_row(JsonbParseState** state, JsonbIteratorToken role, const ValueFormat* format,
                     const kst_column* column, int64 row) {
  CHECK_FOR_INTERRUPTS();
  int64 index;
  const kst_column* holder = value_locate(format, column, row, &index);
  if (holder != NULL && is_nested(format->stored)) {
    push_container(state, format, holder, index);
    return;
  }
  JsonbValue value = json_of_element(format, holder, index);
  pushJsonbValue(state, role, &value);
}

static JsonbValue* push_container(JsonbParseState** state, const ValueFormat* format,
                                  const kst_column* column, int64 index) {
  check_stack_depth();
  const kst_type* type = format->stored;
  NestedField* fields = format->fields;
  if (type->id == KST_TYPE_STRUCT) {
    pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
    for (uint64 i = 0; i < type->n_children; ++i) {
      pushJsonbValue(state, WJB_KEY, &fields[i].name);
      push_row(state, WJB_VALUE, &fields[i].format, &column->children[i], index);
    }
    return pushJsonbValue(state, WJB_END_OBJECT, NULL);
  }
  const RowRange rows = elements_of(type, column, index);
  const kst_column* elements = column->children;
  if (type->id == KST_TYPE_MAP) {
    pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
    for (int64 i = elements->offset + rows.begin; i < elements->offset + rows.end; ++i) {
      JsonbValue key = json_of_key(&fields[0].format, &elements->children[0], i);
      pushJsonbValue(state, WJB_KEY, &key);
      push_row(state, WJB_VALUE, &fields[1].format, &elements->children[1], i);
    }
    return pushJsonbValue(state, WJB_END_OBJECT, NULL);
  }
  pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
  for (int64 i = rows.begin; i < rows.end; ++i) {
    push_row(state, WJB_ELEM, &fields[0].format, elements, i);
  }
  return pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

static bool read_nested(const ValueFormat* format, const kst_column* column, int64 index,
                        Datum* value) {
  JsonbParseState* state = NULL;
  *value = JsonbPGetDatum(JsonbValueToJsonb(push_container(&state, format, column, index)));
  return true;
}

/* ---- Formats. ---- */

static bool has_distinct_names(const kst_type* type) {
  const char** names = palloc(type->n_children * sizeof *names);
  for (uint64 i = 0; i < type->n_children; ++i) names[i] = type->children[i]->name;
  qsort(names, type->n_children, sizeof *names, pg_qsort_strcmp);
  for (uint64 i = 1; i < type->n_children; ++i) {
    if (strcmp(names[i - 1], names[i]) == 0) return false;
  }
  return true;
}

bool nested_format_of(ValueFormat* format) {
  check_stack_depth();
  const kst_type* type = format->stored;
  const bool has_names = type->id == KST_TYPE_STRUCT;
  if (has_names && !has_distinct_names(type)) return false;
  if (type->id == KST_TYPE_MAP) type = type->children[0];
  format->read = read_nested;
  format->type = JSONBOID;
  format->fields = palloc0(type->n_children * sizeof *format->fields);
  for (uint64 i = 0; i < type->n_children; ++i) {
    const char* name = has_names ? type->children[i]->name : "";
    NestedField* field = &format->fields[i];
    field->name = json_cstring(pg_any_to_server(name, (int)strlen(name), PG_UTF8));
    if (!value_format_of(type->children[i], InvalidOid, &field->format)) return false;
  }
  return true;
}
