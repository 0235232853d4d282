/* session.c: the class Session. tailrace._core.session serializes the calls to it. */
#include "native.h"

typedef struct {
    PyObject_HEAD tailrace_session *session;
    char reason[NATIVE_SUMMARY_BYTES];
} session_object;

static PyTypeObject *session_type;

tailrace_session *native_open_session(void) {
    tailrace_session *session = tailrace_open();
    if (!session) PyErr_SetString(PyExc_OSError, "cannot open a session: out of memory or file descriptors");
    return session;
}

tailrace_session *native_get_session(PyObject *session) {
    if (PyObject_TypeCheck(session, session_type)) return ((session_object *)session)->session;
    PyErr_SetString(PyExc_TypeError, "expected a Session");
    return nullptr;
}

PyObject *native_check_status(PyObject *session, tailrace_status status) {
    if (status == TAILRACE_OK) Py_RETURN_NONE;
    return native_raise("ValidationException", tailrace_error(native_get_session(session)));
}

static const char *forward_function_statement(void *user, const tailrace_function_statement *statement) {
    session_object *self = user;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result =
        PyObject_CallMethod((PyObject *)self, "_handle_function_statement", "sziii", statement->name,
                            statement->identifier, statement->temporary, statement->system, statement->conditional);
    if (!result) native_record_exception(self, self->reason);
    Py_XDECREF(result);
    PyGILState_Release(state);
    return result ? nullptr : self->reason;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    session_object *self = (session_object *)PyType_GenericAlloc(type, 0);
    if (!self) return nullptr;
    self->session = native_open_session();
    if (!self->session) {
        Py_DECREF((PyObject *)self);
        return nullptr;
    }
    tailrace_on_function_statement(self->session, forward_function_statement, self);
    tailrace_on_metrics(self->session, native_collect_metrics, self);
    return (PyObject *)self;
}

static void destroy(PyObject *self) {
    tailrace_close(((session_object *)self)->session);
    native_free(self);
}

static PyObject *set(PyObject *self, PyObject *args) {
    const char *key, *value;
    if (!PyArg_ParseTuple(args, "ss", &key, &value)) return nullptr;
    return native_check_status(self, tailrace_set(native_get_session(self), key, value));
}

static PyObject *call_with_path(PyObject *self, PyObject *path,
                                tailrace_status (*function)(tailrace_session *, const char *)) {
    PyObject *encoded;
    if (!PyUnicode_FSConverter(path, (void *)&encoded)) return nullptr;
    tailrace_status status = function(native_get_session(self), PyBytes_AsString(encoded));
    Py_DECREF(encoded);
    return native_check_status(self, status);
}

static PyObject *read_config(PyObject *self, PyObject *path) {
    return call_with_path(self, path, tailrace_read_config);
}
static PyObject *open_catalog(PyObject *self, PyObject *path) {
    return call_with_path(self, path, tailrace_open_catalog);
}

static PyObject *copy_state(PyObject *self, PyObject *args) {
    const char *from, *to;
    if (!PyArg_ParseTuple(args, "ss", &from, &to)) return nullptr;
    tailrace_session *session = native_get_session(self);
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = tailrace_copy_state(session, from, to);
    PyEval_RestoreThread(state);
    return native_check_status(self, status);
}

static PyObject *prepare(PyObject *self, PyObject *args) {
    const char *name, *sql;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "ss#", &name, &sql, &length)) return nullptr;
    tailrace_session *session = native_get_session(self);
    tailrace_job *job;
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = tailrace_prepare(session, name, sql, (size_t)length, &job);
    PyEval_RestoreThread(state);
    return job ? native_job_wrap(self, job) : native_check_status(self, status);
}

static PyObject *describe_status(const tailrace_session *session, tailrace_status status) {
    const char *text = tailrace_error(session);
    return Py_BuildValue("iN", status, PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"));
}

static PyObject *run_script(PyObject *self, PyObject *args) {
    const char *name, *sql;
    Py_ssize_t length;
    int output, mode;
    if (!PyArg_ParseTuple(args, "ss#ii", &name, &sql, &length, &output, &mode)) return nullptr;
    tailrace_session *session = native_get_session(self);
    tailrace_print_to(session, STDOUT_FILENO, (tailrace_output)output);
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = tailrace_run_script(session, name, sql, (size_t)length, (tailrace_script_mode)mode);
    PyEval_RestoreThread(state);
    return describe_status(session, status);
}

static PyObject *stop_background_jobs(PyObject *self, PyObject *unused) {
    tailrace_session *session = native_get_session(self);
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = tailrace_stop_background_jobs(session);
    PyEval_RestoreThread(state);
    return describe_status(session, status);
}

static PyObject *stop(PyObject *self, PyObject *unused) {
    tailrace_stop(native_get_session(self));
    Py_RETURN_NONE;
}

PyObject *native_describe_row(const tailrace_type *row) {
    PyObject *fields = PyList_New((Py_ssize_t)tailrace_type_children(row));
    for (size_t i = 0; fields && i < tailrace_type_children(row); i++) {
        const tailrace_type *type = tailrace_type_child(row, i);
        char *text = tailrace_type_text(type);
        PyObject *field = text ? Py_BuildValue("ssi", tailrace_type_field_name(row, i), text, tailrace_type_time(type))
                               : PyErr_NoMemory();
        free(text);
        if (field)
            PyList_SetItem(fields, (Py_ssize_t)i, field);
        else
            Py_CLEAR(fields);
    }
    return fields;
}

static PyObject *describe_query(PyObject *self, PyObject *args) {
    const char *name, *sql;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "ss#", &name, &sql, &length)) return nullptr;
    const tailrace_type *row;
    tailrace_session *session = native_get_session(self);
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = tailrace_query_type(session, name, sql, (size_t)length, &row);
    PyEval_RestoreThread(state);
    return status == TAILRACE_OK ? native_describe_row(row) : native_check_status(self, status);
}

static PyObject *convert_arrow_schema(PyObject *self, PyObject *capsule) {
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, "arrow_schema");
    if (!schema) return nullptr;
    char *text = tailrace_arrow_type_text(native_get_session(self), schema);
    PyObject *type = text ? PyUnicode_FromString(text) : native_check_status(self, TAILRACE_FAILED);
    free(text);
    return type;
}

static PyObject *hash_arrow(PyObject *self, PyObject *args) {
    PyObject *schema_capsule, *array_capsule;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "OOK", &schema_capsule, &array_capsule, &seed)) return nullptr;
    const struct ArrowSchema *schema = PyCapsule_GetPointer(schema_capsule, "arrow_schema");
    const struct ArrowArray *array = schema ? PyCapsule_GetPointer(array_capsule, "arrow_array") : nullptr;
    if (!array) return nullptr;
    uint64_t hash = seed;
    tailrace_status status = tailrace_hash_arrow(native_get_session(self), schema, array, &hash);
    return status == TAILRACE_OK ? PyLong_FromUnsignedLongLong(hash) : native_check_status(self, status);
}

int native_add_session(PyObject *module) {
    static PyMethodDef methods[] = {{"_set", set, METH_VARARGS},
                                    {"_read_config", read_config, METH_O},
                                    {"_open_catalog", open_catalog, METH_O},
                                    {"_copy_state", copy_state, METH_VARARGS},
                                    {"_prepare", prepare, METH_VARARGS},
                                    {"_run_script", run_script, METH_VARARGS},
                                    {"_stop_background_jobs", stop_background_jobs, METH_NOARGS},
                                    {"_stop", stop, METH_NOARGS},
                                    {"_describe_query", describe_query, METH_VARARGS},
                                    {"_convert_arrow_schema", convert_arrow_schema, METH_O},
                                    {"_hash_arrow", hash_arrow, METH_VARARGS},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"tailrace._native.Session", sizeof(session_object), 0, Py_TPFLAGS_BASETYPE, slots};
    session_type = native_add_type(module, &spec);
    return session_type ? 0 : -1;
}
