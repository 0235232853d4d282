#include "column/selection.h"
#include "format/parquet/staged_read_internal.h"

/* The plan applies the filter again, so a stage pays only if it removes a quarter of its rows. After a batch in which
 * it does not, it is skipped for a number of batches that doubles up to this. */
static constexpr int MAX_SKIPPED_BATCHES = 64;
static constexpr size_t MIN_SAMPLE_ROWS = 32;

typedef struct {
    tr_parquet_projection *projection;
    int64_t first_row;
    tr_parquet_batch_memory *memory;
    tr_parquet_rows *rows;
    bool *is_read; /* For each field. */
} batch_read;

tr_parquet_staged_read tr_parquet_staged_read_make(tr_parquet_projection *projection, tr_parquet_filter *filter,
                                                   tr_arena *arena) {
    tr_parquet_staged_read self = {projection, arena};
    for (int i = 0; i < filter->operands.count; i++) {
        tr_parquet_stage stage = {&filter->operands.items[i]};
        tr_parquet_filter_collect_fields(stage.conjunct, arena, &stage.fields);
        TR_PUSH(arena, self.stages, stage);
    }
    return self;
}

static tr_status read_field(batch_read *read, int field, bool keeps_codes, tr_error *err) {
    if (read->is_read[field]) return TR_OK;
    read->is_read[field] = true;
    const tr_batch *batch = &read->rows->batch;
    const tr_selection selection = {(uint32_t *)read->rows->offsets, batch->row_count};
    tr_parquet_row_request request = {read->first_row, batch->row_count, .keeps_codes = keeps_codes};
    if (selection.rows) {
        request.row_count = selection.rows[selection.count - 1] + 1;
        request.selection = &selection;
    }
    return tr_parquet_projection_read(read->projection, field, request, read->memory, &batch->columns[field], err);
}

static void narrow_batch(batch_read *read, tr_selection kept) {
    tr_batch *batch = &read->rows->batch;
    for (int i = 0; i < batch->column_count; i++)
        if (read->is_read[i]) batch->columns[i] = tr_vector_gather(read->memory->arena, &batch->columns[i], kept);
    const uint32_t *offsets = read->rows->offsets;
    for (size_t i = 0; offsets && i < kept.count; i++) kept.rows[i] = offsets[kept.rows[i]];
    read->rows->offsets = kept.rows;
    batch->row_count = kept.count;
}

static tr_status run_stage(const tr_parquet_staged_read *self, tr_parquet_stage *stage, batch_read *read,
                           tr_error *err) {
    for (int i = 0; i < stage->fields.count; i++) TR_TRY(read_field(read, stage->fields.items[i], true, err));
    tr_arena *scratch = read->memory->arena;
    const size_t count = read->rows->batch.row_count;
    uint8_t *matches = memset(tr_arena_alloc(scratch, count), 1, count);
    const tr_parquet_filter_input input = {self->projection, read->rows->batch.columns, count, scratch, self->arena};
    tr_parquet_filter_apply(stage->conjunct, &input, matches);
    const tr_selection kept = tr_select_flagged_rows(scratch, matches, count);
    stage->tested_count += count;
    stage->kept_count += kept.count;
    const bool is_selective = 4 * kept.count <= 3 * count;
    if (count >= MIN_SAMPLE_ROWS)
        stage->skipped_batch_count = stage->backoff =
            is_selective ? 0 : TR_MIN(2 * stage->backoff + 1, MAX_SKIPPED_BATCHES);
    if (is_selective) narrow_batch(read, kept);
    return TR_OK;
}

/* One pass of a bubble sort by the fraction of rows kept. */
static void reorder_stages(tr_parquet_staged_read *self) {
    for (int i = 1; i < self->stages.count; i++) {
        tr_parquet_stage *stages = self->stages.items;
        const tr_parquet_stage earlier = stages[i - 1], later = stages[i];
        if (later.kept_count * earlier.tested_count >= earlier.kept_count * later.tested_count) continue;
        stages[i - 1] = later;
        stages[i] = earlier;
    }
}

tr_status tr_parquet_read_in_stages(tr_parquet_staged_read *self, int64_t first_row, tr_parquet_batch_memory *memory,
                                    tr_parquet_rows *rows, tr_error *err) {
    const tr_batch *batch = &rows->batch;
    batch_read read = {self->projection, first_row, memory, rows,
                       TR_NEW_ARRAY(memory->arena, bool, batch->column_count)};
    for (int i = 0; i < self->stages.count && batch->row_count; i++) {
        tr_parquet_stage *stage = &self->stages.items[i];
        if (stage->skipped_batch_count)
            stage->skipped_batch_count--;
        else
            TR_TRY(run_stage(self, stage, &read, err));
    }
    reorder_stages(self);
    for (int i = 0; i < batch->column_count; i++) {
        const tr_parquet_column_reader *column = tr_parquet_get_flat_column(self->projection, i);
        if (!batch->row_count)
            batch->columns[i] = tr_vector_make(memory->arena, tr_type_get_child(self->projection->root.type, i), 0);
        else if (!read.is_read[i])
            TR_TRY(read_field(&read, i, false, err));
        else if (column->has_codes)
            batch->columns[i] = tr_parquet_column_look_up(column, &batch->columns[i], memory);
    }
    return TR_OK;
}
