/* relation_rows.h: fills the system relations. Each function adds the leading columns that relations.c lists. */
#pragma once

#include "service/postgres/catalog/relations.h"

enum { PG_CLASS_OID = 1259, PG_NAMESPACE_OID = 2615, PG_DATABASE_OID = 1262, PG_BTREE_OID = 403 };

void tr_pgc_add_databases(pg_row_builder *builder);
void tr_pgc_add_namespaces(pg_row_builder *builder);
void tr_pgc_add_classes(pg_row_builder *builder);
pg_rows tr_pgc_find_classes(pg_context *context, int64_t oid);
void tr_pgc_add_attributes(pg_row_builder *builder);
pg_rows tr_pgc_find_attributes(pg_context *context, int64_t oid);
void tr_pgc_add_indexes(pg_row_builder *builder);
void tr_pgc_add_constraints(pg_row_builder *builder);
void tr_pgc_add_descriptions(pg_row_builder *builder);
void tr_pgc_add_types(pg_row_builder *builder);
/* Only the types' input functions, by whose names drivers recognize array types. */
void tr_pgc_add_functions(pg_row_builder *builder);
void tr_pgc_add_roles(pg_row_builder *builder);
void tr_pgc_add_settings(pg_row_builder *builder);
void tr_pgc_add_keywords(pg_row_builder *builder);
void tr_pgc_add_default_row(pg_row_builder *builder);
