#include "format/parquet/page_reader_internal.h"

#include "base/crc32.h"

static constexpr int64_t TYPICAL_HEADER_BYTES = 256;
static constexpr int64_t LOCAL_READ_BYTES = 16 << 10;
static constexpr int64_t MAX_WINDOWED_PAGE_BYTES = 64 << 10;
static constexpr int64_t OBJECT_READ_BYTES = 4 << 20;
/* parquet-mr before 1.2.9 left the dictionary page's header out of the chunk's size. */
static constexpr int64_t MAX_UNCOUNTED_BYTES = 100;

void tr_parquet_page_reader_start(tr_parquet_page_reader *reader, const tr_parquet_column_metadata *chunk) {
    reader->codec = (tr_parquet_codec)chunk->codec;
    reader->prefetch_end = tr_parquet_get_chunk_offset(chunk) + chunk->compressed_bytes;
    reader->chunk_end =
        TR_MIN(reader->prefetch_end + MAX_UNCOUNTED_BYTES, tr_file_reader_get_size(reader->file->input));
}

void tr_parquet_page_reader_free(tr_parquet_page_reader *reader) { tr_buffer_free(&reader->window); }

static bool is_local(const tr_parquet_page_reader *reader) {
    return tr_path_is_local(tr_file_reader_get_path(reader->file->input));
}

/* Returns the bytes from `offset` to `end`, which are within the chunk. */
static tr_status fetch_range(tr_parquet_page_reader *reader, int64_t offset, int64_t end, tr_bytes *bytes,
                             tr_error *err) {
    tr_buffer *window = &reader->window;
    int64_t window_end = reader->window_offset + (int64_t)window->length;
    if (offset < reader->window_offset || end > window_end) {
        size_t kept_bytes = offset >= reader->window_offset && offset < window_end ? (size_t)(window_end - offset) : 0;
        if (kept_bytes) memmove(window->data, window->data + window->length - kept_bytes, kept_bytes);
        window->length = kept_bytes;
        reader->window_offset = offset;
        int64_t read_bytes = is_local(reader) ? LOCAL_READ_BYTES : OBJECT_READ_BYTES;
        int64_t read_end = TR_MIN(TR_MAX(offset + read_bytes, end + TYPICAL_HEADER_BYTES), reader->prefetch_end);
        size_t size_bytes = (size_t)(TR_MAX(read_end, end) - offset) - kept_bytes;
        TR_TRY(tr_parquet_file_read(reader->file, offset + (int64_t)kept_bytes, tr_buffer_reserve(window, size_bytes),
                                    size_bytes, err));
        window->length += size_bytes;
    }
    *bytes = (tr_bytes){window->data + (offset - reader->window_offset), (size_t)(end - offset)};
    return TR_OK;
}

/* A large local page bypasses the window, so that a column does not hold a copy of its compressed bytes. */
static tr_status fetch_body(tr_parquet_page_reader *reader, const tr_parquet_page *page, tr_bytes *bytes,
                            tr_error *err) {
    const int64_t size_bytes = page->end_offset - page->body_offset;
    if (size_bytes <= MAX_WINDOWED_PAGE_BYTES || !is_local(reader))
        return fetch_range(reader, page->body_offset, page->end_offset, bytes, err);
    char *stored = tr_buffer_reserve(reader->stored_page, (size_t)size_bytes);
    *bytes = (tr_bytes){stored, (size_t)size_bytes};
    return tr_parquet_file_read(reader->file, page->body_offset, stored, bytes->length, err);
}

static bool is_valid_header(const tr_parquet_page_header *header) {
    const tr_parquet_page_details *details = tr_parquet_get_page_details(header);
    int64_t level_bytes = (int64_t)details->definition_bytes + details->repetition_bytes;
    bool is_known = header->type == TR_PARQUET_DATA_PAGE || header->type == TR_PARQUET_DATA_PAGE_V2 ||
                    header->type == TR_PARQUET_DICTIONARY_PAGE;
    return (details->present || !is_known) && details->value_count >= 0 && details->row_count >= 0 &&
           details->definition_bytes >= 0 && details->repetition_bytes >= 0 &&
           level_bytes <= TR_MIN(header->compressed_bytes, header->uncompressed_bytes);
}

tr_status tr_parquet_read_page_header(tr_parquet_page_reader *reader, int64_t offset, tr_parquet_page *page,
                                      tr_error *err) {
    /* A header's size is known only once it has been parsed. */
    for (int64_t size_bytes = TYPICAL_HEADER_BYTES, end = offset; offset >= 0 && end < reader->chunk_end;
         size_bytes *= 16) {
        tr_bytes bytes;
        end = TR_MIN(offset + size_bytes, reader->chunk_end);
        if (size_bytes == TYPICAL_HEADER_BYTES && offset < reader->prefetch_end)
            end = TR_MIN(end, reader->prefetch_end);
        TR_TRY(fetch_range(reader, offset, end, &bytes, err));
        if (!tr_thrift_read(&tr_parquet_page_header_layout, &bytes, nullptr, &page->header)) continue;
        page->body_offset = end - (int64_t)bytes.length;
        page->end_offset = page->body_offset + page->header.compressed_bytes;
        if (!is_valid_header(&page->header) || page->end_offset > reader->chunk_end) break;
        if (page->header.uncompressed_bytes <= TR_PARQUET_MAX_PAGE_BYTES) return TR_OK;
        return tr_fail(err, TR_UNSUPPORTED, "the Parquet page at offset %lld is larger than 1 GiB", (long long)offset);
    }
    return tr_parquet_fail_damaged(err, "there is no valid page header at offset %lld", (long long)offset);
}

tr_status tr_parquet_read_page_body(tr_parquet_page_reader *reader, const tr_parquet_page *page,
                                    tr_page_buffer **buffer, tr_error *err) {
    const tr_parquet_page_header *header = &page->header;
    const tr_parquet_page_details *details = tr_parquet_get_page_details(header);
    tr_bytes stored;
    TR_TRY(fetch_body(reader, page, &stored, err));
    if (TR_THRIFT_HAS(*header, TR_PAGE_CHECKSUM) && tr_compute_crc32(stored) != (uint32_t)header->checksum)
        return tr_parquet_fail_damaged(err, "the checksum of the page at offset %lld does not match",
                                       (long long)page->body_offset);
    /* Version 2 does not compress its levels. */
    size_t level_bytes = (size_t)details->definition_bytes + (size_t)details->repetition_bytes;
    bool is_compressed = !TR_THRIFT_HAS(*details, TR_DETAILS_IS_COMPRESSED) || details->is_compressed;
    char *out = tr_page_buffer_prepare(buffer, (size_t)header->uncompressed_bytes);
    return tr_parquet_decompress(reader->compressor, is_compressed ? reader->codec : TR_PARQUET_UNCOMPRESSED,
                                 (tr_bytes){stored.data + level_bytes, stored.length - level_bytes},
                                 tr_bytes_put(out, (tr_bytes){stored.data, level_bytes}),
                                 (size_t)header->uncompressed_bytes - level_bytes, err);
}
