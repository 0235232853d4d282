/* raw.c: one column, a value to a line or a message. As in Flink, a line ends at LF or CR LF, and a blank one is a
 * value. */
#include "column/encoded.h"
#include "expr/text/encoded_text.h"
#include "format/charset.h"
#include "format/text/structural_index.h"
#include "format/text_input.h"

typedef struct {
    tr_field column;
    const char *charset;
    bool is_text_encoded; /* A UUID or a BITMAP on a line is in its text form, and a VARIANT may be JSON. */
    bool swaps_bytes;     /* Numbers are stored in the other byte order than the machine's. */
} raw_options;

typedef struct {
    tr_decoder base;
    raw_options options;
} raw_decoder;

typedef struct {
    tr_encoder base;
    raw_options options;
    bool ends_lines;
} raw_encoder;

static bool is_variable_width(const tr_type *type) { return tr_type_get_layout(type) == TR_LAYOUT_BYTES; }

typedef struct {
    const tr_option *charset;
    int is_little_endian, has_binary_variants;
} raw_config;

static const tr_option_spec raw_option_specs[] = {
    {"charset", TR_CUSTOM_FIELD(raw_config, charset), .description = "The encoding of text. The default is UTF-8."},
    {"endianness", TR_CHOICE_FIELD(raw_config, is_little_endian, "big-endian|little-endian"),
     .default_value = "big-endian", .description = "The byte order of a number."},
    {"variant-encoding", TR_CHOICE_FIELD(raw_config, has_binary_variants, "json|binary"), .default_value = "json",
     .description =
         "The encoding of a VARIANT. `binary` keeps every type of value, and needs a connector with messages."},
    {},
};

static tr_status read_options(const tr_format_spec *spec, tr_arena *arena, raw_options *options, tr_error *err) {
    if (spec->row->fields.count != 1)
        return tr_with_hint(
            err,
            tr_fail(err, TR_BAD_SQL, "the raw format holds one column, but the table has %d", spec->row->fields.count),
            "declare one STRING column, and parse it in computed columns");
    *options = (raw_options){spec->row->fields.items[0], "UTF-8"};
    const tr_type *type = options->column.type;
    if (!is_variable_width(type) && !tr_is_integer(type) && !tr_is_floating(type) && type->kind != TR_BOOLEAN)
        return tr_fail(err, TR_BAD_SQL, "the raw format cannot hold column '%s' of type %s", options->column.name,
                       tr_type_get_name(arena, type));
    raw_config config = {};
    TR_TRY(tr_format_parse_options(spec, raw_option_specs, arena, &config, err));
    options->swaps_bytes = config.is_little_endian != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    TR_TRY(tr_charset_read_option(config.charset, &options->charset, err));
    options->is_text_encoded = type->kind == TR_VARIANT ? !config.has_binary_variants : !spec->is_message_mode;
    if (type->kind == TR_VARIANT && config.has_binary_variants && !spec->is_message_mode)
        return tr_with_hint(
            err,
            tr_fail(
                err, TR_BAD_SQL,
                "'raw.variant-encoding' = 'binary' cannot be used with lines, since a value may contain a line end"),
            "use 'json', or the parquet format");
    if (!tr_is_string(type) && !(type->kind == TR_VARIANT && options->is_text_encoded)) options->charset = nullptr;
    return TR_OK;
}

static void copy_number(char *to, const char *from, size_t width, bool swaps_bytes) {
    for (size_t i = 0; i < width; i++) to[i] = from[swaps_bytes ? width - 1 - i : i];
}

static const char *find_invalid_byte(const char *at, const char *end) {
    for (;; at++) {
        while (end - at >= 8 && !(tr_load_word(at) & 0x8080808080808080u)) at += 8;
        at = tr_utf8_skip(at);
        if (at >= end || (uint8_t)*at >= 0x80) return TR_MIN(at, end);
    }
}

/* This format has no way to skip a record, and a log must not stop at one stray byte. */
static tr_bytes sanitize_utf8(tr_bytes line, tr_decoder_output *out) {
    const char *at = line.data, *end = at + line.length, *invalid = find_invalid_byte(at, end);
    if (invalid == end) return line;
    tr_report_notice(out, "bytes that are not UTF-8 are read as U+FFFD; name the encoding in 'raw.charset', or read "
                          "the column as BYTES");
    char *start = tr_arena_alloc(out->arena, 3 * line.length), *to = start;
    for (;; at = invalid + 1, invalid = find_invalid_byte(at, end)) {
        to = tr_bytes_put(to, (tr_bytes){at, (size_t)(invalid - at)});
        if (invalid == end) return (tr_bytes){start, (size_t)(to - start)};
        to = tr_bytes_put(to, TR_BYTES("\xEF\xBF\xBD"));
    }
}

/* The next record and, in `*next`, its end. A number is taken by its width, since its bytes may hold a line end. */
static bool find_record(const raw_options *options, const tr_text_cursor *cursor, tr_bytes *record, const char **next) {
    size_t available = (size_t)(cursor->end - cursor->at);
    size_t width =
        is_variable_width(options->column.type) ? 0 : TR_MIN(tr_type_get_width(options->column.type), available);
    const char *end = memchr(cursor->at + width, '\n', available - width);
    *next = end ? end + 1 : cursor->end;
    *record = (tr_bytes){cursor->at, (size_t)((end ? end : cursor->end) - cursor->at)};
    if (record->length > width && record->data[record->length - 1] == '\r') record->length--;
    return end || cursor->is_end_of_input;
}

/* False for a number of the wrong width, and for an invalid UUID, VARIANT or BITMAP. */
static bool add_value(const raw_options *options, tr_bytes record, tr_decoder_output *out) {
    const tr_type *type = options->column.type;
    if (!is_variable_width(type) && record.length != tr_type_get_width(type)) return false;
    if (tr_is_encoded(type) && !(options->is_text_encoded ? tr_encoded_parse_text
                                                          : tr_encoded_import)(out->arena, type->kind, record, &record))
        return false;
    if (out->column_count && is_variable_width(type))
        TR_BUILD(out->columns, tr_bytes, tr_is_string(type) ? sanitize_utf8(record, out) : record);
    else if (out->column_count && type->kind == TR_BOOLEAN)
        TR_BUILD(out->columns, uint8_t, *record.data != 0);
    else if (out->column_count)
        copy_number(tr_builder_add(out->columns), record.data, record.length, options->swaps_bytes);
    out->row_count++;
    return true;
}

static tr_decode_error make_value_error(const raw_options *options, const char *container, tr_bytes record,
                                        tr_arena *arena) {
    const tr_type *type = options->column.type;
    if (tr_is_encoded(type))
        return (tr_decode_error){
            TR_DECODE_FATAL,
            .reason = tr_arena_printf(arena, "column '%s': the %s '%s' is not a %s", options->column.name, container,
                                      tr_make_excerpt(arena, record), tr_type_kind_get_name(type->kind)),
            .hint = "read it as STRING or BYTES, and convert it in a computed column"};
    return (tr_decode_error){
        TR_DECODE_FATAL,
        .reason =
            tr_arena_printf(arena, "column '%s': a raw %s takes %zu bytes, but the %s has %zu", options->column.name,
                            tr_type_kind_get_name(type->kind), tr_type_get_width(type), container, record.length),
        .hint = "read numbers written as text with the csv format",
    };
}

static void decode(tr_decoder *base, tr_text_cursor *cursor, tr_decoder_output *out) {
    const raw_options *options = &((raw_decoder *)base)->options;
    tr_bytes record;
    const char *next;
    while (cursor->at < cursor->end && out->row_count < out->requested_rows &&
           find_record(options, cursor, &record, &next)) {
        if (!add_value(options, record, out)) {
            tr_decode_error error = make_value_error(options, "line", record, out->arena);
            error.line = cursor->line;
            TR_PUSH(out->arena, out->errors, error);
            return;
        }
        cursor->at = next;
        cursor->line++;
    }
}

static tr_status decode_message(tr_decoder *base, tr_bytes message, tr_decoder_output *out, tr_error *err) {
    const raw_options *options = &((raw_decoder *)base)->options;
    if (message.data) {
        if (add_value(options, message, out)) return TR_OK;
        tr_decode_error error = make_value_error(options, "message", message, out->arena);
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "%s", error.reason), "%s", error.hint);
    }
    if (out->column_count && !options->column.type->nullable)
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_DATA, "column '%s' is NOT NULL, but the message is null", options->column.name),
            "declare the column as nullable");
    if (out->column_count) tr_builder_add_null(out->columns);
    out->row_count++;
    return TR_OK;
}

static tr_status encode(tr_encoder *base, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                        tr_error *err) {
    const raw_options *options = &((raw_encoder *)base)->options;
    const tr_vector *column = &rows->columns[0];
    size_t width = tr_type_get_width(column->type);
    for (size_t row = first; row < first + count; row++) {
        if (tr_is_null(column, row))
            return tr_with_hint(
                err,
                tr_fail(err, TR_BAD_DATA, "the raw format cannot write the NULL in column '%s'", options->column.name),
                "filter such rows out, or use COALESCE");
        if (tr_is_encoded(column->type) && options->is_text_encoded) {
            tr_encoded_write_text(out, column->type->kind, tr_get_bytes(column, row));
        } else if (is_variable_width(column->type)) {
            tr_buffer_add(out, tr_get_bytes(column, row));
        } else {
            copy_number(tr_buffer_reserve(out, width), tr_vector_get_slot(column, row), width, options->swaps_bytes);
            out->length += width;
        }
        if (((raw_encoder *)base)->ends_lines) tr_buffer_add_char(out, '\n');
    }
    return TR_OK;
}

static tr_status create_decoder(const tr_format_spec *spec, tr_arena *arena, tr_decoder **out, tr_error *err) {
    raw_decoder *decoder = TR_NEW(arena, raw_decoder);
    TR_TRY(read_options(spec, arena, &decoder->options, err));
    decoder->base =
        (tr_decoder){.decode = decode, .charset = decoder->options.charset, .decode_message = decode_message};
    *out = &decoder->base;
    return TR_OK;
}

static tr_status create_encoder(const tr_format_spec *spec, tr_arena *arena, tr_encoder **out, tr_error *err) {
    raw_encoder *encoder = TR_NEW(arena, raw_encoder);
    TR_TRY(read_options(spec, arena, &encoder->options, err));
    encoder->base = (tr_encoder){.encode = encode, .writes_null_messages = true};
    encoder->ends_lines = !spec->is_message_mode;
    *out = &encoder->base;
    return encoder->options.charset ? tr_encoder_set_charset(out, encoder->options.charset, arena, err) : TR_OK;
}

const tr_format tr_raw_format = {
    .name = "raw",
    .options = raw_option_specs,
    .changes = TR_INSERTS_ONLY,
    .create_decoder = create_decoder,
    .create_encoder = create_encoder,
};
