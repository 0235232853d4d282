/* client.c: opens and closes a client's session. statement.c runs its statements. */
#include "service/client.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "extension/call.h"
#include "extension/registration.h"
#include "sql/materialized.h"

/* The server's web port shows the jobs of the registry, not the queries of clients. */
static tr_status skip_publication(tr_session *session, const tr_job_request *request, void **publication,
                                  tr_error *err) {
    return TR_OK;
}

static void forward_notice(void *user, const char *text) {
    const tr_client *client = user;
    if (client->on_notice)
        client->on_notice(client->notice_user, text);
    else
        tr_session_log(client->service->session, TR_LOG_NOTICE, text);
}

static void discard_notice(void *user, const char *text) {}

static tr_status open_session(tr_client *client, tr_error *err) {
    static const tr_session_hooks hooks = {
        .close_functions = tr_close_user_functions, .publish_job = skip_publication, .on_notice = forward_notice};
    const tr_service_context *service = client->service;
    TR_TRY(tr_session_open(&client->engine, &hooks, err));
    tr_sql_session *sql = client->engine.sql;
    tr_register_function_loaders(sql);
    client->on_notice = discard_notice; /* The server has reported those of its own settings. */
    for (int i = 0; i < service->settings.count; i++) TR_TRY(tr_sql_set(sql, service->settings.items[i], err));
    client->on_notice = nullptr;
    tr_sql_set_warehouse(sql, service->warehouse_directory);
    return tr_sql_open_catalog(sql, service->catalog_path, err);
}

tr_status tr_client_open(tr_service_context *service, tr_client **client, tr_error *err) {
    tr_client *self = tr_alloc(sizeof *self);
    self->service = service;
    self->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    bool is_admitted = ++service->client_count <= TR_MAX_CLIENTS;
    TR_ON_UNWIND(tr_client_close, self);
    tr_status status =
        is_admitted ? open_session(self, err)
                    : tr_with_hint(err, tr_fail(err, TR_IO, "the server already has %d sessions", TR_MAX_CLIENTS),
                                   "close an idle session, or use a smaller connection pool");
    *client = status == TR_OK ? self : nullptr;
    if (!*client) tr_client_close(self);
    return status;
}

void tr_client_close(tr_client *client) {
    if (!client) return;
    if (client->engine.hooks) tr_session_close(&client->engine);
    client->service->client_count--;
    pthread_mutex_destroy(&client->lock);
    free(client);
}

tr_status tr_check_client_setting(const tr_option *setting, tr_error *err) {
    static const char *const prefixes[] = {"tailrace.serve.", "tailrace.web", "tailrace.cluster.",
                                           "tailrace.log.format", "tailrace.memory-limit"};
    for (size_t i = 0; i < TR_COUNT(prefixes); i++)
        if (tr_starts_with(setting->key, prefixes[i]))
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, setting->pos,
                                           "a client cannot set '%s', which applies to the whole server", setting->key),
                                "set it with -D when the server starts");
    return TR_OK;
}

tr_status tr_client_set(tr_client *client, tr_option setting, tr_error *err) {
    TR_TRY(tr_check_client_setting(&setting, err));
    TR_SCOPED_LOCK(&client->lock);
    return tr_sql_set(client->engine.sql, setting, err);
}
