/* iceberg_fuzz.c: table metadata, manifest lists, manifests, deletion vectors and Avro data files. The first byte
 * selects the parser, so a seed is that byte and then a file. A deletion vector gets its length and checksum here. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "connector/iceberg/spec/deletion_vector.h"
#include "connector/iceberg/spec/manifest.h"
#include "connector/iceberg/table/avro_reader.h"

static constexpr int64_t ROW_COUNT = 1 << 18;

static void fuzz_metadata(tr_arena *arena, tr_bytes input, tr_error *err) {
    tr_iceberg_metadata metadata;
    if (tr_iceberg_parse_metadata(arena, tr_json_parse(arena, input), &metadata, err) != TR_OK) return;
    (void)tr_iceberg_get_sql_type(arena, &metadata.schema->root, &(const tr_type *){}, err);
    tr_iceberg_list_ancestors(arena, &metadata, tr_iceberg_find_ref(&metadata, "main"), TR_ICEBERG_NO_SNAPSHOT);
}

static void fuzz_manifest(tr_arena *arena, tr_bytes input, bool has_deletes, tr_error *err) {
    tr_iceberg_spec spec = {};
    const tr_iceberg_field source = {1, "s", TR_ICEBERG_STRING};
    TR_PUSH(arena, spec.fields, tr_iceberg_make_partition_field(&source, "identity", 1000, "s"));
    tr_iceberg_files files;
    if (tr_iceberg_decode_manifest(arena, input, &(tr_iceberg_manifest){.has_deletes = has_deletes}, &spec, &files,
                                   err) == TR_OK &&
        files.count)
        tr_iceberg_summarize_manifest(arena, &spec, files, &(tr_iceberg_snapshot){});
}

static void add_big_endian(tr_buffer *out, uint32_t value) {
    tr_buffer_add(out, (tr_bytes){(const char *)&(uint32_t){__builtin_bswap32(value)}, sizeof value});
}

/* Whatever decodes must survive a round trip. */
static void fuzz_deletion_vector(tr_arena *arena, tr_bytes input, tr_error *err) {
    TR_SCOPED_BUFFER(blob);
    add_big_endian(&blob, (uint32_t)input.length);
    tr_buffer_add(&blob, input);
    add_big_endian(&blob, (uint32_t)crc32_z(0, (const Bytef *)input.data, input.length));
    tr_iceberg_positions expected = {}, actual = {};
    if (tr_iceberg_decode_deletion_vector(arena, tr_buffer_get_bytes(&blob), ROW_COUNT, &expected, err) != TR_OK)
        return;
    blob.length = 0;
    tr_iceberg_encode_deletion_vector(&expected, &blob);
    if (tr_iceberg_decode_deletion_vector(arena, tr_buffer_get_bytes(&blob), ROW_COUNT, &actual, err) != TR_OK ||
        actual.count != expected.count)
        abort();
    for (int64_t position = 0; (position = tr_iceberg_find_next_position(&expected, position)) >= 0; position++)
        if (!tr_iceberg_has_position(&actual, position)) abort();
}

static void fuzz_avro_file(tr_arena *arena, tr_bytes input, tr_error *err) {
    static constexpr int MAX_BATCHES = 64; /* A block of empty records may claim any number of rows. */
    const tr_iceberg_field entry[] = {{4, "key", TR_ICEBERG_STRING, true}, {5, "value", TR_ICEBERG_LONG}};
    const tr_iceberg_field fields[] = {{1, "id", TR_ICEBERG_INT, true},
                                       {2, "m", TR_ICEBERG_MAP, .children = {(tr_iceberg_field *)entry, 2}},
                                       {3, "l", TR_ICEBERG_LIST, .children = {(tr_iceberg_field *)entry, 1}}};
    tr_iceberg_avro_options options = {.batch_rows = 16, .end_offset = INT64_MAX, .first_position = 1};
    for (size_t i = 0; i < TR_COUNT(fields); i++)
        if (tr_iceberg_add_column(arena, &fields[i], &options.columns, err) != TR_OK) abort();
    TR_SCOPED_DESCRIPTOR(descriptor, memfd_create("avro", 0));
    tr_file_reader *file;
    if (write(descriptor, input.data, input.length) != (ssize_t)input.length ||
        tr_file_reader_open(tr_make_local_path(tr_arena_printf(arena, "/proc/self/fd/%d", descriptor)), &file, err) !=
            TR_OK)
        abort();
    TR_DEFER(tr_file_reader_close, file);
    tr_iceberg_avro_reader *reader;
    tr_status status = tr_iceberg_open_avro(arena, file, &options, &reader, err);
    for (int i = 0; i < MAX_BATCHES && status == TR_OK; i++) {
        tr_batch rows;
        status = tr_iceberg_read_avro(reader, arena, &rows, &(int64_t){}, err);
        if (status == TR_OK) tr_batch_copy(arena, &rows, nullptr);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    TR_SCOPED_ARENA(arena);
    tr_bytes input = {(const char *)data + 1, size - 1};
    tr_error err;
    switch (data[0]) {
    case 'j': fuzz_metadata(arena, input, &err); break;
    case 'l': (void)tr_iceberg_decode_manifest_list(arena, input, &(tr_iceberg_manifests){}, &err); break;
    case 'a': fuzz_avro_file(arena, input, &err); break;
    case 'v': fuzz_deletion_vector(arena, input, &err); break;
    default: fuzz_manifest(arena, input, data[0] == 'd', &err);
    }
    return 0;
}
