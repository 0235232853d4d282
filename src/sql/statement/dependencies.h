/* dependencies.h: the tables and views that materialized tables read. */
#pragma once

#include "catalog/transaction.h"

/* In every catalog, and without their connector options. No external catalog is contacted. */
tr_status tr_list_materialized_tables(const tr_catalog_transaction *catalog, tr_catalog_tables *tables, tr_error *err);
/* The views and tables that the query of `table` reads, each once. `is_transitive` adds those that the materialized
 * tables among them read. */
tr_status tr_list_inputs(const tr_catalog_transaction *catalog, const tr_catalog_table *table, bool is_transitive,
                         tr_catalog_tables *inputs, tr_error *err);
/* Fails if a materialized table reads the table `key`, or is in or reads from the namespace `key`. `verb` is "drop" or
 * the like. */
tr_status tr_check_no_dependents(const tr_catalog_transaction *catalog, tr_catalog_key key, const char *verb,
                                 tr_pos pos, tr_error *err);
