/* pending.h: the files that writers have prepared, as a checkpoint stores them. Part of the checkpoint format.
 *
 * Each writer appends: the version 1, the sink's ID and the table's UUID, and then its manifests, each
 * after its kind of content plus 1 and its spec's ID plus 1, ended by a 0. Numbers and lengths are varints. */
#pragma once

#include "connector/iceberg/spec/manifest.h"

typedef struct {
    const char *sink_id; /* Identifies the sequence of checkpoints. nullptr if nothing is pending. */
    tr_iceberg_files files;
} tr_iceberg_pending;

tr_status tr_iceberg_encode_pending(const tr_iceberg_metadata *metadata, const tr_iceberg_pending *pending,
                                    tr_buffer *out, tr_error *err);
/* `encoded` is a concatenation. Fails if it is for another table. */
tr_status tr_iceberg_decode_pending(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_bytes encoded,
                                    tr_iceberg_pending *pending, tr_error *err);
