"""Resolves `import pyflink.x` to `tailrace.x`, and provides py4j's exceptions, in this process only."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from tailrace._compat.names import MODULE_ALIASES, list_exported_names, resolve_name
from tailrace._core.exceptions import Py4JJavaError

_PY4J_ALIASES = {"py4j": "_compat.py4j", "py4j.protocol": "_compat.py4j", "py4j.java_gateway": "_compat.jvm"}


def _add_indirect_names(module: ModuleType) -> None:
    """Makes `module` fall back to `resolve_name`, after any `__getattr__` of its own."""
    get_own_attribute = vars(module).get("__getattr__")

    def get_attribute(name: str) -> Any:
        try:
            if get_own_attribute is not None:
                return get_own_attribute(name)
        except AttributeError:
            pass
        return resolve_name(module.__name__, name)

    vars(module)["__getattr__"] = get_attribute
    if names := list_exported_names(module.__name__):
        own_names = vars(module).get("__all__") or [name for name in vars(module) if not name.startswith("_")]
        vars(module)["__all__"] = list(dict.fromkeys([*own_names, *names]))


class _Py4JProtocolLoader(SourceFileLoader):
    """Loads the installed py4j, which other libraries may need, and derives Tailrace's exceptions from its class."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        Py4JJavaError.__bases__ = (module.Py4JJavaError,)


class _AliasImporter:
    """A finder and its loader."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in _PY4J_ALIASES:
            return self._find_py4j_spec(name, path)
        package, dot, submodule = name.partition(".")
        if package != "pyflink":
            return None
        target_name = "tailrace" + dot + MODULE_ALIASES.get(submodule, submodule)
        try:
            module = import_module(target_name)
        except ModuleNotFoundError as error:
            if error.name != target_name:
                raise
            raise ModuleNotFoundError(
                f"Tailrace has no module {name}; docs/python-compatibility.md lists the missing ones", name=name
            ) from None
        if submodule and submodule not in MODULE_ALIASES:
            _add_indirect_names(module)
        return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def _find_py4j_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec:
        if path is None:  # The package in _import_path only installs this finder.
            path = [entry for entry in sys.path if not str(entry).endswith("/tailrace/_import_path")]
        spec = PathFinder.find_spec(name, path)
        if spec is None:
            module = import_module(f"tailrace.{_PY4J_ALIASES[name]}")
            return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]
        if name == "py4j.protocol" and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Py4JProtocolLoader(name, spec.loader.path)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # An import returns the entry in sys.modules, so both names refer to one module.
        assert module.__spec__ is not None
        target = sys.modules[module.__name__] = module.__spec__.loader_state
        # A later import of a submodule would replace the function that its package exports under the same name.
        for name in vars(target).get("__all__", ()):
            if name in vars(target) and (submodule := sys.modules.get(f"{target.__name__}.{name}")):
                _add_indirect_names(submodule)
                sys.modules[f"{module.__name__}.{name}"] = submodule


def install() -> None:
    if "pyflink" in sys.modules and sys.modules["pyflink"].__name__ != "tailrace":
        raise ImportError("PyFlink is already imported; call tailrace.alias_pyflink() before importing it")
    if not any(isinstance(finder, _AliasImporter) for finder in sys.meta_path):
        sys.meta_path.insert(0, _AliasImporter())
