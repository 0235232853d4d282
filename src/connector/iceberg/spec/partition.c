#include "connector/iceberg/spec/partition.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/varint.h"
#include "column/time_text.h"
#include "net/http.h"

static constexpr int EPOCH_YEAR = 1970;
static constexpr int MAX_PATH_PART_BYTES = 120; /* A name and a value must fit the 255 bytes of a directory's name. */

static bool applies_to(tr_iceberg_transform transform, const tr_iceberg_field *source) {
    tr_iceberg_kind kind = source->kind;
    if (transform == TR_ICEBERG_VOID) return true;
    if (kind == TR_ICEBERG_UNKNOWN || kind == TR_ICEBERG_VARIANT || kind >= TR_ICEBERG_UNSUPPORTED) return false;
    switch (transform) {
    case TR_ICEBERG_IDENTITY: return true;
    case TR_ICEBERG_HOUR: return tr_iceberg_is_timestamp(source);
    case TR_ICEBERG_BUCKET: return kind != TR_ICEBERG_BOOLEAN && kind != TR_ICEBERG_FLOAT && kind != TR_ICEBERG_DOUBLE;
    case TR_ICEBERG_TRUNCATE:
        return kind == TR_ICEBERG_INT || kind == TR_ICEBERG_LONG || kind == TR_ICEBERG_DECIMAL ||
               kind == TR_ICEBERG_STRING || kind == TR_ICEBERG_BINARY;
    default: return kind == TR_ICEBERG_DATE || tr_iceberg_is_timestamp(source);
    }
}

static tr_iceberg_transform parse_transform(const char *text, int *parameter) {
    static const char *const names[] = {"identity", "year", "month", "day", "hour", "void", "bucket", "truncate"};
    size_t length = strcspn(text, "[");
    long number = text[length] ? strtol(text + length + 1, nullptr, 10) : 0;
    bool has_parameter = number > 0 && number <= INT32_MAX;
    *parameter = has_parameter ? (int)number : 0;
    for (tr_iceberg_transform transform = 0; transform < TR_COUNT(names); transform++)
        if (tr_bytes_equal_fold((tr_bytes){text, length}, names[transform]) &&
            (transform >= TR_ICEBERG_BUCKET ? has_parameter : !text[length]))
            return transform;
    return TR_ICEBERG_UNKNOWN_TRANSFORM;
}

tr_iceberg_partition_field tr_iceberg_make_partition_field(const tr_iceberg_field *source, const char *transform_name,
                                                           int id, const char *name) {
    tr_iceberg_partition_field field = {*source, {id, name, TR_ICEBERG_INT}, .transform_name = transform_name};
    field.transform = parse_transform(transform_name, &field.parameter);
    if (!applies_to(field.transform, source)) field.transform = TR_ICEBERG_UNKNOWN_TRANSFORM;
    bool keeps_type = field.transform == TR_ICEBERG_IDENTITY || field.transform == TR_ICEBERG_TRUNCATE ||
                      (field.transform == TR_ICEBERG_VOID && applies_to(TR_ICEBERG_IDENTITY, source));
    if (keeps_type) field.result = (tr_iceberg_field){id, name, source->kind, false, source->precision, source->scale};
    if (field.transform == TR_ICEBERG_DAY) field.result.kind = TR_ICEBERG_DATE;
    if (field.transform == TR_ICEBERG_UNKNOWN_TRANSFORM) field.result.kind = TR_ICEBERG_UNKNOWN;
    return field;
}

json_t *tr_iceberg_serialize_spec_fields(tr_arena *arena, const tr_iceberg_spec *spec) {
    json_t *fields = tr_json_pack(arena, "[]");
    for (int i = 0; i < spec->fields.count; i++) {
        const tr_iceberg_partition_field *field = &spec->fields.items[i];
        tr_json_append(fields, tr_json_pack(arena, "{s:s, s:s, s:i, s:i}", "name", field->result.name, "transform",
                                            field->transform_name, "source-id", field->source.id, "field-id",
                                            field->result.id));
    }
    return fields;
}

bool tr_iceberg_is_unpartitioned(const tr_iceberg_spec *spec) {
    for (int i = 0; i < spec->fields.count; i++)
        if (spec->fields.items[i].transform != TR_ICEBERG_VOID) return false;
    return true;
}

/* ---- Transforms ---- */

static uint32_t rotate_left(uint32_t value, int count) { return value << count | value >> (32 - count); }

/* MurmurHash3, the x86 variant of 32 bits, with the seed 0. */
static uint32_t hash_murmur3(tr_bytes bytes) {
    uint32_t hash = 0;
    for (size_t offset = 0; offset < bytes.length; offset += 4) {
        uint32_t block = 0;
        size_t length = TR_MIN(bytes.length - offset, 4);
        tr_bytes_put((char *)&block, (tr_bytes){bytes.data + offset, length});
        hash ^= rotate_left(block * 0xCC9E2D51, 15) * 0x1B873593;
        if (length == 4) hash = rotate_left(hash, 13) * 5 + 0xE6546B64;
    }
    hash ^= (uint32_t)bytes.length;
    hash = (hash ^ hash >> 16) * 0x85EBCA6B;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35;
    return hash ^ hash >> 16;
}

static uint32_t hash_value(const tr_iceberg_field *type, tr_iceberg_value value) {
    if (value.kind == TR_ICEBERG_BYTES_VALUE) return hash_murmur3(value.bytes);
    if (type->kind == TR_ICEBERG_DECIMAL) return hash_murmur3(tr_iceberg_write_unscaled((char[16]){}, value.integer));
    int64_t number = tr_floor_div((int64_t)value.integer, tr_iceberg_has_nanoseconds(type) ? 1000 : 1);
    return hash_murmur3((tr_bytes){(const char *)&number, sizeof number});
}

static tr_iceberg_value truncate_value(const tr_iceberg_partition_field *field, tr_iceberg_value value) {
    if (value.kind == TR_ICEBERG_INTEGER_VALUE) {
        tr_int128 remainder = value.integer % field->parameter;
        value.integer -= remainder < 0 ? remainder + field->parameter : remainder;
        /* Next to the minimum of its type, the result wraps around, as in other implementations. */
        if (field->source.kind == TR_ICEBERG_INT) value.integer = (int32_t)value.integer;
        if (field->source.kind == TR_ICEBERG_LONG) value.integer = (int64_t)value.integer;
        return value;
    }
    size_t end = 0;
    for (int count = 0; count < field->parameter && end < value.bytes.length; count++) {
        do end++;
        while (field->source.kind == TR_ICEBERG_STRING && end < value.bytes.length &&
               (value.bytes.data[end] & 0xC0) == 0x80);
    }
    return tr_iceberg_make_bytes((tr_bytes){value.bytes.data, end});
}

static int64_t extract_time_unit(const tr_iceberg_partition_field *field, int64_t value) {
    static constexpr int64_t MICROSECONDS_PER_HOUR = 3'600'000'000;
    if (tr_iceberg_has_nanoseconds(&field->source)) value = tr_floor_div(value, 1000);
    if (field->transform == TR_ICEBERG_HOUR) return tr_floor_div(value, MICROSECONDS_PER_HOUR);
    int64_t days = field->source.kind == TR_ICEBERG_DATE ? value : tr_floor_div(value, 24 * MICROSECONDS_PER_HOUR);
    if (field->transform == TR_ICEBERG_DAY) return days;
    tr_date date = tr_date_from_days((int32_t)days);
    int64_t years = date.year - EPOCH_YEAR;
    return field->transform == TR_ICEBERG_YEAR ? years : years * 12 + date.month - 1;
}

tr_iceberg_value tr_iceberg_apply_transform(const tr_iceberg_partition_field *field, tr_iceberg_value value) {
    if (value.kind == TR_ICEBERG_NULL_VALUE) return value;
    switch (field->transform) {
    case TR_ICEBERG_IDENTITY: return value;
    case TR_ICEBERG_VOID:
    case TR_ICEBERG_UNKNOWN_TRANSFORM: return (tr_iceberg_value){};
    case TR_ICEBERG_BUCKET:
        return tr_iceberg_make_integer((hash_value(&field->source, value) & INT32_MAX) % (uint32_t)field->parameter);
    case TR_ICEBERG_TRUNCATE: return truncate_value(field, value);
    default: return tr_iceberg_make_integer(extract_time_unit(field, (int64_t)value.integer));
    }
}

/* ---- Partitions ---- */

void tr_iceberg_add_partition_key(tr_buffer *key, const tr_iceberg_spec *spec, const tr_iceberg_value *partition) {
    tr_varint_write(key, (uint32_t)spec->id);
    for (int i = 0; i < spec->fields.count; i++) tr_iceberg_add_value_key(key, partition[i]);
}

tr_bytes tr_iceberg_make_partition_key(tr_arena *arena, const tr_iceberg_spec *spec,
                                       const tr_iceberg_value *partition) {
    TR_SCOPED_BUFFER(key);
    tr_iceberg_add_partition_key(&key, spec, partition);
    return tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&key));
}

const char *tr_iceberg_format_partition_value(tr_arena *arena, const tr_iceberg_partition_field *field,
                                              tr_iceberg_value value) {
    if (value.kind == TR_ICEBERG_INTEGER_VALUE) {
        int number = (int)value.integer;
        char date[TR_TIME_TEXT_MAX + 1] = {};
        switch (field->transform) {
        case TR_ICEBERG_YEAR: return tr_arena_printf(arena, "%04d", EPOCH_YEAR + number);
        case TR_ICEBERG_MONTH:
            return tr_arena_printf(arena, "%04d-%02d", EPOCH_YEAR + (int)tr_floor_div(number, 12),
                                   (int)tr_floor_mod(number, 12) + 1);
        case TR_ICEBERG_HOUR:
            tr_write_date(date, (int32_t)tr_floor_div(number, 24));
            return tr_arena_printf(arena, "%s-%02d", date, (int)tr_floor_mod(number, 24));
        default: break;
        }
    }
    const json_t *json = tr_iceberg_serialize_value(arena, &field->result, value);
    return json_is_string(json) ? json_string_value(json) : tr_json_dump(arena, json);
}

const char *tr_iceberg_format_partition_path(tr_arena *arena, const tr_iceberg_spec *spec,
                                             const tr_iceberg_value *partition) {
    TR_SCOPED_ARENA(scratch);
    const char *path = "";
    for (int i = 0; i < spec->fields.count; i++) {
        const tr_iceberg_partition_field *field = &spec->fields.items[i];
        const char *parts[] = {field->result.name, tr_iceberg_format_partition_value(scratch, field, partition[i])};
        for (size_t j = 0; j < TR_COUNT(parts); j++) {
            /* No percent sign is left, since readers disagree on whether a location is percent-encoded. */
            char *part =
                tr_arena_printf(scratch, "%.*s", MAX_PATH_PART_BYTES, tr_url_escape_string(scratch, parts[j], ""));
            for (char *percent = part; (percent = strchr(percent, '%'));) *percent = '_';
            path = tr_arena_printf(scratch, "%s%s%c", path, part, j ? '/' : '=');
        }
    }
    return tr_arena_printf(arena, "%s", path);
}
