/* min_max.c: MIN and MAX. */
#include "expr/aggregate/deque.h"
#include "expr/aggregate/fold.h"
#include "expr/aggregate/paged_counts.h"
#include "expr/ordering.h"

enum { MINIMUM = -1, MAXIMUM = 1 };
static constexpr size_t HEAP_PREFETCH_DISTANCE = 4;

/* An ordering in which the result is first. It is passed by value, so that a loop keeps it in registers. */
typedef struct {
    tr_layout layout;
    int direction;
} extreme_order;

TR_INLINE extreme_order get_order(const tr_aggregator *self) {
    return (extreme_order){tr_type_get_layout(self->call->type), self->call->function->variant};
}

TR_INLINE int64_t load_int64(tr_bytes value) {
    int64_t number;
    memcpy(&number, value.data, sizeof number);
    return number;
}

TR_INLINE tr_int128 load_int128(tr_bytes value) {
    tr_int128 number;
    memcpy(&number, value.data, sizeof number);
    return number;
}

TR_INLINE bool precedes(extreme_order order, tr_bytes a, tr_bytes b) {
    const tr_bytes greater = order.direction == MAXIMUM ? a : b, lesser = order.direction == MAXIMUM ? b : a;
    switch (order.layout) {
    case TR_LAYOUT_I64: return load_int64(greater) > load_int64(lesser);
    case TR_LAYOUT_I128: return load_int128(greater) > load_int128(lesser);
    case TR_LAYOUT_BYTES: return tr_bytes_compare(greater, lesser) > 0;
    default: return tr_values_compare(order.layout, greater, lesser) > 0;
    }
}

TR_INLINE bool is_more_extreme(const tr_aggregator *self, tr_bytes a, tr_bytes b) {
    return precedes(get_order(self), a, b);
}

/* Insert-only numbers of up to 64 bits, mapped to words such that the result is the maximum word. */
typedef struct {
    int64_t word, present;
} extreme_word;

static int64_t get_flip_mask(const tr_aggregator *self) { return self->call->function->variant == MINIMUM ? -1 : 0; }

static const void *view_words(const tr_aggregator *self, const tr_accumulator_input *input) {
    const size_t rows = input->rows;
    const int64_t flip = get_flip_mask(self);
    int64_t *restrict words = TR_RAW_ARRAY(input->scratch, int64_t, rows);
    if (tr_is_floating(input->args->type)) {
        const double *values = tr_values_as_double(input->scratch, input->args);
        for (size_t row = 0; row < rows; row++) words[row] = tr_double_to_ordered(values[row]) ^ flip;
    } else {
        const int64_t *values = tr_values_as_int64(input->scratch, input->args);
        for (size_t row = 0; row < rows; row++) words[row] = values[row] ^ flip;
    }
    return words;
}

TR_INLINE void word_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    extreme_word *best = tr_get_fixed_state(self, group);
    const int64_t word = ((const int64_t *)view)[row], slot = best->present ? best->word : INT64_MIN;
    *best = (extreme_word){TR_MAX(word, slot), true};
}
TR_INLINE void word_combine(const tr_aggregator *self, void *into, const void *from) {
    const extreme_word *other = tr_get_fixed_state(self, from);
    if (other->present) word_step(self, into, &other->word, 0, 1);
}
TR_INLINE tr_status word_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const extreme_word *best = tr_get_fixed_state(self, group);
    if (!best->present) return tr_output_null(out);
    const int64_t word = best->word ^ get_flip_mask(self);
    return tr_is_floating(out->type) ? tr_output_floating(out, tr_double_from_ordered(word))
                                     : tr_output_integer(out, word);
}
TR_ACCUMULATOR(word_accumulator, 0, sizeof(extreme_word), view_words, word_step, false, word_combine, word_read);

/* Other insert-only values: the current extreme, in a buffer. */
TR_INLINE void bytes_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    const tr_bytes value = ((const tr_bytes *)view)[row];
    if (!tr_has_slot_value(self, group) || is_more_extreme(self, value, tr_get_slot_value(self, group)))
        tr_set_slot_value(self, group, value);
}
static void bytes_combine(const tr_aggregator *self, void *into, const void *from) {
    const tr_bytes value = tr_get_slot_value(self, from);
    if (tr_has_slot_value(self, from)) bytes_step(self, into, &value, 0, 1);
}
TR_ACCUMULATOR(bytes_accumulator, 1, sizeof(tr_value_slot_state), tr_view_as_bytes, bytes_step, false, bytes_combine,
               tr_output_slot_value);

/* A sliding frame uses a monotonic deque: a value is kept only while no later one is more extreme, so the first is the
 * result. */
static tr_deque get_candidates(const tr_aggregator *self, const void *group) {
    return (tr_deque){tr_get_state_buffers(self, group), tr_get_fixed_state(self, group)};
}

static void sliding_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    const tr_deque candidates = get_candidates(self, group);
    const tr_bytes value = ((const tr_bytes *)view)[row];
    if (weight < 0) {
        if (!tr_deque_is_empty(candidates) && tr_bytes_equal(tr_deque_get_first(candidates), value))
            tr_deque_drop_first(candidates);
        return;
    }
    while (!tr_deque_is_empty(candidates) && is_more_extreme(self, value, tr_deque_get_last(candidates)))
        tr_deque_drop_last(candidates);
    tr_deque_push(candidates, value);
}
static void sliding_combine(const tr_aggregator *self, void *into, const void *from) {
    assert(!"the accumulators of a sliding frame are never merged");
}
static tr_status sliding_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const tr_deque candidates = get_candidates(self, group);
    return tr_deque_is_empty(candidates) ? tr_output_null(out)
                                         : tr_output_bytes(self, out, tr_deque_get_first(candidates));
}
TR_ACCUMULATOR(sliding, 1, sizeof(uint64_t), tr_view_as_bytes, sliding_step, false, sliding_combine, sliding_read);

/* For arbitrary retractions, a count table holds the values and a heap orders its slots, which are flagged while they
 * are in the heap. A retracted value stays in the heap until it reaches the top or the table is rebuilt. */
TR_INLINE tr_count_table get_count_table(const tr_aggregator *self, const void *group) {
    return (tr_count_table){tr_get_state_buffers(self, group), tr_get_fixed_state(self, group), 1};
}
static tr_buffer *get_heap(const tr_aggregator *self, const void *group) {
    return tr_get_state_buffers(self, group) + 1;
}

TR_INLINE tr_bytes get_value_at(tr_count_table table, uint32_t index) {
    return tr_count_table_get_value(table, tr_count_table_get_slot(table, index));
}

static void heap_push(const tr_aggregator *self, void *group, tr_count_slot *slot) {
    slot->flags = true;
    const extreme_order order = get_order(self);
    const tr_count_table table = get_count_table(self, group);
    const tr_bytes value = tr_count_table_get_value(table, slot);
    tr_buffer *buffer = get_heap(self, group);
    size_t at = buffer->length / sizeof(uint32_t);
    tr_buffer_reserve(buffer, sizeof(uint32_t));
    buffer->length += sizeof(uint32_t);
    uint32_t *heap = (uint32_t *)buffer->data;
    /* The parents of later values. Each comparison would otherwise miss the cache at the slot, and then at the value.
     */
    if (at >= 2 * HEAP_PREFETCH_DISTANCE + 1) {
        __builtin_prefetch(tr_count_table_get_slot(table, heap[at / 2 + HEAP_PREFETCH_DISTANCE]));
        __builtin_prefetch(get_value_at(table, heap[at / 2 + HEAP_PREFETCH_DISTANCE / 2]).data);
        __builtin_prefetch(tr_count_table_get_slot(table, heap[at / 4 + HEAP_PREFETCH_DISTANCE]));
        __builtin_prefetch(get_value_at(table, heap[at / 4 + HEAP_PREFETCH_DISTANCE / 2]).data);
    }
    for (; at > 0 && precedes(order, value, get_value_at(table, heap[(at - 1) / 2])); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = tr_count_table_get_index(table, slot);
}

/* Fills the vacancy at `at` with the slot at `index`, or with one of the vacancy's descendants. */
TR_INLINE void sift_down(extreme_order order, tr_count_table table, uint32_t *heap, size_t count, size_t at,
                         uint32_t index) {
    const tr_bytes value = get_value_at(table, index);
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (TR_LIKELY(child + 1 < count))
            child += precedes(order, get_value_at(table, heap[child + 1]), get_value_at(table, heap[child]));
        if (!precedes(order, get_value_at(table, heap[child]), value)) break;
        heap[at] = heap[child];
    }
    heap[at] = index;
}

static void heap_pop(const tr_aggregator *self, void *group) {
    const tr_count_table table = get_count_table(self, group);
    tr_buffer *buffer = get_heap(self, group);
    uint32_t *heap = (uint32_t *)buffer->data;
    tr_count_table_get_slot(table, heap[0])->flags = false;
    buffer->length -= sizeof *heap;
    const size_t count = buffer->length / sizeof *heap;
    sift_down(get_order(self), table, heap, count, 0, heap[count]);
}

/* Floyd's bottom-up construction. Whether a slot is occupied is unpredictable, so no branch depends on it. */
static void rebuild_heap(const tr_aggregator *self, void *group) {
    const extreme_order order = get_order(self);
    const tr_count_table table = get_count_table(self, group);
    tr_buffer *buffer = get_heap(self, group);
    buffer->length = 0;
    if (self->partial || !table.size->used) return;
    uint32_t *heap = (uint32_t *)tr_buffer_reserve(buffer, (table.size->used + 1) * sizeof *heap);
    size_t count = 0;
    for (uint32_t index = 0; index < table.size->slots; index++) {
        tr_count_slot *slot = tr_count_table_get_slot(table, index);
        slot->flags = slot->counts[0] > 0;
        heap[count] = index;
        count += slot->flags;
    }
    buffer->length = count * sizeof *heap;
    for (size_t at = count / 2; at-- > 0;) sift_down(order, table, heap, count, at, heap[at]);
}

TR_INLINE void reserve_capacity(const tr_aggregator *self, void *group, size_t values) {
    if (tr_count_table_reserve(get_count_table(self, group), values)) rebuild_heap(self, group);
}

TR_INLINE void count_value(const tr_aggregator *self, void *group, tr_count_key key, int64_t times) {
    tr_count_slot *slot = tr_count_table_find_or_insert(get_count_table(self, group), key);
    slot->counts[0] += times;
    if (!slot->flags && slot->counts[0] > 0 && !self->partial) heap_push(self, group, slot);
}

/* A large table moves to pages, in order. The heap's buffer then holds a byte and the result, or nothing for NULL. */
static void cache_paged_result(const tr_aggregator *self, void *group, tr_map *map) {
    tr_buffer *result = get_heap(self, group);
    result->length = 0;
    tr_bytes value;
    if (!tr_ordered_counts_find_extreme(map, get_count_table(self, group), self->call->function->variant == MAXIMUM,
                                        &value))
        return;
    tr_buffer_add_char(result, true);
    tr_buffer_add(result, value);
}

static tr_bytes get_paged_result(const tr_buffer *result) { return (tr_bytes){result->data + 1, result->length - 1}; }

/* Returns whether the table is paged. */
static bool page_if_large(const tr_aggregator *self, void *group, tr_map *map, size_t limit_bytes) {
    const tr_count_table table = get_count_table(self, group);
    if (tr_count_table_is_paged(table)) return true;
    if (table.buffer->length <= limit_bytes) return false;
    tr_count_table_page_in_order(map, group, table, tr_type_get_layout(self->call->type));
    tr_buffer_free(get_heap(self, group));
    cache_paged_result(self, group, map);
    return true;
}

static void count_paged_value(const tr_aggregator *self, void *group, tr_map *map, tr_bytes value, int64_t times) {
    tr_ordered_counts_add(map, get_count_table(self, group), tr_type_get_layout(self->call->type), value, times);
    const tr_buffer *result = get_heap(self, group);
    if (!result->length || !is_more_extreme(self, get_paged_result(result), value))
        cache_paged_result(self, group, map);
}

typedef struct {
    const tr_bytes *values;
    tr_map *const *maps;
    size_t limit_bytes;
    const tr_count_key *keys;
    void *const *groups;
    size_t row_count;
} counted_view;

static const void *view_counted(const tr_aggregator *self, const tr_accumulator_input *input) {
    counted_view *view = TR_NEW(input->scratch, counted_view);
    const tr_bytes *values = tr_view_as_bytes(self, input);
    tr_count_key *keys = TR_RAW_ARRAY(input->scratch, tr_count_key, input->rows);
    for (size_t row = 0; row < input->rows; row++) keys[row] = tr_count_key_make(values[row]);
    *view = (counted_view){values, input->maps, .keys = keys, .groups = input->groups, .row_count = input->rows};
    if (input->maps && input->rows) view->limit_bytes = tr_overflow_get_table_limit_bytes(input->maps[0]);
    return view;
}

/* A lookup misses the cache at the slot, and again at a value that is too long for the slot. */
TR_INLINE void prefetch_counts(const tr_aggregator *self, const counted_view *input, size_t row) {
    constexpr size_t DISTANCE = 8;
    if (row + 2 * DISTANCE >= input->row_count) return;
    const tr_count_table far = get_count_table(self, input->groups[row + 2 * DISTANCE]);
    if (far.size->slots)
        __builtin_prefetch(
            tr_count_table_get_slot(far, tr_count_table_get_bucket(far, input->keys[row + 2 * DISTANCE].tag)));
    const tr_count_table near = get_count_table(self, input->groups[row + DISTANCE]);
    const tr_count_key *key = &input->keys[row + DISTANCE];
    if (!near.size->slots || key->length <= sizeof key->word) return;
    const tr_count_slot *slot = tr_count_table_get_slot(near, tr_count_table_get_bucket(near, key->tag));
    if (slot->tag == key->tag)
        __builtin_prefetch((const char *)tr_count_table_get_slot(near, near.size->slots) + slot->word);
}

TR_INLINE void counted_step(const tr_aggregator *self, void *group, const void *view, size_t row, int weight) {
    const counted_view *input = view;
    prefetch_counts(self, input, row);
    if (input->maps && page_if_large(self, group, input->maps[row], input->limit_bytes)) {
        count_paged_value(self, group, input->maps[row], input->values[row], weight);
        return;
    }
    reserve_capacity(self, group, 1);
    count_value(self, group, input->keys[row], weight);
}
static void counted_combine(const tr_aggregator *self, void *into, const void *from) {
    const tr_count_table other = get_count_table(self, from);
    reserve_capacity(self, into, other.size->used);
    const tr_count_slot *slot;
    for (size_t index = 0; (slot = tr_count_table_next(other, &index));)
        count_value(self, into, tr_count_key_make(tr_count_table_get_value(other, slot)), slot->counts[0]);
}
static void counted_merge_with_pages(const tr_aggregator *self, void *into, tr_map *map, const void *from) {
    if (!page_if_large(self, into, map, tr_overflow_get_table_limit_bytes(map))) {
        counted_combine(self, into, from);
        return;
    }
    const tr_count_table other = get_count_table(self, from);
    const tr_count_slot *slot;
    for (size_t index = 0; (slot = tr_count_table_next(other, &index));)
        count_paged_value(self, into, map, tr_count_table_get_value(other, slot), slot->counts[0]);
}
static tr_status counted_read(const tr_aggregator *self, void *group, tr_builder *out, tr_error *err) {
    const tr_count_table table = get_count_table(self, group);
    if (tr_count_table_is_paged(table)) {
        const tr_buffer *result = get_heap(self, group);
        return result->length ? tr_output_bytes(self, out, get_paged_result(result)) : tr_output_null(out);
    }
    for (const tr_buffer *heap = get_heap(self, group); heap->length; heap_pop(self, group)) {
        const tr_count_slot *top = tr_count_table_get_slot(table, *(const uint32_t *)heap->data);
        if (top->counts[0] > 0) return tr_output_bytes(self, out, tr_count_table_get_value(table, top));
    }
    return tr_output_null(out);
}
TR_ACCUMULATOR(counted, 2, sizeof(tr_count_table_size), view_counted, counted_step, false, counted_combine,
               counted_read, .merge_with_pages = counted_merge_with_pages);

static tr_status bind_min_max(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    call->type = tr_aggregate_get_arg_type(arena, call, 0);
    return tr_is_nested(call->type) ? tr_aggregate_reject_arguments(arena, call, err)
                                    : tr_check_sortable(arena, call->type, call->pos, err);
}

static tr_status prepare_min_max(tr_arena *arena, tr_aggregator *self, const tr_context *context, tr_error *err) {
    if (self->retraction == TR_RETRACTS_NONE) {
        self->ops = tr_type_get_width(self->call->type) <= sizeof(int64_t) ? &word_accumulator : &bytes_accumulator;
    } else {
        self->ops = self->retraction == TR_RETRACTS_OLDEST ? &sliding : &counted;
    }
    return TR_OK;
}

const tr_aggregate_function tr_min_max_functions[] = {
    {"MIN", "(SCALAR) -> $1", 1, 1, bind_min_max, prepare_min_max, "The least value.", TR_IGNORES_DUPLICATES, MINIMUM},
    {"MAX", "(SCALAR) -> $1", 1, 1, bind_min_max, prepare_min_max, "The greatest value; NaN is above every number.",
     TR_IGNORES_DUPLICATES, MAXIMUM},
    {0},
};
