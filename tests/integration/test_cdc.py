"""postgres-cdc and mysql-cdc: types, startup modes, schema changes, and the failures that must name their cause."""

import json
import random
import re
import time

from cdc_fixtures import materialize_changes
from runner import get_checkpoint_settings
from servers import wait_until
from web.client import OPERATOR, start_web_job

ITEMS = "id INT PRIMARY KEY NOT ENFORCED, name STRING"


def create_items(database, name="items"):
    database.run(f"CREATE TABLE {name} (id INT PRIMARY KEY, name TEXT)", f"INSERT INTO {name} VALUES (1, 'tea')")


def wait_for_rows(job, expected):
    expected = sorted(expected, key=repr)
    job.wait_until(lambda: materialize_changes(job.read_typed_changes()) == expected, f"the rows {expected!r:.300}")


def start_items(tailrace, database, *settings, columns=ITEMS, options=None):
    """Start a query of `items`, and wait for its snapshot."""
    job = tailrace.start(database.define_source("items", columns, options) + "SELECT id, name FROM items", *settings)
    wait_for_rows(job, database.query_rows("SELECT id, name FROM items"))
    return job


def test_wrong_setting_is_named_with_its_remedy(tailrace, captured):
    create_items(captured)
    script = captured.define_source("items", ITEMS) + "SELECT * FROM items"
    if captured.is_postgresql:
        captured.server.logs_changes = False
        captured.restart_server()
        assert "ALTER SYSTEM SET wal_level = logical" in tailrace.query_error(script)
        return
    captured.run("SET GLOBAL binlog_row_image = 'MINIMAL'")
    try:
        assert re.search(r"is MINIMAL.*SET \w+ binlog_row_image = 'FULL'", tailrace.query_error(script), re.DOTALL)
    finally:
        captured.run("SET GLOBAL binlog_row_image = 'FULL'")


def check_types(tailrace, database, columns):
    """Each column is (database type, declared type, literal, expected text). The snapshot and the log must agree."""
    names = [f"c{i}" for i in range(len(columns))]
    definitions = ", ".join(f"{name} {column[0]}" for name, column in zip(names, columns, strict=True))
    declarations = ", ".join(f"{name} {column[1]}" for name, column in zip(names, columns, strict=True))
    literals = ", ".join(column[2] for column in columns)
    database.run(f"CREATE TABLE t (id INT PRIMARY KEY, {definitions})", f"INSERT INTO t VALUES (1, {literals})")
    source = database.define_source(
        "t", f"id INT PRIMARY KEY NOT ENFORCED, {declarations}", {"server-time-zone": "Asia/Tokyo"}
    )
    job = tailrace.start(source + "SELECT * FROM t", "table.local-time-zone=America/New_York")
    job.wait_until(job.read_changes)
    database.run(f"INSERT INTO t VALUES (2, {literals})", "INSERT INTO t (id) VALUES (3)", "DELETE FROM t WHERE id = 1")
    job.wait_until(lambda: len(job.read_changes()) == 4)
    expected = [column[3] for column in columns]
    assert job.stop().read_changes() == [
        ["+I", "1", *expected],
        ["+I", "2", *expected],
        ["+I", "3", *[None] * len(columns)],
        ["-D", "1", *expected],
    ]


def test_postgresql_types(tailrace, captured_postgresql):
    captured_postgresql.run("CREATE TYPE mood AS ENUM ('low', 'high')", "CREATE DOMAIN flag AS BOOLEAN")
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    instant = "'2026-07-01 12:00:00.123456+00'"
    columns = [
        ("BOOLEAN", "BOOLEAN", "TRUE", "TRUE"),
        ("flag", "STRING", "FALSE", "false"),
        ("SMALLINT", "SMALLINT", "-32768", "-32768"),
        ("BIGINT", "BIGINT", "9223372036854775807", "9223372036854775807"),
        ("REAL", "FLOAT", "0.1", "0.1"),
        ("FLOAT8", "DOUBLE", "1.0000000000000002", "1.0000000000000002"),
        ("NUMERIC(30, 4)", "DECIMAL(30, 4)", "-12345678901234567890.5", "-12345678901234567890.5000"),
        ("CHAR(4)", "STRING", "'é'", "é   "),
        ("TEXT", "STRING", "'😀 ''x'''", "😀 'x'"),
        ("BYTEA", "BYTES", "'\\x00ff'", "x'00ff'"),
        ("DATE", "DATE", "'1969-12-31'", "1969-12-31"),
        ("TIME", "TIME(3)", "'23:59:59.5'", "23:59:59.5"),
        ("TIMESTAMP", "TIMESTAMP(6)", "'2026-03-08 02:30:00.000001'", "2026-03-08 02:30:00.000001"),
        ("TIMESTAMPTZ", "TIMESTAMP_LTZ(6)", instant, "2026-07-01 08:00:00.123456"),
        ("TIMESTAMPTZ", "TIMESTAMP(3)", instant, "2026-07-01 21:00:00.123"),
        ("UUID", "STRING", f"'{uuid}'", uuid),
        ("JSONB", "STRING", "'{\"a\":[1]}'", '{"a": [1]}'),
        ("mood", "STRING", "'high'", "high"),
        ("INTERVAL", "STRING", "'26 hours'", "26:00:00"),
        ("INT[]", "ARRAY<INT>", "'{1,NULL}'", "[1, NULL]"),
        ("TEXT[]", "ARRAY<STRING>", "ARRAY['a,b']", "[a,b]"),
    ]
    check_types(tailrace, captured_postgresql, columns)


def test_mysql_types(tailrace, captured_mysql):
    instant = "'2026-07-01 12:00:00.123456'"
    columns = [
        ("BOOLEAN", "BOOLEAN", "TRUE", "TRUE"),
        ("TINYINT", "TINYINT", "-128", "-128"),
        ("TINYINT UNSIGNED", "SMALLINT", "255", "255"),
        ("MEDIUMINT", "INT", "-8388608", "-8388608"),
        ("INT UNSIGNED ZEROFILL", "BIGINT", "4294967295", "4294967295"),
        ("BIGINT", "BIGINT", "-9223372036854775808", "-9223372036854775808"),
        ("BIGINT UNSIGNED", "DECIMAL(20, 0)", "18446744073709551615", "18446744073709551615"),
        ("FLOAT", "FLOAT", "0.1", "0.1"),
        ("DOUBLE", "DOUBLE", "1.0000000000000002", "1.0000000000000002"),
        ("DECIMAL(30, 4)", "DECIMAL(30, 4)", "-12345678901234567890.5", "-12345678901234567890.5000"),
        ("DECIMAL(65, 20)", "STRING", "-0.05", "-0.05" + "0" * 18),
        ("BIT(1)", "BOOLEAN", "1", "TRUE"),
        ("BIT(10)", "BYTES", "513", "x'0201'"),
        ("YEAR", "INT", "2155", "2155"),
        ("CHAR(100)", "STRING", "'é '", "é"),
        ("VARCHAR(300)", "STRING", "'😀 ''x'''", "😀 'x'"),
        ("VARCHAR(9) CHARSET latin1", "STRING", "x'80e981'", "€é\x81"),
        ("MEDIUMTEXT CHARSET gbk", "STRING", "'茶'", "茶"),
        ("BINARY(3)", "BYTES", "x'01'", "x'010000'"),
        ("BLOB", "BYTES", "x'00ff'", "x'00ff'"),
        ("ENUM('a', 'it''s', 'b\\\\c')", "STRING", "'b\\\\c'", "b\\c"),
        ("SET('a', 'b', 'it''s')", "ARRAY<STRING>", "'a,it''s'", "[a, it's]"),
        ("DATE", "DATE", "'1969-12-31'", "1969-12-31"),
        ("DATE", "DATE", "'0000-00-00'", None),
        ("TIME(3)", "TIME(3)", "'23:59:59.5'", "23:59:59.5"),
        ("TIME(1)", "STRING", "'-838:00:01.5'", "-838:00:01.5"),
        ("DATETIME", "STRING", "'9999-12-31 23:59:59'", "9999-12-31 23:59:59"),
        ("DATETIME(6)", "TIMESTAMP(6)", "'2026-03-08 02:30:00.000001'", "2026-03-08 02:30:00.000001"),
        ("DATETIME(6)", "TIMESTAMP_LTZ(3)", instant, "2026-06-30 23:00:00.123"),
        ("TIMESTAMP(6) NULL", "TIMESTAMP_LTZ(6)", instant, "2026-07-01 08:00:00.123456"),
        ("TIMESTAMP(3) NULL", "TIMESTAMP(3)", instant, "2026-07-01 21:00:00.123"),
        ("POINT", "BYTES", "POINT(0, 0)", "x'000000000101000000" + "0" * 32 + "'"),
    ]
    if "MariaDB" in captured_mysql.query_rows("SELECT VERSION()")[0][0]:
        uuids = ["a0eebc99-9c0b-1ef8-bb6d-6bb9bd380a00", "a0eebc99-9c0b-7ef8-bb6d-6bb9bd380a11"]
        columns += [("UUID", "STRING", f"'{uuid}'", uuid) for uuid in uuids]
        columns += [("INET6", "STRING", "'2001:db8::'", "2001:db8::")]
    else:
        rng = random.Random(1)
        numbers = [rng.choice([1, -2.5, rng.random()]) * 10.0**exponent for exponent in range(-20, 20)]
        document = {"n": [*numbers, 0.0, -(2**15), 2**31, 2**64 - 1], "s": 'é"\n\x01', "o": {"": [None, True, {}]}}
        quoted = json.dumps(document).replace("\\", "\\\\")
        scalars = "1.50, DATE '2026-01-02', TIME '-01:02:03', TIMESTAMP '2026-01-02 03:04:05.6', x'00ff'"
        for literal in f"CAST('{quoted}' AS JSON)", f"JSON_ARRAY({scalars})", "JSON_ARRAY(REPEAT('x', 70000), 70000)":
            columns += [("JSON", "STRING", literal, captured_mysql.query_rows(f"SELECT {literal}")[0][0])]
    check_types(tailrace, captured_mysql, columns)


def test_patterns_metadata_and_new_tables(tailrace, captured):
    for name in "shard_1", "shard_2", "shard_1_old":
        create_items(captured, name)
    metadata = "t STRING METADATA FROM 'table_name', database_name STRING METADATA, op_ts TIMESTAMP_LTZ(3) METADATA"
    options = {"table-name": r"shard_\d", "debezium.snapshot.locking.mode": "none", "debezium.snapshot.mode": "initial"}
    options |= {"decoding.plugin.name": "pgoutput"} if captured.is_postgresql else {"server-id": "5400-5404"}
    source = captured.define_source("shards", f"{ITEMS}, {metadata}", options)
    job = tailrace.start(
        source + "SELECT t, id, name, database_name, IF(YEAR(op_ts) > 1970, 'log', 'snapshot') FROM shards"
    )
    unchanged = ("shard_1", 1, "tea", captured.name, "snapshot")
    wait_for_rows(job, [unchanged, ("shard_2", 1, "tea", captured.name, "snapshot")])
    captured.run("UPDATE shard_1_old SET name = 'ignored'", "UPDATE shard_2 SET id = 2")
    create_items(captured, "shard_3")
    origin = "snapshot" if captured.is_postgresql else "log"
    wait_for_rows(
        job, [unchanged, ("shard_2", 2, "tea", captured.name, "log"), ("shard_3", 1, "tea", captured.name, origin)]
    )
    assert "'debezium.snapshot.locking.mode' has no effect" in job.stop().stderr
    if captured.is_postgresql:  # A job without checkpoints drops the slot that it has created.
        assert captured.count_rows("pg_replication_slots") == 0


def test_snapshot_and_latest_modes_and_invalid_tables(tailrace, captured):
    create_items(captured)
    captured.insert("items", [(i, "x") for i in range(2, 1000)])
    snapshot = captured.define_source("items", ITEMS, {"scan.startup.mode": "snapshot"})
    query = "SELECT COUNT(*), SUM(id) FROM items"
    assert tailrace.query_typed_rows(snapshot + query, "execution.runtime-mode=batch") == [[999, 499500]]

    # The start position survives a crash before the first periodic checkpoint.
    latest = captured.define_source("items", ITEMS, {"scan.startup.mode": "latest-offset"}) + "SELECT * FROM items"
    job = tailrace.start(latest, *get_checkpoint_settings("1 h"))
    job.wait_until(lambda: list((tailrace.directory / "checkpoints").glob("*/checkpoint-*1")))
    job.kill()
    captured.run("INSERT INTO items VALUES (1000, 'new')")
    wait_for_rows(tailrace.start(latest, *get_checkpoint_settings("1 h")), [(1000, "new")])
    tailrace.kill_jobs()

    for source, expected in [
        (captured.define_source("items", "id INT, nmae STRING"), "has no column 'nmae'"),
        (captured.define_source("items", ITEMS, {"table-name": "item"}), "no table of the server matches"),
        (captured.define_source("items", "id INT, name INT"), "cannot take the value 'tea'"),
    ]:
        assert expected in tailrace.query_error(source + "SELECT * FROM items")


def test_schema_changes(tailrace, captured):
    create_items(captured)
    start_items(tailrace, captured, *get_checkpoint_settings()).stop()
    # The job is behind all these when it resumes, so the catalog does not describe the rows that it reads.
    first = "" if captured.is_postgresql else "FIRST"
    widen = "ALTER id TYPE BIGINT" if captured.is_postgresql else "MODIFY id BIGINT AFTER name"
    captured.run(
        "INSERT INTO items VALUES (2, 'before')",
        f"ALTER TABLE items ADD COLUMN note TEXT {first}, ADD extra INT",
        "INSERT INTO items (id, name, note) VALUES (3, 'added', 'n')",
        f"ALTER TABLE items /* a, b */ DROP COLUMN note, {widen}",
        "INSERT INTO items (id, name) VALUES (4, 'dropped')",
    )
    job = tailrace.start(
        captured.define_source("items", ITEMS) + "SELECT id, name FROM items", *get_checkpoint_settings()
    )
    wait_for_rows(job, [(2, "before"), (3, "added"), (4, "dropped")])
    captured.run("ALTER TABLE items RENAME COLUMN name TO title", "INSERT INTO items (id) VALUES (5)")
    assert "column 'name' was dropped or renamed" in job.finish(1).stderr


def test_truncation_and_drop(tailrace, captured):
    create_items(captured)
    job = start_items(tailrace, captured)
    captured.run("TRUNCATE TABLE items", "INSERT INTO items VALUES (2, 'rice')")
    if not captured.is_postgresql:
        assert re.search("was truncated.*'debezium.skipped.operations'", job.finish(1).stderr, re.DOTALL)
        job = start_items(tailrace, captured)
    wait_for_rows(job, [(2, "rice")])
    captured.run("DROP TABLE items")
    assert "was dropped" in job.finish(1).stderr


def test_lost_log_fails_with_the_cause(tailrace, captured):
    create_items(captured)
    start_items(tailrace, captured, *get_checkpoint_settings()).stop()
    script = captured.define_source("items", ITEMS) + "SELECT id, name FROM items"
    if captured.is_postgresql:
        wait_until(lambda: not captured.count_streams())
        captured.run(f"SELECT pg_drop_replication_slot('{captured.name}')")
        assert "no longer exists" in tailrace.query_error(script, *get_checkpoint_settings())
        captured.run(f"SELECT pg_create_logical_replication_slot('{captured.name}', 'pgoutput')")
        assert "is past the job's position" in tailrace.query_error(script, *get_checkpoint_settings())
        return

    def purge_logs():
        captured.run(f"PURGE BINARY LOGS TO '{captured.query_rows('SHOW BINARY LOGS')[-1][0]}'")
        return len(captured.query_rows("SHOW BINARY LOGS")) == 1

    captured.run("FLUSH BINARY LOGS")
    wait_until(purge_logs)
    assert "has been purged" in tailrace.query_error(script, *get_checkpoint_settings())


def test_toast_values_partitions_and_replica_identity(tailrace, captured_postgresql):
    database, large = captured_postgresql, random.Random(2).randbytes(9000).hex()
    database.run(
        "CREATE TABLE items (id INT PRIMARY KEY, name TEXT, version INT) PARTITION BY HASH (id)",
        "CREATE TABLE items_0 PARTITION OF items FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        f"INSERT INTO items VALUES (1, '{large}', 0), (2, '{large}', 0)",
    )
    columns = "id INT PRIMARY KEY NOT ENFORCED, name STRING NOT NULL, version INT NOT NULL"
    initial = tailrace.start(database.define_source("items", columns) + "SELECT * FROM items")
    wait_for_rows(initial, [(1, large, 0), (2, large, 0)])
    options = {"scan.startup.mode": "latest-offset", "slot.name": "latest"}
    latest = tailrace.start(database.define_source("items", columns, options) + "SELECT * FROM items")
    keyless = start_items(tailrace, database, columns="id INT, name STRING", options={"slot.name": "keyless"})
    latest.wait_until(lambda: database.count_streams() == 3)
    database.run("UPDATE items SET version = 1 WHERE id = 1", "UPDATE items SET id = 3 WHERE id = 2")
    for job in initial, latest:
        wait_for_rows(job, [(1, large, 1), (3, large, 0)])
    assert 'ALTER TABLE "public"."items" REPLICA IDENTITY FULL' in keyless.finish(1).stderr


def test_slot_advances_while_its_tables_are_quiet_and_lag_is_reported(tailrace, captured_postgresql):
    database = captured_postgresql
    create_items(database)
    script = database.define_source("items", ITEMS) + "SELECT * FROM items"
    web_client = start_web_job(tailrace, script, *get_checkpoint_settings())
    wait_for_rows(web_client.job, [(1, "tea")])
    database.run("DELETE FROM items")
    web_client.wait_until(
        lambda: web_client.fetch_metrics().get_values(OPERATOR + "currentEmitEventTimeLag"), "the lag in time"
    )
    web_client.wait_for_total(0, OPERATOR + "pendingBytes")
    database.run("CREATE TABLE other AS SELECT generate_series(1, 1000)")
    ((end,),) = database.query_rows("SELECT pg_current_wal_lsn()")
    wait_until(lambda: database.count_rows(f"pg_replication_slots WHERE confirmed_flush_lsn >= '{end}'"))


def test_mysql_starts_at_an_earlier_position(tailrace, captured_mysql):
    database = captured_mysql
    create_items(database)
    database.run("FLUSH BINARY LOGS")
    file_name = database.query_rows("SHOW BINARY LOGS")[-1][0]
    future_s = int(time.time()) + 1000
    database.run("INSERT INTO items VALUES (2, 'rice')", "ALTER TABLE items ADD note INT FIRST")
    database.run(
        f"SET TIMESTAMP = {future_s}", "UPDATE items SET name = 'oats' WHERE id = 2", "SET TIMESTAMP = DEFAULT"
    )
    columns = f"{ITEMS}, row_kind STRING METADATA"
    update = [(2, "rice", "-U"), (2, "oats", "+U")]

    def start_from(mode, options):
        options |= {"scan.startup.mode": mode, "scan.read-changelog-as-append-only.enabled": "true"}
        return tailrace.start(database.define_source("items", columns, options) + "SELECT * FROM items")

    wait_for_rows(start_from("earliest-offset", {}), [(1, "tea", "+I"), (2, "rice", "+I"), *update])
    wait_for_rows(start_from("timestamp", {"scan.startup.timestamp-millis": future_s * 1000}), update)
    job = start_from("specific-offset", {"scan.startup.specific-offset.file": file_name})
    assert "has 2 columns in the binary log, and 3" in job.finish(1).stderr


def test_mysql_changes_without_row_events_fail(tailrace, captured_mysql):
    database = captured_mysql
    create_items(database, "parents")
    database.run(
        "CREATE TABLE items (id INT PRIMARY KEY, name TEXT,"
        " FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE)",
        "INSERT INTO items VALUES (1, 'tea')",
    )
    job = start_items(tailrace, database)
    database.run("SET binlog_format = 'STATEMENT'", "UPDATE items SET name = 'rice'", "SET binlog_format = 'ROW'")
    assert "logged without its rows" in job.finish(1).stderr
    job = start_items(tailrace, database)
    database.run("DELETE FROM parents")
    if database.query_rows("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'"):
        wait_for_rows(job, [])
    else:
        assert "cascades a delete" in job.finish(1).stderr


def test_added_column_can_be_declared_before_or_after_the_database_has_it(tailrace, captured, sqlite):
    captured.run("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 1), (2, 1)")
    sqlite.run("PRAGMA journal_mode = WAL", "CREATE TABLE copied (id INT PRIMARY KEY, n INT, a INT, b INT)")
    settings = *get_checkpoint_settings(), "tailrace.state-recovery.allow-additions=true"

    def run_until_rows(added_columns, expected_rows):
        columns = f"id INT PRIMARY KEY NOT ENFORCED, n INT{added_columns}"
        tables = captured.define_source("t", columns) + sqlite.define_table("copied", columns)
        job = tailrace.start(f"{tables} INSERT INTO copied SELECT * FROM t", *settings)
        job.wait_until(lambda: sqlite.query_rows("SELECT * FROM copied ORDER BY id") == expected_rows)
        return job.stop().stderr

    run_until_rows("", [(1, 1, None, None), (2, 1, None, None)])
    # The job resumes before the change, and reads rows with and without the column.
    captured.run("UPDATE t SET n = 2", "ALTER TABLE t ADD a INT DEFAULT 5", "UPDATE t SET n = 3 WHERE id = 1")
    assert "is NULL until" not in run_until_rows(", a INT", [(1, 3, 5, None), (2, 2, None, None)])
    captured.run("UPDATE t SET n = 4")
    assert "column 'b' is NULL until" in run_until_rows(", a INT, b INT", [(1, 4, 5, None), (2, 4, 5, None)])
    captured.run("ALTER TABLE t ADD b INT DEFAULT 6", "UPDATE t SET n = 5")
    run_until_rows(", a INT, b INT", [(1, 5, 5, 6), (2, 5, 5, 6)])


def test_shard_gains_a_column_that_was_read_as_null(tailrace, captured_mysql):
    database = captured_mysql
    create_items(database)
    for shard in "23":
        database.run(f"CREATE TABLE items{shard} (id INT PRIMARY KEY)", f"INSERT INTO items{shard} VALUES ({shard})")
    job = tailrace.start(database.define_source("items", ITEMS, {"table-name": "items.?"}) + "SELECT * FROM items")
    wait_for_rows(job, [(1, "tea"), (2, None), (3, None)])
    database.run(
        "ALTER TABLE items2 ADD name VARCHAR(9) DEFAULT NULL COMMENT 'default', ADD n INT NOT NULL",
        "UPDATE items2 SET name = 'rice'",
    )
    wait_for_rows(job, [(1, "tea"), (2, "rice"), (3, None)])
    database.run("ALTER TABLE items3 ADD name VARCHAR(9) DEFAULT 'oats'")
    assert "column 'name' was read as NULL, and has been added" in job.finish(1).stderr


def test_generated_column_of_postgresql_is_refused(tailrace, captured_postgresql):
    database = captured_postgresql
    database.run(
        "CREATE TABLE items (twice INT GENERATED ALWAYS AS (id * 2) STORED, id INT PRIMARY KEY, name TEXT)",
        "INSERT INTO items (id, name) VALUES (1, 'tea')",
    )
    source = database.define_source("items", f"{ITEMS}, twice INT")
    assert "generated column 'twice'" in tailrace.query_error(source + "SELECT * FROM items")
    start_items(tailrace, database)


def test_mysql_starts_at_a_gtid_set(tailrace, captured_mysql):
    database = captured_mysql
    first, second = "0a0a0a0a-1111-1111-1111-111111111111", "b0b0b0b0-2222-2222-2222-222222222222"
    create_items(database)
    earlier_gtids = [row[1] for row in database.query_rows("SHOW GLOBAL VARIABLES LIKE 'gtid_executed'")]

    def define_query(gtids):
        gtid_set = ",".join([*earlier_gtids, gtids])
        options = {"scan.startup.mode": "specific-offset", "scan.startup.specific-offset.gtid-set": gtid_set}
        return database.define_source("items", ITEMS, options) + "SELECT * FROM items"

    def insert_rows(*gtids):
        for server, number in gtids:
            database.run(f"SET gtid_next = '{server}:{number}'", f"INSERT INTO items VALUES ({number}, '{server[0]}')")
        database.run("SET gtid_next = 'AUTOMATIC'")

    if not earlier_gtids:
        assert "GTID of MariaDB is not supported" in tailrace.query_error(define_query("0-1-1"))
        return
    insert_rows((first, 2), (first, 3), (second, 10), (first, 4), (second, 11), (first, 5), (first, 6))
    # One GTID stands for those before it. The set also excludes transactions after the first that it does not.
    query = define_query(f"{second.upper()}:10,\n{first}:3:5")
    job = tailrace.start(query, *get_checkpoint_settings())
    wait_for_rows(job, [(4, "0"), (11, "b"), (6, "0")])
    job.stop()
    insert_rows((first, 7))
    wait_for_rows(tailrace.start(query, *get_checkpoint_settings()), [(7, "0")])
    tailrace.kill_jobs()

    database.run(f"SET gtid_next = '{first}:audit:1'", "INSERT INTO items VALUES (20, 'tagged')")
    database.run("SET gtid_next = 'AUTOMATIC'")
    wait_for_rows(tailrace.start(define_query(f"{first}:7,{second}:11")), [(20, "tagged")])
    assert "has a tag" in tailrace.query_error(define_query(f"{first}:audit:1"))
    assert f"{first}:8, which the server has not" in tailrace.query_error(define_query(f"{first}:7-8"))
    assert "gtid_executed" in tailrace.query_error(define_query("binlog.000001"))
    database.run(f"SET GLOBAL gtid_purged = '+{second}:12'")
    assert f"purged the transactions {second}:12" in tailrace.query_error(define_query(f"{second}:11"))
