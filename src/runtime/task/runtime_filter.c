#include "runtime/task/runtime_filter.h"

#include "base/cleanup.h"
#include "column/key_set.h"
#include "column/selection.h"
#include "optimizer/runtime_filters.h"

/* A filter that keeps over three quarters of a batch is not applied to this many more. */
static constexpr int SKIPPED_BATCH_COUNT = 16;

typedef struct {
    pthread_mutex_t lock; /* Guards `keys` while the filter is incomplete. Then they are read-only. */
    tr_key_set keys;
    atomic_int building_worker_count;
} key_filter;

typedef struct {
    key_filter *filter;
    int column;
    bool is_awaited;
    int skipped_batch_count;
} filter_use;

struct tr_runtime_filters {
    TR_LIST(filter_use) built, applied;
    tr_arena *scratch;
    tr_batch output;
};

static void destroy_filter(void *resource) {
    key_filter *filter = resource;
    pthread_mutex_destroy(&filter->lock);
    tr_key_set_free(&filter->keys);
}

static void add_uses(const tr_execution_graph *graph, const tr_node *node, filter_use use, bool builds) {
    for (int i = 0; i < graph->worker_count; i++) {
        tr_operator_instance *instance = graph->nodes[node->id].instances[i];
        if (!instance) continue;
        tr_arena *arena = instance->task->worker->arena;
        if (!instance->runtime_filters) {
            instance->runtime_filters = TR_NEW(arena, tr_runtime_filters);
            instance->runtime_filters->scratch = tr_arena_create_child(arena);
        }
        if (builds)
            TR_PUSH(arena, instance->runtime_filters->built, use);
        else
            TR_PUSH(arena, instance->runtime_filters->applied, use);
        use.filter->building_worker_count += builds;
    }
}

/* A filter must see all build rows, so there is none for a join that resumes from a checkpoint. */
static key_filter *create_filter(tr_execution_graph *graph, tr_join_keys sources) {
    for (int i = 0; i < sources.count; i++)
        if (graph->nodes[sources.items[i].join->id].restored) return nullptr;
    key_filter *filter = TR_NEW(graph->arena, key_filter);
    *filter = (key_filter){PTHREAD_MUTEX_INITIALIZER, TR_EMPTY_KEY_SET};
    tr_arena_on_destroy(graph->arena, destroy_filter, filter);
    for (int i = 0; i < sources.count; i++) {
        const tr_node *join = sources.items[i].join;
        const tr_ints keys = join->join.keys[tr_join_get_build_side(&join->join)];
        add_uses(graph, join, (filter_use){filter, keys.items[sources.items[i].key_index]}, true);
    }
    return filter;
}

/* A slot of a cluster sees only some of the build rows, so it has no filters. */
void tr_runtime_filters_connect(tr_execution_graph *graph) {
    if (!tr_deployment_is_whole_job(graph->deployment) || !graph->context->batch_mode) return;
    const tr_runtime_filter_specs specs = tr_plan_list_runtime_filters(graph->arena, graph->plan);
    key_filter *filter = nullptr;
    for (int i = 0; i < specs.count; i++) {
        const tr_runtime_filter_spec *spec = &specs.items[i];
        if (i == 0 || spec->sources.items != spec[-1].sources.items) filter = create_filter(graph, spec->sources);
        if (filter) add_uses(graph, spec->target, (filter_use){filter, spec->column, spec->is_awaited}, false);
    }
}

/* ---- Building ---- */

static void add_keys(key_filter *filter, const tr_vector *column, const int64_t *words) {
    TR_SCOPED_LOCK(&filter->lock);
    tr_key_set_add(&filter->keys, column, words);
}

static bool is_build_input(const tr_operator_instance *instance, int input) {
    return instance->runtime_filters->built.count && input == tr_join_get_build_side(&instance->exec_node->node->join);
}

void tr_runtime_filters_add_input(tr_operator_instance *instance, int input, const tr_batch *rows) {
    const tr_runtime_filters *self = instance->runtime_filters;
    for (int i = 0; i < self->built.count && is_build_input(instance, input); i++) {
        const tr_vector *column = &rows->columns[self->built.items[i].column];
        add_keys(self->built.items[i].filter, column, tr_key_set_encode(instance->op->scratch, column));
    }
}

void tr_runtime_filters_end_input(tr_operator_instance *instance, int input) {
    const tr_runtime_filters *self = instance->runtime_filters;
    for (int i = 0; i < self->built.count && is_build_input(instance, input); i++)
        if (--self->built.items[i].filter->building_worker_count == 0) tr_wake_workers(instance->task->worker->graph);
}

/* ---- Filtering ---- */

static bool is_complete(const key_filter *filter) { return filter->building_worker_count == 0; }

/* Narrows `selection`, whose `rows` are nullptr while it has every row. */
static void select_keys(const key_filter *filter, tr_arena *scratch, const tr_vector *column, tr_selection *selection) {
    const tr_vector selected = selection->rows ? tr_vector_gather(scratch, column, *selection) : *column;
    uint8_t *matches = memset(tr_arena_alloc(scratch, selection->count), 1, selection->count);
    tr_key_set_test(&filter->keys, scratch, &selected, matches);
    if (!memchr(matches, 0, selection->count)) return;
    const tr_selection kept = tr_select_flagged_rows(scratch, matches, selection->count);
    for (size_t i = 0; selection->rows && i < kept.count; i++) kept.rows[i] = selection->rows[kept.rows[i]];
    *selection = kept;
}

const tr_batch *tr_runtime_filters_apply(tr_operator_instance *instance, const tr_batch *rows) {
    tr_runtime_filters *self = instance->runtime_filters;
    tr_arena_reset(self->scratch);
    tr_selection selection = {nullptr, rows->row_count};
    for (int i = 0; i < self->applied.count && selection.count; i++) {
        filter_use *use = &self->applied.items[i];
        if (!is_complete(use->filter) || use->skipped_batch_count-- > 0) continue;
        const size_t count = selection.count;
        select_keys(use->filter, self->scratch, &rows->columns[use->column], &selection);
        use->skipped_batch_count = selection.count > count - count / 4 ? SKIPPED_BATCH_COUNT : 0;
    }
    if (selection.count == rows->row_count) return rows;
    self->output = tr_batch_gather(self->scratch, rows, selection);
    tr_operator *op = instance->op;
    for (size_t i = 0; i < selection.count && op->is_emitting_mapped_rows && op->input_indexes; i++)
        selection.rows[i] = op->input_indexes[selection.rows[i]];
    op->input_indexes = selection.rows;
    return &self->output;
}

bool tr_runtime_filters_are_ready(const tr_operator_instance *instance) {
    const tr_runtime_filters *self = instance->runtime_filters;
    for (int i = 0; i < self->applied.count; i++)
        if (self->applied.items[i].is_awaited && !is_complete(self->applied.items[i].filter)) return false;
    return true;
}

const tr_predicate *tr_runtime_filters_make_predicate(const tr_operator_instance *instance) {
    const tr_runtime_filters *self = instance->runtime_filters;
    const tr_scan_spec *scan = &instance->exec_node->node->scan;
    tr_arena *arena = instance->task->worker->arena;
    tr_predicate all = {TR_PREDICATE_AND};
    for (int i = 0; i < self->applied.count; i++) {
        const key_filter *filter = self->applied.items[i].filter;
        const tr_expr *key = scan->columns.items[self->applied.items[i].column];
        if (!is_complete(filter) || key->kind != TR_EXPR_COLUMN) continue;
        TR_PUSH(
            arena, all.operands,
            (tr_predicate){TR_PREDICATE_IN_KEY_SET, .column = scan->read.items[key->column], .key_set = &filter->keys});
    }
    return all.operands.count ? tr_arena_copy(arena, &all, sizeof all) : nullptr;
}
