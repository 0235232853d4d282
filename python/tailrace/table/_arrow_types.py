"""Converts between SQL types and pyarrow's, by the engine's own mapping."""

from collections.abc import Sequence
from typing import Any

from tailrace._core.session import Session
from tailrace._core.sql import quote_identifier
from tailrace.table._arrow import SchemaCapsule
from tailrace.table.types import DataType, _to_data_type


def create_arrow_schema(field_names: Sequence[str], field_types: Sequence[DataType], **nesting: bool) -> Any:
    """`nesting` has PyFlink's `allow_nested` flags, and nested types are always allowed."""
    import pyarrow as pa

    fields = list(zip(field_names, field_types, strict=True))
    items = (
        f"CAST(NULL AS {data_type.nullable()._to_sql()}) AS {quote_identifier(name)}" for name, data_type in fields
    )
    job = Session().prepare_job(f"SELECT {', '.join(items)}", "<create_arrow_schema()>")
    schema = pa.schema(SchemaCapsule(job.native.export_schema()))
    return pa.schema(
        field.with_nullable(data_type._nullable) for field, (_, data_type) in zip(schema, fields, strict=True)
    )


def to_arrow_type(data_type: DataType, **nesting: bool) -> Any:
    return create_arrow_schema(["value"], [data_type]).field(0).type


def from_arrow_type(arrow_type: Any, nullable: bool = True) -> DataType:
    return _to_data_type(Session().convert_arrow_schema(arrow_type.__arrow_c_schema__()))._with_nullable(nullable)
