#include "runtime/load_shedding/shedding_points.h"

#include "plan/shedding_utility.h"

typedef struct {
    int consumer_count;
    bool is_live;          /* Some of its rows come from a live source. */
    bool has_utility;      /* Some come from a table with a utility column. */
    bool is_needed;        /* Dropping a row could make a later node emit a wrong row or corrupt a changelog. */
    bool can_drop_rows;    /* Dropping a row only removes result rows. */
    bool can_drop_windows; /* Dropping all rows of a window only removes result rows. */
} node_properties;

static const tr_node *skip_exchange(const tr_node *node) {
    return node->kind == TR_NODE_EXCHANGE ? tr_node_get_input(node, 0) : node;
}

static bool needs_every_row(const tr_node *node, int input) {
    if (node->kind == TR_NODE_EXCHANGE) return node->exchange.routing == TR_BROADCAST;
    /* A program may carry changes in rows that are all inserts. */
    for (int i = 0; node->kind == TR_NODE_PROCESS && i < node->process.outputs.count; i++)
        if (node->process.outputs.items[i].changes != TR_INSERTS_ONLY) return true;
    if (node->kind != TR_NODE_JOIN) return tr_node_applies(node, TR_FROM_CHANGELOG);
    const tr_join_spec *join = &node->join;
    bool is_reference = join->type == TR_ANTI || join->method == TR_JOIN_LOOKUP || join->method == TR_JOIN_TEMPORAL ||
                        join->method == TR_JOIN_SNAPSHOT;
    return tr_join_pads(join->type, input) || (input == 1 && is_reference);
}

static bool only_loses_rows(const tr_node *node, int input) {
    switch (node->kind) {
    case TR_NODE_FILTER:
    case TR_NODE_PROJECT:
    case TR_NODE_EXPAND:
    case TR_NODE_UNNEST:
    case TR_NODE_UNION:
    case TR_NODE_EXCHANGE:
    case TR_NODE_SINK: return true;
    case TR_NODE_JOIN: return !needs_every_row(node, input);
    default: return false;
    }
}

static bool only_loses_windows(const tr_node *node, int input) {
    if (node->kind == TR_NODE_AGGREGATE) return node->aggregate.window.kind == TR_ATTACHED;
    if (node->kind == TR_NODE_RANK) return node->rank.window.kind == TR_ATTACHED;
    if (node->kind == TR_NODE_JOIN && node->join.method != TR_JOIN_WINDOW)
        return node->join.method == TR_JOIN_LOOKUP && input == 0;
    return node->kind != TR_NODE_UNION && only_loses_rows(node, input);
}

static node_properties *derive_properties(tr_arena *arena, const tr_plan *plan, const bool *live) {
    node_properties *properties = TR_NEW_ARRAY(arena, node_properties, plan->nodes.count);
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        properties[id] = (node_properties){.is_live = live[id], .can_drop_rows = true, .can_drop_windows = true};
        properties[id].has_utility = node->kind == TR_NODE_SCAN && tr_get_utility_column(node) >= 0;
        for (int i = 0; i < node->inputs.count; i++) {
            node_properties *input = &properties[tr_node_get_input(node, i)->id];
            input->consumer_count++;
            properties[id].is_live |= input->is_live;
            properties[id].has_utility |= input->has_utility;
        }
    }
    for (int id = plan->nodes.count - 1; id >= 0; id--) {
        const tr_node *node = plan->nodes.items[id];
        for (int i = 0; i < node->inputs.count; i++) {
            node_properties *input = &properties[tr_node_get_input(node, i)->id];
            bool can_drop_rows = properties[id].can_drop_rows && only_loses_rows(node, i);
            input->is_needed |= properties[id].is_needed || needs_every_row(node, i);
            input->can_drop_rows &= can_drop_rows;
            input->can_drop_windows &=
                can_drop_rows || (properties[id].can_drop_windows && only_loses_windows(node, i));
        }
    }
    return properties;
}

static bool may_drop_from(const tr_node *node, const node_properties *properties) {
    return node->changes == TR_INSERTS_ONLY && properties[node->id].is_live;
}

/* ---- Rows: dropped at sources and after forks, so that no work is spent on them first ---- */

tr_shedding_points tr_find_row_shedding_points(tr_arena *arena, const tr_plan *plan, const bool *live) {
    const node_properties *properties = derive_properties(arena, plan, live);
    tr_shedding_points points = {0};
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        if (properties[id].is_needed || node->kind == TR_NODE_EXCHANGE || node->kind == TR_NODE_OUTPUT) continue;
        if (node->kind == TR_NODE_SCAN && may_drop_from(node, properties))
            TR_PUSH(arena, points, (tr_shedding_point){id, 0, tr_get_utility_column(node), -1});
        for (int i = 0; i < node->inputs.count; i++) {
            const tr_node *input = tr_node_get_input(node, i), *from = skip_exchange(input);
            if (properties[from->id].consumer_count < 2 || !may_drop_from(from, properties)) continue;
            if (needs_every_row(node, i) || (input != from && needs_every_row(input, 0))) continue;
            int utility_column = from->kind == TR_NODE_SCAN ? tr_get_utility_column(from) : -1;
            if (utility_column >= 0 || !properties[from->id].has_utility)
                TR_PUSH(arena, points, (tr_shedding_point){id, i, utility_column, -1});
        }
    }
    return points;
}

/* ---- Windows: dropped as far upstream as the rows have no other consumer and keep their time column ---- */

int tr_get_window_end_column(const tr_node *node) {
    if (node->kind == TR_NODE_RANK && node->rank.window.kind == TR_ATTACHED) return node->rank.window.end_column;
    bool has_window = node->kind == TR_NODE_AGGREGATE && node->aggregate.window.kind != TR_NO_WINDOW;
    return has_window && node->aggregate.phase != TR_LOCAL ? tr_node_get_width(node) - 2 : -1;
}

static int get_copied_column(const tr_expr *expr) { return expr->kind == TR_EXPR_COLUMN ? expr->column : -1; }

/* The column of its first input that a node without state copies to `column`, or -1. */
static int get_input_column(const tr_node *node, int column) {
    if (node->kind == TR_NODE_PROJECT) return get_copied_column(node->project.items[column]);
    if (node->kind == TR_NODE_EXPAND) {
        int copied = get_copied_column(node->expand.items[0].items[column]);
        for (int i = 1; i < node->expand.count; i++)
            if (get_copied_column(node->expand.items[i].items[column]) != copied) return -1;
        return copied;
    }
    bool passes = node->kind == TR_NODE_FILTER || node->kind == TR_NODE_UNNEST ||
                  (node->kind == TR_NODE_JOIN && node->join.method == TR_JOIN_LOOKUP);
    return passes && column < tr_node_get_width(tr_node_get_input(node, 0)) ? column : -1;
}

/* Follows the input column `*column` upstream through copies, and returns the last node reached. */
static const tr_node *follow_column(const tr_node *node, int *column, const node_properties *properties) {
    for (;;) {
        const tr_node *from = skip_exchange(tr_node_get_input(node, 0));
        int before = properties[from->id].consumer_count == 1 ? get_input_column(from, *column) : -1;
        if (before < 0) return node;
        node = from;
        *column = before;
    }
}

static bool find_window_point(const tr_node *window_node, const node_properties *properties, tr_shedding_point *point) {
    const tr_node *node = window_node;
    if (node->kind == TR_NODE_AGGREGATE && node->aggregate.phase == TR_GLOBAL)
        node = skip_exchange(tr_node_get_input(node, 0));
    tr_window_spec window = node->kind == TR_NODE_RANK ? node->rank.window : node->aggregate.window;
    if (window.kind == TR_ATTACHED) {
        node = skip_exchange(tr_node_get_input(follow_column(node, &window.end_column, properties), 0));
        if (node->kind != TR_NODE_WINDOW || properties[node->id].consumer_count > 1) return false;
        window = node->window;
    }
    if (window.kind == TR_SESSION || window.processing_time) return false;
    node = follow_column(node, &window.time_column, properties);
    const tr_node *from = skip_exchange(tr_node_get_input(node, 0));
    if (from->kind == TR_NODE_SCAN && properties[from->id].consumer_count == 1) node = from;
    *point = (tr_shedding_point){node->id, 0, -1, window_node->id, window};
    return may_drop_from(from, properties);
}

tr_shedding_points tr_find_window_shedding_points(tr_arena *arena, const tr_plan *plan, const bool *live) {
    const node_properties *properties = derive_properties(arena, plan, live);
    tr_shedding_points points = {0};
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        tr_shedding_point point;
        if (tr_get_window_end_column(node) >= 0 && node->changes == TR_INSERTS_ONLY &&
            properties[id].can_drop_windows && find_window_point(node, properties, &point))
            TR_PUSH(arena, points, point);
    }
    return points;
}
