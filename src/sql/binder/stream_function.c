/* stream_function.c: TABLESAMPLE, and the table functions ISTREAM, DSTREAM, CONNECTED_COMPONENTS and SPANNER. */
#include <math.h>

#include "base/random.h"
#include "plan/enum_names.h"
#include "sql/binder/binder.h"

enum { DATA, ENDPOINTS, STRETCH, MAX_PARAMETERS };

static const char *const parameter_names[] = {"DATA", "ENDS", "STRETCH"};

static const struct {
    int parameters;
    const char *usage;
} forms[] = {
    [TR_ISTREAM] = {1, "TABLE t"},
    [TR_DSTREAM] = {1, "TABLE t"},
    [TR_COMPONENTS] = {2, "TABLE edges, DESCRIPTOR(a, b)"},
    [TR_SPANNER] = {3, "TABLE edges, DESCRIPTOR(a, b), stretch"},
    [TR_TO_CHANGELOG] = {.usage = "TABLE t"},
    [TR_FROM_CHANGELOG] = {.usage = "TABLE t"},
};

static tr_node *make_function_node(tr_arena *arena, tr_stream_function_spec spec, const tr_type *row, tr_node *input,
                                   tr_pos pos) {
    tr_node *node = tr_node_create(arena, TR_NODE_STREAM_FUNCTION, row, input, pos);
    node->stream_function = spec;
    return node;
}

void tr_bind_sample(tr_scope *scope, const tr_ast *ast) {
    const tr_stream_function_spec spec = {
        TR_TABLESAMPLE, .probability = llround(ast->sample.fraction * TR_PROBABILITY_SCALE),
        .repeatable = ast->sample.repeatable,
        .seed = ast->sample.repeatable ? ast->sample.seed : (int64_t)tr_random_make_seed()};
    if (spec.probability < TR_PROBABILITY_SCALE)
        scope->rows =
            make_function_node(scope->query_context.binder->arena, spec, scope->rows->row, scope->rows, ast->pos);
}

static int find_function(const char *name) {
    for (int function = 0; function < (int)TR_COUNT(forms); function++)
        if (forms[function].usage && strcmp(tr_stored_stream_functions[function], name) == 0) return function;
    return -1;
}

bool tr_is_stream_function(const char *name) { return find_function(name) >= 0; }

static bool is_bare_query(const tr_ast *ast) {
    return ast->kind == TR_AST_SUBQUERY && ast->subquery.kind == TR_SUBQUERY_SCALAR;
}

static tr_status match_arguments(tr_binder *binder, const tr_ast *ast, int count, const tr_ast **args) {
    const tr_ast_call *call = &ast->call;
    assert(count <= (int)TR_COUNT(parameter_names));
    if (call->args.count != count || call->distinct || call->within_group.count)
        return tr_bind_error(binder, ast->pos, "%s takes %d plain argument%s", call->name, count,
                             count == 1 ? "" : "s");
    for (int i = 0; i < count; i++) {
        const tr_ast *arg = call->args.items[i];
        const char *name = call->argument_names.count ? call->argument_names.items[i].text : nullptr;
        int index = name ? 0 : i;
        while (name && index < count && !tr_bytes_equal_fold(tr_bytes_from_string(name), parameter_names[index]))
            index++;
        if (index == count) return tr_bind_error(binder, arg->pos, "%s has no parameter named '%s'", call->name, name);
        if (args[index]) return tr_bind_error(binder, arg->pos, "%s is specified twice", parameter_names[index]);
        args[index] = arg;
        if (index == ENDPOINTS && (arg->kind != TR_AST_DESCRIPTOR || arg->name.count != 2))
            return tr_bind_error(binder, arg->pos, "the ends of an edge must be a DESCRIPTOR of two columns");
        if (index != DATA || is_bare_query(arg)) continue;
        if (arg->kind != TR_AST_TABLE_ARGUMENT)
            return tr_bind_error(binder, arg->pos, "the first argument of %s must be a table or a query", call->name);
        if (arg->table_argument.partition_by.count || arg->table_argument.order_by.count)
            return tr_bind_error(binder, arg->pos, "the table of %s takes no PARTITION BY or ORDER BY", call->name);
    }
    return TR_OK;
}

/* Appends the two, as values of one type. */
static tr_status bind_endpoints(tr_scope *scope, const tr_ast *descriptor, tr_exprs *out) {
    tr_binder *binder = scope->query_context.binder;
    const tr_expr *ends[2];
    for (int i = 0; i < 2; i++) TR_TRY(tr_bind_column_name(scope, descriptor->name.items[i], &ends[i]));
    const tr_type *a = ends[0]->type, *b = ends[1]->type;
    if (!(tr_is_integer(a) && tr_is_integer(b)) && !(tr_is_string(a) && tr_is_string(b)))
        return tr_bind_hint(binder,
                            tr_bind_error(binder, descriptor->pos,
                                          "the ends of an edge must be two integers or two strings, and not %s and %s",
                                          tr_type_get_name(binder->arena, a), tr_type_get_name(binder->arena, b)),
                            "CAST them in a view or a subquery");
    const tr_type *common = tr_type_from_kind(tr_is_string(a) ? TR_VARCHAR : TR_MAX(a->kind, b->kind));
    for (int i = 0; i < 2; i++) {
        TR_TRY(tr_expr_make_cast(binder->arena, ends[i], common, TR_CAST_IMPLICIT, descriptor->pos, &ends[i],
                                 binder->err));
        TR_PUSH(binder->arena, *out, ends[i]);
    }
    return TR_OK;
}

static tr_status bind_components(tr_scope *scope, const tr_ast *const *args, tr_pos pos) {
    tr_arena *arena = scope->query_context.binder->arena;
    tr_exprs ends = {0};
    TR_TRY(bind_endpoints(scope, args[ENDPOINTS], &ends));
    tr_node *edges = tr_node_create_project(arena, scope->rows, ends, (const char *[]){"$from", "$to"});
    const tr_type *vertex = tr_type_with_nullability(arena, tr_type_get_child(edges->row, 0), false);
    tr_fields fields = {0};
    TR_PUSH(arena, fields, (tr_field){"vertex", vertex});
    TR_PUSH(arena, fields, (tr_field){"component", vertex});
    TR_PUSH(arena, fields,
            (tr_field){"bipartite", tr_type_with_nullability(arena, tr_type_from_kind(TR_BOOLEAN), false)});
    tr_node *rows = make_function_node(arena, (tr_stream_function_spec){TR_COMPONENTS}, tr_type_make_row(arena, fields),
                                       edges, pos);
    *scope = tr_make_scope(&scope->query_context, rows, nullptr);
    return TR_OK;
}

static tr_status bind_spanner(tr_scope *scope, const tr_ast *const *args, tr_pos pos) {
    tr_binder *binder = scope->query_context.binder;
    const tr_expr *stretch;
    TR_TRY(tr_bind_constant(&scope->query_context, args[STRETCH], "the stretch of SPANNER", &stretch));
    if (!tr_is_integer(stretch->type) || tr_get_integer(&stretch->value, 0) < 1)
        return tr_bind_hint(
            binder, tr_bind_error(binder, args[STRETCH]->pos, "the stretch of SPANNER must be an integer from 1 up"),
            "with 3, no distance grows by more than three times");
    tr_exprs columns = tr_compose_columns(binder->arena, scope->rows, 0, tr_node_get_width(scope->rows));
    TR_TRY(bind_endpoints(scope, args[ENDPOINTS], &columns));
    tr_node *edges = tr_node_create_project(binder->arena, scope->rows, columns, nullptr);
    const tr_stream_function_spec spec = {TR_SPANNER, .stretch = (int64_t)tr_get_integer(&stretch->value, 0)};
    scope->rows = make_function_node(binder->arena, spec, edges->row, edges, pos);
    return TR_OK;
}

/* A row may be gained or lost long after its time. */
static const tr_type *strip_time_attributes(tr_arena *arena, const tr_type *row) {
    tr_fields fields = {0};
    for (int i = 0; i < row->fields.count; i++)
        TR_PUSH(arena, fields,
                (tr_field){row->fields.items[i].name,
                           tr_type_with_time_attribute(arena, tr_type_get_child(row, i), TR_NOT_TIME)});
    return tr_type_make_row(arena, fields);
}

tr_status tr_bind_stream_function(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out) {
    tr_binder *binder = query_context->binder;
    const tr_stream_function function = find_function(ast->call.name);
    if (function == TR_TO_CHANGELOG || function == TR_FROM_CHANGELOG)
        return tr_bind_changelog_function(query_context, ast, function, out);
    const tr_ast *args[MAX_PARAMETERS] = {0};
    const tr_status status = match_arguments(binder, ast, forms[function].parameters, args);
    if (status != TR_OK) return tr_bind_hint(binder, status, "write %s(%s)", ast->call.name, forms[function].usage);
    const tr_ast *data = args[DATA];
    assert(data && (function < TR_COMPONENTS || args[ENDPOINTS]) && (function != TR_SPANNER || args[STRETCH]));
    TR_TRY(tr_bind_from(query_context, is_bare_query(data) ? data->subquery.query : data->table_argument.input,
                        (tr_select_hints){0}, out));
    out->clause = ast->call.name;
    for (int i = 0; i < out->columns.count; i++) out->columns.items[i].table = nullptr;
    if (function == TR_COMPONENTS) return bind_components(out, args, ast->pos);
    if (function == TR_SPANNER) return bind_spanner(out, args, ast->pos);
    out->rows = make_function_node(binder->arena, (tr_stream_function_spec){function},
                                   strip_time_attributes(binder->arena, out->rows->row), out->rows, ast->pos);
    return TR_OK;
}
