/* options.c: the options that the subcommands share. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

typedef struct {
    const char *key, *value;
} setting;

typedef struct {
    invocation arguments;
    const char *config;
    setting *settings;
    int setting_count;
    bool is_help_requested;
} command_line;

static void add_python_argument(invocation *arguments, const char *word, const char *value) {
    arguments->python_arguments[arguments->python_argument_count++] = word;
    arguments->python_arguments[arguments->python_argument_count++] = value;
}

static int add_setting(command_line *line, char *definition) {
    char *equals = strchr(definition, '=');
    if (!equals) return report_invalid_setting(definition);
    *equals = '\0';
    line->settings[line->setting_count++] = (setting){definition, equals + 1};
    return 0;
}

static int add_server_setting(command_line *line, const char *command, const char *key) {
    if (strcmp(command, "serve") != 0)
        return report_usage_error("--data-directory, --postgres, --gateway and --tls-* are for 'tailrace serve'");
    line->settings[line->setting_count++] = (setting){key, optarg};
    return 0;
}

static int choose_output(invocation *arguments, const char *name) {
    static const char *const names[] = {[TAILRACE_OUTPUT_TABLE] = "table", "changelog", "csv", "json"};
    for (arguments->output = TAILRACE_OUTPUT_TABLE; arguments->output <= TAILRACE_OUTPUT_JSON; arguments->output++)
        if (strcmp(name, names[arguments->output]) == 0) return 0;
    return report_usage_error("--output cannot be '%s': expected table, changelog, csv or json", name);
}

static int set_once(const char **value, const char *option) {
    if (*value) return report_usage_error("%s may be specified only once", option);
    *value = optarg;
    return 0;
}

static int read_options(command_line *line, int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, nullptr, 'o'},
                                            {"config", required_argument, nullptr, 'c'},
                                            {"catalog", required_argument, nullptr, 'k'},
                                            {"pyFiles", required_argument, nullptr, 'f'},
                                            {"pyModule", required_argument, nullptr, 'm'},
                                            {"cluster", required_argument, nullptr, 'B'},
                                            {"name", required_argument, nullptr, 'N'},
                                            {"slots", required_argument, nullptr, 'S'},
                                            {"standby", no_argument, nullptr, 'W'},
                                            {"savepoint", required_argument, nullptr, 'V'},
                                            {"python", no_argument, nullptr, 'Y'},
                                            {"web", required_argument, nullptr, 'w'},
                                            {"data-directory", required_argument, nullptr, 'd'},
                                            {"postgres", required_argument, nullptr, 'P'},
                                            {"gateway", required_argument, nullptr, 'G'},
                                            {"tls-certificate", required_argument, nullptr, 'C'},
                                            {"tls-key", required_argument, nullptr, 'K'},
                                            {"help", no_argument, nullptr, 'h'},
                                            {0}};
    invocation *arguments = &line->arguments;
    int status = 0;
    /* Operands come in their turn, since all that follows a Python program is its own. */
    for (int option; status == 0 && !arguments->runs_program &&
                     (option = getopt_long(argc, argv, "-:p:D:e:i:h", options, nullptr)) != -1;) {
        switch (option) {
        case 1:
            arguments->operands[arguments->operand_count++] = optarg;
            arguments->runs_program =
                arguments->operand_count == 1 && strcmp(argv[0], "run") == 0 && is_python_program(optarg);
            break;
        case 'Y':
        case 'f':
        case 'm':
            if (strcmp(argv[0], "run") != 0) return report_usage_error("Python options are only for 'tailrace run'");
            if (option != 'Y') add_python_argument(arguments, option == 'f' ? "files" : "module", optarg);
            arguments->needs_python = true;
            arguments->runs_program = option == 'm';
            break;
        case 'p': line->settings[line->setting_count++] = (setting){"parallelism.default", optarg}; break;
        case 'w': line->settings[line->setting_count++] = (setting){"tailrace.web", optarg}; break;
        case 'B': line->settings[line->setting_count++] = (setting){"tailrace.cluster.brokers", optarg}; break;
        case 'N': line->settings[line->setting_count++] = (setting){"tailrace.cluster.name", optarg}; break;
        case 'S': line->settings[line->setting_count++] = (setting){"tailrace.cluster.slots", optarg}; break;
        case 'W': line->settings[line->setting_count++] = (setting){"tailrace.cluster.standby", "true"}; break;
        case 'd': status = add_server_setting(line, argv[0], "tailrace.serve.data-directory"); break;
        case 'P': status = add_server_setting(line, argv[0], "tailrace.serve.postgres"); break;
        case 'G': status = add_server_setting(line, argv[0], "tailrace.serve.gateway"); break;
        case 'C': status = add_server_setting(line, argv[0], "tailrace.serve.tls.certificate"); break;
        case 'K': status = add_server_setting(line, argv[0], "tailrace.serve.tls.key"); break;
        case 'V':
            if (strcmp(argv[0], "cluster") != 0)
                return report_usage_error("--savepoint is for 'tailrace cluster stop'");
            status = set_once(&arguments->savepoint, "--savepoint");
            break;
        case 'D': status = add_setting(line, optarg); break;
        case 'e': status = set_once(&arguments->sql, "-e"); break;
        case 'i': arguments->init_scripts[arguments->init_count++] = optarg; break;
        case 'o': status = choose_output(arguments, optarg); break;
        case 'c': status = set_once(&line->config, "--config"); break;
        case 'k': status = set_once(&line->arguments.catalog, "--catalog"); break;
        case 'h': line->is_help_requested = true; break;
        case ':': return report_usage_error("%s needs a value", argv[optind - 1]);
        default:
            if (optopt == 'f') return report_usage_error("'-f' is not an option: write tailrace run [OPTIONS] job.sql");
            if (optopt) return report_usage_error("'-%c' is not an option", optopt);
            return report_usage_error("'%.*s' is not an option", get_option_name_length(argv[optind - 1]),
                                      argv[optind - 1]);
        }
    }
    while (optind < argc) arguments->operands[arguments->operand_count++] = argv[optind++];
    return status;
}

/* Wherever they stand on the line, -D and -p win over the file. */
static int configure_session(tailrace_session *session, const command_line *line) {
    tailrace_print_to(session, STDOUT_FILENO, line->arguments.output);
    tailrace_status status = line->config ? tailrace_read_config(session, line->config) : TAILRACE_OK;
    for (int i = 0; status == TAILRACE_OK && i < line->setting_count; i++)
        status = tailrace_set(session, line->settings[i].key, line->settings[i].value);
    if (status == TAILRACE_OK && line->arguments.catalog)
        status = tailrace_open_catalog(session, line->arguments.catalog);
    if (status == TAILRACE_OK) return 0;
    fprintf(stderr, "tailrace: %s\n", tailrace_error(session));
    return EXIT_USAGE;
}

static int delegate_to_python(command_line *line) {
    invocation *arguments = &line->arguments;
    if (arguments->runs_program && (arguments->sql || arguments->init_count || arguments->output))
        return report_usage_error("-e, -i and --output are for SQL scripts, not for a Python program");
    if (!arguments->runs_program && arguments->operand_count != !arguments->sql)
        return report_usage_error("specify one script: a file, - for standard input, or -e SQL");
    for (int i = 0; i < line->setting_count; i++) {
        add_python_argument(arguments, "key", line->settings[i].key);
        add_python_argument(arguments, "value", line->settings[i].value);
    }
    for (int i = 0; i < arguments->init_count; i++) add_python_argument(arguments, "init", arguments->init_scripts[i]);
    if (line->config) add_python_argument(arguments, "config", line->config);
    if (line->arguments.catalog) add_python_argument(arguments, "catalog", line->arguments.catalog);
    if (arguments->sql) add_python_argument(arguments, "sql", arguments->sql);
    return run_python(arguments);
}

int run_with_options(tailrace_session *session, int argc, char **argv,
                     int (*action)(tailrace_session *session, const invocation *arguments)) {
    command_line line = {.arguments.init_scripts = calloc((size_t)argc, sizeof(char *)),
                         .arguments.operands = calloc((size_t)argc, sizeof(char *)),
                         .arguments.python_arguments = calloc(4 * (size_t)argc, sizeof(char *)),
                         .settings = calloc((size_t)argc, sizeof(setting))};
    if (!line.arguments.init_scripts || !line.arguments.operands || !line.arguments.python_arguments || !line.settings)
        exit_out_of_memory();
    int status = read_options(&line, argc, argv);
    if (status == 0 && !line.is_help_requested) status = configure_session(session, &line);
    bool is_for_python =
        line.arguments.runs_program || line.arguments.needs_python ||
        (status == 0 && strcmp(argv[0], "run") == 0 && requires_python_runner(&line.arguments, line.arguments.catalog));
    if (status == 0)
        status = line.is_help_requested ? print_help()
                 : is_for_python        ? delegate_to_python(&line)
                                        : action(session, &line.arguments);
    free((void *)line.arguments.operands);
    free((void *)line.arguments.python_arguments);
    free(line.arguments.init_scripts);
    free(line.settings);
    return status;
}
