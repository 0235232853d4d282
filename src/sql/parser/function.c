/* function.c: CREATE, ALTER and DROP FUNCTION. */
#include "sql/parser/parser.h"
#include "sql/parser/routine.h"

static void read_sql_body(tr_parser *p, tr_function_body *body) {
    if (!tr_accept(p, ")")) {
        do {
            const tr_identifier name = tr_read_any_name(p, "a parameter's name and type");
            if (name.text && tr_type_find_field(&(tr_type){TR_ROW, .fields = body->parameters}, name.text) >= 0)
                tr_parser_fail(p, TR_BAD_SQL, name.pos, "rename one of them", "two parameters are named '%s'",
                               name.text);
            TR_PUSH(p->arena, body->parameters, (tr_field){name.text ? name.text : "", tr_read_type(p)});
        } while (tr_accept(p, ","));
        if (!tr_accept(p, ")")) tr_report_expected(p, "',' or ')'");
    }
    tr_expect(p, "RETURNS");
    body->result = tr_read_type(p);
    tr_accept(p, "LANGUAGE SQL");
    tr_expect(p, "RETURN");
    body->expression = tr_read_expression(p);
}

static void read_function_body(tr_parser *p, tr_function_body *body) {
    static const char *const languages[] = {"JAVA", "SCALA", "PYTHON", nullptr};
    *body = (tr_function_body){"SQL"};
    if (tr_expect_one(p, TR_PHRASES("AS", "(")) == 1) {
        read_sql_body(p, body);
        return;
    }
    body->identifier = tr_read_string(p, "the name of a class or a Python function in single quotes").text;
    body->language = languages[tr_accept(p, "LANGUAGE") ? tr_expect_one(p, languages) : 0];
    const int first = p->position;
    if (tr_accept(p, "USING")) {
        do {
            tr_expect_one(p, TR_PHRASES("JAR", "ARTIFACT"));
            TR_PUSH(p->arena, body->jars, tr_read_string(p, "a jar's path in single quotes").text);
        } while (tr_accept(p, ","));
        if (strcmp(body->language, "PYTHON") == 0)
            tr_parser_fail(p, TR_UNSUPPORTED, tr_get_span_since(p, first), "pass the files with --pyFiles",
                           "USING is not supported for a function in Python");
    }
    if (tr_accept(p, "WITH")) body->options = tr_read_options(p);
}

tr_status tr_parse_function_body(tr_arena *arena, tr_pos span, tr_function_body *body, tr_error *err) {
    tr_parser p = {.arena = arena, .scratch = arena, .err = err};
    TR_TRY(tr_lex(arena, span, &p.tokens, err));
    read_function_body(&p, body);
    return p.status;
}

bool tr_try_function_statement(tr_parser *p, tr_function_action action, tr_command *command) {
    const int form =
        tr_accept_one(p, TR_PHRASES("FUNCTION", "TEMPORARY FUNCTION", "SYSTEM FUNCTION", "TEMPORARY SYSTEM FUNCTION"));
    if (form < 0) return false;
    *command = (tr_command){TR_COMMAND_FUNCTION,
                            .function = {.is_temporary = form % 2 == 1, .is_system = form >= 2, .action = action}};
    tr_function_command *function = &command->function;
    function->is_conditional = tr_accept(p, action <= TR_REPLACE_FUNCTION ? "IF NOT EXISTS" : "IF EXISTS");
    function->name = tr_read_path(p, "the function's name");
    if (action == TR_DROP_FUNCTION) return true;
    const int first = p->position;
    tr_function_body body;
    read_function_body(p, &body);
    function->body = tr_get_span_since(p, first);
    function->identifier = body.identifier;
    function->language = body.language;
    if (action != TR_CREATE_FUNCTION && strcmp(body.language, "PYTHON") == 0)
        tr_parser_fail(p, TR_UNSUPPORTED, function->body, "use DROP FUNCTION and then CREATE FUNCTION",
                       "ALTER and OR REPLACE are not supported for a function in Python");
    return true;
}
