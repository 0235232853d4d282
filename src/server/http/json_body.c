#include "server/http/json_body.h"

#include "base/cleanup.h"
#include "base/json_tree.h"

enum { MAX_OPTIONS = 4096 };

static void release_json(void *json) { json_decref(json); }

static tr_status check_member_name(const char *name, const char *const *names, tr_error *err) {
    TR_SCOPED_BUFFER(list);
    for (; *names; names++) {
        if (strcmp(*names, name) == 0) return TR_OK;
        tr_buffer_printf(&list, "%s%s", list.length ? ", " : "", *names);
    }
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "this route takes no '%.100s'", name), "it takes %s",
                        tr_buffer_get_string(&list));
}

tr_status tr_request_read_json(tr_request *request, const char *const *names, json_t **body, tr_error *err) {
    json_error_t parse_error;
    *body =
        tr_json_tree_parse(request->body.length ? request->body : TR_BYTES("{}"), JSON_REJECT_DUPLICATES, &parse_error);
    if (!*body) return tr_fail(err, TR_BAD_DATA, "the body is not JSON: %s", parse_error.text);
    tr_arena_on_destroy(request->arena, release_json, *body);
    if (!json_is_object(*body)) return tr_fail(err, TR_BAD_DATA, "the body must be a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach(*body, name, value) {
        if (!json_is_null(value)) TR_TRY(check_member_name(name, names, err));
    }
    return TR_OK;
}

static json_t *get_member(const json_t *body, const char *name) {
    json_t *member = json_object_get(body, name);
    return json_is_null(member) ? nullptr : member;
}

tr_status tr_json_body_get_string(const json_t *body, const char *name, const char **value, tr_error *err) {
    const json_t *member = get_member(body, name);
    if (member && !json_is_string(member)) return tr_fail(err, TR_BAD_DATA, "'%s' must be a string", name);
    if (member) *value = json_string_value(member);
    return TR_OK;
}

tr_status tr_json_body_get_bool(const json_t *body, const char *name, bool *value, tr_error *err) {
    const json_t *member = get_member(body, name);
    if (member && !json_is_boolean(member)) return tr_fail(err, TR_BAD_DATA, "'%s' must be true or false", name);
    if (member) *value = json_is_true(member);
    return TR_OK;
}

tr_status tr_json_body_get_count(const json_t *body, const char *name, int64_t *value, tr_error *err) {
    const json_t *member = get_member(body, name);
    if (member && (!json_is_integer(member) || json_integer_value(member) < 0))
        return tr_fail(err, TR_BAD_DATA, "'%s' must be an integer of at least 0", name);
    if (member) *value = json_integer_value(member);
    return TR_OK;
}

tr_status tr_json_body_get_options(const json_t *body, const char *name, tr_arena *arena, tr_options *value,
                                   tr_error *err) {
    json_t *member = get_member(body, name), *item;
    if (member && (!json_is_object(member) || json_object_size(member) > MAX_OPTIONS))
        return tr_fail(err, TR_BAD_DATA, "'%s' must be an object of up to %d members", name, MAX_OPTIONS);
    const char *key;
    json_object_foreach(member, key, item) {
        if (json_is_null(item)) continue;
        if (json_is_object(item) || json_is_array(item))
            return tr_fail(err, TR_BAD_DATA, "the value of '%.200s' in '%s' must be a string", key, name);
        TR_SCOPED_BUFFER(text);
        if (json_is_string(item))
            tr_buffer_add_string(&text, json_string_value(item));
        else
            tr_json_tree_write(&text, item, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        TR_PUSH(arena, *value, (tr_option){key, tr_arena_copy_string(arena, tr_buffer_get_bytes(&text))});
    }
    return TR_OK;
}
