#include "sql/statement/resource.h"

#include <fnmatch.h>
#include <unistd.h>

#include "filesystem/filesystem.h"

/* Whether the jar has a connector, a format or a driver for something that is built in. */
static bool is_built_in_jar(const char *location) {
    static const char *const patterns[] = {
        "flink-?(sql-)connector-@(kafka|jdbc|elasticsearch|opensearch|hive|files|datagen|mysql-cdc|postgres-cdc)*",
        "flink-?(sql-)@(avro|parquet|orc|protobuf|json|csv|faker|s3-fs|shaded-hadoop|model-openai)*",
        "@(iceberg|hadoop|hive|kafka-clients|postgresql|mysql-connector|mariadb-java-client|sqlite-jdbc)-*",
    };
    for (size_t i = 0; i < TR_COUNT(patterns); i++)
        if (fnmatch(patterns[i], tr_get_base_name(location), FNM_EXTMATCH) == 0) return true;
    return false;
}

/* A remote jar is read only when a function needs it. */
static tr_status check_jar(tr_identifier location, tr_error *err) {
    if (!tr_ends_with(location.text, ".jar"))
        return tr_fail_at(err, TR_BAD_SQL, location.pos, "the name of a jar must end in .jar");
    if (is_built_in_jar(location.text) || tr_is_remote_location(location.text)) return TR_OK;
    const char *path;
    TR_TRY(tr_get_local_path(location.text, &path, err));
    return access(path, R_OK) == 0 ? TR_OK : tr_fail_errno(err, "cannot read the jar '%s'", path);
}

static tr_status add_jar(tr_identifier location, tr_names *jars, tr_arena *arena, tr_error *err) {
    TR_TRY(check_jar(location, err));
    if (tr_names_find(*jars, location.text) < 0)
        TR_PUSH(arena, *jars, tr_arena_copy_string(arena, tr_bytes_from_string(location.text)));
    return TR_OK;
}

static tr_status remove_jar(tr_identifier location, tr_names *jars, tr_error *err) {
    const int index = tr_names_find(*jars, location.text);
    if (index < 0)
        return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, location.pos, "this jar has not been added"),
                            "SHOW JARS lists those that have");
    jars->count--;
    for (int i = index; i < jars->count; i++) jars->items[i] = jars->items[i + 1];
    return TR_OK;
}

static tr_status change_modules(const tr_resource_command *command, bool *is_core_unloaded, tr_error *err) {
    for (int i = 0; i < command->names.count; i++) {
        const tr_identifier name = command->names.items[i];
        if (strcmp(name.text, "core") != 0)
            return tr_with_hint(
                err, tr_fail_at(err, TR_UNSUPPORTED, name.pos, "the module '%s' is not supported", name.text),
                "the only module is core; define other functions with CREATE FUNCTION");
        if (i > 0) return tr_fail_at(err, TR_BAD_SQL, name.pos, "the module 'core' is listed twice");
    }
    if (command->options.count)
        return tr_fail_at(err, TR_BAD_SQL, command->options.items[0].pos, "the module 'core' has no options");
    if (*is_core_unloaded != (command->action == TR_LOAD_MODULE))
        return tr_fail_at(err, TR_BAD_SQL, command->names.items[0].pos, "the module 'core' is %s loaded",
                          *is_core_unloaded ? "not" : "already");
    *is_core_unloaded = command->action == TR_UNLOAD_MODULE;
    return TR_OK;
}

tr_status tr_execute_resource_command(const tr_resource_command *command, tr_extension_registry *extensions,
                                      tr_arena *arena, tr_error *err) {
    switch (command->action) {
    case TR_ADD_JAR: return add_jar(command->names.items[0], &extensions->jars, arena, err);
    case TR_REMOVE_JAR: return remove_jar(command->names.items[0], &extensions->jars, err);
    default: return change_modules(command, &extensions->is_core_unloaded, err);
    }
}
