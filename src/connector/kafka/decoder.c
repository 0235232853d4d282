#include "connector/kafka/decoder.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "expr/evaluator.h"

#define LOCATION_FORMAT "topic '%s', partition %" PRId32 ", offset %" PRId64

static constexpr size_t PREFETCH_DISTANCE = 4;

typedef struct {
    int64_t offset;
    size_t row_count;
} decoded_message;

typedef struct {
    enum { FROM_VALUE, FROM_KEY, FROM_MESSAGE } from;
    int column; /* Of the table's row. */
    int index;  /* Among the part's decoded columns, or the tr_kafka_metadata_field. */
} column_source;

typedef struct {
    tr_decoder *decoder; /* NULL for a table without a key. */
    tr_decoder_output decoded;
    TR_LIST(uint32_t) selected_rows; /* With a key: the decoded row that each of the batch's rows takes. */
} part_reader;

struct tr_kafka_decoder {
    const tr_kafka_table *table;
    tr_source_context *source_context;
    tr_arena *arena;
    tr_arena_mark arena_mark;
    TR_LIST(column_source) column_sources; /* For each column that is read. */
    tr_ints metadata_fields;               /* Those among them that come from the message. */
    tr_evaluator *casts;                   /* NULL unless some metadata is declared with another type than it has. */
    part_reader key, value;
    const tr_type *metadata_types[TR_KAFKA_METADATA_COUNT];
    tr_builder metadata_columns[TR_KAFKA_METADATA_COUNT];
    decoded_message *messages; /* Of the current batch. */
    size_t message_count;
};

/* ---- Setting up ---- */

/* The value's format reads its own metadata as columns after the physical ones. */
static tr_status resolve_metadata_column(tr_kafka_decoder *self, tr_kafka_part *value, column_source *origin,
                                         tr_field *actual, tr_error *err) {
    const tr_metadata *found;
    TR_TRY(tr_kafka_find_metadata(self->table, origin->column, value->spec.format->metadata, self->arena, &found,
                                  &origin->index, err));
    TR_TRY(tr_resolve_metadata_type(found, self->arena, actual, err));
    if (origin->index >= 0) {
        origin->from = FROM_MESSAGE;
        self->metadata_types[origin->index] = actual->type;
        if (tr_ints_find(self->metadata_fields, origin->index) < 0)
            TR_PUSH(self->arena, self->metadata_fields, origin->index);
        return TR_OK;
    }
    tr_fields fields = value->spec.row->fields;
    fields.capacity = value->columns.capacity = 0; /* The table's own lists are shared. */
    value->spec.metadata_keys[fields.count] = found->key;
    TR_PUSH(self->arena, fields, *actual);
    TR_PUSH(self->arena, value->columns, origin->column);
    value->spec.row = tr_type_make_row(self->arena, fields);
    return TR_OK;
}

static tr_status open_part(tr_kafka_decoder *self, tr_kafka_part part, unsigned from, part_reader *reader,
                           tr_error *err) {
    for (int field = 0; field < part.columns.count; field++)
        for (int i = 0; i < self->column_sources.count; i++) {
            column_source *origin = &self->column_sources.items[i];
            if (origin->from != from || origin->column != part.columns.items[field]) continue;
            origin->index = part.spec.projection.count;
            TR_PUSH(self->arena, part.spec.projection, field);
        }
    return part.spec.format ? tr_decoder_create(&part.spec, &reader->decoder, err) : TR_OK;
}

static tr_status plan_casts(tr_kafka_decoder *self, const tr_type *actual, const tr_type *declared, tr_error *err) {
    tr_exprs casts;
    TR_TRY(tr_plan_metadata_casts(self->table->table, actual, declared, self->arena, &casts, err));
    if (!casts.count) return TR_OK;
    self->casts = tr_evaluator_create(casts, self->table->context);
    return TR_OK;
}

static tr_status init_decoder(tr_kafka_decoder *self, tr_ints projected_columns, tr_error *err) {
    const tr_kafka_table *table = self->table;
    const tr_type *row = table->table->row;
    tr_kafka_part value = table->value;
    value.spec.metadata_keys = TR_NEW_ARRAY(self->arena, const char *, row->fields.count);
    tr_fields actual = {0};
    for (int i = 0; i < projected_columns.count; i++) {
        column_source origin = {FROM_VALUE, projected_columns.items[i]};
        tr_field field = row->fields.items[origin.column];
        /* A deletion has only its key to go by, so upserts always do. */
        if (tr_ints_find(table->key.columns, origin.column) >= 0 &&
            (table->is_upsert || tr_ints_find(value.columns, origin.column) < 0))
            origin.from = FROM_KEY;
        if (tr_get_metadata_key(table->table, origin.column))
            TR_TRY(resolve_metadata_column(self, &value, &origin, &field, err));
        TR_PUSH(self->arena, self->column_sources, origin);
        TR_PUSH(self->arena, actual, field);
    }
    TR_TRY(open_part(self, table->key, FROM_KEY, &self->key, err));
    TR_TRY(open_part(self, value, FROM_VALUE, &self->value, err));
    if (self->metadata_types[TR_KAFKA_LEADER_EPOCH] && !tr_rdkafka_message_leader_epoch && self->source_context)
        tr_notice(table->context->notices, "%s: 'leader-epoch' is NULL, since it requires librdkafka 2.1 or later",
                  table->label);
    return plan_casts(self, tr_type_make_row(self->arena, actual), tr_type_project(self->arena, row, projected_columns),
                      err);
}

tr_status tr_kafka_decoder_create(const tr_kafka_table *table, tr_ints projected_columns,
                                  tr_source_context *source_context, tr_kafka_decoder **decoder, tr_error *err) {
    tr_arena *arena = tr_arena_create();
    tr_kafka_decoder *self = TR_NEW(arena, tr_kafka_decoder);
    *self = (tr_kafka_decoder){table, source_context, arena};
    TR_ON_UNWIND(tr_kafka_decoder_destroy, self);
    tr_status status = init_decoder(self, projected_columns, err);
    self->arena_mark = tr_arena_save(arena);
    if (status != TR_OK) tr_kafka_decoder_destroy(self);
    *decoder = status == TR_OK ? self : nullptr;
    return status;
}

void tr_kafka_decoder_destroy(tr_kafka_decoder *self) {
    if (!self) return;
    tr_decoder_destroy(self->key.decoder);
    tr_decoder_destroy(self->value.decoder);
    tr_evaluator_destroy(self->casts);
    tr_arena_destroy(self->arena);
}

/* ---- Metadata ---- */

static bool is_repeated_later(const rd_kafka_headers_t *headers, size_t at, const char *name) {
    const char *other;
    const void *value;
    size_t size;
    while (!tr_rdkafka.header_get_all(headers, ++at, &other, &value, &size))
        if (strcmp(name, other) == 0) return true;
    return false;
}

/* A name may repeat among a message's headers, and a map keeps the last. */
static void add_headers(tr_builder *map, const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers;
    const char *name;
    const void *value;
    size_t size;
    bool has_any = !tr_rdkafka.message_headers(message, &headers);
    for (size_t at = 0; has_any && !tr_rdkafka.header_get_all(headers, at, &name, &value, &size); at++) {
        if (is_repeated_later(headers, at, name)) continue;
        TR_BUILD(&map->children[0], tr_bytes, tr_arena_copy_bytes(map->arena, tr_bytes_from_string(name)));
        if (value)
            TR_BUILD(&map->children[1], tr_bytes, tr_arena_copy_bytes(map->arena, (tr_bytes){value, size}));
        else
            tr_builder_add_null(&map->children[1]);
    }
    tr_builder_end_list(map);
}

static void add_metadata_value(tr_builder *column, tr_kafka_metadata_field metadata_field, const char *topic,
                               const rd_kafka_message_t *message) {
    static const char *const time_kinds[] = {[RD_KAFKA_TIMESTAMP_NOT_AVAILABLE] = "NoTimestampType",
                                             [RD_KAFKA_TIMESTAMP_CREATE_TIME] = "CreateTime",
                                             [RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME] = "LogAppendTime"};
    rd_kafka_timestamp_type_t time_kind;
    switch (metadata_field) {
    case TR_KAFKA_TOPIC: TR_BUILD(column, tr_bytes, tr_bytes_from_string(topic)); break;
    case TR_KAFKA_HEADERS: add_headers(column, message); break;
    case TR_KAFKA_TIMESTAMP: TR_BUILD(column, int64_t, tr_rdkafka.message_timestamp(message, nullptr)); break;
    case TR_KAFKA_PARTITION: TR_BUILD(column, int32_t, message->partition); break;
    case TR_KAFKA_OFFSET: TR_BUILD(column, int64_t, message->offset); break;
    case TR_KAFKA_TIMESTAMP_TYPE:
        tr_rdkafka.message_timestamp(message, &time_kind);
        TR_BUILD(column, tr_bytes, tr_bytes_from_string(time_kinds[time_kind]));
        break;
    default: {
        int32_t epoch = tr_rdkafka_message_leader_epoch ? tr_rdkafka_message_leader_epoch(message) : -1;
        if (epoch < 0)
            tr_builder_add_null(column);
        else
            TR_BUILD(column, int32_t, epoch);
    }
    }
}

/* ---- Messages ---- */

static const char *format_location(const tr_kafka_decoder *self, const char *topic, const rd_kafka_message_t *message) {
    return tr_arena_printf(self->arena, LOCATION_FORMAT, topic, message->partition, message->offset);
}

static tr_status report_decode_errors(tr_kafka_decoder *self, tr_decoder_output *decoded, const char *origin,
                                      tr_error *err) {
    for (int i = 0; i < decoded->errors.count; i++) {
        const tr_decode_error *fault = &decoded->errors.items[i];
        if (fault->kind == TR_DECODE_NOTICE)
            tr_notice(self->table->context->notices, "%s: %s", self->table->label, fault->reason);
        else
            TR_TRY(self->source_context->report_bad_record(self->source_context, fault->kind == TR_DECODE_SKIPPED,
                                                           origin, fault->reason, fault->record, err));
    }
    decoded->errors.count = 0;
    return TR_OK;
}

static tr_bytes find_last_header(const rd_kafka_message_t *message, const char *name) {
    rd_kafka_headers_t *headers;
    const void *value;
    size_t size;
    if (tr_rdkafka.message_headers(message, &headers) || tr_rdkafka.header_get_last(headers, name, &value, &size))
        return (tr_bytes){};
    return (tr_bytes){value, size};
}

TR_INLINE tr_status decode_part(tr_kafka_decoder *self, part_reader *part, tr_bytes bytes, const char *topic,
                                const rd_kafka_message_t *message, tr_error *err) {
    if (part->decoder->reads_schema_id_header)
        part->decoder->schema_id_header =
            find_last_header(message, part == &self->key ? "__key_schema_id" : "__value_schema_id");
    tr_status status = tr_decode_message(part->decoder, bytes, &part->decoded, err);
    if (TR_LIKELY(status == TR_OK && !part->decoded.errors.count)) return TR_OK;
    const char *origin = format_location(self, topic, message);
    if (status == TR_OK) return report_decode_errors(self, &part->decoded, origin, err);
    tr_error_add_prefix(err, "%s: %s%s", self->table->label, part == &self->key ? "the key at " : "", origin);
    return status;
}

static tr_status add_with_key(tr_kafka_decoder *self, const char *topic, const rd_kafka_message_t *message,
                              size_t *rows, tr_error *err) {
    part_reader *key = &self->key, *value = &self->value;
    size_t first_key = key->decoded.row_count, first_value = value->decoded.row_count;
    tr_bytes payload = {message->payload, message->len};
    bool is_tombstone = self->table->is_upsert && !payload.data;
    TR_TRY(decode_part(self, key, (tr_bytes){message->key, message->key_len}, topic, message, err));
    if (!is_tombstone) TR_TRY(decode_part(self, value, payload, topic, message, err));
    size_t keys = key->decoded.row_count - first_key,
           values = is_tombstone ? 1 : value->decoded.row_count - first_value;
    *rows = keys * values;
    for (size_t i = 0; i < *rows; i++) {
        TR_PUSH(self->arena, key->selected_rows, (uint32_t)(first_key + i % keys));
        TR_PUSH(self->arena, value->selected_rows, is_tombstone ? TR_NO_ROW : (uint32_t)(first_value + i / keys));
    }
    if (keys || !values || message->key_len) return TR_OK;
    return self->source_context->report_bad_record(self->source_context, true, format_location(self, topic, message),
                                                   "the message has no key, and the table has a 'key.format'", payload,
                                                   err);
}

void tr_kafka_decoder_begin(tr_kafka_decoder *self, size_t message_count) {
    tr_arena_rewind(self->arena, self->arena_mark);
    self->messages = TR_RAW_ARRAY(self->arena, decoded_message, message_count);
    self->message_count = 0;
    part_reader *parts[] = {&self->key, &self->value};
    for (size_t i = 0; i < TR_COUNT(parts); i++)
        if (parts[i]->decoder)
            *parts[i] =
                (part_reader){parts[i]->decoder, tr_decoder_output_make(parts[i]->decoder, self->arena, message_count)};
    for (int i = 0; i < self->metadata_fields.count; i++) {
        int metadata_field = self->metadata_fields.items[i];
        self->metadata_columns[metadata_field] =
            tr_builder_make(self->arena, self->metadata_types[metadata_field], message_count);
    }
}

TR_INLINE void finish_message(tr_kafka_decoder *self, const char *topic, const rd_kafka_message_t *message,
                              size_t row_count) {
    self->messages[self->message_count++] = (decoded_message){message->offset, row_count};
    for (int i = 0; i < self->metadata_fields.count; i++)
        for (size_t row = 0; row < row_count; row++)
            add_metadata_value(&self->metadata_columns[self->metadata_fields.items[i]],
                               (tr_kafka_metadata_field)self->metadata_fields.items[i], topic, message);
}

static tr_status add_message(tr_kafka_decoder *self, const char *topic, const rd_kafka_message_t *message,
                             tr_error *err) {
    size_t rows = self->value.decoded.row_count;
    if (self->key.decoder) {
        TR_TRY(add_with_key(self, topic, message, &rows, err));
    } else {
        TR_TRY(decode_part(self, &self->value, (tr_bytes){message->payload, message->len}, topic, message, err));
        rows = self->value.decoded.row_count - rows;
    }
    finish_message(self, topic, message, rows);
    return TR_OK;
}

/* Another core has written it. The processor's own prefetcher takes over within a long one. */
TR_INLINE void prefetch_payload(tr_bytes payload) {
    for (size_t at = 0; at < TR_MIN(payload.length, 512); at += 64) __builtin_prefetch(payload.data + at);
}

tr_status tr_kafka_decoder_add(tr_kafka_decoder *self, const char *topic, rd_kafka_message_t *const *messages,
                               size_t count, tr_error *err) {
    tr_decoder *value_decoder = self->value.decoder;
    const bool has_fast_path = !self->key.decoder && value_decoder->decode_simple_messages;
    tr_bytes *payloads = TR_RAW_ARRAY(self->arena, tr_bytes, count);
    for (size_t i = 0; i < count; i++) payloads[i] = (tr_bytes){messages[i]->payload, messages[i]->len};
    for (size_t i = 0; i < count; i++) {
        const size_t simple_count =
            has_fast_path
                ? value_decoder->decode_simple_messages(value_decoder, payloads + i, count - i, &self->value.decoded)
                : 0;
        for (const size_t end = i + simple_count; i < end; i++) finish_message(self, topic, messages[i], 1);
        if (i + PREFETCH_DISTANCE < count) prefetch_payload(payloads[i + PREFETCH_DISTANCE]);
        if (i < count) TR_TRY(add_message(self, topic, messages[i], err));
    }
    return TR_OK;
}

static uint8_t *get_selected_changes(const tr_kafka_decoder *self, const tr_batch *values) {
    if (!self->table->is_upsert && !values->changes) return nullptr;
    uint8_t *changes = TR_RAW_ARRAY(self->arena, uint8_t, self->value.selected_rows.count);
    for (int i = 0; i < self->value.selected_rows.count; i++) {
        uint32_t row = self->value.selected_rows.items[i];
        changes[i] = row == TR_NO_ROW ? TR_DELETE : values->changes ? values->changes[row] : TR_UPDATE_AFTER;
    }
    return changes;
}

static tr_vector finish_column(tr_kafka_decoder *self, column_source origin) {
    if (origin.from == FROM_MESSAGE) return tr_builder_finish(&self->metadata_columns[origin.index]);
    const part_reader *part = origin.from == FROM_KEY ? &self->key : &self->value;
    tr_vector decoded = tr_builder_finish(&part->decoded.columns[origin.index]);
    if (!self->key.decoder) return decoded;
    return tr_vector_gather_padded(self->arena, &decoded,
                                   (tr_selection){part->selected_rows.items, (size_t)part->selected_rows.count});
}

tr_status tr_kafka_decoder_finish(tr_kafka_decoder *self, tr_batch *rows, tr_error *err) {
    tr_batch values = tr_decoder_output_get_batch(&self->value.decoded);
    *rows = tr_batch_make(self->arena, self->column_sources.count,
                          self->key.decoder ? (size_t)self->key.selected_rows.count : values.row_count);
    if (rows->row_count == 0) return TR_OK;
    rows->changes = self->key.decoder ? get_selected_changes(self, &values) : values.changes;
    for (int i = 0; i < rows->column_count; i++) rows->columns[i] = finish_column(self, self->column_sources.items[i]);
    if (!self->casts) return TR_OK;
    tr_batch actual = *rows;
    rows->columns = TR_RAW_ARRAY(self->arena, tr_vector, rows->column_count);
    return tr_evaluate(self->casts, &actual, self->arena, rows->columns, err);
}

void tr_kafka_decoder_locate_row(const tr_kafka_decoder *self, const char *topic, int32_t partition, size_t row_index,
                                 tr_buffer *location) {
    const decoded_message *message = self->messages;
    for (; row_index >= message->row_count; message++) {
        row_index -= message->row_count;
        assert(message + 1 < self->messages + self->message_count);
    }
    tr_buffer_printf(location, LOCATION_FORMAT, topic, partition, message->offset);
}
