/* connector_table.c: converts a catalog definition to the table that a connector receives. */
#include "catalog/materialized.h"
#include "catalog/statistics.h"
#include "sql/binder/bind.h"

static tr_ints get_field_indexes(tr_arena *arena, const tr_type *row, tr_identifiers names) {
    tr_ints indexes = {};
    for (int i = 0; i < names.count; i++) TR_PUSH(arena, indexes, tr_type_find_field(row, names.items[i].text));
    return indexes;
}

tr_table *tr_make_connector_table(tr_arena *arena, const tr_catalog_table *table, tr_ast_hints hints, bool for_sink,
                                  tr_pos pos) {
    tr_table *out = TR_NEW(arena, tr_table);
    out->name = table->name;
    out->pos = pos;
    out->metadata_keys = TR_NEW_ARRAY(arena, const char *, table->columns.count);
    tr_fields fields = {};
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        if (column->kind == TR_COMPUTED_COLUMN || (for_sink && column->is_virtual)) continue;
        out->metadata_keys[fields.count] = column->metadata_key;
        TR_PUSH(arena, fields, (tr_field){column->name, column->type});
    }
    out->row = tr_type_make_row(arena, fields);
    out->primary_key = get_field_indexes(arena, out->row, table->primary_key);
    out->partition_columns = get_field_indexes(arena, out->row, table->partition_columns);
    tr_ints derived_key = for_sink ? tr_get_derived_key(arena, &table->options) : (tr_ints){};
    for (int i = 0; i < derived_key.count; i++)
        if (derived_key.items[i] >= 0 && derived_key.items[i] < fields.count)
            TR_PUSH(arena, out->primary_key, derived_key.items[i]);
    out->options = tr_options_copy(&table->options, arena);
    out->options = tr_options_without_prefix(arena, &out->options, TR_STATISTICS_PREFIX);
    out->options = tr_options_without_prefix(arena, &out->options, TR_SAVED_SETTING_PREFIX);
    for (int i = 0; i < table->connector_options.count; i++)
        tr_options_set(&out->options, arena, table->connector_options.items[i]);
    if (strcmp(tr_options_get_string(&out->options, "connector", ""), "iceberg") == 0) {
        const tr_option default_names[] = {{"catalog-database", table->namespace.database},
                                           {"catalog-table", table->name}};
        for (size_t i = 0; i < TR_COUNT(default_names); i++)
            if (!tr_options_find(&out->options, default_names[i].key))
                tr_options_set(&out->options, arena, default_names[i]);
    }
    for (int i = 0; i < hints.count; i++) {
        const tr_ast_hint *hint = &hints.items[i];
        if (strcmp(hint->name, "OPTIONS") != 0) continue;
        for (int j = 0; j < hint->options.count; j++) tr_options_set(&out->options, arena, hint->options.items[j]);
    }
    return out;
}
