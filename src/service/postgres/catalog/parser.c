/* parser.c: a recursive-descent parser for the part of PostgreSQL's SELECT that clients use on catalogs. */
#include <errno.h>
#include <stdlib.h>

#include "service/postgres/catalog/lexer.h"
#include "service/postgres/catalog/query.h"

static constexpr int MAX_PARAMETER_NUMBER = 65535;

typedef struct {
    pg_context *context;
    const pg_token *token;
} parser;

typedef enum {
    NO_PRECEDENCE,
    OR_PRECEDENCE,
    AND_PRECEDENCE,
    NOT_PRECEDENCE,
    IS_PRECEDENCE,
    COMPARISON_PRECEDENCE,
    LIKE_PRECEDENCE,
    OTHER_PRECEDENCE,
    SUM_PRECEDENCE,
    PRODUCT_PRECEDENCE,
    SIGN_PRECEDENCE,
} precedence;

static pg_query *parse_query(parser *self);
static pg_expr *parse_operators(parser *self, precedence bound);
static pg_source *parse_joins(parser *self);

/* ---- Tokens ---- */

static bool is_at(const parser *self, const char *words) { return tr_pgc_token_matches(self->token, words); }
static bool is_followed_by(const parser *self, const char *words) {
    return tr_pgc_token_matches(self->token + 1, words);
}

static bool accept_token(parser *self, const char *words) {
    const bool is_match = is_at(self, words);
    self->token += is_match;
    return is_match;
}

[[noreturn]] static void raise_syntax_error(const parser *self, const char *expected) {
    const pg_token *token = self->token;
    if (token->kind == PG_END_TOKEN)
        tr_pgc_raise(TR_BAD_SQL, token->pos, "expected %s at the end of the catalog query", expected);
    tr_pgc_raise(TR_UNSUPPORTED, token->pos, "'%.*s' is not supported here in a catalog query; expected %s",
                 TR_BYTES_ARGS(tr_pos_get_text(token->pos)), expected);
}

static void expect_token(parser *self, const char *word) {
    if (!accept_token(self, word)) raise_syntax_error(self, tr_arena_printf(self->context->arena, "'%s'", word));
}

static void reject_token(const parser *self, const char *word, const char *construct) {
    if (is_at(self, word)) tr_pgc_raise_unsupported(self->token->pos, construct);
}

static bool is_at_name(const parser *self) {
    return pg_is_name_token(self->token) && !is_at(self, tr_pgc_reserved_words);
}

/* Accepts a reserved word too. */
static const char *parse_label(parser *self) {
    if (!pg_is_name_token(self->token)) raise_syntax_error(self, "a name");
    return self->token++->text;
}

/* Returns the last part of a dotted name. */
static const char *parse_unqualified_name(parser *self) {
    const char *name = parse_label(self);
    while (accept_token(self, ".")) name = parse_label(self);
    return name;
}

static const char *parse_optional_alias(parser *self) {
    return accept_token(self, "as") || is_at_name(self) ? parse_label(self) : nullptr;
}

static tr_names parse_optional_name_list(parser *self) {
    tr_names names = {};
    if (!accept_token(self, "(")) return names;
    do PG_PUSH(self->context, names, parse_label(self));
    while (accept_token(self, ","));
    expect_token(self, ")");
    return names;
}

/* ---- Expressions ---- */

pg_expr *tr_pgc_make_expr(pg_context *context, pg_expr fields) {
    pg_expr *expr = PG_NEW_ARRAY(context, pg_expr, 1);
    *expr = fields;
    return expr;
}

static pg_expr *make_constant(parser *self, tr_pos pos, pg_type type, pg_value value) {
    return tr_pgc_make_expr(self->context, (pg_expr){PG_CONSTANT, pos, type, .value = value});
}

/* `first` and `second` may be nullptr. */
static pg_expr *make_operation(parser *self, pg_expr_kind kind, tr_pos pos, const char *name, pg_expr *first,
                               pg_expr *second) {
    pg_expr *expr = tr_pgc_make_expr(self->context, (pg_expr){kind, pos, .name = name});
    if (first) PG_PUSH(self->context, expr->arguments, first);
    if (second) PG_PUSH(self->context, expr->arguments, second);
    return expr;
}

static pg_expr *negate_if(parser *self, bool is_negated, pg_expr *expr) {
    return is_negated ? make_operation(self, PG_CALL, expr->pos, "not", expr, nullptr) : expr;
}

static pg_expr *parse_expr(parser *self) { return parse_operators(self, NO_PRECEDENCE); }

static void parse_expr_list(parser *self, pg_exprs *list, const char *separators) {
    do PG_PUSH(self->context, *list, parse_expr(self));
    while (accept_token(self, separators));
}

static void parse_sort_keys(parser *self, pg_sort_keys *keys) {
    expect_token(self, "by");
    do {
        pg_sort_key key = {parse_expr(self)};
        key.is_descending = is_at(self, "desc");
        accept_token(self, "asc desc");
        key.has_nulls_first = key.is_descending;
        if (accept_token(self, "nulls")) {
            key.has_nulls_first = accept_token(self, "first");
            if (!key.has_nulls_first) expect_token(self, "last");
        }
        PG_PUSH(self->context, *keys, key);
    } while (accept_token(self, ","));
}

static bool is_at_subquery(const parser *self) {
    return is_at(self, "(") && is_followed_by(self, "select with values");
}

static pg_query *parse_parenthesized_query(parser *self) {
    expect_token(self, "(");
    pg_query *query = parse_query(self);
    expect_token(self, ")");
    return query;
}

static pg_expr *parse_subquery(parser *self, pg_expr_kind kind, const char *label) {
    const tr_pos pos = self->token->pos;
    return tr_pgc_make_expr(self->context,
                            (pg_expr){kind, pos, .label = label, .query = parse_parenthesized_query(self)});
}

static pg_expr *parse_number(parser *self) {
    const pg_token *token = self->token++;
    char *end;
    errno = 0;
    const int64_t number = strtoll(token->text, &end, 10);
    if (*end || errno) tr_pgc_raise_unsupported(token->pos, "a number that is not a 64-bit integer");
    if (token->kind == PG_NUMBER_TOKEN)
        return make_constant(self, token->pos, number > INT32_MAX ? PG_INT8 : PG_INT4, pg_make_integer(number));
    if (number < 1 || number > MAX_PARAMETER_NUMBER)
        tr_pgc_raise(TR_BAD_SQL, token->pos, "a parameter's number must be from 1 to %d", MAX_PARAMETER_NUMBER);
    return tr_pgc_make_expr(self->context, (pg_expr){PG_CONSTANT, token->pos, .parameter_number = (int)number});
}

static pg_expr *parse_cast_type(parser *self, pg_expr *operand) {
    const tr_pos pos = self->token->pos;
    const char *name = parse_unqualified_name(self);
    pg_expr *cast = make_operation(self, PG_CAST, pos, name, operand, nullptr);
    cast->type = tr_pgc_find_type(name);
    if (!cast->type) tr_pgc_raise_unsupported(pos, tr_arena_printf(self->context->arena, "the type %s", name));
    accept_token(self, "varying precision");
    if (cast->type == PG_TEXT && accept_token(self, "(")) {
        cast = make_operation(self, PG_CALL, pos, "left", cast, parse_expr(self));
        expect_token(self, ")");
    } else if (accept_token(self, "[")) {
        expect_token(self, "]");
        cast->type |= PG_ARRAY;
    }
    const bool has_generic_label =
        operand->kind == PG_CASE || (operand->kind == PG_CAST && operand->label == operand->name);
    cast->label = operand->label && !has_generic_label ? operand->label : name;
    return cast;
}

static pg_expr *parse_case(parser *self, tr_pos pos) {
    pg_expr *expr = tr_pgc_make_expr(self->context, (pg_expr){PG_CASE, pos, .label = "case"});
    if (!is_at(self, "when")) expr->operand = parse_expr(self);
    do {
        expect_token(self, "when");
        PG_PUSH(self->context, expr->arguments, parse_expr(self));
        expect_token(self, "then");
        PG_PUSH(self->context, expr->arguments, parse_expr(self));
    } while (is_at(self, "when"));
    PG_PUSH(self->context, expr->arguments,
            accept_token(self, "else") ? parse_expr(self) : make_constant(self, pos, PG_UNKNOWN, PG_NULL));
    expect_token(self, "end");
    return expr;
}

static void parse_window(parser *self, pg_expr *call) {
    if (strcmp(call->name, "row_number") != 0 || call->arguments.count || call->order.count || call->filter)
        tr_pgc_raise_unsupported(call->pos, "a window function other than row_number()");
    call->kind = PG_ROW_NUMBER;
    expect_token(self, "(");
    if (accept_token(self, "partition")) parse_sort_keys(self, &call->order);
    call->partition_key_count = call->order.count;
    if (accept_token(self, "order")) parse_sort_keys(self, &call->order);
    expect_token(self, ")");
}

/* TRIM(BOTH a FROM b) is btrim(b, a), and POSITION(a IN b) is strpos(b, a). */
static void parse_reversed_arguments(parser *self, pg_expr *call) {
    const bool is_trim = strcmp(call->name, "trim") == 0;
    call->name = !is_trim ? "strpos" : is_at(self, "leading") ? "ltrim" : is_at(self, "trailing") ? "rtrim" : "btrim";
    if (is_trim) call->label = call->name;
    accept_token(self, "both leading trailing");
    pg_expr *first = is_at(self, "from") ? nullptr : parse_operators(self, LIKE_PRECEDENCE);
    if (accept_token(self, "from in")) PG_PUSH(self->context, call->arguments, parse_expr(self));
    if (first) PG_PUSH(self->context, call->arguments, first);
    if (accept_token(self, ",")) parse_expr_list(self, &call->arguments, ",");
}

static pg_expr *parse_call(parser *self, const char *name, tr_pos pos) {
    const pg_expr_kind kind = strcmp(name, "coalesce") == 0 ? PG_COALESCE : PG_CALL;
    pg_expr *call = tr_pgc_make_expr(self->context, (pg_expr){kind, pos, .name = name, .label = name});
    expect_token(self, "(");
    call->is_distinct = accept_token(self, "distinct");
    if (tr_pgc_contains_word("trim position", name))
        parse_reversed_arguments(self, call);
    else if (strcmp(name, "count") == 0 && accept_token(self, "*"))
        PG_PUSH(self->context, call->arguments, make_constant(self, pos, PG_BOOL, pg_make_bool(true)));
    else if (!is_at(self, ")"))
        parse_expr_list(self, &call->arguments, strcmp(name, "substring") == 0 ? ", from for" : ",");
    if (accept_token(self, "order")) parse_sort_keys(self, &call->order);
    expect_token(self, ")");
    if (is_at(self, "filter") && is_followed_by(self, "(")) {
        self->token += 2;
        expect_token(self, "where");
        call->filter = parse_expr(self);
        expect_token(self, ")");
    }
    if (accept_token(self, "over")) parse_window(self, call);
    return call;
}

static pg_expr *parse_column_or_call(parser *self) {
    const tr_pos pos = self->token->pos;
    if (!is_at_name(self) && !(is_at(self, "left right current_schema") && is_followed_by(self, "(")))
        raise_syntax_error(self, "an expression");
    const char *qualifier = nullptr, *name = parse_label(self);
    while (accept_token(self, ".")) {
        qualifier = name;
        if (accept_token(self, "*")) return tr_pgc_make_expr(self->context, (pg_expr){PG_STAR, pos, .qualifier = name});
        name = parse_label(self);
    }
    if (is_at(self, "(")) return parse_call(self, name, pos);
    return tr_pgc_make_expr(self->context,
                            (pg_expr){PG_COLUMN, pos, .qualifier = qualifier, .name = name, .label = name});
}

static pg_expr *parse_primary(parser *self) {
    const pg_token *token = self->token;
    const tr_pos pos = token->pos;
    if (token->kind == PG_NUMBER_TOKEN || token->kind == PG_PARAMETER_TOKEN) return parse_number(self);
    if (token->kind == PG_STRING_TOKEN) return make_constant(self, pos, PG_UNKNOWN, pg_make_text(self->token++->text));
    if (accept_token(self, "null")) return make_constant(self, pos, PG_UNKNOWN, PG_NULL);
    if (accept_token(self, "true false")) return make_constant(self, pos, PG_BOOL, pg_make_bool(*token->text == 't'));
    if (accept_token(self, "case")) return parse_case(self, pos);
    if (is_at_subquery(self)) return parse_subquery(self, PG_SCALAR_SUBQUERY, nullptr);
    if (is_followed_by(self, "(") && accept_token(self, "exists array"))
        return parse_subquery(self, *token->text == 'e' ? PG_EXISTS : PG_ARRAY_SUBQUERY, token->text);
    if (!is_followed_by(self, "(") &&
        accept_token(self, "current_catalog current_schema current_user current_role session_user user"))
        return tr_pgc_make_expr(self->context, (pg_expr){PG_CALL, pos, .name = token->text, .label = token->text});
    pg_expr *expr;
    if (accept_token(self, "array")) {
        expr = tr_pgc_make_expr(self->context, (pg_expr){PG_ARRAY_CONSTRUCTOR, pos, .label = "array"});
        expect_token(self, "[");
        if (!is_at(self, "]")) parse_expr_list(self, &expr->arguments, ",");
        expect_token(self, "]");
        return expr;
    }
    if (accept_token(self, "cast")) {
        expect_token(self, "(");
        expr = parse_expr(self);
        expect_token(self, "as");
        expr = parse_cast_type(self, expr);
    } else if (accept_token(self, "(")) {
        expr = parse_expr(self);
        reject_token(self, ",", "a row constructor");
    } else {
        return parse_column_or_call(self);
    }
    expect_token(self, ")");
    return expr;
}

static pg_expr *parse_postfixes(parser *self) {
    for (pg_expr *expr = parse_primary(self);;) {
        const tr_pos pos = self->token->pos;
        if (accept_token(self, "::")) {
            expr = parse_cast_type(self, expr);
        } else if (accept_token(self, "[")) {
            const char *label = expr->label;
            expr = make_operation(self, PG_CALL, pos, "[]", expr, parse_expr(self));
            expr->label = label;
            reject_token(self, ":", "an array slice");
            expect_token(self, "]");
        } else if (accept_token(self, ".")) {
            expr = make_operation(self, PG_FIELD, pos, parse_label(self), expr, nullptr);
            expr->label = expr->name;
        } else if (accept_token(self, "collate")) {
            const char *collation = parse_unqualified_name(self);
            if (!tr_pgc_contains_word("default C POSIX", collation))
                tr_pgc_raise_unsupported(pos, tr_arena_printf(self->context->arena, "the collation %s", collation));
        } else {
            return expr;
        }
    }
}

static precedence get_precedence(const parser *self) {
    if (is_at(self, "or")) return OR_PRECEDENCE;
    if (is_at(self, "and")) return AND_PRECEDENCE;
    if (is_at(self, "is isnull notnull")) return IS_PRECEDENCE;
    if (is_at(self, "= <> != < <= > >=")) return COMPARISON_PRECEDENCE;
    if (tr_pgc_token_matches(self->token + is_at(self, "not"), "like ilike in between similar")) return LIKE_PRECEDENCE;
    if (is_at(self, "+ -")) return SUM_PRECEDENCE;
    if (is_at(self, "* / %")) return PRODUCT_PRECEDENCE;
    if (is_at(self, "operator") && is_followed_by(self, "(")) return OTHER_PRECEDENCE;
    return self->token->kind == PG_OPERATOR_TOKEN ? OTHER_PRECEDENCE : NO_PRECEDENCE;
}

static pg_expr *parse_is(parser *self, pg_expr *left) {
    const tr_pos pos = self->token->pos;
    const bool is_notnull = is_at(self, "notnull");
    if (accept_token(self, "isnull notnull"))
        return negate_if(self, is_notnull, make_operation(self, PG_CALL, pos, "is_null", left, nullptr));
    expect_token(self, "is");
    const bool is_negated = accept_token(self, "not");
    if (accept_token(self, "null unknown"))
        return negate_if(self, is_negated, make_operation(self, PG_CALL, pos, "is_null", left, nullptr));
    const bool is_truth_test = is_at(self, "true false");
    if (!is_truth_test) {
        expect_token(self, "distinct");
        expect_token(self, "from");
    }
    pg_expr *right = is_truth_test ? parse_primary(self) : parse_operators(self, IS_PRECEDENCE);
    return negate_if(self, is_negated != is_truth_test, make_operation(self, PG_CALL, pos, "is_distinct", left, right));
}

/* The right side of a binary operator, which may be quantified. */
static pg_expr *parse_right_operand(parser *self, pg_expr *left, const char *name, tr_pos pos, precedence level) {
    const pg_expr_kind kind = is_at(self, "all") ? PG_ALL : PG_ANY;
    if (!accept_token(self, "any some all"))
        return make_operation(self, PG_CALL, pos, name, left, parse_operators(self, level));
    return make_operation(self, kind, pos, name, left,
                          is_at_subquery(self) ? parse_subquery(self, PG_ARRAY_SUBQUERY, nullptr)
                                               : parse_primary(self));
}

static pg_expr *parse_predicate(parser *self, pg_expr *left) {
    reject_token(self, "similar", "SIMILAR TO");
    const pg_token *keyword = self->token;
    const tr_pos pos = keyword->pos;
    if (accept_token(self, "in")) {
        if (is_at_subquery(self))
            return make_operation(self, PG_ANY, pos, "=", left, parse_subquery(self, PG_ARRAY_SUBQUERY, nullptr));
        pg_expr *list = tr_pgc_make_expr(self->context, (pg_expr){PG_ARRAY_CONSTRUCTOR, pos});
        expect_token(self, "(");
        parse_expr_list(self, &list->arguments, ",");
        expect_token(self, ")");
        return make_operation(self, PG_ANY, pos, "=", left, list);
    }
    if (accept_token(self, "between")) {
        pg_expr *call = make_operation(self, PG_CALL, pos, "between", left, parse_operators(self, LIKE_PRECEDENCE));
        expect_token(self, "and");
        PG_PUSH(self->context, call->arguments, parse_operators(self, LIKE_PRECEDENCE));
        return call;
    }
    self->token++;
    pg_expr *call = parse_right_operand(self, left, *keyword->text == 'i' ? "~~*" : "~~", pos, LIKE_PRECEDENCE);
    if (call->kind == PG_CALL && accept_token(self, "escape"))
        PG_PUSH(self->context, call->arguments, parse_primary(self));
    return call;
}

static const char *parse_operator_name(parser *self) {
    if (!accept_token(self, "operator")) return self->token++->text;
    expect_token(self, "(");
    if (accept_token(self, "pg_catalog")) expect_token(self, ".");
    if (self->token->kind != PG_OPERATOR_TOKEN) raise_syntax_error(self, "an operator");
    const char *name = self->token++->text;
    expect_token(self, ")");
    return name;
}

static pg_expr *parse_infix(parser *self, pg_expr *left, precedence level) {
    const tr_pos pos = self->token->pos;
    if (level == IS_PRECEDENCE) return parse_is(self, left);
    if (level == LIKE_PRECEDENCE) {
        const bool is_negated = accept_token(self, "not");
        pg_expr *predicate = parse_predicate(self, left);
        if (!is_negated || *predicate->name != '~') return negate_if(self, is_negated, predicate);
        /* NOT LIKE ANY negates each match, and not the quantifier. */
        predicate->name = strchr(predicate->name, '*') ? "!~~*" : "!~~";
        return predicate;
    }
    const char *name = parse_operator_name(self);
    if (level > AND_PRECEDENCE) return parse_right_operand(self, left, name, pos, level);
    const pg_expr_kind kind = level == AND_PRECEDENCE ? PG_AND : PG_OR;
    pg_expr *list = left->kind == kind ? left : make_operation(self, kind, pos, nullptr, left, nullptr);
    PG_PUSH(self->context, list->arguments, parse_operators(self, level));
    return list;
}

/* Parses the operators that bind more tightly than `bound`. */
static pg_expr *parse_operators(parser *self, precedence bound) {
    tr_pgc_enter_recursion(self->context);
    const pg_token *first = self->token;
    pg_expr *expr;
    if (accept_token(self, "not")) {
        expr = negate_if(self, true, parse_operators(self, NOT_PRECEDENCE));
    } else if (accept_token(self, "+ -")) {
        pg_expr *zero = make_constant(self, first->pos, PG_INT2, pg_make_integer(0));
        expr = make_operation(self, PG_CALL, first->pos, first->text, zero, parse_operators(self, SIGN_PRECEDENCE));
    } else {
        expr = parse_postfixes(self);
    }
    for (precedence level; (level = get_precedence(self)) > bound;) expr = parse_infix(self, expr, level);
    tr_pgc_leave_recursion(self->context);
    return expr;
}

/* ---- FROM ---- */

static pg_source *make_source(parser *self, pg_source fields) {
    pg_source *source = PG_NEW_ARRAY(self->context, pg_source, 1);
    *source = fields;
    return source;
}

static void parse_named_source(parser *self, pg_source *source) {
    if (!is_at_name(self) && !is_at(self, "current_schema")) raise_syntax_error(self, "a relation");
    source->name = parse_label(self);
    while (accept_token(self, ".")) {
        source->schema = source->name;
        source->name = parse_label(self);
    }
    if (!is_at(self, "(")) return;
    source->kind = PG_FUNCTION_SOURCE;
    source->call = parse_call(self, source->name, source->pos);
    source->has_ordinality = accept_token(self, "with");
    if (source->has_ordinality) expect_token(self, "ordinality");
}

static pg_source *parse_source(parser *self) {
    pg_source *source = make_source(self, (pg_source){PG_RELATION_SOURCE, self->token->pos});
    source->is_lateral = accept_token(self, "lateral");
    accept_token(self, "only");
    if (is_at_subquery(self)) {
        source->kind = PG_QUERY_SOURCE;
        source->query = parse_parenthesized_query(self);
    } else if (accept_token(self, "(")) {
        source = parse_joins(self);
        expect_token(self, ")");
        if (source->left) return source;
    } else {
        parse_named_source(self, source);
    }
    const char *alias = parse_optional_alias(self);
    if (!alias) return source;
    source->alias = alias;
    source->column_names = parse_optional_name_list(self);
    return source;
}

static pg_source *parse_joins(parser *self) {
    tr_pgc_enter_recursion(self->context);
    pg_source *source = parse_source(self);
    while (is_at(self, "join inner cross left right full natural")) {
        reject_token(self, "full", "FULL JOIN");
        reject_token(self, "natural", "NATURAL JOIN");
        const bool is_cross = is_at(self, "cross");
        const pg_source_kind kind = is_at(self, "left")    ? PG_LEFT_JOIN
                                    : is_at(self, "right") ? PG_RIGHT_JOIN
                                                           : PG_INNER_JOIN;
        source = make_source(self, (pg_source){kind, self->token->pos, .left = source});
        accept_token(self, "inner cross left right");
        accept_token(self, "outer");
        expect_token(self, "join");
        source->right = is_cross ? parse_source(self) : parse_joins(self);
        if (is_cross) continue;
        if (accept_token(self, "using")) {
            source->column_names = parse_optional_name_list(self);
            if (!source->column_names.count) raise_syntax_error(self, "'('");
        } else {
            expect_token(self, "on");
            source->condition = parse_expr(self);
        }
    }
    tr_pgc_leave_recursion(self->context);
    return source;
}

/* ---- Queries ---- */

static pg_query *make_query(parser *self, pg_query fields) {
    pg_query *query = PG_NEW_ARRAY(self->context, pg_query, 1);
    *query = fields;
    return query;
}

static pg_query *parse_values(parser *self) {
    pg_query *query = nullptr;
    do {
        pg_query *row = make_query(self, (pg_query){self->token->pos});
        expect_token(self, "(");
        parse_expr_list(self, &row->targets, ",");
        expect_token(self, ")");
        for (int i = 0; i < row->targets.count; i++)
            row->targets.items[i]->label = tr_arena_printf(self->context->arena, "column%d", i + 1);
        query = query ? make_query(self, (pg_query){row->pos, .left = query, .right = row}) : row;
    } while (accept_token(self, ","));
    return query;
}

static pg_expr *parse_target(parser *self) {
    const tr_pos pos = self->token->pos;
    if (accept_token(self, "*")) return tr_pgc_make_expr(self->context, (pg_expr){PG_STAR, pos});
    pg_expr *target = parse_expr(self);
    const char *alias = parse_optional_alias(self);
    if (alias) target->label = alias;
    return target;
}

static pg_query *parse_select(parser *self) {
    if (accept_token(self, "values")) return parse_values(self);
    pg_query *query = make_query(self, (pg_query){self->token->pos});
    if (is_at(self, "(")) { /* As SELECT * FROM (...), since it may have its own WITH, ORDER BY and LIMIT. */
        PG_PUSH(self->context, query->targets, tr_pgc_make_expr(self->context, (pg_expr){PG_STAR, query->pos}));
        query->from = make_source(self, (pg_source){PG_QUERY_SOURCE, query->pos});
        query->from->query = parse_parenthesized_query(self);
        return query;
    }
    expect_token(self, "select");
    query->is_distinct = is_at(self, "distinct");
    accept_token(self, "distinct all");
    reject_token(self, "on", "DISTINCT ON");
    do PG_PUSH(self->context, query->targets, parse_target(self));
    while (accept_token(self, ","));
    if (accept_token(self, "from")) query->from = parse_joins(self);
    while (query->from && accept_token(self, ",")) {
        query->from = make_source(self, (pg_source){PG_INNER_JOIN, self->token->pos, .left = query->from});
        query->from->right = parse_joins(self);
    }
    if (accept_token(self, "where")) query->where = parse_expr(self);
    if (accept_token(self, "group")) parse_sort_keys(self, &query->group_keys);
    if (accept_token(self, "having")) query->having = parse_expr(self);
    return query;
}

static pg_common_table parse_common_table(parser *self) {
    pg_common_table table = {parse_label(self)};
    table.column_names = parse_optional_name_list(self);
    expect_token(self, "as");
    accept_token(self, "not");
    accept_token(self, "materialized");
    table.query = parse_parenthesized_query(self);
    return table;
}

static pg_query *parse_query(parser *self) {
    tr_pgc_enter_recursion(self->context);
    pg_query header = {};
    if (accept_token(self, "with")) {
        const bool is_recursive = accept_token(self, "recursive");
        do PG_PUSH(self->context, header.common_tables, parse_common_table(self));
        while (accept_token(self, ","));
        for (int i = 0; is_recursive && i < header.common_tables.count; i++)
            header.common_tables.items[i].query->recursive_table = &header.common_tables.items[i];
    }
    pg_query *query = parse_select(self);
    while (is_at(self, "union")) {
        query = make_query(self, (pg_query){self->token++->pos, .left = query});
        query->is_distinct = !is_at(self, "all");
        accept_token(self, "all distinct");
        query->right = parse_select(self);
    }
    reject_token(self, "intersect", "INTERSECT");
    reject_token(self, "except", "EXCEPT");
    query->common_tables = header.common_tables;
    if (accept_token(self, "order")) parse_sort_keys(self, &query->order);
    for (;;) {
        if (accept_token(self, "offset"))
            query->offset = parse_expr(self);
        else if (accept_token(self, "limit"))
            query->limit = accept_token(self, "all") ? nullptr : parse_expr(self);
        else
            break;
    }
    tr_pgc_leave_recursion(self->context);
    return query;
}

pg_query *tr_pgc_parse_query(pg_context *context, tr_bytes sql) {
    parser self = {context, tr_pgc_tokenize(context, sql)};
    pg_query *query = parse_query(&self);
    accept_token(&self, ";");
    if (self.token->kind != PG_END_TOKEN) raise_syntax_error(&self, "the end of the query");
    return query;
}
