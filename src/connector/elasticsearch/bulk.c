#include "connector/elasticsearch/bulk.h"

#include <time.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/json_tree.h"
#include "column/json_text.h"

enum { MAX_BACKOFF_DOUBLINGS = 10, RETRY_FILTER_SLOTS = 8192 };
enum { HTTP_OK = 200, HTTP_BAD_REQUEST = 400, HTTP_NOT_FOUND = 404, HTTP_CONFLICT = 409, HTTP_TOO_LARGE = 413 };

typedef struct {
    size_t length; /* Of the action's lines. */
    uint64_t id_hash;
    bool has_id, is_delete, is_clearing;
} action_entry;

static size_t get_action_count(const tr_bulk_writer *self) { return self->entries.length / sizeof(action_entry); }

static void add_action(tr_bulk_writer *self, const tr_bulk_action *action, bool is_clearing) {
    tr_buffer *body = &self->body;
    const size_t start = body->length;
    const bool has_id = action->id.length > 0, is_update = has_id && !action->is_delete;
    tr_buffer_add_string(body, "{\"");
    tr_buffer_add_string(body, action->is_delete ? "delete" : is_update ? "update" : self->config->append_action);
    tr_buffer_add_string(body, "\":{\"_index\":");
    tr_json_write_string(body, action->index);
    if (self->config->document_type) {
        tr_buffer_add_string(body, ",\"_type\":");
        tr_json_write_string(body, tr_bytes_from_string(self->config->document_type));
    }
    if (has_id) {
        tr_buffer_add_string(body, ",\"_id\":");
        tr_json_write_string(body, action->id);
    }
    tr_buffer_add_string(body, is_update ? ",\"retry_on_conflict\":5}}\n" : "}}\n");
    if (is_update) tr_buffer_add_string(body, is_clearing ? "{\"doc\":" : "{\"doc_as_upsert\":true,\"doc\":");
    if (!action->is_delete) {
        tr_buffer_add(body, is_clearing ? action->clearing_document : action->document);
        tr_buffer_add_string(body, is_update ? "}\n" : "\n");
    }
    /* Hashes only the ID, since two index names may be aliases of one index. */
    action_entry entry = {body->length - start, has_id ? tr_hash(action->id) : 0, has_id, action->is_delete,
                          is_clearing};
    tr_buffer_add(&self->entries, (tr_bytes){(const char *)&entry, sizeof entry});
}

tr_status tr_bulk_add(tr_bulk_writer *self, const tr_bulk_action *action, tr_error *err) {
    if (action->clearing_document.length) add_action(self, action, true);
    add_action(self, action, false);
    bool is_full = get_action_count(self) >= (size_t)self->config->max_actions ||
                   self->body.length >= (size_t)self->config->max_bytes;
    return is_full ? tr_bulk_flush(self, err) : TR_OK;
}

tr_status tr_bulk_reject(const tr_bulk_writer *self, tr_bytes record, tr_error *err) {
    if (self->config->failure_handler != TR_ON_FAILURE_IGNORE)
        return self->sink_context->report_rejected_record(self->sink_context, self->table_description, record, err);
    tr_notice(self->notices, "%s: 'failure-handler' = 'ignore' dropped a document: %s", self->table_description,
              err->message);
    return TR_OK;
}

static const char *get_host(const tr_bulk_writer *self) { return self->config->hosts.items[self->host_index]; }

/* Sends the body to the next host that responds. */
static tr_status post_body(tr_bulk_writer *self, tr_error *err) {
    const tr_elasticsearch_config *config = self->config;
    tr_http_request request = {"POST",
                               .headers = config->headers,
                               .body = tr_buffer_get_bytes(&self->body),
                               .user_info = config->user_info,
                               .ca_file = config->ca_file,
                               .certificate_file = config->certificate_file,
                               .key_file = config->key_file,
                               .connect_timeout_ms = config->connect_timeout_ms,
                               .stall_timeout_ms = config->socket_timeout_ms,
                               .skips_verification = config->allows_insecure};
    for (int attempt = 1;; attempt++) {
        self->host_index = (self->host_index + 1) % config->hosts.count;
        request.url = config->bulk_urls.items[self->host_index];
        tr_status status = tr_http_send(&request, &self->response, err);
        if (status == TR_OK) return TR_OK;
        if (self->response.is_retryable && attempt < config->hosts.count) continue;
        tr_error_add_prefix(err, "cannot write to %s at %s", config->product, get_host(self));
        return status;
    }
}

static tr_status report_response(const tr_bulk_writer *self, tr_error *err) {
    int status = self->response.status;
    tr_error_set(err, TR_IO, (tr_pos){}, "%s at %s responded with status %d: %.*s", self->config->product,
                 get_host(self), status, TR_BYTES_ARGS(tr_bytes_trim(tr_buffer_get_bytes(&self->response.body))));
    if (status == HTTP_TOO_LARGE) tr_error_set_hint(err, "lower 'sink.bulk-flush.max-size'");
    return tr_http_is_transient_status(status) ? TR_IO : tr_mark_permanent(err, TR_IO);
}

typedef enum { ITEM_SUCCEEDED, ITEM_TRANSIENT_FAILURE, ITEM_INVALID, ITEM_PERMANENT_FAILURE } item_outcome;

static const char *get_string_member(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Only a failure that the document causes is ITEM_INVALID. A closed or missing index, the shard limit, a data stream or
 * a missing privilege would send every document to the dead-letter file. */
static item_outcome classify_item(const json_t *result, const action_entry *entry) {
    const json_t *error = json_object_get(result, "error");
    int status = (int)json_integer_value(json_object_get(result, "status"));
    if (!error || ((entry->is_delete || entry->is_clearing) && status == HTTP_NOT_FOUND)) return ITEM_SUCCEEDED;
    if (status == HTTP_CONFLICT || tr_http_is_transient_status(status)) return ITEM_TRANSIENT_FAILURE;
    const char *type = get_string_member(error, "type");
    bool is_index_failure = strcmp(type, "index_closed_exception") == 0 || strcmp(type, "validation_exception") == 0 ||
                            strstr(get_string_member(error, "reason"), "allowed in data streams");
    return status == HTTP_BAD_REQUEST && !is_index_failure ? ITEM_INVALID : ITEM_PERMANENT_FAILURE;
}

static void describe_item(const tr_bulk_writer *self, const json_t *result, tr_bytes lines, tr_error *err) {
    const json_t *error = json_object_get(result, "error");
    const char *cause = get_string_member(json_object_get(error, "caused_by"), "reason");
    tr_bytes header = {lines.data, (size_t)((const char *)memchr(lines.data, '\n', lines.length) - lines.data)};
    tr_error_set(err, TR_IO, (tr_pos){}, "%s at %s rejected %.*s: %s: %s%s%s", self->config->product, get_host(self),
                 TR_BYTES_ARGS(header), get_string_member(error, "type"), get_string_member(error, "reason"),
                 *cause ? ": " : "", cause);
}

static void release_tree(json_t *tree) { json_decref(tree); }

/* Removes the completed actions from the buffer. Fails with a transient error if any remain. */
static tr_status apply_results(tr_bulk_writer *self, tr_error *err) {
    json_t *tree = tr_json_tree_parse(tr_buffer_get_bytes(&self->response.body), JSON_ALLOW_NUL, nullptr);
    TR_DEFER(release_tree, tree);
    const json_t *items = json_object_get(tree, "items");
    const size_t action_count = get_action_count(self);
    if (json_array_size(items) != action_count) return report_response(self, err);

    /* A retried action must not overwrite a later one on its document, so that one is repeated after it. A hash
     * collision only repeats an idempotent action. */
    bool is_retried[RETRY_FILTER_SLOTS] = {};
    action_entry *entries = (action_entry *)self->entries.data;
    size_t offset = 0, kept_count = 0, kept_bytes = 0;
    for (size_t i = 0; i < action_count; i++) {
        const action_entry entry = entries[i];
        const tr_bytes lines = {self->body.data + offset, entry.length};
        offset += entry.length;
        const json_t *result = json_object_iter_value(json_object_iter(json_array_get(items, i)));
        if (!json_object_get(result, "status")) return report_response(self, err);
        const item_outcome outcome = classify_item(result, &entry);
        if (outcome == ITEM_INVALID) {
            if (entry.is_clearing) continue; /* The next action has the same fault, and the row. */
            tr_error cause;
            describe_item(self, result, lines, &cause);
            if (tr_bulk_reject(self, tr_bytes_trim(lines), &cause) != TR_OK)
                return tr_mark_permanent(err, (*err = cause).status);
            continue;
        }
        if (outcome != ITEM_SUCCEEDED) describe_item(self, result, lines, err);
        if (outcome == ITEM_PERMANENT_FAILURE) return tr_mark_permanent(err, TR_IO);
        bool *slot = &is_retried[entry.id_hash % RETRY_FILTER_SLOTS];
        if (outcome == ITEM_SUCCEEDED && !(entry.has_id && *slot)) continue;
        *slot |= entry.has_id;
        memmove(self->body.data + kept_bytes, lines.data, lines.length);
        kept_bytes += lines.length;
        entries[kept_count++] = entry;
    }
    self->body.length = kept_bytes;
    self->entries.length = kept_count * sizeof *entries;
    return kept_count ? TR_IO : TR_OK;
}

static tr_status send_actions(tr_bulk_writer *self, tr_error *err) {
    TR_TRY(post_body(self, err));
    if (self->response.status != HTTP_OK) return report_response(self, err);
    if (!tr_starts_with(tr_buffer_get_string(&self->response.body), "{\"errors\":false"))
        return apply_results(self, err);
    self->body.length = self->entries.length = 0;
    return TR_OK;
}

tr_status tr_bulk_flush(tr_bulk_writer *self, tr_error *err) {
    const tr_elasticsearch_config *config = self->config;
    for (int64_t retry_count = 0; self->entries.length; retry_count++) {
        tr_status status = send_actions(self, err);
        if (status != TR_IO || err->cause == TR_CAUSE_PERMANENT) return status;
        if (retry_count == config->max_retries)
            return tr_with_hint(err, status, "to retry%s, set 'sink.bulk-flush.backoff.%s'",
                                retry_count ? " for longer" : "", retry_count ? "max-retries" : "strategy");
        tr_notice(self->notices, "%s: retrying: %s", self->table_description, err->message);
        int64_t doublings = config->backoff == TR_BACKOFF_EXPONENTIAL ? TR_MIN(retry_count, MAX_BACKOFF_DOUBLINGS) : 0;
        int64_t delay_ms = TR_MIN(config->backoff_delay_ms, INT32_MAX) << doublings;
        nanosleep(&(struct timespec){delay_ms / 1000, delay_ms % 1000 * 1000000}, nullptr);
    }
    return TR_OK;
}

void tr_bulk_writer_free(tr_bulk_writer *self) {
    tr_buffer_free(&self->body);
    tr_buffer_free(&self->entries);
    tr_http_response_free(&self->response);
}
