/* native.h: the internal interfaces of tailrace._native, which uses only the public C API. Unless stated otherwise,
 * a function requires the GIL, and on failure returns nullptr or -1 with an exception set. On
 * free-threaded Python, "the GIL" stands for an attached thread state. */
#pragma once

#include <pyconfig.h>

#ifndef Py_GIL_DISABLED /* Free-threaded Python 3.14 has no stable ABI. */
#define Py_LIMITED_API 0x030E0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tailrace.h"

/* Each adds its file's names to the module. */
int native_add_session(PyObject *module);
int native_add_job(PyObject *module);
int native_add_arrow(PyObject *module);
int native_add_functions(PyObject *module);
int native_add_processes(PyObject *module);
int native_add_records(PyObject *module);
int native_add_task(PyObject *module);
int native_add_parsers(PyObject *module);

/* ---- module.c ---- */

/* Returns a borrowed attribute of a module. It is imported on first use, and cached in `*cache`. */
PyObject *native_import(PyObject **cache, const char *module, const char *name);
PyTypeObject *native_add_type(PyObject *module, PyType_Spec *spec);
void native_free(PyObject *self); /* The last step of a tp_dealloc. */
/* Raises tailrace._core.exceptions.`name`, and returns nullptr. */
PyObject *native_raise(const char *name, const char *message);

/* ---- threads.c ---- */

/* Acquire and release the GIL on any engine thread. */
PyGILState_STATE native_enter(void);
void native_leave(PyGILState_STATE state);
/* Clears the current exception and records it in `owner`, whose job later raises it unchanged. `summary` receives
 * its class and text, which the job's error message must include. Returns whether the error is transient. */
enum { NATIVE_SUMMARY_BYTES = 400 };
bool native_record_exception(void *owner, char summary[NATIVE_SUMMARY_BYTES]);
tailrace_status native_fail(tailrace_call *call); /* Records the current exception, and fails the call. */

/* ---- read_values.c and write_values.c ---- */

static inline bool native_is_nested(tailrace_kind kind) { return kind >= TAILRACE_ARRAY && kind <= TAILRACE_ROW; }

/* Calls a function of tailrace.common._conversions, for the types that the limited API lacks. */
#define NATIVE_CONVERT(name, ...)                                                                                      \
    __extension__({                                                                                                    \
        static PyObject *function_;                                                                                    \
        native_import(&function_, "tailrace.common._conversions", name)                                                \
            ? PyObject_CallFunction(function_, __VA_ARGS__)                                                            \
            : nullptr;                                                                                                 \
    })

/* Flags for the conversion of columns to Python values. */
enum {
    NATIVE_UNNAMED_ROWS = 1,    /* Rows have no field names. */
    NATIVE_BYTEARRAYS = 2,      /* BYTES are bytearray, not bytes. */
    NATIVE_SHORTEST_FLOATS = 4, /* A FLOAT is the shortest decimal that identifies it, as when it is printed. */
    NATIVE_AWARE_INSTANTS = 8,  /* A TIMESTAMP_LTZ has a tzinfo even if `zone` is nullptr. */
};
/* `zone` is the tzinfo for TIMESTAMP_LTZ. With nullptr, values are naive datetimes in the system zone. */
PyObject *native_column_to_list(const tailrace_column *column, unsigned flags, PyObject *zone);
/* The same for a ROW column, with the RowKind of each row. `changes` may be nullptr. */
PyObject *native_rows_to_list(const tailrace_column *rows, const uint8_t *changes, unsigned flags, PyObject *zone);
/* A naive datetime for a TIMESTAMP_LTZ is interpreted in `zone`. */
int native_builder_add(tailrace_builder *builder, PyObject *value, PyObject *zone);
int native_builder_extend(tailrace_builder *builder, PyObject *values, PyObject *zone); /* Any iterable. */

PyObject *native_list_field_names(const tailrace_type *type);

/* ---- arrow.c ---- */

PyObject *native_export_schema(const tailrace_type *type);
PyObject *native_create_array_capsule(struct ArrowArray **array); /* Zeroed. */
PyObject *native_export_column(const tailrace_column *column);    /* The result of __arrow_c_array__. */
/* `source` has __arrow_c_array__. On false, either an exception is set or the call has recorded its own error. */
bool native_return_arrow(tailrace_call *call, PyObject *source);

/* ---- metrics.c ---- */

tailrace_metrics_handler native_collect_metrics; /* Needs no GIL. Its user is the Session. */

/* ---- session.c and job.c ---- */

tailrace_session *native_open_session(void);
tailrace_session *native_get_session(PyObject *session);
/* Returns None for TAILRACE_OK, and otherwise raises the session's error. */
PyObject *native_check_status(PyObject *session, tailrace_status status);
PyObject *native_describe_row(const tailrace_type *row); /* A (name, type, time attribute) for each field. */
/* Takes ownership of `job`, even on failure. */
PyObject *native_job_wrap(PyObject *session, tailrace_job *job);
