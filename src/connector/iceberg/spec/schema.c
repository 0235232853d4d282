#include "connector/iceberg/spec/schema.h"

#include <stdlib.h>

static constexpr int MAX_DEPTH = 64;
static constexpr int MAX_FIXED_BYTES = 1 << 20;

/* The types without parameters. */
static const struct {
    const char *name;
    tr_type_kind sql_kind;
    int sql_precision;
} simple_types[] = {
    [TR_ICEBERG_BOOLEAN] = {"boolean", TR_BOOLEAN},
    [TR_ICEBERG_INT] = {"int", TR_INT},
    [TR_ICEBERG_LONG] = {"long", TR_BIGINT},
    [TR_ICEBERG_FLOAT] = {"float", TR_FLOAT},
    [TR_ICEBERG_DOUBLE] = {"double", TR_DOUBLE},
    [TR_ICEBERG_DATE] = {"date", TR_DATE},
    [TR_ICEBERG_TIME] = {"time", TR_TIME, 3},
    [TR_ICEBERG_TIMESTAMP] = {"timestamp", TR_TIMESTAMP, 6},
    [TR_ICEBERG_TIMESTAMPTZ] = {"timestamptz", TR_TIMESTAMP_LTZ, 6},
    [TR_ICEBERG_TIMESTAMP_NS] = {"timestamp_ns", TR_TIMESTAMP, 9},
    [TR_ICEBERG_TIMESTAMPTZ_NS] = {"timestamptz_ns", TR_TIMESTAMP_LTZ, 9},
    [TR_ICEBERG_STRING] = {"string", TR_VARCHAR},
    [TR_ICEBERG_UUID] = {"uuid", TR_BINARY, 16},
    [TR_ICEBERG_BINARY] = {"binary", TR_VARBINARY},
    [TR_ICEBERG_UNKNOWN] = {"unknown", TR_VARCHAR},
    [TR_ICEBERG_VARIANT] = {"variant", TR_VARIANT},
};

/* ---- JSON ---- */

static void parse_primitive(const char *name, tr_iceberg_field *field) {
    for (field->kind = 0; field->kind < TR_COUNT(simple_types); field->kind++)
        if (tr_bytes_equal_fold(tr_bytes_from_string(name), simple_types[field->kind].name)) return;
    bool is_decimal = tr_starts_with(name, "decimal("), is_fixed = tr_starts_with(name, "fixed[");
    char *end = nullptr;
    long precision = is_decimal || is_fixed ? strtol(name + strcspn(name, "([") + 1, &end, 10) : 0;
    long scale = is_decimal && end[strspn(end, " ")] == ',' ? strtol(strchr(end, ',') + 1, &end, 10) : -1;
    if (precision >= 1 &&
        (is_fixed ? precision <= MAX_FIXED_BYTES : precision <= TR_MAX_DIGITS && scale >= 0 && scale <= precision)) {
        field->kind = is_fixed ? TR_ICEBERG_FIXED : TR_ICEBERG_DECIMAL;
        field->precision = (int)precision;
        field->scale = is_fixed ? 0 : (int)scale;
    } else {
        field->kind = TR_ICEBERG_UNSUPPORTED;
        field->unsupported_type = name;
    }
}

static tr_status parse_type(tr_arena *arena, const json_t *json, int depth, tr_iceberg_field *field, tr_error *err);

static tr_status add_child(tr_arena *arena, tr_iceberg_field *parent, tr_iceberg_field child, int64_t id,
                           const json_t *type, int depth, tr_error *err) {
    if (!child.name || id < 0 || id > INT32_MAX)
        return tr_fail(err, TR_BAD_DATA, "a field of '%s' in the schema has no name or no ID", parent->name);
    child.id = (int)id;
    TR_TRY(parse_type(arena, type, depth + 1, &child, err));
    TR_PUSH(arena, parent->children, child);
    return TR_OK;
}

/* `name` is "element", "key" or "value". */
static tr_status add_member(tr_arena *arena, const json_t *json, const char *name, int depth, tr_iceberg_field *parent,
                            tr_error *err) {
    bool is_required =
        strcmp(name, "key") == 0 || json_is_true(json_object_get(json, tr_arena_printf(arena, "%s-required", name)));
    return add_child(arena, parent, (tr_iceberg_field){.name = name, .is_required = is_required},
                     tr_json_get_integer(json, tr_arena_printf(arena, "%s-id", name), -1), json_object_get(json, name),
                     depth, err);
}

static json_t *get_default(const json_t *field, const char *key) {
    json_t *value = json_object_get(field, key);
    return json_is_null(value) ? nullptr : value;
}

static tr_status parse_type(tr_arena *arena, const json_t *json, int depth, tr_iceberg_field *field, tr_error *err) {
    if (depth > MAX_DEPTH)
        return tr_fail(err, TR_UNSUPPORTED, "field '%s' is nested more than %d levels deep", field->name, MAX_DEPTH);
    if (json_is_string(json)) {
        parse_primitive(json_string_value(json), field);
        return TR_OK;
    }
    const char *kind = tr_json_get_string(json, "type", "");
    if (strcmp(kind, "list") == 0) {
        field->kind = TR_ICEBERG_LIST;
        return add_member(arena, json, "element", depth, field, err);
    }
    if (strcmp(kind, "map") == 0) {
        field->kind = TR_ICEBERG_MAP;
        TR_TRY(add_member(arena, json, "key", depth, field, err));
        return add_member(arena, json, "value", depth, field, err);
    }
    if (strcmp(kind, "struct") != 0) return tr_fail(err, TR_BAD_DATA, "field '%s' has no valid type", field->name);
    field->kind = TR_ICEBERG_STRUCT;
    TR_JSON_FOR_EACH (member, json_object_get(json, "fields")) {
        tr_iceberg_field child = {.name = tr_json_get_string(member, "name", nullptr),
                                  .is_required = json_is_true(json_object_get(member, "required")),
                                  .doc = tr_json_get_string(member, "doc", nullptr),
                                  .initial_default = get_default(member, "initial-default"),
                                  .write_default = get_default(member, "write-default")};
        TR_TRY(add_child(arena, field, child, tr_json_get_integer(member, "id", -1), json_object_get(member, "type"),
                         depth, err));
    }
    return TR_OK;
}

tr_status tr_iceberg_parse_schema(tr_arena *arena, const json_t *json, tr_iceberg_schema *schema, tr_error *err) {
    *schema = (tr_iceberg_schema){(int)tr_json_get_integer(json, "schema-id", 0), {.name = "table"}};
    TR_TRY(parse_type(arena, json, 0, &schema->root, err));
    if (schema->root.kind != TR_ICEBERG_STRUCT) return tr_fail(err, TR_BAD_DATA, "a schema is not a struct");
    TR_JSON_FOR_EACH (id, json_object_get(json, "identifier-field-ids"))
        TR_PUSH(arena, schema->identifier_ids, (int)json_integer_value(id));
    return TR_OK;
}

const char *tr_iceberg_get_type_name(tr_arena *arena, const tr_iceberg_field *field) {
    switch (field->kind) {
    case TR_ICEBERG_DECIMAL: return tr_arena_printf(arena, "decimal(%d, %d)", field->precision, field->scale);
    case TR_ICEBERG_FIXED: return tr_arena_printf(arena, "fixed[%d]", field->precision);
    case TR_ICEBERG_UNSUPPORTED: return field->unsupported_type;
    case TR_ICEBERG_STRUCT: return "struct";
    case TR_ICEBERG_LIST: return "list";
    case TR_ICEBERG_MAP: return "map";
    default: return simple_types[field->kind].name;
    }
}

static json_t *serialize_type(tr_arena *arena, const tr_iceberg_field *field) {
    const tr_iceberg_field *children = field->children.items;
    if (!tr_iceberg_is_nested(field)) return tr_json_pack(arena, "s", tr_iceberg_get_type_name(arena, field));
    if (field->kind == TR_ICEBERG_LIST)
        return tr_json_pack(arena, "{s:s, s:i, s:O, s:b}", "type", "list", "element-id", children[0].id, "element",
                            serialize_type(arena, &children[0]), "element-required", children[0].is_required);
    if (field->kind == TR_ICEBERG_MAP)
        return tr_json_pack(arena, "{s:s, s:i, s:O, s:i, s:O, s:b}", "type", "map", "key-id", children[0].id, "key",
                            serialize_type(arena, &children[0]), "value-id", children[1].id, "value",
                            serialize_type(arena, &children[1]), "value-required", children[1].is_required);
    json_t *fields = tr_json_pack(arena, "[]");
    for (const tr_iceberg_field *child = children; child && child < children + field->children.count; child++)
        tr_json_append(fields, tr_json_pack(arena, "{s:i, s:s, s:b, s:O, s:s*, s:O*, s:O*}", "id", child->id, "name",
                                            child->name, "required", child->is_required, "type",
                                            serialize_type(arena, child), "doc", child->doc, "initial-default",
                                            child->initial_default, "write-default", child->write_default));
    return tr_json_pack(arena, "{s:s, s:O}", "type", "struct", "fields", fields);
}

json_t *tr_iceberg_serialize_schema(tr_arena *arena, const tr_iceberg_schema *schema) {
    json_t *json = serialize_type(arena, &schema->root), *ids = tr_json_pack(arena, "[]");
    tr_json_set_integer(json, "schema-id", schema->id);
    for (int i = 0; i < schema->identifier_ids.count; i++)
        tr_json_append(ids, tr_json_pack(arena, "i", schema->identifier_ids.items[i]));
    if (schema->identifier_ids.count) tr_json_set(json, "identifier-field-ids", ids);
    return json;
}

/* ---- Fields ---- */

const tr_iceberg_field *tr_iceberg_find_field(const tr_iceberg_field *parent, int id) {
    for (int i = 0; i < parent->children.count; i++) {
        const tr_iceberg_field *child = &parent->children.items[i];
        const tr_iceberg_field *found = child->id == id ? child : tr_iceberg_find_field(child, id);
        if (found) return found;
    }
    return nullptr;
}

const tr_iceberg_field *tr_iceberg_find_child(const tr_iceberg_field *parent, const char *name) {
    for (int i = 0; i < parent->children.count; i++)
        if (strcmp(parent->children.items[i].name, name) == 0) return &parent->children.items[i];
    return nullptr;
}

void tr_iceberg_assign_field_ids(tr_iceberg_field *parent, int *last_id) {
    for (int i = 0; i < parent->children.count; i++)
        if (parent->children.items[i].id == 0) parent->children.items[i].id = ++*last_id;
    for (int i = 0; i < parent->children.count; i++) tr_iceberg_assign_field_ids(&parent->children.items[i], last_id);
}

bool tr_iceberg_can_promote(const tr_iceberg_field *from, const tr_iceberg_field *to) {
    if (from->kind != to->kind)
        return (from->kind == TR_ICEBERG_INT && to->kind == TR_ICEBERG_LONG) ||
               (from->kind == TR_ICEBERG_FLOAT && to->kind == TR_ICEBERG_DOUBLE);
    if (from->kind == TR_ICEBERG_DECIMAL) return from->scale == to->scale && from->precision <= to->precision;
    return from->precision == to->precision;
}

/* ---- SQL types ---- */

tr_status tr_iceberg_get_sql_type(tr_arena *arena, const tr_iceberg_field *field, const tr_type **type, tr_error *err) {
    tr_fields children = {};
    for (int i = 0; i < field->children.count; i++) {
        tr_field child = {tr_arena_printf(arena, "%s", field->children.items[i].name)};
        TR_TRY(tr_iceberg_get_sql_type(arena, &field->children.items[i], &child.type, err));
        TR_PUSH(arena, children, child);
    }
    switch (field->kind) {
    case TR_ICEBERG_UNSUPPORTED:
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "field '%s' has the Iceberg type %s, which is not supported",
                                    field->name, field->unsupported_type),
                            "declare the other columns in a table with 'connector' = 'iceberg'");
    case TR_ICEBERG_DECIMAL: *type = tr_type_make_decimal(arena, field->precision, field->scale); break;
    case TR_ICEBERG_FIXED: *type = tr_type_make_sized(arena, TR_BINARY, field->precision); break;
    case TR_ICEBERG_STRUCT: *type = tr_type_make_row(arena, children); break;
    case TR_ICEBERG_LIST:
        assert(children.count == 1);
        *type = tr_type_make_array(arena, children.items[0].type);
        break;
    case TR_ICEBERG_MAP: /* A nullable key, as in Flink, lets any MAP be inserted. */
        assert(children.count == 2);
        *type = tr_type_make_map(arena, tr_type_with_nullability(arena, children.items[0].type, true),
                                 children.items[1].type);
        break;
    default:
        *type = simple_types[field->kind].sql_precision ? tr_type_make_sized(arena, simple_types[field->kind].sql_kind,
                                                                             simple_types[field->kind].sql_precision)
                                                        : tr_type_from_kind(simple_types[field->kind].sql_kind);
    }
    *type = tr_type_with_nullability(arena, *type, !field->is_required);
    return TR_OK;
}

static tr_iceberg_kind get_kind(const tr_type *type, int format_version) {
    bool has_nanoseconds = type->precision > 6 && format_version >= 3;
    switch (type->kind) {
    case TR_BOOLEAN: return TR_ICEBERG_BOOLEAN;
    case TR_TINYINT:
    case TR_SMALLINT:
    case TR_INT: return TR_ICEBERG_INT;
    case TR_BIGINT: return TR_ICEBERG_LONG;
    case TR_DECIMAL: return TR_ICEBERG_DECIMAL;
    case TR_FLOAT: return TR_ICEBERG_FLOAT;
    case TR_DOUBLE: return TR_ICEBERG_DOUBLE;
    case TR_CHAR:
    case TR_VARCHAR: return TR_ICEBERG_STRING;
    case TR_BINARY: return TR_ICEBERG_FIXED;
    case TR_VARBINARY: return TR_ICEBERG_BINARY;
    case TR_UUID: return TR_ICEBERG_UUID;
    case TR_VARIANT: return TR_ICEBERG_VARIANT;
    case TR_DATE: return TR_ICEBERG_DATE;
    case TR_TIME: return TR_ICEBERG_TIME;
    case TR_TIMESTAMP: return has_nanoseconds ? TR_ICEBERG_TIMESTAMP_NS : TR_ICEBERG_TIMESTAMP;
    case TR_TIMESTAMP_LTZ: return has_nanoseconds ? TR_ICEBERG_TIMESTAMPTZ_NS : TR_ICEBERG_TIMESTAMPTZ;
    case TR_ARRAY: return TR_ICEBERG_LIST;
    case TR_MAP:
    case TR_MULTISET: return TR_ICEBERG_MAP;
    case TR_ROW: return TR_ICEBERG_STRUCT;
    default: return TR_ICEBERG_UNSUPPORTED;
    }
}

tr_status tr_iceberg_set_sql_type(tr_arena *arena, tr_iceberg_field *field, const tr_type *type, int format_version,
                                  tr_error *err) {
    field->kind = get_kind(type, format_version);
    if (field->kind == TR_ICEBERG_UNSUPPORTED)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "field '%s' is %s, which Iceberg has no type for", field->name,
                                    tr_type_get_name(arena, type)),
                            "store it as a number or a string");
    if (field->kind == TR_ICEBERG_VARIANT && format_version < 3)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "field '%s' is VARIANT, which Iceberg's format version %d lacks",
                                    field->name, format_version),
                            "set 'format-version' = '3'");
    field->is_required = !type->nullable;
    field->precision = field->kind == TR_ICEBERG_DECIMAL || field->kind == TR_ICEBERG_FIXED ? type->precision : 0;
    field->scale = field->kind == TR_ICEBERG_DECIMAL ? type->scale : 0;
    field->children.count = field->children.capacity = 0;
    for (int i = 0; i < type->fields.count; i++) {
        bool is_key = field->kind == TR_ICEBERG_MAP && i == 0;
        tr_iceberg_field child = {.name = field->kind == TR_ICEBERG_STRUCT ? type->fields.items[i].name
                                          : field->kind == TR_ICEBERG_LIST ? "element"
                                          : is_key                         ? "key"
                                                                           : "value"};
        TR_TRY(tr_iceberg_set_sql_type(arena, &child, tr_type_get_child(type, i), format_version, err));
        child.is_required |= is_key;
        TR_PUSH(arena, field->children, child);
    }
    return TR_OK;
}
