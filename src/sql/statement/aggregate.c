/* aggregate.c: CREATE AGGREGATE and DROP AGGREGATE. */
#include <strings.h>

#include "catalog/routine.h"
#include "sql/statement/execute.h"
#include "sql/statement/names.h"

static tr_status check_name_not_reserved(const tr_execution *execution, tr_identifier name, tr_error *err) {
    static const char *const reserved_by_syntax[] = {"CAST", "TRY_CAST", "DESCRIPTOR", "EXISTS", "CURRENT_CATALOG"};
    tr_names reserved = tr_list_callable_names(execution->arena);
    for (size_t i = 0; i < TR_COUNT(reserved_by_syntax); i++)
        TR_PUSH(execution->arena, reserved, reserved_by_syntax[i]);
    if (tr_transaction_find_routine(execution->catalog, TR_FUNCTION_ENTRY, execution->catalog->current,
                                    (tr_identifiers){&name, 1}))
        return tr_fail_at(err, TR_BAD_SQL, name.pos, "a function named '%s' already exists", name.text);
    bool is_reserved = tr_aggregate_exists(name.text) || tr_function_exists(name.text);
    for (int i = 0; i < reserved.count; i++) is_reserved |= strcasecmp(reserved.items[i], name.text) == 0;
    if (!is_reserved) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, name.pos, "'%s' is the name of a built-in function", name.text),
                        "choose another name");
}

tr_status tr_execute_create_aggregate(const tr_execution *execution, const tr_create_aggregate_command *command,
                                      tr_error *err) {
    const tr_catalog_aggregate *aggregate = &command->definition;
    const tr_identifier name = aggregate->name;
    if (!command->replaces && tr_transaction_get_aggregate(execution->catalog, name.text, aggregate->is_temporary)) {
        if (command->object.is_conditional) return TR_OK;
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, name.pos, "an aggregate named '%s' already exists", name.text),
                            "use CREATE OR REPLACE, or add IF NOT EXISTS to keep it");
    }
    /* A stored aggregate keeps its name, even if a later release has a built-in function of that name. */
    if (!execution->is_restoring) {
        const tr_bind_context bind_context = tr_make_bind_context(execution, true);
        TR_TRY(check_name_not_reserved(execution, name, err));
        TR_TRY(tr_bind_sql_aggregate(&bind_context, aggregate, &(const tr_aggregate_function *){}, err));
    }
    tr_transaction_put(execution->catalog, tr_make_aggregate_entry(aggregate), aggregate->is_temporary);
    return TR_OK;
}

tr_status tr_execute_drop_aggregate(const tr_execution *execution, const tr_object_ref *object, tr_error *err) {
    const tr_identifier name = object->name.items[0];
    const tr_catalog_aggregate *aggregate =
        tr_transaction_get_aggregate(execution->catalog, name.text, object->is_temporary);
    if (aggregate)
        tr_transaction_remove(execution->catalog, tr_make_aggregate_entry(aggregate).key, object->is_temporary);
    if (aggregate || object->is_conditional) return TR_OK;
    TR_TRY(tr_resolve_aggregate(execution->catalog, name, &aggregate, err));
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, name.pos, "aggregate '%s' is %stemporary", name.text,
                                   object->is_temporary ? "not " : ""),
                        "use DROP %sAGGREGATE", object->is_temporary ? "" : "TEMPORARY ");
}
