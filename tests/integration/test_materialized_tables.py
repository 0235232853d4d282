"""Materialized tables: their rows, their statements, and their storage."""

import contextlib
import json
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from materialized import EVERY_SECOND, repeat_in_background
from servers import wait_until
from web.tables import InputDirectory

STORED_CATALOG = Path(__file__).parent / "stored/materialized-1/catalog.json"
ORDERS = "CREATE TABLE orders (id INT PRIMARY KEY NOT ENFORCED, shop STRING, amount INT)"
TOTALS = "SELECT shop, SUM(amount) AS total FROM orders GROUP BY shop"
YEARLY = "FRESHNESS = INTERVAL '365' DAY"


@pytest.fixture
def client(start_server, connect_tables):
    client = connect_tables(start_server())
    client.execute(ORDERS, "INSERT INTO orders VALUES (1, 'a', 10), (2, 'a', 20), (3, CAST(NULL AS STRING), 5)")
    return client


def get_table_directory(client, name):
    return client.server.data_directory / "warehouse/default_database" / name


def read_metadata(client, name):
    """The version may be removed while it is read, so the table should be idle."""
    directory = get_table_directory(client, name) / "metadata"
    return json.loads(max(directory.glob("v*.json"), key=lambda path: int(path.name[1:].split(".")[0])).read_text())


def test_each_kind_of_table_equals_its_query(client):
    queries = {
        "totals": TOTALS,  # A derived key, which may be NULL.
        "shops": "SELECT shop FROM orders",  # Duplicates.
        "overall": "SELECT COUNT(*) AS n, MAX(amount) AS most FROM orders",  # One row, without a key.
        "shares": "SELECT COUNT(shop) * 100 / COUNT(*) AS percent FROM orders HAVING COUNT(*) > 0",
        "means": "SELECT COUNT(*) AS n, SUM(amount) / COUNT(*) AS mean, COUNT(*) / 2 AS half FROM orders",
        "ratios": "SELECT id, amount / n AS ratio FROM orders, (SELECT COUNT(*) AS n FROM orders)",
        "halves": "SELECT amount / 2e0 AS half, ARRAY[shop] AS shops, COUNT(*) AS n FROM orders GROUP BY amount, shop",
        "largest": "SELECT shop, amount FROM orders ORDER BY amount DESC, id LIMIT 3",
        "pairs": "SELECT a.id, b.shop FROM orders a LEFT JOIN orders b ON a.amount = b.id",
        "sizes": "SELECT total / 10 AS size, COUNT(*) AS n FROM totals GROUP BY total / 10",
        "repeats": "SELECT shop, COUNT(*) AS n FROM shops GROUP BY shop",
    }
    for name, query in queries.items():
        client.create(name, query)
    queries["by_id"] = "SELECT id, shop FROM orders"
    client.create("by_id", queries["by_id"], f"(PRIMARY KEY (id) NOT ENFORCED) PARTITIONED BY (shop) {EVERY_SECOND}")
    rng = random.Random(23)
    for _ in range(3):
        shops = ["'a'", "'b'", "'c'", "CAST(NULL AS STRING)"]
        rows = (f"({id}, {rng.choice(shops)}, {rng.randrange(12)})" for id in rng.sample(range(40), 20))
        client.execute(f"INSERT INTO orders VALUES {', '.join(rows)}")
        client.execute(f"DELETE FROM orders WHERE amount = {rng.randrange(12)}")
        for name, query in queries.items():
            client.wait_for_rows(name, client.execute(query))
    client.execute("TRUNCATE TABLE orders")
    for name, query in queries.items():
        client.wait_for_rows(name, client.execute(query))


def test_values_keep_their_types(client):
    query = """SELECT CAST(id AS TINYINT) AS id, CAST(shop AS CHAR(3)) AS code, CAST(amount AS DECIMAL(30, 2)) AS exact,
        TIMESTAMP '2024-05-01 10:00:00.123456789' AS nanos, TIME '10:11:12.345' AS clock, x'00ff' AS bytes,
        ROW(id, ARRAY[shop]) AS nested, MAP['k', amount] AS attributes, PARSE_JSON('[1, {"a": null}]') AS document,
        INTERVAL '3' DAY * id AS days, INTERVAL '2' MONTH AS months, COLLECT(amount) AS amounts
        FROM orders GROUP BY id, shop, amount"""
    client.create("typed", query)
    client.execute("UPDATE orders SET amount = 7 WHERE id = 1")
    client.wait_for_rows("typed", client.execute(query))
    client.execute("DELETE FROM orders WHERE id = 2")
    client.wait_for_rows("typed", client.execute(query))
    assert client.execute("SELECT nanos FROM typed WHERE id = 1 AND EXTRACT(NANOSECOND FROM nanos) = 123456789")


def test_a_query_never_sees_part_of_a_change(client, connect_tables):
    """Every commit of `orders` keeps its sum, which therefore holds in each table that is derived from it."""
    client.execute("TRUNCATE TABLE orders")
    client.execute(f"INSERT INTO orders VALUES {', '.join(f'({id}, {str(id % 7)!r}, 1)' for id in range(200))}")
    compacting = f"WITH ('compaction-min-files' = '6') {EVERY_SECOND}"
    client.create("totals", TOTALS, compacting)
    client.create("amounts", "SELECT total FROM totals", compacting)
    client.create("copied", TOTALS, f"{EVERY_SECOND} REFRESH_MODE = FULL")
    sums = " UNION ALL ".join(f"SELECT SUM(total) FROM {name}" for name in ("totals", "amounts", "copied"))
    client.wait_for_rows(f"({sums})", [(200,)] * 3)
    reader, writer = connect_tables(client.server), connect_tables(client.server)

    def check_sums():
        assert reader.execute(sums) == [(200,)] * 3

    def move_orders():
        writer.execute("UPDATE orders SET shop = CAST(MOD(CAST(shop AS INT) * 3 + id, 11) AS STRING)")

    with repeat_in_background(check_sums, 0.03), repeat_in_background(move_orders, 0.2):
        with_count = "SELECT shop, SUM(amount) AS total, COUNT(*) AS n FROM orders GROUP BY shop, MOD(id, 2)"
        client.execute(f"ALTER MATERIALIZED TABLE totals AS {with_count}")
        client.wait_for_rows("(SELECT SUM(n) FROM totals)", [(200,)])
        client.execute("ALTER MATERIALIZED TABLE amounts REFRESH")
        compactions = "SELECT 1 FROM `amounts$snapshots` WHERE summary['tailrace.compaction'] = 'true'"
        wait_until(lambda: client.execute(compactions), poll_seconds=0.2)
    client.wait_for_rows("totals", client.execute(with_count))
    client.wait_for_rows("amounts", client.execute("SELECT total FROM totals"))
    client.wait_for_rows("copied", client.execute(TOTALS))


def test_streams_read_the_contents_and_then_the_changes(client, connect_tables, tmp_path):
    visits = InputDirectory(tmp_path / "visits")
    client.create("totals", TOTALS)
    client.wait_for_rows("totals", [("a", 30), (None, 5)])
    client.execute(
        visits.define_table("visits", "shop STRING, seen AS PROCTIME()"),
        "CREATE TABLE copied (shop STRING PRIMARY KEY NOT ENFORCED, total INT)",
        "SET 'execution.checkpointing.interval' = '200 ms'",
        "INSERT INTO copied SELECT * FROM totals WHERE shop IS NOT NULL",
    )
    client.create(
        "joined", "SELECT v.shop, total FROM visits v JOIN totals FOR SYSTEM_TIME AS OF seen t ON v.shop = t.shop"
    )
    visits.put({"shop": "a"}, {"shop": "a"})
    client.wait_for_rows("joined", [("a", 30)] * 2)

    subscriber = connect_tables(client.server).connection
    with contextlib.closing(subscriber.cursor().stream("SUBSCRIBE SELECT * FROM totals WHERE shop = 'a'")) as changes:
        assert next(changes) == ("+I", "a", 30)
        client.execute("UPDATE orders SET amount = 11 WHERE id = 1")
        assert [next(changes), next(changes)] == [("-D", "a", 30), ("+I", "a", 31)]
    client.wait_for_rows("copied", [("a", 31)])


def test_a_warehouse_table_keeps_nanoseconds(client):
    time = "2024-05-01 10:00:00.123456789"
    client.execute("CREATE TABLE times (t TIMESTAMP(9))", f"INSERT INTO times VALUES (TIMESTAMP '{time}')")
    assert client.execute("SELECT CAST(t AS STRING) FROM times") == [(time,)]
    for statement in [
        "CREATE MATERIALIZED TABLE copied WITH ('format-version' = '2') AS SELECT * FROM times",
        "ALTER TABLE orders ADD t TIMESTAMP(9)",
    ]:
        assert "column 't' is TIMESTAMP(9), which needs Iceberg's format version 3" in client.get_error(statement)
    client.execute("ALTER TABLE orders SET ('format-version' = '3')", "ALTER TABLE orders ADD t TIMESTAMP(9)")


def test_a_query_warns_of_a_failed_refresh(client):
    notices = []
    client.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    client.execute("SET 'restart-strategy.type' = 'none'")
    client.create("inverse", "SELECT 100 / amount AS n FROM orders")
    client.wait_for_rows("inverse", [(10,), (5,), (20,)])
    client.execute("UPDATE orders SET amount = 0 WHERE id = 1")
    wait_until(lambda: client.list_job_states() == [("inverse", "FAILED")], poll_seconds=0.1)
    notices.clear()
    assert client.execute("SELECT * FROM inverse") == [(10,), (20,), (5,)]
    assert ["materialized table 'inverse' is stale" in notice for notice in notices] == [True]


def test_a_table_follows_the_rollback_of_its_input(client):
    client.create("totals", TOTALS)
    [(snapshot_id,)] = client.execute("SELECT snapshot_id FROM `orders$snapshots`")
    client.execute("UPDATE orders SET amount = 0 WHERE id = 1")
    client.wait_for_rows("totals", [("a", 20), (None, 5)])
    client.execute(f"ALTER TABLE orders SET ('current-snapshot-id' = '{snapshot_id}')")
    client.wait_for_rows("totals", [("a", 30), (None, 5)])


def test_suspend_and_resume_keep_the_state_across_a_restart(client, connect_tables, tmp_path):
    events = InputDirectory(tmp_path / "events")
    events.put({"n": 1})
    client.execute(events.define_table("events", "n INT"), "SET 'table.local-time-zone' = 'Asia/Tokyo'")
    client.create("summed", "SELECT SUM(n) AS n, DATE_FORMAT(TO_TIMESTAMP_LTZ(0, 3), 'HH') AS epoch_hour FROM events")
    client.wait_for_rows("summed", [(1, "09")])
    client.execute("ALTER MATERIALIZED TABLE summed SUSPEND")
    events.put({"n": 2})
    client.server.stop()
    client = connect_tables(client.server.start())
    assert client.list_job_states() == [("summed", "CANCELED")]
    assert client.execute("SELECT n FROM summed") == [(1,)]
    (events.directory / "00000.json").unlink()
    client.execute("ALTER MATERIALIZED TABLE summed RESUME WITH ('compaction-min-files' = '4')")
    client.wait_for_rows("summed", [(3, "09")])
    client.execute("ALTER MATERIALIZED TABLE summed REFRESH")
    client.wait_for_rows("summed", [(2, "09")])


def test_history_stays_bounded_while_a_reader_is_suspended(client):
    """Each change takes one commit, since the test waits for it."""
    clauses = f"WITH ('compaction-min-files' = '2', 'history.expire.min-snapshots-to-keep' = '3') {EVERY_SECOND}"
    client.create("totals", TOTALS, clauses)
    client.create("doubled", "SELECT shop, total * 2 AS total FROM totals")
    client.wait_for_rows("doubled", [("a", 60), (None, 10)])
    client.execute("ALTER MATERIALIZED TABLE doubled SUSPEND")
    for amount in range(16):
        client.execute(f"INSERT INTO orders VALUES (1, 'a', {amount})")
        client.wait_for_rows("totals", [("a", 20 + amount), (None, 5)])
    client.execute("ALTER MATERIALIZED TABLE totals SUSPEND")
    metadata = read_metadata(client, "totals")
    sequence_numbers = sorted(snapshot["sequence-number"] for snapshot in metadata["snapshots"])
    assert len(sequence_numbers) < sequence_numbers[-1] - sequence_numbers[0], "no snapshot in between has expired"
    assert len(metadata["metadata-log"]) == 16
    assert not (get_table_directory(client, "totals") / "metadata/v1.metadata.json").exists()

    orphan = get_table_directory(client, "totals") / "data/tailrace-orphan.parquet"
    orphan.touch()
    client.execute("ALTER MATERIALIZED TABLE totals RESUME", "ALTER MATERIALIZED TABLE doubled RESUME")
    client.wait_for_rows("doubled", [("a", 70), (None, 10)])
    assert not orphan.exists()


def test_checkpoints_without_changes_commit_nothing(client):
    client.create("totals", TOTALS)
    client.wait_for_rows("totals", [("a", 30), (None, 5)])
    expected_metadata = read_metadata(client, "totals")

    def get_last_checkpoint():
        return max(int(path.name[11:23]) for path in client.server.data_directory.glob("jobs/**/checkpoint-*"))

    first_checkpoint = get_last_checkpoint()
    wait_until(lambda: get_last_checkpoint() >= first_checkpoint + 2)
    assert read_metadata(client, "totals") == expected_metadata


def test_a_full_refresh_replaces_the_table_or_a_partition(client):
    client.create("totals", TOTALS, f"PARTITIONED BY (shop) {YEARLY}")
    client.wait_for_rows("totals", [("a", 30), (None, 5)])
    client.execute("INSERT INTO orders VALUES (4, 'b', 1), (5, 'c', 2)", "DELETE FROM orders WHERE shop = 'a'")
    client.execute("ALTER MATERIALIZED TABLE totals REFRESH PARTITION (shop = 'b')")
    client.wait_for_rows("totals", [("a", 30), ("b", 1), (None, 5)])
    client.execute("ALTER MATERIALIZED TABLE totals REFRESH PARTITION (shop = 'a')")
    client.wait_for_rows("totals", [("b", 1), (None, 5)])
    [(job_id,)] = client.execute("ALTER MATERIALIZED TABLE totals REFRESH")
    client.wait_for_rows("totals", [("b", 1), ("c", 2), (None, 5)])
    assert [row[0] for row in client.execute("SHOW JOBS")] == [job_id]


def test_a_scheduled_refresh_replaces_the_partition_of_the_period(client):
    today = datetime.now(UTC)
    days = [f"{today + timedelta(days=offset):%Y%m%d}" for offset in (0, 1)]  # The test may run over midnight.
    client.execute(f"INSERT INTO orders VALUES (4, '{days[0]}', 1), (5, '{days[1]}', 1)")
    clauses = "PARTITIONED BY (shop) WITH ('partition.fields.shop.date-formatter' = 'yyyyMMdd')"
    client.create("totals", TOTALS, f"{clauses} {EVERY_SECOND} REFRESH_MODE = FULL")
    client.wait_for_rows("(SELECT SUM(total) FROM totals)", [(37,)])
    client.execute("UPDATE orders SET amount = amount + 100")
    wait_until(lambda: client.execute("SELECT * FROM totals WHERE total = 101"), poll_seconds=0.2)
    assert client.execute("SELECT total FROM totals WHERE shop = 'a'") == [(30,)]


def test_definitions_are_shown_and_altered(client):
    client.execute(
        "SET 'materialized-table.refresh-mode.freshness-threshold' = '4 min'",
        f"""CREATE OR ALTER MATERIALIZED TABLE totals (total BIGINT, twice AS total * 2) COMMENT 'by shop'
        WITH ('s3.secret-key' = 'hidden') AS {TOTALS}""",
    )
    client.create("slow", "SELECT * FROM totals", "FRESHNESS = INTERVAL '240' SECOND")
    assert client.execute("SHOW MATERIALIZED TABLES") == [("slow",), ("totals",)]
    assert client.execute("SHOW TABLES") == [("orders",), ("slow",), ("totals",)]
    [(definition,)] = client.execute("SHOW CREATE MATERIALIZED TABLE totals")
    assert "hidden" not in definition and "tailrace." not in definition
    assert definition.endswith(f"FRESHNESS = INTERVAL '3' MINUTE\nREFRESH_MODE = CONTINUOUS\nAS {TOTALS}\n")
    assert [row[:2] for row in client.execute("DESCRIBE totals")] == [
        ("shop", "STRING"),
        ("total", "BIGINT"),
        ("twice", "BIGINT"),
    ]
    metadata_directory = get_table_directory(client, "totals") / "metadata"
    assert "hidden" not in (metadata_directory / "v1.metadata.json").read_text()
    client.wait_for_rows("totals", [(60, "a", 30), (10, None, 5)])

    [(definition,)] = client.execute("SHOW CREATE OR ALTER MATERIALIZED TABLE slow")
    assert "INTERVAL '4' MINUTE\nREFRESH_MODE = FULL" in definition
    client.execute("DROP MATERIALIZED TABLE slow", "DROP MATERIALIZED TABLE IF EXISTS slow")
    assert not get_table_directory(client, "slow").exists()

    same = f"CREATE OR ALTER MATERIALIZED TABLE totals (total BIGINT, twice AS total * 2) AS {TOTALS}"
    expected_jobs = client.execute(same, "SHOW JOBS")
    assert client.execute(same, "SHOW JOBS") == expected_jobs
    assert client.list_job_states() == [("totals", "RUNNING")]


def test_invalid_statements_change_nothing(client, tmp_path):
    client.create("totals", TOTALS)
    client.execute("CREATE VIEW busy AS SELECT shop FROM totals", "CREATE TEMPORARY VIEW mine AS SELECT 1 AS n")
    client.create("names", "SELECT * FROM busy")
    missing = f"WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/missing', 'format' = 'csv')"
    client.execute(f"CREATE TABLE unreadable (shop STRING, total INT) {missing}")
    create, alter = "CREATE MATERIALIZED TABLE", "ALTER MATERIALIZED TABLE totals"
    expected_errors = {
        "INSERT INTO totals VALUES ('a', 1)": "INSERT cannot change 'totals', which is a materialized table",
        "DELETE FROM totals": "DELETE cannot change 'totals'",
        "DROP TABLE totals": "use DROP MATERIALIZED TABLE",
        "ALTER TABLE totals RENAME TO other": "use ALTER MATERIALIZED TABLE",
        "DROP MATERIALIZED TABLE orders": "'orders' is a table, not a materialized table",
        "DROP MATERIALIZED TABLE totals": "the materialized table 'names' depends on it",
        "DROP VIEW busy": "the materialized table 'names' depends on it",
        "ALTER TABLE orders DROP amount": "the materialized table 'totals' depends on it",
        "CREATE TABLE `a/b` (n INT)": "the warehouse cannot store table 'a/b'",
        "DROP TABLE orders": "the materialized table 'totals' depends on it",
        f"{create} totals AS SELECT 1 AS n": "a materialized table named 'totals' already exists",
        f"{create} t AS SELECT * FROM mine": "cannot read the temporary view 'mine'",
        f"{create} t (other INT) AS {TOTALS}": "does not return the column 'other'",
        f"{create} t FRESHNESS = INTERVAL '1' MONTH AS {TOTALS}": "FRESHNESS must be a positive",
        f"{create} t START_MODE = FROM_NOW AS {TOTALS}": "this START_MODE is not supported",
        f"{create} t WITH ('connector' = 'print') AS {TOTALS}": "with the connector 'print' is not supported",
        f"{create} t WITH ('partition.fields.shop.date-formatter' = 'yyyy') AS {TOTALS}": "names no partition column",
        f"{create} t AS SELECT * FROM unreadable": "missing",
        f"{alter} AS SELECT * FROM unreadable": "missing",
        f"{alter} AS SELECT shop, 1 AS total FROM names": "would depend on itself",
        f"{alter} AS SELECT shop FROM orders": "does not return the column 'total'",
        f"{alter} AS SELECT shop, shop AS total FROM orders": "cannot change the column 'total'",
        f"{alter} REFRESH PARTITION (shop = 'a')": "is not partitioned by 'shop'",
        f"{alter} SET ('a' = 'b')": "ALTER MATERIALIZED TABLE ... SET is not supported",
    }
    for statement, expected_error in expected_errors.items():
        assert expected_error in client.get_error(statement), statement
    assert client.list_job_states() == [("names", "RUNNING"), ("totals", "RUNNING")]
    assert not get_table_directory(client, "t").exists()
    client.execute("INSERT INTO orders VALUES (4, 'b', 1)")
    client.wait_for_rows("names", [("a",), ("b",), (None,)])


def test_a_table_in_an_iceberg_catalog_is_readable_without_the_server(client, tailrace, tmp_path):
    catalog = (
        f"CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '{tmp_path}/lake')"
    )
    client.execute(catalog, "CREATE DATABASE lake.db")
    client.create("lake.db.totals", TOTALS)
    client.wait_for_rows("lake.db.totals", [("a", 30), (None, 5)])
    assert client.execute("SHOW TABLES FROM lake.db") == [("totals",)]
    assert "depends on it" in client.get_error("DROP CATALOG lake")
    assert tailrace.query_rows(f"{catalog}; SELECT * FROM lake.db.totals WHERE shop = 'a'") == [["a", "30"]]
    client.execute("DROP MATERIALIZED TABLE lake.db.totals")
    assert client.execute("SHOW TABLES FROM lake.db") == client.execute("SHOW JOBS") == []


def test_a_table_without_a_connector_is_in_the_warehouse(client):
    client.execute(
        "CREATE DATABASE shop",
        "CREATE TABLE shop.copy LIKE orders",
        "ALTER TABLE shop.copy ADD note STRING",
        "INSERT INTO shop.copy VALUES (1, 'b', 1, 'old')",
        "INSERT INTO shop.copy VALUES (1, 'b', 2, 'new')",
    )
    assert client.execute("SELECT * FROM shop.copy") == [(1, "b", 2, "new")]
    assert client.execute("SELECT COUNT(*) FROM orders") == [(3,)]
    client.execute("DROP DATABASE shop CASCADE", "DROP TABLE orders", ORDERS)
    assert not (client.server.data_directory / "warehouse/shop/copy").exists()
    assert client.execute("SELECT * FROM orders") == []


def test_a_start_completes_the_statements_of_a_stored_catalog(client, connect_tables):
    """The catalog is as crashes leave it: `created` has no storage and no job yet, and `totals` is being dropped."""
    client.create("totals", TOTALS)
    client.server.kill()
    shutil.copy(STORED_CATALOG, client.server.data_directory)
    client = connect_tables(client.server.start())
    assert client.execute("SHOW MATERIALIZED TABLES") == [("created",)]
    assert client.list_job_states() == [("created", "RUNNING")]
    assert not get_table_directory(client, "totals").exists()
    client.wait_for_rows("created", [("a", 30), (None, 5)])


def test_a_check_validates_the_statements(tailrace):
    source = "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');"
    script = f"{source} CREATE MATERIALIZED TABLE m AS SELECT n FROM numbers; ALTER MATERIALIZED TABLE m SUSPEND;"
    tailrace.spawn("check", "-e", f"{script} SELECT n FROM m").finish()
    job = tailrace.spawn("check", "-e", f"{script} SELECT other FROM m").finish(1)
    assert "'other'" in job.stdout + job.stderr


def test_refresh_job_has_the_jars_of_the_defining_session(client, tmp_path):
    (tmp_path / "added.jar").touch()
    client.execute("ADD JAR 'added.jar'", "SET 'pipeline.jars' = 'configured.jar'")
    client.create("totals", TOTALS)
    client.execute("REMOVE JAR 'added.jar'", "ALTER MATERIALIZED TABLE totals REFRESH")
    [script] = client.server.data_directory.glob("jobs/*/job.sql")
    assert "SET 'pipeline.jars' = 'added.jar;configured.jar'" in script.read_text()
