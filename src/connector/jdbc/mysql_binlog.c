#include "connector/jdbc/mysql_binlog.h"

#include <mysql.h>
#include <poll.h>
#include <sys/ioctl.h>
/* It needs mysql.h first. */
#include <mariadb_rpl.h>

#include "base/clock.h"
#include "base/memory.h"
#include "connector/jdbc/mysql_connection.h"

#define CALLS(X) X(init_ex) X(optionsv) X(open) X(close)
#define MEMBER(name) TR_LIBRARY_MEMBER(mariadb_rpl_, name)
#define NAME(name) TR_LIBRARY_NAME(mariadb_rpl_, name)

tr_status tr_mysql_start_binlog(tr_jdbc_connection *base, const tr_jdbc_log_request *request, tr_error *err) {
    static const tr_library library = {"libmariadb.so.3", "libmariadb3", "the mysql-cdc connector", CALLS(NAME)};
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    struct {
        CALLS(MEMBER)
    } replication;
    TR_TRY(tr_library_load(&library, &replication, err));
    MARIADB_RPL *handle = replication.init_ex(self->connection, MARIADB_RPL_VERSION);
    if (!handle) tr_raise_out_of_memory();
    bool failed = replication.optionsv(handle, MARIADB_RPL_FILENAME, request->file, strlen(request->file)) ||
                  replication.optionsv(handle, MARIADB_RPL_START, (unsigned long)request->offset) ||
                  replication.optionsv(handle, MARIADB_RPL_SERVER_ID, request->server_id) || replication.open(handle);
    replication.close(handle);
    return failed ? tr_mysql_fail_connection(self, err) : TR_OK;
}

/* The library's own event parser does not know the events of Oracle's current servers, so this returns raw events. */
tr_status tr_mysql_read_binlog(tr_jdbc_connection *base, int timeout_ms, tr_bytes *message, tr_error *err) {
    static constexpr int64_t MIN_WAIT_NS = 50'000;
    static constexpr int64_t PACKET_HEADER_BYTES = 4;
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    *message = (tr_bytes){};
    int64_t started_ns = 0;
    if (self->arrived_log_bytes <= 0 || !timeout_ms) {
        int arrived_bytes = 0;
        ioctl(base->socket, FIONREAD, &arrived_bytes);
        if (!arrived_bytes && !timeout_ms) return TR_OK;
        if (!arrived_bytes) started_ns = tr_get_monotonic_ns();
        self->arrived_log_bytes = arrived_bytes;
    }
    unsigned long length = self->api.net_read_packet(self->connection);
    if (length == packet_error) return tr_mysql_fail_connection(self, err);
    const char *packet = (const char *)self->connection->net.read_pos;
    if (length < 2 || *packet != 0) return tr_fail(err, TR_IO, "the server has ended the replication stream");
    *message = (tr_bytes){packet + 1, length - 1};
    self->arrived_log_bytes -= (int64_t)length + PACKET_HEADER_BYTES;
    if (started_ns && tr_get_monotonic_ns() - started_ns > MIN_WAIT_NS) poll(nullptr, 0, TR_JDBC_LOG_LINGER_MS);
    return TR_OK;
}
