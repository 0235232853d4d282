#include "column/type.h"

#include "base/cleanup.h"

#define SIMPLE(type_kind, name, size) [type_kind] = {name, {.kind = (type_kind), .nullable = true, .precision = (size)}}

static const struct {
    const char *name;
    tr_type usual;
} kinds[] = {
    SIMPLE(TR_NULL, "NULL", 0),
    SIMPLE(TR_BOOLEAN, "BOOLEAN", 0),
    SIMPLE(TR_TINYINT, "TINYINT", 0),
    SIMPLE(TR_SMALLINT, "SMALLINT", 0),
    SIMPLE(TR_INT, "INT", 0),
    SIMPLE(TR_BIGINT, "BIGINT", 0),
    SIMPLE(TR_DECIMAL, "DECIMAL", 10),
    SIMPLE(TR_FLOAT, "FLOAT", 0),
    SIMPLE(TR_DOUBLE, "DOUBLE", 0),
    SIMPLE(TR_CHAR, "CHAR", 1),
    SIMPLE(TR_VARCHAR, "VARCHAR", TR_ANY_LENGTH),
    SIMPLE(TR_BINARY, "BINARY", 1),
    SIMPLE(TR_VARBINARY, "VARBINARY", TR_ANY_LENGTH),
    SIMPLE(TR_DATE, "DATE", 0),
    SIMPLE(TR_TIME, "TIME", 0),
    SIMPLE(TR_TIMESTAMP, "TIMESTAMP", 3),
    SIMPLE(TR_TIMESTAMP_LTZ, "TIMESTAMP_LTZ", 3),
    SIMPLE(TR_INTERVAL_MONTHS, "INTERVAL MONTH", 0),
    SIMPLE(TR_INTERVAL_MILLIS, "INTERVAL SECOND(3)", 0),
    SIMPLE(TR_UUID, "UUID", TR_UUID_BYTES),
    SIMPLE(TR_VARIANT, "VARIANT", TR_ANY_LENGTH),
    SIMPLE(TR_BITMAP, "BITMAP", TR_ANY_LENGTH),
    SIMPLE(TR_ARRAY, "ARRAY", 0),
    SIMPLE(TR_MAP, "MAP", 0),
    SIMPLE(TR_MULTISET, "MULTISET", 0),
    SIMPLE(TR_ROW, "ROW", 0),
};

const tr_type *tr_type_from_kind(tr_type_kind kind) {
    assert(kind < TR_ARRAY);
    return &kinds[kind].usual;
}

const char *tr_type_kind_get_name(tr_type_kind kind) { return kinds[kind].name; }

static tr_type *copy_shallow(tr_arena *arena, const tr_type *type) { return tr_arena_copy(arena, type, sizeof *type); }

const tr_type *tr_type_make_sized(tr_arena *arena, tr_type_kind kind, int precision) {
    tr_type *type = copy_shallow(arena, tr_type_from_kind(kind));
    type->precision = precision;
    return type;
}

const tr_type *tr_type_make_decimal(tr_arena *arena, int precision, int scale) {
    tr_type *type = copy_shallow(arena, tr_type_from_kind(TR_DECIMAL));
    type->precision = precision;
    type->scale = scale;
    return type;
}

static const tr_type *make_nested(tr_arena *arena, tr_type_kind kind, const tr_field *fields, int count) {
    tr_type *type = copy_shallow(arena, &kinds[kind].usual);
    type->fields = (tr_fields){tr_arena_copy(arena, fields, sizeof *fields * (size_t)count), count, 0};
    return type;
}

const tr_type *tr_type_make_array(tr_arena *arena, const tr_type *element) {
    return make_nested(arena, TR_ARRAY, &(tr_field){.type = element}, 1);
}

const tr_type *tr_type_make_map(tr_arena *arena, const tr_type *key, const tr_type *value) {
    return make_nested(arena, TR_MAP, (tr_field[]){{.type = key}, {.type = value}}, 2);
}

const tr_type *tr_type_make_multiset(tr_arena *arena, const tr_type *element) {
    const tr_type *count = tr_type_with_nullability(arena, tr_type_from_kind(TR_INT), false);
    return make_nested(arena, TR_MULTISET, (tr_field[]){{.type = element}, {.type = count}}, 2);
}

const tr_type *tr_type_make_row(tr_arena *arena, tr_fields fields) {
    return make_nested(arena, TR_ROW, fields.items, fields.count);
}

const tr_type *tr_type_make_structured(tr_arena *arena, const char *class_name, tr_fields fields) {
    tr_type *type = copy_shallow(arena, tr_type_make_row(arena, fields));
    type->class_name = class_name;
    return type;
}

const tr_type *tr_type_with_nullability(tr_arena *arena, const tr_type *type, bool nullable) {
    if (type->nullable == nullable) return type;
    tr_type *changed = copy_shallow(arena, type);
    changed->nullable = nullable;
    return changed;
}

const tr_type *tr_type_with_time_attribute(tr_arena *arena, const tr_type *type, tr_time_attribute time) {
    if (type->time == time) return type;
    tr_type *changed = copy_shallow(arena, type);
    changed->time = time;
    return changed;
}

const tr_type *tr_type_project(tr_arena *arena, const tr_type *row, tr_ints fields) {
    tr_fields picked = {0};
    for (int i = 0; i < fields.count; i++) TR_PUSH(arena, picked, row->fields.items[fields.items[i]]);
    return tr_type_make_row(arena, picked);
}

const tr_type *tr_type_copy(tr_arena *arena, const tr_type *type) {
    tr_type *copy = copy_shallow(arena, type);
    if (type->qualifier) copy->qualifier = tr_arena_copy_string(arena, tr_bytes_from_string(type->qualifier));
    if (type->class_name) copy->class_name = tr_arena_copy_string(arena, tr_bytes_from_string(type->class_name));
    copy->fields = (tr_fields){TR_NEW_ARRAY(arena, tr_field, type->fields.count), type->fields.count, 0};
    for (int i = 0; i < type->fields.count; i++) {
        const tr_field *field = &type->fields.items[i];
        if (field->name) copy->fields.items[i].name = tr_arena_copy_string(arena, tr_bytes_from_string(field->name));
        copy->fields.items[i].type = tr_type_copy(arena, field->type);
    }
    return copy;
}

bool tr_type_equal(const tr_type *a, const tr_type *b) {
    if (a->kind != b->kind || a->fields.count != b->fields.count) return false;
    if (!tr_is_interval(a) && (a->precision != b->precision || a->scale != b->scale)) return false;
    for (int i = 0; i < a->fields.count; i++)
        if (!tr_type_equal(tr_type_get_child(a, i), tr_type_get_child(b, i))) return false;
    return true;
}

int tr_type_find_field(const tr_type *row, const char *name) {
    for (int i = 0; i < row->fields.count; i++)
        if (row->fields.items[i].name && strcmp(row->fields.items[i].name, name) == 0) return i;
    return -1;
}

static void write_quoted(tr_buffer *out, const char *name, char quote) {
    tr_buffer_add_char(out, quote);
    for (const char *c = name; *c; c++) {
        if (*c == quote) tr_buffer_add_char(out, quote);
        tr_buffer_add_char(out, *c);
    }
    tr_buffer_add_char(out, quote);
}

void tr_name_write(tr_buffer *out, const char *name) { write_quoted(out, name, '`'); }

static void write_children(tr_buffer *out, const tr_type *type) {
    int count = type->kind == TR_MULTISET ? 1 : type->fields.count;
    tr_buffer_add_char(out, '<');
    if (type->class_name) write_quoted(out, type->class_name, '\'');
    for (int i = 0; i < count; i++) {
        if (i || type->class_name) tr_buffer_add_string(out, ", ");
        if (type->fields.items[i].name) {
            tr_name_write(out, type->fields.items[i].name);
            tr_buffer_add_char(out, ' ');
        }
        tr_type_write(out, tr_type_get_child(type, i));
    }
    tr_buffer_add_char(out, '>');
}

static void write_nullable(tr_buffer *out, const tr_type *type) {
    if (type->precision == TR_ANY_LENGTH && (type->kind == TR_VARCHAR || type->kind == TR_VARBINARY)) {
        tr_buffer_add_string(out, type->kind == TR_VARCHAR ? "STRING" : "BYTES");
        return;
    }
    if (tr_is_interval(type) && type->qualifier) {
        tr_buffer_printf(out, "INTERVAL %s", type->qualifier);
        return;
    }
    tr_buffer_add_string(out, type->class_name ? "STRUCTURED" : kinds[type->kind].name);
    if (tr_is_nested(type)) {
        write_children(out, type);
    } else if (type->kind == TR_DECIMAL) {
        tr_buffer_printf(out, "(%d, %d)", type->precision, type->scale);
    } else if (tr_is_string(type) || tr_is_binary(type) || tr_is_timestamp(type) || type->kind == TR_TIME) {
        tr_buffer_printf(out, "(%d)", type->precision);
    }
}

void tr_type_write(tr_buffer *out, const tr_type *type) {
    write_nullable(out, type);
    if (!type->nullable) tr_buffer_add_string(out, " NOT NULL");
}

const char *tr_type_get_name(tr_arena *arena, const tr_type *type) {
    TR_SCOPED_BUFFER(text);
    write_nullable(&text, type);
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&text));
}
