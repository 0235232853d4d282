#include "metrics/watermark_progress.h"

#include <stdlib.h>

static constexpr int64_t MIN_STALL_MS = 9000;
static constexpr int64_t MIN_STALL_SAMPLES = 3;
static constexpr int64_t EXPIRY_MS = 30'000; /* After this time without rows, the table is quiet rather than stalled. */
static constexpr int64_t DAY_MS = 86'400'000;
static constexpr int64_t MAX_ZONE_OFFSET_MS = 14 * 3'600'000L; /* A TIMESTAMP may be in any time zone. */

static void update_resolution(tr_watermark_progress *self, int64_t event_time_ms) {
    int64_t divisor = self->resolution_ms ? self->resolution_ms : DAY_MS;
    for (int64_t remainder = llabs(event_time_ms % divisor); remainder;) {
        int64_t next_remainder = divisor % remainder;
        divisor = remainder;
        remainder = next_remainder;
    }
    self->resolution_ms = divisor;
    self->event_time_ms = event_time_ms;
}

void tr_watermark_progress_add_sample(tr_watermark_progress *self, tr_watermark_sample sample) {
    if (sample.event_time_ms != INT64_MIN) update_resolution(self, sample.event_time_ms);
    /* An idle source reports no watermark, and a restart moves it back. */
    bool has_changed = sample.watermark_ms != INT64_MIN && sample.watermark_ms != self->last_advance.watermark_ms;
    if (has_changed || !self->last_advance.at_ms) {
        self->previous_stall_ms = TR_MAX(self->stall_end_ms - self->stall_start_ms, self->previous_stall_ms * 9 / 10);
        self->last_advance = sample;
        self->stall_start_ms = self->stall_end_ms = self->stall_sample_count = 0;
    } else if (sample.row_count > self->row_count) {
        if (!self->stall_sample_count++) self->stall_start_ms = sample.at_ms;
        self->stall_end_ms = sample.at_ms;
    }
    self->row_count = sample.row_count;
}

int64_t tr_watermark_progress_get_expected_pause_ms(const tr_watermark_progress *self, int64_t now_ms) {
    /* A round time that is far from the clock is a constant, not a truncated current time. */
    bool is_current = self->event_time_ms <= now_ms + MAX_ZONE_OFFSET_MS &&
                      self->event_time_ms >= now_ms - MAX_ZONE_OFFSET_MS - self->resolution_ms;
    return is_current ? self->resolution_ms : 0;
}

bool tr_watermark_progress_is_stalled(const tr_watermark_progress *self, int64_t now_ms) {
    int64_t min_stall_ms = MIN_STALL_MS + tr_watermark_progress_get_expected_pause_ms(self, now_ms);
    return self->stall_sample_count >= MIN_STALL_SAMPLES && now_ms - self->stall_end_ms <= EXPIRY_MS &&
           self->stall_end_ms - self->stall_start_ms >= TR_MAX(2 * self->previous_stall_ms, min_stall_ms);
}
