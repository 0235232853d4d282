/* options.h: the options of the Elasticsearch and OpenSearch connectors. */
#pragma once

#include "connector/table_options.h"

enum { TR_BACKOFF_DISABLED, TR_BACKOFF_CONSTANT, TR_BACKOFF_EXPONENTIAL };
enum { TR_ON_FAILURE_FAIL, TR_ON_FAILURE_IGNORE, TR_ON_FAILURE_RETRY_REJECTED };

typedef struct {
    const tr_option *hosts_option, *index_option;
    const char *document_type, *key_delimiter, *path_prefix;
    const char *username, *password, *api_key, *ca_file, *certificate_file, *key_file;
    bool allows_insecure;
    int64_t max_actions, max_bytes, max_retries, backoff_delay_ms, connect_timeout_ms, socket_timeout_ms;
    int64_t flush_interval_ms;
    int format, backoff, failure_handler, guarantee;

    /* Derived from the options. */
    bool commits_at_checkpoints;
    /* The action for a document without an ID. Only "create" suits data streams, and Elasticsearch 7.5 introduced it.
     */
    const char *append_action;
    const char *product;      /* "Elasticsearch" or "OpenSearch", for messages. */
    tr_names hosts;           /* Each is "scheme://host:port", without credentials. */
    tr_names bulk_urls;       /* For each host. */
    tr_names headers;         /* Of every request. */
    const char *user_info;    /* "user:password", or nullptr. */
    const tr_format *encoder; /* The format of a document. */
} tr_elasticsearch_config;

extern const tr_option_spec tr_elasticsearch_options[];

/* Validates all options of `table`, and allocates the derived fields in `arena`. */
tr_status tr_elasticsearch_read_config(const tr_table *table, const tr_context *context, tr_arena *arena,
                                       tr_elasticsearch_config *config, tr_error *err);
