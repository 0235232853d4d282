#include "connector/iceberg/changelog_source.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/varint.h"
#include "catalog/materialized.h"
#include "connector/iceberg/connector.h"
#include "connector/iceberg/refresh.h"
#include "connector/iceberg/table/expiry.h"
#include "connector/iceberg/table/snapshot.h"
#include "connector/pushdown.h"

enum { POLLS_PER_FRESHNESS = 20, MAX_POLL_INTERVAL_MS = 1000, MAX_PLANNING_ATTEMPTS = 3 };

/* Checkpoints store the name, and a position of these numbers as varints. */
static const char SPLIT_NAME[] = "changes";
enum { VERSION, READER_ID, SNAPSHOT_ID, SEQUENCE_NUMBER, POSITION_NUMBERS };
static constexpr uint64_t POSITION_VERSION = 1;

/* The table as of one snapshot. */
typedef struct {
    int64_t snapshot_id, sequence_number;
    tr_arena *arena; /* nullptr until the scan is planned. */
    const tr_iceberg_metadata *metadata;
    tr_iceberg_scan scan;
} table_state;

typedef struct {
    tr_iceberg_read_range range;
    bool is_deletion;
} step_part;

/* The source is its own reader, on one worker. */
typedef struct {
    tr_source base;
    tr_arena *arena;
    const tr_table *table;
    tr_iceberg_read_config reading;
    const tr_iceberg_filter *filter;
    uint8_t *deletions; /* A batch of TR_DELETE. */
    int64_t poll_interval_ms, poll_at_ms;

    bool retains_snapshots;
    uint64_t reader_id;
    _Atomic int64_t checkpointed_sequence_number; /* The coordinator thread writes it. */
    bool is_barrier_pending, is_abandoned, is_behind;

    table_state current, target; /* `target.arena` is nullptr between steps. */
    TR_LIST(step_part) parts;    /* Of the step, in `target.arena`. */
    int part_index;
    tr_arena *part_arena;
    tr_iceberg_task_reader *part_reader;
} changelog_source;

bool tr_iceberg_reads_changelog(const tr_table *table, const tr_context *context) {
    static const char *const selecting_keys[] = {"snapshot-id", "as-of-timestamp",   "branch",
                                                 "tag",         "start-snapshot-id", "start-snapshot-timestamp",
                                                 "start-tag",   "starting-strategy", "end-snapshot-id",
                                                 "end-tag",     "scan.changes"};
    for (size_t i = 0; i < TR_COUNT(selecting_keys); i++)
        if (tr_options_find(&table->options, selecting_keys[i])) return false;
    return tr_is_refreshed(&table->options) && !tr_options_find(&table->options, TR_ICEBERG_METADATA_TABLE_OPTION) &&
           tr_iceberg_is_enabled(&table->options, "streaming", !context->batch_mode);
}

/* ---- Planning a step ---- */

static void release_state(table_state *state) {
    tr_arena_destroy(state->arena);
    state->arena = nullptr;
}

static tr_status plan_state(const changelog_source *self, const tr_iceberg_table *table, table_state *state,
                            tr_error *err) {
    const tr_iceberg_snapshot *snapshot = tr_iceberg_find_snapshot(&table->metadata, state->snapshot_id);
    if (!snapshot && state->snapshot_id != TR_ICEBERG_NO_SNAPSHOT)
        return tr_with_hint(
            err,
            tr_fail(err, TR_BAD_DATA, "snapshot %" PRId64 ", at which the job stopped, is gone", state->snapshot_id),
            "it is kept for a week; start a new job, as ALTER MATERIALIZED TABLE ... REFRESH does");
    state->arena = tr_arena_create();
    tr_arena_pin(state->arena, table->memory);
    state->metadata = &table->metadata;
    tr_status status = tr_iceberg_plan_scan(self->reading.handle, state->arena, state->metadata, snapshot, self->filter,
                                            false, &state->scan, err);
    if (status != TR_OK) release_state(state);
    return status;
}

/* A compaction changes no row, so a step either passes only such snapshots, and has no rows, or stops before the next.
 * It goes straight to `head` if those in between have expired, or if some were staged and so never current. */
static const tr_iceberg_snapshot *choose_target(tr_arena *arena, const tr_iceberg_metadata *metadata,
                                                const tr_iceberg_snapshot *head, int64_t current_id, bool *has_rows) {
    tr_iceberg_snapshots unread = tr_iceberg_list_ancestors(arena, metadata, head, current_id);
    int index = unread.count - 1;
    *has_rows = true;
    if (current_id == TR_ICEBERG_NO_SNAPSHOT || index < 0 || unread.items[index]->parent_id != current_id) return head;
    for (int i = 0; i < unread.count; i++)
        if (json_object_get(unread.items[i]->summary, TR_ICEBERG_STAGED_KEY)) return head;
    *has_rows = tr_iceberg_changes_rows(unread.items[index]);
    while (index > 0 && tr_iceberg_changes_rows(unread.items[index - 1]) == *has_rows) index--;
    return unread.items[index];
}

/* Then a deleted row may have come back, as after a rollback. */
static bool has_lost_delete_files(const tr_iceberg_scan *before, const tr_iceberg_scan *after) {
    TR_SCOPED_ARENA(arena);
    tr_iceberg_key_map live = {arena};
    for (int i = 0; i < after->delete_files.count; i++)
        tr_iceberg_map_insert(&live, tr_iceberg_get_file_key(arena, after->delete_files.items[i]));
    for (int i = 0; i < before->delete_files.count; i++)
        if (!tr_iceberg_map_find(&live, tr_iceberg_get_file_key(arena, before->delete_files.items[i]))) return true;
    return false;
}

/* Deletions come first, so that an update is a deletion and then an insertion. */
static void list_differences(changelog_source *self) {
    const tr_iceberg_scan *before = &self->current.scan, *after = &self->target.scan;
    bool has_lost_deletes = has_lost_delete_files(before, after);
    for (int i = 0; i < before->tasks.count; i++) {
        const tr_iceberg_task *task = &before->tasks.items[i], *next = tr_iceberg_find_task(after, task->file->path);
        if (!next || next->last_delete_sequence_number != task->last_delete_sequence_number || has_lost_deletes)
            TR_PUSH(self->target.arena, self->parts, (step_part){{task, next, .end_offset = INT64_MAX}, true});
    }
    for (int i = 0; i < after->tasks.count; i++) {
        const tr_iceberg_task *task = &after->tasks.items[i],
                              *previous = tr_iceberg_find_task(before, task->file->path);
        if (!previous || (has_lost_deletes && previous->last_delete_sequence_number))
            TR_PUSH(self->target.arena, self->parts, (step_part){{task, previous, .end_offset = INT64_MAX}});
    }
}

/* Leaves `target.arena` nullptr if the table has not changed. */
static tr_status begin_step(changelog_source *self, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_iceberg_table *table;
    TR_TRY(tr_iceberg_get_table(self->reading.handle, arena, true, &table, err));
    const tr_iceberg_snapshot *head = tr_iceberg_find_ref(&table->metadata, TR_ICEBERG_MAIN_BRANCH);
    self->is_behind = false;
    if (!head || head->id == self->current.snapshot_id) return TR_OK;
    bool has_rows;
    const tr_iceberg_snapshot *target =
        choose_target(arena, &table->metadata, head, self->current.snapshot_id, &has_rows);
    self->is_behind = target != head;
    if (self->retains_snapshots)
        TR_TRY(tr_iceberg_retain_window(self->reading.handle, self->reader_id, target,
                                        self->checkpointed_sequence_number, err));
    if (has_rows && !self->current.arena) TR_TRY(plan_state(self, table, &self->current, err));
    self->target = (table_state){target->id, target->sequence_number};
    TR_TRY(plan_state(self, table, &self->target, err));
    self->parts = (typeof(self->parts)){};
    self->part_index = 0;
    if (has_rows) list_differences(self);
    return TR_OK;
}

/* A snapshot may expire while it is being planned, and the next attempt then chooses a later one. */
static tr_status poll_table(changelog_source *self, tr_error *err) {
    tr_status status = TR_IO;
    for (int attempt = 0; status == TR_IO && attempt < MAX_PLANNING_ATTEMPTS; attempt++) status = begin_step(self, err);
    self->poll_at_ms = self->is_behind ? 0 : tr_get_monotonic_ms() + self->poll_interval_ms;
    if (status != TR_OK) tr_error_add_prefix(err, "cannot read table '%s'", self->table->name);
    return status;
}

/* ---- Reading ---- */

static void close_part(changelog_source *self) {
    tr_arena_destroy(self->part_arena);
    self->part_arena = nullptr;
}

static tr_status read_step(changelog_source *self, tr_batch *batch, tr_error *err) {
    if (self->part_index == self->parts.count) {
        release_state(&self->current);
        self->current = self->target;
        self->target.arena = nullptr;
        return TR_OK;
    }
    const step_part *part = &self->parts.items[self->part_index];
    if (!self->part_arena) {
        self->part_arena = tr_arena_create();
        self->reading.metadata = self->target.metadata;
        TR_TRY(tr_iceberg_open_task(self->part_arena, &self->reading, part->range, &self->part_reader, err));
    }
    tr_iceberg_rows rows;
    tr_status status = tr_iceberg_read_task(self->part_reader, &rows, err);
    if (status == TR_OK) {
        *batch = rows.batch;
        batch->changes = part->is_deletion ? self->deletions : nullptr;
    }
    if (status != TR_CLOSED) return status;
    close_part(self);
    self->part_index++;
    return TR_OK;
}

static tr_status read_rows(tr_reader *reader, tr_read_result *result, tr_error *err) {
    changelog_source *self = (changelog_source *)reader;
    /* The barrier passes before the next read, and a continuous stream of steps must not starve it. */
    if (!self->target.arena && self->is_barrier_pending) return TR_OK;
    if (!self->target.arena && self->poll_at_ms <= tr_get_monotonic_ms()) TR_TRY(poll_table(self, err));
    if (self->target.arena) return read_step(self, &result->rows, err);
    result->outcome = TR_READ_WAIT;
    result->wait_until_ms = self->poll_at_ms;
    return TR_OK;
}

static bool prepare_barrier(tr_source *base) {
    changelog_source *self = (changelog_source *)base;
    self->is_barrier_pending = self->target.arena && !self->is_abandoned;
    return !self->is_barrier_pending;
}

static void abandon(tr_source *base) { ((changelog_source *)base)->is_abandoned = true; }

/* ---- Positions ---- */

static void save_position(tr_reader *reader, tr_buffer *position) {
    const changelog_source *self = (changelog_source *)reader;
    const uint64_t numbers[POSITION_NUMBERS] = {POSITION_VERSION, self->reader_id, (uint64_t)self->current.snapshot_id,
                                                (uint64_t)self->current.sequence_number};
    for (int i = 0; i < POSITION_NUMBERS; i++) tr_varint_write(position, numbers[i]);
}

static bool parse_position(tr_bytes position, uint64_t numbers[static POSITION_NUMBERS]) {
    for (int i = 0; i < POSITION_NUMBERS; i++)
        if (!tr_varint_read(&position, &numbers[i])) return false;
    return numbers[VERSION] == POSITION_VERSION;
}

static tr_status open_reader(tr_source *base, const tr_split *split, tr_bytes position, tr_reader **reader,
                             tr_error *err) {
    changelog_source *self = (changelog_source *)base;
    uint64_t numbers[POSITION_NUMBERS];
    if (!parse_position(position, numbers))
        return tr_fail(err, TR_BAD_DATA, "the checkpoint has an invalid position for table '%s'", self->table->name);
    self->reader_id = numbers[READER_ID];
    self->current = (table_state){(int64_t)numbers[SNAPSHOT_ID], (int64_t)numbers[SEQUENCE_NUMBER]};
    self->checkpointed_sequence_number = self->current.sequence_number;
    *reader = (tr_reader *)self;
    return TR_OK;
}

static void close_reader(tr_reader *reader) {
    changelog_source *self = (changelog_source *)reader;
    close_part(self);
    release_state(&self->target);
    release_state(&self->current);
}

typedef struct {
    tr_enumerator base;
    changelog_source *source;
} changelog_enumerator;

static tr_status discover_splits(tr_enumerator *enumerator, tr_arena *arena, tr_splits *splits, tr_error *err) {
    TR_SCOPED_BUFFER(position);
    save_position((tr_reader *)((changelog_enumerator *)enumerator)->source, &position);
    TR_PUSH(arena, *splits, (tr_split){SPLIT_NAME, -1, tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&position))});
    return TR_OK;
}

static void on_checkpoint_complete(tr_enumerator *enumerator, tr_splits splits, bool is_last) {
    uint64_t numbers[POSITION_NUMBERS];
    if (splits.count && parse_position(splits.items[0].position, numbers))
        ((changelog_enumerator *)enumerator)->source->checkpointed_sequence_number = (int64_t)numbers[SEQUENCE_NUMBER];
}

/* ---- Creation ---- */

static void destroy_source(tr_source *base) {
    close_reader((tr_reader *)base);
    tr_arena_destroy(((changelog_source *)base)->arena);
}

tr_status tr_iceberg_create_changelog_source(const tr_scan_spec *scan, const tr_context *context,
                                             tr_source_context *source_context, tr_arena *arena, tr_source **source,
                                             tr_error *err) {
    static const tr_source_ops ops = {open_reader,       read_rows,      save_position,
                                      close_reader,      destroy_source, .prepare_barrier = prepare_barrier,
                                      .abandon = abandon};
    static const tr_enumerator_ops enumerator_ops = {discover_splits, .on_checkpoint_complete = on_checkpoint_complete};
    changelog_source *self = TR_NEW(arena, changelog_source);
    changelog_enumerator *enumerator = TR_NEW(arena, changelog_enumerator);
    *enumerator = (changelog_enumerator){{&enumerator_ops}, self};
    *self = (changelog_source){
        {&ops, &enumerator->base, .is_replayable = true, .is_ordered = true, .saves_start_position = true},
        arena,
        scan->table,
        {.filter = tr_pushdown_create(arena, scan).filter,
         .filter_columns = scan->read,
         .batch_rows = context->batch_rows},
        .deletions = memset(tr_arena_alloc(arena, context->batch_rows), TR_DELETE, context->batch_rows),
        .poll_interval_ms =
            TR_MIN(tr_get_freshness_ms(&scan->table->options) / POLLS_PER_FRESHNESS, MAX_POLL_INTERVAL_MS),
        .retains_snapshots = source_context->saves_positions,
        .reader_id = tr_random_make_seed(),
        .current = {TR_ICEBERG_NO_SNAPSHOT}};
    TR_TRY(tr_options_get_duration_ms(&scan->table->options, "monitor-interval", &self->poll_interval_ms, err));
    TR_TRY(tr_iceberg_open_for_reading(arena, scan->table, scan->read, context, &self->reading, err));
    self->filter = tr_iceberg_bind_filter(arena, self->reading.filter, self->reading.columns, scan->read);
    *source = &self->base;
    return TR_OK;
}
