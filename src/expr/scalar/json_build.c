/* Functions that write values as JSON. Keys come in order. */
#include "column/encoded.h"
#include "column/json_text.h"
#include "column/number_text.h"
#include "column/time_text.h"
#include "expr/text/json_tree.h"
#include "expr/text/text_call.h"

static tr_status write_value(tr_call *call, const tr_vector *values, size_t row, tr_error *err);

static tr_status reject_null_key(tr_error *err) {
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "a key of a JSON object cannot be NULL"),
                        "replace it with COALESCE, or filter the row out");
}

static tr_status write_array(tr_call *call, const tr_vector *elements, tr_span span, tr_error *err) {
    tr_buffer_add_char(call->buffer, '[');
    for (size_t i = 0; i < span.length; i++) {
        if (i > 0) tr_buffer_add_char(call->buffer, ',');
        TR_TRY(write_value(call, elements, span.offset + i, err));
    }
    tr_buffer_add_char(call->buffer, ']');
    return TR_OK;
}

/* A ROW, a MAP or a MULTISET. */
static tr_status write_object(tr_call *call, const tr_vector *values, size_t row, tr_error *err) {
    bool is_row = values->type->kind == TR_ROW;
    tr_span span = is_row ? (tr_span){0, (uint32_t)values->type->fields.count} : tr_get_span(values, row);
    tr_json_member *members = TR_RAW_ARRAY(call->scratch, tr_json_member, span.length);
    for (size_t i = 0, element_index = span.offset; i < span.length; i++, element_index++) {
        if (!is_row && tr_is_null(&values->children[0], element_index)) return reject_null_key(err);
        members[i] = (tr_json_member){is_row ? tr_bytes_from_string(values->type->fields.items[i].name)
                                             : tr_get_bytes(&values->children[0], element_index),
                                      element_index};
    }
    tr_buffer_add_char(call->buffer, '{');
    for (size_t i = 0, count = tr_json_sort_members(members, span.length); i < count; i++) {
        tr_json_write_key(call->buffer, members[i].key, i == 0);
        TR_TRY(write_value(call, &values->children[is_row ? members[i].sequence : 1],
                           is_row ? row : members[i].sequence, err));
    }
    tr_buffer_add_char(call->buffer, '}');
    return TR_OK;
}

static char *put_scalar(char *to, const tr_vector *values, size_t row) {
    switch (values->type->kind) {
    case TR_FLOAT: return tr_write_double(to, TR_VALUES(values, float)[row]);
    case TR_DOUBLE: return tr_write_double(to, TR_VALUES(values, double)[row]);
    case TR_DECIMAL: return tr_write_decimal(to, tr_get_integer(values, row), values->type->scale);
    case TR_DATE: return tr_write_date(to, TR_VALUES(values, int32_t)[row]);
    case TR_TIME: return tr_write_time(to, TR_VALUES(values, int32_t)[row], TR_SHORTEST_FRACTION);
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ:
        to = tr_write_timestamp(to, tr_vector_get_timestamp(values, row), 'T', TR_SHORTEST_FRACTION);
        return tr_bytes_put(to, values->type->kind == TR_TIMESTAMP ? TR_BYTES("") : TR_BYTES("Z"));
    default: return tr_write_int64(to, (int64_t)tr_get_integer(values, row));
    }
}

/* JSON has no NaN or Infinity, so they are strings, like the times. */
static void write_scalar(tr_buffer *out, const tr_vector *values, size_t row) {
    char formatted[TR_NUMBER_TEXT_MAX + TR_TIME_TEXT_MAX];
    tr_bytes text = {formatted, (size_t)(put_scalar(formatted, values, row) - formatted)};
    if (tr_is_numeric(values->type) && tr_is_digit(formatted[text.length - 1]))
        tr_json_write_number(out, text);
    else
        tr_json_write_string(out, text);
}

static tr_status write_value(tr_call *call, const tr_vector *values, size_t row, tr_error *err) {
    tr_buffer *out = call->buffer;
    switch (tr_is_null(values, row) ? TR_NULL : values->type->kind) {
    case TR_NULL: tr_buffer_add_string(out, "null"); break;
    case TR_BOOLEAN: tr_buffer_add_string(out, tr_is_true(values, row) ? "true" : "false"); break;
    case TR_CHAR:
    case TR_VARCHAR: tr_json_write_string(out, tr_get_bytes(values, row)); break;
    case TR_BINARY:
    case TR_VARBINARY:
        tr_buffer_add_char(out, '"');
        tr_base64_write(out, tr_get_bytes(values, row));
        tr_buffer_add_char(out, '"');
        break;
    case TR_UUID:
    case TR_VARIANT:
    case TR_BITMAP: tr_encoded_write_json(out, values->type->kind, tr_get_bytes(values, row)); break;
    case TR_ARRAY: return write_array(call, &values->children[0], tr_get_span(values, row), err);
    case TR_MAP:
    case TR_MULTISET:
    case TR_ROW: return write_object(call, values, row, err);
    default: write_scalar(out, values, row);
    }
    return TR_OK;
}

static tr_status json_string(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(write_value(call, &call->args[0], row, err));
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static bool can_be_written(const tr_type *type) {
    bool keyed = type->kind == TR_MAP || type->kind == TR_MULTISET;
    if (tr_is_interval(type) || (keyed && !tr_is_string(tr_type_get_child(type, 0)))) return false;
    for (int i = 0; i < type->fields.count; i++)
        if (!can_be_written(tr_type_get_child(type, i))) return false;
    return true;
}

static bool contains_map(const tr_type *type) {
    bool found = type->kind == TR_MAP || type->kind == TR_MULTISET;
    for (int i = 0; i < type->fields.count; i++) found |= contains_map(tr_type_get_child(type, i));
    return found;
}

static bool value_may_have_null_key(const tr_expr *call) { return contains_map(tr_get_arg_type(call, 0)); }

static bool key_may_be_null(const tr_expr *call) {
    bool found = false;
    for (int arg = 1; arg < call->args.count; arg += 2) found |= tr_get_arg_type(call, arg)->nullable;
    return found;
}

static bool returns_json(const tr_expr *value) {
    static const char *const names[] = {"JSON", "NORMALIZE_JSON", "TRY_NORMALIZE_JSON", "JSON_OBJECT_OF_TEXTS",
                                        "JSON_ARRAY_OF_TEXTS"};
    for (size_t i = 0; i < TR_COUNT(names); i++)
        if (tr_expr_is_call(value, names[i])) return true;
    return false;
}

static tr_status check_writable(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_expr *value = call->args.items[0];
    if (returns_json(value)) *call = *value;
    if (can_be_written(value->type)) return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "%s cannot be written as JSON", tr_type_get_name(arena, value->type)),
                        "CAST intervals, and the keys of maps, to STRING");
}

/* Whether a value is embedded or quoted depends on its syntax, which later rewrites of the plan would hide. So it is
 * decided here: each value is converted to JSON text, and `joiner` only concatenates the texts. */
static tr_status join_as_texts(tr_arena *arena, tr_expr *call, const char *joiner, int step, tr_error *err) {
    tr_exprs args = {0};
    for (int i = 0; i < call->args.count; i++) {
        const tr_expr *arg = call->args.items[i];
        if (i > 0 && i % step == 0)
            TR_TRY(tr_expr_make_call(arena, "JSON_STRING", (tr_exprs){&call->args.items[i], 1}, call->pos, &arg, err));
        else if (!tr_is_string(arg->type))
            return tr_fail(err, TR_BAD_SQL, "a key of JSON_OBJECT must be a string, not %s",
                           tr_type_get_name(arena, arg->type));
        TR_PUSH(arena, args, arg);
    }
    const tr_expr *joined;
    TR_TRY(tr_expr_make_call(arena, joiner, args, call->pos, &joined, err));
    *call = *joined;
    return TR_OK;
}

static tr_status rewrite_object(tr_arena *arena, tr_expr *call, tr_error *err) {
    return join_as_texts(arena, call, "JSON_OBJECT_OF_TEXTS", 2, err);
}
static tr_status rewrite_array(tr_arena *arena, tr_expr *call, tr_error *err) {
    return join_as_texts(arena, call, "JSON_ARRAY_OF_TEXTS", 1, err);
}

static void write_text_arg(tr_call *call, int arg, size_t row) {
    tr_buffer_add(call->buffer, tr_is_null(&call->args[arg], row) ? TR_BYTES("null") : tr_get_text_arg(call, arg, row));
}

static tr_status build_array(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_non_null_result(call);
    bool keeps_nulls = tr_keyword_is(call, 0, "NULL");
    for (size_t row = 0; row < call->rows; row++) {
        tr_buffer_add_char(call->buffer, '[');
        for (int arg = 1; arg < call->arg_count; arg++) {
            if (!keeps_nulls && tr_is_null(&call->args[arg], row)) continue;
            if (call->buffer->length > 1) tr_buffer_add_char(call->buffer, ',');
            write_text_arg(call, arg, row);
        }
        tr_buffer_add_char(call->buffer, ']');
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_status sort_keys(const tr_call *call, size_t row, bool with_nulls, tr_json_member *members, size_t *count,
                           tr_error *err) {
    *count = 0;
    for (int arg = 1; arg + 1 < call->arg_count; arg += 2) {
        if (tr_is_null(&call->args[arg], row)) return reject_null_key(err);
        if (with_nulls || !tr_is_null(&call->args[arg + 1], row))
            members[(*count)++] = (tr_json_member){tr_get_text_arg(call, arg, row), (size_t)arg + 1};
    }
    *count = tr_json_sort_members(members, *count);
    return TR_OK;
}

static tr_status build_object(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_non_null_result(call);
    bool keeps_nulls = tr_keyword_is(call, 0, "NULL"), keys_vary = false;
    for (int arg = 1; arg < call->arg_count; arg += 2) keys_vary |= !call->args[arg].is_constant;
    tr_json_member *members = TR_RAW_ARRAY(call->scratch, tr_json_member, call->arg_count / 2);
    size_t count;
    TR_TRY(sort_keys(call, 0, true, members, &count, err));
    /* Which value a repeated key gets depends on which are absent. */
    keys_vary |= count < (size_t)call->arg_count / 2;
    for (size_t row = 0; row < call->rows; row++) {
        if (keys_vary) TR_TRY(sort_keys(call, row, keeps_nulls, members, &count, err));
        tr_buffer_add_char(call->buffer, '{');
        for (size_t i = 0; i < count; i++) {
            if (!keeps_nulls && tr_is_null(&call->args[members[i].sequence], row)) continue;
            tr_json_write_key(call->buffer, members[i].key, call->buffer->length == 1);
            write_text_arg(call, (int)members[i].sequence, row);
        }
        tr_buffer_add_char(call->buffer, '}');
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

const tr_function tr_json_build_functions[] = {
    {"JSON_STRING", "(ANY) -> STRING", json_string, "The value as JSON.", TR_MAY_FAIL, check_writable,
     value_may_have_null_key},
    {"JSON_OBJECT", "(STRING [, ANY ...]) -> STRING", nullptr,
     "Written JSON_OBJECT([KEY] key VALUE value, ... [NULL or ABSENT ON NULL]): a JSON object.", 0, rewrite_object},
    {"JSON_ARRAY", "(STRING [, ANY ...]) -> STRING", nullptr,
     "Written JSON_ARRAY(value, ... [NULL or ABSENT ON NULL]): a JSON array.", 0, rewrite_array},
    {"JSON_OBJECT_OF_TEXTS", "(STRING ...) -> STRING", build_object, "JSON_OBJECT of values that are JSON already.",
     TR_NEVER_NULL | TR_MAY_FAIL | TR_HIDDEN, nullptr, key_may_be_null},
    {"JSON_ARRAY_OF_TEXTS", "(STRING ...) -> STRING", build_array, "JSON_ARRAY of values that are JSON already.",
     TR_NEVER_NULL | TR_HIDDEN},
    {0},
};
