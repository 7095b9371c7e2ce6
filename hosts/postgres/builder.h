/* Makes Keyseat's types and expressions, which are freed with the current memory context. */
#ifndef KEYSEAT_HOSTS_POSTGRES_BUILDER_H_
#define KEYSEAT_HOSTS_POSTGRES_BUILDER_H_

#include "postgres.h"

#include "nodes/pg_list.h"

#include "hosts/postgres/session.h"

enum { MOST_DECIMAL_DIGITS = 38 };

static inline kst_type plain_type(kst_type_id id, int width) {
  return (kst_type){
      .struct_size = sizeof(kst_type), .id = id, .flags = KST_NULLABLE, .width = width};
}

static inline kst_type decimal_type(int precision, int scale) {
  kst_type type = plain_type(KST_TYPE_DECIMAL, sizeof(int128));
  type.precision = precision;
  type.scale = scale;
  return type;
}

static inline kst_type signature_of(const kst_type* const* columns, int n_columns) {
  return (kst_type){.struct_size = sizeof(kst_type),
                    .id = KST_TYPE_STRUCT,
                    .n_children = n_columns,
                    .children = columns};
}

/* Without its metadata. */
kst_type* copy_type(const kst_type* type);
/* The index of the column of that name, which the signature has. */
int field_named(const kst_type* signature, const char* name);

/* These two return NULL if an operand is, or if the result is past Keyseat's limits. */
kst_expr* apply_operator(Session* session, kst_operator op, const List* operands);
kst_expr* cast_expression(Session* session, const kst_expr* operand, kst_type type);

kst_expr* column_expression(Session* session, const char* name);
/* A NULL `value` makes a null. */
kst_expr* literal_expression(Session* session, const kst_type* type, const void* value,
                             size_t size);
kst_expr* bytes_expression(Session* session, kst_type_id id, const void* bytes, size_t size);
kst_expr* integer_expression(Session* session, int64 value);
kst_expr* bool_expression(Session* session, bool value);

#endif /* KEYSEAT_HOSTS_POSTGRES_BUILDER_H_ */
