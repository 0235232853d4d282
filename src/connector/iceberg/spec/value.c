#include "connector/iceberg/spec/value.h"

#include <inttypes.h>
#include <math.h>
#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/random.h"
#include "base/sanitize.h"
#include "base/varint.h"
#include "column/number_text.h"
#include "column/slot.h"
#include "column/time_text.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied to and from Iceberg's little-endian form");

static tr_iceberg_value make_real(double real) { return (tr_iceberg_value){TR_ICEBERG_REAL_VALUE, .real = real}; }

int tr_iceberg_compare_values(tr_iceberg_value a, tr_iceberg_value b) {
    if (a.kind != b.kind) return TR_COMPARE(a.kind, b.kind);
    switch (a.kind) {
    case TR_ICEBERG_INTEGER_VALUE: return TR_COMPARE(a.integer, b.integer);
    case TR_ICEBERG_BYTES_VALUE: return tr_bytes_compare(a.bytes, b.bytes);
    case TR_ICEBERG_REAL_VALUE:
        if (isnan(a.real) || isnan(b.real)) return TR_COMPARE(!!isnan(a.real), !!isnan(b.real));
        return a.real == b.real ? TR_COMPARE(!signbit(a.real), !signbit(b.real)) : TR_COMPARE(a.real, b.real);
    default: return 0;
    }
}

void tr_iceberg_add_value_key(tr_buffer *key, tr_iceberg_value value) {
    tr_buffer_add_char(key, (char)value.kind);
    if (value.kind == TR_ICEBERG_BYTES_VALUE) tr_varint_write_bytes(key, value.bytes);
    if (value.kind == TR_ICEBERG_INTEGER_VALUE)
        tr_buffer_add(key, (tr_bytes){(const char *)&value.integer, sizeof value.integer});
    if (value.kind == TR_ICEBERG_REAL_VALUE)
        tr_buffer_add(key, (tr_bytes){(const char *)&(double){isnan(value.real) ? NAN : value.real}, sizeof(double)});
}

/* ---- The binary form ---- */

static bool is_bytes(const tr_iceberg_field *type) {
    return type->kind == TR_ICEBERG_STRING || type->kind == TR_ICEBERG_UUID || type->kind == TR_ICEBERG_BINARY ||
           type->kind == TR_ICEBERG_FIXED;
}

static bool is_real(const tr_iceberg_field *type) {
    return type->kind == TR_ICEBERG_FLOAT || type->kind == TR_ICEBERG_DOUBLE;
}

/* For a time or a timestamp. */
static int get_nanoseconds_per_unit(const tr_iceberg_field *type) {
    return tr_iceberg_has_nanoseconds(type) ? 1 : 1000;
}

tr_iceberg_value tr_iceberg_decode_value(const tr_iceberg_field *type, tr_bytes bytes) {
    if (!bytes.data) return (tr_iceberg_value){};
    if (is_bytes(type)) return tr_iceberg_make_bytes(bytes);
    if (type->kind == TR_ICEBERG_DECIMAL || type->kind == TR_ICEBERG_BOOLEAN) {
        if (bytes.length == 0 || bytes.length > sizeof(tr_int128)) return (tr_iceberg_value){};
        tr_uint128 bits = bytes.data[0] & 0x80 ? ~(tr_uint128)0 : 0;
        for (size_t i = 0; i < bytes.length; i++) bits = bits << 8 | (uint8_t)bytes.data[i];
        return tr_iceberg_make_integer(type->kind == TR_ICEBERG_BOOLEAN ? bits != 0 : (tr_int128)bits);
    }
    if (type->kind >= TR_ICEBERG_UNKNOWN || (bytes.length != 4 && bytes.length != 8)) return (tr_iceberg_value){};
    union {
        int32_t narrow_integer;
        int64_t integer;
        float narrow_real;
        double real;
    } number = {};
    memcpy(&number, bytes.data, bytes.length);
    if (is_real(type)) return make_real(bytes.length == 4 ? number.narrow_real : number.real);
    if (bytes.length == 8) return tr_iceberg_make_integer(number.integer);
    if (!tr_iceberg_is_timestamp(type)) return tr_iceberg_make_integer(number.narrow_integer);
    /* Promoted from a date. */
    return tr_iceberg_make_integer((tr_int128)number.narrow_integer * TR_MS_PER_DAY * TR_NS_PER_MS /
                                   get_nanoseconds_per_unit(type));
}

tr_bytes tr_iceberg_write_unscaled(char out[static 16], tr_int128 value) {
    for (int i = 0; i < 16; i++) out[15 - i] = (char)(value >> 8 * i);
    size_t length = 1;
    while (length < 16 && value >> (8 * length - 1) != (value < 0 ? -1 : 0)) length++;
    return (tr_bytes){out + 16 - length, length};
}

tr_bytes tr_iceberg_encode_value(tr_arena *arena, const tr_iceberg_field *type, tr_iceberg_value value) {
    if (value.kind == TR_ICEBERG_NULL_VALUE) return (tr_bytes){};
    if (value.kind == TR_ICEBERG_BYTES_VALUE)
        return (tr_bytes){tr_arena_copy_string(arena, value.bytes), value.bytes.length};
    switch (type->kind) {
    case TR_ICEBERG_DECIMAL: return tr_iceberg_write_unscaled(tr_arena_alloc(arena, 16), value.integer);
    case TR_ICEBERG_FLOAT: return (tr_bytes){tr_arena_copy(arena, &(float){(float)value.real}, 4), 4};
    case TR_ICEBERG_DOUBLE: return (tr_bytes){tr_arena_copy(arena, &value.real, 8), 8};
    case TR_ICEBERG_BOOLEAN: return (tr_bytes){tr_arena_copy(arena, &value.integer, 1), 1};
    case TR_ICEBERG_INT:
    case TR_ICEBERG_DATE: return (tr_bytes){tr_arena_copy(arena, &value.integer, 4), 4};
    default: return (tr_bytes){tr_arena_copy(arena, &value.integer, 8), 8};
    }
}

/* ---- Vectors ---- */

static tr_int128 convert_nanoseconds(const tr_iceberg_field *type, tr_int128 nanoseconds) {
    if (tr_iceberg_has_nanoseconds(type)) return nanoseconds;
    if (tr_fits_int64(nanoseconds)) return tr_floor_div((int64_t)nanoseconds, 1000);
    return nanoseconds / 1000 - (nanoseconds % 1000 < 0);
}

tr_iceberg_value tr_iceberg_get_value(const tr_iceberg_field *type, const tr_vector *vector, size_t row) {
    if (tr_is_null(vector, row)) return (tr_iceberg_value){};
    tr_layout layout = tr_type_get_layout(vector->type);
    if (layout == TR_LAYOUT_BYTES) return tr_iceberg_make_bytes(tr_get_bytes(vector, row));
    if (layout == TR_LAYOUT_F32) return make_real(TR_VALUES(vector, float)[row]);
    if (layout == TR_LAYOUT_F64) return make_real(TR_VALUES(vector, double)[row]);
    tr_int128 integer = tr_get_integer(vector, row);
    if (vector->type->kind != TR_TIME && !tr_is_timestamp(vector->type)) return tr_iceberg_make_integer(integer);
    if (layout == TR_LAYOUT_I128) return tr_iceberg_make_integer(convert_nanoseconds(type, integer));
    return tr_iceberg_make_integer(integer * (tr_iceberg_has_nanoseconds(type) ? TR_NS_PER_MS : 1000));
}

bool tr_iceberg_build_value(const tr_iceberg_field *type, tr_iceberg_value value, tr_builder *builder) {
    const tr_type *target = builder->type;
    if (value.kind == TR_ICEBERG_NULL_VALUE) {
        tr_builder_add_null(builder);
        return true;
    }
    if (tr_is_nested(target) ||
        (tr_type_get_layout(target) == TR_LAYOUT_BYTES) != (value.kind == TR_ICEBERG_BYTES_VALUE))
        return false;
    void *slot = tr_builder_add(builder);
    if (value.kind == TR_ICEBERG_BYTES_VALUE) {
        *(tr_bytes *)slot = value.bytes;
        return true;
    }
    if (value.kind == TR_ICEBERG_REAL_VALUE) return tr_slot_put_double(target, slot, value.real);
    if (type->kind == TR_ICEBERG_DECIMAL)
        return tr_slot_put_decimal(target, slot, (tr_decimal){value.integer, type->scale});
    if (type->kind == TR_ICEBERG_TIME || tr_iceberg_is_timestamp(type))
        return tr_slot_put_nanoseconds(target, slot, value.integer * get_nanoseconds_per_unit(type));
    if (target->kind != TR_BOOLEAN) return tr_slot_put_integer(target, slot, value.integer);
    *(uint8_t *)slot = value.integer != 0;
    return true;
}

/* ---- The JSON form ---- */

static tr_iceberg_value parse_hexadecimal(tr_arena *arena, tr_bytes text) {
    char *bytes = tr_arena_alloc_zeroed(arena, text.length / 2 + 1);
    size_t digit_count = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '-') continue;
        int digit = OPENSSL_hexchar2int((unsigned char)text.data[i]);
        if (digit < 0) return (tr_iceberg_value){};
        bytes[digit_count / 2] = (char)((uint8_t)bytes[digit_count / 2] << 4 | digit);
        digit_count++;
    }
    return digit_count % 2 ? (tr_iceberg_value){} : tr_iceberg_make_bytes((tr_bytes){bytes, digit_count / 2});
}

/* Returns NULL for invalid input. */
static tr_iceberg_value parse_value(tr_arena *arena, const tr_iceberg_field *type, const json_t *json) {
    const tr_iceberg_value invalid = {};
    if (json_is_boolean(json))
        return type->kind == TR_ICEBERG_BOOLEAN ? tr_iceberg_make_integer(json_is_true(json)) : invalid;
    if (json_is_number(json) && is_real(type)) return make_real(json_number_value(json));
    if (json_is_integer(json)) return tr_iceberg_make_integer(json_integer_value(json));
    if (!json_is_string(json)) return invalid;
    tr_bytes text = {json_string_value(json), json_string_length(json)};
    if (type->kind == TR_ICEBERG_STRING) return tr_iceberg_make_bytes(tr_arena_copy_bytes(arena, text));
    if (is_bytes(type)) return parse_hexadecimal(arena, text);
    int32_t number;
    double real;
    tr_int128 unscaled;
    tr_parsed_timestamp timestamp;
    if (is_real(type) && tr_parse_double(text, &real)) return make_real(real);
    if (type->kind == TR_ICEBERG_DATE && tr_parse_date(text, &number)) return tr_iceberg_make_integer(number);
    if (type->kind == TR_ICEBERG_TIME && tr_parse_time(text, &number))
        return tr_iceberg_make_integer((tr_int128)number * 1000);
    if (type->kind == TR_ICEBERG_DECIMAL &&
        tr_parse_decimal(text, type->precision, type->scale, &unscaled) == TR_NUMBER_OK)
        return tr_iceberg_make_integer(unscaled);
    if (!tr_iceberg_is_timestamp(type) || !tr_parse_timestamp(text, &timestamp)) return invalid;
    tr_int128 ms = timestamp.local.ms - (timestamp.has_offset ? (int64_t)timestamp.offset_s * TR_MS_PER_SECOND : 0);
    return tr_iceberg_make_integer(convert_nanoseconds(type, ms * TR_NS_PER_MS + timestamp.local.sub_ns));
}

static bool build_struct(const tr_iceberg_field *type, const json_t *json, tr_builder *builder) {
    tr_builder_add(builder);
    for (int i = 0; i < builder->type->fields.count; i++) {
        const tr_iceberg_field *field = tr_iceberg_find_child(type, builder->type->fields.items[i].name);
        if (!field) return false;
        const json_t *member =
            json_is_array(json) ? json_array_get(json, (size_t)field->id) : json_object_get(json, field->name);
        if (!member) member = json_object_get(json, tr_arena_printf(builder->arena, "%d", field->id));
        if (!tr_iceberg_build_json_value(field, member ? member : field->initial_default, &builder->children[i]))
            return false;
    }
    return true;
}

static bool build_list(const tr_iceberg_field *type, const json_t *json, tr_builder *builder) {
    bool is_map = type->kind == TR_ICEBERG_MAP;
    const json_t *arrays[] = {is_map ? json_object_get(json, "keys") : json, json_object_get(json, "values")};
    if (tr_type_get_layout(builder->type) != TR_LAYOUT_LIST || builder->type->fields.count != 1 + is_map ||
        !json_is_array(arrays[0]) || (is_map && json_array_size(arrays[0]) != json_array_size(arrays[1])))
        return false;
    for (int i = 0; i <= is_map; i++) {
        TR_JSON_FOR_EACH (element, arrays[i]) {
            if (!tr_iceberg_build_json_value(&type->children.items[i], element, &builder->children[i])) return false;
        }
    }
    tr_builder_end_list(builder);
    return true;
}

bool tr_iceberg_build_json_value(const tr_iceberg_field *type, const json_t *json, tr_builder *builder) {
    if (!json || json_is_null(json)) return tr_iceberg_build_value(type, (tr_iceberg_value){}, builder);
    if (type->kind == TR_ICEBERG_STRUCT)
        return builder->type->kind == TR_ROW && (json_is_object(json) || json_is_array(json)) &&
               build_struct(type, json, builder);
    if (tr_iceberg_is_nested(type)) return build_list(type, json, builder);
    tr_iceberg_value value = parse_value(builder->arena, type, json);
    return value.kind != TR_ICEBERG_NULL_VALUE && tr_iceberg_build_value(type, value, builder);
}

static json_t *serialize_bytes(tr_arena *arena, const tr_iceberg_field *type, tr_bytes bytes) {
    if (type->kind == TR_ICEBERG_STRING) {
        char *text = tr_arena_copy_string(arena, bytes);
        tr_replace_invalid_utf8(text);
        return tr_json_pack(arena, "s", text);
    }
    TR_SCOPED_BUFFER(text);
    for (size_t i = 0; i < bytes.length; i++) tr_buffer_printf(&text, "%02X", (uint8_t)bytes.data[i]);
    return tr_json_pack(arena, "s", tr_buffer_get_string(&text));
}

json_t *tr_iceberg_serialize_value(tr_arena *arena, const tr_iceberg_field *type, tr_iceberg_value value) {
    char text[TR_MAX(TR_NUMBER_TEXT_MAX + 0, TR_TIME_TEXT_MAX + 0)], *end;
    if (value.kind == TR_ICEBERG_NULL_VALUE) return json_null();
    if (value.kind == TR_ICEBERG_BYTES_VALUE) return serialize_bytes(arena, type, value.bytes);
    if (type->kind == TR_ICEBERG_BOOLEAN) return json_boolean(value.integer != 0);
    if (value.kind == TR_ICEBERG_REAL_VALUE) {
        end = tr_write_double(text, value.real);
    } else if (type->kind == TR_ICEBERG_DECIMAL) {
        end = tr_write_decimal(text, value.integer, type->scale);
    } else if (type->kind == TR_ICEBERG_DATE) {
        end = tr_write_date(text, (int32_t)value.integer);
    } else if (tr_iceberg_is_timestamp(type)) {
        int64_t units_per_ms = TR_NS_PER_MS / get_nanoseconds_per_unit(type), units = (int64_t)value.integer;
        tr_timestamp timestamp = {tr_floor_div(units, units_per_ms),
                                  (int32_t)tr_floor_mod(units, units_per_ms) * get_nanoseconds_per_unit(type)};
        end = tr_write_timestamp(text, timestamp, 'T', TR_SHORTEST_FRACTION);
    } else {
        return tr_json_pack(arena, "I", (json_int_t)value.integer);
    }
    return tr_json_pack(arena, "s%", text, (size_t)(end - text));
}

const char *tr_iceberg_generate_uuid(tr_arena *arena) {
    uint64_t high = tr_random_make_seed(), low = tr_random_make_seed();
    return tr_arena_printf(arena, "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64, high >> 32,
                           high >> 16 & 0xFFFF, high & 0xFFF, (low >> 48 & 0x3FFF) | 0x8000, low & 0xFFFFFFFFFFFF);
}
