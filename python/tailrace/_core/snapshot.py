"""Copies a user function together with the variables that it uses, as PyFlink does by pickling it for a worker.

The copies live in the program's process, so unlike cloudpickle this keeps the identity of classes: records and stored
state refer to them by name.
"""

import ast
import dis
import io
import itertools
import marshal
import pickle
from collections.abc import Iterator
from dataclasses import Field, dataclass
from functools import WRAPPER_ASSIGNMENTS, cached_property, lru_cache
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

from tailrace._core.pickling import find_import_name

_GlobalName = tuple[int, str]  # The id of a module's globals, and a name in them.

_PLAIN_TYPES = frozenset({type(None), bool, int, float, str, bytes})
_CONTAINER_TYPES = frozenset({tuple, list, dict, set, frozenset})
_CachedFunction = type(lru_cache(id))
_CLASS_HEADER = ("__module__", "__qualname__", "__doc__", "__slots__", "__orig_bases__", "__annotate_func__")
_CLASS_INTERNALS = ("__dict__", "__weakref__", "_abc_impl")


def _iter_global_accesses(code: CodeType) -> Iterator[tuple[str, bool, bool]]:
    """Yields each global name that `code` uses, whether that use rebinds it, and whether it accesses an attribute."""
    for instruction, successor in itertools.pairwise(dis.get_instructions(code)):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"):
            is_attribute_access = successor.opname in ("LOAD_ATTR", "STORE_ATTR", "COPY")  # COPY is in `a.b += 1`.
            yield instruction.argval, not instruction.opname.startswith("LOAD"), is_attribute_access
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_global_accesses(constant)


def _read_cell(cell: CellType) -> tuple[Any, ...]:
    try:
        return (cell.cell_contents,)
    except ValueError:
        return ()


def _list_class_attributes(cls: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(cls).items()
        if name not in _CLASS_HEADER + _CLASS_INTERNALS and not isinstance(value, MemberDescriptorType)
    }


class _VariableUsage:
    """The global names that some functions use."""

    def __init__(self) -> None:
        self.used: set[_GlobalName] = set()
        self.rebound: set[_GlobalName] = set()
        self._is_namespace_by_id: dict[int, bool] = {}  # Whether the functions only access the value's attributes.

    def add_function(self, function: FunctionType) -> dict[str, Any]:
        """Returns the global variables that `function` uses."""
        variables, module_globals = {}, function.__globals__
        for name, is_rebound, is_attribute_access in _iter_global_accesses(function.__code__):
            self.used.add((id(module_globals), name))
            if is_rebound:
                self.rebound.add((id(module_globals), name))
            if name in module_globals:
                variables[name] = value = module_globals[name]
                self._is_namespace_by_id[id(value)] = is_attribute_access and self._is_namespace_by_id.get(
                    id(value), True
                )
        return variables

    def is_namespace(self, cls: type) -> bool:
        """Whether `cls` only holds variables and their functions, so that no record depends on its identity."""
        has_instance_methods = any(
            isinstance(value, FunctionType | property) for value in _list_class_attributes(cls).values()
        )
        is_plain = type(cls) is type and cls.__bases__ == (object,) and not has_instance_methods
        return is_plain and self._is_namespace_by_id.get(id(cls), False)

    def conflicts_with(self, other: _VariableUsage) -> bool:
        return not (self.used & other.used).isdisjoint(self.rebound | other.rebound)


def _inspect_class(cls: type) -> tuple[_VariableUsage, list[Any], set[type]]:
    """The global names, objects and classes that the methods of `cls` reach, also through the program's functions."""
    usage, objects, visited = _VariableUsage(), [], set[int]()
    classes: set[type] = set()
    pending: list[Any] = [cls]
    while pending:
        value = pending.pop()
        if id(value) in visited or find_import_name(value):
            continue
        visited.add(id(value))
        if isinstance(value, type):
            classes.add(value)
            pending += [*value.__bases__, *_list_class_attributes(value).values()]
        elif isinstance(value, FunctionType):
            pending += usage.add_function(value).values()
            pending += [content for cell in value.__closure__ or () for content in _read_cell(cell)]
        elif wrapped := _unwrap_functions(value):
            pending += wrapped
        else:
            objects.append(value)
    return usage, objects, classes


def _unwrap_functions(value: Any) -> tuple[Any, ...]:
    """The constructor arguments of one of the built-in wrappers of functions; empty for any other value."""
    if type(value) is property:
        return value.fget, value.fset, value.fdel
    if type(value) in (staticmethod, classmethod, _CachedFunction):
        return (value.__wrapped__,)
    if type(value) is cached_property:
        return (value.func,)
    return (value.__func__, value.__self__) if type(value) is MethodType else ()


# ---- What the pickle calls ----


@dataclass
class _Original:
    """Passes an object to the unpickler as it is."""

    value: Any


def _copy_globals(original: _Original) -> dict[str, Any]:
    return dict(original.value)


def _create_function(original: _Original, code: bytes, variables: dict[str, Any], closure: Any) -> FunctionType:
    # A code object caches lookups in the globals, so each copy has its own.
    function = FunctionType(marshal.loads(code), variables, closure=closure)
    for name in WRAPPER_ASSIGNMENTS:
        setattr(function, name, getattr(original.value, name))
    return function


def _fill_function(function: FunctionType, state: tuple[Any, ...]) -> None:
    variables, function.__defaults__, function.__kwdefaults__, function.__dict__ = state
    function.__globals__.update(variables)


def _create_cached_function(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _fill_cell(cell: CellType, contents: tuple[Any, ...]) -> None:
    if contents:
        (cell.cell_contents,) = contents


def _create_class(original: _Original, bases: tuple[type, ...]) -> type:
    cls = original.value
    header = {name: vars(cls)[name] for name in _CLASS_HEADER if name in vars(cls)} | {"__qualname__": cls.__qualname__}
    return type(cls)(cls.__name__, bases, header)  # type: ignore[no-any-return]


def _fill_class(cls: type, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(cls, name, value)


# ---- Pickling ----


def _reduce_counter(counter: itertools.count[Any]) -> tuple[Any, ...]:
    """PyFlink's releases of Python can pickle one. Since 3.14, only its repr has its state."""
    return itertools.count, ast.literal_eval(f"({repr(counter).removeprefix('count(').removesuffix(')')},)")


def _is_picklable(value: Any, root: Any) -> bool:
    class Probe(pickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            return _reduce_counter(obj) if type(obj) is itertools.count else NotImplemented

        def persistent_id(self, obj: Any) -> int | None:
            return 0 if obj is root or isinstance(obj, type | FunctionType | ModuleType | Snapshot) else None

    try:
        Probe(io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    except Exception:
        return False
    return True


class _SnapshotPickler(pickle.Pickler):
    """A persistent ID is an index into `shared`."""

    def __init__(self, file: io.BytesIO, root: Any, copied_classes: set[type], pinned: dict[int, Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._root, self._copied_classes, self._pinned = root, copied_classes, pinned
        self._globals_by_id: dict[int, _Globals] = {}
        self.shares_unpicklable = False
        self.shared: list[Any] = []
        self.usage = _VariableUsage()

    def _is_shared(self, obj: Any) -> bool:
        if isinstance(obj, type):
            return obj not in self._copied_classes
        # An `object` is a sentinel, and a Field holds some. They are compared by identity.
        if (
            type(obj) in (object, Field)
            or isinstance(obj, _Original | ModuleType | Snapshot)
            or id(obj) in self._pinned
        ):
            return True
        if isinstance(obj, FunctionType | MethodType | BuiltinMethodType | _CachedFunction):
            return find_import_name(obj) is not None
        if not self.shares_unpicklable or type(obj) in _CONTAINER_TYPES or isinstance(obj, CellType | _Globals):
            return False
        is_function_object = obj is self._root and hasattr(obj, "__dict__")
        return not (is_function_object or _unwrap_functions(obj) or _is_picklable(obj, self._root))

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) in _PLAIN_TYPES or not self._is_shared(obj):
            return None
        self.shared.append(obj)
        return len(self.shared) - 1

    def reducer_override(self, obj: Any) -> Any:
        # Contents are set after the object is created, since they may refer back to it.
        if isinstance(obj, FunctionType):
            module_globals = self._globals_by_id.setdefault(id(obj.__globals__), _Globals(obj.__globals__))
            arguments = _Original(obj), marshal.dumps(obj.__code__), module_globals, obj.__closure__
            state = self.usage.add_function(obj), obj.__defaults__, obj.__kwdefaults__, obj.__dict__
            return _create_function, arguments, state, None, None, _fill_function
        if isinstance(obj, CellType):
            return CellType, (), _read_cell(obj), None, None, _fill_cell
        if isinstance(obj, type):
            return _create_class, (_Original(obj), obj.__bases__), _list_class_attributes(obj), None, None, _fill_class
        if type(obj) is itertools.count:
            return _reduce_counter(obj)
        if type(obj) is _CachedFunction:
            return _create_cached_function, (obj.__wrapped__, obj.cache_parameters())
        if type(obj) is not cached_property and (wrapped := _unwrap_functions(obj)):
            return type(obj), wrapped
        return NotImplemented


@dataclass
class _Globals:
    """Unpickles to a shallow copy of a module's globals, in which each function then replaces those that it uses."""

    variables: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _copy_globals, (_Original(self.variables),)


class Snapshot:
    """The state of a function or a function object, and of its closure and globals, at one moment.

    The copies share modules and what can be imported from one, objects that cannot be pickled, and classes other than
    the function object's own and mere namespaces. The methods of a shared class see the program's globals, so the
    objects that they use are shared too. That cannot hold for a variable that is rebound; such a
    class is copied.
    """

    def __init__(self, original: Any) -> None:
        copied_classes = {
            cls for cls in type(original).__mro__ if not find_import_name(cls) and cls.__module__ != "builtins"
        }
        pinned: dict[int, Any] = {}
        shares_unpicklable = False
        while True:
            pickler = _SnapshotPickler(file := io.BytesIO(), original, copied_classes, pinned)
            pickler.shares_unpicklable = shares_unpicklable
            try:
                pickler.dump(original)
            except Exception:
                if shares_unpicklable:
                    raise
                shares_unpicklable = True
                continue
            decision_count = len(copied_classes) + len(pinned)
            shared_classes = {obj for obj in pickler.shared if isinstance(obj, type) and not find_import_name(obj)}
            inspections = {cls: _inspect_class(cls) for cls in shared_classes}
            # A shared class would use the original of another class, and not its copy.
            coupled_classes = {cls for *_, classes in inspections.values() if len(classes) > 1 for cls in classes}
            for cls, (usage, objects, _) in inspections.items():
                is_namespace = cls not in coupled_classes and pickler.usage.is_namespace(cls)
                if is_namespace or usage.conflicts_with(pickler.usage):
                    copied_classes.add(cls)
                else:
                    pinned |= {id(obj): obj for obj in objects if type(obj) not in _PLAIN_TYPES}
            if len(copied_classes) + len(pinned) == decision_count:
                break
        self._pickled, self._shared = file.getvalue(), pickler.shared

    def create_instance(self) -> Any:
        unpickler = pickle.Unpickler(io.BytesIO(self._pickled))
        unpickler.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
        return unpickler.load()
