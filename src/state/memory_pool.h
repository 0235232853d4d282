/* memory_pool.h: the accounts of the memory that state uses, from which each backend derives its budget. A pool has
 * a share for each process. By default a process is alone in its pool. Thread-safe. */
#pragma once

#include "base/error.h"

constexpr int TR_MAX_MEMORY_SHARES = 257;

/* Creates a pool in shared memory. Later backends of this process use share 0 of it. The caller closes `*fd`, which is
 * above the low descriptors that a child inherits. */
tr_status tr_memory_pool_create(int *fd, tr_error *err);
/* Later backends of this process use `share` of another process's pool. */
tr_status tr_memory_pool_join(int fd, int share, tr_error *err);
/* Returns the memory of a process that has ended. */
void tr_memory_pool_clear_share(int share);

/* ---- For backends ---- */

typedef struct {
    size_t used_bytes, weight;
} tr_memory_usage;

/* One backend's part of its process's share. Zeroed, it is empty. */
typedef struct {
    struct tr_memory_pool *pool;
    int share;
    tr_memory_usage usage;
    uint64_t version;      /* Of the pool, when `total` was computed. */
    tr_memory_usage total; /* Of the whole pool. */
} tr_memory_account;

void tr_memory_account_set_usage(tr_memory_account *account, tr_memory_usage usage);
tr_memory_usage tr_memory_account_get_total(tr_memory_account *account); /* One load, unless the pool has changed. */
