/* job.c: the class Job. Every wait releases the GIL. */
#include "native.h"

typedef struct {
    PyObject_HEAD PyObject *session, *owner;
    tailrace_job *job;
    const tailrace_column *rows;
    const uint8_t *changes;
} job_object;

static PyTypeObject *job_type;

static tailrace_job *get_job(PyObject *self) { return ((job_object *)self)->job; }

PyObject *native_job_wrap(PyObject *session, tailrace_job *job) {
    job_object *self = (job_object *)PyType_GenericAlloc(job_type, 0);
    if (!self) {
        tailrace_job_close(job);
        return nullptr;
    }
    self->session = Py_NewRef(session);
    self->job = job;
    return (PyObject *)self;
}

static void destroy(PyObject *object) {
    job_object *self = (job_object *)object;
    PyThreadState *state = PyEval_SaveThread();
    tailrace_job_close(self->job);
    PyEval_RestoreThread(state);
    Py_XDECREF(self->owner);
    Py_DECREF(self->session);
    native_free(object);
}

static PyObject *raise_job_error(PyObject *self) {
    return native_raise("TableException", tailrace_job_error(get_job(self)));
}

static PyObject *start(PyObject *object, PyObject *owner) {
    job_object *self = (job_object *)object;
    if (tailrace_job_start(self->job, owner) != TAILRACE_OK) return raise_job_error(object);
    self->owner = Py_NewRef(owner);
    Py_RETURN_NONE;
}

static PyObject *get_traits(PyObject *self, PyObject *unused) {
    return PyLong_FromLong(tailrace_job_traits(get_job(self)));
}

static PyObject *get_columns(PyObject *self, PyObject *unused) {
    const tailrace_type *row = tailrace_job_type(get_job(self));
    return row ? native_describe_row(row) : Py_NewRef(Py_None);
}

static PyObject *get_sink_name(PyObject *self, PyObject *args) {
    Py_ssize_t index;
    return PyArg_ParseTuple(args, "n", &index) ? Py_BuildValue("z", tailrace_job_sink(get_job(self), (size_t)index))
                                               : nullptr;
}

static PyObject *get_checkpoint_directory(PyObject *self, PyObject *unused) {
    return Py_BuildValue("z", tailrace_job_checkpoint_directory(get_job(self)));
}

static PyObject *disable_checkpoints(PyObject *self, PyObject *unused) {
    tailrace_job_disable_checkpoints(get_job(self));
    Py_RETURN_NONE;
}

static PyObject *require_result(PyObject *self, PyObject *unused) {
    tailrace_job_require_result(get_job(self));
    Py_RETURN_NONE;
}

static const char *forward_printed_text(void *owner, int fd, const char *text, size_t length) {
    static thread_local char summary[NATIVE_SUMMARY_BYTES];
    PyGILState_STATE state = native_enter();
    PyObject *result = PyObject_CallMethod(owner, "write_printed_text", "iy#", fd, text, (Py_ssize_t)length);
    const char *reason = result ? nullptr : summary;
    if (!result) native_record_exception(owner, summary);
    Py_XDECREF(result);
    native_leave(state);
    return reason;
}

static PyObject *redirect_print_sinks(PyObject *self, PyObject *unused) {
    tailrace_job_on_print(get_job(self), forward_printed_text);
    Py_RETURN_NONE;
}

static PyObject *has_opened(PyObject *self, PyObject *unused) {
    return PyBool_FromLong(tailrace_job_has_opened(get_job(self)));
}

static PyObject *call_wait(PyObject *self, PyObject *args, tailrace_status (*wait)(tailrace_job *, int64_t)) {
    long long timeout_ms;
    if (!PyArg_ParseTuple(args, "L", &timeout_ms)) return nullptr;
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = wait(get_job(self), timeout_ms);
    PyEval_RestoreThread(state);
    return PyLong_FromLong(status);
}

static PyObject *wait_for_end(PyObject *self, PyObject *args) { return call_wait(self, args, tailrace_job_wait); }
static PyObject *wait_stopped(PyObject *self, PyObject *args) {
    return call_wait(self, args, tailrace_job_wait_stopped);
}

static PyObject *fetch_batch(PyObject *object, PyObject *args) {
    job_object *self = (job_object *)object;
    long long timeout_ms;
    if (!PyArg_ParseTuple(args, "L", &timeout_ms)) return nullptr;
    self->rows = nullptr;
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = tailrace_job_next(self->job, timeout_ms, &self->rows, &self->changes);
    PyEval_RestoreThread(state);
    return Py_BuildValue("in", status, (Py_ssize_t)tailrace_column_rows(self->rows));
}

static PyObject *get_rows(PyObject *object, PyObject *args) {
    job_object *self = (job_object *)object;
    unsigned flags;
    PyObject *zone;
    if (!PyArg_ParseTuple(args, "IO", &flags, &zone)) return nullptr;
    return native_rows_to_list(self->rows, self->changes, flags, zone);
}

static PyObject *get_row_kinds(PyObject *object, PyObject *unused) {
    job_object *self = (job_object *)object;
    return Py_BuildValue("y#", self->changes, (Py_ssize_t)tailrace_column_rows(self->rows));
}

static PyObject *format_column(PyObject *object, PyObject *args) {
    job_object *self = (job_object *)object;
    Py_ssize_t field;
    if (!PyArg_ParseTuple(args, "n", &field)) return nullptr;
    size_t count = tailrace_column_rows(self->rows), length;
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t row = 0; list && row < count; row++) {
        const char *text = tailrace_job_cell(self->job, row, (size_t)field, &length);
        PyObject *cell = text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace") : Py_NewRef(Py_None);
        if (cell)
            PyList_SetItem(list, (Py_ssize_t)row, cell);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *export_schema(PyObject *self, PyObject *unused) {
    return native_export_schema(tailrace_job_type(get_job(self)));
}

static PyObject *export_batch(PyObject *self, PyObject *unused) {
    struct ArrowArray *array;
    PyObject *capsule = native_create_array_capsule(&array);
    if (!capsule || tailrace_job_export(get_job(self), array) == TAILRACE_OK) return capsule;
    Py_DECREF(capsule);
    return raise_job_error(self);
}

static PyObject *stop(PyObject *self, PyObject *unused) {
    tailrace_job_stop(get_job(self));
    Py_RETURN_NONE;
}

static PyObject *get_error(PyObject *self, PyObject *unused) {
    const char *text = tailrace_job_error(get_job(self));
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

int native_add_job(PyObject *module) {
    static PyMethodDef methods[] = {{"start", start, METH_O},
                                    {"get_traits", get_traits, METH_NOARGS},
                                    {"get_columns", get_columns, METH_NOARGS},
                                    {"get_sink_name", get_sink_name, METH_VARARGS},
                                    {"get_checkpoint_directory", get_checkpoint_directory, METH_NOARGS},
                                    {"disable_checkpoints", disable_checkpoints, METH_NOARGS},
                                    {"require_result", require_result, METH_NOARGS},
                                    {"redirect_print_sinks", redirect_print_sinks, METH_NOARGS},
                                    {"has_opened", has_opened, METH_NOARGS},
                                    {"wait", wait_for_end, METH_VARARGS},
                                    {"wait_stopped", wait_stopped, METH_VARARGS},
                                    {"fetch_batch", fetch_batch, METH_VARARGS},
                                    {"get_rows", get_rows, METH_VARARGS},
                                    {"get_row_kinds", get_row_kinds, METH_NOARGS},
                                    {"format_column", format_column, METH_VARARGS},
                                    {"export_schema", export_schema, METH_NOARGS},
                                    {"export_batch", export_batch, METH_NOARGS},
                                    {"stop", stop, METH_NOARGS},
                                    {"get_error", get_error, METH_NOARGS},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"tailrace._native.Job", sizeof(job_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    job_type = native_add_type(module, &spec);
    return job_type ? 0 : -1;
}
