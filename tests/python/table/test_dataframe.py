"""The functions, sources, sinks and iterators of tailrace.dataframe. A conformance program has its relational
operations."""

import threading
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NotRequired, TypedDict

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tailrace.dataframe as pf
from tailrace.dataframe import DataType, col
from tailrace.table import AggregateFunction, ScalarFunction
from tailrace.table.expressions import CURRENT_RANGE, array, map_, row


class Reading(TypedDict):
    name: str
    level: NotRequired[int]


@pytest.fixture(autouse=True)
def environment(t_env):
    t_env.get_config().set("parallelism.default", "1")
    pf.set_table_environment(t_env)
    yield
    pf.set_table_environment(None)


@pytest.fixture
def frame():
    return pf.from_records([{"id": 1, "name": "ash"}, {"id": 2, "name": "elm"}])


def get_rows(frame):
    return [tuple(row) for row in frame.collect()]


def test_functions_take_their_types_from_hints(frame):
    @pf.udf
    def describe(name: str) -> "Reading":  # noqa: UP037
        return {"name": name.upper()}

    @pf.udf(return_dtype=int)
    def negate(ids: pd.Series):
        return ids.mul(-1)

    @pf.udf(return_dtype="BIGINT", batch_size=1)
    def add_length(ids: "pa.Array"):  # noqa: UP037
        return pc.add(ids, len(ids))

    class Offset(ScalarFunction):
        def open(self, function_context):
            self.offset = 10

        def eval(self, value) -> float | None:
            return value + self.offset

    async def lengthen(name) -> list[str]:
        return [name, name]

    assert (
        describe.return_dtype
        == DataType.struct({"name": DataType.string().not_null(), "level": DataType.int64()}).not_null()
    )
    calls = [describe(frame.name).get("name"), negate(frame.id), add_length(frame.id), pf.udf(Offset)(frame.id)]
    actual_rows = get_rows(frame.select(*calls, pf.udf(lengthen)(frame.name)))
    assert actual_rows == [("ASH", -1, 2, 11.0, ["ash", "ash"]), ("ELM", -2, 3, 12.0, ["elm", "elm"])]


@pytest.mark.parametrize("batch_format", [None, "pandas", "arrow"])
def test_map_passes_and_takes_dicts(frame, batch_format):
    def convert(columns):
        return {"level": columns["id"], "name": columns["name"], "ignored": None}

    options = {"return_dtype": Reading}
    mapped = (
        frame.map_batches(convert, batch_format=batch_format, **options)
        if batch_format
        else frame.map(convert, **options)
    )
    assert mapped.take(5) == [{"name": "ash", "level": 1}, {"name": "elm", "level": 2}]


def test_table_and_aggregate_functions_work_in_methods_and_in_sql(frame):
    @pf.udtf
    def letters(name) -> Iterator[Reading]:
        yield from ({"name": letter, "level": index} for index, letter in enumerate(name[:2]))

    def repeat_id(record) -> list[int]:
        return [record["id"]] * record["id"]

    @pf.udaf
    class Total(AggregateFunction):
        def create_accumulator(self):
            return [0]

        def accumulate(self, accumulator, value):
            accumulator[0] += value

        def get_value(self, accumulator) -> int:
            return accumulator[0]

    first = frame.filter(id=1)
    assert get_rows(first.join_lateral(letters(first.name).alias("letter", "index"), on=col("index") > 0)) == [
        (1, "ash", "s", 1)
    ]
    assert frame.flat_map(repeat_id).take(5) == [{"f0": 1}, {"f0": 2}, {"f0": 2}]
    assert get_rows(frame.agg(total=Total(frame.id)))[-1] == (3,)
    result = pf.sql(
        "SELECT total(`level`), 'total(frame)' FROM frame, LATERAL TABLE(letters(name)) AS t (letter, `level`);"
    )
    assert get_rows(result)[-1] == (2, "total(frame)")
    assert pf.get_table_environment().list_tables() == pf.get_table_environment().list_user_defined_functions() == []


def test_explode_keeps_rows_and_map_entries(frame):
    nested = frame.filter(id=1).select(pairs=array(row(1, "a"), row(2, "b")), sizes=map_("s", 5))
    exploded = nested.explode("pairs").explode("sizes", output_column=["size", "count"])
    assert [(tuple(pair), *rest) for pair, *rest in exploded.collect()] == [((1, "a"), "s", 5), ((2, "b"), "s", 5)]
    with pytest.raises(ValueError, match="equal length"):
        frame.explode([array(1), array(1, 2)], output_column=["a", "b"]).collect()


def test_files_round_trip_with_computed_columns(frame, tmp_path):
    schema = {"id": DataType.int64(), "name": DataType.string()}
    statement_set = pf.create_statement_set()
    frame.write_parquet(str(tmp_path / "parquet"), partition_by="name", compression="ZSTD", statement_set=statement_set)
    statement_set.execute().wait()
    frame.write_json(str(tmp_path / "json"), format_options={"encode.ignore-null-fields": "true"})
    assert sorted(get_rows(pf.read_parquet(str(tmp_path / "parquet"), schema=schema, partition_by="name"))) == get_rows(
        frame
    )
    json_frame = pf.read_json(str(tmp_path / "json"), schema=schema, computed_columns={"next": "id + 1"})
    assert get_rows(json_frame) == [(1, "ash", 2), (2, "elm", 3)]


def test_as_of_join_reads_the_version_at_each_time(t_env, tmp_path):
    (tmp_path / "rates.csv").write_text("eur,1,2024-01-01 00:00:00\neur,2,2024-01-01 00:02:00\n")
    t_env.execute_sql(
        "CREATE TABLE rates (code STRING PRIMARY KEY NOT ENFORCED, rate INT, since TIMESTAMP(3)) "
        f"WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/rates.csv', 'format' = 'csv')"
    )
    times = [datetime(2024, 1, 1, 0, minute) for minute in (1, 3)]
    orders = pf.from_pandas(pd.DataFrame({"code": "eur", "ts": times}), watermark=("ts", "ts"))
    joined = orders.join_asof(pf.read_catalog_table("rates", watermark=("since", "since")), on="ts", by="code")
    assert get_rows(joined.select("code", "rate")) == [("eur", 1), ("eur", 2)]
    sessions = orders.session(on="ts", gap=timedelta(minutes=5), partition_by="code")
    assert get_rows(sessions.group_by("code", "window_start", "window_end").agg(n=col("ts").count)[["n"]]) == [(2,)]
    assert get_rows(orders.drop_duplicates("code").select("ts")) == [(times[0],)]


def test_batches_have_the_requested_size_and_the_row_kinds(frame):
    with pf.range(2500).iter_batches(batch_format="pyarrow") as batches:
        assert [len(batch) for batch in batches] == [1000, 1000, 500]
    counts = frame.agg(n=frame.id.count).take_batch(9, include_row_kind=True, row_kind_field="op")
    assert counts.to_dict("list") == {"n": [1, 1, 2], "op": ["+I", "-U", "+U"]}
    assert list(frame.take_batch(0).columns) == ["id", "name"]


def test_take_returns_at_its_timeout(t_env):
    is_released = threading.Event()
    blocked = pf.from_table(t_env.from_iterable(lambda: iter(is_released.wait, True), "ROW<id INT>", bounded=False))
    assert blocked.take(1, timeout=0.05) == []
    is_released.set()


def test_kafka_keywords_become_connector_options(t_env):
    pf.read_kafka(
        "localhost:9",
        schema={"id": DataType.int32()},
        topic=["a", "b"],
        startup_mode="specific-offsets",
        startup_specific_offsets={0: 7},
        format_options={"json.ignore-parse-errors": "true"},
        properties={"client.id": "c"},
    )
    definition = next(t_env.execute_sql("SHOW CREATE TABLE `$table_1`").collect())[0]
    for option in (
        "'topic' = 'a;b'",
        "'partition:0,offset:7'",
        "'value.json.ignore-parse-errors'",
        "'properties.client.id'",
    ):
        assert option in definition


@pytest.mark.parametrize(
    ("call", "error_class", "message"),
    [
        (lambda frame: pf.from_dict({"a": [1], "b": []}), ValueError, "equal lengths"),
        (lambda frame: pf.from_records([(1, 2)]), ValueError, "need a schema"),
        (lambda frame: pf.from_records([{"a": 1}, (1,)]), TypeError, "record 1"),
        (lambda frame: pf.udf(lambda value: value), TypeError, "needs a return_dtype"),
        (lambda frame: pf.read_catalog_table("missing"), ValueError, "no table or view 'missing'"),
        (lambda frame: pf.sql("DROP TABLE t"), ValueError, "takes a query"),
        (lambda frame: pf.config.set("a", "b"), RuntimeError, "already exists"),
        (lambda frame: frame.drop("nane"), ValueError, "nane"),
        (lambda frame: frame.join(frame, on="id"), ValueError, "two columns for each of .'name'."),
        (lambda frame: frame.limit(True), TypeError, "n must be of type int"),
        (lambda frame: frame.sort(frame.id.desc), ValueError, "pass descending"),
        (
            lambda frame: frame.id.sum.over(order_by="id", rows=(pf.following(1), pf.following(2))),
            ValueError,
            "preceding",
        ),
        (lambda frame: frame.write_json("out", compresion="x"), TypeError, "unknown keyword argument 'compresion'"),
        (lambda frame: frame.write_json("out", connector_options={"path": "x"}), ValueError, "'path' is given twice"),
    ],
)
def test_invalid_argument_is_rejected(frame, call, error_class, message):
    with pytest.raises(error_class, match=message):
        call(frame)


def test_over_takes_a_frame_of_rows_or_of_time():
    visits = pf.from_dict(
        {"at": [datetime(2024, 5, 1, 9, minute) for minute in (1, 4, 5, 12)]}, watermark=("at", "`at`")
    )
    frames = [{}, {"rows": 1}, {"range": "4 min"}, {"range": (pf.preceding(timedelta(minutes=1)), CURRENT_RANGE)}]
    counts = [get_rows(visits.select(visits.at.count.over(order_by="at", **frame))) for frame in frames]
    assert [[count for (count,) in rows] for rows in counts] == [[1, 2, 3, 4], [1, 2, 2, 2], [1, 2, 3, 1], [1, 1, 2, 1]]
