/* avro_reader.h: reads a data file or a delete file in the Avro format by field ID, one block at a time. */
#pragma once

#include "connector/iceberg/table/columns.h"
#include "filesystem/file_reader.h"

typedef struct tr_iceberg_avro_reader tr_iceberg_avro_reader;

typedef struct {
    tr_iceberg_columns columns;
    const json_t *name_mapping; /* For a file without field IDs. May be nullptr. */
    size_t batch_rows;
    int64_t first_offset, end_offset; /* The blocks that start in this range of bytes. */
    int64_t first_position;           /* Earlier rows are skipped. */
} tr_iceberg_avro_options;

/* The reader lives until `arena` is destroyed, and `input` must too. */
tr_status tr_iceberg_open_avro(tr_arena *arena, tr_file_reader *input, const tr_iceberg_avro_options *options,
                               tr_iceberg_avro_reader **reader, tr_error *err);
bool tr_iceberg_avro_has_field_id(const tr_iceberg_avro_reader *self, int field_id); /* At any depth. */
/* The rows are valid until the next call or a reset of `scratch`. A column that the file lacks is NULL. Returns
 * TR_CLOSED at the end. */
tr_status tr_iceberg_read_avro(tr_iceberg_avro_reader *self, tr_arena *scratch, tr_batch *rows, int64_t *first_position,
                               tr_error *err);
