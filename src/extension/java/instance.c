#include "extension/java/instance.h"

#include "base/cleanup.h"
#include "column/encoded.h"
#include "column/row.h"
#include "extension/java/jvm.h"
#include "extension/java/message.h"

/* As in bridge/AggregateInstance.java. */
enum { LOGGED_ACCUMULATOR = 1, VERSION_BYTES = 8, VERSION_ONLY = -1 };
enum { IS_RETRACTION = 1, NEEDS_RESULT = 2 };

/* An instance is its ID in the bridge, so there is nothing to allocate or free here. */
static int32_t get_instance_id(const void *instance) { return (int32_t)(intptr_t)instance; }

static tailrace_status send_request(tailrace_call *call, tr_java_operation operation, const void *instance,
                                    const tr_buffer *request, tr_arena *arena, tr_bytes *response) {
    if (tr_jvm_call(operation, get_instance_id(instance), request, arena, response, call->err) == TR_OK)
        return TAILRACE_OK;
    call->err->cause = TR_CAUSE_USER_CODE;
    call->failed = true;
    return TAILRACE_FAILED;
}

tailrace_status tr_java_open(void *call_site, tailrace_call *call, void **instance) {
    tr_java_call_site *site = call_site;
    TR_SCOPED_ARENA(arena);
    TR_SCOPED_BUFFER(request);
    tr_buffer_add(&request, site->call);
    tr_message_add_int(&request, site->instance_count++ % call->context->workers);
    tr_message_add_int(&request, call->context->workers);
    tr_bytes response;
    if (send_request(call, TR_JAVA_OPEN, nullptr, &request, arena, &response) != TAILRACE_OK) return TAILRACE_FAILED;
    *instance = (void *)(intptr_t)tr_message_read_int(&response); // NOLINT(performance-no-int-to-ptr)
    return TAILRACE_OK;
}

tailrace_status tr_java_close(void *instance, tailrace_call *call) {
    TR_SCOPED_ARENA(arena);
    return send_request(call, TR_JAVA_CLOSE, instance, &(tr_buffer){}, arena, &(tr_bytes){});
}

static const tr_bytes *encode_arguments(const tailrace_call *call) {
    const tr_vector *arguments = &call->arguments;
    return tr_rows_encode(call->arena,
                          &(tr_batch){arguments->row_count, arguments->type->fields.count, arguments->children});
}

/* Validates each UUID, VARIANT and BITMAP at any depth, and converts it to its canonical encoding. */
static bool import_encoded_values(tr_builder *column) {
    for (int i = 0; i < column->type->fields.count; i++)
        if (!import_encoded_values(&column->children[i])) return false;
    tr_bytes *values = (tr_bytes *)column->values;
    for (size_t row = 0; tr_is_encoded(column->type) && row < column->row_count; row++)
        if (!(column->nulls && column->nulls[row]) &&
            !tr_encoded_import(column->arena, column->type->kind, values[row], &values[row]))
            return false;
    return true;
}

static tailrace_status read_values(tailrace_call *call, size_t count, tr_bytes *response) {
    const char *end = response->data;
    for (size_t i = 0; i < count; i++) end = tr_value_decode(call->results, end);
    tr_message_consume(response, (size_t)(end - response->data));
    if (count == 0 || import_encoded_values(call->results)) return TAILRACE_OK;
    tr_call_fail(call, false, "it returned a malformed UUID, VARIANT or BITMAP");
    return TAILRACE_FAILED;
}

tailrace_status tr_java_evaluate(void *instance, tailrace_call *call) {
    const size_t row_count = call->arguments.row_count;
    const tr_bytes *rows = encode_arguments(call);
    TR_SCOPED_BUFFER(request);
    tr_message_add_int(&request, (int32_t)row_count);
    for (size_t row = 0; row < row_count; row++) tr_buffer_add(&request, rows[row]);
    tr_bytes response;
    if (send_request(call, TR_JAVA_EVALUATE, instance, &request, call->arena, &response) != TAILRACE_OK)
        return TAILRACE_FAILED;
    return read_values(call, row_count, &response);
}

/* ---- Aggregates ---- */

static void add_groups(tr_buffer *request, const tailrace_call *call, bool relies_on_cache) {
    tr_message_add_int(request, (int32_t)call->group_count);
    for (size_t i = 0; i < call->group_count; i++) {
        const tr_bytes stored = tr_buffer_get_bytes(call->accumulators[i]);
        if (relies_on_cache && stored.length > VERSION_BYTES && stored.data[0] == LOGGED_ACCUMULATOR) {
            tr_message_add_int(request, VERSION_ONLY);
            tr_buffer_add(request, (tr_bytes){stored.data + stored.length - VERSION_BYTES, VERSION_BYTES});
        } else {
            tr_message_add_bytes(request, stored);
        }
    }
}

static void add_records(tr_buffer *request, const tailrace_call *call) {
    const tr_bytes *rows = encode_arguments(call);
    tr_message_add_int(request, (int32_t)call->arguments.row_count);
    for (size_t row = 0; row < call->arguments.row_count; row++) {
        tr_message_add_int(request, (int32_t)call->groups[row]);
        tr_buffer_add_char(request, (char)((call->weights && call->weights[row] < 0 ? IS_RETRACTION : 0) |
                                           (call->result_mask && call->result_mask[row] ? NEEDS_RESULT : 0)));
        tr_buffer_add(request, rows[row]);
    }
}

static tailrace_status send_groups(tailrace_call *call, tr_java_operation operation, const void *instance,
                                   tr_bytes *response) {
    TR_SCOPED_BUFFER(request);
    for (bool relies_on_cache = true;; relies_on_cache = false) {
        request.length = 0;
        add_groups(&request, call, relies_on_cache);
        if (operation != TR_JAVA_GET_VALUES) add_records(&request, call);
        const tailrace_status status = send_request(call, operation, instance, &request, call->arena, response);
        if (status != TAILRACE_OK || response->data) return status;
    }
}

static tailrace_status update_groups(tailrace_call *call, tr_java_operation operation, const void *instance) {
    tr_bytes response;
    if (send_groups(call, operation, instance, &response) != TAILRACE_OK) return TAILRACE_FAILED;
    size_t result_count = 0;
    for (size_t row = 0; call->result_mask && row < call->arguments.row_count; row++)
        result_count += call->result_mask[row] != 0;
    if (read_values(call, result_count, &response) != TAILRACE_OK) return TAILRACE_FAILED;
    for (size_t i = 0; i < call->group_count; i++) {
        const size_t kept_length = (size_t)tr_message_read_int(&response);
        assert(kept_length <= call->accumulators[i]->length);
        call->accumulators[i]->length = kept_length;
        tr_buffer_add(call->accumulators[i], tr_message_read_bytes(&response));
    }
    return TAILRACE_OK;
}

tailrace_status tr_java_accumulate(void *instance, tailrace_call *call) {
    return update_groups(call, TR_JAVA_EVALUATE, instance);
}

tailrace_status tr_java_merge(void *instance, tailrace_call *call) {
    return update_groups(call, TR_JAVA_MERGE, instance);
}

tailrace_status tr_java_get_values(void *instance, tailrace_call *call) {
    tr_bytes response;
    if (send_groups(call, TR_JAVA_GET_VALUES, instance, &response) != TAILRACE_OK) return TAILRACE_FAILED;
    return read_values(call, call->group_count, &response);
}
