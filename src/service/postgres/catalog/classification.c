/* classification.c: tells catalog queries from the user's own. It works on tokens, since a query that neither
 * dialect's parser accepts should get its error from the one that it was written for. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "catalog/routine.h"
#include "service/postgres/catalog/functions.h"
#include "service/postgres/catalog/lexer.h"
#include "service/postgres/catalog/objects.h"
#include "service/postgres/catalog/relations.h"

typedef enum { OUTSIDE_SELECT, IN_SELECT, IN_FROM } clause;

typedef struct {
    pg_context context;
    tr_bytes sql;
    tr_names shadowed_relations; /* System relations whose names a WITH defines. */
    bool has_system_relation, has_system_function, has_other_table;
} classification;

/* As Flink reads the name: it does not fold case. */
static const char *get_exact_name(classification *self, const pg_token *token) {
    return token->kind == PG_WORD_TOKEN ? tr_pgc_copy_text(&self->context, tr_pos_get_text(token->pos)) : token->text;
}

static bool is_user_table(classification *self, const pg_token *schema, const pg_token *name) {
    const tr_catalog_transaction *catalog = tr_pgc_get_transaction(&self->context);
    tr_namespace namespace = catalog->current;
    tr_error err;
    if (schema) {
        /* MySQL has an information_schema of its own, which is not the one that a PostgreSQL client means. */
        const tr_catalog_namespace *external;
        if (tr_transaction_find_external(catalog, namespace.catalog, &external, &err) != TR_OK || external)
            return false;
        namespace.database = get_exact_name(self, schema);
    }
    const tr_catalog_table *table;
    return tr_transaction_find_table(catalog, namespace, get_exact_name(self, name), &table, &err) == TR_OK && table;
}

static bool is_system_relation(classification *self, const pg_token *token) {
    const pg_token *catalog = nullptr, *schema = nullptr;
    for (; tr_pgc_token_matches(token + 1, "."); token += 2) {
        catalog = schema;
        schema = token;
    }
    if (schema
            ? !tr_pgc_is_system_schema(schema->text)
            : !tr_pgc_find_relation(nullptr, token->text) || tr_names_find(self->shadowed_relations, token->text) >= 0)
        return false;
    if (catalog && strcmp(catalog->text, tr_pgc_get_transaction(&self->context)->current.catalog) != 0) return false;
    return !is_user_table(self, schema, token);
}

static void classify_source(classification *self, const pg_token *token) {
    if (tr_pgc_token_matches(token, "( select with values lateral only")) return;
    if (tr_pgc_token_matches(token + 1, "(") && tr_pgc_find_first_overload(token->text)) return;
    if (self->has_system_relation) return;
    self->has_system_relation = pg_is_name_token(token) && is_system_relation(self, token);
    self->has_other_table = true;
}

static bool is_system_call(classification *self, const pg_token *token) {
    if (tr_pgc_token_matches(token, "pg_catalog") && tr_pgc_token_matches(token + 1, ".")) return true;
    if (tr_pgc_token_matches(token, "::")) return tr_pgc_token_matches(token + 1, "regclass regtype regnamespace");
    if (tr_pgc_token_matches(token, "current_catalog current_schema current_user current_role session_user"))
        return true;
    if (token->kind != PG_WORD_TOKEN || !tr_pgc_token_matches(token + 1, "(") ||
        !tr_pgc_find_function(tr_pgc_system_functions, token->text))
        return false;
    const tr_catalog_transaction *catalog = tr_pgc_get_transaction(&self->context);
    tr_identifier name = {token->text};
    return !tr_transaction_find_routine(catalog, TR_FUNCTION_ENTRY, catalog->current, (tr_identifiers){&name, 1});
}

static void record_common_table(classification *self, const pg_token *name) {
    if (tr_pgc_find_relation(nullptr, name->text) && tr_names_find(self->shadowed_relations, name->text) < 0)
        PG_PUSH(&self->context, self->shadowed_relations, name->text);
}

static tr_status classify_query(void *argument, tr_error *) {
    classification *self = argument;
    const pg_token *first = tr_pgc_tokenize(&self->context, self->sql);
    if (!tr_pgc_token_matches(first, "select with (")) return TR_OK;
    TR_LIST(clause) outer_clauses = {};
    clause current = OUTSIDE_SELECT;
    bool is_at_source = false;
    for (const pg_token *token = first; token->kind != PG_END_TOKEN; token++) {
        const bool is_source = is_at_source;
        if (is_source) classify_source(self, token);
        is_at_source = false;
        if (token > first && tr_pgc_token_matches(token - 1, ". as") && pg_is_name_token(token)) continue;
        self->has_system_function = self->has_system_function || is_system_call(self, token);
        if (tr_pgc_token_matches(token, "( [")) {
            PG_PUSH(&self->context, outer_clauses, current);
            current = is_source ? IN_FROM : OUTSIDE_SELECT;
            is_at_source = is_source;
        } else if (tr_pgc_token_matches(token, ") ]") && outer_clauses.count) {
            current = outer_clauses.items[--outer_clauses.count];
        } else if (tr_pgc_token_matches(token, "select")) {
            current = IN_SELECT;
        } else if (tr_pgc_token_matches(token, "with values where group order having union window limit")) {
            current = OUTSIDE_SELECT;
        } else if (tr_pgc_token_matches(token, "from") && current == IN_SELECT) {
            is_at_source = !tr_pgc_token_matches(token - 1, "distinct");
            if (is_at_source) current = IN_FROM;
        } else if (current == IN_FROM) {
            is_at_source = tr_pgc_token_matches(token, is_source ? "lateral only" : "join ,");
        }
        if (current == OUTSIDE_SELECT && tr_pgc_token_matches(token, "with recursive ,"))
            record_common_table(self, token + 1);
    }
    return TR_OK;
}

bool tr_pg_is_catalog_query(const tr_pg_catalog_session *session, tr_bytes sql) {
    TR_SCOPED_ARENA(arena);
    classification self = {tr_pgc_make_context(session, arena), sql};
    tr_error err;
    /* The engine reports text that has no tokens in this dialect, or a catalog file that cannot be read. */
    if (tr_catch_errors(classify_query, &self, &err) != TR_OK) return false;
    return self.has_system_relation || (self.has_system_function && !self.has_other_table);
}
