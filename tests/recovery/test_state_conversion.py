"""A job that resumes with removed, reordered or widened calls and columns gives the result of an uninterrupted run."""

import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from jobs import ORDER_COUNT, TABLES, generate_orders
from stateful_jobs import BATCH, HOP, JOBS, MINI_BATCH, SESSION, TUMBLE, build_top_n_query
from test_stored import unpack_checkpoint

ALLOW_ADDITIONS = "tailrace.state-recovery.allow-additions=true"
RECREATE_TABLES = "DROP TABLE orders; DROP TABLE rates; DROP TABLE shops;" + TABLES
INTEGERS = re.sub(r"\bINT\b", "BIGINT", RECREATE_TABLES)
DECIMALS = re.sub(r"\bINT\b", "DECIMAL(22, 2)", RECREATE_TABLES)

CALLS = """COUNT(*) AS n, COUNT(DISTINCT id) FILTER (WHERE qty > 4) AS large, SUM(qty) AS total, MIN(id) AS low,
  COUNT(DISTINCT id) FILTER (WHERE qty > 1) AS medium, SUM(DISTINCT qty) AS kinds, MAX(shop) AS last_shop"""
FEWER_CALLS = """MAX(shop) AS last_shop, SUM(DISTINCT qty) AS kinds, MIN(id) AS low,
  COUNT(DISTINCT id) FILTER (WHERE qty > 1) AS medium, SUM(qty) AS total"""
COLUMNS, FEWER_COLUMNS = "id, shop, qty, ts", "qty, id"
PAIRS, FEWER_PAIRS = "a.ts AS seen, a.id, a.shop, b.id AS other, b.shop AS other_shop", "b.id AS other, a.id"
GROUPS = "(SELECT qty, COUNT(*) AS n, SUM(id) AS total, MAX(id) AS high FROM orders GROUP BY qty)"


def build_window_case(window):
    return f"SELECT window_start, {{}} FROM {window} GROUP BY shop, window_start, window_end", CALLS, FEWER_CALLS


def build_over_case(window):
    calls = "id, shop, COUNT(*) OVER w AS n, SUM(id) OVER w AS total, MAX(id) OVER w AS high"
    return (
        f"SELECT {{}} FROM orders WINDOW w AS ({window})",
        calls,
        "MAX(id) OVER w AS high, SUM(id) OVER w AS total, id",
    )


def build_top_n_case(order, count, source="orders", keys="qty"):
    return build_top_n_query(order, count, source, keys, "{}"), COLUMNS, FEWER_COLUMNS


# A query with a placeholder for its select list, that list before and after the edit, and any settings.
EDITS = {
    "group": ("SELECT qty, {} FROM orders GROUP BY qty", CALLS, FEWER_CALLS),
    "group_mini_batch": ("SELECT qty, {} FROM orders GROUP BY qty", CALLS, FEWER_CALLS, *MINI_BATCH),
    "group_batch": ("SELECT qty, {} FROM orders GROUP BY qty", CALLS, FEWER_CALLS, *BATCH),
    "group_in_order": (
        "SELECT shop, {} FROM orders GROUP BY shop",
        "LISTAGG(shop) AS shops, FIRST_VALUE(id) AS first_id, LAST_VALUE(id) AS last_id",
        "LAST_VALUE(id) AS last_id, FIRST_VALUE(id) AS first_id",
    ),
    "reordered_keys": (
        "SELECT shop, qty, SUM(id) AS total FROM (SELECT {0}, id FROM orders) GROUP BY {0}",
        "shop, qty",
        "qty, shop",
    ),
    "group_of_updates": (
        f"SELECT {{}} FROM {GROUPS}",
        "SUM(n) AS n, MIN(total) AS low, COUNT(DISTINCT high) AS kinds",
        "COUNT(DISTINCT high) AS kinds, MIN(total) AS low",
    ),
    "tumble_in_two_phases": (build_window_case(TUMBLE)[0], f"LISTAGG(shop), {CALLS}", FEWER_CALLS),
    "hop": build_window_case(HOP),
    "session": build_window_case(SESSION.replace("'4'", "'1'")),
    "session_rows": (f"SELECT window_end, {{}} FROM {SESSION.replace('BY shop', 'BY qty')}", COLUMNS, FEWER_COLUMNS),
    "over_unbounded": build_over_case("PARTITION BY qty ORDER BY ts"),
    "over_rows": build_over_case("PARTITION BY qty ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW"),
    "over_any_order": build_over_case("PARTITION BY qty ORDER BY id DESC"),
    "regular_join": ("SELECT {} FROM orders a FULL JOIN orders b ON a.id = b.qty", PAIRS, FEWER_PAIRS),
    "join_of_updates": (
        "SELECT {} FROM (SELECT id % 20 AS id, COUNT(*) AS n, SUM(qty) AS total FROM orders GROUP BY id % 20) a"
        " JOIN shops ON name = CASE WHEN n > 0 THEN 'a' END",
        "id, total, n, city",
        "n, id",
    ),
    "interval_join": (
        "SELECT {} FROM orders a LEFT JOIN orders b ON a.qty = b.qty"
        " AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '9' SECOND",
        PAIRS,
        FEWER_PAIRS,
    ),
    "window_join": (
        f"SELECT {{}} FROM (SELECT * FROM {TUMBLE}) a LEFT JOIN (SELECT * FROM {TUMBLE}) b"
        " ON a.window_start = b.window_start AND a.window_end = b.window_end AND a.qty = b.qty + 2",
        PAIRS,
        FEWER_PAIRS,
    ),
    "temporal_join": (
        "SELECT {} FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON o.shop = r.shop",
        "id, qty, rate",
        "rate, id",
    ),
    "lookup_join": (
        "SELECT {} FROM orders o LEFT JOIN shops FOR SYSTEM_TIME AS OF o.seen ON shop = name",
        "id, qty, city",
        "city, id",
    ),
    "top_one": build_top_n_case("id % 7 DESC, id", 1),
    "top_three_mini_batch": (*build_top_n_case("id % 7 DESC, id", 3), *MINI_BATCH),
    "top_in_window": build_top_n_case("qty DESC, id", 2, TUMBLE, "window_start, window_end"),
    "top_of_updates": (
        build_top_n_query(
            "total DESC, qty",
            2,
            "(SELECT qty % 2 AS parity, qty, SUM(id) AS total, MAX(id) AS high FROM orders GROUP BY qty)",
            "parity",
            "{}",
        ),
        "qty, total, high",
        "total, qty",
    ),
    "first_by_time": build_top_n_case("ts", 1, keys="qty, shop"),
    "sort_by_time": ("SELECT {} FROM (SELECT * FROM orders ORDER BY ts LIMIT 50)", COLUMNS, FEWER_COLUMNS),
    "nested_types": (
        "SELECT {} FROM (SELECT qty, LAST_VALUE(ARRAY[ROW(id, shop)]) AS pairs, COUNT(*) AS n FROM orders GROUP BY qty)"
        " JOIN shops ON name = CASE WHEN pairs IS NULL OR qty > 3 THEN 'a' ELSE 'b' END",
        "qty, n, city, pairs",
        "pairs, qty",
    ),
    "change_data": ("SELECT {} FROM rates", "shop, rate, ts", "rate, shop"),
}


def parse_cell(cell):
    """An integer is the same value after it is widened to a DECIMAL, also inside a nested value."""
    cell = cell and re.sub(r"\.00\b", "", cell)
    return int(cell) if cell and re.fullmatch(r"-?\d+", cell) else cell


def materialize_columns(changelog, names):
    """Applies the changes of several runs, each projected to the columns `names`. A missing column is NULL."""
    table = Counter()
    for line in map(json.loads, changelog.splitlines()):
        if isinstance(line, dict):
            header = get_column_names(line)
            continue
        values = dict(zip(header, line[1:], strict=True))
        row = tuple(parse_cell(values.get(name)) for name in names)
        table[row] += 1 if line[0][0] == "+" else -1
        assert table[row] >= 0, line
    return +table


def get_column_names(header):
    return [column[0] for column in header["columns"]]


def assert_resume_is_exact(job_directory, printed, query, *settings):
    uninterrupted = job_directory.run(query, *settings, checkpoints=None).stdout
    names = get_column_names(json.loads(uninterrupted.partition("\n")[0]))
    expected = materialize_columns(uninterrupted, names)
    assert materialize_columns(printed, names) != expected
    # The second run restores what the first has converted.
    printed += job_directory.run(query, *settings, threads=3, stop_after=2).stdout
    printed += job_directory.run(query, *settings).stdout
    assert materialize_columns(printed, names) == expected


@pytest.mark.parametrize("name", EDITS)
def test_removed_reordered_and_widened_columns_are_exact(job_directory, name):
    query, columns, edited_columns, *settings = EDITS[name]
    printed = job_directory.run(query.format(columns), *settings, stop_after=3 if name == "change_data" else 13).stdout
    tables = DECIMALS if list(EDITS).index(name) % 2 else INTEGERS
    assert_resume_is_exact(job_directory, printed, tables + query.format(edited_columns), *settings)


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("group", "SELECT shop, SUM(qty) AS `EXPR$3`, COUNT(DISTINCT qty) AS `EXPR$2` FROM orders GROUP BY shop"),
        *((name, JOBS[name][0]) for name in ("regular_join", "top_three", "over_range")),
    ],
)
def test_version_1_checkpoint_is_converted(job_directory, name, query):
    assert_resume_is_exact(job_directory, unpack_checkpoint(job_directory, name), f"{INTEGERS}SELECT * FROM ({query})")


def check_job(job_directory, query, *settings, status=0):
    options = [word for setting in ("execution.checkpointing.dir=checkpoints", *settings) for word in ("-D", setting)]
    return job_directory.finish(job_directory.start("check", *options, "-e", TABLES + query), status).stderr


def test_added_call_needs_the_option_and_starts_empty(job_directory):
    query = "SELECT shop, SUM(qty) AS total{} FROM orders GROUP BY shop"
    edited_query = query.format(", MIN(id) AS low")
    printed = job_directory.run(query.format(""), stop_after=10).stdout
    for message in (check_job(job_directory, edited_query, status=1), job_directory.run(edited_query, status=1).stderr):
        assert "the call MIN(id) is added" in message and ALLOW_ADDITIONS in message
    assert "where the call MIN(id) has no history" in check_job(job_directory, edited_query, ALLOW_ADDITIONS)
    job_directory.run_state("checkpoints", "--savepoint", "saved")
    shutil.rmtree(job_directory.path / "checkpoints")

    savepoint = "execution.state-recovery.path=saved"
    printed += job_directory.run(edited_query, ALLOW_ADDITIONS, savepoint, stop_after=2).stdout
    assert "GROUP BY shop: SUM(qty), MIN(id)" in job_directory.run_state("checkpoints").stdout
    printed += job_directory.run(edited_query).stdout
    orders = generate_orders()
    assert materialize_columns(printed, ["shop", "total", "low"]) == Counter(
        (shop, sum(row[2] for row in orders if row[1] == shop), min(row[0] for row in orders[20:] if row[1] == shop))
        for shop in "abcd"
    )


def test_added_column_is_null_in_stored_rows(job_directory):
    query = "SELECT b.id{} FROM orders a JOIN orders b ON a.id = b.id - 30"
    printed = job_directory.run(query.format(""), stop_after=10).stdout
    printed += job_directory.run(query.format(", a.shop"), ALLOW_ADDITIONS).stdout
    actual = sorted(materialize_columns(printed, ["id", "shop"]).elements())
    padded_count = sum(shop is None for _, shop in actual)
    assert 0 < padded_count < ORDER_COUNT - 30
    assert actual == [(row[0] + 30, row[1] if row[0] >= padded_count else None) for row in generate_orders()[:30]]


def test_call_added_to_a_sliding_frame_sees_the_stored_rows(job_directory):
    query = "SELECT id, MAX(qty) OVER w AS high{} FROM orders WINDOW w AS (ORDER BY ts ROWS 3 PRECEDING)"
    job_directory.run(query.format(""), stop_after=10)
    printed = job_directory.run(query.format(", SUM(id) OVER w AS total"), ALLOW_ADDITIONS).stdout
    actual = materialize_columns(printed, ["id", "total"])
    assert len(actual) >= ORDER_COUNT - 20 and all(total == 4 * row_id - 6 for row_id, total in actual)


@pytest.mark.parametrize(
    ("query", "before", "after", "cause"),
    [
        ("SELECT SUM(CAST(qty AS {})) FROM orders", "BIGINT", "INT", "is narrowed from BIGINT to INT"),
        ("SELECT SUM(n) FROM (SELECT CAST(qty AS {}) AS n FROM orders)", "BIGINT", "DOUBLE", "from BIGINT to DOUBLE"),
        ("SELECT ARRAY_AGG(CAST(qty AS {})) FROM orders", "INT", "BIGINT", "cannot be converted"),
        (f"SELECT MAX(n){{}} FROM {GROUPS}", "", ", COUNT(*)", "from before the call COUNT(*) was added"),
        (
            JOBS["pattern"][0].replace("orders", "(SELECT {} AS id, shop, qty, ts FROM orders)"),
            "id",
            "CAST(id AS BIGINT)",
            "cannot be converted",
        ),
    ],
)
def test_inexact_edit_is_refused_with_its_cause(job_directory, query, before, after, cause):
    job_directory.run(query.format(before), stop_after=10)
    assert cause in check_job(job_directory, query.format(after), ALLOW_ADDITIONS, status=1)
    assert cause in job_directory.run(query.format(after), ALLOW_ADDITIONS, status=1).stderr


def test_widening_that_changes_an_emitted_result_is_refused(job_directory):
    query = "SELECT shop, SUM(qty + 1000000000) FROM orders GROUP BY shop"
    printed = job_directory.run(query, stop_after=10).stdout
    assert "than the one already emitted" in job_directory.run(INTEGERS + query, status=1).stderr
    assert_resume_is_exact(job_directory, printed, query)


def test_large_state_is_converted_under_a_memory_limit(job_directory):
    """Key 0 has half of the rows: a paged tree in the join, a large DISTINCT set and a large retracting MIN."""
    table = """CREATE TABLE numbers (n {}) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000',
        'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3000');"""
    rows = "SELECT n % 2 * n AS k, MAX(n + 1) AS m, MIN(n + 2) AS other FROM numbers GROUP BY n"
    pairs = f"SELECT k, m, other FROM ({rows}) JOIN numbers ON k = n - 1"
    query = f"SELECT k, {{}} FROM ({pairs}) GROUP BY k"
    settings = ("tailrace.memory-limit=512kb", "tailrace.batch-rows=256", "table.exec.state.ttl=1d")
    calls = "COUNT(DISTINCT m) AS kinds, MIN(m) AS low"
    printed = job_directory.run(
        table.format("INT") + query.format(f"MAX(other), {calls}"), *settings, stop_after=9
    ).stdout
    assert_resume_is_exact(job_directory, printed, table.format("BIGINT") + query.format(calls), *settings)


def test_upsert_sink_takes_converted_columns(job_directory):
    """The sink's key is not the source's, so the job also materializes its rows."""
    with closing(sqlite3.connect(job_directory.path / "shop.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE sink (rate INT PRIMARY KEY, shop TEXT, ts TEXT)")

        def run_insert(tables, columns, query, *settings, **options):
            sink = f"""CREATE TABLE sink (rate BIGINT PRIMARY KEY NOT ENFORCED, {columns})
                WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:shop.db', 'table-name' = 'sink');"""
            return job_directory.run(f"{tables}{sink} INSERT INTO sink {query}", *settings, **options)

        deduplicate = "table.exec.source.cdc-events-duplicate=true"
        run_insert(
            "", "ts STRING, shop STRING", "SELECT rate, CAST(ts AS STRING), shop FROM rates", deduplicate, stop_after=3
        )
        listing = job_directory.run_state("checkpoints").stdout
        assert "latest source rows by" in listing and "rows for the sink by" in listing
        run_insert(INTEGERS, "shop STRING", "SELECT rate, shop FROM rates", deduplicate)
        assert database.execute("SELECT rate, shop FROM sink ORDER BY rate").fetchall() == list(
            zip(range(12, 16), "abcd", strict=True)
        )


def test_timestamps_gain_precision(job_directory):
    times = (
        "SELECT id, CAST(FLOOR(ts TO MINUTE) AS TIMESTAMP({0})) AS start, CAST(ts AS TIMESTAMP({0})) AS t FROM orders"
    )
    query = f"SELECT COUNT(DISTINCT t), MIN(t), start FROM ({times}) GROUP BY start"
    job_directory.run(query.format(3), stop_after=10)
    last_change = json.loads(job_directory.run(query.format(6)).stdout.splitlines()[-1])
    assert last_change == ["+U", str(ORDER_COUNT), *["2025-01-01 00:00:00.000000"] * 2]
