/* window.c: TUMBLE, HOP, CUMULATE and SESSION, as table functions and in GROUP BY. */
#include "base/suggest.h"
#include "plan/enum_names.h"
#include "sql/binder/binder.h"

enum { DATA, TIME_COLUMN, FIRST_INTERVAL, MAX_PARAMETERS = 5, MAX_WINDOWS_PER_ROW = 1000000 };

/* Far beyond any timestamp, and far from overflowing when added to one. */
#define MAX_LENGTH_MS (INT64_C(1) << 52)

typedef struct {
    const char *name;
    tr_window_kind kind;
    int required;
    const char *parameters[MAX_PARAMETERS + 1];
    const char *intervals; /* For hints. */
} window_function;

static const window_function functions[] = {
    {"TUMBLE", TR_TUMBLE, 3, {"DATA", "TIMECOL", "SIZE", "OFFSET"}, "size [, offset]"},
    {"HOP", TR_HOP, 4, {"DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"}, "slide, size [, offset]"},
    {"CUMULATE", TR_CUMULATE, 4, {"DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"}, "step, size [, offset]"},
    {"SESSION", TR_SESSION, 3, {"DATA", "TIMECOL", "GAP"}, "gap"},
};

/* The function that `name` starts with, and the rest of the name. */
static const window_function *find_function_by_prefix(const char *name, const char **rest) {
    for (size_t i = 0; i < TR_COUNT(functions); i++) {
        if (!tr_starts_with(name, functions[i].name)) continue;
        *rest = name + strlen(functions[i].name);
        return &functions[i];
    }
    return nullptr;
}

static const char *get_function_suffix(const tr_ast *ast) {
    const char *rest = nullptr;
    return ast->kind == TR_AST_CALL && find_function_by_prefix(ast->call.name, &rest) ? rest : nullptr;
}

bool tr_ast_is_group_window(const tr_ast *ast) {
    const char *suffix = get_function_suffix(ast);
    return suffix && !suffix[0];
}

bool tr_ast_is_window_property(const tr_ast *ast) {
    const char *suffix = get_function_suffix(ast);
    return suffix && (strcmp(suffix, "_START") == 0 || strcmp(suffix, "_END") == 0 || strcmp(suffix, "_ROWTIME") == 0 ||
                      strcmp(suffix, "_PROCTIME") == 0);
}

tr_status tr_check_time_column(tr_binder *binder, tr_field column, const char *action, tr_pos pos) {
    const char *type = tr_type_get_name(binder->arena, column.type);
    if (!tr_is_timestamp(column.type))
        return tr_bind_hint(binder,
                            tr_bind_error(binder, pos, "cannot %s '%s': it is of type %s, and not a time attribute",
                                          action, column.name, type),
                            "add a computed column that makes a TIMESTAMP(3) of it, with a WATERMARK");
    if (column.type->time != TR_NOT_TIME || binder->bind_context.context->batch_mode) return TR_OK;
    return tr_bind_hint(
        binder,
        tr_bind_error(binder, pos, "cannot %s '%s': it is a %s but not a time attribute", action, column.name, type),
        "add WATERMARK FOR %s AS %s - INTERVAL '5' SECOND to its table, and pass the column on "
        "unchanged: an expression or an aggregate of it is a plain timestamp",
        column.name, column.name);
}

static tr_status bind_interval(const tr_query_context *query_context, const window_function *function, int parameter,
                               const tr_ast *ast, tr_window_spec *spec) {
    tr_binder *binder = query_context->binder;
    const char *name = function->parameters[parameter];
    const char *what = tr_arena_printf(binder->arena, "the %s of %s", name, function->name);
    bool is_offset = parameter == function->required;
    int64_t *ms = is_offset ? &spec->offset_ms : parameter + 1 == function->required ? &spec->size_ms : &spec->step_ms;
    TR_TRY(tr_bind_interval_ms(query_context, ast, what, ms));
    if (*ms > MAX_LENGTH_MS || *ms < -MAX_LENGTH_MS) return tr_bind_error(binder, ast->pos, "%s is too long", what);
    return *ms > 0 || is_offset ? TR_OK : tr_bind_error(binder, ast->pos, "%s must be longer than zero", what);
}

/* Whether the column is an unchanged copy of an event time attribute, though it may have ceased to be one. */
static bool derives_from_event_time(const tr_node *node, int column) {
    while (tr_type_get_child(node->row, column)->time != TR_EVENT_TIME)
        if (!tr_trace_to_input(&node, &column)) return false;
    return true;
}

/* `args` is by parameter. A window in GROUP BY has no DATA. */
static tr_status bind_spec(tr_scope *scope, const window_function *function, const tr_ast *const *args, tr_pos pos,
                           tr_window_spec *spec) {
    tr_binder *binder = scope->query_context.binder;
    const tr_expr *time;
    assert(args[TIME_COLUMN]);
    scope->clause = function->name;
    TR_TRY(tr_bind_value(scope, args[TIME_COLUMN], &time));
    tr_pos time_pos = args[TIME_COLUMN]->pos;
    tr_field column = {tr_arena_copy_string(binder->arena, tr_pos_get_text(time_pos)), time->type};
    const bool is_group_window = !args[DATA];
    if (is_group_window && time->type->kind == TR_DATE && binder->bind_context.context->batch_mode)
        TR_TRY(tr_expr_make_cast(binder->arena, time, tr_type_from_kind(TR_TIMESTAMP), TR_CAST_EXPLICIT, time_pos,
                                 &time, binder->err));
    else if (!is_group_window || time->kind != TR_EXPR_COLUMN || !derives_from_event_time(scope->rows, time->column))
        TR_TRY(tr_check_time_column(binder, column, "window by", time_pos));
    *spec = (tr_window_spec){.kind = function->kind,
                             .time_column = tr_ensure_column(binder->arena, &scope->rows, time),
                             .start_column = -1,
                             .end_column = -1,
                             .is_local_time_zone = time->type->kind == TR_TIMESTAMP_LTZ,
                             .processing_time = time->type->time == TR_PROCESSING_TIME};
    for (int i = FIRST_INTERVAL; i < MAX_PARAMETERS; i++)
        if (args[i]) TR_TRY(bind_interval(&scope->query_context, function, i, args[i], spec));
    if (spec->kind == TR_CUMULATE && spec->step_ms && spec->size_ms % spec->step_ms)
        return tr_bind_error(binder, pos, "the SIZE of CUMULATE must be an integer multiple of its STEP");
    if (spec->step_ms && spec->size_ms / spec->step_ms > MAX_WINDOWS_PER_ROW)
        return tr_bind_hint(binder,
                            tr_bind_error(binder, pos, "%s would put a row in more than %d windows", function->name,
                                          MAX_WINDOWS_PER_ROW),
                            "make the %s longer", function->parameters[FIRST_INTERVAL]);
    return TR_OK;
}

tr_status tr_bind_group_window(tr_scope *scope, const tr_ast *ast, tr_window_spec *out) {
    tr_binder *binder = scope->query_context.binder;
    const char *suffix;
    const window_function *function = find_function_by_prefix(ast->call.name, &suffix);
    const tr_ast *args[MAX_PARAMETERS] = {0};
    tr_status status = tr_match_arguments(binder, ast, function->parameters + TIME_COLUMN,
                                          function->required - TIME_COLUMN, args + TIME_COLUMN);
    if (status != TR_OK) return tr_bind_hint(binder, status, "write %s(time, %s)", ast->call.name, function->intervals);
    return bind_spec(scope, function, args, ast->pos, out);
}

tr_status tr_bind_window_property(tr_scope *input, const tr_node *groups, const tr_ast *ast, const tr_expr **out) {
    tr_binder *binder = input->query_context.binder;
    const tr_window_spec *grouped = &groups->aggregate.window;
    const char *suffix = get_function_suffix(ast);
    tr_scope scope = *input;
    tr_window_spec requested;
    TR_TRY(tr_bind_group_window(&scope, ast, &requested));
    /* In batch mode the time may be an expression, which each binding puts in a new column. */
    bool same_time = requested.time_column == grouped->time_column || scope.rows != input->rows;
    if (requested.kind != grouped->kind || !same_time || requested.size_ms != grouped->size_ms ||
        requested.step_ms != grouped->step_ms || requested.offset_ms != grouped->offset_ms)
        return tr_bind_hint(binder, tr_bind_error(binder, ast->pos, "%s matches no window in GROUP BY", ast->call.name),
                            "GROUP BY needs %.*s with the same arguments", (int)(suffix - ast->call.name),
                            ast->call.name);
    bool is_proctime = strcmp(suffix, "_PROCTIME") == 0;
    if (is_proctime && !grouped->processing_time)
        return tr_bind_operator(binder, "PROCTIME", (tr_exprs){0}, ast->pos, out);
    if (strcmp(suffix, "_ROWTIME") == 0 && grouped->processing_time)
        return tr_bind_error(binder, ast->pos, "%s needs a window in event time, and this is in processing time",
                             ast->call.name);
    int from_end = strcmp(suffix, "_START") == 0 ? 3 : strcmp(suffix, "_END") == 0 ? 2 : 1;
    *out = tr_expr_make_column(binder->arena, groups->row, tr_node_get_width(groups) - from_end);
    return TR_OK;
}

static tr_status reject_unknown_function(tr_binder *binder, const tr_ast *ast) {
    if (strcmp(ast->call.name, "SNAPSHOT") == 0)
        return tr_bind_hint(binder, tr_bind_error(binder, ast->pos, "SNAPSHOT can only be on the right of a join"),
                            "write FROM a JOIN LATERAL SNAPSHOT(input => TABLE b, on_time => DESCRIPTOR(time)) ON ...");
    tr_status status = tr_bind_error(binder, ast->pos, "unknown table function '%s'", ast->call.original_name);
    tr_suggestion suggestion = {.input = ast->call.name};
    for (size_t i = 0; i < TR_COUNT(functions); i++) tr_suggestion_add_candidate(&suggestion, functions[i].name);
    for (const char *const *name = tr_stored_stream_functions; *name; name++)
        if (tr_is_stream_function(*name)) tr_suggestion_add_candidate(&suggestion, *name);
    if (!tr_suggestion_set_hint(&suggestion, binder->err))
        tr_error_set_hint(binder->err, "the table functions are TUMBLE, HOP, CUMULATE, SESSION, UNNEST, TO_CHANGELOG, "
                                       "FROM_CHANGELOG, SNAPSHOT, ISTREAM, DSTREAM, "
                                       "CONNECTED_COMPONENTS and SPANNER");
    return status;
}

static tr_status check_table_arguments(tr_binder *binder, const window_function *function, const tr_ast *const *args) {
    const tr_ast *data = args[DATA], *time = args[TIME_COLUMN];
    assert(data && time);
    bool is_query = data->kind == TR_AST_SUBQUERY && data->subquery.kind == TR_SUBQUERY_SCALAR;
    if (!is_query && data->kind != TR_AST_TABLE_ARGUMENT)
        return tr_bind_error(binder, data->pos, "the first argument of %s must be a table or a query", function->name);
    if (time->kind != TR_AST_DESCRIPTOR || time->name.count != 1)
        return tr_bind_error(binder, time->pos, "the time of %s must be a DESCRIPTOR of one column", function->name);
    if (is_query) return TR_OK;
    if (data->table_argument.order_by.count)
        return tr_bind_error(binder, data->pos, "the table of %s takes no ORDER BY", function->name);
    if (data->table_argument.partition_by.count && function->kind != TR_SESSION)
        return tr_bind_error(binder, data->pos, "the table of %s takes no PARTITION BY", function->name);
    return TR_OK;
}

tr_status tr_bind_table_function(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out) {
    tr_binder *binder = query_context->binder;
    tr_arena *arena = binder->arena;
    const char *suffix;
    const window_function *function = find_function_by_prefix(ast->call.name, &suffix);
    if (!function || suffix[0]) return reject_unknown_function(binder, ast);
    const tr_ast *args[MAX_PARAMETERS] = {0};
    tr_status status = tr_match_arguments(binder, ast, function->parameters, function->required, args);
    if (status == TR_OK) status = check_table_arguments(binder, function, args);
    if (status != TR_OK)
        return tr_bind_hint(binder, status, "write %s(TABLE t, DESCRIPTOR(time), %s)", function->name,
                            function->intervals);

    const tr_ast *data = args[DATA];
    bool is_query = data->kind == TR_AST_SUBQUERY;
    TR_TRY(tr_bind_from(query_context, is_query ? data->subquery.query : data->table_argument.input,
                        (tr_select_hints){0}, out));
    tr_identifiers time_name = args[TIME_COLUMN]->name;
    tr_ast time = {.kind = TR_AST_NAME, .pos = time_name.items[0].pos, .name = time_name};
    args[TIME_COLUMN] = &time;
    tr_window_spec spec;
    tr_exprs keys = {0};
    TR_TRY(bind_spec(out, function, args, ast->pos, &spec));
    if (!is_query) TR_TRY(tr_bind_values(out, data->table_argument.partition_by, &keys));
    spec.session_keys = tr_ensure_columns(arena, &out->rows, keys);

    int width = tr_node_get_width(out->rows);
    const tr_type *row =
        tr_compose_window_row(arena, out->rows->row, tr_type_get_child(out->rows->row, spec.time_column));
    out->rows = tr_node_create(arena, TR_NODE_WINDOW, row, out->rows, ast->pos);
    out->rows->window = spec;
    for (int i = 0; i < out->columns.count; i++) out->columns.items[i].table = nullptr;
    for (int i = width; i < row->fields.count; i++)
        TR_PUSH(arena, out->columns, (tr_visible_column){.name = row->fields.items[i].name, .column = i});
    return TR_OK;
}
