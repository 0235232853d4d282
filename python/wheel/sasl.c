/* sasl.c: points Cyrus SASL to its bundled Kerberos plugin, for librdkafka. */
#include <sasl/sasl.h>

#include "paths.h"

[[gnu::constructor]] static void set_plugin_directory(void) {
    char directory[PATH_MAX];
    adapter_get_plugin_directory("sasl2", directory);
    sasl_set_path(SASL_PATH_TYPE_PLUGIN, directory);
}
