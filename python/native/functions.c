/* functions.c: Python functions, sources and file formats as engine callbacks. A registered factory takes the job's
 * context and creates a runner, whose methods `evaluate`, `get_results`, `merge` and `close` each take a Call. */
#include "native.h"

typedef struct {
    PyObject_HEAD tailrace_call *call; /* NULL once the callback has returned. */
} call_object;

static PyTypeObject *call_type;

static tailrace_call *get_call(PyObject *self) {
    tailrace_call *call = ((call_object *)self)->call;
    if (!call) PyErr_SetString(PyExc_RuntimeError, "the Call is invalid after its callback has returned");
    return call;
}

static PyObject *get_row_count(PyObject *self, PyObject *unused) {
    tailrace_call *call = get_call(self);
    return call ? PyLong_FromSize_t(tailrace_column_rows(tailrace_arguments(call))) : nullptr;
}

/* A list of `count` items, each made from its position. */
static PyObject *build_list(tailrace_call *call, size_t count,
                            PyObject *(*get_item)(tailrace_call *, size_t, PyObject *), PyObject *zone) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *value = get_item(call, i, zone);
        if (value)
            PyList_SetItem(list, (Py_ssize_t)i, value);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *read_argument(tailrace_call *call, size_t argument, PyObject *zone) {
    return native_column_to_list(tailrace_column_child(tailrace_arguments(call), argument), NATIVE_AWARE_INSTANTS,
                                 zone);
}

static PyObject *export_argument(tailrace_call *call, size_t argument, PyObject *zone) {
    return native_export_column(tailrace_column_child(tailrace_arguments(call), argument));
}

static PyObject *get_row_group(tailrace_call *call, size_t row, PyObject *zone) {
    return PyLong_FromSize_t(tailrace_group_of(call, row));
}

static PyObject *is_row_retraction(tailrace_call *call, size_t row, PyObject *zone) {
    return PyBool_FromLong(tailrace_retracts(call, row));
}

static PyObject *needs_row_result(tailrace_call *call, size_t row, PyObject *zone) {
    return PyBool_FromLong(tailrace_wants_result(call, row));
}

static PyObject *get_group_accumulator(tailrace_call *call, size_t group, PyObject *zone) {
    size_t length;
    const char *bytes = tailrace_accumulator(call, group, &length);
    return PyBytes_FromStringAndSize(bytes, (Py_ssize_t)length);
}

static size_t get_argument_count(tailrace_call *call) {
    return tailrace_type_children(tailrace_column_type(tailrace_arguments(call)));
}

static PyObject *get_arguments(PyObject *self, PyObject *zone) {
    tailrace_call *call = get_call(self);
    return call ? build_list(call, get_argument_count(call), read_argument, zone) : nullptr;
}

static PyObject *export_arguments(PyObject *self, PyObject *unused) {
    tailrace_call *call = get_call(self);
    return call ? build_list(call, get_argument_count(call), export_argument, nullptr) : nullptr;
}

static PyObject *map_rows(PyObject *self, PyObject *(*get_item)(tailrace_call *, size_t, PyObject *)) {
    tailrace_call *call = get_call(self);
    return call ? build_list(call, tailrace_column_rows(tailrace_arguments(call)), get_item, nullptr) : nullptr;
}

static PyObject *get_group_indexes(PyObject *self, PyObject *unused) { return map_rows(self, get_row_group); }
static PyObject *get_retraction_flags(PyObject *self, PyObject *unused) { return map_rows(self, is_row_retraction); }
static PyObject *get_result_flags(PyObject *self, PyObject *unused) { return map_rows(self, needs_row_result); }

static PyObject *get_accumulators(PyObject *self, PyObject *unused) {
    tailrace_call *call = get_call(self);
    return call ? build_list(call, tailrace_groups(call), get_group_accumulator, nullptr) : nullptr;
}

static PyObject *store_accumulator(PyObject *self, PyObject *args) {
    tailrace_call *call = get_call(self);
    Py_ssize_t group, kept_length, length;
    const char *bytes;
    if (!call || !PyArg_ParseTuple(args, "nny#", &group, &kept_length, &bytes, &length)) return nullptr;
    tailrace_store(call, (size_t)group, (size_t)kept_length, bytes, (size_t)length); /* The call records a failure. */
    Py_RETURN_NONE;
}

static PyObject *add_results(PyObject *self, PyObject *args) {
    tailrace_call *call = get_call(self);
    PyObject *values, *zone;
    if (!call || !PyArg_ParseTuple(args, "OO", &values, &zone)) return nullptr;
    return native_builder_extend(tailrace_results(call), values, zone) < 0 ? nullptr : Py_NewRef(Py_None);
}

static PyObject *set_arrow_result(PyObject *self, PyObject *source) {
    tailrace_call *call = get_call(self);
    if (call) native_return_arrow(call, source);
    return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
}

/* ---- For sources ---- */

static PyObject *read_position(PyObject *self, const void *(*get_bytes)(const tailrace_call *, size_t *)) {
    tailrace_call *call = get_call(self);
    size_t length = 0;
    const char *bytes = call ? get_bytes(call, &length) : nullptr;
    return call ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)length) : nullptr;
}

static PyObject *get_position(PyObject *self, PyObject *unused) { return read_position(self, tailrace_position); }

static PyObject *get_checkpointed_position(PyObject *self, PyObject *unused) {
    return read_position(self, tailrace_checkpointed_position);
}

static PyObject *set_position(PyObject *self, PyObject *args) {
    tailrace_call *call = get_call(self);
    Py_ssize_t length;
    const char *bytes;
    if (!call || !PyArg_ParseTuple(args, "y#", &bytes, &length)) return nullptr;
    tailrace_set_position(call, bytes, (size_t)length); /* The call records a failure. */
    Py_RETURN_NONE;
}

/* ---- For readers and writers of files ---- */

static PyObject *fail_call(PyObject *self, PyObject *args) {
    tailrace_call *call = get_call(self);
    const char *message;
    if (!call || !PyArg_ParseTuple(args, "s", &message)) return nullptr;
    tailrace_fail(call, message);
    Py_RETURN_NONE;
}

static PyObject *export_file_schema(PyObject *self, PyObject *unused) {
    tailrace_call *call = get_call(self);
    if (!call) return nullptr;
    return tailrace_file_type(call) ? native_export_schema(tailrace_file_type(call)) : Py_NewRef(Py_None);
}

static PyObject *export_result_schema(PyObject *self, PyObject *unused) {
    tailrace_call *call = get_call(self);
    return call ? native_export_schema(tailrace_builder_type(tailrace_results(call))) : nullptr;
}

static PyObject *get_file_option(PyObject *self, PyObject *args) {
    tailrace_call *call = get_call(self);
    const char *key;
    return call && PyArg_ParseTuple(args, "s", &key) ? Py_BuildValue("z", tailrace_file_option(call, key)) : nullptr;
}

static PyObject *get_file_size(PyObject *self, PyObject *unused) {
    tailrace_call *call = get_call(self);
    return call ? PyLong_FromLongLong(tailrace_file_size(call)) : nullptr;
}

static PyObject *get_first_row(PyObject *self, PyObject *unused) {
    tailrace_call *call = get_call(self);
    return call ? PyLong_FromLongLong(tailrace_file_first_row(call)) : nullptr;
}

/* The call records the cause of a failure, so the exception only unwinds the reader. */
static PyObject *read_file(PyObject *self, PyObject *args) {
    tailrace_call *call = get_call(self);
    long long offset;
    Py_ssize_t length;
    if (!call || !PyArg_ParseTuple(args, "Ln", &offset, &length)) return nullptr;
    PyObject *content = PyBytes_FromStringAndSize(nullptr, length);
    if (!content) return nullptr;
    char *bytes = PyBytes_AsString(content);
    PyThreadState *state = PyEval_SaveThread();
    tailrace_status status = tailrace_file_read(call, offset, bytes, (size_t)length);
    PyEval_RestoreThread(state);
    if (status == TAILRACE_OK) return content;
    Py_DECREF(content);
    return PyErr_Format(PyExc_OSError, "cannot read the file");
}

static PyObject *write_file(PyObject *self, PyObject *source) {
    tailrace_call *call = get_call(self);
    Py_buffer content;
    if (!call || PyObject_GetBuffer(source, &content, PyBUF_SIMPLE) < 0) return nullptr;
    Py_ssize_t length = content.len;
    tailrace_status status = tailrace_file_write(call, content.buf, (size_t)length);
    PyBuffer_Release(&content);
    return status == TAILRACE_OK ? PyLong_FromSsize_t(length) : PyErr_Format(PyExc_OSError, "cannot write the file");
}

/* ---- Callbacks ---- */

static tailrace_status call_runner(PyObject *runner, const char *method, tailrace_call *call) {
    PyGILState_STATE state = native_enter();
    call_object *handle = (call_object *)PyType_GenericAlloc(call_type, 0);
    PyObject *result = nullptr;
    if (handle) {
        handle->call = call;
        result = PyObject_CallMethod(runner, method, "O", handle);
        handle->call = nullptr;
    }
    /* A source returns True at its end. */
    tailrace_status status = !result ? native_fail(call) : result == Py_True ? TAILRACE_CLOSED : TAILRACE_OK;
    Py_XDECREF(result);
    Py_XDECREF((PyObject *)handle);
    native_leave(state);
    return status;
}

static tailrace_status open_runner(void *factory, tailrace_call *call, void **runner) {
    PyGILState_STATE state = native_enter();
    void *owner = tailrace_call_owner(call);
    *runner = PyObject_CallFunctionObjArgs(factory, owner ? owner : Py_None, nullptr);
    tailrace_status status = *runner ? TAILRACE_OK : native_fail(call);
    native_leave(state);
    return status;
}

static void release_object(void *object) {
    PyGILState_STATE state = native_enter();
    Py_DECREF((PyObject *)object);
    native_leave(state);
}

static tailrace_status evaluate(void *runner, tailrace_call *call) { return call_runner(runner, "evaluate", call); }
static tailrace_status get_results(void *runner, tailrace_call *call) {
    return call_runner(runner, "get_results", call);
}
static tailrace_status merge(void *runner, tailrace_call *call) { return call_runner(runner, "merge", call); }

static tailrace_status close_runner(void *runner, tailrace_call *call) {
    tailrace_status status = call_runner(runner, "close", call);
    release_object(runner);
    return status;
}

/* The factory is borrowed: the Python session keeps it, where the garbage collector can see it. */
static PyObject *register_function(PyObject *module, PyObject *args) {
    PyObject *session;
    const char *name;
    int role, can_merge;
    tailrace_function function = {.size = sizeof function,
                                  .open = open_runner,
                                  .evaluate = evaluate,
                                  .result = get_results,
                                  .close = close_runner};
    if (!PyArg_ParseTuple(args, "OsOiIzzp", &session, &name, &function.user, &role, &function.flags,
                          &function.argument_types, &function.result_type, &can_merge) ||
        !native_get_session(session))
        return nullptr;
    function.role = (tailrace_role)role;
    function.merge = can_merge ? merge : nullptr;
    return native_check_status(
        session, tailrace_register(native_get_session(session), name, function.user == Py_None ? nullptr : &function));
}

int native_add_functions(PyObject *module) {
    static PyMethodDef functions[] = {{"register", register_function, METH_VARARGS}, {0}};
    static PyMethodDef methods[] = {{"get_row_count", get_row_count, METH_NOARGS},
                                    {"get_arguments", get_arguments, METH_O},
                                    {"export_arguments", export_arguments, METH_NOARGS},
                                    {"get_group_indexes", get_group_indexes, METH_NOARGS},
                                    {"get_retraction_flags", get_retraction_flags, METH_NOARGS},
                                    {"get_result_flags", get_result_flags, METH_NOARGS},
                                    {"get_accumulators", get_accumulators, METH_NOARGS},
                                    {"store_accumulator", store_accumulator, METH_VARARGS},
                                    {"add_results", add_results, METH_VARARGS},
                                    {"set_arrow_result", set_arrow_result, METH_O},
                                    {"get_position", get_position, METH_NOARGS},
                                    {"get_checkpointed_position", get_checkpointed_position, METH_NOARGS},
                                    {"set_position", set_position, METH_VARARGS},
                                    {"fail", fail_call, METH_VARARGS},
                                    {"export_file_schema", export_file_schema, METH_NOARGS},
                                    {"export_result_schema", export_result_schema, METH_NOARGS},
                                    {"get_file_option", get_file_option, METH_VARARGS},
                                    {"get_file_size", get_file_size, METH_NOARGS},
                                    {"get_first_row", get_first_row, METH_NOARGS},
                                    {"read_file", read_file, METH_VARARGS},
                                    {"write_file", write_file, METH_O},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, native_free}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"tailrace._native.Call", sizeof(call_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               slots};
    call_type = native_add_type(module, &spec);
    return call_type ? PyModule_AddFunctions(module, functions) : -1;
}
