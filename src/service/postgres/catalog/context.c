#include "service/postgres/catalog/context.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"

static constexpr int64_t DEFAULT_TIMEOUT_MS = 60'000;
static constexpr size_t MAX_MEMORY_BYTES = 256 << 20;
static constexpr size_t MAX_TEXT_BYTES = 1 << 20;
static constexpr int MAX_DEPTH = 1000;
static constexpr uint64_t STEPS_PER_CHECK = 256;

static int64_t get_timeout_ms(const tr_pg_catalog_session *session) {
    return session->timeout_ms ? session->timeout_ms : DEFAULT_TIMEOUT_MS;
}

pg_context tr_pgc_make_context(const tr_pg_catalog_session *session, tr_arena *arena) {
    return (pg_context){session, arena, .deadline_ms = tr_get_monotonic_ms() + get_timeout_ms(session)};
}

void tr_pgc_raise(tr_status status, tr_pos pos, const char *format, ...) {
    tr_error error;
    char message[sizeof error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tr_error_set(&error, status, pos, "%s", message);
    tr_unwind(&error);
}

void tr_pgc_raise_unsupported(tr_pos pos, const char *construct) {
    tr_pgc_raise(TR_UNSUPPORTED, pos, "%s is not supported in a catalog query", construct);
}

void tr_pgc_check_interrupts(const pg_context *context) {
    if (atomic_load(context->session->is_cancelled)) tr_pgc_raise(TR_CANCELLED, (tr_pos){}, "the query was cancelled");
    if (tr_get_monotonic_ms() > context->deadline_ms)
        tr_pgc_raise(TR_BAD_SQL, (tr_pos){}, "the catalog query exceeded its timeout of %lld ms",
                     (long long)get_timeout_ms(context->session));
}

void tr_pgc_count_step(pg_context *context) {
    if (++context->step_count % STEPS_PER_CHECK == 0) tr_pgc_check_interrupts(context);
}

void tr_pgc_enter_recursion(pg_context *context) {
    tr_pgc_count_step(context);
    if (++context->depth > MAX_DEPTH)
        tr_pgc_raise(TR_BAD_SQL, (tr_pos){}, "the catalog query is nested more than %d levels deep", MAX_DEPTH);
}

void tr_pgc_count_bytes(pg_context *context, size_t bytes) {
    tr_pgc_count_step(context);
    context->allocated_bytes += bytes;
    if (context->allocated_bytes > MAX_MEMORY_BYTES)
        tr_pgc_raise(TR_BAD_SQL, (tr_pos){}, "the catalog query needs more than %zu MiB of memory",
                     MAX_MEMORY_BYTES >> 20);
}

void *tr_pgc_allocate(pg_context *context, size_t bytes) {
    constexpr size_t alignment_bytes = 16;
    tr_pgc_count_bytes(context, TR_MAX(bytes, alignment_bytes));
    return tr_arena_alloc_zeroed(context->arena, bytes);
}

void tr_pgc_append_text(tr_buffer *out, const char *text) {
    tr_buffer_add_string(out, text);
    if (out->length > MAX_TEXT_BYTES)
        tr_pgc_raise(TR_BAD_DATA, (tr_pos){}, "a string in the catalog query is longer than %zu MiB",
                     MAX_TEXT_BYTES >> 20);
}

const char *tr_pgc_copy_text(pg_context *context, tr_bytes text) {
    char *copy = tr_pgc_allocate(context, text.length + 1);
    tr_bytes_put(copy, text);
    return copy;
}
