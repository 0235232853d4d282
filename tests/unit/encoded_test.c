/* BITMAP against a plain array of flags, and the limits and validation of VARIANT. */
#include "test.h"

#include "base/cleanup.h"
#include "base/random.h"
#include "column/bitmap.h"
#include "column/encoded.h"
#include "expr/text/encoded_text.h"

static constexpr uint32_t CONTAINER_VALUES = 1 << 16;
static constexpr uint32_t UNIVERSE = 5 * CONTAINER_VALUES;

static tr_bytes build_bitmap(tr_arena *arena, const bool *is_member) {
    uint32_t *values = TR_RAW_ARRAY(arena, uint32_t, UNIVERSE);
    size_t count = 0;
    for (uint32_t value = UNIVERSE; value-- > 0;)
        if (is_member[value]) values[count++] = value;
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    TR_SCOPED_BUFFER(bitmap);
    tr_bitmap_build(&writer, values, count, &bitmap);
    const tr_bytes built = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&bitmap));
    assert_int_equal(tr_bitmap_get_cardinality(built), count);
    tr_bitmap_get_values(built, values, count);
    for (size_t i = 0; i < count; i++)
        if (!is_member[values[i]] || (i > 0 && values[i - 1] >= values[i])) fail_msg("value %zu is wrong", i);
    return built;
}

/* Each container is empty, sparse, near the limit of an array, dense, a few runs, or full. */
static const bool *make_random_set(tr_arena *arena, tr_random *random) {
    static constexpr uint32_t counts[] = {0, 5, 4200, 30000, 3, 1};
    bool *is_member = TR_NEW_ARRAY(arena, bool, UNIVERSE);
    for (bool *container = is_member; container < is_member + UNIVERSE; container += CONTAINER_VALUES) {
        const size_t form = tr_random_next_below(random, TR_COUNT(counts));
        for (uint32_t i = 0; i < counts[form]; i++) {
            const size_t first = form == 5 ? 0 : tr_random_next_below(random, CONTAINER_VALUES);
            const size_t length = form == 5 ? CONTAINER_VALUES : form == 4 ? 1 + tr_random_next_below(random, 2500) : 1;
            memset(container + first, true, TR_MIN(length, CONTAINER_VALUES - first));
        }
    }
    return is_member;
}

static void bitmap_operations_give_the_canonical_encoding_of_the_expected_set(void **state) {
    static constexpr tr_bitmap_operation operations[] = {TR_BITMAP_AND, TR_BITMAP_AND_NOT, TR_BITMAP_OR, TR_BITMAP_XOR};
    tr_arena *arena = *state;
    tr_random random = {1};
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    for (size_t round = 0; round < 32; round++, tr_arena_reset(arena)) {
        const tr_bitmap_operation operation = operations[round % TR_COUNT(operations)];
        const bool *a = make_random_set(arena, &random), *b = make_random_set(arena, &random);
        bool *expected = TR_RAW_ARRAY(arena, bool, UNIVERSE);
        for (uint32_t i = 0; i < UNIVERSE; i++)
            expected[i] = operation == TR_BITMAP_AND       ? a[i] && b[i]
                          : operation == TR_BITMAP_AND_NOT ? a[i] && !b[i]
                          : operation == TR_BITMAP_OR      ? a[i] || b[i]
                                                           : a[i] != b[i];
        TR_SCOPED_BUFFER(result);
        tr_bitmap_combine(&writer, build_bitmap(arena, a), operation, build_bitmap(arena, b), &result);
        tr_bytes actual = tr_buffer_get_bytes(&result), imported;
        assert_true(tr_bytes_equal(actual, build_bitmap(arena, expected)));
        for (uint32_t value = 0; value < UNIVERSE; value += 51)
            assert_int_equal(tr_roaring_contains(actual, value), expected[value]);
        assert_true(tr_encoded_import(arena, TR_BITMAP, actual, &imported));
        assert_true(tr_bytes_equal(imported, actual));
        assert_false(tr_encoded_import(arena, TR_BITMAP, (tr_bytes){actual.data, actual.length - 1}, &imported));
    }
}

static void bitmap_import_rejects_unordered_values_and_converts_other_forms(void **state) {
#define ONE_ARRAY_OF_FOUR "\x3a\x30\0\0\1\0\0\0\0\0\3\0\x10\0\0\0"
    tr_bytes actual;
    assert_true(tr_encoded_import(*state, TR_BITMAP, TR_BYTES(ONE_ARRAY_OF_FOUR "\1\0\2\0\3\0\4\0"), &actual));
    assert_true(tr_bytes_equal(actual, TR_BYTES("\x3b\x30\0\0\1\0\0\3\0\1\0\1\0\3\0")));
    assert_false(tr_encoded_import(*state, TR_BITMAP, TR_BYTES(ONE_ARRAY_OF_FOUR "\1\0\2\0\2\0\4\0"), &actual));
    assert_false(tr_encoded_import(*state, TR_BITMAP, TR_BYTES("\x3b\x30\0\0\1\0\0\3\0\1\0\xfe\xff\3\0"), &actual));
}

static tr_bytes parse_json(tr_arena *arena, const char *json) {
    tr_bytes variant = {};
    assert_true(tr_encoded_parse_text(arena, TR_VARIANT, tr_bytes_from_string(json), &variant));
    return variant;
}

static void variant_with_wide_counts_and_offsets_keeps_its_json(void **state) {
    TR_SCOPED_BUFFER(expected);
    TR_SCOPED_BUFFER(actual);
    for (int key = 0; key < 700; key++) tr_buffer_printf(&expected, "%c\"%04d\":\"%100d\"", key ? ',' : '{', key, key);
    tr_buffer_add_string(&expected, ",\"array\":");
    for (int i = 0; i < 300; i++) tr_buffer_printf(&expected, "%c%lld", i ? ',' : '[', -(1LL << i % 63));
    tr_buffer_add_string(&expected, "]}");
    tr_encoded_write_text(&actual, TR_VARIANT, parse_json(*state, tr_buffer_get_string(&expected)));
    assert_string_equal(tr_buffer_get_string(&actual), tr_buffer_get_string(&expected));
}

static void equal_variants_have_equal_bytes(void **state) {
    const tr_bytes expected = parse_json(*state, "{\"a\":1,\"b\":2}");
    assert_true(tr_bytes_equal(parse_json(*state, "{\"b\":{\"dropped\":0},\"a\":1,\"b\":2}"), expected));
    /* An unsorted dictionary with an unused key, values in reverse order, and an integer of 32 bits. */
    tr_bytes actual;
    assert_true(tr_encoded_import(*state, TR_VARIANT,
                                  TR_BYTES("\1\3\0\1\2\3bxa"
                                           "\2\2\2\0\2\0\7"
                                           "\x0c\2"
                                           "\x14\1\0\0\0"),
                                  &actual));
    assert_true(tr_bytes_equal(actual, expected));
}

static void variant_import_rejects_shared_children(void **state) {
    tr_bytes actual;
    assert_true(tr_encoded_import(*state, TR_VARIANT,
                                  TR_BYTES("\1\0\0"
                                           "\3\2\0\1\2"
                                           "\0\0"),
                                  &actual));
    assert_false(tr_encoded_import(*state, TR_VARIANT,
                                   TR_BYTES("\1\0\0"
                                            "\3\2\0\0\1"
                                            "\0"),
                                   &actual));
}

static void mutated_variant_is_rejected_or_canonical(void **state) {
    tr_arena *arena = *state;
    const tr_bytes valid = parse_json(arena, "{\"a\":[1,2.5,3e0,null,{\"b\":\"text\"}],\"c\":true,\"d\":70000}");
    tr_random random = {2};
    int accepted_count = 0;
    for (int round = 0; round < 5000; round++) {
        char *mutated = tr_arena_copy(arena, valid.data, valid.length);
        mutated[tr_random_next_below(&random, valid.length)] = (char)tr_random_next(&random);
        tr_bytes once, twice;
        if (!tr_encoded_import(arena, TR_VARIANT, (tr_bytes){mutated, valid.length}, &once)) continue;
        accepted_count++;
        assert_true(tr_encoded_import(arena, TR_VARIANT, once, &twice) && tr_bytes_equal(once, twice));
    }
    assert_in_range(accepted_count, 1, 4999);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_arena, destroy_arena)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(bitmap_operations_give_the_canonical_encoding_of_the_expected_set),
        TEST(bitmap_import_rejects_unordered_values_and_converts_other_forms),
        TEST(variant_with_wide_counts_and_offsets_keeps_its_json),
        TEST(equal_variants_have_equal_bytes),
        TEST(variant_import_rejects_shared_children),
        TEST(mutated_variant_is_rejected_or_canonical),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
