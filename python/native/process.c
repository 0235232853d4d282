/* process.c: the stages of a DataStream program as engine processes. A factory takes a Task, the job's context, the
 * worker index and the worker count, and creates a runner with the methods `open`, `on_rows`, `on_timers`, `on_poll`,
 * `on_drain`, `on_pause`, `on_end` and `close`. */
#include <stdlib.h>

#include "task.h"

typedef struct {
    task_object *handle;
    PyObject *runner;
} stage;

/* Requires the GIL. Steals `result`, which is nullptr after an exception. */
static tailrace_status finish_callback(stage *self, tailrace_task *task, PyObject *result) {
    if (self->handle) self->handle->task = nullptr;
    if (result) {
        Py_DECREF(result);
        return TAILRACE_OK;
    }
    char summary[NATIVE_SUMMARY_BYTES];
    bool is_transient = native_record_exception(tailrace_task_owner(task), summary);
    return (is_transient ? tailrace_task_fail_transient : tailrace_task_fail)(task, summary);
}

static tailrace_status call_runner(stage *self, tailrace_task *task, const char *method) {
    PyGILState_STATE state = native_enter();
    self->handle->task = task;
    self->handle->unflushed_rows = 0;
    PyObject *result = tailrace_task_rows(task)
                           ? PyObject_CallMethod(self->runner, method, "n", (Py_ssize_t)tailrace_task_input(task))
                           : PyObject_CallMethod(self->runner, method, nullptr);
    tailrace_status status = finish_callback(self, task, result);
    native_leave(state);
    return status;
}

static void close_stage(void *instance) {
    stage *self = instance;
    PyGILState_STATE state = native_enter();
    PyObject *result = self->runner ? PyObject_CallMethod(self->runner, "close", nullptr) : nullptr;
    if (self->runner && !result) PyErr_WriteUnraisable(self->runner); /* The job has ended for some other reason. */
    Py_XDECREF(result);
    Py_XDECREF(self->runner);
    Py_XDECREF((PyObject *)self->handle);
    native_leave(state);
    free(self);
}

static tailrace_status open_stage(void *factory, tailrace_task *task, void **instance) {
    stage *self = *instance = calloc(1, sizeof *self);
    if (!self) return tailrace_task_fail(task, "out of memory");
    PyGILState_STATE state = native_enter();
    if ((self->handle = (task_object *)PyType_GenericAlloc(task_type, 0))) {
        PyObject *owner = tailrace_task_owner(task);
        self->handle->thread = PyThread_get_thread_ident();
        self->runner = PyObject_CallFunction(factory, "OOii", self->handle, owner ? owner : Py_None,
                                             tailrace_task_worker(task), tailrace_task_workers(task));
    }
    tailrace_status status = finish_callback(self, task, Py_XNewRef(self->runner));
    native_leave(state);
    if (status == TAILRACE_OK) status = call_runner(self, task, "open");
    if (status != TAILRACE_OK) close_stage(self);
    return status;
}

static tailrace_status on_rows(void *self, tailrace_task *task) { return call_runner(self, task, "on_rows"); }
static tailrace_status on_timers(void *self, tailrace_task *task) { return call_runner(self, task, "on_timers"); }
static tailrace_status on_poll(void *self, tailrace_task *task) { return call_runner(self, task, "on_poll"); }
static tailrace_status on_drain(void *self, tailrace_task *task) { return call_runner(self, task, "on_drain"); }
static tailrace_status on_pause(void *self, tailrace_task *task) { return call_runner(self, task, "on_pause"); }
static tailrace_status on_end(void *self, tailrace_task *task) { return call_runner(self, task, "on_end"); }

/* The parsed structs borrow their strings from the tuples. */
static bool parse_inputs_and_outputs(PyObject *inputs, PyObject *outputs, tailrace_input *parsed_inputs,
                                     tailrace_table *parsed_outputs) {
    for (Py_ssize_t i = 0; i < Py_SIZE(inputs); i++) {
        int routing;
        if (!PyArg_ParseTuple(PyTuple_GetItem(inputs, i), "si", &parsed_inputs[i].query, &routing)) return false;
        parsed_inputs[i].routing = (tailrace_routing)routing;
        parsed_inputs[i].key_columns = routing == TAILRACE_BY_KEY;
    }
    for (Py_ssize_t i = 0; i < Py_SIZE(outputs); i++) {
        int changelog;
        tailrace_table *table = &parsed_outputs[i];
        if (!PyArg_ParseTuple(PyTuple_GetItem(outputs, i), "ssi", &table->table, &table->columns, &changelog))
            return false;
        table->changelog = (tailrace_changelog)changelog;
    }
    return true;
}

/* The factory is borrowed: the Python session keeps it, where the garbage collector can see it. */
static PyObject *define_process(PyObject *module, PyObject *args) {
    PyObject *session, *inputs, *outputs, *result = nullptr;
    const char *name;
    tailrace_process process = {.size = sizeof process,
                                .open = open_stage,
                                .on_rows = on_rows,
                                .on_timers = on_timers,
                                .on_pause = on_pause,
                                .on_end = on_end,
                                .close = close_stage,
                                .on_poll = on_poll,
                                .on_drain = on_drain};
    if (!PyArg_ParseTuple(args, "OszO!O!O", &session, &name, &process.uid, &PyTuple_Type, &inputs, &PyTuple_Type,
                          &outputs, &process.user) ||
        !native_get_session(session))
        return nullptr;
    process.input_count = (size_t)Py_SIZE(inputs);
    process.output_count = (size_t)Py_SIZE(outputs);
    tailrace_input *parsed_inputs = PyMem_Calloc(process.input_count, sizeof *parsed_inputs);
    tailrace_table *parsed_outputs = PyMem_Calloc(process.output_count, sizeof *parsed_outputs);
    process.inputs = parsed_inputs;
    process.outputs = parsed_outputs;
    if (!parsed_inputs || !parsed_outputs)
        PyErr_NoMemory();
    else if (parse_inputs_and_outputs(inputs, outputs, parsed_inputs, parsed_outputs))
        result = native_check_status(session, tailrace_define_process(native_get_session(session), name, &process));
    PyMem_Free(parsed_inputs);
    PyMem_Free(parsed_outputs);
    return result;
}

int native_add_processes(PyObject *module) {
    static PyMethodDef functions[] = {{"define_process", define_process, METH_VARARGS}, {0}};
    return PyModule_AddFunctions(module, functions);
}
