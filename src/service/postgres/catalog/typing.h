/* typing.h: type inference and overload resolution for catalog queries. */
#pragma once

#include "service/postgres/catalog/query.h"

/* Sets the type of `expr`, whose operands have theirs, and casts those as it needs them. */
void tr_pgc_infer_type(pg_context *context, pg_expr *expr);
/* Returns `expr` or an implicit cast of it. */
pg_expr *tr_pgc_coerce(pg_context *context, pg_expr *expr, pg_type type);
pg_type tr_pgc_get_common_type(pg_context *context, pg_type a, pg_type b, tr_pos pos);
