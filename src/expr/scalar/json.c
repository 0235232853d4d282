/* Functions that check a whole JSON document. */
#include "expr/text/json_tree.h"
#include "expr/text/text_call.h"

static bool is_of_kind(const tr_call *call, const tr_json_node *root) {
    if (tr_keyword_is(call, 1, "VALUE")) return true;
    return tr_keyword_is(call, 1,
                         tr_json_is_scalar(root)       ? "SCALAR"
                         : root->kind == TR_NODE_ARRAY ? "ARRAY"
                                                       : "OBJECT");
}

static tr_status is_json(tr_call *call, tr_error *err) {
    uint8_t *out = tr_call_allocate_non_null_result(call);
    /* In a stored plan of the first release the result is NOT NULL, and FALSE for NULL. */
    if (call->expr->type->nullable) tr_call_add_nulls(call, &call->args[0]);
    tr_json_tree tree = {0};
    for (size_t row = 0; row < call->rows; row++)
        out[row] = !tr_is_null(&call->args[0], row) &&
                   !tr_json_node_parse(call->scratch, tr_get_text_arg(call, 0, row), true, &tree) &&
                   is_of_kind(call, tree.items);
    return TR_OK;
}

static tr_status normalize_json(tr_call *call, bool allows_duplicate_keys, bool null_on_error, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    tr_json_tree tree = {0};
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_text_arg(call, 0, row);
        const char *error_message = tr_json_node_parse(call->scratch, text, true, &tree);
        bool may_repeat = call->arg_count > 1 ? tr_is_true(&call->args[1], row) : allows_duplicate_keys;
        if (!error_message && !tr_json_node_write(call->buffer, call->scratch, tree.items) && !may_repeat)
            error_message = "an object has a duplicate key";
        out[row] = tr_take_buffer(call);
        if (error_message && !null_on_error && tr_bytes_trim(text).length > 0)
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_DATA, "%s cannot parse '%.*s': %s", call->expr->function->name,
                                        TR_BYTES_ARGS(text), error_message),
                                "TRY_NORMALIZE_JSON returns NULL for such text");
        if (error_message) tr_call_set_null(call, row);
    }
    return TR_OK;
}

static tr_status json(tr_call *call, tr_error *err) { return normalize_json(call, true, false, err); }
static tr_status normalize(tr_call *call, tr_error *err) { return normalize_json(call, false, false, err); }
static tr_status try_normalize(tr_call *call, tr_error *err) { return normalize_json(call, false, true, err); }

const tr_function tr_json_functions[] = {
    {"IS JSON", "(JSON, STRING) -> BOOLEAN", is_json, "Written text IS JSON [VALUE, OBJECT, ARRAY or SCALAR]."},
    {"JSON", "(JSON) -> STRING", json,
     "In JSON_OBJECT or JSON_ARRAY, marks text as JSON to embed rather than a string to quote.",
     TR_MAY_RETURN_NULL | TR_MAY_FAIL},
    {"NORMALIZE_JSON", "(STRING [, BOOLEAN]) -> STRING", normalize,
     "The document without spaces and with its keys in order. Fails if it is malformed or, unless given TRUE, repeats "
     "a key.",
     TR_MAY_RETURN_NULL | TR_MAY_FAIL},
    {"TRY_NORMALIZE_JSON", "(STRING [, BOOLEAN]) -> STRING", try_normalize,
     "As NORMALIZE_JSON, but NULL where that fails.", TR_MAY_RETURN_NULL},
    {0},
};
