#include "runtime/exchange/partitioner.h"

#include "column/key.h"

static const int *find_receivers(tr_arena *arena, const tr_exchange_spec *spec, const tr_batch *rows,
                                 int receiver_count) {
    int *receivers = TR_RAW_ARRAY(arena, int, rows->row_count);
    const size_t row_count = rows->row_count;
    if (spec->routing == TR_BY_KEY) {
        const tr_key *keys = tr_keys_encode(arena, rows, spec->keys);
        for (size_t row = 0; row < row_count; row++)
            receivers[row] = tr_key_group_get_owner(keys[row].group, receiver_count);
        return receivers;
    }
    const tr_vector *numbers = &rows->columns[spec->keys.items[0]];
    for (size_t row = 0; row < row_count; row++) {
        int64_t number = tr_is_null(numbers, row) ? 0 : (int64_t)tr_get_integer(numbers, row);
        receivers[row] = (int)((number % receiver_count + receiver_count) % receiver_count);
    }
    return receivers;
}

/* A pass for each receiver keeps its count in a register, where a single pass would wait for each store of a count. */
static tr_selection select_rows(tr_arena *arena, const int *receivers, size_t row_count, int receiver) {
    tr_selection selection = {TR_RAW_ARRAY(arena, uint32_t, row_count)};
#pragma GCC unroll 4
    for (size_t row = 0; row < row_count; row++) {
        selection.rows[selection.count] = (uint32_t)row;
        selection.count += receivers[row] == receiver;
    }
    return selection;
}

/* With few receivers, it is faster to give each space for all rows than to count them first. */
tr_selection *tr_partition_rows(tr_arena *arena, const tr_exchange_spec *spec, const tr_batch *rows,
                                int receiver_count) {
    constexpr int MAX_SEPARATE_PASSES = 2;
    constexpr int MAX_UNCOUNTED_RECEIVERS = 8;
    const bool counts_rows = receiver_count > MAX_UNCOUNTED_RECEIVERS;
    const int *receivers = find_receivers(arena, spec, rows, receiver_count);
    const size_t row_count = rows->row_count;
    tr_selection *partitions = TR_NEW_ARRAY(arena, tr_selection, receiver_count);
    if (receiver_count <= MAX_SEPARATE_PASSES) {
        for (int i = 0; i < receiver_count; i++) partitions[i] = select_rows(arena, receivers, row_count, i);
        return partitions;
    }
    for (size_t row = 0; counts_rows && row < row_count; row++) partitions[receivers[row]].count++;
    for (int i = 0; i < receiver_count; i++)
        partitions[i] = (tr_selection){TR_RAW_ARRAY(arena, uint32_t, counts_rows ? partitions[i].count : row_count)};
    for (uint32_t row = 0; row < row_count; row++) {
        tr_selection *partition = &partitions[receivers[row]];
        partition->rows[partition->count++] = row;
    }
    return partitions;
}
