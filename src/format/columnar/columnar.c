#include "format/columnar/columnar.h"

#include <stdlib.h>

#include "base/memory.h"
#include "expr/extension_registry.h"
#include "format/parquet/encoder.h"
#include "format/parquet/options.h"
#include "format/parquet/timestamps.h"

enum { DEFAULT_GROUP_BYTES = 32 << 20, MAX_GROUP_ROWS = 1 << 20 };

/* ---- Options ---- */

static constexpr int64_t MAX_SIZE_OPTION = 1 << 30;

/* The codec reads the options itself; here they are only validated. */
static const tr_option_spec orc_specs[] = {
    {"compress", TR_OPTION_CHOICE, .choices = "NONE|ZLIB|SNAPPY|LZ4|ZSTD", .default_value = "ZLIB",
     .description = "The compression codec."},
    {"compress.size", TR_OPTION_INTEGER, .min = 1, .max = MAX_SIZE_OPTION, .default_value = "262144",
     .description = "The bytes in a compression block."},
    {"stripe.size", TR_OPTION_INTEGER, .min = 1, .max = MAX_SIZE_OPTION, .default_value = "67108864",
     .description = "The bytes in a stripe."},
    {"row.index.stride", TR_OPTION_INTEGER, .min = 1, .max = MAX_SIZE_OPTION, .default_value = "10000",
     .description = "The rows between index entries."},
    {"lossless", TR_OPTION_BOOLEAN, .default_value = "false",
     .description = "A value or a field that the table would alter or drop is an error: see [inferred "
                    "schemas](#inferred-schemas)."},
    {},
};

static bool is_supported_type(const tr_type *type, bool is_parquet) {
    for (int i = 0; i < type->fields.count; i++)
        if (!is_supported_type(tr_type_get_child(type, i), is_parquet)) return false;
    return !tr_is_interval(type) && (is_parquet || !tr_is_encoded(type)) && type->kind != TR_NULL;
}

/* ORC has the defaults for the zone and the size of a group. */
static tr_status parse_options(const tr_format_spec *spec, tr_arena *arena, tr_parquet_config *config, tr_error *err) {
    if (spec->format == &tr_parquet_format) return tr_parquet_parse_options(spec, arena, config, err);
    *config = (tr_parquet_config){.write.row_group_bytes = DEFAULT_GROUP_BYTES};
    return tr_format_parse_options(spec, orc_specs, arena, nullptr, err);
}

static tr_status validate_spec(const tr_format_spec *spec, tr_arena *arena, tr_parquet_config *config, tr_error *err) {
    TR_TRY(tr_parquet_check_options(spec, err));
    TR_TRY(parse_options(spec, arena, config, err));
    for (int i = 0; i < spec->row->fields.count; i++) {
        tr_field column = spec->row->fields.items[i];
        if (!is_supported_type(column.type, spec->format == &tr_parquet_format))
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_SQL, "the %s format cannot hold column '%s' of type %s",
                                        spec->format->name, column.name, tr_type_get_name(arena, column.type)),
                                "store it as a number or a string");
    }
    return TR_OK;
}

static void shift_timestamps(const tr_vector *vector, const tr_zone *zone, bool to_utc) {
    for (int i = 0; i < vector->type->fields.count; i++) shift_timestamps(&vector->children[i], zone, to_utc);
    if (vector->type->kind == TR_TIMESTAMP) tr_shift_timestamps(vector, zone, to_utc);
}

/* ---- The codec ---- */

static const tr_columnar_codec *find_codec(const tr_format_spec *spec, bool writes) {
    return tr_extensions_find(spec->context ? spec->context->extensions : nullptr,
                              writes ? TR_EXTENSION_FILE_WRITER : TR_EXTENSION_FILE_READER, spec->format->name);
}

bool tr_columnar_is_native(const tr_format_spec *spec, bool writes) {
    return spec->format == &tr_parquet_format && !find_codec(spec, writes);
}

tr_status tr_columnar_require(const tr_format_spec *spec, bool writes, tr_error *err) {
    if (spec->format == &tr_parquet_format || find_codec(spec, writes)) return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_UNSUPPORTED, "the %s format needs Python, with Tailrace's package and pyarrow",
                                spec->format->name),
                        "pip install '.[formats]' in Tailrace's source directory, and use tailrace run --python");
}

static tr_status open_codec(tr_columnar_file *file, bool writes, tr_error *err) {
    TR_TRY(tr_columnar_require(file->spec, writes, err));
    file->codec = find_codec(file->spec, writes);
    TR_TRY(file->codec->open(file, err));
    file->is_open = true;
    return TR_OK;
}

void tr_columnar_close(tr_columnar_file *file) {
    if (file->array.release) file->array.release(&file->array);
    file->output = nullptr;
    tr_error unused; /* The result is discarded. */
    if (file->is_open) (void)file->codec->close(file, &unused);
    file->is_open = false;
}

/* ---- Reading ---- */

tr_status tr_columnar_open(const tr_format_spec *spec, tr_file_reader *input, int64_t first_row, tr_arena *arena,
                           tr_columnar_file *file, tr_error *err) {
    *file = (tr_columnar_file){spec, .input = input, .first_row = first_row};
    tr_parquet_config config;
    TR_TRY(parse_options(spec, arena, &config, err));
    file->zone = config.write.zone;
    return open_codec(file, false, err);
}

tr_status tr_columnar_read(tr_columnar_file *file, tr_arena *arena, tr_batch *rows, tr_error *err) {
    if (file->array.release) file->array.release(&file->array);
    const tr_type *type =
        tr_type_with_nullability(arena, tr_type_project(arena, file->spec->row, file->spec->projection), false);
    tr_vector read;
    TR_TRY(file->codec->read(file, arena, type, &read, err));
    if (file->zone) shift_timestamps(&read, file->zone, false);
    *rows = (tr_batch){read.row_count, type->fields.count, read.children};
    return TR_OK;
}

tr_status tr_columnar_get_schema(tr_columnar_file *file, tr_arena *arena, const tr_type **row, tr_error *err) {
    tr_vector none = {0};
    tr_status status = file->codec->read(file, arena, nullptr, &none, err);
    if (status != TR_OK && status != TR_CLOSED) return status;
    *row = none.type;
    return *row && (*row)->kind == TR_ROW ? TR_OK : tr_fail(err, TR_BAD_DATA, "the file's schema has no columns");
}

/* It only validates the table, since a columnar file is not read as a stream of bytes. */
static tr_status create_decoder(const tr_format_spec *spec, tr_arena *arena, tr_decoder **decoder, tr_error *err) {
    *decoder = TR_NEW(arena, tr_decoder);
    return validate_spec(spec, arena, &(tr_parquet_config){}, err);
}

/* ---- Writing ---- */

typedef struct {
    tr_encoder base;
    tr_format_spec spec;
    const tr_zone *zone;
    int64_t group_bytes;
} columnar_encoder;

/* The codec is opened with the first group of rows, so a partition that waits costs only its rows. */
typedef struct {
    tr_file_encoder base;
    const columnar_encoder *encoder;
    tr_columnar_file file;
    tr_arena *arena; /* NULL while no rows are held. */
    tr_builder group;
} columnar_writer;

/* Copies the rows with their text and elements, and returns the bytes that they take. */
static size_t append_rows(tr_builder *to, const tr_vector *from, size_t first, size_t count) {
    size_t start = to->row_count, bytes = count * to->width;
    tr_layout layout = tr_type_get_layout(to->type);
    while (to->capacity < start + count) tr_builder_grow(to);
    if (from->nulls && !to->nulls) to->nulls = tr_arena_alloc_zeroed(to->arena, to->capacity);
    if (from->nulls) memcpy(to->nulls + start, from->nulls + first, count);
    for (int i = 0; layout == TR_LAYOUT_ROW && i < to->type->fields.count; i++)
        bytes += append_rows(&to->children[i], &from->children[i], first, count);
    for (size_t row = first; layout == TR_LAYOUT_LIST && row < first + count; row++) {
        tr_span span = tr_is_null(from, row) ? (tr_span){0} : tr_get_span(from, row);
        for (int i = 0; span.length && i < to->type->fields.count; i++)
            bytes += append_rows(&to->children[i], &from->children[i], span.offset, span.length);
        tr_builder_end_list(to);
    }
    if (layout == TR_LAYOUT_BYTES) {
        size_t total = 0;
        for (size_t row = first; row < first + count; row++) total += tr_get_bytes(from, row).length;
        char *text = tr_arena_alloc(to->arena, total);
        for (size_t row = first; row < first + count; row++) {
            TR_BUILD(to, tr_bytes, ((tr_bytes){text, tr_get_bytes(from, row).length}));
            text = tr_bytes_put(text, tr_get_bytes(from, row));
        }
        bytes += total;
    } else if (layout < TR_LAYOUT_BYTES) {
        memcpy(to->values + start * to->width, tr_vector_get_slot(from, first), count * to->width);
    }
    to->row_count = start + count;
    return bytes;
}

static tr_status flush(tr_file_encoder *base, tr_buffer *out, tr_error *err) {
    columnar_writer *writer = (columnar_writer *)base;
    if (!writer->arena) return TR_OK;
    if (!writer->file.is_open) TR_TRY(open_codec(&writer->file, true, err));
    tr_vector rows = tr_builder_finish(&writer->group);
    if (writer->encoder->zone) shift_timestamps(&rows, writer->encoder->zone, true);
    writer->file.output = out;
    tr_status status = writer->file.codec->write(&writer->file, writer->arena, &rows, err);
    tr_arena_destroy(writer->arena);
    writer->arena = nullptr;
    base->buffered_bytes = 0;
    return status;
}

static tr_status add(tr_file_encoder *base, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                     tr_error *err) {
    columnar_writer *writer = (columnar_writer *)base;
    const tr_type *row = writer->encoder->spec.row;
    if (!writer->arena) {
        writer->arena = tr_arena_create();
        writer->group = tr_builder_make(writer->arena, row, count);
    }
    base->buffered_bytes +=
        append_rows(&writer->group, &(tr_vector){row, rows->row_count, .children = rows->columns}, first, count);
    bool is_full =
        (int64_t)base->buffered_bytes >= writer->encoder->group_bytes || writer->group.row_count >= MAX_GROUP_ROWS;
    return is_full ? flush(base, out, err) : TR_OK;
}

static tr_status finish(tr_file_encoder *base, tr_buffer *out, tr_error *err) {
    tr_columnar_file *file = &((columnar_writer *)base)->file;
    TR_TRY(flush(base, out, err));
    assert(file->is_open);
    file->output = out;
    file->is_open = false;
    return file->codec->close(file, err);
}

static void destroy_file(tr_file_encoder *base) {
    columnar_writer *writer = (columnar_writer *)base;
    tr_columnar_close(&writer->file);
    tr_arena_destroy(writer->arena);
    free(writer);
}

static tr_status start_file(tr_encoder *base, tr_file_encoder **out, tr_error *err) {
    const columnar_encoder *encoder = (columnar_encoder *)base;
    columnar_writer *writer = tr_alloc(sizeof *writer);
    *writer = (columnar_writer){{add, flush, finish, destroy_file}, encoder, {&encoder->spec}};
    *out = &writer->base;
    return TR_OK;
}

static tr_status create_encoder(const tr_format_spec *spec, tr_arena *arena, tr_encoder **out, tr_error *err) {
    tr_parquet_config config;
    TR_TRY(validate_spec(spec, arena, &config, err));
    if (tr_columnar_is_native(spec, true)) return tr_parquet_create_encoder(spec, arena, out, err);
    columnar_encoder *encoder = TR_NEW(arena, columnar_encoder);
    *encoder = (columnar_encoder){{.start_file = start_file}, *spec, config.write.zone, config.write.row_group_bytes};
    *out = &encoder->base;
    return TR_OK;
}

const tr_format tr_parquet_format = {
    .name = "parquet",
    .options = tr_parquet_option_specs,
    .changes = TR_INSERTS_ONLY,
    .create_decoder = create_decoder,
    .create_encoder = create_encoder,
    .transport = TR_FILES_ONLY,
};

const tr_format tr_orc_format = {
    .name = "orc",
    .options = orc_specs,
    .changes = TR_INSERTS_ONLY,
    .create_decoder = create_decoder,
    .create_encoder = create_encoder,
    .transport = TR_FILES_ONLY,
};
