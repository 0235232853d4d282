#include "sql/binder/parameter.h"

#include "column/number_text.h"

/* Returns -1 unless `ast` is a parameter. */
static int get_parameter_index(const tr_parameter_types *parameters, const tr_ast *ast) {
    if (!parameters || ast->kind != TR_AST_NAME || ast->name.count != 1 || ast->pos.script != parameters->script)
        return -1;
    const tr_identifier name = ast->name.items[0];
    int64_t number;
    const bool is_parameter = parameters->script->text.data[name.pos.offset] == '$' &&
                              tr_parse_int64(tr_bytes_from_string(name.text + 1), &number) == TR_NUMBER_OK &&
                              number >= 1 && number <= parameters->count;
    return is_parameter ? (int)number - 1 : -1;
}

static bool is_untyped_parameter(const tr_parameter_types *parameters, const tr_ast *ast) {
    const int index = get_parameter_index(parameters, ast);
    return index >= 0 && !parameters->items[index];
}

const tr_expr *tr_bind_parameter(tr_arena *arena, const tr_parameter_types *parameters, const tr_ast *ast) {
    const int index = get_parameter_index(parameters, ast);
    if (index < 0) return nullptr;
    const tr_type *type = parameters->items[index] ? parameters->items[index] : tr_type_from_kind(TR_NULL);
    return tr_expr_make_null(arena, tr_type_with_time_attribute(arena, type, TR_NOT_TIME));
}

void tr_infer_parameter(tr_parameter_types *parameters, const tr_ast *ast, const tr_type *type) {
    if (!parameters || type->kind == TR_NULL) return;
    if (is_untyped_parameter(parameters, ast)) parameters->items[get_parameter_index(parameters, ast)] = type;
    if (!tr_ast_is_call(ast, "ROW") || type->kind != TR_ROW) return;
    for (int i = 0; i < TR_MIN(ast->call.args.count, type->fields.count); i++)
        tr_infer_parameter(parameters, ast->call.args.items[i], tr_type_get_child(type, i));
}

/* The type that the first typed argument suggests for the others: its own, unless the operator mixes types. */
static const tr_type *get_sibling_type(const char *name, tr_exprs args) {
    for (int i = 0; i < args.count; i++) {
        const tr_type *type = args.items[i]->type;
        const bool is_time = type->kind >= TR_DATE && type->kind <= TR_TIMESTAMP_LTZ;
        if (strcmp(name, "ITEM") == 0 && tr_is_nested(type) && type->kind != TR_ROW)
            return type->kind == TR_ARRAY ? tr_type_from_kind(TR_INT) : tr_type_get_child(type, 0);
        if (is_time && (strcmp(name, "+") == 0 || strcmp(name, "-") == 0)) return tr_type_from_kind(TR_INTERVAL_MILLIS);
        if (tr_is_interval(type) && strcmp(name, "*") == 0) return tr_type_from_kind(TR_INT);
        if (tr_is_interval(type) && (strcmp(name, "+") == 0 || strcmp(name, "-") == 0))
            return tr_type_from_kind(TR_TIMESTAMP);
        if (type->kind != TR_NULL) return type;
    }
    return tr_type_from_kind(TR_NULL);
}

/* An operator's parameter takes the type of another operand. A function's takes the type to which overload resolution
 * converts a NULL in its position. */
void tr_infer_arguments(tr_arena *arena, tr_parameter_types *parameters, const tr_ast *call, tr_exprs args) {
    const char *name = call->call.name;
    const tr_asts arg_asts = call->call.args;
    const bool is_operator = strchr("+-*/%<>=", name[0]) || tr_starts_with(name, "IS ");
    const tr_type *sibling_type = get_sibling_type(name, args);
    const tr_expr *resolved = nullptr;
    bool is_resolution_tried = is_operator;
    for (int i = 0; i < args.count; i++) {
        if (is_untyped_parameter(parameters, arg_asts.items[i])) {
            if (!is_resolution_tried &&
                tr_expr_make_call(arena, name, args, call->pos, &resolved, &(tr_error){}) != TR_OK)
                resolved = nullptr;
            is_resolution_tried = true;
            if (resolved && resolved->args.count == args.count)
                tr_infer_parameter(parameters, arg_asts.items[i], resolved->args.items[i]->type);
        }
        if (strcmp(name, "ROW") != 0) tr_infer_parameter(parameters, arg_asts.items[i], sibling_type);
        const tr_expr *parameter = tr_bind_parameter(arena, parameters, arg_asts.items[i]);
        if (parameter) args.items[i] = parameter;
    }
}
