/* page_reader_internal.h: reads, verifies and decompresses the pages of a column chunk. */
#pragma once

#include "format/parquet/compression.h"
#include "format/parquet/file_internal.h"
#include "format/parquet/page_buffer.h"

typedef struct {
    tr_parquet_page_header header;
    int64_t body_offset, end_offset;
} tr_parquet_page;

/* Set the first three members, and zero the rest. */
typedef struct {
    const tr_parquet_file *file;
    tr_parquet_compressor *compressor;
    tr_buffer *stored_page; /* Used only within a call, so the readers of one thread may share it. */
    tr_parquet_codec codec;
    int64_t chunk_end;
    int64_t prefetch_end; /* A read fetches bytes beyond those that it needs only up to this offset. */
    tr_buffer window;     /* The bytes of the file from `window_offset` on. */
    int64_t window_offset;
} tr_parquet_page_reader;

void tr_parquet_page_reader_start(tr_parquet_page_reader *reader, const tr_parquet_column_metadata *chunk);
tr_status tr_parquet_read_page_header(tr_parquet_page_reader *reader, int64_t offset, tr_parquet_page *page,
                                      tr_error *err);
/* Fills `*buffer` with the page's `uncompressed_bytes`. */
tr_status tr_parquet_read_page_body(tr_parquet_page_reader *reader, const tr_parquet_page *page,
                                    tr_page_buffer **buffer, tr_error *err);
void tr_parquet_page_reader_free(tr_parquet_page_reader *reader);

/* The header for the page's type; zeroed if that is unknown. */
static inline const tr_parquet_page_details *tr_parquet_get_page_details(const tr_parquet_page_header *header) {
    return header->type == TR_PARQUET_DATA_PAGE_V2      ? &header->data_v2
           : header->type == TR_PARQUET_DICTIONARY_PAGE ? &header->dictionary
                                                        : &header->data;
}
