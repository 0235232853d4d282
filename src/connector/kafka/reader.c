/* reader.c: reads one partition, and decodes its messages to rows. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "connector/kafka/decoder.h"
#include "connector/kafka/fetcher.h"

enum { STALL_CHECK_INTERVAL_MS = 2000 };

struct tr_reader {
    tr_kafka_source *source;
    tr_arena *arena;
    tr_kafka_fetcher fetcher;
    tr_kafka_decoder *decoder;
    int64_t check_at_ms, commit_at_ms;
};

/* ---- Opening ---- */

/* The options say whether there is a stop, and a checkpoint where it was first found to be. */
static tr_status resolve_stop_offset(tr_reader *reader, tr_error *err) {
    const tr_kafka_source *source = reader->source;
    if (source->stop.kind != TR_KAFKA_UNBOUNDED && reader->fetcher.position.stop_offset != TR_KAFKA_NO_STOP)
        return TR_OK;
    rd_kafka_topic_partition_list_t *partitions = tr_rdkafka.topic_partition_list_new(1);
    tr_rdkafka.topic_partition_list_add(partitions, reader->fetcher.partition.topic, reader->fetcher.partition.index);
    tr_status status = tr_kafka_source_resolve(source, &source->stop, partitions, err);
    reader->fetcher.position.stop_offset = partitions->elems->offset;
    tr_rdkafka.topic_partition_list_destroy(partitions);
    return status;
}

static tr_status init_reader(tr_reader *reader, const tr_split *split, tr_bytes position, tr_error *err) {
    tr_kafka_source *source = reader->source;
    if (!tr_kafka_position_read(position, &reader->fetcher.position))
        return tr_with_hint(
            err,
            tr_fail(err, TR_BAD_DATA,
                    "%s: the checkpoint's position in '%s' is from another connector or a later version",
                    source->table.label, split->name),
            "resume with the release and the connector that made the checkpoint");
    TR_TRY(resolve_stop_offset(reader, err));
    TR_TRY(tr_kafka_decoder_create(&source->table, source->projected_columns, source->source_context, &reader->decoder,
                                   err));
    return tr_kafka_fetcher_open(&reader->fetcher, reader->arena, err);
}

tr_status tr_kafka_reader_open(tr_source *base, const tr_split *split, tr_bytes position, tr_reader **out,
                               tr_error *err) {
    tr_kafka_source *source = (tr_kafka_source *)base;
    tr_arena *arena = tr_arena_create();
    tr_reader *reader = TR_NEW(arena, tr_reader);
    *reader = (tr_reader){source, arena, {source}};
    tr_kafka_partition *partition = &reader->fetcher.partition;
    partition->topic = tr_kafka_parse_split_name(split->name, arena, &partition->index);
    reader->check_at_ms = tr_get_monotonic_ms() + STALL_CHECK_INTERVAL_MS;
    reader->commit_at_ms =
        source->auto_commit_interval_ms ? tr_get_monotonic_ms() + source->auto_commit_interval_ms : INT64_MAX;
    TR_ON_UNWIND(tr_kafka_reader_close, reader);
    tr_status status = init_reader(reader, split, position, err);
    if (status != TR_OK) tr_kafka_reader_close(reader);
    *out = status == TR_OK ? reader : nullptr;
    return status;
}

void tr_kafka_reader_close(tr_reader *reader) {
    tr_kafka_fetcher_close(&reader->fetcher);
    tr_kafka_decoder_destroy(reader->decoder);
    tr_arena_destroy(reader->arena);
}

void tr_kafka_reader_save_position(tr_reader *reader, tr_buffer *position) {
    tr_kafka_position_write(reader->fetcher.position, position);
}

/* ---- Reading ---- */

static tr_status decode_batch(tr_reader *reader, tr_read_result *result, tr_error *err) {
    tr_kafka_decoder_begin(reader->decoder, reader->fetcher.message_count);
    for (size_t index = 0;;) {
        tr_kafka_messages records;
        TR_TRY(tr_kafka_fetcher_get_records(&reader->fetcher, &index, &records, err));
        if (!records.count) return TR_OK;
        for (size_t i = 0; i < records.count; i++)
            result->bytes += (int64_t)(records.items[i]->len + records.items[i]->key_len);
        TR_TRY(
            tr_kafka_decoder_add(reader->decoder, reader->fetcher.partition.topic, records.items, records.count, err));
    }
}

int64_t tr_kafka_reader_get_backlog_rows(const tr_reader *reader) {
    const tr_kafka_fetcher *fetcher = &reader->fetcher;
    return fetcher->is_caught_up && !tr_kafka_fetcher_has_queued_messages(fetcher)
               ? 0
               : tr_kafka_fetcher_count_remaining(fetcher);
}

/* The job waits for unavailable brokers, and reports the cause. A closed connection alone is not reported. */
static void report_stall(tr_reader *reader, int64_t now_ms) {
    const tr_kafka_source *source = reader->source;
    char last_error[sizeof source->client->last_error];
    if (tr_kafka_client_get_last_error(source->client, reader->check_at_ms - STALL_CHECK_INTERVAL_MS, last_error,
                                       sizeof last_error) &&
        !tr_ends_with(last_error, "Disconnected"))
        tr_notice(source->table.context->notices, "%s: waiting for Kafka: %s", source->table.label, last_error);
    if (source->integrity.reads_committed && reader->fetcher.is_caught_up &&
        reader->fetcher.position.stop_offset != TR_KAFKA_NO_STOP &&
        tr_kafka_fetcher_count_remaining(&reader->fetcher) > 0)
        tr_notice(source->table.context->notices,
                  "%s: waiting for an open transaction at offset %" PRId64 " of topic '%s', partition %" PRId32,
                  source->table.label, reader->fetcher.position.next_offset, reader->fetcher.partition.topic,
                  reader->fetcher.partition.index);
    reader->check_at_ms = now_ms + STALL_CHECK_INTERVAL_MS;
}

static void auto_commit_offset(tr_reader *reader, int64_t now_ms) {
    reader->commit_at_ms = now_ms + reader->source->auto_commit_interval_ms;
    if (reader->fetcher.position.next_offset < 0) return;
    rd_kafka_topic_partition_list_t *partitions = tr_rdkafka.topic_partition_list_new(1);
    tr_rdkafka.topic_partition_list_add(partitions, reader->fetcher.partition.topic, reader->fetcher.partition.index)
        ->offset = reader->fetcher.position.next_offset;
    tr_rdkafka.commit(reader->source->client->handle, partitions, true);
    tr_rdkafka.topic_partition_list_destroy(partitions);
}

tr_status tr_kafka_reader_read(tr_reader *reader, tr_read_result *result, tr_error *err) {
    if (tr_kafka_fetcher_has_ended(&reader->fetcher)) {
        result->outcome = TR_READ_END;
        result->backlog_rows = 0;
        return TR_OK;
    }
    int64_t now_ms = tr_get_monotonic_ms();
    if (now_ms >= reader->commit_at_ms) auto_commit_offset(reader, now_ms);
    if (!tr_kafka_fetcher_poll(&reader->fetcher, now_ms)) {
        if (now_ms >= reader->check_at_ms) report_stall(reader, now_ms);
        result->outcome = TR_READ_WAIT;
        result->backlog_rows = reader->fetcher.is_caught_up ? 0 : tr_kafka_fetcher_count_remaining(&reader->fetcher);
        result->wait_until_ms = TR_MIN(reader->check_at_ms, reader->commit_at_ms);
        return TR_OK;
    }
    tr_status status = decode_batch(reader, result, err);
    tr_kafka_fetcher_release_batch(&reader->fetcher);
    TR_TRY(status);
    result->outcome = TR_READ_ROWS;
    result->backlog_rows = reader->fetcher.is_caught_up ? 0 : tr_kafka_fetcher_count_remaining(&reader->fetcher);
    return tr_kafka_decoder_finish(reader->decoder, &result->rows, err);
}

void tr_kafka_reader_locate_row(tr_reader *reader, size_t row_index, tr_buffer *location) {
    tr_kafka_decoder_locate_row(reader->decoder, reader->fetcher.partition.topic, reader->fetcher.partition.index,
                                row_index, location);
}
