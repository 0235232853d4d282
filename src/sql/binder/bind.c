#include "sql/binder/binder.h"
#include "sql/parser/parse.h"

/* Views and WITH queries are bound again at each use, so a short script can stand for a huge plan. */
enum { MAX_DEPTH = 2 * TR_MAX_TREE_HEIGHT, MAX_RELATIONS = 5000, MAX_STEPS = 4000000 };

static bool is_relation(const tr_ast *ast) { return ast->kind >= TR_AST_SELECT; }
static int get_depth_cost(const tr_ast *ast) { return is_relation(ast) ? TR_QUERY_HEIGHT / 2 : 1; }

tr_status tr_binder_enter(tr_binder *binder, const tr_ast *ast) {
    static const char hint[] = "write part of the result to a table, and read that in a second statement";
    if (binder->depth > MAX_DEPTH)
        return tr_bind_hint(
            binder, tr_bind_error(binder, ast->pos, "the query is nested too deeply, counting its views"), hint);
    if (is_relation(ast) && ++binder->relation_count > MAX_RELATIONS)
        return tr_bind_hint(binder,
                            tr_bind_error(binder, ast->pos,
                                          "the query is too large: it has more than %d tables, joins and subqueries, "
                                          "counting each use of a view or a WITH query",
                                          MAX_RELATIONS),
                            hint);
    if (binder->step_count >= MAX_STEPS)
        return tr_bind_hint(
            binder, tr_bind_error(binder, ast->pos, "the query is too large: it has too many expressions"), hint);
    binder->step_count++;
    binder->depth += get_depth_cost(ast);
    return TR_OK;
}

void tr_binder_leave(tr_binder *binder, const tr_ast *ast) { binder->depth -= get_depth_cost(ast); }

tr_status tr_binder_parse_query(tr_binder *binder, tr_pos span, const tr_ast **query) {
    for (int i = 0; i < binder->stored_queries.count; i++) {
        *query = binder->stored_queries.items[i];
        if ((*query)->pos.script == span.script && (*query)->pos.offset == span.offset) return TR_OK;
    }
    TR_TRY(tr_parse_query_span(binder->arena, span, query, binder->err));
    TR_PUSH(binder->arena, binder->stored_queries, *query);
    return TR_OK;
}

static tr_binder make_binder(const tr_bind_context *bind_context, tr_error *err) {
    return (tr_binder){.bind_context = *bind_context,
                       .arena = bind_context->arena,
                       .err = err,
                       .function_namespace = bind_context->catalog->current,
                       .load_error = TR_NEW(bind_context->arena, tr_error)};
}

static tr_status finish_binding(const tr_binder *binder, tr_status status) {
    if (binder->load_error->status == TR_OK) return status;
    *binder->err = *binder->load_error;
    return binder->err->status;
}

static tr_query_context make_root_context(tr_binder *binder) {
    return (tr_query_context){.binder = binder, .default_namespace = binder->bind_context.catalog->current};
}

tr_status tr_bind_query(const tr_bind_context *bind_context, const tr_ast *query, tr_node **out, tr_error *err) {
    tr_binder binder = make_binder(bind_context, err);
    tr_query_context query_context = make_root_context(&binder);
    return finish_binding(&binder, tr_bind_rows(&query_context, query, true, out));
}

tr_status tr_bind_expression(const tr_bind_context *bind_context, const tr_ast *expression, const tr_type *row,
                             const char *clause, const tr_expr **out, tr_error *err) {
    tr_binder binder = make_binder(bind_context, err);
    tr_query_context query_context = make_root_context(&binder);
    tr_scope scope = tr_make_scope(
        &query_context, tr_node_create(binder.arena, TR_NODE_VALUES, row, nullptr, expression->pos), nullptr);
    scope.clause = clause;
    scope.forbids_subqueries = true;
    return finish_binding(&binder, tr_bind_value(&scope, expression, out));
}

tr_status tr_bind_table(const tr_bind_context *bind_context, const tr_catalog_table *table, tr_pos pos, tr_node **out,
                        tr_error *err) {
    tr_binder binder = make_binder(bind_context, err);
    binder.keeps_declared_types = bind_context->types_only && !tr_table_is_view(table);
    return finish_binding(&binder, tr_bind_catalog_table(&binder, table, (tr_ast_hints){0}, pos, out));
}

tr_status tr_bind_function(const tr_bind_context *bind_context, const struct tr_catalog_routine *routine,
                           const tr_user_function **out, tr_error *err) {
    tr_binder binder = make_binder(bind_context, err);
    return finish_binding(&binder, tr_bind_stored_function(&binder, routine, out));
}
