#include "base/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

static tr_status report_missing_library(const tr_library *library, tr_error *err) {
    return tr_with_hint(
        err, tr_fail(err, TR_UNSUPPORTED, "%s needs a library that cannot be loaded: %s", library->purpose, dlerror()),
        "install the package %s, or your system's equivalent", library->package);
}

/* A portable wheel renames the libraries that it bundles, and has an adapter for each; see python/wheel. */
static void *open_library(const char *soname) {
#ifdef TAILRACE_ADAPTER_PREFIX
    char adapter[NAME_MAX];
    snprintf(adapter, sizeof adapter, TAILRACE_ADAPTER_PREFIX "%s", soname);
    void *handle = dlopen(adapter, RTLD_NOW | RTLD_LOCAL);
    if (handle) return handle;
#endif
    return dlopen(soname, RTLD_NOW | RTLD_LOCAL);
}

/* The library stays loaded, since it may keep threads of its own. */
tr_status tr_library_load(const tr_library *library, void *table, tr_error *err) {
    void *handle = open_library(library->soname);
    if (!handle) return report_missing_library(library, err);
    char *slot = table;
    for (const char *name = library->symbols; *name; name += strlen(name) + 1, slot += sizeof(void *)) {
        void *call = dlsym(handle, name);
        if (!call) return report_missing_library(library, err);
        memcpy(slot, &call, sizeof call);
    }
    return TR_OK;
}

tr_status tr_library_report_unavailable(const char *purpose, const char *package, tr_error *err) {
    return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "this build of Tailrace lacks %s", purpose),
                        "install the package %s, or your system's equivalent, and rebuild Tailrace", package);
}
