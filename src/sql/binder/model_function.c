/* model_function.c: ML_PREDICT and VECTOR_SEARCH. Each is a lookup join with a table of an internal connector, so its
 * requests are batched and do not block the worker. That table has two columns: the key, and a ROW with the results. */
#include <strings.h>

#include "catalog/routine.h"
#include "config/environment.h"
#include "connector/source.h"
#include "sql/binder/binder.h"
#include "sql/parser/routine.h"

enum { KEY_COLUMN, RESULT_COLUMN };
enum { MAX_PARAMETERS = 5 };

static tr_status bind_table_argument(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out) {
    if (ast->kind == TR_AST_SUBQUERY && ast->subquery.kind == TR_SUBQUERY_SCALAR)
        return tr_bind_from(query_context, ast->subquery.query, (tr_select_hints){}, out);
    if (ast->kind != TR_AST_TABLE_ARGUMENT || ast->table_argument.partition_by.count ||
        ast->table_argument.order_by.count)
        return tr_bind_error(query_context->binder, ast->pos,
                             "this argument must be TABLE and a name, without PARTITION BY or ORDER BY");
    return tr_bind_from(query_context, ast->table_argument.input, (tr_select_hints){}, out);
}

static tr_status bind_descriptor(tr_scope *scope, const tr_ast *ast, const tr_expr **out) {
    if (ast->kind != TR_AST_DESCRIPTOR || ast->name.count != 1)
        return tr_bind_error(scope->query_context.binder, ast->pos, "this argument must be a DESCRIPTOR of one column");
    return tr_bind_name(scope, &(tr_ast){TR_AST_NAME, .pos = ast->name.items[0].pos, .name = ast->name}, out);
}

/* Adds each entry of the map, which may be nullptr, as the option `config.KEY`. */
static tr_status add_config(const tr_query_context *query_context, const tr_ast *ast, tr_options *options) {
    if (!ast) return TR_OK;
    tr_binder *binder = query_context->binder;
    const tr_expr *config;
    TR_TRY(tr_bind_constant(query_context, ast, "CONFIG", &config));
    const tr_vector *map = &config->value;
    if (map->type->kind != TR_MAP || !tr_is_string(map->children[0].type) || !tr_is_string(map->children[1].type))
        return tr_bind_error(binder, ast->pos, "CONFIG must be a MAP of strings, such as MAP['timeout', '100 s']");
    const tr_span span = tr_get_span(map, 0);
    for (size_t i = span.offset; i < span.offset + span.length; i++) {
        const tr_bytes key = tr_bytes_trim(tr_get_bytes(&map->children[0], i));
        const tr_bytes value = tr_bytes_trim(tr_get_bytes(&map->children[1], i));
        tr_options_set(options, binder->arena,
                       (tr_option){tr_arena_printf(binder->arena, "config.%.*s", TR_BYTES_ARGS(key)),
                                   tr_arena_copy_string(binder->arena, value), ast->pos});
    }
    return TR_OK;
}

static tr_table *create_lookup_table(tr_arena *arena, const char *name, const tr_type *key_type, tr_fields results,
                                     tr_pos pos) {
    tr_fields fields = {};
    TR_PUSH(arena, fields, (tr_field){"$key", key_type});
    TR_PUSH(arena, fields,
            (tr_field){"$result", tr_type_with_nullability(arena, tr_type_make_row(arena, results), false)});
    tr_table *table = TR_NEW(arena, tr_table);
    *table = (tr_table){name, pos, tr_type_make_row(arena, fields), TR_NEW_ARRAY(arena, const char *, fields.count)};
    return table;
}

static tr_exprs make_result_references(tr_arena *arena, const tr_table *table) {
    const tr_expr *result = tr_expr_make_column(arena, table->row, RESULT_COLUMN);
    tr_exprs references = {};
    for (int i = 0; i < result->type->fields.count; i++)
        TR_PUSH(arena, references, tr_expr_make_field(arena, result, i));
    return references;
}

/* As in Flink, a name that is in use gets the first free numeric suffix. */
static const char *make_unique_name(const tr_scope *scope, int first_column, const char *name) {
    tr_scope others = *scope;
    others.columns.items += first_column;
    others.columns.count -= first_column;
    const char *unique = name;
    for (int suffix = 0; tr_scope_has_column(&others, unique); suffix++)
        unique = tr_arena_printf(scope->query_context.binder->arena, "%s%d", name, suffix);
    return unique;
}

typedef struct {
    tr_table *table;
    tr_join_type type;
    const tr_expr *key; /* Over the rows of the scope. */
    tr_exprs results;   /* Over the row of `table`. */
    tr_fields names;    /* Of `results`. */
    int first_column;   /* A result's name must differ from those of the scope's columns from this index on. */
} lookup;

/* Appends the table's key and the results to the rows of `scope`, and makes the results visible. */
static tr_status join_lookup_table(tr_scope *scope, const lookup *self, int *left_key, int *right_key) {
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    const tr_table *table = self->table;
    const tr_expr *key, *condition;
    TR_TRY(tr_expr_make_cast(arena, self->key, tr_type_get_child(table->row, KEY_COLUMN), TR_CAST_EXPLICIT, table->pos,
                             &key, binder->err));
    *left_key = tr_ensure_column(arena, &scope->rows, key);
    *right_key = tr_node_get_width(scope->rows);

    tr_scan_spec scan = {.table = table, .read = tr_ints_make_range(arena, 0, 2), .time_column = -1};
    tr_fields fields = {};
    TR_PUSH(arena, scan.columns, tr_expr_make_column(arena, table->row, KEY_COLUMN));
    TR_PUSH(arena, fields, table->row->fields.items[KEY_COLUMN]);
    for (int i = 0; i < self->results.count; i++) {
        const char *name = make_unique_name(scope, self->first_column, self->names.items[i].name);
        TR_PUSH(arena, scope->columns, (tr_visible_column){.name = name, .column = *right_key + fields.count});
        TR_PUSH(arena, scan.columns, self->results.items[i]);
        TR_PUSH(arena, fields, (tr_field){name, self->results.items[i]->type});
    }
    if (!binder->bind_context.types_only)
        TR_TRY(tr_connector_check_source(table, binder->bind_context.context, arena, &scan.traits, binder->err));
    tr_node *right = tr_node_create(arena, TR_NODE_SCAN, tr_type_make_row(arena, fields), nullptr, table->pos);
    right->scan = scan;

    tr_node *join = scope->rows = tr_node_create_join(arena, self->type, scope->rows, right, nullptr, table->pos);
    TR_TRY(tr_bind_operator(binder, "=",
                            TR_EXPRS_OF(tr_expr_make_column(arena, join->row, *left_key),
                                        tr_expr_make_column(arena, join->row, *right_key)),
                            table->pos, &condition));
    join->join =
        (tr_join_spec){.type = self->type, .method = TR_JOIN_LOOKUP, .condition = condition, .time_columns = {-1, -1}};
    return TR_OK;
}

/* ---- ML_PREDICT ---- */

static tr_status create_model_table(const tr_query_context *query_context, const tr_ast *ast, tr_table **table) {
    tr_binder *binder = query_context->binder;
    tr_arena *arena = binder->arena;
    if (ast->kind != TR_AST_MODEL_ARGUMENT)
        return tr_bind_error(binder, ast->pos, "this argument must be MODEL and a model's name");
    const tr_catalog_routine *model;
    tr_model_body body;
    TR_TRY(tr_resolve_routine(binder->bind_context.catalog, TR_MODEL_ENTRY, query_context->default_namespace, ast->name,
                              &model, binder->err));
    TR_TRY(tr_parse_model_body(arena, model->body, &body, binder->err));
    if (body.input.count != 1 || !tr_is_string(body.input.items[0].type))
        return tr_bind_error(binder, ast->pos, "the INPUT of model '%s' must be one STRING column", model->key.name);
    tr_fields results = {};
    for (int i = 0; i < body.output.count; i++)
        TR_PUSH(
            arena, results,
            (tr_field){body.output.items[i].name, tr_type_with_nullability(arena, body.output.items[i].type, true)});
    *table = create_lookup_table(arena, tr_arena_printf(arena, "MODEL %s", tr_path_format(arena, ast->name)),
                                 tr_type_from_kind(TR_VARCHAR), results, ast->pos);
    if (!binder->bind_context.types_only) TR_TRY(tr_options_expand(&body.options, arena, binder->err));
    (*table)->options = body.options;
    tr_options_set(&(*table)->options, arena, (tr_option){"connector", TR_MODEL_CONNECTOR});
    return TR_OK;
}

/* A NULL input is not sent, and its row gets NULL results. Any other row without a result is one whose error the model
 * ignores. */
static tr_status filter_ignored_rows(tr_scope *scope, int left_key, int right_key, tr_pos pos) {
    tr_binder *binder = scope->query_context.binder;
    const tr_type *row = scope->rows->row;
    const tr_expr *is_null, *has_result, *condition;
    TR_TRY(tr_bind_operator(binder, "IS NULL", TR_EXPRS_OF(tr_expr_make_column(binder->arena, row, left_key)), pos,
                            &is_null));
    TR_TRY(tr_bind_operator(binder, "IS NOT NULL", TR_EXPRS_OF(tr_expr_make_column(binder->arena, row, right_key)), pos,
                            &has_result));
    TR_TRY(tr_bind_operator(binder, "OR", TR_EXPRS_OF(is_null, has_result), pos, &condition));
    scope->rows = tr_compose_filter(binder->arena, scope->rows, TR_EXPRS_OF(condition));
    return TR_OK;
}

tr_status tr_bind_ml_predict(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out) {
    enum { INPUT, MODEL, ARGS, CONFIG };
    static const char *const parameters[] = {"INPUT", "MODEL", "ARGS", "CONFIG", nullptr};
    tr_binder *binder = query_context->binder;
    const tr_ast *args[MAX_PARAMETERS] = {};
    lookup prediction = {.type = TR_LEFT};
    TR_TRY(tr_match_arguments(binder, ast, parameters, CONFIG, args));
    assert(args[INPUT] && args[MODEL] && args[ARGS]);
    TR_TRY(bind_table_argument(query_context, args[INPUT], out));
    TR_TRY(create_model_table(query_context, args[MODEL], &prediction.table));
    TR_TRY(add_config(query_context, args[CONFIG], &prediction.table->options));
    TR_TRY(bind_descriptor(out, args[ARGS], &prediction.key));
    if (!tr_is_string(prediction.key->type))
        return tr_bind_error(binder, args[ARGS]->pos, "the model's input must be a STRING, but is of type %s",
                             tr_type_get_name(binder->arena, prediction.key->type));
    for (int i = 0; i < out->columns.count; i++) out->columns.items[i].table = nullptr;
    prediction.results = make_result_references(binder->arena, prediction.table);
    prediction.names = tr_type_get_child(prediction.table->row, RESULT_COLUMN)->fields;
    int left_key, right_key;
    TR_TRY(join_lookup_table(out, &prediction, &left_key, &right_key));
    return filter_ignored_rows(out, left_key, right_key, ast->pos);
}

/* ---- VECTOR_SEARCH ---- */

static tr_status check_vector_type(tr_binder *binder, const tr_type *type, bool (*is_element)(const tr_type *type),
                                   tr_pos pos) {
    if (type->kind == TR_ARRAY && is_element(tr_type_get_child(type, 0))) return TR_OK;
    return tr_bind_error(binder, pos, "a vector must be an ARRAY<FLOAT> or an ARRAY<DOUBLE>, but this is of type %s",
                         tr_type_get_name(binder->arena, type));
}

/* Sets all of `search` that depends on the searched table, whose scan is `rows`. */
static void describe_search(tr_arena *arena, const tr_node *rows, lookup *search) {
    const tr_table *searched = rows->scan.table;
    const tr_field score = {"score", tr_type_with_nullability(arena, tr_type_from_kind(TR_DOUBLE), false)};
    tr_fields results = {searched->row->fields.items, searched->row->fields.count};
    TR_PUSH(arena, results, score);
    search->table = create_lookup_table(arena, tr_arena_printf(arena, "VECTOR_SEARCH(%s)", searched->name),
                                        tr_type_make_array(arena, tr_type_from_kind(TR_DOUBLE)), results, rows->pos);
    search->table->searched_table = searched;
    const tr_exprs references = make_result_references(arena, search->table);
    for (int i = 0; i < rows->scan.columns.count; i++)
        TR_PUSH(arena, search->results, tr_expr_substitute(arena, rows->scan.columns.items[i], references));
    assert(references.count > 0);
    TR_PUSH(arena, search->results, references.items[references.count - 1]);
    search->names = (tr_fields){rows->row->fields.items, rows->scan.columns.count};
    TR_PUSH(arena, search->names, score);
}

tr_status tr_bind_vector_search(tr_scope *scope, const tr_ast *ast, tr_join_type type) {
    enum { SEARCH_TABLE, COLUMN_TO_SEARCH, COLUMN_TO_QUERY, TOP_K, CONFIG };
    static const char *const parameters[] = {"SEARCH_TABLE", "COLUMN_TO_SEARCH", "COLUMN_TO_QUERY",
                                             "TOP_K",        "CONFIG",           nullptr};
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    const tr_ast *args[MAX_PARAMETERS] = {};
    TR_TRY(tr_match_arguments(binder, ast, parameters, CONFIG, args));
    assert(args[SEARCH_TABLE] && args[COLUMN_TO_SEARCH] && args[COLUMN_TO_QUERY] && args[TOP_K]);
    /* Flink's manual has these two in the opposite order to its implementation. */
    const bool is_swapped = args[COLUMN_TO_QUERY]->kind == TR_AST_DESCRIPTOR;
    const tr_ast *descriptor = args[is_swapped ? COLUMN_TO_QUERY : COLUMN_TO_SEARCH];
    const tr_ast *query = args[is_swapped ? COLUMN_TO_SEARCH : COLUMN_TO_QUERY];

    tr_scope searched;
    const tr_expr *column, *top_k;
    lookup search = {.type = type, .first_column = scope->columns.count};
    TR_TRY(bind_table_argument(&scope->query_context, args[SEARCH_TABLE], &searched));
    if (searched.rows->kind != TR_NODE_SCAN)
        return tr_bind_error(binder, args[SEARCH_TABLE]->pos, "VECTOR_SEARCH takes a table, not a view or a query");
    TR_TRY(bind_descriptor(&searched, descriptor, &column));
    TR_TRY(check_vector_type(binder, column->type, tr_is_floating, descriptor->pos));
    column = tr_expr_substitute(arena, column, searched.rows->scan.columns);
    if (column->kind != TR_EXPR_COLUMN)
        return tr_bind_error(binder, descriptor->pos, "the column to search must be a physical column of the table");
    scope->clause = "the arguments of VECTOR_SEARCH";
    TR_TRY(tr_bind_value(scope, query, &search.key));
    TR_TRY(check_vector_type(binder, search.key->type, tr_is_numeric, query->pos));
    TR_TRY(tr_bind_constant(&scope->query_context, args[TOP_K], "TOP_K", &top_k));
    const tr_int128 match_count = tr_is_integer(top_k->type) ? tr_get_integer(&top_k->value, 0) : 0;
    if (match_count < 1 || match_count > INT32_MAX)
        return tr_bind_error(binder, args[TOP_K]->pos, "TOP_K must be a positive INT");

    describe_search(arena, searched.rows, &search);
    tr_options *options = &search.table->options;
    tr_options_set(options, arena, (tr_option){"connector", TR_VECTOR_SEARCH_CONNECTOR});
    tr_options_set(options, arena, (tr_option){"column-index", tr_arena_printf(arena, "%d", column->column)});
    tr_options_set(options, arena, (tr_option){"top-k", tr_arena_printf(arena, "%d", (int)match_count)});
    TR_TRY(add_config(&scope->query_context, args[CONFIG], options));
    return join_lookup_table(scope, &search, &(int){}, &(int){});
}
