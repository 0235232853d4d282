/* options.h: the option tables of the filesystem and stdin connectors, and the structs that they fill. */
#pragma once

#include "connector/table_options.h"

/* All options of each connector. */
extern const tr_option_spec tr_filesystem_options[], tr_stdin_options[];

typedef struct {
    const tr_option *path;
    const char *default_partition_name;
} tr_file_table_config;
extern const tr_option_spec tr_file_table_options[];

enum { TR_FILE_STATISTICS_ALL, TR_FILE_STATISTICS_NONE };

typedef struct {
    int64_t monitor_interval_ms; /* 0 for a single listing. */
    const tr_option *path_pattern;
    int statistics_mode;
} tr_file_source_config;
extern const tr_option_spec tr_file_source_options[];

enum { TR_FILE_NAMING_COLUMN_AND_VALUE, TR_FILE_NAMING_VALUE };

typedef struct {
    int64_t max_file_bytes, rollover_interval_ms, inactivity_interval_ms, check_interval_ms;
    const char *part_prefix, *part_suffix;
    int directory_naming;
    bool shuffles_by_partition, compacts;
    int64_t compacted_file_bytes; /* 0 if it is not set. */
} tr_file_sink_config;
extern const tr_option_spec tr_file_sink_options[];

enum { TR_TRIGGER_PROCESS_TIME, TR_TRIGGER_PARTITION_TIME };
enum { TR_COMMIT_POLICY_NONE = -1, TR_COMMIT_POLICY_SUCCESS_FILE };

typedef struct {
    int policy, trigger;
    const char *success_file_name;
    int64_t delay_ms;
    const char *timestamp_pattern, *timestamp_format; /* Either may be nullptr. */
    const tr_option *time_zone;
} tr_partition_commit_config;
extern const tr_option_spec tr_partition_commit_options[];
