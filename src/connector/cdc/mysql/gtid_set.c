#include "connector/cdc/mysql/gtid_set.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "column/json_text.h"
#include "connector/cdc/mysql/mysql.h"
#include "connector/cdc/wire.h"

static const char OPTION_KEY[] = "scan.startup.specific-offset.gtid-set";

bool tr_mysql_parse_gtid_set(char *text, tr_arena *arena, tr_mysql_gtid_set *set, tr_buffer *extension) {
    for (char *entry; (entry = strsep(&text, ","));) {
        const char *uuid = strsep(&entry, ":");
        tr_mysql_gtid_interval interval = {};
        size_t digit_count = 0;
        for (const char *at = uuid; *at && digit_count < 2 * sizeof interval.server_uuid; at++) {
            int digit = tr_parse_hex_digit(*at);
            char *byte = &interval.server_uuid[digit_count / 2];
            if (digit >= 0) *byte = (char)(*byte | digit << (digit_count++ % 2 ? 0 : 4));
        }
        bool is_first = true;
        for (char *range; (range = strsep(&entry, ":")); is_first = false) {
            if (!tr_is_digit(*range)) return false;
            const char *first = strsep(&range, "-"), *last = range ? range : first;
            interval.first = is_first ? 1 : strtoull(first, nullptr, 10);
            interval.last = strtoull(last, nullptr, 10);
            TR_PUSH(arena, *set, interval);
            if (is_first) tr_buffer_printf(extension, ",%s:1-%s", uuid, last);
        }
    }
    return true;
}

static tr_status check_purged_transactions(tr_cdc_session *session, const char *set, tr_arena *arena, tr_error *err) {
    tr_cdc_text_row purged;
    TR_TRY(tr_cdc_query_row(session, arena, "SELECT GTID_SUBTRACT(@@global.gtid_purged, ?)", TR_CDC_PARAMETERS(set), 1,
                            &purged, err));
    if (!*purged[0]) return TR_OK;
    return tr_with_hint(
        err, tr_cdc_fail_session(err, TR_BAD_DATA, session, "the server has purged the transactions %s", purged[0]),
        "use the startup mode 'initial'");
}

tr_status tr_mysql_load_gtid_set(tr_cdc_session *session, bool is_starting, tr_mysql_gtid_set *set, tr_error *err) {
    static const char sql[] =
        "SELECT @@global.gtid_mode, GTID_SUBTRACT(?, ''), GTID_SUBTRACT(?, @@global.gtid_executed)";
    enum { MODE, CANONICAL_TEXT, NOT_EXECUTED, FIELD_COUNT };
    if (((const tr_mysql_state *)session->dialect_state)->is_mariadb)
        return tr_with_hint(
            err, tr_cdc_fail_session(err, TR_UNSUPPORTED, session, "starting at a GTID of MariaDB is not supported"),
            "set 'scan.startup.specific-offset.file' and 'scan.startup.specific-offset.pos'");
    const char *text = session->first_scan->config.start_gtid_set;
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_row row;
    tr_status status = tr_cdc_query_row(session, arena, sql, TR_CDC_PARAMETERS(text, text), FIELD_COUNT, &row, err);
    if (status == TR_BAD_DATA)
        tr_error_set_hint(err, "set '%s' to an earlier value of the server's gtid_executed", OPTION_KEY);
    TR_TRY(status);
    if (strcmp(row[MODE], "ON") != 0)
        return tr_cdc_fail_session(err, TR_BAD_SQL, session,
                                   "starting at a GTID set needs gtid_mode ON, and the server's is %s", row[MODE]);
    if (*row[NOT_EXECUTED])
        return tr_with_hint(err,
                            tr_cdc_fail_session(err, TR_BAD_DATA, session,
                                                "'%s' has the transactions %s, which the server has not executed",
                                                OPTION_KEY, row[NOT_EXECUTED]),
                            "check the set and the server; if that is a replica, let it catch up");
    TR_SCOPED_BUFFER(extended_text);
    tr_buffer_add_string(&extended_text, row[CANONICAL_TEXT]);
    if (!tr_mysql_parse_gtid_set(tr_arena_printf(arena, "%s", row[CANONICAL_TEXT]), session->arena, set,
                                 &extended_text))
        return tr_with_hint(
            err,
            tr_cdc_fail_session(err, TR_UNSUPPORTED, session, "'%s' has a tag, which is not supported", OPTION_KEY),
            "set 'scan.startup.specific-offset.file' and 'scan.startup.specific-offset.pos'");
    return is_starting ? check_purged_transactions(session, tr_buffer_get_string(&extended_text), arena, err) : TR_OK;
}

bool tr_mysql_contains_gtid(tr_mysql_gtid_set set, tr_bytes gtid_event_body) {
    tr_wire_reader in = {gtid_event_body};
    tr_wire_read_byte(&in); /* The flags. */
    tr_bytes uuid = tr_wire_read_bytes(&in, sizeof set.items->server_uuid);
    uint64_t number = tr_wire_read_little_endian(&in, sizeof number);
    for (int i = 0; i < set.count; i++) {
        const tr_mysql_gtid_interval *interval = &set.items[i];
        if (number >= interval->first && number <= interval->last &&
            tr_bytes_equal(uuid, (tr_bytes){interval->server_uuid, sizeof interval->server_uuid}))
            return true;
    }
    return false;
}
