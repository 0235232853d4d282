#include "connector/file/table.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "connector/socket/sink.h"
#include "filesystem/filesystem.h"

/* ---- The form that starts with 'connector.type' ---- */

static const struct {
    const char *legacy, *current; /* No `current` for one that changes nothing. */
    const char *only;             /* The one value that can be honoured, if there is one. */
} legacy_options[] = {
    {"connector.type", "connector"},
    {"connector.path", "path"},
    {"format.type", "format", "csv"},
    {"format.field-delimiter", "csv.field-delimiter"},
    {"format.quote-character", "csv.quote-character"},
    {"format.ignore-parse-errors", "csv.ignore-parse-errors"},
    {"format.ignore-first-line", "csv.header"},
    {"format.comment-prefix", "csv.allow-comments", "#"},
    {"format.line-delimiter", nullptr, "\n"},
    {"format.derive-schema", nullptr, "true"},
    {"format.write-mode"}, /* The sink reads it. */
    {"format.num-files"},
    {"update-mode", nullptr, "append"},
    {"connector.property-version"},
    {"format.property-version"},
};

static tr_status translate_legacy_options(const tr_table *legacy, tr_arena *arena, const tr_table **out,
                                          tr_error *err) {
    tr_names known_keys = {};
    for (size_t i = 0; i < TR_COUNT(legacy_options); i++) TR_PUSH(arena, known_keys, legacy_options[i].legacy);
    const tr_option *option;
    TR_TRY(tr_check_option_keys(legacy, known_keys, nullptr, arena, err));
    TR_TRY(tr_require_option(legacy, "connector.path", "orders.csv", &option, err));
    TR_TRY(tr_require_option(legacy, "format.type", "csv", &option, err));

    tr_table *table = tr_arena_copy(arena, legacy, sizeof *legacy);
    table->options = (tr_options){0};
    for (size_t i = 0; i < TR_COUNT(legacy_options); i++) {
        const char *only = legacy_options[i].only, *current = legacy_options[i].current;
        if (!(option = tr_options_find(&legacy->options, legacy_options[i].legacy))) continue;
        bool is_line_end = only && *only == '\n';
        if (only && strcmp(option->value, only) != 0 && !(is_line_end && strcmp(option->value, "\\n") == 0))
            return tr_reject_option(option, is_line_end ? "'\\n'" : tr_arena_printf(arena, "'%s'", only), err);
        const char *value = only && *only == '#' ? "true" : option->value;
        if (current) tr_options_set(&table->options, arena, (tr_option){current, value, option->pos});
    }
    if (!tr_options_find(&table->options, "csv.quote-character"))
        tr_options_set(&table->options, arena, (tr_option){"csv.disable-quote-character", "true"});
    tr_options_set(&table->options, arena, (tr_option){"csv.ignore-trailing-unmappable", "true"});
    tr_options_set(&table->options, arena, (tr_option){"csv.write-bigdecimal-in-scientific-notation", "false"});
    *out = table;
    return TR_OK;
}

/* ---- Both forms ---- */

static tr_status read_path(const tr_option *option, const tr_context *context, tr_arena *arena, tr_path *path,
                           tr_error *err) {
    if (tr_path_resolve(option->value, &context->settings, arena, path, err) != TR_OK) {
        tr_error_locate(err, option->pos);
        return err->status;
    }
    tr_bytes text = tr_bytes_from_string(path->text);
    while (text.length > 1 && text.data[text.length - 1] == '/') text.length--;
    path->text = tr_arena_copy_string(arena, text);
    return text.length ? TR_OK : tr_reject_option(option, "a file or a directory", err);
}

static tr_status check_partition_columns(const tr_table *table, tr_arena *arena, tr_error *err) {
    for (int i = 0; i < table->partition_columns.count; i++) {
        tr_field column = table->row->fields.items[table->partition_columns.items[i]];
        if (tr_is_nested(column.type) || tr_is_binary(column.type) || tr_is_encoded(column.type) ||
            tr_is_interval(column.type))
            return tr_fail(err, TR_BAD_SQL, "a directory name cannot hold partition column '%s' of type %s",
                           column.name, tr_type_get_name(arena, column.type));
    }
    return TR_OK;
}

tr_status tr_file_table_read(const tr_table *table, const tr_context *context, tr_arena *arena, tr_file_table *out,
                             tr_error *err) {
    const char *connector = tr_options_get_string(&table->options, "connector", "");
    bool is_stdin = strcmp(connector, "stdin") == 0, is_socket = strcmp(connector, "socket") == 0;
    if (tr_options_find(&table->options, "connector.type")) TR_TRY(translate_legacy_options(table, arena, &table, err));
    *out = (tr_file_table){.table = table};
    TR_TRY(tr_get_table_format(table, &out->format, err));
    TR_TRY(tr_check_option_names(table,
                                 is_stdin    ? tr_stdin_options
                                 : is_socket ? tr_socket_options
                                             : tr_filesystem_options,
                                 out->format, arena, err));
    if ((is_stdin || is_socket) && table->partition_columns.count)
        return tr_fail(err, TR_BAD_SQL, "a %s table has no partitions", connector);
    if (is_socket) return tr_socket_address_read(table, arena, &out->socket, err);
    if (is_stdin) return TR_OK;
    TR_TRY(check_partition_columns(table, arena, err));
    tr_file_table_config config = {};
    TR_TRY(tr_parse_table_options(table, context, tr_file_table_options, &config, err));
    out->default_partition_name = config.default_partition_name;
    return read_path(config.path, context, arena, &out->path, err);
}

tr_names tr_file_table_get_partition_keys(const tr_file_table *table, tr_arena *arena) {
    const tr_ints columns = table->table->partition_columns;
    tr_names keys = {};
    for (int i = 0; i < columns.count; i++)
        TR_PUSH(arena, keys, table->table->row->fields.items[columns.items[i]].name);
    return keys;
}

const char *tr_file_get_absolute_path(tr_arena *arena, tr_path file) {
    if (tr_path_is_on_object_store(file)) return tr_arena_printf(arena, "/%s", tr_path_get_object_key(file));
    const char *path = file.text;
    while (tr_starts_with(path, "./")) path += 2;
    char *working_directory = *path == '/' ? nullptr : getcwd(nullptr, 0);
    TR_DEFER(free, working_directory);
    return working_directory ? tr_arena_printf(arena, "%s/%s", working_directory, path)
                             : tr_arena_printf(arena, "%s", path);
}

static void locate_table(const tr_options *options, const char *base_directory, tr_arena *arena,
                         tr_location *location) {
    const char *path = tr_options_get_string(options, "path", tr_options_get_string(options, "connector.path", ""));
    location->kind = TR_LOCATION_FILES;
    tr_location_add_path(arena, location, path, "", base_directory);
}

const tr_connector tr_filesystem_connector = {"filesystem",       tr_file_source_check, tr_file_source_create,
                                              tr_file_sink_check, tr_file_sink_create,  .locate = locate_table};
const tr_connector tr_socket_connector = {"socket", tr_file_source_check, tr_file_source_create, tr_socket_sink_check,
                                          tr_socket_sink_create};
const tr_connector tr_stdin_connector = {"stdin", tr_file_source_check, tr_file_source_create};
