#include "service/postgres/command.h"

#include "base/cleanup.h"
#include "service/postgres/tokens.h"
#include "sql/parser/parser.h"

static bool is_at_end(const tr_parser *p) { return tr_peek(p, 0)->kind == TR_TOKEN_END; }

static void reject_feature(tr_parser *p, const char *feature, const char *hint) {
    tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos, hint, "%s is not supported", feature);
}

static void append_token(tr_buffer *out, const tr_token *token) {
    for (size_t i = 0; i < token->value.length; i++)
        tr_buffer_add_char(out,
                           token->kind == TR_TOKEN_WORD ? tr_ascii_lower(token->value.data[i]) : token->value.data[i]);
}

/* As in PostgreSQL, a name without quotes is folded to lower case. */
static const char *read_name(tr_parser *p) {
    if (tr_peek(p, 0)->kind != TR_TOKEN_WORD && tr_peek(p, 0)->kind != TR_TOKEN_QUOTED) tr_report_expected(p, "a name");
    TR_SCOPED_BUFFER(name);
    append_token(&name, tr_advance(p));
    return tr_arena_copy_string(p->arena, tr_buffer_get_bytes(&name));
}

static const char *read_name_or_all(tr_parser *p) { return tr_accept(p, "ALL") ? nullptr : read_name(p); }

/* ---- Transactions ---- */

static void read_transaction_modes(tr_parser *p, tr_pg_command *command) {
    while (!is_at_end(p)) {
        const int mode =
            tr_expect_one(p, TR_PHRASES("READ ONLY", "READ WRITE", "ISOLATION LEVEL SERIALIZABLE",
                                        "ISOLATION LEVEL REPEATABLE READ", "ISOLATION LEVEL READ COMMITTED",
                                        "ISOLATION LEVEL READ UNCOMMITTED", "DEFERRABLE", "NOT DEFERRABLE"));
        command->modes.is_read_only |= mode == 0;
        command->modes.is_read_write |= mode == 1;
        command->modes.needs_isolation |= mode == 2 || mode == 3;
        tr_accept(p, ",");
    }
}

static bool try_transaction_command(tr_parser *p, tr_pg_command *command) {
    static const char *const noise_words[] = {"WORK", "TRANSACTION", nullptr};
    if (tr_is_ahead(p, 0, "BEGIN STATEMENT")) return false;
    if (tr_accept(p, "BEGIN") || tr_accept(p, "START TRANSACTION")) {
        *command = (tr_pg_command){TR_PG_COMMAND_BEGIN, p->position == 1 ? "BEGIN" : "START TRANSACTION"};
        tr_accept_one(p, noise_words);
        read_transaction_modes(p, command);
    } else if (tr_accept(p, "COMMIT") || tr_accept(p, "END")) {
        *command = (tr_pg_command){TR_PG_COMMAND_COMMIT, "COMMIT"};
        tr_accept_one(p, noise_words);
    } else if (tr_accept(p, "ROLLBACK") || tr_accept(p, "ABORT")) {
        *command = (tr_pg_command){TR_PG_COMMAND_ROLLBACK, "ROLLBACK"};
        tr_accept_one(p, noise_words);
        if (tr_accept_one(p, TR_PHRASES("TO SAVEPOINT", "TO")) >= 0)
            *command = (tr_pg_command){TR_PG_COMMAND_ROLLBACK_TO, "ROLLBACK", read_name(p)};
    } else if (tr_accept(p, "SAVEPOINT")) {
        *command = (tr_pg_command){TR_PG_COMMAND_SAVEPOINT, "SAVEPOINT", read_name(p)};
    } else if (tr_accept_one(p, TR_PHRASES("RELEASE SAVEPOINT", "RELEASE")) >= 0) {
        *command = (tr_pg_command){TR_PG_COMMAND_RELEASE, "RELEASE", read_name(p)};
    } else {
        return false;
    }
    return true;
}

/* ---- Variables ---- */

/* A key of Flink's is a string, or has a dot or a hyphen. */
static bool is_variable_ahead(const tr_parser *p) {
    return (tr_peek(p, 1)->kind == TR_TOKEN_WORD || tr_peek(p, 1)->kind == TR_TOKEN_QUOTED) &&
           tr_find_ahead(p, 2, TR_PHRASES(".", "-")) < 0;
}

static const char *read_variable_name(tr_parser *p) {
    if (tr_accept(p, "TIME ZONE")) return "timezone";
    if (tr_accept(p, "TRANSACTION ISOLATION LEVEL")) return "transaction_isolation";
    if (tr_accept(p, "SESSION AUTHORIZATION")) return "session_authorization";
    return read_name_or_all(p);
}

/* Joins the items of a list with commas. Words keep their case, since they may name databases. */
static const char *read_variable_value(tr_parser *p) {
    if (tr_accept(p, "DEFAULT") || tr_accept(p, "LOCAL")) return nullptr;
    TR_SCOPED_BUFFER(value);
    do {
        if (value.length) tr_buffer_add_string(&value, ", ");
        if (tr_accept(p, "-")) tr_buffer_add_char(&value, '-');
        if (is_at_end(p) || tr_peek(p, 0)->kind == TR_TOKEN_SYMBOL) tr_report_expected(p, "a value");
        tr_buffer_add(&value, tr_advance(p)->value);
    } while (tr_accept(p, ","));
    return tr_arena_copy_string(p->arena, tr_buffer_get_bytes(&value));
}

static void read_set(tr_parser *p, tr_pg_command *command) {
    static const char *const names[] = {"timezone", "client_encoding", "search_path"};
    *command = (tr_pg_command){TR_PG_COMMAND_SET, "SET"};
    if (tr_is_at(p, "LOCAL")) reject_feature(p, "SET LOCAL", "use SET, which lasts for the session");
    tr_accept(p, "SESSION");
    const int transaction = tr_accept_one(p, TR_PHRASES("TRANSACTION", "CHARACTERISTICS AS TRANSACTION"));
    if (transaction >= 0) {
        command->kind = transaction == 0 ? TR_PG_COMMAND_SET_TRANSACTION : TR_PG_COMMAND_SET_DEFAULT_TRANSACTION;
        read_transaction_modes(p, command);
        return;
    }
    const int shorthand = tr_accept_one(p, TR_PHRASES("TIME ZONE", "NAMES", "SCHEMA"));
    command->name = shorthand >= 0 ? names[shorthand] : read_name(p);
    if (shorthand < 0) tr_expect_one(p, TR_PHRASES("=", "TO"));
    command->value = read_variable_value(p);
}

/* SHOW with one of these words is Flink's. */
static bool is_show_variable_ahead(const tr_parser *p) {
    if (tr_find_ahead(p, 1, TR_PHRASES("TIME ZONE", "TRANSACTION ISOLATION", "SESSION AUTHORIZATION")) >= 0)
        return true;
    return is_variable_ahead(p) && tr_peek(p, 2)->kind == TR_TOKEN_END &&
           tr_find_ahead(p, 1,
                         TR_PHRASES("CATALOGS", "DATABASES", "TABLES", "VIEWS", "FUNCTIONS", "MODELS", "MODULES",
                                    "JARS", "JOBS", "PROCEDURES", "CONNECTIONS")) < 0;
}

static bool try_session_command(tr_parser *p, tr_pg_command *command) {
    if (is_variable_ahead(p) && tr_accept(p, "SET")) {
        read_set(p, command);
    } else if (is_variable_ahead(p) && tr_accept(p, "RESET")) {
        *command = (tr_pg_command){TR_PG_COMMAND_RESET, "RESET", read_variable_name(p)};
    } else if (is_show_variable_ahead(p) && tr_accept(p, "SHOW")) {
        *command = (tr_pg_command){TR_PG_COMMAND_SHOW, "SHOW", read_variable_name(p)};
    } else if (tr_accept(p, "DISCARD")) {
        *command = tr_expect_one(p, TR_PHRASES("ALL", "PLANS")) == 0
                       ? (tr_pg_command){TR_PG_COMMAND_DISCARD_ALL, "DISCARD ALL"}
                       : (tr_pg_command){TR_PG_COMMAND_DISCARD_PLANS, "DISCARD PLANS"};
    } else if (tr_accept_one(p, TR_PHRASES("DEALLOCATE PREPARE", "DEALLOCATE")) >= 0) {
        const char *name = read_name_or_all(p);
        *command = (tr_pg_command){TR_PG_COMMAND_DEALLOCATE, name ? "DEALLOCATE" : "DEALLOCATE ALL", name};
    } else if (tr_accept(p, "UNLISTEN *")) { /* Connection pools send it. */
        *command = (tr_pg_command){TR_PG_COMMAND_UNLISTEN, "UNLISTEN"};
    } else if (tr_is_at(p, "LISTEN") || tr_is_at(p, "NOTIFY")) {
        reject_feature(p, tr_peek(p, 0)->word, "SUBSCRIBE before a query streams its changes");
    } else if (tr_is_at(p, "PREPARE")) {
        reject_feature(p, "PREPARE", "use the prepared statements of your driver");
    } else {
        return false;
    }
    return true;
}

/* ---- Statements with a body ---- */

/* The body runs from the parser's position to `end`. */
static void read_body(tr_parser *p, int end, tr_pg_command *command) {
    command->is_subscription = tr_accept(p, "SUBSCRIBE");
    command->is_query = tr_find_ahead(p, 0, TR_PHRASES("SELECT", "WITH", "VALUES", "TABLE", "(")) >= 0;
    const bool needs_query = command->is_subscription || command->tag;
    if (needs_query && (!command->is_query || p->position >= end)) tr_report_expected(p, "a query, such as a SELECT");
    if (p->status != TR_OK) return;
    command->body = (tr_tokens){tr_peek(p, 0), end - p->position};
    p->position = end;
}

/* "CREATE OR REPLACE TEMPORARY VIEW" has the tag "CREATE VIEW". */
static const char *make_tag(const tr_parser *p) {
    const char *verb = tr_peek(p, 0)->word;
    if (tr_find_ahead(p, 0, TR_PHRASES("CREATE", "ALTER", "DROP", "REPLACE", "STOP", "TRUNCATE")) < 0)
        return tr_arena_printf(p->arena, "%.32s", verb);
    int index = 1;
    while (tr_find_ahead(p, index, TR_PHRASES("OR", "REPLACE", "ALTER", "TEMPORARY", "SYSTEM", "EXTERNAL")) >= 0)
        index++;
    return tr_arena_printf(p->arena, "%s %.32s%s", verb, tr_peek(p, index)->word,
                           tr_is_ahead(p, index, "MATERIALIZED") ? " TABLE" : "");
}

static void read_sql(tr_parser *p, tr_pg_command *command) {
    *command = (tr_pg_command){TR_PG_COMMAND_SQL};
    const bool is_read =
        tr_find_ahead(p, 0, TR_PHRASES("SHOW", "DESCRIBE", "DESC", "EXPLAIN", "SET", "RESET", "USE")) >= 0;
    const char *tag = make_tag(p);
    read_body(p, p->tokens.count - 1, command);
    command->tag = command->is_query ? "SELECT" : tag;
    command->is_write = !command->is_query && !is_read;
}

static void read_copy_options(tr_parser *p, tr_pg_command *command) {
    tr_accept(p, "WITH");
    const bool has_parentheses = tr_accept(p, "(");
    while (!is_at_end(p) && !tr_is_at(p, ")")) {
        const tr_token *format = tr_peek(p, tr_is_ahead(p, 0, "FORMAT"));
        if (tr_accept(p, "HEADER")) {
            command->has_copy_header = tr_accept_one(p, TR_PHRASES("FALSE", "OFF")) < 0;
            if (command->has_copy_header) tr_accept_one(p, TR_PHRASES("TRUE", "ON"));
        } else if (tr_bytes_equal_fold(format->value, "csv") || tr_bytes_equal_fold(format->value, "text")) {
            command->copy_format = tr_bytes_equal_fold(format->value, "csv") ? TR_PG_COPY_CSV : TR_PG_COPY_TEXT;
            tr_accept(p, "FORMAT");
            tr_advance(p);
        } else {
            reject_feature(p, "this option of COPY", "COPY takes FORMAT text, FORMAT csv and HEADER");
        }
        tr_accept(p, ",");
    }
    if (has_parentheses) tr_expect(p, ")");
}

static void read_copy(tr_parser *p, tr_pg_command *command) {
    *command = (tr_pg_command){TR_PG_COMMAND_SQL, "COPY", .copy_format = TR_PG_COPY_TEXT};
    if (!tr_accept(p, "("))
        reject_feature(p, "COPY of a table", "read with COPY (SELECT * FROM name) TO STDOUT, and write with INSERT");
    int length = 0;
    for (int depth = 1; tr_peek(p, length)->kind != TR_TOKEN_END; length++)
        if ((depth += tr_is_ahead(p, length, "(") - tr_is_ahead(p, length, ")")) == 0) break;
    read_body(p, p->position + length, command);
    tr_expect(p, ") TO STDOUT");
    read_copy_options(p, command);
}

static void read_declare(tr_parser *p, tr_pg_command *command) {
    *command = (tr_pg_command){TR_PG_COMMAND_DECLARE, "DECLARE CURSOR", read_name(p)};
    if (tr_is_at(p, "SCROLL") || tr_is_at(p, "BINARY"))
        reject_feature(p, tr_arena_printf(p->scratch, "a %s cursor", tr_peek(p, 0)->word), "omit this word");
    tr_accept(p, "NO SCROLL");
    tr_expect(p, "CURSOR");
    command->is_holdable = tr_accept_one(p, TR_PHRASES("WITH HOLD", "WITHOUT HOLD")) == 0;
    tr_expect(p, "FOR");
    read_body(p, p->tokens.count - 1, command);
}

static void read_fetch(tr_parser *p, tr_pg_command *command) {
    if (tr_find_ahead(p, 0, TR_PHRASES("PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD", "-")) >= 0)
        reject_feature(p, "this direction", "a cursor moves only FORWARD");
    tr_accept_one(p, TR_PHRASES("FORWARD", "NEXT"));
    command->row_count = tr_accept(p, "ALL")                      ? INT64_MAX
                         : tr_peek(p, 0)->kind == TR_TOKEN_NUMBER ? tr_read_count(p, "the number of rows", 1, INT64_MAX)
                                                                  : 1;
    tr_accept_one(p, TR_PHRASES("FROM", "IN"));
    command->name = read_name(p);
}

static void read_command(tr_parser *p, tr_pg_command *command) {
    if (try_transaction_command(p, command) || try_session_command(p, command)) return;
    if (tr_accept(p, "COPY")) {
        read_copy(p, command);
    } else if (tr_accept(p, "DECLARE")) {
        read_declare(p, command);
    } else if (tr_accept(p, "FETCH")) {
        *command = (tr_pg_command){TR_PG_COMMAND_FETCH, "FETCH"};
        read_fetch(p, command);
    } else if (tr_accept(p, "MOVE")) {
        *command = (tr_pg_command){TR_PG_COMMAND_MOVE, "MOVE"};
        read_fetch(p, command);
    } else if (tr_accept(p, "CLOSE")) {
        *command = (tr_pg_command){TR_PG_COMMAND_CLOSE, "CLOSE CURSOR", read_name_or_all(p)};
    } else {
        read_sql(p, command);
    }
}

tr_status tr_pg_parse_command(tr_arena *arena, tr_tokens tokens, tr_pg_command *command, tr_error *err) {
    *command = (tr_pg_command){TR_PG_COMMAND_EMPTY};
    if (tokens.count == 0) return TR_OK;
    TR_SCOPED_ARENA(scratch);
    tr_parser parser = {arena, scratch, tr_pg_terminate_tokens(scratch, tokens), .err = err};
    read_command(&parser, command);
    if (!is_at_end(&parser)) tr_report_expected(&parser, "the end of the statement");
    if (command->body.count > 0) command->body.items = tokens.items + (command->body.items - parser.tokens.items);
    return parser.status;
}
