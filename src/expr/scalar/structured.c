/* OBJECT_OF and OBJECT_UPDATE. A STRUCTURED value is a row whose type has a class name, so both become casts of ROW. */
#include "expr/scalar/kernel.h"

static tr_status get_constant_name(tr_arena *arena, const tr_expr *call, int arg, const char **name, tr_error *err) {
    const tr_vector *constant = tr_get_arg_constant(call, arg);
    if (!constant || !tr_is_string(constant->type))
        return tr_fail(err, TR_BAD_SQL, "argument %d of %s must be a string literal: the name of a %s", arg + 1,
                       call->function->name, arg ? "field" : "class");
    *name = tr_arena_copy_string(arena, tr_get_bytes(constant, 0));
    return TR_OK;
}

/* The names are the arguments 1, 3, 5 and so on. */
static tr_status get_field_names(tr_arena *arena, const tr_expr *call, tr_names *names, tr_error *err) {
    if (call->args.count % 2 == 0)
        return tr_fail(err, TR_BAD_SQL, "%s has no value for its last field name", call->function->name);
    for (int arg = 1; arg < call->args.count; arg += 2) {
        const char *name;
        TR_TRY(get_constant_name(arena, call, arg, &name, err));
        if (tr_names_find(*names, name) >= 0)
            return tr_fail(err, TR_BAD_SQL, "%s names the field '%s' twice", call->function->name, name);
        TR_PUSH(arena, *names, name);
    }
    return TR_OK;
}

static tr_status make_object(tr_arena *arena, const char *class_name, tr_names names, tr_exprs values, tr_pos pos,
                             const tr_expr **out, tr_error *err) {
    TR_TRY(tr_expr_make_call(arena, "ROW", values, pos, out, err));
    tr_fields fields = {};
    for (int i = 0; i < names.count; i++)
        TR_PUSH(arena, fields, (tr_field){names.items[i], tr_type_get_child((*out)->type, i)});
    return tr_expr_make_cast(arena, *out, tr_type_make_structured(arena, class_name, fields), TR_CAST_EXPLICIT, pos,
                             out, err);
}

static tr_status rewrite_construction(tr_arena *arena, tr_expr *call, tr_error *err) {
    const char *class_name;
    tr_names names = {};
    tr_exprs values = {};
    TR_TRY(get_constant_name(arena, call, 0, &class_name, err));
    TR_TRY(get_field_names(arena, call, &names, err));
    for (int i = 0; i < names.count; i++) TR_PUSH(arena, values, call->args.items[2 * i + 2]);
    const tr_expr *object;
    TR_TRY(make_object(arena, class_name, names, values, call->pos, &object, err));
    *call = *object;
    return TR_OK;
}

static tr_status rewrite_update(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_expr *original = call->args.items[0];
    const tr_type *type = original->type;
    if (!type->class_name)
        return tr_with_hint(
            err,
            tr_fail(err, TR_BAD_SQL, "OBJECT_UPDATE takes a STRUCTURED value, not %s", tr_type_get_name(arena, type)),
            "CAST it to STRUCTURED<'class name', field type, ...>");
    tr_names names = {}, updated_names = {};
    tr_exprs values = {};
    for (int i = 0; i < type->fields.count; i++) {
        TR_PUSH(arena, names, type->fields.items[i].name);
        TR_PUSH(arena, values, tr_expr_make_field(arena, original, i));
    }
    TR_TRY(get_field_names(arena, call, &updated_names, err));
    for (int i = 0; i < updated_names.count; i++) {
        const int field = tr_names_find(names, updated_names.items[i]);
        if (field < 0 || field >= values.count)
            return tr_fail(err, TR_BAD_SQL, "%s has no field '%s'", tr_type_get_name(arena, type),
                           updated_names.items[i]);
        values.items[field] = call->args.items[2 * i + 2];
    }
    const tr_expr *updated, *is_null;
    TR_TRY(make_object(arena, type->class_name, names, values, call->pos, &updated, err));
    if (!type->nullable) {
        *call = *updated;
        return TR_OK;
    }
    TR_TRY(tr_expr_make_call(arena, "IS NULL", (tr_exprs){&original, 1}, call->pos, &is_null, err));
    const tr_expr *branches[] = {is_null, tr_expr_make_null(arena, tr_type_from_kind(TR_NULL)), updated};
    return tr_rule_rewrite(arena, call, "CASE", (tr_exprs){branches, TR_COUNT(branches)}, err);
}

const tr_function tr_structured_functions[] = {
    {"OBJECT_OF", "(STRING [, ANY ...]) -> ROW", nullptr,
     "`OBJECT_OF('class', 'field', value, ...)`: a STRUCTURED value. The class is only a name, and need not exist.", 0,
     rewrite_construction},
    {"OBJECT_UPDATE", "(ROW, STRING, ANY ...) -> ROW", nullptr,
     "`OBJECT_UPDATE(object, 'field', value, ...)`: a copy of a STRUCTURED value with these fields replaced.", 0,
     rewrite_update},
    {0},
};
