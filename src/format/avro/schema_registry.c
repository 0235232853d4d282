#include "format/avro/schema_registry.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/json_tree.h"
#include "column/json_text.h"
#include "column/uuid.h"
#include "format/avro/logical_types.h"
#include "net/http.h"

enum {
    MAX_ATTEMPTS = 3,
    INITIAL_BACKOFF_MS = 200,
    CONNECT_TIMEOUT_MS = 2000,
    STALL_TIMEOUT_MS = 10000,
    MAX_REFERENCES = 256
};

/* ---- Options ---- */

typedef struct {
    const tr_option *source, *secret;
} authentication_config;

typedef struct {
    const tr_option *location, *password;
} store_config;

typedef struct {
    const tr_option *url, *subject;
    authentication_config basic, bearer;
    store_config trust_store, key_store;
    bool registers;
} registry_config;

/* A later spec for the same field takes precedence. */
const tr_option_spec tr_schema_registry_specs[] = {
    {"schema-registry.url", TR_CUSTOM_FIELD(registry_config, url), .description = "Flink's older name for `url`."},
    {"url", TR_CUSTOM_FIELD(registry_config, url),
     .description =
         "Required. Several, separated by commas, are tried in turn. One that contains a password is rejected."},
    {"schema-registry.subject", TR_CUSTOM_FIELD(registry_config, subject),
     .description = "Flink's older name for `subject`."},
    {"subject", TR_CUSTOM_FIELD(registry_config, subject),
     .description = "For writing. The default is `TOPIC-value` or `TOPIC-key`."},
    {"basic-auth.credentials-source", TR_CUSTOM_FIELD(registry_config, basic.source),
     .description = "Only `USER_INFO` is supported."},
    {"basic-auth.user-info", TR_CUSTOM_FIELD(registry_config, basic.secret), .is_secret = true,
     .description = "`USER:PASSWORD` for basic authentication."},
    {"bearer-auth.credentials-source", TR_CUSTOM_FIELD(registry_config, bearer.source),
     .description = "Only `STATIC_TOKEN` is supported."},
    {"bearer-auth.token", TR_CUSTOM_FIELD(registry_config, bearer.secret), .is_secret = true,
     .description = "A bearer token."},
    {"ssl.truststore.location", TR_CUSTOM_FIELD(registry_config, trust_store.location),
     .description = "A PEM file with the certificates to trust."},
    {"ssl.truststore.password", TR_CUSTOM_FIELD(registry_config, trust_store.password), .is_secret = true,
     .description = "Not supported."},
    {"ssl.keystore.location", TR_CUSTOM_FIELD(registry_config, key_store.location),
     .description = "A PEM file with the client certificate and its key. Java's stores are rejected."},
    {"ssl.keystore.password", TR_CUSTOM_FIELD(registry_config, key_store.password), .is_secret = true,
     .description = "Not supported."},
    {"properties.auto.register.schemas", TR_BOOLEAN_FIELD(registry_config, registers), .default_value = "true",
     .description = "With `false`, the schema must already be registered."},
    {"properties.*", .description = "Those that correspond to the options above, such as `basic.auth.user.info`, are "
                                    "applied. Any other produces a notice, or an error if it concerns security."},
    {},
};

/* Flink passes options on to Confluent's client as these properties, which a table may also set directly. */
static const char *const client_properties[][2] = {
    {"basic-auth.credentials-source", "properties.basic.auth.credentials.source"},
    {"basic-auth.user-info", "properties.basic.auth.user.info"},
    {"basic-auth.user-info", "properties.schema.registry.basic.auth.user.info"},
    {"bearer-auth.credentials-source", "properties.bearer.auth.credentials.source"},
    {"bearer-auth.token", "properties.bearer.auth.token"},
    {"ssl.truststore.location", "properties.schema.registry.ssl.truststore.location"},
    {"ssl.keystore.location", "properties.schema.registry.ssl.keystore.location"},
};

/* Returns the client property that corresponds to the option `name`, unless that option is set. */
static const tr_option *apply_property(const tr_format_spec *spec, tr_arena *arena, const char *name,
                                       const tr_option *option) {
    for (size_t i = 0; !option && i < TR_COUNT(client_properties); i++)
        if (strcmp(name, client_properties[i][0]) == 0)
            option = tr_options_find(spec->options, tr_format_get_key(spec, arena, client_properties[i][1]));
    return option;
}

static bool is_applied_property(const char *name, const char *value) {
    for (size_t i = 0; i < TR_COUNT(client_properties); i++)
        if (strcmp(name, client_properties[i][1]) == 0) return true;
    return strcmp(name, "properties.auto.register.schemas") == 0 ||
           (tr_ends_with(name, "store.type") && tr_bytes_equal_fold(tr_bytes_from_string(value), "PEM"));
}

/* A rule can encrypt fields. */
static bool is_security_property(const char *name) {
    static const char *const words[] = {"auth", "ssl", "sasl", "security", "proxy", "header", "rule.", "crypt"};
    for (size_t i = 0; i < TR_COUNT(words); i++)
        if (strstr(name, words[i])) return true;
    return false;
}

static tr_status check_properties(const tr_format_spec *spec, tr_arena *arena, tr_error *err) {
    const char *prefix = tr_format_get_key(spec, arena, "properties.");
    for (int i = 0; i < spec->options->count; i++) {
        const tr_option *option = &spec->options->items[i];
        if (!tr_starts_with(option->key, prefix)) continue;
        const char *name = option->key + strlen(prefix) - strlen("properties.");
        if (is_applied_property(name, option->value)) continue;
        if (is_security_property(name))
            return tr_with_hint(
                err,
                tr_fail_at(err, TR_UNSUPPORTED, option->pos, "the security option '%s' is not supported", option->key),
                "the registry can be reached with basic-auth.user-info, bearer-auth.token, and PEM files in "
                "ssl.truststore.location and ssl.keystore.location");
        if (spec->context) tr_notice(spec->context->notices, "option '%s' has no effect", option->key);
    }
    return TR_OK;
}

static tr_status report_missing_option(const tr_format_spec *spec, tr_arena *arena, const char *name,
                                       const char *example, tr_error *err) {
    const char *key = tr_format_get_key(spec, arena, name);
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "the %s format needs the option '%s' here", spec->format->name, key),
                        "add it to the WITH clause, as in '%s' = '%s'", key, example);
}

static tr_status read_urls(const tr_format_spec *spec, const tr_option *option, tr_arena *arena,
                           tr_schema_registry *registry, tr_error *err) {

    if (!option) return report_missing_option(spec, arena, "url", "http://localhost:8081", err);
    if (strchr(option->value, '@')) /* A URL is shown in plans and messages. */
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "option '%s' must not contain a user or a password", option->key),
                            "put them in '%s'", tr_format_get_key(spec, arena, "basic-auth.user-info"));
    for (const char *at = option->value; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : nullptr) {
        tr_bytes text = tr_bytes_trim((tr_bytes){at, strcspn(at, ",")});
        while (text.length && text.data[text.length - 1] == '/') text.length--;
        const char *url = tr_arena_copy_string(arena, text);
        if (!tr_starts_with(url, "http://") && !tr_starts_with(url, "https://"))
            return tr_reject_option(option, "URLs that start with http:// or https://, separated by commas", err);
        TR_PUSH(arena, registry->urls, url);
    }
    return TR_OK;
}

static tr_status read_credentials(const tr_format_spec *spec, const registry_config *config, tr_arena *arena,
                                  tr_schema_registry *registry, tr_error *err) {
    static const char *const kinds[][3] = {{"basic-auth.credentials-source", "USER_INFO", "basic-auth.user-info"},
                                           {"bearer-auth.credentials-source", "STATIC_TOKEN", "bearer-auth.token"}};
    const authentication_config *const configs[] = {&config->basic, &config->bearer};
    const tr_option *secrets[2];
    for (int i = 0; i < 2; i++) {
        const tr_option *source = apply_property(spec, arena, kinds[i][0], configs[i]->source);
        if (source) TR_TRY(tr_options_get_choice(spec->options, source->key, kinds[i][1], &(int){0}, err));
        secrets[i] = apply_property(spec, arena, kinds[i][2], configs[i]->secret);
        if (!secrets[i] && source) return report_missing_option(spec, arena, kinds[i][2], "${SECRET}", err);
    }
    if (secrets[0] && secrets[1])
        return tr_fail_at(err, TR_BAD_SQL, secrets[1]->pos, "'%s' and '%s' cannot both be set", secrets[0]->key,
                          secrets[1]->key);
    if (secrets[0]) registry->user_info = secrets[0]->value;
    if (secrets[1]) registry->bearer_header = tr_arena_printf(arena, "Authorization: Bearer %s", secrets[1]->value);
    return TR_OK;
}

static tr_status read_store(const tr_format_spec *spec, tr_arena *arena, const char *store, store_config config,
                            const char **path, tr_error *err) {
    const tr_option *location =
        apply_property(spec, arena, tr_arena_printf(arena, "ssl.%s.location", store), config.location);
    const tr_option *rejected = config.password;
    *path = location ? location->value : nullptr;
    if (location && (tr_ends_with(*path, ".jks") || tr_ends_with(*path, ".p12"))) rejected = location;
    if (!rejected) return TR_OK;
    return tr_with_hint(
        err, tr_fail_at(err, TR_UNSUPPORTED, rejected->pos, "a %s in Java's formats is not supported", store),
        "name a PEM file without a password");
}

tr_status tr_schema_registry_init(const tr_format_spec *spec, bool writes, tr_arena *arena,
                                  tr_schema_registry *registry, tr_error *err) {
    registry_config config = {};
    TR_TRY(tr_format_parse_options(spec, tr_schema_registry_specs, arena, &config, err));
    *registry = (tr_schema_registry){.subject = config.subject ? config.subject->value : spec->default_subject,
                                     .registers = config.registers};
    TR_TRY(check_properties(spec, arena, err));
    TR_TRY(read_urls(spec, config.url, arena, registry, err));
    if (writes && !registry->subject) return report_missing_option(spec, arena, "subject", "orders-value", err);
    TR_TRY(read_credentials(spec, &config, arena, registry, err));
    TR_TRY(read_store(spec, arena, "truststore", config.trust_store, &registry->ca_file, err));
    return read_store(spec, arena, "keystore", config.key_store, &registry->key_file, err);
}

/* ---- Requests ---- */

static tr_status parse_response(const tr_http_response *response, json_t **json, tr_error *err) {
    *json = tr_json_tree_parse(tr_buffer_get_bytes(&response->body), JSON_ALLOW_NUL, nullptr);
    if (response->status == 200 && json_is_object(*json)) return TR_OK;
    const char *message = json_string_value(json_object_get(*json, "message"));
    tr_status status = tr_http_is_transient_status(response->status) ? TR_IO : TR_BAD_DATA;
    tr_error_set(err, status, (tr_pos){0}, "it returned status %d%s%.400s", response->status, message ? ": " : "",
                 message                   ? message
                 : response->status == 200 ? ", but not in JSON"
                                           : "");
    if (response->status == 401 || response->status == 403)
        tr_error_set_hint(err, "check the format's basic-auth.user-info or bearer-auth.token");
    if (response->status == 409)
        tr_error_set_hint(err, "make the table's columns compatible with the subject's schema, or use another subject");
    json_decref(*json);
    *json = nullptr;
    return status;
}

/* A GET, or with a body a POST, which may be repeated too: a schema that is there already keeps its ID. */
static tr_status send_request(const tr_schema_registry *registry, const char *path, tr_bytes body, const char *purpose,
                              tr_arena *arena, json_t **json, tr_error *err) {
    tr_http_request request = {body.data ? "POST" : nullptr,
                               .body = body,
                               .user_info = registry->user_info,
                               .ca_file = registry->ca_file,
                               .certificate_file = registry->key_file,
                               .key_file = registry->key_file,
                               .connect_timeout_ms = CONNECT_TIMEOUT_MS,
                               .stall_timeout_ms = STALL_TIMEOUT_MS};
    TR_PUSH(arena, request.headers, "Accept: application/vnd.schemaregistry.v1+json, application/json");
    if (body.data) TR_PUSH(arena, request.headers, "Content-Type: application/vnd.schemaregistry.v1+json");
    if (registry->bearer_header) TR_PUSH(arena, request.headers, registry->bearer_header);
    tr_http_response response = {0};
    TR_DEFER(tr_http_response_free, &response);
    tr_status status = TR_IO;
    const char *url = "";
    for (int i = 0, is_retryable = true; status != TR_OK && is_retryable && i < MAX_ATTEMPTS * registry->urls.count;
         i++) {
        if (i && i % registry->urls.count == 0) usleep(1000 * INITIAL_BACKOFF_MS << i / registry->urls.count);
        url = registry->urls.items[i % registry->urls.count];
        request.url = tr_arena_printf(arena, "%s%s", url, path);
        status = tr_http_send(&request, &response, err);
        is_retryable = status == TR_OK ? tr_http_is_transient_status(response.status) : response.is_retryable;
        if (status == TR_OK) status = parse_response(&response, json, err);
    }
    if (status != TR_OK) tr_error_add_prefix(err, "cannot %s the schema registry %s", purpose, url);
    return status;
}

static const char *make_subject_path(tr_arena *arena, const char *subject, const char *rest) {
    return tr_arena_printf(arena, "/subjects/%s%s", tr_url_escape_string(arena, subject, ""), rest);
}

/* ---- Schemas ---- */

typedef struct {
    const tr_schema_registry *registry;
    const char *type, *purpose;
    tr_arena *arena;
    tr_names paths;
    tr_registered_schemas schemas;
} schema_fetch;

static tr_status fetch_with_references(schema_fetch *fetch, const char *path, const char *name, tr_error *err);

static tr_status add_fetched_schema(schema_fetch *fetch, const json_t *json, const char *name, tr_error *err) {
    const char *language = json_string_value(json_object_get(json, "schemaType"));
    const json_t *text = json_object_get(json, "schema"), *references = json_object_get(json, "references");
    if (!language) language = "AVRO";
    if (!json_is_string(text) || strcmp(language, fetch->type) != 0)
        return tr_fail(err, TR_BAD_DATA, "cannot %s the schema registry: its type is %.40s, not %s", fetch->purpose,
                       json_is_string(text) ? language : "empty",
                       strcmp(fetch->type, "AVRO") == 0 ? "Avro" : "Protobuf");
    for (size_t i = 0; i < json_array_size(references); i++) {
        const json_t *reference = json_array_get(references, i);
        const char *subject = json_string_value(json_object_get(reference, "subject"));
        const char *version = tr_arena_printf(fetch->arena, "/versions/%lld",
                                              (long long)json_integer_value(json_object_get(reference, "version")));
        const char *reference_name = json_string_value(json_object_get(reference, "name"));
        TR_TRY(fetch_with_references(fetch, make_subject_path(fetch->arena, subject ? subject : "", version),
                                     reference_name ? reference_name : "", err));
    }
    const tr_registered_schema schema = {
        tr_arena_copy_string(fetch->arena, tr_bytes_from_string(name)),
        tr_arena_copy_bytes(fetch->arena, (tr_bytes){json_string_value(text), json_string_length(text)})};
    TR_PUSH(fetch->arena, fetch->schemas, schema);
    return TR_OK;
}

static tr_status fetch_with_references(schema_fetch *fetch, const char *path, const char *name, tr_error *err) {
    if (tr_names_find(fetch->paths, path) >= 0) return TR_OK;
    if (fetch->paths.count > MAX_REFERENCES)
        return tr_fail(err, TR_BAD_DATA, "cannot %s the schema registry: it references more than %d other schemas",
                       fetch->purpose, MAX_REFERENCES);
    TR_PUSH(fetch->arena, fetch->paths, path);
    json_t *json;
    TR_TRY(send_request(fetch->registry, path, (tr_bytes){0}, fetch->purpose, fetch->arena, &json, err));
    TR_DEFER(json_decref, json);
    return add_fetched_schema(fetch, json, name, err);
}

const char *tr_schema_registry_format_id(tr_arena *arena, tr_bytes id) {
    if (*id.data) return tr_arena_copy_string(arena, tr_format_uuid(arena, id.data + 1));
    uint32_t big_endian;
    memcpy(&big_endian, id.data + 1, sizeof big_endian);
    return tr_arena_printf(arena, "%u", ntohl(big_endian));
}

tr_status tr_schema_registry_fetch(const tr_schema_registry *registry, tr_bytes id, const char *type, tr_arena *arena,
                                   tr_registered_schemas *schemas, tr_error *err) {
    const char *id_text = tr_schema_registry_format_id(arena, id);
    schema_fetch fetch = {registry, type, tr_arena_printf(arena, "get schema %s from", id_text), arena};
    TR_TRY(fetch_with_references(&fetch, tr_arena_printf(arena, "/schemas/%s/%s", *id.data ? "guids" : "ids", id_text),
                                 tr_arena_printf(arena, "schema %s", id_text), err));
    *schemas = fetch.schemas;
    return TR_OK;
}

static void write_publication(tr_buffer *body, tr_bytes schema, const tr_schema_publication *publication) {
    tr_buffer_add_string(body, "{\"schema\":");
    tr_json_write_string(body, schema);
    if (publication->type) tr_buffer_printf(body, ",\"schemaType\":\"%s\"", publication->type);
    for (int i = 0; i < publication->references.count; i++) {
        const tr_schema_reference reference = publication->references.items[i];
        tr_buffer_add_string(body, i ? ",{\"name\":" : ",\"references\":[{\"name\":");
        tr_json_write_string(body, tr_bytes_from_string(reference.subject));
        tr_buffer_add_string(body, ",\"subject\":");
        tr_json_write_string(body, tr_bytes_from_string(reference.subject));
        tr_buffer_printf(body, ",\"version\":%lld}", (long long)reference.version);
    }
    tr_buffer_add_string(body, publication->references.count ? "]}" : "}");
}

static tr_status send_publication(const tr_schema_registry *registry, tr_bytes body, bool registers,
                                  tr_schema_publication *publication, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const char *purpose = tr_arena_printf(arena, "%s the table's schema under subject '%s' in",
                                          registers ? "register" : "find", publication->subject);
    json_t *json = nullptr;
    tr_status status =
        send_request(registry, make_subject_path(arena, publication->subject, registers ? "/versions" : ""), body,
                     purpose, arena, &json, err);
    const json_t *id_json = json_object_get(json, "id");
    publication->id = (uint32_t)json_integer_value(id_json);
    publication->version = json_integer_value(json_object_get(json, "version"));
    if (status == TR_OK && (!json_is_integer(id_json) || publication->id != json_integer_value(id_json)))
        status = tr_fail(err, TR_BAD_DATA, "cannot %s the schema registry: its response has no ID", purpose);
    json_decref(json);
    return status;
}

tr_status tr_schema_registry_publish(const tr_schema_registry *registry, tr_bytes schema,
                                     tr_schema_publication *publication, tr_error *err) {
    TR_SCOPED_BUFFER(body);
    write_publication(&body, schema, publication);
    TR_TRY(send_publication(registry, tr_buffer_get_bytes(&body), registry->registers, publication, err));
    if (!publication->needs_version || !registry->registers) return TR_OK;
    /* Only the response to a lookup is sure to have the version. */
    return send_publication(registry, tr_buffer_get_bytes(&body), false, publication, err);
}
