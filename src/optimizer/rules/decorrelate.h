/* decorrelate.h: rewrites dependent joins, whose right input reads the current left row, as ordinary ones. */
#pragma once

#include "expr/context.h"
#include "plan/plan.h"

/* Afterwards no join under `*root` is dependent and no expression is OUTER. The plan must be a tree. */
tr_status tr_decorrelate(tr_arena *arena, tr_node **root, const tr_context *context, tr_error *err);
