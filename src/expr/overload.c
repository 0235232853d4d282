/* Overload resolution: binds a function name and arguments to a typed call. */
#include <ctype.h>
#include <strings.h>

#include "base/suggest.h"
#include "expr/scalar/kernel.h"
#include "expr/signature.h"

typedef enum { NO_MATCH, MATCHES_WITH_CASTS, MATCHES_EXACTLY } match_quality;

#define EACH_FUNCTION(function)                                                                                        \
    for (const tr_function *const *family_ = tr_function_families; *family_; family_++)                                \
        for (const tr_function *function = *family_; function->name; function++)

static bool has_name(const tr_function *function, const char *name) {
    return (function->name[0] | 0x20) == (name[0] | 0x20) && strcasecmp(function->name, name) == 0;
}

bool tr_function_exists(const char *name) {
    EACH_FUNCTION(function) {
        if (has_name(function, name)) return true;
    }
    return false;
}

tr_names tr_list_function_names(tr_arena *arena) {
    tr_names names = {0};
    EACH_FUNCTION(function) {
        if (!(function->flags & TR_HIDDEN) && tr_names_find(names, function->name) < 0)
            TR_PUSH(arena, names, function->name);
    }
    return names;
}

/* `shared` gets the type that T stands for. */
static match_quality match_signature(tr_arena *arena, const tr_signature *signature, tr_exprs args,
                                     const tr_type **shared) {
    if (args.count < signature->required || (args.count > signature->count && !signature->is_variadic)) return NO_MATCH;
    match_quality result = MATCHES_EXACTLY;
    *shared = nullptr;
    for (int i = 0; i < args.count; i++) {
        const tr_parameter *parameter = tr_signature_get_parameter(signature, i);
        const tr_type *type = args.items[i]->type;
        if (parameter->is_generic) {
            if (*shared && !tr_type_equal(*shared, type)) result = MATCHES_WITH_CASTS;
            *shared = tr_get_common_type(arena, *shared ? *shared : type, type);
            if (!*shared) return NO_MATCH;
        } else if (!(parameter->accepted_kinds >> type->kind & 1)) {
            if (!(parameter->coerced_kinds >> type->kind & 1)) return NO_MATCH;
            result = MATCHES_WITH_CASTS;
        }
    }
    return result;
}

static tr_status convert_arg(tr_arena *arena, tr_expr *call, int index, tr_type_kind to, tr_error *err) {
    const tr_expr **arg = &call->args.items[index];
    /* A length or a position outside the range of INT must saturate, not wrap. */
    if (to == TR_INT && (*arg)->type->kind == TR_BIGINT)
        return tr_expr_make_call(arena, "NEAREST_INT", (tr_exprs){arg, 1}, call->pos, arg, err);
    if ((*arg)->type->kind == TR_VARIANT)
        return tr_expr_make_call(arena, "JSON_STRING", (tr_exprs){arg, 1}, call->pos, arg, err);
    return tr_rule_cast_arg(arena, call, index, tr_type_from_kind(to), err);
}

static tr_status apply_signature(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_signature signature = tr_signature_parse(call->function->signature);
    const tr_type *shared = nullptr;
    match_signature(arena, &signature, call->args, &shared);
    for (int i = 0; i < call->args.count; i++) {
        const tr_parameter *parameter = tr_signature_get_parameter(&signature, i);
        if (parameter->is_generic)
            TR_TRY(tr_rule_cast_arg(arena, call, i, shared, err));
        else if (!(parameter->accepted_kinds >> tr_get_arg_type(call, i)->kind & 1))
            TR_TRY(convert_arg(arena, call, i, parameter->kind, err));
    }
    const tr_type *type = strcmp(signature.result, "T") == 0    ? shared
                          : strcmp(signature.result, "$1") == 0 ? tr_get_arg_type(call, 0)
                                                                : tr_signature_get_result_type(arena, &signature);
    if (type) tr_rule_set_type(arena, call, type);
    if (call->function->rule) TR_TRY(call->function->rule(arena, call, err));
    assert(call->type);
    return TR_OK;
}

static tr_status reject_name(const char *name, tr_pos pos, tr_error *err) {
    tr_error_set(err, TR_BAD_SQL, pos, "there is no function named '%s'", name);
    tr_suggestion suggestion = {.input = name};
    EACH_FUNCTION(function) {
        if (!(function->flags & TR_HIDDEN) && isalpha((unsigned char)function->name[0]))
            tr_suggestion_add_candidate(&suggestion, function->name);
    }
    if (!tr_suggestion_set_hint(&suggestion, err))
        tr_error_set_hint(err, "SHOW FUNCTIONS lists the available functions");
    return TR_BAD_SQL;
}

static tr_status reject_args(tr_arena *arena, const char *name, tr_exprs args, tr_pos pos, tr_error *err) {
    constexpr int MAX_SHOWN = 12;
    const char *actual_types = "", *signatures = "";
    for (int i = 0; i < args.count && i <= MAX_SHOWN; i++)
        actual_types = tr_arena_printf(arena, "%s%s%s", actual_types, i ? ", " : "",
                                       i < MAX_SHOWN ? tr_type_get_name(arena, args.items[i]->type) : "...");
    EACH_FUNCTION(function) {
        if (!has_name(function, name)) continue;
        int length = (int)(strstr(function->signature, " -> ") - function->signature);
        signatures =
            tr_arena_printf(arena, "%s%s%.*s", signatures, *signatures ? " or " : "", length, function->signature);
    }
    const char *quote = isalpha((unsigned char)name[0]) ? "" : "'";
    tr_error_set(err, TR_BAD_SQL, pos, "cannot apply %s%s%s to (%s)", quote, name, quote, actual_types);
    tr_error_set_hint(err, "it takes %s%s", signatures,
                      strstr(signatures, "T, T") || strstr(signatures, "T [, T") ? ", where T is one type" : "");
    return TR_BAD_SQL;
}

tr_status tr_expr_make_call(tr_arena *arena, const char *name, tr_exprs args, tr_pos pos, const tr_expr **out,
                            tr_error *err) {
    const tr_function *named = nullptr, *best = nullptr;
    match_quality best_match = NO_MATCH;
    EACH_FUNCTION(function) {
        if (best_match == MATCHES_EXACTLY) break;
        if (!has_name(function, name)) continue;
        named = function;
        tr_signature signature = tr_signature_parse(function->signature);
        const tr_type *shared;
        match_quality found = match_signature(arena, &signature, args, &shared);
        if (found <= best_match) continue;
        best = function;
        best_match = found;
    }
    if (!named) return reject_name(name, pos, err);
    if (!best) return reject_args(arena, named->name, args, pos, err);

    tr_expr *call = TR_NEW(arena, tr_expr);
    *call = (tr_expr){.kind = TR_EXPR_CALL, .pos = pos, .function = best};
    for (int i = 0; i < args.count; i++) TR_PUSH(arena, call->args, args.items[i]);
    tr_status status = apply_signature(arena, call, err);
    if (status == TR_OK)
        *out = call;
    else
        tr_error_locate(err, pos);
    return status;
}
