/* source_diagnosis.c: finds the sources that return no rows, or that hold the watermark back. */
#include <inttypes.h>

#include "column/time_text.h"
#include "metrics/diagnosis_internal.h"

static constexpr int64_t SILENCE_MS = 5000;

static const char *format_time(tr_arena *arena, int64_t time_ms) {
    char text[TR_TIME_TEXT_MAX];
    char *end = tr_write_timestamp(text, (tr_timestamp){time_ms}, ' ', 0);
    return tr_arena_copy_string(arena, (tr_bytes){text, (size_t)(end - text)});
}

static bool *mark_downstream(const tr_diagnosis *self, int source) {
    bool *reached = TR_NEW_ARRAY(self->arena, bool, self->plan->nodes.count);
    reached[source] = true;
    for (int id = source + 1; id < self->plan->nodes.count; id++)
        for (int i = 0; i < self->plan->nodes.items[id].inputs.count; i++)
            reached[id] |= reached[self->plan->nodes.items[id].inputs.items[i].node];
    return reached;
}

/* What has the least watermark in a source. A watched directory has no split open between its files, and so no name. */
typedef struct {
    const char *split;
    int64_t watermark_ms, silent_since_ms; /* The second is 0 while it returns rows. */
} slowest_split;

static slowest_split find_slowest_split(const tr_diagnosis *self, const tr_operator_metrics *metrics) {
    const tr_source_metrics *source = &metrics->source;
    if (source->slowest_split)
        return (slowest_split){source->slowest_split, source->slowest_split_watermark_ms,
                               source->slowest_split_silent_since_ms};
    return (slowest_split){nullptr, metrics->progress_ms, TR_MAX(source->read_at_ms, self->activity->running_since_ms)};
}

/* An operator that has left a source behind takes it to be idle. */
static bool has_common_operator_behind(const tr_diagnosis *self, int one, int other, int64_t watermark_ms) {
    const bool *after_one = mark_downstream(self, one), *after_other = mark_downstream(self, other);
    for (int id = 0; id < self->plan->nodes.count; id++) {
        const tr_operator_metrics *metrics = &self->recent->total.operators[id];
        if (after_one[id] && after_other[id] && metrics->worker_count && metrics->input_watermark_ms <= watermark_ms)
            return true;
    }
    return false;
}

/* Some split that shares an operator with this one is further on, and has had rows during the silence. */
static bool blocks_other_watermarks(const tr_diagnosis *self, int id, slowest_split silent) {
    for (int other = 0; other < self->plan->nodes.count; other++) {
        const tr_source_metrics *source = &self->recent->total.operators[other].source;
        if (source->max_split_watermark_ms > silent.watermark_ms &&
            source->read_at_ms > silent.silent_since_ms + SILENCE_MS / 5 &&
            has_common_operator_behind(self, id, other, silent.split ? INT64_MAX : silent.watermark_ms))
            return true;
    }
    return false;
}

static void report_silence(tr_diagnosis *self, int id, slowest_split silent) {
    tr_arena *arena = self->arena;
    const char *effect = silent.watermark_ms == INT64_MIN ? "keeps the watermark from starting"
                                                          : tr_arena_printf(arena, "holds the watermark at %s",
                                                                            format_time(arena, silent.watermark_ms));
    const char *text =
        tr_arena_printf(arena, "%stable '%s' has been silent for %s, since %s UTC, and %s while other %s advance",
                        silent.split ? tr_arena_printf(arena, "split '%s' of ", silent.split) : "",
                        self->plan->nodes.items[id].table, tr_format_time_since(self, silent.silent_since_ms),
                        format_time(arena, silent.silent_since_ms), effect, silent.split ? "splits" : "tables");
    tr_add_finding(self, (tr_finding){TR_FINDING_SILENT_SPLIT, id, true, text, "exclude idle splits from the watermark",
                                      "SET 'table.exec.source.idle-timeout' = '10 s';"});
}

static void report_stalled_watermark(tr_diagnosis *self, int id) {
    tr_arena *arena = self->arena;
    const tr_watermark_progress *progress = &self->report->history[id].watermark;
    int64_t watermark_ms = progress->last_advance.watermark_ms;
    const char *effect = watermark_ms == INT64_MIN
                             ? "has not started"
                             : tr_arena_printf(arena, "has stayed at %s", format_time(arena, watermark_ms));
    const char *text = tr_arena_printf(
        arena, "table '%s' has returned %" PRId64 " rows in the last %s, but its watermark %s, so no window closes",
        self->plan->nodes.items[id].table, progress->row_count - progress->last_advance.row_count,
        tr_format_time_since(self, progress->last_advance.at_ms), effect);
    tr_add_finding(self, (tr_finding){TR_FINDING_STALLED_WATERMARK, id, true, text,
                                      "check the values of its time column: they may be constant, or one row may have "
                                      "had a time far in the future"});
}

static void report_quiet_source(tr_diagnosis *self, int id, int64_t last_read_ms) {
    const tr_node_summary *node = &self->plan->nodes.items[id];
    const char *text = tr_arena_printf(
        self->arena, "table '%s' has returned no row for %s%s", node->table, tr_format_time_since(self, last_read_ms),
        node->has_watermark ? ", and only new rows move its watermark and close windows" : "");
    tr_add_finding(self,
                   (tr_finding){TR_FINDING_QUIET_SOURCE, id, false, text,
                                "if rows are expected, check what writes to it, and where the table starts reading"});
}

/* A source is not polled while an operator blocks its worker, and no split is discovered during a checkpoint. */
static bool is_reading_blocked(const tr_diagnosis *self) {
    int64_t pending_since_ms = self->activity->checkpoint_pending_since_ms;
    return tr_find_blocking_node(self) != TR_NO_NODE ||
           (pending_since_ms && self->recent->at_ms - pending_since_ms >= SILENCE_MS / 2);
}

void tr_diagnose_source(tr_diagnosis *self, int id) {
    const tr_operator_metrics *metrics = &self->recent->total.operators[id];
    const tr_source_metrics *source = &metrics->source;
    if (!metrics->worker_count || metrics->finished || is_reading_blocked(self)) return;
    bool has_watermark = self->plan->nodes.items[id].has_watermark;
    slowest_split slowest = find_slowest_split(self, metrics);
    int64_t now_ms = self->recent->at_ms, last_read_ms = TR_MAX(source->read_at_ms, self->activity->running_since_ms);
    if (has_watermark && slowest.silent_since_ms && now_ms - slowest.silent_since_ms >= SILENCE_MS &&
        blocks_other_watermarks(self, id, slowest))
        report_silence(self, id, slowest);
    else if (has_watermark && !self->plan->bounded &&
             tr_watermark_progress_is_stalled(&self->report->history[id].watermark, now_ms))
        report_stalled_watermark(self, id);
    else if (now_ms - last_read_ms >= SILENCE_MS && slowest.silent_since_ms && source->remaining_bytes <= 0)
        report_quiet_source(self, id, last_read_ms);
}
