/* materialized.c: CREATE, ALTER and DROP MATERIALIZED TABLE. */
#include "catalog/materialized.h"
#include "sql/parser/parser.h"

static tr_materialized_command *begin_command(tr_parser *p, tr_command *command, tr_materialized_action action,
                                              const char *condition) {
    *command = (tr_command){TR_COMMAND_MATERIALIZED, .materialized = {action, {{TR_OBJECT_MATERIALIZED_TABLE}}}};
    tr_expect(p, "MATERIALIZED TABLE");
    tr_read_conditional_name(p, &command->materialized.table.object, condition);
    return &command->materialized;
}

static int64_t read_freshness(tr_parser *p) {
    int first = p->position;
    const tr_ast *interval = tr_try_interval(p);
    if (!interval) tr_report_expected(p, "an interval, such as INTERVAL '10' SECOND");
    if (!interval || p->status != TR_OK) return 0;
    bool is_valid = interval->kind == TR_AST_LITERAL && interval->literal->type->kind == TR_INTERVAL_MILLIS;
    int64_t freshness_ms = is_valid ? (int64_t)tr_get_integer(&interval->literal->value, 0) : 0;
    if (!tr_is_valid_freshness(freshness_ms))
        tr_parser_fail(p, TR_BAD_SQL, tr_get_span_since(p, first), "write it like INTERVAL '10' SECOND",
                       "FRESHNESS must be a positive, whole number of seconds, minutes, hours or days, up to a year");
    return freshness_ms;
}

/* A refresh always computes the whole result, which both of the accepted modes allow. */
static void read_start_mode(tr_parser *p) {
    if (tr_accept_one(p, TR_PHRASES("FROM_BEGINNING", "RESUME_OR_FROM_BEGINNING")) < 0)
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos,
                       "use FROM_BEGINNING, and select the start with the option 'scan.startup.mode' of the source",
                       "this START_MODE is not supported");
}

void tr_read_create_materialized(tr_parser *p, tr_command *command) {
    bool alters = tr_accept(p, "OR ALTER");
    tr_materialized_command *create = begin_command(p, command, TR_CREATE_MATERIALIZED, "IF NOT EXISTS");
    create->table.replaces = alters;
    tr_read_table_clauses(p, &create->table, false);
    if (tr_accept(p, "START_MODE =")) read_start_mode(p);
    if (tr_accept(p, "FRESHNESS =")) create->freshness_ms = read_freshness(p);
    if (tr_accept(p, "REFRESH_MODE =")) {
        static const char *const modes[] = {TR_CONTINUOUS_REFRESH, TR_FULL_REFRESH, nullptr};
        create->refresh_mode = modes[tr_expect_one(p, modes)];
    }
    if (tr_accept(p, "START_MODE =")) read_start_mode(p);
    tr_expect(p, "AS");
    create->table.query = tr_read_query(p);
}

void tr_read_alter_materialized(tr_parser *p, tr_command *command) {
    tr_materialized_command *alter = begin_command(p, command, TR_ALTER_MATERIALIZED, "IF EXISTS");
    if (tr_accept(p, "AS")) {
        alter->table.query = tr_read_query(p);
    } else if (tr_accept(p, "SUSPEND")) {
        alter->action = TR_SUSPEND_MATERIALIZED;
    } else if (tr_accept(p, "RESUME")) {
        alter->action = TR_RESUME_MATERIALIZED;
        if (tr_accept(p, "WITH")) alter->table.options = tr_read_options(p);
    } else if (tr_accept(p, "REFRESH")) {
        alter->action = TR_REFRESH_MATERIALIZED;
        if (tr_accept(p, "PARTITION (")) alter->partition = tr_read_partition_values(p);
    } else if (tr_find_ahead(p, 0, TR_PHRASES("ADD", "MODIFY", "DROP", "SET", "RESET", "RENAME")) >= 0) {
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos,
                       "give the new definition with CREATE OR ALTER MATERIALIZED TABLE",
                       "ALTER MATERIALIZED TABLE ... %s is not supported", tr_peek(p, 0)->word);
    } else {
        tr_report_expected(p, "SUSPEND, RESUME, REFRESH or AS");
    }
}

void tr_read_drop_materialized(tr_parser *p, tr_command *command) {
    begin_command(p, command, TR_DROP_MATERIALIZED, "IF EXISTS");
}
