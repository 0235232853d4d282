/* alter.c: ALTER and DROP of tables and views. ALTER modifies a copy, and then validates the whole copy. */
#include "sql/statement/dependencies.h"
#include "sql/statement/materialized.h"

void tr_alter_options(tr_arena *arena, const tr_alter_command *command, tr_options *options) {
    if (command->action == TR_ALTER_SET)
        for (int i = 0; i < command->options.count; i++) tr_options_set(options, arena, command->options.items[i]);
    if (command->action == TR_ALTER_RESET)
        for (int i = 0; i < command->keys.count; i++) tr_options_remove(options, command->keys.items[i].text);
}

static void remove_column(tr_catalog_columns *columns, int index) {
    columns->count--;
    for (int i = index; i < columns->count; i++) columns->items[i] = columns->items[i + 1];
}

static tr_status insert_column(tr_arena *arena, tr_catalog_table *table, const tr_column_clause *clause, bool adding,
                               tr_error *err) {
    tr_catalog_column column = clause->column;
    int index = tr_table_get_column_index(table, column.name);
    if (adding && index >= 0)
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, column.pos, "table '%s' already has a column '%s'", table->name, column.name),
            "use MODIFY to change it");
    if (adding) {
        index = table->columns.count;
    } else {
        TR_TRY(tr_table_resolve_column(table, (tr_identifier){column.name, column.pos}, "MODIFY", &index, err));
        if (!column.comment) column.comment = table->columns.items[index].comment;
        column.field_id = table->columns.items[index].field_id;
        remove_column(&table->columns, index);
    }
    if (clause->first) index = 0;
    if (clause->after.text) {
        TR_TRY(tr_table_resolve_column(table, clause->after, "AFTER", &index, err));
        index++;
    }
    TR_PUSH(arena, table->columns, column);
    for (int i = table->columns.count - 1; i > index; i--) table->columns.items[i] = table->columns.items[i - 1];
    table->columns.items[index] = column;
    return TR_OK;
}

/* ADD requires the part to be absent; MODIFY and DROP require it to be present. */
static tr_status check_presence(const tr_catalog_table *table, const tr_alter_command *command, bool present,
                                const char *part, tr_error *err) {
    if (present != (command->action == TR_ALTER_ADD)) return TR_OK;
    tr_error_set(err, TR_BAD_SQL, table->pos, present ? "table '%s' already has a %s" : "table '%s' has no %s",
                 table->name, part);
    if (present) tr_error_set_hint(err, "use MODIFY to change it");
    if (command->action == TR_ALTER_MODIFY) tr_error_set_hint(err, "use ADD to define one");
    return TR_BAD_SQL;
}

/* Also for DROP of a watermark, a key or a distribution, where the command's schema is empty. */
static tr_status change_schema(tr_arena *arena, tr_catalog_table *table, const tr_alter_command *command,
                               tr_error *err) {
    const tr_schema_clause *schema = &command->schema;
    for (int i = 0; i < schema->columns.count; i++)
        TR_TRY(insert_column(arena, table, &schema->columns.items[i], command->action == TR_ALTER_ADD, err));
    if (schema->watermark.script || command->action == TR_ALTER_DROP_WATERMARK) {
        TR_TRY(check_presence(table, command, tr_table_has_watermark(table), "WATERMARK", err));
        table->watermark = schema->watermark;
        table->watermark_column = schema->watermark_column;
    }
    if (schema->primary_key.count > 0 || command->action == TR_ALTER_DROP_KEY) {
        TR_TRY(check_presence(table, command, table->primary_key.count > 0, "PRIMARY KEY", err));
        const char *name = schema->constraint.text;
        if (schema->primary_key.count == 0 && name && strcmp(name, table->constraint_name) != 0)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, schema->constraint.pos, "table '%s' has no constraint '%s'",
                                           table->name, name),
                                "its primary key is named '%s'", table->constraint_name);
        table->primary_key = schema->primary_key;
        table->constraint_name = schema->primary_key.count > 0 ? name : nullptr;
    }
    if (schema->distribution || command->action == TR_ALTER_DROP_DISTRIBUTION) {
        TR_TRY(check_presence(table, command, table->distribution, "DISTRIBUTION", err));
        table->distribution = schema->distribution;
    }
    return TR_OK;
}

static tr_status rename_column(tr_catalog_table *table, tr_identifier from, tr_identifier to, tr_error *err) {
    int index;
    TR_TRY(tr_table_resolve_column(table, from, "RENAME", &index, err));
    table->columns.items[index].name = to.text;
    table->columns.items[index].pos = to.pos;
    for (int i = 0; i < table->primary_key.count; i++)
        if (strcmp(table->primary_key.items[i].text, from.text) == 0) table->primary_key.items[i] = to;
    /* Only an external catalog identifies a partition column by other means than its name. */
    for (int i = 0; i < table->partition_columns.count && table->stored_id; i++)
        if (strcmp(table->partition_columns.items[i].text, from.text) == 0) table->partition_columns.items[i] = to;
    return TR_OK;
}

static tr_status drop_columns(tr_catalog_table *table, tr_identifiers names, tr_error *err) {
    for (int i = 0; i < names.count; i++) {
        int index;
        TR_TRY(tr_table_resolve_column(table, names.items[i], "DROP", &index, err));
        remove_column(&table->columns, index);
    }
    return TR_OK;
}

static tr_status rename_table(const tr_execution *execution, tr_catalog_table *table, tr_identifiers name,
                              tr_error *err) {
    tr_catalog_transaction *catalog = execution->catalog;
    tr_namespace namespace = table->namespace;
    if (name.count > 1) TR_TRY(tr_qualify_table_path(catalog->current, name, &namespace, err));
    const tr_catalog_namespace *source, *target;
    TR_TRY(tr_transaction_find_external(catalog, table->namespace.catalog, &source, err));
    TR_TRY(tr_transaction_find_external(catalog, namespace.catalog, &target, err));
    if ((source || target || table->stored_id) && !table->is_temporary &&
        strcmp(namespace.catalog, table->namespace.catalog) != 0)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(name),
                                       "table '%s' cannot move from catalog '%s' to catalog '%s'", table->name,
                                       table->namespace.catalog, namespace.catalog),
                            "copy it with CREATE TABLE ... AS SELECT");
    const char *last = tr_path_get_last(name);
    const tr_catalog_table *other;
    TR_TRY(tr_transaction_get_table(catalog, namespace, last, table->is_temporary, &other, err));
    if (other)
        return tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(name), "a %s named '%s' already exists",
                          tr_table_get_kind_name(other), last);
    tr_transaction_remove(catalog, tr_make_table_entry(table).key, table->is_temporary);
    table->namespace = namespace;
    table->name = last;
    return TR_OK;
}

static tr_status apply_alteration(const tr_execution *execution, const tr_alter_command *command,
                                  tr_catalog_table *table, tr_error *err) {
    tr_arena *arena = execution->arena;
    switch (command->action) {
    case TR_ALTER_SET:
    case TR_ALTER_RESET: tr_alter_options(arena, command, &table->options); return TR_OK;
    case TR_ALTER_COMMENT: table->comment = command->comment; return TR_OK;
    case TR_ALTER_QUERY:
        table->query = command->query->pos;
        table->query_namespace = execution->catalog->current;
        table->view_columns = (tr_identifiers){0};
        table->query_columns = (tr_names){0};
        return TR_OK;
    case TR_ALTER_RENAME: return rename_table(execution, table, command->new_name, err);
    case TR_ALTER_RENAME_COLUMN:
        return rename_column(table, command->renamed_column.from, command->renamed_column.to, err);
    case TR_ALTER_DROP_COLUMNS: return drop_columns(table, command->columns, err);
    default: return change_schema(arena, table, command, err);
    }
}

/* With IF EXISTS, a missing table is not an error, and `*table` is nullptr. */
static tr_status resolve_object(const tr_execution *execution, const tr_object_ref *object,
                                const tr_catalog_table **table, tr_error *err) {
    *table = nullptr;
    tr_status status = tr_resolve_table(execution->catalog, execution->catalog->current, object->name, table, err);
    return object->is_conditional && (status == TR_BAD_SQL || status == TR_CANCELLED) ? TR_OK : status;
}

tr_status tr_check_analysis(const tr_execution *execution, const tr_alter_command *command,
                            const tr_catalog_table **analyzed, tr_error *err) {
    TR_TRY(tr_resolve_table(execution->catalog, execution->catalog->current, command->object.name, analyzed, err));
    tr_catalog_table *table = tr_catalog_table_clone(execution->arena, *analyzed);
    table->pos = tr_path_get_pos(command->object.name);
    if (tr_table_is_view(table))
        return tr_fail_at(err, TR_BAD_SQL, table->pos, "'%s' is a view, which cannot be analyzed", table->name);
    TR_TRY(tr_check_not_materialized(table, "ANALYZE TABLE", table->pos, err));
    for (int i = 0; i < command->columns.count; i++)
        TR_TRY(tr_table_resolve_column(table, command->columns.items[i], "ANALYZE TABLE", &(int){}, err));
    tr_status status = tr_table_store(execution, table, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot store the statistics of table '%s'", table->name);
    return status;
}

static bool may_break_readers(tr_alter_action action) {
    return action == TR_ALTER_RENAME || action == TR_ALTER_QUERY || action == TR_ALTER_RENAME_COLUMN ||
           action == TR_ALTER_DROP_COLUMNS || action == TR_ALTER_MODIFY;
}

tr_status tr_execute_alter_table(const tr_execution *execution, const tr_alter_command *command, tr_error *err) {
    const tr_catalog_table *old;
    TR_TRY(resolve_object(execution, &command->object, &old, err));
    if (!old) return TR_OK;
    TR_TRY(tr_table_check_kind(old, &command->object, "ALTER", err));
    if (command->action == TR_ALTER_ADD_PARTITIONS || command->action == TR_ALTER_DROP_PARTITIONS)
        return tr_alter_partitions(execution, old, command, err);

    tr_catalog_table *table = tr_catalog_table_clone(execution->arena, old);
    table->pos = tr_path_get_pos(command->object.name);
    if (!old->is_temporary && may_break_readers(command->action))
        TR_TRY(tr_check_no_dependents(execution->catalog, tr_make_table_entry(old).key, "alter", table->pos, err));
    TR_TRY(apply_alteration(execution, command, table, err));
    tr_status status = tr_table_store(execution, table, err);
    /* The error's position may be in the old definition, not in this statement. */
    if (status != TR_OK)
        tr_error_add_prefix(err, "cannot alter %s '%s' in this way", tr_table_get_kind_name(old), old->name);
    return status;
}

tr_status tr_execute_drop_table(const tr_execution *execution, const tr_object_ref *object, tr_error *err) {
    const tr_catalog_table *table;
    TR_TRY(resolve_object(execution, object, &table, err));
    if (!table) return TR_OK;
    bool is_other_kind = tr_table_is_view(table) != (object->kind == TR_OBJECT_VIEW);
    if (object->is_conditional && (is_other_kind || (object->is_temporary && !table->is_temporary))) return TR_OK;
    TR_TRY(tr_table_check_kind(table, object, table->is_temporary ? "DROP TEMPORARY" : "DROP", err));
    if (table->is_temporary != object->is_temporary)
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(object->name), "%s '%s' is %s", tr_table_get_kind_name(table),
                       table->name, table->is_temporary ? "temporary" : "not temporary"),
            "use DROP %s%s", table->is_temporary ? "TEMPORARY " : "", tr_table_is_view(table) ? "VIEW" : "TABLE");
    tr_catalog_key key = tr_make_table_entry(table).key;
    if (!table->is_temporary)
        TR_TRY(tr_check_no_dependents(execution->catalog, key, "drop", tr_path_get_pos(object->name), err));
    tr_transaction_remove(execution->catalog, key, table->is_temporary);
    return TR_OK;
}
