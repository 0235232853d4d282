#include "connector/registry.h"

#include "base/cleanup.h"
#include "base/library.h"
#include "base/suggest.h"
#include "libraries.h"

static const tr_connector *const connectors[] = {
    &tr_filesystem_connector,
    &tr_stdin_connector,
    &tr_stdout_connector,
    &tr_print_connector,
    &tr_blackhole_connector,
    &tr_datagen_connector,
    &tr_application_connector,
    &tr_jdbc_connector,
    &tr_socket_connector,
    &tr_postgres_cdc_connector,
    &tr_mysql_cdc_connector,
    &tr_iceberg_connector,
    &tr_hive_connector,
    &tr_faker_connector,
    &tr_elasticsearch_6_connector,
    &tr_elasticsearch_7_connector,
    &tr_elasticsearch_8_connector,
    &tr_opensearch_connector,
    &tr_opensearch_2_connector,
    &tr_model_connector,
    &tr_vector_search_connector,
#if TAILRACE_HAS_KAFKA
    &tr_kafka_connector,
    &tr_upsert_kafka_connector,
#endif
};

/* Flink's other connectors, which are reported as unsupported instead of as misspellings. */
static const char *const unsupported_connectors[] = {
    "hbase-2.2", "kinesis", "mongodb", "dynamodb", "firehose", "paimon", "hudi", "pulsar", "dynamic-kafka", nullptr,
};

static tr_status report_unknown_connector(const tr_option *name, tr_error *err) {
    if (strcmp(name->value, "kafka") == 0 || strcmp(name->value, "upsert-kafka") == 0)
        return tr_library_report_unavailable("the Kafka connectors", "librdkafka-dev", err);
    tr_suggestion suggestion = {.input = name->value};
    for (size_t i = 0; i < TR_COUNT(connectors); i++) tr_suggestion_add_candidate(&suggestion, connectors[i]->name);
    return tr_suggestion_reject(
        &suggestion, "connector", unsupported_connectors,
        "filesystem, kafka, upsert-kafka, jdbc, iceberg, hive, postgres-cdc, mysql-cdc, elasticsearch-7, opensearch, "
        "socket, stdin, stdout, datagen, faker, print and blackhole",
        name->pos, err);
}

const tr_connector *tr_connector_find(const char *name) {
    for (size_t i = 0; i < TR_COUNT(connectors); i++)
        if (strcmp(connectors[i]->name, name) == 0) return connectors[i];
    return nullptr;
}

static tr_status find_connector(const tr_table *table, bool is_source, const tr_connector **found, tr_error *err) {
    const tr_option *name = tr_options_find(&table->options, "connector.type");
    if (!name) TR_TRY(tr_require_option(table, "connector", "filesystem", &name, err));
    *found = tr_connector_find(name->value);
    if (!*found) return report_unknown_connector(name, err);
    if (is_source ? (*found)->check_source != nullptr : (*found)->check_sink != nullptr) return TR_OK;
    return tr_fail_at(err, TR_BAD_SQL, table->pos, "table '%s' cannot be %s: the %s connector only %s", table->name,
                      is_source ? "read" : "written", name->value, is_source ? "writes" : "reads");
}

/* `statistics_arena` is nullptr for a sink. */
static tr_status check_table(const tr_table *table, bool is_source, const tr_context *context,
                             tr_arena *statistics_arena, tr_table_traits *traits, tr_error *err) {
    const tr_connector *connector;
    TR_TRY(find_connector(table, is_source, &connector, err));
    *traits = (tr_table_traits){.changes = TR_INSERTS_ONLY, .size_bytes = -1};
    TR_SCOPED_ARENA(arena);
    tr_status status =
        (is_source ? connector->check_source : connector->check_sink)(table, context, arena, traits, err);
    if (status != TR_OK) tr_error_locate(err, table->pos);
    if (traits->column_statistics)
        traits->column_statistics = tr_arena_copy(statistics_arena, traits->column_statistics,
                                                  (size_t)table->row->fields.count * sizeof(tr_column_statistics));
    return status;
}

tr_status tr_connector_check_source(const tr_table *table, const tr_context *context, tr_arena *arena,
                                    tr_table_traits *traits, tr_error *err) {
    return check_table(table, true, context, arena, traits, err);
}

tr_status tr_connector_check_sink(const tr_table *table, const tr_context *context, tr_table_traits *traits,
                                  tr_error *err) {
    return check_table(table, false, context, nullptr, traits, err);
}

tr_status tr_connector_load_defaults(const tr_table *table, const tr_context *context, tr_ints columns, tr_arena *arena,
                                     tr_vector *defaults, tr_error *err) {
    const tr_connector *connector;
    TR_TRY(find_connector(table, false, &connector, err));
    if (!connector->load_defaults || columns.count == 0) return TR_OK;
    return connector->load_defaults(table, context, columns, arena, defaults, err);
}

tr_status tr_source_create(const tr_scan_spec *scan, const tr_context *context, tr_source_context *source_context,
                           tr_source **source, tr_error *err) {
    const tr_connector *connector;
    TR_TRY(find_connector(scan->table, true, &connector, err));
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_source *created = nullptr;
    tr_status status = connector->create_source(scan, context, source_context, arena, &created, err);
    if (status != TR_OK) tr_arena_destroy(arena);
    *source = status == TR_OK ? created : nullptr;
    return status;
}

tr_status tr_lookup_create(const tr_lookup_spec *spec, const tr_context *context, tr_lookup **lookup, tr_error *err) {
    const tr_connector *connector;
    TR_TRY(find_connector(spec->table, true, &connector, err));
    if (!connector->create_lookup)
        return tr_with_hint(
            err,
            tr_fail_at(
                err, TR_BAD_SQL, spec->table->pos,
                "the checkpoint's plan has a lookup join on table '%s', but connector '%s' does not support lookups",
                spec->table->name, connector->name),
            "restore the table's previous connector, or start the job without state");
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_lookup *created = nullptr;
    tr_status status = connector->create_lookup(spec, context, arena, &created, err);
    if (status != TR_OK) tr_arena_destroy(arena);
    *lookup = status == TR_OK ? created : nullptr;
    return status;
}

tr_status tr_sink_create(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_sink **sink,
                         tr_error *err) {
    const tr_connector *connector;
    TR_TRY(find_connector(spec->table, false, &connector, err));
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_sink *created = nullptr;
    tr_status status = connector->create_sink(spec, context, job_id, arena, &created, err);
    if (status != TR_OK) tr_arena_destroy(arena);
    *sink = status == TR_OK ? created : nullptr;
    return status;
}
