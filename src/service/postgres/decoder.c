#include "service/postgres/decoder.h"

#include <inttypes.h>
#include <utf8proc.h>

#include "base/cleanup.h"
#include "column/json_text.h"
#include "column/number_text.h"
#include "column/time_text.h"
#include "expr/text/utf8.h"
#include "service/postgres/encoder.h"
#include "service/postgres/message.h"

static constexpr int64_t US_PER_MS = 1000;
static constexpr int64_t US_PER_DAY = TR_MS_PER_DAY * US_PER_MS;
static constexpr int MAX_NUMERIC_WEIGHT = 100; /* It bounds the text, and exceeds the range of every SQL type. */
static constexpr int64_t MIN_DAYS = -730119;   /* 0001-01-01 */
static constexpr int64_t MAX_DAYS = 2921939;   /* 9999-12-31 */

static bool convert_numeric(tr_pg_reader *reader, tr_buffer *out) {
    const int count = (int)tr_pg_read_integer(reader, 2), weight = (int)tr_pg_read_integer(reader, 2);
    const int sign = (int)tr_pg_read_integer(reader, 2), scale = (int)tr_pg_read_integer(reader, 2);
    if ((sign != 0 && sign != TR_PG_NUMERIC_NEGATIVE) || count < 0 || weight > MAX_NUMERIC_WEIGHT || scale < 0 ||
        scale > MAX_NUMERIC_WEIGHT * TR_PG_NUMERIC_BASE_DIGITS)
        return false;
    tr_buffer_add_string(out, sign ? "-0" : "0");
    const int last_power = -((scale + TR_PG_NUMERIC_BASE_DIGITS - 1) / TR_PG_NUMERIC_BASE_DIGITS);
    int read_count = 0;
    for (int power = TR_MAX(weight, 0); power >= last_power; power--) {
        const bool has_digit = power <= weight && read_count < count;
        const int digit = has_digit ? (int)tr_pg_read_integer(reader, 2) : 0;
        read_count += has_digit;
        if (digit < 0 || digit >= TR_PG_NUMERIC_BASE) return false;
        tr_buffer_printf(out, "%s%04d", power == -1 ? "." : "", digit);
    }
    /* As in PostgreSQL, the digits beyond the scale are truncated. */
    out->length -= (size_t)(-last_power * TR_PG_NUMERIC_BASE_DIGITS - scale);
    tr_pg_read_bytes(reader, 2 * (size_t)(count - read_count));
    return true;
}

static bool convert_datetime(tr_pg_reader *reader, tr_type_kind kind, tr_buffer *out) {
    const int64_t value = tr_pg_read_integer(reader, kind == TR_DATE ? 4 : 8);
    const int64_t days = kind == TR_DATE ? value : tr_floor_div(value, US_PER_DAY);
    if (days < MIN_DAYS || days > MAX_DAYS || (kind == TR_TIME && days != 0)) return false;
    char *end = tr_buffer_reserve(out, TR_TIME_TEXT_MAX);
    if (kind == TR_DATE) {
        end = tr_write_date(end, (int32_t)(days + TR_PG_EPOCH_DAYS));
    } else if (kind == TR_TIME) {
        end = tr_write_time(end, (int32_t)(value / US_PER_MS), TR_SHORTEST_FRACTION);
    } else {
        const tr_timestamp timestamp = {tr_floor_div(value, US_PER_MS) + TR_PG_EPOCH_DAYS * TR_MS_PER_DAY,
                                        (int32_t)(tr_floor_mod(value, US_PER_MS) * 1000)};
        end = tr_write_timestamp(end, timestamp, ' ', TR_SHORTEST_FRACTION);
    }
    out->length = (size_t)(end - out->data);
    if (kind == TR_TIMESTAMP_LTZ) tr_buffer_add_string(out, "+00");
    return true;
}

static void convert_floating(tr_pg_reader *reader, tr_type_kind kind, tr_buffer *out) {
    char *end = tr_buffer_reserve(out, TR_NUMBER_TEXT_MAX);
    if (kind == TR_FLOAT) {
        const union {
            int32_t bits;
            float value;
        } number = {(int32_t)tr_pg_read_integer(reader, 4)};
        end = tr_write_float(end, number.value);
    } else {
        const union {
            int64_t bits;
            double value;
        } number = {tr_pg_read_integer(reader, 8)};
        end = tr_write_double(end, number.value);
    }
    out->length = (size_t)(end - out->data);
}

static bool convert_scalar(const tr_pg_base_type *type, tr_bytes value, tr_buffer *out) {
    tr_pg_reader reader = {value};
    bool is_valid = true;
    switch (type->kind) {
    case TR_BOOLEAN: tr_buffer_add_char(out, tr_pg_read_integer(&reader, 1) ? 't' : 'f'); break;
    case TR_SMALLINT:
    case TR_INT:
    case TR_BIGINT: {
        const int64_t integer = tr_pg_read_integer(&reader, (size_t)type->length);
        tr_buffer_printf(out, "%" PRId64, type->oid == TR_PG_OID ? (uint32_t)integer : integer);
        break;
    }
    case TR_DECIMAL: is_valid = convert_numeric(&reader, out); break;
    case TR_FLOAT:
    case TR_DOUBLE: convert_floating(&reader, type->kind, out); break;
    case TR_DATE:
    case TR_TIME:
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: is_valid = convert_datetime(&reader, type->kind, out); break;
    case TR_INTERVAL_MILLIS: {
        const int64_t us = tr_pg_read_integer(&reader, 8), days = tr_pg_read_integer(&reader, 4);
        tr_buffer_printf(out, "%" PRId64 " months %" PRId64 " days %" PRId64 " microseconds",
                         tr_pg_read_integer(&reader, 4), days, us);
        break;
    }
    case TR_UUID: tr_hex_write(out, tr_pg_read_bytes(&reader, TR_UUID_BYTES), false); break;
    case TR_VARBINARY:
        tr_buffer_add_string(out, "\\x");
        tr_hex_write(out, value, false);
        return true;
    default:
        if (type->oid == TR_PG_JSONB) is_valid = tr_pg_read_integer(&reader, 1) == 1; /* The format's version. */
        tr_buffer_add(out, reader.rest);
        return is_valid;
    }
    return is_valid && tr_pg_is_fully_read(&reader);
}

static bool convert_array(const tr_pg_base_type *element_type, tr_bytes value, tr_buffer *out) {
    tr_pg_reader reader = {value};
    const int64_t dimension_count = tr_pg_read_integer(&reader, 4);
    tr_pg_read_integer(&reader, 4); /* Whether it has NULLs. */
    if (tr_pg_read_integer(&reader, 4) != element_type->oid || (dimension_count != 0 && dimension_count != 1))
        return false;
    const int64_t count = dimension_count ? tr_pg_read_integer(&reader, 4) : 0;
    if (dimension_count) tr_pg_read_integer(&reader, 4); /* The lower bound. */
    tr_buffer_add_char(out, '{');
    for (int64_t i = 0; i < count && !reader.is_malformed; i++) {
        if (i > 0) tr_buffer_add_char(out, ',');
        const tr_bytes element = tr_pg_read_value(&reader);
        const size_t start = out->length;
        if (!element.data) {
            tr_buffer_add_string(out, "NULL");
            continue;
        }
        if (!convert_scalar(element_type, element, out)) return false;
        tr_pg_quote_array_element(out, start);
    }
    tr_buffer_add_char(out, '}');
    return count >= 0 && tr_pg_is_fully_read(&reader);
}

static tr_status convert_binary(tr_pg_type type, tr_bytes value, tr_buffer *out, tr_error *err) {
    if (type.is_array ? convert_array(type.base, value, out) : convert_scalar(type.base, value, out)) return TR_OK;
    return tr_with_hint(
        err,
        tr_fail(err, TR_BAD_DATA, "the binary value of type %s%s is malformed or out of range", type.base->sql_name,
                type.is_array ? "[]" : ""),
        "a year must be from 1 to 9999, a numeric must be finite, and an array must have one dimension");
}

static bool is_valid_text(tr_bytes text) {
    for (size_t offset = 0; (offset = tr_skip_ascii(text, offset)) < text.length;) {
        const ssize_t length =
            utf8proc_iterate((const uint8_t *)text.data + offset, (ssize_t)(text.length - offset), &(int32_t){});
        if (length < 0) return false;
        offset += (size_t)length;
    }
    return text.length == 0 || !memchr(text.data, '\0', text.length);
}

tr_status tr_pg_decode_parameter(tr_arena *arena, tr_pg_type type, tr_bytes value, bool is_binary, const char **text,
                                 tr_error *err) {
    *text = nullptr;
    if (!value.data) return TR_OK;
    TR_SCOPED_BUFFER(converted);
    if (is_binary) {
        TR_TRY(convert_binary(type, value, &converted, err));
        value = tr_buffer_get_bytes(&converted);
    }
    if (!is_valid_text(value)) return tr_fail(err, TR_BAD_DATA, "the text is not UTF-8, or has a NUL character");
    *text = tr_arena_copy_string(arena, value);
    return TR_OK;
}
