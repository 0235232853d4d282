/* object_names.h: converts between the names and the OIDs of regclass, regtype, regnamespace and regproc. */
#pragma once

#include "service/postgres/catalog/objects.h"

/* Each returns NULL if there is no such object. */
pg_value tr_pgc_find_object_oid(pg_context *context, pg_type type, const char *text);
pg_value tr_pgc_find_object_name(pg_context *context, pg_type type, int64_t oid);
pg_value tr_pgc_format_type(pg_context *context, int64_t oid, int32_t modifier);

bool tr_pgc_is_visible(pg_context *context, const pg_object *table); /* Whether its unqualified name finds it. */
