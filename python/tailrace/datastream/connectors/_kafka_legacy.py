"""PyFlink's legacy Kafka source and sink, for `add_source` and `add_sink`."""

from __future__ import annotations

from enum import Enum
from typing import Any, Self

from tailrace._core.settings import log_notice
from tailrace.common.serialization import DeserializationSchema, SerializationSchema
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream._graph import Query, SinkOperator
from tailrace.datastream.connectors._kafka_offsets import KafkaOffsetResetStrategy, KafkaOffsetsInitializer
from tailrace.datastream.connectors._kafka_options import require_instance, to_property_options
from tailrace.datastream.connectors._kafka_sink import KafkaRecordSerializationSchema, KafkaSink, to_guarantee_option
from tailrace.datastream.connectors._kafka_source import KafkaSource
from tailrace.datastream.connectors.base import Sink, Source


class FlinkKafkaConsumer(Source):
    def __init__(
        self, topics: str | list[str], deserialization_schema: DeserializationSchema, properties: dict[str, Any]
    ) -> None:
        self._builder = KafkaSource.builder().set_topics(*([topics] if isinstance(topics, str) else topics))
        self._builder.set_value_only_deserializer(deserialization_schema).set_properties(properties)
        self._reset_strategy = str(properties.get("auto.offset.reset", "latest")).upper()
        if self._reset_strategy not in KafkaOffsetResetStrategy.__members__:
            raise ValueError(
                f"auto.offset.reset must be earliest, latest or none, not {properties['auto.offset.reset']!r}"
            )
        self.set_start_from_group_offsets()

    def _start_from(self, offsets: KafkaOffsetsInitializer) -> Self:
        self._builder.set_starting_offsets(offsets)
        return self

    def set_start_from_earliest(self) -> Self:
        return self._start_from(KafkaOffsetsInitializer.earliest())

    def set_start_from_latest(self) -> Self:
        return self._start_from(KafkaOffsetsInitializer.latest())

    def set_start_from_timestamp(self, startup_offsets_timestamp: int) -> Self:
        return self._start_from(KafkaOffsetsInitializer.timestamp(startup_offsets_timestamp))

    def set_start_from_group_offsets(self) -> Self:
        return self._start_from(
            KafkaOffsetsInitializer.committed_offsets(KafkaOffsetResetStrategy[self._reset_strategy])
        )

    def set_commit_offsets_on_checkpoints(self, commit_on_checkpoints: bool) -> Self:
        self._builder.set_properties({"commit.offsets.on.checkpoint": commit_on_checkpoints})
        return self

    def disable_filter_restored_partitions_with_subscribed_topics(self) -> Self:
        raise NotImplementedError("a resumed job reads only its subscribed topics; subscribe to the earlier topics too")

    def get_produced_type(self) -> TypeInformation:
        return self._create_query()[1]

    def _create_query(self) -> tuple[Query, TypeInformation]:
        return self._builder.build()._create_query()


class Semantic(Enum):
    EXACTLY_ONCE = 0
    AT_LEAST_ONCE = 1
    NONE = 2


class FlinkKafkaProducer(Sink):
    def __init__(
        self,
        topic: str,
        serialization_schema: SerializationSchema,
        producer_config: dict[str, Any],
        kafka_producer_pool_size: int = 5,
        semantic: Semantic = Semantic.AT_LEAST_ONCE,
    ) -> None:
        if kafka_producer_pool_size != 5:
            log_notice("kafka_producer_pool_size has no effect: a sink has one transaction at a time")
        schema_builder = KafkaRecordSerializationSchema.builder().set_topic(topic)
        options = to_property_options(producer_config) | to_guarantee_option(require_instance(Semantic, semantic).name)
        self._sink = KafkaSink(
            options | {"sink.partitioner": "fixed"},
            schema_builder.set_value_serialization_schema(serialization_schema).build(),
            _writes_timestamps=False,
        )

    def set_write_timestamp_to_kafka(self, write_timestamp_to_kafka: bool) -> Self:
        self._sink._writes_timestamps = write_timestamp_to_kafka
        return self

    def set_flush_on_checkpoint(self, flush_on_checkpoint: bool) -> Self:
        log_notice(
            "set_flush_on_checkpoint has no effect: the semantic determines whether a checkpoint waits for the brokers"
        )
        return self

    def set_log_failures_only(self, log_failures_only: bool) -> Self:
        if log_failures_only:
            log_notice("set_log_failures_only has no effect: a message that cannot be written fails the job")
        return self

    def ignore_failures_after_transaction_timeout(self) -> Self:
        log_notice("ignore_failures_after_transaction_timeout has no effect: no transaction stays open over a restart")
        return self

    def _create_operator(self, input_type: TypeInformation) -> SinkOperator:
        return self._sink._create_operator(input_type)


FlinkKafkaConsumerBase = FlinkKafkaConsumer
FlinkKafkaProducerBase = FlinkKafkaProducer
