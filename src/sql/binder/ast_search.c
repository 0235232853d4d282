#include "sql/binder/binder.h"

bool tr_ast_is_over(const tr_binder *binder, const tr_ast *ast) { return ast->kind == TR_AST_CALL && ast->call.over; }
bool tr_ast_is_subquery(const tr_binder *binder, const tr_ast *ast) { return ast->kind == TR_AST_SUBQUERY; }

bool tr_is_aggregate_name(const tr_binder *binder, const char *name) {
    const tr_user_function *user_function = tr_binder_find_user_function(binder, name);
    if (user_function) return user_function->kind == TR_USER_AGGREGATE;
    return tr_transaction_find_aggregate(binder->bind_context.catalog, name) || tr_aggregate_exists(name);
}

bool tr_ast_is_aggregate(const tr_binder *binder, const tr_ast *ast) {
    return ast->kind == TR_AST_CALL && !ast->call.over && tr_is_aggregate_name(binder, ast->call.original_name) &&
           !tr_aggregate_requires_over(ast->call.name);
}

void tr_ast_collect_in_window(tr_binder *binder, const tr_ast_window *window, tr_ast_predicate *test, tr_asts *found) {
    for (int i = 0; i < window->partition_by.count; i++)
        tr_ast_collect(binder, window->partition_by.items[i], test, found);
    for (int i = 0; i < window->order_by.count; i++)
        tr_ast_collect(binder, window->order_by.items[i].value, test, found);
}

static void collect_in_parts(tr_binder *binder, const tr_ast *ast, tr_ast_predicate *test, tr_asts *found) {
    switch (ast->kind) {
    case TR_AST_CALL:
        for (int i = 0; i < ast->call.args.count; i++) tr_ast_collect(binder, ast->call.args.items[i], test, found);
        tr_ast_collect(binder, ast->call.filter, test, found);
        if (ast->call.over) tr_ast_collect_in_window(binder, ast->call.over, test, found);
        break;
    case TR_AST_CAST: tr_ast_collect(binder, ast->cast.value, test, found); break;
    case TR_AST_FIELD: tr_ast_collect(binder, ast->field.row, test, found); break;
    case TR_AST_SUBQUERY: tr_ast_collect(binder, ast->subquery.value, test, found); break;
    default: break;
    }
}

void tr_ast_collect(tr_binder *binder, const tr_ast *ast, tr_ast_predicate *test, tr_asts *found) {
    /* Past a limit the search stops short, and the binding that follows it reports that limit. */
    if (!ast || tr_binder_enter(binder, ast) != TR_OK) return;
    if (test(binder, ast))
        TR_PUSH(binder->arena, *found, ast);
    else
        collect_in_parts(binder, ast, test, found);
    tr_binder_leave(binder, ast);
}

bool tr_ast_contains(tr_binder *binder, const tr_ast *ast, tr_ast_predicate *test) {
    tr_asts found = {0};
    tr_ast_collect(binder, ast, test, &found);
    return found.count > 0;
}
