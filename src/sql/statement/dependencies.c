#include "sql/statement/dependencies.h"

#include "sql/parser/parser.h"

tr_status tr_list_materialized_tables(const tr_catalog_transaction *catalog, tr_catalog_tables *tables, tr_error *err) {
    tr_catalog *own = catalog->permanent.catalog;
    tr_catalog_keys keys = {};
    *tables = (tr_catalog_tables){};
    TR_TRY(own->ops->list_keys(own, catalog->arena, TR_TABLE_ENTRY, (tr_namespace){}, &keys, err));
    for (int i = 0; i < keys.count; i++) {
        tr_catalog_entry entry = {keys.items[i]};
        TR_TRY(own->ops->get_entry(own, catalog->arena, &entry, err));
        if (tr_table_is_materialized(entry.table)) TR_PUSH(catalog->arena, *tables, entry.table);
    }
    return TR_OK;
}

static bool contains_table(tr_catalog_tables tables, tr_catalog_key key) {
    for (int i = 0; i < tables.count; i++)
        if (tr_catalog_keys_equal(tr_make_table_entry(tables.items[i]).key, key)) return true;
    return false;
}

/* A name that is not in the catalog is that of a WITH query or a file. */
static tr_status add_inputs(const tr_catalog_transaction *catalog, tr_pos query, tr_namespace base,
                            tr_catalog_tables *inputs, tr_error *err) {
    tr_parser parsed = tr_reparse(catalog->arena, query, tr_read_query);
    for (int i = 0; i < parsed.table_names.count; i++) {
        tr_identifiers path = parsed.table_names.items[i];
        tr_catalog_key key = {TR_TABLE_ENTRY, .name = tr_path_get_last(path)};
        const tr_catalog_table *input;
        TR_TRY(tr_qualify_table_path(base, path, &key.namespace, err));
        if (contains_table(*inputs, key)) continue;
        TR_TRY(tr_transaction_find_table(catalog, key.namespace, key.name, &input, err));
        if (input) TR_PUSH(catalog->arena, *inputs, input);
    }
    return TR_OK;
}

tr_status tr_list_inputs(const tr_catalog_transaction *catalog, const tr_catalog_table *table, bool is_transitive,
                         tr_catalog_tables *inputs, tr_error *err) {
    *inputs = (tr_catalog_tables){};
    TR_TRY(add_inputs(catalog, table->materialized_query, table->query_namespace, inputs, err));
    for (int i = 0; i < inputs->count; i++) {
        const tr_catalog_table *input = inputs->items[i];
        tr_pos query = is_transitive && !tr_table_is_view(input) ? input->materialized_query : input->query;
        if (query.script) TR_TRY(add_inputs(catalog, query, input->query_namespace, inputs, err));
    }
    return TR_OK;
}

static bool is_affected(const tr_catalog_table *table, tr_catalog_key key) {
    return key.kind == TR_NAMESPACE_ENTRY ? tr_namespace_contains(key.namespace, table->namespace)
                                          : tr_catalog_keys_equal(tr_make_table_entry(table).key, key);
}

tr_status tr_check_no_dependents(const tr_catalog_transaction *catalog, tr_catalog_key key, const char *verb,
                                 tr_pos pos, tr_error *err) {
    /* A refresh sees no temporary table, and an unreachable catalog must not block the statement. */
    tr_catalog_transaction permanent = *catalog;
    permanent.temporary = (tr_catalog_layer){};
    const char *name = key.name ? key.name : key.namespace.database ? key.namespace.database : key.namespace.catalog;
    tr_catalog_tables tables;
    TR_TRY(tr_list_materialized_tables(catalog, &tables, err));
    for (int i = 0; i < tables.count; i++) {
        const tr_catalog_table *table = tables.items[i];
        bool is_dependent = key.kind == TR_NAMESPACE_ENTRY && is_affected(table, key);
        tr_catalog_tables inputs;
        (void)tr_list_inputs(&permanent, table, false, &inputs, err);
        for (int j = 0; j < inputs.count; j++) is_dependent |= is_affected(inputs.items[j], key);
        if (is_dependent)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, pos,
                                           "cannot %s '%s': the materialized table '%s' depends on it", verb, name,
                                           table->name),
                                "first drop that table with DROP MATERIALIZED TABLE, or change its query");
    }
    return TR_OK;
}
