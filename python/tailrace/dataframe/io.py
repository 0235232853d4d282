"""Frames that read from a connector. Each function takes `computed_columns`, as SQL by name, and a `watermark`."""

from collections.abc import Mapping
from typing import Any

from tailrace.dataframe import _options
from tailrace.dataframe._arguments import Names, check_choice, check_name, check_type, raise_as_value_error
from tailrace.dataframe._schemas import Watermark, extend_schema
from tailrace.dataframe.context import get_or_create_table_environment
from tailrace.dataframe.dataframe import DataFrame
from tailrace.dataframe.datatype import DataType, unwrap_type
from tailrace.table import Schema

__all__ = ["read_catalog_table", "read_generic", "read_json", "read_kafka", "read_parquet"]

_Columns = Mapping[str, DataType]
_ComputedColumns = Mapping[str, str] | None
_Offsets = str | Mapping[int, int] | None
_POSITION_MODES = ("latest-offset", "group-offsets", "timestamp", "specific-offsets")


def _read(
    options: _options.OptionSet,
    columns: _Columns,
    computed_columns: _ComputedColumns,
    watermark: Watermark | None,
    partition_by: Names | None = None,
) -> DataFrame:
    if not check_type(columns, "schema", Mapping):
        raise ValueError("schema must have at least one column")
    builder = Schema.new_builder()
    for name, dtype in columns.items():
        builder.column(check_name(name, "a name in schema"), unwrap_type(dtype, f"schema[{name!r}]"))
    descriptor = options.to_descriptor(extend_schema(builder.build(), computed_columns, watermark), partition_by)
    with raise_as_value_error():
        return DataFrame(get_or_create_table_environment().from_descriptor(descriptor))


def _read_files(
    path: str,
    file_format: str,
    schema: _Columns,
    *,
    partition_by: Names | None = None,
    computed_columns: _ComputedColumns = None,
    watermark: Watermark | None = None,
    **keywords: Any,
) -> DataFrame:
    options = _options.create_file_options(path, file_format, _options.FILE_SOURCE_KEYWORDS, keywords)
    return _read(options, schema, computed_columns, watermark, partition_by)


def read_parquet(path: str, *, schema: _Columns, **keywords: Any) -> DataFrame:
    """Also takes `partition_by`, `connector_options`, `format_options`, and a keyword for each common option."""
    return _read_files(path, "parquet", schema, **keywords)


def read_json(path: str, *, schema: _Columns, **keywords: Any) -> DataFrame:
    """Takes the keywords of `read_parquet`, with those of the JSON format."""
    return _read_files(path, "json", schema, **keywords)


def _add_position(options: _options.OptionSet, position: str, mode: str, offsets: _Offsets) -> None:
    """`position` is "startup" or "bounded"."""
    if mode == "specific-offsets":
        if isinstance(offsets, Mapping):
            parameter = f"an entry of {position}_specific_offsets"
            offsets = ";".join(
                f"partition:{check_type(partition, parameter, int)},offset:{check_type(offset, parameter, int)}"
                for partition, offset in offsets.items()
            )
        options.add({f"scan.{position}.specific-offsets": offsets})
    required = {"specific-offsets": "specific-offsets", "timestamp": "timestamp-millis"}.get(mode)
    if required and f"scan.{position}.{required}" not in options.values:
        raise ValueError(f"the {position}_mode {mode!r} needs {position}_{required.replace('-', '_')}")
    options.add({f"scan.{position}.mode": None if mode == "unbounded" else mode})


def read_kafka(
    bootstrap_servers: str,
    *,
    schema: _Columns,
    topic: Names | None = None,
    startup_mode: str = "group-offsets",
    startup_specific_offsets: _Offsets = None,
    bounded_mode: str = "unbounded",
    bounded_specific_offsets: _Offsets = None,
    topic_partition_discovery_interval: str | None = "5 min",
    computed_columns: _ComputedColumns = None,
    watermark: Watermark | None = None,
    **keywords: Any,
) -> DataFrame:
    """Reads `topic`, or the topics that match `topic_pattern`."""
    if (topic is None) == (keywords.get("topic_pattern") is None):
        raise ValueError("read_kafka() takes either topic or topic_pattern")
    options = _options.create_kafka_options(bootstrap_servers, topic, _options.KAFKA_SOURCE_KEYWORDS, **keywords)
    options.add({"scan.topic-partition-discovery.interval": topic_partition_discovery_interval or "0"})
    check_choice(startup_mode, "startup_mode", ("earliest-offset", *_POSITION_MODES))
    check_choice(bounded_mode, "bounded_mode", ("unbounded", *_POSITION_MODES))
    _add_position(options, "startup", startup_mode, startup_specific_offsets)
    _add_position(options, "bounded", bounded_mode, bounded_specific_offsets)
    return _read(options, schema, computed_columns, watermark)


def read_generic(
    connector: str,
    *,
    schema: _Columns,
    options: Mapping[str, str],
    computed_columns: _ComputedColumns = None,
    watermark: Watermark | None = None,
) -> DataFrame:
    return _read(_options.create_generic_options(connector, options), schema, computed_columns, watermark)


def read_catalog_table(
    path: str, *, computed_columns: _ComputedColumns = None, watermark: Watermark | None = None
) -> DataFrame:
    """The additions apply to this frame only, not to the catalog's table."""
    environment = get_or_create_table_environment()
    context = environment._context
    with raise_as_value_error():
        table = environment.from_path(check_name(path, "path"))
        if not computed_columns and watermark is None:
            return DataFrame(table)
        identifier = context.resolve_path(path)
        if context.is_view(identifier):
            raise ValueError(f"'{path}' is a view; computed_columns and watermark need a table")
        additions = extend_schema(Schema(), computed_columns, watermark)
        definition = f"{additions._to_ddl()} LIKE {identifier} (OVERWRITING WATERMARKS)"
        return DataFrame(environment.from_path(str(context.create_hidden("TABLE", "table", definition))))
