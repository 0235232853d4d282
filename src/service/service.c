#include "service/service.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/thread.h"
#include "server/http/address.h"
#include "service/client.h"
#include "service/data_directory.h"
#include "service/gateway/gateway.h"
#include "service/jobs/child.h"
#include "service/jobs/registry.h"
#include "service/listener.h"
#include "service/postgres/listener.h"
#include "service/tables/materialized_tables.h"
#include "service/web/listener.h"

typedef struct {
    const char *setting_key, *default_address;
    const char *description;
    tr_listener_start_function *start;
} protocol;

static const protocol protocols[] = {
    {"tailrace.serve.postgres", "5433", "PostgreSQL's protocol", tr_pg_listener_start},
    {"tailrace.serve.gateway", "8083", "the SQL Gateway", tr_gateway_start_listener},
    {"tailrace.web", "8081", "the dashboard", tr_web_start_listener},
};

typedef struct {
    tr_service_context context;
    tr_directory_lock directory_lock;
    tr_net_address addresses[TR_COUNT(protocols)]; /* The host of a disabled protocol is empty. */
    tr_listener *listeners[TR_COUNT(protocols)];
    tr_latch watchdog_latch; /* Gets a stop request once all statements have ended. */
} service;

static tr_status read_tls_settings(tr_service_context *context, const tr_options *settings, tr_error *err) {
    context->tls_certificate_path = tr_options_get_string(settings, "tailrace.serve.tls.certificate", nullptr);
    context->tls_key_path = tr_options_get_string(settings, "tailrace.serve.tls.key", nullptr);
    if (!context->tls_certificate_path == !context->tls_key_path) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "TLS needs both a certificate and its key"),
                        "add --tls-certificate FILE and --tls-key FILE");
}

static tr_status read_addresses(service *self, const tr_options *settings, tr_error *err) {
    bool has_address = false;
    for (size_t i = 0; i < TR_COUNT(protocols); i++)
        has_address |= tr_options_find(settings, protocols[i].setting_key) != nullptr;
    for (size_t i = 0; i < TR_COUNT(protocols); i++) {
        const char *text = tr_options_get_string(settings, protocols[i].setting_key,
                                                 has_address ? nullptr : protocols[i].default_address);
        if (!text) continue;
        tr_net_address_parse(text, &self->addresses[i]); /* The session validated it when it was set. */
        if (self->context.tls_key_path || tr_is_loopback_host(self->addresses[i].host)) continue;
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "serving %s on %s needs TLS, since other machines may reach it",
                                    protocols[i].description, self->addresses[i].host),
                            "add --tls-certificate FILE and --tls-key FILE, or give only a port to serve on loopback");
    }
    return TR_OK;
}

static tr_status copy_client_settings(tr_service_context *context, const tr_options *settings, tr_error *err) {
    for (int i = 0; i < settings->count; i++) {
        const tr_option *setting = &settings->items[i];
        if (tr_starts_with(setting->key, "tailrace.cluster."))
            return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "the server cannot be part of a cluster"),
                                "use --cluster with tailrace run");
        if (!tr_starts_with(setting->key, "tailrace.serve.") && !tr_starts_with(setting->key, "tailrace.web"))
            tr_options_set(&context->settings, context->arena, *setting);
    }
    return TR_OK;
}

/* A corrupt catalog then fails the start, instead of every connection. */
static tr_status check_catalog(tr_service_context *context, tr_error *err) {
    tr_client *client;
    TR_TRY(tr_client_open(context, &client, err));
    tr_client_close(client);
    return TR_OK;
}

static tr_status start_listeners(service *self, tr_error *err) {
    for (size_t i = 0; i < TR_COUNT(protocols); i++) {
        tr_net_address *address = &self->addresses[i];
        if (!address->host[0]) continue;
        TR_TRY(protocols[i].start(&self->context, address, &self->listeners[i], err));
        tr_notice(self->context.session->notices, "serving %s on port %d of %s", protocols[i].description,
                  address->port, address->host);
    }
    return TR_OK;
}

/* A statement may be blocked in a call that cannot be cancelled. Its thread cannot be joined, so the process exits,
 * which for that statement is the same as a kill. */
static void *run_watchdog(void *argument) {
    service *self = argument;
    tr_latch *latch = &self->watchdog_latch;
    int64_t deadline_ms =
        tr_saturating_add(tr_get_monotonic_ms(), tr_job_registry_get_kill_timeout_ms(self->context.jobs));
    while (!latch->stop_requested && tr_get_monotonic_ms() < deadline_ms) tr_latch_wait(latch, deadline_ms, nullptr, 0);
    if (latch->stop_requested) return nullptr;
    tr_session_log(self->context.session, TR_LOG_ERROR,
                   "a statement has not ended within tailrace.stop-timeout, so the server stops without it");
    tr_job_registry_prepare_exit(self->context.jobs);
    _exit(EXIT_SUCCESS);
}

static void stop_statements(service *self) {
    pthread_t watchdog;
    bool has_watchdog = self->context.jobs && tr_latch_open(&self->watchdog_latch, &(tr_error){}) == TR_OK &&
                        tr_thread_start(&watchdog, run_watchdog, self) == 0;
    for (size_t i = 0; i < TR_COUNT(protocols); i++)
        if (self->listeners[i]) self->listeners[i]->stop(self->listeners[i]);
    tr_materialized_tables_close(self->context.tables);
    if (has_watchdog) {
        tr_latch_request_stop(&self->watchdog_latch);
        pthread_join(watchdog, nullptr);
    }
    tr_latch_close(&self->watchdog_latch);
}

static void close_service(service *self) {
    stop_statements(self);
    tr_job_registry_close(self->context.jobs);
    tr_directory_lock_release(&self->directory_lock);
    tr_arena_destroy(self->context.arena);
}

tr_status tr_run_service(tr_session *session, const char *executable, tr_error *err) {
    const tr_options *settings = tr_sql_get_settings(session->sql);
    const char *job_directory = tr_options_get_string(settings, "tailrace.serve.job", nullptr);
    if (job_directory) return tr_run_served_job(session, job_directory, err);
    service self = {.context = {.arena = tr_arena_create(), .executable = executable, .session = session}};
    tr_service_context *context = &self.context;
    TR_DEFER(close_service, &self);
    TR_TRY(read_tls_settings(context, settings, err));
    TR_TRY(read_addresses(&self, settings, err));
    TR_TRY(copy_client_settings(context, settings, err));
    TR_TRY(tr_open_data_directory(context, settings, &self.directory_lock, err));
    TR_TRY(check_catalog(context, err));
    TR_TRY(tr_job_registry_open(context, &context->jobs, err));
    TR_TRY(tr_materialized_tables_open(context, &context->tables, err));
    TR_TRY(start_listeners(&self, err));
    tr_notice(session->notices, "the server is ready, with its data in %s", context->data_directory);
    while (!session->control.stop_requested) tr_latch_wait(&session->control, INT64_MAX, nullptr, 0);
    return TR_OK;
}
