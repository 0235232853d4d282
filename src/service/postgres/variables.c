#include "service/postgres/variables.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "column/number_text.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/literal.h"
#include "service/postgres/session.h"
#include "service/postgres/writer.h"
#include "sql/introspection.h"
#include "sql/parser/quote.h"

static constexpr char ZONE_SETTING[] = "table.local-time-zone";

typedef struct {
    const char *name, *default_value;
    bool is_reported;
    /* Validates and applies `*value`, and may replace it with its canonical form. nullptr if it is read-only. */
    tr_status (*apply)(tr_pg_connection *connection, const char **value, tr_error *err);
    const char *(*get)(tr_pg_connection *connection); /* Only if the value is kept elsewhere. */
} variable;

/* ---- Appliers ---- */

static tr_status accept_any(tr_pg_connection *connection, const char **value, tr_error *err) { return TR_OK; }

/* `choices` is "a|b". */
static tr_status accept_choice(tr_pg_connection *connection, const char *choices, const char **value, tr_error *err) {
    for (const char *choice = choices; *choice; choice += *choice == '|') {
        const tr_bytes word = {choice, strcspn(choice, "|")};
        choice += word.length;
        if (!tr_bytes_equal_fold(word, *value)) continue;
        *value = tr_arena_copy_string(connection->scratch, word);
        return TR_OK;
    }
    return tr_pg_fail(connection, TR_PG_INVALID_VALUE, err, "expected %s", choices);
}

static tr_status apply_boolean(tr_pg_connection *connection, const char **value, tr_error *err) {
    bool is_on;
    if (tr_pg_parse_boolean(tr_bytes_from_string(*value), &is_on)) *value = is_on ? "on" : "off";
    return accept_choice(connection, "on|off", value, err);
}

static tr_status require_on(tr_pg_connection *connection, const char **value, tr_error *err) {
    TR_TRY(apply_boolean(connection, value, err));
    return accept_choice(connection, "on", value, err);
}

/* Under SQL_ASCII, PostgreSQL converts nothing either. */
static tr_status apply_encoding(tr_pg_connection *connection, const char **value, tr_error *err) {
    static const char *const aliases[] = {"UTF-8", "'UTF-8'", "UNICODE"};
    for (size_t i = 0; i < TR_COUNT(aliases); i++)
        if (strcasecmp(*value, aliases[i]) == 0) *value = "UTF8";
    return accept_choice(connection, "UTF8|SQL_ASCII", value, err);
}

/* The order of the fields applies only to input that is not ISO, which is rejected. */
static tr_status apply_date_style(tr_pg_connection *connection, const char **value, tr_error *err) {
    const bool is_iso = strcasestr(*value, "ISO");
    *value = is_iso ? "ISO, MDY" : "";
    return is_iso ? TR_OK : accept_choice(connection, "ISO", value, err);
}

static tr_status apply_interval_style(tr_pg_connection *connection, const char **value, tr_error *err) {
    return accept_choice(connection, "postgres", value, err);
}

static tr_status apply_bytea_output(tr_pg_connection *connection, const char **value, tr_error *err) {
    return accept_choice(connection, "hex", value, err);
}

static tr_status apply_message_level(tr_pg_connection *connection, const char **value, tr_error *err) {
    return accept_choice(connection, "debug5|debug4|debug3|debug2|debug1|log|notice|warning|error", value, err);
}

static tr_status apply_statement_timeout(tr_pg_connection *connection, const char **value, tr_error *err) {
    tr_options options = {&(tr_option){"statement_timeout", *value}, 1};
    if (tr_options_get_duration_ms(&options, "statement_timeout", &connection->variables.statement_timeout_ms, err) ==
        TR_OK)
        return TR_OK;
    return tr_pg_fail(connection, TR_PG_INVALID_VALUE, err, "expected a duration, such as 500 or '10s'");
}

/* Selects the first database of the list that exists. Tools add names such as pg_catalog, which are always visible. */
static tr_status apply_search_path(tr_pg_connection *connection, const char **value, tr_error *err) {
    for (const char *cursor = *value; *(cursor += strspn(cursor, ", "));) {
        const bool is_quoted = *cursor == '"';
        cursor += is_quoted;
        const size_t length = strcspn(cursor, is_quoted ? "\"" : ",");
        const char *name = tr_arena_copy_string(connection->scratch, tr_bytes_trim((tr_bytes){cursor, length}));
        const tr_status status = tr_pg_execute_internal(connection, "USE ", name, err);
        if (status != TR_BAD_SQL) return status;
        const bool is_standard =
            strcmp(name, "public") == 0 || strcmp(name, "pg_catalog") == 0 || strcmp(name, "$user") == 0;
        cursor += length + (cursor[length] == '"');
        if (!is_standard && !*cursor) return status;
    }
    return TR_OK;
}

/* In a name such as GMT+8, PostgreSQL counts hours to the west, and Java to the east. */
static const char *invert_zone_offset(tr_arena *arena, const char *name) {
    char *inverted = tr_arena_printf(arena, "%s", name), *sign = inverted;
    if (strncasecmp(name, "GMT", 3) == 0 || strncasecmp(name, "UTC", 3) == 0) sign += 3;
    if (*sign == '+' || *sign == '-') *sign = *sign == '+' ? '-' : '+';
    return inverted;
}

/* A bare number is hours to the east in PostgreSQL too. */
static const char *convert_zone_name(tr_arena *arena, const char *name) {
    double hours;
    if (strcasecmp(name, "UTC") == 0) return "UTC";
    if (!tr_parse_double(tr_bytes_from_string(name), &hours) || !(fabs(hours) < 24))
        return invert_zone_offset(arena, name);
    const int minutes = (int)lround(fabs(hours) * 60);
    return tr_arena_printf(arena, "GMT%c%02d:%02d", hours < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

static tr_status apply_zone(tr_pg_connection *connection, const char **value, tr_error *err) {
    TR_SCOPED_BUFFER(sql);
    tr_buffer_printf(&sql, "%s '%s'", **value ? "SET" : "RESET", ZONE_SETTING);
    if (**value) {
        tr_buffer_add_char(&sql, '=');
        tr_write_string(&sql, convert_zone_name(connection->scratch, *value));
    }
    return tr_pg_execute_internal(connection, tr_buffer_get_string(&sql), nullptr, err);
}

/* ---- Getters ---- */

static const char *get_zone(tr_pg_connection *connection) {
    TR_SCOPED_ARENA(arena);
    const tr_zone *zone = tr_zone_get_utc();
    (void)tr_pg_get_zone(connection, arena, &zone, &(tr_error){}); /* The next statement reports a failure. */
    return invert_zone_offset(connection->scratch, tr_zone_get_name(zone));
}

static const char *get_search_path(tr_pg_connection *connection) {
    TR_SCOPED_ARENA(arena);
    tr_execution execution;
    if (tr_sql_begin_introspection(connection->client->engine.sql, arena, &execution, &(tr_error){}) != TR_OK)
        return "";
    return tr_arena_copy_string(connection->scratch, tr_bytes_from_string(execution.catalog->current.database));
}

static const char *get_user_name(tr_pg_connection *connection) { return connection->user_name; }

static const char *get_read_only(tr_pg_connection *connection) { return tr_pg_is_read_only(connection) ? "on" : "off"; }

static const variable variables[] = {
    {"application_name", "", true, accept_any},
    {"bytea_output", "hex", false, apply_bytea_output},
    {"client_encoding", "UTF8", true, apply_encoding},
    {"client_min_messages", "notice", false, apply_message_level},
    {"DateStyle", "ISO, MDY", true, apply_date_style},
    {"default_transaction_isolation", "read committed"},
    {"default_transaction_read_only", "off", true, apply_boolean},
    {"extra_float_digits", "1", false, accept_any}, /* A float always has the digits that identify it. */
    {"geqo", "off", false, apply_boolean},
    {"idle_in_transaction_session_timeout", "0", false, accept_any}, /* A transaction holds no lock. */
    {"in_hot_standby", "off", true},
    {"integer_datetimes", "on", true},
    {"IntervalStyle", "postgres", true, apply_interval_style},
    {"is_superuser", "on", true},
    {"jit", "off", false, apply_boolean},
    {"lc_collate", "C"},
    {"lc_ctype", "C"},
    {"lock_timeout", "0", false, accept_any},
    {"max_identifier_length", "255"},
    {"max_index_keys", "32"},
    {"search_path", "default_database, public", false, apply_search_path, get_search_path},
    {"server_encoding", "UTF8", true},
    {"server_version", "17.0 (Tailrace " TAILRACE_VERSION ")", true},
    {"server_version_num", "170000"},
    {"session_authorization", "", true, nullptr, get_user_name},
    {"standard_conforming_strings", "on", true, require_on},
    {"statement_timeout", "0", false, apply_statement_timeout},
    {"TimeZone", "", true, apply_zone, get_zone},
    {"transaction_isolation", "read committed"},
    {"transaction_read_only", "off", false, nullptr, get_read_only},
};
static_assert(TR_COUNT(variables) <= TR_PG_MAX_VARIABLES);

/* ---- Access ---- */

static int find_variable(const char *name) {
    for (size_t i = 0; i < TR_COUNT(variables); i++)
        if (strcasecmp(variables[i].name, name) == 0) return (int)i;
    return -1;
}

static tr_status reject_name(tr_pg_connection *connection, const char *name, tr_error *err) {
    return tr_with_hint(
        err, tr_pg_fail(connection, TR_PG_UNDEFINED_OBJECT, err, "unknown configuration parameter '%.100s'", name),
        "SHOW ALL lists PostgreSQL's parameters; a setting of Flink's has the form SET 'key' = 'value'");
}

static void replace_string(char **slot, const char *text) {
    char *copy = text ? tr_strdup(text) : nullptr;
    free(*slot);
    *slot = copy;
}

void tr_pg_clear_variables(tr_pg_variables *self) {
    for (size_t i = 0; i < TR_COUNT(variables); i++) {
        free(self->items[i].value);
        free(self->items[i].initial_value);
        free(self->items[i].reported_value);
    }
    *self = (tr_pg_variables){};
}

static const char *get_value(tr_pg_connection *connection, size_t index) {
    if (variables[index].get) return variables[index].get(connection);
    const char *value = connection->variables.items[index].value;
    return value ? value : variables[index].default_value;
}

const char *tr_pg_get_variable(tr_pg_connection *connection, const char *name) {
    const int index = find_variable(name);
    return index < 0 ? nullptr : get_value(connection, (size_t)index);
}

tr_status tr_pg_set_variable(tr_pg_connection *connection, const char *name, const char *value, tr_error *err) {
    const int index = find_variable(name);
    if (index < 0) return reject_name(connection, name, err);
    const variable *definition = &variables[index];
    if (!value) value = connection->variables.items[index].initial_value;
    if (!value) value = definition->default_value;
    if (!definition->apply) {
        if (!*value || strcasecmp(value, get_value(connection, (size_t)index)) == 0) return TR_OK;
        return tr_pg_fail(connection, TR_PG_CANNOT_CHANGE_VARIABLE, err, "the parameter '%s' cannot be changed",
                          definition->name);
    }
    const char *canonical_value = value;
    if (definition->apply(connection, &canonical_value, err) != TR_OK) {
        tr_error_add_prefix(err, "cannot set '%s' to '%.100s'", definition->name, value);
        return err->status;
    }
    replace_string(&connection->variables.items[index].value, canonical_value);
    return TR_OK;
}

tr_status tr_pg_set_initial_variable(tr_pg_connection *connection, const char *name, const char *value, tr_error *err) {
    if (strchr(name, '.')) return tr_client_set(connection->client, (tr_option){name, value}, err);
    TR_TRY(tr_pg_set_variable(connection, name, value, err));
    replace_string(&connection->variables.items[find_variable(name)].initial_value, value);
    return TR_OK;
}

tr_status tr_pg_reset_variables(tr_pg_connection *connection, tr_error *err) {
    TR_TRY(tr_pg_execute_internal(connection, "RESET", nullptr, err));
    for (size_t i = 0; i < TR_COUNT(variables); i++)
        if (connection->variables.items[i].value)
            TR_TRY(tr_pg_set_variable(connection, variables[i].name, nullptr, err));
    return TR_OK;
}

tr_status tr_pg_show_variable(tr_pg_connection *connection, const char *name, tr_result **result, tr_error *err) {
    tr_arena *arena = connection->scratch;
    const int first = name ? find_variable(name) : 0;
    if (first < 0) return reject_name(connection, name, err);
    const tr_type *string = tr_type_from_kind(TR_VARCHAR);
    tr_fields fields = {};
    if (!name) TR_PUSH(arena, fields, (tr_field){"name", string});
    TR_PUSH(arena, fields, (tr_field){name ? variables[first].name : "setting", string});
    tr_batch rows = tr_batch_make(arena, fields.count, name ? 1 : TR_COUNT(variables));
    for (int i = 0; i < fields.count; i++) rows.columns[i] = tr_vector_make(arena, string, rows.row_count);
    for (size_t row = 0, index = (size_t)first; row < rows.row_count; row++, index++) {
        if (!name) TR_VALUES(&rows.columns[0], tr_bytes)[row] = tr_bytes_from_string(variables[index].name);
        TR_VALUES(&rows.columns[fields.count - 1], tr_bytes)[row] = tr_bytes_from_string(get_value(connection, index));
    }
    *result = tr_result_create((tr_result){TR_RESULT_METADATA, tr_type_make_row(arena, fields)}, &rows);
    return TR_OK;
}

void tr_pg_report_variables(tr_pg_connection *connection) {
    tr_buffer *out = &connection->transport.output;
    for (size_t i = 0; i < TR_COUNT(variables); i++) {
        if (!variables[i].is_reported) continue;
        char **reported_value = &connection->variables.items[i].reported_value;
        const char *value = get_value(connection, i);
        if (*reported_value && strcmp(*reported_value, value) == 0) continue;
        replace_string(reported_value, value);
        const size_t start = tr_pg_begin_message(out, TR_PG_PARAMETER_STATUS);
        tr_pg_write_string(out, variables[i].name);
        tr_pg_write_string(out, value);
        tr_pg_end_message(out, start);
    }
}
