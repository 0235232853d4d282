#include "connector/model/openai.h"

#include <math.h>
#include <poll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_tree.h"
#include "base/sanitize.h"
#include "base/secret_redaction.h"
#include "column/number_text.h"
#include "net/http.h"

static constexpr int64_t DEFAULT_CONCURRENCY = 10;
static constexpr int64_t DEFAULT_TIMEOUT_MS = 180'000;
static constexpr int64_t FIRST_BACKOFF_MS = 250;
static constexpr int64_t MAX_BACKOFF_MS = 8000;
static constexpr int64_t CANCEL_POLL_MS = 50;
static constexpr size_t MAX_REASON_BYTES = 400;

/* ---- Options ---- */

static tr_status add_real_parameter(const tr_options *options, const char *key, const char *member, tr_arena *arena,
                                    json_t *parameters, tr_error *err) {
    const tr_option *option = tr_options_find(options, key);
    double value;
    if (!option) return TR_OK;
    if (!tr_parse_double(tr_bytes_trim(tr_bytes_from_string(option->value)), &value) || !isfinite(value))
        return tr_reject_option(option, "a number", err);
    tr_json_set(parameters, member, tr_json_pack(arena, "f", value));
    return TR_OK;
}

/* The option tables have rejected the keys of the other kind of model. */
static tr_status make_parameters(tr_openai_client *self, tr_arena *arena, tr_error *err) {
    static const char *const reals[][2] = {
        {"temperature", "temperature"}, {"top-p", "top_p"}, {"presence-penalty", "presence_penalty"}};
    static const char *const integers[][2] = {
        {"max-tokens", "max_tokens"}, {"n", "n"}, {"seed", "seed"}, {"dimension", "dimensions"}};
    const tr_options *options = &self->table->options;
    json_t *parameters = tr_json_pack(arena, "{s:s}", "model", self->config.model_name);
    self->parameters = parameters;
    for (size_t i = 0; i < TR_COUNT(reals); i++)
        TR_TRY(add_real_parameter(options, reals[i][0], reals[i][1], arena, parameters, err));
    for (size_t i = 0; i < TR_COUNT(integers); i++) {
        int64_t value = 0;
        TR_TRY(tr_options_get_int(options, integers[i][0], INT64_MIN, INT64_MAX, &value, err));
        if (tr_options_find(options, integers[i][0])) tr_json_set_integer(parameters, integers[i][1], value);
    }
    int format = -1;
    TR_TRY(tr_options_get_choice(options, "response-format", "text|json_object", &format, err));
    if (format >= 0)
        tr_json_set(parameters, "response_format",
                    tr_json_pack(arena, "{s:s}", "type", format ? "json_object" : "text"));
    json_t *stop = tr_json_pack(arena, "[]");
    for (const char *text = tr_options_get_string(options, "stop", ""); *text; text += *text == ',') {
        const size_t length = strcspn(text, ",");
        if (length) tr_json_append(stop, tr_json_pack(arena, "s%", text, length));
        text += length;
    }
    if (json_array_size(stop)) tr_json_set(parameters, "stop", stop);
    return TR_OK;
}

static bool has_path_suffix(tr_arena *arena, const char *url, const char *suffix) {
    size_t length = strcspn(url, "?");
    while (length && url[length - 1] == '/') length--;
    return tr_ends_with(tr_arena_copy_string(arena, (tr_bytes){url, length}), suffix);
}

tr_status tr_openai_open(const tr_table *table, const tr_context *context, tr_arena *arena, tr_openai_client *client,
                         tr_error *err) {
    *client = (tr_openai_client){table, {.max_concurrency = DEFAULT_CONCURRENCY, .timeout_ms = DEFAULT_TIMEOUT_MS}};
    tr_model_config *config = &client->config;
    TR_TRY(tr_parse_table_options(table, context, tr_model_options, config, err));
    client->is_embedding = has_path_suffix(arena, config->endpoint, "/embeddings");
    if (!client->is_embedding && !has_path_suffix(arena, config->endpoint, "/chat/completions"))
        return tr_reject_option(tr_options_find(&table->options, "endpoint"),
                                "a URL that ends in /chat/completions or /embeddings", err);
    const tr_option_spec *task_options = client->is_embedding ? tr_embedding_options : tr_chat_options;
    const tr_option_spec accepted[] = {{.include = tr_model_options}, {.include = task_options}, {"config.*"}, {}};
    TR_TRY(tr_check_option_names(table, accepted, nullptr, arena, err));
    TR_TRY(tr_parse_table_options(table, context, task_options, config, err));
    TR_TRY(tr_options_get_int(&context->settings, "table.exec.async-ml-predict.max-concurrent-operations", 1, INT32_MAX,
                              &config->max_concurrency, err));
    TR_TRY(tr_options_get_duration_ms(&context->settings, "table.exec.async-ml-predict.timeout", &config->timeout_ms,
                                      err));
    TR_TRY(tr_parse_call_config(table, tr_model_call_options, config, err));
    return make_parameters(client, arena, err);
}

/* ---- Requests ---- */

static tr_status make_body(const tr_openai_client *self, const tr_bytes *inputs, size_t count, tr_arena *arena,
                           const char **text, tr_error *err) {
    json_t *body = tr_json_own(arena, json_deep_copy(self->parameters)), *strings = tr_json_pack(arena, "[]");
    for (size_t i = 0; i < count; i++) {
        json_t *string = json_stringn(inputs[i].length ? inputs[i].data : "", inputs[i].length);
        if (!string) return tr_fail(err, TR_BAD_DATA, "an input is not valid UTF-8");
        tr_json_append(strings, tr_json_own(arena, string));
    }
    if (self->is_embedding)
        tr_json_set(body, "input", strings);
    else
        tr_json_set(body, "messages",
                    tr_json_pack(arena, "[{s:s, s:s}, {s:s, s:O}]", "role", "system", "content",
                                 self->config.system_prompt, "role", "user", "content", json_array_get(strings, 0)));
    *text = tr_json_dump(arena, body);
    return TR_OK;
}

static void mask_occurrences(char *text, tr_bytes secret) {
    const char *end = text + strlen(text);
    for (char *match = text;
         secret.length && (match = memmem(match, (size_t)(end - match), secret.data, secret.length));
         match += secret.length)
        memset(match, '*', secret.length);
}

/* Copies `text`, in which a server may have quoted the API key or a secret in the URL. */
static const char *redact_secrets(const tr_model_config *config, tr_bytes text, tr_arena *arena) {
    char *copy = tr_arena_copy_string(arena, text);
    if (config->api_key) mask_occurrences(copy, tr_bytes_from_string(config->api_key));
    const tr_bytes url = tr_bytes_from_string(config->endpoint);
    bool *hidden = tr_arena_alloc_zeroed(arena, url.length + 1);
    tr_find_url_secrets(url, 0, url.length, hidden);
    for (size_t start = 0, end = 0; end <= url.length; end++) {
        if (hidden[end]) continue;
        mask_occurrences(copy, (tr_bytes){url.data + start, end - start});
        start = end + 1;
    }
    return copy;
}

static tr_status report_http_status(const tr_openai_client *self, const tr_http_response *response, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_bytes body = tr_buffer_get_bytes(&response->body);
    const char *reason = tr_json_get_string(json_object_get(tr_json_parse(arena, body), "error"), "message", nullptr);
    const char *text = redact_secrets(&self->config, reason ? tr_bytes_from_string(reason) : body, arena);
    tr_error_set(err, TR_IO, (tr_pos){}, "the server returned status %d: %s", response->status,
                 tr_sanitize_text(arena, tr_bytes_trim(tr_bytes_from_string(text)), MAX_REASON_BYTES));
    if (!tr_http_is_transient_status(response->status)) err->cause = TR_CAUSE_PERMANENT;
    return TR_IO;
}

static int64_t get_retry_delay_ms(const tr_http_response *response, int64_t attempt) {
    double seconds;
    if (tr_parse_double(tr_http_get_header(response, "retry-after"), &seconds) && seconds >= 0 && seconds <= 3600)
        return (int64_t)(seconds * 1000);
    return TR_MIN(FIRST_BACKOFF_MS << TR_MIN(attempt, 16), MAX_BACKOFF_MS);
}

static tr_status send_with_retries(const tr_openai_client *self, tr_http_request *request, tr_http_response *response,
                                   tr_error *err) {
    const tr_model_config *config = &self->config;
    const int64_t deadline_ms = tr_saturating_add(tr_get_monotonic_ms(), config->timeout_ms);
    for (int64_t attempt = 0;; attempt++) {
        /* Some servers send white space while a request is queued, so the stall timeout alone never expires. */
        request->timeout_ms = request->stall_timeout_ms = TR_MAX(deadline_ms - tr_get_monotonic_ms(), 1);
        tr_status status = tr_http_send(request, response, err);
        if (status == TR_OK && response->status / 100 != 2) status = report_http_status(self, response, err);
        if (status != TR_IO || err->cause == TR_CAUSE_PERMANENT || config->error_strategy != TR_MODEL_RETRY)
            return status;
        const int64_t retry_ms = tr_get_monotonic_ms() + get_retry_delay_ms(response, attempt);
        if (attempt >= config->retry_count || retry_ms >= deadline_ms) {
            tr_error_add_prefix(err, "%s after %lld retries",
                                attempt >= config->retry_count ? "failed" : "reached its 'timeout'",
                                (long long)attempt);
            return status;
        }
        for (int64_t wait_ms; !*request->is_cancelled && (wait_ms = retry_ms - tr_get_monotonic_ms()) > 0;)
            poll(nullptr, 0, (int)TR_MIN(wait_ms, CANCEL_POLL_MS));
        if (*request->is_cancelled) return status;
    }
}

static tr_status read_completions(const json_t *body, tr_arena *arena, tr_prediction *prediction, tr_error *err) {
    json_t *outputs = tr_json_pack(arena, "[]");
    TR_JSON_FOR_EACH (choice, json_object_get(body, "choices")) {
        json_t *content = json_object_get(json_object_get(choice, "message"), "content");
        tr_json_append(outputs, json_is_string(content) ? content : tr_json_pack(arena, "s", ""));
    }
    *prediction = (tr_prediction){outputs};
    return json_array_size(outputs) ? TR_OK : tr_fail(err, TR_IO, "the response is not JSON with \"choices\"");
}

static tr_status read_embeddings(const json_t *body, tr_arena *arena, size_t count, tr_prediction *predictions,
                                 tr_error *err) {
    const json_t *data = json_object_get(body, "data");
    if (json_array_size(data) != count)
        return tr_fail(err, TR_IO, "the response has %zu embeddings for %zu inputs", json_array_size(data), count);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(data, i);
        json_t *embedding = json_object_get(item, "embedding");
        const size_t index = (size_t)tr_json_get_integer(item, "index", (int64_t)i);
        bool is_valid = index < count && !predictions[index].outputs && json_is_array(embedding);
        TR_JSON_FOR_EACH (number, embedding) is_valid &= json_is_number(number);
        if (!is_valid) return tr_fail(err, TR_IO, "element %zu of the response's \"data\" is not a valid embedding", i);
        predictions[index].outputs = tr_json_pack(arena, "[O]", embedding);
    }
    return TR_OK;
}

static tr_status request_predictions(const tr_openai_client *self, const tr_bytes *inputs, size_t count,
                                     const atomic_bool *is_cancelled, tr_arena *arena, tr_http_response *response,
                                     tr_prediction *predictions, tr_error *err) {
    const char *body;
    TR_TRY(make_body(self, inputs, count, arena, &body, err));
    tr_http_request request = {"POST", self->config.endpoint, .body = tr_bytes_from_string(body),
                               .is_cancelled = is_cancelled};
    TR_PUSH(arena, request.headers, "Content-Type: application/json");
    if (self->config.api_key)
        TR_PUSH(arena, request.headers, tr_arena_printf(arena, "Authorization: Bearer %s", self->config.api_key));
    TR_TRY(send_with_retries(self, &request, response, err));
    json_t *json = tr_json_tree_parse(tr_buffer_get_bytes(&response->body), JSON_ALLOW_NUL, nullptr);
    if (json) tr_json_own(arena, json);
    return self->is_embedding ? read_embeddings(json, arena, count, predictions, err)
                              : read_completions(json, arena, predictions, err);
}

tr_status tr_openai_predict(const tr_openai_client *client, const tr_bytes *inputs, size_t count,
                            const atomic_bool *is_cancelled, tr_arena *arena, tr_prediction *predictions,
                            tr_error *err) {
    const tr_model_config *config = &client->config;
    tr_http_response response = {};
    TR_DEFER(tr_http_response_free, &response);
    memset(predictions, 0, count * sizeof *predictions);
    const tr_status status =
        request_predictions(client, inputs, count, is_cancelled, arena, &response, predictions, err);
    if (status == TR_OK) return TR_OK;
    if (*is_cancelled) return tr_fail(err, TR_CANCELLED, "the job has ended");
    /* The server may have rejected one of the inputs, or their total size. */
    if (count > 1 &&
        (status == TR_BAD_DATA || response.status == 400 || response.status == 413 || response.status == 422)) {
        const size_t half = count / 2;
        TR_TRY(tr_openai_predict(client, inputs, half, is_cancelled, arena, predictions, err));
        return tr_openai_predict(client, inputs + half, count - half, is_cancelled, arena, predictions + half, err);
    }
    const int strategy = config->error_strategy == TR_MODEL_RETRY ? config->fallback_strategy : config->error_strategy;
    if (strategy != TR_MODEL_IGNORE || (status != TR_IO && status != TR_BAD_DATA)) {
        tr_error_add_prefix(err, "%s", client->table->name);
        tr_error_locate(err, client->table->pos);
        return status;
    }
    const char *headers = redact_secrets(config, tr_buffer_get_bytes(&response.headers), arena);
    const tr_prediction failure = {nullptr, tr_arena_copy_string(arena, tr_bytes_from_string(err->message)),
                                   response.status, tr_bytes_from_string(headers)};
    for (size_t i = 0; i < count; i++) predictions[i] = failure;
    return TR_OK;
}
