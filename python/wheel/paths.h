/* paths.h: the locations that replace those compiled into the bundled libraries. */
#pragma once

#include <limits.h>

/* For a function that overrides the one of the same name in a bundled library. */
#define ADAPTER_OVERRIDE __attribute__((visibility("default")))

/* $SSL_CERT_FILE, or else the distribution's bundle of CA certificates. nullptr if there is none. */
const char *adapter_find_ca_file(void);
/* The directory `name` beside this adapter. */
void adapter_get_plugin_directory(const char *name, char path[PATH_MAX]);
