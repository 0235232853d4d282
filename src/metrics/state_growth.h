/* state_growth.h: detects a state that keeps gaining entries. Growth is measured per input row, not per second, so
 * bursts do not affect it. With a finite key set, ever fewer rows add an entry, so such a state is not reported. */
#pragma once

#include "base/common.h"

typedef struct {
    int64_t at_ms, entry_count, row_count; /* `row_count` counts the input rows. */
} tr_state_sample;

/* Zero-initialized. A period is an interval in which the state has gained enough entries for a comparison. */
typedef struct {
    tr_state_sample first;        /* The start of the current sequence of periods with steady growth. */
    tr_state_sample period_start; /* Of the current period. */
    tr_state_sample last_growth;  /* The latest sample with a new maximum of entries. */
    int period_count;             /* The completed periods since `first`. */
    int64_t previous_period_ms, previous_row_count;
    double previous_entries_per_row;
} tr_state_growth;

void tr_state_growth_add_sample(tr_state_growth *self, tr_state_sample sample);
bool tr_state_growth_is_steady(const tr_state_growth *self, int64_t now_ms);
