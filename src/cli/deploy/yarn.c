/* yarn.c: submits a job as a YARN service. Hadoop's own commands do the talking, so its configuration and its
 * credentials apply. YARN rewrites the text of a specification and shows it to other users, so the job's arguments and
 * secrets go in files, and those under names of ours. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/deploy/deploy.h"

#define LAUNCHER "launch.sh"
/* The shipped files lie in the container's directory, or in a directory there: that depends on Hadoop's release. */
#define LAUNCH_COMMAND "test ! -d resources || cd resources; exec /bin/sh " LAUNCHER
#define VARIABLES "variables.sh"
#define SPECIFICATION "service.json"
#define PACK(...) require_json(json_pack(__VA_ARGS__))

typedef struct {
    const deployment *job;
    char *local_directory;  /* A private directory, whose content is uploaded. */
    char *remote_directory; /* Where to. */
    const char *archive_suffix;
} submission;

static int report_failure(const char *what, const char *path) {
    fprintf(stderr, "tailrace: cannot %s '%s': %s\n", what, path, strerror(errno));
    return EXIT_JOB_FAILED;
}

/* ---- What a container runs ---- */

static void write_quoted(FILE *out, const char *text) {
    fputc('\'', out);
    for (; *text; text++) *text == '\'' ? fputs("'\\''", out) : fputc(*text, out);
    fputc('\'', out);
}

/* Its own arguments are more options for the command. */
static void write_launcher(FILE *out, const submission *self) {
    const deployment *job = self->job;
    fputs("set -eu\nshipped=$PWD\nmkdir -p job tmp\nexport TMPDIR=\"$PWD/tmp\"\ncd job\n", out);
    for (int i = 0; i < job->file_count; i++) {
        fprintf(out, "ln -sf \"$shipped/file-%d\" ", i + 1);
        write_quoted(out, job->files[i].name);
        fputc('\n', out);
    }
    /* Python looks for a program's modules beside the file that a link leads to, where they are not. */
    fputs("export PYTHONPATH=\"$PWD\"\n", out);
    if (job->python_environment) fputs("export TAILRACE_PYTHON=\"$shipped/python/bin/python3\"\n", out);
    fputs(". \"$shipped/" VARIABLES "\"\nexec \"$shipped/tailrace\" run \"$@\"", out);
    json_t *words = make_run_arguments(job, json_array(), false);
    for (size_t i = 1; i < json_array_size(words); i++) {
        fputc(' ', out);
        write_quoted(out, json_string_value(json_array_get(words, i)));
    }
    fputc('\n', out);
    json_decref(words);
}

static void write_variables(FILE *out, const submission *self) {
    const char *name;
    json_t *unused;
    json_object_foreach(self->job->variables, name, unused) {
        const char *value = getenv(name);
        fprintf(out, "export %s=", name);
        write_quoted(out, value ? value : "");
        fputc('\n', out);
    }
}

static void add_resource(json_t *files, const submission *self, const char *type, const char *name,
                         const char *suffix) {
    if (json_array_append_new(files, json_pack("{ss ss+++ ss}", "type", type, "src_file", self->remote_directory, "/",
                                               name, suffix, "dest_file", name)) != 0)
        exit_out_of_memory();
}

static json_t *make_resources(const submission *self) {
    json_t *files = require_json(json_array());
    add_resource(files, self, "STATIC", "tailrace", "");
    add_resource(files, self, "STATIC", LAUNCHER, "");
    add_resource(files, self, "STATIC", VARIABLES, "");
    if (self->job->python_environment) add_resource(files, self, "ARCHIVE", "python", self->archive_suffix);
    for (int i = 0; i < self->job->file_count; i++) {
        char *name = format_string("file-%d", i + 1);
        add_resource(files, self, "STATIC", name, "");
        free(name);
    }
    return files;
}

/* A process that exits with 0 has finished or been told to stop, and stays ended. */
static json_t *make_component(const submission *self, const char *name, long count, const char *option) {
    return PACK("{ss sI ss+ ss s{sI so} s{so}}", "name", name, "number_of_containers", (json_int_t)count,
                "launch_command", LAUNCH_COMMAND, option, "restart_policy", "ON_FAILURE", "resource", "cpus",
                (json_int_t)self->job->cpus, "memory", json_sprintf("%ld", self->job->memory_mb), "configuration",
                "files", make_resources(self));
}

static void write_specification(FILE *out, const submission *self) {
    const deployment *job = self->job;
    json_t *components = PACK("[o]", make_component(self, "worker", job->replicas, ""));
    if (job->standbys) json_array_append_new(components, make_component(self, "standby", job->standbys, " --standby"));
    /* By default a container counts as ready once DNS knows it, which takes YARN's own DNS server. */
    json_t *service = PACK("{ss ss ss* s{s{ss}} so}", "name", job->name, "version", tailrace_version(), "queue",
                           job->queue, "configuration", "properties", "yarn.service.default-readiness-check.enabled",
                           "false", "components", components);
    json_dumpf(service, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(service);
}

/* ---- Staging ---- */

static int stage_text(const submission *self, const char *name, void (*write)(FILE *out, const submission *self)) {
    char *path = format_string("%s/%s", self->local_directory, name);
    FILE *out = fopen(path, "wxe");
    if (out) write(out, self);
    int status = !out || (ferror(out) | fclose(out)) ? report_failure("write", path) : 0;
    free(path);
    return status;
}

/* Takes over `link`. */
static int stage_link(const char *path, char *link) {
    char *target = realpath(path, nullptr);
    int status = !target                      ? report_failure("read", path)
                 : symlink(target, link) != 0 ? report_failure("create", link)
                                              : 0;
    free(target);
    free(link);
    return status;
}

static int stage_files(const submission *self) {
    const deployment *job = self->job;
    int status = stage_text(self, LAUNCHER, write_launcher);
    if (status == 0) status = stage_text(self, VARIABLES, write_variables);
    if (status == 0) status = stage_text(self, SPECIFICATION, write_specification);
    if (status == 0) status = stage_link("/proc/self/exe", format_string("%s/tailrace", self->local_directory));
    if (status == 0 && job->python_environment)
        status = stage_link(job->python_environment,
                            format_string("%s/python%s", self->local_directory, self->archive_suffix));
    for (int i = 0; status == 0 && i < job->file_count; i++)
        status = stage_link(job->files[i].path, format_string("%s/file-%d", self->local_directory, i + 1));
    return status;
}

/* In the staged directory: Hadoop reads a path as a URI and a pattern, which the directory's own might not survive. */
static int run_subprocess(const submission *self, const char *const *words) {
    /* Not posix_spawn_file_actions_addchdir_np, which is newer than the portable wheel's glibc. */
    int original_directory = open(".", O_PATH | O_CLOEXEC), outcome = 0;
    pid_t child = -1;
    int error_number = chdir(self->local_directory) != 0
                           ? errno
                           : posix_spawnp(&child, words[0], nullptr, nullptr, (char *const *)words, environ);
    if (fchdir(original_directory) != 0 && !error_number) error_number = errno;
    if (original_directory >= 0) close(original_directory);
    if (error_number) {
        fprintf(stderr, "tailrace: cannot start '%s': %s\nhint: put the bin directory of a Hadoop 3 client on PATH\n",
                words[0], strerror(error_number));
        return EXIT_JOB_FAILED;
    }
    if (waitpid(child, &outcome, 0) == child && outcome == 0) return 0;
    fprintf(stderr, "tailrace: '%s %s' failed, so the job has not been submitted\n", words[0], words[1]);
    return EXIT_JOB_FAILED;
}
#define RUN_SUBPROCESS(self, ...) run_subprocess(self, (const char *const[]){__VA_ARGS__, nullptr})

static int upload_and_launch(const submission *self) {
    const char *private = "fs.permissions.umask-mode=077";
    char *parent = format_string("%.*s", (int)(strrchr(self->remote_directory, '/') - self->remote_directory),
                                 self->remote_directory);
    char *specification = format_string("%s/" SPECIFICATION, self->local_directory);
    int status = RUN_SUBPROCESS(self, "hadoop", "fs", "-D", private, "-mkdir", "-p", parent);
    if (status == 0) {
        status = RUN_SUBPROCESS(self, "hadoop", "fs", "-D", private, "-put", ".", self->remote_directory);
        if (status == 0) status = RUN_SUBPROCESS(self, "yarn", "app", "-launch", self->job->name, specification);
        if (status != 0) RUN_SUBPROCESS(self, "hadoop", "fs", "-rm", "-r", "-f", "-skipTrash", self->remote_directory);
    }
    if (status == 0)
        printf("submitted the service %s, whose files are in %s\n", self->job->name, self->remote_directory);
    free(parent);
    free(specification);
    return status;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) { return remove(path); }

static int submit_service(submission *self) {
    const char *name, *scratch = getenv("TMPDIR");
    json_t *unused;
    json_object_foreach(self->job->variables, name, unused) {
        if (!getenv(name))
            return report_usage_error("the job uses the environment variable %s, which is not set", name);
    }
    self->local_directory = format_string("%s/tailrace-deploy-XXXXXX", scratch && *scratch == '/' ? scratch : "/tmp");
    if (!mkdtemp(self->local_directory)) return report_failure("create", self->local_directory);
    int status = stage_files(self);
    if (status == 0) status = upload_and_launch(self);
    if (nftw(self->local_directory, remove_entry, 2, FTW_DEPTH | FTW_PHYS) != 0)
        report_failure("remove", self->local_directory);
    return status;
}

/* YARN unpacks an archive by its name. */
static int find_archive_suffix(submission *self) {
    static const char *const suffixes[] = {".tar.gz", ".tgz", ".tar"};
    const char *path = self->job->python_environment;
    if (!path) return 0;
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (strlen(path) > strlen(suffixes[i]) && strcmp(path + strlen(path) - strlen(suffixes[i]), suffixes[i]) == 0)
            self->archive_suffix = suffixes[i];
    if (!self->archive_suffix)
        return report_usage_error("--python-env takes a .tar.gz, .tgz or .tar of an environment that has bin/python3");
    return access(path, R_OK) == 0 ? 0 : report_usage_error("cannot read '%s': %s", path, strerror(errno));
}

int submit_to_yarn(const deployment *job) {
    const char *staging = job->staging ? job->staging : ".tailrace";
    if (!*staging || *staging == '-' || strpbrk(staging, "*?[{\\$"))
        return report_usage_error("--staging cannot be '%s': expected a directory, without wildcards or variables",
                                  staging);
    submission self = {job, .remote_directory = format_string("%s/%s-%lld-%d", staging, job->name,
                                                              (long long)time(nullptr), (int)getpid())};
    int status = find_archive_suffix(&self);
    if (status == 0 && job->is_dry_run) {
        write_specification(stdout, &self);
        write_launcher(stdout, &self);
    } else if (status == 0) {
        status = submit_service(&self);
    }
    free(self.local_directory);
    free(self.remote_directory);
    return status;
}
