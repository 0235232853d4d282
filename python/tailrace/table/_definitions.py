"""Parses paths, and the output of DESCRIBE and SHOW CREATE."""

from __future__ import annotations

import re

from tailrace._core.job import ColumnInfo
from tailrace._core.session import Session
from tailrace.table._catalog_objects import CatalogBaseTable, ObjectIdentifier
from tailrace.table.schema import Schema
from tailrace.util.exceptions import ValidationException

_IDENTIFIER_PATTERN, _STRING_PATTERN = r"`(?:[^`]|``)+`", r"'(?:[^']|'')*'"
_PATH_PART = re.compile(rf"\s*({_IDENTIFIER_PATTERN}|[^.`]+?)\s*(?:\.(?!$)|$)")


def _unquote(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0]) if text[0] in "`'" else text


def split_path(path: str) -> list[str]:
    matches = list(_PATH_PART.finditer(path))
    if "".join(match[0] for match in matches) != path or not 1 <= len(matches) <= 3:
        raise ValidationException(
            f"{path!r} is not a valid path: write table, database.table or catalog.database.table"
        )
    return [_unquote(match[1]) if match[1][0] == "`" else match[1] for match in matches]


def parse_comment(definition: str) -> str | None:
    match = re.search(rf"^(?:\) ?)?COMMENT ({_STRING_PATTERN})", definition, re.MULTILINE)
    return match and _unquote(match[1])


def parse_options(definition: str) -> dict[str, str]:
    pairs = re.findall(rf"^  ({_STRING_PATTERN}) = ({_STRING_PATTERN})", definition, re.MULTILINE)
    return {_unquote(key): _unquote(value) for key, value in pairs}


def read_schema(session: Session, table: ObjectIdentifier) -> Schema:
    builder, key = Schema.new_builder(), None
    for name, sql, nullable, key_text, extras, watermark, *_ in session.fetch_rows(f"DESCRIBE {table}"):
        sql = re.sub(r" \*\w+\*$", "", sql) + ("" if nullable else " NOT NULL")
        if metadata := re.fullmatch(rf"METADATA(?: FROM ({_STRING_PATTERN}))?( VIRTUAL)?", extras or ""):
            builder.column_by_metadata(name, sql, metadata[1] and _unquote(metadata[1]), bool(metadata[2]))
        elif extras:
            builder.column_by_expression(name, extras.removeprefix("AS "))
        else:
            builder.column(name, sql)
        if watermark:
            builder.watermark(name, watermark)
        key = key or key_text
    pattern = rf"^  CONSTRAINT ({_IDENTIFIER_PATTERN}) PRIMARY KEY \((.*)\) NOT ENFORCED"
    if key and (match := re.search(pattern, session.fetch_rows(f"SHOW CREATE TABLE {table}")[0][0], re.MULTILINE)):
        builder.primary_key_named(_unquote(match[1]), *map(_unquote, re.findall(_IDENTIFIER_PATTERN, match[2])))
    return builder.build()


def read_model_columns(session: Session, model: ObjectIdentifier) -> tuple[list[ColumnInfo], list[ColumnInfo]]:
    """The input columns and the output columns."""
    rows = session.fetch_rows(f"DESCRIBE MODEL {model}", "<from_model()>")
    columns = [
        ((name, sql + " NOT NULL" * (not is_nullable), 0), is_input) for name, sql, is_nullable, is_input, *_ in rows
    ]
    return [column for column, is_input in columns if is_input], [
        column for column, is_input in columns if not is_input
    ]


def read_table(session: Session, table: ObjectIdentifier, is_view: bool) -> CatalogBaseTable:
    text = session.fetch_rows(f"SHOW CREATE {'VIEW' if is_view else 'TABLE'} {table}")[0][0]
    comment, schema = parse_comment(text), read_schema(session, table)
    if is_view:
        query = re.split(r"(?:^|\) )AS\s", text, maxsplit=1, flags=re.MULTILINE)[-1].strip()
        return CatalogBaseTable.create_view(query, query, schema, {}, comment)
    keys = re.search(r"^(?:\) ?)?PARTITIONED BY \((.*)\)", text, re.MULTILINE)
    return CatalogBaseTable.create_table(
        schema, [*map(_unquote, re.findall(_IDENTIFIER_PATTERN, keys[1] if keys else ""))], parse_options(text), comment
    )
