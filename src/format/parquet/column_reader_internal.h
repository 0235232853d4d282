/* column_reader_internal.h: decodes the levels and values of one leaf column, a range of rows at a time. Pages are read
 * only when one of their rows is needed. */
#pragma once

#include "format/parquet/converter.h"
#include "format/parquet/page_reader_internal.h"
#include "format/parquet/value_decoder.h"

enum { TR_PARQUET_LOOKAHEAD_LEVELS = 1024 };

/* Set `leaf`, `path`, `pages` and, unless only the levels are needed, `converter`. Zero the rest. */
typedef struct {
    const tr_parquet_node *leaf;
    const char *path;
    tr_parquet_converter converter;
    tr_parquet_page_reader pages;

    /* The result of the last read. Levels whose maximum is 0 are absent. */
    tr_vector values; /* One for each of the leaf's slots. */
    bool has_codes;   /* `values` is an INT vector of indexes into `dictionary`. */
    tr_buffer definition_levels, repetition_levels;
    size_t level_count;

    /* The chunk. */
    int64_t chunk_offset, next_page_offset, next_row, unread_level_count;
    tr_parquet_offset_index offset_index; /* Optional; may be set after the chunk is started. */
    tr_arena *dictionary_arena;
    tr_page_buffer *dictionary_page;
    tr_vector dictionary; /* Converted, with a last entry that stands in for NULL. Empty until it is needed. */

    /* The page. */
    tr_page_buffer *page;
    size_t page_level_count; /* Not yet consumed. */
    bool is_dictionary_encoded;
    tr_rle_decoder definitions, repetitions, codes;
    tr_parquet_value_decoder decoder;
    uint8_t *lookahead; /* Repetition levels, since only the next row's first level ends a row. */
    size_t lookahead_index, lookahead_count;
} tr_parquet_column_reader;

typedef struct {
    int64_t first_row; /* An index in the row group, at or after the end of the last read. */
    size_t row_count;
    /* These two are only for a leaf at the top level. */
    const tr_selection *selection; /* nullptr, or the ascending offsets of the rows to return. */
    bool keeps_codes;              /* The result may have dictionary codes. */
} tr_parquet_row_request;

tr_status tr_parquet_column_start_chunk(tr_parquet_column_reader *column, int row_group, tr_error *err);
/* The next reads will end at `end_row`, so later pages need not be prefetched. */
void tr_parquet_column_limit_prefetch(tr_parquet_column_reader *column, int64_t end_row);
tr_status tr_parquet_column_read(tr_parquet_column_reader *column, tr_parquet_row_request request,
                                 tr_parquet_batch_memory *memory, tr_error *err);
/* The values of `codes`, which are from the current chunk. */
tr_vector tr_parquet_column_look_up(const tr_parquet_column_reader *column, const tr_vector *codes,
                                    tr_parquet_batch_memory *memory);
void tr_parquet_column_free(tr_parquet_column_reader *column);
