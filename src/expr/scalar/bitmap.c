/* The scalar functions of BITMAP. */
#include "column/bitmap.h"
#include "base/cleanup.h"
#include "expr/scalar/list.h"
#include "expr/text/text_call.h"

/* A few bytes of runs can hold 2^32 values. */
static constexpr size_t MAX_ARRAY_LENGTH = TR_MAX_TEXT_BYTES / sizeof(int32_t);

static tr_status check_elements(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *array = tr_get_arg_type(call, 0), *integers = tr_type_make_array(arena, tr_type_from_kind(TR_INT));
    const tr_type *element = tr_type_get_child(array, 0);
    if (element->kind == TR_INT) return TR_OK;
    if (element->kind == TR_NULL || element->kind == TR_TINYINT || element->kind == TR_SMALLINT)
        return tr_rule_cast_arg(arena, call, 0, integers, err);
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "cannot apply BITMAP_BUILD to %s", tr_type_get_name(arena, array)),
                        "a BITMAP holds 32-bit integers, so CAST the array to ARRAY<INT>");
}

static tr_status build_bitmap(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    const tr_vector *elements = call->args->children;
    TR_LIST(uint32_t) values = {};
    TR_EACH_VALID_ROW(call, row) {
        values.count = 0;
        TR_EACH_ELEMENT(call->args, row, index) {
            if (!tr_is_null(elements, index)) TR_PUSH(call->scratch, values, TR_VALUES(elements, uint32_t)[index]);
        }
        tr_bitmap_build(&writer, values.items, (size_t)values.count, call->buffer);
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_status combine_bitmaps(tr_call *call, tr_bitmap_operation operation) {
    tr_bytes *out = tr_call_allocate_result(call);
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    TR_EACH_VALID_ROW(call, row) {
        tr_bitmap_combine(&writer, tr_get_bytes(&call->args[0], row), operation, tr_get_bytes(&call->args[1], row),
                          call->buffer);
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_status bitmap_and(tr_call *call, tr_error *err) { return combine_bitmaps(call, TR_BITMAP_AND); }
static tr_status bitmap_and_not(tr_call *call, tr_error *err) { return combine_bitmaps(call, TR_BITMAP_AND_NOT); }
static tr_status bitmap_or(tr_call *call, tr_error *err) { return combine_bitmaps(call, TR_BITMAP_OR); }
static tr_status bitmap_xor(tr_call *call, tr_error *err) { return combine_bitmaps(call, TR_BITMAP_XOR); }

static tr_status get_cardinality(tr_call *call, tr_error *err) {
    int64_t *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) out[row] = (int64_t)tr_bitmap_get_cardinality(tr_get_bytes(call->args, row));
    return TR_OK;
}

static tr_status deserialize_bitmap(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    tr_roaring_writer writer = {};
    TR_DEFER(tr_roaring_writer_free, &writer);
    TR_EACH_VALID_ROW(call, row) {
        const tr_bytes serialized = tr_get_bytes(call->args, row);
        if (!tr_bitmap_import(&writer, serialized, call->buffer))
            return tr_with_hint(
                err,
                tr_fail(err, TR_BAD_DATA, "BITMAP_FROM_BYTES got %zu bytes that are not a bitmap", serialized.length),
                "pass a 32-bit Roaring bitmap in the portable format, as BITMAP_TO_BYTES returns it");
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_status serialize_bitmap(tr_call *call, tr_error *err) {
    call->result = call->args[0];
    call->result.type = call->expr->type;
    return TR_OK;
}

static tr_status rewrite_as_cast(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(tr_rule_cast_arg(arena, call, 0, call->type, err));
    *call = *call->args.items[0];
    return TR_OK;
}

static tr_status infer_array_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_rule_set_type(arena, call, tr_type_make_array(arena, tr_type_from_kind(TR_INT)));
    return TR_OK;
}

static tr_status list_values(tr_call *call, tr_error *err) {
    tr_span *spans = tr_call_allocate_result(call);
    size_t total_count = 0;
    TR_EACH_VALID_ROW(call, row) {
        const size_t count = tr_bitmap_get_cardinality(tr_get_bytes(call->args, row));
        if (count > MAX_ARRAY_LENGTH || total_count + count > INT32_MAX)
            return tr_with_hint(
                err,
                tr_fail(err, TR_BAD_DATA,
                        "BITMAP_TO_ARRAY got %zu values, and the limit is %zu for a row and %d for a batch", count,
                        MAX_ARRAY_LENGTH, INT32_MAX),
                "use BITMAP_CARDINALITY or BITMAP_TO_BYTES for such a bitmap");
        spans[row] = (tr_span){(uint32_t)total_count, (uint32_t)count};
        total_count += count;
    }
    tr_vector *elements = call->result.children;
    *elements = tr_vector_make(call->scratch, elements->type, total_count);
    TR_EACH_VALID_ROW(call, row) {
        tr_bitmap_get_values(tr_get_bytes(call->args, row), TR_VALUES(elements, uint32_t) + spans[row].offset,
                             spans[row].length);
    }
    return TR_OK;
}

const tr_function tr_bitmap_functions[] = {
    {"BITMAP_BUILD", "(ARRAY) -> BITMAP", build_bitmap, "The set of the array's integers. NULL elements are skipped.",
     0, check_elements},
    {"BITMAP_AND", "(BITMAP, BITMAP) -> BITMAP", bitmap_and, "The intersection."},
    {"BITMAP_ANDNOT", "(BITMAP, BITMAP) -> BITMAP", bitmap_and_not, "The values of the first that the second lacks."},
    {"BITMAP_OR", "(BITMAP, BITMAP) -> BITMAP", bitmap_or, "The union."},
    {"BITMAP_XOR", "(BITMAP, BITMAP) -> BITMAP", bitmap_xor, "The values that exactly one of the two has."},
    {"BITMAP_CARDINALITY", "(BITMAP) -> BIGINT", get_cardinality, "The number of values."},
    {"BITMAP_FROM_BYTES", "(BYTES) -> BITMAP", deserialize_bitmap,
     "Deserializes the portable Roaring format. Fails for other bytes.", TR_MAY_FAIL},
    {"BITMAP_TO_BYTES", "(BITMAP) -> BYTES", serialize_bitmap, "Serializes to the portable Roaring format."},
    {"BITMAP_TO_ARRAY", "(BITMAP) -> ARRAY", list_values,
     "The values in unsigned order, so negative ones are last. Fails for over 16,777,216.", TR_MAY_FAIL,
     infer_array_type},
    {"BITMAP_TO_STRING", "(BITMAP) -> STRING", nullptr, "As `{1,2,3}`, with unsigned values, truncated at 512 KiB.", 0,
     rewrite_as_cast},
    {0},
};
