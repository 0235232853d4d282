#include "config/setting_table.h"

#include "base/suggest.h"

static constexpr int LIKELY_TYPO_DISTANCE = 2;

static const char *const renamed_keys[][2] = {
    {"state.checkpoints.dir", "execution.checkpointing.dir"},
    {"state.checkpoints.num-retained", "execution.checkpointing.num-retained"},
    {"state.savepoints.dir", "execution.checkpointing.savepoint-dir"},
    {"execution.savepoint.path", "execution.state-recovery.path"},
    {"execution.savepoint.ignore-unclaimed-state", "execution.state-recovery.ignore-unclaimed-state"},
    {"job.autoscaler.target.utilization", "job.autoscaler.utilization.target"},
    {"restart-strategy", "restart-strategy.type"},
    {"state.backend", "state.backend.type"},
};

/* Flink's keys that would change results if they were ignored, with the one value that means what Tailrace does. */
static const struct {
    const char *key, *value, *hint;
} fixed_settings[] = {
    {"table.builtin-catalog-name", "default_catalog", "use CREATE CATALOG and USE CATALOG"},
    {"table.builtin-database-name", "default_database", "use CREATE DATABASE and USE"},
    {"table.legacy-nested-row-nullability", "false", "declare the fields of a ROW without NOT NULL"},
    {"table.catalog-store.kind", "generic_in_memory", "keep definitions with --catalog FILE"},
    {"table.exec.sink.nested-constraint-enforcer", "IGNORE", "check nested values in the query"},
};

/* The first components of Flink's other keys, which tune a JVM, a cluster or Flink's own planner. */
static const char *const flink_prefixes[] = {"akka",
                                             "blob",
                                             "classloader",
                                             "client",
                                             "cluster",
                                             "containerized",
                                             "env",
                                             "execution",
                                             "external-resource",
                                             "fs",
                                             "heartbeat",
                                             "high-availability",
                                             "historyserver",
                                             "io",
                                             "job",
                                             "jobmanager",
                                             "kubernetes",
                                             "metrics",
                                             "parallelism",
                                             "pekko",
                                             "pipeline",
                                             "python",
                                             "resourcemanager",
                                             "rest",
                                             "restart-strategy",
                                             "s3",
                                             "security",
                                             "slot",
                                             "slotmanager",
                                             "sql-client",
                                             "sql-gateway",
                                             "state",
                                             "table",
                                             "task",
                                             "taskmanager",
                                             "traces",
                                             "web",
                                             "yarn"};

const char *tr_get_renamed_setting_key(const char *key) {
    for (size_t i = 0; i < TR_COUNT(renamed_keys); i++)
        if (strcmp(key, renamed_keys[i][0]) == 0) return renamed_keys[i][1];
    return nullptr;
}

#define FOR_EACH_SPEC(spec)                                                                                            \
    for (const tr_setting_group *group = tr_setting_groups; group->name; group++)                                      \
        for (const tr_setting_spec *spec = group->specs; spec < group->specs + group->count; spec++)

static bool is_prefix(const tr_setting_spec *spec) { return tr_ends_with(spec->key, "*"); }

const tr_setting_spec *tr_find_setting(const char *key) {
    FOR_EACH_SPEC(spec) {
        if (is_prefix(spec) ? strncmp(key, spec->key, strlen(spec->key) - 1) == 0 : strcmp(key, spec->key) == 0)
            return spec;
    }
    return nullptr;
}

tr_names tr_list_setting_keys(tr_arena *arena) {
    tr_names keys = {0};
    FOR_EACH_SPEC(spec) {
        if (!is_prefix(spec)) TR_PUSH(arena, keys, spec->key);
    }
    return keys;
}

bool tr_is_flink_setting(const char *key) {
    size_t length = strcspn(key, ".");
    for (size_t i = 0; key[length] && i < TR_COUNT(flink_prefixes); i++)
        if (tr_bytes_equal((tr_bytes){key, length}, tr_bytes_from_string(flink_prefixes[i]))) return true;
    return false;
}

/* Many of Flink's other keys resemble the supported ones, so a key with one of its prefixes needs a closer match. */
tr_status tr_check_setting_spelling(const char *key, tr_pos pos, tr_error *err) {
    tr_suggestion suggestion = {.input = key};
    FOR_EACH_SPEC(spec) { tr_suggestion_add_candidate(&suggestion, spec->key); }
    for (size_t i = 0; i < TR_COUNT(renamed_keys); i++) tr_suggestion_add_candidate(&suggestion, renamed_keys[i][0]);
    bool is_misspelled =
        suggestion.best_match && (suggestion.distance <= LIKELY_TYPO_DISTANCE || !tr_is_flink_setting(key));
    if (!is_misspelled && key[0] && !tr_starts_with(key, "tailrace.")) return TR_OK;
    tr_error_set(err, TR_BAD_SQL, pos, "there is no setting '%s'", key);
    tr_suggestion_set_hint(&suggestion, err);
    return TR_BAD_SQL;
}

tr_status tr_check_unknown_setting(const tr_option *setting, bool *is_ignored, tr_error *err) {
    for (size_t i = 0; i < TR_COUNT(fixed_settings); i++) {
        if (strcmp(setting->key, fixed_settings[i].key) != 0) continue;
        if (tr_bytes_equal_fold(tr_bytes_trim(tr_bytes_from_string(setting->value)), fixed_settings[i].value))
            return TR_OK;
        return tr_with_hint(err,
                            tr_fail_at(err, TR_UNSUPPORTED, setting->pos, "the setting '%s' = '%s' is not supported",
                                       setting->key, setting->value),
                            "%s", fixed_settings[i].hint);
    }
    *is_ignored = true;
    return tr_check_setting_spelling(setting->key, setting->pos, err);
}
