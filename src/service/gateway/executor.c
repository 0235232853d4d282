#include "service/gateway/executor.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/script.h"
#include "sql/parser/lexer.h"
#include "sql/parser/parse.h"
#include "sql/parser/quote.h"

enum { MAX_NAME_PARTS = 3 };

static constexpr char STATEMENT_SET_START[] = "EXECUTE STATEMENT SET BEGIN\n";

void tr_gateway_executor_close(tr_gateway_executor *executor) {
    tr_client_close(executor->client);
    tr_buffer_free(&executor->statement_set);
}

/* The tokens before the final semicolons. */
static tr_status read_tokens(tr_arena *arena, const char *name, tr_bytes text, tr_tokens *tokens, tr_error *err) {
    *tokens = (tr_tokens){};
    TR_TRY(tr_lex(arena, (tr_pos){tr_script_create(arena, name, text), 0, (uint32_t)text.length}, tokens, err));
    tokens->count--; /* TR_TOKEN_END stays readable, so items[0] always exists. */
    while (tokens->count && strcmp(tokens->items[tokens->count - 1].word, ";") == 0) tokens->count--;
    return TR_OK;
}

static bool equals_words(tr_tokens tokens, const char *const *words, int word_count) {
    for (int i = 0; tokens.count == word_count && i < word_count; i++)
        if (strcmp(tokens.items[i].word, words[i]) != 0) return false;
    return tokens.count == word_count;
}

static bool is_setting_statement(tr_tokens tokens) {
    return strcmp(tokens.items[0].word, "SET") == 0 || strcmp(tokens.items[0].word, "RESET") == 0;
}

/* ---- Settings of one statement ---- */

/* Runs RESET if `value` is nullptr. Unlike tr_client_set, it leaves the session's initial value unchanged. */
static tr_status change_setting(tr_client *client, const char *key, const char *value, tr_error *err) {
    TR_SCOPED_BUFFER(sql);
    tr_buffer_add_string(&sql, value ? "SET " : "RESET ");
    tr_write_string(&sql, key);
    if (value) tr_buffer_add_string(&sql, " = ");
    if (value) tr_write_string(&sql, value);
    tr_result *result;
    TR_TRY(
        tr_client_execute(client, tr_buffer_get_bytes(&sql), TR_RESULT_BY_SETTINGS, (tr_cancellation){}, &result, err));
    tr_result_close(result);
    return TR_OK;
}

typedef struct {
    tr_client *client;
    tr_bytes text;
    tr_options settings, previous_settings;
    int changed_count;
    tr_cancellation cancellation;
    tr_result **result;
} execution;

static tr_status apply_settings_and_execute(void *argument, tr_error *err) {
    execution *self = argument;
    for (; self->changed_count < self->settings.count; self->changed_count++) {
        const tr_option *setting = &self->settings.items[self->changed_count];
        TR_TRY(change_setting(self->client, setting->key, setting->value, err));
    }
    return tr_client_execute(self->client, self->text, TR_RESULT_BY_SETTINGS, self->cancellation, self->result, err);
}

/* Resets the changed keys, then sets again whatever differs, since a key may be stored under another name. */
static tr_status restore_settings(const execution *self, tr_error *err) {
    for (int i = 0; i < self->changed_count; i++)
        TR_TRY(change_setting(self->client, self->settings.items[i].key, nullptr, err));
    for (int i = 0; i < self->previous_settings.count; i++) {
        const tr_option *previous = &self->previous_settings.items[i];
        const tr_option *current = tr_options_find(tr_sql_get_settings(self->client->engine.sql), previous->key);
        if (current && strcmp(current->value, previous->value) == 0) continue;
        TR_TRY(change_setting(self->client, previous->key,
                              previous->unexpanded_value ? previous->unexpanded_value : previous->value, err));
    }
    return TR_OK;
}

static tr_status execute_with_settings(tr_client *client, tr_arena *arena, tr_bytes text, tr_options settings,
                                       tr_cancellation cancellation, tr_result **result, tr_error *err) {
    TR_SCOPED_LOCK(&client->lock); /* Other threads never see the temporary values. */
    execution self = {client, text, settings, .cancellation = cancellation, .result = result};
    if (settings.count) self.previous_settings = tr_options_clone(arena, tr_sql_get_settings(client->engine.sql));
    tr_status status = tr_catch_errors(apply_settings_and_execute, &self, err);
    TR_TRY(restore_settings(&self, err));
    return status;
}

/* ---- Statement sets ---- */

static tr_status add_to_statement_set(tr_gateway_executor *self, tr_arena *arena, tr_bytes text, tr_tokens tokens,
                                      tr_error *err) {
    tr_asts statements;
    TR_TRY(tr_sql_parse(self->client->engine.sql, arena, "<statement>", text, &statements, err));
    if (statements.count != 1 || !tr_ast_is_command(statements.items[0], TR_COMMAND_INSERT))
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "a statement set is open, so each statement must be one INSERT"),
                            "END runs the set and closes it");
    if (self->statement_set.length + text.length > TR_GATEWAY_MAX_BODY_BYTES)
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_SQL, "a statement set may have %zu bytes at most", TR_GATEWAY_MAX_BODY_BYTES),
            "END runs the statements that it has");
    tr_pos last = tokens.items[tokens.count - 1].pos;
    tr_buffer_printf(&self->statement_set, "%.*s;\n", (int)(last.offset + last.length), text.data);
    return TR_OK;
}

/* Sets `*text` to the SQL that must run now. Its `data` is nullptr if there is none. */
static tr_status apply_statement_set(tr_gateway_executor *self, tr_arena *arena, tr_tokens tokens, tr_bytes *text,
                                     tr_error *err) {
    tr_buffer *set = &self->statement_set;
    tr_bytes statement = *text;
    *text = (tr_bytes){};
    if (equals_words(tokens, (const char *[]){"END"}, 1)) {
        if (!set->length)
            return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "END has no statement set to close"),
                                "open one with BEGIN STATEMENT SET");
        if (set->length > strlen(STATEMENT_SET_START))
            *text = tr_bytes_from_string(tr_arena_printf(arena, "%sEND", tr_buffer_get_string(set)));
        tr_buffer_free(set);
    } else if (set->length) {
        TR_SCOPED_LOCK(&self->client->lock);
        return add_to_statement_set(self, arena, statement, tokens, err);
    } else if (equals_words(tokens, (const char *[]){"BEGIN", "STATEMENT", "SET"}, 3)) {
        tr_buffer_add_string(set, STATEMENT_SET_START);
    } else if (tr_script_is_complete(
                   tr_bytes_from_string(tr_arena_printf(arena, "%.*s\n;", (int)statement.length, statement.data)))) {
        *text = statement;
    } else {
        /* Flink's client reads more lines only if the error contains these words. */
        return tr_fail(err, TR_BAD_SQL, "the statement set has no END (Encountered \"<EOF>\")");
    }
    return TR_OK;
}

/* ---- Statements ---- */

static tr_status check_configuration(tr_tokens tokens, tr_error *err) {
    static const char *keywords[] = {"SET", "RESET", "CREATE", "DROP", "ALTER", "USE", "LOAD", "UNLOAD", "ADD"};
    if (tr_names_find((tr_names){keywords, TR_COUNT(keywords)}, tokens.items[0].word) >= 0) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, tokens.items[0].pos, "this statement does not configure a session"),
                        "use SET, RESET, CREATE, DROP, ALTER, USE, LOAD MODULE, UNLOAD MODULE or ADD JAR");
}

static tr_status await_insert(tr_result *result, const atomic_bool *is_cancelled, tr_error *err) {
    const tr_batch *rows;
    for (bool has_ended = false; !has_ended;) {
        if (*is_cancelled) tr_result_cancel(result);
        TR_TRY(tr_result_fetch(result, TR_CANCELLATION_POLL_MS, &rows, &has_ended, err));
    }
    return TR_OK;
}

static tr_status check_cancellation(void *is_cancelled, tr_error *err) {
    return *(const atomic_bool *)is_cancelled ? tr_fail(err, TR_CANCELLED, "the statement was cancelled") : TR_OK;
}

static tr_status execute_statement(tr_gateway_executor *self, const tr_gateway_statement *statement,
                                   tr_cancellation cancellation, tr_result **result, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_bytes text = statement->text;
    tr_tokens tokens;
    TR_TRY(read_tokens(arena, "<statement>", text, &tokens, err));
    TR_TRY(statement->is_configuration ? check_configuration(tokens, err)
                                       : apply_statement_set(self, arena, tokens, &text, err));
    if (text.data) {
        /* Restoring the settings afterwards could undo a SET or a RESET. */
        tr_options settings = is_setting_statement(tokens) ? (tr_options){} : statement->settings;
        return execute_with_settings(self->client, arena, text, settings, cancellation, result, err);
    }
    *result = tr_result_create((tr_result){TR_RESULT_DONE}, nullptr);
    return TR_OK;
}

static void close_result(tr_result **result) {
    tr_result_close(*result);
    *result = nullptr;
}

/* Flink's client closes the operation of an INSERT as soon as it has a result, which would cancel a running one. */
tr_status tr_gateway_execute(tr_gateway_executor *executor, const tr_gateway_statement *statement,
                             const atomic_bool *is_cancelled, tr_result **result, tr_error *err) {
    *result = nullptr;
    TR_ON_UNWIND(close_result, result);
    tr_status status = execute_statement(executor, statement,
                                         (tr_cancellation){check_cancellation, (void *)is_cancelled}, result, err);
    if (status == TR_OK && (*result)->kind == TR_RESULT_INSERT) status = await_insert(*result, is_cancelled, err);
    if (status != TR_OK) close_result(result);
    return status;
}

tr_status tr_gateway_write_refresh_statement(tr_buffer *out, const char *identifier, tr_options partition,
                                             tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_tokens tokens;
    TR_TRY(read_tokens(arena, "<identifier>", tr_bytes_from_string(identifier), &tokens, err));
    bool is_valid = tokens.count % 2 == 1 && tokens.count < 2 * MAX_NAME_PARTS;
    tr_buffer_add_string(out, "ALTER MATERIALIZED TABLE ");
    for (int i = 0; is_valid && i < tokens.count; i += 2) {
        const tr_token *part = &tokens.items[i];
        is_valid = (part->kind == TR_TOKEN_WORD || part->kind == TR_TOKEN_QUOTED) &&
                   (i == 0 || strcmp(part[-1].word, ".") == 0);
        if (i) tr_buffer_add_char(out, '.');
        tr_write_name(out, tr_arena_copy_string(arena, part->value));
    }
    if (!is_valid)
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "'%.200s' is not the name of a table", identifier),
                            "write catalog.database.table, with backticks around a part that needs them");
    tr_buffer_add_string(out, " REFRESH");
    for (int i = 0; i < partition.count; i++) {
        tr_buffer_add_string(out, i ? ", " : " PARTITION (");
        tr_write_name(out, partition.items[i].key);
        tr_buffer_add_string(out, " = ");
        tr_write_string(out, partition.items[i].value);
    }
    if (partition.count) tr_buffer_add_char(out, ')');
    return TR_OK;
}
