"""With `auto-compaction`, the file sink commits as few files as the target size allows."""

import pytest

ROW_COUNT = 40_000
SOURCE = f"""CREATE TABLE numbers (id INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100000000',
    'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{ROW_COUNT}');"""


def write_table(tailrace, file_format, options, partitioning=""):
    """Write on 4 workers, check the rows, and return the file sizes in each directory."""
    table = f"""CREATE TABLE t (id INT, part INT) {partitioning}
        WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = '{file_format}', {options});"""
    insert = "INSERT INTO t SELECT id, id % 3 FROM (SELECT DISTINCT id FROM numbers);"
    query = "SET 'execution.runtime-mode' = 'batch'; SELECT COUNT(*), COUNT(DISTINCT id) FROM t"
    assert tailrace.query_rows(SOURCE + table + insert + query, threads=4) == [[str(ROW_COUNT)] * 2]
    sizes = {}
    for path in (tailrace.directory / "out").rglob("part-*"):
        sizes.setdefault(path.parent.name, []).append(path.stat().st_size)
    return sizes


@pytest.mark.parametrize("file_format", ["csv", "json", "avro", "parquet"])
def test_each_partition_gets_one_file_in_any_format(tailrace, file_format):
    options = "'auto-compaction' = 'true', 'sink.rolling-policy.file-size' = '1 kb', 'compaction.file-size' = '1 gb'"
    sizes = write_table(tailrace, file_format, options, "PARTITIONED BY (part)")
    assert {name: len(files) for name, files in sizes.items()} == {"part=0": 1, "part=1": 1, "part=2": 1}


def test_only_the_last_file_is_below_the_target_size(tailrace):
    [sizes] = write_table(tailrace, "csv", "'auto-compaction' = 'true', 'compaction.file-size' = '100 kb'").values()
    assert [size // 1024 for size in sorted(sizes)] == [1, 100, 100, 100]


@pytest.mark.parametrize(("is_enabled", "expected_file_count"), [("true", 1), ("false", 4)])
def test_shuffle_by_partition_gives_a_partition_one_writer(tailrace, is_enabled, expected_file_count):
    sizes = write_table(
        tailrace, "csv", f"'sink.shuffle-by-partition.enable' = '{is_enabled}'", "PARTITIONED BY (part)"
    )
    assert [len(files) for files in sizes.values()] == [expected_file_count] * 3
