/* diagnosis.c: runs the parts of the diagnosis, and finds problems with restarts, checkpoints, state and late rows. */
#include <inttypes.h>

#include "metrics/diagnosis_internal.h"

static constexpr int64_t RECENT_FAILURE_MS = 60'000;
static constexpr int64_t MIN_CHECKPOINT_STALL_MS = 10'000;
static constexpr int64_t MAX_CHECKPOINT_STALL_MS = 60'000;
static constexpr int64_t CHECKPOINT_STALL_FACTOR = 3;
static constexpr int64_t WATERMARK_STALL_MS = 8500;
static constexpr int64_t PROCESS_GROWTH_MS = 300'000; /* It is unknown when a user-defined function clears its state. */
static constexpr double LATE_ROW_RATIO = 0.01;

const char *tr_get_finding_kind_name(tr_finding_kind kind) {
    static const char *const names[] = {"restarts",          "stalled-checkpoint", "silent-split",
                                        "stalled-watermark", "quiet-source",       "bottleneck",
                                        "hot-key",           "growing-state",      "late-rows"};
    return names[kind];
}

const char *tr_format_remedy(tr_arena *arena, const tr_finding *finding) {
    return finding->statement ? tr_arena_printf(arena, "%s: %s", finding->hint, finding->statement) : finding->hint;
}

void tr_add_finding(tr_diagnosis *self, tr_finding finding) { TR_PUSH(self->arena, self->findings, finding); }

const char *tr_format_time_since(const tr_diagnosis *self, int64_t time_ms) {
    int64_t seconds = TR_MAX(self->recent->at_ms - time_ms, 0) / 1000;
    if (seconds < 120) return tr_arena_printf(self->arena, "%" PRId64 " s", seconds);
    if (seconds < 7200) return tr_arena_printf(self->arena, "%" PRId64 " min", seconds / 60);
    return tr_arena_printf(self->arena, "%" PRId64 " h", seconds / 3600);
}

static void diagnose_restarts(tr_diagnosis *self) {
    const tr_job_activity *activity = self->activity;
    if (!activity->restart_count || !activity->last_failure_ms ||
        (activity->is_running && self->recent->at_ms - activity->last_failure_ms > RECENT_FAILURE_MS))
        return;
    const char *text = tr_arena_printf(self->arena, "the job failed %s ago, which caused restart %" PRId64,
                                       tr_format_time_since(self, activity->last_failure_ms), activity->restart_count);
    tr_add_finding(self, (tr_finding){TR_FINDING_RESTARTS, TR_NO_NODE, true, text,
                                      "remove the cause of the failure, which the log and the dashboard show"});
}

static int64_t get_checkpoint_stall_ms(const tr_job_activity *activity) {
    int64_t interval_ms = TR_MIN(activity->checkpoint_interval_ms, MAX_CHECKPOINT_STALL_MS / CHECKPOINT_STALL_FACTOR);
    return TR_MAX(CHECKPOINT_STALL_FACTOR * TR_MAX(interval_ms, activity->max_checkpoint_duration_ms),
                  MIN_CHECKPOINT_STALL_MS);
}

static void diagnose_checkpoints(tr_diagnosis *self) {
    const tr_job_activity *activity = self->activity;
    int64_t since_ms = activity->checkpoint_pending_since_ms;
    if (!since_ms || self->recent->at_ms - since_ms < get_checkpoint_stall_ms(activity)) return;
    int id = activity->committing_node != TR_NO_NODE ? activity->committing_node : tr_find_blocking_node(self);
    const char *cause = "", *hint = "check the storage of the checkpoint directory, and the job's bottleneck";
    if (id != TR_NO_NODE) {
        const tr_node_summary *node = &self->plan->nodes.items[id];
        bool is_sink = node->kind == TR_NODE_SINK;
        cause = tr_arena_printf(self->arena, ": it is waiting for %s'%s'", is_sink ? "the sink " : "", node->label);
        hint = is_sink ? "check the system that the sink writes to" : "check what that operator calls or waits for";
    }
    const char *text = tr_arena_printf(self->arena, "a %s has been pending for %s, so no new output is committed%s",
                                       activity->checkpoint_interval_ms ? "checkpoint" : "commit",
                                       tr_format_time_since(self, since_ms), cause);
    /* A bounded job may commit all of its output at once. */
    tr_add_finding(self, (tr_finding){TR_FINDING_STALLED_CHECKPOINT, id, !self->plan->bounded, text, hint});
}

static int64_t get_watermark_stall_ms(const tr_diagnosis *self) {
    int64_t max_pause_ms = 0;
    for (int id = 0; id < self->plan->nodes.count; id++) {
        int64_t pause_ms =
            tr_watermark_progress_get_expected_pause_ms(&self->report->history[id].watermark, self->recent->at_ms);
        max_pause_ms = TR_MAX(max_pause_ms, pause_ms);
    }
    return WATERMARK_STALL_MS + max_pause_ms;
}

static void diagnose_state(tr_diagnosis *self, int id) {
    const tr_node_summary *node = &self->plan->nodes.items[id];
    const tr_node_history *history = &self->report->history[id];
    const tr_state_sample *first = &history->state.first, *last = &history->state.last_growth;
    int64_t now_ms = self->recent->at_ms;
    if (self->plan->bounded || !tr_state_growth_is_steady(&history->state, now_ms)) return;
    tr_finding finding = {TR_FINDING_GROWING_STATE, id, true};
    const char *cause;
    if (node->has_unbounded_state) {
        cause = "nothing ever removes them";
        finding.hint = "unless the number of keys is limited, use a window, or expire idle keys";
        finding.statement = "SET 'table.exec.state.ttl' = '1 d';";
    } else if (node->kind == TR_NODE_PROCESS && last->at_ms - first->at_ms >= PROCESS_GROWTH_MS) {
        cause = "its function does not clear them as fast";
        finding.hint = "clear a key's state in a timer, or give the state a time to live";
    } else if (now_ms - history->watermark.last_advance.at_ms >= get_watermark_stall_ms(self) &&
               self->recent->total.operators[id].progress_ms != INT64_MIN) {
        cause = "its watermark does not advance";
        finding.hint = "look for a silent split, or for rows whose times do not advance";
    } else {
        return;
    }
    finding.text = tr_arena_printf(self->arena,
                                   "the state of '%s' grows steadily: it has %" PRId64 " entries, %" PRId64
                                   " of them from the last %s, and %s",
                                   node->label, last->entry_count, last->entry_count - first->entry_count,
                                   tr_format_time_since(self, first->at_ms), cause);
    tr_add_finding(self, finding);
}

static void diagnose_late_rows(tr_diagnosis *self, int id) {
    const tr_operator_metrics *metrics = &self->recent->total.operators[id];
    if (!metrics->late_rows || (double)metrics->late_rows < LATE_ROW_RATIO * (double)metrics->rows_in) return;
    double ratio = (double)metrics->late_rows / (double)TR_MAX(metrics->rows_in, metrics->late_rows);
    const char *text = tr_arena_printf(self->arena, "'%s' drops %.0f%% of its rows for being behind the watermark",
                                       self->plan->nodes.items[id].label, ratio * 100);
    tr_add_finding(self, (tr_finding){TR_FINDING_LATE_ROWS, id, !self->plan->bounded, text,
                                      "give the WATERMARK a longer delay, or keep such rows in a file",
                                      "SET 'tailrace.dead-letter.path' = 'late-rows.json';"});
}

tr_findings tr_diagnose(tr_arena *arena, const tr_metrics_report *report, const tr_job_activity *activity) {
    tr_diagnosis self = {arena, report, activity, &report->recent, report->recent.plan};
    diagnose_restarts(&self);
    if (!activity->is_running || report->recent.span_ns < TR_MIN_DIAGNOSIS_SPAN_NS) return self.findings;
    diagnose_checkpoints(&self);
    for (int id = 0; id < self.plan->nodes.count; id++)
        if (self.plan->nodes.items[id].kind == TR_NODE_SCAN) tr_diagnose_source(&self, id);
    tr_diagnose_load(&self);
    for (int id = 0; id < self.plan->nodes.count; id++) {
        tr_diagnose_keys(&self, id);
        diagnose_state(&self, id);
        diagnose_late_rows(&self, id);
    }
    return self.findings;
}
