/* curl.c: makes the system's CA certificates the default of libcurl's handles. */
#include <curl/curl.h>
#include <dlfcn.h>

#include "paths.h"

static void set_ca_file(CURL *curl) {
    const char *ca_file = adapter_find_ca_file();
    if (!curl || !ca_file) return;
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, ca_file);
}

ADAPTER_OVERRIDE CURL *curl_easy_init(void) {
    typeof(&curl_easy_init) original = dlsym(RTLD_NEXT, __func__);
    CURL *curl = original();
    set_ca_file(curl);
    return curl;
}

ADAPTER_OVERRIDE void curl_easy_reset(CURL *curl) {
    typeof(&curl_easy_reset) original = dlsym(RTLD_NEXT, __func__);
    original(curl);
    set_ca_file(curl);
}
