#include "expr/aggregate_call.h"

#include <strings.h>

#include "base/suggest.h"
#include "expr/aggregate/function.h"

const tr_aggregate_function *const tr_aggregate_families[] = {
    tr_sum_functions,      tr_variance_functions,
    tr_min_max_functions,  tr_order_sensitive_functions,
    tr_multiset_functions, tr_bitmap_aggregate_functions,
    tr_sketch_functions,   tr_approximate_functions,
    tr_ranking_functions,  nullptr,
};

static const tr_aggregate_function *find_function(const char *name) {
    for (const tr_aggregate_function *const *family = tr_aggregate_families; *family; family++)
        for (const tr_aggregate_function *function = *family; function->name; function++)
            if (strcasecmp(function->name, name) == 0) return function;
    return nullptr;
}

bool tr_aggregate_exists(const char *name) { return find_function(name) != nullptr; }

bool tr_aggregate_requires_over(const char *name) {
    const tr_aggregate_function *function = find_function(name);
    return function && function->flags & TR_REQUIRES_OVER;
}

tr_names tr_list_aggregate_names(tr_arena *arena) {
    tr_names names = {0};
    for (const tr_aggregate_function *const *family = tr_aggregate_families; *family; family++)
        for (const tr_aggregate_function *function = *family; function->name; function++)
            if (!(function->flags & TR_INTERNAL_AGGREGATE)) TR_PUSH(arena, names, function->name);
    return names;
}

static tr_status reject_unknown_function(tr_arena *arena, const tr_aggregate_call *call, tr_error *err) {
    tr_status status = tr_fail_at(err, TR_BAD_SQL, call->pos, "there is no aggregate function '%s'", call->name);
    tr_suggestion suggestion = {.input = call->name};
    const tr_names names = tr_list_aggregate_names(arena);
    for (int i = 0; i < names.count; i++) tr_suggestion_add_candidate(&suggestion, names.items[i]);
    tr_suggestion_set_hint(&suggestion, err);
    return status;
}

static tr_status check_modifiers(const tr_aggregate_call *call, tr_error *err) {
    const unsigned flags = call->function->flags;
    const char *rejected = nullptr;
    if (call->respect_nulls && !(flags & (TR_ACCEPTS_NULL_TREATMENT | TR_REQUIRES_OVER))) rejected = "RESPECT NULLS";
    if (call->distinct && call->args.count == 0) rejected = "DISTINCT without an argument";
    if (flags & TR_REQUIRES_OVER) {
        if (call->ignore_nulls) rejected = "IGNORE NULLS";
        if (call->distinct) rejected = "DISTINCT";
        if (call->filter) rejected = "FILTER";
    }
    return rejected ? tr_fail_at(err, TR_BAD_SQL, call->pos, "%s does not accept %s", call->name, rejected) : TR_OK;
}

tr_status tr_aggregate_bind(tr_arena *arena, tr_aggregate_call *call, bool may_be_empty, tr_error *err) {
    if (!call->function || !(call->function->flags & TR_USER_DEFINED)) call->function = find_function(call->name);
    const tr_aggregate_function *function = call->function;
    if (!function) return reject_unknown_function(arena, call, err);
    call->name = function->name;
    if (call->args.count < function->min_args || call->args.count > function->max_args)
        return tr_aggregate_reject_arguments(arena, call, err);
    TR_TRY(check_modifiers(call, err));
    if (function->flags & TR_IGNORES_DUPLICATES) call->distinct = false;

    const tr_exprs original_args = call->args;
    call->args = (tr_exprs){0};
    for (int i = 0; i < original_args.count; i++) TR_PUSH(arena, call->args, original_args.items[i]);
    TR_TRY(function->bind(arena, call, err));
    if ((may_be_empty || call->filter) && !(function->flags & (TR_NON_NULL_ON_EMPTY | TR_REQUIRES_OVER)))
        call->type = tr_type_with_nullability(arena, call->type, true);
    return TR_OK;
}

tr_status tr_aggregate_check_settings(tr_arena *arena, const tr_aggregate_call *call, const tr_context *context,
                                      tr_error *err) {
    if (!call->function->prepare || call->function->flags & TR_USER_DEFINED) return TR_OK;
    return call->function->prepare(arena, &(tr_aggregator){.call = call, .inputs = call->args}, context, err);
}

bool tr_aggregate_can_split(const tr_aggregate_call *call, bool input_updates) {
    const unsigned under_updates = input_updates ? TR_CANNOT_RETRACT | TR_RETRACTS_ONLY_ADDED : 0;
    return !(call->function->flags & (TR_ORDER_SENSITIVE | TR_REQUIRES_OVER | TR_CANNOT_MERGE | under_updates));
}

tr_status tr_aggregate_check_retraction(const tr_aggregate_call *call, tr_error *err) {
    if (!(call->function->flags & TR_CANNOT_RETRACT)) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_UNSUPPORTED, call->pos,
                                   "%s does not support retraction, and its input updates or deletes rows", call->name),
                        "%s, or aggregate an insert-only input",
                        call->function->flags & TR_USER_DEFINED
                            ? "implement retraction (EXPIRE in SQL, retract in Python)"
                            : "use an exact aggregate");
}

bool tr_aggregate_calls_are_expensive(tr_aggregate_calls calls) {
    for (int i = 0; i < calls.count; i++)
        if (calls.items[i].function->flags & TR_EXPENSIVE_RESULT) return true;
    return false;
}

tr_aggregate_calls tr_aggregate_calls_specialize(tr_arena *arena, tr_aggregate_calls calls, const tr_type *row,
                                                 tr_ints keys, int time, bool merged) {
    tr_aggregate_calls fitted = {0};
    for (int i = 0; i < calls.count; i++) {
        tr_aggregate_call call = calls.items[i];
        for (int key = 0; key < keys.count; key++)
            TR_PUSH(arena, call.salt_columns, tr_expr_make_column(arena, row, keys.items[key]));
        /* DISTINCT compares all inputs of a call, so a time column would make every row distinct. */
        if (time >= 0 && !call.distinct) TR_PUSH(arena, call.salt_columns, tr_expr_make_column(arena, row, time));
        call.merged = merged;
        TR_PUSH(arena, fitted, call);
    }
    return fitted;
}
