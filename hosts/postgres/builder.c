#include "hosts/postgres/builder.h"

static const char* copy_text(const char* text) { return pstrdup(text == NULL ? "" : text); }

kst_type* copy_type(const kst_type* type) {
  kst_type* copy = palloc(sizeof *copy);
  *copy = *type;
  copy->struct_size = sizeof *copy;
  copy->name = copy_text(type->name);
  copy->timezone = copy_text(type->timezone);
  copy->extension_name = copy_text(type->extension_name);
  copy->metadata = "";
  copy->metadata_size = 0;
  if (type->union_codes != NULL) {
    copy->union_codes = memcpy(palloc(type->n_children), type->union_codes, type->n_children);
  }
  const kst_type** children = palloc(type->n_children * sizeof *children);
  for (uint64 i = 0; i < type->n_children; ++i) children[i] = copy_type(type->children[i]);
  copy->children = children;
  return copy;
}

int field_named(const kst_type* signature, const char* name) {
  for (uint64 i = 0; i < signature->n_children; ++i) {
    if (strcmp(signature->children[i]->name, name) == 0) return (int)i;
  }
  elog(ERROR, "a step lacks the column \"%s\"", name);
}

kst_expr* apply_operator(Session* session, kst_operator op, const List* operands) {
  if (list_member_ptr(operands, NULL)) return NULL;
  const kst_expr** array = palloc(list_length(operands) * sizeof *array);
  for (int i = 0; i < list_length(operands); ++i) array[i] = list_nth(operands, i);
  kst_expr** made = HOLD(kst_expr);
  const kst_code code = kst_expr_apply(op, array, list_length(operands), made, &session->error);
  if (code != KST_INVALID) session_check(session, code);
  return *made;
}

kst_expr* cast_expression(Session* session, const kst_expr* operand, kst_type type) {
  if (operand == NULL) return NULL;
  kst_expr** made = HOLD(kst_expr);
  const kst_code code = kst_expr_cast(operand, &type, made, &session->error);
  if (code != KST_INVALID) session_check(session, code);
  return *made;
}

kst_expr* column_expression(Session* session, const char* name) {
  kst_expr** made = HOLD(kst_expr);
  SESSION_CALL(session, kst_expr_column, KST_SIDE_EITHER, name, made);
  return *made;
}

kst_expr* literal_expression(Session* session, const kst_type* type, const void* value,
                             size_t size) {
  kst_expr** made = HOLD(kst_expr);
  SESSION_CALL(session, kst_expr_literal, type, value, size, made);
  return *made;
}

kst_expr* bytes_expression(Session* session, kst_type_id id, const void* bytes, size_t size) {
  return literal_expression(session, &(kst_type){.struct_size = sizeof(kst_type), .id = id}, bytes,
                            size);
}

kst_expr* integer_expression(Session* session, int64 value) {
  const kst_type type = plain_type(KST_TYPE_INT, sizeof value);
  return literal_expression(session, &type, &value, sizeof value);
}

kst_expr* bool_expression(Session* session, bool value) {
  return bytes_expression(session, KST_TYPE_BOOL, &value, 1);
}
