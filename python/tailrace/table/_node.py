"""The base class of expressions, and the scope against which they are rendered as SQL."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, cast

from tailrace._core.session import Session
from tailrace._core.sql import quote_identifier, quote_string
from tailrace.table._literals import format_literal
from tailrace.table.types import DataType, _parse_type
from tailrace.util.exceptions import ValidationException

_NOT_CONSTANT = object()


class Subquery:
    """The base class of Table, for the expressions that take one."""

    _sql: str


class FunctionResolver(Protocol):
    """A `callee` is a function's name or a UserDefinedFunctionWrapper."""

    def get_sql_name(self, callee: Any) -> str: ...

    def is_aggregate(self, callee: Any) -> bool: ...


class Node:
    """Its only concrete subclass is Expression, so that is what the class methods return."""

    _column: str | None = None  # The name, if the node is a column reference.
    _default_name: Callable[[], str | None] | None = None
    _names: Sequence[str] = ()  # From alias().
    _constant: Any = _NOT_CONSTANT
    _expand: Callable[[Scope], list[Self]] | None = None  # For a node that stands for several columns.
    _callee: Any = None  # For call(): the function's name or its wrapper.
    _rows: int | None = None  # For a window size or bound that counts rows.
    _row_fields: Sequence[Node] = ()  # For row().
    _is_sort_key = False
    _parameter: str | None = None  # For a named argument.

    def __init__(self, text: str, render: Callable[[Scope], str]) -> None:
        self._text = text
        self._render = render

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Expression {self._text}>"

    def __bool__(self) -> bool:
        raise TypeError(f"{self._text} has no truth value until a job runs; use &, | and ~ instead of and, or and not")

    @classmethod
    def _build(cls, text: str, render: Callable[[Scope], str], **attributes: Any) -> Self:
        node = cls(text, render)
        vars(node).update(attributes)
        return node

    @classmethod
    def _wrap(cls, value: Any) -> Self:
        """Returns an expression unchanged, and any other value as a literal."""
        if isinstance(value, Node):
            return cast(Self, value)
        sql = format_literal(value)
        text = quote_string(value) if isinstance(value, str) else str(value)
        return cls._build(text, lambda scope: sql, _constant=value)

    def _build_sort_key(self, is_descending: bool, are_nulls_first: bool) -> Self:
        direction = "DESC" if is_descending else "ASC"
        order = f"{direction} NULLS {'FIRST' if are_nulls_first else 'LAST'}"
        return self._build(
            f"{direction.lower()}({self})", lambda scope: f"{self._render(scope)} {order}", _is_sort_key=True
        )

    @classmethod
    def _build_column(cls, name: str) -> Self:
        if name == "*":
            return cls._build("*", lambda scope: "1", _expand=lambda scope: list(map(cls._build_column, scope.columns)))
        return cls._build(name, lambda scope: scope.render_column(name), _column=name)

    @classmethod
    def _build_template(cls, name: str, template: str, *values: Any) -> Self:
        """`template` has a {} for each value. It must not contain user input."""
        args = [cls._wrap(value) for value in values]
        return cls._build(
            _describe_call(name, args), lambda scope: template.format(*(arg._render(scope) for arg in args))
        )

    @classmethod
    def _build_call(cls, name: str, *values: Any) -> Self:
        args = [cls._wrap(value) for value in values]
        return cls._build(_describe_call(name, args), lambda scope: f"{name}({scope.render_list(args)})")

    @classmethod
    def _build_optional_call(cls, name: str, *values: Any) -> Self:
        """Omits trailing arguments that are None."""
        count = max((index + 1 for index, value in enumerate(values) if value is not None), default=0)
        return cls._build_call(name, *values[:count])

    @classmethod
    def _build_aggregate(cls, name: str, *values: Any, template: str | None = None) -> Self:
        args = [cls._wrap(value) for value in values]

        def render(scope: Scope) -> str:
            inner = scope.enter_aggregate()
            if template:
                return scope.register_aggregate(template.format(*(arg._render(inner) for arg in args)))
            return scope.register_aggregate(f"{name}({'DISTINCT ' * scope.is_distinct}{inner.render_list(args)})")

        return cls._build(_describe_call(name.lower(), args), render)


def _describe_call(name: str, args: Sequence[Node]) -> str:
    return f"{name}({', '.join(map(str, args))})"


@dataclass(frozen=True)
class Scope:
    """The columns, group keys and windows that an expression can reference. `session` and `functions` are None in a
    schema, where no table exists yet."""

    session: Session | None = None
    functions: FunctionResolver | None = None
    from_clause: str = ""  # The clauses after the select list.
    columns: Mapping[str, str] = field(default_factory=dict)  # With their types.
    keys: Mapping[str, str] = field(default_factory=dict)  # The SQL of each aliased group key.
    window_name: str | None = None
    window_properties: Mapping[str, str] = field(default_factory=dict)
    over_windows: Mapping[str, str] = field(default_factory=dict)
    over_clause: str = ""  # The OVER clause of each aggregate call.
    is_distinct: bool = False
    calls: list[str] = field(default_factory=list)  # Aggregates and window bounds, numbered for EXPR$n.

    def render_column(self, name: str) -> str:
        return self.keys.get(name) or quote_identifier(name)

    def expand_all[N: Node](self, expressions: Iterable[N]) -> list[N]:
        return [
            part
            for expression in expressions
            for part in (self.expand_all(expression._expand(self)) if expression._expand else [expression])
        ]

    def render_list(self, expressions: Iterable[Node]) -> str:
        return ", ".join(expression._render(self) for expression in self.expand_all(expressions))

    def enter_aggregate(self) -> Scope:
        return replace(self, over_clause="", is_distinct=False)

    def register_aggregate(self, call: str) -> str:
        if not self.over_windows:
            self.calls.append(call + self.over_clause)
        return call + self.over_clause

    def with_over(self, window: Node) -> Scope:
        if window._column is None or window._column not in self.over_windows:
            raise ValidationException(f"there is no over window named '{window}'; define it with over_window()")
        return replace(self, over_clause=f" OVER ({self.over_windows[window._column]})")

    def render_window_property(self, window: Node, name: str) -> str:
        if window._column is None or window._column != self.window_name:
            raise ValidationException(f"'{window}' is not the alias of a window that this table is grouped by")
        if name not in self.window_properties:
            raise ValidationException(f"the window '{window}' has no {name}")
        self.calls.append(self.window_properties[name])
        return self.window_properties[name]

    def infer_type(self, expression: Node, sql: str) -> DataType | None:
        """None if the type cannot be resolved yet, as in a schema."""
        if expression._column and expression._column in self.columns and expression._column not in self.keys:
            return _parse_type(self.columns[expression._column])
        if self.session is None:
            return None
        return _parse_type(self.session.describe_query(f"SELECT {sql} {self.from_clause}", "<expression>")[0][1])

    def render_select_items(self, fields: Sequence[Node], first_index: int = 0) -> list[tuple[str, str]]:
        """The SQL and the name of each field. Generated names are numbered from `first_index`."""
        self.calls.clear()
        rendered = [(expression, expression._render(self)) for expression in self.expand_all(fields)]
        numbered = list(dict.fromkeys(self.calls))
        items: list[tuple[str, str]] = []
        for index, (expression, sql) in enumerate(rendered, first_index):
            if len(expression._names) > 1:
                raise ValidationException(f"{expression} has several aliases, which only a table function accepts")
            name = (
                expression._names[0]
                if expression._names
                else expression._default_name()
                if expression._default_name
                else expression._column
            )
            items.append((sql, name or (f"EXPR${numbered.index(sql)}" if sql in numbered else f"_c{index}")))
        return items


def format_select_list(items: Iterable[tuple[str, str]]) -> str:
    return ", ".join(
        sql if sql == quote_identifier(name) else f"{sql} AS {quote_identifier(name)}" for sql, name in items
    )


def make_nullable(sql: str) -> str:
    """Makes the type nullable, where the Table API's type differs from SQL's."""
    return f"(CASE WHEN TRUE THEN {sql} END)"
