/* run.c: the subcommands that take one script or file: run, check and describe. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

typedef int script_action(tailrace_session *session, const char *name, const char *sql, size_t length);

static tailrace_session *running_session;
static volatile sig_atomic_t signalled;
static _Atomic int64_t first_signal_ms; /* On the monotonic clock, or 0. */

/* A second signal has its usual effect, for a job that is slow to stop. One that follows immediately is a duplicate:
 * timeout(1), for example, signals both the process and its group. */
static void handle_stop_signal(int signal_number) {
    constexpr int64_t DUPLICATE_SIGNAL_MS = 250;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
    if (first_signal_ms == 0) {
        first_signal_ms = now_ms;
        signalled = true;
        tailrace_stop(running_session);
    } else if (now_ms - first_signal_ms > DUPLICATE_SIGNAL_MS) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

void stop_on_signals(tailrace_session *session) {
    struct sigaction action = {.sa_handler = session ? handle_stop_signal : SIG_DFL, .sa_flags = SA_RESTART};
    first_signal_ms = 0;
    if (session) running_session = session;
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
}

/* The alarm ends the process if standard error is blocked too. */
_Noreturn void exit_with_blocked_job(const tailrace_session *session) {
    constexpr unsigned LOG_TIMEOUT_S = 2;
    alarm(LOG_TIMEOUT_S);
    tailrace_log(session, TAILRACE_ERROR, tailrace_error(session));
    _exit(EXIT_JOB_FAILED);
}

int report_exit_status(const tailrace_session *session, tailrace_status status) {
    if (status == TAILRACE_OK || status == TAILRACE_CLOSED) return 0;
    if (status == TAILRACE_STOP_TIMED_OUT) exit_with_blocked_job(session);
    tailrace_log(session, TAILRACE_ERROR, tailrace_error(session));
    return status == TAILRACE_STOPPED || status == TAILRACE_INCOMPLETE ? EXIT_INTERRUPTED : EXIT_JOB_FAILED;
}

static int run_sql_in_mode(tailrace_session *session, const char *name, const char *sql, size_t length,
                           tailrace_script_mode mode) {
    show_progress(session);
    stop_on_signals(session);
    tailrace_status status = tailrace_run_script(session, name, sql, length, mode);
    stop_on_signals(nullptr);
    return report_exit_status(session, status);
}

static int run_sql(tailrace_session *session, const char *name, const char *sql, size_t length) {
    return run_sql_in_mode(session, name, sql, length, TAILRACE_SCRIPT_LAST);
}

static int run_init_sql(tailrace_session *session, const char *name, const char *sql, size_t length) {
    return run_sql_in_mode(session, name, sql, length, TAILRACE_SCRIPT_INIT);
}

static int run_interactive_sql(tailrace_session *session, const char *name, const char *sql, size_t length) {
    return run_sql_in_mode(session, name, sql, length, TAILRACE_SCRIPT_INTERACTIVE);
}

static int check_sql(tailrace_session *session, const char *name, const char *sql, size_t length) {
    int status = report_exit_status(session, tailrace_check(session, name, sql, length));
    if (status == 0) printf("%s: no problems\n", name);
    return status;
}

static int apply_to_file(tailrace_session *session, const char *path, script_action *action) {
    enum { MAX_READ_BYTES = 128 << 20 }; /* Above the library's limit, so that the library reports the error. */
    bool from_input = strcmp(path, "-") == 0;
    FILE *file = from_input ? stdin : fopen(path, "rb");
    if (!file) return report_usage_error("cannot read '%s': %s", path, strerror(errno));
    char *sql = nullptr, chunk[4096];
    size_t length = 0;
    FILE *stream = open_memstream(&sql, &length);
    if (!stream) exit_out_of_memory();
    for (size_t total = 0; total < MAX_READ_BYTES && !feof(file) && !ferror(file);) {
        size_t byte_count = fread(chunk, 1, sizeof chunk, file);
        if (fwrite(chunk, 1, byte_count, stream) != byte_count) exit_out_of_memory();
        total += byte_count;
    }
    int error_number = ferror(file) ? errno : 0;
    if (fclose(stream) != 0) exit_out_of_memory();
    if (!from_input) fclose(file);
    int status = error_number ? report_usage_error("cannot read '%s': %s", path, strerror(error_number))
                              : action(session, from_input ? "<stdin>" : path, sql, length);
    free(sql);
    return status;
}

int run_file(tailrace_session *session, const char *path) { return apply_to_file(session, path, run_sql); }

int run_init_scripts(tailrace_session *session, const invocation *arguments, bool is_interactive) {
    int status = 0;
    for (int i = 0; status == 0 && i < arguments->init_count; i++) {
        status =
            apply_to_file(session, arguments->init_scripts[i], is_interactive ? run_interactive_sql : run_init_sql);
        if (status == 0 && signalled) status = EXIT_INTERRUPTED;
    }
    return status;
}

static int apply_to_script(tailrace_session *session, const invocation *arguments, script_action *action) {
    return arguments->sql ? action(session, "<-e>", arguments->sql, strlen(arguments->sql))
                          : apply_to_file(session, arguments->operands[0], action);
}

static int require_one_script(const invocation *arguments) {
    if (arguments->operand_count == (arguments->sql ? 0 : 1)) return 0;
    return report_usage_error("specify one script: a file, - for standard input, or -e SQL");
}

static int run_script(tailrace_session *session, const invocation *arguments) {
    int status = require_one_script(arguments);
    if (status == 0) status = run_init_scripts(session, arguments, false);
    return status ? status : apply_to_script(session, arguments, run_sql);
}

static int check_scripts(tailrace_session *session, const invocation *arguments) {
    int worst = require_one_script(arguments);
    for (int i = 0; worst != EXIT_USAGE && i <= arguments->init_count; i++) {
        int status = i < arguments->init_count ? apply_to_file(session, arguments->init_scripts[i], check_sql)
                                               : apply_to_script(session, arguments, check_sql);
        if (status > worst) worst = status;
    }
    return worst;
}

static int describe_file(tailrace_session *session, const invocation *arguments) {
    if (arguments->operand_count != 1 || arguments->sql || arguments->init_count)
        return report_usage_error("describe takes one file, directory or glob, and no script");
    static const char opening[] = "SHOW CREATE TABLE '";
    const char *path = arguments->operands[0];
    char *sql = malloc(sizeof opening + 2 * strlen(path));
    if (!sql) exit_out_of_memory();
    char *end = stpcpy(sql, opening);
    for (; *path; *end++ = *path++)
        if (*path == '\'') *end++ = '\'';
    *end++ = '\'';
    int status = run_sql(session, "<describe>", sql, (size_t)(end - sql));
    free(sql);
    return status;
}

int run_command(tailrace_session *session, int argc, char **argv) {
    return run_with_options(session, argc, argv, run_script);
}
int check_command(tailrace_session *session, int argc, char **argv) {
    return run_with_options(session, argc, argv, check_scripts);
}
int describe_command(tailrace_session *session, int argc, char **argv) {
    return run_with_options(session, argc, argv, describe_file);
}
