/* interval.c: time units, and the literals and types of intervals. */
#include "column/decimal.h"
#include "sql/parser/parser.h"

typedef struct {
    const char *name, *plural;
    tr_type_kind kind;
    int64_t size;   /* In months or milliseconds. */
    char separator; /* Before it, where it is not the first field; 0 where it cannot be a later one. */
    int limit;      /* Of its value there. */
} interval_unit;

/* A range, such as DAY TO SECOND, is a run of these. */
static const interval_unit units[] = {
    {"YEAR", "YEARS", TR_INTERVAL_MONTHS, 12},
    {"MONTH", "MONTHS", TR_INTERVAL_MONTHS, 1, '-', 12},
    {"QUARTER", "QUARTERS", TR_INTERVAL_MONTHS, 3},
    {"WEEK", "WEEKS", TR_INTERVAL_MILLIS, 604800000},
    {"DAY", "DAYS", TR_INTERVAL_MILLIS, 86400000},
    {"HOUR", "HOURS", TR_INTERVAL_MILLIS, 3600000, ' ', 24},
    {"MINUTE", "MINUTES", TR_INTERVAL_MILLIS, 60000, ':', 60},
    {"SECOND", "SECONDS", TR_INTERVAL_MILLIS, 1000, ':', 60},
    {"MILLISECOND", "MILLISECONDS", TR_INTERVAL_MILLIS, 1},
};

typedef struct {
    const interval_unit *first, *last;
} unit_range;

static const interval_unit *peek_unit(const tr_parser *p, int ahead) {
    for (size_t i = 0; i < TR_COUNT(units); i++)
        if (tr_is_ahead(p, ahead, units[i].name) || tr_is_ahead(p, ahead, units[i].plural)) return &units[i];
    return nullptr;
}

static const interval_unit *try_unit(tr_parser *p) {
    for (size_t i = 0; i < TR_COUNT(units); i++)
        if (tr_accept(p, units[i].name) || tr_accept(p, units[i].plural)) return &units[i];
    return nullptr;
}

const char *tr_read_time_unit(tr_parser *p) {
    static const char *const others[] = {"MILLENNIUM", "CENTURY", "DECADE",      "ISOYEAR",    "DOW",  "ISODOW",
                                         "DOY",        "EPOCH",   "MICROSECOND", "NANOSECOND", nullptr};
    static const char *const aliases[][2] = {{"DAYOFWEEK", "DOW"},
                                             {"DAYOFYEAR", "DOY"},
                                             {"SQL_TSI_YEAR", "YEAR"},
                                             {"SQL_TSI_QUARTER", "QUARTER"},
                                             {"SQL_TSI_MONTH", "MONTH"},
                                             {"SQL_TSI_WEEK", "WEEK"},
                                             {"SQL_TSI_DAY", "DAY"},
                                             {"SQL_TSI_HOUR", "HOUR"},
                                             {"SQL_TSI_MINUTE", "MINUTE"},
                                             {"SQL_TSI_SECOND", "SECOND"},
                                             {"SQL_TSI_MICROSECOND", "MICROSECOND"},
                                             {"FRAC_SECOND", "MICROSECOND"}};
    const interval_unit *unit = try_unit(p);
    if (unit) return unit->name;
    int other = tr_accept_one(p, others);
    if (other >= 0) return others[other];
    for (size_t i = 0; i < TR_COUNT(aliases); i++)
        if (tr_accept(p, aliases[i][0])) return aliases[i][1];
    tr_report_expected(p, "a time unit, such as DAY");
    return "DAY";
}

/* Precisions are read and not enforced: every interval is held in months or in milliseconds. */
static const interval_unit *read_field(tr_parser *p) {
    const interval_unit *unit = try_unit(p);
    if (!unit) {
        tr_report_expected(p, "the interval's unit, as in INTERVAL '5' MINUTE");
        return &units[0];
    }
    if (tr_accept(p, "(")) {
        tr_read_count(p, "the precision", 0, 10);
        if (tr_accept(p, ",")) tr_read_count(p, "the precision", 0, 9);
        tr_expect(p, ")");
    }
    return unit;
}

static unit_range read_range(tr_parser *p) {
    int start = p->position;
    const interval_unit *first = read_field(p);
    if (!peek_unit(p, 1) || !tr_accept(p, "TO")) return (unit_range){first, first};
    const interval_unit *last = read_field(p);
    bool valid = last > first;
    for (const interval_unit *unit = first + 1; unit <= last; unit++) valid &= unit->separator != 0;
    if (valid) return (unit_range){first, last};
    tr_parser_fail(p, TR_BAD_SQL, tr_get_span_since(p, start),
                   "use YEAR TO MONTH, or a range within DAY, HOUR, MINUTE and SECOND",
                   "an interval cannot run from %s to %s", first->name, last->name);
    return (unit_range){first, first};
}

const tr_type *tr_read_interval_type(tr_parser *p) { return tr_type_from_kind(read_range(p).first->kind); }

static bool skip_char(const char **cursor, const char *end, char expected) {
    if (*cursor == end || **cursor != expected) return false;
    ++*cursor;
    return true;
}

static bool is_at_digit(const char *cursor, const char *end) {
    return cursor < end && *cursor >= '0' && *cursor <= '9';
}

static bool parse_interval_value(tr_bytes text, unit_range range, tr_int128 *total) {
    const char *cursor = text.data, *end = cursor + text.length;
    bool negative = skip_char(&cursor, end, '-');
    if (!negative) skip_char(&cursor, end, '+');
    *total = 0;
    for (const interval_unit *unit = range.first; unit <= range.last; unit++) {
        if (unit > range.first && !skip_char(&cursor, end, unit->separator)) return false;
        if (!is_at_digit(cursor, end)) return false;
        tr_int128 field = 0;
        while (is_at_digit(cursor, end) && field <= INT64_MAX) field = field * 10 + (*cursor++ - '0');
        if (unit > range.first && field >= unit->limit) return false;
        *total += field * unit->size;
    }
    if (strcmp(range.last->name, "SECOND") == 0 && skip_char(&cursor, end, '.'))
        for (int ms = 100; is_at_digit(cursor, end); ms /= 10) *total += (*cursor++ - '0') * ms;
    if (*total > (range.first->kind == TR_INTERVAL_MONTHS ? INT32_MAX : INT64_MAX)) return false;
    if (negative) *total = -*total;
    return cursor == end;
}

static const tr_ast *make_interval(tr_parser *p, int first, unit_range range, tr_int128 value) {
    const tr_type *type = tr_type_with_nullability(p->arena, tr_type_from_kind(range.first->kind), false);
    return tr_make_constant(p, tr_get_span_since(p, first), tr_expr_make_integer(p->arena, type, value));
}

static void reject_interval(tr_parser *p, const tr_token *token, unit_range range) {
    const char *example = "5", *fields = range.first->name;
    for (const interval_unit *unit = range.first + 1; unit <= range.last; unit++)
        example = tr_arena_printf(p->scratch, "%s%c10", example, unit->separator);
    if (range.last != range.first) fields = tr_arena_printf(p->scratch, "%s TO %s", fields, range.last->name);
    tr_parser_fail(p, TR_BAD_SQL, token->pos,
                   tr_arena_printf(p->scratch, "write it like INTERVAL '%s' %s", example, fields),
                   "'%.*s' is not a valid INTERVAL %s", TR_BYTES_ARGS(token->value), fields);
}

/* INTERVAL n DAY and INTERVAL (n + 1) DAY. Without a unit after that, INTERVAL is a column's name. */
static bool is_count_ahead(const tr_parser *p, int ahead) {
    if (tr_is_ahead(p, ahead, "(")) return peek_unit(p, tr_peek(p, ahead)->closing_index - p->position + 1);
    if (!tr_is_name(tr_peek(p, ahead))) return false;
    while (tr_is_ahead(p, ahead + 1, ".")) ahead += 2;
    return peek_unit(p, ahead + 1);
}

const tr_ast *tr_try_interval(tr_parser *p) {
    if (!tr_is_at(p, "INTERVAL")) return nullptr;
    int first = p->position;
    int sign = tr_is_ahead(p, 1, "-") ? -1 : 1;
    int value_offset = sign < 0 || tr_is_ahead(p, 1, "+") ? 2 : 1;
    const tr_token *token = tr_peek(p, value_offset);
    bool is_literal = token->kind == TR_TOKEN_STRING ||
                      (token->kind == TR_TOKEN_NUMBER && (value_offset == 1 || peek_unit(p, value_offset + 1)));
    if (!is_literal && !is_count_ahead(p, value_offset)) return nullptr;
    tr_peek(p, 1)->is_sign = value_offset == 2;
    for (int i = 0; i < value_offset; i++) tr_advance(p);

    if (!is_literal) {
        bool bracketed = tr_accept(p, "(");
        const tr_ast *count = bracketed ? tr_read_expression(p) : tr_read_primary(p);
        if (bracketed) tr_expect(p, ")");
        const interval_unit *unit = read_field(p);
        const tr_ast *one = make_interval(p, first, (unit_range){unit, unit}, sign * unit->size);
        return tr_make_call(p, first, "*", TR_ASTS(p, count, one));
    }
    tr_advance(p);
    unit_range range = read_range(p);
    tr_int128 value = 0;
    if (!parse_interval_value(tr_bytes_trim(token->value), range, &value)) reject_interval(p, token, range);
    return make_interval(p, first, range, sign * value);
}

const tr_ast *tr_try_interval_cast(tr_parser *p, int first, const tr_ast *value) {
    if (value->kind != TR_AST_LITERAL || !tr_is_exact(value->literal->type) || !tr_accept(p, "INTERVAL"))
        return nullptr;
    const unit_range range = read_range(p);
    tr_expect(p, ")");
    tr_int128 total;
    const bool overflows = __builtin_mul_overflow(tr_get_integer(&value->literal->value, 0), range.last->size, &total);
    total /= tr_powers_of_ten[value->literal->type->scale];
    if (overflows ||
        tr_abs_int128(total) > (tr_uint128)(range.first->kind == TR_INTERVAL_MONTHS ? INT32_MAX : INT64_MAX))
        tr_parser_fail(p, TR_BAD_SQL, value->pos, nullptr, "this number is out of range for an INTERVAL %s",
                       range.last->name);
    return make_interval(p, first, range, total);
}

const tr_ast *tr_try_elapsed_time(tr_parser *p, int first, const tr_ast *difference) {
    if (!tr_ast_is_call(difference, "-") || difference->call.args.count != 2 || !peek_unit(p, 0)) return nullptr;
    unit_range range = read_range(p);
    const tr_ast *unit = tr_make_keyword(p, range.first->kind == TR_INTERVAL_MONTHS ? "MONTH" : "MILLISECOND");
    tr_asts args = TR_ASTS(p, unit, difference->call.args.items[1], difference->call.args.items[0]);
    const tr_ast *count = tr_make_call(p, first, "UNITS_BETWEEN", args);
    return tr_make_call(p, first, "*", TR_ASTS(p, count, make_interval(p, first, range, 1)));
}
