/* json_body.h: reads the JSON object in the body of a request. A member that is null counts as absent. */
#pragma once

#include "server/http/request.h"

#define TR_JSON_MEMBERS(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* Fails if the object has a member that is not in `names`, from TR_JSON_MEMBERS. An empty body is an empty object.
 * The request's arena owns `*body`. */
tr_status tr_request_read_json(tr_request *request, const char *const *names, json_t **body, tr_error *err);

/* Each leaves `*value` unchanged if the member is absent, and fails if it has another type. Text is borrowed. */
tr_status tr_json_body_get_string(const json_t *body, const char *name, const char **value, tr_error *err);
tr_status tr_json_body_get_bool(const json_t *body, const char *name, bool *value, tr_error *err);
tr_status tr_json_body_get_count(const json_t *body, const char *name, int64_t *value, tr_error *err); /* 0 or more. */
/* An object whose values are strings, numbers or booleans. */
tr_status tr_json_body_get_options(const json_t *body, const char *name, tr_arena *arena, tr_options *value,
                                   tr_error *err);
