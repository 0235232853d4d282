/* diagnosis_log.h: logs each warning of the diagnosis once, and again only after it has been absent for five minutes.
 * Thread-safe, because the slots of a process share one log. */
#pragma once

#include "metrics/diagnosis.h"

enum { TR_MAX_LOGGED_FINDINGS = 32 };

typedef struct {
    tr_finding_kind kind;
    int node;
    int64_t last_seen_ns;
} tr_logged_finding;

typedef struct {
    pthread_mutex_t lock;
    int64_t next_diagnosis_ns;
    tr_logged_finding logged[TR_MAX_LOGGED_FINDINGS]; /* Ring buffer. */
    int64_t logged_count;
} tr_diagnosis_log;

void tr_diagnosis_log_init(tr_diagnosis_log *self);
void tr_diagnosis_log_destroy(tr_diagnosis_log *self);
/* Returns true to at most one caller per second, which should then run the diagnosis. */
[[nodiscard]] bool tr_diagnosis_log_try_schedule(tr_diagnosis_log *self);
void tr_diagnosis_log_write(tr_diagnosis_log *self, tr_arena *scratch, tr_findings findings, const tr_context *context);
