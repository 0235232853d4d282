"""One job for each stateful operator. Run this file to store a checkpoint for each job that has none in the
current format."""

import shutil
import tempfile
from pathlib import Path

from jobs import JobDirectory

STORED_V1, STORED_V2 = (Path(__file__).parent / "stored" / version for version in ("v1", "v2"))
MINI_BATCH = (
    "table.exec.mini-batch.enabled=true",
    "table.exec.mini-batch.size=5",
    "table.exec.mini-batch.allow-latency=1s",
)
BATCH = ("execution.runtime-mode=batch",)
EARLY_FIRING = ("table.exec.emit.early-fire.enabled=true", "table.exec.emit.early-fire.delay=0s")
SPILLED = ("tailrace.memory-limit=1b",)

CALLS = """COUNT(*), COUNT(DISTINCT qty), SUM(qty), AVG(CAST(qty AS DECIMAL(20, 2))), MIN(qty), MAX(shop),
  ROUND(VAR_POP(CAST(qty AS DOUBLE)), 6), APPROX_COUNT_DISTINCT(id), CARDINALITY(COLLECT(qty))"""
SKETCHES = """HLL_SKETCH(id, 4), HLL_SKETCH(id), COUNT_MIN_SKETCH(qty, 0.5, 0.1), BLOOM_FILTER(id, 20, 0.1),
  APPROX_TOP_K(qty, 2, 4), APPROX_PERCENTILE(id, 0.5, 8), RESERVOIR_SAMPLE(id, 3)"""
EDGES = "(SELECT shop || CAST(qty AS STRING) AS a, 'a' || CAST(MOD(id, 17) AS STRING) AS b FROM orders)"
COPIES = f"(SELECT id * 20 + n AS x, shop FROM orders CROSS JOIN UNNEST(ARRAY{list(range(20))}) AS t (n))"
TOTALS = "(SELECT shop, SUM(qty) AS total FROM orders GROUP BY shop)"
TUMBLE = "TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '20' SECOND)"
HOP = "HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)"
CUMULATE = "CUMULATE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '40' SECOND)"
SESSION = "SESSION(TABLE orders PARTITION BY shop, DESCRIPTOR(ts), INTERVAL '4' SECOND)"


def build_window_query(window):
    return f"SELECT shop, window_start, window_end, {CALLS} FROM {window} GROUP BY shop, window_start, window_end"


def build_top_n_query(order, count, source="orders", keys="shop", columns="id"):
    numbered = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY {keys} ORDER BY {order}) AS n FROM {source}"
    return f"SELECT {columns} FROM ({numbered}) WHERE n <= {count}"


def build_over_query(frame, order="ts"):
    window = f"PARTITION BY shop ORDER BY {order} {frame}"
    return f"SELECT id, SUM(qty) OVER w, MAX(qty) OVER w, COUNT(DISTINCT qty) OVER w FROM orders WINDOW w AS ({window})"


JOBS = {
    "group": (f"SELECT shop, {CALLS} FROM orders GROUP BY shop",),
    "group_in_order": (
        "SELECT shop, FIRST_VALUE(id), LAST_VALUE(id), LISTAGG(shop), ARRAY_AGG(id) FROM orders GROUP BY shop",
    ),
    "group_mini_batch": (f"SELECT shop, {CALLS} FROM orders GROUP BY shop", *MINI_BATCH),
    "group_batch": (f"SELECT shop, {CALLS} FROM orders GROUP BY shop", *BATCH),
    "group_of_updates": (f"SELECT COUNT(DISTINCT total), MIN(total), MAX(shop), AVG(total) FROM {TOTALS}",),
    "tumble": (build_window_query(TUMBLE),),
    "hop": (build_window_query(HOP),),
    "cumulate": (build_window_query(CUMULATE),),
    "session": (build_window_query(SESSION),),
    "session_rows": (f"SELECT id, window_start, window_end FROM {SESSION}",),
    "over_rows": (build_over_query("ROWS BETWEEN 3 PRECEDING AND CURRENT ROW"),),
    "over_range": (build_over_query("RANGE BETWEEN INTERVAL '9' SECOND PRECEDING AND CURRENT ROW"),),
    "over_any_order": (build_over_query("", "qty, id"),),
    "over_batch": (build_over_query("ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING"), *BATCH),
    "regular_join": ("SELECT a.id, b.id FROM orders a FULL JOIN orders b ON a.qty = b.id - 40",),
    "anti_join": ("SELECT id FROM orders WHERE id NOT IN (SELECT id - qty FROM orders WHERE qty > 0)",),
    "interval_join": (
        "SELECT a.id, b.id FROM orders a LEFT JOIN orders b"
        " ON a.shop = b.shop AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '4' SECOND",
    ),
    "window_join": (
        f"SELECT a.id, b.id FROM (SELECT * FROM {TUMBLE}) a JOIN (SELECT * FROM {TUMBLE}) b"
        " ON a.window_start = b.window_start AND a.window_end = b.window_end AND a.qty = b.qty + 7",
    ),
    "temporal_join": ("SELECT id, rate FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON o.shop = r.shop",),
    "lookup_join": ("SELECT id, city FROM orders o LEFT JOIN shops FOR SYSTEM_TIME AS OF o.seen ON shop = name",),
    "top_one": (build_top_n_query("qty DESC, id", 1),),
    "top_three": (build_top_n_query("qty DESC, id", 3, columns="id, n"),),
    "top_mini_batch": (build_top_n_query("qty DESC, id", 3, columns="id, n"), *MINI_BATCH),
    "top_of_updates": (f"SELECT * FROM {TOTALS} ORDER BY total, shop LIMIT 2",),
    "top_batch": (build_top_n_query("qty DESC, id", 3), *BATCH),
    "top_in_window": (build_top_n_query("qty DESC, id", 2, TUMBLE, "window_start, window_end"),),
    "first_by_time": (build_top_n_query("ts", 1, keys="qty, shop"),),
    "sort_by_time": ("SELECT id, ts FROM orders ORDER BY ts",),
    "sort_batch": ("SELECT id FROM orders ORDER BY qty, id LIMIT 50 OFFSET 3", *BATCH),
    "limit": ("SELECT id FROM orders LIMIT 40",),
    "pattern": (
        "SELECT * FROM orders MATCH_RECOGNIZE (PARTITION BY shop ORDER BY ts MEASURES A.id AS a, SUM(B.qty) AS b"
        " AFTER MATCH SKIP TO NEXT ROW PATTERN (A B+ C) DEFINE B AS qty > 1, C AS qty <= 1)",
    ),
    "sketches": (f"SELECT shop, {SKETCHES} FROM orders GROUP BY shop",),
    "merged_sketches": (
        "SELECT COUNT_MIN_MERGE(s) FROM (SELECT COUNT_MIN_SKETCH(qty, 0.5, 0.1) AS s FROM orders GROUP BY shop)",
    ),
    "sliding_sketch": (
        "SELECT id, APPROX_TOP_K(qty, 1) OVER (PARTITION BY shop ORDER BY ts ROWS 3 PRECEDING) FROM orders",
    ),
    "defined_aggregate": (
        "CREATE AGGREGATE trail(v INT) RETURNS STRING STATE (s STRING, n INT) INITIALIZE ('', v)"
        " ITERATE (s || CAST(n AS STRING), v) TERMINATE s; SELECT shop, trail(qty) FROM orders GROUP BY shop",
    ),
    "table_sample": ("SELECT id FROM orders TABLESAMPLE BERNOULLI(50) REPEATABLE(1)",),
    "components": (f"SELECT * FROM CONNECTED_COMPONENTS({EDGES}, DESCRIPTOR(a, b))",),
    "spanner": (f"SELECT * FROM SPANNER({EDGES}, DESCRIPTOR(a, b), 3)",),
    "repeated_changes": ("SELECT SUM(rate), COUNT(*) FROM rates", "table.exec.source.cdc-events-duplicate=true"),
    "early_firing_window": (
        f"SELECT shop, {CALLS} FROM orders GROUP BY shop, HOP(ts, INTERVAL '10' SECOND, INTERVAL '30' SECOND)",
        *EARLY_FIRING,
    ),
    "early_firing_join": (
        "SELECT /*+ EARLY_FIRE('delay' = '1 s') */ a.id, b.id FROM orders a LEFT JOIN orders b"
        " ON a.shop = b.shop AND b.ts BETWEEN a.ts + INTERVAL '5' SECOND AND a.ts + INTERVAL '9' SECOND",
    ),
    "snapshot_join": (
        "SELECT a.id, b.id FROM orders a LEFT JOIN LATERAL SNAPSHOT(TABLE orders, DESCRIPTOR(ts)) b"
        " ON a.shop = b.shop AND a.qty = b.qty",
    ),
    "first_on_conflict": (
        "CREATE TABLE firsts (line STRING PRIMARY KEY NOT ENFORCED) WITH ('connector' = 'stdout', 'format' = 'raw');"
        " INSERT INTO firsts SELECT JSON_ARRAY('+I', id / 4 + MOD(id, 5)) FROM orders ON CONFLICT DO NOTHING",
    ),
    "paged_sets": (
        f"SELECT COUNT(DISTINCT y), MIN(y) FROM (SELECT SUM(x) AS y FROM {COPIES} GROUP BY MOD(x, 700))",
        *SPILLED,
    ),
    "paged_rows": (
        f"SELECT COUNT(*), SUM(a.x * b.id) FROM {COPIES} a JOIN orders b ON a.shop = b.shop AND MOD(b.id, 9) = 0",
        *SPILLED,
    ),
}


def store_checkpoint(name):
    with tempfile.TemporaryDirectory() as temporary_directory:
        job_directory = JobDirectory(Path(temporary_directory))
        result = job_directory.run(*JOBS[name], stop_after=5 if name == "repeated_changes" else 15, checkpoint_every=4)
        (job_directory.path / "checkpoints" / "printed").write_text(result.stdout)
        shutil.make_archive(str(STORED_V2 / name), "gztar", job_directory.path / "checkpoints")


if __name__ == "__main__":
    for job in JOBS:
        if not (STORED_V2 / f"{job}.tar.gz").exists():
            store_checkpoint(job)
