/* metrics.c: the metrics of all jobs on one page. Prometheus requires the samples of a family to be adjacent. */
#include "base/cleanup.h"
#include "server/prometheus/exposition.h"
#include "service/web/internal.h"

enum { SCRAPE_TIMEOUT_MS = 2000 };

typedef struct {
    tr_bytes header; /* Its HELP and TYPE lines. */
    tr_bytes name;
    TR_LIST(tr_bytes) sample_blocks;
} metric_family;
typedef TR_LIST(metric_family) metric_families;

static const char *skip_line(const char *text) {
    text += strcspn(text, "\n");
    return text + (*text == '\n');
}

/* `page` is the output of tr_exposition_write, in which each family starts with its HELP and TYPE lines. */
static void add_families(tr_arena *arena, metric_families *families, const char *page) {
    static constexpr char HELP[] = "# HELP ";
    while (tr_starts_with(page, HELP)) {
        tr_bytes name = {page + strlen(HELP), strcspn(page + strlen(HELP), " \n")};
        const char *samples = skip_line(skip_line(page)), *end = samples;
        while (*end && *end != '#') end = skip_line(end);
        int index = 0;
        while (index < families->count && !tr_bytes_equal(families->items[index].name, name)) index++;
        if (index == families->count)
            TR_PUSH(arena, *families, (metric_family){{page, (size_t)(samples - page)}, name});
        TR_PUSH(arena, families->items[index].sample_blocks, (tr_bytes){samples, (size_t)(end - samples)});
        page = end;
    }
}

/* Returns false if the job has no process that responds. */
static bool scrape_job(const tr_request *request, const tr_served_job *job, metric_families *families) {
    tr_http_response response = {};
    TR_DEFER(tr_http_response_free, &response);
    tr_http_request scrape = {.url = "/metrics", .timeout_ms = SCRAPE_TIMEOUT_MS};
    if (!job->web_address ||
        tr_send_job_request(request->user, request->arena, job, scrape, &response, &(tr_error){}) != TR_OK ||
        response.status != 200)
        return false;
    add_families(request->arena, families, tr_arena_copy_string(request->arena, tr_buffer_get_bytes(&response.body)));
    return true;
}

static void add_job_metrics(tr_exposition *page, const tr_served_job *job, bool is_up) {
    const char *labels =
        tr_append_label(page->arena, tr_append_label(page->arena, "", "job_id", job->id), "job_name", job->name);
    tr_exposition_add(page, "gauge", "tailrace_server_job_state", "1 for the job's current state.",
                      tr_append_label(page->arena, labels, "state", tr_served_job_state_get_name(job->state)), 1);
    tr_exposition_add(page, "counter", "tailrace_server_job_restarts_total", "Restarts of the job's process.", labels,
                      job->restart_count);
    if (!job->end_ms)
        tr_exposition_add(page, "gauge", "tailrace_server_job_up", "1 if the job's process returned its metrics.",
                          labels, is_up);
}

void tr_serve_server_metrics(tr_request *request) {
    const tr_service_context *service = ((tr_web_listener *)request->user)->service;
    tr_exposition page = {request->arena};
    tr_exposition_add(&page, "gauge", "tailrace_server_sessions", "Open sessions, of all protocols.", "",
                      service->client_count);
    tr_served_jobs jobs = tr_job_registry_list(service->jobs, request->arena);
    metric_families families = {};
    for (int i = 0; i < jobs.count; i++)
        add_job_metrics(&page, &jobs.items[i], scrape_job(request, &jobs.items[i], &families));
    tr_buffer *out = &request->response.body;
    tr_exposition_write(&page, out);
    for (int i = 0; i < families.count; i++) {
        const metric_family *family = &families.items[i];
        tr_buffer_add(out, family->header);
        for (int block = 0; block < family->sample_blocks.count; block++)
            tr_buffer_add(out, family->sample_blocks.items[block]);
    }
    request->response.content_type = "text/plain; version=0.0.4; charset=utf-8";
    request->response.status = 200;
}
