"""The filesystem connector on S3."""

import gzip
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from runner import PROGRAM
from s3_fixtures import define_file_table, define_numbers
from servers import TIMEOUT_SECONDS

SPECIAL_NAMES = [
    "a b",
    "a+b",
    "a%20b",
    "a&b=c",
    "<a>'\"",
    "é日本😀",
    "a?b#c",
    "a;b,c:@$!",
    "~(a)*[b]{c}",
    "a\\b",
    "a\tb",
]


def format_rows(rows):
    return sorted([str(cell) for cell in row] for row in rows)


def test_keys_with_special_characters_round_trip(tailrace, bucket):
    for number, name in enumerate(SPECIAL_NAMES):
        bucket.put(f"in +%&é/{name}/{name}.csv", f"{number}\n")
    source = define_file_table("t", "n INT, path STRING METADATA FROM 'file.path'", f"s3a://{bucket.name}/in +%&é/")
    rows = sorted(tailrace.query_rows(source + "SELECT * FROM t"))
    assert rows == format_rows([number, f"/in +%&é/{name}/{name}.csv"] for number, name in enumerate(SPECIAL_NAMES))

    sink = define_file_table("u", "n INT, p STRING", f"s3p://{bucket.name}/out +%&é", partitioned_by="p")
    copy = "INSERT INTO u SELECT n, SPLIT_INDEX(path, '/', 2) FROM t; SELECT * FROM u"
    assert sorted(tailrace.query_rows(source + sink + copy)) == format_rows(enumerate(SPECIAL_NAMES))
    assert len(bucket.list_keys("out +%&é/p=")) == len(SPECIAL_NAMES) and not bucket.list_uploads()


def test_listing_follows_continuation_tokens(tailrace, bucket, fault_proxy):
    """Selects only the files near the page boundary, to avoid reading the others."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket.put(f"in/{n:04} +.csv", f"{n}\n"), range(1003)))
    table = define_file_table("t", "n INT", f"{bucket.url}/in", {"source.path.regex-pattern": r"/in/(099|100).*"})
    assert sorted(tailrace.query_rows(table + "SELECT * FROM t")) == format_rows([n] for n in range(990, 1003))
    assert any("continuation-token" in request.path for request in fault_proxy.requests)


@pytest.mark.parametrize("path", ["", "/a", "/a/1.csv", "/*/*.csv", "/{a,a-b,a}/{1,{2,3}}.*", "/a?b", "/[_.]*/*"])
def test_path_matches_the_same_files_as_on_disk(tailrace, bucket, tmp_path, path):
    names = ["a/1.csv", "a/2.txt", "a/deep/3.csv", "a-b/3.csv", "a/.4.csv", "a/_SUCCESS", "_tmp/5.csv", "ab.csv"]
    for name in names:
        bucket.put(f"in/{name}", name + "\n")
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(name + "\n")
    bucket.put("in/empty/", b"")
    bucket.put("in/a/none.csv", b"")
    tables = define_file_table("t", "s STRING", f"{bucket.url}/in{path}") + define_file_table(
        "u", "s STRING", f"in{path}"
    )
    rows = tailrace.query_rows(tables + "SELECT 's3', s FROM t; SELECT 'disk', s FROM u", threads=1)
    on_s3, on_disk = ([name for storage, name in rows if storage == expected] for expected in ("s3", "disk"))
    assert on_s3 == on_disk != []


def test_columns_are_inferred_and_metadata_is_given(tailrace, bucket):
    content = gzip.compress(b'{"n": 1}\n{"n": 2}\n')
    bucket.put("in/day=7/a.json.gz", content)
    assert tailrace.query_rows(f"SELECT n, `day` FROM '{bucket.url}/in'") == format_rows([[1, 7], [2, 7]])
    columns = "n INT, size BIGINT METADATA FROM 'file.size', t TIMESTAMP_LTZ(3) METADATA FROM 'file.modification-time'"
    table = define_file_table("t", columns, f"{bucket.url}/in", {"format": "json"})
    modified = bucket.client.head_object(Bucket=bucket.name, Key="in/day=7/a.json.gz")["LastModified"]
    expected = format_rows([[len(content), f"{modified:%Y-%m-%d %H:%M:%S}"]])
    assert (
        tailrace.query_rows(table + "SELECT size, DATE_FORMAT(t, 'yyyy-MM-dd HH:mm:ss') FROM t WHERE n = 1") == expected
    )


def test_multipart_upload_and_ranged_reads_survive_faults(tailrace, bucket, fault_proxy):
    """Each type of request fails in each way, sometimes after the server has applied it."""
    count, attempt_counts = 20_000, {}

    def make_fault_sequence(*faults):
        def inject_fault(request):
            iteration = attempt_counts[request.kind, faults] = attempt_counts.get((request.kind, faults), -1) + 1
            return (
                faults[iteration]
                if iteration < len(faults) and (faults[iteration] != 200 or request.kind == "complete")
                else None
            )

        return inject_fault

    fault_proxy.before, fault_proxy.after = make_fault_sequence(503, "drop"), make_fault_sequence("drop", 200)
    table = define_file_table("t", "n BIGINT, s STRING", f"{bucket.url}/out")
    tailrace.run(
        define_numbers(count) + table + "INSERT INTO t SELECT n, REPEAT(MD5(CAST(n AS STRING)), 30) FROM numbers",
        threads=1,
    )
    (key,) = bucket.list_keys()
    assert bucket.client.head_object(Bucket=bucket.name, Key=key)["ETag"].endswith('-3"')

    fault_proxy.requests.clear()
    fault_proxy.after = lambda request: "cut" if len(fault_proxy.requests) % 5 == 0 else None
    check = "SELECT COUNT(*), SUM(n) FROM t WHERE s = REPEAT(MD5(CAST(n AS STRING)), 30)"
    assert tailrace.query_rows(table + check, "execution.runtime-mode=batch") == format_rows(
        [[count, count * (count + 1) // 2]]
    )
    assert 5 <= sum(key in request.path for request in fault_proxy.requests) <= 40


def test_file_that_is_replaced_while_it_is_read_is_an_error(tailrace, bucket, fault_proxy):
    bucket.put("in/a.csv", b"1111\n" * 100_000)

    def replace_object(request):
        if request.path.endswith("a.csv"):
            bucket.put("in/a.csv", b"2222\n" * 100_000)

    fault_proxy.after = replace_object
    message = tailrace.query_error(define_file_table("t", "n INT", f"{bucket.url}/in") + "SELECT MAX(n) FROM t")
    assert f"'{bucket.url}/in/a.csv' was replaced" in message


def test_many_partitions_end_their_files_early_to_bound_memory(tailrace, bucket):
    table = define_file_table("t", "n BIGINT, s STRING, p BIGINT", f"{bucket.url}/out", partitioned_by="p")
    fill = "INSERT INTO t SELECT n, REPEAT('x', 40000), MOD(n, 20) FROM numbers;"
    check = "SELECT COUNT(DISTINCT n), COUNT(*) FROM t WHERE p = MOD(n, 20)"
    assert tailrace.query_rows(
        define_numbers(2000) + table + fill + check, "execution.runtime-mode=batch", threads=1
    ) == format_rows([[2000] * 2])
    assert 20 < len(bucket.list_keys()) <= 60


def test_overwrite_replaces_partitions_and_writes_success_files(tailrace, bucket):
    options = {"sink.partition-commit.policy.kind": "success-file"}
    table = define_file_table("t", "n INT, p STRING", f"{bucket.url}/out", options, "p")
    assert tailrace.query_rows(table + "INSERT INTO t SELECT 1, 'a' WHERE FALSE; SELECT * FROM t") == []
    inserts = "INSERT INTO t VALUES (1, 'a'), (2, 'ab'); INSERT OVERWRITE t VALUES (3, 'a'), (4, 'c');"
    rows = tailrace.query_rows(table + inserts + "SELECT * FROM t", "execution.runtime-mode=batch")
    assert sorted(rows) == format_rows([[2, "ab"], [3, "a"], [4, "c"]])
    assert [key for key in bucket.list_keys() if "part-" not in key] == [
        f"out/p={p}/_SUCCESS" for p in ("a", "ab", "c")
    ]


def test_failed_job_leaves_neither_files_nor_uploads(tailrace, bucket, fault_proxy):
    table = define_file_table("t", "n BIGINT", f"{bucket.url}/out", {"sink.rolling-policy.file-size": "1 kb"})
    insert = "INSERT INTO t SELECT n + 0 / (n - 5000) FROM numbers"
    assert "zero" in tailrace.query_error(define_numbers(6000) + table + insert, threads=1)
    assert any(request.kind == "part" for request in fault_proxy.requests)
    assert bucket.list_keys() == bucket.list_uploads() == []


def test_watched_directory_survives_an_outage_within_the_retry_timeout(tailrace, bucket, fault_proxy):
    table = define_file_table("t", "n INT", f"{bucket.url}/in", {"source.monitor-interval": "20 ms"})
    long_timeouts = tailrace.start(table + "SELECT * FROM t", f"tailrace.s3.retry-timeout={TIMEOUT_SECONDS} s")
    short_timeouts = tailrace.start(table + "SELECT * FROM t", "tailrace.s3.retry-timeout=1500 ms")
    long_timeouts.wait_until(lambda: fault_proxy.requests)
    bucket.put("in/1.csv", b"1\n")
    long_timeouts.wait_until(lambda: long_timeouts.read_changes() and short_timeouts.read_changes())
    fault_proxy.before = lambda request: "drop"
    assert f"'{bucket.url}/in': no response from {fault_proxy.endpoint}" in short_timeouts.finish(1).stderr
    fault_proxy.before = lambda request: None
    bucket.put("in/2.csv", b"2\n")
    long_timeouts.wait_until(lambda: len(long_timeouts.read_changes()) == 2)
    assert long_timeouts.stop().read_changes() == [["+I", "1"], ["+I", "2"]]


def test_fencing_and_random_reads_hold_as_on_disk(bucket):
    env = os.environ | {"TAILRACE_TEST_DIRECTORY": f"{bucket.url}/unit"}
    result = subprocess.run([PROGRAM.parent / "storage_test"], env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert bucket.list_keys("unit/") and not bucket.list_uploads()


def test_legacy_table_applies_its_write_mode(tailrace, bucket):
    options = f"'connector.type' = 'filesystem', 'format.type' = 'csv', 'connector.path' = 's3://{bucket.name}/legacy'"

    def create_script(number, write_mode):
        table = f"CREATE TABLE numbers (n INT) WITH ({options}, 'format.write-mode' = '{write_mode}');"
        return f"{table} INSERT INTO numbers VALUES ({number}); SELECT * FROM numbers"

    assert tailrace.query_rows(create_script(1, "NO_OVERWRITE")) == format_rows([[1]])
    assert "already exists" in tailrace.query_error(create_script(2, "NO_OVERWRITE"))
    assert tailrace.query_rows(create_script(3, "OVERWRITE")) == format_rows([[3]])
