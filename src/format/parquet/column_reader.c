#include <stdlib.h>

#include "base/lanes.h"
#include "base/varint.h"
#include "format/parquet/column_reader_internal.h"

static constexpr size_t MAX_BATCH_LEVELS = 1 << 26;
static constexpr size_t SKIP_STEP = 4096;

/* The values of a read, without NULLs. They stay dictionary codes for as long as the pages have those. */
typedef struct {
    tr_parquet_batch_memory *memory;
    char *items;
    size_t count, capacity;
    bool has_codes;
    bool is_selective;
    tr_selection unread_rows; /* If `is_selective`: the rest of the selection. */
} dense_values;

static tr_status fail_truncated(tr_error *err) {
    return tr_parquet_fail_damaged(err, "a page has fewer values than its header or its levels count");
}

/* ---- Pages ---- */

tr_status tr_parquet_column_start_chunk(tr_parquet_column_reader *column, int row_group, tr_error *err) {
    const tr_parquet_column_chunk *chunk = tr_parquet_get_chunk(column->pages.file, row_group, column->leaf);
    if (TR_THRIFT_HAS(*chunk, TR_CHUNK_CRYPTO_METADATA))
        return tr_fail(err, TR_UNSUPPORTED, "encrypted Parquet columns are not supported");
    if (chunk->file_path.length)
        return tr_fail(err, TR_UNSUPPORTED, "its data is in another file; read that instead of this summary file");
    tr_parquet_page_reader_start(&column->pages, &chunk->metadata);
    column->next_page_offset = column->chunk_offset = tr_parquet_get_chunk_offset(&chunk->metadata);
    column->unread_level_count = chunk->metadata.value_count;
    column->next_row = 0;
    column->offset_index = (tr_parquet_offset_index){};
    column->dictionary.row_count = column->page_level_count = 0;
    return TR_OK;
}

/* Returns the number of indexed pages that start at or before `row`. */
static int count_pages_until(const tr_parquet_column_reader *column, int64_t row) {
    int low = 0, high = column->offset_index.pages.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (column->offset_index.pages.items[middle].first_row <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void tr_parquet_column_limit_prefetch(tr_parquet_column_reader *column, int64_t end_row) {
    int page_count = count_pages_until(column, end_row - 1);
    if (!page_count) return;
    const tr_parquet_page_location *last = &column->offset_index.pages.items[page_count - 1];
    column->pages.prefetch_end = TR_MIN(last->offset + last->size_bytes, column->pages.chunk_end);
}

static tr_status decode_dictionary(tr_parquet_column_reader *column, const tr_parquet_page_header *header,
                                   tr_error *err) {
    const tr_parquet_node *leaf = column->leaf;
    size_t count = (size_t)header->dictionary.value_count, size_bytes = (size_t)header->uncompressed_bytes;
    size_t min_bits = leaf->physical_type == TR_PARQUET_BOOLEAN      ? 1
                      : leaf->physical_type == TR_PARQUET_BYTE_ARRAY ? 32
                                                                     : 8 * leaf->width;
    if (count > size_bytes * 8 / min_bits) return fail_truncated(err);
    if (!column->dictionary_arena) column->dictionary_arena = tr_arena_create();
    tr_arena *arena = column->dictionary_arena;
    tr_arena_reset(arena);
    tr_vector dictionary = tr_vector_make(arena, column->converter.type, count + 1);
    tr_parquet_value_decoder decoder = {};
    TR_TRY(tr_parquet_value_decoder_start(&decoder, leaf, TR_PARQUET_PLAIN,
                                          (tr_bytes){column->dictionary_page->data, size_bytes}, err));
    if (count) {
        const void *physical = tr_parquet_decode_values(
            &decoder, count, column->converter.has_same_layout ? dictionary.values : nullptr, arena);
        if (!physical) return fail_truncated(err);
        TR_TRY(tr_parquet_convert(&column->converter, physical, count, dictionary.values, arena, err));
    }
    column->dictionary = dictionary;
    return TR_OK;
}

static tr_status load_dictionary(tr_parquet_column_reader *column, tr_error *err) {
    tr_parquet_page page;
    TR_TRY(tr_parquet_read_page_header(&column->pages, column->chunk_offset, &page, err));
    tr_parquet_encoding encoding = page.header.dictionary.encoding;
    if (page.header.type != TR_PARQUET_DICTIONARY_PAGE ||
        (encoding != TR_PARQUET_PLAIN && encoding != TR_PARQUET_PLAIN_DICTIONARY))
        return tr_parquet_fail_damaged(err, "there is no dictionary page at offset %lld",
                                       (long long)column->chunk_offset);
    TR_TRY(tr_parquet_read_page_body(&column->pages, &page, &column->dictionary_page, err));
    return decode_dictionary(column, &page.header, err);
}

/* Consumes one kind of levels from the front of `body`. */
static bool start_levels(const tr_parquet_page_header *header, uint8_t max_level, tr_parquet_encoding encoding,
                         int32_t v2_bytes, tr_bytes *body, tr_rle_decoder *decoder) {
    int bit_width = tr_get_bit_width(max_level);
    bool has_v1_levels = header->type == TR_PARQUET_DATA_PAGE && max_level;
    bool is_legacy = has_v1_levels && encoding == TR_PARQUET_BIT_PACKED;
    uint64_t size_bytes =
        is_legacy ? ((uint64_t)header->data.value_count * (uint64_t)bit_width + 7) / 8 : (uint64_t)v2_bytes;
    tr_bytes levels;
    if (has_v1_levels && !is_legacy) {
        if (encoding != TR_PARQUET_RLE || !tr_consume_bytes(body, sizeof(uint32_t), &levels)) return false;
        memcpy(&size_bytes, levels.data, sizeof(uint32_t));
    }
    if (!tr_consume_bytes(body, size_bytes, &levels)) return false;
    *decoder = is_legacy ? tr_rle_decoder_make_legacy(levels, bit_width) : tr_rle_decoder_make(levels, bit_width);
    return true;
}

static tr_status start_page(tr_parquet_column_reader *column, const tr_parquet_page *page, tr_error *err) {
    const tr_parquet_page_details *details = tr_parquet_get_page_details(&page->header);
    column->is_dictionary_encoded =
        details->encoding == TR_PARQUET_RLE_DICTIONARY || details->encoding == TR_PARQUET_PLAIN_DICTIONARY;
    if (column->is_dictionary_encoded && column->converter.type && !column->dictionary.row_count)
        TR_TRY(load_dictionary(column, err));
    TR_TRY(tr_parquet_read_page_body(&column->pages, page, &column->page, err));
    tr_bytes body = {column->page->data, (size_t)page->header.uncompressed_bytes};
    if (!start_levels(&page->header, column->leaf->repetition_level, details->repetition_encoding,
                      details->repetition_bytes, &body, &column->repetitions) ||
        !start_levels(&page->header, column->leaf->definition_level, details->definition_encoding,
                      details->definition_bytes, &body, &column->definitions))
        return tr_parquet_fail_damaged(err, "the levels at offset %lld are malformed", (long long)page->body_offset);
    column->page_level_count = (size_t)details->value_count;
    column->lookahead_index = column->lookahead_count = 0;
    if (!column->is_dictionary_encoded)
        return tr_parquet_value_decoder_start(&column->decoder, column->leaf, details->encoding, body, err);
    tr_bytes bit_width = TR_BYTES("\0");
    tr_consume_bytes(&body, 1, &bit_width);
    column->codes = tr_rle_decoder_make(body, (uint8_t)*bit_width.data);
    return column->codes.bit_width <= 32 ? TR_OK : tr_parquet_fail_damaged(err, "a dictionary code is too wide");
}

/* Moves to the next page. If it is within `*skipped_rows`, which may be nullptr, only its header is read. */
static tr_status advance_page(tr_parquet_column_reader *column, size_t *skipped_rows, tr_error *err) {
    if (column->unread_level_count <= 0) return tr_parquet_fail_damaged(err, "it has fewer rows than its row group");
    tr_parquet_page page;
    TR_TRY(tr_parquet_read_page_header(&column->pages, column->next_page_offset, &page, err));
    column->next_page_offset = page.end_offset;
    int32_t level_count = tr_parquet_get_page_details(&page.header)->value_count;
    if ((page.header.type != TR_PARQUET_DATA_PAGE && page.header.type != TR_PARQUET_DATA_PAGE_V2) || !level_count)
        return TR_OK;
    column->unread_level_count -= level_count;
    if (!skipped_rows || (size_t)level_count > *skipped_rows) return start_page(column, &page, err);
    *skipped_rows -= (size_t)level_count;
    return TR_OK;
}

/* ---- Values ---- */

static size_t get_item_width(const tr_parquet_column_reader *column, const dense_values *dense) {
    return dense->has_codes ? sizeof(uint32_t) : tr_type_get_width(column->converter.type);
}

static void reserve_items(const tr_parquet_column_reader *column, dense_values *dense, size_t capacity) {
    if (dense->items && capacity <= dense->capacity) return;
    size_t width = get_item_width(column, dense);
    dense->capacity = TR_MAX(capacity, dense->items ? 2 * dense->capacity : dense->capacity);
    char *items = tr_arena_alloc(dense->memory->arena, dense->capacity * width);
    if (dense->count) memcpy(items, dense->items, dense->count * width);
    dense->items = items;
}

static void *look_up_codes(const tr_parquet_column_reader *column, tr_selection codes,
                           tr_parquet_batch_memory *memory) {
    if (column->converter.method == TR_CONVERT_UUID) /* Its text is in the dictionary's arena. */
        return tr_vector_copy(memory->arena, &column->dictionary, &codes).values;
    if (column->converter.method == TR_CONVERT_BYTES) tr_parquet_batch_memory_pin(memory, column->dictionary_page);
    return tr_vector_gather(memory->arena, &column->dictionary, codes).values;
}

tr_vector tr_parquet_column_look_up(const tr_parquet_column_reader *column, const tr_vector *codes,
                                    tr_parquet_batch_memory *memory) {
    return (tr_vector){column->converter.type, codes->row_count,
                       look_up_codes(column, (tr_selection){codes->values, codes->row_count}, memory), codes->nulls};
}

TR_INLINE void gather_items(char *restrict to, const char *from, size_t width, tr_selection indexes) {
    for (size_t i = 0; i < indexes.count; i++) memcpy(to + i * width, from + indexes.rows[i] * width, width);
}

static const void *gather_physical(const void *values, size_t width, tr_selection indexes, tr_arena *arena) {
    char *gathered = tr_arena_alloc(arena, indexes.count * width + TR_PARQUET_PADDING);
    switch (width) {
    case 4: gather_items(gathered, values, 4, indexes); break;
    case 8: gather_items(gathered, values, 8, indexes); break;
    case 16: gather_items(gathered, values, 16, indexes); break;
    default: gather_items(gathered, values, width, indexes);
    }
    return gathered;
}

/* Consumes `count` codes. Writes those at `indexes`, or all of them if that is nullptr. */
TR_VECTORIZED static tr_status decode_codes(tr_parquet_column_reader *column, size_t count, const tr_selection *indexes,
                                            uint32_t *codes, tr_arena *arena, tr_error *err) {
    if (indexes && indexes->count <= count / 4) {
        if (!tr_rle_select_codes(&column->codes, count, *indexes, codes)) return fail_truncated(err);
    } else {
        uint32_t *all = indexes ? TR_RAW_ARRAY(arena, uint32_t, count) : codes;
        if (!tr_rle_decode_codes(&column->codes, all, count)) return fail_truncated(err);
        if (indexes) gather_items((char *)codes, (const char *)all, sizeof *codes, *indexes);
    }
    if (indexes) count = indexes->count;
    uint32_t max_code = 0;
    for (size_t i = 0; i < count; i++) max_code = TR_MAX(max_code, codes[i]);
    return max_code < column->dictionary.row_count - 1
               ? TR_OK
               : tr_parquet_fail_damaged(err, "a code lies outside its dictionary");
}

/* Consumes `value_count` values. Appends those at `indexes`, or all of them if that is nullptr; at least one. */
static tr_status append_values(tr_parquet_column_reader *column, size_t value_count, const tr_selection *indexes,
                               dense_values *dense, tr_error *err) {
    tr_arena *arena = dense->memory->arena;
    const size_t count = indexes ? indexes->count : value_count;
    if (!dense->items) dense->has_codes = column->is_dictionary_encoded;
    if (dense->has_codes && !column->is_dictionary_encoded) {
        dense->items = look_up_codes(column, (tr_selection){(uint32_t *)dense->items, dense->count}, dense->memory);
        dense->capacity = dense->count;
        dense->has_codes = false;
    }
    reserve_items(column, dense, dense->count + count);
    size_t width = get_item_width(column, dense);
    void *out = dense->items + dense->count * width;
    dense->count += count;
    if (dense->has_codes) return decode_codes(column, value_count, indexes, out, arena, err);
    if (column->is_dictionary_encoded) {
        tr_selection codes = {TR_RAW_ARRAY(arena, uint32_t, count), count};
        TR_TRY(decode_codes(column, value_count, indexes, codes.rows, arena, err));
        memcpy(out, look_up_codes(column, codes, dense->memory), count * width);
        return TR_OK;
    }
    void *destination = column->converter.has_same_layout && !indexes ? out : nullptr;
    const void *physical = tr_parquet_decode_values(&column->decoder, value_count, destination, arena);
    if (!physical) return fail_truncated(err);
    if (indexes) physical = gather_physical(physical, column->leaf->width, *indexes, arena);
    if (column->converter.method == TR_CONVERT_BYTES) tr_parquet_batch_memory_pin(dense->memory, column->page);
    return tr_parquet_convert(&column->converter, physical, count, out, arena, err);
}

static tr_status skip_values(tr_parquet_column_reader *column, size_t count, tr_arena *arena, tr_error *err) {
    if (!count) return TR_OK;
    tr_arena_mark mark = tr_arena_save(arena);
    bool is_valid = column->is_dictionary_encoded
                        ? tr_rle_skip(&column->codes, count)
                        : tr_parquet_decode_values(&column->decoder, count, nullptr, arena) != nullptr;
    tr_arena_rewind(arena, mark);
    return is_valid ? TR_OK : fail_truncated(err);
}

/* ---- Levels ---- */

TR_VECTORIZED static size_t count_levels_from(const uint8_t *levels, size_t count, uint8_t min_level) {
    uint8_t lowest = UINT8_MAX;
    for (size_t i = 0; i < count; i++) lowest = TR_MIN(lowest, levels[i]);
    if (lowest >= min_level) return count;
    uint32_t matches = 0;
    for (size_t i = 0; i < count; i++) matches += levels[i] >= min_level;
    return matches;
}

/* Appends the next repetition levels of the page that belong to the current row or to `*row_count` more. */
static tr_status take_repetition_levels(tr_parquet_column_reader *column, size_t *row_count, size_t *level_count,
                                        tr_error *err) {
    if (!column->lookahead) column->lookahead = tr_alloc(TR_PARQUET_LOOKAHEAD_LEVELS);
    if (column->lookahead_index == column->lookahead_count) {
        column->lookahead_index = 0;
        column->lookahead_count = TR_MIN(column->page_level_count, TR_PARQUET_LOOKAHEAD_LEVELS);
        if (!tr_rle_decode_levels(&column->repetitions, column->lookahead, column->lookahead_count))
            return fail_truncated(err);
    }
    const uint8_t *levels = column->lookahead + column->lookahead_index;
    size_t available = column->lookahead_count - column->lookahead_index, count = 0, remaining = *row_count;
    for (; count < available && (remaining || levels[count]); count++) remaining -= !levels[count];
    tr_buffer_add(&column->repetition_levels, (tr_bytes){(const char *)levels, count});
    column->lookahead_index += count;
    *row_count = remaining;
    *level_count = count;
    return TR_OK;
}

static tr_status take_definition_levels(tr_parquet_column_reader *column, size_t count, size_t *value_count,
                                        tr_error *err) {
    *value_count = count;
    if (!column->leaf->definition_level) return TR_OK;
    uint8_t *levels = (uint8_t *)tr_buffer_reserve(&column->definition_levels, count);
    if (!tr_rle_decode_levels(&column->definitions, levels, count)) return fail_truncated(err);
    column->definition_levels.length += count;
    *value_count = count_levels_from(levels, count, column->leaf->definition_level);
    return TR_OK;
}

/* Consumes the selected rows among the last `level_count`, and returns the indexes of those that are not NULL among the
 * `value_count` values of these levels. */
TR_VECTORIZED static tr_selection select_values(const tr_parquet_column_reader *column, size_t level_count,
                                                size_t value_count, dense_values *dense) {
    tr_arena *arena = dense->memory->arena;
    const uint32_t end_row = (uint32_t)column->level_count, first_row = end_row - (uint32_t)level_count;
    tr_selection rows = dense->unread_rows;
    while (rows.count && rows.rows[rows.count - 1] >= end_row) rows.count--;
    dense->unread_rows = (tr_selection){rows.rows + rows.count, dense->unread_rows.count - rows.count};
    if (first_row == 0 && value_count == level_count) return rows;
    tr_selection indexes = {TR_RAW_ARRAY(arena, uint32_t, rows.count)};
    if (value_count == level_count) {
        for (; indexes.count < rows.count; indexes.count++)
            indexes.rows[indexes.count] = rows.rows[indexes.count] - first_row;
        return indexes;
    }
    /* A value's index is its rank in a bitmap of the levels. */
    typedef struct {
        uint64_t has_value;
        size_t preceding_count;
    } block;
    const tr_bytes levels = {column->definition_levels.data + first_row, level_count};
    block *blocks = TR_RAW_ARRAY(arena, block, level_count / TR_MATCHED_BYTES + 1);
    for (size_t first = 0, count = 0; first < level_count; first += TR_MATCHED_BYTES) {
        const uint64_t has_value = ~tr_lanes_match_byte(levels, first, 0);
        blocks[first / TR_MATCHED_BYTES] = (block){has_value, count};
        count += (size_t)__builtin_popcountll(has_value);
    }
    for (size_t i = 0; i < rows.count; i++) {
        const uint32_t offset = rows.rows[i] - first_row;
        const block *own = &blocks[offset / TR_MATCHED_BYTES];
        const uint64_t bit = UINT64_C(1) << offset % TR_MATCHED_BYTES;
        indexes.rows[indexes.count] =
            (uint32_t)own->preceding_count + (uint32_t)__builtin_popcountll(own->has_value & (bit - 1));
        indexes.count += (own->has_value & bit) != 0;
    }
    return indexes;
}

static void clear_levels(tr_parquet_column_reader *column) {
    column->level_count = column->definition_levels.length = column->repetition_levels.length = 0;
}

/* Decodes the next `row_count` rows into `dense`, or skips them if that is nullptr. */
static tr_status consume_rows(tr_parquet_column_reader *column, size_t row_count, dense_values *dense, tr_arena *arena,
                              tr_error *err) {
    bool is_repeated = column->leaf->repetition_level > 0;
    column->next_row += (int64_t)row_count;
    for (;;) {
        if (!dense) clear_levels(column);
        if (!dense && !is_repeated && row_count >= column->page_level_count) {
            row_count -= column->page_level_count;
            column->page_level_count = 0;
        }
        if (!column->page_level_count) {
            /* Unless the pages are indexed, a row may continue in the next one. */
            bool may_continue = is_repeated && !column->offset_index.pages.count && column->unread_level_count > 0;
            if (!row_count && !may_continue) return TR_OK;
            TR_TRY(advance_page(column, dense || is_repeated ? nullptr : &row_count, err));
            continue;
        }
        size_t count = TR_MIN(TR_MIN(row_count, column->page_level_count), dense ? SIZE_MAX : SKIP_STEP), value_count;
        if (is_repeated)
            TR_TRY(take_repetition_levels(column, &row_count, &count, err));
        else
            row_count -= count;
        if (!count) return TR_OK;
        column->page_level_count -= count;
        column->level_count += count;
        if (column->level_count > MAX_BATCH_LEVELS)
            return tr_with_hint(err,
                                tr_fail(err, TR_UNSUPPORTED, "a batch has more than %zu elements", MAX_BATCH_LEVELS),
                                "lower the setting tailrace.batch-rows");
        TR_TRY(take_definition_levels(column, count, &value_count, err));
        if (!column->converter.type) continue;
        if (!dense) {
            TR_TRY(skip_values(column, value_count, arena, err));
        } else if (dense->is_selective) {
            const tr_selection indexes = select_values(column, count, value_count, dense);
            TR_TRY(indexes.count ? append_values(column, value_count, &indexes, dense, err)
                                 : skip_values(column, value_count, arena, err));
        } else if (value_count) {
            TR_TRY(append_values(column, value_count, nullptr, dense, err));
        }
    }
}

static tr_status seek_row(tr_parquet_column_reader *column, int64_t row, tr_arena *arena, tr_error *err) {
    assert(row >= column->next_row);
    if (row == column->next_row) return TR_OK;
    int page_count = count_pages_until(column, row);
    const tr_parquet_page_location *page = page_count ? &column->offset_index.pages.items[page_count - 1] : nullptr;
    if (page && page->first_row > column->next_row) {
        column->next_page_offset = page->offset;
        column->next_row = page->first_row;
        column->page_level_count = 0;
    }
    return consume_rows(column, (size_t)(row - column->next_row), nullptr, arena, err);
}

/* ---- Vectors ---- */

/* Copies the items to their slots. A NULL takes the item at `item_count`, so that the loop has no branch. */
TR_INLINE void spread_items(char *restrict slots, const char *items, size_t width, size_t item_count,
                            const uint8_t *nulls, size_t slot_count) {
    for (size_t slot = 0, next = 0; slot < slot_count; slot++) {
        const size_t present_mask = (size_t)nulls[slot] - 1;
        memcpy(slots + slot * width, items + (item_count ^ ((item_count ^ next) & present_mask)) * width, width);
        next -= present_mask;
    }
}

static uint8_t *decode_nulls(const tr_parquet_column_reader *column, const tr_selection *selection, size_t slot_count,
                             tr_arena *arena) {
    const uint8_t *levels = (const uint8_t *)column->definition_levels.data;
    const uint8_t slot_level = column->leaf->slot_level, definition_level = column->leaf->definition_level;
    const size_t level_count = column->level_count;
    uint8_t *restrict nulls = tr_arena_alloc(arena, slot_count + 1);
    if (selection) {
        for (size_t i = 0; i < slot_count; i++) nulls[i] = levels[selection->rows[i]] < definition_level;
    } else if (slot_count == level_count) {
        for (size_t i = 0; i < level_count; i++) nulls[i] = levels[i] < definition_level;
    } else {
        for (size_t i = 0, slot = 0; i < level_count; slot += levels[i++] >= slot_level)
            nulls[slot] = levels[i] < definition_level;
    }
    return nulls;
}

/* `dense` must have capacity for one more item. */
static void *insert_nulls(const tr_parquet_column_reader *column, const dense_values *dense, const uint8_t *nulls,
                          size_t slot_count) {
    const size_t width = get_item_width(column, dense);
    char *placeholder = memset(dense->items + dense->count * width, 0, width);
    if (dense->has_codes) *(uint32_t *)placeholder = (uint32_t)column->dictionary.row_count - 1;
    char *slots = tr_arena_alloc(dense->memory->arena, slot_count * width);
    switch (width) {
    case 1: spread_items(slots, dense->items, 1, dense->count, nulls, slot_count); break;
    case 2: spread_items(slots, dense->items, 2, dense->count, nulls, slot_count); break;
    case 4: spread_items(slots, dense->items, 4, dense->count, nulls, slot_count); break;
    case 8: spread_items(slots, dense->items, 8, dense->count, nulls, slot_count); break;
    default: spread_items(slots, dense->items, 16, dense->count, nulls, slot_count);
    }
    return slots;
}

static tr_vector make_vector(const tr_parquet_column_reader *column, dense_values *dense,
                             const tr_selection *selection) {
    const uint8_t *levels = (const uint8_t *)column->definition_levels.data, slot_level = column->leaf->slot_level;
    const size_t slot_count = selection    ? selection->count
                              : slot_level ? count_levels_from(levels, column->level_count, slot_level)
                                           : column->level_count;
    reserve_items(column, dense, slot_count);
    tr_vector result = {dense->has_codes ? tr_type_from_kind(TR_INT) : column->converter.type, slot_count,
                        dense->items};
    if (dense->count == slot_count) return result;
    result.nulls = decode_nulls(column, selection, slot_count, dense->memory->arena);
    result.values = insert_nulls(column, dense, result.nulls, slot_count);
    return result;
}

tr_status tr_parquet_column_read(tr_parquet_column_reader *column, tr_parquet_row_request request,
                                 tr_parquet_batch_memory *memory, tr_error *err) {
    TR_TRY(seek_row(column, request.first_row, memory->arena, err));
    clear_levels(column);
    dense_values dense = {memory, .capacity = request.row_count};
    if (request.selection)
        dense = (dense_values){memory, .capacity = request.selection->count, .is_selective = true,
                               .unread_rows = *request.selection};
    TR_TRY(consume_rows(column, request.row_count, &dense, memory->arena, err));
    if (!column->converter.type) return TR_OK;
    column->values = make_vector(column, &dense, request.selection);
    column->has_codes = dense.has_codes && request.keeps_codes;
    if (dense.has_codes && !request.keeps_codes)
        column->values = tr_parquet_column_look_up(column, &column->values, memory);
    return TR_OK;
}

void tr_parquet_column_free(tr_parquet_column_reader *column) {
    tr_parquet_page_reader_free(&column->pages);
    tr_buffer_free(&column->definition_levels);
    tr_buffer_free(&column->repetition_levels);
    tr_arena_destroy(column->dictionary_arena);
    tr_page_buffer_release(column->dictionary_page);
    tr_page_buffer_release(column->page);
    tr_parquet_value_decoder_free(&column->decoder);
    free(column->lookahead);
}
