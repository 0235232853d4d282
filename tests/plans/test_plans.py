"""Tests each optimizer rule through the output of EXPLAIN."""

import json
import os
import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = shlex.split(os.environ.get("TAILRACE", str(ROOT / "build/tailrace")))
BATCH = "SET 'execution.runtime-mode' = 'batch';"
MINI_BATCH = (
    "SET 'table.exec.mini-batch.enabled' = 'true'; SET 'table.exec.mini-batch.size' = '100';"
    "SET 'table.exec.mini-batch.allow-latency' = '1 s';"
)
TIMED = "ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
TABLES = {  # Columns, format and size in bytes.
    "orders": (f"id INT, buyer INT, note STRING, amount INT, {TIMED}", "csv", 90_000),
    "parcels": (f"order_id INT, via STRING, {TIMED}", "csv", 30_000),
    "buyers": ("id BIGINT, name STRING, town INT", "csv", 3_000),
    "towns": ("id INT, name STRING", "csv", 100),
    "rates": (f"code STRING, rate INT, {TIMED}, PRIMARY KEY (code) NOT ENFORCED", "csv", 100),
    "stock": ("sku INT, units INT, PRIMARY KEY (sku) NOT ENFORCED", "debezium-json", 100),
}
UNBOUNDED_TABLE = f"CREATE TABLE ticks (n INT, {TIMED}) WITH ('connector' = 'datagen');"
UPSERTS = "CREATE TABLE latest (k INT, n BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ('connector' = 'print');"


def format_tumble(table):
    return f"TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '10' SECOND)"


class Plan:
    def __init__(self, text):
        self.text = text
        self.lines = re.findall(r"^ +\d+  (.*)$", text, re.MULTILINE)
        self.kinds = [re.match(r"\w+", line)[0] for line in self.lines]

    def find_all(self, prefix):
        return [line for line in self.lines if re.match(rf"{re.escape(prefix)}\b", line)]

    def find_one(self, prefix):
        assert len(self.find_all(prefix)) == 1, self.text
        return self.find_all(prefix)[0]

    def find_next(self, prefix):
        """Return the operator listed after the one that starts with `prefix`."""
        return self.lines[self.lines.index(self.find_one(prefix)) + 1]

    def get_details(self, prefix):
        return self.find_one(prefix).split(": ", 1)[1].split("  [")[0]


class Planner:
    def __init__(self, directory):
        self.directory = directory
        self.tables = ""
        for name, (columns, file_format, size) in TABLES.items():
            (directory / name).write_text("\n" * size)
            self.tables += f"CREATE TABLE {name} ({columns}) WITH ({self.format_file_options(name, file_format)});\n"

    def format_file_options(self, name, file_format="csv"):
        return f"'connector' = 'filesystem', 'path' = '{self.directory / name}', 'format' = '{file_format}'"

    def run(self, script):
        command = [*COMMAND, "run", "--output", "changelog", "-"]
        return subprocess.run(command, input=script, capture_output=True, text=True, timeout=60, check=False)

    def explain(self, script):
        result = self.run(script)
        assert result.returncode == 0, result.stderr
        return Plan("\n".join(json.loads(line)[1] for line in result.stdout.splitlines() if line.startswith("[")))

    def __call__(self, query, setup_sql=""):
        return self.explain(f"{self.tables}{setup_sql}\nEXPLAIN {query};")

    def get_rejection(self, query, setup_sql=""):
        result = self.run(f"{self.tables}{setup_sql}\nEXPLAIN {query};")
        assert result.returncode == 1, result.stdout + result.stderr
        return result.stderr


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return Planner(tmp_path_factory.mktemp("tables"))


# ---- Expressions and filters ----


def test_constants_are_folded_and_dead_branches_dropped(plan):
    actual = plan("SELECT CASE WHEN 1 > 2 THEN id ELSE amount + 2 * 3 END AS n FROM orders WHERE 1 = 1")
    assert actual.kinds == ["Scan", "Project", "Sink"]
    assert actual.get_details("Project") == "amount + 6 AS n"


def test_constant_that_fails_is_left_for_run_time(plan):
    assert "1 / 0" in plan("SELECT CASE WHEN id < 0 THEN 1 / 0 END FROM orders").find_one("Project")


def test_false_filter_reads_nothing(plan):
    assert plan("SELECT buyer, COUNT(*) FROM orders WHERE 1 = 0 GROUP BY buyer").kinds == ["Values", "Sink"]


def test_projections_merge(plan):
    assert plan("SELECT n + 1 AS m FROM (SELECT amount * 2 AS n FROM orders)").kinds == ["Scan", "Project", "Sink"]


@pytest.mark.parametrize("function", ["UPPER(note)", "UUID()"])
def test_expensive_or_volatile_expression_is_evaluated_once(plan, function):
    actual = plan(f"SELECT u, u || 'x' FROM (SELECT {function} AS u FROM orders) WHERE u <> 'A'")
    assert actual.text.count(function) == 1


def test_filter_and_projection_share_an_expensive_expression(plan):
    assert plan("SELECT UPPER(note) || 'x' FROM orders WHERE UPPER(note) <> 'A'").text.count("UPPER") == 1


def test_filters_are_pushed_below_a_join_and_inferred_across_its_key(plan):
    actual = plan("SELECT via FROM orders o, parcels p WHERE o.id = p.order_id AND o.id > 7 AND via = 'air'")
    assert "id > 7" in actual.find_next("Scan orders")
    assert "order_id > 7" in actual.find_next("Scan parcels") and "'air'" in actual.find_next("Scan parcels")
    assert actual.get_details("Join") == "inner; keys id = order_id"


def test_filter_on_null_padded_column_stays_above_its_join(plan):
    actual = plan("SELECT id FROM orders LEFT JOIN parcels ON id = order_id WHERE via IS NULL")
    assert actual.kinds.index("Filter") > actual.kinds.index("Join")


def test_null_rejecting_filter_makes_an_inner_join(plan):
    actual = plan("SELECT id FROM orders FULL JOIN parcels ON id = order_id WHERE via = 'air' AND amount > 0")
    assert actual.get_details("Join").startswith("inner")


def test_only_key_filters_are_pushed_below_an_aggregate(plan):
    actual = plan("SELECT * FROM (SELECT buyer, SUM(amount) AS s FROM orders GROUP BY buyer) WHERE s > 1 AND buyer > 2")
    assert "buyer > 2" in actual.find_next("Scan")
    assert "> 1" in actual.find_next("Aggregate")


def test_cheap_conjuncts_come_first_unless_they_can_fail(plan):
    condition = plan("SELECT id FROM orders WHERE UPPER(note) = 'A' AND 9 / id > 1 AND amount > 5").find_one("Filter")
    assert condition.index("amount") < condition.index("UPPER") < condition.index("9 / id")


def test_conjunct_that_can_fail_is_evaluated_only_on_joined_rows(plan):
    actual = plan("SELECT id FROM orders JOIN parcels ON id = order_id WHERE 9 / amount > 1")
    assert "9 / amount" in actual.find_one("Join") and not actual.find_all("Filter")


def test_conjunct_common_to_all_disjuncts_becomes_a_join_key(plan):
    actual = plan(
        "SELECT id FROM orders, parcels WHERE (id = order_id AND via = 'a') OR (id = order_id AND amount > 1)"
    )
    assert "keys id = order_id" in actual.find_one("Join")


def test_partition_directories_are_pruned(plan):
    table = f"CREATE TABLE days (n INT, d STRING) PARTITIONED BY (d) WITH ({plan.format_file_options('')});"
    actual = plan("SELECT n FROM days WHERE d > '2024' AND n > 1", table)
    assert actual.get_details("Scan") == "n; partitions where d > '2024'"
    assert actual.get_details("Filter") == "n > 1"


# ---- Columns and watermarks ----


def test_scan_reads_only_what_is_used(plan):
    query = "SELECT buyer FROM (SELECT buyer, MAX(note) AS m, COUNT(*) AS n FROM orders GROUP BY buyer) WHERE n > 1"
    assert plan(query).get_details("Scan") == "buyer"
    assert plan("SELECT COUNT(*) FROM orders").get_details("Scan") == "no columns"


def test_current_watermark_keeps_the_watermark(plan):
    assert "watermark" in plan("SELECT id FROM orders WHERE CURRENT_WATERMARK(ts) IS NULL").find_one("Scan")


@pytest.mark.parametrize(("trigger", "has_watermark"), [("partition-time", True), ("process-time", False)])
def test_commit_by_partition_time_keeps_the_watermark(plan, trigger, has_watermark):
    options = f"'sink.partition-commit.trigger' = '{trigger}', 'sink.partition-commit.policy.kind' = 'success-file'"
    table = (
        f"CREATE TABLE days (id INT, d STRING) PARTITIONED BY (d) WITH ({plan.format_file_options('days')}, {options});"
    )
    assert (
        "watermark" in plan("INSERT INTO days SELECT id, note FROM orders", table).find_one("Scan")
    ) == has_watermark


def test_watermark_granularity_divides_every_window_bound(plan):
    hop = "HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '1' MINUTE, INTERVAL '5' SECOND)"
    assert "in steps of 5 s" in plan(f"SELECT COUNT(*) FROM {hop} GROUP BY window_start, window_end").find_one("Scan")
    scan = plan("SELECT SUM(amount) OVER (ORDER BY ts) FROM orders").find_one("Scan")
    assert "watermark" in scan and "steps" not in scan


# ---- Windows and aggregates ----


def test_aggregate_absorbs_its_window_through_filters_and_rollups(plan):
    actual = plan(
        f"SELECT COUNT(*) FROM {format_tumble('orders')} WHERE id > 1 GROUP BY window_start, window_end, ROLLUP (buyer)"
    )
    assert not actual.find_all("Window")
    assert "TUMBLE(ts, 10 s)" in actual.find_one("LocalWindowAggregate")
    assert actual.find_one("GlobalWindowAggregate").endswith("[+I]")


def test_aggregate_that_reads_its_bounds_takes_them_from_the_rows(plan):
    actual = plan(f"SELECT MAX(window_end) FROM {format_tumble('orders')} GROUP BY window_start, window_end")
    assert actual.find_one("Window") and "window from window_start to window_end" in actual.find_one(
        "LocalWindowAggregate"
    )


def test_grouping_by_one_bound_is_not_a_window_aggregate(plan):
    assert "for ever" in plan(f"SELECT COUNT(*) FROM {format_tumble('orders')} GROUP BY window_start").find_one(
        "Aggregate"
    )


@pytest.mark.parametrize(
    ("setup_sql", "split"),
    [
        ("", False),
        (MINI_BATCH, True),
        (BATCH, True),
        (f"{BATCH} SET 'table.optimizer.agg-phase-strategy' = 'ONE_PHASE';", False),
    ],
)
def test_aggregate_is_two_phase_only_in_batch_or_mini_batch_mode(plan, setup_sql, split):
    assert (
        bool(plan("SELECT buyer, SUM(amount) FROM orders GROUP BY buyer", setup_sql).find_all("LocalAggregate"))
        == split
    )


def test_window_after_a_regular_join_is_rejected(plan):
    view = "CREATE VIEW sent AS SELECT o.ts FROM orders o JOIN parcels ON id = order_id;"
    message = plan.get_rejection(
        f"SELECT COUNT(*) FROM {format_tumble('sent')} GROUP BY window_start, window_end", view
    )
    assert "time attribute" in message and "join without time bounds" in message


# ---- Joins ----


def test_keys_are_cast_computed_and_null_safe(plan):
    actual = plan("SELECT name FROM orders o JOIN buyers b ON buyer = b.id AND UPPER(note) IS NOT DISTINCT FROM name")
    assert "CAST(buyer AS BIGINT)" in actual.find_next("Scan orders") and "UPPER(note)" in actual.find_next(
        "Scan orders"
    )
    assert re.fullmatch(r"inner; keys \S+ = id, \S+ IS NOT DISTINCT FROM name", actual.get_details("Join"))


PEAKS = f"(SELECT window_end, MAX(amount) AS peak FROM {format_tumble('orders')} GROUP BY window_start, window_end)"
AT_PEAK = "amount = peak AND ts BETWEEN window_end - INTERVAL '10' SECOND AND window_end"


@pytest.mark.parametrize(
    ("join", "setup_sql", "evicted_side"),
    [
        (f"orders JOIN {PEAKS}", "", "left"),
        (f"{PEAKS} JOIN orders", "", "right"),
        (f"orders LEFT JOIN {PEAKS}", "", None),
        (f"orders JOIN {PEAKS}", "SET 'table.exec.source.idle-timeout' = '1 s';", None),
        (f"orders JOIN {PEAKS}", "SET 'table.exec.state.ttl' = '1 h';", None),
    ],
)
def test_join_with_window_results_evicts_the_other_side(plan, join, setup_sql, evicted_side):
    actual = plan(f"SELECT id FROM {join} ON {AT_PEAK}", setup_sql)
    assert (
        f"frees only {evicted_side} rows" in actual.find_one("IntervalJoin")
        if evicted_side
        else not actual.find_all("IntervalJoin")
    )


@pytest.mark.parametrize(("threads", "lateness_s"), [(1, 90), (3, 1)])
def test_join_with_window_results_matches_a_regular_join(plan, threads, lateness_s):
    """Includes very late rows, and enough rows for many eviction passes over the state."""
    rng = random.Random(1)
    seconds = (max(i // 20 - rng.choice([0, 0, 0, 1, rng.randrange(lateness_s)]), 0) for i in range(20_000))
    rows = [f"{i},{rng.randrange(8)},2026-01-01 00:{s // 60:02}:{s % 60:02}\n" for i, s in enumerate(seconds)]
    (plan.directory / "late").write_text("".join(rows))
    script = f"""SET 'parallelism.default' = '{threads}'; SET 'tailrace.batch-rows' = '16';
        CREATE TABLE orders (id INT, amount INT, {TIMED}) WITH ({plan.format_file_options("late")});
        SELECT id, window_end FROM orders JOIN {PEAKS} ON {AT_PEAK}"""
    evicting, regular = (plan.run(setup_sql + script) for setup_sql in ("", "SET 'table.exec.state.ttl' = '1 d';"))
    assert len(regular.stdout.splitlines()) > 100, regular.stderr
    assert sorted(evicting.stdout.splitlines()) == sorted(regular.stdout.splitlines())


def test_time_bounds_make_an_interval_join(plan):
    on = "id = order_id AND p.ts > o.ts - INTERVAL '2' SECOND AND o.ts >= TIMESTAMPADD(MINUTE, -1, p.ts)"
    join = plan(f"SELECT id FROM orders o LEFT JOIN parcels p ON {on}").find_one("IntervalJoin")
    assert "from -1999 ms to 1 min" in join and "where" not in join and join.endswith("+I]")


@pytest.mark.parametrize("on", ["p.ts > o.ts", "CAST(p.ts AS TIMESTAMP(3)) BETWEEN o.ts AND o.ts + INTERVAL '1' HOUR"])
def test_one_bound_or_a_plain_timestamp_leaves_a_regular_join(plan, on):
    assert "for ever" in plan(f"SELECT id FROM orders o JOIN parcels p ON id = order_id AND {on}").find_one("Join")


def test_equal_bounds_make_a_window_join(plan):
    on = "o.window_start = p.window_start AND o.window_end = p.window_end"
    query = f"SELECT id, via FROM {format_tumble('orders')} o FULL JOIN {format_tumble('parcels')} p ON {on}"
    assert plan(query).find_one("WindowJoin").endswith("+I]")


def test_temporal_join_is_keyed_by_the_primary_key_and_sees_every_version(plan):
    on = "amount = rate AND note = code"
    actual = plan(f"SELECT id FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON {on} WHERE rate > 1")
    keys, rest = actual.get_details("TemporalJoin").split("; as of ts; ")
    assert keys == "inner; keys note = code" and "amount = rate" in rest and "rate > 1" in rest
    assert actual.find_next("Scan rates").startswith("Exchange")


def test_temporal_join_needs_the_primary_key(plan):
    assert "primary key" in plan.get_rejection(
        "SELECT id FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON amount = rate"
    )


def test_lookup_table_is_broadcast_first_and_must_be_bounded(plan):
    query = (
        "SELECT o.id FROM (SELECT *, PROCTIME() AS pt FROM orders) o JOIN {} FOR SYSTEM_TIME AS OF o.pt t ON o.id = {}"
    )
    actual = plan(query.format("towns", "t.id"))
    assert "to every worker" in actual.find_next("Scan towns") and "wave 2" in actual.find_one("Scan orders")
    assert "PROCTIME" not in actual.text
    assert "it is unbounded" in plan.get_rejection(query.format("ticks", "t.n"), UNBOUNDED_TABLE)


def test_smaller_side_is_read_first_unless_it_has_a_watermark_in_use(plan):
    actual = plan("SELECT via FROM parcels JOIN orders ON id = order_id")
    assert "wave 2" in actual.find_one("Scan orders") and "wave" not in actual.find_one("Scan parcels")
    counts = f"SELECT order_id FROM {format_tumble('parcels')} GROUP BY window_start, window_end, order_id"
    assert "wave" not in plan(f"SELECT id FROM ({counts}) JOIN orders ON id = order_id").text


def test_batch_joins_avoid_cross_products_and_build_the_smaller_side(plan):
    actual = plan("SELECT amount FROM towns t, orders o, buyers b WHERE b.town = t.id AND o.amount = b.town + 1", BATCH)
    assert [line for line in actual.find_all("Join") if "keys" not in line] == []
    assert [line.split("; ")[-1].split("  [")[0] for line in actual.find_all("Join")] == ["builds left", "builds left"]
    assert [line.split(":")[0] for line in actual.find_all("Scan")] == ["Scan towns", "Scan buyers", "Scan orders"]
    assert "read in wave 3; runtime filter on amount" in actual.find_one("Scan orders")


def test_streaming_joins_are_reordered_only_to_avoid_a_cross_join(plan):
    def list_scans(tables, condition=""):
        actual = plan(f"SELECT amount FROM {tables} WHERE b.town = t.id AND o.buyer = b.town {condition}")
        assert all("keys" in line for line in actual.find_all("Join"))
        return [line.split(":")[0].split()[1] for line in actual.find_all("Scan")]

    assert list_scans("orders o, buyers b, towns t") == ["orders", "buyers", "towns"]
    assert list_scans("towns t, orders o, buyers b") == ["towns", "buyers", "orders"]
    assert list_scans("towns t, orders o, buyers b", "AND amount / b.id > t.id") == ["towns", "buyers", "orders"]


def test_disjunction_over_two_tables_filters_each_in_batch_mode(plan):
    condition = "(o.amount = 1 AND b.name = 'x') OR (o.amount = 2 AND b.name = 'y')"
    actual = plan(f"SELECT note FROM orders o JOIN buyers b ON o.buyer = b.town WHERE {condition}", BATCH)
    assert actual.find_next("Scan orders").startswith("Filter") and actual.find_next("Scan buyers").startswith("Filter")
    assert " OR " in actual.find_one("Join")


def test_runtime_filter_passes_aggregates_but_spares_preserved_rows(plan):
    totals = "(SELECT buyer, SUM(amount) AS total FROM orders GROUP BY buyer)"
    for kind, expected in (("INNER", True), ("RIGHT", True), ("LEFT", False)):
        actual = plan(f"SELECT total, name FROM {totals} {kind} JOIN towns ON buyer = id", BATCH)
        assert ("runtime filter on buyer" in actual.find_one("Scan orders")) == expected
    actual = plan(f"SELECT name, r FROM (SELECT buyer, 1 / total AS r FROM {totals}) JOIN towns ON buyer = id", BATCH)
    assert "runtime filter" not in actual.find_one("Scan orders")


def test_shared_scan_gets_a_runtime_filter_only_if_every_consumer_filters_the_same_column(plan):
    first = "SELECT note FROM orders JOIN towns t ON buyer = t.id UNION ALL "
    for second, expected in (
        ("SELECT note FROM orders JOIN buyers ON buyer = town", True),
        ("SELECT note FROM orders JOIN buyers ON amount = town", False),
        ("SELECT note FROM orders LEFT JOIN buyers ON buyer = town", False),
    ):
        assert ("runtime filter" in plan(first + second, BATCH).find_one("Scan orders")) == expected, second


def test_comparison_with_an_unread_updating_scalar_uses_a_range_index(plan):
    average = "(SELECT AVG(town) AS mean FROM buyers)"
    assert "range index" in plan(f"SELECT id FROM orders WHERE {average} < amount").find_one("Join")
    assert "range index" not in plan(f"SELECT id, mean FROM orders, {average} WHERE mean < amount").find_one("Join")


# ---- Ranks and sorts ----


def test_bounded_row_number_is_a_top_n(plan):
    ranked = "SELECT *, ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY amount DESC) AS n FROM orders"
    actual = plan(f"SELECT id FROM ({ranked}) WHERE 5 > n AND n >= 2")
    assert actual.get_details("Rank") == "ROW_NUMBER from 2 to 4; by buyer; order by amount DESC"
    assert not actual.find_all("Filter") and not actual.find_all("Over")
    assert plan(f"SELECT id FROM ({ranked}) WHERE n >= 2").find_one("Over")


@pytest.mark.parametrize(("direction", "changes"), [("ASC", "[+I, "), ("DESC", "[+I -U +U -D, ")])
def test_keep_first_deduplication_is_insert_only(plan, direction, changes):
    actual = plan(f"SELECT id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY ts {direction}) = 1")
    assert changes in actual.find_one("Rank")
    assert ("watermark" in actual.find_one("Scan")) == (direction == "ASC")


def test_top_n_within_a_window_only_inserts(plan):
    row_number = "ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY amount)"
    assert (
        plan(f"SELECT id FROM {format_tumble('orders')} QUALIFY {row_number} <= 3")
        .find_one("WindowRank")
        .endswith("[+I]")
    )


def test_order_by_with_limit_is_a_rank_in_a_stream_and_stays_on_one_worker(plan):
    query = "SELECT id + 1 FROM (SELECT id FROM orders ORDER BY amount LIMIT 3 OFFSET 1)"
    actual = plan(query)
    assert "from 2 to 4" in actual.find_one("Rank") and actual.get_details("Exchange") == "to one worker"
    assert "limit 3" in plan(query, BATCH).find_one("Sort")


def test_sort_of_an_unbounded_stream_is_rejected(plan):
    assert "would never emit a row" in plan.get_rejection("SELECT n FROM ticks ORDER BY n", UNBOUNDED_TABLE)
    assert plan("SELECT n FROM ticks ORDER BY ts", UNBOUNDED_TABLE).find_one("Sort")


# ---- Sharing and exchanges ----


def test_self_join_reads_its_file_once(plan):
    assert (
        plan("SELECT a.note, b.amount FROM orders a JOIN orders b ON a.id = b.buyer").get_details("Scan")
        == "id, buyer, note, amount"
    )


def test_statement_set_shares_a_view(plan):
    setup_sql = "CREATE TABLE bin (k INT, n BIGINT) WITH ('connector' = 'blackhole');"
    setup_sql += "CREATE VIEW sums AS SELECT buyer, COUNT(*) AS n, SUM(amount) AS s FROM orders GROUP BY buyer;"
    inserts = "INSERT INTO bin SELECT buyer, n FROM sums; INSERT INTO bin SELECT buyer, s FROM sums WHERE s > 1;"
    actual = plan(f"STATEMENT SET BEGIN {inserts} END", setup_sql)
    assert actual.get_details("Aggregate") == "by buyer; COUNT(*), SUM(amount)" and len(actual.find_all("Sink")) == 2


def test_volatile_expressions_are_not_shared(plan):
    assert plan("SELECT RAND() FROM orders UNION ALL SELECT RAND() FROM orders").text.count("RAND()") == 2


@pytest.mark.parametrize(("keys", "exchanges"), [("buyer, id", 1), ("id, buyer", 2), ("buyer", 2)])
def test_exchange_is_skipped_only_for_the_same_keys_in_the_same_order(plan, keys, exchanges):
    counts = "SELECT buyer, id, COUNT(*) AS n FROM orders GROUP BY buyer, id"
    assert len(plan(f"SELECT SUM(n) FROM ({counts}) GROUP BY {keys}").find_all("Exchange")) == exchanges


# ---- Changes and sinks ----


def test_append_only_sink_rejects_updates(plan):
    table = f"CREATE TABLE totals (k INT, n BIGINT) WITH ({plan.format_file_options('totals')});"
    insert = "INSERT INTO totals SELECT buyer, COUNT(*) FROM orders GROUP BY buyer"
    assert "'totals' accepts only inserts, but an aggregate" in plan.get_rejection(insert, table)
    assert plan(insert, table + BATCH).find_one("Sink").endswith("[+I]")


def test_batch_mode_rejects_a_changelog_and_an_unbounded_table(plan):
    assert "'stock', which holds updates" in plan.get_rejection("SELECT * FROM stock", BATCH)
    assert "never ends" in plan.get_rejection("SELECT * FROM ticks", UNBOUNDED_TABLE + BATCH)


def test_repeated_events_are_normalized_before_any_filter(plan):
    actual = plan("SELECT sku FROM stock WHERE units > 0", "SET 'table.exec.source.cdc-events-duplicate' = 'true';")
    assert actual.find_next("Normalize").startswith("Filter")


def test_retractions_of_volatile_columns_are_matched_by_key_or_memoized(plan):
    log = f"(sku INT, seen AS NOW(){{}}) WITH ({plan.format_file_options('stock', 'debezium-json')});"
    keyed = "CREATE TABLE log " + log.format(", PRIMARY KEY (sku) NOT ENFORCED")
    assert plan("SELECT MAX(seen) FROM log", keyed).get_details("Normalize") == "by sku"
    assert not plan("SELECT MAX(sku) FROM log", keyed).find_all("Normalize")
    assert not plan("SELECT seen FROM log", keyed).find_all("Normalize")
    assert plan("SELECT MAX(seen) FROM log", "CREATE TABLE log " + log.format("")).get_details("Memoize") == "seen"
    assert plan("SELECT SUM(units * RAND()) FROM stock").get_details("Memoize") == "$RAND"


@pytest.mark.parametrize(
    ("statement", "is_memoized"),
    [
        ("SELECT buyer, COUNT(*), NOW() FROM orders GROUP BY buyer", True),
        ("SELECT buyer, COUNT(*) FROM orders WHERE RAND() < 0.5 GROUP BY buyer", False),
        ("SELECT id, UUID() FROM orders", False),
        ("INSERT INTO latest SELECT buyer, COUNT(*) + RAND_INTEGER(9) FROM orders GROUP BY buyer", False),
        ("INSERT INTO latest SELECT RAND_INTEGER(9), COUNT(*) FROM orders GROUP BY buyer", True),
    ],
)
def test_volatile_values_are_stored_only_for_retractions_that_must_match(plan, statement, is_memoized):
    assert bool(plan(statement, UPSERTS).find_all("Memoize")) == is_memoized


def test_memoizing_reuses_the_partitioning_of_its_input(plan):
    query = "SELECT COUNT(*){} FROM orders GROUP BY buyer"
    assert plan(query.format(", NOW()")).kinds.count("Exchange") == plan(query.format("")).kinds.count("Exchange")


def test_change_data_is_reconciled_by_its_primary_key(plan):
    assert plan("SELECT SUM(units) FROM stock").get_details("Reconcile") == "by sku"


def test_upserts_by_the_plans_own_key_need_no_old_rows(plan):
    actual = plan("INSERT INTO latest SELECT buyer, COUNT(*) FROM orders GROUP BY buyer", UPSERTS)
    assert not actual.find_all("Materialize") and "[+I +U," in actual.find_one("Aggregate")


def test_filter_that_can_split_an_update_needs_its_old_row(plan):
    actual = plan("INSERT INTO latest SELECT buyer, COUNT(*) FROM orders GROUP BY buyer HAVING COUNT(*) < 3", UPSERTS)
    assert "-U" in actual.find_one("Aggregate")


@pytest.mark.parametrize(
    ("column", "setting", "materialized"),
    [("sku", "AUTO", False), ("units", "AUTO", True), ("units", "NONE", False), ("sku", "FORCE", True)],
)
def test_exchange_by_another_key_needs_a_materializer(plan, column, setting, materialized):
    setup_sql = f"{UPSERTS} SET 'table.exec.sink.upsert-materialize' = '{setting}';"
    insert = f"INSERT INTO latest SELECT sku, units FROM stock WHERE {column} IN (SELECT id FROM towns)"
    assert bool(plan(insert, setup_sql).find_all("Materialize")) == materialized


# ---- EXPLAIN itself ----


def test_stages_changes_and_state_are_shown(plan):
    assert plan("SELECT COUNT(*) AS n FROM orders").text.strip() == (
        "Stage 1\n"
        "   1  Scan orders: no columns  [+I]\n"
        "   2  Exchange: to one worker  [+I]\n"
        "Stage 2, on one worker\n"
        "   3  Aggregate: COUNT(*)  [+I -U +U, keeps state for ever]\n"
        "   4  Sink: n  [+I -U +U]"
    )


def test_time_to_live_is_shown(plan):
    assert "keeps state for 36 h" in plan("SELECT COUNT(*) FROM orders", "SET 'table.exec.state.ttl' = '36 h';").text


def test_explain_omits_table_options(plan):
    assert str(plan.directory) not in plan("SELECT * FROM orders").text


def test_exponentially_large_plan_is_rejected(plan):
    steps = ", ".join(f"t{i + 1} AS (SELECT * FROM t{i} UNION ALL SELECT * FROM t{i})" for i in range(16))
    assert "too large" in plan.get_rejection(f"WITH t0 AS (SELECT id FROM towns), {steps} SELECT * FROM t16")
