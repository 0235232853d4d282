/* Types, values and expressions. Calls are stored by name and bound again, which checks their arguments. */
#include "column/builder.h"
#include "column/decimal.h"
#include "column/encoded.h"
#include "column/number_text.h"
#include "expr/aggregate/sql_aggregate.h"
#include "expr/coercion.h"
#include "expr/user_function.h"
#include "plan/json/codec.h"

/* Above what the binder lets through, and within what the evaluator's stack can take. */
static constexpr int MAX_HEIGHT = 6000;

static bool is_valid_type(const tr_type *type) {
    for (int i = 0; i < type->fields.count; i++)
        if ((type->kind == TR_ROW) != (type->fields.items[i].name != nullptr)) return false;
    switch (type->kind) {
    case TR_ROW: return true;
    case TR_ARRAY: return type->fields.count == 1;
    case TR_MAP: return type->fields.count == 2;
    case TR_MULTISET: return type->fields.count == 2 && tr_type_get_child(type, 1)->kind == TR_INT;
    case TR_DECIMAL: return !type->fields.count && type->precision <= TR_MAX_DIGITS && type->scale <= type->precision;
    default:
        return !type->fields.count && !type->scale &&
               (tr_type_get_layout(type) == TR_LAYOUT_BYTES || type->precision <= 19);
    }
}

void tr_code_type(tr_json_cursor parent, const char *key, const tr_type **slot) {
    tr_json_cursor cursor = tr_code_object(parent, key);
    tr_type type = tr_code_is_reading(cursor) ? (tr_type){0} : **slot;
    TR_CODE_ENUM(cursor, "kind", type.kind, tr_stored_type_kinds);
    tr_code_bool(cursor, "nullable", &type.nullable);
    if (type.time != TR_NOT_TIME || json_object_get(cursor.json, "time"))
        TR_CODE_ENUM(cursor, "time", type.time, tr_stored_time_attributes);
    tr_code_int(cursor, "precision", &type.precision, 0, tr_is_timestamp(&type) ? 9 : INT32_MAX);
    tr_code_int(cursor, "scale", &type.scale, 0, TR_MAX_DIGITS);
    tr_code_text(cursor, "qualifier", &type.qualifier);
    tr_code_text(cursor, "class_name", &type.class_name);
    tr_json_cursor fields = TR_CODE_LIST(cursor, "fields", type.fields);
    for (int i = 0; i < type.fields.count; i++) {
        tr_json_cursor field = tr_code_item(fields, i);
        tr_code_text(field, "name", &type.fields.items[i].name);
        tr_code_type(field, "type", &type.fields.items[i].type);
    }
    if (!tr_code_is_reading(cursor)) return;
    bool is_valid = tr_code_check(cursor, is_valid_type(&type), key);
    *slot = is_valid ? tr_arena_copy(cursor.codec->arena, &type, sizeof type) : tr_type_from_kind(TR_NULL);
}

/* Numbers are text, since JSON's own have neither 128 bits nor NaN. A nested value lists its parts in turn. */
static void write_value(tr_json_cursor cursor, const tr_vector *vector, size_t row) {
    const tr_type *type = vector->type;
    bool null = tr_is_null(vector, row);
    tr_code_bool(cursor, "null", &null);
    if (null) return;
    if (tr_is_nested(type)) {
        tr_span span = type->kind == TR_ROW ? (tr_span){(uint32_t)row, 1} : tr_get_span(vector, row);
        int width = type->fields.count, count = (int)span.length * width;
        tr_json_cursor parts = tr_code_array(cursor, "parts", &count);
        for (int i = 0; i < count; i++)
            write_value(tr_code_item(parts, i), &vector->children[i % width], span.offset + (size_t)(i / width));
        return;
    }
    char digits[TR_NUMBER_TEXT_MAX], *end = digits;
    switch (tr_type_get_layout(type)) {
    case TR_LAYOUT_BYTES: break;
    case TR_LAYOUT_F32: end = tr_write_float(digits, TR_VALUES(vector, float)[row]); break;
    case TR_LAYOUT_F64: end = tr_write_double(digits, TR_VALUES(vector, double)[row]); break;
    default: end = tr_write_decimal(digits, tr_get_integer(vector, row), 0);
    }
    tr_bytes text = end == digits ? tr_get_bytes(vector, row) : (tr_bytes){digits, (size_t)(end - digits)};
    tr_code_bytes(cursor, "value", &text);
}

static bool read_scalar(tr_arena *arena, tr_bytes text, const tr_type *type, void *slot) {
    tr_int128 integer = 0;
    switch (tr_type_get_layout(type)) {
    case TR_LAYOUT_BYTES:
        *(tr_bytes *)slot = text;
        return !tr_is_encoded(type) || tr_encoded_import(arena, type->kind, text, slot);
    case TR_LAYOUT_F32: return tr_parse_float(text, slot);
    case TR_LAYOUT_F64: return tr_parse_double(text, slot);
    default:
        if (tr_parse_decimal(text, TR_MAX_DIGITS, 0, &integer) != TR_NUMBER_OK) return false;
        tr_integer_store(type, slot, integer);
        return type->kind != TR_BOOLEAN || integer == 0 || integer == 1;
    }
}

static void read_value(tr_json_cursor cursor, tr_builder *into) {
    const tr_type *type = into->type;
    bool null = false;
    tr_code_bool(cursor, "null", &null);
    if (null) {
        tr_builder_add_null(into);
    } else if (tr_is_nested(type)) {
        int width = type->fields.count, count = 0;
        tr_json_cursor parts = tr_code_array(cursor, "parts", &count);
        if (!tr_code_check(cursor, type->kind == TR_ROW ? count == width : count % width == 0, "parts")) return;
        for (int i = 0; i < count; i++) read_value(tr_code_item(parts, i), &into->children[i % width]);
        if (type->kind == TR_ROW)
            tr_builder_add(into);
        else
            tr_builder_end_list(into);
    } else {
        tr_bytes text = {0};
        tr_code_bytes(cursor, "value", &text);
        if (!tr_code_has_failed(cursor))
            tr_code_check(cursor, read_scalar(into->arena, text, type, tr_builder_add(into)), "value");
    }
}

/* All of one step but its arguments and its value. */
static void code_step(tr_json_cursor cursor, tr_expr *expr, const char **name, const tr_type *row) {
    TR_CODE_ENUM(cursor, "kind", expr->kind, tr_stored_expr_kinds);
    tr_code_text(cursor, "name", name);
    tr_code_int(cursor, "args", &expr->args.count, 0, INT32_MAX);
    if (expr->kind == TR_EXPR_COLUMN) tr_code_int(cursor, "column", &expr->column, 0, row->fields.count - 1);
    tr_code_type(cursor, "type", &expr->type);
}

/* Arguments come before their call, in a flat list: jansson rejects nesting as deep as a long sum's. */
static void write_steps(tr_json_cursor steps, const tr_expr *expr, const tr_type *row) {
    for (int i = 0; i < expr->args.count; i++) write_steps(steps, expr->args.items[i], row);
    tr_json_cursor cursor = tr_code_item(steps, 0);
    tr_expr copy = *expr;
    const char *name = expr->kind == TR_EXPR_CALL ? tr_get_stored_function_name(expr) : nullptr;
    code_step(cursor, &copy, &name, row);
    if (expr->kind == TR_EXPR_CONSTANT) write_value(cursor, &expr->value, 0);
}

static bool has_same_storage(const tr_type *a, const tr_type *b) {
    return tr_type_equal(a, b) || ((tr_is_string(a) || tr_is_binary(a)) && (tr_is_string(b) || tr_is_binary(b)));
}

/* The call of `name` with the stored type, or NULL. */
static tr_expr *try_call(tr_arena *arena, const char *name, const tr_expr *stored, tr_exprs args) {
    const tr_expr *call;
    tr_error ignored;
    if (tr_expr_make_call(arena, name, args, stored->pos, &call, &ignored) != TR_OK ||
        !has_same_storage(call->type, stored->type))
        return nullptr;
    tr_expr *typed = tr_arena_copy(arena, call, sizeof *call);
    if (call->kind != TR_EXPR_CONSTANT) typed->type = stored->type;
    return typed;
}

/* A constant may be one that the optimizer folded after the call was typed, as in ROUND(x, 1 + 1). Then the call
 * must be typed again as if it were no constant. */
static const tr_expr *bind_call(tr_arena *arena, const char *name, const tr_expr *stored) {
    tr_exprs args = stored->args;
    tr_expr *call = try_call(arena, name, stored, args);
    for (int i = args.count - 1; i >= 0 && !call; i--) {
        if (args.items[i]->kind != TR_EXPR_CONSTANT) continue;
        tr_exprs masked_args = tr_expr_replace_args(arena, stored, args)->args;
        tr_expr *placeholder = TR_NEW(arena, tr_expr);
        *placeholder = (tr_expr){TR_EXPR_COALESCE, args.items[i]->type, .args = {&args.items[i], 1}};
        masked_args.items[i] = placeholder;
        call = try_call(arena, name, stored, masked_args);
        if (call && i < call->args.count && call->args.items[i] == placeholder) call->args.items[i] = args.items[i];
    }
    return call;
}

static const tr_user_function *resolve_user_function(tr_json_cursor cursor, const char *name, bool aggregates,
                                                     const tr_type *result) {
    tr_codec *codec = cursor.codec;
    const tr_user_function *function = nullptr;
    if (!tr_code_has_failed(cursor))
        codec->status =
            tr_user_function_restore(codec->extensions, codec->arena, name, aggregates, result, &function, codec->err);
    return tr_code_has_failed(cursor) ? nullptr : function;
}

static const tr_expr *bind_step(tr_json_cursor cursor, tr_expr *stored, const char *name, const tr_type *row) {
    tr_arena *arena = cursor.codec->arena;
    if (stored->kind == TR_EXPR_COLUMN)
        return !stored->args.count && has_same_storage(stored->type, tr_type_get_child(row, stored->column)) ? stored
                                                                                                             : nullptr;
    if (stored->kind == TR_EXPR_CONSTANT) {
        tr_builder value = tr_builder_make(arena, stored->type, 1);
        read_value(cursor, &value);
        stored->value = tr_builder_finish(&value);
        stored->value.is_constant = true;
        return stored->args.count ? nullptr : stored;
    }
    if (!name) name = tr_stored_expr_kinds[stored->kind];
    name = tr_get_current_function_name(name, stored->type);
    if (tr_is_user_function_name(name)) {
        const tr_user_function *function = resolve_user_function(cursor, name, false, stored->type);
        const tr_expr *call;
        tr_error ignored;
        return function &&
                       tr_user_function_make_call(arena, function, stored->args, stored->pos, &call, &ignored) == TR_OK
                   ? call
                   : nullptr;
    }
    for (const tr_function *cast = tr_cast_functions; cast->name && stored->kind == TR_EXPR_CALL; cast++) {
        if (strcmp(name, cast->name) != 0) continue;
        stored->function = cast;
        bool is_valid =
            stored->args.count == 1 && tr_can_cast(stored->args.items[0]->type, stored->type, TR_CAST_EXPLICIT);
        return is_valid ? stored : nullptr;
    }
    const tr_expr *call = bind_call(arena, name, stored);
    if (!call && !tr_function_exists(name))
        cursor.codec->status = tr_fail(cursor.codec->err, TR_UNSUPPORTED,
                                       "the stored plan calls %.100s, which does not exist in this release", name);
    return call;
}

static const tr_expr *read_steps(tr_json_cursor steps, int count, const tr_type *row) {
    tr_arena *arena = steps.codec->arena;
    const tr_expr **stack = TR_NEW_ARRAY(arena, const tr_expr *, count);
    int *heights = TR_NEW_ARRAY(arena, int, count), top = 0;
    for (int i = 0; i < count; i++) {
        tr_json_cursor cursor = tr_code_item(steps, i);
        tr_expr *stored = TR_NEW(arena, tr_expr);
        const char *name = nullptr;
        stored->pos = cursor.codec->pos;
        code_step(cursor, stored, &name, row);
        int args = stored->args.count, height = 0;
        if (!tr_code_check(cursor, args <= top, "args")) return nullptr;
        top -= args;
        for (int arg = 0; arg < args; arg++) height = TR_MAX(height, heights[top + arg]);
        stored->args.items = tr_arena_copy(arena, stack + top, sizeof *stack * (size_t)args);
        stack[top] = bind_step(cursor, stored, name, row);
        if (!tr_code_check(cursor, stack[top] && height < MAX_HEIGHT, name ? name : "expression")) return nullptr;
        heights[top++] = height + 1;
    }
    return tr_code_check(steps, top <= 1, "expression") && top ? stack[0] : nullptr;
}

void tr_code_expr(tr_json_cursor cursor, const char *key, const tr_expr **expr, const tr_type *row) {
    int count = !tr_code_is_reading(cursor) && *expr;
    tr_json_cursor steps = tr_code_array(cursor, key, &count);
    if (tr_code_is_reading(cursor))
        *expr = read_steps(steps, count, row);
    else if (*expr)
        write_steps(steps, *expr, row);
}

void tr_code_exprs(tr_json_cursor cursor, const char *key, tr_exprs *exprs, const tr_type *row) {
    tr_json_cursor array = TR_CODE_LIST(cursor, key, *exprs);
    for (int i = 0; i < exprs->count; i++) {
        tr_code_expr(tr_code_item(array, i), "steps", &exprs->items[i], row);
        tr_code_check(cursor, exprs->items[i] != nullptr, key);
    }
}

static void code_definition(tr_json_cursor parent, tr_aggregate_call *call) {
    const tr_sql_aggregate *written = tr_code_is_reading(parent) ? nullptr : tr_get_sql_aggregate(call);
    if (tr_code_is_reading(parent) ? !json_object_get(parent.json, "definition") : !written) return;
    tr_arena *arena = parent.codec->arena;
    tr_json_cursor cursor = tr_code_object(parent, "definition");
    tr_sql_aggregate *aggregate = TR_NEW(arena, tr_sql_aggregate);
    if (written) *aggregate = *written;
    tr_code_type(cursor, "parameters", &aggregate->parameters);
    tr_code_type(cursor, "state", &aggregate->state);
    tr_code_type(cursor, "result", &aggregate->result);
    const bool is_valid = call->name && aggregate->parameters->kind == TR_ROW && aggregate->state->kind == TR_ROW;
    if (!tr_code_check(cursor, is_valid && aggregate->state->fields.count, "definition")) return;
    for (tr_aggregate_clause clause = 0; clause < TR_CLAUSE_COUNT; clause++) {
        tr_exprs *values = &aggregate->clauses[clause];
        const char *word = tr_clause_names[clause];
        tr_code_exprs(cursor, word, values, tr_clause_get_input_type(arena, aggregate, clause));
        const tr_fields output = tr_clause_get_output_fields(arena, aggregate, clause);
        const bool left_out = values->count == 0 && (clause == TR_EXPIRE || clause == TR_MERGE);
        tr_code_check(cursor, left_out || values->count == output.count, word);
        for (int i = 0; i < values->count && !tr_code_has_failed(cursor); i++)
            tr_code_check(cursor, has_same_storage(values->items[i]->type, output.items[i].type), word);
    }
    if (written || tr_code_has_failed(cursor)) return;
    tr_sql_aggregate_finish(arena, aggregate, call->name);
    call->function = &aggregate->function;
}

void tr_code_call(tr_json_cursor cursor, tr_aggregate_call *call, const tr_type *row) {
    tr_code_text(cursor, "name", &call->name);
    tr_code_exprs(cursor, "args", &call->args, row);
    tr_code_expr(cursor, "filter", &call->filter, row);
    tr_code_bool(cursor, "distinct", &call->distinct);
    tr_code_bool(cursor, "ignore_nulls", &call->ignore_nulls);
    tr_code_bool(cursor, "respect_nulls", &call->respect_nulls);
    tr_code_type(cursor, "type", &call->type);
    code_definition(cursor, call);
    if (!tr_code_is_reading(cursor) || !tr_code_check(cursor, call->name != nullptr, "name")) return;
    call->pos = cursor.codec->pos;
    if (!call->function && tr_is_user_function_name(call->name)) {
        const tr_user_function *function = resolve_user_function(cursor, call->name, true, call->type);
        if (!function) return;
        call->function = &function->aggregate;
    }
    tr_aggregate_call bound = *call;
    tr_error ignored;
    bool binds = tr_aggregate_bind(cursor.codec->arena, &bound, call->type->nullable, &ignored) == TR_OK;
    if (!tr_code_check(cursor, binds && has_same_storage(bound.type, call->type), call->name)) return;
    bound.type = call->type;
    *call = bound;
}
