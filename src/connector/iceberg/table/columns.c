#include "connector/iceberg/table/columns.h"

#include "catalog/materialized.h"

static const tr_iceberg_field row_id_fields[] = {{TR_ICEBERG_FILE_ID, "_file", TR_ICEBERG_STRING},
                                                 {TR_ICEBERG_POSITION_ID, "_pos", TR_ICEBERG_LONG}};

const tr_iceberg_field tr_iceberg_delete_fields[] = {{TR_ICEBERG_DELETE_PATH_ID, "file_path", TR_ICEBERG_STRING, true},
                                                     {TR_ICEBERG_DELETE_POSITION_ID, "pos", TR_ICEBERG_LONG, true}};
const tr_iceberg_field tr_iceberg_lineage_fields[] = {
    {TR_ICEBERG_ROW_ID, "_row_id", TR_ICEBERG_LONG},
    {TR_ICEBERG_LAST_UPDATED_ID, "_last_updated_sequence_number", TR_ICEBERG_LONG}};

tr_status tr_iceberg_add_column(tr_arena *arena, const tr_iceberg_field *field, tr_iceberg_columns *columns,
                                tr_error *err) {
    tr_iceberg_column column = {field};
    TR_TRY(tr_iceberg_get_sql_type(arena, field, &column.type, err));
    TR_PUSH(arena, *columns, column);
    return TR_OK;
}

const tr_iceberg_field *tr_iceberg_get_child(const tr_iceberg_field *field, const tr_type *type, int index) {
    return type->kind == TR_ROW ? tr_iceberg_find_child(field, type->fields.items[index].name)
                                : &field->children.items[index];
}

static bool is_compatible(tr_arena *arena, const tr_iceberg_field *field, const tr_type *type, bool is_writing) {
    tr_iceberg_field declared = {.name = field->name};
    if (field->kind == TR_ICEBERG_UNKNOWN) return true;
    if (tr_iceberg_set_sql_type(arena, &declared, type, 3, &(tr_error){}) != TR_OK) return false;
    if (tr_iceberg_is_timestamp(field)) return tr_is_timestamp(type);
    if (field->kind == TR_ICEBERG_UUID || field->kind == TR_ICEBERG_FIXED || field->kind == TR_ICEBERG_BINARY)
        return tr_is_binary(type) || (type->kind == TR_UUID && field->kind == TR_ICEBERG_UUID);
    if (!tr_iceberg_is_nested(field))
        return tr_iceberg_can_promote(&declared, field) || (!is_writing && tr_iceberg_can_promote(field, &declared));
    if (declared.kind != field->kind || (is_writing && type->fields.count != field->children.count)) return false;
    for (int i = 0; i < type->fields.count; i++) {
        const tr_iceberg_field *child = tr_iceberg_get_child(field, type, i);
        if (!child || (is_writing && child != &field->children.items[i]) ||
            !is_compatible(arena, child, tr_type_get_child(type, i), is_writing))
            return false;
    }
    return true;
}

tr_status tr_iceberg_bind_columns(tr_arena *arena, const tr_iceberg_field *root, const tr_type *row, bool is_writing,
                                  tr_iceberg_columns *columns, tr_error *err) {
    *columns = (tr_iceberg_columns){};
    for (int i = 0; i < row->fields.count; i++) {
        tr_field declared = row->fields.items[i];
        const tr_iceberg_field *field = tr_iceberg_find_child(root, declared.name);
        for (size_t j = 0; !field && j < TR_COUNT(row_id_fields); j++)
            if (strcmp(declared.name, row_id_fields[j].name) == 0) field = &row_id_fields[j];
        if (!field)
            return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "the Iceberg table has no column '%s'", declared.name),
                                "remove the column from the declaration, or add it with ALTER TABLE in the catalog");
        const tr_type *stored;
        if (!is_compatible(arena, field, tr_substitute_intervals(arena, declared.type), is_writing)) {
            TR_TRY(tr_iceberg_get_sql_type(arena, field, &stored, err));
            return tr_fail(err, TR_BAD_SQL, "column '%s' is declared as %s, but the Iceberg table has it as %s",
                           declared.name, tr_type_get_name(arena, declared.type), tr_type_get_name(arena, stored));
        }
        TR_PUSH(arena, *columns, (tr_iceberg_column){field, declared.type});
    }
    return TR_OK;
}

int tr_iceberg_find_column_index(tr_iceberg_columns columns, int field_id) {
    for (int i = 0; i < columns.count; i++)
        if (columns.items[i].field->id == field_id) return i;
    return -1;
}

const json_t *tr_iceberg_find_mapping_entry(const json_t *mapping, int field_id) {
    TR_JSON_FOR_EACH (entry, mapping) {
        if (tr_json_get_integer(entry, "field-id", -1) == field_id) return entry;
    }
    return nullptr;
}

const tr_type *tr_iceberg_make_row_type(tr_arena *arena, tr_iceberg_columns columns) {
    tr_fields fields = {};
    for (int i = 0; i < columns.count; i++)
        TR_PUSH(arena, fields,
                (tr_field){columns.items[i].field->name, tr_substitute_intervals(arena, columns.items[i].type)});
    return tr_type_make_row(arena, fields);
}

static tr_parquet_field describe_field(tr_arena *arena, const tr_iceberg_field *field, const tr_type *type) {
    int child_count = tr_iceberg_is_nested(field) ? type->fields.count : 0;
    tr_parquet_field *children = child_count ? TR_NEW_ARRAY(arena, tr_parquet_field, child_count) : nullptr;
    for (int i = 0; i < child_count; i++)
        children[i] = describe_field(arena, tr_iceberg_get_child(field, type, i), tr_type_get_child(type, i));
    tr_parquet_storage storage = field->kind == TR_ICEBERG_UUID    ? TR_PARQUET_STORE_UUID
                                 : field->kind == TR_ICEBERG_FIXED ? TR_PARQUET_STORE_FIXED
                                                                   : TR_PARQUET_STORE_DEFAULT;
    if (field->kind == TR_ICEBERG_TIME || tr_iceberg_is_timestamp(field))
        storage = tr_iceberg_has_nanoseconds(field) ? TR_PARQUET_STORE_NANOS : TR_PARQUET_STORE_MICROS;
    return (tr_parquet_field){.id = field->id, .storage = storage, .children = children};
}

const tr_parquet_field *tr_iceberg_make_parquet_fields(tr_arena *arena, tr_iceberg_columns columns) {
    tr_parquet_field *fields = TR_NEW_ARRAY(arena, tr_parquet_field, columns.count);
    for (int i = 0; i < columns.count; i++)
        fields[i] = describe_field(arena, columns.items[i].field, columns.items[i].type);
    return fields;
}

const tr_type *tr_iceberg_get_stored_type(tr_arena *arena, tr_iceberg_column column) {
    const tr_iceberg_field *field = column.field;
    const tr_type *own_type = column.type;
    if (field->kind == TR_ICEBERG_UNKNOWN) return own_type;
    (void)tr_iceberg_get_sql_type(arena, field, &own_type, &(tr_error){}); /* A bound field has one. */
    tr_type *type = tr_arena_copy(arena, own_type, sizeof *type);
    if (tr_is_timestamp(type)) type->precision = column.type->precision;
    type->fields = (tr_fields){};
    for (int i = 0; i < field->children.count; i++) {
        tr_iceberg_column child = {&field->children.items[i], tr_type_get_child(column.type, i)};
        TR_PUSH(arena, type->fields,
                (tr_field){own_type->fields.items[i].name, tr_iceberg_get_stored_type(arena, child)});
    }
    return type;
}

tr_vector tr_iceberg_convert_vector(tr_arena *arena, const tr_vector *vector, const tr_type *stored_type) {
    tr_vector converted = *vector;
    converted.type = stored_type;
    if (tr_is_nested(stored_type)) converted.children = TR_RAW_ARRAY(arena, tr_vector, stored_type->fields.count);
    for (int i = 0; i < stored_type->fields.count; i++)
        converted.children[i] =
            tr_iceberg_convert_vector(arena, &vector->children[i], tr_type_get_child(stored_type, i));
    if (tr_type_get_layout(vector->type) == tr_type_get_layout(stored_type)) return converted;
    converted.values = tr_arena_alloc(arena, vector->row_count * tr_type_get_width(stored_type));
    for (size_t row = 0; row < vector->row_count; row++) {
        if (stored_type->kind == TR_DOUBLE)
            TR_VALUES(&converted, double)[row] = TR_VALUES(vector, float)[row];
        else
            tr_integer_store(stored_type, tr_vector_get_slot(&converted, row), tr_get_integer(vector, row));
    }
    return converted;
}

tr_status tr_iceberg_make_default(tr_arena *arena, tr_iceberg_column column, const json_t *json, tr_vector *value,
                                  tr_error *err) {
    tr_builder builder = tr_builder_make(arena, column.type, 1);
    if (!tr_iceberg_build_json_value(column.field, json, &builder))
        return tr_fail(err, TR_BAD_DATA, "the default of field '%s' is not a value of type %s", column.field->name,
                       tr_type_get_name(arena, column.type));
    *value = tr_builder_finish(&builder);
    return TR_OK;
}
