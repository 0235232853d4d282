#include "connector/model/options.h"

#include "base/cleanup.h"

static constexpr char CONFIG_PREFIX[] = "config.";

const tr_option_spec tr_model_options[] = {
    {"provider", TR_OPTION_CHOICE, .choices = "openai", .is_required = true, .example = "openai",
     .unsupported_hint = "the only provider is 'openai', which works with any server that has OpenAI's API",
     .description = "Any server with OpenAI's API."},
    {"endpoint", TR_STRING_FIELD(tr_model_config, endpoint), .is_required = true,
     .example = "http://localhost:8000/v1/chat/completions",
     .description = "The full URL. Its path ends in `/chat/completions` or `/embeddings`."},
    {"api-key", TR_STRING_FIELD(tr_model_config, api_key), .is_secret = true, .description = "Sent as a bearer token."},
    {"model", TR_STRING_FIELD(tr_model_config, model_name), .is_required = true, .example = "name",
     .description = "The server's name for the model."},
    {"error-handling-strategy", TR_CHOICE_FIELD(tr_model_config, error_strategy, "FAILOVER|IGNORE|RETRY"),
     .default_value = "RETRY", .description = "What a failed request does: fail the job, skip the row, or repeat."},
    {"retry-num", TR_INTEGER_FIELD(tr_model_config, retry_count, 0, INT32_MAX), .default_value = "100",
     .description = "With `RETRY`: the retries after a network error or status 408, 429 or 5xx."},
    {"retry-fallback-strategy", TR_CHOICE_FIELD(tr_model_config, fallback_strategy, "FAILOVER|IGNORE"),
     .default_value = "FAILOVER", .description = "With `RETRY`: what follows the last attempt."},
    {"max-context-size", TR_OPTION_STRING,
     .unsupported_hint = "there is no tokenizer: limit the input with LEFT(text, n)",
     .description = "Rejected: there is no tokenizer."},
    {"context-overflow-action", TR_OPTION_STRING, .ignored_reason = "it applies only to 'max-context-size'",
     .description = "No effect."},
    {},
};

const tr_option_spec tr_chat_options[] = {
    {"system-prompt", TR_STRING_FIELD(tr_model_config, system_prompt), .default_value = "You are a helpful assistant.",
     .description = "The first message of each request."},
    {"temperature", TR_OPTION_STRING, .description = "A number."},
    {"top-p", TR_OPTION_STRING, .description = "A number."},
    {"presence-penalty", TR_OPTION_STRING, .description = "A number."},
    {"stop", TR_OPTION_STRING, .description = "Stop sequences, separated by commas."},
    {"max-tokens", TR_OPTION_INTEGER, .min = 1, .max = INT64_MAX, .description = "The limit for one completion."},
    {"n", TR_OPTION_INTEGER, .min = 1, .max = INT64_MAX, .description = "Completions for each input; each is a row."},
    {"seed", TR_OPTION_INTEGER, .min = INT64_MIN, .max = INT64_MAX, .description = "For repeatable sampling."},
    {"response-format", TR_OPTION_CHOICE, .choices = "text|json_object", .description = "The format of a completion."},
    {},
};

const tr_option_spec tr_embedding_options[] = {
    {"dimension", TR_OPTION_INTEGER, .min = 1, .max = INT32_MAX, .description = "The length of an embedding."},
    {},
};

const tr_option_spec tr_model_call_options[] = {
    {"async", TR_OPTION_BOOLEAN, .description = "Accepted. Requests are always asynchronous."},
    {"output-mode", TR_OPTION_CHOICE, .choices = "ORDERED|ALLOW_UNORDERED",
     .description = "Accepted. Rows always keep their order."},
    {"max-concurrent-operations", TR_INTEGER_FIELD(tr_model_config, max_concurrency, 1, INT32_MAX),
     .description = "The requests in flight for each thread. It overrides the setting of that name."},
    {"timeout", TR_DURATION_FIELD(tr_model_config, timeout_ms),
     .description = "For one request with its retries. It overrides the setting of that name."},
    {},
};

const tr_option_spec tr_vector_search_options[] = {
    {"refresh-interval", TR_DURATION_FIELD(tr_vector_search_config, refresh_interval_ms),
     .description = "The age at which the table is read again."},
    {},
};

tr_status tr_parse_call_config(const tr_table *table, const tr_option_spec *specs, void *config, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_names keys = {};
    tr_option_table_add_keys(specs, CONFIG_PREFIX, arena, &keys);
    tr_option_table_add_keys(tr_model_call_options, CONFIG_PREFIX, arena, &keys);
    for (int i = 0; i < table->options.count; i++) {
        const tr_option *option = &table->options.items[i];
        if (!tr_starts_with(option->key, CONFIG_PREFIX) || tr_names_find(keys, option->key) >= 0) continue;
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, option->pos, "CONFIG has no key '%s'", option->key + strlen(CONFIG_PREFIX)),
            "its keys are async, output-mode, max-concurrent-operations and timeout, and for VECTOR_SEARCH also "
            "refresh-interval");
    }
    return tr_option_table_parse(specs, (tr_option_input){&table->options, CONFIG_PREFIX, table->name}, config, err);
}
