"""The classes that PyFlink 1.15 and 1.16 have for the Pulsar source and sink."""

from enum import Enum
from typing import NoReturn

from tailrace.common.serialization import DeserializationSchema, SerializationSchema


class SubscriptionType(Enum):
    Exclusive = 0
    Shared = 1
    Failover = 2
    Key_Shared = 3


class PulsarDeserializationSchema:
    @staticmethod
    def flink_schema(deserialization_schema: DeserializationSchema) -> DeserializationSchema:
        return deserialization_schema

    @staticmethod
    def flink_type_info(type_information: object, execution_config: object = None) -> NoReturn:
        raise NotImplementedError("messages in the format of Flink's Java serializers are not supported")


class PulsarSerializationSchema:
    @staticmethod
    def flink_schema(serialization_schema: SerializationSchema) -> SerializationSchema:
        return serialization_schema
