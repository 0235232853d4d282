"""Pickles the functions and records that pass between the program and one worker process."""

import io
import pickle
import sys
import threading
from dataclasses import dataclass
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from tailrace._core.pickling import find_import_name
from tailrace._core.worker_eligibility import EligibilityCheck, is_program_module
from tailrace._native import is_immutable

_MODULE_HEADER = ("__package__", "__file__", "__path__")
_MODULE_INTERNALS = ("__builtins__", "__loader__", "__spec__")
_registry_lock = threading.Lock()


def _create_exception(cls: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    return cls.__new__(cls, *arguments)


def _register_module(module: ModuleType) -> ModuleType:
    sys.modules[module.__name__] = module
    return module


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, class_indexes: dict[int, int]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._class_indexes = class_indexes
        self.new_classes: list[type] = []

    def persistent_id(self, obj: Any) -> int | None:
        return self._class_indexes.get(id(obj))

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, BaseException) and type(obj).__reduce__ is BaseException.__reduce__:
            # The parameters of a subclass's __init__ may differ from its `args`.
            has_own_init = isinstance(type(obj).__init__, FunctionType)
            return (_create_exception, (type(obj), obj.args), vars(obj)) if has_own_init else NotImplemented
        if not isinstance(obj, type | FunctionType | ModuleType):
            # Such as random.random, which would otherwise take a copy of the program's generator along.
            name = find_import_name(obj) if hasattr(type(obj), "__self__") else None
            return (resolve_name, (name,)) if name and not isinstance(obj.__self__, ModuleType) else NotImplemented
        if isinstance(obj, type):
            self.new_classes.append(obj)
        is_module = isinstance(obj, ModuleType)
        reduce = self.dispatch_table[ModuleType] if is_module else super().reducer_override
        module = obj if isinstance(obj, ModuleType) else sys.modules.get(obj.__module__)
        if module is None or not is_program_module(module):
            return reduce(obj)
        with _registry_lock:
            if module.__name__ in cloudpickle.list_registry_pickle_by_value():
                return reduce(obj)
            cloudpickle.register_pickle_by_value(module)
            try:
                return reduce(obj)
            finally:
                cloudpickle.unregister_pickle_by_value(module)


@dataclass
class _Reduced:
    """Unpickles to the result of a call, once for each instance."""

    reduction: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reduction


class _FunctionPickler(_Pickler):
    """Keeps the attributes of a program's module and the globals of its functions in one dict, unlike cloudpickle."""

    def __init__(self, file: io.BytesIO, check: EligibilityCheck) -> None:
        super().__init__(file, {})
        self._check = check
        self._module_copies: dict[ModuleType, _Reduced] = {}

    def _get_module_copy(self, module: ModuleType) -> _Reduced:
        if module not in self._module_copies:
            header = {name: vars(module)[name] for name in _MODULE_HEADER if name in vars(module)}
            self._module_copies[module] = copy = _Reduced((ModuleType, (module.__name__,), header))
            self.globals_ref[id(vars(module))] = _Reduced((vars, (copy,)))
        return self._module_copies[module]

    def reducer_override(self, obj: Any) -> Any:
        self._check.visit(obj)
        if isinstance(obj, ModuleType) and is_program_module(obj):
            variables = {name: value for name, value in vars(obj).items() if name not in _MODULE_INTERNALS}
            return _register_module, (self._get_module_copy(obj),), variables
        if isinstance(obj, FunctionType):
            module = sys.modules.get(obj.__globals__.get("__name__", ""))
            if module is not None and is_program_module(module):
                self._get_module_copy(module)
        return super().reducer_override(obj)


class Codec:
    """The program sends each class once, and then both sides refer to it by its index. So a record comes back as an
    instance of the program's own class. The worker must decode all that the program encodes, in order."""

    def __init__(self, is_worker: bool = False) -> None:
        self._is_worker = is_worker
        self._classes: list[type] = []
        self._class_indexes: dict[int, int] = {}  # By id.

    def _add_classes(self, classes: list[type]) -> None:
        for cls in classes:
            self._class_indexes[id(cls)] = len(self._classes)
            self._classes.append(cls)

    def _finish_encoding(self, pickler: _Pickler, file: io.BytesIO) -> list[bytes]:
        if not self._is_worker:
            pickler.dump(new_classes := pickler.new_classes.copy())
            self._add_classes(new_classes)
        return [file.getvalue()]

    def encode_function(self, function: object, check: EligibilityCheck) -> list[bytes]:
        """Must be the first encoding. It decodes to `function` and a list of the modules that it imports."""
        modules: list[ModuleType] = []
        while True:
            pickler = _FunctionPickler(file := io.BytesIO(), check)
            pickler.dump((function, modules))
            if len(imported_modules := check.list_imported_modules()) <= len(modules):
                break
            modules = imported_modules
        check.check_libraries()
        return self._finish_encoding(pickler, file)

    def encode(self, value: Any) -> Any:
        """Returns a value that plain pickle can send, and that is unaffected by later changes to `value`."""
        if is_immutable(value):
            return value
        pickler = _Pickler(file := io.BytesIO(), self._class_indexes)
        pickler.dump(value)
        return self._finish_encoding(pickler, file)

    def decode(self, encoded: Any) -> Any:
        if type(encoded) is not list:
            return encoded
        unpickler = pickle.Unpickler(io.BytesIO(encoded[0]))
        unpickler.persistent_load = self._classes.__getitem__  # type: ignore[method-assign]
        value = unpickler.load()
        if self._is_worker:
            self._add_classes(unpickler.load())
        return value
