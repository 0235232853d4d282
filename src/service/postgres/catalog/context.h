/* context.h: the state and the limits of one catalog query. The engine cannot run these queries, since they are in
 * PostgreSQL's dialect, so this directory interprets them; its exported names start with tr_pgc_.
 * All memory belongs to the query's arena, and every error unwinds to catalog_query.c. */
#pragma once

#include "base/buffer.h"
#include "service/postgres/catalog/catalog_query.h"

typedef struct {
    const tr_pg_catalog_session *session;
    tr_arena *arena;
    tr_names parameters;
    bool is_describing; /* Every parameter is NULL. */
    tr_ints parameter_types;
    struct pg_objects *objects; /* Read on first use. */
    size_t allocated_bytes;
    uint64_t step_count;
    int64_t deadline_ms;
    int depth;
} pg_context;

pg_context tr_pgc_make_context(const tr_pg_catalog_session *session, tr_arena *arena);

[[noreturn]] void tr_pgc_raise(tr_status status, tr_pos pos, const char *format, ...) TR_PRINTF(3);
[[noreturn]] void tr_pgc_raise_unsupported(tr_pos pos, const char *construct);

/* Every loop whose length the query controls calls this. It checks the timeout and the cancellation. */
void tr_pgc_count_step(pg_context *context);
void tr_pgc_check_interrupts(const pg_context *context); /* The same check, before a step that may be slow. */
/* Each recursive function calls these as a pair. */
void tr_pgc_enter_recursion(pg_context *context);
static inline void tr_pgc_leave_recursion(pg_context *context) { context->depth--; }

void tr_pgc_count_bytes(pg_context *context, size_t bytes); /* Against the memory limit. */
void *tr_pgc_allocate(pg_context *context, size_t bytes) __attribute__((returns_nonnull)); /* Zeroed. */
#define PG_NEW_ARRAY(context, type, count) ((type *)tr_pgc_allocate(context, sizeof(type) * (size_t)(count)))
/* TR_PUSH, within the memory limit. The arena retains a list's earlier copies. */
#define PG_PUSH(context, list, ...)                                                                                    \
    do {                                                                                                               \
        tr_pgc_count_bytes(context, 3 * sizeof *(list).items);                                                         \
        TR_PUSH((context)->arena, list, __VA_ARGS__);                                                                  \
    } while (0)

void tr_pgc_append_text(tr_buffer *out, const char *text); /* Within the limit on the length of a string. */
const char *tr_pgc_copy_text(pg_context *context, tr_bytes text);
