/* bitmaps.c: the aggregates of BITMAP.
 *
 * The result is the symmetric difference of a serialized bitmap and a hash set of toggled values. So a row costs a few
 * lookups, and the bitmap is rewritten only when the set has grown in proportion to it. Under retraction, all but XOR
 * also count the rows that have each value. */
#include "base/cleanup.h"
#include "column/bitmap.h"
#include "expr/aggregate/count_table.h"
#include "expr/aggregate/fold.h"

static constexpr size_t MIN_TOGGLE_LIMIT = 64;
static constexpr size_t BITMAP_BYTES_PER_TOGGLE = 32;
static constexpr int TAKES_INTEGERS = 8; /* In `variant`, beside the operation. */
static constexpr int RETURNS_CARDINALITY = 16;

enum { BITMAP_BUFFER, TOGGLE_BUFFER, COUNT_BUFFER, BUFFER_COUNT };

typedef struct {
    int64_t row_count, cardinality;
    tr_count_table_size toggles, counts;
} bitmap_state;

/* A view of one group's accumulator. */
typedef struct {
    bitmap_state *state;
    tr_buffer *bitmap;
    tr_count_table toggles, counts;
    tr_bitmap_operation operation;
    bool is_counted;
} accumulator;

static accumulator get_accumulator(const tr_aggregator *self, const void *group) {
    bitmap_state *state = tr_get_fixed_state(self, group);
    tr_buffer *buffers = tr_get_state_buffers(self, group);
    const tr_bitmap_operation operation = self->call->function->variant & TR_BITMAP_OR;
    return (accumulator){state,
                         &buffers[BITMAP_BUFFER],
                         {&buffers[TOGGLE_BUFFER], &state->toggles, 1},
                         {&buffers[COUNT_BUFFER], &state->counts, 1},
                         operation,
                         self->retraction != TR_RETRACTS_NONE && operation != TR_BITMAP_XOR};
}

static int64_t *get_counter(tr_count_table table, uint32_t value) {
    return tr_count_table_find_or_insert(table, tr_count_key_make((tr_bytes){(const char *)&value, sizeof value}))
        ->counts;
}

/* Appends the bitmap of the values whose counter equals `count`. */
static void build_from_counters(tr_count_table table, int64_t count, tr_buffer *out) {
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    TR_SCOPED_BUFFER(workspace);
    uint32_t *values = (uint32_t *)tr_buffer_reserve(&workspace, table.size->used * sizeof *values);
    size_t value_count = 0;
    const tr_count_slot *slot;
    for (size_t index = 0; (slot = tr_count_table_next(table, &index));)
        if (slot->counts[0] == count) values[value_count++] = (uint32_t)slot->word;
    tr_bitmap_build(&writer, values, value_count, out);
}

static void rewrite_bitmap(const accumulator *self, tr_bitmap_operation operation, tr_bytes operand) {
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    TR_SCOPED_BUFFER(result);
    tr_bitmap_combine(&writer, tr_buffer_get_bytes(self->bitmap), operation, operand, &result);
    const tr_buffer previous = *self->bitmap;
    *self->bitmap = result;
    result = previous;
    self->state->cardinality = (int64_t)tr_bitmap_get_cardinality(tr_buffer_get_bytes(self->bitmap));
}

static void apply_toggles(const accumulator *self) {
    if (self->toggles.size->used == 0 && self->bitmap->length) return;
    TR_SCOPED_BUFFER(toggled);
    build_from_counters(self->toggles, 1, &toggled);
    rewrite_bitmap(self, TR_BITMAP_XOR, tr_buffer_get_bytes(&toggled));
    tr_buffer_free(self->toggles.buffer);
    *self->toggles.size = (tr_count_table_size){};
}

static size_t get_toggle_limit(const accumulator *self) {
    return MIN_TOGGLE_LIMIT + self->bitmap->length / BITMAP_BYTES_PER_TOGGLE;
}

/* `operation` is OR or XOR. */
static void apply_value(const accumulator *self, tr_bitmap_operation operation, uint32_t value) {
    const bool is_in_bitmap = tr_roaring_contains(tr_buffer_get_bytes(self->bitmap), value);
    if (is_in_bitmap && operation == TR_BITMAP_OR) return;
    int64_t *is_toggled = get_counter(self->toggles, value);
    const bool is_member = is_in_bitmap != (*is_toggled != 0);
    if (is_member && operation == TR_BITMAP_OR) return;
    *is_toggled ^= 1;
    self->state->cardinality += is_member ? -1 : 1;
    if (self->toggles.size->used > get_toggle_limit(self)) apply_toggles(self);
}

/* A counter may be negative in a pre-aggregation. AND keeps no bitmap, since any row can remove any value from it. */
static void count_value(const accumulator *self, uint32_t value, int64_t weight) {
    int64_t *count = get_counter(self->counts, value);
    const bool was_member = *count > 0;
    *count += weight;
    if (self->operation == TR_BITMAP_OR && was_member != (*count > 0)) apply_value(self, TR_BITMAP_XOR, value);
}

static void add_value(const accumulator *self, uint32_t value, int weight) {
    if (self->is_counted)
        count_value(self, value, weight);
    else
        apply_value(self, self->operation, value);
}

static void add_bitmap(const accumulator *self, tr_bytes bitmap, int weight) {
    const size_t count = tr_bitmap_get_cardinality(bitmap);
    if (!self->is_counted && self->operation == TR_BITMAP_AND) {
        rewrite_bitmap(self, self->state->row_count ? TR_BITMAP_AND : TR_BITMAP_OR, bitmap);
    } else if (!self->is_counted && count > get_toggle_limit(self)) {
        apply_toggles(self);
        rewrite_bitmap(self, self->operation, bitmap);
    } else {
        TR_SCOPED_BUFFER(workspace);
        uint32_t *values = (uint32_t *)tr_buffer_reserve(&workspace, count * sizeof *values);
        tr_bitmap_get_values(bitmap, values, count);
        for (size_t i = 0; i < count; i++) add_value(self, values[i], weight);
    }
}

static const void *view_argument(const tr_aggregator *self, const tr_accumulator_input *input) { return input->args; }

static void add_row(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    const accumulator set = get_accumulator(self, group);
    const tr_vector *values = view;
    if (values->type->kind == TR_BITMAP)
        add_bitmap(&set, tr_get_bytes(values, row), weight);
    else
        add_value(&set, TR_VALUES(values, uint32_t)[row], weight);
    set.state->row_count += weight;
}

static void merge_groups(const tr_aggregator *self, void *into, const void *from) {
    const accumulator set = get_accumulator(self, into), other = get_accumulator(self, from);
    const tr_count_table table = set.is_counted ? other.counts : other.toggles;
    if (!set.is_counted && other.bitmap->length) add_bitmap(&set, tr_buffer_get_bytes(other.bitmap), 1);
    /* The values arrive in hash order, and would cluster at the start of a table that is too small for them. */
    if (set.is_counted) tr_count_table_reserve(set.counts, table.size->used);
    const tr_count_slot *slot;
    for (size_t index = 0; (slot = tr_count_table_next(table, &index));) {
        if (set.is_counted)
            count_value(&set, (uint32_t)slot->word, slot->counts[0]);
        else if (slot->counts[0])
            apply_value(&set, set.operation, (uint32_t)slot->word);
    }
    set.state->row_count += other.state->row_count;
}

static tr_status read_result(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const accumulator set = get_accumulator(self, group);
    if (set.state->row_count <= 0) return tr_output_null(out);
    const bool returns_bitmap = out->type->kind == TR_BITMAP;
    if (set.is_counted && set.operation == TR_BITMAP_AND) {
        set.bitmap->length = 0;
        build_from_counters(set.counts, set.state->row_count, set.bitmap);
        set.state->cardinality = (int64_t)tr_bitmap_get_cardinality(tr_buffer_get_bytes(set.bitmap));
    }
    if (!returns_bitmap) return tr_output_integer(out, set.state->cardinality);
    apply_toggles(&set);
    tr_values_build(out, tr_buffer_get_bytes(set.bitmap), true);
    return TR_OK;
}
TR_ACCUMULATOR(bitmap_ops, BUFFER_COUNT, sizeof(bitmap_state), view_argument, add_row, false, merge_groups,
               read_result);

static tr_status bind_call(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    const int variant = call->function->variant;
    const tr_type *type = call->args.items[0]->type;
    const tr_type *parameter = tr_type_from_kind(variant & TAKES_INTEGERS ? TR_INT : TR_BITMAP);
    if (!tr_can_cast(type, parameter, TR_CAST_IMPLICIT)) return tr_aggregate_reject_arguments(arena, call, err);
    call->type = tr_type_from_kind(variant & RETURNS_CARDINALITY ? TR_BIGINT : TR_BITMAP);
    return tr_aggregate_cast(arena, call, 0, parameter, err);
}

static tr_status prepare_call(tr_arena *arena, tr_aggregator *self, const tr_context *context, tr_error *err) {
    self->ops = &bitmap_ops;
    return TR_OK;
}

#define BITMAP_AGGREGATES(prefix, parameter, flags, variant, description)                                              \
    {prefix "_AGG", "(" parameter ") -> BITMAP", 1,      1, bind_call, prepare_call,                                   \
     description,   (flags) | TR_RESULT_GROWS,   variant},                                                             \
    {                                                                                                                  \
        prefix "_CARDINALITY_AGG", "(" parameter ") -> BIGINT", 1, 1, bind_call, prepare_call,                         \
            "The cardinality of " prefix "_AGG.", flags, (variant) | RETURNS_CARDINALITY                               \
    }

const tr_aggregate_function tr_bitmap_aggregate_functions[] = {
    BITMAP_AGGREGATES("BITMAP_BUILD", "INT", TR_IGNORES_DUPLICATES, TR_BITMAP_OR | TAKES_INTEGERS,
                      "The set of the values."),
    BITMAP_AGGREGATES("BITMAP_AND", "BITMAP", TR_IGNORES_DUPLICATES, TR_BITMAP_AND, "The intersection of the bitmaps."),
    BITMAP_AGGREGATES("BITMAP_OR", "BITMAP", TR_IGNORES_DUPLICATES, TR_BITMAP_OR, "The union of the bitmaps."),
    BITMAP_AGGREGATES("BITMAP_XOR", "BITMAP", 0, TR_BITMAP_XOR, "The values that an odd number of the bitmaps have."),
    {0},
};
