#include "runtime/source/source_coordinator.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "runtime/source/enumerator_state.h"
#include "runtime/source/split_tracking.h"
#include "runtime/task/dead_letters.h"
#include "state/map.h"

static _Thread_local bool are_rejects_suppressed;

void tr_source_suppress_rejects(bool suppress) { are_rejects_suppressed = suppress; }

static tr_status report_bad_record(tr_source_context *source_context, bool is_skipped, const char *location,
                                   const char *reason, tr_bytes record, tr_error *err) {
    if (are_rejects_suppressed) return TR_OK;
    const tr_source_coordinator *self = (tr_source_coordinator *)source_context;
    tr_count_bad_row(self->exec_node->bad_rows);
    return tr_dead_letters_add_malformed(self->graph->dead_letters, is_skipped, location, reason, record, err);
}

static void wake_workers(tr_source_context *source_context) {
    tr_wake_workers(((tr_source_coordinator *)source_context)->graph);
}

/* The first in order, so that the same few workers decode ahead while they suffice. */
static void wake_idle_worker(tr_source_context *source_context) {
    const tr_execution_graph *graph = ((tr_source_coordinator *)source_context)->graph;
    for (int i = 0; i < graph->worker_count; i++)
        if (tr_latch_set_if_waiting(&graph->workers[i].latch)) return;
}

static void wake_readers(tr_source_context *source_context) {
    const tr_source_coordinator *self = (tr_source_coordinator *)source_context;
    for (int i = 0; i < self->graph->worker_count; i++)
        if (!self->tasks[i].has_ended) tr_latch_set(&self->graph->workers[i].latch);
}

static tr_source *get_job_source(tr_source_context *source_context, int index) {
    const tr_execution_graph *graph = ((tr_source_coordinator *)source_context)->graph;
    for (int id = 0; id < graph->plan->nodes.count; id++)
        if (graph->nodes[id].source_coordinator && index-- == 0) return graph->nodes[id].source_coordinator->source;
    return nullptr;
}

static tr_split_state **find_split_entry(tr_source_coordinator *self, const char *name) {
    return tr_map_find(self->splits_by_name, tr_key_make_in_group(tr_bytes_from_string(name), 0), TR_CREATE);
}

tr_split_state *tr_source_add_split(tr_source_coordinator *self, const char *name, uint64_t id) {
    TR_APPEND(self->splits, tr_alloc(sizeof(tr_split_state)));
    tr_split_state *split = self->splits.items[self->splits.count - 1];
    split->split.name = split->snapshot.name = tr_strdup(name);
    split->split.id = id;
    split->watermark_ms = split->bound_ms = split->snapshot.watermark_ms = TR_NO_WATERMARK;
    split->owner = -1;
    if (!tr_source_tracks_splits(self)) *find_split_entry(self, name) = split;
    return split;
}

void tr_source_assign_split(tr_source_coordinator *self, tr_split_state *split, tr_split_list *assigned) {
    bool one_reader = tr_source_has_one_reader(self->source);
    split->owner = 0;
    for (int i = 1; i < self->graph->worker_count && !one_reader; i++)
        if (self->tasks[i].assigned_bytes < self->tasks[split->owner].assigned_bytes) split->owner = i;
    self->tasks[split->owner].assigned_bytes += TR_MAX(split->split.size_bytes, 1);
    bool sizes_known = self->bytes_total >= 0 && split->split.size_bytes >= 0;
    self->bytes_total = sizes_known ? self->bytes_total + split->split.size_bytes : -1;
    if (assigned) TR_APPEND(*assigned, split);
}

bool tr_source_is_split_local(const tr_source_coordinator *self, const char *name) {
    const tr_deployment *deployment = self->graph->deployment;
    return deployment->ops->is_split_local(deployment, name, tr_source_has_one_reader(self->source));
}

static void add_listed_splits(tr_source_coordinator *self, tr_splits listed, tr_split_list *found) {
    for (int i = 0; i < listed.count; i++) {
        if (!tr_source_is_split_local(self, listed.items[i].name)) continue;
        tr_split_state *split = *find_split_entry(self, listed.items[i].name);
        if (!split) split = tr_source_add_split(self, listed.items[i].name, self->splits.count + 1);
        if (split->owner >= 0 || split->is_finished) continue;
        split->split.size_bytes = listed.items[i].size_bytes;
        tr_split_set_payload(split, listed.items[i].payload);
        if (!split->position.length) tr_buffer_add(&split->position, listed.items[i].position);
        tr_split_snapshot_position(split);
        tr_source_assign_split(self, split, found);
    }
}

static tr_status find_new_splits(tr_source_coordinator *self, tr_split_list *found, tr_error *err) {
    tr_enumerator *enumerator = self->source->enumerator;
    bool tracks_splits = tr_source_tracks_splits(self);
    if (tracks_splits && tr_source_has_one_reader(self->source) && !tr_source_is_split_local(self, "")) return TR_OK;
    if (tracks_splits) tr_source_collect_released_splits(self);
    TR_SCOPED_ARENA(arena);
    tr_splits listed = {0};
    tr_status status = enumerator->ops->discover_splits(enumerator, arena, &listed, err);
    if (tr_enumerator_is_stateful(enumerator)) tr_source_number_new_splits(self, listed);
    if (status == TR_OK && tracks_splits) status = tr_source_apply_split_changes(self, listed, found, err);
    if (status == TR_OK && !tracks_splits) add_listed_splits(self, listed, found);
    int64_t interval_ms = enumerator->discovery_interval_ms;
    self->discover_at_ms = interval_ms ? tr_saturating_add(tr_get_monotonic_ms(), interval_ms) : TR_NEVER;
    if (enumerator->rediscover_at_ms) self->discover_at_ms = TR_MIN(self->discover_at_ms, enumerator->rediscover_at_ms);
    return status;
}

static void free_split_list(tr_split_list *splits) { free(splits->items); }

static void destroy_split_list(tr_split_list *splits) {
    if (splits) free_split_list(splits);
    free(splits);
}

/* The splits and the held watermark are published atomically, so that the task's watermark cannot pass a split. */
static void publish_pending_splits(tr_source_coordinator *self, const tr_split_list *found, int64_t held_ms,
                                   int worker) {
    tr_split_list *pending_splits = atomic_exchange(&self->tasks[worker].pending_splits, nullptr);
    if (!pending_splits) pending_splits = tr_alloc(sizeof *pending_splits);
    TR_ON_UNWIND(destroy_split_list, pending_splits);
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i]->owner == worker) TR_APPEND(*pending_splits, found->items[i]);
    pthread_mutex_lock(&self->lock);
    for (const tr_split_state *split = self->released; split; split = split->next_released)
        if (split->split.holds_watermark) held_ms = TR_MIN(held_ms, split->bound_ms);
    self->held_watermark_ms = held_ms;
    self->tasks[worker].pending_splits = pending_splits;
    pthread_mutex_unlock(&self->lock);
}

tr_status tr_source_discover_splits(tr_source_coordinator *self, tr_error *err) {
    if (self->discover_at_ms > tr_get_monotonic_ms()) return TR_OK;
    tr_split_list found = {0};
    TR_DEFER(free_split_list, &found);
    tr_status status = find_new_splits(self, &found, err);
    int64_t held_ms = tr_source_find_held_watermark(self);
    pthread_mutex_lock(&self->lock);
    bool has_changed = status == TR_OK && (found.count || held_ms != self->held_watermark_ms);
    pthread_mutex_unlock(&self->lock);
    int worker_count = tr_source_has_one_reader(self->source) ? 1 : self->graph->worker_count;
    for (int i = 0; has_changed && i < worker_count; i++) publish_pending_splits(self, &found, held_ms, i);
    if (has_changed) tr_wake_workers(self->graph);
    return status;
}

static tr_status restore_splits(tr_source_coordinator *self, const tr_node_snapshot *restored, tr_error *err) {
    for (int i = 0; i < restored->splits.count; i++) {
        const tr_split_snapshot *saved = &restored->splits.items[i];
        if (!tr_source_is_split_local(self, saved->name)) continue;
        tr_split_state *split = tr_source_add_split(self, saved->name, self->splits.count + 1);
        tr_buffer_add(&split->position, saved->position);
        split->watermark_ms = split->bound_ms = saved->watermark_ms;
        split->is_finished = saved->done;
        /* A split that is never assigned, such as a deleted partition, keeps its restored position. */
        tr_split_snapshot_position(split);
        if (!tr_source_tracks_splits(self)) continue;
        self->earlier_splits_watermark_ms = TR_MAX(self->earlier_splits_watermark_ms, saved->watermark_ms);
        tr_split tracked = {saved->name, .position = saved->position, .id = split->split.id};
        tr_enumerator *enumerator = self->source->enumerator;
        TR_TRY(enumerator->ops->restore_split(enumerator, &tracked, saved->done, err));
    }
    return TR_OK;
}

static tr_status check_restored_splits(const tr_source_coordinator *self, tr_error *err) {
    const tr_table *table = self->exec_node->node->scan.table;
    for (size_t i = 0; i < self->splits.count; i++) {
        const tr_split_state *split = self->splits.items[i];
        if (split->is_finished || split->owner >= 0) continue;
        if (self->source->is_partitioned) {
            tr_notice(self->graph->context->notices,
                      "table '%s' no longer has partition '%s', which the checkpoint was reading", table->name,
                      split->split.name);
            continue;
        }
        tr_error_set(err, TR_BAD_DATA, table->pos,
                     "the checkpoint had not finished reading '%s', which table '%s' no longer has", split->split.name,
                     table->name);
        tr_error_set_hint(err, "restore the input, or the options of the table that selected it");
        return TR_BAD_DATA;
    }
    return TR_OK;
}

static tr_status create_source(tr_source_coordinator *self, tr_error *err) {
    const tr_node *node = self->exec_node->node;
    if (self->retained && self->retained->source) {
        self->source = self->retained->source;
        self->retained->is_source_taken = true;
        return TR_OK;
    }
    TR_TRY(tr_source_create(&node->scan, self->graph->context, &self->source_context, &self->source, err));
    if (self->source->is_replayable || tr_deployment_is_whole_job(self->graph->deployment)) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_UNSUPPORTED, node->pos,
                                   "a cluster cannot read table '%s', whose rows cannot be read again",
                                   node->scan.table->name),
                        "put them in Kafka or in files");
}

tr_status tr_source_coordinator_open(tr_watermark_aligner *aligner, tr_exec_node *exec_node,
                                     tr_retained_source *retained, tr_checkpointing_mode checkpointing, tr_error *err) {
    const tr_execution_graph *graph = aligner->graph;
    const tr_node_snapshot *restored = exec_node->restored;
    tr_source_task_state *tasks = TR_NEW_ARRAY(graph->arena, tr_source_task_state, graph->worker_count);
    for (int i = 0; i < graph->worker_count; i++) tasks[i].watermark_ms = TR_NEVER;
    tr_source_coordinator *self = exec_node->source_coordinator =
        retained && retained->coordinator ? retained->coordinator : TR_NEW(graph->arena, tr_source_coordinator);
    *self = (tr_source_coordinator){
        .source_context = {report_bad_record, wake_workers, restored != nullptr,
                           .saves_positions = checkpointing != TR_CHECKPOINTING_OFF,
                           .has_periodic_checkpoints = checkpointing == TR_CHECKPOINTING_PERIODIC,
                           .is_cluster = !tr_deployment_is_whole_job(graph->deployment),
                           .is_finished = restored && restored->finished, .get_job_source = get_job_source,
                           .wake_idle_worker = wake_idle_worker, .wake_readers = wake_readers},
        .graph = graph,
        .exec_node = exec_node,
        .retained = retained,
        .aligner = aligner,
        .earlier_splits_watermark_ms = TR_NO_WATERMARK,
        .tasks = tasks,
        .running_task_count = graph->worker_count,
        .discover_at_ms = TR_NEVER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .held_watermark_ms = TR_NEVER,
    };
    self->name_store = tr_store_create();
    self->splits_by_name = tr_store_declare_map(
        self->name_store, &(tr_state_descriptor){.name = "splits", .value_bytes = sizeof(tr_split_state *)});
    TR_TRY(create_source(self, err));
    TR_TRY(tr_aligner_add_source(aligner, &exec_node->node->scan, self->source->is_partitioned, &self->alignment, err));
    if (tr_enumerator_is_stateful(self->source->enumerator)) return tr_source_restore_enumerator(self, restored, err);
    return restored ? restore_splits(self, restored, err) : TR_OK;
}

tr_status tr_source_coordinator_start(tr_source_coordinator *self, tr_error *err) {
    /* The downstream operators have already processed the end of a finished source, so it must stay finished. */
    if (self->source_context.is_finished) return TR_OK;
    TR_TRY(find_new_splits(self, nullptr, err));
    self->held_watermark_ms = tr_source_find_held_watermark(self);
    return tr_source_tracks_splits(self) ? TR_OK : check_restored_splits(self, err);
}

void tr_source_coordinator_retain(tr_source_coordinator *self, tr_retained_source *retained) {
    retained->coordinator = self;
    retained->source = self->source;
    retained->is_source_taken = true; /* If the next call unwinds, this coordinator still destroys the source. */
    tr_retain_readers(retained, &self->splits);
    retained->is_source_taken = false;
    self->source = nullptr;
}

void tr_source_coordinator_close(tr_source_coordinator *self) {
    if (!self) return;
    if (self->source) self->source->ops->destroy(self->source);
    for (size_t i = 0; i < self->splits.count; i++) tr_split_destroy(self->splits.items[i]);
    for (int i = 0; i < self->graph->worker_count; i++) destroy_split_list(self->tasks[i].pending_splits);
    free(self->splits.items);
    pthread_mutex_destroy(&self->lock);
    tr_store_destroy(self->name_store);
}

void tr_source_snapshot_splits(const tr_source_coordinator *self, tr_arena *arena, tr_node_snapshot *snapshot) {
    if (tr_enumerator_is_stateful(self->source->enumerator)) {
        tr_source_snapshot_enumerator(self, arena, snapshot);
        return;
    }
    for (size_t i = 0; i < self->splits.count; i++) TR_PUSH(arena, snapshot->splits, self->splits.items[i]->snapshot);
}

void tr_source_notify_checkpoint_complete(const tr_source_coordinator *self, tr_arena *arena, bool is_last) {
    tr_enumerator *enumerator = self->source->enumerator;
    if (!enumerator->ops->on_checkpoint_complete) return;
    tr_splits splits = {0};
    for (size_t i = 0; i < self->splits.count; i++) {
        const tr_split_state *split = self->splits.items[i];
        if (split->owner >= 0 && split->snapshot.position.length)
            TR_PUSH(arena, splits, (tr_split){split->split.name, split->split.size_bytes, split->snapshot.position});
    }
    enumerator->ops->on_checkpoint_complete(enumerator, splits, is_last);
}

tr_status tr_source_open_reader(const tr_source_coordinator *self, tr_split_state *split, tr_error *err) {
    if (!split->reader && self->retained) split->reader = tr_take_retained_reader(self->retained, split->split.name);
    if (split->reader) return TR_OK; /* It was suspended or retained. */
    return self->source->ops->open(self->source, &split->split, tr_buffer_get_bytes(&split->position), &split->reader,
                                   err);
}

bool tr_source_decode_ahead(tr_source_coordinator *self) {
    return self->source->ops->decode_ahead && self->running_task_count && self->source->ops->decode_ahead(self->source);
}
