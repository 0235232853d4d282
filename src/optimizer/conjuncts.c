#include "optimizer/conjuncts.h"

static constexpr int TEXT_COMPARISON_COST = 3;
static constexpr int MAX_COST = 1 << 20;

unsigned tr_get_referenced_sides(const tr_expr *expr, int left_width) {
    if (expr->kind == TR_EXPR_COLUMN) return expr->column < left_width ? TR_READS_LEFT : TR_READS_RIGHT;
    unsigned sides = 0;
    for (int i = 0; i < expr->args.count; i++) sides |= tr_get_referenced_sides(expr->args.items[i], left_width);
    return sides;
}

tr_exprs tr_split_conjuncts(tr_arena *arena, const tr_expr *condition) {
    tr_exprs conjuncts = {0};
    tr_expr_split_and(arena, condition, &conjuncts);
    return conjuncts;
}

const tr_expr *tr_combine_conjuncts(tr_arena *arena, tr_exprs conjuncts) {
    return conjuncts.count ? tr_expr_make_and(arena, conjuncts) : nullptr;
}

static bool reads_column(const tr_expr *expr, tr_ints columns, bool among) {
    if (expr->kind == TR_EXPR_COLUMN) return (tr_ints_find(columns, expr->column) >= 0) == among;
    for (int i = 0; i < expr->args.count; i++)
        if (reads_column(expr->args.items[i], columns, among)) return true;
    return false;
}

int tr_find_any_column(const tr_expr *expr) {
    int column = expr->kind == TR_EXPR_COLUMN ? expr->column : -1;
    for (int i = 0; i < expr->args.count && column < 0; i++) column = tr_find_any_column(expr->args.items[i]);
    return column;
}

bool tr_match_column_equality(const tr_expr *expr, int columns[2]) {
    if (!tr_expr_is_call(expr, "=") && !tr_expr_is_call(expr, "IS NOT DISTINCT FROM")) return false;
    for (int i = 0; i < 2; i++) columns[i] = tr_find_any_column(expr->args.items[i]);
    return columns[0] >= 0 && columns[1] >= 0;
}

bool tr_reads_only(const tr_expr *expr, tr_ints columns) { return !reads_column(expr, columns, false); }
bool tr_reads_any(const tr_expr *expr, tr_ints columns) { return reads_column(expr, columns, true); }

bool tr_calls_function(const tr_expr *expr, const char *name) {
    if (tr_expr_is_call(expr, name)) return true;
    for (int i = 0; i < expr->args.count; i++)
        if (tr_calls_function(expr->args.items[i], name)) return true;
    return false;
}

bool tr_is_constant_boolean(const tr_expr *expr, bool value) {
    return expr->kind == TR_EXPR_CONSTANT && expr->type->kind == TR_BOOLEAN && !tr_is_null(&expr->value, 0) &&
           tr_is_true(&expr->value, 0) == value;
}

bool tr_is_safe_to_move(const tr_expr *expr) { return tr_expr_is_deterministic(expr) && !tr_expr_may_fail(expr); }

static bool has_fixed_width(const tr_expr *expr) { return tr_type_get_layout(expr->type) < TR_LAYOUT_BYTES; }

static int get_shallow_cost(const tr_expr *expr) {
    static const char *const free_of_charge[] = {"FIELD", "IS NULL", "IS NOT NULL", nullptr};
    static const char *const comparisons[] = {"=", "<>", "<", "<=", ">", ">=", "IN", nullptr};
    if (expr->kind == TR_EXPR_COLUMN || expr->kind == TR_EXPR_CONSTANT || tr_expr_is_any_call(expr, free_of_charge))
        return 0;
    if (expr->kind != TR_EXPR_CALL) return 1;
    bool fixed = has_fixed_width(expr);
    for (int i = 0; i < expr->args.count; i++) fixed &= has_fixed_width(expr->args.items[i]);
    return fixed ? 1 : tr_expr_is_any_call(expr, comparisons) ? TEXT_COMPARISON_COST : TR_STRING_FUNCTION_COST;
}

int tr_estimate_expr_cost(const tr_expr *expr) {
    int cost = get_shallow_cost(expr);
    for (int i = 0; i < expr->args.count && cost < MAX_COST; i++) cost += tr_estimate_expr_cost(expr->args.items[i]);
    return TR_MIN(cost, MAX_COST);
}

const tr_expr *tr_shift_columns(tr_arena *arena, const tr_expr *expr, int by) {
    if (by == 0 || expr->kind == TR_EXPR_CONSTANT) return expr;
    if (expr->kind == TR_EXPR_COLUMN) {
        tr_expr *shifted = tr_arena_copy(arena, expr, sizeof *expr);
        shifted->column += by;
        return shifted;
    }
    tr_exprs args = {0};
    for (int i = 0; i < expr->args.count; i++) TR_PUSH(arena, args, tr_shift_columns(arena, expr->args.items[i], by));
    return tr_expr_replace_args(arena, expr, args);
}

tr_exprs tr_make_column_exprs(tr_arena *arena, const tr_type *row, tr_ints columns) {
    tr_exprs exprs = {0};
    for (int i = 0; i < columns.count; i++) TR_PUSH(arena, exprs, tr_expr_make_column(arena, row, columns.items[i]));
    return exprs;
}

tr_node *tr_project_as(tr_arena *arena, tr_node *input, tr_exprs columns, const tr_type *row) {
    tr_node *node = tr_node_create(arena, TR_NODE_PROJECT, row, input, input->pos);
    node->project = columns;
    node->changes = input->changes;
    return node;
}

tr_node *tr_inherit_input_changes(tr_node *node) {
    node->changes = tr_node_get_input(node, 0)->changes;
    return node;
}

bool tr_is_identity_projection(const tr_node *node) {
    const tr_node *input = tr_node_get_input(node, 0);
    if (node->project.count != tr_node_get_width(input)) return false;
    for (int i = 0; i < node->project.count; i++) {
        const tr_expr *column = node->project.items[i];
        if (column->kind != TR_EXPR_COLUMN || column->column != i) return false;
        if (tr_type_get_child(node->row, i)->time != tr_type_get_child(input->row, i)->time) return false;
    }
    return true;
}

void tr_rewrite_condition(tr_arena *arena, tr_node *node, const tr_expr *(*rewrite)(tr_arena *, const tr_expr *)) {
    if (node->kind == TR_NODE_FILTER) node->filter = rewrite(arena, node->filter);
    if (node->kind == TR_NODE_JOIN && node->join.condition) node->join.condition = rewrite(arena, node->join.condition);
}

bool tr_has_expr(tr_exprs exprs, const tr_expr *expr) {
    for (int i = 0; i < exprs.count; i++)
        if (tr_expr_equal(exprs.items[i], expr)) return true;
    return false;
}
