#include "column/encoded.h"

#include "base/cleanup.h"
#include "column/bitmap.h"
#include "column/json_text.h"
#include "column/uuid.h"
#include "column/variant_builder.h"
#include "column/variant_text.h"

static bool import_variant(tr_arena *arena, tr_bytes bytes, tr_bytes *value) {
    TR_SCOPED_ARENA(workspace);
    tr_variant_builder builder = {workspace};
    const tr_variant root = tr_variant_open(bytes);
    tr_variant_add_copy(&builder, (tr_bytes){}, &root);
    return !tr_variant_finish(&builder, arena, value);
}

static bool import_bitmap(tr_arena *arena, tr_bytes bytes, tr_bytes *value) {
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    TR_SCOPED_BUFFER(canonical);
    if (!tr_bitmap_import(&writer, bytes, &canonical)) return false;
    *value = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&canonical));
    return true;
}

bool tr_encoded_import(tr_arena *arena, tr_type_kind kind, tr_bytes bytes, tr_bytes *value) {
    if (kind == TR_VARIANT) return import_variant(arena, bytes, value);
    if (kind == TR_BITMAP) return import_bitmap(arena, bytes, value);
    *value = bytes;
    return bytes.length == TR_UUID_BYTES;
}

bool tr_encoded_import_vector(tr_arena *arena, tr_vector *vector) {
    tr_bytes *values = TR_NEW_ARRAY(arena, tr_bytes, vector->row_count);
    for (size_t row = 0; row < vector->row_count; row++)
        if (!tr_is_null(vector, row) &&
            !tr_encoded_import(arena, vector->type->kind, tr_get_bytes(vector, row), &values[row]))
            return false;
    vector->values = values;
    return true;
}

void tr_encoded_write_text(tr_buffer *out, tr_type_kind kind, tr_bytes value) {
    if (kind == TR_VARIANT) {
        const tr_variant root = tr_variant_open(value);
        tr_variant_write_json(out, &root);
    } else if (kind == TR_BITMAP) {
        tr_base64_write(out, value);
    } else if (value.length == TR_UUID_BYTES) { /* The placeholder for an unread column is empty. */
        tr_write_uuid(tr_buffer_reserve(out, TR_UUID_TEXT_LENGTH), value.data);
        out->length += TR_UUID_TEXT_LENGTH;
    }
}

void tr_encoded_write_json(tr_buffer *out, tr_type_kind kind, tr_bytes value) {
    if (kind != TR_VARIANT) tr_buffer_add_char(out, '"');
    tr_encoded_write_text(out, kind, value);
    if (kind != TR_VARIANT) tr_buffer_add_char(out, '"');
}
