/* instance.h: the callbacks that run a function in Java, for the adapters of extension/call.h. */
#pragma once

#include "extension/call.h"

/* The `user` of the descriptor. */
typedef struct {
    tr_bytes call; /* See jvm.h. */
    atomic_int instance_count;
} tr_java_call_site;

tailrace_status tr_java_open(void *call_site, tailrace_call *call, void **instance);
tailrace_callback tr_java_evaluate, tr_java_accumulate, tr_java_merge, tr_java_get_values, tr_java_close;
