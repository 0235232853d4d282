#include "extension/java/installation.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "filesystem/filesystem.h"

/* The value of the setting `key`, or else of the environment's `variable`; nullptr if both are absent or empty. */
static const char *get_home(const tr_options *settings, const char *key, const char *variable) {
    const char *home = tr_options_get_string(settings, key, getenv(variable));
    return home && *home ? home : nullptr;
}

static tr_names list_path_directories(tr_arena *arena) {
    const char *path = getenv("PATH");
    tr_names directories = {};
    char *rest = tr_arena_copy_string(arena, tr_bytes_from_string(path ? path : ""));
    for (const char *directory; (directory = strsep(&rest, ":"));)
        if (*directory) TR_PUSH(arena, directories, directory);
    return directories;
}

static const char *find_java_home_on_path(tr_arena *arena) {
    const tr_names directories = list_path_directories(arena);
    char resolved[PATH_MAX];
    for (int i = 0; i < directories.count; i++)
        if (realpath(tr_arena_printf(arena, "%s/java", directories.items[i]), resolved))
            return tr_get_parent_directory(arena, tr_get_parent_directory(arena, resolved));
    return nullptr;
}

tr_status tr_find_jvm_library(const tr_options *settings, tr_arena *arena, const char **path, tr_error *err) {
    const char *home = get_home(settings, "env.java.home", "JAVA_HOME");
    if (!home) home = find_java_home_on_path(arena);
    *path = home ? tr_arena_printf(arena, "%s/lib/server/libjvm.so", home) : nullptr;
    if (*path && access(*path, R_OK) == 0) return TR_OK;
    return tr_with_hint(err,
                        *path ? tr_fail(err, TR_UNSUPPORTED, "it needs a JVM, and '%s' does not exist", *path)
                              : tr_fail(err, TR_UNSUPPORTED, "it needs a JVM, and there is no `java` on PATH"),
                        "install Java 17 or later, and set JAVA_HOME or 'env.java.home' to its directory");
}

/* The sorted paths that match `pattern` under `directory`, whose own characters are not wildcards. */
static tr_names list_matches(tr_arena *arena, const char *directory, const char *pattern) {
    TR_SCOPED_BUFFER(escaped);
    for (const char *c = directory; *c; c++) tr_buffer_printf(&escaped, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    tr_buffer_printf(&escaped, "/%s", pattern);
    glob_t matches = {};
    TR_DEFER(globfree, &matches);
    tr_names paths = {};
    if (glob(tr_buffer_get_string(&escaped), 0, nullptr, &matches) != 0) return paths;
    for (size_t i = 0; i < matches.gl_pathc; i++)
        TR_PUSH(arena, paths, tr_arena_copy_string(arena, tr_bytes_from_string(matches.gl_pathv[i])));
    return paths;
}

/* In the Python installation or the virtual environment of a directory on PATH. */
static const char *find_pyflink_home(tr_arena *arena) {
    const tr_names directories = list_path_directories(arena);
    for (int i = 0; i < directories.count; i++) {
        const tr_names jars =
            list_matches(arena, directories.items[i], "../lib*/python3*/*-packages/pyflink/lib/flink-dist*.jar");
        if (jars.count) return tr_get_parent_directory(arena, tr_get_parent_directory(arena, jars.items[0]));
    }
    return nullptr;
}

tr_status tr_find_flink_class_path(const tr_options *settings, tr_arena *arena, const char **class_path,
                                   tr_error *err) {
    static constexpr char HINT[] = "set FLINK_HOME or 'tailrace.java.flink-home' to a distribution of Flink 2.1 or "
                                   "later, or run `pip install apache-flink-libraries`";
    const char *home = get_home(settings, "tailrace.java.flink-home", "FLINK_HOME");
    if (!home) home = find_pyflink_home(arena);
    if (!home)
        return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "it needs Flink's jars, and none were found"), HINT);
    if (!list_matches(arena, home, "lib/flink-table-runtime*.jar").count)
        return tr_with_hint(
            err,
            tr_fail(err, TR_UNSUPPORTED, "it needs Flink's jars, and '%s/lib' has no flink-table-runtime jar", home),
            HINT);
    const tr_names jars = list_matches(arena, home, "lib/*.jar");
    *class_path = "";
    for (int i = 0; i < jars.count; i++)
        *class_path = tr_arena_printf(arena, "%s%s%s", *class_path, i ? ":" : "", jars.items[i]);
    return TR_OK;
}
