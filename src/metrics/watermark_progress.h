/* watermark_progress.h: detects a watermark that does not advance although rows arrive. */
#pragma once

#include "base/common.h"

typedef struct {
    int64_t at_ms, watermark_ms, row_count; /* `watermark_ms` is INT64_MIN for none; `row_count` counts input rows. */
    int64_t event_time_ms;                  /* Of the last row that a source has read; INT64_MIN for none. */
} tr_watermark_sample;

/* Zero-initialized. A stall consists of the samples since the last advance that have new rows. */
typedef struct {
    tr_watermark_sample last_advance;
    int64_t row_count;
    int64_t stall_start_ms, stall_end_ms, stall_sample_count;
    int64_t previous_stall_ms; /* A decaying maximum of the earlier stalls: a producer may write in batches. */
    int64_t event_time_ms;     /* Of the latest sample that has one. */
    int64_t resolution_ms;     /* The greatest common divisor of one day and all sampled event times; 0 without any. */
} tr_watermark_progress;

void tr_watermark_progress_add_sample(tr_watermark_progress *self, tr_watermark_sample sample);
/* The time for which a healthy watermark stands still because timestamps are truncated, such as to whole minutes. */
int64_t tr_watermark_progress_get_expected_pause_ms(const tr_watermark_progress *self, int64_t now_ms);
bool tr_watermark_progress_is_stalled(const tr_watermark_progress *self, int64_t now_ms);
