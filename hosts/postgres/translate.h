/* Translates the server's conditions into Keyseat's. A translation is true for every stored row
 * for which the server's condition is true, and may be true for others. NULL keeps every row. A
 * function that takes `is_exact` clears it if the translation may be true for others.
 *
 * An expression is freed with the memory context that was current when it was made. */
#ifndef KEYSEAT_HOSTS_POSTGRES_TRANSLATE_H_
#define KEYSEAT_HOSTS_POSTGRES_TRANSLATE_H_

#include "postgres.h"

#include "hosts/postgres/reader.h"

kst_expr* column_expression(Session* session, const char* name);
kst_expr* bool_expression(Session* session, bool value);

/* `column op`, `column op value`, or `column op ANY(value)` or `ALL(value)`. */
typedef struct ColumnTest {
  Reader* reader;
  const ReaderColumn* column;
  const char* name; /* of the column, in the translation; NULL for its name in the file */
  kst_operator op;
  bool is_negated; /* NOT LIKE */
  Node* value;     /* it names no column; NULL if the operator takes none */
  bool is_array;
  bool is_all;
  Oid value_type;   /* of an element, for an array */
  FmgrInfo compare; /* of the column's datum with the value, for a comparison */
  bool is_exact;    /* while it is translated */
} ColumnTest;

/* NULL if the condition has another form, or an operator or a collation that Keyseat lacks. Vars
 * are the reader's positions, from 1. It opens no file. */
ColumnTest* column_test_of(Reader* reader, Node* condition);

/* Whether the test can be made on the type that the open reader's files store. */
bool can_translate(const ColumnTest* test);
/* `value` is NULL if it is not known, or unless can_translate(). Then at most nulls are dropped. */
kst_expr* translate_test(ColumnTest* test, const NullableDatum* value, bool* is_exact);
/* Joins any number of translations by KST_EXPR_AND or KST_EXPR_OR. */
kst_expr* translate_join(Session* session, kst_operator op, const List* parts, bool* is_exact);

/* The exact translation of a condition on pairs of rows of two readers, or NULL if there is none.
 * Columns are named by their aliases, and are compared with one another or with constants. It opens
 * the readers that it needs. */
kst_expr* translate_on_pairs(Reader* left, Reader* right, Node* condition);

#endif /* KEYSEAT_HOSTS_POSTGRES_TRANSLATE_H_ */
