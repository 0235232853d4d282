/* module.c: the initialization of tailrace._native. */
#include "native.h"

PyObject *native_import(PyObject **cache, const char *module, const char *name) {
    PyObject *cached = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
    if (cached) return cached;
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *attribute = imported ? PyObject_GetAttrString(imported, name) : nullptr;
    Py_XDECREF(imported);
    if (!attribute || __atomic_compare_exchange_n(cache, &cached, attribute, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return attribute;
    Py_DECREF(attribute); /* Another thread has filled the cache. */
    return cached;
}

PyTypeObject *native_add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    if (type && PyModule_AddType(module, type) < 0) Py_CLEAR(type);
    return type;
}

void native_free(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

PyObject *native_raise(const char *name, const char *message) {
    PyObject *type = nullptr;
    if (!native_import(&type, "tailrace._core.exceptions", name)) return nullptr;
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    if (text) PyErr_SetObject(type, text);
    Py_XDECREF(text);
    Py_DECREF(type);
    return nullptr;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tailrace._native", .m_size = -1};
    static int (*const parts[])(PyObject *module) = {native_add_session,   native_add_job,       native_add_arrow,
                                                     native_add_functions, native_add_processes, native_add_records,
                                                     native_add_task,      native_add_parsers};
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0) Py_CLEAR(module);
#endif
    if (module && PyModule_AddStringConstant(module, "VERSION", tailrace_version()) < 0) Py_CLEAR(module);
    for (size_t i = 0; module && i < sizeof parts / sizeof *parts; i++)
        if (parts[i](module) < 0) Py_CLEAR(module);
    return module;
}
