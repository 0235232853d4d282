#include "format/json/value_reader.h"

#include <math.h>

#include "base/hash.h"
#include "column/number_text.h"
#include "format/text/scalar_parser.h"

enum {
    PREFIX_WORDS = 6,
    PREDICTED_KEYS = 3,
    MAX_UNKNOWN_KEYS = 200, /* Remembered for each object. Keys that are data would otherwise fill memory. */
    MAX_UNKNOWN_KEY_LENGTH = 256,
};

/* How to read one type at one position in the schema. */
typedef struct value_plan {
    const char *name;           /* For messages: "order.total". */
    tr_json_object *object;     /* Of a ROW. */
    struct value_plan *element; /* Of an ARRAY; a MAP's values. */
} value_plan;

/* The text that last led from one value to the next, such as `,"price":`, and the key in it. */
typedef struct {
    struct member *member;
    size_t length;
    struct {
        uint64_t text, mask;
    } words[PREFIX_WORDS];
} key_prefix;

/* With optional keys, a key has several successors. */
typedef struct {
    key_prefix successors[PREDICTED_KEYS];
    int replaced_index; /* The successor that the next unpredicted key replaces. */
} key_prediction;

typedef struct member {
    key_prediction next;
    tr_fast_kind fast_kind;
    int column; /* -1 for a key that is skipped. */
    tr_minute_cache minute;
    tr_bytes key;
    value_plan plan;
    bool seen;
    const char *other_case; /* A key that was met, and differs from this one only in its letters' case. */
} member;

struct tr_json_object {
    key_prediction first;
    int width;
    member *members;       /* One for each column. */
    member unknown_member; /* Stands for every unknown key that is not remembered. */
    member **slots;        /* A hash table of all remembered keys. */
    size_t slot_mask;
    int unknown_keys;
    tr_fields all;
    const char *path; /* For messages; NULL for a record. */
    bool rejects_unknown_keys;
};

/* ---- Preparing ---- */

static member **find_slot(const tr_json_object *object, tr_bytes key) {
    size_t slot = tr_hash(key) & object->slot_mask;
    while (object->slots[slot] && !tr_bytes_equal(object->slots[slot]->key, key)) slot = (slot + 1) & object->slot_mask;
    return &object->slots[slot];
}

static tr_json_object *make_object(tr_arena *arena, tr_fields fields, const char *parent, bool is_lossless);

static value_plan make_value_plan(tr_arena *arena, const tr_type *type, const char *name, bool is_lossless) {
    value_plan plan = {name};
    if (type->kind == TR_ROW) {
        plan.object = make_object(arena, type->fields, name, is_lossless);
    } else if (tr_is_nested(type)) {
        plan.element = TR_NEW(arena, value_plan);
        *plan.element = make_value_plan(arena, tr_type_get_child(type, type->fields.count - 1), name, is_lossless);
    }
    return plan;
}

static tr_json_object *make_object(tr_arena *arena, tr_fields fields, const char *parent, bool is_lossless) {
    tr_json_object *object = TR_NEW(arena, tr_json_object);
    size_t slots = 1;
    while (slots < 2 * (size_t)(fields.count + MAX_UNKNOWN_KEYS)) slots *= 2;
    *object = (tr_json_object){
        .width = fields.count,
        .members = TR_NEW_ARRAY(arena, member, fields.count),
        .unknown_member = {.column = -1},
        .slots = TR_NEW_ARRAY(arena, member *, slots),
        .slot_mask = slots - 1,
        .path = parent,
        .rejects_unknown_keys = is_lossless,
    };
    for (int i = 0; i < fields.count; i++) {
        tr_field field = fields.items[i];
        const char *name = parent ? tr_arena_printf(arena, "%s.%s", parent, field.name) : field.name;
        tr_fast_kind kind = tr_get_fast_kind(field.type);
        object->members[i] = (member){{},
                                      is_lossless ? tr_get_lossless_kind(kind) : kind,
                                      i,
                                      TR_EMPTY_MINUTE_CACHE,
                                      tr_bytes_from_string(field.name),
                                      make_value_plan(arena, field.type, name, is_lossless)};
        *find_slot(object, object->members[i].key) = &object->members[i];
    }
    return object;
}

tr_json_object *tr_json_object_make(tr_arena *arena, tr_fields fields, tr_fields all, bool is_lossless) {
    tr_json_object *object = make_object(arena, fields, nullptr, is_lossless);
    object->all = all;
    object->rejects_unknown_keys &= fields.count == all.count;
    return object;
}

/* ---- Keys ---- */

TR_INLINE bool matches_prefix(const key_prefix *expected, const char *at) {
    uint64_t differs = ((tr_load_word(at) & expected->words[0].mask) ^ expected->words[0].text) |
                       ((tr_load_word(at + 8) & expected->words[1].mask) ^ expected->words[1].text);
    for (size_t i = 2; i * 8 < expected->length; i++)
        differs |= (tr_load_word(at + i * 8) & expected->words[i].mask) ^ expected->words[i].text;
    return differs == 0;
}

/* The predicted key at `at`, or nullptr. An unused successor matches any text, and has no member. */
TR_INLINE const key_prefix *find_predicted_key(const key_prediction *prediction, const char *at) {
    for (const key_prefix *prefix = prediction->successors; prefix < prediction->successors + PREDICTED_KEYS; prefix++)
        if (TR_LIKELY(matches_prefix(prefix, at))) return prefix->member ? prefix : nullptr;
    return nullptr;
}

static void cache_prefix(key_prediction *prediction, const char *at, size_t length, member *to) {
    key_prefix *prefix = &prediction->successors[prediction->replaced_index];
    prediction->replaced_index = (prediction->replaced_index + 1) % PREDICTED_KEYS;
    *prefix = (key_prefix){to, length};
    for (size_t i = 0; i * 8 < length; i++) {
        prefix->words[i].mask = length - i * 8 >= 8 ? UINT64_MAX : (UINT64_C(1) << (length - i * 8) * 8) - 1;
        prefix->words[i].text = tr_load_word(at + i * 8) & prefix->words[i].mask;
    }
}

static void record_case_mismatch(tr_json_object *object, const char *key) {
    for (int i = 0; i < object->all.count; i++)
        if (strcmp(object->all.items[i].name, key) == 0) return;
    for (int i = 0; i < object->width; i++)
        if (tr_bytes_equal_fold(object->members[i].key, key)) object->members[i].other_case = key;
}

static member *find_member(tr_json_reader *reader, tr_json_object *object, tr_bytes key) {
    member **slot = find_slot(object, key);
    if (*slot) return *slot;
    if (object->unknown_keys == MAX_UNKNOWN_KEYS || key.length > MAX_UNKNOWN_KEY_LENGTH) return &object->unknown_member;
    object->unknown_keys++;
    *slot = tr_arena_copy(reader->arena, &object->unknown_member, sizeof(member));
    (*slot)->key = (tr_bytes){tr_arena_copy_string(reader->arena, key), key.length};
    record_case_mismatch(object, (*slot)->key.data);
    return *slot;
}

static void reject_unknown_key(tr_json_reader *reader, const tr_json_object *object, tr_bytes key) {
    if (reader->value_error.reason) return;
    tr_arena *arena = reader->out->arena;
    const char *name = tr_make_excerpt(arena, key);
    reader->value_error = (tr_record_error){
        .reason = object->path
                      ? tr_arena_printf(arena, "the key '%s' would be lost: column '%s' has no such field", name,
                                        object->path)
                      : tr_arena_printf(arena, "the key '%s' would be lost: the table has no such column", name),
        .hint = tr_inferred_schema_hint,
    };
}

/* Where the prediction failed. Returns the start of the value, or with `*found` NULL the end of the object. */
static const char *scan_prefix(tr_json_reader *reader, tr_json_object *object, key_prediction *expected,
                               const char *start, member **found) {
    tr_json_scanner *scanner = &reader->scanner;
    int64_t lines = scanner->lines;
    tr_bytes key;
    bool more;
    *found = nullptr;
    const char *at = tr_json_seek_next_item(scanner, start, expected == &object->first, '}', &more);
    if (!at || !more) return at;
    at = tr_json_scan_key(scanner, at, reader->out->arena, &key);
    if (!at) return nullptr;
    *found = find_member(reader, object, key);
    (*found)->seen = true;
    if (object->rejects_unknown_keys && (*found)->column < 0) {
        if (*at != 'n') reject_unknown_key(reader, object, key);
        return at; /* The key is never predicted, so each of its values is checked. */
    }
    size_t length = (size_t)(at - start);
    if (length <= sizeof(uint64_t) * PREFIX_WORDS && scanner->lines == lines)
        cache_prefix(expected, start, length, *found);
    return at;
}

static void fill_missing(tr_json_reader *reader, tr_json_object *object, tr_builder *columns, size_t row) {
    tr_arena *arena = reader->out->arena;
    for (int i = 0; i < object->width; i++) {
        if (columns[i].row_count > row) continue;
        const member *missing = &object->members[i];
        tr_builder_add_null(&columns[i]);
        if (reader->marks_absent) columns[i].nulls[row] = TR_JSON_ABSENT;
        if (reader->fails_on_missing && !reader->value_error.reason)
            reader->value_error.reason = tr_arena_printf(arena, "the field '%s' is missing", missing->plan.name);
        if (missing->other_case && !missing->seen)
            tr_report_notice(
                reader->out,
                tr_arena_printf(arena, "column '%s' is NULL where the key is '%s': keys must match in letter case",
                                missing->plan.name, missing->other_case));
    }
}

/* ---- Values, in general ---- */

static const char *read_value(tr_json_reader *reader, const value_plan *plan, tr_builder *column, const char *at);

static void read_scalar(tr_json_reader *reader, tr_bytes text, const char *name, tr_builder *column) {
    (reader->is_lossless ? tr_read_lossless_scalar : tr_read_scalar)(text, name, column, reader->out,
                                                                     &reader->value_error);
}

static const char *read_array(tr_json_reader *reader, const value_plan *plan, tr_builder *column, const char *at) {
    at++;
    for (bool first = true, more; at; first = false) {
        at = tr_json_seek_next_item(&reader->scanner, at, first, ']', &more);
        if (!more) break;
        if (at) at = read_value(reader, plan->element, &column->children[0], at);
    }
    if (at) tr_builder_end_list(column);
    return at;
}

/* Of the entries from `first` on that share a key, keeps the last. `keys` has the text of each. */
static void drop_repeated_keys(tr_builder *map, size_t first, const tr_bytes *keys) {
    size_t count = map->children[0].row_count - first, slots = 4;
    while (slots < 2 * count) slots *= 2;
    const tr_bytes **table = TR_NEW_ARRAY(map->arena, const tr_bytes *, slots);
    tr_selection kept = {TR_RAW_ARRAY(map->arena, uint32_t, count) + count, 0};
    for (size_t i = count; i-- > 0;) {
        size_t slot = tr_hash(keys[i]) & (slots - 1);
        while (table[slot] && !tr_bytes_equal(*table[slot], keys[i])) slot = (slot + 1) & (slots - 1);
        if (table[slot]) continue;
        table[slot] = &keys[i];
        *--kept.rows = (uint32_t)(first + i);
        kept.count++;
    }
    for (int side = 0; side < 2 && kept.count < count; side++) {
        tr_vector all = tr_builder_finish(&map->children[side]), some = tr_vector_copy(map->arena, &all, &kept);
        tr_builder_truncate(&map->children[side], first);
        for (size_t i = 0; i < kept.count; i++) tr_builder_add_from(&map->children[side], &some, i);
    }
}

/* A key that is not a string is the text of its JSON value. */
static void read_typed_key(tr_json_reader *reader, tr_bytes text, const char *name, tr_builder *keys) {
    if (tr_bytes_equal(text, TR_BYTES("null")))
        tr_builder_add_null(keys);
    else if (tr_is_nested(keys->type))
        tr_json_read_text(text, name, keys, reader->out, &reader->value_error);
    else
        read_scalar(reader, text, name, keys);
}

static const char *read_map(tr_json_reader *reader, const value_plan *plan, tr_builder *column, const char *at) {
    tr_builder *keys = &column->children[0];
    size_t first_entry = keys->row_count;
    bool has_string_keys = tr_is_string(keys->type);
    TR_LIST(tr_bytes) key_texts = {};
    at++;
    for (bool first = true, more; at; first = false) {
        tr_bytes key;
        at = tr_json_seek_next_item(&reader->scanner, at, first, '}', &more);
        if (!more) break;
        if (at) at = tr_json_scan_key(&reader->scanner, at, column->arena, &key);
        if (!at) break;
        if (has_string_keys) {
            TR_BUILD(keys, tr_bytes, key);
        } else {
            TR_PUSH(column->arena, key_texts, key);
            read_typed_key(reader, key, plan->name, keys);
        }
        at = read_value(reader, plan->element, &column->children[1], at);
    }
    if (!at) return nullptr;
    if (keys->row_count - first_entry > 1)
        drop_repeated_keys(column, first_entry,
                           has_string_keys ? TR_VALUES(keys, tr_bytes) + first_entry : key_texts.items);
    tr_builder_end_list(column);
    return at;
}

/* A number with a fraction or an exponent fits an INT or a BIGINT by losing the fraction, as in Flink. */
static tr_bytes truncate_fraction(tr_decoder_output *out, const char *name, tr_bytes number) {
    size_t integer_length = 1;
    while (integer_length < number.length && tr_is_digit(number.data[integer_length])) integer_length++;
    double value;
    if (integer_length == number.length || !tr_parse_double(number, &value) || fabs(value) > 0x1p63) return number;
    if (value != trunc(value))
        tr_report_notice(
            out, tr_arena_printf(out->arena, "column '%s' is an integer, so its numbers lose their fractions", name));
    if (!memchr(number.data, 'e', number.length) && !memchr(number.data, 'E', number.length))
        return (tr_bytes){number.data, integer_length};
    return tr_bytes_from_string(tr_arena_printf(out->arena, "%.0f", trunc(value)));
}

/* Anything but a string, a null, or the container that the column's type asks for. */
static const char *read_other(tr_json_reader *reader, const value_plan *plan, tr_builder *column, const char *at) {
    const char *end = tr_json_skip_value(&reader->scanner, at, 1);
    if (!end) return nullptr;
    tr_bytes text = {at, (size_t)(end - at)};
    bool is_container = *at == '{' || *at == '[', is_number = *at == '-' || tr_is_digit(*at);
    if (tr_is_string(column->type)) {
        TR_BUILD(column, tr_bytes, is_container ? tr_json_compact(column->arena, text) : text);
    } else if (is_container || tr_is_binary(column->type)) {
        tr_reject_value(text, plan->name, reader->is_lossless ? tr_inferred_schema_hint : nullptr, column,
                        &reader->value_error);
    } else if (is_number && tr_is_timestamp(column->type)) {
        tr_reject_value(text, plan->name, "read it as BIGINT and add a column computed with TO_TIMESTAMP_LTZ", column,
                        &reader->value_error);
    } else {
        if (is_number && !reader->is_lossless && (column->type->kind == TR_INT || column->type->kind == TR_BIGINT))
            text = truncate_fraction(reader->out, plan->name, text);
        read_scalar(reader, text, plan->name, column);
    }
    return end;
}

static bool is_convertible(const tr_type *type) {
    return tr_is_numeric(type) || type->kind == TR_DATE || type->kind == TR_TIME || tr_is_timestamp(type);
}

static const char *read_value(tr_json_reader *reader, const value_plan *plan, tr_builder *column, const char *at) {
    if (reader->converter && *at != 'n' && is_convertible(column->type)) {
        int64_t lines = reader->scanner.lines;
        const char *end = tr_json_skip_value(&reader->scanner, at, 1);
        if (!end) return nullptr;
        tr_bytes value = {at, (size_t)(end - at)};
        if (reader->converter->convert_value(reader->converter, reader, plan->name, value, column)) return end;
        reader->scanner.lines = lines;
    }
    if (column->type->kind == TR_VARIANT && *at != 'n') {
        const char *end = tr_json_skip_value(&reader->scanner, at, 1);
        if (end)
            tr_read_scalar((tr_bytes){at, (size_t)(end - at)}, plan->name, column, reader->out, &reader->value_error);
        return end;
    }
    if (*at == '"') {
        tr_bytes text;
        at = tr_json_scan_string(&reader->scanner, at, column->arena, &text);
        if (at) read_scalar(reader, text, plan->name, column);
        return at;
    }
    if (memcmp(at, "null", 4) == 0) {
        tr_builder_add_null(column);
        return at + 4;
    }
    if (*at == '{' && plan->object) {
        at = tr_json_read_object(reader, plan->object, column->children, column->row_count, at);
        if (at) tr_builder_add(column);
        return at;
    }
    if (plan->element && column->type->kind == TR_ARRAY && *at == '[') return read_array(reader, plan, column, at);
    if (plan->element && column->type->kind != TR_ARRAY && *at == '{') return read_map(reader, plan, column, at);
    return read_other(reader, plan, column, at);
}

void tr_json_read_text(tr_bytes text, const char *name, tr_builder *column, tr_decoder_output *out,
                       tr_record_error *error) {
    char *start = tr_arena_alloc_zeroed(column->arena, text.length + TR_INPUT_PADDING),
         *end = tr_bytes_put(start, text);
    value_plan plan = make_value_plan(out->arena, column->type, name, false);
    tr_json_reader reader = {{tr_structural_index_make('"', '\\', '"')}, out->arena, .out = out, .value_error = *error};
    tr_structural_index_reset(&reader.scanner.index, start, end);
    size_t row = column->row_count;
    const char *at = read_value(&reader, &plan, column, tr_json_skip_space(&reader.scanner, start));
    if (at && tr_json_skip_space(&reader.scanner, at) == end) {
        *error = reader.value_error;
    } else {
        tr_builder_truncate(column, row);
        tr_reject_value(text, name, "write a value of this type as JSON", column, error);
    }
    tr_structural_index_free(&reader.scanner.index);
}

/* ---- Values, in their commonest spellings ---- */

/* `end` if the text from `at` to there is all of a JSON number or literal, else NULL. */
TR_INLINE const char *validate_number_end(const char *at, const char *end) {
    return end && (*end == ',' || *end == '}') ? tr_reject_leading_zero(at, end) : nullptr;
}

TR_INLINE const char *skip_value_fast(tr_json_scanner *scanner, const char *at) {
    int64_t unused;
    if (*at != '"') return validate_number_end(at, tr_fast_parse_integer(at, &unused));
    const char *end = tr_json_find_plain_string_end(scanner, at);
    return end ? end + 1 : nullptr;
}

/* Writes the value at `row` without counting it. NULL leaves it to read_value. */
TR_INLINE const char *read_value_fast(tr_json_scanner *scanner, member *key, tr_builder *column, size_t row,
                                      const char *at) {
    bool quoted = *at == '"';
    if (quoted != tr_is_fast_text(key->fast_kind)) return nullptr;
    if (key->fast_kind == TR_FAST_STRING) {
        const char *end = tr_json_find_plain_string_end(scanner, at);
        if (!end) return tr_json_scan_string(scanner, at, column->arena, &TR_VALUES(column, tr_bytes)[row]);
        TR_VALUES(column, tr_bytes)[row] = (tr_bytes){at + 1, (size_t)(end - at - 1)};
        return end + 1;
    }
    const char *end = tr_fast_parse_value(key->fast_kind, column->type, &key->minute, at + quoted, column->values, row);
    if (!quoted) return validate_number_end(at, end);
    return end && *end == '"' ? end + 1 : nullptr;
}

const char *tr_json_read_object(tr_json_reader *reader, tr_json_object *object, tr_builder *columns, size_t row,
                                const char *at) {
    tr_json_scanner *scanner = &reader->scanner;
    int filled = 0;
    at++;
    for (key_prediction *expected = &object->first;;) {
        if (*at == '}') {
            at++;
            break;
        }
        member *key;
        const key_prefix *predicted = find_predicted_key(expected, at);
        if (TR_LIKELY(predicted)) {
            key = predicted->member;
            at += predicted->length;
        } else {
            member *found;
            at = scan_prefix(reader, object, expected, at, &found);
            if (!at) return nullptr;
            if (!found) break;
            key = found;
        }
        expected = &key->next;

        const char *end;
        if (key->column < 0) {
            end = skip_value_fast(scanner, at);
            if (TR_UNLIKELY(!end)) end = tr_json_skip_value(scanner, tr_json_skip_space(scanner, at), 1);
        } else {
            tr_builder *column = &columns[key->column];
            if (TR_UNLIKELY(column->row_count != row)) { /* A repeated key: the last one counts. */
                tr_builder_truncate(column, row);
                filled--;
            }
            if (TR_UNLIKELY(column->capacity == row)) tr_builder_grow(column);
            end = read_value_fast(scanner, key, column, row, at);
            if (TR_LIKELY(end))
                column->row_count = row + 1;
            else
                end = read_value(reader, &key->plan, column, tr_json_skip_space(scanner, at));
            filled++;
        }
        if (TR_UNLIKELY(!end)) return nullptr;
        at = end;
    }
    if (filled < object->width) fill_missing(reader, object, columns, row);
    return at;
}

/* ---- Templates ---- */

static tr_fast_kind get_skipped_kind(tr_bytes value) {
    if (*value.data == '"') return TR_FAST_STRING;
    if (*value.data == 't' || *value.data == 'f') return TR_FAST_BOOLEAN;
    if (*value.data != '-' && !tr_is_digit(*value.data)) return TR_FAST_NONE;
    return memchr(value.data, '.', value.length) ? TR_FAST_DOUBLE : TR_FAST_BIGINT;
}

const char *tr_json_build_template(tr_json_reader *reader, const tr_json_object *object, tr_record_template *template,
                                   const char *at) {
    tr_json_scanner *scanner = &reader->scanner;
    bool *is_in_template = TR_NEW_ARRAY(reader->out->arena, bool, object->width);
    int columns = 0;
    at++;
    for (bool first = true, more;; first = false) {
        tr_bytes key;
        at = tr_json_seek_next_item(scanner, at, first, '}', &more);
        if (!more) return columns == object->width ? at : nullptr;
        if (at) at = tr_json_scan_key(scanner, at, reader->out->arena, &key);
        const char *end = at ? tr_json_skip_value(scanner, at, 1) : nullptr;
        if (!end) return nullptr;
        const member *known = *find_slot(object, key);
        int column = known ? known->column : -1, quotes = *at == '"';
        if (column < 0 && object->rejects_unknown_keys) return nullptr;
        tr_fast_kind kind = column >= 0 ? known->fast_kind : get_skipped_kind((tr_bytes){at, (size_t)(end - at)});
        if (quotes != tr_is_fast_text(kind) || (column >= 0 && is_in_template[column]) ||
            !tr_template_add_value(template, (tr_bytes){at + quotes, (size_t)(end - at - 2 * quotes)}, kind, column))
            return nullptr;
        if (column >= 0) {
            is_in_template[column] = object->members[column].seen = true;
            columns++;
        }
        at = end;
    }
}
