#include "format/parquet/column_writer.h"

#include "base/crc32.h"
#include "format/parquet/bloom_filter.h"
#include "format/parquet/rle.h"

static constexpr size_t BLOOM_BITS_PER_VALUE = 11; /* For 1% of false positives. */
static constexpr size_t MAX_BLOOM_BLOCKS = (2 << 20) / sizeof(tr_bloom_block);

/* Flink cannot read a decimal of fixed length from a dictionary. */
static bool uses_dictionary(const tr_parquet_column_writer *column) {
    const tr_parquet_leaf_spec *leaf = column->leaf;
    return !column->has_abandoned_dictionary && !column->context->options.disables_dictionaries &&
           leaf->physical_type != TR_PARQUET_BOOLEAN &&
           (leaf->type->kind != TR_DECIMAL || leaf->physical_type != TR_PARQUET_FIXED_LEN_BYTE_ARRAY);
}

static tr_parquet_page_type get_data_page_type(const tr_parquet_column_writer *column) {
    return column->context->options.writes_v2_pages ? TR_PARQUET_DATA_PAGE_V2 : TR_PARQUET_DATA_PAGE;
}

/* ---- Pages ---- */

/* Appends the header and `body`, of which the first `level_bytes` are not compressed. */
static tr_status write_page(tr_parquet_column_writer *column, tr_parquet_page_header header, tr_bytes body,
                            size_t level_bytes, tr_buffer *out, tr_error *err) {
    tr_parquet_write_context *context = column->context;
    if (body.length > (size_t)TR_PARQUET_MAX_PAGE_BYTES)
        return tr_fail(err, TR_BAD_DATA, "a row takes %zu bytes, and a Parquet page holds at most 1 GiB", body.length);
    if (!context->compressor) context->compressor = tr_parquet_compressor_create();
    tr_buffer *stored = &context->stored_body;
    stored->length = 0;
    tr_buffer_add(stored, (tr_bytes){body.data, level_bytes});
    TR_TRY(tr_parquet_compress(context->compressor, context->options.codec, context->options.compression_level,
                               (tr_bytes){body.data + level_bytes, body.length - level_bytes}, stored, err));
    header.uncompressed_bytes = (int32_t)body.length;
    header.compressed_bytes = (int32_t)stored->length;
    if (!context->options.disables_checksums) {
        header.present |= 1U << TR_PAGE_CHECKSUM;
        header.checksum = (int32_t)tr_compute_crc32(tr_buffer_get_bytes(stored));
    }
    size_t start = out->length;
    tr_thrift_write(&tr_parquet_page_header_layout, &header, out);
    column->uncompressed_bytes += (int64_t)(out->length - start + body.length);
    tr_buffer_add(out, tr_buffer_get_bytes(stored));
    return TR_OK;
}

/* Returns their size. In version 1 that precedes them. */
static int32_t write_levels(const tr_buffer *levels, uint8_t max_level, bool is_v2, tr_buffer *out) {
    if (!max_level) return 0;
    if (!is_v2) tr_buffer_add(out, TR_BYTES("\0\0\0\0"));
    size_t start = out->length;
    tr_rle_encode_levels((const uint8_t *)levels->data, levels->length, tr_get_bit_width(max_level), out);
    int32_t size_bytes = (int32_t)(out->length - start);
    if (!is_v2) memcpy(out->data + start - sizeof size_bytes, &size_bytes, sizeof size_bytes);
    return size_bytes;
}

/* Appends the page's values. Stops using the dictionary if it does not make the chunk's first page smaller. */
static tr_parquet_encoding write_values(tr_parquet_column_writer *column, tr_buffer *out) {
    const tr_buffer *values = &column->values;
    if (!uses_dictionary(column)) {
        if (column->leaf->physical_type == TR_PARQUET_BOOLEAN)
            tr_pack_levels((const uint8_t *)values->data, values->length, 1, out);
        else
            tr_buffer_add(out, tr_buffer_get_bytes(values));
        return TR_PARQUET_PLAIN;
    }
    tr_dictionary_builder *dictionary = &column->dictionary;
    const uint32_t *codes = (const uint32_t *)values->data;
    size_t start = out->length, count = values->length / sizeof *codes;
    int bit_width = tr_get_bit_width((uint32_t)TR_MAX(dictionary->entries.count, 2) - 1);
    tr_buffer_add_char(out, (char)bit_width);
    tr_rle_encode_codes(codes, count, bit_width, out);
    if (column->dictionary_page_count || out->length - start + dictionary->page.length < column->plain_bytes) {
        column->dictionary_page_count++;
        column->has_abandoned_dictionary =
            (int64_t)dictionary->page.length >= column->context->options.dictionary_bytes;
        return TR_PARQUET_RLE_DICTIONARY;
    }
    out->length = start;
    for (size_t i = 0; i < count; i++)
        tr_parquet_write_plain_value(column->leaf, tr_dictionary_builder_get_value(dictionary, codes[i]), out);
    tr_dictionary_builder_free(dictionary);
    column->has_abandoned_dictionary = count > 0;
    return TR_PARQUET_PLAIN;
}

static void index_page(tr_parquet_column_writer *column, size_t offset) {
    tr_arena *arena = column->context->arena;
    const tr_parquet_value_statistics *statistics = &column->page_statistics;
    tr_bytes min, max;
    tr_parquet_statistics_get_short_bounds(statistics, column->leaf, arena, &min, &max);
    TR_PUSH(arena, column->offset_index.pages,
            (tr_parquet_page_location){.offset = (int64_t)offset,
                                       .size_bytes = (int32_t)(column->pages.length - offset),
                                       .first_row = column->row_count});
    TR_PUSH(arena, column->column_index.is_all_null, statistics->null_count == statistics->value_count);
    TR_PUSH(arena, column->column_index.mins, min);
    TR_PUSH(arena, column->column_index.maxes, max);
    TR_PUSH(arena, column->column_index.null_counts, statistics->null_count);
}

static tr_status end_page(tr_parquet_column_writer *column, tr_error *err) {
    if (!column->page_row_count) return TR_OK;
    bool is_v2 = column->context->options.writes_v2_pages;
    tr_buffer *body = &column->context->page_body;
    body->length = 0;
    tr_parquet_page_details details = {1U << TR_DETAILS_IS_COMPRESSED,
                                       .value_count = (int32_t)column->page_statistics.value_count,
                                       .definition_encoding = TR_PARQUET_RLE,
                                       .repetition_encoding = TR_PARQUET_RLE,
                                       .null_count = (int32_t)column->page_statistics.null_count,
                                       .row_count = (int32_t)column->page_row_count,
                                       .is_compressed = column->context->options.codec != TR_PARQUET_UNCOMPRESSED};
    details.repetition_bytes = write_levels(&column->repetitions, column->leaf->max_repetition_level, is_v2, body);
    details.definition_bytes = write_levels(&column->definitions, column->leaf->max_definition_level, is_v2, body);
    size_t level_bytes = is_v2 ? body->length : 0, offset = column->pages.length;
    details.encoding = write_values(column, body);
    tr_parquet_page_header header = {.type = get_data_page_type(column)};
    *(is_v2 ? &header.data_v2 : &header.data) = details;
    TR_TRY(write_page(column, header, tr_buffer_get_bytes(body), level_bytes, &column->pages, err));
    index_page(column, offset);
    tr_parquet_statistics_merge(&column->chunk_statistics, column->leaf, &column->page_statistics);
    tr_parquet_statistics_reset(&column->page_statistics);
    column->row_count += (int64_t)column->page_row_count;
    column->page_row_count = column->plain_bytes = 0;
    column->definitions.length = column->repetitions.length = column->values.length = 0;
    return TR_OK;
}

/* ---- Rows ---- */

static void add_hashes(tr_parquet_column_writer *column, const char *physical, size_t count) {
    for (size_t i = 0; column->has_bloom_filter && i < count; i++) {
        uint64_t hash = tr_bloom_hash(tr_parquet_get_physical_value(column->leaf, physical, i));
        tr_buffer_add(&column->hashes, (tr_bytes){(char *)&hash, sizeof hash});
    }
}

static void add_codes(tr_parquet_column_writer *column, const char *physical, size_t count) {
    const tr_parquet_leaf_spec *leaf = column->leaf;
    tr_dictionary_builder *dictionary = &column->dictionary;
    uint32_t *codes = (uint32_t *)tr_buffer_reserve(&column->values, count * sizeof *codes);
    size_t known_count = dictionary->entries.count;
    tr_dictionary_builder_encode(dictionary, leaf, physical, count, codes);
    column->values.length += count * sizeof *codes;
    for (size_t i = 0; column->has_bloom_filter && i < count; i++)
        if (codes[i] == known_count) {
            add_hashes(column, physical + i * leaf->width, 1);
            known_count++;
        }
    if (leaf->physical_type != TR_PARQUET_BYTE_ARRAY) {
        tr_parquet_statistics_add(&column->page_statistics, leaf, physical, count);
        return;
    }
    /* Comparing text is costly, so each value is compared only once in a page. */
    tr_bytes *first_values = TR_RAW_ARRAY(column->context->scratch, tr_bytes, count);
    uint32_t page = (uint32_t)column->offset_index.pages.count + 1;
    size_t first_count = 0;
    for (size_t i = 0; i < count; i++) {
        tr_dictionary_entry *entry = &dictionary->entries.items[codes[i]];
        first_values[first_count] = ((const tr_bytes *)physical)[i];
        first_count += entry->last_page != page;
        entry->last_page = page;
    }
    tr_parquet_statistics_add(&column->page_statistics, leaf, (const char *)first_values, first_count);
}

static void add_plain_values(tr_parquet_column_writer *column, const char *physical, size_t count) {
    const tr_parquet_leaf_spec *leaf = column->leaf;
    if (leaf->physical_type == TR_PARQUET_BYTE_ARRAY)
        for (size_t i = 0; i < count; i++)
            tr_parquet_write_plain_value(leaf, ((const tr_bytes *)physical)[i], &column->values);
    else
        tr_buffer_add(&column->values, (tr_bytes){physical, count * leaf->width});
    tr_parquet_statistics_add(&column->page_statistics, leaf, physical, count);
    add_hashes(column, physical, count);
}

static size_t get_plain_size(const tr_parquet_leaf_spec *leaf, tr_parquet_leaf_rows rows) {
    if (leaf->physical_type != TR_PARQUET_BYTE_ARRAY) return rows.value_count * leaf->width;
    size_t size_bytes = rows.value_count * sizeof(uint32_t);
    for (size_t i = 0; i < rows.value_count; i++) size_bytes += ((const tr_bytes *)rows.physical)[i].length;
    return size_bytes;
}

static size_t count_rows(const tr_parquet_leaf_spec *leaf, tr_parquet_leaf_rows rows) {
    if (!leaf->max_repetition_level) return rows.level_count;
    size_t row_count = 0;
    for (size_t i = 0; i < rows.level_count; i++) row_count += !rows.repetitions[i];
    return row_count;
}

/* Removes the first `row_count` rows from `rows`, which has more, and returns them. */
static tr_parquet_leaf_rows split_rows(const tr_parquet_leaf_spec *leaf, tr_parquet_leaf_rows *rows, size_t row_count) {
    tr_parquet_leaf_rows head = {rows->definitions, rows->repetitions, .physical = rows->physical};
    for (;; head.level_count++) {
        bool starts_row = !leaf->max_repetition_level || !head.repetitions[head.level_count];
        if (starts_row && !row_count--) break;
        head.value_count += !head.definitions || head.definitions[head.level_count] == leaf->max_definition_level;
    }
    if (rows->definitions) rows->definitions += head.level_count;
    if (rows->repetitions) rows->repetitions += head.level_count;
    rows->level_count -= head.level_count;
    rows->physical += head.value_count * leaf->width;
    rows->value_count -= head.value_count;
    return head;
}

static void add_levels(tr_parquet_column_writer *column, tr_parquet_leaf_rows rows) {
    const tr_parquet_leaf_spec *leaf = column->leaf;
    size_t count = rows.level_count;
    if (leaf->max_repetition_level)
        tr_buffer_add(&column->repetitions, (tr_bytes){(const char *)rows.repetitions, count});
    if (!leaf->max_definition_level) return;
    char *definitions = tr_buffer_reserve(&column->definitions, count);
    if (rows.definitions)
        memcpy(definitions, rows.definitions, count);
    else
        memset(definitions, leaf->max_definition_level, count);
    column->definitions.length += count;
}

tr_status tr_parquet_column_writer_add(tr_parquet_column_writer *column, tr_parquet_leaf_rows rows, tr_error *err) {
    const tr_parquet_write_options *options = &column->context->options;
    size_t row_count = count_rows(column->leaf, rows), plain_bytes = get_plain_size(column->leaf, rows);
    size_t free_rows = (size_t)options->page_rows - column->page_row_count;
    if (row_count > free_rows || (row_count > 1 && (int64_t)plain_bytes > options->page_bytes / 2)) {
        tr_parquet_leaf_rows head = split_rows(column->leaf, &rows, row_count > free_rows ? free_rows : row_count / 2);
        TR_TRY(tr_parquet_column_writer_add(column, head, err));
        return tr_parquet_column_writer_add(column, rows, err);
    }
    if (plain_bytes > (size_t)TR_PARQUET_MAX_PAGE_BYTES)
        return tr_fail(err, TR_BAD_DATA, "a row takes %zu bytes, and a Parquet page holds at most 1 GiB", plain_bytes);
    add_levels(column, rows);
    bool has_codes = uses_dictionary(column);
    (has_codes ? add_codes : add_plain_values)(column, rows.physical, rows.value_count);
    column->page_row_count += row_count;
    column->plain_bytes += plain_bytes;
    column->page_statistics.value_count += (int64_t)rows.level_count;
    column->page_statistics.null_count += (int64_t)(rows.level_count - rows.value_count);
    bool is_full = row_count == free_rows ||
                   (int64_t)(column->values.length + column->repetitions.length) >= options->page_bytes ||
                   (has_codes && (int64_t)column->dictionary.page.length >= options->dictionary_bytes);
    return is_full ? end_page(column, err) : TR_OK;
}

/* ---- Chunks ---- */

/* Readers that order NaN last would prune wrongly by bounds that omit it. */
static tr_parquet_statistics describe_statistics(const tr_parquet_column_writer *column) {
    const tr_parquet_value_statistics *chunk = &column->chunk_statistics;
    tr_parquet_statistics statistics = {1U << TR_STATISTICS_NULL_COUNT, .null_count = chunk->null_count};
    if (uses_dictionary(column)) statistics.distinct_count = (int64_t)column->dictionary.entries.count;
    if (!chunk->has_bounds || chunk->nan_count) return statistics;
    tr_parquet_statistics_get_short_bounds(chunk, column->leaf, column->context->arena, &statistics.min,
                                           &statistics.max);
    statistics.is_min_exact = statistics.min.length == chunk->min.length;
    statistics.is_max_exact = statistics.max.length == chunk->max.length;
    statistics.present |= 1U << TR_STATISTICS_MIN | 1U << TR_STATISTICS_MAX | 1U << TR_STATISTICS_IS_MIN_EXACT |
                          1U << TR_STATISTICS_IS_MAX_EXACT;
    return statistics;
}

static void describe_encodings(const tr_parquet_column_writer *column, tr_parquet_column_metadata *metadata) {
    tr_arena *arena = column->context->arena;
    int coded_count = column->dictionary_page_count;
    const tr_parquet_encoding_count counts[] = {
        {0, TR_PARQUET_DICTIONARY_PAGE, TR_PARQUET_PLAIN, coded_count > 0},
        {0, get_data_page_type(column), TR_PARQUET_RLE_DICTIONARY, coded_count},
        {0, get_data_page_type(column), TR_PARQUET_PLAIN, column->offset_index.pages.count - coded_count},
    };
    for (size_t i = 0; i < TR_COUNT(counts); i++)
        if (counts[i].page_count) TR_PUSH(arena, metadata->encoding_counts, counts[i]);
    TR_PUSH(arena, metadata->encodings, TR_PARQUET_PLAIN);
    TR_PUSH(arena, metadata->encodings, TR_PARQUET_RLE);
    if (coded_count) TR_PUSH(arena, metadata->encodings, TR_PARQUET_RLE_DICTIONARY);
}

static void reset_chunk(tr_parquet_column_writer *column) {
    tr_parquet_statistics_merge(&column->file_statistics, column->leaf, &column->chunk_statistics);
    tr_parquet_statistics_reset(&column->chunk_statistics);
    tr_dictionary_builder_free(&column->dictionary);
    column->pages.length = 0;
    column->uncompressed_bytes = column->row_count = column->dictionary_page_count = 0;
    column->has_abandoned_dictionary = false;
    column->offset_index = (tr_parquet_offset_index){};
    column->column_index = (tr_parquet_column_index){};
}

tr_status tr_parquet_column_writer_end_chunk(tr_parquet_column_writer *column, int64_t offset, tr_buffer *out,
                                             tr_parquet_written_chunk *written, tr_error *err) {
    TR_TRY(end_page(column, err));
    size_t start = out->length;
    if (column->dictionary_page_count) {
        tr_parquet_page_header header = {1U << TR_PAGE_DICTIONARY, TR_PARQUET_DICTIONARY_PAGE,
                                         .dictionary.value_count = (int32_t)column->dictionary.entries.count};
        TR_TRY(write_page(column, header, tr_buffer_get_bytes(&column->dictionary.page), 0, out, err));
    }
    int64_t data_offset = offset + (int64_t)(out->length - start);
    tr_buffer_add(out, tr_buffer_get_bytes(&column->pages));
    *written = (tr_parquet_written_chunk){.offset_index = column->offset_index};
    for (int i = 0; i < written->offset_index.pages.count; i++)
        written->offset_index.pages.items[i].offset += data_offset;
    if (!column->chunk_statistics.nan_count && column->leaf->physical_type != TR_PARQUET_INT96)
        written->column_index = column->column_index;
    written->chunk.metadata = (tr_parquet_column_metadata){
        .type = column->leaf->physical_type,
        .path = column->leaf->path,
        .codec = (int32_t)column->context->options.codec,
        .value_count = column->chunk_statistics.value_count,
        .uncompressed_bytes = column->uncompressed_bytes,
        .compressed_bytes = (int64_t)(out->length - start),
        .data_page_offset = data_offset,
        .dictionary_page_offset = column->dictionary_page_count ? offset : 0,
        .statistics = describe_statistics(column),
    };
    describe_encodings(column, &written->chunk.metadata);
    column->file_bytes += written->chunk.metadata.compressed_bytes;
    reset_chunk(column);
    return TR_OK;
}

void tr_parquet_column_writer_write_bloom_filter(tr_parquet_column_writer *column, tr_buffer *out) {
    const uint64_t *hashes = (const uint64_t *)column->hashes.data;
    size_t count = column->hashes.length / sizeof *hashes, block_count = 1;
    while (block_count < MAX_BLOOM_BLOCKS && block_count * sizeof(tr_bloom_block) * 8 < count * BLOOM_BITS_PER_VALUE)
        block_count *= 2;
    tr_bloom_block *blocks = TR_NEW_ARRAY(column->context->scratch, tr_bloom_block, block_count);
    for (size_t i = 0; i < count; i++)
        tr_bloom_block_insert(&blocks[tr_bloom_get_block_index(hashes[i], block_count)], hashes[i]);
    const tr_parquet_tag first_member = {1U << 1};
    tr_bytes bits = {(const char *)blocks, block_count * sizeof *blocks};
    tr_thrift_write(&tr_parquet_bloom_header_layout,
                    &(tr_parquet_bloom_header){0, (int32_t)bits.length, first_member, first_member, first_member}, out);
    tr_buffer_add(out, bits);
    column->hashes.length = 0;
}

size_t tr_parquet_column_writer_get_buffered_bytes(const tr_parquet_column_writer *column) {
    return column->pages.length + column->dictionary.page.length + column->values.length + column->definitions.length +
           column->repetitions.length + column->hashes.length;
}

void tr_parquet_column_writer_free_buffers(tr_parquet_column_writer *column) {
    tr_buffer *buffers[] = {&column->pages, &column->hashes, &column->definitions, &column->repetitions,
                            &column->values};
    for (size_t i = 0; i < TR_COUNT(buffers); i++) tr_buffer_free(buffers[i]);
}

void tr_parquet_column_writer_free(tr_parquet_column_writer *column) {
    tr_parquet_column_writer_free_buffers(column);
    tr_dictionary_builder_free(&column->dictionary);
    tr_parquet_statistics_free(&column->file_statistics);
    tr_parquet_statistics_free(&column->chunk_statistics);
    tr_parquet_statistics_free(&column->page_statistics);
}
