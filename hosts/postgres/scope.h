/* The columns that an expression may name, in the planner or in the executor. */
#ifndef KEYSEAT_HOSTS_POSTGRES_SCOPE_H_
#define KEYSEAT_HOSTS_POSTGRES_SCOPE_H_

#include "postgres.h"

#include "hosts/postgres/reader.h"

typedef struct Scope {
  Session* session;
  List* columns; /* ReaderColumns */
  /* For the `where` of a scan, which sees the files' own names and values. A later step sees
   * aliases, varchar(n) as the text that it becomes, and an ordered dictionary as plain text. */
  bool is_in_files;
  bool reads_footers; /* for bounds on values that are tighter than their types' */
} Scope;

/* The column whose `source` the expression is, as the scope's step sees it, or NULL. */
const ReaderColumn* scope_find(const Scope* scope, Node* expression);
/* The same column as it is declared. */
const ReaderColumn* scope_find_declared(const Scope* scope, Node* expression);
/* Its value, in an expression that is freed with the current memory context. */
kst_expr* scope_expression(const Scope* scope, const ReaderColumn* column);
/* The type that Keyseat gives a translation of `source`, or NULL if it refuses that. */
const kst_type* scope_type_of(const Scope* scope, Node* source, const kst_expr* expression);

/* A column that no file has. It keeps `stored`. */
ReaderColumn* computed_column(Node* source, const char* alias, const kst_type* stored, Oid type,
                              int32 typmod);

/* Whether a step that reads the column must first cut it to its declared length. */
bool has_declared_length(const ReaderColumn* column);
/* Whether it must first decode it. */
bool is_ordered_text(const ReaderColumn* column);

#endif /* KEYSEAT_HOSTS_POSTGRES_SCOPE_H_ */
