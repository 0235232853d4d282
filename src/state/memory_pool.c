#include "state/memory_pool.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cleanup.h"

static constexpr int MIN_POOL_FD = 10;

/* There is no total and no lock, so a process that is killed during an update damages only its own share. */
typedef struct tr_memory_pool {
    _Atomic uint64_t version; /* Incremented after each change. */
    struct {
        atomic_size_t used_bytes, weight;
    } shares[TR_MAX_MEMORY_SHARES];
} tr_memory_pool;

static tr_memory_pool private_pool;
static _Atomic(tr_memory_pool *) current_pool = &private_pool;
static atomic_int current_share;

/* The page is never unmapped, since any backend of the process may refer to it. */
tr_status tr_memory_pool_join(int fd, int share, tr_error *err) {
    tr_memory_pool *pool = mmap(nullptr, sizeof *pool, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (pool == MAP_FAILED) return tr_fail_errno(err, "cannot map the shared memory budget");
    current_share = share;
    current_pool = pool;
    return TR_OK;
}

tr_status tr_memory_pool_create(int *fd, tr_error *err) {
    TR_SCOPED_DESCRIPTOR(created_fd, memfd_create("tailrace-memory-pool", MFD_CLOEXEC));
    if (created_fd < 0 || ftruncate(created_fd, sizeof(tr_memory_pool)) != 0 ||
        (*fd = fcntl(created_fd, F_DUPFD_CLOEXEC, MIN_POOL_FD)) < 0)
        return tr_fail_errno(err, "cannot create the shared memory budget");
    return tr_memory_pool_join(*fd, 0, err);
}

void tr_memory_pool_clear_share(int share) {
    tr_memory_pool *pool = current_pool;
    pool->shares[share].used_bytes = 0;
    pool->shares[share].weight = 0;
    pool->version++;
}

static tr_memory_pool *get_pool(tr_memory_account *account) {
    if (!account->pool) *account = (tr_memory_account){current_pool, current_share};
    return account->pool;
}

void tr_memory_account_set_usage(tr_memory_account *account, tr_memory_usage usage) {
    tr_memory_pool *pool = get_pool(account);
    pool->shares[account->share].used_bytes += usage.used_bytes - account->usage.used_bytes;
    pool->shares[account->share].weight += usage.weight - account->usage.weight;
    pool->version++;
    account->usage = usage;
}

tr_memory_usage tr_memory_account_get_total(tr_memory_account *account) {
    tr_memory_pool *pool = get_pool(account);
    uint64_t version = pool->version;
    if (version == account->version) return account->total;
    account->version = version;
    account->total = (tr_memory_usage){};
    for (int share = 0; share < TR_MAX_MEMORY_SHARES; share++) {
        account->total.used_bytes += pool->shares[share].used_bytes;
        account->total.weight += pool->shares[share].weight;
    }
    return account->total;
}
