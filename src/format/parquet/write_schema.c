#include "format/parquet/write_schema.h"

#include "column/decimal.h"
#include "format/parquet/schema.h"
#include "format/parquet/timestamps.h"
#include "format/parquet/variant.h"

typedef struct {
    const tr_parquet_write_options *options;
    tr_arena *arena;
    tr_parquet_write_schema *schema;
    tr_error *err;
} schema_builder;

static constexpr tr_parquet_converted_type NO_CONVERTED_TYPE = (tr_parquet_converted_type)-1;

static void annotate(tr_parquet_schema_element *element, tr_parquet_logical_kind kind,
                     tr_parquet_converted_type converted) {
    element->logical_type.present = 1U << kind;
    if (converted == NO_CONVERTED_TYPE) return;
    element->present |= 1U << TR_ELEMENT_CONVERTED_TYPE;
    element->converted_type = converted;
}

static void set_storage(tr_parquet_leaf_spec *leaf, tr_parquet_physical_type type, size_t width) {
    leaf->physical_type = type;
    leaf->width = width;
}

static void describe_decimal(tr_parquet_leaf_spec *leaf, bool is_fixed, tr_parquet_schema_element *element) {
    const tr_type *type = leaf->type;
    size_t width = 1;
    while (width < 16 && tr_powers_of_ten[type->precision] > (tr_int128)1 << (8 * width - 1)) width++;
    if (is_fixed || width > 8)
        set_storage(leaf, TR_PARQUET_FIXED_LEN_BYTE_ARRAY, width);
    else
        set_storage(leaf, width > 4 ? TR_PARQUET_INT64 : TR_PARQUET_INT32, width > 4 ? 8 : 4);
    annotate(element, TR_LOGICAL_DECIMAL, TR_CONVERTED_DECIMAL);
    element->present |= 1U << TR_ELEMENT_SCALE;
    element->scale = type->scale;
    element->precision = type->precision;
    element->logical_type.decimal = (tr_parquet_decimal_type){.scale = type->scale, .precision = type->precision};
}

static void describe_time(tr_parquet_leaf_spec *leaf, tr_parquet_storage storage, tr_parquet_schema_element *element) {
    bool is_time = leaf->type->kind == TR_TIME;
    if (storage == TR_PARQUET_STORE_INT96 && !is_time) {
        set_storage(leaf, TR_PARQUET_INT96, TR_INT96_BYTES);
        return;
    }
    if (storage < TR_PARQUET_STORE_MILLIS || storage > TR_PARQUET_STORE_NANOS)
        storage = is_time                     ? TR_PARQUET_STORE_MILLIS
                  : leaf->type->precision > 6 ? TR_PARQUET_STORE_NANOS
                                              : TR_PARQUET_STORE_MICROS;
    int unit = (int)storage - TR_PARQUET_STORE_MILLIS + 1;
    leaf->fraction_digits = 3 * unit;
    bool is_narrow = is_time && storage == TR_PARQUET_STORE_MILLIS;
    set_storage(leaf, is_narrow ? TR_PARQUET_INT32 : TR_PARQUET_INT64, is_narrow ? 4 : 8);
    tr_parquet_converted_type millis = is_time ? TR_CONVERTED_TIME_MILLIS : TR_CONVERTED_TIMESTAMP_MILLIS;
    annotate(element, is_time ? TR_LOGICAL_TIME : TR_LOGICAL_TIMESTAMP,
             storage == TR_PARQUET_STORE_NANOS ? NO_CONVERTED_TYPE : millis + unit - 1);
    element->logical_type.time = element->logical_type.timestamp = (tr_parquet_time_type){
        .is_adjusted_to_utc = leaf->type->kind == TR_TIMESTAMP_LTZ || leaf->zone, .unit = {1U << unit}};
}

/* Returns false if Parquet has no such type. */
static bool describe_leaf(tr_parquet_leaf_spec *leaf, tr_parquet_storage storage, tr_parquet_schema_element *element) {
    const tr_type *type = leaf->type;
    bool is_tiny = type->kind == TR_TINYINT;
    set_storage(leaf, TR_PARQUET_INT32, 4);
    switch (type->kind) {
    case TR_BOOLEAN: set_storage(leaf, TR_PARQUET_BOOLEAN, 1); break;
    case TR_TINYINT:
    case TR_SMALLINT:
        annotate(element, TR_LOGICAL_INTEGER, is_tiny ? TR_CONVERTED_INT_8 : TR_CONVERTED_INT_16);
        element->logical_type.integer = (tr_parquet_integer_type){.bit_width = is_tiny ? 8 : 16, .is_signed = true};
        break;
    case TR_INT: break;
    case TR_BIGINT: set_storage(leaf, TR_PARQUET_INT64, 8); break;
    case TR_DECIMAL: describe_decimal(leaf, storage == TR_PARQUET_STORE_FIXED, element); break;
    case TR_FLOAT: set_storage(leaf, TR_PARQUET_FLOAT, 4); break;
    case TR_DOUBLE: set_storage(leaf, TR_PARQUET_DOUBLE, 8); break;
    case TR_CHAR:
    case TR_VARCHAR:
        annotate(element, TR_LOGICAL_STRING, TR_CONVERTED_UTF8);
        set_storage(leaf, TR_PARQUET_BYTE_ARRAY, sizeof(tr_bytes));
        break;
    case TR_BINARY:
    case TR_VARBINARY:
    case TR_UUID:
    case TR_BITMAP:
        set_storage(leaf, TR_PARQUET_BYTE_ARRAY, sizeof(tr_bytes));
        if (storage == TR_PARQUET_STORE_FIXED)
            set_storage(leaf, TR_PARQUET_FIXED_LEN_BYTE_ARRAY, (size_t)type->precision);
        if (storage != TR_PARQUET_STORE_UUID && type->kind != TR_UUID) break;
        set_storage(leaf, TR_PARQUET_FIXED_LEN_BYTE_ARRAY, 16);
        annotate(element, TR_LOGICAL_UUID, NO_CONVERTED_TYPE);
        break;
    case TR_DATE: annotate(element, TR_LOGICAL_DATE, TR_CONVERTED_DATE); break;
    case TR_TIME:
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: describe_time(leaf, storage, element); break;
    default: return false;
    }
    element->present |= 1U << TR_ELEMENT_TYPE;
    element->type = leaf->physical_type;
    if (leaf->physical_type == TR_PARQUET_FIXED_LEN_BYTE_ARRAY) element->type_length = (int32_t)leaf->width;
    return true;
}

/* Adds an element, and extends `position`, which holds the path and the levels of its parent. */
static tr_parquet_schema_element *add_element(schema_builder *self, const char *name, tr_parquet_repetition repetition,
                                              int child_count, tr_parquet_leaf_spec *position) {
    position->path.capacity = 0; /* So that siblings do not share the new last item. */
    TR_PUSH(self->arena, position->path, tr_bytes_from_string(name));
    position->name = position->name ? tr_arena_printf(self->arena, "%s.%s", position->name, name) : name;
    position->max_definition_level += repetition != TR_PARQUET_REQUIRED;
    position->max_repetition_level += repetition == TR_PARQUET_REPEATED;
    TR_PUSH(self->arena, self->schema->elements,
            (tr_parquet_schema_element){1U << TR_ELEMENT_REPETITION, .repetition = repetition,
                                        .name = tr_bytes_from_string(name), .child_count = child_count});
    return &self->schema->elements.items[self->schema->elements.count - 1];
}

static tr_status add_children(schema_builder *self, const tr_type *parent, const tr_parquet_field *fields,
                              tr_parquet_leaf_spec parent_position) {
    for (int i = 0; i < parent->fields.count; i++) {
        tr_parquet_leaf_spec position = parent_position;
        tr_parquet_field field = fields ? fields[i] : (tr_parquet_field){};
        const tr_type *type = position.type = tr_type_get_child(parent, i);
        if (type->kind == TR_VARIANT) type = tr_parquet_get_unshredded_type(self->arena);
        const char *name = parent->kind == TR_ROW     ? parent->fields.items[i].name
                           : parent->kind == TR_ARRAY ? "element"
                                                      : (i ? "value" : "key");
        bool is_list = tr_type_get_layout(type) == TR_LAYOUT_LIST, is_array = type->kind == TR_ARRAY;
        tr_parquet_schema_element *element =
            add_element(self, name, tr_parquet_is_optional_child(parent, i) ? TR_PARQUET_OPTIONAL : TR_PARQUET_REQUIRED,
                        is_list ? 1 : type->fields.count, &position);
        element->field_id = position.field_id = field.id;
        position.zone = type->kind == TR_TIMESTAMP ? self->options->zone : nullptr;
        if (position.path.count >= TR_PARQUET_MAX_DEPTH ||
            (!type->fields.count && !describe_leaf(&position, field.storage, element)))
            return tr_with_hint(self->err,
                                tr_fail(self->err, TR_BAD_SQL,
                                        "the parquet format cannot hold column '%.200s' of type %s", position.name,
                                        tr_type_get_name(self->arena, type)),
                                "store it as a number or a string");
        if (!type->fields.count) TR_PUSH(self->arena, self->schema->leaves, position);
        if (position.type->kind == TR_VARIANT) {
            annotate(element, TR_LOGICAL_VARIANT, NO_CONVERTED_TYPE);
            element->logical_type.variant.specification_version = 1;
        }
        if (is_list) {
            annotate(element, is_array ? TR_LOGICAL_LIST : TR_LOGICAL_MAP,
                     is_array ? TR_CONVERTED_LIST : TR_CONVERTED_MAP);
            add_element(self, is_array ? "list" : "key_value", TR_PARQUET_REPEATED, type->fields.count, &position);
        }
        TR_TRY(add_children(self, type, field.children, position));
    }
    return TR_OK;
}

tr_status tr_parquet_write_schema_build(const tr_parquet_write_options *options, tr_arena *arena,
                                        tr_parquet_write_schema *schema, tr_error *err) {
    *schema = (tr_parquet_write_schema){};
    TR_PUSH(arena, schema->elements,
            (tr_parquet_schema_element){1U << TR_ELEMENT_CHILD_COUNT, .name = TR_BYTES("schema"),
                                        .child_count = options->row->fields.count});
    return add_children(&(schema_builder){options, arena, schema, err}, options->row, options->fields,
                        (tr_parquet_leaf_spec){});
}
