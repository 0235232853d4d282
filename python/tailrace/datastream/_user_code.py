"""Snapshots of user functions, from which each subtask creates its own instance."""

from typing import Any

from tailrace._core.snapshot import Snapshot


class UserCode(Snapshot):
    """A function as it is when it is passed to the API, which is when PyFlink pickles it. A lambda created in a loop
    therefore keeps the variables of its iteration."""

    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.original = original


def capture_function(original: Any, *classes: type, allow_callable: bool = True) -> UserCode:
    is_class = isinstance(original, type) and issubclass(original, classes)
    if is_class or not (isinstance(original, classes) or (allow_callable and callable(original))):
        expected = [f"an instance of {allowed_class.__name__}" for allowed_class in classes] + [
            "a callable"
        ] * allow_callable
        raise TypeError(f"expected {' or '.join(expected)}, not {original!r}")
    return UserCode(original)
