/* match.c: the clauses of MATCH_RECOGNIZE. */
#include "expr/ordering.h"
#include "sql/binder/pattern.h"

#define MAX_WITHIN_MS (INT64_C(1) << 52)

static tr_status bind_input_column(tr_pattern_binder *match, const tr_ast *ast, const char *clause, int *column) {
    const tr_expr *value;
    match->input->clause = clause;
    TR_TRY(tr_bind_value(match->input, ast, &value));
    if (value->kind != TR_EXPR_COLUMN)
        return tr_bind_hint(
            match->binder,
            tr_bind_error(match->binder, ast->pos, "the %s of MATCH_RECOGNIZE takes only columns", clause),
            "compute the value in a subquery under it");
    *column = value->column;
    return TR_OK;
}

static tr_field get_input_field(const tr_pattern_binder *match, int column) {
    tr_field field = match->input->rows->row->fields.items[column];
    for (int i = 0; i < match->input->columns.count; i++)
        if (match->input->columns.items[i].column == column) field.name = match->input->columns.items[i].name;
    return field;
}

static tr_status bind_keys_and_order(tr_pattern_binder *match, tr_pos pos, tr_match_spec *spec) {
    tr_binder *binder = match->binder;
    const tr_ast_match *syntax = match->syntax;
    int column;
    for (int i = 0; i < syntax->partition_by.count; i++) {
        TR_TRY(bind_input_column(match, syntax->partition_by.items[i], "PARTITION BY", &column));
        if (tr_ints_find(match->input_columns, column) < 0)
            TR_PUSH(binder->arena, spec->keys, tr_pattern_add_column(match, column));
    }
    if (syntax->order_by.count == 0)
        return tr_bind_hint(binder, tr_bind_error(binder, pos, "MATCH_RECOGNIZE needs an ORDER BY"),
                            "order by a time attribute");
    for (int i = 0; i < syntax->order_by.count; i++) {
        TR_TRY(bind_input_column(match, syntax->order_by.items[i].value, "ORDER BY", &column));
        TR_TRY(tr_check_sortable(binder->arena, tr_type_get_child(match->input->rows->row, column),
                                 syntax->order_by.items[i].value->pos, binder->err));
        TR_PUSH(binder->arena, spec->order,
                tr_make_sort_column(&syntax->order_by.items[i], tr_pattern_add_column(match, column)));
        if (i == 0) match->time_column = column;
    }
    const tr_ast_sort_key *first = &syntax->order_by.items[0];
    if (binder->bind_context.context->batch_mode && !syntax->within) return TR_OK;
    tr_field time = get_input_field(match, match->time_column);
    TR_TRY(tr_check_time_column(binder, time, "match rows in the order of", first->value->pos));
    if (first->descending)
        return tr_bind_error(binder, first->value->pos, "MATCH_RECOGNIZE must order by time ascending, not descending");
    if (time.type->time == TR_PROCESSING_TIME && syntax->order_by.count > 1)
        tr_notice(
            binder->bind_context.context->notices,
            "in processing time, MATCH_RECOGNIZE takes rows as they arrive: further ORDER BY keys have no effect");
    return TR_OK;
}

static tr_status bind_limits(tr_pattern_binder *match) {
    static const tr_pattern_skip skips[] = {
        [TR_AST_SKIP_TO_NEXT_ROW] = TR_SKIP_TO_NEXT_ROW,
        [TR_AST_SKIP_PAST_LAST_ROW] = TR_SKIP_PAST_LAST_ROW,
        [TR_AST_SKIP_TO_FIRST] = TR_SKIP_TO_FIRST,
        [TR_AST_SKIP_TO_LAST] = TR_SKIP_TO_LAST,
    };
    const tr_ast_match *syntax = match->syntax;
    tr_pattern *pattern = match->pattern;
    pattern->skip = skips[syntax->skip];
    pattern->skip_name = syntax->skip_variable.text;
    if (pattern->skip_name) TR_TRY(tr_bind_variables(match, syntax->skip_variable, &pattern->skip_variables));
    if (!syntax->within) return TR_OK;
    TR_TRY(tr_bind_interval_ms(&match->input->query_context, syntax->within, "the limit after WITHIN",
                               &pattern->within_ms));
    if (pattern->within_ms <= 0)
        return tr_bind_error(match->binder, syntax->within->pos, "the limit after WITHIN must be longer than zero");
    pattern->within_ms = TR_MIN(pattern->within_ms, MAX_WITHIN_MS);
    return TR_OK;
}

static tr_status check_subsets(const tr_pattern_binder *match) {
    for (int i = 0; i < match->syntax->subsets.count; i++) {
        tr_identifier name = match->syntax->subsets.items[i].name;
        bool is_duplicate = tr_pattern_find_variable(match->pattern, name.text) >= 0;
        for (int j = 0; j < i; j++) is_duplicate |= strcmp(match->syntax->subsets.items[j].name.text, name.text) == 0;
        if (is_duplicate)
            return tr_bind_error(match->binder, name.pos, "the name '%s' of this SUBSET is in use already", name.text);
        uint64_t variables;
        TR_TRY(tr_bind_variables(match, name, &variables));
    }
    return TR_OK;
}

static tr_scope make_formula_scope(tr_pattern_binder *match, tr_pattern_formula *formula, int defined) {
    match->formula = formula;
    match->defined_variable = defined;
    match->current_term = (tr_pattern_term){.kind = TR_TERM_LAST};
    return (tr_scope){.query_context = match->input->query_context,
                      .clause = defined < 0 ? "MEASURES" : "DEFINE",
                      .forbids_subqueries = true,
                      .pattern = match};
}

static tr_status bind_definitions(tr_pattern_binder *match) {
    for (int i = 0; i < match->syntax->definitions.count; i++) {
        const tr_ast_item *item = &match->syntax->definitions.items[i];
        uint64_t variables;
        TR_TRY(tr_bind_variables(match, item->alias, &variables));
        int variable = tr_pattern_find_variable(match->pattern, item->alias.text);
        if (variable < 0)
            return tr_bind_error(match->binder, item->alias.pos, "'%s' is a SUBSET, which has no condition",
                                 item->alias.text);
        tr_pattern_formula *formula = &match->pattern->variables.items[variable].condition;
        if (formula->values.count)
            return tr_bind_error(match->binder, item->alias.pos, "DEFINE has '%s' twice", item->alias.text);
        tr_scope scope = make_formula_scope(match, formula, variable);
        const tr_expr *condition;
        TR_TRY(tr_bind_condition(&scope, item->value, &condition));
        TR_PUSH(match->binder->arena, formula->values, condition);
    }
    return TR_OK;
}

typedef struct {
    tr_fields fields;
    tr_ints input_columns; /* The input's columns that are among them. */
} output_row;

static void add_output_column(tr_pattern_binder *match, int column, output_row *row) {
    tr_arena *arena = match->binder->arena;
    if (tr_ints_find(row->input_columns, column) >= 0) return;
    const tr_expr *value = tr_pattern_get_last_value(match, column);
    TR_PUSH(arena, row->input_columns, column);
    TR_PUSH(arena, row->fields, (tr_field){get_input_field(match, column).name, value->type});
    TR_PUSH(arena, match->formula->values, value);
}

/* The keys, then the measures. ALL ROWS PER MATCH has the sort columns in between, and the other columns last. */
static tr_status bind_output(tr_pattern_binder *match, const tr_match_spec *spec, tr_pos pos, tr_fields *out) {
    tr_binder *binder = match->binder;
    const tr_ast_match *syntax = match->syntax;
    tr_scope scope = make_formula_scope(match, &match->pattern->output, -1);
    output_row row = {0};
    for (int i = 0; i < spec->keys.count; i++)
        add_output_column(match, match->input_columns.items[spec->keys.items[i]], &row);
    for (int i = 0; syntax->all_rows && i < spec->order.count; i++)
        add_output_column(match, match->input_columns.items[spec->order.items[i].column], &row);
    for (int i = 0; i < syntax->measures.count; i++) {
        tr_identifier name = syntax->measures.items[i].alias;
        const tr_ast *measure = syntax->measures.items[i].value;
        if (!name.text)
            return tr_bind_hint(binder, tr_bind_error(binder, measure->pos, "a measure needs a name"), "add AS name");
        if (tr_type_find_field(tr_type_make_row(binder->arena, row.fields), name.text) >= 0 ||
            (syntax->all_rows && tr_scope_has_column(match->input, name.text)))
            return tr_bind_hint(
                binder,
                tr_bind_error(binder, name.pos, "MATCH_RECOGNIZE would return two columns named '%s'", name.text),
                "rename the measure");
        const tr_expr *value;
        TR_TRY(tr_bind_value(&scope, measure, &value));
        TR_PUSH(binder->arena, row.fields, (tr_field){name.text, value->type});
        TR_PUSH(binder->arena, match->formula->values, value);
    }
    for (int i = 0; syntax->all_rows && i < match->input->columns.count; i++)
        if (!match->input->columns.items[i].needs_qualifier)
            add_output_column(match, match->input->columns.items[i].column, &row);
    *out = row.fields;
    return row.fields.count
               ? TR_OK
               : tr_bind_error(binder, pos, "MATCH_RECOGNIZE returns no columns without MEASURES or PARTITION BY");
}

tr_status tr_bind_match(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out) {
    tr_binder *binder = query_context->binder;
    tr_arena *arena = binder->arena;
    tr_scope input;
    TR_TRY(tr_bind_from(query_context, ast->match->input, (tr_select_hints){0}, &input));
    input.query_context.outer = nullptr;
    input.forbids_subqueries = true;
    tr_pattern_binder match = {
        .binder = binder, .syntax = ast->match, .pattern = TR_NEW(arena, tr_pattern), .input = &input};
    tr_match_spec spec = {.pattern = match.pattern};
    tr_fields fields;
    match.pattern->all_rows = ast->match->all_rows;
    TR_TRY(bind_keys_and_order(&match, ast->pos, &spec));
    TR_TRY(tr_compile_pattern(binder, ast->match->pattern, match.pattern));
    TR_TRY(check_subsets(&match));
    TR_TRY(bind_limits(&match));
    TR_TRY(bind_definitions(&match));
    TR_TRY(bind_output(&match, &spec, ast->pos, &fields));

    tr_exprs read = {0};
    for (int i = 0; i < match.input_columns.count; i++)
        TR_PUSH(arena, read, tr_expr_make_column(arena, input.rows->row, match.input_columns.items[i]));
    tr_node *node = tr_node_create(arena, TR_NODE_MATCH, tr_type_make_row(arena, fields),
                                   tr_node_create_project(arena, input.rows, read, nullptr), ast->pos);
    node->match = spec;
    *out = tr_make_scope(query_context, node, nullptr);
    return TR_OK;
}
