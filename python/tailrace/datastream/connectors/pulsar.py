"""The Pulsar source and sink, on the Python client."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tailrace._core.settings import log_notice
from tailrace.common._legacy import accept_legacy_keyword
from tailrace.common.serialization import DeserializationSchema
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream._graph import Query
from tailrace.datastream._user_code import UserCode, capture_function
from tailrace.datastream.connectors import _pulsar_client as clients
from tailrace.datastream.connectors._message_source import create_message_query
from tailrace.datastream.connectors._pulsar_consumer import (
    CONSUMER_ARGUMENTS,
    DISCOVERY_INTERVAL_KEY,
    RESET_CURSOR_KEY,
    SUBSCRIPTION_KEY,
    SourceConfig,
    TopicConsumer,
)
from tailrace.datastream.connectors._pulsar_cursors import RangeGenerator, StartCursor, StopCursor
from tailrace.datastream.connectors._pulsar_legacy import (
    PulsarDeserializationSchema,
    PulsarSerializationSchema,
    SubscriptionType,
)
from tailrace.datastream.connectors._pulsar_sink import MessageDelayer, PulsarSink, PulsarSinkBuilder, TopicRoutingMode
from tailrace.datastream.connectors.base import Source

__all__ = [
    "MessageDelayer",
    "PulsarDeserializationSchema",
    "PulsarSerializationSchema",
    "PulsarSink",
    "PulsarSinkBuilder",
    "PulsarSource",
    "PulsarSourceBuilder",
    "RangeGenerator",
    "StartCursor",
    "StopCursor",
    "SubscriptionType",
    "TopicRoutingMode",
]


@dataclass(eq=False, repr=False)
class PulsarSource(Source):
    _source_config: SourceConfig
    _schema: UserCode
    _is_bounded: bool

    @staticmethod
    def builder() -> PulsarSourceBuilder:
        return PulsarSourceBuilder()

    def _create_query(self) -> tuple[Query, TypeInformation]:
        query = create_message_query(lambda: TopicConsumer(self._source_config), self._schema, self._is_bounded)
        return query, self._schema.original._get_produced_type()

    def _has_timestamps(self) -> bool:
        return True


class PulsarSourceBuilder(clients.PulsarBuilder):
    _supported_keys = {
        **CONSUMER_ARGUMENTS,
        SUBSCRIPTION_KEY: ("", str),
        RESET_CURSOR_KEY: ("", clients.parse_boolean),
        DISCOVERY_INTERVAL_KEY: ("", int),
    }
    _ignored_keys = dict.fromkeys(
        ["pulsar.source.enableAutoAcknowledgeMessage", "pulsar.source.autoCommitCursorInterval"],
        "messages are acknowledged at each checkpoint, or without checkpoints as they are read",
    )

    def __init__(self) -> None:
        super().__init__()
        self._pattern: str | None = None
        self._schema: UserCode | None = None
        self._start, self._stop, self._keys = StartCursor.earliest(), StopCursor.never(), RangeGenerator.full()
        self._is_bounded = False

    def set_config_with_dict(self, config: Mapping[str, Any]) -> Self:
        return self.set_properties(config)

    def set_subscription_name(self, subscription_name: str) -> Self:
        return self.set_config(SUBSCRIPTION_KEY, subscription_name)

    def set_consumer_name(self, consumer_name: str) -> Self:
        return self.set_config("pulsar.consumer.consumerName", consumer_name)

    def set_topic_pattern(self, topic_pattern: str) -> Self:
        """A regular expression for the last part of a topic's name."""
        self._pattern = clients.qualify_topic(topic_pattern)
        if self._pattern.count("/") < 4:
            raise ValueError(f"write the pattern {topic_pattern!r} as PATTERN, or as TENANT/NAMESPACE/PATTERN")
        re.compile(self._pattern.split("/", 4)[4])
        return self

    def set_topics_pattern(self, topics_pattern: str) -> Self:
        return self.set_topic_pattern(topics_pattern)

    def set_subscription_type(self, subscription_type: SubscriptionType) -> Self:
        if subscription_type is not SubscriptionType.Exclusive:
            log_notice(f"{subscription_type} has no effect: each partition has one consumer, which is exclusive")
        return self

    def set_range_generator(self, range_generator: RangeGenerator) -> Self:
        self._keys = range_generator
        return self

    def set_start_cursor(self, start_cursor: StartCursor) -> Self:
        self._start = start_cursor
        return self

    def set_unbounded_stop_cursor(self, stop_cursor: StopCursor) -> Self:
        """The source stops at this cursor, but the automatic runtime mode treats it as unbounded."""
        self._stop, self._is_bounded = stop_cursor, False
        return self

    def set_bounded_stop_cursor(self, stop_cursor: StopCursor) -> Self:
        self._stop, self._is_bounded = stop_cursor, stop_cursor._criterion != "nothing"
        return self

    @accept_legacy_keyword("pulsar_deserialization_schema", "deserialization_schema")
    def set_deserialization_schema(self, deserialization_schema: DeserializationSchema) -> Self:
        self._schema = capture_function(deserialization_schema, DeserializationSchema, allow_callable=False)
        return self

    def build(self) -> PulsarSource:
        if not self._config.keys() >= {clients.SERVICE_URL, SUBSCRIPTION_KEY} or self._schema is None:
            raise ValueError(
                "a PulsarSource needs set_service_url, set_subscription_name and set_deserialization_schema"
            )
        if bool(self._topics) == bool(self._pattern):
            raise ValueError("a PulsarSource needs either set_topics or set_topic_pattern")
        if (self._pattern or self._stop._criterion in ("end", "id")) and clients.ADMIN_URL not in self._config:
            raise ValueError("a pattern, or a stop at the latest message or at an ID, needs set_admin_url")
        source_config = SourceConfig(
            dict(self._config), self._topics, self._pattern, self._start, self._stop, self._keys
        )
        return PulsarSource(source_config, self._schema, self._is_bounded)
