/* changelog_function.c: TO_CHANGELOG and FROM_CHANGELOG. Their nodes move a row's change kind to or from a TINYINT
 * column, and a projection translates between that and the operation codes. */
#include "expr/ordering.h"
#include "sql/binder/binder.h"

/* OPTION is produces_full_deletes or error_handling. `uid` has no effect, since state identities derive from the plan.
 */
enum { INPUT, OP, OP_MAPPING, OPTION, ON_TIME, UID, PARAMETER_COUNT };

static const char *const change_names[] = {[TR_INSERT] = "INSERT",
                                           [TR_UPDATE_BEFORE] = "UPDATE_BEFORE",
                                           [TR_UPDATE_AFTER] = "UPDATE_AFTER",
                                           [TR_DELETE] = "DELETE"};

typedef struct {
    tr_change change;
    tr_bytes code;
} operation;

typedef struct {
    tr_binder *binder;
    tr_scope *scope;
    const tr_ast *call, *args[PARAMETER_COUNT];
    tr_stream_function_spec spec;
    tr_identifier op;
    TR_LIST(operation) operations;
} changelog_binder;

/* ---- op_mapping ---- */

static tr_status add_change(changelog_binder *self, tr_bytes name, tr_change *change) {
    const tr_pos pos = self->args[OP_MAPPING]->pos;
    for (*change = TR_INSERT; !tr_bytes_equal(name, tr_bytes_from_string(change_names[*change])); ++*change)
        if (*change == TR_DELETE)
            return tr_bind_hint(self->binder,
                                tr_bind_error(self->binder, pos, "op_mapping has the unknown change kind '%.*s'",
                                              (int)name.length, name.data),
                                "the kinds are INSERT, UPDATE_BEFORE, UPDATE_AFTER and DELETE");
    if (self->spec.mapped_changes & 1U << *change)
        return tr_bind_error(self->binder, pos, "op_mapping has %s twice", change_names[*change]);
    self->spec.mapped_changes |= 1U << *change;
    return TR_OK;
}

/* A key is a list with commas: of change kinds for TO_CHANGELOG, and of codes for FROM_CHANGELOG. */
static tr_status add_entry(changelog_binder *self, tr_bytes keys, tr_bytes value) {
    const bool maps_codes = self->spec.function == TR_FROM_CHANGELOG;
    operation mapped = {.code = value};
    if (maps_codes) TR_TRY(add_change(self, tr_bytes_trim(value), &mapped.change));
    for (size_t start = 0, end; start <= keys.length; start = end + 1) {
        for (end = start; end < keys.length && keys.data[end] != ',';) end++;
        const tr_bytes key = tr_bytes_trim((tr_bytes){keys.data + start, end - start});
        if (maps_codes)
            mapped.code = key;
        else
            TR_TRY(add_change(self, key, &mapped.change));
        for (int i = 0; maps_codes && i < self->operations.count; i++)
            if (tr_bytes_equal(self->operations.items[i].code, key))
                return tr_bind_error(self->binder, self->args[OP_MAPPING]->pos, "op_mapping has the code '%.*s' twice",
                                     (int)key.length, key.data);
        TR_PUSH(self->binder->arena, self->operations, mapped);
    }
    return TR_OK;
}

static tr_status bind_mapping(changelog_binder *self) {
    const tr_ast *ast = self->args[OP_MAPPING];
    if (!ast) {
        self->spec.mapped_changes = TR_ALL_CHANGES;
        for (tr_change change = TR_INSERT; change <= TR_DELETE; change++)
            TR_PUSH(self->binder->arena, self->operations,
                    (operation){change, tr_bytes_from_string(change_names[change])});
        return TR_OK;
    }
    const tr_expr *map;
    TR_TRY(tr_bind_constant(&self->scope->query_context, ast, "op_mapping", &map));
    if (map->type->kind != TR_MAP || !tr_is_string(tr_type_get_child(map->type, 0)) ||
        !tr_is_string(tr_type_get_child(map->type, 1)))
        return tr_bind_error(self->binder, ast->pos, "op_mapping must be a MAP<STRING, STRING>, but it is of type %s",
                             tr_type_get_name(self->binder->arena, map->type));
    const tr_vector *keys = &map->value.children[0], *values = &map->value.children[1];
    const tr_span entries = tr_get_span(&map->value, 0);
    for (size_t i = entries.offset; i < entries.offset + entries.length; i++) {
        if (tr_is_null(keys, i) || tr_is_null(values, i))
            return tr_bind_error(self->binder, ast->pos, "op_mapping cannot have a NULL");
        TR_TRY(add_entry(self, tr_get_bytes(keys, i), tr_get_bytes(values, i)));
    }
    return entries.length ? TR_OK : tr_bind_error(self->binder, ast->pos, "op_mapping cannot be empty");
}

/* Maps a code to its change kind or, for TO_CHANGELOG, the reverse. The result is NULL for an unmapped value. */
static tr_status translate_operation(const changelog_binder *self, const tr_expr *value, const tr_expr **out) {
    tr_binder *binder = self->binder;
    const tr_pos pos = self->call->pos;
    const bool gives_code = self->spec.function == TR_TO_CHANGELOG;
    tr_exprs branches = {};
    for (int i = 0; i < self->operations.count; i++) {
        const operation *mapped = &self->operations.items[i];
        const tr_expr *change = tr_expr_make_integer(binder->arena, tr_type_from_kind(TR_TINYINT), mapped->change),
                      *code, *test;
        TR_TRY(tr_expr_make_cast(binder->arena, tr_expr_make_string(binder->arena, mapped->code),
                                 tr_type_from_kind(TR_VARCHAR), TR_CAST_IMPLICIT, pos, &code, binder->err));
        TR_TRY(tr_bind_operator(binder, "=", TR_EXPRS_OF(value, gives_code ? change : code), pos, &test));
        TR_PUSH(binder->arena, branches, test);
        TR_PUSH(binder->arena, branches, gives_code ? code : change);
    }
    TR_PUSH(binder->arena, branches,
            tr_expr_make_null(binder->arena, tr_type_from_kind(gives_code ? TR_VARCHAR : TR_TINYINT)));
    return tr_bind_operator(binder, "CASE", branches, pos, out);
}

/* ---- The table ---- */

static tr_status bind_input_column(const changelog_binder *self, const tr_ast *ast, int *column) {
    const tr_expr *value;
    TR_TRY(tr_bind_value(self->scope, ast, &value));
    *column = value->column;
    if (ast->kind == TR_AST_NAME && value->kind == TR_EXPR_COLUMN) return TR_OK;
    return tr_bind_error(self->binder, ast->pos, "the table of %s can be partitioned and ordered only by its columns",
                         self->call->call.name);
}

/* Sorting all rows also sorts those of each partition. */
static tr_status bind_partitioning(changelog_binder *self) {
    tr_binder *binder = self->binder;
    const tr_ast *table = self->args[INPUT];
    if (table->kind != TR_AST_TABLE_ARGUMENT) return TR_OK;
    int column;
    for (int i = 0; i < table->table_argument.partition_by.count; i++) {
        TR_TRY(bind_input_column(self, table->table_argument.partition_by.items[i], &column));
        if (tr_ints_find(self->spec.keys, column) < 0) TR_PUSH(binder->arena, self->spec.keys, column);
    }
    const tr_ast_sort_keys keys = table->table_argument.order_by;
    if (keys.count == 0) return TR_OK;
    tr_node *sort = tr_node_create(binder->arena, TR_NODE_SORT, self->scope->rows->row, self->scope->rows, table->pos);
    sort->sort.limit = -1;
    for (int i = 0; i < keys.count; i++) {
        TR_TRY(bind_input_column(self, keys.items[i].value, &column));
        TR_TRY(tr_check_sortable(binder->arena, tr_type_get_child(sort->row, column), keys.items[i].value->pos,
                                 binder->err));
        TR_PUSH(binder->arena, sort->sort.order, tr_make_sort_column(&keys.items[i], column));
    }
    const tr_pos time_pos = keys.items[0].value->pos;
    TR_TRY(tr_check_time_column(binder, sort->row->fields.items[sort->sort.order.items[0].column], "order changes by",
                                time_pos));
    if (keys.items[0].descending)
        return tr_bind_error(binder, time_pos, "changes cannot be ordered by a descending time");
    self->scope->rows = sort;
    return TR_OK;
}

static void add_function_node(changelog_binder *self, const tr_type *row) {
    self->scope->rows =
        tr_node_create(self->binder->arena, TR_NODE_STREAM_FUNCTION, row, self->scope->rows, self->call->pos);
    self->scope->rows->stream_function = self->spec;
}

/* The partition keys, then `code` if there is one, then the other input columns but `omitted`, then any `rowtime`. */
static tr_status project_result(changelog_binder *self, const tr_expr *code, int omitted) {
    tr_arena *arena = self->binder->arena;
    tr_scope *scope = self->scope;
    tr_ints order = {self->spec.keys.items, self->spec.keys.count, 0};
    for (int column = 0; column < scope->columns.count; column++)
        if (column != omitted && tr_ints_find(self->spec.keys, column) < 0) TR_PUSH(arena, order, column);
    tr_exprs values = {};
    tr_names names = {};
    for (int i = 0; i <= order.count; i++) {
        if (code && i == self->spec.keys.count) {
            TR_PUSH(arena, values, code);
            TR_PUSH(arena, names, self->op.text);
        }
        if (i == order.count) break;
        TR_PUSH(arena, values, tr_expr_make_column(arena, scope->rows->row, order.items[i]));
        TR_PUSH(arena, names, scope->columns.items[order.items[i]].name);
    }
    if (self->args[ON_TIME]) {
        const tr_expr *time;
        TR_TRY(tr_bind_on_time(scope, self->args[ON_TIME], &time));
        TR_PUSH(arena, values, time);
        TR_PUSH(arena, names, tr_names_find(names, "rowtime") < 0 ? "rowtime" : "rowtime0");
    }
    *scope =
        tr_make_scope(&scope->query_context, tr_node_create_project(arena, scope->rows, values, names.items), nullptr);
    return TR_OK;
}

/* ---- The two functions ---- */

static tr_status bind_to_changelog(changelog_binder *self) {
    tr_binder *binder = self->binder;
    tr_arena *arena = binder->arena;
    if (tr_scope_has_column(self->scope, self->op.text))
        return tr_bind_hint(
            binder,
            tr_bind_error(binder, self->op.pos, "the input of TO_CHANGELOG already has a column '%s'", self->op.text),
            "name the column of operation codes with op => DESCRIPTOR(another_name)");
    if (self->args[OPTION]) {
        const tr_expr *is_full;
        TR_TRY(tr_bind_constant(&self->scope->query_context, self->args[OPTION], "produces_full_deletes", &is_full));
        if (is_full->type->kind != TR_BOOLEAN)
            return tr_bind_error(binder, self->args[OPTION]->pos, "produces_full_deletes must be TRUE or FALSE");
        self->spec.has_partial_deletes = !tr_is_true(&is_full->value, 0) && self->spec.mapped_changes & 1U << TR_DELETE;
    }
    tr_fields fields = {};
    for (int i = 0; i < tr_node_get_width(self->scope->rows); i++) {
        tr_field field = self->scope->rows->row->fields.items[i];
        if (self->spec.has_partial_deletes && tr_ints_find(self->spec.keys, i) < 0)
            field.type =
                tr_type_with_nullability(arena, tr_type_with_time_attribute(arena, field.type, TR_NOT_TIME), true);
        TR_PUSH(arena, fields, field);
    }
    TR_PUSH(arena, fields,
            (tr_field){"$change", tr_type_with_nullability(arena, tr_type_from_kind(TR_TINYINT), false)});
    add_function_node(self, tr_type_make_row(arena, fields));
    const tr_expr *code;
    TR_TRY(translate_operation(self, tr_expr_make_column(arena, self->scope->rows->row, fields.count - 1), &code));
    return project_result(self, code, -1);
}

static tr_status bind_error_handling(const changelog_binder *self, bool *skips_unmapped) {
    const tr_ast *ast = self->args[OPTION];
    if (!ast) return TR_OK;
    const tr_expr *mode;
    TR_TRY(tr_bind_constant(&self->scope->query_context, ast, "error_handling", &mode));
    const tr_bytes text = tr_is_string(mode->type) ? tr_get_bytes(&mode->value, 0) : TR_BYTES("");
    *skips_unmapped = tr_bytes_equal_fold(text, "SKIP");
    if (*skips_unmapped || tr_bytes_equal_fold(text, "FAIL")) return TR_OK;
    return tr_bind_error(self->binder, ast->pos, "error_handling must be 'FAIL' or 'SKIP'");
}

static tr_status check_mapped_changes(const changelog_binder *self) {
    tr_binder *binder = self->binder;
    if (binder->bind_context.context->batch_mode && self->spec.mapped_changes != TR_INSERTS_ONLY)
        return tr_bind_hint(
            binder,
            tr_bind_unsupported(binder, self->call->pos,
                                "FROM_CHANGELOG cannot run in batch mode, which has no updates or deletes"),
            "SET 'execution.runtime-mode' = 'streaming'");
    if (!tr_changes_are_upserts(self->spec.mapped_changes) || self->spec.keys.count) return TR_OK;
    return tr_bind_hint(
        binder,
        tr_bind_error(binder, self->call->pos,
                      "an op_mapping with UPDATE_AFTER and without UPDATE_BEFORE describes upserts, which need a key"),
        "add PARTITION BY and the key to the table");
}

static tr_status bind_from_changelog(changelog_binder *self) {
    tr_binder *binder = self->binder;
    tr_arena *arena = binder->arena;
    tr_scope *scope = self->scope;
    const tr_expr *code, *change;
    bool skips_unmapped = false;
    TR_TRY(bind_error_handling(self, &skips_unmapped));
    TR_TRY(check_mapped_changes(self));
    TR_TRY(tr_bind_column_name(scope, self->op, &code));
    if (code->kind != TR_EXPR_COLUMN || !tr_is_string(code->type))
        return tr_bind_error(binder, self->op.pos,
                             "the operation codes in '%s' must be strings, but they are of type %s", self->op.text,
                             tr_type_get_name(arena, code->type));
    TR_TRY(translate_operation(self, code, &change));
    tr_exprs columns = tr_compose_columns(arena, scope->rows, 0, tr_node_get_width(scope->rows));
    TR_PUSH(arena, columns, code);
    TR_PUSH(arena, columns, change);
    scope->rows = tr_node_create_project(arena, scope->rows, columns, nullptr);
    if (skips_unmapped) {
        const tr_expr *is_mapped;
        TR_TRY(tr_bind_operator(binder, "IS NOT NULL", tr_compose_columns(arena, scope->rows, columns.count - 1, 1),
                                self->call->pos, &is_mapped));
        scope->rows = tr_node_create_filter(arena, scope->rows, is_mapped);
    }
    add_function_node(self, scope->rows->row);
    return project_result(self, nullptr, code->column);
}

tr_status tr_bind_changelog_function(const tr_query_context *query_context, const tr_ast *ast,
                                     tr_stream_function function, tr_scope *out) {
    const char *const parameters[] = {
        "input",   "op",  "op_mapping", function == TR_TO_CHANGELOG ? "produces_full_deletes" : "error_handling",
        "on_time", "uid", nullptr};
    changelog_binder self = {query_context->binder, out, ast, .spec = {function}, .op = {"op", ast->pos}};
    TR_TRY(tr_match_arguments(self.binder, ast, parameters, INPUT + 1, self.args));
    TR_TRY(tr_bind_table_argument(query_context, ast, self.args[INPUT], out));
    TR_TRY(bind_partitioning(&self));
    if (self.args[OP]) TR_TRY(tr_get_descriptor_name(self.binder, self.args[OP], parameters[OP], &self.op));
    TR_TRY(bind_mapping(&self));
    return function == TR_TO_CHANGELOG ? bind_to_changelog(&self) : bind_from_changelog(&self);
}
