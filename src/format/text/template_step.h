/* template_step.h: the steps of a record template, shared by its two readers. */
#pragma once

#include "format/text/scalar_parser.h"

typedef enum {
    TR_STEP_STRING,
    TR_STEP_SHORT_STRING,
    TR_STEP_INTEGER,
    TR_STEP_TIMESTAMP,
    TR_STEP_END,
    TR_STEP_OTHER_VALUE,
    TR_STEP_NO_VALUE,
} tr_step_action;

/* Some literal text, and what follows it. */
typedef struct {
    uint64_t text[2], mask[2];
    size_t length;
    tr_step_action action;
    tr_fast_kind kind;
    int column;
    void *values; /* The column's; nullptr for a value that is skipped. */
    const tr_type *type;
    tr_minute_cache minute;
} tr_template_step;

TR_INLINE bool tr_step_matches_literal(const tr_template_step *step, const char *at) {
    return !(((tr_load_word(at) & step->mask[0]) ^ step->text[0]) |
             ((tr_load_word(at + 8) & step->mask[1]) ^ step->text[1]));
}

/* Reads a value of any kind but a string into `row`. Returns its end, or nullptr. */
static inline const char *tr_step_read_scalar(tr_template_step *step, const char *at, size_t row) {
    int64_t unused;
    const char *end = tr_fast_parse_value(step->kind, step->type, &step->minute, at,
                                          step->values ? step->values : &unused, step->values ? row : 0);
    return tr_is_fast_number(step->kind) ? tr_reject_leading_zero(at, end) : end;
}
