/* actions.c: savepoints and stops. Flink's routes are asynchronous and the registry blocks, so each gets a thread. */
#include <errno.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/thread.h"
#include "server/rest/control.h"
#include "service/web/internal.h"

enum { MAX_ACTIONS = 64 }; /* A new action replaces the oldest one that has completed. */

typedef struct {
    tr_job_actions *owner; /* nullptr if the entry is unused. */
    pthread_t thread;
    char job_id[TR_REQUEST_ID_BYTES];
    bool writes_savepoint;
    tr_savepoint_request savepoint; /* Its thread writes it only under the lock. */
} job_action;

struct tr_job_actions {
    tr_job_registry *registry;
    pthread_mutex_t lock;
    int next_index;
    job_action items[MAX_ACTIONS];
};

static void destroy_actions(void *argument) {
    tr_job_actions *self = argument;
    for (int i = 0; i < MAX_ACTIONS; i++)
        if (self->items[i].owner) pthread_join(self->items[i].thread, nullptr);
    pthread_mutex_destroy(&self->lock);
}

tr_job_actions *tr_job_actions_create(tr_arena *arena, tr_job_registry *registry) {
    tr_job_actions *self = TR_NEW(arena, tr_job_actions);
    self->registry = registry;
    pthread_mutex_init(&self->lock, nullptr);
    tr_arena_on_destroy(arena, destroy_actions, self);
    return self;
}

static tr_status perform_action(void *argument, tr_error *err) {
    job_action *action = argument;
    tr_savepoint_request *savepoint = &action->savepoint;
    tr_job_registry *registry = action->owner->registry;
    tr_job_stop_options options = {action->writes_savepoint, savepoint->drains_job,
                                   savepoint->directory[0] ? savepoint->directory : nullptr};
    TR_SCOPED_ARENA(arena);
    tr_served_job job;
    TR_TRY(savepoint->stops_job ? tr_job_registry_stop(registry, action->job_id, options, arena, &job, err)
                                : tr_job_registry_write_savepoint(registry, action->job_id, options.savepoint_directory,
                                                                  arena, &job, err));
    TR_SCOPED_LOCK(&action->owner->lock);
    snprintf(savepoint->directory, sizeof savepoint->directory, "%s", job.savepoint_path ? job.savepoint_path : "");
    return TR_OK;
}

static void *run_action_thread(void *argument) {
    job_action *action = argument;
    tr_error outcome = {};
    outcome.status = tr_catch_errors(perform_action, action, &outcome);
    TR_SCOPED_LOCK(&action->owner->lock);
    action->savepoint.outcome = outcome;
    action->savepoint.is_done = true;
    return nullptr;
}

static job_action *find_action(tr_job_actions *self, const char *job_id, const char *request_id) {
    for (job_action *action = self->items; action < self->items + MAX_ACTIONS; action++)
        if (action->owner && strcmp(action->job_id, job_id) == 0 && strcmp(action->savepoint.id, request_id) == 0)
            return action;
    return nullptr;
}

/* Returns nullptr if all are in progress. */
static job_action *allocate_action(tr_job_actions *self) {
    for (int i = 0; i < MAX_ACTIONS; i++) {
        job_action *action = &self->items[self->next_index];
        self->next_index = (self->next_index + 1) % MAX_ACTIONS;
        if (action->owner && !action->savepoint.is_done) continue;
        if (action->owner) pthread_join(action->thread, nullptr);
        return action;
    }
    return nullptr;
}

/* Submitting a known ID again has no effect. */
static tr_status start_action(tr_job_actions *self, const tr_served_job *job, bool writes_savepoint,
                              tr_savepoint_request *savepoint, tr_error *err) {
    TR_SCOPED_LOCK(&self->lock);
    if (!savepoint->id[0]) tr_generate_id(savepoint->id);
    if (find_action(self, job->id, savepoint->id)) return TR_OK;
    if (job->end_ms) return tr_fail(err, TR_BAD_DATA, "the job has ended");
    if (job->owner && savepoint->stops_job)
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "the job refreshes a materialized table"),
                            "use ALTER MATERIALIZED TABLE with SUSPEND");
    job_action *action = allocate_action(self);
    if (!action)
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "%d savepoints or stops are in progress", MAX_ACTIONS),
                            "retry when one has completed");
    *action = (job_action){self, .writes_savepoint = writes_savepoint, .savepoint = *savepoint};
    snprintf(action->job_id, sizeof action->job_id, "%s", job->id);
    errno = tr_thread_start(&action->thread, run_action_thread, action);
    if (!errno) return TR_OK;
    action->owner = nullptr;
    return tr_fail_errno(err, "cannot start a thread");
}

static tr_job_actions *get_actions(const tr_request *request) { return ((tr_web_listener *)request->user)->actions; }

void tr_serve_served_job_cancel(tr_request *request) {
    tr_served_job job;
    tr_error err;
    if (!tr_get_requested_job(request, &job)) return;
    if (tr_check_cancel_request(request, &err) != TR_OK)
        tr_respond_with_error(request, 400, &err);
    else if (start_action(get_actions(request), &job, false, &(tr_savepoint_request){.stops_job = true}, &err) != TR_OK)
        tr_respond_with_error(request, 409, &err);
    else
        tr_respond_json(request, 202, json_object());
}

static void submit_savepoint(tr_request *request, bool is_stop_route) {
    tr_served_job job;
    tr_savepoint_request savepoint;
    tr_error err;
    if (!tr_get_requested_job(request, &job)) return;
    if (tr_read_savepoint_request(request, is_stop_route, &savepoint, &err) != TR_OK ||
        start_action(get_actions(request), &job, true, &savepoint, &err) != TR_OK)
        tr_respond_with_error(request, 400, &err);
    else
        tr_respond_json(request, 202, json_pack("{s:s}", "request-id", savepoint.id));
}

void tr_serve_served_job_savepoint(tr_request *request) { submit_savepoint(request, false); }
void tr_serve_served_job_stop(tr_request *request) { submit_savepoint(request, true); }

void tr_serve_served_job_savepoint_status(tr_request *request) {
    tr_job_actions *self = get_actions(request);
    TR_SCOPED_LOCK(&self->lock);
    const job_action *action = find_action(self, request->path_parameters[0], request->path_parameters[1]);
    tr_respond_savepoint_status(request, request->path_parameters[1], action ? &action->savepoint : nullptr);
}
