/* read_values.c: columns to lists of Python values, a column at a time. */
#include "native.h"
/* After Python.h, which must come first. */
#include <float.h>
#include <math.h>

enum { EPOCH_ORDINAL = 719163 };

typedef struct {
    const tailrace_column *column;
    size_t first, count;
    unsigned flags;
    PyObject *zone;
} column_slice;

static PyObject *read_slice(column_slice slice, const uint8_t *changes);

static PyObject *read_timestamp(const column_slice *slice, size_t row, tailrace_kind kind) {
    int32_t nanos;
    long long seconds = tailrace_get_timestamp(slice->column, row, &nanos);
    if (kind == TAILRACE_TIMESTAMP_LTZ)
        return NATIVE_CONVERT("to_instant", "LiOI", seconds, nanos / 1000, slice->zone ? slice->zone : Py_None,
                              slice->flags & NATIVE_AWARE_INSTANTS);
    static PyObject *epoch;
    PyObject *since_epoch = NATIVE_CONVERT("timedelta", "iLi", 0, seconds, nanos / 1000);
    PyObject *timestamp = since_epoch && native_import(&epoch, "tailrace.common._conversions", "EPOCH")
                              ? PyNumber_Add(epoch, since_epoch)
                              : nullptr;
    Py_XDECREF(since_epoch);
    return timestamp;
}

static PyObject *read_variant(const tailrace_column *column, size_t row) {
    char *json = tailrace_get_json(column, row);
    PyObject *value = json ? NATIVE_CONVERT("from_json", "s", json) : PyErr_NoMemory();
    free(json);
    return value;
}

static PyObject *to_shortest_float(double value) {
    for (int digits = FLT_DIG; isfinite(value) && digits <= FLT_DECIMAL_DIG; digits++) {
        char *text = PyOS_double_to_string(value, 'g', digits, 0, nullptr);
        if (!text) return nullptr;
        double rounded = PyOS_string_to_double(text, nullptr, nullptr);
        PyMem_Free(text);
        if ((float)rounded == (float)value) return PyFloat_FromDouble(rounded);
    }
    return PyFloat_FromDouble(value);
}

static PyObject *read_scalar(const column_slice *slice, size_t row, tailrace_kind kind) {
    const tailrace_column *column = slice->column;
    size_t length;
    const char *bytes;
    char digits[TAILRACE_DECIMAL_TEXT];
    switch (kind) {
    case TAILRACE_BOOLEAN: return PyBool_FromLong((long)tailrace_get_integer(column, row));
    case TAILRACE_FLOAT:
        return (slice->flags & NATIVE_SHORTEST_FLOATS ? to_shortest_float
                                                      : PyFloat_FromDouble)(tailrace_get_double(column, row));
    case TAILRACE_DOUBLE: return PyFloat_FromDouble(tailrace_get_double(column, row));
    case TAILRACE_STRING:
        bytes = tailrace_get_bytes(column, row, &length);
        return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)length, "replace");
    case TAILRACE_UUID:
        bytes = tailrace_get_bytes(column, row, &length);
        return NATIVE_CONVERT("to_uuid", "N", PyBytes_FromStringAndSize(bytes, (Py_ssize_t)length));
    case TAILRACE_VARIANT: return read_variant(column, row);
    case TAILRACE_BITMAP:
    case TAILRACE_BYTES:
        bytes = tailrace_get_bytes(column, row, &length);
        return (slice->flags & NATIVE_BYTEARRAYS ? PyByteArray_FromStringAndSize
                                                 : PyBytes_FromStringAndSize)(bytes, (Py_ssize_t)length);
    case TAILRACE_DECIMAL: tailrace_get_decimal(column, row, digits); return NATIVE_CONVERT("Decimal", "s", digits);
    case TAILRACE_DATE:
        return NATIVE_CONVERT("to_date", "L", (long long)tailrace_get_integer(column, row) + EPOCH_ORDINAL);
    case TAILRACE_TIME: return NATIVE_CONVERT("to_time", "L", (long long)tailrace_get_integer(column, row));
    case TAILRACE_INTERVAL_MILLIS:
        return NATIVE_CONVERT("timedelta", "iiiL", 0, 0, 0, (long long)tailrace_get_integer(column, row));
    case TAILRACE_TIMESTAMP:
    case TAILRACE_TIMESTAMP_LTZ: return read_timestamp(slice, row, kind);
    default: return PyLong_FromLongLong(tailrace_get_integer(column, row));
    }
}

static PyObject *read_collection(const column_slice *slice, size_t row, tailrace_kind kind) {
    column_slice entries = *slice;
    entries.count = tailrace_get_entries(slice->column, row, &entries.first);
    entries.column = tailrace_column_child(slice->column, 0);
    PyObject *items = read_slice(entries, nullptr);
    if (!items || kind == TAILRACE_ARRAY) return items;
    entries.column = tailrace_column_child(slice->column, 1);
    PyObject *values = read_slice(entries, nullptr), *map = values ? PyDict_New() : nullptr;
    for (Py_ssize_t i = 0; map && i < (Py_ssize_t)entries.count; i++)
        if (PyDict_SetItem(map, PyList_GetItem(items, i), PyList_GetItem(values, i)) < 0) Py_CLEAR(map);
    Py_DECREF(items);
    Py_XDECREF(values);
    return map;
}

/* Fills a Row's slots directly, as its own constructor would take several times as long. */
static PyObject *make_row(PyObject *fields, Py_ssize_t index, PyObject *names, int change) {
    static PyObject *row_class, *kinds, *slots;
    if (!native_import(&row_class, "tailrace.common._conversions", "Row") ||
        !native_import(&kinds, "tailrace.common._conversions", "ROW_KINDS") ||
        !native_import(&slots, "tailrace.common._conversions", "ROW_SLOTS"))
        return nullptr;
    Py_ssize_t width = PyList_Size(fields);
    PyObject *values = PyList_New(width), *row = values ? PyType_GenericAlloc((PyTypeObject *)row_class, 0) : nullptr;
    for (Py_ssize_t i = 0; row && i < width; i++)
        PyList_SetItem(values, i, Py_NewRef(PyList_GetItem(PyList_GetItem(fields, i), index)));
    PyObject *contents[] = {values, names, PyTuple_GetItem(kinds, change)};
    for (Py_ssize_t i = 0; row && i < 3; i++)
        if (PyObject_GenericSetAttr(row, PyTuple_GetItem(slots, i), contents[i]) < 0) Py_CLEAR(row);
    Py_XDECREF(values);
    return row;
}

static int read_fields(column_slice slice, PyObject **fields, PyObject **names) {
    const tailrace_type *type = tailrace_column_type(slice.column);
    Py_ssize_t width = (Py_ssize_t)tailrace_type_children(type);
    *fields = PyList_New(width);
    *names = slice.flags & NATIVE_UNNAMED_ROWS ? Py_NewRef(Py_None) : PyList_New(width);
    if (!*fields || !*names) return -1;
    for (Py_ssize_t i = 0; i < width; i++) {
        column_slice field = slice;
        field.column = tailrace_column_child(slice.column, (size_t)i);
        PyObject *values = read_slice(field, nullptr);
        if (!values || PyList_SetItem(*fields, i, values) < 0) return -1;
        if (*names == Py_None) continue;
        PyObject *name = PyUnicode_FromString(tailrace_type_field_name(type, (size_t)i));
        if (!name || PyList_SetItem(*names, i, name) < 0) return -1;
    }
    return 0;
}

static PyObject *read_slice(column_slice slice, const uint8_t *changes) {
    tailrace_kind kind = tailrace_type_kind(tailrace_column_type(slice.column));
    PyObject *fields = nullptr, *names = nullptr;
    PyObject *list =
        kind == TAILRACE_ROW && read_fields(slice, &fields, &names) < 0 ? nullptr : PyList_New((Py_ssize_t)slice.count);
    for (size_t i = 0; list && i < slice.count; i++) {
        size_t row = slice.first + i;
        PyObject *value = tailrace_is_null(slice.column, row) ? Py_NewRef(Py_None)
                          : !native_is_nested(kind)           ? read_scalar(&slice, row, kind)
                          : kind < TAILRACE_ROW ? read_collection(&slice, row, kind)
                                                : make_row(fields, (Py_ssize_t)i, names, changes ? changes[i] : 0);
        if (value)
            PyList_SetItem(list, (Py_ssize_t)i, value);
        else
            Py_CLEAR(list);
    }
    Py_XDECREF(fields);
    Py_XDECREF(names);
    return list;
}

PyObject *native_rows_to_list(const tailrace_column *rows, const uint8_t *changes, unsigned flags, PyObject *zone) {
    return read_slice((column_slice){rows, 0, tailrace_column_rows(rows), flags, zone}, changes);
}

PyObject *native_column_to_list(const tailrace_column *column, unsigned flags, PyObject *zone) {
    return native_rows_to_list(column, nullptr, flags, zone);
}
