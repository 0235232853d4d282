#include "connector/elasticsearch/target.h"

#include "base/clock.h"
#include "connector/java_to_string.h"
#include "connector/metadata_columns.h"

static bool is_temporal(const tr_type *type) { return type->kind >= TR_DATE && type->kind <= TR_TIMESTAMP_LTZ; }
static bool has_scalar_text(const tr_type *type) {
    return !tr_is_nested(type) && !tr_is_binary(type) && type->kind != TR_VARIANT && type->kind != TR_BITMAP;
}

/* `text` is the content of a pair of braces: "column", "column|pattern" or "now()|pattern". */
static tr_status parse_placeholder(const tr_table *table, char *text, tr_arena *arena, tr_index_part *part,
                                   tr_error *err) {
    const char *name = strsep(&text, "|");
    *part = (tr_index_part){TR_INDEX_COLUMN, .column = tr_type_find_field(table->row, name)};
    tr_bytes trimmed = tr_bytes_trim(tr_bytes_from_string(name));
    if (text && (tr_bytes_equal_fold(trimmed, "now()") || tr_bytes_equal_fold(trimmed, "current_timestamp"))) {
        part->kind = TR_INDEX_CURRENT_TIME;
    } else if (part->column < 0) {
        return tr_fail(err, TR_BAD_SQL, "table '%s' has no column '%s'", table->name, name);
    } else {
        const tr_type *type = tr_type_get_child(table->row, part->column);
        if (text ? !is_temporal(type) : !has_scalar_text(type))
            return tr_fail(err, TR_BAD_SQL, "column '%s' is of type %s, which cannot %s", name,
                           tr_type_get_name(arena, type), text ? "take a date pattern" : "name an index");
    }
    if (!text) return TR_OK;
    tr_date_pattern *pattern = TR_NEW(arena, tr_date_pattern);
    part->date_pattern = pattern;
    return tr_date_pattern_compile(arena, tr_bytes_from_string(text), TR_DATES_STRICT, pattern, err);
}

static tr_status parse_index_pattern(tr_document_target *target, const tr_table *table, const char *pattern,
                                     tr_arena *arena, tr_error *err) {
    if (!*pattern) return tr_fail(err, TR_BAD_SQL, "the value is empty");
    for (char *rest = tr_arena_copy_string(arena, tr_bytes_from_string(pattern));;) {
        tr_index_part part = {TR_INDEX_LITERAL, tr_bytes_from_string(strsep(&rest, "{"))};
        TR_PUSH(arena, target->index_parts, part);
        if (!rest) return TR_OK;
        char *placeholder = strsep(&rest, "}");
        if (!rest) return tr_fail(err, TR_BAD_SQL, "'{%s' has no closing brace", placeholder);
        TR_TRY(parse_placeholder(table, placeholder, arena, &part, err));
        target->uses_current_time |= part.kind == TR_INDEX_CURRENT_TIME;
        TR_PUSH(arena, target->index_parts, part);
    }
}

static tr_status assign_columns(tr_document_target *target, const tr_table *table, tr_arena *arena, tr_error *err) {
    for (int i = 0; i < table->row->fields.count; i++) {
        const char *key = tr_get_metadata_key(table, i);
        tr_field column = table->row->fields.items[i];
        if (!key) {
            TR_PUSH(arena, target->document_columns, i);
        } else if (!tr_is_string(column.type) || (strcmp(key, "index") != 0 && strcmp(key, "id") != 0)) {
            return tr_fail(err, TR_BAD_SQL, "metadata column '%s' must be 'index' or 'id', of type STRING",
                           column.name);
        } else if (strcmp(key, "index") == 0) {
            if (target->index_parts.count || tr_options_find(&table->options, "index"))
                return tr_fail(err, TR_BAD_SQL, "metadata column '%s' sets the index a second time", column.name);
            TR_PUSH(arena, target->index_parts, (tr_index_part){TR_INDEX_COLUMN, .column = i});
        } else {
            if (target->id_columns.count || table->primary_key.count)
                return tr_fail(err, TR_BAD_SQL, "metadata column '%s' sets the ID a second time", column.name);
            TR_PUSH(arena, target->id_columns, i);
        }
    }
    for (int i = 0; i < table->primary_key.count; i++) {
        tr_field column = table->row->fields.items[table->primary_key.items[i]];
        if (!has_scalar_text(column.type))
            return tr_fail(err, TR_BAD_SQL, "key column '%s' is of type %s, which cannot be part of a document ID",
                           column.name, tr_type_get_name(arena, column.type));
        TR_PUSH(arena, target->id_columns, table->primary_key.items[i]);
    }
    return TR_OK;
}

tr_status tr_document_target_init(tr_document_target *target, const tr_table *table,
                                  const tr_elasticsearch_config *config, const tr_zone *zone, tr_arena *arena,
                                  tr_error *err) {
    *target = (tr_document_target){.zone = zone, .key_delimiter = config->key_delimiter};
    TR_TRY(assign_columns(target, table, arena, err));
    if (target->index_parts.count) return TR_OK;
    const tr_option *index = config->index_option;
    if (!index) TR_TRY(tr_require_option(table, "index", "orders", &index, err));
    tr_status status = parse_index_pattern(target, table, index->value, arena, err);
    if (status != TR_OK) {
        tr_error_add_prefix(err, "option 'index'");
        tr_error_locate(err, index->pos);
    }
    return status;
}

static tr_timestamp get_time(const tr_vector *column, size_t row) {
    if (tr_is_timestamp(column->type)) return tr_vector_get_timestamp(column, row);
    return (tr_timestamp){TR_VALUES(column, int32_t)[row] * (column->type->kind == TR_DATE ? TR_MS_PER_DAY : 1)};
}

/* Flink's TimestampData prints an instant as a local time in UTC, without the Z. */
static void write_value(tr_buffer *out, const tr_vector *column, size_t row) {
    tr_java_write_value(out, column, row);
    if (column->type->kind == TR_TIMESTAMP_LTZ && !tr_is_null(column, row)) {
        tr_timestamp time = tr_vector_get_timestamp(column, row);
        out->length -= time.ms % TR_MS_PER_MINUTE == 0 && !time.sub_ns ? strlen(":00Z") : strlen("Z");
    }
}

void tr_document_write_index(tr_buffer *out, const tr_document_target *target, const tr_batch *rows, size_t row) {
    for (int i = 0; i < target->index_parts.count; i++) {
        const tr_index_part *part = &target->index_parts.items[i];
        if (part->kind == TR_INDEX_LITERAL) {
            tr_buffer_add(out, part->literal);
        } else if (part->kind == TR_INDEX_CURRENT_TIME) {
            int64_t now_ms = tr_get_wall_clock_ms();
            tr_zoned_time time = {{tr_zone_to_local_ms(target->zone, now_ms)}, target->zone, now_ms};
            tr_date_pattern_write(out, part->date_pattern, &time);
        } else if (part->date_pattern && !tr_is_null(&rows->columns[part->column], row)) {
            const tr_vector *column = &rows->columns[part->column];
            tr_timestamp value = get_time(column, row);
            tr_zoned_time time = {value, target->zone, value.ms};
            if (column->type->kind == TR_TIMESTAMP_LTZ) time.local.ms = tr_zone_to_local_ms(target->zone, value.ms);
            tr_date_pattern_write(out, part->date_pattern, &time);
        } else {
            write_value(out, &rows->columns[part->column], row);
        }
    }
}

void tr_document_write_id(tr_buffer *out, const tr_document_target *target, const tr_batch *rows, size_t row) {
    for (int i = 0; i < target->id_columns.count; i++) {
        const tr_vector *column = &rows->columns[target->id_columns.items[i]];
        if (i) tr_buffer_add_string(out, target->key_delimiter);
        if (!tr_is_null(column, row)) write_value(out, column, row);
    }
}
