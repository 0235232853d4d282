#include "service/jobs/process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "filesystem/local/file.h"
#include "service/jobs/protocol.h"

static constexpr off_t MAX_LOG_FILE_BYTES = 1 << 20;
static constexpr size_t PIPE_BYTES = 1 << 16;

static tr_names make_arguments(const tr_service_context *service, const char *directory, tr_arena *arena) {
    tr_names arguments = {};
    TR_PUSH(arena, arguments, "tailrace");
    TR_PUSH(arena, arguments, "serve");
    TR_PUSH(arena, arguments, tr_arena_printf(arena, "-Dtailrace.serve.job=%s", directory));
    const char *memory_limit = tr_options_get_string(&service->settings, "tailrace.memory-limit", nullptr);
    if (memory_limit) TR_PUSH(arena, arguments, tr_arena_printf(arena, "-Dtailrace.memory-limit=%s", memory_limit));
    TR_PUSH(arena, arguments, nullptr);
    return arguments;
}

static tr_names make_environment(const tr_service_context *service, tr_arena *arena) {
    static constexpr char TOKEN_PREFIX[] = "TAILRACE_WEB_TOKEN=";
    tr_names variables = {};
    for (char **variable = environ; *variable; variable++)
        if (!tr_starts_with(*variable, TOKEN_PREFIX)) TR_PUSH(arena, variables, *variable);
    TR_PUSH(arena, variables, tr_arena_printf(arena, "%s%s", TOKEN_PREFIX, service->token));
    TR_PUSH(arena, variables, nullptr);
    return variables;
}

/* Returns 0 or an errno. The process gets its own group, so that Ctrl-C reaches only the server, which stops it. */
static int spawn_process(pid_t *pid, const char *executable, tr_names arguments, tr_names environment, int output_fd,
                         int socket_fd, int memory_pool_fd) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    bool has_actions = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO) == 0 &&
                       posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO) == 0 &&
                       posix_spawn_file_actions_adddup2(&actions, socket_fd, TR_JOB_SOCKET_FD) == 0 &&
                       posix_spawn_file_actions_adddup2(&actions, memory_pool_fd, TR_JOB_MEMORY_POOL_FD) == 0 &&
                       posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
                       posix_spawn_file_actions_addclosefrom_np(&actions, TR_JOB_MEMORY_POOL_FD + 1) == 0;
    int error_number = has_actions ? posix_spawn(pid, executable, &actions, &attributes, (char *const *)arguments.items,
                                                 (char *const *)environment.items)
                                   : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error_number;
}

tr_status tr_job_process_start(tr_job_process *self, const tr_service_context *service, const char *directory,
                               int memory_pool_fd, tr_arena *arena, tr_error *err) {
    self->log_path = tr_arena_printf(arena, "%s/" TR_JOB_LOG_FILE, directory);
    self->older_log_path = tr_arena_printf(arena, "%s.1", self->log_path);
    tr_names arguments = make_arguments(service, directory, arena), environment = make_environment(service, arena);
    int sockets[2] = {-1, -1}, output[2] = {-1, -1};
    int error_number = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0 ||
                               pipe2(output, O_CLOEXEC) != 0 || fcntl(output[0], F_SETFL, O_NONBLOCK) != 0
                           ? errno
                           : spawn_process(&self->pid, service->executable, arguments, environment, output[1],
                                           sockets[1], memory_pool_fd);
    tr_close_descriptor(&sockets[1]);
    tr_close_descriptor(&output[1]);
    self->socket_fd = sockets[0];
    self->output_fd = output[0];
    if (!error_number) return TR_OK;
    tr_close_descriptor(&self->socket_fd);
    tr_close_descriptor(&self->output_fd);
    return tr_fail(err, TR_IO, "cannot start a process for the job: %s", strerrordesc_np(error_number));
}

/* A log that cannot be written must not stop the job, so errors only lose the output. */
static void append_to_log(const tr_job_process *self, tr_bytes output) {
    struct stat log;
    if (stat(self->log_path, &log) == 0 && log.st_size + (off_t)output.length > MAX_LOG_FILE_BYTES &&
        rename(self->log_path, self->older_log_path) != 0)
        return;
    TR_SCOPED_DESCRIPTOR(fd, open(self->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, TR_PRIVATE_FILE_MODE));
    if (fd >= 0) (void)tr_file_write(fd, self->log_path, output, &(tr_error){});
}

bool tr_job_process_copy_output(tr_job_process *self) {
    if (self->output_fd < 0) return false;
    char output[PIPE_BYTES];
    ssize_t byte_count = read(self->output_fd, output, sizeof output);
    if (byte_count > 0) append_to_log(self, (tr_bytes){output, (size_t)byte_count});
    if (byte_count == 0) tr_close_descriptor(&self->output_fd);
    return byte_count > 0;
}

int tr_job_process_wait(tr_job_process *self) {
    int status = 0;
    (void)TEMP_FAILURE_RETRY(waitpid(self->pid, &status, 0));
    tr_job_process_copy_output(self);
    tr_close_descriptor(&self->output_fd);
    tr_close_descriptor(&self->socket_fd);
    return status;
}
