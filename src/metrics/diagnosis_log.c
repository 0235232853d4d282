#include "metrics/diagnosis_log.h"

#include "base/cleanup.h"

static constexpr int64_t DIAGNOSIS_INTERVAL_NS = 1'000'000'000;
static constexpr int64_t FINDING_EXPIRY_NS = 300'000'000'000;

void tr_diagnosis_log_init(tr_diagnosis_log *self) {
    *self = (tr_diagnosis_log){};
    pthread_mutex_init(&self->lock, nullptr);
}

void tr_diagnosis_log_destroy(tr_diagnosis_log *self) { pthread_mutex_destroy(&self->lock); }

bool tr_diagnosis_log_try_schedule(tr_diagnosis_log *self) {
    int64_t now_ns = tr_get_monotonic_ns();
    TR_SCOPED_LOCK(&self->lock);
    if (now_ns < self->next_diagnosis_ns) return false;
    self->next_diagnosis_ns = now_ns + DIAGNOSIS_INTERVAL_NS;
    return true;
}

/* Returns true if the finding is new or had expired. */
static bool record_finding(tr_diagnosis_log *self, const tr_finding *finding) {
    int64_t now_ns = tr_get_monotonic_ns();
    TR_SCOPED_LOCK(&self->lock);
    int64_t index = 0, count = TR_MIN(self->logged_count, TR_MAX_LOGGED_FINDINGS);
    while (index < count && (self->logged[index].kind != finding->kind || self->logged[index].node != finding->node))
        index++;
    bool is_new = index == count || now_ns - self->logged[index].last_seen_ns > FINDING_EXPIRY_NS;
    if (index == count) index = self->logged_count++ % TR_MAX_LOGGED_FINDINGS;
    self->logged[index] = (tr_logged_finding){finding->kind, finding->node, now_ns};
    return is_new;
}

void tr_diagnosis_log_write(tr_diagnosis_log *self, tr_arena *scratch, tr_findings findings,
                            const tr_context *context) {
    for (int i = 0; i < findings.count; i++) {
        const tr_finding *finding = &findings.items[i];
        if (finding->kind == TR_FINDING_RESTARTS) continue; /* Each restart is logged with its cause already. */
        if (finding->is_warning && record_finding(self, finding))
            tr_notice(context->notices, "%s; hint: %s", finding->text, tr_format_remedy(scratch, finding));
    }
}
