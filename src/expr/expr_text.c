/* Expressions as SQL. */
#include <ctype.h>
#include <math.h>

#include "column/value_text.h"
#include "expr/function.h"

/* How tightly an expression's outermost operator binds. */
typedef enum { DISJUNCTION, CONJUNCTION, NEGATION, PREDICATE, SUM, PRODUCT, SIGN, ATOM } precedence;

#define IS_ONE_OF(call, ...) tr_expr_is_any_call(call, (const char *const[]){__VA_ARGS__, nullptr})

static bool is_negative(const tr_vector *value) {
    if (value->type->kind == TR_DOUBLE) return signbit(*TR_VALUES(value, double));
    if (value->type->kind == TR_FLOAT) return signbit(*TR_VALUES(value, float));
    return tr_is_exact(value->type) && tr_get_integer(value, 0) < 0;
}

static precedence get_precedence(const tr_expr *expr) {
    if (expr->kind == TR_EXPR_OR) return DISJUNCTION;
    if (expr->kind == TR_EXPR_AND) return CONJUNCTION;
    if (expr->kind == TR_EXPR_CONSTANT && is_negative(&expr->value)) return SIGN; /* Two minus signs start a comment. */
    if (expr->kind != TR_EXPR_CALL) return ATOM;
    if (IS_ONE_OF(expr, "NOT")) return NEGATION;
    if (IS_ONE_OF(expr, "+", "-", "||")) return expr->args.count == 1 ? SIGN : SUM;
    if (IS_ONE_OF(expr, "*", "/", "%")) return PRODUCT;
    bool compares = IS_ONE_OF(expr, "=", "<>", "<", "<=", ">", ">=", "IN", "LIKE", "SIMILAR TO");
    return compares || tr_starts_with(expr->function->name, "IS ") ? PREDICATE : ATOM;
}

static void write_name(tr_buffer *out, const char *name) {
    bool is_plain = name[0] && !isdigit((unsigned char)name[0]);
    for (const char *c = name; *c; c++) is_plain &= isalnum((unsigned char)*c) || *c == '_' || *c == '$';
    if (is_plain)
        tr_buffer_add_string(out, name);
    else
        tr_name_write(out, name);
}

/* In parentheses unless it binds at least as tightly as `min`. */
static void write_operand(tr_buffer *out, const tr_expr *expr, const tr_type *row, precedence min) {
    bool loose = get_precedence(expr) < min;
    if (loose) tr_buffer_add_char(out, '(');
    tr_expr_write(out, expr, row);
    if (loose) tr_buffer_add_char(out, ')');
}

static void write_args(tr_buffer *out, const tr_expr *expr, const tr_type *row, int first, const char *brackets) {
    tr_buffer_add_char(out, brackets[0]);
    for (int i = first; i < expr->args.count; i++) {
        if (i > first) tr_buffer_add_string(out, ", ");
        tr_expr_write(out, expr->args.items[i], row);
    }
    tr_buffer_add_char(out, brackets[1]);
}

static void write_connective(tr_buffer *out, const tr_expr *expr, const tr_type *row) {
    for (int i = 0; i < expr->args.count; i++) {
        if (i) tr_buffer_add_string(out, expr->kind == TR_EXPR_AND ? " AND " : " OR ");
        write_operand(out, expr->args.items[i], row, NEGATION);
    }
}

static void write_case(tr_buffer *out, const tr_expr *expr, const tr_type *row) {
    tr_buffer_add_string(out, "CASE");
    for (int i = 0; i < expr->args.count; i++) {
        tr_buffer_add_string(out, i == expr->args.count - 1 ? " ELSE " : i % 2 ? " THEN " : " WHEN ");
        tr_expr_write(out, expr->args.items[i], row);
    }
    tr_buffer_add_string(out, " END");
}

static void write_operator(tr_buffer *out, const tr_expr *call, const tr_type *row, precedence level) {
    const char *name = call->function->name;
    const tr_expr *const *args = call->args.items;
    if (level == NEGATION || level == SIGN) {
        tr_buffer_printf(out, "%s%s", name, level == NEGATION ? " " : "");
        write_operand(out, args[0], row, ATOM);
        return;
    }
    write_operand(out, args[0], row, level == PREDICATE ? SUM : level);
    tr_buffer_printf(out, " %s%s", name, call->args.count > 1 ? " " : "");
    if (IS_ONE_OF(call, "IN")) {
        write_args(out, call, row, 1, "()");
        return;
    }
    for (int i = 1; i < call->args.count; i++) {
        if (i > 1) tr_buffer_printf(out, " %s ", level == PREDICATE ? "ESCAPE" : name);
        write_operand(out, args[i], row, level + 1);
    }
}

static void write_call(tr_buffer *out, const tr_expr *call, const tr_type *row) {
    const tr_expr *const *args = call->args.items;
    if (get_precedence(call) != ATOM) {
        write_operator(out, call, row, get_precedence(call));
    } else if (IS_ONE_OF(call, "FIELD")) {
        write_operand(out, args[0], row, ATOM);
        tr_buffer_add_char(out, '.');
        write_name(out, args[0]->type->fields.items[(int)tr_get_integer(&args[1]->value, 0)].name);
    } else if (IS_ONE_OF(call, "ITEM")) {
        write_operand(out, args[0], row, ATOM);
        write_args(out, call, row, 1, "[]");
    } else if (IS_ONE_OF(call, "VARIANT_ITEM")) {
        write_operand(out, args[0], row, ATOM);
        for (int i = 1; i < call->args.count; i++) {
            tr_buffer_add_char(out, '[');
            tr_expr_write(out, args[i], row);
            tr_buffer_add_char(out, ']');
        }
    } else if (IS_ONE_OF(call, "CAST", "TRY_CAST")) {
        tr_type display_type = *call->type;
        display_type.nullable = true;
        tr_buffer_printf(out, "%s(", call->function->name);
        tr_expr_write(out, args[0], row);
        tr_buffer_add_string(out, " AS ");
        tr_type_write(out, &display_type);
        tr_buffer_add_char(out, ')');
    } else {
        tr_buffer_add_string(out, call->function->name);
        write_args(out, call, row, 0, IS_ONE_OF(call, "ARRAY", "MAP") ? "[]" : "()");
    }
}

void tr_expr_write(tr_buffer *out, const tr_expr *expr, const tr_type *row) {
    switch (expr->kind) {
    case TR_EXPR_COLUMN:
        if (row && expr->column < row->fields.count && row->fields.items[expr->column].name)
            write_name(out, row->fields.items[expr->column].name);
        else
            tr_buffer_printf(out, "$%d", expr->column);
        break;
    case TR_EXPR_OUTER: tr_buffer_printf(out, "outer%d.$%d", expr->depth, expr->column); break;
    case TR_EXPR_CONSTANT: tr_value_write(out, &expr->value, 0, TR_TEXT_LITERAL, nullptr); break;
    case TR_EXPR_CALL: write_call(out, expr, row); break;
    case TR_EXPR_AND:
    case TR_EXPR_OR: write_connective(out, expr, row); break;
    case TR_EXPR_CASE: write_case(out, expr, row); break;
    case TR_EXPR_COALESCE:
        tr_buffer_add_string(out, "COALESCE");
        write_args(out, expr, row, 0, "()");
        break;
    }
}
