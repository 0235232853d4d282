/* schema.h: Iceberg schemas, their JSON form and their SQL types. */
#pragma once

#include "base/error.h"
#include "base/json_arena.h"
#include "column/type.h"

typedef enum {
    TR_ICEBERG_BOOLEAN,
    TR_ICEBERG_INT,
    TR_ICEBERG_LONG,
    TR_ICEBERG_FLOAT,
    TR_ICEBERG_DOUBLE,
    TR_ICEBERG_DATE,
    TR_ICEBERG_TIME,
    TR_ICEBERG_TIMESTAMP,
    TR_ICEBERG_TIMESTAMPTZ,
    TR_ICEBERG_TIMESTAMP_NS,
    TR_ICEBERG_TIMESTAMPTZ_NS,
    TR_ICEBERG_STRING,
    TR_ICEBERG_UUID,
    TR_ICEBERG_BINARY,
    TR_ICEBERG_UNKNOWN, /* Always NULL, and absent from data files. */
    TR_ICEBERG_VARIANT,
    TR_ICEBERG_DECIMAL,
    TR_ICEBERG_FIXED,
    TR_ICEBERG_UNSUPPORTED, /* Such as geometry. */
    TR_ICEBERG_STRUCT,
    TR_ICEBERG_LIST,
    TR_ICEBERG_MAP,
} tr_iceberg_kind;

/* The IDs that the specification reserves for metadata columns. */
enum {
    TR_ICEBERG_FILE_ID = 2147483646,
    TR_ICEBERG_POSITION_ID = 2147483645,
    TR_ICEBERG_SPEC_ID = 2147483643,
    TR_ICEBERG_DELETE_PATH_ID = 2147483546,
    TR_ICEBERG_DELETE_POSITION_ID = 2147483545,
    TR_ICEBERG_COMMIT_SNAPSHOT_ID = 2147483541,
    TR_ICEBERG_ROW_ID = 2147483540,
    TR_ICEBERG_LAST_UPDATED_ID = 2147483539,
};

/* A field together with its type. */
typedef struct tr_iceberg_field {
    int id;
    const char *name;
    tr_iceberg_kind kind;
    bool is_required;
    int precision, scale;                      /* Of a decimal. `precision` is also the length of a fixed. */
    TR_LIST(struct tr_iceberg_field) children; /* The fields, the element, or the key and the value. */
    const char *doc;                           /* May be nullptr, like the members below. */
    const char *unsupported_type;
    json_t *initial_default, *write_default;
} tr_iceberg_field;

typedef struct {
    int id;
    tr_iceberg_field root; /* A struct. */
    tr_ints identifier_ids;
} tr_iceberg_schema;

static inline bool tr_iceberg_is_nested(const tr_iceberg_field *field) { return field->kind >= TR_ICEBERG_STRUCT; }
static inline bool tr_iceberg_is_timestamp(const tr_iceberg_field *field) {
    return field->kind >= TR_ICEBERG_TIMESTAMP && field->kind <= TR_ICEBERG_TIMESTAMPTZ_NS;
}
static inline bool tr_iceberg_has_nanoseconds(const tr_iceberg_field *field) {
    return field->kind == TR_ICEBERG_TIMESTAMP_NS || field->kind == TR_ICEBERG_TIMESTAMPTZ_NS;
}

/* The result points into `json`. */
tr_status tr_iceberg_parse_schema(tr_arena *arena, const json_t *json, tr_iceberg_schema *schema, tr_error *err);
json_t *tr_iceberg_serialize_schema(tr_arena *arena, const tr_iceberg_schema *schema);
const char *tr_iceberg_get_type_name(tr_arena *arena, const tr_iceberg_field *field); /* "decimal(9, 2)", "list" */

/* Each returns nullptr if there is no such field. */
const tr_iceberg_field *tr_iceberg_find_field(const tr_iceberg_field *parent, int id); /* At any depth. */
const tr_iceberg_field *tr_iceberg_find_child(const tr_iceberg_field *parent, const char *name);

tr_status tr_iceberg_get_sql_type(tr_arena *arena, const tr_iceberg_field *field, const tr_type **type, tr_error *err);
/* Sets the type and `is_required` of `field`, whose name is set. New children have the ID 0. */
tr_status tr_iceberg_set_sql_type(tr_arena *arena, tr_iceberg_field *field, const tr_type *type, int format_version,
                                  tr_error *err);
/* Numbers the descendants of `parent` whose ID is 0, each struct's fields before their children. */
void tr_iceberg_assign_field_ids(tr_iceberg_field *parent, int *last_id);
/* Whether a primitive of type `from` may be read as `to`. */
bool tr_iceberg_can_promote(const tr_iceberg_field *from, const tr_iceberg_field *to);
