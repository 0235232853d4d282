/* extension_registry.h: the functions, sources and other extensions that the embedding application has registered by
 * name. Plans store only the names, which are resolved again in the application that resumes the job. */
#pragma once

#include "base/arena.h"

typedef enum {
    TR_EXTENSION_FUNCTION,        /* A tr_user_function. */
    TR_EXTENSION_SOURCE,          /* A tr_connector. */
    TR_EXTENSION_FILE_READER,     /* A tr_columnar_codec, under its format's name. */
    TR_EXTENSION_FILE_WRITER,     /* The same. */
    TR_EXTENSION_LOADER,          /* A tr_function_loader, under the name of its language. */
    TR_EXTENSION_LOADED_FUNCTION, /* The tr_user_function that a statement has created for a catalog's function. */
} tr_extension_kind;

typedef struct {
    tr_extension_kind kind;
    const char *name;
    const void *object;
} tr_extension;

/* Each statement has its own copy, so later registrations do not affect a running job. */
typedef struct tr_extension_registry {
    TR_LIST(tr_extension) entries;
    tr_names jars;                              /* From ADD JAR. */
    bool is_core_unloaded;                      /* After UNLOAD MODULE core. */
    void *user_data;                            /* The application's pointer for the job. */
    bool running;                               /* Planning has finished. Extensions are not called before that. */
    struct tr_user_instance *_Atomic instances; /* Open function instances, closed when the job ends. */
    /* Optional. Takes the output of print sinks, and returns nullptr or an error message. */
    const char *(*print)(void *user_data, int fd, const char *text, size_t length);
} tr_extension_registry;

/* Names are case-insensitive. Returns nullptr if the name is not registered or `extensions` is nullptr. */
const void *tr_extensions_find(const tr_extension_registry *extensions, tr_extension_kind kind, const char *name);
/* Copies the name. An entry whose `object` is nullptr unregisters it. */
void tr_extensions_put(tr_extension_registry *extensions, tr_arena *arena, tr_extension entry);
tr_extension_registry *tr_extensions_copy(const tr_extension_registry *extensions, tr_arena *arena);
