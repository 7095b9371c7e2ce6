#include "hosts/postgres/values.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/int.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "hosts/postgres/nested.h"

#define DAYS_FROM_1970_TO_2000 ((int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE))

enum { MAX_LIMBS = 8, MAX_DIGITS = 81, UINT64_DIGITS = 20, VIEW_BYTES = 16, VIEW_INLINE = 12 };

static int64 load_integer(const kst_type* type, const kst_column* column, int64 index) {
  const int64 number = load_signed(column->values, type->width, index);
  if (type->id != KST_TYPE_UINT || type->width == 8) return number;
  return number & ((INT64CONST(1) << (8 * type->width)) - 1);
}

static bool read_bool(const ValueFormat* format, const kst_column* column, int64 index,
                      Datum* value) {
  *value = BoolGetDatum((((const uint8*)column->values)[index >> 3] >> (index & 7)) & 1);
  return true;
}

static bool read_integer(const ValueFormat* format, const kst_column* column, int64 index,
                         Datum* value) {
  const int64 number = load_integer(format->stored, column, index);
  if (number < 0 && format->stored->id == KST_TYPE_UINT) return false;
  if (format->type == INT8OID) {
    *value = Int64GetDatum(number);
    return true;
  }
  *value = format->type == INT4OID ? Int32GetDatum(number) : Int16GetDatum(number);
  return number == (format->type == INT4OID ? (int32)number : (int16)number);
}

static float4 float_of_half(uint16 bits) {
  const int exponent = (bits >> 10) & 0x1F;
  const int fraction = bits & 0x3FF;
  float4 magnitude = ldexpf((float4)(fraction + (exponent ? 0x400 : 0)), Max(exponent, 1) - 25);
  if (exponent == 0x1F) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

static bool read_float(const ValueFormat* format, const kst_column* column, int64 index,
                       Datum* value) {
  const int width = format->stored->width;
  const union {
    int64 bits;
    float4 single;
    float8 twice;
  } number = {load_signed(column->values, width, index)};
  if (width == 8) {
    *value = Float8GetDatum(number.twice);
  } else {
    const float4 single = width == 4 ? number.single : float_of_half((uint16)number.bits);
    *value = format->type == FLOAT8OID ? Float8GetDatum(single) : Float4GetDatum(single);
  }
  return true;
}

/* The server has no constructor for integers past 64 bits but its parser. */
static Datum numeric_of_limbs(uint32 limbs[MAX_LIMBS], bool is_negative, int scale) {
  for (int i = 0, carry = 1; is_negative && i < MAX_LIMBS; ++i) {
    limbs[i] = ~limbs[i] + carry;
    carry = carry && limbs[i] == 0;
  }
  char text[1 + MAX_DIGITS + sizeof "e-2147483648"];
  text[0] = is_negative ? '-' : '+';
  for (char* digit = text + MAX_DIGITS; digit > text;) {
    uint64 rest = 0;
    for (int i = MAX_LIMBS - 1; i >= 0; --i) {
      rest = (rest << 32) | limbs[i];
      limbs[i] = (uint32)(rest / 1000000000);
      rest %= 1000000000;
    }
    for (int i = 0; i < 9; ++i, rest /= 10) *digit-- = (char)('0' + (rest % 10));
  }
  snprintf(text + 1 + MAX_DIGITS, sizeof text - 1 - MAX_DIGITS, "e%d", -scale);
  return DirectFunctionCall3(numeric_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
                             Int32GetDatum(-1));
}

/* Decimals and integers of any width. */
static bool read_numeric(const ValueFormat* format, const kst_column* column, int64 index,
                         Datum* value) {
  const kst_type* type = format->stored;
  const int8* bytes = (const int8*)column->values + (index * type->width);
  const bool is_negative = type->id != KST_TYPE_UINT && bytes[type->width - 1] < 0;
  uint32 limbs[MAX_LIMBS];
  memset(limbs, is_negative ? 0xFF : 0, sizeof limbs);
  memcpy(limbs, bytes, type->width);

  const int64 low = load_signed(limbs, sizeof low, 0);
  bool is_small = (low < 0) == is_negative && type->scale >= 0;
  for (int i = 2; i < MAX_LIMBS; ++i) is_small &= limbs[i] == (is_negative ? PG_UINT32_MAX : 0);
  *value = is_small ? NumericGetDatum(int64_div_fast_to_numeric(low, type->scale))
                    : numeric_of_limbs(limbs, is_negative, type->scale);
  return true;
}

static int64 divide_down(int64 number, int64 divisor) {
  return (number / divisor) - (number % divisor < 0);
}

/* The range checks here also keep a number from being taken for the server's infinities. */
static bool read_date(const ValueFormat* format, const kst_column* column, int64 index,
                      Datum* value) {
  int64 days = load_integer(format->stored, column, index);
  if (format->stored->width == 8) days = divide_down(days, USECS_PER_DAY / 1000);
  days -= DAYS_FROM_1970_TO_2000;
  *value = DateADTGetDatum((DateADT)days);
  return IS_VALID_DATE(days);
}

static bool load_microseconds(const kst_type* type, const kst_column* column, int64 index,
                              int64* microseconds) {
  const int64 ticks = load_integer(type, column, index);
  switch (type->unit) {
    case KST_SECONDS:
      return !pg_mul_s64_overflow(ticks, USECS_PER_SEC, microseconds);
    case KST_MILLISECONDS:
      return !pg_mul_s64_overflow(ticks, 1000, microseconds);
    default:
      *microseconds = type->unit == KST_NANOSECONDS ? divide_down(ticks, 1000) : ticks;
      return true;
  }
}

static bool read_time(const ValueFormat* format, const kst_column* column, int64 index,
                      Datum* value) {
  int64 time;
  if (!load_microseconds(format->stored, column, index, &time)) return false;
  *value = TimeADTGetDatum(time);
  return time >= 0 && time <= USECS_PER_DAY;
}

static bool read_timestamp(const ValueFormat* format, const kst_column* column, int64 index,
                           Datum* value) {
  int64 time;
  if (!load_microseconds(format->stored, column, index, &time)) return false;
  /* DuckDB and others write this for infinity. It would pass for a day in the year 294247. */
  if (time == PG_INT64_MAX) return false;
  if (pg_sub_s64_overflow(time, DAYS_FROM_1970_TO_2000 * USECS_PER_DAY, &time)) return false;
  *value = TimestampGetDatum(time);
  return IS_VALID_TIMESTAMP(time);
}

static bool read_duration(const ValueFormat* format, const kst_column* column, int64 index,
                          Datum* value) {
  Interval* interval = palloc0(sizeof *interval);
  *value = IntervalPGetDatum(interval);
  return load_microseconds(format->stored, column, index, &interval->time);
}

/* Parquet's INTERVAL: unsigned months, days and milliseconds. */
static bool read_interval(const ValueFormat* format, const kst_column* column, int64 index,
                          Datum* value) {
  uint32 parts[3];
  memcpy(parts, (const char*)column->values + (index * sizeof parts), sizeof parts);
  Interval* interval = palloc(sizeof *interval);
  *interval = (Interval){
      .month = (int32)parts[0], .day = (int32)parts[1], .time = parts[2] * INT64CONST(1000)};
  *value = IntervalPGetDatum(interval);
  return interval->month >= 0 && interval->day >= 0;
}

static const char* load_bytes(const kst_type* type, const kst_column* column, int64 index,
                              int64* size) {
  if (type->id == KST_TYPE_FIXED_BINARY) {
    *size = type->width;
    return (const char*)column->values + (index * type->width);
  }
  if (type->id == KST_TYPE_BINARY_VIEW || type->id == KST_TYPE_UTF8_VIEW) {
    const char* view = (const char*)column->values + (index * VIEW_BYTES);
    *size = load_signed(view, 4, 0);
    if (*size <= VIEW_INLINE) return view + 4;
    return (const char*)column->view_buffers[load_signed(view, 4, 2)] + load_signed(view, 4, 3);
  }
  const int width = type->id == KST_TYPE_BINARY || type->id == KST_TYPE_UTF8 ? 4 : 8;
  const int64 begin = load_signed(column->values, width, index);
  *size = load_signed(column->values, width, index + 1) - begin;
  return *size == 0 ? "" : (const char*)column->data + begin;
}

static bool read_varlena(const ValueFormat* format, const kst_column* column, int64 index,
                         Datum* value) {
  int64 size;
  const char* bytes = load_bytes(format->stored, column, index, &size);
  if (!AllocSizeIsValid(size + VARHDRSZ)) return false;
  if (format->type != BYTEAOID) {
    /* Keyseat has checked the UTF-8 of text, but to it a zero byte is a character. */
    if (is_text(format->stored) ? memchr(bytes, 0, size) != NULL
                                : pg_encoding_verifymbstr(PG_UTF8, bytes, (int)size) != size) {
      return false;
    }
    if (GetDatabaseEncoding() != PG_UTF8) {
      const char* converted = pg_any_to_server(bytes, (int)size, PG_UTF8);
      if (converted != bytes) size = (int64)strlen(converted);
      bytes = converted;
    }
  }
  *value = PointerGetDatum(cstring_to_text_with_len(bytes, (int)size));
  return true;
}

/* The server's functions count on a json value being well formed. */
static bool read_json(const ValueFormat* format, const kst_column* column, int64 index,
                      Datum* value) {
  if (!read_varlena(format, column, index, value)) return false;
  *value = DirectFunctionCall1(json_in, CStringGetDatum(TextDatumGetCString(*value)));
  return true;
}

static bool read_uuid(const ValueFormat* format, const kst_column* column, int64 index,
                      Datum* value) {
  const char* bytes = (const char*)column->values + (index * UUID_LEN);
  *value = PointerGetDatum(memcpy(palloc(UUID_LEN), bytes, UUID_LEN));
  return true;
}

static bool choose(ValueFormat* format, ReadValue read, Oid type) {
  format->read = read;
  format->type = type;
  return true;
}

static bool choose_numeric(ValueFormat* format, int precision, int scale) {
  if (scale < NUMERIC_MIN_SCALE || scale > NUMERIC_MAX_SCALE) return false;
  format->typmod = ((precision << 16) | (scale & 0x7FF)) + VARHDRSZ;
  return choose(format, read_numeric, NUMERICOID);
}

static bool choose_integer(ValueFormat* format, Oid wanted) {
  if (wanted == INT2OID || wanted == INT4OID || wanted == INT8OID) {
    return choose(format, read_integer, wanted);
  }
  const int width = format->stored->width * (format->stored->id == KST_TYPE_UINT ? 2 : 1);
  if (width > 8 || wanted == NUMERICOID) return choose_numeric(format, UINT64_DIGITS, 0);
  return choose(format, read_integer, width <= 2 ? INT2OID : width == 4 ? INT4OID : INT8OID);
}

static bool choose_bytes(ValueFormat* format, const char* extension, Oid wanted) {
  const bool wants_text = wanted == TEXTOID || wanted == VARCHAROID || wanted == BPCHAROID;
  if (is_text(format->stored)) {
    if (strcmp(extension, "arrow.json") == 0 && !wants_text) {
      return choose(format, read_json, JSONOID);
    }
    return choose(format, read_varlena, wanted == BYTEAOID ? BYTEAOID : TEXTOID);
  }
  const int width = format->stored->width;
  const bool is_uuid = strcmp(extension, "arrow.uuid") == 0 && wanted != BYTEAOID;
  if (width == UUID_LEN && (is_uuid || wanted == UUIDOID))
    return choose(format, read_uuid, UUIDOID);
  if (width == 12 && wanted == INTERVALOID) return choose(format, read_interval, INTERVALOID);
  return choose(format, read_varlena, wants_text ? TEXTOID : BYTEAOID);
}

static const kst_type* storage_of(const kst_type* type) {
  while (type->id == KST_TYPE_EXTENSION) type = type->children[0];
  return type;
}

bool value_format_of(const kst_type* column, Oid wanted, ValueFormat* format) {
  const kst_type* type = storage_of(column);
  *format = (ValueFormat){.typmod = -1};
  if (type->id == KST_TYPE_DICTIONARY) {
    format->codes = type->children[0];
    type = storage_of(type->children[1]);
  }
  format->stored = type;
  format->has_extension =
      type != (column->id == KST_TYPE_DICTIONARY ? column->children[1] : column);
  switch (type->id) {
    case KST_TYPE_NULL:
      return choose(format, NULL, OidIsValid(wanted) ? wanted : TEXTOID);
    case KST_TYPE_BOOL:
      return choose(format, read_bool, BOOLOID);
    case KST_TYPE_INT:
    case KST_TYPE_UINT:
      return choose_integer(format, wanted);
    case KST_TYPE_FLOAT:
      return choose(format, read_float,
                    type->width == 8 || wanted == FLOAT8OID ? FLOAT8OID : FLOAT4OID);
    case KST_TYPE_DECIMAL:
      return choose_numeric(format, type->precision, type->scale);
    case KST_TYPE_DATE:
      return choose(format, read_date, DATEOID);
    case KST_TYPE_TIME:
      return choose(format, read_time, TIMEOID);
    case KST_TYPE_TIMESTAMP:
      return choose(format, read_timestamp, *type->timezone ? TIMESTAMPTZOID : TIMESTAMPOID);
    case KST_TYPE_DURATION:
      return choose(format, read_duration, INTERVALOID);
    default:
      if (is_nested(type)) return nested_format_of(format);
      return type->id >= KST_TYPE_FIXED_BINARY && type->id <= KST_TYPE_UTF8_VIEW &&
             choose_bytes(format, column->extension_name, wanted);
  }
}

const kst_column* value_locate(const ValueFormat* format, const kst_column* column, int64 row,
                               int64* index) {
  *index = column->offset + row;
  if (format->read == NULL || !is_valid_element(column, *index)) return NULL;
  if (format->codes == NULL) return column;
  const kst_column* entries = column->children;
  *index = entries->offset + load_integer(format->codes, column, *index);
  return is_valid_element(entries, *index) ? entries : NULL;
}

void value_report_unfit(const ValueFormat* format) {
  if (format->type == TEXTOID || format->type == JSONOID) {
    ereport(ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
            errmsg("a value in the file has a zero byte, is not UTF-8 or is longer than 1 GB"),
            errhint("A text column that is declared as bytea takes any bytes."));
  }
  const bool is_temporal =
      format->stored->id >= KST_TYPE_DATE && format->stored->id <= KST_TYPE_DURATION;
  ereport(ERROR,
          errcode(is_temporal ? ERRCODE_DATETIME_VALUE_OUT_OF_RANGE
                              : ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
          errmsg("a value in the file is out of range for type %s", format_type_be(format->type)));
}
