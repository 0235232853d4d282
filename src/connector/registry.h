/* registry.h: the connector descriptors. To add a connector, define a tr_connector and list it in registry.c. */
#pragma once

#include "connector/location.h"
#include "connector/lookup.h"
#include "connector/metadata_columns.h"
#include "connector/sink.h"
#include "connector/source.h"
#include "connector/table_options.h"
/* An operation that the connector lacks is nullptr. In a check, `arena` is valid only for the call. Otherwise the
 * result takes ownership of it; a connector that fails holds nothing outside it. */
typedef struct {
    const char *name;
    tr_status (*check_source)(const tr_table *table, const tr_context *context, tr_arena *arena,
                              tr_table_traits *traits, tr_error *err);
    tr_status (*create_source)(const tr_scan_spec *scan, const tr_context *context, tr_source_context *source_context,
                               tr_arena *arena, tr_source **source, tr_error *err);
    tr_status (*check_sink)(const tr_table *table, const tr_context *context, tr_arena *arena, tr_table_traits *traits,
                            tr_error *err);
    tr_status (*create_sink)(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_arena *arena,
                             tr_sink **sink, tr_error *err);
    tr_status (*load_defaults)(const tr_table *table, const tr_context *context, tr_ints columns, tr_arena *arena,
                               tr_vector *defaults, tr_error *err);
    tr_status (*create_lookup)(const tr_lookup_spec *spec, const tr_context *context, tr_arena *arena,
                               tr_lookup **lookup, tr_error *err);
    /* Sets the kind and the keys of `location`, for a connector that stores rows. */
    void (*locate)(const tr_options *options, const char *base_directory, tr_arena *arena, tr_location *location);
    /* The next two let a finished job detect changes. They only read, and their results are allocated in `arena`. The
     * first returns the current `target_id` of a sink, or "" if the table is missing. */
    tr_status (*load_target_id)(const tr_table *table, const tr_context *context, tr_arena *arena, const char **id,
                                tr_error *err);
    /* For each commit that has changed the rows of a bounded source since its enumerator had `state`, appends a text
     * that starts with the `job_id` of the sink that made it, or "" for another writer. */
    tr_status (*list_new_commits)(const tr_table *table, const tr_context *context, tr_bytes state, tr_arena *arena,
                                  tr_names *writers, tr_error *err);
    /* Removes what jobs with checkpoints have left in the source system, once none will resume. It is idempotent. */
    tr_status (*release_source)(const tr_table *table, const tr_context *context, tr_arena *arena, tr_error *err);
} tr_connector;

extern const tr_connector tr_filesystem_connector, tr_stdin_connector, tr_stdout_connector;
extern const tr_connector tr_print_connector, tr_blackhole_connector, tr_datagen_connector;
extern const tr_connector tr_jdbc_connector, tr_hive_connector, tr_socket_connector;
extern const tr_connector tr_postgres_cdc_connector, tr_mysql_cdc_connector;
extern const tr_connector tr_application_connector, tr_iceberg_connector;
extern const tr_connector tr_kafka_connector, tr_upsert_kafka_connector;
extern const tr_connector tr_elasticsearch_6_connector, tr_elasticsearch_7_connector, tr_elasticsearch_8_connector;
extern const tr_connector tr_opensearch_connector, tr_opensearch_2_connector, tr_faker_connector;
extern const tr_connector tr_model_connector, tr_vector_search_connector;

extern const tr_option_spec tr_print_options[], tr_application_options[], tr_faker_options[];

const tr_connector *tr_connector_find(const char *name); /* nullptr if this build has none of that name. */

/* For each of `columns` that has a default in the target system, sets that element of `defaults`, which is as long as
 * the table's row, to one value in `arena`. It may read that system, but never changes it. */
[[nodiscard]] tr_status tr_connector_load_defaults(const tr_table *table, const tr_context *context, tr_ints columns,
                                                   tr_arena *arena, tr_vector *defaults, tr_error *err);

static inline bool tr_is_checkpointing_enabled(const tr_context *context) {
    return context->epoch > 0 || tr_options_find(&context->settings, "execution.checkpointing.dir");
}
