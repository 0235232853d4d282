/* A thief tries a stolen card with a few tiny payments, and then makes a large one. This keyed process function counts
 * each card's tiny payments, and a timer forgets them after a minute. SQL reads the payments and the alerts.
 *
 *     cc fraud_alerts.c $(pkg-config --cflags --libs tailrace) -o fraud_alerts && ./fraud_alerts < payments.csv */
#include <stdio.h>
#include <string.h>
#include <tailrace_process.h>

enum { TINY_CENTS = 200, LARGE_CENTS = 30000, SUSPICIOUS_TRIES = 2, MEMORY_MS = 60000 };
enum { CARD, CENTS, TIME }; /* The columns of the input. */

typedef struct {
    int64_t count, forget_at_ms;
} tiny_payments;

static const tailrace_state tries_state = {TAILRACE_NAME("tries")};

static void raise_alert(tailrace_task *task, const tailrace_column *payments, size_t row, int64_t tries) {
    size_t length;
    const char *card = tailrace_get_bytes(tailrace_column_child(payments, CARD), row, &length);
    tailrace_builder *alert = tailrace_task_output(task, 0);
    tailrace_add_bytes(tailrace_builder_child(alert, 0), card, length);
    tailrace_add_integer(tailrace_builder_child(alert, 1), tries);
    tailrace_add_integer(tailrace_builder_child(alert, 2),
                         tailrace_get_integer(tailrace_column_child(payments, CENTS), row));
    tailrace_emit(task, 0, TAILRACE_INSERT);
}

static tailrace_status on_payments(void *instance, tailrace_task *task) {
    const tailrace_column *payments = tailrace_task_rows(task);
    for (size_t row = 0; row < tailrace_column_rows(payments); row++) {
        int64_t cents = tailrace_get_integer(tailrace_column_child(payments, CENTS), row);
        int64_t time_ms = tailrace_get_integer(tailrace_column_child(payments, TIME), row);
        if (cents > TINY_CENTS && cents < LARGE_CENTS) continue;

        tailrace_select_row(task, row);
        tiny_payments *tries = tailrace_edit_value(task, &tries_state, sizeof *tries);
        if (!tries) return TAILRACE_FAILED;
        /* The timer waits for the watermark, so a payment may come while older tries are still here. */
        if (time_ms > tries->forget_at_ms) tries->count = 0;
        tailrace_cancel_timer(task, (tailrace_timer){TAILRACE_EVENT_CLOCK, tries->forget_at_ms});
        if (cents <= TINY_CENTS) {
            *tries = (tiny_payments){tries->count + 1, time_ms + MEMORY_MS};
            tailrace_set_timer(task, (tailrace_timer){TAILRACE_EVENT_CLOCK, tries->forget_at_ms});
            continue;
        }
        if (tries->count >= SUSPICIOUS_TRIES) raise_alert(task, payments, row, tries->count);
        tailrace_clear_state(task, &tries_state);
    }
    return TAILRACE_OK;
}

static tailrace_status forget_tries(void *instance, tailrace_task *task) {
    for (tailrace_timer timer; tailrace_next_timer(task, &timer);) tailrace_clear_state(task, &tries_state);
    return TAILRACE_OK;
}

static const tailrace_process watch_cards = {
    .size = sizeof watch_cards,
    .uid = "watch-cards",
    .inputs = &(tailrace_input){"SELECT card, cents, paid_at FROM payments", TAILRACE_BY_KEY, .key_columns = 1},
    .input_count = 1,
    .outputs = &(tailrace_table){"alerts", "card STRING, tries INT, cents BIGINT"},
    .output_count = 1,
    .on_rows = on_payments,
    .on_timers = forget_tries,
};

static const char job[] = "CREATE TABLE payments (card STRING, cents BIGINT, paid_at TIMESTAMP(3),"
                          "    WATERMARK FOR paid_at AS paid_at - INTERVAL '5' SECOND"
                          ") WITH ('connector' = 'stdin', 'format' = 'csv');"
                          "SELECT card, tries, cents FROM alerts";

int main(void) {
    tailrace_session *session = tailrace_open();
    if (!session) return 1;
    tailrace_status status = tailrace_define_process(session, "watch cards", &watch_cards);
    if (status == TAILRACE_OK) status = tailrace_run(session, "fraud alerts", job, strlen(job));
    if (status != TAILRACE_OK) fprintf(stderr, "%s\n", tailrace_error(session));
    tailrace_close(session);
    return status != TAILRACE_OK;
}
