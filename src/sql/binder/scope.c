#include "base/suggest.h"
#include "sql/binder/binder.h"

enum { MAX_QUALIFIERS = 3, MAX_LISTED_NAMES = 12 };

tr_scope tr_make_scope(const tr_query_context *query_context, tr_node *rows, const char *table) {
    tr_scope scope = {.query_context = *query_context, .rows = rows, .clause = "FROM"};
    for (int i = 0; i < tr_node_get_width(rows); i++) {
        tr_visible_column column = {.name = rows->row->fields.items[i].name, .table = table, .column = i};
        TR_PUSH(query_context->binder->arena, scope.columns, column);
    }
    return scope;
}

tr_query_context tr_make_inner_context(const tr_scope *scope) {
    tr_query_context inside = scope->query_context;
    inside.outer = scope;
    inside.level++;
    return inside;
}

bool tr_expr_has_kind(const tr_expr *value, tr_expr_kind kind) {
    for (int i = 0; i < value->args.count; i++)
        if (tr_expr_has_kind(value->args.items[i], kind)) return true;
    return value->kind == kind;
}

const tr_expr *tr_make_outer_reference(tr_arena *arena, const tr_expr *value, int depth) {
    if (depth == 0) return value;
    if (value->kind == TR_EXPR_COLUMN || value->kind == TR_EXPR_OUTER) {
        tr_expr *outer = tr_arena_copy(arena, value, sizeof *value);
        outer->kind = TR_EXPR_OUTER;
        outer->depth = depth + (value->kind == TR_EXPR_OUTER ? value->depth : 0);
        outer->type = tr_type_with_time_attribute(arena, value->type, TR_NOT_TIME);
        return outer;
    }
    tr_exprs args = {0};
    for (int i = 0; i < value->args.count; i++)
        TR_PUSH(arena, args, tr_make_outer_reference(arena, value->args.items[i], depth));
    return args.count ? tr_expr_replace_args(arena, value, args) : value;
}

static const tr_scope *get_naming_scope(const tr_scope *scope) {
    return scope->grouping ? scope->grouping->input : scope;
}

/* Whether the first `qualifiers` parts of `name` mean the table of `column`. */
static bool matches_qualifiers(const tr_visible_column *column, tr_identifiers name, int qualifiers) {
    if (qualifiers == 0) return !column->needs_qualifier;
    if (!column->table || strcmp(column->table, name.items[qualifiers - 1].text) != 0) return false;
    if (qualifiers == 1) return true;
    return column->namespace && strcmp(column->namespace->database, name.items[qualifiers - 2].text) == 0 &&
           (qualifiers == 2 || strcmp(column->namespace->catalog, name.items[0].text) == 0);
}

bool tr_scope_has_column(const tr_scope *scope, const char *name) {
    scope = get_naming_scope(scope);
    for (int i = 0; i < scope->columns.count; i++)
        if (!scope->columns.items[i].needs_qualifier && strcmp(scope->columns.items[i].name, name) == 0) return true;
    return false;
}

/* A near name if there is one, else what there is to choose from. */
static void add_name_hint(tr_binder *binder, const char *input_name, tr_names names, const char *kind) {
    tr_suggestion suggestion = {.input = input_name};
    for (int i = 0; i < names.count; i++) tr_suggestion_add_candidate(&suggestion, names.items[i]);
    if (tr_suggestion_set_hint(&suggestion, binder->err) || names.count == 0) return;
    const char *list = names.items[0];
    for (int i = 1; i < TR_MIN(names.count, MAX_LISTED_NAMES); i++)
        list = tr_arena_printf(binder->arena, "%s, %s", list, names.items[i]);
    tr_error_set_hint(binder->err, "the %s here are %s%s", kind, list, names.count > MAX_LISTED_NAMES ? " ..." : "");
}

tr_status tr_bind_field(tr_binder *binder, const tr_expr *row, tr_identifier name, const tr_expr **out) {
    if (row->type->kind == TR_VARIANT)
        return tr_bind_operator(binder, "ITEM",
                                TR_EXPRS_OF(row, tr_expr_make_string(binder->arena, tr_bytes_from_string(name.text))),
                                name.pos, out);
    if (row->type->kind != TR_ROW)
        return tr_bind_error(binder, name.pos,
                             "cannot read the field '%s' of a value of type %s: only a ROW or a VARIANT has fields",
                             name.text, tr_type_get_name(binder->arena, row->type));
    int field = tr_type_find_field(row->type, name.text);
    if (field >= 0) {
        *out = tr_expr_make_field(binder->arena, row, field);
        return TR_OK;
    }
    tr_names fields = {0};
    for (int i = 0; i < row->type->fields.count; i++) TR_PUSH(binder->arena, fields, row->type->fields.items[i].name);
    tr_status status = tr_bind_error(binder, name.pos, "unknown field '%s'", name.text);
    add_name_hint(binder, name.text, fields, "fields");
    return status;
}

/* A column of the scope that names it, and how many parts of the name led to it. */
typedef struct {
    const tr_visible_column *column;
    int parts;
} found_column;

static tr_status reject_ambiguous(tr_binder *binder, tr_identifier name, const tr_visible_column *first,
                                  const tr_visible_column *second) {
    tr_status status =
        tr_bind_error(binder, name.pos, "'%s' is ambiguous: more than one column has that name", name.text);
    if (first->table && second->table && strcmp(first->table, second->table) != 0)
        return tr_bind_hint(binder, status, "write %s.%s or %s.%s", first->table, name.text, second->table, name.text);
    return tr_bind_hint(binder, status, "rename the tables or the columns with AS");
}

static tr_status find_column(const tr_scope *scope, tr_identifiers name, found_column *found) {
    for (int qualifiers = TR_MIN(name.count - 1, MAX_QUALIFIERS); qualifiers >= 0 && !found->column; qualifiers--) {
        for (int i = 0; i < scope->columns.count; i++) {
            const tr_visible_column *column = &scope->columns.items[i];
            if (strcmp(column->name, name.items[qualifiers].text) != 0 || !matches_qualifiers(column, name, qualifiers))
                continue;
            if (found->column)
                return reject_ambiguous(scope->query_context.binder, name.items[qualifiers], found->column, column);
            *found = (found_column){column, qualifiers + 1};
        }
    }
    return TR_OK;
}

/* As in Flink, a field of a ROW column may be named without the column, where nothing else has its name. */
static found_column find_row_with_field(const tr_scope *scope, tr_identifiers name) {
    found_column found = {0};
    for (int qualifiers = TR_MIN(name.count - 1, 1); qualifiers >= 0 && !found.column; qualifiers--) {
        for (int i = 0; i < scope->columns.count; i++) {
            const tr_visible_column *column = &scope->columns.items[i];
            const tr_type *type = tr_type_get_child(scope->rows->row, column->column);
            if (type->kind != TR_ROW || !matches_qualifiers(column, name, qualifiers) ||
                tr_type_find_field(type, name.items[qualifiers].text) < 0)
                continue;
            if (found.column) return (found_column){0};
            found = (found_column){column, qualifiers};
        }
    }
    return found;
}

static tr_status reject_ungrouped(tr_binder *binder, const char *name, tr_pos pos) {
    return tr_bind_hint(binder, tr_bind_error(binder, pos, "column '%s' is neither grouped by nor aggregated", name),
                        "add it to GROUP BY, or put it in an aggregate such as MAX(%s)", name);
}

/* Reads `column` of `owner`, then the fields that the rest of the name picks, from inside `user`. */
static tr_status read_column(const tr_scope *user, const tr_scope *owner, const tr_visible_column *column,
                             tr_identifiers fields, tr_pos pos, const tr_expr **out) {
    tr_binder *binder = user->query_context.binder;
    const tr_expr *value = tr_expr_make_column(binder->arena, get_naming_scope(owner)->rows->row, column->column);
    bool readable = !owner->grouping;
    for (int i = 0; i <= fields.count; i++) {
        if (i > 0) TR_TRY(tr_bind_field(binder, value, fields.items[i - 1], &value));
        const tr_expr *key = readable ? nullptr : tr_find_group_key(owner->grouping, value);
        if (key) value = key;
        readable |= key != nullptr;
    }
    if (!readable)
        return reject_ungrouped(binder, fields.count ? fields.items[fields.count - 1].text : column->name, pos);
    *out = tr_make_outer_reference(binder->arena, value, user->query_context.level - owner->query_context.level);
    return TR_OK;
}

static const tr_ast *find_alias(const tr_scope *scope, tr_identifiers name) {
    for (int i = 0; name.count == 1 && i < scope->aliases.count; i++) {
        const tr_ast_item *item = &scope->aliases.items[i];
        if (item->alias.text && strcmp(item->alias.text, name.items[0].text) == 0) return item->value;
    }
    return nullptr;
}

static tr_status bind_aliased(tr_scope *scope, const tr_ast *value, const tr_expr **out) {
    tr_ast_items aliases = scope->aliases;
    scope->aliases = (tr_ast_items){0};
    tr_status status = tr_bind_value(scope, value, out);
    scope->aliases = aliases;
    return status;
}

static void add_distinct_name(tr_arena *arena, tr_names *names, const char *name) {
    if (name && tr_names_find(*names, name) < 0) TR_PUSH(arena, *names, name);
}

/* The names of the columns that the qualifiers mean, here or further out; and of the tables, if requested. */
static tr_names list_visible_names(const tr_scope *scope, tr_identifiers name, int qualifiers, tr_names *tables) {
    tr_arena *arena = scope->query_context.binder->arena;
    tr_names columns = {0};
    for (; scope; scope = scope->query_context.outer) {
        for (int i = 0; i < get_naming_scope(scope)->columns.count; i++) {
            const tr_visible_column *column = &get_naming_scope(scope)->columns.items[i];
            if (matches_qualifiers(column, name, qualifiers)) add_distinct_name(arena, &columns, column->name);
            if (tables) add_distinct_name(arena, tables, column->table);
        }
    }
    return columns;
}

static tr_status reject_unknown(const tr_scope *scope, tr_identifiers name, bool before_star) {
    tr_binder *binder = scope->query_context.binder;
    for (int qualifiers = TR_MIN(name.count - 1, MAX_QUALIFIERS); qualifiers > 0; qualifiers--) {
        tr_names columns = list_visible_names(scope, name, qualifiers, nullptr);
        if (columns.count == 0) continue;
        tr_identifier missing = name.items[qualifiers];
        tr_status status = tr_bind_error(binder, missing.pos, "unknown column '%s' in '%s'", missing.text,
                                         name.items[qualifiers - 1].text);
        add_name_hint(binder, missing.text, columns, "columns");
        return status;
    }
    tr_identifier first = name.items[0];
    tr_names tables = {0};
    tr_names columns = list_visible_names(scope, name, 0, &tables);
    if (name.count == 1 && !before_star) {
        tr_status status = tr_bind_error(binder, first.pos, "unknown column '%s'", first.text);
        add_name_hint(binder, first.text, columns, "columns");
        return status;
    }
    tr_status status = tr_bind_error(binder, first.pos, "no table or column here is named '%s'", first.text);
    for (int i = 0; i < columns.count; i++) add_distinct_name(binder->arena, &tables, columns.items[i]);
    add_name_hint(binder, first.text, tables, "names");
    return status;
}

static tr_status bind_parts(tr_scope *scope, tr_identifiers name, tr_pos pos, bool before_star, const tr_expr **out) {
    const tr_ast *aliased = find_alias(scope, name);
    if (aliased && (scope->aliases_first || !tr_scope_has_column(scope, name.items[0].text)))
        return bind_aliased(scope, aliased, out);
    assert(scope);
    for (int by_field = 0; by_field < 2; by_field++) {
        for (const tr_scope *owner = scope; owner; owner = owner->query_context.outer) {
            found_column found = {0};
            if (by_field)
                found = find_row_with_field(get_naming_scope(owner), name);
            else
                TR_TRY(find_column(get_naming_scope(owner), name, &found));
            tr_identifiers fields = {name.items + found.parts, name.count - found.parts, 0};
            if (found.column) return read_column(scope, owner, found.column, fields, pos, out);
        }
    }
    /* PI needs no brackets, but a column of that name comes first. */
    if (name.count == 1 && !before_star && tr_bytes_equal_fold(tr_bytes_from_string(name.items[0].text), "PI"))
        return tr_bind_operator(scope->query_context.binder, "PI", (tr_exprs){0}, pos, out);
    return reject_unknown(scope, name, before_star);
}

tr_status tr_bind_name(tr_scope *scope, const tr_ast *name, const tr_expr **out) {
    return bind_parts(scope, name->name, name->pos, false, out);
}

static tr_status expand_row(tr_scope *scope, const tr_ast *star, tr_exprs *values, tr_names *names) {
    tr_binder *binder = scope->query_context.binder;
    const tr_expr *row;
    TR_TRY(bind_parts(scope, star->name, star->pos, true, &row));
    if (row->type->kind != TR_ROW)
        return tr_bind_error(binder, star->pos, "cannot list the fields of a value of type %s: only a ROW has fields",
                             tr_type_get_name(binder->arena, row->type));
    for (int i = 0; i < row->type->fields.count; i++) {
        TR_PUSH(binder->arena, *values, tr_expr_make_field(binder->arena, row, i));
        TR_PUSH(binder->arena, *names, row->type->fields.items[i].name);
    }
    return TR_OK;
}

tr_status tr_bind_star(tr_scope *scope, const tr_ast *star, tr_exprs *values, tr_names *names) {
    tr_binder *binder = scope->query_context.binder;
    int qualifiers = star->name.count, before = values->count;
    for (const tr_scope *owner = scope; owner && qualifiers <= MAX_QUALIFIERS; owner = owner->query_context.outer) {
        for (int i = 0; i < get_naming_scope(owner)->columns.count; i++) {
            const tr_visible_column *column = &get_naming_scope(owner)->columns.items[i];
            if (column->is_hidden_from_star || !matches_qualifiers(column, star->name, qualifiers)) continue;
            const tr_expr *value;
            TR_TRY(read_column(scope, owner, column, (tr_identifiers){0}, star->pos, &value));
            TR_PUSH(binder->arena, *values, value);
            TR_PUSH(binder->arena, *names, column->name);
        }
        binder->step_count += values->count - before;
        if (values->count > before) return TR_OK;
        if (qualifiers == 0) return tr_bind_error(binder, star->pos, "SELECT * needs a FROM clause");
    }
    return expand_row(scope, star, values, names);
}
