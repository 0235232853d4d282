"""Translates the keywords of the `read_` and `write_` functions to the options of a connector."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from tailrace._core.sql import format_option_value
from tailrace.dataframe._arguments import Names, check_choice, check_name, check_options, check_type, to_names
from tailrace.table.schema import Schema
from tailrace.table.table_descriptor import TableDescriptor

Options = Mapping[str, str] | None

# By keyword: the option's key, and the keyword's type.
FILE_SOURCE_KEYWORDS = {
    "monitor_interval": ("source.monitor-interval", str),
    "path_regex_pattern": ("source.path.regex-pattern", str),
}
FILE_SINK_KEYWORDS = {
    "sink_parallelism": ("sink.parallelism", int),
    "sink_shuffle_by_partition": ("sink.shuffle-by-partition.enable", bool),
    "auto_compaction": ("auto-compaction", bool),
    "compaction_file_size": ("compaction.file-size", str),
    "rolling_policy_file_size": ("sink.rolling-policy.file-size", str),
    "rolling_policy_rollover_interval": ("sink.rolling-policy.rollover-interval", str),
    "rolling_policy_inactivity_interval": ("sink.rolling-policy.inactivity-interval", str),
    "rolling_policy_check_interval": ("sink.rolling-policy.check-interval", str),
    "partition_commit_trigger": ("sink.partition-commit.trigger", str),
    "partition_commit_delay": ("sink.partition-commit.delay", str),
    "partition_commit_policy_kind": ("sink.partition-commit.policy.kind", str),
}
PARQUET_KEYWORDS = {"compression": ("parquet.compression", str), "utc_timezone": ("parquet.utc-timezone", bool)}
JSON_KEYWORDS = {
    "timestamp_format": ("json.timestamp-format.standard", str),
    "ignore_parse_errors": ("json.ignore-parse-errors", bool),
    "fail_on_missing_field": ("json.fail-on-missing-field", bool),
    "ignore_null_fields": ("json.encode.ignore-null-fields", bool),
    "decimal_as_plain_number": ("json.encode.decimal-as-plain-number", bool),
}
KAFKA_SOURCE_KEYWORDS = {
    "topic_pattern": ("topic-pattern", str),
    "group_id": ("properties.group.id", str),
    "key_fields_prefix": ("key.fields-prefix", str),
    "startup_timestamp_millis": ("scan.startup.timestamp-millis", int),
    "bounded_timestamp_millis": ("scan.bounded.timestamp-millis", int),
}
KAFKA_SINK_KEYWORDS = {
    "transactional_id_prefix": ("sink.transactional-id-prefix", str),
    "partitioner": ("sink.partitioner", str),
    "parallelism": ("sink.parallelism", int),
}


class OptionSet:
    """Rejects two different values for one key."""

    def __init__(self, options: Mapping[str, object]) -> None:
        self.values: dict[str, str] = {}
        self.add(options)

    def add(self, options: Mapping[str, object]) -> Self:
        """Skips the values that are None."""
        for key, value in options.items():
            if value is not None and self.values.setdefault(key, text := format_option_value(value)) != text:
                raise ValueError(f"the option '{key}' is given twice, with different values")
        return self

    def add_prefixed(self, options: Options, parameter: str, *prefixes: str) -> Self:
        """Completes each key so that it starts with all of `prefixes`."""
        for key, value in check_options(options, parameter).items():
            for prefix in prefixes:
                key = key.removeprefix(prefix)
            self.add({"".join(prefixes) + key: value})
        return self

    def add_keywords(self, keywords: Mapping[str, Any], known_keywords: Mapping[str, tuple[str, type]]) -> Self:
        for keyword, value in keywords.items():
            if keyword not in known_keywords:
                raise TypeError(
                    f"unknown keyword argument {keyword!r}; the optional ones include {', '.join(known_keywords)}"
                )
            key, value_class = known_keywords[keyword]
            classes = (int, float) if value_class is float else (value_class,)
            self.add({key: None if value is None else check_type(value, keyword, *classes)})
        return self

    def to_descriptor(self, schema: Schema | None = None, partition_by: Names | None = None) -> TableDescriptor:
        return TableDescriptor(self.values)._copy_with(
            _schema=schema, _partition_keys=to_names(partition_by, "partition_by")
        )


def create_generic_options(connector: str, options: Mapping[str, str]) -> OptionSet:
    if "connector" in check_type(options, "options", Mapping):
        raise ValueError("options must not have the key 'connector'; pass it as the argument connector")
    return OptionSet({"connector": check_name(connector, "connector")}).add_prefixed(options, "options")


def create_file_options(
    path: str, file_format: str, connector_keywords: Mapping[str, tuple[str, type]], keywords: Mapping[str, Any]
) -> OptionSet:
    remaining = dict(keywords)
    options = OptionSet({"connector": "filesystem", "path": check_name(path, "path"), "format": file_format})
    options.add_prefixed(remaining.pop("connector_options", None), "connector_options")
    options.add_prefixed(remaining.pop("format_options", None), "format_options", f"{file_format}.")
    format_keywords = PARQUET_KEYWORDS if file_format == "parquet" else JSON_KEYWORDS
    return options.add_keywords(remaining, {**connector_keywords, **format_keywords})


def create_kafka_options(
    bootstrap_servers: str,
    topic: Names | None,
    connector_keywords: Mapping[str, tuple[str, type]],
    *,
    format: str = "json",
    format_options: Options = None,
    key_format: str | None = None,
    key_format_options: Options = None,
    key_fields: list[str] | None = None,
    value_format: str | None = None,
    value_format_options: Options = None,
    value_fields_include: str = "ALL",
    properties: Options = None,
    options: Options = None,
    **keywords: Any,
) -> OptionSet:
    """Its keywords are those that `read_kafka` and `write_kafka` share."""
    value_format = check_name(value_format or format, "format")
    kafka_options = OptionSet(
        {
            "connector": "kafka",
            "properties.bootstrap.servers": check_name(bootstrap_servers, "bootstrap_servers"),
            "topic": ";".join(to_names(topic, "topic")) or None,
            "value.format": value_format,
            "value.fields-include": check_choice(value_fields_include, "value_fields_include", ("ALL", "EXCEPT_KEY")),
            "key.format": check_type(key_format, "key_format", str, type(None)),
            "key.fields": ";".join(to_names(key_fields, "key_fields")) or None,
        }
    )
    if key_format_options and key_format is None:
        raise ValueError("key_format_options needs a key_format")
    kafka_options.add_prefixed(key_format_options, "key_format_options", "key.", f"{key_format}.")
    kafka_options.add_prefixed(format_options, "format_options", "value.", f"{value_format}.")
    kafka_options.add_prefixed(value_format_options, "value_format_options", "value.", f"{value_format}.")
    kafka_options.add_prefixed(properties, "properties", "properties.").add_prefixed(options, "options")
    return kafka_options.add_keywords(keywords, connector_keywords)
