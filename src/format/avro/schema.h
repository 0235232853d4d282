/* schema.h: Avro schemas as trees, parsed from JSON or derived from SQL types. A record may be recursive. */
#pragma once

#include "base/error.h"
#include "column/type.h"

typedef enum {
    TR_AVRO_NULL,
    TR_AVRO_BOOLEAN,
    TR_AVRO_INT,
    TR_AVRO_LONG,
    TR_AVRO_FLOAT,
    TR_AVRO_DOUBLE,
    TR_AVRO_BYTES,
    TR_AVRO_STRING,
    TR_AVRO_FIXED,
    TR_AVRO_ENUM,
    TR_AVRO_ARRAY,
    TR_AVRO_MAP,
    TR_AVRO_RECORD,
    TR_AVRO_UNION,
} tr_avro_kind;

/* The logical type, as far as it affects conversion. */
typedef enum {
    TR_AVRO_PLAIN,
    TR_AVRO_DECIMAL,
    TR_AVRO_BIG_DECIMAL, /* Each value has its own scale: Avro's big-decimal, or Debezium's VariableScaleDecimal. */
    TR_AVRO_UUID,        /* On a fixed. On a string it needs no conversion. */
    TR_AVRO_DATE,
    TR_AVRO_TIME,
    TR_AVRO_INSTANT,
    TR_AVRO_LOCAL_TIMESTAMP,
} tr_avro_logical_kind;

typedef struct tr_avro_schema tr_avro_schema;

typedef struct {
    const tr_avro_schema *schema;
    /* The rest is for a record's field. */
    const char *name;
    tr_names aliases;
    tr_bytes default_value; /* In the binary encoding. Its `data` is nullptr for none. */
    int field_id;           /* Iceberg's attribute "field-id"; 0 if it is absent. */
} tr_avro_child;

struct tr_avro_schema {
    tr_avro_kind kind;
    tr_avro_logical_kind logical_kind;
    /* nullptr without a logical type. With TR_AVRO_PLAIN, it is unknown or invalid: values can be read as they are
     * stored, but not as a decimal, a date or a time. */
    const char *logical_type;
    int precision, scale; /* A time's or a timestamp's `scale` is its digits after the second. */
    size_t size;          /* Of a fixed. */
    tr_names symbols;
    const char *default_symbol;
    TR_LIST(tr_avro_child) children; /* A record's fields, a union's branches, or the item type. */
    bool is_empty;                   /* Its values are encoded in zero bytes. */
};

/* The last of `texts` is the schema; the others define names that it references. `keeps_defaults` is for a user's
 * schema: the defaults of a writer's schema are unused. */
tr_status tr_avro_schema_parse(tr_arena *arena, const tr_bytes *texts, int count, bool keeps_defaults,
                               const tr_avro_schema **schema, tr_error *err);
const char *tr_avro_schema_get_name(const tr_avro_schema *schema); /* For messages: "long", "decimal", "record". */

typedef struct {
    bool legacy_timestamps; /* TIMESTAMP maps to timestamp-millis instead of local-timestamp-millis. */
    bool is_published;      /* Other programs will parse it, so its names must be legal. */
} tr_avro_derivation;

/* The schema that Flink derives for a ROW type, as JSON. */
tr_status tr_avro_schema_derive(tr_arena *arena, const tr_type *row, tr_avro_derivation options, tr_bytes *text,
                                tr_error *err);
/* The SQL type that can represent a schema's values. */
tr_status tr_avro_get_sql_type(tr_arena *arena, const tr_avro_schema *schema, const tr_type **type, tr_error *err);
