#include "hosts/postgres/convert.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "hosts/postgres/operators.h"

static bool has_clock_precision(Oid type) {
  return type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* Whether the cast to the declared type leaves each value as it is, or else fails. */
static bool cast_is_exact(const Converter* converter, Oid type, int32 typmod) {
  const ValueFormat* format = &converter->format;
  if (type == VARCHAROID) {
    /* varchar(n) drops spaces past its length. */
    return format->type == TEXTOID && typmod < 0;
  }
  if (type != format->type) return false;
  if (converter->cast == NULL) return true;
  if (type == NUMERICOID) return declared_scale(typmod) >= format->stored->scale;
  return has_clock_precision(type) && typmod >= format->stored->unit;
}

/* Whether that cast never swaps two values. */
static bool cast_keeps_order(const Converter* converter, Oid type, int32 typmod) {
  if (converter->cast == NULL) return cast_is_exact(converter, type, typmod);
  return type == converter->format.type && (type == NUMERICOID || has_clock_precision(type));
}

/* Whether the format's datums compare as the file's values do, rounding aside. */
static bool format_keeps_order(const ValueFormat* format) {
  if (format->read == NULL || format->type == JSONOID || format->type == JSONBOID) return false;
  if (format->type == INTERVALOID) return format->stored->id == KST_TYPE_DURATION;
  return format->type != TEXTOID || GetDatabaseEncoding() == PG_UTF8;
}

static KeyKind key_kind_of(const ValueFormat* format) {
  const kst_type* stored = format->stored;
  if (stored->unit == KST_NANOSECONDS) return KEY_NONE; /* many become one microsecond */
  switch (stored->id) {
    case KST_TYPE_BOOL:
      return KEY_BOOL;
    case KST_TYPE_INT:
    case KST_TYPE_UINT:
      return KEY_INTEGER;
    case KST_TYPE_FLOAT:
      return format->type == FLOAT4OID ? KEY_FLOAT4 : KEY_FLOAT8;
    case KST_TYPE_DECIMAL:
      return KEY_DECIMAL;
    case KST_TYPE_DATE:
      return stored->width == 4 ? KEY_DATE : KEY_NONE;
    case KST_TYPE_TIME:
      return KEY_TIME;
    case KST_TYPE_TIMESTAMP:
      return format->type == TIMESTAMPOID ? KEY_TIMESTAMP : KEY_TIMESTAMPTZ;
    case KST_TYPE_DURATION:
      return KEY_DURATION;
    default:
      return stored->id >= KST_TYPE_UTF8 ? KEY_TEXT : KEY_BINARY;
  }
}

/* A domain's constraints may call anything. So may the input of a row type or a range that is not
 * built in, since it may contain a domain, although the server marks those functions as safe. */
static bool input_is_parallel_safe(Oid type) {
  const Oid element = get_element_type(type);
  if (OidIsValid(element)) type = element;
  if (type < FirstGenbkiObjectId) return true;
  const char kind = get_typtype(type);
  if (kind != TYPTYPE_BASE && kind != TYPTYPE_ENUM) return false;
  Oid input;
  Oid parameter;
  getTypeInputInfo(type, &input, &parameter);
  return func_parallel(input) == PROPARALLEL_SAFE;
}

/* The server offers its test only for a whole query. */
static bool calls_are_parallel_safe(Node* cast) {
  Query* query = makeNode(Query);
  query->targetList = list_make1(makeTargetEntry((Expr*)cast, 1, NULL, false));
  return max_parallel_hazard(query) == PROPARALLEL_SAFE;
}

/* Text may also go through any type's input function, as it does in COPY. */
static bool make_cast(Converter* converter, Oid type, int32 typmod) {
  const ValueFormat* format = &converter->format;
  if (type == format->type && (typmod < 0 || typmod == format->typmod)) return true;
  CaseTestExpr* input = makeNode(CaseTestExpr);
  input->typeId = format->type;
  input->typeMod = format->typmod;
  input->collation = get_typcollation(format->type);
  Node* cast = coerce_to_target_type(
      NULL, (Node*)input, format->type, type, typmod,
      format->type == TEXTOID ? COERCION_PLPGSQL : COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
  if (cast == NULL) return false;
  if (without_relabels(cast) == (Node*)input) return true;
  assign_expr_collations(NULL, cast);
  converter->is_parallel_safe = input_is_parallel_safe(type) && calls_are_parallel_safe(cast);
  converter->cast = ExecInitExpr(expression_planner((Expr*)cast), NULL);
  converter->cast_context = CreateStandaloneExprContext();
  return true;
}

ConverterStatus converter_init(Converter* converter, const kst_type* column, Oid type,
                               int32 typmod) {
  *converter = (Converter){.key_kind = KEY_NONE, .typmod = typmod, .is_parallel_safe = true};
  if (!value_format_of(column, getBaseType(type), &converter->format)) return CONVERTER_NO_TYPE;
  if (!make_cast(converter, type, typmod)) return CONVERTER_NO_CAST;
  if (!format_keeps_order(&converter->format)) return CONVERTER_OK;
  converter->keeps_order = cast_keeps_order(converter, type, typmod);
  converter->changes_spaces = converter->format.type == TEXTOID &&
                              (type == BPCHAROID || (type == VARCHAROID && typmod >= 0));
  if (cast_is_exact(converter, type, typmod)) converter->key_kind = key_kind_of(&converter->format);
  return CONVERTER_OK;
}

static Datum run_cast(const Converter* converter, Datum value, bool* is_null) {
  converter->cast_context->caseValue_datum = value;
  converter->cast_context->caseValue_isNull = *is_null;
  return ExecEvalExpr(converter->cast, converter->cast_context, is_null);
}

bool converter_read(const Converter* converter, const kst_column* column, uint32 row, Datum* value,
                    bool* is_null) {
  const ValueFormat* format = &converter->format;
  int64 index;
  const kst_column* holder = value_locate(format, column, row, &index);
  *value = (Datum)0;
  *is_null = holder == NULL;
  if (holder != NULL && !format->read(format, holder, index, value)) return false;
  if (converter->cast != NULL) *value = run_cast(converter, *value, is_null);
  return true;
}

bool converter_read_number(const Converter* converter, const void* number, Datum* value) {
  const ValueFormat* format = &converter->format;
  if (!format->read(format, &(kst_column){.values = number}, 0, value)) return false;
  if (format->stored->id == KST_TYPE_DECIMAL) {
    const Numeric limit =
        int64_div_fast_to_numeric(1, format->stored->scale - format->stored->precision);
    const Datum magnitude = DirectFunctionCall1(numeric_abs, *value);
    if (DatumGetBool(DirectFunctionCall2(numeric_ge, magnitude, NumericGetDatum(limit))))
      return false;
  }
  if (converter->cast == NULL) return true;
  /* The cast of a numeric would fail past its precision. */
  bool is_null = false;
  *value = format->type == NUMERICOID
               ? DirectFunctionCall2(numeric_round, *value,
                                     Int32GetDatum(declared_scale(converter->typmod)))
               : run_cast(converter, *value, &is_null);
  return true;
}
