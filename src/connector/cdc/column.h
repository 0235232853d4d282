/* column.h: the columns and the key of a table in the database. */
#pragma once

#include "connector/jdbc/driver.h"

/* A change of type within a family keeps the stored values, unless it reduces the scale. */
typedef enum {
    TR_CDC_OTHER,
    TR_CDC_BOOLEAN,
    TR_CDC_INTEGER,
    TR_CDC_DECIMAL,
    TR_CDC_FLOAT,
    TR_CDC_DOUBLE,
    TR_CDC_BITS,
    TR_CDC_YEAR,
    TR_CDC_DATE,
    TR_CDC_TIME,
    TR_CDC_DATETIME,
    TR_CDC_UTC_TIMESTAMP, /* MySQL's TIMESTAMP. Its cells are in UTC, and have no offset. */
    TR_CDC_TEXT,
    TR_CDC_BINARY,
    TR_CDC_ENUM,
    TR_CDC_SET,
    TR_CDC_JSON,
    TR_CDC_GEOMETRY,
    TR_CDC_UUID,
    TR_CDC_INET,
} tr_cdc_type_family;

typedef struct {
    /* Checkpoints store these. For MySQL, `type` is as in SHOW COLUMNS and `detail` is the character set. For
     * PostgreSQL they are "OID:MODIFIER" and the OID of the base type. `type` is empty if it is unknown. */
    const char *name, *type, *detail;
    /* The dialect derives these from them. */
    tr_cdc_type_family family;
    int64_t scale;
    bool is_zero_filled;
    bool starts_as_null; /* The logged statement that adds the column leaves it NULL in the existing rows. */
} tr_cdc_column;
typedef TR_LIST(tr_cdc_column) tr_cdc_columns;

typedef struct {
    const char *name;
    const char *operand;     /* The SQL expression by which rows are ordered. */
    const char *placeholder; /* SQL with one `?`, which compares as `operand` does. */
    tr_jdbc_kind kind;       /* Of that parameter. */
    bool is_byte_ordered;    /* The server orders its values as tr_bytes_compare orders their encodings (key.h). */
} tr_cdc_key_column;
typedef TR_LIST(tr_cdc_key_column) tr_cdc_key;

/* Returns the index of the column named `name`, in that case or else in any; -1 for none. */
int tr_cdc_find_column(tr_cdc_columns columns, const char *name);
/* Whether changing a column from `before` to `after` keeps the values of all rows. */
bool tr_cdc_keeps_values(const tr_cdc_column *before, const tr_cdc_column *after);
const char *tr_cdc_quote_name(tr_arena *arena, char quote, const char *name);
