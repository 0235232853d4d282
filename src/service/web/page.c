/* page.c: serves the files of the server's page, and those of a job's dashboard, on which it builds. */
#include "server/dashboard/handlers.h"
#include "service/web/internal.h"

static const unsigned char SERVER_HTML[] = {
#embed "page/server.html"
};
static const unsigned char SERVER_CSS[] = {
#embed "page/server.css"
};
static const unsigned char SERVER_JS[] = {
#embed "page/server.js"
};
static const unsigned char EDITOR_JS[] = {
#embed "page/editor.js"
};

static const tr_page_file files[] = {
    {"/", "text/html; charset=utf-8", SERVER_HTML, sizeof SERVER_HTML},
    {"/server.css", "text/css; charset=utf-8", SERVER_CSS, sizeof SERVER_CSS},
    {"/server.js", "text/javascript; charset=utf-8", SERVER_JS, sizeof SERVER_JS},
    {"/editor.js", "text/javascript; charset=utf-8", EDITOR_JS, sizeof EDITOR_JS},
};

static const tr_page_file *find_file(const char *path) {
    for (size_t i = 0; i < TR_COUNT(files); i++)
        if (strcmp(path, files[i].path) == 0) return &files[i];
    return nullptr;
}

bool tr_is_server_page(const char *path) { return find_file(path) || tr_is_page(path); }

void tr_serve_server_page(tr_request *request) {
    const tr_page_file *file = find_file(request->path);
    if (file)
        tr_respond_page_file(request, file);
    else
        tr_serve_page(request);
}
