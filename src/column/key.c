#include "column/key.h"

#include "base/hash.h"
#include "column/row.h"

/* The group takes a hash's top bits and a map's slot its bottom ones, so one worker's keys still spread evenly. */
enum { GROUP_SHIFT = 54 };
_Static_assert(TR_KEY_GROUPS == 1 << (64 - GROUP_SHIFT), "a group is the hash's top bits");

tr_key tr_key_make_in_group(tr_bytes bytes, uint32_t group) {
    return (tr_key){bytes.data, (uint32_t)bytes.length, group, tr_hash(bytes)};
}

/* Whether each column repeats one value, as a window's bounds often do. Equal text at different addresses is missed. */
static bool has_uniform_rows(const tr_batch *batch) {
    if (batch->row_count < 2) return false;
    for (int i = 0; i < batch->column_count; i++) {
        const tr_vector *column = &batch->columns[i];
        if (column->nulls || tr_is_nested(column->type)) return false;
        const size_t width = tr_type_get_width(column->type);
        if (memcmp(column->values, (char *)column->values + width, (batch->row_count - 1) * width) != 0) return false;
    }
    return true;
}

/* GCC would otherwise call the hash function for each row. */
[[gnu::flatten]] tr_key *tr_keys_encode(tr_arena *arena, const tr_batch *batch, tr_ints columns) {
    tr_batch projected = tr_batch_project(arena, batch, columns);
    if (has_uniform_rows(&projected)) projected = tr_batch_slice(arena, &projected, 0, 1);
    const tr_bytes *rows = tr_rows_encode(arena, &projected);
    tr_key *keys = TR_RAW_ARRAY(arena, tr_key, batch->row_count);
    for (size_t row = 0; row < projected.row_count; row++) {
        uint64_t hash = tr_hash(rows[row]);
        uint32_t group = columns.count ? (uint32_t)(hash >> GROUP_SHIFT) : 0;
        keys[row] = (tr_key){rows[row].data, (uint32_t)rows[row].length, group, hash};
    }
    for (size_t row = projected.row_count; row < batch->row_count; row++) keys[row] = keys[0];
    return keys;
}

tr_key tr_key_extend(tr_arena *arena, tr_key key, tr_bytes suffix) {
    char *joined = tr_arena_alloc(arena, key.length + suffix.length);
    tr_bytes_put(tr_bytes_put(joined, tr_key_get_bytes(key)), suffix);
    return tr_key_make_in_group((tr_bytes){joined, key.length + suffix.length}, key.group);
}
