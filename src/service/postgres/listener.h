/* listener.h: the port for PostgreSQL's wire protocol. docs/postgres.md describes it. */
#pragma once

#include "service/listener.h"

tr_listener_start_function tr_pg_listener_start;
