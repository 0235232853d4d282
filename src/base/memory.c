#include "base/memory.h"

#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/allocation_failure.h"
#include "base/cleanup.h"
#include "base/huge_pages.h"

typedef struct {
    jmp_buf jump_buffer;
    tr_error *err;
    tr_cleanup *cleanup_base; /* The top of the cleanup stack on entry. */
} error_handler;

static _Thread_local error_handler *current_handler;

void tr_unwind(const tr_error *error) {
    if (!current_handler) abort();
    *current_handler->err = *error;
    while (tr_cleanup_get_top() != current_handler->cleanup_base) tr_cleanup_run(tr_cleanup_get_top());
    longjmp(current_handler->jump_buffer, 1);
}

void tr_raise_out_of_memory(void) {
    tr_unwind(&(tr_error){.status = TR_NO_MEMORY,
                          .message = "out of memory",
                          .hint = "a lower tailrace.memory-limit moves state to disk sooner"});
}

tr_status tr_catch_errors(tr_status (*work)(void *argument, tr_error *err), void *argument, tr_error *err) {
    error_handler handler = {.err = err, .cleanup_base = tr_cleanup_get_top()};
    error_handler *const outer = current_handler;
    current_handler = &handler;
    tr_status status;
    if (setjmp(handler.jump_buffer) == 0) {
        status = work(argument, err);
    } else {
        status = err->status;
    }
    current_handler = outer;
    return status;
}

static void *require_allocation(void *memory) {
    if (!memory) tr_raise_out_of_memory();
    return memory;
}

void *tr_try_alloc(size_t bytes) {
    return TR_ALLOCATION_FAILS(TR_ALLOCATION_HEAP) ? nullptr : calloc(1, bytes ? bytes : 1);
}

void *tr_try_realloc(void *old, size_t bytes) {
    return TR_ALLOCATION_FAILS(TR_ALLOCATION_HEAP) ? nullptr : realloc(old, bytes ? bytes : 1);
}

char *tr_try_strdup(const char *text) { return TR_ALLOCATION_FAILS(TR_ALLOCATION_HEAP) ? nullptr : strdup(text); }

void *tr_alloc(size_t bytes) { return require_allocation(tr_try_alloc(bytes)); }
void *tr_realloc(void *old, size_t bytes) { return require_allocation(tr_try_realloc(old, bytes)); }
char *tr_strdup(const char *text) { return require_allocation(tr_try_strdup(text)); }

static size_t round_up_to_huge_page(size_t bytes) {
    return (bytes + TR_HUGE_PAGE_BYTES - 1) & ~(size_t)(TR_HUGE_PAGE_BYTES - 1);
}

void *tr_pages_alloc(size_t bytes) {
    if (bytes < TR_HUGE_PAGE_BYTES) return tr_alloc(bytes);
    if (TR_ALLOCATION_FAILS(TR_ALLOCATION_HEAP)) tr_raise_out_of_memory();
    /* The kernel backs only aligned ranges with huge pages, so map one more and trim. */
    size_t kept = round_up_to_huge_page(bytes);
    char *mapped = mmap(nullptr, kept + TR_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) tr_raise_out_of_memory();
    size_t before = round_up_to_huge_page((uintptr_t)mapped) - (uintptr_t)mapped;
    if (before) munmap(mapped, before);
    munmap(mapped + before + kept, TR_HUGE_PAGE_BYTES - before);
    madvise(mapped + before, kept, MADV_HUGEPAGE);
    return mapped + before;
}

void *tr_alloc_in_huge_pages(size_t bytes) {
    if (bytes < TR_HUGE_PAGE_BYTES) return tr_alloc(bytes);
    void *memory;
    if (TR_ALLOCATION_FAILS(TR_ALLOCATION_HEAP) || posix_memalign(&memory, TR_HUGE_PAGE_BYTES, bytes) != 0)
        tr_raise_out_of_memory();
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memset(memory, 0, bytes);
}

void tr_pages_free(void *pages, size_t bytes) {
    if (bytes < TR_HUGE_PAGE_BYTES) {
        free(pages);
    } else {
        munmap(pages, round_up_to_huge_page(bytes));
    }
}

void *tr_heap_list_grow(void *items, size_t *capacity, size_t item_bytes) {
    size_t doubled = TR_MAX(*capacity * 2, 8);
    items = tr_realloc(items, doubled * item_bytes);
    *capacity = doubled;
    return items;
}
