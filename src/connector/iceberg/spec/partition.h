/* partition.h: partition specs and their transforms. */
#pragma once

#include "connector/iceberg/spec/value.h"

typedef enum {
    TR_ICEBERG_IDENTITY,
    TR_ICEBERG_YEAR,
    TR_ICEBERG_MONTH,
    TR_ICEBERG_DAY,
    TR_ICEBERG_HOUR,
    TR_ICEBERG_VOID,
    TR_ICEBERG_BUCKET,
    TR_ICEBERG_TRUNCATE,
    TR_ICEBERG_UNKNOWN_TRANSFORM, /* It can be read, without pruning, but not written. */
} tr_iceberg_transform;

enum { TR_ICEBERG_FIRST_PARTITION_FIELD_ID = 1000 };

typedef struct {
    tr_iceberg_field source;
    tr_iceberg_field result; /* Has the ID and the name of the partition field. */
    tr_iceberg_transform transform;
    int parameter; /* The number of buckets, or the width. */
    const char *transform_name;
} tr_iceberg_partition_field;

typedef struct {
    int id;
    TR_LIST(tr_iceberg_partition_field) fields;
} tr_iceberg_spec;

/* `transform_name` is as in table metadata: "day", "bucket[16]". One that does not apply to `source` is unknown. */
tr_iceberg_partition_field tr_iceberg_make_partition_field(const tr_iceberg_field *source, const char *transform_name,
                                                           int id, const char *name);
json_t *tr_iceberg_serialize_spec_fields(tr_arena *arena, const tr_iceberg_spec *spec);
bool tr_iceberg_is_unpartitioned(const tr_iceberg_spec *spec); /* It has no fields other than void ones. */

/* The result may point into `value`. */
tr_iceberg_value tr_iceberg_apply_transform(const tr_iceberg_partition_field *field, tr_iceberg_value value);

/* A partition is an array with one value for each field of its spec. Its key identifies it among those of all specs. */
void tr_iceberg_add_partition_key(tr_buffer *key, const tr_iceberg_spec *spec, const tr_iceberg_value *partition);
tr_bytes tr_iceberg_make_partition_key(tr_arena *arena, const tr_iceberg_spec *spec, const tr_iceberg_value *partition);
/* As in a directory name, but without escapes: "2024-05" for a month. */
const char *tr_iceberg_format_partition_value(tr_arena *arena, const tr_iceberg_partition_field *field,
                                              tr_iceberg_value value);
/* "day=2024-05-01/id_bucket=3/", or "" if the spec has no fields. Readers do not interpret it. */
const char *tr_iceberg_format_partition_path(tr_arena *arena, const tr_iceberg_spec *spec,
                                             const tr_iceberg_value *partition);
