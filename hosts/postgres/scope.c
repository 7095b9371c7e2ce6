#include "hosts/postgres/scope.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "hosts/postgres/builder.h"
#include "hosts/postgres/operators.h"
#include "hosts/postgres/settings.h"

/* In the executor there is one source of Vars, so a column's has no table. */
static bool is_source(const ReaderColumn* column, const Node* expression) {
  const Var* own = (Var*)column->source;
  const Var* given = (Var*)expression;
  if (own == NULL || !IsA(own, Var) || !IsA(given, Var)) return equal(own, given);
  return given->varlevelsup == 0 && own->varattno == given->varattno &&
         (own->varno == 0 || own->varno == given->varno);
}

const ReaderColumn* scope_find_declared(const Scope* scope, Node* expression) {
  expression = without_relabels(expression);
  ListCell* cell;
  foreach (cell, scope->columns) {
    if (is_source(lfirst(cell), expression)) return lfirst(cell);
  }
  return NULL;
}

bool has_declared_length(const ReaderColumn* column) {
  return column->type == VARCHAROID && column->converter.changes_spaces &&
         is_text(column->converter.format.stored) && !column->converter.format.has_extension;
}

bool is_ordered_text(const ReaderColumn* column) {
  return (column->stored->flags & KST_DICTIONARY_ORDERED) != 0 &&
         is_text(column->converter.format.stored) && !column->converter.format.has_extension;
}

const ReaderColumn* scope_find(const Scope* scope, Node* expression) {
  const ReaderColumn* column = scope_find_declared(scope, expression);
  if (column == NULL || scope->is_in_files) return column;
  const bool is_cut = has_declared_length(column);
  if (!is_cut && !is_ordered_text(column)) return column;
  return computed_column(column->source, column->alias, column->converter.format.stored,
                         is_cut ? TEXTOID : column->type, is_cut ? -1 : column->typmod);
}

static const char* name_in(const Scope* scope, const ReaderColumn* column) {
  return scope->is_in_files ? column->file_name : column->alias;
}

kst_expr* scope_expression(const Scope* scope, const ReaderColumn* column) {
  if (column->expression != NULL) return column->expression;
  return column_expression(scope->session, name_in(scope, column));
}

static bool names_column(Node* node, void* column) {
  return node != NULL &&
         (is_source(column, node) || expression_tree_walker(node, names_column, column));
}

const kst_type* scope_type_of(const Scope* scope, Node* source, const kst_expr* expression) {
  Session* session = scope->session;
  const kst_type** types = palloc(list_length(scope->columns) * sizeof *types);
  const char** names = palloc(list_length(scope->columns) * sizeof *names);
  int n_types = 0;
  ListCell* cell;
  foreach (cell, scope->columns) {
    const ReaderColumn* column = lfirst(cell);
    const int n_before = n_types;
    if (column->expression != NULL || !names_column(source, lfirst(cell)) ||
        add_name(names, &n_types, name_in(scope, column)) != n_before)
      continue;
    const bool is_decoded = !scope->is_in_files && is_ordered_text(column);
    kst_type* type = palloc(sizeof *type);
    *type = is_decoded ? *column->converter.format.stored : *column->stored;
    type->name = names[n_before];
    types[n_before] = type;
  }
  const kst_type signature = signature_of(types, n_types);
  kst_projection** bound = HOLD(kst_projection);
  const kst_code code = kst_projection_bind(settings_registry(), &session->context, &expression, 1,
                                            &signature, NULL, bound, &session->error);
  if (code == KST_INVALID || code == KST_UNSUPPORTED) return NULL;
  session_check(session, code);
  const kst_type* type = copy_type(kst_projection_type(*bound)->children[0]);
  /* The current context may outlive the session, whose memory this is. */
  kst_projection_free(*bound);
  *bound = NULL;
  return type;
}

ReaderColumn* computed_column(Node* source, const char* alias, const kst_type* stored, Oid type,
                              int32 typmod) {
  ReaderColumn* column = palloc(sizeof *column);
  *column = (ReaderColumn){.source = source == NULL ? NULL : without_relabels(source),
                           .alias = alias,
                           .type = type,
                           .typmod = typmod};
  column_set_stored(column, stored);
  return column;
}
