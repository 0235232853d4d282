#include <math.h>

#include "base/sanitize.h"
#include "column/number_text.h"
#include "column/slot.h"
#include "column/time_text.h"
#include "column/uuid.h"
#include "column/value_text.h"
#include "expr/scalar/cast.h"
#include "expr/scalar/kernel.h"
#include "expr/text/search.h"

static void write_integers(tr_call *call, tr_bytes *out) {
    constexpr size_t MAX_LENGTH = sizeof "-9223372036854775808" - 1;
    const int64_t *values = tr_vector_widen_integers(call->scratch, &call->args[0]);
    char *to = tr_arena_alloc(call->scratch, call->rows * MAX_LENGTH + TR_NUMBER_TEXT_MAX);
    TR_EACH_VALID_ROW(call, row) {
        out[row] = (tr_bytes){to, (size_t)(tr_write_int64(to, values[row]) - to)};
        to += out[row].length;
    }
}

static void write_values(tr_call *call, tr_bytes *out) {
    tr_buffer *buffer = call->buffer;
    buffer->length = 0;
    TR_EACH_VALID_ROW(call, row) {
        size_t before = buffer->length;
        tr_value_write(buffer, &call->args[0], row, TR_TEXT_CAST, call->context->zone);
        out[row].length = buffer->length - before;
    }
    const char *text = tr_arena_copy_bytes(call->scratch, tr_buffer_get_bytes(buffer)).data;
    for (size_t row = 0; row < call->rows && buffer->length; text += out[row++].length) out[row].data = text;
}

tr_bytes tr_cast_fit_length(tr_arena *scratch, tr_bytes text, const tr_type *to) {
    size_t missing = (size_t)to->precision, kept = 0;
    bool characters = tr_is_string(to);
    for (; kept < text.length; kept++) {
        if (characters && (text.data[kept] & 0xC0) == 0x80) continue;
        if (missing == 0) break;
        missing--;
    }
    text.length = kept;
    if (missing == 0 || (to->kind != TR_CHAR && to->kind != TR_BINARY)) return text;
    char *padded = tr_arena_alloc(scratch, kept + missing);
    memset(tr_bytes_put(padded, text), characters ? ' ' : 0, missing);
    return (tr_bytes){padded, kept + missing};
}

static tr_status check_utf8(tr_call *call, tr_error *err) {
    bool is_lenient = false;
    TR_TRY(tr_options_get_bool(&call->context->settings, "table.exec.legacy-bytes-to-string-cast", &is_lenient, err));
    TR_EACH_VALID_ROW(call, row) {
        const tr_bytes text = tr_get_bytes(&call->result, row);
        if (is_lenient || tr_is_valid_utf8(text)) continue;
        if (!tr_is_try_cast(call))
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_DATA, "cannot cast '%s' to %s: the bytes are not UTF-8",
                                        tr_sanitize_text(call->scratch, text, 100),
                                        tr_type_get_name(call->scratch, call->expr->type)),
                                "use MAKE_VALID_UTF8 to replace the invalid bytes, DECODE for another character set, "
                                "or TRY_CAST to get NULL");
        tr_call_set_null(call, row);
    }
    return TR_OK;
}

tr_status tr_cast_to_text(tr_call *call, tr_error *err) {
    const tr_vector *in = &call->args[0];
    const tr_type *to = call->expr->type;
    const bool keeps_bytes = tr_is_string(in->type) || tr_is_binary(in->type) || tr_is_binary(to);
    const bool checks_utf8 = tr_is_string(to) && tr_type_may_contain_bytes(in->type);
    if (keeps_bytes && !checks_utf8 && to->precision == TR_ANY_LENGTH) {
        call->result = *in;
        return TR_OK;
    }
    tr_bytes *out = tr_call_allocate_result(call);
    if (keeps_bytes)
        memcpy(out, in->values, call->rows * sizeof *out);
    else if (tr_is_integer(in->type))
        write_integers(call, out);
    else
        write_values(call, out);
    if (checks_utf8) TR_TRY(check_utf8(call, err));
    if (to->precision == TR_ANY_LENGTH) return TR_OK;
    TR_EACH_VALID_ROW(call, row) out[row] = tr_cast_fit_length(call->scratch, out[row], to);
    return TR_OK;
}

static bool read_boolean(tr_bytes text, uint8_t *out) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < TR_COUNT(words); i++) {
        *out = i % 2;
        if (tr_bytes_equal_fold(text, words[i])) return true;
    }
    return false;
}

/* A fraction is allowed, and dropped. */
static tr_number_result read_integer(tr_bytes text, tr_vector *out, size_t row) {
    size_t end = text.length;
    int64_t value = 0;
    tr_number_result result = tr_parse_int64(text, &value);
    if (result == TR_NUMBER_MALFORMED) {
        while (end > 0 && text.data[end - 1] >= '0' && text.data[end - 1] <= '9') end--;
        if (end == 0 || text.data[end - 1] != '.') return result;
        tr_bytes whole = {text.data, end - 1};
        bool has_no_digit = whole.length == 0 || (whole.length == 1 && (*whole.data == '-' || *whole.data == '+'));
        result = has_no_digit && end < text.length ? TR_NUMBER_OK : tr_parse_int64(whole, &value);
    }
    tr_integer_store(out->type, tr_vector_get_slot(out, row), value);
    return result == TR_NUMBER_OK && tr_get_integer(out, row) != value ? TR_NUMBER_TOO_LARGE : result;
}

static tr_number_result read_decimal(tr_bytes text, tr_vector *out, size_t row) {
    tr_int128 value = 0;
    tr_number_result result = tr_parse_decimal(text, out->type->precision, out->type->scale, &value);
    tr_integer_store(out->type, tr_vector_get_slot(out, row), value);
    return result;
}

/* Java lets a number end in the letter of its type. */
static tr_bytes strip_type_suffix(tr_bytes text) {
    if (text.length < 2 || text.data[text.length - 2] > '9') return text;
    char last = (char)(text.data[text.length - 1] | 0x20);
    text.length -= last == 'd' || last == 'f';
    return text;
}

/* The spellings of other systems, in any letter case. */
static bool read_non_finite(tr_bytes text, const tr_type *type, void *slot) {
    if (tr_bytes_equal_fold(text, "nan")) return tr_slot_put_double(type, slot, NAN);
    if (text.length == 0) return false;
    const size_t sign_length = *text.data == '-' || *text.data == '+';
    const tr_bytes word = {text.data + sign_length, text.length - sign_length};
    return (tr_bytes_equal_fold(word, "inf") || tr_bytes_equal_fold(word, "infinity")) &&
           tr_slot_put_double(type, slot, *text.data == '-' ? -INFINITY : INFINITY);
}

/* Text may stop after the year or the month of a date, and after the hour of a time. */
static bool read_partial_datetime(tr_bytes text, tr_type_kind kind, int32_t *value) {
    char completed[TR_TIME_TEXT_MAX];
    if (text.length == 0 || text.length > sizeof "yyyy-mm" || text.data[0] == '-') return false;
    char *end = tr_bytes_put(completed, text);
    for (int fields = 0; fields < 2; fields++) {
        end = tr_bytes_put(end, kind == TR_DATE ? TR_BYTES("-1") : TR_BYTES(":0"));
        if ((kind == TR_DATE ? tr_parse_date : tr_parse_time)((tr_bytes){completed, (size_t)(end - completed)}, value))
            return true;
    }
    return false;
}

/* Whatever follows a space, such as a time, is ignored. */
static bool read_date(tr_bytes text, int32_t *days) {
    const char *space = text.length ? memchr(text.data, ' ', text.length) : nullptr;
    if (space) text.length = (size_t)(space - text.data);
    return tr_parse_date(text, days) || read_partial_datetime(text, TR_DATE, days);
}

static bool read_time(tr_bytes text, tr_vector *out, size_t row) {
    int32_t ms_of_day;
    if (!tr_parse_time(text, &ms_of_day) && !read_partial_datetime(text, TR_TIME, &ms_of_day)) return false;
    tr_cast_store_timestamp(out, row, (tr_timestamp){ms_of_day});
    return true;
}

/* 24:00:00 is the start of the next day. */
static bool read_end_of_day(tr_bytes text, tr_parsed_timestamp *parsed) {
    const tr_bytes suffix = TR_BYTES(" 24:00:00");
    int32_t days;
    if (!tr_has_suffix(text, suffix) || !tr_parse_date((tr_bytes){text.data, text.length - suffix.length}, &days))
        return false;
    *parsed = (tr_parsed_timestamp){{(days + 1) * TR_MS_PER_DAY}};
    return days < tr_date_to_days((tr_date){9999, 12, 31});
}

/* Accepts only the SQL format, with a space and seconds and without an offset. Flink does the same, and jobs use
 * TRY_CAST to distinguish formats. */
static bool read_timestamp(tr_bytes text, const tr_zone *zone, tr_vector *out, size_t row) {
    tr_parsed_timestamp parsed;
    if (!(tr_parse_timestamp(text, &parsed) || read_end_of_day(text, &parsed)) || parsed.has_offset) return false;
    if (parsed.has_time && (!memchr(text.data, ' ', text.length) ||
                            memchr(text.data, ':', text.length) == memrchr(text.data, ':', text.length)))
        return false;
    if (out->type->kind == TR_TIMESTAMP_LTZ) parsed.local.ms = tr_zone_to_utc_ms(zone, parsed.local.ms, false);
    tr_cast_store_timestamp(out, row, parsed.local);
    return true;
}

tr_number_result tr_cast_parse_text(tr_bytes text, const tr_zone *zone, tr_vector *out, size_t row) {
    void *slot = tr_vector_get_slot(out, row);
    if (out->type->kind != TR_BOOLEAN) text = tr_bytes_trim(text);
    bool read;
    switch (out->type->kind) {
    case TR_TINYINT:
    case TR_SMALLINT:
    case TR_INT:
    case TR_BIGINT: return read_integer(text, out, row);
    case TR_DECIMAL: return read_decimal(strip_type_suffix(text), out, row);
    case TR_BOOLEAN: read = read_boolean(text, slot); break;
    case TR_FLOAT:
        read = tr_parse_float(strip_type_suffix(text), slot) || read_non_finite(text, out->type, slot);
        break;
    case TR_DOUBLE:
        read = tr_parse_double(strip_type_suffix(text), slot) || read_non_finite(text, out->type, slot);
        break;
    case TR_DATE: read = read_date(text, slot); break;
    case TR_TIME: read = read_time(text, out, row); break;
    default: read = read_timestamp(text, zone, out, row);
    }
    return read ? TR_NUMBER_OK : TR_NUMBER_MALFORMED;
}

static tr_number_result read_uuid(tr_call *call, tr_bytes text, size_t row) {
    tr_bytes *uuid = tr_vector_get_slot(&call->result, row);
    *uuid = text;
    const bool is_valid =
        tr_is_string(call->args->type) ? tr_parse_uuid(call->scratch, text, uuid) : text.length == TR_UUID_BYTES;
    return is_valid ? TR_NUMBER_OK : TR_NUMBER_MALFORMED;
}

tr_status tr_cast_from_text(tr_call *call, tr_error *err) {
    tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_bytes(&call->args[0], row);
        tr_number_result result = call->result.type->kind == TR_UUID
                                      ? read_uuid(call, text, row)
                                      : tr_cast_parse_text(text, call->context->zone, &call->result, row);
        if (TR_LIKELY(result == TR_NUMBER_OK)) continue;
        if (!tr_is_try_cast(call))
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_DATA, "cannot cast '%.*s' to %s%s", TR_BYTES_ARGS(text),
                                        tr_type_get_name(call->scratch, call->expr->type),
                                        result == TR_NUMBER_TOO_LARGE ? ": it is out of range" : ""),
                                "use TRY_CAST to get NULL for such values%s",
                                tr_is_timestamp(call->expr->type)
                                    ? ", or TO_TIMESTAMP to parse a format other than yyyy-MM-dd HH:mm:ss"
                                    : "");
        tr_call_set_null(call, row);
    }
    return TR_OK;
}
