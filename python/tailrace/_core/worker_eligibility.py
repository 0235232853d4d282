"""Finds the state of a function that a pickle of it lacks. Its results would change if it moved to a worker process."""

import ast
import dis
import linecache
import sys
import sysconfig
from collections.abc import Iterator
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any

# These reach variables that a pickle of the function lacks, or need the terminal.
_UNSUPPORTED_BUILT_INS = frozenset({"breakpoint", "eval", "exec", "globals"})
_THREAD_CONSTRUCTORS = frozenset({"Thread", "Timer"})
_PICKLING_METHODS = ("__getstate__", "__reduce__", "__reduce_ex__")
# Calls whose result is usually discarded, and that set no option of their library.
_STATELESS_CALLS = frozenset({"download", "manual_seed", "save", "savetxt", "seed", "shuffle"})


def _get_path(module: ModuleType | None) -> str:
    """Empty for Tailrace's modules, and for those without a file."""
    if module is None or getattr(module, "__name__", "").partition(".")[0] in ("__main__", "tailrace"):
        return ""
    return vars(module).get("__file__") or ""


def _is_third_party_module(module: ModuleType | None) -> bool:
    return any(directory in _get_path(module) for directory in ("/site-packages/", "/dist-packages/"))


def is_program_module(module: ModuleType | None) -> bool:
    """Whether it is part of the program, and not installed. Importing it again would repeat its side effects, and lose
    what the program has stored in it."""
    path = _get_path(module)
    return path.endswith(".py") and not (
        _is_third_party_module(module) or path.startswith(sysconfig.get_path("stdlib"))
    )


def _get_package(module_name: str) -> str:
    return module_name.partition(".")[0]


def _find_root_name(node: ast.expr, crosses_calls: bool) -> str | None:
    """`a` for `a.b[0].c`."""
    if isinstance(node, ast.Attribute | ast.Subscript):
        return _find_root_name(node.value, crosses_calls)
    if isinstance(node, ast.Call) and crosses_calls:
        return _find_root_name(node.func, crosses_calls)
    return node.id if isinstance(node, ast.Name) else None


def _iter_configured_packages(path: str) -> Iterator[tuple[str, int]]:
    """Yields the package and the line number of each statement that may change the state of an imported package: a call
    whose result is discarded, or an assignment to an attribute or an item."""
    nodes = list(ast.walk(ast.parse("".join(linecache.getlines(path)))))
    packages: dict[str | None, str] = {}  # By imported name.
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module_name = getattr(node, "module", None) or alias.name
                packages[alias.asname or _get_package(alias.name)] = _get_package(module_name)
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            is_stateless = ast.unparse(node.value.func).rpartition(".")[2] in _STATELESS_CALLS
            name = None if is_stateless else _find_root_name(node.value.func, crosses_calls=False)
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            name = _find_root_name(node, crosses_calls=True)
        else:
            continue
        if name in packages:
            yield packages[name], node.lineno


class EligibilityCheck:
    """Visits each object in the pickle of a function. A method raises PicklingError if the function must not move."""

    def __init__(self, metrics: object) -> None:
        self._metrics = metrics
        self._paths = {getattr(sys.modules["__main__"], "__file__", None) or ""}
        self._used_packages: set[str] = set()
        self._imported_packages: set[str] = set()  # By statements inside functions.
        self.uses_hash = False

    def visit(self, obj: Any) -> None:
        if obj is self._metrics:
            raise PicklingError("it refers to its runtime context or its metrics")
        if isinstance(obj, CodeType):
            self._visit_code(obj)
        elif isinstance(obj, ModuleType):
            self._used_packages.add(_get_package(obj.__name__))
        elif isinstance(obj, type | FunctionType):
            self._used_packages.add(_get_package(obj.__module__ or ""))
        else:
            self._visit_instance(obj)

    def _visit_instance(self, obj: object) -> None:
        """A program's own pickling usually omits what `open` has loaded."""
        for name in _PICKLING_METHODS:
            module_name = getattr(getattr(type(obj), name, None), "__module__", "")
            if module_name == "__main__" or is_program_module(sys.modules.get(module_name)):
                raise PicklingError(f"{type(obj).__qualname__} defines {name}()")

    def _visit_code(self, code: CodeType) -> None:
        self._paths.add(code.co_filename)
        instructions = list(dis.get_instructions(code))
        global_names = {instruction.argval for instruction in instructions if instruction.opname == "LOAD_GLOBAL"}
        if names := (_UNSUPPORTED_BUILT_INS & global_names) | _THREAD_CONSTRUCTORS.intersection(code.co_names):
            raise PicklingError(f"{code.co_qualname} calls {min(names)}()")
        self.uses_hash |= "hash" in global_names and code.co_name != "__hash__"
        for index, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                is_relative = instructions[index - 2].argval != 0  # That instruction loads the level.
                module_names = self._list_modules_at(code.co_filename) if is_relative else [instruction.argval]
                self._imported_packages.update(map(_get_package, module_names))

    @staticmethod
    def _list_modules_at(path: str) -> list[str]:
        return [name for name, module in sys.modules.copy().items() if _get_path(module) == path]

    def list_imported_modules(self) -> list[ModuleType]:
        """The program's modules that an import statement in the visited code may return."""
        return [
            module
            for name, module in sys.modules.copy().items()
            if _get_package(name) in self._imported_packages and is_program_module(module)
        ]

    def check_libraries(self) -> None:
        """A worker imports the installed packages again, and so has their defaults."""
        packages = self._used_packages | self._imported_packages
        if packages := {name for name in packages if _is_third_party_module(sys.modules.get(name))}:
            for path in sorted(self._paths):
                for package, line_number in _iter_configured_packages(path):
                    if package in packages:
                        raise PicklingError(f"it uses '{package}', whose state {path}:{line_number} may change")
