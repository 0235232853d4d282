/* task.c: a task's rows and timers. */
#include "task.h"

enum { ROWS_PER_FLUSH = 4096 };

PyTypeObject *task_type;

tailrace_task *task_get(PyObject *self) {
    const task_object *object = (task_object *)self;
    if (!object->task || object->thread != PyThread_get_thread_ident())
        PyErr_SetString(PyExc_RuntimeError, "state and timers can be used only while the job is calling the function, "
                                            "and on that thread");
    else if (tailrace_task_has_failed(object->task))
        PyErr_SetString(PyExc_RuntimeError, "the job has ended");
    else
        return object->task;
    return nullptr;
}

PyObject *task_check_result(PyObject *self, PyObject *result) {
    if (result && !task_get(self)) Py_CLEAR(result);
    return result;
}

static tailrace_task *get_task_checking_arguments(PyObject *self, Py_ssize_t count, Py_ssize_t expected) {
    if (count == expected) return task_get(self);
    PyErr_Format(PyExc_TypeError, "expected %zd arguments", expected);
    return nullptr;
}

tailrace_task *task_select_row(PyObject *self, PyObject *const *args, Py_ssize_t count, Py_ssize_t expected) {
    tailrace_task *task = get_task_checking_arguments(self, count, expected);
    Py_ssize_t row = task ? PyLong_AsSsize_t(args[0]) : -1;
    if (row >= 0) tailrace_select_row(task, (size_t)row);
    return row < 0 && PyErr_Occurred() ? nullptr : task;
}

bool task_read_bytes(PyObject *bytes, tailrace_bytes *out) {
    char *data;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(bytes, &data, &length) < 0) return false;
    *out = (tailrace_bytes){data, (size_t)length};
    return true;
}

static PyObject *get_watermark(PyObject *self, PyObject *unused) {
    tailrace_task *task = task_get(self);
    return task ? PyLong_FromLongLong(tailrace_task_watermark(task)) : nullptr;
}

static PyObject *get_processing_time(PyObject *self, PyObject *unused) {
    tailrace_task *task = task_get(self);
    return task ? PyLong_FromLongLong(tailrace_task_now(task)) : nullptr;
}

/* ---- Rows in ---- */

static PyObject *get_integer(const tailrace_column *column, size_t row) {
    return tailrace_is_null(column, row) ? Py_NewRef(Py_None) : PyLong_FromLongLong(tailrace_get_integer(column, row));
}

static PyObject *get_record(const tailrace_column *column, size_t row) {
    size_t length;
    const char *bytes = tailrace_get_bytes(column, row, &length);
    return record_decode(bytes, length);
}

/* Converts a column of the batch to a list, with `get_item` or else according to its type. */
static PyObject *read_column_with(PyObject *self, PyObject *number,
                                  PyObject *(*get_item)(const tailrace_column *, size_t), PyObject *zone) {
    tailrace_task *task = task_get(self);
    size_t index = task ? PyLong_AsSize_t(number) : 0;
    if (PyErr_Occurred()) return nullptr;
    const tailrace_column *column = tailrace_column_child(tailrace_task_rows(task), index);
    if (!column) return PyErr_Format(PyExc_IndexError, "the batch has no column %zu", index);
    if (!get_item) return native_column_to_list(column, 0, zone);
    size_t count = tailrace_column_rows(column);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t row = 0; list && row < count; row++) {
        PyObject *value = get_item(column, row);
        if (!value || PyList_SetItem(list, (Py_ssize_t)row, value) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *read_integers(PyObject *self, PyObject *number) {
    return read_column_with(self, number, get_integer, nullptr);
}
static PyObject *read_records(PyObject *self, PyObject *number) {
    return read_column_with(self, number, get_record, nullptr);
}

static PyObject *read_column(PyObject *self, PyObject *args) {
    PyObject *number, *zone = Py_None;
    return PyArg_ParseTuple(args, "O|O", &number, &zone) ? read_column_with(self, number, nullptr, zone) : nullptr;
}

static PyObject *read_row_kinds(PyObject *self, PyObject *unused) {
    tailrace_task *task = task_get(self);
    size_t count = task ? tailrace_column_rows(tailrace_task_rows(task)) : 0;
    PyObject *bytes = task ? PyBytes_FromStringAndSize(nullptr, (Py_ssize_t)count) : nullptr;
    for (size_t row = 0; bytes && row < count; row++)
        PyBytes_AsString(bytes)[row] = (char)tailrace_task_change(task, row);
    return bytes;
}

/* ---- Rows out ---- */

static tailrace_builder *get_output(tailrace_task *task, PyObject *number, size_t *output) {
    *output = task ? PyLong_AsSize_t(number) : 0;
    return task && *output != (size_t)-1 ? tailrace_task_output(task, *output) : nullptr;
}

static PyObject *has_consumer(PyObject *self, PyObject *number) {
    bool is_consumed = get_output(task_get(self), number, &(size_t){0});
    return PyErr_Occurred() ? nullptr : task_check_result(self, PyBool_FromLong(is_consumed));
}

static PyObject *end_row(PyObject *self, size_t output, tailrace_change change, bool is_complete) {
    task_object *object = (task_object *)self;
    if (!is_complete) return PyErr_Occurred() ? nullptr : PyErr_NoMemory();
    tailrace_emit(object->task, output, change);
    if (++object->unflushed_rows >= ROWS_PER_FLUSH) {
        object->unflushed_rows = 0;
        PyThreadState *state = PyEval_SaveThread();
        tailrace_task_flush(object->task);
        PyEval_RestoreThread(state);
    }
    return task_check_result(self, Py_NewRef(Py_None));
}

static bool add_record(tailrace_builder *column, PyObject *value, bool is_key) {
    record_bytes bytes;
    bool is_added = record_encode(&bytes, value, is_key) == 0 &&
                    tailrace_add_bytes(column, bytes.data, bytes.length) == TAILRACE_OK;
    record_free(&bytes);
    return is_added;
}

static bool add_integer(tailrace_builder *column, PyObject *value) {
    if (value == Py_None) return tailrace_add_null(column) == TAILRACE_OK;
    long long number = PyLong_AsLongLong(value);
    if (number == -1 && PyErr_Occurred()) return false;
    if (tailrace_add_integer(column, number) == TAILRACE_OK) return true;
    PyErr_Format(PyExc_ValueError,
                 "a record's timestamp is %lld, which is after the year 9999 or before the year 0; "
                 "timestamps are milliseconds since 1970",
                 number);
    return false;
}

/* (output, route, value, timestamp), to a table of: the route, which is a key if that column holds bytes and else a
 * number; the timestamp; the value; and perhaps the timestamp again, for a watermark. */
static PyObject *emit_record(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    size_t output;
    tailrace_builder *row = get_output(get_task_checking_arguments(self, count, 4), count ? args[0] : nullptr, &output);
    if (!row) return PyErr_Occurred() ? nullptr : task_check_result(self, Py_NewRef(Py_None));
    tailrace_builder *route = tailrace_builder_child(row, 0), *event_time = tailrace_builder_child(row, 3);
    bool is_keyed = tailrace_type_kind(tailrace_builder_type(route)) == TAILRACE_BYTES;
    bool is_complete = (is_keyed ? add_record(route, args[1], true) : add_integer(route, args[1])) &&
                       add_integer(tailrace_builder_child(row, 1), args[3]) &&
                       add_record(tailrace_builder_child(row, 2), args[2], false) &&
                       (!event_time || add_integer(event_time, args[3]));
    return end_row(self, output, TAILRACE_INSERT, is_complete);
}

/* (output, a value for each column, kind of change, time zone) */
static PyObject *emit_row(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    size_t output;
    tailrace_builder *row = get_output(get_task_checking_arguments(self, count, 4), count ? args[0] : nullptr, &output);
    long change = row ? PyLong_AsLong(args[2]) : 0;
    if (!row || PyErr_Occurred()) return PyErr_Occurred() ? nullptr : task_check_result(self, Py_NewRef(Py_None));
    bool is_complete = true;
    for (size_t i = 0; is_complete && tailrace_builder_child(row, i); i++) {
        PyObject *value = PySequence_GetItem(args[1], (Py_ssize_t)i);
        is_complete = value && native_builder_add(tailrace_builder_child(row, i), value, args[3]) == 0;
        Py_XDECREF(value);
    }
    return end_row(self, output, (tailrace_change)change, is_complete);
}

static PyObject *defer(PyObject *self, PyObject *args) {
    tailrace_task *task = task_get(self);
    long long watermark_ms, delay_ms;
    if (!task || !PyArg_ParseTuple(args, "LL", &watermark_ms, &delay_ms)) return nullptr;
    tailrace_task_defer(task, watermark_ms, delay_ms);
    Py_RETURN_NONE;
}

/* ---- Timers ---- */

/* (row, clock, time, tag, whether to set it or to cancel it) */
static PyObject *change_timer(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    tailrace_task *task = task_select_row(self, args, count, 5);
    tailrace_timer timer;
    if (!task || !task_read_bytes(args[3], &timer.tag)) return nullptr;
    timer.clock = (tailrace_clock)PyLong_AsLong(args[1]);
    timer.time_ms = PyLong_AsLongLong(args[2]);
    if (PyErr_Occurred()) return nullptr;
    (args[4] == Py_True ? tailrace_set_timer : tailrace_cancel_timer)(task, timer);
    return task_check_result(self, Py_NewRef(Py_None));
}

static PyObject *poll_timer(PyObject *self, PyObject *unused) {
    tailrace_task *task = task_get(self);
    tailrace_timer timer;
    if (!task) return nullptr;
    if (!tailrace_next_timer(task, &timer)) return task_check_result(self, Py_NewRef(Py_None));
    size_t length;
    const char *key = tailrace_get_bytes(tailrace_column_child(tailrace_task_key(task), 0), 0, &length);
    return task_check_result(self, Py_BuildValue("iLy#y#", timer.clock, (long long)timer.time_ms, key,
                                                 (Py_ssize_t)length, timer.tag.data, (Py_ssize_t)timer.tag.length));
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

int native_add_task(PyObject *module) {
    static PyMethodDef methods[] = {{"get_watermark", get_watermark, METH_NOARGS},
                                    {"get_processing_time", get_processing_time, METH_NOARGS},
                                    {"read_column", read_column, METH_VARARGS},
                                    {"read_integers", read_integers, METH_O},
                                    {"read_records", read_records, METH_O},
                                    {"read_row_kinds", read_row_kinds, METH_NOARGS},
                                    {"has_consumer", has_consumer, METH_O},
                                    {"emit_record", FAST(emit_record)},
                                    {"emit_row", FAST(emit_row)},
                                    {"defer", defer, METH_VARARGS},
                                    {"change_timer", FAST(change_timer)},
                                    {"poll_timer", poll_timer, METH_NOARGS},
                                    {"declare_state", FAST(task_declare_state)},
                                    {"get_value", FAST(task_get_value)},
                                    {"set_value", FAST(task_set_value)},
                                    {"get_entry", FAST(task_get_entry)},
                                    {"put_entry", FAST(task_put_entry)},
                                    {"add_entry", FAST(task_add_entry)},
                                    {"remove_entry", FAST(task_remove_entry)},
                                    {"list_entries", FAST(task_list_entries)},
                                    {"clear", FAST(task_clear)},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, native_free}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"tailrace._native.Task", sizeof(task_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               slots};
    task_type = native_add_type(module, &spec);
    return task_type ? 0 : -1;
}
