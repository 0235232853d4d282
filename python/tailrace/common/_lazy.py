"""Lazy imports of rarely used names, to shorten start-up."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def create_lazy_getattr(package: str, modules: list[str]) -> Callable[[str], Any]:
    """A `__getattr__` for `package` that imports `modules` on the first access to one of their names."""

    def get_attribute(name: str) -> Any:
        for module in modules if name[:1].isupper() else ():
            # The pyflink alias adds names to `__all__` that it resolves through this package.
            if name in (imported := import_module(f"{package}.{module}")).__all__ and name in vars(imported):
                return getattr(imported, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get_attribute
