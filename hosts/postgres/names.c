#include "hosts/postgres/names.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/formatting.h"

#include "hosts/postgres/session.h"

static bool is_ascii_like(const char* a, const char* b) {
  while (*a != '\0' && pg_ascii_tolower(*a) == pg_ascii_tolower(*b)) ++a, ++b;
  return *a == *b;
}

/* As SQL's lower(), if that can be applied to the name. */
static char* in_lower_case(const char* name) {
  const int size = (int)strlen(name);
  if (GetDatabaseEncoding() != PG_UTF8 || !pg_verifymbstr(name, size, true)) return pstrdup(name);
  return str_tolower(name, size, DEFAULT_COLLATION_OID);
}

const char* name_in_files(const kst_parquet* files, const char* wanted, const char* table) {
  if (kst_parquet_has_column(files, wanted)) return wanted;
  char* lower_wanted = in_lower_case(wanted);
  const char* found = NULL;
  const char* name;
  for (uint64 i = 0; (name = kst_parquet_column_name(files, i)) != NULL; ++i) {
    CHECK_FOR_INTERRUPTS();
    char* lower = in_lower_case(name);
    /* In Turkish, lower() does not make "id" of "ID". */
    const bool is_like = is_ascii_like(name, wanted) || strcmp(lower, lower_wanted) == 0;
    pfree(lower);
    if (!is_like) continue;
    if (found != NULL) {
      ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
              errmsg("column \"%s\" of foreign table \"%s\" could be \"%s\" or \"%s\" in the file",
                     in_server_encoding(wanted), table, in_server_encoding(found),
                     in_server_encoding(name)),
              errhint("Give the exact name as the column's option \"column_name\"."));
    }
    found = name;
  }
  pfree(lower_wanted);
  return found == NULL ? wanted : found;
}
