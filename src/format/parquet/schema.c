#include "format/parquet/schema.h"

#include "base/sanitize.h"

typedef struct {
    tr_parquet_schema_elements elements;
    int next_element, leaf_count;
    tr_arena *arena;
    tr_error *err;
} schema_parser;

typedef struct {
    int repetition, slot, definition, depth;
} levels;

/* ---- Leaves ---- */

static tr_parquet_logical_type translate_converted_type(const tr_parquet_schema_element *element) {
    tr_parquet_logical_type type = {.decimal = {.scale = element->scale, .precision = element->precision}};
    tr_parquet_converted_type converted = element->converted_type;
    tr_parquet_logical_kind kind = TR_LOGICAL_NONE;
    bool is_micros = converted == TR_CONVERTED_TIME_MICROS || converted == TR_CONVERTED_TIMESTAMP_MICROS;
    type.time = type.timestamp = (tr_parquet_time_type){.is_adjusted_to_utc = true, .unit = {1U << (1 + is_micros)}};
    switch (converted) {
    case TR_CONVERTED_UTF8:
    case TR_CONVERTED_ENUM:
    case TR_CONVERTED_JSON: kind = TR_LOGICAL_STRING; break;
    case TR_CONVERTED_MAP:
    case TR_CONVERTED_MAP_KEY_VALUE: kind = TR_LOGICAL_MAP; break;
    case TR_CONVERTED_LIST: kind = TR_LOGICAL_LIST; break;
    case TR_CONVERTED_DECIMAL: kind = TR_LOGICAL_DECIMAL; break;
    case TR_CONVERTED_DATE: kind = TR_LOGICAL_DATE; break;
    case TR_CONVERTED_TIME_MILLIS:
    case TR_CONVERTED_TIME_MICROS: kind = TR_LOGICAL_TIME; break;
    case TR_CONVERTED_TIMESTAMP_MILLIS:
    case TR_CONVERTED_TIMESTAMP_MICROS: kind = TR_LOGICAL_TIMESTAMP; break;
    default:
        if (converted < TR_CONVERTED_UINT_8 || converted > TR_CONVERTED_INT_64) break;
        kind = TR_LOGICAL_INTEGER;
        type.integer = (tr_parquet_integer_type){.bit_width = 8 << (converted - TR_CONVERTED_UINT_8) % 4,
                                                 .is_signed = converted >= TR_CONVERTED_INT_8};
    }
    type.present = 1U << kind;
    return type;
}

static tr_parquet_logical_type get_logical_type(const tr_parquet_schema_element *element) {
    bool is_legacy = !element->logical_type.present && TR_THRIFT_HAS(*element, TR_ELEMENT_CONVERTED_TYPE);
    return is_legacy ? translate_converted_type(element) : element->logical_type;
}

/* The ID of a union's member; 0 if it is unknown. */
static int get_member_id(uint32_t present) { return present ? __builtin_ctz(present) : 0; }

static tr_parquet_logical_kind get_annotation(const tr_parquet_schema_element *element) {
    return get_member_id(get_logical_type(element).present);
}

static tr_type_kind get_integer_kind(tr_parquet_node *leaf, tr_parquet_integer_type integer) {
    leaf->is_unsigned = !integer.is_signed;
    int bit_width = leaf->physical_type == TR_PARQUET_INT64 ? 64 : TR_MIN(integer.bit_width, 32);
    bit_width += leaf->is_unsigned;
    if (bit_width > 64) leaf->precision = 20;
    return bit_width <= 8    ? TR_TINYINT
           : bit_width <= 16 ? TR_SMALLINT
           : bit_width <= 32 ? TR_INT
           : bit_width <= 64 ? TR_BIGINT
                             : TR_DECIMAL;
}

/* Returns TR_NULL if the annotation is unknown or does not suit the physical type. */
static tr_type_kind apply_annotation(tr_parquet_node *leaf, const tr_parquet_logical_type *type) {
    bool is_int32 = leaf->physical_type == TR_PARQUET_INT32, is_int64 = leaf->physical_type == TR_PARQUET_INT64;
    bool is_fixed = leaf->physical_type == TR_PARQUET_FIXED_LEN_BYTE_ARRAY;
    bool is_bytes = is_fixed || leaf->physical_type == TR_PARQUET_BYTE_ARRAY;
    switch (leaf->annotation) {
    case TR_LOGICAL_STRING:
    case TR_LOGICAL_ENUM:
    case TR_LOGICAL_JSON: return is_bytes ? TR_VARCHAR : TR_NULL;
    case TR_LOGICAL_NULL: return TR_VARCHAR;
    case TR_LOGICAL_UUID: return is_fixed && leaf->width == 16 ? TR_VARBINARY : TR_NULL;
    case TR_LOGICAL_FLOAT16: return is_fixed && leaf->width == 2 ? TR_FLOAT : TR_NULL;
    case TR_LOGICAL_DATE: return is_int32 ? TR_DATE : TR_NULL;
    case TR_LOGICAL_INTEGER: return is_int32 || is_int64 ? get_integer_kind(leaf, type->integer) : TR_NULL;
    case TR_LOGICAL_DECIMAL:
        leaf->precision = TR_MIN(type->decimal.precision, TR_MAX_DIGITS);
        leaf->scale = type->decimal.scale;
        return (is_int32 || is_int64 || is_bytes) && leaf->scale >= 0 && leaf->precision >= TR_MAX(leaf->scale, 1)
                   ? TR_DECIMAL
                   : TR_NULL;
    case TR_LOGICAL_TIME:
        leaf->precision = 3;
        leaf->scale = 3 * get_member_id(type->time.unit.present);
        return leaf->scale && (is_int32 || is_int64) ? TR_TIME : TR_NULL;
    case TR_LOGICAL_TIMESTAMP:
        leaf->precision = leaf->scale = 3 * get_member_id(type->timestamp.unit.present);
        if (!leaf->scale || !is_int64) return TR_NULL;
        return type->timestamp.is_adjusted_to_utc ? TR_TIMESTAMP_LTZ : TR_TIMESTAMP;
    default: return TR_NULL;
    }
}

static tr_status parse_leaf(schema_parser *parser, const tr_parquet_schema_element *element, tr_parquet_node *leaf) {
    static const struct {
        tr_type_kind kind;
        size_t width;
    } physical_types[] = {{TR_BOOLEAN, 1},
                          {TR_INT, 4},
                          {TR_BIGINT, 8},
                          {TR_TIMESTAMP, 12},
                          {TR_FLOAT, 4},
                          {TR_DOUBLE, 8},
                          {TR_VARBINARY, sizeof(tr_bytes)},
                          {TR_VARBINARY}};
    bool is_fixed = element->type == TR_PARQUET_FIXED_LEN_BYTE_ARRAY;
    if ((uint32_t)element->type >= TR_COUNT(physical_types) || (is_fixed && element->type_length <= 0))
        return tr_parquet_fail_damaged(parser->err, "field '%.100s' has an invalid physical type", leaf->name);
    parser->leaf_count++;
    leaf->physical_type = element->type;
    leaf->width = is_fixed ? (size_t)element->type_length : physical_types[element->type].width;
    tr_parquet_logical_type type = get_logical_type(element);
    leaf->annotation = get_member_id(type.present);
    leaf->kind = apply_annotation(leaf, &type);
    if (leaf->kind != TR_NULL) return TR_OK;
    bool is_int96 = element->type == TR_PARQUET_INT96;
    leaf->kind = physical_types[element->type].kind;
    leaf->annotation = TR_LOGICAL_NONE;
    leaf->precision = is_int96 ? 6 : 0;
    leaf->scale = is_int96 ? 9 : 0;
    return TR_OK;
}

/* ---- Groups ---- */

static tr_status parse_field(schema_parser *parser, levels parent, tr_parquet_node *node);
static tr_status parse_value(schema_parser *parser, const tr_parquet_schema_element *element, levels own,
                             tr_parquet_node *node);

static tr_parquet_node make_node(schema_parser *parser, const tr_parquet_schema_element *element, levels own) {
    char *name = tr_arena_copy_string(parser->arena, element->name);
    tr_replace_invalid_utf8(name);
    return (tr_parquet_node){name,
                             element->field_id,
                             .repetition_level = (uint8_t)own.repetition,
                             .slot_level = (uint8_t)own.slot,
                             .definition_level = (uint8_t)own.definition,
                             .column = parser->leaf_count};
}

static levels enter_repetition(levels parent) {
    return (levels){parent.repetition + 1, parent.definition + 1, parent.definition + 1, parent.depth + 1};
}

static tr_status parse_children(schema_parser *parser, const tr_parquet_schema_element *group, levels own,
                                tr_parquet_node *node) {
    for (int i = 0; i < group->child_count; i++) {
        tr_parquet_node child;
        TR_TRY(parse_field(parser, own, &child));
        /* A group without columns has no levels, and so no values. */
        if (parser->leaf_count > child.column) TR_PUSH(parser->arena, node->children, child);
    }
    return TR_OK;
}

/* The repeated field is itself the list's element. */
static tr_status parse_repeated_element(schema_parser *parser, const tr_parquet_schema_element *repeated, levels list,
                                        tr_parquet_node *node) {
    tr_parquet_node element;
    TR_TRY(parse_value(parser, repeated, enter_repetition(list), &element));
    node->kind = TR_ARRAY;
    TR_PUSH(parser->arena, node->children, element);
    return TR_OK;
}

/* The format's backward-compatibility rules for lists of two levels. `repeated` precedes its children. */
static bool is_element_wrapper(const schema_parser *parser, const tr_parquet_schema_element *repeated,
                               const char *list_name) {
    if (repeated->child_count != 1 || parser->next_element == parser->elements.count ||
        repeated[1].repetition == TR_PARQUET_REPEATED)
        return false;
    return !tr_bytes_equal(repeated->name, TR_BYTES("array")) &&
           !tr_bytes_equal(repeated->name, tr_bytes_from_string(tr_arena_printf(parser->arena, "%s_tuple", list_name)));
}

/* Parses what follows `element`, as a value whose levels are `own`. */
static tr_status parse_value(schema_parser *parser, const tr_parquet_schema_element *element, levels own,
                             tr_parquet_node *node) {
    *node = make_node(parser, element, own);
    if (own.depth > TR_PARQUET_MAX_DEPTH)
        return tr_fail(parser->err, TR_UNSUPPORTED, "the Parquet schema is nested deeper than %d levels",
                       TR_PARQUET_MAX_DEPTH);
    if (element->child_count <= 0 && TR_THRIFT_HAS(*element, TR_ELEMENT_TYPE)) return parse_leaf(parser, element, node);
    tr_parquet_logical_kind annotation = get_annotation(element);
    const tr_parquet_schema_element *repeated = element + 1;
    node->kind = TR_ROW;
    if (annotation == TR_LOGICAL_VARIANT) node->annotation = annotation;
    if ((annotation != TR_LOGICAL_LIST && annotation != TR_LOGICAL_MAP) || element->child_count != 1 ||
        parser->next_element == parser->elements.count || repeated->repetition != TR_PARQUET_REPEATED)
        return parse_children(parser, element, own, node);
    parser->next_element++;
    bool has_entries = annotation == TR_LOGICAL_MAP && (repeated->child_count == 1 || repeated->child_count == 2);
    if (!has_entries && !is_element_wrapper(parser, repeated, node->name))
        return parse_repeated_element(parser, repeated, own, node);
    TR_TRY(parse_children(parser, repeated, enter_repetition(own), node));
    node->kind = node->children.count == 2 ? TR_MAP : TR_ARRAY; /* A map without values is a list of its keys. */
    return TR_OK;
}

static tr_status parse_field(schema_parser *parser, levels parent, tr_parquet_node *node) {
    if (parser->next_element == parser->elements.count)
        return tr_parquet_fail_damaged(parser->err, "its schema is truncated");
    const tr_parquet_schema_element *element = &parser->elements.items[parser->next_element++];
    if (element->repetition == TR_PARQUET_REPEATED) {
        *node = make_node(parser, element, parent);
        return parse_repeated_element(parser, element, parent, node);
    }
    parent.definition += element->repetition == TR_PARQUET_OPTIONAL;
    parent.depth++;
    return parse_value(parser, element, parent, node);
}

static void collect_leaves(const tr_parquet_node *node, tr_arena *arena, tr_parquet_schema *schema) {
    if (tr_parquet_is_leaf(node)) TR_PUSH(arena, schema->leaves, node);
    for (int i = 0; i < node->children.count; i++) collect_leaves(&node->children.items[i], arena, schema);
}

tr_status tr_parquet_schema_build(tr_parquet_schema_elements elements, tr_arena *arena, tr_parquet_schema *schema,
                                  tr_error *err) {
    if (!elements.count) return tr_parquet_fail_damaged(err, "it has no schema");
    schema_parser parser = {elements, 1, .arena = arena, .err = err};
    *schema = (tr_parquet_schema){make_node(&parser, elements.items, (levels){})};
    schema->root.kind = TR_ROW;
    TR_TRY(parse_children(&parser, elements.items, (levels){}, &schema->root));
    collect_leaves(&schema->root, arena, schema);
    return TR_OK;
}

const tr_type *tr_parquet_node_get_type(const tr_parquet_node *node, bool int96_is_instant, tr_arena *arena) {
    if (node->annotation == TR_LOGICAL_VARIANT) return tr_type_from_kind(TR_VARIANT);
    tr_fields fields = {};
    for (int i = 0; i < node->children.count; i++) {
        const tr_parquet_node *child = &node->children.items[i];
        const char *name = *child->name ? tr_arena_printf(arena, "%s", child->name) : tr_arena_printf(arena, "f%d", i);
        TR_PUSH(arena, fields, (tr_field){name, tr_parquet_node_get_type(child, int96_is_instant, arena)});
    }
    bool is_instant = int96_is_instant && node->physical_type == TR_PARQUET_INT96;
    switch (node->kind) {
    case TR_ROW: return tr_type_make_row(arena, fields);
    case TR_ARRAY: assert(fields.count == 1); return tr_type_make_array(arena, fields.items[0].type);
    case TR_MAP: assert(fields.count == 2); return tr_type_make_map(arena, fields.items[0].type, fields.items[1].type);
    case TR_DECIMAL: return tr_type_make_decimal(arena, node->precision, node->scale);
    case TR_TIME:
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ:
        return tr_type_make_sized(arena, is_instant ? TR_TIMESTAMP_LTZ : node->kind, node->precision);
    default: return tr_type_from_kind(node->kind);
    }
}
