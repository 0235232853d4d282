/* routine.h: the statements that define functions and models in a catalog. */
#pragma once

#include "catalog/routine.h"
#include "sql/statement/execute.h"

/* Whether the embedding program executes `command` instead of tr_execute_function_command. It has the functions in
 * Python, so it also gets the DROP of a name that is in no catalog. */
bool tr_is_program_function_command(const tr_execution *execution, const tr_function_command *command);
tr_status tr_execute_function_command(const tr_execution *execution, const tr_function_command *command, tr_error *err);

tr_status tr_execute_create_model(const tr_execution *execution, const tr_create_model_command *command, tr_error *err);
tr_status tr_execute_alter_model(const tr_execution *execution, const tr_alter_command *command, tr_error *err);
tr_status tr_execute_drop_model(const tr_execution *execution, const tr_object_ref *object, tr_error *err);

/* The rows of DESCRIBE FUNCTION, as keys and values. */
tr_status tr_describe_function(const tr_execution *execution, const tr_show_command *command, tr_options *properties,
                               tr_error *err);
