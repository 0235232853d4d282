/* sink.c: the jdbc sink, which has two modes.
 *
 * With checkpoints, writers buffer their changes, the checkpoint stores them, and the commit applies them in one
 * transaction. So the table never shows a row that a replay might not produce again. Upserts are idempotent; appends,
 * and any sink in a cluster, use a commit sequence. Otherwise an asynchronous writer sends rows as they arrive. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "connector/jdbc/async_writer.h"
#include "connector/jdbc/change_batch.h"
#include "connector/jdbc/jdbc.h"

/* The key of a sink's row in tailrace_commits, from the job's ID and the sink's number. */
#define SINK_ID_FORMAT "%s/%d"
enum { TRANSACTION_BYTES = 32 << 20, MIN_WRITER_BUFFER_BYTES = 1 << 20 };

typedef struct {
    tr_jdbc_sink_config config;
    bool commits_at_checkpoints;
    bool has_checkpoint_interval;
} sink_options;

typedef struct {
    tr_sink base;
    tr_arena *arena;
    tr_jdbc_table table;
    sink_options options;
    tr_jdbc_transaction_writer *transaction_writer;
    tr_jdbc_async_writer *async_writer; /* nullptr if the sink commits at checkpoints. */
    const char *id;                     /* Of its commit sequence; empty for none. */
    uint64_t commit_number;             /* The last one. It changes only while no barrier is in flight. */
    bool stages_before_commit;
    atomic_bool is_committing;
} jdbc_sink;

struct tr_writer {
    jdbc_sink *sink;
    tr_jdbc_change_buffer *changes;
    tr_spool_writer *spool;
    tr_buffer change_batch;
    int64_t flush_at_ms;
};

/* ---- Writers ---- */

static tr_status open_writer(tr_sink *base, int worker, tr_writer **out, tr_error *err) {
    jdbc_sink *sink = (jdbc_sink *)base;
    const tr_table *table = sink->table.table;
    *out = tr_alloc(sizeof **out);
    **out = (tr_writer){sink, tr_jdbc_change_buffer_create(table->row, table->primary_key),
                        base->sink_context->get_spool(base->sink_context, worker)};
    return TR_OK;
}

static void close_writer(tr_writer *writer) {
    tr_jdbc_change_buffer_destroy(writer->changes);
    tr_buffer_free(&writer->change_batch);
    free(writer);
}

static bool has_changes(const tr_writer *writer) {
    return tr_jdbc_change_buffer_get_row_count(writer->changes) || writer->spool->size_bytes;
}

/* Whether the writer has its share of one transaction. */
static bool is_full(const tr_writer *writer) {
    int limit_bytes = TR_MAX(TRANSACTION_BYTES / writer->sink->table.context->workers, MIN_WRITER_BUFFER_BYTES);
    return tr_jdbc_change_buffer_get_size_bytes(writer->changes) + writer->spool->size_bytes >= (size_t)limit_bytes;
}

/* Changes to one key are merged only while they are in the buffer, so with a key it may use the writer's whole share.
 */
static bool exceeds_memory_share(const tr_writer *writer) {
    const jdbc_sink *sink = writer->sink;
    size_t limit_bytes = sink->base.sink_context->buffer_limit_bytes;
    if (!sink->table.table->primary_key.count) limit_bytes = TR_MIN(limit_bytes, (size_t)MIN_WRITER_BUFFER_BYTES);
    return tr_jdbc_change_buffer_get_size_bytes(writer->changes) >= limit_bytes;
}

static tr_status spool_changes(tr_writer *writer, tr_error *err) {
    writer->change_batch.length = 0;
    tr_jdbc_change_buffer_drain(writer->changes, "", 0, &writer->change_batch);
    return tr_spool_writer_append(writer->spool, tr_buffer_get_bytes(&writer->change_batch), err);
}

static tr_status flush(tr_writer *writer, tr_error *err) {
    if (!writer->sink->async_writer) return TR_OK;
    if (tr_jdbc_change_buffer_get_row_count(writer->changes))
        tr_jdbc_change_buffer_drain(writer->changes, "", 0, &writer->change_batch);
    return tr_jdbc_async_writer_submit(writer->sink->async_writer, &writer->change_batch, err);
}

static tr_status write_rows(tr_writer *writer, const tr_batch *rows, tr_error *err) {
    jdbc_sink *sink = writer->sink;
    const sink_options *options = &sink->options;
    int64_t now_ms = tr_get_monotonic_ms();
    bool was_empty = !has_changes(writer), was_full = is_full(writer);
    if (was_empty)
        writer->flush_at_ms = options->config.flush_interval_ms
                                  ? tr_saturating_add(now_ms, options->config.flush_interval_ms)
                                  : INT64_MAX;
    tr_jdbc_change_buffer_add(writer->changes, rows);
    if (sink->async_writer) {
        bool has_max_rows = options->config.flush_rows &&
                            (int64_t)tr_jdbc_change_buffer_get_row_count(writer->changes) >= options->config.flush_rows;
        return has_max_rows || is_full(writer) || exceeds_memory_share(writer) || writer->flush_at_ms <= now_ms
                   ? flush(writer, err)
                   : TR_OK;
    }
    if (was_empty && !options->has_checkpoint_interval) tr_sink_request_barrier(&sink->base, writer->flush_at_ms);
    if (!was_full && is_full(writer)) tr_sink_request_barrier(&sink->base, now_ms);
    return exceeds_memory_share(writer) ? spool_changes(writer, err) : TR_OK;
}

/* Only during a commit: before that, the coordinator may be waiting for this worker. */
static bool is_backpressured(tr_writer *writer) {
    const jdbc_sink *sink = writer->sink;
    return sink->async_writer ? tr_jdbc_async_writer_is_backlogged(sink->async_writer)
                              : sink->is_committing && is_full(writer);
}

static tr_status prepare(tr_writer *writer, tr_prepare_reason reason, tr_buffer *pending, tr_error *err) {
    const jdbc_sink *sink = writer->sink;
    if (sink->async_writer) return flush(writer, err);
    if (!has_changes(writer)) return TR_OK;
    if (tr_jdbc_change_buffer_get_size_bytes(writer->changes) > TR_MAX_INLINE_PENDING_BYTES)
        TR_TRY(spool_changes(writer, err));
    tr_jdbc_change_buffer_drain(writer->changes, sink->id, *sink->id ? sink->commit_number + 1 : 0, pending);
    return TR_OK;
}

/* ---- Commits ---- */

/* Staging lets the database reject a row before a checkpoint holds it. */
static tr_status persist(tr_sink *base, const tr_commit_request *request, tr_error *err) {
    jdbc_sink *sink = (jdbc_sink *)base;
    if (sink->async_writer) return tr_jdbc_async_writer_drain(sink->async_writer, err);
    sink->is_committing = true;
    return sink->stages_before_commit ? tr_jdbc_transaction_writer_stage(sink->transaction_writer, request, err)
                                      : TR_OK;
}

/* With an asynchronous writer, only a restored checkpoint has pending output, and no writer is open yet. */
static tr_status commit(tr_sink *base, const tr_commit_request *request, tr_error *err) {
    jdbc_sink *sink = (jdbc_sink *)base;
    if (sink->async_writer) TR_TRY(tr_jdbc_async_writer_drain(sink->async_writer, err));
    if (request->pending.length) TR_TRY(tr_jdbc_transaction_writer_commit(sink->transaction_writer, request, err));
    sink->commit_number++;
    sink->is_committing = false;
    base->sink_context->wake_writers(base->sink_context);
    return TR_OK;
}

/* The restored commits have advanced the commit sequence. */
static tr_status recover(tr_sink *base, tr_error *err) {
    jdbc_sink *sink = (jdbc_sink *)base;
    return *sink->id ? tr_jdbc_transaction_writer_claim_sequence(sink->transaction_writer, sink->id,
                                                                 &sink->commit_number, err)
                     : TR_OK;
}

static void release_sink(jdbc_sink *sink) {
    tr_jdbc_async_writer_destroy(sink->async_writer);
    tr_jdbc_transaction_writer_close(sink->transaction_writer);
}

static void destroy(tr_sink *base) {
    release_sink((jdbc_sink *)base);
    tr_arena_destroy(((jdbc_sink *)base)->arena);
}

/* ---- Setting up ---- */

static tr_status read_options(const tr_jdbc_table *table, sink_options *out, tr_error *err) {
    const tr_context *context = table->context;
    int64_t checkpoint_interval_ms = 0;
    *out = (sink_options){.config.guarantee = TR_JDBC_GUARANTEE_UNSET};
    TR_TRY(tr_parse_table_options(table->table, context, tr_jdbc_sink_options, &out->config, err));
    TR_TRY(tr_options_get_duration_ms(&context->settings, "execution.checkpointing.interval", &checkpoint_interval_ms,
                                      err));
    out->has_checkpoint_interval = checkpoint_interval_ms || context->epoch;
    /* In a cluster, a former owner's asynchronous writer could overwrite newer rows. */
    out->commits_at_checkpoints =
        tr_is_checkpointing_enabled(context) && (out->config.guarantee != TR_JDBC_AT_LEAST_ONCE || context->epoch);
    return TR_OK;
}

tr_status tr_jdbc_sink_check(const tr_table *table, const tr_context *context, tr_arena *arena, tr_table_traits *traits,
                             tr_error *err) {
    tr_jdbc_table jdbc_table;
    sink_options options;
    TR_TRY(tr_jdbc_table_read(table, context, true, arena, &jdbc_table, err));
    TR_TRY(read_options(&jdbc_table, &options, err));
    traits->upsert = table->primary_key.count > 0;
    if (traits->upsert) traits->changes = TR_ALL_CHANGES & ~(1U << TR_UPDATE_BEFORE);
    if (traits->upsert && jdbc_table.statement)
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_SQL, "table '%s' has both a PRIMARY KEY and a 'sink.statement'", table->name),
            "the statement takes inserts only: drop the key, or name a table with 'table-name'");
    if (options.config.guarantee == TR_JDBC_EXACTLY_ONCE && !options.commits_at_checkpoints)
        tr_jdbc_report_ignored_option(&jdbc_table, "sink.delivery-guarantee", "execution.checkpointing.dir is not set");
    static const char reason[] = "rows are written at checkpoints, unless 'sink.delivery-guarantee' is at-least-once";
    if (options.commits_at_checkpoints)
        tr_jdbc_report_ignored_option(&jdbc_table, "sink.buffer-flush.max-rows", reason);
    if (options.commits_at_checkpoints && options.has_checkpoint_interval)
        tr_jdbc_report_ignored_option(&jdbc_table, "sink.buffer-flush.interval", reason);
    return tr_read_sink_parallelism(table, context, traits, err);
}

/* A job that ran on Flink may lack the permission to create the commit table, and had only at-least-once delivery. */
static tr_status init_commit_sequence(jdbc_sink *sink, const char *id, tr_error *err) {
    const tr_context *context = sink->table.context;
    tr_status status =
        tr_jdbc_transaction_writer_claim_sequence(sink->transaction_writer, id, &sink->commit_number, err);
    if (status == TR_OK) sink->id = id;
    if (status != TR_BAD_DATA) return status;
    if (context->epoch || sink->options.config.guarantee == TR_JDBC_EXACTLY_ONCE)
        return tr_with_hint(err, status,
                            "writing exactly once needs the table tailrace_commits; see the manual's page jdbc.md");
    tr_notice(context->notices, "%s; without the table tailrace_commits, rows may be written twice after a crash",
              err->message);
    sink->options.commits_at_checkpoints = false;
    return TR_OK;
}

static tr_status init_sink(jdbc_sink *sink, const tr_sink_spec *spec, const char *job_id, tr_error *err) {
    TR_TRY(tr_jdbc_transaction_writer_open(&sink->table, &sink->base, sink->options.config.max_retries,
                                           &sink->transaction_writer, err));
    if (sink->options.commits_at_checkpoints && (!spec->table->primary_key.count || sink->table.context->epoch))
        TR_TRY(
            init_commit_sequence(sink, tr_arena_printf(sink->arena, SINK_ID_FORMAT, job_id, spec->position + 1), err));
    if (!sink->options.commits_at_checkpoints)
        sink->async_writer = tr_jdbc_async_writer_create(sink->transaction_writer, &sink->base);
    return TR_OK;
}

tr_status tr_jdbc_sink_create(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_arena *arena,
                              tr_sink **out, tr_error *err) {
    static const tr_sink_ops ops = {.open = open_writer,
                                    .write = write_rows,
                                    .flush = flush,
                                    .prepare = prepare,
                                    .close = close_writer,
                                    .persist = persist,
                                    .commit = commit,
                                    .recover = recover,
                                    .destroy = destroy,
                                    .is_backpressured = is_backpressured};
    jdbc_sink *sink = TR_NEW(arena, jdbc_sink);
    /* One thread commits all sinks in turn, so a second open transaction could deadlock on the first's locks. */
    *sink = (jdbc_sink){.base.ops = &ops, .arena = arena, .id = "", .stages_before_commit = spec->position == 0};
    TR_TRY(tr_jdbc_table_read(spec->table, context, true, arena, &sink->table, err));
    TR_TRY(read_options(&sink->table, &sink->options, err));
    tr_status status = init_sink(sink, spec, job_id, err);
    if (status == TR_OK)
        *out = &sink->base;
    else
        release_sink(sink);
    return status;
}
