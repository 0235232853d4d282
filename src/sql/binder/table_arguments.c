/* table_arguments.c: the arguments of built-in table functions, by position or by name. */
#include "base/suggest.h"
#include "sql/binder/binder.h"

static tr_status find_parameter(tr_binder *binder, const tr_ast *call, const char *const *parameters,
                                tr_identifier name, int *index) {
    tr_suggestion suggestion = {.input = name.text};
    for (*index = 0; parameters[*index]; ++*index) {
        if (tr_bytes_equal_fold(tr_bytes_from_string(name.text), parameters[*index])) return TR_OK;
        tr_suggestion_add_candidate(&suggestion, parameters[*index]);
    }
    const tr_status status =
        tr_bind_error(binder, name.pos, "%s has no parameter named '%s'", call->call.name, name.text);
    tr_suggestion_set_hint(&suggestion, binder->err);
    return status;
}

tr_status tr_match_arguments(tr_binder *binder, const tr_ast *call, const char *const *parameters, int required_count,
                             const tr_ast **args) {
    const tr_ast_call *syntax = &call->call;
    for (int i = 0; i < syntax->args.count; i++) {
        const tr_ast *arg = syntax->args.items[i];
        int index = i;
        if (!parameters[i]) return tr_bind_error(binder, arg->pos, "%s has too many arguments", syntax->name);
        if (syntax->argument_names.count && syntax->argument_names.items[i].text)
            TR_TRY(find_parameter(binder, call, parameters, syntax->argument_names.items[i], &index));
        if (args[index]) return tr_bind_error(binder, arg->pos, "%s is specified twice", parameters[index]);
        if (arg->kind != TR_AST_DEFAULT) args[index] = arg;
    }
    for (int i = 0; i < required_count; i++)
        if (!args[i])
            return tr_bind_error(binder, call->pos, "%s is missing its %s argument", syntax->name, parameters[i]);
    return TR_OK;
}

tr_status tr_bind_table_argument(const tr_query_context *query_context, const tr_ast *call, const tr_ast *argument,
                                 tr_scope *out) {
    tr_binder *binder = query_context->binder;
    const bool is_query = argument->kind == TR_AST_SUBQUERY && argument->subquery.kind == TR_SUBQUERY_SCALAR;
    if (!is_query && argument->kind != TR_AST_TABLE_ARGUMENT)
        return tr_bind_hint(
            binder, tr_bind_error(binder, argument->pos, "the input of %s must be a table or a query", call->call.name),
            "write %s(input => TABLE t)", call->call.name);
    TR_TRY(tr_bind_from(query_context, is_query ? argument->subquery.query : argument->table_argument.input,
                        (tr_select_hints){}, out));
    tr_exprs columns = {};
    tr_names names = {};
    for (int i = 0; i < out->columns.count; i++) {
        TR_PUSH(binder->arena, columns,
                tr_expr_make_column(binder->arena, out->rows->row, out->columns.items[i].column));
        TR_PUSH(binder->arena, names, out->columns.items[i].name);
    }
    *out =
        tr_make_scope(query_context, tr_node_create_project(binder->arena, out->rows, columns, names.items), nullptr);
    out->clause = call->call.name;
    return TR_OK;
}

tr_status tr_get_descriptor_name(tr_binder *binder, const tr_ast *argument, const char *parameter,
                                 tr_identifier *name) {
    if (argument->kind != TR_AST_DESCRIPTOR || argument->name.count != 1)
        return tr_bind_error(binder, argument->pos, "the argument %s must be a DESCRIPTOR of one column", parameter);
    *name = argument->name.items[0];
    return TR_OK;
}

tr_status tr_bind_column_name(tr_scope *scope, tr_identifier name, const tr_expr **out) {
    return tr_bind_value(scope, &(tr_ast){TR_AST_NAME, .pos = name.pos, .name = {&name, 1}}, out);
}

tr_status tr_bind_on_time(tr_scope *scope, const tr_ast *argument, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_identifier name;
    TR_TRY(tr_get_descriptor_name(binder, argument, "on_time", &name));
    TR_TRY(tr_bind_column_name(scope, name, out));
    if ((*out)->type->time == TR_PROCESSING_TIME)
        return tr_bind_error(binder, name.pos, "on_time needs an event time, and '%s' is a processing time", name.text);
    return tr_check_time_column(binder, (tr_field){name.text, (*out)->type}, "set on_time to", name.pos);
}
