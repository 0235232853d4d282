/* from.c: the items of FROM, and their aliases. */
#include <inttypes.h>

#include "base/suggest.h"
#include "column/calendar.h"
#include "config/setting_table.h"
#include "expr/evaluator.h"
#include "sql/binder/binder.h"
#include "sql/binder/file_table.h"

static bool is_hidden_from_star(const tr_binder *binder, const tr_catalog_column *column) {
    if (column->kind != TR_METADATA_COLUMN || !column->is_virtual) return false;
    const char *strategy =
        tr_options_get_string(&binder->bind_context.context->settings, "table.column-expansion-strategy", "");
    bool is_aliased = strcmp(column->metadata_key, column->name) != 0;
    return strcasestr(strategy, is_aliased ? TR_HIDE_ALIASED_METADATA : TR_HIDE_DEFAULT_METADATA) != nullptr;
}

static tr_status bind_named_table(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out) {
    tr_binder *binder = query_context->binder;
    tr_identifiers name = ast->table.name;
    tr_suggestion suggestion = {.input = name.items[0].text};
    tr_node *rows;
    for (tr_with_query *query = query_context->with; query && name.count == 1; query = query->query_context.with) {
        const char *defined = query->definition->name.text;
        tr_suggestion_add_candidate(&suggestion, defined);
        if (strcmp(defined, name.items[0].text) != 0) continue;
        TR_TRY(tr_check_table_hints(binder, ast->table.hints, false));
        TR_TRY(tr_bind_with_query(query_context, query, &rows));
        *out = tr_make_scope(query_context, rows, defined);
        return TR_OK;
    }
    const tr_catalog_table *table;
    tr_status status =
        tr_find_table_or_file(&binder->bind_context, query_context->default_namespace, name, &table, binder->err);
    if (status != TR_OK) {
        tr_suggestion_set_hint(&suggestion, binder->err);
        return status;
    }
    TR_TRY(tr_bind_catalog_table(binder, table, ast->table.hints, ast->pos, &rows));
    *out = tr_make_scope(query_context, rows, table->name);
    for (int i = 0; i < out->columns.count; i++) out->columns.items[i].namespace = &table->namespace;
    for (int i = 0; i < table->columns.count; i++)
        out->columns.items[i].is_hidden_from_star = is_hidden_from_star(binder, &table->columns.items[i]);
    return TR_OK;
}

static tr_status bind_point_in_time(const tr_query_context *query_context, const tr_ast *ast, int64_t *time_ms) {
    tr_binder *binder = query_context->binder;
    const tr_expr *time;
    TR_TRY(tr_bind_expression(&binder->bind_context, ast, tr_type_make_row(binder->arena, (tr_fields){}),
                              "FOR SYSTEM_TIME AS OF", &time, binder->err));
    bool is_timestamp = tr_is_timestamp(time->type);
    if (is_timestamp)
        TR_TRY(tr_evaluate_constant(binder->arena, time, binder->bind_context.context, &time, binder->err));
    if (!is_timestamp || tr_is_null(&time->value, 0))
        return tr_bind_hint(binder, tr_bind_error(binder, ast->pos, "time travel needs a constant timestamp"),
                            "write FOR SYSTEM_TIME AS OF TIMESTAMP '2025-03-04 12:00:00'");
    *time_ms = tr_vector_get_timestamp(&time->value, 0).ms;
    if (time->type->kind == TR_TIMESTAMP)
        *time_ms = tr_zone_to_utc_ms(binder->bind_context.context->zone, *time_ms, false);
    return TR_OK;
}

/* Time travel is the option 'as-of-timestamp' of an Iceberg table. */
static tr_status bind_time_travel(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out) {
    tr_binder *binder = query_context->binder;
    tr_ast named = *ast->snapshot.input;
    const tr_catalog_table *table = nullptr;
    if (named.kind == TR_AST_TABLE)
        TR_TRY(tr_find_table_or_file(&binder->bind_context, query_context->default_namespace, named.table.name, &table,
                                     binder->err));
    const char *connector = table ? tr_options_get_string(&table->connector_options, "connector",
                                                          tr_options_get_string(&table->options, "connector", ""))
                                  : "";
    if (strcmp(connector, "iceberg") != 0)
        return tr_bind_hint(binder, tr_bind_unsupported(binder, ast->pos, "time travel needs an Iceberg table"),
                            "for a temporal join, write FROM a JOIN b FOR SYSTEM_TIME AS OF a.time ON ...");
    int64_t time_ms;
    TR_TRY(bind_point_in_time(query_context, ast->snapshot.time, &time_ms));
    tr_ast_hint hint = {"OPTIONS", ast->pos};
    TR_PUSH(binder->arena, hint.options,
            (tr_option){"as-of-timestamp", tr_arena_printf(binder->arena, "%" PRId64, TR_MAX(time_ms, 0)), ast->pos});
    named.table.hints.capacity = 0; /* The syntax tree keeps its own list. */
    TR_PUSH(binder->arena, named.table.hints, hint);
    return bind_named_table(query_context, &named, out);
}

static const tr_ast *unwrap_lateral(const tr_ast *ast) { return ast->kind == TR_AST_LATERAL ? ast->input : ast; }

tr_status tr_apply_alias(tr_scope *scope, int first, const tr_ast *alias) {
    tr_binder *binder = scope->query_context.binder;
    tr_identifier table = alias->alias.name;
    tr_identifiers names = alias->alias.columns;
    int visible_count = first;
    for (int i = first; i < scope->columns.count; i++)
        if (!scope->columns.items[i].needs_qualifier) scope->columns.items[visible_count++] = scope->columns.items[i];
    scope->columns.count = visible_count;
    int width = visible_count - first;
    if (names.count && names.count != width)
        return tr_bind_error(binder, table.pos, "'%s' names %d column%s, but there %s %d", table.text, names.count,
                             names.count == 1 ? "" : "s", width == 1 ? "is" : "are", width);
    for (int i = 0; i < width; i++) {
        tr_visible_column *column = &scope->columns.items[first + i];
        column->table = table.text;
        column->namespace = nullptr;
        if (names.count) column->name = names.items[i].text;
        for (int j = 0; names.count && j < i; j++)
            if (strcmp(names.items[j].text, column->name) == 0)
                return tr_bind_error(binder, names.items[i].pos, "'%s' has two columns named '%s'", table.text,
                                     column->name);
    }
    /* UNNEST(tags) AS tag names the one column too. */
    bool unnests = unwrap_lateral(alias->alias.input)->kind == TR_AST_UNNEST;
    if (unnests && width == 1 && !names.count && tr_starts_with(scope->columns.items[first].name, "EXPR$"))
        scope->columns.items[first].name = table.text;
    return TR_OK;
}

static tr_status bind_by_kind(const tr_query_context *query_context, const tr_ast *ast, tr_select_hints hints,
                              tr_scope *out) {
    tr_binder *binder = query_context->binder;
    if (tr_ast_is_unnest(binder, ast)) {
        *out = tr_make_scope(query_context, tr_compose_single_row(binder->arena, ast->pos), nullptr);
        return tr_bind_unnest(out, ast);
    }
    if (tr_ast_is_table_function(ast, "ML_PREDICT")) return tr_bind_ml_predict(query_context, ast, out);
    if (tr_ast_is_table_function(ast, "VECTOR_SEARCH")) {
        *out = tr_make_scope(query_context, tr_compose_single_row(binder->arena, ast->pos), nullptr);
        return tr_bind_vector_search(out, ast, TR_INNER);
    }
    switch (ast->kind) {
    case TR_AST_TABLE: return bind_named_table(query_context, ast, out);
    case TR_AST_JOIN: return tr_bind_join(query_context, ast, hints, out);
    case TR_AST_TABLE_FUNCTION:
        if (tr_is_stream_function(ast->call.name)) return tr_bind_stream_function(query_context, ast, out);
        return tr_bind_table_function(query_context, ast, out);
    case TR_AST_MATCH: return tr_bind_match(query_context, ast, out);
    case TR_AST_LATERAL: return tr_bind_from(query_context, ast->input, hints, out);
    case TR_AST_ALIAS:
        TR_TRY(tr_bind_from(query_context, ast->alias.input, hints, out));
        return tr_apply_alias(out, 0, ast);
    case TR_AST_SAMPLE:
        TR_TRY(tr_bind_from(query_context, ast->sample.input, hints, out));
        tr_bind_sample(out, ast);
        return TR_OK;
    default: assert(ast->kind == TR_AST_SNAPSHOT); return bind_time_travel(query_context, ast, out);
    }
}

tr_status tr_bind_from(const tr_query_context *query_context, const tr_ast *ast, tr_select_hints hints, tr_scope *out) {
    if (tr_ast_is_query(ast)) {
        tr_node *rows;
        TR_TRY(tr_bind_rows(query_context, ast, false, &rows));
        *out = tr_make_scope(query_context, rows, nullptr);
        return TR_OK;
    }
    TR_TRY(tr_binder_enter(query_context->binder, ast));
    tr_status status = bind_by_kind(query_context, ast, hints, out);
    tr_binder_leave(query_context->binder, ast);
    return status;
}
