/* loader.c: plans the calls of a function in Java, with Flink's own type inference. */
#include <unistd.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "column/row.h"
#include "extension/java/instance.h"
#include "extension/java/java.h"
#include "extension/java/jvm.h"
#include "extension/java/message.h"
#include "filesystem/filesystem.h"
#include "sql/parser/parse.h"

enum { IS_DETERMINISTIC = 1, HAS_RETRACT = 2, HAS_MERGE = 4 }; /* As in bridge/CallSite.java. */

typedef struct {
    tr_user_function function;
    tr_bytes definition; /* See jvm.h. */
} java_function;

/* ---- Calls ---- */

static void add_call(tr_buffer *request, const java_function *self, tr_exprs args, bool is_grouped) {
    TR_SCOPED_BUFFER(text);
    tr_buffer_add(request, self->definition);
    tr_message_add_int(request, is_grouped);
    tr_message_add_int(request, args.count);
    for (int i = 0; i < args.count; i++, text.length = 0) {
        tr_type_write(&text, args.items[i]->type);
        tr_message_add_bytes(request, tr_buffer_get_bytes(&text));
    }
    for (int i = 0; i < args.count; i++, text.length = 0) {
        if (args.items[i]->kind == TR_EXPR_CONSTANT) tr_value_encode(&text, &args.items[i]->value, 0);
        tr_message_add_bytes(request, tr_buffer_get_bytes(&text));
    }
}

static tailrace_function make_descriptor(tr_user_kind kind, int32_t flags, tr_java_call_site *site) {
    if (kind != TR_USER_AGGREGATE)
        return (tailrace_function){
            .user = site, .open = tr_java_open, .evaluate = tr_java_evaluate, .close = tr_java_close};
    return (tailrace_function){.role = TAILRACE_AGGREGATE,
                               .flags = TAILRACE_RUNNING | (flags & HAS_RETRACT ? TAILRACE_RETRACTS : 0),
                               .user = site,
                               .open = tr_java_open,
                               .evaluate = tr_java_accumulate,
                               .result = tr_java_get_values,
                               .merge = flags & HAS_MERGE ? tr_java_merge : nullptr,
                               .close = tr_java_close};
}

static tr_status cast_arguments(tr_bytes *response, tr_arena *arena, tr_exprs *args, const tr_type **row,
                                tr_error *err) {
    tr_fields fields = {};
    for (int i = 0; i < args->count; i++) {
        const tr_expr **arg = &args->items[i];
        const tr_type *type;
        TR_TRY(tr_parse_type_string(arena, tr_message_read_string(response, arena), &type, err));
        if (!tr_type_equal((*arg)->type, type))
            TR_TRY(tr_expr_make_cast(arena, *arg, type, TR_CAST_EXPLICIT, (*arg)->pos, arg, err));
        TR_PUSH(arena, fields, (tr_field){"", (*arg)->type});
    }
    *row = tr_type_make_row(arena, fields);
    return TR_OK;
}

/* The name has a digest of the types, the accumulator's among them. So a stored plan, and its state, match only a
 * function that can read that state. */
static tr_status specialize_function(const tr_user_function *base, tr_arena *arena, tr_exprs *args, bool is_grouped,
                                     const tr_user_function **out, tr_error *err) {
    TR_SCOPED_BUFFER(request);
    add_call(&request, (const java_function *)base, *args, is_grouped);
    tr_bytes response;
    if (tr_jvm_call(TR_JAVA_RESOLVE, 0, &request, arena, &response, err) != TR_OK)
        return tr_fail(err, TR_BAD_SQL, "cannot call function '%s': %s", base->name, err->message);
    tr_registration *registration = TR_NEW(arena, tr_registration);
    tr_user_function *function = &registration->function;
    TR_TRY(cast_arguments(&response, arena, args, &function->arguments, err));
    TR_TRY(tr_parse_type_string(arena, tr_message_read_string(&response, arena), &function->result, err));
    function->kind = base->kind;
    function->name = tr_arena_printf(arena, "%s#%08x", base->name, (unsigned)tr_hash(tr_message_read_bytes(&response)));
    const int32_t flags = tr_message_read_int(&response);
    tr_java_call_site *site = TR_NEW(arena, tr_java_call_site);
    site->call = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&request));
    registration->name = base->name;
    registration->descriptor = make_descriptor(base->kind, flags, site);
    tr_user_function_attach_adapter(arena, function, !(flags & IS_DETERMINISTIC));
    *out = function;
    return TR_OK;
}

/* ---- Definitions ---- */

static void close_descriptor(void *descriptor) { tr_close_descriptor(descriptor); }

/* A remote jar is held in memory for as long as `arena`. */
static tr_status fetch_jar(const char *location, const tr_options *settings, tr_arena *arena, const char **path,
                           tr_error *err) {
    if (!tr_is_remote_location(location)) {
        TR_TRY(tr_get_local_path(location, path, err));
        return access(*path, R_OK) == 0 ? TR_OK : tr_fail_errno(err, "cannot read the jar '%s'", *path);
    }
    tr_path remote;
    TR_SCOPED_BUFFER(content);
    TR_TRY(tr_path_resolve(location, settings, arena, &remote, err));
    TR_TRY(tr_file_read_all(remote, &content, err));
    int *descriptor = tr_arena_copy(arena, &(int){-1}, sizeof(int));
    tr_arena_on_destroy(arena, close_descriptor, descriptor);
    return tr_jvm_create_memory_jar(tr_buffer_get_bytes(&content), arena, descriptor, path, err);
}

static tr_names list_session_jars(const tr_context *context, tr_arena *arena) {
    tr_names jars = {context->extensions->jars.items, context->extensions->jars.count};
    char *rest = tr_arena_printf(arena, "%s;%s", tr_options_get_string(&context->settings, "pipeline.jars", ""),
                                 tr_options_get_string(&context->settings, "pipeline.classpaths", ""));
    for (const char *item; (item = strsep(&rest, ";"));) {
        const tr_bytes location = tr_bytes_trim(tr_bytes_from_string(item));
        if (location.length) TR_PUSH(arena, jars, tr_arena_copy_string(arena, location));
    }
    return jars;
}

/* A jar of the session need not exist, since it may be that of a connector that is built in. */
static tr_status add_jars(tr_buffer *request, const tr_context *context, tr_names required_jars, tr_arena *arena,
                          tr_error *err) {
    const tr_names session_jars = list_session_jars(context, arena);
    tr_names paths = {}, unreadable = {};
    const char *path;
    for (int i = 0; i < session_jars.count; i++) {
        if (fetch_jar(session_jars.items[i], &context->settings, arena, &path, err) == TR_OK)
            TR_PUSH(arena, paths, path);
        else
            TR_PUSH(arena, unreadable, tr_get_base_name(session_jars.items[i]));
    }
    for (int i = 0; i < required_jars.count; i++) {
        TR_TRY(fetch_jar(required_jars.items[i], &context->settings, arena, &path, err));
        if (tr_names_find(paths, path) < 0) TR_PUSH(arena, paths, path);
    }
    tr_message_add_strings(request, paths);
    tr_message_add_strings(request, unreadable);
    return TR_OK;
}

static void add_settings(tr_buffer *request, const tr_options *settings, tr_arena *arena) {
    tr_names pairs = {};
    for (int i = 0; i < settings->count; i++) {
        const tr_option *setting = &settings->items[i];
        if (!tr_starts_with(setting->key, "pipeline.") && !tr_starts_with(setting->key, "table.") &&
            !tr_starts_with(setting->key, "classloader."))
            continue;
        TR_PUSH(arena, pairs, setting->key);
        TR_PUSH(arena, pairs, setting->value);
    }
    tr_message_add_strings(request, pairs);
}

static tr_status describe_class(tr_arena *arena, const tr_context *context, tr_function_class definition,
                                java_function *self, tr_error *err) {
    TR_SCOPED_BUFFER(request);
    tr_message_add_bytes(&request, tr_bytes_from_string(definition.name));
    tr_message_add_bytes(&request, tr_bytes_from_string(definition.class_name));
    TR_TRY(add_jars(&request, context, definition.jars, arena, err));
    add_settings(&request, &context->settings, arena);
    self->definition = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&request));
    TR_TRY(tr_jvm_start(&context->settings, err));
    tr_bytes response;
    if (tr_jvm_call(TR_JAVA_DESCRIBE, 0, &request, arena, &response, err) != TR_OK) return err->status = TR_BAD_SQL;
    tr_user_function *function = &self->function;
    function->kind = (tr_user_kind)tr_message_read_int(&response);
    function->signatures = tr_message_read_string(&response, arena);
    for (int32_t count = tr_message_read_int(&response); count > 0; count--) {
        const char *name = tr_message_read_string(&response, arena);
        TR_PUSH(arena, function->parameters, (tr_parameter){name, tr_message_read_int(&response) != 0});
    }
    return TR_OK;
}

static tr_status load_function(tr_arena *arena, const tr_context *context, tr_function_class definition,
                               const tr_user_function **out, tr_error *err) {
    java_function *self = TR_NEW(arena, java_function);
    self->function = (tr_user_function){.name = definition.name, .specialize = specialize_function};
    *out = &self->function;
    const tr_status status = describe_class(arena, context, definition, self, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot load function '%s'", definition.name);
    return status;
}

const tr_function_loader tr_java_loader = {load_function};
