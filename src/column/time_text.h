/* time_text.h: dates and times to and from text, in SQL and ISO 8601 form. Parsers take the whole text or fail. */
#pragma once

#include "column/calendar.h"

enum { TR_TIME_TEXT_MAX = 48, TR_SHORTEST_FRACTION = -1 };

typedef struct {
    tr_timestamp local;
    bool has_time;   /* False for a date alone. */
    bool has_offset; /* It ended in Z or +01:00. */
    int32_t offset_s;
} tr_parsed_timestamp;

/* Leading zeros are optional in every field, and so are a time's seconds and fraction. */
bool tr_parse_date(tr_bytes text, int32_t *days);
bool tr_parse_time(tr_bytes text, int32_t *ms_of_day);
/* A space or T between date and time; seconds, fraction and offset are optional. On the decoders' hot path. */
bool tr_parse_timestamp(tr_bytes text, tr_parsed_timestamp *out);
bool tr_parse_offset(tr_bytes text, int32_t *offset_s); /* Z, +1, +01, +0130, +01:30 or +01:30:15. */

/* Each writes at most TR_TIME_TEXT_MAX bytes and returns their end. `digits` of the fraction, or
 * TR_SHORTEST_FRACTION for as many as are not trailing zeros. Without a digit there is no point. */
char *tr_write_date(char *out, int32_t days);
char *tr_write_time(char *out, int32_t ms_of_day, int digits);
char *tr_write_timestamp(char *out, tr_timestamp value, char separator, int digits);
