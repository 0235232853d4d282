/* huge_pages.h: heap memory for large hash tables, whose random accesses would otherwise miss the TLB. */
#pragma once

#include "base/common.h"

constexpr size_t TR_HUGE_PAGE_BYTES = 2 << 20;

/* As tr_alloc, but in huge pages if `bytes` is at least TR_HUGE_PAGE_BYTES. Unlike the result of tr_pages_alloc, it may
 * be passed to realloc() and free(). */
void *tr_alloc_in_huge_pages(size_t bytes) __attribute__((returns_nonnull));
