/* mariadb.c: points libmariadb to its bundled authentication plugins, such as that of MySQL's default accounts. */
#include <dlfcn.h>
#include <mariadb/mysql.h>
#include <stdlib.h>

#include "paths.h"

ADAPTER_OVERRIDE MYSQL *mysql_init(MYSQL *mysql) {
    typeof(&mysql_init) original = dlsym(RTLD_NEXT, __func__);
    MYSQL *connection = original(mysql);
    char directory[PATH_MAX];
    adapter_get_plugin_directory("mariadb", directory);
    if (connection && !getenv("MARIADB_PLUGIN_DIR")) mysql_optionsv(connection, MYSQL_PLUGIN_DIR, directory);
    return connection;
}
