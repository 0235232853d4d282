#include "connector/model/table_snapshot.h"

#include "base/cleanup.h"
#include "column/builder.h"
#include "column/nested_value.h"

typedef struct {
    tr_source_context base;
    const tr_context *context;
    tr_latch *latch;
} snapshot_context;

static tr_status report_bad_record(tr_source_context *base, bool is_skipped, const char *location, const char *reason,
                                   tr_bytes record, tr_error *err) {
    tr_notice(((snapshot_context *)base)->context->notices, "%s: %s: %s", location,
              is_skipped ? "skipped a record" : "kept a record with NULL fields", reason);
    return TR_OK;
}

static void wake_reader(tr_source_context *base) { tr_latch_set(((snapshot_context *)base)->latch); }
static tr_source *get_job_source(tr_source_context *base, int index) { return nullptr; }

static tr_status read_split(tr_source *source, const tr_split *split, tr_latch *latch, tr_builder *rows,
                            tr_error *err) {
    tr_reader *reader;
    TR_TRY(source->ops->open(source, split, split->position, &reader, err));
    TR_DEFER(source->ops->close, reader);
    while (!latch->stop_requested) {
        tr_read_result result = tr_read_result_make(TR_READ_ROWS);
        TR_TRY(source->ops->read(reader, &result, err));
        if (result.outcome == TR_READ_END) return TR_OK;
        if (result.outcome != TR_READ_ROWS) {
            tr_latch_wait(latch, result.wait_until_ms, (struct pollfd[]){{}, {result.wait_fd, POLLIN}}, 2);
        } else if (result.rows.row_count) {
            const tr_vector values = tr_batch_as_row(rows->type, &result.rows);
            tr_builder_add_copies(rows, &values);
        }
    }
    return tr_fail(err, TR_CANCELLED, "the job has ended");
}

tr_status tr_read_table_snapshot(const tr_table *table, const tr_context *context, tr_latch *latch, tr_arena *arena,
                                 tr_vector *rows, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    snapshot_context source_context = {
        {report_bad_record, wake_reader, .get_job_source = get_job_source}, context, latch};
    tr_scan_spec scan = {table, .read = tr_ints_make_range(scratch, 0, table->row->fields.count), .time_column = -1};
    TR_TRY(tr_connector_check_source(table, context, scratch, &scan.traits, err));
    tr_source *source;
    TR_TRY(tr_source_create(&scan, context, &source_context.base, &source, err));
    TR_DEFER(source->ops->destroy, source);
    tr_splits splits = {};
    TR_TRY(source->enumerator->ops->discover_splits(source->enumerator, scratch, &splits, err));
    tr_builder builder = tr_builder_make(arena, table->row, context->batch_rows);
    for (int i = 0; i < splits.count; i++)
        if (splits.items[i].action == TR_SPLIT_ASSIGN)
            TR_TRY(read_split(source, &splits.items[i], latch, &builder, err));
    *rows = tr_builder_finish(&builder);
    return TR_OK;
}
