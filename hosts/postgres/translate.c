#include "hosts/postgres/translate.h"

#include "access/nbtree.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/uuid.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/operators.h"

/* ---- Which conditions mean the same in Keyseat. ---- */

static bool is_ordering(kst_operator op) {
  return op >= KST_EXPR_LESS && op <= KST_EXPR_GREATER_EQUAL;
}

static ColumnTest* new_column_test(const Scope* scope, void* operand, kst_operator op) {
  const ReaderColumn* column = scope_find(scope, operand);
  if (column == NULL) return NULL;
  ColumnTest* test = palloc(sizeof *test);
  *test = (ColumnTest){.scope = *scope, .column = column, .op = op};
  return test;
}

/* Keyseat compares text by its bytes. */
static bool collation_fits(kst_operator op, Oid collation) {
  return is_ordering(op) ? orders_by_bytes(collation) : equals_by_bytes(collation);
}

bool comparison_of(Oid op, Oid type, kst_operator* comparison, ColumnTest* test) {
  static const kst_operator by_strategy[] = {KST_EXPR_LESS, KST_EXPR_LESS_EQUAL, KST_EXPR_EQUAL,
                                             KST_EXPR_GREATER_EQUAL, KST_EXPR_GREATER};
  const Oid family = ordering_family(type);
  const Oid negator = get_negator(op);
  const bool is_unequal = get_op_opfamily_strategy(negator, family) == BTEqualStrategyNumber &&
                          get_negator(negator) == op;
  if (!is_unequal && !op_in_opfamily(op, family)) return false;
  int strategy;
  Oid left;
  Oid right;
  get_op_opfamily_properties(is_unequal ? negator : op, family, false, &strategy, &left, &right);
  *comparison = is_unequal ? KST_EXPR_NOT_EQUAL : by_strategy[strategy - 1];
  /* Around a change of the clocks, local times are not in the order of their instants. */
  if (left == TIMESTAMPOID && right == TIMESTAMPTZOID) return false;
  const Oid compare = get_opfamily_proc(family, left, right, BTORDER_PROC);
  if (test == NULL || !OidIsValid(compare)) return OidIsValid(compare);
  test->value_type = right;
  fmgr_info(compare, &test->compare);
  return true;
}

static ColumnTest* operator_test(const Scope* scope, Node* operand, Oid op, Node* value,
                                 Oid collation) {
  ColumnTest* test = new_column_test(scope, operand, KST_EXPR_LIKE);
  if (test == NULL || contain_var_clause(value)) return NULL;
  test->value = value;
  test->value_type = TEXTOID;
  test->is_negated = op == get_negator(OID_TEXT_LIKE_OP);
  if (op != OID_TEXT_LIKE_OP && !test->is_negated &&
      !comparison_of(op, test->column->type, &test->op, test))
    return NULL;
  return collation_fits(test->op, collation) ? test : NULL;
}

/* The planner has already moved each NOT into the operators that have a negation. */
ColumnTest* column_test_of(const Scope* scope, Node* condition) {
  static const kst_operator bool_tests[] = {
      [IS_TRUE] = KST_EXPR_IS_TRUE,    [IS_NOT_TRUE] = KST_EXPR_IS_NOT_TRUE,
      [IS_FALSE] = KST_EXPR_IS_FALSE,  [IS_NOT_FALSE] = KST_EXPR_IS_NOT_FALSE,
      [IS_UNKNOWN] = KST_EXPR_IS_NULL, [IS_NOT_UNKNOWN] = KST_EXPR_IS_NOT_NULL};
  if (is_opclause(condition) && get_rightop(condition) != NULL) {
    const OpExpr* call = (OpExpr*)condition;
    const int at = scope_find(scope, get_leftop(call)) == NULL;
    return operator_test(scope, list_nth(call->args, at),
                         at == 0 ? call->opno : get_commutator(call->opno),
                         list_nth(call->args, 1 - at), call->inputcollid);
  }
  if (IsA(condition, ScalarArrayOpExpr)) {
    const ScalarArrayOpExpr* call = (ScalarArrayOpExpr*)condition;
    ColumnTest* test = operator_test(scope, linitial(call->args), call->opno, lsecond(call->args),
                                     call->inputcollid);
    if (test == NULL) return NULL;
    test->is_array = true;
    test->is_all = !call->useOr;
    return test;
  }
  if (IsA(condition, NullTest) && !((NullTest*)condition)->argisrow) {
    const NullTest* test = (NullTest*)condition;
    return new_column_test(scope, test->arg,
                           test->nulltesttype == IS_NULL ? KST_EXPR_IS_NULL : KST_EXPR_IS_NOT_NULL);
  }
  if (IsA(condition, BooleanTest)) {
    const BooleanTest* test = (BooleanTest*)condition;
    return new_column_test(scope, test->arg, bool_tests[test->booltesttype]);
  }
  return is_notclause(condition)
             ? new_column_test(scope, get_notclausearg(condition), KST_EXPR_IS_FALSE)
             : new_column_test(scope, condition, KST_EXPR_IS_TRUE);
}

static const Converter* converter_of(const ColumnTest* test) { return &test->column->converter; }

bool can_translate(const ColumnTest* test) {
  const Converter* converter = converter_of(test);
  const kst_type* type = test->column->stored;
  const kst_type* stored = converter->format.stored;
  if (test->op == KST_EXPR_IS_NULL || test->op == KST_EXPR_IS_NOT_NULL) {
    return keeps_nulls(converter);
  }
  if (converter->format.has_extension && strcmp(type->extension_name, "arrow.uuid") != 0)
    return false;
  /* Keyseat orders such a dictionary by its entries, and the server by their text. */
  const bool has_own_order = (type->flags & KST_DICTIONARY_ORDERED) != 0;
  if (converter->changes_spaces) return test->op == KST_EXPR_EQUAL && !has_own_order;
  if (has_own_order && is_ordering(test->op)) return false;
  return converter->keeps_order && (test->op != KST_EXPR_LIKE || is_text(stored));
}

/* ---- Building expressions. ---- */

static kst_expr* never(Session* session) { return bool_expression(session, false); }

/* Applies an operator to the test's column, and then to `others`. */
static kst_expr* on_column(const ColumnTest* test, kst_operator op, List* others) {
  Session* session = test->scope.session;
  return apply_operator(session, op, lcons(scope_expression(&test->scope, test->column), others));
}

/* Halves keep the tree shallow. Dropping an operand of "and" only keeps more rows. */
static kst_expr* join_range(Session* session, kst_operator op, const List* parts, int begin,
                            int end, bool* is_exact) {
  if (end - begin == 1) return list_nth(parts, begin);
  kst_expr* first = join_range(session, op, parts, begin, (begin + end) / 2, is_exact);
  kst_expr* second = join_range(session, op, parts, (begin + end) / 2, end, is_exact);
  kst_expr* both = apply_operator(session, op, list_make2(first, second));
  if (both == NULL) *is_exact = false;
  if (both != NULL || op == KST_EXPR_OR) return both;
  return first != NULL ? first : second;
}

kst_expr* translate_join(Session* session, kst_operator op, const List* parts, bool* is_exact) {
  if (parts == NIL && op == KST_EXPR_OR) return never(session);
  kst_expr* joined =
      parts == NIL ? NULL : join_range(session, op, parts, 0, list_length(parts), is_exact);
  if (joined == NULL) *is_exact = false;
  return joined;
}

/* ---- Columns that store integers: also decimals, dates, times, timestamps and durations. ----
 *
 * Their datums may be rounded, or have another unit, epoch or type than the value. But the
 * conversion keeps their order, so a bisection with the server's own comparison finds exactly which
 * stored numbers are below a value, equal to it and above it. */

typedef struct Number {
  uint8 bytes[32];
  bool is_readable; /* if not, the server would fail on it, and nothing is ruled out by it */
} Number;

/* Two adjacent numbers. Past the stored type's range, one of them is not readable. */
typedef struct Cut {
  Number below;
  Number above;
} Cut;

/* Whether the number compares with the value as less than `order`. Records it in the cut. */
static bool probe(ColumnTest* test, Number number, Datum value, int order, Cut* cut) {
  const kst_type* type = converter_of(test)->format.stored;
  Datum datum;
  number.is_readable = converter_read_number(converter_of(test), number.bytes, &datum);
  const bool is_below = number.is_readable
                            ? DatumGetInt32(FunctionCall2(&test->compare, datum, value)) < order
                            : type->id != KST_TYPE_UINT && (int8)number.bytes[type->width - 1] < 0;
  *(is_below ? &cut->below : &cut->above) = number;
  return is_below;
}

/* Decides one bit at a time, moving up from 0 or down from -1. */
static Cut find_cut(ColumnTest* test, Datum value, int order) {
  const kst_type* type = converter_of(test)->format.stored;
  Cut cut = {0};
  Number number = {0};
  const bool moves_up = probe(test, number, value, order, &cut);
  if (!moves_up) memset(number.bytes, 0xFF, sizeof number.bytes);
  if (!moves_up && (type->id == KST_TYPE_UINT || probe(test, number, value, order, &cut))) {
    return cut;
  }
  int n_bits = (8 * type->width) - (type->id != KST_TYPE_UINT);
  if (type->id == KST_TYPE_DECIMAL) n_bits = Min(n_bits, (type->precision * 10 / 3) + 1);
  for (int bit = n_bits - 1; bit >= 0; --bit) {
    Number next = number;
    next.bytes[bit / 8] ^= 1 << (bit % 8);
    if (probe(test, next, value, order, &cut) == moves_up) number = next;
  }
  return cut;
}

/* Whether just one number lies between the cuts below a value and above it. */
static bool is_one_number(const Cut* low, const Cut* high) {
  return low->above.is_readable && memcmp(&low->above, &high->below, sizeof low->above) == 0;
}

static kst_expr* number_literal(const ColumnTest* test, const Number* number) {
  const kst_type* type = converter_of(test)->format.stored;
  return literal_expression(test->scope.session, type, number->bytes, type->width);
}

static kst_expr* beyond(const ColumnTest* test, kst_operator op, const Number* number) {
  return number->is_readable ? on_column(test, op, list_make1(number_literal(test, number)))
                             : on_column(test, KST_EXPR_IS_NOT_NULL, NIL);
}

/* Returns the one stored number that equals the value. If there are none or several, it returns
 * NULL and sets `range` to the translation of the test. */
static kst_expr* locate_number(ColumnTest* test, Datum value, kst_expr** range) {
  MemoryContext probes =
      AllocSetContextCreate(CurrentMemoryContext, "keyseat_fdw probes", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(probes);
  const Cut low = find_cut(test, value, 0);
  const Cut high = find_cut(test, value, 1);
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(probes);
  if (is_one_number(&low, &high)) {
    return number_literal(test, &low.above);
  }
  /* The value is past the numbers that the server can read, so it must meet any that are stored. */
  if (!low.below.is_readable || !high.above.is_readable) test->is_exact = false;
  const kst_operator op = test->op;
  const bool is_strict = op == KST_EXPR_LESS || op == KST_EXPR_GREATER || op == KST_EXPR_NOT_EQUAL;
  List* sides = NIL;
  if (op != KST_EXPR_LESS && op != KST_EXPR_LESS_EQUAL) {
    sides = lappend(sides, beyond(test, KST_EXPR_GREATER, is_strict ? &high.below : &low.below));
  }
  if (op != KST_EXPR_GREATER && op != KST_EXPR_GREATER_EQUAL) {
    sides = lappend(sides, beyond(test, KST_EXPR_LESS, is_strict ? &low.above : &high.above));
  }
  *range = translate_join(test->scope.session, is_strict ? KST_EXPR_OR : KST_EXPR_AND, sides,
                          &test->is_exact);
  return NULL;
}

/* ---- Other columns, and lists of values. ---- */

/* As locate_number(), for text and binary. */
static kst_expr* locate_bytes(const ColumnTest* test, Datum value, kst_expr** range) {
  Session* session = test->scope.session;
  const kst_type_id id =
      is_text(converter_of(test)->format.stored) ? KST_TYPE_UTF8 : KST_TYPE_BINARY;
  if (test->value_type == UUIDOID) return bytes_expression(session, id, (void*)value, UUID_LEN);
  if (test->value_type == NAMEOID) value = CStringGetTextDatum(NameStr(*DatumGetName(value)));
  const bytea* whole = DatumGetByteaPP(value);
  const char* bytes = VARDATA_ANY(whole);
  size_t size = VARSIZE_ANY_EXHDR(whole);
  if (converter_of(test)->changes_spaces) {
    /* The stored text is the value and any spaces, and '!' follows the space. */
    while (size > 0 && bytes[size - 1] == ' ') --size;
    kst_expr* first = bytes_expression(session, id, bytes, size);
    kst_expr* end = bytes_expression(session, id, psprintf("%.*s!", (int)size, bytes), size + 1);
    *range = apply_operator(session, KST_EXPR_AND,
                            list_make2(on_column(test, KST_EXPR_GREATER_EQUAL, list_make1(first)),
                                       on_column(test, KST_EXPR_LESS, list_make1(end))));
    return NULL;
  }
  if (test->op != KST_EXPR_LIKE) return bytes_expression(session, id, bytes, size);
  /* Whether a lone escape at the end is an error depends on the row, so the server decides. */
  size_t n_escapes = 0;
  while (n_escapes < size && bytes[size - 1 - n_escapes] == '\\') ++n_escapes;
  if (n_escapes % 2 != 0) return NULL;
  *range = on_column(test, KST_EXPR_LIKE,
                     list_make2(bytes_expression(session, id, bytes, size),
                                bytes_expression(session, id, "\\", 1)));
  if (test->is_negated) *range = apply_operator(session, KST_EXPR_NOT, list_make1(*range));
  return NULL;
}

/* As locate_number(), for any column. Both systems widen floats to compare them, hold -0 equal to
 * 0, and put NaN above every number. */
static kst_expr* locate(ColumnTest* test, Datum value, kst_expr** range) {
  Session* session = test->scope.session;
  const kst_type_id id = converter_of(test)->format.stored->id;
  if (id == KST_TYPE_BOOL) return bool_expression(session, DatumGetBool(value));
  if (id >= KST_TYPE_FIXED_BINARY) return locate_bytes(test, value, range);
  if (id != KST_TYPE_FLOAT) return locate_number(test, value, range);
  const float8 number =
      test->value_type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
  const kst_type type = {.struct_size = sizeof type, .id = id, .width = sizeof number};
  return literal_expression(session, &type, &number, sizeof number);
}

static kst_expr* compare_with(ColumnTest* test, const NullableDatum* value) {
  Session* session = test->scope.session;
  if (value->isnull) return never(session);

  const bool is_in = test->op == (test->is_all ? KST_EXPR_NOT_EQUAL : KST_EXPR_EQUAL);
  ArrayIterator elements =
      test->is_array ? array_create_iterator(DatumGetArrayTypeP(value->value), 0, NULL) : NULL;
  List* items = NIL; /* of "in" */
  List* parts = NIL;
  NullableDatum each = *value;
  while (elements == NULL ? parts == NIL : array_iterate(elements, &each.value, &each.isnull)) {
    CHECK_FOR_INTERRUPTS();
    if (each.isnull && test->is_all) return never(session);
    if (each.isnull) continue;
    kst_expr* range = NULL;
    kst_expr* equal = locate(test, each.value, &range);
    if (equal != NULL && test->is_array && is_in) {
      items = lappend(items, equal);
    } else {
      parts = lappend(parts, equal == NULL ? range : on_column(test, test->op, list_make1(equal)));
    }
  }
  if (items != NIL) {
    kst_expr* in = on_column(test, KST_EXPR_IN, items);
    parts =
        lappend(parts, test->is_all ? apply_operator(session, KST_EXPR_NOT, list_make1(in)) : in);
  }
  return translate_join(session, test->is_all ? KST_EXPR_AND : KST_EXPR_OR, parts, &test->is_exact);
}

kst_expr* translate_test(ColumnTest* test, const NullableDatum* value, bool* is_exact) {
  if (test->value == NULL && can_translate(test)) return on_column(test, test->op, NIL);
  if (test->value == NULL || value == NULL) {
    *is_exact = false;
    /* ALL of an empty array is true for a null too. */
    const bool drops_nulls =
        test->value != NULL && keeps_nulls(converter_of(test)) && !test->is_all;
    return drops_nulls ? on_column(test, KST_EXPR_IS_NOT_NULL, NIL) : NULL;
  }
  test->is_exact = !converter_of(test)->changes_spaces;
  kst_expr* translation = compare_with(test, value);
  if (!test->is_exact) *is_exact = false;
  return translation;
}

/* ---- Equalities, as keys of a probe. ---- */

bool can_find_equal(const ColumnTest* test) {
  const KeyKind kind = converter_of(test)->key_kind;
  return test->op == KST_EXPR_EQUAL && !test->is_array && test->value_type != NAMEOID &&
         !converter_of(test)->format.has_extension && (kind == KEY_INTEGER || kind >= KEY_DECIMAL);
}

static bool compares_integers(const ColumnTest* test) {
  return converter_of(test)->key_kind == KEY_INTEGER && is_integer_type(test->value_type);
}

const kst_type* type_of_equal(const ColumnTest* test) {
  kst_type type = *converter_of(test)->format.stored;
  if (compares_integers(test)) type = plain_type(KST_TYPE_INT, sizeof(int64));
  if (type.id >= KST_TYPE_FIXED_BINARY)
    type = plain_type(is_text(&type) ? KST_TYPE_LARGE_UTF8 : KST_TYPE_LARGE_BINARY, 0);
  return copy_type(&type);
}

bool find_equal(ColumnTest* test, Datum value, StoredValue* stored, kst_column* column) {
  *column = (kst_column){.length = 1, .values = stored->bytes};
  if (compares_integers(test)) {
    memcpy(stored->bytes, &(int64){integer_of_datum(value, test->value_type)}, sizeof(int64));
  } else if (converter_of(test)->format.stored->id >= KST_TYPE_FIXED_BINARY) {
    const bytea* whole = test->value_type == UUIDOID ? NULL : DatumGetByteaPP(value);
    stored->offsets[1] = whole == NULL ? UUID_LEN : (int64)VARSIZE_ANY_EXHDR(whole);
    column->values = stored->offsets;
    column->data = whole == NULL ? DatumGetPointer(value) : VARDATA_ANY(whole);
  } else {
    const Cut low = find_cut(test, value, 0);
    const Cut high = find_cut(test, value, 1);
    memcpy(stored->bytes, low.above.bytes, sizeof stored->bytes);
    return is_one_number(&low, &high);
  }
  return true;
}
