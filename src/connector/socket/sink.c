#include "connector/socket/sink.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "connector/socket/connection.h"

enum { STALL_TIMEOUT_MS = 60000, DELIVERY_POLL_MS = 2, MAX_DRAIN_READS = 2048 };

typedef struct {
    tr_sink base;
    tr_arena *arena;
    const tr_table *table;
    tr_socket_address address;
    tr_format_spec format_spec;
} socket_sink;

struct tr_writer {
    const socket_sink *sink;
    int fd; /* -1 until the first row, so that the workers without rows do not connect. */
    tr_encoder *encoder;
    tr_buffer text;
};

static tr_status open_writer(tr_sink *base, int worker, tr_writer **out, tr_error *err) {
    const socket_sink *sink = (socket_sink *)base;
    tr_encoder *encoder;
    TR_TRY(tr_encoder_create(&sink->format_spec, &encoder, err));
    TR_ON_UNWIND(tr_encoder_destroy, encoder);
    *out = tr_alloc(sizeof **out);
    **out = (tr_writer){sink, -1, encoder};
    return TR_OK;
}

static tr_status fail_write(const socket_sink *sink, tr_error *err) {
    return tr_fail_errno(err, "table '%s': cannot write to %s", sink->table->name, sink->address.name);
}

static tr_status fail_stall(const socket_sink *sink, tr_error *err) {
    return tr_fail(err, TR_IO, "table '%s': %s has read nothing for %d s", sink->table->name, sink->address.name,
                   STALL_TIMEOUT_MS / 1000);
}

static tr_status send_text(const tr_writer *writer, tr_error *err) {
    for (size_t offset = 0; offset < writer->text.length;) {
        ssize_t sent_bytes = send(writer->fd, writer->text.data + offset, writer->text.length - offset, MSG_NOSIGNAL);
        if (sent_bytes >= 0)
            offset += (size_t)sent_bytes;
        else if (errno != EAGAIN && errno != EINTR)
            return fail_write(writer->sink, err);
        else if (poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, STALL_TIMEOUT_MS) == 0)
            return fail_stall(writer->sink, err);
    }
    return TR_OK;
}

static tr_status write_rows(tr_writer *writer, const tr_batch *rows, tr_error *err) {
    writer->text.length = 0;
    if (writer->fd < 0) {
        int fd;
        TR_TRY(tr_socket_connect(writer->sink->table, &writer->sink->address, &fd, err));
        writer->fd = fd;
        tr_buffer_add(&writer->text, writer->encoder->header);
    }
    TR_TRY(writer->encoder->encode(writer->encoder, rows, 0, rows->row_count, &writer->text, err));
    return send_text(writer, err);
}

/* `send` only queues the rows, and succeeds once even if the peer has closed. So this waits for TCP's acknowledgment.
 */
static tr_status wait_for_delivery(tr_writer *writer, tr_prepare_reason reason, tr_buffer *pending, tr_error *err) {
    if (writer->fd < 0 || reason == TR_PREPARE_ROLL) return TR_OK;
    int64_t deadline_ms = 0;
    for (int previous_bytes = INT32_MAX, queued_bytes;; previous_bytes = queued_bytes) {
        int error;
        if (ioctl(writer->fd, SIOCOUTQ, &queued_bytes) != 0 ||
            getsockopt(writer->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) != 0)
            return fail_write(writer->sink, err);
        if (error) {
            errno = error;
            return fail_write(writer->sink, err);
        }
        if (!queued_bytes) return TR_OK;
        if (queued_bytes < previous_bytes) deadline_ms = tr_get_monotonic_ms() + STALL_TIMEOUT_MS;
        if (tr_get_monotonic_ms() >= deadline_ms) return fail_stall(writer->sink, err);
        poll(nullptr, 0, DELIVERY_POLL_MS);
    }
}

static void close_writer(tr_writer *writer) {
    /* Closing with unread input, such as a greeting, would reset the connection and discard the unsent rows. */
    char unread[4096];
    for (int i = 0; writer->fd >= 0 && i < MAX_DRAIN_READS; i++)
        if (recv(writer->fd, unread, sizeof unread, 0) <= 0) break;
    tr_close_descriptor(&writer->fd);
    tr_encoder_destroy(writer->encoder);
    tr_buffer_free(&writer->text);
    free(writer);
}

static void destroy_sink(tr_sink *sink) { tr_arena_destroy(((socket_sink *)sink)->arena); }

static tr_status init_sink(socket_sink *sink, const tr_context *context, tr_error *err) {
    const tr_table *table = sink->table;
    tr_format_spec *spec = &sink->format_spec;
    *spec = (tr_format_spec){.options = &table->options, .row = table->row, .context = context};
    TR_TRY(tr_get_table_format(table, &spec->format, err));
    TR_TRY(tr_check_option_names(table, tr_socket_options, spec->format, sink->arena, err));
    TR_TRY(tr_reject_metadata_columns(table, err));
    return tr_socket_address_read(table, sink->arena, &sink->address, err);
}

tr_status tr_socket_sink_check(const tr_table *table, const tr_context *context, tr_arena *arena,
                               tr_table_traits *traits, tr_error *err) {
    socket_sink sink = {.arena = arena, .table = table};
    TR_TRY(init_sink(&sink, context, err));
    const tr_format *format = sink.format_spec.format;
    bool is_stream_format = format->transport == TR_FILES_AND_MESSAGES;
    if (is_stream_format) {
        tr_encoder *encoder;
        TR_TRY(tr_encoder_create(&sink.format_spec, &encoder, err));
        is_stream_format = !encoder->start_file;
        tr_encoder_destroy(encoder);
    }
    if (!is_stream_format) return tr_fail(err, TR_BAD_SQL, "the %s format cannot be written to a socket", format->name);
    traits->changes = format->changes;
    traits->ordered = true;
    return TR_OK;
}

tr_status tr_socket_sink_create(const tr_sink_spec *spec, const tr_context *context, const char *job_id,
                                tr_arena *arena, tr_sink **out, tr_error *err) {
    static const tr_sink_ops ops = {.open = open_writer,
                                    .write = write_rows,
                                    .prepare = wait_for_delivery,
                                    .close = close_writer,
                                    .destroy = destroy_sink};
    socket_sink *sink = TR_NEW(arena, socket_sink);
    *sink = (socket_sink){{&ops}, arena, spec->table};
    TR_TRY(init_sink(sink, context, err));
    *out = &sink->base;
    return TR_OK;
}
