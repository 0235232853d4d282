"""Iceberg tables, checked against Iceberg's Java library and pyiceberg."""

import contextlib
import gzip
import http.server
import itertools
import json
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from iceberg_fixtures import (
    BATCH,
    UPSERT,
    define_sequence,
    make_schema,
    query_all,
    sort_rows,
    use_catalog,
    use_hadoop,
    use_rest,
)
from pyiceberg.schema import Schema
from pyiceberg.table import StaticTable
from pyiceberg.table.name_mapping import create_mapping_from_schema
from runner import format_with_clause, get_checkpoint_settings
from servers.s3 import ACCESS_KEY, REGION, SECRET_KEY

PRIMITIVES = {
    "b": "boolean", "i": "int", "l": "long", "f": "float", "d": "double", "d9": "decimal(9, 2)",
    "d18": "decimal(18, 0)", "d38": "decimal(38, 10)", "dt": "date", "t": "time", "ts": "timestamp",
    "tz": "timestamptz", "s": "string", "u": "uuid", "fx": "fixed[4]", "bin": "binary",
}  # fmt: skip
POINT = {"type": "struct", "fields": [{"id": 101, "name": "x", "required": False, "type": "long"}]}
NESTED = {
    "points": {"type": "list", "element-id": 100, "element": POINT, "element-required": False},
    "tags": {"type": "map", "key-id": 102, "key": "string", "value-id": 103, "value": "date", "value-required": True},
}
INTEGER_MAP = {"type": "map", "key-id": 104, "key": "int", "value-id": 105, "value": "string", "value-required": False}
BUCKETS = [[name, "bucket", 7] for name in PRIMITIVES if name not in ("b", "f", "d")]
TRUNCATIONS = [[name, "truncate", 3] for name in ("i", "l", "d9", "d38", "s", "bin")]
IDENTITIES = [[name, "identity"] for name in PRIMITIVES if name not in ("u", "s", "fx", "bin")]


@pytest.mark.parametrize(
    ("version", "partitioning"),
    [
        (1, [*IDENTITIES]),
        (2, [*BUCKETS, ["dt", "month"], ["ts", "hour"], ["tz", "year"]]),
        (3, [*TRUNCATIONS, ["s", "identity"], ["dt", "day"], ["ts", "day"], ["ns", "hour"], ["nz", "bucket", 5]]),
    ],
)
def test_every_type_and_transform_survives_a_copy_and_prunes_correctly(tailrace, java, version, partitioning):
    schema = make_schema(PRIMITIVES | NESTED | ({"ns": "timestamp_ns", "nz": "timestamptz_ns"} if version == 3 else {}))
    source, copy = f"db.source{version}", f"db.copy{version}"
    for name in (source, copy):
        java.call("create", name, schema=schema, version=version, partitioning=partitioning)
    java.call("append", source, first=0, end=10)
    conditions = [
        "i < 0",
        "l >= 0",
        "d9 = 158.38",
        "d38 > 0",
        "dt <= DATE '1970-01-01'",
        "s > 'é'",
        "s IS NULL",
        "NOT b",
    ]
    conditions += ["ts < TIMESTAMP '1970-01-01 00:00:00.5'", "i IN (7919, -7919) OR i IS NULL", "i <> 0", "s = '0'"]
    queries = [f"SELECT id FROM {table} WHERE {where};" for where in conditions for table in (source, copy)]
    unpruned = f"SELECT id, {', '.join(f'({where})' for where in conditions)} FROM {source};"
    sample = f"SELECT b, i, l, d9, dt, t, ts, tz, s, points, tags FROM {source} WHERE id = 2;"

    metrics = f"SELECT readable_metrics FROM db.`source{version}$files`;"

    sql = f"{use_rest(java.uri)} INSERT INTO {copy} SELECT * FROM {source}; {sample} {metrics} {unpruned}"
    [actual_sample], actual_metrics, truth, *pruned = query_all(tailrace, sql + "".join(queries))

    assert any("1, 0, NULL, -79.19, -79.19)" in text for [text] in actual_metrics)
    assert actual_sample == [
        "TRUE", "-7919", "-132858773504", "-79.19", "1969-10-01", "08:16:40.125", "1969-10-01 08:16:40.123456",
        "1969-10-01 08:16:40.123456", "é/😀 é/😀 2", "[(-132858773504), (-132858773504)]", "{é/😀 é/😀 2=1969-10-01}",
    ]  # fmt: skip
    for index, actual_ids in enumerate(pruned):
        expected_ids = [row[:1] for row in truth if row[1 + index // 2] == "TRUE"]
        assert actual_ids == expected_ids != [], queries[index]
    assert sort_rows(java.call("read", copy)) == sort_rows(java.call("read", source))
    java.call("verify", copy)


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_of_java_apply_to_scans_time_travel_and_changelogs(tailrace, java, version):
    table = f"db.deletes{version}"
    java.call(
        "create", table, schema=make_schema({"s": "string"}), version=version, partitioning=[["id", "truncate", 500]]
    )
    first_id = java.call("append", table, first=0, end=1000)
    java.call("tag", table, name="complete")
    java.call("delete_positions", table, divisor=3)
    java.call("delete_key", table, key=51)
    java.call("delete_key", table, key=52)
    java.call("append", table, first=52, end=53)
    expected_rows = sort_rows(java.call("read", table))
    assert len(expected_rows) == 649

    catalog = use_catalog({"catalog-type": "jdbc", "uri": f"jdbc:sqlite:{java.database}"}, "rest")
    hints = [
        "'tag' = 'complete'",
        f"'snapshot-id' = '{first_id}'",
        f"'start-snapshot-id' = '{first_id}', 'scan.changes' = 'append'",
    ]
    counts = "".join(f"SELECT COUNT(*) FROM {table} /*+ OPTIONS({hint}) */;" for hint in hints)
    contents = f"SELECT content, SUM(record_count) FROM db.`deletes{version}$files` GROUP BY content;"
    actual = query_all(tailrace, f"{catalog} SELECT * FROM {table}; {counts} {contents}")
    assert actual == [expected_rows, [["1000"]], [["1000"]], [["1"]], [["0", "1001"], ["1", "350"], ["2", "2"]]]

    changelog = (
        f"SELECT id FROM {table} /*+ OPTIONS('start-snapshot-id' = '{first_id}', 'scan.changes' = 'changelog') */"
    )
    changes = tailrace.run(catalog + changelog).read_typed_changes()
    assert sorted(changes[:-3]) == [["-D", id] for id in range(1000) if id // 50 % 3 == 0]
    assert changes[-3:] == [["-D", 51], ["-D", 52], ["+I", 52]]


def test_avro_files_are_read_by_field_id_with_deletes_and_are_compacted(tailrace, java):
    schema = make_schema(PRIMITIVES | NESTED | {"ns": "timestamp_ns", "counts": INTEGER_MAP})
    for table, options in [("db.parquet_rows", {}), ("db.avro_rows", {"avro": True})]:
        java.call("create", table, schema=schema, version=3, partitioning=[["b", "identity"]])
        java.call("append", table, first=0, end=1100, **options)  # Several blocks in each file.
        java.call("delete_key", table, key=7, **options)
    changes = """DELETE FROM {0} WHERE id % 1000 = 2; ALTER TABLE {0} RENAME s TO renamed; ALTER TABLE {0} ADD s INT;
        ALTER TABLE {0} MODIFY i BIGINT; ALTER TABLE {0} DROP l; SELECT * FROM {0};"""
    expected_rows, actual_rows = query_all(
        tailrace, use_rest(java.uri) + changes.format("parquet_rows") + changes.format("avro_rows")
    )
    assert actual_rows == expected_rows and len(actual_rows) == 1097

    compaction = """INSERT INTO avro_rows /*+ OPTIONS('compaction-min-files' = '2') */ (id, b)
        VALUES (-1, TRUE), (-2, FALSE); SELECT * FROM avro_rows WHERE id >= 0;"""
    tailrace.run(use_rest(java.uri) + "ALTER TABLE avro_rows DROP t")  # It would prevent the compaction.
    rows, formats = query_all(
        tailrace, f"{use_rest(java.uri)} {compaction} SELECT record_count FROM `avro_rows$data_files` "
        "WHERE file_format = 'AVRO' AND `partition`.b IS NOT NULL"
    )  # fmt: skip
    time_index = [*PRIMITIVES].index("t")
    assert (rows, formats) == (sort_rows(row[:time_index] + row[time_index + 1 :] for row in expected_rows), [])


def test_metadata_tables_have_the_columns_and_rows_of_java(tailrace, java):
    table = "db.described"
    java.call("create", table, schema=make_schema({"s": "string"}), version=3, partitioning=[["id", "truncate", 50]])
    java.call("append", table, first=0, end=100)
    java.call("delete_key", table, key=51)
    tailrace.run(f"{use_rest(java.uri)} DELETE FROM described WHERE id = 3", BATCH)
    names = ["snapshots", "history", "refs", "metadata_log_entries", "partitions", "manifests", "all_manifests"]
    names += [prefix + name for prefix in ("", "all_") for name in ("entries", "files", "data_files", "delete_files")]
    details = """SELECT e.data_file.record_count, e.readable_metrics.id.upper_bound FROM `described$entries` e
        WHERE e.data_file.content = 0; SELECT partition_summaries FROM `described$manifests` WHERE content = 0;"""
    queries = "".join(f"SELECT * FROM `described${name}`;" for name in names)

    *actual_tables, bounds, summaries = query_all(tailrace, use_rest(java.uri) + queries + details)

    assert (bounds, summaries) == ([["50", "49"], ["50", "99"]], [["[(FALSE, FALSE, 0, 50)]"]])
    headers = [line for line in map(json.loads, tailrace.jobs[-1].stdout.splitlines()) if isinstance(line, dict)]
    for name, header, rows in zip(names, headers, actual_tables, strict=False):
        expected = java.call("read_metadata", table, name=name)
        assert [column for column, _ in header["columns"]] == list(expected[0]), name
        is_compared = [value != "" for value in expected[0].values()]
        actual_rows = [list(itertools.compress(row, is_compared)) for row in rows]
        expected_rows = [list(itertools.compress(row.values(), is_compared)) for row in expected]
        assert sort_rows(actual_rows) == sort_rows(expected_rows), name


@pytest.mark.parametrize("version", [2, 3])
def test_upserts_give_java_the_last_row_of_each_key_before_and_after_compaction(tailrace, java, version):
    table = f"upserts{version}"
    definition = f"""CREATE TABLE {table} (id INT, part INT, n INT, PRIMARY KEY (id) NOT ENFORCED) PARTITIONED BY (part)
        WITH ('format-version' = '{version}', {UPSERT});"""
    # More rows than the writer buffers, so that it needs position deletes. Keys move between partitions.
    insert = f"INSERT INTO {table} SELECT n % 3000, n / 3000 % 2, n FROM numbers;"
    tailrace.run(use_rest(java.uri) + definition + define_sequence(0, 139_999) + insert, BATCH, threads=1)
    expected = {n % 3000: [n % 3000, n // 3000 % 2, n] for n in range(140_000)}
    updates = ""
    for id in range(4):
        updates += f"INSERT INTO {table} /*+ OPTIONS('compaction-min-files' = '4') */ VALUES ({id}, 7, -1);"
        expected[id] = [id, 7, -1]
    expected_rows = sort_rows([list(map(str, row)) for row in expected.values()])
    compactions = f"SELECT COUNT(*) > 0 FROM `{table}$snapshots` WHERE summary['tailrace.compaction'] = 'true';"

    actual = query_all(tailrace, f"{use_rest(java.uri)} {updates} SELECT * FROM {table}; {compactions}")

    assert actual == [expected_rows, [["TRUE"]]]
    assert sort_rows(java.call("read", f"db.{table}")) == expected_rows
    java.call("verify", f"db.{table}")


@pytest.mark.parametrize("version", [2, 3])
def test_update_delete_and_truncate_give_java_the_same_rows(tailrace, java, version):
    table = f"modified{version}"
    sql = f"""{use_rest(java.uri)} {define_sequence(0, 9)}
        CREATE TABLE {table} (id INT NOT NULL, part INT) PARTITIONED BY (part) WITH ('format-version' = '{version}');
        INSERT INTO {table} VALUES (100, 5); TRUNCATE TABLE {table}; INSERT INTO {table} SELECT n, n % 2 FROM numbers;
        DELETE FROM {table} WHERE id IN (1, 2); DELETE FROM {table} AS t WHERE t.id > 6;
        DELETE FROM {table} WHERE FALSE;
        UPDATE {table} SET part = id * 10 WHERE id < 4; SELECT * FROM {table};"""
    expected_rows = [["0", "0"], ["3", "30"], ["4", "0"], ["5", "1"], ["6", "0"]]
    assert query_all(tailrace, sql) == [expected_rows]
    assert sort_rows(java.call("read", f"db.{table}")) == expected_rows


def test_jdbc_catalog_on_a_server_serializes_concurrent_writers(tailrace, tmp_path, server_database):
    credentials = server_database.credentials
    catalog = use_catalog(
        {"catalog-type": "jdbc", "uri": server_database.url, "warehouse": tmp_path / "lake"}
        | {"jdbc.user": credentials["username"], "jdbc.password": credentials["password"]}
    )
    tailrace.run(f"{catalog} CREATE DATABASE d; CREATE TABLE d.old (id INT); ALTER TABLE d.old RENAME TO t")
    scripts = ("".join(f"INSERT INTO d.t VALUES ({first + offset});" for offset in range(4)) for first in (0, 4))
    for job in [tailrace.start(catalog + script) for script in scripts]:
        job.finish()
    [(location,)] = server_database.query_rows("SELECT metadata_location FROM iceberg_tables")
    assert sorted(StaticTable.from_metadata(location).scan().to_arrow()["id"].to_pylist()) == list(range(8))
    actual = query_all(tailrace, f"{catalog} SHOW TABLES FROM d; DROP DATABASE d CASCADE; SHOW DATABASES")
    assert actual == [[["t"]], []]


@pytest.mark.parametrize("kind", ["hadoop", "rest", "jdbc"])
def test_ddl_evolves_schema_and_partitioning_by_field_id(tailrace, java, tmp_path, kind):
    uri = java.uri if kind == "rest" else f"jdbc:sqlite:{tmp_path}/catalog.db"
    catalog = use_catalog({"catalog-type": kind, "uri": uri, "warehouse": tmp_path / "lake"})
    sql = f"""{catalog} CREATE DATABASE ddl; USE ddl;
        CREATE TABLE t (id INT, a STRING, b STRING, r ROW<x INT>) PARTITIONED BY (a);
        INSERT INTO t VALUES (1, 'p', 'old', ROW(5)), (2, 'q', 'old', ROW(6));
        INSERT OVERWRITE t VALUES (3, 'q', 'new', ROW(7));
        ALTER TABLE t RENAME a TO renamed; ALTER TABLE t DROP b; ALTER TABLE t ADD b INT FIRST;
        ALTER TABLE t MODIFY (id BIGINT, r ROW<y STRING, x BIGINT>);
        ALTER TABLE t SET ('partitioning' = 'bucket(4, id)', 'format-version' = '3', 'note' = '${{HOME}}');
        INSERT INTO t VALUES (9, 4, 'r', ROW('y', 8));
        SELECT * FROM t; SELECT id FROM t WHERE renamed = 'q' OR id = 4;
        SELECT spec_id, record_count FROM `t$partitions`; SELECT operation FROM `t$snapshots`;
        CREATE TABLE copied AS SELECT id FROM t; SHOW TABLES; SHOW CREATE TABLE t;"""

    rows, ids, partitions, operations, tables, [[definition]] = query_all(tailrace, sql)

    assert rows == [["9", "4", "r", "(y, 8)"], [None, "1", "p", "(NULL, 5)"], [None, "3", "q", "(NULL, 7)"]]
    assert (ids, partitions) == ([["3"], ["4"]], [["0", "1"], ["0", "1"], ["1", "1"]])
    assert (operations, tables) == ([["append"], ["append"], ["overwrite"]], [["copied"], ["t"]])
    assert "'partitioning' = 'bucket(4, id)'" in definition and "${HOME}" in definition
    if kind != "jdbc":
        actual_rows = java.call("read", "ddl.t" if kind == "rest" else tmp_path / "lake/ddl/t")
        assert sort_rows(row[:3] for row in actual_rows) == [row[:3] for row in rows]
    assert "from BIGINT to INT" in tailrace.query_error(f"{catalog} ALTER TABLE ddl.t MODIFY id INT")
    rename = "" if kind == "hadoop" else "ALTER TABLE ddl.t RENAME TO u; SELECT COUNT(*) FROM ddl.u;"
    actual = query_all(tailrace, f"{catalog} {rename} DROP DATABASE ddl CASCADE; SHOW DATABASES LIKE 'ddl';")
    assert actual == ([[["3"]], []] if rename else [[]])


def test_connector_table_on_s3_is_read_by_pyiceberg_and_with_vended_credentials(tailrace, s3, bucket, monkeypatch):
    options = {
        "connector": "iceberg",
        "catalog-name": "lake",
        "catalog-type": "hadoop",
        "warehouse": f"{bucket.url}/lake",
    }
    tailrace.run(f"""CREATE TABLE t (id TINYINT, ts TIMESTAMP(3)) PARTITIONED BY (id) {format_with_clause(options)};
        INSERT INTO t VALUES (CAST(1 AS TINYINT), TIMESTAMP '2024-05-01 10:00:00.125')""")
    key = "lake/default_database/t/metadata/v2.metadata.json"
    storage = {"s3.endpoint": s3.endpoint, "s3.access-key-id": ACCESS_KEY, "s3.secret-access-key": SECRET_KEY}
    table = StaticTable.from_metadata(f"{bucket.url}/{key}", storage | {"s3.region": REGION})
    [row] = table.scan("id = 1").to_arrow().to_pylist()
    assert (row["id"], str(row["ts"])) == (1, "2024-05-01 10:00:00.125000")

    tokens = iter(["expired", *["valid"] * 9])
    credentials = [{"prefix": bucket.url, "config": storage}]
    responses = {
        "/v1/config?warehouse=w%201": {"defaults": {"prefix": "p"}, "overrides": {}},
        "/v1/p/namespaces/db/tables/t": {"metadata": json.loads(bucket.get(key)), "storage-credentials": credentials},
    }

    class Catalog(http.server.BaseHTTPRequestHandler):
        def respond(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"])).decode().split("&")
            is_known = self.path == "/v1/oauth/tokens" and {"client_id=me", "client_secret=p%26w"} <= set(form)
            self.respond(*((200, {"access_token": next(tokens)}) if is_known else (401, {"error": "invalid_client"})))

        def do_GET(self):
            self.respond(
                *((200, responses[self.path]) if self.headers["Authorization"] == "Bearer valid" else (401, {}))
            )

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with http.server.HTTPServer(("127.0.0.1", 0), Catalog) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        uri = f"http://127.0.0.1:{server.server_port}/"
        actual = query_all(tailrace, use_rest(uri, credential="me:p&w", warehouse="w 1") + "SELECT * FROM t")
        error = tailrace.query_error(use_rest(uri, credential="me:hunter2") + "SELECT * FROM t")
        server.shutdown()
    assert actual == [[["1", "2024-05-01 10:00:00.125000"]]]
    assert "invalid_client" in error and "hunter2" not in error


@contextlib.contextmanager
def edit_metadata(table_directory):
    version = (table_directory / "metadata/version-hint.text").read_text()
    path = table_directory / f"metadata/v{version}.metadata.json"
    metadata = json.loads(path.read_text())
    yield metadata
    path.write_text(json.dumps(metadata))


def test_omitted_column_gets_its_write_default_and_an_explicit_null_is_kept(tailrace, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    columns = "id INT, region STRING NOT NULL, price DECIMAL(5, 2), due DATE, note STRING"
    tailrace.run(f"{catalog} CREATE TABLE t ({columns}) PARTITIONED BY (region) WITH ('format-version' = '3')")
    with edit_metadata(tmp_path / "lake/db/t") as metadata:
        for field, value in zip(metadata["schemas"][0]["fields"][1:4], ["north", "1.50", "2024-05-01"], strict=True):
            field["write-default"] = value
    options = {"connector": "iceberg", "catalog-name": "lake", "catalog-type": "hadoop", "warehouse": tmp_path / "lake"}
    sql = f"""{catalog} INSERT INTO t (id) VALUES (1);
        INSERT INTO t (price, id) VALUES (CAST(NULL AS DECIMAL(5, 2)), 2);
        INSERT INTO t PARTITION (region = 'south') (id) VALUES (3);
        CREATE TEMPORARY TABLE declared ({columns}) {format_with_clause(options | {"catalog-table": "t"})};
        INSERT INTO declared (id, note) VALUES (4, 'given');
        CREATE TEMPORARY TABLE missing (id INT, note STRING) {format_with_clause(options)};
        INSERT INTO missing (id) VALUES (5);
        SELECT * FROM t; SELECT id FROM t WHERE region = 'north'; SELECT * FROM missing;"""

    assert query_all(tailrace, sql) == [
        [
            ["1", "north", "1.50", "2024-05-01", None],
            ["2", "north", None, "2024-05-01", None],
            ["3", "south", "1.50", "2024-05-01", None],
            ["4", "north", "1.50", "2024-05-01", "given"],
        ],
        [["1"], ["2"], ["4"]],
        [["5", None]],
    ]


def test_name_mapping_follows_renamed_and_replaced_fields_at_any_depth(tailrace, tmp_path):
    catalog, directory = use_hadoop(tmp_path / "lake"), tmp_path / "lake/db/t"
    tailrace.run(f"""{catalog} CREATE TABLE t (a STRING, r ROW<x INT, y INT>, points ARRAY<ROW<x INT>>)
        WITH ('write.metadata.metrics.default' = 'none'); INSERT INTO t (a) VALUES ('replaced')""")
    # As after an import, the data file has no field IDs.
    [path] = directory.glob("data/*.parquet")
    pq.write_table(pa.Table.from_pylist([{"a": "text", "r": {"x": 1, "y": 2}, "points": [{"x": 3}]}]), path)
    with edit_metadata(directory) as metadata:
        schema = metadata["schemas"][0]
        mapping = create_mapping_from_schema(Schema.model_validate(schema))
        metadata["properties"]["schema.name-mapping.default"] = mapping.model_dump_json()
        _, row, points = (field["type"] for field in schema["fields"])
        row["fields"][0]["name"] = points["element"]["fields"][0]["name"] = "renamed"
    sql = f"""{catalog} ALTER TABLE t RENAME a TO b; ALTER TABLE t ADD a INT;
        ALTER TABLE t MODIFY r ROW<renamed INT>; ALTER TABLE t MODIFY r ROW<renamed INT, y INT>;
        SELECT * FROM t; SELECT r.renamed FROM t WHERE b = 'text';"""

    assert query_all(tailrace, sql) == [[["text", "(1, NULL)", "[(3)]", None]], [["1"]]]


def test_sink_that_cannot_be_created_fails_with_its_cause(tailrace, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    tailrace.run(f"{catalog} CREATE TABLE t (id INT); CREATE TABLE legacy (id INT) WITH ('format-version' = '1')")
    for statement, expected in {
        "DELETE FROM t WHERE id = 1": "DELETE is one commit, and cannot run with checkpoints",
        "UPDATE legacy SET id = 1": "UPDATE needs a 'format-version' of 2 or 3",
        "INSERT INTO t /*+ OPTIONS('upsert-enabled' = 'true') */ VALUES (1)": "PRIMARY KEY",
    }.items():
        assert expected in tailrace.query_error(catalog + statement, BATCH, *get_checkpoint_settings())


def test_for_system_time_reads_the_snapshot_of_that_time_in_the_session_zone(tailrace, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    tailrace.run(f"{catalog} CREATE TABLE t (id INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    with edit_metadata(tmp_path / "lake/db/t") as metadata:
        for hours, entry in enumerate(metadata["snapshot-log"], 1):
            entry["timestamp-ms"] = hours * 3_600_000
    as_of = "t FOR SYSTEM_TIME AS OF TIMESTAMP '1970-01-01 09:00:00'"
    sql = f"""{catalog} SELECT * FROM {as_of}; SELECT * FROM {as_of} + INTERVAL '1' HOUR;
        SELECT t.id, past.id FROM t LEFT JOIN {as_of} AS past ON t.id = past.id"""
    actual = query_all(tailrace, sql, "table.local-time-zone=GMT+08:00")
    assert actual == [[["1"]], [["1"], ["2"]], [["1", "1"], ["2", None]]]
    for statement, expected in {
        f"SELECT * FROM {as_of} - INTERVAL '1' DAY": "no snapshot as old as",
        "SELECT * FROM t FOR SYSTEM_TIME AS OF 1": "needs a constant timestamp",
        f"{define_sequence(0, 1, 't')} SELECT * FROM {as_of}": "needs an Iceberg table",
    }.items():
        assert expected in tailrace.query_error(catalog + statement)


def test_create_table_as_keeps_its_table_when_the_job_fails(tailrace, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    tailrace.query_error(f"{catalog} {define_sequence(0, 9)} CREATE TABLE t AS SELECT 1 / n AS quotient FROM numbers")
    assert query_all(tailrace, f"{catalog} SELECT COUNT(*) FROM t") == [[["0"]]]


def test_check_never_writes_and_tolerates_an_unreachable_catalog(tailrace, tmp_path, closed_port):
    def check_script(sql, status):
        (tmp_path / "job.sql").write_text(sql)
        job = tailrace.spawn("check", "job.sql").finish(status)
        return job.stdout + job.stderr

    statements = "CREATE DATABASE d; CREATE TABLE d.t (id INT); INSERT INTO d.t VALUES (1);"
    check_script(use_hadoop(tmp_path / "lake") + statements + "DROP TABLE d.t; CREATE TABLE d.t (s STRING);", 0)
    assert not (tmp_path / "lake").exists()
    unreachable = use_rest(f"http://127.0.0.1:{closed_port}") + statements
    assert "could not connect to catalog 'lake'" in check_script(unreachable + "SELECT * FROM d.existing;", 0)
    check_script(unreachable + "CREATE TABLE d.u (id INT, n INT); INSERT INTO d.u (id) VALUES (1);", 0)
    assert "missing" in check_script(unreachable + "SELECT missing FROM d.t;", 1)


def test_metadata_in_gzip_is_read_unless_it_is_truncated(tailrace, tmp_path):
    catalog, directory = use_hadoop(tmp_path / "lake"), tmp_path / "lake/db/t/metadata"
    tailrace.run(f"{catalog} CREATE TABLE t (n INT) WITH ('note' = '{'x' * 100_000}'); INSERT INTO t VALUES (1)")
    plain_path, compressed_path = directory / "v2.metadata.json", directory / "v2.gz.metadata.json"
    compressed_path.write_bytes(gzip.compress(plain_path.read_bytes()))
    plain_path.unlink()
    assert query_all(tailrace, f"{catalog} SELECT * FROM t") == [[["1"]]]
    compressed_path.write_bytes(compressed_path.read_bytes()[:-4])
    assert compressed_path.name in tailrace.query_error(f"{catalog} SELECT * FROM t")
