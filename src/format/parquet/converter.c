#include "format/parquet/converter.h"

#include <math.h>

#include "base/lanes.h"
#include "column/calendar.h"
#include "column/slot.h"
#include "column/uuid.h"
#include "format/parquet/timestamps.h"
#include "format/text_input.h"

typedef enum { CONVERTED, OUT_OF_RANGE, ROUNDED, INVALID_TEXT } outcome;

static constexpr uint64_t HIGH_BITS = 0x8080808080808080;

/* ---- Choosing the method ---- */

static bool has_integer_storage(const tr_parquet_node *leaf) {
    return leaf->physical_type == TR_PARQUET_INT32 || leaf->physical_type == TR_PARQUET_INT64;
}

static void init_numeric(tr_parquet_converter *self) {
    const tr_parquet_node *leaf = self->leaf;
    const tr_type *type = self->type;
    int added_digits = (type->kind == TR_DECIMAL ? type->scale : 0) - leaf->scale;
    bool is_copy = leaf->kind == type->kind && type->kind >= TR_INT && leaf->annotation != TR_LOGICAL_FLOAT16 &&
                   type->kind != TR_DECIMAL && !leaf->is_unsigned;
    bool is_linear = leaf->kind <= TR_DECIMAL && tr_is_exact(type) && added_digits >= 0 &&
                     added_digits <= (has_integer_storage(leaf) ? TR_MAX_SHORT_DIGITS : 0);
    self->method = is_copy ? TR_CONVERT_COPY : is_linear ? TR_CONVERT_LINEAR : TR_CONVERT_NUMBER;
    if (self->method != TR_CONVERT_LINEAR) return;
    self->multiplier = (int64_t)tr_powers_of_ten[added_digits];
    bool is_decimal = type->kind == TR_DECIMAL;
    self->max =
        (is_decimal ? tr_powers_of_ten[type->precision] : (tr_int128)1 << (8 * tr_type_get_width(type) - 1)) - 1;
    self->min = -self->max - !is_decimal;
}

static void init_temporal(tr_parquet_converter *self) {
    const tr_type *type = self->type;
    self->method = TR_CONVERT_LINEAR;
    if (type->kind == TR_TIME) {
        self->divisor = (int64_t)tr_powers_of_ten[TR_MAX(self->leaf->scale - 3, 0)];
        self->max = TR_MS_PER_DAY - 1;
        return;
    }
    int stored_digits = tr_type_get_layout(type) == TR_LAYOUT_I128 ? 9 : 3;
    int64_t day = type->kind == TR_DATE ? 1 : TR_MS_PER_DAY * (int64_t)tr_powers_of_ten[stored_digits - 3];
    tr_date first_date = self->rules.has_julian_calendar ? (tr_date){1582, 10, 15} : (tr_date){0, 1, 1};
    self->min = (tr_int128)tr_date_to_days(first_date) * day;
    self->max = (tr_int128)tr_date_to_days((tr_date){10000, 1, 1}) * day - 1;
    if (self->leaf->kind != TR_TIMESTAMP && self->leaf->kind != TR_TIMESTAMP_LTZ) {
        self->multiplier = day;
        self->rules.zone = nullptr;
        return;
    }
    int kept_digits = TR_MIN(self->leaf->scale, type->precision);
    self->divisor = (int64_t)tr_powers_of_ten[self->leaf->scale - kept_digits];
    self->multiplier = (int64_t)tr_powers_of_ten[stored_digits - kept_digits];
}

bool tr_parquet_converter_init(tr_parquet_converter *self, const tr_parquet_node *leaf, const tr_type *type,
                               tr_parquet_conversion_rules rules) {
    const tr_type *stored = &(tr_type){leaf->kind};
    *self = (tr_parquet_converter){leaf, type, rules, .divisor = 1, .multiplier = 1};
    if (!tr_is_timestamp(type)) self->rules.zone = nullptr;
    bool is_plain_int32 = leaf->kind == TR_INT && !leaf->is_unsigned;
    if (tr_is_numeric(stored) && tr_is_numeric(type))
        init_numeric(self);
    else if (tr_is_timestamp(type)
                 ? tr_is_timestamp(stored) || leaf->kind == TR_DATE
                 : (type->kind == TR_DATE || type->kind == TR_TIME) && (leaf->kind == type->kind || is_plain_int32))
        init_temporal(self);
    else if ((tr_is_string(stored) || tr_is_binary(stored)) && (tr_is_string(type) || tr_is_binary(type)))
        self->method = leaf->annotation == TR_LOGICAL_UUID && tr_is_string(type) ? TR_CONVERT_UUID : TR_CONVERT_BYTES;
    else if (tr_is_binary(stored) && (type->kind == TR_UUID || type->kind == TR_BITMAP))
        self->method = TR_CONVERT_BYTES; /* The projection validates the values. */
    else if (leaf->kind != TR_BOOLEAN || type->kind != TR_BOOLEAN)
        return false;
    self->has_same_layout = self->method == TR_CONVERT_COPY ||
                            (self->method == TR_CONVERT_BYTES && leaf->physical_type == TR_PARQUET_BYTE_ARRAY);
    return true;
}

/* ---- Numbers and times ---- */

#define LOAD(type, values, index)                                                                                      \
    (*(type *)memcpy(&(type){}, (const char *)(values) + (index) * sizeof(type), sizeof(type)))

/* Two's complement, the highest byte first. Reads up to 8 bytes past the end. */
TR_INLINE bool load_big_endian(tr_bytes bytes, tr_int128 *value) {
    if (TR_LIKELY(bytes.length - 1 < 8)) {
        *value = (int64_t)tr_load_big_endian_word(bytes.data) >> (64 - 8 * bytes.length);
        return true;
    }
    *value = bytes.length && bytes.data[0] & 0x80 ? -1 : 0;
    if (bytes.length - 1 < 16) {
        tr_uint128 word =
            (tr_uint128)tr_load_big_endian_word(bytes.data) << 64 | tr_load_big_endian_word(bytes.data + 8);
        *value = (tr_int128)word >> (128 - 8 * bytes.length);
        return true;
    }
    for (size_t i = 0; i < bytes.length; i++)
        if (__builtin_mul_overflow(*value, 256, value) || __builtin_add_overflow(*value, (uint8_t)bytes.data[i], value))
            return false;
    return true;
}

TR_INLINE bool load_integer(const tr_parquet_node *leaf, tr_parquet_physical_type type, const void *values, size_t i,
                            tr_int128 *value) {
    if (type == TR_PARQUET_BYTE_ARRAY) return load_big_endian(((const tr_bytes *)values)[i], value);
    if (type == TR_PARQUET_FIXED_LEN_BYTE_ARRAY)
        return load_big_endian((tr_bytes){(const char *)values + i * leaf->width, leaf->width}, value);
    if (type == TR_PARQUET_INT32)
        *value = leaf->is_unsigned ? (tr_int128)LOAD(uint32_t, values, i) : LOAD(int32_t, values, i);
    else
        *value = leaf->is_unsigned ? (tr_int128)LOAD(uint64_t, values, i) : LOAD(int64_t, values, i);
    return true;
}

TR_INLINE void store_integer(void *out, size_t width, size_t index, tr_int128 value) {
    switch (width) {
    case 1: ((int8_t *)out)[index] = (int8_t)value; break;
    case 2: ((int16_t *)out)[index] = (int16_t)value; break;
    case 4: ((int32_t *)out)[index] = (int32_t)value; break;
    case 8: ((int64_t *)out)[index] = (int64_t)value; break;
    default: ((tr_int128 *)out)[index] = value;
    }
}

/* The usual case: signed values that need only a range check. */
TR_INLINE outcome copy_in_range(const tr_parquet_converter *self, const void *values, size_t from_width, size_t count,
                                void *restrict out, size_t to_width) {
    uint64_t min = (uint64_t)self->min, range = (uint64_t)(self->max - self->min);
    uint64_t is_outside = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t value = from_width == sizeof(int32_t) ? LOAD(int32_t, values, i) : LOAD(int64_t, values, i);
        is_outside |= (uint64_t)value - min > range;
        memcpy((char *)out + i * to_width, &value, to_width);
    }
    return is_outside ? OUT_OF_RANGE : CONVERTED;
}

/* The usual divisors are constants, which need no division instruction. */
TR_INLINE int64_t divide_down(int64_t value, int64_t divisor) {
    return divisor == 1000        ? tr_floor_div(value, 1000)
           : divisor == 1'000'000 ? tr_floor_div(value, 1'000'000)
           : divisor == 1         ? value
                                  : tr_floor_div(value, divisor);
}

TR_INLINE outcome scale_integers(const tr_parquet_converter *converter, tr_parquet_physical_type type,
                                 const void *values, size_t count, void *out) {
    const tr_parquet_converter self = *converter;
    const tr_parquet_node leaf = *self.leaf;
    size_t width = tr_type_get_width(self.type);
    int64_t units_per_day = TR_MS_PER_DAY * TR_NS_PER_MS / self.divisor;
    bool is_rounded = false;
    for (size_t i = 0; i < count; i++) {
        tr_int128 value = 0, days = 0;
        if (type == TR_PARQUET_INT96) {
            /* The time of day is signed: before 1970, Flink writes a negative one. */
            const char *stored = (const char *)values + i * TR_INT96_BYTES;
            value = LOAD(int64_t, stored, 0);
            days = (int64_t)LOAD(int32_t, stored, 2) - TR_JULIAN_DAY_OF_EPOCH;
        } else if (!load_integer(&leaf, type, values, i, &value)) {
            return OUT_OF_RANGE;
        }
        if (self.divisor > 1) {
            int64_t quotient = divide_down((int64_t)value, self.divisor);
            is_rounded |= (tr_int128)quotient * self.divisor != value;
            value = quotient;
        }
        value = (value + days * units_per_day) * self.multiplier;
        if (value < self.min || value > self.max) return OUT_OF_RANGE;
        store_integer(out, width, i, value);
    }
    return is_rounded && self.rules.is_lossless ? ROUNDED : CONVERTED;
}

TR_VECTORIZED static outcome convert_linearly(const tr_parquet_converter *self, const void *values, size_t count,
                                              void *out) {
    size_t width = tr_type_get_width(self->type);
    bool is_copy = self->divisor == 1 && self->multiplier == 1 && !self->leaf->is_unsigned;
    switch (self->leaf->physical_type) {
    case TR_PARQUET_INT32:
        if (is_copy && width == 4) return copy_in_range(self, values, 4, count, out, 4);
        if (is_copy && width == 8) return copy_in_range(self, values, 4, count, out, 8);
        return scale_integers(self, TR_PARQUET_INT32, values, count, out);
    case TR_PARQUET_INT64:
        if (is_copy && width == 4) return copy_in_range(self, values, 8, count, out, 4);
        if (is_copy && width == 8) return copy_in_range(self, values, 8, count, out, 8);
        return scale_integers(self, TR_PARQUET_INT64, values, count, out);
    case TR_PARQUET_INT96: return scale_integers(self, TR_PARQUET_INT96, values, count, out);
    case TR_PARQUET_BYTE_ARRAY: return scale_integers(self, TR_PARQUET_BYTE_ARRAY, values, count, out);
    default: return scale_integers(self, TR_PARQUET_FIXED_LEN_BYTE_ARRAY, values, count, out);
    }
}

static double decode_float16(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static outcome convert_floating(const tr_parquet_converter *self, const void *values, size_t index, void *slot) {
    size_t width = self->leaf->width;
    double value = width == sizeof(double)  ? LOAD(double, values, index)
                   : width == sizeof(float) ? LOAD(float, values, index)
                                            : decode_float16(LOAD(uint16_t, values, index));
    if (!tr_slot_put_double(self->type, slot, value)) return OUT_OF_RANGE;
    return self->type->kind == TR_FLOAT && *(float *)slot != value && !isnan(value) ? ROUNDED : CONVERTED;
}

static outcome convert_exact(const tr_parquet_converter *self, const void *values, size_t index, void *slot) {
    const tr_type *type = self->type;
    tr_decimal value = {.scale = self->leaf->scale};
    if (!load_integer(self->leaf, self->leaf->physical_type, values, index, &value.unscaled) ||
        tr_abs_int128(value.unscaled) >= (tr_uint128)tr_powers_of_ten[TR_MAX_DIGITS] ||
        !tr_slot_put_decimal(type, slot, value))
        return OUT_OF_RANGE;
    if (!self->rules.is_lossless) return CONVERTED;
    if (tr_is_floating(type) && self->leaf->kind != TR_DECIMAL)
        return (tr_int128)(type->kind == TR_FLOAT ? *(float *)slot : *(double *)slot) == value.unscaled ? CONVERTED
                                                                                                        : ROUNDED;
    bool drops_digits = type->kind == TR_DECIMAL && value.scale > type->scale;
    return drops_digits && value.unscaled % tr_powers_of_ten[value.scale - type->scale] ? ROUNDED : CONVERTED;
}

static outcome convert_numbers(const tr_parquet_converter *self, const void *values, size_t count, char *out) {
    size_t width = tr_type_get_width(self->type);
    for (size_t i = 0; i < count; i++) {
        outcome result = (self->leaf->kind > TR_DECIMAL ? convert_floating : convert_exact)(self, values, i, out);
        if (result == OUT_OF_RANGE || (result == ROUNDED && self->rules.is_lossless)) return result;
        out += width;
    }
    return CONVERTED;
}

/* ---- Text ---- */

TR_VECTORIZED static bool is_ascii(const char *at, const char *end) {
    uint8_t bits = 0;
    for (; at < end; at++) bits |= (uint8_t)*at;
    return bits < 0x80;
}

/* Reads up to 8 bytes past the end. */
static bool is_utf8(tr_bytes text) {
    const char *at = text.data, *end = at + text.length;
    while (at < end) {
        uint64_t high_bits = LOAD(uint64_t, at, 0) & HIGH_BITS;
        at += high_bits ? __builtin_ctzll(high_bits) / 8 : 8;
        if (!high_bits || at >= end) continue;
        int length = tr_utf8_get_length(at);
        if (!length || length > end - at) return false;
        at += length;
    }
    return true;
}

static outcome convert_bytes(const tr_parquet_converter *self, const void *values, size_t count, tr_bytes *out) {
    size_t width = self->leaf->width;
    if (!self->has_same_layout)
        for (size_t i = 0; i < count; i++) out[i] = (tr_bytes){(const char *)values + i * width, width};
    else if (values != out)
        memcpy(out, values, count * sizeof *out);
    /* The lengths between PLAIN values are ASCII too, unless a value is long. */
    if (!tr_is_string(self->type) || is_ascii(out[0].data, out[count - 1].data + out[count - 1].length))
        return CONVERTED;
    for (size_t i = 0; i < count; i++)
        if (!is_utf8(out[i])) return INVALID_TEXT;
    return CONVERTED;
}

static void format_uuids(const char *values, size_t count, tr_bytes *out, tr_arena *arena) {
    for (size_t i = 0; i < count; i++) out[i] = tr_format_uuid(arena, values + i * TR_UUID_BYTES);
}

/* ---- All of them ---- */

static outcome convert(const tr_parquet_converter *self, const void *values, size_t count, void *out, tr_arena *arena) {
    switch (self->method) {
    case TR_CONVERT_BYTES: return convert_bytes(self, values, count, out);
    case TR_CONVERT_LINEAR: return convert_linearly(self, values, count, out);
    case TR_CONVERT_NUMBER: return convert_numbers(self, values, count, out);
    case TR_CONVERT_UUID: format_uuids(values, count, out, arena); break;
    case TR_CONVERT_COPY:
        if (values != out) memcpy(out, values, count * self->leaf->width);
    }
    return CONVERTED;
}

static bool is_valid_in_proleptic_calendar(const tr_parquet_converter *self, const void *values, size_t count,
                                           void *out, tr_arena *arena) {
    tr_parquet_converter proleptic;
    return tr_parquet_converter_init(&proleptic, self->leaf, self->type, (tr_parquet_conversion_rules){}) &&
           convert(&proleptic, values, count, out, arena) == CONVERTED;
}

tr_status tr_parquet_convert(const tr_parquet_converter *self, const void *physical, size_t count, void *out,
                             tr_arena *arena, tr_error *err) {
    outcome result = convert(self, physical, count, out, arena);
    if (result == CONVERTED) {
        if (self->rules.zone) tr_shift_timestamps(&(tr_vector){self->type, count, out}, self->rules.zone, false);
        return TR_OK;
    }
    const char *type_name = tr_type_get_name(arena, self->type);
    const char *stored_name = tr_type_get_name(arena, tr_parquet_node_get_type(self->leaf, false, arena));
    if (result == INVALID_TEXT)
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "a value is not valid UTF-8"), "declare it as BYTES");
    if (result == ROUNDED && self->leaf->physical_type == TR_PARQUET_INT96)
        return tr_fail(err, TR_BAD_DATA, "digits of a timestamp would be lost in %s; declare it as TIMESTAMP(9)",
                       type_name);
    if (result == ROUNDED)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_DATA, "digits of its %s values would be lost in %s",
                                    self->leaf->kind == TR_TIME ? "TIME" : stored_name, type_name),
                            "print the inferred schema with 'tailrace describe PATH', and widen the column or remove "
                            "the 'lossless' option in the CREATE TABLE");
    if (self->rules.has_julian_calendar && is_valid_in_proleptic_calendar(self, physical, count, out, arena))
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_DATA, "it has a date before 1582-10-15 in Spark's legacy Julian calendar"),
            "rewrite the file with Spark's rebase modes for writing set to CORRECTED");
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "a value of type %s does not fit %s", stored_name, type_name),
                        tr_is_numeric(self->type) ? "declare a wider type"
                                                  : "dates must lie in the years 0 to 9999, and times within a day");
}

/* A zone's offset can decrease, and statistics omit NaN. Every other conversion preserves the order of the values. */
bool tr_parquet_convert_bound(const tr_parquet_converter *self, tr_bytes bound, tr_arena *arena, tr_vector *out) {
    const tr_parquet_node *leaf = self->leaf;
    bool is_array = leaf->physical_type == TR_PARQUET_BYTE_ARRAY;
    if (self->rules.zone || leaf->kind == TR_FLOAT || leaf->kind == TR_DOUBLE ||
        (!is_array && bound.length != leaf->width))
        return false;
    tr_parquet_converter lenient = *self;
    lenient.rules.is_lossless = false;
    *out = tr_vector_make(arena, self->type, 1);
    outcome result = convert(&lenient, is_array ? (const void *)&bound : bound.data, 1, out->values, arena);
    return result == CONVERTED || result == INVALID_TEXT; /* A truncated bound may end within a character. */
}

bool tr_parquet_invert_conversion(const tr_parquet_converter *self, const tr_vector *value, tr_arena *arena,
                                  tr_bytes *physical) {
    if (self->method == TR_CONVERT_BYTES) {
        *physical = tr_get_bytes(value, 0);
        return true;
    }
    if (!has_integer_storage(self->leaf) || self->method == TR_CONVERT_NUMBER || self->divisor > 1 || self->rules.zone)
        return false;
    tr_int128 stored = tr_get_integer(value, 0) / self->multiplier;
    *physical = tr_arena_copy_bytes(arena, (tr_bytes){(const char *)&stored, self->leaf->width});
    return true;
}
