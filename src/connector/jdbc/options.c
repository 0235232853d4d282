#include "connector/jdbc/options.h"

static constexpr int64_t MAX_PARTITION_COUNT = 100000;

const tr_option_spec tr_jdbc_connection_options[] = {
    {"url", TR_CUSTOM_FIELD(tr_jdbc_table_config, url), .is_required = true,
     .example = "jdbc:postgresql://localhost:5432/shop",
     .description = "The JDBC URL of a PostgreSQL, MySQL, MariaDB or SQLite database."},
    {"table-name", TR_CUSTOM_FIELD(tr_jdbc_table_config, table_name),
     .description =
         "`orders`, `shop.orders` or `\"odd.name\"`. Required unless `scan.query` or `sink.statement` replaces it."},
    {"username", TR_STRING_FIELD(tr_jdbc_table_config, username), .description = "Overrides the URL's `user`."},
    {"password", TR_STRING_FIELD(tr_jdbc_table_config, password), .is_secret = true,
     .description = "Overrides the URL's `password`."},
    {"connection.max-retry-timeout", TR_DURATION_FIELD(tr_jdbc_table_config, reconnect_timeout_ms),
     .default_value = "60 s", .description = "How long to retry connecting to a server that has responded before."},
    {"driver", .ignored_reason = "the URL decides the client"},
    {"compatible-mode", .ignored_reason = "the URL decides the dialect"},
    {},
};

const tr_option_spec tr_jdbc_query_options[] = {
    {"scan.query", TR_STRING_FIELD(tr_jdbc_table_config, query),
     .description = "A query to read instead of `table-name`. Its columns are matched by name."},
    {},
};

const tr_option_spec tr_jdbc_statement_options[] = {
    {"sink.statement", TR_STRING_FIELD(tr_jdbc_table_config, statement),
     .description = "A statement to run for each row instead of writing `table-name`, with a `?` for each column."},
    {},
};

const tr_option_spec tr_jdbc_scan_options[] = {
    {"filter.handling.policy", TR_CHOICE_FIELD(tr_jdbc_scan_config, filter_policy, "ALWAYS|NEVER"),
     .default_value = "ALWAYS", .description = "`NEVER` pushes no filter or limit down to the database."},
    {"scan.fetch-size", .ignored_reason = "rows are always streamed"},
    {"scan.auto-commit", .ignored_reason = "rows are always streamed"},
    {},
};

const tr_option_spec tr_jdbc_partition_options[] = {
    {TR_JDBC_PARTITION_COLUMN_OPTION, .is_required = true, .example = "id",
     .description = "The column whose values are divided into ranges."},
    {"scan.partition.num", TR_INTEGER_FIELD(tr_jdbc_scan_config, partition_count, 1, MAX_PARTITION_COUNT),
     .is_required = true, .example = "4", .description = "The number of ranges. Each is read on its own connection."},
    {"scan.partition.lower-bound", TR_CUSTOM_FIELD(tr_jdbc_scan_config, lower_bound), .is_required = true,
     .example = "1000", .description = "An integer, a date or a timestamp; inclusive."},
    {"scan.partition.upper-bound", TR_CUSTOM_FIELD(tr_jdbc_scan_config, upper_bound), .is_required = true,
     .example = "1000", .description = "Of the same type; inclusive."},
    {},
};

const tr_option_spec tr_jdbc_lookup_options[] = {
    {"lookup.max-retries", TR_INTEGER_FIELD(tr_jdbc_lookup_config, max_retries, 0, INT32_MAX), .default_value = "3",
     .description = "Retries of a query after a transient error."},
    {"lookup.cache", TR_CHOICE_FIELD(tr_jdbc_lookup_config, cache_mode, "NONE|PARTIAL|FULL"), .default_value = "NONE",
     .description =
         "`PARTIAL` caches results, and requires one of the three limits below. `FULL` reads the whole table at the "
         "start, compares keys by SQL's rules, and reloads only if a `lookup.full-cache` option is set."},
    {},
};

const tr_option_spec tr_jdbc_partial_cache_options[] = {
    {"lookup.partial-cache.max-rows", TR_INTEGER_FIELD(tr_jdbc_lookup_config, max_rows, 1, INT64_MAX),
     .description = "Above this row count, the least recently used keys are evicted."},
    {"lookup.partial-cache.expire-after-write", TR_DURATION_FIELD(tr_jdbc_lookup_config, expire_after_write_ms),
     .description = "A key expires this long after it was loaded."},
    {"lookup.partial-cache.expire-after-access", TR_DURATION_FIELD(tr_jdbc_lookup_config, expire_after_access_ms),
     .description = "A key expires this long after it was last used."},
    {"lookup.partial-cache.cache-missing-key", TR_BOOLEAN_FIELD(tr_jdbc_lookup_config, caches_missing_keys),
     .default_value = "true", .description = "Also caches keys that have no row."},
    {},
};

const tr_option_spec tr_jdbc_legacy_cache_options[] = {
    {"lookup.cache.max-rows", TR_INTEGER_FIELD(tr_jdbc_lookup_config, max_rows, -1, INT64_MAX), .is_required = true,
     .example = "10000", .description = "For the older form of a `PARTIAL` cache only, without `lookup.cache`."},
    {"lookup.cache.ttl", TR_DURATION_FIELD(tr_jdbc_lookup_config, expire_after_write_ms), .is_required = true,
     .example = "10 min", .description = "For the older form only: as `expire-after-write`."},
    {"lookup.cache.caching-missing-key", TR_BOOLEAN_FIELD(tr_jdbc_lookup_config, caches_missing_keys),
     .default_value = "true", .description = "For the older form only: as `cache-missing-key`."},
    {},
};

const tr_option_spec tr_jdbc_reload_options[] = {
    {"lookup.full-cache.reload-strategy", TR_CHOICE_FIELD(tr_jdbc_lookup_config, reload_strategy, "PERIODIC|TIMED"),
     .default_value = "PERIODIC",
     .description = "Each thread loads its own copy in the background, and uses the previous one meanwhile."},
    {},
};

const tr_option_spec tr_jdbc_periodic_reload_options[] = {
    {"lookup.full-cache.periodic-reload.interval", TR_DURATION_FIELD(tr_jdbc_lookup_config, reload_interval_ms),
     .is_required = true, .example = "10 min", .description = "For `PERIODIC` reloads only."},
    {"lookup.full-cache.periodic-reload.schedule-mode",
     TR_CHOICE_FIELD(tr_jdbc_lookup_config, schedule_mode, "FIXED_DELAY|FIXED_RATE"), .default_value = "FIXED_DELAY",
     .description = "The interval counts from the end of a load, or with `FIXED_RATE` from its start."},
    {},
};

const tr_option_spec tr_jdbc_timed_reload_options[] = {
    {"lookup.full-cache.timed-reload.interval-in-days",
     TR_INTEGER_FIELD(tr_jdbc_lookup_config, reload_interval_days, 1, INT16_MAX), .default_value = "1",
     .description = "The days between two `TIMED` reloads."},
    {"lookup.full-cache.timed-reload.iso-time", TR_CUSTOM_FIELD(tr_jdbc_lookup_config, reload_time),
     .is_required = true, .example = "10:15",
     .description = "For `TIMED` reloads only: `02:30` in the job's time zone, or `02:30+08:00`."},
    {},
};

const tr_option_spec tr_jdbc_sink_options[] = {
    {"sink.delivery-guarantee", TR_CHOICE_FIELD(tr_jdbc_sink_config, guarantee, "exactly-once|at-least-once"),
     .description = "Whether rows are written at each checkpoint, or as they arrive. `exactly-once` makes the [table "
                    "of commits](#the-table-of-commits) mandatory."},
    {"sink.buffer-flush.max-rows", TR_INTEGER_FIELD(tr_jdbc_sink_config, flush_rows, 0, INT32_MAX),
     .default_value = "100", .description = "A batch is sent at this row count."},
    {"sink.buffer-flush.interval", TR_DURATION_FIELD(tr_jdbc_sink_config, flush_interval_ms), .default_value = "1 s",
     .description = "A batch is sent at this age, or when the input is idle. With a checkpoint directory but no "
                    "interval, a checkpoint is taken at this age."},
    {"sink.max-retries", TR_INTEGER_FIELD(tr_jdbc_sink_config, max_retries, 0, INT32_MAX), .default_value = "3",
     .description = "Retries of a transaction after a transient error."},
    {},
};

const tr_option_spec tr_jdbc_options[] = {
    {.include = tr_jdbc_connection_options},   {.include = tr_jdbc_query_options},
    {.include = tr_jdbc_scan_options},         {.include = tr_jdbc_partition_options},
    {.include = tr_jdbc_lookup_options},       {.include = tr_jdbc_partial_cache_options},
    {.include = tr_jdbc_reload_options},       {.include = tr_jdbc_periodic_reload_options},
    {.include = tr_jdbc_timed_reload_options}, {.include = tr_jdbc_legacy_cache_options},
    {.include = tr_jdbc_sink_options},         {.include = tr_sink_parallelism_options},
    {.include = tr_jdbc_statement_options},    {},
};
