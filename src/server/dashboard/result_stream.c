/* result_stream.c: streams a sink's rows as server-sent events. The connection's thread filters and encodes them. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/sanitize.h"
#include "column/json_text.h"
#include "expr/evaluator.h"
#include "format/format.h"
#include "runtime/job_handle/subscription.h"
#include "server/dashboard/handlers.h"
#include "sql/binder/bind.h"
#include "sql/parser/parse.h"

enum { MAX_STREAMS = 16, HEARTBEAT_MS = 1000, WAIT_MS = 200 };

typedef struct {
    tr_response_stream base;
    tr_web *web;
    tr_arena *scratch;
    tr_context context;
    tr_options format_options;
    tr_evaluator *filter; /* NULL for every row. */
    tr_encoder *encoder;
    tr_subscription *subscription; /* NULL once the last event has been given. */
    int64_t remaining_rows;
    int64_t max_rows_per_second, second_started_ms, second_row_count;
    tr_buffer line;
    tr_buffer *out;
} result_stream;

static tr_status find_sink(tr_arena *arena, const tr_plan_summary *summary, const char *table,
                           const tr_node_summary **sink, tr_error *err) {
    const char *tables = nullptr;
    bool several = false;
    *sink = nullptr;
    for (int id = 0; id < summary->nodes.count; id++) {
        const tr_node_summary *node = &summary->nodes.items[id];
        if (node->kind != TR_NODE_SINK) continue;
        tables = tr_arena_printf(arena, "%s%s'%s'", tables ? tables : "", tables ? ", " : "", node->table);
        several |= !table && *sink && strcmp((*sink)->table, node->table) != 0;
        if (!table || strcmp(table, node->table) == 0) *sink = node;
    }
    if (*sink && !several) return TR_OK;
    tr_status status = table ? tr_fail(err, TR_BAD_SQL, "the job writes to no table '%.200s'", table)
                             : tr_fail(err, TR_BAD_SQL, "the job writes to several tables");
    return tr_with_hint(err, status, "the parameter 'table' can be %s", tables);
}

/* Against an empty catalog and no host, so that it can read nothing but the row and call none of the program's code. */
static tr_status compile_filter(result_stream *stream, tr_arena *arena, const char *text, const tr_type *row,
                                tr_error *err) {
    const tr_ast *syntax;
    TR_TRY(tr_parse_expression(arena, "where", text, &syntax, err));
    tr_catalog_transaction catalog = {arena, TR_DEFAULT_NAMESPACE};
    const tr_expr *condition;
    TR_TRY(tr_bind_expression(&(tr_bind_context){arena, &catalog, &stream->context}, syntax, row,
                              "a subscription's filter", &condition, err));
    if (condition->type->kind != TR_BOOLEAN)
        return tr_fail_at(err, TR_BAD_SQL, syntax->pos, "the filter must be a BOOLEAN, and this is %s",
                          tr_type_get_name(arena, condition->type));
    stream->filter = tr_evaluator_create_one(condition, &stream->context);
    return TR_OK;
}

static void write_columns(tr_buffer *out, tr_arena *arena, const tr_type *row) {
    tr_buffer_add_string(out, "event: columns\ndata: [");
    for (int i = 0; i < row->fields.count; i++) {
        tr_buffer_add_string(out, i ? ",{\"name\":" : "{\"name\":");
        tr_json_write_string(out, tr_bytes_from_string(row->fields.items[i].name));
        tr_buffer_add_string(out, ",\"type\":");
        tr_json_write_string(out, tr_bytes_from_string(tr_type_get_name(arena, tr_type_get_child(row, i))));
        tr_buffer_add_char(out, '}');
    }
    tr_buffer_add_string(out, "]\n\n");
}

static tr_status open_stream(tr_request *request, result_stream *stream, tr_error *err) {
    tr_arena *arena = request->arena;
    const tr_node_summary *sink;
    const char *where = tr_request_get_parameter(request, "where"), *zone = request->job->zone;
    stream->scratch = tr_arena_create();
    stream->context = (tr_context){.started_ms = tr_get_wall_clock_ms(), .batch_rows = 1024, .workers = 1};
    stream->remaining_rows = stream->max_rows_per_second = INT64_MAX;
    tr_options parameters = {request->parameters, request->parameter_count};
    TR_TRY(tr_options_get_int(&parameters, "limit", 1, INT64_MAX, &stream->remaining_rows, err));
    TR_TRY(tr_options_get_int(&parameters, "max-rate", 1, INT64_MAX, &stream->max_rows_per_second, err));
    TR_TRY(find_sink(arena, tr_metrics_take_snapshot(tr_job_handle_get_metrics(request->job->handle), arena).plan,
                     tr_request_get_parameter(request, "table"), &sink, err));
    if (where) TR_TRY(tr_zone_load(arena, zone[0] ? zone : nullptr, &stream->context.zone, err));
    if (where) TR_TRY(compile_filter(stream, arena, where, sink->row, err));
    TR_PUSH(arena, stream->format_options, (tr_option){"json.encode.decimal-as-plain-number", "true"});
    TR_PUSH(arena, stream->format_options, (tr_option){"json.map-null-key.mode", "LITERAL"});
    tr_format_spec *spec = TR_NEW(arena, tr_format_spec);
    *spec = (tr_format_spec){&tr_json_format, &stream->format_options, .row = sink->row};
    TR_TRY(tr_encoder_create(spec, &stream->encoder, err));
    stream->subscription = tr_subscribe(request->job->handle, sink);
    write_columns(&request->response.body, arena, sink->row);
    return TR_OK;
}

static void end_stream(result_stream *stream, const char *event, const char *reason) {
    tr_unsubscribe(stream->subscription);
    stream->subscription = nullptr;
    tr_buffer_printf(stream->out, "event: %s\ndata: {\"reason\":", event);
    tr_json_write_string(stream->out, tr_bytes_from_string(reason));
    tr_buffer_add_string(stream->out, "}\n\n");
}

static tr_status write_rows(result_stream *stream, tr_batch rows, tr_error *err) {
    tr_selection passed = {nullptr, rows.row_count};
    if (stream->filter) TR_TRY(tr_evaluate_filter(stream->filter, &rows, stream->scratch, &passed, err));
    tr_batch plain = {rows.row_count, rows.column_count, rows.columns};
    int64_t now_ms = tr_get_monotonic_ms();
    if (now_ms - stream->second_started_ms >= 1000) {
        stream->second_started_ms = now_ms;
        stream->second_row_count = 0;
    }
    for (size_t i = 0; i < passed.count && stream->remaining_rows; i++, stream->remaining_rows--) {
        if (++stream->second_row_count > stream->max_rows_per_second) break;
        size_t row = passed.rows ? passed.rows[i] : i;
        stream->line.length = 0;
        TR_TRY(stream->encoder->encode(stream->encoder, &plain, row, 1, &stream->line, err));
        tr_buffer_printf(stream->out,
                         "data: {\"op\":\"%s\",\"row\":", tr_change_get_name(tr_batch_get_change(&rows, row)));
        tr_buffer_add(stream->out, tr_bytes_trim(tr_buffer_get_bytes(&stream->line)));
        tr_buffer_add_string(stream->out, "}\n\n");
    }
    return TR_OK;
}

static tr_status write_events(void *argument, tr_error *err) {
    result_stream *stream = argument;
    int64_t heartbeat_ns = tr_get_monotonic_ns() + (int64_t)HEARTBEAT_MS * 1000000;
    while (!stream->out->length) {
        tr_batch rows;
        tr_arena_reset(stream->scratch);
        tr_subscription_state state = tr_subscription_next(stream->subscription, WAIT_MS, stream->scratch, &rows);
        if (rows.row_count) TR_TRY(write_rows(stream, rows, err));
        if (state == TR_SUBSCRIBER_DROPPED)
            end_stream(stream, "dropped", "the client read rows more slowly than the job produced them");
        else if (stream->second_row_count > stream->max_rows_per_second)
            end_stream(stream, "dropped", "the job produced more rows in a second than max-rate allows");
        else if (state == TR_RESULTS_ENDED || stream->web->closing)
            end_stream(stream, "end", "the job has ended");
        else if (!stream->remaining_rows)
            end_stream(stream, "end", "the limit has been reached");
        else if (!stream->out->length && tr_get_monotonic_ns() > heartbeat_ns)
            tr_buffer_add_string(stream->out, ":\n\n");
    }
    return TR_OK;
}

typedef struct {
    result_stream *stream;
    tr_error cause;
} failure;

static tr_status write_failure(void *argument, tr_error *err) {
    failure *failed = argument;
    tr_replace_invalid_utf8(failed->cause.message);
    end_stream(failed->stream, "failed", failed->cause.message);
    return TR_OK;
}

static bool read_stream(tr_response_stream *base, tr_buffer *out) {
    result_stream *stream = (result_stream *)base;
    if (!stream->subscription) return false;
    stream->out = out;
    failure failed = {stream};
    return tr_catch_errors(write_events, stream, &failed.cause) == TR_OK ||
           tr_catch_errors(write_failure, &failed, &(tr_error){0}) == TR_OK;
}

static void close_stream(tr_response_stream *base) {
    result_stream *stream = (result_stream *)base;
    tr_unsubscribe(stream->subscription);
    tr_encoder_destroy(stream->encoder);
    tr_evaluator_destroy(stream->filter);
    tr_buffer_free(&stream->line);
    tr_arena_destroy(stream->scratch);
    stream->web->stream_count--;
}

void tr_serve_results(tr_request *request) {
    result_stream *stream = TR_NEW(request->arena, result_stream);
    stream->base = (tr_response_stream){read_stream, close_stream};
    request->response.stream = &stream->base;
    stream->web = request->web;
    tr_error err;
    if (++request->web->stream_count > MAX_STREAMS) {
        tr_respond_error(request, 503, "%d clients are subscribed already; retry when one has disconnected",
                         MAX_STREAMS);
    } else if (open_stream(request, stream, &err) != TR_OK) {
        tr_respond_with_error(request, 400, &err);
    } else {
        request->response.status = 200;
        request->response.content_type = "text/event-stream";
        return;
    }
    close_stream(&stream->base);
    request->response.stream = nullptr;
}
