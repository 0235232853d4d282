#include "base/cleanup.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/allocation_failure.h"
#include "base/json_tree.h"
#include "base/memory.h"
#include "base/xml.h"
#include "libraries.h"
#include "test.h"

static char release_log[8];

static void log_release(char *name) { strcat(release_log, name); }

static int clear_log(void **state) {
    release_log[0] = '\0';
    return 0;
}

static tr_status push_entries(void *should_unwind, tr_error *err) {
    TR_DEFER(log_release, "a");
    TR_ON_UNWIND(log_release, "b");
    TR_DEFER(log_release, "c");
    if (*(bool *)should_unwind) tr_raise_out_of_memory();
    return TR_OK;
}

static void return_runs_only_deferred_entries(void **state) {
    tr_error err;
    assert_ok(tr_catch_errors(push_entries, &(bool){false}, &err));
    assert_string_equal(release_log, "ca");
    assert_null(tr_cleanup_get_top());
}

static void unwinding_runs_entries_in_reverse_order_up_to_the_handler(void **state) {
    TR_ON_UNWIND(log_release, "x");
    tr_error err;
    assert_int_equal(tr_catch_errors(push_entries, &(bool){true}, &err), TR_NO_MEMORY);
    assert_string_equal(release_log, "cba");
}

typedef struct {
    pthread_mutex_t mutex;
    int descriptor;
} scoped_resources;

static tr_status allocate_with_scoped_resources(void *argument, tr_error *err) {
    scoped_resources *resources = argument;
    TR_SCOPED_LOCK(&resources->mutex);
    TR_SCOPED_DESCRIPTOR(descriptor, open("/dev/null", O_RDONLY));
    resources->descriptor = descriptor;
    TR_SCOPED_ARENA(arena);
    tr_arena_on_destroy(arena, free, tr_alloc(1));
    TR_SCOPED_BUFFER(buffer);
    tr_buffer_add_string(&buffer, tr_arena_printf(arena, "%d", descriptor));
    return TR_OK;
}

/* LeakSanitizer checks the arena and the buffer. */
static void scoped_resources_are_released_after_each_failed_allocation(void **state) {
    scoped_resources resources = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    int64_t index = 0;
    for (;; index++) {
        tr_error err;
        tr_allocation_failure_enable((tr_allocation_failure){TR_ALLOCATION_HEAP | TR_ALLOCATION_ARENA, index});
        tr_status status = tr_catch_errors(allocate_with_scoped_resources, &resources, &err);
        bool has_failed = tr_allocation_failure_disable();
        assert_int_equal(status, has_failed ? TR_NO_MEMORY : TR_OK);
        assert_true(resources.descriptor >= 0);
        assert_int_equal(fcntl(resources.descriptor, F_GETFD), -1);
        assert_int_equal(pthread_mutex_trylock(&resources.mutex), 0);
        pthread_mutex_unlock(&resources.mutex);
        if (!has_failed) break;
    }
    assert_int_equal(index, 6);
}

/* Runs `work` with each allocation of `kinds` failing in turn, and then with none. Returns the number of failures. */
static int64_t fail_each_allocation(tr_status (*work)(void *argument, tr_error *err), void *argument, unsigned kinds) {
    for (int64_t index = 0;; index++) {
        tr_error err;
        tr_allocation_failure_enable((tr_allocation_failure){kinds, index});
        tr_status status = tr_catch_errors(work, argument, &err);
        bool has_failed = tr_allocation_failure_disable();
        assert_int_equal(status, has_failed ? TR_NO_MEMORY : TR_OK);
        if (!has_failed) return index;
    }
}

static tr_status copy_json(void *text, tr_error *err) {
    json_t *json = tr_json_tree_parse(tr_bytes_from_string(text), 0, nullptr);
    TR_DEFER(json_decref, json);
    if (!json) return TR_BAD_DATA;
    TR_SCOPED_BUFFER(copy);
    tr_json_tree_write(&copy, json, JSON_COMPACT);
    return strcmp(tr_buffer_get_string(&copy), text) == 0 ? TR_OK : TR_BAD_DATA;
}

/* The buffers of the parser and of the output both grow inside the long key. */
static void failed_allocation_never_drops_json_text(void **state) {
    char text[] = "{\"a key that is longer than the initial size of any buffer\":[1,\"value\"]}";
    assert_true(fail_each_allocation(copy_json, text, TR_ALLOCATION_HEAP | TR_ALLOCATION_JSON) > 0);
}

#if TAILRACE_HAS_EXPAT
static tr_status parse_xml(void *text, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_xml *root;
    TR_TRY(tr_xml_parse(tr_bytes_from_string(text), arena, &root, err));
    return root && strcmp(root->first_child->text, "value") == 0 ? TR_OK : TR_BAD_DATA;
}

/* Unwinding through Expat would leak its parser. */
static void failed_allocation_does_not_unwind_through_expat(void **state) {
    assert_true(fail_each_allocation(parse_xml, "<a><b>value</b></a>", TR_ALLOCATION_HEAP | TR_ALLOCATION_ARENA) > 0);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(return_runs_only_deferred_entries, clear_log),
        cmocka_unit_test_setup(unwinding_runs_entries_in_reverse_order_up_to_the_handler, clear_log),
        cmocka_unit_test(scoped_resources_are_released_after_each_failed_allocation),
        cmocka_unit_test(failed_allocation_never_drops_json_text),
#if TAILRACE_HAS_EXPAT
        cmocka_unit_test(failed_allocation_does_not_unwind_through_expat),
#endif
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
