#include "extension/call.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "expr/extension_registry.h"
#include <stdlib.h>

void tr_call_fail(tailrace_call *call, bool is_transient, const char *message) {
    if (call->failed) return;
    tr_error_set(call->err, is_transient ? TR_IO : TR_BAD_DATA, (tr_pos){}, "%s", message ? message : "");
    /* A file reader or writer fails because of the file, which is the same in every run. */
    call->err->cause = is_transient || call->file ? TR_CAUSE_BY_STATUS : TR_CAUSE_USER_CODE;
    call->failed = true;
}

static tr_status add_callback_context(const tailrace_call *call, tr_error *err) {
    if (call->file) return err->status; /* The connector names the file. */
    bool is_source = call->callee->descriptor.role == TAILRACE_SOURCE;
    tr_error_add_prefix(err, "%s '%s' failed", is_source ? "source" : "function", call->callee->name);
    return err->status;
}

static tr_status convert_callback_status(tailrace_call *call, tailrace_status status, tr_error *err) {
    if (status != TAILRACE_OK) tr_call_fail(call, false, "it returned no error message");
    return call->failed ? add_callback_context(call, err) : TR_OK;
}

tr_status tr_call_run(tailrace_call *call, tailrace_callback *callback, void *state, tr_error *err) {
    call->err = err;
    tailrace_status status = callback(state, call);
    bool reads = call->callee->descriptor.role >= TAILRACE_SOURCE && call->results;
    return reads && status == TAILRACE_CLOSED && !call->failed ? TR_CLOSED : convert_callback_status(call, status, err);
}

tr_status tr_call_open(tailrace_call *call, void **state) {
    const tailrace_function *descriptor = &call->callee->descriptor;
    *state = descriptor->user;
    return descriptor->open ? convert_callback_status(call, descriptor->open(descriptor->user, call, state), call->err)
                            : TR_OK;
}

static tr_status close_instance(const tr_registration *callee, const tr_context *context, void *state, tr_error *err) {
    return callee->descriptor.close
               ? tr_call_run(&(tailrace_call){callee, context}, callee->descriptor.close, state, err)
               : TR_OK;
}

tr_status tr_call_get_results(tailrace_call *call, tr_vector *out, tr_error *err) {
    if (!tr_builder_is_complete(call->results) || (call->array.release && call->results->row_count)) {
        tr_call_fail(call, false,
                     "it left a nested value without its tailrace_add_nested, or used both tailrace_results and "
                     "tailrace_return_arrow");
        return add_callback_context(call, err);
    }
    *out = call->array.release ? call->imported : tr_builder_finish(call->results);
    return TR_OK;
}

tr_status tr_call_run_for_results(tailrace_call *call, tailrace_callback *callback, void *state, const tr_type *type,
                                  size_t count, tr_vector *out, tr_error *err) {
    tr_builder results = tr_builder_make(call->arena, type, count);
    call->results = &results;
    tr_status status = tr_call_run(call, callback, state, err);
    if (status == TR_OK) status = tr_call_get_results(call, out, err);
    if (status == TR_OK && out->row_count != count) {
        tr_error_set(err, TR_BAD_DATA, (tr_pos){0}, "it returned %zu results, but %zu were expected", out->row_count,
                     count);
        status = add_callback_context(call, err);
    }
    call->results = nullptr;
    if (!call->array.release) return status;
    if (status == TR_OK) *out = tr_vector_copy(call->arena, out, nullptr);
    call->array.release(&call->array);
    return status;
}

tr_vector tr_make_arguments_row(tr_arena *arena, const tr_vector *args, int count, size_t rows) {
    tr_fields fields = {0};
    for (int i = 0; i < count; i++) TR_PUSH(arena, fields, (tr_field){tr_arena_printf(arena, "f%d", i), args[i].type});
    tr_batch batch = {rows, count, tr_arena_copy(arena, args, sizeof *args * (size_t)count)};
    return tr_batch_as_row(tr_type_make_row(arena, fields), &batch);
}

static void free_instance(tr_user_instance *instance) {
    tr_arena_destroy(instance->scratch);
    free(instance);
}

tr_status tr_user_instance_open(const tr_registration *callee, const tr_context *context, tr_user_instance **out,
                                tr_error *err) {
    tr_extension_registry *extensions = context->extensions;
    if (!extensions->running)
        return tr_fail(err, TR_BAD_SQL, "function '%s' cannot be called where a constant is needed", callee->name);
    tr_user_instance *instance = tr_alloc(sizeof *instance);
    TR_ON_UNWIND(free_instance, instance);
    instance->callee = callee;
    instance->scratch = tr_arena_create();
    tr_status status = tr_call_open(&(tailrace_call){callee, context, .err = err}, &instance->state);
    if (status != TR_OK) {
        free_instance(instance);
        return status;
    }
    instance->next = atomic_exchange(&extensions->instances, instance);
    *out = instance;
    return TR_OK;
}

tr_status tr_close_user_functions(const tr_context *context, tr_error *err) {
    tr_status status = TR_OK;
    for (tr_user_instance *instance = atomic_exchange(&context->extensions->instances, nullptr), *next; instance;
         instance = next) {
        tr_error ignored_error;
        tr_status closed =
            close_instance(instance->callee, context, instance->state, status == TR_OK ? err : &ignored_error);
        if (status == TR_OK) status = closed;
        next = instance->next;
        free_instance(instance);
    }
    return status;
}

tr_status tr_user_kernel(tr_call *call, tr_error *err) {
    const tr_registration *callee = (const tr_registration *)call->expr->function;
    tr_user_instance *instance = call->cache;
    if (!instance) TR_TRY(tr_user_instance_open(callee, call->context, &instance, err));
    call->cache = instance;
    tailrace_call user_call = {callee, call->context, call->scratch,
                               tr_make_arguments_row(call->scratch, call->args, call->arg_count, call->rows)};
    return tr_call_run_for_results(&user_call, callee->descriptor.evaluate, instance->state, call->expr->type,
                                   call->rows, &call->result, err);
}

void tr_user_function_attach_adapter(tr_arena *arena, tr_user_function *function, bool is_volatile) {
    tr_user_function_complete(arena, function, is_volatile);
    if (function->kind == TR_USER_AGGREGATE)
        function->aggregate.prepare = tr_user_aggregate_prepare;
    else
        function->scalar.kernel = tr_user_kernel;
}
