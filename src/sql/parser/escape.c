/* escape.c: JDBC's escapes, which tools put into the SQL that they generate: {d '2024-03-09'} and {fn UCASE(name)}. */
#include "sql/parser/parser.h"

static const char *const renamed[][2] = {
    {"UCASE", "UPPER"},          {"LCASE", "LOWER"},       {"LENGTH", "CHAR_LENGTH"},
    {"CURDATE", "CURRENT_DATE"}, {"CURTIME", "LOCALTIME"},
};

/* ODBC's names for types, such as SQL_INTEGER. A type without a length or a precision has its default. */
static const tr_type *read_odbc_type(tr_parser *p) {
    static constexpr tr_type_kind kinds[] = {TR_BOOLEAN, TR_TINYINT,   TR_SMALLINT, TR_INT,    TR_BIGINT,   TR_DECIMAL,
                                             TR_DECIMAL, TR_FLOAT,     TR_FLOAT,    TR_DOUBLE, TR_CHAR,     TR_VARCHAR,
                                             TR_BINARY,  TR_VARBINARY, TR_DATE,     TR_TIME,   TR_TIMESTAMP};
    const int index = tr_accept_one(p, TR_PHRASES("SQL_BOOLEAN", "SQL_TINYINT", "SQL_SMALLINT", "SQL_INTEGER",
                                                  "SQL_BIGINT", "SQL_DECIMAL", "SQL_NUMERIC", "SQL_REAL", "SQL_FLOAT",
                                                  "SQL_DOUBLE", "SQL_CHAR", "SQL_VARCHAR", "SQL_BINARY",
                                                  "SQL_VARBINARY", "SQL_DATE", "SQL_TIME", "SQL_TIMESTAMP"));
    if (index < 0) return tr_read_type(p);
    return kinds[index] == TR_TIMESTAMP ? tr_type_make_sized(p->arena, TR_TIMESTAMP, 6)
                                        : tr_type_from_kind(kinds[index]);
}

static const tr_ast *read_conversion(tr_parser *p, int first) {
    const tr_ast *value = tr_read_expression(p);
    tr_expect(p, ",");
    const tr_type *type = read_odbc_type(p);
    tr_expect(p, ") }");
    return tr_make_node(p, first, (tr_ast){TR_AST_CAST, .cast = {value, type}});
}

static const tr_ast *read_escaped_call(tr_parser *p, int first) {
    if (tr_accept(p, "CONVERT (")) return read_conversion(p, first);
    tr_ast_call call = tr_read_call(p, tr_read_path(p, "a function's name"));
    for (size_t i = 0; i < TR_COUNT(renamed); i++)
        if (strcmp(call.name, renamed[i][0]) == 0) call.name = renamed[i][1];
    if (strcmp(call.name, "INSERT") == 0 && call.args.count == 4) {
        const tr_ast **args = call.args.items;
        call.name = "OVERLAY";
        call.args = TR_ASTS(p, args[0], args[3], args[1], args[2]);
    }
    tr_expect(p, "}");
    return tr_make_node(p, first, (tr_ast){TR_AST_CALL, .call = call});
}

const tr_ast *tr_read_escape(tr_parser *p) {
    static const tr_type_kind kinds[] = {TR_DATE, TR_TIME, TR_TIMESTAMP};
    int first = p->position;
    tr_expect(p, "{");
    int form = tr_expect_one(p, TR_PHRASES("D", "T", "TS", "FN"));
    if (form == (int)TR_COUNT(kinds)) return read_escaped_call(p, first);
    if (tr_peek(p, 0)->kind != TR_TOKEN_STRING) tr_report_expected(p, "a date or a time in single quotes");
    const tr_expr *literal = p->status == TR_OK ? tr_read_datetime_literal(p, kinds[form])
                                                : tr_expr_make_null(p->arena, tr_type_from_kind(TR_NULL));
    tr_expect(p, "}");
    return tr_make_constant(p, tr_get_span_since(p, first), literal);
}
