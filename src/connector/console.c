/* console.c: the sinks that store nothing: print, stdout and blackhole. Rows are written immediately. */
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "connector/java_to_string.h"
#include "connector/registry.h"
#include "expr/extension_registry.h"
#include "filesystem/local/console.h"

typedef struct {
    tr_sink base;
    tr_arena *arena;
    int fd;                                   /* -1 for blackhole. */
    const char *prefix;                       /* For print. */
    tr_format_spec spec;                      /* For stdout. */
    const tr_extension_registry *application; /* For print, if the application takes its output. */
} console_sink;

struct tr_writer {
    console_sink *sink;
    tr_encoder *encoder;
    tr_bytes header; /* Still to be written. */
    tr_buffer text;
};

typedef struct {
    const char *identifier;
    bool uses_stderr;
} print_config;

const tr_option_spec tr_print_options[] = {
    {"print-identifier", TR_STRING_FIELD(print_config, identifier), .default_value = "",
     .description = "A prefix for each line."},
    {"standard-error", TR_BOOLEAN_FIELD(print_config, uses_stderr), .default_value = "false",
     .description = "Writes to standard error instead of standard output."},
    {.include = tr_sink_parallelism_options},
    {},
};

static tr_status write_text(tr_writer *writer, tr_error *err) {
    int fd = writer->sink->fd;
    const char *name = fd == STDERR_FILENO ? "stderr" : "stdout";
    tr_bytes text = tr_buffer_get_bytes(&writer->text);
    writer->text.length = 0;
    const tr_extension_registry *application = writer->sink->application;
    if (!application) return tr_console_write(fd, name, text, err);
    const char *reason = application->print(application->user_data, fd, text.data, text.length);
    return reason ? tr_fail(err, TR_IO, "cannot write '%s': %s", name, reason) : TR_OK;
}

static tr_status open_writer(tr_sink *base, int worker, tr_writer **out, tr_error *err) {
    console_sink *sink = (console_sink *)base;
    tr_encoder *encoder = nullptr;
    if (sink->spec.format) TR_TRY(tr_encoder_create(&sink->spec, &encoder, err));
    TR_ON_UNWIND(tr_encoder_destroy, encoder);
    *out = tr_alloc(sizeof **out);
    **out = (tr_writer){sink, encoder, encoder && !base->has_written_header ? encoder->header : (tr_bytes){0}};
    return TR_OK;
}

static tr_status write_rows(tr_writer *writer, const tr_batch *rows, tr_error *err) {
    if (writer->sink->fd < 0) return TR_OK;
    if (writer->encoder) {
        tr_buffer_add(&writer->text, writer->header);
        writer->header.length = 0;
        writer->sink->base.has_written_header = true;
        TR_TRY(writer->encoder->encode(writer->encoder, rows, 0, rows->row_count, &writer->text, err));
        return write_text(writer, err);
    }
    for (size_t row = 0; row < rows->row_count; row++) {
        tr_buffer_add_string(&writer->text, writer->sink->prefix);
        tr_java_write_row(&writer->text, tr_batch_get_change(rows, row), rows->columns, rows->column_count, row);
        tr_buffer_add_char(&writer->text, '\n');
    }
    return write_text(writer, err);
}

static void close_writer(tr_writer *writer) {
    tr_encoder_destroy(writer->encoder);
    tr_buffer_free(&writer->text);
    free(writer);
}

static void destroy(tr_sink *sink) { tr_arena_destroy(((console_sink *)sink)->arena); }

static console_sink *create_console_sink(tr_arena *arena, int fd, tr_sink **out) {
    static const tr_sink_ops ops = {
        .open = open_writer, .write = write_rows, .close = close_writer, .destroy = destroy};
    console_sink *sink = TR_NEW(arena, console_sink);
    *sink = (console_sink){.base.ops = &ops, .arena = arena, .fd = fd};
    *out = &sink->base;
    return sink;
}

static tr_status check_print(const tr_table *table, const tr_context *context, tr_arena *arena, tr_table_traits *traits,
                             tr_error *err) {
    traits->upsert = table->primary_key.count > 0;
    traits->changes = traits->upsert ? TR_ALL_CHANGES & ~(1u << TR_UPDATE_BEFORE) : TR_ALL_CHANGES;
    traits->ordered = true;
    TR_TRY(tr_check_option_names(table, tr_print_options, nullptr, arena, err));
    TR_TRY(tr_parse_table_options(table, context, tr_print_options, &(print_config){}, err));
    TR_TRY(tr_read_sink_parallelism(table, context, traits, err));
    return tr_reject_metadata_columns(table, err);
}

static tr_status create_print(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_arena *arena,
                              tr_sink **sink, tr_error *err) {
    print_config config = {};
    TR_TRY(tr_parse_table_options(spec->table, context, tr_print_options, &config, err));
    const char *prefix = config.identifier;
    for (int i = 0; i < spec->static_partition.count; i++)
        prefix = tr_arena_printf(arena, "%s%s%s=%s", prefix, *prefix ? ":" : "", spec->static_partition.items[i].key,
                                 spec->static_partition.items[i].value);
    console_sink *console = create_console_sink(arena, config.uses_stderr ? STDERR_FILENO : STDOUT_FILENO, sink);
    console->prefix = *prefix ? tr_arena_printf(arena, "%s> ", prefix) : "";
    if (context->extensions && context->extensions->print) console->application = context->extensions;
    return TR_OK;
}

static tr_status read_stdout_format(const tr_table *table, tr_format_spec *spec, tr_error *err) {
    *spec = (tr_format_spec){.options = &table->options, .row = table->row};
    TR_TRY(tr_get_table_format(table, &spec->format, err));
    if (spec->format->transport != TR_FILES_ONLY) return TR_OK;
    return tr_fail(err, TR_BAD_SQL, "the %s format is for files, not for standard output", spec->format->name);
}

static tr_status check_stdout(const tr_table *table, const tr_context *context, tr_arena *arena,
                              tr_table_traits *traits, tr_error *err) {
    tr_format_spec spec;
    tr_encoder *encoder;
    TR_TRY(read_stdout_format(table, &spec, err));
    TR_TRY(tr_check_option_names(table, tr_format_name_options, spec.format, arena, err));
    TR_TRY(tr_reject_metadata_columns(table, err));
    TR_TRY(tr_encoder_create(&spec, &encoder, err));
    tr_encoder_destroy(encoder);
    traits->changes = spec.format->changes;
    traits->ordered = true;
    return TR_OK;
}

static tr_status create_stdout(const tr_sink_spec *spec, const tr_context *context, const char *job_id, tr_arena *arena,
                               tr_sink **sink, tr_error *err) {
    return read_stdout_format(spec->table, &create_console_sink(arena, STDOUT_FILENO, sink)->spec, err);
}

static tr_status check_blackhole(const tr_table *table, const tr_context *context, tr_arena *arena,
                                 tr_table_traits *traits, tr_error *err) {
    traits->changes = TR_ALL_CHANGES & ~(1u << TR_UPDATE_BEFORE);
    TR_TRY(tr_check_option_keys(table, (tr_names){}, nullptr, arena, err));
    return tr_reject_metadata_columns(table, err);
}

static tr_status create_blackhole(const tr_sink_spec *spec, const tr_context *context, const char *job_id,
                                  tr_arena *arena, tr_sink **sink, tr_error *err) {
    create_console_sink(arena, -1, sink);
    return TR_OK;
}

const tr_connector tr_print_connector = {"print", .check_sink = check_print, .create_sink = create_print};
const tr_connector tr_stdout_connector = {"stdout", .check_sink = check_stdout, .create_sink = create_stdout};
const tr_connector tr_blackhole_connector = {"blackhole", .check_sink = check_blackhole,
                                             .create_sink = create_blackhole};
