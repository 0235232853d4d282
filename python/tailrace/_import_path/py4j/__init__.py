"""Installs the aliases in a process that imports py4j before pyflink. An installed py4j is then loaded as usual."""

import sys
from importlib import import_module

import tailrace

del sys.modules[__name__]
tailrace.alias_pyflink()
sys.modules[__name__] = import_module(__name__)
