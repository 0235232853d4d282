"""Streams as tables, and tables as streams."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from helpers import SharedList, collect, create_environment, create_timestamped_stream, get_first_field
from tailrace.common import Instant, Row, RowKind, Time, Types
from tailrace.datastream.window import TumblingEventTimeWindows
from tailrace.table import ChangelogMode, Schema, StreamTableEnvironment
from tailrace.util.exceptions import TableException

PAIR = Types.ROW_NAMED(["k", "n"], [Types.STRING(), Types.LONG()])


def test_values_of_every_type_round_trip_through_a_table():
    env = create_environment()
    t_env = StreamTableEnvironment.create(env)
    values = {
        Types.BIG_DEC(): Decimal("1.5"),
        Types.SQL_DATE(): date(2031, 2, 3),
        Types.SQL_TIMESTAMP(): datetime(2031, 2, 3, 4, 5, 6, 7),
        Types.INSTANT(): Instant(-5, 1000),
        Types.LIST(Types.INSTANT()): [Instant(1, 0), None],
        Types.MAP(Types.STRING(), Types.DOUBLE()): {"a": 0.5},
        Types.PRIMITIVE_ARRAY(Types.BYTE()): b"\xff",
        PAIR: Row(k="a", n=None),
    }
    stream = env.from_collection([Row(*values.values()), Row(*[None] * len(values))], Types.ROW(list(values)))
    assert list(map(list, collect(t_env.to_data_stream(t_env.from_data_stream(stream))))) == [
        list(values.values()),
        [None] * len(values),
    ]


@pytest.mark.parametrize("workers", [1, 3])
def test_timestamps_and_watermarks_propagate_through_a_table(workers):
    env = create_environment(workers, tailrace_batch__rows=2)
    t_env = StreamTableEnvironment.create(env)
    stream = create_timestamped_stream(env, [("a", index * 500) for index in range(16)]).map(
        lambda record: Row(record[0], 1), PAIR
    )
    schema = (
        Schema.new_builder()
        .column_by_metadata("rowtime", "TIMESTAMP_LTZ(3)")
        .watermark("rowtime", "SOURCE_WATERMARK()")
    )
    t_env.create_temporary_view("events", t_env.from_data_stream(stream, schema.build()))
    seconds = t_env.sql_query(
        "SELECT k, SUM(n) AS n, window_time FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(rowtime), INTERVAL '1' SECOND)) "
        "GROUP BY k, window_start, window_end, window_time"
    )
    converted = t_env.to_data_stream(seconds).map(lambda row: (row.k, row.n)).key_by(get_first_field)
    totals = converted.window(TumblingEventTimeWindows.of(Time.seconds(3))).reduce(lambda a, b: (a[0], a[1] + b[1]))
    assert collect(totals) == [("a", 6), ("a", 6), ("a", 4)]


def test_stream_with_a_table_and_a_sink_runs_once_per_job():
    env, calls, received = create_environment(), SharedList(), SharedList()
    t_env = StreamTableEnvironment.create(env)
    pairs = env.from_collection([1, 2]).map(lambda n: calls.append(n) or Row("k", n), PAIR)
    table = t_env.from_data_stream(pairs)
    pairs.add_sink(lambda row: received.append(row.n))
    assert ([row[1] for row in table.execute().collect()], calls, received) == ([1, 2], [1, 2], [])
    assert [row.n for row in collect(t_env.to_data_stream(table))] == [1, 2]
    assert (calls, received) == ([1, 2, 1, 2], [1, 2])
    assert t_env.list_tables() == []


def test_updates_require_a_changelog_and_upserts_omit_update_before():
    env = create_environment()
    t_env = StreamTableEnvironment.create(env)
    t_env.create_temporary_view("pairs", t_env.from_data_stream(env.from_collection([("a", 1), ("a", 2)], PAIR)))
    sums = t_env.sql_query("SELECT k, SUM(n) AS n FROM pairs GROUP BY k")
    with pytest.raises(TableException, match="to_changelog_stream"):
        t_env.to_data_stream(sums)
    upserts = t_env.to_changelog_stream(sums, None, ChangelogMode.upsert())
    assert collect(upserts) == [Row(k="a", n=1), Row.of_kind(RowKind.UPDATE_AFTER, k="a", n=3)]
    deletion = env.from_collection([Row.of_kind(RowKind.DELETE, "a", 1)], PAIR)
    with pytest.raises(TableException, match="kind -D"):
        list(t_env.from_data_stream(deletion).execute().collect())
