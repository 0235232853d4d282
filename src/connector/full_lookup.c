#include "connector/full_lookup.h"

#include "column/nested_value.h"

static constexpr size_t INITIAL_ROW_CAPACITY = 1024;

static void submit_request(tr_lookup *base, tr_lookup_request request) {
    tr_full_lookup *self = (tr_full_lookup *)base;
    assert(request.reads_all);
    tr_async_task_start(&self->task, self->load_rows, self);
}

static bool has_response(tr_lookup *base) { return tr_async_task_is_done(&((tr_full_lookup *)base)->task); }

static tr_status take_response(tr_lookup *base, tr_lookup_response *response, tr_error *err) {
    tr_full_lookup *self = (tr_full_lookup *)base;
    TR_TRY(tr_async_task_wait(&self->task, err));
    *response = (tr_lookup_response){self->rows};
    return TR_OK;
}

static void destroy_lookup(tr_lookup *base) {
    tr_full_lookup *self = (tr_full_lookup *)base;
    self->is_cancelled = true;
    (void)tr_async_task_wait(&self->task, nullptr);
    tr_arena_destroy(self->arena);
}

void tr_full_lookup_init(tr_full_lookup *self, const tr_lookup_spec *spec, tr_arena *arena, tr_task_function *load_rows,
                         int64_t reload_interval_ms) {
    static const tr_lookup_ops ops = {submit_request, has_response, take_response, destroy_lookup};
    *self = (tr_full_lookup){{&ops, .reload = {TR_RELOAD_FIXED_DELAY, TR_MAX(reload_interval_ms, 1)}},
                             arena,
                             tr_arena_create_child(arena),
                             tr_type_project(arena, spec->table->row, spec->projected_columns),
                             load_rows,
                             {.on_done = spec->on_response, .user = spec->user}};
}

void tr_full_lookup_clear_rows(tr_full_lookup *self) {
    tr_arena_reset(self->rows_arena);
    self->builder = tr_builder_make(self->rows_arena, self->row, INITIAL_ROW_CAPACITY);
}

tr_status tr_full_lookup_add_rows(tr_full_lookup *self, const tr_batch *rows, tr_error *err) {
    if (self->is_cancelled) return tr_fail(err, TR_CANCELLED, "the job has ended");
    if (rows->row_count == 0) return TR_OK;
    tr_batch copy = tr_batch_copy(self->rows_arena, rows, nullptr);
    tr_vector values = tr_batch_as_row(self->row, &copy);
    for (size_t row = 0; row < copy.row_count; row++) tr_builder_add_from(&self->builder, &values, row);
    return TR_OK;
}

void tr_full_lookup_finish_rows(tr_full_lookup *self) {
    size_t row_count = self->builder.row_count;
    self->rows = (tr_batch){row_count, self->row->fields.count, tr_builder_finish(&self->builder).children};
}
