"""`py4j` and its `protocol` module, where the package is not installed."""

from tailrace._core.exceptions import Py4JJavaError

Py4JError = Py4JJavaError


class Py4JNetworkError(Py4JJavaError):
    """Never raised: there is no gateway to lose."""


__all__ = ["Py4JError", "Py4JJavaError", "Py4JNetworkError"]
__path__: list[str] = []
