/* date_pattern.h: Java date patterns such as 'yyyy-MM-dd HH:mm', in the US English locale. */
#pragma once

#include "column/time_text.h"
#include "expr/text/time_call.h"

/* Java has two pattern dialects, and each SQL function uses one of them. */
typedef enum {
    TR_DATES_STRICT,  /* As in DateTimeFormatter. */
    TR_DATES_LENIENT, /* As in SimpleDateFormat: out-of-range fields carry over, and trailing text is ignored. */
} tr_date_dialect;

typedef enum {
    TR_DATE_LITERAL,
    TR_DATE_OPTIONAL_START,
    TR_DATE_OPTIONAL_END,
    TR_DATE_OFFSET,
    TR_DATE_ZONE_NAME,
    TR_DATE_ZONE_ID,
    /* The remaining fields are numeric; some also have a textual form. */
    TR_DATE_ERA,
    TR_DATE_YEAR,
    TR_DATE_WEEK_YEAR,
    TR_DATE_QUARTER,
    TR_DATE_MONTH,
    TR_DATE_WEEK_OF_YEAR,
    TR_DATE_WEEK_OF_MONTH,
    TR_DATE_WEEKDAY_OF_MONTH,
    TR_DATE_DAY_OF_YEAR,
    TR_DATE_DAY,
    TR_DATE_WEEKDAY_FROM_MONDAY,
    TR_DATE_WEEKDAY_FROM_SUNDAY,
    TR_DATE_HALF_DAY,
    TR_DATE_HOUR_0_TO_23,
    TR_DATE_HOUR_1_TO_24,
    TR_DATE_HOUR_0_TO_11,
    TR_DATE_HOUR_1_TO_12,
    TR_DATE_MINUTE,
    TR_DATE_SECOND,
    TR_DATE_MS,
    TR_DATE_MS_OF_DAY,
    TR_DATE_FRACTION,
    TR_DATE_NS,
    TR_DATE_NS_OF_DAY,
    TR_DATE_FIELD_COUNT,
} tr_date_field;

typedef enum { TR_DATE_NUMBER, TR_DATE_SHORT_NAME, TR_DATE_FULL_NAME, TR_DATE_INITIAL } tr_date_style;

typedef struct {
    tr_date_field field;
    int count; /* Repetitions of the letter. For a fraction, 0 means as many digits as needed. */
    tr_date_style style;
    tr_bytes text; /* The literal, or the letters. */
} tr_date_item;

typedef struct {
    tr_date_dialect dialect;
    TR_LIST(tr_date_item) items;
    int64_t resolution_ms; /* The output changes only at multiples of this in local time. 0 if finer than 1 ms. */
    size_t fixed_length;   /* Of its usual text, if that has only literals and numbers of a fixed width; otherwise 0. */
    bool has_zone;
    int fraction_digits;
    int32_t two_digit_year_base; /* The first year of the century that a two-digit year maps to. */
} tr_date_pattern;

/* The pattern points into `source`. */
tr_status tr_date_pattern_compile(tr_arena *arena, tr_bytes source, tr_date_dialect dialect, tr_date_pattern *pattern,
                                  tr_error *err);
/* The name of a 1-based field value, such as "Mar"; empty if the value is out of range. */
tr_bytes tr_get_date_name(tr_date_field field, int64_t value, tr_date_style style);
int32_t tr_floor_to_sunday(int32_t days); /* Weeks start on Sunday, and week 1 contains January 1. */

typedef struct {
    tr_timestamp local;
    const tr_zone *zone; /* Required, with `utc_ms`, only if the pattern has a zone field. */
    int64_t utc_ms;
} tr_zoned_time;

void tr_date_pattern_write(tr_buffer *out, const tr_date_pattern *pattern, const tr_zoned_time *time);
bool tr_date_pattern_parse(const tr_date_pattern *pattern, tr_bytes text, tr_parsed_timestamp *out);
