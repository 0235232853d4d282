#include "connector/file/options.h"

#include "connector/file/table.h"

const tr_option_spec tr_file_table_options[] = {
    {"path", TR_CUSTOM_FIELD(tr_file_table_config, path), .is_required = true, .example = "data/orders",
     .description = "A file, a directory or, for reading, a glob such as `logs/*.{json,gz}`. Local, with or without "
                    "`file://`, or on [S3](s3.md)."},
    {"partition.default-name", TR_STRING_FIELD(tr_file_table_config, default_partition_name),
     .default_value = TR_NULL_PARTITION, .description = "The value in a partition directory's name for NULL."},
    {},
};

const tr_option_spec tr_file_source_options[] = {
    {"source.monitor-interval", TR_DURATION_FIELD(tr_file_source_config, monitor_interval_ms),
     .description = "Lists the path at this interval, so the table is unbounded. The source also [follows](#watching) "
                    "files that grow or are rotated."},
    {"source.path.regex-pattern", TR_CUSTOM_FIELD(tr_file_source_config, path_pattern),
     .description = "Only files whose absolute path matches are read."},
    {"source.report-statistics", TR_CHOICE_FIELD(tr_file_source_config, statistics_mode, "ALL|NONE"),
     .default_value = "ALL", .description = "`NONE` hides the file sizes from the optimizer."},
    {},
};

const tr_option_spec tr_file_sink_options[] = {
    {"sink.rolling-policy.file-size", TR_SIZE_FIELD(tr_file_sink_config, max_file_bytes), .default_value = "128 MB",
     .description = "A file is closed at this size."},
    {"sink.rolling-policy.rollover-interval", TR_DURATION_FIELD(tr_file_sink_config, rollover_interval_ms),
     .default_value = "30 min", .description = "A file is closed at this age."},
    {"sink.rolling-policy.inactivity-interval", TR_DURATION_FIELD(tr_file_sink_config, inactivity_interval_ms),
     .default_value = "30 min", .description = "A file is closed after this long without a row."},
    {"sink.rolling-policy.check-interval", TR_DURATION_FIELD(tr_file_sink_config, check_interval_ms),
     .default_value = "1 min", .description = "The maximum time between two checks of those intervals."},
    {"sink.part-prefix", TR_STRING_FIELD(tr_file_sink_config, part_prefix), .default_value = "part",
     .description = "The start of each file name."},
    {"sink.part-suffix", TR_STRING_FIELD(tr_file_sink_config, part_suffix), .default_value = "",
     .description = "The end of each file name."},
    {"sink.partition.folder-names", TR_CHOICE_FIELD(tr_file_sink_config, directory_naming, "column=value|value"),
     .default_value = "column=value",
     .description = "With `value`, a partition directory is named by its value alone, and a slash in the value nests "
                    "directories. Such a table cannot be read back by its partitions."},
    {"sink.shuffle-by-partition.enable", TR_BOOLEAN_FIELD(tr_file_sink_config, shuffles_by_partition),
     .default_value = "false", .description = "One worker writes all rows of a partition."},
    {"auto-compaction", TR_BOOLEAN_FIELD(tr_file_sink_config, compacts), .default_value = "false",
     .description = "A checkpoint commits [as few files as possible](#compaction)."},
    {"compaction.file-size", TR_SIZE_FIELD(tr_file_sink_config, compacted_file_bytes),
     .description = "With `auto-compaction`, replaces `sink.rolling-policy.file-size`."},
    {"compaction.parallelism", TR_OPTION_INTEGER, .min = 1, .max = INT32_MAX,
     .description = "No effect: there is no separate step."},
    {},
};

static constexpr char JAVA_CLASS_HINT[] =
    "partitions are committed by the 'success-file' policy, with the 'default' time extractor";

const tr_option_spec tr_partition_commit_options[] = {
    {"sink.partition-commit.policy.kind", TR_CHOICE_FIELD(tr_partition_commit_config, policy, "success-file"),
     .unsupported_hint = JAVA_CLASS_HINT, .description = "Writes a success file in each partition when it is due."},
    {"partition.time-extractor.kind", TR_OPTION_CHOICE, .choices = "default", .unsupported_hint = JAVA_CLASS_HINT,
     .description = "The only time extractor."},
    {"sink.partition-commit.policy.class", .unsupported_hint = JAVA_CLASS_HINT},
    {"sink.partition-commit.policy.class.parameters", .unsupported_hint = JAVA_CLASS_HINT},
    {"partition.time-extractor.class", .unsupported_hint = JAVA_CLASS_HINT},
    {"sink.partition-commit.success-file.name", TR_STRING_FIELD(tr_partition_commit_config, success_file_name),
     .default_value = "_SUCCESS", .description = "The name of the success file."},
    {"sink.partition-commit.trigger",
     TR_CHOICE_FIELD(tr_partition_commit_config, trigger, "process-time|partition-time"),
     .default_value = "process-time",
     .description =
         "A partition is due from its first file, or with `partition-time`, when the watermark passes its time."},
    {"sink.partition-commit.delay", TR_DURATION_FIELD(tr_partition_commit_config, delay_ms), .default_value = "0 s",
     .description = "Added to the time at which a partition is due."},
    {"partition.time-extractor.timestamp-pattern", TR_STRING_FIELD(tr_partition_commit_config, timestamp_pattern),
     .description =
         "Builds a partition's time from its values, as in `$dt $hr:00:00`. By default, the first partition column."},
    {"partition.time-extractor.timestamp-formatter", TR_STRING_FIELD(tr_partition_commit_config, timestamp_format),
     .description = "The format of that time. By default, `yyyy-MM-dd HH:mm:ss`."},
    {"sink.partition-commit.watermark-time-zone", TR_CUSTOM_FIELD(tr_partition_commit_config, time_zone),
     .description = "The time zone of that time. By default, UTC."},
    {},
};

const tr_option_spec tr_filesystem_options[] = {
    {.include = tr_file_table_options},
    {.include = tr_format_name_options},
    {.include = tr_file_source_options},
    {.include = tr_sink_parallelism_options},
    {.include = tr_file_sink_options},
    {.include = tr_partition_commit_options},
    {},
};

const tr_option_spec tr_stdin_options[] = {{.include = tr_format_name_options}, {}};
