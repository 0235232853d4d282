/* Applies the settings table.exec.emit.* to GROUP BY TUMBLE(...) and HOP(...). It runs before tr_make_window_aggregate,
 * whose aggregates take no trigger. */
#include "optimizer/rule.h"

/* Sets `*delay_ms` to -1 unless firing is enabled for `phase`, which is "early" or "late". */
static tr_status read_firing_delay(tr_rewriter *rewriter, const tr_node *node, const char *phase, int64_t *delay_ms) {
    const tr_options *settings = &rewriter->context->settings;
    tr_error *err = rewriter->err;
    const char *enabled_key = tr_arena_printf(rewriter->arena, "table.exec.emit.%s-fire.enabled", phase);
    const char *delay_key = tr_arena_printf(rewriter->arena, "table.exec.emit.%s-fire.delay", phase);
    bool is_enabled = false;
    *delay_ms = -1;
    TR_TRY(tr_options_get_bool(settings, enabled_key, &is_enabled, err));
    if (!is_enabled) return TR_OK;
    if (node->aggregate.window.kind == TR_SESSION)
        return tr_with_hint(
            err, tr_fail_at(err, TR_UNSUPPORTED, node->pos, "%s is not supported for a SESSION window", enabled_key),
            "RESET the setting before this statement");
    if (!tr_options_find(settings, delay_key))
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, node->pos, "%s needs the setting %s", enabled_key, delay_key),
                            "set it to the interval between results, or to '0 s' for a result after each row");
    return tr_options_get_duration_ms(settings, delay_key, delay_ms, err);
}

static tr_status read_allowed_lateness(tr_rewriter *rewriter, const tr_node *node, int64_t *lateness_ms) {
    const tr_options *settings = &rewriter->context->settings;
    tr_error *err = rewriter->err;
    TR_TRY(tr_options_get_duration_ms(settings, "table.exec.state.ttl", lateness_ms, err));
    TR_TRY(tr_options_get_duration_ms(settings, "table.exec.emit.allow-lateness", lateness_ms, err));
    if (*lateness_ms > 0) return TR_OK;
    return tr_with_hint(
        err,
        tr_fail_at(err, TR_BAD_SQL, node->pos,
                   "table.exec.emit.late-fire.enabled needs a table.exec.emit.allow-lateness above zero"),
        "set it to how long after its end a window accepts rows");
}

tr_status tr_set_window_trigger(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    if (node->kind != TR_NODE_AGGREGATE || node->aggregate.window.kind == TR_NO_WINDOW || rewriter->context->batch_mode)
        return TR_OK;
    int64_t early_delay_ms, late_delay_ms;
    TR_TRY(read_firing_delay(rewriter, node, "early", &early_delay_ms));
    TR_TRY(read_firing_delay(rewriter, node, "late", &late_delay_ms));
    tr_window_trigger *trigger = &node->aggregate.trigger;
    *trigger = (tr_window_trigger){early_delay_ms >= 0, TR_MAX(early_delay_ms, 0), TR_MAX(late_delay_ms, 0)};
    if (late_delay_ms < 0 || node->aggregate.window.processing_time) return TR_OK;
    return read_allowed_lateness(rewriter, node, &trigger->allowed_lateness_ms);
}
