#include "connector/model/lookup_table.h"

typedef struct {
    tr_source base;
    tr_arena *arena;
} lookup_source;

tr_status tr_reject_scan(const tr_table *table, tr_error *err) {
    return tr_fail_at(err, TR_UNSUPPORTED, table->pos, "%s cannot be read as a table", table->name);
}

static void destroy_source(tr_source *source) { tr_arena_destroy(((lookup_source *)source)->arena); }

tr_status tr_create_lookup_source(const tr_scan_spec *scan, const tr_context *context,
                                  tr_source_context *source_context, tr_arena *arena, tr_source **source,
                                  tr_error *err) {
    static const tr_source_ops ops = {.destroy = destroy_source};
    if (!scan->is_lookup) return tr_reject_scan(scan->table, err);
    lookup_source *self = TR_NEW(arena, lookup_source);
    *self = (lookup_source){{&ops, tr_static_enumerator_create(arena, (tr_splits){}), .is_replayable = true}, arena};
    *source = &self->base;
    return TR_OK;
}

void tr_async_lookup_submit_request(tr_lookup *lookup, tr_lookup_request request) {
    tr_async_lookup *self = (tr_async_lookup *)lookup;
    self->request = request;
    self->response = (tr_lookup_response){};
    tr_async_task_start(&self->task, self->serve_request, self);
}

bool tr_async_lookup_has_response(tr_lookup *lookup) {
    return tr_async_task_is_done(&((tr_async_lookup *)lookup)->task);
}

tr_status tr_async_lookup_take_response(tr_lookup *lookup, tr_lookup_response *response, tr_error *err) {
    tr_async_lookup *self = (tr_async_lookup *)lookup;
    TR_TRY(tr_async_task_wait(&self->task, err));
    *response = self->response;
    return TR_OK;
}
