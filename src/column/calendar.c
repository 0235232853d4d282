#include "column/calendar.h"

int tr_get_weekday(int32_t days) { return (int)tr_floor_mod((int64_t)days + 3, 7) + 1; }

int32_t tr_add_months(int32_t days, int32_t months) {
    tr_date from = tr_date_from_days(days);
    int64_t month = (int64_t)from.year * 12 + from.month - 1 + months;
    tr_date to = {(int32_t)tr_floor_div(month, 12), (int)tr_floor_mod(month, 12) + 1, 0};
    to.day = TR_MIN(from.day, tr_get_days_in_month(to.year, to.month));
    return tr_date_to_days(to);
}

static tr_timestamp split_nanoseconds(tr_int128 ns) {
    /* Dividing 128 bits is a slow library call, and the years 1678 to 2261 do not need it. */
    if (TR_LIKELY(ns == (int64_t)ns))
        return (tr_timestamp){tr_floor_div((int64_t)ns, TR_NS_PER_MS),
                              (int32_t)tr_floor_mod((int64_t)ns, TR_NS_PER_MS)};
    tr_int128 ms = ns / TR_NS_PER_MS - (ns % TR_NS_PER_MS < 0);
    return (tr_timestamp){(int64_t)ms, (int32_t)(ns - ms * TR_NS_PER_MS)};
}

tr_timestamp tr_vector_get_timestamp(const tr_vector *vector, size_t row) {
    if (vector->type->precision <= 3) return (tr_timestamp){TR_VALUES(vector, int64_t)[row], 0};
    return split_nanoseconds(TR_VALUES(vector, tr_int128)[row]);
}

void tr_timestamp_store(const tr_type *type, void *slot, tr_timestamp value) {
    static const int32_t steps[] = {1000, 100, 10, 1, 100000, 10000, 1000, 100, 10, 1}; /* In ms, then in ns. */
    int32_t step = steps[type->precision];
    if (type->precision == 3)
        *(int64_t *)slot = value.ms;
    else if (type->precision < 3)
        *(int64_t *)slot = tr_saturating_add(value.ms, -tr_floor_mod(value.ms, step));
    else
        *(tr_int128 *)slot = (tr_int128)value.ms * TR_NS_PER_MS + (value.sub_ns - value.sub_ns % step);
}

const int64_t *tr_vector_get_timestamps_ms(tr_arena *arena, const tr_vector *vector) {
    if (tr_type_get_layout(vector->type) == TR_LAYOUT_I64) return vector->values;
    int64_t *ms = TR_RAW_ARRAY(arena, int64_t, vector->row_count);
    for (size_t row = 0; row < vector->row_count; row++)
        ms[row] = split_nanoseconds(TR_VALUES(vector, tr_int128)[row]).ms;
    return ms;
}
