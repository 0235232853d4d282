#include "connector/iceberg/spec/deletion_vector.h"

#include "base/cleanup.h"
#include "base/crc32.h"
#include "base/varint.h"
#include "column/roaring.h"
#include "connector/iceberg/spec/schema.h"

#define PUFFIN_MAGIC "PFA1"
#define VECTOR_MAGIC "\xD1\xD3\x39\x64"

/* A container holds 2^16 positions, and a 32-bit bitmap 2^16 containers. */
static constexpr size_t BITMAP_CONTAINERS = 1 << 16;

/* ---- Sets ---- */

static void add_word(tr_arena *arena, tr_iceberg_positions *positions, size_t index, uint64_t word) {
    if (index >= positions->word_count) {
        size_t word_count = TR_MAX(index + 1, 2 * positions->word_count);
        uint64_t *words = TR_NEW_ARRAY(arena, uint64_t, word_count);
        if (positions->word_count) memcpy(words, positions->words, positions->word_count * sizeof *words);
        positions->words = words;
        positions->word_count = word_count;
    }
    positions->count += __builtin_popcountll(word & ~positions->words[index]);
    positions->words[index] |= word;
}

void tr_iceberg_add_position(tr_arena *arena, tr_iceberg_positions *positions, int64_t position) {
    add_word(arena, positions, (size_t)position / 64, UINT64_C(1) << position % 64);
}

int64_t tr_iceberg_find_next_position(const tr_iceberg_positions *positions, int64_t from) {
    uint64_t mask = UINT64_MAX << from % 64;
    for (size_t i = (size_t)from / 64; i < positions->word_count; i++, mask = UINT64_MAX)
        if (positions->words[i] & mask) return (int64_t)i * 64 + __builtin_ctzll(positions->words[i] & mask);
    return -1;
}

/* ---- Encoding ---- */

static void write_little_endian(tr_buffer *out, uint64_t value, size_t length) {
    tr_buffer_add(out, (tr_bytes){(const char *)&value, length});
}

static void encode_bitmap(const tr_iceberg_positions *positions, size_t first_container, size_t end_container,
                          tr_buffer *out) {
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    for (size_t container = first_container; container < end_container; container++) {
        const size_t first_word = container * TR_ROARING_WORDS;
        uint64_t words[TR_ROARING_WORDS] = {};
        memcpy(words, positions->words + first_word,
               TR_MIN(positions->word_count - first_word, TR_ROARING_WORDS) * sizeof *words);
        tr_roaring_write_words(&writer, (uint16_t)container, words);
    }
    tr_roaring_finish(&writer, out);
}

void tr_iceberg_encode_deletion_vector(const tr_iceberg_positions *positions, tr_buffer *out) {
    TR_SCOPED_BUFFER(body);
    size_t container_count = (positions->word_count + TR_ROARING_WORDS - 1) / TR_ROARING_WORDS;
    tr_buffer_add(&body, TR_BYTES(VECTOR_MAGIC));
    write_little_endian(&body, (container_count + BITMAP_CONTAINERS - 1) / BITMAP_CONTAINERS, 8);
    for (size_t first = 0; first < container_count; first += BITMAP_CONTAINERS) {
        write_little_endian(&body, first / BITMAP_CONTAINERS, 4);
        encode_bitmap(positions, first, TR_MIN(first + BITMAP_CONTAINERS, container_count), &body);
    }
    write_little_endian(out, __builtin_bswap32((uint32_t)body.length), 4);
    tr_buffer_add(out, tr_buffer_get_bytes(&body));
    write_little_endian(out, __builtin_bswap32(tr_compute_crc32(tr_buffer_get_bytes(&body))), 4);
}

void tr_iceberg_encode_puffin(tr_iceberg_puffin_blob *blobs, int count, tr_buffer *out) {
    TR_SCOPED_ARENA(arena);
    json_t *descriptions = tr_json_pack(arena, "[]");
    tr_buffer_add(out, TR_BYTES(PUFFIN_MAGIC));
    for (tr_iceberg_puffin_blob *blob = blobs; blob < blobs + count; blob++) {
        blob->offset = (int64_t)out->length;
        tr_iceberg_encode_deletion_vector(blob->positions, out);
        blob->size_bytes = (int64_t)out->length - blob->offset;
        tr_json_append(descriptions,
                       tr_json_pack(arena, "{s:s, s:[i], s:i, s:i, s:I, s:I, s:{s:s, s:s}}", "type",
                                    "deletion-vector-v1", "fields", TR_ICEBERG_POSITION_ID, "snapshot-id", -1,
                                    "sequence-number", -1, "offset", (json_int_t)blob->offset, "length",
                                    (json_int_t)blob->size_bytes, "properties", "referenced-data-file", blob->data_path,
                                    "cardinality", tr_arena_printf(arena, "%lld", (long long)blob->positions->count)));
    }
    const char *footer = tr_json_dump(arena, tr_json_pack(arena, "{s:O}", "blobs", descriptions));
    tr_buffer_printf(out, PUFFIN_MAGIC "%s", footer);
    write_little_endian(out, strlen(footer), 4);
    write_little_endian(out, 0, 4); /* The flags: the footer is not compressed. */
    tr_buffer_add(out, TR_BYTES(PUFFIN_MAGIC));
}

/* ---- Decoding ---- */

typedef struct {
    tr_arena *arena;
    tr_bytes rest;
    uint64_t row_count;
    tr_iceberg_positions *positions;
    bool is_invalid; /* After that, every read returns zeros. */
} decoder;

static tr_bytes read_bytes(decoder *self, uint64_t length) {
    tr_bytes bytes = {};
    self->is_invalid = self->is_invalid || !tr_consume_bytes(&self->rest, length, &bytes);
    return bytes;
}

static uint64_t read_little_endian(decoder *self, size_t length) {
    uint64_t value = 0;
    tr_bytes_put((char *)&value, read_bytes(self, length));
    return value;
}

static void decode_word(decoder *self, uint64_t index, uint64_t word) {
    if (word == 0) return;
    self->is_invalid |= index * 64 + (uint64_t)(63 - __builtin_clzll(word)) >= self->row_count;
    if (!self->is_invalid) add_word(self->arena, self->positions, index, word);
}

static void decode_bitmap(decoder *self, uint64_t base) {
    tr_roaring_reader reader = tr_roaring_open(self->rest);
    uint64_t words[TR_ROARING_WORDS];
    for (tr_roaring_container container; !self->is_invalid && tr_roaring_read(&reader, &container);) {
        self->is_invalid = !tr_roaring_expand(&container, words);
        for (size_t i = 0; i < TR_ROARING_WORDS; i++)
            decode_word(self, base / 64 + container.key * TR_ROARING_WORDS + i, words[i]);
    }
    self->rest = reader.rest;
    self->is_invalid |= reader.is_invalid;
}

tr_status tr_iceberg_decode_deletion_vector(tr_arena *arena, tr_bytes blob, int64_t row_count,
                                            tr_iceberg_positions *positions, tr_error *err) {
    decoder frame = {.rest = blob};
    tr_bytes body = read_bytes(&frame, __builtin_bswap32((uint32_t)read_little_endian(&frame, 4)));
    uint32_t checksum = __builtin_bswap32((uint32_t)read_little_endian(&frame, 4));
    if (frame.is_invalid || checksum != tr_compute_crc32(body))
        return tr_fail(err, TR_BAD_DATA, "a deletion vector has a wrong length or checksum");
    decoder self = {arena, body, (uint64_t)row_count, positions};
    self.is_invalid = !tr_bytes_equal(read_bytes(&self, 4), TR_BYTES(VECTOR_MAGIC));
    for (uint64_t count = read_little_endian(&self, 8); count && !self.is_invalid; count--) {
        uint64_t key = read_little_endian(&self, 4);
        self.is_invalid |= key > INT32_MAX;
        decode_bitmap(&self, key << 32);
    }
    if (!self.is_invalid) return TR_OK;
    return tr_fail(err, TR_BAD_DATA, "a deletion vector is corrupt, or has a position past the %lld rows of its file",
                   (long long)row_count);
}
