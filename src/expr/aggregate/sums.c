/* sums.c: COUNT, SUM and AVG. */
#include "expr/aggregate/fold.h"
#include "expr/aggregate/sum_accumulator.h"

enum { SUM, SUM_OR_ZERO, AVERAGE };

static tr_status read_empty(const tr_aggregator *self, tr_builder *out) {
    if (self->call->function->variant != SUM_OR_ZERO) return tr_output_null(out);
    memset(tr_builder_add(out), 0, out->width);
    return TR_OK;
}

TR_INLINE const void *view_nothing(const tr_aggregator *self, const tr_accumulator_input *input) { return nullptr; }

TR_INLINE void count_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    *(int64_t *)tr_get_fixed_state(self, group) += weight;
}
TR_INLINE void count_combine(const tr_aggregator *self, void *into, const void *from) {
    *(int64_t *)tr_get_fixed_state(self, into) += *(int64_t *)tr_get_fixed_state(self, from);
}
TR_INLINE tr_status count_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    TR_BUILD(out, int64_t, *(int64_t *)tr_get_fixed_state(self, group));
    return TR_OK;
}
TR_ACCUMULATOR(count_accumulator, 0, sizeof(int64_t), view_nothing, count_step, true, count_combine, count_read);

TR_INLINE void integer_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    tr_integer_sum *total = tr_get_fixed_state(self, group);
    total->sum += ((const uint64_t *)view)[row] * (uint64_t)weight;
    total->count += weight;
}
TR_INLINE void integer_combine(const tr_aggregator *self, void *into, const void *from) {
    tr_integer_sum *total = tr_get_fixed_state(self, into), *other = tr_get_fixed_state(self, from);
    total->sum += other->sum;
    total->count += other->count;
}
TR_INLINE tr_status integer_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const tr_integer_sum *total = tr_get_fixed_state(self, group);
    return total->count > 0 ? tr_output_integer(out, (int64_t)total->sum) : read_empty(self, out);
}
TR_ACCUMULATOR(integer_sum, 0, sizeof(tr_integer_sum), tr_view_as_int64, integer_step, true, integer_combine,
               integer_read);

TR_INLINE void exact_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    tr_int128 value = ((const tr_int128 *)view)[row];
    tr_exact_sum_add(tr_get_fixed_state(self, group), weight < 0 ? -value : value, weight);
}
/* For an input of up to 64 bits, which then needs neither a widened copy nor a branch on the weight. */
TR_INLINE void short_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    tr_exact_sum_add(tr_get_fixed_state(self, group), (tr_int128)((const int64_t *)view)[row] * weight, weight);
}
TR_INLINE void exact_combine(const tr_aggregator *self, void *into, const void *from) {
    tr_exact_sum_merge(tr_get_fixed_state(self, into), tr_get_fixed_state(self, from));
}
TR_INLINE tr_status decimal_sum_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const tr_exact_sum *total = tr_get_fixed_state(self, group);
    if (total->count <= 0) return read_empty(self, out);
    /* A copy from memory would be one 16-byte load, which stalls on the two stores that have just updated the sum. */
    const tr_int128 sum = total->sum, limit = tr_powers_of_ten[TR_MAX_DIGITS];
    if (total->wraps || sum >= limit || sum <= -limit) return tr_output_null(out);
    if (TR_UNLIKELY(out->width != sizeof(tr_int128))) return tr_output_integer(out, sum);
    TR_BUILD(out, tr_int128, sum);
    return TR_OK;
}
TR_INLINE tr_status exact_average_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const tr_exact_sum *total = tr_get_fixed_state(self, group);
    if (total->count <= 0 || total->wraps) return tr_output_null(out);
    const tr_int128 sum = total->sum;
    if (out->type->kind != TR_DECIMAL)
        return tr_output_integer(out, sum == (int64_t)sum ? (int64_t)sum / total->count : sum / total->count);
    tr_int128 mean;
    const tr_decimal dividend = {sum, self->inputs.items[0]->type->scale}, divisor = {total->count, 0};
    if (!tr_decimal_divide(dividend, divisor, TR_MAX_DIGITS, out->type->scale, &mean)) return tr_output_null(out);
    return tr_output_integer(out, mean);
}
TR_ACCUMULATOR(decimal_sum, 0, sizeof(tr_exact_sum), tr_view_as_int128, exact_step, false, exact_combine,
               decimal_sum_read);
TR_ACCUMULATOR(exact_average, 0, sizeof(tr_exact_sum), tr_view_as_int128, exact_step, false, exact_combine,
               exact_average_read);
TR_ACCUMULATOR(short_decimal_sum, 0, sizeof(tr_exact_sum), tr_view_as_int64, short_step, true, exact_combine,
               decimal_sum_read);
TR_ACCUMULATOR(short_average, 0, sizeof(tr_exact_sum), tr_view_as_int64, short_step, true, exact_combine,
               exact_average_read);

TR_INLINE void float_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    tr_float_sum *total = tr_get_fixed_state(self, group);
    tr_float_sum_add(total, ((const double *)view)[row], weight, self->retraction != TR_RETRACTS_NONE);
    if (total->count == 0 && !self->partial) *total = (tr_float_sum){0};
}
TR_INLINE void float_combine(const tr_aggregator *self, void *into, const void *from) {
    tr_float_sum_merge(tr_get_fixed_state(self, into), tr_get_fixed_state(self, from));
}
TR_INLINE tr_status float_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const tr_float_sum *total = tr_get_fixed_state(self, group);
    if (total->count <= 0) return read_empty(self, out);
    const double sum = tr_float_sum_get_value(total);
    return tr_output_floating(out, self->call->function->variant == AVERAGE ? sum / (double)total->count : sum);
}
TR_ACCUMULATOR(float_sum, 0, sizeof(tr_float_sum), tr_view_as_double, float_step, false, float_combine, float_read);

static tr_status bind_count(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    call->type = tr_type_with_nullability(arena, tr_type_from_kind(TR_BIGINT), false);
    return TR_OK;
}

static tr_status prepare_count(tr_arena *arena, tr_aggregator *self, const tr_context *context, tr_error *err) {
    self->ops = &count_accumulator;
    return TR_OK;
}

static tr_status bind_sum(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    const int variant = call->function->variant;
    TR_TRY(tr_aggregate_bind_number(arena, call, variant == AVERAGE ? TR_QUOTIENT_SCALE : 0, err));
    if (variant == SUM_OR_ZERO && call->type->kind != TR_DECIMAL)
        call->type = tr_type_with_nullability(arena, call->type, false);
    return TR_OK;
}

static tr_status prepare_sum(tr_arena *arena, tr_aggregator *self, const tr_context *context, tr_error *err) {
    const tr_type *type = self->call->type;
    const bool is_short = tr_type_get_layout(self->inputs.items[0]->type) <= TR_LAYOUT_I64;
    if (tr_is_floating(type)) {
        self->ops = &float_sum;
    } else if (self->call->function->variant == AVERAGE) {
        self->ops = is_short ? &short_average : &exact_average;
    } else if (type->kind == TR_DECIMAL) {
        self->ops = is_short ? &short_decimal_sum : &decimal_sum;
    } else {
        self->ops = &integer_sum;
    }
    return TR_OK;
}

const tr_aggregate_function tr_sum_functions[] = {
    {"COUNT", "([ANY ...]) -> BIGINT", 0, INT32_MAX, bind_count, prepare_count,
     "The number of rows in which no argument is NULL.", TR_NON_NULL_ON_EMPTY},
    {"SUM", "(NUMERIC) -> $1", 1, 1, bind_sum, prepare_sum,
     "The sum. Integers wrap; a DECIMAL has 38 digits, and is NULL past them.", 0, SUM},
    {"SUM0", "(NUMERIC) -> $1", 1, 1, bind_sum, prepare_sum, "As SUM, but 0 where there is no value.",
     TR_NON_NULL_ON_EMPTY, SUM_OR_ZERO},
    {"$SUM0", "(NUMERIC) -> $1", 1, 1, bind_sum, prepare_sum, "Another name for SUM0.",
     TR_NON_NULL_ON_EMPTY | TR_INTERNAL_AGGREGATE, SUM_OR_ZERO},
    {"AVG", "(NUMERIC) -> $1", 1, 1, bind_sum, prepare_sum,
     "The mean. That of integers is truncated towards zero; that of a DECIMAL has at least 6 decimals.", 0, AVERAGE},
    {0},
};
