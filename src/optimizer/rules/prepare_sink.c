/* Establishes the distribution and order that a sink requires. An upsert sink must receive each key's changes on one
 * worker and in order: if the plan does not guarantee that, a MATERIALIZE computes each key's current row. */
#include "optimizer/properties/distribution.h"
#include "optimizer/properties/keys.h"
#include "optimizer/rule.h"
#include "plan/time_order.h"

enum { AUTO, NONE, FORCE };

static tr_status check_conflict_clause(tr_rewriter *rewriter, const tr_node *node) {
    tr_error *err = rewriter->err;
    bool is_required = false;
    TR_TRY(tr_options_get_bool(&rewriter->context->settings, "table.exec.sink.require-on-conflict", &is_required, err));
    if (!is_required || node->sink.on_conflict != TR_CONFLICT_UNSPECIFIED) return TR_OK;
    return tr_with_hint(
        err,
        tr_fail_at(err, TR_BAD_SQL, node->pos,
                   "the query may give several rows for one primary key of table '%s', so "
                   "table.exec.sink.require-on-conflict requires an ON CONFLICT clause",
                   node->sink.table->name),
        "add ON CONFLICT DO DEDUPLICATE to keep the last row, DO NOTHING to keep the first, or DO ERROR");
}

static tr_status order_upserts(tr_rewriter *rewriter, tr_node *node) {
    tr_arena *arena = rewriter->arena;
    const tr_ints key = node->sink.table->primary_key;
    tr_node **rows = &node->inputs.items[0];
    int choice = AUTO;
    TR_TRY(tr_options_get_choice(&rewriter->context->settings, "table.exec.sink.upsert-materialize", "AUTO|NONE|FORCE",
                                 &choice, rewriter->err));
    const bool may_conflict = choice == FORCE || (choice == AUTO && !tr_is_key(arena, *rows, key));
    /* Among inserts, the sink itself keeps the newest row of a key. */
    const bool may_be_disordered =
        may_conflict && !rewriter->context->batch_mode && (choice == FORCE || !tr_is_insert_only(*rows));
    if (may_be_disordered && choice == AUTO) TR_TRY(check_conflict_clause(rewriter, node));
    if (may_be_disordered || (may_conflict && tr_conflict_keeps_first(node->sink.on_conflict))) {
        *rows =
            tr_node_create(arena, TR_NODE_MATERIALIZE, (*rows)->row, tr_partition_by(arena, *rows, key), (*rows)->pos);
        (*rows)->keys = key;
        (*rows)->on_conflict = node->sink.on_conflict;
        return tr_infer_changes(rewriter, rows);
    }
    if (!tr_is_partitioned_by(arena, *rows, (tr_ints){0})) *rows = tr_partition_by(arena, *rows, key);
    return TR_OK;
}

tr_status tr_prepare_sink(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    if (node->kind != TR_NODE_SINK) return TR_OK;
    const tr_sink_spec *sink = &node->sink;
    tr_node **rows = &node->inputs.items[0];
    if (sink->table && (sink->traits.upsert || tr_conflict_keeps_first(sink->on_conflict)) &&
        sink->table->primary_key.count > 0)
        TR_TRY(order_upserts(rewriter, node));
    if (sink->traits.ordered)
        *rows = tr_partition_by(rewriter->arena, *rows, (tr_ints){0});
    else if (sink->table && sink->traits.groups_partitions)
        *rows = tr_partition_by(rewriter->arena, *rows, sink->table->partition_columns);
    return TR_OK;
}
