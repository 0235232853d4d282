/* metadata_tables.c: the schemas of the metadata tables, by which their rows are converted from JSON. */
#include "connector/iceberg/metadata_tables.h"

#include <stdlib.h>
#include <strings.h>

#include "base/varint.h"
#include "connector/iceberg/connector.h"
#include "connector/iceberg/metadata_rows.h"
#include "connector/iceberg/snapshot_selection.h"

/* ---- Schemas ---- */

static const char READABLE_METRICS[] = "readable_metrics";

/* One without a name stands for its `children`. A struct without children is the partition, or the metrics. */
typedef struct column {
    const char *name;
    tr_iceberg_kind kind;
    const struct column *children;
} column;

/* clang-format off */
static const column string_map[] = {{"key", TR_ICEBERG_STRING}, {"value", TR_ICEBERG_STRING}, {}};
static const column count_map[] = {{"key", TR_ICEBERG_INT}, {"value", TR_ICEBERG_LONG}, {}};
static const column bound_map[] = {{"key", TR_ICEBERG_INT}, {"value", TR_ICEBERG_BINARY}, {}};
static const column long_list[] = {{"element", TR_ICEBERG_LONG}, {}};
static const column int_list[] = {{"element", TR_ICEBERG_INT}, {}};
static const column summary_fields[] = {
    {"contains_null", TR_ICEBERG_BOOLEAN}, {"contains_nan", TR_ICEBERG_BOOLEAN}, {"lower_bound", TR_ICEBERG_STRING},
    {"upper_bound", TR_ICEBERG_STRING}, {}};
static const column summary_list[] = {{"element", TR_ICEBERG_STRUCT, summary_fields}, {}};

static const column metadata_log_columns[] = {
    {"timestamp", TR_ICEBERG_TIMESTAMPTZ}, {"file", TR_ICEBERG_STRING}, {"latest_snapshot_id", TR_ICEBERG_LONG},
    {"latest_schema_id", TR_ICEBERG_INT}, {"latest_sequence_number", TR_ICEBERG_LONG}, {}};
static const column snapshot_columns[] = {
    {"committed_at", TR_ICEBERG_TIMESTAMPTZ}, {"snapshot_id", TR_ICEBERG_LONG}, {"parent_id", TR_ICEBERG_LONG},
    {"operation", TR_ICEBERG_STRING}, {"manifest_list", TR_ICEBERG_STRING},
    {"summary", TR_ICEBERG_MAP, string_map}, {}};
static const column history_columns[] = {
    {"made_current_at", TR_ICEBERG_TIMESTAMPTZ}, {"snapshot_id", TR_ICEBERG_LONG}, {"parent_id", TR_ICEBERG_LONG},
    {"is_current_ancestor", TR_ICEBERG_BOOLEAN}, {}};
static const column ref_columns[] = {
    {"name", TR_ICEBERG_STRING}, {"type", TR_ICEBERG_STRING}, {"snapshot_id", TR_ICEBERG_LONG},
    {"max_reference_age_in_ms", TR_ICEBERG_LONG}, {"min_snapshots_to_keep", TR_ICEBERG_INT},
    {"max_snapshot_age_in_ms", TR_ICEBERG_LONG}, {}};
static const column manifest_columns[] = {
    {"content", TR_ICEBERG_INT}, {"path", TR_ICEBERG_STRING}, {"length", TR_ICEBERG_LONG},
    {"partition_spec_id", TR_ICEBERG_INT}, {"added_snapshot_id", TR_ICEBERG_LONG},
    {"added_data_files_count", TR_ICEBERG_INT}, {"existing_data_files_count", TR_ICEBERG_INT},
    {"deleted_data_files_count", TR_ICEBERG_INT}, {"added_delete_files_count", TR_ICEBERG_INT},
    {"existing_delete_files_count", TR_ICEBERG_INT}, {"deleted_delete_files_count", TR_ICEBERG_INT},
    {"partition_summaries", TR_ICEBERG_LIST, summary_list}, {}};
static const column all_manifest_columns[] = {
    {.children = manifest_columns}, {"reference_snapshot_id", TR_ICEBERG_LONG},
    {"key_metadata", TR_ICEBERG_BINARY}, {}};
static const column file_fields[] = {
    {"content", TR_ICEBERG_INT}, {"file_path", TR_ICEBERG_STRING}, {"file_format", TR_ICEBERG_STRING},
    {"spec_id", TR_ICEBERG_INT}, {"partition", TR_ICEBERG_STRUCT}, {"record_count", TR_ICEBERG_LONG},
    {"file_size_in_bytes", TR_ICEBERG_LONG},
    {"column_sizes", TR_ICEBERG_MAP, count_map},
    {"value_counts", TR_ICEBERG_MAP, count_map},
    {"null_value_counts", TR_ICEBERG_MAP, count_map},
    {"nan_value_counts", TR_ICEBERG_MAP, count_map},
    {"lower_bounds", TR_ICEBERG_MAP, bound_map},
    {"upper_bounds", TR_ICEBERG_MAP, bound_map},
    {"key_metadata", TR_ICEBERG_BINARY}, {"split_offsets", TR_ICEBERG_LIST, long_list},
    {"equality_ids", TR_ICEBERG_LIST, int_list}, {"sort_order_id", TR_ICEBERG_INT},
    {"first_row_id", TR_ICEBERG_LONG}, {"referenced_data_file", TR_ICEBERG_STRING},
    {"content_offset", TR_ICEBERG_LONG}, {"content_size_in_bytes", TR_ICEBERG_LONG}, {}};
static const column file_columns[] = {{.children = file_fields}, {READABLE_METRICS, TR_ICEBERG_STRUCT}, {}};
static const column entry_columns[] = {
    {"status", TR_ICEBERG_INT}, {"snapshot_id", TR_ICEBERG_LONG}, {"sequence_number", TR_ICEBERG_LONG},
    {"file_sequence_number", TR_ICEBERG_LONG}, {"data_file", TR_ICEBERG_STRUCT, file_fields},
    {READABLE_METRICS, TR_ICEBERG_STRUCT}, {}};
static const column partition_columns[] = {
    {"partition", TR_ICEBERG_STRUCT}, {"spec_id", TR_ICEBERG_INT}, {"record_count", TR_ICEBERG_LONG},
    {"file_count", TR_ICEBERG_INT}, {"total_data_file_size_in_bytes", TR_ICEBERG_LONG},
    {"position_delete_record_count", TR_ICEBERG_LONG}, {"position_delete_file_count", TR_ICEBERG_INT},
    {"equality_delete_record_count", TR_ICEBERG_LONG}, {"equality_delete_file_count", TR_ICEBERG_INT},
    {"last_updated_at", TR_ICEBERG_TIMESTAMPTZ}, {"last_updated_snapshot_id", TR_ICEBERG_LONG}, {}};
/* clang-format on */

typedef struct {
    const char *name;
    const column *columns;
    tr_status (*list_rows)(const tr_iceberg_listing *self, tr_error *err);
} metadata_table;

static const metadata_table tables[] = {
    {"snapshots", snapshot_columns, tr_iceberg_list_snapshot_rows},
    {"history", history_columns, tr_iceberg_list_history_rows},
    {"refs", ref_columns, tr_iceberg_list_ref_rows},
    {"manifests", manifest_columns, tr_iceberg_list_manifest_rows},
    {"all_manifests", all_manifest_columns, tr_iceberg_list_manifest_rows},
    {"metadata_log_entries", metadata_log_columns, tr_iceberg_list_metadata_log_rows},
    {"entries", entry_columns, tr_iceberg_list_entry_rows},
    {"all_entries", entry_columns, tr_iceberg_list_entry_rows},
    {"files", file_columns, tr_iceberg_list_file_rows},
    {"data_files", file_columns, tr_iceberg_list_file_rows},
    {"delete_files", file_columns, tr_iceberg_list_file_rows},
    {"all_files", file_columns, tr_iceberg_list_file_rows},
    {"all_data_files", file_columns, tr_iceberg_list_file_rows},
    {"all_delete_files", file_columns, tr_iceberg_list_file_rows},
    {"partitions", partition_columns, tr_iceberg_list_partition_rows},
};

static const metadata_table *find_table(const char *name) {
    for (size_t i = 0; i < TR_COUNT(tables); i++)
        if (strcasecmp(tables[i].name, name) == 0) return &tables[i];
    return nullptr;
}

bool tr_iceberg_is_metadata_table(const char *name) { return find_table(name) != nullptr; }

/* The fields of all specs. */
static void add_partition_fields(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_iceberg_field *parent) {
    for (int i = 0; i < metadata->specs.count; i++) {
        for (int j = 0; j < metadata->specs.items[i].fields.count; j++) {
            tr_iceberg_field field = metadata->specs.items[i].fields.items[j].result;
            if (tr_iceberg_find_field(parent, field.id)) continue;
            if (tr_iceberg_find_child(parent, field.name))
                field.name = tr_arena_printf(arena, "%s_%d", field.name, field.id);
            TR_PUSH(arena, parent->children, field);
        }
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const tr_iceberg_field *)a)->name, ((const tr_iceberg_field *)b)->name);
}

/* A struct for each primitive field below `parent`, with that field's ID and its dotted name. */
static void add_metrics_fields(tr_arena *arena, const tr_iceberg_field *parent, const char *prefix,
                               tr_iceberg_field *metrics) {
    static const char *const names[] = {"column_size",     "value_count", "null_value_count",
                                        "nan_value_count", "lower_bound", "upper_bound"};
    for (int i = 0; i < parent->children.count; i++) {
        const tr_iceberg_field *source = &parent->children.items[i];
        tr_iceberg_field field = {source->id, tr_arena_printf(arena, "%s%s", prefix, source->name), TR_ICEBERG_STRUCT};
        add_metrics_fields(arena, source, tr_arena_printf(arena, "%s.", field.name), metrics);
        if (source->kind > TR_ICEBERG_FIXED || source->kind == TR_ICEBERG_VARIANT) continue;
        for (size_t j = 0; j < TR_COUNT(names); j++) {
            tr_iceberg_field metric = {(int)j, names[j], TR_ICEBERG_LONG};
            if (tr_ends_with(names[j], "_bound"))
                metric = (tr_iceberg_field){(int)j, names[j], source->kind, false, source->precision, source->scale};
            TR_PUSH(arena, field.children, metric);
        }
        TR_PUSH(arena, metrics->children, field);
    }
}

/* The ID of a field is its index in a row, from `id` on. Returns the next ID. An unpartitioned table has no partition
 * column. */
static int add_columns(tr_arena *arena, const tr_iceberg_metadata *metadata, const column *columns, int id,
                       tr_iceberg_field *parent) {
    for (; columns->name || columns->children; columns++) {
        if (!columns->name) {
            id = add_columns(arena, metadata, columns->children, id, parent);
            continue;
        }
        tr_iceberg_field field = {id++, columns->name, columns->kind};
        if (columns->children) {
            add_columns(arena, metadata, columns->children, 0, &field);
        } else if (strcmp(field.name, READABLE_METRICS) == 0) {
            add_metrics_fields(arena, &metadata->schema->root, "", &field);
            if (field.children.count)
                qsort(field.children.items, (size_t)field.children.count, sizeof field, compare_names);
        } else if (field.kind == TR_ICEBERG_STRUCT) {
            add_partition_fields(arena, metadata, &field);
        }
        if (field.kind != TR_ICEBERG_STRUCT || field.children.count) TR_PUSH(arena, parent->children, field);
    }
    return id;
}

const tr_iceberg_field *tr_iceberg_get_metadata_schema(tr_arena *arena, const tr_iceberg_metadata *metadata,
                                                       const char *name) {
    tr_iceberg_field *root = TR_NEW(arena, tr_iceberg_field);
    add_columns(arena, metadata, find_table(name)->columns, 0, root);
    return root;
}

/* ---- The source ---- */

/* It is also its only reader. */
typedef struct {
    tr_source base;
    tr_arena *arena, *scratch;
    tr_batch rows;
    size_t batch_rows;
    uint64_t next_row;
} metadata_source;

static tr_status open_reader(tr_source *base, const tr_split *split, tr_bytes position, tr_reader **reader,
                             tr_error *err) {
    metadata_source *self = (metadata_source *)base;
    if (!tr_varint_read(&position, &self->next_row)) self->next_row = 0;
    *reader = (tr_reader *)self;
    return TR_OK;
}

static tr_status read_rows(tr_reader *reader, tr_read_result *result, tr_error *err) {
    metadata_source *self = (metadata_source *)reader;
    *result = tr_read_result_make(self->next_row < self->rows.row_count ? TR_READ_ROWS : TR_READ_END);
    if (result->outcome == TR_READ_END) return TR_OK;
    tr_arena_reset(self->scratch);
    result->rows = tr_batch_slice(self->scratch, &self->rows, self->next_row,
                                  TR_MIN(self->batch_rows, self->rows.row_count - self->next_row));
    self->next_row += result->rows.row_count;
    return TR_OK;
}

static void save_position(tr_reader *reader, tr_buffer *position) {
    tr_varint_write(position, ((metadata_source *)reader)->next_row);
}
static void close_reader(tr_reader *reader) {}
static void destroy_source(tr_source *base) { tr_arena_destroy(((metadata_source *)base)->arena); }

tr_status tr_iceberg_create_metadata_source(const tr_scan_spec *scan, const tr_context *context, tr_arena *arena,
                                            tr_source **source, tr_error *err) {
    static const tr_source_ops ops = {.open = open_reader,
                                      .read = read_rows,
                                      .save_position = save_position,
                                      .close = close_reader,
                                      .destroy = destroy_source};
    const tr_option *option = tr_options_find(&scan->table->options, TR_ICEBERG_METADATA_TABLE_OPTION);
    const metadata_table *kind = find_table(option->value);
    if (!kind) return tr_reject_option(option, "the name of a metadata table", err);
    tr_iceberg_listing list = {arena, kind->name, .rows = tr_json_pack(arena, "[]")};
    tr_iceberg_source_config config;
    const tr_iceberg_table *table;
    tr_iceberg_columns columns;
    TR_TRY(tr_iceberg_read_source_config(scan->table, &config, err));
    TR_TRY(tr_iceberg_open_declared_table(arena, scan->table, context, &list.handle, err));
    TR_TRY(tr_iceberg_get_table(list.handle, arena, false, &table, err));
    list.metadata = &table->metadata;
    list.metadata_location = table->metadata_location;
    TR_TRY(tr_iceberg_select_end(&config, list.metadata, &list.snapshot, err));
    TR_TRY(tr_iceberg_bind_columns(arena, tr_iceberg_get_metadata_schema(arena, list.metadata, kind->name),
                                   tr_type_project(arena, scan->table->row, scan->read), false, &columns, err));
    for (int i = 0; i < columns.count; i++)
        if (strcmp(columns.items[i].field->name, READABLE_METRICS) == 0) list.readable_metrics = columns.items[i].field;
    TR_TRY(kind->list_rows(&list, err));
    tr_batch rows = tr_batch_make(arena, columns.count, json_array_size(list.rows));
    for (int i = 0; i < columns.count; i++) {
        const tr_iceberg_field *field = columns.items[i].field;
        tr_builder builder = tr_builder_make(arena, columns.items[i].type, rows.row_count);
        TR_JSON_FOR_EACH (row, list.rows) {
            if (!tr_iceberg_build_json_value(field, json_array_get(row, (size_t)field->id), &builder))
                return tr_fail(err, TR_BAD_DATA, "the metadata has an invalid value for column '%s' of '%s'",
                               field->name, scan->table->name);
        }
        rows.columns[i] = tr_builder_finish(&builder);
    }
    /* The name makes a restored job fail if the rows may have changed. */
    tr_splits splits = {};
    TR_PUSH(arena, splits, (tr_split){table->metadata_location, -1});
    metadata_source *self = TR_NEW(arena, metadata_source);
    *self = (metadata_source){{.ops = &ops,
                               .enumerator = tr_static_enumerator_create(arena, splits),
                               .is_replayable = true,
                               .is_ordered = true},
                              arena,
                              tr_arena_create_child(arena),
                              rows,
                              context->batch_rows};
    *source = &self->base;
    return TR_OK;
}
