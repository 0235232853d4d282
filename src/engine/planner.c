#include "engine/planner.h"

#include "connector/model/predict.h"
#include "optimizer/optimizer.h"
#include "optimizer/traversal.h"
#include "plan/identity.h"
#include "plan/lookup.h"

tr_status tr_complete_statement_key(tr_arena *arena, tr_statement *statement, tr_error *err) {
    TR_TRY(tr_plan_check_size(&statement->plan, err));
    statement->key.group_filters_hash = tr_hash_group_filters(arena, &statement->plan);
    for (int i = 0; i < statement->plan.sinks.count; i++)
        statement->key.has_overwrite |= statement->plan.sinks.items[i]->sink.overwrite;
    return TR_OK;
}

/* A checkpoint, a stop and the first result all wait for a whole batch, and a model may take seconds for each row. */
static tr_status limit_batch_rows(const tr_plan *plan, tr_context *context, tr_error *err) {
    for (int id = 0; id < plan->nodes.count && !context->batch_mode; id++) {
        const tr_table *model = tr_find_model_table(plan->nodes.items[id]);
        if (model) TR_TRY(tr_model_limit_batch_rows(model, context, err));
    }
    return TR_OK;
}

tr_status tr_plan_statement(tr_arena *arena, tr_statement *statement, tr_error *err) {
    TR_TRY(tr_complete_statement_key(arena, statement, err));
    TR_TRY(tr_optimize(arena, &statement->plan, &statement->context, err));
    TR_TRY(limit_batch_rows(&statement->plan, &statement->context, err));
    if (tr_compiled_plan_apply(&statement->compiled, arena, &statement->plan, err) == TR_OK) return TR_OK;
    tr_error_locate(err, statement->pos);
    return err->status;
}

tr_status tr_explain_as_query(tr_arena *arena, tr_statement *statement, tr_bytes text, tr_error *err) {
    tr_exprs cells = {0};
    TR_PUSH(arena, cells, tr_expr_make_string(arena, text));
    const tr_type *row = tr_type_make_row(arena, (tr_fields){&(tr_field){"result", tr_type_from_kind(TR_VARCHAR)}, 1});
    tr_node *values = tr_node_create(arena, TR_NODE_VALUES, row, nullptr, statement->pos);
    TR_PUSH(arena, values->values, cells);
    *statement =
        (tr_statement){TR_STATEMENT_QUERY, statement->pos, .context = statement->context, .is_metadata_query = true};
    TR_PUSH(arena, statement->plan.sinks, tr_node_create(arena, TR_NODE_SINK, row, values, statement->pos));
    return tr_optimize(arena, &statement->plan, &statement->context, err);
}
