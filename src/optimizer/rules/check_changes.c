/* Rejects an updating input where an operator or a sink accepts only inserts, and a blocking operator over an unbounded
 * input. */
#include "optimizer/properties/cardinality.h"
#include "optimizer/rule.h"
#include "plan/enum_names.h"
#include "plan/time_order.h"

/* Describes the most upstream operator whose updates reach `node`. */
static const char *describe_update_origin(tr_arena *arena, const tr_node *node) {
    for (int i = 0; i < node->inputs.count; i++)
        if (!tr_is_insert_only(tr_node_get_input(node, i)))
            return describe_update_origin(arena, tr_node_get_input(node, i));
    switch (node->kind) {
    case TR_NODE_SCAN: return tr_arena_printf(arena, "table '%s'", node->scan.table->name);
    case TR_NODE_OUTPUT: return tr_arena_printf(arena, "process '%s'", tr_node_get_input(node, 0)->process.name);
    case TR_NODE_AGGREGATE:
        return tr_aggregate_has_trigger(&node->aggregate) ? "a window with early or late firing"
                                                          : "an aggregate without a window";
    case TR_NODE_JOIN:
        return node->join.early_fire_delay_ms ? "a join with the hint EARLY_FIRE"
                                              : "an outer or anti join without time bounds";
    case TR_NODE_STREAM_FUNCTION: return tr_stored_stream_functions[node->stream_function.function];
    case TR_NODE_OVER: return "an OVER that is not ordered by a time attribute";
    default: return "Top-N or deduplication";
    }
}

static tr_status require_inserts(tr_rewriter *rewriter, const tr_node *node, const char *consumer_name,
                                 const char *hint) {
    const tr_node *input = tr_node_get_input(node, 0);
    tr_error *err = rewriter->err;
    if (tr_is_insert_only(input)) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, node->pos,
                                   "%s accepts only inserts, but %s updates or deletes rows", consumer_name,
                                   describe_update_origin(rewriter->arena, input)),
                        "%s", hint);
}

static tr_status check_sink(tr_rewriter *rewriter, const tr_node *node) {
    if (!node->sink.table || node->sink.traits.changes != TR_INSERTS_ONLY) return TR_OK;
    const tr_options *options = &node->sink.table->options;
    const bool has_format = tr_options_find(options, "format") || tr_options_find(options, "value.format");
    return require_inserts(
        rewriter, node, tr_arena_printf(rewriter->arena, "table '%s'", node->sink.table->name),
        tr_arena_printf(rewriter->arena,
                        "%s; or use windows; or, for final results only, SET 'execution.runtime-mode' = 'batch'",
                        has_format ? "write a changelog format, such as 'debezium-json'"
                                   : "declare a PRIMARY KEY, if the connector can upsert"));
}

static tr_status check_batch_source(tr_rewriter *rewriter, const tr_node *node) {
    const tr_table_traits *traits = &node->scan.traits;
    tr_error *err = rewriter->err;
    if (traits->bounded && traits->changes == TR_INSERTS_ONLY) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, node->pos, "batch mode cannot read table '%s', which %s",
                                   node->scan.table->name,
                                   traits->bounded ? "holds updates and deletes" : "is unbounded: it never ends"),
                        "SET 'execution.runtime-mode' = 'streaming'");
}

static tr_status check_sort(tr_rewriter *rewriter, const tr_node *node) {
    const tr_sort_order order = node->sort.order;
    bool flows = order.count ? tr_get_order_time_attribute(node, order) != TR_NOT_TIME
                             : tr_is_insert_only(tr_node_get_input(node, 0));
    tr_error *err = rewriter->err;
    if (flows || tr_is_bounded(node)) return TR_OK;
    return tr_with_hint(
        err, tr_fail_at(err, TR_BAD_SQL, node->pos, "ORDER BY would never emit a row: its input is unbounded"),
        "add a LIMIT, or order an insert-only input by an ascending time attribute");
}

/* A sort of updating rows emits only the final rows, so the function would lose the changes. Any sort here without a
 * LIMIT or an OFFSET is the ORDER BY of the function's table argument. */
static tr_status check_changelog_order(tr_rewriter *rewriter, const tr_node *node) {
    const tr_node *sort = tr_node_get_input(node, 0);
    while (sort->kind == TR_NODE_PROJECT || sort->kind == TR_NODE_FILTER) sort = tr_node_get_input(sort, 0);
    if (sort->kind != TR_NODE_SORT || sort->sort.limit >= 0 || sort->sort.offset > 0) return TR_OK;
    return require_inserts(rewriter, sort, "the ORDER BY of a changelog function",
                           "remove ORDER BY: the changes of each key are in order already");
}

static tr_status check_retractions(tr_rewriter *rewriter, const tr_aggregate_spec *aggregate) {
    for (int i = 0; i < aggregate->calls.count && aggregate->source_updates; i++)
        TR_TRY(tr_aggregate_check_retraction(&aggregate->calls.items[i], rewriter->err));
    return TR_OK;
}

tr_status tr_check_changes(tr_rewriter *rewriter, tr_node **slot) {
    static const char append_only_hint[] = "apply it to the rows before they are updated";
    const tr_node *node = *slot;
    switch (node->kind) {
    case TR_NODE_SCAN: return rewriter->context->batch_mode ? check_batch_source(rewriter, node) : TR_OK;
    case TR_NODE_AGGREGATE: return check_retractions(rewriter, &node->aggregate);
    case TR_NODE_MATCH: return require_inserts(rewriter, node, "MATCH_RECOGNIZE", append_only_hint);
    case TR_NODE_JOIN:
        if (node->join.method != TR_JOIN_SNAPSHOT) return TR_OK;
        return require_inserts(rewriter, node, "the left side of a LATERAL SNAPSHOT join",
                               "use a regular join, which also updates its results");
    case TR_NODE_STREAM_FUNCTION:
        if (node->stream_function.mapped_changes) TR_TRY(check_changelog_order(rewriter, node));
        if (tr_node_applies(node, TR_FROM_CHANGELOG))
            return require_inserts(rewriter, node, "FROM_CHANGELOG",
                                   "its input is a changelog already: read it directly");
        if (!tr_node_reads_edges(node)) return TR_OK;
        return require_inserts(
            rewriter, node, tr_stored_stream_functions[node->stream_function.function],
            "an edge cannot be retracted: use ISTREAM(TABLE t) for every edge that was ever inserted");
    case TR_NODE_SORT: return check_sort(rewriter, node);
    case TR_NODE_SINK: return check_sink(rewriter, node);
    default: return TR_OK;
    }
}
