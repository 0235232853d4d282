#include "sql/statement/materialized.h"

#include <inttypes.h>

#include "catalog/materialized.h"
#include "plan/compose.h"
#include "sql/binder/binder.h"
#include "sql/statement/dependencies.h"
#include "sql/statement/materialized_storage.h"

static constexpr int64_t MINUTE_MS = 60'000;

tr_status tr_check_not_materialized(const tr_catalog_table *table, const char *verb, tr_pos pos, tr_error *err) {
    if (!tr_table_is_materialized(table)) return TR_OK;
    return tr_with_hint(
        err,
        tr_fail_at(err, TR_BAD_SQL, pos, "%s cannot change '%s', which is a materialized table", verb, table->name),
        "its rows are those of its query; use ALTER MATERIALIZED TABLE or DROP MATERIALIZED TABLE");
}

tr_status tr_count_duplicates(tr_arena *arena, tr_node *sink, tr_error *err) {
    if (!tr_options_find(&sink->sink.table->options, TR_MULTISET_OPTION)) return TR_OK;
    tr_aggregate_calls calls = {};
    TR_TRY(tr_compose_call(arena, "COUNT", nullptr, sink->pos, &calls, err));
    tr_node *counts = tr_compose_aggregate(arena, tr_node_get_input(sink, 0),
                                           tr_ints_make_range(arena, 0, tr_node_get_width(sink)), calls, sink->pos);
    counts->state_ttl_ms[0] = TR_UNLIMITED_TTL_MS;
    tr_table *table = tr_arena_copy(arena, sink->sink.table, sizeof *table);
    tr_fields fields = {table->row->fields.items, table->row->fields.count};
    TR_PUSH(arena, fields, (tr_field){TR_ROW_ORDINAL_COLUMN, calls.items[0].type});
    table->row = tr_type_make_row(arena, fields);
    table->metadata_keys = TR_NEW_ARRAY(arena, const char *, fields.count);
    sink->sink.table = table;
    sink->inputs.items[0] = counts;
    sink->row = counts->row;
    return TR_OK;
}

/* ---- Options ---- */

static tr_status check_options(const tr_options *options, tr_error *err) {
    for (const tr_option *option = options->items; options->count && option < options->items + options->count;
         option++) {
        if (tr_starts_with(option->key, TR_MATERIALIZED_PREFIX))
            return tr_fail_at(err, TR_BAD_SQL, option->pos, "the option '%s' is reserved", option->key);
        if (strcmp(option->key, "connector") == 0 && strcmp(option->value, "iceberg") != 0)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_UNSUPPORTED, option->pos,
                                           "a materialized table with the connector '%s' is not supported",
                                           option->value),
                                "remove the option to store it as an Iceberg table, or use INSERT INTO");
    }
    return TR_OK;
}

/* A clause that the statement omits keeps the value of `old`, which may be nullptr, or else follows the settings. */
static tr_status set_refresh_options(const tr_execution *execution, const tr_materialized_command *command,
                                     const tr_catalog_table *old, tr_catalog_table *table, tr_error *err) {
    const tr_options *settings = &execution->context->settings;
    const char *old_mode = old ? tr_options_get_string(&old->options, TR_REFRESH_MODE_OPTION, "") : nullptr;
    const char *mode = command->refresh_mode ? command->refresh_mode : old_mode;
    int64_t freshness_ms = command->freshness_ms || !old ? command->freshness_ms : tr_get_freshness_ms(&old->options);
    if (!freshness_ms) {
        bool is_full = mode && strcmp(mode, TR_FULL_REFRESH) == 0;
        const char *key =
            is_full ? "materialized-table.default-freshness.full" : "materialized-table.default-freshness.continuous";
        freshness_ms = is_full ? 60 * MINUTE_MS : 3 * MINUTE_MS;
        TR_TRY(tr_options_get_duration_ms(settings, key, &freshness_ms, err));
        if (!tr_is_valid_freshness(freshness_ms))
            return tr_reject_option(tr_options_find(settings, key), "a positive, whole number of seconds", err);
    }
    int64_t threshold_ms = 30 * MINUTE_MS;
    TR_TRY(tr_options_get_duration_ms(settings, "materialized-table.refresh-mode.freshness-threshold", &threshold_ms,
                                      err));
    if (!mode) mode = freshness_ms < threshold_ms ? TR_CONTINUOUS_REFRESH : TR_FULL_REFRESH;
    tr_options_set(&table->options, execution->arena, (tr_option){TR_REFRESH_MODE_OPTION, mode});
    tr_options_set(&table->options, execution->arena,
                   (tr_option){TR_FRESHNESS_OPTION, tr_arena_printf(execution->arena, "%" PRId64, freshness_ms)});
    return TR_OK;
}

/* ---- Columns ---- */

static tr_status check_columns(const tr_catalog_table *table, const tr_type *query_row, tr_error *err) {
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        if (column->kind == TR_METADATA_COLUMN)
            return tr_fail_at(err, TR_UNSUPPORTED, column->pos,
                              "the metadata column '%s' is not supported in a materialized table", column->name);
        if (strcmp(column->name, TR_ROW_HASH_COLUMN) == 0 || strcmp(column->name, TR_ROW_ORDINAL_COLUMN) == 0)
            return tr_fail_at(err, TR_BAD_SQL, column->pos, "the column name '%s' is reserved", column->name);
        if ((column->kind == TR_PHYSICAL_COLUMN) != (tr_type_find_field(query_row, column->name) >= 0))
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, table->materialized_query,
                                           column->kind == TR_PHYSICAL_COLUMN
                                               ? "the query does not return the column '%s' of table '%s'"
                                               : "the query returns '%s', which is a computed column of table '%s'",
                                           column->name, table->name),
                                "columns are matched by name: name them with AS in the query");
    }
    return TR_OK;
}

static bool are_names_equal(tr_identifiers a, tr_identifiers b) {
    for (int i = 0; i < a.count && a.count == b.count; i++)
        if (strcmp(a.items[i].text, b.items[i].text) != 0) return false;
    return a.count == b.count;
}

static tr_status reject_change(const tr_catalog_table *table, const char *what, tr_error *err) {
    return tr_with_hint(
        err, tr_fail_at(err, TR_BAD_SQL, table->pos, "cannot change %s of materialized table '%s'", what, table->name),
        "an alteration can only add columns; to keep a type, CAST the value; otherwise drop the table first");
}

/* Queries and other materialized tables keep reading the table while it is computed again, so each column stays as it
 * is. A new one is NULL until then. */
static tr_status evolve_columns(tr_arena *arena, const tr_catalog_table *old, tr_catalog_table *table, tr_error *err) {
    for (int i = 0; i < old->columns.count; i++) {
        const tr_catalog_column *before = &old->columns.items[i];
        if (before->kind != TR_PHYSICAL_COLUMN) continue;
        int index = tr_table_get_column_index(table, before->name);
        const tr_type *type = index < 0 ? nullptr : table->columns.items[index].type;
        const tr_type *common = type ? tr_get_common_type(arena, before->type, type) : nullptr;
        if (!common || !tr_type_equal(common, before->type))
            return reject_change(table, tr_arena_printf(arena, "the column '%s'", before->name), err);
        table->columns.items[index].type = before->type;
    }
    for (tr_catalog_column *column = table->columns.items; column < table->columns.items + table->columns.count;
         column++)
        if (column->type && tr_table_get_column_index(old, column->name) < 0)
            column->type = tr_type_with_nullability(arena, column->type, true);
    return TR_OK;
}

static tr_status check_same_layout(const tr_catalog_table *old, const tr_catalog_table *table, tr_error *err) {
    if (!are_names_equal(old->primary_key, table->primary_key)) return reject_change(table, "the PRIMARY KEY", err);
    if (!are_names_equal(old->partition_columns, table->partition_columns))
        return reject_change(table, "the partition columns", err);
    if (tr_is_refreshed_continuously(&old->options) != tr_is_refreshed_continuously(&table->options))
        return reject_change(table, "the REFRESH_MODE", err);
    return TR_OK;
}

/* ALTER ... AS keeps the columns of the table, but their types are checked against those of the query. */
static void take_query_types(tr_arena *arena, const tr_type *query_row, tr_catalog_table *table) {
    for (int i = 0; i < query_row->fields.count; i++) {
        int index = tr_table_get_column_index(table, query_row->fields.items[i].name);
        if (index >= 0 && table->columns.items[index].type)
            table->columns.items[index].type =
                tr_type_with_time_attribute(arena, query_row->fields.items[i].type, TR_NOT_TIME);
    }
}

/* ---- Statements ---- */

static tr_status check_inputs(const tr_execution *execution, const tr_catalog_table *table, tr_error *err) {
    tr_catalog_tables inputs;
    TR_TRY(tr_list_inputs(execution->catalog, table, false, &inputs, err));
    for (int i = 0; i < inputs.count; i++)
        if (inputs.items[i]->is_temporary)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, table->materialized_query,
                                           "a materialized table cannot read the temporary %s '%s'",
                                           tr_table_get_kind_name(inputs.items[i]), inputs.items[i]->name),
                                "create it without TEMPORARY, since the refresh outlives this session");
    TR_TRY(tr_list_inputs(execution->catalog, table, true, &inputs, err));
    for (int i = 0; i < inputs.count; i++)
        if (!inputs.items[i]->is_temporary &&
            tr_catalog_keys_equal(tr_make_table_entry(inputs.items[i]).key, tr_make_table_entry(table).key))
            return tr_fail_at(err, TR_BAD_SQL, table->materialized_query,
                              "the materialized table '%s' would depend on itself", table->name);
    return TR_OK;
}

static tr_status define_table(const tr_execution *execution, const tr_materialized_command *command,
                              const tr_catalog_table *old, tr_catalog_table *table, tr_error *err) {
    tr_arena *arena = execution->arena;
    table->materialized_query = command->table.query->pos;
    table->query_namespace = execution->catalog->current;
    table->options = tr_options_copy(&table->options, arena);
    for (int i = 0; old && i < old->options.count; i++)
        if (tr_starts_with(old->options.items[i].key, TR_MATERIALIZED_PREFIX))
            tr_options_set(&table->options, arena, old->options.items[i]);
    TR_TRY(set_refresh_options(execution, command, old, table, err));

    tr_context context = *execution->context;
    context.batch_mode = !tr_is_refreshed_continuously(&table->options);
    tr_bind_context bind_context = tr_make_bind_context(execution, true);
    bind_context.context = &context;
    tr_node *query;
    TR_TRY(tr_bind_query(&bind_context, command->table.query, &query, err));
    TR_TRY(check_inputs(execution, table, err));
    if (command->action == TR_ALTER_MATERIALIZED) take_query_types(arena, query->row, table);
    TR_TRY(tr_add_query_columns(execution, &command->table, query->row, table, err));
    TR_TRY(check_columns(table, query->row, err));
    if (old) TR_TRY(check_same_layout(old, table, err));
    if (old) TR_TRY(evolve_columns(arena, old, table, err));
    TR_TRY(tr_table_store(execution, table, err));
    return tr_prepare_storage(execution->catalog, table, err);
}

static tr_status check_partition(const tr_execution *execution, const tr_catalog_table *table, tr_ast_items partition,
                                 tr_error *err) {
    for (int i = 0; i < partition.count; i++) {
        tr_ast_item item = partition.items[i];
        bool is_partition_column = false;
        for (int j = 0; j < table->partition_columns.count; j++)
            is_partition_column |= strcmp(table->partition_columns.items[j].text, item.alias.text) == 0;
        if (!is_partition_column)
            return tr_fail_at(err, TR_BAD_SQL, item.alias.pos, "table '%s' is not partitioned by '%s'", table->name,
                              item.alias.text);
        if (!item.value)
            return tr_fail_at(err, TR_BAD_SQL, item.alias.pos, "PARTITION has no value for '%s'", item.alias.text);
        if (tr_is_refreshed_continuously(&table->options))
            return tr_with_hint(err,
                                tr_fail_at(err, TR_UNSUPPORTED, item.alias.pos,
                                           "REFRESH PARTITION is not supported for the CONTINUOUS table '%s'",
                                           table->name),
                                "omit PARTITION to compute the whole table again");
        const tr_type *type = table->columns.items[tr_table_get_column_index(table, item.alias.text)].type;
        TR_TRY(tr_bind_partition_value(execution, item, type, &(const tr_expr *){}, err));
    }
    return TR_OK;
}

static tr_status plan_creation(const tr_execution *execution, const tr_materialized_command *command,
                               const tr_catalog_table **old, tr_catalog_table **table, tr_error *err) {
    const tr_object_ref *object = &command->table.object;
    tr_catalog_table *declared = tr_make_declared_table(execution->arena, &command->table);
    const tr_catalog_table *existing;
    TR_TRY(tr_name_table(execution, object, declared, &existing, err));
    if (existing && !(command->table.replaces && tr_table_is_materialized(existing)))
        return tr_check_name_conflict(existing, object, false, err);
    *old = existing;
    *table = declared;
    return define_table(execution, command, existing, declared, err);
}

static tr_status find_materialized_table(const tr_execution *execution, const tr_object_ref *object,
                                         const tr_catalog_table **table, tr_error *err) {
    tr_catalog_table named = {};
    TR_TRY(tr_name_table(execution, object, &named, table, err));
    if (*table && tr_table_is_materialized(*table)) return TR_OK;
    if (!*table && object->is_conditional) return TR_OK;
    if (!*table) TR_TRY(tr_resolve_table(execution->catalog, execution->catalog->current, object->name, table, err));
    return tr_fail_at(err, TR_BAD_SQL, named.pos, "'%s' is a %s, not a materialized table", named.name,
                      tr_table_get_kind_name(*table));
}

tr_status tr_plan_materialized_command(const tr_execution *execution, const tr_materialized_command *command,
                                       const tr_catalog_table **old, tr_catalog_table **table, tr_error *err) {
    *old = *table = nullptr;
    TR_TRY(check_options(&command->table.options, err));
    if (command->action == TR_CREATE_MATERIALIZED) return plan_creation(execution, command, old, table, err);
    tr_pos pos = tr_path_get_pos(command->table.object.name);
    TR_TRY(find_materialized_table(execution, &command->table.object, old, err));
    if (!*old) return TR_OK;
    if (command->action == TR_DROP_MATERIALIZED) {
        tr_catalog_key key = tr_make_table_entry(*old).key;
        TR_TRY(tr_check_no_dependents(execution->catalog, key, "drop", pos, err));
        tr_transaction_remove(execution->catalog, key, false);
        return TR_OK;
    }
    *table = tr_catalog_table_clone(execution->arena, *old);
    (*table)->pos = pos;
    if (command->action == TR_ALTER_MATERIALIZED) return define_table(execution, command, *old, *table, err);
    return check_partition(execution, *old, command->partition, err);
}

tr_status tr_restore_materialized_table(const tr_execution *execution, const tr_materialized_command *command,
                                        tr_error *err) {
    tr_catalog_table *table = tr_make_declared_table(execution->arena, &command->table);
    table->materialized_query = command->table.query->pos;
    table->query_namespace = execution->catalog->current;
    TR_TRY(tr_name_table(execution, &command->table.object, table, &(const tr_catalog_table *){}, err));
    if (!tr_is_refreshed(&table->options) || !tr_options_find(&table->options, TR_TABLE_ID_OPTION))
        return tr_fail(err, TR_BAD_DATA, "the materialized table '%s' lacks the options of its state", table->name);
    return tr_table_store(execution, table, err);
}
