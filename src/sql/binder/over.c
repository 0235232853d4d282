/* over.c: calls with OVER. Those that partition and order alike share one node. */

#include <stdlib.h>

#include "base/suggest.h"
#include "expr/ordering.h"
#include "sql/binder/binder.h"

/* The calls over one partitioning and order. */
typedef struct {
    tr_exprs keys, sort_values;
    tr_sort_order order; /* Its columns are positions in `sort_values`. */
    tr_aggregate_calls calls;
    TR_LIST(tr_window_frame) frames;
    tr_asts uses;
    tr_ints call_of_use;
} shared_window;
typedef TR_LIST(shared_window) shared_windows;

/* Fills in what `window` takes from the named ones. Only the first `visible` of those can be meant. */
static tr_status inherit_window(tr_binder *binder, const tr_ast_select *select, int visible, tr_ast_window *window) {
    for (tr_identifier name = window->base; name.text;) {
        tr_suggestion suggestion = {.input = name.text};
        int index = 0;
        for (; index < visible && strcmp(select->windows.items[index].name.text, name.text) != 0; index++)
            tr_suggestion_add_candidate(&suggestion, select->windows.items[index].name.text);
        if (index == visible) {
            tr_status status = tr_bind_error(binder, name.pos, "unknown window '%s'", name.text);
            if (!tr_suggestion_set_hint(&suggestion, binder->err))
                tr_error_set_hint(binder->err, "define it in a WINDOW clause");
            return status;
        }
        const tr_ast_window *base = &select->windows.items[index];
        const char *repeated = base->partition_by.count && window->partition_by.count ? "PARTITION BY"
                               : base->order_by.count && window->order_by.count       ? "ORDER BY"
                               : base->has_frame && window->has_frame                 ? "frame"
                                                                                      : nullptr;
        if (repeated) return tr_bind_error(binder, name.pos, "window '%s' has its own %s already", name.text, repeated);
        if (base->partition_by.count) window->partition_by = base->partition_by;
        if (base->order_by.count) window->order_by = base->order_by;
        if (base->has_frame) {
            window->has_frame = true;
            window->range = base->range;
            window->from = base->from;
            window->to = base->to;
        }
        name = base->base;
        visible = index;
    }
    return TR_OK;
}

static bool windows_equal(const shared_window *a, const shared_window *b) {
    if (a->keys.count != b->keys.count || a->order.count != b->order.count) return false;
    for (int i = 0; i < a->keys.count; i++)
        if (tr_find_expr(b->keys, a->keys.items[i]) < 0 || tr_find_expr(a->keys, b->keys.items[i]) < 0) return false;
    for (int i = 0; i < a->order.count; i++) {
        tr_sort_column first = a->order.items[i], second = b->order.items[i];
        if (first.descending != second.descending || first.nulls_first != second.nulls_first ||
            !tr_expr_equal(a->sort_values.items[i], b->sort_values.items[i]))
            return false;
    }
    return true;
}

static tr_status find_window(tr_scope *scope, const tr_ast_window *syntax, shared_windows *windows,
                             shared_window **out) {
    tr_arena *arena = scope->query_context.binder->arena;
    shared_window window = {0};
    scope->clause = "OVER";
    TR_TRY(tr_bind_values(scope, syntax->partition_by, &window.keys));
    for (int i = 0; i < syntax->order_by.count; i++) {
        const tr_expr *value;
        TR_TRY(tr_bind_value(scope, syntax->order_by.items[i].value, &value));
        TR_TRY(tr_check_sortable(arena, value->type, syntax->order_by.items[i].value->pos,
                                 scope->query_context.binder->err));
        TR_PUSH(arena, window.sort_values, value);
        TR_PUSH(arena, window.order, tr_make_sort_column(&syntax->order_by.items[i], i));
    }
    int index = 0;
    while (index < windows->count && !windows_equal(&windows->items[index], &window)) index++;
    if (index == windows->count) TR_PUSH(arena, *windows, window);
    *out = &windows->items[index];
    return TR_OK;
}

static void compute_window(tr_scope *scope, const shared_window *window) {
    tr_arena *arena = scope->query_context.binder->arena;
    tr_over_spec spec = {.calls = window->calls, .frames = window->frames.items};
    spec.keys = tr_ensure_columns(arena, &scope->rows, window->keys);
    for (int i = 0; i < window->order.count; i++) {
        TR_PUSH(arena, spec.order, window->order.items[i]);
        spec.order.items[i].column = tr_ensure_column(arena, &scope->rows, window->sort_values.items[i]);
    }
    int first = tr_node_get_width(scope->rows);
    scope->rows = tr_compose_over(arena, scope->rows, spec, window->calls.items[0].pos);
    for (int i = 0; i < window->uses.count; i++) {
        const tr_expr *result = tr_expr_make_column(arena, scope->rows->row, first + window->call_of_use.items[i]);
        TR_PUSH(arena, scope->computed, (tr_computed_call){window->uses.items[i], result});
    }
}

/* Replaces `*value` with the nearest non-NULL `*value` before each row or, if `looks_ahead`, after it. */
static tr_status compute_nearest_value(tr_scope *scope, shared_window window, bool looks_ahead, tr_pos pos,
                                       const tr_expr **value) {
    tr_binder *binder = scope->query_context.binder;
    tr_aggregate_call call = {.name = looks_ahead ? "FIRST_VALUE" : "LAST_VALUE",
                              .args = TR_EXPRS_OF(*value),
                              .ignore_nulls = true,
                              .pos = pos};
    TR_TRY(tr_aggregate_bind(binder->arena, &call, true, binder->err));
    TR_PUSH(binder->arena, window.calls, call);
    TR_PUSH(binder->arena, window.frames,
            looks_ahead ? (tr_window_frame){false, 1, TR_UNBOUNDED_FOLLOWING}
                        : (tr_window_frame){false, TR_UNBOUNDED_PRECEDING, -1});
    compute_window(scope, &window);
    *value = tr_expr_make_column(binder->arena, scope->rows->row, tr_node_get_width(scope->rows) - 1);
    return TR_OK;
}

/* LAG or LEAD with IGNORE NULLS. Offset n is the result for n - 1 at the nearest row whose value is not NULL. */
static tr_status compute_non_null_neighbor(tr_scope *scope, const tr_ast_window *syntax, const tr_ast *ast) {
    constexpr int MAX_OFFSET = 32;
    tr_binder *binder = scope->query_context.binder;
    shared_window *window;
    tr_aggregate_call call;
    tr_ast plain = *ast;
    plain.call.ignore_nulls = false;
    TR_TRY(find_window(scope, syntax, &(shared_windows){}, &window));
    TR_TRY(tr_bind_aggregate_call(scope, &plain, true, &call));
    const tr_expr *constant = nullptr, *value = call.args.items[0], *has_value;
    if (call.args.count > 1)
        TR_TRY(
            tr_bind_constant(&scope->query_context, ast->call.args.items[1], "an offset with IGNORE NULLS", &constant));
    const tr_int128 offset = constant ? tr_get_integer(&constant->value, 0) : 1;
    if (offset > MAX_OFFSET || offset < -MAX_OFFSET)
        return tr_bind_unsupported(binder, ast->pos, "with IGNORE NULLS, the offset of %s can be at most %d", call.name,
                                   MAX_OFFSET);
    TR_TRY(tr_bind_operator(binder, "IS NOT NULL", TR_EXPRS_OF(value), ast->pos, &has_value));
    for (int step = 0; step < abs((int)offset); step++) {
        if (step)
            TR_TRY(tr_bind_operator(binder, "CASE",
                                    TR_EXPRS_OF(has_value, value, tr_expr_make_null(binder->arena, value->type)),
                                    ast->pos, &value));
        TR_TRY(compute_nearest_value(scope, *window, tr_ast_is_call(ast, "LEAD") == (offset > 0), ast->pos, &value));
    }
    if (offset && call.args.count > 2)
        TR_TRY(tr_bind_operator(binder, "COALESCE", TR_EXPRS_OF(value, call.args.items[2]), ast->pos, &value));
    TR_PUSH(binder->arena, scope->computed, (tr_computed_call){ast, value});
    return TR_OK;
}

static tr_status add_call(tr_scope *scope, const tr_ast_select *select, const tr_ast *ast, shared_windows *windows) {
    tr_binder *binder = scope->query_context.binder;
    if (!tr_is_aggregate_name(binder, ast->call.original_name))
        return tr_bind_error(binder, ast->pos, "'%s' is not an aggregate or window function, so it takes no OVER",
                             ast->call.original_name);
    tr_ast_window syntax = *ast->call.over;
    shared_window *window;
    tr_window_frame frame;
    tr_aggregate_call call;
    TR_TRY(inherit_window(binder, select, select->windows.count, &syntax));
    if (ast->call.ignore_nulls && (tr_ast_is_call(ast, "LAG") || tr_ast_is_call(ast, "LEAD")))
        return compute_non_null_neighbor(scope, &syntax, ast);
    TR_TRY(find_window(scope, &syntax, windows, &window));
    TR_TRY(tr_bind_frame(&scope->query_context, &syntax, window->sort_values, &frame));
    TR_TRY(tr_bind_aggregate_call(scope, ast, frame.from > 0 || frame.to < 0, &call));
    int index = 0;
    while (index < window->calls.count && !(tr_aggregate_calls_equal(&window->calls.items[index], &call) &&
                                            tr_frames_equal(window->frames.items[index], frame)))
        index++;
    if (index == window->calls.count) {
        TR_PUSH(binder->arena, window->calls, call);
        TR_PUSH(binder->arena, window->frames, frame);
    }
    TR_PUSH(binder->arena, window->uses, ast);
    TR_PUSH(binder->arena, window->call_of_use, index);
    return TR_OK;
}

tr_status tr_bind_over_calls(tr_scope *scope, const tr_ast_select *select, tr_asts calls) {
    for (int i = 0; i < select->windows.count; i++) {
        tr_identifier name = select->windows.items[i].name;
        for (int j = 0; j < i; j++)
            if (strcmp(select->windows.items[j].name.text, name.text) == 0)
                return tr_bind_error(scope->query_context.binder, name.pos, "WINDOW defines '%s' twice", name.text);
    }
    shared_windows windows = {0};
    for (int i = 0; i < calls.count; i++) TR_TRY(add_call(scope, select, calls.items[i], &windows));
    for (int i = 0; i < windows.count; i++) compute_window(scope, &windows.items[i]);
    return TR_OK;
}
