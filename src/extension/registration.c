#include "extension/registration.h"

#include "extension/call.h"
#include "extension/java/java.h"
#include "extension/user_process.h"
#include "libraries.h"
#include "sql/parser/parse.h"

static tr_status reject_registration(const char *name, const char *reason, tr_error *err) {
    return tr_fail(err, TR_BAD_SQL, "cannot register '%s': %s", name, reason);
}

static tr_status check_callbacks(const char *name, const tailrace_function *descriptor, tr_error *err) {

    if ((unsigned)descriptor->role > TAILRACE_FILE_WRITER || descriptor->flags >= 2 * TAILRACE_VECTORIZED)
        return reject_registration(name, "its `role` or `flags` has an unknown value", err);
    if (!descriptor->evaluate) return reject_registration(name, "it has no `evaluate`", err);
    if (descriptor->role == TAILRACE_AGGREGATE && !descriptor->result && !(descriptor->flags & TAILRACE_WHOLE_GROUPS))
        return reject_registration(name, "an aggregate needs a `result`", err);
    return descriptor->role >= TAILRACE_SOURCE || descriptor->result_type
               ? TR_OK
               : reject_registration(name, "it has no `result_type`", err);
}

static tr_status describe_function(const char *name, const tailrace_function *descriptor, tr_arena *arena,
                                   tr_user_function *function, tr_error *err) {
    static const tr_user_kind kinds[] = {
        [TAILRACE_SCALAR] = TR_USER_SCALAR, [TAILRACE_TABLE] = TR_USER_TABLE, [TAILRACE_AGGREGATE] = TR_USER_AGGREGATE};

    function->kind = kinds[descriptor->role];
    function->listed = !(descriptor->flags & TAILRACE_UNLISTED);
    function->is_vectorized = descriptor->flags & TAILRACE_VECTORIZED;
    TR_TRY(tr_parse_type(arena, "result type", descriptor->result_type, &function->result, err));
    if (descriptor->argument_types)
        TR_TRY(tr_parse_type(arena, "argument types", descriptor->argument_types, &function->arguments, err));
    if (function->arguments && function->arguments->kind != TR_ROW)
        return reject_registration(name, "its `argument_types` are not a ROW", err);
    if (descriptor->role == TAILRACE_TABLE) {
        if (function->result->kind != TR_ROW)
            return reject_registration(name, "a table function's `result_type` is a ROW", err);
        function->result = tr_type_make_array(arena, function->result);
    }
    tr_user_function_attach_adapter(arena, function, descriptor->flags & TAILRACE_VOLATILE);
    return TR_OK;
}

tr_status tr_register_user_function(tr_user_extensions *extensions, const char *name,
                                    const tailrace_function *descriptor, tr_error *err) {
    if (!name || !*name) return tr_fail(err, TR_BAD_SQL, "cannot register a function without a name");
    TR_TRY(check_callbacks(name, descriptor, err));
    tr_registration *registration = TR_NEW(extensions->arena, tr_registration);
    registration->name = tr_arena_copy_string(extensions->arena, tr_bytes_from_string(name));
    registration->descriptor = *descriptor;
    static const tr_extension_kind kinds[] = {[TAILRACE_SOURCE] = TR_EXTENSION_SOURCE,
                                              [TAILRACE_FILE_READER] = TR_EXTENSION_FILE_READER,
                                              [TAILRACE_FILE_WRITER] = TR_EXTENSION_FILE_WRITER};
    tr_extension_kind kind = descriptor->role < TAILRACE_SOURCE ? TR_EXTENSION_FUNCTION : kinds[descriptor->role];
    if (kind == TR_EXTENSION_SOURCE) {
        registration->source = tr_user_source;
    } else if (kind != TR_EXTENSION_FUNCTION) {
        if (strcmp(registration->name, "parquet") != 0 && strcmp(registration->name, "orc") != 0)
            return reject_registration(name, "readers and writers of files are named parquet or orc", err);
        registration->codec = tr_user_codec;
    } else {
        registration->function.name = registration->name;
        TR_TRY(describe_function(name, descriptor, extensions->arena, &registration->function, err));
    }
    tr_sql_register_extension(extensions->sql, (tr_extension){kind, registration->name, registration});
    registration->next = extensions->registrations;
    extensions->registrations = registration;
    return TR_OK;
}

void tr_unregister_user_function(tr_user_extensions *extensions, const char *name) {
    tr_sql_register_extension(extensions->sql, (tr_extension){TR_EXTENSION_FUNCTION, name});
    tr_sql_register_extension(extensions->sql, (tr_extension){TR_EXTENSION_SOURCE, name});
}

void tr_register_function_loaders(tr_sql_session *sql) {
#if TAILRACE_HAS_JAVA
    tr_sql_register_extension(sql, (tr_extension){TR_EXTENSION_LOADER, "java", &tr_java_loader});
#endif
}

void tr_user_extensions_free(tr_user_extensions *extensions) {
    for (const tr_registration *function = extensions->registrations; function; function = function->next)
        if (function->descriptor.release) function->descriptor.release(function->descriptor.user);
    for (const tr_user_process *process = extensions->processes; process; process = process->next)
        if (process->descriptor.release) process->descriptor.release(process->descriptor.user);
    tr_arena_destroy(extensions->arena);
}
