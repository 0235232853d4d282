/* service.h: `tailrace serve`, from its start to its stop. docs/server.md describes it. */
#pragma once

#include "engine/session.h"

/* Reads its configuration from the settings of `session`, and returns once a stop of `session` has been requested. */
tr_status tr_run_service(tr_session *session, const char *executable, tr_error *err);
