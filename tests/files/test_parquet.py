"""The native Parquet reader and writer, checked against pyarrow and DuckDB."""

import json
import random
import struct
import uuid
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

ROW_COUNT = 2500
INT64_TIMESTAMPS = {"write.int64.timestamp": "true", "utc-timezone": "true"}
POINT = pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())})
COLUMNS = {
    "id": ("BIGINT", pa.int64()),
    "flag": ("BOOLEAN", pa.bool_()),
    "small": ("SMALLINT", pa.int16()),
    "n": ("INT", pa.int32()),
    "big": ("BIGINT", pa.int64()),
    "ratio": ("DOUBLE", pa.float64()),
    "price": ("DECIMAL(9, 2)", pa.decimal128(9, 2)),
    "huge": ("DECIMAL(30, 4)", pa.decimal128(30, 4)),
    "word": ("STRING", pa.string()),
    "body": ("STRING", pa.string()),
    "born": ("DATE", pa.date32()),
    "seen": ("TIMESTAMP(6)", pa.timestamp("us")),
    "grid": ("ARRAY<ARRAY<INT>>", pa.list_(pa.list_(pa.int32()))),
    "points": ("MAP<STRING, ROW<x INT, tags ARRAY<STRING>>>", pa.map_(pa.string(), POINT)),
    "origin": ("ROW<x INT, tags ARRAY<STRING>>", POINT),
}
DECLARATION = ", ".join(f"{name} {sql_type}" for name, (sql_type, _) in COLUMNS.items())


@pytest.fixture(autouse=True)
def disable_python(monkeypatch):
    monkeypatch.setenv("TAILRACE_PYTHON", "false")
    monkeypatch.setenv("TZ", "UTC")


def generate_value(rng, arrow_type):
    if rng.random() < 0.15:
        return None
    if pa.types.is_map(arrow_type):
        return [(f"k{index}", generate_value(rng, arrow_type.item_type)) for index in range(rng.randrange(3))]
    if pa.types.is_list(arrow_type):
        return [generate_value(rng, arrow_type.value_type) for _ in range(rng.randrange(4))]
    if pa.types.is_struct(arrow_type):
        return {field.name: generate_value(rng, field.type) for field in arrow_type}
    if pa.types.is_decimal(arrow_type):
        limit = 10**arrow_type.precision
        return Decimal(f"{rng.randrange(1 - limit, limit)}e-{arrow_type.scale}")
    if pa.types.is_integer(arrow_type):
        return rng.getrandbits(arrow_type.bit_width) - 2 ** (arrow_type.bit_width - 1)
    if pa.types.is_string(arrow_type):
        return rng.choice(["", "ant", "antler", "émeu", "鳥"])
    if pa.types.is_temporal(arrow_type):
        limit = 30000 if pa.types.is_date(arrow_type) else 2**52
        return rng.randrange(-limit, limit)
    return rng.random() < 0.5 if pa.types.is_boolean(arrow_type) else rng.uniform(-1, 1)


@pytest.fixture(scope="module")
def sample():
    """Random values. `id`, `n` and `body` ascend, so that statistics prune, and `n` has a run of NULLs."""
    rng = random.Random(1)
    columns = {name: [generate_value(rng, kind) for _ in range(ROW_COUNT)] for name, (_, kind) in COLUMNS.items()}
    columns["id"] = list(range(ROW_COUNT))
    columns["n"] = [None if 600 <= index < 1400 else index // 10 * 2 - 40 for index in range(ROW_COUNT)]
    columns["body"] = [f"{index:05}" + "é" * rng.randrange(50) for index in range(ROW_COUNT)]
    return pa.table(columns, pa.schema({name: kind for name, (_, kind) in COLUMNS.items()}))


def declare_table(name, path, columns=DECLARATION, options=None):
    extra = "".join(f", 'parquet.{key}' = '{value}'" for key, value in (options or {}).items())
    return f"""CREATE TABLE {name} ({columns})
        WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'parquet'{extra});"""


def run_script(tailrace, script, threads=1):
    """Returns the rows of each query."""
    result = tailrace.run(script, threads)
    assert result.returncode == 0, result.stderr
    results = []
    for line in map(json.loads, result.stdout.splitlines()):
        if isinstance(line, list):
            results[-1].append(line[1:])
        else:
            results.append([])
    return results


def find_part_file(directory):
    [path] = directory.glob("part-*")
    return path


def overwrite_chunk(path, row_group, column, first_byte=0):
    """Fills a column chunk with invalid bytes, so that reading it fails."""
    chunk = parquet.read_metadata(path).row_group(row_group).column(column)
    with path.open("r+b") as file:
        file.seek((chunk.dictionary_page_offset or chunk.data_page_offset) + first_byte)
        file.write(b"\xff" * (chunk.total_compressed_size - first_byte))


def write_every_encoding(tmp_path, sample):
    """Writes `sample` to in0, in1 and so on. Returns the settings of each, with matching options for our writer."""

    def encode_with(**encodings):
        by_column = {name: encoding for encoding, names in encodings.items() for name in names.split()}
        return {"use_dictionary": False, "column_encoding": by_column}

    small_pages = {"data_page_size": 300, "write_batch_size": 37, "row_group_size": 1100}
    variants = [
        ({"compression": "snappy"}, {}),
        ({"compression": "gzip", "dictionary_pagesize_limit": 200, **small_pages}, {"dictionary.page.size": 20}),
        (
            {"compression": "brotli", "data_page_version": "2.0", "store_decimal_as_integer": True, **small_pages}
            | encode_with(DELTA_BINARY_PACKED="id n big price seen", DELTA_BYTE_ARRAY="body huge", RLE="flag"),
            {"writer.version": "v2", "page.size": 500, "block.size": 200000},
        ),
        (
            {"compression": "lz4", "write_page_checksum": True}
            | encode_with(BYTE_STREAM_SPLIT="n ratio huge", DELTA_LENGTH_BYTE_ARRAY="word body"),
            {"enable.dictionary": "false", "page.row.count.limit": 99},
        ),
        ({"compression": "zstd", "use_deprecated_int96_timestamps": True}, {}),
    ]
    for index, (settings, _) in enumerate(variants):
        parquet.write_table(sample, tmp_path / f"in{index}", **settings)
    duckdb.sql(f"COPY sample TO '{tmp_path / f'in{len(variants)}'}' (FORMAT parquet, PARQUET_VERSION v2)")
    variants.append(({}, {}))
    return variants


def test_every_encoding_and_codec_survives_a_copy(tailrace, tmp_path, sample):
    variants = write_every_encoding(tmp_path, sample)
    script = ""
    for index, codec in enumerate(["UNCOMPRESSED", "GZIP", "ZSTD", "BROTLI", "LZ4_RAW", "SNAPPY"]):
        options = INT64_TIMESTAMPS | {"compression": codec} | variants[index][1]
        script += declare_table(f"out{index}", f"out{index}", options=options)
        script += f"INSERT INTO out{index} SELECT * FROM 'in{index}';"
    run_script(tailrace, script)
    for index in range(len(variants)):
        path = find_part_file(tmp_path / f"out{index}")
        assert parquet.read_table(path, page_checksum_verification=True).equals(sample), index
        assert duckdb.sql(f"FROM read_parquet('{path}') EXCEPT ALL FROM sample").fetchall() == [], index


CONDITIONS = [
    "id = 1234",
    "id BETWEEN 990 AND 1010 OR id > 2490",
    "id < 5.5 OR id >= 2494.5 OR id = 7.5",
    "id > 3000000000000",
    "n IS NULL AND id < 610",
    "n IS NOT NULL AND id BETWEEN 590 AND 1410",
    "n IN (-40, 1, 300)",
    "n NOT IN (-40, -38) AND id < 30",
    "n <= -39 OR word = 'absent'",
    "body >= '02490' OR body < '00003'",
    "word = '鳥' AND flag AND small > 20000",
    "price < -9800000.005 OR huge > 99000000000000000000000000",
    "born >= DATE '2051-06-01' AND NOT flag",
    "seen < TIMESTAMP '1828-06-01 00:00:00.000'",
    "ratio > 0.99 AND id > 1000",
]


def test_pruning_keeps_exactly_the_matching_rows(tailrace, tmp_path, sample):
    settings = {"row_group_size": 1000, "data_page_size": 200, "write_batch_size": 23}
    parquet.write_table(sample, tmp_path / "indexed", write_page_index=True, **settings)
    parquet.write_table(sample, tmp_path / "unindexed", **settings)
    options = {"page.row.count.limit": 70, "bloom.filter.enabled#n": "true", "bloom.filter.enabled#word": "true"}
    script = declare_table("own", "own", options=INT64_TIMESTAMPS | options) + "INSERT INTO own TABLE 'indexed';"
    selection = "id, word, price, grid, origin.tags"
    script += f"SELECT {selection} FROM 'indexed';"
    tables = ["'indexed'", "'unindexed'", "own"]
    script += "".join(
        f"SELECT {selection} FROM {name} WHERE {condition};" for condition in CONDITIONS for name in tables
    )
    all_rows, *results = run_script(tailrace, script)
    own = find_part_file(tmp_path / "own")
    for index, condition in enumerate(CONDITIONS):
        expected_ids = duckdb.sql(f"SELECT id FROM sample WHERE {condition} ORDER BY id").fetchall()
        expected_rows = [all_rows[row_id] for (row_id,) in expected_ids]
        assert results[3 * index : 3 * index + 3] == [expected_rows] * 3, condition
        assert duckdb.sql(f"SELECT id FROM read_parquet('{own}') WHERE {condition}").fetchall() == expected_ids
    probe = "SELECT bloom_filter_excludes FROM parquet_bloom_probe('{}', 'n', {})"
    assert [duckdb.sql(probe.format(own, value)).fetchall() for value in (300, 301)] == [[(False,)], [(True,)]]


def test_filters_select_the_same_rows_in_every_encoding(tailrace, tmp_path, sample):
    variants = write_every_encoding(tmp_path, sample)
    conditions = [
        "small > 0",
        "small > 25000",
        "word IS NULL AND big < 0 AND born IS NOT NULL",
        "word IN ('ant', '鳥') AND price > 0 AND flag AND n <> 300",
        "(word = 'ant' AND small < 0) OR (word IS NULL AND n > 100)",
        "id IN (SELECT small / 16 FROM {0} WHERE big > 0) AND word <> ''",
        "word IN (SELECT word FROM {0} WHERE id BETWEEN 3 AND 4) AND n IN (SELECT id FROM {0} WHERE small > 0)",
        "n IN (SELECT id FROM {0} WHERE ratio > 2)",
        """id IN (WITH shared AS (SELECT id, n FROM {0} WHERE small > -30000)
            SELECT s.id FROM shared s JOIN {0} a ON s.n = a.id AND a.id < 30
            UNION ALL SELECT s.id FROM shared s JOIN {0} b ON s.n = b.id AND b.id BETWEEN 300 AND 330)""",
    ]
    expected_ids = [
        duckdb.sql(f"SELECT id FROM sample WHERE {condition.format('sample').replace('/', '//')}").fetchall()
        for condition in conditions
    ]
    script = "SET 'execution.runtime-mode' = 'batch'; SELECT * FROM 'in0';"
    for name in (f"'in{index}'" for index in range(len(variants))):
        script += "".join(f"SELECT * FROM {name} WHERE {condition.format(name)};" for condition in conditions)
    all_rows, *results = run_script(tailrace, script)
    assert len(results) == len(variants) * len(conditions)
    for index, actual_rows in enumerate(results):
        expected_rows = [all_rows[row_id] for (row_id,) in sorted(expected_ids[index % len(conditions)])]
        assert sorted(actual_rows, key=lambda row: int(row[0])) == expected_rows, divmod(index, len(conditions))


def test_pruned_data_is_not_read(tailrace, tmp_path):
    numbers = range(6000)
    table = pa.table({"id": numbers, "pair": [{"used": index, "unused": index} for index in numbers]})
    settings = {"use_dictionary": False, "compression": "none", "data_page_size": 800, "write_batch_size": 100}
    parquet.write_table(table, tmp_path / "groups", row_group_size=2000, **settings)
    parquet.write_table(table, tmp_path / "pages", write_page_index=True, **settings)
    parquet.write_table(table, tmp_path / "late", write_statistics=False, **settings)
    duckdb.sql(f"COPY (SELECT range % 50 * 2 AS id FROM range(6000)) TO '{tmp_path / 'bloom'}' (FORMAT parquet)")
    overwrite_chunk(tmp_path / "groups", 1, 0)
    overwrite_chunk(tmp_path / "groups", 2, 2)
    overwrite_chunk(tmp_path / "pages", 0, 0, first_byte=9000)
    overwrite_chunk(tmp_path / "late", 0, 1, first_byte=9000)
    overwrite_chunk(tmp_path / "bloom", 0, 0, first_byte=2)
    queries = {
        "SELECT pair.used FROM 'groups' WHERE id = 5000": [["5000"]],
        "SELECT pair.used FROM 'pages' WHERE id = 7": [["7"]],
        "SELECT pair.used FROM 'late' WHERE id = 7": [["7"]],
        "SELECT id FROM 'bloom' WHERE id = 51": [],
    }
    assert run_script(tailrace, ";".join(queries)) == list(queries.values())
    for query in ["SELECT pair FROM 'groups' WHERE id = 5000", "SELECT id FROM 'bloom' WHERE id = 52"]:
        assert "no valid page header" in tailrace.query_error(query)


def test_row_groups_are_decoded_in_parallel_and_in_order(tailrace, tmp_path):
    query = "SELECT range AS id, 'row ' || range AS name, [range, range % 7] AS pair FROM range(150000)"
    duckdb.sql(f"COPY ({query}) TO '{tmp_path / 'in'}' (FORMAT parquet, ROW_GROUP_SIZE 20000)")
    script = declare_table("copy", "out", "id BIGINT, name STRING, pair ARRAY<BIGINT>") + "INSERT INTO copy TABLE 'in'"
    run_script(tailrace, script, threads=3)
    actual = parquet.read_table(find_part_file(tmp_path / "out"))
    assert actual.equals(parquet.read_table(tmp_path / "in").cast(actual.schema))


def test_large_file_is_divided_only_where_order_does_not_matter(tailrace, tmp_path):
    table = pa.table({"id": range(7000), "padding": ["x" * 5000] * 7000})
    parquet.write_table(table, tmp_path / "in#1", row_group_size=2400, compression="none", use_dictionary=False)
    script = """SET 'execution.runtime-mode' = 'batch';
        SELECT COUNT(*), SUM(id) FROM 'in#1';
        SELECT LISTAGG(CAST(id AS STRING)) FROM 'in#1' WHERE MOD(id, 2000) = 0"""
    assert run_script(tailrace, script, threads=2) == [[["7000", str(sum(range(7000)))]], [["0,2000,4000,6000"]]]


def test_failed_row_is_located_after_pruning(tailrace, tmp_path):
    table = pa.table({"id": range(3000), "digits": ["x" if index == 2500 else "1" for index in range(3000)]})
    parquet.write_table(table, tmp_path / "in", row_group_size=1000)
    assert "in, row 2501" in tailrace.query_error("SELECT CAST(digits AS INT) FROM 'in' WHERE id IN (2400, 2500)")


def test_less_common_types_are_read(tailrace, tmp_path):
    identifier = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
    query = f"""SELECT 255::UTINYINT AS a, 4294967295::UINTEGER AS b, 18446744073709551615::UBIGINT AS c,
        '{identifier}'::UUID AS d, '{{}}'::JSON AS e, INTERVAL 1 DAY AS f"""
    duckdb.sql(f"COPY ({query}) TO '{tmp_path / 'duckdb'}' (FORMAT parquet)")
    columns = {
        "half": pa.array([-1.5], pa.float32()).cast(pa.float16()),
        "nothing": pa.nulls(1),
        "wide": pa.array([Decimal("-12.5")], pa.decimal256(60, 1)),
        "far": [datetime(9999, 12, 31)],
        "born": [date(1969, 12, 31)],
    }
    parquet.write_table(pa.table(columns), tmp_path / "arrow", use_deprecated_int96_timestamps=True)
    script = declare_table("ids", "duckdb", "d STRING") + declare_table(
        "t", "arrow", "far TIMESTAMP(9), born TIMESTAMP(0)"
    )
    script += "SELECT a, b, c, e FROM 'duckdb'; TABLE ids; SELECT half, nothing, wide FROM 'arrow'; TABLE t"
    assert run_script(tailrace, script) == [
        [["255", "4294967295", "18446744073709551615", "{}"]],
        [[str(identifier)]],
        [["-1.5", None, "-12.5"]],
        [["9999-12-31 00:00:00.000000000", "1969-12-31 00:00:00"]],
    ]


def encode_thrift(fields):
    """A struct of {ID: value}, where a value is an i32, a 1-tuple for an i64, bytes, a struct or a list of structs."""

    def encode_varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + encode_varint(value >> 7)

    content = b""
    for field_id, value in fields.items():
        if isinstance(value, list):
            wire_type, body = 9, b"\xfc" + encode_varint(len(value)) + b"".join(map(encode_thrift, value))
        elif isinstance(value, dict):
            wire_type, body = 12, encode_thrift(value)
        elif isinstance(value, bytes):
            wire_type, body = 8, encode_varint(len(value)) + value
        else:
            wire_type, body = (
                (6, encode_varint(2 * value[0])) if isinstance(value, tuple) else (5, encode_varint(2 * value))
            )
        content += bytes([wire_type, 2 * field_id]) + body
    return content + b"\0"


REQUIRED, REPEATED, LIST, INT32, BIT_PACKED = 0, 2, 3, 1, 4
LIST_GROUP = {3: REQUIRED, 4: b"v", 5: 1, 6: LIST}
LEGACY_LISTS = {
    "unannotated": ([{1: INT32, 3: REPEATED, 4: b"v"}], "[{}, {}]"),
    "two_levels": ([LIST_GROUP, {1: INT32, 3: REPEATED, 4: b"element"}], "[{}, {}]"),
    "bag": ([LIST_GROUP, {3: REPEATED, 4: b"bag", 5: 1}, {1: INT32, 3: REQUIRED, 4: b"item"}], "[{}, {}]"),
    "array": ([LIST_GROUP, {3: REPEATED, 4: b"array", 5: 1}, {1: INT32, 3: REQUIRED, 4: b"x"}], "[({}), ({})]"),
    "tuple": ([LIST_GROUP, {3: REPEATED, 4: b"v_tuple", 5: 1}, {1: INT32, 3: REQUIRED, 4: b"x"}], "[({}), ({})]"),
}


def test_legacy_lists_with_bit_packed_levels_and_a_row_across_pages(tailrace, tmp_path):
    pages = b""
    for level_count, repetitions, definitions, values in [
        (3, 0b01000000, 0b11000000, [1, 2]),
        (1, 0, 128, [3]),
        (1, 128, 128, [4]),
    ]:
        body = bytes([repetitions, definitions]) + struct.pack(f"<{len(values)}i", *values)
        details = {1: level_count, 2: 0, 3: BIT_PACKED, 4: BIT_PACKED}
        pages += encode_thrift({1: 0, 2: len(body), 3: len(body), 5: details}) + body
    chunk = {2: (0,), 3: {1: INT32, 4: 0, 5: (5,), 6: (len(pages),), 7: (len(pages),), 9: (4,)}}
    for name, (elements, _) in LEGACY_LISTS.items():
        schema = [{4: b"root", 5: 1}, *elements]
        footer = encode_thrift({1: 1, 2: schema, 3: (3,), 4: [{1: [chunk], 2: (len(pages),), 3: (3,)}]})
        (tmp_path / name).write_bytes(b"PAR1" + pages + footer + struct.pack("<i", len(footer)) + b"PAR1")
    expected = [[[form.format(1, 2)], ["[]"], [form.format(3, 4)]] for _, form in LEGACY_LISTS.values()]
    assert run_script(tailrace, "".join(f"TABLE '{name}';" for name in LEGACY_LISTS)) == expected


def test_timestamp_is_shifted_only_if_its_writer_stored_an_instant(tailrace, tmp_path, monkeypatch):
    table = pa.table({"wall": [datetime(2024, 7, 1, 12)], "instant": pa.array([0], pa.timestamp("us", "UTC"))})
    parquet.write_table(table, tmp_path / "local")
    parquet.write_table(table, tmp_path / "version_0_1", store_schema=False)
    content = (tmp_path / "local").read_bytes().replace(b"\x18\x06schema", b"\x18\x0cflink_schema")
    footer_size = struct.unpack("<i", content[-8:-4])[0] + len("flink_")
    (tmp_path / "flink").write_bytes(content[:-8] + struct.pack("<i", footer_size) + b"PAR1")
    columns, script = "wall TIMESTAMP(0), instant TIMESTAMP_LTZ(0)", "SET 'table.local-time-zone' = 'UTC';"
    for name in ["local", "version_0_1", "flink"]:
        script += declare_table(f"t_{name}", name, columns) + f"TABLE t_{name};"
    script += declare_table("own", "own", columns, {"write.int64.timestamp": "true"})
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert run_script(tailrace, script + "INSERT INTO own TABLE t_local; TABLE own") == [
        [["2024-07-01 12:00:00", "1970-01-01 00:00:00"]],
        [["2024-07-01 21:00:00", "1970-01-01 00:00:00"]],
        [["2024-07-01 21:00:00", "1970-01-01 09:00:00"]],
        [["2024-07-01 12:00:00", "1970-01-01 00:00:00"]],
    ]
    stored = parquet.read_table(find_part_file(tmp_path / "own"))["wall"][0]
    assert stored.as_py().isoformat() == "2024-07-01T03:00:00+00:00"


def test_statistics_bound_long_text_and_omit_nan(tailrace, tmp_path):
    text = "a" + "é" * 100
    values = f"('{text}', CAST('NaN' AS DOUBLE), -1.5), ('{text}z', 1, CAST(NULL AS DECIMAL(5, 1))), ('{text}', 2, 3.0)"
    run_script(
        tailrace, declare_table("t", "t", "a STRING, b DOUBLE, c DECIMAL(5, 1)") + f"INSERT INTO t VALUES {values}"
    )
    group = parquet.read_metadata(find_part_file(tmp_path / "t")).row_group(0)
    long_text, with_nan, decimal = (group.column(index).statistics for index in range(3))
    assert long_text.min < text and text + "z" < long_text.max and len(long_text.max.encode()) <= 64
    assert not with_nan.has_min_max
    assert (decimal.min, decimal.max, decimal.null_count) == (Decimal("-1.5"), Decimal("3.0"), 1)


def test_null_map_key_is_rejected(tailrace):
    sql = declare_table("t", "t", "m MAP<STRING, INT>") + "INSERT INTO t SELECT MAP[CAST(NULL AS STRING), 1]"
    assert "cannot write NULL to the required Parquet field at 'm.key_value.key'" in tailrace.query_error(sql)
