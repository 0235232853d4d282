/* handlers.h: the dashboard's files, and the routes that it and `tailrace top` read. */
#pragma once

#include "server/context/web_context.h"
#include "server/http/request.h"

/* live.c */
tr_route_handler tr_serve_live, tr_serve_diagnosis;
/* result_stream.c */
tr_route_handler tr_serve_results;
/* page.c: tr_serve_page requires a path for which tr_is_page is true. */
tr_route_handler tr_serve_page;
bool tr_is_page(const char *path);

typedef struct {
    const char *path, *content_type;
    const unsigned char *content;
    size_t size_bytes;
} tr_page_file;

void tr_respond_page_file(tr_request *request, const tr_page_file *file);
