/* expression.c: operators, by precedence climbing, and the terms between them. */
#include "sql/parser/parser.h"

/* From the loosest to the tightest. As in Flink, || binds as tightly as *. */
typedef enum {
    PRECEDENCE_NOT,
    PRECEDENCE_IS,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_MEMBERSHIP,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_SIGN
} precedence;

static const tr_ast *read_with_precedence(tr_parser *p, precedence min_precedence);

static const tr_ast *negate_if(tr_parser *p, int first, bool negated, const tr_ast *condition) {
    return negated ? tr_make_call(p, first, "NOT", TR_ASTS(p, condition)) : condition;
}

/* AND or OR of one term or more. */
static const tr_ast *join_terms(tr_parser *p, int first, const char *connective, tr_asts terms) {
    return terms.count == 1 ? terms.items[0] : tr_make_call(p, first, connective, terms);
}

static const tr_ast *make_subquery(tr_parser *p, int first, tr_ast_subquery subquery) {
    return tr_make_node(p, first, (tr_ast){TR_AST_SUBQUERY, .subquery = subquery});
}

tr_asts tr_read_expressions(tr_parser *p) {
    tr_asts list = {0};
    do TR_PUSH(p->arena, list, tr_read_expression(p));
    while (tr_accept(p, ","));
    return list;
}

static tr_asts read_bracketed_expressions(tr_parser *p) {
    tr_expect(p, "(");
    tr_asts list = tr_read_expressions(p);
    tr_expect(p, ")");
    return list;
}

/* `value` compared with each expression of a list, joined by `connective`. */
static const tr_ast *read_compared_list(tr_parser *p, const tr_ast *value, const char *comparison,
                                        const char *connective) {
    int first = p->position;
    tr_asts tests = {0};
    do {
        int start = p->position;
        const tr_ast *candidate = tr_read_expression(p);
        TR_PUSH(p->arena, tests, tr_make_call(p, start, comparison, TR_ASTS(p, value, candidate)));
    } while (tr_accept(p, ","));
    return join_terms(p, first, connective, tests);
}

static const tr_ast *read_case(tr_parser *p, int first) {
    const tr_ast *subject = tr_is_at(p, "WHEN") ? nullptr : tr_read_expression(p);
    tr_asts args = {0};
    tr_expect(p, "WHEN");
    do {
        TR_PUSH(p->arena, args, subject ? read_compared_list(p, subject, "=", "OR") : tr_read_expression(p));
        tr_expect(p, "THEN");
        TR_PUSH(p->arena, args, tr_read_expression(p));
    } while (tr_accept(p, "WHEN"));
    TR_PUSH(p->arena, args, tr_accept(p, "ELSE") ? tr_read_expression(p) : tr_make_null(p, tr_type_from_kind(TR_NULL)));
    tr_expect(p, "END");
    return tr_make_call(p, first, "CASE", args);
}

static const tr_ast *read_cast(tr_parser *p, int first, bool is_try) {
    const tr_ast *value = tr_read_expression(p);
    tr_expect(p, "AS");
    const tr_ast *interval = tr_try_interval_cast(p, first, value);
    if (interval) return interval;
    const tr_type *type = tr_read_type(p);
    tr_expect(p, ")");
    return tr_make_node(p, first, (tr_ast){TR_AST_CAST, .cast = {value, type, is_try}});
}

static const tr_ast *read_collection(tr_parser *p, int first, const char *name) {
    tr_asts elements = tr_is_at(p, "]") ? (tr_asts){0} : tr_read_expressions(p);
    tr_expect(p, "]");
    return tr_make_call(p, first, name, elements);
}

static const tr_ast *read_subquery(tr_parser *p, int first, tr_ast_subquery_kind kind) {
    return make_subquery(p, first, (tr_ast_subquery){kind, tr_read_bracketed_query(p)});
}

static const tr_ast *read_bracketed(tr_parser *p) {
    int first = p->position;
    if (tr_is_query_ahead(p, 0)) return read_subquery(p, first, TR_SUBQUERY_SCALAR);
    tr_asts list = read_bracketed_expressions(p);
    if (list.count > 1) return tr_make_call(p, first, "ROW", list);
    const tr_ast *elapsed = tr_try_elapsed_time(p, first, list.items[0]);
    if (elapsed) return elapsed;
    /* The brackets belong to its text, which must parse again by itself. */
    tr_ast *inner = tr_arena_copy(p->arena, list.items[0], sizeof *inner);
    inner->pos = tr_get_span_since(p, first);
    return inner;
}

static const tr_ast *read_name_or_call(tr_parser *p) {
    static const char *const bare_functions[] = {"CURRENT_DATE", "CURRENT_TIME",   "CURRENT_TIMESTAMP",
                                                 "LOCALTIME",    "LOCALTIMESTAMP", nullptr};
    int first = p->position;
    int bare = tr_is_ahead(p, 1, "(") ? -1 : tr_accept_one(p, bare_functions);
    if (bare >= 0) return tr_make_call(p, first, bare_functions[bare], (tr_asts){0});

    bool prefixed = tr_is_name(tr_peek(p, 1)) && tr_is_ahead(p, 2, "(");
    bool running = prefixed && tr_accept(p, "RUNNING");
    bool final = prefixed && !running && tr_accept(p, "FINAL");
    tr_identifiers name = tr_read_path(p, "an expression");
    if (tr_accept(p, ". *")) return tr_make_node(p, first, (tr_ast){TR_AST_STAR, .name = name});
    if (!tr_is_at(p, "(")) return tr_make_node(p, first, (tr_ast){TR_AST_NAME, .name = name});
    tr_ast_call call = tr_read_call(p, name);
    tr_read_call_suffixes(p, &call);
    call.running = running;
    call.final = final;
    const tr_ast *ordered = tr_try_ordered_aggregate(p, first, call);
    return ordered ? ordered : tr_make_node(p, first, (tr_ast){TR_AST_CALL, .call = call});
}

static const tr_ast *read_term(tr_parser *p) {
    int first = p->position;
    const tr_ast *literal = tr_try_literal(p);
    if (literal) return literal;
    if (tr_is_at(p, "(")) return read_bracketed(p);
    if (tr_is_ahead(p, 0, "{")) return tr_read_escape(p);
    if (tr_accept(p, "CASE")) return read_case(p, first);
    if (tr_accept(p, "CAST (")) return read_cast(p, first, false);
    if (tr_accept(p, "TRY_CAST (")) return read_cast(p, first, true);
    if (tr_accept(p, "ARRAY [")) return read_collection(p, first, "ARRAY");
    if (tr_accept(p, "MAP [")) return read_collection(p, first, "MAP");
    if (tr_accept(p, "MULTISET [")) return read_collection(p, first, "MULTISET");
    if (tr_is_ahead(p, 1, "(") && tr_is_query_ahead(p, 1)) {
        if (tr_accept(p, "EXISTS")) return read_subquery(p, first, TR_SUBQUERY_EXISTS);
        if (tr_accept(p, "ARRAY")) return read_subquery(p, first, TR_SUBQUERY_ARRAY);
        if (tr_accept(p, "MULTISET")) return read_subquery(p, first, TR_SUBQUERY_MULTISET);
    }
    return read_name_or_call(p);
}

const tr_ast *tr_read_primary(tr_parser *p) {
    int first = p->position;
    const tr_ast *value = read_term(p);
    for (;;) {
        if (tr_accept(p, "[")) {
            const tr_ast *index = tr_read_expression(p);
            tr_expect(p, "]");
            value = tr_make_call(p, first, "ITEM", TR_ASTS(p, value, index));
        } else if (tr_accept(p, ".")) {
            value =
                tr_make_node(p, first, (tr_ast){TR_AST_FIELD, .field = {value, tr_read_any_name(p, "a field's name")}});
        } else {
            return value;
        }
    }
}

static const tr_ast *read_prefixed(tr_parser *p) {
    int first = p->position;
    if (tr_accept(p, "NOT")) return negate_if(p, first, true, read_with_precedence(p, PRECEDENCE_NOT));
    bool negative = tr_is_ahead(p, 0, "-") && tr_peek(p, 1)->kind != TR_TOKEN_NUMBER;
    if (!negative && !tr_is_ahead(p, 0, "+")) return tr_read_primary(p);
    tr_advance(p)->is_sign = true;
    const tr_ast *value = read_with_precedence(p, PRECEDENCE_SIGN);
    return negative ? tr_make_call(p, first, "-", TR_ASTS(p, value)) : value;
}

/* After IS. */
static const tr_ast *read_is(tr_parser *p, int first, const tr_ast *value) {
    static const char *const tests[][2] = {{"IS NULL", "IS NOT NULL"},
                                           {"IS TRUE", "IS NOT TRUE"},
                                           {"IS FALSE", "IS NOT FALSE"},
                                           {"IS NULL", "IS NOT NULL"}};
    static const char *const json_kinds[] = {"VALUE", "OBJECT", "ARRAY", "SCALAR", nullptr};
    bool negated = tr_accept(p, "NOT");
    if (tr_accept(p, "JSON")) {
        int kind = tr_accept_one(p, json_kinds);
        tr_asts args = TR_ASTS(p, value, tr_make_keyword(p, json_kinds[TR_MAX(kind, 0)]));
        return negate_if(p, first, negated, tr_make_call(p, first, "IS JSON", args));
    }
    int test = tr_expect_one(p, TR_PHRASES("NULL", "TRUE", "FALSE", "UNKNOWN"));
    return tr_make_call(p, first, tests[test][negated], TR_ASTS(p, value));
}

static const tr_ast *read_quantified(tr_parser *p, int first, const tr_ast *value, const char *comparison, bool all) {
    if (!tr_is_query_ahead(p, 0)) {
        tr_expect(p, "(");
        const tr_ast *tests = read_compared_list(p, value, comparison, all ? "AND" : "OR");
        tr_expect(p, ")");
        return tr_make_node(p, first, *tests);
    }
    bool membership = strcmp(comparison, all ? "<>" : "=") == 0;
    tr_ast_subquery_kind kind = membership ? TR_SUBQUERY_IN : all ? TR_SUBQUERY_ALL : TR_SUBQUERY_ANY;
    tr_ast_subquery subquery = {kind, tr_read_bracketed_query(p), value, comparison};
    return negate_if(p, first, membership && all, make_subquery(p, first, subquery));
}

static const tr_ast *read_overlaps(tr_parser *p, int first, const tr_ast *left) {
    const tr_ast *periods[] = {left, tr_read_operand(p)};
    tr_asts args = {0};
    for (int i = 0; i < 2; i++) {
        const tr_ast *period = periods[i];
        if (!(tr_ast_is_call(period, "ROW") || tr_ast_is_call(period, "PERIOD")) || period->call.args.count != 2) {
            tr_parser_fail(p, TR_BAD_SQL, period->pos, nullptr, "each side of OVERLAPS must be a pair: (start, end)");
            return left;
        }
        TR_PUSH(p->arena, args, period->call.args.items[0]);
        TR_PUSH(p->arena, args, period->call.args.items[1]);
    }
    return tr_make_call(p, first, "OVERLAPS", args);
}

static const tr_ast *try_comparison(tr_parser *p, int first, const tr_ast *left) {
    static const char *const comparisons[] = {
        "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM", nullptr};
    if (tr_is_ahead(p, 1, "(") || tr_is_ahead(p, 1, "PERIOD"))
        if (tr_accept(p, "OVERLAPS")) return read_overlaps(p, first, left);
    int found = tr_accept(p, "!=") ? 1 : tr_accept_one(p, comparisons);
    if (found < 0) return nullptr;
    int quantifier = tr_is_ahead(p, 1, "(") ? tr_accept_one(p, TR_PHRASES("ALL", "ANY", "SOME")) : -1;
    if (quantifier >= 0) return read_quantified(p, first, left, comparisons[found], quantifier == 0);
    const tr_ast *right = read_with_precedence(p, PRECEDENCE_MEMBERSHIP);
    return tr_make_call(p, first, comparisons[found], TR_ASTS(p, left, right));
}

static const tr_ast *make_between(tr_parser *p, int first, const tr_ast *value, const tr_ast *low, const tr_ast *high) {
    const tr_ast *above = tr_make_call(p, first, ">=", TR_ASTS(p, value, low));
    const tr_ast *below = tr_make_call(p, first, "<=", TR_ASTS(p, value, high));
    return tr_make_call(p, first, "AND", TR_ASTS(p, above, below));
}

static const tr_ast *read_between(tr_parser *p, int first, const tr_ast *value) {
    bool symmetric = tr_accept_one(p, TR_PHRASES("SYMMETRIC", "ASYMMETRIC")) == 0;
    const tr_ast *one = tr_read_operand(p);
    tr_expect(p, "AND");
    const tr_ast *other = tr_read_operand(p);
    const tr_ast *ascending = make_between(p, first, value, one, other);
    if (!symmetric) return ascending;
    return tr_make_call(p, first, "OR", TR_ASTS(p, ascending, make_between(p, first, value, other, one)));
}

static const tr_ast *read_in(tr_parser *p, int first, const tr_ast *value) {
    if (tr_is_query_ahead(p, 0))
        return make_subquery(p, first, (tr_ast_subquery){TR_SUBQUERY_IN, tr_read_bracketed_query(p), value, "="});
    tr_asts args = TR_ASTS(p, value), candidates = read_bracketed_expressions(p);
    for (int i = 0; i < candidates.count; i++) TR_PUSH(p->arena, args, candidates.items[i]);
    return tr_make_call(p, first, "IN", args);
}

static const tr_ast *read_pattern_match(tr_parser *p, int first, const char *name, const tr_ast *text) {
    tr_asts args = TR_ASTS(p, text, tr_read_operand(p));
    if (tr_accept(p, "ESCAPE")) TR_PUSH(p->arena, args, tr_read_operand(p));
    return tr_make_call(p, first, name, args);
}

static const tr_ast *try_membership(tr_parser *p, int first, const tr_ast *left) {
    static const char *const words[] = {"IN", "BETWEEN", "LIKE", "SIMILAR TO", nullptr};
    bool negated = tr_accept(p, "NOT");
    if (tr_find_ahead(p, 0, TR_PHRASES("ILIKE", "RLIKE", "REGEXP")) >= 0 && tr_peek(p, 1)->kind == TR_TOKEN_STRING)
        tr_parser_fail(p, TR_BAD_SQL, tr_peek(p, 0)->pos, "use LOWER(text) LIKE pattern, or REGEXP(text, pattern)",
                       "there is no operator %s", tr_peek(p, 0)->word);
    int found = negated ? tr_expect_one(p, words) : tr_accept_one(p, words);
    if (found < 0) return nullptr;
    const tr_ast *test = found == 0   ? read_in(p, first, left)
                         : found == 1 ? read_between(p, first, left)
                                      : read_pattern_match(p, first, words[found], left);
    return negate_if(p, first, negated, test);
}

static const tr_ast *try_arithmetic(tr_parser *p, int first, const tr_ast *left, const char *const *symbols,
                                    precedence right_precedence) {
    int found = tr_accept_one(p, symbols);
    return found < 0
               ? nullptr
               : tr_make_call(p, first, symbols[found], TR_ASTS(p, left, read_with_precedence(p, right_precedence)));
}

/* The operator after `left` with what it takes on its right; NULL if none binds as tightly as `min_precedence`. */
static const tr_ast *try_operator(tr_parser *p, int first, const tr_ast *left, precedence min_precedence) {
    static const char *const products[] = {"*", "/", "%", "||", nullptr}, *const sums[] = {"+", "-", nullptr};
    const tr_ast *result = nullptr;
    if (min_precedence <= PRECEDENCE_PRODUCT) result = try_arithmetic(p, first, left, products, PRECEDENCE_SIGN);
    if (!result && min_precedence <= PRECEDENCE_SUM) result = try_arithmetic(p, first, left, sums, PRECEDENCE_PRODUCT);
    if (!result && min_precedence <= PRECEDENCE_MEMBERSHIP) result = try_membership(p, first, left);
    if (!result && min_precedence <= PRECEDENCE_COMPARISON) result = try_comparison(p, first, left);
    if (!result && min_precedence <= PRECEDENCE_IS && tr_accept(p, "IS")) result = read_is(p, first, left);
    return result;
}

static const tr_ast *read_with_precedence(tr_parser *p, precedence min_precedence) {
    tr_enter_rule(p);
    int first = p->position;
    const tr_ast *value = read_prefixed(p);
    for (const tr_ast *longer; (longer = try_operator(p, first, value, min_precedence));) value = longer;
    tr_leave_rule(p);
    return value;
}

const tr_ast *tr_read_operand(tr_parser *p) { return read_with_precedence(p, PRECEDENCE_SUM); }

static const tr_ast *read_negation(tr_parser *p) { return read_with_precedence(p, PRECEDENCE_NOT); }

static const tr_ast *read_chain(tr_parser *p, const char *connective, const tr_ast *(*read_operand)(tr_parser *p)) {
    int first = p->position;
    const tr_ast *head = read_operand(p);
    if (!tr_is_at(p, connective)) return head;
    tr_asts terms = TR_ASTS(p, head);
    while (tr_accept(p, connective)) TR_PUSH(p->arena, terms, read_operand(p));
    return tr_make_call(p, first, connective, terms);
}

static const tr_ast *read_conjunction(tr_parser *p) { return read_chain(p, "AND", read_negation); }

const tr_ast *tr_read_expression(tr_parser *p) { return read_chain(p, "OR", read_conjunction); }
