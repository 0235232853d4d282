"""Tailrace runs Flink SQL and PyFlink programs with no JVM. The APIs are `tailrace.table` and `tailrace.datastream`."""

import os
import sys
from importlib.machinery import PathFinder

# Free-threaded Python 3.14 would load the module of the usual build, and crash.
if "t" in sys.abiflags and getattr(PathFinder.find_spec("_native", __path__), "origin", "").endswith(".abi3.so"):
    raise ImportError("this copy of Tailrace is not built for free-threaded Python; install it with that Python's pip")

from tailrace._native import VERSION as __version__

__all__ = ["__version__", "alias_pyflink"]


def alias_pyflink() -> None:
    """Makes `pyflink.x` an alias of `tailrace.x`, as `tailrace run` does. For a notebook or a test."""
    from tailrace._alias import install

    install()
    # The children of multiprocessing inherit sys.path, and import the program's modules again.
    if (directory := os.path.join(os.path.dirname(__file__), "_import_path")) not in sys.path:
        sys.path.insert(0, directory)
