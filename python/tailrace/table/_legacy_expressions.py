"""Parses PyFlink 1.15's string expressions, such as `"species, weight.sum as total"`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cache
from typing import Any, NoReturn

from tailrace.table import expressions
from tailrace.table.expression import Expression, TimeIntervalUnit, TimePointUnit
from tailrace.util.exceptions import ValidationException

Field = Expression[Any] | str

_TOKEN = re.compile(
    r"""(?P<number>(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?(?:[lLfFdDpP]\b)?)
      | (?P<string>'(?:[^']|'')*'|"(?:[^"]|"")*")
      | (?P<name>(?:[^\W\d]|\$)[\w$]*)
      | (?P<symbol>===|!==|==|!=|<>|<=|>=|&&|\|\||\S)""",
    re.VERBOSE,
)
# From the lowest precedence to the highest. In Flink's grammar, `a || b && c` is `(a || b) && c`.
_BINARY_OPERATORS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"||": operator.or_, "&&": operator.and_},
    dict.fromkeys(("===", "==", "="), operator.eq)
    | dict.fromkeys(("!==", "!=", "<>"), operator.ne)
    | {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.truediv, "%": operator.mod},
]
_UNARY_OPERATORS: dict[str, Callable[[Any], Any]] = {"!": operator.invert, "-": operator.neg, "+": lambda value: value}
_NUMBER_TYPES = {"l": "BIGINT", "f": "FLOAT"}
_TYPE_NAMES = {
    "BYTE": "TINYINT",
    "SHORT": "SMALLINT",
    "LONG": "BIGINT",
    "DECIMAL": "DECIMAL(38, 18)",
    "SQL_DATE": "DATE",
    "SQL_TIME": "TIME",
    "SQL_TIMESTAMP": "TIMESTAMP(3)",
    "INTERVAL_MONTHS": "INTERVAL MONTH",
    "INTERVAL_MILLIS": "INTERVAL SECOND(3)",
}
_TYPE_CONSTRUCTORS = {"primitive_array": "ARRAY", "object_array": "ARRAY", "map": "MAP"}
_TYPED_FUNCTIONS = ("cast", "trycast", "null", "nullof")  # Their last argument is a type.
_TRIM_METHODS = {"LEADING": "trimleading", "TRAILING": "trimtrailing", "BOTH": "trim"}
_CONVERSIONS = ("todate", "totime", "totimestamp")
_FRAME_BOUNDS = ("UNBOUNDED_ROW", "UNBOUNDED_RANGE", "CURRENT_ROW", "CURRENT_RANGE")
_NILADIC_FUNCTIONS = ("currentDate", "currentTime", "currentTimestamp", "localTime", "localTimestamp")


def _fold_name(name: str) -> str:
    """Makes `charLength` and `char_length` equal."""
    return name.replace("_", "").lower()


@cache
def _index_methods() -> dict[str, str]:
    return {_fold_name(name): name for name in dir(Expression) if not name.startswith("_")}


@cache
def _index_functions() -> dict[str, Any]:
    names = set(expressions.__all__) - {"call", "col", "lit", "log", *_FRAME_BOUNDS}  # `log` has SQL's order here.
    return {_fold_name(name): getattr(expressions, name) for name in names}


def _parse_number(text: str) -> Expression[Any]:
    digits, suffix = (text[:-1], text[-1].lower()) if text[-1].isalpha() else (text, "")
    is_integer = digits.removeprefix("-").isdigit() and suffix not in ("d", "f")
    value = Decimal(digits) if suffix == "p" else int(digits) if is_integer else float(digits)
    return expressions.lit(value, _NUMBER_TYPES.get(suffix))


class _Parser:
    def __init__(self, text: str, is_user_function: Callable[[str], bool]) -> None:
        self._text = text
        self._is_user_function = is_user_function
        self._tokens = list(_TOKEN.finditer(text))
        self._index = 0

    def _fail(self, expected: str) -> NoReturn:
        token = self._peek()
        found = f"{token[0]!r} at column {token.start() + 1}" if token else "its end"
        raise ValidationException(f"cannot parse the expression {self._text!r}: expected {expected}, but found {found}")

    def _peek(self) -> re.Match[str] | None:
        return self._tokens[self._index] if self._index < len(self._tokens) else None

    def _accept(self, *symbols: str) -> str | None:
        token = self._peek()
        if token is None or token[0].lower() not in symbols:
            return None
        self._index += 1
        return token[0]

    def _accept_kind(self, kind: str) -> str | None:
        token = self._peek()
        return self._accept(token[0].lower()) if token and token.lastgroup == kind else None

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            self._fail(repr(symbol))

    def _read_name(self) -> str:
        return self._accept_kind("name") or self._fail("a name")

    def _read_list[T](self, read_item: Callable[[], T]) -> list[T]:
        items = [read_item()]
        while self._accept(","):
            items.append(read_item())
        return items

    def _read_arguments[T](self, read_item: Callable[[], T]) -> list[T]:
        """After the opening parenthesis."""
        if self._accept(")"):
            return []
        items = self._read_list(read_item)
        self._expect(")")
        return items

    def read_all(self) -> list[Expression[Any]]:
        fields = self._read_list(self._read_field) if self._tokens else []
        return self._fail("a comma or an operator") if self._peek() else fields

    def _read_field(self) -> Expression[Any]:
        expression = self._read_binary(0)
        if self._accept("to"):
            first, last = (bound._column or bound._constant for bound in (expression, self._read_binary(0)))
            return expressions.range_(first, last)
        if not self._accept("as"):
            return expression
        names = self._read_arguments(self._read_name) if self._accept("(") else [self._read_name()]
        return expression.alias(*names or self._fail("a name"))

    def _read_binary(self, level: int) -> Expression[Any]:
        if level == len(_BINARY_OPERATORS):
            return self._read_unary()
        left = self._read_binary(level + 1)
        while symbol := self._accept(*_BINARY_OPERATORS[level]):
            left = _BINARY_OPERATORS[level][symbol](left, self._read_binary(level + 1))
        return left

    def _read_unary(self) -> Expression[Any]:
        sign = self._peek()
        if not (symbol := self._accept(*_UNARY_OPERATORS)):
            return self._read_suffixes(self._read_atom())
        is_adjacent = sign and (token := self._peek()) and token.start() == sign.end()
        if symbol == "-" and is_adjacent and (number := self._accept_kind("number")):
            return self._read_suffixes(_parse_number(f"-{number}"))  # So `-2.abs` is 2.
        return Expression._wrap(_UNARY_OPERATORS[symbol](self._read_unary()))

    def _read_suffixes(self, expression: Expression[Any]) -> Expression[Any]:
        while symbol := self._accept(".", "over"):
            name = self._accept("?") or self._read_name()
            if symbol != ".":
                expression = expression.over(expressions.col(name))
            elif self._accept("("):
                operands = self._read_operands(name, [expression])
                if name.lower() == "distinct" and expression._column and len(operands) > 1:  # count.distinct(a)
                    expression = self._apply(expression._column, operands[1:], is_prefix=True).distinct
                else:
                    expression = self._apply(name, operands)
            elif _fold_name(name) in (*_index_methods(), "rows") or self._is_user_function(name):
                expression = self._apply(name, [expression])
            else:
                expression = expression.get(name)
        return expression

    def _read_type(self) -> str:
        name = self._read_name()
        if name.lower() not in _TYPE_CONSTRUCTORS:
            return _TYPE_NAMES.get(name.upper(), name)
        self._expect("(")
        return f"{_TYPE_CONSTRUCTORS[name.lower()]}<{', '.join(self._read_arguments(self._read_type))}>"

    def _read_operands(self, function: str, leading_operands: list[Expression[Any]]) -> list[Expression[Any]]:
        """After the opening parenthesis. A type becomes a string literal."""
        if _fold_name(function) not in _TYPED_FUNCTIONS or self._is_user_function(function):
            return [*leading_operands, *self._read_arguments(self._read_field)]
        if not leading_operands and function.lower().endswith("cast"):
            leading_operands = [self._read_field()]
            self._expect(",")
        type_literal = expressions.lit(self._read_type())
        self._expect(")")
        return [*leading_operands, type_literal]

    def _read_atom(self) -> Expression[Any]:
        if self._accept("("):
            expression = self._read_field()
            self._expect(")")
            return expression
        if self._accept("*"):
            return expressions.col("*")
        if number := self._accept_kind("number"):
            return _parse_number(number)
        if quoted := self._accept_kind("string"):
            return expressions.lit(quoted[1:-1].replace(quoted[0] * 2, quoted[0]))
        if boolean := self._accept("true", "false"):
            return expressions.lit(boolean.lower() == "true")
        name = self._accept("?") or self._accept_kind("name") or self._fail("a column, a literal or a call")
        if self._accept("("):
            return self._apply(name, self._read_operands(name, []), is_prefix=True)
        if name.upper() in _FRAME_BOUNDS:
            return Expression._wrap(getattr(expressions, name.upper()))
        return self._apply(name, [], is_prefix=True) if name in _NILADIC_FUNCTIONS else expressions.col(name)

    def _apply(self, name: str, operands: list[Expression[Any]], is_prefix: bool = False) -> Expression[Any]:
        """`f(a, b)` and `a.f(b)` are the same call."""
        if self._is_user_function(name):
            return expressions.call(name, *operands)
        folded = {"?": "then", "as": "alias", "null": "nullof"}.get(name.lower(), _fold_name(name))
        try:
            if folded == "trim" and len(operands) == 3:
                text, mode, character = (operands[2], *operands[:2]) if is_prefix else operands
                folded, operands = _TRIM_METHODS[(mode._column or "").upper()], [text, character]
            is_prefix &= not (folded in _CONVERSIONS and len(operands) == 1)  # Casts, unlike SQL's functions.
            arguments = _convert_arguments(folded, operands)
            if folded == "rows":
                return expressions.row_interval(*arguments)
            if folded in _index_functions() and (is_prefix or folded not in _index_methods()):
                return Expression._wrap(_index_functions()[folded](*arguments))
            if folded not in _index_methods() or not operands or (is_prefix and folded == "log"):
                return expressions.call(name, *operands)
            member = getattr(arguments[0], _index_methods()[folded])
            is_property = isinstance(member, Expression) and len(arguments) == 1
            return Expression._wrap(member if is_property else member(*arguments[1:]))
        except (TypeError, LookupError, AttributeError) as error:
            raise ValidationException(f"invalid arguments of {name} in the expression {self._text!r}") from error


def _convert_arguments(function: str, operands: list[Expression[Any]]) -> list[Any]:
    """Some functions take a type, a unit or a name, which the parser has read as a column or a literal."""
    arguments: list[Any] = list(operands)
    words = [operand._column or "" for operand in operands]
    match function:
        case "extract" | "floor" | "ceil" if len(operands) == 2:
            arguments[1] = TimeIntervalUnit[words[1].upper()]
        case "timestampdiff":
            arguments[0] = TimePointUnit[words[0].upper()]
        case "alias":
            arguments[1:] = words[1:]
        case "get" | "rows" | "cast" | "trycast" | "nullof":
            arguments[-1] = operands[-1]._constant
        case "count" if str(operands[0]) == "*":
            arguments[0] = expressions.lit(1)
    return arguments


def to_expressions(
    fields: Iterable[Any], is_user_function: Callable[[str], bool] = lambda name: False
) -> list[Expression[Any]]:
    """Parses each string as a list of expressions, and makes any other value that is not an expression a literal."""
    return [
        expression
        for field in fields
        for expression in (
            _Parser(field, is_user_function).read_all() if isinstance(field, str) else [Expression._wrap(field)]
        )
    ]


def to_expression(field: Any, is_user_function: Callable[[str], bool] = lambda name: False) -> Expression[Any]:
    parsed = to_expressions([field], is_user_function)
    if len(parsed) != 1:
        raise ValidationException(f"expected one expression, but {field!r} has {len(parsed)}")
    return parsed[0]
