/* A retraction must carry what was emitted. UUID(), NOW(), a change event's metadata or a lookup in a database returns
 * another value the second time, so where a consumer matches retractions by value, such values are stored.
 *
 * This runs after exchanges are inserted, so that the state follows the existing partitioning and the order of each
 * key's changes is kept. The added nodes keep the lineage of their input, and so the identities of later operators. */
#include "expr/function.h"
#include "optimizer/conjuncts.h"
#include "optimizer/properties/distribution.h"
#include "optimizer/properties/keys.h"
#include "optimizer/properties/matched_columns.h"
#include "optimizer/rule.h"
#include "optimizer/traversal.h"
#include "plan/enum_names.h"
#include "plan/lookup.h"

/* Moves the volatile parts of a node's expressions to new columns at the end of its first input. */
typedef struct {
    tr_arena *arena;
    int input_width;
    tr_exprs values;
    const tr_expr *unsupported; /* A volatile part that reads other columns than the first input's. */
} extractor;

static bool is_volatile_call(const tr_expr *expr) {
    return expr->kind == TR_EXPR_CALL && (expr->function->flags & (TR_VOLATILE | TR_READS_CLOCK));
}

static bool has_fallible_volatile_call(const tr_expr *expr) {
    if (is_volatile_call(expr)) return tr_expr_may_fail(expr);
    for (int i = 0; i < expr->args.count; i++)
        if (has_fallible_volatile_call(expr->args.items[i])) return true;
    return false;
}

static bool may_skip_arguments(const tr_expr *expr) { return expr->kind != TR_EXPR_CALL; }

/* A call that may fail moves together with the CASE, AND or OR that guards it. */
static const tr_expr *extract_volatile_parts(void *user, const tr_expr *expr) {
    extractor *from = user;
    if (tr_expr_is_deterministic(expr)) return expr;
    if (is_volatile_call(expr) || (may_skip_arguments(expr) && has_fallible_volatile_call(expr))) {
        if (tr_get_referenced_sides(expr, from->input_width) & TR_READS_RIGHT) from->unsupported = expr;
        tr_expr *column = TR_NEW(from->arena, tr_expr);
        *column = (tr_expr){TR_EXPR_COLUMN, expr->type, expr->pos, from->input_width + from->values.count};
        TR_PUSH(from->arena, from->values, expr);
        return column;
    }
    tr_exprs arguments = {};
    for (int i = 0; i < expr->args.count; i++)
        TR_PUSH(from->arena, arguments, extract_volatile_parts(from, expr->args.items[i]));
    return tr_expr_replace_args(from->arena, expr, arguments);
}

static tr_node *create_memoize(tr_arena *arena, tr_node *input, tr_ints volatile_columns) {
    tr_ints stable_columns = {}, keys;
    for (int column = 0; column < tr_node_get_width(input); column++)
        if (tr_ints_find(volatile_columns, column) < 0) TR_PUSH(arena, stable_columns, column);
    input = tr_colocate_equal_rows(arena, input, stable_columns, &keys);
    tr_node *node = tr_inherit_input_changes(tr_node_create(arena, TR_NODE_MEMOIZE, input->row, input, input->pos));
    node->memoize = (tr_memoize_spec){volatile_columns, keys};
    return node;
}

/* The columns of `input`, then `values`. */
static tr_node *append_values(tr_arena *arena, tr_node *input, tr_exprs values) {
    const int width = tr_node_get_width(input);
    tr_exprs columns = tr_compose_columns(arena, input, 0, width);
    tr_fields fields = {input->row->fields.items, width, 0};
    for (int i = 0; i < values.count; i++) {
        const tr_expr *value = values.items[i];
        TR_PUSH(arena, columns, value);
        TR_PUSH(arena, fields,
                (tr_field){tr_arena_printf(arena, "$%s", is_volatile_call(value) ? value->function->name : "value"),
                           value->type});
    }
    tr_node *node = tr_inherit_input_changes(tr_project_as(arena, input, columns, tr_type_make_row(arena, fields)));
    return tr_node_retracts(node) ? create_memoize(arena, node, tr_ints_make_range(arena, width, values.count)) : node;
}

/* A join's input must remain an exchange. */
static void extend_first_input(tr_arena *arena, tr_node *node, tr_exprs values) {
    tr_node *input = tr_node_get_input(node, 0);
    node->inputs.items[0] =
        node->kind == TR_NODE_JOIN
            ? tr_node_create_exchange(arena, append_values(arena, tr_node_get_input(input, 0), values),
                                      input->exchange.routing, input->exchange.keys)
            : append_values(arena, input, values);
}

static void memoize_projection(tr_arena *arena, tr_node *node, const bool *matched) {
    extractor from = {arena, tr_node_get_width(tr_node_get_input(node, 0))};
    tr_exprs columns = {};
    for (int i = 0; i < node->project.count; i++)
        TR_PUSH(arena, columns,
                matched[i] ? extract_volatile_parts(&from, node->project.items[i]) : node->project.items[i]);
    node->project = columns;
    if (from.values.count) extend_first_input(arena, node, from.values);
}

static void memoize_arguments(tr_arena *arena, tr_node *node) {
    extractor from = {arena, tr_node_get_width(tr_node_get_input(node, 0))};
    tr_node_map_exprs(arena, node, extract_volatile_parts, &from);
    if (from.values.count) extend_first_input(arena, node, from.values);
}

/* For a node whose output starts with its first input's columns. A projection above it drops the new ones. */
static tr_status memoize_and_restore_row(tr_rewriter *rewriter, tr_node **slot) {
    tr_arena *arena = rewriter->arena;
    tr_node *node = *slot, copy = *node;
    const tr_type *row = node->row;
    const int input_width = tr_node_get_width(tr_node_get_input(node, 0));
    extractor from = {arena, input_width};
    tr_node_map_exprs(arena, &copy, extract_volatile_parts, &from);
    const int added_count = from.values.count;
    if (added_count == 0) return TR_OK;
    if (from.unsupported)
        return tr_with_hint(rewriter->err,
                            tr_fail_at(rewriter->err, TR_UNSUPPORTED, from.unsupported->pos,
                                       "a non-deterministic function in this join condition reads the right side, so "
                                       "rows that are updated or deleted could not be retracted"),
                            "compute its value in a subquery on that side, or test it in the WHERE clause");

    const int index_count =
        row->fields.count + (node->kind == TR_NODE_JOIN ? tr_node_get_width(tr_node_get_input(node, 1)) : 0);
    int *new_indexes = TR_NEW_ARRAY(arena, int, index_count);
    for (int i = 0; i < index_count; i++) new_indexes[i] = i < input_width ? i : i + added_count;
    tr_node_renumber_exprs(arena, node, new_indexes);
    from.values = (tr_exprs){};
    tr_node_map_exprs(arena, node, extract_volatile_parts, &from);
    extend_first_input(arena, node, from.values);

    tr_fields fields = {row->fields.items, input_width, 0};
    for (int i = 0; i < added_count; i++) {
        tr_field field = tr_node_get_input(node, 0)->row->fields.items[input_width + i];
        field.type = tr_type_with_nullability(arena, field.type, true); /* A join may pad it. */
        TR_PUSH(arena, fields, field);
    }
    for (int i = input_width; i < row->fields.count; i++) TR_PUSH(arena, fields, row->fields.items[i]);
    node->row = tr_type_make_row(arena, fields);
    const tr_exprs columns = tr_make_column_exprs(arena, node->row, (tr_ints){new_indexes, row->fields.count, 0});
    *slot = tr_inherit_input_changes(tr_project_as(arena, node, columns, row));
    return TR_OK;
}

static void memoize_lookups(tr_arena *arena, tr_node *node) {
    tr_node *left = tr_node_get_input(node, 0);
    node->inputs.items[0] = tr_colocate_equal_rows(arena, left, tr_ints_make_range(arena, 0, tr_node_get_width(left)),
                                                   &node->join.memo_keys);
    node->join.memoizes_matches = true;
}

static tr_status memoize_join(tr_rewriter *rewriter, tr_node **slot, bool is_matched) {
    tr_node *node = *slot;
    tr_join_spec *join = &node->join;
    const bool retracts_left = tr_node_retracts(tr_node_get_input(node, 0));
    const bool retracts_right = join->method != TR_JOIN_TEMPORAL && tr_node_retracts(tr_node_get_input(node, 1));
    /* Every type but INNER counts each row's matches, so its own state depends on the condition. */
    const bool must_repeat = (retracts_left || retracts_right) && (is_matched || join->type != TR_INNER);
    const bool is_volatile = must_repeat && join->condition && !tr_expr_is_deterministic(join->condition);
    if (is_volatile && join->type == TR_INNER) {
        *slot = tr_inherit_input_changes(tr_node_create_filter(rewriter->arena, node, join->condition));
        join->condition = nullptr;
    } else if (is_volatile) {
        TR_TRY(memoize_and_restore_row(rewriter, slot));
    }
    if (is_matched && retracts_left && tr_is_keyed_lookup_join(node)) memoize_lookups(rewriter->arena, node);
    return (*slot)->kind == TR_NODE_FILTER ? memoize_and_restore_row(rewriter, slot) : TR_OK;
}

static tr_node *memoize_scan(tr_arena *arena, tr_node *node, const bool *matched) {
    if (!tr_scan_has_unstable_column(arena, &node->scan, matched)) return node;
    return create_memoize(arena, node, tr_scan_list_unstable_columns(arena, &node->scan));
}

static tr_status memoize_node(tr_rewriter *rewriter, tr_node **slot, const bool *matched) {
    tr_arena *arena = rewriter->arena;
    tr_node *node = *slot;
    switch (node->kind) {
    case TR_NODE_SCAN:
        if (matched) *slot = memoize_scan(arena, node, matched);
        return TR_OK;
    case TR_NODE_PROJECT:
        if (matched) memoize_projection(arena, node, matched);
        return TR_OK;
    case TR_NODE_EXPAND:
        if (matched) memoize_arguments(arena, node);
        return TR_OK;
    case TR_NODE_AGGREGATE:
        if (node->aggregate.phase == TR_GLOBAL)
            node->aggregate.calls = tr_aggregate_get_first_phase(node)->aggregate.calls;
        else if (tr_node_retracts(tr_node_get_input(node, 0)))
            memoize_arguments(arena, node);
        return TR_OK;
    case TR_NODE_OVER:
        return tr_node_retracts(tr_node_get_input(node, 0)) ? memoize_and_restore_row(rewriter, slot) : TR_OK;
    case TR_NODE_FILTER:
    case TR_NODE_UNNEST: return matched ? memoize_and_restore_row(rewriter, slot) : TR_OK;
    case TR_NODE_JOIN: return memoize_join(rewriter, slot, matched != nullptr);
    default: return TR_OK;
    }
}

tr_status tr_memoize_volatile_values(tr_rewriter *rewriter) {
    const tr_nodes nodes = rewriter->plan->nodes;
    bool **matched = tr_find_matched_columns(rewriter->arena, rewriter->plan);
    tr_node **rewritten = TR_NEW_ARRAY(rewriter->arena, tr_node *, nodes.count);
    for (int id = 0; id < nodes.count; id++) {
        rewritten[id] = nodes.items[id];
        tr_replace_nodes(rewritten[id]->inputs, rewritten);
        TR_TRY(memoize_node(rewriter, &rewritten[id], matched[id]));
    }
    return TR_OK;
}
