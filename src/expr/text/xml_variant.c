#include "expr/text/xml_variant.h"

#include <math.h>
#include <stdlib.h>

#include "column/json_text.h"
#include "column/number_text.h"
#include "column/time_text.h"
#include "expr/text/search.h"

static constexpr int MAX_DEPTH = 500;
static constexpr int MAX_OFFSET_S = 14 * 3600;
static constexpr int64_t END_MS = INT64_C(253'402'300'800'000); /* The start of the year 10000. */
#define TEXT_KEY "$"

typedef struct {
    tr_variant_builder *builder;
    tr_arena *arena;
    bool forces_arrays;
} converter;

/* A child element, or a text between tags. */
typedef struct {
    const char *key;
    int position;
    const tr_xml *element;
    tr_variant text;
} content_item;
typedef TR_LIST(content_item) content_items;

/* ---- xsi:type ---- */

/* In `pattern`, 9 stands for a digit. A fraction of a second may follow it. Sets `*rest` to what remains. */
static bool match_time_pattern(tr_bytes text, const char *pattern, tr_bytes *rest) {
    size_t at = 0;
    for (; pattern[at]; at++)
        if (at == text.length || (pattern[at] == '9' ? !tr_is_digit(text.data[at]) : text.data[at] != pattern[at]))
            return false;
    if (at + 1 < text.length && text.data[at] == '.' && tr_is_digit(text.data[at + 1]))
        for (at++; at < text.length && tr_is_digit(text.data[at]);) at++;
    *rest = tr_slice_bytes(text, at, text.length);
    return true;
}

static bool parse_date_time(tr_bytes text, tr_variant *value) {
    constexpr size_t MAX_LOCAL_LENGTH = sizeof "9999-99-99T99:99:99.999999999" - 1;
    tr_bytes offset, rest;
    tr_parsed_timestamp parsed;
    if (!match_time_pattern(text, "9999-99-99T99:99:99", &offset) ||
        !tr_parse_timestamp((tr_bytes){text.data, TR_MIN(text.length - offset.length, MAX_LOCAL_LENGTH)}, &parsed))
        return false;
    int32_t offset_s = 0;
    if (offset.length && !tr_bytes_equal(offset, TR_BYTES("Z")) &&
        (offset.length != strlen("+99:99") ||
         !match_time_pattern(tr_slice_bytes(offset, 1, offset.length), "99:99", &rest) ||
         !tr_parse_offset(offset, &offset_s) || abs(offset_s) > MAX_OFFSET_S))
        return false;
    parsed.local.ms -= (int64_t)offset_s * TR_MS_PER_SECOND;
    *value = tr_variant_make_timestamp(offset.length ? TR_TIMESTAMP_LTZ : TR_TIMESTAMP, parsed.local,
                                       parsed.local.sub_ns % 1000 != 0);
    return parsed.local.ms < END_MS && parsed.local.ms >= tr_date_to_days((tr_date){0, 1, 1}) * TR_MS_PER_DAY;
}

static bool parse_time(tr_arena *arena, tr_bytes text, tr_variant *value) {
    if (!parse_date_time(tr_bytes_from_string(tr_arena_printf(arena, "1970-01-01T%.*s", TR_BYTES_ARGS(text))), value) ||
        value->kind != TR_TIMESTAMP)
        return false;
    *value = (tr_variant){TR_TIME, .scale = 6, .integer = value->scale == 9 ? value->integer / 1000 : value->integer};
    return true;
}

static bool has_only(tr_bytes text, const char *characters) {
    for (size_t i = 0; i < text.length; i++)
        if (!strchr(characters, text.data[i])) return false;
    return true;
}

static bool parse_boolean(tr_bytes text, bool *value) {
    *value = tr_bytes_equal(text, TR_BYTES("true")) || tr_bytes_equal(text, TR_BYTES("1"));
    return *value || tr_bytes_equal(text, TR_BYTES("false")) || tr_bytes_equal(text, TR_BYTES("0"));
}

static bool parse_decimal(tr_bytes text, bool allows_fraction, tr_variant *value) {
    const char *point = memchr(text.data, '.', text.length);
    const size_t scale = point ? (size_t)(text.data + text.length - point - 1) : 0;
    value->scale = (int)scale;
    return has_only(text, allows_fraction ? "+-0123456789." : "+-0123456789") && scale <= TR_MAX_DIGITS &&
           tr_parse_decimal(text, TR_MAX_DIGITS, value->scale, &value->integer) == TR_NUMBER_OK;
}

static bool parse_floating(tr_bytes text, tr_variant *value) {
    float single = 0;
    if (!has_only(text, "+-0123456789.eE") ||
        !(value->kind == TR_FLOAT ? tr_parse_float(text, &single) : tr_parse_double(text, &value->real)))
        return false;
    if (value->kind == TR_FLOAT) value->real = single;
    return isfinite(value->real);
}

static bool parse_base64(tr_arena *arena, tr_bytes text, tr_variant *value) {
    char *digits = tr_arena_alloc(arena, text.length);
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++)
        if ((uint8_t)text.data[i] > ' ') digits[length++] = text.data[i];
    return length % 4 == 0 && tr_base64_read(arena, (tr_bytes){digits, length}, &value->bytes);
}

/* Returns false if `type_name` is unknown, or `text`, which is not empty, is not of that type. */
static bool parse_typed_text(tr_arena *arena, const char *type_name, tr_bytes text, tr_variant *value) {
    static const struct {
        const char *name;
        tr_type_kind kind;
        int64_t max;
    } types[] = {
        {"string", TR_VARCHAR},
        {"boolean", TR_BOOLEAN},
        {"byte", TR_BIGINT, INT8_MAX},
        {"short", TR_BIGINT, INT16_MAX},
        {"int", TR_BIGINT, INT32_MAX},
        {"long", TR_BIGINT, INT64_MAX},
        {"integer", TR_DECIMAL},
        {"decimal", TR_DECIMAL},
        {"float", TR_FLOAT},
        {"double", TR_DOUBLE},
        {"date", TR_DATE},
        {"time", TR_TIME},
        {"dateTime", TR_TIMESTAMP},
        {"base64Binary", TR_VARBINARY},
    };
    if (strchr(type_name, ':')) type_name = strchr(type_name, ':') + 1;
    size_t index = 0;
    while (index < TR_COUNT(types) && strcmp(types[index].name, type_name) != 0) index++;
    if (index == TR_COUNT(types)) return false;
    *value = (tr_variant){types[index].kind};
    bool is_true = false, is_valid;
    int64_t integer = 0;
    int32_t days = 0;
    tr_bytes rest;
    switch (value->kind) {
    case TR_VARCHAR: value->bytes = text; return true;
    case TR_DECIMAL: return parse_decimal(text, strcmp(type_name, "decimal") == 0, value);
    case TR_FLOAT:
    case TR_DOUBLE: return parse_floating(text, value);
    case TR_TIME: return parse_time(arena, text, value);
    case TR_TIMESTAMP: return parse_date_time(text, value);
    case TR_VARBINARY: return parse_base64(arena, text, value);
    case TR_BOOLEAN: is_valid = parse_boolean(text, &is_true); break;
    case TR_DATE: is_valid = match_time_pattern(text, "9999-99-99", &rest) && tr_parse_date(text, &days); break;
    default:
        is_valid = tr_parse_int64(text, &integer) == TR_NUMBER_OK && integer <= types[index].max &&
                   integer >= -types[index].max - 1;
    }
    value->integer = value->kind == TR_BOOLEAN ? is_true : value->kind == TR_DATE ? days : integer;
    return is_valid;
}

/* ---- Elements ---- */

static void add_element(const converter *self, tr_bytes key, const tr_xml *element, int depth);

static void collect_text(tr_arena *arena, const char *text, content_items *items) {
    const tr_bytes trimmed = tr_bytes_trim(tr_bytes_from_string(text));
    if (trimmed.length)
        TR_PUSH(arena, *items, (content_item){TEXT_KEY, items->count, .text = {TR_VARCHAR, .bytes = trimmed}});
}

static int compare_items(const void *a, const void *b) {
    const content_item *left = a, *right = b;
    const int order = strcmp(left->key, right->key);
    return order ? order : TR_COMPARE(left->position, right->position);
}

/* Sorted by key, and then in document order. */
static content_items collect_content(tr_arena *arena, const tr_xml *element) {
    content_items items = {};
    for (const tr_xml *child = element->first_child; child; child = child->next) {
        collect_text(arena, child->preceding_text, &items);
        TR_PUSH(arena, items, (content_item){child->name, items.count, child});
    }
    collect_text(arena, element->text, &items);
    if (items.count > 1) qsort(items.items, (size_t)items.count, sizeof *items.items, compare_items);
    return items;
}

/* Adds a field for each key, with the values of its items or with their positions. */
static void add_content(const converter *self, content_items items, bool adds_positions, int depth) {
    for (int first = 0, end = 1; first < items.count; first = end++) {
        while (end < items.count && strcmp(items.items[end].key, items.items[first].key) == 0) end++;
        const tr_bytes key = tr_bytes_from_string(items.items[first].key);
        const bool is_array = self->forces_arrays || end - first > 1;
        if (is_array) tr_variant_begin_container(self->builder, key, TR_ARRAY);
        for (const content_item *item = items.items + first; item < items.items + end; item++) {
            if (adds_positions)
                tr_variant_add_scalar(self->builder, key, &(tr_variant){TR_BIGINT, .integer = item->position});
            else if (item->element)
                add_element(self, key, item->element, depth + 1);
            else
                tr_variant_add_scalar(self->builder, key, &item->text);
        }
        if (is_array) tr_variant_end_container(self->builder);
    }
}

static bool is_schema_declaration(tr_xml_attribute attribute) {
    return (strcmp(attribute.name, "xmlns:xsi") == 0 &&
            strcmp(attribute.value, "http://www.w3.org/2001/XMLSchema-instance") == 0) ||
           (strcmp(attribute.name, "xmlns:xs") == 0 &&
            strcmp(attribute.value, "http://www.w3.org/2001/XMLSchema") == 0);
}

/* Applies xsi:nil and xsi:type to `items`. Returns the attributes that become fields. */
static tr_xml_attributes apply_schema_attributes(tr_arena *arena, const tr_xml *element, content_items *items) {
    tr_xml_attributes kept = {};
    tr_xml_attribute type = {};
    bool is_nil = false;
    for (int i = 0; i < element->attributes.count; i++) {
        const tr_xml_attribute attribute = element->attributes.items[i];
        if (strcmp(attribute.name, "xsi:type") == 0)
            type = attribute;
        else if (strcmp(attribute.name, "xsi:nil") == 0
                     ? !parse_boolean(tr_bytes_trim(tr_bytes_from_string(attribute.value)), &is_nil)
                     : !is_schema_declaration(attribute))
            TR_PUSH(arena, kept, attribute);
    }
    tr_variant typed;
    if (is_nil) {
        items->count = 0;
        TR_PUSH(arena, *items, (content_item){TEXT_KEY});
    } else if (type.name && items->count == 1 && !element->first_child &&
               parse_typed_text(arena, type.value, items->items->text.bytes, &typed)) {
        items->items->text = typed;
    } else if (type.name) {
        TR_PUSH(arena, kept, type);
    }
    return kept;
}

static void add_element(const converter *self, tr_bytes key, const tr_xml *element, int depth) {
    tr_variant_builder *builder = self->builder;
    if (depth > MAX_DEPTH) builder->error = "its elements are nested more than 500 levels deep";
    if (builder->error) return;
    content_items items = collect_content(self->arena, element);
    const tr_xml_attributes attributes = apply_schema_attributes(self->arena, element, &items);
    if (attributes.count == 0 && (items.count == 0 || (items.count == 1 && !items.items->element))) {
        tr_variant_add_scalar(builder, key, items.count ? &items.items->text : &(tr_variant){TR_VARCHAR});
        return;
    }
    tr_variant_begin_container(builder, key, TR_MAP);
    for (int i = 0; i < attributes.count; i++)
        tr_variant_add_scalar(builder,
                              tr_bytes_from_string(tr_arena_printf(self->arena, "@%s", attributes.items[i].name)),
                              &(tr_variant){TR_VARCHAR, .bytes = tr_bytes_from_string(attributes.items[i].value)});
    add_content(self, items, false, depth);
    if (items.count > 1 && strcmp(items.items->key, items.items[items.count - 1].key) != 0) {
        tr_variant_begin_container(builder, TR_BYTES("#"), TR_MAP);
        add_content(self, items, true, depth);
        tr_variant_end_container(builder);
    }
    tr_variant_end_container(builder);
}

void tr_variant_add_xml(tr_variant_builder *builder, tr_arena *arena, const tr_xml *root, bool forces_arrays) {
    tr_variant_begin_container(builder, (tr_bytes){}, TR_MAP);
    add_element(&(converter){builder, arena, forces_arrays}, tr_bytes_from_string(root->name), root, 1);
    tr_variant_end_container(builder);
}
