/* schema_changes.c: follows the statements of the binary log that change captured tables.
 *
 * Row events identify columns only by their index, and the catalog describes the present, which may be later than the
 * log's position. So the statements maintain the order of the names, and the catalog supplies only a column's type. */
#include "base/cleanup.h"
#include "connector/cdc/changes.h"
#include "connector/cdc/discovery.h"
#include "connector/cdc/layout.h"
#include "connector/cdc/mysql/mysql.h"
#include "connector/cdc/snapshot.h"

/* ---- Columns ---- */

/* A column that no longer exists has the type of `fallback`. */
static tr_cdc_column find_definition(tr_cdc_columns columns, const char *name, const tr_cdc_column *fallback) {
    int index = tr_cdc_find_column(columns, name);
    tr_cdc_column column = index >= 0 ? columns.items[index] : fallback ? *fallback : (tr_cdc_column){"", "", ""};
    column.name = name;
    column.starts_as_null = false;
    return column;
}

/* The key may change with the columns, so this first drops what the snapshot has read by the old one. */
static tr_status describe_again(tr_cdc_session *session, tr_cdc_table *table, tr_arena *arena, tr_cdc_columns *current,
                                tr_error *err) {
    if (table->needs_snapshot) TR_TRY(tr_cdc_snapshot_invalidate(session, err));
    return tr_mysql_describe_table(session, table, arena, current, err);
}

tr_status tr_mysql_set_column_names(tr_cdc_session *session, tr_cdc_table *table, tr_names names, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_cdc_columns current, columns = {};
    TR_TRY(describe_again(session, table, arena, &current, err));
    for (int i = 0; i < names.count; i++) {
        tr_cdc_column present = find_definition(current, names.items[i], nullptr);
        TR_PUSH(arena, columns, find_definition(table->columns, names.items[i], &present));
    }
    return tr_cdc_table_set_columns(table, columns, err);
}

static void remove_column(tr_cdc_columns *columns, int index) {
    memmove(&columns->items[index], &columns->items[index + 1],
            (size_t)(--columns->count - index) * sizeof *columns->items);
}

static void insert_column(tr_arena *arena, tr_cdc_columns *columns, tr_cdc_column column, const char *after) {
    int index = !after ? columns->count : *after ? tr_cdc_find_column(*columns, after) + 1 : 0;
    TR_PUSH(arena, *columns, column);
    memmove(&columns->items[index + 1], &columns->items[index], (size_t)(columns->count - 1 - index) * sizeof column);
    columns->items[index] = column;
}

/* An edit that does not fit the columns was made before they were read from the catalog. */
static tr_status check_edit(const tr_cdc_table *table, const tr_mysql_column_edit *edit, bool fits, tr_error *err) {
    if (!fits && (edit->is_conditional || !table->has_emitted_rows)) return TR_OK;
    if (!fits)
        return tr_with_hint(
            err, tr_cdc_fail(err, table, "had other columns than it has now when its earlier rows were logged"),
            "use the startup mode 'initial'; with binlog_row_metadata = FULL, the log names its columns");
    /* Comparing the columns afterwards would miss a name that the statement removes and reuses. */
    if (!edit->old_name ||
        (edit->new_name && tr_bytes_equal_fold(tr_bytes_from_string(edit->old_name), edit->new_name)))
        return TR_OK;
    return tr_cdc_reject_column_change(table, edit->old_name, "was dropped or renamed", err);
}

/* As in the server, all old names refer to the table before the statement, and positions to the table after it. */
static tr_status edit_columns(const tr_cdc_table *table, const tr_mysql_statement *statement, tr_cdc_columns current,
                              tr_arena *arena, tr_cdc_columns *edited, tr_error *err) {
    tr_cdc_columns columns = {};
    for (int i = 0; i < table->columns.count; i++) {
        tr_cdc_column column = table->columns.items[i];
        if (statement->changes_all_columns) column = find_definition(current, column.name, &column);
        for (int j = 0; j < statement->edits.count; j++) {
            const tr_mysql_column_edit *edit = &statement->edits.items[j];
            if (!edit->old_name ||
                !tr_bytes_equal_fold(tr_bytes_from_string(table->columns.items[i].name), edit->old_name))
                continue;
            column = edit->new_name ? find_definition(current, edit->new_name, &column) : (tr_cdc_column){};
            break;
        }
        if (column.name) TR_PUSH(arena, columns, column);
    }
    for (int i = 0; i < statement->edits.count; i++) {
        const tr_mysql_column_edit *edit = &statement->edits.items[i];
        int index = edit->new_name ? tr_cdc_find_column(columns, edit->new_name) : -1;
        bool fits = edit->old_name ? tr_cdc_find_column(table->columns, edit->old_name) >= 0 : index < 0;
        TR_TRY(check_edit(table, edit, fits, err));
        if (!fits || !edit->new_name || (edit->old_name && (!edit->after || index < 0))) continue;
        tr_cdc_column column = index >= 0 ? columns.items[index] : find_definition(current, edit->new_name, nullptr);
        if (index >= 0) remove_column(&columns, index);
        column.starts_as_null = edit->starts_as_null;
        insert_column(arena, &columns, column, edit->after);
    }
    *edited = columns;
    return TR_OK;
}

/* ---- Tables ---- */

static tr_status add_table_if_matching(tr_cdc_session *session, tr_cdc_scan *scan, tr_mysql_table_name name,
                                       bool needs_snapshot, tr_cdc_table **table, tr_error *err) {
    bool matches;
    *table = nullptr;
    TR_TRY(tr_cdc_scan_match_table(scan, name.database, name.name, &matches, err));
    if (!matches || tr_mysql_is_system_database(name.database)) return TR_OK;
    return tr_cdc_add_table(session, scan, (tr_cdc_table_name){name.database, name.name}, needs_snapshot, table, err);
}

static tr_status create_table(tr_cdc_session *session, tr_cdc_scan *scan, const tr_mysql_statement *statement,
                              tr_arena *arena, tr_error *err) {
    tr_mysql_table_name name = statement->tables.items[0];
    tr_cdc_table *table = tr_cdc_scan_find_table(scan, name.database, name.name);
    if (table && statement->is_conditional) return TR_OK;
    if (table) TR_TRY(tr_cdc_on_table_removed(session, table, "was replaced", err));
    TR_TRY(add_table_if_matching(session, scan, name, false, &table, err));
    tr_names names = {};
    for (int i = 0; i < statement->edits.count; i++) TR_PUSH(arena, names, statement->edits.items[i].new_name);
    return table && names.count ? tr_mysql_set_column_names(session, table, names, err) : TR_OK;
}

static tr_status rename_table(tr_cdc_session *session, tr_cdc_scan *scan, tr_mysql_table_name from,
                              tr_mysql_table_name to, tr_error *err) {
    tr_cdc_table *table = tr_cdc_scan_find_table(scan, from.database, from.name);
    if (table) TR_TRY(tr_cdc_on_table_removed(session, table, "was renamed", err));
    if (tr_cdc_scan_find_table(scan, to.database, to.name)) return TR_OK;
    return add_table_if_matching(session, scan, to, scan->config.startup_mode == TR_CDC_START_INITIAL, &table, err);
}

/* gh-ost and pt-online-schema-change end with RENAME TABLE t TO old, _t_gho TO t, or _t_new. The copy has the same
 * rows. */
static bool is_online_schema_change(const tr_mysql_statement *statement, tr_arena *arena) {
    const tr_mysql_table_name *names = statement->tables.items;
    if (statement->tables.count != 4 || strcmp(names[0].name, names[3].name) != 0) return false;
    return strcmp(names[2].name, tr_arena_printf(arena, "_%s_gho", names[0].name)) == 0 ||
           strcmp(names[2].name, tr_arena_printf(arena, "_%s_new", names[0].name)) == 0;
}

static tr_status rename_tables(tr_cdc_session *session, tr_cdc_scan *scan, const tr_mysql_statement *statement,
                               tr_arena *arena, tr_error *err) {
    const tr_mysql_table_name *names = statement->tables.items;
    tr_cdc_table *table = tr_cdc_scan_find_table(scan, names[0].database, names[0].name);
    if (table && is_online_schema_change(statement, arena)) {
        tr_cdc_columns current;
        TR_TRY(describe_again(session, table, arena, &current, err));
        return tr_cdc_table_set_columns(table, current, err);
    }
    for (int i = 0; i + 1 < statement->tables.count; i += 2)
        TR_TRY(rename_table(session, scan, names[i], names[i + 1], err));
    return TR_OK;
}

static tr_status alter_table(tr_cdc_session *session, tr_cdc_scan *scan, const tr_mysql_statement *statement,
                             tr_arena *arena, tr_error *err) {
    const tr_mysql_table_name *names = statement->tables.items;
    tr_cdc_table *table = tr_cdc_scan_find_table(scan, names[0].database, names[0].name);
    if (statement->tables.count > 1) return rename_table(session, scan, names[0], names[1], err);
    if (!table) return TR_OK;
    if (statement->changes_rows)
        TR_TRY(tr_cdc_on_unlogged_change(session, table, "had rows removed or replaced by ALTER TABLE", err));
    tr_cdc_columns current, edited;
    TR_TRY(describe_again(session, table, arena, &current, err));
    TR_TRY(edit_columns(table, statement, current, arena, &edited, err));
    return tr_cdc_table_set_columns(table, edited, err);
}

/* ---- Statements ---- */

static bool names_table(const tr_mysql_statement *statement, const tr_cdc_table *table) {
    for (int i = 0; i < statement->tables.count; i++) {
        tr_mysql_table_name name = statement->tables.items[i];
        if (statement->kind == TR_MYSQL_DROP_DATABASE
                ? strcmp(name.name, table->schema) == 0
                : strcmp(name.database, table->schema) == 0 && strcmp(name.name, table->name) == 0)
            return true;
    }
    return false;
}

static tr_status apply_to_table(tr_cdc_session *session, tr_cdc_table *table, const tr_mysql_statement *statement,
                                tr_error *err) {
    if (statement->kind == TR_MYSQL_DML) {
        bool has_database = strcmp(statement->default_database, table->schema) == 0 ||
                            tr_names_find(statement->words, table->schema) >= 0;
        if (((const tr_mysql_state *)session->dialect_state)->is_skipping || !has_database ||
            tr_names_find(statement->words, table->name) < 0)
            return TR_OK;
        return tr_with_hint(err, tr_cdc_fail(err, table, "is in a statement that was logged without its rows"),
                            "keep binlog_format = ROW in every session, and " TR_CDC_RESTART_HINT);
    }
    if (!names_table(statement, table)) return TR_OK;
    if (statement->kind == TR_MYSQL_TRUNCATE_TABLE) return tr_cdc_on_truncation(session, table, err);
    return tr_cdc_on_table_removed(session, table, "was dropped", err);
}

static tr_status apply_to_scan(tr_cdc_session *session, tr_cdc_scan *scan, const tr_mysql_statement *statement,
                               tr_arena *arena, tr_error *err) {
    switch (statement->kind) {
    case TR_MYSQL_CREATE_TABLE: return create_table(session, scan, statement, arena, err);
    case TR_MYSQL_ALTER_TABLE: return alter_table(session, scan, statement, arena, err);
    case TR_MYSQL_RENAME_TABLES: return rename_tables(session, scan, statement, arena, err);
    default:
        for (int i = scan->tables.count - 1; i >= 0; i--)
            TR_TRY(apply_to_table(session, scan->tables.items[i], statement, err));
        return TR_OK;
    }
}

static const char *copy_lower_case(tr_arena *arena, const char *name) {
    char *copy = tr_arena_printf(arena, "%s", name);
    for (char *c = copy; *c; c++) *c = tr_ascii_lower(*c);
    return copy;
}

tr_status tr_mysql_apply_statement(tr_cdc_session *session, const tr_mysql_statement *statement, tr_error *err) {
    tr_mysql_state *state = session->dialect_state;
    TR_SCOPED_ARENA(arena);
    for (int i = 0; i < statement->tables.count && state->folds_table_names; i++) {
        tr_mysql_table_name *name = &statement->tables.items[i];
        *name = (tr_mysql_table_name){copy_lower_case(state->scratch, name->database),
                                      copy_lower_case(state->scratch, name->name)};
    }
    if (statement->kind != TR_MYSQL_DML) tr_mysql_forget_table_maps(state);
    for (int i = 0; i < session->scans.count; i++)
        TR_TRY(apply_to_scan(session, session->scans.items[i], statement, arena, err));
    return TR_OK;
}
