#include "format/csv/splitter.h"

#include "base/lanes.h"
#include "format/csv/simd_splitter.h"

/* Returns the start of the next field or record, or nullptr. */
static const char *split_any_field(tr_csv_scanner *scanner, const char *at, bool is_last, tr_bytes *text) {
    const char *end = tr_csv_scan_field(scanner, at, text);
    if (!end || is_last == (*end == *scanner->options.delimiter.data)) return nullptr;
    const char *next = is_last ? tr_skip_line_end(scanner->cursor, end) : end + scanner->options.delimiter.length;
    return next == end ? nullptr : next;
}

TR_INLINE const char *find_structural(tr_structural_index *index, const char *at) {
    tr_structural_index_ensure(index, at);
    return tr_find_structural(index, at);
}

/* The index's bits for at least 56 bytes from `start`, without those already consumed. Taking a field's end from it
 * does not wait for a load that depends on the previous field. */
typedef struct {
    const char *start;
    uint64_t bits;
} index_window;

TR_INLINE index_window load_window(const tr_structural_index *index, const char *start) {
    const size_t offset = (size_t)(start - index->start);
    return (index_window){start, tr_load_word(index->bits.data + offset / 8) >> offset % 8};
}

/* The first structural byte at or after `at`, up to which `window` is consumed. */
TR_INLINE const char *take_structural(tr_structural_index *index, index_window *window, const char *at) {
    if (window->bits) {
        const char *found = window->start + __builtin_ctzll(window->bits);
        window->bits &= window->bits - 1;
        return found;
    }
    const char *found = find_structural(index, at);
    *window = load_window(index, found + 1);
    return found;
}

/* Splits a field that `terminator` ends and that has no escapes, given its first structural byte `end`. Returns as
 * split_any_field does. */
TR_INLINE const char *split_plain_field(tr_structural_index *index, const char *at, const char *end, int quote,
                                        int terminator, tr_bytes *text) {
    const bool is_quoted = *at == quote;
    if (is_quoted) end = find_structural(index, ++at);
    while (tr_utf8_get_length(end)) end = find_structural(index, tr_utf8_skip(end));
    *text = (tr_bytes){at, (size_t)(end - at)};
    if (is_quoted && *end++ != quote) return nullptr;
    if (terminator == '\n' && *end == '\r') end++;
    return *end == terminator ? end + 1 : nullptr;
}

/* Continues at `first_record`, whose start is set. */
TR_VECTORIZED static size_t split_field_by_field(tr_csv_scanner *scanner, tr_csv_block *block, size_t first_record,
                                                 size_t max_records) {
    const tr_csv_options *options = &scanner->options;
    const int delimiter =
        options->delimiter.length == 1 && !options->trim_spaces ? *options->delimiter.data : TR_NO_CHARACTER;
    const int line_end = options->trim_spaces ? TR_NO_CHARACTER : '\n', quote = options->quote;
    tr_bytes *const *const first = block->texts, *const *const last = first + block->field_count - 1;
    tr_structural_index *index = &scanner->index;
    const char *at = block->starts[first_record].at;
    scanner->lines = block->starts[first_record].line;
    for (size_t record = first_record;; record++, scanner->lines++) {
        block->starts[record].at = at;
        block->starts[record].line = scanner->lines;
        if (record == max_records || tr_csv_may_be_non_record(scanner, block->header, at)) return record;
        tr_structural_index_ensure(index, at);
        index_window window = load_window(index, at);
        for (tr_bytes *const *texts = first; texts <= last; texts++) {
            const int terminator = texts < last ? delimiter : line_end;
            const char *end = take_structural(index, &window, at);
            if (TR_LIKELY(*end == terminator)) {
                if (*texts) (*texts)[record] = (tr_bytes){at, (size_t)(end - at)};
                at = end + 1;
                continue;
            }
            tr_bytes text;
            const char *next = split_plain_field(index, at, end, quote, terminator, &text);
            if (!next)
                next = split_any_field(scanner, at, texts == last, *texts ? *texts + record : nullptr);
            else if (*texts)
                (*texts)[record] = text;
            if (!next) return record;
            at = next;
            window.bits = 0;
        }
    }
}

size_t tr_csv_split_block(tr_csv_scanner *scanner, tr_csv_block *block, size_t max_records) {
    const tr_text_cursor *cursor = scanner->cursor;
    block->starts[0].at = cursor->at;
    block->starts[0].line = cursor->line;
    const size_t count = tr_csv_split_strict_records(scanner, block, max_records);
    /* Otherwise the structural index would catch up on the blocks that did not need it. */
    if (scanner->index.indexed_end < cursor->at) tr_structural_index_reset(&scanner->index, cursor->at, cursor->end);
    return count == max_records ? count : split_field_by_field(scanner, block, count, max_records);
}
