/* UPPER, LOWER and INITCAP. */
#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "expr/text/text_call.h"

static constexpr int DOTTED_CAPITAL_I = 0x130;
static constexpr int CAPITAL_SIGMA = 0x3A3;
static constexpr int FINAL_SIGMA = 0x3C2;
static constexpr int MAX_EXPANSION = 3;
static constexpr int CACHED_CASES = 512;

/* Flips the case of the 26 ASCII letters from `first` on. */
TR_INLINE uint64_t flip_word(uint64_t word, char first) {
    const uint64_t ones = 0x0101010101010101u, low_bits = word & ones * 0x7F;
    uint64_t from_first = low_bits + ones * (uint64_t)(0x80 - first),
             past_last = low_bits + ones * (uint64_t)(0x80 - first - 26);
    return word ^ (from_first & ~past_last & ~word & ones * 0x80) >> 2;
}

TR_INLINE void flip_bytes(char *to, const char *from, size_t count, char first) {
    uint64_t word = 0;
    memcpy(&word, from, count);
    word = flip_word(word, first);
    memcpy(to, &word, count);
}

/* The last step overlaps the one before, which spares a byte-wise tail. */
TR_INLINE void flip_ascii(char *to, tr_bytes text, char first) {
    if (text.length >= 8) {
        for (size_t at = 0; at + 8 < text.length; at += 8) flip_bytes(to + at, text.data + at, 8, first);
        flip_bytes(to + text.length - 8, text.data + text.length - 8, 8, first);
    } else if (text.length >= 4) {
        flip_bytes(to, text.data, 4, first);
        flip_bytes(to + text.length - 4, text.data + text.length - 4, 4, first);
    } else {
        for (size_t at = 0; at < text.length; at++) flip_bytes(to + at, text.data + at, 1, first);
    }
}

/* Writes the other case of `code`, which is the character of `text` from offset `start` to `end`. */
typedef void case_writer(tr_buffer *out, int32_t code, tr_bytes text, size_t start, size_t end);

/* utf8proc maps one character to one. Those whose capital is several (ß, ﬁ, ΐ) also fold to several. */
static void write_upper(tr_buffer *out, int32_t code, tr_bytes, size_t, size_t) {
    int32_t folded[MAX_EXPANSION];
    utf8proc_ssize_t count = utf8proc_decompose_char(code, folded, MAX_EXPANSION, UTF8PROC_CASEFOLD, nullptr);
    if (count < 2 || count > MAX_EXPANSION)
        tr_utf8_write(out, utf8proc_toupper(code));
    else if (utf8proc_category(code) == UTF8PROC_CATEGORY_LU)
        tr_utf8_write(out, code);
    else
        for (int i = 0; i < count; i++) tr_utf8_write(out, utf8proc_toupper(folded[i]));
}

static bool is_cased(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

static bool cased_letter_is_at(tr_bytes text, size_t at) {
    return at < text.length && is_cased(tr_utf8_decode(text, &at));
}

static void write_lower(tr_buffer *out, int32_t code, tr_bytes text, size_t start, size_t end) {
    if (code == DOTTED_CAPITAL_I)
        tr_buffer_add_string(out, "i\u0307");
    else if (code == CAPITAL_SIGMA && start > 0 && cased_letter_is_at(text, tr_utf8_rewind(text, start, 1)) &&
             !cased_letter_is_at(text, end))
        tr_utf8_write(out, FINAL_SIGMA);
    else
        tr_utf8_write(out, utf8proc_tolower(code));
}

/* A direct-mapped cache of recent characters, since text draws on few and each takes several calls to utf8proc. */
typedef struct {
    int32_t code;
    uint8_t length;
    char text[MAX_EXPANSION * TR_UTF8_MAX_BYTES];
} cached_case;

static void write_non_ascii(tr_buffer *out, tr_bytes text, size_t *at, cached_case *cache, case_writer *write) {
    const size_t start = *at, old_length = out->length;
    const int32_t code = tr_utf8_decode(text, at);
    cached_case *entry = &cache[code % CACHED_CASES];
    if (TR_LIKELY(entry->code == code)) {
        memcpy(tr_buffer_reserve(out, sizeof entry->text), entry->text, sizeof entry->text);
        out->length += entry->length;
        return;
    }
    write(out, code, text, start, *at);
    if (code == CAPITAL_SIGMA) return; /* Its small letter depends on its neighbors. */
    *entry = (cached_case){code, (uint8_t)(out->length - old_length)};
    memcpy(entry->text, out->data + old_length, entry->length);
}

TR_INLINE void write_mixed_text(tr_call *call, tr_bytes text, char first_to_flip, case_writer *write) {
    tr_buffer *out = call->buffer;
    for (size_t at = 0; at < text.length;) {
        if ((uint8_t)text.data[at] >= 0x80) {
            write_non_ascii(out, text, &at, call->cache, write);
            continue;
        }
        const tr_bytes run = tr_slice_bytes(text, at, tr_skip_ascii(text, at));
        flip_ascii(tr_buffer_reserve(out, run.length), run, first_to_flip);
        out->length += run.length;
        at += run.length;
    }
}

/* Converts the non-ASCII characters of `text`, which starts with one, in place and up to its end or the next ASCII
 * character. Returns their length, or 0 if one is not in the cache or changes its length. */
TR_INLINE size_t convert_in_place(char *text, size_t length, const cached_case *cache) {
    size_t at = 0;
    do {
        const size_t start = at;
        const int32_t code = tr_utf8_decode((tr_bytes){text, length}, &at);
        const cached_case *entry = &cache[code % CACHED_CASES];
        if (entry->code != code || entry->length != at - start || entry->length < 2) return 0;
        memcpy(text + start, entry->text, 2); /* With the next line, this covers 2 to 4 bytes. */
        memcpy(text + at - 2, entry->text + entry->length - 2, 2);
    } while (at < length && (uint8_t)text[at] >= 0x80);
    return at;
}

TR_INLINE tr_lanes select_non_ascii(tr_lanes block, const void *) { return block < 0; }

/* As tr_skip_ascii, with longer steps, for a long text. */
TR_INLINE size_t skip_ascii_blocks(tr_bytes text, size_t at) {
    for (; at + TR_MATCHED_BYTES <= text.length; at += TR_MATCHED_BYTES) {
        const uint64_t mask =
            tr_lanes_match((tr_bytes){text.data + at, TR_MATCHED_BYTES}, 0, select_non_ascii, nullptr);
        if (mask) return at + (size_t)__builtin_ctzll(mask);
    }
    return tr_skip_ascii(text, at);
}

/* The texts are concatenated and converted in one pass, which has no branch on their lengths. A second pass converts
 * the characters that are not ASCII, and rewrites a text in which it cannot do that in place. */
TR_INLINE tr_status change_case(tr_call *call, char first_to_flip, case_writer *write) {
    const tr_bytes *texts = TR_ARG(call, 0, tr_bytes);
    tr_bytes *out = tr_call_allocate_raw_result(call);
    const size_t rows = call->rows, total_length = tr_get_total_length(&call->args[0]);
    char *const start = tr_arena_alloc(call->scratch, total_length), *to = start;
    for (size_t row = 0; row < rows; row++) {
        out[row] = (tr_bytes){to, texts[row].length};
        to = tr_put_text(to, texts[row]);
    }
    const tr_bytes concatenated = {start, total_length};
    flip_ascii(start, concatenated, first_to_flip);
    size_t row_end = 0;
    for (size_t at = 0, next_row = 0; (at = skip_ascii_blocks(concatenated, at)) < total_length;) {
        if (!call->cache) {
            call->cache = tr_alloc(sizeof(cached_case) * CACHED_CASES);
            call->release = free;
        }
        while (row_end <= at) row_end += texts[next_row++].length;
        const size_t converted_length = convert_in_place(start + at, row_end - at, call->cache);
        at = converted_length ? at + converted_length : row_end;
        if (converted_length) continue;
        write_mixed_text(call, texts[next_row - 1], first_to_flip, write);
        out[next_row - 1] = tr_take_buffer(call);
    }
    return TR_OK;
}

TR_VECTORIZED static tr_status upper(tr_call *call, tr_error *err) { return change_case(call, 'a', write_upper); }
TR_VECTORIZED static tr_status lower(tr_call *call, tr_error *err) { return change_case(call, 'A', write_lower); }

static bool write_capitalized(tr_buffer *out, tr_bytes text) {
    bool in_word = false;
    for (size_t at = 0; at < text.length; at++) {
        char c = text.data[at];
        tr_buffer_add_char(out, (char)(!tr_is_letter(c) ? c : in_word ? c | 0x20 : c & ~0x20));
        in_word = tr_is_letter(c) || tr_is_digit(c);
    }
    return true;
}

static tr_status initcap(tr_call *call, tr_error *err) { return tr_rewrite_texts(call, write_capitalized); }

const tr_function tr_letter_case_functions[] = {
    {"UPPER", "(STRING) -> STRING", upper, "In capitals."},
    {"LOWER", "(STRING) -> STRING", lower, "In small letters."},
    {"INITCAP", "(STRING) -> STRING", initcap,
     "With a capital at the start of each run of ASCII letters and digits, and nowhere else."},
    {0},
};
