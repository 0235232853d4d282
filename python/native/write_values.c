/* write_values.c: appends Python values to builders. Common classes are handled here; tailrace.common._conversions
 * converts the others. */
#include "native.h"

static int raise_conversion_error(tailrace_builder *builder, PyObject *value, PyObject *error_class) {
    char *type = tailrace_type_text(tailrace_builder_type(builder));
    Py_XDECREF(NATIVE_CONVERT("raise_conversion_error", "OOs", error_class, value, type ? type : "?"));
    free(type);
    return -1;
}

static int check_status(tailrace_builder *builder, PyObject *value, tailrace_status status) {
    return status == TAILRACE_OK ? 0 : raise_conversion_error(builder, value, PyExc_ValueError);
}

enum { NEEDS_CONVERSION = 1 };

static int add_text(tailrace_builder *builder, PyObject *text, PyObject *original) {
    Py_ssize_t length;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &length);
    return bytes ? check_status(builder, original, tailrace_add_bytes(builder, bytes, (size_t)length)) : -1;
}

static int add_integer(tailrace_builder *builder, PyObject *number, PyObject *original) {
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    return check_status(builder, original, overflow ? TAILRACE_FAILED : tailrace_add_integer(builder, value));
}

/* Returns 0, -1 or NEEDS_CONVERSION. `is_converted` also accepts the representations that `to_native` returns. */
static int add_native(tailrace_builder *builder, tailrace_kind kind, PyObject *value, PyObject *original,
                      bool is_converted) {
    long long seconds;
    int nanos;
    switch (kind) {
    case TAILRACE_NULL: return NEEDS_CONVERSION;
    case TAILRACE_FLOAT:
    case TAILRACE_DOUBLE:
        if (!PyFloat_CheckExact(value)) return NEEDS_CONVERSION;
        return check_status(builder, original, tailrace_add_double(builder, PyFloat_AsDouble(value)));
    case TAILRACE_DECIMAL: return is_converted ? add_text(builder, value, original) : NEEDS_CONVERSION;
    case TAILRACE_STRING: return PyUnicode_Check(value) ? add_text(builder, value, original) : NEEDS_CONVERSION;
    case TAILRACE_VARIANT:
        if (!is_converted) return NEEDS_CONVERSION;
        return check_status(builder, original,
                            tailrace_add_json(builder, PyBytes_AsString(value), (size_t)PyBytes_Size(value)));
    case TAILRACE_UUID:
    case TAILRACE_BITMAP:
    case TAILRACE_BYTES:
        if (!PyBytes_Check(value)) return NEEDS_CONVERSION;
        return check_status(builder, original,
                            tailrace_add_bytes(builder, PyBytes_AsString(value), (size_t)PyBytes_Size(value)));
    case TAILRACE_TIMESTAMP:
    case TAILRACE_TIMESTAMP_LTZ:
        if (!is_converted) return NEEDS_CONVERSION;
        if (!PyArg_ParseTuple(value, "Li", &seconds, &nanos)) return -1;
        return check_status(builder, original, tailrace_add_timestamp(builder, seconds, nanos));
    default: return PyLong_Check(value) ? add_integer(builder, value, original) : NEEDS_CONVERSION;
    }
}

static int add_converted(tailrace_builder *builder, tailrace_kind kind, PyObject *value, PyObject *zone) {
    PyObject *native = NATIVE_CONVERT("to_native", "iOO", (int)kind, value, zone ? zone : Py_None);
    if (!native) return -1;
    int result = native == Py_NotImplemented ? NEEDS_CONVERSION
                 : native == Py_None         ? check_status(builder, native, tailrace_add_null(builder))
                                             : add_native(builder, kind, native, value, true);
    Py_DECREF(native);
    return result == NEEDS_CONVERSION ? raise_conversion_error(builder, value, PyExc_TypeError) : result;
}

PyObject *native_list_field_names(const tailrace_type *type) {
    PyObject *names = PyList_New((Py_ssize_t)tailrace_type_children(type));
    for (Py_ssize_t i = 0; names && i < PyList_Size(names); i++) {
        PyObject *name = PyUnicode_FromString(tailrace_type_field_name(type, (size_t)i));
        if (name)
            PyList_SetItem(names, i, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

/* A tuple or a list of the fields in order. */
static PyObject *get_fields(const tailrace_type *type, PyObject *value) {
    static PyObject *row_class, *slots;
    if (PyTuple_Check(value) || PyList_Check(value)) return Py_NewRef(value);
    if (!native_import(&row_class, "tailrace.common._conversions", "Row") ||
        !native_import(&slots, "tailrace.common._conversions", "ROW_SLOTS"))
        return nullptr;
    if (Py_TYPE(value) == (PyTypeObject *)row_class) {
        PyObject *row_names = PyObject_GenericGetAttr(value, PyTuple_GetItem(slots, 1));
        if (!row_names) return nullptr;
        Py_DECREF(row_names);
        if (row_names == Py_None) return PyObject_GenericGetAttr(value, PyTuple_GetItem(slots, 0));
    }
    PyObject *names = native_list_field_names(type);
    return names ? NATIVE_CONVERT("to_fields", "ON", value, names) : nullptr;
}

static int add_row(tailrace_builder *builder, PyObject *value, PyObject *zone) {
    const tailrace_type *type = tailrace_builder_type(builder);
    PyObject *fields = get_fields(type, value);
    if (!fields) return -1;
    Py_ssize_t width = (Py_ssize_t)tailrace_type_children(type);
    int result = fields == Py_NotImplemented      ? raise_conversion_error(builder, value, PyExc_TypeError)
                 : PyObject_Size(fields) != width ? raise_conversion_error(builder, value, PyExc_ValueError)
                                                  : 0;
    for (Py_ssize_t i = 0; result == 0 && i < width; i++) {
        PyObject *field = PySequence_GetItem(fields, i);
        result = field ? native_builder_add(tailrace_builder_child(builder, (size_t)i), field, zone) : -1;
        Py_XDECREF(field);
    }
    Py_DECREF(fields);
    return result;
}

static int add_entries(tailrace_builder *builder, PyObject *value, PyObject *zone) {
    bool is_multiset = tailrace_type_kind(tailrace_builder_type(builder)) == TAILRACE_MULTISET;
    PyObject *keys_and_values = NATIVE_CONVERT("to_entries", "Oi", value, (int)is_multiset);
    if (!keys_and_values) return -1;
    int result = keys_and_values == Py_NotImplemented ? raise_conversion_error(builder, value, PyExc_TypeError) : 0;
    for (Py_ssize_t i = 0; result == 0 && i < 2; i++)
        result = native_builder_extend(tailrace_builder_child(builder, (size_t)i), PyTuple_GetItem(keys_and_values, i),
                                       zone);
    Py_DECREF(keys_and_values);
    return result;
}

static int add_elements(tailrace_builder *builder, PyObject *value, PyObject *zone) {
    bool iterable = PyType_GetSlot(Py_TYPE(value), Py_tp_iter) || PySequence_Check(value);
    if (!iterable || PyUnicode_Check(value) || PyDict_Check(value))
        return raise_conversion_error(builder, value, PyExc_TypeError);
    return native_builder_extend(tailrace_builder_child(builder, 0), value, zone);
}

int native_builder_add(tailrace_builder *builder, PyObject *value, PyObject *zone) {
    if (value == Py_None) return check_status(builder, value, tailrace_add_null(builder));
    tailrace_kind kind = tailrace_type_kind(tailrace_builder_type(builder));
    if (!native_is_nested(kind)) {
        int result = add_native(builder, kind, value, value, false);
        return result == NEEDS_CONVERSION ? add_converted(builder, kind, value, zone) : result;
    }
    int result = (kind == TAILRACE_ROW     ? add_row
                  : kind == TAILRACE_ARRAY ? add_elements
                                           : add_entries)(builder, value, zone);
    return result < 0 ? result : check_status(builder, value, tailrace_add_nested(builder));
}

int native_builder_extend(tailrace_builder *builder, PyObject *values, PyObject *zone) {
    PyObject *iterator = PyObject_GetIter(values);
    if (!iterator) return -1;
    int result = 0;
    for (PyObject *value; result == 0 && (value = PyIter_Next(iterator)); Py_DECREF(value))
        result = native_builder_add(builder, value, zone);
    Py_DECREF(iterator);
    return PyErr_Occurred() ? -1 : result;
}
