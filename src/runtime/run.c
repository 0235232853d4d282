#include "runtime/run.h"

#include <errno.h>

#include "base/random.h"
#include "base/system_resources.h"
#include "base/thread.h"
#include "optimizer/change_folding.h"
#include "runtime/checkpointing.h"
#include "runtime/coordinator.h"
#include "runtime/local_deployment.h"
#include "runtime/scheduler/topology.h"
#include "runtime/scheduler/worker.h"
#include "runtime/sink/sink_coordinator.h"
#include "runtime/slot/slot_deployment.h"
#include "runtime/source/source_coordinator.h"

typedef struct {
    struct job_run *run;
    tr_worker *worker;
    pthread_t thread;
} worker_thread;

typedef struct job_run {
    tr_job job;
    worker_thread *threads;
    int thread_count; /* Started. */
    pthread_mutex_t outcome_lock;
    tr_error outcome; /* Of the first thread that terminated the run. */
} job_run;

/* Any thread. */
static void terminate_run(job_run *run, const tr_error *outcome) {
    tr_job_control *control = &run->job.control;
    pthread_mutex_lock(&run->outcome_lock);
    if (!control->is_terminated) run->outcome = *outcome;
    control->is_terminated = true;
    pthread_mutex_unlock(&run->outcome_lock);
    tr_wake_workers(&run->job.graph);
    tr_latch_set(control->coordinator_latch);
}

/* ---- Worker threads ---- */

static void report_ready(tr_job *job) {
    bool has_restored_state = false;
    for (int id = 0; id < job->graph.plan->nodes.count; id++)
        has_restored_state |= job->graph.nodes[id].restored != nullptr;
    tr_job_handle_on_run_ready(job->graph.handle, &job->status, has_restored_state);
    tr_latch_set(job->control.coordinator_latch);
}

static tr_status run_worker(void *argument, tr_error *err) {
    const worker_thread *self = argument;
    tr_job *job = &self->run->job;
    TR_TRY(tr_worker_open_tasks(self->worker, err));
    if (job->checkpoints) TR_TRY(tr_checkpoints_restore_state(job->checkpoints, self->worker, err));
    TR_TRY(tr_worker_start_tasks(self->worker, err));
    if (++job->control.ready_worker_count == job->graph.worker_count) report_ready(job);
    return tr_worker_run(self->worker, err);
}

static void *run_worker_thread(void *argument) {
    worker_thread *self = argument;
    tr_error err;
    if (tr_catch_errors(run_worker, self, &err) != TR_OK) terminate_run(self->run, &err);
    tr_switch_stopwatch(&self->worker->time, nullptr);
    return nullptr;
}

static tr_status start_worker_threads(job_run *run, tr_error *err) {
    const tr_execution_graph *graph = &run->job.graph;
    run->threads = TR_NEW_ARRAY(graph->arena, worker_thread, graph->worker_count);
    for (; run->thread_count < graph->worker_count; run->thread_count++) {
        worker_thread *thread = &run->threads[run->thread_count];
        *thread = (worker_thread){run, &graph->workers[run->thread_count]};
        errno = tr_thread_start(&thread->thread, run_worker_thread, thread);
        if (errno)
            return tr_with_hint(err, tr_fail_errno(err, "cannot start %d threads", graph->worker_count),
                                "lower the parallelism with -p");
    }
    return TR_OK;
}

/* ---- Opening ---- */

static tr_status create_exec_nodes(tr_job *job, tr_error *err) {
    tr_execution_graph *graph = &job->graph;
    graph->nodes = TR_NEW_ARRAY(graph->arena, tr_exec_node, graph->plan->nodes.count);
    const tr_sink *result = job->request->result;
    const tr_context **contexts =
        tr_plan_make_node_contexts(graph->arena, graph->plan, graph->context, result && result->shows_only_final_rows);
    for (int id = 0; id < graph->plan->nodes.count; id++)
        graph->nodes[id] = (tr_exec_node){graph->plan->nodes.items[id], contexts[id], .identity = ""};
    return job->checkpoints ? tr_checkpoints_match(job->checkpoints, err) : TR_OK;
}

static const char *get_spill_directory(const tr_execution_graph *graph) {
    const char *paths = tr_options_get_string(&graph->context->settings, "io.tmp.dirs", tr_get_temporary_directory());
    return tr_arena_copy_string(graph->arena, (tr_bytes){paths, strcspn(paths, ",:")});
}

static tr_status create_workers(tr_job *job, tr_error *err) {
    tr_execution_graph *graph = &job->graph;
    const tr_deployment *deployment = graph->deployment;
    const tr_options *settings = &graph->context->settings;
    int64_t limit_bytes = tr_get_system_memory_bytes() / 2;
    TR_TRY(tr_options_get_size_bytes(settings, "tailrace.memory-limit", &limit_bytes, err));
    job->memory_limit_bytes = (size_t)(limit_bytes / deployment->process_run_count);
    tr_backend_options options = {
        .worker_count = graph->context->workers,
        .memory_bytes = job->memory_limit_bytes / (size_t)deployment->worker_count,
        .storage.spill_directory = get_spill_directory(graph),
    };
    graph->workers = TR_NEW_ARRAY(graph->arena, tr_worker, deployment->worker_count);
    for (int i = 0; i < deployment->worker_count; i++) {
        options.worker = deployment->first_rank + i;
        options.saves_broadcast = i == 0;
        tr_worker *worker = &graph->workers[graph->worker_count++];
        *worker = (tr_worker){graph, graph->control, .index = i, .rank = options.worker};
        worker->arena = tr_arena_create();
        worker->backend = tr_backend_create(options);
        TR_TRY(tr_latch_open(&worker->latch, err));
    }
    return TR_OK;
}

static tr_status build_graph(tr_job *job, tr_error *err) {
    TR_TRY(create_exec_nodes(job, err));
    tr_cluster_slot *slot = job->request->slot;
    job->graph.deployment =
        slot ? tr_slot_deployment_create(slot, &job->graph, tr_checkpoints_get_interval_ms(job->checkpoints))
             : tr_local_deployment_create(job);
    TR_TRY(create_workers(job, err));
    tr_build_topology(&job->graph);
    return TR_OK;
}

static tr_status open_sources(tr_job *job, tr_error *err) {
    job->aligner.graph = &job->graph;
    tr_checkpointing_mode checkpointing = tr_are_barriers_checkpoints(job) ? TR_CHECKPOINTING_PERIODIC
                                          : job->checkpoints               ? TR_CHECKPOINTING_ON_DEMAND
                                                                           : TR_CHECKPOINTING_OFF;
    for (int id = 0; id < job->graph.plan->nodes.count; id++) {
        tr_exec_node *exec_node = &job->graph.nodes[id];
        if (exec_node->node->kind != TR_NODE_SCAN) continue;
        tr_retained_source *retained = tr_retained_get_source(&job->lifecycle->rescaler.retained, id);
        TR_TRY(tr_source_coordinator_open(&job->aligner, exec_node, retained, checkpointing, err));
    }
    for (int id = 0; id < job->graph.plan->nodes.count; id++)
        if (job->graph.nodes[id].source_coordinator)
            TR_TRY(tr_source_coordinator_start(job->graph.nodes[id].source_coordinator, err));
    return TR_OK;
}

static tr_status open_sinks(tr_job *job, tr_error *err) {
    for (int i = 0; i < job->graph.plan->sinks.count; i++) {
        tr_exec_node *exec_node = tr_get_sink_node(&job->graph, i);
        if (exec_node->node->sink.table)
            TR_TRY(tr_create_table_sink(&job->graph, exec_node, job->job_id, job->memory_limit_bytes, err));
        else
            exec_node->sink = job->request->result;
    }
    tr_set_spool_directory(&job->graph, tr_make_local_path(get_spill_directory(&job->graph)), 0);
    return TR_OK;
}

static tr_status open_and_coordinate(void *argument, tr_error *err) {
    job_run *run = argument;
    tr_job *job = &run->job;
    tr_execution_graph *graph = &job->graph;
    tr_job_lifecycle *lifecycle = job->lifecycle;
    graph->arena = tr_arena_create();
    job->job_id = tr_random_make_seed();
    TR_FAILPOINT(tr_failpoints_read(&job->control.failpoints));
    graph->dead_letters = tr_retained_take_dead_letters(&lifecycle->rescaler.retained);
    if (!graph->dead_letters) graph->dead_letters = tr_dead_letters_create(graph->context);
    TR_TRY(tr_checkpoints_open(job, false, err));
    if (job->request->sequence_entry) tr_sequence_set_state(job->request->sequence_entry, TR_SEQUENCE_RUNNING);
    lifecycle->has_finished = job->checkpoints && tr_checkpoints_is_job_skipped(job->checkpoints);
    if (lifecycle->has_finished) return TR_OK;

    TR_TRY(build_graph(job, err));
    bool had_finished = job->checkpoints && tr_checkpoints_is_job_finished(job->checkpoints);
    if (!had_finished) TR_TRY(open_sources(job, err));
    TR_TRY(open_sinks(job, err));
    if (job->checkpoints) TR_TRY(tr_checkpoints_resume(job->checkpoints, err));
    lifecycle->has_finished = had_finished;
    lifecycle->has_only_committed = had_finished && !lifecycle->has_read_input;
    if (had_finished) return TR_OK;

    lifecycle->has_read_input = true;
    tr_rescaler_start_run(&lifecycle->rescaler, graph);
    tr_load_shedder_start(&lifecycle->shedder, lifecycle->arena, graph);
    TR_TRY(start_worker_threads(run, err));
    if (job->checkpoints) TR_TRY(tr_checkpoints_sync_initial_manifest(job->checkpoints, err));
    TR_TRY(tr_job_coordinate(job, err));
    lifecycle->has_finished = job->control.barrier.ends_job;
    return TR_OK;
}

/* ---- Closing ---- */

/* After the workers have exited. A failure here replaces a successful `*outcome`. */
static void report_outcome(tr_job *job, tr_error *outcome) {
    tr_execution_graph *graph = &job->graph;
    if (job->checkpoints) tr_checkpoints_report_fencing_error(job->checkpoints, outcome);
    tr_rescaler_end_run(&job->lifecycle->rescaler, graph, outcome);
    if (graph->dead_letters) {
        tr_error flush_error;
        if (tr_dead_letters_flush(graph->dead_letters, &flush_error) != TR_OK && outcome->status == TR_OK)
            *outcome = flush_error;
        tr_dead_letters_report(graph->dead_letters);
    }
    for (int i = 0; i < graph->worker_count; i++)
        if (graph->workers[i].counters) tr_metrics_detach_worker(graph->metrics, graph->workers[i].counters);
    tr_job_handle_on_run_ended(graph->handle, &job->status, outcome);
}

/* The workers' latches outlive the sources and sinks, whose threads set them. */
static void destroy_job(tr_job *job) {
    const tr_execution_graph *graph = &job->graph;
    int node_count = graph->nodes ? graph->plan->nodes.count : 0;
    for (int id = 0; id < node_count; id++)
        if (graph->nodes[id].sink) tr_abort_pending_output(graph, &graph->nodes[id]);
    for (int i = 0; i < graph->worker_count; i++) tr_worker_close(&graph->workers[i]);
    for (int id = 0; id < node_count; id++) {
        tr_sink *sink = graph->nodes[id].sink;
        if (sink && sink != job->request->result) sink->ops->destroy(sink);
        tr_source_coordinator_close(graph->nodes[id].source_coordinator);
    }
    if (job->checkpoints) tr_checkpoints_close(job->checkpoints);
    for (int i = 0; i < graph->worker_count; i++) {
        tr_latch_close(&graph->workers[i].latch);
        tr_arena_destroy(graph->workers[i].arena);
    }
    if (graph->deployment && graph->deployment->ops->destroy) graph->deployment->ops->destroy(graph->deployment);
    tr_dead_letters_destroy(graph->dead_letters);
    if (!tr_is_arena_retained(&job->lifecycle->rescaler.retained, graph->arena)) tr_arena_destroy(graph->arena);
}

static void init_job(tr_job *job, tr_job_lifecycle *lifecycle) {
    const tr_job_request *request = lifecycle->request;
    *job = (tr_job){request, lifecycle, .graph = {request->plan, &lifecycle->context, .control = &job->control},
                    .control = {request->control}};
}

tr_status tr_execute_run(tr_job_lifecycle *lifecycle, tr_error *err) {
    job_run run = {.outcome_lock = PTHREAD_MUTEX_INITIALIZER};
    tr_job *job = &run.job;
    init_job(job, lifecycle);
    job->graph.handle = lifecycle->request->handle;
    job->graph.metrics = tr_job_handle_get_metrics(job->graph.handle);
    tr_job_handle_on_run_started(job->graph.handle);
    if (tr_catch_errors(open_and_coordinate, &run, err) == TR_OK) err->status = TR_OK;
    terminate_run(&run, err);
    for (int i = 0; i < run.thread_count; i++) pthread_join(run.threads[i].thread, nullptr);
    *err = run.outcome;
    report_outcome(job, err);
    destroy_job(job);
    pthread_mutex_destroy(&run.outcome_lock);
    return err->status;
}

static tr_status predict_restore(void *argument, tr_error *err) {
    tr_job *job = argument;
    job->graph.arena = job->lifecycle->arena = tr_arena_create();
    TR_TRY(tr_checkpoints_open(job, true, err));
    if (!job->checkpoints) return TR_OK;
    if (!tr_checkpoints_is_job_skipped(job->checkpoints)) TR_TRY(create_exec_nodes(job, err));
    tr_checkpoints_report_prediction(job->checkpoints);
    return TR_OK;
}

tr_status tr_predict_run(const tr_job_request *request, bool *is_skipped, tr_error *err) {
    tr_job_lifecycle lifecycle = {request, *request->context};
    tr_job job;
    init_job(&job, &lifecycle);
    tr_status status = tr_catch_errors(predict_restore, &job, err);
    *is_skipped = status == TR_OK && job.checkpoints && tr_checkpoints_is_job_skipped(job.checkpoints);
    if (job.checkpoints) tr_checkpoints_close(job.checkpoints);
    tr_arena_destroy(job.graph.arena);
    return status;
}
