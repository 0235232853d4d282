/* schema.c: parses Avro schemas. As the specification asks, a logical type that is unknown or malformed leaves the type
 * beneath it. */
#include "format/avro/schema.h"

#include <jansson.h>

#include "base/cleanup.h"
#include "base/json_tree.h"
#include "base/memory.h"
#include "column/number_text.h"
#include "format/avro/binary.h"
#include "format/text_input.h"

enum { MAX_DEPTH = 200, MAX_DEFAULT_BYTES = 1 << 20 };

static const char *const kind_names[] = {"null",   "boolean", "int",  "long",  "float", "double", "bytes",
                                         "string", "fixed",   "enum", "array", "map",   "record", "union"};

static const struct {
    const char *name;
    tr_avro_kind kind;
    tr_avro_logical_kind meaning;
    int scale;
} logical_types[] = {
    {"big-decimal", TR_AVRO_BYTES, TR_AVRO_BIG_DECIMAL},
    {"date", TR_AVRO_INT, TR_AVRO_DATE},
    {"time-millis", TR_AVRO_INT, TR_AVRO_TIME, 3},
    {"time-micros", TR_AVRO_LONG, TR_AVRO_TIME, 6},
    {"timestamp-millis", TR_AVRO_LONG, TR_AVRO_INSTANT, 3},
    {"timestamp-micros", TR_AVRO_LONG, TR_AVRO_INSTANT, 6},
    {"timestamp-nanos", TR_AVRO_LONG, TR_AVRO_INSTANT, 9},
    {"local-timestamp-millis", TR_AVRO_LONG, TR_AVRO_LOCAL_TIMESTAMP, 3},
    {"local-timestamp-micros", TR_AVRO_LONG, TR_AVRO_LOCAL_TIMESTAMP, 6},
    {"local-timestamp-nanos", TR_AVRO_LONG, TR_AVRO_LOCAL_TIMESTAMP, 9},
    /* Debezium gives its units in "connect.name" alone. */
    {"io.debezium.time.MicroTime", TR_AVRO_LONG, TR_AVRO_TIME, 6},
    {"io.debezium.time.NanoTime", TR_AVRO_LONG, TR_AVRO_TIME, 9},
    {"io.debezium.time.MicroTimestamp", TR_AVRO_LONG, TR_AVRO_LOCAL_TIMESTAMP, 6},
    {"io.debezium.time.NanoTimestamp", TR_AVRO_LONG, TR_AVRO_LOCAL_TIMESTAMP, 9},
    {"io.debezium.time.ZonedTimestamp", TR_AVRO_STRING, TR_AVRO_INSTANT},
    {"io.debezium.time.ZonedTime", TR_AVRO_STRING, TR_AVRO_TIME},
    {"io.debezium.time.IsoTimestamp", TR_AVRO_STRING, TR_AVRO_LOCAL_TIMESTAMP},
    {"io.debezium.time.IsoDate", TR_AVRO_STRING, TR_AVRO_DATE},
    {"io.debezium.time.IsoTime", TR_AVRO_STRING, TR_AVRO_TIME},
};

typedef struct {
    tr_arena *arena;
    bool keeps_defaults;
    json_t *name_indexes; /* For each full name, its index in `named`. */
    TR_LIST(const tr_avro_schema *) named;
    int depth;
    tr_error *err;
} parser;

const char *tr_avro_schema_get_name(const tr_avro_schema *schema) {
    return schema->logical_type ? schema->logical_type : kind_names[schema->kind];
}

static const char *get_string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static const char *copy_string(const parser *p, const char *text) {
    return tr_arena_copy_string(p->arena, tr_bytes_from_string(text));
}

static tr_status reject_schema(const parser *p, const char *reason, const char *subject) {
    return tr_fail(p->err, TR_BAD_DATA, "the Avro schema %s '%s'", reason,
                   tr_make_excerpt(p->arena, tr_bytes_from_string(subject)));
}

/* ---- Defaults ---- */

static bool encode_default(const tr_avro_schema *schema, const json_t *value, tr_buffer *out);

/* JSON spells each byte as the character of that number. */
static bool encode_bytes(const tr_avro_schema *schema, const json_t *value, tr_buffer *out) {
    const uint8_t *text = (const uint8_t *)json_string_value(value);
    size_t length = json_string_length(value), count = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] > 0xC3) return false;
        count += (text[i] & 0xC0) != 0x80;
    }
    if (schema->kind == TR_AVRO_BYTES) tr_avro_write_long(out, (int64_t)count);
    for (size_t i = 0; i < length; i += 1 + (text[i] >= 0x80))
        tr_buffer_add_char(out, (char)(text[i] < 0x80 ? text[i] : text[i] << 6 | (text[i + 1] & 0x3F)));
    return schema->kind == TR_AVRO_BYTES || count == schema->size;
}

static bool encode_items(const tr_avro_schema *schema, const json_t *value, tr_buffer *out) {
    const tr_avro_schema *item = schema->children.items[0].schema;
    size_t count = json_array_size(value) + json_object_size(value);
    if (count) tr_avro_write_long(out, (int64_t)count);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!encode_default(item, json_array_get(value, i), out)) return false;
    for (void *at = json_object_iter((json_t *)value); at; at = json_object_iter_next((json_t *)value, at)) {
        tr_avro_write_bytes(out, tr_bytes_from_string(json_object_iter_key(at)));
        if (!encode_default(item, json_object_iter_value(at), out)) return false;
    }
    tr_avro_write_long(out, 0);
    return true;
}

static bool encode_fields(const tr_avro_schema *schema, const json_t *value, tr_buffer *out) {
    for (int i = 0; i < schema->children.count; i++) {
        const tr_avro_child *field = &schema->children.items[i];
        const json_t *member = json_object_get(value, field->name);
        if (member ? !encode_default(field->schema, member, out) : !field->default_value.data) return false;
        if (!member) tr_buffer_add(out, field->default_value);
        if (out->length > MAX_DEFAULT_BYTES) return false;
    }
    return true;
}

static bool encode_branch(const tr_avro_schema *schema, const json_t *value, tr_buffer *out) {
    size_t start = out->length;
    for (int i = 0; i < schema->children.count; i++, out->length = start) {
        tr_avro_write_long(out, i);
        if (encode_default(schema->children.items[i].schema, value, out)) return true;
    }
    return false;
}

static bool encode_default(const tr_avro_schema *schema, const json_t *value, tr_buffer *out) {
    double wide = json_number_value(value);
    float narrow = (float)wide;
    int symbol = json_is_string(value) ? tr_names_find(schema->symbols, json_string_value(value)) : -1;
    switch (schema->kind) {
    case TR_AVRO_NULL: return json_is_null(value);
    case TR_AVRO_BOOLEAN: tr_buffer_add_char(out, json_is_true(value)); return json_is_boolean(value);
    case TR_AVRO_INT:
    case TR_AVRO_LONG: tr_avro_write_long(out, json_integer_value(value)); return json_is_integer(value);
    case TR_AVRO_FLOAT: tr_buffer_add(out, (tr_bytes){(char *)&narrow, sizeof narrow}); return json_is_number(value);
    case TR_AVRO_DOUBLE: tr_buffer_add(out, (tr_bytes){(char *)&wide, sizeof wide}); return json_is_number(value);
    case TR_AVRO_STRING:
        tr_avro_write_bytes(out, (tr_bytes){json_string_value(value), json_string_length(value)});
        return json_is_string(value);
    case TR_AVRO_BYTES:
    case TR_AVRO_FIXED: return json_is_string(value) && encode_bytes(schema, value, out);
    case TR_AVRO_ENUM: tr_avro_write_long(out, symbol); return symbol >= 0;
    case TR_AVRO_ARRAY: return json_is_array(value) && encode_items(schema, value, out);
    case TR_AVRO_MAP: return json_is_object(value) && encode_items(schema, value, out);
    case TR_AVRO_RECORD: return json_is_object(value) && encode_fields(schema, value, out);
    default: return encode_branch(schema, value, out);
    }
}

static tr_status store_default(const parser *p, const json_t *value, tr_avro_child *field) {
    if (!value || !p->keeps_defaults) return TR_OK;
    TR_SCOPED_BUFFER(encoded);
    bool fits = encode_default(field->schema, value, &encoded);
    field->default_value = (tr_bytes){tr_arena_copy_string(p->arena, tr_buffer_get_bytes(&encoded)), encoded.length};
    return fits ? TR_OK : reject_schema(p, "has a default of the wrong type for field", field->name);
}

/* ---- Types ---- */

static tr_status parse_type(parser *p, const json_t *json, const char *namespace_name, const tr_avro_schema **out);

static const char *make_full_name(const parser *p, const char *namespace_name, const char *name) {
    return strchr(name, '.') || !*namespace_name ? name : tr_arena_printf(p->arena, "%s.%s", namespace_name, name);
}

/* Changes `*space` to the namespace of what the type holds. */
static tr_status define_named_type(parser *p, const json_t *json, const char **namespace_name,
                                   const tr_avro_schema *schema) {
    const char *name = get_string(json, "name"), *explicit_namespace = get_string(json, "namespace");
    if (!name) return reject_schema(p, "has no name for a type", kind_names[schema->kind]);
    name = make_full_name(p, explicit_namespace ? explicit_namespace : *namespace_name, name);
    if (json_object_get(p->name_indexes, name)) return reject_schema(p, "has two types named", name);
    if (json_object_set_new(p->name_indexes, name, json_integer(p->named.count)) != 0) tr_raise_out_of_memory();
    TR_PUSH(p->arena, p->named, schema);
    const char *dot = strrchr(name, '.');
    *namespace_name = tr_arena_copy_string(p->arena, (tr_bytes){name, dot ? (size_t)(dot - name) : 0});
    return TR_OK;
}

static tr_status read_names(const parser *p, const json_t *json, const char *key, tr_names *names) {
    const json_t *list = json_object_get(json, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name) return reject_schema(p, "has something other than names in", key);
        TR_PUSH(p->arena, *names, copy_string(p, name));
    }
    return TR_OK;
}

static tr_status parse_fields(parser *p, const json_t *fields, const char *namespace_name, tr_avro_schema *record) {
    if (!json_is_array(fields)) return reject_schema(p, "has a record without", "fields");
    bool is_empty = true;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *json = json_array_get(fields, i);
        if (!get_string(json, "name")) return reject_schema(p, "has a field without a", "name");
        tr_avro_child field = {.name = copy_string(p, get_string(json, "name")),
                               .field_id = (int)json_integer_value(json_object_get(json, "field-id"))};
        TR_TRY(parse_type(p, json_object_get(json, "type"), namespace_name, &field.schema));
        TR_TRY(read_names(p, json, "aliases", &field.aliases));
        TR_TRY(store_default(p, json_object_get(json, "default"), &field));
        TR_PUSH(p->arena, record->children, field);
        is_empty &= field.schema->is_empty;
    }
    record->is_empty = is_empty;
    return TR_OK;
}

static tr_status add_child(parser *p, const json_t *json, const char *namespace_name, tr_avro_schema *schema) {
    tr_avro_child child = {0};
    TR_TRY(parse_type(p, json, namespace_name, &child.schema));
    if (schema->kind == TR_AVRO_UNION && child.schema->kind == TR_AVRO_UNION)
        return reject_schema(p, "has a union directly inside a", "union");
    TR_PUSH(p->arena, schema->children, child);
    return TR_OK;
}

static void set_decimal(tr_avro_schema *schema, json_int_t precision, json_int_t scale) {
    if (precision < 1 || precision > INT32_MAX || scale < 0 || scale > precision) return;
    schema->logical_kind = TR_AVRO_DECIMAL;
    schema->precision = (int)precision;
    schema->scale = (int)scale;
}

static void read_decimal_type(const json_t *json, tr_avro_schema *schema) {
    const json_t *scale = json_object_get(json, "scale");
    if (!scale || json_is_integer(scale))
        set_decimal(schema, json_integer_value(json_object_get(json, "precision")), json_integer_value(scale));
}

/* Kafka Connect gives the scale as a string, and may give no precision. */
static void read_connect_decimal_type(const json_t *json, tr_avro_schema *schema) {
    const char *text = get_string(json_object_get(json, "connect.parameters"), "scale");
    int64_t scale;
    if (text && tr_parse_int64(tr_bytes_from_string(text), &scale) == TR_NUMBER_OK)
        set_decimal(schema, TR_MAX_DIGITS, scale);
}

static void read_logical_type(const parser *p, const json_t *json, tr_avro_schema *schema) {
    const char *logical_type = get_string(json, "logicalType");
    const char *name = logical_type ? logical_type : get_string(json, "connect.name");
    if (!name) return;
    for (size_t i = 0; i < TR_COUNT(logical_types); i++) {
        if (logical_types[i].kind != schema->kind || strcmp(logical_types[i].name, name) != 0) continue;
        schema->logical_kind = logical_types[i].meaning;
        schema->scale = logical_types[i].scale;
    }
    bool holds_bytes = schema->kind == TR_AVRO_BYTES || schema->kind == TR_AVRO_FIXED;
    if (holds_bytes && strcmp(name, "decimal") == 0) read_decimal_type(json, schema);
    if (holds_bytes && strcmp(name, "org.apache.kafka.connect.data.Decimal") == 0)
        read_connect_decimal_type(json, schema);
    if (schema->kind == TR_AVRO_FIXED && strcmp(name, "uuid") == 0 &&
        json_integer_value(json_object_get(json, "size")) == 16)
        schema->logical_kind = TR_AVRO_UUID;
    /* Kafka Connect's other names are for records, or for days and milliseconds, which plain numbers are read as. */
    if (logical_type || holds_bytes || schema->logical_kind != TR_AVRO_PLAIN)
        schema->logical_type = tr_make_excerpt(p->arena, tr_bytes_from_string(name));
}

static void detect_variable_scale_decimal(const json_t *json, const char *namespace_name, tr_avro_schema *record) {
    const tr_avro_child *fields = record->children.items;
    if (strcmp(namespace_name, "io.debezium.data") != 0 ||
        !tr_ends_with(get_string(json, "name"), "VariableScaleDecimal") || record->children.count != 2 ||
        fields[0].schema->kind != TR_AVRO_INT || fields[1].schema->kind != TR_AVRO_BYTES)
        return;
    record->logical_kind = TR_AVRO_BIG_DECIMAL;
    record->logical_type = "io.debezium.data.VariableScaleDecimal";
}

static tr_status parse_details(parser *p, const json_t *json, const char *namespace_name, tr_avro_schema *schema) {
    const json_t *size = json_object_get(json, "size");
    read_logical_type(p, json, schema);
    switch (schema->kind) {
    case TR_AVRO_FIXED:
        if (!json_is_integer(size) || json_integer_value(size) < 0 || json_integer_value(size) > INT32_MAX)
            return reject_schema(p, "has a fixed without a valid", "size");
        schema->size = (size_t)json_integer_value(size);
        schema->is_empty = schema->size == 0;
        return define_named_type(p, json, &namespace_name, schema);
    case TR_AVRO_ENUM:
        if (get_string(json, "default")) schema->default_symbol = copy_string(p, get_string(json, "default"));
        TR_TRY(read_names(p, json, "symbols", &schema->symbols));
        return define_named_type(p, json, &namespace_name, schema);
    case TR_AVRO_RECORD:
        TR_TRY(define_named_type(p, json, &namespace_name, schema));
        TR_TRY(parse_fields(p, json_object_get(json, "fields"), namespace_name, schema));
        detect_variable_scale_decimal(json, namespace_name, schema);
        return TR_OK;
    case TR_AVRO_ARRAY: return add_child(p, json_object_get(json, "items"), namespace_name, schema);
    case TR_AVRO_MAP: return add_child(p, json_object_get(json, "values"), namespace_name, schema);
    case TR_AVRO_UNION:
        for (size_t i = 0; i < json_array_size(json); i++)
            TR_TRY(add_child(p, json_array_get(json, i), namespace_name, schema));
        return TR_OK;
    default: schema->is_empty = schema->kind == TR_AVRO_NULL; return TR_OK;
    }
}

/* -1 for the name of a type that the schema defines. */
static int find_kind(const char *name, bool has_details) {
    if (has_details && strcmp(name, "error") == 0) return TR_AVRO_RECORD;
    for (int kind = 0; kind <= (has_details ? TR_AVRO_RECORD : TR_AVRO_STRING); kind++)
        if (strcmp(name, kind_names[kind]) == 0) return kind;
    return -1;
}

static tr_status parse_type(parser *p, const json_t *json, const char *namespace_name, const tr_avro_schema **out) {
    const char *name = json_is_object(json) ? get_string(json, "type") : json_string_value(json);
    if (!name && !json_is_array(json)) return reject_schema(p, "has an element without a valid", "type");
    int kind = name ? find_kind(name, json_is_object(json)) : TR_AVRO_UNION;
    if (kind < 0) {
        const json_t *index = json_object_get(p->name_indexes, make_full_name(p, namespace_name, name));
        if (!index) index = json_object_get(p->name_indexes, name);
        if (!index || !p->named.items) return reject_schema(p, "uses the undefined type", name);
        *out = p->named.items[json_integer_value(index)];
        return TR_OK;
    }
    if (++p->depth > MAX_DEPTH)
        return tr_fail(p->err, TR_BAD_DATA, "the Avro schema is nested deeper than %d levels", MAX_DEPTH);
    tr_avro_schema *schema = TR_NEW(p->arena, tr_avro_schema);
    schema->kind = (tr_avro_kind)kind;
    *out = schema;
    TR_TRY(parse_details(p, json, namespace_name, schema));
    p->depth--;
    return TR_OK;
}

static tr_status parse_text(parser *p, tr_bytes text, const tr_avro_schema **schema) {
    json_error_t reason;
    json_t *json = tr_json_tree_parse(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &reason);
    if (!json)
        return tr_fail(p->err, TR_BAD_DATA, "the Avro schema is not valid JSON at byte %d: %s", reason.position,
                       tr_make_excerpt(p->arena, tr_bytes_from_string(reason.text)));
    TR_DEFER(json_decref, json);
    return parse_type(p, json, "", schema);
}

tr_status tr_avro_schema_parse(tr_arena *arena, const tr_bytes *texts, int count, bool keeps_defaults,
                               const tr_avro_schema **schema, tr_error *err) {
    parser p = {arena, keeps_defaults, json_object(), .err = err};
    if (!p.name_indexes) tr_raise_out_of_memory();
    TR_DEFER(json_decref, p.name_indexes);
    tr_status status = TR_OK;
    for (int i = 0; status == TR_OK && i < count; i++) status = parse_text(&p, texts[i], schema);
    return status;
}
