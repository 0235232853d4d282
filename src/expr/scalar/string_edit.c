/* Functions that put a new string together. */
#include "expr/text/java_printf.h"
#include "expr/text/text_call.h"

static constexpr int SHORT_TEXT_BYTES = 128;
static constexpr size_t PREFETCH_ROWS = 8;

/* The constant `arg_count` of the operator || gives each argument its own branches. */
TR_INLINE void concatenate_args(tr_call *call, int arg_count) {
    tr_bytes *restrict out = tr_call_allocate_result(call);
    size_t total = 0;
    for (int arg = 0; arg < arg_count; arg++) total += tr_get_total_length(&call->args[arg]);
    char *to = tr_arena_alloc(call->scratch, total);
    TR_EACH_VALID_ROW(call, row) {
        char *start = to;
        for (int arg = 0; arg < arg_count; arg++) to = tr_put_text(to, tr_get_text_arg(call, arg, row));
        out[row] = (tr_bytes){start, (size_t)(to - start)};
    }
}

TR_VECTORIZED static tr_status concat(tr_call *call, tr_error *err) {
    if (call->arg_count == 2)
        concatenate_args(call, 2);
    else
        concatenate_args(call, call->arg_count);
    return TR_OK;
}

/* Makes a result that is NULL only where the first argument is. */
static tr_bytes *allocate_result_like_first_arg(tr_call *call) {
    tr_bytes *out = tr_call_allocate_non_null_result(call);
    tr_call_add_nulls(call, &call->args[0]);
    return out;
}

static tr_status inherit_first_arg_nullability(tr_arena *arena, tr_expr *call, tr_error *err) {
    call->type = tr_type_with_nullability(arena, call->type, tr_get_arg_type(call, 0)->nullable);
    return TR_OK;
}

static tr_status concat_ws(tr_call *call, tr_error *err) {
    tr_bytes *out = allocate_result_like_first_arg(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes separator = TR_BYTES("");
        for (int arg = 1; arg < call->arg_count; arg++) {
            if (tr_is_null(&call->args[arg], row)) continue;
            tr_buffer_add(call->buffer, separator);
            tr_buffer_add(call->buffer, tr_get_text_arg(call, arg, row));
            separator = tr_get_text_arg(call, 0, row);
        }
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static char *put_repeated(char *to, tr_bytes text, size_t times) {
    if (text.length == 1) return (char *)memset(to, *text.data, times) + times;
    for (; times > 0 && text.length > 0; times--) to = tr_bytes_put(to, text);
    return to;
}

static tr_status repeat(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_text_arg(call, 0, row);
        size_t times = (size_t)TR_MAX(tr_get_int_arg(call, 1, row), 0), length = text.length * times;
        TR_TRY(tr_check_text_size(call, length, err));
        char *to = tr_arena_alloc(call->scratch, length);
        put_repeated(to, text, times);
        out[row] = (tr_bytes){to, length};
    }
    return TR_OK;
}

static tr_status pad_text(tr_call *call, tr_bytes text, size_t width, tr_bytes filler, bool on_left, tr_bytes *out,
                          tr_error *err) {
    size_t present = tr_utf8_count_characters(text);
    if (present >= width) {
        *out = tr_slice_bytes(text, 0, tr_utf8_advance(text, 0, width));
        return TR_OK;
    }
    size_t missing = width - present, filler_width = tr_utf8_count_characters(filler), times = missing / filler_width;
    tr_bytes rest = tr_slice_bytes(filler, 0, tr_utf8_advance(filler, 0, missing % filler_width));
    size_t padding = times * filler.length + rest.length;
    TR_TRY(tr_check_text_size(call, text.length + padding, err));
    char *to = tr_arena_alloc(call->scratch, text.length + padding);
    tr_bytes_put(on_left ? to + padding : to, text);
    tr_bytes_put(put_repeated(on_left ? to : to + text.length, filler, times), rest);
    *out = (tr_bytes){to, text.length + padding};
    return TR_OK;
}

/* For a constant width of up to SHORT_TEXT_BYTES and a constant filler of one byte. All results are filled at once, and
 * a row then costs one copy, unless its text is too long or not ASCII. */
static tr_status pad_to_constant_width(tr_call *call, bool on_left, tr_bytes *out, tr_error *err) {
    const size_t width = (size_t)tr_get_int_arg(call, 1, 0);
    const tr_bytes filler = tr_get_text_arg(call, 2, 0);
    char *const filled = memset(tr_arena_alloc(call->scratch, call->rows * width), *filler.data, call->rows * width);
    TR_EACH_VALID_ROW(call, row) {
        const tr_bytes text = tr_get_text_arg(call, 0, row);
        if (text.length > width || !tr_is_ascii(text)) {
            TR_TRY(pad_text(call, text, width, filler, on_left, &out[row], err));
            continue;
        }
        out[row] = (tr_bytes){filled + row * width, width};
        tr_put_text(filled + row * width + (on_left ? width - text.length : 0), text);
    }
    return TR_OK;
}

static tr_status pad(tr_call *call, bool on_left, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    if (call->rows && call->args[1].is_constant && call->args[2].is_constant &&
        (uint32_t)tr_get_int_arg(call, 1, 0) <= SHORT_TEXT_BYTES && tr_get_text_arg(call, 2, 0).length == 1)
        return pad_to_constant_width(call, on_left, out, err);
    TR_EACH_VALID_ROW(call, row) {
        int32_t width = tr_get_int_arg(call, 1, row);
        tr_bytes filler = tr_get_text_arg(call, 2, row);
        if (width < 0 || filler.length == 0)
            tr_call_set_null(call, row);
        else
            TR_TRY(pad_text(call, tr_get_text_arg(call, 0, row), (size_t)width, filler, on_left, &out[row], err));
    }
    return TR_OK;
}

static tr_status lpad(tr_call *call, tr_error *err) { return pad(call, true, err); }
static tr_status rpad(tr_call *call, tr_error *err) { return pad(call, false, err); }

/* `to` has capacity for the result. Returns its end, or nullptr if `old` does not occur. */
TR_INLINE char *put_replaced(char *to, tr_bytes text, tr_bytes old, tr_bytes replacement) {
    tr_search search = tr_search_start(text, old, 0);
    size_t copied = 0;
    for (size_t at; (at = tr_search_next(&search)) != TR_NOT_FOUND; copied = search.from)
        to = tr_bytes_put(tr_bytes_put(to, tr_slice_bytes(text, copied, at)), replacement);
    return copied ? tr_bytes_put(to, tr_slice_bytes(text, copied, text.length)) : nullptr;
}

/* In a short string, searching for each occurrence costs more in branch mispredictions than copying every byte. */
static char *put_without_byte(char *to, tr_bytes text, char removed_byte) {
#pragma GCC unroll 8
    for (size_t at = 0; at < text.length; at++) {
        char c = text.data[at];
        *to = c;
        to += c != removed_byte;
    }
    return to;
}

/* An empty string is found before every character and at the end. */
static char *put_interleaved(char *to, tr_bytes text, tr_bytes replacement) {
    for (size_t at = 0; at < text.length; at = tr_utf8_advance(text, at, 1))
        to = tr_bytes_put(tr_bytes_put(to, replacement), tr_utf8_get_character(text, at));
    return tr_bytes_put(to, replacement);
}

static size_t count_occurrences(tr_bytes text, tr_bytes part) {
    if (part.length == 0) return tr_utf8_count_characters(text) + 1;
    size_t count = 0;
    for (tr_search search = tr_search_start(text, part, 0); tr_search_next(&search) != TR_NOT_FOUND;) count++;
    return count;
}

TR_VECTORIZED static tr_status replace(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    /* Results that cannot grow share one allocation. */
    char *shared = tr_arena_alloc(call->scratch, tr_get_total_length(&call->args[0]));
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_text_arg(call, 0, row), old = tr_get_text_arg(call, 1, row),
                 replacement = tr_get_text_arg(call, 2, row);
        char *to = shared, *end;
        /* Another thread may have decoded the text. */
        __builtin_prefetch(tr_get_text_arg(call, 0, TR_MIN(row + PREFETCH_ROWS, call->rows - 1)).data);
        if (replacement.length > old.length) {
            size_t growth = count_occurrences(text, old) * (replacement.length - old.length);
            TR_TRY(tr_check_text_size(call, growth, err));
            to = tr_arena_alloc(call->scratch, text.length + growth);
        }
        if (old.length == 1 && replacement.length == 0 && text.length <= SHORT_TEXT_BYTES)
            end = put_without_byte(to, text, old.data[0]);
        else if (old.length == 1)
            end = put_replaced(to, text, (tr_bytes){old.data, 1}, replacement);
        else if (old.length > 1)
            end = put_replaced(to, text, old, replacement);
        else
            end = put_interleaved(to, text, replacement);
        out[row] = end ? (tr_bytes){to, (size_t)(end - to)} : text;
        if (end && replacement.length <= old.length) shared = end;
    }
    return TR_OK;
}

static tr_status overlay(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = out[row] = tr_get_text_arg(call, 0, row), replacement = tr_get_text_arg(call, 1, row);
        int32_t from = tr_get_int_arg(call, 2, row),
                count = tr_get_int_arg_or(call, 3, row, (int32_t)tr_utf8_count_characters(replacement));
        size_t start = from > 0 ? tr_utf8_advance(text, 0, (size_t)from - 1) : text.length;
        if (start == text.length) continue;
        size_t end = count < 0 ? text.length : tr_utf8_advance(text, start, (size_t)count);
        tr_buffer_add(call->buffer, tr_slice_bytes(text, 0, start));
        tr_buffer_add(call->buffer, replacement);
        tr_buffer_add(call->buffer, tr_slice_bytes(text, end, text.length));
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_bytes get_text_or_empty(const tr_call *call, int arg, size_t row) {
    return tr_is_null(&call->args[arg], row) ? TR_BYTES("") : tr_get_text_arg(call, arg, row);
}

static tr_status translate(tr_call *call, tr_error *err) {
    tr_bytes *out = allocate_result_like_first_arg(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_text_arg(call, 0, row), from = get_text_or_empty(call, 1, row),
                 to = get_text_or_empty(call, 2, row);
        for (size_t at = 0; at < text.length; at = tr_utf8_advance(text, at, 1)) {
            tr_bytes character = tr_utf8_get_character(text, at);
            size_t offset_in_set = tr_find_substring(from, character, 0);
            if (offset_in_set != TR_NOT_FOUND)
                character = tr_utf8_get_character(
                    to, tr_utf8_advance(to, 0, tr_utf8_count_characters(tr_slice_bytes(from, 0, offset_in_set))));
            tr_buffer_add(call->buffer, character);
        }
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static bool write_reversed(tr_buffer *out, tr_bytes text) {
    for (size_t end = text.length, start; end > 0; end = start) {
        start = tr_utf8_rewind(text, end, 1);
        tr_buffer_add(out, tr_slice_bytes(text, start, end));
    }
    return true;
}

static tr_status reverse(tr_call *call, tr_error *err) { return tr_rewrite_texts(call, write_reversed); }

static tr_status chr(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        int64_t code = TR_ARG(call, 0, int64_t)[row];
        if (code >= 0) tr_utf8_write(call->buffer, (int32_t)(code & 0xFF));
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_status elt(tr_call *call, tr_error *err) {
    tr_bytes *out = allocate_result_like_first_arg(call);
    TR_EACH_VALID_ROW(call, row) {
        int64_t arg = TR_ARG(call, 0, int64_t)[row];
        if (arg < 1 || arg >= call->arg_count || tr_is_null(&call->args[arg], row))
            tr_call_set_null(call, row);
        else
            out[row] = tr_get_text_arg(call, (int)arg, row);
    }
    return TR_OK;
}

static tr_status format(tr_call *call, tr_error *err) {
    tr_bytes *out = allocate_result_like_first_arg(call);
    tr_printf_values values = {call->args + 1, call->arg_count - 1, 0, call->context->zone};
    TR_EACH_VALID_ROW(call, row) {
        values.row = row;
        call->buffer->length = 0;
        bool is_valid;
        TR_TRY(tr_java_printf(call->buffer, tr_get_text_arg(call, 0, row), &values, &is_valid, err));
        TR_TRY(tr_check_text_size(call, call->buffer->length, err));
        if (is_valid)
            out[row] = tr_take_buffer(call);
        else
            tr_call_set_null(call, row);
    }
    return TR_OK;
}

static bool count_may_be_large(const tr_expr *call) {
    return !tr_get_arg_constant(call, 1) || tr_get_integer(tr_get_arg_constant(call, 1), 0) > UINT16_MAX;
}

static bool replacement_varies(const tr_expr *call) { return !tr_get_arg_constant(call, 2); }

const tr_function tr_string_edit_functions[] = {
    {"||", "(STRING, STRING) -> STRING", concat, "One after the other."},
    {"||", "(BYTES, BYTES) -> BYTES", concat, "Likewise for bytes."},
    {"CONCAT", "(STRING ...) -> STRING", concat, "One after the other. NULL if any is NULL."},
    {"CONCAT_WS", "(STRING [, STRING ...]) -> STRING", concat_ws,
     "The others that are not NULL, with the first between them.", 0, inherit_first_arg_nullability},
    {"REPEAT", "(STRING, INT) -> STRING", repeat, "The string so many times.", TR_MAY_FAIL, nullptr,
     count_may_be_large},
    {"LPAD", "(STRING, INT, STRING) -> STRING", lpad, "Cut to a length, or filled up to it at the start.",
     TR_MAY_RETURN_NULL | TR_MAY_FAIL, nullptr, count_may_be_large},
    {"RPAD", "(STRING, INT, STRING) -> STRING", rpad, "Cut to a length, or filled up to it at the end.",
     TR_MAY_RETURN_NULL | TR_MAY_FAIL, nullptr, count_may_be_large},
    {"REPLACE", "(STRING, STRING, STRING) -> STRING", replace, "With the third string wherever the second stood.",
     TR_MAY_FAIL, nullptr, replacement_varies},
    {"OVERLAY", "(STRING, STRING, INT [, INT]) -> STRING", overlay,
     "Written OVERLAY(text PLACING part FROM start [FOR length]): writes the part over that stretch."},
    {"TRANSLATE", "(STRING, STRING, STRING) -> STRING", translate,
     "Swaps each character of the second string for its counterpart in the third, or drops it if it has none.", 0,
     inherit_first_arg_nullability},
    {"REVERSE", "(STRING) -> STRING", reverse, "The characters from last to first."},
    {"CHR", "(BIGINT) -> STRING", chr, "The character with that code, modulo 256. Empty for a negative one."},
    {"ELT", "(BIGINT, STRING ...) -> STRING", elt, "The nth of the strings, counted from 1; or NULL.",
     TR_MAY_RETURN_NULL},
    {"ELT", "(BIGINT, BYTES ...) -> BYTES", elt, "Likewise for bytes.", TR_MAY_RETURN_NULL},
    {"PRINTF", "(STRING [, ANY ...]) -> STRING", format,
     "Fills in a format as Java's String.format does. NULL if the values do not fit it.",
     TR_MAY_RETURN_NULL | TR_MAY_FAIL},
    {0},
};
