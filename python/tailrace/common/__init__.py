"""Classes that the Table and DataStream APIs share: rows, types, configuration, time and jobs."""

from typing import TYPE_CHECKING

from tailrace.common._lazy import create_lazy_getattr
from tailrace.common.completable_future import CompletableFuture
from tailrace.common.configuration import Configuration
from tailrace.common.execution_config import ExecutionConfig
from tailrace.common.execution_mode import ExecutionMode
from tailrace.common.input_dependency_constraint import InputDependencyConstraint
from tailrace.common.job_client import JobClient
from tailrace.common.job_execution_result import JobExecutionResult
from tailrace.common.job_id import JobID
from tailrace.common.job_status import JobStatus
from tailrace.common.serialization import (
    ByteArraySchema,
    DeserializationSchema,
    Encoder,
    SerializationSchema,
    SimpleStringSchema,
)
from tailrace.common.serializer import TypeSerializer
from tailrace.common.time import Duration, Instant, Time
from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.common.types import Row, RowKind
from tailrace.common.watermark_strategy import WatermarkStrategy

if TYPE_CHECKING:
    from tailrace.common.config_options import ConfigOption, ConfigOptions
    from tailrace.common.restart_strategy import RestartStrategies, RestartStrategyConfiguration
else:
    __getattr__ = create_lazy_getattr(__name__, ["config_options", "restart_strategy"])

__all__ = [
    "ByteArraySchema",
    "CompletableFuture",
    "ConfigOption",
    "ConfigOptions",
    "Configuration",
    "DeserializationSchema",
    "Duration",
    "Encoder",
    "ExecutionConfig",
    "ExecutionMode",
    "InputDependencyConstraint",
    "Instant",
    "JobClient",
    "JobExecutionResult",
    "JobID",
    "JobStatus",
    "RestartStrategies",
    "RestartStrategyConfiguration",
    "Row",
    "RowKind",
    "SerializationSchema",
    "SimpleStringSchema",
    "Time",
    "TypeInformation",
    "TypeSerializer",
    "Types",
    "WatermarkStrategy",
]
