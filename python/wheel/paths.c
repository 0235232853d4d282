#include "paths.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const ca_files[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch, Gentoo */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL, Amazon Linux */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",
};

const char *adapter_find_ca_file(void) {
    const char *configured = getenv("SSL_CERT_FILE");
    if (configured && *configured) return configured;
    for (size_t i = 0; i < sizeof ca_files / sizeof *ca_files; i++)
        if (access(ca_files[i], R_OK) == 0) return ca_files[i];
    return nullptr;
}

void adapter_get_plugin_directory(const char *name, char path[PATH_MAX]) {
    Dl_info adapter;
    dladdr((const void *)ca_files, &adapter);
    snprintf(path, PATH_MAX, "%.*s/%s", (int)(strrchr(adapter.dli_fname, '/') - adapter.dli_fname), adapter.dli_fname,
             name);
}
