/* statement.c: scripts, and the statements that have no file of their own. */
#include "sql/parser/parse.h"

#include "base/cleanup.h"
#include "sql/parser/parser.h"

static bool is_at_statement_end(const tr_parser *p) {
    return tr_peek(p, 0)->kind == TR_TOKEN_END || tr_is_ahead(p, 0, ";");
}

static const tr_ast *make_command(tr_parser *p, int first, const tr_command *command) {
    return tr_make_node(p, first,
                        (tr_ast){TR_AST_COMMAND, .command = tr_arena_copy(p->arena, command, sizeof *command)});
}

tr_ast_items tr_read_partition_values(tr_parser *p) {
    tr_ast_items items = {};
    do {
        tr_ast_item item = {.alias = tr_read_name(p, "a partition column's name")};
        if (tr_accept(p, "=") && !(item.value = tr_try_literal(p))) tr_report_expected(p, "a literal");
        TR_PUSH(p->arena, items, item);
    } while (tr_accept(p, ","));
    tr_expect(p, ")");
    return items;
}

/* The values of PARTITION are not kept, since statistics describe the whole table. */
static void read_analyze(tr_parser *p, tr_command *command) {
    *command = (tr_command){TR_COMMAND_ALTER, .alter = {{TR_OBJECT_TABLE}, TR_ALTER_ANALYZE, .columns = {}}};
    tr_expect(p, "TABLE");
    command->alter.object.name = tr_read_path(p, "a table's name");
    if (tr_accept(p, "PARTITION (")) tr_read_partition_values(p);
    tr_expect(p, "COMPUTE STATISTICS");
    command->alter.analyzes_all_columns = tr_accept(p, "FOR ALL COLUMNS");
    if (command->alter.analyzes_all_columns || !tr_accept(p, "FOR COLUMNS")) return;
    do TR_PUSH(p->arena, command->alter.columns, tr_read_name(p, "a column's name"));
    while (tr_accept(p, ","));
}

static void read_insert(tr_parser *p, tr_command *command) {
    *command = (tr_command){TR_COMMAND_INSERT, .insert = {}};
    tr_insert_command *insert = &command->insert;
    insert->overwrites = tr_expect_one(p, TR_PHRASES("INTO", "OVERWRITE")) == 1;
    tr_accept(p, "TABLE");
    insert->table = tr_read_path(p, "a table's name");
    TR_PUSH(p->scratch, p->table_names, insert->table);
    insert->hints = tr_read_hints(p);
    if (tr_accept(p, "PARTITION (")) insert->partition = tr_read_partition_values(p);
    if (tr_is_at(p, "(") && !tr_is_query_ahead(p, 0)) insert->columns = tr_read_name_list(p);
    if (insert->partition.count == 0 && tr_accept(p, "PARTITION (")) insert->partition = tr_read_partition_values(p);
    insert->query = tr_read_query(p);
    if (!tr_is_ahead(p, 0, "ON CONFLICT")) return;
    tr_expect(p, "ON CONFLICT DO");
    insert->on_conflict = TR_CONFLICT_DEDUPLICATE + tr_expect_one(p, TR_PHRASES("DEDUPLICATE", "NOTHING", "ERROR"));
}

/* Reads the table's name, and returns the query of the rows to modify, which has no items yet. */
static tr_ast_select *begin_modification(tr_parser *p, tr_command *command, const char *verb) {
    int first = p->position;
    tr_ast_select *select = TR_NEW(p->arena, tr_ast_select);
    const tr_ast *table = select->from = tr_read_table_name(p);
    *command = (tr_command){TR_COMMAND_INSERT, .insert = {.modification = verb}};
    if (p->status != TR_OK) return select;
    command->insert.table = table->table.name;
    command->insert.hints = table->table.hints;
    tr_identifier alias = tr_is_at(p, "SET") ? (tr_identifier){} : tr_read_alias(p);
    if (alias.text)
        select->from = tr_make_node(p, first, (tr_ast){TR_AST_ALIAS, .alias = {.input = table, .name = alias}});
    command->insert.query = tr_make_node(p, first, (tr_ast){TR_AST_SELECT, .select = select});
    return select;
}

static void read_update(tr_parser *p, tr_command *command) {
    tr_ast_select *select = begin_modification(p, command, "UPDATE");
    tr_expect(p, "SET");
    do {
        TR_PUSH(p->arena, command->insert.columns, tr_read_name(p, "a column's name"));
        tr_expect(p, "=");
        TR_PUSH(p->arena, select->items, (tr_ast_item){tr_read_expression(p)});
    } while (tr_accept(p, ","));
    if (tr_accept(p, "WHERE")) select->where = tr_read_expression(p);
}

static void read_delete(tr_parser *p, tr_command *command) {
    tr_expect(p, "FROM");
    tr_ast_select *select = begin_modification(p, command, "DELETE");
    if (tr_accept(p, "WHERE")) select->where = tr_read_expression(p);
}

static void read_truncate(tr_parser *p, tr_command *command) {
    tr_expect(p, "TABLE");
    tr_ast_select *select = begin_modification(p, command, "TRUNCATE");
    select->where = tr_make_constant(p, tr_peek(p, 0)->pos, tr_expr_make_boolean(p->arena, false));
    command->insert.overwrites = true;
}

/* After the words that open it, through its END. */
static void read_statement_set(tr_parser *p, tr_command *command) {
    *command = (tr_command){TR_COMMAND_STATEMENT_SET, .statement_set = {}};
    p->in_statement_set = true;
    do {
        int first = p->position;
        tr_command insert;
        if (!tr_accept(p, "INSERT")) tr_report_expected(p, command->statement_set.count ? "INSERT or END" : "INSERT");
        read_insert(p, &insert);
        TR_PUSH(p->arena, command->statement_set, make_command(p, first, &insert));
        if (!tr_is_at(p, "END")) tr_expect(p, ";");
    } while (p->status == TR_OK && !tr_accept(p, "END"));
}

static void read_begin(tr_parser *p, tr_command *command) {
    tr_expect(p, "STATEMENT SET ;");
    read_statement_set(p, command);
}

static void read_inline_set(tr_parser *p, tr_command *command) {
    tr_expect(p, "SET BEGIN");
    read_statement_set(p, command);
}

static void read_plan_file(tr_parser *p, tr_command *command, tr_plan_action action) {
    const char *path = tr_read_string(p, "a file's path in single quotes").text;
    *command = (tr_command){TR_COMMAND_PLAN, .plan = {action, path}};
}

static void read_compile(tr_parser *p, tr_command *command) {
    bool executes = tr_accept(p, "AND EXECUTE");
    tr_expect(p, "PLAN");
    read_plan_file(p, command, executes ? TR_PLAN_EXECUTE : TR_PLAN_COMPILE);
    command->plan.is_conditional = executes || tr_accept(p, "IF NOT EXISTS");
    tr_expect(p, "FOR");
    if (!tr_is_at(p, "INSERT") && !tr_is_at(p, "STATEMENT")) tr_report_expected(p, "INSERT or STATEMENT SET");
    if (p->status == TR_OK) command->plan.statement = tr_read_statement(p);
}

static bool is_explainable(const tr_ast *statement) {
    return statement->kind != TR_AST_COMMAND || tr_ast_is_command(statement, TR_COMMAND_INSERT) ||
           tr_ast_is_command(statement, TR_COMMAND_STATEMENT_SET) ||
           (tr_ast_is_command(statement, TR_COMMAND_CREATE_TABLE) && statement->command->create_table.query);
}

static void read_explain(tr_parser *p, tr_command *command) {
    static const char *const details[] = {"PLAN FOR",    "ESTIMATED_COST", "CHANGELOG_MODE", "JSON_EXECUTION_PLAN",
                                          "PLAN_ADVICE", "ANALYZE",        nullptr};
    if (tr_peek(p, 1)->kind == TR_TOKEN_STRING && tr_accept(p, "PLAN")) {
        read_plan_file(p, command, TR_PLAN_EXPLAIN);
        return;
    }
    *command = (tr_command){TR_COMMAND_EXPLAIN, .explain = {}};
    for (int detail; (detail = tr_accept_one(p, details)) >= 0; tr_accept(p, ","))
        TR_PUSH(p->arena, command->explain.details, details[detail]);
    if (tr_is_ahead(p, 0, "EXPLAIN")) tr_report_expected(p, "a query or an INSERT");
    const tr_ast *explained = tr_read_statement(p);
    if (!is_explainable(explained))
        tr_parser_fail(p, TR_BAD_SQL, explained->pos, nullptr,
                       "EXPLAIN takes a query, an INSERT, a statement set or a CREATE TABLE AS");
    command->explain.statement = explained;
}

/* A string, or the bare text up to the statement's end or to `stop`, as Flink's SQL client allows. */
static tr_identifier read_setting_text(tr_parser *p, const char *what, const char *stop) {
    if (tr_peek(p, 0)->kind == TR_TOKEN_STRING || is_at_statement_end(p) || tr_is_ahead(p, 0, stop))
        return tr_read_string(p, what);
    /* In a bare URL, the slashes would open a comment and hide the rest of the value. */
    int first = p->position;
    while (!is_at_statement_end(p) && !tr_is_ahead(p, 0, stop)) {
        const tr_token *token = tr_advance(p);
        if (strcmp(token->word, ":") == 0 || strcmp(token->word, "\"") == 0)
            tr_parser_fail(p, TR_BAD_SQL, token->pos, "write SET 'key' = 'value'", "this text needs single quotes");
    }
    tr_pos span = tr_get_span_since(p, first);
    return (tr_identifier){tr_arena_copy_string(p->arena, tr_pos_get_text(span)), span};
}

static void read_set(tr_parser *p, tr_command *command) {
    if (is_at_statement_end(p)) {
        *command = (tr_command){TR_COMMAND_SHOW, .show = {TR_SHOW_SETTINGS}};
        return;
    }
    tr_identifier key = read_setting_text(p, "a setting's key in single quotes", "=");
    tr_expect(p, "=");
    tr_identifier value = read_setting_text(p, "the setting's value in single quotes", ";");
    *command = (tr_command){TR_COMMAND_SET, .set = {key.text, value.text, key.pos}};
}

static void read_reset(tr_parser *p, tr_command *command) {
    *command = (tr_command){TR_COMMAND_RESET, .reset = nullptr};
    if (!is_at_statement_end(p)) command->reset = read_setting_text(p, "a setting's key in single quotes", "=").text;
}

static void read_use(tr_parser *p, tr_command *command) {
    tr_object_kind kind = tr_is_name(tr_peek(p, 1)) && tr_accept(p, "CATALOG") ? TR_OBJECT_CATALOG : TR_OBJECT_DATABASE;
    *command = (tr_command){TR_COMMAND_USE, .use = {kind, tr_read_path(p, "a name")}};
}

static const struct {
    const char *word;
    void (*read)(tr_parser *p, tr_command *command);
} commands[] = {
    {"CREATE", tr_read_create}, {"INSERT", read_insert},        {"SET", read_set},
    {"RESET", read_reset},      {"DROP", tr_read_drop},         {"ALTER", tr_read_alter},
    {"USE", read_use},          {"SHOW", tr_read_show},         {"DESCRIBE", tr_read_describe},
    {"DESC", tr_read_describe}, {"EXPLAIN", read_explain},      {"REPLACE", tr_read_replace},
    {"BEGIN", read_begin},      {"STATEMENT", read_inline_set}, {"COMPILE", read_compile},
    {"UPDATE", read_update},    {"DELETE", read_delete},        {"TRUNCATE", read_truncate},
    {"ANALYZE", read_analyze},
};

static void reject_unsupported_statement(tr_parser *p) {
    static const char *const unsupported[][2] = {
        {"MERGE INTO", "INSERT INTO a table with a primary key"},
        {"UPSERT INTO", "INSERT INTO a table with a primary key"},
        {"CALL", "procedures are Java code, so remove the statement"},
    };
    for (size_t i = 0; i < TR_COUNT(unsupported); i++) {
        int first = p->position;
        if (tr_is_ahead(p, 0, unsupported[i][0]) && tr_accept(p, unsupported[i][0]))
            tr_parser_fail(p, TR_UNSUPPORTED, tr_get_span_since(p, first), unsupported[i][1], "%s is not supported",
                           unsupported[i][0]);
    }
}

const tr_ast *tr_read_statement(tr_parser *p) {
    int first = p->position;
    reject_unsupported_statement(p);
    tr_command command;
    if (tr_try_resource_statement(p, &command) || tr_try_job_statement(p, &command))
        return make_command(p, first, &command);
    if (tr_accept(p, "EXECUTE PLAN")) {
        read_plan_file(p, &command, TR_PLAN_EXECUTE);
        return make_command(p, first, &command);
    }
    if (tr_accept(p, "EXECUTE") && tr_is_ahead(p, 0, "EXPLAIN")) tr_report_expected(p, "INSERT or STATEMENT SET");
    for (size_t i = 0; i < TR_COUNT(commands); i++) {
        if (!tr_accept(p, commands[i].word)) continue;
        commands[i].read(p, &command);
        return make_command(p, first, &command);
    }
    if (tr_find_ahead(p, 0, TR_PHRASES("HELP", "CLEAR")) >= 0)
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos,
                       "it only affects the terminal of Flink's SQL client, so remove it", "%s is not supported",
                       tr_peek(p, 0)->word);
    if (!tr_is_at(p, "SELECT") && !tr_is_at(p, "WITH") && !tr_is_at(p, "VALUES") && !tr_is_at(p, "TABLE") &&
        !tr_is_at(p, "("))
        tr_report_expected(p, "a statement");
    return tr_read_query(p);
}

/* Stores the error of the statement at `first` in a command, and resumes parsing after that statement. */
static const tr_ast *make_invalid_command(tr_parser *p, int first, const tr_ast *partial) {
    tr_command command = {TR_COMMAND_INVALID, .invalid = {tr_arena_copy(p->arena, p->err, sizeof *p->err)}};
    const tr_object_ref *created =
        partial->kind == TR_AST_COMMAND ? tr_command_get_created_object(partial->command) : nullptr;
    if (created) command.invalid.created_name = created->name;
    p->status = TR_OK;
    for (p->position = first; tr_peek(p, 0)->kind != TR_TOKEN_END; tr_advance(p)) {
        if (p->in_statement_set ? tr_accept(p, "; END") : is_at_statement_end(p)) break;
    }
    p->pending_subtrees.count = 0;
    return make_command(p, first, &command);
}

static bool is_at_quit(const tr_parser *p) {
    return tr_find_ahead(p, 0, TR_PHRASES("QUIT", "EXIT")) >= 0 &&
           (tr_peek(p, 1)->kind == TR_TOKEN_END || tr_is_ahead(p, 1, ";"));
}

static void read_script(tr_parser *p, bool recovers_from_errors, tr_asts *statements) {
    for (;;) {
        while (tr_accept(p, ";")) continue;
        if (tr_peek(p, 0)->kind == TR_TOKEN_END || is_at_quit(p)) return;
        int first = p->position;
        p->in_statement_set = false;
        const tr_ast *statement = tr_read_statement(p);
        if (!is_at_statement_end(p)) tr_report_expected(p, "';' or more of the statement");
        if (p->status == TR_UNSUPPORTED || (p->status != TR_OK && recovers_from_errors))
            statement = make_invalid_command(p, first, statement);
        TR_PUSH(p->arena, *statements, statement);
    }
}

tr_status tr_parse_script(tr_arena *arena, const tr_script *script, bool recovers_from_errors, tr_asts *statements,
                          tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    tr_parser p = {.arena = arena, .scratch = scratch, .err = err};
    *statements = (tr_asts){0};
    p.status = tr_lex(p.scratch, (tr_pos){script, 0, (uint32_t)script->text.length}, &p.tokens, err);
    if (p.status == TR_OK) read_script(&p, recovers_from_errors, statements);
    return p.status;
}

static tr_status parse_type(tr_arena *arena, const char *name, const char *text, bool is_type_string,
                            const tr_type **type, tr_error *err) {
    tr_script script = {name, tr_bytes_from_string(text)};
    TR_SCOPED_ARENA(scratch);
    tr_parser p = {.arena = arena, .scratch = scratch, .is_type_string = is_type_string, .err = err};
    p.status = tr_lex(p.scratch, (tr_pos){&script, 0, (uint32_t)script.text.length}, &p.tokens, err);
    if (p.status == TR_OK) {
        *type = tr_read_type(&p);
        if (tr_peek(&p, 0)->kind != TR_TOKEN_END) tr_report_expected(&p, "the end of the type");
    }
    if (p.status == TR_OK) *type = tr_type_copy(arena, *type);
    return p.status;
}

tr_status tr_parse_type(tr_arena *arena, const char *name, const char *text, const tr_type **type, tr_error *err) {
    return parse_type(arena, name, text, false, type, err);
}

tr_status tr_parse_type_string(tr_arena *arena, const char *text, const tr_type **type, tr_error *err) {
    return parse_type(arena, "<type>", text, true, type, err);
}

static tr_status parse_span(tr_arena *arena, tr_pos span, const tr_ast *(*read)(tr_parser *p), const char *expected_end,
                            const tr_ast **ast, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    tr_parser p = {.arena = arena, .scratch = scratch, .err = err};
    TR_TRY(tr_lex(scratch, span, &p.tokens, err));
    *ast = read(&p);
    if (tr_peek(&p, 0)->kind != TR_TOKEN_END) tr_report_expected(&p, expected_end);
    return p.status;
}

tr_status tr_parse_query_span(tr_arena *arena, tr_pos span, const tr_ast **query, tr_error *err) {
    return parse_span(arena, span, tr_read_query, "the end of the query", query, err);
}

tr_status tr_parse_expression_span(tr_arena *arena, tr_pos span, const tr_ast **expression, tr_error *err) {
    return parse_span(arena, span, tr_read_expression, "the end of the expression", expression, err);
}

tr_status tr_parse_expression(tr_arena *arena, const char *name, const char *text, const tr_ast **ast, tr_error *err) {
    tr_script *script = TR_NEW(arena, tr_script);
    *script = (tr_script){name, tr_arena_copy_bytes(arena, tr_bytes_from_string(text))};
    return tr_parse_expression_span(arena, (tr_pos){script, 0, (uint32_t)script->text.length}, ast, err);
}

bool tr_script_is_complete(tr_bytes text) {
    if (text.length == 0) return false;
    tr_script script = {"", text};
    tr_error err;
    TR_SCOPED_ARENA(scratch);
    tr_parser p = {.scratch = scratch, .err = &err};
    bool complete = false;
    if (tr_lex(p.scratch, (tr_pos){&script, 0, (uint32_t)text.length}, &p.tokens, &err) != TR_OK) {
        /* Further text can terminate a string or a comment, but cannot fix any other error. */
        complete = !tr_ends_with(err.message, TR_UNTERMINATED_SUFFIX);
    } else {
        for (; tr_peek(&p, 0)->kind != TR_TOKEN_END; tr_advance(&p)) {
            if (tr_is_ahead(&p, 0, "STATEMENT SET")) p.in_statement_set = true;
            if (tr_is_ahead(&p, 0, "; END")) p.in_statement_set = false;
            complete = !p.in_statement_set && tr_is_ahead(&p, 0, ";");
        }
    }
    return complete;
}

tr_parser tr_reparse(tr_arena *arena, tr_pos span, const tr_ast *(*read)(tr_parser *p)) {
    tr_parser p = {.arena = arena, .scratch = arena, .err = TR_NEW(arena, tr_error)};
    p.status = tr_lex(arena, span, &p.tokens, p.err);
    read(&p);
    assert(p.status == TR_OK);
    return p;
}
