#include "format/text/record_template.h"

#include "base/lanes.h"
#include "format/text/line_blocks.h"

enum {
    LITERAL_BYTES = 16,
    MAX_STEPS = 1024,
    SHORT_STRING_BYTES = 32,
    MIN_PROFITABLE_RECORDS = 4, /* Fewer matches in a row do not pay for the record that ends them. */
    MAX_BACKOFF_RECORDS = 512,
};
/* A mismatch wastes the work on the rest of its block, so blocks are read only after this many matches. */
static constexpr size_t MIN_MATCHES_BEFORE_BLOCKS = 2 * TR_BLOCK_LINES;

void tr_template_free(tr_record_template *template) { tr_buffer_free(&template->steps); }

/* ---- Building ---- */

void tr_template_begin(tr_record_template *template, const tr_text_cursor *cursor) {
    template->steps.length = 0;
    template->lines = 0;
    template->consecutive_matches = 0;
    template->state = cursor->state;
    template->build_position = cursor->at;
}

/* Adds the text up to `end`, in as many steps as it takes. The last of them is `last`. */
static bool add_steps(tr_record_template *template, const char *end, tr_template_step last) {
    const char *at = template->build_position;
    template->lines += tr_count_lines(at, end);
    do {
        tr_template_step next =
            end - at > LITERAL_BYTES ? (tr_template_step){.action = TR_STEP_NO_VALUE, .column = -1} : last;
        char mask[LITERAL_BYTES] = {0};
        next.length = TR_MIN((size_t)(end - at), LITERAL_BYTES);
        memset(mask, 0xFF, next.length);
        for (int i = 0; i < 2; i++) {
            next.mask[i] = tr_load_word(mask + 8 * i);
            next.text[i] = tr_load_word(at + 8 * i) & next.mask[i];
        }
        if (template->steps.length == MAX_STEPS * sizeof next) return false;
        tr_buffer_add(&template->steps, (tr_bytes){(const char *)&next, sizeof next});
        at += next.length;
    } while (at < end);
    return true;
}

bool tr_template_add_value(tr_record_template *template, tr_bytes value, tr_fast_kind kind, int column) {
    tr_template_step last = {
        .action = TR_STEP_OTHER_VALUE, .kind = kind, .column = column, .minute = TR_EMPTY_MINUTE_CACHE};
    if (kind == TR_FAST_STRING)
        last.action = value.length <= SHORT_STRING_BYTES ? TR_STEP_SHORT_STRING : TR_STEP_STRING;
    if (kind == TR_FAST_BIGINT) last.action = TR_STEP_INTEGER;
    if (kind == TR_FAST_TIMESTAMP) last.action = TR_STEP_TIMESTAMP;
    if (kind == TR_FAST_NONE || !add_steps(template, value.data, last)) return false;
    template->build_position = value.data + value.length;
    return true;
}

/* A final CR could be the first half of another record's CR LF. */
void tr_template_end(tr_record_template *template, const char *next_record) {
    template->is_current = next_record[-1] != '\r' &&
                           add_steps(template, next_record, (tr_template_step){.action = TR_STEP_END, .column = -1});
    template->is_one_line = template->lines == 1 && next_record[-1] == '\n';
}

/* ---- Reading ---- */

static size_t get_step_count(const tr_record_template *template) {
    return template->steps.length / sizeof(tr_template_step);
}

TR_INLINE const char *read_integer(const tr_template_step *current, const char *at, size_t row) {
    int64_t value;
    if (!current->values) return tr_reject_leading_zero(at, tr_fast_parse_integer(at, &value));
    return tr_reject_leading_zero(at, tr_fast_parse_integer(at, &TR_VALUES(current, int64_t)[row]));
}

/* Returns the number of rows that the columns then hold, which is at most `max_rows`.
 * The actions are told apart by a chain of tests, which processors predict better than they do a jump table. */
TR_VECTORIZED static size_t read_records(const tr_record_template *template, tr_structural_index *index,
                                         const char **start, size_t row, size_t max_rows) {
    tr_template_step *const first = (tr_template_step *)template->steps.data;
    const char *at = *start;
    if (row == max_rows) return row;
    for (tr_template_step *current = first;;) {
        if (TR_UNLIKELY(!tr_step_matches_literal(current, at))) return row;
        at += current->length;
        if (current->action <= TR_STEP_SHORT_STRING) {
            tr_structural_index_ensure(index, at);
            const char *end =
                current->action == TR_STEP_STRING ? tr_find_structural(index, at) : tr_find_near_structural(index, at);
            if (current->values) TR_VALUES(current, tr_bytes)[row] = (tr_bytes){at, (size_t)(end - at)};
            at = end;
        } else if (current->action == TR_STEP_INTEGER) {
            if (TR_UNLIKELY(!(at = read_integer(current, at, row)))) return row;
        } else if (current->action <= TR_STEP_END) {
            if (current->action == TR_STEP_END) {
                *start = at;
                if (TR_UNLIKELY(++row == max_rows)) return row;
                current = first;
                continue;
            }
            if (TR_UNLIKELY(
                    !(at = tr_fast_parse_timestamp(at, &current->minute, true, &TR_VALUES(current, int64_t)[row]))))
                return row;
        } else if (current->action == TR_STEP_OTHER_VALUE && !(at = tr_step_read_scalar(current, at, row))) {
            return row;
        }
        current++;
    }
}

/* As read_records, but in blocks of lines where that is possible. */
static size_t read_matches(tr_record_template *template, tr_structural_index *index, const char **start, size_t row,
                           size_t max_rows) {
    if (!template->is_one_line || index->simd_level < TR_SIMD_AVX2)
        return read_records(template, index, start, row, max_rows);
    const size_t first_row = row;
    const size_t blocks_from_row = TR_MIN(row + MIN_MATCHES_BEFORE_BLOCKS - template->consecutive_matches, max_rows);
    row = read_records(template, index, start, row, blocks_from_row);
    if (row < blocks_from_row) {
        template->consecutive_matches = 0;
        return row;
    }
    template->consecutive_matches += row - first_row;
    const bool has_matched = tr_read_line_blocks((tr_template_step *)template->steps.data, get_step_count(template),
                                                 start, index->end, &row, max_rows);
    if (!has_matched) template->consecutive_matches = 0;
    if (row > blocks_from_row) tr_structural_index_reset(index, *start, index->end); /* Skips the lines just read. */
    return has_matched ? read_records(template, index, start, row, max_rows) : row;
}

/* Points the steps at the columns of `out`. Returns the number of rows that all of those can hold. */
static size_t bind_columns(tr_record_template *template, tr_decoder_output *out) {
    size_t max_rows = SIZE_MAX;
    for (size_t i = 0; i < get_step_count(template); i++) {
        tr_template_step *each = (tr_template_step *)template->steps.data + i;
        if (each->column < 0) continue;
        tr_builder *column = &out->columns[each->column];
        if (column->capacity == out->row_count) tr_builder_grow(column);
        each->values = column->values;
        each->type = column->type;
        max_rows = TR_MIN(max_rows, column->capacity);
    }
    return max_rows;
}

static void add_rows(tr_decoder_output *out, size_t row_count) {
    out->row_count += row_count;
    for (int i = 0; i < out->column_count; i++) out->columns[i].row_count = out->row_count;
}

static size_t read_into_columns(tr_record_template *template, tr_structural_index *index, tr_text_cursor *cursor,
                                tr_decoder_output *out) {
    const size_t capacity = bind_columns(template, out), max_rows = TR_MIN(capacity, out->requested_rows);
    size_t records = read_matches(template, index, &cursor->at, out->row_count, max_rows) - out->row_count;
    add_rows(out, records);
    cursor->line += (int64_t)records * template->lines;
    return records;
}

bool tr_template_read(tr_record_template *template, tr_structural_index *index, tr_text_cursor *cursor,
                      tr_decoder_output *out) {
    bool is_usable = template->is_current && template->state == cursor->state;
    size_t records = is_usable ? read_into_columns(template, index, cursor, out) : 0;
    bool has_no_mismatch = out->row_count == out->requested_rows || cursor->at == cursor->end;
    if (records >= MIN_PROFITABLE_RECORDS || has_no_mismatch) {
        template->next_backoff_records = 0;
        template->backoff_records = !has_no_mismatch;
    } else {
        template->is_current = false;
        template->backoff_records = template->next_backoff_records;
        template->next_backoff_records = TR_MIN(2 * template->next_backoff_records + 1, MAX_BACKOFF_RECORDS);
    }
    return records > 0;
}

/* ---- Messages ---- */

/* Copies each message and a line feed to `arena`. `starts` receives `count` + 1 positions. */
static void copy_as_lines(const tr_bytes *messages, size_t count, tr_arena *arena, const char **starts) {
    size_t total_bytes = count + TR_BLOCK_PADDING;
    for (size_t i = 0; i < count; i++) total_bytes += messages[i].length;
    char *at = tr_arena_alloc(arena, total_bytes);
    for (size_t i = 0; i < count; i++) {
        starts[i] = at;
        at = tr_bytes_put(at, messages[i]);
        *at++ = '\n';
    }
    starts[count] = memset(at, 0, TR_BLOCK_PADDING);
}

/* A mismatch wastes the work on the rest of its block, so a block is at most one longer than the matches before it. */
size_t tr_template_read_messages(tr_record_template *template, tr_simd_level simd_level, const tr_bytes *messages,
                                 size_t count, tr_decoder_output *out) {
    if (!template->is_current || !template->is_one_line || template->state || simd_level < TR_SIMD_AVX2) return 0;
    for (size_t read_count = 0; read_count < count;) {
        const size_t free_rows = bind_columns(template, out) - out->row_count;
        const size_t line_count =
            TR_MIN(TR_MIN(count - read_count, free_rows), TR_MIN(template->consecutive_matches + 1, TR_BLOCK_LINES));
        const char *starts[TR_BLOCK_LINES + 1];
        copy_as_lines(messages + read_count, line_count, out->arena, starts);
        const size_t matched_count = tr_read_delimited_lines(
            (tr_template_step *)template->steps.data, get_step_count(template), starts, line_count, out->row_count);
        add_rows(out, matched_count);
        read_count += matched_count;
        if (matched_count < line_count) {
            template->consecutive_matches = 0;
            return read_count;
        }
        template->consecutive_matches = TR_MIN(template->consecutive_matches + matched_count, TR_BLOCK_LINES);
    }
    return count;
}
