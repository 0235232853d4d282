/* statements.c: executes CREATE, ALTER and DROP MATERIALIZED TABLE. refresh_jobs.h says how each survives a crash. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/random.h"
#include "catalog/materialized.h"
#include "service/jobs/statements.h"
#include "service/tables/inputs.h"
#include "service/tables/internal.h"
#include "service/tables/refresh_jobs.h"
#include "service/tables/schedule.h"
#include "sql/materialized.h"

typedef struct {
    tr_client *client;
    tr_arena *arena;
    tr_sql_session *session;     /* The server's own. */
    const tr_catalog_table *old; /* nullptr for a new table. */
    tr_catalog_table *table;     /* nullptr for a DROP. */
} table_change;

static void set_option(const table_change *self, tr_catalog_table *table, const char *key, const char *value) {
    tr_options_set(&table->options, self->arena, (tr_option){key, value});
}

static tr_status commit_definition(const table_change *self, const tr_catalog_table *table, tr_error *err) {
    TR_TRY(tr_sql_store_table(self->session, table, err));
    return tr_reconcile_table(self->client->service, self->session, table, self->client->engine.notices, err);
}

static tr_status drop_table(const table_change *self, const tr_catalog_table *table, tr_error *err) {
    tr_catalog_table *dropped = tr_catalog_table_clone(self->arena, table);
    set_option(self, dropped, TR_REFRESH_STATE_OPTION, TR_REFRESH_DROPPING);
    return commit_definition(self, dropped, err);
}

/* Restores the previous definition if the job of the new one cannot start. The scheduler retries a failed rollback. */
static tr_status commit_or_roll_back(const table_change *self, tr_error *err) {
    TR_TRY(tr_sql_store_table(self->session, self->table, err));
    tr_notices *notices = self->client->engine.notices;
    tr_status status = tr_reconcile_table(self->client->service, self->session, self->table, notices, err);
    tr_error rollback_error;
    if (status != TR_OK && (self->old ? commit_definition(self, self->old, &rollback_error)
                                      : drop_table(self, self->table, &rollback_error)) != TR_OK)
        tr_notice(notices, "cannot yet undo the change to table '%s': %s", self->table->name, rollback_error.message);
    if (self->old)
        tr_release_inputs(self->session, status == TR_OK ? self->old : self->table,
                          status == TR_OK ? self->table : self->old, notices);
    return status;
}

static void start_generation(const table_change *self) {
    int64_t generation = strtoll(tr_options_get_string(&self->table->options, TR_GENERATION_OPTION, "0"), nullptr, 10);
    set_option(self, self->table, TR_GENERATION_OPTION, tr_arena_printf(self->arena, "%" PRId64, generation + 1));
}

/* ---- CREATE and ALTER ... AS ---- */

/* The server decides how a refresh runs, and where its checkpoints are. */
static bool is_saved_setting(const tr_service_context *service, const tr_option *setting) {
    static const char *const prefixes[] = {"execution.runtime-mode",
                                           "execution.checkpointing.",
                                           "execution.state-recovery.",
                                           "pipeline.name",
                                           "sql-client.",
                                           "materialized-table."};
    for (size_t i = 0; i < TR_COUNT(prefixes); i++)
        if (tr_starts_with(setting->key, prefixes[i])) return false;
    const tr_option *initial = tr_options_find(&service->settings, setting->key);
    return !initial || strcmp(initial->value, setting->value) != 0;
}

/* The session's jars precede those of the setting in the class path. */
static void save_jars(const table_change *self) {
    tr_names jars = tr_sql_get_jars(self->client->engine.sql);
    if (!jars.count) return;
    const tr_option *setting = tr_options_find(tr_sql_get_settings(self->client->engine.sql), "pipeline.jars");
    const char *locations = setting ? setting->unexpanded_value ?: setting->value : "";
    for (int i = jars.count; i-- > 0;) locations = tr_arena_printf(self->arena, "%s;%s", jars.items[i], locations);
    set_option(self, self->table, TR_SAVED_SETTING_PREFIX "pipeline.jars", locations);
}

static void save_settings(const table_change *self) {
    const tr_options *settings = tr_sql_get_settings(self->client->engine.sql);
    self->table->options = tr_options_without_prefix(self->arena, &self->table->options, TR_SAVED_SETTING_PREFIX);
    for (int i = 0; i < settings->count; i++) {
        const tr_option *setting = &settings->items[i];
        if (is_saved_setting(self->client->service, setting))
            set_option(self, self->table, tr_arena_printf(self->arena, TR_SAVED_SETTING_PREFIX "%s", setting->key),
                       setting->unexpanded_value ? setting->unexpanded_value : setting->value);
    }
    save_jars(self);
}

static tr_status define_table(const table_change *self, tr_error *err) {
    tr_catalog_table *table = self->table;
    bool is_continuous = tr_is_refreshed_continuously(&table->options), is_bounded;
    TR_TRY(tr_check_date_formatters(table, err));
    if (self->old && !tr_sql_is_redefined(self->old, table)) return commit_definition(self, table, err);
    if (!self->old) {
        set_option(self, table, TR_TABLE_ID_OPTION, tr_arena_printf(self->arena, "%016" PRIx64, tr_random_make_seed()));
        set_option(self, table, TR_REFRESH_STATE_OPTION, TR_REFRESH_ACTIVE);
    }
    /* As in Flink, a table that is refreshed by partition keeps its earlier partitions. */
    if (!self->old || is_continuous || !tr_has_date_formatters(table)) start_generation(self);
    save_settings(self);
    TR_TRY(tr_plan_row_identity(self->client->service, self->arena, table, &is_bounded, err));
    if (self->old) TR_TRY(tr_sql_update_storage(self->session, table, err)); /* Before a query names a new column. */
    TR_TRY(commit_or_roll_back(self, err));
    if (is_continuous && is_bounded)
        tr_notice(self->client->engine.notices,
                  "table '%s' is computed only once, since its input is bounded; REFRESH_MODE = FULL would repeat that",
                  table->name);
    return TR_OK;
}

/* ---- The other statements ---- */

static tr_status resume_table(const table_change *self, tr_options sink_options, tr_error *err) {
    bool is_continuous = tr_is_refreshed_continuously(&self->table->options);
    if (sink_options.count && !is_continuous)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_UNSUPPORTED, sink_options.items[0].pos,
                                       "RESUME WITH is not supported for a table whose REFRESH_MODE is FULL"),
                            "give the options with CREATE OR ALTER MATERIALIZED TABLE");
    /* After a crash before the commit, the table is still suspended and its job is stopped again. */
    if (is_continuous) TR_TRY(tr_restart_refresh_job(self->client->service, self->table, sink_options, err));
    set_option(self, self->table, TR_REFRESH_STATE_OPTION, TR_REFRESH_ACTIVE);
    return commit_or_roll_back(self, err);
}

static tr_status refresh_table(const table_change *self, tr_ast_items values, tr_error *err) {
    if (!tr_is_refreshed_continuously(&self->table->options)) {
        tr_options partition = {};
        for (int i = 0; i < values.count; i++)
            tr_options_set(&partition, self->arena,
                           (tr_option){values.items[i].alias.text,
                                       tr_arena_copy_string(self->arena, tr_pos_get_text(values.items[i].value->pos))});
        return tr_start_full_refresh(self->client->service, self->table, partition, err);
    }
    bool is_bounded;
    set_option(self, self->table, TR_REFRESH_STATE_OPTION, TR_REFRESH_ACTIVE);
    start_generation(self);
    TR_TRY(tr_plan_row_identity(self->client->service, self->arena, self->table, &is_bounded, err));
    return commit_or_roll_back(self, err);
}

static tr_status apply_change(const table_change *self, const tr_materialized_command *command, tr_error *err) {
    if (!self->table) return self->old ? drop_table(self, self->old, err) : TR_OK;
    if (tr_has_refresh_state(self->table, TR_REFRESH_DROPPING))
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "table '%s' is partly dropped", self->table->name),
                            "repeat DROP MATERIALIZED TABLE");
    switch (command->action) {
    case TR_SUSPEND_MATERIALIZED:
        set_option(self, self->table, TR_REFRESH_STATE_OPTION, TR_REFRESH_SUSPENDED);
        return commit_definition(self, self->table, err);
    case TR_RESUME_MATERIALIZED: return resume_table(self, command->table.options, err);
    case TR_REFRESH_MATERIALIZED: return refresh_table(self, command->partition, err);
    default: return define_table(self, err);
    }
}

tr_status tr_execute_materialized_command(tr_client *client, const tr_materialized_command *command, tr_result **result,
                                          tr_error *err) {
    tr_materialized_tables *tables = client->service->tables;
    TR_SCOPED_LOCK(&tables->lock);
    TR_SCOPED_ARENA(arena);
    table_change change = {client, arena, tables->session};
    tr_status status = tr_sql_plan_materialized(client->engine.sql, arena, command, &change.old, &change.table, err);
    if (status == TR_OK) status = apply_change(&change, command, err);
    if (status != TR_OK) {
        tr_error_locate(err, tr_path_get_pos(command->table.object.name));
        return status;
    }
    const tr_served_job *job =
        command->action == TR_REFRESH_MATERIALIZED && change.table
            ? tr_find_refresh_job(tr_job_registry_list(client->service->jobs, arena), change.table)
            : nullptr;
    *result = job ? tr_make_job_result(job->id) : tr_result_create((tr_result){TR_RESULT_DONE}, nullptr);
    return TR_OK;
}
