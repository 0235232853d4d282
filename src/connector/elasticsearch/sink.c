/* sink.c: the Elasticsearch and OpenSearch sinks, which have two modes.
 *
 * With a key and checkpoints, the checkpoint stores the actions, and its commit sends them. So no document comes from
 * rows that a replay might not produce again, such as those of a snapshot or a join's intermediate results. Repeating a
 * commit is idempotent. Otherwise each writer sends its actions as they arrive, and a barrier flushes it. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "column/json_text.h"
#include "connector/elasticsearch/pending.h"
#include "connector/elasticsearch/target.h"
#include "connector/registry.h"

#define INDEX_KEY_FORMAT "search index %s" /* Checkpoints store the key. */

enum { MAX_ID_BYTES = 512, MAX_PENDING_BYTES = 16 << 20 };

typedef struct {
    tr_sink base;
    tr_arena *arena;
    const tr_context *context;
    const char *table_description;
    tr_elasticsearch_config config;
    tr_document_target target;
    tr_format_spec format_spec;
    tr_bulk_writer commit_writer;
    atomic_bool is_committing;
} elasticsearch_sink;

struct tr_writer {
    elasticsearch_sink *sink;
    tr_bulk_writer bulk;
    tr_pending_actions pending;
    tr_encoder *encoder;
    tr_arena *scratch;
    tr_buffer index, id, document, clearing_document;
};

static tr_bulk_writer make_bulk_writer(const elasticsearch_sink *sink, int worker) {
    return (tr_bulk_writer){&sink->config, sink->table_description, sink->base.sink_context, sink->context->notices,
                            worker % sink->config.hosts.count};
}

static void close_writer(tr_writer *writer) {
    tr_buffer_free(&writer->pending.block);
    tr_bulk_writer_free(&writer->bulk);
    tr_encoder_destroy(writer->encoder);
    tr_arena_destroy(writer->scratch);
    tr_buffer_free(&writer->index);
    tr_buffer_free(&writer->id);
    tr_buffer_free(&writer->document);
    tr_buffer_free(&writer->clearing_document);
    free(writer);
}

static tr_status open_writer(tr_sink *base, int worker, tr_writer **out, tr_error *err) {
    elasticsearch_sink *sink = (elasticsearch_sink *)base;
    tr_writer *writer = tr_alloc(sizeof *writer);
    *writer =
        (tr_writer){sink, make_bulk_writer(sink, worker), {base->sink_context->get_spool(base->sink_context, worker)}};
    TR_ON_UNWIND(close_writer, writer);
    writer->scratch = tr_arena_create();
    tr_status status = tr_encoder_create(&sink->format_spec, &writer->encoder, err);
    if (status != TR_OK) close_writer(writer);
    *out = status == TR_OK ? writer : nullptr;
    return status;
}

/* The server would reject the whole request for such an action, instead of one item. */
static tr_status validate_action(const tr_bulk_action *action, bool needs_id, tr_error *err) {
    if (!action->index.length) return tr_fail(err, TR_BAD_DATA, "the index name is empty");
    if (needs_id && (!action->id.length || action->id.length > MAX_ID_BYTES))
        return tr_fail(err, TR_BAD_DATA, "the document ID has %zu bytes, but must have 1 to %d", action->id.length,
                       MAX_ID_BYTES);
    tr_bytes document = action->document;
    if (!action->is_delete && (!document.length || memchr(document.data, '\n', document.length)))
        return tr_fail(err, TR_BAD_DATA, "the document is not one line of JSON");
    return TR_OK;
}

/* The server merges objects, so a map would keep the keys that an update removes. This writes an object that sets each
 * of the row's maps and variants to null, or nothing if it has none. An array is always replaced whole. */
static void write_clearing_object(tr_buffer *out, const tr_type *row_type, const tr_vector *fields, size_t row) {
    const size_t start = out->length;
    for (int i = 0; i < row_type->fields.count; i++) {
        const tr_type *type = fields[i].type;
        bool may_be_object = (tr_is_nested(type) && type->kind != TR_ARRAY) || type->kind == TR_VARIANT;
        if (!may_be_object || tr_is_null(&fields[i], row)) continue;
        const size_t member_start = out->length;
        tr_buffer_add_char(out, member_start == start ? '{' : ',');
        tr_json_write_string(out, tr_bytes_from_string(row_type->fields.items[i].name));
        tr_buffer_add_char(out, ':');
        const size_t value_start = out->length;
        if (type->kind == TR_ROW)
            write_clearing_object(out, tr_type_get_child(row_type, i), fields[i].children, row);
        else
            tr_buffer_add_string(out, "null");
        if (out->length == value_start) out->length = member_start;
    }
    if (out->length > start) tr_buffer_add_char(out, '}');
}

static bool is_full(const tr_writer *writer) {
    return tr_pending_actions_get_size_bytes(&writer->pending) >= MAX_PENDING_BYTES;
}

static tr_status add_action(tr_writer *writer, const tr_bulk_action *action, tr_error *err) {
    elasticsearch_sink *sink = writer->sink;
    if (!sink->config.commits_at_checkpoints) return tr_bulk_add(&writer->bulk, action, err);
    if (!tr_pending_actions_get_size_bytes(&writer->pending) && sink->config.flush_interval_ms)
        tr_sink_request_barrier(&sink->base, tr_saturating_add(tr_get_monotonic_ms(), sink->config.flush_interval_ms));
    bool was_full = is_full(writer);
    TR_TRY(tr_pending_actions_add(&writer->pending, action, err));
    if (!was_full && is_full(writer)) tr_sink_request_barrier(&sink->base, tr_get_monotonic_ms());
    return TR_OK;
}

static tr_status write_rows(tr_writer *writer, const tr_batch *rows, tr_error *err) {
    const tr_document_target *target = &writer->sink->target;
    tr_arena_reset(writer->scratch);
    const tr_batch documents = tr_batch_project(writer->scratch, rows, target->document_columns);
    for (size_t row = 0; row < rows->row_count; row++) {
        bool is_delete = tr_change_is_retraction(tr_batch_get_change(rows, row)), is_null;
        writer->index.length = writer->id.length = writer->document.length = writer->clearing_document.length = 0;
        tr_document_write_index(&writer->index, target, rows, row);
        tr_document_write_id(&writer->id, target, rows, row);
        if (!is_delete) TR_TRY(tr_encode_message(writer->encoder, &documents, row, &writer->document, &is_null, err));
        if (!is_delete && writer->id.length)
            write_clearing_object(&writer->clearing_document, writer->sink->format_spec.row, documents.columns, row);
        tr_bulk_action action = {tr_buffer_get_bytes(&writer->index), tr_buffer_get_bytes(&writer->id),
                                 tr_bytes_trim(tr_buffer_get_bytes(&writer->document)), is_delete,
                                 tr_buffer_get_bytes(&writer->clearing_document)};
        if (validate_action(&action, target->id_columns.count > 0, err) == TR_OK)
            TR_TRY(add_action(writer, &action, err));
        else
            TR_TRY(tr_bulk_reject(&writer->bulk, is_delete ? action.id : action.document, err));
    }
    return TR_OK;
}

static tr_status flush_writer(tr_writer *writer, tr_error *err) { return tr_bulk_flush(&writer->bulk, err); }

static tr_status prepare_writer(tr_writer *writer, tr_prepare_reason reason, tr_buffer *pending, tr_error *err) {
    tr_pending_actions_prepare(&writer->pending, pending);
    return flush_writer(writer, err);
}

/* Only during a commit: before that, the coordinator may be waiting for this worker. */
static bool is_backpressured(tr_writer *writer) { return writer->sink->is_committing && is_full(writer); }

/* A restored checkpoint can have pending output in either mode. */
static tr_status commit(tr_sink *base, const tr_commit_request *request, tr_error *err) {
    elasticsearch_sink *sink = (elasticsearch_sink *)base;
    if (!request->pending.length) return TR_OK;
    if (!sink->commit_writer.config) sink->commit_writer = make_bulk_writer(sink, 0);
    sink->is_committing = true;
    tr_status status = tr_send_pending_actions(request, &sink->commit_writer, err);
    sink->is_committing = false;
    base->sink_context->wake_writers(base->sink_context);
    return status;
}

static void destroy_sink(tr_sink *base) {
    elasticsearch_sink *sink = (elasticsearch_sink *)base;
    tr_bulk_writer_free(&sink->commit_writer);
    tr_arena_destroy(sink->arena);
}

static tr_status init_sink(elasticsearch_sink *sink, const tr_table *table, tr_error *err) {
    tr_arena *arena = sink->arena;
    sink->table_description = tr_arena_printf(arena, "table '%s'", table->name);
    TR_TRY(tr_elasticsearch_read_config(table, sink->context, arena, &sink->config, err));
    TR_TRY(tr_document_target_init(&sink->target, table, &sink->config, sink->context->zone, arena, err));
    sink->format_spec = (tr_format_spec){sink->config.encoder, &table->options,
                                         .row = tr_type_project(arena, table->row, sink->target.document_columns),
                                         .context = sink->context, .is_message_mode = true};
    return TR_OK;
}

static tr_status check_sink(const tr_table *table, const tr_context *context, tr_arena *arena, tr_table_traits *traits,
                            tr_error *err) {
    elasticsearch_sink sink = {.arena = arena, .context = context};
    TR_TRY(init_sink(&sink, table, err));
    tr_encoder *encoder;
    TR_TRY(tr_encoder_create(&sink.format_spec, &encoder, err));
    tr_encoder_destroy(encoder);
    traits->upsert = table->primary_key.count > 0;
    /* A later change to a document would not find the index that the current time selected. */
    if (traits->upsert && !sink.target.uses_current_time) traits->changes = TR_ALL_CHANGES & ~(1u << TR_UPDATE_BEFORE);
    return tr_read_sink_parallelism(table, context, traits, err);
}

static tr_status create_sink(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_arena *arena,
                             tr_sink **out, tr_error *err) {
    static const tr_sink_ops ops = {.open = open_writer,
                                    .write = write_rows,
                                    .flush = flush_writer,
                                    .prepare = prepare_writer,
                                    .close = close_writer,
                                    .is_backpressured = is_backpressured,
                                    .commit = commit,
                                    .destroy = destroy_sink};
    elasticsearch_sink *sink = TR_NEW(arena, elasticsearch_sink);
    *sink = (elasticsearch_sink){{&ops}, arena, context};
    TR_TRY(init_sink(sink, spec->table, err));
    *out = &sink->base;
    return TR_OK;
}

static void locate_table(const tr_options *options, const char *base_directory, tr_arena *arena,
                         tr_location *location) {
    const tr_option *index = tr_options_find(options, "index");
    location->kind = TR_LOCATION_DATABASE;
    if (index) TR_PUSH(arena, location->keys, tr_arena_printf(arena, INDEX_KEY_FORMAT, index->value));
}

#define CONNECTOR(name) {name, .check_sink = check_sink, .create_sink = create_sink, .locate = locate_table}
const tr_connector tr_elasticsearch_6_connector = CONNECTOR("elasticsearch-6");
const tr_connector tr_elasticsearch_7_connector = CONNECTOR("elasticsearch-7");
const tr_connector tr_elasticsearch_8_connector = CONNECTOR("elasticsearch-8");
const tr_connector tr_opensearch_connector = CONNECTOR("opensearch");
const tr_connector tr_opensearch_2_connector = CONNECTOR("opensearch-2");
