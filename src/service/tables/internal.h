/* internal.h: the state that the scheduler and the statements share. */
#pragma once

#include "base/memory.h"
#include "service/tables/materialized_tables.h"

/* A table that could not be reconciled. */
typedef struct {
    uint64_t id_hash;
    int64_t retry_at_ms; /* On the monotonic clock. */
} tr_table_retry;

struct tr_materialized_tables {
    tr_service_context *service;
    pthread_mutex_t lock; /* Held for a whole statement, and for a pass of the scheduler. It guards the next three. */
    tr_arena *arena;
    tr_sql_session *session;
    TR_HEAP_LIST(tr_table_retry) retries;

    tr_latch latch;
    pthread_t scheduler;
    bool has_scheduler;
};
