/* The functions that evaluate a JSON path, with their ON EMPTY and ON ERROR behaviors. */
#include <math.h>

#include "column/builder.h"
#include "column/number_text.h"
#include "column/slot.h"
#include "expr/scalar/cast.h"
#include "expr/text/compiled.h"
#include "expr/text/json_path.h"
#include "expr/text/text_call.h"

enum { DOCUMENT, PATH, RETURNING };
enum { EXISTS_ON_ERROR = 2 };
enum { VALUE_ON_EMPTY = 3, VALUE_ON_ERROR = 5 }; /* Each is followed by its default. */
enum { QUERY_WRAPPER = 3, QUERY_ON_EMPTY, QUERY_ON_ERROR };

static constexpr size_t MAX_CACHED_NODES = 1 << 19; /* 20 MiB for a batch. */

typedef struct {
    const tr_json_path *path;
    tr_json_tree tree;
    /* For the last evaluated row. If both are nullptr, the result is empty. */
    const tr_json_node *node;
    const char *error;
} path_result;

static tr_status compile_path(const tr_call *call, tr_arena *arena, tr_bytes source, void **compiled, tr_error *err) {
    tr_json_path *path = *compiled = TR_NEW(arena, tr_json_path);
    TR_TRY(tr_json_path_compile(arena, source, path, err));
    if (path->malformed && tr_get_arg_constant(call->expr, PATH))
        tr_notice(call->context->notices, "the JSON path '%.*s' is malformed and matches nothing",
                  TR_BYTES_ARGS(source));
    return TR_OK;
}

static const tr_compiler paths = {compile_path};

static tr_status check_path(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_check_constant_arg(arena, call, PATH, &paths, err);
}

static bool may_raise_error(const tr_expr *call) {
    for (int arg = PATH + 1; arg < call->args.count; arg++) {
        const tr_vector *word = tr_get_arg_constant(call, arg);
        if (tr_is_string(tr_get_arg_type(call, arg)) && word &&
            tr_bytes_equal(tr_get_bytes(word, 0), TR_BYTES("ERROR")))
            return true;
    }
    return tr_second_arg_varies(call);
}

/* In lax mode, what strict mode reports as an error is an empty result. */
static void set_path_error(path_result *found, const char *error_message) {
    found->node = nullptr;
    found->error = found->path->lax && !found->path->malformed ? nullptr : error_message;
}

/* The documents of a batch, parsed by the first of several calls that read them. */
typedef struct {
    size_t node_count;
    const tr_json_node *roots[]; /* nullptr for a document that is not cached. */
} parsed_documents;

/* Returns nullptr, or an error message. */
static const char *parse_document(tr_call *call, size_t row, tr_json_tree *tree, const tr_json_node **root) {
    if (call->parsed_arg && !*call->parsed_arg)
        *call->parsed_arg = tr_arena_alloc_zeroed(call->scratch, offsetof(parsed_documents, roots[call->rows]));
    parsed_documents *documents = call->parsed_arg ? *call->parsed_arg : nullptr;
    if (documents && (*root = documents->roots[row])) return nullptr;
    const char *error = tr_json_node_parse(call->scratch, tr_get_text_arg(call, DOCUMENT, row), false, tree);
    *root = tree->items;
    if (!error && documents && (documents->node_count += (size_t)tree->count) <= MAX_CACHED_NODES)
        documents->roots[row] = tr_arena_copy(call->scratch, tree->items, sizeof **root * (size_t)tree->count);
    return error;
}

static tr_status evaluate_path(tr_call *call, size_t row, path_result *found, tr_error *err) {
    const tr_json_node *root = nullptr;
    TR_TRY(tr_compile_arg(call, PATH, row, &paths, &found->path, err));
    found->error = found->path->malformed ? "the path is malformed" : parse_document(call, row, &found->tree, &root);
    if (!found->error) TR_TRY(tr_json_path_find(call->scratch, found->path, root, &found->node, err));
    if (found->error)
        set_path_error(found, found->error);
    else if (!found->node || found->node->kind == TR_NODE_NULL)
        set_path_error(found, "there is no value");
    return TR_OK;
}

static tr_status fail_row(const tr_call *call, size_t row, const path_result *found, tr_error *err) {
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA, "%s cannot extract '%.*s' from '%.*s': %s",
                                call->expr->function->name, TR_BYTES_ARGS(tr_get_text_arg(call, PATH, row)),
                                TR_BYTES_ARGS(tr_get_text_arg(call, DOCUMENT, row)),
                                found->error ? found->error : "the result is empty"),
                        "to continue after such rows, remove ERROR ON %s", found->error ? "ERROR" : "EMPTY");
}

static void *allocate_result(tr_call *call) {
    void *out = tr_call_allocate_non_null_result(call);
    tr_call_add_nulls(call, &call->args[DOCUMENT]);
    tr_call_add_nulls(call, &call->args[PATH]);
    return out;
}

static tr_status json_exists(tr_call *call, tr_error *err) {
    uint8_t *out = allocate_result(call);
    path_result found = {0};
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(evaluate_path(call, row, &found, err));
        if (!found.error)
            out[row] = found.node != nullptr;
        else if (tr_keyword_is(call, EXISTS_ON_ERROR, "ERROR"))
            return fail_row(call, row, &found, err);
        else if (tr_keyword_is(call, EXISTS_ON_ERROR, "UNKNOWN"))
            tr_call_set_null(call, row);
        else
            out[row] = tr_keyword_is(call, EXISTS_ON_ERROR, "TRUE");
    }
    return TR_OK;
}

/* A string without its quotes, and anything else as JSON. */
static tr_bytes get_node_text(tr_call *call, const tr_json_node *node) {
    if (node->kind == TR_NODE_STRING) return node->text;
    tr_json_node_write(call->buffer, call->scratch, node);
    return tr_take_buffer(call);
}

/* Converts as CAST does from text, except that any form of a number may be an integer or a BOOLEAN, and that the result
 * must be finite. `out` has one row. */
static bool convert_node(tr_call *call, const tr_json_node *node, tr_vector out) {
    if (tr_is_string(out.type)) {
        *TR_VALUES(&out, tr_bytes) = get_node_text(call, node);
        return true;
    }
    if (!tr_json_is_scalar(node)) return false;
    const tr_number_result result = tr_cast_parse_text(node->text, call->context->zone, &out, 0);
    if (result == TR_NUMBER_OK && tr_is_floating(out.type))
        return isfinite(out.type->kind == TR_FLOAT ? *TR_VALUES(&out, float) : *TR_VALUES(&out, double));
    double number;
    if (result != TR_NUMBER_MALFORMED || !tr_parse_double(node->text, &number)) return result == TR_NUMBER_OK;
    if (tr_is_integer(out.type)) return tr_slot_put_double(out.type, out.values, trunc(number));
    return out.type->kind == TR_BOOLEAN && (number == 0 || number == 1) &&
           tr_slot_put_integer(out.type, out.values, number == 1);
}

static bool can_return(const tr_type *type) {
    return type->kind != TR_NULL && type->kind <= TR_TIMESTAMP_LTZ && !tr_is_binary(type);
}

static tr_status json_value(tr_call *call, tr_error *err) {
    allocate_result(call);
    path_result found = {0};
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(evaluate_path(call, row, &found, err));
        if (found.node && !tr_json_is_scalar(found.node)) set_path_error(&found, "the value is an array or object");
        if (found.node &&
            convert_node(call, found.node, (tr_vector){call->result.type, 1, tr_vector_get_slot(&call->result, row)}))
            continue;
        if (found.node) found.error = "the value is not of the RETURNING type";
        int behavior = found.error ? VALUE_ON_ERROR : VALUE_ON_EMPTY;
        const tr_vector *fallback = &call->args[behavior + 1];
        if (tr_keyword_is(call, behavior, "ERROR")) return fail_row(call, row, &found, err);
        if (tr_is_null(fallback, row))
            tr_call_set_null(call, row);
        else
            memcpy(tr_vector_get_slot(&call->result, row), tr_vector_get_slot(fallback, row),
                   tr_type_get_width(fallback->type));
    }
    return TR_OK;
}

static tr_status reject_returning(tr_arena *arena, const tr_expr *call, const char *choices, tr_error *err) {
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "%s cannot be RETURNING %s", call->function->name,
                                tr_type_get_name(arena, tr_get_arg_type(call, RETURNING))),
                        "return %s, and CAST the result", choices);
}

static tr_status infer_json_value_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *type = tr_get_arg_type(call, RETURNING);
    if (!can_return(type)) return reject_returning(arena, call, "STRING, BOOLEAN, a number, a date or a time", err);
    call->type = tr_is_string(type) ? tr_type_from_kind(TR_VARCHAR) : tr_type_with_nullability(arena, type, true);
    TR_TRY(tr_rule_cast_arg(arena, call, VALUE_ON_EMPTY + 1, call->type, err));
    TR_TRY(tr_rule_cast_arg(arena, call, VALUE_ON_ERROR + 1, call->type, err));
    return check_path(arena, call, err);
}

static const tr_json_node *wrap_in_array(tr_arena *arena, const tr_json_node *node) {
    tr_json_node *array = TR_RAW_ARRAY(arena, tr_json_node, node->size + 1);
    *array = (tr_json_node){TR_NODE_ARRAY, node->size + 1};
    memcpy(array + 1, node, sizeof *node * (size_t)node->size);
    return array;
}

/* Returns false, and adds nothing, unless `node` is of the RETURNING type. */
static bool add_query_result(tr_call *call, const tr_json_node *node, tr_builder *results) {
    if (results->type->kind != TR_ARRAY) {
        TR_BUILD(results, tr_bytes, get_node_text(call, node));
        return true;
    }
    tr_builder *elements = results->children;
    TR_EACH_CHILD(node, element) {
        if (element->kind == TR_NODE_NULL) tr_builder_add_null(elements);
        if (element->kind == TR_NODE_NULL
                ? elements->type->nullable
                : convert_node(call, element, (tr_vector){elements->type, 1, tr_builder_add(elements)}))
            continue;
        tr_builder_truncate(results, results->row_count);
        return false;
    }
    tr_builder_end_list(results);
    return true;
}

static tr_status query_row(tr_call *call, size_t row, path_result *found, tr_builder *results, tr_error *err) {
    TR_TRY(evaluate_path(call, row, found, err));
    if (found->node && !tr_keyword_is(call, QUERY_WRAPPER, "WITHOUT") &&
        (found->node->kind != TR_NODE_ARRAY || tr_keyword_is(call, QUERY_WRAPPER, "UNCONDITIONAL")))
        found->node = wrap_in_array(call->scratch, found->node);
    if (found->node && tr_json_is_scalar(found->node)) set_path_error(found, "the value is not an array or object");
    if (found->node && found->node->kind == TR_NODE_OBJECT && call->expr->type->kind == TR_ARRAY)
        found->error = "the value is not an array";
    if (found->node && !found->error) {
        if (add_query_result(call, found->node, results)) return TR_OK;
        found->error = "an element is not of the RETURNING type";
    }
    int behavior = found->error ? QUERY_ON_ERROR : QUERY_ON_EMPTY;
    if (tr_keyword_is(call, behavior, "ERROR")) return fail_row(call, row, found, err);
    if (tr_keyword_is(call, behavior, "NULL"))
        tr_builder_add_null(results);
    else
        add_query_result(
            call, &(tr_json_node){tr_keyword_is(call, behavior, "EMPTY ARRAY") ? TR_NODE_ARRAY : TR_NODE_OBJECT, 1},
            results);
    return TR_OK;
}

static tr_status json_query(tr_call *call, tr_error *err) {
    tr_builder results = tr_builder_make(call->scratch, call->expr->type, call->rows);
    path_result found = {0};
    for (size_t row = 0; row < call->rows; row++) {
        if (tr_is_null(&call->args[DOCUMENT], row) || tr_is_null(&call->args[PATH], row))
            tr_builder_add_null(&results);
        else
            TR_TRY(query_row(call, row, &found, &results, err));
    }
    call->result = tr_builder_finish(&results);
    return TR_OK;
}

static tr_status infer_json_query_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *type = tr_get_arg_type(call, RETURNING), *string = tr_type_from_kind(TR_VARCHAR);
    const tr_type *element = type->kind == TR_ARRAY ? tr_type_get_child(type, 0) : nullptr;
    if (element ? !can_return(element) : !tr_is_string(type))
        return reject_returning(arena, call, "STRING, or an ARRAY of a type that JSON_VALUE returns", err);
    if (element && tr_is_string(element)) element = tr_type_with_nullability(arena, string, element->nullable);
    call->type = element ? tr_type_make_array(arena, element) : string;
    return check_path(arena, call, err);
}

/* Sets `*node` to the one value at the optional path; nullptr if there is none, or the document is malformed. */
static tr_status find_single_node(tr_call *call, size_t row, tr_json_tree *tree, const tr_json_node **node,
                                  tr_error *err) {
    const tr_json_path *path = nullptr;
    if (call->arg_count > PATH) TR_TRY(tr_compile_arg(call, PATH, row, &paths, &path, err));
    const tr_json_node *root;
    *node = nullptr;
    if (parse_document(call, row, tree, &root) || (path && path->malformed)) return TR_OK;
    *node = root;
    if (!path) return TR_OK;
    TR_TRY(tr_json_path_find(call->scratch, path, root, node, err));
    if (*node && tr_json_path_returns_matches(path))
        *node = (*node)->size > 1 && (*node)[1].size == (*node)->size - 1 ? *node + 1 : nullptr;
    return TR_OK;
}

/* A repeated key counts once. */
static int32_t count_children(tr_arena *arena, const tr_json_node *node) {
    size_t count = 0;
    TR_EACH_CHILD(node, child) count++;
    if (node->kind == TR_NODE_ARRAY) return (int32_t)count;
    tr_json_member *members = TR_RAW_ARRAY(arena, tr_json_member, count), *next = members;
    TR_EACH_CHILD(node, child) *next++ = (tr_json_member){child->key};
    return (int32_t)tr_json_sort_members(members, count);
}

/* JSON_LENGTH and JSON_TYPE. */
static tr_status describe_node(tr_call *call, tr_error *err) {
    static const char *const kind_names[] = {[TR_NODE_NULL] = "null",     [TR_NODE_BOOLEAN] = "boolean",
                                             [TR_NODE_NUMBER] = "number", [TR_NODE_STRING] = "string",
                                             [TR_NODE_ARRAY] = "array",   [TR_NODE_OBJECT] = "object"};
    void *out = tr_call_allocate_result(call);
    tr_json_tree tree = {};
    TR_EACH_VALID_ROW(call, row) {
        const tr_json_node *node;
        TR_TRY(find_single_node(call, row, &tree, &node, err));
        if (!node)
            tr_call_set_null(call, row);
        else if (tr_is_string(call->expr->type))
            ((tr_bytes *)out)[row] = tr_bytes_from_string(kind_names[node->kind]);
        else
            ((int32_t *)out)[row] = tr_json_is_scalar(node) ? 1 : count_children(call->scratch, node);
    }
    return TR_OK;
}

static tr_status check_optional_path(tr_arena *arena, tr_expr *call, tr_error *err) {
    return call->args.count > PATH ? check_path(arena, call, err) : TR_OK;
}

static bool has_varying_path(const tr_expr *call) { return call->args.count > PATH && tr_second_arg_varies(call); }

static constexpr unsigned PATH_FLAGS = TR_MAY_RETURN_NULL | TR_MAY_FAIL | TR_PARSES_JSON;

const tr_function tr_json_query_functions[] = {
    {"JSON_EXISTS", "(JSON, STRING, STRING) -> BOOLEAN", json_exists,
     "Written JSON_EXISTS(json, path [TRUE, FALSE, UNKNOWN or ERROR ON ERROR]): whether the path finds a value.",
     PATH_FLAGS, check_path, may_raise_error},
    {"JSON_VALUE", "(JSON, STRING, ANY, STRING, ANY, STRING, ANY) -> STRING", json_value,
     "Written JSON_VALUE(json, path [RETURNING type] [x ON EMPTY] [x ON ERROR]), x being NULL, ERROR or DEFAULT value: "
     "the scalar at the path.",
     PATH_FLAGS, infer_json_value_type, may_raise_error},
    {"JSON_QUERY", "(JSON, STRING, ANY, STRING, STRING, STRING) -> STRING", json_query,
     "Written JSON_QUERY(json, path [RETURNING type] [WITH ... WRAPPER] [x ON EMPTY] [x ON ERROR]): the array or "
     "object at the path.",
     PATH_FLAGS, infer_json_query_type, may_raise_error},
    {"JSON_LENGTH", "(JSON [, STRING]) -> INT", describe_node,
     "The number of elements or keys of the document, or of the one value at the path; 1 for a scalar. NULL if there "
     "is no such value.",
     PATH_FLAGS, check_optional_path, has_varying_path},
    {"JSON_TYPE", "(JSON [, STRING]) -> STRING", describe_node,
     "Likewise, its kind: 'object', 'array', 'string', 'number', 'boolean' or 'null'.", PATH_FLAGS, check_optional_path,
     has_varying_path},
    {0},
};
