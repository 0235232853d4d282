"""Iceberg jobs through kills, restarts and many commits."""

import itertools
import random
from collections import Counter

from cluster.processes import Cluster
from iceberg_fixtures import BATCH, UPSERT, define_sequence, load_with_pyiceberg, query_all, sort_rows, use_hadoop
from runner import get_checkpoint_settings, kill_repeatedly


def test_upsert_job_killed_50_times_beside_a_second_writer_leaves_the_exact_table(tailrace, java, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    tailrace.run(f"""{catalog} CREATE TABLE totals (id INT, total BIGINT, PRIMARY KEY (id) NOT ENFORCED)
        WITH ({UPSERT}, 'format-version' = '3', 'partitioning' = 'bucket(2, id)',
              'history.expire.max-snapshot-age-ms' = '60000');
        CREATE TABLE log (n INT);""")
    (tmp_path / "input").mkdir()
    source = """CREATE TEMPORARY TABLE input (n INT)
        WITH ('connector' = 'filesystem', 'path' = 'input', 'format' = 'csv', 'source.monitor-interval' = '10 ms');"""
    sql = f"""{catalog} {source} EXECUTE STATEMENT SET BEGIN
        INSERT INTO totals SELECT n % 20, COUNT(*) FROM input GROUP BY n % 20;
        INSERT INTO log SELECT n FROM input; END"""
    second_writer = tailrace.start(
        f"""{catalog} CREATE TEMPORARY TABLE ticks (n INT) WITH ('connector' = 'datagen',
        'rows-per-second' = '20', 'fields.n.kind' = 'sequence', 'fields.n.start' = '100', 'fields.n.end' = '199');
        INSERT INTO totals SELECT n, 0 FROM ticks""",
        *get_checkpoint_settings("100 ms", "second"),
        threads=1,
    )
    numbers, generator = itertools.count(), random.Random(1)

    def add_input():
        first = next(numbers) * 10
        (tmp_path / "next").write_text("".join(f"{n}\n" for n in range(first, first + 10)))
        (tmp_path / "next").rename(tmp_path / f"input/{first}.csv")

    def wait_for_kill_point(job, iteration):
        directory = tmp_path / "lake/db/log" / generator.choice(["data", "metadata"])
        names = set(directory.glob("*"))
        add_input()
        job.wait_until(lambda: set(directory.glob("*")) - names)

    def start_job(iteration=0):
        return tailrace.start(sql, *get_checkpoint_settings("20 ms"))

    kill_repeatedly(start_job, 50, wait_for_kill_point)
    second_writer.finish()
    add_input()
    job = start_job()
    job.wait_until(lambda: len(java.call("read", tmp_path / "lake/db/log")) >= 510)
    job.stop()

    expected_totals = Counter(n % 20 for n in range(510)).items() | {(id, 0) for id in range(100, 200)}
    expected_rows = sort_rows([str(id), str(total)] for id, total in expected_totals)
    assert sort_rows(java.call("read", tmp_path / "lake/db/totals")) == expected_rows
    assert query_all(tailrace, f"{catalog} SELECT * FROM totals") == [expected_rows]
    assert sorted(load_with_pyiceberg(tmp_path / "lake/db/log").scan().to_arrow()["n"].to_pylist()) == list(range(510))


def test_cluster_commits_the_slots_together_and_exactly_once_after_kills(tailrace, java, kafka, tmp_path):
    catalog, directory = use_hadoop(tmp_path / "lake"), tmp_path / "lake/db"
    tailrace.run(f"""{catalog} CREATE TABLE totals (id INT, total BIGINT, PRIMARY KEY (id) NOT ENFORCED)
        WITH ({UPSERT}); CREATE TABLE log (n INT);""")
    (tmp_path / "input").mkdir()
    sql = f"""{catalog} CREATE TEMPORARY TABLE input (n INT)
        WITH ('connector' = 'filesystem', 'path' = 'input', 'format' = 'csv', 'source.monitor-interval' = '10 ms');
        EXECUTE STATEMENT SET BEGIN INSERT INTO totals SELECT n % 20, COUNT(*) FROM input GROUP BY n % 20;
        INSERT INTO log SELECT DISTINCT n FROM input; END"""
    cluster = Cluster(tailrace, kafka, ["-e", sql], slots=4, session_ms=2000).start(2)
    numbers = itertools.count()

    def add_input():
        first = next(numbers) * 40
        (tmp_path / "next").write_text("".join(f"{n}\n" for n in range(first, first + 40)))
        (tmp_path / "next").rename(tmp_path / f"input/{first}.csv")
        return first + 40

    def list_staged_files():
        return set(tmp_path.glob("checkpoints/*/staged/*/*"))

    cluster.wait_for_balance()
    staging_directory = cluster.wait_until(lambda: add_input() and list_staged_files()).pop().parent
    for slot in range(4):  # What a kill leaves in the middle of staging.
        (staging_directory / f"{slot}-1.0.draft").touch()
    for _ in range(2):
        cluster.wait_for_balance()
        cluster.wait_until(lambda: add_input() and any(not path.suffix for path in list_staged_files()))
        cluster.members.pop(0).kill()
        cluster.add()
    cluster.wait_for_balance()
    row_count = add_input()
    cluster.wait_until(lambda: len(java.call("read", directory / "log")) >= row_count)
    cluster.run_cluster_command("stop")
    cluster.finish()

    assert sorted(int(n) for [n] in java.call("read", directory / "log")) == list(range(row_count))
    expected_totals = sort_rows([str(id), str(row_count // 20)] for id in range(20))
    assert sort_rows(java.call("read", directory / "totals")) == expected_totals
    assert not list_staged_files()
    cluster.run_cluster_command("reset")
    assert not list((tmp_path / "checkpoints").iterdir())

    # The source ends between two checkpoints that are an hour apart. In batch mode, a slot writes only at its end.
    bounded = f"""{catalog} {define_sequence(0, 99)} INSERT OVERWRITE copied
        SELECT n FROM numbers /*+ OPTIONS('rows-per-second' = '100') */ GROUP BY n HAVING COUNT(*) = 1"""
    tailrace.run(f"{catalog} CREATE TABLE copied (n INT); INSERT INTO copied VALUES (-1)")
    Cluster(tailrace, kafka, ["-e", bounded], BATCH, "execution.checkpointing.interval=1h", slots=4).start(1).finish()
    _, overwrite = load_with_pyiceberg(directory / "copied").snapshots()
    assert (overwrite.summary["added-data-files"], overwrite.summary["total-records"]) == ("4", "100")
    # In streaming mode it takes several snapshots, which must not remove each other's files.
    slow = bounded.removesuffix(" HAVING COUNT(*) = 1")
    Cluster(tailrace, kafka, ["-e", slow], slots=2).start(1).finish()
    assert sorted(int(n) for [n] in java.call("read", directory / "copied")) == list(range(100))


def test_files_and_snapshots_stay_bounded_over_1000_commits(tailrace, java, tmp_path):
    catalog, directory = use_hadoop(tmp_path / "lake"), tmp_path / "lake/db/t"
    tailrace.run(f"""{catalog} CREATE TABLE t (id INT, n INT, PRIMARY KEY (id) NOT ENFORCED) WITH ({UPSERT},
        'history.expire.max-snapshot-age-ms' = '0', 'history.expire.min-snapshots-to-keep' = '5',
        'write.metadata.previous-versions-max' = '3', 'write.metadata.delete-after-commit.enabled' = 'true')""")
    source = """CREATE TEMPORARY TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000',
        'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '9999999');"""
    job = tailrace.start(
        f"{catalog} {source} INSERT INTO t SELECT n % 100, n FROM ticks", *get_checkpoint_settings("1 ms"), threads=1
    )
    job.wait_until(lambda: int((directory / "metadata/version-hint.text").read_text()) > 1000)
    job.process.terminate()
    assert "cannot" not in job.finish(130).stderr  # The status of a bounded job that is stopped.

    queries = "SELECT COUNT(*) FROM `t$files`; SELECT COUNT(*) FROM `t$manifests`; SELECT COUNT(*) FROM `t$snapshots`;"
    rows, *counts = query_all(tailrace, f"{catalog} SELECT * FROM t; {queries}")
    last = max(int(n) for _, n in rows)
    assert rows == sort_rows([str(n % 100), str(n)] for n in range(last - 99, last + 1))
    assert sort_rows(java.call("read", directory)) == rows
    assert all(int(count) < 100 for [[count]] in counts), counts
    assert len(list(directory.glob("*/*"))) < 400


def test_stream_resumes_after_a_kill_although_the_writer_expires_snapshots(tailrace, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    tailrace.run(f"""{catalog} CREATE TABLE t (id INT, n INT, PRIMARY KEY (id) NOT ENFORCED) WITH ({UPSERT},
        'history.expire.max-snapshot-age-ms' = '0', 'compaction-min-files' = '2');
        CREATE TABLE names (id INT, name STRING); INSERT INTO names VALUES (0, 'sum');
        CREATE TABLE sums (name STRING, total INT, PRIMARY KEY (name) NOT ENFORCED) WITH ({UPSERT});
        INSERT INTO t VALUES (1, 10), (2, 20);""")
    sql = f"""{catalog} CREATE TEMPORARY TABLE changes (now AS PROCTIME())
        WITH ('streaming' = 'true', 'monitor-interval' = '20 ms') LIKE t;
        INSERT INTO sums SELECT name, SUM(n) FROM changes
        JOIN names FOR SYSTEM_TIME AS OF changes.now ON names.id = changes.id / 100 GROUP BY name"""

    def run_until_total(expected_total):
        job = tailrace.start(sql, *get_checkpoint_settings())
        job.wait_until(lambda: query_all(tailrace, f"{catalog} SELECT total FROM sums") == [[[expected_total]]])
        job.kill()

    run_until_total("30")
    tailrace.run(catalog + "".join(f"INSERT INTO t VALUES (1, {n}), ({n}, 100);" for n in (3, 4, 5)))
    run_until_total("325")


def test_finished_job_runs_again_if_its_declaration_selects_another_snapshot(tailrace, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    tailrace.run(f"""{catalog} CREATE TABLE t (id INT); CREATE TABLE copied (id INT); INSERT INTO t VALUES (1);
        INSERT INTO t /*+ OPTIONS('branch' = 'next') */ VALUES (2);""")
    for branch, expected_rows in [("main", [["1"]]), ("next", [["1"], ["2"]])]:
        source = f"CREATE TEMPORARY TABLE source WITH ('branch' = '{branch}') LIKE t;"
        tailrace.run(
            f"{catalog} {source} INSERT OVERWRITE copied SELECT * FROM source", BATCH, *get_checkpoint_settings()
        )
        assert query_all(tailrace, f"{catalog} SELECT * FROM copied") == [expected_rows]


def test_finished_job_detects_new_snapshots_and_a_dropped_target(tailrace, tmp_path):
    catalog, settings = use_hadoop(tmp_path / "lake"), (BATCH, *get_checkpoint_settings())
    tailrace.run(f"{catalog} CREATE TABLE t (id INT); CREATE TABLE copied (id INT); INSERT INTO t VALUES (1)")
    append, select = f"{catalog} INSERT INTO copied SELECT * FROM t;", "SELECT * FROM copied;"
    script = f"{append} INSERT INTO t SELECT id + 1 FROM t;"
    for _ in range(2):  # The script's own snapshot of `t` is not new input.
        tailrace.run(script, *settings)
    tailrace.run(f"{catalog} INSERT INTO t VALUES (3)")
    assert "table 't' has a new snapshot" in tailrace.query_error(append, *settings)
    assert query_all(tailrace, f"{catalog} {select} DROP TABLE copied; CREATE TABLE copied (id INT)") == [[["1"]]]
    tailrace.run(append, *settings)
    assert query_all(tailrace, catalog + select) == [[["1"], ["2"], ["3"]]]

    for id in (4, 5):
        tailrace.run(f"{catalog} INSERT OVERWRITE t VALUES ({id})", BATCH)
        tailrace.run(append.replace("INTO", "OVERWRITE"), BATCH, *get_checkpoint_settings(directory="overwrites"))
        assert query_all(tailrace, catalog + select) == [[[str(id)]]]


def test_resumed_job_fails_if_its_table_was_dropped_and_created_again(tailrace, tmp_path):
    catalog = use_hadoop(tmp_path / "lake")
    tailrace.run(f"{catalog} CREATE TABLE t (id INT); CREATE TABLE copied (id INT); INSERT INTO t VALUES (1)")
    sql = f"{catalog} INSERT INTO copied SELECT * FROM t /*+ OPTIONS('streaming' = 'true') */"

    def run_until_row(expected_id, *settings):
        job = tailrace.start(sql, *get_checkpoint_settings(), *settings)
        job.wait_until(lambda: query_all(tailrace, f"{catalog} SELECT * FROM copied") == [[[expected_id]]])
        job.stop()

    run_until_row("1")
    tailrace.run(f"{catalog} DROP TABLE copied; CREATE TABLE copied (id INT); INSERT INTO t VALUES (2)")
    assert "'copied' has been dropped and created again" in tailrace.query_error(sql, *get_checkpoint_settings())
    run_until_row("2", "execution.state-recovery.ignore-unclaimed-state=true")
