/* projection_internal.h: matches the requested fields with those of a file, and assembles nested vectors from the
 * levels of their leaves. */
#pragma once

#include "format/parquet/column_reader_internal.h"
#include "format/parquet/reader.h"

typedef struct tr_parquet_binding {
    const tr_type *type;
    const char *path;
    const tr_parquet_node *node; /* nullptr if the field is unused, or absent from the file. */
    bool is_unused;
    int first_column, end_column;        /* Its column readers. The first has the levels that describe it. */
    struct tr_parquet_binding *children; /* Of a VARIANT: one, which reads its group as a ROW. */
} tr_parquet_binding;

typedef struct {
    tr_parquet_binding root;
    TR_LIST(tr_parquet_column_reader) columns;
    tr_buffer stored_page; /* Shared by the columns' page readers. */
} tr_parquet_projection;

/* `projection` must be zeroed. `arena` holds it, and the caller frees it, also after a failure. */
tr_status tr_parquet_projection_bind(const tr_parquet_file *file, const tr_parquet_read_options *options,
                                     tr_parquet_compressor *compressor, tr_arena *arena,
                                     tr_parquet_projection *projection, tr_error *err);
void tr_parquet_projection_free(tr_parquet_projection *projection);
/* Reads the top-level field at index `field`. The other arguments are as for tr_parquet_column_read. */
tr_status tr_parquet_projection_read(tr_parquet_projection *projection, int field, tr_parquet_row_request request,
                                     tr_parquet_batch_memory *memory, tr_vector *out, tr_error *err);

/* The reader of a top-level field that is a leaf of the file; otherwise nullptr. */
static inline tr_parquet_column_reader *tr_parquet_get_flat_column(const tr_parquet_projection *projection, int field) {
    const tr_parquet_binding *binding = &projection->root.children[field];
    return binding->node && tr_parquet_is_leaf(binding->node) ? &projection->columns.items[binding->first_column]
                                                              : nullptr;
}
