/* columns.h: pairs SQL columns with the fields of an Iceberg schema. */
#pragma once

#include "column/batch.h"
#include "connector/iceberg/spec/value.h"
#include "format/parquet/field.h"

typedef struct {
    const tr_iceberg_field *field;
    const tr_type *type;
} tr_iceberg_column;
typedef TR_LIST(tr_iceberg_column) tr_iceberg_columns;

/* The two columns of a position delete file, and the two of row lineage. */
extern const tr_iceberg_field tr_iceberg_delete_fields[2], tr_iceberg_lineage_fields[2];

/* Appends `field` with its own SQL type. */
tr_status tr_iceberg_add_column(tr_arena *arena, const tr_iceberg_field *field, tr_iceberg_columns *columns,
                                tr_error *err);
/* Matches the fields of `row` by name, or else as the metadata columns `_file` and `_pos`. Each must be able to hold
 * the other's values, or for writing its own. */
tr_status tr_iceberg_bind_columns(tr_arena *arena, const tr_iceberg_field *root, const tr_type *row, bool is_writing,
                                  tr_iceberg_columns *columns, tr_error *err);
int tr_iceberg_find_column_index(tr_iceberg_columns columns, int field_id); /* -1 if there is none. */
/* The child of the nested `field` that child `index` of its bound `type` denotes. */
const tr_iceberg_field *tr_iceberg_get_child(const tr_iceberg_field *field, const tr_type *type, int index);
/* `mapping` is one level of a name mapping. It and the result may be nullptr. */
const json_t *tr_iceberg_find_mapping_entry(const json_t *mapping, int field_id);

/* What the Parquet reader and writer take for `columns`. */
const tr_type *tr_iceberg_make_row_type(tr_arena *arena, tr_iceberg_columns columns);
const tr_parquet_field *tr_iceberg_make_parquet_fields(tr_arena *arena, tr_iceberg_columns columns);

/* The type in which a bound column is written: that of its field, but with the declared precision of timestamps. */
const tr_type *tr_iceberg_get_stored_type(tr_arena *arena, tr_iceberg_column column);
tr_vector tr_iceberg_convert_vector(tr_arena *arena, const tr_vector *vector, const tr_type *stored_type);

/* One row with the JSON value `json`, which may be nullptr. */
tr_status tr_iceberg_make_default(tr_arena *arena, tr_iceberg_column column, const json_t *json, tr_vector *value,
                                  tr_error *err);
