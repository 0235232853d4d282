/* The binder puts an EARLY_FIRE hint on each join of its SELECT. This rule keeps it on outer interval joins. */
#include "optimizer/rule.h"

tr_status tr_resolve_early_fire(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    if (node->kind != TR_NODE_JOIN || !node->join.early_fire_delay_ms) return TR_OK;
    tr_join_spec *join = &node->join;
    tr_error *err = rewriter->err;
    if (join->method != TR_JOIN_INTERVAL || !(tr_join_pads(join->type, 0) || tr_join_pads(join->type, 1))) {
        tr_notice(rewriter->context->notices,
                  "the hint EARLY_FIRE has no effect on a join that is not an outer interval join");
        join->early_fire_delay_ms = 0;
        join->early_fire_clock = TR_NOT_TIME;
    } else if (join->early_fire_clock == TR_NOT_TIME) {
        join->early_fire_clock = join->processing_time ? TR_PROCESSING_TIME : TR_EVENT_TIME;
    } else if (join->early_fire_clock == TR_EVENT_TIME && join->processing_time) {
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, node->pos,
                       "EARLY_FIRE has 'time-mode' = 'rowtime', but this join's bounds are in processing time"),
            "remove 'time-mode' from the hint");
    }
    return TR_OK;
}
