#include "connector/datagen/generator.h"

#include <float.h>
#include <math.h>

#include "column/calendar.h"
#include "column/decimal.h"
#include "column/number_text.h"
#include "column/uuid.h"

/* Bounds what one value may take, with everything nested in it. */
enum { MAX_VALUE_ITEMS = 1 << 20, DEFAULT_TEXT_LENGTH = 100, DEFAULT_LIST_LENGTH = 3 };

struct tr_generator {
    const tr_type *type;
    double null_rate;
    bool is_sequence, is_variable_length;
    int64_t start;                  /* Of a sequence. */
    tr_int128 min_exact, max_exact; /* Of exact numbers, unscaled. */
    double min_real, max_real;      /* Of the others. */
    int64_t length, max_past_ms;
    int64_t max_items; /* Bytes and elements in a value, at most. */
    const tr_generator **children;
};

/* ---- Options ---- */

/* Accepts and parses the options of `specs` for the field whose keys start with `key`. */
static tr_status parse_field_options(tr_generator_setup *setup, const char *key, const tr_option_spec *specs,
                                     tr_datagen_field_config *config, tr_error *err) {
    const char *prefix = tr_arena_printf(setup->arena, "%s.", key);
    tr_option_table_add_keys(specs, prefix, setup->arena, &setup->known_options);
    return tr_option_table_parse(specs, (tr_option_input){setup->options, prefix}, config, err);
}

/* The largest value of an exact type or an interval, unscaled. */
static tr_int128 get_max_value(const tr_type *type) {
    return type->kind == TR_DECIMAL ? tr_powers_of_ten[type->precision] - 1
                                    : INT64_MAX >> (64 - 8 * tr_type_get_width(type));
}

static tr_status read_real(const tr_option *option, double minimum, double maximum, double *value, tr_error *err) {
    if (!option ||
        (tr_parse_double(tr_bytes_from_string(option->value), value) && *value >= minimum && *value <= maximum))
        return TR_OK;
    return tr_reject_option(option, maximum == 1 ? "a number from 0 to 1" : "a number that fits the column", err);
}

static tr_status read_exact(const tr_option *option, const tr_type *type, tr_int128 *value, tr_error *err) {
    if (!option) return TR_OK;
    bool is_decimal = type->kind == TR_DECIMAL;
    if (tr_parse_decimal(tr_bytes_from_string(option->value), is_decimal ? type->precision : TR_MAX_DIGITS,
                         is_decimal ? type->scale : 0, value) == TR_NUMBER_OK &&
        *value <= get_max_value(type) && *value >= -get_max_value(type) - 1)
        return TR_OK;
    return tr_reject_option(option, "a number that fits the column", err);
}

static tr_status read_range(tr_generator_setup *setup, const char *key, tr_generator *field, tr_error *err) {
    const tr_type *type = field->type;
    tr_datagen_field_config config = {};
    TR_TRY(parse_field_options(setup, key, tr_datagen_range_options, &config, err));
    const tr_option *min = config.min, *max = config.max;
    if (tr_is_floating(type)) {
        double largest = field->max_real = type->kind == TR_FLOAT ? FLT_MAX : DBL_MAX;
        TR_TRY(read_real(min, -largest, largest, &field->min_real, err));
        TR_TRY(read_real(max, -largest, largest, &field->max_real, err));
    } else {
        field->max_exact = get_max_value(type);
        field->min_exact = tr_is_integer(type) ? -field->max_exact - 1 : 0;
        TR_TRY(read_exact(min, type, &field->min_exact, err));
        TR_TRY(read_exact(max, type, &field->max_exact, err));
    }
    if (field->min_real <= field->max_real && field->min_exact <= field->max_exact) return TR_OK;
    return tr_reject_option(max, min ? "at least the minimum" : "at least 0, unless a minimum is given", err);
}

static tr_status read_length(tr_generator_setup *setup, const char *key, tr_generator *field, tr_error *err) {
    const tr_type *type = field->type;
    bool is_fixed = type->kind == TR_CHAR || type->kind == TR_BINARY;
    int64_t maximum = tr_is_nested(type) ? TR_ANY_LENGTH : type->precision;
    field->length = tr_is_nested(type) ? DEFAULT_LIST_LENGTH : maximum == TR_ANY_LENGTH ? DEFAULT_TEXT_LENGTH : maximum;
    tr_datagen_field_config config = {};
    if (!is_fixed && !tr_is_nested(type))
        TR_TRY(parse_field_options(setup, key, tr_datagen_variable_length_options, &config, err));
    TR_TRY(parse_field_options(setup, key, tr_datagen_length_options, &config, err));
    field->is_variable_length = config.is_variable_length;
    if (!config.length) return TR_OK;
    return tr_options_get_int(setup->options, config.length->key, is_fixed ? maximum : 0, maximum, &field->length, err);
}

static tr_status read_sequence(tr_generator_setup *setup, const char *key, tr_generator *field, tr_error *err) {
    const tr_option *kind = tr_options_find(setup->options, tr_arena_printf(setup->arena, "%s.kind", key));
    const tr_type *type = field->type;
    if (type->kind == TR_NULL || type->kind > TR_VARBINARY)
        return tr_reject_option(kind, "'random', since a sequence is of numbers, text, bytes or booleans", err);
    tr_datagen_field_config config = {};
    TR_TRY(parse_field_options(setup, key, tr_datagen_sequence_options, &config, err));
    if (!config.start || !config.end)
        return tr_fail_at(err, TR_BAD_SQL, kind->pos, "a sequence needs both '%s.start' and '%s.end'", key, key);
    int64_t maximum = INT64_MAX, end = 0;
    if (tr_is_exact(type))
        maximum = (int64_t)TR_MIN(get_max_value(type) / tr_powers_of_ten[type->kind == TR_DECIMAL ? type->scale : 0],
                                  INT64_MAX);
    TR_TRY(tr_options_get_int(setup->options, config.start->key, -maximum - (type->kind != TR_DECIMAL), maximum,
                              &field->start, err));
    TR_TRY(tr_options_get_int(setup->options, config.end->key, field->start, maximum, &end, err));
    setup->max_rows = (int64_t)TR_MIN((tr_int128)end - field->start + 1, setup->max_rows);
    setup->has_sequence = true;
    return TR_OK;
}

static tr_status read_children(tr_generator_setup *setup, const char *key, tr_generator *field, tr_error *err) {
    const tr_type *type = field->type;
    int count = type->kind == TR_MULTISET ? 1 : type->fields.count;
    int64_t items = 0;
    field->children = TR_NEW_ARRAY(setup->arena, const tr_generator *, count);
    for (int i = 0; i < count; i++) {
        const char *name = type->kind == TR_ROW   ? type->fields.items[i].name
                           : type->kind != TR_MAP ? "element"
                           : i                    ? "value"
                                                  : "key";
        TR_TRY(tr_generator_create(setup, tr_arena_printf(setup->arena, "%s.%s", key, name), tr_type_get_child(type, i),
                                   &field->children[i], err));
        items += field->children[i]->max_items;
    }
    field->max_items = items * field->length;
    return TR_OK;
}

tr_status tr_generator_create(tr_generator_setup *setup, const char *key, const tr_type *type, const tr_generator **out,
                              tr_error *err) {
    tr_generator *field = TR_NEW(setup->arena, tr_generator);
    *field = (tr_generator){.type = type, .length = 1, .max_items = 1};
    *out = field;
    tr_datagen_field_config config = {};
    TR_TRY(parse_field_options(setup, key, tr_datagen_kind_options, &config, err));
    field->is_sequence = config.kind == TR_DATAGEN_SEQUENCE;
    if (field->is_sequence) return read_sequence(setup, key, field, err);

    TR_TRY(parse_field_options(setup, key, tr_datagen_random_options, &config, err));
    const tr_option *null_rate = config.null_rate;
    TR_TRY(read_real(null_rate, 0, 1, &field->null_rate, err));
    if (field->null_rate > 0 && !type->nullable)
        return tr_reject_option(null_rate, "0, since the column is NOT NULL", err);
    if (tr_is_numeric(type) || tr_is_interval(type)) return read_range(setup, key, field, err);
    if (tr_is_timestamp(type)) {
        TR_TRY(parse_field_options(setup, key, tr_datagen_timestamp_options, &config, err));
        field->max_past_ms = config.max_past_ms;
        return TR_OK;
    }
    if (type->kind == TR_VARIANT || type->kind == TR_BITMAP)
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "datagen cannot generate '%s', which is a %s", key,
                                    tr_type_kind_get_name(type->kind)),
                            "generate other columns, and compute it from them");
    if (type->kind == TR_UUID) return TR_OK;
    if (tr_type_get_layout(type) == TR_LAYOUT_BYTES || tr_type_get_layout(type) == TR_LAYOUT_LIST)
        TR_TRY(read_length(setup, key, field, err));
    field->max_items = TR_MAX(field->length, 1);
    if (tr_is_nested(type)) TR_TRY(read_children(setup, key, field, err));
    if (field->max_items <= MAX_VALUE_ITEMS) return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "a value of '%s' would exceed the limit of %d bytes and elements", key,
                                MAX_VALUE_ITEMS),
                        "lower '%s.length'", key);
}

int64_t tr_generator_get_max_items(const tr_generator *generator) { return generator->max_items; }

/* ---- Values ---- */

static void add_next_in_sequence(const tr_type *type, int64_t number, tr_builder *column) {
    if (tr_is_string(type)) {
        char *text = tr_arena_alloc(column->arena, TR_NUMBER_TEXT_MAX);
        TR_BUILD(column, tr_bytes, ((tr_bytes){text, (size_t)(tr_write_int64(text, number) - text)}));
    } else if (tr_is_binary(type)) {
        char *bytes = tr_arena_alloc(column->arena, 8);
        for (int i = 0; i < 8; i++) bytes[i] = (char)(number >> (56 - 8 * i));
        TR_BUILD(column, tr_bytes, ((tr_bytes){bytes, 8}));
    } else if (type->kind == TR_FLOAT) {
        TR_BUILD(column, float, (float)number);
    } else if (type->kind == TR_DOUBLE) {
        TR_BUILD(column, double, (double)number);
    } else if (type->kind == TR_BOOLEAN) {
        TR_BUILD(column, uint8_t, number % 2 == 0);
    } else {
        tr_integer_store(type, tr_builder_add(column),
                         number * tr_powers_of_ten[type->kind == TR_DECIMAL ? type->scale : 0]);
    }
}

static tr_int128 generate_random_exact(const tr_generator *field, tr_random *random) {
    tr_uint128 value_count = (tr_uint128)field->max_exact - (tr_uint128)field->min_exact + 1;
    if (value_count <= UINT64_MAX) return field->min_exact + tr_random_next_below(random, (uint64_t)value_count);
    tr_uint128 bits = (tr_uint128)tr_random_next(random) << 64;
    bits |= tr_random_next(random);
    return (tr_int128)((tr_uint128)field->min_exact + bits % value_count);
}

static void add_random_bytes(const tr_generator *field, tr_random *random, tr_builder *column) {
    size_t length = (size_t)field->length;
    if (field->is_variable_length && length) length = 1 + tr_random_next_below(random, length);
    char *bytes = tr_arena_alloc(column->arena, length + 8);
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = tr_random_next(random);
        if (tr_is_string(field->type)) { /* Eight hexadecimal digits: those above 9 move on to the letters. */
            word &= 0x0F0F0F0F0F0F0F0Fu;
            word += 0x3030303030303030u + ((word + 0x0606060606060606u) >> 4 & 0x0101010101010101u) * ('a' - '9' - 1);
        }
        memcpy(bytes + at, &word, 8);
    }
    TR_BUILD(column, tr_bytes, ((tr_bytes){bytes, length}));
}

/* Removes the last key if it duplicates one from row `first` on. Returns the row of the key that remains. */
static size_t merge_key(tr_builder *keys, size_t first) {
    tr_vector all = tr_builder_finish(keys);
    size_t row = first;
    while (tr_vector_compare(&all, row, &all, all.row_count - 1) != 0) row++;
    if (row < all.row_count - 1) tr_builder_truncate(keys, all.row_count - 1);
    return row;
}

static void add_random_list(const tr_generator *field, tr_generator_row_context *row_context, tr_builder *column) {
    tr_builder *keys = &column->children[0], *values = keys + 1;
    size_t first = keys->row_count;
    for (int64_t i = 0; i < field->length; i++) {
        tr_generate_value(field->children[0], row_context, keys);
        if (field->type->kind == TR_ARRAY) continue;
        size_t row = merge_key(keys, first);
        if (field->type->kind == TR_MAP && row == values->row_count)
            tr_generate_value(field->children[1], row_context, values);
        if (field->type->kind != TR_MULTISET) continue;
        if (row == values->row_count) TR_BUILD(values, int32_t, 0);
        TR_VALUES(values, int32_t)[row]++;
    }
    tr_builder_end_list(column);
}

static void add_current_time(const tr_generator *field, tr_generator_row_context *row_context, tr_builder *column) {
    const tr_type *type = field->type;
    int64_t ms = type->kind == TR_TIMESTAMP_LTZ ? row_context->now_ms : row_context->local_now_ms;
    if (type->kind == TR_DATE) {
        TR_BUILD(column, int32_t, (int32_t)tr_floor_div(ms, TR_MS_PER_DAY));
    } else if (type->kind == TR_TIME) {
        ms -= tr_floor_mod(ms, (int64_t)tr_powers_of_ten[3 - TR_MIN(type->precision, 3)]);
        TR_BUILD(column, int32_t, (int32_t)tr_floor_mod(ms, TR_MS_PER_DAY));
    } else {
        ms -= (int64_t)tr_random_next_below(&row_context->random, (uint64_t)field->max_past_ms + 1);
        tr_timestamp_store(type, tr_builder_add(column), (tr_timestamp){ms});
    }
}

void tr_generate_value(const tr_generator *field, tr_generator_row_context *row_context, tr_builder *column) {
    const tr_type *type = field->type;
    tr_random *random = &row_context->random;
    if (field->is_sequence) {
        add_next_in_sequence(type, field->start + row_context->row, column);
    } else if (type->kind == TR_NULL || (field->null_rate > 0 && tr_random_next_double(random) < field->null_rate)) {
        tr_builder_add_null(column);
    } else if (tr_is_exact(type) || tr_is_interval(type)) {
        tr_integer_store(type, tr_builder_add(column), generate_random_exact(field, random));
    } else if (tr_is_floating(type)) {
        double fraction = tr_random_next_double(random);
        double value =
            fmin(fmax(field->min_real * (1 - fraction) + field->max_real * fraction, field->min_real), field->max_real);
        if (type->kind == TR_FLOAT)
            TR_BUILD(column, float, (float)value);
        else
            TR_BUILD(column, double, value);
    } else if (type->kind == TR_BOOLEAN) {
        TR_BUILD(column, uint8_t, tr_random_next(random) & 1);
    } else if (type->kind == TR_UUID) {
        char *uuid =
            tr_arena_copy(column->arena, (uint64_t[]){tr_random_next(random), tr_random_next(random)}, TR_UUID_BYTES);
        tr_uuid_set_version(uuid, 4);
        TR_BUILD(column, tr_bytes, ((tr_bytes){uuid, TR_UUID_BYTES}));
    } else if (tr_type_get_layout(type) == TR_LAYOUT_BYTES) {
        add_random_bytes(field, random, column);
    } else if (type->kind == TR_ROW) {
        for (int i = 0; i < type->fields.count; i++)
            tr_generate_value(field->children[i], row_context, &column->children[i]);
        tr_builder_add(column);
    } else if (tr_is_nested(type)) {
        add_random_list(field, row_context, column);
    } else {
        add_current_time(field, row_context, column);
    }
}

bool tr_generate_sequence(const tr_generator *generator, int64_t first_row, int64_t step, size_t rows,
                          tr_builder *column) {
    if (!generator->is_sequence || generator->type->kind != TR_BIGINT || column->capacity < rows) return false;
    uint64_t *values = (uint64_t *)column->values, next = (uint64_t)generator->start + (uint64_t)first_row;
    for (size_t row = 0; row < rows; row++, next += (uint64_t)step) values[row] = next;
    column->row_count = rows;
    return true;
}
