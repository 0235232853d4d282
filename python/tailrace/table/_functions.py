"""The registry of a session's Python functions."""

from __future__ import annotations

import re
from importlib import import_module
from typing import Any

from tailrace._core.enums import FunctionFlag, FunctionRole
from tailrace._core.session import Session
from tailrace._core.sql import quote_identifier
from tailrace.table._runners import create_runner_factory, overrides_method
from tailrace.table.types import ArrayType
from tailrace.table.udf import (
    AggregateFunction,
    TableAggregateFunction,
    UserDefinedFunctionWrapper,
    udaf,
    udtaf,
)
from tailrace.util.exceptions import ValidationException

SYSTEM, TEMPORARY, PERMANENT = "temporary system function", "temporary function", "function"


def _to_wrapper(function: Any) -> UserDefinedFunctionWrapper:
    if isinstance(function, AggregateFunction | TableAggregateFunction):
        function = (udaf if isinstance(function, AggregateFunction) else udtaf)(function)
    if not isinstance(function, UserDefinedFunctionWrapper):
        raise TypeError(f"{function!r} has no SQL types; wrap it with udf(), udtf(), udaf() or udtaf()")
    return function


def _load_function(identifier: str) -> UserDefinedFunctionWrapper:
    module, _, name = identifier.rpartition(".")
    try:
        return _to_wrapper(getattr(import_module(module), name))
    except (ImportError, AttributeError, ValueError) as error:
        raise ValidationException(
            f"cannot load the Python function '{identifier}': {error}; "
            "specify it as 'module.function', and pass its file with --pyFiles or add_python_file"
        ) from error


def _to_built_in_name(name: str) -> str:
    """Also accepts the Table API's names, such as charLength."""
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        return quote_identifier(name)
    irregular = {"upperCase": "UPPER", "lowerCase": "LOWER", "initCap": "INITCAP", "ifNull": "IFNULL"}
    return irregular.get(name) or re.sub("(?<=[a-z])(?=[A-Z])", "_", name)


class FunctionRegistry:
    def __init__(self, session: Session) -> None:
        self._session = session
        # By name, in order of precedence.
        self.by_scope: dict[str, dict[str, UserDefinedFunctionWrapper]] = {SYSTEM: {}, TEMPORARY: {}, PERMANENT: {}}
        self.identifiers: dict[str, str] = {}
        self._generated_names: dict[UserDefinedFunctionWrapper, str] = {}
        session.on_function_statement = self._execute_statement

    @staticmethod
    def for_session(session: Session) -> FunctionRegistry:
        """Environments that share a session share its functions."""
        registry = getattr(session.on_function_statement, "__self__", None)
        return registry if isinstance(registry, FunctionRegistry) else FunctionRegistry(session)

    def _register(
        self, name: str, wrapper: UserDefinedFunctionWrapper, flags: FunctionFlag = FunctionFlag.NONE
    ) -> None:
        role = {"udf": FunctionRole.SCALAR, "udtf": FunctionRole.TABLE}.get(wrapper._kind, FunctionRole.AGGREGATE)
        has_accumulator = role == FunctionRole.AGGREGATE and wrapper._func_type == "general"
        if role == FunctionRole.AGGREGATE:
            flags |= FunctionFlag.RUNNING if has_accumulator else FunctionFlag.WHOLE_GROUPS
        if has_accumulator and overrides_method(wrapper._func, "retract"):
            flags |= FunctionFlag.RETRACTS
        if wrapper._func_type != "general" and role == FunctionRole.SCALAR:
            flags |= FunctionFlag.VECTORIZED
        if not wrapper._is_deterministic:
            flags |= FunctionFlag.VOLATILE
        result = ArrayType(wrapper._result_type) if wrapper._kind == "udtaf" else wrapper._result_type
        self._session.register(
            name,
            create_runner_factory(wrapper),
            role,
            flags,
            argument_types=wrapper._input_types._to_sql() if wrapper._input_types and not wrapper._row_fields else None,
            result_type=result._to_sql(),
            can_merge=has_accumulator and overrides_method(wrapper._func, "merge"),
        )

    def find(self, callee: UserDefinedFunctionWrapper | str) -> UserDefinedFunctionWrapper | None:
        if not isinstance(callee, str):
            return callee
        name = _normalize_name(callee)
        return next((functions[name] for functions in self.by_scope.values() if name in functions), None)

    def is_registered(self, name: str) -> bool:
        """In Python, or in the engine, which has the functions in Java and in SQL."""
        if self.find(name) is not None:
            return True
        return name.lower() in (row[0].lower() for row in self._session.fetch_rows("SHOW USER FUNCTIONS"))

    def get_sql_name(self, callee: UserDefinedFunctionWrapper | str) -> str:
        """A Python function gets a generated name, so that a table still works after the function is dropped."""
        wrapper = self.find(callee)
        if wrapper is None:
            built_in_name = _to_built_in_name(name := str(callee))
            return quote_identifier(name) if built_in_name != name and self.is_registered(name) else built_in_name
        if wrapper not in self._generated_names:
            name = self._session.generate_name(re.sub(r"\W", "", wrapper._name))
            self._register(name, wrapper, FunctionFlag.UNLISTED)
            self._generated_names[wrapper] = name
        return quote_identifier(self._generated_names[wrapper])

    def is_aggregate(self, callee: UserDefinedFunctionWrapper | str) -> bool:
        wrapper = self.find(callee)
        if wrapper is not None:
            return wrapper._kind in ("udaf", "udtaf")
        # Regardless of its arguments, only a scalar function is rejected for having an OVER clause.
        try:
            self._session.describe_query(f"SELECT {self.get_sql_name(callee)}(1) OVER () FROM (VALUES 1)")
        except ValidationException as error:
            return "takes no OVER" not in str(error)
        return True

    def _publish(self, name: str) -> None:
        wrapper = self.find(name)
        if wrapper is None:
            self._session.unregister(name)
        else:
            self._register(name, wrapper)

    def create(self, scope: str, path: str, function: Any, ignore_if_exists: bool = False) -> None:
        name = _normalize_name(path)
        if name in self.by_scope[scope]:
            if ignore_if_exists:
                return
            raise ValidationException(f"there is already a {scope} named '{name}'; drop it first")
        self.by_scope[scope][name] = _load_function(function) if isinstance(function, str) else _to_wrapper(function)
        try:
            self._publish(name)
        except Exception:
            del self.by_scope[scope][name]
            raise
        if scope == PERMANENT and isinstance(function, str):
            self.identifiers[name] = function

    def drop(self, scope: str, path: str) -> bool:
        dropped = self.by_scope[scope].pop(_normalize_name(path), None) is not None
        self._publish(_normalize_name(path))
        return dropped

    def _execute_statement(
        self, name: str, identifier: str | None, is_temporary: bool, is_system: bool, is_conditional: bool
    ) -> None:
        scope = SYSTEM if is_system else TEMPORARY if is_temporary else PERMANENT
        if identifier is not None:
            self.create(scope, name, identifier, is_conditional)
        elif not self.drop(scope, name) and not is_conditional:
            raise ValidationException(f"there is no {scope} named '{name}'")


def _normalize_name(path: str) -> str:
    return path.rpartition(".")[2].strip("`").lower()
