/* snapshot.c: SNAPSHOT(...), the right side of a LATERAL SNAPSHOT join. */
#include "column/calendar.h"
#include "expr/evaluator.h"
#include "sql/binder/binder.h"

enum { INPUT, ON_TIME, COMPLETED_TIME, IDLE_TIMEOUT, STATE_TTL, PARAMETER_COUNT };

static const char *const parameters[] = {"input",     "on_time", "load_completed_time", "load_completed_idle_timeout",
                                         "state_ttl", nullptr};

static tr_status bind_duration(const tr_query_context *query_context, const tr_ast *const *args, int parameter,
                               int64_t zero_ms, int64_t *duration_ms) {
    if (!args[parameter]) return TR_OK;
    TR_TRY(tr_bind_interval_ms(query_context, args[parameter], parameters[parameter], duration_ms));
    if (*duration_ms < 0)
        return tr_bind_error(query_context->binder, args[parameter]->pos, "%s cannot be negative",
                             parameters[parameter]);
    if (*duration_ms == 0) *duration_ms = zero_ms; /* In a plan, 0 means that the argument is absent. */
    return TR_OK;
}

static tr_status bind_completed_time(const tr_query_context *query_context, const tr_ast *ast, int64_t *time_ms) {
    tr_binder *binder = query_context->binder;
    const tr_expr *time;
    TR_TRY(tr_bind_constant(query_context, ast, parameters[COMPLETED_TIME], &time));
    if (!tr_is_timestamp(time->type))
        return tr_bind_error(binder, ast->pos, "%s must be a timestamp, but it is of type %s",
                             parameters[COMPLETED_TIME], tr_type_get_name(binder->arena, time->type));
    TR_TRY(tr_expr_make_cast(binder->arena, time, tr_type_from_kind(TR_TIMESTAMP_LTZ), TR_CAST_EXPLICIT, ast->pos,
                             &time, binder->err));
    TR_TRY(tr_evaluate_constant(binder->arena, time, binder->bind_context.context, &time, binder->err));
    *time_ms = TR_MAX(tr_vector_get_timestamp(&time->value, 0).ms, 1);
    return TR_OK;
}

tr_status tr_bind_snapshot(const tr_query_context *query_context, const tr_ast *ast, tr_join_spec *join,
                           int64_t *ttl_ms, tr_scope *out) {
    tr_binder *binder = query_context->binder;
    const bool is_batch = binder->bind_context.context->batch_mode;
    const tr_ast *args[PARAMETER_COUNT] = {};
    TR_TRY(tr_match_arguments(binder, ast, parameters, is_batch ? INPUT + 1 : ON_TIME + 1, args));
    TR_TRY(tr_bind_table_argument(query_context, ast, args[INPUT], out));
    if (args[INPUT]->kind == TR_AST_TABLE_ARGUMENT &&
        (args[INPUT]->table_argument.partition_by.count || args[INPUT]->table_argument.order_by.count))
        return tr_bind_error(binder, args[INPUT]->pos, "the table of SNAPSHOT takes no PARTITION BY or ORDER BY");
    if (join->type != TR_INNER && join->type != TR_LEFT)
        return tr_bind_error(binder, ast->pos, "a join with SNAPSHOT must be an inner or a LEFT join");
    if (is_batch) return TR_OK; /* A regular join sees the complete right side. */
    join->method = TR_JOIN_SNAPSHOT;
    TR_TRY(tr_bind_on_time(out, args[ON_TIME], &(const tr_expr *){}));
    if (args[COMPLETED_TIME])
        TR_TRY(bind_completed_time(query_context, args[COMPLETED_TIME], &join->load_completed_ms));
    TR_TRY(bind_duration(query_context, args, IDLE_TIMEOUT, 1, &join->load_idle_timeout_ms));
    return bind_duration(query_context, args, STATE_TTL, TR_UNLIMITED_TTL_MS, ttl_ms);
}
