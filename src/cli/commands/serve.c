/* serve.c: the subcommand that runs the server. */
#include "cli/cli.h"

static int run_server(tailrace_session *session, const invocation *arguments) {
    if (arguments->operand_count || arguments->sql || arguments->init_count || arguments->output)
        return report_usage_error("serve takes no script: connect to it, and send the statements");
    if (arguments->catalog) return report_usage_error("serve keeps its catalog in --data-directory, not in --catalog");
    stop_on_signals(session);
    /* Unlike its target, this link still names the running version after an upgrade has replaced the file. */
    tailrace_status status = tailrace_serve(session, "/proc/self/exe");
    stop_on_signals(nullptr);
    return report_exit_status(session, status);
}

int serve_command(tailrace_session *session, int argc, char **argv) {
    return run_with_options(session, argc, argv, run_server);
}
