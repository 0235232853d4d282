/* insert.c: maps the columns of a query to those of a table, and adds the sink node. */
#include "sql/statement/materialized.h"

#include "catalog/materialized.h"
#include "config/environment.h"
#include "connector/registry.h"
#include "expr/evaluator.h"

typedef struct {
    const tr_execution *execution;
    const tr_insert_command *insert;
    const tr_catalog_table *table;
    tr_sink_spec sink;
    tr_exprs values; /* For each column of the sink's row; NULL until something gives it. */
} insert_planner;

static const tr_field *get_sink_field(const insert_planner *planner, int column) {
    return &planner->sink.table->row->fields.items[column];
}

static tr_status find_sink_column(const insert_planner *planner, tr_identifier name, int *column, tr_error *err) {
    TR_TRY(tr_table_resolve_column(planner->table, name, "the INSERT", column, err));
    *column = tr_type_find_field(planner->sink.table->row, name.text);
    if (*column >= 0) return TR_OK;
    return tr_fail_at(err, TR_BAD_SQL, name.pos,
                      "column '%s' of table '%s' is computed or VIRTUAL, so it cannot be written", name.text,
                      planner->table->name);
}

static tr_status cast_constant(const tr_execution *execution, const tr_expr *value, const tr_type *type, tr_pos pos,
                               const tr_expr **out, tr_error *err) {
    tr_status status = tr_expr_make_cast(execution->arena, value, type, TR_CAST_EXPLICIT, pos, out, err);
    if (status == TR_OK) status = tr_evaluate_constant(execution->arena, *out, execution->context, out, err);
    if (status != TR_OK) tr_error_locate(err, pos);
    return status;
}

tr_status tr_bind_partition_value(const tr_execution *execution, tr_ast_item item, const tr_type *type,
                                  const tr_expr **value, tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(execution, false);
    const tr_type *no_columns = tr_type_make_row(execution->arena, (tr_fields){0});
    TR_TRY(tr_bind_expression(&bind_context, item.value, no_columns, "PARTITION", value, err));
    TR_TRY(cast_constant(execution, *value, type, item.value->pos, value, err));
    if (!tr_is_null(&(*value)->value, 0)) return TR_OK;
    return tr_with_hint(
        err, tr_fail_at(err, TR_BAD_SQL, item.value->pos, "the PARTITION value of '%s' is NULL", item.alias.text),
        "omit it from PARTITION, and select the NULL in the query");
}

static tr_status bind_static_partition(insert_planner *planner, tr_ast_item item, tr_error *err) {
    const tr_execution *execution = planner->execution;
    int column;
    TR_TRY(find_sink_column(planner, item.alias, &column, err));
    if (tr_ints_find(planner->sink.table->partition_columns, column) < 0)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, item.alias.pos, "table '%s' is not partitioned by '%s'",
                                       planner->table->name, item.alias.text),
                            "PARTITION takes the columns in the table's PARTITIONED BY");
    if (!item.value) return TR_OK;
    if (planner->values.items[column])
        return tr_fail_at(err, TR_BAD_SQL, item.alias.pos, "PARTITION names '%s' twice", item.alias.text);
    const tr_expr *value, *text;
    TR_TRY(tr_bind_partition_value(execution, item, get_sink_field(planner, column)->type, &value, err));
    TR_TRY(cast_constant(execution, value, tr_type_from_kind(TR_VARCHAR), item.value->pos, &text, err));
    /* The query of a refresh keeps its partition columns, since it may have no others. */
    if (!tr_is_refreshed(&planner->table->options)) planner->values.items[column] = value;
    tr_option option = {item.alias.text, tr_arena_copy_string(execution->arena, tr_get_bytes(&text->value, 0)),
                        item.alias.pos};
    tr_options_set(&planner->sink.static_partition, execution->arena, option);
    return TR_OK;
}

/* The sink's columns that the query's go to, in order. */
static tr_status find_targets(const insert_planner *planner, tr_ints *targets, tr_error *err) {
    tr_arena *arena = planner->execution->arena;
    tr_identifiers names = planner->insert->columns;
    for (int column = 0; names.count == 0 && column < planner->values.count; column++)
        if (!planner->values.items[column]) TR_PUSH(arena, *targets, column);
    for (int i = 0; i < names.count; i++) {
        int column;
        TR_TRY(find_sink_column(planner, names.items[i], &column, err));
        if (planner->values.items[column] || tr_ints_find(*targets, column) >= 0)
            return tr_fail_at(err, TR_BAD_SQL, names.items[i].pos, "the INSERT names '%s' twice", names.items[i].text);
        TR_PUSH(arena, *targets, column);
    }
    return TR_OK;
}

static const char *list_columns(tr_arena *arena, const tr_type *row, tr_ints columns) {
    enum { MAX_LISTED_COLUMNS = 12 };
    const char *list = "";
    for (int i = 0; i < TR_MIN(columns.count, MAX_LISTED_COLUMNS); i++)
        list = tr_arena_printf(arena, "%s%s%s", list, i ? ", " : "", row->fields.items[columns.items[i]].name);
    return columns.count > MAX_LISTED_COLUMNS ? tr_arena_printf(arena, "%s ...", list) : list;
}

static tr_status check_width(const insert_planner *planner, const tr_node *query, tr_ints targets, tr_error *err) {
    tr_arena *arena = planner->execution->arena;
    int width = tr_node_get_width(query);
    if (width == targets.count) return TR_OK;
    tr_error_set(err, TR_BAD_SQL, tr_path_get_pos(planner->insert->table),
                 "the INSERT into '%s' takes %d column%s (%s), but the query returns %d (%s)", planner->table->name,
                 targets.count, targets.count == 1 ? "" : "s", list_columns(arena, planner->sink.table->row, targets),
                 width, list_columns(arena, query->row, tr_ints_make_range(arena, 0, width)));
    if (width < targets.count && planner->insert->columns.count == 0)
        tr_error_set_hint(err, "to leave the others NULL, name the columns: INSERT INTO %s (a, b) ...",
                          planner->table->name);
    else
        tr_error_set_hint(
            err, "columns are matched by position; computed, VIRTUAL and fixed PARTITION columns are excluded");
    return TR_BAD_SQL;
}

/* The text that gives a column, where that is plain to see. */
static tr_pos get_column_pos(const tr_ast *query, int column, int width) {
    bool listed = query->kind == TR_AST_SELECT && query->select->items.count == width;
    return listed ? query->select->items.items[column].value->pos : query->pos;
}

/* A cast cuts or pads text to its column's length, which would leave the sink nothing to refuse. */
static bool is_length_checked_by_sink(const insert_planner *planner, const tr_type *from, const tr_type *to) {
    const char *enforcer =
        tr_options_get_string(&planner->execution->context->settings, "table.exec.sink.type-length-enforcer", "");
    return tr_bytes_equal_fold(tr_bytes_trim(tr_bytes_from_string(enforcer)), "ERROR") &&
           ((tr_is_string(from) && tr_is_string(to)) || (tr_is_binary(from) && tr_is_binary(to)));
}

static tr_status bind_column(insert_planner *planner, const tr_node *query, int from, int to, tr_error *err) {
    tr_arena *arena = planner->execution->arena;
    const tr_expr *value = tr_expr_make_column(arena, query->row, from);
    const tr_field *field = get_sink_field(planner, to);
    tr_pos pos = get_column_pos(planner->insert->query, from, tr_node_get_width(query));
    planner->values.items[to] = value;
    if (tr_type_is_identical(value->type, field->type) || is_length_checked_by_sink(planner, value->type, field->type))
        return TR_OK;
    if (tr_can_cast(value->type, field->type, TR_CAST_IMPLICIT))
        return tr_expr_make_cast(arena, value, field->type, TR_CAST_IMPLICIT, pos, &planner->values.items[to], err);
    tr_error_set(err, TR_BAD_SQL, pos, "column '%s' of table '%s' is %s, but the query's column %d ('%s') is %s",
                 field->name, planner->table->name, tr_type_get_name(arena, field->type), from + 1,
                 query->row->fields.items[from].name, tr_type_get_name(arena, value->type));
    if (value->type->kind == TR_VARIANT && tr_is_string(field->type))
        tr_error_set_hint(err, "JSON_STRING(...) gives its JSON text, and CAST(... AS STRING) a string's content; "
                               "NORMALIZE_JSON is PARSE_JSON with a STRING result");
    else if (tr_can_cast(value->type, field->type, TR_CAST_EXPLICIT))
        tr_error_set_hint(err, "columns are matched by position; if this is the right one, add CAST(... AS %s)",
                          tr_type_get_name(arena, field->type));
    else
        tr_error_set_hint(err, "columns are matched by position: check their order");
    return TR_BAD_SQL;
}

static tr_status fill_with_defaults(insert_planner *planner, tr_error *err) {
    const tr_execution *execution = planner->execution;
    tr_ints omitted = {};
    for (int column = 0; column < planner->values.count; column++)
        if (!planner->values.items[column]) TR_PUSH(execution->arena, omitted, column);
    tr_vector *defaults = TR_NEW_ARRAY(execution->arena, tr_vector, planner->values.count);
    tr_status status =
        tr_connector_load_defaults(planner->sink.table, execution->context, omitted, execution->arena, defaults, err);
    /* A check does not need access to the target system. */
    if (status == TR_IO && execution->catalog->external && execution->catalog->external->dry_run) return TR_OK;
    if (status != TR_OK) {
        tr_error_add_prefix(err, "cannot write table '%s'", planner->table->name);
        tr_error_locate(err, tr_path_get_pos(planner->insert->table));
        return status;
    }
    for (int column = 0; column < planner->values.count; column++)
        if (defaults[column].type)
            planner->values.items[column] = tr_expr_make_constant(execution->arena, &defaults[column], 0);
    return TR_OK;
}

static tr_status fill_with_nulls(insert_planner *planner, tr_error *err) {
    for (int column = 0; column < planner->values.count; column++) {
        const tr_field *field = get_sink_field(planner, column);
        if (planner->values.items[column]) continue;
        if (!field->type->nullable)
            return tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(planner->insert->table),
                              "column '%s' of table '%s' is NOT NULL, but the INSERT has no value for it", field->name,
                              planner->table->name);
        planner->values.items[column] = tr_expr_make_null(planner->execution->arena, field->type);
    }
    return TR_OK;
}

static tr_status open_target(insert_planner *planner, tr_error *err) {
    const tr_execution *execution = planner->execution;
    tr_pos pos = tr_path_get_pos(planner->insert->table);
    if (tr_table_is_view(planner->table))
        return tr_fail_at(err, TR_BAD_SQL, pos, "'%s' is a view, and only a table can take an INSERT",
                          planner->table->name);
    const char *verb = planner->insert->modification;
    TR_TRY(tr_check_not_materialized(planner->table, verb ? verb : "INSERT", pos, err));
    for (int i = 0; i < planner->insert->hints.count; i++)
        if (strcmp(planner->insert->hints.items[i].name, "OPTIONS") != 0)
            tr_notice(execution->context->notices, "the hint %s has no effect on the table of an INSERT",
                      planner->insert->hints.items[i].name);
    tr_table *target = tr_make_connector_table(execution->arena, planner->table, planner->insert->hints, true, pos);
    TR_TRY(tr_options_expand(&target->options, execution->arena, err));
    planner->sink.table = target;
    planner->sink.overwrite = planner->insert->overwrites;
    TR_TRY(tr_connector_check_sink(planner->sink.table, execution->context, &planner->sink.traits, err));
    if (!planner->sink.overwrite) /* Only the Iceberg connector accepts this option. */
        TR_TRY(tr_options_get_bool(&target->options, "overwrite-enabled", &planner->sink.overwrite, err));
    if (planner->sink.overwrite && !planner->sink.traits.can_overwrite)
        return tr_with_hint(
            err, tr_fail_at(err, TR_BAD_SQL, pos, "table '%s' cannot take an INSERT OVERWRITE", planner->table->name),
            "only a filesystem table or an Iceberg table can");
    planner->sink.on_conflict = planner->insert->on_conflict;
    if (tr_conflict_keeps_first(planner->sink.on_conflict) && target->primary_key.count == 0)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, pos, "ON CONFLICT needs a primary key, and table '%s' has none",
                                       planner->table->name),
                            "add PRIMARY KEY (...) NOT ENFORCED to the table, or remove the clause");
    planner->values.count = planner->sink.table->row->fields.count;
    planner->values.items = TR_NEW_ARRAY(execution->arena, const tr_expr *, planner->values.count);
    return TR_OK;
}

tr_status tr_plan_insert(const tr_execution *execution, const tr_insert_command *insert, const tr_catalog_table *table,
                         tr_node *query, tr_node **sink, tr_error *err) {
    insert_planner planner = {execution, insert, table};
    TR_TRY(open_target(&planner, err));
    for (int i = 0; i < insert->partition.count; i++)
        TR_TRY(bind_static_partition(&planner, insert->partition.items[i], err));
    tr_ints targets = {0};
    TR_TRY(find_targets(&planner, &targets, err));
    TR_TRY(check_width(&planner, query, targets, err));
    for (int i = 0; i < targets.count; i++) TR_TRY(bind_column(&planner, query, i, targets.items[i], err));
    TR_TRY(fill_with_defaults(&planner, err));
    TR_TRY(fill_with_nulls(&planner, err));

    const char **names = TR_NEW_ARRAY(execution->arena, const char *, planner.values.count);
    for (int column = 0; column < planner.values.count; column++)
        names[column] = get_sink_field(&planner, column)->name;
    tr_node *projection = tr_node_create_project(execution->arena, query, planner.values, names);
    *sink = tr_node_create(execution->arena, TR_NODE_SINK, projection->row, projection, tr_path_get_pos(insert->table));
    (*sink)->sink = planner.sink;
    return tr_count_duplicates(execution->arena, *sink, err);
}

tr_status tr_execute_insert(const tr_execution *execution, const tr_insert_command *insert, tr_plan *plan,
                            tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(execution, false);
    const tr_catalog_table *table;
    tr_node *query, *sink;
    TR_TRY(tr_resolve_table(execution->catalog, execution->catalog->current, insert->table, &table, err));
    TR_TRY(tr_bind_query(&bind_context, insert->query, &query, err));
    TR_TRY(tr_plan_insert(execution, insert, table, query, &sink, err));
    TR_PUSH(execution->arena, plan->sinks, sink);
    return TR_OK;
}
