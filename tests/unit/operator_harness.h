/* operator_harness.h: runs one operator on several workers without a runtime, over rows of BIGINTs. It can take a
 * checkpoint at any point and go on from it with another number of workers. What the operator emits is folded into a
 * table, and a retraction of a row that is not there fails the test. */
#pragma once

#include <stdlib.h>

#include "test.h"

#include "base/random.h"
#include "operator/operator.h"
#include "state_checkpoint.h"

enum { HARNESS_COLUMNS = 8, HARNESS_WORKERS = 3, HARNESS_NUMBERS = 4 };
#define NIL INT64_MIN /* A NULL cell. */

typedef struct {
    int64_t cells[HARNESS_COLUMNS];
    tr_change change;
} harness_row;
typedef TR_LIST(harness_row) harness_table;

typedef struct {
    tr_operator_output output;
    tr_arena *arena;
    tr_random random;
    const tr_node *node;
    tr_context context;
    tr_ints routing[2]; /* The keys of each input's exchange. */
    bool broadcasts_right;
    int upsert_column; /* -1 unless the output is upserts by this column. */
    int time_column;   /* -1 unless the output's rows must come after the watermark that was passed on. */

    tr_operator *ops[HARNESS_WORKERS];
    tr_backend *backends[HARNESS_WORKERS];
    test_checkpoint checkpoint;
    int64_t now_ms, watermark_ms, passed_watermark_ms;
    bool ended[2];

    harness_table table;
    size_t changes, late_rows;
} harness;

static inline int harness_compare(const void *a, const void *b) {
    for (int i = 0; i < HARNESS_COLUMNS; i++) {
        int order = TR_COMPARE(((const harness_row *)a)->cells[i], ((const harness_row *)b)->cells[i]);
        if (order) return order;
    }
    return 0;
}

static inline void harness_table_remove(harness_table *table, int at) {
    memmove(&table->items[at], &table->items[at + 1], (size_t)(--table->count - at) * sizeof(harness_row));
}

static inline void harness_apply_change(harness *r, harness_row row) {
    int at = r->table.count - 1;
    int key = r->upsert_column;
    while (at >= 0 &&
           (key < 0 ? harness_compare(&r->table.items[at], &row) : r->table.items[at].cells[key] != row.cells[key]))
        at--;
    if (key >= 0) assert_int_equal(at < 0, row.change == TR_INSERT);
    if (tr_change_is_retraction(row.change) || (key >= 0 && at >= 0)) {
        assert_true(at >= 0);
        harness_table_remove(&r->table, at);
    }
    if (!tr_change_is_retraction(row.change)) TR_PUSH(r->arena, r->table, row);
}

static inline tr_status harness_on_rows(tr_operator_output *outlet, const tr_batch *rows, tr_error *err) {
    harness *r = (harness *)outlet;
    assert_int_equal(rows->column_count, tr_node_get_width(r->node));
    for (size_t i = 0; i < rows->row_count; i++, r->changes++) {
        harness_row row = {.change = tr_batch_get_change(rows, i)};
        assert_true(r->node->changes >> row.change & 1);
        for (int c = 0; c < rows->column_count; c++)
            row.cells[c] = tr_is_null(&rows->columns[c], i) ? NIL : (int64_t)tr_get_integer(&rows->columns[c], i);
        if (r->time_column >= 0 && row.cells[r->time_column] != NIL)
            assert_true(row.cells[r->time_column] > r->passed_watermark_ms);
        if (r->node->changes == TR_INSERTS_ONLY) {
            TR_PUSH(r->arena, r->table, row);
        } else {
            harness_apply_change(r, row);
        }
    }
    return TR_OK;
}

static inline tr_status harness_on_late_row(tr_operator_output *outlet, const tr_batch *rows, size_t row,
                                            tr_error *err) {
    ((harness *)outlet)->late_rows++;
    return TR_OK;
}

static inline int64_t harness_get_now_ms(tr_operator_output *outlet) { return ((harness *)outlet)->now_ms; }

static inline int64_t harness_get_random_below(harness *r, int64_t bound) {
    return (int64_t)tr_random_next_below(&r->random, (uint64_t)bound);
}

static inline harness harness_make(tr_arena *arena, uint64_t seed) {
    harness r = {{harness_on_rows, harness_on_late_row, harness_get_now_ms},
                 arena,
                 {seed},
                 .upsert_column = -1,
                 .time_column = -1,
                 .watermark_ms = TR_NO_WATERMARK,
                 .passed_watermark_ms = TR_NO_WATERMARK};
    r.context.batch_rows = (size_t[]){1, 3, 1024}[harness_get_random_below(&r, 3)];
    return r;
}

/* A node with `width` BIGINT columns. */
static inline tr_node *harness_make_node(tr_arena *arena, tr_node_kind kind, int width, unsigned changes,
                                         tr_node *input) {
    tr_fields fields = {0};
    for (int i = 0; i < width; i++)
        TR_PUSH(arena, fields, (tr_field){tr_arena_printf(arena, "c%d", i), tr_type_from_kind(TR_BIGINT)});
    tr_node *node = tr_node_create(arena, kind, tr_type_make_row(arena, fields), input, (tr_pos){0});
    node->changes = changes;
    return node;
}

static inline void harness_make_time(tr_arena *arena, tr_node *node, int column, tr_time_attribute time) {
    node->row->fields.items[column].type = tr_type_with_time_attribute(arena, tr_type_from_kind(TR_TIMESTAMP), time);
}

#define HARNESS_CALL(op, hook, ...)                                                                                    \
    do {                                                                                                               \
        tr_error err = {0};                                                                                            \
        if ((op)->ops->hook) assert_ok((op)->ops->hook(op, ##__VA_ARGS__, &err));                                      \
        tr_store_release_deferred((op)->store);                                                                        \
        tr_arena_reset((op)->scratch);                                                                                 \
    } while (0)

static inline void harness_close(harness *r) {
    for (int w = 0; w < r->context.workers; w++) {
        tr_operator *op = r->ops[w];
        if (op->ops->close) op->ops->close(op);
        tr_store_destroy(op->store);
        tr_backend_destroy(r->backends[w]);
        tr_arena_destroy(op->scratch);
        tr_arena_destroy(op->arena);
    }
    r->context.workers = 0;
}

static inline void harness_open_worker(harness *r, int worker, const int64_t *numbers) {
    const tr_operator_ops *ops = tr_select_operator(r->node, &r->context);
    tr_arena *arena = tr_arena_create();
    tr_operator *op = r->ops[worker] = tr_arena_alloc_zeroed(arena, ops->size);
    *op = (tr_operator){ops,   r->node,           &r->context,     worker,   tr_store_create(),
                        arena, tr_arena_create(), r->watermark_ms, TR_NEVER, &r->output};
    r->backends[worker] = tr_backend_create((tr_backend_options){.worker = worker,
                                                                 .worker_count = r->context.workers,
                                                                 .memory_bytes = SIZE_MAX,
                                                                 .storage = get_test_storage(&r->checkpoint),
                                                                 .saves_broadcast = worker == 0});
    tr_backend_register_store(r->backends[worker], op->store, "tested");
    HARNESS_CALL(op, open);
    restore_test_checkpoint(&r->checkpoint, r->backends[worker]);
    for (size_t i = 0; numbers && tr_store_get_scalar(op->store, i); i++)
        tr_store_get_scalar(op->store, i)->value = numbers[i];
    HARNESS_CALL(op, start);
}

static inline void harness_open(harness *r, const tr_node *node, const int64_t *numbers) {
    r->node = node;
    r->context.workers = r->routing[0].count ? 1 + (int)harness_get_random_below(r, HARNESS_WORKERS) : 1;
    for (int w = 0; w < r->context.workers; w++) harness_open_worker(r, w, numbers);
}

static inline void harness_end_input(harness *r, int input) {
    r->ended[input] = true;
    for (int w = 0; w < r->context.workers; w++) HARNESS_CALL(r->ops[w], input_ended, input);
}

static inline void harness_restore(harness *r) {
    int64_t numbers[HARNESS_NUMBERS] = {INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN};
    for (int w = 0; w < r->context.workers; w++) {
        tr_operator *op = r->ops[w];
        HARNESS_CALL(op, flush);
        HARNESS_CALL(op, snapshot);
        tr_store_snapshot(op->store);
        for (size_t i = 0; tr_store_get_scalar(op->store, i); i++)
            numbers[i] = TR_MAX(numbers[i], tr_store_get_scalar(op->store, i)->value);
    }
    complete_test_checkpoint(&r->checkpoint, r->backends, r->context.workers);
    harness_close(r);
    harness_open(r, r->node, numbers);
    for (int input = 0; input < 2; input++)
        if (r->ended[input]) harness_end_input(r, input);
}

static inline tr_batch harness_make_batch(tr_arena *arena, const tr_type *type, const harness_row *rows, size_t count) {
    tr_batch batch = tr_batch_make(arena, type->fields.count, count);
    for (int c = 0; c < batch.column_count; c++) {
        batch.columns[c] = tr_vector_make(arena, tr_type_get_child(type, c), count);
        for (size_t i = 0; i < count; i++) {
            if (rows[i].cells[c] == NIL) tr_vector_set_null(arena, &batch.columns[c], i);
            if (rows[i].cells[c] != NIL) TR_VALUES(&batch.columns[c], int64_t)[i] = rows[i].cells[c];
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (rows[i].change != TR_INSERT && !batch.changes) batch.changes = TR_NEW_ARRAY(arena, uint8_t, count);
        if (batch.changes) batch.changes[i] = (uint8_t)rows[i].change;
    }
    return batch;
}

static inline void harness_send_rows(harness *r, int input, const harness_row *rows, size_t count) {
    tr_arena *arena = tr_arena_create();
    tr_batch batch = harness_make_batch(arena, tr_node_get_input(r->node, input)->row, rows, count);
    tr_key *keys = tr_keys_encode(arena, &batch, r->routing[input]);
    for (int w = 0; w < r->context.workers; w++) {
        tr_selection own = {TR_RAW_ARRAY(arena, uint32_t, count), 0};
        for (uint32_t i = 0; i < count; i++)
            if ((input == 1 && r->broadcasts_right) || tr_key_group_get_owner(keys[i].group, r->context.workers) == w)
                own.rows[own.count++] = i;
        tr_batch share = tr_batch_gather(arena, &batch, own);
        if (own.count) HARNESS_CALL(r->ops[w], batch, input, &share);
    }
    tr_arena_destroy(arena);
}

static inline void harness_advance(harness *r, int64_t watermark_ms) {
    if (watermark_ms <= r->watermark_ms) return;
    int64_t passed_ms = r->watermark_ms = watermark_ms;
    for (int w = 0; w < r->context.workers; w++) {
        tr_operator *op = r->ops[w];
        op->watermark_ms = watermark_ms;
        HARNESS_CALL(op, watermark);
        if (op->ops->get_output_watermark) passed_ms = TR_MIN(passed_ms, op->ops->get_output_watermark(op));
    }
    if (watermark_ms != TR_FINAL_WATERMARK) r->passed_watermark_ms = TR_MAX(r->passed_watermark_ms, passed_ms);
}

static inline void harness_set_clock(harness *r, int64_t now_ms) {
    r->now_ms = now_ms;
    for (int w = 0; w < r->context.workers; w++) {
        if (r->ops[w]->wake_at_ms > now_ms) continue;
        r->ops[w]->wake_at_ms = TR_NEVER;
        HARNESS_CALL(r->ops[w], clock, now_ms);
    }
}

static inline tr_status harness_count_bytes(void *bytes, const tr_record *record, tr_error *err) {
    *(size_t *)bytes += record->value.length;
    return TR_OK;
}

/* Of the values in a checkpoint taken now. */
static inline size_t harness_get_state_bytes(harness *r) {
    size_t bytes = 0;
    harness_restore(r);
    visit_test_checkpoint(&r->checkpoint, harness_count_bytes, &bytes);
    return bytes;
}

/* Ends the job, and then once more from a checkpoint of its end, which must add nothing. */
static inline void harness_finish(harness *r) {
    harness_advance(r, TR_FINAL_WATERMARK);
    for (int input = 0; input < r->node->inputs.count; input++)
        if (!r->ended[input]) harness_end_input(r, input);
    for (int w = 0; w < r->context.workers; w++) HARNESS_CALL(r->ops[w], finish);
    size_t changes = r->changes;
    harness_restore(r);
    for (int w = 0; w < r->context.workers; w++) HARNESS_CALL(r->ops[w], finish);
    assert_int_equal(r->changes, changes);
    harness_close(r);
    remove_test_checkpoint(&r->checkpoint);
}

static inline void harness_assert_sequence(const harness *r, harness_table expected) {
    assert_int_equal(r->table.count, expected.count);
    for (int i = 0; i < expected.count; i++)
        assert_memory_equal(r->table.items[i].cells, expected.items[i].cells, sizeof expected.items[i].cells);
}

static inline void harness_assert_table(harness *r, harness_table expected) {
    if (r->table.count) qsort(r->table.items, (size_t)r->table.count, sizeof(harness_row), harness_compare);
    if (expected.count) qsort(expected.items, (size_t)expected.count, sizeof(harness_row), harness_compare);
    harness_assert_sequence(r, expected);
}

/* Adds `row` to a changelog and to the table that it leaves, or now and then retracts one of that table's instead. */
static inline void harness_make_change(harness *r, harness_table *log, harness_table *standing, harness_row row,
                                       bool updates) {
    if (updates && standing->count > 0 && harness_get_random_below(r, 5) < 2) {
        int at = (int)harness_get_random_below(r, standing->count);
        row = standing->items[at];
        row.change = harness_get_random_below(r, 2) ? TR_DELETE : TR_UPDATE_BEFORE;
        at = 0;
        while (harness_compare(&standing->items[at], &row)) at++;
        harness_table_remove(standing, at);
    } else {
        row.change = updates && harness_get_random_below(r, 2) ? TR_UPDATE_AFTER : TR_INSERT;
        TR_PUSH(r->arena, *standing, row);
    }
    TR_PUSH(r->arena, *log, row);
}

/* Feeds one log for each input, in random batches and turns, with restores on the way. With a `time_column`, the
 * watermark follows as closely as it can without making a row late. */
static inline void harness_replay(harness *r, const harness_table *logs, int time_column) {
    int inputs = r->node->inputs.count, fed[2] = {0};
    while (!r->ended[0] || (inputs == 2 && !r->ended[1])) {
        int input = (int)harness_get_random_below(r, inputs);
        if (r->ended[input]) continue;
        int count = 1 + (int)harness_get_random_below(r, 12);
        count = TR_MIN(count, logs[input].count - fed[input]);
        if (count) harness_send_rows(r, input, logs[input].items + fed[input], (size_t)count);
        fed[input] += count;
        int64_t earliest_ms = INT64_MAX;
        for (int i = 0; i < inputs && time_column >= 0; i++)
            for (int at = fed[i]; at < logs[i].count; at++)
                earliest_ms = TR_MIN(earliest_ms, logs[i].items[at].cells[time_column]);
        if (earliest_ms != INT64_MAX) harness_advance(r, earliest_ms - 1);
        if (count == 0) harness_end_input(r, input);
        if (harness_get_random_below(r, 10) == 0) harness_restore(r);
    }
}
