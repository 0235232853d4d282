/* The rules of type conversion, and the constructor of casts. */
#include "expr/coercion.h"
#include "base/cleanup.h"
#include "column/variant_builder.h"

int tr_type_get_digits(const tr_type *type) {
    switch (type->kind) {
    case TR_TINYINT: return 3;
    case TR_SMALLINT: return 5;
    case TR_INT: return 10;
    case TR_BIGINT: return 19;
    default: return type->precision;
    }
}

static bool has_same_field_metadata(const tr_type *a, const tr_type *b) {
    if (a->class_name && b->class_name ? strcmp(a->class_name, b->class_name) != 0 : a->class_name != b->class_name)
        return false;
    for (int i = 0; i < a->fields.count; i++) {
        tr_field left = a->fields.items[i], right = b->fields.items[i];
        if (a->kind == TR_ROW && strcmp(left.name, right.name) != 0) return false;
        if (left.type->nullable != right.type->nullable || !has_same_field_metadata(left.type, right.type))
            return false;
    }
    return true;
}

bool tr_type_is_identical(const tr_type *a, const tr_type *b) {
    return a == b || (tr_type_equal(a, b) && has_same_field_metadata(a, b));
}

static bool has_same_structure(const tr_type *a, const tr_type *b) {
    return a->kind == b->kind && a->fields.count == b->fields.count;
}

static bool can_hold_uuid(const tr_type *binary) {
    return binary->precision == TR_UUID_BYTES || (binary->kind == TR_VARBINARY && binary->precision > TR_UUID_BYTES);
}

/* UUID converts to bytes implicitly, since that is the type of an Iceberg uuid column. */
static bool casts_implicitly(const tr_type *from, const tr_type *to) {
    if (tr_is_string(to)) return tr_is_string(from);
    if (tr_is_binary(to)) return tr_is_binary(from) || (from->kind == TR_UUID && can_hold_uuid(to));
    if (tr_is_numeric(to)) return tr_is_numeric(from) && (from->kind <= to->kind || to->kind == TR_DECIMAL);
    if (tr_is_timestamp(to)) return tr_is_timestamp(from);
    if (to->kind == TR_DATE || to->kind == TR_TIME) return from->kind == to->kind || from->kind == TR_TIMESTAMP;
    return from->kind == to->kind;
}

static bool casts_explicitly(const tr_type *from, const tr_type *to) {
    if (casts_implicitly(from, to) || tr_is_string(to)) return true;
    if (to->kind == TR_BITMAP) return false;
    if (to->kind == TR_UUID && tr_is_binary(from)) return can_hold_uuid(from);
    if (tr_is_string(from)) return !tr_is_nested(to) && !tr_is_interval(to) && to->kind != TR_NULL;
    if (tr_is_numeric(to))
        return tr_is_numeric(from) || from->kind == TR_BOOLEAN || (tr_is_interval(from) && tr_is_integer(to));
    if (to->kind == TR_BOOLEAN) return tr_is_numeric(from);
    if (tr_is_interval(to)) return tr_is_integer(from);
    if (tr_is_timestamp(to)) return from->kind == TR_DATE || from->kind == TR_TIME;
    return (to->kind == TR_DATE || to->kind == TR_TIME) && tr_is_timestamp(from);
}

bool tr_can_cast(const tr_type *from, const tr_type *to, tr_cast_mode mode) {
    if (from->kind == TR_NULL) return true;
    if (mode != TR_CAST_IMPLICIT && (from->kind == TR_VARIANT || to->kind == TR_VARIANT))
        return to->kind != TR_NULL && tr_variant_can_hold(from) && tr_variant_can_hold(to);
    if (!tr_is_nested(to)) return mode == TR_CAST_IMPLICIT ? casts_implicitly(from, to) : casts_explicitly(from, to);
    if (!has_same_structure(from, to)) return false;
    for (int i = 0; i < to->fields.count; i++)
        if (!tr_can_cast(tr_type_get_child(from, i), tr_type_get_child(to, i), mode)) return false;
    return true;
}

bool tr_type_may_contain_bytes(const tr_type *type) {
    for (int i = 0; i < type->fields.count; i++)
        if (tr_type_may_contain_bytes(tr_type_get_child(type, i))) return true;
    return tr_is_binary(type) || type->kind == TR_VARIANT;
}

static bool can_conversion_fail(const tr_type *from, const tr_type *to) {
    if (tr_is_string(to)) return tr_type_may_contain_bytes(from);
    if (to->kind == TR_VARIANT)
        return tr_is_string(from) || tr_is_nested(from) || from->kind == TR_DATE || tr_is_timestamp(from);
    return from->kind == TR_VARIANT || (tr_is_string(from) && !tr_is_binary(to)) ||
           (tr_is_binary(from) && to->kind == TR_UUID);
}

bool tr_cast_can_fail(const tr_type *from, const tr_type *to) {
    if (!has_same_structure(from, to)) return can_conversion_fail(from, to);
    for (int i = 0; i < to->fields.count; i++)
        if (tr_cast_can_fail(tr_type_get_child(from, i), tr_type_get_child(to, i))) return true;
    return false;
}

static const tr_type *get_common_numeric_type(tr_arena *arena, const tr_type *lesser, const tr_type *greater) {
    if (greater->kind == TR_FLOAT && lesser->kind == TR_DECIMAL) return tr_type_from_kind(TR_DOUBLE);
    if (greater->kind != TR_DECIMAL) return greater;
    int whole = TR_MAX(tr_type_get_digits(lesser) - lesser->scale, greater->precision - greater->scale);
    int scale = TR_MIN(TR_MAX(lesser->scale, greater->scale), TR_MAX_DIGITS - whole);
    return tr_type_make_decimal(arena, whole + scale, scale);
}

static const tr_type *get_common_nested_type(tr_arena *arena, const tr_type *a, const tr_type *b) {
    if (!has_same_structure(a, b)) return nullptr;
    tr_type *common = tr_arena_copy(arena, a, sizeof *a);
    common->fields = (tr_fields){0};
    for (int i = 0; i < a->fields.count; i++) {
        const tr_type *child = tr_get_common_type(arena, tr_type_get_child(a, i), tr_type_get_child(b, i));
        if (!child) return nullptr;
        TR_PUSH(arena, common->fields, (tr_field){a->fields.items[i].name, child});
    }
    return common;
}

/* Of two types in the order of their kinds. */
static const tr_type *get_common_type_of_ordered(tr_arena *arena, const tr_type *lesser, const tr_type *greater) {
    int precision = TR_MAX(lesser->precision, greater->precision);
    if (lesser->kind == TR_NULL) return greater;
    if (tr_is_nested(greater)) return get_common_nested_type(arena, lesser, greater);
    if (tr_type_equal(lesser, greater)) return lesser;
    if (tr_is_numeric(lesser) && tr_is_numeric(greater)) return get_common_numeric_type(arena, lesser, greater);
    if (tr_is_string(lesser) && tr_is_string(greater)) return tr_type_make_sized(arena, TR_VARCHAR, precision);
    if (tr_is_binary(lesser) && tr_is_binary(greater)) return tr_type_make_sized(arena, TR_VARBINARY, precision);
    if (lesser->kind == TR_DATE && tr_is_timestamp(greater)) return greater;
    if (lesser->kind == greater->kind || (tr_is_timestamp(lesser) && tr_is_timestamp(greater)))
        return greater->precision == precision ? greater : tr_type_make_sized(arena, greater->kind, precision);
    return nullptr;
}

const tr_type *tr_get_common_type(tr_arena *arena, const tr_type *a, const tr_type *b) {
    const tr_type *common =
        a->kind <= b->kind ? get_common_type_of_ordered(arena, a, b) : get_common_type_of_ordered(arena, b, a);
    if (!common) return nullptr;
    return tr_type_with_nullability(arena, tr_type_with_time_attribute(arena, common, TR_NOT_TIME),
                                    a->nullable || b->nullable);
}

/* A number that is too large for a DECIMAL becomes NULL. */
static bool can_overflow(const tr_type *from, const tr_type *to) {
    if (to->kind != TR_DECIMAL || tr_is_string(from)) return false;
    if (from->kind == TR_BOOLEAN) return to->precision == to->scale;
    if (!tr_is_exact(from)) return true;
    bool rounds = to->scale < from->scale;
    return tr_type_get_digits(from) - from->scale + rounds > to->precision - to->scale;
}

/* `to`, made nullable wherever the cast can produce NULL. Nested types that are nullable in `to` stay so. */
static const tr_type *get_cast_type(tr_arena *arena, const tr_type *from, const tr_type *to, bool nullable,
                                    bool legacy) {
    tr_type *type = tr_arena_copy(arena, to, sizeof *to);
    type->time = TR_NOT_TIME;
    type->nullable =
        nullable || from->nullable || can_overflow(from, to) || (from->kind == TR_VARIANT && to->kind != TR_VARIANT);
    if (legacy && (tr_is_string(to) || tr_is_binary(to))) {
        type->kind = tr_is_string(to) ? TR_VARCHAR : TR_VARBINARY;
        type->precision = TR_ANY_LENGTH;
    }
    if (!has_same_structure(from, to)) return type;
    type->fields = (tr_fields){0};
    for (int i = 0; i < to->fields.count; i++) {
        tr_field field = to->fields.items[i];
        field.type = get_cast_type(arena, tr_type_get_child(from, i), field.type, field.type->nullable, legacy);
        TR_PUSH(arena, type->fields, field);
    }
    return type;
}

static bool contains_zoned_type(const tr_type *type) {
    for (int i = 0; i < type->fields.count; i++)
        if (contains_zoned_type(tr_type_get_child(type, i))) return true;
    return type->kind == TR_TIMESTAMP_LTZ || type->kind == TR_VARIANT;
}

/* Literals are cast immediately, so that type rules see constants. A cast that fails is kept: no row may reach it. */
static const tr_expr *fold_cast(tr_arena *arena, const tr_expr *cast) {
    const tr_expr *value = cast->args.items[0], *folded = cast;
    if (value->kind != TR_EXPR_CONSTANT) return cast;
    if (tr_is_null(&value->value, 0)) return tr_expr_make_null(arena, cast->type);
    if (contains_zoned_type(value->type) || contains_zoned_type(cast->type)) return cast;
    TR_SCOPED_BUFFER(buffer);
    tr_call call = {.expr = cast,
                    .context = &(tr_context){.zone = tr_zone_get_utc()},
                    .rows = 1,
                    .args = &value->value,
                    .arg_count = 1,
                    .scratch = arena,
                    .buffer = &buffer};
    tr_error err;
    if (cast->function->kernel(&call, &err) == TR_OK) folded = tr_expr_make_constant(arena, &call.result, 0);
    return folded;
}

static tr_status reject_cast(tr_arena *arena, const tr_type *from, const tr_type *to, tr_pos pos, tr_error *err) {
    bool only_explicit = tr_can_cast(from, to, TR_CAST_EXPLICIT);
    const char *target = tr_type_get_name(arena, to);
    tr_error_set(err, TR_BAD_SQL, pos, "cannot %s %s to %s", only_explicit ? "implicitly convert" : "cast",
                 tr_type_get_name(arena, from), target);
    if (only_explicit)
        tr_error_set_hint(err, "write CAST(... AS %s)", target);
    else if (tr_is_numeric(from) && tr_is_timestamp(to))
        tr_error_set_hint(err, "use TO_TIMESTAMP_LTZ(seconds, 0) or TO_TIMESTAMP_LTZ(milliseconds, 3)");
    else if (to->kind == TR_BITMAP || from->kind == TR_BITMAP)
        tr_error_set_hint(err, "use BITMAP_BUILD, BITMAP_FROM_BYTES, BITMAP_TO_ARRAY or BITMAP_TO_BYTES");
    else if (tr_is_timestamp(from) && tr_is_numeric(to))
        tr_error_set_hint(err, "use UNIX_TIMESTAMP(CAST(... AS STRING)) for the seconds since 1970");
    return TR_BAD_SQL;
}

tr_status tr_expr_make_cast(tr_arena *arena, const tr_expr *value, const tr_type *to, tr_cast_mode mode, tr_pos pos,
                            const tr_expr **out, tr_error *err) {
    const tr_type *from = value->type;
    if (!tr_can_cast(from, to, mode)) return reject_cast(arena, from, to, pos, err);
    bool is_try_cast = (mode == TR_CAST_TRY || mode == TR_CAST_LEGACY) && tr_cast_can_fail(from, to);
    const tr_type *type = get_cast_type(arena, from, to, is_try_cast, mode == TR_CAST_LEGACY);
    if (from->time == TR_NOT_TIME && tr_type_is_identical(from, type)) {
        *out = value;
        return TR_OK;
    }
    tr_expr *cast = TR_NEW(arena, tr_expr);
    *cast = (tr_expr){.kind = TR_EXPR_CALL, .type = type, .pos = pos, .function = &tr_cast_functions[is_try_cast]};
    TR_PUSH(arena, cast->args, value);
    *out = fold_cast(arena, cast);
    return TR_OK;
}
