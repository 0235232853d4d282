/* resource.h: ADD JAR, REMOVE JAR and the statements about modules. They change the session, and no catalog. */
#pragma once

#include "expr/extension_registry.h"
#include "sql/parser/command.h"

/* `arena` is the one that holds `extensions`. */
tr_status tr_execute_resource_command(const tr_resource_command *command, tr_extension_registry *extensions,
                                      tr_arena *arena, tr_error *err);
