#include "catalog/definition.h"

#include "base/suggest.h"

tr_pos tr_path_get_pos(tr_identifiers path) {
    tr_pos pos = path.items[0].pos, last = path.items[path.count - 1].pos;
    pos.length = last.offset + last.length - pos.offset;
    return pos;
}

const char *tr_path_format(tr_arena *arena, tr_identifiers path) {
    const char *text = path.items[0].text;
    for (int i = 1; i < path.count; i++) text = tr_arena_printf(arena, "%s.%s", text, path.items[i].text);
    return text;
}

static bool names_equal(const char *a, const char *b) { return a == b || (a && b && strcmp(a, b) == 0); }

bool tr_namespace_equal(tr_namespace a, tr_namespace b) {
    return names_equal(a.catalog, b.catalog) && names_equal(a.database, b.database);
}

bool tr_namespace_contains(tr_namespace outer, tr_namespace inner) {
    return (!outer.catalog || names_equal(inner.catalog, outer.catalog)) &&
           (!outer.database || names_equal(inner.database, outer.database));
}

static const char *copy_text(tr_arena *arena, const char *text) {
    return text ? tr_arena_copy_string(arena, tr_bytes_from_string(text)) : nullptr;
}

tr_namespace tr_namespace_copy(tr_arena *arena, tr_namespace namespace) {
    return (tr_namespace){copy_text(arena, namespace.catalog), copy_text(arena, namespace.database)};
}

const char *tr_get_default_database(const tr_catalog_namespace *catalog) {
    return tr_options_get_string(&catalog->options, "default-database", "default");
}

int tr_table_get_column_index(const tr_catalog_table *table, const char *name) {
    for (int i = 0; i < table->columns.count; i++)
        if (names_equal(table->columns.items[i].name, name)) return i;
    return -1;
}

tr_status tr_table_resolve_column(const tr_catalog_table *table, tr_identifier name, const char *clause, int *column,
                                  tr_error *err) {
    *column = tr_table_get_column_index(table, name.text);
    if (*column >= 0) return TR_OK;
    tr_suggestion suggestion = {.input = name.text};
    for (int i = 0; i < table->columns.count; i++)
        tr_suggestion_add_candidate(&suggestion, table->columns.items[i].name);
    tr_error_set(err, TR_BAD_SQL, name.pos, "%s names '%s', which is not a column of table '%s'", clause, name.text,
                 table->name);
    tr_suggestion_set_hint(&suggestion, err);
    return TR_BAD_SQL;
}

/* ---- Deep copies ---- */

typedef struct {
    tr_arena *arena;
    const tr_script *last_pinned; /* Consecutive positions are usually in one script, which is pinned once. */
} cloner;

static void pin_script(cloner *self, tr_pos pos) {
    if (!pos.script || pos.script == self->last_pinned) return;
    tr_pos_pin(self->arena, pos);
    self->last_pinned = pos.script;
}

static tr_identifier clone_identifier(cloner *self, tr_identifier identifier) {
    pin_script(self, identifier.pos);
    identifier.text = copy_text(self->arena, identifier.text);
    return identifier;
}

static tr_identifiers clone_identifiers(cloner *self, tr_identifiers identifiers) {
    tr_identifiers copy = {};
    for (int i = 0; i < identifiers.count; i++)
        TR_PUSH(self->arena, copy, clone_identifier(self, identifiers.items[i]));
    return copy;
}

static tr_catalog_column clone_column(cloner *self, tr_catalog_column column) {
    pin_script(self, column.pos);
    pin_script(self, column.expression);
    column.name = copy_text(self->arena, column.name);
    column.type = column.type ? tr_type_copy(self->arena, column.type) : nullptr;
    column.metadata_key = copy_text(self->arena, column.metadata_key);
    column.comment = copy_text(self->arena, column.comment);
    return column;
}

static tr_fields clone_fields(tr_arena *arena, tr_fields fields) {
    tr_fields copy = {};
    for (int i = 0; i < fields.count; i++)
        TR_PUSH(arena, copy,
                (tr_field){copy_text(arena, fields.items[i].name), tr_type_copy(arena, fields.items[i].type)});
    return copy;
}

tr_options tr_options_clone(tr_arena *arena, const tr_options *options) {
    cloner self = {arena};
    for (int i = 0; i < options->count; i++) pin_script(&self, options->items[i].pos);
    return tr_options_copy(options, arena);
}

tr_catalog_namespace *tr_catalog_namespace_clone(tr_arena *arena, const tr_catalog_namespace *definition) {
    tr_catalog_namespace copy = {tr_namespace_copy(arena, definition->namespace), copy_text(arena, definition->comment),
                                 tr_options_clone(arena, &definition->options)};
    return tr_arena_copy(arena, &copy, sizeof copy);
}

tr_catalog_table *tr_catalog_table_clone(tr_arena *arena, const tr_catalog_table *table) {
    cloner self = {arena};
    pin_script(&self, table->pos);
    pin_script(&self, table->query);
    pin_script(&self, table->materialized_query);
    pin_script(&self, table->watermark);
    tr_catalog_table *copy = tr_arena_copy(arena, table, sizeof *table);
    copy->namespace = tr_namespace_copy(arena, table->namespace);
    copy->name = copy_text(arena, table->name);
    copy->comment = copy_text(arena, table->comment);
    copy->query_namespace = tr_namespace_copy(arena, table->query_namespace);
    copy->view_columns = clone_identifiers(&self, table->view_columns);
    copy->query_columns = (tr_names){};
    for (int i = 0; i < table->query_columns.count; i++)
        TR_PUSH(arena, copy->query_columns, copy_text(arena, table->query_columns.items[i]));
    copy->columns = (tr_catalog_columns){};
    TR_RESERVE(arena, copy->columns, table->columns.count);
    for (int i = 0; i < table->columns.count; i++)
        TR_PUSH(arena, copy->columns, clone_column(&self, table->columns.items[i]));
    copy->watermark_column = clone_identifier(&self, table->watermark_column);
    copy->primary_key = clone_identifiers(&self, table->primary_key);
    copy->partition_columns = clone_identifiers(&self, table->partition_columns);
    copy->constraint_name = copy_text(arena, table->constraint_name);
    copy->distribution = copy_text(arena, table->distribution);
    copy->options = tr_options_clone(arena, &table->options);
    copy->connector_options = tr_options_clone(arena, &table->connector_options);
    copy->stored_id = copy_text(arena, table->stored_id);
    return copy;
}

tr_catalog_aggregate *tr_catalog_aggregate_clone(tr_arena *arena, const tr_catalog_aggregate *aggregate) {
    cloner self = {arena};
    pin_script(&self, aggregate->body); /* The clauses are spans within it. */
    tr_catalog_aggregate *copy = TR_NEW(arena, tr_catalog_aggregate);
    *copy = (tr_catalog_aggregate){clone_identifier(&self, aggregate->name),
                                   aggregate->is_temporary,
                                   aggregate->body,
                                   clone_fields(arena, aggregate->parameters),
                                   clone_fields(arena, aggregate->state),
                                   tr_type_copy(arena, aggregate->result)};
    for (int clause = 0; clause < TR_CLAUSE_COUNT; clause++)
        for (int i = 0; i < aggregate->clauses[clause].count; i++)
            TR_PUSH(arena, copy->clauses[clause], aggregate->clauses[clause].items[i]);
    return copy;
}
