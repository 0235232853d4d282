#include "service/postgres/diagnostics.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "expr/text/utf8.h"
#include "service/postgres/writer.h"

/* The engine's errors have only a status, so the classes that clients catch are recognized by their messages. */
static const char *classify_error(const tr_error *err) {
    static const struct {
        tr_status status;
        const char *pattern, *code;
    } rules[] = {
        {TR_BAD_SQL, "expected *", TR_PG_SYNTAX_ERROR},
        {TR_BAD_SQL, "this * is never closed", TR_PG_SYNTAX_ERROR},
        {TR_BAD_SQL, "*there is no table*", "42P01"},
        {TR_BAD_SQL, "*there is no database*", "3F000"},
        {TR_BAD_SQL, "*there is no catalog*", "3D000"},
        {TR_BAD_SQL, "unknown column *", "42703"},
        {TR_BAD_SQL, "unknown function *", "42883"},
        {TR_BAD_SQL, "cannot apply *", "42883"},
        {TR_BAD_SQL, "a table named * already exists", "42P07"},
        {TR_BAD_SQL, "a view named * already exists", "42P07"},
        {TR_BAD_SQL, "* already exists", "42710"},
        {TR_BAD_SQL, "*", "42000"},
        {TR_UNSUPPORTED, "*", TR_PG_FEATURE_NOT_SUPPORTED},
        {TR_BAD_DATA, "*division by zero*", "22012"},
        {TR_BAD_DATA, "*", "22000"},
        {TR_IO, "the server already has * sessions", "53300"},
        {TR_IO, "*", "58030"},
        {TR_NO_MEMORY, "*", "53200"},
        {TR_CANCELLED, "*", "57014"},
    };
    for (size_t i = 0; i < TR_COUNT(rules); i++)
        if (rules[i].status == err->status && fnmatch(rules[i].pattern, err->message, 0) == 0) return rules[i].code;
    return "XX000";
}

bool tr_pg_find_error_offset(const tr_error *err, tr_bytes text, size_t *offset) {
    const char *column_suffix = strrchr(err->location, ':');
    const char *line_suffix =
        column_suffix ? memrchr(err->location, ':', (size_t)(column_suffix - err->location)) : nullptr;
    if (!line_suffix) return false;
    unsigned long line = strtoul(line_suffix + 1, nullptr, 10);
    const unsigned long column = strtoul(column_suffix + 1, nullptr, 10);
    size_t line_start = 0;
    for (; line > 1 && line_start < text.length; line_start++) {
        const bool precedes_newline = line_start + 1 < text.length && text.data[line_start + 1] == '\n';
        line -= text.data[line_start] == '\n' || (text.data[line_start] == '\r' && !precedes_newline);
    }
    *offset = tr_utf8_advance(text, line_start, column - 1);
    /* A script's name does not identify it, since all statements of a client have the same. */
    tr_error expected = {};
    tr_error_locate(&expected, (tr_pos){&(tr_script){"", text}, (uint32_t)*offset});
    return strncmp(expected.excerpt, err->excerpt, strcspn(err->excerpt, "^") + 1) == 0;
}

/* A message may have been truncated inside a character. */
static void write_field(tr_buffer *out, char type, const char *text) {
    if (!*text) return;
    tr_buffer_add_char(out, type);
    tr_utf8_write_repaired(out, tr_bytes_from_string(text));
    tr_buffer_add_char(out, '\0');
}

static size_t begin_report(tr_buffer *out, tr_pg_response_type type, const char *severity, const char *code,
                           const char *message) {
    const size_t start = tr_pg_begin_message(out, type);
    write_field(out, 'S', severity);
    write_field(out, 'V', severity);
    write_field(out, 'C', code);
    write_field(out, 'M', message);
    return start;
}

static void end_report(tr_buffer *out, size_t start) {
    tr_buffer_add_char(out, '\0');
    tr_pg_end_message(out, start);
}

void tr_pg_write_error(tr_pg_connection *connection, const char *severity, const tr_error *err) {
    tr_pg_write_notices(connection);
    tr_buffer *out = &connection->transport.output;
    const char *code = connection->sqlstate ? connection->sqlstate : classify_error(err);
    const size_t start = begin_report(out, TR_PG_ERROR_RESPONSE, severity, code, err->message);
    write_field(out, 'H', err->hint);
    if (strcmp(err->message, TR_PG_STALE_STATEMENT_MESSAGE) == 0) write_field(out, 'R', TR_PG_STALE_STATEMENT_ROUTINE);
    if (connection->error_position)
        tr_buffer_printf(out, "P%zu%c", connection->error_position, '\0');
    else if (err->location[0])
        write_field(out, 'W', tr_arena_printf(connection->scratch, "%s\n%s", err->location, err->excerpt));
    end_report(out, start);
    connection->sqlstate = nullptr;
    connection->error_position = 0;
}

static void write_notice(tr_pg_connection *connection, bool is_warning, const char *text) {
    const char *minimum = tr_pg_get_variable(connection, "client_min_messages");
    if (strcmp(minimum, "error") == 0 || (!is_warning && strcmp(minimum, "warning") == 0)) return;
    tr_buffer *out = &connection->transport.output;
    end_report(out, begin_report(out, TR_PG_NOTICE_RESPONSE, is_warning ? "WARNING" : "NOTICE",
                                 is_warning ? "01000" : "00000", text));
}

void tr_pg_write_warning(tr_pg_connection *connection, const char *text) { write_notice(connection, true, text); }

void tr_pg_queue_notice(void *user, const char *text) {
    tr_pg_connection *connection = user;
    TR_SCOPED_LOCK(&connection->notice_lock);
    const bool is_queued = connection->pending_notices.length < TR_PG_BUFFER_BYTES &&
                           tr_buffer_try_add(&connection->pending_notices, (tr_bytes){text, strlen(text) + 1});
    if (!is_queued) tr_session_log(connection->server->service->session, TR_LOG_NOTICE, text);
}

void tr_pg_write_notices(tr_pg_connection *connection) {
    TR_SCOPED_LOCK(&connection->notice_lock);
    tr_buffer *pending = &connection->pending_notices;
    for (size_t offset = 0; offset < pending->length; offset += strlen(pending->data + offset) + 1)
        write_notice(connection, false, pending->data + offset);
    pending->length = 0;
}
