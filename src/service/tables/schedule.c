#include "service/tables/schedule.h"

#include "base/cleanup.h"
#include "catalog/materialized.h"
#include "expr/text/date_pattern.h"
#include "sql/parser/quote.h"

#define FORMATTER_PREFIX "partition.fields."
#define FORMATTER_SUFFIX ".date-formatter"

static constexpr int64_t HOUR_MS = 3'600'000;

static const tr_option *find_formatter(tr_arena *arena, const tr_catalog_table *table, const char *column_name) {
    return tr_options_find(&table->options,
                           tr_arena_printf(arena, FORMATTER_PREFIX "%s" FORMATTER_SUFFIX, column_name));
}

static tr_status compile_formatter(tr_arena *arena, const tr_option *option, tr_date_pattern *pattern, tr_error *err) {
    return tr_date_pattern_compile(arena, tr_bytes_from_string(option->value), TR_DATES_LENIENT, pattern, err);
}

static tr_status check_formatter(const tr_catalog_table *table, const tr_option *option, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    for (int i = 0; i < table->partition_columns.count; i++) {
        const char *name = table->partition_columns.items[i].text;
        if (find_formatter(arena, table, name) == option &&
            tr_is_string(table->columns.items[tr_table_get_column_index(table, name)].type))
            return compile_formatter(arena, option, &(tr_date_pattern){}, err);
    }
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "option '%s' names no partition column of a string type", option->key),
                        "write '" FORMATTER_PREFIX "COLUMN" FORMATTER_SUFFIX "', for a column in PARTITIONED BY");
}

tr_status tr_check_date_formatters(const tr_catalog_table *table, tr_error *err) {
    for (int i = 0; i < table->options.count; i++) {
        const tr_option *option = &table->options.items[i];
        if (!tr_starts_with(option->key, FORMATTER_PREFIX) || check_formatter(table, option, err) == TR_OK) continue;
        tr_error_locate(err, option->pos);
        return err->status;
    }
    return TR_OK;
}

bool tr_has_date_formatters(const tr_catalog_table *table) {
    for (int i = 0; i < table->options.count; i++)
        if (tr_starts_with(table->options.items[i].key, FORMATTER_PREFIX)) return true;
    return false;
}

/* A short period keeps its length when the clocks change, and a long one its local start. */
int64_t tr_get_period_start_ms(const tr_catalog_table *table, const tr_zone *zone, int64_t time_ms) {
    int64_t period_ms = tr_get_freshness_ms(&table->options), local_ms = tr_zone_to_local_ms(zone, time_ms);
    int64_t elapsed_ms = tr_floor_mod(local_ms, period_ms);
    return period_ms <= HOUR_MS ? time_ms - elapsed_ms : tr_zone_to_utc_ms(zone, local_ms - elapsed_ms, false);
}

static tr_options format_partition(tr_arena *arena, const tr_catalog_table *table, const tr_zone *zone,
                                   int64_t time_ms) {
    tr_options partition = {};
    for (int i = 0; i < table->partition_columns.count; i++) {
        const char *name = table->partition_columns.items[i].text;
        const tr_option *formatter = find_formatter(arena, table, name);
        tr_date_pattern pattern;
        if (!formatter || compile_formatter(arena, formatter, &pattern, &(tr_error){}) != TR_OK) continue;
        TR_SCOPED_BUFFER(text);
        TR_SCOPED_BUFFER(literal);
        tr_date_pattern_write(&text, &pattern, &(tr_zoned_time){{tr_zone_to_local_ms(zone, time_ms)}, zone, time_ms});
        tr_write_string(&literal, tr_buffer_get_string(&text));
        tr_options_set(&partition, arena, (tr_option){name, tr_buffer_get_string(&literal)});
    }
    return partition;
}

int64_t tr_plan_next_period(tr_arena *arena, const tr_catalog_table *table, const tr_zone *zone, int64_t covered_ms,
                            int64_t now_ms, tr_options *partition) {
    int64_t period_ms = tr_get_freshness_ms(&table->options), last_end_ms = tr_get_period_start_ms(table, zone, now_ms);
    *partition = format_partition(arena, table, zone, covered_ms);
    TR_SCOPED_ARENA(scratch);
    while (partition->count && covered_ms < last_end_ms) {
        tr_arena_reset(scratch);
        tr_options next = format_partition(scratch, table, zone, covered_ms);
        if (!tr_options_equal(partition, &next)) return covered_ms;
        int64_t next_ms = tr_get_period_start_ms(table, zone, covered_ms + period_ms + period_ms / 2);
        covered_ms = next_ms > covered_ms ? next_ms : covered_ms + period_ms;
    }
    return last_end_ms;
}
