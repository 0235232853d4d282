/* rdkafka.h: the functions of librdkafka, resolved at run time. Only those in release 2.0 may be listed. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "base/library.h"

// clang-format off
#define TR_RDKAFKA_CALLS(X) \
    X(version) X(new) X(destroy_flags) X(opaque) X(poll) X(err2str) X(last_error) X(fatal_error) X(error_code) \
    X(error_string) X(error_is_retriable) X(error_destroy) X(sasl_set_credentials) \
    /* Configuration. */ \
    X(conf) X(conf_new) X(conf_destroy) X(conf_set) X(conf_get) X(conf_set_opaque) X(conf_set_log_cb) \
    X(conf_set_dr_msg_cb) X(conf_set_rebalance_cb) \
    /* Topics, partitions and offsets. */ \
    X(topic_new) X(topic_destroy) X(topic_name) X(metadata) X(metadata_destroy) X(topic_partition_list_new) \
    X(topic_partition_list_destroy) X(topic_partition_list_add) X(topic_partition_list_find) \
    X(topic_partition_list_copy) X(topic_partition_list_sort) X(query_watermark_offsets) X(get_watermark_offsets) \
    X(topic_partition_list_del_by_idx) X(offsets_for_times) \
    /* Queues and events. */ \
    X(queue_new) X(queue_destroy) X(queue_length) X(queue_poll) X(queue_io_event_enable) X(queue_cb_event_enable) \
    X(event_destroy) X(event_error) X(event_topic_partition_list) \
    /* Messages. */ \
    X(message_destroy) X(message_errstr) X(message_timestamp) X(message_headers) X(headers_new) X(headers_destroy) \
    X(header_add) X(header_get_all) X(header_get_last) \
    /* Producing. */ \
    X(msg_partitioner_murmur2) X(produce) X(producev) X(flush) X(purge) X(outq_len) X(init_transactions) \
    X(begin_transaction) X(send_offsets_to_transaction) X(commit_transaction) X(abort_transaction) \
    X(consumer_group_metadata_new) X(consumer_group_metadata_destroy) \
    /* Consuming, by partition and in a group. */ \
    X(consume_start_queue) X(consume_stop) X(consume_queue) X(consume_batch_queue) X(subscribe) X(unsubscribe) \
    X(poll_set_consumer) X(consumer_poll) X(consumer_close) X(assign) X(assignment_lost) X(commit) X(commit_queue) \
    X(committed) \
    /* Administration. Requests to a group's coordinator are left out: librdkafka aborts when one fails. */ \
    X(AdminOptions_new) X(AdminOptions_destroy) X(AdminOptions_set_request_timeout) X(topic_result_error) \
    X(NewTopic_new) X(NewTopic_set_config) X(NewTopic_destroy) X(CreateTopics) X(event_CreateTopics_result) \
    X(CreateTopics_result_topics) X(DeleteTopic_new) X(DeleteTopic_destroy) X(DeleteTopics) \
    X(event_DeleteTopics_result) X(DeleteTopics_result_topics) X(DeleteRecords_new) X(DeleteRecords_destroy) \
    X(DeleteRecords) X(ConfigResource_new) X(ConfigResource_destroy) X(DescribeConfigs) \
    X(event_DescribeConfigs_result) X(DescribeConfigs_result_resources) X(ConfigResource_configs) \
    X(ConfigEntry_name) X(ConfigEntry_value)
// clang-format on

typedef struct {
#define TR_RDKAFKA_MEMBER(name) TR_LIBRARY_MEMBER(rd_kafka_, name)
    TR_RDKAFKA_CALLS(TR_RDKAFKA_MEMBER)
#undef TR_RDKAFKA_MEMBER
} tr_rdkafka_calls;

/* rd_kafka_poll is tr_rdkafka.poll. It is valid after tr_rdkafka_load, which creating a client calls. */
extern tr_rdkafka_calls tr_rdkafka;
extern int32_t (*tr_rdkafka_message_leader_epoch)(const rd_kafka_message_t *message); /* NULL before release 2.1. */

/* The functions that fetch a topic's ID. Release 2.0's header does not declare them or their opaque types. */
typedef struct {
    void *(*TopicCollection_of_topic_names)(const char **topics, size_t count);
    void (*TopicCollection_destroy)(void *topics);
    void (*DescribeTopics)(rd_kafka_t *handle, const void *topics, const rd_kafka_AdminOptions_t *options,
                           rd_kafka_queue_t *queue);
    const void *(*event_DescribeTopics_result)(rd_kafka_event_t *event);
    const void **(*DescribeTopics_result_topics)(const void *result, size_t *count);
    const void *(*TopicDescription_topic_id)(const void *description);
    const char *(*Uuid_base64str)(const void *uuid);
} tr_rdkafka_topic_id_calls;

extern const tr_rdkafka_topic_id_calls *tr_rdkafka_topic_ids; /* NULL before release 2.3. */

tr_status tr_rdkafka_load(tr_error *err); /* Safe from any thread. */
