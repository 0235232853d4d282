/* join.c: joins in FROM, with UNNEST, LATERAL and FOR SYSTEM_TIME AS OF on their right. */
#include "sql/binder/binder.h"

static void add_element_columns(tr_arena *arena, const tr_type *collection, tr_fields *fields) {
    const tr_type *element = tr_type_get_child(collection, 0);
    if (collection->kind == TR_MAP) {
        TR_PUSH(arena, *fields, (tr_field){"KEY", element});
        TR_PUSH(arena, *fields, (tr_field){"VALUE", tr_type_get_child(collection, 1)});
    } else if (element->kind == TR_ROW) {
        for (int i = 0; i < element->fields.count; i++) {
            tr_field field = element->fields.items[i];
            field.type = tr_type_with_nullability(arena, field.type, field.type->nullable || element->nullable);
            TR_PUSH(arena, *fields, field);
        }
    } else {
        TR_PUSH(arena, *fields, (tr_field){"EXPR$0", element});
    }
}

bool tr_ast_is_unnest(const tr_binder *binder, const tr_ast *ast) {
    const tr_user_function *user_function =
        ast->kind == TR_AST_TABLE_FUNCTION ? tr_binder_find_user_function(binder, ast->call.original_name) : nullptr;
    return user_function ? user_function->kind == TR_USER_TABLE : ast->kind == TR_AST_UNNEST;
}

static tr_status bind_collection(tr_scope *scope, const tr_ast *ast, tr_unnest_spec *spec) {
    tr_binder *binder = scope->query_context.binder;
    if (ast->kind == TR_AST_TABLE_FUNCTION) {
        scope->clause = "the arguments of a table function";
        if (ast->call.distinct || ast->call.star)
            return tr_bind_error(binder, ast->pos, "'%s' takes no DISTINCT and no *", ast->call.original_name);
        return tr_bind_user_call(scope, ast, tr_binder_find_user_function(binder, ast->call.original_name),
                                 &spec->collection);
    }
    if (ast->unnest.collections.count != 1)
        return tr_bind_hint(binder,
                            tr_bind_unsupported(binder, ast->pos, "UNNEST of several collections is not supported"),
                            "unnest one WITH ORDINALITY, and index the others with that position");
    spec->ordinality = ast->unnest.ordinality;
    scope->clause = "UNNEST";
    return tr_bind_value(scope, ast->unnest.collections.items[0], &spec->collection);
}

static tr_status add_unnest(tr_scope *scope, const tr_ast *ast, bool keep_empty) {
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    tr_unnest_spec spec = {.keep_empty = keep_empty};
    TR_TRY(bind_collection(scope, ast, &spec));
    const tr_type *type = spec.collection->type;
    if (tr_type_get_layout(type) != TR_LAYOUT_LIST)
        return tr_bind_error(binder, ast->pos, "UNNEST takes an ARRAY, a MAP or a MULTISET, but this is of type %s",
                             tr_type_get_name(arena, type));
    int first = tr_node_get_width(scope->rows);
    tr_fields fields = {scope->rows->row->fields.items, first, 0};
    add_element_columns(arena, type, &fields);
    if (spec.ordinality)
        TR_PUSH(arena, fields,
                (tr_field){"ORDINALITY", tr_type_with_nullability(arena, tr_type_from_kind(TR_INT), false)});
    for (int i = first; i < fields.count; i++) {
        tr_field *field = &fields.items[i];
        field->type = tr_type_with_time_attribute(
            arena, tr_type_with_nullability(arena, field->type, field->type->nullable || keep_empty), TR_NOT_TIME);
        TR_PUSH(arena, scope->columns, (tr_visible_column){.name = field->name, .column = i});
    }
    scope->rows = tr_node_create(arena, TR_NODE_UNNEST, tr_type_make_row(arena, fields), scope->rows, ast->pos);
    scope->rows->unnest = spec;
    return TR_OK;
}

tr_status tr_bind_unnest(tr_scope *scope, const tr_ast *unnest) { return add_unnest(scope, unnest, false); }

/* A join's scope, in which the first `left_count` columns are the left input's. */
typedef struct {
    const tr_ast *ast;
    tr_scope *scope;
    int left_count;
} join_scope;

static tr_status find_on_side(const join_scope *join, bool right, tr_identifier name, int *out) {
    tr_binder *binder = join->scope->query_context.binder;
    const char *side = right ? "right" : "left";
    int found = -1;
    for (int i = right ? join->left_count : 0; i < (right ? join->scope->columns.count : join->left_count); i++) {
        const tr_visible_column *column = &join->scope->columns.items[i];
        if (column->needs_qualifier || strcmp(column->name, name.text) != 0) continue;
        if (found >= 0)
            return tr_bind_hint(binder,
                                tr_bind_error(binder, name.pos,
                                              "'%s' is ambiguous: the %s side of the join has it twice", name.text,
                                              side),
                                "use ON with qualified names");
        found = i;
    }
    *out = found;
    return found >= 0 ? TR_OK
                      : tr_bind_error(binder, name.pos, "the %s side of the join has no column '%s'", side, name.text);
}

static tr_identifiers find_common_columns(const join_scope *join) {
    const tr_scope *scope = join->scope;
    tr_identifiers names = {0};
    for (int left = 0; left < join->left_count; left++) {
        for (int right = join->left_count; right < scope->columns.count; right++) {
            const tr_visible_column *a = &scope->columns.items[left], *b = &scope->columns.items[right];
            if (!a->needs_qualifier && !b->needs_qualifier && strcmp(a->name, b->name) == 0)
                TR_PUSH(scope->query_context.binder->arena, names, (tr_identifier){a->name, join->ast->pos});
        }
    }
    return names;
}

/* Gives the equalities, and puts one column for each pair before all the others. */
static tr_status bind_using(const join_scope *join, const tr_expr **condition) {
    tr_scope *scope = join->scope;
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    tr_identifiers names = join->ast->join.natural ? find_common_columns(join) : join->ast->join.using;
    tr_join_type type = join->ast->join.type;
    tr_exprs terms = {0};
    tr_scope merged = {0};
    for (int i = 0; i < names.count; i++) {
        const tr_expr *sides[2], *term, *value;
        for (int side = 0; side < 2; side++) {
            int index;
            TR_TRY(find_on_side(join, side, names.items[i], &index));
            scope->columns.items[index].needs_qualifier = true;
            sides[side] = tr_expr_make_column(arena, scope->rows->row, scope->columns.items[index].column);
        }
        TR_TRY(tr_bind_operator(binder, "=", (tr_exprs){sides, 2, 0}, names.items[i].pos, &term));
        TR_PUSH(arena, terms, term);
        value = sides[type == TR_RIGHT];
        if (type == TR_FULL || !tr_type_equal(sides[0]->type, sides[1]->type))
            TR_TRY(tr_bind_operator(binder, "COALESCE", (tr_exprs){sides, 2, 0}, names.items[i].pos, &value));
        tr_visible_column column = {.name = names.items[i].text,
                                    .column = tr_ensure_column(arena, &scope->rows, value)};
        TR_PUSH(arena, merged.columns, column);
    }
    for (int i = 0; i < scope->columns.count; i++) TR_PUSH(arena, merged.columns, scope->columns.items[i]);
    scope->columns = merged.columns;
    *condition = terms.count ? tr_expr_make_and(arena, terms) : nullptr;
    return TR_OK;
}

/* `*condition` is that of the node on top of the scope. */
static tr_status bind_join_condition(const join_scope *join, bool may_filter_after, const tr_expr **condition) {
    tr_scope *scope = join->scope;
    const tr_ast_join *syntax = &join->ast->join;
    if (syntax->natural || syntax->using.count) return bind_using(join, condition);
    if (!syntax->on) return TR_OK;
    if (may_filter_after && tr_ast_contains(scope->query_context.binder, syntax->on, tr_ast_is_subquery))
        return tr_bind_filter(scope, syntax->on, "ON");
    scope->clause = syntax->type == TR_INNER ? "the ON of this join" : "the ON of this outer join";
    scope->forbids_subqueries = true;
    TR_TRY(tr_bind_condition(scope, syntax->on, condition));
    scope->forbids_subqueries = false;
    return TR_OK;
}

static tr_status check_table_names(const join_scope *join) {
    const tr_scope *scope = join->scope;
    const tr_visible_column *previous = nullptr;
    for (int right = join->left_count; right < scope->columns.count; right++) {
        const tr_visible_column *b = &scope->columns.items[right];
        if (!b->table || (previous && previous->table == b->table)) continue;
        previous = b;
        for (int left = 0; left < join->left_count; left++) {
            const tr_visible_column *a = &scope->columns.items[left];
            bool are_distinct = a->namespace && b->namespace && a->namespace != b->namespace;
            if (!a->table || are_distinct || strcmp(a->table, b->table) != 0) continue;
            tr_binder *binder = scope->query_context.binder;
            return tr_bind_hint(
                binder, tr_bind_error(binder, join->ast->join.right->pos, "FROM has two tables named '%s'", b->table),
                "rename one of them with AS");
        }
    }
    return TR_OK;
}

static tr_status join_elements(const join_scope *join, const tr_ast *alias, const tr_ast *unnest) {
    tr_scope *scope = join->scope;
    TR_TRY(add_unnest(scope, unnest, join->ast->join.type == TR_LEFT));
    if (alias) TR_TRY(tr_apply_alias(scope, join->left_count, alias));
    TR_TRY(check_table_names(join));
    tr_unnest_spec *spec = &scope->rows->unnest;
    TR_TRY(bind_join_condition(join, !spec->keep_empty, &spec->condition));
    return TR_OK;
}

/* The condition filters the nearest rows; it does not restrict the search. */
static tr_status join_nearest_rows(const join_scope *join, const tr_ast *alias, const tr_ast *search) {
    tr_scope *scope = join->scope;
    tr_binder *binder = scope->query_context.binder;
    const tr_expr *condition = nullptr;
    TR_TRY(tr_bind_vector_search(scope, search, join->ast->join.type));
    tr_join_spec *spec = &scope->rows->join;
    if (alias) TR_TRY(tr_apply_alias(scope, join->left_count, alias));
    TR_TRY(check_table_names(join));
    TR_TRY(bind_join_condition(join, spec->type == TR_INNER, &condition));
    spec->condition = tr_expr_make_and(binder->arena, TR_EXPRS_OF(spec->condition, condition));
    return TR_OK;
}

/* Binds a name that the left side lacks to a processing time of the right side, which is the same clock. */
static bool bind_right_processing_time(tr_scope *right, const tr_ast *ast, const tr_expr **time) {
    tr_error *err = right->query_context.binder->err;
    const tr_error left_error = *err;
    if (ast->kind == TR_AST_NAME && tr_bind_value(right, ast, time) == TR_OK) {
        if ((*time)->type->time == TR_PROCESSING_TIME) return true;
        tr_error_set(
            err, TR_BAD_SQL, ast->pos,
            "FOR SYSTEM_TIME AS OF needs a time attribute of the join's left side, and this column is on the right");
        tr_error_set_hint(
            err, "use the left side's event time for the version at that time, or PROCTIME() for the current row");
    } else {
        *err = left_error;
    }
    return false;
}

static tr_status bind_version_time(const join_scope *join, const tr_ast *snapshot, tr_scope *right,
                                   tr_join_spec *spec) {
    tr_scope *scope = join->scope;
    tr_binder *binder = scope->query_context.binder;
    const tr_ast *ast = snapshot->snapshot.time;
    const tr_expr *time;
    scope->clause = "FOR SYSTEM_TIME AS OF";
    if (tr_bind_value(scope, ast, &time) != TR_OK && !bind_right_processing_time(right, ast, &time))
        return binder->err->status;
    if (spec->type != TR_INNER && spec->type != TR_LEFT)
        return tr_bind_error(binder, snapshot->pos, "a join FOR SYSTEM_TIME AS OF must be an inner or a LEFT join");
    if (time->type->time == TR_PROCESSING_TIME) {
        spec->method = TR_JOIN_LOOKUP;
        return TR_OK;
    }
    if (time->kind == TR_EXPR_COLUMN && time->type->time == TR_EVENT_TIME) {
        spec->method = TR_JOIN_TEMPORAL;
        spec->time_columns[0] = time->column;
        return TR_OK;
    }
    if (binder->bind_context.context->batch_mode)
        return tr_bind_hint(
            binder,
            tr_bind_unsupported(binder, ast->pos, "in batch mode, FOR SYSTEM_TIME AS OF takes only a processing time"),
            "run the job in streaming mode, or use a column defined AS PROCTIME()");
    return tr_bind_hint(
        binder, tr_bind_error(binder, ast->pos, "FOR SYSTEM_TIME AS OF needs a time attribute of the join's left side"),
        "use a column that has a WATERMARK, or one defined AS PROCTIME()");
}

static bool is_column_or_proctime(const tr_binder *binder, const tr_ast *ast) {
    return ast->kind == TR_AST_NAME || tr_ast_is_call(ast, "PROCTIME");
}

/* Computes `ast` as a column of `side`. Returns false, and changes nothing, unless it reads only that side. */
static bool try_compute_on_side(tr_scope *side, const tr_ast *ast) {
    tr_arena *arena = side->query_context.binder->arena;
    tr_scope scope = *side;
    scope.query_context.outer = nullptr; /* An enclosing query must not supply a name of the other side. */
    const tr_expr *value;
    if (tr_bind_value(&scope, ast, &value) != TR_OK) return false;
    const int column = tr_ensure_column(arena, &scope.rows, value);
    side->rows = scope.rows;
    TR_PUSH(arena, side->computed, (tr_computed_call){ast, tr_expr_make_column(arena, side->rows->row, column)});
    return true;
}

/* A join that can neither filter its result nor its right side by a subquery in ON computes that before the join. */
static void compute_subqueries_on_sides(const join_scope *join, tr_scope *right, bool may_change_right) {
    tr_asts subqueries = {};
    tr_ast_collect(right->query_context.binder, join->ast->join.on, tr_ast_is_subquery, &subqueries);
    for (int i = 0; i < subqueries.count; i++)
        if (!try_compute_on_side(join->scope, subqueries.items[i]) && may_change_right)
            try_compute_on_side(right, subqueries.items[i]);
}

static void add_right_side(const join_scope *join, const tr_scope *right, tr_join_spec spec, tr_select_hints hints) {
    tr_scope *scope = join->scope;
    tr_arena *arena = scope->query_context.binder->arena;
    for (int i = 0; i < right->columns.count; i++) {
        tr_visible_column column = right->columns.items[i];
        column.column += tr_node_get_width(scope->rows);
        TR_PUSH(arena, scope->columns, column);
    }
    const int left_width = tr_node_get_width(scope->rows);
    scope->rows = tr_node_create_join(arena, spec.type, scope->rows, right->rows, nullptr, join->ast->pos);
    for (int i = 0; i < right->computed.count; i++) {
        tr_computed_call computed = right->computed.items[i];
        computed.result = tr_expr_make_column(arena, scope->rows->row, left_width + computed.result->column);
        TR_PUSH(arena, scope->computed, computed);
    }
    spec.early_fire_delay_ms = hints.early_fire_delay_ms;
    spec.early_fire_clock = hints.early_fire_clock;
    scope->rows->join = spec;
    scope->rows->state_ttl_ms[0] = tr_get_hinted_ttl_ms(hints, join->ast->join.left);
    scope->rows->state_ttl_ms[1] = tr_get_hinted_ttl_ms(hints, join->ast->join.right);
    tr_apply_lookup_hints(scope->query_context.binder, hints, join->ast, scope->rows);
}

tr_status tr_bind_join(const tr_query_context *query_context, const tr_ast *ast, tr_select_hints hints, tr_scope *out) {
    const tr_ast_join *syntax = &ast->join;
    TR_TRY(tr_bind_from(query_context, syntax->left, hints, out));
    join_scope join = {ast, out, out->columns.count};
    const tr_ast *alias = syntax->right->kind == TR_AST_ALIAS ? syntax->right : nullptr;
    const tr_ast *item = alias ? alias->alias.input : syntax->right;
    bool keeps_left_only = syntax->type == TR_INNER || syntax->type == TR_LEFT;
    bool lateral = item->kind == TR_AST_LATERAL;
    if (lateral) item = item->input;
    if (tr_ast_is_unnest(query_context->binder, item) && keeps_left_only) return join_elements(&join, alias, item);
    if (tr_ast_is_table_function(item, "VECTOR_SEARCH") && keeps_left_only)
        return join_nearest_rows(&join, alias, item);
    if (lateral && !keeps_left_only)
        return tr_bind_error(query_context->binder, syntax->right->pos,
                             "LATERAL can only follow an inner or a LEFT join");

    tr_join_spec spec = {.type = syntax->type, .time_columns = {-1, -1}};
    /* With a constant time, the right side is a table as of that time. */
    const tr_ast *as_of = item->kind == TR_AST_SNAPSHOT &&
                                  tr_ast_contains(query_context->binder, item->snapshot.time, is_column_or_proctime)
                              ? item
                              : nullptr;
    const bool is_snapshot = item->kind == TR_AST_TABLE_FUNCTION && strcmp(item->call.name, "SNAPSHOT") == 0;
    /* A LEFT join's condition cannot be applied afterwards, so one with a subquery filters the right side instead. */
    bool regular = !as_of && !is_snapshot;
    bool filters_right =
        regular && syntax->type == TR_LEFT && tr_ast_contains(query_context->binder, syntax->on, tr_ast_is_subquery);
    spec.dependent = regular && (lateral || filters_right);
    tr_query_context right_context = spec.dependent ? tr_make_inner_context(out) : *query_context;
    tr_scope right;
    int64_t snapshot_ttl_ms = 0;
    TR_TRY(is_snapshot ? tr_bind_snapshot(query_context, item, &spec, &snapshot_ttl_ms, &right)
                       : tr_bind_from(&right_context, as_of ? as_of->snapshot.input : item, hints, &right));
    if (alias) TR_TRY(tr_apply_alias(&right, 0, alias));
    if (as_of) TR_TRY(bind_version_time(&join, as_of, &right, &spec));
    if (!regular || !keeps_left_only) compute_subqueries_on_sides(&join, &right, regular);
    if (filters_right) TR_TRY(tr_bind_filter(&right, syntax->on, "ON"));
    add_right_side(&join, &right, spec, hints);
    if (snapshot_ttl_ms) out->rows->state_ttl_ms[1] = snapshot_ttl_ms;
    TR_TRY(check_table_names(&join));
    if (filters_right) return TR_OK;
    return bind_join_condition(&join, regular && syntax->type == TR_INNER, &out->rows->join.condition);
}
