#include "sql/fingerprint.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "catalog/routine.h"
#include "plan/enum_names.h"
#include "plan/shedding_utility.h"
#include "sql/parser/command.h"
#include "sql/parser/parser.h"
#include "sql/parser/routine.h"

typedef struct {
    tr_arena *arena;
    const tr_catalog_transaction *catalog; /* NULL to hash the tokens alone. */
    tr_buffer text;
    TR_LIST(const tr_catalog_table *) used;        /* Each once, in the order of first use. */
    TR_LIST(const tr_catalog_aggregate *) called;  /* Likewise. */
    TR_LIST(const tr_catalog_routine *) functions; /* Likewise. */
    tr_status status;                              /* The first failure of a catalog, described in `err`. */
    tr_error *err;
} digest;

/* The tag and the length make the encoding of a sequence of parts unambiguous. */
static void add_part(digest *d, char tag, tr_bytes part) {
    tr_buffer_printf(&d->text, "%c%zu:", tag, part.length);
    tr_buffer_add(&d->text, part);
}

static void add_text(digest *d, char tag, const char *text) { add_part(d, tag, tr_bytes_from_string(text)); }

static void add_names(digest *d, char tag, tr_identifiers names) {
    for (int i = 0; i < names.count; i++) add_text(d, tag, names.items[i].text);
}

/* A name that is not in the catalog is that of a WITH query or a file. */
static void record_table_use(digest *d, tr_namespace base, tr_identifiers name) {
    tr_namespace namespace;
    const tr_catalog_table *table;
    if (d->status != TR_OK || tr_qualify_table_path(base, name, &namespace, d->err) != TR_OK) return;
    d->status = tr_transaction_find_table(d->catalog, namespace, tr_path_get_last(name), &table, d->err);
    if (d->status != TR_OK || !table) return;
    for (int i = 0; i < d->used.count; i++)
        if (tr_catalog_keys_equal(tr_make_table_entry(d->used.items[i]).key, tr_make_table_entry(table).key)) return;
    TR_PUSH(d->arena, d->used, table);
}

static void record_aggregate_use(digest *d, tr_bytes name) {
    const tr_catalog_aggregate *aggregate =
        tr_transaction_find_aggregate(d->catalog, tr_arena_copy_string(d->arena, name));
    for (int i = 0; i < d->called.count; i++)
        if (d->called.items[i] == aggregate) return;
    if (aggregate) TR_PUSH(d->arena, d->called, aggregate);
}

/* `token` is the last part of the function's name. */
static void record_function_use(digest *d, tr_namespace base, const tr_token *first, const tr_token *token) {
    const tr_token *start = token;
    while (start - first >= 2 && strcmp(start[-1].word, ".") == 0) start -= 2;
    tr_identifiers path = {};
    for (; start <= token; start += 2)
        TR_PUSH(d->arena, path, (tr_identifier){tr_arena_copy_string(d->arena, start->value), start->pos});
    const tr_catalog_routine *function = tr_transaction_find_routine(d->catalog, TR_FUNCTION_ENTRY, base, path);
    if (!function) function = tr_transaction_find_routine(d->catalog, TR_FUNCTION_ENTRY, d->catalog->current, path);
    for (int i = 0; i < d->functions.count; i++)
        if (d->functions.items[i] == function) return;
    if (function) TR_PUSH(d->arena, d->functions, function);
}

static void add_syntax(digest *d, tr_pos span, const tr_ast *(*read)(tr_parser *p), tr_namespace from) {
    tr_parser parsed = tr_reparse(d->arena, span, read);
    for (const tr_token *token = parsed.tokens.items; token->kind != TR_TOKEN_END; token++) {
        if (token->is_option) continue;
        if (token->is_function && d->catalog) record_aggregate_use(d, token->value);
        if (token->is_function && d->catalog) record_function_use(d, from, parsed.tokens.items, token);
        if (token->is_name && !(token->is_function && token->word[0]))
            add_part(d, 'n', token->value);
        else if (token->word[0])
            add_text(d, 'w', token->word);
        else
            add_part(d,
                     token->kind == TR_TOKEN_STRING   ? 's'
                     : token->kind == TR_TOKEN_BINARY ? 'x'
                                                      : '0',
                     token->value);
    }
    for (int i = 0; d->catalog && i < parsed.table_names.count; i++)
        record_table_use(d, from, parsed.table_names.items[i]);
}

static void add_process(digest *d, const tr_process *process, int output) {
    const tr_process_spec *spec = &process->spec;
    add_text(d, 'O', tr_arena_printf(d->arena, "%d %u", output, spec->outputs.items[output].changes));
    add_text(d, 'F', spec->name);
    if (spec->uid) add_text(d, 'U', spec->uid);
    for (int i = 0; i < process->queries.count; i++) {
        tr_exchange_spec route = spec->routes.items[i];
        add_text(d, 'I', tr_arena_printf(d->arena, "%s %d", tr_stored_routings[route.routing], route.keys.count));
        add_syntax(d, process->queries.items[i], tr_read_query, process->default_namespace);
    }
}

static void add_definition(digest *d, const tr_catalog_table *table) {
    add_text(d, 'T', table->name);
    if (tr_table_is_view(table)) add_syntax(d, table->query, tr_read_query, table->query_namespace);
    if (table->process) add_process(d, table->process, table->process_output);
    add_names(d, 'V', table->view_columns);
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        add_text(d, 'C', column->name);
        if (column->type) add_text(d, column->type->nullable ? '?' : '!', tr_type_get_name(d->arena, column->type));
        if (column->kind == TR_COMPUTED_COLUMN) add_syntax(d, column->expression, tr_read_expression, table->namespace);
        if (column->metadata_key) add_text(d, column->is_virtual ? 'm' : 'M', column->metadata_key);
    }
    if (tr_table_has_watermark(table)) {
        add_text(d, 'W', table->watermark_column.text);
        add_syntax(d, table->watermark, tr_read_expression, table->namespace);
    }
    const tr_option *utility = tr_options_find(&table->options, TR_UTILITY_OPTION); /* It is in the plan. */
    if (utility) add_text(d, 'L', utility->value);
    add_names(d, 'K', table->primary_key);
    add_names(d, 'P', table->partition_columns);
}

static void add_field(digest *d, char tag, tr_field field) {
    add_text(d, tag, field.name);
    add_text(d, field.type->nullable ? '?' : '!', tr_type_get_name(d->arena, field.type));
}

static void add_aggregate(digest *d, const tr_catalog_aggregate *aggregate) {
    add_field(d, 'A', (tr_field){"", aggregate->result});
    for (int i = 0; i < aggregate->parameters.count; i++) add_field(d, 'a', aggregate->parameters.items[i]);
    for (int i = 0; i < aggregate->state.count; i++) add_field(d, 'S', aggregate->state.items[i]);
    for (int clause = 0; clause < TR_CLAUSE_COUNT; clause++) {
        for (int i = 0; i < aggregate->clauses[clause].count; i++) {
            add_text(d, 'E', tr_clause_names[clause]);
            add_syntax(d, aggregate->clauses[clause].items[i], tr_read_expression, d->catalog->current);
        }
    }
}

static tr_status add_function(digest *d, const tr_catalog_routine *function) {
    tr_function_body body;
    TR_TRY(tr_parse_function_body(d->arena, function->body, &body, d->err));
    if (body.identifier) {
        add_text(d, 'J', body.identifier);
        return TR_OK;
    }
    add_field(d, 'Q', (tr_field){"", body.result});
    for (int i = 0; i < body.parameters.count; i++) add_field(d, 'q', body.parameters.items[i]);
    add_syntax(d, body.expression->pos, tr_read_expression, function->key.namespace);
    return TR_OK;
}

static uint64_t finish_digest(const digest *d) { return tr_hash(tr_buffer_get_bytes(&d->text)); }

tr_status tr_compute_statement_fingerprint(const tr_catalog_transaction *catalog, const tr_ast *statement,
                                           bool batch_mode, uint64_t *fingerprint, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    digest d = {arena, catalog, .err = err};
    TR_DEFER(tr_buffer_free, &d.text);
    add_text(&d, 'R', batch_mode ? "batch" : "streaming");
    add_syntax(&d, statement->pos, tr_read_statement, catalog->current);
    for (int i = 0; i < d.used.count; i++) add_definition(&d, d.used.items[i]); /* A view adds to the list. */
    for (int i = 0; i < d.called.count; i++) add_aggregate(&d, d.called.items[i]);
    for (int i = 0; i < d.functions.count; i++) TR_TRY(add_function(&d, d.functions.items[i]));
    *fingerprint = finish_digest(&d);
    return d.status;
}

/* The name of the first table that `command` writes, "" if a compiled plan determines it, or nullptr if it runs no
 * job. */
static const char *find_first_target(const tr_command *command) {
    switch (command->kind) {
    case TR_COMMAND_INSERT: return tr_path_get_last(command->insert.table);
    case TR_COMMAND_CREATE_TABLE:
        return command->create_table.query ? tr_path_get_last(command->create_table.object.name) : nullptr;
    case TR_COMMAND_STATEMENT_SET: return find_first_target(command->statement_set.items[0]->command);
    case TR_COMMAND_PLAN:
        if (command->plan.action != TR_PLAN_EXECUTE) return nullptr;
        return command->plan.statement ? find_first_target(command->plan.statement->command) : "";
    default: return nullptr;
    }
}

tr_statement_key tr_compute_statement_key(const tr_ast *statement) {
    const char *target = statement->kind == TR_AST_COMMAND ? find_first_target(statement->command) : nullptr;
    if (!target && !tr_ast_is_query(statement)) return (tr_statement_key){};
    TR_SCOPED_ARENA(arena);
    digest d = {arena};
    TR_DEFER(tr_buffer_free, &d.text);
    add_syntax(&d, statement->pos, tr_read_statement, (tr_namespace){});
    return (tr_statement_key){finish_digest(&d), target ? tr_hash(tr_bytes_from_string(target)) : 0};
}

tr_statement_keys tr_list_statement_keys(tr_arena *arena, tr_asts statements) {
    tr_statement_keys keys = {};
    for (int i = 0; i < statements.count; i++) {
        tr_statement_key key = tr_compute_statement_key(statements.items[i]);
        if (key.text_hash) TR_PUSH(arena, keys, key);
    }
    return keys;
}
