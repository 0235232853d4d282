/* parameter_inference.h: the types of a statement's parameters, for clients that bind values without types. */
#pragma once

#include "sql/session.h"

typedef enum {
    TR_INFER_FROM_ANY_CONTEXT,
    TR_INFER_FROM_TARGET_COLUMNS, /* Only for a parameter that is the whole value of a column of an INSERT or UPDATE. */
} tr_inference_scope;

/* `text` is one statement, with the parameters $1 to $`count`. Fills in each item of `types` that is nullptr and whose
 * context determines a type, in `arena`. It has no other effect, and does not report the errors of the statement. */
void tr_sql_infer_parameter_types(tr_sql_session *session, tr_arena *arena, tr_bytes text, tr_inference_scope scope,
                                  const tr_type **types, int count);
