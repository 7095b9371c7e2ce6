/* Translates the server's conditions into Keyseat's. A translation is true for every stored row
 * for which the server's condition is true, and may be true for others. NULL keeps every row. A
 * function that takes `is_exact` clears it if the translation may be true for others.
 *
 * An expression is freed with the memory context that was current when it was made. */
#ifndef KEYSEAT_HOSTS_POSTGRES_TRANSLATE_H_
#define KEYSEAT_HOSTS_POSTGRES_TRANSLATE_H_

#include "postgres.h"

#include "hosts/postgres/scope.h"

/* `column op`, `column op value`, or `column op ANY(value)` or `ALL(value)`. */
typedef struct ColumnTest {
  Scope scope;
  const ReaderColumn* column;
  kst_operator op;
  bool is_negated; /* NOT LIKE */
  Node* value;     /* it names no column; NULL if the operator takes none */
  bool is_array;
  bool is_all;
  Oid value_type;   /* of an element, for an array */
  FmgrInfo compare; /* of the column's datum with the value, for a comparison */
  bool is_exact;    /* while it is translated */
} ColumnTest;

/* Whether the operator is one of the type's default order, or the negation of its equality. Unless
 * `test` is NULL, it sets that test's `value_type` and `compare`. */
bool comparison_of(Oid op, Oid type, kst_operator* comparison, ColumnTest* test);

/* NULL if the condition has another form, or an operator or a collation that Keyseat lacks. It
 * opens no file. */
ColumnTest* column_test_of(const Scope* scope, Node* condition);

/* Whether the test can be made on the type that the column stores. */
bool can_translate(const ColumnTest* test);
/* `value` is NULL if it is not known, or unless can_translate(). Then at most nulls are dropped. */
kst_expr* translate_test(ColumnTest* test, const NullableDatum* value, bool* is_exact);
/* Joins any number of translations by KST_EXPR_AND or KST_EXPR_OR. */
kst_expr* translate_join(Session* session, kst_operator op, const List* parts, bool* is_exact);

/* ---- Equalities, as keys of a probe. ---- */

typedef struct StoredValue {
  uint8 bytes[32];
  int64 offsets[2];
} StoredValue;

/* Whether the test is an equality that at most one stored value passes. */
bool can_find_equal(const ColumnTest* test);
const kst_type* type_of_equal(const ColumnTest* test);
/* Makes `column` one row of that type, which refers to `stored` and to the current memory context.
 * Returns false if no stored value can equal `value`. */
bool find_equal(ColumnTest* test, Datum value, StoredValue* stored, kst_column* column);

#endif /* KEYSEAT_HOSTS_POSTGRES_TRANSLATE_H_ */
