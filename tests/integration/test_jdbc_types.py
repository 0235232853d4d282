"""Every type, to and from each database. Python's client is the other side, so symmetric bugs cannot cancel out."""

import math
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import every_type
import pytest
from every_type import define_format_table, parse_results

# PostgreSQL's, MySQL's and SQLite's type for each of every_type's columns.
NATIVE_TYPES = {
    "flag": ("boolean", "BOOLEAN", "BOOLEAN"),
    "tiny": ("smallint", "TINYINT", "INTEGER"),
    "small": ("smallint", "SMALLINT", "INTEGER"),
    "regular": ("integer", "INT", "INTEGER"),
    "big": ("bigint", "BIGINT", "INTEGER"),
    "single": ("real", "FLOAT", "REAL"),
    "wide": ("double precision", "DOUBLE", "REAL"),
    "price": ("numeric(9, 2)", "DECIMAL(9, 2)", "NUMERIC"),
    "whole": ("numeric(18)", "DECIMAL(18)", "NUMERIC"),
    "huge": ("numeric(38, 10)", "DECIMAL(38, 10)", "TEXT"),
    "code": ("char(3)", "CHAR(3)", "TEXT"),
    "words": ("text", "TEXT", "TEXT"),
    "digest": ("bytea", "BINARY(4)", "BLOB"),
    "blob": ("bytea", "BLOB", "BLOB"),
    "born": ("date", "DATE", "TEXT"),
    "clock": ("time(3)", "TIME(3)", "TEXT"),
    "ms": ("timestamp(3)", "DATETIME(3)", "TEXT"),
    "us": ("timestamp", "DATETIME(6)", "TEXT"),
    "instant_ms": ("timestamptz(3)", "DATETIME(3)", "TEXT"),
    "instant_us": ("timestamptz", "DATETIME(6)", "TEXT"),
    "numbers": ("bigint[]", None, None),
}


def make_storable(value, kind):
    if isinstance(value, str) and kind == "postgresql":
        return value.replace("\0", "0")
    return None if isinstance(value, float) and math.isinf(value) and kind == "mysql" else value


class Sample:
    """The rows of `truth`, a JSON file, and the empty table `sample`."""

    def __init__(self, database, directory):
        type_index = ["postgresql", "mysql", "sqlite"].index(database.kind)
        native = {name: types[type_index] for name, types in NATIVE_TYPES.items() if types[type_index]}
        self.names, self.kind, kinds = ["id", *native], database.kind, every_type.get_column_specs()
        self.rows = [
            [make_storable(row[name], self.kind) for name in self.names] for row in every_type.EveryType(directory).rows
        ]
        every_type.write_json(directory / "truth.json", (dict(zip(self.names, row, strict=True)) for row in self.rows))
        columns = "id INT, " + ", ".join(f"`{name}` {kinds[name][0]}" for name in native)
        self.ddl = define_format_table("truth", columns, "truth.json", "json") + database.define_table(
            "sample", columns
        )
        self.column_list = ", ".join(f'"{name}"' for name in self.names)
        definitions = ", ".join(f'"{name}" {sql}' for name, sql in native.items())
        database.run(f"CREATE TABLE sample (id INT, {definitions})")

    def convert_for_client(self, value):
        if isinstance(value, datetime) and self.kind != "postgresql":
            value = value.replace(tzinfo=None)
        is_plain = value is None or isinstance(value, int | float | bytes)
        return (
            value if is_plain or self.kind != "sqlite" else f"{value:f}" if isinstance(value, Decimal) else str(value)
        )

    def convert_from_client(self, value, like):
        if value is None or like is None:
            return value
        if isinstance(value, timedelta):
            return (datetime.min + value).time()
        if isinstance(like, Decimal):
            return Decimal(str(value))
        if isinstance(value, str) and not isinstance(like, str):
            value = type(like).fromisoformat(value)
        return value.replace(tzinfo=UTC) if getattr(like, "tzinfo", None) and not value.tzinfo else value


@pytest.mark.parametrize("zone", ["UTC", "America/St_Johns"])
def test_writes_every_type(tailrace, database, tmp_path, zone):
    sample = Sample(database, tmp_path)
    tailrace.run(sample.ddl + "INSERT INTO sample SELECT * FROM truth", f"table.local-time-zone={zone}")
    exact = sample.column_list.replace(
        '"single"', 'CAST("single" AS DOUBLE PRECISION)' if sample.kind == "postgresql" else '"single" + 0e0'
    )
    actual = database.query_rows(f"SELECT {exact} FROM sample ORDER BY id")
    for row, expected in zip(actual, sample.rows, strict=True):
        assert list(map(sample.convert_from_client, row, expected, strict=False)) == expected


def test_reads_every_type(tailrace, database, tmp_path):
    sample = Sample(database, tmp_path)
    database.insert("sample", (list(map(sample.convert_for_client, row)) for row in sample.rows))
    script = sample.ddl + "SELECT * FROM truth; SELECT * FROM sample"
    expected, actual = parse_results(tailrace.run(script, "table.local-time-zone=Asia/Kolkata"))
    assert len(actual) == len(sample.rows) and actual == expected


def test_postgresql_specific_types_round_trip(tailrace, postgresql):
    postgresql.run(
        "CREATE TYPE mood AS ENUM ('glad', 'sad')",
        "CREATE TABLE t (u uuid, j jsonb, m mood, words text[], grid int[][], blobs bytea[], n float8)",
    )
    columns = "u STRING, j STRING, m STRING, words ARRAY<STRING>, grid ARRAY<ARRAY<INT>>, blobs ARRAY<BYTES>, n DOUBLE"
    key, words = "123e4567-e89b-12d3-a456-426614174000", ["", "NULL", 'a "b" \\ {c},', None]
    listed = f"ARRAY['', 'NULL', '{words[2]}', CAST(NULL AS STRING)]"
    script = f"""INSERT INTO t VALUES ('{key}', '{{"a": 1}}', 'sad',
        {listed}, ARRAY[ARRAY[1, 2], ARRAY[3, 4]], ARRAY[x'00ff'],
        CAST('NaN' AS DOUBLE)); SELECT u, j, m, words = {listed}, grid, blobs[1] = x'00ff', CAST(n AS STRING) FROM t"""
    actual = parse_results(tailrace.run(postgresql.define_table("t", columns) + script))[-1]
    assert actual == [[key, '{"a": 1}', "sad", "TRUE", "[[1, 2], [3, 4]]", "TRUE", "NaN"]]
    stored = postgresql.query_rows("SELECT u::text, j, m, words, grid, blobs, n::text FROM t")
    assert stored == [(key, {"a": 1}, "sad", words, [[1, 2], [3, 4]], [b"\0\xff"], "NaN")]


def test_uuid_variant_and_bitmap_round_trip(tailrace, postgresql):
    postgresql.run("CREATE TABLE t (u uuid PRIMARY KEY, j jsonb, b bytea, keys uuid[])")
    table = postgresql.define_table("t", "u UUID, j VARIANT, b BITMAP, keys ARRAY<UUID>")
    key = "123e4567-e89b-12d3-a456-426614174000"
    script = f"""INSERT INTO t SELECT u, PARSE_JSON('{{"a": [1, "x"]}}'), BITMAP_BUILD(ARRAY[7]), ARRAY[u]
        FROM (VALUES (UUID '{key}')) AS v (u);
        SELECT t.* FROM (SELECT UUID '{key}' AS u, PROCTIME() AS now) v
        JOIN t FOR SYSTEM_TIME AS OF v.now ON v.u = t.u"""
    assert parse_results(tailrace.run(table + script))[-1] == [[key, "{a=[1, x]}", "{7}", f"[{key}]"]]
    stored = postgresql.query_rows("SELECT u::text, j, encode(b, 'hex'), keys::text FROM t")
    assert stored == [(key, {"a": [1, "x"]}, "3a3000000100000000000000100000000700", f"{{{key}}}")]


def test_mysql_specific_types_are_read(tailrace, mysql_family):
    mysql = mysql_family
    mysql.run(
        "CREATE TABLE t (u BIGINT UNSIGNED, i INT UNSIGNED, b BIT(1), y YEAR, e ENUM('a', 'b'), "
        "stamp TIMESTAMP(3) NULL, zero DATE, longest LONGTEXT)",
        "INSERT INTO t VALUES (18446744073709551615, 4294967295, 1, 2024, 'b', '2024-03-09 12:00:00.5', '0000-00-00', "
        "REPEAT('é', 100000))",
    )
    columns = "u DECIMAL(20), i BIGINT, b BOOLEAN, y INT, e STRING, stamp TIMESTAMP_LTZ(3), zero DATE, longest STRING"
    query = "SELECT CAST(u AS STRING), i, b, y, e, CAST(stamp AS STRING), zero, longest = REPEAT('é', 100000) FROM t"
    assert "cannot take the value '0000-00-00'" in tailrace.query_error(mysql.define_table("t", columns) + query)
    table = mysql.define_table("t", columns, {"url": mysql.url + "?zeroDateTimeBehavior=CONVERT_TO_NULL"})
    assert tailrace.query_rows(table + query, "table.local-time-zone=Europe/Oslo") == [
        [str(2**64 - 1), str(2**32 - 1), "TRUE", "2024", "b", "2024-03-09 13:00:00.500", None, "TRUE"]
    ]


def test_values_that_do_not_fit_are_errors(tailrace, database):
    database.run("CREATE TABLE t (n INT, s VARCHAR(9), x FLOAT)", "INSERT INTO t VALUES (300, 'tea', NULL)")
    for column, expected_message in [
        ("n TINYINT", "column 'n' is TINYINT, and cannot take the value '300'"),
        ("s DATE", "column 's' is DATE, and cannot take the value 'tea'"),
        ("x DOUBLE NOT NULL", "column 'x' is NOT NULL"),
        ("n MAP<INT, INT>", "has no type for"),
    ]:
        assert expected_message in tailrace.query_error(database.define_table("t", column) + "SELECT * FROM t")
    column, value = ("s STRING", "CHR(0)") if database.kind == "postgresql" else ("x DOUBLE", "CAST('NaN' AS DOUBLE)")
    assert "cannot hold" in tailrace.query_error(database.define_table("t", column) + f"INSERT INTO t VALUES ({value})")
    if database.server:
        assert "too long" in tailrace.query_error(
            database.define_table("t", "s STRING") + "INSERT INTO t VALUES ('0123456789')"
        )
    assert database.count_rows("t") == 1


def test_mysql_bit_columns_are_read_as_bytes_or_numbers(tailrace, mysql_family):
    mysql_family.run("CREATE TABLE t (letter BIT(8), wide BIT(64))")
    script = mysql_family.define_table("t", "letter BYTES, wide BYTES")
    script += mysql_family.define_table("n", "letter INT, wide DECIMAL(20)", {"table-name": "t"})
    script += """INSERT INTO t VALUES (x'41', x'ffffffffffffffff'); SELECT * FROM t;
        SELECT letter, CAST(wide AS STRING) FROM n;
        SELECT wide FROM (SELECT letter AS k, PROCTIME() AS at_time FROM t) JOIN t FOR SYSTEM_TIME AS OF at_time
        ON k = letter"""
    as_bytes, as_numbers, looked_up = parse_results(tailrace.run(script))[-3:]
    assert as_bytes == [["x'41'", "x'ffffffffffffffff'"]] and looked_up == [["x'ffffffffffffffff'"]]
    assert as_numbers == [["65", str(2**64 - 1)]]


@pytest.mark.parametrize(
    ("behavior", "expected_row"),
    [("round", ["0001-01-01", "0001-01-01 00:00:00", "0001-01-01 00:00:00"]), ("convertToNull", [None] * 3)],
)
def test_mysql_zero_dates_follow_the_url_parameter(tailrace, mysql_family, behavior, expected_row):
    mysql_family.run("CREATE TABLE t (d DATE, wall DATETIME, instant TIMESTAMP NULL)", "INSERT INTO t VALUES (0, 0, 0)")
    options = {"url": f"{mysql_family.url}?zeroDateTimeBehavior={behavior}"}
    table = mysql_family.define_table("t", "d DATE, wall TIMESTAMP(0), instant TIMESTAMP_LTZ(0)", options)
    assert tailrace.query_rows(table + "SELECT d, CAST(wall AS STRING), CAST(instant AS STRING) FROM t") == [
        expected_row
    ]


def test_postgresql_infinities_are_the_limits_of_their_types(tailrace, postgresql):
    postgresql.run("CREATE TABLE t (d date, wall timestamp, instant timestamptz)", "CREATE TABLE copied (LIKE t)")
    postgresql.insert("t", [["-infinity"] * 3, ["infinity"] * 3])
    columns = "d DATE, wall TIMESTAMP(3), instant TIMESTAMP_LTZ(6)"
    script = postgresql.define_table("t", columns) + postgresql.define_table("copied", columns)
    script += "INSERT INTO copied SELECT * FROM t; SELECT * FROM t; SELECT * FROM copied"
    original_rows, copied_rows = parse_results(tailrace.run(script))[-2:]
    assert original_rows == [
        ["0000-01-01", "0000-01-01 00:00:00.000", "0000-01-01 00:00:00.000000"],
        ["9999-12-31", "9999-12-31 23:59:59.999", "9999-12-31 23:59:59.999999"],
    ]
    assert copied_rows == original_rows
    for zone in ["America/New_York", "Asia/Tokyo"]:  # There, one of the two instants is outside the years 0 to 9999.
        query = "SELECT COUNT(*) FROM t JOIN copied USING (d, wall, instant)"
        script = postgresql.define_table("t", columns) + postgresql.define_table("copied", columns) + query
        assert tailrace.query_rows(script, f"table.local-time-zone={zone}", "execution.runtime-mode=batch") == [["2"]]
