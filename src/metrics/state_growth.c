#include "metrics/state_growth.h"

static constexpr int64_t MIN_PERIOD_MS = 3500;
static constexpr int64_t MIN_PERIOD_ENTRIES = 5000;
static constexpr int64_t MIN_EXPIRY_MS = 30'000;

/* The minimum entries per row of a period, relative to the previous one. The second is lower, so that noise does not
 * end a reported growth. */
static constexpr double START_RATIO = 0.95;
static constexpr double CONTINUE_RATIO = 0.8;

static double get_entries_per_row(tr_state_sample from, tr_state_sample to) {
    return (double)(to.entry_count - from.entry_count) / (double)TR_MAX(to.row_count - from.row_count, 1);
}

static bool has_levelled_off(const tr_state_growth *self, tr_state_sample sample) {
    /* The row count falls when a rescale removes workers. */
    if (sample.entry_count < self->period_start.entry_count || sample.row_count < self->period_start.row_count)
        return true;
    return self->period_count && sample.row_count - self->period_start.row_count >= self->previous_row_count / 2 &&
           get_entries_per_row(self->period_start, sample) < self->previous_entries_per_row / 2;
}

static void complete_period(tr_state_growth *self, tr_state_sample sample) {
    double entries_per_row = get_entries_per_row(self->period_start, sample);
    if (entries_per_row < self->previous_entries_per_row * (self->period_count < 2 ? START_RATIO : CONTINUE_RATIO)) {
        self->first = self->period_start;
        self->period_count = 0;
    }
    self->period_count++;
    self->previous_period_ms = sample.at_ms - self->period_start.at_ms;
    self->previous_row_count = sample.row_count - self->period_start.row_count;
    self->previous_entries_per_row = entries_per_row;
    self->period_start = sample;
}

void tr_state_growth_add_sample(tr_state_growth *self, tr_state_sample sample) {
    /* Entries that appear without input rows are restored from a checkpoint. */
    bool has_no_input = !self->period_count && sample.row_count == self->period_start.row_count;
    if (!self->first.at_ms || has_no_input || has_levelled_off(self, sample)) {
        *self = (tr_state_growth){sample, sample, sample};
        return;
    }
    if (sample.entry_count > self->last_growth.entry_count) self->last_growth = sample;
    if (sample.at_ms - self->period_start.at_ms >= MIN_PERIOD_MS &&
        sample.entry_count - self->period_start.entry_count >= MIN_PERIOD_ENTRIES)
        complete_period(self, sample);
}

bool tr_state_growth_is_steady(const tr_state_growth *self, int64_t now_ms) {
    return self->period_count >= 2 &&
           now_ms - self->last_growth.at_ms <= TR_MAX(2 * self->previous_period_ms, MIN_EXPIRY_MS);
}
