/* simd_splitter.h: splits records of strict RFC 4180 form with AVX2, as simdjson indexes JSON: the parity of the quotes
 * masks the separators inside fields, so neither quoting nor non-ASCII text costs a branch. */
#pragma once

#include "format/csv/splitter.h"

/* As tr_csv_split_block, but it may stop before any record, and does so before all of them for options or a CPU that it
 * does not support. The caller sets the first of `block->starts`. */
size_t tr_csv_split_strict_records(const tr_csv_scanner *scanner, tr_csv_block *block, size_t max_records);
