/* predict.c: the table of ML_PREDICT. A lookup of an input returns the model's outputs for it. */
#include "connector/model/predict.h"

#include "base/cleanup.h"
#include "column/builder.h"
#include "connector/model/lookup_table.h"
#include "connector/model/openai.h"
#include "connector/registry.h"

static constexpr int64_t MAX_THREADS = 256;
static constexpr size_t ROUND_TRIPS_PER_BATCH = 4;

/* The columns that a model's OUTPUT may have, with the names of all but the first. */
typedef enum { PREDICTION, ERROR_MESSAGE, HTTP_STATUS, HTTP_HEADERS } output_kind;
static const char *const output_names[] = {nullptr, "error-string", "http-status-code", "http-headers-map"};

typedef struct {
    tr_async_lookup async;
    tr_arena *arena, *response_arena;
    tr_lookup_spec spec;
    tr_notices *notices;
    tr_openai_client client;
    atomic_bool is_cancelled;
    /* Of the current request. */
    atomic_size_t next_input;
    tr_prediction *predictions;
} model_lookup;

static output_kind get_output_kind(const char *name) {
    for (output_kind kind = ERROR_MESSAGE; kind <= HTTP_HEADERS; kind++)
        if (strcmp(name, output_names[kind]) == 0) return kind;
    return PREDICTION;
}

static bool is_array_of(const tr_type *type, tr_type_kind element) {
    return type->kind == TR_ARRAY && tr_type_get_child(type, 0)->kind == element;
}

static bool has_valid_type(tr_field output, bool is_embedding) {
    const tr_type *type = output.type;
    switch (get_output_kind(output.name)) {
    case PREDICTION: return is_embedding ? is_array_of(type, TR_FLOAT) : type->kind == TR_VARCHAR;
    case ERROR_MESSAGE: return type->kind == TR_VARCHAR;
    case HTTP_STATUS: return type->kind == TR_INT;
    default:
        return type->kind == TR_MAP && tr_type_get_child(type, 0)->kind == TR_VARCHAR &&
               is_array_of(tr_type_get_child(type, 1), TR_VARCHAR);
    }
}

static tr_status check_model(const tr_table *table, const tr_context *context, tr_arena *arena, tr_table_traits *traits,
                             tr_error *err) {
    if (table->row->fields.count != 2 || tr_type_get_child(table->row, 1)->kind != TR_ROW)
        return tr_reject_scan(table, err);
    tr_openai_client client;
    TR_TRY(tr_openai_open(table, context, arena, &client, err));
    traits->supports_lookup = true;
    const tr_fields outputs = tr_type_get_child(table->row, 1)->fields;
    int prediction_count = 0;
    bool is_valid = true;
    for (int i = 0; i < outputs.count; i++) {
        prediction_count += get_output_kind(outputs.items[i].name) == PREDICTION;
        is_valid &= has_valid_type(outputs.items[i], client.is_embedding);
    }
    if (is_valid && prediction_count == 1) return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "the OUTPUT of %s must be one column of type %s", table->name,
                                client.is_embedding ? "ARRAY<FLOAT>" : "STRING"),
                        "it may also have `error-string` STRING, `http-status-code` INT and `http-headers-map` "
                        "MAP<STRING, ARRAY<STRING>>");
}

/* ---- Responses ---- */

static void add_prediction(tr_builder *column, const json_t *output) {
    if (json_is_string(output)) {
        TR_BUILD(column, tr_bytes, ((tr_bytes){json_string_value(output), json_string_length(output)}));
        return;
    }
    TR_JSON_FOR_EACH (number, output) TR_BUILD(&column->children[0], float, (float)json_number_value(number));
    tr_builder_end_list(column);
}

/* The values of each header, under its name in lower case. */
static void add_headers(tr_builder *column, tr_bytes text) {
    json_t *headers = tr_json_pack(column->arena, "{}"), *values;
    char *rest = tr_arena_copy_string(column->arena, text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *name = strsep(&line, ":");
        if (!line) continue;
        for (char *c = name; *c; c++) *c = tr_ascii_lower(*c);
        const tr_bytes value = tr_bytes_trim(tr_bytes_from_string(line));
        json_t *string = json_stringn(value.data, value.length);
        if (!string) continue; /* It is not UTF-8. */
        tr_json_own(column->arena, string);
        if (!json_object_get(headers, name)) tr_json_set(headers, name, tr_json_pack(column->arena, "[]"));
        tr_json_append(json_object_get(headers, name), string);
    }
    const char *name;
    json_object_foreach(headers, name, values) {
        TR_BUILD(&column->children[0], tr_bytes, tr_bytes_from_string(name));
        TR_JSON_FOR_EACH (value, values) add_prediction(column->children[1].children, value);
        tr_builder_end_list(&column->children[1]);
    }
    tr_builder_end_list(column);
}

/* `output` is nullptr for the row of an error. */
static void add_result(tr_builder *results, const tr_prediction *prediction, const json_t *output) {
    for (int i = 0; i < results->type->fields.count; i++) {
        tr_builder *column = &results->children[i];
        const output_kind kind = get_output_kind(results->type->fields.items[i].name);
        if (kind == PREDICTION && output)
            add_prediction(column, output);
        else if (kind == ERROR_MESSAGE && !output)
            TR_BUILD(column, tr_bytes, tr_bytes_from_string(prediction->error_message));
        else if (kind == HTTP_STATUS && prediction->http_status)
            TR_BUILD(column, int32_t, prediction->http_status);
        else if (kind == HTTP_HEADERS && prediction->http_status)
            add_headers(column, prediction->http_headers);
        else
            tr_builder_add_null(column);
    }
    tr_builder_add(results);
}

static void build_response(model_lookup *self) {
    tr_arena *arena = self->response_arena;
    const tr_batch *keys = &self->async.request.keys;
    tr_builder results = tr_builder_make(arena, tr_type_get_child(self->spec.table->row, 1), keys->row_count);
    TR_LIST(uint32_t) key_indexes = {};
    for (uint32_t key = 0; key < keys->row_count; key++) {
        const tr_prediction *prediction = &self->predictions[key];
        TR_JSON_FOR_EACH (output, prediction->outputs) add_result(&results, prediction, output);
        if (!prediction->outputs && results.type->fields.count > 1)
            add_result(&results, prediction, nullptr);
        else if (!prediction->outputs)
            tr_notice(self->notices, "%s: skipping rows after an error: %s", self->spec.table->name,
                      prediction->error_message);
        while ((size_t)key_indexes.count < results.row_count) TR_PUSH(arena, key_indexes, key);
    }
    tr_batch rows = tr_batch_make(arena, 2, results.row_count);
    rows.columns[0] = tr_vector_gather(arena, keys->columns, (tr_selection){key_indexes.items, results.row_count});
    rows.columns[1] = tr_builder_finish(&results);
    self->async.response =
        (tr_lookup_response){tr_batch_project(arena, &rows, self->spec.projected_columns), key_indexes.items};
}

/* ---- Requests ---- */

static size_t get_max_senders(const tr_openai_client *client) {
    return (size_t)TR_MIN(client->config.max_concurrency, MAX_THREADS);
}

tr_status tr_model_limit_batch_rows(const tr_table *table, tr_context *context, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_openai_client client;
    TR_TRY(tr_openai_open(table, context, arena, &client, err));
    const size_t max_rows = ROUND_TRIPS_PER_BATCH * get_max_senders(&client) * tr_openai_get_max_inputs(&client);
    context->batch_rows = TR_MIN(context->batch_rows, max_rows);
    return TR_OK;
}

/* One of the threads that share a request's inputs. */
typedef struct {
    model_lookup *lookup;
    tr_arena *arena;
    tr_async_task task;
} sender;

static tr_status send_inputs(void *argument, tr_error *err) {
    const sender *self = argument;
    model_lookup *lookup = self->lookup;
    const tr_vector *inputs = lookup->async.request.keys.columns;
    const size_t step = tr_openai_get_max_inputs(&lookup->client);
    for (size_t first;
         !lookup->is_cancelled && (first = atomic_fetch_add(&lookup->next_input, step)) < inputs->row_count;) {
        const tr_status status = tr_openai_predict(&lookup->client, TR_VALUES(inputs, tr_bytes) + first,
                                                   TR_MIN(step, inputs->row_count - first), &lookup->is_cancelled,
                                                   self->arena, lookup->predictions + first, err);
        if (status == TR_OK) continue;
        lookup->is_cancelled = true;
        return status;
    }
    return TR_OK;
}

static tr_status serve_request(void *argument, tr_error *err) {
    model_lookup *self = argument;
    const size_t input_count = self->async.request.keys.row_count, step = tr_openai_get_max_inputs(&self->client);
    if (input_count == 0) return TR_OK;
    tr_arena *previous = self->response_arena;
    tr_arena *arena = self->response_arena = tr_arena_create();
    tr_arena_destroy(previous);
    self->predictions = TR_NEW_ARRAY(arena, tr_prediction, input_count);
    self->next_input = 0;
    const size_t sender_count = TR_MIN((input_count + step - 1) / step, get_max_senders(&self->client));
    sender *senders = TR_NEW_ARRAY(arena, sender, sender_count);
    for (size_t i = 0; i < sender_count; i++) senders[i] = (sender){self, tr_arena_create_child(arena)};
    for (size_t i = 0; i < sender_count; i++) tr_async_task_start(&senders[i].task, send_inputs, &senders[i]);
    tr_status status = TR_OK;
    for (size_t i = 0; i < sender_count; i++) {
        const bool has_cause = status != TR_OK && status != TR_CANCELLED;
        const tr_status sender_status = tr_async_task_wait(&senders[i].task, has_cause ? nullptr : err);
        if (!has_cause && sender_status != TR_OK) status = sender_status;
    }
    TR_TRY(status);
    if (self->is_cancelled) return tr_fail(err, TR_CANCELLED, "the job has ended");
    build_response(self);
    return TR_OK;
}

static void destroy_lookup(tr_lookup *base) {
    model_lookup *self = (model_lookup *)base;
    self->is_cancelled = true;
    (void)tr_async_task_wait(&self->async.task, nullptr);
    tr_arena_destroy(self->response_arena);
    tr_arena_destroy(self->arena);
}

static tr_status create_lookup(const tr_lookup_spec *spec, const tr_context *context, tr_arena *arena,
                               tr_lookup **lookup, tr_error *err) {
    static const tr_lookup_ops ops = {tr_async_lookup_submit_request, tr_async_lookup_has_response,
                                      tr_async_lookup_take_response, destroy_lookup};
    model_lookup *self = TR_NEW(arena, model_lookup);
    *self = (model_lookup){{{&ops, .max_keys = context->batch_rows}, serve_request, {spec->on_response, spec->user}},
                           arena,
                           .spec = *spec,
                           .notices = context->notices};
    *lookup = &self->async.base;
    return tr_openai_open(spec->table, context, arena, &self->client, err);
}

const tr_connector tr_model_connector = {TR_MODEL_CONNECTOR, check_model, tr_create_lookup_source,
                                         .create_lookup = create_lookup};
