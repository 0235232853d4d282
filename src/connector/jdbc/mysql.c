/* mysql.c: the driver for MySQL and MariaDB, on MariaDB's client library and its prepared statements. */
#include <errmsg.h>
#include <mysqld_error.h>
#include <pthread.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "connector/jdbc/mysql_binlog.h"
#include "connector/jdbc/mysql_connection.h"
#include "connector/jdbc/mysql_tls.h"
#include "connector/jdbc/zones.h"

#define NAME(name) TR_LIBRARY_NAME(mysql_, name)

enum { INITIAL_CELL_BYTES = 256, PARAMETER_OVERHEAD_BYTES = 12, BINARY_CHARSET = 63 };

/* Errors of Oracle's server, which MariaDB's header lacks. */
enum { MYSQL_CHECK_VIOLATED = 3819, MYSQL_IMPOSSIBLE_CONVERSION = 3988, MYSQL_IDLE_TIMEOUT = 4031 };

typedef struct {
    tr_jdbc_kind kind;
    enum enum_field_types type;
    my_bool is_null;
    unsigned long length;
    union {
        int64_t integer;
        double real;
    };
} result_column;

struct tr_jdbc_statement {
    MYSQL_STMT *handle;
    int count, width;
    MYSQL_BIND *inputs, *outputs;
    result_column *columns;
    tr_jdbc_value *cells;
};

static tr_status fail_with_code(unsigned number, const char *message, tr_error *err) {
    static const unsigned transient_errors[] = {
        ER_CON_COUNT_ERROR,
        ER_SERVER_SHUTDOWN,
        ER_LOCK_WAIT_TIMEOUT,
        ER_LOCK_DEADLOCK,
        ER_QUERY_INTERRUPTED,
        ER_CONNECTION_KILLED,
        ER_OPTION_PREVENTS_STATEMENT,
        ER_NO_SUCH_THREAD,
        CR_CONNECTION_ERROR,
        CR_CONN_HOST_ERROR,
        CR_UNKNOWN_HOST,
        CR_SERVER_GONE_ERROR,
        CR_SERVER_LOST,
        CR_SERVER_LOST_EXTENDED,
        CR_SSL_CONNECTION_ERROR,
        CR_ERR_NET_READ,
        CR_ERR_NET_WRITE,
        ER_NET_READ_ERROR,
        ER_NET_READ_INTERRUPTED,
        ER_NET_ERROR_ON_WRITE,
        ER_NET_WRITE_INTERRUPTED,
        ER_TOO_MANY_USER_CONNECTIONS,
        ER_USER_LIMIT_REACHED,
        ER_CHECKREAD,
        ER_UNKNOWN_COM_ERROR, /* A Galera node that has not joined its cluster. */
        ER_NEED_REPREPARE,
        ER_UNKNOWN_STMT_HANDLER,
        CR_NEW_STMT_METADATA,
        ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION,
        ER_READ_ONLY_MODE,
        MYSQL_IDLE_TIMEOUT,
    };
    tr_status status = TR_BAD_DATA;
    for (size_t i = 0; i < TR_COUNT(transient_errors); i++)
        if (number == transient_errors[i]) status = TR_IO;
    return tr_fail(err, status, "%s", message);
}

tr_status tr_mysql_fail_connection(const tr_mysql_connection *self, tr_error *err) {
    return fail_with_code(self->api.error_number(self->connection), self->api.error(self->connection), err);
}

static bool is_value_error(unsigned number, const char *state) {
    /* A data exception, a constraint, a view's CHECK OPTION, and a trigger's SIGNAL. */
    static const char *const classes[] = {"22", "23", "44", "45"};
    /* These have a generic SQLSTATE. */
    static constexpr unsigned numbers[] = {
        WARN_DATA_TRUNCATED,           ER_TRUNCATED_WRONG_VALUE_FOR_FIELD, ER_WRONG_VALUE,
        ER_WRONG_VALUE_FOR_TYPE,       ER_INVALID_CHARACTER_STRING,        ER_TOO_BIG_ROWSIZE,
        ER_VIEW_CHECK_FAILED,          ER_NO_PARTITION_FOR_GIVEN_VALUE,    ER_CANT_AGGREGATE_2COLLATIONS,
        ER_CANT_AGGREGATE_3COLLATIONS, ER_CANT_AGGREGATE_NCOLLATIONS,      MYSQL_CHECK_VIOLATED,
        MYSQL_IMPOSSIBLE_CONVERSION,
    };
    for (size_t i = 0; i < TR_COUNT(classes); i++)
        if (tr_starts_with(state, classes[i])) return true;
    for (size_t i = 0; i < TR_COUNT(numbers); i++)
        if (number == numbers[i]) return true;
    return false;
}

static tr_status fail_statement(tr_mysql_connection *self, MYSQL_STMT *handle, tr_error *err) {
    unsigned number = self->api.stmt_errno(handle);
    if (!number) return tr_mysql_fail_connection(self, err);
    self->base.is_value_error = is_value_error(number, self->api.stmt_sqlstate(handle));
    return fail_with_code(number, self->api.stmt_error(handle), err);
}

static tr_status run_command(tr_jdbc_connection *base, const char *sql, tr_error *err) {
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    if (self->api.real_query(self->connection, sql, strlen(sql))) return tr_mysql_fail_connection(self, err);
    /* The server reports this with a mere warning. */
    if (tr_starts_with(sql, "ROLLBACK") && self->api.warning_count(self->connection))
        return tr_fail(err, TR_BAD_DATA, "its storage engine cannot roll back the rows that were written");
    return TR_OK;
}

static tr_status prepare(tr_jdbc_connection *base, const char *sql, const tr_jdbc_value *values, int count,
                         tr_jdbc_statement **out, int *parameter_count, tr_error *err) {
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    MYSQL_STMT *handle = self->api.stmt_init(self->connection);
    if (!handle) tr_raise_out_of_memory();
    TR_PUSH(self->arena, self->handles, handle);
    *out = TR_NEW(self->arena, tr_jdbc_statement);
    **out = (tr_jdbc_statement){handle, count, .inputs = TR_NEW_ARRAY(self->arena, MYSQL_BIND, count)};
    if (self->api.stmt_prepare(handle, sql, strlen(sql))) return fail_statement(self, handle, err);
    *parameter_count = (int)self->api.stmt_param_count(handle);
    return TR_OK;
}

static MYSQL_BIND bind_input(const tr_jdbc_value *value) {
    static const enum enum_field_types types[] = {
        [TR_JDBC_TEXT] = MYSQL_TYPE_STRING,        [TR_JDBC_BYTES] = MYSQL_TYPE_BLOB,
        [TR_JDBC_DECIMAL] = MYSQL_TYPE_NEWDECIMAL, [TR_JDBC_BOOLEAN] = MYSQL_TYPE_LONGLONG,
        [TR_JDBC_INTEGER] = MYSQL_TYPE_LONGLONG,   [TR_JDBC_FLOAT] = MYSQL_TYPE_DOUBLE,
        [TR_JDBC_DOUBLE] = MYSQL_TYPE_DOUBLE,
    };
    if (value->is_null) return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_NULL};
    MYSQL_BIND input = {.buffer_type = types[value->kind], .buffer = (void *)&value->integer};
    if (input.buffer_type == MYSQL_TYPE_LONGLONG || input.buffer_type == MYSQL_TYPE_DOUBLE) return input;
    input.buffer = (void *)(value->bytes.length ? value->bytes.data : "");
    input.buffer_length = value->bytes.length;
    return input;
}

static tr_status execute_once(tr_mysql_connection *self, tr_jdbc_statement *statement, const tr_jdbc_value *values,
                              tr_error *err) {
    int64_t packet_bytes = 0;
    for (int i = 0; i < statement->count; i++) {
        statement->inputs[i] = bind_input(&values[i]);
        packet_bytes += (int64_t)statement->inputs[i].buffer_length + PARAMETER_OVERHEAD_BYTES;
    }
    /* The server would close the connection, which looks like a transient error. */
    if (self->max_packet_bytes && packet_bytes + PARAMETER_OVERHEAD_BYTES > self->max_packet_bytes) {
        self->base.is_value_error = true;
        return tr_fail(err, TR_BAD_DATA, "the values take %lld bytes, and the server's max_allowed_packet is %lld",
                       (long long)packet_bytes, (long long)self->max_packet_bytes);
    }
    bool failed = (statement->count && self->api.stmt_bind_param(statement->handle, statement->inputs)) ||
                  self->api.stmt_execute(statement->handle);
    return failed ? fail_statement(self, statement->handle, err) : TR_OK;
}

/* A procedure may return rows, which are not needed. */
static tr_status discard_results(tr_mysql_connection *self, MYSQL_STMT *handle, tr_error *err) {
    for (;;) {
        if (self->api.stmt_field_count(handle)) self->api.stmt_free_result(handle);
        if (!self->api.stmt_more_results(handle)) return TR_OK;
        if (self->api.stmt_next_result(handle) > 0) return fail_statement(self, handle, err);
    }
}

static tr_status execute(tr_jdbc_connection *base, tr_jdbc_statement *statement, const tr_jdbc_value *values,
                         size_t execution_count, int64_t *matched_rows, tr_error *err) {
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    for (size_t i = 0; i < execution_count; i++) {
        TR_TRY(execute_once(self, statement, values + i * statement->count, err));
        *matched_rows = (int64_t)self->api.stmt_affected_rows(statement->handle);
        TR_TRY(discard_results(self, statement->handle, err));
    }
    return TR_OK;
}

static tr_jdbc_kind get_value_kind(const MYSQL_FIELD *field) {
    switch (field->type) {
    case MYSQL_TYPE_LONGLONG: return field->flags & UNSIGNED_FLAG ? TR_JDBC_TEXT : TR_JDBC_INTEGER;
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_YEAR: return TR_JDBC_INTEGER;
    case MYSQL_TYPE_FLOAT: return TR_JDBC_FLOAT;
    case MYSQL_TYPE_DOUBLE: return TR_JDBC_DOUBLE;
    default: return TR_JDBC_TEXT;
    }
}

static void bind_output(tr_mysql_connection *self, const MYSQL_FIELD *field, result_column *column,
                        MYSQL_BIND *output) {
    *column = (result_column){get_value_kind(field), field->type};
    *output = (MYSQL_BIND){.length = &column->length, .is_null = &column->is_null, .buffer = &column->integer};
    output->buffer_type = column->kind == TR_JDBC_INTEGER ? MYSQL_TYPE_LONGLONG : MYSQL_TYPE_DOUBLE;
    if (column->kind != TR_JDBC_TEXT) return;
    output->buffer_type = MYSQL_TYPE_STRING;
    output->buffer = tr_arena_alloc(self->arena, output->buffer_length = INITIAL_CELL_BYTES);
}

static tr_status query(tr_jdbc_connection *base, tr_jdbc_statement *statement, const tr_jdbc_value *values,
                       tr_error *err) {
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    TR_TRY(execute_once(self, statement, values, err));
    if (!statement->outputs) {
        int width = statement->width = (int)self->api.stmt_field_count(statement->handle);
        statement->outputs = TR_NEW_ARRAY(self->arena, MYSQL_BIND, width);
        statement->columns = TR_NEW_ARRAY(self->arena, result_column, width);
        statement->cells = TR_NEW_ARRAY(self->arena, tr_jdbc_value, width);
    }
    MYSQL_RES *metadata = self->api.stmt_result_metadata(statement->handle);
    if (!metadata) return fail_statement(self, statement->handle, err);
    for (int i = 0; i < statement->width; i++) { /* ALTER TABLE may have changed a type since the last run. */
        const MYSQL_FIELD *field = self->api.fetch_field_direct(metadata, (unsigned)i);
        result_column *column = &statement->columns[i];
        if (!statement->outputs[i].buffer || column->type != field->type || column->kind != get_value_kind(field))
            bind_output(self, field, column, &statement->outputs[i]);
    }
    self->api.free_result(metadata);
    if (self->api.stmt_bind_result(statement->handle, statement->outputs))
        return fail_statement(self, statement->handle, err);
    return TR_OK;
}

static tr_status fetch_long_cells(tr_mysql_connection *self, tr_jdbc_statement *statement, tr_error *err) {
    for (int i = 0; i < statement->width; i++) {
        const result_column *column = &statement->columns[i];
        MYSQL_BIND *output = &statement->outputs[i];
        if (column->kind != TR_JDBC_TEXT || column->is_null || column->length <= output->buffer_length) continue;
        output->buffer = tr_arena_alloc(self->arena, output->buffer_length = 2 * column->length);
        MYSQL_BIND full_value = *output;
        if (self->api.stmt_fetch_column(statement->handle, &full_value, (unsigned)i, 0))
            return fail_statement(self, statement->handle, err);
    }
    if (self->api.stmt_bind_result(statement->handle, statement->outputs))
        return fail_statement(self, statement->handle, err);
    return TR_OK;
}

static tr_jdbc_value get_cell(const tr_mysql_connection *self, const result_column *column, const MYSQL_BIND *output) {
    tr_jdbc_value cell = {column->kind, column->is_null, .integer = column->integer};
    if (cell.is_null || cell.kind != TR_JDBC_TEXT) return cell;
    tr_bytes text = cell.bytes = (tr_bytes){output->buffer, column->length};
    if (column->type == MYSQL_TYPE_BIT) cell.kind = TR_JDBC_BITS;
    bool is_date =
        column->type == MYSQL_TYPE_DATE || column->type == MYSQL_TYPE_DATETIME || column->type == MYSQL_TYPE_TIMESTAMP;
    if (!is_date || !tr_bytes_equal((tr_bytes){text.data, TR_MIN(text.length, 10)}, TR_BYTES("0000-00-00")))
        return cell;
    cell.is_null = self->zero_dates == TR_MYSQL_ZERO_DATE_IS_NULL;
    if (self->zero_dates == TR_MYSQL_ZERO_DATE_IS_ROUNDED) tr_bytes_put(output->buffer, TR_BYTES("0001-01-01"));
    return cell;
}

static tr_status fetch(tr_jdbc_connection *base, tr_jdbc_statement *statement, const tr_jdbc_value **cells,
                       tr_error *err) {
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    int outcome = self->api.stmt_fetch(statement->handle);
    *cells = nullptr;
    if (outcome == MYSQL_NO_DATA) return TR_OK;
    if (outcome == MYSQL_DATA_TRUNCATED)
        TR_TRY(fetch_long_cells(self, statement, err));
    else if (outcome != 0)
        return fail_statement(self, statement->handle, err);
    for (int i = 0; i < statement->width; i++)
        statement->cells[i] = get_cell(self, &statement->columns[i], &statement->outputs[i]);
    *cells = statement->cells;
    return TR_OK;
}

/* ---- Describing columns ---- */

static tr_jdbc_column_kind classify_field(const MYSQL_FIELD *field) {
    switch (field->type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG: return TR_JDBC_COLUMN_INTEGER;
    case MYSQL_TYPE_BIT: return TR_JDBC_COLUMN_BITS;
    case MYSQL_TYPE_NEWDECIMAL: return TR_JDBC_COLUMN_DECIMAL;
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
    case MYSQL_TYPE_YEAR: return TR_JDBC_COLUMN_OTHER_NUMBER;
    case MYSQL_TYPE_DATE: return TR_JDBC_COLUMN_DATE;
    case MYSQL_TYPE_DATETIME: return TR_JDBC_COLUMN_TIMESTAMP;
    case MYSQL_TYPE_TIMESTAMP: return TR_JDBC_COLUMN_SESSION_TIMESTAMP;
    case MYSQL_TYPE_STRING:
    case MYSQL_TYPE_VAR_STRING:
    case MYSQL_TYPE_BLOB:
    case MYSQL_TYPE_MEDIUM_BLOB:
    case MYSQL_TYPE_LONG_BLOB:
        return field->charsetnr == BINARY_CHARSET || field->flags & (ENUM_FLAG | SET_FLAG) ? TR_JDBC_COLUMN_OTHER
                                                                                           : TR_JDBC_COLUMN_TEXT;
    default: return TR_JDBC_COLUMN_OTHER;
    }
}

static tr_status prepare_query(tr_mysql_connection *self, const char *sql, tr_jdbc_statement **statement,
                               tr_error *err) {
    return prepare(&self->base, sql, nullptr, 0, statement, &(int){0}, err);
}

static tr_status describe_result(tr_mysql_connection *self, const char *relation, tr_arena *arena,
                                 tr_jdbc_columns *columns, tr_error *err) {
    tr_jdbc_statement *statement;
    TR_TRY(prepare_query(self, tr_arena_printf(arena, "SELECT * FROM %s", relation), &statement, err));
    MYSQL_RES *metadata = self->api.stmt_result_metadata(statement->handle);
    if (!metadata) return fail_statement(self, statement->handle, err);
    for (unsigned i = 0; i < self->api.stmt_field_count(statement->handle); i++) {
        const MYSQL_FIELD *field = self->api.fetch_field_direct(metadata, i);
        TR_PUSH(arena, *columns,
                (tr_jdbc_column){tr_arena_copy_string(arena, tr_bytes_from_string(field->name)), classify_field(field),
                                 (int)field->decimals});
    }
    self->api.free_result(metadata);
    return TR_OK;
}

/* SELECT * omits invisible columns and needs the SELECT privilege, but every TIMESTAMP column must be known. */
static tr_status describe(tr_jdbc_connection *base, const char *relation, bool is_query, tr_arena *arena,
                          tr_jdbc_columns *columns, tr_error *err) {
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    tr_status status = describe_result(self, relation, arena, columns, err);
    if (is_query || status == TR_IO) return status;
    tr_jdbc_statement *statement;
    const char *sql = tr_arena_printf(arena, "SHOW COLUMNS FROM %s WHERE Type LIKE 'timestamp%%'", relation);
    TR_TRY(prepare_query(self, sql, &statement, err));
    TR_TRY(query(base, statement, nullptr, err));
    for (const tr_jdbc_value *cells;;) {
        TR_TRY(fetch(base, statement, &cells, err));
        if (!cells) return TR_OK;
        TR_PUSH(arena, *columns,
                (tr_jdbc_column){tr_arena_copy_string(arena, cells[0].bytes), TR_JDBC_COLUMN_SESSION_TIMESTAMP});
    }
}

/* ---- Connecting ---- */

/* The connection goes first, since closing a statement before it would read the rest of its rows. */
static void disconnect(tr_jdbc_connection *base) {
    tr_mysql_connection *self = (tr_mysql_connection *)base;
    if (self->connection) self->api.close(self->connection);
    for (int i = 0; i < self->handles.count; i++) self->api.stmt_close(self->handles.items[i]);
    tr_arena_destroy(self->arena);
}

static const char *const parameters[] = {
    "sslMode",
    "useSSL",
    "useSsl",
    "trustServerCertificate",
    "disableSslHostnameVerification",
    "tlsVersions",
    "enabledTLSProtocols",
    "enabledSslProtocolSuites",
    "serverTimezone",
    "connectionTimeZone",
    "forceConnectionTimeZoneToSession",
    "requireSSL",
    "verifyServerCertificate",
    "serverSslCert",
    "connectTimeout",
    "socketTimeout",
    "zeroDateTimeBehavior",
    nullptr,
};

static tr_status fail_connect(const tr_mysql_connection *self, const tr_mysql_tls *tls, tr_error *err) {
    unsigned long capabilities = self->connection->server_capabilities; /* 0 without a greeting. */
    if (tls->mode >= TR_MYSQL_TLS_REQUIRED && capabilities && !(capabilities & CLIENT_SSL))
        return tr_fail(err, TR_BAD_SQL, "the URL requires TLS, which the server does not offer");
    tr_status status = tr_mysql_fail_connection(self, err);
    if (self->api.error_number(self->connection) != CR_SSL_CONNECTION_ERROR)
        return tr_with_hint(err, status, "check the table's 'url', 'username' and 'password'");
    /* The same error number stands for a connection that was lost during the handshake. */
    static const char *const permanent_causes[] = {"certificate", "protocol", "No such file"};
    for (size_t i = 0; i < TR_COUNT(permanent_causes); i++)
        if (strcasestr(err->message, permanent_causes[i])) status = err->status = TR_BAD_SQL;
    return tr_with_hint(err, status, "check the URL's sslMode, and that serverSslCert names the CA's PEM file");
}

static tr_status open_connection(tr_mysql_connection *self, const tr_jdbc_address *address, tr_jdbc_server server,
                                 tr_error *err) {
    const tr_options *url_parameters = &address->parameters;
    int64_t connect_timeout_ms = TR_JDBC_CONNECT_TIMEOUT_S * INT64_C(1000), read_timeout_ms = 0;
    tr_mysql_tls tls;
    TR_TRY(tr_mysql_read_tls(address, &tls, err));
    TR_TRY(tr_options_get_int(url_parameters, "connectTimeout", 0, INT32_MAX, &connect_timeout_ms, err));
    TR_TRY(tr_options_get_int(url_parameters, "socketTimeout", 0, INT32_MAX, &read_timeout_ms, err));
    if (self->connection) self->api.close(self->connection);
    MYSQL *connection = self->connection = self->api.init(nullptr);
    if (!connection) tr_raise_out_of_memory();
    self->api.optionsv(connection, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP}); /* Even for "localhost". */
    self->api.optionsv(connection, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
    self->api.optionsv(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    self->api.optionsv(connection, MYSQL_OPT_CONNECT_TIMEOUT,
                       &(unsigned){(unsigned)((connect_timeout_ms + 999) / 1000)});
    self->api.optionsv(connection, MYSQL_OPT_READ_TIMEOUT, &(unsigned){(unsigned)((read_timeout_ms + 999) / 1000)});
    tr_mysql_tls_library library = {self->api.optionsv, self->api.client_register_plugin,
                                    self->api.get_client_version()};
    tr_mysql_apply_tls(&tls, library, connection);
    if (!self->api.real_connect(connection, server.host, address->user, address->password ? address->password : "",
                                *address->database ? address->database : nullptr, (unsigned)server.port, nullptr,
                                CLIENT_FOUND_ROWS))
        return fail_connect(self, &tls, err);
    if (self->api.get_ssl_cipher(connection)) return TR_OK;
    if (tls.mode >= TR_MYSQL_TLS_REQUIRED) return fail_connect(self, &tls, err);
    if (tls.is_requested && tls.mode == TR_MYSQL_TLS_PREFERRED)
        tr_notice(address->notices,
                  "the connection to %s:%d is not encrypted: the server has no TLS, and for jdbc:mysql: useSSL=true "
                  "only prefers it; sslMode=REQUIRED requires it",
                  server.host, server.port);
    return TR_OK;
}

static tr_status query_integer(tr_mysql_connection *self, const char *sql, int64_t *value, tr_error *err) {
    tr_jdbc_statement *statement;
    TR_TRY(prepare_query(self, tr_arena_printf(self->arena, "SELECT CAST(%s AS SIGNED)", sql), &statement, err));
    TR_TRY(query(&self->base, statement, nullptr, err));
    for (const tr_jdbc_value *cells;;) {
        TR_TRY(fetch(&self->base, statement, &cells, err));
        if (!cells) return TR_OK;
        *value = cells[0].integer;
    }
}

/* Compares the offsets for each month of the coming year. */
static tr_status compare_session_zone(tr_mysql_connection *self, const tr_zone *zone, bool *is_equal, tr_error *err) {
    const char *sql = "TRUE";
    for (int64_t month = 0, now_s = tr_get_wall_clock_ms() / 1000; month < 12; month++) {
        int64_t at_s = now_s + month * 30 * 86400;
        sql = tr_arena_printf(self->arena, "%s AND TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(%lld)) = %lld",
                              sql, (long long)at_s, (long long)at_s + tr_jdbc_get_offset_s(zone, at_s * 1000));
    }
    int64_t result = 0;
    TR_TRY(query_integer(self, sql, &result, err));
    *is_equal = result;
    return TR_OK;
}

static tr_status assign_time_zone(tr_mysql_connection *self, const char *name, tr_error *err) {
    tr_jdbc_value value = {TR_JDBC_TEXT, .bytes = tr_bytes_from_string(name)};
    tr_jdbc_statement *statement;
    TR_TRY(prepare(&self->base, "SET time_zone = ?", &value, 1, &statement, &(int){0}, err));
    return execute_once(self, statement, &value, err);
}

/* A server knows zones by name only if its time zone tables have been loaded. */
static tr_status set_session_zone(tr_mysql_connection *self, const tr_zone *zone, tr_error *err) {
    if (!tr_jdbc_has_constant_offset(zone, 1970)) {
        tr_status status = assign_time_zone(self, tr_zone_get_name(zone), err);
        if (status != TR_BAD_DATA) return status;
        bool is_equal;
        TR_TRY(compare_session_zone(self, zone, &is_equal, err));
        if (is_equal) return TR_OK;
        self->base.lacks_connection_zone = tr_jdbc_has_daylight_saving(zone);
        if (self->base.lacks_connection_zone) return TR_OK;
    }
    return assign_time_zone(self, tr_jdbc_format_offset(tr_jdbc_get_offset_s(zone, tr_get_wall_clock_ms())).text, err);
}

static tr_status read_zero_date_policy(tr_mysql_connection *self, const tr_options *url_parameters, tr_error *err) {
    static const char *const literals[] = {"'0000-00-00 00:00:00'", "NULL", "'0001-01-01 00:00:00Z'"};
    int choice = TR_MYSQL_ZERO_DATE_FAILS;
    TR_TRY(tr_options_get_choice(url_parameters, "zeroDateTimeBehavior",
                                 "EXCEPTION|CONVERT_TO_NULL|ROUND|convertToNull", &choice, err));
    self->zero_dates =
        choice > TR_MYSQL_ZERO_DATE_IS_ROUNDED ? TR_MYSQL_ZERO_DATE_IS_NULL : (tr_mysql_zero_date_policy)choice;
    self->base.zero_timestamp_sql = literals[self->zero_dates];
    return TR_OK;
}

/* libmariadb loads a plugin on first use, and fails one of two threads that do so at once. */
static void preload_authentication_plugins(const tr_mysql_connection *self) {
    static const char *const names[] = {
        "caching_sha2_password", "sha256_password", "client_ed25519", "parsec", "dialog", "mysql_clear_password"};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_done;
    pthread_mutex_lock(&lock);
    MYSQL *handle = is_done ? nullptr : self->api.init(nullptr); /* It takes the errors of absent plugins. */
    for (size_t i = 0; handle && i < TR_COUNT(names); i++)
        self->api.client_find_plugin(handle, names[i], TR_MYSQL_AUTHENTICATION_PLUGIN);
    if (handle) self->api.close(handle);
    is_done = true;
    pthread_mutex_unlock(&lock);
}

static tr_status start_session(tr_mysql_connection *self, const tr_jdbc_address *address, tr_error *err) {
    static const tr_library library = {"libmariadb.so.3", "libmariadb3", "the driver for MySQL",
                                       TR_MYSQL_CALLS(NAME) "mysql_errno\0"};
    bool sets_zone = true;
    TR_TRY(tr_library_load(&library, &self->api, err));
    preload_authentication_plugins(self);
    TR_TRY(read_zero_date_policy(self, &address->parameters, err));
    TR_TRY(tr_options_get_bool(&address->parameters, "forceConnectionTimeZoneToSession", &sets_zone, err));
    tr_status status = TR_IO;
    for (int i = 0; status == TR_IO && i < address->servers.count; i++)
        status = open_connection(self, address, address->servers.items[i], err);
    TR_TRY(status);
    self->base.socket = self->api.get_socket(self->connection);
    self->base.unicode_prefix = "CONVERT(";
    self->base.unicode_suffix = " USING utf8mb4)";
    if (address->connection_zone && sets_zone) TR_TRY(set_session_zone(self, address->connection_zone, err));
    /* Otherwise the server cuts a value that does not fit, and hangs up on a scan that has to wait for its job. */
    TR_TRY(run_command(&self->base,
                       "SET SESSION sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'), net_write_timeout = 86400,"
                       " autocommit = 1, @tailrace_zone = @@session.time_zone",
                       err));
    return query_integer(self, "@@max_allowed_packet", &self->max_packet_bytes, err);
}

static tr_status connect_database(const tr_jdbc_address *address, const atomic_bool *cancelled,
                                  tr_jdbc_connection **base, tr_error *err) {
    tr_arena *arena = tr_arena_create();
    tr_mysql_connection *self = TR_NEW(arena, tr_mysql_connection);
    self->arena = arena;
    TR_ON_UNWIND(disconnect, &self->base);
    tr_status status = start_session(self, address, err);
    if (status == TR_OK)
        *base = &self->base;
    else
        disconnect(&self->base);
    return status;
}

/* A collation for a language may equate ASCII letters, such as v and w. */
static const char *build_collation_query(tr_arena *arena, const char *column, const char *relation) {
    return tr_arena_printf(arena,
                           "SELECT COLLATION(MAX(%s)) REGEXP '^(utf8[a-z0-9]*|ascii)_"
                           "(bin|general_ci|unicode(_520)?_ci|(0900|uca1400)_(bin|ai_ci|as_ci|as_cs))$'"
                           " FROM %s WHERE 1 = 0",
                           column, relation);
}

const tr_jdbc_driver tr_mysql_driver = {
    "MySQL",
    {connect_database, disconnect, run_command, prepare, execute, query, fetch, describe, tr_mysql_start_binlog,
     tr_mysql_read_binlog},
    .default_port = 3306,
    .parameters = parameters,
    .quote = '`',
    .begin = "BEGIN",
    .renew_savepoint = "SAVEPOINT tailrace",
    .build_collation_query = build_collation_query,
    .folds_non_ascii = true,
    .advisory_lock = {"SELECT GET_LOCK(CONCAT('tailrace ', ?), 0)", "SELECT IS_USED_LOCK(CONCAT('tailrace ', ?))",
                      "KILL ", ""},
    .has_session_timestamps = true,
    .has_zero_dates = true,
    .has_collation_conflicts = true,
    .has_nul_in_text = true,
};
