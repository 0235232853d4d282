/* Casts from and to VARIANT. A cast from it never parses a string or rounds an exact number. */
#include <math.h>

#include "base/sanitize.h"
#include "column/builder.h"
#include "column/slot.h"
#include "column/variant_builder.h"
#include "column/variant_text.h"
#include "expr/scalar/cast.h"
#include "expr/text/text_call.h"

typedef struct {
    tr_call *call;
    tr_variant_builder encoder; /* For nested targets of type VARIANT. */
    /* Set on failure. */
    tr_variant failed_value;
    const tr_type *failed_type;
    const char *missing_field;
} converter;

static bool convert_value(converter *self, const tr_variant *value, tr_builder *out);

static bool convert_number(const tr_variant *value, const tr_type *type, void *slot) {
    if (value->kind == TR_FLOAT || value->kind == TR_DOUBLE)
        return type->kind != TR_DECIMAL && tr_slot_put_double(type, slot, value->real) &&
               (type->kind != TR_FLOAT || isinf(*(float *)slot) == isinf(value->real));
    if (value->kind != TR_BIGINT && value->kind != TR_DECIMAL) return false;
    if (type->kind == TR_DECIMAL && value->scale > type->scale &&
        value->integer % tr_powers_of_ten[value->scale - type->scale] != 0)
        return false;
    return tr_slot_put_decimal(type, slot, (tr_decimal){value->integer, value->scale});
}

static bool convert_time(const tr_variant *value, const tr_zone *zone, tr_vector out) {
    const bool is_instant = value->kind == TR_TIMESTAMP_LTZ;
    if (value->kind != out.type->kind && value->kind != TR_TIMESTAMP && !is_instant) return false;
    tr_timestamp timestamp = tr_variant_get_timestamp(value);
    if (is_instant != (out.type->kind == TR_TIMESTAMP_LTZ))
        timestamp.ms =
            is_instant ? tr_zone_to_local_ms(zone, timestamp.ms) : tr_zone_to_utc_ms(zone, timestamp.ms, false);
    tr_cast_store_timestamp(&out, 0, timestamp);
    return true;
}

static bool convert_to_bytes(tr_call *call, const tr_variant *value, const tr_type *type, tr_bytes *out) {
    if (value->kind == TR_VARCHAR || (value->kind == TR_VARBINARY && tr_is_binary(type))) {
        *out = value->bytes;
    } else {
        if (tr_is_binary(type)) return false;
        tr_variant_write_text(call->buffer, value, TR_TEXT_CAST, call->context->zone);
        *out = tr_take_buffer(call);
        if (!tr_is_valid_utf8(*out)) return false;
    }
    if (type->precision != TR_ANY_LENGTH) *out = tr_cast_fit_length(call->scratch, *out, type);
    return true;
}

static bool convert_scalar(tr_call *call, const tr_variant *value, const tr_type *type, void *slot) {
    if (tr_is_numeric(type)) return convert_number(value, type, slot);
    if (tr_is_string(type) || tr_is_binary(type)) return convert_to_bytes(call, value, type, slot);
    if (type->kind != TR_BOOLEAN && type->kind != TR_UUID)
        return convert_time(value, call->context->zone, (tr_vector){type, 1, slot});
    if (value->kind != type->kind) return false;
    if (type->kind == TR_BOOLEAN) return tr_slot_put_integer(type, slot, value->integer);
    *(tr_bytes *)slot = value->bytes;
    return true;
}

static bool convert_to_row(converter *self, const tr_variant *object, tr_builder *out) {
    for (int i = 0; i < out->type->fields.count; i++) {
        const char *name = out->type->fields.items[i].name;
        tr_variant field;
        if (!tr_variant_find_field(object, tr_bytes_from_string(name), &field)) self->missing_field = name;
        if (self->missing_field || !convert_value(self, &field, &out->children[i])) return false;
    }
    tr_builder_add(out);
    return true;
}

static bool convert_to_list(converter *self, const tr_variant *container, tr_builder *out) {
    const bool is_map = container->kind == TR_MAP;
    for (size_t i = 0; i < container->container.count; i++) {
        if (is_map)
            convert_value(self, &(tr_variant){TR_VARCHAR, .bytes = tr_variant_get_key(container, i)}, out->children);
        const tr_variant child = tr_variant_get_child(container, i);
        if (!convert_value(self, &child, &out->children[is_map])) return false;
    }
    tr_builder_end_list(out);
    return true;
}

static bool convert_value(converter *self, const tr_variant *value, tr_builder *out) {
    const tr_type *type = out->type;
    bool is_converted;
    if (type->kind == TR_VARIANT) {
        tr_variant_add_copy(&self->encoder, (tr_bytes){}, value);
        is_converted = !tr_variant_finish(&self->encoder, out->arena, tr_builder_add(out));
    } else if (value->kind == TR_NULL) {
        tr_builder_add_null(out);
        is_converted = type->nullable;
    } else if (tr_is_nested(type)) {
        is_converted = value->kind == (type->kind == TR_ARRAY ? TR_ARRAY : TR_MAP) &&
                       (type->kind == TR_ROW ? convert_to_row : convert_to_list)(self, value, out);
    } else {
        is_converted = convert_scalar(self->call, value, type, tr_builder_add(out));
    }
    if (!is_converted && !self->failed_type) {
        self->failed_value = *value;
        self->failed_type = type;
    }
    return is_converted;
}

static tr_status report_failure(const converter *self, tr_error *err) {
    tr_call *call = self->call;
    tr_variant_write_json(call->buffer, &self->failed_value);
    const tr_bytes json = tr_take_buffer(call);
    const char *reason =
        tr_is_string(self->failed_type) && self->failed_value.kind != TR_NULL ? "it has bytes that are not UTF-8"
        : self->missing_field
            ? tr_arena_printf(call->scratch, "it has no field '%s'", self->missing_field)
            : tr_arena_printf(call->scratch, "it is %s", tr_variant_get_kind_name(&self->failed_value));
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA, "cannot cast the VARIANT %.*s to %s%s: %s", TR_BYTES_ARGS(json),
                                tr_type_get_name(call->scratch, self->failed_type),
                                self->failed_type->nullable ? "" : " NOT NULL", reason),
                        "cast it to a type that holds it exactly and then convert that, or use TRY_CAST to get NULL");
}

tr_status tr_cast_from_variant(tr_call *call, tr_error *err) {
    tr_builder results = tr_builder_make(call->scratch, call->expr->type, call->rows);
    converter self = {call, {call->scratch}};
    for (size_t row = 0; row < call->rows; row++) {
        const bool is_null = tr_is_null(call->args, row);
        if (!is_null) {
            const tr_variant value = tr_variant_open(tr_get_bytes(call->args, row));
            if (convert_value(&self, &value, &results)) continue;
            if (!tr_is_try_cast(call)) return report_failure(&self, err);
            self.missing_field = nullptr;
            tr_builder_truncate(&results, row);
        }
        tr_builder_add_null(&results);
    }
    call->result = tr_builder_finish(&results);
    return TR_OK;
}

tr_status tr_cast_to_variant(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    tr_variant_builder builder = {call->scratch, .allows_duplicate_keys = true};
    TR_EACH_VALID_ROW(call, row) {
        tr_variant_add_value(&builder, (tr_bytes){}, call->args, row);
        const char *reason = tr_variant_finish(&builder, call->scratch, &out[row]);
        if (reason && !tr_is_try_cast(call))
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_DATA, "cannot cast a value of type %s to VARIANT: %s",
                                        tr_type_get_name(call->scratch, call->args->type), reason),
                                "use TRY_CAST to get NULL for such values");
        if (reason) tr_call_set_null(call, row);
    }
    return TR_OK;
}
