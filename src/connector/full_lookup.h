/* full_lookup.h: a lookup for a table with the trait `uses_full_cache`, which is read in full on the I/O executor. */
#pragma once

#include "base/io_executor.h"
#include "column/builder.h"
#include "connector/lookup.h"

/* An implementation's struct starts with this. */
typedef struct {
    tr_lookup base;
    tr_arena *arena, *rows_arena;
    const tr_type *row;
    tr_task_function *load_rows; /* Receives the lookup. It may keep the previous rows if the table is unchanged. */
    tr_async_task task;
    atomic_bool is_cancelled;
    tr_builder builder;
    tr_batch rows;
} tr_full_lookup;

/* The lookup takes ownership of `arena`. */
void tr_full_lookup_init(tr_full_lookup *self, const tr_lookup_spec *spec, tr_arena *arena, tr_task_function *load_rows,
                         int64_t reload_interval_ms);

/* For `load_rows`, in this order. Adding copies the rows, and returns TR_CANCELLED once the job has ended. */
void tr_full_lookup_clear_rows(tr_full_lookup *self);
tr_status tr_full_lookup_add_rows(tr_full_lookup *self, const tr_batch *rows, tr_error *err);
void tr_full_lookup_finish_rows(tr_full_lookup *self);
