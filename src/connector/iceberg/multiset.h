/* multiset.h: stores rows that have no key, and may repeat. See TR_MULTISET_OPTION. */
#pragma once

#include "base/error.h"
#include "column/batch.h"

typedef tr_status tr_iceberg_row_consumer(void *user, const tr_batch *rows, tr_error *err);

/* `counts` is a changelog of distinct rows, whose last column is the number of copies. `consume` gets an insertion or a
 * deletion for each copy that has changed, with its ordinal in that column and the row's hash after it. */
tr_status tr_iceberg_expand_counts(const tr_batch *counts, tr_iceberg_row_consumer *consume, void *user, tr_error *err);
