#include "runtime/sink/sink_coordinator.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "runtime/job_handle/lifecycle.h"
#include "runtime/source/source_coordinator.h"
#include "runtime/task/dead_letters.h"

/* All writers together may buffer this fraction of the memory limit. A block is copied once more as it is written. */
static constexpr size_t BUFFER_MEMORY_DIVISOR = 8;

typedef struct {
    tr_sink_context base;
    const tr_execution_graph *graph;
    tr_dead_letters *dead_letters; /* A rescale takes them from the graph before the sink is destroyed. */
    tr_spool_writer *spools;
} sink_context;

static tr_status report_rejected_record(tr_sink_context *base, const char *target, tr_bytes record, tr_error *err) {
    return tr_dead_letters_add_rejected(((sink_context *)base)->dead_letters, target, record, err);
}

static void wake_writers(tr_sink_context *base) { tr_wake_workers(((sink_context *)base)->graph); }

static tr_spool_writer *get_spool(tr_sink_context *base, int worker) {
    const sink_context *self = (sink_context *)base;
    return &self->spools[worker - self->graph->deployment->first_rank];
}

tr_status tr_create_table_sink(const tr_execution_graph *graph, tr_exec_node *exec_node, uint64_t job_id,
                               size_t memory_limit_bytes, tr_error *err) {
    exec_node->spools = TR_NEW_ARRAY(graph->arena, tr_spool_writer, graph->worker_count);
    size_t writer_count = (size_t)graph->worker_count * (size_t)graph->plan->sinks.count;
    size_t buffer_limit_bytes =
        TR_MAX(memory_limit_bytes / BUFFER_MEMORY_DIVISOR / writer_count, TR_MAX_INLINE_PENDING_BYTES);
    sink_context *context = TR_NEW(graph->arena, sink_context);
    *context = (sink_context){
        {report_rejected_record, wake_writers, get_spool, buffer_limit_bytes, graph->deployment->cluster_job_id},
        graph,
        graph->dead_letters,
        exec_node->spools};
    const char *job_id_text = tr_arena_printf(graph->arena, "%016" PRIx64, job_id);
    TR_TRY(tr_sink_create(&exec_node->node->sink, graph->context, job_id_text, &exec_node->sink, err));
    exec_node->sink->sink_context = &context->base;
    return TR_OK;
}

void tr_set_spool_directory(const tr_execution_graph *graph, tr_path directory, uint64_t first_manifest_number) {
    for (int sink_index = 0; sink_index < graph->plan->sinks.count; sink_index++) {
        tr_spool_writer *spools = tr_get_sink_node(graph, sink_index)->spools;
        for (int i = 0; spools && i < graph->worker_count; i++)
            spools[i] = (tr_spool_writer){directory, first_manifest_number};
    }
}

void tr_collect_pending_output(const tr_execution_graph *graph, const tr_exec_node *exec_node, tr_arena *arena,
                               tr_node_snapshot *snapshot) {
    TR_SCOPED_BUFFER(pending);
    for (int i = 0; i < graph->worker_count; i++) {
        if (!exec_node->instances[i]) continue;
        tr_buffer_add(&pending, tr_buffer_get_bytes(&exec_node->instances[i]->snapshot.pending));
        const char *name = exec_node->spools ? exec_node->spools[i].sealed_name : "";
        if (*name) TR_PUSH(arena, snapshot->spool_files, tr_arena_copy_string(arena, tr_bytes_from_string(name)));
    }
    snapshot->pending = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&pending));
    snapshot->target_id = exec_node->sink->target_id;
}

/* The prepared output has been committed or belongs to a checkpoint, so it must no longer be aborted. */
static void release_pending_output(const tr_execution_graph *graph, const tr_exec_node *exec_node) {
    for (int i = 0; i < graph->worker_count; i++) {
        if (exec_node->instances[i]) exec_node->instances[i]->snapshot.pending.length = 0;
        if (exec_node->spools) exec_node->spools[i].sealed_name[0] = '\0';
    }
}

static bool have_sources_caught_up(const tr_execution_graph *graph) {
    for (int id = 0; id < graph->plan->nodes.count; id++) {
        const tr_source_coordinator *source = graph->nodes[id].source_coordinator;
        for (int i = 0; source && i < graph->worker_count; i++)
            if (graph->nodes[id].instances[i] && !source->tasks[i].has_caught_up) return false;
    }
    return true;
}

static tr_commit_request make_request(const tr_barrier_output *output, const tr_exec_node *exec_node) {
    const tr_node_snapshot *snapshot = &output->snapshots[exec_node->node->id];
    tr_spool spool = {exec_node->spools ? exec_node->spools->directory : (tr_path){}, snapshot->spool_files};
    return (tr_commit_request){output->checkpoint_id,
                               snapshot->pending,
                               snapshot->watermark_ms,
                               output->graph->control->barrier.ends_job,
                               spool,
                               have_sources_caught_up(output->graph)};
}

/* Evaluates `call`. Meanwhile, the job handle can name the sink as the cause of a blocked stop. */
#define CALL_SINK(graph, exec_node, call)                                                                              \
    __extension__({                                                                                                    \
        tr_job_handle_set_committing_node((graph)->handle, (exec_node)->node->id);                                     \
        tr_status called_ = (call);                                                                                    \
        tr_job_handle_set_committing_node((graph)->handle, -1);                                                        \
        called_;                                                                                                       \
    })

tr_status tr_persist_sinks(void *output, tr_error *err) {
    const tr_execution_graph *graph = ((tr_barrier_output *)output)->graph;
    for (int i = 0; i < graph->plan->sinks.count; i++) {
        const tr_exec_node *exec_node = tr_get_sink_node(graph, i);
        tr_sink *sink = exec_node->sink;
        tr_commit_request request = make_request(output, exec_node);
        if (sink->ops->persist) TR_TRY(CALL_SINK(graph, exec_node, sink->ops->persist(sink, &request, err)));
        release_pending_output(graph, exec_node);
    }
    return TR_OK;
}

static tr_status commit_sink(const tr_execution_graph *graph, int sink_index, tr_commit_request request,
                             tr_error *err) {
    return graph->deployment->ops->commit_sink(graph->deployment, sink_index, tr_get_sink_node(graph, sink_index)->sink,
                                               request, err);
}

tr_status tr_commit_sinks(void *output, tr_error *err) {
    const tr_execution_graph *graph = ((tr_barrier_output *)output)->graph;
    for (int i = 0; i < graph->plan->sinks.count; i++) {
        const tr_exec_node *exec_node = tr_get_sink_node(graph, i);
        tr_commit_request request = make_request(output, exec_node);
        if (request.pending.length) TR_FAILPOINT(tr_failpoints_before_commit(&graph->control->failpoints));
        TR_TRY(CALL_SINK(graph, exec_node, commit_sink(graph, i, request, err)));
        release_pending_output(graph, exec_node);
        /* A checkpoint's files are pruned with its manifest, since a restore repeats the commit. */
        if (!request.checkpoint_id) TR_TRY(tr_spool_remove(request.spool, err));
    }
    return TR_OK;
}

tr_status tr_commit_restored_sink(const tr_execution_graph *graph, int sink_index, tr_path directory,
                                  uint64_t checkpoint_id, bool has_input_ended, tr_error *err) {
    const tr_node_snapshot *snapshot = tr_get_sink_node(graph, sink_index)->restored;
    tr_commit_request request = {
        checkpoint_id, snapshot->pending, snapshot->watermark_ms, has_input_ended, {directory, snapshot->spool_files}};
    return commit_sink(graph, sink_index, request, err);
}

static tr_status remove_sealed_file(void *argument, tr_error *err) {
    const tr_spool_writer *spool = argument;
    return tr_spool_remove((tr_spool){spool->directory, {(const char *[]){spool->sealed_name}, 1}}, err);
}

void tr_abort_pending_output(const tr_execution_graph *graph, const tr_exec_node *exec_node) {
    tr_sink *sink = exec_node->sink;
    for (int i = 0; i < graph->worker_count; i++) {
        const tr_operator_instance *instance = exec_node->instances[i];
        if (sink->ops->abort && instance && instance->snapshot.pending.length)
            sink->ops->abort(sink, tr_buffer_get_bytes(&instance->snapshot.pending));
        if (!exec_node->spools) continue;
        tr_spool_writer *spool = &exec_node->spools[i];
        tr_spool_writer_close(spool);
        if (*spool->sealed_name) (void)tr_catch_errors(remove_sealed_file, spool, &(tr_error){});
    }
}
