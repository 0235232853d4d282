/* header.c: finds the row that names the columns, and with it the file's delimiter and order of fields. */
#include <ctype.h>

#include "format/csv/csv.h"
#include "format/csv/first_header.h"

enum { MAX_TITLE_LINES = 20 };

static const char *const delimiters[] = {",", ";", "\t", "|"};

typedef struct {
    const tr_format_spec *spec;
    tr_csv_scanner *scanner;
    tr_decoder_output *out;
    tr_csv_fields fields; /* Of the line last split. */
} header_search;

static bool is_name_character(char c) { return (uint8_t)c >= 0x80 || isalnum((unsigned char)c); }

bool tr_csv_matches_name(tr_bytes text, const char *name) {
    const char *at = text.data, *end = at + text.length;
    for (bool any = false;; at++, name++, any = true) {
        while (at < end && !is_name_character(*at)) at++;
        while (*name && !is_name_character(*name)) name++;
        if (at == end || !*name) return any && at == end && !*name;
        if (tolower((unsigned char)*at) != tolower((unsigned char)*name)) return false;
    }
}

tr_names tr_csv_name_columns(tr_arena *arena, tr_csv_fields header) {
    tr_names names = {};
    for (int i = 0; i < header.count; i++) {
        tr_bytes text = tr_bytes_trim(header.items[i]);
        const char *base =
            text.length && *text.data ? tr_arena_copy_string(arena, text) : tr_arena_printf(arena, "f%d", i);
        const char *name = base;
        for (int copy = 2; tr_names_find(names, name) >= 0; copy++) name = tr_arena_printf(arena, "%s_%d", base, copy);
        TR_PUSH(arena, names, name);
    }
    return names;
}

/* Gives each column the first free field that has its name, an exact match before a loose one. Returns how many. */
static int match_columns(const header_search *s, tr_ints *columns) {
    tr_fields table_columns = s->spec->row->fields;
    *columns = tr_ints_make_range(s->out->arena, 0, s->fields.count);
    for (int field = 0; field < columns->count; field++) columns->items[field] = -1;
    bool *is_matched = TR_NEW_ARRAY(s->out->arena, bool, table_columns.count);
    int matched = 0;
    for (int loose = 0; loose < 2; loose++) {
        for (int column = 0; column < table_columns.count; column++) {
            const char *name = table_columns.items[column].name;
            for (int field = 0; field < columns->count && !is_matched[column]; field++) {
                tr_bytes text = s->fields.items[field];
                if (columns->items[field] >= 0 ||
                    !(loose ? tr_csv_matches_name(text, name) : tr_bytes_equal(text, tr_bytes_from_string(name))))
                    continue;
                columns->items[field] = column;
                is_matched[column] = true;
                matched++;
            }
        }
    }
    return matched;
}

/* Returns the start of the next line. */
static const char *split_line(header_search *s, const tr_text_cursor *line, tr_bytes delimiter) {
    s->scanner->options.delimiter = delimiter;
    s->scanner->lines = 0;
    tr_csv_scanner_reset(s->scanner, line, s->out->arena);
    return tr_csv_scan_record(s->scanner, line->at, &s->fields);
}

static const char *match_line(header_search *s, const tr_text_cursor *line, tr_bytes delimiter, tr_ints *columns) {
    const char *next = split_line(s, line, delimiter);
    int column_count = s->spec->row->fields.count;
    if (!next || match_columns(s, columns) == column_count) return next;
    if (!s->scanner->options.is_lossless || s->fields.count < column_count || s->fields.count > column_count + 1)
        return nullptr;
    /* An inferred table has generated names for the empty and repeated fields of its header. */
    header_search renamed = {s->spec, s->scanner, s->out};
    tr_names names = tr_csv_name_columns(s->out->arena, s->fields);
    for (int i = 0; i < names.count; i++) TR_PUSH(s->out->arena, renamed.fields, tr_bytes_from_string(names.items[i]));
    return match_columns(&renamed, columns) == column_count ? next : nullptr;
}

/* With one column any delimiter would do, and a value that merely holds the name would pass for a header. */
static const char *match_line_with_any_delimiter(header_search *s, const tr_text_cursor *line,
                                                 tr_bytes configured_delimiter, tr_ints *columns) {
    const char *next = match_line(s, line, configured_delimiter, columns);
    if (s->scanner->options.has_explicit_delimiter || s->spec->row->fields.count == 1) return next;
    for (size_t i = 1; i < TR_COUNT(delimiters) && !next; i++)
        if (*delimiters[i] != s->scanner->options.quote && *delimiters[i] != s->scanner->options.escape)
            next = match_line(s, line, tr_bytes_from_string(delimiters[i]), columns);
    return next;
}

static bool is_valid_field(const header_search *s, int index) {
    tr_decoder_output unused = {.arena = s->out->arena};
    tr_record_error error = {};
    tr_builder builder = tr_builder_make(unused.arena, tr_type_get_child(s->spec->row, index), 1);
    tr_csv_read_value(&s->scanner->options, s->fields.items[index], "", &builder, &unused, &error);
    return !error.reason;
}

static bool is_valid_row(const header_search *s) {
    int column_count = s->spec->row->fields.count;
    if (s->fields.count < column_count) return false;
    for (int i = 0; i < column_count; i++)
        if (!is_valid_field(s, i)) return false;
    return true;
}

/* What the fields in the columns that are not text say about a row. */
typedef struct {
    bool has_value; /* A valid value, or at least one with digits first. */
    bool has_word;
} row_evidence;

static row_evidence collect_evidence(const header_search *s) {
    row_evidence evidence = {};
    for (int i = 0; i < TR_MIN(s->fields.count, s->spec->row->fields.count); i++) {
        tr_bytes text = tr_bytes_trim(s->fields.items[i]);
        if (!text.length || tr_is_string(tr_type_get_child(s->spec->row, i))) continue;
        bool starts_with_digit = tr_is_digit(text.data[text.length > 1 && strchr("+-.", *text.data)]);
        *(starts_with_digit || is_valid_field(s, i) ? &evidence.has_value : &evidence.has_word) = true;
    }
    return evidence;
}

/* Whether the row names some column, and its values do not show it to be data. */
static bool is_partial_header(const header_search *s) {
    tr_ints columns;
    return match_columns(s, &columns) > 0 && !(collect_evidence(s).has_value && is_valid_row(s));
}

/* A spreadsheet pads its title with empty fields, so "Weekly export,,," can be a valid row too. */
static bool could_be_title(const header_search *s) {
    for (int i = 1; i < s->fields.count; i++)
        if (s->fields.items[i].length) return false;
    return s->fields.count > 1;
}

static void warn_of_partial_header(const header_search *s) {
    tr_ints columns;
    int matched = match_columns(s, &columns), width = s->spec->row->fields.count;
    if (matched * 2 <= width || s->scanner->options.is_lossless) return;
    tr_report_notice(s->out,
                     tr_arena_printf(s->out->arena,
                                     "a row that names %d of the %d columns is read as data; if it is a header, "
                                     "name the columns as it does or set '%s' = 'true'",
                                     matched, width, tr_format_get_key(s->spec, s->out->arena, "header")));
}

static void reject_header(const header_search *s, const tr_text_cursor *line, const char *reason) {
    tr_decode_error error = {TR_DECODE_FATAL, line->line, reason,
                             "name the columns as the header does, and check 'csv.field-delimiter'"};
    TR_PUSH(s->out->arena, s->out->errors, error);
}

static void report_mismatch(const header_search *s, const tr_text_cursor *line, const char *reason) {
    tr_decode_error error = {
        TR_DECODE_FATAL, line->line, reason,
        "use the same header in every file, or declare a table with the columns that all headers name"};
    TR_PUSH(s->out->arena, s->out->errors, error);
}

/* False if it reports a mismatch with the header of another file. */
static bool check_first_header(const header_search *s, const tr_text_cursor *line, tr_header_kind kind) {
    if (!s->spec->first_header) return true;
    tr_arena *arena = s->out->arena;
    tr_names names = {};
    for (int i = 0; i < s->fields.count; i++)
        TR_PUSH(arena, names, tr_arena_copy_string(arena, tr_bytes_trim(s->fields.items[i])));
    const char *mismatch = tr_first_header_check(s->spec->first_header, kind, names, arena);
    if (mismatch) report_mismatch(s, line, mismatch);
    return !mismatch;
}

/* False if it reports that the header's fields are not the table's columns. An empty last field is no column. */
static bool check_same_columns(const header_search *s, const tr_text_cursor *line, tr_ints columns) {
    tr_arena *arena = s->out->arena;
    const char *added = nullptr, *missing = nullptr;
    for (int i = columns.count - 1; i >= 0; i--)
        if (columns.items[i] < 0 && (i < columns.count - 1 || tr_bytes_trim(s->fields.items[i]).length))
            added = tr_make_excerpt(arena, tr_bytes_trim(s->fields.items[i]));
    for (int i = s->spec->row->fields.count - 1; i >= 0; i--)
        if (tr_ints_find(columns, i) < 0) missing = s->spec->row->fields.items[i].name;
    if (!added && !missing) return true;
    report_mismatch(s, line,
                    !missing ? tr_arena_printf(arena, "the header has column '%s', which the table lacks", added)
                    : !added ? tr_arena_printf(arena, "the header lacks the table's column '%s'", missing)
                             : tr_arena_printf(arena, "the header has column '%s', and lacks the table's column '%s'",
                                               added, missing));
    return false;
}

/* No row names every column, and no option says whether the file has a header. `line` is the likeliest to be one. */
static void check_unmatched_row(header_search *s, const tr_text_cursor *line) {
    if (!split_line(s, line, s->scanner->options.delimiter)) return;
    bool is_partial = is_partial_header(s);
    if (!s->scanner->options.is_lossless) {
        if (is_partial) check_first_header(s, line, TR_HEADER_PARTIAL);
        return;
    }
    row_evidence evidence = collect_evidence(s);
    if (is_partial || evidence.has_word) {
        tr_ints columns;
        match_columns(s, &columns);
        check_same_columns(s, line, columns);
    } else if (!evidence.has_value) {
        tr_report_notice(s->out, "assumed that the file has no header, since its first row names no column");
    }
}

/* A header that was promised and has other names: its fields are the columns in order, unless it says otherwise. */
static const char *read_unmatched_header(header_search *s, const tr_text_cursor *line, tr_bytes configured_delimiter,
                                         tr_ints *columns) {
    tr_fields table_columns = s->spec->row->fields;
    const char *next = split_line(s, line, configured_delimiter);
    tr_record_error syntax = next ? (tr_record_error){} : s->scanner->error;
    for (size_t i = 1; i < TR_COUNT(delimiters) && !s->scanner->options.has_explicit_delimiter; i++)
        if (!next || s->fields.count != table_columns.count)
            next = split_line(s, line, tr_bytes_from_string(delimiters[i]));
    if (syntax.reason && (!next || s->fields.count != table_columns.count)) {
        TR_PUSH(s->out->arena, s->out->errors,
                (tr_decode_error){TR_DECODE_FATAL, line->line, syntax.reason, syntax.hint});
        return nullptr;
    }
    if (!next || s->fields.count != table_columns.count) {
        reject_header(s, line,
                      tr_arena_printf(s->out->arena, "the header neither names every column nor has %d fields",
                                      table_columns.count));
        return nullptr;
    }
    match_columns(s, columns);
    for (int field = 0; field < columns->count; field++) {
        int column = columns->items[field];
        columns->items[field] = field;
        if (column < 0 || column == field) continue;
        reject_header(
            s, line,
            tr_arena_printf(s->out->arena,
                            "the header does not name every column, and has '%s' at a different index than the table",
                            table_columns.items[column].name));
        return nullptr;
    }
    return check_first_header(s, line, TR_HEADER_POSITIONAL) ? next : nullptr;
}

bool tr_csv_has_spaced_delimiters(tr_csv_fields header) {
    for (int i = 1; i < header.count; i++)
        if (header.items[i].length == 0 || header.items[i].data[0] != ' ') return false;
    return header.count > 1;
}

static void accept_header(header_search *s, tr_text_cursor *cursor, const tr_text_cursor *line, const char *next,
                          tr_csv_header *header) {
    if (!s->scanner->options.trim_spaces && tr_csv_has_spaced_delimiters(s->fields))
        tr_report_notice(s->out,
                         tr_arena_printf(s->out->arena,
                                         "a space follows each delimiter of the header; such spaces stay in the "
                                         "values unless '%s' = 'true'",
                                         tr_format_get_key(s->spec, s->out->arena, "trim-spaces")));
    header->text = (tr_bytes){line->at, (size_t)(tr_find_line_end(line->at, next) - line->at)};
    cursor->at = next;
    cursor->line = line->line + s->scanner->lines;
}

bool tr_csv_find_header(const tr_format_spec *spec, tr_csv_scanner *scanner, tr_text_cursor *cursor,
                        tr_csv_header *header, tr_decoder_output *out) {
    header_search s = {spec, scanner, out};
    const tr_csv_options *options = &scanner->options;
    tr_bytes configured_delimiter = options->delimiter;
    tr_text_cursor line = *cursor, first = {0}, partial = {0};
    bool saw_valid_row = false, needs_more = false;
    *header = (tr_csv_header){0};
    if (options->header == TR_HEADER_NEVER || spec->row->fields.count == 0) return true;

    for (int titles = 0; titles <= MAX_TITLE_LINES;) {
        const char *next = tr_skip_line_end(&line, tr_find_line_end(line.at, line.end));
        needs_more = !next;
        if (!next || next == line.at) break;
        if (!tr_csv_is_blank(options, &line, line.at) && !tr_csv_is_comment(options, line.at)) {
            const char *after_header = match_line_with_any_delimiter(&s, &line, configured_delimiter, &header->columns);
            if (after_header) {
                if (first.at)
                    tr_report_notice(out, tr_arena_printf(out->arena, "skipped the title above the header on line %lld",
                                                          (long long)line.line));
                if (options->is_lossless || options->has_strict_header ? check_same_columns(&s, &line, header->columns)
                                                                       : check_first_header(&s, &line, TR_HEADER_NAMED))
                    accept_header(&s, cursor, &line, after_header, header);
                return true;
            }
            if (!first.at) first = line;
            bool is_split = split_line(&s, &line, configured_delimiter) != nullptr;
            needs_more = !is_split && !scanner->error.reason;
            if (needs_more) break;
            if (is_split && !titles++ && options->header == TR_HEADER_AUTO) warn_of_partial_header(&s);
            if (is_split && !partial.at && is_partial_header(&s)) partial = line;
            saw_valid_row |= is_split && is_valid_row(&s);
            if (saw_valid_row && !could_be_title(&s)) break;
            titles += !is_split;
        }
        line.at = next;
        line.line++;
    }
    scanner->options.delimiter = configured_delimiter;
    if (needs_more && !saw_valid_row) return false;
    if (options->header == TR_HEADER_ALWAYS && first.at && options->has_strict_header) {
        reject_header(&s, &first, "the header does not name every column");
    } else if (options->header == TR_HEADER_ALWAYS && first.at) {
        const char *next = read_unmatched_header(&s, &first, configured_delimiter, &header->columns);
        if (next) accept_header(&s, cursor, &first, next, header);
    } else if (first.at) {
        check_unmatched_row(&s, partial.at ? &partial : &first);
    }
    return true;
}
