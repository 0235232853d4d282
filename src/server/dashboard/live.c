/* live.c: everything that the dashboard and `tailrace top` display for a job, in one response. Unknown values are null.
 */
#include "metrics/tasks.h"
#include "runtime/job_handle/observers.h"
#include "server/dashboard/handlers.h"

static json_t *encode_count(int64_t count) { return count == TR_UNKNOWN ? json_null() : json_integer(count); }
static json_t *encode_number(double number) { return number < 0 ? json_null() : json_real(number); }
static json_t *encode_time(int64_t ms) { return ms == INT64_MIN || ms == INT64_MAX ? json_null() : json_integer(ms); }
static json_t *encode_optional_time(int64_t ms) { return ms ? json_integer(ms) : json_null(); }
static json_t *encode_text(tr_arena *arena, const char *text) {
    return text ? tr_make_json_string(arena, text) : json_null();
}

static void set_member(json_t *object, const char *name, json_t *value) { json_object_set_new(object, name, value); }

static json_t *encode_findings(tr_arena *arena, const tr_job_status *status) {
    tr_findings found = tr_diagnose_job(arena, status);
    json_t *list = json_array();
    for (const tr_finding *finding = found.items; found.count-- > 0; finding++)
        json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:s, s:s, s:s?}", "kind",
                                              tr_get_finding_kind_name(finding->kind), "level",
                                              finding->is_warning ? "warning" : "note", "operator",
                                              finding->node == TR_NO_NODE ? json_null() : json_integer(finding->node),
                                              "text", finding->text, "remedy", tr_format_remedy(arena, finding),
                                              "statement", finding->statement));
    return list;
}

void tr_serve_diagnosis(tr_request *request) {
    tr_job_status status = tr_job_handle_get_status(request->job->handle, request->arena);
    tr_respond_json(request, 200, json_pack("{s:o}", "findings", encode_findings(request->arena, &status)));
}

static void add_node_summary(json_t *out, const tr_node_summary *node) {
    json_t *inputs = json_array();
    for (int i = 0; i < node->inputs.count; i++) {
        const tr_input_summary *input = &node->inputs.items[i];
        json_array_append_new(inputs, json_pack("{s:i, s:s?}", "id", input->node, "exchange",
                                                input->exchanged ? tr_get_ship_strategy_name(input) : nullptr));
    }
    set_member(out, "kind", json_string(tr_get_node_kind_name(node->kind)));
    set_member(out, "label", json_string(node->label));
    set_member(out, "detail", json_string(node->detail));
    set_member(out, "table", node->table ? json_string(node->table) : json_null());
    set_member(out, "keys", node->key_names ? json_string(node->key_names) : json_null());
    set_member(out, "hasWatermark", json_boolean(node->has_watermark));
    set_member(out, "inputs", inputs);
}

static void add_worker_distribution(json_t *out, const tr_job_status *status, int id) {
    json_t *workers = json_array(), *keys = json_array();
    double load = 0;
    for (int i = 0; i < status->metrics.recent.workers.count; i++) {
        const tr_worker_metrics *worker = &status->metrics.recent.workers.items[i];
        if (!worker->operators[id].worker_count) continue;
        double busy = tr_get_time_ratio(worker->operators[id].busy_ns, worker);
        load = TR_MAX(load, busy);
        json_array_append_new(
            workers, json_pack("{s:i, s:f, s:f}", "index", worker->index, "busy", busy, "inPerSecond",
                               tr_get_rate_per_second(worker->operators[id].rows_in, &status->metrics.recent)));
    }
    for (int i = 0; i < status->metrics.hot_keys[id].count; i++)
        json_array_append_new(keys, json_pack("{s:s, s:f}", "key", status->metrics.hot_keys[id].items[i].key, "share",
                                              status->metrics.hot_keys[id].items[i].ratio));
    set_member(out, "busy", json_real(load)); /* On the worker where it takes the most. */
    set_member(out, "workers", workers);
    set_member(out, "hotKeys", keys);
}

static json_t *encode_operators(const tr_job_status *status) {
    json_t *list = json_array();
    for (int id = 0; id < status->metrics.now.plan->nodes.count; id++) {
        if (status->metrics.now.plan->nodes.items[id].kind == TR_NODE_EXCHANGE) continue;
        const tr_operator_metrics *operator_metrics = &status->metrics.now.total.operators[id],
                                  *recent = &status->metrics.recent.total.operators[id];
        json_t *out = json_pack("{s:i}", "id", id);
        add_node_summary(out, &status->metrics.now.plan->nodes.items[id]);
        set_member(out, "rowsIn", json_integer(operator_metrics->rows_in));
        set_member(out, "rowsOut", json_integer(operator_metrics->rows_out));
        set_member(out, "inPerSecond", json_real(tr_get_rate_per_second(recent->rows_in, &status->metrics.recent)));
        set_member(out, "outPerSecond", json_real(tr_get_rate_per_second(recent->rows_out, &status->metrics.recent)));
        set_member(out, "lateRows", json_integer(operator_metrics->late_rows));
        set_member(out, "badRows", json_integer(status->metrics.now.bad_rows[id]));
        set_member(out, "stateBytes", json_integer(operator_metrics->state_bytes));
        set_member(out, "stateEntries", json_integer(operator_metrics->state_entries));
        set_member(out, "watermark", encode_time(operator_metrics->progress_ms));
        set_member(out, "backlogRows", encode_count(tr_get_current_backlog_rows(&status->metrics.recent, id)));
        set_member(out, "bytesLeft", encode_count(operator_metrics->source.remaining_bytes));
        add_worker_distribution(out, status, id);
        json_array_append_new(list, out);
    }
    return list;
}

static json_t *encode_workers(const tr_metrics_snapshot *recent) {
    json_t *list = json_array();
    for (int i = 0; i < recent->workers.count; i++) {
        const tr_worker_metrics *worker = &recent->workers.items[i];
        if (worker->running)
            json_array_append_new(list, json_pack("{s:i, s:f, s:f}", "index", worker->index, "busy",
                                                  tr_get_time_ratio(worker->busy_ns, worker), "backPressured",
                                                  tr_get_time_ratio(worker->back_pressured_ns, worker)));
    }
    return list;
}

static json_t *encode_trend(const tr_job_status *status) {
    json_t *list = json_array();
    for (int i = 0; i < status->metrics.trend.count; i++) {
        const tr_trend_point *point = &status->metrics.trend.items[i];
        json_array_append_new(
            list, json_pack("{s:I, s:f, s:f, s:f, s:f, s:o, s:o, s:I, s:o}", "at", (json_int_t)point->at_ms, "read",
                            point->read_per_s, "written", point->written_per_s, "shed", point->shed_per_s, "busy",
                            point->busy_ratio, "lag", encode_count(point->watermark_lag_ms), "backlog",
                            encode_count(point->backlog_rows), "state", (json_int_t)point->state_bytes, "latency",
                            encode_number(point->latency_ms)));
    }
    return list;
}

static void add_history(json_t *out, tr_arena *arena, const tr_job_status *status) {
    json_t *checkpoints = json_array(), *failures = json_array();
    for (int i = 0; i < status->checkpoints.count; i++) {
        const tr_checkpoint_report *report = &status->checkpoints.items[i];
        json_array_append_new(checkpoints, json_pack("{s:I, s:I, s:I, s:I, s:I, s:b}", "id", (json_int_t)report->number,
                                                     "at", (json_int_t)report->completed_ms, "duration",
                                                     (json_int_t)(report->completed_ms - report->started_ms), "bytes",
                                                     (json_int_t)report->bytes, "newBytes",
                                                     (json_int_t)report->new_bytes, "failed", report->failed));
    }
    for (int i = 0; i < status->failures.count; i++)
        json_array_append_new(failures, json_pack("{s:I, s:o}", "at", (json_int_t)status->failures.items[i].at_ms,
                                                  "text", tr_make_json_string(arena, status->failures.items[i].text)));
    set_member(out, "checkpoints", checkpoints);
    set_member(out, "failures", failures);
    set_member(out, "trend", encode_trend(status));
}

static json_t *encode_checkpointing(tr_arena *arena, const tr_job_status *status) {
    if (!status->takes_checkpoints) return json_null();
    const tr_checkpoint_schedule *schedule = &status->checkpoint_schedule;
    return json_pack("{s:b, s:b, s:o, s:o, s:o}", "isPeriodic", schedule->interval_ms != TR_NEVER, "isPerSlot",
                     schedule->is_per_slot, "next", encode_optional_time(status->next_checkpoint_ms), "pendingSince",
                     encode_optional_time(status->checkpoint_pending_since_ms), "savepointDirectory",
                     encode_text(arena, status->savepoint_directory));
}

/* These members alone are also a valid response, for a job that has no process. */
static json_t *encode_summary(tr_arena *arena, const tr_job_status *status) {
    json_t *out = json_pack("{s:s, s:s, s:s}", "id", status->id, "name", status->name, "state",
                            tr_get_job_state_name(status->is_stopped ? TR_JOB_CANCELED : status->state));
    set_member(out, "now", json_integer(status->metrics.now.at_ms));
    set_member(out, "started", json_integer(status->started_ms));
    set_member(out, "ended", encode_optional_time(status->ended_ms));
    set_member(out, "restarts", json_integer(status->restarts));
    set_member(out, "error", encode_text(arena, status->error));
    set_member(out, "savepoint", encode_text(arena, status->latest_savepoint.path));
    return out;
}

void tr_serve_live(tr_request *request) {
    int64_t observer_id = 0;
    tr_error err;
    if (tr_options_get_int(&(tr_options){request->parameters, request->parameter_count}, "observer", 1, INT64_MAX,
                           &observer_id, &err) != TR_OK) {
        tr_respond_with_error(request, 400, &err);
        return;
    }
    tr_arena *arena = request->arena;
    tr_job_status status = tr_job_handle_get_status(request->job->handle, arena);
    if (observer_id) tr_record_observer_poll(request->job->handle, observer_id, status.state);
    const double *gauges = status.metrics.now.gauges;
    json_t *out = encode_summary(arena, &status);
    set_member(out, "savepointAt", encode_optional_time(status.latest_savepoint.completed_ms));
    set_member(out, "checkpointing", encode_checkpointing(arena, &status));
    set_member(out, "recommendedWorkers", encode_count((int64_t)gauges[TR_RECOMMENDED_WORKERS]));
    set_member(out, "rescales", encode_count((int64_t)gauges[TR_RESCALES]));
    set_member(out, "shedRows", encode_count((int64_t)gauges[TR_SHED_ROWS]));
    set_member(out, "workers", encode_workers(&status.metrics.recent));
    set_member(out, "operators", encode_operators(&status));
    set_member(out, "findings", encode_findings(arena, &status));
    add_history(out, arena, &status);
    tr_respond_json(request, 200, out);
}
