#include "metrics/plan_summary.h"

#include "base/cleanup.h"
#include "base/sanitize.h"
#include "optimizer/describe.h"
#include "plan/identity.h"

enum { MAX_LABEL_BYTES = 200, MAX_DETAIL_BYTES = 1000 };

tr_ints tr_get_sampled_keys(const tr_node *node, int input) {
    if (input >= node->inputs.count) return (tr_ints){0};
    if (node->kind == TR_NODE_AGGREGATE && node->aggregate.phase != TR_SINGLE_PHASE)
        return node->aggregate.phase == TR_LOCAL ? node->aggregate.keys : (tr_ints){0};
    const tr_node *from = tr_node_get_input(node, input);
    return from->kind == TR_NODE_EXCHANGE && from->exchange.routing == TR_BY_KEY ? from->exchange.keys : (tr_ints){0};
}

static const char *format_key_names(tr_arena *arena, const tr_node *node) {
    const char *names = nullptr;
    for (int input = 0; input < node->inputs.count && !names; input++) {
        tr_ints keys = tr_get_sampled_keys(node, input);
        for (int i = 0; i < keys.count; i++)
            names = tr_arena_printf(arena, "%s%s%s", i ? names : "", i ? ", " : "",
                                    tr_format_column_label(arena, tr_node_get_input(node, input), keys.items[i]));
    }
    return names ? tr_sanitize_text(arena, tr_bytes_from_string(names), MAX_LABEL_BYTES) : nullptr;
}

static void add_node(tr_arena *arena, tr_plan_summary *summary, const tr_node *node) {
    tr_node_summary out = {
        .kind = node->kind,
        .label = tr_sanitize_text(arena, tr_bytes_from_string(tr_node_format_label(arena, node)), MAX_LABEL_BYTES),
        .key_names = format_key_names(arena, node),
        .has_watermark = node->kind == TR_NODE_SCAN ? node->scan.watermark != nullptr : node->inputs.count > 0,
        .is_local_aggregate = node->kind == TR_NODE_AGGREGATE && node->aggregate.phase == TR_LOCAL,
    };
    if (node->kind == TR_NODE_SCAN || node->kind == TR_NODE_SINK) {
        const tr_table *table = node->kind == TR_NODE_SCAN ? node->scan.table : node->sink.table;
        out.table = table ? tr_sanitize_text(arena, tr_bytes_from_string(table->name), SIZE_MAX) : "";
    }
    if (node->kind == TR_NODE_SINK) out.row = tr_type_copy(arena, node->row);
    for (int i = 0; i < node->inputs.count; i++) {
        const tr_node *from = tr_node_get_input(node, i);
        TR_PUSH(arena, out.inputs,
                from->kind == TR_NODE_EXCHANGE
                    ? (tr_input_summary){tr_node_get_input(from, 0)->id, true, from->exchange.routing}
                    : (tr_input_summary){from->id});
        out.has_watermark &= summary->nodes.items[from->id].has_watermark;
    }
    bool is_head = out.inputs.count == 0 || out.inputs.items[0].exchanged;
    out.stage = is_head ? summary->stage_count++ : summary->nodes.items[out.inputs.items[0].node].stage;
    TR_PUSH(arena, summary->nodes, out);
}

const tr_plan_summary *tr_plan_summary_create(tr_arena *arena, const tr_plan *plan, const tr_context *context) {
    tr_plan_summary *summary = TR_NEW(arena, tr_plan_summary);
    summary->batch_mode = context->batch_mode;
    summary->bounded = tr_plan_is_bounded(plan);
    for (int id = 0; id < plan->nodes.count; id++) {
        add_node(arena, summary, plan->nodes.items[id]);
        tr_node_summary *out = &summary->nodes.items[id];
        TR_SCOPED_BUFFER(detail);
        tr_describe_node(&detail, arena, plan->nodes.items[id]);
        out->detail = tr_sanitize_text(arena, tr_buffer_get_bytes(&detail), MAX_DETAIL_BYTES);
        out->has_unbounded_state = tr_has_unbounded_state(plan->nodes.items[id], context);
    }
    return summary;
}

bool tr_plan_summary_matches(const tr_plan_summary *summary, const tr_plan *plan) {
    if (summary->nodes.count != plan->nodes.count) return false;
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        const tr_node_summary *known = &summary->nodes.items[id];
        if (known->kind != node->kind || known->inputs.count != node->inputs.count) return false;
        for (int i = 0; i < node->inputs.count; i++) {
            const tr_node *from = tr_node_get_input(node, i);
            if (known->inputs.items[i].node != (from->kind == TR_NODE_EXCHANGE ? tr_node_get_input(from, 0) : from)->id)
                return false;
        }
    }
    return true;
}
