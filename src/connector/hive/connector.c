#include "connector/hive/connector.h"

#include <stdlib.h>
#include <strings.h>

#include "base/cleanup.h"
#include "connector/file/enumerator.h"
#include "connector/file/partition.h"
#include "connector/file/sink.h"
#include "connector/hive/storage.h"

#define POLICY_OPTION "sink.partition-commit.policy.kind"
#define INCLUDE_OPTION "streaming-source.partition.include"

typedef enum { SCAN, LOOKUP, SINK } table_use;
enum { ALL_PARTITIONS, LATEST_PARTITION };
enum { BY_NAME, BY_CREATE_TIME };

typedef struct {
    tr_metastore *metastore;
    tr_hive_value *stored;
    tr_table table; /* For the filesystem connector. */
    tr_file_table files;
    bool registers_partitions;
    int included_partitions, partition_order;
} hive_table;

tr_status tr_hive_load_table(tr_arena *arena, const tr_options *options, const tr_options *settings,
                             tr_metastore **metastore, tr_hive_value **table, tr_error *err) {
    tr_hive_name name = {tr_options_get_string(options, TR_HIVE_DATABASE_OPTION, nullptr),
                         tr_options_get_string(options, TR_HIVE_TABLE_OPTION, nullptr)};
    if (!name.database || !name.table)
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "a table of the hive connector must be in a Hive catalog"),
                            "create the catalog with 'type' = 'hive', and do not make the table TEMPORARY");
    const char *conf_directory = tr_options_get_string(options, TR_HIVE_CATALOG_CONF_DIR_OPTION, "");
    TR_TRY(tr_metastore_create(arena, nullptr, *conf_directory ? conf_directory : nullptr, settings, metastore, err));
    return tr_metastore_require_table(*metastore, arena, name, table, err);
}

/* ---- Options ---- */

static tr_status translate_commit_policy(hive_table *self, const tr_context *context, tr_arena *arena, tr_error *err) {
    const tr_option *found = tr_options_find(&self->table.options, POLICY_OPTION);
    self->registers_partitions = !found || context->batch_mode;
    if (!found) return TR_OK;
    const tr_option option = *found;
    tr_options_remove(&self->table.options, POLICY_OPTION);
    for (const char *rest = option.value; *(rest += strspn(rest, ", ")); rest += strcspn(rest, ", ")) {
        tr_bytes policy = {rest, strcspn(rest, ", ")};
        if (tr_bytes_equal_fold(policy, "metastore"))
            self->registers_partitions = true;
        else if (tr_bytes_equal_fold(policy, "success-file"))
            tr_options_set(&self->table.options, arena, (tr_option){POLICY_OPTION, "success-file", option.pos});
        else
            return tr_reject_option(&option, "'metastore', 'success-file' or 'metastore,success-file'", err);
    }
    return TR_OK;
}

static tr_status translate_streaming_options(hive_table *self, const tr_options *declared, table_use use,
                                             tr_arena *arena, tr_error *err) {
    bool is_streaming = false;
    TR_TRY(tr_options_get_bool(declared, TR_HIVE_STREAMING_OPTION, &is_streaming, err));
    if (!is_streaming) return TR_OK;
    TR_TRY(tr_options_get_choice(declared, INCLUDE_OPTION, "all|latest", &self->included_partitions, err));
    if (self->included_partitions == LATEST_PARTITION)
        TR_TRY(tr_options_get_choice(declared, "streaming-source.partition-order", "partition-name|create-time",
                                     &self->partition_order, err));
    if (use == LOOKUP) return TR_OK;
    if (tr_options_find(declared, "streaming-source.consume-start-offset"))
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "'streaming-source.consume-start-offset' is not supported"),
                            "filter the partition columns with WHERE");
    const char *interval = tr_options_get_string(declared, TR_HIVE_MONITOR_INTERVAL_OPTION, "1 min");
    tr_options_set(&self->table.options, arena, (tr_option){"source.monitor-interval", interval});
    return TR_OK;
}

/* The other parameters of a table belong to Hive or to other engines. */
static bool is_sink_option(const char *key) {
    return tr_starts_with(key, "sink.") || tr_starts_with(key, "partition.time-extractor.") ||
           tr_starts_with(key, "compaction.") || strcmp(key, "auto-compaction") == 0;
}

/* The metastore stores names in lower case, and the table may have been declared in this statement. */
static const tr_type *lower_field_names(tr_arena *arena, const tr_type *row) {
    tr_fields fields = {};
    for (int i = 0; i < row->fields.count; i++) {
        char *name = tr_arena_printf(arena, "%s", row->fields.items[i].name);
        for (char *c = name; *c; c++) *c = tr_ascii_lower(*c);
        TR_PUSH(arena, fields, (tr_field){name, row->fields.items[i].type});
    }
    return tr_type_make_row(arena, fields);
}

static tr_status open_table(const tr_table *declared, const tr_context *context, table_use use, tr_arena *arena,
                            hive_table *self, tr_error *err) {
    bool is_sink = use == SINK;
    TR_TRY(tr_hive_load_table(arena, &declared->options, &context->settings, &self->metastore, &self->stored, err));
    if (tr_hive_get_elements(tr_hive_get_field(self->stored, TR_HIVE_TABLE_PARTITION_KEYS)).count !=
        declared->partition_columns.count)
        return tr_fail(err, TR_BAD_SQL, "table '%s' has other partition columns in the Hive metastore", declared->name);
    self->table = *declared;
    self->table.row = lower_field_names(arena, declared->row);
    tr_options *options = &self->table.options;
    *options = (tr_options){};
    TR_PUSH(arena, *options, (tr_option){"connector", "filesystem"});
    TR_PUSH(arena, *options,
            (tr_option){"partition.default-name",
                        tr_metastore_get_property(self->metastore, "hive.exec.default.partition.name",
                                                  TR_HIVE_NULL_PARTITION)});
    for (int i = 0; is_sink && i < declared->options.count; i++)
        if (is_sink_option(declared->options.items[i].key)) TR_PUSH(arena, *options, declared->options.items[i]);
    TR_TRY(is_sink ? translate_commit_policy(self, context, arena, err)
                   : translate_streaming_options(self, &declared->options, use, arena, err));
    TR_TRY(tr_hive_make_file_options(arena, self->stored, declared->row, is_sink, options, err));
    return tr_file_table_read(&self->table, context, arena, &self->files, err);
}

/* ---- Partitions ---- */

/* The values in the directory names of `relative_path`, which starts with a slash. There are fewer if one is missing.
 */
static tr_names parse_partition_values(const hive_table *self, tr_arena *arena, const char *relative_path) {
    tr_names values = {};
    tr_bytes text;
    const char *path = tr_arena_printf(arena, "%s/", relative_path);
    for (int level = 0; level < self->table.partition_columns.count; level++)
        if (tr_partition_find_text(&self->files, level, path, arena, &text))
            TR_PUSH(arena, values, tr_arena_copy_string(arena, text));
    return values;
}

/* The file source takes a partition's values from its directory names, and its format from the table. */
static tr_status get_relative_path(const hive_table *self, tr_arena *arena, const tr_hive_value *partition,
                                   const char **relative_path, tr_error *err) {
    const tr_hive_value *storage = tr_hive_get_field(partition, TR_HIVE_PARTITION_STORAGE);
    const char *location = tr_hive_get_string(storage, TR_HIVE_STORAGE_LOCATION);
    const char *root = tr_options_get_string(&self->table.options, "path", "");
    tr_names expected = tr_hive_get_strings(arena, tr_hive_get_field(partition, TR_HIVE_PARTITION_VALUES));
    size_t root_length = strlen(root) - tr_ends_with(root, "/");
    *relative_path =
        strncmp(location, root, root_length) == 0 && location[root_length] == '/' ? location + root_length : "";
    tr_names actual = parse_partition_values(self, arena, *relative_path);
    bool is_standard = actual.count == expected.count;
    for (int i = 0; is_standard && i < actual.count; i++) is_standard = strcmp(actual.items[i], expected.items[i]) == 0;
    if (!is_standard)
        return tr_fail(err, TR_UNSUPPORTED,
                       "table '%s' has a partition at '%s'; only directories of the form KEY=VALUE within '%s' are "
                       "supported",
                       self->table.name, location, root);
    if (tr_hive_formats_equal(arena, storage, tr_hive_get_field(self->stored, TR_HIVE_TABLE_STORAGE))) return TR_OK;
    return tr_fail(err, TR_UNSUPPORTED, "the partition '%s' has another format than table '%s', which is not supported",
                   location, self->table.name);
}

static int compare_strings(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static bool is_in_directories(tr_arena *arena, const char *relative_path, tr_names sorted_directories) {
    char *path = tr_arena_printf(arena, "%s", relative_path);
    for (char *slash; sorted_directories.count && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (bsearch(&path, sorted_directories.items, (size_t)sorted_directories.count, sizeof path, compare_strings))
            return true;
    }
    return false;
}

/* As in Flink, names are compared value by value, as text. */
static int compare_partitions(const hive_table *self, tr_arena *arena, const tr_hive_value *a, const tr_hive_value *b) {
    int order = self->partition_order == BY_CREATE_TIME
                    ? TR_COMPARE(tr_hive_get_integer(a, TR_HIVE_PARTITION_CREATE_TIME),
                                 tr_hive_get_integer(b, TR_HIVE_PARTITION_CREATE_TIME))
                    : 0;
    tr_names a_values = tr_hive_get_strings(arena, tr_hive_get_field(a, TR_HIVE_PARTITION_VALUES));
    tr_names b_values = tr_hive_get_strings(arena, tr_hive_get_field(b, TR_HIVE_PARTITION_VALUES));
    for (int i = 0; order == 0 && i < TR_MIN(a_values.count, b_values.count); i++)
        order = strcmp(a_values.items[i], b_values.items[i]);
    return order;
}

static tr_hive_values select_latest_partition(const hive_table *self, tr_arena *arena, tr_hive_values partitions) {
    int latest = 0;
    for (int i = 1; i < partitions.count; i++)
        if (compare_partitions(self, arena, partitions.items[i], partitions.items[latest]) > 0) latest = i;
    return partitions.count ? (tr_hive_values){partitions.items + latest, 1} : partitions;
}

/* Only registered partitions belong to the table. They are fetched first, so that each is listed complete. */
static tr_status list_files(void *user, tr_listing *listing, tr_error *err) {
    const hive_table *self = user;
    tr_arena *arena = listing->arena;
    tr_hive_values partitions = {};
    tr_names directories = {};
    bool is_partitioned = self->table.partition_columns.count > 0;
    if (is_partitioned)
        TR_TRY(tr_metastore_list_partitions(self->metastore, arena, tr_hive_get_table_name(self->stored), &partitions,
                                            err));
    if (self->included_partitions == LATEST_PARTITION) partitions = select_latest_partition(self, arena, partitions);
    for (int i = 0; i < partitions.count; i++) {
        const char *directory;
        TR_TRY(get_relative_path(self, arena, partitions.items[i], &directory, err));
        TR_PUSH(arena, directories, directory);
    }
    if (directories.count) qsort(directories.items, (size_t)directories.count, sizeof(char *), compare_strings);
    tr_status status = tr_list_files(listing, self->files.path, err);
    /* On an object store, a table without files has no directory. */
    if (status != TR_OK) return listing->is_not_found && tr_path_is_on_object_store(self->files.path) ? TR_OK : status;
    int kept_count = 0;
    for (int i = 0; i < listing->files.count; i++)
        if (!is_partitioned ||
            is_in_directories(arena, listing->files.items[i].path + strlen(self->files.path.text), directories))
            listing->files.items[kept_count++] = listing->files.items[i];
    listing->files.count = kept_count;
    return TR_OK;
}

static tr_status register_partition(void *user, const char *directory, tr_error *err) {
    const hive_table *self = user;
    TR_SCOPED_ARENA(arena);
    const char *written_path = directory + strlen(self->files.path.text), *registered_path;
    tr_names values = parse_partition_values(self, arena, written_path);
    const char *root = tr_options_get_string(&self->table.options, "path", "");
    const char *location = tr_arena_printf(arena, "%s%s", root, written_path + tr_ends_with(root, "/"));
    tr_hive_value *existing;
    TR_TRY(tr_metastore_get_partition(self->metastore, arena, tr_hive_get_table_name(self->stored), values, &existing,
                                      err));
    if (!existing)
        return tr_metastore_add_partition(self->metastore, self->stored, values, location, (tr_options){}, &(bool){},
                                          err);
    TR_TRY(get_relative_path(self, arena, existing, &registered_path, err));
    if (strcmp(registered_path, written_path) == 0) return TR_OK;
    return tr_fail(err, TR_UNSUPPORTED, "the rows in '%s' belong to a partition that is registered at '%s%s'",
                   directory, root, registered_path);
}

/* ---- The connector ---- */

/* TR_IO is left for the job to report, since CREATE TABLE AS and a check plan a table before it exists. */
static tr_status check_source(const tr_table *table, const tr_context *context, tr_arena *arena,
                              tr_table_traits *traits, tr_error *err) {
    hive_table self = {};
    tr_status status = open_table(table, context, SCAN, arena, &self, err);
    traits->supports_lookup = traits->uses_full_cache = !context->batch_mode;
    if (status == TR_OK) return tr_file_source_check(&self.table, context, arena, traits, err);
    if (status != TR_IO) return status;
    bool is_streaming = false;
    TR_TRY(tr_options_get_bool(&table->options, TR_HIVE_STREAMING_OPTION, &is_streaming, err));
    traits->bounded = !is_streaming;
    return TR_OK;
}

static tr_status check_sink(const tr_table *table, const tr_context *context, tr_arena *arena, tr_table_traits *traits,
                            tr_error *err) {
    hive_table self = {};
    tr_status status = open_table(table, context, SINK, arena, &self, err);
    traits->can_overwrite = true;
    if (status == TR_OK) return tr_file_sink_check(&self.table, context, arena, traits, err);
    return status == TR_IO ? TR_OK : status;
}

static tr_status create_source(const tr_scan_spec *scan, const tr_context *context, tr_source_context *source_context,
                               tr_arena *arena, tr_source **source, tr_error *err) {
    hive_table *self = TR_NEW(arena, hive_table);
    tr_scan_spec *file_scan = tr_arena_copy(arena, scan, sizeof *scan);
    TR_TRY(open_table(scan->table, context, scan->is_lookup ? LOOKUP : SCAN, arena, self, err));
    if (self->included_partitions == LATEST_PARTITION && !scan->is_lookup)
        return tr_fail_at(err, TR_UNSUPPORTED, scan->table->pos,
                          "'" INCLUDE_OPTION "' = 'latest' is only for the table of a lookup join");
    file_scan->table = &self->table;
    TR_TRY(tr_file_source_create(file_scan, context, source_context, arena, source, err));
    if ((*source)->is_replayable) tr_file_enumerator_set_lister((*source)->enumerator, list_files, self);
    return TR_OK;
}

static tr_status create_sink(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_arena *arena,
                             tr_sink **sink, tr_error *err) {
    hive_table *self = TR_NEW(arena, hive_table);
    tr_sink_spec *file_spec = tr_arena_copy(arena, spec, sizeof *spec);
    TR_TRY(open_table(spec->table, context, SINK, arena, self, err));
    file_spec->table = &self->table;
    tr_partition_registry registry = {self->registers_partitions ? register_partition : nullptr, self};
    return tr_file_sink_create_with_registry(file_spec, context, job_id, registry, arena, sink, err);
}

static void locate_table(const tr_options *options, const char *base_directory, tr_arena *arena,
                         tr_location *location) {
    location->kind = TR_LOCATION_DATABASE;
    TR_PUSH(arena, location->keys,
            tr_arena_printf(arena, "hive %s.%s", tr_options_get_string(options, TR_HIVE_DATABASE_OPTION, ""),
                            tr_options_get_string(options, TR_HIVE_TABLE_OPTION, "")));
}

const tr_connector tr_hive_connector = {"hive",
                                        check_source,
                                        create_source,
                                        check_sink,
                                        create_sink,
                                        .create_lookup = tr_hive_create_lookup,
                                        .locate = locate_table};
