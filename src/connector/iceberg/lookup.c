/* lookup.c: the table of a lookup join, which is cached in full and read again when it has a new snapshot. */
#include "base/cleanup.h"
#include "connector/full_lookup.h"
#include "connector/iceberg/connector.h"
#include "connector/iceberg/snapshot_selection.h"

typedef struct {
    tr_full_lookup base;
    tr_iceberg_source_config config;
    tr_iceberg_read_config reading;
    bool is_loaded;
    int64_t snapshot_id;
} iceberg_lookup;

static tr_status append_task(iceberg_lookup *self, const tr_iceberg_read_config *reading, const tr_iceberg_task *task,
                             tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_iceberg_task_reader *reader;
    TR_TRY(tr_iceberg_open_task(arena, reading, (tr_iceberg_read_range){task, .end_offset = INT64_MAX}, &reader, err));
    tr_iceberg_rows rows;
    tr_status status;
    while ((status = tr_iceberg_read_task(reader, &rows, err)) == TR_OK)
        TR_TRY(tr_full_lookup_add_rows(&self->base, &rows.batch, err));
    return status == TR_CLOSED ? TR_OK : status;
}

static tr_status load_rows(void *argument, tr_error *err) {
    iceberg_lookup *self = argument;
    TR_SCOPED_ARENA(arena);
    tr_iceberg_read_config reading = self->reading;
    const tr_iceberg_table *table;
    const tr_iceberg_snapshot *snapshot;
    TR_TRY(tr_iceberg_get_table(reading.handle, arena, self->is_loaded, &table, err));
    reading.metadata = &table->metadata;
    TR_TRY(tr_iceberg_select_end(&self->config, reading.metadata, &snapshot, err));
    if (self->is_loaded && tr_iceberg_get_snapshot_id(snapshot) == self->snapshot_id) return TR_OK;
    tr_iceberg_scan scan;
    TR_TRY(tr_iceberg_plan_scan(reading.handle, arena, reading.metadata, snapshot, nullptr, false, &scan, err));
    tr_full_lookup_clear_rows(&self->base);
    for (int i = 0; i < scan.tasks.count; i++) TR_TRY(append_task(self, &reading, &scan.tasks.items[i], err));
    tr_full_lookup_finish_rows(&self->base);
    self->snapshot_id = tr_iceberg_get_snapshot_id(snapshot);
    self->is_loaded = true;
    return TR_OK;
}

tr_status tr_iceberg_create_lookup(const tr_lookup_spec *spec, const tr_context *context, tr_arena *arena,
                                   tr_lookup **lookup, tr_error *err) {
    iceberg_lookup *self = TR_NEW(arena, iceberg_lookup);
    TR_TRY(tr_iceberg_read_source_config(spec->table, &self->config, err));
    tr_full_lookup_init(&self->base, spec, arena, load_rows, self->config.reload_interval_ms);
    self->reading.batch_rows = context->batch_rows;
    *lookup = &self->base.base;
    return tr_iceberg_open_for_reading(arena, spec->table, spec->projected_columns, context, &self->reading, err);
}
