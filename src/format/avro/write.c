#include "format/avro/write.h"

#include "column/decimal.h"
#include "column/encoded.h"
#include "column/uuid.h"
#include "format/avro/binary.h"

/* How one value is written. */
struct tr_avro_write_plan {
    const tr_avro_schema *schema; /* Never a union: that is in the two numbers below. */
    int branch, null_branch;      /* -1 for none. */
    int column;                   /* In a record: the ROW's field, or -1 for one that always has its default. */
    tr_bytes default_value;
    const char *name;
    tr_avro_write_plan *children;
};

/* ---- Planning ---- */

static bool can_represent(const tr_avro_schema *schema, const tr_type *type) {
    bool is_plain = !schema->logical_type;
    if (type->kind == TR_UUID) return schema->kind == TR_AVRO_STRING || schema->kind == TR_AVRO_FIXED;
    switch (schema->kind) {
    case TR_AVRO_NULL: return type->kind == TR_NULL;
    case TR_AVRO_BOOLEAN: return type->kind == TR_BOOLEAN;
    case TR_AVRO_INT:
    case TR_AVRO_LONG:
        if (tr_is_timestamp(type))
            return schema->kind == TR_AVRO_LONG && (is_plain || schema->logical_kind >= TR_AVRO_INSTANT);
        if (type->kind == TR_DATE) return is_plain || schema->logical_kind == TR_AVRO_DATE;
        if (type->kind == TR_TIME) return is_plain || schema->logical_kind == TR_AVRO_TIME;
        return tr_is_integer(type) && (type->kind != TR_BIGINT || schema->kind == TR_AVRO_LONG);
    case TR_AVRO_FLOAT: return type->kind == TR_FLOAT;
    case TR_AVRO_DOUBLE: return tr_is_floating(type);
    case TR_AVRO_BYTES:
    case TR_AVRO_FIXED:
        if (type->kind != TR_DECIMAL) return tr_is_binary(type);
        return schema->logical_kind == TR_AVRO_DECIMAL && schema->scale >= type->scale &&
               schema->scale <= TR_MAX_DIGITS;
    case TR_AVRO_STRING:
    case TR_AVRO_ENUM: return tr_is_string(type);
    case TR_AVRO_ARRAY: return type->kind == TR_ARRAY;
    case TR_AVRO_MAP:
        return (type->kind == TR_MAP || type->kind == TR_MULTISET) && tr_is_string(tr_type_get_child(type, 0));
    default: return schema->kind == TR_AVRO_RECORD && type->kind == TR_ROW;
    }
}

static tr_status plan_value(tr_arena *arena, const tr_avro_schema *schema, const tr_type *type, const char *name,
                            tr_avro_write_plan *out, tr_error *err);

static const char *make_field_path(tr_arena *arena, const char *outer, const char *name) {
    return *outer ? tr_arena_printf(arena, "%s.%s", outer, name) : name;
}

static tr_status plan_fields(tr_arena *arena, const tr_type *row, tr_avro_write_plan *record, tr_error *err) {
    bool *is_written = TR_NEW_ARRAY(arena, bool, row->fields.count);
    for (int i = 0; i < record->schema->children.count; i++) {
        const tr_avro_child *field = &record->schema->children.items[i];
        const char *name = make_field_path(arena, record->name, field->name);
        int column = tr_type_find_field(row, field->name);
        if (column < 0 && !field->default_value.data)
            return tr_fail(err, TR_BAD_SQL, "the Avro schema's field '%s' has neither a column nor a default", name);
        if (column >= 0)
            TR_TRY(plan_value(arena, field->schema, tr_type_get_child(row, column), name, &record->children[i], err));
        if (column >= 0) is_written[column] = true;
        record->children[i].column = column;
        record->children[i].default_value = field->default_value;
    }
    for (int i = 0; i < row->fields.count; i++)
        if (!is_written[i])
            return tr_fail(err, TR_BAD_SQL, "the Avro schema has no field for column '%s'",
                           make_field_path(arena, record->name, row->fields.items[i].name));
    return TR_OK;
}

static tr_status plan_value(tr_arena *arena, const tr_avro_schema *schema, const tr_type *type, const char *name,
                            tr_avro_write_plan *out, tr_error *err) {
    *out = (tr_avro_write_plan){schema, -1, -1, .name = name};
    for (int i = schema->children.count - 1; schema->kind == TR_AVRO_UNION && i >= 0; i--) {
        if (schema->children.items[i].schema->kind == TR_AVRO_NULL) out->null_branch = i;
        if (can_represent(schema->children.items[i].schema, type)) out->branch = i;
    }
    if (out->branch >= 0) out->schema = schema = schema->children.items[out->branch].schema;
    if (!can_represent(schema, type) && !*name) return tr_fail(err, TR_BAD_SQL, "the Avro schema must be a record");
    if (!can_represent(schema, type))
        return tr_fail(err, TR_BAD_SQL, "the Avro schema's %s cannot hold column '%s' of type %s",
                       tr_avro_schema_get_name(schema), name, tr_type_get_name(arena, type));
    out->children = TR_NEW_ARRAY(arena, tr_avro_write_plan, schema->children.count);
    if (schema->kind == TR_AVRO_RECORD) return plan_fields(arena, type, out, err);
    if (!schema->children.count) return TR_OK;
    return plan_value(arena, schema->children.items[0].schema, tr_type_get_child(type, schema->kind == TR_AVRO_MAP),
                      name, out->children, err);
}

tr_status tr_avro_write_plan_make(tr_arena *arena, const tr_avro_schema *schema, const tr_type *row,
                                  const tr_avro_write_plan **out, tr_error *err) {
    tr_avro_write_plan *write_plan = TR_NEW(arena, tr_avro_write_plan);
    *out = write_plan;
    return plan_value(arena, schema, row, "", write_plan, err);
}

/* ---- Values ---- */

static tr_status reject_value(const tr_avro_write_plan *value_plan, const char *what, tr_error *err) {
    return tr_fail(err, TR_BAD_DATA, "column '%s': the Avro schema's %s cannot hold %s", value_plan->name,
                   tr_avro_schema_get_name(value_plan->schema), what);
}

static tr_status write_ticks(const tr_avro_write_plan *value_plan, const tr_vector *vector, size_t row, tr_buffer *out,
                             tr_error *err) {
    int from = tr_type_get_layout(vector->type) == TR_LAYOUT_I128 ? 9 : 3;
    int to = value_plan->schema->logical_kind == TR_AVRO_PLAIN ? 3 : value_plan->schema->scale;
    tr_int128 ticks = tr_get_integer(vector, row);
    if (to > from) ticks *= tr_powers_of_ten[to - from];
    if (to < from) ticks = ticks / tr_powers_of_ten[from - to] - (ticks % tr_powers_of_ten[from - to] < 0);
    if (!tr_fits_int64(ticks))
        return tr_with_hint(err, reject_value(value_plan, "a time outside the years 1677 to 2262", err),
                            "declare the column with a precision of 6 or less");
    tr_avro_write_long(out, (int64_t)ticks);
    return TR_OK;
}

static tr_status write_decimal(const tr_avro_write_plan *value_plan, const tr_vector *vector, size_t row,
                               tr_buffer *out, tr_error *err) {
    const tr_avro_schema *schema = value_plan->schema;
    tr_int128 value;
    if (!tr_decimal_rescale((tr_decimal){tr_get_integer(vector, row), vector->type->scale},
                            TR_MIN(schema->precision, TR_MAX_DIGITS), schema->scale, &value))
        return reject_value(value_plan, "an out-of-range number", err);
    size_t min_length = 1;
    while (min_length < sizeof value && value >> (8 * min_length - 1) != 0 && value >> (8 * min_length - 1) != -1)
        min_length++;
    size_t length = schema->kind == TR_AVRO_FIXED ? schema->size : min_length;
    if (length < min_length) return reject_value(value_plan, "an out-of-range number", err);
    if (schema->kind == TR_AVRO_BYTES) tr_avro_write_long(out, (int64_t)length);
    while (length--) tr_buffer_add_char(out, (char)(value >> TR_MIN(8 * length, 127)));
    return TR_OK;
}

static tr_status write_symbol(const tr_avro_write_plan *value_plan, tr_bytes text, tr_buffer *out, tr_error *err) {
    for (int i = 0; i < value_plan->schema->symbols.count; i++) {
        if (!tr_bytes_equal(text, tr_bytes_from_string(value_plan->schema->symbols.items[i]))) continue;
        tr_avro_write_long(out, i);
        return TR_OK;
    }
    return tr_fail(err, TR_BAD_DATA, "column '%s': the Avro schema's enum has no symbol '%.*s'", value_plan->name,
                   TR_BYTES_ARGS(text));
}

static tr_status write_value_slow(const tr_avro_write_plan *value_plan, const tr_vector *vector, size_t row,
                                  tr_buffer *out, tr_error *err);

static void write_uuid_text(tr_buffer *out, tr_bytes uuid) {
    tr_avro_write_long(out, TR_UUID_TEXT_LENGTH);
    tr_encoded_write_text(out, TR_UUID, uuid);
}

TR_INLINE tr_status write_value(const tr_avro_write_plan *value_plan, const tr_vector *vector, size_t row,
                                tr_buffer *out, tr_error *err) {
    if (TR_UNLIKELY(tr_is_null(vector, row))) {
        if (value_plan->null_branch >= 0) tr_avro_write_long(out, value_plan->null_branch);
        return value_plan->null_branch >= 0 || value_plan->schema->kind == TR_AVRO_NULL
                   ? TR_OK
                   : reject_value(value_plan, "NULL", err);
    }
    if (value_plan->branch >= 0) tr_avro_write_long(out, value_plan->branch);
    if (value_plan->schema->kind == TR_AVRO_STRING && vector->type->kind == TR_UUID)
        write_uuid_text(out, tr_get_bytes(vector, row));
    else if (value_plan->schema->kind == TR_AVRO_STRING)
        tr_avro_write_bytes(out, tr_get_bytes(vector, row));
    else if (vector->type->kind == TR_BIGINT)
        tr_avro_write_long(out, TR_VALUES(vector, int64_t)[row]);
    else if (vector->type->kind == TR_INT)
        tr_avro_write_long(out, TR_VALUES(vector, int32_t)[row]);
    else
        return write_value_slow(value_plan, vector, row, out, err);
    return TR_OK;
}

static tr_status write_fields(const tr_avro_write_plan *record, const tr_vector *fields, size_t row, tr_buffer *out,
                              tr_error *err) {
    for (const tr_avro_write_plan *value_plan = record->children;
         value_plan < record->children + record->schema->children.count; value_plan++) {
        if (value_plan->column >= 0)
            TR_TRY(write_value(value_plan, &fields[value_plan->column], row, out, err));
        else
            tr_buffer_add(out, value_plan->default_value);
    }
    return TR_OK;
}

static tr_status write_items(const tr_avro_write_plan *value_plan, const tr_vector *vector, size_t row, tr_buffer *out,
                             tr_error *err) {
    bool is_map = value_plan->schema->kind == TR_AVRO_MAP;
    tr_span span = tr_get_span(vector, row);
    if (span.length) tr_avro_write_long(out, span.length);
    for (size_t item = span.offset; item < (size_t)span.offset + span.length; item++) {
        if (is_map && tr_is_null(&vector->children[0], item)) return reject_value(value_plan, "a NULL key", err);
        if (is_map) tr_avro_write_bytes(out, tr_get_bytes(&vector->children[0], item));
        TR_TRY(write_value(value_plan->children, &vector->children[is_map], item, out, err));
    }
    tr_avro_write_long(out, 0);
    return TR_OK;
}

static tr_status write_value_slow(const tr_avro_write_plan *value_plan, const tr_vector *vector, size_t row,
                                  tr_buffer *out, tr_error *err) {
    const tr_type *type = vector->type;
    if (tr_is_timestamp(type) || type->kind == TR_TIME) return write_ticks(value_plan, vector, row, out, err);
    if (type->kind == TR_DECIMAL) return write_decimal(value_plan, vector, row, out, err);
    switch (value_plan->schema->kind) {
    case TR_AVRO_NULL: break;
    case TR_AVRO_INT:
    case TR_AVRO_LONG: tr_avro_write_long(out, (int64_t)tr_get_integer(vector, row)); break;
    case TR_AVRO_BYTES: tr_avro_write_bytes(out, tr_get_bytes(vector, row)); break;
    case TR_AVRO_FIXED:
        if (tr_get_bytes(vector, row).length != value_plan->schema->size)
            return reject_value(value_plan, "a value of another size", err);
        tr_buffer_add(out, tr_get_bytes(vector, row));
        break;
    case TR_AVRO_ENUM: return write_symbol(value_plan, tr_get_bytes(vector, row), out, err);
    case TR_AVRO_ARRAY:
    case TR_AVRO_MAP: return write_items(value_plan, vector, row, out, err);
    case TR_AVRO_RECORD: return write_fields(value_plan, vector->children, row, out, err);
    default:
        if (type->kind == TR_FLOAT && value_plan->schema->kind == TR_AVRO_DOUBLE)
            tr_buffer_add(out, (tr_bytes){(char *)&(double){TR_VALUES(vector, float)[row]}, sizeof(double)});
        else
            tr_buffer_add(out, (tr_bytes){tr_vector_get_slot(vector, row), tr_type_get_width(type)});
    }
    return TR_OK;
}

tr_status tr_avro_write_rows(const tr_avro_write_plan *write_plan, const tr_batch *rows, size_t first, size_t count,
                             tr_buffer *out, tr_error *err) {
    for (size_t row = first; row < first + count; row++) {
        if (write_plan->branch >= 0) tr_avro_write_long(out, write_plan->branch);
        TR_TRY(write_fields(write_plan, rows->columns, row, out, err));
    }
    return TR_OK;
}
