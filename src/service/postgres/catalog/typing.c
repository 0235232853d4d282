#include "service/postgres/catalog/typing.h"

#include "base/cleanup.h"
#include "service/postgres/catalog/functions.h"

static constexpr pg_type NO_TYPE = -1;

static pg_type find_common_type(pg_type a, pg_type b) {
    if (a == NO_TYPE || b == NO_TYPE) return NO_TYPE;
    if (a == b) return a;
    if (a == PG_RECORD || b == PG_RECORD) return NO_TYPE;
    if (a == PG_UNKNOWN || b == PG_UNKNOWN) return (a | b) & ~PG_VECTOR;
    if ((a & PG_ARRAY) != (b & PG_ARRAY)) return NO_TYPE;
    if (a & PG_ARRAY) return find_common_type(pg_get_scalar_type(a), pg_get_scalar_type(b)) | PG_ARRAY;
    return (pg_is_string(a) && pg_is_string(b)) || (pg_is_numeric(a) && pg_is_numeric(b)) ? TR_MAX(a, b) : NO_TYPE;
}

pg_type tr_pgc_get_common_type(pg_context *context, pg_type a, pg_type b, tr_pos pos) {
    const pg_type type = find_common_type(a, b);
    if (type == NO_TYPE)
        tr_pgc_raise(TR_BAD_SQL, pos, "the types %s and %s do not match", tr_pgc_get_type_name(context, a),
                     tr_pgc_get_type_name(context, b));
    return type;
}

/* Makes a cast of a constant a constant, so that a name such as 't'::regclass is resolved once. */
static void fold_cast(pg_context *context, pg_expr *cast) {
    pg_expr *operand = cast->arguments.items[0];
    if (!tr_pgc_can_cast(operand->type, cast->type))
        tr_pgc_raise(TR_BAD_SQL, cast->pos, "cannot cast type %s to %s", tr_pgc_get_type_name(context, operand->type),
                     tr_pgc_get_type_name(context, cast->type));
    if (operand->kind == PG_ARRAY_CONSTRUCTOR && operand->type == PG_ARRAY && cast->type & PG_ARRAY) {
        for (int i = 0; i < operand->arguments.count; i++)
            operand->arguments.items[i] =
                tr_pgc_coerce(context, operand->arguments.items[i], pg_get_scalar_type(cast->type));
        operand->type = cast->type;
    }
    if (operand->kind != PG_CONSTANT) return;
    if (operand->parameter_number) context->parameter_types.items[operand->parameter_number - 1] = cast->type;
    cast->kind = PG_CONSTANT;
    cast->value = tr_pgc_cast(context, operand->value, operand->type, cast->type, operand->pos);
}

static pg_expr *add_cast(pg_context *context, pg_expr *expr, pg_type type) {
    if (expr->type == type) return expr;
    pg_expr *cast = tr_pgc_make_expr(context, (pg_expr){PG_CAST, expr->pos, type, .sources = expr->sources});
    PG_PUSH(context, cast->arguments, expr);
    fold_cast(context, cast);
    return cast;
}

static bool can_coerce(pg_type from, pg_type to) {
    return find_common_type(from, to) != NO_TYPE || (from == PG_TEXT && to == PG_REGCLASS);
}

pg_expr *tr_pgc_coerce(pg_context *context, pg_expr *expr, pg_type type) {
    if (!can_coerce(expr->type, type))
        tr_pgc_raise(TR_BAD_SQL, expr->pos, "this expression has type %s, but must have type %s",
                     tr_pgc_get_type_name(context, expr->type), tr_pgc_get_type_name(context, type));
    /* These casts would not change the value, and only a column without a cast can be a probe's key. */
    if (expr->type == PG_CHAR && type == PG_TEXT) return expr;
    if (pg_is_numeric(expr->type) && pg_is_numeric(type) && expr->type <= PG_OID && type <= PG_OID) return expr;
    return add_cast(context, expr, type);
}

/* Coerces the arguments at `first`, `first + step`, ... below `end`, and `*extra` if given, to their common type. */
static pg_type unify_arguments(pg_context *context, pg_expr *expr, int first, int step, int end, pg_expr **extra) {
    pg_type type = extra ? (*extra)->type : PG_UNKNOWN;
    pg_expr **arguments = expr->arguments.items;
    for (int i = first; i < end; i += step)
        type = i == first && !extra ? arguments[i]->type
                                    : tr_pgc_get_common_type(context, type, arguments[i]->type, arguments[i]->pos);
    for (int i = first; i < end; i += step) arguments[i] = tr_pgc_coerce(context, arguments[i], type);
    if (extra) *extra = tr_pgc_coerce(context, *extra, type);
    return type;
}

static pg_type make_array_type(pg_type element, tr_pos pos) {
    if (element >= PG_RECORD) tr_pgc_raise_unsupported(pos, "an array of arrays or of records");
    return element | PG_ARRAY;
}

/* ---- Calls ---- */

/* Writes the signature's code for each of `count` arguments. Returns false if it does not take that many. */
static bool expand_signature(const char *signature, int count, char *codes) {
    const char *code = strchr(signature, ':') + 1;
    bool is_optional = false;
    for (int i = 0; i < count; i++) {
        if (*code == '|') {
            is_optional = true;
            code++;
        }
        if (!*code) return false;
        codes[i] = *code == '+' ? code[-1] : *code++;
    }
    return is_optional || !*code || *code == '|' || *code == '+';
}

/* Returns the type of `x`, or NO_TYPE if the arguments do not fit `codes`. */
static pg_type match_arguments(const char *codes, const pg_type *types, int count) {
    pg_type common = PG_UNKNOWN;
    bool has_array = false;
    for (int i = 0; i < count; i++) {
        if (codes[i] == 'X') {
            if (types[i] != PG_UNKNOWN && !(types[i] & PG_ARRAY)) return NO_TYPE;
            common = find_common_type(common, pg_get_scalar_type(types[i]));
            has_array = true;
        } else if (codes[i] == 'x' || codes[i] == 'd') {
            if (codes[i] == 'd' && (types[i] == PG_FLOAT || !can_coerce(types[i], PG_INT8))) return NO_TYPE;
            common = find_common_type(common, codes[i] == 'd' ? TR_MIN(TR_MAX(types[i], PG_INT4), PG_INT8) : types[i]);
        } else if (codes[i] != '*' && codes[i] != '#' && !can_coerce(types[i], tr_pgc_get_type_by_code(codes[i]))) {
            return NO_TYPE;
        }
    }
    if (has_array && common >= PG_RECORD) return NO_TYPE;
    return common == PG_UNKNOWN ? PG_TEXT : common;
}

static pg_type get_signature_type(char code, pg_type common, tr_pos pos) {
    if (code == 'x' || code == 'd') return common;
    if (code == 'X') return make_array_type(common, pos);
    return code == '#' ? PG_TEXT : tr_pgc_get_type_by_code(code);
}

[[noreturn]] static void raise_unknown_function(pg_context *context, const pg_expr *call) {
    TR_SCOPED_BUFFER(text);
    tr_buffer_printf(&text, "the function or operator %s(", call->name);
    for (int i = 0; i < TR_MIN(call->arguments.count, PG_MAX_ARGUMENTS); i++)
        tr_buffer_printf(&text, "%s%s", i ? ", " : "", tr_pgc_get_type_name(context, call->arguments.items[i]->type));
    tr_buffer_add_char(&text, ')');
    tr_pgc_raise_unsupported(call->pos, tr_buffer_get_string(&text));
}

/* Under ANY or ALL, the operator's second argument is an element of the second argument of `call`. */
static void resolve_call(pg_context *context, pg_expr *call) {
    pg_expr **arguments = call->arguments.items;
    const int count = call->arguments.count;
    const bool is_quantified = call->kind != PG_CALL;
    if (count > PG_MAX_ARGUMENTS) raise_unknown_function(context, call);
    pg_type types[PG_MAX_ARGUMENTS] = {}, common = NO_TYPE;
    for (int i = 0; i < count; i++)
        types[i] = is_quantified && i == 1 ? pg_get_scalar_type(arguments[i]->type) : arguments[i]->type;
    char codes[PG_MAX_ARGUMENTS] = {};
    const pg_function *function = tr_pgc_find_first_overload(call->name);
    for (; function; function = tr_pgc_find_function(function + 1, call->name)) {
        if (expand_signature(function->signature, count, codes)) common = match_arguments(codes, types, count);
        if (common != NO_TYPE) break;
    }
    if (!function || (is_quantified && *function->signature != 'b')) raise_unknown_function(context, call);
    for (int i = 0; i < count; i++) {
        if (codes[i] == '*') continue;
        pg_type type = get_signature_type(codes[i], common, call->pos);
        if (is_quantified && i == 1) type = make_array_type(type, call->pos);
        arguments[i] = (codes[i] == '#' ? add_cast : tr_pgc_coerce)(context, arguments[i], type);
    }
    call->function = function;
    call->type = get_signature_type(*function->signature, common, call->pos);
}

/* ---- Expressions ---- */

static void bind_parameter(pg_context *context, pg_expr *parameter) {
    const int number = parameter->parameter_number;
    while (context->parameter_types.count < number) PG_PUSH(context, context->parameter_types, PG_UNKNOWN);
    if (context->is_describing) return;
    if (number > context->parameters.count) tr_pgc_raise(TR_BAD_SQL, parameter->pos, "$%d has no value", number);
    parameter->value = pg_make_text(context->parameters.items[number - 1]);
}

static void infer_case_type(pg_context *context, pg_expr *expr) {
    const int last = expr->arguments.count - 1;
    pg_expr **arguments = expr->arguments.items;
    if (expr->operand) unify_arguments(context, expr, 0, 2, last, &expr->operand);
    for (int i = 0; !expr->operand && i < last; i += 2) arguments[i] = tr_pgc_coerce(context, arguments[i], PG_BOOL);
    expr->type = unify_arguments(context, expr, 1, 2, last, &arguments[last]);
}

static void infer_subquery_type(pg_expr *expr) {
    const pg_columns columns = expr->query->columns;
    if (columns.count != 1) tr_pgc_raise(TR_BAD_SQL, expr->pos, "this subquery must have one column");
    const pg_type type = columns.items[0].type;
    expr->type = expr->kind == PG_ARRAY_SUBQUERY ? make_array_type(type, expr->pos) : type;
    if (!expr->label) expr->label = columns.items[0].name;
}

void tr_pgc_infer_type(pg_context *context, pg_expr *expr) {
    pg_expr **arguments = expr->arguments.items;
    const int count = expr->arguments.count;
    switch (expr->kind) {
    case PG_CONSTANT:
        if (expr->parameter_number) bind_parameter(context, expr);
        break;
    case PG_COLUMN: break;
    case PG_STAR: tr_pgc_raise_unsupported(expr->pos, "* within an expression");
    case PG_CALL:
    case PG_ANY:
    case PG_ALL: resolve_call(context, expr); break;
    case PG_AND:
    case PG_OR:
        for (int i = 0; i < count; i++) arguments[i] = tr_pgc_coerce(context, arguments[i], PG_BOOL);
        expr->type = PG_BOOL;
        break;
    case PG_CAST: fold_cast(context, expr); break;
    case PG_CASE: infer_case_type(context, expr); break;
    case PG_COALESCE: expr->type = unify_arguments(context, expr, 0, 1, count, nullptr); break;
    case PG_ARRAY_CONSTRUCTOR:
        expr->type = make_array_type(unify_arguments(context, expr, 0, 1, count, nullptr), expr->pos);
        break;
    case PG_FIELD:
        if (arguments[0]->type != PG_RECORD || (strcmp(expr->name, "x") != 0 && strcmp(expr->name, "n") != 0))
            tr_pgc_raise(TR_BAD_SQL, expr->pos, "this value has no field \"%s\"", expr->name);
        expr->column = *expr->name == 'n';
        expr->type = PG_INT8;
        break;
    case PG_ROW_NUMBER: expr->type = PG_INT8; break;
    case PG_SCALAR_SUBQUERY:
    case PG_ARRAY_SUBQUERY: infer_subquery_type(expr); break;
    case PG_EXISTS: expr->type = PG_BOOL; break;
    }
    const bool is_aggregate = expr->function && expr->function->kind == PG_AGGREGATE;
    if (!is_aggregate && (expr->filter || expr->is_distinct || (expr->order.count && expr->kind != PG_ROW_NUMBER)))
        tr_pgc_raise(TR_BAD_SQL, expr->pos, "%s() is not an aggregate function", expr->name);
    if (expr->filter) expr->filter = tr_pgc_coerce(context, expr->filter, PG_BOOL);
}
