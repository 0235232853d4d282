/* call.c: calls of functions, with what may follow them: FILTER, WITHIN GROUP and OVER. */
#include "sql/parser/parser.h"

#include <ctype.h>

tr_ast_sort_keys tr_read_sort_keys(tr_parser *p) {
    tr_ast_sort_keys keys = {0};
    do {
        tr_ast_sort_key key = {.value = tr_read_expression(p)};
        key.descending = tr_accept_one(p, TR_PHRASES("ASC", "DESC")) == 1;
        if (tr_accept(p, "NULLS"))
            key.nulls = tr_expect_one(p, TR_PHRASES("FIRST", "LAST")) == 0 ? TR_NULLS_FIRST : TR_NULLS_LAST;
        TR_PUSH(p->arena, keys, key);
    } while (tr_accept(p, ","));
    return keys;
}

static tr_ast_bound read_bound(tr_parser *p) {
    int first = p->position;
    tr_ast_bound bound = {TR_BOUND_CURRENT_ROW};
    if (tr_accept(p, "CURRENT")) {
        tr_expect(p, "ROW");
    } else {
        if (!tr_accept(p, "UNBOUNDED")) bound.offset = tr_read_operand(p);
        if (tr_expect_one(p, TR_PHRASES("PRECEDING", "FOLLOWING")) == 0)
            bound.kind = bound.offset ? TR_BOUND_PRECEDING : TR_BOUND_UNBOUNDED_PRECEDING;
        else
            bound.kind = bound.offset ? TR_BOUND_FOLLOWING : TR_BOUND_UNBOUNDED_FOLLOWING;
    }
    bound.pos = tr_get_span_since(p, first);
    return bound;
}

static void read_frame(tr_parser *p, tr_ast_window *window) {
    int unit = tr_accept_one(p, TR_PHRASES("ROWS", "RANGE"));
    if (unit < 0) return;
    window->has_frame = true;
    window->range = unit == 1;
    bool between = tr_accept(p, "BETWEEN");
    window->from = read_bound(p);
    window->to = (tr_ast_bound){TR_BOUND_CURRENT_ROW, .pos = window->from.pos};
    if (between) {
        tr_expect(p, "AND");
        window->to = read_bound(p);
    }
    if (!tr_accept(p, "EXCLUDE NO OTHERS") && tr_is_ahead(p, 0, "EXCLUDE"))
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos,
                       "end the frame at 1 PRECEDING, or subtract the row's value",
                       "EXCLUDE in a window's frame is not supported");
    tr_accept(p, "ALLOW PARTIAL");
}

tr_ast_window tr_read_window(tr_parser *p) {
    tr_ast_window window = {0};
    if (tr_accept(p, "(")) {
        if (tr_is_name(tr_peek(p, 0)) && !tr_is_ahead(p, 1, "BY") && !tr_is_at(p, "ROWS") && !tr_is_at(p, "RANGE"))
            window.base = tr_read_name(p, "a window's name");
        if (tr_accept(p, "PARTITION")) {
            tr_expect(p, "BY");
            window.partition_by = tr_read_expressions(p);
        }
        if (tr_accept(p, "ORDER")) {
            tr_expect(p, "BY");
            window.order_by = tr_read_sort_keys(p);
        }
        read_frame(p, &window);
        tr_expect(p, ")");
    } else {
        window.base = tr_read_name(p, "'(' or a window's name");
    }
    return window;
}

static void read_null_treatment(tr_parser *p, tr_ast_call *call) {
    if (tr_accept(p, "IGNORE NULLS"))
        call->ignore_nulls = true;
    else if (tr_accept(p, "RESPECT NULLS"))
        call->respect_nulls = true;
}

void tr_read_call_suffixes(tr_parser *p, tr_ast_call *call) {
    read_null_treatment(p, call);
    if (tr_is_ahead(p, 0, "WITHIN DISTINCT"))
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos,
                       "remove the duplicates with SELECT DISTINCT in a subquery", "WITHIN DISTINCT is not supported");
    if (tr_accept(p, "WITHIN GROUP")) {
        tr_expect(p, "( ORDER BY");
        call->within_group = tr_read_sort_keys(p);
        tr_expect(p, ")");
    }
    if (tr_accept(p, "FILTER (")) {
        tr_expect(p, "WHERE");
        call->filter = tr_read_expression(p);
        tr_expect(p, ")");
    }
    if (tr_accept(p, "OVER")) {
        tr_ast_window window = tr_read_window(p);
        call->over = tr_arena_copy(p->arena, &window, sizeof window);
    }
}

static const tr_ast *read_argument(tr_parser *p) {
    int first = p->position;
    if (tr_is_at(p, "TABLE")) return tr_read_table_argument(p);
    if (tr_is_ahead(p, 0, "(") && tr_is_ahead(p, tr_peek(p, 0)->closing_index - p->position + 1, "PARTITION BY"))
        return tr_read_table_argument(p);
    if (tr_is_name(tr_peek(p, 1)) && tr_find_ahead(p, 2, TR_PHRASES(",", ")", ".")) >= 0 && tr_accept(p, "MODEL"))
        return tr_make_node(p, first, (tr_ast){TR_AST_MODEL_ARGUMENT, .name = tr_read_path(p, "a model's name")});
    if (tr_is_ahead(p, 1, "(") && tr_accept(p, "DESCRIPTOR"))
        return tr_make_node(p, first, (tr_ast){TR_AST_DESCRIPTOR, .name = tr_read_name_list(p)});
    if (tr_find_ahead(p, 1, TR_PHRASES(",", ")")) >= 0 && tr_accept(p, "DEFAULT"))
        return tr_make_node(p, first, (tr_ast){TR_AST_DEFAULT});
    if (tr_is_at(p, "SELECT"))
        return tr_make_node(p, first, (tr_ast){TR_AST_SUBQUERY, .subquery = {TR_SUBQUERY_SCALAR, tr_read_query(p)}});
    return tr_read_expression(p);
}

static void read_plain_arguments(tr_parser *p, tr_ast_call *call) {
    if (tr_is_at(p, ")")) return;
    call->star = tr_accept(p, "*");
    if (call->star) return;
    call->distinct = tr_accept(p, "DISTINCT");
    if (!call->distinct && tr_find_ahead(p, 1, TR_PHRASES(",", ")")) < 0) tr_accept(p, "ALL");
    tr_identifiers names = {0};
    bool any_named = false;
    do {
        tr_identifier name = {0};
        if (tr_is_ahead(p, 1, "=>")) {
            name = tr_read_any_name(p, "an argument's name");
            tr_advance(p);
            any_named = true;
        }
        TR_PUSH(p->arena, names, name);
        TR_PUSH(p->arena, call->args, read_argument(p));
    } while (tr_accept(p, ","));
    if (any_named) call->argument_names = names;
    read_null_treatment(p, call);
    if (tr_accept(p, "ORDER BY")) call->within_group = tr_read_sort_keys(p);
}

tr_ast_call tr_read_call(tr_parser *p, tr_identifiers name) {
    tr_token *last_part = tr_peek(p, -1);
    last_part->is_function = true;
    tr_pos name_pos = name.items[0].pos;
    name_pos.length = last_part->pos.offset + last_part->pos.length - name_pos.offset;
    tr_ast_call call = {.original_name = name.count > 1 ? tr_arena_copy_string(p->arena, tr_pos_get_text(name_pos))
                                                        : name.items[0].text};
    /* Built-in functions are in no database, so a qualified name keeps its qualifiers and matches none of them. */
    char *upper = tr_arena_copy_string(p->arena, tr_bytes_from_string(call.original_name));
    for (char *c = upper; *c; c++)
        if (isascii(*c)) *c = (char)toupper(*c);
    call.name = upper;
    tr_expect(p, "(");
    if (!tr_read_keyword_arguments(p, &call)) read_plain_arguments(p, &call);
    if (!tr_accept(p, ")")) tr_report_expected(p, "',' or ')'");
    return call;
}
