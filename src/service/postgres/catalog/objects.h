/* objects.h: the session's catalogs, databases and tables, with OIDs. A query reads only as much as it uses.
 * An OID derives from the object's name, since clients look one up in one query and use it in the next. */
#pragma once

#include "catalog/transaction.h"
#include "service/postgres/catalog/value.h"

enum {
    PG_CATALOG_OID = 11,
    PG_INFORMATION_SCHEMA_OID = 12,
    PG_OWNER_OID = 10,
    /* The index and the constraint of a primary key have the OID of its table plus these. */
    PG_INDEX_OID_OFFSET = 1,
    PG_CONSTRAINT_OID_OFFSET = 2,
};

typedef struct pg_object {
    int64_t oid;
    const char *name;
    tr_namespace namespace;
    const struct pg_object *schema; /* The other members are a table's. */
    bool has_definition, has_fields;
    const tr_catalog_table *definition;
    tr_fields fields;
    pg_rows class_rows, attribute_rows; /* Cached by relation_rows.c. */
} pg_object;
typedef TR_LIST(pg_object) pg_object_list;

const tr_catalog_transaction *tr_pgc_get_transaction(pg_context *context);

/* Each list is sorted by OID. The schemas and the tables are those of the current catalog. */
pg_object_list tr_pgc_list_catalogs(pg_context *context);
pg_object_list tr_pgc_list_schemas(pg_context *context);
pg_object_list tr_pgc_list_tables(pg_context *context);
pg_object *tr_pgc_find_object(pg_object_list objects, int64_t oid);
pg_object *tr_pgc_find_named_object(pg_object_list objects, const pg_object *schema, const char *name);
/* The table with the OID `oid - offset`, or nullptr. With an offset, it has a primary key. */
pg_object *tr_pgc_find_table(pg_context *context, int64_t oid, int offset);
pg_object *tr_pgc_find_relation_table(pg_context *context, int64_t oid); /* By its own OID or its index's. */

/* A table that cannot be read causes a notice, and has an empty definition or no fields. */
const tr_catalog_table *tr_pgc_get_definition(pg_context *context, pg_object *table);
tr_fields tr_pgc_get_fields(pg_context *context, pg_object *table);
const char *tr_pgc_get_key_name(pg_context *context, pg_object *table); /* nullptr without a primary key. */
const char *tr_pgc_get_namespace_comment(pg_context *context, const pg_object *object);
