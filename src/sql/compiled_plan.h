/* compiled_plan.h: a file that pins the plan of an INSERT or a statement set, so that a later release, whose optimizer
 * may choose another, still runs it. It holds the statement and its physical plan, and no table's options. */
#pragma once

#include "filesystem/filesystem.h"
#include "plan/plan.h"

typedef struct {
    tr_path path; /* Zeroed for a statement that uses no compiled plan. */
    tr_bytes statement;
    uint64_t fingerprint;     /* See sql/fingerprint.h. */
    tr_bytes plan;            /* As JSON. Empty if the file is to be written. */
    bool parses_json_to_text; /* In version 1, PARSE_JSON is the function that is now NORMALIZE_JSON. */
} tr_compiled_plan;

/* Fills in the rest from the file at `path`. */
tr_status tr_compiled_plan_read(tr_compiled_plan *compiled, tr_arena *arena, tr_error *err);
/* `plan` is the optimizer's result. Replaces it with the stored plan, or writes it to the file. */
tr_status tr_compiled_plan_apply(const tr_compiled_plan *compiled, tr_arena *arena, tr_plan *plan, tr_error *err);
