/* IMPORT FOREIGN SCHEMA: a table for each Parquet file and each folder in a folder, or one for a
 * folder whose subfolders are named like year=2024. */
#include "postgres.h"

#include <sys/stat.h>

#include "catalog/heap.h"
#include "common/string.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "hosts/postgres/callbacks.h"
#include "hosts/postgres/options.h"
#include "hosts/postgres/session.h"
#include "hosts/postgres/settings.h"
#include "hosts/postgres/values.h"

#define SUFFIX ".parquet"

typedef struct OpenFiles {
  kst_parquet* file;
  const kst_type* signature;
} OpenFiles;

static void close_files(void* state) {
  OpenFiles* files = state;
  kst_type_free(files->signature);
  kst_parquet_free(files->file);
}

static char* as_identifier(const char* name, const char* suffix) {
  const int max_bytes = NAMEDATALEN - 1 - (int)strlen(suffix);
  return psprintf("%.*s%s", pg_mbcliplen(name, (int)strlen(name), max_bytes), name, suffix);
}

/* A file's name for a column may be empty, too long, or that of a system column. */
static char* free_column_name(const char* wanted, List** taken) {
  if (*wanted == '\0') wanted = "column";
  char* name = as_identifier(wanted, "");
  for (int i = 2; SystemAttributeByName(name) || list_member(*taken, makeString(name)); ++i) {
    name = as_identifier(wanted, psprintf("_%d", i));
  }
  *taken = lappend(*taken, makeString(name));
  return name;
}

static void append_columns(const Options* options, Session* session, const char* path,
                           const kst_type* signature, StringInfo sql) {
  List* taken = NIL;
  for (uint64 i = 0; i < signature->n_children; ++i) {
    CHECK_FOR_INTERRUPTS();
    const kst_type* column = signature->children[i];
    const char* in_file = pg_any_to_server(column->name, (int)strlen(column->name), PG_UTF8);
    ValueFormat format;
    if (!value_format_of(column, InvalidOid, &format)) {
      const char* type = session_type_name(session, column);
      ereport(options->skips_unsupported ? NOTICE : ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("column \"%s\" of \"%s\" is %s, which keyseat_fdw cannot read", in_file, path,
                     type),
              options->skips_unsupported
                  ? errdetail("It is left out.")
                  : errhint("OPTIONS (skip_unsupported 'true') leaves such columns out."));
      continue;
    }
    if (taken != NIL) appendStringInfoString(sql, ", ");
    const char* name = free_column_name(in_file, &taken);
    appendStringInfo(sql, "%s %s", quote_identifier(name),
                     format_type_extended(format.type, format.typmod,
                                          FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
    appendStringInfo(sql, " OPTIONS (column_name %s)", quote_literal_cstr(in_file));
    if ((column->flags & KST_NULLABLE) == 0) appendStringInfoString(sql, " NOT NULL");
  }
}

static List* add_table(List* commands, ImportForeignSchemaStmt* statement, const Options* options,
                       const char* path) {
  char* canonical = pstrdup(path);
  canonicalize_path(canonical);
  const char* file_name = last_dir_separator(canonical) + 1;
  const char* stem = pg_str_endswith(file_name, SUFFIX)
                         ? pnstrdup(file_name, strlen(file_name) - strlen(SUFFIX))
                         : file_name;
  const char* name = as_identifier(stem, "");
  if (!IsImportableForeignTable(name, statement)) return commands;
  pg_verifymbstr(path, (int)strlen(path), false);

  Session* session = session_open(CurTransactionContext);
  OpenFiles* files = session_new(session, sizeof *files, close_files);
  SESSION_CALL(session, kst_parquet_open_paths, settings_registry(), &session->context, &path, 1,
               &files->file);
  const kst_parquet_options asked = {.struct_size = sizeof asked,
                                     .int96_unit = INT96_UNIT,
                                     .union_by_name = options->union_by_name};
  SESSION_CALL(session, kst_parquet_signature, files->file, &asked, &files->signature);
  StringInfo sql = makeStringInfo();
  appendStringInfo(sql, "CREATE FOREIGN TABLE %s (", quote_identifier(name));
  append_columns(options, session, path, files->signature, sql);
  appendStringInfo(sql, ") SERVER %s OPTIONS (path %s%s)", quote_identifier(statement->server_name),
                   quote_literal_cstr(path),
                   options->union_by_name ? ", union_by_name 'true'" : "");
  session_close(session);
  return lappend(commands, sql->data);
}

static bool is_folder(const char* path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int compare_names(const ListCell* a, const ListCell* b) {
  return strcmp(lfirst(a), lfirst(b));
}

/* The Parquet files and the folders in a folder. Writers keep their own notes under names that
 * start with a dot or an underscore. */
static List* tables_in(const char* path) {
  List* paths = NIL;
  DIR* folder = AllocateDir(path);
  for (const struct dirent* entry; (entry = ReadDir(folder, path)) != NULL;) {
    if (strchr("._", entry->d_name[0]) != NULL) continue;
    char* inner = psprintf(pg_str_endswith(path, "/") ? "%s%s" : "%s/%s", path, entry->d_name);
    if (pg_str_endswith(inner, SUFFIX) || is_folder(inner)) paths = lappend(paths, inner);
  }
  FreeDir(folder);
  list_sort(paths, compare_names);
  return paths;
}

/* True if they are all folders like year=2024, and so are parts of one table. */
static bool are_partitions(const List* paths) {
  ListCell* cell;
  foreach (cell, paths) {
    const char* name = last_dir_separator(lfirst(cell)) + 1;
    if (*name == '=' || strchr(name, '=') == NULL || !is_folder(lfirst(cell))) return false;
  }
  return paths != NIL;
}

List* import_schema(ImportForeignSchemaStmt* statement, Oid server) {
  const Options options = options_parse(statement->options, NamespaceRelationId);
  /* The schema's name is the path, unless an option gives one: names are cut at 63 bytes. */
  const char* top = options.path != NULL ? options.path : statement->remote_schema;
  options_check_path(top);
  if (pg_str_endswith(top, SUFFIX)) return add_table(NIL, statement, &options, top);
  const List* paths = tables_in(top);
  if (are_partitions(paths)) return add_table(NIL, statement, &options, top);
  List* commands = NIL;
  ListCell* cell;
  foreach (cell, paths) commands = add_table(commands, statement, &options, lfirst(cell));
  return commands;
}
