/* Calls every function, and makes every cast, with arguments of many types that hold the extremes of their ranges.
 * Whatever the makers accept must run under the sanitizers, give a well-formed vector of the promised type, fail only
 * if it says that it may, and give a row the same result alone as among others. */
#include "test.h"

#include <math.h>

#include "base/random.h"
#include "column/builder.h"
#include "column/decimal.h"
#include "expr/coercion.h"
#include "expr/evaluator.h"
#include "expr/signature.h"
#include "expr/text/encoded_text.h"

enum { ROWS = 8, ATTEMPTS = 40 };

static void add_value(tr_builder *into, tr_random *random);

static tr_int128 make_random_integer(const tr_type *type, tr_random *random) {
    const int64_t last_day = 2932896, day_ms = 86400000;
    tr_int128 greatest = (tr_int128)(((tr_uint128)1 << (8 * tr_type_get_width(type) - 1)) - 1), min = -greatest - 1;
    if (type->kind == TR_BOOLEAN) return tr_random_next_below(random, 2);
    if (type->kind == TR_TIME) return tr_random_next_below(random, 2) * (day_ms - 1000);
    if (type->kind == TR_DECIMAL) min = -(greatest = tr_powers_of_ten[type->precision] - 1);
    if (type->kind == TR_DATE) min = -719162, greatest = last_day;
    if (tr_is_timestamp(type)) {
        tr_int128 day = type->precision > 3 ? (tr_int128)day_ms * 1000000 : day_ms;
        min = -719162 * day, greatest = last_day * day;
    }
    const tr_int128 values[] = {0, 1, -1, 2, 5, min, greatest};
    return values[tr_random_next_below(random, TR_COUNT(values))];
}

static void add_parts(tr_builder *into, tr_random *random) {
    bool is_row = into->type->kind == TR_ROW;
    for (uint64_t left = is_row ? 1 : tr_random_next_below(random, into->type->kind == TR_ARRAY ? 4 : 2); left > 0;
         left--)
        for (int i = 0; i < into->type->fields.count; i++) add_value(&into->children[i], random);
    if (is_row)
        tr_builder_add(into);
    else
        tr_builder_end_list(into);
}

static void add_encoded_value(tr_builder *into, size_t choice) {
    static const char *const documents[] = {
        "null", "true", "300", "-7.5", "1e30", "\"1\"", "[1, null]", "[[]]", "{\"a\": 1, \"b\": \"x\"}"};
    const tr_type_kind kind = into->type->kind;
    const char *text = kind == TR_VARIANT ? documents[choice % TR_COUNT(documents)]
                       : kind == TR_UUID  ? "0d9f6c1e-52b7-4a83-9c40-7be1a2f35d68"
                       : choice % 2       ? "OjAAAAEAAAAAAAEAEAAAAAEACQA="
                                          : "OjAAAAAAAAA=";
    assert_true(tr_encoded_parse_text(into->arena, kind, tr_bytes_from_string(text), tr_builder_add(into)));
}

static void add_value(tr_builder *into, tr_random *random) {
    static const double doubles[] = {0, -0.0, 0.5, -2.5, 1e30, -1e-30, NAN, INFINITY, 9.3e18};
    static const char *const texts[] = {"", "1", "-7.5", "true", "2024-02-29", "12:30", "größe", " ", "."};
    const tr_type *type = into->type;
    size_t choice = tr_random_next_below(random, TR_COUNT(doubles));
    if (type->kind == TR_NULL || (type->nullable && tr_random_next_below(random, 6) == 0))
        tr_builder_add_null(into);
    else if (tr_is_nested(type))
        add_parts(into, random);
    else if (tr_is_encoded(type))
        add_encoded_value(into, choice);
    else if (type->kind == TR_DOUBLE)
        TR_BUILD(into, double, doubles[choice]);
    else if (type->kind == TR_FLOAT)
        TR_BUILD(into, float, (float)doubles[choice]);
    else if (tr_type_get_layout(type) == TR_LAYOUT_BYTES)
        TR_BUILD(into, tr_bytes, tr_bytes_from_string(type->precision == 1 ? "1" : texts[choice]));
    else
        tr_integer_store(type, tr_builder_add(into), make_random_integer(type, random));
}

static tr_fields make_sample_types(tr_arena *arena) {
    tr_fields types = {0}, pair = {0};
    for (tr_type_kind kind = TR_BOOLEAN; kind <= TR_BITMAP; kind++) {
        bool fixed = kind == TR_CHAR || kind == TR_BINARY;
        TR_PUSH(arena, types, (tr_field){"c", fixed ? tr_type_make_sized(arena, kind, 1) : tr_type_from_kind(kind)});
    }
    const tr_type *text = tr_type_from_kind(TR_VARCHAR), *number = tr_type_from_kind(TR_INT);
    TR_PUSH(arena, pair, (tr_field){"a", number});
    TR_PUSH(arena, pair, (tr_field){"b", text});
    const tr_type *more[] = {
        tr_type_make_decimal(arena, 38, 0),
        tr_type_make_decimal(arena, 38, 38),
        tr_type_make_decimal(arena, 18, 4),
        tr_type_make_decimal(arena, 1, 1),
        tr_type_make_decimal(arena, 19, 2),
        tr_type_make_sized(arena, TR_TIMESTAMP, 9),
        tr_type_make_array(arena, number),
        tr_type_make_array(arena, text),
        tr_type_make_array(arena, tr_type_make_row(arena, pair)),
        tr_type_make_array(arena, tr_type_make_array(arena, number)),
        tr_type_make_map(arena, text, number),
        tr_type_make_map(arena, number, text),
        tr_type_make_multiset(arena, text),
        tr_type_make_row(arena, pair),
    };
    for (size_t i = 0; i < TR_COUNT(more); i++) TR_PUSH(arena, types, (tr_field){"c", more[i]});
    for (int i = 0, count = types.count; i < count; i++)
        TR_PUSH(arena, types, (tr_field){"c", tr_type_with_nullability(arena, types.items[i].type, false)});
    TR_PUSH(arena, types, (tr_field){"c", tr_type_from_kind(TR_NULL)});
    return types;
}

static tr_batch make_sample_batch(tr_arena *arena, tr_fields types, tr_random *random) {
    tr_batch batch = tr_batch_make(arena, types.count, ROWS);
    for (int i = 0; i < types.count; i++) {
        tr_builder builder = tr_builder_make(arena, types.items[i].type, ROWS);
        for (int row = 0; row < ROWS; row++) add_value(&builder, random);
        batch.columns[i] = tr_builder_finish(&builder);
    }
    return batch;
}

static bool is_well_formed(const tr_vector *vector, size_t row, const tr_type *type) {
    if (row >= vector->row_count || !tr_type_equal(vector->type, type)) return false;
    if (tr_is_null(vector, row)) return type->nullable;
    if (type->kind == TR_BOOLEAN) return TR_VALUES(vector, uint8_t)[row] <= 1;
    if (type->kind == TR_DECIMAL)
        return tr_abs_int128(tr_get_integer(vector, row)) < (tr_uint128)tr_powers_of_ten[type->precision];
    tr_span span = tr_type_get_layout(type) == TR_LAYOUT_LIST ? tr_get_span(vector, row) : (tr_span){(uint32_t)row, 1};
    for (int i = 0; i < type->fields.count; i++)
        for (size_t at = span.offset; at < span.offset + span.length; at++)
            if (!is_well_formed(&vector->children[i], at, tr_type_get_child(type, i))) return false;
    return true;
}

static const char *find_violation(tr_arena *arena, tr_evaluator *evaluator, const tr_expr *expr,
                                  const tr_batch *batch) {
    tr_vector together, alone;
    tr_error err;
    bool all_ran = tr_evaluate(evaluator, batch, arena, &together, &err) == TR_OK, each_ran = true;
    if (all_ran) together = tr_vector_copy(arena, &together, nullptr);
    if (!all_ran && !tr_expr_may_fail(expr)) return "fails without saying that it may";
    for (size_t row = 0; row < batch->row_count; row++) {
        tr_batch one = tr_batch_slice(arena, batch, row, 1);
        if (tr_evaluate(evaluator, &one, arena, &alone, &err) != TR_OK) {
            each_ran = false;
        } else if (!is_well_formed(&alone, 0, expr->type)) {
            return "gives a value that its type does not allow";
        } else if (all_ran && tr_expr_is_deterministic(expr) && tr_vector_compare(&alone, 0, &together, row) != 0) {
            return "depends on the other rows";
        }
    }
    return all_ran == each_ran ? nullptr : "fails depending on the other rows";
}

static bool honors_contract(tr_arena *arena, const tr_expr *expr, const tr_batch *batch) {
    tr_context context = {.zone = tr_zone_get_utc(), .workers = 1};
    tr_evaluator *evaluator = tr_evaluator_create_one(expr, &context);
    const char *violation = find_violation(arena, evaluator, expr, batch);
    tr_evaluator_destroy(evaluator);
    tr_buffer text = {0};
    tr_expr_write(&text, expr, nullptr);
    for (int i = 0; i < expr->args.count; i++)
        tr_buffer_printf(&text, ", %s", tr_type_get_name(arena, expr->args.items[i]->type));
    if (violation) print_error("%s: %s\n", tr_buffer_get_string(&text), violation);
    tr_buffer_free(&text);
    return !violation;
}

static void every_cast_honors_its_contract(void **state) {
    tr_arena *arena = *state;
    tr_fields types = make_sample_types(arena);
    const tr_type *row = tr_type_make_row(arena, types);
    tr_batch batch = make_sample_batch(arena, types, &(tr_random){6});
    tr_arena_mark mark = tr_arena_save(arena);
    for (int from = 0; from < types.count; from++) {
        for (int to = 0; to < types.count / 2; to++, tr_arena_rewind(arena, mark)) {
            const tr_expr *value = tr_expr_make_column(arena, row, from), *cast;
            const tr_type *type = types.items[to].type;
            tr_error err;
            if (!tr_can_cast(value->type, type, TR_CAST_EXPLICIT)) continue;
            for (tr_cast_mode mode = TR_CAST_EXPLICIT; mode <= TR_CAST_TRY; mode++) {
                assert_ok(tr_expr_make_cast(arena, value, type, mode, (tr_pos){0}, &cast, &err));
                assert_true(tr_type_equal(cast->type, type));
                assert_true(honors_contract(arena, cast, &batch));
            }
        }
    }
}

static tr_exprs make_random_args(tr_arena *arena, const tr_function *function, const tr_type *row,
                                 const tr_batch *batch, tr_random *random) {
    tr_signature signature = tr_signature_parse(function->signature);
    uint64_t optional = (uint64_t)(signature.count - signature.required) + (signature.is_variadic ? 2 : 0);
    tr_exprs args = {0};
    for (int i = 0, count = signature.required + (int)tr_random_next_below(random, optional + 1); i < count; i++) {
        const tr_parameter *parameter = tr_signature_get_parameter(&signature, i);
        int column;
        do {
            column = (int)tr_random_next_below(random, (uint64_t)row->fields.count);
        } while (!((parameter->accepted_kinds | parameter->coerced_kinds) >> tr_type_get_child(row, column)->kind & 1));
        TR_PUSH(arena, args,
                tr_random_next_below(random, 3)
                    ? tr_expr_make_column(arena, row, column)
                    : tr_expr_make_constant(arena, &batch->columns[column], (size_t)i % ROWS));
    }
    return args;
}

static void every_function_honors_its_contract(void **state) {
    tr_arena *arena = *state;
    tr_random random = {7};
    tr_fields types = make_sample_types(arena);
    const tr_type *row = tr_type_make_row(arena, types);
    tr_arena_mark mark = tr_arena_save(arena);
    int attempted = 0, accepted = 0, faulty = 0;
    for (const tr_function *const *family = tr_function_families; *family; family++) {
        for (const tr_function *function = *family; function->name; function++, tr_arena_rewind(arena, mark)) {
            tr_batch batch = make_sample_batch(arena, types, &random);
            for (int attempt = 0; attempt < ATTEMPTS; attempt++, attempted++) {
                tr_exprs args = make_random_args(arena, function, row, &batch, &random);
                const tr_expr *call;
                tr_error err;
                if (tr_expr_make_call(arena, function->name, args, (tr_pos){0}, &call, &err) != TR_OK) continue;
                faulty += !honors_contract(arena, call, &batch);
                accepted++;
            }
        }
    }
    assert_int_equal(faulty, 0);
    assert_true(accepted > attempted / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(every_cast_honors_its_contract),
        arena_test(every_function_honors_its_contract),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
