/* user_function.c: calls of the functions that a program has registered or CREATE FUNCTION has defined. */
#include <strings.h>

#include "base/library.h"
#include "catalog/routine.h"
#include "expr/sql_function.h"
#include "sql/binder/binder.h"
#include "sql/parser/parse.h"
#include "sql/parser/routine.h"

/* A function in SQL, whose `body` is bound at its first call in a statement. */
typedef struct {
    tr_user_function function;
    const tr_catalog_routine *routine;
    tr_function_body syntax;
    bool is_being_bound;
} sql_function;

bool tr_is_hidden_by_built_in(const tr_catalog_routine *routine) {
    /* Flink lacks these, or resolves them after the functions of a catalog. */
    static const char *const overridable_prefixes[] = {
        "approx_",     "bloom_",     "count_min_",    "hll_",        "reservoir_sample", "sample_key",
        "char_length", "convert_tz", "date_format",   "from_base64", "from_unixtime",    "hash_code",
        "is_alpha",    "is_decimal", "is_digit",      "parse_url",   "split_index",      "str_to_map",
        "to_base64",   "to_date",    "unix_timestamp"};
    const char *name = routine->key.name;
    for (size_t i = 0; i < TR_COUNT(overridable_prefixes); i++)
        if (tr_starts_with(name, overridable_prefixes[i])) return false;
    return routine->key.namespace.catalog && (tr_function_exists(name) || tr_aggregate_exists(name));
}

/* Plans store this name. */
static const char *format_function_name(tr_arena *arena, tr_catalog_key key) {
    if (!key.namespace.catalog) return key.name;
    const char *name = tr_arena_printf(arena, "%s.%s", key.namespace.database, key.name);
    if (strcmp(key.namespace.catalog, TR_DEFAULT_CATALOG) == 0) return name;
    return tr_arena_printf(arena, "%s.%s", key.namespace.catalog, name);
}

static tr_status create_function(const tr_binder *binder, const tr_catalog_routine *routine,
                                 const tr_user_function **out, tr_error *err) {
    tr_arena *arena = binder->arena;
    const tr_context *context = binder->bind_context.context;
    const char *name = format_function_name(arena, routine->key);
    tr_function_body syntax;
    TR_TRY(tr_parse_function_body(arena, routine->body, &syntax, err));
    if (syntax.identifier) {
        const tr_function_loader *loader = tr_extensions_find(context->extensions, TR_EXTENSION_LOADER, "java");
        const tr_status status =
            loader ? loader->load(arena, context, (tr_function_class){name, syntax.identifier, syntax.jars}, out, err)
                   : tr_library_report_unavailable("functions in Java", "default-jdk-headless", err);
        if (status != TR_OK) tr_error_locate(err, routine->body);
        return status;
    }
    sql_function *self = TR_NEW(arena, sql_function);
    *self = (sql_function){{.kind = TR_USER_SCALAR,
                            .name = tr_arena_printf(arena, "%s()", name),
                            .arguments = tr_type_make_row(arena, syntax.parameters),
                            .is_sql = true,
                            .signatures = tr_arena_copy_string(arena, tr_pos_get_text(routine->body))},
                           routine,
                           syntax};
    for (int i = 0; i < syntax.parameters.count; i++)
        TR_PUSH(arena, self->function.parameters, (tr_parameter){syntax.parameters.items[i].name});
    *out = &self->function;
    return TR_OK;
}

/* Creates the function once for each statement. */
static tr_status load_function(const tr_binder *binder, const tr_catalog_routine *routine, const tr_user_function **out,
                               tr_error *err) {
    tr_extension_registry *extensions = binder->bind_context.context->extensions;
    const char *key = tr_arena_printf(binder->arena, "%p", (const void *)routine);
    *out = tr_extensions_find(extensions, TR_EXTENSION_LOADED_FUNCTION, key);
    if (*out) return TR_OK;
    TR_TRY(create_function(binder, routine, out, err));
    tr_extensions_put(extensions, binder->arena, (tr_extension){TR_EXTENSION_LOADED_FUNCTION, key, *out});
    return TR_OK;
}

static const tr_catalog_routine *find_routine(const tr_binder *binder, tr_identifiers path) {
    const tr_catalog_transaction *catalog = binder->bind_context.catalog;
    const tr_catalog_routine *routine =
        tr_transaction_find_routine(catalog, TR_FUNCTION_ENTRY, binder->function_namespace, path);
    if (!routine && !tr_namespace_equal(binder->function_namespace, catalog->current))
        routine = tr_transaction_find_routine(catalog, TR_FUNCTION_ENTRY, catalog->current, path);
    return routine && path.count == 1 && tr_is_hidden_by_built_in(routine) ? nullptr : routine;
}

const tr_user_function *tr_binder_find_user_function(const tr_binder *binder, const char *name) {
    const tr_user_function *function =
        tr_user_function_find(binder->bind_context.context->extensions, binder->arena, name);
    if (function || !name || binder->load_error->status != TR_OK) return function;
    const tr_catalog_routine *routine = find_routine(binder, (tr_identifiers){&(tr_identifier){name}, 1});
    const tr_ast *path;
    tr_error err;
    if (!routine && strchr(name, '.') && tr_parse_expression(binder->arena, "", name, &path, &err) == TR_OK &&
        path->kind == TR_AST_NAME)
        routine = find_routine(binder, path->name);
    if (!routine || load_function(binder, routine, &function, &err) == TR_OK) return function;
    *binder->load_error = err;
    return nullptr;
}

/* ---- Functions in SQL ---- */

static tr_status bind_body_expression(tr_binder *binder, const sql_function *self, const tr_expr **body) {
    const tr_ast *ast = self->syntax.expression;
    const tr_query_context query_context = {binder, .default_namespace = binder->function_namespace};
    tr_scope scope = tr_make_scope(
        &query_context, tr_node_create(binder->arena, TR_NODE_VALUES, self->function.arguments, nullptr, ast->pos),
        nullptr);
    scope.clause = "the body of a function";
    scope.forbids_subqueries = true;
    TR_TRY(tr_bind_value(&scope, ast, body));
    return tr_cast_to_declared_type(binder->arena, body, (tr_field){"the result", self->syntax.result}, "RETURN",
                                    ast->pos, binder->err);
}

static tr_status bind_body(tr_binder *binder, sql_function *self, tr_pos call_pos) {
    if (self->function.body) return TR_OK;
    if (self->is_being_bound)
        return tr_bind_hint(binder,
                            tr_bind_error(binder, call_pos, "function '%s' calls itself", self->routine->key.name),
                            "a function in SQL cannot be recursive, either directly or through another function");
    const tr_namespace caller_namespace = binder->function_namespace;
    if (self->routine->key.namespace.catalog) binder->function_namespace = self->routine->key.namespace;
    self->is_being_bound = true;
    const tr_expr *body;
    const tr_status status = bind_body_expression(binder, self, &body);
    self->is_being_bound = false;
    binder->function_namespace = caller_namespace;
    if (status == TR_OK) tr_sql_function_complete(binder->arena, &self->function, body);
    return status;
}

tr_status tr_bind_stored_function(tr_binder *binder, const tr_catalog_routine *routine, const tr_user_function **out) {
    TR_TRY(load_function(binder, routine, out, binder->err));
    assert(*out);
    return (*out)->is_sql ? bind_body(binder, (sql_function *)*out, routine->body) : TR_OK;
}

/* The body relies on the declared nullability. */
static tr_status check_nullability(tr_binder *binder, const sql_function *self, tr_exprs args, tr_pos pos) {
    for (int i = 0; i < args.count; i++) {
        const tr_field parameter = self->syntax.parameters.items[i];
        if (parameter.type->nullable || !args.items[i]->type->nullable) continue;
        return tr_bind_hint(binder,
                            tr_bind_error(binder, pos, "the argument for '%s' of function '%s' may be NULL",
                                          parameter.name, self->routine->key.name),
                            "use COALESCE, or remove the NOT NULL from the parameter");
    }
    return TR_OK;
}

/* ---- Calls ---- */

static tr_status find_parameter(tr_binder *binder, const tr_ast *ast, const tr_user_function *function, int argument,
                                int *index) {
    const tr_ast_call *call = &ast->call;
    const tr_identifier name = call->argument_names.count ? call->argument_names.items[argument] : (tr_identifier){};
    *index = argument;
    if (!name.text) return TR_OK;
    if (!function->parameters.count)
        return tr_bind_hint(binder,
                            tr_bind_error(binder, name.pos, "%s does not take named arguments", call->original_name),
                            "remove '%s =>' and pass the arguments in order", name.text);
    for (*index = 0; *index < function->parameters.count; ++*index)
        if (strcasecmp(function->parameters.items[*index].name, name.text) == 0) return TR_OK;
    return tr_bind_error(binder, name.pos, "%s has no parameter named '%s'", call->original_name, name.text);
}

/* In the order of the parameters, with NULL for an omitted optional one. */
static tr_status bind_arguments(tr_scope *scope, const tr_ast *ast, const tr_user_function *function, tr_exprs *args) {
    tr_binder *binder = scope->query_context.binder;
    const tr_ast_call *call = &ast->call;
    const int count = TR_MAX(call->args.count, function->parameters.count);
    *args = (tr_exprs){TR_NEW_ARRAY(binder->arena, const tr_expr *, count), count};
    for (int i = 0; i < call->args.count; i++) {
        const tr_ast *arg = call->args.items[i];
        int index;
        TR_TRY(find_parameter(binder, ast, function, i, &index));
        if (args->items[index])
            return tr_bind_error(binder, arg->pos, "argument %d of %s is specified twice", index + 1,
                                 call->original_name);
        if (arg->kind != TR_AST_DEFAULT) TR_TRY(tr_bind_value(scope, arg, &args->items[index]));
    }
    for (int i = 0; i < count; i++) {
        if (args->items[i]) continue;
        if (i >= function->parameters.count || !function->parameters.items[i].is_optional)
            return tr_bind_error(binder, ast->pos, "%s is missing argument %d, which is not optional",
                                 call->original_name, i + 1);
        args->items[i] = tr_expr_make_null(binder->arena, tr_type_from_kind(TR_NULL));
    }
    return TR_OK;
}

/* Equal calls must have one function object, and a stored plan finds it by name. */
static const tr_user_function *intern_function(tr_binder *binder, const tr_user_function *function) {
    tr_extension_registry *extensions = binder->bind_context.context->extensions;
    const tr_user_function *existing = tr_extensions_find(extensions, TR_EXTENSION_FUNCTION, function->name);
    if (existing) return existing;
    tr_extensions_put(extensions, binder->arena, (tr_extension){TR_EXTENSION_FUNCTION, function->name, function});
    return function;
}

tr_status tr_bind_user_arguments(tr_scope *scope, const tr_ast *ast, bool is_grouped, const tr_user_function **function,
                                 tr_exprs *args) {
    tr_binder *binder = scope->query_context.binder;
    TR_TRY(bind_arguments(scope, ast, *function, args));
    if (!(*function)->specialize) return TR_OK;
    const tr_status status = (*function)->specialize(*function, binder->arena, args, is_grouped, function, binder->err);
    if (status == TR_OK)
        *function = intern_function(binder, *function);
    else
        tr_error_locate(binder->err, ast->pos);
    return status;
}

tr_status tr_bind_user_call(tr_scope *scope, const tr_ast *ast, const tr_user_function *function, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_exprs args;
    TR_TRY(tr_bind_user_arguments(scope, ast, false, &function, &args));
    if (!function->is_sql) return tr_user_function_make_call(binder->arena, function, args, ast->pos, out, binder->err);
    TR_TRY(bind_body(binder, (sql_function *)function, ast->pos));
    TR_TRY(
        tr_user_function_make_call(binder->arena, intern_function(binder, function), args, ast->pos, out, binder->err));
    TR_TRY(check_nullability(binder, (const sql_function *)function, (*out)->args, ast->pos));
    const tr_expr *inlined = tr_sql_function_inline(binder->arena, function, (*out)->args);
    if (inlined) *out = inlined;
    return TR_OK;
}
