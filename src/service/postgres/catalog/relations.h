/* relations.h: the tables and views of pg_catalog and information_schema. */
#pragma once

#include "service/postgres/catalog/query.h"

typedef struct {
    pg_context *context;
    pg_columns columns;
    const pg_value *defaults;
    pg_rows rows;
} pg_row_builder;

typedef struct pg_relation {
    const char *name; /* Qualified if it is in information_schema. */
    uint32_t oid;     /* PostgreSQL's, or 0 if clients do not depend on it. */
    /* Each is `name:code` or `name:code=default`, with a type's code. Without a default, a number is 0, a boolean is
     * false, and any other value is NULL. The columns whose values vary come first. */
    const char *columns;
    void (*add_rows)(pg_row_builder *builder); /* nullptr if the server has no objects of this kind. */
    /* Optional. The rows whose first column is `oid`, for a relation that is expensive to read whole. */
    pg_rows (*find_rows)(pg_context *context, int64_t oid);
    const char *definition; /* A view has this query instead of the three members above. */
} pg_relation;

extern const pg_relation tr_pgc_relations[]; /* Ends with an empty row. */

bool tr_pgc_is_system_schema(const char *name);
const pg_relation *tr_pgc_find_relation(const char *schema, const char *name); /* `schema` may be nullptr. */
int64_t tr_pgc_get_relation_oid(const pg_relation *relation);
pg_row_builder tr_pgc_make_row_builder(pg_context *context, const pg_relation *relation);
pg_rows tr_pgc_read_relation(pg_context *context, const pg_relation *relation);
