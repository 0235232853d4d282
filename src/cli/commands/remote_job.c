#include "cli/commands/remote_job.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

const char *get_string_member(const json_t *object, const char *member) {
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

bool has_ended(const char *state) {
    return strcmp(state, "FINISHED") == 0 || strcmp(state, "CANCELED") == 0 || strcmp(state, "FAILED") == 0;
}

void print_sanitized(const char *text, int max_characters) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if ((*c & 0xC0) != 0x80 && max_characters-- <= 0) break;
        bool is_high_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        c += is_high_control;
        putchar(is_high_control || *c < ' ' || *c == 0x7F ? '?' : *c);
    }
}

int report_remote_failure(const remote_job *job) {
    fprintf(stderr, "tailrace: %s\n", tailrace_error(job->session));
    return EXIT_JOB_FAILED;
}

static tailrace_status send_request(const remote_job *job, const char *method, const char *path, const json_t *body,
                                    json_t **response) {
    char *text = body ? json_dumps(body, 0) : nullptr;
    if (body && !text) exit_out_of_memory();
    const char *arguments;
    tailrace_status status = tailrace_ask(job->session, job->address, method, path, text, &arguments);
    free(text);
    *response = status == TAILRACE_OK ? json_loads(arguments, 0, nullptr) : nullptr;
    return status;
}

tailrace_status send_job_request(const remote_job *job, const char *method, const char *route, const json_t *body,
                                 json_t **response) {
    char path[160];
    snprintf(path, sizeof path, "/jobs/%s%s", job->job_id, route);
    return send_request(job, method, path, body, response);
}

static bool matches_job(const json_t *listed, const char *requested_job) {
    if (strlen(get_string_member(listed, "jid")) != 32 ||
        strspn(get_string_member(listed, "jid"), "0123456789abcdef") != 32)
        return false;
    return !requested_job || strcmp(get_string_member(listed, "name"), requested_job) == 0 ||
           strcmp(get_string_member(listed, "jid"), requested_job) == 0;
}

static bool matches_running_job(const json_t *listed, const char *requested_job) {
    return matches_job(listed, requested_job) && !has_ended(get_string_member(listed, "state"));
}

static const json_t *find_last_ended_job(const json_t *jobs, const char *requested_job) {
    const json_t *last = nullptr;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *listed = json_array_get(jobs, i);
        if (matches_job(listed, requested_job) && json_integer_value(json_object_get(listed, "end-time")) >
                                                      json_integer_value(json_object_get(last, "end-time")))
            last = listed;
    }
    return last;
}

/* With `accepts_ended_job`, a job that has ended is selected if no running job matches. */
static int find_job(remote_job *job, const char *requested_job, bool accepts_ended_job) {
    json_t *overview, *listed;
    if (send_request(job, "GET", "/jobs/overview", nullptr, &overview) != TAILRACE_OK)
        return report_remote_failure(job);
    size_t index, found = 0;
    const json_t *selected = nullptr;
    json_array_foreach(json_object_get(overview, "jobs"), index, listed) {
        if (matches_running_job(listed, requested_job) && found++ == 0) selected = listed;
    }
    if (found == 0 && accepts_ended_job) {
        selected = find_last_ended_job(json_object_get(overview, "jobs"), requested_job);
        found = selected != nullptr;
    }
    snprintf(job->job_id, sizeof job->job_id, "%s", get_string_member(selected, "jid"));
    if (found == 0) fprintf(stderr, "tailrace: no %sjob is running there\n", requested_job ? "such " : "");
    if (found > 1) fputs("tailrace: several jobs are running there\nhint: choose one with --job ID\n", stderr);
    json_array_foreach(json_object_get(overview, "jobs"), index, listed) {
        if (found == 1 || !matches_running_job(listed, nullptr)) continue;
        printf("%s  ", get_string_member(listed, "jid"));
        print_sanitized(get_string_member(listed, "name"), 200);
        putchar('\n');
    }
    json_decref(overview);
    return found == 1 ? 0 : EXIT_JOB_FAILED;
}

int run_with_remote_job(tailrace_session *session, int argc, char **argv, int (*action)(const remote_job *job)) {
    static const struct option options[] = {{"job", required_argument, nullptr, 'j'},
                                            {"savepoint", required_argument, nullptr, 's'},
                                            {"once", no_argument, nullptr, 'o'},
                                            {"help", no_argument, nullptr, 'h'},
                                            {0}};
    remote_job job = {session};
    const char *command = argv[0], *requested_job = nullptr;
    for (int option; (option = getopt_long(argc, argv, ":h", options, nullptr)) != -1;) {
        if (option == 'h') return print_help();
        if (option == ':') return report_usage_error("%s needs a value", argv[optind - 1]);
        if (option == 'j')
            requested_job = optarg;
        else if (option == 's' && strcmp(command, "stop") == 0)
            job.savepoint_directory = optarg;
        else if (option == 'o' && strcmp(command, "top") == 0)
            job.once = true;
        else {
            const char *name = option == 's' ? "--savepoint" : argv[optind - 1];
            return report_usage_error("%s has no option %.*s", command, get_option_name_length(name), name);
        }
    }
    if (strcmp(command, "savepoint") == 0 && argc - optind == 2) job.savepoint_directory = argv[--argc];
    if (argc - optind != 1) return report_usage_error("%s takes the [ADDRESS:]PORT of the job's --web option", command);
    job.address = argv[optind];
    /* A proxy cannot reach this machine's loopback, and need not see its token. */
    if (!getenv("NO_PROXY")) setenv("no_proxy", "localhost,127.0.0.1,::1", 0);
    int status = find_job(&job, requested_job, strcmp(command, "top") == 0);
    return status ? status : action(&job);
}
