/* table_snapshot.h: reads all rows of a bounded, insert-only table into memory, on the calling thread. */
#pragma once

#include "base/latch.h"
#include "connector/source.h"

/* `*rows` is a ROW vector in `arena`. The thread waits on `latch`, whose `stop_requested` cancels the read. */
tr_status tr_read_table_snapshot(const tr_table *table, const tr_context *context, tr_latch *latch, tr_arena *arena,
                                 tr_vector *rows, tr_error *err);
