/* Lists, structs and maps as jsonb. No setting of the session changes the result. */
#ifndef KEYSEAT_HOSTS_POSTGRES_NESTED_H_
#define KEYSEAT_HOSTS_POSTGRES_NESTED_H_

#include "postgres.h"

#include "hosts/postgres/values.h"

static inline bool is_nested(const kst_type* type) {
  return type->id >= KST_TYPE_LIST && type->id <= KST_TYPE_MAP;
}

/* Completes the format of a nested `stored` type. False if a part of it has no SQL type, or if a
 * struct has two fields of one name, of which jsonb would drop one. */
bool nested_format_of(ValueFormat* format);

#endif /* KEYSEAT_HOSTS_POSTGRES_NESTED_H_ */
