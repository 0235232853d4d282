/* Every join method against nested loops. Rows are (key, time, value). */
#include "operator_harness.h"

enum { KEY, TIME, VALUE, WIDTH, WINDOW_MS = 20 };

typedef struct {
    harness harness;
    tr_node *node;
    bool has_condition, null_safe;
    harness_table logs[2], live_rows[2];
} scenario;

static void set_condition(scenario *t) {
    tr_arena *arena = t->harness.arena;
    const tr_type *pair = harness_make_node(arena, TR_NODE_VALUES, 2 * WIDTH, 0, nullptr)->row;
    const tr_expr *args[] = {tr_expr_make_column(arena, pair, VALUE), tr_expr_make_column(arena, pair, WIDTH + VALUE)};
    tr_error err = {0};
    assert_ok(tr_expr_make_call(arena, "<", (tr_exprs){args, 2}, (tr_pos){0}, &t->node->join.condition, &err));
    t->has_condition = true;
}

static void set_up(scenario *t, tr_arena *arena, uint64_t seed, tr_join_method method, tr_join_type type) {
    *t = (scenario){harness_make(arena, seed)};
    t->node = harness_make_node(arena, TR_NODE_JOIN, tr_join_outputs_right(type) ? 2 * WIDTH : WIDTH, TR_INSERTS_ONLY,
                                nullptr);
    t->node->join =
        (tr_join_spec){type, method, .time_columns = {TIME, TIME}, .null_safe = TR_NEW_ARRAY(arena, bool, 2)};
    for (int side = 0; side < 2; side++) {
        TR_PUSH(arena, t->node->inputs, harness_make_node(arena, TR_NODE_VALUES, WIDTH, TR_INSERTS_ONLY, nullptr));
        t->node->join.keys[side] = t->harness.routing[side] =
            tr_ints_make_range(arena, 0, method == TR_JOIN_WINDOW ? 2 : 1);
    }
}

static void randomize_scenario(scenario *t) {
    if (harness_get_random_below(&t->harness, 2)) set_condition(t);
    t->null_safe = t->node->join.null_safe[0] = harness_get_random_below(&t->harness, 3) == 0;
}

static void make_log(scenario *t, int side, bool updates) {
    harness *r = &t->harness;
    if (updates) t->node->changes = tr_node_get_input(t->node, side)->changes = TR_ALL_CHANGES;
    int64_t keys = 2 + harness_get_random_below(r, 10);
    for (int64_t i = 0, count = harness_get_random_below(r, 50); i < count; i++) {
        harness_row row = {{harness_get_random_below(r, 8) ? harness_get_random_below(r, keys) : NIL,
                            2 * i + harness_get_random_below(r, 10), harness_get_random_below(r, 4)}};
        if (t->node->join.method == TR_JOIN_REGULAR) row.cells[TIME] = 0;
        if (t->node->join.method == TR_JOIN_WINDOW) row.cells[TIME] += WINDOW_MS - row.cells[TIME] % WINDOW_MS;
        harness_make_change(r, &t->logs[side], &t->live_rows[side], row, updates);
    }
}

static bool is_version_at(const scenario *t, const harness_row *version, int64_t time_ms) {
    const harness_row *latest = nullptr;
    for (const harness_row *row = t->live_rows[1].items; row < t->live_rows[1].items + t->live_rows[1].count; row++) {
        if (row->cells[KEY] != version->cells[KEY] || row->cells[TIME] > time_ms) continue;
        if (row->change != TR_UPDATE_BEFORE && (!latest || row->cells[TIME] >= latest->cells[TIME])) latest = row;
    }
    return latest == version && version->change != TR_DELETE;
}

static bool matches(const scenario *t, const harness_row *left, const harness_row *right) {
    const tr_join_spec *spec = &t->node->join;
    int64_t key = left->cells[KEY], gap_ms = right->cells[TIME] - left->cells[TIME];
    if (spec->keys[0].count && (key != right->cells[KEY] || (key == NIL && !t->null_safe))) return false;
    if (t->has_condition && left->cells[VALUE] >= right->cells[VALUE]) return false;
    if (spec->method == TR_JOIN_INTERVAL) return gap_ms >= spec->lower_bound_ms && gap_ms <= spec->upper_bound_ms;
    if (spec->method == TR_JOIN_TEMPORAL) return is_version_at(t, right, left->cells[TIME]);
    return spec->method != TR_JOIN_WINDOW || gap_ms == 0;
}

static harness_row make_pair(const harness_row *left, const harness_row *right) {
    harness_row pair = {0};
    for (int c = 0; c < WIDTH; c++) {
        pair.cells[c] = left ? left->cells[c] : NIL;
        pair.cells[WIDTH + c] = right ? right->cells[c] : NIL;
    }
    return pair;
}

static harness_table run_nested_loop_join(scenario *t) {
    tr_arena *arena = t->harness.arena;
    tr_join_type type = t->node->join.type;
    harness_table out = {0}, lefts = t->live_rows[0], rights = t->live_rows[1];
    bool *right_matched = TR_NEW_ARRAY(arena, bool, rights.count);
    for (int i = 0; i < lefts.count; i++) {
        bool matched = false;
        for (int j = 0; j < rights.count; j++) {
            if (!matches(t, &lefts.items[i], &rights.items[j])) continue;
            matched = right_matched[j] = true;
            if (tr_join_outputs_right(type)) TR_PUSH(arena, out, make_pair(&lefts.items[i], &rights.items[j]));
        }
        if (type == (matched ? TR_SEMI : TR_ANTI)) TR_PUSH(arena, out, lefts.items[i]);
        if (!matched && tr_join_pads(type, 1)) TR_PUSH(arena, out, make_pair(&lefts.items[i], nullptr));
    }
    for (int j = 0; j < rights.count; j++)
        if (!right_matched[j] && tr_join_pads(type, 0)) TR_PUSH(arena, out, make_pair(nullptr, &rights.items[j]));
    return out;
}

static void run_and_check(scenario *t, int time_column) {
    harness_open(&t->harness, t->node, nullptr);
    harness_replay(&t->harness, t->logs, time_column);
    harness_finish(&t->harness);
    harness_assert_table(&t->harness, run_nested_loop_join(t));
    assert_int_equal(t->harness.late_rows, 0);
}

static void regular_joins_agree_with_nested_loops(void **state) {
    for (uint64_t seed = 0; seed < 180; seed++) {
        scenario t;
        set_up(&t, *state, seed, TR_JOIN_REGULAR, (tr_join_type)(seed % 6));
        randomize_scenario(&t);
        t.harness.context.batch_mode = harness_get_random_below(&t.harness, 4) == 0;
        if (!t.harness.context.batch_mode) t.node->changes = TR_ALL_CHANGES;
        bool keyless = harness_get_random_below(&t.harness, 6) == 0;
        for (int side = 0; side < 2; side++) {
            if (keyless) t.node->join.keys[side].count = t.harness.routing[side].count = 0;
            make_log(&t, side, !t.harness.context.batch_mode && harness_get_random_below(&t.harness, 3));
        }
        run_and_check(&t, -1);
    }
}

static void interval_joins_agree_with_nested_loops(void **state) {
    for (uint64_t seed = 0; seed < 90; seed++) {
        scenario t;
        set_up(&t, *state, seed, TR_JOIN_INTERVAL, (tr_join_type)(seed % 6));
        randomize_scenario(&t);
        t.node->join.lower_bound_ms = harness_get_random_below(&t.harness, 40) - 25;
        t.node->join.upper_bound_ms = t.node->join.lower_bound_ms + harness_get_random_below(&t.harness, 30) - 2;
        t.harness.time_column =
            tr_join_outputs_right(t.node->join.type) && harness_get_random_below(&t.harness, 2) ? WIDTH + TIME : TIME;
        for (int side = 0; side < 2; side++) make_log(&t, side, false);
        run_and_check(&t, TIME);
    }
}

/* Enough rows for the dense side to be deferred. They expire in the log, are matched there, are scanned too often, and
 * are stored for a checkpoint. */
static void interval_joins_with_a_sparse_side_agree_with_nested_loops(void **state) {
    enum { ROUND_COUNT = 120, ROUND_ROWS = 150, KEY_COUNT = 300, BURST_BATCHES = 40 };
    static const tr_join_type types[] = {TR_INNER, TR_SEMI, TR_LEFT, TR_INNER};
    for (uint64_t seed = 0; seed < TR_COUNT(types); seed++) {
        scenario t;
        harness *r = &t.harness;
        const int dense_side = seed >= 2;
        set_up(&t, *state, seed, TR_JOIN_INTERVAL, types[seed]);
        if (seed % 2) set_condition(&t);
        t.node->join.lower_bound_ms = -4;
        t.node->join.upper_bound_ms = 3;
        harness_open(r, t.node, nullptr);
        for (int64_t round = 0; round < ROUND_COUNT; round++) {
            const bool has_burst = round == ROUND_COUNT - 20;
            for (int batch = 0; batch < (has_burst ? BURST_BATCHES : 2); batch++) {
                const int side = batch ? !dense_side : dense_side;
                const size_t count = batch ? 1 : ROUND_ROWS;
                harness_row rows[ROUND_ROWS];
                for (size_t i = 0; i < count; i++) {
                    rows[i] = (harness_row){{harness_get_random_below(r, KEY_COUNT),
                                             round + harness_get_random_below(r, 3), harness_get_random_below(r, 4)}};
                    TR_PUSH(r->arena, t.live_rows[side], rows[i]);
                }
                harness_send_rows(r, side, rows, count);
            }
            harness_advance(r, round);
            if (round == ROUND_COUNT - 5) harness_restore(r);
        }
        harness_finish(r);
        harness_assert_table(r, run_nested_loop_join(&t));
        assert_int_equal(r->late_rows, 0);
    }
}

static void window_joins_agree_with_nested_loops(void **state) {
    for (uint64_t seed = 0; seed < 90; seed++) {
        scenario t;
        set_up(&t, *state, seed, TR_JOIN_WINDOW, (tr_join_type)(seed % 6));
        randomize_scenario(&t);
        for (int side = 0; side < 2; side++) make_log(&t, side, false);
        harness_open(&t.harness, t.node, nullptr);
        /* A window closes one ms before its end, so the watermark must stay further back than the column says. */
        for (int side = 0; side < 2; side++)
            for (int i = 0; i < t.logs[side].count; i++)
                t.logs[side].items[i].cells[WIDTH] = t.logs[side].items[i].cells[TIME] - 1;
        harness_replay(&t.harness, t.logs, WIDTH);
        harness_finish(&t.harness);
        harness_assert_table(&t.harness, run_nested_loop_join(&t));
    }
}

static void temporal_joins_agree_with_nested_loops(void **state) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        scenario t;
        set_up(&t, *state, seed, TR_JOIN_TEMPORAL, seed % 2 ? TR_LEFT : TR_INNER);
        randomize_scenario(&t);
        t.harness.time_column = TIME;
        for (int side = 0; side < 2; side++) make_log(&t, side, false);
        tr_node_get_input(t.node, 1)->changes = TR_ALL_CHANGES;
        for (int i = 0; i < t.logs[1].count; i++)
            t.live_rows[1].items[i].change = t.logs[1].items[i].change =
                (tr_change)harness_get_random_below(&t.harness, 4);
        run_and_check(&t, TIME);
    }
}

static void lookup_joins_agree_with_nested_loops(void **state) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        scenario t;
        set_up(&t, *state, seed, TR_JOIN_LOOKUP, seed % 2 ? TR_LEFT : TR_INNER);
        randomize_scenario(&t);
        t.harness.broadcasts_right = true;
        make_log(&t, 0, seed % 4 < 2);
        make_log(&t, 1, false);
        run_and_check(&t, -1);
    }
}

static size_t measure_state_bytes(tr_arena *arena, tr_join_method method, int64_t rounds) {
    enum { ROUND_ROWS = 256 };
    scenario t;
    set_up(&t, arena, 1, method, TR_INNER);
    t.harness.context.batch_rows = ROUND_ROWS;
    t.node->join.upper_bound_ms = 5;
    harness_open(&t.harness, t.node, nullptr);
    for (int64_t round = 0; round < rounds; round++) {
        harness_row rows[ROUND_ROWS];
        for (int64_t i = 0; i < ROUND_ROWS; i++)
            rows[i] = (harness_row){{method == TR_JOIN_TEMPORAL ? i : round * ROUND_ROWS + i, round}};
        for (int side = 0; side < 2; side++) harness_send_rows(&t.harness, side, rows, ROUND_ROWS);
        harness_advance(&t.harness, round - 3);
    }
    size_t bytes = harness_get_state_bytes(&t.harness);
    harness_finish(&t.harness);
    assert_int_equal(t.harness.table.count, rounds * ROUND_ROWS);
    return bytes;
}

static void joins_with_time_bounds_do_not_grow_with_their_input(void **state) {
    for (tr_join_method method = TR_JOIN_INTERVAL; method <= TR_JOIN_TEMPORAL; method++)
        assert_in_range(measure_state_bytes(*state, method, 120), 1, 2 * measure_state_bytes(*state, method, 12));
}

static void rows_are_not_stored_once_the_other_input_has_ended(void **state) {
    scenario t;
    set_up(&t, *state, 1, TR_JOIN_REGULAR, TR_INNER);
    harness_open(&t.harness, t.node, nullptr);
    harness_send_rows(&t.harness, 1, &(harness_row){{7}}, 1);
    size_t of_right_row = harness_get_state_bytes(&t.harness);
    harness_send_rows(&t.harness, 0, &(harness_row){{7}}, 1);
    assert_true(harness_get_state_bytes(&t.harness) > of_right_row);
    harness_end_input(&t.harness, 1);
    harness_send_rows(&t.harness, 0, &(harness_row){{7}}, 1);
    assert_int_equal(harness_get_state_bytes(&t.harness), of_right_row);
    harness_finish(&t.harness);
    assert_int_equal(t.harness.table.count, 2);
}

static void a_row_expires_though_its_key_stays_busy(void **state) {
    enum { HOUR_MS = 3600000 };
    for (int updates = 0; updates < 2; updates++) {
        scenario t;
        set_up(&t, *state, 1, TR_JOIN_REGULAR, TR_INNER);
        if (updates) tr_node_get_input(t.node, 0)->changes = TR_ALL_CHANGES;
        t.node->state_ttl_ms[0] = 2 * HOUR_MS;
        harness_open(&t.harness, t.node, nullptr);
        for (int64_t hour = 1; hour <= 3; hour++) {
            harness_set_clock(&t.harness, hour * HOUR_MS);
            harness_send_rows(&t.harness, 0, &(harness_row){{7, 0, hour}}, 1);
        }
        harness_restore(&t.harness);
        harness_set_clock(&t.harness, 4 * HOUR_MS);
        harness_send_rows(&t.harness, 1, &(harness_row){{7}}, 1);
        harness_finish(&t.harness);
        harness_assert_table(&t.harness, (harness_table){&(harness_row){{7, 0, 3, 7}}, 1});
    }
}

static void the_clock_pads_a_row_of_a_processing_time_join(void **state) {
    scenario t;
    set_up(&t, *state, 1, TR_JOIN_INTERVAL, TR_LEFT);
    t.node->join.processing_time = true;
    t.node->join.upper_bound_ms = 100;
    harness_open(&t.harness, t.node, nullptr);
    harness_send_rows(&t.harness, 0, (harness_row[]){{{1}}, {{2}}}, 2);
    harness_set_clock(&t.harness, 100);
    harness_send_rows(&t.harness, 1, &(harness_row){{1}}, 1);
    harness_restore(&t.harness);
    assert_int_equal(t.harness.table.count, 1);
    harness_set_clock(&t.harness, 101);
    assert_int_equal(t.harness.table.count, 2);
    harness_send_rows(&t.harness, 1, &(harness_row){{2}}, 1);
    harness_finish(&t.harness);
    harness_assert_table(&t.harness, (harness_table){(harness_row[]){{{1, 0, 0, 1}}, {{2, 0, 0, NIL, NIL, NIL}}}, 2});
}

static void late_rows_are_counted(void **state) {
    for (tr_join_method method = TR_JOIN_INTERVAL; method <= TR_JOIN_WINDOW; method++) {
        scenario t;
        set_up(&t, *state, 1, method, TR_INNER);
        harness_open(&t.harness, t.node, nullptr);
        harness_advance(&t.harness, 50);
        for (int side = 0; side < 2; side++)
            harness_send_rows(&t.harness, side, (harness_row[]){{{1, 40}}, {{1, 60}}}, 2);
        harness_finish(&t.harness);
        assert_int_equal(t.harness.late_rows, 2);
        harness_assert_table(&t.harness, (harness_table){&(harness_row){{1, 60, 0, 1, 60}}, 1});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(regular_joins_agree_with_nested_loops),
        arena_test(interval_joins_agree_with_nested_loops),
        arena_test(interval_joins_with_a_sparse_side_agree_with_nested_loops),
        arena_test(window_joins_agree_with_nested_loops),
        arena_test(temporal_joins_agree_with_nested_loops),
        arena_test(lookup_joins_agree_with_nested_loops),
        arena_test(joins_with_time_bounds_do_not_grow_with_their_input),
        arena_test(rows_are_not_stored_once_the_other_input_has_ended),
        arena_test(a_row_expires_though_its_key_stays_busy),
        arena_test(the_clock_pads_a_row_of_a_processing_time_join),
        arena_test(late_rows_are_counted),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
