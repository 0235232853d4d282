#include "column/variant.h"

#include "base/varint.h"
#include "column/decimal.h"

static constexpr int METADATA_VERSION = 1;
static constexpr int64_t FIRST_DAY = -719'528; /* The years 0 to 9999. */
static constexpr int64_t END_DAY = 2'932'897;
static constexpr tr_variant INVALID = {.is_invalid = true};

const tr_variant_primitive tr_variant_primitives[TR_VARIANT_PRIMITIVE_COUNT] = {
    {TR_NULL},
    {TR_BOOLEAN},
    {TR_BOOLEAN},
    {TR_BIGINT, 1},
    {TR_BIGINT, 2},
    {TR_BIGINT, 4},
    {TR_BIGINT, 8},
    {TR_DOUBLE, 8},
    {TR_DECIMAL, 4},
    {TR_DECIMAL, 8},
    {TR_DECIMAL, 16},
    {TR_DATE, 4},
    {TR_TIMESTAMP_LTZ, 8, 6},
    {TR_TIMESTAMP, 8, 6},
    {TR_FLOAT, 4},
    {TR_VARBINARY, 4},
    {TR_VARCHAR, 4},
    {TR_TIME, 8, 6},
    {TR_TIMESTAMP_LTZ, 8, 9},
    {TR_TIMESTAMP, 8, 9},
    {TR_UUID, TR_UUID_BYTES},
};

/* Little-endian, in 1 to 4 bytes. */
TR_INLINE size_t load_unsigned(const char *integers, size_t width, size_t index) {
    const uint8_t *bytes = (const uint8_t *)integers + index * width;
    size_t value = bytes[0];
    for (size_t i = 1; i < width; i++) value |= (size_t)bytes[i] << 8 * i;
    return value;
}

TR_INLINE tr_int128 load_signed(tr_bytes bytes) {
#define LOAD(type) (*(type *)memcpy(&(type){}, bytes.data, sizeof(type)))
    return bytes.length == 1   ? LOAD(int8_t)
           : bytes.length == 2 ? LOAD(int16_t)
           : bytes.length == 4 ? LOAD(int32_t)
           : bytes.length == 8 ? LOAD(int64_t)
                               : LOAD(tr_int128);
#undef LOAD
}

static size_t get_metadata_width(tr_bytes metadata) { return ((uint8_t)metadata.data[0] >> 6) + 1U; }

size_t tr_variant_get_metadata_length(tr_bytes encoded) {
    if (encoded.length == 0 || (encoded.data[0] & 0x0F) != METADATA_VERSION) return 0;
    const size_t width = get_metadata_width(encoded);
    if (encoded.length < 1 + width) return 0;
    const size_t key_count = load_unsigned(encoded.data + 1, width, 0), header_length = 1 + width * (key_count + 2);
    if (encoded.length < header_length) return 0;
    const size_t length = header_length + load_unsigned(encoded.data + 1, width, key_count + 1);
    return length <= encoded.length ? length : 0;
}

bool tr_variant_is_in_range(const tr_variant *value) {
    if (value->kind == TR_DECIMAL)
        return value->scale <= TR_MAX_DIGITS &&
               tr_abs_int128(value->integer) < (tr_uint128)tr_powers_of_ten[TR_MAX_DIGITS];
    if (value->kind < TR_DATE || value->kind > TR_TIMESTAMP_LTZ) return true;
    const tr_int128 day = value->kind == TR_DATE ? 1 : 86'400 * tr_powers_of_ten[value->scale];
    return value->kind == TR_TIME ? value->integer >= 0 && value->integer < day
                                  : value->integer >= FIRST_DAY * day && value->integer < END_DAY * day;
}

TR_INLINE tr_variant decode_primitive(int id, tr_bytes rest) {
    if (id >= TR_VARIANT_PRIMITIVE_COUNT) return INVALID;
    const tr_variant_primitive primitive = tr_variant_primitives[id];
    tr_variant value = {primitive.kind, .scale = primitive.scale, .integer = id == TR_VARIANT_TRUE_ID};
    tr_bytes payload;
    if (value.kind == TR_DECIMAL) {
        if (!tr_consume_bytes(&rest, 1, &payload)) return INVALID;
        value.scale = (uint8_t)*payload.data;
    }
    if (!tr_consume_bytes(&rest, primitive.width, &payload)) return INVALID;
    switch (value.kind) {
    case TR_NULL:
    case TR_BOOLEAN: return value;
    case TR_FLOAT: value.real = *(float *)memcpy(&(float){}, payload.data, sizeof(float)); return value;
    case TR_DOUBLE: memcpy(&value.real, payload.data, sizeof value.real); return value;
    case TR_UUID: value.bytes = payload; return value;
    case TR_VARCHAR:
    case TR_VARBINARY:
        return tr_consume_bytes(&rest, load_unsigned(payload.data, 4, 0), &value.bytes) ? value : INVALID;
    default: value.integer = load_signed(payload); return tr_variant_is_in_range(&value) ? value : INVALID;
    }
}

TR_INLINE tr_variant decode_container(bool is_object, unsigned header, tr_bytes rest, tr_bytes metadata) {
    const size_t count_width = header >> (is_object ? 4 : 2) & 1 ? 4 : 1;
    const size_t offset_width = (header & 3) + 1, id_width = is_object ? (header >> 2 & 3) + 1 : 0;
    tr_bytes count_field, tables, data;
    if (!tr_consume_bytes(&rest, count_width, &count_field)) return INVALID;
    const size_t count = load_unsigned(count_field.data, count_width, 0);
    if (!tr_consume_bytes(&rest, count * id_width + (count + 1) * offset_width, &tables) ||
        !tr_consume_bytes(&rest, load_unsigned(tables.data + count * id_width, offset_width, count), &data))
        return INVALID;
    return (tr_variant){
        is_object ? TR_MAP : TR_ARRAY,
        .container = {(uint32_t)count, (uint8_t)id_width, (uint8_t)offset_width, tables.data, data, metadata}};
}

/* `metadata` must be valid. `encoded` may continue after the value. */
static tr_variant decode_value(tr_bytes metadata, tr_bytes encoded) {
    if (encoded.length == 0) return INVALID;
    const unsigned header = (uint8_t)*encoded.data >> 2;
    const tr_bytes rest = {encoded.data + 1, encoded.length - 1};
    switch (*encoded.data & 3) {
    case TR_VARIANT_PRIMITIVE: return decode_primitive((int)header, rest);
    case TR_VARIANT_SHORT_STRING:
        return header <= rest.length ? (tr_variant){TR_VARCHAR, .bytes = {rest.data, header}} : INVALID;
    default: return decode_container((*encoded.data & 3) == TR_VARIANT_OBJECT, header, rest, metadata);
    }
}

tr_variant tr_variant_open(tr_bytes encoded) {
    const size_t length = tr_variant_get_metadata_length(encoded);
    if (length == 0) return INVALID;
    return decode_value((tr_bytes){encoded.data, length}, (tr_bytes){encoded.data + length, encoded.length - length});
}

tr_variant tr_variant_open_parts(tr_bytes metadata, tr_bytes value) {
    return tr_variant_get_metadata_length(metadata) ? decode_value(metadata, value) : INVALID;
}

tr_variant tr_variant_get_child(const tr_variant *container, size_t index) {
    auto self = &container->container;
    const size_t offset = load_unsigned(self->ids + (size_t)self->count * self->id_width, self->offset_width, index);
    if (offset >= self->data.length) return INVALID;
    return decode_value(self->metadata, (tr_bytes){self->data.data + offset, self->data.length - offset});
}

tr_bytes tr_variant_get_key(const tr_variant *object, size_t index) {
    const tr_bytes metadata = object->container.metadata;
    const size_t id = load_unsigned(object->container.ids, object->container.id_width, index);
    const size_t width = get_metadata_width(metadata), key_count = load_unsigned(metadata.data + 1, width, 0);
    if (id >= key_count) return (tr_bytes){};
    const size_t header_length = 1 + width * (key_count + 2);
    const size_t start = header_length + load_unsigned(metadata.data + 1, width, id + 1);
    const size_t end = header_length + load_unsigned(metadata.data + 1, width, id + 2);
    return start <= end && end <= metadata.length ? (tr_bytes){metadata.data + start, end - start} : (tr_bytes){};
}

bool tr_variant_find_field(const tr_variant *object, tr_bytes key, tr_variant *field) {
    for (size_t low = 0, high = object->container.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = tr_bytes_compare(tr_variant_get_key(object, middle), key);
        if (order == 0) {
            *field = tr_variant_get_child(object, middle);
            return true;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

tr_timestamp tr_variant_get_timestamp(const tr_variant *value) {
    const int64_t ticks = (int64_t)value->integer;
    if (value->kind == TR_DATE) return (tr_timestamp){ticks * TR_MS_PER_DAY};
    const int64_t ticks_per_ms = (int64_t)tr_powers_of_ten[value->scale - 3];
    return (tr_timestamp){tr_floor_div(ticks, ticks_per_ms),
                          (int32_t)(tr_floor_mod(ticks, ticks_per_ms) * (TR_NS_PER_MS / ticks_per_ms))};
}

const char *tr_variant_get_kind_name(const tr_variant *value) {
    static const char *const names[] = {
        [TR_NULL] = "null",         [TR_BOOLEAN] = "a boolean", [TR_BIGINT] = "an integer",
        [TR_DECIMAL] = "a decimal", [TR_FLOAT] = "a float",     [TR_DOUBLE] = "a double",
        [TR_VARCHAR] = "a string",  [TR_VARBINARY] = "binary",  [TR_DATE] = "a date",
        [TR_TIME] = "a time",       [TR_UUID] = "a UUID",       [TR_TIMESTAMP] = "a timestamp",
        [TR_ARRAY] = "an array",    [TR_MAP] = "an object",     [TR_TIMESTAMP_LTZ] = "a timestamp",
    };
    return names[value->kind];
}
