/* decoder.h: decodes messages to table rows. A message produces a row for each pair of a row in its key and a row in
 * its value. In an upsert table, a message without a value deletes its key. */
#pragma once

#include "connector/kafka/table.h"

typedef struct tr_kafka_decoder tr_kafka_decoder;

/* `projected_columns` are indexes into the table's row. `source_context` receives bad records; nullptr in a check. */
tr_status tr_kafka_decoder_create(const tr_kafka_table *table, tr_ints projected_columns,
                                  tr_source_context *source_context, tr_kafka_decoder **decoder, tr_error *err);
void tr_kafka_decoder_destroy(tr_kafka_decoder *self);

void tr_kafka_decoder_begin(tr_kafka_decoder *self, size_t message_count); /* Invalidates the previous batch. */
/* Does not retain `messages`, but `topic` must outlive the rows. */
tr_status tr_kafka_decoder_add(tr_kafka_decoder *self, const char *topic, rd_kafka_message_t *const *messages,
                               size_t count, tr_error *err);
tr_status tr_kafka_decoder_finish(tr_kafka_decoder *self, tr_batch *rows, tr_error *err);
/* Appends the topic, partition and offset of the message that produced row `row_index` of the current batch. */
void tr_kafka_decoder_locate_row(const tr_kafka_decoder *self, const char *topic, int32_t partition, size_t row_index,
                                 tr_buffer *location);
