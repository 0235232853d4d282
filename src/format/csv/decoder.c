/* decoder.c: CSV records into columns. Blocks of well-formed records are converted a column at a time. Any other record
 * is split by scanner.c and checked field by field. */
#include "base/lanes.h"
#include "format/csv/short_number.h"
#include "format/csv/splitter.h"
#include "format/json/value_reader.h"
#include "format/text/decimal_separator.h"

/* A condition on a field, whether or not the query reads it. */
typedef enum : uint8_t {
    CHECK_NOTHING,
    CHECK_SEPARATOR, /* See format/text/decimal_separator.h. */
    CHECK_EMPTY,     /* It follows a delimiter that ends the header, so no column holds it. */
} field_check;

/* One field of the file. */
typedef struct {
    field_check check;
    bool rejects_leading_zero;
    tr_fast_kind fast_kind;
    int column; /* Among those read; -1 for none. */
    const char *name;
    tr_minute_cache minute;
} field_plan;

typedef struct {
    tr_decoder base;
    tr_csv_scanner scanner;
    tr_csv_block block;
    size_t block_records; /* The size of the next block. It restarts at 1 after a bad value, which wastes the rest. */
    field_plan *plans;
    bool tracks_separators;
    uint8_t head_separators; /* The decimal separators at the start of the file, found before any row is read. */
    bool keeps_blank_lines;  /* The table is one column of text, so a blank line is a value. */
    tr_csv_fields fields;
} csv_decoder;

/* ---- Values ---- */

static bool is_null_literal(const tr_csv_options *options, tr_bytes text) {
    return options->null_literal.data && tr_bytes_equal(text, options->null_literal);
}

/* For a type in which empty text is not a value. An explicit null-literal replaces the usual markers. */
static bool is_missing_value(const tr_csv_options *options, const tr_type *type, tr_bytes text) {
    text = tr_bytes_trim(text);
    return !text.length ||
           (!options->null_literal.data && !tr_is_nested(type) && type->kind != TR_VARIANT && tr_is_null_marker(text));
}

static void read_elements(const tr_csv_options *options, tr_bytes text, const char *name, tr_builder *column,
                          tr_decoder_output *out, tr_record_error *error) {
    bool is_row = column->type->kind == TR_ROW;
    int count = 0, width = column->type->fields.count;
    tr_bytes delimiter = options->element_delimiter;
    for (const char *at = text.data, *end = at + text.length; text.length && at; count++) {
        const char *found = memmem(at, (size_t)(end - at), delimiter.data, delimiter.length);
        if (!is_row || count < width)
            tr_csv_read_value(options, (tr_bytes){at, (size_t)((found ? found : end) - at)}, name,
                              &column->children[is_row ? count : 0], out, error);
        at = found ? found + delimiter.length : nullptr;
    }
    if (!is_row) {
        tr_builder_end_list(column);
        return;
    }
    if (count != width && !error->reason)
        error->reason = tr_arena_printf(out->arena, "column '%s': '%s' has %d elements, but the ROW has %d fields",
                                        name, tr_make_excerpt(out->arena, text), count, width);
    for (; count < width; count++) tr_builder_add_null(&column->children[count]);
    tr_builder_add(column);
}

tr_bytes tr_csv_normalize_decimal_point(tr_arena *arena, tr_bytes text) {
    const char *comma = text.length ? memchr(text.data, ',', text.length) : nullptr;
    if (!comma || memchr(text.data, '.', text.length)) return text;
    char *copy = tr_arena_copy(arena, text.data, text.length);
    copy[comma - text.data] = '.';
    return (tr_bytes){copy, text.length};
}

/* Of delimited elements, only a string can start with a bracket. */
static bool is_json_value(const tr_csv_options *options, const tr_type *type, tr_bytes text) {
    if (!tr_csv_can_delimit(type)) return true;
    bool starts_with_string = type->fields.count && tr_is_string(tr_type_get_child(type, 0));
    return tr_csv_starts_like_json(text) && (options->json_fallback || !starts_with_string);
}

static bool allows_decimal_comma(const tr_csv_options *options, const tr_type *type) {
    return *options->delimiter.data == ';' && (type->kind == TR_DECIMAL || tr_is_floating(type));
}

void tr_csv_read_value(const tr_csv_options *options, tr_bytes text, const char *name, tr_builder *column,
                       tr_decoder_output *out, tr_record_error *error) {
    const tr_type *type = column->type;
    bool may_be_empty = tr_is_string(type) || tr_is_binary(type) ||
                        (type->kind == TR_ARRAY && !options->json_fallback && tr_csv_can_delimit(type));
    if (is_null_literal(options, text) ||
        (may_be_empty ? options->empty_is_null && !text.length : is_missing_value(options, type, text))) {
        tr_builder_add_null(column);
    } else if (tr_is_nested(type) && is_json_value(options, type, text)) {
        tr_json_read_text(text, name, column, out, error);
    } else if (tr_is_nested(type)) {
        read_elements(options, text, name, column, out, error);
    } else {
        if (allows_decimal_comma(options, type)) text = tr_csv_normalize_decimal_point(out->arena, text);
        (options->is_lossless ? tr_read_lossless_scalar : tr_read_scalar)(text, name, column, out, error);
    }
}

/* ---- Blocks of well-formed records ---- */

/* Writes the value at `row` without counting it. `text` is padded. */
TR_INLINE bool parse_field(field_plan *plan, tr_fast_kind kind, const tr_type *type, void *values, size_t row,
                           tr_bytes text) {
    const char *end = text.data + text.length;
    if (kind == TR_FAST_STRING) {
        ((tr_bytes *)values)[row] = text;
        return true;
    }
    return tr_fast_parse_value(kind, type, &plan->minute, text.data, values, row) == end &&
           (!plan->rejects_leading_zero || tr_reject_leading_zero(text.data, end));
}

static bool parse_decimal_comma(field_plan *plan, tr_builder *column, tr_bytes text) {
    char padded[TR_INPUT_PADDING] = {};
    if (text.length > TR_MAX_SHORT_DIGITS) return false;
    for (size_t i = 0; i < text.length; i++) padded[i] = text.data[i] == ',' ? '.' : text.data[i];
    return parse_field(plan, plan->fast_kind, column->type, column->values, column->row_count,
                       (tr_bytes){padded, text.length});
}

/* Appends a value that has no fast path. Returns false if it is invalid. */
static bool convert_any_value(const tr_csv_options *options, field_plan *plan, tr_bytes text, tr_decoder_output *out) {
    tr_builder *column = &out->columns[plan->column];
    if (plan->check == CHECK_SEPARATOR && !is_null_literal(options, text) && parse_decimal_comma(plan, column, text)) {
        column->row_count++;
        return true;
    }
    tr_record_error error = {};
    tr_csv_read_value(options, text, plan->name, column, out, &error);
    return !error.reason && (column->type->nullable || !column->nulls || !column->nulls[column->row_count - 1]);
}

/* Appends `texts` to the field's column, up to the first invalid one, and returns their number. */
TR_INLINE size_t convert_values(const tr_csv_options *options, field_plan *plan, tr_fast_kind kind,
                                const tr_bytes *texts, size_t count, tr_decoder_output *out) {
    tr_builder *column = &out->columns[plan->column];
    const size_t first = out->row_count,
                 null_length = options->null_literal.data ? options->null_literal.length : SIZE_MAX;
    const bool is_empty_null = kind == TR_FAST_STRING ? options->empty_is_null : kind != TR_FAST_NONE;
    while (column->capacity < first + count) tr_builder_grow(column);
    if (kind == TR_FAST_STRING && !is_empty_null && !options->null_literal.data) {
        memcpy(TR_VALUES(column, tr_bytes) + first, texts, count * sizeof *texts);
        column->row_count = first + count;
        return count;
    }
    const tr_type type = *column->type;
    void *values = column->values;
    /* The inner loop takes a run of short numbers, none of which can be the null literal. */
    const bool tries_short_numbers =
        tr_csv_has_short_numbers(kind, &type) && !plan->rejects_leading_zero &&
        (null_length == SIZE_MAX || !null_length || !tr_is_digit(*options->null_literal.data));
    for (size_t i = 0; i < count; i++) {
        while (tries_short_numbers && i + 1 < count &&
               tr_csv_parse_short_number(kind, &type, texts[i], values, first + i))
            i++;
        const tr_bytes text = texts[i];
        const bool is_null =
            (!text.length && is_empty_null) || (text.length == null_length && is_null_literal(options, text));
        if (TR_LIKELY(!is_null && parse_field(plan, kind, &type, values, first + i, text))) continue;
        column->row_count = first + i;
        if (is_null && type.nullable)
            tr_builder_add_null(column);
        else if (!convert_any_value(options, plan, text, out))
            return i;
    }
    column->row_count = first + count;
    return count;
}

TR_VECTORIZED static size_t convert_column(const tr_csv_options *options, field_plan *plan, const tr_bytes *texts,
                                           size_t count, tr_decoder_output *out) {
    switch (plan->fast_kind) {
    case TR_FAST_STRING: return convert_values(options, plan, TR_FAST_STRING, texts, count, out);
    case TR_FAST_INT: return convert_values(options, plan, TR_FAST_INT, texts, count, out);
    case TR_FAST_BIGINT: return convert_values(options, plan, TR_FAST_BIGINT, texts, count, out);
    case TR_FAST_DECIMAL: return convert_values(options, plan, TR_FAST_DECIMAL, texts, count, out);
    case TR_FAST_TIMESTAMP: return convert_values(options, plan, TR_FAST_TIMESTAMP, texts, count, out);
    default: return convert_values(options, plan, plan->fast_kind, texts, count, out);
    }
}

/* The number of leading `texts` that pass the field's check without changing `separators`. */
static size_t count_passing(const field_plan *plan, const tr_bytes *texts, size_t count, uint8_t separators) {
    for (size_t i = 0; i < count; i++)
        if (plan->check == CHECK_EMPTY ? texts[i].length > 0 : (tr_classify_separator(texts[i]) & ~separators) != 0)
            return i;
    return count;
}

/* Reads a block of records. Returns false if it ends before a record that needs read_any_record. */
static bool read_block(csv_decoder *decoder, tr_text_cursor *cursor, tr_decoder_output *out) {
    tr_csv_block *block = &decoder->block;
    const size_t requested_count = TR_MIN(decoder->block_records, out->requested_rows - out->row_count);
    const size_t split_count = tr_csv_split_block(&decoder->scanner, block, requested_count);
    size_t count = split_count;
    for (int i = 0; i < block->field_count && count; i++) {
        field_plan *plan = &decoder->plans[i];
        if (plan->check) count = count_passing(plan, block->texts[i], count, cursor->state);
        if (plan->column >= 0) count = convert_column(&decoder->scanner.options, plan, block->texts[i], count, out);
    }
    out->row_count += count;
    if (count < split_count) tr_discard_partial_row(out);
    cursor->at = block->starts[count].at;
    cursor->line = block->starts[count].line;
    decoder->block_records = count < split_count ? 1 : TR_MIN(decoder->block_records + count, TR_CSV_BLOCK_RECORDS);
    return count == requested_count;
}

/* ---- Any record ---- */

static const char *suggest_delimiter(const csv_decoder *decoder, tr_bytes record, tr_arena *arena) {
    for (const char *other = ",;\t|"; *other; other++) {
        int count = 1;
        for (size_t i = 0; i < record.length; i++) count += record.data[i] == *other;
        if (count < TR_MAX(decoder->block.field_count, 2) || *other == *decoder->scanner.options.delimiter.data)
            continue;
        return tr_arena_printf(arena, "set '%s' = '%s' if that separates the fields",
                               tr_format_get_key(&decoder->base.spec, arena, "field-delimiter"),
                               *other == '\t' ? "\\t" : (char[]){*other, 0});
    }
    return nullptr;
}

static tr_record_error check_field_count(const csv_decoder *decoder, tr_bytes record, tr_decode_error_kind *kind,
                                         tr_arena *arena) {
    const tr_csv_options *options = &decoder->scanner.options;
    int count = decoder->fields.count, expected_count = decoder->block.field_count;
    bool has_trailing_delimiter = count == expected_count + 1 && !decoder->fields.items[expected_count].length;
    if (count == expected_count || (count > expected_count && options->allow_extra_fields) ||
        (has_trailing_delimiter && options->allow_trailing_delimiter))
        return (tr_record_error){0};
    if (count > expected_count || options->fail_on_missing_fields) *kind = TR_DECODE_SKIPPED;
    record.length = (size_t)(tr_find_line_end(record.data, record.data + record.length) - record.data);
    return (tr_record_error){
        .reason = tr_arena_printf(arena, "expected %d field%s but found %d in '%s'", expected_count,
                                  expected_count == 1 ? "" : "s", count, tr_make_excerpt(arena, record)),
        .hint = suggest_delimiter(decoder, record, arena),
    };
}

/* What spreadsheets and joined files leave under a header: rows of bare delimiters, and the header again. */
static bool is_filler(const csv_decoder *decoder, const char *at, const char *next) {
    if (!decoder->block.header.length) return false;
    tr_bytes line = {at, (size_t)(tr_find_line_end(at, next) - at)};
    size_t delimiters = (size_t)(decoder->fields.count - 1) * decoder->scanner.options.delimiter.length;
    return line.length == delimiters || tr_bytes_equal(line, decoder->block.header);
}

/* Adds the separator of a valid number to `*separators`, which therefore never holds an ambiguous combination. */
static tr_record_error check_field(const csv_decoder *decoder, const field_plan *plan, tr_bytes text,
                                   uint8_t *separators, tr_arena *arena) {
    if (plan->check == CHECK_EMPTY && tr_bytes_trim(text).length)
        return (tr_record_error){.reason =
                                     tr_arena_printf(arena, "the last field is '%s', but the header has no name for it",
                                                     tr_make_excerpt(arena, text)),
                                 .hint = "add a name at the end of the header"};
    if (plan->check != CHECK_SEPARATOR) return (tr_record_error){};
    uint8_t flags = tr_classify_separator(text);
    if (tr_has_ambiguous_separator(flags | decoder->head_separators) || tr_has_ambiguous_separator(flags | *separators))
        return tr_describe_ambiguous_number(arena, plan->name, text);
    *separators |= flags;
    return (tr_record_error){};
}

/* Adds the row that `fields` holds, or reports it. False where decoding stops. */
static bool convert_fields(csv_decoder *decoder, tr_text_cursor *cursor, const char *next, tr_decoder_output *out) {
    tr_decode_error_kind kind = TR_DECODE_NULLED;
    tr_record_error error =
        check_field_count(decoder, (tr_bytes){cursor->at, (size_t)(next - cursor->at)}, &kind, out->arena);
    uint8_t separators = cursor->state;
    for (int i = 0; i < decoder->block.field_count; i++) {
        const field_plan *plan = &decoder->plans[i];
        bool is_present = i < decoder->fields.count;
        tr_record_error failed_check =
            is_present ? check_field(decoder, plan, decoder->fields.items[i], &separators, out->arena)
                       : (tr_record_error){};
        if (!error.reason) error = failed_check;
        if (plan->column < 0) continue;
        tr_builder *column = &out->columns[plan->column];
        if (is_present && !failed_check.reason)
            tr_csv_read_value(&decoder->scanner.options, decoder->fields.items[i], plan->name, column, out, &error);
        else
            tr_builder_add_null(column);
    }
    tr_record_error null = tr_check_not_null(&decoder->base.spec, out);
    if (null.reason) kind = TR_DECODE_SKIPPED;
    if (!error.reason) error = null;
    if (error.reason && cursor->line == 1 && kind == TR_DECODE_NULLED &&
        decoder->fields.count == decoder->block.field_count)
        error.hint =
            tr_arena_printf(out->arena, "%s%sset '%s' = 'true' if this row is a header", error.hint ? error.hint : "",
                            error.hint ? ", or " : "", tr_format_get_key(&decoder->base.spec, out->arena, "header"));
    bool should_continue = !error.reason || tr_report_record_error(&decoder->base, cursor, next, error, kind, out);
    if (should_continue) cursor->state = separators;
    if (should_continue && kind == TR_DECODE_NULLED)
        out->row_count++;
    else
        tr_discard_partial_row(out);
    return should_continue;
}

/* False where decoding stops. */
static bool read_any_record(csv_decoder *decoder, tr_text_cursor *cursor, tr_decoder_output *out) {
    tr_csv_scanner *scanner = &decoder->scanner;
    const char *next;
    if (tr_csv_is_comment(&scanner->options, cursor->at) ||
        (!decoder->keeps_blank_lines && tr_csv_is_blank(&scanner->options, cursor, cursor->at))) {
        next = tr_skip_line_end(cursor, tr_find_line_end(cursor->at, cursor->end));
        if (!next) return false;
        scanner->lines = 1;
    } else {
        scanner->lines = 0;
        next = tr_csv_scan_record(scanner, cursor->at, &decoder->fields);
        if (!next)
            return scanner->error.reason && tr_skip_malformed_record(&decoder->base, cursor, scanner->error, out);
        if (!is_filler(decoder, cursor->at, next) && !convert_fields(decoder, cursor, next, out)) return false;
    }
    cursor->at = next;
    cursor->line += scanner->lines;
    return true;
}

static void decode(tr_decoder *base, tr_text_cursor *cursor, tr_decoder_output *out) {
    csv_decoder *decoder = (csv_decoder *)base;
    tr_csv_scanner_reset(&decoder->scanner, cursor, out->arena);
    decoder->fields = (tr_csv_fields){0};
    while (cursor->at < cursor->end && out->row_count < out->requested_rows) {
        if (decoder->block.field_count && read_block(decoder, cursor, out)) continue;
        if (cursor->at < cursor->end && !read_any_record(decoder, cursor, out)) return;
    }
}

/* ---- Setting up ---- */

static void plan_fields(csv_decoder *decoder, const tr_format_spec *spec, tr_ints columns, tr_arena *arena) {
    const tr_csv_options *options = &decoder->scanner.options;
    /* A column that the query does not read can still show which decimal separator the file has. */
    bool tracks_separators = false;
    for (int i = 0; i < spec->projection.count; i++)
        tracks_separators |= allows_decimal_comma(options, tr_type_get_child(spec->row, spec->projection.items[i]));
    decoder->tracks_separators = tracks_separators;
    decoder->block.field_count = columns.count;
    decoder->plans = TR_NEW_ARRAY(arena, field_plan, columns.count);
    for (int i = 0; i < columns.count; i++) {
        if (columns.items[i] < 0) {
            decoder->plans[i] = (field_plan){options->is_lossless ? CHECK_EMPTY : CHECK_NOTHING, .column = -1};
            continue;
        }
        tr_field field = spec->row->fields.items[columns.items[i]];
        tr_fast_kind kind = tr_get_fast_kind(field.type);
        decoder->plans[i] = (field_plan){
            .check = tracks_separators && allows_decimal_comma(options, field.type) ? CHECK_SEPARATOR : CHECK_NOTHING,
            .rejects_leading_zero = options->is_lossless && tr_is_fast_number(kind),
            .fast_kind = options->is_lossless ? tr_get_lossless_kind(kind) : kind,
            .column = tr_ints_find(spec->projection, columns.items[i]),
            .name = field.name,
            .minute = TR_EMPTY_MINUTE_CACHE,
        };
    }
    tr_csv_block_allocate_index(&decoder->block, arena);
    decoder->block.texts = TR_NEW_ARRAY(arena, tr_bytes *, columns.count);
    for (int i = 0; i < columns.count; i++)
        if (decoder->plans[i].column >= 0 || decoder->plans[i].check)
            decoder->block.texts[i] = TR_RAW_ARRAY(arena, tr_bytes, TR_CSV_BLOCK_RECORDS);
}

/* With these, an ambiguous number fails even if it precedes the number that makes it ambiguous. */
static uint8_t find_head_separators(csv_decoder *decoder, const tr_text_cursor *head, tr_arena *arena) {
    uint8_t separators = 0;
    tr_csv_fields fields = {};
    tr_csv_scanner_reset(&decoder->scanner, head, arena);
    for (const char *at = head->at; at && at < head->end;) {
        bool is_comment = tr_csv_is_comment(&decoder->scanner.options, at);
        at = tr_csv_scan_record(&decoder->scanner, at, &fields);
        for (int i = 0; at && !is_comment && i < TR_MIN(fields.count, decoder->block.field_count); i++)
            if (decoder->plans[i].check == CHECK_SEPARATOR) separators |= tr_classify_separator(fields.items[i]);
    }
    return separators & (TR_SEPARATOR_POINT | TR_SEPARATOR_COMMA);
}

static bool begin(tr_decoder *base, tr_text_cursor *cursor, tr_decoder_output *out) {
    csv_decoder *decoder = (csv_decoder *)base;
    tr_csv_header header;
    if (!tr_csv_find_header(&base->spec, &decoder->scanner, cursor, &header, out)) return false;
    if (header.text.length) {
        decoder->block.header = tr_arena_copy_bytes(base->arena, header.text);
        decoder->keeps_blank_lines = false;
        plan_fields(decoder, &base->spec, header.columns, base->arena);
    }
    if (decoder->tracks_separators) decoder->head_separators = find_head_separators(decoder, cursor, out->arena);
    return true;
}

static void destroy(tr_decoder *base) { tr_structural_index_free(&((csv_decoder *)base)->scanner.index); }

tr_decoder *tr_csv_decoder_make(const tr_format_spec *spec, const tr_csv_options *options, tr_arena *arena) {
    csv_decoder *decoder = TR_NEW(arena, csv_decoder);
    int width = spec->row->fields.count;
    *decoder = (csv_decoder){
        .base = {begin, decode, destroy, options->charset, options->ignore_errors},
        .scanner = {*options, tr_structural_index_make(0, 0, 0)},
        .block_records = 1,
        .keeps_blank_lines = width == 1 && tr_is_string(tr_type_get_child(spec->row, 0)),
    };
    plan_fields(decoder, spec, tr_ints_make_range(arena, 0, width), arena);
    return &decoder->base;
}
