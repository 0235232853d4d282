#include "sql/statement/routine.h"

#include "base/cleanup.h"
#include "sql/statement/definition_text.h"

/* A statement's target, and the routine that has its name and lifetime now. */
typedef struct {
    tr_object_ref object;
    tr_catalog_key key;
    const tr_catalog_routine *existing;
} target;

static tr_status find_target(const tr_execution *execution, tr_object_ref object, bool is_system, target *out,
                             tr_error *err) {
    *out = (target){object};
    TR_TRY(tr_make_routine_key(execution->arena, object.kind == TR_OBJECT_MODEL ? TR_MODEL_ENTRY : TR_FUNCTION_ENTRY,
                               is_system ? (tr_namespace){} : execution->catalog->current, object.name, &out->key,
                               err));
    out->existing = tr_transaction_get_routine(execution->catalog, out->key, object.is_temporary);
    return TR_OK;
}

static tr_status reject_existing(const target *self, tr_error *err) {
    if (self->object.is_conditional) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(self->object.name),
                                   "a %s named '%s' already exists", tr_routine_get_kind_name(self->key.kind),
                                   self->key.name),
                        "DROP it first, or add IF NOT EXISTS to keep it");
}

static tr_status reject_missing(const tr_execution *execution, const target *self, tr_error *err) {
    if (self->object.is_conditional) return TR_OK;
    const tr_catalog_routine *other;
    TR_TRY(tr_resolve_routine(execution->catalog, self->key.kind, execution->catalog->current, self->object.name,
                              &other, err));
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(self->object.name), "%s '%s' is %s%s",
                                   tr_routine_get_kind_name(self->key.kind), self->key.name,
                                   other->is_temporary ? "TEMPORARY" : "not TEMPORARY",
                                   other->key.namespace.catalog ? "" : ", and is a SYSTEM function"),
                        "use the same modifiers as its CREATE statement");
}

static tr_status store_routine(const tr_execution *execution, const target *self, tr_pos body, tr_error *err) {
    const tr_namespace namespace = self->key.namespace;
    if (namespace.catalog && !self->object.is_temporary && !execution->is_restoring) {
        const tr_catalog_namespace *external;
        TR_TRY(tr_resolve_namespace(execution->catalog, namespace, tr_path_get_pos(self->object.name), nullptr, err));
        TR_TRY(tr_transaction_find_external(execution->catalog, namespace.catalog, &external, err));
        if (external)
            tr_notice(execution->context->notices,
                      "%s '%s' is not written to catalog '%s': it lasts for the session, or in the --catalog file",
                      tr_routine_get_kind_name(self->key.kind), self->key.name, namespace.catalog);
    }
    tr_catalog_routine *routine = TR_NEW(execution->arena, tr_catalog_routine);
    *routine = (tr_catalog_routine){self->key, self->object.is_temporary, body};
    tr_transaction_put(execution->catalog, tr_make_routine_entry(routine), routine->is_temporary);
    return TR_OK;
}

static tr_status drop_routine(const tr_execution *execution, const target *self, tr_error *err) {
    if (!self->existing) return reject_missing(execution, self, err);
    tr_transaction_remove(execution->catalog, self->key, self->existing->is_temporary);
    return TR_OK;
}

/* ---- Functions ---- */

static tr_status find_function(const tr_execution *execution, const tr_function_command *command, target *out,
                               tr_error *err) {
    const tr_object_ref object = {TR_OBJECT_FUNCTION, command->name, command->is_temporary, command->is_conditional};
    return find_target(execution, object, command->is_system, out, err);
}

bool tr_is_program_function_command(const tr_execution *execution, const tr_function_command *command) {
    if (command->action != TR_DROP_FUNCTION) return strcmp(command->language, "PYTHON") == 0;
    return !tr_transaction_find_routine(execution->catalog, TR_FUNCTION_ENTRY, execution->catalog->current,
                                        command->name);
}

/* A class is loaded only by a query that calls it, so that other statements need no JVM. */
static tr_status check_function(const tr_execution *execution, const target *self, const char *language,
                                tr_error *err) {
    const tr_catalog_routine *routine =
        tr_transaction_get_routine(execution->catalog, self->key, self->object.is_temporary);
    if (tr_is_hidden_by_built_in(routine))
        tr_notice(execution->context->notices, "the built-in function of the same name hides '%s'; call it as %s.%s",
                  self->key.name, self->key.namespace.database, self->key.name);
    if (strcmp(language, "SQL") != 0) return TR_OK;
    const tr_bind_context bind_context = tr_make_bind_context(execution, true);
    return tr_bind_function(&bind_context, routine, &(const tr_user_function *){}, err);
}

tr_status tr_execute_function_command(const tr_execution *execution, const tr_function_command *command,
                                      tr_error *err) {
    target function;
    TR_TRY(find_function(execution, command, &function, err));
    if (command->action == TR_DROP_FUNCTION) return drop_routine(execution, &function, err);
    if (execution->is_restoring) return store_routine(execution, &function, command->body, err);
    if (command->action == TR_ALTER_FUNCTION && !function.existing) return reject_missing(execution, &function, err);
    if ((command->action == TR_CREATE_FUNCTION && function.existing) ||
        tr_transaction_find_aggregate(execution->catalog, function.key.name) ||
        tr_extensions_find(execution->context->extensions, TR_EXTENSION_FUNCTION, function.key.name))
        return reject_existing(&function, err);
    TR_TRY(store_routine(execution, &function, command->body, err));
    return check_function(execution, &function, command->language, err);
}

static tr_status describe_stored_function(const tr_execution *execution, const tr_catalog_routine *routine,
                                          bool is_extended, tr_options *properties, tr_error *err) {
    static const char *const kind_names[] = {
        [TR_USER_SCALAR] = "SCALAR", [TR_USER_TABLE] = "TABLE", [TR_USER_AGGREGATE] = "AGGREGATE"};
    tr_arena *arena = execution->arena;
    tr_function_body body;
    TR_TRY(tr_parse_function_body(arena, routine->body, &body, err));
    if (body.identifier) TR_PUSH(arena, *properties, (tr_option){"class name", body.identifier});
    TR_PUSH(arena, *properties, (tr_option){"function language", body.language});
    const char *resources = "";
    for (int i = 0; i < body.jars.count; i++)
        resources = tr_arena_printf(arena, "%s%s%s", resources, i ? ", " : "", body.jars.items[i]);
    TR_PUSH(arena, *properties, (tr_option){"resource uris", tr_arena_printf(arena, "[%s]", resources)});
    if (!is_extended) return TR_OK;
    const tr_bind_context bind_context = tr_make_bind_context(execution, true);
    const tr_user_function *function;
    TR_TRY(tr_bind_function(&bind_context, routine, &function, err));
    TR_PUSH(arena, *properties, (tr_option){"kind", kind_names[function->kind]});
    TR_PUSH(arena, *properties, (tr_option){"signature", function->signatures});
    return TR_OK;
}

tr_status tr_describe_function(const tr_execution *execution, const tr_show_command *command, tr_options *properties,
                               tr_error *err) {
    const tr_catalog_transaction *catalog = execution->catalog;
    const tr_identifiers path = command->object.name;
    const char *name = tr_path_format(execution->arena, path);
    const bool is_registered = tr_extensions_find(execution->context->extensions, TR_EXTENSION_FUNCTION, name);
    const tr_catalog_aggregate *aggregate = tr_transaction_find_aggregate(catalog, name);
    const tr_catalog_routine *routine = tr_transaction_find_routine(catalog, TR_FUNCTION_ENTRY, catalog->current, path);
    if (routine && path.count == 1 && tr_is_hidden_by_built_in(routine)) routine = nullptr;
    if (!is_registered && !aggregate && !tr_function_exists(name) && !tr_aggregate_exists(name))
        TR_TRY(tr_resolve_routine(catalog, TR_FUNCTION_ENTRY, catalog->current, path, &routine, err));
    const bool is_system = !routine || !routine->key.namespace.catalog;
    const bool is_temporary = routine ? routine->is_temporary : is_registered || (aggregate && aggregate->is_temporary);
    TR_PUSH(execution->arena, *properties, (tr_option){"is system function", is_system ? "true" : "false"});
    TR_PUSH(execution->arena, *properties, (tr_option){"is temporary", is_temporary ? "true" : "false"});
    return routine ? describe_stored_function(execution, routine, command->is_extended, properties, err) : TR_OK;
}

/* ---- Models ---- */

tr_status tr_execute_create_model(const tr_execution *execution, const tr_create_model_command *command,
                                  tr_error *err) {
    target model;
    TR_TRY(find_target(execution, command->object, false, &model, err));
    return model.existing ? reject_existing(&model, err) : store_routine(execution, &model, command->body, err);
}

static tr_status rename_model(const tr_execution *execution, const target *model, tr_identifiers name, tr_error *err) {
    target renamed = {{TR_OBJECT_MODEL, name, model->object.is_temporary}};
    TR_TRY(tr_make_routine_key(execution->arena, TR_MODEL_ENTRY, model->key.namespace, name, &renamed.key, err));
    if (tr_transaction_get_routine(execution->catalog, renamed.key, renamed.object.is_temporary))
        return reject_existing(&renamed, err);
    TR_TRY(drop_routine(execution, model, err));
    return store_routine(execution, &renamed, model->existing->body, err);
}

tr_status tr_execute_alter_model(const tr_execution *execution, const tr_alter_command *command, tr_error *err) {
    tr_arena *arena = execution->arena;
    target model;
    TR_TRY(find_target(execution, command->object, false, &model, err));
    model.existing =
        tr_transaction_find_routine(execution->catalog, TR_MODEL_ENTRY, execution->catalog->current, model.object.name);
    if (!model.existing) return reject_missing(execution, &model, err);
    model.object.is_temporary = model.existing->is_temporary;
    if (command->action == TR_ALTER_RENAME) return rename_model(execution, &model, command->new_name, err);
    tr_model_body body;
    TR_TRY(tr_parse_model_body(arena, model.existing->body, &body, err));
    if (command->action == TR_ALTER_COMMENT) body.comment = command->comment;
    tr_alter_options(arena, command, &body.options);
    TR_SCOPED_BUFFER(text);
    tr_write_model_body(&text, &body, TR_KEEP_SECRETS);
    const tr_script *script = tr_script_create(
        arena, tr_arena_printf(arena, "the definition of model '%s'", model.key.name), tr_buffer_get_bytes(&text));
    return store_routine(execution, &model, (tr_pos){script, 0, (uint32_t)text.length}, err);
}

tr_status tr_execute_drop_model(const tr_execution *execution, const tr_object_ref *object, tr_error *err) {
    target model;
    TR_TRY(find_target(execution, *object, false, &model, err));
    return drop_routine(execution, &model, err);
}
