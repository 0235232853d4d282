#include "runtime/task/exchange_writer.h"

#include <stdlib.h>

#include "plan/lookup.h"
#include "runtime/exchange/partitioner.h"
#include "runtime/exchange/row_buffer.h"
#include "runtime/task/task.h"

static constexpr int TOTAL_CREDITS = 48;
static constexpr int MIN_CHANNEL_CREDITS = 2;
/* A message should have this many rows, or a quarter of `batch_rows` if that is less. */
static constexpr size_t MIN_MESSAGE_ROWS = 256;
static constexpr size_t MAX_MESSAGES_PER_BATCH = 4;

struct tr_exchange_writer {
    tr_task *task;
    const tr_exchange_spec *spec;
    TR_LIST(tr_channel *) channels;
    int round_robin_index;
    tr_arena *scratch;
    TR_HEAP_LIST(tr_message *) messages; /* All that it has allocated. */
    /* A batch with fewer rows is buffered, until there are twice as many. 0 if the exchange has no buffer. */
    size_t min_batch_rows;
    tr_row_buffer buffer;
    int64_t buffer_read_at_ns; /* Of its first rows. */
    tr_ints time_columns;      /* The event times. */
    int window_end_column;     /* -1 for none. With neither column, no row may pass a watermark. */
    int64_t pending_watermark_ms;
    int skipped_watermark_count;
    bool has_sent_watermark;
};

static tr_channel *open_channel(tr_worker *sender, const tr_exec_node *head, int input, int rank) {
    const tr_execution_graph *graph = sender->graph;
    int index = rank - graph->deployment->first_rank;
    if (index >= 0 && index < graph->worker_count) {
        tr_task *receiver = head->instances[index]->task;
        return tr_input_gate_add_channel(receiver->gate, receiver->worker->arena, input, &sender->latch);
    }
    tr_transport *transport = graph->deployment->transport;
    tr_channel *channel = TR_NEW(sender->arena, tr_channel);
    channel->remote = transport->open_channel(transport, rank);
    return channel;
}

/* Whether an operator can observe the watermark that precedes a row that is not late. */
static bool observes_every_watermark(const tr_plan *plan) {
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        if (node->kind == TR_NODE_PROCESS || (node->kind == TR_NODE_SCAN && node->scan.watermark_per_row) ||
            (node->kind == TR_NODE_WATERMARK && node->watermark.per_row))
            return true;
    }
    return false;
}

static size_t get_min_batch_rows(const tr_exchange_writer *writer, const tr_node *receiver) {
    const tr_execution_graph *graph = writer->task->worker->graph;
    const tr_routing routing = writer->spec->routing;
    if (!tr_deployment_is_whole_job(graph->deployment)) return 0; /* The transport of a cluster has its own buffers. */
    /* Only the requests of one batch are concurrent. */
    if (routing == TR_FORWARD && tr_find_model_table(receiver))
        return TR_MIN(graph->context->batch_rows / 3, MIN_MESSAGE_ROWS);
    if (graph->worker_count == 1 || (routing != TR_BY_KEY && routing != TR_GATHER)) return 0;
    return TR_MIN(graph->context->batch_rows / MAX_MESSAGES_PER_BATCH, MIN_MESSAGE_ROWS) *
           (size_t)writer->channels.count;
}

/* The column of `input` that holds the end of a row's window or slice, if `receiver` finds late rows by comparing that
 * with the watermark, without a time zone. Otherwise -1. */
static int find_window_end_column(const tr_node *receiver, int input, const tr_context *context) {
    const bool is_utc = tr_zone_is_utc(context->zone);
    if (receiver->kind == TR_NODE_JOIN && receiver->join.method == TR_JOIN_WINDOW)
        return is_utc || !receiver->join.is_local_time_zone ? receiver->join.time_columns[input] : -1;
    if (receiver->kind != TR_NODE_AGGREGATE || receiver->aggregate.phase != TR_GLOBAL) return -1;
    const tr_window_spec *window = &receiver->aggregate.window;
    if (window->kind == TR_NO_WINDOW || window->processing_time) return -1;
    return is_utc || !window->is_local_time_zone ? receiver->aggregate.keys.count : -1;
}

static void open_buffer(tr_exchange_writer *writer, const tr_type *row, const tr_node *receiver, int input) {
    writer->window_end_column = -1;
    writer->buffer.row = row;
    const tr_worker *worker = writer->task->worker;
    const tr_execution_graph *graph = worker->graph;
    writer->min_batch_rows = get_min_batch_rows(writer, receiver);
    if (!writer->min_batch_rows) return;
    writer->buffer.arena = tr_arena_create_child(worker->arena);
    if (observes_every_watermark(graph->plan)) return;
    const int window_end_column = find_window_end_column(receiver, input, graph->context);
    for (int i = 0; i < row->fields.count; i++) {
        const tr_type *type = tr_type_get_child(row, i);
        if (tr_type_get_layout(type) != TR_LAYOUT_I64) continue;
        if (type->time == TR_EVENT_TIME) TR_PUSH(worker->arena, writer->time_columns, i);
        if (i == window_end_column) writer->window_end_column = i;
    }
}

void tr_exchange_writer_connect(tr_operator_instance *sender, const tr_exec_node *head, int input, int receiver_count) {
    tr_worker *worker = sender->task->worker;
    tr_exchange_writer *writer = TR_NEW(worker->arena, tr_exchange_writer);
    TR_PUSH(worker->arena, sender->writers, writer);
    writer->task = sender->task;
    writer->spec = &tr_node_get_input(head->node, input)->exchange;
    writer->pending_watermark_ms = TR_NO_WATERMARK;
    writer->scratch = tr_arena_create();
    for (int rank = 0; rank < receiver_count; rank++) {
        if (writer->spec->routing == TR_FORWARD && rank != worker->rank) continue;
        tr_channel *channel = open_channel(worker, head, input, rank);
        channel->credit_count = TR_MAX(TOTAL_CREDITS / worker->graph->worker_count, MIN_CHANNEL_CREDITS);
        channel->exhausted_count = &sender->task->exhausted_channel_count;
        TR_PUSH(worker->arena, writer->channels, channel);
    }
    open_buffer(writer, sender->exec_node->node->row, head->node, input);
}

void tr_exchange_writer_destroy(tr_exchange_writer *writer) {
    for (size_t i = 0; i < writer->messages.count; i++) {
        tr_arena_destroy(writer->messages.items[i]->arena);
        free(writer->messages.items[i]);
    }
    free(writer->messages.items);
    tr_arena_destroy(writer->scratch);
}

/* A later stage of the same worker is never on the call stack, so it can be called directly if nothing is queued. */
static bool can_deliver_directly(const tr_channel *channel) {
    if (channel->remote) return true;
    return channel->inbox->latch == channel->sender_latch && channel->in_flight == 0 && !channel->is_at_barrier;
}

static tr_status deliver_directly(tr_channel *channel, const tr_message *message, tr_error *err) {
    if (!channel->remote) return tr_task_deliver(channel->inbox->task, channel, message, err);
    channel->remote->send(channel->remote, message);
    return TR_OK;
}

static tr_message *create_message(tr_exchange_writer *writer, tr_channel *channel, tr_message content) {
    tr_message *message = tr_channel_take_free_message(channel);
    if (!message) {
        TR_APPEND(writer->messages, tr_alloc(sizeof *message));
        message = writer->messages.items[writer->messages.count - 1];
    }
    content.arena = message->arena;
    content.channel = channel;
    content.read_at_ns = writer->task->worker->time.read_at_ns;
    *message = content;
    return message;
}

/* The receiving gate may be blocking this channel until an earlier stage of this worker sends the barrier, and a yield
 * runs only later stages. The task is not scheduled again until it has credit, which bounds the excess. */
static bool may_exceed_credit(const tr_task *task) {
    const tr_job_control *control = task->worker->control;
    return control->pending_ack_count > 0 && task->barrier_count == control->barrier_count;
}

/* A message may outlive the reader that owns its vectors' types, so it takes those of the plan. */
static void set_field_types(tr_vector *fields, const tr_type *parent) {
    for (int i = 0; fields && i < parent->fields.count; i++) {
        fields[i].type = tr_type_get_child(parent, i);
        set_field_types(fields[i].children, fields[i].type);
    }
}

/* `selection` is nullptr for all rows. */
static tr_status send_rows(tr_exchange_writer *writer, tr_channel *channel, const tr_batch *rows,
                           const tr_selection *selection, tr_error *err) {
    while (channel->in_flight >= channel->credit_count && !may_exceed_credit(writer->task))
        TR_TRY(tr_task_yield(writer->task, err));
    channel->is_flushed = false;
    tr_message content = {.kind = TR_MESSAGE_ROWS, .watermark_ms = TR_NO_WATERMARK};
    if (can_deliver_directly(channel)) {
        content.rows = selection ? tr_batch_gather(writer->scratch, rows, *selection) : *rows;
        return deliver_directly(channel, &content, err);
    }
    tr_message *message = create_message(writer, channel, content);
    if (!message->arena) message->arena = tr_arena_create();
    tr_arena_reset(message->arena);
    message->rows = tr_batch_copy(message->arena, rows, selection);
    assert(rows->column_count == writer->buffer.row->fields.count);
    set_field_types(message->rows.columns, writer->buffer.row);
    tr_channel_enqueue(channel, message);
    return TR_OK;
}

/* The sender's own worker is last, so that the others are busy while it processes its partition. */
static int get_nth_receiver(const tr_exchange_writer *writer, int nth) {
    return (writer->task->worker->index + 1 + nth) % writer->channels.count;
}

static tr_status send_partitions(tr_exchange_writer *writer, const tr_batch *rows, tr_error *err) {
    const tr_selection *partitions = tr_partition_rows(writer->scratch, writer->spec, rows, writer->channels.count);
    for (int nth = 0; nth < writer->channels.count; nth++) {
        int receiver = get_nth_receiver(writer, nth);
        const tr_selection *partition = &partitions[receiver];
        if (partition->count)
            TR_TRY(send_rows(writer, writer->channels.items[receiver], rows,
                             partition->count == rows->row_count ? nullptr : partition, err));
    }
    return TR_OK;
}

static tr_status send_batch(tr_exchange_writer *writer, const tr_batch *rows, tr_error *err) {
    tr_arena_reset(writer->scratch);
    int receiver_count = writer->channels.count;
    tr_routing routing = writer->spec->routing;
    if (receiver_count > 1 && (routing == TR_BY_KEY || routing == TR_CUSTOM_PARTITION))
        return send_partitions(writer, rows, err);
    if (routing == TR_BROADCAST) {
        for (int nth = 0; nth < receiver_count; nth++)
            TR_TRY(send_rows(writer, writer->channels.items[get_nth_receiver(writer, nth)], rows, nullptr, err));
        return TR_OK;
    }
    if (routing == TR_ROUND_ROBIN) writer->round_robin_index = (writer->round_robin_index + 1) % receiver_count;
    return send_rows(writer, writer->channels.items[writer->round_robin_index], rows, nullptr, err);
}

/* A flush skips the channels that have carried nothing since the last, or each stage would multiply it. */
static tr_status send_signal(tr_exchange_writer *writer, tr_message signal, tr_error *err) {
    for (int nth = 0; nth < writer->channels.count; nth++) {
        tr_channel *channel = writer->channels.items[get_nth_receiver(writer, nth)];
        if (signal.flush && channel->is_flushed) continue;
        channel->is_flushed = signal.flush;
        if (can_deliver_directly(channel)) {
            TR_TRY(deliver_directly(channel, &signal, err));
        } else if (signal.kind != TR_MESSAGE_SIGNAL || !tr_channel_coalesce_signal(channel, &signal)) {
            tr_channel_enqueue(channel, create_message(writer, channel, signal));
        }
    }
    return TR_OK;
}

tr_status tr_exchange_flush(tr_exchange_writer *writer, tr_error *err) {
    if (writer->buffer.row_count) {
        tr_worker_clock *time = &writer->task->worker->time;
        const int64_t outer_read_at_ns = time->read_at_ns;
        time->read_at_ns = writer->buffer_read_at_ns;
        const tr_batch rows = tr_row_buffer_take(&writer->buffer);
        TR_TRY(send_batch(writer, &rows, err));
        time->read_at_ns = outer_read_at_ns;
    }
    const int64_t watermark_ms = writer->pending_watermark_ms;
    if (watermark_ms == TR_NO_WATERMARK) return TR_OK;
    writer->pending_watermark_ms = TR_NO_WATERMARK;
    writer->skipped_watermark_count = 0;
    writer->has_sent_watermark = true;
    return send_signal(writer, (tr_message){.kind = TR_MESSAGE_SIGNAL, .watermark_ms = watermark_ms}, err);
}

static int64_t find_min_time_ms(const tr_vector *times) {
    int64_t min_time_ms = INT64_MAX;
    for (size_t row = 0; row < times->row_count; row++)
        min_time_ms = TR_MIN(min_time_ms, TR_VALUES(times, int64_t)[row]);
    return min_time_ms;
}

static bool must_follow_pending_watermark(const tr_exchange_writer *writer, const tr_batch *rows) {
    if (writer->pending_watermark_ms == TR_NO_WATERMARK) return false;
    int64_t min_time_ms = writer->time_columns.count ? INT64_MAX : INT64_MIN;
    if (writer->window_end_column >= 0)
        min_time_ms = tr_saturating_add(find_min_time_ms(&rows->columns[writer->window_end_column]), -1);
    for (int i = 0; i < writer->time_columns.count; i++)
        min_time_ms = TR_MIN(min_time_ms, find_min_time_ms(&rows->columns[writer->time_columns.items[i]]));
    return min_time_ms <= writer->pending_watermark_ms;
}

tr_status tr_exchange_write_rows(tr_exchange_writer *writer, const tr_batch *rows, tr_error *err) {
    const bool is_small = rows->row_count < writer->min_batch_rows;
    if (!is_small || must_follow_pending_watermark(writer, rows)) TR_TRY(tr_exchange_flush(writer, err));
    if (!is_small) return send_batch(writer, rows, err);
    if (writer->buffer.row_count == 0) writer->buffer_read_at_ns = writer->task->worker->time.read_at_ns;
    tr_row_buffer_add(&writer->buffer, rows, 3 * writer->min_batch_rows);
    if (writer->buffer.row_count >= 2 * writer->min_batch_rows) return tr_exchange_flush(writer, err);
    tr_task_schedule_flush(writer->task);
    return TR_OK;
}

/* A watermark goes to every channel, so with many of them only every few is sent even while no row is buffered. The
 * first is never delayed, since CURRENT_WATERMARK distinguishes it from none. */
static bool delays_watermark(tr_exchange_writer *writer) {
    if (!writer->min_batch_rows || !writer->has_sent_watermark) return false;
    if (writer->buffer.row_count && writer->time_columns.count) return true;
    if (writer->buffer.row_count && writer->window_end_column < 0) return false;
    return ++writer->skipped_watermark_count < writer->channels.count / 2;
}

tr_status tr_exchange_write_signal(tr_exchange_writer *writer, tr_message signal, tr_error *err) {
    if (signal.watermark_ms == TR_NO_WATERMARK) {
        TR_TRY(tr_exchange_flush(writer, err));
        return send_signal(writer, signal, err);
    }
    writer->pending_watermark_ms = signal.watermark_ms;
    if (!delays_watermark(writer)) return tr_exchange_flush(writer, err);
    tr_task_schedule_flush(writer->task);
    return TR_OK;
}
