/* variables.h: PostgreSQL's configuration parameters, which SET and SHOW use. The code calls them variables, to tell
 * them from a statement's parameters and from the engine's settings. */
#pragma once

#include "base/error.h"
#include "service/result.h"

constexpr size_t TR_PG_MAX_VARIABLES = 40;

typedef struct tr_pg_connection tr_pg_connection;

typedef struct {
    struct {
        char *value, *initial_value; /* nullptr for the default. */
        char *reported_value;        /* As of the last ParameterStatus. */
    } items[TR_PG_MAX_VARIABLES];
    int64_t statement_timeout_ms; /* 0 for none. */
} tr_pg_variables;

void tr_pg_clear_variables(tr_pg_variables *self);

/* Names are case-insensitive. Returns nullptr for an unknown one. The text is valid until the next statement. */
const char *tr_pg_get_variable(tr_pg_connection *connection, const char *name);
/* A `value` of nullptr restores the initial one. */
tr_status tr_pg_set_variable(tr_pg_connection *connection, const char *name, const char *value, tr_error *err);
/* Also accepts the key of an engine setting. */
tr_status tr_pg_set_initial_variable(tr_pg_connection *connection, const char *name, const char *value, tr_error *err);
tr_status tr_pg_reset_variables(tr_pg_connection *connection, tr_error *err);
/* `name` is nullptr for SHOW ALL. */
tr_status tr_pg_show_variable(tr_pg_connection *connection, const char *name, tr_result **result, tr_error *err);

/* Writes a ParameterStatus for each variable that clients track and that has changed. */
void tr_pg_report_variables(tr_pg_connection *connection);
