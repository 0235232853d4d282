/* records.c: pickle is too slow for each row, and can encode equal keys differently. So common types are encoded
 * here, and the others are pickled. A value is a tag and then:
 *   N, T, F   nothing: None, True, False
 *   i, d      8 bytes, most significant first: an int or a float
 *   s, b, p   a size and as many bytes: a str in UTF-8, bytes, or a pickle
 *   t, l, m   a size and as many values: a tuple, a list, or a dict with its keys and values in turn
 *   r         a Row: the number of its kind, its names and its values, each as a value
 * A size is one byte, or 255 and then 8 bytes. */
#include "records.h"

enum { LONG_SIZE = 255, MAX_DEPTH = 50, TOO_DEEP = -2 };

static PyObject *row_class, *row_kinds, *row_slots[3];
enum { KIND, NAMES, VALUES };

static bool load_row_class(void) {
    if (__atomic_load_n(&row_class, __ATOMIC_ACQUIRE)) return true;
    return native_import(&row_kinds, "tailrace.common._conversions", "ROW_KINDS") &&
           native_import(&row_class, "tailrace.common._conversions", "Row");
}

/* ---- Writing ---- */

void record_free(record_bytes *bytes) {
    if (bytes->data != bytes->inline_data) PyMem_Free(bytes->data);
}

static int write_raw(record_bytes *out, const void *bytes, size_t length) {
    if (length > out->capacity - out->length) {
        size_t capacity = 2 * (out->length + length);
        char *new_data = PyMem_Malloc(capacity);
        if (!new_data) {
            PyErr_NoMemory();
            return -1;
        }
        memcpy(new_data, out->data, out->length);
        record_free(out);
        out->data = new_data;
        out->capacity = capacity;
    }
    memcpy(out->data + out->length, bytes, length);
    out->length += length;
    return 0;
}

static int write_uint64(record_bytes *out, uint8_t prefix, uint64_t word) {
    uint8_t bytes[1 + sizeof word] = {prefix};
    word = htobe64(word);
    memcpy(bytes + 1, &word, sizeof word);
    return write_raw(out, bytes, sizeof bytes);
}

static int write_size(record_bytes *out, uint8_t tag, Py_ssize_t size) {
    if (size < LONG_SIZE) return write_raw(out, (uint8_t[]){tag, (uint8_t)size}, 2);
    return write_raw(out, &tag, 1) < 0 ? -1 : write_uint64(out, LONG_SIZE, (uint64_t)size);
}

static int write_bytes(record_bytes *out, uint8_t tag, const char *bytes, Py_ssize_t size) {
    return write_size(out, tag, size) < 0 ? -1 : write_raw(out, bytes, (size_t)size);
}

static int write_pickle(record_bytes *out, PyObject *value, bool is_key) {
    static PyObject *pickle;
    if (!native_import(&pickle, "tailrace._core.pickling", "to_pickle")) return -1;
    PyObject *bytes = PyObject_CallFunctionObjArgs(pickle, value, is_key ? Py_True : Py_False, nullptr);
    int status = bytes ? write_bytes(out, 'p', PyBytes_AsString(bytes), PyBytes_Size(bytes)) : -1;
    Py_XDECREF(bytes);
    return status;
}

static int write_value(record_bytes *out, PyObject *value, bool is_key, int depth);

/* Steals `value`, which is nullptr after a failure. Pickling one item may run code that releases another. */
static int write_child(record_bytes *out, PyObject *value, bool is_key, int depth) {
    int status = value ? write_value(out, value, is_key, depth + 1) : -1;
    Py_XDECREF(value);
    return status;
}

static int write_sequence(record_bytes *out, PyObject *items, bool is_key, int depth) {
    bool is_tuple = PyTuple_CheckExact(items);
    Py_ssize_t count = Py_SIZE(items);
    int status = write_size(out, is_tuple ? 't' : 'l', count);
    for (Py_ssize_t i = 0; i < count && status == 0; i++)
        status = write_child(out, is_tuple ? Py_XNewRef(PyTuple_GetItem(items, i)) : PyList_GetItemRef(items, i),
                             is_key, depth);
    return status;
}

static int write_entries(record_bytes *out, PyObject *dict, int depth) {
    Py_ssize_t remaining = PyDict_Size(dict), position = 0;
    int status = write_size(out, 'm', 2 * remaining);
    for (PyObject *key, *value; status == 0 && remaining > 0; remaining--) {
        if (!PyDict_Next(dict, &position, &key, &value)) {
            PyErr_SetString(PyExc_RuntimeError, "a dict changed while it was being stored");
            return -1;
        }
        Py_INCREF(value);
        status = write_child(out, Py_NewRef(key), false, depth);
        if (status == 0) status = write_value(out, value, false, depth + 1);
        Py_DECREF(value);
    }
    return status;
}

static int write_dict(record_bytes *out, PyObject *dict, int depth) {
#ifdef Py_GIL_DISABLED /* PyDict_Next returns borrowed references, and another thread may change the dict. */
    int status;
    Py_BEGIN_CRITICAL_SECTION(dict);
    status = write_entries(out, dict, depth);
    Py_END_CRITICAL_SECTION();
    return status;
#else
    return write_entries(out, dict, depth);
#endif
}

static int write_row(record_bytes *out, PyObject *row, bool is_key, int depth) {
    PyObject *kind = PyObject_GetAttr(row, row_slots[KIND]);
    Py_ssize_t number = kind ? PySequence_Index(row_kinds, kind) : -1;
    Py_XDECREF(kind);
    int status = number < 0 ? -1 : write_raw(out, (uint8_t[]){'r', (uint8_t)number}, 2);
    for (int slot = NAMES; slot <= VALUES && status == 0; slot++)
        status = write_child(out, PyObject_GetAttr(row, row_slots[slot]), is_key, depth);
    return status;
}

static int write_value(record_bytes *out, PyObject *value, bool is_key, int depth) {
    if (depth > MAX_DEPTH) return TOO_DEEP;
    if (PyUnicode_CheckExact(value)) {
        Py_ssize_t size;
        const char *text = PyUnicode_AsUTF8AndSize(value, &size);
        if (text) return write_bytes(out, 's', text, size);
        PyErr_Clear(); /* It has a lone surrogate. */
    }
    if (PyLong_CheckExact(value)) {
        int overflow;
        long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (!overflow) return write_uint64(out, 'i', (uint64_t)number);
    }
    if (PyFloat_CheckExact(value)) {
        uint64_t word;
        memcpy(&word, &(double){PyFloat_AsDouble(value)}, sizeof word);
        return write_uint64(out, 'd', word);
    }
    if (value == Py_None || PyBool_Check(value))
        return write_raw(out, value == Py_None ? "N" : value == Py_True ? "T" : "F", 1);
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) return write_sequence(out, value, is_key, depth);
    if (PyBytes_CheckExact(value)) return write_bytes(out, 'b', PyBytes_AsString(value), PyBytes_Size(value));
    if (PyDict_CheckExact(value) && !is_key) return write_dict(out, value, depth);
    return (PyObject *)Py_TYPE(value) == row_class ? write_row(out, value, is_key, depth)
                                                   : write_pickle(out, value, is_key);
}

int record_encode(record_bytes *out, PyObject *value, bool is_key) {
    out->data = out->inline_data;
    out->capacity = sizeof out->inline_data;
    out->length = 0;
    int status = load_row_class() ? write_value(out, value, is_key, 0) : -1;
    if (status != TOO_DEEP) return status;
    out->length = 0; /* The value may be cyclic, which pickle supports. */
    return write_pickle(out, value, is_key);
}

/* ---- Reading ---- */

typedef struct {
    const char *position, *end;
} reader;

static const char *read_raw(reader *in, uint64_t length) {
    if (length > (uint64_t)(in->end - in->position)) {
        PyErr_SetString(PyExc_ValueError, "a stored value is truncated");
        return nullptr;
    }
    in->position += length;
    return in->position - length;
}

static bool read_uint64(reader *in, uint64_t *word) {
    const char *bytes = read_raw(in, sizeof *word);
    if (bytes) memcpy(word, bytes, sizeof *word);
    *word = bytes ? be64toh(*word) : 0;
    return bytes;
}

/* Each counted item occupies at least one byte, so a size cannot exceed the remaining input. */
static bool read_size(reader *in, Py_ssize_t *size) {
    const char *first = read_raw(in, 1);
    uint64_t word = first ? (uint8_t)*first : 0;
    if (!first || (word == LONG_SIZE && !read_uint64(in, &word))) return false;
    *size = (Py_ssize_t)word;
    return read_raw(&(reader){in->position, in->end}, word);
}

static PyObject *read_value(reader *in, int depth);

static PyObject *read_sequence(reader *in, bool is_tuple, Py_ssize_t count, int depth) {
    PyObject *items = (is_tuple ? PyTuple_New : PyList_New)(count);
    for (Py_ssize_t i = 0; items && i < count; i++) {
        PyObject *item = read_value(in, depth + 1);
        if (!item || (is_tuple ? PyTuple_SetItem : PyList_SetItem)(items, i, item) < 0) Py_CLEAR(items);
    }
    return items;
}

static PyObject *read_dict(reader *in, Py_ssize_t count, int depth) {
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < count; i += 2) {
        PyObject *key = read_value(in, depth + 1), *value = key ? read_value(in, depth + 1) : nullptr;
        if (!value || PyDict_SetItem(dict, key, value) < 0) Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *read_row(reader *in, int depth) {
    const char *number = read_raw(in, 1);
    PyObject *row = number ? PyType_GenericAlloc((PyTypeObject *)row_class, 0) : nullptr;
    for (int slot = KIND; row && slot <= VALUES; slot++) {
        PyObject *child =
            slot == KIND ? Py_XNewRef(PyTuple_GetItem(row_kinds, (uint8_t)*number)) : read_value(in, depth + 1);
        if (!child || PyObject_SetAttr(row, row_slots[slot], child) < 0) Py_CLEAR(row);
        Py_XDECREF(child);
    }
    return row;
}

static PyObject *read_sized(reader *in, char tag, int depth) {
    static PyObject *unpickle;
    Py_ssize_t size;
    if (!read_size(in, &size)) return nullptr;
    if (tag == 't' || tag == 'l') return read_sequence(in, tag == 't', size, depth);
    if (tag == 'm') return read_dict(in, size, depth);
    const char *bytes = read_raw(in, (uint64_t)size);
    if (tag == 's') return PyUnicode_DecodeUTF8(bytes, size, nullptr);
    if (tag == 'b') return PyBytes_FromStringAndSize(bytes, size);
    return native_import(&unpickle, "pickle", "loads") ? PyObject_CallFunction(unpickle, "y#", bytes, size) : nullptr;
}

static PyObject *read_value(reader *in, int depth) {
    const char *tag = read_raw(in, 1);
    uint64_t word;
    double number;
    if (!tag) return nullptr;
    switch (depth <= MAX_DEPTH ? *tag : 0) {
    case 'N': Py_RETURN_NONE;
    case 'T': Py_RETURN_TRUE;
    case 'F': Py_RETURN_FALSE;
    case 'i': return read_uint64(in, &word) ? PyLong_FromLongLong((long long)word) : nullptr;
    case 'd':
        if (!read_uint64(in, &word)) return nullptr;
        memcpy(&number, &word, sizeof number);
        return PyFloat_FromDouble(number);
    case 'r': return read_row(in, depth);
    case 's':
    case 'b':
    case 'p':
    case 't':
    case 'l':
    case 'm': return read_sized(in, *tag, depth);
    default: return PyErr_Format(PyExc_ValueError, "a stored value is corrupt, or was written by a later release");
    }
}

PyObject *record_decode(const char *data, size_t length) {
    return load_row_class() ? read_value(&(reader){data, data + length}, 0) : nullptr;
}

/* ---- For Python ---- */

static PyObject *to_bytes(PyObject *value, bool is_key) {
    record_bytes out;
    PyObject *bytes =
        record_encode(&out, value, is_key) < 0 ? nullptr : PyBytes_FromStringAndSize(out.data, (Py_ssize_t)out.length);
    record_free(&out);
    return bytes;
}

static PyObject *encode(PyObject *module, PyObject *value) { return to_bytes(value, false); }
static PyObject *encode_key(PyObject *module, PyObject *value) { return to_bytes(value, true); }

static PyObject *decode(PyObject *module, PyObject *bytes) {
    char *data;
    Py_ssize_t length;
    return PyBytes_AsStringAndSize(bytes, &data, &length) < 0 ? nullptr : record_decode(data, (size_t)length);
}

static bool is_value_immutable(PyObject *value, int depth) {
    if (!PyTuple_CheckExact(value))
        return PyUnicode_CheckExact(value) || PyLong_CheckExact(value) || PyFloat_CheckExact(value) ||
               value == Py_None || PyBool_Check(value) || PyBytes_CheckExact(value);
    for (Py_ssize_t i = 0; i < Py_SIZE(value); i++)
        if (depth > MAX_DEPTH || !is_value_immutable(PyTuple_GetItem(value, i), depth + 1)) return false;
    return true;
}

static PyObject *is_immutable(PyObject *module, PyObject *value) {
    return PyBool_FromLong(is_value_immutable(value, 0));
}

static PyObject *copy_record(PyObject *module, PyObject *value) {
    if (is_value_immutable(value, 0)) return Py_NewRef(value);
    record_bytes out;
    PyObject *copy = record_encode(&out, value, false) < 0 ? nullptr : record_decode(out.data, out.length);
    record_free(&out);
    return copy;
}

int native_add_records(PyObject *module) {
    static const char *const slots[] = {[KIND] = "_row_kind", [NAMES] = "_fields", [VALUES] = "_values"};
    for (int i = KIND; i <= VALUES; i++)
        if (!(row_slots[i] = PyUnicode_InternFromString(slots[i]))) return -1;
    static PyMethodDef functions[] = {{"encode", encode, METH_O},           {"encode_key", encode_key, METH_O},
                                      {"decode", decode, METH_O},           {"is_immutable", is_immutable, METH_O},
                                      {"copy_record", copy_record, METH_O}, {0}};
    return PyModule_AddFunctions(module, functions);
}
