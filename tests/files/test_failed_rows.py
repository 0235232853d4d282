"""If an expression fails on a row, the error names the file and line, or the row goes to the dead-letter file."""

import json

import pytest

ROW_COUNT = 3000
BAD_LINES = (1500, 1501, 2999)
TABLE = """
CREATE TABLE readings (id INT, sensor STRING, level STRING, time_text STRING {extra})
WITH ('connector' = 'filesystem', 'path' = 'readings.csv', 'format' = 'csv');
CREATE TABLE strict (id INT, level INT NOT NULL) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
"""
EVENT_TIME = ", ts AS TO_TIMESTAMP(time_text), WATERMARK FOR ts AS ts"
GOOD_IDS = [index for index in range(1, ROW_COUNT + 1) if index not in BAD_LINES]
# The statements, the table's extra columns, and the expected value of the last row's last column.
TRACEABLE_JOBS = {
    "projection": ("SELECT CAST(level AS INT) FROM readings WHERE id % 7 <> 0", "", ROW_COUNT),
    "filter": ("SELECT COUNT(*) FROM readings WHERE CAST(level AS INT) > 0", "", len(GOOD_IDS)),
    "call in a filter and a projection": (
        "SELECT SUM(CAST(level AS INT)) FROM readings WHERE id > 0 AND CAST(level AS INT) > 0",
        "",
        sum(GOOD_IDS),
    ),
    "computed column": ("SELECT SUM(number) FROM readings", ", number AS CAST(level AS INT)", sum(GOOD_IDS)),
    "aggregate": ("SELECT sensor, SUM(CAST(level AS INT)) FROM readings GROUP BY sensor", "", sum(GOOD_IDS)),
    "unnest": (
        "SELECT SUM(CAST(item AS INT)) FROM readings, UNNEST(ARRAY['0', level]) AS items(item) WHERE id > 0",
        "",
        sum(GOOD_IDS),
    ),
    "event time": (
        "SELECT COUNT(*) FROM readings GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
        EVENT_TIME,
        len(GOOD_IDS),
    ),
    "constraint": (
        "INSERT INTO strict SELECT id, TRY_CAST(level AS INT) FROM readings; SELECT COUNT(*) FROM strict",
        "",
        len(GOOD_IDS),
    ),
}
UNTRACEABLE_JOBS = {
    "join condition": (
        "SELECT COUNT(*) FROM readings a JOIN readings b ON a.id = b.id AND CAST(a.level AS INT) + b.id > 0",
        "",
        len(GOOD_IDS),
    ),
    "filtered aggregate": ("SELECT SUM(CAST(level AS INT)) FILTER (WHERE id > 0) FROM readings", "", sum(GOOD_IDS)),
    "over": (
        "SELECT SUM(CAST(level AS INT)) OVER (PARTITION BY sensor ORDER BY now) FROM readings",
        ", now AS PROCTIME()",
        sum(GOOD_IDS),
    ),
}


@pytest.fixture(autouse=True)
def readings(tmp_path):
    lines = (
        f"{index},a,bad{index},never" if index in BAD_LINES else f"{index},a,{index},2024-03-09 12:00:00"
        for index in range(1, ROW_COUNT + 1)
    )
    (tmp_path / "readings.csv").write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("name", TRACEABLE_JOBS)
def test_error_names_the_file_and_line(tailrace, name):
    query, extra, _ = TRACEABLE_JOBS[name]
    message = tailrace.query_error(TABLE.format(extra=extra) + query)
    assert "readings.csv:1500: " in message and "tailrace.dead-letter.path" in message


@pytest.mark.parametrize("name", UNTRACEABLE_JOBS)
def test_error_after_an_exchange_shows_the_row(tailrace, name):
    query, extra, _ = UNTRACEABLE_JOBS[name]
    message = tailrace.query_error(TABLE.format(extra=extra) + query, threads=1)
    assert "row [" in message and '"bad1500"' in message and "tailrace.dead-letter.path" in message


@pytest.mark.parametrize("name", TRACEABLE_JOBS | UNTRACEABLE_JOBS)
def test_dead_letter_file_takes_only_the_failing_rows(tailrace, tmp_path, name):
    query, extra, expected_value = (TRACEABLE_JOBS | UNTRACEABLE_JOBS)[name]
    result = tailrace.run("SET 'tailrace.dead-letter.path' = 'dead.jsonl';" + TABLE.format(extra=extra) + query)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1])[-1] == str(expected_value)
    assert "3 rows could not be processed" in result.stderr
    dead_letters = [json.loads(line) for line in (tmp_path / "dead.jsonl").read_text().splitlines()]
    assert [dead_letter["kind"] for dead_letter in dead_letters] == ["failed"] * len(BAD_LINES)
    if name in TRACEABLE_JOBS:
        assert [dead_letter["position"].rpartition("/")[2] for dead_letter in dead_letters] == [
            f"readings.csv:{line}" for line in BAD_LINES
        ]


PATTERN_QUERY = """
SELECT COUNT(*), SUM(number) FROM readings MATCH_RECOGNIZE (
    ORDER BY ts MEASURES {measure} AS number PATTERN (A) DEFINE A AS {condition})
"""
PATTERN_TIME = ", ts AS TO_TIMESTAMP_LTZ(id, 0), WATERMARK FOR ts AS ts"
# The measure, the condition, and the IDs of the rows that are expected to fail.
PATTERN_JOBS = {
    "condition": ("A.id", "CAST(level AS INT) > 0", BAD_LINES),
    "aggregate in a condition": ("A.id", "SUM(CAST(A.level AS INT)) > 0", BAD_LINES),
    "previous row": ("A.id", "COALESCE(CAST(PREV(level) AS INT), 1) > 0", [line + 1 for line in BAD_LINES]),
    "measure": ("A.id + 0 * CAST(A.level AS INT)", "id > 0", BAD_LINES),
    "aggregate in a measure": ("SUM(CAST(A.level AS INT))", "id > 0", BAD_LINES),
}


@pytest.mark.parametrize("name", PATTERN_JOBS)
def test_failure_in_a_pattern_shows_the_row_or_goes_to_the_dead_letter_file(tailrace, tmp_path, name):
    measure, condition, failing_ids = PATTERN_JOBS[name]
    sql = TABLE.format(extra=PATTERN_TIME) + PATTERN_QUERY.format(measure=measure, condition=condition)
    message = tailrace.query_error(sql)
    assert "row [" in message and f'"{failing_ids[0]}"' in message and "tailrace.dead-letter.path" in message

    result = tailrace.run("SET 'tailrace.dead-letter.path' = 'dead.jsonl';" + sql)
    assert result.returncode == 0, result.stderr
    expected_ids = set(range(1, ROW_COUNT + 1)) - set(failing_ids)
    assert json.loads(result.stdout.splitlines()[-1])[1:] == [str(len(expected_ids)), str(sum(expected_ids))]
    dead_letters = [json.loads(line) for line in (tmp_path / "dead.jsonl").read_text().splitlines()]
    for dead_letter, failing_id in zip(dead_letters, failing_ids, strict=True):
        assert str(failing_id) in dead_letter["row"]


def test_row_without_a_time_in_a_batch_pattern_goes_to_the_dead_letter_file(tailrace):
    sql = f"""
        SET 'execution.runtime-mode' = 'batch'; {TABLE.format(extra=", ts AS TO_TIMESTAMP(time_text)")}
        SELECT SUM(number) FROM readings MATCH_RECOGNIZE (
            ORDER BY ts MEASURES A.id AS number PATTERN (A) WITHIN INTERVAL '1' HOUR DEFINE A AS id > 0)"""
    message = tailrace.query_error(sql, threads=1)
    assert "NULL for its time" in message and "1500" in message
    assert tailrace.query_rows("SET 'tailrace.dead-letter.path' = 'dead.jsonl';" + sql) == [[str(sum(GOOD_IDS))]]
