#include "connector/kafka/committer.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "connector/kafka/rejection.h"

enum { MAX_ATTEMPTS = 5, RETRY_DELAY_US = 50000 };

static constexpr int64_t SEQUENCE_REFRESH_INTERVAL_MS = 600000;

static tr_kafka_client *get_client(const tr_kafka_committer *self) { return tr_kafka_sender_get_client(self->sender); }

static int get_timeout_ms(const tr_kafka_committer *self) {
    return tr_kafka_get_transaction_step_timeout_ms(get_client(self));
}

void tr_kafka_committer_close(tr_kafka_committer *self) {
    tr_kafka_sender_close(self->sender);
    self->sender = nullptr;
}

/* ---- The commit sequence ---- */

/* The sequence is an offset of partition 0 of the first topic that a transaction wrote, which the table may no longer
 * name. So every topic is a candidate. The table's own are added in case one broker does not know them yet. */
static tr_status list_sequence_partitions(const tr_kafka_committer *self, tr_kafka_client *consumer,
                                          rd_kafka_topic_partition_list_t **partitions, tr_error *err) {
    const rd_kafka_metadata_t *metadata;
    TR_TRY(tr_kafka_client_fetch_metadata(consumer, nullptr, &metadata, err));
    *partitions = tr_rdkafka.topic_partition_list_new(metadata->topic_cnt);
    for (int i = 0; i < metadata->topic_cnt; i++)
        tr_rdkafka.topic_partition_list_add(*partitions, metadata->topics[i].topic, 0);
    tr_rdkafka.metadata_destroy(metadata);
    for (int i = 0; i < self->table->topics.count; i++)
        if (!tr_rdkafka.topic_partition_list_find(*partitions, self->table->topics.items[i], 0))
            tr_rdkafka.topic_partition_list_add(*partitions, self->table->topics.items[i], 0);
    return TR_OK;
}

/* The admin API could list the group's offsets without their topics, but librdkafka aborts if such a request to a
 * coordinator fails or times out. */
static rd_kafka_resp_err_t request_commit_sequence(const tr_kafka_client *consumer,
                                                   rd_kafka_topic_partition_list_t *partitions, uint64_t *sequence) {
    rd_kafka_resp_err_t code = tr_rdkafka.committed(consumer->handle, partitions, consumer->request_timeout_ms);
    for (int i = 0; i < partitions->cnt && !code; i++) {
        const rd_kafka_topic_partition_t *partition = &partitions->elems[i];
        /* A commit reports a missing privilege, with its remedy. */
        if (partition->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
            partition->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            continue;
        code = partition->err;
        if (partition->offset > (int64_t)*sequence) *sequence = (uint64_t)partition->offset;
    }
    return code;
}

static tr_status read_commit_sequence(tr_kafka_committer *self, tr_kafka_client *consumer, tr_error *err) {
    int64_t deadline_ms = tr_get_monotonic_ms() + get_timeout_ms(self);
    for (;; usleep(RETRY_DELAY_US)) {
        rd_kafka_topic_partition_list_t *partitions;
        tr_status status = list_sequence_partitions(self, consumer, &partitions, err);
        if (status != TR_OK && err->cause != TR_CAUSE_PERMANENT && tr_get_monotonic_ms() < deadline_ms) continue;
        TR_TRY(status);
        uint64_t sequence = self->commit_sequence;
        rd_kafka_resp_err_t code = request_commit_sequence(consumer, partitions, &sequence);
        tr_rdkafka.topic_partition_list_destroy(partitions);
        if (!code) {
            self->commit_sequence = sequence;
            return TR_OK;
        }
        if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED || tr_get_monotonic_ms() >= deadline_ms)
            return tr_kafka_fail(consumer, code, err, "cannot read the commit sequence from the offsets of group '%s'",
                                 self->transactional_id);
    }
}

/* With read_committed, the consumer asks for stable offsets: the brokers may still be applying a transaction that has
 * been decided. */
tr_status tr_kafka_committer_read_sequence(tr_kafka_committer *self, tr_error *err) {
    // clang-format off
    const char *const overrides[] = {
        "group.id", self->transactional_id,
        "isolation.level", "read_committed",
        "enable.auto.commit", "false",
        "auto.offset.reset", nullptr, "commit.offsets.on.checkpoint", nullptr, "partition.discovery.interval.ms", nullptr,
        nullptr,
    };
    // clang-format on
    tr_kafka_client_config config = tr_kafka_table_get_client_config(self->table, RD_KAFKA_CONSUMER);
    config.overrides = overrides;
    tr_kafka_client *consumer;
    TR_TRY(tr_kafka_client_create(&config, &consumer, err));
    tr_status status = read_commit_sequence(self, consumer, err);
    tr_kafka_client_destroy(consumer);
    return status;
}

uint64_t tr_kafka_committer_get_next_sequence(const tr_kafka_committer *self) {
    return TR_MAX(self->commit_sequence, TR_KAFKA_INITIAL_SEQUENCE) + 1;
}

/* ---- Rejected records ---- */

static tr_status reject_record(void *user, const tr_kafka_record *record, uint64_t index, tr_error *err) {
    tr_kafka_committer *self = user;
    TR_TRY(tr_kafka_reject_record(self->sink, self->table, record, err));
    while (self->rejected.length <= index) tr_buffer_add_char(&self->rejected, false);
    self->rejected.data[index] = true;
    self->rejected_count++;
    return TR_OK;
}

typedef struct {
    tr_kafka_committer *committer;
    uint64_t next_index;
} record_cursor;

static tr_status send_unless_rejected(void *user, const tr_kafka_record *record, tr_error *err) {
    record_cursor *cursor = user;
    const tr_kafka_committer *self = cursor->committer;
    uint64_t index = cursor->next_index++;
    if (TR_UNLIKELY(index < self->rejected.length) && self->rejected.data[index]) return TR_OK;
    return tr_kafka_sender_send(self->sender, record, index, err);
}

/* ---- Transactions ---- */

tr_status tr_kafka_committer_acquire_id(tr_kafka_committer *self, tr_error *err) {
    tr_kafka_sender_spec spec = {self->table, self->transactional_id, reject_record, self};
    tr_status status =
        self->sender ? tr_kafka_sender_reconnect(self->sender, err) : tr_kafka_sender_open(spec, &self->sender, err);
    if (status == TR_OK) status = tr_kafka_committer_read_sequence(self, err);
    if (status != TR_OK) tr_kafka_committer_close(self);
    return status;
}

typedef struct {
    const char *sequence_topic;
    uint64_t sequence;
    tr_commit_request output; /* Empty to write only the commit sequence. */
    bool may_have_committed;
} transaction;

static tr_status send_commit_sequence(const tr_kafka_committer *self, const transaction *content, tr_error *err) {
    rd_kafka_topic_partition_list_t *offsets = tr_rdkafka.topic_partition_list_new(1);
    tr_rdkafka.topic_partition_list_add(offsets, content->sequence_topic, 0)->offset = (int64_t)content->sequence;
    rd_kafka_consumer_group_metadata_t *group = tr_rdkafka.consumer_group_metadata_new(self->transactional_id);
    rd_kafka_error_t *error =
        tr_rdkafka.send_offsets_to_transaction(get_client(self)->handle, offsets, group, get_timeout_ms(self));
    tr_rdkafka.consumer_group_metadata_destroy(group);
    tr_rdkafka.topic_partition_list_destroy(offsets);
    rd_kafka_resp_err_t code = error ? tr_rdkafka.error_code(error) : RD_KAFKA_RESP_ERR_NO_ERROR;
    tr_status status =
        tr_kafka_check_error(get_client(self), error, "cannot add the commit sequence to its transaction", err);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
        tr_error_set_hint(err, "an exactly-once sink needs the READ permission on topic '%s' and on group '%s'",
                          content->sequence_topic, self->transactional_id);
    return status;
}

/* The commit sequence is sent first, so that a user without permission to write it leaves no aborted records. */
static tr_status run_transaction(tr_kafka_committer *self, transaction *content, tr_error *err) {
    if (self->table->topics.count != 1) { /* The producer has not seen this topic, which may have to be created. */
        const rd_kafka_metadata_t *metadata;
        TR_TRY(tr_kafka_client_fetch_topic(get_client(self), content->sequence_topic, true, &metadata, err));
        tr_rdkafka.metadata_destroy(metadata);
    }
    TR_TRY(tr_kafka_sender_begin_transaction(self->sender, err));
    TR_TRY(send_commit_sequence(self, content, err));
    TR_TRY(tr_kafka_pending_visit_records(&content->output, send_unless_rejected, &(record_cursor){self}, err));
    TR_TRY(tr_kafka_sender_flush(self->sender, err));
    if (tr_kafka_sender_has_aborted(self->sender))
        return tr_fail(err, TR_IO, "%s: Kafka rejects the batches of its transaction", self->table->label);
    content->may_have_committed = true;
    TR_TRY(tr_kafka_check_error(get_client(self),
                                tr_rdkafka.commit_transaction(get_client(self)->handle, get_timeout_ms(self)),
                                "cannot commit its transaction", err));
    self->commit_sequence = content->sequence;
    self->refresh_sequence_at_ms = tr_get_monotonic_ms() + SEQUENCE_REFRESH_INTERVAL_MS;
    return TR_OK;
}

/* An open transaction would block the topic's read_committed consumers until it timed out. */
static void abort_and_close(tr_kafka_committer *self) {
    rd_kafka_error_t *error =
        tr_rdkafka.abort_transaction(get_client(self)->handle, get_client(self)->request_timeout_ms);
    if (error) tr_rdkafka.error_destroy(error);
    tr_kafka_committer_close(self);
}

/* After any failure, a new producer reads the commit sequence to learn whether the transaction was committed. */
static tr_status commit_with_retries(tr_kafka_committer *self, transaction *content, bool *was_committed,
                                     tr_error *err) {
    if (!self->sender) TR_TRY(tr_kafka_committer_acquire_id(self, err));
    for (int attempt = 1;; attempt++) {
        *was_committed = self->commit_sequence > content->sequence ||
                         (self->commit_sequence == content->sequence && !content->may_have_committed);
        if (!content->output.pending.length)
            content->sequence = TR_MAX(content->sequence, self->commit_sequence);
        else if (self->commit_sequence >= content->sequence)
            return TR_OK;
        size_t rejected_count = self->rejected_count;
        tr_status status = run_transaction(self, content, err);
        if (status == TR_OK) return TR_OK;
        if (!tr_kafka_is_transient(err)) {
            abort_and_close(self);
            return status;
        }
        if (self->rejected_count > rejected_count) attempt = 0;
        if (attempt == MAX_ATTEMPTS) {
            tr_kafka_committer_close(self);
            return status;
        }
        *err = (tr_error){};
        TR_TRY(tr_kafka_committer_acquire_id(self, err));
    }
}

tr_status tr_kafka_committer_refresh_sequence(tr_kafka_committer *self, const char *topic, tr_error *err) {
    if (tr_get_monotonic_ms() < self->refresh_sequence_at_ms) return TR_OK;
    return commit_with_retries(self, &(transaction){topic, TR_KAFKA_INITIAL_SEQUENCE}, &(bool){}, err);
}

tr_status tr_kafka_committer_commit(tr_kafka_committer *self, const tr_commit_request *request, bool *was_committed,
                                    tr_error *err) {
    tr_kafka_transaction_header header;
    TR_TRY(tr_kafka_pending_get_header(request->pending, &header, err));
    TR_SCOPED_BUFFER(topic);
    tr_status status = tr_kafka_pending_get_first_topic(request, &topic, err);
    if (status == TR_OK)
        status = commit_with_retries(self, &(transaction){tr_buffer_get_string(&topic), header.sequence, *request},
                                     was_committed, err);
    tr_buffer_free(&self->rejected);
    return status;
}
