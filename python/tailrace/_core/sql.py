"""SQL text: quoting for generated statements, and type strings as the engine parses them."""

from collections.abc import Mapping
from typing import Any

from tailrace import _native

# The column type for the records of a stream with no declared type. Its field has the result of `_native.encode`.
PICKLED_TYPE_SQL = "ROW<`$pickle` BYTES>"


def quote_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def format_option_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def format_options(options: Mapping[str, str], separator: str = ", ") -> str:
    return separator.join(f"{quote_string(key)} = {quote_string(value)}" for key, value in options.items())


class ParsedType:
    """One level of a type."""

    def __init__(self, canonical_sql: str, field_names: list[str], children: list[Any]) -> None:
        self.sql = canonical_sql.removesuffix(" NOT NULL")
        self.is_nullable = self.sql == canonical_sql
        self.keyword = self.sql.partition("<")[0].partition("(")[0].partition(" ")[0]
        self.field_names = field_names  # Empty except for a ROW.
        self.children = [ParsedType(*child) for child in children]

    def get_parameters(self) -> list[int]:
        """The length, or the precision and scale, of a type without children."""
        return [int(number) for number in self.sql.partition("(")[2][:-1].split(",") if number]


def parse_type(sql: str) -> ParsedType:
    """Raises ValidationException for invalid text."""
    return ParsedType(*_native.parse_type(sql))
