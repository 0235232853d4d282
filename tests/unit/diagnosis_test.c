/* The diagnosis, on metrics and times that the tests supply. */
#include "metrics/diagnosis.h"

#include "base/random.h"
#include "tailrace.h"
#include "test.h"

static constexpr int64_t START_MS = 1'700'000'000'000;
static constexpr int64_t SPAN_NS = 5'000'000'000;

/* ---- State growth ---- */

typedef struct {
    int64_t key_count; /* Of a uniform distribution; 0 if every row has a new key. */
    int64_t burst_rows, burst_interval_seconds;
} workload;

/* Returns the first second in which the growth is steady, or -1. */
static int find_steady_growth(tr_arena *arena, workload input, int duration_seconds) {
    bool *is_stored = TR_NEW_ARRAY(arena, bool, input.key_count + 1);
    tr_random random = {};
    tr_state_growth growth = {};
    tr_state_sample sample = {START_MS};
    for (int second = 0; second < duration_seconds; second++, sample.at_ms += 1000) {
        for (int64_t i = 0; second % input.burst_interval_seconds == 0 && i < input.burst_rows; i++) {
            size_t key = input.key_count ? tr_random_next_below(&random, (size_t)input.key_count) : 0;
            sample.entry_count += !is_stored[key];
            sample.row_count++;
            is_stored[key] = input.key_count > 0;
        }
        tr_state_growth_add_sample(&growth, sample);
        if (tr_state_growth_is_steady(&growth, sample.at_ms)) return second;
    }
    return -1;
}

static void test_new_keys_are_reported_at_any_burst_interval(void **state) {
    assert_in_range(find_steady_growth(*state, (workload){0, 2000, 1}, 600), 7, 10);
    assert_in_range(find_steady_growth(*state, (workload){0, 20'000, 5}, 600), 10, 15);
    assert_in_range(find_steady_growth(*state, (workload){0, 20'000, 60}, 600), 120, 125);
    assert_in_range(find_steady_growth(*state, (workload){0, 20, 1}, 600), 500, 505);
}

static void test_finite_key_set_is_not_reported(void **state) {
    static const workload inputs[] = {{50'000, 500, 1}, {50'000, 2000, 1}, {50'000, 5000, 1}, {50'000, 20'000, 5}};
    for (size_t i = 0; i < TR_COUNT(inputs); i++) assert_int_equal(find_steady_growth(*state, inputs[i], 300), -1);
}

static tr_state_growth make_steady_growth(void) {
    tr_state_growth growth = {};
    for (int64_t second = 0; second <= 20; second++)
        tr_state_growth_add_sample(&growth,
                                   (tr_state_sample){START_MS - (20 - second) * 1000, second * 2000, second * 2000});
    assert_true(tr_state_growth_is_steady(&growth, START_MS));
    return growth;
}

static void test_growth_ends_when_keys_repeat_or_are_removed_or_rows_stop(void **state) {
    static const tr_state_sample samples[] = {
        {START_MS + 3000, 40'000, 46'000}, {START_MS + 1000, 100, 42'000}, {START_MS + 31'000, 40'000, 40'000}};
    for (size_t i = 0; i < TR_COUNT(samples); i++) {
        tr_state_growth growth = make_steady_growth();
        tr_state_growth_add_sample(&growth, samples[i]);
        assert_false(tr_state_growth_is_steady(&growth, samples[i].at_ms));
    }
}

/* ---- Watermarks ---- */

/* The watermark advances every `step_seconds`. Returns the last second in which it counts as stalled, or -1. */
static int find_last_stall(int step_seconds, int row_interval_seconds, int duration_seconds) {
    tr_watermark_progress progress = {};
    int last_second = -1;
    for (int second = 0; second < duration_seconds; second++) {
        int64_t now_ms = START_MS + second * 1000L;
        tr_watermark_progress_add_sample(
            &progress, (tr_watermark_sample){now_ms, second / step_seconds, second / row_interval_seconds, INT64_MIN});
        if (tr_watermark_progress_is_stalled(&progress, now_ms)) last_second = second;
    }
    return last_second;
}

static void test_watermark_stalls_only_while_rows_arrive(void **state) {
    assert_int_equal(find_last_stall(1000, 1, 10), -1);
    assert_int_equal(find_last_stall(1000, 1, 11), 10);
    assert_int_equal(find_last_stall(1000, 5, 100), 99);
    assert_int_equal(find_last_stall(1000, 1000, 100), -1);
    assert_int_equal(find_last_stall(1000, 400, 1000), -1); /* Two rows with one timestamp. */
}

static void test_regular_pauses_are_a_stall_only_the_first_time(void **state) {
    assert_int_equal(find_last_stall(60, 1, 600), 59);
}

/* Event time is the clock, truncated to `unit_ms` and capped at `max_time_ms`. Returns the first stalled second or -1.
 */
static int find_first_stall(int64_t unit_ms, int64_t max_time_ms) {
    tr_watermark_progress progress = {};
    for (int second = 0; second < 10'000; second++) {
        int64_t now_ms = START_MS + second * 1000L, time_ms = TR_MIN(now_ms / unit_ms * unit_ms, max_time_ms);
        tr_watermark_progress_add_sample(&progress, (tr_watermark_sample){now_ms, time_ms - 5000, second, time_ms});
        if (tr_watermark_progress_is_stalled(&progress, now_ms)) return second;
    }
    return -1;
}

static void test_truncated_timestamps_stall_only_if_they_stop(void **state) {
    static const int64_t units_ms[] = {1000, 60'000, 900'000, 3'600'000, 86'400'000};
    for (size_t i = 0; i < TR_COUNT(units_ms); i++) assert_int_equal(find_first_stall(units_ms[i], INT64_MAX), -1);
    int64_t next_minute_ms = START_MS + 40'000;
    assert_int_equal(find_first_stall(1000, next_minute_ms), 40 + 11);
    assert_int_equal(find_first_stall(60'000, next_minute_ms), 40 + 77); /* Twice the first pause. */
    assert_int_equal(find_first_stall(60'000, 0), 10);
}

/* ---- Findings, for a job of two scans, an aggregate and a sink on two workers ---- */

enum { ORDERS, RETURNS, AGGREGATE, SINK, NODE_COUNT };

typedef struct {
    tr_arena *arena;
    tr_metrics_report report;
    tr_job_activity activity;
    tr_operator_metrics *totals;
    tr_worker_metrics *first_worker;
} test_job;

static const tr_plan_summary *make_plan(tr_arena *arena) {
    tr_plan_summary *plan = TR_NEW(arena, tr_plan_summary);
    TR_PUSH(arena, plan->nodes, (tr_node_summary){TR_NODE_SCAN, .table = "orders", .has_watermark = true});
    TR_PUSH(arena, plan->nodes, (tr_node_summary){TR_NODE_SCAN, .table = "returns", .has_watermark = true});
    TR_PUSH(arena, plan->nodes,
            (tr_node_summary){TR_NODE_AGGREGATE, .label = "GROUP BY k", .key_names = "k", .has_unbounded_state = true});
    TR_PUSH(arena, plan->nodes, (tr_node_summary){TR_NODE_SINK, .label = "INSERT INTO totals", .table = "totals"});
    TR_PUSH(arena, plan->nodes.items[AGGREGATE].inputs, (tr_input_summary){ORDERS, true});
    TR_PUSH(arena, plan->nodes.items[AGGREGATE].inputs, (tr_input_summary){RETURNS, true});
    TR_PUSH(arena, plan->nodes.items[SINK].inputs, (tr_input_summary){AGGREGATE});
    return plan;
}

static tr_worker_metrics make_idle_worker(tr_arena *arena, int index, int worker_count) {
    tr_worker_metrics worker = {index, true, .idle_ns = worker_count * SPAN_NS,
                                .operators = TR_NEW_ARRAY(arena, tr_operator_metrics, NODE_COUNT)};
    for (int id = 0; id < NODE_COUNT; id++) {
        worker.operators[id] = (tr_operator_metrics){
            .rows_in = 500L * worker_count, .worker_count = worker_count, .source = TR_NO_SOURCE_METRICS};
        worker.operators[id].source.read_at_ms = START_MS;
    }
    return worker;
}

static test_job make_healthy_job(tr_arena *arena) {
    tr_metrics_snapshot recent = {make_plan(arena), START_MS, .span_ns = SPAN_NS,
                                  .total = make_idle_worker(arena, 0, 2)};
    for (int i = 0; i < 2; i++) TR_PUSH(arena, recent.workers, make_idle_worker(arena, i, 1));
    return (test_job){
        arena,
        {.recent = recent,
         .hot_keys = TR_NEW_ARRAY(arena, tr_hot_keys, NODE_COUNT),
         .history = TR_NEW_ARRAY(arena, tr_node_history, NODE_COUNT)},
        {true, START_MS - 3'600'000, .checkpoint_interval_ms = 10'000, .committing_node = TR_NO_NODE},
        recent.total.operators,
        recent.workers.items,
    };
}

static tr_findings diagnose(const test_job *job) { return tr_diagnose(job->arena, &job->report, &job->activity); }

static const char *get_finding_kinds(const test_job *job) {
    tr_findings findings = diagnose(job);
    const char *kinds = "";
    for (int i = 0; i < findings.count; i++)
        kinds = tr_arena_printf(job->arena, "%s%s%s", kinds, i ? " " : "",
                                tr_get_finding_kind_name(findings.items[i].kind));
    return kinds;
}

static void test_checkpoint_threshold_follows_the_interval_and_earlier_durations(void **state) {
    static const struct {
        int64_t interval_ms, max_duration_ms, expected_threshold_ms;
    } cases[] = {
        {200, 5, 10'000}, {10'000, 5, 30'000}, {3'600'000, 5, 60'000}, {TR_NEVER, 0, 60'000}, {200, 40'000, 120'000}};
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        test_job job = make_healthy_job(*state);
        job.activity.checkpoint_interval_ms = cases[i].interval_ms;
        job.activity.max_checkpoint_duration_ms = cases[i].max_duration_ms;
        job.activity.checkpoint_pending_since_ms = START_MS - cases[i].expected_threshold_ms + 1;
        assert_string_equal(get_finding_kinds(&job), "");
        job.activity.checkpoint_pending_since_ms--;
        assert_string_equal(get_finding_kinds(&job), "stalled-checkpoint");
    }
}

static test_job make_job_with_quiet_sources(tr_arena *arena) {
    test_job job = make_healthy_job(arena);
    job.totals[ORDERS].source.read_at_ms = job.totals[RETURNS].source.read_at_ms = START_MS - 100'000;
    assert_string_equal(get_finding_kinds(&job), "quiet-source quiet-source");
    return job;
}

static void test_blocked_write_is_attributed_to_the_sink(void **state) {
    test_job job = make_job_with_quiet_sources(*state);
    job.first_worker->idle_ns = job.first_worker->operators[SINK].rows_in = 0;
    job.first_worker->busy_ns = job.first_worker->operators[SINK].busy_ns = SPAN_NS;
    assert_string_equal(get_finding_kinds(&job), "bottleneck");
    job.activity.checkpoint_pending_since_ms = START_MS - 100'000;
    assert_string_equal(get_finding_kinds(&job), "stalled-checkpoint bottleneck");
    assert_int_equal(diagnose(&job).items[0].node, SINK);
}

static void test_blocked_commit_is_attributed_to_the_sink(void **state) {
    test_job job = make_job_with_quiet_sources(*state);
    job.activity.checkpoint_pending_since_ms = START_MS - 100'000;
    job.activity.committing_node = SINK;
    assert_string_equal(get_finding_kinds(&job), "stalled-checkpoint");
    assert_string_equal(diagnose(&job).items[0].text, "a checkpoint has been pending for 100 s, so no new output is "
                                                      "committed: it is waiting for the sink 'INSERT INTO totals'");
}

static void test_restart_is_reported_until_the_job_has_run_for_a_minute(void **state) {
    test_job job = make_healthy_job(*state);
    job.activity.restart_count = 3;
    job.activity.last_failure_ms = START_MS - 60'000;
    assert_string_equal(get_finding_kinds(&job), "restarts");
    job.activity.last_failure_ms--;
    assert_string_equal(get_finding_kinds(&job), "");
    job.activity.is_running = false;
    assert_string_equal(get_finding_kinds(&job), "restarts");
}

static void test_dominant_key_is_noted_without_skew(void **state) {
    test_job job = make_healthy_job(*state);
    TR_PUSH(job.arena, job.report.hot_keys[AGGREGATE], (tr_hot_key){"1", 0.5});
    assert_string_equal(get_finding_kinds(&job), "");
    job.report.hot_keys[AGGREGATE].items[0].ratio = 0.8;
    assert_string_equal(get_finding_kinds(&job), "hot-key");
    assert_false(diagnose(&job).items[0].is_warning);
}

static void test_every_statement_of_a_remedy_runs(void **state) {
    test_job job = make_healthy_job(*state);
    job.totals[ORDERS].source.max_split_watermark_ms = START_MS;
    job.totals[RETURNS].source.read_at_ms = START_MS - 100'000;
    TR_PUSH(job.arena, job.report.hot_keys[AGGREGATE], (tr_hot_key){"1", 0.9});
    job.first_worker->operators[AGGREGATE].rows_in = 900;
    job.report.history[AGGREGATE].state = make_steady_growth();
    job.totals[AGGREGATE].late_rows = 100;
    assert_string_equal(get_finding_kinds(&job), "silent-split hot-key growing-state late-rows");

    tr_findings findings = diagnose(&job);
    tailrace_session *session = tailrace_open();
    for (int i = 0; i < findings.count; i++) {
        const char *statement = findings.items[i].statement;
        assert_non_null(statement);
        assert_int_equal(tailrace_run(session, "remedy", statement, strlen(statement)), TAILRACE_OK);
    }
    tailrace_close(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(test_new_keys_are_reported_at_any_burst_interval),
        arena_test(test_finite_key_set_is_not_reported),
        arena_test(test_growth_ends_when_keys_repeat_or_are_removed_or_rows_stop),
        arena_test(test_watermark_stalls_only_while_rows_arrive),
        arena_test(test_regular_pauses_are_a_stall_only_the_first_time),
        arena_test(test_truncated_timestamps_stall_only_if_they_stop),
        arena_test(test_checkpoint_threshold_follows_the_interval_and_earlier_durations),
        arena_test(test_blocked_write_is_attributed_to_the_sink),
        arena_test(test_blocked_commit_is_attributed_to_the_sink),
        arena_test(test_restart_is_reported_until_the_job_has_run_for_a_minute),
        arena_test(test_dominant_key_is_noted_without_skew),
        arena_test(test_every_statement_of_a_remedy_runs),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
