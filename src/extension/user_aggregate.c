/* user_aggregate.c: adapts the embedding program's aggregate functions. A group holds the function's accumulator and
 * a buffer of rows. If the query needs a merge or a retraction that the function lacks, rows go to the buffer, and are
 * added to a copy of the accumulator for each result. */
#include "base/hash.h"
#include "column/row.h"
#include "extension/call.h"

enum { ACCUMULATOR, BUFFERED_ROWS, BUFFER_COUNT };

typedef struct {
    const tr_registration *callee;
    const tr_context *context;
    const tr_type *arguments;
    tr_user_instance *instance; /* Opened by the thread that first needs it. */
} aggregate;

static unsigned get_flags(const tr_aggregator *self) {
    return ((const aggregate *)self->settings)->callee->descriptor.flags;
}

static bool buffers_rows(const tr_aggregator *self) {
    const tailrace_function *descriptor = &((const aggregate *)self->settings)->callee->descriptor;
    return descriptor->flags & TAILRACE_WHOLE_GROUPS || (self->call->merged && !descriptor->merge) ||
           (self->retraction != TR_RETRACTS_NONE && !(descriptor->flags & TAILRACE_RETRACTS));
}

static tr_status begin_call(const tr_aggregator *self, tailrace_call *call, tr_error *err) {
    aggregate *adapter = (aggregate *)self->settings;
    if (!adapter->instance) TR_TRY(tr_user_instance_open(adapter->callee, adapter->context, &adapter->instance, err));
    *call = (tailrace_call){adapter->callee, adapter->context, adapter->instance->scratch};
    return TR_OK;
}

static void *get_instance_state(const tr_aggregator *self) {
    return ((const aggregate *)self->settings)->instance->state;
}

/* Numbers the groups of the call's rows in the order in which they first come. */
static void number_groups(const tr_aggregator *self, tailrace_call *call, void *const *groups, tr_selection rows) {
    size_t mask = 15;
    while (mask < 2 * rows.count) mask = mask * 2 + 1;
    uint32_t *slots = TR_NEW_ARRAY(call->arena, uint32_t, mask + 1); /* A group's number plus 1. */
    uint32_t *numbers = TR_RAW_ARRAY(call->arena, uint32_t, rows.count);
    call->accumulators = TR_RAW_ARRAY(call->arena, tr_buffer *, rows.count);
    for (size_t i = 0; i < rows.count; i++) {
        tr_buffer *accumulator = &tr_get_state_buffers(self, groups[rows.rows[i]])[ACCUMULATOR];
        size_t offset = tr_hash((tr_bytes){(const char *)&accumulator, sizeof(void *)}) & mask;
        while (slots[offset] && call->accumulators[slots[offset] - 1] != accumulator) offset = (offset + 1) & mask;
        if (!slots[offset]) {
            call->accumulators[call->group_count++] = accumulator;
            slots[offset] = (uint32_t)call->group_count;
        }
        numbers[i] = slots[offset] - 1;
    }
    call->groups = numbers;
}

static void add_results(tr_builder *out, const tr_vector *results) {
    tr_vector copy = tr_vector_copy(out->arena, results, nullptr);
    for (size_t i = 0; i < copy.row_count; i++) tr_builder_add_from(out, &copy, i);
}

static const char *skip_row(const tr_type *type, const char *offset) {
    for (int i = 0; i < type->fields.count; i++) offset = tr_value_skip(tr_type_get_child(type, i), offset);
    return offset;
}

/* A buffered row has a prefix byte, so that a row without arguments has a nonzero length. */
static void load_buffered_rows(const tr_aggregator *self, tailrace_call *call, void *const *groups) {
    const tr_type *type = ((const aggregate *)self->settings)->arguments;
    TR_LIST(tr_bytes) rows = {0};
    TR_LIST(uint32_t) numbers = {TR_NEW(call->arena, uint32_t)};
    for (size_t group = 0; group < call->group_count; group++) {
        const tr_buffer *buffered = &tr_get_state_buffers(self, groups[group])[BUFFERED_ROWS];
        for (const char *offset = buffered->data, *end; buffered->length && offset < buffered->data + buffered->length;
             offset = end) {
            end = skip_row(type, ++offset);
            TR_PUSH(call->arena, rows, (tr_bytes){offset, (size_t)(end - offset)});
            TR_PUSH(call->arena, numbers, (uint32_t)group);
        }
    }
    tr_batch batch = tr_batch_make(call->arena, type->fields.count, (size_t)rows.count);
    tr_rows_decode(call->arena, type, rows.items, batch.row_count, batch.columns);
    call->arguments = tr_batch_as_row(type, &batch);
    call->groups = numbers.items;
}

static tr_status emit_results(const tr_aggregator *self, void *const *groups, size_t count, tr_builder *out,
                              tr_error *err) {
    if (count == 0) return TR_OK;
    tailrace_call call;
    TR_TRY(begin_call(self, &call, err));
    const tailrace_function *descriptor = &call.callee->descriptor;
    tr_arena_mark mark = tr_arena_save(call.arena);
    call.group_count = count;
    call.accumulators = TR_RAW_ARRAY(call.arena, tr_buffer *, count);
    load_buffered_rows(self, &call, groups);
    bool takes_whole_groups = descriptor->flags & TAILRACE_WHOLE_GROUPS,
         uses_copies = takes_whole_groups || call.arguments.row_count;
    for (size_t i = 0; i < count; i++) {
        tr_buffer *accumulator = &tr_get_state_buffers(self, groups[i])[ACCUMULATOR];
        call.accumulators[i] = uses_copies ? TR_NEW(call.arena, tr_buffer) : accumulator;
        if (uses_copies && accumulator->length) tr_buffer_add(call.accumulators[i], tr_buffer_get_bytes(accumulator));
    }
    tr_status status = uses_copies && !takes_whole_groups
                           ? tr_call_run(&call, descriptor->evaluate, get_instance_state(self), err)
                           : TR_OK;
    if (!takes_whole_groups) call.groups = nullptr;
    tr_vector results;
    if (status == TR_OK)
        status = tr_call_run_for_results(&call, takes_whole_groups ? descriptor->evaluate : descriptor->result,
                                         get_instance_state(self), out->type, count, &results, err);
    if (status == TR_OK) add_results(out, &results);
    for (size_t i = 0; uses_copies && i < count; i++) tr_buffer_free(call.accumulators[i]);
    tr_arena_rewind(call.arena, mark);
    return status;
}

static void buffer_row(const tr_aggregator *self, void *group, tr_bytes row, int8_t weight) {
    const tr_type *type = ((const aggregate *)self->settings)->arguments;
    tr_buffer *buffered = &tr_get_state_buffers(self, group)[BUFFERED_ROWS];
    if (weight > 0) {
        tr_buffer_add_char(buffered, 1);
        tr_buffer_add(buffered, row);
    }
    for (size_t offset = 0, end; weight < 0 && offset < buffered->length; offset = end) {
        end = (size_t)(skip_row(type, buffered->data + offset + 1) - buffered->data);
        if (!tr_bytes_equal((tr_bytes){buffered->data + offset + 1, end - offset - 1}, row)) continue;
        memmove(buffered->data + offset, buffered->data + end, buffered->length - end);
        buffered->length -= end - offset;
        return;
    }
}

/* Passes the rows from `first` to `end` that count. With `result_mask`, the function gives those rows' results itself.
 */
static tr_status accumulate(const tr_aggregator *self, const tr_accumulator_input *input, size_t first, size_t end,
                            const uint8_t *result_mask, tr_vector *results, tr_error *err) {
    tailrace_call call;
    TR_TRY(begin_call(self, &call, err));
    call.arena = input->scratch;
    tr_selection rows = {TR_RAW_ARRAY(call.arena, uint32_t, end - first), 0};
    int8_t *weights = TR_RAW_ARRAY(call.arena, int8_t, end - first);
    size_t result_count = 0;
    for (size_t row = first; row < end; row++) {
        weights[rows.count] = input->weights[row];
        rows.rows[rows.count] = (uint32_t)row;
        rows.count += input->weights[row] != 0;
        result_count += result_mask && result_mask[row];
    }
    if (rows.count == 0) return TR_OK;
    tr_batch all = {input->rows, self->inputs.count, (tr_vector *)input->args};
    tr_batch batch = tr_batch_gather(call.arena, &all, rows);
    call.arguments = tr_batch_as_row(((const aggregate *)self->settings)->arguments, &batch);
    call.weights = weights;
    number_groups(self, &call, input->groups, rows);
    tailrace_callback *evaluate = call.callee->descriptor.evaluate;
    if (!result_mask) return tr_call_run(&call, evaluate, get_instance_state(self), err);
    call.result_mask = result_mask + first;
    return tr_call_run_for_results(&call, evaluate, get_instance_state(self), self->call->type, result_count, results,
                                   err);
}

/* Which rows need the function's result. One that empties its group does not: nothing shows it, and a function such
 * as an average may fail on it. */
static uint8_t *compute_result_mask(const tr_aggregator *self, const tr_accumulator_input *input) {
    uint8_t *mask = TR_RAW_ARRAY(input->scratch, uint8_t, input->rows);
    bool sees_every_row = !self->call->filter && self->retraction == TR_RETRACTS_ANY;
    for (size_t row = 0; row < input->rows; row++) {
        int64_t *row_count = tr_get_fixed_state(self, input->groups[row]);
        *row_count += input->weights[row];
        mask[row] = input->running_results && (!input->needs_result || input->needs_result[row]) &&
                    !(sees_every_row && *row_count <= 0);
    }
    return mask;
}

static bool needs_result(const tr_accumulator_input *input, size_t row) {
    return input->running_results && (!input->needs_result || input->needs_result[row]);
}

/* For a stretch of rows that all count. */
static tr_status accumulate_running(const tr_aggregator *self, const tr_accumulator_input *input, size_t first,
                                    size_t end, const uint8_t *mask, tr_error *err) {
    tr_vector results = {0};
    TR_TRY(accumulate(self, input, first, end, mask, &results, err));
    results =
        tr_vector_copy(input->running_results->arena, &results, nullptr); /* They may outlive the scratch arena. */
    for (size_t row = first, next = 0; row < end; row++) {
        if (mask[row])
            tr_builder_add_from(input->running_results, &results, next++);
        else if (needs_result(input, row))
            tr_builder_add_null(input->running_results);
    }
    return TR_OK;
}

static tr_status accumulate_rows(const tr_aggregator *self, const tr_accumulator_input *input, tr_error *err) {
    const uint8_t *mask = compute_result_mask(self, input);
    const tr_bytes *encoded = nullptr;
    if (buffers_rows(self))
        encoded =
            tr_rows_encode(input->scratch, &(tr_batch){input->rows, self->inputs.count, (tr_vector *)input->args});
    bool runs = input->running_results && !encoded && get_flags(self) & TAILRACE_RUNNING;
    for (size_t first = 0, end; first < input->rows; first = end) {
        end = first + 1;
        if (runs && input->weights[first]) {
            while (end < input->rows && input->weights[end]) end++;
            TR_TRY(accumulate_running(self, input, first, end, mask, err));
            continue;
        }
        while (!runs && end < input->rows && !needs_result(input, end - 1)) end++;
        for (size_t row = first; encoded && row < end; row++)
            buffer_row(self, input->groups[row], encoded[row], input->weights[row]);
        if (!encoded) TR_TRY(accumulate(self, input, first, end, nullptr, nullptr, err));
        if (mask[end - 1])
            TR_TRY(emit_results(self, &input->groups[end - 1], 1, input->running_results, err));
        else if (needs_result(input, end - 1))
            tr_builder_add_null(input->running_results);
    }
    return TR_OK;
}

static tr_status merge_groups(const tr_aggregator *self, void *const *into, void *const *from, size_t count,
                              tr_arena *scratch, tr_error *err) {
    tailrace_call call;
    TR_TRY(begin_call(self, &call, err));
    tr_arena_mark mark = tr_arena_save(call.arena);
    tr_builder others = tr_builder_make(call.arena, tr_type_from_kind(TR_VARBINARY), count);
    tr_selection rows = {TR_RAW_ARRAY(call.arena, uint32_t, count), 0};
    for (size_t i = 0; i < count; i++) {
        const tr_buffer *other = tr_get_state_buffers(self, from[i]);
        *(int64_t *)tr_get_fixed_state(self, into[i]) += *(const int64_t *)tr_get_fixed_state(self, from[i]);
        if (other[BUFFERED_ROWS].length)
            tr_buffer_add(&tr_get_state_buffers(self, into[i])[BUFFERED_ROWS],
                          tr_buffer_get_bytes(&other[BUFFERED_ROWS]));
        if (!other[ACCUMULATOR].length) continue;
        TR_BUILD(&others, tr_bytes, tr_buffer_get_bytes(&other[ACCUMULATOR]));
        rows.rows[rows.count++] = (uint32_t)i;
    }
    tr_vector argument = tr_builder_finish(&others);
    call.arguments = tr_make_arguments_row(call.arena, &argument, 1, rows.count);
    number_groups(self, &call, into, rows);
    tailrace_callback *merge = call.callee->descriptor.merge;
    tr_status status = TR_OK;
    if (rows.count && merge) status = tr_call_run(&call, merge, get_instance_state(self), err);
    if (rows.count && !merge)
        status = tr_fail(err, TR_BAD_DATA, "function '%s' must merge accumulators, as it did when they were saved",
                         call.callee->name);
    tr_arena_rewind(call.arena, mark);
    return status;
}

tr_status tr_user_aggregate_prepare(tr_arena *arena, tr_aggregator *self, const tr_context *context, tr_error *err) {
    static const tr_accumulator_ops ops = {BUFFER_COUNT, sizeof(int64_t), accumulate_rows, merge_groups, emit_results};
    tr_vector *args = TR_NEW_ARRAY(arena, tr_vector, self->inputs.count);
    for (int i = 0; i < self->inputs.count; i++) args[i].type = self->inputs.items[i]->type;
    aggregate *adapter = TR_NEW(arena, aggregate);
    *adapter = (aggregate){(const tr_registration *)self->call->function, context,
                           tr_make_arguments_row(arena, args, self->inputs.count, 0).type};
    self->ops = &ops;
    self->settings = adapter;
    self->keeps_nulls = true;
    return TR_OK;
}
