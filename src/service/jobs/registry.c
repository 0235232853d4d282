#include "service/jobs/registry.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "base/sanitize.h"
#include "engine/stop.h"
#include "filesystem/filesystem.h"
#include "runtime/job_handle/job_handle.h"
#include "service/jobs/supervisor.h"
#include "state/memory_pool.h"

/* Share 0 of the memory pool is the server's own. */
static constexpr int MAX_RUNNING_JOBS = TR_MAX_MEMORY_SHARES - 1;
static constexpr int MAX_ENDED_JOBS = 100;
static constexpr size_t MAX_NAME_BYTES = 200;
/* A process times its own stop and names the cause, so it gets this much longer. */
static constexpr int64_t KILL_GRACE_MS = 3000;

typedef struct job_entry {
    tr_supervised_job job;
    tr_arena *arena;
    bool is_acquired; /* A call is changing the job. Only that call may use its supervisor, or free the entry. */
    struct job_entry *next;
} job_entry;

struct tr_job_registry {
    tr_job_environment environment; /* Its lock also guards the list and `is_acquired`. */
    tr_arena *arena;
    tr_path directory;
    const char *working_directory;
    job_entry *entries; /* Oldest first. */
};

/* ---- Entries ---- */

static void destroy_entry(job_entry *entry) {
    tr_job_supervisor_join(&entry->job);
    tr_arena_destroy(entry->arena);
}

static job_entry *create_entry(tr_job_registry *self, const char *id) {
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    job_entry *entry = TR_NEW(arena, job_entry);
    entry->arena = arena;
    entry->job.environment = &self->environment;
    entry->job.id = tr_arena_copy_string(arena, tr_bytes_from_string(id));
    entry->job.directory = tr_path_join(arena, self->directory, id).text;
    return entry;
}

static void insert_entry(tr_job_registry *self, job_entry *entry) {
    TR_SCOPED_LOCK(&self->environment.lock);
    job_entry **link = &self->entries;
    while (*link && (*link)->job.record.start_ms <= entry->job.record.start_ms) link = &(*link)->next;
    entry->next = *link;
    *link = entry;
}

static tr_status find_entry_locked(const tr_job_registry *self, const char *id, job_entry **entry, tr_error *err) {
    for (*entry = self->entries; *entry; *entry = (*entry)->next)
        if (strcmp((*entry)->job.id, id) == 0) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "there is no job '%s'", id), "SHOW JOBS lists the jobs");
}

/* The exclusive use of an entry. */
typedef struct {
    tr_job_registry *registry;
    job_entry *entry; /* nullptr if none is held. */
} entry_lease;

static tr_status acquire_entry(entry_lease *lease, const char *id, tr_error *err) {
    tr_job_environment *environment = &lease->registry->environment;
    TR_SCOPED_LOCK(&environment->lock);
    for (job_entry *entry;; pthread_cond_wait(&environment->changed, &environment->lock)) {
        TR_TRY(find_entry_locked(lease->registry, id, &entry, err));
        if (entry->is_acquired) continue;
        entry->is_acquired = true;
        lease->entry = entry;
        return TR_OK;
    }
}

static void release_entry(entry_lease *lease) {
    TR_SCOPED_LOCK(&lease->registry->environment.lock);
    if (lease->entry) lease->entry->is_acquired = false;
    pthread_cond_broadcast(&lease->registry->environment.changed);
}

static const char *copy_text(tr_arena *arena, const char *text) {
    return *text ? tr_arena_copy_string(arena, tr_bytes_from_string(text)) : nullptr;
}

static tr_served_job copy_job_locked(const tr_supervised_job *job, tr_arena *arena) {
    const tr_job_record *record = &job->record;
    return (tr_served_job){
        .id = copy_text(arena, job->id),
        .name = copy_text(arena, record->name) ?: "",
        .owner = copy_text(arena, record->owner),
        .state = record->state,
        .start_ms = record->start_ms,
        .end_ms = record->end_ms,
        .restart_count = record->restart_count,
        .error = copy_text(arena, record->error),
        .savepoint_path = copy_text(arena, record->savepoint_path),
        .web_address = job->web_port ? tr_arena_printf(arena, "127.0.0.1:%d", job->web_port) : nullptr,
        .checkpoint_directory = copy_text(arena, record->checkpoint_directory),
        .log_path = tr_arena_printf(arena, "%s/" TR_JOB_LOG_FILE, job->directory),
    };
}

/* ---- Files ---- */

static tr_status write_script(const tr_supervised_job *job, tr_bytes script, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    return tr_file_replace_private(tr_path_join(arena, tr_make_local_path(job->directory), TR_JOB_SCRIPT_FILE), script,
                                   true, err);
}

/* The job is not supervised. If the rest of its directory cannot be deleted, the next start of the server does that. */
static tr_status delete_job(entry_lease *lease, tr_error *err) {
    tr_job_registry *self = lease->registry;
    job_entry *entry = lease->entry;
    tr_path directory = tr_make_local_path(entry->job.directory);
    TR_TRY(tr_file_remove(tr_path_join(entry->arena, directory, TR_JOB_RECORD_FILE), err));
    pthread_mutex_lock(&self->environment.lock);
    job_entry **link = &self->entries;
    while (*link != entry) link = &(*link)->next;
    *link = entry->next;
    pthread_mutex_unlock(&self->environment.lock);
    lease->entry = nullptr;
    TR_DEFER(destroy_entry, entry);
    TR_TRY(tr_directory_sync(directory, err));
    return tr_directory_remove_tree(directory, err);
}

/* A materialized table removes its own jobs. */
static job_entry *acquire_expired_entry(tr_job_registry *self) {
    TR_SCOPED_LOCK(&self->environment.lock);
    job_entry *oldest = nullptr;
    int ended_count = 0;
    for (job_entry *entry = self->entries; entry; entry = entry->next) {
        const tr_job_record *record = &entry->job.record;
        if (!record->end_ms || record->owner[0] || entry->is_acquired) continue;
        tr_job_supervisor_join(&entry->job); /* Its thread needs the lock no more. */
        ended_count++;
        if (!oldest || record->end_ms < oldest->job.record.end_ms) oldest = entry;
    }
    if (ended_count <= MAX_ENDED_JOBS) return nullptr;
    oldest->is_acquired = true;
    return oldest;
}

static void prune_history(tr_job_registry *self) {
    for (;;) {
        entry_lease lease = {self, acquire_expired_entry(self)};
        TR_DEFER(release_entry, &lease);
        if (!lease.entry) return;
        tr_error err;
        if (delete_job(&lease, &err) == TR_OK) continue;
        tr_session_log(self->environment.service->session, TR_LOG_NOTICE, err.message);
        return;
    }
}

/* ---- Starting ---- */

static tr_status reserve_memory_share(tr_job_registry *self, tr_supervised_job *job, tr_error *err) {
    TR_SCOPED_LOCK(&self->environment.lock);
    bool is_taken[TR_MAX_MEMORY_SHARES] = {};
    for (const job_entry *entry = self->entries; entry; entry = entry->next) is_taken[entry->job.memory_share] = true;
    for (int share = 1; share <= MAX_RUNNING_JOBS && !job->memory_share; share++)
        if (!is_taken[share]) job->memory_share = share;
    if (job->memory_share) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_IO, "the server already runs %d jobs", MAX_RUNNING_JOBS),
                        "stop one, or combine several in a statement set");
}

typedef struct {
    tr_job_registry *registry;
    tr_supervised_job *job;
    tr_bytes script;
    tr_job_record record;
} job_start;

static tr_status store_started_job(void *argument, tr_error *err) {
    const job_start *start = argument;
    TR_TRY(tr_directory_create_private(tr_make_local_path(start->job->directory), err));
    TR_TRY(tr_directory_sync(start->registry->directory, err));
    if (start->script.length) TR_TRY(write_script(start->job, start->script, err));
    return tr_job_record_write(start->job->directory, &start->record, err);
}

/* The job is not supervised. Its record is stored first, so that no process ever writes for a job that a kill of the
 * server would forget. */
static tr_status start_job(tr_job_registry *self, tr_supervised_job *job, tr_bytes script, tr_cancellation cancellation,
                           tr_error *err) {
    job_start start = {self, job, script, job->record};
    start.record.state = job->record.has_started ? TR_SERVED_JOB_RESTARTING : TR_SERVED_JOB_RUNNING;
    start.record.end_ms = 0;
    start.record.error[0] = '\0';
    TR_TRY(reserve_memory_share(self, job, err));
    tr_status status = tr_catch_errors(store_started_job, &start, err);
    pthread_mutex_lock(&self->environment.lock);
    if (status == TR_OK)
        job->record = start.record;
    else
        job->memory_share = 0;
    pthread_mutex_unlock(&self->environment.lock);
    TR_TRY(status);
    TR_TRY(tr_job_supervisor_start(job, err));
    return tr_job_supervisor_wait_for_start(job, cancellation, err);
}

static bool is_job_id(const char *name) {
    return strlen(name) == TR_JOB_ID_LENGTH && strspn(name, "0123456789abcdef") == TR_JOB_ID_LENGTH;
}

/* A directory without a record is left from a submission or a removal that a crash interrupted. */
static tr_status load_job(tr_job_registry *self, const char *id, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_path directory = tr_path_join(arena, self->directory, id);
    tr_file_info file;
    TR_TRY(tr_file_stat(tr_path_join(arena, directory, TR_JOB_RECORD_FILE), &file, err));
    if (file.kind == TR_FILE_MISSING) return tr_directory_remove_tree(directory, err);
    tr_job_record record;
    TR_TRY(tr_job_record_read(directory.text, &record, err));
    if (record.state == TR_SERVED_JOB_RUNNING) record.state = TR_SERVED_JOB_RESTARTING;
    job_entry *entry = create_entry(self, id);
    entry->job.record = record;
    insert_entry(self, entry);
    return TR_OK;
}

static tr_status open_environment(tr_job_registry *self, tr_service_context *service, tr_error *err) {
    tr_job_environment *environment = &self->environment;
    tr_path data_directory = tr_make_local_path(service->data_directory);
    self->directory = tr_path_join(self->arena, data_directory, "jobs");
    environment->savepoint_directory = tr_path_join(self->arena, data_directory, "savepoints").text;
    self->working_directory = getcwd(TR_RAW_ARRAY(self->arena, char, PATH_MAX), PATH_MAX);
    if (!self->working_directory) return tr_fail_errno(err, "cannot determine the working directory");
    int64_t stop_timeout_ms;
    TR_TRY(tr_get_stop_timeout_ms(&service->settings, &stop_timeout_ms, err));
    environment->kill_timeout_ms = tr_saturating_add(stop_timeout_ms, KILL_GRACE_MS);
    TR_TRY(tr_memory_pool_create(&environment->memory_pool_fd, err));
    return tr_directory_create_private(self->directory, err);
}

tr_status tr_job_registry_open(tr_service_context *service, tr_job_registry **registry, tr_error *err) {
    tr_arena *arena = tr_arena_create_child(service->arena);
    tr_job_registry *self = *registry = TR_NEW(arena, tr_job_registry);
    *self = (tr_job_registry){{service, .memory_pool_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER}, arena};
    tr_cond_init_monotonic(&self->environment.changed);
    TR_TRY(open_environment(self, service, err));
    tr_names names;
    TR_TRY(tr_directory_list(self->directory, arena, &names, err));
    for (int i = 0; i < names.count; i++)
        if (is_job_id(names.items[i])) TR_TRY(load_job(self, names.items[i], err));
    prune_history(self);
    for (job_entry *entry = self->entries; entry; entry = entry->next) {
        if (entry->job.record.state != TR_SERVED_JOB_RESTARTING) continue;
        TR_TRY(reserve_memory_share(self, &entry->job, err));
        TR_TRY(tr_job_supervisor_start(&entry->job, err));
    }
    return TR_OK;
}

static void request_shutdown(tr_job_registry *self) {
    TR_SCOPED_LOCK(&self->environment.lock);
    for (job_entry *entry = self->entries; entry; entry = entry->next)
        tr_job_supervisor_request_shutdown_locked(&entry->job);
}

static bool has_supervised_job_locked(const tr_job_registry *self) {
    for (const job_entry *entry = self->entries; entry; entry = entry->next)
        if (entry->job.memory_share) return true;
    return false;
}

int64_t tr_job_registry_get_kill_timeout_ms(const tr_job_registry *registry) {
    return registry->environment.kill_timeout_ms;
}

void tr_job_registry_prepare_exit(tr_job_registry *registry) {
    tr_job_environment *environment = &registry->environment;
    request_shutdown(registry);
    struct timespec deadline = tr_make_deadline(environment->kill_timeout_ms);
    pthread_mutex_lock(&environment->lock);
    while (has_supervised_job_locked(registry) &&
           tr_cond_wait_until(&environment->changed, &environment->lock, deadline))
        continue;
    pthread_mutex_unlock(&environment->lock);
}

void tr_job_registry_close(tr_job_registry *registry) {
    if (!registry) return;
    request_shutdown(registry);
    while (registry->entries) {
        job_entry *entry = registry->entries;
        registry->entries = entry->next;
        destroy_entry(entry);
    }
    tr_close_descriptor(&registry->environment.memory_pool_fd);
    pthread_cond_destroy(&registry->environment.changed);
    pthread_mutex_destroy(&registry->environment.lock);
}

/* ---- Changing jobs ---- */

tr_status tr_job_registry_submit(tr_job_registry *registry, tr_job_submission submission, tr_arena *arena,
                                 tr_served_job *job, tr_error *err) {
    prune_history(registry);
    tr_job_record record = {.start_ms = tr_get_wall_clock_ms()};
    snprintf(record.name, sizeof record.name, "%s",
             tr_sanitize_text(arena, tr_bytes_from_string(submission.name), MAX_NAME_BYTES));
    if (submission.owner &&
        snprintf(record.owner, sizeof record.owner, "%s", submission.owner) >= (int)sizeof record.owner)
        return tr_fail(err, TR_BAD_SQL, "the table's qualified name must have under %zu bytes", sizeof record.owner);
    if (!tr_is_valid_utf8(tr_bytes_from_string(registry->working_directory)))
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "the path of the server's working directory is not UTF-8"),
                            "start the server in another directory");
    snprintf(record.working_directory, sizeof record.working_directory, "%s", registry->working_directory);

    char id[TR_JOB_ID_LENGTH + 1];
    tr_generate_id(id);
    entry_lease lease = {registry, create_entry(registry, id)};
    TR_DEFER(release_entry, &lease);
    lease.entry->job.record = record;
    lease.entry->is_acquired = true;
    insert_entry(registry, lease.entry);
    tr_status status = start_job(registry, &lease.entry->job, submission.script, submission.cancellation, err);
    if (status == TR_OK) return tr_job_registry_get(registry, id, arena, job, err);
    (void)delete_job(&lease, &(tr_error){});
    return status;
}

static tr_status control_job(tr_supervised_job *job, tr_job_stop_options options, bool keeps_running, tr_error *err) {
    tr_job_control_message request = {options.writes_savepoint, options.drains, keeps_running};
    if (options.savepoint_directory && snprintf(request.savepoint_directory, sizeof request.savepoint_directory, "%s",
                                                options.savepoint_directory) >= (int)sizeof request.savepoint_directory)
        return tr_fail(err, TR_BAD_SQL, "the savepoint directory must have under %d bytes", PATH_MAX);
    if (tr_job_supervisor_send_request(job, &request)) return tr_job_supervisor_wait_for_request(job, err);
    if (!job->record.end_ms) return tr_fail(err, TR_CANCELLED, "the server is stopping");
    if (!options.writes_savepoint && !options.drains) return TR_OK;
    return tr_fail(err, TR_BAD_SQL, "job '%s' has already ended", job->id);
}

tr_status tr_job_registry_stop(tr_job_registry *registry, const char *id, tr_job_stop_options options, tr_arena *arena,
                               tr_served_job *job, tr_error *err) {
    entry_lease lease = {registry};
    TR_DEFER(release_entry, &lease);
    TR_TRY(acquire_entry(&lease, id, err));
    TR_TRY(control_job(&lease.entry->job, options, false, err));
    return tr_job_registry_get(registry, id, arena, job, err);
}

tr_status tr_job_registry_write_savepoint(tr_job_registry *registry, const char *id, const char *directory,
                                          tr_arena *arena, tr_served_job *job, tr_error *err) {
    entry_lease lease = {registry};
    TR_DEFER(release_entry, &lease);
    TR_TRY(acquire_entry(&lease, id, err));
    tr_job_stop_options options = {.writes_savepoint = true, .savepoint_directory = directory};
    TR_TRY(control_job(&lease.entry->job, options, true, err));
    return tr_job_registry_get(registry, id, arena, job, err);
}

tr_status tr_job_registry_resume(tr_job_registry *registry, const char *id, tr_bytes script, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    entry_lease lease = {registry};
    TR_DEFER(release_entry, &lease);
    TR_TRY(acquire_entry(&lease, id, err));
    tr_served_job job;
    TR_TRY(tr_job_registry_get(registry, id, arena, &job, err));
    if (job.end_ms && job.state != TR_SERVED_JOB_FINISHED)
        return start_job(registry, &lease.entry->job, script, (tr_cancellation){}, err);
    return tr_fail(err, TR_BAD_SQL, "job '%s' is %s, and only a stopped or failed job can be restarted", id,
                   tr_served_job_state_get_name(job.state));
}

tr_status tr_job_registry_remove(tr_job_registry *registry, const char *id, tr_error *err) {
    entry_lease lease = {registry};
    TR_DEFER(release_entry, &lease);
    TR_TRY(acquire_entry(&lease, id, err));
    /* A plain stop always ends the job. It fails only to store a record, which is deleted next. */
    (void)control_job(&lease.entry->job, (tr_job_stop_options){}, false, err);
    return delete_job(&lease, err);
}

/* ---- Reading ---- */

tr_status tr_job_registry_get(tr_job_registry *registry, const char *id, tr_arena *arena, tr_served_job *job,
                              tr_error *err) {
    TR_SCOPED_LOCK(&registry->environment.lock);
    job_entry *entry;
    TR_TRY(find_entry_locked(registry, id, &entry, err));
    *job = copy_job_locked(&entry->job, arena);
    return TR_OK;
}

tr_served_jobs tr_job_registry_list(tr_job_registry *registry, tr_arena *arena) {
    TR_SCOPED_LOCK(&registry->environment.lock);
    tr_served_jobs jobs = {};
    for (const job_entry *entry = registry->entries; entry; entry = entry->next)
        TR_PUSH(arena, jobs, copy_job_locked(&entry->job, arena));
    return jobs;
}

const char *tr_served_job_state_get_name(tr_served_job_state state) {
    static const tr_job_state flink_states[] = {
        [TR_SERVED_JOB_RUNNING] = TR_JOB_RUNNING,   [TR_SERVED_JOB_RESTARTING] = TR_JOB_RESTARTING,
        [TR_SERVED_JOB_FINISHED] = TR_JOB_FINISHED, [TR_SERVED_JOB_STOPPED] = TR_JOB_CANCELED,
        [TR_SERVED_JOB_FAILED] = TR_JOB_FAILED,     [TR_SERVED_JOB_STOPPED_WITH_SAVEPOINT] = TR_JOB_FINISHED,
    };
    return tr_get_job_state_name(flink_states[state]);
}
