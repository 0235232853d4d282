#include "column/bitmap.h"

#include "base/cleanup.h"
#include "column/number_text.h"

static constexpr size_t MAX_INSERTION_SORT_COUNT = 48;
static constexpr size_t MAX_TEXT_BYTES = 512 << 10;
static constexpr unsigned KEEPS_LEFT = 1;
static constexpr unsigned KEEPS_RIGHT = 2;
static constexpr unsigned KEEPS_BOTH = 4;

/* ---- Construction ---- */

static void sort_by_insertion(uint32_t *values, size_t count) {
    for (size_t next = 1; next < count; next++) {
        const uint32_t value = values[next];
        size_t index = next;
        for (; index > 0 && values[index - 1] > value; index--) values[index] = values[index - 1];
        values[index] = value;
    }
}

static void sort_by_radix(uint32_t *values, size_t count) {
    TR_SCOPED_BUFFER(workspace);
    uint32_t *from = values, *to = (uint32_t *)tr_buffer_reserve(&workspace, count * sizeof *values);
    for (int shift = 0; shift < 32; shift += 8) {
        size_t starts[257] = {};
        for (size_t i = 0; i < count; i++) starts[(from[i] >> shift & 0xFF) + 1]++;
        for (size_t digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++) to[starts[from[i] >> shift & 0xFF]++] = from[i];
        uint32_t *sorted = to;
        to = from;
        from = sorted;
    }
}

void tr_bitmap_build(tr_roaring_writer *writer, uint32_t *values, size_t count, tr_buffer *out) {
    (count <= MAX_INSERTION_SORT_COUNT ? sort_by_insertion : sort_by_radix)(values, count);
    /* The low halves overwrite values that have been read. A local array would need 128 KiB of stack probes. */
    char *low_values = (char *)values;
    for (size_t index = 0; index < count;) {
        const uint32_t key = values[index] >> 16;
        size_t length = 0;
        for (; index < count && values[index] >> 16 == key; index++) {
            const uint16_t low = (uint16_t)values[index];
            if (length == 0 || tr_roaring_load(low_values, length - 1) != low)
                memcpy(low_values + sizeof low * length++, &low, sizeof low);
        }
        tr_roaring_write_values(writer, (uint16_t)key, (const uint16_t *)low_values, length);
    }
    tr_roaring_finish(writer, out);
}

/* Writes the low halves of the container's `count` least values. */
static void decode_container(const tr_roaring_container *container, uint16_t *values, size_t count) {
    const char *data = container->data.data;
    const uint16_t *end = values + count;
    if (container->form == TR_ROARING_ARRAY) {
        memcpy(values, data, count * sizeof *values);
    } else if (container->form == TR_ROARING_RUNS) {
        for (size_t index = 1; values < end; index += 2)
            for (size_t offset = 0; offset <= tr_roaring_load(data, index + 1) && values < end; offset++)
                *values++ = (uint16_t)(tr_roaring_load(data, index) + offset);
    } else {
        for (size_t index = 0; values < end; index++)
            for (unsigned bits = tr_roaring_load(data, index); bits && values < end; bits &= bits - 1)
                *values++ = (uint16_t)(16 * index + (size_t)__builtin_ctzll(bits));
    }
}

static bool import_array(tr_roaring_writer *writer, const tr_roaring_container *container) {
    uint16_t values[TR_ROARING_MAX_ARRAY_LENGTH];
    decode_container(container, values, container->cardinality);
    for (size_t i = 1; i < container->cardinality; i++)
        if (values[i - 1] >= values[i]) return false;
    tr_roaring_write_values(writer, container->key, values, container->cardinality);
    return true;
}

bool tr_bitmap_import(tr_roaring_writer *writer, tr_bytes serialized, tr_buffer *out) {
    tr_roaring_reader reader = tr_roaring_open(serialized);
    uint64_t words[TR_ROARING_WORDS];
    for (tr_roaring_container container; tr_roaring_read(&reader, &container);) {
        if (container.form == TR_ROARING_ARRAY)
            reader.is_invalid = !import_array(writer, &container);
        else if (tr_roaring_expand(&container, words))
            tr_roaring_write_words(writer, container.key, words);
        else
            reader.is_invalid = true;
    }
    tr_roaring_finish(writer, out);
    return !reader.is_invalid;
}

/* ---- Set operations ---- */

static void merge_arrays(tr_roaring_writer *writer, const tr_roaring_container *left, tr_bitmap_operation operation,
                         const tr_roaring_container *right) {
    uint16_t left_values[TR_ROARING_MAX_ARRAY_LENGTH], right_values[TR_ROARING_MAX_ARRAY_LENGTH];
    uint16_t merged[2 * TR_ROARING_MAX_ARRAY_LENGTH];
    decode_container(left, left_values, left->cardinality);
    decode_container(right, right_values, right->cardinality);
    size_t left_index = 0, right_index = 0, count = 0;
    while (left_index < left->cardinality && right_index < right->cardinality) {
        const uint16_t a = left_values[left_index], b = right_values[right_index];
        merged[count] = TR_MIN(a, b);
        count += (operation & (a < b ? KEEPS_LEFT : a > b ? KEEPS_RIGHT : KEEPS_BOTH)) != 0;
        left_index += a <= b;
        right_index += b <= a;
    }
    while (operation & KEEPS_LEFT && left_index < left->cardinality) merged[count++] = left_values[left_index++];
    while (operation & KEEPS_RIGHT && right_index < right->cardinality) merged[count++] = right_values[right_index++];
    tr_roaring_write_values(writer, left->key, merged, count);
}

static void combine_words(tr_roaring_writer *writer, const tr_roaring_container *left, tr_bitmap_operation operation,
                          const tr_roaring_container *right) {
    uint64_t a[TR_ROARING_WORDS], b[TR_ROARING_WORDS];
    tr_roaring_expand(left, a);
    tr_roaring_expand(right, b);
    const uint64_t left_mask = operation & KEEPS_LEFT ? UINT64_MAX : 0;
    const uint64_t right_mask = operation & KEEPS_RIGHT ? UINT64_MAX : 0;
    const uint64_t both_mask = operation & KEEPS_BOTH ? UINT64_MAX : 0;
    for (size_t i = 0; i < TR_ROARING_WORDS; i++)
        a[i] = (a[i] & ~b[i] & left_mask) | (~a[i] & b[i] & right_mask) | (a[i] & b[i] & both_mask);
    tr_roaring_write_words(writer, left->key, a);
}

void tr_bitmap_combine(tr_roaring_writer *writer, tr_bytes left, tr_bitmap_operation operation, tr_bytes right,
                       tr_buffer *out) {
    tr_roaring_reader left_reader = tr_roaring_open(left), right_reader = tr_roaring_open(right);
    tr_roaring_container a = {}, b = {};
    bool has_left = tr_roaring_read(&left_reader, &a), has_right = tr_roaring_read(&right_reader, &b);
    while (has_left || has_right) {
        const int order = !has_right ? -1 : !has_left ? 1 : TR_COMPARE(a.key, b.key);
        if (order == 0) {
            const bool is_sparse = TR_MAX(a.cardinality, b.cardinality) <= TR_ROARING_MAX_ARRAY_LENGTH;
            (is_sparse ? merge_arrays : combine_words)(writer, &a, operation, &b);
        } else if (operation & (order < 0 ? KEEPS_LEFT : KEEPS_RIGHT)) {
            tr_roaring_write_container(writer, order < 0 ? &a : &b);
        }
        if (order <= 0) has_left = tr_roaring_read(&left_reader, &a);
        if (order >= 0) has_right = tr_roaring_read(&right_reader, &b);
    }
    tr_roaring_finish(writer, out);
}

/* ---- Inspection ---- */

size_t tr_bitmap_get_cardinality(tr_bytes bitmap) {
    tr_roaring_reader reader = tr_roaring_open(bitmap);
    size_t cardinality = 0;
    for (tr_roaring_container container; tr_roaring_read(&reader, &container);) cardinality += container.cardinality;
    return cardinality;
}

void tr_bitmap_get_values(tr_bytes bitmap, uint32_t *values, size_t count) {
    tr_roaring_reader reader = tr_roaring_open(bitmap);
    for (tr_roaring_container container; count > 0 && tr_roaring_read(&reader, &container);) {
        const size_t length = TR_MIN(count, container.cardinality);
        /* Widens the low halves in place, from the end. */
        decode_container(&container, (uint16_t *)values, length);
        for (size_t i = length; i-- > 0;)
            values[i] = (uint32_t)container.key << 16 | tr_roaring_load((const char *)values, i);
        values += length;
        count -= length;
    }
}

void tr_bitmap_write_text(tr_buffer *out, tr_bytes bitmap) {
    const size_t cardinality = tr_bitmap_get_cardinality(bitmap), start = out->length;
    const size_t count = TR_MIN(cardinality, MAX_TEXT_BYTES / 2); /* A value takes at least 2 bytes. */
    TR_SCOPED_BUFFER(workspace);
    uint32_t *values = (uint32_t *)tr_buffer_reserve(&workspace, count * sizeof *values);
    tr_bitmap_get_values(bitmap, values, count);
    tr_buffer_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0) tr_buffer_add_char(out, ',');
        if (out->length - start > MAX_TEXT_BYTES) {
            tr_buffer_add_string(out, "...");
            break;
        }
        const char *end = tr_write_int64(tr_buffer_reserve(out, TR_NUMBER_TEXT_MAX), values[i]);
        out->length = (size_t)(end - out->data);
    }
    tr_buffer_add_char(out, '}');
}
