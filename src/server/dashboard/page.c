/* page.c: serves the dashboard's files, which are embedded in the program. */
#include "server/dashboard/handlers.h"

static const unsigned char JOB_HTML[] = {
#embed "page/job.html"
};
static const unsigned char STYLE_CSS[] = {
#embed "page/style.css"
};
static const unsigned char ICON_SVG[] = {
#embed "page/icon.svg"
};
static const unsigned char MAIN_JS[] = {
#embed "page/main.js"
};
static const unsigned char COMMON_JS[] = {
#embed "page/common.js"
};
static const unsigned char CHART_JS[] = {
#embed "page/chart.js"
};
static const unsigned char GRAPH_JS[] = {
#embed "page/graph.js"
};
static const unsigned char PANELS_JS[] = {
#embed "page/panels.js"
};
static const unsigned char RESULTS_JS[] = {
#embed "page/results.js"
};
static const unsigned char LAYOUT_JS[] = {
#embed "page/layout.js"
};
static const unsigned char CONTROLS_JS[] = {
#embed "page/controls.js"
};
static const unsigned char STATUS_JS[] = {
#embed "page/status.js"
};

static const tr_page_file files[] = {
    {"/job.html", "text/html; charset=utf-8", JOB_HTML, sizeof JOB_HTML},
    {"/style.css", "text/css; charset=utf-8", STYLE_CSS, sizeof STYLE_CSS},
    {"/icon.svg", "image/svg+xml; charset=utf-8", ICON_SVG, sizeof ICON_SVG},
    {"/main.js", "text/javascript; charset=utf-8", MAIN_JS, sizeof MAIN_JS},
    {"/common.js", "text/javascript; charset=utf-8", COMMON_JS, sizeof COMMON_JS},
    {"/chart.js", "text/javascript; charset=utf-8", CHART_JS, sizeof CHART_JS},
    {"/graph.js", "text/javascript; charset=utf-8", GRAPH_JS, sizeof GRAPH_JS},
    {"/panels.js", "text/javascript; charset=utf-8", PANELS_JS, sizeof PANELS_JS},
    {"/results.js", "text/javascript; charset=utf-8", RESULTS_JS, sizeof RESULTS_JS},
    {"/layout.js", "text/javascript; charset=utf-8", LAYOUT_JS, sizeof LAYOUT_JS},
    {"/controls.js", "text/javascript; charset=utf-8", CONTROLS_JS, sizeof CONTROLS_JS},
    {"/status.js", "text/javascript; charset=utf-8", STATUS_JS, sizeof STATUS_JS},
};

static const tr_page_file *find_file(const char *path) {
    if (strcmp(path, "/") == 0) path = "/job.html";
    for (size_t i = 0; i < TR_COUNT(files); i++)
        if (strcmp(path, files[i].path) == 0) return &files[i];
    return nullptr;
}

bool tr_is_page(const char *path) { return find_file(path) != nullptr; }

void tr_serve_page(tr_request *request) { tr_respond_page_file(request, find_file(request->path)); }

void tr_respond_page_file(tr_request *request, const tr_page_file *file) {
    tr_buffer_add(&request->response.body, (tr_bytes){(const char *)file->content, file->size_bytes});
    request->response.content_type = file->content_type;
    request->response.status = 200;
}
