/* frame.c: the ROWS and RANGE frames of OVER. */
#include <stdckdint.h>

#include "column/calendar.h"
#include "column/decimal.h"
#include "expr/evaluator.h"
#include "sql/binder/binder.h"

/* A bound's offset from the current row: `units` / 10^`scale`, negative for PRECEDING. An interval is in ms. */
typedef struct {
    const tr_ast_bound *syntax;
    tr_int128 units;
    int scale;
} frame_offset;

static tr_status bind_number(const tr_query_context *query_context, const tr_ast *ast, frame_offset *offset) {
    constexpr int DOUBLE_SCALE = 15;
    tr_binder *binder = query_context->binder;
    const tr_expr *value;
    TR_TRY(tr_bind_constant(query_context, ast, "the bound of a frame", &value));
    if (tr_is_floating(value->type)) {
        const tr_type *decimal = tr_type_make_decimal(binder->arena, TR_MAX_DIGITS, DOUBLE_SCALE);
        TR_TRY(tr_expr_make_cast(binder->arena, value, decimal, TR_CAST_TRY, ast->pos, &value, binder->err));
        TR_TRY(tr_evaluate_constant(binder->arena, value, binder->bind_context.context, &value, binder->err));
        if (tr_is_null(&value->value, 0)) return tr_bind_error(binder, ast->pos, "this bound of a frame is too large");
    }
    if (!tr_is_exact(value->type))
        return tr_bind_error(binder, ast->pos, "this bound of a frame must be a number, but it is of type %s",
                             tr_type_get_name(binder->arena, value->type));
    offset->units = tr_get_integer(&value->value, 0);
    offset->scale = value->type->kind == TR_DECIMAL ? value->type->scale : 0;
    for (; offset->scale > 0 && offset->units % 10 == 0; offset->scale--) offset->units /= 10;
    return TR_OK;
}

static tr_status bind_distance(const tr_query_context *query_context, tr_exprs sort_values, const tr_ast *ast,
                               frame_offset *offset) {
    tr_binder *binder = query_context->binder;
    if (sort_values.count != 1)
        return tr_bind_error(binder, ast->pos, "a RANGE frame with a distance needs exactly one ORDER BY key");
    const tr_type *type = sort_values.items[0]->type;
    if (tr_is_numeric(type)) return bind_number(query_context, ast, offset);
    if (!tr_is_timestamp(type) && type->kind != TR_DATE && type->kind != TR_TIME)
        return tr_bind_hint(binder,
                            tr_bind_error(binder, ast->pos,
                                          "a RANGE frame cannot measure a distance in values of type %s",
                                          tr_type_get_name(binder->arena, type)),
                            "order by a number or a time, or count rows with ROWS");
    int64_t distance_ms;
    TR_TRY(tr_bind_interval_ms(query_context, ast, "the bound of a frame over times", &distance_ms));
    offset->units = distance_ms;
    return TR_OK;
}

static tr_status bind_offset(const tr_query_context *query_context, bool range, tr_exprs sort_values,
                             frame_offset *offset) {
    const tr_ast_bound *bound = offset->syntax;
    if (bound->kind != TR_BOUND_PRECEDING && bound->kind != TR_BOUND_FOLLOWING) return TR_OK;
    TR_TRY(range ? bind_distance(query_context, sort_values, bound->offset, offset)
                 : bind_number(query_context, bound->offset, offset));
    if (!range && (offset->units < 0 || offset->scale))
        return tr_bind_error(query_context->binder, bound->offset->pos,
                             "the bound of a ROWS frame cannot be negative or a fraction");
    if (bound->kind == TR_BOUND_PRECEDING) offset->units = -offset->units;
    return TR_OK;
}

/* Converts an offset to multiples of `unit` / 10^`scale`. A start is rounded up and an end down, which leaves the same
 * rows in the frame, since their distances are such multiples. */
static tr_status convert_offset(tr_binder *binder, frame_offset offset, int64_t unit, int scale, bool is_start,
                                int64_t *out) {
    const tr_ast_bound_kind kind = offset.syntax->kind;
    if (kind == TR_BOUND_UNBOUNDED_PRECEDING || kind == TR_BOUND_UNBOUNDED_FOLLOWING) {
        *out = kind == TR_BOUND_UNBOUNDED_PRECEDING ? TR_UNBOUNDED_PRECEDING : TR_UNBOUNDED_FOLLOWING;
        return TR_OK;
    }
    const tr_int128 divisor = unit * tr_powers_of_ten[TR_MAX(offset.scale - scale, 0)];
    tr_int128 units;
    const bool overflows = ckd_mul(&units, offset.units, tr_powers_of_ten[TR_MAX(scale - offset.scale, 0)]);
    const tr_int128 remainder = units % divisor;
    units = units / divisor + (is_start ? remainder > 0 : -(remainder < 0));
    if (overflows || units >= INT64_MAX || units <= INT64_MIN)
        return tr_bind_error(binder, offset.syntax->pos, "this bound of a frame is too large");
    *out = (int64_t)units;
    return TR_OK;
}

/* Returns 0, or a negative scale for a frame over a DECIMAL of `column_scale` if `offset` is too large without one. */
static int get_decimal_frame_scale(frame_offset offset, int column_scale, int bounds_scale) {
    int64_t units;
    if (column_scale <= bounds_scale) return 0;
    return ckd_mul(&units, offset.units, tr_powers_of_ten[column_scale - offset.scale]) ? bounds_scale - column_scale
                                                                                        : 0;
}

tr_status tr_bind_frame(const tr_query_context *query_context, const tr_ast_window *syntax, tr_exprs sort_values,
                        tr_window_frame *frame) {
    tr_binder *binder = query_context->binder;
    if (!syntax->has_frame) {
        *frame = (tr_window_frame){true, TR_UNBOUNDED_PRECEDING, syntax->order_by.count ? 0 : TR_UNBOUNDED_FOLLOWING};
        return TR_OK;
    }
    if (syntax->from.kind > syntax->to.kind || syntax->from.kind == TR_BOUND_UNBOUNDED_FOLLOWING ||
        syntax->to.kind == TR_BOUND_UNBOUNDED_PRECEDING)
        return tr_bind_error(binder, syntax->from.pos, "this frame starts after it ends");
    frame_offset from = {&syntax->from}, to = {&syntax->to};
    TR_TRY(bind_offset(query_context, syntax->range, sort_values, &from));
    TR_TRY(bind_offset(query_context, syntax->range, sort_values, &to));
    *frame = (tr_window_frame){.range = syntax->range};
    const tr_type *type =
        syntax->range && sort_values.count ? sort_values.items[0]->type : tr_type_from_kind(TR_BIGINT);
    const int column_scale = type->kind == TR_DECIMAL ? type->scale : 0, bounds_scale = TR_MAX(from.scale, to.scale);
    frame->scale = tr_is_floating(type) ? TR_MIN(bounds_scale, TR_MAX_FRAME_SCALE)
                                        : TR_MIN(get_decimal_frame_scale(from, column_scale, bounds_scale),
                                                 get_decimal_frame_scale(to, column_scale, bounds_scale));
    const int scale = column_scale + frame->scale;
    const int64_t unit = type->kind == TR_DATE ? TR_MS_PER_DAY : 1;
    TR_TRY(convert_offset(binder, from, unit, scale, true, &frame->from));
    return convert_offset(binder, to, unit, scale, false, &frame->to);
}
