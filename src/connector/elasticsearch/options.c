#include "connector/elasticsearch/options.h"

#include "connector/registry.h"
#include "net/http.h"

typedef tr_elasticsearch_config config_type;

const tr_option_spec tr_elasticsearch_options[] = {
    {"hosts", TR_CUSTOM_FIELD(config_type, hosts_option), .is_required = true, .example = "http://localhost:9200",
     .description = "URLs, separated by `;`. Requests go to each in turn, and skip one that is unreachable."},
    {"index", TR_CUSTOM_FIELD(config_type, index_option),
     .description = "The index, or a [pattern](#indexes). Required unless the table has the metadata column `index`."},
    {"document-type", TR_STRING_FIELD(config_type, document_type),
     .description = "The mapping type, which `elasticsearch-6` requires."},
    {"document-id.key-delimiter", TR_STRING_FIELD(config_type, key_delimiter), .default_value = "_",
     .description = "Separates the columns of the primary key in a document's ID."},
    {"format", TR_CHOICE_FIELD(config_type, format, "json|raw"), .default_value = "json",
     .description = "With `raw`, the only physical column is the document, as one line of JSON."},
    {"username", TR_STRING_FIELD(config_type, username), .description = "For basic authentication."},
    {"password", TR_STRING_FIELD(config_type, password), .is_secret = true,
     .description = "The password of `username`."},
    {"api-key", TR_STRING_FIELD(config_type, api_key), .is_secret = true,
     .description = "An encoded API key, instead of `username`."},
    {"ssl.ca-file", TR_STRING_FIELD(config_type, ca_file),
     .description = "A PEM file of the certificates to trust instead of the system's."},
    {"ssl.certificate-file", TR_STRING_FIELD(config_type, certificate_file),
     .description = "A PEM file with the client's certificate."},
    {"ssl.key-file", TR_STRING_FIELD(config_type, key_file), .description = "A PEM file with that certificate's key."},
    {"ssl.certificate-fingerprint", .unsupported_hint = "set 'ssl.ca-file' to the CA certificate, such as http_ca.crt"},
    {"allow-insecure", TR_BOOLEAN_FIELD(config_type, allows_insecure), .default_value = "false",
     .description = "Does not verify the server's certificate."},
    {"connection.path-prefix", TR_STRING_FIELD(config_type, path_prefix), .default_value = "",
     .description = "Precedes the path of each request."},
    {"connection.timeout", TR_DURATION_FIELD(config_type, connect_timeout_ms), .default_value = "5 s",
     .description = "The timeout for connecting, or 0 for none."},
    {"socket.timeout", TR_DURATION_FIELD(config_type, socket_timeout_ms), .default_value = "30 s",
     .description = "A request fails after this long without a byte transferred, or never if 0."},
    {"connection.request-timeout", TR_OPTION_DURATION, .ignored_reason = "each worker has its own connection"},
    {"sink.bulk-flush.max-actions", TR_INTEGER_FIELD(config_type, max_actions, -1, INT32_MAX), .default_value = "1000",
     .description = "The most actions in a request. 0 and -1 mean no limit."},
    {"sink.bulk-flush.max-size", TR_SIZE_FIELD(config_type, max_bytes), .default_value = "2 MB",
     .description = "A request is sent when it reaches this size. 0 means 32 MB."},
    {"sink.bulk-flush.interval", TR_DURATION_FIELD(config_type, flush_interval_ms), .default_value = "1 s",
     .description = "A row that [waits for a checkpoint](#guarantees) starts one after this long, or never if 0. Other "
                    "rows are buffered for at most 100 ms."},
    {"sink.bulk-flush.backoff.strategy", TR_CHOICE_FIELD(config_type, backoff, "DISABLED|CONSTANT|EXPONENTIAL"),
     .default_value = "DISABLED", .description = "How to retry after a transient failure."},
    {"sink.bulk-flush.backoff.max-retries", TR_INTEGER_FIELD(config_type, max_retries, 0, INT32_MAX),
     .default_value = "8", .description = "The most retries of a request."},
    {"sink.bulk-flush.backoff.delay", TR_DURATION_FIELD(config_type, backoff_delay_ms), .default_value = "50 ms",
     .description = "The delay before a retry. `EXPONENTIAL` doubles it after each of the first ten."},
    {"sink.bulk-flush.max-buffered-actions", TR_OPTION_INTEGER, .min = 1, .max = INT32_MAX,
     .ignored_reason = "each worker buffers one request"},
    {"sink.bulk-flush.max-in-flight-actions", TR_OPTION_INTEGER, .min = 1, .max = INT32_MAX,
     .ignored_reason = "each worker sends one request at a time"},
    {"failure-handler", TR_CHOICE_FIELD(config_type, failure_handler, "fail|ignore|retry-rejected|retry_rejected"),
     .default_value = "fail", .unsupported_hint = "set 'tailrace.dead-letter.path' to keep the rejected documents",
     .description = "`ignore` drops an invalid document, with a notice. `retry-rejected` makes the default strategy "
                    "`EXPONENTIAL`."},
    {"sink.delivery-guarantee",
     TR_CHOICE_FIELD(config_type, guarantee, "exactly-once|at-least-once|at_least_once|none"),
     .description =
         "See [Guarantees](#guarantees). The default is the first that applies, and `none` means `at-least-once`."},
    {"sink.flush-on-checkpoint", TR_OPTION_BOOLEAN,
     .description = "Accepted for compatibility: every checkpoint flushes."},
    {"connection.max-retry-timeout", TR_OPTION_DURATION, .ignored_reason = "the backoff options limit the retries"},
    {.include = tr_sink_parallelism_options},
    {},
};

enum { GUARANTEE_UNSET = -1, EXACTLY_ONCE };

static constexpr int64_t UNLIMITED_REQUEST_BYTES = 32 << 20; /* Servers accept 100 MB by default. */
static constexpr int64_t UNLIMITED_TIMEOUT_MS = INT32_MAX;

static tr_bytes trim_slashes(tr_bytes text) {
    while (text.length && text.data[0] == '/') text = (tr_bytes){text.data + 1, text.length - 1};
    while (text.length && text.data[text.length - 1] == '/') text.length--;
    return text;
}

static tr_status read_hosts(tr_arena *arena, config_type *config, tr_error *err) {
    const tr_option *option = config->hosts_option;
    if (strchr(option->value, '@')) /* Messages show the hosts. */
        return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, option->pos, "option 'hosts' contains credentials"),
                            "move them to 'username' and 'password'");
    const char *prefix = tr_arena_copy_string(arena, trim_slashes(tr_bytes_from_string(config->path_prefix)));
    prefix = tr_url_escape_string(arena, prefix, "/");
    for (char *rest = tr_arena_copy_string(arena, tr_bytes_from_string(option->value)); rest;) {
        tr_bytes text = trim_slashes(tr_bytes_trim(tr_bytes_from_string(strsep(&rest, ";"))));
        if (!text.length && config->hosts.count) continue;
        const char *host = tr_arena_copy_string(arena, text);
        if ((!tr_starts_with(host, "http://") && !tr_starts_with(host, "https://")) || strpbrk(host, ", ?#"))
            return tr_reject_option(option, "URLs such as http://localhost:9200, separated by ';'", err);
        TR_PUSH(arena, config->hosts, host);
        TR_PUSH(arena, config->bulk_urls,
                tr_arena_printf(arena, "%s%s%s/_bulk?filter_path=errors,items.*.status,items.*.error", host,
                                *prefix ? "/" : "", prefix));
    }
    return TR_OK;
}

static tr_status read_credentials(const tr_table *table, tr_arena *arena, config_type *config, tr_error *err) {
    const tr_option *required;
    if (config->username && config->api_key)
        return tr_fail(err, TR_BAD_SQL, "table '%s' has both 'username' and 'api-key'; remove one", table->name);
    if (config->username) TR_TRY(tr_require_option(table, "password", "${PASSWORD}", &required, err));
    if (config->password) TR_TRY(tr_require_option(table, "username", "elastic", &required, err));
    if (config->username) config->user_info = tr_arena_printf(arena, "%s:%s", config->username, config->password);
    if (config->api_key)
        TR_PUSH(arena, config->headers, tr_arena_printf(arena, "Authorization: ApiKey %s", config->api_key));
    return TR_OK;
}

static tr_status read_guarantee(const tr_table *table, const tr_context *context, config_type *config, tr_error *err) {
    static const char key[] = "sink.delivery-guarantee";
    config->commits_at_checkpoints =
        config->guarantee <= EXACTLY_ONCE && table->primary_key.count && tr_is_checkpointing_enabled(context);
    if (config->guarantee != EXACTLY_ONCE || config->commits_at_checkpoints) return TR_OK;
    if (!table->primary_key.count)
        return tr_reject_option(tr_options_find(&table->options, key),
                                "at-least-once for a table without a PRIMARY KEY", err);
    tr_option_report_ignored(tr_get_option_input(table, context), key, "the job has no checkpoints");
    return TR_OK;
}

tr_status tr_elasticsearch_read_config(const tr_table *table, const tr_context *context, tr_arena *arena,
                                       config_type *config, tr_error *err) {
    const char *connector = tr_options_get_string(&table->options, "connector", "");
    *config = (config_type){.product = tr_starts_with(connector, "opensearch") ? "OpenSearch" : "Elasticsearch",
                            .guarantee = GUARANTEE_UNSET};
    bool may_lack_create = strcmp(connector, "elasticsearch-6") == 0 || strcmp(connector, "elasticsearch-7") == 0;
    config->append_action = may_lack_create ? "index" : "create";
    TR_TRY(tr_parse_table_options(table, context, tr_elasticsearch_options, config, err));
    config->encoder = config->format ? &tr_raw_format : &tr_json_format;
    TR_TRY(tr_check_option_names(table, tr_elasticsearch_options, config->encoder, arena, err));
    const tr_option *required;
    if (strcmp(connector, "elasticsearch-6") == 0) {
        TR_TRY(tr_require_option(table, "document-type", "_doc", &required, err));
    } else if (config->document_type) {
        tr_option_report_ignored(tr_get_option_input(table, context), "document-type",
                                 "only elasticsearch-6 has mapping types");
        config->document_type = nullptr;
    }
    if (config->failure_handler >= TR_ON_FAILURE_RETRY_REJECTED && config->backoff == TR_BACKOFF_DISABLED)
        config->backoff = TR_BACKOFF_EXPONENTIAL;
    if (config->backoff == TR_BACKOFF_DISABLED) config->max_retries = 0;
    if (config->max_actions <= 0) config->max_actions = INT32_MAX;
    if (!config->max_bytes) config->max_bytes = UNLIMITED_REQUEST_BYTES;
    if (!config->connect_timeout_ms) config->connect_timeout_ms = UNLIMITED_TIMEOUT_MS;
    if (!config->socket_timeout_ms) config->socket_timeout_ms = UNLIMITED_TIMEOUT_MS;
    TR_PUSH(arena, config->headers, "Content-Type: application/x-ndjson");
    TR_PUSH(arena, config->headers, "Expect:"); /* Saves a round trip before a large body. */
    TR_TRY(read_guarantee(table, context, config, err));
    TR_TRY(read_hosts(arena, config, err));
    return read_credentials(table, arena, config, err);
}
