/* result_json.h: columns and rows in the JSON of Flink's SQL Gateway. */
#pragma once

#include "column/batch.h"
#include "column/zone.h"

typedef enum { TR_ROW_FORMAT_JSON, TR_ROW_FORMAT_PLAIN_TEXT } tr_row_format;

const char *tr_row_format_get_name(tr_row_format format);

/* Appends the array that describes the fields of `row`. */
void tr_gateway_write_columns(tr_buffer *out, const tr_type *row);
/* Appends rows to the comma-separated list that is all of `out`, until that has `max_bytes`. Returns their count. */
size_t tr_gateway_write_rows(tr_buffer *out, size_t max_bytes, const tr_batch *rows, tr_row_format format,
                             const tr_zone *zone);
