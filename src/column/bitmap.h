/* bitmap.h: BITMAP values. Each is in the canonical form that tr_roaring_writer produces, so equal sets have equal
 * bytes. A function with a `writer` uses it as its workspace, and appends its result to `out`. */
#pragma once

#include "base/arena.h"
#include "column/roaring.h"

/* Bit 0 keeps the values of the left operand alone, bit 1 those of the right alone, and bit 2 those of both. */
typedef enum { TR_BITMAP_AND_NOT = 1, TR_BITMAP_XOR = 3, TR_BITMAP_AND = 4, TR_BITMAP_OR = 7 } tr_bitmap_operation;

/* `values` may be in any order and may repeat. The function overwrites them. */
void tr_bitmap_build(tr_roaring_writer *writer, uint32_t *values, size_t count, tr_buffer *out);
/* An operand of length 0 is the empty set. */
void tr_bitmap_combine(tr_roaring_writer *writer, tr_bytes left, tr_bitmap_operation operation, tr_bytes right,
                       tr_buffer *out);
/* Converts any serialized Roaring bitmap to the canonical form. Returns false if `serialized` is invalid. */
[[nodiscard]] bool tr_bitmap_import(tr_roaring_writer *writer, tr_bytes serialized, tr_buffer *out);

size_t tr_bitmap_get_cardinality(tr_bytes bitmap);
/* Writes the `count` least values in unsigned order. `count` must not exceed the cardinality. */
void tr_bitmap_get_values(tr_bytes bitmap, uint32_t *values, size_t count);
/* As {1,2,3}. Like Flink's, the text ends in "...}" after 512 KiB. */
void tr_bitmap_write_text(tr_buffer *out, tr_bytes bitmap);
