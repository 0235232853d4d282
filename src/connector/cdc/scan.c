#include "connector/cdc/scan.h"

#include <stdckdint.h>

#include "connector/cdc/dialect.h"
#include "connector/jdbc/url.h"

static const char DEBEZIUM_PREFIX[] = "debezium.", PROPERTY_PREFIX[] = "jdbc.properties.";

/* ---- Options ---- */

static tr_status compile_pattern(tr_cdc_scan *scan, const char *key, const char *pattern, tr_regex **regex,
                                 tr_error *err) {
    const char *anchored = tr_arena_printf(scan->arena, "(?iu)^(?:%s)\\z", pattern);
    TR_TRY(tr_regex_compile(scan->arena, tr_bytes_from_string(anchored), regex, err));
    tr_arena_on_destroy(scan->arena, tr_regex_release, *regex);
    if (!tr_regex_get_error(*regex)) return TR_OK;
    return tr_reject_option(tr_options_find(&scan->table->options, key), "a regular expression", err);
}

static tr_status read_skipped_operations(tr_cdc_scan *scan, tr_error *err) {
    const char *operations = scan->config.skipped_operations;
    if (strcmp(operations, "none") == 0) return TR_OK;
    if (operations[strspn(operations, "cudt, ")])
        return tr_reject_option(tr_options_find(&scan->table->options, "debezium.skipped.operations"),
                                "none, or a list of c, u, d and t", err);
    scan->skips_change[TR_INSERT] = strchr(operations, 'c');
    scan->skips_change[TR_UPDATE_AFTER] = strchr(operations, 'u');
    scan->skips_change[TR_DELETE] = strchr(operations, 'd');
    scan->skips_truncation = strchr(operations, 't');
    return TR_OK;
}

static bool is_in_table(const tr_option_spec *specs, const char *key) {
    for (; specs->key || specs->include; specs++)
        if (specs->include ? is_in_table(specs->include, key) : strcmp(specs->key, key) == 0) return true;
    return false;
}

/* As in Flink CDC, the option applies only without incremental snapshots. */
static bool apply_snapshot_mode(tr_cdc_scan *scan, const char *mode) {
    if (scan->config.is_incremental || tr_options_find(&scan->table->options, "scan.startup.mode")) return false;
    if (strcmp(mode, "never") == 0) scan->config.startup_mode = TR_CDC_START_EARLIEST;
    if (strcmp(mode, "schema_only") == 0 || strcmp(mode, "no_data") == 0)
        scan->config.startup_mode = TR_CDC_START_LATEST;
    if (strcmp(mode, "initial_only") == 0) scan->config.startup_mode = TR_CDC_START_SNAPSHOT_ONLY;
    return scan->config.startup_mode != TR_CDC_START_INITIAL;
}

static void set_parameter(tr_cdc_scan *scan, const tr_option *option, const char *name, const char *value) {
    tr_options_set(&scan->connection.address.parameters, scan->arena, (tr_option){name, value, option->pos});
}

static tr_status read_debezium_option(tr_cdc_scan *scan, const tr_option *option, tr_error *err) {
    const char *name = option->key + strlen(DEBEZIUM_PREFIX);
    if (is_in_table(scan->dialect->options, option->key)) return TR_OK;
    if (tr_starts_with(name, "column.mask.") || tr_starts_with(name, "column.truncate."))
        return tr_with_hint(err,
                            tr_fail_at(err, TR_UNSUPPORTED, option->pos, "option '%s' is not supported", option->key),
                            "mask or truncate the column in the query");
    if (strcmp(name, "snapshot.mode") == 0 &&
        (strcmp(option->value, "initial") == 0 || apply_snapshot_mode(scan, option->value)))
        return TR_OK;
    if (strcmp(name, "database.ssl.mode") == 0)
        set_parameter(scan, option, "sslMode", option->value);
    else if (tr_starts_with(name, "database.") && !strstr(name, "history") && !strstr(name, "server"))
        set_parameter(scan, option, name + strlen("database."), option->value);
    else
        tr_option_report_ignored(tr_get_option_input(scan->table, scan->context), option->key,
                                 "the job does not use Debezium");
    return TR_OK;
}

static tr_status configure_connection(tr_cdc_scan *scan, tr_error *err) {
    const tr_cdc_config *config = &scan->config;
    tr_jdbc_table *connection = &scan->connection;
    *connection = (tr_jdbc_table){scan->table, scan->context};
    if (ckd_mul(&connection->reconnect_timeout_ms, config->connect_timeout_ms, config->connect_retry_count + 1))
        connection->reconnect_timeout_ms = INT64_MAX;
    tr_jdbc_address *address = &connection->address;
    TR_TRY(tr_jdbc_url_read(&(tr_option){"url", scan->dialect->url}, scan->arena, &connection->driver, address, err));
    address->servers.items[0] = (tr_jdbc_server){config->host, (int)config->port};
    address->database = config->database ? config->database : "";
    address->user = config->username;
    address->password = config->password;
    address->job_zone = address->connection_zone = tr_zone_get_utc();
    address->notices = scan->context->notices;
    for (int i = 0; i < scan->table->options.count; i++) {
        const tr_option *option = &scan->table->options.items[i];
        if (tr_starts_with(option->key, DEBEZIUM_PREFIX)) TR_TRY(read_debezium_option(scan, option, err));
        if (tr_starts_with(option->key, PROPERTY_PREFIX))
            set_parameter(scan, option, option->key + strlen(PROPERTY_PREFIX), option->value);
    }
    return tr_jdbc_check_parameters(connection, err);
}

void tr_cdc_scan_set_server_zone(tr_cdc_scan *scan, const tr_zone *zone) {
    scan->conversion_context.zone = scan->conversion.address.connection_zone = zone;
    scan->has_server_zone = true;
}

static tr_status configure_conversion(tr_cdc_scan *scan, tr_error *err) {
    scan->conversion_context = *scan->context;
    scan->conversion = scan->connection;
    scan->conversion.context = &scan->conversion_context;
    if (!scan->config.server_zone) return TR_OK;
    const tr_zone *zone;
    if (tr_zone_load(scan->arena, scan->config.server_zone, &zone, err) != TR_OK) {
        tr_error_add_prefix(err, "option 'server-time-zone'");
        return err->status;
    }
    tr_cdc_scan_set_server_zone(scan, zone);
    return TR_OK;
}

/* ---- Columns ---- */

static tr_status resolve_metadata(tr_cdc_scan *scan, int column, tr_error *err) {
    /* In the order of tr_cdc_metadata. */
    static const tr_metadata known[] = {{"table_name", TR_VARCHAR},
                                        {"database_name", TR_VARCHAR},
                                        {"op_ts", TR_TIMESTAMP_LTZ},
                                        {"row_kind", TR_VARCHAR},
                                        {"schema_name", TR_VARCHAR}};
    const char *key = tr_get_metadata_key(scan->table, column);
    tr_field field = scan->table->row->fields.items[column];
    bool has_schemas = scan->config.database != nullptr;
    for (size_t i = 0; i < TR_COUNT(known) - !has_schemas; i++) {
        if (strcmp(known[i].key, key) != 0) continue;
        scan->metadata[column] = (tr_cdc_metadata)(TR_CDC_TABLE_NAME + i);
        return tr_resolve_metadata_type(&known[i], scan->arena, &field, err);
    }
    return tr_with_hint(
        err,
        tr_fail(err, TR_BAD_SQL, "table '%s' has no metadata '%s' for column '%s'", scan->table->name, key, field.name),
        "it has table_name, %sdatabase_name, op_ts and row_kind", has_schemas ? "schema_name, " : "");
}

static tr_status check_columns(tr_cdc_scan *scan, tr_error *err) {
    tr_fields fields = scan->table->row->fields;
    scan->metadata = TR_NEW_ARRAY(scan->arena, tr_cdc_metadata, fields.count);
    for (int i = 0; i < fields.count; i++) {
        if (tr_get_metadata_key(scan->table, i)) TR_TRY(resolve_metadata(scan, i, err));
        const tr_type *type = fields.items[i].type;
        while (type->kind == TR_ARRAY) type = tr_type_get_child(type, 0);
        if (tr_is_nested(type) || tr_is_interval(type) || type->kind == TR_NULL)
            return tr_with_hint(err,
                                tr_fail(err, TR_UNSUPPORTED, "column '%s' of table '%s' is %s, which %s cannot read",
                                        fields.items[i].name, scan->table->name,
                                        tr_type_get_name(scan->arena, fields.items[i].type), scan->dialect->name),
                                "declare it as STRING, and convert it in the query");
    }
    return TR_OK;
}

static void free_cursor(void *cursor) { tr_buffer_free(cursor); }

tr_status tr_cdc_scan_configure(tr_cdc_scan *scan, const tr_cdc_dialect *dialect, const tr_table *table,
                                const tr_context *context, tr_arena *arena, tr_error *err) {
    *scan = (tr_cdc_scan){dialect, table, context, arena, .config.is_incremental = dialect->is_incremental_by_default};
    tr_arena_on_destroy(arena, free_cursor, &scan->cursor);
    tr_cdc_config *config = &scan->config;
    TR_TRY(tr_check_option_names(table, dialect->options, nullptr, arena, err));
    TR_TRY(tr_parse_table_options(table, context, tr_cdc_common_options, config, err));
    TR_TRY(tr_parse_table_options(table, context, dialect->options, config, err));
    TR_TRY(compile_pattern(scan, config->database ? "schema-name" : "database-name", config->schema,
                           &scan->schema_pattern, err));
    TR_TRY(compile_pattern(scan, "table-name", config->table, &scan->table_pattern, err));
    TR_TRY(read_skipped_operations(scan, err));
    TR_TRY(configure_connection(scan, err));
    TR_TRY(configure_conversion(scan, err));
    TR_TRY(check_columns(scan, err));
    return dialect->configure(scan, err);
}

/* ---- Captured tables ---- */

tr_status tr_cdc_scan_match_table(const tr_cdc_scan *scan, const char *schema, const char *name, bool *matches,
                                  tr_error *err) {
    tr_regex_scan schema_match = {tr_bytes_from_string(schema)}, table_match = {tr_bytes_from_string(name)};
    TR_TRY(tr_regex_next(scan->schema_pattern, &schema_match, err));
    if (schema_match.found) TR_TRY(tr_regex_next(scan->table_pattern, &table_match, err));
    *matches = table_match.found;
    return TR_OK;
}

tr_cdc_table *tr_cdc_scan_find_table(const tr_cdc_scan *scan, const char *schema, const char *name) {
    for (int i = 0; i < scan->tables.count; i++) {
        tr_cdc_table *table = scan->tables.items[i];
        if (strcmp(table->name, name) == 0 && strcmp(table->schema, schema) == 0) return table;
    }
    return nullptr;
}

tr_cdc_table *tr_cdc_scan_add_table(tr_cdc_scan *scan, const char *schema, const char *name) {
    tr_cdc_table *table = TR_NEW(scan->arena, tr_cdc_table);
    *table = (tr_cdc_table){scan, tr_arena_copy_string(scan->arena, tr_bytes_from_string(schema)),
                            tr_arena_copy_string(scan->arena, tr_bytes_from_string(name))};
    TR_PUSH(scan->arena, scan->tables, table);
    scan->have_tables_changed = true;
    return table;
}

void tr_cdc_scan_remove_table(tr_cdc_table *table) {
    tr_cdc_scan *scan = table->scan;
    int kept_count = 0;
    for (int i = 0; i < scan->tables.count; i++)
        if (scan->tables.items[i] != table) scan->tables.items[kept_count++] = scan->tables.items[i];
    scan->tables.count = kept_count;
    scan->have_tables_changed = true;
}

const char *tr_cdc_scan_find_read_column(const tr_cdc_scan *scan, const char *name) {
    for (int cell = 0; cell < scan->spec->read.count; cell++) {
        const char *declared_name = tr_cdc_get_read_field(scan, cell).name;
        if (tr_cdc_get_read_metadata(scan, cell) == TR_CDC_PHYSICAL &&
            tr_bytes_equal_fold(tr_bytes_from_string(declared_name), name))
            return declared_name;
    }
    return nullptr;
}
