/* top.c: a running job's operators, redrawn each second. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/commands/remote_job.h"

#define CLEAR_SCREEN "\033[H\033[J"

enum { NUMBERS_WIDTH = 59, OTHER_LINES = 8 };

static double get_number_member(const json_t *object, const char *member) {
    return json_number_value(json_object_get(object, member));
}

static void print_count(double count, const char *unit) {
    const char *scale = " kMGT";
    for (; count >= 999.5 && scale[1]; scale++) count /= 1000;
    char text[24];
    snprintf(text, sizeof text, *scale == ' ' ? "%.0f%.0s%s" : "%.3g%.1s%s", count, scale, unit);
    printf("%8s ", text);
}

static void print_watermark(const json_t *watermark) {
    struct tm fields;
    char text[64] = "-";
    if (json_is_integer(watermark) && gmtime_r(&(time_t){json_integer_value(watermark) / 1000}, &fields))
        strftime(text, sizeof text, "%m-%d %T", &fields);
    printf(" %-14s  ", text);
}

static void print_operator(const json_t *step, int columns) {
    printf("%3.0f%% ", 100 * get_number_member(step, "busy"));
    print_count(get_number_member(step, "inPerSecond"), "");
    print_count(get_number_member(step, "outPerSecond"), "");
    print_count(get_number_member(step, "rowsIn"), "");
    print_count(get_number_member(step, "stateBytes"), "B");
    print_watermark(json_object_get(step, "watermark"));
    print_sanitized(get_string_member(step, "label"), columns - NUMBERS_WIDTH);
    putchar('\n');
}

static void print_heading(const json_t *live) {
    double end_ms = get_number_member(live, json_is_integer(json_object_get(live, "ended")) ? "ended" : "now");
    long long seconds = (long long)(end_ms - get_number_member(live, "started")) / 1000;
    print_sanitized(get_string_member(live, "name"), 60);
    fputs("  ", stdout);
    print_sanitized(get_string_member(live, "state"), 20);
    printf("  up %lld:%02lld:%02lld  restarts %.0f\n", seconds / 3600, seconds / 60 % 60, seconds % 60,
           get_number_member(live, "restarts"));
    if (!json_object_get(live, "operators")) return; /* A server's job that has no process. */
    fputs("workers busy:", stdout);
    const json_t *workers = json_object_get(live, "workers"), *checkpoints = json_object_get(live, "checkpoints");
    for (size_t i = 0; i < json_array_size(workers); i++)
        printf(" %.0f%%", 100 * get_number_member(json_array_get(workers, i), "busy"));
    const json_t *last = json_array_get(checkpoints, json_array_size(checkpoints) - 1);
    if (json_is_false(json_object_get(last, "failed")))
        printf("  checkpoint %.0f took %.0f ms", get_number_member(last, "id"), get_number_member(last, "duration"));
    printf("\n\n%4s %8s %8s %8s %8s  %-14s  %s\n", "BUSY", "IN/S", "OUT/S", "ROWS IN", "STATE", "WATERMARK UTC",
           "OPERATOR");
}

static void print_optional_member(const json_t *live, const char *member) {
    if (!json_is_string(json_object_get(live, member))) return;
    printf("\n%s: ", member);
    char *lines = strdup(get_string_member(live, member));
    if (!lines) exit_out_of_memory();
    for (char *rest = lines; rest; putchar('\n')) print_sanitized(strsep(&rest, "\n"), INT_MAX);
    free(lines);
}

static void print_job(const json_t *live, bool on_screen) {
    struct winsize window;
    if (!on_screen || ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col <= NUMBERS_WIDTH)
        window = (struct winsize){USHRT_MAX, USHRT_MAX};
    const json_t *operators = json_object_get(live, "operators"), *findings = json_object_get(live, "findings");
    if (on_screen) fputs(CLEAR_SCREEN, stdout);
    print_heading(live);
    size_t printed_count = 0, reserved_lines = OTHER_LINES + 4 * json_array_size(findings);
    for (; printed_count < json_array_size(operators) &&
           (printed_count == 0 || printed_count + reserved_lines < window.ws_row);
         printed_count++)
        print_operator(json_array_get(operators, printed_count), window.ws_col);
    if (printed_count < json_array_size(operators))
        printf("and %zu more, which --once shows\n", json_array_size(operators) - printed_count);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        putchar('\n');
        print_sanitized(get_string_member(json_array_get(findings, i), "text"), INT_MAX);
        fputs("\nhint: ", stdout);
        print_sanitized(get_string_member(json_array_get(findings, i), "remedy"), INT_MAX);
        putchar('\n');
    }
    print_optional_member(live, "savepoint");
    print_optional_member(live, "error");
    fflush(stdout);
}

static int watch_job(const remote_job *job) {
    bool on_screen = !job->once && isatty(STDOUT_FILENO);
    char route[48] = "/live";
    if (on_screen) snprintf(route, sizeof route, "/live?observer=%d", (int)getpid());
    for (bool first = true;; first = false) {
        json_t *live;
        tailrace_status status = send_job_request(job, "GET", route, nullptr, &live);
        if (status == TAILRACE_CLOSED && !first) return puts("\nThe job no longer answers.") < 0;
        if (status != TAILRACE_OK) return report_remote_failure(job);
        print_job(live, on_screen);
        bool ended = has_ended(get_string_member(live, "state"));
        json_decref(live);
        if (ended || !on_screen) return 0;
        sleep(1);
    }
}

int top_command(tailrace_session *session, int argc, char **argv) {
    return run_with_remote_job(session, argc, argv, watch_job);
}
