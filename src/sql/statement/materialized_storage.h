/* materialized_storage.h: the Iceberg table that holds the rows of a materialized table. It has the same name, in the
 * table's own catalog if that is an Iceberg catalog, and otherwise in the server's warehouse. */
#pragma once

#include "catalog/transaction.h"

/* Adds those Iceberg properties that `properties` lacks to expire old snapshots and metadata files. */
void tr_bound_table_history(tr_arena *arena, tr_options *properties);

/* Fails if `table` cannot be stored, and otherwise sets its connector options. It changes no catalog. */
tr_status tr_prepare_storage(const tr_catalog_transaction *catalog, tr_catalog_table *table, tr_error *err);
/* Each takes effect at once, and is idempotent. The first creates the Iceberg table, or adds the columns that it lacks
 * and sets its properties. */
tr_status tr_update_storage(const tr_catalog_transaction *catalog, const tr_catalog_table *table, tr_error *err);
tr_status tr_drop_storage(const tr_catalog_transaction *catalog, const tr_catalog_table *table, tr_error *err);
