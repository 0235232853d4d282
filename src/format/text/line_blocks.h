/* line_blocks.h: reads JSON lines against a record template, with AVX2. Within a record each value starts where the
 * previous one ends, so the processor cannot overlap them. This finds the starts of a block of lines instead, and
 * applies each step to all of them in one loop. It needs no structural index. */
#pragma once

#include "format/text/template_step.h"

constexpr size_t TR_BLOCK_LINES = 32;
constexpr size_t TR_BLOCK_PADDING = 128;

/* The only line terminator in the literals of `steps` must be a line feed at their end, and the SIMD level must be at
 * least TR_SIMD_AVX2. Reads from `*at` into the rows from `*row` up to `max_rows`, and advances both. It leaves the
 * lines in the last bytes before `end` unread. Returns false if it stopped at a line that does not match. */
bool tr_read_line_blocks(tr_template_step *steps, size_t step_count, const char **at, const char *end, size_t *row,
                         size_t max_rows);

/* As tr_read_line_blocks, for up to TR_BLOCK_LINES lines whose bounds are known. Line `i` starts at `starts[i]`, and
 * ends with a line feed before `starts[i + 1]`. TR_BLOCK_PADDING initialized bytes follow the last. Returns the number
 * of leading lines that are each exactly one record. */
size_t tr_read_delimited_lines(tr_template_step *steps, size_t step_count, const char *const *starts, size_t line_count,
                               size_t first_row);
