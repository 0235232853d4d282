#include "sql/catalogs/flink_properties.h"

#include <strings.h>

#include "base/cleanup.h"
#include "catalog/statistics.h"
#include "sql/parser/parse.h"

#define PREFIX "flink."
#define GENERIC_KEY "is_generic"
#define COMMENT_KEY PREFIX "comment"
#define COLUMN_KEY PREFIX "schema.%d.%s"
#define WATERMARK_COLUMN_KEY PREFIX "schema.watermark.0.rowtime"
#define WATERMARK_KEY PREFIX "schema.watermark.0.strategy.expr"
#define CONSTRAINT_KEY PREFIX "schema.primary-key.name"
#define PRIMARY_KEY_KEY PREFIX "schema.primary-key.columns"
#define PARTITION_KEY PREFIX "partition.keys.%d.name"
/* Flink stores a view's query with its names expanded. These keys give the context of one that is not. */
#define VIEW_PREFIX "tailrace.view."
#define VIEW_CATALOG_KEY VIEW_PREFIX "catalog"
#define VIEW_DATABASE_KEY VIEW_PREFIX "database"
#define VIEW_COLUMN_KEY VIEW_PREFIX "column.%d"

bool tr_has_flink_properties(const tr_options *parameters) {
    const char *is_generic = tr_options_get_string(parameters, GENERIC_KEY, nullptr);
    if (is_generic) return strcasecmp(is_generic, "true") == 0;
    return tr_options_find(parameters, PREFIX "connector") || tr_options_find(parameters, PREFIX "connector.type");
}

tr_pos tr_make_stored_span(tr_arena *arena, const tr_catalog_table *table, const char *text) {
    const char *name = tr_arena_printf(arena, "%s.%s", table->namespace.database, table->name);
    return (tr_pos){tr_script_create(arena, name, tr_bytes_from_string(text)), 0, (uint32_t)strlen(text)};
}

/* ---- Writing ---- */

static void put_property(tr_arena *arena, tr_options *parameters, const char *key, const char *value) {
    if (value) tr_options_set(parameters, arena, (tr_option){key, value});
}

static const char *copy_span(tr_arena *arena, tr_pos span) {
    return span.script ? tr_arena_copy_string(arena, tr_pos_get_text(span)) : nullptr;
}

static void write_column(tr_arena *arena, const tr_catalog_column *column, int index, tr_options *parameters) {
    TR_SCOPED_BUFFER(type);
    if (column->type) tr_type_write(&type, column->type);
    bool is_metadata = column->kind == TR_METADATA_COLUMN;
    const char *const properties[][2] = {
        {"name", column->name},
        {"data-type", column->type ? tr_buffer_get_string(&type) : nullptr},
        {"expr", copy_span(arena, column->expression)},
        {"metadata", column->metadata_key},
        {"virtual", !is_metadata         ? nullptr
                    : column->is_virtual ? "true"
                                         : "false"},
        {"comment", column->comment},
    };
    for (size_t i = 0; i < TR_COUNT(properties); i++)
        put_property(arena, parameters, tr_arena_printf(arena, COLUMN_KEY, index, properties[i][0]), properties[i][1]);
}

static void write_view(tr_arena *arena, const tr_catalog_table *view, tr_options *parameters) {
    if (strcmp(view->query_namespace.catalog, view->namespace.catalog) != 0)
        put_property(arena, parameters, VIEW_CATALOG_KEY, view->query_namespace.catalog);
    put_property(arena, parameters, VIEW_DATABASE_KEY, view->query_namespace.database);
    for (int i = 0; i < view->view_columns.count; i++)
        put_property(arena, parameters, tr_arena_printf(arena, COLUMN_KEY, i, "name"),
                     view->view_columns.items[i].text);
    for (int i = 0; i < view->query_columns.count; i++)
        put_property(arena, parameters, tr_arena_printf(arena, VIEW_COLUMN_KEY, i), view->query_columns.items[i]);
}

void tr_write_flink_properties(tr_arena *arena, const tr_catalog_table *table, tr_options *parameters) {
    const tr_options previous = *parameters;
    *parameters = (tr_options){};
    for (int i = 0; i < previous.count; i++) {
        const char *key = previous.items[i].key;
        if (!tr_starts_with(key, PREFIX) && !tr_starts_with(key, VIEW_PREFIX) &&
            !tr_starts_with(key, TR_STATISTICS_PREFIX))
            TR_PUSH(arena, *parameters, previous.items[i]);
    }
    for (int i = 0; i < table->options.count; i++) {
        const char *key = table->options.items[i].key;
        /* Flink would reject a statistic as an unknown option, so it is stored without the prefix. */
        if (!tr_starts_with(key, TR_STATISTICS_PREFIX)) key = tr_arena_printf(arena, PREFIX "%s", key);
        put_property(arena, parameters, key, table->options.items[i].value);
    }
    if (!tr_has_flink_properties(parameters)) put_property(arena, parameters, GENERIC_KEY, "true");
    put_property(arena, parameters, COMMENT_KEY, table->comment);
    if (tr_table_is_view(table)) write_view(arena, table, parameters);
    for (int i = 0; i < table->columns.count; i++) write_column(arena, &table->columns.items[i], i, parameters);
    put_property(arena, parameters, WATERMARK_COLUMN_KEY, table->watermark_column.text);
    put_property(arena, parameters, WATERMARK_KEY, copy_span(arena, table->watermark));
    const char *key_columns = nullptr;
    for (int i = 0; i < table->primary_key.count; i++)
        key_columns =
            tr_arena_printf(arena, "%s%s%s", i ? key_columns : "", i ? "," : "", table->primary_key.items[i].text);
    put_property(arena, parameters, PRIMARY_KEY_KEY, key_columns);
    put_property(arena, parameters, CONSTRAINT_KEY, table->constraint_name);
    for (int i = 0; i < table->partition_columns.count; i++)
        put_property(arena, parameters, tr_arena_printf(arena, PARTITION_KEY, i),
                     table->partition_columns.items[i].text);
}

/* ---- Reading ---- */

static const char *find_property(const tr_options *parameters, const char *key) {
    return tr_options_get_string(parameters, key, nullptr);
}

static const char *find_column_property(tr_arena *arena, const tr_options *parameters, int index, const char *suffix) {
    return find_property(parameters, tr_arena_printf(arena, COLUMN_KEY, index, suffix));
}

static tr_status read_column(tr_arena *arena, const tr_options *parameters, int index, tr_catalog_table *table,
                             tr_error *err) {
    const char *expression = find_column_property(arena, parameters, index, "expr");
    const char *type = find_column_property(arena, parameters, index, "data-type");
    const char *is_virtual = find_column_property(arena, parameters, index, "virtual");
    tr_catalog_column column = {find_column_property(arena, parameters, index, "name"),
                                .comment = find_column_property(arena, parameters, index, "comment")};
    if (expression) {
        column.kind = TR_COMPUTED_COLUMN;
        column.expression = tr_make_stored_span(arena, table, expression);
    } else {
        column.metadata_key = find_column_property(arena, parameters, index, "metadata");
        column.kind = column.metadata_key ? TR_METADATA_COLUMN : TR_PHYSICAL_COLUMN;
        column.is_virtual = column.metadata_key && is_virtual && strcasecmp(is_virtual, "true") == 0;
        TR_TRY(tr_parse_type(arena, column.name, type ? type : "", &column.type, err));
    }
    TR_PUSH(arena, table->columns, column);
    return TR_OK;
}

static void read_view(tr_arena *arena, const tr_options *parameters, tr_catalog_table *view) {
    const char *name;
    view->query_namespace =
        (tr_namespace){tr_options_get_string(parameters, VIEW_CATALOG_KEY, view->namespace.catalog),
                       tr_options_get_string(parameters, VIEW_DATABASE_KEY, view->namespace.database)};
    for (int i = 0; (name = find_column_property(arena, parameters, i, "name")); i++)
        TR_PUSH(arena, view->view_columns, (tr_identifier){name});
    for (int i = 0; (name = find_property(parameters, tr_arena_printf(arena, VIEW_COLUMN_KEY, i))); i++)
        TR_PUSH(arena, view->query_columns, name);
}

static tr_status add_physical_column(tr_arena *arena, const tr_catalog_table *table, const char *name,
                                     tr_identifiers *names, tr_error *err) {
    int index = tr_table_get_column_index(table, name);
    if (index < 0 || table->columns.items[index].kind != TR_PHYSICAL_COLUMN)
        return tr_fail(err, TR_BAD_DATA, "a key has '%s', which is not a physical column", name);
    TR_PUSH(arena, *names, (tr_identifier){name});
    return TR_OK;
}

static tr_status read_keys(tr_arena *arena, const tr_options *parameters, tr_catalog_table *table, tr_error *err) {
    const char *name, *rest = tr_options_get_string(parameters, PRIMARY_KEY_KEY, "");
    for (; *(rest += strspn(rest, ",")); rest += strlen(name)) {
        name = tr_arena_copy_string(arena, (tr_bytes){rest, strcspn(rest, ",")});
        TR_TRY(add_physical_column(arena, table, name, &table->primary_key, err));
        table->constraint_name = tr_options_get_string(parameters, CONSTRAINT_KEY, "PK");
    }
    for (int i = 0; (name = find_property(parameters, tr_arena_printf(arena, PARTITION_KEY, i))); i++)
        TR_TRY(add_physical_column(arena, table, name, &table->partition_columns, err));
    return TR_OK;
}

tr_status tr_read_flink_properties(tr_arena *arena, const tr_options *parameters, tr_catalog_table *table,
                                   tr_error *err) {
    table->comment = tr_options_get_string(parameters, COMMENT_KEY, table->comment);
    if (tr_table_is_view(table)) {
        read_view(arena, parameters, table);
        return TR_OK;
    }
    for (int i = 0; find_column_property(arena, parameters, i, "name"); i++)
        TR_TRY(read_column(arena, parameters, i, table, err));
    if (!table->columns.count) return tr_fail(err, TR_BAD_DATA, "it has no parameter '" PREFIX "schema.0.name'");
    table->watermark_column.text = find_property(parameters, WATERMARK_COLUMN_KEY);
    if (table->watermark_column.text) {
        TR_TRY(tr_table_resolve_column(table, table->watermark_column, "the WATERMARK", &(int){}, err));
        table->watermark = tr_make_stored_span(arena, table, tr_options_get_string(parameters, WATERMARK_KEY, ""));
    }
    for (int i = 0; i < parameters->count; i++) {
        const char *key = parameters->items[i].key;
        if (tr_starts_with(key, TR_STATISTICS_PREFIX)) TR_PUSH(arena, table->options, parameters->items[i]);
        if (tr_starts_with(key, PREFIX) && !tr_starts_with(key, PREFIX "schema.") &&
            !tr_starts_with(key, PREFIX "partition.keys.") && strcmp(key, COMMENT_KEY) != 0)
            TR_PUSH(arena, table->options, (tr_option){key + strlen(PREFIX), parameters->items[i].value});
    }
    return read_keys(arena, parameters, table, err);
}
