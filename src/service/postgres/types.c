#include "service/postgres/types.h"

static constexpr int32_t LENGTH_HEADER_BYTES = 4; /* A modifier of a type of variable length includes them. */
static constexpr int MAX_CHARACTER_COUNT = 10 << 20;
static constexpr int MAX_FRACTION_DIGITS = 6;

const tr_pg_base_type tr_pg_base_types[] = {
    {TR_PG_BOOL, 1000, "bool", "boolean", 1, 'B', TR_BOOLEAN},
    {TR_PG_BYTEA, 1001, "bytea", "bytea", -1, 'U', TR_VARBINARY},
    {TR_PG_CHAR, 1002, "char", "\"char\"", 1, 'Z', TR_VARCHAR},
    {TR_PG_NAME, 1003, "name", "name", 64, 'S', TR_VARCHAR},
    {TR_PG_INT8, 1016, "int8", "bigint", 8, 'N', TR_BIGINT},
    {TR_PG_INT2, 1005, "int2", "smallint", 2, 'N', TR_SMALLINT},
    {TR_PG_INT4, 1007, "int4", "integer", 4, 'N', TR_INT},
    {TR_PG_TEXT, 1009, "text", "text", -1, 'S', TR_VARCHAR},
    {TR_PG_OID, 1028, "oid", "oid", 4, 'N', TR_BIGINT},
    {TR_PG_JSON, 199, "json", "json", -1, 'U', TR_VARCHAR},
    {TR_PG_FLOAT4, 1021, "float4", "real", 4, 'N', TR_FLOAT},
    {TR_PG_FLOAT8, 1022, "float8", "double precision", 8, 'N', TR_DOUBLE},
    {TR_PG_BPCHAR, 1014, "bpchar", "character", -1, 'S', TR_VARCHAR},
    {TR_PG_VARCHAR, 1015, "varchar", "character varying", -1, 'S', TR_VARCHAR},
    {TR_PG_DATE, 1182, "date", "date", 4, 'D', TR_DATE},
    {TR_PG_TIME, 1183, "time", "time without time zone", 8, 'D', TR_TIME},
    {TR_PG_TIMESTAMP, 1115, "timestamp", "timestamp without time zone", 8, 'D', TR_TIMESTAMP},
    {TR_PG_TIMESTAMPTZ, 1185, "timestamptz", "timestamp with time zone", 8, 'D', TR_TIMESTAMP_LTZ},
    {TR_PG_INTERVAL, 1187, "interval", "interval", 16, 'T', TR_INTERVAL_MILLIS},
    {TR_PG_NUMERIC, 1231, "numeric", "numeric", -1, 'N', TR_DECIMAL},
    {TR_PG_UUID, 2951, "uuid", "uuid", 16, 'U', TR_UUID},
    {TR_PG_JSONB, 3807, "jsonb", "jsonb", -1, 'U', TR_VARCHAR},
};
const size_t tr_pg_base_type_count = TR_COUNT(tr_pg_base_types);

tr_pg_type tr_pg_type_from_oid(uint32_t oid) {
    for (size_t i = 0; i < tr_pg_base_type_count; i++) {
        const tr_pg_base_type *base = &tr_pg_base_types[i];
        if (base->oid == oid || base->array_oid == oid) return (tr_pg_type){base, base->array_oid == oid, -1};
    }
    return (tr_pg_type){.modifier = -1};
}

static tr_pg_type make_type(uint32_t oid, int32_t modifier) {
    return (tr_pg_type){tr_pg_type_from_oid(oid).base, false, modifier};
}

tr_pg_type tr_pg_type_from_sql(const tr_type *type) {
    for (size_t i = 0; type->class_name && type->kind != TR_ROW && i < tr_pg_base_type_count; i++)
        if (strcmp(type->class_name, tr_pg_base_types[i].name) == 0) return make_type(tr_pg_base_types[i].oid, -1);
    const int fraction_digits = TR_MIN(type->precision, MAX_FRACTION_DIGITS);
    switch (type->kind) {
    case TR_NULL: return make_type(TR_PG_TEXT, -1);
    case TR_BOOLEAN: return make_type(TR_PG_BOOL, -1);
    case TR_TINYINT:
    case TR_SMALLINT: return make_type(TR_PG_INT2, -1);
    case TR_INT: return make_type(TR_PG_INT4, -1);
    case TR_BIGINT: return make_type(TR_PG_INT8, -1);
    case TR_DECIMAL: return make_type(TR_PG_NUMERIC, (type->precision << 16 | type->scale) + LENGTH_HEADER_BYTES);
    case TR_FLOAT: return make_type(TR_PG_FLOAT4, -1);
    case TR_DOUBLE: return make_type(TR_PG_FLOAT8, -1);
    case TR_CHAR:
    case TR_VARCHAR:
        if (type->precision < 1 || type->precision > MAX_CHARACTER_COUNT) return make_type(TR_PG_TEXT, -1);
        return make_type(type->kind == TR_CHAR ? TR_PG_BPCHAR : TR_PG_VARCHAR, type->precision + LENGTH_HEADER_BYTES);
    case TR_BINARY:
    case TR_VARBINARY:
    case TR_BITMAP: return make_type(TR_PG_BYTEA, -1);
    case TR_DATE: return make_type(TR_PG_DATE, -1);
    case TR_TIME: return make_type(TR_PG_TIME, fraction_digits);
    case TR_TIMESTAMP: return make_type(TR_PG_TIMESTAMP, fraction_digits);
    case TR_TIMESTAMP_LTZ: return make_type(TR_PG_TIMESTAMPTZ, fraction_digits);
    case TR_INTERVAL_MONTHS:
    case TR_INTERVAL_MILLIS: return make_type(TR_PG_INTERVAL, -1);
    case TR_UUID: return make_type(TR_PG_UUID, -1);
    case TR_ARRAY: {
        tr_pg_type element = tr_pg_type_from_sql(tr_type_get_child(type, 0));
        if (element.is_array || element.base->oid == TR_PG_JSON) break;
        element.is_array = true;
        return element;
    }
    case TR_VARIANT:
    case TR_MAP:
    case TR_MULTISET:
    case TR_ROW: break;
    }
    return make_type(TR_PG_JSON, -1);
}

void tr_pg_type_write_name(tr_buffer *out, tr_pg_type type) {
    const char *name = type.base->sql_name;
    const int32_t size = type.modifier - LENGTH_HEADER_BYTES;
    if (type.modifier < 0) {
        tr_buffer_add_string(out, name);
    } else if (type.base->oid == TR_PG_NUMERIC) {
        tr_buffer_printf(out, "%s(%d,%d)", name, size >> 16, size & 0xFFFF);
    } else if (type.base->category == 'D') {
        const int word_length = (int)strcspn(name, " ");
        tr_buffer_printf(out, "%.*s(%d)%s", word_length, name, type.modifier, name + word_length);
    } else {
        tr_buffer_printf(out, "%s(%d)", name, size);
    }
    if (type.is_array) tr_buffer_add_string(out, "[]");
}
