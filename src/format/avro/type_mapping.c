/* type_mapping.c: the Avro schema of a SQL type, and the SQL type of an Avro schema.
 * Where Flink has a schema for a type, this is the same one, names included, so both can share a registry's subject. */
#include "base/cleanup.h"
#include "column/json_text.h"
#include "format/avro/schema.h"

enum { MAX_DEPTH = 32, MAX_TYPES = 100000 };

typedef struct {
    tr_arena *arena;
    tr_avro_derivation options;
    tr_buffer text;
    tr_names records;
    tr_error *err;
} schema_builder;

static tr_status write_type(schema_builder *d, const tr_type *type, const char *record_name, const char *column);

static bool is_legal_name(const char *name) {
    for (const char *at = name; *at; at++) {
        char c = tr_ascii_lower(*at);
        if (!(c == '_' || (c >= 'a' && c <= 'z') || (uint8_t)c >= 0x80 || (at > name && c >= '0' && c <= '9')))
            return false;
    }
    return *name;
}

static tr_status write_record(schema_builder *d, const tr_type *row, const char *name) {
    /* Field b of a, and a field a_b, would share a name. */
    while (tr_names_find(d->records, name) >= 0) name = tr_arena_printf(d->arena, "%s_", name);
    TR_PUSH(d->arena, d->records, name);
    tr_buffer_add_string(&d->text, "{\"type\":\"record\",\"name\":");
    tr_json_write_string(&d->text, tr_bytes_from_string(name));
    if (d->records.count == 1) tr_buffer_add_string(&d->text, ",\"namespace\":\"org.apache.flink.avro.generated\"");
    tr_buffer_add_string(&d->text, ",\"fields\":[");
    for (int i = 0; i < row->fields.count; i++) {
        tr_field field = row->fields.items[i];
        if (d->options.is_published && !is_legal_name(field.name))
            return tr_with_hint(d->err, tr_fail(d->err, TR_BAD_SQL, "Avro cannot name a field '%s'", field.name),
                                "use letters, digits and underscores, and do not start with a digit");
        tr_buffer_printf(&d->text, "%s{\"name\":", i ? "," : "");
        tr_json_write_string(&d->text, tr_bytes_from_string(field.name));
        tr_buffer_add_string(&d->text, ",\"type\":");
        TR_TRY(write_type(d, field.type, tr_arena_printf(d->arena, "%s_%s", name, field.name), field.name));
        tr_buffer_add_string(&d->text, field.type->nullable ? ",\"default\":null}" : "}");
    }
    tr_buffer_add_string(&d->text, "]}");
    return TR_OK;
}

static tr_status write_collection(schema_builder *d, const tr_type *type, const char *record_name, const char *column) {
    bool is_array = type->kind == TR_ARRAY;
    if (!is_array && !tr_is_string(tr_type_get_child(type, 0)))
        return tr_with_hint(d->err,
                            tr_fail(d->err, TR_BAD_SQL, "Avro cannot hold column '%s' of type %s", column,
                                    tr_type_get_name(d->arena, type)),
                            "its maps have strings as keys");
    tr_buffer_add_string(&d->text, is_array ? "{\"type\":\"array\",\"items\":" : "{\"type\":\"map\",\"values\":");
    const tr_type *item = type->kind == TR_MULTISET ? tr_type_from_kind(TR_INT) : tr_type_get_child(type, !is_array);
    TR_TRY(write_type(d, item, record_name, column));
    tr_buffer_add_char(&d->text, '}');
    return TR_OK;
}

static tr_status write_bare_type(schema_builder *d, const tr_type *type, const char *record_name, const char *column) {
    static const char *const plain[TR_ROW] = {
        [TR_NULL] = "\"null\"",
        [TR_BOOLEAN] = "\"boolean\"",
        [TR_TINYINT] = "\"int\"",
        [TR_SMALLINT] = "\"int\"",
        [TR_INT] = "\"int\"",
        [TR_BIGINT] = "\"long\"",
        [TR_FLOAT] = "\"float\"",
        [TR_DOUBLE] = "\"double\"",
        [TR_CHAR] = "\"string\"",
        [TR_VARCHAR] = "\"string\"",
        [TR_BINARY] = "\"bytes\"",
        [TR_VARBINARY] = "\"bytes\"",
        [TR_UUID] = "{\"type\":\"string\",\"logicalType\":\"uuid\"}",
        [TR_DATE] = "{\"type\":\"int\",\"logicalType\":\"date\"}",
        [TR_TIME] = "{\"type\":\"int\",\"logicalType\":\"time-millis\"}",
    };
    if (type->kind == TR_ROW) return write_record(d, type, record_name);
    if (tr_is_nested(type)) return write_collection(d, type, record_name, column);
    if (plain[type->kind]) {
        tr_buffer_add_string(&d->text, plain[type->kind]);
    } else if (type->kind == TR_DECIMAL) {
        tr_buffer_printf(&d->text, "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}",
                         type->precision, type->scale);
    } else if (tr_is_timestamp(type)) {
        const char *unit = type->precision <= 3 ? "millis" : type->precision <= 6 ? "micros" : "nanos";
        tr_buffer_printf(&d->text, "{\"type\":\"long\",\"logicalType\":\"%stimestamp-%s\"}",
                         type->kind == TR_TIMESTAMP && !d->options.legacy_timestamps ? "local-" : "", unit);
    } else {
        return tr_with_hint(d->err,
                            tr_fail(d->err, TR_BAD_SQL, "Avro cannot hold column '%s' of type %s", column,
                                    tr_type_get_name(d->arena, type)),
                            "store it as a number, a string or bytes");
    }
    return TR_OK;
}

static tr_status write_type(schema_builder *d, const tr_type *type, const char *record_name, const char *column) {
    bool is_union = type->nullable && type->kind != TR_NULL;
    if (is_union) tr_buffer_add_string(&d->text, "[\"null\",");
    TR_TRY(write_bare_type(d, type, record_name, column));
    if (is_union) tr_buffer_add_char(&d->text, ']');
    return TR_OK;
}

tr_status tr_avro_schema_derive(tr_arena *arena, const tr_type *row, tr_avro_derivation options, tr_bytes *text,
                                tr_error *err) {
    schema_builder d = {arena, options, .err = err};
    TR_DEFER(tr_buffer_free, &d.text);
    tr_status status = write_type(&d, row, "record", "");
    *text = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&d.text));
    return status;
}

/* ---- From Avro ---- */

typedef struct {
    tr_arena *arena;
    int types;
    tr_error *err;
} inference;

static const tr_type *get_simple_type(tr_arena *arena, const tr_avro_schema *schema) {
    static const tr_type_kind kinds[] = {TR_VARCHAR, TR_BOOLEAN,   TR_INT,     TR_BIGINT,    TR_FLOAT,
                                         TR_DOUBLE,  TR_VARBINARY, TR_VARCHAR, TR_VARBINARY, TR_VARCHAR};
    if (schema->kind == TR_AVRO_STRING || schema->logical_kind == TR_AVRO_UUID) return tr_type_from_kind(TR_VARCHAR);
    switch (schema->logical_kind) {
    case TR_AVRO_DECIMAL:
        if (schema->scale > TR_MAX_DIGITS) return tr_type_from_kind(TR_VARBINARY);
        return tr_type_make_decimal(arena, TR_MIN(schema->precision, TR_MAX_DIGITS), schema->scale);
    case TR_AVRO_DATE: return tr_type_from_kind(TR_DATE);
    case TR_AVRO_TIME: return tr_type_make_sized(arena, TR_TIME, 3);
    case TR_AVRO_INSTANT: /* Under Flink's default mapping, this is what a TIMESTAMP is written as. */
    case TR_AVRO_LOCAL_TIMESTAMP: return tr_type_make_sized(arena, TR_TIMESTAMP, schema->scale);
    default: return tr_type_from_kind(kinds[schema->kind]);
    }
}

static tr_status convert_schema(inference *work, const tr_avro_schema *schema, const char *name, int depth,
                                const tr_type **out) {
    if (depth > MAX_DEPTH || ++work->types > MAX_TYPES)
        return tr_fail(work->err, TR_UNSUPPORTED, "field '%.100s' is recursive, or is nested too deeply", name);
    tr_fields fields = {0};
    for (int i = 0; i < schema->children.count; i++) {
        const tr_avro_child *child = &schema->children.items[i];
        if (schema->kind == TR_AVRO_UNION && child->schema->kind == TR_AVRO_NULL) continue;
        tr_field field = {child->name};
        TR_TRY(convert_schema(work, child->schema, child->name ? child->name : name, depth + 1, &field.type));
        TR_PUSH(work->arena, fields, field);
    }
    const tr_type *first = fields.count ? fields.items[0].type : tr_type_from_kind(TR_VARCHAR);
    switch (schema->kind) {
    case TR_AVRO_RECORD: *out = tr_type_make_row(work->arena, fields); break;
    case TR_AVRO_ARRAY: *out = tr_type_make_array(work->arena, first); break;
    case TR_AVRO_MAP: *out = tr_type_make_map(work->arena, tr_type_from_kind(TR_VARCHAR), first); break;
    case TR_AVRO_UNION:
        if (fields.count > 1) return tr_fail(work->err, TR_UNSUPPORTED, "field '%.100s' has several types", name);
        *out = first;
        break;
    default: *out = get_simple_type(work->arena, schema);
    }
    return TR_OK;
}

tr_status tr_avro_get_sql_type(tr_arena *arena, const tr_avro_schema *schema, const tr_type **type, tr_error *err) {
    return convert_schema(&(inference){arena, .err = err}, schema, "", 0, type);
}
