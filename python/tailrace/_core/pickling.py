"""Pickles the values that the extension module does not encode itself."""

import io
import pickle
import sys
from functools import cache
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

_PROTOCOL = 5  # Fixed, since keys in checkpoints are compared as bytes.


def _canonicalize(key: Any) -> Any:
    """Set order varies between processes, and equal dicts may differ in insertion order."""
    if type(key) is dict:
        return _OrderedCollection(
            dict, sorted(((_canonicalize(k), _canonicalize(v)) for k, v in key.items()), key=_pickle_key)
        )
    if type(key) in (set, frozenset):
        return _OrderedCollection(frozenset, sorted(map(_canonicalize, key), key=_pickle_key))
    return type(key)(map(_canonicalize, key)) if type(key) in (tuple, list) else key


class _OrderedCollection:
    def __init__(self, collection_class: type, items: list[Any]) -> None:
        self._reduced = (collection_class, (items,))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def _pickle_key(key: Any) -> bytes:
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, _PROTOCOL)
    pickler.fast = True  # Disables the memo, which distinguishes equal objects from identical ones.
    pickler.dump(key)
    return stream.getvalue()


def _look_up_name(obj: Any) -> tuple[str, str, Any]:
    """The module name and the qualified name of `obj`, and the object that has them or else None."""
    if isinstance(obj, MethodType | BuiltinMethodType) and not isinstance(obj.__self__, ModuleType | type):
        module_name, name = type(obj.__self__).__module__, obj.__name__  # Such as random.random.
    else:
        module_name, name = obj.__module__ or "", obj.__qualname__
    found: Any = sys.modules.get(module_name)
    for part in name.split("."):
        found = getattr(found, part, None)
    return module_name, name, found


def find_import_name(obj: Any) -> str | None:
    """`module:name` for a class, function or method that another process can import."""
    if not callable(obj) or not hasattr(obj, "__qualname__") or not hasattr(obj, "__module__"):
        return None
    module_name, name, found = _look_up_name(obj)
    return f"{module_name}:{name}" if found is obj and module_name != "__main__" else None


@cache
def _define_fallback_pickler() -> Any:
    from pkgutil import resolve_name

    import cloudpickle  # Importing it is slow.

    class FallbackPickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: Any) -> Any:
            """A snapshot's copy of a function or a class is stored as the name of its original."""
            if isinstance(obj, type | FunctionType):
                module_name, name, found = _look_up_name(obj)
                if found is obj:
                    return NotImplemented
                if module_name == "__main__" and type(found) is type(obj):
                    return resolve_name, (f"{module_name}:{name}",)
            return super().reducer_override(obj)

    return FallbackPickler


def to_pickle(value: Any, is_key: bool = False) -> bytes:
    try:
        return _pickle_key(_canonicalize(value)) if is_key else pickle.dumps(value, _PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        if is_key:  # A class that is pickled by value has different bytes in each process.
            error.add_note("A key must be picklable: define its class at module level.")
            raise
    stream = io.BytesIO()
    _define_fallback_pickler()(stream, _PROTOCOL).dump(value)
    return stream.getvalue()
