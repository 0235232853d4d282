"""The exceptions that the engine raises. Tracebacks and pickles name them by their public module."""

import sys
from functools import cache
from typing import Any

_PUBLIC_MODULE = "tailrace.util.exceptions"


class _Py4JError(Exception):
    """The base class that the `pyflink` alias replaces with the class of an installed py4j."""


class _JavaThrowable:
    """The methods that programs call on `Py4JJavaError.java_exception`."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def getMessage(self) -> str:
        return str(self._error)

    def getCause(self) -> _JavaThrowable | None:
        return None if self._error.__cause__ is None else _JavaThrowable(self._error.__cause__)

    def toString(self) -> str:
        return f"{type(self._error).__name__}: {self._error}"

    __str__ = toString


class Py4JJavaError(_Py4JError):
    """What PyFlink raises for most errors, so existing `except` clauses name it. No Java is involved."""

    __module__ = _PUBLIC_MODULE

    # These two bypass the methods of an installed py4j, which need a Java object.
    def __init__(self, *arguments: object) -> None:
        Exception.__init__(self, *arguments)

    def __str__(self) -> str:
        return Exception.__str__(self)

    @property
    def java_exception(self) -> _JavaThrowable:
        return _JavaThrowable(self)

    @property
    def stack_trace(self) -> str:
        return str(self)

    errmsg = stack_trace


class JavaException(Py4JJavaError):
    """The base class of Tailrace's own exceptions."""

    __module__ = _PUBLIC_MODULE


class ValidationException(JavaException):
    """A statement, an expression or a setting is invalid or unsupported. No job has started."""

    __module__ = _PUBLIC_MODULE


class TableException(JavaException):
    """A job has failed."""

    __module__ = _PUBLIC_MODULE


class IllegalArgumentError(ValueError, JavaException):
    """An invalid argument that PyFlink leaves to Java to reject."""


class ValueAssertionError(ValueError, AssertionError):
    """An invalid argument that PyFlink rejects with `assert`."""


class TypeAssertionError(TypeError, AssertionError):
    """An argument of a wrong type that PyFlink rejects with `assert`."""


@cache
def _derive_py4j_class(error_class: Any) -> Any:
    def reduce(error: BaseException) -> Any:
        """A pickle cannot name the derived class, so it restores `error_class`."""
        return error_class, *error_class.__reduce__(error)[1:]

    attributes = {name: getattr(error_class, name) for name in ("__module__", "__qualname__", "__str__", "__init__")}
    return type(error_class.__name__, (error_class, Py4JJavaError), attributes | {"__reduce__": reduce})


def add_py4j_base(error: BaseException) -> BaseException:
    """In a program that imports py4j, a copy of a user function's exception that `except Py4JJavaError` also
    catches."""
    if "py4j.protocol" not in sys.modules or isinstance(error, Py4JJavaError) or not isinstance(error, Exception):
        return error
    try:
        error_class: Any = type(error)
        derived_class = _derive_py4j_class(error_class)
        if type(error).__module__ != "builtins":
            error.__class__ = derived_class  # Its constructor may not accept its `args`.
            return error
        copied: BaseException = derived_class(*error.__reduce__()[1])
    except TypeError:  # The class is final, or its layout is defined in C.
        failure = TableException(f"{type(error).__name__}: {error}")
        failure.__cause__ = error
        return failure
    vars(copied).update(vars(error))
    copied.__cause__, copied.__context__ = error.__cause__, error.__context__
    copied.__suppress_context__ = error.__suppress_context__
    copied.__traceback__ = error.__traceback__
    return copied
