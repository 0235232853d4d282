/* lookup.c: the table of a lookup join, which is scanned in full at an interval. */
#include <poll.h>

#include "base/cleanup.h"
#include "connector/full_lookup.h"
#include "connector/hive/connector.h"

static constexpr int64_t DEFAULT_RELOAD_INTERVAL_MS = 60 * 60'000;
static constexpr int BUSY_POLL_MS = 1;

typedef struct {
    tr_full_lookup base;
    tr_scan_spec scan;
    tr_context context;
} hive_lookup;

static void ignore_wakeup(tr_source_context *context) {}

/* As in a scan, an invalid value in text is NULL. */
static tr_status ignore_bad_record(tr_source_context *context, bool is_skipped, const char *location,
                                   const char *reason, tr_bytes record, tr_error *err) {
    return is_skipped ? tr_fail(err, TR_BAD_DATA, "%s: %s", location, reason) : TR_OK;
}

static tr_status read_split(hive_lookup *self, tr_source *source, const tr_split *split, tr_error *err) {
    tr_reader *reader;
    TR_TRY(source->ops->open(source, split, (tr_bytes){}, &reader, err));
    TR_DEFER(source->ops->close, reader);
    for (tr_read_result result = tr_read_result_make(TR_READ_ROWS); result.outcome != TR_READ_END;) {
        result = tr_read_result_make(TR_READ_ROWS);
        TR_TRY(source->ops->read(reader, &result, err));
        TR_TRY(
            tr_full_lookup_add_rows(&self->base, result.outcome == TR_READ_ROWS ? &result.rows : &(tr_batch){}, err));
        if (result.outcome == TR_READ_BUSY || result.outcome == TR_READ_WAIT) poll(nullptr, 0, BUSY_POLL_MS);
    }
    return TR_OK;
}

static tr_status load_rows(void *argument, tr_error *err) {
    hive_lookup *self = argument;
    TR_SCOPED_ARENA(arena);
    tr_source_context source_context = {ignore_bad_record, ignore_wakeup};
    tr_source *source;
    tr_splits splits = {};
    TR_TRY(tr_source_create(&self->scan, &self->context, &source_context, &source, err));
    TR_DEFER(source->ops->destroy, source);
    TR_TRY(source->enumerator->ops->discover_splits(source->enumerator, arena, &splits, err));
    tr_full_lookup_clear_rows(&self->base);
    for (int i = 0; i < splits.count; i++) TR_TRY(read_split(self, source, &splits.items[i], err));
    tr_full_lookup_finish_rows(&self->base);
    return TR_OK;
}

tr_status tr_hive_create_lookup(const tr_lookup_spec *spec, const tr_context *context, tr_arena *arena,
                                tr_lookup **lookup, tr_error *err) {
    const tr_options *options = &spec->table->options;
    bool is_streaming = false;
    int64_t interval_ms = DEFAULT_RELOAD_INTERVAL_MS;
    TR_TRY(tr_options_get_bool(options, TR_HIVE_STREAMING_OPTION, &is_streaming, err));
    TR_TRY(tr_options_get_duration_ms(options, is_streaming ? TR_HIVE_MONITOR_INTERVAL_OPTION : "lookup.join.cache.ttl",
                                      &interval_ms, err));
    hive_lookup *self = TR_NEW(arena, hive_lookup);
    tr_full_lookup_init(&self->base, spec, arena, load_rows, interval_ms);
    self->scan = (tr_scan_spec){.table = spec->table,
                                .traits = {TR_INSERTS_ONLY, .bounded = true},
                                .read = spec->projected_columns,
                                .time_column = -1,
                                .is_lookup = true};
    self->context = *context;
    self->context.workers = 1;
    *lookup = &self->base.base;
    return TR_OK;
}
