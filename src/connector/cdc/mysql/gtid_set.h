/* gtid_set.h: the set of transactions that 'scan.startup.specific-offset.gtid-set' excludes. */
#pragma once

#include "connector/cdc/session.h"

typedef struct {
    char server_uuid[16];
    uint64_t first, last; /* Transaction numbers, inclusive. */
} tr_mysql_gtid_interval;
typedef TR_LIST(tr_mysql_gtid_interval) tr_mysql_gtid_set;

/* `text` is in the server's canonical form, like 3e11fa47-71ca-11e1-9e33-c80aa9429562:2-5:7, with a comma and a line
 * feed between servers. `extension` gets the intervals that are added to it. It overwrites `text`, and returns false
 * for a tag. */
bool tr_mysql_parse_gtid_set(char *text, tr_arena *arena, tr_mysql_gtid_set *set, tr_buffer *extension);
/* Reads the option into the session's arena. As in Flink CDC, the first interval of each server extends down to 1, so
 * one GTID stands for all up to it. Fails unless the server has executed the set. For a job that `is_starting`, also
 * fails if it has purged a transaction outside the set. */
tr_status tr_mysql_load_gtid_set(tr_cdc_session *session, bool is_starting, tr_mysql_gtid_set *set, tr_error *err);
bool tr_mysql_contains_gtid(tr_mysql_gtid_set set, tr_bytes gtid_event_body);
