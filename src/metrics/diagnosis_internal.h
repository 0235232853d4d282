/* diagnosis_internal.h: what the parts of the diagnosis share. */
#pragma once

#include "metrics/diagnosis.h"

static constexpr int64_t TR_MIN_DIAGNOSIS_SPAN_NS = 3'000'000'000; /* Of the rates that a finding is based on. */

typedef struct {
    tr_arena *arena;
    const tr_metrics_report *report;
    const tr_job_activity *activity;
    const tr_metrics_snapshot *recent;
    const tr_plan_summary *plan;
    tr_findings findings;
} tr_diagnosis;

/* diagnosis.c */
void tr_add_finding(tr_diagnosis *self, tr_finding finding);
const char *tr_format_time_since(const tr_diagnosis *self, int64_t time_ms); /* "5 s", "3 min" or "2 h". */

/* load_diagnosis.c */
int tr_find_blocking_node(const tr_diagnosis *self); /* One that keeps a worker from reading, or TR_NO_NODE. */
void tr_diagnose_load(tr_diagnosis *self);
void tr_diagnose_keys(tr_diagnosis *self, int id);

/* source_diagnosis.c */
void tr_diagnose_source(tr_diagnosis *self, int id);
