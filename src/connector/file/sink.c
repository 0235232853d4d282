#include "connector/file/sink.h"

#include "base/cleanup.h"
#include "connector/file/partition.h"
#include "filesystem/listing.h"
#include "format/columnar/columnar.h"

static void destroy(tr_sink *base) {
    tr_file_sink *sink = (tr_file_sink *)base;
    tr_partition_committer_destroy(sink->partition_committer);
    tr_arena_destroy(sink->arena);
}

static tr_status read_options(tr_file_sink *sink, tr_error *err) {
    const tr_table *table = sink->table.table;
    tr_file_sink_config *config = &sink->config;
    TR_TRY(tr_parse_table_options(table, sink->context, tr_file_sink_options, config, err));
    if (strchr(config->part_prefix, '/') || tr_is_hidden_name(config->part_prefix))
        return tr_reject_option(tr_options_find(&table->options, "sink.part-prefix"),
                                "a name without a slash that is not hidden", err);
    if (strchr(config->part_suffix, '/') || tr_ends_with(config->part_suffix, TR_IN_PROGRESS_SUFFIX))
        return tr_reject_option(tr_options_find(&table->options, "sink.part-suffix"),
                                "a file name suffix without a slash, such as .txt", err);
    /* The files are written as a compaction would leave them: one worker has each partition, and only the target size
     * or a checkpoint ends a file. So no row is written twice, and the commit protocol is the same. */
    if (config->compacts && config->compacted_file_bytes) config->max_file_bytes = config->compacted_file_bytes;
    if (config->compacts && tr_is_checkpointing_enabled(sink->context))
        config->rollover_interval_ms = config->inactivity_interval_ms = INT64_MAX;
    int64_t min_interval_ms =
        TR_MIN(config->check_interval_ms, TR_MIN(config->rollover_interval_ms, config->inactivity_interval_ms));
    sink->base.roll_interval_ms = TR_MAX(min_interval_ms, 1);
    sink->table.uses_value_only_directories = config->directory_naming == TR_FILE_NAMING_VALUE;
    return TR_OK;
}

static tr_status read_write_mode(const tr_table *table, bool *overwrites, tr_error *err) {
    const tr_option *mode = tr_options_find(&table->options, "format.write-mode");
    *overwrites = mode && strcmp(mode->value, "OVERWRITE") == 0;
    if (!mode || *overwrites || strcmp(mode->value, "NO_OVERWRITE") == 0) return TR_OK;
    return tr_reject_option(mode, "OVERWRITE or NO_OVERWRITE", err);
}

/* Flink's legacy sink names its files 1, 2 and so on. */
static bool is_output_file_name(const char *name) {
    return tr_starts_with(name, "part-") || strspn(name, "0123456789") == strlen(name);
}

/* A table declared with 'connector.type' never appends: the output of another job is an error, or is removed. A job
 * that starts from a savepoint continues that output. */
static tr_status apply_write_mode(const tr_file_sink *sink, const tr_table *table, tr_error *err) {
    if (!tr_options_find(&table->options, "connector.type") || sink->overwrites ||
        tr_options_find(&sink->context->settings, "execution.state-recovery.path"))
        return TR_OK;
    if (sink->context->epoch)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_UNSUPPORTED, table->pos,
                                       "a cluster cannot write a table declared with 'connector.type'"),
                            "declare it with 'connector', 'path' and 'format'");
    TR_SCOPED_ARENA(arena);
    const tr_path path = sink->table.path;
    tr_paths old_files = {};
    tr_names names = {};
    tr_file_info info;
    bool overwrites;
    TR_TRY(read_write_mode(table, &overwrites, err));
    TR_TRY(tr_file_stat(path, &info, err));
    if (info.kind == TR_FILE_REGULAR) TR_PUSH(arena, old_files, path);
    if (info.kind == TR_FILE_DIRECTORY) TR_TRY(tr_directory_list(path, arena, &names, err));
    for (int i = 0; i < names.count; i++) {
        tr_path file = tr_path_join(arena, path, names.items[i]);
        if (is_output_file_name(names.items[i]) && tr_get_file_epoch(sink, file.text) < 0)
            TR_PUSH(arena, old_files, file);
    }
    if (old_files.count && !overwrites)
        return tr_mark_permanent(err, tr_with_hint(err,
                                                   tr_fail(err, TR_IO, "the output '%s' of table '%s' already exists",
                                                           old_files.items[0].text, table->name),
                                                   "remove the earlier output, or set the write mode to OVERWRITE"));
    for (int i = 0; i < old_files.count; i++) TR_TRY(tr_file_remove(old_files.items[i], err));
    return TR_OK;
}

static tr_status init_sink(tr_file_sink *sink, const tr_table *table, tr_error *err) {
    TR_TRY(tr_file_table_read(table, sink->context, sink->arena, &sink->table, err));
    TR_TRY(tr_reject_metadata_columns(table, err));
    for (int i = 0; i < table->row->fields.count; i++)
        if (tr_ints_find(table->partition_columns, i) < 0) TR_PUSH(sink->arena, sink->stored_columns, i);
    if (!sink->stored_columns.count)
        return tr_fail(err, TR_BAD_SQL, "table '%s' needs a column that it is not partitioned by", table->name);
    sink->format = (tr_format_spec){sink->table.format, &sink->table.table->options,
                                    .row = tr_type_project(sink->arena, table->row, sink->stored_columns),
                                    .context = sink->context};
    TR_TRY(read_options(sink, err));
    return tr_partition_committer_create(sink, &sink->partition_committer, err);
}

tr_status tr_file_sink_check(const tr_table *table, const tr_context *context, tr_arena *arena, tr_table_traits *traits,
                             tr_error *err) {
    tr_file_sink sink = {.arena = arena, .context = context};
    tr_encoder *encoder;
    TR_TRY(init_sink(&sink, table, err));
    TR_TRY(tr_encoder_create(&sink.format, &encoder, err));
    tr_encoder_destroy(encoder);
    traits->changes = sink.table.format->changes;
    traits->ordered =
        traits->changes != TR_INSERTS_ONLY; /* A changelog in several files at once would have no order. */
    traits->can_overwrite = true;
    traits->groups_partitions =
        sink.config.compacts || (sink.config.shuffles_by_partition && table->partition_columns.count > 0);
    return tr_read_sink_parallelism(table, context, traits, err);
}

static const char *get_static_partition_directory(const tr_file_sink *sink, const tr_options *partition) {
    const tr_table *table = sink->table.table;
    if (partition->count != table->partition_columns.count) return nullptr;
    TR_SCOPED_BUFFER(path);
    tr_buffer_add_string(&path, sink->table.path.text);
    for (int level = 0; level < partition->count; level++) {
        tr_field column = table->row->fields.items[table->partition_columns.items[level]];
        tr_partition_write_text(&path, &sink->table, level,
                                tr_bytes_from_string(tr_options_get_string(partition, column.name, "")), sink->arena);
    }
    return tr_arena_copy_string(sink->arena, tr_buffer_get_bytes(&path));
}

tr_status tr_file_sink_create(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_arena *arena,
                              tr_sink **out, tr_error *err) {
    return tr_file_sink_create_with_registry(spec, context, job_id, (tr_partition_registry){}, arena, out, err);
}

tr_status tr_file_sink_create_with_registry(const tr_sink_spec *spec, const tr_context *context, const char *job_id,
                                            tr_partition_registry registry, tr_arena *arena, tr_sink **out,
                                            tr_error *err) {
    static const tr_sink_ops ops = {
        .open = tr_file_writer_open,
        .write = tr_file_writer_write,
        .prepare = tr_file_writer_prepare,
        .close = tr_file_writer_close,
        .persist = tr_file_sink_persist,
        .commit = tr_file_sink_commit,
        .abort = tr_file_sink_abort,
        .recover = tr_file_sink_recover,
        .destroy = destroy,
    };
    tr_file_sink *sink = TR_NEW(arena, tr_file_sink);
    *sink = (tr_file_sink){
        .base.ops = &ops, .arena = arena, .context = context, .registry = registry, .overwrites = spec->overwrite};
    TR_TRY(init_sink(sink, spec->table, err));
    if (tr_is_columnar(sink->table.format)) TR_TRY(tr_columnar_require(&sink->format, true, err));
    if (spec->overwrite && context->epoch)
        return tr_with_hint(
            err, tr_fail_at(err, TR_UNSUPPORTED, spec->table->pos, "INSERT OVERWRITE is not supported in a cluster"),
            "run it on one machine, or INSERT INTO an empty directory");
    sink->is_object_store = tr_path_is_on_object_store(sink->table.path);
    sink->will_be_synced = tr_options_find(&context->settings, "execution.checkpointing.dir") != nullptr;
    sink->job_tag = tr_arena_printf(arena, TR_JOB_TAG_FORMAT, job_id);
    sink->name_prefix = tr_generate_name_prefix(sink);
    sink->static_partition_directory = get_static_partition_directory(sink, &spec->static_partition);
    TR_TRY(apply_write_mode(sink, spec->table, err));
    /* A table without rows must be readable too. This also reports invalid credentials early. */
    TR_TRY(tr_directory_create_explicit(sink->table.path, err));
    *out = &sink->base;
    return TR_OK;
}
