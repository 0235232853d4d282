import asyncio
import threading
import traceback
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from tailrace.common import Row, RowKind
from tailrace.table import AggregateFunction, ScalarFunction
from tailrace.table.expressions import call, col
from tailrace.table.udf import udaf, udf, udtf
from tailrace.util.exceptions import TableException, ValidationException


class OverdraftError(Exception):
    def __init__(self, account, amount):
        self.account, self.amount = account, amount


class SumFunction(AggregateFunction):
    def create_accumulator(self):
        return [0]

    def accumulate(self, accumulator, value):
        accumulator[0] += value

    def get_value(self, accumulator):
        return accumulator[0]


def create_numbers(t_env, count=5):
    return t_env.from_elements([(n,) for n in range(count)], ["n"])


def test_exception_propagates_with_its_traceback(t_env, collect_rows):
    def withdraw(amount):
        raise OverdraftError("savings", amount)

    with pytest.raises(OverdraftError) as caught:
        collect_rows(create_numbers(t_env).select(udf(withdraw, result_type="INT")(col("n"))))
    assert (caught.value.account, caught.value.amount) == ("savings", 0)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "withdraw"


def test_stop_iteration_fails_the_job(t_env, collect_rows):
    with pytest.raises(TableException, match="StopIteration"):
        collect_rows(create_numbers(t_env).select(udf(lambda n: next(iter(())), result_type="INT")(col("n"))))


@pytest.mark.parametrize("method", ["open", "close"])
def test_failure_in_open_or_close_fails_the_job(t_env, collect_rows, method):
    def fail(*arguments):
        raise OSError(method)

    function = type("Failing", (ScalarFunction,), {"eval": lambda self, n: n, method: fail})()
    with pytest.raises(OSError, match=method):
        collect_rows(create_numbers(t_env).select(udf(function, result_type="INT")(col("n"))))


@pytest.mark.parametrize(
    ("sql_type", "value", "error"),
    [
        ("INT", 2**31, ValueError),
        ("BIGINT", 2**70, ValueError),
        ("INT", 1.5, TypeError),
        ("INT NOT NULL", None, ValueError),
        ("STRING", 7, TypeError),
        ("DECIMAL(3, 1)", Decimal(100), ValueError),
        ("ARRAY<STRING>", "abc", TypeError),
        ("ROW<a INT, b INT>", (1,), ValueError),
        ("DATE", "2031-01-01", TypeError),
    ],
)
def test_result_of_the_wrong_type_is_rejected(t_env, collect_rows, sql_type, value, error):
    with pytest.raises(error, match="does not fit the type"):
        collect_rows(create_numbers(t_env).select(udf(lambda: value, result_type=sql_type)()))


@pytest.mark.parametrize("func_type", ["general", "pandas"])
def test_values_of_every_type_pass_through_a_function(t_env, collect_rows, func_type):
    values = {
        "BOOLEAN": True,
        "TINYINT": -128,
        "DOUBLE": 0.1,
        "DECIMAL(38, 2)": Decimal("123456789012345678901234567890123456.78"),
        "STRING": "né\0😀",
        "BYTES": b"\0\xff",
        "DATE": date(1, 1, 1),
        "TIME(3)": time(23, 59, 59, 999000),
        "TIMESTAMP(6)": datetime(1969, 12, 31, 23, 59, 59, 999999),
        "INTERVAL DAY TO SECOND(3)": timedelta(days=-1, milliseconds=1),
        "ARRAY<STRING>": ["a", None],
        "MAP<STRING, INT>": {"k": 1},
    }
    schema = f"ROW<{', '.join(f'c{index} {sql}' for index, sql in enumerate(values))}>"
    expected = [tuple(values.values()), (None,) * len(values)]
    identity_calls = [
        udf(lambda x: x, result_type=sql, func_type=func_type)(col(f"c{index}")) for index, sql in enumerate(values)
    ]
    assert collect_rows(t_env.from_elements(expected, schema).select(*identity_calls)) == expected


def test_instant_reaches_a_function_in_the_sessions_zone(t_env, collect_rows):
    t_env.get_config().set_local_timezone("Asia/Kolkata")
    table = t_env.from_elements([(datetime(2031, 1, 1, tzinfo=UTC),)], ["at"])
    assert collect_rows(table.select(udf(lambda index: index.isoformat(), result_type="STRING")(col("at")))) == [
        ("2031-01-01T05:30:00+05:30",)
    ]


def test_instant_reaches_a_pandas_function_with_its_zone(t_env, collect_rows):
    t_env.get_config().set_local_timezone("Asia/Kolkata")
    table = t_env.from_elements([(datetime(2031, 1, 1, tzinfo=UTC),)], ["at"])
    format_instant = udf(lambda at: at.dt.strftime("%H:%M%z"), result_type="STRING", func_type="pandas")
    assert collect_rows(table.select(format_instant(col("at")))) == [("05:30+0530",)]


def test_nullable_bigint_reaches_pandas_unrounded(t_env, collect_rows):
    large = 2**53 + 1
    table = t_env.from_elements(
        [(large, 1, [large, None]), (None, None, None)], "ROW<a BIGINT, b BIGINT, c ARRAY<BIGINT>>"
    )
    frame = table.to_pandas()
    assert (int(frame["a"][0]), frame["a"].isna()[1], list(frame["c"][0])) == (large, True, [large, None])
    assert frame["b"].dtype == "float64"  # As in PyFlink.
    increment = udf(lambda a: a + 2, result_type="BIGINT", func_type="pandas")
    assert collect_rows(table.select(increment(col("a")))) == [(large + 2,), (None,)]


def test_each_job_has_its_own_copy_of_a_closure(t_env, collect_rows):
    seen = []
    count_calls = udf(lambda n: seen.append(n) or len(seen), result_type="INT")
    for _ in range(2):
        assert collect_rows(create_numbers(t_env, 2).select(count_calls(col("n")))) == [(1,), (2,)]
    assert seen == []


def test_each_thread_has_its_own_copy_and_keeps_its_thread_locals(t_env, collect_rows):
    local = threading.local()

    class Counting(ScalarFunction):
        calls = 0

        def open(self, context):
            local.opened = True

        def eval(self, n):
            self.calls += local.opened
            return self.calls

    original = Counting()
    t_env.get_config().set("tailrace.batch-rows", "1")
    assert collect_rows(create_numbers(t_env, 3).select(udf(original, result_type="INT")(col("n")))) == [
        (1,),
        (2,),
        (3,),
    ]
    assert original.calls == 0


def test_aggregate_without_retract_handles_updating_input(t_env):
    counts = create_numbers(t_env, 5000).group_by((col("n") % 7).alias("k")).select(col("k"), col("n").count.alias("c"))
    totals = counts.group_by((col("k") % 2).alias("odd")).select(
        col("odd"), udaf(SumFunction(), result_type="BIGINT")(col("c"))
    )
    final = Counter()
    for row in totals.execute().collect():
        final[tuple(row)] += 1 if row.get_row_kind() in (RowKind.INSERT, RowKind.UPDATE_AFTER) else -1
    assert +final == Counter(Counter(n % 7 % 2 for n in range(5000)).items())


def test_async_calls_overlap_and_keep_their_order(t_env, collect_rows):
    started = []

    async def wait_for_all(n):
        started.append(n)
        while len(started) < 5:
            await asyncio.sleep(0.001 * (5 - n))
        return n

    t_env.get_config().set("table.exec.async-scalar.timeout", "20 s")
    assert collect_rows(create_numbers(t_env).select(udf(wait_for_all, result_type="INT")(col("n")))) == [
        (n,) for n in range(5)
    ]


def test_named_row_is_matched_to_the_result_type_by_name(t_env, collect_rows):
    swapped = udf(lambda n: Row(b="x", a=n), result_type="ROW<a INT, b STRING>")
    assert collect_rows(create_numbers(t_env, 1).select(swapped(col("n")).flatten)) == [(0, "x")]


def test_table_keeps_a_function_that_is_dropped(t_env, collect_rows):
    t_env.create_temporary_function("split", udtf(lambda n: [n, n], result_types="BIGINT"))
    table = create_numbers(t_env, 1).join_lateral(call("split", col("n")).alias("copy"))
    with pytest.raises(ValidationException, match="table function"):
        t_env.sql_query("SELECT split(1)")
    assert t_env.drop_temporary_function("split")
    assert collect_rows(table) == [(0, 0), (0, 0)]


def test_sql_creates_and_drops_python_functions(t_env, collect_rows, tmp_path):
    (tmp_path / "own_functions.py").write_text(
        "from tailrace.table.udf import udf\nshout = udf(str.upper, result_type='STRING')\n"
    )
    t_env.add_python_file(str(tmp_path / "own_functions.py"))
    create = "CREATE TEMPORARY SYSTEM FUNCTION {} AS 'own_functions.{}' LANGUAGE PYTHON"
    t_env.execute_sql(create.format("shout", "shout"))
    assert collect_rows(t_env.sql_query("SELECT SHOUT('a')")) == [("A",)]
    for name, target, message in (("shout", "shout", "already"), ("other", "absent", "own_functions.absent")):
        with pytest.raises(ValidationException, match=message):
            t_env.execute_sql(create.format(name, target))
    t_env.execute_sql("DROP TEMPORARY SYSTEM FUNCTION shout")
    assert t_env.list_user_defined_functions() == []


def test_variant_uuid_and_bitmap_pass_through_a_function(t_env):
    key = "123e4567-e89b-12d3-a456-426614174000"
    add_key = udf(lambda document, value: {**document, "key": value.hex}, result_type="VARIANT")
    t_env.create_temporary_system_function("add_key", add_key)
    for sql_type in ("UUID", "BITMAP"):
        t_env.create_temporary_system_function(f"copy_{sql_type.lower()}", udf(lambda x: x, result_type=sql_type))
    query = f"""SELECT add_key(PARSE_JSON('{{"a": [1, null]}}'), u), copy_uuid(u),
        BITMAP_TO_ARRAY(copy_bitmap(BITMAP_BUILD(ARRAY[7]))) FROM (VALUES (UUID '{key}')) AS t (u)"""
    with t_env.execute_sql(query).collect() as rows:
        assert [tuple(row) for row in rows] == [({"a": [1, None], "key": UUID(key).hex}, UUID(key), [7])]
