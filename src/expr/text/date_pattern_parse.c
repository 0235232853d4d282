#include <strings.h>

#include "expr/text/date_pattern.h"

static constexpr int MAX_DIGITS = 9;
static constexpr int MAX_DIGITS_OF_DAY = 14;

typedef struct {
    const tr_date_pattern *pattern;
    tr_bytes rest;
    uint32_t seen; /* A bit for each field. */
    int64_t values[TR_DATE_FIELD_COUNT];
} date_parser;

static bool is_strict(const date_parser *in) { return in->pattern->dialect == TR_DATES_STRICT; }
static bool has_field(const date_parser *in, tr_date_field field) { return in->seen >> field & 1; }
static int64_t get_field_or(const date_parser *in, tr_date_field field, int64_t default_value) {
    return has_field(in, field) ? in->values[field] : default_value;
}
static void skip_bytes(date_parser *in, size_t bytes) { in->rest = tr_slice_bytes(in->rest, bytes, in->rest.length); }

static bool set_field(date_parser *in, tr_date_field field, int64_t value, size_t bytes) {
    in->seen |= 1u << field;
    in->values[field] = value;
    skip_bytes(in, bytes);
    return true;
}

static bool is_next(const date_parser *in, tr_bytes word) {
    if (is_strict(in)) return tr_has_prefix(in->rest, word);
    return word.length <= in->rest.length && strncasecmp(in->rest.data, word.data, word.length) == 0;
}

static bool read_name(date_parser *in, tr_date_field field, tr_date_style style) {
    tr_bytes name;
    for (int value = 1; (name = tr_get_date_name(field, value, style)).length > 0; value++)
        if (is_next(in, name)) return set_field(in, field, value, name.length);
    return false;
}

static bool is_number(const tr_date_item *item) { return item->field >= TR_DATE_ERA && item->style == TR_DATE_NUMBER; }

/* How many of the digits that are next belong to `item`. Numbers that touch, as in yyyyMMdd, must share them. */
static int count_item_digits(const date_parser *in, const tr_date_item *item) {
    const tr_date_item *end = in->pattern->items.items + in->pattern->items.count;
    int present = 0, max = item->field == TR_DATE_NS_OF_DAY ? MAX_DIGITS_OF_DAY : MAX_DIGITS;
    while ((size_t)present < in->rest.length && present < 64 && tr_is_digit(in->rest.data[present])) present++;
    if (!is_strict(in)) {
        if (item + 1 < end && is_number(item + 1)) present = TR_MIN(present, item->count);
        return present <= max ? present : 0;
    }
    if ((item->count > 1 && item->field != TR_DATE_DAY_OF_YEAR && item->field <= TR_DATE_SECOND) ||
        (item->count > 0 && item->field == TR_DATE_FRACTION))
        max = TR_MIN(max, item->count);
    for (const tr_date_item *next = item + 1; next < end && is_number(next); next++) present -= next->count;
    return present < item->count ? 0 : TR_MIN(present, max);
}

static bool read_number(date_parser *in, const tr_date_item *item) {
    int digits = count_item_digits(in, item);
    int64_t value = 0, first_year = in->pattern->two_digit_year_base;
    for (int i = 0; i < digits; i++) value = value * 10 + (in->rest.data[i] - '0');
    for (int i = digits; item->field == TR_DATE_FRACTION && i < 9; i++) value *= 10;
    bool is_year = item->field == TR_DATE_YEAR || item->field == TR_DATE_WEEK_YEAR;
    if (is_year && digits == 2 && (item->count == 2 || (item->count == 1 && !is_strict(in))))
        value = first_year + tr_floor_mod(value - first_year, 100);
    return digits > 0 && set_field(in, item->field, value, (size_t)digits);
}

/* Takes any way to write an offset, whichever letter asked for it. */
static bool read_offset(date_parser *in) {
    static const struct {
        const char *name;
        int minutes;
    } names[] = {{"UTC", 0},    {"GMT", 0},    {"Z", 0},      {"WEST", 60},  {"WET", 0},    {"BST", 60},
                 {"CEST", 120}, {"CET", 60},   {"EEST", 180}, {"EET", 120},  {"MSK", 180},  {"IST", 330},
                 {"HKT", 480},  {"SGT", 480},  {"JST", 540},  {"KST", 540},  {"AEST", 600}, {"AEDT", 660},
                 {"NZST", 720}, {"NZDT", 780}, {"EST", -300}, {"EDT", -240}, {"CST", -360}, {"CDT", -300},
                 {"MST", -420}, {"MDT", -360}, {"PST", -480}, {"PDT", -420}};
    bool named = false;
    for (size_t i = 0; i < TR_COUNT(names) && !named; i++)
        if (is_next(in, tr_bytes_from_string(names[i].name)))
            named = set_field(in, TR_DATE_OFFSET, names[i].minutes * INT64_C(60), strlen(names[i].name));
    int32_t offset_s;
    for (size_t length = TR_MIN(in->rest.length, sizeof "+hh:mm:ss" - 1); length >= 2; length--)
        if (tr_parse_offset(tr_slice_bytes(in->rest, 0, length), &offset_s))
            return set_field(in, TR_DATE_OFFSET, offset_s, length);
    return named;
}

static bool read_item(date_parser *in, const tr_date_item *item) {
    if (item->field == TR_DATE_LITERAL) {
        if (in->rest.length == 0 || in->rest.data[0] != item->text.data[0]) return false;
        skip_bytes(in, 1);
        return true;
    }
    while (!is_strict(in) && in->rest.length > 0 && (in->rest.data[0] == ' ' || in->rest.data[0] == '\t'))
        skip_bytes(in, 1);
    if (item->field < TR_DATE_ERA) return read_offset(in);
    if (item->style == TR_DATE_NUMBER) return read_number(in, item);
    if (is_strict(in)) return read_name(in, item->field, item->style);
    return read_name(in, item->field, TR_DATE_FULL_NAME) || read_name(in, item->field, TR_DATE_SHORT_NAME);
}

/* Reads the items from `*next` to the end of their optional section, and leaves `*next` there even if they fail. */
static bool read_section(date_parser *in, int *next) {
    bool matches = true;
    while (*next < in->pattern->items.count) {
        const tr_date_item *item = &in->pattern->items.items[(*next)++];
        if (item->field == TR_DATE_OPTIONAL_END) break;
        if (item->field == TR_DATE_OPTIONAL_START) {
            date_parser attempt = *in;
            if (read_section(&attempt, next)) *in = attempt;
        } else {
            matches = matches && read_item(in, item);
        }
    }
    return matches;
}

/* The fast path for text of the pattern's `fixed_length`. If it fails, read_section may still succeed. */
static bool read_fixed_widths(date_parser *in) {
    const tr_date_item *item = in->pattern->items.items, *const end = item + in->pattern->items.count;
    const char *at = in->rest.data;
    uint32_t seen = 0;
    for (; item < end; item++) {
        if (item->field == TR_DATE_LITERAL) {
            if (*at++ != item->text.data[0]) return false;
            continue;
        }
        int64_t value = 0;
        const char *const digits_end = at + item->count;
        for (; digits_end - at >= 2; at += 2) {
            if (!tr_is_digit(at[0]) || !tr_is_digit(at[1])) return false;
            value = value * 100 + (at[0] - '0') * 10 + (at[1] - '0');
        }
        if (at < digits_end) {
            if (!tr_is_digit(*at)) return false;
            value = value * 10 + (*at++ - '0');
        }
        for (int i = item->count; item->field == TR_DATE_FRACTION && i < 9; i++) value *= 10;
        in->values[item->field] = value;
        seen |= 1u << item->field;
    }
    in->seen = seen;
    in->rest.length = 0;
    return true;
}

static bool is_in_range(const date_parser *in) {
    static const struct {
        tr_date_field field;
        int64_t min, max;
    } ranges[] = {
        {TR_DATE_MONTH, 1, 12},        {TR_DATE_DAY, 1, 31},          {TR_DATE_DAY_OF_YEAR, 1, 366},
        {TR_DATE_WEEK_OF_YEAR, 1, 53}, {TR_DATE_HOUR_0_TO_23, 0, 24}, {TR_DATE_HOUR_1_TO_24, 0, 24},
        {TR_DATE_HOUR_0_TO_11, 0, 11}, {TR_DATE_HOUR_1_TO_12, 0, 12}, {TR_DATE_MINUTE, 0, 59},
        {TR_DATE_SECOND, 0, 59},       {TR_DATE_QUARTER, 1, 4},
    };
    for (size_t i = 0; i < TR_COUNT(ranges); i++) {
        int64_t value = get_field_or(in, ranges[i].field, ranges[i].min);
        if (value < ranges[i].min || value > ranges[i].max) return false;
    }
    return true;
}

static bool resolve_day(const date_parser *in, int64_t *days) {
    int64_t year = get_field_or(in, TR_DATE_YEAR, get_field_or(in, TR_DATE_WEEK_YEAR, 1970));
    if (year > 999999) return false;
    if (get_field_or(in, TR_DATE_ERA, 2) == 1) year = 1 - year;
    int64_t weekday =
        get_field_or(in, TR_DATE_WEEKDAY_FROM_SUNDAY, get_field_or(in, TR_DATE_WEEKDAY_FROM_MONDAY, 0) % 7 + 1);
    if (has_field(in, TR_DATE_DAY_OF_YEAR) && !has_field(in, TR_DATE_DAY)) {
        *days = tr_get_first_day_of_year((int32_t)year) + in->values[TR_DATE_DAY_OF_YEAR] - 1;
        return !is_strict(in) || *days < tr_get_first_day_of_year((int32_t)year + 1);
    }
    if (has_field(in, TR_DATE_WEEK_OF_YEAR) && !has_field(in, TR_DATE_DAY)) {
        *days = tr_floor_to_sunday(tr_get_first_day_of_year((int32_t)year)) +
                (in->values[TR_DATE_WEEK_OF_YEAR] - 1) * 7 + weekday - 1;
        return true;
    }
    int64_t month = get_field_or(in, TR_DATE_MONTH, 1), day = get_field_or(in, TR_DATE_DAY, 1);
    if (!is_strict(in)) {
        *days = tr_add_months(tr_get_first_day_of_year((int32_t)year), (int32_t)month - 1) + day - 1;
        return true;
    }
    day = TR_MIN(day, tr_get_days_in_month((int32_t)year, (int)month));
    *days = tr_date_to_days((tr_date){(int32_t)year, (int)month, (int)day});
    bool is_complete =
        has_field(in, TR_DATE_YEAR) && has_field(in, TR_DATE_DAY) && has_field(in, TR_DATE_WEEKDAY_FROM_SUNDAY);
    return !is_complete || tr_get_weekday((int32_t)*days) % 7 + 1 == weekday;
}

static tr_timestamp resolve_time(const date_parser *in) {
    int64_t on_dial = get_field_or(in, TR_DATE_HOUR_1_TO_12, 0), to_24 = get_field_or(in, TR_DATE_HOUR_1_TO_24, 0);
    int64_t hour = get_field_or(in, TR_DATE_HOUR_0_TO_11, on_dial == 12 ? 0 : on_dial) +
                   (get_field_or(in, TR_DATE_HALF_DAY, 1) - 1) * 12;
    if (has_field(in, TR_DATE_HOUR_1_TO_24)) hour = to_24 == 24 ? 0 : to_24;
    hour = get_field_or(in, TR_DATE_HOUR_0_TO_23, hour);
    int64_t seconds = (hour * 60 + get_field_or(in, TR_DATE_MINUTE, 0)) * 60 + get_field_or(in, TR_DATE_SECOND, 0);
    int64_t ms = get_field_or(in, TR_DATE_MS_OF_DAY, seconds * TR_MS_PER_SECOND + get_field_or(in, TR_DATE_MS, 0));
    int64_t ns =
        get_field_or(in, TR_DATE_FRACTION, get_field_or(in, TR_DATE_NS, get_field_or(in, TR_DATE_NS_OF_DAY, 0)));
    return (tr_timestamp){ms + ns / TR_NS_PER_MS, (int32_t)(ns % TR_NS_PER_MS)};
}

bool tr_date_pattern_parse(const tr_date_pattern *pattern, tr_bytes text, tr_parsed_timestamp *out) {
    date_parser in; /* Zeroing `values` would take as long as the fast path. */
    in.pattern = pattern;
    in.rest = text;
    in.seen = 0;
    int next = 0;
    int64_t days;
    const bool has_fixed_widths = text.length && text.length == pattern->fixed_length && read_fixed_widths(&in);
    if (!has_fixed_widths && !read_section(&in, &next)) return false;
    if (is_strict(&in) && (in.rest.length > 0 || !is_in_range(&in))) return false;
    tr_timestamp time = resolve_time(&in);
    if (!resolve_day(&in, &days) || (is_strict(&in) && time.ms > TR_MS_PER_DAY)) return false;
    *out = (tr_parsed_timestamp){{days * TR_MS_PER_DAY + time.ms, time.sub_ns},
                                 true,
                                 has_field(&in, TR_DATE_OFFSET),
                                 (int32_t)get_field_or(&in, TR_DATE_OFFSET, 0)};
    return true;
}
