/* encoder.c: rows as CSV, quoted where Flink quotes them. */
#include "base/cleanup.h"
#include "column/encoded.h"
#include "column/json_text.h"
#include "format/csv/csv.h"
#include "format/json/json.h"

enum { MAX_UNQUOTED_LENGTH = 24 }; /* In UTF-16 units. Flink quotes anything longer without looking at it. */

typedef struct {
    enum { TEXT, BARE, QUOTED, JOINED } style; /* JOINED text is made first, and then quoted if it must be. */
    tr_minute_text minute;
    tr_json_writer *json; /* For a nested type with json-fallback; otherwise NULL. */
} column_plan;

typedef struct {
    tr_encoder base;
    const tr_type *row;
    column_plan *plans;
    char delimiter[4];
    tr_csv_options options;
    tr_scalar_style style;
    uint8_t max_quoted_byte; /* Text with a byte up to this, a backslash or the escape is quoted. */
    bool blank_line_is_value, ends_lines;
    tr_buffer joined; /* A value's text, on its way to being quoted. */
} csv_encoder;

static bool is_long(tr_bytes text) {
    if (text.length <= MAX_UNQUOTED_LENGTH || text.length > 3 * MAX_UNQUOTED_LENGTH)
        return text.length > MAX_UNQUOTED_LENGTH;
    uint64_t high = tr_load_word(text.data) | tr_load_word(text.data + 8) | tr_load_word(text.data + 16);
    if (!(high & 0x8080808080808080u)) return true;
    size_t units = 0;
    for (size_t i = 0; i < text.length; i++) units += ((text.data[i] & 0xC0) != 0x80) + ((uint8_t)text.data[i] >= 0xF0);
    return units > MAX_UNQUOTED_LENGTH;
}

TR_INLINE tr_lanes select_quoted_bytes(tr_lanes block, const void *context) {
    typedef uint8_t unsigned_lanes __attribute__((vector_size(sizeof(tr_lanes))));
    const csv_encoder *encoder = context;
    return ((unsigned_lanes)block <= encoder->max_quoted_byte) | (block == '\\') |
           (block == (int8_t)encoder->options.escape);
}

TR_INLINE bool needs_quotes(const csv_encoder *encoder, tr_bytes text) {
    if (encoder->options.quote == TR_NO_CHARACTER) return false;
    if (is_long(text) || tr_lanes_match_any(text, select_quoted_bytes, encoder)) return true;
    return text.length ? encoder->options.allow_comments && *text.data == '#' : encoder->options.json_fallback;
}

/* Without quotes, the escape character is the only way to keep a delimiter or a line end inside its field. */
static char *put_escaped(const tr_csv_options *options, char *to, tr_bytes text) {
    bool is_unquoted = options->quote == TR_NO_CHARACTER;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (c == options->quote || c == options->escape) {
            *to++ = c;
        } else if (is_unquoted && (c == *options->delimiter.data || tr_is_line_end(c))) {
            *to++ = (char)options->escape;
            if (tr_is_line_end(c)) c = c == '\n' ? 'n' : 'r';
        }
        *to++ = c;
    }
    return to;
}

TR_INLINE tr_lanes select_quotes(tr_lanes block, const void *options) {
    return block == (int8_t)((const tr_csv_options *)options)->quote;
}

TR_INLINE char *write_doubled(char *to, char quote) {
    to[0] = to[1] = quote;
    return to + 2;
}

/* As put_text, for text with quotes in it, where there is no escape character. */
static char *put_with_doubled_quotes(const csv_encoder *encoder, tr_bytes text, tr_buffer *out) {
    tr_buffer_add_char(out, (char)encoder->options.quote);
    tr_append_escaped(out, text, select_quotes, &encoder->options, write_doubled);
    tr_buffer_add_char(out, (char)encoder->options.quote);
    return tr_buffer_reserve(out, sizeof encoder->delimiter);
}

/* Writes after the end of `out`, leaving room for a delimiter, and returns the end of the text. */
TR_INLINE char *put_text(const csv_encoder *encoder, tr_bytes text, tr_buffer *out) {
    const tr_csv_options *options = &encoder->options;
    bool quoted = needs_quotes(encoder, text);
    if (quoted && options->escape == TR_NO_CHARACTER && tr_lanes_match_any(text, select_quotes, options))
        return put_with_doubled_quotes(encoder, text, out);
    char *to = tr_buffer_reserve(out, 2 * text.length + 2 + sizeof encoder->delimiter);
    if (quoted) *to++ = (char)options->quote;
    if (options->escape != TR_NO_CHARACTER)
        to = put_escaped(options, to, text);
    else
        to = tr_bytes_put(to, text);
    if (quoted) *to++ = (char)options->quote;
    return to;
}

static void write_unquoted(const csv_encoder *encoder, const tr_vector *vector, size_t row, tr_buffer *out) {
    const tr_type *type = vector->type;
    if (tr_is_null(vector, row)) {
        tr_buffer_add(out, encoder->options.null_literal);
    } else if (tr_is_string(type)) {
        tr_buffer_add(out, tr_get_bytes(vector, row));
    } else if (tr_is_encoded(type)) {
        tr_encoded_write_text(out, type->kind, tr_get_bytes(vector, row));
    } else if (tr_is_binary(type)) {
        tr_base64_write(out, tr_get_bytes(vector, row));
    } else if (tr_is_nested(type)) {
        bool is_row = type->kind == TR_ROW;
        tr_span span = is_row ? (tr_span){0, (uint32_t)type->fields.count} : tr_get_span(vector, row);
        for (uint32_t i = 0; i < span.length; i++) {
            if (i) tr_buffer_add(out, encoder->options.element_delimiter);
            write_unquoted(encoder, &vector->children[is_row ? i : 0], is_row ? row : span.offset + i, out);
        }
    } else {
        char *to = tr_buffer_reserve(out, TR_SCALAR_TEXT_MAX);
        out->length = (size_t)(tr_write_scalar(to, vector, row, encoder->style) - out->data);
    }
}

/* Whether `text`, the delimited elements of the value, reads back as that value. */
static bool is_unambiguous(const tr_csv_options *options, const tr_vector *vector, size_t row, tr_bytes text) {
    if (!tr_bytes_trim(text).length || tr_csv_starts_like_json(text)) return false;
    bool is_row = vector->type->kind == TR_ROW;
    tr_span span = is_row ? (tr_span){0, (uint32_t)vector->type->fields.count} : tr_get_span(vector, row);
    for (uint32_t i = 0; i < span.length; i++) {
        const tr_vector *child = &vector->children[is_row ? i : 0];
        bool is_null = tr_is_null(child, is_row ? row : span.offset + i);
        if (is_null && tr_type_get_layout(child->type) == TR_LAYOUT_BYTES) return false;
    }
    tr_bytes delimiter = options->element_delimiter;
    uint32_t element_count = 1;
    const char *end = text.data + text.length;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), delimiter.data, delimiter.length));
         at += delimiter.length)
        element_count++;
    return element_count == span.length;
}

static tr_bytes join_value(csv_encoder *encoder, const column_plan *plan, const tr_vector *vector, size_t row) {
    tr_buffer *joined = &encoder->joined;
    joined->length = 0;
    if (!plan->json || tr_csv_can_delimit(vector->type)) write_unquoted(encoder, vector, row, joined);
    if (plan->json && !is_unambiguous(&encoder->options, vector, row, tr_buffer_get_bytes(joined))) {
        joined->length = 0;
        tr_json_write_value(plan->json, vector, row, joined);
    }
    return tr_buffer_get_bytes(joined);
}

/* Follows the field with a delimiter. */
TR_INLINE void write_field(csv_encoder *encoder, column_plan *plan, const tr_vector *vector, size_t row,
                           tr_buffer *out) {
    char *to;
    if (TR_UNLIKELY(tr_is_null(vector, row))) {
        tr_bytes null = encoder->options.null_literal;
        to = tr_bytes_put(tr_buffer_reserve(out, null.length + sizeof encoder->delimiter), null);
    } else if (plan->style == TEXT) {
        to = put_text(encoder, tr_get_bytes(vector, row), out);
    } else if (plan->style == JOINED) {
        to = put_text(encoder, join_value(encoder, plan, vector, row), out);
    } else {
        to = tr_buffer_reserve(out, TR_SCALAR_TEXT_MAX + 2 + sizeof encoder->delimiter);
        if (plan->style == QUOTED) *to++ = (char)encoder->options.quote;
        to = tr_fast_write_scalar(to, vector, row, encoder->style, &plan->minute);
        if (plan->style == QUOTED) *to++ = (char)encoder->options.quote;
    }
    memcpy(to, encoder->delimiter, sizeof encoder->delimiter);
    out->length = (size_t)(to - out->data) + encoder->options.delimiter.length;
}

static tr_status encode(tr_encoder *base, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                        tr_error *err) {
    csv_encoder *encoder = (csv_encoder *)base;
    const tr_csv_options *options = &encoder->options;
    for (size_t row = first; row < first + count; row++) {
        size_t start = out->length;
        for (int i = 0; i < rows->column_count; i++)
            write_field(encoder, &encoder->plans[i], &rows->columns[i], row, out);
        if (rows->column_count) out->length -= options->delimiter.length;
        /* The reader would pass over this row as filler. */
        size_t delimiters = (size_t)TR_MAX(rows->column_count - 1, 0) * options->delimiter.length;
        bool is_filler = out->length - start == delimiters &&
                         (base->header.length || (rows->column_count == 1 && !encoder->blank_line_is_value));
        if (TR_UNLIKELY(is_filler) && options->quote != TR_NO_CHARACTER)
            tr_buffer_add(out, (tr_bytes){(char[]){(char)options->quote, (char)options->quote}, 2});
        if (encoder->ends_lines) tr_buffer_add_char(out, '\n');
    }
    return TR_OK;
}

static bool needs_escape(const tr_csv_options *options, tr_bytes text) {
    if (tr_bytes_equal(text, options->null_literal)) return true;
    return text.length && (memchr(text.data, '\n', text.length) || memchr(text.data, '\r', text.length) ||
                           memmem(text.data, text.length, options->delimiter.data, options->delimiter.length));
}

/* Without a quote or an escape character, some text would not read back. */
static tr_status encode_losslessly(tr_encoder *base, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                                   tr_error *err) {
    const csv_encoder *encoder = (csv_encoder *)base;
    for (int i = 0; i < rows->column_count; i++)
        for (size_t row = first; encoder->plans[i].style == TEXT && row < first + count; row++)
            if (!tr_is_null(&rows->columns[i], row) &&
                needs_escape(&encoder->options, tr_get_bytes(&rows->columns[i], row)))
                return tr_with_hint(err,
                                    tr_fail(err, TR_BAD_DATA,
                                            "unquoted text cannot hold a value of column '%s' that has the field "
                                            "delimiter or a line end, or equals the null literal",
                                            encoder->row->fields.items[i].name),
                                    "replace those characters, or use another format");
    return encode(base, rows, first, count, out, err);
}

static void destroy(tr_encoder *base) { tr_buffer_free(&((csv_encoder *)base)->joined); }

static tr_bytes make_header(const csv_encoder *encoder, const tr_type *row, tr_arena *arena) {
    TR_SCOPED_BUFFER(line);
    for (int i = 0; i < row->fields.count; i++) {
        if (i) tr_buffer_add(&line, encoder->options.delimiter);
        const char *end = put_text(encoder, tr_bytes_from_string(row->fields.items[i].name), &line);
        line.length = (size_t)(end - line.data);
    }
    tr_buffer_add_char(&line, '\n');
    return tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&line));
}

tr_encoder *tr_csv_encoder_make(const tr_format_spec *spec, const tr_csv_options *options, tr_arena *arena) {
    csv_encoder *encoder = TR_NEW(arena, csv_encoder);
    *encoder = (csv_encoder){
        .base = {encode, destroy},
        .row = spec->row,
        .options = *options,
        .style.plain_decimals = !options->scientific_decimals,
        .blank_line_is_value = spec->row->fields.count == 1 && tr_is_string(tr_type_get_child(spec->row, 0)),
        .ends_lines = !spec->is_message_mode,
    };
    if (options->is_lossless && options->quote == TR_NO_CHARACTER && options->escape == TR_NO_CHARACTER)
        encoder->base.encode = encode_losslessly;
    /* Flink quotes any text with a character that sorts no higher than the delimiter or the quote, or a backslash. */
    encoder->max_quoted_byte = TR_MAX(TR_MAX((uint8_t)*options->delimiter.data, (uint8_t)options->quote), '\r');
    memcpy(encoder->delimiter, options->delimiter.data, TR_MIN(options->delimiter.length, sizeof encoder->delimiter));
    encoder->plans = TR_NEW_ARRAY(arena, column_plan, spec->row->fields.count);
    for (int i = 0; i < spec->row->fields.count; i++) {
        const tr_type *type = tr_type_get_child(spec->row, i);
        bool is_quoted = tr_is_timestamp(type) && needs_quotes(encoder, TR_BYTES(" "));
        bool is_joined = tr_is_written_as_string(type) || tr_is_encoded(type) || tr_is_nested(type);
        encoder->plans[i].style = tr_is_string(type) ? TEXT : is_quoted ? QUOTED : is_joined ? JOINED : BARE;
        if (options->json_fallback && tr_is_nested(type))
            encoder->plans[i].json = tr_json_writer_make(type, encoder->style, arena);
    }
    if (options->header == TR_HEADER_ALWAYS) encoder->base.header = make_header(encoder, spec->row, arena);
    return &encoder->base;
}
