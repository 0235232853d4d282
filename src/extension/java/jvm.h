/* jvm.h: the process's one JVM, and the messages that the engine exchanges with bridge/Bridge.java in it.
 *
 * In a message, a number is 32 bits, little-endian; a string is its length and its bytes; a list is its length and its
 * elements; and a row or a value is as in column/row.h. These are the parts of requests:
 *   definition   name, class name, list of jars, list of unreadable jars, list of the settings' keys and values
 *   call         definition, is grouped, list of the arguments' types, then for each a string with its literal value
 *   groups       list of accumulators (see bridge/AggregateInstance.java)
 *   records      list of: index of a group, a byte of flags, row */
#pragma once

#include "config/options.h"

typedef enum {
    TR_JAVA_DESCRIBE, /* definition -> kind, signatures, list of (parameter name, is optional) */
    TR_JAVA_RESOLVE,  /* call -> each argument's type, result type, identity, flags */
    TR_JAVA_OPEN,     /* call, index, parallelism -> instance ID */
    /* list of rows -> a value for each. For an aggregate: groups, records -> the running values, each group's update */
    TR_JAVA_EVALUATE,
    TR_JAVA_MERGE,      /* groups, records whose row is an accumulator -> each group's update */
    TR_JAVA_GET_VALUES, /* groups -> a value for each */
    TR_JAVA_CLOSE,
} tr_java_operation;

/* The first number of every response. A string follows a failure. No row is at fault for a system failure. */
typedef enum { TR_JAVA_SUCCESS, TR_JAVA_FAILURE, TR_JAVA_SYSTEM_FAILURE, TR_JAVA_CACHE_MISS } tr_java_outcome;

/* Starts the JVM unless it is running, in which case `settings` have no effect. It runs until the process exits. */
tr_status tr_jvm_start(const tr_options *settings, tr_error *err);

/* Any thread, after tr_jvm_start. `*response` is in `arena`, and omits the outcome. Its `data` is nullptr after a cache
 * miss. A failure is TR_BAD_DATA, and a system failure TR_IO. */
tr_status tr_jvm_call(tr_java_operation operation, int32_t instance_id, const tr_buffer *request, tr_arena *arena,
                      tr_bytes *response, tr_error *err);

/* Puts a jar in an anonymous file, and sets `*path` to a name of it for the JVM. The caller closes `*descriptor`. */
tr_status tr_jvm_create_memory_jar(tr_bytes content, tr_arena *arena, int *descriptor, const char **path,
                                   tr_error *err);

extern const tr_bytes tr_java_bridge_jar;
