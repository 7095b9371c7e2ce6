/* The keyseat_fdw.* parameters, and the registry that follows from them. */
#ifndef KEYSEAT_HOSTS_POSTGRES_SETTINGS_H_
#define KEYSEAT_HOSTS_POSTGRES_SETTINGS_H_

#include "postgres.h"

#include "keyseat/keyseat.h"

void settings_define(void);

bool settings_enable_pushdown(void);
bool settings_enable_join(void);
size_t settings_memory_limit(void); /* in bytes */

/* The bundled plugins and those of keyseat_fdw.plugin_path. A change of that parameter makes a new
 * registry, so ask at each use. Objects from the old registry keep working. */
const kst_registry* settings_registry(void);

#endif /* KEYSEAT_HOSTS_POSTGRES_SETTINGS_H_ */
