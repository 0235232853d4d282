/* from.c: what follows FROM: tables, table functions and joins. */
#include "sql/parser/parser.h"

#include "column/number_text.h"

const tr_ast *tr_read_table_name(tr_parser *p) {
    int first = p->position;
    tr_identifiers name = tr_read_path_or_file(p, "a table's name");
    TR_PUSH(p->scratch, p->table_names, name);
    tr_ast *table =
        tr_arena_copy(p->arena, tr_make_node(p, first, (tr_ast){TR_AST_TABLE, .table = {name}}), sizeof *table);
    table->table.hints = tr_read_hints(p);
    return table;
}

static bool is_call_ahead(const tr_parser *p) {
    int ahead = 1;
    while (tr_is_ahead(p, ahead, ".")) ahead += 2;
    return tr_is_name(tr_peek(p, 0)) && tr_is_ahead(p, ahead, "(");
}

static const tr_ast *read_table_function(tr_parser *p) {
    int first = p->position;
    tr_identifiers name = tr_read_path(p, "a table function's name");
    return tr_make_node(p, first, (tr_ast){TR_AST_TABLE_FUNCTION, .call = tr_read_call(p, name)});
}

static const tr_ast *read_unnest(tr_parser *p, int first) {
    tr_asts collections = tr_read_expressions(p);
    tr_expect(p, ")");
    bool ordinality = tr_accept(p, "WITH");
    if (ordinality) tr_expect(p, "ORDINALITY");
    return tr_make_node(p, first, (tr_ast){TR_AST_UNNEST, .unnest = {collections, ordinality}});
}

/* What stands in TABLE(...), with the closing bracket. */
static const tr_ast *read_wrapped_table(tr_parser *p) {
    const tr_ast *input = tr_is_query_ahead(p, 0) ? tr_read_query(p)
                          : is_call_ahead(p)      ? read_table_function(p)
                                                  : tr_read_table_name(p);
    tr_expect(p, ")");
    return input;
}

static bool is_column_after_comma(const tr_parser *p) {
    return tr_is_ahead(p, 0, ",") && tr_is_name(tr_peek(p, 1)) &&
           tr_find_ahead(p, 2, TR_PHRASES(",", ")", "ORDER")) >= 0;
}

/* A comma may also end the argument, so without brackets the list continues only while plain names follow. */
static tr_asts read_partition_columns(tr_parser *p) {
    if (tr_accept(p, "(")) {
        tr_asts columns = tr_read_expressions(p);
        tr_expect(p, ")");
        return columns;
    }
    tr_asts columns = {0};
    do TR_PUSH(p->arena, columns, tr_read_expression(p));
    while (is_column_after_comma(p) && tr_accept(p, ","));
    return columns;
}

const tr_ast *tr_read_table_argument(tr_parser *p) {
    int first = p->position;
    tr_ast argument = {TR_AST_TABLE_ARGUMENT};
    tr_accept(p, "TABLE");
    argument.table_argument.input = tr_accept(p, "(") ? read_wrapped_table(p) : tr_read_table_name(p);
    if (tr_accept(p, "PARTITION")) {
        tr_expect(p, "BY");
        argument.table_argument.partition_by = read_partition_columns(p);
    }
    if (tr_accept(p, "ORDER BY")) {
        if (tr_accept(p, "(")) {
            argument.table_argument.order_by = tr_read_sort_keys(p);
            tr_expect(p, ")");
        } else {
            tr_ast_sort_key key = {.value = tr_read_expression(p)};
            key.descending = tr_accept_one(p, TR_PHRASES("ASC", "DESC")) == 1;
            TR_PUSH(p->arena, argument.table_argument.order_by, key);
        }
    }
    return tr_make_node(p, first, argument);
}

static const tr_ast *read_source(tr_parser *p) {
    int first = p->position;
    if (tr_accept(p, "UNNEST (")) return read_unnest(p, first);
    if (tr_accept(p, "TABLE (")) return read_wrapped_table(p);
    if (tr_is_ahead(p, 0, "(") && tr_is_query_ahead(p, 0)) return tr_read_bracketed_query(p);
    if (tr_accept(p, "(")) {
        const tr_ast *joined = tr_read_from(p);
        tr_expect(p, ")");
        return joined;
    }
    return is_call_ahead(p) ? read_table_function(p) : tr_read_table_name(p);
}

static const tr_ast *read_sample(tr_parser *p, int first, const tr_ast *input) {
    tr_ast sample = {TR_AST_SAMPLE, .sample = {input}};
    tr_expect_one(p, TR_PHRASES("BERNOULLI", "SYSTEM"));
    tr_expect(p, "(");
    double percent = 0;
    const tr_token *token = tr_peek(p, 0);
    if (token->kind != TR_TOKEN_NUMBER || !tr_parse_double(token->value, &percent) || percent > 100)
        tr_report_expected(p, "a percentage from 0 to 100");
    tr_advance(p);
    tr_expect(p, ")");
    sample.sample.fraction = percent / 100;
    sample.sample.repeatable = tr_accept(p, "REPEATABLE (");
    if (sample.sample.repeatable) {
        int64_t sign = tr_accept(p, "-") ? -1 : 1;
        sample.sample.seed = sign * tr_read_count(p, "the seed", 0, INT64_MAX);
        tr_expect(p, ")");
    }
    return tr_make_node(p, first, sample);
}

static const tr_ast *read_table_alias(tr_parser *p, int first, const tr_ast *table) {
    if (tr_is_ahead(p, 0, "MATCH_RECOGNIZE")) return table;
    tr_identifier alias = tr_read_alias(p);
    if (!alias.text) return table;
    tr_identifiers columns = tr_is_at(p, "(") ? tr_read_name_list(p) : (tr_identifiers){0};
    return tr_make_node(p, first, (tr_ast){TR_AST_ALIAS, .alias = {table, alias, columns}});
}

static const tr_ast *read_table_reference(tr_parser *p, bool lateral) {
    int first = p->position;
    if (tr_find_ahead(p, 1, TR_PHRASES("(", "TABLE")) >= 0 || tr_is_ahead(p, 2, "("))
        lateral |= tr_accept(p, "LATERAL");
    const tr_ast *table = read_source(p);
    if (lateral && table->kind != TR_AST_TABLE)
        table = tr_make_node(p, first, (tr_ast){TR_AST_LATERAL, .input = table});
    if (tr_accept(p, "FOR")) {
        tr_expect(p, "SYSTEM_TIME AS OF");
        table = tr_make_node(p, first, (tr_ast){TR_AST_SNAPSHOT, .snapshot = {table, tr_read_operand(p)}});
    }
    table = read_table_alias(p, first, table);
    if (tr_accept(p, "MATCH_RECOGNIZE"))
        table = read_table_alias(p, first,
                                 tr_make_node(p, first, (tr_ast){TR_AST_MATCH, .match = tr_read_match(p, table)}));
    return tr_accept(p, "TABLESAMPLE") ? read_sample(p, first, table) : table;
}

static void read_condition(tr_parser *p, tr_ast_join *join, int join_word) {
    if (tr_accept(p, "ON"))
        join->on = tr_read_expression(p);
    else if (tr_accept(p, "USING"))
        join->using = tr_read_name_list(p);
    else
        tr_parser_fail(p, TR_BAD_SQL, p->tokens.items[join_word].pos,
                       "add ON or USING after the table, or write CROSS JOIN for every pair of rows",
                       "this JOIN has no condition");
}

/* Reads all of a join but its left side. False where none follows. */
static bool read_join(tr_parser *p, tr_ast_join *join) {
    static const tr_join_type types[] = {TR_INNER, TR_LEFT, TR_RIGHT, TR_FULL};
    int start = p->position;
    join->comma = tr_accept(p, ",");
    int apply = join->comma ? -1 : tr_accept_one(p, TR_PHRASES("CROSS APPLY", "OUTER APPLY"));
    if (join->comma || apply >= 0) {
        join->type = apply == 1 ? TR_LEFT : TR_INNER;
        join->right = read_table_reference(p, apply >= 0);
        return true;
    }
    bool cross = tr_accept(p, "CROSS");
    join->natural = !cross && tr_accept(p, "NATURAL");
    int type = cross ? -1 : tr_accept_one(p, TR_PHRASES("INNER", "LEFT", "RIGHT", "FULL"));
    if (type > 0) tr_accept(p, "OUTER");
    if (p->position == start && !tr_is_at(p, "JOIN")) return false;
    int join_word = p->position;
    tr_expect(p, "JOIN");
    join->type = types[TR_MAX(type, 0)];
    join->right = read_table_reference(p, false);
    if (!cross && !join->natural) read_condition(p, join, join_word);
    return true;
}

const tr_ast *tr_read_from(tr_parser *p) {
    int first = p->position;
    const tr_ast *from = read_table_reference(p, false);
    for (;;) {
        tr_ast_join join = {.left = from};
        if (!read_join(p, &join)) return from;
        from = tr_make_node(p, first, (tr_ast){TR_AST_JOIN, .join = join});
    }
}
