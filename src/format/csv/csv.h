/* csv.h: the parts of the csv format: its options, its fields, its headers, its decoder and its encoder. */
#pragma once

#include "format/text/scalar_parser.h"
#include "format/text/scalar_writer.h"

typedef enum { TR_HEADER_AUTO, TR_HEADER_ALWAYS, TR_HEADER_NEVER } tr_csv_header_mode;

enum { TR_NO_CHARACTER = 256 }; /* Differs from every `char`. */

typedef struct {
    tr_bytes delimiter; /* One character. */
    bool has_explicit_delimiter;
    int quote, escape; /* ASCII, or TR_NO_CHARACTER. */
    tr_bytes element_delimiter;
    tr_bytes null_literal; /* Its `data` is nullptr for none. */
    const char *charset;
    tr_csv_header_mode header;
    bool allow_comments, ignore_errors, trim_spaces, empty_is_null, scientific_decimals;
    bool allow_extra_fields, allow_trailing_delimiter, fail_on_missing_fields;
    bool has_strict_header; /* The header must name the columns, and no others. */
    bool is_lossless;       /* A value or a column that the table would alter or drop is an error. */
    bool json_fallback;     /* An ARRAY or a ROW is JSON where delimited elements would be ambiguous. */
} tr_csv_options;

/* The values of options that a table does not set. */
tr_csv_options tr_csv_get_default_options(void);

/* ---- Fields, over padded input ---- */

typedef struct {
    tr_csv_options options;
    tr_structural_index index;
    const tr_text_cursor *cursor;
    tr_arena *arena;       /* For text that had escapes. */
    int64_t lines;         /* Line terminators inside fields. */
    tr_record_error error; /* Set when a scan returns nullptr. Without a `reason`, more input is needed. */
} tr_csv_scanner;

typedef TR_LIST(tr_bytes) tr_csv_fields;

/* Call before scanning from `cursor`, and after changing the options. */
void tr_csv_scanner_reset(tr_csv_scanner *scanner, const tr_text_cursor *cursor, tr_arena *arena);
/* Returns the end of the field at `at`: a delimiter, a line end, or the end of the last input. `text` may be
 * nullptr. */
const char *tr_csv_scan_field(tr_csv_scanner *scanner, const char *at, tr_bytes *text);
/* Returns the start of the next record. */
const char *tr_csv_scan_record(tr_csv_scanner *scanner, const char *at, tr_csv_fields *fields);
/* Whether the line at `at` is a comment, or holds only spaces. */
bool tr_csv_is_comment(const tr_csv_options *options, const char *at);
bool tr_csv_is_blank(const tr_csv_options *options, const tr_text_cursor *cursor, const char *at);

/* ---- Headers ---- */

typedef struct {
    tr_bytes text;   /* The row itself; empty if the input has no header. */
    tr_ints columns; /* For each of its fields the table's column, or -1. */
} tr_csv_header;

/* Compares only letters and digits, ignoring case: "Placed At" matches placed_at. */
bool tr_csv_matches_name(tr_bytes text, const char *name);
/* The column names that inference derives from a header: trimmed, unique, and "f" with its index for an empty one. */
tr_names tr_csv_name_columns(tr_arena *arena, tr_csv_fields header);

/* As a decoder's `begin`. Where it finds a header, it also leaves that row's delimiter in the scanner's options. */
bool tr_csv_find_header(const tr_format_spec *spec, tr_csv_scanner *scanner, tr_text_cursor *cursor,
                        tr_csv_header *header, tr_decoder_output *out);

/* ---- Rows ---- */

/* Whether the type is simple, or an ARRAY or a ROW of simple types. A value of any other type is JSON in its field. */
bool tr_csv_can_delimit(const tr_type *type);
static inline bool tr_csv_starts_like_json(tr_bytes text) {
    return text.length && (*text.data == '[' || *text.data == '{');
}

tr_bytes tr_csv_normalize_decimal_point(tr_arena *arena, tr_bytes text); /* "12,5" as "12.5". */
/* Adds the value of any field to `column`, as tr_read_scalar does. */
void tr_csv_read_value(const tr_csv_options *options, tr_bytes text, const char *name, tr_builder *column,
                       tr_decoder_output *out, tr_record_error *error);

tr_decoder *tr_csv_decoder_make(const tr_format_spec *spec, const tr_csv_options *options, tr_arena *arena);
tr_encoder *tr_csv_encoder_make(const tr_format_spec *spec, const tr_csv_options *options, tr_arena *arena);
bool tr_csv_has_spaced_delimiters(tr_csv_fields header); /* As in "id, name, price". */
