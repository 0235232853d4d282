/* parsed_cache.h: the process's cache of parsed metadata files, so that a server's queries parse each only once. Values
 * are immutable, and the functions are thread-safe. Each insertion evicts some entries that have not been used lately.
 */
#pragma once

#include "base/shared_arena.h"

/* A key has one version at a time. The result is pinned in `arena`, and is nullptr if that version is not cached. */
const void *tr_iceberg_find_parsed(tr_arena *arena, const char *key, uint64_t version);
/* `memory` holds `value`. No other thread may use it yet, since the key is copied into it. */
void tr_iceberg_cache_parsed(const char *key, uint64_t version, tr_shared_arena *memory, const void *value);
