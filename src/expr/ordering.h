/* ordering.h: rejects sorting by types whose encoded bytes have no meaningful order. */
#pragma once

#include "expr/function.h"

/* Fails if `type` is, or contains, a VARIANT or a BITMAP. */
tr_status tr_check_sortable(tr_arena *arena, const tr_type *type, tr_pos pos, tr_error *err);

/* A type rule that applies tr_check_sortable to the first argument. */
tr_type_rule tr_rule_require_sortable;
