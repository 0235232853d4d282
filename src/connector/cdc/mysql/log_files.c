/* log_files.c: the server's binary logs, and positions in them. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "connector/cdc/mysql/mysql.h"

uint64_t tr_mysql_get_file_number(const char *file_name) {
    const char *dot = strrchr(file_name, '.');
    return dot ? strtoull(dot + 1, nullptr, 10) : 0;
}

const char *tr_mysql_format_file_name(tr_arena *arena, const tr_cdc_log_position *position) {
    return tr_arena_printf(arena, "%s.%06" PRIu64, position->log_name, position->offset >> TR_MYSQL_OFFSET_BITS);
}

/* Each row has the name of a file and its size. */
static tr_status query_files(tr_cdc_session *session, const char *sql, tr_arena *arena, tr_cdc_text_rows *files,
                             tr_error *err) {
    const tr_mysql_state *state = session->dialect_state;
    tr_status status = tr_cdc_query(session, arena, sql, TR_CDC_NO_PARAMETERS, 2, files, err);
    if (status == TR_BAD_DATA)
        tr_error_set_hint(err, "run: GRANT SELECT, REPLICATION SLAVE, %s ON *.* TO '%s'",
                          state->is_mariadb ? "BINLOG MONITOR" : "REPLICATION CLIENT",
                          session->first_scan->config.username);
    if (status != TR_OK || files->count) return status;
    return tr_cdc_fail_session(err, TR_BAD_DATA, session, "the server no longer writes a binary log");
}

static tr_status list_files(tr_cdc_session *session, tr_arena *arena, tr_cdc_text_rows *files, tr_error *err) {
    return query_files(session, "SHOW BINARY LOGS", arena, files, err);
}

tr_status tr_mysql_get_log_end(tr_cdc_session *session, uint64_t *offset, tr_error *err) {
    const tr_mysql_state *state = session->dialect_state;
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_rows files;
    TR_TRY(query_files(session, state->has_binary_log_status ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS", arena,
                       &files, err));
    uint64_t file_number = tr_mysql_get_file_number(files.items[0][0]),
             size_bytes = strtoull(files.items[0][1], nullptr, 10);
    /* The server is about to leave a file of that size. */
    *offset = size_bytes > UINT32_MAX ? tr_mysql_make_offset(file_number + 1, TR_MYSQL_FIRST_EVENT_OFFSET)
                                      : tr_mysql_make_offset(file_number, (uint32_t)size_bytes);
    return TR_OK;
}

tr_status tr_mysql_measure_backlog(tr_cdc_session *session, int64_t *backlog_bytes, tr_error *err) {
    uint64_t start = session->position.offset, end;
    TR_TRY(tr_mysql_get_log_end(session, &end, err));
    *backlog_bytes = TR_MAX((int64_t)(end - start), 0);
    if (end >> TR_MYSQL_OFFSET_BITS <= start >> TR_MYSQL_OFFSET_BITS) return TR_OK;
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_rows files;
    TR_TRY(list_files(session, arena, &files, err));
    int64_t total_bytes = -(int64_t)(uint32_t)start;
    for (int i = 0; i < files.count; i++)
        if (tr_mysql_get_file_number(files.items[i][0]) >= start >> TR_MYSQL_OFFSET_BITS)
            total_bytes += strtoll(files.items[i][1], nullptr, 10);
    *backlog_bytes = TR_MAX(total_bytes, 0);
    return TR_OK;
}

tr_status tr_mysql_check_position(tr_cdc_session *session, tr_error *err) {
    const tr_mysql_state *state = session->dialect_state;
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_row server;
    TR_TRY(tr_cdc_query_row(session, arena, state->is_mariadb ? "SELECT @@server_id" : "SELECT @@server_uuid",
                            TR_CDC_NO_PARAMETERS, 1, &server, err));
    if (!session->position.server_id) session->position.server_id = tr_arena_printf(session->arena, "%s", server[0]);
    if (strcmp(server[0], session->position.server_id) != 0)
        return tr_with_hint(
            err,
            tr_cdc_fail_session(err, TR_BAD_DATA, session,
                                "the server has the ID %s, but the job's position is in the log of server %s",
                                server[0], session->position.server_id),
            "connect to that server, or " TR_CDC_RESTART_HINT);
    tr_cdc_text_rows files;
    TR_TRY(list_files(session, arena, &files, err));
    const char *name = tr_mysql_format_file_name(arena, &session->position);
    for (int i = 0; i < files.count; i++)
        if (strcmp(files.items[i][0], name) == 0) return TR_OK;
    return tr_with_hint(
        err,
        tr_cdc_fail_session(err, TR_BAD_DATA, session,
                            "changes are missing, because binary log '%s' has been purged; the oldest is '%s'", name,
                            files.items[0][0]),
        TR_CDC_RESTART_HINT "; raise binlog_expire_logs_seconds to keep the logs for longer");
}

static tr_status find_start_position(tr_cdc_session *session, tr_error *err) {
    const tr_cdc_config *config = &session->first_scan->config;
    tr_cdc_log_position *position = &session->position;
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_rows files;
    TR_TRY(list_files(session, arena, &files, err));
    bool is_specific = config->startup_mode == TR_CDC_START_SPECIFIC, has_file = is_specific && config->start_file;
    const char *file = has_file ? config->start_file : files.items[0][0], *dot = strrchr(file, '.');
    position->log_name =
        tr_arena_copy_string(session->arena, (tr_bytes){file, dot ? (size_t)(dot - file) : strlen(file)});
    position->offset = tr_mysql_make_offset(tr_mysql_get_file_number(file),
                                            has_file ? (uint32_t)config->start_offset : TR_MYSQL_FIRST_EVENT_OFFSET);
    position->is_seeking = config->startup_mode == TR_CDC_START_TIMESTAMP || (is_specific && !has_file);
    return config->startup_mode <= TR_CDC_START_LATEST ? tr_mysql_get_log_end(session, &position->offset, err) : TR_OK;
}

tr_status tr_mysql_prepare_log(tr_cdc_session *session, tr_error *err) {
    const tr_cdc_config *config = &session->first_scan->config;
    tr_mysql_state *state = session->dialect_state;
    bool is_starting = !session->position.log_name;
    if (is_starting) TR_TRY(find_start_position(session, err));
    TR_TRY(tr_mysql_check_position(session, err));
    state->is_skipping = session->position.is_seeking;
    if (!session->position.is_seeking || config->startup_mode != TR_CDC_START_SPECIFIC || !config->start_gtid_set)
        return TR_OK;
    TR_TRY(tr_mysql_load_gtid_set(session, is_starting, &state->excluded_gtids, err));
    return tr_mysql_get_log_end(session, &state->excluded_end_offset, err);
}
