"""The Table API of PyFlink 1.15 and 1.16, its exceptions, and the names that its modules import."""

import importlib
import pickle
from datetime import UTC, date, datetime, time, timedelta

import pytest
from tailrace._compat import names
from tailrace.table import CsvTableSink, CsvTableSource, DataTypes, Row, Schema, WriteMode, functions
from tailrace.table.expressions import col, row
from tailrace.table.udf import udaf, udf, udtf
from tailrace.table.window import Over, Tumble
from tailrace.util.exceptions import JavaException, TableException, ValidationException


@pytest.fixture
def catches(t_env):
    return t_env.from_elements([("cod", 4), ("ling", 1), ("cod", 3)], ["species", "weight"])


@pytest.mark.parametrize(
    ("text", "expected_row"),
    [
        ("weight + 2 * 3, (weight + 2) * 3, -weight % 3, 7 - 2 - 1", (7, 9, -1, 4)),
        ("species.upperCase(), upperCase(species), species.charLength, species + '''s'", ("LING", "LING", 4, "ling's")),
        ("weight === 1 && !(species <> 'ling') || false, species.like(\"l%\"), weight.in(2, 3)", (True, True, False)),
        ("(weight > 0).?('yes', 'no'), weight.cast(STRING), Null(LONG).isNull, 1.5, 2L", ("yes", "1", True, 1.5, 2)),
        ("concat(species, '-', 'x'), species.substring(2, 2), log(2, 8), weight.power(2)", ("ling-x", "in", 3.0, 1.0)),
        ("'2024-03-09'.toDate.extract(DAY), row(weight, 5).get(1), withColumns(1 to 2)", (9, 5, "ling", 1)),
        ("true || false && false, false && false || true, -2.abs, - 2.abs, 3 -2, .5", (False, True, 2, -2, 1, 0.5)),
        ("species.trim(LEADING, 'l'), trim(TRAILING, 'g', species), trim(BOTH, 'x', 'xax')", ("ing", "lin", "a")),
        (
            "cast(weight, STRING), nullOf(MAP(STRING, OBJECT_ARRAY(LONG))), toTime('01:02:03')",
            ("1", None, time(1, 2, 3)),
        ),
        ("count.distinct(species), weight.sum.distinct", (1, 1)),
        ("*, twice(weight) AS doubled, weight.twice", ("ling", 1, 2, 2)),
    ],
)
def test_string_expression_is_evaluated(t_env, catches, collect_rows, text, expected_row):
    t_env.register_function("twice", udf(lambda value: 0, result_type="BIGINT"))
    t_env.register_function("twice", udf(lambda value: 2 * value, result_type="BIGINT"))
    assert collect_rows(catches.where("weight = 1").select(text)) == [expected_row]


@pytest.mark.parametrize("text", ["weight +", "weight weight", "f(weight", "'open", "weight.cast()", "weight as ()"])
def test_invalid_string_expression_is_quoted_in_the_error(catches, text):
    with pytest.raises(ValidationException) as failure:
        catches.select(text)
    assert repr(text) in str(failure.value)


def test_operations_take_strings(t_env, catches, collect_rows):
    t_env.get_config().set("execution.runtime-mode", "batch")
    t_env.register_function("letters", udtf(lambda word: list(word[:2]), result_types="STRING"))
    t_env.register_table("all.catches", catches.alias("fish, kg").add_columns("kg * 2 as lb").drop_columns("kg"))
    table = (
        t_env.scan("all.catches").rename_columns("fish as name, lb as mass").join_lateral("letters(name) as (letter)")
    )
    totals = table.group_by("letter").select("letter, sum(mass) as total, count(*)").order_by("total.desc, letter")
    assert collect_rows(totals.fetch(3)) == [("c", 14, 2), ("o", 14, 2), ("i", 2, 1)]


def test_windows_take_strings(t_env, collect_rows):
    schema = Schema.new_builder().column("ms", "BIGINT").column_by_expression("ts", "TO_TIMESTAMP_LTZ(ms, 3)")
    table = t_env.from_iterable([(1,), (2,), (1500,)], schema.watermark("ts", "ts").build())
    tumbling = table.window(Tumble.over("1.second").on("ts").alias("w")).group_by("w")
    assert sorted(collect_rows(tumbling.select("ms.sum, w.end.extract(SECOND)"))) == [(3, 1), (1500, 2)]
    sliding = table.over_window(Over.order_by("ts").preceding("1.rows").following("CURRENT_ROW").alias("w"))
    assert collect_rows(sliding.select("ms.sum over w")) == [(1,), (3,), (1502,)]


def test_csv_sink_writes_one_file_and_respects_its_write_mode(t_env, tmp_path):
    source, output, types = tmp_path / "in.csv", tmp_path / "out.csv", [DataTypes.INT(), DataTypes.STRING()]
    source.write_text("id;name\n# skipped\n1;'a;b';extra\nx;bad\n2;\n")
    options = {"quote_character": "'", "ignore_first_line": True, "ignore_comments": "#", "empty_column_as_null": True}
    table = t_env.from_table_source(CsvTableSource(str(source), ["id", "name"], types, ";", lenient=True, **options))
    table = table.filter("id.isNotNull")
    t_env.register_table_sink("new", CsvTableSink(["id", "name"], types, str(output), "|", 1))
    t_env.register_table_sink("any", CsvTableSink(["id", "name"], types, str(output), ",", 1, WriteMode.OVERWRITE))
    table.execute_insert("new").wait()
    with pytest.raises(JavaException, match="already exists"):
        table.execute_insert("new").wait()
    assert output.read_text() == "1|a;b\n2|\n"
    table.filter("name.isNull").execute_insert("any").wait()
    assert output.read_text() == "2,\n"


@pytest.mark.parametrize("has_checkpoints", [False, True])
def test_legacy_table_replaces_only_the_output_of_another_job(t_env, tmp_path, has_checkpoints):
    output_directory = tmp_path / "output"

    def write(name, write_mode):
        if has_checkpoints:
            t_env.get_config().set("execution.checkpointing.dir", str(tmp_path / name))
        options = (
            f"'format.type' = 'csv', 'connector.path' = '{output_directory}', 'format.write-mode' = '{write_mode}'"
        )
        t_env.execute_sql(f"CREATE TABLE {name} (name STRING) WITH ('connector.type' = 'filesystem', {options})")
        t_env.execute_sql(f"INSERT INTO {name} VALUES ('{name}')").wait()

    def read_lines():
        return sorted(path.read_text() for path in output_directory.iterdir())

    write("cod", "NO_OVERWRITE")
    (output_directory / "notes.txt").write_text("notes")
    with pytest.raises(JavaException, match="already exists"):
        write("ling", "NO_OVERWRITE")
    assert read_lines() == ["cod\n", "notes"]
    write("hake", "OVERWRITE")
    assert read_lines() == ["hake\n", "notes"]


def test_built_in_aggregate_classes_follow_retractions(t_env, catches):
    totals = catches.group_by("species").select("weight.sum as total")  # 4, then 1, then 7 replaces 4.
    expected = {"Avg": 4, "Count": 2, "Sum": 8, "Max": 7, "Min": 1, "MaxWithRetract": 7, "WelfordM2": 18}
    calls = [
        udaf(getattr(functions, f"{name}AggFunction")(), result_type="DOUBLE", accumulator_type="ARRAY<DOUBLE>")(
            col("total").cast("DOUBLE")
        ).alias(name)
        for name in expected
    ]
    assert list(list(totals.select(*calls).execute().collect())[-1]) == list(expected.values())


def test_types_convert_values_to_numbers_and_back():
    interval_type = DataTypes.INTERVAL(DataTypes.DAY(3), DataTypes.SECOND(4))
    assert (interval_type.day_precision, interval_type.fractional_precision) == (3, 4)
    assert interval_type.resolution is type(interval_type).DayTimeResolution.DAY_TO_SECOND
    assert pickle.loads(pickle.dumps(interval_type)) == interval_type
    field_types = [DataTypes.ARRAY(DataTypes.DATE()), DataTypes.MAP(DataTypes.INT(), interval_type), DataTypes.TIME()]
    row_type = DataTypes.ROW([DataTypes.FIELD(f"f{index}", item) for index, item in enumerate(field_types)])
    value = Row(f0=[date(1970, 1, 3), None], f1={1: timedelta(seconds=2)}, f2=time(12, 30))
    encoded = row_type.to_sql_type(value)
    assert encoded[:3] == (0, [2, None], {1: 2_000_000})
    assert row_type.from_sql_type(encoded[1:]) == value
    assert DataTypes.TIMESTAMP().to_sql_type(datetime(1970, 1, 1, 0, 0, 1, 5, UTC)) == 1_000_005
    assert (DataTypes.INT().need_conversion(), field_types[0].need_conversion()) == (False, True)


def test_retention_times_set_the_state_ttl(t_env):
    config = t_env.get_config()
    config.set_idle_state_retention_time(timedelta(hours=1), timedelta(hours=2))
    assert config.get("table.exec.state.ttl", None) == "3600000 ms"
    assert config.get_max_idle_state_retention_time() == 5_400_000


def test_every_indirect_name_resolves():
    for module, module_names in names._NAMES.items():
        for name in module_names.split():
            assert getattr(importlib.import_module("pyflink.metrics.metricbase"), name), (module, name)
    for module in names.MODULE_ALIASES:
        importlib.import_module(f"pyflink.{module}")
    for module, module_names in names._EXPORTED_NAMES.items():
        exec(f"from pyflink.{module} import *", variables := {})
        assert variables.keys() >= set(module_names.split())
    from pyflink.datastream.data_stream import AggregateFunction
    from pyflink.java_gateway import get_gateway

    assert AggregateFunction.__module__ == "tailrace.datastream.functions"
    with pytest.raises(NotImplementedError, match="get_gateway is not supported"):
        get_gateway()
    with pytest.raises(ImportError):
        from pyflink.table import Tabel  # noqa: F401


class QuotaError(Exception):
    def __init__(self, used, limit):
        super().__init__(f"{used} of {limit}")
        self.limit = limit


@pytest.mark.parametrize(("error_class", "arguments"), [(KeyError, ("k",)), (OSError, (5, "io")), (QuotaError, (3, 2))])
def test_failed_function_raises_its_own_class_and_py4j_error(catches, collect_rows, error_class, arguments):
    from py4j.protocol import Py4JJavaError

    def fail(weight):
        raise error_class(*arguments)

    with pytest.raises(Py4JJavaError) as failure:
        collect_rows(catches.select(udf(fail, result_type="INT")(col("weight"))))
    assert isinstance(failure.value, error_class)
    assert failure.value.java_exception.getMessage() == str(error_class(*arguments))
    assert failure.traceback[-1].name == "fail"
    assert pickle.dumps(failure.value)


def test_installed_py4j_is_loaded_and_catches_errors(run_program, tmp_path):
    (tmp_path / "py4j").mkdir()
    (tmp_path / "py4j/__init__.py").touch()
    (tmp_path / "py4j/protocol.py").write_text("class Py4JJavaError(Exception):\n    IS_INSTALLED = True\n")
    status, output, _ = run_program("""
        from py4j.protocol import Py4JJavaError
        try:
            t_env.from_path("missing")
        except Py4JJavaError as error:
            print(error.IS_INSTALLED)
    """)
    assert (status, output) == (0, "True\n")


def test_errors_name_the_call_and_the_function(catches, collect_rows):
    halve = udf(lambda weight: weight // 2, input_types="BIGINT", result_type="BIGINT", name="halve")
    with pytest.raises(ValidationException) as failure:
        catches.add_columns(halve(col("weight"), 2))
    assert (
        str(failure.value)
        == "add_columns(): function 'halve' takes 1 argument, but is given 2\n    in halve(weight, 2)"
    )
    with pytest.raises(TypeError, match="does not fit the type INT.*\nin the function 'label'"):
        collect_rows(catches.select(udf(hex, result_type="INT", name="label")(col("weight"))))
    with pytest.raises(TableException, match=r"division by zero\n    in \(weight / 0\)\nhint"):
        collect_rows(catches.select(col("weight") / 0))


@pytest.mark.parametrize(
    ("call", "error_class"),
    [
        (lambda t_env: DataTypes.DECIMAL(40, 2), AssertionError),
        (lambda t_env: DataTypes.ARRAY(int), AssertionError),
        (lambda t_env: DataTypes.INTERVAL(DataTypes.SECOND(), DataTypes.DAY()), ValueError),
        (lambda t_env: t_env.from_elements([(128,)], "ROW<a TINYINT>"), ValueError),
        (lambda t_env: t_env.from_elements([("abc",)], "ROW<a VARCHAR(2)>"), ValueError),
        (lambda t_env: t_env.from_elements([row(1), (2,)]), ValueError),
        (lambda t_env: t_env.create("batch"), TypeError),
    ],
)
def test_invalid_input_raises_the_class_that_pyflink_raises(t_env, call, error_class):
    with pytest.raises(error_class):
        call(t_env)


def test_elements_may_be_expressions(t_env, collect_rows):
    table = t_env.from_elements([row(1, "abc"), row(2, "de")], "ROW<id DOUBLE, name STRING>")
    assert sorted(collect_rows(table.select(table.id, table.name))) == [(1.0, "abc"), (2.0, "de")]


def test_row_based_pandas_function_gets_nested_fields_as_columns(t_env, collect_rows):
    table = t_env.from_elements([(1, (2, 3))], "ROW<a INT, b ROW<c INT, d INT>>")
    add = udf(lambda frame: frame.a + frame.c * frame.d, result_type="INT", func_type="pandas")
    assert collect_rows(table.map(add)) == [(7,)]
