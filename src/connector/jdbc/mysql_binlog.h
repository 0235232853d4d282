/* mysql_binlog.h: the driver's `start_log` and `read_log` for MySQL, which stream the binary log as a replica does. */
#pragma once

#include "connector/jdbc/driver.h"

tr_status tr_mysql_start_binlog(tr_jdbc_connection *base, const tr_jdbc_log_request *request, tr_error *err);
tr_status tr_mysql_read_binlog(tr_jdbc_connection *base, int timeout_ms, tr_bytes *message, tr_error *err);
