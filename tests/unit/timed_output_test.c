/* Operators whose output depends on when rows arrive, on a simulated clock. Rows are (key, time, value). */
#include "operator_harness.h"

#include "plan/compose.h"

enum { KEY, TIME, VALUE, WIDTH };

#define ROWS(...) ((harness_table){(harness_row[]){__VA_ARGS__}, TR_COUNT(((harness_row[]){__VA_ARGS__}))})

static void send_rows(harness *run, int input, harness_table rows) {
    harness_send_rows(run, input, rows.items, (size_t)rows.count);
}

static void open_join(harness *run, tr_join_spec spec, unsigned changes, int64_t ttl_ms) {
    tr_arena *arena = run->arena;
    tr_node *node = harness_make_node(arena, TR_NODE_JOIN, 2 * WIDTH, changes, nullptr);
    node->join = spec;
    node->state_ttl_ms[1] = ttl_ms;
    for (int side = 0; side < 2; side++) {
        const bool updates = side == 1 && spec.method == TR_JOIN_SNAPSHOT;
        TR_PUSH(arena, node->inputs,
                harness_make_node(arena, TR_NODE_VALUES, WIDTH, updates ? TR_ALL_CHANGES : TR_INSERTS_ONLY, nullptr));
        node->join.keys[side] = run->routing[side] = tr_ints_make_range(arena, KEY, 1);
        node->join.time_columns[side] = TIME;
    }
    run->now_ms = 1;
    harness_open(run, node, nullptr);
}

static void advance_right_watermark(harness *run, int64_t watermark_ms) {
    for (int worker = 0; worker < run->context.workers; worker++)
        HARNESS_CALL(run->ops[worker], right_watermark, watermark_ms);
}

/* The value of the right row that a left row with `key` is joined with now. */
static int64_t probe_key(harness *run, int64_t key) {
    run->table.count = 0;
    send_rows(run, 0, ROWS({{key}}));
    assert_int_equal(run->table.count, 1);
    return run->table.items[0].cells[WIDTH + VALUE];
}

static void snapshot_join_buffers_rows_until_the_load_completes(void **state) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        harness run = harness_make(*state, seed);
        open_join(&run, (tr_join_spec){TR_LEFT, TR_JOIN_SNAPSHOT, .load_completed_ms = 100, .load_idle_timeout_ms = 50},
                  TR_INSERTS_ONLY, 0);
        send_rows(&run, 0, ROWS({{1, 5}}, {{2, 6}}));
        harness_set_clock(&run, 1000); /* The timeout has not started. */
        send_rows(&run, 1, ROWS({{1, 0, 7}}, {{1, 0, 7}, TR_DELETE}, {{1, 0, 8}}));
        advance_right_watermark(&run, 98);
        harness_restore(&run);
        harness_set_clock(&run, 1049);
        advance_right_watermark(&run, 99);
        harness_set_clock(&run, 1098);
        harness_advance(&run, 10);
        assert_int_equal(run.table.count, 0);
        assert_true(run.passed_watermark_ms == TR_NO_WATERMARK);
        if (seed % 2)
            advance_right_watermark(&run, 100);
        else
            harness_set_clock(&run, 1099);
        harness_assert_table(&run, ROWS({{1, 5, 0, 1, 0, 8}}, {{2, 6, 0, NIL, NIL, NIL}}));
        harness_restore(&run);
        assert_int_equal(probe_key(&run, 1), 8);
        harness_finish(&run);
    }
}

static void snapshot_join_applies_an_update_atomically(void **state) {
    harness run = harness_make(*state, 1);
    open_join(&run, (tr_join_spec){TR_LEFT, TR_JOIN_SNAPSHOT, .load_completed_ms = 1}, TR_INSERTS_ONLY, 0);
    advance_right_watermark(&run, 1);
    send_rows(&run, 1, ROWS({{1, 0, 7}}, {{1, 0, 7}, TR_UPDATE_BEFORE}));
    harness_restore(&run);
    assert_int_equal(probe_key(&run, 1), 7);
    send_rows(&run, 1, ROWS({{1, 0, 8}, TR_UPDATE_AFTER}));
    assert_int_equal(probe_key(&run, 1), 8);
    send_rows(&run, 1, ROWS({{1, 0, 8}, TR_UPDATE_BEFORE}));
    harness_set_clock(&run, 5000);
    assert_true(probe_key(&run, 1) == NIL);
    harness_finish(&run);
}

static void snapshot_join_expires_only_keys_that_are_not_probed(void **state) {
    harness run = harness_make(*state, 1);
    open_join(&run, (tr_join_spec){TR_LEFT, TR_JOIN_SNAPSHOT, .load_completed_ms = 1}, TR_INSERTS_ONLY, 100);
    send_rows(&run, 1, ROWS({{1, 0, 7}}, {{2, 0, 8}}));
    harness_set_clock(&run, 1000);
    advance_right_watermark(&run, 1);
    harness_set_clock(&run, 1050);
    assert_int_equal(probe_key(&run, 1), 7);
    harness_set_clock(&run, 1100);
    assert_int_equal(probe_key(&run, 1), 7);
    assert_true(probe_key(&run, 2) == NIL);
    harness_finish(&run);
}

static void interval_join_pads_early_and_retracts_for_a_match(void **state) {
    for (tr_time_attribute clock = TR_EVENT_TIME; clock <= TR_PROCESSING_TIME; clock++) {
        harness run = harness_make(*state, clock);
        void (*advance)(harness *, int64_t) = clock == TR_EVENT_TIME ? harness_advance : harness_set_clock;
        open_join(&run,
                  (tr_join_spec){TR_LEFT, TR_JOIN_INTERVAL, .upper_bound_ms = 100, .early_fire_delay_ms = 10,
                                 .early_fire_clock = clock},
                  TR_ALL_CHANGES, 0);
        send_rows(&run, 0, ROWS({{1, 1}}, {{2, 1}}, {{3, 1}}));
        send_rows(&run, 1, ROWS({{3, 2}}));
        advance(&run, 10);
        assert_int_equal(run.table.count, 1);
        harness_restore(&run);
        advance(&run, 11);
        harness_assert_table(&run, ROWS({{1, 1, 0, NIL, NIL, NIL}}, {{2, 1, 0, NIL, NIL, NIL}}, {{3, 1, 0, 3, 2}}));
        harness_restore(&run);
        send_rows(&run, 1, ROWS({{1, 50}}, {{1, 60}}));
        harness_finish(&run);
        harness_assert_table(
            &run, ROWS({{1, 1, 0, 1, 50}}, {{1, 1, 0, 1, 60}}, {{2, 1, 0, NIL, NIL, NIL}}, {{3, 1, 0, 3, 2}}));
    }
}

static void window_fires_after_its_delays_and_at_its_end(void **state) {
    tr_arena *arena = *state;
    harness run = harness_make(arena, 2);
    tr_node *input = harness_make_node(arena, TR_NODE_VALUES, WIDTH, TR_ALL_CHANGES, nullptr);
    harness_make_time(arena, input, TIME, TR_EVENT_TIME);
    tr_node *node = harness_make_node(arena, TR_NODE_AGGREGATE, 5, TR_ALL_CHANGES, input);
    node->aggregate =
        (tr_aggregate_spec){run.routing[0] = tr_ints_make_range(arena, KEY, 1), .window = {TR_TUMBLE, TIME, 10},
                            .source_updates = true, .trigger = {true, 100, 20, 5}};
    tr_error err = {};
    assert_ok(tr_compose_call(arena, "SUM", tr_expr_make_column(arena, input->row, VALUE), (tr_pos){},
                              &node->aggregate.calls, &err));
    harness_open(&run, node, nullptr);

    send_rows(&run, 0, ROWS({{1, 1, 1}}, {{1, 2, 2}}, {{2, 2, 4}}));
    harness_set_clock(&run, 99);
    assert_int_equal(run.changes, 0);
    harness_restore(&run);
    harness_set_clock(&run, 100);
    harness_assert_table(&run, ROWS({{1, 3, 0, 10, 9}}, {{2, 4, 0, 10, 9}}));
    send_rows(&run, 0, ROWS({{2, 2, 4}, TR_DELETE}));
    harness_advance(&run, 9);
    assert_int_equal(run.changes, 3);
    send_rows(&run, 0, ROWS({{1, 3, 8}}));
    harness_set_clock(&run, 120);
    harness_assert_table(&run, ROWS({{1, 11, 0, 10, 9}}));
    send_rows(&run, 0, ROWS({{1, 3, 16}}));
    harness_advance(&run, 14); /* The window is dropped before the timer fires. */
    send_rows(&run, 0, ROWS({{1, 3, 32}}));
    harness_finish(&run);
    harness_assert_table(&run, ROWS({{1, 27, 0, 10, 9}}));
    assert_int_equal(run.late_rows, 1);
}

static void do_error_tolerates_only_a_transient_conflict(void **state) {
    tr_arena *arena = *state;
    harness run = harness_make(arena, 1);
    tr_node *node = harness_make_node(arena, TR_NODE_MATERIALIZE, WIDTH, TR_ALL_CHANGES,
                                      harness_make_node(arena, TR_NODE_VALUES, WIDTH, TR_ALL_CHANGES, nullptr));
    node->keys = tr_ints_make_range(arena, KEY, 1);
    node->on_conflict = TR_CONFLICT_ERROR;
    harness_open(&run, node, nullptr);
    send_rows(&run, 0, ROWS({{1, 0, 7}}, {{1, 0, 8}, TR_UPDATE_AFTER}));
    send_rows(&run, 0, ROWS({{1, 0, 7}, TR_UPDATE_BEFORE}));
    harness_restore(&run);
    harness_assert_table(&run, ROWS({{1, 0, 8}}));

    send_rows(&run, 0, ROWS({{1, 0, 9}}));
    tr_operator *op = run.ops[0];
    tr_error err = {};
    assert_int_equal(op->ops->clock(op, op->wake_at_ms, &err), TR_BAD_DATA);
    assert_non_null(strstr(err.message, "c0 = 1"));
    harness_close(&run);
    remove_test_checkpoint(&run.checkpoint);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(snapshot_join_buffers_rows_until_the_load_completes),
        arena_test(snapshot_join_applies_an_update_atomically),
        arena_test(snapshot_join_expires_only_keys_that_are_not_probed),
        arena_test(interval_join_pads_early_and_retracts_for_a_match),
        arena_test(window_fires_after_its_delays_and_at_its_end),
        arena_test(do_error_tolerates_only_a_transient_conflict),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
