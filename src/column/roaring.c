#include "column/roaring.h"

#include "base/lanes.h"
#include "base/varint.h"

static constexpr uint32_t COOKIE_WITHOUT_RUNS = 12346;
static constexpr uint32_t COOKIE_WITH_RUNS = 12347;
static constexpr uint32_t MIN_CONTAINERS_WITH_OFFSETS = 4;
static constexpr uint32_t MAX_CONTAINERS = 1 << 16;
static constexpr size_t BIT_SET_BYTES = TR_ROARING_WORDS * sizeof(uint64_t);

/* ---- Reading ---- */

static const char *take_bytes(tr_roaring_reader *reader, size_t length) {
    tr_bytes taken = {};
    reader->is_invalid = reader->is_invalid || !tr_consume_bytes(&reader->rest, length, &taken);
    return taken.data;
}

static uint32_t take_integer(tr_roaring_reader *reader, size_t length) {
    uint32_t value = 0;
    const char *data = take_bytes(reader, length);
    if (!reader->is_invalid) memcpy(&value, data, length);
    return value;
}

tr_roaring_reader tr_roaring_open(tr_bytes serialized) {
    tr_roaring_reader reader = {serialized.data, .rest = serialized};
    const uint32_t cookie = take_integer(&reader, 4);
    const bool has_runs = (cookie & 0xFFFF) == COOKIE_WITH_RUNS;
    const size_t count = has_runs ? (cookie >> 16) + 1 : take_integer(&reader, 4);
    reader.is_invalid |= (!has_runs && cookie != COOKIE_WITHOUT_RUNS) || count > MAX_CONTAINERS;
    if (has_runs) reader.run_flags = take_bytes(&reader, (count + 7) / 8);
    reader.descriptors = take_bytes(&reader, 4 * count);
    if (!has_runs || count >= MIN_CONTAINERS_WITH_OFFSETS) reader.offsets = take_bytes(&reader, 4 * count);
    reader.container_count = reader.is_invalid ? 0 : (uint32_t)count;
    return reader;
}

static uint16_t get_key(const tr_roaring_reader *reader, size_t index) {
    return tr_roaring_load(reader->descriptors, 2 * index);
}

bool tr_roaring_read(tr_roaring_reader *reader, tr_roaring_container *container) {
    if (reader->next_index >= reader->container_count || reader->is_invalid) return false;
    const size_t index = reader->next_index++;
    const char *start = reader->rest.data;
    *container = (tr_roaring_container){get_key(reader, index),
                                        .cardinality = tr_roaring_load(reader->descriptors, 2 * index + 1) + 1U};
    if (reader->run_flags && (uint8_t)reader->run_flags[index / 8] >> index % 8 & 1) {
        container->form = TR_ROARING_RUNS;
        take_bytes(reader, 4 * (size_t)take_integer(reader, 2));
    } else if (container->cardinality > TR_ROARING_MAX_ARRAY_LENGTH) {
        container->form = TR_ROARING_BIT_SET;
        take_bytes(reader, BIT_SET_BYTES);
    } else {
        take_bytes(reader, 2 * (size_t)container->cardinality);
    }
    container->data = (tr_bytes){start, (size_t)(reader->rest.data - start)};
    reader->is_invalid |= index > 0 && get_key(reader, index - 1) >= container->key;
    return !reader->is_invalid;
}

TR_VECTORIZED static size_t count_bits(const uint64_t *words) {
    size_t count = 0;
    for (size_t i = 0; i < TR_ROARING_WORDS; i++) count += (size_t)__builtin_popcountll(words[i]);
    return count;
}

/* `last` is inclusive. */
static void set_bits(uint64_t *words, size_t first, size_t last) {
    for (size_t index = first / 64; index <= last / 64; index++)
        words[index] |= (index == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX) &
                        (index == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX);
}

bool tr_roaring_expand(const tr_roaring_container *container, uint64_t words[static TR_ROARING_WORDS]) {
    const char *data = container->data.data;
    if (container->form == TR_ROARING_BIT_SET)
        return count_bits(memcpy(words, data, BIT_SET_BYTES)) == container->cardinality;
    memset(words, 0, BIT_SET_BYTES);
    const bool has_runs = container->form == TR_ROARING_RUNS;
    size_t min_value = 0, cardinality = 0;
    for (size_t index = has_runs; index < container->data.length / 2; index += 1 + has_runs) {
        const size_t first = tr_roaring_load(data, index);
        const size_t last = first + (has_runs ? tr_roaring_load(data, index + 1) : 0);
        if (first < min_value || last > UINT16_MAX) return false;
        set_bits(words, first, last);
        cardinality += last - first + 1;
        min_value = last + 1;
    }
    return cardinality == container->cardinality;
}

/* The number of leading entries that are <= `value`. An entry starts at every `stride`-th 16-bit integer. */
static size_t find_upper_bound(const char *entries, size_t count, size_t stride, uint16_t value) {
    size_t first = 0;
    while (count > 1) {
        const size_t half = count / 2;
        first += tr_roaring_load(entries, (first + half) * stride) <= value ? half : 0;
        count -= half;
    }
    return first + (count && tr_roaring_load(entries, first * stride) <= value);
}

bool tr_roaring_contains(tr_bytes serialized, uint32_t value) {
    const uint16_t key = (uint16_t)(value >> 16), low = (uint16_t)value;
    tr_roaring_reader reader = tr_roaring_open(serialized);
    size_t end = find_upper_bound(reader.descriptors, reader.container_count, 2, key);
    if (end == 0 || get_key(&reader, end - 1) != key) return false;
    if (reader.offsets) {
        uint32_t offset;
        reader.next_index = (uint32_t)end - 1;
        memcpy(&offset, reader.offsets + sizeof offset * reader.next_index, sizeof offset);
        reader.rest = (tr_bytes){serialized.data + offset, serialized.length - offset};
    }
    tr_roaring_container container;
    do {
        if (!tr_roaring_read(&reader, &container)) return false;
    } while (container.key != key);
    const char *data = container.data.data;
    if (container.form == TR_ROARING_BIT_SET) return (uint8_t)data[low / 8] >> low % 8 & 1;
    if (container.form == TR_ROARING_ARRAY) {
        end = find_upper_bound(data, container.cardinality, 1, low);
        return end > 0 && tr_roaring_load(data, end - 1) == low;
    }
    end = find_upper_bound(data + 2, tr_roaring_load(data, 0), 2, low);
    return end > 0 && low - tr_roaring_load(data, 2 * end - 1) <= tr_roaring_load(data, 2 * end);
}

/* ---- Writing ---- */

typedef struct {
    uint16_t key, cardinality_minus_one;
    uint32_t body_offset;
    bool has_runs;
} container_header;

static void append_16(tr_buffer *out, size_t value) {
    tr_buffer_add(out, (tr_bytes){(char *)&(uint16_t){(uint16_t)value}, 2});
}
static void append_32(tr_buffer *out, size_t value) {
    tr_buffer_add(out, (tr_bytes){(char *)&(uint32_t){(uint32_t)value}, 4});
}

static void start_container(tr_roaring_writer *writer, uint16_t key, size_t cardinality, bool has_runs) {
    const container_header header = {key, (uint16_t)(cardinality - 1), (uint32_t)writer->body.length, has_runs};
    tr_buffer_add(&writer->headers, (tr_bytes){(const char *)&header, sizeof header});
}

static bool are_runs_smaller(size_t run_count, size_t cardinality) {
    return 2 + 4 * run_count < TR_MIN(2 * cardinality, BIT_SET_BYTES);
}

/* The bits of words[index] that differ from their predecessors. */
static uint64_t get_edges(const uint64_t *words, size_t index) {
    return words[index] ^ (words[index] << 1 | (index ? words[index - 1] >> 63 : 0));
}

TR_VECTORIZED static size_t count_runs(const uint64_t *words) {
    size_t count = 0;
    for (size_t i = 0; i < TR_ROARING_WORDS; i++) count += (size_t)__builtin_popcountll(get_edges(words, i) & words[i]);
    return count;
}

static void append_runs(tr_buffer *out, const uint64_t *words) {
    size_t first = 0;
    for (size_t i = 0; i < TR_ROARING_WORDS; i++) {
        for (uint64_t edges = get_edges(words, i); edges; edges &= edges - 1) {
            const size_t bit = (size_t)__builtin_ctzll(edges), value = 64 * i + bit;
            const bool starts_run = words[i] >> bit & 1;
            append_16(out, starts_run ? value : value - 1 - first);
            first = value;
        }
    }
    if (words[TR_ROARING_WORDS - 1] >> 63) append_16(out, UINT16_MAX - first);
}

void tr_roaring_write_words(tr_roaring_writer *writer, uint16_t key, const uint64_t words[static TR_ROARING_WORDS]) {
    const size_t cardinality = count_bits(words), run_count = count_runs(words);
    if (cardinality == 0) return;
    start_container(writer, key, cardinality, are_runs_smaller(run_count, cardinality));
    if (are_runs_smaller(run_count, cardinality)) {
        append_16(&writer->body, run_count);
        append_runs(&writer->body, words);
    } else if (cardinality > TR_ROARING_MAX_ARRAY_LENGTH) {
        tr_buffer_add(&writer->body, (tr_bytes){(const char *)words, BIT_SET_BYTES});
    } else {
        for (size_t i = 0; i < TR_ROARING_WORDS; i++)
            for (uint64_t word = words[i]; word; word &= word - 1)
                append_16(&writer->body, 64 * i + (size_t)__builtin_ctzll(word));
    }
}

void tr_roaring_write_values(tr_roaring_writer *writer, uint16_t key, const uint16_t *ascending_values, size_t count) {
    if (count == 0) return;
    const uint16_t *values = ascending_values;
    size_t run_count = 1;
    for (size_t i = 1; i < count; i++) run_count += values[i] != values[i - 1] + 1;
    start_container(writer, key, count, are_runs_smaller(run_count, count));
    if (are_runs_smaller(run_count, count)) {
        append_16(&writer->body, run_count);
        for (size_t first = 0, end = 1; first < count; first = end++) {
            while (end < count && values[end] == values[end - 1] + 1) end++;
            append_16(&writer->body, values[first]);
            append_16(&writer->body, end - 1 - first);
        }
    } else if (count > TR_ROARING_MAX_ARRAY_LENGTH) {
        uint8_t *bits = memset(tr_buffer_reserve(&writer->body, BIT_SET_BYTES), 0, BIT_SET_BYTES);
        for (size_t i = 0; i < count; i++) bits[values[i] / 8] |= (uint8_t)(1U << values[i] % 8);
        writer->body.length += BIT_SET_BYTES;
    } else {
        tr_buffer_add(&writer->body, (tr_bytes){(const char *)values, 2 * count});
    }
}

void tr_roaring_write_container(tr_roaring_writer *writer, const tr_roaring_container *container) {
    start_container(writer, container->key, container->cardinality, container->form == TR_ROARING_RUNS);
    tr_buffer_add(&writer->body, container->data);
}

void tr_roaring_finish(tr_roaring_writer *writer, tr_buffer *out) {
    const container_header *headers = (const container_header *)writer->headers.data;
    const size_t count = writer->headers.length / sizeof *headers, start = out->length;
    bool has_runs = false;
    for (size_t i = 0; i < count; i++) has_runs |= headers[i].has_runs;
    append_32(out, has_runs ? (count - 1) << 16 | COOKIE_WITH_RUNS : COOKIE_WITHOUT_RUNS);
    if (!has_runs) append_32(out, count);
    for (size_t i = 0; has_runs && i < count; i++) {
        if (i % 8 == 0) tr_buffer_add_char(out, 0);
        ((uint8_t *)out->data)[out->length - 1] |= (uint8_t)(headers[i].has_runs << i % 8);
    }
    for (size_t i = 0; i < count; i++) append_32(out, (size_t)headers[i].cardinality_minus_one << 16 | headers[i].key);
    if (!has_runs || count >= MIN_CONTAINERS_WITH_OFFSETS) {
        const size_t header_bytes = out->length - start + 4 * count;
        for (size_t i = 0; i < count; i++) append_32(out, header_bytes + headers[i].body_offset);
    }
    tr_buffer_add(out, tr_buffer_get_bytes(&writer->body));
    writer->headers.length = writer->body.length = 0;
}

void tr_roaring_writer_free(tr_roaring_writer *writer) {
    tr_buffer_free(&writer->headers);
    tr_buffer_free(&writer->body);
}
