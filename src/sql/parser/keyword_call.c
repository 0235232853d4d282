/* keyword_call.c: the functions that have keywords among their arguments, made into the plain calls that
 * expr/function.h describes. */
#include "sql/parser/parser.h"

static void add_argument(tr_parser *p, tr_ast_call *call, const tr_ast *argument) {
    TR_PUSH(p->arena, call->args, argument);
}

static void add_keyword(tr_parser *p, tr_ast_call *call, const char *word) {
    add_argument(p, call, tr_make_keyword(p, word));
}

/* The next argument, if `word` or a comma comes before it. */
static bool add_argument_after(tr_parser *p, tr_ast_call *call, const char *word) {
    if (!tr_accept(p, word) && !tr_accept(p, ",")) return false;
    add_argument(p, call, tr_read_expression(p));
    return true;
}

static void require_argument_after(tr_parser *p, tr_ast_call *call, const char *word) {
    if (!add_argument_after(p, call, word)) tr_expect(p, word);
}

static void read_extract(tr_parser *p, tr_ast_call *call) {
    add_keyword(p, call, tr_read_time_unit(p));
    require_argument_after(p, call, "FROM");
}

static void read_rounding(tr_parser *p, tr_ast_call *call) {
    add_argument(p, call, tr_read_expression(p));
    if (tr_accept(p, "TO")) add_keyword(p, call, tr_read_time_unit(p));
}

static void read_timestamp_arithmetic(tr_parser *p, tr_ast_call *call) {
    add_keyword(p, call, tr_read_time_unit(p));
    require_argument_after(p, call, ",");
    require_argument_after(p, call, ",");
}

static void read_trim(tr_parser *p, tr_ast_call *call) {
    static const char *const sides[] = {"BOTH", "LEADING", "TRAILING", nullptr};
    int side = tr_is_ahead(p, 1, ")") ? -1 : tr_accept_one(p, sides);
    add_keyword(p, call, sides[TR_MAX(side, 0)]);
    const tr_ast *leading = tr_is_at(p, "FROM") ? nullptr : tr_read_expression(p);
    bool from = tr_accept(p, "FROM");
    add_argument(p, call, from && leading ? leading : tr_make_keyword(p, " "));
    add_argument(p, call, from ? tr_read_expression(p) : leading);
}

static void read_position(tr_parser *p, tr_ast_call *call) {
    add_argument(p, call, tr_read_operand(p));
    require_argument_after(p, call, "IN");
    add_argument_after(p, call, "FROM");
}

static void read_substring(tr_parser *p, tr_ast_call *call) {
    add_argument(p, call, tr_read_expression(p));
    require_argument_after(p, call, "FROM");
    add_argument_after(p, call, "FOR");
}

static void read_overlay(tr_parser *p, tr_ast_call *call) {
    add_argument(p, call, tr_read_expression(p));
    require_argument_after(p, call, "PLACING");
    require_argument_after(p, call, "FROM");
    add_argument_after(p, call, "FOR");
}

static void read_text_and_path(tr_parser *p, tr_ast_call *call) {
    add_argument(p, call, tr_read_expression(p));
    require_argument_after(p, call, ",");
}

static void read_returning(tr_parser *p, tr_ast_call *call) {
    const tr_type *type = tr_accept(p, "RETURNING") ? tr_read_type(p) : tr_type_from_kind(TR_VARCHAR);
    add_argument(p, call, tr_make_null(p, tr_type_with_nullability(p->arena, type, true)));
}

static void read_json_exists(tr_parser *p, tr_ast_call *call) {
    static const char *const behaviours[] = {"FALSE", "TRUE", "UNKNOWN", "ERROR", nullptr};
    read_text_and_path(p, call);
    int chosen = tr_accept_one(p, behaviours);
    if (chosen >= 0) tr_expect(p, "ON ERROR");
    add_keyword(p, call, behaviours[TR_MAX(chosen, 0)]);
}

typedef struct {
    const char *word;
    const tr_ast *fallback;
} json_behaviour;

/* Gives what is done ON EMPTY, then ON ERROR. */
static void read_behaviours(tr_parser *p, const char *const *words, json_behaviour behaviours[2]) {
    const tr_ast *null = tr_make_null(p, tr_type_from_kind(TR_NULL));
    behaviours[0] = behaviours[1] = (json_behaviour){"NULL", null};
    for (int chosen; (chosen = tr_accept_one(p, words)) >= 0;) {
        json_behaviour behaviour = {words[chosen],
                                    strcmp(words[chosen], "DEFAULT") == 0 ? tr_read_expression(p) : null};
        tr_expect(p, "ON");
        behaviours[tr_expect_one(p, TR_PHRASES("EMPTY", "ERROR"))] = behaviour;
    }
}

static void read_json_value(tr_parser *p, tr_ast_call *call) {
    static const char *const words[] = {"NULL", "ERROR", "DEFAULT", nullptr};
    read_text_and_path(p, call);
    read_returning(p, call);
    json_behaviour behaviours[2];
    read_behaviours(p, words, behaviours);
    for (int i = 0; i < 2; i++) {
        add_keyword(p, call, behaviours[i].word);
        add_argument(p, call, behaviours[i].fallback);
    }
}

static void read_json_query(tr_parser *p, tr_ast_call *call) {
    static const char *const words[] = {"NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT", nullptr};
    read_text_and_path(p, call);
    read_returning(p, call);
    const char *wrapper = "WITHOUT";
    int with = tr_accept_one(p, TR_PHRASES("WITHOUT", "WITH"));
    if (with == 1)
        wrapper = tr_accept_one(p, TR_PHRASES("CONDITIONAL", "UNCONDITIONAL")) == 0 ? "CONDITIONAL" : "UNCONDITIONAL";
    if (with >= 0) {
        tr_accept(p, "ARRAY");
        tr_expect(p, "WRAPPER");
    }
    add_keyword(p, call, wrapper);
    json_behaviour behaviours[2];
    read_behaviours(p, words, behaviours);
    for (int i = 0; i < 2; i++) add_keyword(p, call, behaviours[i].word);
}

static void read_json_member(tr_parser *p, tr_ast_call *call) {
    /* KEY is also a likely name for a column. */
    if (tr_find_ahead(p, 1, TR_PHRASES("VALUE", ":", ",", ".", "||")) < 0) tr_accept(p, "KEY");
    add_argument(p, call, tr_read_expression(p));
    if (tr_accept_one(p, TR_PHRASES(":", ",")) < 0) tr_expect(p, "VALUE");
    add_argument(p, call, tr_read_expression(p));
}

static void read_json_element(tr_parser *p, tr_ast_call *call) { add_argument(p, call, tr_read_expression(p)); }

/* The choice for NULLs is written last and passed first. */
static void read_json_parts(tr_parser *p, tr_ast_call *call, void (*read_part)(tr_parser *p, tr_ast_call *call),
                            const char *on_null) {
    static const char *const choices[] = {"NULL ON NULL", "ABSENT ON NULL", nullptr};
    add_keyword(p, call, on_null);
    if (!tr_is_at(p, ")") && tr_find_ahead(p, 0, choices) < 0) {
        do read_part(p, call);
        while (tr_accept(p, ","));
    }
    if (tr_accept(p, "ORDER BY")) call->within_group = tr_read_sort_keys(p);
    int chosen = tr_accept_one(p, choices);
    if (chosen >= 0) call->args.items[0] = tr_make_keyword(p, chosen == 0 ? "NULL" : "ABSENT");
}

static void read_json_object(tr_parser *p, tr_ast_call *call) { read_json_parts(p, call, read_json_member, "NULL"); }
static void read_json_array(tr_parser *p, tr_ast_call *call) { read_json_parts(p, call, read_json_element, "ABSENT"); }

static const struct {
    const char *name;
    void (*read)(tr_parser *p, tr_ast_call *call);
} forms[] = {
    {"EXTRACT", read_extract},
    {"FLOOR", read_rounding},
    {"CEIL", read_rounding},
    {"TIMESTAMPADD", read_timestamp_arithmetic},
    {"TIMESTAMPDIFF", read_timestamp_arithmetic},
    {"TRIM", read_trim},
    {"POSITION", read_position},
    {"SUBSTRING", read_substring},
    {"OVERLAY", read_overlay},
    {"JSON_EXISTS", read_json_exists},
    {"JSON_VALUE", read_json_value},
    {"JSON_QUERY", read_json_query},
    {"JSON_OBJECT", read_json_object},
    {"JSON_OBJECTAGG", read_json_object},
    {"JSON_ARRAY", read_json_array},
    {"JSON_ARRAYAGG", read_json_array},
};

bool tr_read_keyword_arguments(tr_parser *p, tr_ast_call *call) {
    if (strcmp(call->name, "CEILING") == 0) call->name = "CEIL";
    if (strcmp(call->name, "TRANSLATE3") == 0) call->name = "TRANSLATE";
    for (size_t i = 0; i < TR_COUNT(forms); i++) {
        if (strcmp(call->name, forms[i].name) != 0) continue;
        forms[i].read(p, call);
        return true;
    }
    return false;
}
