/* completion.c: the subcommand that prints the script for shell completion, and the setting keys that it offers. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static const char script[] = {
#embed "completion.bash" suffix(, 0)
};

/* Of the names that a new session knows, only a setting's key has a dot. */
static void print_setting_key(void *user, const char *name) {
    if (strchr(name, '.')) puts(name);
}

int completion_command(tailrace_session *session, int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--settings") == 0)
        return report_exit_status(session, tailrace_list_names(session, print_setting_key, nullptr));
    if (argc > 2 || (argc == 2 && strcmp(argv[1], "bash") != 0 && strcmp(argv[1], "zsh") != 0))
        return report_usage_error("completion is available for bash and zsh: source <(tailrace completion)");
    return fputs(script, stdout) < 0;
}
