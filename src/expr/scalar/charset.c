/* ENCODE and DECODE, for every character set that the C library knows, and the validation of UTF-8. */
#include <errno.h>
#include <iconv.h>
#include <strings.h>

#include "base/sanitize.h"
#include "expr/text/compiled.h"
#include "expr/text/text_call.h"

typedef struct {
    iconv_t converter;
    bool uses_bom; /* Java's UTF-16: big-endian, unless a byte order mark says otherwise. */
    size_t unit_bytes;
} charset;

static bool is_encoding(const tr_call *call) { return tr_is_binary(call->expr->type); }

static tr_status open_charset(const tr_call *call, tr_arena *arena, tr_bytes charset_name, void **compiled,
                              tr_error *err) {
    charset *set = *compiled = TR_NEW(arena, charset);
    set->uses_bom = tr_bytes_equal_fold(charset_name, "UTF-16");
    const char *name = set->uses_bom ? "UTF-16BE" : tr_arena_copy_string(arena, charset_name);
    set->unit_bytes = strncasecmp(name, "UTF-16", strlen("UTF-16")) == 0 ? 2 : 1;
    /* To iconv, no name means the locale's set, and what follows a slash is an option. */
    if (tr_is_letter(*name) && !strchr(name, '/')) {
        set->converter = is_encoding(call) ? iconv_open(name, "UTF-8") : iconv_open("UTF-8", name);
        if ((intptr_t)set->converter != -1) return TR_OK;
    }
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "unknown character set '%.*s'", TR_BYTES_ARGS(charset_name)),
                        "use UTF-8, UTF-16, UTF-16BE, UTF-16LE, ISO-8859-1, US-ASCII or another that `iconv -l` lists");
}

static void close_charset(void *compiled) { iconv_close(((charset *)compiled)->converter); }

static const tr_compiler charsets = {open_charset, close_charset};

static tr_status check_charset(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_check_constant_arg(arena, call, 1, &charsets, err);
}

/* Returns the rest, from the first character that cannot be converted. With no data, ends a stateful encoding. */
static tr_bytes convert_text(const charset *set, tr_buffer *out, tr_bytes in) {
    char *from = (char *)in.data;
    for (bool full = true; full;) {
        size_t capacity = in.length * 2 + 16;
        char *to = tr_buffer_reserve(out, capacity);
        full = iconv(set->converter, &from, &in.length, &to, &capacity) == (size_t)-1 && errno == E2BIG;
        out->length = (size_t)(to - out->data);
    }
    return (tr_bytes){from, in.length};
}

static void write_encoded(tr_buffer *out, const charset *set, tr_bytes text) {
    if (set->uses_bom) tr_buffer_add_string(out, "\xFE\xFF");
    while ((text = convert_text(set, out, text)).length > 0) {
        convert_text(set, out, TR_BYTES("?"));
        text = tr_slice_bytes(text, tr_utf8_advance(text, 0, 1), text.length);
    }
}

static tr_bytes convert_to_big_endian(tr_arena *arena, tr_bytes bytes) {
    bool is_little_endian = tr_has_prefix(bytes, TR_BYTES("\xFF\xFE"));
    if (is_little_endian || tr_has_prefix(bytes, TR_BYTES("\xFE\xFF"))) bytes = tr_slice_bytes(bytes, 2, bytes.length);
    if (!is_little_endian) return bytes;
    char *swapped = tr_arena_copy(arena, bytes.data, bytes.length);
    for (size_t at = 0; (at | 1) < bytes.length; at++) swapped[at] = bytes.data[at ^ 1];
    return (tr_bytes){swapped, bytes.length};
}

static void write_decoded(tr_buffer *out, const charset *set, tr_bytes bytes) {
    while ((bytes = convert_text(set, out, bytes)).length > 0) {
        bool cut_short = errno == EINVAL;
        tr_utf8_write(out, TR_REPLACEMENT_CHARACTER);
        bytes = tr_slice_bytes(bytes, cut_short ? bytes.length : TR_MIN(set->unit_bytes, bytes.length), bytes.length);
    }
}

static tr_status transcode(tr_call *call, tr_error *err) {

    tr_bytes *out = tr_call_allocate_result(call);
    const charset *set = nullptr;
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(tr_compile_arg(call, 1, row, &charsets, &set, err));
        tr_bytes value = tr_get_text_arg(call, 0, row);
        if (value.length == 0) continue;
        if (is_encoding(call))
            write_encoded(call->buffer, set, value);
        else
            write_decoded(call->buffer, set, set->uses_bom ? convert_to_big_endian(call->scratch, value) : value);
        convert_text(set, call->buffer, (tr_bytes){0});
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_status is_valid_utf8(tr_call *call, tr_error *err) {
    TR_MAP_UNARY(call, tr_bytes, uint8_t, tr_is_valid_utf8(a));
    return TR_OK;
}

static tr_status make_valid_utf8(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        out[row] = tr_get_text_arg(call, 0, row);
        if (tr_is_valid_utf8(out[row])) continue;
        tr_utf8_write_repaired(call->buffer, out[row]);
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

const tr_function tr_charset_functions[] = {
    {"ENCODE", "(STRING, STRING) -> BYTES", transcode,
     "In a character set such as 'UTF-8', with ? for what that lacks.", TR_MAY_FAIL, check_charset,
     tr_second_arg_varies},
    {"DECODE", "(BYTES, STRING) -> STRING", transcode,
     "The text in a character set, with U+FFFD for what is malformed.", TR_MAY_FAIL, check_charset,
     tr_second_arg_varies},
    {"IS_VALID_UTF8", "(BYTES) -> BOOLEAN", is_valid_utf8, "Whether the bytes are UTF-8."},
    {"MAKE_VALID_UTF8", "(BYTES) -> STRING", make_valid_utf8, "The bytes as text, with U+FFFD for what is not UTF-8."},
    {0},
};
