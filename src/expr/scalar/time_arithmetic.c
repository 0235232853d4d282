/* Sums and differences of dates, times and intervals. Like integers, they wrap. */
#include "expr/text/time_call.h"

/* A timestamp keeps what falls below its precision, as a watermark of `ts - INTERVAL '0.001' SECOND` needs. */
TR_VECTORIZED static void shift_ms(int64_t *restrict out, const int64_t *from, const int64_t *by, bool back,
                                   size_t rows) {
    for (size_t row = 0; row < rows; row++)
        out[row] = (int64_t)(back ? (uint64_t)from[row] - (uint64_t)by[row] : (uint64_t)from[row] + (uint64_t)by[row]);
}

/* Rows in time order share their day, so the calendar is consulted only when that or the interval changes. */
static void shift_months(int64_t *restrict out, const int64_t *from_ms, const int64_t *by, bool back, size_t rows) {
    int32_t cached_day = 0, cached_months = 0, shifted_day = 0;
    for (size_t row = 0; row < rows; row++) {
        const int32_t day = tr_ms_to_days(from_ms[row]),
                      months = (int32_t)(back ? -(uint64_t)by[row] : (uint64_t)by[row]);
        if (day != cached_day || months != cached_months) shifted_day = tr_add_months(day, months);
        cached_day = day;
        cached_months = months;
        out[row] = shifted_day * TR_MS_PER_DAY + tr_floor_mod(from_ms[row], TR_MS_PER_DAY);
    }
}

static int64_t add_interval_ms(tr_type_kind kind, int64_t ms, tr_type_kind measure, int64_t by) {
    if (measure == TR_INTERVAL_MONTHS) return kind == TR_TIME ? ms : tr_add_months_ms(ms, (int32_t)by);
    return tr_saturating_add(ms, kind == TR_DATE ? by - by % TR_MS_PER_DAY : by);
}

static tr_status shift(tr_call *call, bool back) {
    bool interval_first = !tr_is_interval(call->args[1].type);
    const tr_vector *times = &call->args[interval_first], *intervals = &call->args[!interval_first];
    const int64_t *ms = tr_get_times_ms(call->scratch, times), *by = tr_values_as_int64(call->scratch, intervals);
    void *out = tr_call_allocate_raw_result(call);
    if (tr_type_get_layout(times->type) == TR_LAYOUT_I64 && intervals->type->kind == TR_INTERVAL_MILLIS) {
        shift_ms(out, ms, by, back, call->rows);
        return TR_OK;
    }
    if (tr_is_timestamp(call->result.type) && call->result.type->precision == 3 &&
        tr_type_get_layout(times->type) == TR_LAYOUT_I64 && intervals->type->kind == TR_INTERVAL_MONTHS) {
        shift_months(out, ms, by, back, call->rows);
        return TR_OK;
    }
    for (size_t row = 0; row < call->rows; row++) {
        int64_t signed_by = back ? (int64_t)-(uint64_t)by[row] : by[row];
        tr_store_time(call, row,
                      (tr_timestamp){add_interval_ms(times->type->kind, ms[row], intervals->type->kind, signed_by),
                                     tr_get_sub_ms_nanos(times, row)});
    }
    return TR_OK;
}

static tr_status add(tr_call *call, tr_error *err) { return shift(call, false); }
static tr_status subtract(tr_call *call, tr_error *err) { return shift(call, true); }

static tr_status infer_second_arg_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_rule_set_type(arena, call, tr_get_arg_type(call, 1));
    return TR_OK;
}

/* Intervals of either measure are worked out in 64 bits and stored in their own width. */
TR_INLINE tr_status map_intervals(tr_call *call, uint64_t (*operation)(int64_t a, int64_t b)) {
    const int64_t *a = tr_values_as_int64(call->scratch, &call->args[0]);
    const int64_t *b = tr_values_as_int64(call->scratch, &call->args[call->arg_count - 1]);
    tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row)
    tr_integer_store(call->result.type, tr_vector_get_slot(&call->result, row), operation(a[row], b[row]));
    return TR_OK;
}

static uint64_t wrapping_add(int64_t a, int64_t b) { return (uint64_t)a + (uint64_t)b; }
static uint64_t wrapping_subtract(int64_t a, int64_t b) { return (uint64_t)a - (uint64_t)b; }
static uint64_t wrapping_multiply(int64_t a, int64_t b) { return (uint64_t)a * (uint64_t)b; }
static uint64_t wrapping_negate(int64_t a, int64_t b) { return -(uint64_t)a; }
static uint64_t wrapping_abs(int64_t a, int64_t b) { return a < 0 ? -(uint64_t)a : (uint64_t)a; }
static uint64_t wrapping_divide(int64_t a, int64_t b) { return b == -1 ? -(uint64_t)a : (uint64_t)(a / b); }

static tr_status add_intervals(tr_call *call, tr_error *err) { return map_intervals(call, wrapping_add); }
static tr_status subtract_intervals(tr_call *call, tr_error *err) { return map_intervals(call, wrapping_subtract); }
static tr_status multiply_interval(tr_call *call, tr_error *err) { return map_intervals(call, wrapping_multiply); }
static tr_status negate_interval(tr_call *call, tr_error *err) { return map_intervals(call, wrapping_negate); }
static tr_status absolute_interval(tr_call *call, tr_error *err) { return map_intervals(call, wrapping_abs); }

static tr_status divide_interval(tr_call *call, tr_error *err) {
    for (size_t row = 0; row < call->rows; row++)
        if (!tr_any_arg_is_null(call, row) && tr_get_integer(&call->args[1], row) == 0)
            return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "division by zero"),
                                "divide by NULLIF(divisor, 0) to get NULL instead");
    return map_intervals(call, wrapping_divide);
}

static tr_status make_binary_call(tr_arena *arena, const char *name, const tr_expr *a, const tr_expr *b, tr_pos pos,
                                  const tr_expr **out, tr_error *err) {
    tr_exprs args = {0};
    TR_PUSH(arena, args, a);
    TR_PUSH(arena, args, b);
    return tr_expr_make_call(arena, name, args, pos, out, err);
}

static const tr_expr *make_unit_interval(tr_arena *arena, const tr_time_unit *unit) {
    const tr_type *type =
        tr_type_with_nullability(arena, tr_type_from_kind(unit->ms ? TR_INTERVAL_MILLIS : TR_INTERVAL_MONTHS), false);
    return tr_expr_make_integer(arena, type, unit->ms ? unit->ms : unit->months);
}

/* TIMESTAMPADD(unit, n, time) is time + n * unit, in a type that is fine enough to show the unit. */
static tr_status rewrite_as_sum(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_time_unit *unit;
    TR_TRY(tr_rule_get_time_unit(call, 0, &unit, err));
    TR_TRY(tr_rule_require_time(arena, call, 2, err));
    const tr_type *type = tr_get_arg_type(call, 2);
    if (unit->ms == 1 && type->kind != TR_TIME && type->precision < 3)
        TR_TRY(tr_rule_cast_arg(arena, call, 2, tr_type_from_kind(type->kind == TR_DATE ? TR_TIMESTAMP : type->kind),
                                err));
    else if (type->kind == TR_DATE && unit->ms % TR_MS_PER_DAY != 0)
        TR_TRY(tr_rule_cast_arg(arena, call, 2, tr_type_make_sized(arena, TR_TIMESTAMP, 6), err));
    const tr_expr *length, *moved;
    TR_TRY(make_binary_call(arena, "*", make_unit_interval(arena, unit), call->args.items[1], call->pos, &length, err));
    TR_TRY(make_binary_call(arena, "+", call->args.items[2], length, call->pos, &moved, err));
    *call = *moved;
    return TR_OK;
}

static int64_t count_full_months(int64_t from_ms, int64_t to_ms) {
    int64_t early_ms = TR_MIN(from_ms, to_ms), late_ms = TR_MAX(from_ms, to_ms);
    tr_date early = tr_date_from_days(tr_ms_to_days(early_ms)), late = tr_date_from_days(tr_ms_to_days(late_ms));
    int32_t months = (late.year - early.year) * 12 + late.month - early.month;
    months -= tr_add_months_ms(early_ms, months) > late_ms;
    return to_ms < from_ms ? -months : months;
}

/* The length of a unit that is finer than an interval holds; 0 for any other. */
static int64_t get_sub_ms_unit_ns(tr_bytes name) {
    return tr_bytes_equal_fold(name, "MICROSECOND") ? 1000 : tr_bytes_equal_fold(name, "NANOSECOND");
}

static tr_int128 get_time_ns(const tr_vector *times, const int64_t *ms, size_t row) {
    return (tr_int128)ms[row] * TR_NS_PER_MS + tr_get_sub_ms_nanos(times, row);
}

static tr_status count_units(tr_call *call, tr_error *err) {
    int64_t fine_ns = get_sub_ms_unit_ns(tr_get_text_arg(call, 0, 0));
    const tr_time_unit *unit = tr_time_unit_find(tr_get_text_arg(call, 0, 0));
    const int64_t *from_ms = tr_get_times_ms(call->scratch, &call->args[1]),
                  *to_ms = tr_get_times_ms(call->scratch, &call->args[2]);
    tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_int128 count =
            fine_ns    ? (get_time_ns(&call->args[2], to_ms, row) - get_time_ns(&call->args[1], from_ms, row)) / fine_ns
            : unit->ms ? (int64_t)wrapping_subtract(to_ms[row], from_ms[row]) / unit->ms
                       : count_full_months(from_ms[row], to_ms[row]) / unit->months;
        tr_integer_store(call->result.type, tr_vector_get_slot(&call->result, row), count);
    }
    return TR_OK;
}

/* Makes every argument from `first` on that is no interval a time that can be compared with the others. */
static tr_status align_times(tr_arena *arena, tr_expr *call, int first, tr_error *err) {
    int instants = 0, clock_times = 0, count = 0;
    for (int arg = first; arg < call->args.count; arg++) {
        if (first == 0 && arg % 2 == 1 && tr_is_interval(tr_get_arg_type(call, arg))) continue;
        TR_TRY(tr_rule_require_time(arena, call, arg, err));
        instants += tr_get_arg_type(call, arg)->kind == TR_TIMESTAMP_LTZ;
        clock_times += tr_get_arg_type(call, arg)->kind == TR_TIME;
        count++;
    }
    if (clock_times > 0 && clock_times < count)
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_SQL, "%s cannot mix a TIME with a date or timestamp", call->function->name),
            "CAST them to one type");
    for (int arg = first; arg < call->args.count && instants > 0; arg++) {
        tr_type_kind kind = tr_get_arg_type(call, arg)->kind;
        if (kind == TR_DATE || kind == TR_TIMESTAMP)
            TR_TRY(tr_rule_cast_arg(arena, call, arg, tr_type_from_kind(TR_TIMESTAMP_LTZ), err));
    }
    return TR_OK;
}

static tr_status check_difference(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_vector *name = tr_get_arg_constant(call, 0);
    int64_t fine_ns = name ? get_sub_ms_unit_ns(tr_get_bytes(name, 0)) : 0;
    if (!fine_ns) TR_TRY(tr_rule_get_time_unit(call, 0, &(const tr_time_unit *){nullptr}, err));
    if (fine_ns == 1) tr_rule_set_type(arena, call, tr_type_from_kind(TR_BIGINT));
    return align_times(arena, call, 1, err);
}

/* Two periods overlap if each ends no earlier than the other starts. A period's bounds may be in either order. */
static tr_status rewrite_as_comparisons(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(align_times(arena, call, 0, err));
    const tr_expr *starts[2], *ends[2], *reaches[2], *both;
    for (size_t period = 0; period < 2; period++) {
        const tr_expr *from = call->args.items[2 * period], *to = call->args.items[2 * period + 1];
        if (tr_is_interval(to->type)) TR_TRY(make_binary_call(arena, "+", from, to, call->pos, &to, err));
        TR_TRY(make_binary_call(arena, "LEAST", from, to, call->pos, &starts[period], err));
        TR_TRY(make_binary_call(arena, "GREATEST", from, to, call->pos, &ends[period], err));
    }
    for (int period = 0; period < 2; period++)
        TR_TRY(make_binary_call(arena, ">=", ends[period], starts[!period], call->pos, &reaches[period], err));
    TR_TRY(make_binary_call(arena, "AND", reaches[0], reaches[1], call->pos, &both, err));
    *call = *both;
    return TR_OK;
}

#define SHIFTS(time, interval, doc)                                                                                    \
    {"+", "(" time ", " interval ") -> $1", add, doc},                                                                 \
        {"+", "(" interval ", " time ") -> $1", add, doc, 0, infer_second_arg_type}, {                                 \
        "-", "(" time ", " interval ") -> $1", subtract, doc                                                           \
    }

#define INTERVAL_ARITHMETIC(interval)                                                                                  \
    {"+", "(" interval ", " interval ") -> " interval, add_intervals, "The sum."},                                     \
        {"-", "(" interval ", " interval ") -> " interval, subtract_intervals, "The difference."},                     \
        {"-", "(" interval ") -> " interval, negate_interval, "The opposite."},                                        \
        {"ABS", "(" interval ") -> " interval, absolute_interval, "The length without its sign."},                     \
        {"*", "(" interval ", INTEGER) -> " interval, multiply_interval, "A multiple."},                               \
        {"*", "(INTEGER, " interval ") -> " interval, multiply_interval, "A multiple."}, {                             \
        "/", "(" interval ", INTEGER) -> " interval, divide_interval, "A part, rounded towards zero.", TR_MAY_FAIL     \
    }

const tr_function tr_time_arithmetic_functions[] = {
    SHIFTS("TIMESTAMP", "MILLIS", "Moved on the wall clock."),
    SHIFTS("TIMESTAMP", "MONTHS", "Moved by months, no further than the month's last day."),
    SHIFTS("TIMESTAMP_LTZ", "MILLIS", "Moved by elapsed time."),
    SHIFTS("TIMESTAMP_LTZ", "MONTHS", "Moved by months, as they are in UTC."),
    SHIFTS("DATE", "MILLIS", "Moved by the interval's whole days."),
    SHIFTS("DATE", "MONTHS", "Moved by months, no further than the month's last day."),
    SHIFTS("TIME", "MILLIS", "Moved round the clock."),
    SHIFTS("TIME", "MONTHS", "The same time of day."),
    INTERVAL_ARITHMETIC("MILLIS"),
    INTERVAL_ARITHMETIC("MONTHS"),
    {"TIMESTAMPADD", "(STRING, INTEGER, ANY) -> $1", nullptr,
     "Written TIMESTAMPADD(unit, count, time): the time so many units later.", 0, rewrite_as_sum},
    {"TIMESTAMPDIFF", "(STRING, ANY, ANY) -> INT", count_units,
     "Written TIMESTAMPDIFF(unit, start, end): the whole units between them.", 0, check_difference},
    {"UNITS_BETWEEN", "(STRING, ANY, ANY) -> BIGINT", count_units,
     "TIMESTAMPDIFF in 64 bits, for (end - start) DAY TO SECOND.", TR_HIDDEN, check_difference},
    {"OVERLAPS", "(ANY, ANY, ANY, ANY) -> BOOLEAN", nullptr,
     "Written (start, end) OVERLAPS (start, end), where an end may be an interval: whether they share a moment.", 0,
     rewrite_as_comparisons},
    {0},
};
