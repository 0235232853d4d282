/* progress.c: one line on the terminal, rewritten while a long job runs. */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

#define ERASE_LINE "\r\033[K"
#define ERASE_BELOW "\r\033[J"

enum { INITIAL_DELAY_MS = 500 };

static atomic_bool line_shown;

static const char *erase_line(void) { return atomic_exchange(&line_shown, false) ? ERASE_LINE : ""; }

/* A background job shares the terminal with the shell's prompt. tcgetpgrp fails for any but the controlling terminal.
 */
static bool is_in_background(void) {
    pid_t foreground_group = tcgetpgrp(STDERR_FILENO);
    return foreground_group > 0 && foreground_group != getpgrp();
}

static void write_count(FILE *line, double count) {
    const char *unit = " KMGT";
    for (; count >= 999.5 && unit[1]; unit++) count /= 1000;
    if (*unit == ' ') {
        fprintf(line, "%.0f", count);
    } else {
        fprintf(line, "%.3g%c", count, *unit);
    }
}

static void format_progress(FILE *line, const tailrace_progress *progress) {
    if (progress->share_read >= 0) fprintf(line, "%3.0f%%  ", progress->share_read * 100);
    write_count(line, (double)progress->rows_read);
    fputs(" rows  ", line);
    write_count(line, (double)progress->rows_read * 1000 / (double)progress->elapsed_ms);
    fputs(" rows/s", line);
    struct tm fields;
    char watermark[64];
    if (progress->watermark_ms != INT64_MIN && gmtime_r(&(time_t){progress->watermark_ms / 1000}, &fields) &&
        strftime(watermark, sizeof watermark, "%F %T", &fields))
        fprintf(line, "  watermark %s", watermark);
}

static void on_progress(void *user, const tailrace_progress *progress) {
    if (is_in_background()) {
        line_shown = false;
        return;
    }
    if (progress->last) fputs(erase_line(), stderr);
    if (progress->last || progress->elapsed_ms < INITIAL_DELAY_MS) return;
    char text[160] = "";
    FILE *line = fmemopen(text, sizeof text - 1, "w");
    if (!line) return;
    format_progress(line, progress);
    fclose(line);
    /* A line that wrapped could not be erased. */
    struct winsize window;
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    fprintf(stderr, ERASE_LINE "%.*s", columns - 1, text);
    line_shown = true;
}

/* A live table may lie below the cursor. Its next frame is drawn under the notice. */
static void on_notice(void *user, const char *text) {
    fprintf(stderr, "%s%stailrace: %s\n", erase_line(), is_in_background() ? "" : ERASE_BELOW, text);
}

void show_progress(tailrace_session *session) {
    if (!isatty(STDERR_FILENO)) return;
    tailrace_on_progress(session, on_progress, nullptr);
    tailrace_on_notice(session, on_notice, nullptr);
}
