/* registration.h: adds the embedding program's functions, sources, file formats and processes to a SQL session. */
#pragma once

#include "sql/session.h"
#include "tailrace_process.h"

/* Initialize `sql` and `arena`, which it then owns. A registration lasts until tr_user_extensions_free, because a
 * prepared job may use it after it has been replaced. */
typedef struct {
    tr_sql_session *sql;
    tr_arena *arena;
    struct tr_registration *registrations;
    struct tr_user_process *processes;
} tr_user_extensions;

/* Makes CREATE FUNCTION work for the languages that this build can run by itself. */
void tr_register_function_loaders(tr_sql_session *sql);

/* Calls the `release` callback of everything that was registered successfully. */
void tr_user_extensions_free(tr_user_extensions *extensions);

/* Both copy `descriptor`. After a failure, the caller must call its `release`. */
tr_status tr_register_user_function(tr_user_extensions *extensions, const char *name,
                                    const tailrace_function *descriptor, tr_error *err);
tr_status tr_define_user_process(tr_user_extensions *extensions, const char *name, const tailrace_process *descriptor,
                                 tr_error *err);
/* Removes the function and the source with this name. */
void tr_unregister_user_function(tr_user_extensions *extensions, const char *name);
