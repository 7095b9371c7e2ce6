#include "hosts/postgres/settings.h"

#include <limits.h>

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/varlena.h"

#include "hosts/postgres/session.h"

enum { LEAST_MEMORY_KB = 64, DEFAULT_MEMORY_KB = 1024 * 1024 };

static bool enable_pushdown;
static bool enable_join;
static int memory_limit_kb;
static char* plugin_path;

static kst_registry* registry;
static char* loaded_plugin_path; /* what `registry` was made from */

static bool check_plugin_path(char** value, void** extra, GucSource source) {
  List* paths = NIL;
  bool is_valid = SplitDirectoriesString(pstrdup(*value), ',', &paths);
  ListCell* cell;
  foreach (cell, paths) is_valid = is_valid && is_absolute_path((const char*)lfirst(cell));
  if (!is_valid) GUC_check_errdetail("It must be a list of absolute paths, separated by commas.");
  return is_valid;
}

void settings_define(void) {
  DefineCustomBoolVariable("keyseat_fdw.enable_pushdown",
                           "Lets the planner push more than scans down to Keyseat.", NULL,
                           &enable_pushdown, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
  DefineCustomBoolVariable("keyseat_fdw.enable_join",
                           "Lets the planner push joins down to Keyseat.", NULL, &enable_join, true,
                           PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
  DefineCustomIntVariable("keyseat_fdw.memory_limit",
                          "The most memory that Keyseat may hold at once in one server process.",
                          NULL, &memory_limit_kb, DEFAULT_MEMORY_KB, LEAST_MEMORY_KB, MAX_KILOBYTES,
                          PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
  DefineCustomStringVariable(
      "keyseat_fdw.plugin_path",
      "Keyseat plugins, or folders of them, to load beside the bundled ones.", NULL, &plugin_path,
      "", PGC_SUSET, GUC_LIST_INPUT | GUC_SUPERUSER_ONLY, check_plugin_path, NULL, NULL);
  MarkGUCPrefixReserved("keyseat_fdw");
}

bool settings_enable_pushdown(void) { return enable_pushdown; }

bool settings_enable_join(void) { return enable_join; }

size_t settings_memory_limit(void) { return (size_t)memory_limit_kb * 1024; }

static kst_registry* make_registry(const List* paths) {
  /* Memory comes from the server's contexts, so the registry's own pool has nothing to keep. */
  const kst_registry_options options = {.struct_size = sizeof options, .pool_bytes = 1};
  kst_registry* made = NULL;
  kst_error error;
  kst_code code = kst_registry_create(&options, &made, &error);
  for (int i = 0; code == KST_OK && i < list_length(paths); ++i) {
    code = kst_registry_load(made, list_nth(paths, i), &error);
  }
  if (code == KST_OK) return made;
  kst_registry_free(made);
  ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
          errmsg("could not load Keyseat's plugins: %s", in_server_encoding(error.message)));
}

const kst_registry* settings_registry(void) {
  if (loaded_plugin_path != NULL && strcmp(loaded_plugin_path, plugin_path) == 0) return registry;
  if (loaded_plugin_path != NULL) pfree(loaded_plugin_path);
  kst_registry_free(registry);
  loaded_plugin_path = NULL;
  registry = NULL;

  List* paths = NIL;
  SplitDirectoriesString(pstrdup(plugin_path), ',', &paths);
  registry = make_registry(paths);
  loaded_plugin_path = MemoryContextStrdup(TopMemoryContext, plugin_path);
  return registry;
}
