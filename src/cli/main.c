/* main.c: picks the subcommand. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static const char help[] =
    "Tailrace runs Flink SQL on every core of one machine, or on many.\n"
    "\n"
    "Usage:\n"
    "  tailrace run [OPTIONS] job.sql      run a script; - reads it from standard input\n"
    "  tailrace run [OPTIONS] -e SQL       run these statements\n"
    "  tailrace run [OPTIONS] job.py ...   run a PyFlink program, with the arguments that follow it\n"
    "  tailrace serve --data-directory DIR run jobs and materialized tables for SQL clients\n"
    "  tailrace check [OPTIONS] job.sql    list all that is wrong or unsupported, and run nothing\n"
    "  tailrace describe FILE              print a CREATE TABLE for a file of JSON, CSV or Avro\n"
    "  tailrace state DIR                  list and verify the checkpoints or savepoint in DIR\n"
    "  tailrace state DIR --dump OPERATOR  print one operator's state\n"
    "  tailrace state DIR --savepoint OUT  copy the newest checkpoint to OUT, as a savepoint\n"
    "  tailrace top PORT [--once]          watch the job that was started with --web PORT\n"
    "  tailrace savepoint PORT [DIR]       write a savepoint in DIR without stopping it\n"
    "  tailrace stop PORT                  stop it; --savepoint DIR writes one first\n"
    "                                      these three take --job NAME if there are several jobs\n"
    "  tailrace cluster status|stop|reset  manage the job at --cluster and --name; stop takes --savepoint OUT\n"
    "  tailrace deploy kubernetes|yarn ... print manifests, or submit a service; see tailrace deploy --help\n"
    "  tailrace completion                 print a script that completes this command in bash or zsh\n"
    "  tailrace [OPTIONS]                  open a SQL shell\n"
    "  tailrace --help | --version\n"
    "\n"
    "Options:\n"
    "  -p THREADS       how many threads work; by default, one for each core\n"
    "  -D KEY=VALUE     a setting, as with SET; may be repeated\n"
    "  -i FILE          a script to run first; may be repeated\n"
    "  --config FILE    settings from a Flink config.yaml\n"
    "  --catalog FILE   keep tables and views in this file between runs\n"
    "  --web PORT       serve a dashboard, /metrics and REST on loopback, or on ADDRESS:PORT\n"
    "  --cluster HOSTS  share the job with other processes, through these Kafka brokers\n"
    "  --name JOB       its name, the same for all of them\n"
    "  --slots N        how many threads it has in all; by default 16\n"
    "  --standby        wait, with a copy of the state, until a process is lost\n"
    "  --python         run a script in the Python package, as ORC needs\n"
    "  --pyFiles A,B    Python files, directories or archives to import from\n"
    "  --pyModule NAME  run this Python module, with the arguments that follow\n"
    "  --output FORM    how queries print: table, changelog, csv or json;\n"
    "                   by default a table on a terminal and a changelog elsewhere\n"
    "\n"
    "Options of serve; without any port, it opens 5433, 8083 and --web 8081:\n"
    "  --postgres PORT  PostgreSQL's protocol, on loopback or on ADDRESS:PORT\n"
    "  --gateway PORT   Flink's SQL Gateway API, likewise\n"
    "  --tls-certificate FILE, --tls-key FILE\n"
    "                   PEM files, which any address but loopback needs\n"
    "\n"
    "Examples:\n"
    "  tailrace run -e \"SELECT status, COUNT(*) FROM 'events.jsonl' GROUP BY status\"\n"
    "  tailrace run -p 4 --output csv report.sql > report.csv\n"
    "  tail -f app.log | tailrace run errors.sql\n"
    "\n"
    "Exit status: 0 on success, 1 for a failed job, 2 for wrong usage, 130 if stopped before the end.\n";

int print_help(void) {
    fputs(help, stdout);
    return 0;
}

int report_usage_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("tailrace: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\nhint: tailrace --help shows the usage\n", stderr);
    va_end(args);
    return EXIT_USAGE;
}

int get_option_name_length(const char *argument) { return (int)strcspn(argument, "=: "); }

int report_invalid_setting(const char *argument) {
    int key_length = get_option_name_length(argument);
    return report_usage_error("-D takes KEY=VALUE, and '%.*s%s' has no '='", key_length, argument,
                              argument[key_length] ? "..." : "");
}

_Noreturn void exit_out_of_memory(void) {
    fputs("tailrace: out of memory\n", stderr);
    exit(EXIT_JOB_FAILED);
}

typedef int command_function(tailrace_session *session, int argc, char **argv);

static const struct {
    const char *name;
    command_function *function;
} commands[] = {{"run", run_command},
                {"check", check_command},
                {"describe", describe_command},
                {"state", state_command},
                {"top", top_command},
                {"savepoint", savepoint_command},
                {"stop", stop_command},
                {"cluster", cluster_command},
                {"deploy", deploy_command},
                {"serve", serve_command},
                {"completion", completion_command}};

static int run_in_session(command_function *command, int argc, char **argv) {
    tailrace_session *session = tailrace_open();
    if (!session) {
        fputs("tailrace: cannot start: out of memory or file descriptors\n", stderr);
        return EXIT_JOB_FAILED;
    }
    int status = command(session, argc, argv);
    int jobs_status = report_exit_status(session, tailrace_stop_background_jobs(session));
    tailrace_close(session);
    return status ? status : jobs_status;
}

int main(int argc, char **argv) {
    /* The write then fails instead, and is reported. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    const char *word = argc > 1 ? argv[1] : "-";
    if (strcmp(word, "help") == 0) return print_help();
    if (strcmp(word, "--version") == 0) return printf("tailrace %s\n", tailrace_version()) < 0;
    if (word[0] == '-') return run_in_session(shell_command, argc, argv);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(word, commands[i].name) == 0) return run_in_session(commands[i].function, argc - 1, argv + 1);
    if (access(word, F_OK) == 0 || strchr(word, '.'))
        return report_usage_error("'%s' is not a command: did you mean 'tailrace run %s'?", word, word);
    return report_usage_error(
        "'%s' is not a command: they are run, serve, check, describe, state, top, savepoint, stop, cluster and deploy",
        word);
}
