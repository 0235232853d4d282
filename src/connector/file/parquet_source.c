#include "connector/file/parquet_source.h"

#include <math.h>

#include "base/cleanup.h"
#include "connector/pushdown.h"
#include "format/parquet/estimates.h"
#include "format/parquet/options.h"

static constexpr int MAX_LOCAL_FOOTERS = 16;
static constexpr int MAX_REMOTE_FOOTERS = 2;
static constexpr int MAX_LISTED_COLUMNS = 20;

/* ---- Reading ---- */

/* Marks the fields of `row` that no path reaches. Each of `paths` selects one of its fields at index `depth`. */
static const tr_parquet_field *mark_unused_fields(const tr_type *row, tr_field_paths paths, int depth,
                                                  tr_arena *arena) {
    tr_parquet_field *fields = TR_NEW_ARRAY(arena, tr_parquet_field, row->fields.count);
    for (int i = 0; i < row->fields.count; i++) {
        tr_field_paths own = {};
        bool is_whole = false;
        for (int k = 0; k < paths.count; k++) {
            if (paths.items[k].items[depth] != i) continue;
            TR_PUSH(arena, own, paths.items[k]);
            is_whole |= paths.items[k].count == depth + 1;
        }
        fields[i].is_unused = !own.count;
        if (own.count && !is_whole)
            fields[i].children = mark_unused_fields(tr_type_get_child(row, i), own, depth + 1, arena);
    }
    return fields;
}

tr_status tr_parquet_source_create(const tr_scan_spec *scan, const tr_format_spec *spec, tr_source *base,
                                   tr_source_context *source_context, tr_arena *arena, const tr_parquet_source **out,
                                   tr_error *err) {
    tr_parquet_config config;
    TR_TRY(tr_parquet_parse_options(spec, arena, &config, err));
    const tr_type *table_row = scan->table->row, *row = tr_type_project(arena, spec->row, spec->projection);
    const tr_parquet_field *table_fields = mark_unused_fields(table_row, scan->used_fields, 0, arena);
    tr_parquet_field *fields = TR_NEW_ARRAY(arena, tr_parquet_field, row->fields.count);
    tr_parquet_source *source = TR_NEW(arena, tr_parquet_source);
    *source = (tr_parquet_source){spec,
                                  {.row = row,
                                   .fields = fields,
                                   .filter = tr_pushdown_create(arena, scan).filter,
                                   .batch_rows = spec->context->batch_rows,
                                   .zone = config.write.zone,
                                   .is_lossless = config.is_lossless,
                                   .runtime_filter = &base->runtime_filter}};
    for (int i = 0; i < row->fields.count; i++) {
        int column = tr_type_find_field(table_row, row->fields.items[i].name);
        TR_PUSH(arena, source->options.filter_columns, column);
        fields[i].children = table_fields[column].children;
    }
    source->pool = tr_parquet_scan_pool_create(spec->context->workers, source_context);
    *out = source;
    return TR_OK;
}

static bool has_field(const tr_type *row, const char *name) {
    for (int i = 0; i < row->fields.count; i++)
        if (tr_bytes_equal_fold(tr_bytes_from_string(name), row->fields.items[i].name)) return true;
    return false;
}

static bool has_hive_names(const tr_type *stored, tr_arena *arena) {
    for (int i = 0; i < stored->fields.count; i++)
        if (strcmp(stored->fields.items[i].name, tr_arena_printf(arena, "_col%d", i)) != 0) return false;
    return true;
}

/* Legacy Hive files have no column names, and are matched by position. */
static const tr_type *make_positional_row(const tr_format_spec *spec, tr_arena *arena) {
    tr_fields fields = {};
    for (int i = 0; i < spec->projection.count; i++) {
        int column = spec->projection.items[i];
        TR_PUSH(arena, fields,
                (tr_field){tr_arena_printf(arena, "_col%d", column), tr_type_get_child(spec->row, column)});
    }
    return tr_type_make_row(arena, fields);
}

static tr_status reject_unrelated_file(const tr_type *stored, tr_error *err) {
    TR_SCOPED_BUFFER(names);
    for (int i = 0; i < TR_MIN(stored->fields.count, MAX_LISTED_COLUMNS); i++)
        tr_buffer_printf(&names, "%s%s", i ? ", " : "", stored->fields.items[i].name);
    return tr_fail(err, TR_BAD_DATA, "it has none of the table's columns; its columns are %s",
                   tr_buffer_get_string(&names));
}

tr_status tr_parquet_source_open_scan(const tr_parquet_source *source, const tr_parquet_file *file, int64_t first_row,
                                      int64_t end_row, tr_arena *arena, tr_parquet_scan **scan, tr_error *err) {
    const tr_type *declared = source->spec->row, *stored = tr_parquet_file_infer_type(file, false, arena);
    tr_parquet_read_options options = source->options;
    bool needs_all_fields = options.is_lossless && source->spec->projection.count == declared->fields.count;
    bool has_match = !declared->fields.count;
    for (int i = 0; (needs_all_fields || !has_match) && i < stored->fields.count; i++) {
        const char *name = stored->fields.items[i].name;
        bool is_declared = has_field(declared, name);
        if (needs_all_fields && !is_declared) return tr_parquet_reject_undeclared_field(name, err);
        has_match |= is_declared;
    }
    if (!has_match && !has_hive_names(stored, arena)) return reject_unrelated_file(stored, err);
    if (!has_match) options.row = make_positional_row(source->spec, arena);
    return tr_parquet_scan_open(source->pool, file, &options, first_row, end_row, scan, err);
}

/* ---- Statistics ---- */

typedef struct {
    const tr_type *row;
    tr_parquet_column_estimate *columns;
    double row_count, size_bytes;
} footer_sample;

static void add_footer(footer_sample *sample, tr_path path) {
    tr_error ignored;
    tr_file_reader *input;
    tr_parquet_file *file;
    if (tr_file_reader_open(path, &input, &ignored) != TR_OK) return;
    TR_DEFER(tr_file_reader_close, input);
    if (tr_parquet_file_open(input, &file, &ignored) != TR_OK) return;
    TR_DEFER(tr_parquet_file_close, file);
    TR_SCOPED_ARENA(arena);
    int64_t row_count = tr_parquet_file_get_row_count(file);
    for (int i = 0; i < sample->row->fields.count; i++) {
        tr_field column = sample->row->fields.items[i];
        sample->columns[i] = tr_parquet_merge_estimates(
            sample->columns[i], tr_parquet_estimate_column(file, column.name, column.type, arena), row_count);
    }
    sample->row_count += (double)row_count;
    sample->size_bytes += (double)tr_file_reader_get_size(input);
}

void tr_parquet_estimate_table(const tr_file_table *table, const tr_listing *listing, tr_arena *arena,
                               tr_table_traits *traits) {
    const tr_type *row = table->table->row;
    footer_sample sample = {row, TR_NEW_ARRAY(arena, tr_parquet_column_estimate, row->fields.count)};
    int file_count = listing->files.count;
    int sample_count = TR_MIN(file_count, tr_path_is_local(table->path) ? MAX_LOCAL_FOOTERS : MAX_REMOTE_FOOTERS);
    /* With the first and the last file, which have the extremes of sorted data. */
    for (int64_t i = 0; i < sample_count; i++)
        add_footer(&sample,
                   tr_path_with_text(table->path,
                                     listing->files.items[i * (file_count - 1) / TR_MAX(sample_count - 1, 1)].path));
    if (!sample.size_bytes) return;
    double scale = (double)traits->size_bytes / sample.size_bytes;
    traits->row_count = (int64_t)fmin(sample.row_count * scale, 0x1p62);
    tr_column_statistics *statistics = TR_NEW_ARRAY(arena, tr_column_statistics, row->fields.count);
    for (int i = 0; i < row->fields.count; i++) {
        tr_parquet_column_estimate column = sample.columns[i];
        bool is_mostly_unique = column.distinct_count > sample.row_count / 2;
        statistics[i] = (tr_column_statistics){column.distinct_count * (is_mostly_unique ? scale : 1), column.has_range,
                                               column.min, column.max};
    }
    traits->column_statistics = statistics;
    traits->is_columnar = true;
}
