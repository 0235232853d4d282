/* namespace.c: CREATE, ALTER, DROP and USE of databases and catalogs. */
#include "catalog/routine.h"
#include "sql/statement/dependencies.h"
#include "sql/statement/execute.h"

static const char *get_kind_name(tr_namespace namespace) { return namespace.database ? "database" : "catalog"; }
static const char *get_simple_name(tr_namespace namespace) {
    return namespace.database ? namespace.database : namespace.catalog;
}

static tr_status check_catalog_options(const tr_execution *execution, const tr_catalog_namespace *definition,
                                       tr_pos pos, tr_error *err) {
    const tr_options *options = &definition->options;
    const tr_option *type = tr_options_find(options, "type");
    if (!type)
        return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, pos, "a catalog needs the option 'type'"),
                            "add WITH ('type' = 'generic_in_memory')");
    if (tr_catalog_is_external(definition)) {
        if (execution->is_restoring) return TR_OK;
        const tr_catalog_type *external_type;
        TR_TRY(tr_external_find_type(execution->catalog->external, definition, &external_type, err));
        return external_type->check_options(definition, pos, err);
    }
    for (int i = 0; i < options->count; i++) {
        const tr_option *option = &options->items[i];
        if (option != type && strcmp(option->key, "default-database") != 0 &&
            strcmp(option->key, "property-version") != 0)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, option->pos, "a catalog has no option '%s'", option->key),
                                "its options are 'type' and 'default-database'");
        if (!option->value[0]) return tr_reject_option(option, "a name", err);
    }
    return TR_OK;
}

/* A catalog of the session itself is stored together with its default database. */
static tr_status store_namespace(const tr_execution *execution, tr_catalog_namespace *definition, tr_pos pos,
                                 tr_error *err) {
    tr_catalog_transaction *catalog = execution->catalog;
    tr_namespace parent = {definition->namespace.catalog};
    TR_TRY(definition->namespace.database ? tr_resolve_namespace(catalog, parent, pos, nullptr, err)
                                          : check_catalog_options(execution, definition, pos, err));
    tr_transaction_put(catalog, tr_make_namespace_entry(definition), false);
    if (definition->namespace.database || tr_catalog_is_external(definition)) return TR_OK;

    tr_catalog_namespace *database = TR_NEW(execution->arena, tr_catalog_namespace);
    database->namespace = (tr_namespace){parent.catalog, tr_get_default_database(definition)};
    const tr_catalog_namespace *existing;
    TR_TRY(tr_transaction_get_namespace(catalog, database->namespace, &existing, err));
    if (!existing) tr_transaction_put(catalog, tr_make_namespace_entry(database), false);
    return TR_OK;
}

static tr_status qualify_object(const tr_execution *execution, const tr_object_ref *object, tr_namespace *namespace,
                                tr_error *err) {
    return tr_qualify_namespace_path(execution->catalog->current, object->name, object->kind == TR_OBJECT_CATALOG,
                                     namespace, err);
}

/* With IF EXISTS, a missing namespace is not an error, and `*definition` is nullptr. */
static tr_status resolve_object(const tr_execution *execution, const tr_object_ref *object,
                                const tr_catalog_namespace **definition, tr_error *err) {
    tr_namespace namespace;
    TR_TRY(qualify_object(execution, object, &namespace, err));
    if (object->is_conditional) return tr_transaction_get_namespace(execution->catalog, namespace, definition, err);
    return tr_resolve_namespace(execution->catalog, namespace, tr_path_get_pos(object->name), definition, err);
}

tr_status tr_execute_create_namespace(const tr_execution *execution, const tr_create_namespace_command *command,
                                      tr_error *err) {
    tr_pos pos = tr_path_get_pos(command->object.name);
    tr_namespace namespace;
    const tr_catalog_namespace *existing;
    TR_TRY(qualify_object(execution, &command->object, &namespace, err));
    TR_TRY(tr_transaction_get_namespace(execution->catalog, namespace, &existing, err));
    if (!existing || execution->is_restoring ||
        (namespace.database && tr_external_is_unreachable(execution->catalog->external, namespace.catalog))) {
        tr_catalog_namespace *definition = TR_NEW(execution->arena, tr_catalog_namespace);
        *definition = (tr_catalog_namespace){namespace, command->comment, command->options};
        return store_namespace(execution, definition, pos, err);
    }
    if (command->object.is_conditional) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, pos, "a %s named '%s' already exists", get_kind_name(namespace),
                                   get_simple_name(namespace)),
                        "add IF NOT EXISTS to keep it");
}

tr_status tr_execute_alter_namespace(const tr_execution *execution, const tr_alter_command *command, tr_error *err) {
    const tr_catalog_namespace *existing;
    TR_TRY(resolve_object(execution, &command->object, &existing, err));
    if (!existing) return TR_OK;
    tr_catalog_namespace *altered = tr_catalog_namespace_clone(execution->arena, existing);
    if (command->action == TR_ALTER_COMMENT) altered->comment = command->comment;
    tr_alter_options(execution->arena, command, &altered->options);
    return store_namespace(execution, altered, tr_path_get_pos(command->object.name), err);
}

/* Temporary tables do not count, and outlive their database. */
static tr_status check_database_empty(const tr_catalog_transaction *catalog, tr_namespace database, tr_pos pos,
                                      tr_error *err) {
    tr_catalog_keys keys;
    TR_TRY(tr_transaction_list_keys(catalog, TR_TABLE_ENTRY, database, &keys, err));
    for (int i = 0; i < keys.count; i++) {
        const tr_catalog_table *table;
        TR_TRY(tr_transaction_get_table(catalog, database, keys.items[i].name, false, &table, err));
        if (table)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, pos, "database '%s' is not empty: it has the %s '%s'",
                                           database.database, tr_table_get_kind_name(table), table->name),
                                "add CASCADE to also drop its tables and views");
    }
    for (tr_catalog_entry_kind kind = TR_FUNCTION_ENTRY; kind <= TR_MODEL_ENTRY; kind++) {
        TR_TRY(tr_transaction_list_keys(catalog, kind, database, &keys, err));
        for (int i = 0; i < keys.count; i++)
            if (tr_transaction_get_routine(catalog, keys.items[i], false))
                return tr_with_hint(err,
                                    tr_fail_at(err, TR_BAD_SQL, pos, "database '%s' is not empty: it has the %s '%s'",
                                               database.database, tr_routine_get_kind_name(kind), keys.items[i].name),
                                    "add CASCADE to also drop its functions and models");
    }
    return TR_OK;
}

/* The removal of a database of the session's own catalog would leave them. */
static tr_status drop_warehouse_tables(tr_catalog_transaction *catalog, tr_namespace database, tr_error *err) {
    const tr_catalog_namespace *storage;
    TR_TRY(tr_transaction_find_storage(catalog, (tr_catalog_key){TR_TABLE_ENTRY, database}, &storage, err));
    if (!storage || storage != catalog->external->warehouse) return TR_OK;
    tr_catalog_keys keys = {};
    TR_TRY(tr_external_list_keys(catalog->external, storage, TR_TABLE_ENTRY, database, &keys, err));
    for (int i = 0; i < keys.count; i++) tr_transaction_remove(catalog, keys.items[i], false);
    return TR_OK;
}

tr_status tr_execute_drop_namespace(const tr_execution *execution, const tr_drop_command *command, tr_error *err) {
    tr_catalog_transaction *catalog = execution->catalog;
    tr_pos pos = tr_path_get_pos(command->object.name);
    const tr_catalog_namespace *existing, *parent;
    TR_TRY(resolve_object(execution, &command->object, &existing, err));
    if (!existing) return TR_OK;
    tr_namespace namespace = existing->namespace;
    const char *name = get_simple_name(namespace);
    if (tr_namespace_contains(namespace, catalog->current))
        return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, pos, "%s '%s' is in use", get_kind_name(namespace), name),
                            "USE another one first");
    TR_TRY(tr_resolve_namespace(catalog, (tr_namespace){namespace.catalog}, pos, &parent, err));
    if (namespace.database && strcmp(name, tr_get_default_database(parent)) == 0)
        return tr_fail_at(err, TR_BAD_SQL, pos, "'%s' is the default database, which cannot be dropped", name);
    if (namespace.database && !command->cascades) TR_TRY(check_database_empty(catalog, namespace, pos, err));
    TR_TRY(tr_check_no_dependents(catalog, tr_make_namespace_entry(existing).key, "drop", pos, err));
    if (namespace.database) TR_TRY(drop_warehouse_tables(catalog, namespace, err));
    tr_transaction_remove(catalog, tr_make_namespace_entry(existing).key, false);
    return TR_OK;
}

tr_status tr_execute_use(const tr_execution *execution, const tr_object_ref *object, tr_error *err) {
    const tr_catalog_namespace *definition;
    TR_TRY(resolve_object(execution, object, &definition, err));
    tr_namespace namespace = definition->namespace;
    if (!namespace.database && tr_namespace_contains(namespace, execution->catalog->current)) return TR_OK;
    if (!namespace.database) namespace.database = tr_get_default_database(definition);
    execution->catalog->current = namespace;
    return TR_OK;
}
