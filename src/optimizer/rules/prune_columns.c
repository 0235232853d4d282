/* Computes, stores and decodes only the columns that a consumer reads.
 *
 * A top-down pass finds the required columns of each node. A bottom-up pass drops the others and renumbers the rest,
 * and adds a projection before any operator that would otherwise carry columns which only other consumers require. */
#include "optimizer/conjuncts.h"
#include "optimizer/properties/keys.h"
#include "optimizer/rule.h"
#include "optimizer/traversal.h"
#include "plan/shedding_utility.h"

/* The state of a node's columns, by their indexes before this rule. */
typedef struct {
    int width;
    bool *required;
    bool *used;       /* Of its inputs' columns, one input after another; the inputs of a union share theirs. */
    int *new_indexes; /* The new index of each column, or -1. */
    tr_node *pruned;
} node_columns;

typedef struct {
    tr_arena *arena;
    node_columns *columns_by_node; /* By id. */
} pruner;

typedef TR_LIST(int *) column_refs;

static int get_input_offset(const pruner *with, const tr_node *node, int input) {
    int offset = 0;
    for (int i = 0; i < input && node->kind != TR_NODE_UNION; i++)
        offset += with->columns_by_node[tr_node_get_input(node, i)->id].width;
    return offset;
}

/* ---- A node's references to columns by number ---- */

static void add_ref(tr_arena *arena, column_refs *refs, int *column) {
    if (*column >= 0) TR_PUSH(arena, *refs, column);
}

/* These two copy the list first, since nodes share lists. */
static void add_list_refs(tr_arena *arena, column_refs *refs, tr_ints *list) {
    tr_ints copy = {0};
    for (int i = 0; i < list->count; i++) TR_PUSH(arena, copy, list->items[i]);
    for (int i = 0; i < copy.count; i++) add_ref(arena, refs, &copy.items[i]);
    *list = copy;
}

static void add_order_refs(tr_arena *arena, column_refs *refs, tr_sort_order *order) {
    tr_sort_order copy = {0};
    for (int i = 0; i < order->count; i++) TR_PUSH(arena, copy, order->items[i]);
    for (int i = 0; i < copy.count; i++) add_ref(arena, refs, &copy.items[i].column);
    *order = copy;
}

static void add_window_refs(tr_arena *arena, column_refs *refs, tr_window_spec *window) {
    if (window->kind == TR_ATTACHED) {
        add_ref(arena, refs, &window->start_column);
        add_ref(arena, refs, &window->end_column);
    } else if (window->kind != TR_NO_WINDOW) {
        add_ref(arena, refs, &window->time_column);
        add_list_refs(arena, refs, &window->session_keys);
    }
}

static column_refs list_input_refs(tr_arena *arena, tr_node *node, int input) {
    column_refs refs = {0};
    switch (node->kind) {
    case TR_NODE_WINDOW: add_window_refs(arena, &refs, &node->window); break;
    case TR_NODE_AGGREGATE:
        add_list_refs(arena, &refs, &node->aggregate.keys);
        add_window_refs(arena, &refs, &node->aggregate.window);
        break;
    case TR_NODE_OVER:
        add_list_refs(arena, &refs, &node->over.keys);
        add_order_refs(arena, &refs, &node->over.order);
        break;
    case TR_NODE_JOIN:
        add_list_refs(arena, &refs, &node->join.keys[input]);
        add_ref(arena, &refs, &node->join.time_columns[input]);
        break;
    case TR_NODE_SORT: add_order_refs(arena, &refs, &node->sort.order); break;
    case TR_NODE_RANK:
        add_list_refs(arena, &refs, &node->rank.keys);
        add_order_refs(arena, &refs, &node->rank.order);
        add_window_refs(arena, &refs, &node->rank.window);
        break;
    case TR_NODE_WATERMARK:
        add_ref(arena, &refs, &node->watermark.time_column);
        add_ref(arena, &refs, &node->watermark.watermark_column);
        break;
    case TR_NODE_NORMALIZE: add_list_refs(arena, &refs, &node->keys); break;
    default: break;
    }
    return refs;
}

/* ---- Top-down: required columns ---- */

/* How many of the node's first columns are those of its inputs, in order. */
static int get_pass_through_width(const pruner *with, const tr_node *node) {
    switch (node->kind) {
    case TR_NODE_SCAN:
    case TR_NODE_VALUES:
    case TR_NODE_PROJECT:
    case TR_NODE_EXPAND:
    case TR_NODE_AGGREGATE:
    case TR_NODE_PROCESS:
    case TR_NODE_MATCH: return 0;
    case TR_NODE_STREAM_FUNCTION:
        return tr_node_applies(node, TR_COMPONENTS) ? 0 : with->columns_by_node[tr_node_get_input(node, 0)->id].width;
    case TR_NODE_JOIN: return with->columns_by_node[node->id].width;
    default: return with->columns_by_node[tr_node_get_input(node, 0)->id].width;
    }
}

static tr_exprs filter_exprs(tr_arena *arena, tr_exprs exprs, const bool *required) {
    tr_exprs kept = {0};
    for (int i = 0; i < exprs.count; i++)
        if (required[i]) TR_PUSH(arena, kept, exprs.items[i]);
    return kept;
}

static tr_expr_rows filter_rows(tr_arena *arena, tr_expr_rows rows, const bool *required) {
    tr_expr_rows kept = {0};
    for (int i = 0; i < rows.count; i++) TR_PUSH(arena, kept, filter_exprs(arena, rows.items[i], required));
    return kept;
}

static tr_aggregate_calls filter_calls(tr_arena *arena, tr_aggregate_calls calls, const bool *required) {
    tr_aggregate_calls kept = {0};
    for (int i = 0; i < calls.count; i++)
        if (required[i]) TR_PUSH(arena, kept, calls.items[i]);
    return kept;
}

static void drop_unused_frames(tr_arena *arena, tr_over_spec *over, const bool *required) {
    tr_window_frame *frames = TR_NEW_ARRAY(arena, tr_window_frame, over->calls.count);
    for (int i = 0, kept = 0; i < over->calls.count; i++)
        if (required[i]) frames[kept++] = over->frames[i];
    over->frames = frames;
    over->calls = filter_calls(arena, over->calls, required);
    if (over->calls.count == 0) *over = (tr_over_spec){0};
}

static void require_range(bool *required, int from, int to) {
    while (from < to) required[from++] = true;
}

static void require_scan_columns(tr_arena *arena, const tr_scan_spec *scan, bool *required) {
    if (scan->watermark) tr_expr_mark_columns(scan->watermark, required);
    if (scan->time_column >= 0) required[scan->time_column] = true;
    /* The columns by which a later operator finds the row that a retraction means. */
    const bool is_loose = tr_scan_has_unstable_column(arena, scan, required);
    tr_ints key;
    if ((is_loose || tr_scan_reads_change_data(scan)) &&
        tr_scan_map_columns(arena, scan, scan->table->primary_key, &key))
        for (int i = 0; i < key.count; i++) required[key.items[i]] = true;
    if (!is_loose || scan->table->primary_key.count > 0) return;
    const tr_ints loose = tr_scan_list_unstable_columns(arena, scan);
    for (int i = 0; i < scan->columns.count; i++)
        required[i] |= scan->columns.items[i]->kind == TR_EXPR_COLUMN && tr_ints_find(loose, i) < 0;
}

/* Removes the node's unrequired outputs, and marks as required those that it always produces. */
static void drop_unused(const pruner *with, tr_node *node) {
    tr_arena *arena = with->arena;
    bool *required = with->columns_by_node[node->id].required;
    int width = tr_node_get_width(node), passed = get_pass_through_width(with, node);
    switch (node->kind) {
    case TR_NODE_SCAN:
        if (tr_get_utility_column(node) >= 0) required[tr_get_utility_column(node)] = true;
        require_scan_columns(arena, &node->scan, required);
        node->scan.columns = filter_exprs(arena, node->scan.columns, required);
        break;
    case TR_NODE_VALUES: node->values = filter_rows(arena, node->values, required); break;
    case TR_NODE_PROJECT: node->project = filter_exprs(arena, node->project, required); break;
    case TR_NODE_EXPAND: node->expand = filter_rows(arena, node->expand, required); break;
    case TR_NODE_AGGREGATE: {
        int key_count = node->aggregate.keys.count;
        require_range(required, 0, key_count);
        require_range(required, key_count + node->aggregate.calls.count, width);
        node->aggregate.calls = filter_calls(arena, node->aggregate.calls, required + key_count);
        break;
    }
    case TR_NODE_OVER: drop_unused_frames(arena, &node->over, required + passed); break;
    case TR_NODE_RANK: node->rank.emits_rank = node->rank.emits_rank && required[passed]; break;
    case TR_NODE_SINK: require_range(required, 0, width); break;
    default: require_range(required, passed, width);
    }
}

static void find_used(const pruner *with, tr_node *node) {
    node_columns *columns = &with->columns_by_node[node->id];
    int last = node->inputs.count - 1;
    int inputs_width =
        get_input_offset(with, node, last) + with->columns_by_node[tr_node_get_input(node, last)->id].width;
    /* An UNNEST's condition also reads the node's own columns. */
    bool *used = columns->used = TR_NEW_ARRAY(with->arena, bool, TR_MAX(inputs_width, columns->width));
    memcpy(used, columns->required, (size_t)get_pass_through_width(with, node));
    if (node->kind == TR_NODE_MATCH || node->kind == TR_NODE_STREAM_FUNCTION || node->kind == TR_NODE_PROCESS)
        require_range(used, 0, inputs_width);
    tr_exprs exprs = tr_node_list_exprs(with->arena, node);
    for (int i = 0; i < exprs.count; i++) tr_expr_mark_columns(exprs.items[i], used);
    for (int input = 0; input <= last; input++) {
        node_columns *input_side = &with->columns_by_node[tr_node_get_input(node, input)->id];
        bool *of_input = used + get_input_offset(with, node, input);
        column_refs refs = list_input_refs(with->arena, node, input);
        for (int i = 0; i < refs.count; i++) of_input[*refs.items[i]] = true;
        for (int i = 0; i < input_side->width; i++) input_side->required[i] |= of_input[i];
    }
}

/* ---- Bottom-up: new indexes ---- */

static tr_ints list_marked_indexes(tr_arena *arena, const bool *marked, int count) {
    tr_ints positions = {0};
    for (int i = 0; i < count; i++)
        if (marked[i]) TR_PUSH(arena, positions, i);
    return positions;
}

/* The index of each column after the unmarked columns are removed. */
static int *compute_new_indexes(tr_arena *arena, const bool *marked, int count) {
    int *new_indexes = TR_NEW_ARRAY(arena, int, count);
    for (int i = 0, next = 0; i < count; i++) new_indexes[i] = marked[i] ? next++ : -1;
    return new_indexes;
}

static void prune_scan(tr_arena *arena, tr_scan_spec *scan, const int *new_indexes) {
    bool *used = TR_NEW_ARRAY(arena, bool, scan->read.count);
    for (int i = 0; i < scan->columns.count; i++) tr_expr_mark_columns(scan->columns.items[i], used);
    const int *read_indexes = compute_new_indexes(arena, used, scan->read.count);
    for (int i = 0; i < scan->columns.count; i++)
        scan->columns.items[i] = tr_expr_renumber(arena, scan->columns.items[i], read_indexes);
    tr_ints read = list_marked_indexes(arena, used, scan->read.count);
    for (int i = 0; i < read.count; i++) read.items[i] = scan->read.items[read.items[i]];
    scan->read = read;
    if (scan->watermark) scan->watermark = tr_expr_renumber(arena, scan->watermark, new_indexes);
    if (scan->time_column >= 0) scan->time_column = new_indexes[scan->time_column];
}

/* The pruned input, with only the columns that are `used`. */
static tr_node *narrow_input(tr_arena *arena, const node_columns *input, const bool *used) {
    tr_ints columns = list_marked_indexes(arena, used, input->width);
    if (columns.count == tr_node_get_width(input->pruned)) return input->pruned;
    for (int i = 0; i < columns.count; i++) columns.items[i] = input->new_indexes[columns.items[i]];
    const tr_type *row = input->pruned->row;
    return tr_project_as(arena, input->pruned, tr_make_column_exprs(arena, row, columns),
                         tr_type_project(arena, row, columns));
}

/* Points the node at its pruned inputs, and returns the new number of each of their columns. */
static const int *attach_pruned_inputs(const pruner *with, tr_node *node) {
    tr_arena *arena = with->arena;
    node_columns *columns = &with->columns_by_node[node->id];
    const node_columns *first = &with->columns_by_node[tr_node_get_input(node, 0)->id];
    if (node->kind == TR_NODE_PROJECT || node->kind == TR_NODE_EXPAND) {
        node->inputs.items[0] = first->pruned;
        return first->new_indexes;
    }
    int inputs_width = 0;
    /* Backwards, since a later input's offset comes from the first as it was. */
    for (int input = node->inputs.count - 1; input >= 0; input--) {
        const node_columns *input_side = &with->columns_by_node[tr_node_get_input(node, input)->id];
        int offset = get_input_offset(with, node, input);
        const int *new_indexes = compute_new_indexes(arena, columns->used + offset, input_side->width);
        column_refs refs = list_input_refs(arena, node, input);
        for (int i = 0; i < refs.count; i++) *refs.items[i] = new_indexes[*refs.items[i]];
        node->inputs.items[input] = narrow_input(arena, input_side, columns->used + offset);
        inputs_width = TR_MAX(inputs_width, offset + input_side->width);
    }
    return compute_new_indexes(arena, columns->used, inputs_width);
}

static bool is_no_op(const tr_node *node) {
    if (node->kind == TR_NODE_OVER) return node->over.calls.count == 0;
    return node->kind == TR_NODE_PROJECT && tr_is_identity_projection(node);
}

static void prune_node(const pruner *with, tr_node *node) {
    tr_arena *arena = with->arena;
    node_columns *columns = &with->columns_by_node[node->id];
    bool *output_columns = columns->required;
    if (columns->used) memcpy(output_columns, columns->used, (size_t)get_pass_through_width(with, node));
    columns->new_indexes = compute_new_indexes(arena, output_columns, columns->width);
    node->row = tr_type_project(arena, node->row, list_marked_indexes(arena, output_columns, columns->width));
    if (node->kind == TR_NODE_SCAN) prune_scan(arena, &node->scan, columns->new_indexes);
    if (node->inputs.count > 0) {
        const int *input_indexes = attach_pruned_inputs(with, node);
        tr_node_renumber_exprs(arena, node, node->kind == TR_NODE_UNNEST ? columns->new_indexes : input_indexes);
    }
    columns->pruned = is_no_op(node) ? tr_node_get_input(node, 0) : node;
}

tr_status tr_prune_columns(tr_rewriter *rewriter) {
    tr_nodes nodes = rewriter->plan->nodes;
    const pruner with = {rewriter->arena, TR_NEW_ARRAY(rewriter->arena, node_columns, nodes.count)};
    for (int id = 0; id < nodes.count; id++) {
        with.columns_by_node[id].width = tr_node_get_width(nodes.items[id]);
        with.columns_by_node[id].required = TR_NEW_ARRAY(with.arena, bool, with.columns_by_node[id].width);
    }
    for (int id = nodes.count - 1; id >= 0; id--) {
        drop_unused(&with, nodes.items[id]);
        if (nodes.items[id]->inputs.count > 0) find_used(&with, nodes.items[id]);
    }
    for (int id = 0; id < nodes.count; id++) prune_node(&with, nodes.items[id]);
    return TR_OK;
}
