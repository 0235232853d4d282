/* model.c: the clauses of CREATE MODEL. */
#include "sql/parser/parser.h"
#include "sql/parser/routine.h"

static tr_catalog_columns read_columns(tr_parser *p) {
    tr_catalog_table table = {};
    tr_expect(p, "(");
    do {
        const tr_identifier name = tr_read_any_name(p, "a column's name");
        if (name.text && tr_table_get_column_index(&table, name.text) >= 0)
            tr_parser_fail(p, TR_BAD_SQL, name.pos, "rename one of them", "two columns are named '%s'", name.text);
        const tr_type *type = tr_read_type(p);
        TR_PUSH(p->arena, table.columns,
                (tr_catalog_column){name.text, name.pos, .type = type, .comment = tr_read_comment(p)});
    } while (tr_accept(p, ","));
    if (!tr_accept(p, ")")) tr_report_expected(p, "',' or ')'");
    return table.columns;
}

static void read_model_body(tr_parser *p, tr_model_body *body) {
    *body = (tr_model_body){};
    if (tr_accept(p, "INPUT")) {
        body->input = read_columns(p);
        tr_expect(p, "OUTPUT");
        body->output = read_columns(p);
    }
    body->comment = tr_read_comment(p);
    tr_expect(p, "WITH");
    body->options = tr_read_options(p);
    if (tr_is_ahead(p, 0, "AS"))
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos, "train the model elsewhere, and name its endpoint",
                       "CREATE MODEL ... AS, which trains a model, is not supported");
}

tr_pos tr_read_model_body(tr_parser *p) {
    const int first = p->position;
    read_model_body(p, &(tr_model_body){});
    return tr_get_span_since(p, first);
}

tr_status tr_parse_model_body(tr_arena *arena, tr_pos span, tr_model_body *body, tr_error *err) {
    tr_parser p = {.arena = arena, .scratch = arena, .err = err};
    TR_TRY(tr_lex(arena, span, &p.tokens, err));
    read_model_body(&p, body);
    return p.status;
}
