/* Checks the manual's tables of options and settings against their descriptors. TAILRACE_WRITE_DOCS=1 rewrites them.
 *
 * To document a table, add a row to `sections`, and put the line `<!-- options: NAME -->` and an empty line in its
 * page. Also add it to `accepted_tables`, which checks that no option is undocumented. */
#include "test.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "config/setting_table.h"
#include "connector/cdc/options.h"
#include "connector/datagen/options.h"
#include "connector/elasticsearch/options.h"
#include "connector/faker/field.h"
#include "connector/file/options.h"
#include "connector/file/table.h"
#include "connector/iceberg/options.h"
#include "connector/jdbc/options.h"
#include "connector/kafka/options.h"
#include "connector/model/options.h"
#include "filesystem/filesystem.h"
#include "format/format.h"
#include "format/protobuf/protobuf.h"
#include "libraries.h"

#define TABLES(...)                                                                                                    \
    (const tr_option_spec[]) {                                                                                         \
        __VA_ARGS__, {}                                                                                                \
    }
#define TABLE(specs) {.include = (specs)}

static const tr_option_spec datagen_field_options[] = {
    TABLE(tr_datagen_kind_options),      TABLE(tr_datagen_sequence_options),
    TABLE(tr_datagen_random_options),    TABLE(tr_datagen_range_options),
    TABLE(tr_datagen_length_options),    TABLE(tr_datagen_variable_length_options),
    TABLE(tr_datagen_timestamp_options), {},
};

static const tr_option_spec faker_field_options[] = {
    TABLE(tr_faker_value_options), TABLE(tr_faker_null_options), TABLE(tr_faker_length_options), {}};

typedef struct {
    const char *page, *name;
    const tr_option_spec *specs;
    const tr_format *format; /* Instead of `specs`. */
} section;

static const tr_option_spec *get_specs(const section *documented) {
    return documented->format ? documented->format->options : documented->specs;
}

static const section sections[] = {
    {"docs/connectors.md", "common", tr_common_table_options},
    {"docs/connectors.md", "filesystem", TABLES(TABLE(tr_format_name_options), TABLE(tr_file_table_options))},
    {"docs/connectors.md", "filesystem source", tr_file_source_options},
    {"docs/connectors.md", "filesystem sink",
     TABLES(TABLE(tr_file_sink_options), TABLE(tr_sink_parallelism_options), TABLE(tr_partition_commit_options))},
    {"docs/connectors.md", "socket", tr_socket_options},
    {"docs/connectors.md", "print", tr_print_options},
    {"docs/connectors.md", "datagen",
     TABLES(TABLE(tr_datagen_options), {"fields.NAME.", .include = datagen_field_options})},
    {"docs/faker.md", "faker", TABLES(TABLE(tr_faker_options), {"fields.NAME.", .include = faker_field_options})},
    {"docs/elasticsearch.md", "elasticsearch", tr_elasticsearch_options},
    {"docs/connectors.md", "application", tr_application_options},
    {"docs/formats.md", "csv", .format = &tr_csv_format},
    {"docs/formats.md", "json", .format = &tr_json_format},
    {"docs/formats.md", "avro", .format = &tr_avro_format},
    {"docs/formats.md", "schema registry", .format = &tr_avro_confluent_format},
    {"docs/formats.md", "protobuf", .format = &tr_protobuf_format},
    {"docs/parquet.md", "parquet", .format = &tr_parquet_format},
    {"docs/formats.md", "orc", .format = &tr_orc_format},
    {"docs/iceberg.md", "read", tr_iceberg_source_options},
    {"docs/iceberg.md", "write", tr_iceberg_sink_options},
    {"docs/jdbc.md", "connection", tr_jdbc_connection_options},
    {"docs/jdbc.md", "scan", TABLES(TABLE(tr_jdbc_query_options), TABLE(tr_jdbc_scan_options))},
    {"docs/jdbc.md", "partitioned scan", tr_jdbc_partition_options},
    {"docs/jdbc.md", "lookup",
     TABLES(TABLE(tr_jdbc_lookup_options), TABLE(tr_jdbc_partial_cache_options), TABLE(tr_jdbc_reload_options),
            TABLE(tr_jdbc_periodic_reload_options), TABLE(tr_jdbc_timed_reload_options),
            TABLE(tr_jdbc_legacy_cache_options))},
    {"docs/jdbc.md", "sink",
     TABLES(TABLE(tr_jdbc_sink_options), TABLE(tr_jdbc_statement_options), TABLE(tr_sink_parallelism_options))},
    {"docs/models.md", "model", tr_model_options},
    {"docs/models.md", "chat", tr_chat_options},
    {"docs/models.md", "embedding", tr_embedding_options},
    {"docs/models.md", "config", tr_model_call_options},
    {"docs/cdc.md", "common", tr_cdc_common_options},
    {"docs/cdc.md", "postgres-cdc", tr_postgres_cdc_options},
    {"docs/cdc.md", "mysql-cdc", tr_mysql_cdc_options},
#if TAILRACE_HAS_KAFKA
    {"docs/kafka.md", "messages",
     TABLES(TABLE(tr_kafka_connection_options), TABLE(tr_kafka_message_options),
            TABLE(tr_kafka_append_message_options))},
    {"docs/kafka.md", "source", TABLES(TABLE(tr_kafka_append_source_options), TABLE(tr_kafka_source_options))},
    {"docs/kafka.md", "sink",
     TABLES(TABLE(tr_kafka_sink_options), TABLE(tr_kafka_append_sink_options), TABLE(tr_kafka_upsert_sink_options))},
#endif
};

/* The tables that the checks for unknown keys use. */
static const tr_option_spec accepted_tables[] = {
    TABLE(tr_common_table_options),
    TABLE(tr_filesystem_options),
    TABLE(tr_stdin_options),
    TABLE(tr_socket_options),
    TABLE(tr_print_options),
    TABLE(tr_datagen_options),
    TABLE(tr_faker_options),
    TABLE(tr_elasticsearch_options),
    TABLE(tr_application_options),
    TABLE(tr_jdbc_options),
    TABLE(tr_cdc_common_options),
    TABLE(tr_postgres_cdc_options),
    TABLE(tr_mysql_cdc_options),
#if TAILRACE_HAS_KAFKA
    TABLE(tr_kafka_options),
    TABLE(tr_upsert_kafka_options),
#endif
    {},
};

typedef struct {
    const char *key; /* With the prefixes of the including tables. */
    const tr_option_spec *spec;
} option_row;

typedef TR_LIST(option_row) option_rows;

static void add_rows(tr_arena *arena, const tr_option_spec *specs, const char *prefix, option_rows *rows) {
    for (const tr_option_spec *spec = specs; spec->key || spec->include; spec++) {
        const char *key = tr_arena_printf(arena, "%s%s", prefix, spec->key ? spec->key : "");
        if (spec->include)
            add_rows(arena, spec->include, key, rows);
        else
            TR_PUSH(arena, *rows, (option_row){key, spec});
    }
}

static option_rows list_documented_options(tr_arena *arena) {
    option_rows rows = {};
    for (size_t i = 0; i < TR_COUNT(sections); i++) add_rows(arena, get_specs(&sections[i]), "", &rows);
    return rows;
}

/* ---- Markdown ---- */

static void write_choices(tr_buffer *out, const char *choices) {
    tr_buffer_add_string(out, " `");
    for (const char *c = choices; *c; c++)
        if (*c != '|')
            tr_buffer_add_char(out, *c);
        else if (c[1])
            tr_buffer_add_string(out, "`, `");
    tr_buffer_add_char(out, '`');
}

static void write_range(tr_buffer *out, int64_t min, int64_t max) {
    if (min == INT64_MIN)
        tr_buffer_add_string(out, " integer");
    else if (max >= INT32_MAX)
        tr_buffer_printf(out, " %" PRId64 " or more", min);
    else
        tr_buffer_printf(out, " %" PRId64 " to %" PRId64, min, max);
}

static void write_values(tr_buffer *out, const tr_option_spec *spec) {
    switch (spec->type) {
    case TR_OPTION_STRING:
    case TR_OPTION_CUSTOM: break;
    case TR_OPTION_BOOLEAN: tr_buffer_add_string(out, " boolean"); break;
    case TR_OPTION_DURATION: tr_buffer_add_string(out, " duration"); break;
    case TR_OPTION_SIZE: tr_buffer_add_string(out, " size"); break;
    case TR_OPTION_INTEGER: write_range(out, spec->min, spec->max); break;
    case TR_OPTION_CHOICE: write_choices(out, spec->choices);
    }
}

static void write_row(tr_buffer *out, option_row row) {
    const tr_option_spec *spec = row.spec;
    tr_buffer_printf(out, "| `%s` |", row.key);
    write_values(out, spec);
    tr_buffer_add_string(out, " |");
    if (spec->is_required) tr_buffer_add_string(out, " required");
    if (spec->default_value && *spec->default_value) tr_buffer_printf(out, " `%s`", spec->default_value);
    tr_buffer_add_string(out, " |");
    if (spec->description) tr_buffer_printf(out, " %s", spec->description);
    if (spec->is_secret) tr_buffer_add_string(out, " Never stored in a plan, a log or a checkpoint.");
    if (spec->ignored_reason) tr_buffer_printf(out, " No effect, with a notice: %s.", spec->ignored_reason);
    if (spec->unsupported_hint)
        tr_buffer_add_string(out,
                             spec->type == TR_OPTION_CHOICE ? " Other values are not supported." : " Not supported.");
    tr_buffer_add_string(out, " |\n");
}

static void write_setting_row(tr_buffer *out, const tr_setting_spec *spec) {
    tr_buffer_printf(out, "| `%s` |", spec->key);
    switch (spec->type) {
    case TR_SETTING_BOOLEAN: tr_buffer_add_string(out, " boolean"); break;
    case TR_SETTING_DURATION: tr_buffer_add_string(out, " duration"); break;
    case TR_SETTING_SIZE: tr_buffer_add_string(out, " size"); break;
    case TR_SETTING_FRACTION: tr_buffer_add_string(out, " 0 to 1"); break;
    case TR_SETTING_INTEGER: write_range(out, spec->min, spec->max); break;
    case TR_SETTING_CHOICE: write_choices(out, spec->choices); break;
    default: break;
    }
    tr_buffer_printf(out, " |%s%s | %s |\n", *spec->default_text ? " " : "", spec->default_text, spec->description);
}

/* Compares the lines between `marker` and the next empty line with `table`, or replaces them. */
static void check_table(const char *page, const char *marker, tr_buffer *table) {
    TR_SCOPED_BUFFER(actual);
    TR_SCOPED_BUFFER(expected);
    tr_error err;
    assert_ok(tr_file_read_all(tr_make_local_path(page), &actual, &err));
    const char *text = tr_buffer_get_string(&actual), *start = strstr(text, marker);
    if (!start) fail_msg("%s lacks the line %s", page, marker);
    start += strlen(marker);
    const char *end = strstr(start - 1, "\n\n");
    tr_buffer_add(&expected, (tr_bytes){text, (size_t)(start - text)});
    tr_buffer_add(&expected, tr_buffer_get_bytes(table));
    if (end) tr_buffer_add_string(&expected, end + 1);
    if (getenv("TAILRACE_WRITE_DOCS"))
        assert_ok(tr_file_replace(tr_make_local_path(page), tr_buffer_get_bytes(&expected), &err));
    else if (!tr_bytes_equal(tr_buffer_get_bytes(&actual), tr_buffer_get_bytes(&expected)))
        fail_msg("%s is out of date: run this test with TAILRACE_WRITE_DOCS=1. The table follows %s", page, marker);
}

/* ---- Tests ---- */

static void pages_match_the_option_tables(void **state) {
    TR_SCOPED_ARENA(arena);
    for (size_t i = 0; i < TR_COUNT(sections); i++) {
        TR_SCOPED_BUFFER(table);
        option_rows rows = {};
        add_rows(arena, get_specs(&sections[i]), "", &rows);
        tr_buffer_add_string(&table, "| option | values | default | meaning |\n| --- | --- | --- | --- |\n");
        for (int row = 0; row < rows.count; row++) write_row(&table, rows.items[row]);
        check_table(sections[i].page, tr_arena_printf(arena, "<!-- options: %s -->\n", sections[i].name), &table);
    }
}

static const char *get_setting_page(const char *group_name) {
    static const char *const pages[][2] = {{"s3", "docs/s3.md"},
                                           {"cluster", "docs/cluster.md"},
                                           {"autoscaling", "docs/overload.md"},
                                           {"shedding", "docs/overload.md"}};
    for (size_t i = 0; i < TR_COUNT(pages); i++)
        if (strcmp(group_name, pages[i][0]) == 0) return pages[i][1];
    return "docs/settings.md";
}

static void pages_match_the_setting_tables(void **state) {
    TR_SCOPED_ARENA(arena);
    for (const tr_setting_group *group = tr_setting_groups; group->name; group++) {
        TR_SCOPED_BUFFER(table);
        tr_buffer_add_string(&table, "| setting | values | default | meaning |\n| --- | --- | --- | --- |\n");
        for (size_t i = 0; i < group->count; i++) write_setting_row(&table, &group->specs[i]);
        check_table(get_setting_page(group->name), tr_arena_printf(arena, "<!-- settings: %s -->\n", group->name),
                    &table);
    }
}

static void every_accepted_option_is_documented(void **state) {
    tr_arena *arena = tr_arena_create();
    option_rows documented = list_documented_options(arena), accepted = {};
    add_rows(arena, accepted_tables, "", &accepted);
    for (int i = 0; i < accepted.count; i++) {
        int index = 0;
        while (index < documented.count && documented.items[index].spec != accepted.items[i].spec) index++;
        if (index == documented.count) fail_msg("option '%s' is in no section", accepted.items[i].key);
    }
    tr_arena_destroy(arena);
}

static void descriptors_are_consistent(void **state) {
    tr_arena *arena = tr_arena_create();
    option_rows rows = list_documented_options(arena);
    for (int i = 0; i < rows.count; i++) {
        const char *key = rows.items[i].key;
        tr_option_spec specs[] = {*rows.items[i].spec, {}}, *spec = specs;
        if (!spec->description && !spec->ignored_reason && !spec->unsupported_hint)
            fail_msg("'%s' has no description", key);
        if (spec->is_secret != tr_option_is_secret(key))
            fail_msg("`is_secret` of '%s' disagrees with its redaction", key);
        if (spec->is_required != (spec->example != nullptr))
            fail_msg("'%s' needs an example if, and only if, it is required", key);

        /* The default and the example must be valid values. */
        spec->has_field = false;
        tr_options options = {&(tr_option){spec->key, spec->example}, spec->is_required};
        tr_error err;
        assert_ok(tr_option_table_parse(specs, (tr_option_input){&options}, nullptr, &err));
    }
    tr_arena_destroy(arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_match_the_option_tables),
        cmocka_unit_test(pages_match_the_setting_tables),
        cmocka_unit_test(every_accepted_option_is_documented),
        cmocka_unit_test(descriptors_are_consistent),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
