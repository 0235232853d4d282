/* analyze_table.h: ANALYZE TABLE, which runs on the session's thread since it changes the catalog. */
#pragma once

#include "engine/session.h"

/* Runs the query of a statement with an `analysis`, and stores its result. */
tr_status tr_run_analyze_table(tr_session *session, tr_arena *arena, tr_statement *statement, tr_error *err);
