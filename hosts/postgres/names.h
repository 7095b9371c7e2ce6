/* Finds a declared column among the names that a table's files have. */
#ifndef KEYSEAT_HOSTS_POSTGRES_NAMES_H_
#define KEYSEAT_HOSTS_POSTGRES_NAMES_H_

#include "postgres.h"

#include "keyseat/keyseat.h"

/* Returns `wanted` if the files have that name, or none like it. Otherwise returns the name in
 * `files` that differs only in case, or reports that there are several. Those names are in UTF-8.
 */
const char* name_in_files(const kst_parquet* files, const char* wanted, const char* table);

#endif /* KEYSEAT_HOSTS_POSTGRES_NAMES_H_ */
