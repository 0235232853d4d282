#include "expr/ordering.h"

static const tr_type *find_unsortable_type(const tr_type *type) {
    const tr_type *found = type->kind == TR_VARIANT || type->kind == TR_BITMAP ? type : nullptr;
    for (int i = 0; !found && i < type->fields.count; i++) found = find_unsortable_type(tr_type_get_child(type, i));
    return found;
}

tr_status tr_check_sortable(tr_arena *arena, const tr_type *type, tr_pos pos, tr_error *err) {
    const tr_type *unsortable = find_unsortable_type(type);
    if (!unsortable) return TR_OK;
    return tr_with_hint(
        err, tr_fail_at(err, TR_BAD_SQL, pos, "values of %s have no order", tr_type_get_name(arena, unsortable)), "%s",
        unsortable->kind == TR_VARIANT ? "CAST the value to the type that it holds, such as DOUBLE or STRING"
                                       : "use BITMAP_CARDINALITY or BITMAP_TO_ARRAY of the value");
}

tr_status tr_rule_require_sortable(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_check_sortable(arena, call->args.items[0]->type, call->pos, err);
}
