/* hash.h: XXH3, inlined. Key groups and checksums derive from it, so it is part of the checkpoint format. */
#pragma once

#define XXH_INLINE_ALL
#ifdef TAILRACE_DEBUG /* See TR_INLINE. */
#define XXH_NO_INLINE_HINTS 1
#endif
#include <xxhash.h>

#include "base/bytes.h"

static inline uint64_t tr_hash(tr_bytes bytes) { return XXH3_64bits(bytes.data, bytes.length); }
