"""The Hive catalog and Iceberg's Hive catalog, on a real metastore."""

import itertools
from pathlib import Path
from textwrap import dedent

import pyarrow
import pyarrow.parquet
import pytest
from hive_metastore import ttypes
from pyiceberg.catalog.hive import HiveCatalog
from runner import get_checkpoint_settings
from servers.hive import Metastore, write_site_file

NUMBERS = itertools.count(1)
BATCH = "execution.runtime-mode=batch"


@pytest.fixture(scope="session")
def metastore(tmp_path_factory):
    server = Metastore(tmp_path_factory.mktemp("metastore"))
    try:
        yield server.start()
    finally:
        server.stop()


class Database:
    def __init__(self, metastore):
        self.name, self.client = f"shop{next(NUMBERS)}", metastore.client
        self.client.create_database(ttypes.Database(self.name))
        self.directory = metastore.warehouse / f"{self.name}.db"
        self.sql = (
            f"CREATE CATALOG h WITH ('type' = 'hive', 'hive-conf-dir' = '{metastore.directory}', "
            f"'default-database' = '{self.name}'); USE CATALOG h;"
        )

    def get_table(self, name):
        return self.client.get_table_req(ttypes.GetTableRequest(self.name, name)).table

    def alter_table(self, table):
        self.client.alter_table(self.name, table.tableName, table)

    def list_partitions(self, name):
        return sorted(self.client.get_partition_names(self.name, name, -1))


@pytest.fixture
def hive(metastore):
    return Database(metastore)


def test_flink_definitions_are_stored_under_flinks_keys(tailrace, hive):
    (tailrace.directory / "orders.csv").write_text("1,2025-01-02 03:04:05\n")
    tailrace.run(
        hive.sql
        + """CREATE TABLE orders (id INT COMMENT 'key', ts TIMESTAMP(3), twice AS id * 2,
          file STRING METADATA FROM 'file.name' VIRTUAL, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND,
          PRIMARY KEY (id) NOT ENFORCED) COMMENT 'all'
          WITH ('connector' = 'filesystem', 'path' = 'x', 'format' = 'csv');
        ALTER TABLE orders SET ('path' = 'orders.csv');
        CREATE VIEW doubled (n) AS SELECT twice FROM orders;
        CREATE TABLE old (a INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:x', 'table-name' = 'x',
          'username' = 'u', 'password' = 'hunter2');
        ALTER TABLE old RENAME TO secret; CREATE DATABASE spare COMMENT 'c' WITH ('k' = 'v');
        CREATE TABLE spare.t (a INT); DROP DATABASE spare CASCADE"""
    )
    parameters = hive.get_table("orders").parameters
    assert {key[6:]: value for key, value in parameters.items() if key.startswith("flink.")} == {
        **{"connector": "filesystem", "path": "orders.csv", "format": "csv", "comment": "all"},
        **{"schema.0.name": "id", "schema.0.data-type": "INT NOT NULL", "schema.0.comment": "key"},
        **{"schema.1.name": "ts", "schema.1.data-type": "TIMESTAMP(3)"},
        **{"schema.2.name": "twice", "schema.2.expr": "id * 2"},
        **{"schema.3.name": "file", "schema.3.data-type": "STRING"},
        **{"schema.3.metadata": "file.name", "schema.3.virtual": "true"},
        **{"schema.watermark.0.rowtime": "ts", "schema.watermark.0.strategy.expr": "ts - INTERVAL '5' SECOND"},
        **{"schema.primary-key.name": "PK_id", "schema.primary-key.columns": "id"},
    }
    assert "spare" not in hive.client.get_all_databases()
    table = hive.get_table("orders")
    table.parameters |= {"flink.schema.3.data-type": "VARCHAR(2147483647)", "flink.schema.2.expr": "`id` * 3"}
    hive.alter_table(table)
    assert tailrace.query_rows(hive.sql + "SHOW TABLES; SHOW VIEWS; SELECT * FROM orders; SELECT n FROM doubled") == [
        *(["doubled"], ["orders"], ["secret"], ["doubled"]),
        *(["1", "2025-01-02 03:04:05.000", "3", "orders.csv"], ["3"]),
    ]
    shown = tailrace.run(hive.sql + "SHOW CREATE TABLE secret; EXPLAIN SELECT * FROM secret; SHOW CREATE TABLE orders")
    assert "'password'" in shown.stdout and "WATERMARK FOR `ts`" in shown.stdout
    assert "hunter2" not in shown.stdout + shown.stderr


def test_text_tables_follow_the_registered_partitions(tailrace, hive):
    tailrace.run(
        hive.sql
        + """CREATE TABLE t (id INT, name STRING, total DECIMAL(9, 2), dt STRING, hr INT) PARTITIONED BY (dt, hr)
          WITH ('connector' = 'hive', 'hive.is-external' = 'true');
        INSERT INTO t VALUES (1, 'a,"b', 100, 'x:/y', 1), (2, NULL, NULL, NULL, 2), (3, '', 0.5, 'z', 3)""",
        BATCH,
    )
    assert hive.list_partitions("t") == ["dt=__HIVE_DEFAULT_PARTITION__/hr=2", "dt=x%3A%2Fy/hr=1", "dt=z/hr=3"]
    actual_lines = sorted(path.read_text() for path in hive.directory.glob("t/*/*/part*"))
    assert actual_lines == ['1\x01a,"b\x01100.00\n', "2\x01\\N\x01\\N\n", "3\x01\x010.50\n"]
    (hive.directory / "t/dt=new/hr=4").mkdir(parents=True)
    (hive.directory / "t/dt=new/hr=4/000000_0").write_text("4\n5\x01e\x01bad\x01extra\n")
    query = "SELECT * FROM t ORDER BY id;"
    assert tailrace.query_rows(hive.sql + query + "SHOW PARTITIONS t PARTITION (hr = 3)", BATCH) == [
        ["1", 'a,"b', "100.00", "x:/y", "1"],
        ["2", None, None, None, "2"],
        ["3", "", "0.50", "z", "3"],
        ["dt=z/hr=3"],
    ]
    changes = """ALTER TABLE t ADD IF NOT EXISTS PARTITION (dt = 'new', hr = 4) PARTITION (dt = 'z', hr = 3);
        ALTER TABLE t DROP IF EXISTS PARTITION (hr = 1, dt = 'x:/y'), PARTITION (dt = 'none', hr = 0);
        ANALYZE TABLE t PARTITION (dt, hr) COMPUTE STATISTICS FOR COLUMNS id;"""
    tailrace.spawn("check", "-e", hive.sql + changes).finish()
    assert "dt=new/hr=4" not in hive.list_partitions("t")
    assert tailrace.query_rows(hive.sql + changes + "SELECT id, name FROM t WHERE hr <> 2 ORDER BY id", BATCH) == [
        ["3", ""],
        ["4", None],
        ["5", "e"],
    ]
    for statement, expected in {
        "ALTER TABLE t ADD PARTITION (dt = 'z', hr = 3)": "already has the partition 'dt=z/hr=3'",
        "ALTER TABLE t DROP PARTITION (dt = 'z')": "needs a value for 'hr'",
        "ALTER TABLE t DROP name": "can only be appended to",
        "INSERT INTO t VALUES (9, 'a' || CHR(10) || 'b', 1, 'z', 3)": "'name'",
        f"ALTER TABLE t ADD PARTITION (dt = 'far', hr = 0) WITH ('hive.location-uri' = 'file:{tailrace.directory}/p');"
        + query: "only directories of the form KEY=VALUE",
    }.items():
        assert expected in tailrace.query_error(hive.sql + statement, BATCH)


def test_parquet_tables_are_created_overwritten_altered_and_dropped(tailrace, hive):
    assert tailrace.query_rows(
        hive.sql
        + """CREATE TABLE t WITH ('connector' = 'hive', 'hive.storage.file-format' = 'parquet') AS
          SELECT 1 AS Id, CAST(ROW(ARRAY[1], MAP['k', 2.5]) AS ROW<a ARRAY<INT>, m MAP<STRING, DECIMAL(3, 1)>>) AS r,
          TIMESTAMP '2025-01-02 03:04:05' AS ts;
        INSERT OVERWRITE t SELECT id + 1, r, ts FROM t; ALTER TABLE t ADD note STRING; SELECT * FROM t""",
        BATCH,
    ) == [["2", "([1], {k=2.5})", "2025-01-02 03:04:05.000000000", None]]
    table = hive.get_table("t")
    expected_types = ["int", "struct<a:array<int>,m:map<string,decimal(3,1)>>", "timestamp", "string"]
    assert [column.type for column in table.sd.cols] == expected_types
    directory = Path(table.sd.location.removeprefix("file:"))
    assert pyarrow.parquet.read_table(directory)["id"].to_pylist() == [2]
    table.sd.serdeInfo.serializationLib = "org.example.SerDe"
    hive.alter_table(table)
    assert "org.example.SerDe" in tailrace.query_error(hive.sql + "SELECT * FROM t")
    tailrace.run(hive.sql + "DROP TABLE t")
    assert not directory.exists()


def test_hive_dialect_creates_tables_and_refuses_queries(tailrace, hive):
    dialect = hive.sql + "SET 'table.sql-dialect' = 'hive';"
    tailrace.run(
        dialect
        + f"""CREATE EXTERNAL TABLE t (id INT, name STRING) COMMENT 'c' PARTITIONED BY (dt STRING COMMENT 'day')
          ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' LINES TERMINATED BY '\\012' NULL DEFINED AS '-'
          STORED AS TEXTFILE LOCATION 'file:{tailrace.directory}/t' TBLPROPERTIES ('auto-compaction' = 'true');
        CREATE TABLE plain (id INT); CREATE TABLE columnar (id INT) STORED AS parquet;
        SET table.sql-dialect=default; INSERT INTO t VALUES (1, NULL, 'a'); INSERT INTO plain VALUES (1)"""
    )
    assert [path.read_text() for path in tailrace.directory.glob("t/dt=a/part*")] == ["1\t-\n"]
    table = hive.get_table("t")
    assert (table.partitionKeys[0].comment, table.parameters["auto-compaction"]) == ("day", "true")
    assert "Parquet" in hive.get_table("columnar").sd.serdeInfo.serializationLib
    for statement, expected in {
        "SELECT id / 2 FROM t": "queries in the Hive dialect are not supported",
        "CREATE TABLE b (id INT) CLUSTERED BY (id) INTO 2 BUCKETS": "CLUSTERED BY is not supported",
        "CREATE TABLE absent.b (id INT)": "there is no database 'absent'",
    }.items():
        assert expected in tailrace.query_error(dialect + statement)


def test_lookup_join_reloads_the_latest_partition(tailrace, hive):
    tailrace.run(
        hive.sql
        + """CREATE TABLE names (id INT, name STRING) PARTITIONED BY (dt STRING) STORED AS PARQUET TBLPROPERTIES (
          'streaming-source.enable' = 'true', 'streaming-source.partition.include' = 'latest',
          'streaming-source.monitor-interval' = '50 ms');
        INSERT INTO names VALUES (1, 'first', '01'), (1, 'second', '02')"""
    )
    job = tailrace.start(
        hive.sql
        + """CREATE TEMPORARY TABLE ticks (id INT, now AS PROCTIME()) WITH ('connector' = 'datagen',
          'rows-per-second' = '20', 'fields.id.min' = '1', 'fields.id.max' = '1');
        SELECT name, dt FROM ticks JOIN names FOR SYSTEM_TIME AS OF ticks.now USING (id)"""
    )
    job.wait_until(job.read_changes)
    tailrace.run(hive.sql + "INSERT INTO names VALUES (1, 'third', '03')")
    job.wait_until(lambda: ["+I", "third", "03"] in job.read_changes())
    assert {name for _, name, _ in job.stop().read_changes()} == {"second", "third"}
    assert "only for the table of a lookup join" in tailrace.query_error(hive.sql + "SELECT * FROM names")


def test_finished_job_detects_a_new_partition_and_statistics_stay_hidden_from_flink(tailrace, hive):
    tailrace.run(
        hive.sql
        + """CREATE TABLE t (id INT) PARTITIONED BY (p INT); INSERT INTO t VALUES (1, 1);
        CREATE TABLE copied (id INT) WITH ('connector' = 'filesystem', 'path' = 'copied', 'format' = 'csv')"""
    )
    copy = hive.sql + "INSERT INTO copied SELECT id FROM t"
    for _ in range(2):
        tailrace.run(copy, *get_checkpoint_settings())
    tailrace.run(hive.sql + "INSERT INTO t VALUES (2, 2); ANALYZE TABLE copied COMPUTE STATISTICS")
    assert "is new or has changed" in tailrace.query_error(copy, *get_checkpoint_settings())
    statistics = {key: value for key, value in hive.get_table("copied").parameters.items() if "statistics" in key}
    assert statistics == {"tailrace.statistics.row-count": "1"}
    assert "'tailrace.statistics.row-count' = '1'" in tailrace.run(hive.sql + "SHOW CREATE TABLE copied").stdout


def test_a_killed_stream_registers_each_partition_and_writes_each_row_once(tailrace, hive):
    sql = (
        hive.sql
        + """CREATE TABLE IF NOT EXISTS t (id INT, p INT) PARTITIONED BY (p)
          WITH ('connector' = 'hive', 'sink.partition-commit.policy.kind' = 'metastore,success-file',
          'sink.rolling-policy.rollover-interval' = '1 ms');
        CREATE TEMPORARY TABLE ids (id INT) WITH ('connector' = 'filesystem', 'path' = 'input', 'format' = 'csv',
          'source.monitor-interval' = '20 ms');
        INSERT INTO t SELECT id, id FROM ids"""
    )
    (tailrace.directory / "input").mkdir()
    for number in range(3):
        (tailrace.directory / f"input/{number}.csv").write_text(f"{number}\n")
        job = tailrace.start(sql, *get_checkpoint_settings())
        job.wait_until(lambda number=number: list(hive.directory.glob(f"t/p={number}/part*")))
        job.kill()
    job = tailrace.start(sql, *get_checkpoint_settings())
    job.wait_until(lambda: len(list(hive.directory.glob("t/*/_SUCCESS"))) == 3)
    job.kill()
    assert hive.list_partitions("t") == ["p=0", "p=1", "p=2"]
    hint = "/*+ OPTIONS('streaming-source.enable' = 'true', 'streaming-source.monitor-interval' = '50 ms') */"
    reader = tailrace.start(hive.sql + f"SELECT id FROM t {hint}")
    reader.wait_until(lambda: len(reader.read_changes()) == 3)
    tailrace.run(hive.sql + "INSERT INTO t VALUES (3, 3)")
    reader.wait_until(lambda: len(reader.read_changes()) >= 4)
    assert sorted(reader.stop().read_changes()) == [["+I", str(number)] for number in range(4)]


@pytest.mark.parametrize("is_lock_enabled", ["true", "false"])
def test_iceberg_tables_are_shared_with_pyiceberg_and_concurrent_writers(
    tailrace, metastore, hive, monkeypatch, is_lock_enabled
):
    catalog = f"CREATE CATALOG i WITH ('type' = 'iceberg', 'uri' = '{metastore.uri}'); USE i.{hive.name};"
    tailrace.run(
        hive.sql
        + "CREATE TABLE plain (a INT) WITH ('connector' = 'hive');"
        + catalog
        + f"""CREATE TABLE old (id INT) WITH ('engine.hive.lock-enabled' = '{is_lock_enabled}');
        ALTER TABLE old MODIFY id BIGINT; ALTER TABLE old RENAME TO t"""
    )
    scripts = ("".join(f"INSERT INTO t VALUES ({first + offset});" for offset in range(3)) for first in (0, 3))
    jobs = (tailrace.start(catalog + script) for script in scripts)
    # Concurrent lock requests can deadlock inside a metastore on Derby, so the next test covers their contention.
    for job in jobs if is_lock_enabled == "true" else list(jobs):
        job.finish()
    # pyiceberg calls a method that Hive 4 has removed.
    monkeypatch.setattr(type(hive.client), "get_table", lambda _, dbname, tbl_name: hive.get_table(tbl_name))
    peer = HiveCatalog("peer", uri=metastore.uri).load_table((hive.name, "t"))
    assert sorted(peer.scan().to_arrow()["id"].to_pylist()) == list(range(6))
    peer.append(pyarrow.table({"id": [6]}))
    assert tailrace.query_rows(catalog + "SHOW TABLES; SELECT COUNT(*), SUM(id) FROM t", BATCH) == [["t"], ["7", "21"]]
    assert "is an Iceberg table" in tailrace.query_error(hive.sql + "SELECT * FROM t")
    assert "is an Iceberg table" in tailrace.query_error(hive.sql + "ALTER TABLE t SET ('a' = 'b')")
    moved_column = "ALTER TABLE t ADD tags ARRAY<STRING> FIRST"
    assert "disallow.incompatible.col.type.changes" in tailrace.query_error(catalog + moved_column)
    assert "not an Iceberg table" in tailrace.query_error(catalog + "SELECT * FROM plain")


def test_an_iceberg_commit_waits_for_another_writers_lock(tailrace, metastore, hive):
    catalog = f"""CREATE CATALOG i WITH ('type' = 'iceberg', 'catalog-type' = 'hive',
        'hive-conf-dir' = '{metastore.directory}', 'warehouse' = '{tailrace.directory}');"""
    tailrace.run(catalog + "CREATE DATABASE i.locked; CREATE TABLE i.locked.t (id INT)")
    component = ttypes.LockComponent(ttypes.LockType.EXCLUSIVE, ttypes.LockLevel.TABLE, "locked", "t")
    lock = hive.client.lock(ttypes.LockRequest([component], user="peer", hostname="localhost"))
    job = tailrace.start(catalog + "INSERT INTO i.locked.t VALUES (1)")
    job.wait_until(lambda: len(hive.client.show_locks(ttypes.ShowLocksRequest("locked")).locks) == 2)
    assert (
        "/00000-"
        in hive.client.get_table_req(ttypes.GetTableRequest("locked", "t")).table.parameters["metadata_location"]
    )
    hive.client.unlock(ttypes.UnlockRequest(lock.lockid))
    job.finish()
    assert hive.client.show_locks(ttypes.ShowLocksRequest("locked")).locks == []
    assert tailrace.query_rows(catalog + "SELECT * FROM i.locked.t") == [["1"]]
    assert list(tailrace.directory.glob("locked.db/t/data/*.parquet"))


def test_pyflink_catalog_objects_are_registered(tailrace, metastore, hive, postgresql):
    base_url, _, name = postgresql.url.partition("?")[0].rpartition("/")
    username, password = postgresql.credentials["username"], postgresql.credentials["password"]
    postgresql.run("CREATE TABLE ids (id int)", "INSERT INTO ids VALUES (7)")
    program = f"""
        from pyflink.table import EnvironmentSettings, TableEnvironment
        from pyflink.table.catalog import HiveCatalog, JdbcCatalog, ObjectPath

        catalog = HiveCatalog("unused", "{hive.name}", "{metastore.directory}")
        print(catalog.database_exists("{hive.name}"))
        env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
        env.register_catalog("h", catalog)
        database = JdbcCatalog("pg", "{name}", {username!r}, {password!r}, "{base_url}")
        env.register_catalog("pg", database)
        assert database.table_exists(ObjectPath("{name}", "ids"))
        env.use_catalog("h")
        env.execute_sql("CREATE TABLE t WITH ('connector' = 'hive') AS SELECT * FROM pg.{name}.ids").wait()
        print(catalog.get_default_database(), catalog.list_tables(env.get_current_database()))
        path = ObjectPath("{hive.name.upper()}", "T")
        try:
            env.get_catalog("h").alter_table(path, catalog.get_table(path), False)
        except NotImplementedError:
            print("refused")
    """
    (tailrace.directory / "job.py").write_text(dedent(program))
    assert tailrace.spawn("run", "job.py").finish().stdout == f"True\n{hive.name} ['t']\nrefused\n"
    assert tailrace.query_rows(hive.sql + "SELECT * FROM t") == [["7"]]


def test_an_unusable_metastore_is_reported(tailrace, closed_port):
    sql = "CREATE CATALOG h WITH ('type' = 'hive', 'hive-conf-dir' = '.'); SELECT * FROM h.d.t"
    site_file, uri = tailrace.directory / "hive-site.xml", f"thrift://127.0.0.1:{closed_port}"
    write_site_file(site_file, {"hive.metastore.uris": uri})
    assert f"cannot connect to 127.0.0.1:{closed_port}" in tailrace.query_error(sql)
    assert "could not connect to catalog 'h'" in tailrace.spawn("check", "-e", sql).finish().stderr
    write_site_file(site_file, {"hive.metastore.uris": uri, "metastore.sasl.enabled": "true"})
    assert "'hive.metastore.sasl.enabled' = 'true' in hive-site.xml is not supported" in tailrace.query_error(sql)
    write_site_file(site_file, {})
    assert "has no URI" in tailrace.query_error(sql)
