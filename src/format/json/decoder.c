/* decoder.c: finds the records in JSON input. They are objects, laid out in any way, alone or in arrays. */
#include "format/json/json.h"

#include "format/json/value_reader.h"

/* A cursor's state. The numbers are stored in checkpoints. */
enum {
    OUTSIDE,
    ARRAY_OPENED,
    AFTER_ELEMENT,
    AFTER_COMMA,
    UNSYNCHRONIZED, /* A broken record was skipped inside an array, so brackets and commas no longer add up. */
};

typedef struct {
    tr_decoder base;
    tr_json_reader reader;
    tr_json_object *object;
    tr_record_template template;
    tr_json_envelope *envelope;
    tr_builder *envelope_fields;
    bool checks_nulls;
} json_decoder;

/* The state after `c` between two records, or -1 if it is no punctuation that may stand there. */
static int get_next_state(int state, char c) {
    if (state == UNSYNCHRONIZED) return c == '[' || c == ',' || c == ']' ? UNSYNCHRONIZED : -1;
    if (c == '[') return state == OUTSIDE ? ARRAY_OPENED : -1;
    if (c == ']') return state == ARRAY_OPENED || state == AFTER_ELEMENT ? OUTSIDE : -1;
    return c == ',' && state == AFTER_ELEMENT ? AFTER_COMMA : -1;
}

/* Moves to where a record should start. False if the input runs out first. */
TR_INLINE bool find_record(tr_text_cursor *cursor) {
    for (; cursor->at < cursor->end; cursor->at++) {
        char c = *cursor->at;
        if (c == '\n') {
            cursor->line++;
        } else if (c == '{') {
            return true;
        } else if (c == '\r') {
            if (!tr_skip_line_end(cursor, cursor->at)) return false;
            cursor->line += cursor->at[1] != '\n';
        } else if (c != ' ' && c != '\t') {
            int state = get_next_state(cursor->state, c);
            if (state < 0) return true;
            cursor->state = (uint8_t)state;
        }
    }
    return false;
}

static bool skip_malformed(json_decoder *decoder, tr_text_cursor *cursor, tr_decoder_output *out) {
    tr_record_error error = decoder->reader.scanner.error;
    if (tr_may_be_truncated(cursor, error.at)) {
        tr_discard_partial_row(out);
        return false;
    }
    if (error.at >= cursor->end) {
        error = (tr_record_error){.reason = "the JSON is truncated: the input ends inside this record"};
    } else {
        const char *end = tr_find_line_end(error.at, TR_MIN(cursor->end, error.at + 100));
        const char *from = end > error.at ? error.at : TR_MAX(cursor->at, error.at - 40);
        error.reason =
            tr_arena_printf(out->arena, "bad JSON: %s, %s '%s'", error.reason, from == error.at ? "at" : "after",
                            tr_make_excerpt(out->arena, (tr_bytes){from, (size_t)(end - from)}));
    }
    if (!tr_skip_malformed_record(&decoder->base, cursor, error, out)) return false;
    if (cursor->state != OUTSIDE) cursor->state = UNSYNCHRONIZED;
    return true;
}

static const char *reject_non_record(json_decoder *decoder, const tr_text_cursor *cursor) {
    tr_json_scanner *scanner = &decoder->reader.scanner;
    if (cursor->state == AFTER_ELEMENT) return tr_json_fail(scanner, cursor->at, "expected ',' or ']'");
    if (*cursor->at == '[' && !tr_json_skip_value(scanner, cursor->at, 1)) return nullptr;
    return tr_json_fail(scanner, cursor->at, "a record must be an object");
}

static tr_record_error unwrap_envelope(json_decoder *decoder, tr_decoder_output *out) {
    size_t rows = out->row_count;
    tr_record_error error = decoder->envelope->unwrap(decoder->envelope, decoder->envelope_fields, out);
    if (error.reason) {
        out->row_count = rows;
        tr_builder_truncate(&out->changes, rows);
    } else if (out->row_count == rows) {
        decoder->reader.value_error = (tr_record_error){0}; /* The record was about something else. */
    }
    return error;
}

/* Counts the record that ends at `end`, or reports it. False where decoding stops. */
static bool finish_record(json_decoder *decoder, const tr_text_cursor *cursor, const char *end,
                          tr_decoder_output *out) {
    size_t rows = out->row_count;
    tr_record_error error = {0};
    if (decoder->envelope)
        error = unwrap_envelope(decoder, out);
    else if (decoder->checks_nulls)
        error = tr_check_not_null(&decoder->base.spec, out);
    if (!decoder->envelope && !error.reason) out->row_count++;

    tr_decode_error_kind kind = error.reason ? TR_DECODE_SKIPPED : TR_DECODE_NULLED;
    if (decoder->reader.value_error.reason) error = decoder->reader.value_error;
    decoder->reader.value_error = (tr_record_error){0};
    if (!error.reason) return true;
    bool should_continue = tr_report_record_error(&decoder->base, cursor, end, error, kind, out);
    if (!should_continue && decoder->reader.fails_on_missing)
        out->errors.items[out->errors.count - 1].hint = error.hint;
    if (!should_continue) out->row_count = rows;
    if (decoder->envelope) tr_builder_truncate(&out->changes, out->row_count);
    tr_discard_partial_row(out);
    return should_continue;
}

static const char *read_record(json_decoder *decoder, const tr_text_cursor *cursor, tr_decoder_output *out) {
    if (TR_UNLIKELY(*cursor->at != '{' || cursor->state == AFTER_ELEMENT)) return reject_non_record(decoder, cursor);
    if (!decoder->envelope)
        return tr_json_read_object(&decoder->reader, decoder->object, out->columns, out->row_count, cursor->at);
    decoder->reader.record = cursor->at;
    for (int i = 0; i < decoder->envelope->fields.count; i++) tr_builder_truncate(&decoder->envelope_fields[i], 0);
    return tr_json_read_object(&decoder->reader, decoder->object, decoder->envelope_fields, 0, cursor->at);
}

static void advance_past_record(tr_text_cursor *cursor, const char *end) {
    cursor->at = end;
    if (cursor->state != OUTSIDE && cursor->state != UNSYNCHRONIZED) cursor->state = AFTER_ELEMENT;
}

/* A template runs from the start of one record to that of the next, so it takes in the commas of an array too. */
static void build_template(json_decoder *decoder, const tr_text_cursor *cursor) {
    if (*cursor->at != '{' || cursor->state == AFTER_ELEMENT) return;
    tr_template_begin(&decoder->template, cursor);
    const char *end = tr_json_build_template(&decoder->reader, decoder->object, &decoder->template, cursor->at);
    if (!end) return;
    tr_text_cursor next = *cursor;
    advance_past_record(&next, end);
    find_record(&next);
    if (next.state == cursor->state) tr_template_end(&decoder->template, next.at);
}

static void check_array_closed(json_decoder *decoder, tr_text_cursor *cursor, tr_decoder_output *out) {
    if (!cursor->is_end_of_input || cursor->state == OUTSIDE || cursor->state == UNSYNCHRONIZED) return;
    tr_record_error error = {.reason = "the JSON is truncated: the input ends inside an array of records"};
    if (tr_report_record_error(&decoder->base, cursor, cursor->end, error, TR_DECODE_SKIPPED, out))
        cursor->state = OUTSIDE;
}

static void decode(tr_decoder *base, tr_text_cursor *cursor, tr_decoder_output *out) {
    json_decoder *decoder = (json_decoder *)base;
    tr_json_reader *reader = &decoder->reader;
    tr_structural_index_reset(&reader->scanner.index, cursor->at, cursor->end);
    reader->out = out;
    if (decoder->envelope) {
        tr_type row = {.kind = TR_ROW, .fields = decoder->envelope->fields};
        decoder->envelope_fields = tr_builder_make(out->arena, &row, 1).children;
    }
    bool is_plain = !decoder->envelope && !decoder->checks_nulls;
    while (find_record(cursor)) {
        if (out->row_count >= out->requested_rows) return;
        if (decoder->envelope && cursor->state != AFTER_ELEMENT && memcmp(cursor->at, "null", 4) == 0) {
            advance_past_record(cursor, cursor->at + 4); /* A tombstone, as a console consumer prints it. */
            continue;
        }
        if (!decoder->envelope && tr_template_should_try(&decoder->template)) {
            if (!decoder->template.is_current) build_template(decoder, cursor);
            if (tr_template_read(&decoder->template, &reader->scanner.index, cursor, out)) continue;
        }
        reader->scanner.lines = 0;
        const char *end = read_record(decoder, cursor, out);
        if (TR_UNLIKELY(!end)) {
            reader->value_error = (tr_record_error){0};
            if (skip_malformed(decoder, cursor, out)) continue;
            return;
        }
        if (TR_LIKELY(is_plain && !reader->value_error.reason))
            out->row_count++;
        else if (!finish_record(decoder, cursor, end, out))
            return;
        advance_past_record(cursor, end);
        cursor->line += reader->scanner.lines;
    }
    check_array_closed(decoder, cursor, out);
}

static size_t decode_simple_messages(tr_decoder *base, const tr_bytes *messages, size_t count, tr_decoder_output *out) {
    json_decoder *decoder = (json_decoder *)base;
    return tr_template_read_messages(&decoder->template, decoder->reader.scanner.index.simd_level, messages, count,
                                     out);
}

static void destroy(tr_decoder *base) {
    json_decoder *decoder = (json_decoder *)base;
    tr_structural_index_free(&decoder->reader.scanner.index);
    tr_template_free(&decoder->template);
    if (decoder->envelope) decoder->envelope->destroy(decoder->envelope);
}

tr_decoder *tr_json_decoder_make(const tr_format_spec *spec, const tr_json_options *options, tr_json_envelope *envelope,
                                 tr_arena *arena) {
    json_decoder *decoder = TR_NEW(arena, json_decoder);
    tr_fields fields = envelope ? envelope->fields : tr_type_project(arena, spec->row, spec->projection)->fields;
    *decoder = (json_decoder){
        .base = {.decode = decode,
                 .decode_simple_messages = envelope ? nullptr : decode_simple_messages,
                 .destroy = destroy,
                 .charset = "UTF-8",
                 .skips_errors = options->ignore_errors},
        .reader = {.scanner.index = tr_structural_index_make('"', '\\', '"'),
                   .arena = arena,
                   .fails_on_missing = options->fail_on_missing,
                   .marks_absent = envelope != nullptr,
                   .is_lossless = options->is_lossless,
                   .converter = envelope ? envelope->converter : nullptr},
        .object = tr_json_object_make(arena, fields, spec->row->fields, options->is_lossless),
        .envelope = envelope,
        .checks_nulls = tr_reads_not_null(spec),
    };
    return &decoder->base;
}
