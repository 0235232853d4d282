/* python.c: hands a Python program, or a script with Python functions or ORC, to the interpreter. */
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

/* The first argument is the directory that holds a checkout's package, or empty. */
static const char bootstrap_script[] =
    "import sys\n"
    "sys.path[:0] = filter(None, sys.argv[1:2])\n"
    "try: from tailrace._launch import main\n"
    "except ImportError as error: sys.exit(f'tailrace: {sys.executable} cannot load the package: {error}\\n'\n"
    "    'hint: pip install it, or set TAILRACE_PYTHON to a Python 3.14 or later that has it')\n"
    "sys.exit(main(sys.argv[2:]))";

bool is_python_program(const char *path) {
    size_t length = strlen(path);
    return length > 3 && strcmp(path + length - 3, ".py") == 0;
}

/* The path of `name` in the directory that holds this command; empty if nothing is there. */
static void find_sibling_path(const char *name, char path[PATH_MAX]) {
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - strlen(name) - 2);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : nullptr;
    if (slash) stpcpy(slash + 1, name);
    if (!slash || access(path, F_OK) != 0) path[0] = '\0';
}

static const char *find_python(char interpreter[PATH_MAX], char package[PATH_MAX]) {
    find_sibling_path("python3", interpreter);
    find_sibling_path("python/tailrace", package);
    if (package[0]) *strrchr(package, '/') = '\0';
    const char *python = getenv("TAILRACE_PYTHON");
    return python && *python ? python : interpreter[0] ? interpreter : "python3";
}

static bool has_package(void) {
    static const char probe[] = "import sys, importlib.util\n"
                                "sys.path[:0] = filter(None, sys.argv[1:2])\n"
                                "sys.exit(not importlib.util.find_spec('tailrace'))";
    char interpreter[PATH_MAX], package[PATH_MAX];
    const char *words[] = {find_python(interpreter, package), "-P", "-c", probe, package, nullptr};
    pid_t child;
    int status;
    return posix_spawnp(&child, words[0], nullptr, nullptr, (char *const *)words, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

/* As the format's name or the end of a path. A wrong guess costs only the time that Python takes to start. */
static bool mentions_orc(const char *sql) { return sql && (strstr(sql, "'orc'") || strstr(sql, ".orc'")); }

/* A pipe can be read only once, so it is left alone. */
static bool file_mentions_orc(const char *path) {
    struct stat info;
    FILE *file = path && stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "r") : nullptr;
    if (!file) return false;
    char *line = nullptr;
    bool found = false;
    for (size_t capacity = 0; !found && getline(&line, &capacity, file) > 0;) found = mentions_orc(line);
    free(line);
    fclose(file);
    return found;
}

bool requires_python_runner(const invocation *arguments, const char *catalog) {
    bool found = mentions_orc(arguments->sql) || file_mentions_orc(catalog);
    for (int i = 0; i < arguments->operand_count; i++) found |= file_mentions_orc(arguments->operands[i]);
    for (int i = 0; i < arguments->init_count; i++) found |= file_mentions_orc(arguments->init_scripts[i]);
    return found && has_package();
}

int run_python(const invocation *arguments) {
    char interpreter[PATH_MAX], package[PATH_MAX], output[] = {(char)('0' + arguments->output), '\0'};
    const char *python = find_python(interpreter, package);
    const char *head[] = {python, "-P", "-c", bootstrap_script, package};
    size_t count = sizeof head / sizeof *head;
    const char **words =
        calloc(count + (size_t)(arguments->python_argument_count + arguments->operand_count) + 4, sizeof *words);
    if (!words) exit_out_of_memory();
    memcpy((void *)words, (const void *)head, sizeof head);
    for (int i = 0; i < arguments->python_argument_count; i++) words[count++] = arguments->python_arguments[i];
    if (!arguments->runs_program) {
        words[count++] = "output";
        words[count++] = output;
    }
    words[count++] = "--";
    for (int i = 0; i < arguments->operand_count; i++) words[count++] = arguments->operands[i];
    /* Worker processes inherit the seed, so hash() keeps its results when a function moves to one. */
    unsigned seed = 0;
    char hash_seed[16];
    while (getrandom(&seed, sizeof seed, 0) < 0 && errno == EINTR) continue;
    snprintf(hash_seed, sizeof hash_seed, "%u", seed);
    setenv("PYTHONHASHSEED", hash_seed, 0);
#ifdef TAILRACE_SANITIZER_RUNTIME
    setenv("LD_PRELOAD", TAILRACE_SANITIZER_RUNTIME " libstdc++.so.6", 1);
    /* Python leaves much for the exit to free. A failed UBSan check raises SIGILL. */
    setenv("ASAN_OPTIONS", "detect_leaks=0:handle_sigill=1", 0);
#endif
    execvp(python, (char *const *)words);
    fprintf(stderr, "tailrace: cannot start %s: %s\nhint: set TAILRACE_PYTHON to a Python 3.14 or later\n", python,
            strerror(errno));
    free((void *)words);
    return EXIT_JOB_FAILED;
}
