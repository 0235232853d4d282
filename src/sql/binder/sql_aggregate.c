/* sql_aggregate.c: binds the clauses of CREATE AGGREGATE. */
#include "sql/binder/bind.h"
#include "sql/parser/parse.h"

static void add_scope_hint(tr_aggregate_clause clause, tr_error *err) {
    static const char *const reads[] = {
        [TR_INITIALIZE] = "the parameters",
        [TR_ITERATE] = "the STATE and the parameters",
        [TR_EXPIRE] = "the STATE and the parameters",
        [TR_MERGE] = ("the STATE, and the second state as " TR_OTHER_STATE ".name"),
        [TR_TERMINATE] = "the STATE",
    };
    if (strstr(err->message, "column"))
        tr_error_set_hint(err, "%s can read %s", tr_clause_names[clause], reads[clause]);
}

tr_status tr_cast_to_declared_type(tr_arena *arena, const tr_expr **value, tr_field to, const char *keyword, tr_pos pos,
                                   tr_error *err) {
    const tr_type *from = (*value)->type;
    /* Arithmetic widens, so a sum must be let back into the type that it came from. */
    const bool are_numeric = tr_is_numeric(from) && tr_is_numeric(to.type);
    if (!are_numeric && !tr_can_cast(from, to.type, TR_CAST_IMPLICIT))
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, pos, "%s gives %s for %s, which is of type %s", keyword,
                                       tr_type_get_name(arena, from), to.name, tr_type_get_name(arena, to.type)),
                            "CAST it, or declare another type");
    TR_TRY(tr_expr_make_cast(arena, *value, to.type, TR_CAST_EXPLICIT, pos, value, err));
    if (to.type->nullable || !(*value)->type->nullable) return TR_OK;
    return tr_with_hint(
        err, tr_fail_at(err, TR_BAD_SQL, pos, "%s may return NULL for %s, which is NOT NULL", keyword, to.name),
        "use COALESCE, or remove the NOT NULL");
}

tr_status tr_bind_sql_aggregate(const tr_bind_context *bind_context, const tr_catalog_aggregate *definition,
                                const tr_aggregate_function **out, tr_error *err) {
    tr_arena *arena = bind_context->arena;
    tr_sql_aggregate *aggregate = TR_NEW(arena, tr_sql_aggregate);
    aggregate->parameters = tr_type_make_row(arena, definition->parameters);
    aggregate->state = tr_type_make_row(arena, definition->state);
    aggregate->result = definition->result;
    for (tr_aggregate_clause clause = 0; clause < TR_CLAUSE_COUNT; clause++) {
        const tr_type *input = tr_clause_get_input_type(arena, aggregate, clause);
        const tr_fields output = tr_clause_get_output_fields(arena, aggregate, clause);
        for (int i = 0; i < definition->clauses[clause].count; i++) {
            const tr_ast *ast;
            TR_TRY(tr_parse_expression_span(arena, definition->clauses[clause].items[i], &ast, err));
            const tr_expr *value;
            const tr_status status = tr_bind_expression(bind_context, ast, input, tr_clause_names[clause], &value, err);
            if (status != TR_OK) add_scope_hint(clause, err);
            TR_TRY(status);
            TR_TRY(tr_cast_to_declared_type(arena, &value, output.items[i], tr_clause_names[clause], ast->pos, err));
            TR_PUSH(arena, aggregate->clauses[clause], value);
        }
    }
    tr_sql_aggregate_finish(arena, aggregate, definition->name.text);
    *out = &aggregate->function;
    return TR_OK;
}
