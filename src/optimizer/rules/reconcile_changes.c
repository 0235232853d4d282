/* A change-data source may send partial changes: a delete with only the key, an update without its old row, a
 * placeholder for an unchanged value, a truncation. With a primary key, a RECONCILE completes them from the stored
 * rows. Without one, a RECONCILE only detects key-only retractions, where they would leave wrong results.
 *
 * This runs after pruning and sharing, and only adds nodes that keep the lineage of their input, so that it changes the
 * identity of no other operator. */
#include "optimizer/conjuncts.h"
#include "optimizer/properties/keys.h"
#include "optimizer/rule.h"
#include "plan/key_names.h"

/* Where a node's rows go, past any stateless operators. A set. */
enum { REACHES_SINK = 1, REACHES_STATE = 2, REACHES_VERSIONS = 4 };
static constexpr int USAGE_SETS = 8;

typedef struct {
    const tr_type *row;           /* Of the scan before this rule. */
    tr_exprs columns;             /* Computes `row` from the reconciled rows. Empty if those are of `row` already. */
    tr_ints keys;                 /* Empty for a table without a primary key. */
    tr_node *outputs[USAGE_SETS]; /* By usage. */
} reconciled_scan;

static unsigned get_input_usage(const tr_node *node, int input, unsigned output_usage) {
    switch (node->kind) {
    case TR_NODE_FILTER:
    case TR_NODE_PROJECT:
    case TR_NODE_UNNEST:
    case TR_NODE_UNION: return output_usage;
    case TR_NODE_SINK: return node->sink.table ? REACHES_SINK : REACHES_STATE;
    case TR_NODE_JOIN:
        if (node->join.method == TR_JOIN_TEMPORAL && input == 1) return REACHES_VERSIONS;
        return node->join.method == TR_JOIN_LOOKUP && input == 0 ? output_usage : REACHES_STATE;
    case TR_NODE_STREAM_FUNCTION: return tr_node_applies(node, TR_TO_CHANGELOG) ? REACHES_SINK : REACHES_STATE;
    default: return REACHES_STATE;
    }
}

static bool is_debezium_table(const tr_table *table) {
    const char *format =
        tr_options_get_string(&table->options, "value.format", tr_options_get_string(&table->options, "format", ""));
    return tr_starts_with(format, "debezium");
}

/* A computed column must see complete rows, so it moves above the RECONCILE, and the scan emits the columns that it
 * reads instead. One that the watermark needs has to stay. */
static tr_exprs move_computed_columns(tr_arena *arena, tr_node *node, tr_ints keys) {
    tr_scan_spec *scan = &node->scan;
    const int width = tr_node_get_width(node);
    const tr_type *read_row = tr_type_project(arena, scan->table->row, scan->read);
    const tr_ints metadata = tr_scan_list_metadata_columns(arena, scan);
    bool *stays_in_scan = TR_NEW_ARRAY(arena, bool, width), *is_read = TR_NEW_ARRAY(arena, bool, scan->read.count);
    if (scan->watermark) tr_expr_mark_columns(scan->watermark, stays_in_scan);
    bool has_moved_column = false;
    for (int i = 0; i < width; i++) {
        const tr_expr *column = scan->columns.items[i];
        stays_in_scan[i] |= i == scan->time_column || tr_ints_find(keys, i) >= 0 ||
                            tr_get_column_under_casts(column) >= 0 || tr_reads_only(column, metadata);
        if (!stays_in_scan[i]) tr_expr_mark_columns(column, is_read);
        has_moved_column |= !stays_in_scan[i];
    }
    if (!has_moved_column) return (tr_exprs){};

    tr_exprs emitted = {}, restored = {};
    tr_fields fields = {};
    for (int i = 0; i < width; i++) {
        tr_field field = node->row->fields.items[i];
        if (!stays_in_scan[i])
            field.type = tr_type_from_kind(TR_BOOLEAN); /* A NULL keeps the other columns' indexes. */
        TR_PUSH(arena, emitted, stays_in_scan[i] ? scan->columns.items[i] : tr_expr_make_null(arena, field.type));
        TR_PUSH(arena, fields, field);
    }
    int *new_indexes = TR_NEW_ARRAY(arena, int, scan->read.count);
    for (int read = 0; read < scan->read.count; read++) {
        if (!is_read[read]) continue;
        int *index = &new_indexes[read];
        while (*index < emitted.count &&
               !(emitted.items[*index]->kind == TR_EXPR_COLUMN && emitted.items[*index]->column == read))
            ++*index;
        if (*index < emitted.count) continue;
        TR_PUSH(arena, emitted, tr_expr_make_column(arena, read_row, read));
        TR_PUSH(arena, fields, read_row->fields.items[read]);
    }
    node->row = tr_type_make_row(arena, fields);
    for (int i = 0; i < width; i++)
        TR_PUSH(arena, restored,
                stays_in_scan[i] ? tr_expr_make_column(arena, node->row, i)
                                 : tr_expr_renumber(arena, scan->columns.items[i], new_indexes));
    scan->columns = emitted;
    return restored;
}

static reconciled_scan *prepare_scan(tr_arena *arena, tr_node *node) {
    tr_scan_spec *scan = &node->scan;
    reconciled_scan *result = TR_NEW(arena, reconciled_scan);
    result->row = node->row;
    if (!tr_scan_map_columns(arena, scan, scan->table->primary_key, &result->keys)) result->keys = (tr_ints){};
    if (result->keys.count == 0) return result;
    result->columns = move_computed_columns(arena, node, result->keys);
    scan->merge_key = tr_table_get_key_names(arena, scan->table);
    return result;
}

/* Only a primary key can partition changes without reordering those of one row. A source with a total order stays on
 * one worker too, where a truncation finds every row. */
static tr_node *create_reconcile(tr_arena *arena, tr_node *scan, const reconciled_scan *prepared, unsigned usage) {
    tr_node *node = tr_node_create(arena, TR_NODE_RECONCILE, scan->row, scan, scan->pos);
    node->reconcile = (tr_reconcile_spec){.keys = prepared->keys,
                                          .is_partitioned = scan->scan.traits.partitioned && prepared->keys.count > 0,
                                          .forwards_unmatched = usage != REACHES_STATE};
    /* A temporal join ends a version at the time of the delete. */
    if (usage == REACHES_VERSIONS && scan->scan.time_column >= 0)
        TR_PUSH(arena, node->reconcile.event_columns, scan->scan.time_column);
    return prepared->columns.count ? tr_project_as(arena, node, prepared->columns, prepared->row) : node;
}

static tr_node *reconcile_input(tr_arena *arena, const tr_node *consumer, tr_node *scan, reconciled_scan *prepared,
                                unsigned usage) {
    usage = usage & REACHES_STATE ? REACHES_STATE : usage & REACHES_VERSIONS ? REACHES_VERSIONS : REACHES_SINK;
    const bool needs_no_check =
        usage != REACHES_STATE || tr_node_get_width(scan) == 0 || !is_debezium_table(scan->scan.table);
    if (prepared->keys.count == 0 && needs_no_check) return scan;
    /* A NORMALIZE does the same, except for truncations, which a partitioned source does not emit. */
    if (consumer->kind == TR_NODE_NORMALIZE && scan->scan.traits.partitioned && prepared->columns.count == 0)
        return scan;
    if (!prepared->outputs[usage]) prepared->outputs[usage] = create_reconcile(arena, scan, prepared, usage);
    return prepared->outputs[usage];
}

tr_status tr_reconcile_changes(tr_rewriter *rewriter) {
    tr_arena *arena = rewriter->arena;
    const tr_nodes nodes = rewriter->plan->nodes;
    unsigned *usages = TR_NEW_ARRAY(arena, unsigned, nodes.count);
    reconciled_scan **scans = TR_NEW_ARRAY(arena, reconciled_scan *, nodes.count);
    for (int id = nodes.count - 1; id >= 0; id--) {
        tr_node *node = nodes.items[id];
        for (int i = 0; i < node->inputs.count; i++) {
            tr_node *input = tr_node_get_input(node, i);
            const unsigned usage = get_input_usage(node, i, usages[id]);
            usages[input->id] |= usage;
            if (input->kind != TR_NODE_SCAN || !tr_scan_reads_change_data(&input->scan)) continue;
            if (input->scan.traits.has_complete_changes) continue;
            if (!scans[input->id]) scans[input->id] = prepare_scan(arena, input);
            node->inputs.items[i] = reconcile_input(arena, node, input, scans[input->id], usage);
        }
    }
    return TR_OK;
}
