#include "connector/kafka/options.h"

const tr_option_spec tr_kafka_message_options[] = {
    {"topic", TR_CUSTOM_FIELD(tr_kafka_table_config, topic),
     .description = "Topic names, separated by `;`. Required unless `topic-pattern` is set."},
    {"topic-pattern", TR_CUSTOM_FIELD(tr_kafka_table_config, topic_pattern),
     .description = "A regular expression that matches whole topic names."},
    {"key.format", TR_CUSTOM_FIELD(tr_kafka_table_config, key_format),
     .description = "The key's [format](formats.md), whose options start with `key.`. A message without a key is then "
                    "skipped and counted, unless the format is `raw`."},
    {"key.fields-prefix", TR_CUSTOM_FIELD(tr_kafka_table_config, key_fields_prefix),
     .description = "A prefix of the key's column names that its field names omit. It requires `EXCEPT_KEY`."},
    {"value.format", TR_CUSTOM_FIELD(tr_kafka_table_config, value_format),
     .description = "The value's [format](formats.md), whose options start with `value.`."},
    {"value.fields-include", TR_CHOICE_FIELD(tr_kafka_table_config, value_fields_include, "ALL|EXCEPT_KEY"),
     .default_value = "ALL", .description = "`EXCEPT_KEY` omits the key's columns from the value."},
    {},
};

const tr_option_spec tr_kafka_append_message_options[] = {
    {"format", TR_CUSTOM_FIELD(tr_kafka_table_config, format),
     .description = "Only `kafka`: the value's format, whose options have no prefix. It overrides `value.format`, and "
                    "one of the two is required."},
    {"key.fields", TR_CUSTOM_FIELD(tr_kafka_table_config, key_fields),
     .description = "Only `kafka`: the key's columns, separated by `;`."},
    {},
};

const tr_option_spec tr_kafka_connection_options[] = {
    {"properties.bootstrap.servers", .is_required = true, .example = "localhost:9092",
     .description = "Brokers, separated by `,`."},
    {"properties.group.id", TR_STRING_FIELD(tr_kafka_table_config, group_id),
     .description = "The consumer group that a source commits its offsets to. Required for `group-offsets`."},
    {TR_KAFKA_PROPERTIES "*", .description = "See [client properties](#client-properties-tls-and-sasl)."},
    {},
};

const tr_option_spec tr_kafka_append_source_options[] = {
    {"scan.startup.mode",
     TR_CHOICE_FIELD(tr_kafka_source_config, startup_mode,
                     "earliest-offset|latest-offset|group-offsets|timestamp|specific-offsets"),
     .default_value = "group-offsets",
     .description = "Only `kafka`: where each partition starts. A checkpoint overrides it."},
    {TR_KAFKA_STARTUP_PREFIX, .include = tr_kafka_timestamp_options},
    {TR_KAFKA_STARTUP_PREFIX, .include = tr_kafka_specific_offsets_options},
    {},
};

const tr_option_spec tr_kafka_source_options[] = {
    {"scan.bounded.mode",
     TR_CHOICE_FIELD(tr_kafka_source_config, bounded_mode,
                     "unbounded|latest-offset|group-offsets|timestamp|specific-offsets"),
     .default_value = "unbounded", .description = "Where each partition ends."},
    {TR_KAFKA_BOUNDED_PREFIX, .include = tr_kafka_timestamp_options},
    {TR_KAFKA_BOUNDED_PREFIX, .include = tr_kafka_specific_offsets_options},
    {"properties.auto.offset.reset", TR_CUSTOM_FIELD(tr_kafka_source_config, offset_reset),
     .description = "`earliest`, `latest` or `by_duration:PT1H`: where a partition starts if the group has no offset "
                    "for it. With `group-offsets` the default is `none`, an error."},
    {"properties.isolation.level", TR_STRING_FIELD(tr_kafka_source_config, isolation_level),
     .default_value = "read_uncommitted",
     .description = "Set `read_committed` to read the output of an exactly-once sink. A bounded read then waits for "
                    "the transactions that are open before its end."},
    {"properties.commit.offsets.on.checkpoint", TR_BOOLEAN_FIELD(tr_kafka_source_config, commits_on_checkpoint),
     .default_value = "true", .description = "Commits the offsets to the group after each checkpoint."},
    {"properties.enable.auto.commit", TR_BOOLEAN_FIELD(tr_kafka_source_config, is_auto_commit),
     .default_value = "false", .description = "Commits the offsets to the group periodically."},
    {"properties.auto.commit.interval.ms",
     TR_INTEGER_FIELD(tr_kafka_source_config, auto_commit_interval_ms, 0, INT32_MAX), .default_value = "5000",
     .description = "The interval of those commits."},
    {"properties.partition.discovery.interval.ms",
     TR_INTEGER_FIELD(tr_kafka_source_config, discovery_interval_ms, INT64_MIN, INT64_MAX),
     .description =
         "The interval of discovery in milliseconds, unless `scan.topic-partition-discovery.interval` is set."},
    {"scan.topic-partition-discovery.interval", TR_DURATION_FIELD(tr_kafka_source_config, discovery_interval_ms),
     .default_value = "5 min",
     .description = "How often to look for new partitions and topics, which are read from their start; `0` for never."},
    {"scan.partitions", TR_CUSTOM_FIELD(tr_kafka_source_config, partitions),
     .description = "Reads only these partitions, as in `orders-0;orders-2`. Flink has no such option."},
    {"scan.skip-expired-offsets", TR_BOOLEAN_FIELD(tr_kafka_source_config, skips_expired_offsets),
     .default_value = "false",
     .description = "An offset that Kafka has deleted fails the job, regardless of `auto.offset.reset`. With `true` "
                    "the job continues, with a notice. Flink has no such option."},
    {TR_KAFKA_INTEGRITY_OPTION, TR_BOOLEAN_FIELD(tr_kafka_source_config, checks_integrity), .default_value = "true",
     .description = "See [below](#recreated-topics-and-truncated-logs). Flink's default is `false`."},
    /* The runtime reads the first two. */
    {"scan.watermark.alignment.group",
     .description =
         "The tables of one group align their watermarks. It requires `scan.watermark.alignment.max-drift`."},
    {"scan.watermark.alignment.max-drift", TR_OPTION_DURATION,
     .description = "A partition pauses while its watermark is this far ahead of the group's minimum."},
    {"scan.watermark.alignment.update-interval", TR_OPTION_DURATION,
     .description = "Not used: workers share their watermarks immediately."},
    {"scan.watermark.emit.strategy", TR_OPTION_CHOICE, .choices = "on-event|on-periodic",
     .description = "Not used: the watermark advances with each row."},
    {"scan.parallelism", .ignored_reason = "-p sets the threads"},
    {},
};

const tr_option_spec tr_kafka_timestamp_options[] = {
    {"timestamp-millis", TR_INTEGER_FIELD(tr_kafka_bound_config, timestamp_ms, 0, INT64_MAX), .is_required = true,
     .example = "1735689600000", .description = "For the mode `timestamp` only."},
    {},
};

const tr_option_spec tr_kafka_specific_offsets_options[] = {
    {"specific-offsets", TR_CUSTOM_FIELD(tr_kafka_bound_config, specific_offsets), .is_required = true,
     .example = "partition:0,offset:42",
     .description = "For the mode `specific-offsets` only, as in `partition:0,offset:42;partition:1,offset:300`. With "
                    "several topics, each entry starts with `topic:NAME,`."},
    {},
};

static constexpr char GUARANTEES[] = "at-least-once|exactly-once|none";

const tr_option_spec tr_kafka_sink_options[] = {
    {"sink.delivery-guarantee", TR_CHOICE_FIELD(tr_kafka_sink_config, guarantee, GUARANTEES),
     .default_value = "at-least-once",
     .description = "With `at-least-once`, a checkpoint waits until the brokers have acknowledged its rows; with "
                    "`none` it does not. See also [exactly-once](#exactly-once)."},
    {"sink.transactional-id-prefix", TR_STRING_FIELD(tr_kafka_sink_config, transactional_id_prefix),
     .default_value = "tailrace",
     .description = "The transactional ID consists of this prefix, the table's name and the job's ID."},
    {.include = tr_sink_parallelism_options},
    {"sink.transaction-naming-strategy", .ignored_reason = "a sink has one transactional id"},
    {"properties.transactional.id", .ignored_reason = "'sink.transactional-id-prefix' starts the id"},
    {},
};

const tr_option_spec tr_kafka_append_sink_options[] = {
    {"sink.partitioner", TR_CHOICE_FIELD(tr_kafka_sink_config, partitioner, "default|fixed|round-robin"),
     .default_value = "default",
     .description = "Only `kafka`: `default` hashes the key as Java's client does. `fixed` assigns one partition to "
                    "each thread. `round-robin` distributes messages without keys, a batch at a time."},
    {"sink.semantic", TR_CHOICE_FIELD(tr_kafka_sink_config, legacy_guarantee, GUARANTEES),
     .description = "Only `kafka`: the older name of `sink.delivery-guarantee`, which overrides it."},
    {},
};

const tr_option_spec tr_kafka_upsert_sink_options[] = {
    {"sink.buffer-flush.max-rows", .ignored_reason = "every change is written", .description = "Only `upsert-kafka`."},
    {"sink.buffer-flush.interval", .ignored_reason = "every change is written", .description = "Only `upsert-kafka`."},
    {},
};

static const tr_option_spec shared_options[] = {
    {.include = tr_kafka_message_options},
    {.include = tr_kafka_connection_options},
    {.include = tr_kafka_source_options},
    {.include = tr_kafka_sink_options},
    {},
};

const tr_option_spec tr_kafka_options[] = {
    {.include = shared_options},
    {.include = tr_kafka_append_message_options},
    {.include = tr_kafka_append_source_options},
    {.include = tr_kafka_append_sink_options},
    {},
};

const tr_option_spec tr_upsert_kafka_options[] = {
    {.include = shared_options},
    {.include = tr_kafka_upsert_sink_options},
    {},
};
