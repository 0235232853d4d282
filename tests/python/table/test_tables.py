import itertools
import threading
from datetime import datetime, timedelta
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from tailrace.common import JobStatus
from tailrace.table import EnvironmentSettings, Schema, TableDescriptor, TableEnvironment
from tailrace.table.catalog import (
    CatalogBaseTable,
    CatalogDatabase,
    CatalogPartition,
    CatalogPartitionSpec,
    CatalogTableStatistics,
    ObjectPath,
)
from tailrace.table.expressions import call, col, lit
from tailrace.table.window import Tumble
from tailrace.util.exceptions import (
    DatabaseNotEmptyException,
    PartitionSpecInvalidException,
    TableException,
    ValidationException,
)

SPECIAL_CHARACTERS = "a`b'c\" {0} -- ;\n/* \\ é"


def test_identifiers_and_literals_are_quoted(t_env, collect_rows):
    table = t_env.from_elements([(SPECIAL_CHARACTERS,)], [SPECIAL_CHARACTERS]).where(
        col(SPECIAL_CHARACTERS) == SPECIAL_CHARACTERS
    )
    table = table.select((col(SPECIAL_CHARACTERS) + lit(SPECIAL_CHARACTERS)).alias(SPECIAL_CHARACTERS * 2))
    t_env.create_temporary_view("`" + SPECIAL_CHARACTERS.replace("`", "``") + "`", table)
    assert t_env.list_tables() == [SPECIAL_CHARACTERS]
    assert table.get_resolved_schema().get_column_names() == [SPECIAL_CHARACTERS * 2]
    assert collect_rows(table) == [(SPECIAL_CHARACTERS * 2,)]
    with pytest.raises(ValidationException, match="unknown function"):
        table.select(call("1) FROM x --"))


def test_errors_are_raised_by_the_operation_that_causes_them(t_env):
    table = t_env.from_elements([(1, "a")], ["id", "name"])
    with pytest.raises(ValidationException, match="did you mean 'name'"):
        table.select(col("nane"))
    with pytest.raises(ValidationException, match="expected a name, but found its end"):
        table.select("id as")
    with pytest.raises(TypeError, match="truth value"):
        table.where(col("id") > 0 and col("id") < 2)
    with pytest.raises(TypeError, match="'a' is of type INT"):
        t_env.from_elements([("x",)], "ROW<a INT>")
    with pytest.raises(ValueError, match="row 2 has 1 values"):
        t_env.from_elements([(1, 2), (3,)])
    with pytest.raises(ValidationException, match="parallelism"):
        t_env.get_config().set("parallelism.default", "many")


def test_call_accepts_table_api_names_of_built_in_functions(t_env, collect_rows):
    assert collect_rows(
        t_env.from_elements([("ab",)]).select(call("upperCase", col("_1")), call("charLength", col("_1")))
    ) == [("AB", 2)]


def test_long_chains_of_operations_plan(t_env, collect_rows):
    table = single_row = t_env.from_elements([(0,)], ["n"])
    for _ in range(150):
        table = table.select((col("n") + 1).alias("n"))
    for _ in range(30):
        table = table.union_all(single_row)
    assert sorted(collect_rows(table)) == [(0,)] * 30 + [(150,)]


def test_order_is_preserved_through_a_projection_and_a_filter(collect_rows):
    t_env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
    table = t_env.from_elements([(n * 7 % 1000,) for n in range(1000)], ["n"])
    assert collect_rows(table.order_by(col("n").desc).where(col("n") > 2).select(-col("n"))) == [
        (-n,) for n in range(999, 2, -1)
    ]


def test_arrow_layouts_round_trip(t_env):
    columns = {
        "n": pa.array([9, 1, None, 3], pa.uint16()),
        "words": pa.array(["x", "a", None, "a"]).dictionary_encode(),
        "views": pa.array(["x", "short", "much longer than twelve bytes", None], pa.string_view()),
        "lists": pa.array([[0], [1, None], None, []], pa.large_list(pa.int8())),
        "maps": pa.array([[], [("k", 1.5)], None, []], pa.map_(pa.string(), pa.float64())),
        "rows": pa.array([{"a": 0}, {"a": 1}, None, {"a": None}]),
        "money": pa.array([None, Decimal("-1.25"), None, Decimal("0.01")], pa.decimal128(5, 2)),
        "at": pa.array([0, -1, None, 10**15], pa.timestamp("us", "Asia/Tokyo")),
    }
    expected = pa.table(columns).slice(1)
    table = t_env.from_arrow(expected)
    for _ in range(2):
        result = pa.table(table)
        result.validate(full=True)
        assert result.to_pylist() == expected.to_pylist()


def test_duckdb_reads_and_supplies_a_table(t_env):
    source = t_env.from_arrow(duckdb.connect().sql("SELECT range AS n FROM range(5000)"))
    sums = source.group_by((col("n") % 2).alias("odd")).select(col("odd"), col("n").sum.alias("total"))
    assert duckdb.from_arrow(sums).order("odd").fetchall() == [(0, 6247500), (1, 6250000)]


def test_data_frame_is_copied_and_nan_is_null(t_env, collect_rows):
    frame = pd.DataFrame({"x": [1.5, None], "n": pd.array([None, 2], "Int64")})
    table = t_env.from_pandas(frame)
    frame.loc[0, "x"] = 9
    assert collect_rows(table) == [(1.5, None), (None, 2)]


def test_iterator_is_read_incrementally_and_only_once(t_env, collect_rows):
    can_continue = threading.Event()

    def generate_rows():
        yield (1,)
        can_continue.wait()
        yield (2,)
        raise LookupError("the feed broke")

    table = t_env.from_iterable(generate_rows(), "ROW<n INT>")
    with table.execute().collect() as results:
        assert tuple(next(results)) == (1,)
        can_continue.set()
        with pytest.raises(LookupError, match="the feed broke"):
            list(results)
    with pytest.raises(RuntimeError, match="already consumed"):
        collect_rows(table)


def test_unbounded_iterator_is_windowed_and_its_job_stops_on_close(t_env):
    schema = Schema.new_builder().column("ts", "TIMESTAMP(3)").watermark("ts", "ts").build()
    ticks = t_env.from_iterable(
        lambda: ((datetime(2031, 1, 1) + timedelta(seconds=n),) for n in itertools.count()), schema, bounded=False
    )
    minutes = (
        ticks.window(Tumble.over(lit(1).minutes).on(col("ts")).alias("w")).group_by(col("w")).select(col("ts").count)
    )
    result = minutes.execute()
    with result.collect() as counts:
        assert [tuple(row) for row in itertools.islice(counts, 3)] == [(60,)] * 3
    result.get_job_client().cancel().result()
    assert result.get_job_client().get_job_status().result() == JobStatus.CANCELED
    with pytest.raises(TableException, match="unbounded and updating"):
        ticks.select(col("ts").count).to_pandas()
    assert "more may follow" in ticks._repr_html_()


def test_other_threads_run_while_a_job_is_waited_for(t_env):
    t_env.execute_sql("CREATE TABLE unbounded (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10')")
    result = t_env.from_path("unbounded").execute_insert(TableDescriptor.for_connector("blackhole").build())
    with pytest.raises(TimeoutError):
        result.wait(10)
    threading.Timer(0.01, result.get_job_client().cancel).start()
    result.wait()
    assert result.get_job_client().get_job_status().result() == JobStatus.CANCELED


def test_notebook_gets_escaped_html(t_env):
    html = t_env.from_elements([("<b>",)], ["<i>"])._repr_html_()
    assert html == "<table><thead><tr><th>&lt;i&gt;</th></tr></thead><tbody><tr><td>&lt;b&gt;</td></tr></tbody></table>"


def test_settings_follow_sql_and_the_config(t_env):
    t_env.execute_sql("SET 'table.exec.state.ttl' = '2 min'")
    assert t_env.get_config().get_idle_state_retention() == timedelta(minutes=2)
    t_env.get_config().get_configuration().remove_config("table.exec.state.ttl")
    assert "table.exec.state.ttl" not in dict(map(tuple, t_env.execute_sql("SET").collect()))


def test_catalog_objects_round_trip(t_env):
    catalog, path = t_env.get_catalog("default_catalog"), ObjectPath("shop", "orders")
    catalog.create_database("shop", CatalogDatabase.create_instance({"a": "b"}, "sales"), False)
    schema = (
        Schema.new_builder().column("id", "INT NOT NULL").column("day", "STRING").column_by_expression("next", "id+1")
    )
    options = {"connector": "filesystem", "path": "it's", "format": "csv"}
    catalog.create_table(
        path, CatalogBaseTable.create_table(schema.primary_key("id").build(), ["day"], options, "all"), False
    )
    table = catalog.get_table(path)
    assert (table.get_options(), table.get_comment(), table._partition_keys) == (options, "all", ["day"])
    assert table.get_unresolved_schema()._to_ddl() == schema.build()._to_ddl()
    monday, partition = CatalogPartitionSpec({"day": "mon"}), CatalogPartition.create_instance({})
    catalog.create_partition(path, monday, partition, False)
    catalog.alter_partition_statistics(path, monday, CatalogTableStatistics(7), False)
    assert [
        item.get_row_count() for item in catalog.bulk_get_partition_statistics(path, catalog.list_partitions(path))
    ] == [7]
    with pytest.raises(PartitionSpecInvalidException):
        catalog.create_partition(path, CatalogPartitionSpec({"id": "1"}), partition, False)
    catalog.drop_partition(path, monday, False)
    assert not catalog.partition_exists(path, monday)
    catalog.alter_table(path, CatalogBaseTable.create_view("", "SELECT 1 AS id", schema.build(), {}), False)
    catalog.rename_table(path, "one", False)
    assert catalog.list_views("shop") == catalog.list_tables("shop") == ["one"]
    assert catalog.get_table(ObjectPath("shop", "one"))._query == "SELECT 1 AS id"
    with pytest.raises(DatabaseNotEmptyException):
        catalog.drop_database("shop", False)
