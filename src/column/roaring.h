/* roaring.h: the portable serialization of Roaring bitmaps (github.com/RoaringBitmap/RoaringFormatSpec). A container
 * holds the values that share their high 16 bits, as a sorted array, a bit set or a list of runs. */
#pragma once

#include "base/buffer.h"

constexpr size_t TR_ROARING_WORDS = 1024; /* Of a container's bit set. */
constexpr size_t TR_ROARING_MAX_ARRAY_LENGTH = 4096;

typedef struct {
    uint16_t key;
    enum : uint8_t { TR_ROARING_ARRAY, TR_ROARING_BIT_SET, TR_ROARING_RUNS } form;
    uint32_t cardinality;
    tr_bytes data; /* As serialized, so not aligned. */
} tr_roaring_container;

typedef struct {
    const char *start, *run_flags, *descriptors, *offsets; /* `run_flags` and `offsets` may be nullptr. */
    tr_bytes rest;                                         /* The input after the containers that have been read. */
    uint32_t container_count, next_index;
    bool is_invalid;
} tr_roaring_reader;

/* These three accept any input. `tr_roaring_read` returns false at the end, and if it sets `is_invalid`. */
tr_roaring_reader tr_roaring_open(tr_bytes serialized);
bool tr_roaring_read(tr_roaring_reader *reader, tr_roaring_container *container);
/* Returns false if the container's values are unordered or disagree with its cardinality. */
bool tr_roaring_expand(const tr_roaring_container *container, uint64_t words[static TR_ROARING_WORDS]);

/* For a valid bitmap. */
bool tr_roaring_contains(tr_bytes serialized, uint32_t value);

static inline uint16_t tr_roaring_load(const char *data, size_t index) {
    uint16_t value;
    memcpy(&value, data + index * sizeof value, sizeof value);
    return value;
}

/* Writes each container in its smallest form, and as runs only if those are strictly smaller. So equal sets have equal
 * bytes, which are also those of the Java library after runOptimize(). A zeroed writer is empty. */
typedef struct {
    tr_buffer headers, body;
} tr_roaring_writer;

/* Keys must ascend. An empty container is omitted. */
void tr_roaring_write_words(tr_roaring_writer *writer, uint16_t key, const uint64_t words[static TR_ROARING_WORDS]);
void tr_roaring_write_values(tr_roaring_writer *writer, uint16_t key, const uint16_t *ascending_values, size_t count);
void tr_roaring_write_container(tr_roaring_writer *writer, const tr_roaring_container *container); /* Verbatim. */
void tr_roaring_finish(tr_roaring_writer *writer, tr_buffer *out); /* Appends the bitmap, and empties `writer`. */
void tr_roaring_writer_free(tr_roaring_writer *writer);
