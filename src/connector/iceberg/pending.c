#include "connector/iceberg/pending.h"

#include "base/cleanup.h"
#include "base/varint.h"
#include "connector/iceberg/table/delta_writer.h"

static constexpr uint64_t FORMAT_VERSION = 1;

static const tr_iceberg_spec *find_spec(const tr_iceberg_metadata *metadata, int id) {
    return id == tr_iceberg_global_spec.id ? &tr_iceberg_global_spec : tr_iceberg_find_spec(metadata, id);
}

tr_status tr_iceberg_encode_pending(const tr_iceberg_metadata *metadata, const tr_iceberg_pending *pending,
                                    tr_buffer *out, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_varint_write(out, FORMAT_VERSION);
    tr_varint_write_bytes(out, tr_bytes_from_string(pending->sink_id));
    tr_varint_write_bytes(out, tr_bytes_from_string(metadata->uuid));
    for (tr_iceberg_content content = TR_ICEBERG_DATA; content <= TR_ICEBERG_EQUALITY_DELETES; content++) {
        tr_iceberg_files files = {}; /* A writer has one spec for each kind. */
        for (int i = 0; i < pending->files.count; i++)
            if (pending->files.items[i].content == content) TR_PUSH(arena, files, pending->files.items[i]);
        if (files.count == 0) continue;
        TR_SCOPED_BUFFER(manifest);
        TR_TRY(
            tr_iceberg_encode_manifest(metadata, find_spec(metadata, files.items[0].spec_id), files, &manifest, err));
        tr_varint_write(out, content + 1);
        tr_varint_write(out, (uint64_t)files.items[0].spec_id + 1);
        tr_varint_write_bytes(out, tr_buffer_get_bytes(&manifest));
    }
    tr_varint_write(out, 0);
    return TR_OK;
}

static tr_status report_corruption(tr_error *err) {
    return tr_fail(err, TR_BAD_DATA, "the checkpoint's list of uncommitted Iceberg files is corrupt");
}

static tr_status decode_manifests(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_bytes *encoded,
                                  tr_iceberg_files *files, tr_error *err) {
    for (uint64_t content, spec_id; tr_varint_read(encoded, &content);) {
        if (content == 0) return TR_OK;
        tr_bytes bytes;
        if (!tr_varint_read(encoded, &spec_id) || !tr_varint_read_bytes(encoded, &bytes)) break;
        const tr_iceberg_spec *spec = find_spec(metadata, (int)(spec_id - 1));
        if (!spec) break;
        tr_iceberg_manifest manifest = {.has_deletes = content - 1 != TR_ICEBERG_DATA,
                                        .sequence_number = TR_ICEBERG_ABSENT,
                                        .first_row_id = TR_ICEBERG_ABSENT};
        tr_iceberg_files entries;
        TR_TRY(tr_iceberg_decode_manifest(arena, bytes, &manifest, spec, &entries, err));
        for (int i = 0; i < entries.count; i++) TR_PUSH(arena, *files, entries.items[i]);
    }
    return report_corruption(err);
}

tr_status tr_iceberg_decode_pending(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_bytes encoded,
                                    tr_iceberg_pending *pending, tr_error *err) {
    *pending = (tr_iceberg_pending){};
    while (encoded.length) {
        uint64_t version;
        tr_bytes sink_id, uuid;
        if (!tr_varint_read(&encoded, &version) || version != FORMAT_VERSION ||
            !tr_varint_read_bytes(&encoded, &sink_id) || !tr_varint_read_bytes(&encoded, &uuid))
            return report_corruption(err);
        if (uuid.length && !tr_bytes_equal(uuid, tr_bytes_from_string(metadata->uuid)))
            return tr_with_hint(
                err,
                tr_fail(err, TR_BAD_DATA,
                        "the checkpoint has output for the Iceberg table with UUID %.*s, but the table now has UUID %s",
                        TR_BYTES_ARGS(uuid), metadata->uuid),
                "the table was dropped and created again; start the job without its checkpoints");
        pending->sink_id = tr_arena_copy_string(arena, sink_id);
        TR_TRY(decode_manifests(arena, metadata, &encoded, &pending->files, err));
    }
    return TR_OK;
}
