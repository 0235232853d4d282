"""The schema of a source, from the keywords that all sources take."""

from collections.abc import Mapping

from tailrace.dataframe._arguments import check_name, check_options
from tailrace.table.schema import Schema

Watermark = tuple[str, str]  # The column, and the SQL of the watermark's expression.


def check_watermark(watermark: Watermark) -> Watermark:
    if not isinstance(watermark, tuple) or len(watermark) != 2:
        raise TypeError(f"watermark must be a tuple of a column and an expression, not {watermark!r}")
    return check_name(watermark[0], "the column of watermark"), check_name(watermark[1], "the expression of watermark")


def extend_schema(schema: Schema, computed_columns: Mapping[str, str] | None, watermark: Watermark | None) -> Schema:
    """`watermark` replaces that of `schema`."""
    builder = Schema.new_builder().from_schema(schema if watermark is None else schema._copy_with(_watermark=None))
    for name, expression in check_options(computed_columns, "computed_columns").items():
        builder.column_by_expression(name, check_name(expression, f"computed_columns[{name!r}]"))
    return (builder if watermark is None else builder.watermark(*check_watermark(watermark))).build()
