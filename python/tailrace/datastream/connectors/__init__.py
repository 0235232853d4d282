"""Sources and sinks."""

from importlib import import_module
from typing import Any

from tailrace.datastream._unsupported import register_unsupported_modules
from tailrace.datastream.connectors.base import DeliveryGuarantee, Sink, Source

__all__ = ["DeliveryGuarantee", "Sink", "Source"]
# PyFlink 1.15's star import also has these, which `__getattr__` resolves.
__all__.extend(
    """FileSink FileSource FlinkKafkaConsumer FlinkKafkaProducer JdbcConnectionOptions JdbcExecutionOptions JdbcSink
    NumberSequenceSource OutputFileConfig PulsarSource RMQConnectionConfig RMQSink RMQSource RollingPolicy StartCursor
    StopCursor StreamFormat StreamingFileSink""".split()  # noqa: SIM905
)

register_unsupported_modules(
    __name__,
    ["kinesis"],
    "there is no {} connector; use FileSource and FileSink, an iterator, or a SourceFunction and a SinkFunction",
)


def __getattr__(name: str) -> Any:
    """Earlier PyFlink versions export the connector classes from this package."""
    for module in ("file_system", "number_seq", "hybrid_source") if name[:1].isupper() else ():
        if hasattr(imported := import_module(f"{__name__}.{module}"), name):
            return getattr(imported, name)
    modules_by_keyword = {"Kafka": "kafka", "Jdbc": "jdbc", "Pulsar": "pulsar", "Cursor": "pulsar", "RMQ": "rabbitmq"}
    for keyword, module in modules_by_keyword.items():
        if keyword in name:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
