"""Makes `pyflink` an alias of `tailrace` in a process that has this directory on its path."""

import sys

import tailrace

del sys.modules[__name__]
tailrace.alias_pyflink()
sys.modules[__name__] = tailrace
