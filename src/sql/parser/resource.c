/* resource.c: the statements about jars and modules. */
#include "sql/parser/parser.h"

bool tr_try_resource_statement(tr_parser *p, tr_command *command) {
    static const char *const phrases[] = {[TR_ADD_JAR] = "ADD JAR",         [TR_REMOVE_JAR] = "REMOVE JAR",
                                          [TR_LOAD_MODULE] = "LOAD MODULE", [TR_UNLOAD_MODULE] = "UNLOAD MODULE",
                                          [TR_USE_MODULES] = "USE MODULES", nullptr};
    if (tr_is_ahead(p, 0, "USE") && !tr_is_name(tr_peek(p, 2))) return false; /* A database may be named `modules`. */
    const int action = tr_accept_one(p, phrases);
    if (action < 0) return false;
    *command = (tr_command){TR_COMMAND_RESOURCE, .resource = {action}};
    tr_resource_command *resource = &command->resource;
    do {
        TR_PUSH(p->arena, resource->names,
                action <= TR_REMOVE_JAR ? tr_read_string(p, "a jar's path in single quotes")
                                        : tr_read_name(p, "a module's name"));
    } while (action == TR_USE_MODULES && tr_accept(p, ","));
    if (action == TR_LOAD_MODULE && tr_accept(p, "WITH")) resource->options = tr_read_options(p);
    return true;
}
