/* cli.h: the parts of the tailrace command. Like any other program, it uses the public header alone. */
#pragma once

#include <stdbool.h>

#include "tailrace.h"

enum { EXIT_JOB_FAILED = 1, EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

/* Prints an error in the command line, and returns EXIT_USAGE. */
int report_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The usage error for a -D argument without '='. It shows only the key, since the rest may be a secret. */
int report_invalid_setting(const char *argument);
/* The length of the option's name in `argument`, for an error that must not show a value. */
int get_option_name_length(const char *argument);
int print_help(void);
_Noreturn void exit_out_of_memory(void);

/* Each receives the arguments starting with its own name, and returns the exit status. */
int run_command(tailrace_session *session, int argc, char **argv);
int check_command(tailrace_session *session, int argc, char **argv);
int describe_command(tailrace_session *session, int argc, char **argv);
int serve_command(tailrace_session *session, int argc, char **argv);
int state_command(tailrace_session *session, int argc, char **argv);
int cluster_command(tailrace_session *session, int argc, char **argv);
int top_command(tailrace_session *session, int argc, char **argv);
int savepoint_command(tailrace_session *session, int argc, char **argv);
int stop_command(tailrace_session *session, int argc, char **argv);
int deploy_command(tailrace_session *session, int argc, char **argv);
int completion_command(tailrace_session *session, int argc, char **argv);
int shell_command(tailrace_session *session, int argc, char **argv);

/* ---- Options (options.c) ---- */

typedef struct {
    const char *sql; /* After -e. */
    const char *savepoint, *catalog;
    char **operands;
    int operand_count;
    char **init_scripts;
    int init_count;
    tailrace_output output;
    bool runs_program, needs_python; /* The second is for a SQL script that uses Python. */
    const char **python_arguments;   /* The options as python/tailrace/_launch.py takes them. */
    int python_argument_count;
} invocation;

/* Reads the options, applies those that configure the session, and calls `action`. */
int run_with_options(tailrace_session *session, int argc, char **argv,
                     int (*action)(tailrace_session *session, const invocation *arguments));

/* ---- Scripts (cli/commands/run.c) ---- */

int report_exit_status(const tailrace_session *session,
                       tailrace_status status); /* Prints any error. Exits if a stop timed out. */
/* For TAILRACE_STOP_TIMED_OUT: prints the error and exits, since the blocked threads cannot be joined. */
_Noreturn void exit_with_blocked_job(const tailrace_session *session);

/* Makes SIGINT and SIGTERM stop `session`. A NULL `session` restores their default action. */
void stop_on_signals(tailrace_session *session);

int run_init_scripts(tailrace_session *session, const invocation *arguments, bool is_interactive);
int run_file(tailrace_session *session, const char *path); /* "-" is standard input. */

/* If standard error is a terminal, shows progress there, and erases the progress line before each notice. */
void show_progress(tailrace_session *session);

/* ---- Python (python.c) ---- */

bool is_python_program(const char *path);
/* Whether the scripts, or the catalog file (which may be NULL), seem to use ORC, and Python has the package.
 */
bool requires_python_runner(const invocation *arguments, const char *catalog);
int run_python(const invocation *arguments); /* Returns only if Python cannot be started. */

/* ---- The shell's line editor (cli/shell/line_editor.c) ---- */

typedef struct line_editor line_editor;
typedef enum { READ_LINE, READ_INTERRUPTED, READ_END } read_outcome;

line_editor *line_editor_open(tailrace_session *session);
void line_editor_close(line_editor *self);
/* `*line` includes its newline, and is valid until the next call. */
read_outcome line_editor_read(line_editor *self, bool is_continuation, const char **line);
bool line_editor_is_empty(line_editor *self); /* After READ_INTERRUPTED: whether nothing had been typed on the line. */
void line_editor_add_history(line_editor *self, const char *statement);
