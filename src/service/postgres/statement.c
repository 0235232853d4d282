#include "service/postgres/statement.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "expr/text/utf8.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/session.h"
#include "service/postgres/tokens.h"
#include "sql/parameter_inference.h"

static constexpr size_t MAX_STATEMENTS = 4096;
static constexpr size_t MAX_STATEMENT_BYTES = 64 << 20;

static tr_status locate_in_message(tr_pg_connection *connection, tr_bytes sql, const tr_error *err) {
    size_t offset;
    if (tr_pg_find_error_offset(err, sql, &offset))
        connection->error_position = tr_utf8_count_characters((tr_bytes){sql.data, offset}) + 1;
    return err->status;
}

tr_status tr_pg_source_open(tr_pg_connection *connection, tr_bytes sql, tr_pg_source *source, tr_error *err) {
    *source = (tr_pg_source){};
    tr_script *script = TR_NEW(connection->scratch, tr_script);
    *script = (tr_script){TR_CLIENT_SCRIPT_NAME, sql};
    const tr_status status =
        tr_lex_with_double_quotes(connection->scratch, (tr_pos){script, 0, (uint32_t)sql.length}, &source->tokens, err);
    return status == TR_OK ? TR_OK : locate_in_message(connection, sql, err);
}

bool tr_pg_source_has_statement(const tr_pg_source *source) {
    tr_tokens remaining = source->tokens;
    return tr_pg_take_statement(&remaining).count > 0;
}

static const char *get_catalog_variable(void *connection, const char *name) {
    return tr_pg_get_variable(connection, name);
}

static tr_status set_catalog_variable(void *connection, const char *name, const char *value, tr_error *err) {
    return tr_pg_set_variable(connection, name, value, err);
}

tr_pg_catalog_session tr_pg_make_catalog_session(tr_pg_connection *connection) {
    return (tr_pg_catalog_session){connection->client->engine.sql,
                                   connection->user_name,
                                   connection->process_id,
                                   get_catalog_variable,
                                   connection,
                                   &connection->is_cancelled,
                                   connection->variables.statement_timeout_ms,
                                   set_catalog_variable};
}

/* ---- The types of parameters ---- */

static tr_status declare_parameters(tr_pg_connection *connection, tr_pg_statement *self, tr_ints oids, tr_error *err) {
    const int count = TR_MAX(oids.count, self->template.parameter_count);
    self->parameters = (tr_pg_parameters){TR_NEW_ARRAY(self->arena, tr_pg_parameter, count), count};
    for (int i = 0; i < oids.count; i++) {
        const uint32_t oid = (uint32_t)oids.items[i];
        self->parameters.items[i].type = tr_pg_type_from_oid(oid);
        if (!self->parameters.items[i].type.base && oid != TR_PG_UNSPECIFIED && oid != TR_PG_UNKNOWN)
            return tr_with_hint(err,
                                tr_pg_fail(connection, TR_PG_FEATURE_NOT_SUPPORTED, err,
                                           "parameter $%d has the type with OID %u, which is not supported", i + 1,
                                           oid),
                                "bind it as a string");
    }
    return TR_OK;
}

static bool has_untyped_parameter(const tr_pg_statement *self) {
    for (int i = 0; i < self->parameters.count; i++)
        if (!self->parameters.items[i].type.base) return true;
    return false;
}

/* `*types` has an item for each of `parameters`, and is in `arena`. */
static tr_status infer_sql_types(tr_pg_connection *connection, const tr_pg_template *template,
                                 tr_pg_parameters parameters, tr_inference_scope scope, tr_arena *arena,
                                 const tr_type ***types, tr_error *err) {
    tr_pg_rendering rendering;
    TR_TRY(tr_pg_template_render(arena, template, parameters, tr_zone_get_utc(), &rendering, err));
    *types = TR_NEW_ARRAY(arena, const tr_type *, parameters.count);
    tr_sql_infer_parameter_types(connection->client->engine.sql, arena, tr_bytes_from_string(rendering.sql), scope,
                                 *types, parameters.count);
    return TR_OK;
}

static tr_status find_target_columns(tr_pg_connection *connection, tr_pg_statement *self, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const int count = self->parameters.count;
    const tr_pg_parameters untyped = {TR_NEW_ARRAY(arena, tr_pg_parameter, count), count};
    const tr_type **types;
    TR_TRY(infer_sql_types(connection, &self->template, untyped, TR_INFER_FROM_TARGET_COLUMNS, arena, &types, err));
    for (int i = 0; i < count; i++)
        if (types[i])
            self->parameters.items[i].column_kind =
                (types[i]->kind == TR_ARRAY ? tr_type_get_child(types[i], 0) : types[i])->kind;
    return TR_OK;
}

static tr_status infer_from_sql(tr_pg_connection *connection, tr_pg_statement *self, tr_error *err) {
    const tr_pg_template *template = &self->template;
    for (int i = 0; i < template->edits.count; i++) {
        const tr_pg_edit *edit = &template->edits.items[i];
        if (edit->text) continue;
        tr_pg_type *type = &self->parameters.items[edit->parameter_index].type;
        if (!type->base) *type = edit->cast_type;
        if (!type->base && tr_pg_is_row_count(edit->role)) *type = tr_pg_type_from_oid(TR_PG_INT8);
    }
    if (template->parameter_count == 0) return TR_OK;
    if (!self->command.is_query) TR_TRY(find_target_columns(connection, self, err));
    if (!has_untyped_parameter(self)) return TR_OK;

    TR_SCOPED_ARENA(arena);
    const tr_type **types;
    TR_TRY(infer_sql_types(connection, template, self->parameters, TR_INFER_FROM_ANY_CONTEXT, arena, &types, err));
    for (int i = 0; i < template->edits.count; i++) {
        const tr_pg_edit *edit = &template->edits.items[i];
        if (edit->text || self->parameters.items[edit->parameter_index].type.base) continue;
        const tr_type *inferred = types[edit->parameter_index];
        tr_pg_type type =
            inferred && !tr_is_string(inferred) ? tr_pg_type_from_sql(inferred) : tr_pg_type_from_oid(TR_PG_TEXT);
        type.is_array |= edit->role == TR_PG_ROLE_LIST;
        self->parameters.items[edit->parameter_index].type = type;
    }
    return TR_OK;
}

static tr_status infer_from_catalog_query(tr_pg_connection *connection, tr_pg_statement *self, tr_error *err) {
    const tr_pg_catalog_session session = tr_pg_make_catalog_session(connection);
    TR_SCOPED_ARENA(arena);
    tr_ints oids;
    TR_TRY(tr_pg_describe_catalog_query(&session, self->template.source, arena, &(const tr_type *){}, &oids, err));
    for (int i = 0; i < oids.count; i++) {
        if (i == self->parameters.count) TR_PUSH(self->arena, self->parameters, (tr_pg_parameter){});
        tr_pg_type *type = &self->parameters.items[i].type;
        if (!type->base) *type = tr_pg_type_from_oid((uint32_t)oids.items[i]);
    }
    return TR_OK;
}

static tr_status assign_parameter_types(tr_pg_connection *connection, tr_pg_statement *self, tr_ints oids,
                                        tr_error *err) {
    TR_TRY(declare_parameters(connection, self, oids, err));
    TR_TRY(self->is_catalog_query ? infer_from_catalog_query(connection, self, err)
                                  : infer_from_sql(connection, self, err));
    for (int i = 0; i < self->parameters.count; i++)
        if (!self->parameters.items[i].type.base) self->parameters.items[i].type = tr_pg_type_from_oid(TR_PG_TEXT);
    return TR_OK;
}

/* ---- Creation ---- */

static tr_status parse_body(tr_pg_connection *connection, tr_pg_statement *self, tr_tokens body, bool has_parameters,
                            tr_error *err) {
    const tr_bytes text = tr_pg_get_token_text(body);
    const tr_pg_catalog_session session = tr_pg_make_catalog_session(connection);
    self->is_catalog_query =
        self->command.is_query && !self->command.is_subscription && tr_pg_is_catalog_query(&session, text);
    if (self->is_catalog_query) {
        self->template.source = tr_arena_copy_bytes(self->arena, text);
        return TR_OK;
    }
    TR_SCOPED_ARENA(arena);
    const tr_zone *zone;
    TR_TRY(tr_pg_get_zone(connection, arena, &zone, err));
    /* The value of SET is raw text, in which a constant would not be parsed. */
    has_parameters &= strcmp(self->command.tag, "SET") != 0;
    return tr_pg_classify_bad_data(connection, TR_PG_INVALID_TEXT,
                                   tr_pg_template_parse(self->arena, body, has_parameters, zone, &self->template, err));
}

static tr_status parse_statement(tr_pg_connection *connection, tr_pg_statement *self, tr_pg_source *source,
                                 bool has_parameters, tr_error *err) {
    TR_TRY(tr_pg_parse_command(self->arena, tr_pg_take_statement(&source->tokens), &self->command, err));
    const tr_tokens body = self->command.body;
    self->command.body = (tr_tokens){};
    if (body.count == 0) return TR_OK;
    const tr_pos start = body.items[0].pos;
    source->character_offset += tr_utf8_count_characters(
        (tr_bytes){start.script->text.data + source->byte_offset, start.offset - source->byte_offset});
    source->byte_offset = start.offset;
    self->character_offset = source->character_offset;
    return parse_body(connection, self, body, has_parameters, err);
}

tr_status tr_pg_statement_create(tr_pg_connection *connection, tr_pg_source *source, const tr_ints *parameter_oids,
                                 tr_pg_statement **statement, tr_error *err) {
    tr_pg_statement *self = *statement = tr_alloc(sizeof *self);
    self->reference_count = 1;
    self->arena = tr_arena_create();
    if (parse_statement(connection, self, source, parameter_oids != nullptr, err) != TR_OK)
        return locate_in_message(connection, source->tokens.items[0].pos.script->text, err);
    return parameter_oids ? assign_parameter_types(connection, self, *parameter_oids, err) : TR_OK;
}

void tr_pg_statement_release(tr_pg_statement **statement) {
    tr_pg_statement *self = *statement;
    *statement = nullptr;
    if (!self || --self->reference_count > 0) return;
    tr_arena_destroy(self->arena);
    free(self);
}

/* ---- The connection's statements ---- */

static tr_pg_statement **find_statement(const tr_pg_connection *connection, const char *name) {
    for (size_t i = connection->statements.count; i-- > 0;)
        if (strcmp(connection->statements.items[i]->name, name) == 0) return &connection->statements.items[i];
    return nullptr;
}

static size_t get_size_bytes(const tr_pg_statement *statement) {
    return statement->template.source.length + strlen(statement->name);
}

tr_status tr_pg_add_statement(tr_pg_connection *connection, const char *name, tr_pg_statement *statement,
                              tr_error *err) {
    if (!*name) tr_pg_close_statement(connection, name);
    if (find_statement(connection, name))
        return tr_pg_fail(connection, TR_PG_DUPLICATE_STATEMENT, err,
                          "a prepared statement named '%.100s' already exists", name);
    statement->name = tr_arena_copy_string(statement->arena, tr_bytes_from_string(name));
    if (*name && (connection->statements.count >= MAX_STATEMENTS ||
                  connection->statement_bytes + get_size_bytes(statement) > MAX_STATEMENT_BYTES))
        return tr_with_hint(err,
                            tr_pg_fail(connection, TR_PG_LIMIT_EXCEEDED, err,
                                       "a connection can have at most %zu prepared statements, with %zu MiB of text",
                                       MAX_STATEMENTS, MAX_STATEMENT_BYTES >> 20),
                            "close or DEALLOCATE those that are no longer used");
    TR_APPEND(connection->statements, statement);
    statement->reference_count++;
    connection->statement_bytes += get_size_bytes(statement);
    return TR_OK;
}

tr_status tr_pg_get_statement(tr_pg_connection *connection, const char *name, tr_pg_statement **statement,
                              tr_error *err) {
    tr_pg_statement **slot = find_statement(connection, name);
    if (!slot)
        return tr_pg_fail(connection, TR_PG_INVALID_STATEMENT_NAME, err, "prepared statement '%.100s' does not exist",
                          name);
    *statement = *slot;
    return TR_OK;
}

static void remove_statement(tr_pg_connection *connection, tr_pg_statement **slot) {
    connection->statement_bytes -= get_size_bytes(*slot);
    tr_pg_statement_release(slot);
    *slot = connection->statements.items[--connection->statements.count];
}

void tr_pg_close_statement(tr_pg_connection *connection, const char *name) {
    tr_pg_statement **slot = find_statement(connection, name);
    if (slot) remove_statement(connection, slot);
}

void tr_pg_close_statements(tr_pg_connection *connection) {
    while (connection->statements.count > 0) remove_statement(connection, &connection->statements.items[0]);
}
