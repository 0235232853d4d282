#include "format/csv/csv.h"

#include "column/json_text.h"
#include "format/charset.h"

typedef struct {
    tr_csv_options options;
    const tr_option *delimiter, *quote, *escape, *element_delimiter, *charset;
    const char *null_literal;
    int header_mode;
    bool disables_quotes, ignores_first_line;
} csv_config;

static const tr_option_spec common_specs[] = {
    {"header", TR_CHOICE_FIELD(csv_config, header_mode, "auto|true|false"), .default_value = "auto",
     .description = "Reading: with `auto`, a row that names every column is a header. `true` takes the first row as "
                    "one regardless, and `false` none. Unless they name every column, the headers of all files must be "
                    "the same. Writing: `true` starts each file with one."},
    {"charset", TR_CUSTOM_FIELD(csv_config, charset),
     .description = "Any encoding that `iconv` supports. The default is UTF-8."},
    {"field-delimiter", TR_CUSTOM_FIELD(csv_config, delimiter),
     .description = "One character; `\\t` and `\\u0001` may be written as escapes. The default is a comma."},
    {"quote-character", TR_CUSTOM_FIELD(csv_config, quote),
     .description = "One ASCII character. The default is a double quote."},
    {"disable-quote-character", TR_BOOLEAN_FIELD(csv_config, disables_quotes), .default_value = "false",
     .description = "Fields are never quoted."},
    {"escape-character", TR_CUSTOM_FIELD(csv_config, escape),
     .description = "One ASCII character that escapes the next one."},
    {"array-element-delimiter", TR_CUSTOM_FIELD(csv_config, element_delimiter),
     .description = "Separates the elements of an `ARRAY` or a `ROW` of simple types. The default is a semicolon. Any "
                    "other nested type is JSON within its field."},
    {"json-fallback", TR_BOOLEAN_FIELD(csv_config, options.json_fallback), .default_value = "false",
     .description = "Required to write those other types. Also writes an `ARRAY` or a `ROW` as JSON where its "
                    "delimited form is ambiguous, reads an empty field as a NULL `ARRAY`, and writes an empty string "
                    "as `\"\"`. `--output csv` uses it."},
    {"null-literal", TR_STRING_FIELD(csv_config, null_literal),
     .description = "The text that represents NULL. Without it, `NA`, `N/A`, `#N/A`, `NULL` and `\\N` do in a column "
                    "that is not text. An empty number is always NULL."},
    {"empty-string-as-null", TR_BOOLEAN_FIELD(csv_config, options.empty_is_null), .default_value = "false",
     .description = "An empty field is NULL in a text column too."},
    {"trim-spaces", TR_BOOLEAN_FIELD(csv_config, options.trim_spaces), .default_value = "false",
     .description = "Removes spaces around text."},
    {"allow-comments", TR_BOOLEAN_FIELD(csv_config, options.allow_comments), .default_value = "false",
     .description = "Skips lines that start with `#`."},
    {"ignore-parse-errors", TR_BOOLEAN_FIELD(csv_config, options.ignore_errors), .default_value = "false",
     .description = "A value that cannot be parsed becomes NULL, and a malformed record is skipped."},
    {"ignore-trailing-unmappable", TR_BOOLEAN_FIELD(csv_config, options.allow_extra_fields), .default_value = "false",
     .description = "Allows more fields than columns."},
    {"allow-trailing-comma", TR_BOOLEAN_FIELD(csv_config, options.allow_trailing_delimiter), .default_value = "true",
     .description = "Allows a delimiter after the last field."},
    {"fail-on-missing-columns", TR_BOOLEAN_FIELD(csv_config, options.fail_on_missing_fields), .default_value = "false",
     .description =
         "With `ignore-parse-errors`, skips a record that has too few fields. Otherwise the missing ones are NULL."},
    {"lossless", TR_BOOLEAN_FIELD(csv_config, options.is_lossless), .default_value = "false",
     .description = "A value or a field that the table would alter or drop is an error: see [inferred "
                    "schemas](#inferred-schemas)."},
    {"write-bigdecimal-in-scientific-notation", TR_BOOLEAN_FIELD(csv_config, options.scientific_decimals),
     .default_value = "true", .description = "As in Flink, 100.00 is written as `1E+2`."},
    {},
};

static const tr_option_spec decoder_specs[] = {
    {"ignore-first-line", TR_BOOLEAN_FIELD(csv_config, ignores_first_line), .default_value = "false",
     .description = "Equivalent to `header` = `true`, for reading only."},
    {"strict-header", TR_BOOLEAN_FIELD(csv_config, options.has_strict_header), .default_value = "false",
     .description = "With `header` = `true`, a header that does not name exactly the table's columns is an error."},
    {.include = common_specs},
    {},
};

tr_csv_options tr_csv_get_default_options(void) {
    return (tr_csv_options){
        .delimiter = TR_BYTES(","),
        .quote = '"',
        .escape = TR_NO_CHARACTER,
        .element_delimiter = TR_BYTES(";"),
        .charset = "UTF-8",
        .scientific_decimals = true,
        .allow_trailing_delimiter = true,
    };
}

static tr_status read_delimiter(const tr_option *option, tr_arena *arena, tr_csv_options *options, tr_error *err) {
    if (!option) return TR_OK;
    tr_bytes text = tr_bytes_from_string(option->value);
    if (text.length > 1 && !tr_json_unescape(arena, text, &text)) text.length = 0;
    char padded[8] = {0};
    tr_bytes_put(padded, (tr_bytes){text.data, TR_MIN(text.length, 4)});
    size_t length = (uint8_t)padded[0] < 0x80 ? 1 : (size_t)tr_utf8_get_length(padded);
    if (text.length != length || !padded[0] || tr_is_line_end(padded[0]))
        return tr_reject_option(option, "one character other than a line terminator, such as ';', '\\t' or '\\u0001'",
                                err);
    options->delimiter = text;
    options->has_explicit_delimiter = true;
    return TR_OK;
}

static tr_status read_character(const tr_option *option, tr_bytes delimiter, int *character, tr_error *err) {
    if (!option) return TR_OK;
    char c = option->value[0];
    if (strlen(option->value) != 1 || (uint8_t)c >= 0x80 || tr_is_line_end(c) || c == delimiter.data[0])
        return tr_reject_option(option, "one ASCII character other than the field delimiter", err);
    *character = c;
    return TR_OK;
}

static tr_status read_punctuation(csv_config *config, tr_arena *arena, tr_error *err) {
    tr_csv_options *options = &config->options;
    const tr_option *delimiter = config->delimiter, *quote = config->quote, *elements = config->element_delimiter;
    TR_TRY(read_delimiter(delimiter, arena, options, err));
    TR_TRY(read_character(quote, options->delimiter, &options->quote, err));
    TR_TRY(read_character(config->escape, options->delimiter, &options->escape, err));

    if (config->disables_quotes && quote)
        return tr_fail_at(err, TR_BAD_SQL, quote->pos, "'%s' cannot be set where quoting is disabled", quote->key);
    if (config->disables_quotes) options->quote = TR_NO_CHARACTER;
    if (options->quote == options->delimiter.data[0])
        return tr_reject_option(delimiter, "a character other than the quote", err);
    if (options->escape == options->quote) options->escape = TR_NO_CHARACTER; /* A doubled quote is one already. */
    if (elements && !*elements->value) return tr_reject_option(elements, "a non-empty string", err);
    if (elements) options->element_delimiter = tr_bytes_from_string(elements->value);
    return TR_OK;
}

bool tr_csv_can_delimit(const tr_type *type) {
    if (type->kind == TR_MAP || type->kind == TR_MULTISET) return false;
    for (int i = 0; i < type->fields.count; i++)
        if (tr_is_nested(tr_type_get_child(type, i)) || tr_type_get_child(type, i)->kind == TR_VARIANT) return false;
    return true;
}

static tr_status reject_header(const tr_format_spec *spec, const char *option, tr_arena *arena, tr_error *err) {
    return tr_reject_option(tr_options_find(spec->options, tr_format_get_key(spec, arena, option)),
                            "'false', since messages have no header", err);
}

static tr_status read_options(const tr_format_spec *spec, tr_arena *arena, csv_config *config, tr_error *err) {
    *config = (csv_config){tr_csv_get_default_options()};
    tr_csv_options *options = &config->options;
    TR_TRY(tr_format_parse_options(spec, common_specs, arena, config, err));
    TR_TRY(read_punctuation(config, arena, err));
    TR_TRY(tr_charset_read_option(config->charset, &options->charset, err));
    options->header = (tr_csv_header_mode)config->header_mode;
    if (spec->is_message_mode && options->header == TR_HEADER_ALWAYS) return reject_header(spec, "header", arena, err);
    if (config->null_literal) options->null_literal = tr_bytes_from_string(config->null_literal);
    return TR_OK;
}

static tr_status check_writable(const tr_format_spec *spec, const tr_csv_options *options, tr_arena *arena,
                                tr_error *err) {
    for (int i = 0; i < spec->row->fields.count && !options->json_fallback; i++) {
        tr_field field = spec->row->fields.items[i];
        if (!tr_csv_can_delimit(field.type))
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_SQL, "CSV cannot hold column '%s' of type %s", field.name,
                                        tr_type_get_name(arena, field.type)),
                                "set '%s' = 'true' to write it as JSON within its field, or use the json format",
                                tr_format_get_key(spec, arena, "json-fallback"));
    }
    return TR_OK;
}

static tr_status create_decoder(const tr_format_spec *spec, tr_arena *arena, tr_decoder **decoder, tr_error *err) {
    csv_config config;
    TR_TRY(read_options(spec, arena, &config, err));
    TR_TRY(tr_format_parse_options(spec, decoder_specs, arena, &config, err));
    if (config.ignores_first_line && spec->is_message_mode) return reject_header(spec, "ignore-first-line", arena, err);
    if (config.ignores_first_line) config.options.header = TR_HEADER_ALWAYS;
    *decoder = tr_csv_decoder_make(spec, &config.options, arena);
    return TR_OK;
}

static tr_status create_encoder(const tr_format_spec *spec, tr_arena *arena, tr_encoder **encoder, tr_error *err) {
    csv_config config;
    TR_TRY(read_options(spec, arena, &config, err));
    TR_TRY(check_writable(spec, &config.options, arena, err));
    *encoder = tr_csv_encoder_make(spec, &config.options, arena);
    return tr_encoder_set_charset(encoder, config.options.charset, arena, err);
}

const tr_format tr_csv_format = {
    .name = "csv",
    .options = decoder_specs,
    .changes = TR_INSERTS_ONLY,
    .create_decoder = create_decoder,
    .create_encoder = create_encoder,
};
