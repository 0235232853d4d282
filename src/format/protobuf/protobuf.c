/* protobuf.c: the protobuf format. A message is one bare Protobuf message, whose schema is in a local file. */
#include "format/protobuf/protobuf.h"

#include "base/cleanup.h"
#include "filesystem/filesystem.h"
#include "format/message.h"
#include "format/protobuf/read.h"
#include "format/protobuf/write.h"

typedef struct {
    tr_decoder base;
    tr_protobuf_mapping *mapping;
} protobuf_decoder;

typedef struct {
    tr_encoder base;
    tr_protobuf_mapping *mapping;
    tr_bytes null_string;
} protobuf_encoder;

const tr_option_spec tr_protobuf_specs[] = {
    {"message-class-name", TR_CUSTOM_FIELD(tr_protobuf_config, class_name),
     .description =
         "Required. The generated Java class, such as `com.example.Shop$Order`, or the message's full name."},
    {"schema-file", TR_CUSTOM_FIELD(tr_protobuf_config, schema_file),
     .description = "Required. A local file whose name ends in `.proto`, or else a descriptor set. It replaces the JAR "
                    "that Flink needs."},
    {"import-paths", TR_STRING_FIELD(tr_protobuf_config, import_paths),
     .description = "Directories to search for imports, separated by semicolons. After them come the directory of "
                    "`schema-file` and, if that ends with the file's package, the root of that path."},
    {"ignore-parse-errors", TR_BOOLEAN_FIELD(tr_protobuf_config, ignores_errors), .default_value = "false",
     .description = "Skips a message that cannot be decoded, as a [bad record](#bad-records)."},
    {"read-default-values", TR_BOOLEAN_FIELD(tr_protobuf_config, reads_defaults), .default_value = "false",
     .description = "Reads every absent field as its default value, never as NULL."},
    {"write-null-string-literal", TR_STRING_FIELD(tr_protobuf_config, null_string),
     .description = "Written for a NULL string in an array or a map. The default is the empty string."},
    {},
};

/* By convention, a file of package a.b is in ROOT/a/b, and imports are relative to ROOT. Returns nullptr if `directory`
 * does not end with the package. */
static const char *find_package_root(tr_arena *arena, const char *directory, const char *package) {
    char *suffix = tr_arena_printf(arena, "/%s", package);
    for (char *at = suffix; (at = strchr(at, '.'));) *at = '/';
    const char *anchored = *directory == '/' ? directory : tr_arena_printf(arena, "./%s", directory);
    if (!*package || !tr_ends_with(anchored, suffix)) return nullptr;
    return tr_arena_printf(arena, "%.*s/", (int)(strlen(anchored) - strlen(suffix)), anchored);
}

static tr_status load_schema(const tr_protobuf_config *config, tr_protobuf_schema *schema, tr_error *err) {
    const char *path;
    TR_TRY(tr_get_local_path(config->schema_file->value, &path, err));
    TR_SCOPED_BUFFER(content);
    TR_TRY(tr_file_read_all(tr_make_local_path(path), &content, err));
    if (tr_ends_with(path, ".proto")) {
        TR_TRY(tr_protobuf_parse_text(schema, tr_get_base_name(path), tr_buffer_get_bytes(&content), err));
    } else if (tr_protobuf_parse_descriptor_set(schema, tr_buffer_get_bytes(&content), err) != TR_OK) {
        tr_error_add_prefix(err, "%s", path);
        return tr_with_hint(err, TR_BAD_DATA,
                            "name a file that ends in .proto, or the output of protoc --descriptor_set_out");
    }
    tr_names directories = {};
    for (const char *at = config->import_paths; at && *at; at += *at == ';') {
        const tr_bytes directory = {at, strcspn(at, ";")};
        TR_PUSH(schema->arena, directories, tr_arena_copy_string(schema->arena, tr_bytes_trim(directory)));
        at += directory.length;
    }
    const char *own_directory = tr_get_parent_directory(schema->arena, path);
    const char *root = schema->files.count
                           ? find_package_root(schema->arena, own_directory, schema->files.items[0]->package)
                           : nullptr;
    TR_PUSH(schema->arena, directories, own_directory);
    if (root) TR_PUSH(schema->arena, directories, root);
    return tr_protobuf_load_imports(schema, directories, err);
}

static tr_status report_unknown_message(const tr_protobuf_config *config, const tr_protobuf_schema *schema,
                                        tr_error *err) {
    const char *names = "";
    for (int i = 0; i < schema->types.count && strlen(names) < sizeof err->hint; i++) {
        const tr_protobuf_type *type = schema->types.items[i];
        if (type->is_enum || type->is_map_entry || tr_protobuf_is_well_known_file(type->file->name)) continue;
        names = tr_arena_printf(schema->arena, "%s%s%s", names, *names ? ", " : "",
                                tr_protobuf_get_full_name(schema->arena, type));
    }
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, config->class_name->pos, "%s has no message or Java class '%s'",
                                   config->schema_file->value, config->class_name->value),
                        "its messages are: %s", names);
}

tr_status tr_protobuf_load_message(const tr_format_spec *spec, const tr_protobuf_config *config,
                                   tr_protobuf_schema *schema, const tr_protobuf_type **message, tr_error *err) {
    if (!config->class_name || !config->schema_file) {
        const char *key =
            tr_format_get_key(spec, schema->arena, config->class_name ? "schema-file" : "message-class-name");
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "the %s format needs the option '%s'", spec->format->name, key),
                            "add it to the WITH clause, as in '%s' = '%s'", key,
                            config->class_name ? "order.proto" : "com.example.Order");
    }
    if (load_schema(config, schema, err) != TR_OK) {
        tr_error_locate(err, config->schema_file->pos);
        return err->status = TR_BAD_SQL;
    }
    *message = tr_protobuf_find_message(schema, config->class_name->value);
    return *message ? TR_OK : report_unknown_message(config, schema, err);
}

static tr_status decode_message(tr_decoder *base, tr_bytes message, tr_decoder_output *out, tr_error *err) {
    if (!message.data) return TR_OK; /* A tombstone. An empty message is a row of absent fields. */
    if (tr_protobuf_read_row(((protobuf_decoder *)base)->mapping, message, out, err) == TR_OK) return TR_OK;
    if (message.length && !*message.data) /* No tag is 0. */
        tr_error_set_hint(err, "a message from a schema registry needs the protobuf-confluent format");
    return tr_handle_bad_message(base, message, out->row_count, out, err);
}

static tr_status create_decoder(const tr_format_spec *spec, tr_arena *arena, tr_decoder **out, tr_error *err) {
    tr_protobuf_config config = {};
    tr_protobuf_schema schema = {arena};
    const tr_protobuf_type *message;
    TR_TRY(tr_format_parse_options(spec, tr_protobuf_specs, arena, &config, err));
    TR_TRY(tr_protobuf_load_message(spec, &config, &schema, &message, err));
    protobuf_decoder *decoder = TR_NEW(arena, protobuf_decoder);
    decoder->base = (tr_decoder){.decode_message = decode_message, .skips_errors = config.ignores_errors};
    *out = &decoder->base;
    /* Flink never reads a scalar of proto3 as NULL. */
    const tr_protobuf_mapping_options options = {.reads_defaults = config.reads_defaults,
                                                 .reads_scalar_defaults = message->file->syntax == TR_SYNTAX_PROTO3};
    return tr_protobuf_mapping_make(&schema, message, tr_type_project(arena, spec->row, spec->projection)->fields,
                                    options, &decoder->mapping, err);
}

static tr_status encode_messages(tr_encoder *base, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                                 tr_error *err) {
    const protobuf_encoder *encoder = (protobuf_encoder *)base;
    tr_buffer_reserve(out, 1); /* An empty message must not have the null address of a tombstone. */
    for (size_t row = first; row < first + count; row++)
        TR_TRY(tr_protobuf_write_row(encoder->mapping, encoder->null_string, rows->columns, row, out, err));
    return TR_OK;
}

static tr_status create_encoder(const tr_format_spec *spec, tr_arena *arena, tr_encoder **out, tr_error *err) {
    tr_protobuf_config config = {.null_string = ""};
    tr_protobuf_schema schema = {arena};
    const tr_protobuf_type *message;
    TR_TRY(tr_format_parse_options(spec, tr_protobuf_specs, arena, &config, err));
    TR_TRY(tr_protobuf_load_message(spec, &config, &schema, &message, err));
    protobuf_encoder *encoder = TR_NEW(arena, protobuf_encoder);
    encoder->base.encode = encode_messages;
    encoder->null_string = tr_bytes_from_string(config.null_string);
    *out = &encoder->base;
    return tr_protobuf_mapping_make(&schema, message, spec->row->fields,
                                    (tr_protobuf_mapping_options){.is_for_writing = true}, &encoder->mapping, err);
}

const tr_format tr_protobuf_format = {
    .name = "protobuf",
    .options = tr_protobuf_specs,
    .changes = TR_INSERTS_ONLY,
    .create_decoder = create_decoder,
    .create_encoder = create_encoder,
    .transport = TR_MESSAGES_ONLY,
};
