/* request.h: addresses, signs and sends one S3 request, retries transient failures, and formats the error. */
#pragma once

#include "base/xml.h"
#include "filesystem/filesystem.h"
#include "net/http.h"

enum { TR_S3_MAX_PARAMETERS = 6 };

typedef struct {
    const char *verb; /* For "cannot VERB 'path'". */
    const char *method;
    tr_path path;
    bool is_for_bucket;                         /* The request addresses the bucket, not the path's object. */
    const char *query[TR_S3_MAX_PARAMETERS][2]; /* Sorted by name. A parameter with a nullptr value is omitted. */
    const char *header;                         /* May be nullptr. */
    tr_bytes body;
    const char *expected_root; /* The root element of an XML response, or nullptr for a raw body. */
    bool is_best_effort;       /* For cleanup, which must not delay a job whose server is unreachable. */
} tr_s3_request;

/* Zero-initialize before the first use. It can be reused, and must be freed even after a failure. */
typedef struct {
    tr_http_response http;
    const tr_xml *document;
    const char *code; /* S3's error code, such as NoSuchKey, or empty. */
    tr_arena *arena;
} tr_s3_response;

tr_status tr_s3_send(const tr_s3_request *request, tr_s3_response *response, tr_error *err);
void tr_s3_response_free(tr_s3_response *response);

/* TR_IO, with the Code and Message of the `error` element of a response from S3 or STS. `error` may be nullptr. */
tr_status tr_s3_fail_with_response(tr_error *err, const char *server, int http_status, const tr_xml *error);
/* For a successful response with invalid content. */
tr_status tr_s3_reject_response(const tr_s3_request *request, const char *reason, tr_error *err);
bool tr_s3_response_is_not_found(const tr_s3_response *response);       /* For the object or upload, not its bucket. */
int64_t tr_s3_response_get_object_size(const tr_s3_response *response); /* Also for a ranged response. -1 if unknown. */

/* For listings. */
const char *tr_s3_get_directory_prefix(tr_arena *arena,
                                       tr_path directory); /* The key and a slash; empty for the bucket's root. */
/* Returns the object key in the child `name` of `element`, URL-decoded if the response declares that encoding. */
char *tr_s3_decode_listed_key(const tr_s3_response *response, const tr_xml *element, const char *name, tr_arena *arena);
