/* binder.c: resolves the names of a catalog query, and plans its joins. typing.c infers the types. */
#include "service/postgres/catalog/functions.h"
#include "service/postgres/catalog/relations.h"
#include "service/postgres/catalog/typing.h"

static constexpr int MAX_SOURCES = 64; /* The bits of a pg_source_set. */
static constexpr int MAX_COLUMNS = 1664;

typedef struct scope {
    pg_context *context;
    struct scope *parent;
    pg_query *query;
    int common_table_count;     /* Those that are bound so far. */
    bool are_sources_hidden;    /* During a subquery in FROM that is not LATERAL. */
    bool is_in_right_side;      /* Of a UNION. */
    bool is_in_select_list;     /* Aggregates, row_number and set-returning functions are allowed. */
    pg_source_set used_sources; /* By the expression that is being bound. */
} scope;

static void bind_query(pg_context *context, scope *parent, pg_query *query);
static void bind_expr(scope *self, pg_expr *expr);

/* ---- Expressions ---- */

static void mark_correlated(scope *inner, const scope *outer) {
    for (; inner != outer; inner = inner->parent) inner->query->is_correlated = true;
}

static bool has_alias(const pg_source *source, const char *alias) {
    return source->alias && strcmp(source->alias, alias) == 0;
}

static void refer_to_column(pg_expr *expr, const pg_source *source, int column) {
    expr->source = source;
    expr->column = column;
    expr->type = source->columns.items[column].type;
    expr->sources = source->sources;
}

static bool find_column(const scope *self, pg_source_set candidates, pg_expr *expr) {
    for (int i = 0; i < self->query->sources.count; i++) {
        const pg_source *source = self->query->sources.items[i];
        if (!(source->sources & candidates) || (expr->qualifier && !has_alias(source, expr->qualifier))) continue;
        tr_pgc_count_step(self->context);
        for (int j = 0; j < source->columns.count; j++) {
            const pg_column column = source->columns.items[j];
            if (strcmp(column.name, expr->name) != 0 || (column.is_merged && !expr->qualifier)) continue;
            if (expr->source) tr_pgc_raise(TR_BAD_SQL, expr->pos, "column \"%s\" is ambiguous", expr->name);
            refer_to_column(expr, source, j);
        }
    }
    return expr->source != nullptr;
}

static void bind_column(scope *self, pg_expr *expr) {
    for (scope *owner = self; owner; owner = owner->parent) {
        if (owner->are_sources_hidden || !find_column(owner, UINT64_MAX, expr)) continue;
        owner->used_sources |= expr->sources;
        mark_correlated(self, owner);
        return;
    }
    tr_pgc_raise(TR_BAD_SQL, expr->pos, "unknown column \"%s%s%s\"", expr->qualifier ? expr->qualifier : "",
                 expr->qualifier ? "." : "", expr->name);
}

/* Returns the list of the query that `expr` belongs in, if the executor computes it before the select list. */
static pg_exprs *get_call_list(pg_query *query, const pg_expr *expr) {
    if (expr->kind == PG_ROW_NUMBER) return &query->row_numbers;
    if (expr->kind != PG_CALL) return nullptr;
    const pg_function *function = tr_pgc_find_first_overload(expr->name);
    if (!function || function->kind < PG_AGGREGATE) return nullptr;
    return function->kind == PG_AGGREGATE ? &query->aggregates : &query->set_calls;
}

static void bind_operands(scope *self, pg_expr *expr) {
    for (int i = 0; i < expr->arguments.count; i++) bind_expr(self, expr->arguments.items[i]);
    for (int i = 0; i < expr->order.count; i++) {
        bind_expr(self, expr->order.items[i].expr);
        expr->order.items[i].column = i;
    }
    if (expr->operand) bind_expr(self, expr->operand);
    if (expr->filter) bind_expr(self, expr->filter);
    if (expr->query) bind_query(self->context, self, expr->query);
    tr_pgc_infer_type(self->context, expr);
}

static void bind_expr(scope *self, pg_expr *expr) {
    tr_pgc_enter_recursion(self->context);
    const pg_source_set earlier_sources = self->used_sources;
    const bool is_in_select_list = self->is_in_select_list;
    self->used_sources = 0;
    pg_exprs *calls = get_call_list(self->query, expr);
    if (calls) {
        if (!is_in_select_list) tr_pgc_raise(TR_BAD_SQL, expr->pos, "%s() is not allowed here", expr->name);
        PG_PUSH(self->context, *calls, expr);
        self->is_in_select_list = false;
    }
    if (expr->kind == PG_COLUMN)
        bind_column(self, expr);
    else
        bind_operands(self, expr);
    if (calls == &self->query->aggregates) self->used_sources = 0;
    expr->sources = self->used_sources;
    self->used_sources |= earlier_sources;
    self->is_in_select_list = is_in_select_list;
    tr_pgc_leave_recursion(self->context);
}

static pg_expr *bind_as_type(scope *self, pg_expr *expr, pg_type type) {
    if (!expr) return nullptr;
    bind_expr(self, expr);
    return tr_pgc_coerce(self->context, expr, type);
}

/* ---- Conditions ---- */

static void add_probe(pg_context *context, pg_source *source, const pg_expr *conjunct) {
    if (source->left || conjunct->kind != PG_CALL || strcmp(conjunct->name, "=") != 0) return;
    for (int side = 0; side < 2; side++) {
        const pg_expr *column = conjunct->arguments.items[side];
        pg_expr *probe = conjunct->arguments.items[1 - side];
        if (column->kind != PG_COLUMN || column->source != source || probe->sources & source->sources) continue;
        PG_PUSH(context, source->probes, (pg_sort_key){probe, .column = column->column});
    }
}

/* Joins are nested loops, so a source can read the current rows of all sources on its left. */
static void push_down_condition(pg_context *context, pg_source *source, pg_expr *condition) {
    if (condition->kind == PG_AND) {
        for (int i = 0; i < condition->arguments.count; i++)
            push_down_condition(context, source, condition->arguments.items[i]);
        return;
    }
    while (source->left) {
        const bool reads_right = condition->sources & source->right->sources;
        if (reads_right && source->kind == PG_LEFT_JOIN) break;
        source = reads_right ? source->right : source->left;
    }
    PG_PUSH(context, source->filters, condition);
    add_probe(context, source, condition);
}

/* ---- FROM ---- */

static pg_expr *bind_using_column(scope *self, const pg_source *join, const pg_source *side, const char *name) {
    pg_expr *column = tr_pgc_make_expr(self->context, (pg_expr){PG_COLUMN, join->pos, .name = name});
    if (!find_column(self, side->sources, column))
        tr_pgc_raise(TR_BAD_SQL, join->pos, "column \"%s\" of USING is not on both sides of the join", name);
    return column;
}

static void bind_source(scope *self, pg_source *source);

static void bind_join(scope *self, pg_source *join) {
    bind_source(self, join->left);
    bind_source(self, join->right);
    join->sources = join->left->sources | join->right->sources;
    if (join->kind == PG_RIGHT_JOIN) {
        pg_source *left = join->left;
        join->left = join->right;
        join->right = left;
        join->kind = PG_LEFT_JOIN;
    }
    for (int i = 0; i < join->column_names.count; i++) {
        pg_expr *left = bind_using_column(self, join, join->left, join->column_names.items[i]);
        pg_expr *right = bind_using_column(self, join, join->right, join->column_names.items[i]);
        right->source->columns.items[right->column].is_merged = true;
        pg_expr *equality = tr_pgc_make_expr(
            self->context, (pg_expr){PG_CALL, join->pos, .name = "=", .sources = left->sources | right->sources});
        PG_PUSH(self->context, equality->arguments, left);
        PG_PUSH(self->context, equality->arguments, right);
        tr_pgc_infer_type(self->context, equality);
        push_down_condition(self->context, join->right, equality);
    }
    if (join->condition) push_down_condition(self->context, join->right, bind_as_type(self, join->condition, PG_BOOL));
}

static void rename_columns(pg_columns columns, tr_names names, tr_pos pos) {
    if (names.count > columns.count)
        tr_pgc_raise(TR_BAD_SQL, pos, "there are %d column aliases for %d columns", names.count, columns.count);
    for (int i = 0; i < names.count; i++) columns.items[i].name = names.items[i];
}

static pg_query *get_working_table(pg_context *context, pg_query *query) {
    if (query->working_table) return query->working_table;
    if (query->is_distinct) tr_pgc_raise_unsupported(query->pos, "a recursive UNION without ALL");
    pg_query *table = query->working_table = PG_NEW_ARRAY(context, pg_query, 1);
    table->is_correlated = table->has_result = true;
    for (int i = 0; i < query->left->columns.count; i++)
        PG_PUSH(context, table->columns, query->left->columns.items[i]);
    rename_columns(table->columns, query->recursive_table->column_names, query->pos);
    return table;
}

static pg_query *find_common_table(scope *self, const char *name) {
    for (scope *owner = self; owner; owner = owner->parent) {
        for (int i = 0; i < owner->common_table_count; i++) {
            const pg_common_table table = owner->query->common_tables.items[i];
            tr_pgc_count_step(self->context);
            if (strcmp(table.name, name) != 0) continue;
            if (table.query->is_correlated) mark_correlated(self, owner);
            return table.query;
        }
        const pg_common_table *recursive = owner->query->recursive_table;
        if (recursive && owner->is_in_right_side && strcmp(recursive->name, name) == 0) {
            mark_correlated(self, owner);
            return get_working_table(self->context, owner->query);
        }
    }
    return nullptr;
}

static void bind_relation(scope *self, pg_source *source) {
    if (!source->schema) source->query = find_common_table(self, source->name);
    if (source->query) return;
    const pg_relation *relation = tr_pgc_find_relation(source->schema, source->name);
    if (!relation)
        tr_pgc_raise(
            TR_UNSUPPORTED, source->pos,
            "relation \"%s\" is not among the supported system relations, and a catalog query can read no other",
            source->name);
    if (relation->definition) {
        source->query = tr_pgc_parse_query(self->context, tr_bytes_from_string(relation->definition));
        bind_query(self->context, nullptr, source->query);
    } else {
        source->relation = relation;
        source->columns = tr_pgc_make_row_builder(self->context, relation).columns;
    }
}

static void bind_function_source(scope *self, pg_source *source) {
    pg_expr *call = source->call;
    if (call->kind != PG_CALL) tr_pgc_raise_unsupported(call->pos, "this expression in FROM");
    bind_operands(self, call);
    if (call->function->kind == PG_AGGREGATE) tr_pgc_raise(TR_BAD_SQL, call->pos, "FROM cannot have an aggregate");
    if (call->type == PG_RECORD) {
        PG_PUSH(self->context, source->columns, (pg_column){"x", PG_INT8});
        PG_PUSH(self->context, source->columns, (pg_column){"n", PG_INT8});
    } else {
        PG_PUSH(self->context, source->columns, (pg_column){source->alias, call->type});
    }
    if (source->has_ordinality) PG_PUSH(self->context, source->columns, (pg_column){"ordinality", PG_INT8});
}

static void bind_table_source(scope *self, pg_source *source) {
    if (!source->alias) source->alias = source->name;
    if (source->kind == PG_QUERY_SOURCE) {
        self->are_sources_hidden = !source->is_lateral;
        bind_query(self->context, self, source->query);
        self->are_sources_hidden = false;
    } else if (source->kind == PG_FUNCTION_SOURCE && !tr_pgc_find_relation(nullptr, source->name)) {
        bind_function_source(self, source);
    } else { /* Some table functions, such as pg_get_keywords(), are defined as relations. */
        source->call = nullptr;
        bind_relation(self, source);
    }
    for (int i = 0; source->query && i < source->query->columns.count; i++)
        PG_PUSH(self->context, source->columns, source->query->columns.items[i]);
    rename_columns(source->columns, source->column_names, source->pos);
    if (self->query->sources.count == MAX_SOURCES)
        tr_pgc_raise(TR_BAD_SQL, source->pos, "a catalog query can join at most %d relations", MAX_SOURCES);
    source->sources = UINT64_C(1) << self->query->sources.count;
    PG_PUSH(self->context, self->query->sources, source);
}

static void bind_source(scope *self, pg_source *source) {
    tr_pgc_enter_recursion(self->context);
    if (source->left)
        bind_join(self, source);
    else
        bind_table_source(self, source);
    tr_pgc_leave_recursion(self->context);
}

/* ---- Queries ---- */

static void add_target(scope *self, pg_expr *target) {
    pg_query *query = self->query;
    if (query->columns.count == MAX_COLUMNS)
        tr_pgc_raise(TR_BAD_SQL, target->pos, "a catalog query can select at most %d columns", MAX_COLUMNS);
    PG_PUSH(self->context, query->targets, target);
    PG_PUSH(self->context, query->columns, (pg_column){target->label ? target->label : "?column?", target->type});
}

static void expand_star(scope *self, const pg_expr *star) {
    const int earlier_count = self->query->columns.count;
    for (int i = 0; i < self->query->sources.count; i++) {
        const pg_source *source = self->query->sources.items[i];
        for (int j = 0; j < source->columns.count; j++) {
            const pg_column column = source->columns.items[j];
            if (star->qualifier ? !has_alias(source, star->qualifier) : column.is_merged) continue;
            pg_expr *target = tr_pgc_make_expr(self->context, (pg_expr){PG_COLUMN, star->pos, .label = column.name});
            refer_to_column(target, source, j);
            add_target(self, target);
        }
    }
    if (self->query->columns.count == earlier_count)
        tr_pgc_raise(TR_BAD_SQL, star->pos, "this * matches no relation in FROM");
}

/* The result column that `key` denotes by its number or its name, or -1. */
static int find_result_column(const pg_query *query, const pg_expr *key) {
    if (key->kind == PG_CONSTANT && key->type == PG_INT4) {
        if (key->value.integer < 1 || key->value.integer > query->columns.count)
            tr_pgc_raise(TR_BAD_SQL, key->pos, "the select list has no column %d", (int)key->value.integer);
        return (int)key->value.integer - 1;
    }
    for (int i = 0; key->kind == PG_COLUMN && !key->qualifier && i < query->columns.count; i++)
        if (strcmp(query->columns.items[i].name, key->name) == 0) return i;
    return -1;
}

static void bind_group_keys(scope *self) {
    const pg_query *query = self->query;
    for (int i = 0; i < query->group_keys.count; i++) {
        pg_sort_key *key = &query->group_keys.items[i];
        key->column = i;
        if (key->expr->kind == PG_COLUMN && find_column(self, UINT64_MAX, key->expr)) continue;
        const int column = find_result_column(query, key->expr);
        if (column >= 0 && column < query->targets.count)
            key->expr = query->targets.items[column];
        else
            bind_expr(self, key->expr);
    }
}

static void bind_select(scope *self) {
    pg_query *query = self->query;
    if (query->from) bind_source(self, query->from);
    query->where = bind_as_type(self, query->where, PG_BOOL);
    if (query->from && query->where) push_down_condition(self->context, query->from, query->where);
    const pg_exprs targets = query->targets;
    query->targets = (pg_exprs){};
    self->is_in_select_list = true;
    for (int i = 0; i < targets.count; i++) {
        if (targets.items[i]->kind == PG_STAR) {
            expand_star(self, targets.items[i]);
        } else {
            bind_expr(self, targets.items[i]);
            add_target(self, targets.items[i]);
        }
    }
    query->having = bind_as_type(self, query->having, PG_BOOL);
    self->is_in_select_list = false;
    bind_group_keys(self);
}

static void bind_union(scope *self) {
    pg_query *query = self->query;
    bind_query(self->context, self, query->left);
    self->is_in_right_side = true;
    bind_query(self->context, self, query->right);
    const pg_columns left = query->left->columns, right = query->right->columns;
    if (left.count != right.count)
        tr_pgc_raise(TR_BAD_SQL, query->pos, "the sides of this UNION have %d and %d columns", left.count, right.count);
    for (int i = 0; i < left.count; i++) {
        const pg_type type = tr_pgc_get_common_type(self->context, left.items[i].type, right.items[i].type, query->pos);
        PG_PUSH(self->context, query->columns,
                (pg_column){left.items[i].name, query->working_table ? left.items[i].type : type});
    }
}

static void bind_order(scope *self) {
    pg_query *query = self->query;
    self->is_in_select_list = true;
    for (int i = 0; i < query->order.count; i++) {
        pg_sort_key *key = &query->order.items[i];
        tr_pgc_count_step(self->context);
        key->column = find_result_column(query, key->expr);
        if (key->column >= 0) continue;
        if (query->left) tr_pgc_raise(TR_BAD_SQL, key->expr->pos, "a UNION can be ordered only by its result columns");
        bind_expr(self, key->expr);
        key->column = query->targets.count;
        PG_PUSH(self->context, query->targets, key->expr);
    }
    self->is_in_select_list = false;
}

static void bind_query(pg_context *context, scope *parent, pg_query *query) {
    tr_pgc_enter_recursion(context);
    scope self = {context, parent, query};
    for (; self.common_table_count < query->common_tables.count; self.common_table_count++) {
        const pg_common_table table = query->common_tables.items[self.common_table_count];
        bind_query(context, &self, table.query);
        rename_columns(table.query->columns, table.column_names, table.query->pos);
    }
    query->limit = bind_as_type(&self, query->limit, PG_INT8);
    query->offset = bind_as_type(&self, query->offset, PG_INT8);
    if (query->left)
        bind_union(&self);
    else
        bind_select(&self);
    bind_order(&self);
    if (query->row_numbers.count && (query->aggregates.count || query->group_keys.count || query->having))
        tr_pgc_raise_unsupported(query->row_numbers.items[0]->pos, "row_number() beside aggregation");
    tr_pgc_leave_recursion(context);
}

void tr_pgc_bind_query(pg_context *context, pg_query *query) { bind_query(context, nullptr, query); }
