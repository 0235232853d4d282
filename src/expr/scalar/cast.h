/* cast.h: the conversions of CAST. Each converts the call's single argument to the call's type. */
#pragma once

#include "column/calendar.h"
#include "column/number_text.h"
#include "expr/coercion.h"

void tr_cast_number(tr_call *call);                        /* Among numbers, BOOLEAN and intervals. */
void tr_cast_time(tr_call *call);                          /* Among dates, times and timestamps. */
tr_status tr_cast_to_text(tr_call *call, tr_error *err);   /* To strings and bytes. */
tr_status tr_cast_from_text(tr_call *call, tr_error *err); /* Also from bytes to UUID. */
tr_status tr_cast_to_variant(tr_call *call, tr_error *err);
tr_status tr_cast_from_variant(tr_call *call, tr_error *err);

/* Truncates to the type's length, in characters for a string, and pads if that length is fixed. */
tr_bytes tr_cast_fit_length(tr_arena *scratch, tr_bytes text, const tr_type *to);

/* Parses `text` into a row of `out`, whose type is BOOLEAN, numeric or temporal. */
tr_number_result tr_cast_parse_text(tr_bytes text, const tr_zone *zone, tr_vector *out, size_t row);

/* Stores `timestamp` in a DATE, TIME or TIMESTAMP vector, truncated to that type. */
void tr_cast_store_timestamp(tr_vector *out, size_t row, tr_timestamp timestamp);

static inline bool tr_is_try_cast(const tr_call *call) { return call->expr->function != &tr_cast_functions[0]; }
