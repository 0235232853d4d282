/* metrics.c: /metrics. A metric that Flink has uses the name from Flink's Prometheus reporter, and is a gauge as it is
 * there. The others have the prefix tailrace_. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system_resources.h"
#include "metrics/tasks.h"
#include "runtime/job_handle/subscription.h"
#include "server/prometheus/exposition.h"
#include "server/prometheus/handlers.h"
#include "server/prometheus/user_metrics.h"

#define JOB "flink_jobmanager_job_"
#define TASK "flink_taskmanager_job_task_"
#define OPERATOR "flink_taskmanager_job_task_operator_"

/* A page, and the labels of what is being added to it. */
typedef struct tr_user_metrics {
    tr_exposition *page;
    const char *labels;
} metric_scope;

static metric_scope add_label(metric_scope outer, const char *label, const char *value) {
    return (metric_scope){outer.page, tr_append_label(outer.page->arena, outer.labels, label, value)};
}

static void add_gauge(metric_scope scope, const char *name, const char *help, double value) {
    tr_exposition_add(scope.page, "gauge", name, help, scope.labels, value);
}
static void add_count(metric_scope scope, const char *name, const char *help, int64_t value) {
    add_gauge(scope, name, help, (double)value);
}
static void add_count_if_known(metric_scope scope, const char *name, const char *help, int64_t value) {
    if (value != TR_UNKNOWN) add_count(scope, name, help, value);
}
static void add_seconds(metric_scope scope, const char *name, const char *help, int64_t ns) {
    tr_exposition_add(scope.page, "counter", name, help, scope.labels, (double)ns / 1e9);
}

static void add_source(metric_scope scope, const tr_job_status *status, const tr_operator_metrics *operator_metrics) {
    const tr_source_metrics *source = &operator_metrics->source;
    add_count_if_known(scope, OPERATOR "pendingRecords", "Records that wait to be read.", source->backlog_rows);
    add_count_if_known(scope, OPERATOR "pendingBytes", "Bytes of files or of a log that wait to be read.",
                       source->remaining_bytes);
    if (operator_metrics->finished) return;
    add_count_if_known(scope, OPERATOR "watermarkLag", "Milliseconds by which the watermark is behind the clock.",
                       tr_get_lag_ms(&status->metrics.now, source->watermark_ms));
    if (source->event_time_ms != INT64_MIN)
        add_count(scope, OPERATOR "currentEmitEventTimeLag",
                  "Milliseconds from the event time of the latest row until it was read.",
                  tr_saturating_add(source->read_at_ms, -source->event_time_ms));
    add_count(scope, OPERATOR "sourceIdleTime", "Milliseconds since the source last returned a row.",
              tr_get_lag_ms(&status->metrics.now, TR_MAX(source->read_at_ms, status->running_since_ms)));
}

/* The quantiles are of the last few seconds, and the count is of all rows that have been measured. */
static void add_latency(metric_scope scope, const tr_operator_metrics *operator_metrics,
                        const tr_operator_metrics *recent, int worker) {
    static const char name[] = "flink_taskmanager_job_latency_operator_id_operator_subtask_index_latency";
    static const char help[] = "Milliseconds from the reading of rows to their reaching this sink.";
    static const struct {
        const char *label;
        double share;
    } quantiles[] = {{"0.5", 0.5}, {"0.75", 0.75}, {"0.95", 0.95}, {"0.98", 0.98}, {"0.99", 0.99}, {"0.999", 0.999}};
    if (!operator_metrics->latency_rows) return;
    scope = add_label(scope, "operator_subtask_index", tr_arena_printf(scope.page->arena, "%d", worker));
    int64_t row_count = 0;
    for (int bucket = 0; bucket < TR_LATENCY_BUCKETS; bucket++) row_count += operator_metrics->latency_rows[bucket];
    tr_exposition_add_summary_count(scope.page, name, help, scope.labels, row_count);
    for (size_t i = 0; i < TR_COUNT(quantiles); i++) {
        double latency_ms = tr_get_latency_quantile_ms(recent, quantiles[i].share);
        const char *labels = tr_arena_printf(scope.page->arena, "%s,quantile=\"%s\"", scope.labels, quantiles[i].label);
        if (latency_ms >= 0) tr_exposition_add(scope.page, "summary", name, help, labels, latency_ms);
    }
}

static metric_scope make_operator_scope(metric_scope task, const tr_plan_summary *summary, int id) {
    return add_label(add_label(task, "operator_id", tr_format_operator_id(task.page->arena, summary, id)),
                     "operator_name", summary->nodes.items[id].label);
}

static void add_operator(metric_scope task, const tr_job_status *status, int worker_index, int id) {
    const tr_plan_summary *summary = status->metrics.now.plan;
    const tr_operator_metrics *operator_metrics = &status->metrics.now.workers.items[worker_index].operators[id];
    const tr_operator_metrics *recent = &status->metrics.recent.workers.items[worker_index].operators[id];
    metric_scope scope = make_operator_scope(task, summary, id);
    add_count(scope, OPERATOR "numRecordsIn", "Rows that the operator has received.", operator_metrics->rows_in);
    add_count(scope, OPERATOR "numRecordsOut", "Rows that the operator has emitted.", operator_metrics->rows_out);
    add_gauge(scope, OPERATOR "numRecordsInPerSecond", "Rows received per second.",
              tr_get_rate_per_second(recent->rows_in, &status->metrics.recent));
    add_gauge(scope, OPERATOR "numRecordsOutPerSecond", "Rows emitted per second.",
              tr_get_rate_per_second(recent->rows_out, &status->metrics.recent));
    add_count(scope, OPERATOR "currentInputWatermark", "The minimum watermark of its inputs.",
              operator_metrics->input_watermark_ms);
    add_count(scope, OPERATOR "currentOutputWatermark", "The last watermark that the operator emitted.",
              operator_metrics->output_watermark_ms);
    add_count(scope, OPERATOR "numLateRecordsDropped", "Rows dropped for being behind the watermark.",
              operator_metrics->late_rows);
    add_seconds(scope, "tailrace_operator_busy_seconds_total", "Time in the operator, excluding downstream operators.",
                operator_metrics->busy_ns);
    add_count(scope, "tailrace_operator_state_bytes", "Memory that its state takes.", operator_metrics->state_bytes);
    add_count(scope, "tailrace_operator_state_entries", "Keys and timers in its state, in memory or on disk.",
              operator_metrics->state_entries);
    if (summary->nodes.items[id].kind == TR_NODE_SCAN) add_source(scope, status, operator_metrics);
    add_latency(scope, operator_metrics, recent, status->metrics.now.workers.items[worker_index].index);
}

static metric_scope make_task_scope(metric_scope job, const tr_plan_summary *summary, int stage) {
    tr_arena *arena = job.page->arena;
    return add_label(
        add_label(job, "task_id", tr_format_operator_id(arena, summary, tr_find_stage_head(summary, stage))),
        "task_name", tr_format_task_name(arena, summary, stage));
}

static void add_task(metric_scope worker, const tr_job_status *status, int worker_index, int stage) {
    const tr_plan_summary *summary = status->metrics.now.plan;
    const tr_worker_metrics *recent_worker = &status->metrics.recent.workers.items[worker_index];
    tr_task_metrics task = tr_get_task_metrics(summary, &status->metrics.now.workers.items[worker_index], stage);
    tr_task_metrics recent = tr_get_task_metrics(summary, recent_worker, stage);
    if (!task.is_running) return;
    metric_scope scope = make_task_scope(worker, summary, stage);
    double back_pressured = tr_get_time_ratio(recent.back_pressured_ns, recent_worker);
    add_count(scope, TASK "numRecordsIn", "Rows that the stage has received.", task.rows_in);
    add_count(scope, TASK "numRecordsOut", "Rows that the stage has sent to later ones.", task.rows_out);
    add_gauge(scope, TASK "numRecordsInPerSecond", "Rows that the stage receives per second.",
              tr_get_rate_per_second(recent.rows_in, &status->metrics.recent));
    add_gauge(scope, TASK "numRecordsOutPerSecond", "Rows sent to later stages each second.",
              tr_get_rate_per_second(recent.rows_out, &status->metrics.recent));
    add_gauge(scope, TASK "busyTimeMsPerSecond", "Time in the stage's operators.",
              1000 * tr_get_time_ratio(recent.busy_ns, recent_worker));
    add_gauge(scope, TASK "backPressuredTimeMsPerSecond", "Time spent running or waiting for later stages.",
              1000 * back_pressured);
    add_gauge(scope, TASK "idleTimeMsPerSecond", "Time without input for the stage.",
              1000 * tr_get_time_ratio(recent.idle_ns, recent_worker));
    add_count(scope, TASK "isBackPressured", "1 where later stages take most of the time.", back_pressured > 0.5);
    add_count(scope, TASK "currentInputWatermark", "The minimum watermark of the stage's inputs.",
              task.input_watermark_ms);
    for (int id = 0; id < summary->nodes.count; id++)
        if (summary->nodes.items[id].stage == stage && summary->nodes.items[id].kind != TR_NODE_EXCHANGE)
            add_operator(scope, status, worker_index, id);
}

static void add_worker(metric_scope job, const tr_job_status *status, int worker_index) {
    const tr_worker_metrics *worker = &status->metrics.now.workers.items[worker_index];
    if (!worker->running) return;
    metric_scope scope = add_label(job, "subtask_index", tr_arena_printf(job.page->arena, "%d", worker->index));
    add_seconds(scope, "tailrace_worker_busy_seconds_total", "Time for which the worker has worked.", worker->busy_ns);
    add_seconds(scope, "tailrace_worker_idle_seconds_total", "Time for which the worker has been idle.",
                worker->idle_ns);
    add_seconds(scope, "tailrace_worker_back_pressured_seconds_total",
                "Time for which it has waited for other workers.", worker->back_pressured_ns);
    for (int stage = 0; stage < status->metrics.now.plan->stage_count; stage++)
        add_task(scope, status, worker_index, stage);
}

static void add_checkpoints(metric_scope scope, const tr_job_status *status) {
    add_count(scope, JOB "numberOfCompletedCheckpoints", "Completed checkpoints.", status->completed_checkpoints);
    add_count(scope, JOB "numberOfFailedCheckpoints", "Checkpoints that a failure aborted.",
              status->failed_checkpoints);
    add_count(scope, JOB "numberOfInProgressCheckpoints", "Checkpoints in progress.", status->checkpoints_in_progress);
    add_count(scope, JOB "totalNumberOfCheckpoints", "Checkpoints that have been started.",
              status->completed_checkpoints + status->failed_checkpoints + status->checkpoints_in_progress);
    const tr_checkpoint_report *last = tr_find_latest_checkpoint(status, false);
    if (!last) return;
    add_count(scope, JOB "lastCheckpointDuration", "Milliseconds that the last checkpoint took.",
              last->completed_ms - last->started_ms);
    add_count(scope, JOB "lastCheckpointSize", "Bytes that the last checkpoint wrote.", last->new_bytes);
    add_count(scope, JOB "lastCheckpointFullSize", "Bytes that the last checkpoint consists of.", last->bytes);
    add_count(scope, JOB "lastCheckpointCompletedTimestamp", "When the last checkpoint completed.", last->completed_ms);
}

static void add_job_gauges(metric_scope scope, const tr_metrics_snapshot *now) {
    static const char *const gauges[TR_JOB_GAUGE_COUNT][2] = {
        [TR_RECOMMENDED_WORKERS] = {"tailrace_autoscaler_recommended_workers",
                                    "The number that the autoscaler would choose."},
        [TR_NEEDED_WORKERS] = {"tailrace_autoscaler_needed_workers", "The same, before rounding and limits."},
        [TR_RESCALES] = {"tailrace_autoscaler_rescales_total", "Changes of the number of workers."},
        [TR_SHEDDING_LAG_SECONDS] = {"tailrace_shedding_lag_seconds", "The lag that load shedding limits."},
        [TR_SHEDDING_DROP_RATIO] = {"tailrace_shedding_drop_ratio", "The fraction of the load that is being shed."},
        [TR_SHED_ROWS] = {"tailrace_shed_rows_total", "Rows that load shedding has dropped."},
        [TR_SHED_WINDOWS] = {"tailrace_shed_windows_total", "Windows that load shedding has dropped."},
    };
    for (int i = 0; i < TR_JOB_GAUGE_COUNT; i++)
        if (now->gauges[i] >= 0)
            tr_exposition_add(scope.page, tr_ends_with(gauges[i][0], "_total") ? "counter" : "gauge", gauges[i][0],
                              gauges[i][1], scope.labels, now->gauges[i]);
}

static void add_findings(metric_scope scope, const tr_job_status *status) {
    tr_findings findings = tr_diagnose_job(scope.page->arena, status);
    for (int i = 0; i < findings.count; i++) {
        const tr_finding *finding = &findings.items[i];
        if (!finding->is_warning) continue;
        metric_scope subject =
            finding->node == TR_NO_NODE ? scope : make_operator_scope(scope, status->metrics.now.plan, finding->node);
        add_count(add_label(subject, "kind", tr_get_finding_kind_name(finding->kind)), "tailrace_diagnosis",
                  "1 while the diagnosis warns of this.", 1);
    }
}

void tr_user_metrics_add(tr_user_metrics *metrics, const char *name, const char *const *labels, double value) {
    tr_arena *arena = metrics->page->arena;
    metric_scope scope = *metrics;
    for (; labels && labels[0] && labels[1]; labels += 2) scope = add_label(scope, labels[0], labels[1]);
    add_gauge(scope, tr_arena_printf(arena, OPERATOR "%s", tr_sanitize_metric_name(arena, name)),
              "A user-defined metric.", value);
}

/* Those of Flink's job manager, which all have the prefix JOB. */
static void add_job_scope(metric_scope scope, const tr_job_status *status) {
    int64_t since_ms = status->metrics.now.at_ms - status->running_since_ms;
    add_count(scope, JOB "uptime", "Milliseconds since it started or last restarted.",
              status->state == TR_JOB_RUNNING ? since_ms : 0);
    add_count(scope, JOB "restartingTime", "Milliseconds for which it has waited to restart.",
              status->state == TR_JOB_RESTARTING ? since_ms : 0);
    add_count(scope, JOB "numRestarts", "Restarts after a failure.", status->restarts);
    add_count(scope, JOB "fullRestarts", "The same as numRestarts.", status->restarts);
    add_checkpoints(scope, status);
}

static void add_job(metric_scope host, tr_web_job *job, const tr_job_status *status) {
    const tr_plan_summary *summary = status->metrics.now.plan;
    metric_scope scope = add_label(add_label(host, "job_id", status->id), "job_name", status->name);
    add_job_scope(scope, status);
    add_count(scope, "tailrace_subscribers", "Clients that are being sent its rows.",
              tr_count_subscribers(job->handle));
    add_job_gauges(scope, &status->metrics.now);
    add_findings(scope, status);

    scope = add_label(scope, "tm_id", tr_arena_printf(scope.page->arena, "%d", (int)getpid()));
    for (int worker_index = 0; worker_index < status->metrics.now.workers.count; worker_index++)
        add_worker(scope, status, worker_index);
    for (int id = 0; id < summary->nodes.count; id++)
        if (summary->nodes.items[id].kind == TR_NODE_SCAN)
            add_count(make_operator_scope(make_task_scope(scope, summary, summary->nodes.items[id].stage), summary, id),
                      OPERATOR "numRecordsInErrors", "Bad records that were skipped or patched.",
                      status->metrics.now.bad_rows[id]);
    pthread_mutex_lock(&job->source_lock);
    if (job->source) job->source(job->user, &scope);
    pthread_mutex_unlock(&job->source_lock);
}

static int64_t read_resident_bytes(void) {
    char text[128] = "", *second;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file) return TR_UNKNOWN;
    second = fgets(text, sizeof text, file) ? strchr(text, ' ') : nullptr;
    fclose(file);
    return second ? strtoll(second, nullptr, 10) * sysconf(_SC_PAGESIZE) : TR_UNKNOWN;
}

static void add_process(metric_scope host, const tr_web *web) {
    metric_scope scope = add_label(host, "tm_id", tr_arena_printf(host.page->arena, "%d", (int)getpid())),
                 unlabeled = {host.page, ""};
    int64_t memory_bytes = read_resident_bytes(), cpu_ns = tr_get_process_cpu_ns();
    add_gauge(scope, "flink_taskmanager_Status_JVM_CPU_Load", "The process's CPU usage, as a fraction of all cores.",
              web->cpu_load);
    add_count(scope, "flink_taskmanager_Status_JVM_CPU_Time", "Nanoseconds of CPU that the process has used.", cpu_ns);
    add_count_if_known(scope, "flink_taskmanager_Status_JVM_Memory_Heap_Used", "The process's resident memory.",
                       memory_bytes);
    add_count(scope, "flink_taskmanager_Status_JVM_Memory_Heap_Max", "The memory of the machine or the container.",
              tr_get_system_memory_bytes());
    add_seconds(unlabeled, "process_cpu_seconds_total", "CPU that the process has used.", cpu_ns);
    add_count_if_known(unlabeled, "process_resident_memory_bytes", "The process's resident memory.", memory_bytes);
}

void tr_serve_metrics(tr_request *request) {
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    tr_exposition page = {request->arena};
    metric_scope host = add_label((metric_scope){&page, ""}, "host", name);
    int running = 0;
    for (int i = 0; i < request->jobs.count; i++) {
        tr_job_status status = tr_job_handle_get_status(request->jobs.items[i]->handle, request->arena);
        if (status.ended_ms) continue;
        running++;
        add_job(host, request->jobs.items[i], &status);
    }
    add_count(host, "flink_jobmanager_numRunningJobs", "Jobs that have not ended.", running);
    add_process(host, request->web);
    tr_exposition_write(&page, &request->response.body);
    request->response.content_type = "text/plain; version=0.0.4; charset=utf-8";
    request->response.status = 200;
}

/* Lists the metric names or, with the parameter `get`, returns the values of the named metrics. */
void tr_serve_job_metrics(tr_request *request) {
    tr_arena *arena = request->arena;
    tr_job_status status = tr_job_handle_get_status(request->job->handle, arena);
    tr_exposition page = {arena};
    add_job_scope((metric_scope){&page, ""}, &status);
    const char *names = tr_request_get_parameter(request, "get");
    if (names) names = tr_arena_printf(arena, ",%s,", names);
    json_t *metrics = json_array();
    for (int i = 0; i < page.samples.count; i++) {
        const char *name = page.samples.items[i].name + strlen(JOB);
        if (names && !strstr(names, tr_arena_printf(arena, ",%s,", name))) continue;
        json_t *value = names ? json_sprintf("%.0f", page.samples.items[i].value) : nullptr;
        json_array_append_new(metrics, json_pack("{s:s, s:o*}", "id", name, "value", value));
    }
    tr_respond_json(request, 200, metrics);
}
