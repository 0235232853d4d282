#include "connector/jdbc/results.h"

#include "column/encoded.h"
#include "column/number_text.h"
#include "column/slot.h"
#include "column/time_text.h"
#include "expr/text/encoded_text.h"
#include "format/text_input.h"

enum { EXPECTED_ROWS = 256, UTF8_LOOKAHEAD = 4 };

tr_jdbc_results tr_jdbc_results_make(const tr_jdbc_table *table, tr_ints columns, tr_arena *arena) {
    tr_jdbc_results results = {table, columns, arena, TR_RAW_ARRAY(arena, tr_builder, columns.count)};
    for (int i = 0; i < columns.count; i++)
        results.builders[i] =
            tr_builder_make(arena, tr_type_get_child(table->table->row, columns.items[i]), EXPECTED_ROWS);
    return results;
}

tr_batch tr_jdbc_results_finish(const tr_jdbc_results *results) {
    tr_batch rows = tr_batch_make(results->arena, results->columns.count, results->rows);
    for (int i = 0; i < rows.column_count; i++) rows.columns[i] = tr_builder_finish(&results->builders[i]);
    return rows;
}

static int parse_hex_digit(char c) { return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1; }

bool tr_jdbc_read_hex(tr_bytes text, char *out, size_t *length) {
    if (text.length < 2 || text.length % 2 || text.data[0] != '\\' || text.data[1] != 'x') return false;
    *length = text.length / 2 - 1;
    for (size_t i = 0; i < *length; i++) {
        int high = parse_hex_digit(text.data[2 * i + 2]), low = parse_hex_digit(text.data[2 * i + 3]);
        if (high < 0 || low < 0) return false;
        out[i] = (char)(high << 4 | low);
    }
    return true;
}

static bool add_text(tr_jdbc_results *results, tr_builder *builder, tr_bytes text) {
    char *copy = tr_arena_alloc(results->arena, text.length + UTF8_LOOKAHEAD);
    const char *end = memset(tr_bytes_put(copy, text), 0, UTF8_LOOKAHEAD);
    results->text_bytes += text.length;
    tr_bytes *value = tr_builder_add(builder);
    *value = (tr_bytes){copy, text.length};
    const tr_type_kind kind = builder->type->kind;
    if (kind == TR_BITMAP) return tr_encoded_import(results->arena, kind, *value, value);
    if (tr_is_encoded(builder->type)) return tr_encoded_parse_text(results->arena, kind, *value, value);
    for (const char *at = copy; tr_is_string(builder->type) && at < end;) {
        int length = (uint8_t)*at < 0x80 ? 1 : tr_utf8_get_length(at);
        if (!length) return false;
        at += length;
    }
    return true;
}

static bool put_integer_text(const tr_type *type, void *slot, tr_bytes text) {
    int64_t number;
    const char *point = memchr(text.data, '.', text.length); /* A sum of integers may come as 12.00. */
    for (const char *c = point; c && ++c < text.data + text.length;)
        if (*c != '0') return false;
    if (point) text.length = (size_t)(point - text.data);
    return tr_parse_int64(text, &number) == TR_NUMBER_OK && tr_slot_put_integer(type, slot, number);
}

static bool put_boolean_text(void *slot, tr_bytes text) {
    static const char *const words[] = {"f", "t", "false", "true", "0", "1"};
    for (size_t i = 0; i < TR_COUNT(words); i++) {
        *(uint8_t *)slot = i % 2;
        if (tr_bytes_equal_fold(text, words[i])) return true;
    }
    return false;
}

/* PostgreSQL calls the year 0 the year 1 BC, and the session's zone can move an instant just outside the years 0 to
 * 9999. The calendar repeats every 400 years, so such a value is parsed with another year. */
static bool parse_boundary_year(tr_bytes text, tr_parsed_timestamp *parsed) {
    static constexpr int64_t MS_PER_400_YEARS = 146097 * TR_MS_PER_DAY;
    static const struct {
        const char *prefix, *suffix, *substitute;
        int cycle_count;
    } years[] = {
        {"0001-", " BC", "0400-", -1}, {"0002-12-31", " BC", "0399-12-31", -1}, {"10000-01-01", "", "9600-01-01", 1}};
    char original[2 * TR_TIME_TEXT_MAX], shifted[sizeof original];
    if (text.length >= sizeof original) return false;
    *tr_bytes_put(original, text) = '\0';
    for (size_t i = 0; i < TR_COUNT(years); i++) {
        size_t start = strlen(years[i].prefix), suffix_length = strlen(years[i].suffix);
        if (text.length < start + suffix_length || !tr_starts_with(original, years[i].prefix) ||
            strcmp(original + text.length - suffix_length, years[i].suffix) != 0)
            continue;
        char *end = tr_bytes_put(shifted, tr_bytes_from_string(years[i].substitute));
        end = tr_bytes_put(end, (tr_bytes){original + start, text.length - start - suffix_length});
        if (!tr_parse_timestamp((tr_bytes){shifted, (size_t)(end - shifted)}, parsed)) return false;
        parsed->local.ms += years[i].cycle_count * MS_PER_400_YEARS;
        return parsed->has_offset || i == 0;
    }
    return false;
}

/* PostgreSQL's infinities are the limits of SQL's types. */
static bool parse_timestamp(const tr_jdbc_table *table, const tr_type *type, tr_bytes text,
                            tr_parsed_timestamp *parsed) {
    if (tr_parse_timestamp(text, parsed)) return true;
    if (!table->driver->has_offsets) return false;
    if (parse_boundary_year(text, parsed)) return true;
    bool is_maximum = tr_bytes_equal(text, TR_BYTES("infinity"));
    if (!is_maximum && !tr_bytes_equal(text, TR_BYTES("-infinity"))) return false;
    tr_bytes limit = is_maximum ? TR_BYTES("9999-12-31 23:59:59.999999999") : TR_BYTES("0000-01-01 00:00:00");
    bool is_parsed = tr_parse_timestamp(limit, parsed);
    parsed->has_offset = type->kind == TR_TIMESTAMP_LTZ;
    parsed->offset_s = 0;
    return is_parsed;
}

/* Where a database has no offsets, its instants are in the connection's zone, or else in UTC. */
static bool put_timestamp_text(const tr_jdbc_table *table, const tr_type *type, void *slot, tr_bytes text) {
    tr_parsed_timestamp parsed;
    if (!parse_timestamp(table, type, text, &parsed)) return false;
    const tr_zone *zone = table->context->zone;
    tr_timestamp value = parsed.local;
    if (parsed.has_offset) {
        value.ms -= parsed.offset_s * INT64_C(1000);
        if (type->kind != TR_TIMESTAMP_LTZ) value.ms = tr_zone_to_local_ms(zone, value.ms);
    } else if (type->kind == TR_TIMESTAMP_LTZ && table->driver->has_offsets) {
        value.ms = tr_zone_to_utc_ms(zone, value.ms, false);
    } else if (type->kind == TR_TIMESTAMP_LTZ && table->address.connection_zone) {
        value.ms = tr_zone_to_utc_ms(table->address.connection_zone, value.ms, false);
    }
    if (type->kind == TR_DATE) return tr_slot_put_integer(type, slot, tr_floor_div(value.ms, TR_MS_PER_DAY));
    tr_timestamp_store(type, slot, value);
    return true;
}

static bool put_text(const tr_jdbc_table *table, const tr_type *type, void *slot, tr_bytes text) {
    tr_int128 unscaled;
    if (!text.length) return false;
    switch (type->kind) {
    case TR_BOOLEAN: return put_boolean_text(slot, text);
    case TR_FLOAT: return tr_parse_float(text, slot);
    case TR_DOUBLE: return tr_parse_double(text, slot);
    case TR_DECIMAL:
        if (tr_parse_decimal(text, type->precision, type->scale, &unscaled) != TR_NUMBER_OK) return false;
        tr_integer_store(type, slot, unscaled);
        return true;
    case TR_TIME: return tr_parse_time(text, slot);
    case TR_DATE:
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: return put_timestamp_text(table, type, slot, text);
    default: return put_integer_text(type, slot, text);
    }
}

/* ---- Arrays, as in {{1,NULL},{"a \"b\"",c}} ---- */

static bool take_char(tr_bytes *rest, char expected) {
    if (!rest->length || *rest->data != expected) return false;
    *rest = (tr_bytes){rest->data + 1, rest->length - 1};
    return true;
}

static bool add_scalar_element(tr_jdbc_results *results, tr_builder *builder, tr_bytes *rest, char *scratch) {
    bool quoted = take_char(rest, '"');
    size_t length = 0;
    while (rest->length && !strchr(quoted ? "\"" : "{,}", *rest->data)) {
        if (take_char(rest, '\\') && !rest->length) return false;
        scratch[length++] = *rest->data;
        take_char(rest, *rest->data);
    }
    if (quoted ? !take_char(rest, '"') : !length) return false;
    if (!quoted && tr_bytes_equal((tr_bytes){scratch, length}, TR_BYTES("NULL"))) {
        tr_builder_add_null(builder);
        return builder->type->nullable;
    }
    if ((tr_is_binary(builder->type) || builder->type->kind == TR_BITMAP) &&
        !tr_jdbc_read_hex((tr_bytes){scratch, length}, scratch, &length))
        return false;
    if (tr_type_get_layout(builder->type) == TR_LAYOUT_BYTES)
        return add_text(results, builder, (tr_bytes){scratch, length});
    return put_text(results->table, builder->type, tr_builder_add(builder), (tr_bytes){scratch, length});
}

/* `scratch` has room for all of `rest`. */
static bool add_element(tr_jdbc_results *results, tr_builder *builder, tr_bytes *rest, char *scratch) {
    if (builder->type->kind != TR_ARRAY) return add_scalar_element(results, builder, rest, scratch);
    if (!take_char(rest, '{')) return false;
    for (bool first = true; !take_char(rest, '}'); first = false)
        if (!(first || take_char(rest, ',')) || !add_element(results, &builder->children[0], rest, scratch))
            return false;
    tr_builder_end_list(builder);
    return true;
}

static bool add_array(tr_jdbc_results *results, tr_builder *builder, tr_bytes text) {
    if (take_char(&text, '[')) /* Bounds come first where they do not start at 1. */
        while (text.length && *text.data != '{') take_char(&text, *text.data);
    return add_element(results, builder, &text, tr_arena_alloc(results->arena, text.length)) && !text.length;
}

/* ---- Cells ---- */

static tr_bytes get_cell_text(tr_jdbc_value cell, char *scratch) {
    switch (cell.kind) {
    case TR_JDBC_BOOLEAN: return tr_bytes_from_string(cell.integer ? "true" : "false");
    case TR_JDBC_INTEGER: return (tr_bytes){scratch, (size_t)(tr_write_int64(scratch, cell.integer) - scratch)};
    case TR_JDBC_FLOAT: return (tr_bytes){scratch, (size_t)(tr_write_float(scratch, (float)cell.real) - scratch)};
    case TR_JDBC_DOUBLE: return (tr_bytes){scratch, (size_t)(tr_write_double(scratch, cell.real) - scratch)};
    default: return cell.bytes;
    }
}

/* A bit string is its bytes to a binary type, and an unsigned number to any other. BIGINT takes all 64 bits. */
static tr_jdbc_value convert_bits(const tr_type *type, tr_bytes bytes, char *scratch) {
    if (tr_is_binary(type)) return (tr_jdbc_value){TR_JDBC_BYTES, .bytes = bytes};
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.length; i++) bits = bits << 8 | (uint8_t)bytes.data[i];
    if (bits <= INT64_MAX || type->kind == TR_BIGINT || type->kind == TR_BOOLEAN)
        return (tr_jdbc_value){TR_JDBC_INTEGER, .integer = (int64_t)bits};
    return (tr_jdbc_value){TR_JDBC_TEXT, .bytes = {scratch, (size_t)(tr_write_decimal(scratch, bits, 0) - scratch)}};
}

static bool add_cell(tr_jdbc_results *results, tr_builder *builder, tr_jdbc_value cell) {
    const tr_type *type = builder->type;
    char scratch[TR_NUMBER_TEXT_MAX];
    if (cell.is_null) {
        tr_builder_add_null(builder);
        return type->nullable;
    }
    if (cell.kind == TR_JDBC_BITS) cell = convert_bits(type, cell.bytes, scratch);
    if (tr_type_get_layout(type) == TR_LAYOUT_BYTES) return add_text(results, builder, get_cell_text(cell, scratch));
    if (type->kind == TR_ARRAY) return add_array(results, builder, get_cell_text(cell, scratch));
    void *slot = tr_builder_add(builder);
    switch (cell.kind) {
    case TR_JDBC_BOOLEAN:
    case TR_JDBC_INTEGER:
        if (type->kind == TR_BOOLEAN) return tr_slot_put_integer(type, slot, cell.integer != 0);
        return tr_is_numeric(type) && tr_slot_put_integer(type, slot, cell.integer);
    case TR_JDBC_FLOAT:
    case TR_JDBC_DOUBLE: return tr_slot_put_double(type, slot, cell.real);
    default: return put_text(results->table, type, slot, cell.bytes);
    }
}

static tr_status fail_cell_conversion(const tr_jdbc_results *results, int column, tr_jdbc_value cell, tr_error *err) {
    tr_field field = results->table->table->row->fields.items[column];
    char scratch[TR_NUMBER_TEXT_MAX];
    if (cell.is_null)
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "column '%s' is NOT NULL, and a row has NULL", field.name),
                            "declare it without NOT NULL, and outside the PRIMARY KEY");
    if (cell.kind == TR_JDBC_BITS) cell = convert_bits(field.type, cell.bytes, scratch);
    tr_bytes text = get_cell_text(cell, scratch);
    char *padded = tr_arena_alloc_zeroed(results->arena, text.length + UTF8_LOOKAHEAD);
    tr_bytes_put(padded, text);
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA, "column '%s' is %s, and cannot take the value '%s'", field.name,
                                tr_type_get_name(results->arena, field.type),
                                tr_make_excerpt(results->arena, (tr_bytes){padded, text.length})),
                        "declare the column with the type that it has in %s, or convert it in 'scan.query'",
                        results->table->driver->name);
}

tr_status tr_jdbc_results_add(tr_jdbc_results *results, const tr_jdbc_value *cells, tr_error *err) {
    for (int i = 0; i < results->columns.count; i++)
        if (!add_cell(results, &results->builders[i], cells[i]))
            return fail_cell_conversion(results, results->columns.items[i], cells[i], err);
    results->rows++;
    return TR_OK;
}

tr_status tr_jdbc_results_add_partial(tr_jdbc_results *results, const tr_jdbc_value *cells, tr_error *err) {
    for (int i = 0; i < results->columns.count; i++)
        if (!add_cell(results, &results->builders[i], cells[i]) && !cells[i].is_null)
            return fail_cell_conversion(results, results->columns.items[i], cells[i], err);
    results->rows++;
    return TR_OK;
}
