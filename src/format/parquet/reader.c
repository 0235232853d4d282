#include "base/cleanup.h"
#include "format/parquet/pruning_internal.h"
#include "format/parquet/staged_read_internal.h"

struct tr_parquet_reader {
    tr_arena *arena;
    const tr_parquet_file *file;
    tr_parquet_read_options options;
    tr_parquet_compressor *compressor;
    tr_parquet_projection projection;
    tr_parquet_batch_memory memory;
    int64_t next_row, end_row; /* In the file. */

    /* The row group. */
    int row_group;
    tr_arena *group_arena;
    tr_parquet_filter filter;
    tr_parquet_staged_read staged_read;
    tr_row_ranges ranges; /* Those that remain. */
};

/* ---- Row groups ---- */

static int find_row_group(const tr_parquet_file *file, int64_t row) {
    int low = 0, high = file->footer.row_groups.count - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (file->first_rows[middle + 1] <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static tr_status start_columns(tr_parquet_reader *reader, bool skips_rows, tr_error *err) {
    for (int i = 0; i < reader->projection.columns.count; i++) {
        tr_parquet_column_reader *column = &reader->projection.columns.items[i];
        if (tr_parquet_column_start_chunk(column, reader->row_group, err) == TR_OK &&
            (!skips_rows || tr_parquet_read_offset_index(reader->file, reader->row_group, column->leaf,
                                                         reader->group_arena, &column->offset_index, err) == TR_OK))
            continue;
        tr_error_add_prefix(err, "column '%.200s'", column->path);
        return err->status;
    }
    return TR_OK;
}

static tr_status start_row_group(tr_parquet_reader *reader, tr_error *err) {
    const tr_parquet_file *file = reader->file;
    tr_arena *arena = reader->group_arena;
    tr_arena_reset(arena);
    reader->row_group = find_row_group(file, reader->next_row);
    reader->filter = tr_parquet_filter_compile(&reader->options, &reader->projection, arena);
    reader->staged_read = tr_parquet_staged_read_make(&reader->projection, &reader->filter, arena);
    tr_row_ranges *ranges = &reader->ranges;
    TR_TRY(
        tr_parquet_prune_row_group(file, reader->row_group, &reader->projection, &reader->filter, arena, ranges, err));
    if (!ranges->count) return TR_OK;
    tr_parquet_row_group_info group = {file->first_rows[reader->row_group],
                                       file->footer.row_groups.items[reader->row_group].row_count};
    bool is_whole =
        reader->next_row == group.first_row && !ranges->items->first && ranges->items->end == group.row_count;
    return start_columns(reader, !is_whole, err);
}

/* Moves `next_row` past the rows that are pruned, and returns how many may follow it in one batch. */
static size_t advance_to_range(tr_parquet_reader *reader) {
    const int64_t *group_rows = &reader->file->first_rows[reader->row_group];
    tr_row_ranges *ranges = &reader->ranges;
    for (; ranges->count; ranges->items++, ranges->count--) {
        int64_t end = TR_MIN(group_rows[0] + ranges->items->end, reader->end_row);
        int64_t first = TR_MAX(group_rows[0] + ranges->items->first, reader->next_row);
        if (first >= end) continue;
        reader->next_row = first;
        for (int i = 0; i < reader->projection.columns.count; i++)
            tr_parquet_column_limit_prefetch(&reader->projection.columns.items[i], ranges->items->end);
        return TR_MIN((size_t)(end - first), reader->options.batch_rows);
    }
    reader->next_row = TR_MIN(group_rows[1], reader->end_row);
    reader->row_group = -1;
    return 0;
}

/* ---- Batches ---- */

tr_status tr_parquet_reader_read_into(tr_parquet_reader *reader, tr_parquet_batch_memory *memory, tr_parquet_rows *rows,
                                      tr_error *err) {
    size_t row_count = 0;
    while (!row_count) {
        if (reader->next_row >= reader->end_row) return TR_CLOSED;
        if (reader->row_group < 0) TR_TRY(start_row_group(reader, err));
        row_count = advance_to_range(reader);
    }
    *rows = (tr_parquet_rows){tr_batch_make(memory->arena, reader->options.row->fields.count, row_count),
                              reader->next_row, .next_row = reader->next_row + (int64_t)row_count};
    reader->next_row = rows->next_row;
    return tr_parquet_read_in_stages(&reader->staged_read,
                                     rows->first_row - reader->file->first_rows[reader->row_group], memory, rows, err);
}

tr_status tr_parquet_reader_read(tr_parquet_reader *reader, tr_parquet_rows *rows, tr_error *err) {
    tr_parquet_batch_memory_reset(&reader->memory);
    return tr_parquet_reader_read_into(reader, &reader->memory, rows, err);
}

/* ---- The reader ---- */

void tr_parquet_reader_set_range(tr_parquet_reader *reader, int64_t first_row, int64_t end_row) {
    assert(first_row >= 0);
    reader->next_row = first_row;
    reader->end_row = TR_MIN(end_row, tr_parquet_file_get_row_count(reader->file));
    reader->row_group = -1;
}

size_t tr_parquet_reader_estimate_row_bytes(const tr_parquet_reader *reader) {
    double size_bytes = 0;
    for (int group = 0; group < reader->file->footer.row_groups.count; group++) {
        for (int i = 0; i < reader->projection.columns.count; i++) {
            const tr_parquet_column_reader *column = &reader->projection.columns.items[i];
            const tr_parquet_column_metadata *chunk =
                &tr_parquet_get_chunk(reader->file, group, column->leaf)->metadata;
            size_t width = column->converter.type ? tr_type_get_width(column->converter.type) : 1;
            size_bytes += (double)chunk->value_count * (double)width + (double)TR_MAX(chunk->uncompressed_bytes, 0);
        }
    }
    return (size_t)TR_MIN(size_bytes / (double)TR_MAX(tr_parquet_file_get_row_count(reader->file), 1), INT32_MAX);
}

static void release_reader(void *argument) {
    tr_parquet_reader *reader = argument;
    tr_parquet_projection_free(&reader->projection);
    tr_parquet_batch_memory_free(&reader->memory);
    tr_parquet_compressor_destroy(reader->compressor);
}

tr_status tr_parquet_reader_open(const tr_parquet_file *file, const tr_parquet_read_options *options, int64_t first_row,
                                 int64_t end_row, tr_parquet_reader **out, tr_error *err) {
    assert(options->batch_rows > 0);
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_parquet_reader *reader = TR_NEW(arena, tr_parquet_reader);
    *reader = (tr_parquet_reader){arena, file, *options, .group_arena = tr_arena_create_child(arena)};
    tr_arena_on_destroy(arena, release_reader, reader);
    reader->compressor = tr_parquet_compressor_create();
    tr_parquet_reader_set_range(reader, first_row, end_row);
    tr_status status =
        tr_parquet_projection_bind(file, &reader->options, reader->compressor, arena, &reader->projection, err);
    if (status != TR_OK) tr_arena_destroy(arena);
    *out = status == TR_OK ? reader : nullptr;
    return status;
}

void tr_parquet_reader_close(tr_parquet_reader *reader) {
    if (reader) tr_arena_destroy(reader->arena);
}
