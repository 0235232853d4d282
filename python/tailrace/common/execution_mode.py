"""PyFlink 1's data exchange modes. They applied to its DataSet API, so no job uses one."""

from enum import Enum

__all__ = ["ExecutionMode"]


class ExecutionMode(Enum):
    PIPELINED = 0
    PIPELINED_FORCED = 1
    BATCH = 2
    BATCH_FORCED = 3
