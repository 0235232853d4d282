/* Finds the key that the partial deletes of a TO_CHANGELOG keep. And if the function outputs no values of retracted
 * rows, it reads a source of upserts directly, without the NORMALIZE that would store those values. */
#include "optimizer/properties/keys.h"
#include "optimizer/rule.h"

/* The columns of a key of `node` that has no proper subset which is a key too. Returns false if none is known. */
static bool find_minimal_key(tr_arena *arena, const tr_node *node, tr_ints *key) {
    *key = tr_ints_make_range(arena, 0, tr_node_get_width(node));
    if (!tr_is_key(arena, node, *key)) return false;
    for (int column = tr_node_get_width(node) - 1; column >= 0; column--) {
        tr_ints others = {};
        for (int i = 0; i < key->count; i++)
            if (key->items[i] != column) TR_PUSH(arena, others, key->items[i]);
        if (tr_is_key(arena, node, others)) *key = others;
    }
    return true;
}

/* Sets `*needs_old_rows` if PARTITION BY has a column outside the input's key, which an upsert's delete may lack. */
static tr_status add_input_key(tr_rewriter *rewriter, tr_node *node, bool *needs_old_rows) {
    tr_stream_function_spec *spec = &node->stream_function;
    tr_error *err = rewriter->err;
    tr_ints key;
    const bool has_key = find_minimal_key(rewriter->arena, tr_node_get_input(node, 0), &key);
    *needs_old_rows = !has_key || !tr_contains_all_columns(key, spec->keys);
    if (has_key) {
        for (int i = 0; i < spec->keys.count; i++)
            if (tr_ints_find(key, spec->keys.items[i]) < 0) TR_PUSH(rewriter->arena, key, spec->keys.items[i]);
        spec->keys = key;
    } else if (spec->keys.count == 0) {
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, node->pos,
                       "produces_full_deletes => FALSE needs a key to identify a deleted row, and the input has none"),
            "add PARTITION BY to the table, or remove the argument");
    }
    return TR_OK;
}

tr_status tr_prepare_to_changelog(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    if (!tr_node_applies(node, TR_TO_CHANGELOG)) return TR_OK;
    bool needs_old_rows = false;
    if (node->stream_function.has_partial_deletes) TR_TRY(add_input_key(rewriter, node, &needs_old_rows));
    if (needs_old_rows || !tr_node_ignores_old_rows(node)) return TR_OK;
    tr_node **input = &node->inputs.items[0];
    while ((*input)->kind == TR_NODE_PROJECT) input = &(*input)->inputs.items[0];
    if ((*input)->kind == TR_NODE_NORMALIZE && tr_changes_are_upserts(tr_node_get_input(*input, 0)->changes))
        *input = tr_node_get_input(*input, 0);
    return TR_OK;
}
