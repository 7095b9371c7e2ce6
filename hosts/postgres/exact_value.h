/* Values that Keyseat computes as the server does, for exact.c. */
#ifndef KEYSEAT_HOSTS_POSTGRES_EXACT_VALUE_H_
#define KEYSEAT_HOSTS_POSTGRES_EXACT_VALUE_H_

#include "postgres.h"

#include "hosts/postgres/scope.h"

typedef struct ExactValue {
  kst_expr* expression;
  const ReaderColumn* column; /* if the value is no more than that */
  Oid type;
  bool can_fail;
  /* Of an integer or a numeric: */
  bool is_decimal; /* in Keyseat */
  double bound;    /* on its magnitude */
  int scale;       /* in Keyseat */
  /* The server's numerics each have a scale of their own, which shows. */
  int shown_scale;         /* the greatest */
  kst_expr* varying_scale; /* each row's, or NULL if all have `shown_scale` */
} ExactValue;

/* A number must leave `spare_digits` of a decimal's 38 unused. */
bool exact_value(const Scope* scope, Node* expression, int spare_digits, ExactValue* value);
/* Makes an integer a decimal of the same value. */
void make_decimal(Session* session, ExactValue* value);

/* The value as a column with that `source`, or NULL if Keyseat refuses the expression. */
ReaderColumn* column_of_value(const Scope* scope, const ExactValue* value, Node* source);
/* What the server must be told of a numeric that is stored so, to show `shown_scale` digits. */
int32 typmod_of_value(const ExactValue* value, const kst_type* stored);

#endif /* KEYSEAT_HOSTS_POSTGRES_EXACT_VALUE_H_ */
