/* Functions that parse a VARIANT, and its subscripts. */
#include "base/cleanup.h"
#include "expr/text/encoded_text.h"
#include "expr/text/text_call.h"
#include "expr/text/xml_variant.h"

static bool get_flag_arg(const tr_call *call, size_t row) {
    return call->arg_count > 1 && tr_is_true(&call->args[1], row);
}

/* The TRY_ functions set the row to NULL instead. */
static tr_status reject_document(tr_call *call, size_t row, const char *reason, tr_error *err) {
    const char *name = call->expr->function->name;
    if (call->expr->function->flags & TR_MAY_FAIL)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_DATA, "%s cannot parse '%.*s': %s", name,
                                    TR_BYTES_ARGS(tr_get_text_arg(call, 0, row)), reason),
                            "TRY_%s returns NULL for such text", name);
    tr_call_set_null(call, row);
    return TR_OK;
}

/* The result is NULL only where the first argument is: a NULL flag is FALSE. */
static tr_bytes *allocate_result(tr_call *call) {
    tr_bytes *out = tr_call_allocate_non_null_result(call);
    tr_call_add_nulls(call, call->args);
    return out;
}

static tr_status parse_json(tr_call *call, tr_error *err) {
    tr_bytes *out = allocate_result(call);
    tr_variant_parser parser = {{call->scratch}};
    TR_EACH_VALID_ROW(call, row) {
        parser.builder.allows_duplicate_keys = get_flag_arg(call, row);
        const char *reason = tr_variant_parse_json(&parser, call->scratch, tr_get_text_arg(call, 0, row), &out[row]);
        if (reason) TR_TRY(reject_document(call, row, reason, err));
    }
    return TR_OK;
}

static tr_status parse_xml(tr_call *call, tr_error *err) {
    tr_bytes *out = allocate_result(call);
    tr_variant_builder builder = {call->scratch};
    TR_SCOPED_ARENA(document_arena);
    TR_EACH_VALID_ROW(call, row) {
        const tr_xml *root;
        const char *reason;
        tr_arena_reset(document_arena);
        TR_TRY(tr_xml_parse_text(tr_get_text_arg(call, 0, row), document_arena, &root, &reason, err));
        if (root) {
            tr_variant_add_xml(&builder, document_arena, root, get_flag_arg(call, row));
            reason = tr_variant_finish(&builder, call->scratch, &out[row]);
        }
        if (reason) TR_TRY(reject_document(call, row, reason, err));
    }
    return TR_OK;
}

/* Replaces `*value` with its child. `*is_found` is false if there is none. */
static tr_status apply_subscript(const tr_vector *subscripts, size_t row, tr_variant *value, bool *is_found,
                                 tr_error *err) {
    const bool is_key = tr_is_string(subscripts->type);
    *is_found = !tr_is_null(subscripts, row);
    if (!*is_found) return TR_OK;
    if (value->kind != (is_key ? TR_MAP : TR_ARRAY)) {
        tr_error_set(err, TR_BAD_DATA, (tr_pos){}, "cannot read %s of a VARIANT that is %s",
                     is_key ? "a field" : "an element", tr_variant_get_kind_name(value));
        tr_error_set_hint(err, "to get NULL for such values, subscript TRY_CAST(... AS %s)",
                          is_key ? "MAP<STRING, VARIANT>" : "ARRAY<VARIANT>");
        return TR_BAD_DATA;
    }
    if (is_key) {
        *is_found = tr_variant_find_field(value, tr_get_bytes(subscripts, row), value);
    } else {
        const uint32_t index = TR_VALUES(subscripts, uint32_t)[row] - 1;
        *is_found = index < value->container.count;
        if (*is_found) *value = tr_variant_get_child(value, index);
    }
    return TR_OK;
}

static tr_status get_item(tr_call *call, tr_error *err) {
    tr_bytes *out = allocate_result(call);
    tr_variant_builder builder = {call->scratch};
    TR_EACH_VALID_ROW(call, row) {
        tr_variant value = tr_variant_open(tr_get_bytes(&call->args[0], row));
        bool is_found = true;
        for (int arg = 1; arg < call->arg_count && is_found; arg++)
            TR_TRY(apply_subscript(&call->args[arg], row, &value, &is_found, err));
        if (is_found) tr_variant_add_copy(&builder, (tr_bytes){}, &value);
        if (!is_found || tr_variant_finish(&builder, call->scratch, &out[row])) tr_call_set_null(call, row);
    }
    return TR_OK;
}

/* A chain of subscripts becomes one call, so that only the last value is encoded. */
static tr_status merge_subscripts(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_expr *parent = call->args.items[0];
    const tr_vector *position = tr_get_arg_constant(call, 1);
    if (position && tr_is_integer(position->type) && tr_get_integer(position, 0) < 1)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "an array has no position %d", (int)tr_get_integer(position, 0)),
                            "array positions start at 1");
    if (!tr_expr_is_call(parent, "VARIANT_ITEM")) return tr_rule_rewrite(arena, call, "VARIANT_ITEM", call->args, err);
    tr_exprs args = {parent->args.items, parent->args.count};
    TR_PUSH(arena, args, call->args.items[1]);
    return tr_rule_rewrite(arena, call, "VARIANT_ITEM", args, err);
}

static tr_status check_subscripts(tr_arena *arena, tr_expr *call, tr_error *err) {
    for (int arg = 1; arg < call->args.count; arg++)
        if (!tr_is_string(tr_get_arg_type(call, arg)) && tr_get_arg_type(call, arg)->kind != TR_INT)
            return tr_fail(err, TR_BAD_SQL, "a subscript of a VARIANT must be a STRING or an INT");
    return TR_OK;
}

const tr_function tr_variant_functions[] = {
    {"PARSE_JSON", "(STRING [, BOOLEAN]) -> VARIANT", parse_json,
     "The JSON document as a VARIANT. Fails if it is malformed or, unless given TRUE, repeats a key.", TR_MAY_FAIL},
    {"TRY_PARSE_JSON", "(STRING [, BOOLEAN]) -> VARIANT", parse_json, "As PARSE_JSON, but NULL where that fails.",
     TR_MAY_RETURN_NULL},
    {"PARSE_XML", "(STRING [, BOOLEAN]) -> VARIANT", parse_xml,
     "The XML document [as a VARIANT](types.md#xml). Given TRUE, content that occurs once is also in an array.",
     TR_MAY_FAIL},
    {"TRY_PARSE_XML", "(STRING [, BOOLEAN]) -> VARIANT", parse_xml, "As PARSE_XML, but NULL where that fails.",
     TR_MAY_RETURN_NULL},
    {"ITEM", "(VARIANT, STRING) -> VARIANT", nullptr,
     "`variant['key']` or `variant.key`; NULL for an absent key. Fails unless the value is an object.", 0,
     merge_subscripts},
    {"ITEM", "(VARIANT, INT) -> VARIANT", nullptr,
     "`variant[position]`, from 1; NULL outside the array. Fails unless the value is an array.", 0, merge_subscripts},
    {"VARIANT_ITEM", "(VARIANT, ANY ...) -> VARIANT", get_item, "Applies each subscript in turn.",
     TR_HIDDEN | TR_MAY_RETURN_NULL | TR_MAY_FAIL, check_subscripts},
    {0},
};
