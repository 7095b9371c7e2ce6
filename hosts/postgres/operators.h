/* Properties of the server's comparison operators and their operands. */
#ifndef KEYSEAT_HOSTS_POSTGRES_OPERATORS_H_
#define KEYSEAT_HOSTS_POSTGRES_OPERATORS_H_

#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/primnodes.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "hosts/postgres/compat.h"

/* Looks through casts that change no bits, such as varchar to text, and through COLLATE. */
static inline Node* without_relabels(Node* expression) {
  while (IsA(expression, RelabelType)) expression = (Node*)((RelabelType*)expression)->arg;
  return expression;
}

/* The expression as a plain column of this query level, or NULL if it is anything else. */
static inline Var* as_column(Node* expression) {
  Var* column = (Var*)without_relabels(expression);
  return IsA(column, Var) && column->varlevelsup == 0 && column->varattno > 0 ? column : NULL;
}

/* The type's default btree operator family, or InvalidOid. */
static inline Oid ordering_family(Oid type) {
  return lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

/* True if strings are equal only when their bytes are. InvalidOid means a type without
 * collations. */
static inline bool equals_by_bytes(Oid collation) {
  return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

static inline bool orders_by_bytes(Oid collation) {
  return !OidIsValid(collation) || lc_collate_is_c(collation);
}

static inline bool is_integer_type(Oid type) {
  return type == INT2OID || type == INT4OID || type == INT8OID;
}

static inline int64 integer_of_datum(Datum value, Oid type) {
  return type == INT2OID   ? DatumGetInt16(value)
         : type == INT4OID ? DatumGetInt32(value)
                           : DatumGetInt64(value);
}

#endif /* KEYSEAT_HOSTS_POSTGRES_OPERATORS_H_ */
