#include "sql/statement/definition_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/secret_redaction.h"
#include "catalog/materialized.h"
#include "catalog/routine.h"
#include "sql/parser/parse.h"
#include "sql/parser/quote.h"

static void write_expression(tr_buffer *out, tr_pos expression) {
    TR_SCOPED_ARENA(arena);
    tr_buffer_add_string(out, tr_format_expression(arena, expression));
}

static void write_name_list(tr_buffer *out, tr_identifiers names) {
    for (int i = 0; i < names.count; i++) {
        tr_buffer_add_string(out, i ? ", " : "(");
        tr_write_name(out, names.items[i].text);
    }
    tr_buffer_add_char(out, ')');
}

static void write_comment(tr_buffer *out, char before, const char *comment) {
    if (!comment) return;
    tr_buffer_printf(out, "%cCOMMENT ", before);
    tr_write_string(out, comment);
}

static void write_options(tr_buffer *out, const tr_options *options, tr_secret_policy secret_policy) {
    for (int i = 0; i < options->count; i++) {
        const tr_option *option = &options->items[i];
        tr_buffer_add_string(out, i ? ",\n  " : "\nWITH (\n  ");
        tr_write_string(out, option->key);
        tr_buffer_add_string(out, " = ");
        TR_SCOPED_BUFFER(redacted);
        tr_option_write_redacted(&redacted, option);
        tr_write_string(out, secret_policy == TR_HIDE_SECRETS ? tr_buffer_get_string(&redacted) : option->value);
    }
    tr_buffer_add_string(out, options->count ? "\n)\n" : "\n");
}

void tr_write_column_extras(tr_buffer *out, const tr_catalog_column *column) {
    if (column->kind == TR_COMPUTED_COLUMN) {
        tr_buffer_add_string(out, "AS ");
        write_expression(out, column->expression);
    } else if (column->kind == TR_METADATA_COLUMN) {
        tr_buffer_add_string(out, "METADATA");
        if (strcmp(column->metadata_key, column->name) != 0) {
            tr_buffer_add_string(out, " FROM ");
            tr_write_string(out, column->metadata_key);
        }
        if (column->is_virtual) tr_buffer_add_string(out, " VIRTUAL");
    }
}

static void write_schema(tr_buffer *out, const tr_catalog_table *table) {
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        tr_buffer_add_string(out, i ? ",\n  " : " (\n  ");
        tr_write_name(out, column->name);
        tr_buffer_add_char(out, ' ');
        if (column->type) tr_type_write(out, column->type);
        if (column->kind == TR_METADATA_COLUMN) tr_buffer_add_char(out, ' ');
        tr_write_column_extras(out, column);
        write_comment(out, ' ', column->comment);
    }
    if (tr_table_has_watermark(table)) {
        tr_buffer_add_string(out, ",\n  WATERMARK FOR ");
        tr_write_name(out, table->watermark_column.text);
        tr_buffer_add_string(out, " AS ");
        write_expression(out, table->watermark);
    }
    if (table->primary_key.count > 0) {
        tr_buffer_add_string(out, ",\n  CONSTRAINT ");
        tr_write_name(out, table->constraint_name);
        tr_buffer_add_string(out, " PRIMARY KEY ");
        write_name_list(out, table->primary_key);
        tr_buffer_add_string(out, " NOT ENFORCED");
    }
    tr_buffer_add_string(out, "\n)");
}

void tr_write_query(tr_buffer *out, tr_bytes query, tr_secret_policy secret_policy) {
    bool *hidden = tr_alloc(query.length);
    TR_DEFER(free, hidden);
    if (secret_policy == TR_HIDE_SECRETS) tr_find_secrets(query, 0, query.length, hidden);
    tr_write_redacted(out, query, hidden);
}

/* The options with the table's state are shown only where secrets are, so what SHOW CREATE returns can be executed. */
static void write_materialization(tr_buffer *out, const tr_catalog_table *table, tr_secret_policy secret_policy) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"DAY", 86'400'000}, {"HOUR", 3'600'000}, {"MINUTE", 60'000}, {"SECOND", 1000}};
    TR_SCOPED_ARENA(arena);
    tr_options declared = tr_options_without_prefix(arena, &table->options, TR_MATERIALIZED_PREFIX);
    write_options(out, secret_policy == TR_HIDE_SECRETS ? &declared : &table->options, secret_policy);
    int64_t freshness_ms = tr_get_freshness_ms(&table->options);
    size_t unit = 0;
    while (unit + 1 < TR_COUNT(units) && freshness_ms % units[unit].ms) unit++;
    tr_buffer_printf(out, "FRESHNESS = INTERVAL '%" PRId64 "' %s\nREFRESH_MODE = %s\nAS ",
                     freshness_ms / units[unit].ms, units[unit].name,
                     tr_is_refreshed_continuously(&table->options) ? TR_CONTINUOUS_REFRESH : TR_FULL_REFRESH);
    tr_write_query(out, tr_pos_get_text(table->materialized_query), secret_policy);
    tr_buffer_add_char(out, '\n');
}

static void write_table_definition(tr_buffer *out, const tr_catalog_table *table, tr_secret_policy secret_policy) {
    tr_buffer_printf(out, "CREATE %s%s ", table->is_temporary ? "TEMPORARY " : "",
                     tr_table_is_view(table)           ? "VIEW"
                     : tr_table_is_materialized(table) ? "MATERIALIZED TABLE"
                                                       : "TABLE");
    if (!table->is_inferred) {
        tr_write_namespace(out, table->namespace);
        tr_buffer_add_char(out, '.');
    }
    tr_write_name(out, table->name);
    if (table->view_columns.count > 0) {
        tr_buffer_add_char(out, ' ');
        write_name_list(out, table->view_columns);
    }
    if (!tr_table_is_view(table) && table->columns.count > 0) write_schema(out, table);
    write_comment(out, '\n', table->comment);
    if (tr_table_is_view(table)) {
        tr_buffer_add_string(out, "\nAS ");
        tr_write_query(out, tr_pos_get_text(table->query), secret_policy);
    }
    if (table->distribution) tr_buffer_printf(out, "\nDISTRIBUTED %s", table->distribution);
    if (table->partition_columns.count > 0) {
        tr_buffer_add_string(out, "\nPARTITIONED BY ");
        write_name_list(out, table->partition_columns);
    }
    if (tr_table_is_materialized(table))
        write_materialization(out, table, secret_policy);
    else
        write_options(out, &table->options, secret_policy);
}

static void write_namespace_definition(tr_buffer *out, const tr_catalog_namespace *definition,
                                       tr_secret_policy secret_policy) {
    tr_buffer_add_string(out, definition->namespace.database ? "CREATE DATABASE " : "CREATE CATALOG ");
    tr_write_namespace(out, definition->namespace);
    write_comment(out, '\n', definition->comment);
    write_options(out, &definition->options, secret_policy);
}

static void write_aggregate_definition(tr_buffer *out, const tr_catalog_aggregate *aggregate) {
    tr_buffer_printf(out, "CREATE %sAGGREGATE ", aggregate->is_temporary ? "TEMPORARY " : "");
    tr_write_name(out, aggregate->name.text);
    tr_buffer_add_char(out, ' ');
    tr_buffer_add(out, tr_pos_get_text(aggregate->body));
}

static void write_model_columns(tr_buffer *out, const char *keyword, tr_catalog_columns columns) {
    for (int i = 0; i < columns.count; i++) {
        tr_buffer_printf(out, i ? ", " : "\n%s (", keyword);
        tr_write_name(out, columns.items[i].name);
        tr_buffer_add_char(out, ' ');
        tr_type_write(out, columns.items[i].type);
        write_comment(out, ' ', columns.items[i].comment);
    }
    if (columns.count) tr_buffer_add_char(out, ')');
}

void tr_write_model_body(tr_buffer *out, const tr_model_body *body, tr_secret_policy secret_policy) {
    write_model_columns(out, "INPUT", body->input);
    write_model_columns(out, "OUTPUT", body->output);
    write_comment(out, '\n', body->comment);
    write_options(out, &body->options, secret_policy);
    if (!body->options.count) tr_buffer_add_string(out, "WITH ()");
}

static void write_routine_definition(tr_buffer *out, const tr_catalog_routine *routine,
                                     tr_secret_policy secret_policy) {
    const tr_catalog_key key = routine->key;
    tr_buffer_printf(out, "CREATE %s%s%s ", routine->is_temporary ? "TEMPORARY " : "",
                     key.namespace.catalog ? "" : "SYSTEM ", key.kind == TR_MODEL_ENTRY ? "MODEL" : "FUNCTION");
    if (key.namespace.catalog) {
        tr_write_namespace(out, key.namespace);
        tr_buffer_add_char(out, '.');
    }
    tr_write_name(out, key.name);
    if (key.kind == TR_FUNCTION_ENTRY) {
        tr_buffer_add_char(out, ' ');
        tr_write_query(out, tr_pos_get_text(routine->body), secret_policy);
        return;
    }
    TR_SCOPED_ARENA(arena);
    tr_model_body body;
    tr_error err;
    const tr_status status = tr_parse_model_body(arena, routine->body, &body, &err);
    assert(status == TR_OK);
    tr_write_model_body(out, &body, secret_policy);
}

void tr_write_definition(tr_buffer *out, tr_catalog_entry entry, tr_secret_policy secret_policy) {
    switch (entry.key.kind) {
    case TR_NAMESPACE_ENTRY: write_namespace_definition(out, entry.namespace, secret_policy); break;
    case TR_TABLE_ENTRY: write_table_definition(out, entry.table, secret_policy); break;
    case TR_AGGREGATE_ENTRY: write_aggregate_definition(out, entry.aggregate); break;
    default: write_routine_definition(out, entry.routine, secret_policy);
    }
}
