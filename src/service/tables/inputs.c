#include "service/tables/inputs.h"

#include <inttypes.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "catalog/materialized.h"
#include "config/environment.h"
#include "connector/registry.h"
#include "sql/binder/bind.h"
#include "sql/materialized.h"

#define SLOT_OPTION "slot.name"
#define STARTUP_OPTION "scan.startup.mode"

static bool has_value(const tr_options *options, const char *key, const char *fallback, const char *expected) {
    return strcasecmp(tr_options_get_string(options, key, fallback), expected) == 0;
}

/* One job can read a slot, and several tables may be built on one input. The tables of a database share the slot. */
static bool assign_slot(tr_arena *arena, const tr_catalog_table *table, tr_options *options) {
    if (!has_value(options, STARTUP_OPTION, "initial", "initial") &&
        !has_value(options, STARTUP_OPTION, "", "latest-offset"))
        return false;
    const char *database = tr_arena_printf(arena, "%s/%s", tr_options_get_string(options, "username", ""),
                                           tr_options_get_string(options, "database-name", ""));
    const char *slot =
        tr_arena_printf(arena, "mt_%s_%08" PRIx32, tr_options_get_string(&table->options, TR_TABLE_ID_OPTION, ""),
                        (uint32_t)tr_hash(tr_bytes_from_string(database)));
    tr_options_remove(options, "debezium." SLOT_OPTION);
    tr_options_set(options, arena, (tr_option){SLOT_OPTION, slot});
    return true;
}

/* The offsets of a consumer group are those of whichever job committed last, so rows before them would be missing. */
static bool start_at_earliest_offset(tr_arena *arena, tr_options *options) {
    if (!has_value(options, STARTUP_OPTION, "group-offsets", "group-offsets")) return false;
    tr_options_set(options, arena, (tr_option){STARTUP_OPTION, "earliest-offset"});
    return true;
}

static bool adapt_options(tr_arena *arena, const tr_catalog_table *table, tr_options *options) {
    if (has_value(options, "connector", "", "postgres-cdc")) return assign_slot(arena, table, options);
    if (has_value(options, "connector", "", "kafka")) return start_at_earliest_offset(arena, options);
    return tr_follow_commits(arena, options, tr_get_freshness_ms(&table->options));
}

tr_status tr_list_adapted_inputs(tr_sql_session *session, tr_arena *arena, const tr_catalog_table *table,
                                 tr_catalog_tables *adapted, tr_error *err) {
    *adapted = (tr_catalog_tables){};
    if (!tr_is_refreshed_continuously(&table->options)) return TR_OK;
    tr_catalog_tables inputs;
    TR_TRY(tr_sql_list_inputs(session, arena, table, &inputs, err));
    for (int i = 0; i < inputs.count; i++) {
        tr_catalog_table *copy = tr_make_storage_table(arena, inputs.items[i]);
        if (adapt_options(arena, table, &copy->options)) TR_PUSH(arena, *adapted, copy);
    }
    return TR_OK;
}

static bool shares_slot(tr_catalog_tables tables, const tr_catalog_table *input) {
    static const char *const keys[] = {SLOT_OPTION, "hostname", "port"};
    for (int i = 0; i < tables.count; i++) {
        bool is_same = true;
        for (size_t j = 0; j < TR_COUNT(keys); j++)
            is_same &=
                has_value(&tables.items[i]->options, keys[j], "", tr_options_get_string(&input->options, keys[j], ""));
        if (is_same) return true;
    }
    return false;
}

static tr_status release_input(tr_sql_session *session, const tr_catalog_table *input, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_connector *connector = tr_connector_find(tr_options_get_string(&input->options, "connector", ""));
    if (!connector || !connector->release_source) return TR_OK;
    tr_table *source = tr_make_connector_table(arena, input, (tr_ast_hints){}, false, input->pos);
    tr_context context = {*tr_sql_get_settings(session), tr_zone_get_utc(), .batch_rows = 1, .workers = 1};
    TR_TRY(tr_options_expand(&source->options, arena, err));
    return connector->release_source(source, &context, arena, err);
}

void tr_release_inputs(tr_sql_session *session, const tr_catalog_table *table, const tr_catalog_table *successor,
                       tr_notices *notices) {
    TR_SCOPED_ARENA(arena);
    tr_catalog_tables inputs, kept = {};
    tr_error err;
    if (tr_list_adapted_inputs(session, arena, table, &inputs, &err) != TR_OK ||
        (successor && tr_list_adapted_inputs(session, arena, successor, &kept, &err) != TR_OK)) {
        tr_notice(notices, "cannot list the inputs of table '%s' to drop their slots: %s", table->name, err.message);
        return;
    }
    for (int i = 0; i < inputs.count; i++)
        if (!shares_slot(kept, inputs.items[i]) && release_input(session, inputs.items[i], &err) != TR_OK)
            tr_notice(notices, "replication slot '%s' retains the log of its server until you drop it: %s",
                      tr_options_get_string(&inputs.items[i]->options, SLOT_OPTION, ""), err.message);
}
