/* Operators need each update to name the row that it replaces, once. A source of upserts does not name it, and one that
 * repeats events may name it twice, so each gets a NORMALIZE that remembers the last row of every key. */
#include "optimizer/properties/keys.h"
#include "optimizer/rule.h"

static const char duplicates_setting[] = "table.exec.source.cdc-events-duplicate";

static tr_status add_normalize(tr_rewriter *rewriter, tr_node **slot, tr_ints key) {
    *slot = tr_node_create(rewriter->arena, TR_NODE_NORMALIZE, (*slot)->row, *slot, (*slot)->pos);
    (*slot)->keys = key;
    return TR_OK;
}

tr_status tr_normalize_sources(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    if (tr_node_applies(node, TR_FROM_CHANGELOG) && tr_changes_are_upserts(node->stream_function.mapped_changes))
        return add_normalize(rewriter, slot, node->stream_function.keys);
    if (node->kind != TR_NODE_SCAN || node->scan.traits.changes == TR_INSERTS_ONLY) return TR_OK;
    const tr_table *table = node->scan.table;
    tr_error *err = rewriter->err;
    bool repeats = false;
    TR_TRY(tr_options_get_bool(&rewriter->context->settings, duplicates_setting, &repeats, err));
    if (!repeats && !node->scan.traits.upsert) return TR_OK;

    tr_ints key;
    if (table->primary_key.count == 0 || !tr_scan_map_columns(rewriter->arena, &node->scan, table->primary_key, &key))
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, node->pos, "table '%s' needs a primary key, since %s%s",
                                       table->name, repeats ? duplicates_setting : "it holds upserts",
                                       repeats ? " is set" : ""),
                            "add PRIMARY KEY (...) NOT ENFORCED to the table");
    return add_normalize(rewriter, slot, key);
}
