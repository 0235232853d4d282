#include "expr/text/date_pattern.h"

#include "base/clock.h"

static constexpr int MAX_OPTION_DEPTH = 16;
static constexpr int MAX_LETTERS = 19;

typedef struct {
    char letter;
    tr_date_field field;
    int max_count;      /* Maximum consecutive repetitions of the letter. */
    int min_name_count; /* This many letters or more select the textual form. 0 for never. */
} letter_spec;

static const letter_spec shared_letters[] = {
    {'G', TR_DATE_ERA, 5, 1},
    {'y', TR_DATE_YEAR, MAX_LETTERS},
    {'Y', TR_DATE_WEEK_YEAR, MAX_LETTERS},
    {'M', TR_DATE_MONTH, 5, 3},
    {'L', TR_DATE_MONTH, 5, 3},
    {'w', TR_DATE_WEEK_OF_YEAR, 2},
    {'W', TR_DATE_WEEK_OF_MONTH, 1},
    {'F', TR_DATE_WEEKDAY_OF_MONTH, 1},
    {'D', TR_DATE_DAY_OF_YEAR, 3},
    {'d', TR_DATE_DAY, 2},
    {'E', TR_DATE_WEEKDAY_FROM_SUNDAY, 5, 1},
    {'a', TR_DATE_HALF_DAY, 1, 1},
    {'H', TR_DATE_HOUR_0_TO_23, 2},
    {'k', TR_DATE_HOUR_1_TO_24, 2},
    {'K', TR_DATE_HOUR_0_TO_11, 2},
    {'h', TR_DATE_HOUR_1_TO_12, 2},
    {'m', TR_DATE_MINUTE, 2},
    {'s', TR_DATE_SECOND, 2},
    {'z', TR_DATE_ZONE_NAME, 3},
    {'Z', TR_DATE_OFFSET, 5},
    {'X', TR_DATE_OFFSET, 5},
    {0},
};
static const letter_spec strict_letters[] = {
    {'u', TR_DATE_YEAR, MAX_LETTERS},
    {'Q', TR_DATE_QUARTER, 4, 3},
    {'q', TR_DATE_QUARTER, 4, 3},
    {'e', TR_DATE_WEEKDAY_FROM_SUNDAY, 5, 3},
    {'c', TR_DATE_WEEKDAY_FROM_SUNDAY, 5, 3},
    {'S', TR_DATE_FRACTION, 9},
    {'A', TR_DATE_MS_OF_DAY, MAX_LETTERS},
    {'n', TR_DATE_NS, MAX_LETTERS},
    {'N', TR_DATE_NS_OF_DAY, MAX_LETTERS},
    {'V', TR_DATE_ZONE_ID, 2},
    {'O', TR_DATE_OFFSET, 4},
    {'x', TR_DATE_OFFSET, 5},
    {0},
};
static const letter_spec lenient_letters[] = {{'u', TR_DATE_WEEKDAY_FROM_MONDAY}, {'S', TR_DATE_MS}, {0}};

tr_bytes tr_get_date_name(tr_date_field field, int64_t value, tr_date_style style) {
    static const char *const full_names[TR_DATE_FIELD_COUNT][12] = {
        [TR_DATE_ERA] = {"Before Christ", "Anno Domini"},
        [TR_DATE_QUARTER] = {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"},
        [TR_DATE_MONTH] = {"January", "February", "March", "April", "May", "June", "July", "August", "September",
                           "October", "November", "December"},
        [TR_DATE_WEEKDAY_FROM_SUNDAY] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"},
        [TR_DATE_HALF_DAY] = {"AM", "PM"},
    };
    static const char *const eras[] = {"BC", "AD"}, *const quarters[] = {"Q1", "Q2", "Q3", "Q4"};
    const char *full = value >= 1 && value <= 12 ? full_names[field][value - 1] : nullptr;
    if (!full) return TR_BYTES("");
    if (style == TR_DATE_INITIAL) return (tr_bytes){full, 1};
    if (style == TR_DATE_FULL_NAME || field == TR_DATE_HALF_DAY) return tr_bytes_from_string(full);
    if (field == TR_DATE_ERA) return tr_bytes_from_string(eras[value - 1]);
    return field == TR_DATE_QUARTER ? tr_bytes_from_string(quarters[value - 1]) : (tr_bytes){full, 3};
}

int32_t tr_floor_to_sunday(int32_t days) { return (int32_t)((int64_t)days - tr_get_weekday(days) % 7); }

static const letter_spec *find_letter(const letter_spec *known, char letter) {
    while (known->letter && known->letter != letter) known++;
    return known->letter ? known : nullptr;
}

static int64_t get_resolution_ms(tr_date_field field) {
    if (field <= TR_DATE_WEEKDAY_FROM_SUNDAY) return TR_MS_PER_DAY;
    if (field <= TR_DATE_HOUR_1_TO_12) return TR_MS_PER_HOUR;
    if (field == TR_DATE_MINUTE) return TR_MS_PER_MINUTE;
    if (field == TR_DATE_SECOND) return TR_MS_PER_SECOND;
    return field <= TR_DATE_MS_OF_DAY;
}

static bool add_letters(tr_arena *arena, tr_date_pattern *pattern, tr_bytes letters) {
    bool strict = pattern->dialect == TR_DATES_STRICT;
    const letter_spec *meaning = find_letter(shared_letters, letters.data[0]);
    if (!meaning) meaning = find_letter(strict ? strict_letters : lenient_letters, letters.data[0]);
    if (!meaning) return false;
    if (letters.length > (size_t)(strict || meaning->field == TR_DATE_ZONE_NAME ? meaning->max_count : MAX_LETTERS))
        return false;
    tr_date_item item = {meaning->field, (int)letters.length, TR_DATE_NUMBER, letters};
    if (meaning->min_name_count && item.count >= meaning->min_name_count)
        item.style = item.count < 4             ? TR_DATE_SHORT_NAME
                     : item.count > 4 && strict ? TR_DATE_INITIAL
                                                : TR_DATE_FULL_NAME;
    TR_PUSH(arena, pattern->items, item);
    pattern->resolution_ms = TR_MIN(pattern->resolution_ms, get_resolution_ms(item.field));
    pattern->has_zone |= item.field < TR_DATE_ERA;
    if (item.field == TR_DATE_FRACTION) pattern->fraction_digits = TR_MAX(pattern->fraction_digits, item.count);
    return true;
}

static tr_status reject_pattern(tr_bytes source, const char *error_message, tr_bytes part, tr_error *err) {
    return tr_with_hint(
        err,
        tr_fail(err, TR_BAD_SQL, "cannot use the date pattern '%.*s': %s%.*s", TR_BYTES_ARGS(source), error_message,
                TR_BYTES_ARGS(part)),
        "patterns use Java's letters, as in 'yyyy-MM-dd HH:mm:ss.SSS'; other letters go in quotes: ''T''");
}

static int32_t get_two_digit_year_base(tr_date_dialect dialect) {
    if (dialect == TR_DATES_STRICT) return 2000;
    /* Eighty years ago, to the nearest new year. */
    return tr_date_from_days(tr_add_months(tr_ms_to_days(tr_get_wall_clock_ms()), 6)).year - 80;
}

/* The length of an item that is a literal, or a number with one digit for each letter; otherwise 0. */
static size_t get_fixed_width(const tr_date_item *item) {
    switch (item->field) {
    case TR_DATE_LITERAL: return !tr_is_digit(item->text.data[0]);
    case TR_DATE_YEAR: return item->count == 4 ? 4 : 0;
    case TR_DATE_MONTH:
    case TR_DATE_DAY:
    case TR_DATE_HOUR_0_TO_23:
    case TR_DATE_MINUTE:
    case TR_DATE_SECOND: return item->count == 2 ? 2 : 0;
    case TR_DATE_MS:
    case TR_DATE_FRACTION: return item->count <= 9 ? (size_t)item->count : 0;
    default: return 0;
    }
}

static size_t get_fixed_length(const tr_date_pattern *pattern) {
    size_t length = 0;
    for (int i = 0; i < pattern->items.count; i++) {
        const size_t width = get_fixed_width(&pattern->items.items[i]);
        if (!width) return 0;
        length += width;
    }
    return length;
}

tr_status tr_date_pattern_compile(tr_arena *arena, tr_bytes source, tr_date_dialect dialect, tr_date_pattern *pattern,
                                  tr_error *err) {
    *pattern = (tr_date_pattern){dialect, .resolution_ms = TR_MS_PER_DAY,
                                 .two_digit_year_base = get_two_digit_year_base(dialect)};
    bool quoted = false;
    int depth = 0;
    for (size_t at = 0, end; at < source.length; at = end) {
        char c = source.data[at];
        end = at + 1;
        if (c == '\'' && (end == source.length || source.data[end] != '\'')) {
            quoted = !quoted;
        } else if (!quoted && tr_is_letter(c)) {
            while (end < source.length && source.data[end] == c) end++;
            if (!add_letters(arena, pattern, tr_slice_bytes(source, at, end)))
                return reject_pattern(source, "there is no field ", tr_slice_bytes(source, at, end), err);
        } else if (!quoted && dialect == TR_DATES_STRICT && (c == '[' || c == ']')) {
            depth += c == '[' ? 1 : -1;
            if (depth < 0 || depth > MAX_OPTION_DEPTH)
                return reject_pattern(source, "too many ", tr_slice_bytes(source, at, end), err);
            TR_PUSH(arena, pattern->items, (tr_date_item){c == '[' ? TR_DATE_OPTIONAL_START : TR_DATE_OPTIONAL_END});
        } else {
            TR_PUSH(arena, pattern->items, (tr_date_item){TR_DATE_LITERAL, .text = tr_slice_bytes(source, at, end)});
            end += c == '\'';
        }
    }
    pattern->fixed_length = get_fixed_length(pattern);
    return quoted ? reject_pattern(source, "a quote is not closed", TR_BYTES(""), err) : TR_OK;
}
