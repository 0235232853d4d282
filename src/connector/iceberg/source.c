/* source.c: reads a snapshot, or the snapshots after one. A split is a range of one data file. Its payload names the
 * snapshots that determine its rows, so that a restored job can plan it again. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/varint.h"
#include "catalog/materialized.h"
#include "connector/iceberg/changelog_source.h"
#include "connector/iceberg/connector.h"
#include "connector/iceberg/definition.h"
#include "connector/iceberg/metadata_tables.h"
#include "connector/iceberg/snapshot_selection.h"
#include "connector/iceberg/table/expiry.h"
#include "connector/iceberg/table/snapshot.h"
#include "connector/iceberg/table/task_reader.h"
#include "connector/pushdown.h"

enum { CACHED_SCANS = 4, STATE_VERSION = 1, MIN_RETAIN_INTERVAL_MS = 60'000, MAX_RETAIN_INTERVAL_MS = 3'600'000 };

/* The rows of a split. Part of the checkpoint format. */
typedef enum {
    LIVE_ROWS,     /* Those in the snapshot. */
    APPENDED_ROWS, /* Those of a file that the snapshot appended. */
    REMOVED_ROWS,  /* As deletions, those in the parent. */
    DELETED_ROWS,  /* As deletions, those in the parent that the snapshot's delete files remove. */
} split_kind;

/* A payload is these numbers as varints, and then the path. */
typedef enum { KIND, SNAPSHOT_ID, PARENT_ID, FIRST_OFFSET, END_OFFSET, PAYLOAD_NUMBERS } payload_index;

typedef struct {
    tr_shared_arena *memory;
    int64_t snapshot_id;
    bool is_incremental;
    const tr_iceberg_metadata *metadata;
    tr_iceberg_scan scan;
} planned_scan;

typedef struct {
    tr_source base;
    tr_enumerator enumerator;
    tr_arena *arena;
    const tr_table *table;
    const tr_context *context;
    tr_source_context *source_context;
    tr_iceberg_source_config config;
    tr_iceberg_read_config reading;
    const tr_iceberg_filter *filter;

    pthread_mutex_t lock; /* Protects the cache. */
    planned_scan cache[CACHED_SCANS];
    size_t planned_count;

    /* The enumerator's state. */
    bool has_started;
    int64_t last_snapshot_id; /* The last one whose splits have been discovered. */
    uint64_t reader_id;

    /* For the tag that protects the snapshots that a checkpoint needs from expiry. */
    bool retains_snapshots;
    TR_HEAP_LIST(uint64_t) unfinished; /* The hashes of the names of this run's splits. */
    int64_t consumed_id;               /* No unfinished split needs an earlier snapshot. */
    int64_t retained_id, retained_at_ms;
    bool may_have_restored_splits;
} iceberg_source;

typedef struct {
    tr_arena *arena;
    tr_iceberg_read_config reading;
    tr_iceberg_task_reader *task;
    uint8_t *changes; /* nullptr for insertions. */
    int64_t next_position, bytes_per_row, unreported_bytes;
} iceberg_reader;

static iceberg_source *get_source(tr_enumerator *enumerator) {
    return (iceberg_source *)((char *)enumerator - offsetof(iceberg_source, enumerator));
}

/* The result is pinned in `arena`. */
static tr_status get_scan(iceberg_source *self, tr_arena *arena, int64_t snapshot_id, bool is_incremental,
                          planned_scan *planned, tr_error *err) {
    TR_SCOPED_LOCK(&self->lock);
    for (size_t i = 0; i < CACHED_SCANS; i++) {
        *planned = self->cache[i];
        if (!planned->memory || planned->snapshot_id != snapshot_id || planned->is_incremental != is_incremental)
            continue;
        tr_arena_pin(arena, planned->memory);
        return TR_OK;
    }
    tr_shared_arena *memory = tr_shared_arena_create();
    TR_DEFER(tr_shared_arena_release, memory);
    tr_arena_pin(arena, memory);
    const tr_iceberg_table *table;
    const tr_iceberg_snapshot *snapshot = nullptr;
    TR_TRY(tr_iceberg_get_table(self->reading.handle, memory->arena, false, &table, err));
    if (snapshot_id != TR_ICEBERG_NO_SNAPSHOT)
        TR_TRY(tr_iceberg_require_snapshot(&table->metadata, snapshot_id, &snapshot, err));
    *planned = (planned_scan){memory, snapshot_id, is_incremental, &table->metadata};
    TR_TRY(tr_iceberg_plan_scan(self->reading.handle, memory->arena, &table->metadata, snapshot, self->filter,
                                is_incremental, &planned->scan, err));
    planned_scan *slot = &self->cache[self->planned_count++ % CACHED_SCANS];
    tr_shared_arena_release(slot->memory);
    *slot = *planned;
    tr_shared_arena_retain(memory);
    return TR_OK;
}

/* ---- Discovery ---- */

typedef struct {
    iceberg_source *source;
    tr_arena *arena;
    tr_splits *splits;
} discovery;

static void add_splits(const discovery *self, split_kind kind, const tr_iceberg_snapshot *snapshot,
                       const tr_iceberg_file *file) {
    TR_SCOPED_BUFFER(payload);
    int64_t first_offset = 0;
    for (int i = 1; first_offset != INT64_MAX; i++) {
        int64_t end_offset = i < file->split_offsets.count ? file->split_offsets.items[i] : INT64_MAX;
        if (end_offset != INT64_MAX &&
            end_offset <= tr_saturating_add(first_offset, self->source->config.split_size_bytes))
            continue;
        const int64_t numbers[PAYLOAD_NUMBERS] = {kind, snapshot->id, snapshot->parent_id, first_offset, end_offset};
        payload.length = 0;
        for (int j = 0; j < PAYLOAD_NUMBERS; j++) tr_varint_write(&payload, (uint64_t)numbers[j]);
        tr_buffer_add_string(&payload, file->path);
        const char *name = tr_arena_printf(self->arena, "%s from byte %" PRId64 " in snapshot %" PRId64, file->path,
                                           first_offset, snapshot->id);
        TR_PUSH(self->arena, *self->splits,
                (tr_split){name, TR_MAX(TR_MIN(end_offset, file->size_bytes) - first_offset, 0),
                           .payload = tr_arena_copy_bytes(self->arena, tr_buffer_get_bytes(&payload))});
        first_offset = end_offset;
    }
}

static tr_status add_scan(const discovery *self, split_kind kind, const tr_iceberg_snapshot *snapshot, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    planned_scan planned;
    TR_TRY(get_scan(self->source, arena, snapshot->id, kind == APPENDED_ROWS, &planned, err));
    for (int i = 0; i < planned.scan.tasks.count; i++)
        add_splits(self, kind, snapshot, planned.scan.tasks.items[i].file);
    return TR_OK;
}

/* Deletions come first, so that an update is a deletion and then an insertion. */
static tr_status add_differences(const discovery *self, const tr_iceberg_snapshot *snapshot, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    planned_scan before, after;
    TR_TRY(get_scan(self->source, arena, snapshot->parent_id, false, &before, err));
    TR_TRY(get_scan(self->source, arena, snapshot->id, false, &after, err));
    for (int i = 0; i < before.scan.tasks.count; i++) {
        const tr_iceberg_file *file = before.scan.tasks.items[i].file;
        const tr_iceberg_task *next = tr_iceberg_find_task(&after.scan, file->path);
        if (!next || next->last_delete_sequence_number >= TR_MAX(snapshot->sequence_number, 1))
            add_splits(self, next ? DELETED_ROWS : REMOVED_ROWS, snapshot, file);
    }
    for (int i = 0; i < after.scan.tasks.count; i++)
        if (!tr_iceberg_find_task(&before.scan, after.scan.tasks.items[i].file->path))
            add_splits(self, LIVE_ROWS, snapshot, after.scan.tasks.items[i].file);
    return TR_OK;
}

static tr_status add_changes(const discovery *self, const tr_iceberg_snapshot *snapshot, tr_error *err) {
    int mode = self->source->config.change_mode;
    if (!tr_iceberg_changes_rows(snapshot)) return TR_OK;
    if (strcmp(snapshot->operation, "append") == 0) return add_scan(self, APPENDED_ROWS, snapshot, err);
    if (mode == TR_ICEBERG_CHANGELOG) return add_differences(self, snapshot, err);
    if (mode == TR_ICEBERG_APPENDS || strcmp(snapshot->operation, "delete") == 0) return TR_OK;
    return tr_with_hint(
        err,
        tr_fail(err, TR_BAD_DATA, "snapshot %" PRId64 " replaces rows, which a stream of appends cannot show",
                snapshot->id),
        "set 'scan.changes' to 'CHANGELOG' to read them, or to 'APPEND' to skip such snapshots as Flink does");
}

/* Whether `unread`, which is `end` and its ancestors up to `last_id`, has every snapshot after that one. */
static bool follows_snapshot(tr_iceberg_snapshots unread, const tr_iceberg_snapshot *end, int64_t last_id) {
    return (unread.count ? unread.items[unread.count - 1]->parent_id : tr_iceberg_get_snapshot_id(end)) == last_id;
}

static void retain_snapshots(iceberg_source *self, int64_t snapshot_id) {
    tr_error error;
    self->retained_id = snapshot_id;
    self->retained_at_ms = tr_get_monotonic_ms();
    if (tr_iceberg_retain_for_reader(self->reading.handle, self->reader_id, snapshot_id, &error) != TR_OK)
        tr_notice(self->context->notices, "cannot protect the unread snapshots of table '%s' from expiry: %s",
                  self->table->name, error.message);
}

static tr_status discover_snapshots(const discovery *self, tr_error *err) {
    iceberg_source *source = self->source;
    const tr_iceberg_source_config *config = &source->config;
    if (source->has_started && !config->is_streaming) return TR_OK;
    const tr_iceberg_table *table;
    const tr_iceberg_snapshot *end;
    TR_TRY(tr_iceberg_get_table(source->reading.handle, self->arena, source->has_started, &table, err));
    const tr_iceberg_metadata *metadata = &table->metadata;
    TR_TRY(tr_iceberg_select_end(config, metadata, &end, err));
    if (!source->has_started) {
        bool scans_first = end != nullptr;
        source->last_snapshot_id = tr_iceberg_get_snapshot_id(end);
        if (tr_iceberg_is_incremental(config))
            TR_TRY(tr_iceberg_select_start(config, metadata, end, &source->last_snapshot_id, &scans_first, err));
        if (scans_first)
            TR_TRY(add_scan(self, LIVE_ROWS, tr_iceberg_find_snapshot(metadata, source->last_snapshot_id), err));
        source->has_started = true;
    }
    tr_iceberg_snapshots unread = tr_iceberg_list_ancestors(self->arena, metadata, end, source->last_snapshot_id);
    const tr_iceberg_snapshot *oldest = unread.count ? unread.items[unread.count - 1] : nullptr;
    if (!follows_snapshot(unread, end, source->last_snapshot_id))
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_DATA,
                                    "snapshot %" PRId64
                                    ", after which reading continues, is not an ancestor of the current one",
                                    source->last_snapshot_id),
                            "later snapshots have expired, or the table was rolled back or replaced; start a new job");
    if (source->retains_snapshots && source->retained_id == TR_ICEBERG_NO_SNAPSHOT &&
        !source->may_have_restored_splits && end)
        retain_snapshots(source, tr_iceberg_find_snapshot(metadata, source->last_snapshot_id) || !oldest
                                     ? source->last_snapshot_id
                                     : oldest->id);
    for (int i = unread.count - 1; i >= 0; i--) TR_TRY(add_changes(self, unread.items[i], err));
    source->last_snapshot_id = tr_iceberg_get_snapshot_id(end);
    return TR_OK;
}

/* A commit may fall between the creation of two scans of one table, and a query must see one version of it. */
static void adopt_first_version(iceberg_source *self) {
    tr_source_context *context = self->source_context;
    tr_source *other;
    for (int i = 0; (other = context->get_job_source(context, i)) && other != &self->base; i++)
        if (other->ops == self->base.ops &&
            tr_iceberg_adopt_version(self->reading.handle, ((iceberg_source *)other)->reading.handle))
            return;
}

static tr_status discover_splits(tr_enumerator *enumerator, tr_arena *arena, tr_splits *splits, tr_error *err) {
    iceberg_source *self = get_source(enumerator);
    if (!self->has_started) adopt_first_version(self);
    if (self->has_started && self->unfinished.count == 0 && !self->may_have_restored_splits)
        self->consumed_id = self->last_snapshot_id;
    tr_status status = discover_snapshots(&(discovery){self, arena, splits}, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot read table '%s'", self->table->name);
    for (int i = 0; i < splits->count && self->retains_snapshots; i++)
        TR_APPEND(self->unfinished, tr_hash(tr_bytes_from_string(splits->items[i].name)));
    return status;
}

/* Splits are opened in the order of their discovery, so a new one that has finished was preceded by restored ones. */
static void on_split_finished(tr_enumerator *enumerator, const tr_split *split) {
    iceberg_source *self = get_source(enumerator);
    uint64_t hash = tr_hash(tr_bytes_from_string(split->name));
    for (size_t i = self->unfinished.count; i-- > 0;) {
        if (self->unfinished.items[i] != hash) continue;
        self->unfinished.items[i] = self->unfinished.items[--self->unfinished.count];
        self->may_have_restored_splits = false;
        return;
    }
}

static void on_checkpoint_complete(tr_enumerator *enumerator, tr_splits splits, bool is_last) {
    iceberg_source *self = get_source(enumerator);
    int64_t age_ms = tr_get_monotonic_ms() - self->retained_at_ms;
    if (self->retains_snapshots && self->consumed_id != TR_ICEBERG_NO_SNAPSHOT &&
        (is_last ||
         age_ms >= (self->consumed_id == self->retained_id ? MAX_RETAIN_INTERVAL_MS : MIN_RETAIN_INTERVAL_MS)))
        retain_snapshots(self, self->consumed_id);
}

static void snapshot_state(tr_enumerator *enumerator, tr_buffer *state) {
    const iceberg_source *self = get_source(enumerator);
    tr_varint_write(state, STATE_VERSION);
    tr_varint_write(state, (uint64_t)self->last_snapshot_id);
    tr_varint_write(state, self->reader_id);
}

static tr_status parse_state(const tr_table *table, tr_bytes state, int64_t *last_snapshot_id, uint64_t *reader_id,
                             tr_error *err) {
    uint64_t version, snapshot_id;
    if (!tr_varint_read(&state, &version) || version != STATE_VERSION || !tr_varint_read(&state, &snapshot_id) ||
        !tr_varint_read(&state, reader_id))
        return tr_fail(err, TR_BAD_DATA, "the checkpoint has an invalid position for table '%s'", table->name);
    *last_snapshot_id = (int64_t)snapshot_id;
    return TR_OK;
}

static tr_status restore_state(tr_enumerator *enumerator, tr_bytes state, tr_error *err) {
    iceberg_source *self = get_source(enumerator);
    self->has_started = self->may_have_restored_splits = true;
    return parse_state(self->table, state, &self->last_snapshot_id, &self->reader_id, err);
}

tr_status tr_iceberg_list_new_commits(const tr_table *table, const tr_context *context, tr_bytes state, tr_arena *arena,
                                      tr_names *writers, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    tr_iceberg_source_config config;
    const tr_iceberg_table *stored;
    const tr_iceberg_snapshot *end;
    int64_t last_id;
    TR_TRY(tr_iceberg_read_source_config(table, &config, err));
    /* A LIMIT has ended a stream, and a snapshot that is selected by its ID never changes, although it may expire. */
    if (config.is_streaming || TR_MAX(config.snapshot_id, config.end_snapshot_id) >= 0) return TR_OK;
    TR_TRY(parse_state(table, state, &last_id, &(uint64_t){}, err));
    TR_TRY(tr_iceberg_load_declared_table(scratch, table, context, &stored, err));
    if (!stored) return TR_OK; /* Input may be deleted once it has been read. */
    TR_TRY(tr_iceberg_select_end(&config, &stored->metadata, &end, err));
    tr_iceberg_snapshots unread = tr_iceberg_list_ancestors(scratch, &stored->metadata, end, last_id);
    if (!follows_snapshot(unread, end, last_id)) TR_PUSH(arena, *writers, "");
    for (int i = 0; i < unread.count; i++)
        if (tr_iceberg_changes_rows(unread.items[i]))
            TR_PUSH(
                arena, *writers,
                tr_arena_printf(arena, "%s", tr_json_get_string(unread.items[i]->summary, TR_ICEBERG_SINK_ID_KEY, "")));
    return TR_OK;
}

/* ---- Readers ---- */

static tr_status find_task(iceberg_source *source, iceberg_reader *self, int64_t snapshot_id, bool is_incremental,
                           const char *path, const tr_iceberg_task **task, tr_error *err) {
    planned_scan planned;
    TR_TRY(get_scan(source, self->arena, snapshot_id, is_incremental, &planned, err));
    self->reading.metadata = planned.metadata;
    *task = tr_iceberg_find_task(&planned.scan, path);
    return TR_OK;
}

static tr_status open_split(iceberg_source *source, const tr_split *split, tr_bytes position, iceberg_reader *self,
                            tr_error *err) {
    uint64_t numbers[PAYLOAD_NUMBERS], first_position = 0;
    tr_bytes rest = split->payload;
    bool is_valid = position.length == 0 || (tr_varint_read(&position, &first_position) && first_position <= INT64_MAX);
    for (int i = 0; i < PAYLOAD_NUMBERS; i++) is_valid &= tr_varint_read(&rest, &numbers[i]);
    if (!is_valid || numbers[KIND] > DELETED_ROWS)
        return tr_fail(err, TR_BAD_DATA, "the checkpoint has an invalid split '%s'", split->name);
    const char *path = tr_arena_copy_string(self->arena, rest);
    bool is_deletion = numbers[KIND] >= REMOVED_ROWS;
    tr_iceberg_read_range range = {.first_offset = (int64_t)numbers[FIRST_OFFSET],
                                   .end_offset = (int64_t)numbers[END_OFFSET],
                                   .first_position = (int64_t)first_position};
    self->next_position = range.first_position;
    TR_TRY(find_task(source, self, (int64_t)numbers[is_deletion ? PARENT_ID : SNAPSHOT_ID],
                     numbers[KIND] == APPENDED_ROWS, path, &range.task, err));
    if (numbers[KIND] == DELETED_ROWS)
        TR_TRY(find_task(source, self, (int64_t)numbers[SNAPSHOT_ID], false, path, &range.next_task, err));
    if (!range.task) return TR_OK; /* The job's filter has been edited, and now excludes the file. */
    if (is_deletion)
        self->changes =
            memset(tr_arena_alloc(self->arena, self->reading.batch_rows), TR_DELETE, self->reading.batch_rows);
    self->bytes_per_row = range.task->file->size_bytes / TR_MAX(range.task->file->record_count, 1);
    return tr_iceberg_open_task(self->arena, &self->reading, range, &self->task, err);
}

static tr_status open_reader(tr_source *base, const tr_split *split, tr_bytes position, tr_reader **reader,
                             tr_error *err) {
    iceberg_source *source = (iceberg_source *)base;
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    iceberg_reader *self = TR_NEW(arena, iceberg_reader);
    *self = (iceberg_reader){arena, source->reading, .unreported_bytes = split->size_bytes};
    tr_status status = open_split(source, split, position, self, err);
    if (status == TR_OK)
        *reader = (tr_reader *)self;
    else
        tr_arena_destroy(arena);
    return status;
}

static tr_status read_rows(tr_reader *reader, tr_read_result *result, tr_error *err) {
    iceberg_reader *self = (iceberg_reader *)reader;
    tr_iceberg_rows rows;
    tr_status status = self->task ? tr_iceberg_read_task(self->task, &rows, err) : TR_CLOSED;
    *result = tr_read_result_make(status == TR_OK ? TR_READ_ROWS : TR_READ_END);
    result->bytes = self->unreported_bytes;
    if (status != TR_OK) return status == TR_CLOSED ? TR_OK : status;
    result->rows = rows.batch;
    result->rows.changes = self->changes;
    result->bytes = TR_MIN(self->unreported_bytes, (int64_t)rows.batch.row_count * self->bytes_per_row);
    self->unreported_bytes -= result->bytes;
    self->next_position = rows.next_position;
    return TR_OK;
}

static void save_position(tr_reader *reader, tr_buffer *position) {
    tr_varint_write(position, (uint64_t)((iceberg_reader *)reader)->next_position);
}

static void close_reader(tr_reader *reader) { tr_arena_destroy(((iceberg_reader *)reader)->arena); }

static void destroy_source(tr_source *base) {
    iceberg_source *self = (iceberg_source *)base;
    for (size_t i = 0; i < CACHED_SCANS; i++) tr_shared_arena_release(self->cache[i].memory);
    free(self->unfinished.items);
    tr_arena_destroy(self->arena);
}

/* ---- Creation ---- */

tr_status tr_iceberg_check_source(const tr_table *table, const tr_context *context, tr_arena *arena,
                                  tr_table_traits *traits, tr_error *err) {
    tr_iceberg_source_config config;
    TR_TRY(tr_iceberg_check_declaration(arena, table, err));
    TR_TRY(tr_iceberg_read_source_config(table, &config, err));
    bool reads_changelog = tr_iceberg_reads_changelog(table, context);
    traits->bounded = !config.is_streaming && !reads_changelog;
    if (tr_options_find(&table->options, TR_ICEBERG_METADATA_TABLE_OPTION))
        return traits->bounded
                   ? TR_OK
                   : tr_fail(err, TR_BAD_SQL, "the metadata table '%s' cannot be read as a stream", table->name);
    traits->accepts_pushdown = true;
    traits->supports_lookup = traits->uses_full_cache = !tr_iceberg_is_incremental(&config) && !context->batch_mode;
    traits->has_complete_changes =
        reads_changelog || (tr_iceberg_is_incremental(&config) && config.change_mode == TR_ICEBERG_CHANGELOG);
    if (traits->has_complete_changes) traits->changes = 1U << TR_INSERT | 1U << TR_DELETE;
    return traits->bounded
               ? tr_options_get_int(&table->options, TR_ICEBERG_SIZE_OPTION, -1, INT64_MAX, &traits->size_bytes, err)
               : TR_OK;
}

tr_status tr_iceberg_create_source(const tr_scan_spec *scan, const tr_context *context,
                                   tr_source_context *source_context, tr_arena *arena, tr_source **source,
                                   tr_error *err) {
    static const tr_source_ops ops = {.open = open_reader,
                                      .read = read_rows,
                                      .save_position = save_position,
                                      .close = close_reader,
                                      .destroy = destroy_source};
    static const tr_enumerator_ops enumerator_ops = {.discover_splits = discover_splits,
                                                     .on_split_finished = on_split_finished,
                                                     .snapshot_state = snapshot_state,
                                                     .restore_state = restore_state,
                                                     .on_checkpoint_complete = on_checkpoint_complete};
    if (tr_options_find(&scan->table->options, TR_ICEBERG_METADATA_TABLE_OPTION))
        return tr_iceberg_create_metadata_source(scan, context, arena, source, err);
    if (tr_iceberg_reads_changelog(scan->table, context) && !scan->is_lookup)
        return tr_iceberg_create_changelog_source(scan, context, source_context, arena, source, err);
    iceberg_source *self = TR_NEW(arena, iceberg_source);
    *self = (iceberg_source){{.ops = &ops, .enumerator = &self->enumerator, .is_replayable = true},
                             {&enumerator_ops},
                             arena,
                             scan->table,
                             context,
                             source_context,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .reader_id = tr_random_make_seed(),
                             .consumed_id = TR_ICEBERG_NO_SNAPSHOT,
                             .retained_id = TR_ICEBERG_NO_SNAPSHOT};
    TR_TRY(tr_iceberg_read_source_config(scan->table, &self->config, err));
    /* The slots of a cluster could each choose another snapshot. */
    self->base.is_ordered = scan->traits.has_complete_changes || source_context->is_cluster;
    if (self->config.is_streaming) self->enumerator.discovery_interval_ms = TR_MAX(self->config.monitor_interval_ms, 1);
    self->base.saves_start_position = self->config.is_streaming;
    self->retains_snapshots = self->config.is_streaming && source_context->saves_positions;
    self->reading = (tr_iceberg_read_config){.filter = tr_pushdown_create(arena, scan).filter,
                                             .filter_columns = scan->read,
                                             .batch_rows = context->batch_rows};
    TR_TRY(tr_iceberg_open_for_reading(arena, scan->table, scan->read, context, &self->reading, err));
    self->filter = tr_iceberg_bind_filter(arena, self->reading.filter, self->reading.columns, scan->read);
    *source = &self->base;
    return TR_OK;
}
