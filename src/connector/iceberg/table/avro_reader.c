/* avro_reader.c: the Avro decoder matches fields by name, so both the file's schema and the requested type get their
 * field IDs as names. A map is read as an array of key-value records, which has the same encoding. */
#include "connector/iceberg/table/avro_reader.h"

#include <inttypes.h>

#include "format/avro/binary.h"
#include "format/avro/codec.h"
#include "format/avro/container.h"
#include "format/avro/read.h"

static constexpr size_t READ_AHEAD_BYTES = 1 << 20;
static constexpr size_t MAX_BLOCK_BYTES = 1 << 30;
static constexpr int MAX_SCHEMA_NODES = 1 << 18; /* Unions of named records multiply. */

struct tr_iceberg_avro_reader {
    tr_arena *arena, *block_arena;
    tr_file_reader *input;
    tr_iceberg_avro_options options;
    tr_ints field_ids; /* Those of the file that are within `options.columns`. */
    int schema_node_count;
    tr_avro_read_plan plan;
    tr_avro_codec *codec;
    tr_bytes marker;
    tr_buffer window; /* The file's bytes from `window_offset` on. */
    int64_t window_offset, next_offset;
    tr_avro_input block;
    int64_t position, block_end_position;
};

static void release_reader(void *argument) {
    tr_iceberg_avro_reader *self = argument;
    if (self->codec) tr_avro_codec_close(self->codec);
    tr_buffer_free(&self->window);
}

/* `*bytes` has at least `length` bytes from `offset` on, unless the file ends first. */
static tr_status fetch_bytes(tr_iceberg_avro_reader *self, int64_t offset, size_t length, tr_bytes *bytes,
                             tr_error *err) {
    size_t available = (size_t)TR_MAX(tr_file_reader_get_size(self->input) - offset, 0);
    length = TR_MIN(length, available);
    if (offset < self->window_offset || (size_t)(offset - self->window_offset) + length > self->window.length) {
        size_t window_bytes = TR_MIN(TR_MAX(length, READ_AHEAD_BYTES), available);
        self->window.length = 0;
        self->window_offset = offset;
        TR_TRY(tr_file_reader_read(self->input, offset, tr_buffer_reserve(&self->window, window_bytes + 1),
                                   window_bytes, &self->window.length, err));
    }
    size_t start = (size_t)(offset - self->window_offset);
    *bytes = (tr_bytes){self->window.data ? self->window.data + start : "", self->window.length - start};
    return TR_OK;
}

/* ---- Schemas ---- */

static const char *format_id(tr_arena *arena, int field_id) { return tr_arena_printf(arena, "%d", field_id); }

static const tr_type *make_read_type(tr_arena *arena, const tr_iceberg_field *field, const tr_type *type) {
    if (!tr_iceberg_is_nested(field)) return type;
    tr_fields fields = {};
    for (int i = 0; i < type->fields.count; i++) {
        const tr_iceberg_field *child = tr_iceberg_get_child(field, type, i);
        TR_PUSH(arena, fields,
                (tr_field){format_id(arena, child->id), make_read_type(arena, child, tr_type_get_child(type, i))});
    }
    const tr_type *read_type = tr_type_make_row(arena, fields);
    if (field->kind == TR_ICEBERG_LIST) read_type = tr_type_get_child(read_type, 0);
    if (field->kind != TR_ICEBERG_STRUCT) read_type = tr_type_make_array(arena, read_type);
    return tr_type_with_nullability(arena, read_type, type->nullable);
}

static void restore_type(tr_vector *vector, const tr_type *type) {
    if (type->kind == TR_MAP || type->kind == TR_MULTISET) vector->children = vector->children[0].children;
    vector->type = type;
    for (int i = 0; i < type->fields.count; i++) restore_type(&vector->children[i], tr_type_get_child(type, i));
}

/* The child of `parent` that the record's field `stored` holds, or nullptr. */
static const tr_iceberg_field *match_field(const tr_avro_child *stored, const tr_iceberg_field *parent,
                                           const json_t *mapping) {
    int id = stored->field_id;
    TR_JSON_FOR_EACH (entry, id ? nullptr : mapping) {
        TR_JSON_FOR_EACH (name, json_object_get(entry, "names")) {
            if (json_is_string(name) && strcmp(json_string_value(name), stored->name) == 0)
                id = (int)tr_json_get_integer(entry, "field-id", 0);
        }
    }
    for (int i = 0; id && i < parent->children.count; i++)
        if (parent->children.items[i].id == id) return &parent->children.items[i];
    return id || mapping ? nullptr : tr_iceberg_find_child(parent, stored->name);
}

static const tr_avro_schema *rename_fields(tr_iceberg_avro_reader *self, const tr_avro_schema *stored,
                                           const tr_iceberg_field *field, const json_t *mapping);

/* `mapping` is that of the parent's children. */
static tr_avro_child rename_child(tr_iceberg_avro_reader *self, const tr_avro_schema *stored,
                                  const tr_iceberg_field *field, const json_t *mapping) {
    TR_PUSH(self->arena, self->field_ids, field->id);
    const json_t *nested_mapping = json_object_get(tr_iceberg_find_mapping_entry(mapping, field->id), "fields");
    return (tr_avro_child){rename_fields(self, stored, field, nested_mapping), format_id(self->arena, field->id)};
}

/* A schema that does not have the shape of `field` is left for the decoder to reject. */
static const tr_avro_schema *rename_fields(tr_iceberg_avro_reader *self, const tr_avro_schema *stored,
                                           const tr_iceberg_field *field, const json_t *mapping) {
    if (!tr_iceberg_is_nested(field) || ++self->schema_node_count > MAX_SCHEMA_NODES) return stored;
    tr_arena *arena = self->arena;
    tr_avro_schema *renamed = tr_arena_copy(arena, stored, sizeof *stored);
    renamed->children.count = renamed->children.capacity = 0;
    tr_iceberg_field as_struct = *field;
    as_struct.kind = TR_ICEBERG_STRUCT;
    for (int i = 0; i < stored->children.count; i++) {
        tr_avro_child child = stored->children.items[i];
        if (stored->kind == TR_AVRO_UNION && child.schema->kind != TR_AVRO_UNION) {
            child.schema = rename_fields(self, child.schema, field, mapping);
        } else if (stored->kind == TR_AVRO_RECORD && field->kind == TR_ICEBERG_STRUCT) {
            const tr_iceberg_field *matched = match_field(&child, field, mapping);
            child = matched ? rename_child(self, child.schema, matched, mapping) : (tr_avro_child){child.schema, ""};
        } else if (stored->kind == TR_AVRO_ARRAY && field->kind == TR_ICEBERG_LIST) {
            child = rename_child(self, child.schema, &field->children.items[0], mapping);
        } else if (stored->kind == TR_AVRO_ARRAY && field->kind == TR_ICEBERG_MAP) {
            child.schema = rename_fields(self, child.schema, &as_struct, mapping);
        } else if (stored->kind == TR_AVRO_MAP && field->kind == TR_ICEBERG_MAP) {
            static const tr_avro_schema key = {TR_AVRO_STRING};
            tr_avro_schema entry = {TR_AVRO_RECORD};
            TR_PUSH(arena, entry.children, rename_child(self, &key, &field->children.items[0], mapping));
            TR_PUSH(arena, entry.children, rename_child(self, child.schema, &field->children.items[1], mapping));
            child.schema = tr_arena_copy(arena, &entry, sizeof entry);
            renamed->kind = TR_AVRO_ARRAY;
        }
        TR_PUSH(arena, renamed->children, child);
    }
    return renamed;
}

static tr_status plan_reading(tr_iceberg_avro_reader *self, tr_bytes schema_text, tr_error *err) {
    tr_arena *arena = self->arena;
    tr_iceberg_field root = {.kind = TR_ICEBERG_STRUCT};
    tr_fields fields = {};
    for (int i = 0; i < self->options.columns.count; i++) {
        tr_iceberg_column column = self->options.columns.items[i];
        const tr_type *type = tr_type_with_nullability(arena, make_read_type(arena, column.field, column.type), true);
        TR_PUSH(arena, root.children, *column.field);
        TR_PUSH(arena, fields, (tr_field){format_id(arena, column.field->id), type});
    }
    const tr_avro_schema *stored;
    TR_TRY(tr_avro_schema_parse(arena, &schema_text, 1, false, &stored, err));
    const tr_avro_schema *renamed = rename_fields(self, stored, &root, self->options.name_mapping);
    if (self->schema_node_count > MAX_SCHEMA_NODES) return tr_fail(err, TR_UNSUPPORTED, "its Avro schema is too large");
    return tr_avro_resolve(arena, renamed, nullptr, tr_type_make_row(arena, fields), &self->plan, err);
}

tr_status tr_iceberg_open_avro(tr_arena *arena, tr_file_reader *input, const tr_iceberg_avro_options *options,
                               tr_iceberg_avro_reader **reader, tr_error *err) {
    tr_iceberg_avro_reader *self = *reader = TR_NEW(arena, tr_iceberg_avro_reader);
    *self = (tr_iceberg_avro_reader){arena, tr_arena_create_child(arena), input, *options};
    tr_arena_on_destroy(arena, release_reader, self);
    tr_avro_header header = {};
    for (size_t length = READ_AHEAD_BYTES; !header.length; length *= 2) {
        tr_bytes start;
        TR_TRY(fetch_bytes(self, 0, length, &start, err));
        TR_TRY(tr_avro_header_read(start, &header, err));
        if (!header.length && (start.length < length || length >= TR_MAX_RECORD_BYTES))
            return tr_fail(err, TR_BAD_DATA, "its Avro header is truncated");
    }
    self->marker = tr_arena_copy_bytes(arena, header.marker);
    self->next_offset = (int64_t)header.length;
    TR_TRY(plan_reading(self, header.schema, err));
    return tr_avro_codec_open(header.codec, &self->codec, err);
}

bool tr_iceberg_avro_has_field_id(const tr_iceberg_avro_reader *self, int field_id) {
    return tr_ints_find(self->field_ids, field_id) >= 0;
}

/* ---- Blocks ---- */

static tr_status report_corrupt_block(const tr_iceberg_avro_reader *self, const char *reason, tr_error *err) {
    return tr_fail(err, TR_BAD_DATA, "the Avro block with row %" PRId64 " is corrupt: %s", self->position, reason);
}

/* A block before the requested range is skipped without decompressing it. */
static tr_status load_block(tr_iceberg_avro_reader *self, tr_error *err) {
    int64_t offset = self->next_offset, row_count, length;
    if (offset >= TR_MIN(self->options.end_offset, tr_file_reader_get_size(self->input))) return TR_CLOSED;
    tr_bytes start, compressed, marker, block;
    TR_TRY(fetch_bytes(self, offset, 2 * (size_t)TR_AVRO_MAX_VARINT_BYTES, &start, err));
    tr_bytes rest = start;
    if (!tr_avro_read_long(&rest, &row_count) || !tr_avro_read_long(&rest, &length) || row_count < 0 ||
        row_count > INT64_MAX - self->position || (uint64_t)length > MAX_BLOCK_BYTES)
        return report_corrupt_block(self, "its row count or its size is invalid", err);
    int64_t data_offset = offset + (rest.data - start.data);
    TR_TRY(fetch_bytes(self, data_offset, (size_t)length + self->marker.length, &rest, err));
    if (!tr_consume_bytes(&rest, (uint64_t)length, &compressed) ||
        !tr_consume_bytes(&rest, self->marker.length, &marker) || !tr_bytes_equal(marker, self->marker))
        return report_corrupt_block(self, "it does not end with the file's sync marker", err);
    self->next_offset = data_offset + length + (int64_t)marker.length;
    self->block_end_position = self->position + row_count;
    if (offset < self->options.first_offset || self->block_end_position <= self->options.first_position) {
        self->position = self->block_end_position;
        return TR_OK;
    }
    const char *reason = tr_avro_decompress(self->codec, compressed, &block);
    if (reason) return report_corrupt_block(self, reason, err);
    tr_arena_reset(self->block_arena);
    char *padded = tr_arena_alloc(self->block_arena, block.length + TR_INPUT_PADDING);
    memset(tr_bytes_put(padded, block), 0, TR_INPUT_PADDING);
    self->block = (tr_avro_input){padded, padded + block.length};
    return TR_OK;
}

static tr_status decode_rows(tr_iceberg_avro_reader *self, tr_arena *scratch, int64_t row_count, tr_batch *rows,
                             tr_error *err) {
    tr_builder builder = tr_builder_make(scratch, self->plan.row, (size_t)row_count);
    self->block.arena = scratch;
    self->position += tr_avro_read_rows(&self->plan, &self->block, row_count, builder.children);
    if (self->block.error) return tr_fail(err, TR_BAD_DATA, "row %" PRId64 ": %s", self->position, self->block.error);
    if (self->position == self->block_end_position && self->block.at != self->block.end)
        return report_corrupt_block(self, "bytes are left after its records", err);
    *rows = (tr_batch){(size_t)row_count, self->options.columns.count, tr_builder_finish(&builder).children};
    for (int i = 0; i < rows->column_count; i++) restore_type(&rows->columns[i], self->options.columns.items[i].type);
    return TR_OK;
}

tr_status tr_iceberg_read_avro(tr_iceberg_avro_reader *self, tr_arena *scratch, tr_batch *rows, int64_t *first_position,
                               tr_error *err) {
    while (self->position == self->block_end_position) TR_TRY(load_block(self, err));
    if (self->position < self->options.first_position)
        TR_TRY(decode_rows(self, scratch, self->options.first_position - self->position, rows, err));
    *first_position = self->position;
    return decode_rows(self, scratch,
                       TR_MIN(self->block_end_position - self->position, (int64_t)self->options.batch_rows), rows, err);
}
