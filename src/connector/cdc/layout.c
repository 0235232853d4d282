#include "connector/cdc/layout.h"

#include "connector/cdc/dialect.h"

tr_status tr_cdc_reject_column_change(const tr_cdc_table *table, const char *name, const char *change, tr_error *err) {
    if (!table->has_emitted_rows || !tr_cdc_scan_find_read_column(table->scan, name)) return TR_OK;
    return tr_with_hint(err, tr_cdc_fail(err, table, "has an incompatible change: column '%s' %s", name, change),
                        "the log does not have the new values of existing rows; declare the table as it is now, "
                        "and " TR_CDC_RESTART_HINT);
}

/* The rows that were emitted lack a column that an edit added to the job, whenever the database gains it. Restoring
 * that edit has checked that no operator relies on their values. */
static tr_status check_new_column(const tr_cdc_table *table, const tr_cdc_column *column, tr_error *err) {
    const char *declared_name = tr_cdc_scan_find_read_column(table->scan, column->name);
    if (!declared_name || column->starts_as_null || tr_names_find(table->scan->added_columns, declared_name) >= 0)
        return TR_OK;
    return tr_cdc_reject_column_change(table, column->name, "was read as NULL, and has been added", err);
}

static tr_status check_compatibility(const tr_cdc_table *table, tr_cdc_columns columns, tr_error *err) {
    for (int i = 0; i < table->columns.count; i++) {
        const tr_cdc_column *before = &table->columns.items[i];
        int index = tr_cdc_find_column(columns, before->name);
        if (index < 0)
            TR_TRY(tr_cdc_reject_column_change(table, before->name, "was dropped or renamed", err));
        else if (!tr_cdc_keeps_values(before, &columns.items[index]))
            TR_TRY(tr_cdc_reject_column_change(table, before->name, "has a type that alters its values", err));
    }
    for (int i = 0; i < columns.count; i++)
        if (tr_cdc_find_column(table->columns, columns.items[i].name) < 0)
            TR_TRY(check_new_column(table, &columns.items[i], err));
    return TR_OK;
}

static bool is_local_time(const tr_type *type) { return type->kind == TR_TIMESTAMP || type->kind == TR_DATE; }

static tr_status map_read_cell(const tr_cdc_table *table, tr_cdc_layout *layout, int cell, tr_error *err) {
    const tr_cdc_scan *scan = table->scan;
    tr_field field = tr_cdc_get_read_field(scan, cell);
    bool is_physical = tr_cdc_get_read_metadata(scan, cell) == TR_CDC_PHYSICAL;
    int index = layout->column_indexes[cell] = is_physical ? tr_cdc_find_column(layout->columns, field.name) : -1;
    tr_cdc_type_family family =
        index < 0 || index >= layout->columns.count ? TR_CDC_OTHER : layout->columns.items[index].family;
    layout->needs_conversion |= !is_physical || family == TR_CDC_UTC_TIMESTAMP || family == TR_CDC_SET;
    if (family == TR_CDC_GEOMETRY && !tr_is_binary(field.type))
        return tr_with_hint(err, tr_cdc_fail(err, table, "has a spatial type in column '%s'", field.name),
                            "declare the column as BYTES, which gives its SRID and its well-known binary");
    bool needs_zone = family == TR_CDC_UTC_TIMESTAMP
                          ? is_local_time(field.type)
                          : family == TR_CDC_DATETIME && field.type->kind == TR_TIMESTAMP_LTZ;
    if (needs_zone && !scan->has_server_zone)
        return tr_with_hint(
            err, tr_cdc_fail(err, table, "needs the server's time zone for column '%s', and it is unknown", field.name),
            "set 'server-time-zone', such as to 'Europe/Berlin'");
    return TR_OK;
}

static tr_status create_layout(tr_cdc_table *table, tr_error *err) {
    const tr_cdc_scan *scan = table->scan;
    int read_count = scan->spec->read.count;
    tr_cdc_layout *layout = TR_NEW(scan->arena, tr_cdc_layout);
    *layout = (tr_cdc_layout){
        scan,           table->schema,
        table->name,    table->relation,
        table->columns, table->key,
        read_count,     .column_indexes = TR_NEW_ARRAY(scan->arena, int, read_count + table->key.count)};
    for (int cell = 0; cell < read_count; cell++) TR_TRY(map_read_cell(table, layout, cell, err));
    for (int i = 0; i < table->key.count; i++) {
        layout->column_indexes[read_count + i] = tr_cdc_find_column(table->columns, table->key.items[i].name);
        if (layout->column_indexes[read_count + i] < 0) layout->key = (tr_cdc_key){};
    }
    layout->cell_count = read_count + layout->key.count;
    if (table->needs_snapshot && !layout->key.count)
        return tr_with_hint(err, tr_cdc_fail(err, table, "has no primary key, which its snapshot needs"),
                            "add one in the database, or declare a PRIMARY KEY of columns that are unique and NOT NULL "
                            "there");
    table->layout = layout;
    return TR_OK;
}

tr_status tr_cdc_table_set_columns(tr_cdc_table *table, tr_cdc_columns columns, tr_error *err) {
    tr_cdc_scan *scan = table->scan;
    tr_cdc_columns copies = {};
    for (int i = 0; i < columns.count; i++) {
        const tr_cdc_column *column = &columns.items[i];
        tr_cdc_column copy = {tr_arena_printf(scan->arena, "%s", column->name),
                              tr_arena_printf(scan->arena, "%s", column->type),
                              tr_arena_printf(scan->arena, "%s", column->detail)};
        copy.starts_as_null = column->starts_as_null;
        scan->dialect->classify_column(&copy);
        TR_PUSH(scan->arena, copies, copy);
    }
    TR_TRY(check_compatibility(table, copies, err));
    table->columns = copies;
    scan->have_tables_changed = true;
    return create_layout(table, err);
}

tr_status tr_cdc_check_declared_columns(const tr_cdc_scan *scan, tr_error *err) {
    for (int cell = 0; cell < scan->spec->read.count && scan->tables.count; cell++) {
        const char *name = tr_cdc_get_read_field(scan, cell).name;
        if (tr_cdc_get_read_metadata(scan, cell) != TR_CDC_PHYSICAL || tr_names_find(scan->added_columns, name) >= 0)
            continue;
        bool exists = false;
        for (int i = 0; i < scan->tables.count; i++) exists |= scan->tables.items[i]->layout->column_indexes[cell] >= 0;
        if (!exists)
            return tr_with_hint(
                err, tr_cdc_fail(err, scan->tables.items[0], "has no column '%s' that its log carries", name),
                "check the name, and any column list of a publication");
    }
    return TR_OK;
}

tr_names tr_cdc_get_declared_key(const tr_cdc_scan *scan, tr_arena *arena) {
    tr_names names = {};
    for (int i = 0; i < scan->table->primary_key.count; i++) {
        int column = scan->table->primary_key.items[i];
        if (scan->metadata[column] == TR_CDC_PHYSICAL)
            TR_PUSH(arena, names, scan->table->row->fields.items[column].name);
    }
    return names;
}
