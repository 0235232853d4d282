"""The at-least-once Pulsar sink."""

from __future__ import annotations

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from itertools import cycle
from queue import SimpleQueue
from typing import Any, Self

from tailrace.common._legacy import accept_legacy_keyword
from tailrace.common.serialization import SerializationSchema
from tailrace.common.time import DurationLike, to_ms
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream._graph import SinkOperator
from tailrace.datastream._runtime.subtask import Subtask
from tailrace.datastream._user_code import UserCode, capture_function
from tailrace.datastream.connectors import _pulsar_client as clients
from tailrace.datastream.connectors._clients import SinkWriter, require_at_least
from tailrace.datastream.connectors.base import DeliveryGuarantee, Sink

_PRODUCER_NAME_KEY = "pulsar.producer.producerName"
_CODECS = {"NONE": "NONE", "LZ4": "LZ4", "ZLIB": "ZLib", "ZSTD": "ZSTD", "SNAPPY": "SNAPPY"}
_PRODUCER_ARGUMENTS: clients.ArgumentTable = {
    _PRODUCER_NAME_KEY: ("producer_name", str),
    "pulsar.producer.sendTimeoutMs": ("send_timeout_millis", int),
    "pulsar.producer.maxPendingMessages": ("max_pending_messages", int),
    "pulsar.producer.batchingEnabled": ("batching_enabled", clients.parse_boolean),
    "pulsar.producer.batchingMaxMessages": ("batching_max_messages", int),
    "pulsar.producer.batchingMaxBytes": ("batching_max_allowed_size_in_bytes", int),
    "pulsar.producer.compressionType": (
        "compression_type",
        lambda text: getattr(clients.import_pulsar().CompressionType, _CODECS[text.upper()]),
    ),
}


class TopicRoutingMode(Enum):
    ROUND_ROBIN = 0
    MESSAGE_KEY_HASH = 1  # Messages have no key, so they go to a random partition.
    CUSTOM = 2


@dataclass(frozen=True)
class MessageDelayer:
    """The broker applies a delay for shared subscriptions only."""

    _delay_ms: int = 0

    @staticmethod
    def never() -> MessageDelayer:
        return MessageDelayer()

    @staticmethod
    def fixed(duration: DurationLike) -> MessageDelayer:
        return MessageDelayer(require_at_least(0, to_ms(duration), "a delay"))


class _TopicWriter(SinkWriter):
    def __init__(self, sink: PulsarSink, subtask: Subtask) -> None:
        self._pulsar, self._url = clients.import_pulsar(), sink._config[clients.SERVICE_URL]
        self._serialize = sink._schema.create_instance().serialize
        self._delay = timedelta(milliseconds=sink._delayer._delay_ms) if sink._delayer._delay_ms else None
        self._client = clients.connect(sink._config)
        self._results: SimpleQueue[object] = SimpleQueue()
        self._in_flight_count = 0
        arguments = {"batching_enabled": True, "block_if_queue_full": True} | clients.to_client_arguments(
            sink._config, _PRODUCER_ARGUMENTS
        )
        if _PRODUCER_NAME_KEY in sink._config:  # A name may be in use only once for each topic.
            arguments["producer_name"] = (
                f"{sink._config[_PRODUCER_NAME_KEY]} - {subtask.stage_context.worker}-{random.getrandbits(32):08x}"
            )
        self._producers: dict[str, Any] = {}
        try:
            for topic in sink._topics:
                names = self._client.get_topic_partitions(topic)
                self._producers |= {name: self._client.create_producer(name, **arguments) for name in names}
        except self._pulsar.PulsarException as error:
            self._client.shutdown()
            raise ConnectionError(
                f"cannot write to topic '{topic}' of Pulsar at {self._url}: {clients.describe_error(error)}"
            ) from None
        self._names, round_robin = list(self._producers), cycle(self._producers)
        self._route: Callable[[Any, list[str]], str] = lambda value, names: next(round_robin)
        if sink._router is not None:
            self._route = sink._router.create_instance()
        elif sink._routing is TopicRoutingMode.MESSAGE_KEY_HASH:
            self._route = lambda value, names: random.choice(names)

    def _on_send_complete(self, result: object, message_id: object) -> None:
        self._results.put(result)

    def write(self, value: Any, timestamp: int | None) -> None:
        event_ms = timestamp if timestamp is not None and timestamp > 0 else None
        content = self._serialize(value)
        if (producer := self._producers.get(name := self._route(value, self._names))) is None:
            raise ValueError(f"the topic router returned {name!r}, but the partitions are {self._names}")
        producer.send_async(content, self._on_send_complete, event_timestamp=event_ms, deliver_after=self._delay)
        self._in_flight_count += 1
        while not self._results.empty():
            self._await_result()

    def _await_result(self) -> None:
        """Every message completes, at the latest with a timeout."""
        result = self._results.get()
        self._in_flight_count -= 1
        if result != self._pulsar.Result.Ok:
            raise ConnectionError(f"Pulsar at {self._url} did not accept a message: {result}")

    def flush(self) -> None:
        while self._in_flight_count:
            self._await_result()

    def close(self) -> None:
        with suppress(self._pulsar.PulsarException):  # All sends are acknowledged, or the job has failed.
            self._client.close()


@dataclass(eq=False, repr=False)
class PulsarSink(Sink):
    _config: dict[str, str]
    _topics: list[str]
    _schema: UserCode
    _routing: TopicRoutingMode
    _router: UserCode | None
    _delayer: MessageDelayer

    @staticmethod
    def builder() -> PulsarSinkBuilder:
        return PulsarSinkBuilder()

    def _create_operator(self, input_type: TypeInformation) -> SinkOperator:
        return SinkOperator("PulsarSink", lambda subtask: _TopicWriter(self, subtask).attach_to(subtask))


class PulsarSinkBuilder(clients.PulsarBuilder):
    _supported_keys = _PRODUCER_ARGUMENTS

    def __init__(self) -> None:
        super().__init__()
        self._schema: UserCode | None = None
        self._router: UserCode | None = None
        self._routing, self._delayer = TopicRoutingMode.ROUND_ROBIN, MessageDelayer.never()

    def set_producer_name(self, producer_name: str) -> Self:
        return self.set_config(_PRODUCER_NAME_KEY, producer_name)

    @accept_legacy_keyword("pulsar_serialization_schema", "serialization_schema")
    def set_serialization_schema(self, serialization_schema: SerializationSchema) -> Self:
        self._schema = capture_function(serialization_schema, SerializationSchema, allow_callable=False)
        return self

    def set_delivery_guarantee(self, delivery_guarantee: DeliveryGuarantee) -> Self:
        """NONE is also at-least-once."""
        if delivery_guarantee is DeliveryGuarantee.EXACTLY_ONCE:
            raise NotImplementedError("Pulsar's Python client has no transactions; use AT_LEAST_ONCE")
        return self

    def set_topic_routing_mode(self, topic_routing_mode: TopicRoutingMode) -> Self:
        self._routing = TopicRoutingMode(topic_routing_mode)
        return self

    def set_topic_router(self, topic_router_class_name: Callable[[Any, list[str]], str]) -> Self:
        """Instead of a Java class, takes a function of a record and the partition names that returns one of the
        names."""
        if isinstance(topic_router_class_name, str):
            raise NotImplementedError(
                f"the Java class {topic_router_class_name} cannot run here; pass a function of a record and partitions"
            )
        self._router = capture_function(topic_router_class_name)
        return self.set_topic_routing_mode(TopicRoutingMode.CUSTOM)

    def delay_sending_message(self, message_delayer: MessageDelayer) -> Self:
        self._delayer = message_delayer
        return self

    def build(self) -> PulsarSink:
        if clients.SERVICE_URL not in self._config or not self._topics or self._schema is None:
            raise ValueError("a PulsarSink needs set_service_url, set_topics and set_serialization_schema")
        if (self._routing is TopicRoutingMode.CUSTOM) != (self._router is not None):
            raise ValueError("set_topic_router and the routing mode CUSTOM go together")
        return PulsarSink(dict(self._config), self._topics, self._schema, self._routing, self._router, self._delayer)
