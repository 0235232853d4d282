#include "column/variant_builder.h"

#include <stdlib.h>

#include "base/sanitize.h"
#include "column/decimal.h"

static constexpr size_t MAX_SHORT_STRING_LENGTH = 63;
static constexpr size_t MAX_SMALL_COUNT = 255;
static constexpr char SORTED_METADATA_HEADER = 0x11;
static const char INVALID_ENCODING[] = "it is not in the Variant encoding";

/* Nodes are in preorder. Index 0 is the root, so it also ends a list of siblings. */
typedef struct tr_variant_node {
    tr_bytes tail;          /* Of a scalar: the borrowed bytes that follow `head`. */
    size_t size, data_size; /* Of the encoding, and of a container's children in it. */
    int parent, first_child, last_child, next_sibling, child_count, key_id;
    tr_type_kind kind;
    uint8_t head_length;
    char head[18];
} node;

typedef struct tr_variant_member {
    tr_bytes key;
    int node_index;
} member;

static void set_error(tr_variant_builder *builder, const char *message) {
    if (!builder->error) builder->error = message;
}

/* ---- Adding values ---- */

static node *add_node(tr_variant_builder *builder, tr_bytes key, tr_type_kind kind) {
    const int index = builder->nodes.count;
    TR_RESERVE(builder->arena, builder->nodes, index + 1);
    node *nodes = builder->nodes.items, *parent = &nodes[builder->open_index];
    nodes[builder->nodes.count++] = (node){.parent = builder->open_index, .kind = kind};
    if (index == 0) return nodes;
    if (parent->kind == TR_MAP) {
        TR_PUSH(builder->arena, builder->members, (member){key, index});
    } else {
        *(parent->child_count++ ? &nodes[parent->last_child].next_sibling : &parent->first_child) = index;
        parent->last_child = index;
    }
    return &nodes[index];
}

static size_t get_payload_width(const tr_variant *value) {
    if (value->kind == TR_DECIMAL) {
        const tr_int128 magnitude = (tr_int128)tr_abs_int128(value->integer);
        return value->scale <= 9 && magnitude < tr_powers_of_ten[9]     ? 4
               : value->scale <= 18 && magnitude < tr_powers_of_ten[18] ? 8
                                                                        : 16;
    }
    if (value->kind != TR_BIGINT) return 0;
    const int64_t integer = (int64_t)value->integer;
    return integer == (int8_t)integer ? 1 : integer == (int16_t)integer ? 2 : integer == (int32_t)integer ? 4 : 8;
}

static int get_primitive_id(const tr_variant *value) {
    if (value->kind == TR_BOOLEAN) return value->integer ? TR_VARIANT_TRUE_ID : TR_VARIANT_FALSE_ID;
    const size_t min_width = get_payload_width(value);
    const int scale = value->kind == TR_DECIMAL ? 0 : value->scale;
    int id = 0;
    for (const tr_variant_primitive *primitive = tr_variant_primitives;
         primitive->kind != value->kind || primitive->width < min_width || primitive->scale != scale; primitive++)
        id++;
    return id;
}

void tr_variant_add_scalar(tr_variant_builder *builder, tr_bytes key, const tr_variant *value) {
    node *scalar = add_node(builder, key, value->kind);
    char *at = scalar->head;
    if (value->kind == TR_VARCHAR || value->kind == TR_VARBINARY || value->kind == TR_UUID) scalar->tail = value->bytes;
    if (value->kind == TR_VARCHAR && scalar->tail.length <= MAX_SHORT_STRING_LENGTH) {
        *at++ = (char)(scalar->tail.length << 2 | TR_VARIANT_SHORT_STRING);
    } else {
        const int id = get_primitive_id(value);
        *at++ = (char)(id << 2);
        if (value->kind == TR_DECIMAL) *at++ = (char)value->scale;
        const void *payload = value->kind == TR_FLOAT    ? (const void *)&(float){(float)value->real}
                              : value->kind == TR_DOUBLE ? (const void *)&value->real
                              : tr_type_get_layout(&(tr_type){value->kind}) == TR_LAYOUT_BYTES
                                  ? (const void *)&scalar->tail.length
                                  : (const void *)&value->integer;
        if (value->kind != TR_UUID) at = tr_bytes_put(at, (tr_bytes){payload, tr_variant_primitives[id].width});
    }
    scalar->head_length = (uint8_t)(at - scalar->head);
    scalar->size = scalar->head_length + scalar->tail.length;
}

void tr_variant_begin_container(tr_variant_builder *builder, tr_bytes key, tr_type_kind kind) {
    add_node(builder, key, kind);
    builder->open_index = builder->nodes.count - 1;
    if (++builder->depth > TR_VARIANT_MAX_DEPTH) set_error(builder, "it is nested more than 1000 levels deep");
}

void tr_variant_end_container(tr_variant_builder *builder) {
    builder->open_index = builder->nodes.items[builder->open_index].parent;
    builder->depth--;
}

static size_t copy_value(tr_variant_builder *builder, tr_bytes key, const tr_variant *value);

/* Children whose offsets overlap could expand exponentially, so their minimum sizes must fit the container's data. */
static size_t copy_children(tr_variant_builder *builder, const tr_variant *container) {
    size_t min_size = 0;
    for (size_t i = 0; i < container->container.count && !builder->error; i++) {
        const bool is_object = container->kind == TR_MAP;
        const tr_bytes key = is_object ? tr_variant_get_key(container, i) : TR_BYTES("");
        const tr_variant child = tr_variant_get_child(container, i);
        min_size += copy_value(builder, key, &child);
        if (!key.data || !tr_is_valid_utf8(key) || min_size > container->container.data.length)
            set_error(builder, INVALID_ENCODING);
    }
    return min_size;
}

/* Returns a lower bound of the size of the encoding that `value` was read from. */
static size_t copy_value(tr_variant_builder *builder, tr_bytes key, const tr_variant *value) {
    if (value->is_invalid) set_error(builder, INVALID_ENCODING);
    if (value->kind == TR_VARCHAR && !tr_is_valid_utf8(value->bytes)) set_error(builder, "a string is not UTF-8");
    if (!tr_variant_is_container(value)) {
        tr_variant_add_scalar(builder, key, value);
        return 1 + builder->nodes.items[builder->nodes.count - 1].tail.length;
    }
    tr_variant_begin_container(builder, key, value->kind);
    const size_t min_size = copy_children(builder, value);
    tr_variant_end_container(builder);
    return 1 + min_size;
}

void tr_variant_add_copy(tr_variant_builder *builder, tr_bytes key, const tr_variant *value) {
    copy_value(builder, key, value);
}

void tr_variant_add_children(tr_variant_builder *builder, const tr_variant *container) {
    copy_children(builder, container);
}

tr_variant tr_variant_make_timestamp(tr_type_kind kind, tr_timestamp value, bool has_nanoseconds) {
    const tr_int128 nanoseconds = (tr_int128)value.ms * TR_NS_PER_MS + value.sub_ns;
    if (has_nanoseconds && tr_fits_int64(nanoseconds)) return (tr_variant){kind, .scale = 9, .integer = nanoseconds};
    return (tr_variant){kind, .scale = 6, .integer = (tr_int128)value.ms * 1000 + value.sub_ns / 1000};
}

static tr_variant get_scalar(const tr_vector *vector, size_t row) {
    const tr_type *type = vector->type;
    if (type->kind == TR_NULL || tr_is_null(vector, row)) return (tr_variant){};
    if (tr_is_timestamp(type))
        return tr_variant_make_timestamp(type->kind, tr_vector_get_timestamp(vector, row), type->precision > 6);
    if (type->kind == TR_VARIANT) return tr_variant_open(tr_get_bytes(vector, row));
    if (tr_type_get_layout(type) == TR_LAYOUT_BYTES)
        return (tr_variant){tr_is_string(type)   ? TR_VARCHAR
                            : tr_is_binary(type) ? TR_VARBINARY
                                                 : TR_UUID,
                            .bytes = tr_get_bytes(vector, row)};
    if (type->kind == TR_FLOAT) return (tr_variant){TR_FLOAT, .real = TR_VALUES(vector, float)[row]};
    if (type->kind == TR_DOUBLE) return (tr_variant){TR_DOUBLE, .real = TR_VALUES(vector, double)[row]};
    const tr_int128 integer = tr_get_integer(vector, row);
    if (type->kind == TR_TIME) return (tr_variant){TR_TIME, .scale = 6, .integer = integer * 1000};
    return (tr_variant){tr_is_integer(type) ? TR_BIGINT : type->kind, .scale = type->scale, .integer = integer};
}

void tr_variant_add_value(tr_variant_builder *builder, tr_bytes key, const tr_vector *vector, size_t row) {
    const tr_type *type = vector->type;
    if (!tr_is_nested(type) || tr_is_null(vector, row)) {
        const tr_variant value = get_scalar(vector, row);
        if (!tr_variant_is_in_range(&value)) set_error(builder, "a date is outside the years 0 to 9999");
        copy_value(builder, key, &value);
        return;
    }
    tr_variant_begin_container(builder, key, type->kind == TR_ARRAY ? TR_ARRAY : TR_MAP);
    for (int i = 0; type->kind == TR_ROW && i < type->fields.count; i++)
        tr_variant_add_value(builder, tr_bytes_from_string(type->fields.items[i].name), &vector->children[i], row);
    const tr_span span = type->kind == TR_ROW ? (tr_span){} : tr_get_span(vector, row);
    for (size_t index = span.offset; index < (size_t)span.offset + span.length; index++) {
        const bool is_map = type->kind == TR_MAP;
        if (is_map && tr_is_null(vector->children, index)) set_error(builder, "a key of a map is NULL");
        tr_variant_add_value(builder, is_map ? tr_get_bytes(vector->children, index) : key, &vector->children[is_map],
                             index);
    }
    tr_variant_end_container(builder);
}

bool tr_variant_can_hold(const tr_type *type) {
    if (tr_is_interval(type) || type->kind == TR_BITMAP || type->kind == TR_MULTISET ||
        (type->kind == TR_MAP && !tr_is_string(tr_type_get_child(type, 0))))
        return false;
    for (int i = 0; i < type->fields.count; i++)
        if (!tr_variant_can_hold(tr_type_get_child(type, i))) return false;
    return true;
}

/* ---- Encoding ---- */

static int compare_members(const void *a, const void *b, void *members) {
    const int left = *(const int *)a, right = *(const int *)b;
    const int order = tr_bytes_compare(((const member *)members)[left].key, ((const member *)members)[right].key);
    return order ? order : TR_COMPARE(left, right);
}

/* Starts from the order of the previous value, which usually has the same keys. */
static void sort_members(tr_variant_builder *builder) {
    tr_ints *order = &builder->member_order;
    if (order->count != builder->members.count) {
        order->count = 0;
        for (int i = 0; i < builder->members.count; i++) TR_PUSH(builder->arena, *order, i);
    }
    for (int i = 1; i < order->count; i++) {
        if (compare_members(&order->items[i - 1], &order->items[i], builder->members.items) < 0) continue;
        qsort_r(order->items, (size_t)order->count, sizeof(int), compare_members, builder->members.items);
        return;
    }
}

typedef struct {
    size_t key_count, key_bytes;
    bool has_duplicates;
} dictionary;

static const member *get_sorted_member(const tr_variant_builder *builder, int index) {
    return &builder->members.items[builder->member_order.items[index]];
}

/* Assigns the key IDs, and links the fields of each object in key order. */
static dictionary link_members(tr_variant_builder *builder) {
    dictionary keys = {};
    node *nodes = builder->nodes.items;
    for (int i = 0; i < builder->members.count; i++) {
        const member *field = get_sorted_member(builder, i);
        if (i == 0 || !tr_bytes_equal(field->key, get_sorted_member(builder, i - 1)->key)) {
            keys.key_count++;
            keys.key_bytes += field->key.length;
        }
        nodes[field->node_index].key_id = (int)keys.key_count - 1;
    }
    for (int i = builder->members.count; i-- > 0;) {
        const int index = get_sorted_member(builder, i)->node_index;
        node *field = &nodes[index], *object = &nodes[field->parent];
        if (object->child_count && nodes[object->first_child].key_id == field->key_id) {
            keys.has_duplicates = true;
            continue;
        }
        if (object->child_count++ == 0) object->last_child = index;
        field->next_sibling = object->first_child;
        object->first_child = index;
    }
    return keys;
}

static size_t get_width(size_t max_value) {
    return 1U + (max_value > 0xFF) + (max_value > 0xFFFF) + (max_value > 0xFF'FFFF);
}

static size_t get_id_width(const node *nodes, const node *container) {
    if (container->kind != TR_MAP) return 0;
    return container->child_count ? get_width((size_t)nodes[container->last_child].key_id) : 1;
}

static size_t get_count_width(const node *container) {
    return (size_t)container->child_count > MAX_SMALL_COUNT ? 4 : 1;
}

static void measure_containers(node *nodes, int node_count) {
    for (int index = node_count; index-- > 0;) {
        node *container = &nodes[index];
        if (container->kind < TR_ARRAY) continue;
        for (int child = container->first_child; child; child = nodes[child].next_sibling)
            container->data_size += nodes[child].size;
        const size_t count = (size_t)container->child_count;
        container->size = 1 + get_count_width(container) + count * get_id_width(nodes, container) +
                          (count + 1) * get_width(container->data_size) + container->data_size;
    }
}

TR_INLINE char *put_unsigned(char *out, size_t value, size_t width) {
    for (size_t i = 0; i < width; i++) *out++ = (char)(value >> 8 * i);
    return out;
}

static char *put_node(char *out, const node *nodes, const node *value) {
    if (value->kind < TR_ARRAY)
        return tr_bytes_put(tr_bytes_put(out, (tr_bytes){value->head, value->head_length}), value->tail);
    const size_t count = (size_t)value->child_count, is_large = count > MAX_SMALL_COUNT;
    const size_t id_width = get_id_width(nodes, value), offset_width = get_width(value->data_size);
    *out++ =
        (char)(value->kind == TR_MAP ? is_large << 6 | (id_width - 1) << 4 | (offset_width - 1) << 2 | TR_VARIANT_OBJECT
                                     : is_large << 4 | (offset_width - 1) << 2 | TR_VARIANT_ARRAY);
    char *ids = put_unsigned(out, count, get_count_width(value)), *offsets = ids + count * id_width;
    char *data = out = offsets + (count + 1) * offset_width;
    for (int child = value->first_child; child; child = nodes[child].next_sibling) {
        ids = put_unsigned(ids, (size_t)nodes[child].key_id, id_width);
        offsets = put_unsigned(offsets, (size_t)(out - data), offset_width);
        out = put_node(out, nodes, &nodes[child]);
    }
    put_unsigned(offsets, value->data_size, offset_width);
    return out;
}

static char *put_metadata(char *out, const tr_variant_builder *builder, dictionary keys, size_t width) {
    *out++ = (char)(SORTED_METADATA_HEADER | (width - 1) << 6);
    char *offsets = put_unsigned(out, keys.key_count, width), *data = out = offsets + (keys.key_count + 1) * width;
    for (int i = 0, next_id = 0; i < builder->members.count; i++) {
        const member *field = get_sorted_member(builder, i);
        if (builder->nodes.items[field->node_index].key_id != next_id) continue;
        next_id++;
        offsets = put_unsigned(offsets, (size_t)(out - data), width);
        out = tr_bytes_put(out, field->key);
    }
    put_unsigned(offsets, keys.key_bytes, width);
    return out;
}

static dictionary encode_value(tr_variant_builder *builder, tr_arena *arena, tr_bytes *encoded) {
    if (builder->members.count) sort_members(builder);
    const dictionary keys = link_members(builder);
    measure_containers(builder->nodes.items, builder->nodes.count);
    const size_t width = get_width(TR_MAX(keys.key_count, keys.key_bytes));
    const size_t size = 1 + (keys.key_count + 2) * width + keys.key_bytes + builder->nodes.items->size;
    if (keys.has_duplicates && !builder->allows_duplicate_keys) set_error(builder, "an object has a duplicate key");
    if (size > INT32_MAX) set_error(builder, "its encoding exceeds 2 GiB");
    if (builder->error) return keys;
    char *start = tr_arena_alloc(arena, size);
    put_node(put_metadata(start, builder, keys, width), builder->nodes.items, builder->nodes.items);
    *encoded = (tr_bytes){start, size};
    return keys;
}

const char *tr_variant_finish(tr_variant_builder *builder, tr_arena *arena, tr_bytes *encoded) {
    *encoded = (tr_bytes){};
    const bool has_duplicates = !builder->error && encode_value(builder, arena, encoded).has_duplicates;
    const char *error = builder->error;
    builder->error = nullptr;
    builder->nodes.count = builder->members.count = builder->open_index = builder->depth = 0;
    if (error || !has_duplicates) return error;
    /* The dictionary still has the keys inside the values that were dropped. */
    const tr_variant value = tr_variant_open(*encoded);
    copy_value(builder, (tr_bytes){}, &value);
    return tr_variant_finish(builder, arena, encoded);
}
