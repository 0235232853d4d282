"""The array, map, row and JSON methods of Expression."""

from __future__ import annotations

from enum import Enum
from typing import Any, Self

from tailrace._core.sql import quote_identifier
from tailrace.table._node import Node, Scope
from tailrace.table._properties import UnaryProperty
from tailrace.table.types import DataType, DataTypes, RowType, _to_type_sql
from tailrace.util.exceptions import ValidationException

JsonType = Enum("JsonType", "VALUE SCALAR ARRAY OBJECT")
JsonExistsOnError = Enum("JsonExistsOnError", "TRUE FALSE UNKNOWN ERROR")
JsonValueOnEmptyOrError = Enum("JsonValueOnEmptyOrError", "NULL ERROR DEFAULT")
JsonQueryWrapper = Enum("JsonQueryWrapper", "WITHOUT_ARRAY CONDITIONAL_ARRAY UNCONDITIONAL_ARRAY")
JsonQueryOnEmptyOrError = Enum("JsonQueryOnEmptyOrError", "NULL EMPTY_ARRAY EMPTY_OBJECT ERROR")
JsonOnNull = Enum("JsonOnNull", "NULL ABSENT")
_STRING = DataTypes.STRING()


def to_sql_keywords(choice: Enum) -> str:
    return choice.name.replace("_", " ")


class NestedMethods(Node):
    cardinality = UnaryProperty("CARDINALITY")
    element = UnaryProperty("ELEMENT")
    map_keys = UnaryProperty("MAP_KEYS")
    map_values = UnaryProperty("MAP_VALUES")
    map_entries = UnaryProperty("MAP_ENTRIES")
    map_from_entries = UnaryProperty("MAP_FROM_ENTRIES")

    def _get_field_names(self, scope: Scope) -> list[str] | None:
        row = scope.infer_type(self, self._render(scope))
        return row.field_names() if isinstance(row, RowType) else None

    def get(self, name_or_index: str | int) -> Self:
        """A field of a row, by its name or its position from 0."""
        selected = [name_or_index]

        def render(scope: Scope) -> str:
            if isinstance(name_or_index, int):
                names = self._get_field_names(scope) or []
                if not 0 <= name_or_index < len(names):
                    raise ValidationException(f"{self} has no field at position {name_or_index}; it has {len(names)}")
                selected[0] = names[name_or_index]
            return f"({self._render(scope)}).{quote_identifier(str(selected[0]))}"

        def get_default_name() -> str | None:
            base_name = self._default_name() if self._default_name else self._column
            return base_name and f"{base_name}${selected[0]}"

        return self._build(f"get({self}, {name_or_index!r})", render, _default_name=get_default_name)

    @property
    def flatten(self) -> Self:
        def expand(scope: Scope) -> list[Self]:
            names = self._get_field_names(scope)
            if names is None:
                return [self._build(self._text, self._render, _column=self._column)]
            return [self.get(name) for name in names]

        return self._build(f"flatten({self})", self._render, _expand=expand)

    def at(self, index: Any) -> Self:
        return self._build_template("at", "({})[{}]", self, index)

    def array_append(self, addition: Any) -> Self:
        return self._build_call("ARRAY_APPEND", self, addition)

    def array_contains(self, needle: Any) -> Self:
        return self._build_call("ARRAY_CONTAINS", self, needle)

    def array_distinct(self) -> Self:
        return self._build_call("ARRAY_DISTINCT", self)

    def array_position(self, needle: Any) -> Self:
        return self._build_call("ARRAY_POSITION", self, needle)

    def array_prepend(self, addition: Any) -> Self:
        return self._build_call("ARRAY_PREPEND", self, addition)

    def array_remove(self, needle: Any) -> Self:
        return self._build_call("ARRAY_REMOVE", self, needle)

    def array_reverse(self) -> Self:
        return self._build_call("ARRAY_REVERSE", self)

    def array_slice(self, start_offset: Any, end_offset: Any = None) -> Self:
        return self._build_optional_call("ARRAY_SLICE", self, start_offset, end_offset)

    def array_sort(self, ascending_order: Any = None, null_first: Any = None) -> Self:
        return self._build_optional_call(
            "ARRAY_SORT", self, True if ascending_order is None else ascending_order, null_first
        )

    def array_union(self, array: Any) -> Self:
        return self._build_call("ARRAY_UNION", self, array)

    def array_concat(self, *arrays: Any) -> Self:
        return self._build_call("ARRAY_CONCAT", self, *arrays)

    def array_max(self) -> Self:
        return self._build_call("ARRAY_MAX", self)

    def array_min(self) -> Self:
        return self._build_call("ARRAY_MIN", self)

    def array_join(self, delimiter: Any, null_replacement: Any = None) -> Self:
        return self._build_optional_call("ARRAY_JOIN", self, delimiter, null_replacement)

    def array_except(self, array: Any) -> Self:
        return self._build_call("ARRAY_EXCEPT", self, array)

    def array_intersect(self, array: Any) -> Self:
        return self._build_call("ARRAY_INTERSECT", self, array)

    def map_union(self, *maps: Any) -> Self:
        return self._build_call("MAP_UNION", self, *maps)

    def map_contains_key(self, key: Any) -> Self:
        return self._build_call("MAP_CONTAINS_KEY", self, key)

    def object_update(self, *kv: Any) -> Self:
        return self._build_call("OBJECT_UPDATE", self, *kv)

    def parse_json(self, allow_duplicate_keys: Any = None) -> Self:
        return self._build_optional_call("PARSE_JSON", self, allow_duplicate_keys)

    def try_parse_json(self, allow_duplicate_keys: Any = None) -> Self:
        return self._build_optional_call("TRY_PARSE_JSON", self, allow_duplicate_keys)

    def parse_xml(self, force_array: Any = None) -> Self:
        return self._build_optional_call("PARSE_XML", self, force_array)

    def try_parse_xml(self, force_array: Any = None) -> Self:
        return self._build_optional_call("TRY_PARSE_XML", self, force_array)

    def json_length(self, path: Any = None) -> Self:
        return self._build_optional_call("JSON_LENGTH", self, path)

    def json_type(self, path: Any = None) -> Self:
        return self._build_optional_call("JSON_TYPE", self, path)

    def json_quote(self) -> Self:
        return self._build_call("JSON_QUOTE", self)

    def json_unquote(self) -> Self:
        return self._build_call("JSON_UNQUOTE", self)

    def is_json(self, json_type: JsonType | None = None) -> Self:
        """Unlike SQL's predicate, it is false for NULL."""
        predicate = f"{{}} IS JSON {to_sql_keywords(json_type or JsonType.VALUE)}"
        return self._build_template("IS_JSON", f"(({predicate}) IS TRUE)", self)

    def json_exists(self, path: str, on_error: JsonExistsOnError | None = None) -> Self:
        return self._build_template(
            "JSON_EXISTS",
            f"JSON_EXISTS({{}}, {{}} {to_sql_keywords(on_error or JsonExistsOnError.FALSE)} ON ERROR)",
            self,
            path,
        )

    def json_value(
        self,
        path: str,
        returning_type: DataType = _STRING,
        on_empty: JsonValueOnEmptyOrError = JsonValueOnEmptyOrError.NULL,
        default_on_empty: Any = None,
        on_error: JsonValueOnEmptyOrError = JsonValueOnEmptyOrError.NULL,
        default_on_error: Any = None,
    ) -> Self:
        def render_clause(choice: JsonValueOnEmptyOrError, default: str, case: str) -> str:
            if choice is JsonValueOnEmptyOrError.NULL:
                return ""
            return (
                f" {to_sql_keywords(choice)} {default if choice is JsonValueOnEmptyOrError.DEFAULT else ''} ON {case}"
            )

        returning = self._build(str(returning_type), lambda scope: _to_type_sql(returning_type))
        clauses = render_clause(on_empty, "{3}", "EMPTY") + render_clause(on_error, "{4}", "ERROR")
        template = f"JSON_VALUE({{0}}, {{1}} RETURNING {{2}}{clauses})"
        return self._build_template("JSON_VALUE", template, self, path, returning, default_on_empty, default_on_error)

    def json_query(
        self,
        path: str,
        wrapping_behavior: JsonQueryWrapper = JsonQueryWrapper.WITHOUT_ARRAY,
        on_empty: JsonQueryOnEmptyOrError = JsonQueryOnEmptyOrError.NULL,
        on_error: JsonQueryOnEmptyOrError = JsonQueryOnEmptyOrError.NULL,
    ) -> Self:
        wrapper = "WITH " * (wrapping_behavior is not JsonQueryWrapper.WITHOUT_ARRAY) + to_sql_keywords(
            wrapping_behavior
        )
        clauses = f"{to_sql_keywords(on_empty)} ON EMPTY {to_sql_keywords(on_error)} ON ERROR"
        template = f"JSON_QUERY({{}}, {{}} {wrapper} WRAPPER {clauses})"
        return self._build_template("JSON_QUERY", template, self, path)
