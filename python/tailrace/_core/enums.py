"""The enumerations of include/tailrace.h and python/native/native.h."""

from enum import IntEnum, IntFlag

OK, FAILED, STOPPED, CLOSED, TIMED_OUT, INCOMPLETE, STOP_TIMED_OUT = range(7)
SCRIPT_LAST, SCRIPT_INIT = range(2)
UNNAMED_ROWS, BYTEARRAYS, SHORTEST_FLOATS = 1, 2, 4


class FunctionRole(IntEnum):
    SCALAR = 0
    TABLE = 1
    AGGREGATE = 2
    SOURCE = 3
    FILE_READER = 4
    FILE_WRITER = 5


class FunctionFlag(IntFlag):
    NONE = 0
    VOLATILE = 1
    RETRACTS = 2
    RUNNING = 4
    BOUNDED = 8
    WHOLE_GROUPS = 16
    UNLISTED = 32
    READ_ONCE = 64
    VECTORIZED = 128


class JobTrait(IntFlag):
    DESCRIBES = 1
    UPDATES = 2
    BOUNDED = 4
    BATCH_MODE = 8
