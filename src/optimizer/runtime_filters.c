#include "optimizer/runtime_filters.h"

#include "optimizer/properties/lineage.h"
#include "optimizer/traversal.h"

/* A filter that has reached the input of one consumer of a shared node. */
typedef struct {
    const tr_node *consumer;
    int input, column;
    tr_join_keys sources;
    int fallible_node_count;
} blocked_filter;
typedef TR_LIST(blocked_filter) blocked_filters;

typedef struct {
    tr_arena *arena;
    const int *consumer_counts;
    int *last_phases;         /* By node ID: the last phase of the upstream scans. */
    blocked_filters *blocked; /* By the ID of the shared node. */
    tr_join_keys sources;     /* Of the filter that is being placed. */
    const tr_node *join;      /* Where its placement started; nullptr if that was at a shared node. */
    tr_runtime_filter_specs specs;
    /* A filter may remove only some rows of a key, so an aggregate or an outer join computes wrong rows for such keys.
     * The join drops those, but no expression that may fail must see them first. This counts the nodes with one. */
    int fallible_node_count;
} placement;

static bool push_filter(placement *self, const tr_node *node, int column);

/* The rows of a shared node may be needed by its other consumers; see place_shared_filters. */
static bool push_into_input(placement *self, const tr_node *node, int input, int column) {
    const tr_node *from = tr_node_get_input(node, input);
    if (column < 0) return false;
    const bool may_fail = node != self->join && tr_node_may_fail(self->arena, node);
    if (self->consumer_counts[from->id] > 1) {
        TR_PUSH(self->arena, self->blocked[from->id],
                (blocked_filter){node, input, column, self->sources, self->fallible_node_count + may_fail});
        return false;
    }
    self->fallible_node_count += may_fail;
    const bool is_filtered = push_filter(self, from, column);
    self->fallible_node_count -= may_fail;
    return is_filtered;
}

/* A filter on a key also applies to the key of the other side, unless the unmatched rows of that side are emitted. */
static bool push_into_join(placement *self, const tr_node *node, int column) {
    const tr_join_spec *join = &node->join;
    const int left_width = tr_node_get_width(tr_node_get_input(node, 0)), side = column >= left_width;
    if (!join->is_batch_hash || tr_join_pads(join->type, side)) return false;
    column -= side * left_width;
    const int key_index = tr_ints_find(join->keys[side], column);
    if (key_index >= 0 && (!self->fallible_node_count || !tr_join_preserves(join->type, side)))
        push_into_input(self, node, !side, join->keys[!side].items[key_index]);
    return push_into_input(self, node, side, column);
}

/* Returns whether the inputs filter all of the node's rows. */
static bool push_into_inputs(placement *self, const tr_node *node, int column) {
    const bool combines_rows =
        node->kind == TR_NODE_AGGREGATE || node->kind == TR_NODE_OVER || node->kind == TR_NODE_RANK;
    if (combines_rows && self->fallible_node_count) return false;
    switch (node->kind) {
    case TR_NODE_JOIN: return push_into_join(self, node, column);
    case TR_NODE_UNION: {
        bool is_pushed = true;
        for (int i = 0; i < node->inputs.count; i++) is_pushed &= push_into_input(self, node, i, column);
        return is_pushed;
    }
    case TR_NODE_OVER: return tr_ints_find(node->over.keys, column) >= 0 && push_into_input(self, node, 0, column);
    case TR_NODE_RANK: return tr_ints_find(node->rank.keys, column) >= 0 && push_into_input(self, node, 0, column);
    case TR_NODE_AGGREGATE:
    case TR_NODE_EXCHANGE:
    case TR_NODE_EXPAND:
    case TR_NODE_FILTER:
    case TR_NODE_PROJECT: return push_into_input(self, node, 0, tr_get_source_column(node, column));
    default: return false;
    }
}

/* Returns whether a filter now applies to the node's rows. */
static bool push_filter(placement *self, const tr_node *node, int column) {
    if (push_into_inputs(self, node, column)) return true;
    if (node->kind == TR_NODE_EXCHANGE) return false;
    tr_runtime_filter_spec spec = {self->sources, node, column, .is_awaited = node->kind == TR_NODE_SCAN};
    for (int i = 0; spec.is_awaited && i < spec.sources.count; i++) {
        const tr_node *join = spec.sources.items[i].join;
        const tr_node *build = tr_node_get_input(join, tr_join_get_build_side(&join->join));
        spec.is_awaited = node->scan.phase > self->last_phases[build->id];
    }
    TR_PUSH(self->arena, self->specs, spec);
    return true;
}

static void add_source(placement *self, tr_join_key key) {
    for (int i = 0; i < self->sources.count; i++)
        if (self->sources.items[i].join == key.join && self->sources.items[i].key_index == key.key_index) return;
    TR_PUSH(self->arena, self->sources, key);
}

static void place_filters(placement *self, const tr_node *node) {
    const tr_join_spec *join = &node->join;
    self->join = node;
    const int probe_side = !tr_join_get_build_side(join);
    for (int i = 0; i < join->keys[probe_side].count && !tr_join_preserves(join->type, probe_side); i++) {
        const int column = join->keys[probe_side].items[i];
        const tr_layout layout =
            tr_type_get_layout(tr_type_get_child(tr_node_get_input(node, probe_side)->row, column));
        self->sources = (tr_join_keys){};
        add_source(self, (tr_join_key){node, i});
        if (!join->null_safe[i] && (layout <= TR_LAYOUT_I64 || layout == TR_LAYOUT_BYTES))
            push_into_input(self, node, probe_side, column);
    }
}

static bool is_first_on_its_input(blocked_filters filters, int index) {
    const blocked_filter *filter = &filters.items[index];
    for (const blocked_filter *other = filters.items; other < filter; other++)
        if (other->consumer == filter->consumer && other->input == filter->input && other->column == filter->column)
            return false;
    return true;
}

/* If every consumer of a shared node filters the same column, the union of their keys applies to the node. */
static void place_shared_filters(placement *self, const tr_node *node) {
    const blocked_filters filters = self->blocked[node->id];
    self->join = nullptr;
    for (int column = 0; filters.count && column < tr_node_get_width(node); column++) {
        int filtered_input_count = 0;
        self->sources = (tr_join_keys){};
        self->fallible_node_count = 0;
        for (int i = 0; i < filters.count; i++) {
            const blocked_filter *filter = &filters.items[i];
            if (filter->column != column || !is_first_on_its_input(filters, i)) continue;
            filtered_input_count++;
            self->fallible_node_count += filter->fallible_node_count;
            for (int source = 0; source < filter->sources.count; source++)
                add_source(self, filter->sources.items[source]);
        }
        if (filtered_input_count == self->consumer_counts[node->id]) push_filter(self, node, column);
    }
}

tr_runtime_filter_specs tr_plan_list_runtime_filters(tr_arena *arena, const tr_plan *plan) {
    placement self = {arena, tr_plan_count_consumers(arena, plan), TR_NEW_ARRAY(arena, int, plan->nodes.count),
                      TR_NEW_ARRAY(arena, blocked_filters, plan->nodes.count)};
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        self.last_phases[id] = node->kind == TR_NODE_SCAN ? node->scan.phase : 0;
        for (int i = 0; i < node->inputs.count; i++)
            self.last_phases[id] = TR_MAX(self.last_phases[id], self.last_phases[tr_node_get_input(node, i)->id]);
        if (node->kind == TR_NODE_JOIN && node->join.is_batch_hash) place_filters(&self, node);
    }
    for (int id = plan->nodes.count; id-- > 0;) place_shared_filters(&self, plan->nodes.items[id]);
    return self.specs;
}
