#include "connector/faker/field.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "column/number_text.h"
#include "connector/faker/expression.h"

enum { MAX_LENGTH = 1000, MAX_FIELD_BYTES = 16 << 20, SAMPLE_COUNT = 4 };

typedef struct {
    const tr_option *expression, *null_rate;
    int64_t length;
} field_config;

const tr_option_spec tr_faker_value_options[] = {
    {"expression", TR_CUSTOM_FIELD(field_config, expression), .is_required = true, .example = "#{name.firstName}",
     .description = "Generates a text, which is converted to the column's type."},
    {},
};

const tr_option_spec tr_faker_null_options[] = {
    {"null-rate", TR_CUSTOM_FIELD(field_config, null_rate),
     .description = "The fraction of NULLs, from 0 (the default) to 1."},
    {},
};

const tr_option_spec tr_faker_length_options[] = {
    {"length", TR_INTEGER_FIELD(field_config, length, 1, MAX_LENGTH), .default_value = "1",
     .description = "The number of elements drawn for an array, a map or a multiset. Equal keys are merged."},
    {},
};

struct tr_faker_field {
    const tr_option *option; /* The expression of a scalar. */
    const tr_faker_node *expression;
    double null_rate;
    int64_t length, max_bytes;
    const tr_faker_field **children;
};

int64_t tr_faker_field_get_max_bytes(const tr_faker_field *field) { return field->max_bytes; }

static bool add_temporal(tr_builder *values, tr_bytes text) {
    const tr_type *type = values->type;
    tr_parsed_timestamp parsed;
    int32_t ms_of_day;
    if (type->kind == TR_TIME && tr_parse_time(text, &ms_of_day))
        parsed = (tr_parsed_timestamp){{ms_of_day}};
    else if (!tr_parse_timestamp(text, &parsed))
        return false;
    if (parsed.has_offset) parsed.local.ms -= (int64_t)parsed.offset_s * TR_MS_PER_SECOND;
    ms_of_day = (int32_t)((parsed.local.ms % TR_MS_PER_DAY + TR_MS_PER_DAY) % TR_MS_PER_DAY);
    static const int32_t ms_per_unit[] = {1000, 100, 10, 1};
    if (type->kind == TR_DATE)
        TR_BUILD(values, int32_t, (int32_t)((parsed.local.ms - ms_of_day) / TR_MS_PER_DAY));
    else if (type->kind == TR_TIME)
        TR_BUILD(values, int32_t, ms_of_day - ms_of_day % ms_per_unit[TR_MIN(type->precision, 3)]);
    else
        tr_timestamp_store(type, tr_builder_add(values), parsed.local);
    return true;
}

static bool add_exact_number(tr_builder *values, tr_bytes text) {
    const tr_type *type = values->type;
    tr_int128 value;
    if (type->kind == TR_DECIMAL) {
        if (tr_parse_decimal(text, type->precision, type->scale, &value) != TR_NUMBER_OK) return false;
    } else {
        static const int64_t max_values[] = {INT8_MAX, INT16_MAX, INT32_MAX, INT64_MAX};
        int64_t integer, max = max_values[TR_MIN(tr_type_get_layout(type), TR_LAYOUT_I64)];
        if (tr_parse_int64(text, &integer) != TR_NUMBER_OK || integer > max || integer < -max - 1) return false;
        value = integer;
    }
    tr_integer_store(type, tr_builder_add(values), value);
    return true;
}

bool tr_faker_add_from_text(tr_builder *values, tr_bytes text) {
    const tr_type *type = values->type;
    if (tr_is_string(type)) {
        TR_BUILD(values, tr_bytes, tr_arena_copy_bytes(values->arena, text));
        return true;
    }
    text = tr_bytes_trim(text);
    if (tr_is_exact(type)) return add_exact_number(values, text);
    if (type->kind == TR_BOOLEAN) {
        TR_BUILD(values, uint8_t, tr_bytes_equal_fold(text, "true")); /* As in Java, any other text is false. */
    } else if (type->kind == TR_FLOAT) {
        float value;
        if (!tr_parse_float(text, &value)) return false;
        TR_BUILD(values, float, value);
    } else if (type->kind == TR_DOUBLE) {
        double value;
        if (!tr_parse_double(text, &value)) return false;
        TR_BUILD(values, double, value);
    } else {
        return add_temporal(values, text);
    }
    return true;
}

typedef struct {
    tr_random *random;
    int64_t now_ms;
    tr_buffer *text;
} generation;

static tr_status generate_value(const tr_faker_field *field, const generation *state, tr_builder *values,
                                tr_error *err);

/* Adds a random key to the map that starts at entry `first` of `keys`, unless it has that key. */
static tr_status generate_key(const tr_faker_field *field, const generation *state, tr_builder *keys, size_t first,
                              size_t *entry, tr_error *err) {
    const size_t last = keys->row_count;
    TR_TRY(generate_value(field, state, keys, err));
    const tr_vector all_keys = tr_builder_finish(keys);
    for (*entry = first; *entry < last && tr_vector_compare(&all_keys, *entry, &all_keys, last) != 0;) ++*entry;
    if (*entry < last) tr_builder_truncate(keys, last);
    return TR_OK;
}

static tr_status generate_collection(const tr_faker_field *field, const generation *state, tr_builder *values,
                                     tr_error *err) {
    tr_builder *children = values->children;
    const size_t first = children[0].row_count;
    for (int64_t i = 0; i < field->length; i++) {
        if (values->type->kind == TR_ARRAY) {
            TR_TRY(generate_value(field->children[0], state, &children[0], err));
            continue;
        }
        size_t entry;
        TR_TRY(generate_key(field->children[0], state, &children[0], first, &entry, err));
        bool is_new = entry == children[1].row_count;
        if (values->type->kind == TR_MAP) {
            if (is_new) TR_TRY(generate_value(field->children[1], state, &children[1], err));
        } else if (is_new) {
            TR_BUILD(&children[1], int32_t, 1);
        } else {
            ((int32_t *)children[1].values)[entry]++;
        }
    }
    tr_builder_end_list(values);
    return TR_OK;
}

static tr_status generate_value(const tr_faker_field *field, const generation *state, tr_builder *values,
                                tr_error *err) {
    const tr_type *type = values->type;
    if (field->null_rate > 0 && tr_random_next_double(state->random) < field->null_rate) {
        tr_builder_add_null(values);
    } else if (type->kind == TR_ROW) {
        tr_builder_add(values);
        for (int i = 0; i < type->fields.count; i++)
            TR_TRY(generate_value(field->children[i], state, &values->children[i], err));
    } else if (tr_is_nested(type)) {
        return generate_collection(field, state, values, err);
    } else {
        state->text->length = 0;
        tr_faker_write(state->text, field->expression, state->random, state->now_ms);
        tr_bytes text = tr_buffer_get_bytes(state->text);
        if (!tr_faker_add_from_text(values, text))
            return tr_fail_at(err, TR_BAD_DATA, field->option->pos,
                              "option '%s' generated '%.*s', which is not a value of type %s", field->option->key,
                              TR_BYTES_ARGS(text), tr_type_get_name(values->arena, type));
    }
    return TR_OK;
}

tr_status tr_faker_field_generate(const tr_faker_field *field, size_t count, tr_random *random, int64_t now_ms,
                                  tr_builder *values, tr_error *err) {
    TR_SCOPED_BUFFER(text);
    for (size_t i = 0; i < count; i++) TR_TRY(generate_value(field, &(generation){random, now_ms, &text}, values, err));
    return TR_OK;
}

/* ---- Configuration ---- */

static tr_status parse_options(tr_faker_setup *setup, const char *prefix, const tr_option_spec *specs,
                               field_config *config, tr_error *err) {
    tr_option_input input = setup->input;
    input.prefix = prefix;
    tr_option_table_add_keys(specs, prefix, setup->arena, &setup->known_keys);
    return tr_option_table_parse(specs, input, config, err);
}

static tr_status init_scalar(tr_faker_setup *setup, const char *prefix, const tr_type *type, tr_faker_field *field,
                             tr_error *err) {
    if (tr_is_binary(type) || tr_is_encoded(type) || tr_is_interval(type) || type->kind == TR_NULL)
        return tr_fail(err, TR_UNSUPPORTED, "the faker connector cannot generate type %s, for '%sexpression'",
                       tr_type_get_name(setup->arena, type), prefix);
    field_config config = {};
    TR_TRY(parse_options(setup, prefix, tr_faker_value_options, &config, err));
    field->option = config.expression;
    tr_faker_parser parser = {setup->arena, setup->input.notices};
    tr_status status = tr_faker_parse_expression(parser, field->option->value, &field->expression, err);
    if (status != TR_OK) {
        tr_error_add_prefix(err, "option '%s'", field->option->key);
        tr_error_locate(err, field->option->pos);
        return status;
    }
    field->max_bytes = tr_faker_get_max_bytes(field->expression) + (int64_t)tr_type_get_width(type);
    /* Reports an expression of the wrong type before the job starts. */
    tr_builder samples = tr_builder_make(setup->arena, type, SAMPLE_COUNT);
    return tr_faker_field_generate(field, SAMPLE_COUNT, &(tr_random){}, tr_get_wall_clock_ms(), &samples, err);
}

static tr_status create_field(tr_faker_setup *setup, const char *prefix, const tr_type *type, bool is_element,
                              const tr_faker_field **out, tr_error *err) {
    tr_arena *arena = setup->arena;
    tr_faker_field *field = TR_NEW(arena, tr_faker_field);
    *out = field;
    field_config config = {.length = 1};
    const bool is_list = type->kind == TR_ARRAY || type->kind == TR_MULTISET;
    if (!tr_is_nested(type)) TR_TRY(init_scalar(setup, prefix, type, field, err));
    if (is_list || type->kind == TR_MAP) TR_TRY(parse_options(setup, prefix, tr_faker_length_options, &config, err));
    field->length = config.length;
    field->children = TR_NEW_ARRAY(arena, const tr_faker_field *, type->fields.count);
    for (int i = 0; i < (is_list ? 1 : type->fields.count); i++) {
        const char *name = type->kind == TR_ROW ? type->fields.items[i].name : i ? "value" : "key";
        TR_TRY(create_field(setup, is_list ? prefix : tr_arena_printf(arena, "%s%s.", prefix, name),
                            tr_type_get_child(type, i), is_list, &field->children[i], err));
        field->max_bytes += field->length * field->children[i]->max_bytes;
    }
    if (field->max_bytes > MAX_FIELD_BYTES)
        return tr_fail(err, TR_BAD_SQL, "a value of '%s*' could exceed the limit of %d bytes", prefix, MAX_FIELD_BYTES);
    if (is_element) return TR_OK; /* It shares its prefix with the collection, which owns the null rate. */
    TR_TRY(parse_options(setup, prefix, tr_faker_null_options, &config, err));
    if (config.null_rate && !(tr_parse_double(tr_bytes_from_string(config.null_rate->value), &field->null_rate) &&
                              field->null_rate >= 0 && field->null_rate <= (type->nullable ? 1 : 0)))
        return tr_reject_option(config.null_rate, type->nullable ? "a number from 0 to 1" : "0 for a NOT NULL type",
                                err);
    return TR_OK;
}

tr_status tr_faker_field_create(tr_faker_setup *setup, const char *prefix, const tr_type *type,
                                const tr_faker_field **field, tr_error *err) {
    return create_field(setup, prefix, type, false, field, err);
}
