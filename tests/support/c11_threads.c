/* c11_threads.c: linked into the command when it is built with a sanitizer. librdkafka uses C11's threads, which glibc
 * builds on inner functions that sanitizers cannot intercept, so they would know neither the threads nor the locks.
 * These take their place, on the POSIX calls. glibc lays the two families' types out alike. */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones.

/* librdkafka is not instrumented, so TSan sees its calls of memcpy and free but not the atomics that order them.
 * Nor does it see the read-write lock under which one of its threads makes a mutex that another then takes. */
const char *__tsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)
const char *__tsan_default_suppressions(void) { return "called_from_lib:librdkafka.so.1\nrace:^mtx_init$\n"; }

/* librdkafka leaks a request to a group's coordinator if the client is destroyed while that awaits a retry. A JVM
 * runs until the process exits, and keeps pointers in its own heap, which LSan does not scan. */
const char *__lsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void) {
    return "leak:rd_kafka_coord_req\nleak:libjvm.so\nleak:libjava.so\nleak:libjimage.so\nleak:libzip.so\n";
}
const char *__lsan_default_options(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_options(void) { return "print_suppressions=0"; }

static int to_thread_status(int code) {
    return code == 0 ? thrd_success : code == ETIMEDOUT ? thrd_timedout : thrd_error;
}

typedef struct {
    thrd_start_t function;
    void *argument;
} start;

static void *run(void *given) {
    start own = *(start *)given;
    free(given);
    return (void *)(intptr_t)own.function(own.argument); // NOLINT(performance-no-int-to-ptr)
}

int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
    start *given = malloc(sizeof *given);
    if (!given) return thrd_nomem;
    *given = (start){function, argument};
    int code = pthread_create(thread, nullptr, run, given);
    if (code) free(given);
    return to_thread_status(code);
}

int thrd_join(thrd_t thread, int *result) {
    void *returned;
    int code = pthread_join(thread, &returned);
    if (!code && result) *result = (int)(intptr_t)returned;
    return to_thread_status(code);
}

void call_once(once_flag *flag, void (*function)(void)) { pthread_once((pthread_once_t *)flag, function); }

int mtx_init(mtx_t *lock, int type) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (type & mtx_recursive) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    int code = pthread_mutex_init((pthread_mutex_t *)lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return to_thread_status(code);
}
int mtx_lock(mtx_t *lock) { return to_thread_status(pthread_mutex_lock((pthread_mutex_t *)lock)); }
int mtx_unlock(mtx_t *lock) { return to_thread_status(pthread_mutex_unlock((pthread_mutex_t *)lock)); }
void mtx_destroy(mtx_t *lock) { pthread_mutex_destroy((pthread_mutex_t *)lock); }

int cnd_init(cnd_t *condition) { return to_thread_status(pthread_cond_init((pthread_cond_t *)condition, nullptr)); }
int cnd_signal(cnd_t *condition) { return to_thread_status(pthread_cond_signal((pthread_cond_t *)condition)); }
int cnd_broadcast(cnd_t *condition) { return to_thread_status(pthread_cond_broadcast((pthread_cond_t *)condition)); }
int cnd_wait(cnd_t *condition, mtx_t *lock) {
    return to_thread_status(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)lock));
}
int cnd_timedwait(cnd_t *restrict condition, mtx_t *restrict lock, const struct timespec *restrict until) {
    return to_thread_status(pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)lock, until));
}
void cnd_destroy(cnd_t *condition) { pthread_cond_destroy((pthread_cond_t *)condition); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
