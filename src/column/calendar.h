/* calendar.h: the proleptic Gregorian calendar, and timestamps whatever their layout. */
#pragma once

#include "column/vector.h"

constexpr int TR_NS_PER_MS = 1'000'000;
constexpr int TR_MS_PER_SECOND = 1000;
constexpr int TR_MS_PER_MINUTE = 60000;
constexpr int TR_MS_PER_HOUR = 3'600'000;
#define TR_MS_PER_DAY INT64_C(86400000)

typedef struct {
    int32_t year;
    int month, day; /* From 1. */
} tr_date;

typedef struct {
    int64_t ms;     /* Since 1970: on the wall clock for TIMESTAMP, in UTC for TIMESTAMP_LTZ. */
    int32_t sub_ns; /* 0 to 999,999 more. */
} tr_timestamp;

/* Both conversions count years from March, so that the leap day comes last, and start so many 400-year eras before
 * the year 0 that every division is of a positive number. They are inline since a call would pass
 * tr_date through memory, with a store-forwarding stall. */
constexpr int TR_DAYS_PER_ERA = 146097;
constexpr int TR_ERAS_AHEAD = 5400000;
constexpr int TR_DAYS_FROM_MARCH_0_TO_1970 = 719468;
constexpr int64_t TR_YEARS_AHEAD = INT64_C(400) * TR_ERAS_AHEAD;
constexpr int64_t TR_DAYS_AHEAD = (int64_t)TR_DAYS_PER_ERA * TR_ERAS_AHEAD + TR_DAYS_FROM_MARCH_0_TO_1970;

static inline int32_t tr_date_to_days(tr_date date) {
    uint64_t year = (uint64_t)(date.year + TR_YEARS_AHEAD - (date.month <= 2));
    uint32_t month = (uint32_t)(date.month <= 2 ? date.month + 9 : date.month - 3);
    uint64_t century = year / 100;
    uint64_t days = year * 365 + year / 4 - century + century / 4 + (153 * month + 2) / 5;
    return (int32_t)((int64_t)days + date.day - 1 - TR_DAYS_AHEAD);
}

static inline tr_date tr_date_from_days(int32_t days) {
    uint64_t quarter_days = 4 * (uint64_t)(days + TR_DAYS_AHEAD) + 3;
    uint64_t century = quarter_days / TR_DAYS_PER_ERA;
    uint32_t in_century = (uint32_t)(quarter_days % TR_DAYS_PER_ERA) | 3;
    uint32_t day_of_year = in_century % 1461 / 4;
    uint32_t month = (5 * day_of_year + 2) / 153;
    int64_t year = (int64_t)(century * 100 + in_century / 1461) - TR_YEARS_AHEAD + (month >= 10);
    return (tr_date){(int32_t)year, (int)(month >= 10 ? month - 9 : month + 3),
                     (int)(day_of_year - (153 * month + 2) / 5 + 1)};
}

static inline int tr_get_days_in_month(int32_t year, int month) {
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

int tr_get_weekday(int32_t days);                    /* 1 for Monday to 7 for Sunday. */
int32_t tr_add_months(int32_t days, int32_t months); /* Clamps the day to the end of the month. */

tr_timestamp tr_vector_get_timestamp(const tr_vector *vector, size_t row);
void tr_timestamp_store(const tr_type *type, void *slot, tr_timestamp value); /* Rounds down to the precision. */
/* A timestamp column in milliseconds: the vector's own values if it has that layout, otherwise a copy in `arena`. */
const int64_t *tr_vector_get_timestamps_ms(tr_arena *arena, const tr_vector *vector);
